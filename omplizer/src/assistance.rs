//! The code that assists a loop's iterations: first ones that run alone, replayed statements, members that count,
//! and turns on error paths.

use crate::LOOPS;
use crate::draft::{Draft, Numbering};
use crate::iterations::{self, Counter};
use crate::units::Context;
use ctree::build::{self, word};
use ctree::facts::{Assistance, DryRun, Plan, Subject};
use ctree::syntax::named_in;
use ctree::{BinaryOp, Expr, Node, Stmt, StmtKind, Templates, UnaryOp};
use rewrite::openmp::Sharing;
use rewrite::{Emitter, turns};

const DRY_RUN: Templates = Templates(include_str!("../templates/dry_run.c"));
/// It takes as long as some five iterations, and several times that if those are vectorized.
const LEAST_TRIPS_FOR_A_DRY_RUN: u32 = 64;

/// The user's loop for as long as `ready` does not hold. It has no first clause.
pub fn first_iterations(context: &mut Context, original: &Stmt, ready: &Expr) -> Stmt {
    let mut copy = context.code.duplicate(original, context.next_loop);
    if let StmtKind::Loop(looped) = &mut copy.kind
        && let Some(condition) = &mut looped.condition
    {
        let waits = build::unary(UnaryOp::Not, ready.clone());
        condition.replace_with(|old| build::binary(BinaryOp::And, old, waits).kind);
    }
    copy
}

pub fn take_turns(context: &mut Context, draft: &mut Draft, assistance: &Assistance) {
    if assistance.waiting_calls.is_empty() {
        return;
    }
    let code = &mut context.code;
    draft.reservations.push(turns::is_outermost());
    let holes = [
        ("table", table(code, draft, "turns").into()),
        ("own", code.fresh("iteration").into()),
        ("number", draft.numbering(code).number.into()),
    ];
    draft.before.extend(assistance.may_exit.then(|| turns::statement("catch_faults", &[])));
    draft
        .locals
        .push(turns::statement(if assistance.may_exit { "join_with_spare_stack" } else { "join" }, &holes));
    draft.each.insert(0, turns::statement("begin_iteration", &holes));
    draft.ends.insert(0, turns::statement("leave", &[]));
    context.definitions.extend(turns::definitions(assistance.may_exit));
}

/// Gives the file the functions that the guard calls.
pub fn dry_run(context: &mut Context, draft: &mut Draft, dry_run: &DryRun) {
    context.definitions.push(DRY_RUN.stmt("bookkeeping", &[]));
    context.definitions.push(build::list(build::lines(&dry_run.code)));
    let trips = draft.numbering(&mut context.code).trips;
    draft.worthwhile.push(build::binary(BinaryOp::Ge, word(trips), word(LEAST_TRIPS_FOR_A_DRY_RUN)));
}

/// Reserves a table through which the threads wait for each other.
pub fn table(code: &mut Emitter, draft: &mut Draft, stem: &str) -> String {
    let name = code.fresh(stem);
    let holes = [("pool", (&name).into()), code.helpers.hole("table")];
    draft.outer.push(LOOPS.stmt("declare_table", &holes));
    draft.reservations.push(LOOPS.untyped("table_reserved", &holes));
    draft.releases.push(LOOPS.stmt("release", &holes));
    draft.clauses.add(Sharing::Shared, &name);
    draft.threads_wait = true;
    name
}

/// Each iteration sets its copies of the members, and the loop's end the members themselves.
pub fn count_members(code: &mut Emitter, draft: &mut Draft, plan: &Plan, assistance: &Assistance) {
    for member in &assistance.members {
        let Numbering { number, trips } = draft.numbering(code);
        let text = ctree::print::expr(code.unit, &member.lvalue);
        let counter = Counter {
            ty: member.lvalue.ty,
            type_name: code.type_name(member.lvalue.ty, &member.lvalue),
            first: code.fresh(&[&text, "first"].join("_")),
            step: member.step.clone(),
        };
        let is_its_copy = |it: &&ctree::facts::Privatization| {
            matches!(it.subject, Subject::Location { .. }) && it.name == text
        };
        let stand_in = plan.copies.iter().find(is_its_copy).and_then(|it| draft.stand_ins.get(&it.name));
        let own = stand_in.map_or_else(|| member.lvalue.clone(), word);
        draft.before.push(build::define_as(&counter.type_name, &counter.first, member.lvalue.clone()));
        draft.clauses.add(Sharing::FirstPrivate, &counter.first);
        draft.each.push(build::assign(own, counter.after(code, &number)));
        draft.after.push(build::assign(member.lvalue.clone(), counter.after(code, &trips)));
    }
}

/// `original` and `edited` are the loop's body, as the user has it and as the threads run it.
pub fn replay(context: &mut Context, draft: &mut Draft, plan: &Plan, original: &Stmt, edited: &Stmt) {
    let Some(Assistance { replayed, replay_depth: Some(depth), .. }) = &plan.assistance else { return };
    let [mut afterwards, mut at_start] = [original, edited].map(|body| {
        let stmts = replayed.iter().filter_map(|at| body.statements().get(*at as usize));
        Vec::from_iter(stmts.map(|it| context.code.duplicate(it, context.next_loop)))
    });
    let code = &mut context.code;
    draft.needs_static_schedule = true;
    draft.needs_an_iteration = true;
    let counts =
        |it: &Stmt| plan.inductions.iter().any(|index| named_in(Node::Stmt(it)).contains(&index.symbol));
    if *depth == 1 && !afterwards.iter().any(counts) && draft.each.is_empty() {
        draft
            .starts
            .push(build::when(LOOPS.untyped("is_later_thread", &[code.helpers.hole("thread")]), at_start));
        if afterwards.iter().any(|it| matches!(it.kind, StmtKind::Declaration(_))) {
            afterwards = vec![build::block(afterwards)];
        }
        draft.after.append(&mut afterwards);
        return;
    }
    let Numbering { number, trips } = draft.numbering(code);
    let [earlier, is_first] = ["earlier", "is_first"].map(|stem| code.fresh(stem));
    let set = iterations::set_inductions(code, draft, plan, &earlier);
    let up_to = |end: &str, stmts: &mut Vec<Stmt>| {
        let holes = [
            ("earlier", (&earlier).into()),
            ("end", end.into()),
            ("depth", depth.to_string().into()),
            ("set", set.clone().into()),
            ("stmts", build::block(std::mem::take(stmts)).into()),
        ];
        LOOPS.stmt("replay", &holes)
    };
    draft.locals.push(build::define_as("int", &is_first, "1"));
    draft.each.push(build::when(
        word(&is_first),
        vec![build::assign(&is_first, "0"), up_to(&number, &mut at_start)],
    ));
    draft.after.push(up_to(&trips, &mut afterwards));
}
