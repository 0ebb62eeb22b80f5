//! What a rule's condition can ask. An answer that is not known is `None`, and then the rule does not apply.

use crate::build::Builder;
use crate::matching::Bound;
use crate::rules::Rule;
use ctree::facts::Verdict;
use ctree::syntax::{any_expr, assigned, direct_callee, is_unmodelled, named_by, root_variable, same};
use ctree::{
    BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, Storage, SymbolId, SymbolKind, Type, UnaryOp, Unit,
};
use std::collections::BTreeSet;

pub const ABOUT_LOOPS: [&str; 3] = ["parallel", "independent", "well_formed"];
const OF_TWO: [&str; 4] = ["same", "same_type", "mentions", "assigns"];
const VALUES: [&str; 3] = ["length", "fold", "flat"];

#[derive(Clone, Copy)]
pub enum Constant {
    Integer(i128),
    Real(f64),
}

impl Constant {
    pub fn as_integer(self) -> Option<i128> {
        if let Constant::Integer(value) = self { Some(value) } else { None }
    }

    fn as_real(self) -> f64 {
        match self {
            Constant::Integer(value) => value as f64,
            Constant::Real(value) => value,
        }
    }
}

/// The named constant that it is, but for parentheses and conversions.
pub fn named<'a>(unit: &Unit, expr: &'a Expr) -> Option<&'a Expr> {
    match &expr.kind {
        _ if unit.constant_name(expr).is_some() => Some(expr),
        ExprKind::Paren(inner) | ExprKind::Convert(inner) => named(unit, inner),
        _ => None,
    }
}

/// `None` also if it leaves the range of its type, and for a named constant, which another build may change.
pub fn constant(unit: &Unit, expr: &Expr) -> Option<Constant> {
    if named(unit, expr).is_some() {
        return None;
    }
    let expr = expr.without_parens();
    let value = match &expr.kind {
        ExprKind::Integer { value, .. } | ExprKind::Folded { value, .. } => Constant::Integer(*value),
        ExprKind::SizeOf { value, .. } => Constant::Integer((*value)?.into()),
        ExprKind::Float(text) => Constant::Real(text.trim_end_matches(['f', 'F']).parse().ok()?),
        ExprKind::Name(id) => match unit.symbols[*id].kind {
            SymbolKind::EnumConstant(value) => Constant::Integer(value),
            _ => return None,
        },
        ExprKind::Convert(inner)
        | ExprKind::Cast { operand: inner, .. }
        | ExprKind::Unary(UnaryOp::Plus, inner) => constant(unit, inner)?,
        ExprKind::Unary(UnaryOp::Negate, inner) => match constant(unit, inner)? {
            Constant::Integer(value) => Constant::Integer(-value),
            Constant::Real(value) => Constant::Real(-value),
        },
        ExprKind::Binary(op, left, right) => combined(*op, constant(unit, left)?, constant(unit, right)?)?,
        _ => return None,
    };
    match *unit.types.resolve(expr.ty) {
        Type::Float { bytes: 4, .. } => Some(Constant::Real(f64::from(value.as_real() as f32))),
        Type::Float { bytes: 8, .. } => Some(Constant::Real(value.as_real())),
        Type::Integer { bytes: bytes @ ..=8, signed, .. } => {
            let limit = 1i128 << (8 * bytes - u32::from(signed));
            (if signed { -limit } else { 0 }..limit).contains(&value.as_integer()?).then_some(value)
        }
        _ => None,
    }
}

fn combined(op: BinaryOp, left: Constant, right: Constant) -> Option<Constant> {
    let order = match (left, right) {
        (Constant::Integer(a), Constant::Integer(b)) => a.cmp(&b),
        _ => left.as_real().partial_cmp(&right.as_real())?,
    };
    let integers = left.as_integer().zip(right.as_integer());
    Some(Constant::Integer(match (op, integers) {
        (BinaryOp::Eq, _) => order.is_eq().into(),
        (BinaryOp::Ne, _) => order.is_ne().into(),
        (BinaryOp::Lt, _) => order.is_lt().into(),
        (BinaryOp::Le, _) => order.is_le().into(),
        (BinaryOp::Gt, _) => order.is_gt().into(),
        (BinaryOp::Ge, _) => order.is_ge().into(),
        (BinaryOp::Add, Some((a, b))) => a.checked_add(b)?,
        (BinaryOp::Sub, Some((a, b))) => a.checked_sub(b)?,
        (BinaryOp::Mul, Some((a, b))) => a.checked_mul(b)?,
        (BinaryOp::Div, Some((a, b))) => a.checked_div(b)?,
        (BinaryOp::Rem, Some((a, b))) => a.checked_rem(b)?,
        (BinaryOp::BitAnd, Some((a, b))) => a & b,
        (BinaryOp::BitOr, Some((a, b))) => a | b,
        (BinaryOp::Shl, Some((a, b @ 0..63))) => a << b,
        _ => return None,
    }))
}

/// Finds the mistakes that would otherwise only keep a rule from applying.
pub fn check(rule: &Rule) -> Result<(), String> {
    let mut problem = None;
    for (node, is_condition) in rule
        .replacement
        .nodes()
        .into_iter()
        .map(|it| (it, false))
        .chain([(Node::Expr(&rule.condition), true)])
    {
        ctree::syntax::walk_exprs(node, &mut |it| match (rule.primitive(it), &it.kind) {
            (Some((name, given)), _) if given.len() != 1 + usize::from(OF_TWO.contains(&name)) => {
                problem = Some(format!("`{name}` is given the wrong number of arguments"))
            }
            (Some((name, _)), _) if !is_condition && !VALUES.contains(&name) => {
                problem = Some(format!("`{name}` can stand only in a condition"))
            }
            (None, ExprKind::Call { callee, .. }) if is_condition => {
                problem = Some(format!("a condition cannot ask `{}`", ctree::print::expr(&rule.unit, callee)))
            }
            _ => {}
        });
    }
    problem.map_or(Ok(()), Err)
}

pub struct Asker<'b, 'a, 'u> {
    pub builder: &'b mut Builder<'a, 'u>,
    pub matched: &'b [Node<'a>],
    pub pure: &'b BTreeSet<SymbolId>,
    /// The function's variables whose addresses are taken.
    pub addressed: &'b BTreeSet<SymbolId>,
}

impl<'a> Asker<'_, 'a, '_> {
    pub fn holds(&mut self, condition: &'a Expr) -> Option<bool> {
        let condition = condition.bare();
        match (&condition.kind, self.builder.rule.primitive(condition)) {
            (ExprKind::Unary(UnaryOp::Not, inner), _) => self.holds(inner).map(|it| !it),
            (ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right), _) => {
                let decisive = Some(*op == BinaryOp::Or);
                let left = self.holds(left);
                let right = if left == decisive { left } else { self.holds(right) };
                if right == decisive { right } else { left.and(right) }
            }
            (_, Some((name, arguments))) if !VALUES.contains(&name) => self.answer(name, arguments),
            _ => {
                let value = self.builder.expr(condition)?;
                Some(constant(self.builder.unit, &value)?.as_real() != 0.0)
            }
        }
    }

    fn answer(&mut self, name: &str, arguments: &'a [Expr]) -> Option<bool> {
        let bound = arguments[0].as_name().and_then(|it| {
            self.builder.bindings.get(self.builder.rule.unit.symbols[it].name.as_str()).copied()
        });
        let first = self.builder.expr(&arguments[0]);
        let second = arguments.get(1).and_then(|it| self.builder.expr(it));
        let code = if let Some(Bound::Node(node)) = bound { node } else { Node::Expr(first.as_ref()?) };
        let unit = &*self.builder.unit;
        let ty = first.as_ref().map(|it| it.ty);
        Some(match name {
            "pure" => !code
                .any(&mut |it| self.has_effect(it) || matches!(it, Node::Expr(it) if assigned(it).is_some())),
            "jumps" => jumps(code, false, false),
            "mentions" => second?.as_name().map(|id| code.any(&mut |it| named_by(it).contains(&id)))?,
            "assigns" => self.may_change(code, &second?),
            "same" => same(&first?, &second?),
            "same_type" => unit.types.resolve(ty?) == unit.types.resolve(second?.ty),
            "constant" => unit.is_constant(&first?),
            "power_of_two" => {
                constant(unit, &first?)?.as_integer().is_some_and(|it| it > 0 && it.count_ones() == 1)
            }
            "is_variable" => first?.as_name().is_some_and(|it| unit.symbols[it].storage().is_some()),
            "is_integer" => unit.types.is_integer(ty?),
            "is_unsigned" => {
                matches!(unit.types.resolve(ty?), Type::Integer { signed: false, .. } | Type::Bool)
            }
            "is_floating" => unit.types.is_floating(ty?),
            "is_pointer" => unit.types.is_pointer(ty?),
            "is_array" => unit.types.is_array(ty?),
            _ => self.about_loops(name, first?.as_name()?)?,
        })
    }

    fn has_effect(&self, node: Node) -> bool {
        let unit = &*self.builder.unit;
        let Node::Expr(expr) = node else { return is_unmodelled(node) };
        let qualifiers = unit.types.qualifiers(expr.ty);
        let is_impure_call = match &expr.kind {
            ExprKind::Call { callee, .. } => {
                direct_callee(unit, callee).is_none_or(|it| !self.pure.contains(&it))
            }
            _ => false,
        };
        is_unmodelled(node) || qualifiers.volatile || qualifiers.atomic || is_impure_call
    }

    /// Whether running the code may change the value.
    fn may_change(&self, code: Node, value: &Expr) -> bool {
        let unit = &*self.builder.unit;
        let is_private = |id: SymbolId| {
            let symbol = &unit.symbols[id];
            matches!(symbol.storage(), Some(Storage::Automatic | Storage::Register))
                && unit.types.is_scalar(symbol.ty)
                && !self.addressed.contains(&id)
        };
        let reads_memory = any_expr(Node::Expr(value), |it| match it.kind {
            ExprKind::Name(id) => unit.symbols[id].storage().is_some() && !is_private(id),
            _ => {
                crate::typing::is_lvalue(it) && !matches!(it.kind, ExprKind::Paren(_))
                    || matches!(it.kind, ExprKind::Call { .. })
            }
        });
        code.any(&mut |node| {
            if let Node::Expr(expr) = node
                && let Some(target) = assigned(expr)
            {
                return match root_variable(unit, target) {
                    Some(id) if is_private(id) => ctree::syntax::mentions(value, id),
                    _ => reads_memory,
                };
            }
            is_unmodelled(node) || reads_memory && self.has_effect(node)
        })
    }

    /// Of all the loops in the match that step the variable.
    fn about_loops(&self, name: &str, index: SymbolId) -> Option<bool> {
        let mut all = Vec::new();
        for node in self.matched {
            node.walk(&mut |it| all.extend(if let Node::Stmt(it) = it { it.as_loop() } else { None }));
        }
        let is_index = |it: &ctree::facts::Variable| it.symbol == index && it.control;
        all.retain(|it| it.facts.as_ref().is_none_or(|facts| facts.variables.iter().any(is_index)));
        let facts =
            all.iter().map(|it| it.facts.as_ref()).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())?;
        Some(facts.into_iter().all(|facts| {
            let is_parallel = facts.verdict == Verdict::Parallel && !facts.reassociates;
            let carries_nothing = |plan: &ctree::facts::Plan| {
                plan.copies.is_empty() && plan.inductions.len() == 1 && !plan.keeps_errno
            };
            match name {
                "well_formed" => facts.well_formed,
                "parallel" => is_parallel,
                _ => is_parallel && facts.plan.as_ref().is_some_and(carries_nothing),
            }
        }))
    }
}

/// Whether control may leave or enter the code other than at its ends.
fn jumps(node: Node, in_loop: bool, in_switch: bool) -> bool {
    let kind = if let Node::Stmt(Stmt { kind, .. }) = node { kind } else { &StmtKind::Empty };
    match kind {
        StmtKind::Break => !in_loop && !in_switch,
        StmtKind::Continue => !in_loop,
        StmtKind::Goto(_) | StmtKind::Return(_) | StmtKind::Label { .. } => true,
        StmtKind::Case { .. } | StmtKind::Default(_) if !in_switch => true,
        _ => {
            let in_loop = in_loop || matches!(kind, StmtKind::Loop(_));
            let in_switch = in_switch || matches!(kind, StmtKind::Switch { .. });
            is_unmodelled(node) || node.children().into_iter().any(|it| jumps(it, in_loop, in_switch))
        }
    }
}
