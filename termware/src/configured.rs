//! Code that another build reads otherwise. A rule would fix the reading of this one, so it does not apply there.

use ctree::lex::{self, Token};
use ctree::macros::{Macros, identifiers};
use ctree::{Node, Origin, Unit};

/// Whether it holds an `#if`, or lies in a macro's call, which a change would expand, with a macro that an `#if` chooses.
pub fn is_configured(unit: &Unit, macros: &Macros, node: Node) -> bool {
    if let Some(span) = node.origin().span() {
        return unit.files[span.file].conditionals.iter().any(|it| span.range().contains(&it.range.start));
    }
    let Origin::Inside(at) = node.origin() else { return false };
    let text = unit.files[at.file].text();
    let mut tokens = lex::tokens_in(text, at.offset..text.len() as u32).filter(Token::is_code);
    let name = tokens.next();
    let mut depth = 0;
    let arguments = tokens.take_while(|token| {
        depth += token.nesting();
        depth > 0
    });
    let words = macros.reach(name.into_iter().chain(arguments).flat_map(|token| identifiers(token.text)));
    words
        .iter()
        .map(|word| macros.definitions(word))
        .any(|all| all.iter().any(|it| it.takes_arguments && !it.is_read))
}
