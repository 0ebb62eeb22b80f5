//! A function's static variable moves to file scope, so that the function and its clones share it.

use crate::frame::mentioned_in;
use crate::output::REAL;
use crate::scene::declared_in;
use ctree::{
    Declaration, ExprKind, Function, Names, Node, NodeMut, Origin, Stmt, StmtKind, SymbolId, SymbolKind, Unit,
};
use looper::syntax::{any_expr, is_unmodelled, named_by};

fn declares(stmt: &Stmt, symbol: SymbolId) -> Option<&Declaration> {
    match &stmt.kind {
        StmtKind::Declaration(it) if it.declarators.iter().any(|it| it.symbol == symbol) => Some(it),
        _ => None,
    }
}

/// Whether its declaration means the same before the function, and every use can be given its new name.
pub fn can_hoist(unit: &Unit, function: &Function, symbol: SymbolId) -> bool {
    let body = Node::Stmt(&function.body);
    let mut own: Vec<SymbolId> =
        function.parameters.iter().map(|it| it.symbol).chain([function.symbol]).collect();
    own.extend(declared_in(body));
    let is_in_the_way = &mut |node| match node {
        Node::Stmt(stmt @ Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
            let is_type = |it: &ctree::Declarator| unit.symbols[it.symbol].kind == SymbolKind::Typedef;
            let needs_function = || {
                mentioned_in([node]).iter().any(|it| own.contains(it))
                    || any_expr(
                        node,
                        |it| matches!(&it.kind, ExprKind::String(text) if text.starts_with("__")),
                    )
                    || node.any(&mut is_unmodelled)
            };
            !declaration.tags.is_empty()
                || declaration.declarators.iter().any(is_type)
                || declares(stmt, symbol).is_some() && needs_function()
        }
        _ => is_unmodelled(node) && !named_by(node).is_empty(),
    };
    let names_it = |node: Node| matches!(node, Node::Stmt(Stmt { kind: StmtKind::Pragma { text, .. }, .. }) if text.starts_with("omp"));
    !body.any(is_in_the_way) && !body.any(&mut |node| names_it(node))
}

/// It moves with the other variables of its declaration. Nothing happens if it has moved already.
pub fn hoist(unit: &mut Unit, symbol: SymbolId, names: &mut Names) {
    for item in &mut unit.items {
        let mut moved = None;
        item.walk_stmts_mut(&mut |function| {
            let StmtKind::Function(function) = &mut function.kind else { return };
            function.body.walk_stmts_mut(&mut |stmt| {
                if declares(stmt, symbol).is_some() {
                    stmt.replace_with(|old| {
                        moved = Some(old);
                        StmtKind::Empty
                    });
                }
            });
        });
        let Some(mut moved) = moved else { continue };
        NodeMut::Stmt(&mut moved).walk(&mut |mut node| *node.origin_mut() = Origin::New);
        for id in declared_in(Node::Stmt(&moved)) {
            unit.symbols[id].name = names.fresh(&unit.symbols[id].name);
        }
        return item.replace_with(|function| {
            REAL.stmt("before", &[("first", moved.into()), ("second", function.into())]).kind
        });
    }
}
