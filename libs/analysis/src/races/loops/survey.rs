//! Finds the loops whose iterations threads share, and the code that threads run one at a time.

use crate::races::{hides_clauses, macro_names};
use ctree::{CountedLoop, Directive, LoopId, Node, Place, Program, Span, Stmt, StmtKind, SymbolId, Unit};
use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

const IN_TURN: [&str; 6] = ["critical", "atomic", "ordered", "single", "master", "masked"];

/// The directives that share a loop's iterations out.
#[derive(Clone)]
pub struct Sharing {
    pub own: Directive,
    /// For an `omp for` or a `taskloop`, the `omp parallel` around it.
    pub region: Option<(Directive, Span)>,
    /// That of the loop that has the directive. It differs for the inner loops of a `collapse`.
    pub place: Place,
    /// The indices of all the loops that it shares out.
    pub indices: BTreeSet<SymbolId>,
    /// The variables of which the directives inside it make copies.
    pub inner_copies: BTreeSet<String>,
    /// Only the lanes of `simd` share it. Those keep some order, so not every dependence is a race.
    pub has_only_lanes: bool,
}

/// Code that threads run one at a time.
pub struct InTurn {
    pub path: String,
    pub lines: RangeInclusive<u32>,
    pub function: String,
    pub names: BTreeSet<String>,
}

#[derive(Default)]
pub struct Survey {
    /// Those of the unit at hand, which may hide clauses.
    macros: Vec<String>,
    pub shared: HashMap<LoopId, Sharing>,
    pub in_turn: Vec<InTurn>,
}

impl Survey {
    pub fn of(program: &Program) -> Survey {
        let mut survey = Survey::default();
        for unit in &program.units {
            survey.macros = macro_names(unit);
            for function in unit.functions() {
                survey.visit(unit, &unit.symbols[function.symbol].name, &function.body, None);
            }
        }
        survey
    }

    /// Notes the loop, if the directive shares it out and says plainly how.
    fn share(&mut self, unit: &Unit, own: &Directive, stmt: &Stmt, region: Option<&(Directive, Span)>) {
        let Some(looped) = stmt.as_loop() else { return };
        if hides_clauses(own, &self.macros) || own.has("speculative") || own.has("ordered") {
            return;
        }
        let has_threads = own.has("parallel") && (own.has("for") || own.has("taskloop"));
        let has_only_lanes = own.starts_with(&["omp", "simd"]);
        if has_only_lanes && !own.has("reduction") {
            return;
        }
        let joins_team = own.starts_with(&["omp", "for"]) || own.has("taskloop");
        let region = if has_threads || has_only_lanes || own.has("teams") && own.has("distribute") {
            None
        } else if joins_team && region.is_some() {
            region.cloned()
        } else {
            return;
        };
        let team = region.as_ref().map_or(own, |it| &it.0);
        if is_one_thread(team) || is_one_thread(own) || hides_clauses(team, &self.macros) {
            return;
        }
        let count = own.arguments("collapse").next().map_or(Ok(1), |it| it.trim().parse());
        let nest = Vec::from_iter(std::iter::successors(Some(looped), |it| it.only_inner()));
        let steps = nest.iter().take(count.clone().unwrap_or(usize::MAX)).filter_map(|it| it.step.as_ref());
        let indices = steps.flat_map(|step| ctree::syntax::named_in(Node::Expr(step))).collect();
        let sharing = Sharing {
            own: own.clone(),
            region,
            place: unit.place_of(stmt.origin),
            indices,
            inner_copies: inner_copies(unit, stmt),
            has_only_lanes,
        };
        // A chunk may hold whole rows.
        let has_chunks = own.arguments("schedule").any(|it| it.contains(',')) || own.has("grainsize");
        let examined = if has_chunks { 1 } else { count.unwrap_or(1) };
        self.shared.extend(nest.iter().take(examined).map(|it| (it.id, sharing.clone())));
    }

    fn visit(&mut self, unit: &Unit, function: &str, stmt: &Stmt, region: Option<&(Directive, Span)>) {
        let mut inner_region = None;
        if let (StmtKind::Pragma { text, body: Some(body) }, Some(span)) =
            (&stmt.kind, ctree::syntax::governed_span(stmt))
        {
            let own = Directive::parse(text);
            self.share(unit, &own, body, region);
            if IN_TURN.iter().any(|word| own.starts_with(&["omp", word])) {
                self.in_turn.push(InTurn::of(unit, function, body, span));
            }
            if own.has("parallel") {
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

fn is_one_thread(team: &Directive) -> bool {
    let says =
        |clause, value| team.arguments(clause).any(|it| it.rsplit(':').next().map(str::trim) == Some(value));
    says("if", "0")
        || says("num_tasks", "1")
        || says(if team.has("parallel") { "num_threads" } else { "num_teams" }, "1")
}

/// Those that a clause lists, but for reductions, and the indices of the loops that the directives govern.
fn inner_copies(unit: &Unit, stmt: &Stmt) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    Node::Stmt(stmt).walk(&mut |node| {
        let Node::Stmt(Stmt { kind: StmtKind::Pragma { text, body: Some(body) }, .. }) = node else { return };
        let inner = Directive::parse(text);
        names.extend(inner.listed(&["private", "firstprivate", "lastprivate", "linear"]));
        if ["for", "simd", "loop", "taskloop", "distribute"].iter().any(|it| inner.has(it)) {
            let nest = std::iter::successors(body.as_loop(), |it| it.only_inner());
            let governed = nest.take(if inner.has("collapse") { usize::MAX } else { 1 });
            names.extend(governed.filter_map(CountedLoop::of).map(|it| unit.symbols[it.index].name.clone()));
        }
    });
    names
}
