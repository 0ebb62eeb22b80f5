//! Changes at single lvalues of a loop, which a plan names by their numbers in a walk of it.

use crate::LOOPS;
use ctree::syntax::assigned;
use ctree::{Expr, ExprKind, NodeMut, Stmt, StmtKind, Unit};
use rewrite::openmp::{Construct, Directive};
use std::collections::HashMap;

#[derive(Clone, Default)]
pub struct Edit {
    pub rename: Option<Expr>,
    pub flag: Option<Flag>,
    pub atomic: Option<Construct>,
}

/// A variable that each assignment to the lvalue sets.
#[derive(Clone)]
pub struct Flag {
    pub name: String,
    /// The copy's name, if the flag tells of a NaN in it too.
    pub watched: Option<String>,
}

pub type Edits = HashMap<u32, Edit>;

/// Carries the edits out on the loop that they were numbered in.
pub fn apply(unit: &Unit, stmt: &mut Stmt, edits: &Edits) {
    if !edits.is_empty() {
        visit(unit, NodeMut::Stmt(stmt), edits, &mut 0);
    }
}

/// Returns the edit of the lvalue that this node is, or that it assigns, for its parent to finish.
fn visit(unit: &Unit, mut node: NodeMut, edits: &Edits, count: &mut u32) -> Option<Edit> {
    let own = edits.get(count).cloned();
    *count += 1;
    let mut of_first_child = None;
    for (at, child) in node.reborrow().children().into_iter().enumerate() {
        let edit = visit(unit, child, edits, count);
        if at == 0 {
            of_first_child = edit;
        }
    }
    match node {
        NodeMut::Expr(expr) => edit_expr(expr, own, of_first_child),
        NodeMut::Stmt(stmt) => {
            if let Some(construct) = of_first_child.and_then(|edit| edit.atomic)
                && matches!(stmt.kind, StmtKind::Expr(_))
            {
                let text = Directive::new(construct).text(unit);
                stmt.replace_with(|old| StmtKind::Pragma { text, body: Some(Box::new(old)) });
            }
            None
        }
    }
}

fn edit_expr(expr: &mut Expr, own: Option<Edit>, of_operand: Option<Edit>) -> Option<Edit> {
    if let Some(name) = own.as_ref().and_then(|edit| edit.rename.clone()) {
        expr.replace_with(|_| name.kind);
        return own;
    }
    if assigned(expr).is_none() {
        return if matches!(expr.kind, ExprKind::Paren(_)) { of_operand } else { own };
    }
    let Edit { flag, atomic, .. } = of_operand?;
    let Some(Flag { name, watched }) = flag else { return Some(Edit { atomic, ..Edit::default() }) };
    let template = if watched.is_some() { "noted_with_nan" } else { "noted" };
    expr.replace_with(|old| {
        let holes =
            [("flag", name.into()), ("assignment", old.into()), ("name", watched.unwrap_or_default().into())];
        LOOPS.untyped(template, &holes).kind
    });
    own
}
