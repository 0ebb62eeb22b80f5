//! Visiting the children of a node, in source order.

use crate::{Expr, ExprKind, LoopKind, Origin, Piece, SizeOperand, Stmt, StmtKind};

#[derive(Clone, Copy, Debug)]
pub enum Node<'a> {
    Stmt(&'a Stmt),
    Expr(&'a Expr),
}

#[derive(Debug)]
pub enum NodeMut<'a> {
    Stmt(&'a mut Stmt),
    Expr(&'a mut Expr),
}

/// Nearly all nodes have few, which then need no allocation.
pub type Children<T> = smallvec::SmallVec<[T; 4]>;

/// One definition serves shared and mutable references.
macro_rules! children {
    ($name:ident, $node:ident $(, $mut:tt)?) => {
        fn $name<'a>(node: $node<'a>) -> Children<$node<'a>> {
            let (stmt, expr) = ($node::Stmt, $node::Expr);
            let piece = |piece: &'a $($mut)? Piece| match piece {
                Piece::Text(_) => None,
                Piece::Expr(hole) => Some(expr(hole)),
                Piece::Stmt(hole) => Some(stmt(hole)),
            };
            macro_rules! each {
                ($list:expr) => { IntoIterator::into_iter(&$($mut)? $list) };
            }
            let mut all = Children::new();
            match node {
                $node::Stmt(parent) => match &$($mut)? parent.kind {
                    StmtKind::Empty | StmtKind::Goto(_) | StmtKind::Break | StmtKind::Continue | StmtKind::Opaque(_) => {}
                    StmtKind::Expr(value) => all.push(expr(value)),
                    StmtKind::Declaration(declaration) => {
                        for declarator in each!(declaration.declarators) {
                            all.extend(each!(declarator.written.lengths).chain(each!(declarator.initializer)).map(expr));
                        }
                    }
                    StmtKind::Function(function) => {
                        let function = &$($mut)? **function;
                        for parameter in each!(function.parameters) {
                            all.extend(each!(parameter.written.lengths).map(expr));
                        }
                        all.push(stmt(&$($mut)? function.body));
                    }
                    StmtKind::Block(stmts) => all.extend(each!(*stmts).map(stmt)),
                    StmtKind::If { condition, then, otherwise } => {
                        all.extend([expr(condition), stmt(then)]);
                        all.extend(each!(*otherwise).map(|branch| stmt(branch)));
                    }
                    StmtKind::Loop(looped) => {
                        let looped = &$($mut)? **looped;
                        all.extend(each!(looped.initial).map(stmt));
                        all.extend(each!(looped.condition).chain(each!(looped.step)).map(expr));
                        let at = if looped.kind == LoopKind::Do { 0 } else { all.len() };
                        all.insert(at, stmt(&$($mut)? looped.body));
                    }
                    StmtKind::Switch { selector, body } => all.extend([expr(selector), stmt(body)]),
                    StmtKind::Case { value, last, body } => {
                        all.push(expr(value));
                        all.extend(each!(*last).map(expr));
                        all.push(stmt(body));
                    }
                    StmtKind::Default(body) | StmtKind::Label { body, .. } => all.push(stmt(body)),
                    StmtKind::Return(value) => all.extend(each!(*value).map(expr)),
                    StmtKind::Pragma { body, .. } => all.extend(each!(*body).map(|body| stmt(body))),
                    StmtKind::Claim(claim) => all.push(stmt(&$($mut)? claim.body)),
                    StmtKind::Template(template) => all.extend(each!(template.pieces).filter_map(piece)),
                },
                $node::Expr(parent) => match &$($mut)? parent.kind {
                    ExprKind::Integer { .. }
                    | ExprKind::Float(_)
                    | ExprKind::String(_)
                    | ExprKind::Name(_)
                    | ExprKind::Folded { .. }
                    | ExprKind::Opaque(_) => {}
                    ExprKind::Paren(operand)
                    | ExprKind::Unary(_, operand)
                    | ExprKind::Convert(operand)
                    | ExprKind::Member { base: operand, .. }
                    | ExprKind::SizeOf { operand: SizeOperand::Expr(operand), .. } => all.push(expr(operand)),
                    ExprKind::Binary(_, left, right)
                    | ExprKind::Assign { target: left, value: right, .. }
                    | ExprKind::Index { base: left, index: right } => all.extend([expr(left), expr(right)]),
                    ExprKind::Conditional { condition, then, otherwise } => {
                        all.push(expr(condition));
                        all.extend(each!(*then).map(|then| expr(then)));
                        all.push(expr(otherwise));
                    }
                    ExprKind::Call { callee, arguments } => {
                        all.push(expr(callee));
                        all.extend(each!(*arguments).map(expr));
                    }
                    ExprKind::Cast { to, operand } | ExprKind::CompoundLiteral { to, list: operand } => {
                        all.extend(each!(to.lengths).map(expr));
                        all.push(expr(operand));
                    }
                    ExprKind::SizeOf { operand: SizeOperand::Type(written), .. } => {
                        all.extend(each!(written.lengths).map(expr));
                    }
                    ExprKind::InitList(list) => all.extend(each!(*list).map(|entry| expr(&$($mut)? entry.value))),
                    ExprKind::Statements(block) => all.push(stmt(block)),
                    ExprKind::Template(template) => all.extend(each!(template.pieces).filter_map(piece)),
                },
            }
            all
        }
    };
}

children!(children, Node);
children!(children_mut, NodeMut, mut);

impl<'a> Node<'a> {
    /// Whether it is that very node, and not just an equal one.
    pub fn is(self, other: Node) -> bool {
        match (self, other) {
            (Node::Stmt(own), Node::Stmt(other)) => std::ptr::eq(own, other),
            (Node::Expr(own), Node::Expr(other)) => std::ptr::eq(own, other),
            _ => false,
        }
    }

    pub fn children(self) -> Children<Node<'a>> {
        children(self)
    }

    pub fn origin(self) -> Origin {
        match self {
            Node::Stmt(stmt) => stmt.origin,
            Node::Expr(expr) => expr.origin,
        }
    }

    /// Visits this node and then, where `visit` returns true, the nodes below it.
    pub fn walk_while(self, visit: &mut impl FnMut(Node<'a>) -> bool) {
        if visit(self) {
            self.children().into_iter().for_each(|child| child.walk_while(visit));
        }
    }

    pub fn walk(self, visit: &mut impl FnMut(Node<'a>)) {
        self.walk_while(&mut |node| {
            visit(node);
            true
        });
    }

    pub fn any(self, test: &mut impl FnMut(Node<'a>) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }
}

impl<'a> NodeMut<'a> {
    pub fn children(self) -> Children<NodeMut<'a>> {
        children_mut(self)
    }

    pub fn as_node(&self) -> Node<'_> {
        match self {
            NodeMut::Stmt(stmt) => Node::Stmt(stmt),
            NodeMut::Expr(expr) => Node::Expr(expr),
        }
    }

    pub fn origin_mut(&mut self) -> &mut Origin {
        match self {
            NodeMut::Stmt(stmt) => &mut stmt.origin,
            NodeMut::Expr(expr) => &mut expr.origin,
        }
    }

    pub fn reborrow(&mut self) -> NodeMut<'_> {
        match self {
            NodeMut::Stmt(stmt) => NodeMut::Stmt(stmt),
            NodeMut::Expr(expr) => NodeMut::Expr(expr),
        }
    }

    /// Visits children before their parent, so that a replacement is not visited again.
    pub fn walk(mut self, visit: &mut impl FnMut(NodeMut<'_>)) {
        self.reborrow().children().into_iter().for_each(|child| child.walk(visit));
        visit(self);
    }
}

impl Stmt {
    /// Visits the statements inside this one, and then this one.
    pub fn walk_stmts_mut(&mut self, visit: &mut impl FnMut(&mut Stmt)) {
        NodeMut::Stmt(self).walk(&mut |node| {
            if let NodeMut::Stmt(stmt) = node {
                visit(stmt);
            }
        });
    }
}
