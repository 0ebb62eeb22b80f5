//! The walk that tells whether a structure is a tree: the function, with nothing left but what leads to its calls.

use super::copies::walk_numbered;
use super::names::Role;
use super::splits::guarded;
use super::{TEMPLATES, Writer, call, statement};
use ctree::build::{self, unary, word};
use ctree::recursion::Inspector;
use ctree::syntax::{direct_callee, walk_exprs};
use ctree::{Expr, ExprKind, Node, NodeMut, Stmt, StmtKind, SymbolId, SymbolKind, UnaryOp};
use rewrite::Emitter;

impl Writer<'_> {
    pub(super) fn walker(&self) -> Option<(SymbolId, &Inspector)> {
        let inspector = self.plan.inspector.as_ref()?;
        let member =
            self.plan.members.iter().find(|it| self.parameters(it.function).contains(&inspector.node))?;
        Some((member.function, inspector))
    }

    pub(super) fn inspector(&self, code: &mut Emitter, next_loop: &mut u32) -> Vec<Stmt> {
        let Some((function, inspector)) = self.walker() else { return Vec::new() };
        let nodes = self.function(function).nodes();
        let clauses = Vec::from_iter(nodes.iter().filter_map(|it| {
            if let Node::Stmt(stmt) = it { stmt.as_loop()?.initial.as_ref() } else { None }
        }));
        let mut body = code.duplicate(&self.function(function).body, next_loop);
        walk_numbered(NodeMut::Stmt(&mut body), &mut 0, &mut |number, node| {
            let (NodeMut::Stmt(stmt), Node::Stmt(original)) = (node, nodes[number as usize]) else { return };
            let is_return = matches!(original.kind, StmtKind::Return(_));
            let is_kept = inspector.kept.contains(&number) && !is_return;
            if !is_kept
                && !self.declares_type(original)
                && !clauses.iter().any(|it| std::ptr::eq(*it, original))
            {
                let mut left = self.visits(function, inspector, original);
                left.extend(is_return.then(|| TEMPLATES.stmt("leave", &[])));
                stmt.replace_with(|_| build::block(left).kind);
            }
        });
        let parameters = self.declarations(&inspector.parameters).join(", ");
        let (name, walk) = (self.name(function), self.names.of(function, Role::Walk));
        let visit = TEMPLATES.stmt("visit", &[("node", self.name(inspector.node).into())]);
        let holes = [
            ("purpose", format!("{name} with nothing but what leads to its calls.").into()),
            ("declarator", format!("void {walk}(struct bfca_task_seen *bfca_seen, {parameters})").into()),
            ("body", build::block(vec![visit, body]).into()),
        ];
        let arguments =
            [vec![unary(UnaryOp::AddressOf, word("bfca_seen"))], self.words(&inspector.parameters)].concat();
        let test = [
            ("function", name.into()),
            ("name", self.names.of(function, Role::IsTree).into()),
            ("parameters", parameters.into()),
            ("walk", walk.into()),
            ("arguments", arguments.into()),
        ];
        vec![TEMPLATES.stmt("copied_function", &holes), TEMPLATES.stmt("is_tree_function", &test)]
    }

    fn declares_type(&self, stmt: &Stmt) -> bool {
        let StmtKind::Declaration(declaration) = &stmt.kind else { return false };
        declaration.declarators.iter().all(|it| self.unit.symbols[it.symbol].kind == SymbolKind::Typedef)
    }

    /// The calls of a simple statement.
    fn visits(&self, function: SymbolId, inspector: &Inspector, stmt: &Stmt) -> Vec<Stmt> {
        let mut all = Vec::new();
        walk_exprs(Node::Stmt(stmt), &mut |expr| {
            if let ExprKind::Call { callee, arguments } = &expr.kind
                && direct_callee(self.unit, callee) == Some(function)
            {
                let needed = arguments
                    .iter()
                    .zip(self.parameters(function))
                    .filter(|it| inspector.parameters.contains(&it.1));
                let arguments: Vec<Expr> =
                    [word("bfca_seen")].into_iter().chain(needed.map(|it| it.0.clone())).collect();
                let conditions = analysis::recursion::guards(stmt, expr)
                    .unwrap_or_default()
                    .into_iter()
                    .map(|it| (it.0.clone(), it.1));
                all.push(guarded(
                    conditions,
                    statement(call(self.names.of(function, Role::Walk), arguments)),
                ));
            }
        });
        all
    }
}
