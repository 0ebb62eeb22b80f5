//! Keeps an inspector's answer for as long as the loops around its site leave alone what it reads.

use crate::LOOPS;
use crate::units::Context;
use ctree::facts::Plan;
use ctree::{Stmt, build};
use rewrite::guard;

/// The statements that run the plan's inspectors if `passed` is true, and update it.
pub fn statements(context: &mut Context, plan: &Plan, passed: &str) -> Vec<Stmt> {
    let inspections = guard::inspections(&mut context.code, &plan.guard, passed);
    let outlasted = context.around.iter().rev().take(plan.inspection_outlasts.unwrap_or(0) as usize);
    let Some(&outer) = outlasted.take_while(|id| !context.choice.orders.contains_key(id)).last() else {
        return inspections;
    };
    let answer = context.code.fresh_in_file("inspected");
    let holes = [("passed", passed.into()), ("answer", answer.into()), ("inspections", inspections.into())];
    context.before_loops.entry(outer).or_default().push(LOOPS.stmt("unanswered", &holes));
    vec![LOOPS.stmt("inspect_once", &holes)]
}

/// Puts the variables for the answers before a loop, once the sites in it are rewritten.
pub fn declare_answers(context: &mut Context, stmt: &mut Stmt, is_in_block: bool) {
    let Some(answers) = stmt.as_loop().and_then(|looped| context.before_loops.remove(&looped.id)) else {
        return;
    };
    let together = if is_in_block && !context.code.unit.is_c89() { build::list } else { build::block };
    stmt.replace_with(|old| together([answers, vec![old]].concat()).kind);
}
