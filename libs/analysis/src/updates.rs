//! Reduction recognition, by pattern: statements that only combine a value into a place, so that their order
//! does not matter or can be restored. These are sums and their kin, and minima and maxima with what is
//! assigned beside them. A floating-point sum counts too, and the verdict says that it is reordered.
//!
//! This looks at one statement. Whether the place is used in no other way is for the caller to see.

use crate::identity::Identity;
use crate::library::plain_name;
use crate::symbolic::Scalar;
use crate::whole::{PointsToQuery, Whole};
use ctree::facts::Extremum;
use ctree::syntax::{self, assigns, chain, direct_callee, same};
use ctree::{BinaryOp, Expr, ExprKind, Function, Node, Stmt, StmtKind, Type, UnaryOp, Unit};
use std::collections::HashMap;

/// Tells the statements apart, by the address of the place that each updates.
pub type UpdateId = Identity;

/// The part that an lvalue plays in such a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Reduction(BinaryOp),
    Extremum(Extremum),
    /// Assigned whenever the extremum is.
    Companion,
    /// A load that a thread with its own copy may make when the sequential program would not.
    HoistedLoad,
}

pub type Tags = HashMap<Identity, (Update, UpdateId)>;

struct Finder<'a, 'p> {
    whole: &'a Whole<'p>,
    index: usize,
    unit: &'p Unit,
    tags: Tags,
}

/// `candidate` is taken when it compares with `current` as `rule` says.
struct Choice<'p> {
    rule: Extremum,
    current: Vec<&'p Expr>,
    hoisted: Vec<&'p Expr>,
}

pub fn find<'p>(whole: &Whole<'p>, index: usize, function: &'p Function) -> Tags {
    let mut finder = Finder { whole, index, unit: &whole.program.units[index], tags: Tags::new() };
    finder.visit(Node::Stmt(&function.body), false);
    finder.tags
}

fn statements(stmt: &Stmt) -> Vec<&Stmt> {
    match &stmt.kind {
        StmtKind::Block(stmts) => stmts.iter().flat_map(statements).collect(),
        StmtKind::Empty => Vec::new(),
        _ => vec![stmt],
    }
}

/// The condition and the two values of a body that only returns one of them.
fn returned_choice<'p>(body: &'p Stmt) -> Option<(&'p Expr, &'p Expr, &'p Expr)> {
    let returned = |stmt: &'p Stmt| match statements(stmt)[..] {
        [Stmt { kind: StmtKind::Return(Some(value)), .. }] => Some(value),
        _ => None,
    };
    Some(match statements(body)[..] {
        [Stmt { kind: StmtKind::If { condition, then, otherwise: Some(otherwise) }, .. }] => {
            (condition, returned(then)?, returned(otherwise)?)
        }
        [Stmt { kind: StmtKind::If { condition, then, otherwise: None }, .. }, last] => {
            (condition, returned(then)?, returned(last)?)
        }
        [only] => match &returned(only)?.bare().kind {
            ExprKind::Conditional { condition, then: Some(then), otherwise } => {
                (&**condition, &**then, &**otherwise)
            }
            _ => return None,
        },
        _ => return None,
    })
}

/// The comparison in a condition, and whether the condition is its negation.
fn comparison(condition: &Expr) -> Option<(BinaryOp, &Expr, &Expr, bool)> {
    match &condition.bare().kind {
        ExprKind::Unary(UnaryOp::Not, inner) => {
            comparison(inner).map(|(op, left, right, negated)| (op, left, right, !negated))
        }
        ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge), left, right) => {
            Some((*op, left, right, false))
        }
        _ => None,
    }
}

impl<'p> Finder<'_, 'p> {
    /// `is_value` says that the node may give a statement expression its value.
    fn visit(&mut self, node: Node<'p>, is_value: bool) {
        match node {
            Node::Stmt(Stmt { kind: StmtKind::Expr(expr), .. }) if !is_value => self.discarded(expr),
            Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => {
                if let Some(step) = &looped.step {
                    self.discarded(step);
                }
                self.skip_unless_better(&statements(&looped.body));
            }
            Node::Stmt(Stmt { kind: StmtKind::If { condition, then, otherwise }, .. }) => {
                let then = statements(then);
                let otherwise = otherwise.as_deref().map_or(Vec::new(), statements);
                if then.is_empty() != otherwise.is_empty() {
                    self.guarded_assignments(condition, then.is_empty(), &[then, otherwise].concat());
                }
            }
            _ => {}
        }
        let is_value = matches!(node, Node::Expr(_))
            || is_value
                && matches!(node, Node::Stmt(Stmt { kind: StmtKind::Block(_) | StmtKind::Label { .. }, .. }));
        for child in node.children() {
            self.visit(child, is_value);
        }
    }

    fn tag(&mut self, lvalue: &Expr, update: Update, updated: &Expr) {
        // The outer statement comes first, and what it controls is no update of its own.
        self.tags.entry(Identity::of(lvalue.bare())).or_insert((update, Identity::of(updated.bare())));
    }

    /// Whether evaluating it twice gives the same, and does nothing else.
    fn is_pure(&self, expr: &Expr) -> bool {
        let impure_call = |part: &Expr| {
            let ExprKind::Call { callee, .. } = &part.kind else { return false };
            let Some(function) =
                direct_callee(self.unit, callee).map(|it| self.whole.objects.of(self.index, it))
            else {
                return true;
            };
            match self.whole.known_function(function) {
                Some(known) => {
                    !known.writes.is_empty() || known.effect_kind().is_some() || known.manages_memory
                }
                None => {
                    self.whole.objects.body(function).is_none()
                        || !self.whole.summaries.of(function).may_write.is_empty()
                }
            }
        };
        !assigns(expr) && !syntax::any_expr(Node::Expr(expr), impure_call)
    }

    /// C leaves open whether `x = x + f()` reads `x` before the call, and so loses what that adds.
    fn has_call_that_sets(&self, value: &Expr, target: &Expr) -> bool {
        let Whole { objects, pointers, summaries, .. } = self.whole;
        let query = PointsToQuery { unit: self.unit, index: self.index, objects, pointers };
        let sets = |function| pointers.may_meet(&summaries.of(function).may_write, &query.holders(target));
        syntax::any_expr(Node::Expr(value), |call| {
            let ExprKind::Call { callee, .. } = &call.kind else { return false };
            query.pointees(callee).iter().filter(|it| objects.body(*it).is_some()).any(sets)
        })
    }

    fn discarded(&mut self, expr: &'p Expr) {
        for part in chain(expr, BinaryOp::Comma) {
            match &part.kind {
                ExprKind::Cast { operand, .. } if *self.unit.types.resolve(part.ty) == Type::Void => {
                    self.discarded(operand)
                }
                ExprKind::Unary(op, target)
                    if op.step().is_some() && self.is_associative(BinaryOp::Add, target, target) =>
                {
                    self.tag(target, Update::Reduction(BinaryOp::Add), target);
                }
                ExprKind::Assign { op: Some(op), target, value } => {
                    let op = if *op == BinaryOp::Sub { BinaryOp::Add } else { *op };
                    if self.is_associative(op, target, value) {
                        self.tag(target, Update::Reduction(op), target);
                    }
                }
                ExprKind::Assign { op: None, target, value }
                    if self.is_pure(target) && !self.has_call_that_sets(value, target) =>
                {
                    let choice = self.chosen_by_value(target, value);
                    if !choice.is_some_and(|choice| self.tag_choice(target, choice)) {
                        self.spelled_out_reduction(target, value);
                    }
                }
                _ => {}
            }
        }
    }

    /// Whether applying `op` in the type of `computed`, then storing, is associative for the target.
    fn is_associative(&self, op: BinaryOp, target: &Expr, computed: &Expr) -> bool {
        let types = &self.unit.types;
        let is_bitwise = matches!(op, BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor);
        match types.resolve(target.ty) {
            Type::Bool => matches!(op, BinaryOp::BitAnd | BinaryOp::BitOr),
            Type::Integer { .. } => {
                types.is_integer(computed.ty) && (is_bitwise || matches!(op, BinaryOp::Add | BinaryOp::Mul))
            }
            Type::Float { .. } => {
                matches!(op, BinaryOp::Add | BinaryOp::Mul)
                    && matches!(types.resolve(computed.ty), Type::Float { .. })
            }
            Type::Complex(_) => matches!(op, BinaryOp::Add | BinaryOp::Mul),
            _ => false,
        }
    }

    /// `x = a + x - b`, `x = x && e`.
    fn spelled_out_reduction(&mut self, target: &'p Expr, value: &'p Expr) {
        let ExprKind::Binary(op, ..) = syntax::without_casts(value).kind else { return };
        let op = if op == BinaryOp::Sub { BinaryOp::Add } else { op };
        let current = if matches!(op, BinaryOp::And | BinaryOp::Or) {
            let operands = chain(value.bare(), op);
            let Some(at) = operands.iter().position(|operand| same(operand, target)) else { return };
            if !self.unit.types.is_integer(target.ty) || !self.tag_hoisted_loads(&operands[at + 1..], target)
            {
                return;
            }
            operands[at]
        } else {
            let Some(current) = self.accumulator(op, target, value) else { return };
            current
        };
        self.tag(target, Update::Reduction(op), target);
        self.tag(current, Update::Reduction(op), target);
    }

    fn accumulator(&self, op: BinaryOp, target: &Expr, expr: &'p Expr) -> Option<&'p Expr> {
        let types = &self.unit.types;
        let keeps_all_bits =
            types.is_floating(target.ty) || types.size_of(expr.ty) >= types.size_of(target.ty);
        let is_truncated_to_bool =
            *types.resolve(expr.ty) == Type::Bool && *types.resolve(target.ty) != Type::Bool;
        if !self.is_associative(op, target, expr)
            || !keeps_all_bits
            || is_truncated_to_bool
            || types.is_floating(target.ty) != types.is_floating(expr.ty)
        {
            return None;
        }
        match &expr.kind {
            ExprKind::Paren(inner) | ExprKind::Convert(inner) | ExprKind::Cast { operand: inner, .. } => {
                self.accumulator(op, target, inner)
            }
            ExprKind::Binary(BinaryOp::Sub, left, _) if op == BinaryOp::Add => {
                self.accumulator(op, target, left)
            }
            ExprKind::Binary(found, left, right) if *found == op => {
                self.accumulator(op, target, left).or_else(|| self.accumulator(op, target, right))
            }
            _ => same(expr, target).then_some(expr),
        }
    }

    /// Marks the loads of expressions that will be evaluated more often than before, if nothing else
    /// in them can trap. Returns whether that is so.
    fn tag_hoisted_loads(&mut self, exprs: &[&'p Expr], updated: &Expr) -> bool {
        let mut loads = Vec::new();
        let mut traps = exprs.iter().any(|expr| !self.is_pure(expr));
        for expr in exprs {
            syntax::walk_exprs(Node::Expr(expr), &mut |part| match &part.kind {
                ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor)
                    if self.unit.types.is_integer(part.ty) =>
                {
                    traps |= !matches!(divisor.bare().kind, ExprKind::Integer { value: 1.., .. });
                }
                ExprKind::Call { callee, .. } => {
                    let function =
                        direct_callee(self.unit, callee).map(|it| self.whole.objects.of(self.index, it));
                    let known = function.and_then(|it| self.whole.known_function(it));
                    traps |= known.is_none_or(|known| {
                        !known.reads.is_empty() || known.sets_errno && self.whole.summaries.reads_errno
                    });
                }
                ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Unary(UnaryOp::Deref, _) => {
                    loads.push(part)
                }
                _ => {}
            });
        }
        if traps {
            return false;
        }
        for load in loads {
            self.tag(load, Update::HoistedLoad, updated);
        }
        true
    }

    /// Whether every value of the expression, as it is before any conversion, is one of `ty` too.
    fn fits(&self, expr: &Expr, ty: ctree::TypeId) -> bool {
        let scalar = |ty| Scalar::of(&self.unit.types, ty);
        match (scalar(expr.bare().ty), scalar(ty)) {
            (Some(Scalar::Float { bytes: from }), Some(Scalar::Float { bytes: to })) => from <= to,
            (Some(Scalar::Int { bits, .. }), Some(Scalar::Float { bytes })) => bits < bytes * 8,
            (Some(Scalar::Int { bits: from, signed }), Some(Scalar::Int { bits: to, signed: to_signed })) => {
                if signed == to_signed {
                    from <= to
                } else {
                    !signed && from < to
                }
            }
            _ => false,
        }
    }

    /// Reads a condition as "take `candidate` instead of `target`", and gives the mention of the target.
    fn rule(
        &self,
        condition: &'p Expr,
        negated: bool,
        target: &Expr,
        candidate: &Expr,
    ) -> Option<(Extremum, &'p Expr)> {
        let (op, left, right, inverted) = comparison(condition)?;
        let (op, new, current) =
            if same(right, target) { (op, left, right) } else { (op.swapped(), right, left) };
        let is_exact =
            self.fits(candidate, target.ty) && self.fits(candidate, new.ty) && self.fits(current, current.ty);
        (same(current, target) && same(new, candidate) && self.is_pure(candidate) && is_exact).then(|| {
            (Extremum::new(op, negated != inverted, self.unit.types.is_floating(target.ty)), current)
        })
    }

    /// `m = e < m ? e : m`, `m = fmin(m, e)`, or a call of a function of the user's that does the same.
    fn chosen_by_value(&self, target: &'p Expr, value: &'p Expr) -> Option<Choice<'p>> {
        match &value.bare().kind {
            ExprKind::Conditional { condition, then: Some(then), otherwise } => {
                let (kept, candidate, negated) =
                    if same(then, target) { (then, otherwise, true) } else { (otherwise, then, false) };
                let (rule, compared) = self.rule(condition, negated, target, candidate)?;
                (same(kept, target) && self.fits(kept, kept.ty)).then(|| Choice {
                    rule,
                    current: vec![compared, kept],
                    hoisted: Vec::new(),
                })
            }
            ExprKind::Call { callee, arguments } if arguments.len() == 2 => {
                let at = arguments.iter().position(|argument| same(argument, target))?;
                let is_exact = self.fits(target, arguments[at].ty)
                    && self.fits(target, value.bare().ty)
                    && self.fits(&arguments[1 - at], target.ty);
                if !is_exact || !self.fits(&arguments[1 - at], arguments[1 - at].ty) {
                    return None;
                }
                let rule = self.rule_of_function(direct_callee(self.unit, callee)?, at)?;
                Some(Choice { rule, current: vec![&arguments[at]], hoisted: Vec::new() })
            }
            _ => None,
        }
    }

    /// How a function of two parameters chooses between them, if `current` holds the running value.
    fn rule_of_function(&self, function: ctree::SymbolId, current: usize) -> Option<Extremum> {
        let function = self.whole.objects.of(self.index, function);
        let Some(definition) = self.whole.objects.body(function) else {
            self.whole.known_function(function)?;
            return match plain_name(self.whole.objects.name(function)) {
                "fmin" | "fminf" | "fminl" => Some(Extremum::Fmin),
                "fmax" | "fmaxf" | "fmaxl" => Some(Extremum::Fmax),
                _ => None,
            };
        };
        let (condition, then, otherwise) = returned_choice(&definition.function.body)?;
        let parameter = |at: usize| definition.function.parameters.get(at).map(|it| it.symbol);
        let (kept, candidate, negated) = if then.as_name() == parameter(current) {
            (then, otherwise, true)
        } else {
            (otherwise, then, false)
        };
        let inside = Finder {
            whole: self.whole,
            index: definition.unit,
            unit: &self.whole.program.units[definition.unit],
            tags: Tags::new(),
        };
        let names_match =
            kept.as_name()? == parameter(current)? && candidate.as_name()? == parameter(1 - current)?;
        if !names_match {
            return None;
        }
        let (rule, _) = inside.rule(condition, negated, kept.bare(), candidate)?;
        Some(rule)
    }

    /// Returns whether the choice can be made on a private copy.
    fn tag_choice(&mut self, target: &'p Expr, choice: Choice<'p>) -> bool {
        if !self.tag_hoisted_loads(&choice.hoisted, target) {
            return false;
        }
        for lvalue in choice.current.into_iter().chain([target]) {
            self.tag(lvalue, Update::Extremum(choice.rule), target);
        }
        true
    }

    /// `if (e >= m) continue; m = e;` at the end of a loop's body.
    fn skip_unless_better(&mut self, body: &[&'p Stmt]) {
        let Some(at) = body.iter().rposition(|stmt| !matches!(stmt.kind, StmtKind::Expr(_))) else { return };
        if let StmtKind::If { condition, then, otherwise: None } = &body[at].kind
            && matches!(statements(then)[..], [Stmt { kind: StmtKind::Continue, .. }])
        {
            self.guarded_assignments(condition, true, &body[at + 1..]);
        }
    }

    /// `if (valid && e < m) { m = e; where = i; }`
    fn guarded_assignments(&mut self, condition: &'p Expr, negated: bool, stmts: &[&'p Stmt]) {
        let Some(mut assignments) = self.plain_assignments(stmts) else { return };
        let tests = chain(condition, if negated { BinaryOp::Or } else { BinaryOp::And });
        for (at, test) in tests.iter().enumerate() {
            for chosen in 0..assignments.len() {
                let (target, value) = assignments[chosen];
                let Some((rule, compared)) = self.rule(test, negated, target, value) else { continue };
                assignments.remove(chosen);
                let mut hoisted = tests[at + 1..].to_vec();
                hoisted.extend(assignments.iter().map(|(_, value)| *value));
                if self.tag_choice(target, Choice { rule, current: vec![compared], hoisted }) {
                    for (companion, _) in assignments {
                        self.tag(companion, Update::Companion, target);
                    }
                }
                return;
            }
        }
    }

    /// Each target with its value, if the statements only assign.
    fn plain_assignments(&self, stmts: &[&'p Stmt]) -> Option<Vec<(&'p Expr, &'p Expr)>> {
        let mut assignments = Vec::new();
        for stmt in stmts {
            let StmtKind::Expr(expr) = &stmt.kind else { return None };
            for part in chain(expr, BinaryOp::Comma) {
                let ExprKind::Assign { op: None, target, value } = &part.kind else { return None };
                if !self.is_pure(target) {
                    return None;
                }
                assignments.push((&**target, &**value));
            }
        }
        Some(assignments)
    }
}
