//! What pragmas, attributes and flags say of names: that the linker may rebind them, or reach them by
//! another.

use crate::helpers::is_import_of_helper;
use ctree::{Function, Node, Piece, Stmt, StmtKind, Unit};

/// The text after `#pragma` of each directive that this statement is, or holds as text.
pub fn pragmas_of(stmt: &Stmt) -> Vec<&str> {
    match &stmt.kind {
        StmtKind::Pragma { text, .. } => vec![text],
        StmtKind::Template(template) => {
            let texts = template.pieces.iter().filter_map(|piece| match piece {
                Piece::Text(text) => Some(text.as_str()),
                _ => None,
            });
            texts.flat_map(str::lines).filter_map(|line| Some(line.split_once("pragma")?.1.trim())).collect()
        }
        _ => Vec::new(),
    }
}

/// The names in `#pragma weak a`, `#pragma weak a = b` and `#pragma redefine_extname a b`.
pub fn rebound_by_pragmas(unit: &Unit) -> Vec<&str> {
    let mut names = Vec::new();
    for item in &unit.items {
        Node::Stmt(item).walk(&mut |node| {
            let Node::Stmt(stmt) = node else { return };
            for mut words in pragmas_of(stmt).into_iter().map(words) {
                if matches!(words.next(), Some("weak" | "redefine_extname")) {
                    names.extend(words);
                }
            }
        });
    }
    names
}

/// The names in the linker's `--defsym` and `--wrap`, with the two that the latter makes.
pub fn rebound_by_flags(unit: &Unit) -> Vec<String> {
    let values = |option| unit.flags.iter().filter_map(move |flag| flag.strip_prefix(option)).flat_map(words);
    let wrapped =
        values("-Wl,--wrap=").flat_map(|name| ["", "__wrap_", "__real_"].map(|it| [it, name].concat()));
    values("-Wl,--defsym=").map(str::to_owned).chain(wrapped).collect()
}

/// Attributes that give what they name a second name.
pub const RENAMING: &[&str] = &["alias", "weakref", "ifunc", "asm"];

/// The names that the project's attributes of these kinds have as their argument.
pub fn named_by_attributes<'p>(unit: &'p Unit, kinds: &[&str]) -> Vec<&'p str> {
    let own =
        unit.symbols.iter().filter(|(_, symbol)| symbol.position.is_some() && !is_import_of_helper(symbol));
    let mut attributes = Vec::from_iter(own.flat_map(|(_, symbol)| &symbol.attributes));
    // The project may also declare a system header's name again.
    for item in &unit.items {
        Node::Stmt(item).walk(&mut |node| {
            if let Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) = node {
                let own = declaration
                    .declarators
                    .iter()
                    .filter(|it| !is_import_of_helper(&unit.symbols[it.symbol]));
                attributes.extend(own.flat_map(|it| &it.attributes));
            }
        });
    }
    let argument = |attribute: &'p String| {
        let mut words = words(attribute);
        kinds.contains(&words.next()?.trim_matches('_')).then(|| words.next())?
    };
    attributes.into_iter().filter_map(argument).collect()
}

/// Whether a call may skip this body for the external definition. That is a rival only where it may
/// be unseen.
pub fn may_be_passed_over(unit: &Unit, function: &Function, is_program_whole: bool) -> bool {
    let symbol = &unit.symbols[function.symbol];
    let has_gnu_meaning =
        symbol.has_attribute("gnu_inline") || unit.has_flag("-fgnu89-inline") || unit.is_c89();
    let is_only_inline = function.is_inline && function.is_extern == has_gnu_meaning;
    is_only_inline && symbol.linkage == ctree::Linkage::External && (has_gnu_meaning || !is_program_whole)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').filter(|word| !word.is_empty())
}
