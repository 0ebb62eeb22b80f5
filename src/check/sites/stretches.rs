//! Puts back a speculative loop. It has no original beside it, but the calling thread runs its text in stretches.

use super::restore::{is_generated_function, names, strategy_of, take_original};
use ctree::facts::Strategy;
use ctree::syntax::{any_expr, declared_in, named_in};
use ctree::{BinaryOp, ExprKind, Loop, LoopKind, Node, NodeMut, Program, Stmt, StmtKind, SymbolKind, Unit};
use rewrite::assumptions::is_generated;

/// The user's loop, from the one that the calling thread runs in stretches.
pub fn real_loop(unit: &Unit, code: &Stmt) -> Option<Stmt> {
    let mut block = code;
    while let Some(inner) = block.statements().iter().find(|it| matches!(it.kind, StmtKind::Block(_))) {
        block = inner;
    }
    let stretches = block.statements().iter().find_map(Stmt::as_loop)?;
    let mut restored = stretches.body.statements().last()?.clone();
    let StmtKind::Loop(looped) = &mut restored.kind else { return None };
    let is_users = |it: &&Stmt| {
        matches!(it.kind, StmtKind::Expr(_) | StmtKind::Declaration(_))
            && !names(unit, Node::Stmt(it), is_generated)
    };
    restore_header(looped)?;
    // The loop over a batch has an index of ours.
    let stepped = looped.step.as_ref().map(|it| named_in(Node::Expr(it))).unwrap_or_default();
    let declares_index = |it: &Stmt| !declared_in(Node::Stmt(it)).is_disjoint(&stepped);
    looped.initial = block.statements().first().filter(|it| is_users(it) || declares_index(it)).cloned();
    if let StmtKind::Block(stmts) = &mut looped.body.kind {
        let resumes = |it: &Stmt| matches!(&it.kind, StmtKind::Label { name, .. } if is_generated(name));
        stmts.retain(|it| !matches!(&it.kind, StmtKind::If { then, .. } if then.statements().first().is_some_and(resumes)));
    }
    Some(restored)
}

fn restore_header(looped: &mut Loop) -> Option<()> {
    match (&looped.condition.take()?.kind, &looped.step.take()?.kind) {
        (_, ExprKind::Assign { value, .. }) => {
            let ExprKind::Conditional { condition, .. } = &value.bare().kind else { return None };
            (looped.kind, looped.condition) = (LoopKind::Do, Some((**condition).clone()));
        }
        (ExprKind::Binary(BinaryOp::And, _, condition), ExprKind::Binary(BinaryOp::Comma, _, step)) => {
            looped.condition = Some(condition.without_parens().clone());
            let has_effect = any_expr(Node::Expr(step), |it| {
                !matches!(it.kind, ExprKind::Cast { .. } | ExprKind::Integer { .. })
            });
            looped.step = has_effect.then(|| step.without_parens().clone());
        }
        _ => return None,
    }
    Some(())
}

/// Puts back only the speculative loops, as atlas saw them. The others stay as they are.
pub fn speculated(program: &mut Program) {
    for unit in &mut program.units {
        let mut items = std::mem::take(&mut unit.items);
        let uses_runtime = |item: &Stmt| names(unit, Node::Stmt(item), |name| name.starts_with("atlas_"));
        let is_clone = |item: &Stmt| {
            let text = item.origin.span().map_or(&[][..], |span| unit.files[span.file].slice(span.range()));
            is_generated_function(unit, item)
                && (uses_runtime(item) || text.windows(6).any(|it| it == b"atlas_"))
        };
        let clones = Vec::from_iter(items.extract_if(.., |item| is_clone(item)));
        clones.iter().for_each(|it| forget_types(unit, it));
        for item in &mut items {
            drop_announcements(unit, item);
            item.walk_stmts_mut(&mut |stmt| {
                let Some(mut code) = stmt.as_claim().map(|it| it.body.clone()) else { return };
                if strategy_of(unit, &code) == Some(Strategy::Speculative) {
                    let new = take_original(unit, &mut code).map_or(code, |it| it.new);
                    real_loop(unit, &new).into_iter().for_each(|real| *stmt = real);
                }
            });
        }
        unit.items = items;
    }
}

/// Takes out the calls by which the runtime steps back before an `exit` or the like.
pub fn drop_announcements(unit: &Unit, item: &mut Stmt) {
    NodeMut::Stmt(item).walk(&mut |node| {
        let NodeMut::Expr(expr) = node else { return };
        if let ExprKind::Binary(BinaryOp::Comma, first, call) = &expr.without_parens().kind
            && names(unit, Node::Expr(first), |name| name == "atlas_leave")
        {
            *expr = (**call).clone();
        }
    });
}

/// A clone repeats the types that the loop's function declares, whose names would then have two meanings.
fn forget_types(unit: &mut Unit, clone: &Stmt) {
    Node::Stmt(clone).walk(&mut |node| {
        let Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) = node else { return };
        let defined = declaration.tags.iter().filter(|it| it.has_body);
        defined.clone().for_each(|it| unit.types.forget_tag(it.ty));
        let typedefs = declaration.declarators.iter().map(|it| it.symbol);
        let typedefs = Vec::from_iter(typedefs.filter(|it| unit.symbols[*it].kind == SymbolKind::Typedef));
        for symbol in defined.flat_map(|it| it.constants.iter().copied()).chain(typedefs) {
            unit.symbols[symbol].name = format!("bfca_gone_{}", symbol.0);
        }
    });
}
