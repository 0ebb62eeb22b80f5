//! The templates, and the names that they and the runtime's header spell out.

use crate::runtime;
use ctree::{Expr, Fill, MacroKind, Names, Stmt, Templates, Unit, build};
use rewrite::names::{self, FixedNames, Renaming};

pub const TEMPLATES: Templates = Templates(include_str!("../templates/offload.c"));
pub const FIXED_NAMES: FixedNames = FixedNames { prefixes: &["lr_", "LR_", "bfca_"] };
/// Those of `lr_range`, which a kernel's text has after the user's macros are defined.
const MEMBERS: [&str; 4] = ["first", "end", "block", "shift"];
/// Those in the runtime's header.
const KEYWORDS: [&str; 11] =
    ["char", "const", "enum", "int", "long", "static", "struct", "typedef", "unsigned", "void", "volatile"];

pub type Holes<'a> = &'a [(&'a str, Fill)];

pub fn stmt(name: &str, holes: Holes) -> Stmt {
    TEMPLATES.stmt(name, holes)
}

pub fn expr(name: &str, holes: Holes) -> Expr {
    TEMPLATES.untyped(name, holes)
}

/// A name of ours that is not fresh, and so has to be renamed if the user has it too.
pub fn fixed(name: impl Into<String>) -> Expr {
    expr("fixed", &[("name", Fill::Word(name.into()))])
}

/// For the variables of a unit's kernels.
pub fn free_names(unit: &Unit) -> Names {
    let mut names = Names::new(unit);
    for text in [TEMPLATES.0, &runtime::interface()] {
        for name in FIXED_NAMES.found_in(text) {
            names.reserve(name);
        }
    }
    names
}

pub fn renaming(unit: &Unit) -> Renaming {
    let macros = unit.defined_macros();
    let is_macro = |name: &str| {
        macros.contains(&(name.as_bytes(), false)) || unit.macro_names.get(name) == Some(&MacroKind::Object)
    };
    // The header stands before the user's text, so only a flag's macro reaches its parameters and members.
    let is_flag = |name: &str| {
        unit.flags
            .iter()
            .any(|flag| flag.strip_prefix("-D").and_then(|it| it.split('=').next()) == Some(name))
    };
    let mut others = Vec::from_iter(MEMBERS.into_iter().filter(|name| is_macro(name)));
    others.extend(
        names::identifiers_in(runtime::DECLARATIONS).filter(|name| !KEYWORDS.contains(name) && is_flag(name)),
    );
    Renaming::new(FIXED_NAMES, Names::new(unit), others)
}

/// The runtime's header, once all of the unit's new code has been renamed. The linker and the devices know
/// only the runtime's own names, so each new one leads back to those.
pub fn interface(renaming: &mut Renaming) -> Vec<Stmt> {
    let mut stmts = build::lines(&renaming.text(&runtime::interface()));
    let source_macro = renaming.text("LR_SOURCE");
    let mut aliases = Vec::new();
    for (name, own) in renaming.renamed() {
        let holes = [("name", name.into()), ("own", own.into())];
        if runtime::FUNCTIONS.contains(&name.as_str()) {
            stmts.push(stmt("linked_as", &holes));
        }
        aliases.push(TEMPLATES.text("alias", &holes));
    }
    if !aliases.is_empty() {
        stmts.push(stmt(
            "source_with_aliases",
            &[("macro", source_macro.into()), ("aliases", aliases.join(" ").into())],
        ));
    }
    stmts
}
