//! Small questions about the shape of expressions.

use crate::{
    BinaryOp, Declaration, Declarator, Expr, ExprKind, Loop, Node, SizeOperand, Stmt, StmtKind, SymbolId,
    SymbolKind, UnaryOp, Unit,
};
use std::collections::BTreeSet;

/// The lvalue that an assignment, `++` or `--` changes.
pub fn assigned(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Assign { target, .. } => Some(target.without_parens()),
        ExprKind::Unary(op, operand) if op.step().is_some() => Some(operand.without_parens()),
        _ => None,
    }
}

pub fn walk_exprs<'a>(node: Node<'a>, visit: &mut impl FnMut(&'a Expr)) {
    node.walk(&mut |node| {
        if let Node::Expr(expr) = node {
            visit(expr);
        }
    });
}

pub fn any_expr<'a>(node: Node<'a>, mut test: impl FnMut(&'a Expr) -> bool) -> bool {
    node.any(&mut |node| matches!(node, Node::Expr(expr) if test(expr)))
}

pub fn any_stmt<'a>(node: Node<'a>, mut test: impl FnMut(&'a Stmt) -> bool) -> bool {
    node.any(&mut |node| matches!(node, Node::Stmt(stmt) if test(stmt)))
}

pub fn has_loop(node: Node) -> bool {
    any_stmt(node, |stmt| stmt.as_loop().is_some())
}

pub fn operands(expr: &Expr) -> Vec<&Expr> {
    let children = Node::Expr(expr).children().into_iter();
    children.filter_map(|child| if let Node::Expr(operand) = child { Some(operand) } else { None }).collect()
}

/// The symbols that are named anywhere in the node.
pub fn named_in(node: Node) -> BTreeSet<SymbolId> {
    let mut named = BTreeSet::new();
    node.walk(&mut |inner| named.extend(named_by(inner)));
    named
}

/// The declarators anywhere in the node, in source order.
pub fn declarators_in(node: Node<'_>) -> Vec<&Declarator> {
    let mut declarators = Vec::new();
    node.walk(&mut |inner| {
        if let Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) = inner {
            declarators.extend(&declaration.declarators);
        }
    });
    declarators
}

pub fn declared_in(node: Node) -> BTreeSet<SymbolId> {
    declarators_in(node).into_iter().map(|declarator| declarator.symbol).collect()
}

/// The declaration of the symbol, if this very statement is one.
pub fn declaration_of(stmt: &Stmt, symbol: SymbolId) -> Option<&Declaration> {
    match &stmt.kind {
        StmtKind::Declaration(it) if it.declarators.iter().any(|it| it.symbol == symbol) => Some(it),
        _ => None,
    }
}

/// The variables that are assigned by name, in whole or in part.
pub fn assigned_in(unit: &Unit, node: Node) -> BTreeSet<SymbolId> {
    let mut variables = BTreeSet::new();
    walk_exprs(node, &mut |expr| variables.extend(assigned(expr).and_then(|it| root_variable(unit, it))));
    variables
}

/// Whether the statement has this `break` or `continue` for the loop around it.
pub fn jumps(stmt: &Stmt, jump: &StmtKind) -> bool {
    match &stmt.kind {
        StmtKind::Loop(_) => false,
        StmtKind::Switch { .. } if *jump == StmtKind::Break => false,
        own if own == jump => true,
        _ => {
            let mut children = Node::Stmt(stmt).children().into_iter();
            children.any(|child| matches!(child, Node::Stmt(inner) if jumps(inner, jump)))
        }
    }
}

/// Each `break`, `return` and `goto` that leaves the loop, in the order of the text.
pub fn exits(looped: &Loop) -> Vec<&Stmt> {
    let mut labels = Vec::new();
    Node::Stmt(&looped.body).walk(&mut |node| {
        if let Node::Stmt(Stmt { kind: StmtKind::Label { name, .. }, .. }) = node {
            labels.push(name.as_str());
        }
    });
    let mut found = Vec::new();
    find_exits(Node::Stmt(&looped.body), &labels, true, &mut found);
    found
}

fn find_exits<'p>(node: Node<'p>, labels: &[&str], mut break_leaves: bool, found: &mut Vec<&'p Stmt>) {
    if let Node::Stmt(stmt) = node {
        match &stmt.kind {
            StmtKind::Return(_) => found.push(stmt),
            StmtKind::Break if break_leaves => found.push(stmt),
            StmtKind::Goto(label) if !labels.contains(&label.as_str()) => found.push(stmt),
            StmtKind::Loop(_) | StmtKind::Switch { .. } => break_leaves = false,
            _ => {}
        }
    }
    node.children().into_iter().for_each(|child| find_exits(child, labels, break_leaves, found));
}

pub fn mentions(expr: &Expr, symbol: SymbolId) -> bool {
    any_expr(Node::Expr(expr), |part| part.kind == ExprKind::Name(symbol))
}

/// The symbols that this very node names.
pub fn named_by(node: Node<'_>) -> &[SymbolId] {
    match node {
        Node::Expr(Expr { kind: ExprKind::Name(symbol), .. }) => std::slice::from_ref(symbol),
        Node::Expr(Expr { kind: ExprKind::Opaque(opaque), .. })
        | Node::Stmt(Stmt { kind: StmtKind::Opaque(opaque), .. }) => &opaque.mentions,
        _ => &[],
    }
}

/// Whether the node is text that is not modelled.
pub fn is_unmodelled(node: Node<'_>) -> bool {
    matches!(
        node,
        Node::Expr(Expr { kind: ExprKind::Opaque(_) | ExprKind::Template(_), .. })
            | Node::Stmt(Stmt { kind: StmtKind::Opaque(_) | StmtKind::Template(_), .. })
    )
}

/// Whether it assigns, or does something that cannot be seen. Calls are left to the caller.
pub fn assigns(expr: &Expr) -> bool {
    Node::Expr(expr).any(&mut |node| {
        is_unmodelled(node)
            || matches!(node, Node::Stmt(_))
            || matches!(node, Node::Expr(part) if assigned(part).is_some())
    })
}

pub fn calls(expr: &Expr) -> bool {
    any_expr(Node::Expr(expr), |part| matches!(part.kind, ExprKind::Call { .. }))
}

pub fn without_casts(expr: &Expr) -> &Expr {
    match &expr.bare().kind {
        ExprKind::Cast { operand, .. } => without_casts(operand),
        _ => expr.bare(),
    }
}

pub fn is_zero(expr: &Expr) -> bool {
    matches!(without_casts(expr).kind, ExprKind::Integer { value: 0, .. })
}

/// The operands of a chain of one operator: `a, b, c`.
pub fn chain(expr: &Expr, op: BinaryOp) -> Vec<&Expr> {
    match &expr.without_parens().kind {
        ExprKind::Binary(found, left, right) if *found == op => [chain(left, op), chain(right, op)].concat(),
        _ => vec![expr.without_parens()],
    }
}

/// The function that a call names.
pub fn direct_callee(unit: &Unit, callee: &Expr) -> Option<SymbolId> {
    match &callee.bare().kind {
        ExprKind::Unary(UnaryOp::Deref | UnaryOp::AddressOf, inner) => direct_callee(unit, inner),
        _ => callee.as_name().filter(|symbol| unit.symbols[*symbol].kind == SymbolKind::Function),
    }
}

/// The pointer and the integer of `a[i]`, whichever way round they were written.
pub fn pointer_and_index<'a>(unit: &Unit, base: &'a Expr, index: &'a Expr) -> (&'a Expr, &'a Expr) {
    if unit.types.is_integer(base.ty) { (index, base) } else { (base, index) }
}

/// The array that a pointer expression is the decay of.
pub fn decayed_array<'a>(unit: &Unit, pointer: &'a Expr) -> Option<&'a Expr> {
    Some(pointer.bare()).filter(|array| unit.types.is_array(array.ty))
}

/// The type of the struct or union that `base.name` or `base->name` looks into.
pub fn record_of(unit: &Unit, base: &Expr, arrow: bool) -> Option<crate::TypeId> {
    if arrow { unit.types.pointee(base.ty) } else { Some(base.ty) }
}

/// The lvalue that this one is a member or an element of, with no pointer in between.
pub fn enclosing<'a>(unit: &Unit, lvalue: &'a Expr) -> Option<&'a Expr> {
    match &lvalue.without_parens().kind {
        ExprKind::Member { base, arrow: false, .. } => Some(base.without_parens()),
        ExprKind::Member { base: pointer, arrow: true, .. } | ExprKind::Unary(UnaryOp::Deref, pointer) => {
            decayed_array(unit, pointer)
        }
        ExprKind::Index { base, index } => decayed_array(unit, pointer_and_index(unit, base, index).0),
        ExprKind::Unary(UnaryOp::Real | UnaryOp::Imaginary, whole) => Some(whole.without_parens()),
        _ => None,
    }
}

/// The variable that an lvalue lies in, with no pointer in between.
pub fn root_variable(unit: &Unit, lvalue: &Expr) -> Option<SymbolId> {
    match lvalue.without_parens().kind {
        ExprKind::Name(symbol) => Some(symbol),
        _ => root_variable(unit, enclosing(unit, lvalue)?),
    }
}

pub fn is_in_union(unit: &Unit, lvalue: &Expr) -> bool {
    let here = match &lvalue.without_parens().kind {
        ExprKind::Member { base, name, arrow } => {
            let path = record_of(unit, base, *arrow).and_then(|ty| unit.types.member_path(ty, name));
            path.is_none_or(|path| path.iter().any(|(record, _)| record.is_union))
        }
        _ => false,
    };
    here || enclosing(unit, lvalue).is_some_and(|outer| is_in_union(unit, outer))
}

/// Whether two expressions are written alike, parentheses aside.
pub fn same(left: &Expr, right: &Expr) -> bool {
    if macro_of(left) != macro_of(right) {
        return false;
    }
    let (left, right) = (left.bare(), right.bare());
    let alike = match (&left.kind, &right.kind) {
        (ExprKind::Integer { value: a, .. }, ExprKind::Integer { value: b, .. }) => a == b,
        (ExprKind::Float(a), ExprKind::Float(b)) => a == b,
        (ExprKind::Name(a), ExprKind::Name(b)) => a == b,
        (ExprKind::Unary(a, _), ExprKind::Unary(b, _)) => a == b,
        (ExprKind::Binary(a, ..), ExprKind::Binary(b, ..)) => a == b,
        (ExprKind::Member { name: a, .. }, ExprKind::Member { name: b, .. }) => a == b,
        (ExprKind::SizeOf { value: Some(a), .. }, ExprKind::SizeOf { value: Some(b), .. }) => return a == b,
        (ExprKind::Conditional { .. }, ExprKind::Conditional { .. })
        | (ExprKind::Call { .. }, ExprKind::Call { .. })
        | (ExprKind::Index { .. }, ExprKind::Index { .. })
        | (ExprKind::Cast { .. }, ExprKind::Cast { .. }) => true,
        _ => false,
    };
    let (lefts, rights) = (Node::Expr(left).children(), Node::Expr(right).children());
    let same_pair = |pair| matches!(pair, (&Node::Expr(a), &Node::Expr(b)) if same(a, b));
    alike && left.ty == right.ty && lefts.len() == rights.len() && lefts.iter().zip(&rights).all(same_pair)
}

/// The macro that a constant comes from, parentheses and conversions aside.
pub fn macro_of(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Paren(inner) | ExprKind::Convert(inner) => expr.macro_name().or_else(|| macro_of(inner)),
        _ => expr.macro_name(),
    }
}

/// Whether the operand of a `sizeof` is left unevaluated.
pub fn is_unevaluated(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::SizeOf { operand: SizeOperand::Expr(_), value: Some(_) })
}

/// The `printf` conversions that a format may hold. One that is not a literal may hold any.
pub fn may_convert(format: Option<&Expr>, conversion: char) -> bool {
    let Some(ExprKind::String(text)) = format.map(|format| &without_casts(format).kind) else { return true };
    text.split('%').skip(1).any(|rest| {
        rest.trim_start_matches(|c: char| "0123456789.*$#+-' hlLqjzt\"".contains(c)).starts_with(conversion)
    })
}

/// A pragma has no text of its own if an `#endif` follows it. Then this gives that of what it governs.
pub fn governed_span(stmt: &Stmt) -> Option<crate::Span> {
    match &stmt.kind {
        StmtKind::Pragma { body: Some(body), .. } => stmt.origin.span().or_else(|| governed_span(body)),
        _ => stmt.origin.span(),
    }
}
