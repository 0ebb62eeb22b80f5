//! Rewrites one loop, in the simplest shape that holds all the parts of its [`Draft`].

use crate::choose::Order;
use crate::draft::Draft;
use crate::units::Context;
use crate::{LOOPS, assistance, copies, edits, errno, inspection, iterations, nest, speculative, wavefront};
use ctree::build::{self, word};
use ctree::facts::{Decision, Plan, Privatization, Role, Strategy, Subject};
use ctree::syntax::named_in;
use ctree::{BinaryOp, CountedLoop, Expr, ExprKind, Loop, LoopId, Node, Stmt, StmtKind};
use rewrite::assumptions::{Assumptions, Versions};
use rewrite::gate::Size;
use rewrite::openmp::{Construct, Directive, Schedule, Sharing};
use rewrite::{claim, guard};

/// Ends the comment of a site whose reductions are exact, so that `bfca check` sees when one no longer is.
pub const EXACT: &str = " (exact)";
/// In the comment of a site that has the user's loop twice for the gate's sake alone.
pub const TWO_COPIES: &str = "; the plain copy runs when threads would not pay";

/// A loop that needs only a directive, and so can share a parallel region with its neighbours.
pub struct Plain {
    pub id: LoopId,
    /// Its `for`, without the variables that are only shared.
    pub worksharing: Directive,
    pub size: Option<Size>,
    /// Whether a second copy of it is to run when the gate says no.
    pub keeps_original: bool,
    /// Unless these hold, it must have one thread.
    pub sizes: Vec<Expr>,
    /// The test that must come first, if the compiler could miscount the loop when it is empty.
    pub entry: Option<Expr>,
    /// How many of the loops just before it touch nothing that it does.
    pub independent_of_previous: u64,
    pub note: String,
}

struct Rewriter<'r, 'a, 'u> {
    context: &'r mut Context<'a, 'u>,
    /// The loop as the user wrote it.
    original: &'r Loop,
    plan: &'r Plan,
    order: Order,
    assumptions: Assumptions,
    draft: Draft,
    /// Its data clauses are in the draft.
    worksharing: Directive,
}

/// Rewrites the loop, unless it is plain: then the caller adds the directive.
pub fn rewrite_loop(context: &mut Context, stmt: &mut Stmt, order: Order) -> Option<Plain> {
    let source = stmt.clone();
    let original = source.as_loop()?;
    let facts = original.facts.as_ref()?;
    if order.strategy == Strategy::Speculative {
        let decision = speculative::rewrite(context.code.unit, stmt, original, facts);
        context.choice.decisions.insert(original.id, decision);
        return None;
    }
    let plan = original.plan()?;
    context.code.start_site();
    let worksharing = Directive::new(Construct::For);
    let assumptions = context.choice.assumptions.get(&original.id).cloned().unwrap_or_default();
    let mut rewriter =
        Rewriter { context, original, plan, order, assumptions, draft: Draft::default(), worksharing };
    let mut edited = source.clone();
    rewriter.prepare(&mut edited);
    let summary = match order.strategy {
        Strategy::Wavefront => "a pipelined sweep, in which each tile waits for those above it",
        _ => &facts.reason,
    };
    let reason = [&[summary.to_owned()], &rewriter.draft.remarks[..]].concat().join("; ");
    rewriter.context.choice.decisions.insert(original.id, Decision::taken(reason));
    let mut note = summary.replace('`', "");
    let reduces = plan.copies.iter().any(|copy| matches!(copy.role, Role::Reduction { .. }));
    if reduces && !facts.reassociates {
        note += EXACT;
    }
    if rewriter.is_plain() {
        *stmt = edited;
        return Some(rewriter.into_plain(note));
    }
    let keeps_original = rewriter.keeps_original();
    let built = rewriter.build(&source, edited)?;
    claim::replace(stmt, order.strategy, &note, vec![original.id], |_| built);
    if keeps_original {
        claim::seal(stmt, context.choice.contexts[&original.id]);
    }
    None
}

impl Rewriter<'_, '_, '_> {
    fn is_wavefront(&self) -> bool {
        self.order.strategy == Strategy::Wavefront
    }

    /// The loop, and the inner one if that is part of the plan.
    fn levels(&self) -> Vec<&Loop> {
        let mut levels = vec![self.original];
        if self.is_wavefront() {
            levels.extend(self.original.only_inner());
        }
        levels
    }

    /// Fills the draft, and makes the changes inside the loop.
    fn prepare(&mut self, edited: &mut Stmt) {
        let plan = self.plan;
        let edits = copies::add_all(&mut self.context.code, &mut self.draft, edited, plan);
        edits::apply(self.context.code.unit, edited, &edits);
        let StmtKind::Loop(looped) = &mut edited.kind else { return };
        if self.is_wavefront() {
            return;
        }
        // An index that is read afterwards would need `lastprivate`, which must not meet a wait.
        if !plan.canonical || self.draft.threads_wait && plan.inductions.iter().any(|it| it.live_out) {
            self.draft.numbering(&mut self.context.code);
        }
        if let Some(needed) = &plan.assistance {
            assistance::replay(self.context, &mut self.draft, plan, &self.original.body, &looped.body);
            assistance::count_members(&mut self.context.code, &mut self.draft, plan, needed);
            assistance::take_turns(self.context, &mut self.draft, needed);
        }
        if let Some(dry_run) = plan.dry_run() {
            assistance::dry_run(self.context, &mut self.draft, dry_run);
        }
        if plan.keeps_errno {
            errno::keep(&mut self.context.code, &mut self.draft, plan, &mut looped.body);
        }
        if self.draft.numbering.is_none() {
            self.privatize_index();
        }
        let surely_runs = plan.work.constant_trips.is_some_and(|trips| trips > 0)
            && matches!(plan.trips, Some(Expr { kind: ExprKind::Integer { .. }, .. }));
        self.draft.needs_an_iteration &= !surely_runs;
        self.shape_worksharing(&mut looped.body, edits.is_empty());
    }

    /// For a loop that OpenMP counts itself.
    fn privatize_index(&mut self) {
        let Some(index) = self.plan.inductions.first() else { return };
        if !self.declares_index() {
            let sharing = if index.live_out { Sharing::LastPrivate } else { Sharing::Private };
            self.draft.clauses.add(sharing, self.context.code.name(index.symbol));
            self.draft.needs_an_iteration |= index.live_out;
        }
        // OpenMP divides by the step before it knows whether the loop runs.
        let has_constant_step = index.step.as_ref().is_some_and(|step| named_in(Node::Expr(step)).is_empty());
        self.draft.needs_an_iteration |= !has_constant_step;
    }

    fn declares_index(&self) -> bool {
        CountedLoop::of(self.original).is_some_and(|counted| counted.declares_index)
    }

    /// Chooses `simd`, `collapse` and the schedule.
    fn shape_worksharing(&mut self, body: &mut Stmt, is_unedited: bool) {
        let unit = self.context.code.unit;
        let draft = &self.draft;
        let is_as_written = is_unedited && draft.numbering.is_none() && draft.each.is_empty();
        if is_as_written && nest::collapses(self.original) {
            self.worksharing.collapse = Some(2);
        }
        if is_as_written
            && !draft.needs_own_region()
            && nest::simd_clauses(unit, self.original, self.order.may_reassociate).is_some()
        {
            self.worksharing.construct = Construct::ForSimd;
        } else if is_unedited && self.worksharing.collapse.is_none() && draft.unlisted.is_empty() {
            // A thread-private variable may be in no clause of an inner loop's.
            nest::vectorize_inside(unit, body);
        }
        self.worksharing.schedule = Some(match iterations::schedule(self.original, self.plan, draft) {
            // A loop whose merges need the static one calls OpenMP itself, and is refused in such a unit.
            Schedule::Static if !self.context.allows_static_schedule => Schedule::Guided,
            schedule => schedule,
        });
    }

    /// Whether the parallel version is the loop itself, with directives.
    fn is_as_written(&self) -> bool {
        let Draft { before, each, after, numbering, .. } = &self.draft;
        let is_bare = [before, each, after].iter().all(|part| part.is_empty()) && numbering.is_none();
        let is_atomic = |copy: &Privatization| copy.subject == Subject::Scattered {};
        is_bare
            && self.plan.assistance.is_none()
            && !self.draft.needs_own_region()
            && !self.is_wavefront()
            && !self.plan.copies.iter().any(is_atomic)
    }

    /// For a loop that is not plain. Besides being the other branch of its tests, it lets `bfca check` prove it again.
    fn keeps_original(&self) -> bool {
        !self.is_as_written()
            || !self.plan.guard.is_empty()
            || !self.draft.reservations.is_empty()
            || !self.assumptions.is_empty()
            || self.may_be_tiny_often()
    }

    /// Even a parallel construct that starts no thread would then cost more than the loop.
    fn may_be_tiny_often(&self) -> bool {
        let choice = &self.context.choice;
        let id = self.original.id;
        choice.gates[&id].may_repeat && self.size().is_some() && !choice.unique.contains(&id)
    }

    fn is_plain(&self) -> bool {
        self.draft.is_plain()
            && self.draft.unlisted.is_empty()
            && self.is_as_written()
            && self.plan.guard.is_empty()
            && self.plan.thread_locals.is_empty()
            && !self.assumptions.has_tests()
            && (self.assumptions.is_empty() || !self.plan.may_miscount && !self.may_be_tiny_often())
    }

    fn into_plain(self, note: String) -> Plain {
        let entry = if self.plan.may_miscount {
            iterations::is_entered(&self.context.code, self.original)
        } else {
            None
        };
        Plain {
            id: self.original.id,
            size: self.size(),
            keeps_original: self.may_be_tiny_often(),
            sizes: self.plan.sizes.clone(),
            entry,
            independent_of_previous: self.plan.independent_of_previous,
            worksharing: Directive { data: self.draft.clauses, ..self.worksharing },
            note,
        }
    }

    fn gate(&self) -> Option<Expr> {
        self.context.gate(self.original.id, self.size())
    }

    fn size(&self) -> Option<Size> {
        if self.order.is_forced {
            return None;
        }
        let unit = self.context.code.unit;
        let mut filled_bytes = 0;
        for copy in
            self.plan.copies.iter().filter(|it| !matches!(it.role, Role::Private { copy_in: false, .. }))
        {
            if let Subject::Named { symbol } = copy.subject {
                filled_bytes += unit.types.size_of(unit.symbols[symbol].ty).unwrap_or(0);
            }
        }
        let may_repeat = self.context.choice.gates[&self.original.id].may_repeat;
        iterations::size(self.original, self.plan, filled_bytes / 2, may_repeat)
    }

    /// The whole of the shape that [`Draft`] shows.
    fn build(mut self, source: &Stmt, mut edited: Stmt) -> Option<Stmt> {
        let changes_form = self.draft.numbering.is_some() || self.is_wavefront();
        if !self.keeps_original() {
            return self.build_without_fallback(edited);
        }
        // Where the parallel version has another form, the user's loops live on in the fallback.
        let mut original = source.clone();
        if changes_form {
            edited = self.context.code.duplicate(&edited, self.context.next_loop);
        } else {
            original = self.context.code.duplicate(source, self.context.next_loop);
        }
        let mut first = Vec::new();
        let mut before = Vec::new();
        let mut tests = self.assumptions.tests();
        let mut first_iterations = None;
        if let Some(numbering) = &self.draft.numbering {
            let StmtKind::Loop(kept) = &mut original.kind else { return None };
            first.extend(kept.initial.take());
            if let Some(ready) = self.plan.assistance.as_ref().and_then(|it| it.ready.as_ref()) {
                first_iterations = Some(assistance::first_iterations(self.context, &original, ready));
            }
            before.push(build::define_as("long", &numbering.trips, self.plan.trips.clone()?));
            tests.push(build::binary(BinaryOp::Gt, word(&numbering.trips), word(0)));
            if iterations::counts_in_int(self.context.code.unit, self.original, self.plan) {
                tests.push(build::binary(BinaryOp::Le, word(&numbering.trips), word("__INT_MAX__")));
            }
        } else if self.needs_entry_test() {
            tests.extend(self.entry_tests()?);
        }
        if self.is_wavefront() && !self.order.is_forced {
            tests.extend(wavefront::is_wide_enough(self.original));
        }
        if !self.order.is_forced {
            tests.append(&mut self.draft.worthwhile);
        }
        tests.extend(self.gate());
        tests.extend(self.plan.sizes.iter().cloned());
        let mut tests = self.with_guard(tests, &mut before);
        if tests.is_empty() {
            tests = self.entry_tests()?;
        }
        let new = self.parallel_version(edited, None)?;
        let after = std::mem::take(&mut self.draft.releases);
        before.splice(0..0, first_iterations);
        Some(self.assumptions.versions(Versions {
            first,
            before,
            test: build::all(tests),
            new,
            original,
            after,
        }))
    }

    /// The loop with its directives, behind a test that it has an iteration if it needs one.
    fn build_without_fallback(mut self, edited: Stmt) -> Option<Stmt> {
        let condition = build::conjunction(self.gate().into_iter().chain(self.plan.sizes.iter().cloned()));
        let mut parallel = self.parallel_version(edited, condition)?;
        if !self.needs_entry_test() {
            return parallel.pop();
        }
        let test = build::all(self.entry_tests()?);
        Some(match self.when_skipped() {
            Some(otherwise) => build::either(test, parallel, vec![otherwise]),
            None => build::when(test, parallel),
        })
    }

    fn parallel_version(&mut self, edited: Stmt, condition: Option<Expr>) -> Option<Vec<Stmt>> {
        let condition = self.context.when_ready([self.original.id], condition);
        let region = self.region(edited, condition)?;
        Some(self.draft.before.drain(..).chain([region]).chain(self.draft.after.drain(..)).collect())
    }

    fn needs_entry_test(&self) -> bool {
        self.draft.needs_an_iteration || self.plan.may_miscount || self.is_wavefront()
    }

    /// That there is an iteration.
    fn entry_tests(&self) -> Option<Vec<Expr>> {
        self.levels().into_iter().map(|looped| iterations::is_entered(&self.context.code, looped)).collect()
    }

    /// Adds the guard and the reservations to the tests. What is no expression goes to `outer`.
    fn with_guard(&mut self, mut tests: Vec<Expr>, outer: &mut Vec<Stmt>) -> Vec<Expr> {
        let code = &mut self.context.code;
        tests.extend(guard::tests(&code.helpers, &self.plan.guard));
        outer.append(&mut self.draft.outer);
        if guard::inspects(&self.plan.guard) {
            let passed = code.fresh("passed");
            outer.push(build::define_as("int", &passed, build::all(tests)));
            outer.extend(inspection::statements(self.context, self.plan, &passed));
            tests = vec![word(passed)];
        }
        tests.append(&mut self.draft.reservations);
        tests
    }

    /// An empty loop still gives its index the first value.
    fn when_skipped(&self) -> Option<Stmt> {
        let is_read_later = self.plan.inductions.iter().any(|it| it.live_out) && !self.declares_index();
        if is_read_later { self.original.initial.clone() } else { None }
    }

    /// The parallel construct itself.
    fn region(&mut self, mut edited: Stmt, condition: Option<Expr>) -> Option<Stmt> {
        let unit = self.context.code.unit;
        let StmtKind::Loop(looped) = &mut edited.kind else { return None };
        let mut parallel = Directive { condition, ..Directive::new(Construct::Parallel) };
        let body = if self.is_wavefront() {
            let body = &looped.only_inner()?.body;
            let tiles = wavefront::tiles(&mut self.context.code, &mut self.draft, self.original, body)?;
            parallel.data = self.draft.clauses.clone();
            tiles
        } else {
            self.start_iterations(&mut looped.body);
            if !self.draft.needs_own_region() {
                return Some(self.combined(edited, parallel.condition));
            }
            let (of_region, of_loop) = self.draft.clauses.split(self.draft.threads_wait);
            parallel.data = of_region;
            let worksharing = Directive { data: of_loop, nowait: true, ..self.worksharing.clone() };
            let shared_loop = self.governed(&worksharing, self.numbered(edited));
            self.draft.region_around(&mut self.context.code, shared_loop)
        };
        self.context.share_the_rest(&mut parallel, &body, &self.draft.unlisted);
        Some(parallel.before(unit, body))
    }

    /// Puts what each iteration needs before the body.
    fn start_iterations(&mut self, body: &mut Stmt) {
        let mut each = std::mem::take(&mut self.draft.each);
        let is_numbered = self.draft.numbering.is_some();
        if is_numbered {
            each.extend(iterations::number(
                &mut self.context.code,
                &mut self.draft,
                self.original,
                self.plan,
            ));
        }
        if !each.is_empty() {
            // The template of a numbered loop has the braces.
            let together = if is_numbered { build::list } else { build::block };
            body.replace_with(|old| together([each, vec![old]].concat()).kind);
        }
    }

    /// The loop, or one over the iterations' numbers if it has those.
    fn numbered(&self, edited: Stmt) -> Stmt {
        let (Some(numbering), Some(looped)) = (&self.draft.numbering, edited.as_loop()) else {
            return edited;
        };
        let holes = [
            ("counter", (&numbering.number).into()),
            ("trips", (&numbering.trips).into()),
            ("body", looped.body.clone().into()),
        ];
        LOOPS.stmt("counted", &holes)
    }

    fn governed(&self, directive: &Directive, mut looped: Stmt) -> Stmt {
        let unit = self.context.code.unit;
        if looped.as_loop().is_none() {
            return directive.before(unit, looped);
        }
        directive.annotate(unit, &mut looped);
        looped
    }

    /// One `parallel for`.
    fn combined(&self, edited: Stmt, condition: Option<Expr>) -> Stmt {
        let looped = self.numbered(edited);
        let mut directive =
            Directive { data: self.draft.clauses.clone(), condition, ..self.worksharing.clone() }.combined();
        self.context.share_the_rest(&mut directive, &looped, &self.draft.unlisted);
        self.governed(&directive, looped)
    }
}
