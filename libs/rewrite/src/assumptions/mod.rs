//! What a rewrite takes for granted about the build, and the tests that let the original run in any other.
//!
//! A proof reads a site, its callees and their declarations: its [`support`]. There an `#if` has gone one way, and
//! macros have had values. Each such [`conditions`] is asked again by an `#if` around the new code, and each value
//! that matters is tested before it. What only another file knows is tested there, by a *witness*: a constant
//! that the file defines if it is built as it was analysed.

mod code;
mod conditions;
mod context;
mod kinds;
mod operands;
mod support;

pub use code::{Versions, WITNESS, add_witness, add_witnesses, append, can_append, only_if};
pub use context::Copied;
pub use support::is_generated;

use crate::fusing;
use ctree::facts::Constant;
use ctree::macros::{Macros, Moment};
use ctree::{LoopSite, Node, Position, Program, Stmt, StmtKind, SymbolId, fingerprint};
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use support::{Calls, Support, UnitIndex};

/// What a rewriter's new code relies on, beyond the branches of the support's `#if`s.
#[derive(Clone, Default)]
pub struct Reliance {
    pub constants: BTreeSet<Constant>,
    pub fractions: Vec<Fraction>,
    pub types: TypeReliance,
    pub multiply_adds: fusing::Change,
    /// Whether it prints the user's arithmetic anew, and does not keep its text.
    pub copies_arithmetic: bool,
    /// Variables whose values it drops, besides those that the plans of the site's loops say.
    pub dropped: BTreeSet<SymbolId>,
    /// Whether its proof has read all of the site's function.
    pub has_read_function: bool,
    /// The same for the functions that lead to it.
    pub has_read_callers: bool,
}

/// A named constant that is no integer, with its value as C.
#[derive(Clone)]
pub struct Fraction {
    pub name: String,
    pub value: String,
    /// If it cannot be named at the site, the unit at whose end it can.
    pub unit: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum TypeReliance {
    #[default]
    Nothing,
    /// That integers stay integers, as a reduction needs.
    Integers,
    /// It spells out types and their sizes, and may have macros expanded.
    All,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Test {
    /// The first is a named constant.
    Equal(String, String),
    /// The first is a macro or a typedef.
    SameType(String, String),
    /// A macro that stands for a name or an operator.
    SameText(String, String),
    /// A macro that stands for one number of this type.
    SameOperand(String, String),
}

/// What can be asked at one place of a unit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Questions {
    /// For the preprocessor.
    pub conditions: BTreeSet<String>,
    pub tests: BTreeSet<Test>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assumptions {
    pub at_site: Questions,
    /// By the index of their unit, each with its name.
    pub witnesses: BTreeMap<usize, (String, Questions)>,
    /// Those of the conditions that can be asked at the end of each unit.
    pub at_end: BTreeMap<usize, BTreeSet<String>>,
}

/// Works out the assumptions of a program's sites.
pub struct Configuration<'p> {
    program: &'p Program,
    calls: OnceCell<Calls<'p>>,
    units: Vec<OnceCell<UnitIndex>>,
}

/// Puts each question where it has its meaning.
struct Asker<'a> {
    unit: usize,
    index: &'a UnitIndex,
    /// `None` in another unit than the site's.
    site: Option<Moment>,
    end: Moment,
    assumptions: &'a mut Assumptions,
}

impl<'p> Configuration<'p> {
    pub fn of(program: &'p Program) -> Configuration<'p> {
        let units = program.units.iter().map(|_| OnceCell::new()).collect();
        Configuration { program, calls: OnceCell::new(), units }
    }

    fn index(&self, unit: usize) -> &UnitIndex {
        self.units[unit].get_or_init(|| UnitIndex::of(&self.program.units[unit]))
    }

    pub(crate) fn macros(&self, unit: usize) -> &Macros {
        &self.index(unit).macros
    }

    /// The sites, and the functions that they may call. Each comes with the index of its unit.
    pub fn code_of(&self, region: &[LoopSite<'p>]) -> Vec<(usize, Node<'p>)> {
        self.calls().code_of(region.iter().map(|site| (site.unit_index, Node::Stmt(site.stmt))).collect())
    }

    fn calls(&self) -> &Calls<'p> {
        self.calls.get_or_init(|| Calls::of(self.program))
    }

    /// `region` is one loop, or several that follow each other.
    pub fn assumptions(&self, region: &[LoopSite<'p>], reliance: &Reliance) -> Assumptions {
        let mut assumptions = Assumptions::default();
        let site = region[0];
        assumptions.at_site.conditions.extend(fusing::conditions(
            self.program,
            region,
            reliance.multiply_adds,
        ));
        let Some(start) = site.stmt.origin.position() else { return assumptions };
        let code = if reliance.has_read_function {
            self.calls().code_of(vec![(site.unit_index, Node::Stmt(&site.function.body))])
        } else {
            self.code_of(region)
        };
        let parts = Vec::from_iter(region.iter().map(|it| (it.unit, it.function, it.stmt)));
        let watched = support::Watched::by(&parts, &reliance.dropped, self.calls());
        self.ask(assumptions, (site.unit_index, start), &code, &watched, reliance)
    }

    /// The functions of one unit, and those that they may call.
    pub fn code_of_functions(&self, unit: usize, definitions: &[&'p Stmt]) -> Vec<(usize, Node<'p>)> {
        self.calls().code_of(definitions.iter().map(|it| (unit, Node::Stmt(it))).collect())
    }

    /// For copies of these functions at the end of their unit.
    pub fn assumptions_of_functions(
        &self,
        index: usize,
        definitions: &[&'p Stmt],
        reliance: &Reliance,
    ) -> Assumptions {
        let unit = &self.program.units[index];
        let mut assumptions = Assumptions::default();
        assumptions.at_site.conditions.extend(fusing::conditions_of_copies(self.program, unit, definitions));
        let part = |stmt: &&'p Stmt| match &stmt.kind {
            StmtKind::Function(function) => Some((unit, &**function, &function.body)),
            _ => None,
        };
        let watched = support::Watched::by(
            &Vec::from_iter(definitions.iter().filter_map(part)),
            &reliance.dropped,
            self.calls(),
        );
        let mut code = self.code_of_functions(index, definitions);
        if reliance.has_read_callers {
            let names = definitions.iter().filter_map(part).map(|it| unit.symbols[it.1.symbol].name.as_str());
            code.extend(self.calls().callers_of(names.collect()));
        }
        self.ask(assumptions, (index, unit.end()), &code, &watched, reliance)
    }

    /// Adds the questions about `code`, for new code at a position of a unit.
    fn ask(
        &self,
        mut assumptions: Assumptions,
        (unit_index, start): (usize, Position),
        code: &[(usize, Node<'p>)],
        watched: &support::Watched,
        reliance: &Reliance,
    ) -> Assumptions {
        let integers = reliance
            .constants
            .iter()
            .map(|it| (&it.name, it.value.to_string(), it.unit.map(|it| it as usize)));
        let fractions = reliance.fractions.iter().map(|it| (&it.name, it.value.clone(), it.unit));
        for (name, value, unit) in integers.chain(fractions) {
            let test = Test::Equal(name.clone(), value);
            match unit.filter(|unit| *unit < self.units.len()) {
                Some(unit) => assumptions.witnesses.entry(unit).or_default().1.tests.insert(test),
                None => assumptions.at_site.tests.insert(test),
            };
        }
        for (number, unit) in self.program.units.iter().enumerate() {
            let is_own = number == unit_index;
            if !is_own && watched.external.is_empty() && code.iter().all(|(unit, _)| *unit != number) {
                continue;
            }
            let index = self.index(number);
            let support = Support::of(unit, index, code.iter().filter(|it| it.0 == number).map(|it| it.1));
            let site = is_own.then(|| unit.moment(start));
            let mut asker = Asker {
                unit: number,
                index,
                site,
                end: unit.moment(unit.end()),
                assumptions: &mut assumptions,
            };
            let own_start = is_own.then_some(start);
            let mut asked = conditions::find(unit, index, &support, watched, own_start);
            if reliance.copies_arithmetic {
                asked.extend(conditions::of_assertions(unit, index, &support));
            }
            for (condition, at) in asked {
                asker.ask_preprocessor(condition, &unit.moment(at));
            }
            for (test, at) in kinds::tests(unit, index, &support, reliance.types) {
                asker.test(test, &unit.moment(at));
            }
            let copied = code.iter().filter(|it| it.0 == number && reliance.copies_arithmetic);
            for (test, at) in copied.flat_map(|it| operands::tests(unit, &index.macros, it.1)) {
                asker.test(test, &unit.moment(at));
            }
        }
        for (unit, (name, questions)) in &mut assumptions.witnesses {
            let text = format!("{} {}", self.program.units[*unit].path(), questions.text());
            *name = format!("{}{:08x}", code::WITNESS, fingerprint::of_bytes(text.as_bytes()));
        }
        assumptions
    }
}

impl Asker<'_> {
    /// Where text that was read at some moment means the same.
    fn place_for(&mut self, text: &str, read: &Moment, is_declared: bool) -> Option<&mut Questions> {
        let means_the_same = |there| self.index.macros.means_the_same(text.as_bytes(), read, there);
        if self.site.as_ref().is_some_and(|site| means_the_same(site) && (!is_declared || read < site)) {
            Some(&mut self.assumptions.at_site)
        } else if means_the_same(&self.end) {
            Some(&mut self.assumptions.witnesses.entry(self.unit).or_default().1)
        } else {
            None
        }
    }

    fn ask_preprocessor(&mut self, condition: String, read: &Moment) {
        if self.index.macros.means_the_same(condition.as_bytes(), read, &self.end) {
            self.assumptions.at_end.entry(self.unit).or_default().insert(condition.clone());
        }
        if let Some(questions) = self.place_for(&condition, read, false) {
            questions.conditions.insert(condition);
        }
    }

    fn test(&mut self, test: Test, read: &Moment) {
        let (Test::Equal(name, _)
        | Test::SameType(name, _)
        | Test::SameText(name, _)
        | Test::SameOperand(name, _)) = &test;
        let is_typedef = self.index.macros.definitions(name).is_empty();
        if let Some(questions) = self.place_for(&name.clone(), read, is_typedef) {
            questions.tests.insert(test);
        }
    }
}

impl Assumptions {
    /// Whether there is something that only the compiler or the linker can test.
    pub fn has_tests(&self) -> bool {
        !self.at_site.tests.is_empty() || !self.witnesses.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_tests() && self.at_site.conditions.is_empty()
    }
}

/// The position just after a definition, where it is in force.
fn after(position: Position) -> Position {
    Position { offset: position.offset + 1, ..position }
}
