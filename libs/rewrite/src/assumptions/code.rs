//! Assumptions as C.

use super::{Assumptions, Questions, Test};
use crate::restrictions::check_position;
use ctree::{Expr, Origin, Position, Program, Stmt, StmtKind, Templates, Unit, build, print};
use std::collections::BTreeSet;

const TEMPLATES: Templates = Templates(include_str!("../../templates/assumptions.c"));

/// How the name of each witness starts.
pub const WITNESS: &str = "bfca_as_analysed_";

/// The parts of a site that keeps its original as the other branch.
pub struct Versions {
    /// What both versions need first.
    pub first: Vec<Stmt>,
    /// What the test needs.
    pub before: Vec<Stmt>,
    /// It has to begin with [`Assumptions::tests`].
    pub test: Expr,
    pub new: Vec<Stmt>,
    pub original: Stmt,
    /// What undoes `before`.
    pub after: Vec<Stmt>,
}

impl Test {
    pub fn to_expr(&self) -> Expr {
        let (template, name, value) = match self {
            Test::Equal(name, value) => ("same_value", name, value.clone()),
            Test::SameOperand(name, ty) => ("same_operand", name, ty.clone()),
            Test::SameType(name, ty) => ("same_type", name, ty.clone()),
            Test::SameText(name, text) => {
                ("same_text", name, build::string_literal(&["(", text, ")"].concat()))
            }
        };
        TEMPLATES.untyped(template, &[("name", name.into()), ("value", value.into())])
    }
}

impl Questions {
    fn condition(&self) -> Option<String> {
        joined(&self.conditions)
    }

    fn definitions(&self) -> Vec<Stmt> {
        let quotes = self.tests.iter().any(|test| matches!(test, Test::SameText(..)));
        Vec::from_iter(quotes.then(|| TEMPLATES.stmt("quoting", &[])))
    }

    /// All of it on one line.
    pub fn text(&self) -> String {
        let tests = self.tests.iter().map(|test| print::expr(&Unit::default(), &test.to_expr()));
        Vec::from_iter(self.conditions.iter().cloned().chain(tests)).join(" && ")
    }
}

fn joined(conditions: &BTreeSet<String>) -> Option<String> {
    conditions.iter().cloned().reduce(|all, condition| [all, condition].join(" && "))
}

pub fn only_if(condition: &str, stmts: Vec<Stmt>) -> Stmt {
    TEMPLATES.stmt("only_if", &[("condition", condition.into()), ("stmts", stmts.into())])
}

impl Assumptions {
    /// To be evaluated before anything else of the new code.
    pub fn tests(&self) -> Vec<Expr> {
        let witnesses =
            self.witnesses.values().map(|(name, _)| TEMPLATES.untyped("witnessed", &[("name", name.into())]));
        self.at_site.tests.iter().map(Test::to_expr).chain(witnesses).collect()
    }

    /// What those tests need before them.
    pub fn declarations(&self) -> Vec<Stmt> {
        let declare = |(name, _): &(String, _)| TEMPLATES.stmt("declare_witness", &[("name", name.into())]);
        self.at_site.definitions().into_iter().chain(self.witnesses.values().map(declare)).collect()
    }

    /// The preprocessor's condition for the new code, if it has one.
    pub fn condition(&self) -> Option<String> {
        self.at_site.condition()
    }

    /// The site as one statement.
    pub fn versions(&self, versions: Versions) -> Stmt {
        let Versions { first: mut stmts, before, test, new, original, mut after } = versions;
        let prepare = [self.declarations(), before].concat();
        match self.at_site.condition() {
            None => {
                stmts.extend(prepare);
                stmts.push(build::either(test, new, vec![original]));
                stmts.append(&mut after);
                if stmts.len() == 1 {
                    return stmts.remove(0);
                }
            }
            Some(condition) => {
                let holes = [
                    ("condition", (&condition).into()),
                    ("before", prepare.into()),
                    ("test", test.into()),
                    ("new", new.into()),
                    ("original", original.into()),
                ];
                stmts.push(TEMPLATES.stmt("either_if", &holes));
                stmts.extend((!after.is_empty()).then(|| only_if(&condition, after)));
            }
        }
        build::block(stmts)
    }

    /// For a site whose new code is only directives on its loops: they are left out of any other build.
    pub fn around_directives(&self, site: &mut Stmt) {
        let Some(condition) = self.at_site.condition() else { return };
        site.walk_stmts_mut(&mut |stmt| {
            if let StmtKind::Loop(looped) = &mut stmt.kind
                && !looped.annotations.is_empty()
            {
                looped.annotations.insert(0, TEMPLATES.text("if", &[("condition", (&condition).into())]));
                looped.annotations.push(TEMPLATES.text("endif", &[]));
            }
        });
    }

    /// For a site that cannot keep its original: any other build stops. It must have no witness.
    pub fn as_assertions(&self) -> Vec<Stmt> {
        let mut stmts = self.at_site.definitions();
        stmts.extend(
            self.at_site.condition().map(|it| TEMPLATES.stmt("stop_unless", &[("condition", it.into())])),
        );
        stmts.extend(
            self.tests().into_iter().map(|test| TEMPLATES.stmt("assertion", &[("test", test.into())])),
        );
        stmts
    }

    /// The condition under which new code at the end of a unit is sure to compile.
    pub fn condition_at_end(&self, unit: usize) -> Option<String> {
        joined(self.at_end.get(&unit)?)
    }
}

/// Has each unit define the witnesses that the assumptions ask of it.
pub fn add_witnesses<'a>(program: &mut Program, all: impl IntoIterator<Item = &'a Assumptions>) {
    for (index, witness) in all.into_iter().flat_map(|it| &it.witnesses) {
        if program.readers(program.units[*index].path()) == 1 {
            add_witness(&mut program.units[*index], witness);
        }
    }
}

/// The last item of the main file that may change, with its position.
fn last_item(unit: &Unit) -> Option<(usize, Position)> {
    let mut positions =
        unit.items.iter().enumerate().filter_map(|(at, item)| Some((at, item.origin.position()?)));
    positions.rfind(|(_, at)| at.file == Unit::MAIN_FILE && check_position(unit, *at).is_ok())
}

pub fn can_append(program: &Program, unit: &Unit) -> bool {
    program.readers(unit.path()) == 1 && last_item(unit).is_some()
}

/// Puts it after the last item of the main file, unless that file may not change.
pub fn append(unit: &mut Unit, item: Stmt) {
    if let Some((last, position)) = last_item(unit) {
        unit.items.insert(last + 1, Stmt { origin: Origin::Inside(position), ..item });
    }
}

/// Defines it, unless it is there.
pub fn add_witness(unit: &mut Unit, (name, questions): &(String, Questions)) {
    if has_witness(unit, name) {
        return;
    }
    let value = build::all(questions.tests.iter().map(Test::to_expr));
    let mut stmts = questions.definitions();
    stmts.push(TEMPLATES.stmt("witness", &[("name", name.into()), ("value", value.into())]));
    let witness = match questions.condition() {
        Some(condition) => only_if(&condition, stmts),
        None => build::list(stmts),
    };
    append(unit, witness);
}

fn has_witness(unit: &Unit, name: &str) -> bool {
    let is_it = |stmt: &Stmt| {
        matches!(&stmt.kind, StmtKind::Template(template) if template.name == "witness"
            && matches!(template.pieces.first(), Some(ctree::Piece::Text(text)) if text.contains(name)))
    };
    let defines = |item: &Stmt| {
        let declarators = ctree::syntax::declarators_in(ctree::Node::Stmt(item));
        ctree::syntax::any_stmt(ctree::Node::Stmt(item), is_it)
            || declarators.iter().any(|it| it.initializer.is_some() && unit.symbols[it.symbol].name == name)
    };
    unit.items.iter().any(defines)
}
