//! Static race detection for the OpenMP that a program has already: races that can be proved, and missing
//! clauses.
//!
//! Each loop gets the dependence analysis as if it had no directive. Here the doubt goes the other way than
//! in a verdict: what may only race is not reported.

use crate::dependence::{DependenceAnalysis, Mode, UnitScope};
use crate::{Library, prove, whole};
use ctree::facts::{Cause, CopyOut, EffectKind, LoopFacts, Plan, Privatization, Role, Subject};
use ctree::{
    Directive, LoopId, LoopSite, Node, Place, Program, Span, Stmt, StmtKind, Storage, SymbolId, Unit,
};
use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

const OWN: [&str; 5] = ["private", "firstprivate", "lastprivate", "reduction", "linear"];
const IN_TURN: [&str; 6] = ["critical", "atomic", "ordered", "single", "master", "masked"];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    pub place: Place,
    pub message: String,
}

/// The directives that share a loop's iterations out.
struct Sharing {
    own: Directive,
    /// For an `omp for`, the `omp parallel` around it.
    region: Option<(Directive, Span)>,
}

/// Code that threads run one at a time.
struct InTurn {
    path: String,
    lines: RangeInclusive<u32>,
    function: String,
    names: BTreeSet<String>,
}

#[derive(Default)]
struct Survey {
    /// Those of the unit at hand, which may hide clauses.
    macros: Vec<String>,
    shared: HashMap<LoopId, Sharing>,
    in_turn: Vec<InTurn>,
}

/// Takes the directives and claims out of the program, which then reads as the sequential one.
pub fn make_sequential(program: &mut Program) {
    for item in program.units.iter_mut().flat_map(|unit| &mut unit.items) {
        item.walk_stmts_mut(&mut |stmt| {
            loop {
                *stmt = match &mut stmt.kind {
                    StmtKind::Claim(claim) => std::mem::replace(&mut claim.body, Stmt::new(StmtKind::Empty)),
                    StmtKind::Pragma { text, body: Some(body) } if text.starts_with("omp") => {
                        std::mem::replace(body, Stmt::new(StmtKind::Empty))
                    }
                    _ => break,
                };
            }
        });
    }
}

pub fn faults(program: &Program, library: &Library) -> BTreeSet<Fault> {
    let mut survey = Survey::default();
    for unit in &program.units {
        survey.macros =
            unit.defined_macros().iter().map(|it| String::from_utf8_lossy(it.0).into_owned()).collect();
        for function in unit.functions() {
            survey.visit(unit, &unit.symbols[function.symbol].name, &function.body, None);
        }
    }
    let mut faults = BTreeSet::new();
    if survey.shared.is_empty() {
        return faults;
    }
    let mut program = program.clone();
    make_sequential(&mut program);
    let longs = Vec::from_iter(program.units.iter_mut().map(|unit| unit.types.long()));
    let whole = whole::Whole::analyse(&program, library);
    let prover = prove::Prover::new();
    for site in program.loops() {
        let Some(sharing) = survey.shared.get(&site.looped.id) else { continue };
        let unit = UnitScope::new(site.unit, longs[site.unit_index]);
        let analysis = DependenceAnalysis {
            whole: &whole,
            prover: &prover,
            unit: &unit,
            mode: Mode::ProvedOnly,
            most_steps: crate::symbolic::MOST_STEPS,
        };
        prover.allow(crate::schedule::share_of_file(survey.shared.len()));
        let facts = analysis.analyse(site).facts;
        let messages = Case { site, facts: &facts, sharing, in_turn: &survey.in_turn }.messages();
        faults.extend(messages.into_iter().map(|message| Fault { place: site.place(), message }));
    }
    faults
}

impl Survey {
    /// `None` unless the directive shares a loop out, and says plainly how.
    fn sharing(&self, own: &Directive, region: Option<&(Directive, Span)>) -> Option<Sharing> {
        let listed = own.listed(&OWN);
        let has_macro = self.macros.iter().any(|name| own.has(name) || listed.contains(name));
        if has_macro || own.has("speculative") || own.has("ordered") {
            None
        } else if own.starts_with(&["omp", "parallel", "for"]) {
            Some(Sharing { own: own.clone(), region: None })
        } else if own.starts_with(&["omp", "for"]) {
            Some(Sharing { own: own.clone(), region: Some(region?.clone()) })
        } else {
            None
        }
    }

    fn visit(&mut self, unit: &Unit, function: &str, stmt: &Stmt, region: Option<&(Directive, Span)>) {
        let mut inner_region = None;
        if let (StmtKind::Pragma { text, body: Some(body) }, Some(span)) =
            (&stmt.kind, ctree::syntax::governed_span(stmt))
        {
            let own = Directive::parse(text);
            if let Some(looped) = body.as_loop()
                && let Some(sharing) = self.sharing(&own, region)
            {
                self.shared.insert(looped.id, sharing);
            }
            if IN_TURN.iter().any(|word| own.starts_with(&["omp", word])) {
                self.in_turn.push(InTurn::of(unit, function, body, span));
            }
            if own.starts_with(&["omp", "parallel"]) {
                inner_region = Some((own, span));
            }
        }
        for child in Node::Stmt(stmt).children() {
            if let Node::Stmt(child) = child {
                self.visit(unit, function, child, inner_region.as_ref().or(region));
            }
        }
    }
}

impl InTurn {
    fn of(unit: &Unit, function: &str, body: &Stmt, span: Span) -> InTurn {
        let mut names = BTreeSet::new();
        ctree::syntax::walk_exprs(Node::Stmt(body), &mut |expr| {
            names.extend(expr.as_name().map(|id| unit.symbols[id].name.clone()))
        });
        let [start, end] = [span.start, span.end].map(|offset| unit.files[span.file].place(offset));
        InTurn { path: start.path, lines: start.line..=end.line, function: function.to_owned(), names }
    }
}

struct Case<'a> {
    site: LoopSite<'a>,
    facts: &'a LoopFacts,
    sharing: &'a Sharing,
    in_turn: &'a [InTurn],
}

impl Case<'_> {
    fn messages(&self) -> Vec<String> {
        // Such code may take a lock, or tell the threads apart.
        let may_synchronise = self.facts.obstacles.iter().any(|it| {
            use EffectKind::*;
            matches!(it.cause, Cause::Effect { kind: Unknown | Volatile | State | OpenMp | ThreadLocal })
        });
        if may_synchronise {
            return Vec::new();
        }
        let Some(plan) = &self.facts.plan else { return Vec::new() };
        let mut messages = Vec::from_iter(plan.copies.iter().filter_map(|copy| self.missing_clause(copy)));
        messages.extend(self.unlisted_inductions(plan));
        if self.depends_on_thread() {
            return messages;
        }
        for obstacle in &self.facts.obstacles {
            let is_protected = obstacle.witnesses.iter().any(|access| {
                self.in_turn
                    .iter()
                    .any(|it| it.path == access.place.path && it.lines.contains(&access.place.line))
            });
            if matches!(obstacle.cause, Cause::Dependence { certain: true, .. })
                && !is_protected
                && !self.is_own(&obstacle.subject)
            {
                messages.push(format!("this parallel loop has a race: {obstacle}"));
            }
        }
        messages
    }

    fn lists(&self, clauses: &[&str], name: &str) -> bool {
        self.sharing.own.listed(clauses).iter().any(|it| it == name)
    }

    /// Whether the region around an `omp for` gives each thread its own.
    fn is_own_in_region(&self, name: &str) -> bool {
        let Some((directive, span)) = &self.sharing.region else { return false };
        let is_inside = |symbol: &SymbolId| {
            let symbol = &self.site.unit.symbols[*symbol];
            symbol.storage() != Some(Storage::Static)
                && symbol.position.is_some_and(|at| at.file == span.file && span.range().contains(&at.offset))
        };
        directive.listed(&OWN).iter().any(|it| it == name)
            || self.facts.variables.iter().any(|it| it.name == name && is_inside(&it.symbol))
    }

    fn is_own(&self, name: &str) -> bool {
        let is_by_default = self.sharing.own.arguments("default").any(|it| it.contains("private"));
        self.lists(&OWN, name)
            || self.is_own_in_region(name)
            || is_by_default && !self.lists(&["shared"], name)
    }

    /// Whether it reads a value that each thread has set for itself, which may steer it to its own memory.
    fn depends_on_thread(&self) -> bool {
        self.facts
            .variables
            .iter()
            .any(|it| it.class == ctree::facts::Class::Shared && self.is_own_in_region(&it.name))
    }

    fn is_used_in_turn(&self, name: &str) -> bool {
        let place = self.site.place();
        let last = self.site.last_line();
        let is_automatic = |symbol: SymbolId| {
            let unit = self.site.unit;
            let symbol = &unit.symbols[symbol];
            symbol.storage() != Some(Storage::Static) && unit.types.pointee(symbol.ty).is_none()
        };
        let is_local = self.facts.variables.iter().any(|it| it.name == name && is_automatic(it.symbol));
        let may_run_inside = |it: &&InTurn| {
            it.function != self.site.function_name() && !is_local
                || it.path == place.path && (place.line..=last).contains(it.lines.start())
        };
        self.in_turn.iter().filter(may_run_inside).any(|it| it.names.contains(name))
    }

    /// The indices of the loops that `collapse` joins with this one.
    fn is_collapsed_index(&self, symbol: SymbolId) -> bool {
        let count = self
            .sharing
            .own
            .arguments("collapse")
            .next()
            .map_or(1, |it| it.trim().parse().unwrap_or(usize::MAX));
        let loops = std::iter::successors(Some(self.site.looped), |it| it.only_inner());
        loops.take(count).filter_map(|it| it.step.as_ref()).any(|step| ctree::syntax::mentions(step, symbol))
    }

    fn unlisted_inductions(&self, plan: &Plan) -> Vec<String> {
        let names = plan.inductions.iter().filter(|it| !self.is_collapsed_index(it.symbol));
        let names = names.map(|it| &self.site.unit.symbols[it.symbol].name);
        let unlisted = names.filter(|name| !self.is_own(name) && !self.is_used_in_turn(name));
        let message = |name| {
            format!(
                "all threads step one `{name}`; the directive lacks `linear({name})` \
                 or `reduction(+:{name})`"
            )
        };
        unlisted.map(message).collect()
    }

    /// The message for a copy that the loop needs and the directive does not provide.
    fn missing_clause(&self, copy: &Privatization) -> Option<String> {
        let name = &copy.name;
        let variable = name.split(|it: char| !it.is_alphanumeric() && it != '_').find(|it| !it.is_empty())?;
        let is_combined = matches!(copy.role, Role::Reduction { .. } | Role::Extremum { .. });
        match (&copy.subject, clause_for(copy)) {
            (Subject::Named { .. }, Some(clause))
                if is_combined && self.lists(&["private", "firstprivate", "lastprivate"], name) =>
            {
                Some(format!(
                    "the threads' parts of `{name}` are never combined; the directive lacks `{clause}`"
                ))
            }
            _ if self.is_own(variable) || self.is_used_in_turn(variable) => None,
            (Subject::Named { symbol }, _) if self.is_collapsed_index(*symbol) => None,
            (Subject::Scattered {}, _) => None,
            // Updates of an array may happen never to meet.
            (Subject::Named { symbol }, _)
                if is_combined && !self.site.unit.types.is_scalar(self.site.unit.symbols[*symbol].ty) =>
            {
                None
            }
            (Subject::Named { .. }, Some(clause)) => {
                Some(format!("all threads write one `{name}`; the directive lacks `{clause}`"))
            }
            (Subject::Static { .. }, _) if !is_combined => Some(format!(
                "all threads write one `{name}` in the functions that they call; \
                 it lacks `threadprivate({name})`"
            )),
            _ if self.depends_on_thread() => None,
            (Subject::Buffer { .. } | Subject::Static { .. }, _)
                if is_combined || !self.in_turn.is_empty() =>
            {
                None
            }
            _ => Some(format!("this parallel loop has a race: all threads write one `{name}`")),
        }
    }
}

/// The clause that gives each thread such a copy.
fn clause_for(copy: &Privatization) -> Option<String> {
    let name = &copy.name;
    match &copy.role {
        Role::Private { copy_in: true, .. } => Some(format!("firstprivate({name})")),
        Role::Private { copy_out: CopyOut::Nothing, .. } => Some(format!("private({name})")),
        Role::Private { .. } => Some(format!("lastprivate({name})")),
        Role::LastAssigned {} => Some(format!("lastprivate(conditional: {name})")),
        Role::Reduction { operator } => Some(format!("reduction({operator}:{name})")),
        Role::Extremum { rule } => {
            Some(format!("reduction({}:{name})", if rule.is_minimum() { "min" } else { "max" }))
        }
        Role::Companion { .. } | Role::Recomputed {} | Role::Inherited {} | Role::SameValue {} => None,
    }
}
