//! Attributes, alignments and `asm` labels, which libclang shows only in a printed declaration.

use crate::libclang;
use clang::{Entity, EntityKind};
use ctree::lex::{self, Token};

/// Those written on this declaration, in the form of [`ctree::Symbol::attributes`].
pub fn of(declaration: Entity) -> Vec<String> {
    let mut found = Vec::new();
    if declaration.has_attributes() {
        found = in_text(&libclang::printed(declaration, false));
    }
    // clang makes `noreturn` a part of the function's type.
    if declaration.get_kind() == EntityKind::FunctionDecl
        && let Some(ty) = declaration.get_type().map(|ty| ty.get_canonical_type())
        && ty.get_result_type().and_then(|result| result.get_pointee_type()?.get_result_type()).is_none()
        && in_text(&ty.get_display_name()).iter().any(|text| text == "noreturn")
        && !found.iter().any(|text| text == "noreturn")
    {
        found.push("noreturn".to_owned());
    }
    found
}

fn in_text(text: &str) -> Vec<String> {
    let tokens: Vec<Token> = lex::tokens(text.as_bytes()).collect();
    let joined = |tokens: &[Token]| String::from_utf8_lossy(&lex::join(tokens.iter().copied())).into_owned();
    let mut found = Vec::new();
    let mut rest = tokens.as_slice();
    while let [first, after @ ..] = rest {
        let (inside, next) = group(if first.nesting() > 0 { rest } else { after });
        match (first.text, inside) {
            (b"__attribute__", [_, attribute @ .., _]) => found.push(portable(&joined(attribute))),
            (b"[", [inner, attribute @ .., _]) if inner.is("[") => found.push(portable(&joined(attribute))),
            (b"asm" | b"__asm" | b"__asm__", _) => found.push(format!("asm({})", joined(inside))),
            (b"_Alignas" | b"alignas", _) => found.push(format!("_Alignas({})", joined(inside))),
            (b"_Noreturn", _) => found.push("noreturn".to_owned()),
            _ => {}
        }
        rest = next;
    }
    found.retain(|text| !text.contains("vector_size") && text != "overloadable");
    found
}

/// What is inside the parentheses or brackets that `tokens` starts with, if any, and what follows.
fn group<'a, 'b>(tokens: &'a [Token<'b>]) -> (&'a [Token<'b>], &'a [Token<'b>]) {
    let mut depth = 0;
    let closing = tokens.iter().position(|token| {
        depth += token.nesting();
        depth <= 0
    });
    match closing {
        Some(0) => (&[], tokens),
        Some(closing) => (&tokens[1..closing], &tokens[closing + 1..]),
        None => (&[], &[]),
    }
}

/// clang prints default arguments that gcc does not take.
fn portable(attribute: &str) -> String {
    let attribute = attribute.trim_start_matches("gnu::");
    // GNU's names for those of C23.
    match attribute.split('(').next() {
        Some("maybe_unused") => return "unused".to_owned(),
        Some("nodiscard") => return "warn_unused_result".to_owned(),
        _ => {}
    }
    match attribute.strip_prefix("sentinel(").and_then(|arguments| arguments.split_once(',')) {
        Some((position, _)) => format!("sentinel({position})"),
        None => attribute
            .replace(", \"\")", ")")
            .trim_end_matches("(\"\")")
            .trim_end_matches("(65535)")
            .to_owned(),
    }
}
