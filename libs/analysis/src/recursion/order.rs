//! What a recursion does besides touching memory: output and exits, which can keep their order, and all that cannot.

use super::Obstacle;
use super::family::Family;
use crate::library::{Behaviour, Effect, Returns, plain_name};
use crate::steering::SKIP;
use crate::whole::{Definition, Location, ObjectId, PointsToQuery};
use ctree::syntax::{
    any_expr, any_stmt, chain, direct_callee, is_unmodelled, is_zero, jumps, same, without_casts,
};
use ctree::{BinaryOp, Directive, Expr, ExprKind, Node, Stmt, StmtKind, Storage, Unit};
use std::collections::BTreeSet;

/// How a task makes a call of the C library keep its place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Treatment {
    /// It writes into the task's buffer, in place of its stream.
    Buffered,
    /// It waits until all that comes before it is done.
    Awaited,
}

pub fn treatment(unit: &Unit, call: &Expr) -> Option<Treatment> {
    let ExprKind::Call { callee, .. } = &call.kind else { return None };
    let function = &unit.symbols[direct_callee(unit, callee)?];
    // That stream has no buffer, so what is written there shows at once.
    let is_warning =
        any_expr(Node::Expr(call), |it| it.as_name().is_some_and(|it| unit.symbols[it].name == "stderr"));
    match plain_name(&function.name) {
        "printf" | "puts" | "putchar" | "fprintf" | "fputs" | "fputc" | "putc" | "fwrite" => {
            Some(if is_warning { Treatment::Awaited } else { Treatment::Buffered })
        }
        "fflush" | "perror" | "exit" | "_exit" | "_Exit" | "abort" | "trap" | "__assert_fail" => {
            Some(Treatment::Awaited)
        }
        _ => None,
    }
}

/// Whether it is a loop that does not count towards a bound, so that bad input may keep it going.
pub fn is_open_loop(stmt: &Stmt) -> bool {
    let Some(looped) = stmt.as_loop() else { return false };
    let Some((condition, step)) = looped.condition.as_ref().zip(looped.step.as_ref()) else { return true };
    let ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge, left, right) =
        &condition.bare().kind
    else {
        return true;
    };
    let is_compared = |index: &Expr| [left, right].iter().any(|it| same(it.bare(), index));
    !any_expr(
        Node::Expr(step),
        |it| matches!(&it.kind, ExprKind::Unary(op, index) if op.step().is_some() && is_compared(index)),
    )
}

#[derive(Default)]
pub struct Order {
    /// The functions whose own text has such calls.
    pub ordered: BTreeSet<ObjectId>,
    pub may_exit: bool,
}

struct Walk<'a, 'p> {
    family: &'a Family<'a, 'p>,
    function: ObjectId,
    index: usize,
    unit: &'p Unit,
    /// The calls whose values are not used.
    discarded: Vec<&'p Expr>,
    order: &'a mut Order,
}

pub fn check<'p>(family: &Family<'_, 'p>) -> Result<Order, Obstacle> {
    let whole = family.whole;
    if let Some(found) = &whole.summaries.floating_environment {
        return Err(Obstacle::at(
            family,
            found.location,
            format!("`{}` acts on one thread's floating-point environment", found.name),
        ));
    }
    let mut order = Order::default();
    for &function in &family.reach {
        for Definition { unit: index, function: text } in whole.objects[function].definitions() {
            let unit = &whole.program.units[index];
            let mut walk = Walk { family, function, index, unit, discarded: Vec::new(), order: &mut order };
            let mut result = Ok(());
            Node::Stmt(&text.body).walk_while(&mut |node| {
                if result.is_ok() {
                    result = walk
                        .check(node)
                        .map_err(|reason| Obstacle::at(family, Location::of(index, node), reason));
                }
                result.is_ok()
            });
            result?;
        }
    }
    let mut names = whole.program.units.iter().flat_map(|it| it.symbols.iter()).map(|it| it.1.name.as_str());
    if !order.ordered.is_empty() && names.any(|it| matches!(it, "flockfile" | "ftrylockfile")) {
        return Err(Obstacle::new("it may print to a stream that the calling thread has locked"));
    }
    match family.recursive().find(|it| whole.objects.body(*it).is_none()) {
        Some(function) => Err(Obstacle::new(format!(
            "another definition may take the place of `{}`",
            family.name(function)
        ))),
        None => Ok(order),
    }
}

impl<'p> Walk<'_, 'p> {
    fn check(&mut self, node: Node<'p>) -> Result<(), String> {
        match node {
            _ if is_unmodelled(node) => Err("it has code that is not modelled".to_owned()),
            Node::Stmt(stmt) => self.check_stmt(stmt),
            Node::Expr(expr) => self.check_expr(expr),
        }
    }

    fn check_stmt(&mut self, stmt: &'p Stmt) -> Result<(), String> {
        let has_cleanup = |it: &ctree::Declarator| self.unit.symbols[it.symbol].has_attribute("cleanup");
        let reason = match &stmt.kind {
            StmtKind::Expr(expr) => {
                self.discarded.extend(chain(without_casts(expr), BinaryOp::Comma));
                return Ok(());
            }
            StmtKind::Declaration(it) if it.declarators.iter().any(has_cleanup) => {
                "it has a variable with a cleanup function"
            }
            StmtKind::Pragma { text, .. }
                if Directive::parse(text).starts_with(&SKIP) && self.family.own.contains(&self.function) =>
            {
                "you have marked it with `#pragma bfca skip`"
            }
            StmtKind::Claim(it) if it.kind != ctree::ClaimKind::Skip => {
                "a part of it has been rewritten already"
            }
            StmtKind::Claim(_) if self.family.own.contains(&self.function) => {
                "you have marked it with `bfca: skip`"
            }
            _ if self.unit.runs_openmp(stmt) => "it has OpenMP inside",
            _ => return Ok(()),
        };
        Err(reason.to_owned())
    }

    fn check_expr(&mut self, expr: &'p Expr) -> Result<(), String> {
        let whole = self.family.whole;
        let qualifiers = self.unit.types.qualifiers(expr.ty);
        if qualifiers.volatile || qualifiers.atomic {
            return Err("it uses volatile or atomic memory, whose accesses must keep their order".to_owned());
        }
        match &expr.kind {
            ExprKind::Name(symbol) => {
                let object = &whole.objects[whole.objects.of(self.index, *symbol)];
                if object.storage() == Some(Storage::Thread) || object.irregular && object.storage().is_some()
                {
                    return Err(format!(
                        "other threads might use another `{}`",
                        self.unit.symbols[*symbol].name
                    ));
                }
            }
            ExprKind::Statements(block) => {
                let leaves = |it: &Stmt| matches!(it.kind, StmtKind::Return(_) | StmtKind::Goto(_));
                if any_stmt(Node::Stmt(block), leaves)
                    || jumps(block, &StmtKind::Break)
                    || jumps(block, &StmtKind::Continue)
                {
                    return Err("it jumps out of a statement expression".to_owned());
                }
            }
            ExprKind::Call { callee, .. } => self.check_callees(callee, expr)?,
            _ => {}
        }
        Ok(())
    }

    fn check_callees(&mut self, pointer: &'p Expr, call: &'p Expr) -> Result<(), String> {
        let whole = self.family.whole;
        let query = PointsToQuery {
            unit: self.unit,
            index: self.index,
            objects: &whole.objects,
            pointers: &whole.pointers,
        };
        for callee in query.pointees(pointer).iter() {
            let name = whole.objects.name(callee);
            match whole.known_function(callee) {
                Some(known) => self.check_library(known, name, call, callee)?,
                None if callee == ObjectId::UNKNOWN => {
                    return Err("the effects of a function pointer are unknown".to_owned());
                }
                None if whole.objects[callee].is_function() && whole.objects.body(callee).is_none() => {
                    return Err(format!("the effects of `{name}` are unknown"));
                }
                None => {}
            }
        }
        Ok(())
    }

    fn check_library(
        &mut self,
        known: &Behaviour,
        name: &str,
        call: &'p Expr,
        callee: ObjectId,
    ) -> Result<(), String> {
        let whole = self.family.whole;
        let ExprKind::Call { arguments, .. } = &call.kind else { return Ok(()) };
        let is_direct = self.family.callee(self.index, call) == Some(callee);
        let treatment = treatment(self.unit, call).filter(|_| is_direct);
        let format = known.format.map(|it| arguments.get(it.index()));
        let converts = |letter| format.is_some_and(|it| ctree::syntax::may_convert(it, letter));
        if known.returns == Some(Returns::Errno)
            || converts('m')
                && format.flatten().is_some_and(|it| matches!(without_casts(it).kind, ExprKind::String(_)))
        {
            return Err("it uses `errno`".to_owned());
        }
        let keeps_state = known.resumes || known.resumes_from.is_some() || known.refills.is_some();
        if known.unknown_memory
            || known.arguments_list.is_some()
            || keeps_state
            || converts('n') && whole.summaries.counts_output
        {
            return Err(format!("the effects of `{name}` are unknown"));
        }
        if let Some(callback) = known.calls.and_then(|it| arguments.get(it.index())).filter(|_| is_direct) {
            self.check_callees(callback, call)?;
        }
        let has_effects = |it: &Expr| {
            let is_call = matches!(it.kind, ExprKind::Call { .. });
            let callee = self.family.callee(self.index, it);
            is_call
                && callee.is_none_or(|it| {
                    whole
                        .known_function(it)
                        .map_or(whole.summaries.of(it).side_effect.is_some(), |it| it.effect.is_some())
                })
        };
        if treatment.is_some() && arguments.iter().any(|it| any_expr(Node::Expr(it), has_effects)) {
            return Err(format!("an argument of `{name}` may print too"));
        }
        match (known.effect, treatment) {
            (None, _) => return Ok(()),
            // Its memory lasts until the function returns, which is after the join.
            (Some(Effect::State), _) if plain_name(name) == "alloca" => return Ok(()),
            (Some(Effect::Io), Some(Treatment::Awaited)) => {}
            (Some(Effect::Io), Some(_)) if self.discarded.iter().any(|it| std::ptr::eq(*it, call)) => {}
            (Some(Effect::Exit), Some(_)) if matches!(&arguments[..], [status] if is_zero(status)) => {
                return Err(format!("`{name}` may end a search, which later calls would take much further"));
            }
            (Some(Effect::Exit), Some(_)) if self.may_exit() => self.order.may_exit = true,
            (Some(Effect::Exit | Effect::ReturnsTwice), _) => {
                return Err(format!("`{name}` may leave it while later calls are running"));
            }
            (Some(Effect::Io | Effect::Clock), _) => {
                return Err(format!("input or output through `{name}` must keep its order"));
            }
            _ => return Err(format!("`{name}` changes the C library's own state")),
        }
        self.order.ordered.insert(self.function);
        Ok(())
    }

    /// Nothing must be left that could see what later calls have done.
    fn may_exit(&self) -> bool {
        let summaries = &self.family.whole.summaries;
        !(summaries.has_exit_handlers
            || summaries.handles_signals
            || summaries.starts_threads
            || self.family.whole.pointers.is_open)
    }
}
