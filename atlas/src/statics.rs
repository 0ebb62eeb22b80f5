//! A function's static variable moves to file scope, so that the function and its clones share it.

use crate::frame::layers;
use ctree::build;
use ctree::syntax::{
    any_expr, declaration_of, declarators_in, declared_in, is_unmodelled, named_by, named_in,
};
use ctree::{
    Expr, ExprKind, Function, Names, Node, NodeMut, Origin, SizeOperand, Stmt, StmtKind, SymbolId, Type,
    TypeId, Unit,
};

/// Whether its declaration means the same before the function, and every use can be given its new name.
pub fn can_hoist(unit: &Unit, function: &Function, symbol: SymbolId) -> bool {
    let body = Node::Stmt(&function.body);
    let mut own: Vec<SymbolId> =
        function.parameters.iter().map(|it| it.symbol).chain([function.symbol]).collect();
    own.extend(declared_in(body));
    let mut own_types = Vec::new();
    body.walk(&mut |node| {
        if let Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) = node {
            own.extend(declaration.tags.iter().flat_map(|tag| &tag.constants));
            own_types.extend(declaration.tags.iter().map(|tag| &unit.types.table()[tag.ty]));
        }
    });
    let is_own_type = |ty: TypeId| {
        layers(&unit.types, ty).any(|layer| match layer {
            Type::Typedef { name, .. } => own.iter().any(|it| unit.symbols[*it].name == *name),
            _ => own_types.contains(&layer),
        })
    };
    let means_something_else_outside = |expr: &Expr| {
        is_own_type(expr.ty)
            || match &expr.kind {
                ExprKind::String(text) | ExprKind::Folded { text, .. } => text.starts_with('_'),
                ExprKind::SizeOf { operand: SizeOperand::Type(of), .. } => is_own_type(of.ty),
                _ => false,
            }
    };
    let is_in_the_way = &mut |node: Node| match node {
        Node::Stmt(stmt) if declaration_of(stmt, symbol).is_some() => {
            declared_in(node).iter().any(|it| is_own_type(unit.symbols[*it].ty))
                || named_in(node).iter().any(|it| own.contains(it))
                || any_expr(node, means_something_else_outside)
                || node.any(&mut is_unmodelled)
        }
        Node::Stmt(Stmt { kind: StmtKind::Pragma { text, .. }, .. }) => text.starts_with("omp"),
        _ => is_unmodelled(node) && !named_by(node).is_empty(),
    };
    !body.any(is_in_the_way)
}

/// It moves with the other variables of its declaration. Nothing happens if it has moved already.
pub fn hoist(unit: &mut Unit, symbol: SymbolId, names: &mut Names) {
    for item in &mut unit.items {
        let mut moved = None;
        item.walk_stmts_mut(&mut |function| {
            let StmtKind::Function(function) = &mut function.kind else { return };
            function.body.walk_stmts_mut(&mut |stmt| {
                if declaration_of(stmt, symbol).is_some() {
                    stmt.replace_with(|old| {
                        moved = Some(old);
                        StmtKind::Empty
                    });
                }
            });
        });
        let Some(mut moved) = moved else { continue };
        NodeMut::Stmt(&mut moved).walk(&mut |mut node| *node.origin_mut() = Origin::New);
        for id in declarators_in(Node::Stmt(&moved)).into_iter().map(|it| it.symbol) {
            unit.symbols[id].name = names.fresh(&unit.symbols[id].name);
        }
        return item.replace_with(|function| build::list(vec![moved, function]).kind);
    }
}
