//! Runs the sibling calls of a recursion as tasks.
//!
//! The user's functions stay as they are, and run below the cut-off. Copies that spawn go to the end of their file,
//! and the calls from outside the recursion are led there.

mod bounds;
mod calls;
mod choice;
mod copies;
mod entries;
mod inspector;
mod legality;
mod names;
mod privates;
mod splits;

pub(crate) use choice::choose;
pub(crate) use entries::Redirection;
pub use legality::{assumptions, context};
pub use names::entry_target;

use choice::Chosen;
use ctree::recursion::{Member, Recursion, TaskPlan};
use ctree::{Expr, Fill, Function, Origin, Program, Stmt, SymbolId, Templates, Unit, build};
use names::Names;
use rewrite::Emitter;

const TEMPLATES: Templates = Templates(include_str!("../../templates/tasks.c"));

/// How the comment of each claim starts.
pub const NOTE: &str = "tasks for the calls of";

/// What new code for one recursion is written with.
struct Writer<'a> {
    unit: &'a Unit,
    chosen: &'a Chosen,
    plan: &'a TaskPlan,
    names: &'a Names,
}

fn call(function: impl Into<Fill>, arguments: Vec<Expr>) -> Expr {
    TEMPLATES.untyped("call", &[("function", function.into()), ("arguments", arguments.into())])
}

fn statement(value: Expr) -> Stmt {
    TEMPLATES.stmt("statement", &[("value", value.into())])
}

fn member(record: &str, member: &str) -> Expr {
    TEMPLATES.untyped("member", &[("record", record.into()), ("member", member.into())])
}

fn size_of(value: impl Into<Fill>) -> Expr {
    TEMPLATES.untyped("size_of", &[("value", value.into())])
}

impl<'a> Writer<'a> {
    fn name(&self, symbol: SymbolId) -> &'a str {
        &self.unit.symbols[symbol].name
    }

    /// # Panics
    /// If the unit does not define it, which [`legality`] has ruled out.
    fn function(&self, symbol: SymbolId) -> &'a Function {
        self.unit.function(symbol).expect("the plan has been checked")
    }

    fn member(&self, function: SymbolId) -> Option<&'a Member> {
        self.plan.members.iter().find(|it| it.function == function)
    }

    /// A call of the user's own function that the compiler does not see.
    fn plain_call(&self, function: SymbolId, arguments: Vec<Expr>) -> Expr {
        call(TEMPLATES.untyped("unseen", &[("function", self.name(function).into())]), arguments)
    }

    /// All that only this recursion's build needs, in an order in which it compiles.
    fn definitions(&self, code: &mut Emitter, next_loop: &mut u32) -> Vec<Stmt> {
        let mut all = Vec::from_iter(self.state());
        all.extend(self.plan.members.iter().map(|it| self.call_record(it)));
        all.extend(self.prototypes());
        let plain =
            self.plan.members.iter().map(|it| it.function).filter(|it| !self.plan.copied.contains(it));
        let align = |it| TEMPLATES.stmt("align", &[("function", self.name(it).into())]);
        all.extend(plain.filter(|it| !self.function(*it).is_inline).map(align));
        for function in &self.plan.copied {
            all.push(self.serial_copy(code, next_loop, *function));
        }
        for member in &self.plan.members {
            all.extend(self.call_functions(member));
            all.extend(self.splitting_copy(code, next_loop, member));
        }
        all.extend(self.inspector(code, next_loop));
        all.extend(self.chosen.entries().into_iter().map(|it| self.start(code, it)));
        all
    }
}

/// What one recursion adds to the program. It is written before any loop is rewritten, and added after.
pub(crate) struct Addition<'a> {
    chosen: &'a Chosen,
    helpers: Vec<Stmt>,
    items: Vec<Stmt>,
    redirections: Vec<Redirection>,
}

pub(crate) fn prepare<'a>(program: &Program, all: &'a [Chosen]) -> Vec<Addition<'a>> {
    if all.is_empty() {
        return Vec::new();
    }
    let mut taken = ctree::Names::of_all(&program.units);
    // The rewrites of loops number their own copies from the last loop on.
    let ids = program.loops().into_iter().map(|site| site.looped.id.0.saturating_add(1));
    let mut next_loop = ids.fold(Recursion::FIRST_ID / 2, u32::max);
    let addition = |chosen: &'a Chosen| {
        let unit = &program.units[chosen.unit];
        let writer =
            Writer { unit, chosen, plan: &chosen.plan, names: &Names::new(&mut taken, unit, &chosen.plan) };
        let mut code = Emitter::new(unit, "");
        let spaced =
            |items: Vec<Stmt>| Vec::from_iter(items.into_iter().flat_map(|it| [build::list(Vec::new()), it]));
        let definitions = spaced(writer.definitions(&mut code, &mut next_loop));
        let mut items = match chosen.assumptions.condition() {
            Some(condition) => spaced(vec![rewrite::assumptions::only_if(&condition, definitions)]),
            None => definitions,
        };
        items.extend(spaced(chosen.entries().into_iter().map(|it| writer.entry(it)).collect()));
        Addition {
            chosen,
            helpers: code.helpers.definitions(),
            items,
            redirections: writer.redirections(program),
        }
    };
    all.iter().map(addition).collect()
}

impl Addition<'_> {
    pub fn apply(self, program: &mut Program) {
        self.redirections.iter().for_each(|it| it.apply(program));
        let unit = &mut program.units[self.chosen.unit];
        rewrite::helpers::add_to(unit, self.helpers);
        let mut runtime = rewrite::tasks::definitions(&self.chosen.plan);
        rewrite::helpers::avoid_macros_at_top(unit, &mut runtime);
        rewrite::turns::add_to(unit, runtime);
        if let Some((last, position)) = legality::last_item(unit) {
            unit.items.insert(last + 1, Stmt { origin: Origin::Inside(position), ..build::list(self.items) });
        }
        rewrite::assumptions::add_witnesses(program, [&self.chosen.assumptions]);
    }
}
