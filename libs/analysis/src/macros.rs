//! Numbers that come from macros, and so belong to one configuration of the program.

use ctree::{Expr, ExprKind, Node, Unit};

/// The macro that this expression is the whole expansion of, if it is an integer constant.
pub fn constant_name(unit: &Unit, expr: &Expr) -> Option<String> {
    if matches!(expr.kind, ExprKind::Name(_) | ExprKind::Convert(_)) {
        return None;
    }
    let span = expr.origin.span()?;
    let text = unit.files[span.file].slice(span.range());
    let is_word = text.first().is_some_and(|first| !first.is_ascii_digit())
        && text.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let is_not_constant = &mut |node| match node {
        Node::Expr(part) => {
            !unit.types.is_integer(part.ty)
                || matches!(part.kind, ExprKind::Name(_) | ExprKind::Call { .. } | ExprKind::Opaque(_))
        }
        Node::Stmt(_) => true,
    };
    // The compiler's own, such as `__LINE__`, are no configuration.
    (is_word && !text.starts_with(b"__") && !Node::Expr(expr).any(is_not_constant))
        .then(|| String::from_utf8_lossy(text).into_owned())
}
