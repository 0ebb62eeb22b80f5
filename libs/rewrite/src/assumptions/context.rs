//! A fingerprint of what a copy of the user's code was made from, beyond the site's own text. It leaves out
//! what the [`super::Assumptions`] test. Its method is part of what patched sources store.

use super::Configuration;
use super::kinds::{self, Kind};
use super::support::{is_generated, text_of};
use ctree::macros::identifiers;
use ctree::syntax::{any_stmt, record_of, walk_exprs};
use ctree::{
    Expr, ExprKind, Length, LengthSource, Linkage, Node, Origin, Stmt, Storage, Type, TypeId, Unit,
    fingerprint, lex, print, seal,
};
use std::collections::BTreeSet;

/// How much of the user's code the new code holds a copy of.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Copied {
    Site,
    Callees,
    /// The callees, and the definitions of structs.
    Layouts,
}

impl<'p> Configuration<'p> {
    /// `site` is the user's code in the unit with this index.
    pub fn context(&self, unit: usize, site: &[&'p Stmt], copied: Copied) -> u32 {
        let mut code = Vec::from_iter(site.iter().map(|stmt| (unit, Node::Stmt(stmt))));
        if copied != Copied::Site {
            code = self.calls().code_of(code);
        }
        let mut parts = BTreeSet::new();
        for (at, &(number, node)) in code.iter().enumerate() {
            let unit = &self.program.units[number];
            let is_callee = at >= site.len();
            match node {
                // It has a seal of its own, if it needs one.
                _ if is_callee && any_stmt(node, |stmt| stmt.as_claim().is_some()) => continue,
                Node::Stmt(function) if is_callee => {
                    parts.insert(
                        seal::of_tokens(print::stmt_as_written(unit, function).as_bytes()).to_string(),
                    );
                }
                _ => {}
            }
            // A site inside a macro's expansion is written out, and has no more to do with that macro.
            if is_callee || !matches!(node.origin(), Origin::Inside(_)) {
                parts.extend(self.macros_behind(number, node));
            }
            if !is_callee || copied == Copied::Layouts {
                parts.extend(variables(unit, node, copied));
            }
        }
        fingerprint::of_bytes(Vec::from_iter(parts).join("\n").as_bytes())
    }

    /// The definitions of those that stand for code.
    fn macros_behind(&self, number: usize, node: Node) -> Vec<String> {
        let unit = &self.program.units[number];
        let index = self.index(number);
        let Some(span) = text_of(unit, node.origin()) else { return Vec::new() };
        let code = lex::tokens_in(unit.files[span.file].text(), span.range()).filter(lex::Token::is_code);
        let words = code.flat_map(|token| identifiers(token.text)).filter(|word| !is_generated(word));
        let mut found = Vec::new();
        for word in index.macros.reach(words) {
            for definition in index.macros.definitions(&word).iter().filter(|it| it.at.is_some()) {
                if let Some(body) = definition
                    .body
                    .as_ref()
                    .filter(|body| !body.contains(crate::turns::WAIT))
                    .filter(|_| kinds::of(unit, index, definition) == Kind::Other)
                {
                    found.push(format!("{word} {}", seal::of_tokens(body.as_bytes())));
                }
            }
        }
        found
    }
}

/// The variables and members that the code names, each with its type.
fn variables(unit: &Unit, node: Node, copied: Copied) -> Vec<String> {
    let mut found = Vec::new();
    walk_exprs(node, &mut |expr| match &expr.kind {
        ExprKind::Name(symbol) => {
            let symbol = &unit.symbols[*symbol];
            // Speculation moves such a variable, and renames it.
            let may_move = symbol.storage() == Some(Storage::Static) && symbol.linkage == Linkage::None;
            if symbol.storage().is_some() && !may_move && !is_generated(&symbol.name) {
                found.push(format!("{} {}", symbol.name, shape(unit, expr.ty, expr, true)));
            }
        }
        ExprKind::Member { base, name, arrow } if !is_generated(name) => {
            let path = record_of(unit, base, *arrow).and_then(|record| unit.types.member_path(record, name));
            let offset: u64 = path.iter().flatten().map(|(_, field)| field.bit_offset).sum();
            let offset = if copied == Copied::Layouts { offset } else { 0 };
            found.push(format!("{name} {offset} {}", shape(unit, expr.ty, expr, true)));
        }
        _ => {}
    });
    found
}

/// A type without its qualifiers, and without the lengths that no copy spells out.
fn shape(unit: &Unit, ty: TypeId, expr: &Expr, is_outermost: bool) -> String {
    match unit.types.resolve(ty) {
        Type::Integer { name, .. } | Type::Float { name, .. } => name.clone(),
        Type::Pointer { target, .. } => ["*", &shape(unit, *target, expr, false)].concat(),
        Type::Array { element, length } => {
            let is_literal = !is_outermost && matches!(unit.length_source(ty, expr), LengthSource::Literal);
            let count = match length {
                Length::Fixed(count) if is_literal => count.to_string(),
                _ => String::new(),
            };
            ["[", &count, "]", &shape(unit, *element, expr, false)].concat()
        }
        _ => String::new(),
    }
}
