//! How the iterations are handed out: by what schedule, from what size on, and by what numbers.

use crate::choose::LEAST_OPERATIONS;
use crate::clauses::{Sharing, clause};
use crate::code::{self, Code};
use crate::draft::Draft;
use ctree::facts::{Induction, Plan};
use ctree::{BinaryOp, Expr, ExprKind, Loop, Node, NodeMut, Stmt, StmtKind, SymbolId, UnaryOp};

const OPERATIONS_PER_NANOSECOND: u64 = 4;
/// A chunk should take some microseconds, so that fetching it costs little.
const OPERATIONS_PER_CHUNK: u64 = 20_000;
/// With fewer chunks than this, the last ones leave threads idle.
const LEAST_CHUNKS: u64 = 64;

/// The operations of one iteration, as measured if there is a profile.
fn measured(looped: &Loop) -> Option<u64> {
    looped
        .profile
        .as_ref()
        .and_then(|seen| (seen.inclusive_nanoseconds * OPERATIONS_PER_NANOSECOND).checked_div(seen.trips))
}

pub fn usual_trips(looped: &Loop) -> Option<u64> {
    let seen = looped.profile.as_ref().and_then(|seen| seen.trips.checked_div(seen.entries));
    seen.or(looped.facts.as_ref()?.plan.as_ref()?.work.constant_trips)
}

/// A thread takes its chunks in order where its copies rely on that. So does `lastprivate`: LLVM's runtime
/// lets the thread that ran the last iteration steal an earlier one, and then copies out what that one left.
pub fn schedule(looped: &Loop, plan: &Plan, draft: &Draft) -> String {
    if !plan.work.uneven || draft.needs_static_schedule {
        return clause("schedule", "static");
    }
    let by_work = OPERATIONS_PER_CHUNK / measured(looped).unwrap_or(plan.work.guess).max(1);
    let chunk = by_work.min(usual_trips(looped).map_or(16, |trips| trips / LEAST_CHUNKS)).max(1);
    let keeps_values =
        plan.copies.iter().any(|copy| matches!(copy.role, ctree::facts::Role::Private { copy_in: true, .. }))
            || draft.clauses.names(|sharing| sharing == Sharing::Last).next().is_some()
            || draft.needs_own_region()
            || draft.needs_an_iteration;
    clause(
        "schedule",
        &[if keeps_values { "monotonic: dynamic" } else { "dynamic" }, &(1u64 << chunk.ilog2()).to_string()]
            .join(", "),
    )
}

/// Whether the loop has enough work to pay for its threads. `None` if it always has.
pub fn is_worthwhile(code: &Code, looped: &Loop, plan: &Plan, extra_operations: u64) -> Option<Expr> {
    let work = &plan.work;
    let trips = plan.trips.clone().filter(|_| work.constant_trips.is_none());
    let (operations, factors) = match measured(looped) {
        Some(measured) if work.factors.is_empty() || measured > LEAST_OPERATIONS && work.uneven => {
            (measured.max(work.operations), &[][..])
        }
        // Loops whose trip counts are not known may be far longer than was guessed.
        _ => (work.operations * if work.uneven { 8 } else { 1 }, &work.factors[..]),
    };
    let operations =
        operations.max(1).saturating_mul(if trips.is_some() { 1 } else { work.constant_trips? }.max(1));
    let least = ((LEAST_OPERATIONS + extra_operations) / operations).max(trips.is_some().into());
    let mut factors: Vec<Expr> = trips.into_iter().chain(factors.iter().cloned()).collect();
    if factors.len() > 1 {
        factors[0] = code.expr("as_double", &[("value", factors[0].clone().into())]);
    }
    let amount = factors
        .into_iter()
        .reduce(|product, factor| code.binary(BinaryOp::Mul, product, factor))
        .filter(|_| least > 0)?;
    // The figure is an estimate, and should look like one.
    let unit = 10u64.pow(least.ilog10().saturating_sub(1));
    Some(code.binary(BinaryOp::Gt, amount, code.word(least / unit * unit)))
}

/// The value that a canonical loop gives its index first, and whether it declares the index.
pub fn first_value(looped: &Loop) -> Option<(&Expr, bool)> {
    match &looped.initial.as_ref()?.kind {
        StmtKind::Declaration(declaration) => {
            Some((declaration.declarators.first()?.initializer.as_ref()?, true))
        }
        StmtKind::Expr(Expr { kind: ExprKind::Assign { value, .. }, .. }) => Some((value, false)),
        _ => None,
    }
}

/// A canonical loop's condition, with the first value in place of the index.
pub fn is_entered(code: &Code, looped: &Loop, index: SymbolId) -> Option<Expr> {
    let (first, _) = first_value(looped)?;
    let is_exact = !matches!(first.kind, ExprKind::Convert(_))
        || matches!(first.bare().kind, ExprKind::Integer { value: 0, .. })
            && !matches!(looped.condition.as_ref()?.kind, ExprKind::Binary(BinaryOp::Gt | BinaryOp::Ge, ..));
    let is_unsigned = matches!(code.unit.types.resolve(first.ty), ctree::Type::Integer { signed: false, .. });
    let first = if is_exact && !(is_unsigned && matches!(first.kind, ExprKind::Convert(_))) {
        first.clone()
    } else {
        code.expr(
            "cast",
            &[("type", code.type_name(first.ty, first).into()), ("value", first.clone().into())],
        )
    };
    let mut test = looped.condition.clone()?;
    NodeMut::Expr(&mut test).walk(&mut |node| match node {
        NodeMut::Expr(expr) if expr.kind == ExprKind::Name(index) => {
            expr.replace_with(|_| ExprKind::Paren(Box::new(first.clone())))
        }
        _ => {}
    });
    Some(test)
}

/// `first + count * step`, in the variable's type.
pub fn advanced(code: &Code, induction: &Induction, ty: &str, first: &str, count: &str) -> Expr {
    let step = induction.step.clone().unwrap_or_else(|| code.word(1));
    let template = match step.kind {
        _ if code.unit.types.is_pointer(code.unit.symbols[induction.symbol].ty) => "advanced_pointer",
        ExprKind::Integer { value: 1, .. } => "advanced_by_one",
        _ => "advanced",
    };
    code.expr(
        template,
        &[("type", ty.into()), ("first", first.into()), ("count", count.into()), ("step", step.into())],
    )
}

/// Has each iteration set the inductions from its number, and sets them after the loop as well.
/// Returns the statements that start an iteration.
pub fn number(code: &mut Code, draft: &mut Draft, looped: &Loop, plan: &Plan) -> Vec<Stmt> {
    let (number, trips) = draft.numbering(code);
    draft.before.push(code::declare("long", &number));
    draft.clauses.add(Sharing::First, &trips);
    let mut starts = Vec::new();
    let changes = |expr: &&Expr| {
        Node::Expr(expr).any(&mut |node| matches!(node, Node::Expr(Expr { kind: ExprKind::Assign { .. }, .. })) || matches!(node, Node::Expr(Expr { kind: ExprKind::Unary(op, _), .. }) if op.step().is_some()))
    };
    let test = looped.condition.as_ref().filter(|_| looped.kind != ctree::LoopKind::Do).filter(changes);
    let test = test.map(|test| code::stmt("discard", &[("value", test.clone().into())]));
    for induction in &plan.inductions {
        let name = code.name(induction.symbol);
        let (ty, first) = (code.type_of(induction.symbol), code.fresh(&[name, "first"].join("_")));
        draft.before.push(code::define(&ty, &first, name));
        draft.clauses.add(Sharing::Private, name);
        draft.clauses.add(Sharing::First, &first);
        starts.push(code::assign(name, advanced(code, induction, &ty, &first, &number)));
        if induction.live_out || test.is_some() {
            draft.after.push(code::assign(name, advanced(code, induction, &ty, &first, &trips)));
        }
    }
    draft.after.extend(test.clone());
    starts.into_iter().chain(test).collect()
}

/// Leaves `errno` as the last iteration that set it did.
pub fn keep_errno(code: &mut Code, draft: &mut Draft, plan: &Plan, body: &mut Stmt) {
    let location = code.helper("errno");
    let errno = code.expr("errno", &[("location", location.into())]);
    let [total, own] = ["last_errno", "own_errno"].map(|stem| code.fresh(stem));
    draft.before.push(code::define("int", &total, errno.clone()));
    draft.clauses.add(Sharing::Shared, &total);
    draft.locals.push(code::define("int", &own, "0"));
    draft.starts.push(code::assign(errno.clone(), "0"));
    draft.after.push(code::assign(errno.clone(), &total));
    let when = |test: Expr, assignments: Vec<Stmt>| {
        code::stmt("merge_if", &[("test", test.into()), ("assignments", assignments.into())])
    };
    let is_countable = plan.trips.is_some() && plan.inductions.iter().all(|it| it.step.is_some());
    if !plan.work.uneven || draft.needs_static_schedule || !is_countable {
        draft.ends.push(code::assign(&own, errno));
        draft.merges.push(when(code.word(&own), vec![code::assign(total, own)]));
        draft.needs_static_schedule = true;
        return;
    }
    // The threads' iterations are interleaved, so each error is noted with its iteration.
    let ((number, _), [latest, own_latest]) =
        (draft.numbering(code), ["errno_from", "own_errno_from"].map(|stem| code.fresh(stem)));
    let none = code.unary(UnaryOp::Negate, code.word(1));
    draft.before.push(code::define("long", &latest, none.clone()));
    draft.clauses.add(Sharing::Shared, &latest);
    draft.locals.push(code::define("long", &own_latest, none));
    let noted =
        when(errno.clone(), vec![code::assign(&own, errno.clone()), code::assign(&own_latest, number)]);
    body.replace_with(|old| {
        code::list(vec![code::assign(errno, "0"), code::stmt("once", &[("body", old.into())]), noted]).kind
    });
    draft.merges.push(when(
        code.binary(BinaryOp::Gt, code.word(&own_latest), code.word(&latest)),
        vec![code::assign(total, own), code::assign(latest, own_latest)],
    ));
}
