//! The loop as the calling thread runs it: the user's own body, once, in stretches that the runtime gives.

use crate::chunk::{Chunk, Environment, Slot};
use crate::frame::{Frame, Passing, layers};
use crate::mechanism::Mechanism;
use crate::output::{REAL, claim};
use analysis::memory::Columns;
use ctree::build;
use ctree::{
    BinaryOp, ExprKind, Fill, Loop, LoopKind, Names, NodeMut, Place, Stmt, StmtKind, SymbolId, Type, UnaryOp,
    Unit,
};
use rewrite::assumptions::{Assumptions, Versions};
use std::rc::Rc;

/// Before one of these, the workers must be idle and the program's signal handlers back in place.
const SIDE_EFFECTS: [&str; 21] = [
    "longjmp",
    "_longjmp",
    "siglongjmp",
    "setcontext",
    "swapcontext",
    "pthread_exit",
    "thrd_exit",
    "signal",
    "sigaction",
    "sigset",
    "dlclose",
    "freelocale",
    "newlocale",
    "feclearexcept",
    "fesetenv",
    "feholdexcept",
    "feupdateenv",
    "fesetexceptflag",
    "exit",
    "quick_exit",
    "raise",
];

pub struct RealLoop {
    pub place: Place,
    /// Its number among the program's speculative loops.
    pub number: usize,
    pub frame: Frame,
    pub environment: Environment,
    /// Each with the number of the place where the calling thread resumes.
    pub mechanisms: Vec<(Mechanism, usize, Chunk)>,
    /// Those that its read-mostly mechanisms rely on.
    pub columns: Option<Rc<Columns>>,
    /// The directive's frequent stores, if a mechanism was chosen by them. Its comment keeps them for `bfca check`.
    pub frequent: Vec<String>,
    /// See [`crate::treatments`].
    pub treatments: Vec<crate::Treatments>,
    pub assumptions: Assumptions,
    /// The user's loop, for a build in which the assumptions do not hold. Absent if it cannot stand twice.
    pub original: Option<Stmt>,
}

impl RealLoop {
    pub fn rewrite(&self, unit: &mut Unit, names: &mut Names, stmt: &mut Stmt) {
        let [site, state, left] = ["site", "loop", "left"].map(|stem| names.fresh(stem));
        stmt.replace_with(|old| {
            let StmtKind::Loop(mut looped) = old.kind else { return old.kind };
            let resume = self.add_resumptions(unit, names, &mut looped.body, &state);
            let copies =
                self.environment.slots.iter().filter_map(|(slot, copy)| self.copy(unit, *slot, copy, &left));
            let mut holes = vec![
                ("initial", self.opening(looped.initial.take()).into()),
                ("site", site.into()),
                ("place", build::string_literal(&self.place.to_string()).into()),
                ("number", Fill::number(self.number)),
                ("mechanisms", self.mechanism_table()),
                ("loop", (&state).into()),
                ("left", (&left).into()),
                ("trips", self.frame.trips.clone().unwrap_or_else(|| REAL.untyped("uncounted", &[])).into()),
                ("copies", Fill::Stmts(copies.collect())),
                ("environment", (&self.environment.name).into()),
                ("addresses", self.addresses(unit)),
                ("resume", resume.into()),
                ("run", stretch(*looped, &left).into()),
            ];
            holes.extend(self.predictions(unit, &state));
            holes.extend(self.exchanges(unit));
            let mut note = "speculative, since iterations may depend on each other".to_owned();
            note.extend(
                (!self.frequent.is_empty()).then(|| format!("; frequent({})", self.frequent.join(", "))),
            );
            claim(&note, self.if_as_assumed(REAL.stmt("loop", &holes))).kind
        });
    }

    /// The loop's first clause, and the test that its columns are apart.
    fn opening(&self, initial: Option<Stmt>) -> Vec<Stmt> {
        let mut stmts = Vec::from_iter(initial);
        if let Some((columns, name)) = self.columns.as_ref().zip(self.environment.name_of(Slot::Columns)) {
            let holes = [("name", name.into()), ("test", build::all(columns.conditions.clone()).into())];
            stmts.insert(
                if columns.follows_first_clause { stmts.len() } else { 0 },
                REAL.stmt("test", &holes),
            );
        }
        stmts
    }

    fn if_as_assumed(&self, speculated: Stmt) -> Stmt {
        match self.original.clone() {
            _ if self.assumptions.is_empty() => speculated,
            Some(original) => self.assumptions.versions(Versions {
                first: Vec::new(),
                before: Vec::new(),
                test: build::all(self.assumptions.tests()),
                new: speculated.statements().to_vec(),
                original,
                after: Vec::new(),
            }),
            None => build::block([self.assumptions.as_assertions(), vec![speculated]].concat()),
        }
    }

    /// The holes that check the inductions against their predictions, and move them past kept work.
    fn predictions(&self, unit: &Unit, state: &str) -> [(&'static str, Fill); 2] {
        let mut checks = Vec::new();
        let mut advance = Vec::new();
        for (number, induction) in self.frame.inductions.iter().enumerate() {
            let index = build::name(unit, induction.symbol);
            let at = |field| {
                self.environment.prediction(
                    unit,
                    &self.frame,
                    number,
                    build::member(build::word(state), field),
                )
            };
            checks.push(build::binary(BinaryOp::Eq, index.clone(), at("atlas_until")));
            advance.push(build::assign(index, at("atlas_at")));
        }
        [("is_as_predicted", build::all(checks).into()), ("advance", advance.into())]
    }

    /// The holes that bring the shared copies up to date, and then the variables.
    fn exchanges(&self, unit: &Unit) -> [(&'static str, Fill); 2] {
        let mut publish = Vec::new();
        let mut collect = Vec::new();
        for (slot, copy) in &self.environment.slots {
            if let Slot::Variable(symbol) = *slot
                && self.frame.passing(symbol) == Some(Passing::Copy)
            {
                publish.push(build::assign(copy, build::name(unit, symbol)));
                collect.push(build::assign(build::name(unit, symbol), copy));
            }
        }
        [("publish", publish.into()), ("collect", collect.into())]
    }

    fn mechanism_table(&self) -> Fill {
        let row = |(mechanism, _, chunk): &(Mechanism, usize, Chunk)| {
            let kind =
                if mechanism.strategies.is_read_mostly { "ATLAS_READ_MOSTLY" } else { "ATLAS_VALIDATED" };
            let predicts = if mechanism.predicts { " | ATLAS_PREDICTS" } else { "" };
            let ends = if mechanism.ends_rounds { " | ATLAS_ENDS_ROUNDS" } else { "" };
            let holes = [
                ("chunk", (&chunk.name).into()),
                ("kind", [kind, predicts, ends].concat().into()),
                ("cells", Fill::number(mechanism.strategies.cells)),
            ];
            REAL.untyped("mechanism", &holes)
        };
        if self.mechanisms.is_empty() {
            return REAL.untyped("no_mechanism", &[]).into();
        }
        Fill::Exprs(self.mechanisms.iter().map(row).collect())
    }

    fn addresses(&self, unit: &Unit) -> Fill {
        let address = |(slot, copy): &(Slot, String)| {
            let variable = match *slot {
                Slot::Variable(symbol) if self.frame.passing(symbol) == Some(Passing::Address) => {
                    &unit.symbols[symbol].name
                }
                _ => copy,
            };
            REAL.untyped("address", &[("variable", variable.into())])
        };
        Fill::Exprs(self.environment.slots.iter().map(address).chain([build::word(0)]).collect())
    }

    /// The declaration of the variable that a slot points to.
    fn copy(&self, unit: &Unit, slot: Slot, copy: &String, left: &String) -> Option<Stmt> {
        let variable = |symbol| build::name(unit, symbol);
        let (template, hole, value) = match slot {
            Slot::Variable(symbol) if self.frame.passing(symbol) == Some(Passing::Address) => return None,
            Slot::Columns => return None,
            Slot::Variable(symbol) => ("copy", "variable", variable(symbol)),
            Slot::First(number) => ("copy", "variable", variable(self.frame.inductions[number].symbol)),
            Slot::Step(number) => ("step", "step", self.frame.inductions[number].step.clone()),
            Slot::Length(symbol, layer) => {
                let outer = layers(&unit.types, unit.symbols[symbol].ty)
                    .take(layer)
                    .filter(|it| !matches!(it, Type::Qualified { .. }));
                let array = outer.fold(variable(symbol), |whole, _| build::unary(UnaryOp::Deref, whole));
                ("length", "array", array)
            }
        };
        Some(REAL.stmt(template, &[("name", copy.into()), ("left", left.into()), (hole, value.into())]))
    }

    /// Puts a label where each prefix ends. Returns the jumps to them.
    fn add_resumptions(
        &self,
        unit: &mut Unit,
        names: &mut Names,
        body: &mut Stmt,
        state: &String,
    ) -> Vec<Stmt> {
        let mut jumps = Vec::new();
        for (mechanism, resume, _) in self.mechanisms.iter().rev() {
            let (Some(handed), StmtKind::Block(stmts)) = (&mechanism.handed, &mut body.kind) else {
                continue;
            };
            for stmt in stmts.iter_mut() {
                make_assignable(unit, stmt, handed);
            }
            let take = |symbol: &SymbolId| {
                let ty = unit.symbols[*symbol].ty;
                let template = if unit.types.is_scalar(ty) { "take" } else { "take_bytes" };
                REAL.stmt(
                    template,
                    &[("loop", state.into()), ("variable", build::name(unit, *symbol).into())],
                )
            };
            let label = names.fresh("resume");
            let takes = handed.iter().map(take).collect::<Vec<_>>();
            stmts.insert(
                mechanism.split,
                REAL.stmt("resume", &[("label", (&label).into()), ("takes", takes.into())]),
            );
            jumps.push(REAL.stmt(
                "go_to",
                &[("loop", state.into()), ("resume", resume.to_string().into()), ("label", label.into())],
            ));
        }
        jumps
    }
}

/// The user's loop, for as many iterations as `left` says.
fn stretch(looped: Loop, left: &str) -> Stmt {
    let holes = [
        ("left", left.into()),
        ("condition", looped.condition.unwrap_or_else(|| build::word(1)).into()),
        ("step", looped.step.unwrap_or_else(|| REAL.untyped("nothing", &[])).into()),
        ("body", looped.body.into()),
    ];
    REAL.stmt(if looped.kind == LoopKind::Do { "run_do" } else { "run" }, &holes)
}

fn make_assignable(unit: &mut Unit, stmt: &mut Stmt, handed: &[SymbolId]) {
    let StmtKind::Declaration(declaration) = &mut stmt.kind else { return };
    for declarator in declaration.declarators.iter_mut().filter(|it| handed.contains(&it.symbol)) {
        if let Type::Qualified { inner, mut qualifiers } =
            unit.types.table()[unit.symbols[declarator.symbol].ty].clone()
        {
            qualifiers.constant = false;
            declarator.written.ty = unit.types.intern(Type::Qualified { inner, qualifiers });
            unit.symbols[declarator.symbol].ty = declarator.written.ty;
        }
    }
}

/// Has the runtime step back before each call in the function that it could not live with.
/// Returns whether there is one.
pub fn announce_side_effects(unit: &Unit, function: &mut Stmt) -> bool {
    let mut is_changed = false;
    NodeMut::Stmt(function).walk(&mut |node| {
        let NodeMut::Expr(expr) = node else { return };
        let ExprKind::Call { callee, .. } = &expr.kind else { return };
        if callee
            .as_name()
            .is_some_and(|it| SIDE_EFFECTS.contains(&unit.symbols[it].name.trim_start_matches("__builtin_")))
        {
            let ty = expr.ty;
            expr.replace_with(|call| REAL.expr("leave", ty, &[("call", call.into())]).kind);
            is_changed = true;
        }
    });
    is_changed
}
