//! How the iterations are handed out: by what schedule, from what size on, and by what numbers.

use crate::LOOPS;
use crate::choose::{LEAST_OPERATIONS, OPERATIONS_PER_NANOSECOND};
use crate::draft::{Draft, Numbering};
use ctree::build::{self, word};
use ctree::facts::{Induction, Plan, Role};
use ctree::syntax::{any_expr, assigned, has_loop, same};
use ctree::{BinaryOp, CountedLoop, Expr, ExprKind, Loop, LoopKind, Node, NodeMut, Stmt, Type, TypeId, Unit};
use rewrite::Emitter;
use rewrite::gate::{Duration, Size};
use rewrite::openmp::{Schedule, Sharing};

/// A chunk should take some microseconds, so that fetching it costs little.
const OPERATIONS_PER_CHUNK: u64 = 20_000;
/// About ten milliseconds.
const OPERATIONS_FOR_A_START: u64 = 40_000_000;
/// With fewer chunks than this, the last ones leave threads idle.
const LEAST_CHUNKS: u64 = 64;

/// Shorter iterations lose more by a dynamic schedule than a warning would cost them.
const LEAST_WORK_BETWEEN_WARNINGS: u64 = 1000;

/// The operations of one iteration, as measured if there is a profile.
fn measured(looped: &Loop) -> Option<u64> {
    let seen = looped.profile.as_ref()?;
    (seen.inclusive_nanoseconds * OPERATIONS_PER_NANOSECOND).checked_div(seen.trips)
}

pub fn usual_trips(looped: &Loop) -> Option<u64> {
    let seen = looped.profile.as_ref().and_then(|seen| seen.trips.checked_div(seen.entries));
    seen.or(looped.plan()?.work.constant_trips)
}

/// A thread takes its chunks in order where its copies rely on that. So does `lastprivate`: LLVM's runtime
/// lets the thread that ran the last iteration steal an earlier one, and then copies out what that one left.
pub fn schedule(looped: &Loop, plan: &Plan, draft: &Draft) -> Schedule {
    // A warning would hold up a thread until those before it had finished all of their share.
    let may_warn = plan
        .assistance
        .iter()
        .flat_map(|it| &it.waiting_calls)
        .any(|it| it.callee.contains("print") || it.callee.contains("put"))
        && plan.work.guess > LEAST_WORK_BETWEEN_WARNINGS;
    // A dry run proves that all iterations do the same.
    if !plan.work.uneven && !may_warn || draft.needs_static_schedule || plan.dry_run().is_some() {
        return Schedule::Static;
    }
    let by_work = OPERATIONS_PER_CHUNK / measured(looped).unwrap_or(plan.work.guess).max(1);
    let chunk = by_work.min(usual_trips(looped).map_or(16, |trips| trips / LEAST_CHUNKS)).max(1);
    let is_monotonic =
        plan.copies.iter().any(|copy| matches!(copy.role, Role::Private { copy_in: true, .. }))
            || draft.clauses.has(Sharing::LastPrivate)
            || draft.needs_own_region()
            || draft.needs_an_iteration;
    Schedule::Dynamic { chunk: Some(1 << chunk.ilog2()), is_monotonic }
}

/// The work of an entry, and how much of it pays for threads. `None` if it always has enough.
pub fn size(looped: &Loop, plan: &Plan, extra_operations: u64, may_repeat: bool) -> Option<Size> {
    let mut least = LEAST_OPERATIONS + extra_operations;
    if let Some(usual) = measured(looped).zip(usual_trips(looped)).filter(|_| !may_repeat) {
        // A few entries have to pay for starting the threads, and for their waiting afterwards.
        least = least.max((usual.0.saturating_mul(usual.1) / 8).min(OPERATIONS_FOR_A_START));
    }
    let work = &plan.work;
    // Loops whose trip counts are not known may be far longer than was guessed.
    let guessed = (work.operations * if work.uneven { 8 } else { 1 }, work.factors.clone());
    let (operations, factors) = calibrated(looped, plan).unwrap_or(guessed);
    let per_iteration = if factors.is_empty() { operations } else { work.guess };
    let size_for = |least| match Size::of_loop(plan, operations, factors.clone(), least) {
        None if may_repeat => Size::of_named_trips(plan, per_iteration, least),
        size => size,
    };
    let mut size = size_for(least)?;
    if extra_operations > LEAST_OPERATIONS && !work.uneven {
        size.duration =
            size_for(LEAST_OPERATIONS).map_or(Duration::Unknown, |it| Duration::BySize(Box::new(it)));
    }
    Some(size)
}

/// The measured operations of an iteration, as a number times those of the plan's factors whose usual values the
/// profile has too. `None` if what it lacks is more telling.
fn calibrated(looped: &Loop, plan: &Plan) -> Option<(u64, Vec<Expr>)> {
    let work = &plan.work;
    let mut operations = measured(looped)?;
    let mut inner = Vec::new();
    Node::Stmt(&looped.body).walk(&mut |node| {
        if let Node::Stmt(stmt) = node {
            inner.extend(stmt.as_loop());
        }
    });
    let mut factors = Vec::new();
    for factor in &work.factors {
        let counts_by_it = |it: &&&Loop| it.plan().is_some_and(|plan| plan.trips.as_ref() == Some(factor));
        match inner.iter().find(counts_by_it).and_then(|it| usual_trips(it)) {
            Some(usual) => {
                operations /= usual.max(1);
                factors.push(factor.clone());
            }
            None if work.uneven && operations > LEAST_OPERATIONS => {}
            None if factors.is_empty() || !work.uneven => return None,
            None => {}
        }
    }
    Some((operations.max(1), factors))
}

/// A canonical loop's condition, with the first value in place of the index.
pub fn is_entered(code: &Emitter, looped: &Loop) -> Option<Expr> {
    let CountedLoop { index, first, condition, .. } = CountedLoop::of(looped)?;
    // A conversion that C makes by itself would not be printed.
    let needs_cast = matches!(first.kind, ExprKind::Convert(_))
        && (!matches!(first.bare().kind, ExprKind::Integer { value: 0, .. })
            || matches!(condition.kind, ExprKind::Binary(BinaryOp::Gt | BinaryOp::Ge, ..))
            || matches!(code.unit.types.resolve(first.ty), Type::Integer { signed: false, .. }));
    let first =
        if needs_cast { build::cast(&code.type_name(first.ty, first), first.clone()) } else { first.clone() };
    let mut test = condition.clone();
    NodeMut::Expr(&mut test).walk(&mut |node| {
        if let NodeMut::Expr(expr) = node
            && expr.kind == ExprKind::Name(index)
        {
            expr.replace_with(|_| ExprKind::Paren(Box::new(first.clone())));
        }
    });
    Some(test)
}

/// Something that changes by a step in each iteration, from the value of the variable `first`.
pub struct Counter {
    pub ty: TypeId,
    pub type_name: String,
    pub first: String,
    pub step: Expr,
}

impl Counter {
    pub fn of(code: &Emitter, induction: &Induction, first: String) -> Counter {
        let step = induction.step.clone().unwrap_or_else(|| word(1));
        Counter {
            ty: code.unit.symbols[induction.symbol].ty,
            type_name: code.type_of(induction.symbol),
            first,
            step,
        }
    }

    /// `first + count * step`, in its type.
    pub fn after(&self, code: &Emitter, count: &str) -> Expr {
        let template = match self.step.kind {
            _ if code.unit.types.is_pointer(self.ty) => "advanced_pointer",
            // The count is no wider than this, so a signed sum would overflow where the variable wraps.
            _ if code.unit.types.size_of(self.ty) == Some(8) => "advanced",
            ExprKind::Integer { value: 1, .. } => "advanced_by_one",
            _ if ctree::print::expr(code.unit, &self.step) == "-1" => "retreated_by_one",
            _ => "advanced",
        };
        LOOPS.untyped(
            template,
            &[
                ("type", (&self.type_name).into()),
                ("first", (&self.first).into()),
                ("count", count.into()),
                ("step", self.step.clone().into()),
            ],
        )
    }
}

/// Gives each induction its value after `count` iterations.
pub fn set_inductions(code: &mut Emitter, draft: &mut Draft, plan: &Plan, count: &str) -> Vec<Stmt> {
    let set = |induction: &Induction| {
        let name = code.name(induction.symbol);
        let first = draft
            .first_values
            .entry(induction.symbol)
            .or_insert_with(|| code.fresh(&[name, "first"].join("_")));
        build::assign(name, Counter::of(code, induction, first.clone()).after(code, count))
    };
    plan.inductions.iter().map(set).collect()
}

/// Whether the iterations' numbers should be an `int`, and so need a test that they fit. A compiler vectorizes no
/// subscript that is cut down from a `long`. The sums are then in `int` too, so no counter may wrap in the original.
pub fn counts_in_int(unit: &Unit, looped: &Loop, plan: &Plan) -> bool {
    let members = plan.assistance.iter().flat_map(|it| &it.members);
    let inductions = plan.inductions.iter().map(|it| unit.symbols[it.symbol].ty);
    let types = Vec::from_iter(inductions.chain(members.clone().map(|it| it.lvalue.ty)));
    let is_int = |ty: TypeId| matches!(unit.types.resolve(ty), Type::Integer { bytes: 4, signed: true, .. });
    let is_counter = |target: &Expr| {
        plan.inductions.iter().any(|it| target.as_name() == Some(it.symbol))
            || members.clone().any(|it| same(&it.lvalue, target))
    };
    let may_wrap = |expr: &Expr| {
        matches!(expr.kind, ExprKind::Assign { .. })
            && assigned(expr).is_some_and(|it| unit.types.size_of(it.ty) == Some(4) && is_counter(it))
    };
    let parts = looped.condition.iter().chain(&looped.step).map(Node::Expr).chain([Node::Stmt(&looped.body)]);
    types.iter().any(|it| is_int(*it))
        && types.iter().all(|it| unit.types.size_of(*it) >= Some(4))
        && !parts.into_iter().any(|it| any_expr(it, may_wrap))
        && !has_loop(Node::Stmt(&looped.body))
}

/// Has each iteration set the inductions from its number, and sets them after the loop as well.
/// Returns the statements that start an iteration.
pub fn number(code: &mut Emitter, draft: &mut Draft, looped: &Loop, plan: &Plan) -> Vec<Stmt> {
    let Numbering { number, trips } = draft.numbering(code);
    draft.before.push(build::declare_as(
        if counts_in_int(code.unit, looped, plan) { "int" } else { "long" },
        &number,
    ));
    draft.clauses.add(Sharing::FirstPrivate, &trips);
    let test = effect_of_condition(looped);
    let mut starts = set_inductions(code, draft, plan, &number);
    for (induction, last) in plan.inductions.iter().zip(set_inductions(code, draft, plan, &trips)) {
        let name = code.name(induction.symbol);
        let first = &draft.first_values[&induction.symbol];
        draft.before.push(build::define_as(&code.type_of(induction.symbol), first, name));
        draft.clauses.add(Sharing::Private, name);
        draft.clauses.add(Sharing::FirstPrivate, first);
        if induction.live_out || test.is_some() {
            draft.after.push(last);
        }
    }
    draft.clauses.add(Sharing::Private, &number);
    draft.after.extend(test.clone());
    starts.extend(test);
    starts
}

/// A condition such as `n--` has to run before each iteration, and once more after the last.
fn effect_of_condition(looped: &Loop) -> Option<Stmt> {
    let condition = looped.condition.as_ref()?;
    if looped.kind == LoopKind::Do || !any_expr(Node::Expr(condition), |part| assigned(part).is_some()) {
        return None;
    }
    Some(LOOPS.stmt("discard", &[("value", condition.clone().into())]))
}
