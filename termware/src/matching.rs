//! Binds a pattern's metavariables. Parentheses, implicit conversions and braces around one statement do
//! not count.

use crate::rules::Rule;
use crate::typing::{generic, is_bit_field};
use ctree::syntax::same;
use ctree::{
    Expr, ExprKind, Linkage, Node, SizeOperand, Stmt, StmtKind, Storage, SymbolId, Type, TypeId, Unit,
};
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub enum Bound<'a> {
    Node(Node<'a>),
    /// For a variable that the pattern declares.
    Symbol(SymbolId),
}

/// By name, so that a replacement can declare again what the pattern declares.
pub type Bindings<'a> = BTreeMap<&'a str, Bound<'a>>;

pub struct Matcher<'a, 'u> {
    pub rule: &'a Rule,
    pub unit: &'u Unit,
    pub bindings: Bindings<'a>,
}

/// A name from a system header does not mean the program's own `static` of that name.
pub fn is_meant(rules: &ctree::Symbol, programs: &ctree::Symbol) -> bool {
    rules.position.is_some() || rules.linkage == programs.linkage
}

fn unbraced(stmt: &Stmt) -> &Stmt {
    match &stmt.kind {
        StmtKind::Block(all) if all.len() == 1 && !matches!(all[0].kind, StmtKind::Declaration(_)) => {
            unbraced(&all[0])
        }
        _ => stmt,
    }
}

/// The metavariable, if the statement is only one that stands for a statement.
pub fn statement_variable<'a>(rule: &'a Rule, stmt: &Stmt) -> Option<&'a str> {
    let StmtKind::Expr(expr) = &stmt.kind else { return None };
    let symbol = &rule.unit.symbols[expr.as_name()?];
    (generic(&rule.unit.types, symbol.ty) == Some("statement")).then_some(&symbol.name)
}

impl<'a> Matcher<'a, '_> {
    pub fn all(&mut self, patterns: Vec<Node<'a>>, subjects: Vec<Node<'a>>) -> bool {
        patterns.len() == subjects.len()
            && patterns.into_iter().zip(subjects).all(|pair| match pair {
                (Node::Expr(pattern), Node::Expr(subject)) => self.expr(pattern, subject),
                (Node::Stmt(pattern), Node::Stmt(subject)) => self.stmt(unbraced(pattern), subject),
                _ => false,
            })
    }

    fn fits(&self, wanted: TypeId, given: TypeId) -> bool {
        let own = &self.rule.unit.types;
        let types = &self.unit.types;
        match (generic(own, wanted), own.resolve(wanted), types.resolve(given)) {
            (Some("any"), ..) => true,
            (Some("number"), ..) => types.is_integer(given) || types.is_floating(given),
            (Some("integer"), ..) => types.is_integer(given),
            (Some("real"), ..) => types.is_floating(given),
            (Some(_), ..) => false,
            (
                _,
                Type::Pointer { target, .. },
                Type::Pointer { target: inner, .. } | Type::Array { element: inner, .. },
            ) => self.fits(*target, *inner),
            (_, Type::Array { element, length }, Type::Array { element: inner, length: other }) => {
                length == other && self.fits(*element, *inner)
            }
            (_, Type::Record(one), Type::Record(other)) => {
                let one = &own.records[*one];
                let other = &types.records[*other];
                one.tag
                    .as_ref()
                    .or(one.alias.as_ref())
                    .is_some_and(|it| Some(it) == other.tag.as_ref().or(other.alias.as_ref()))
            }
            (_, one @ (Type::Void | Type::Bool | Type::Integer { .. } | Type::Float { .. }), other) => {
                one == other
            }
            _ => false,
        }
    }

    fn bind(&mut self, name: &'a str, subject: Node<'a>) -> bool {
        match (self.bindings.get(name), subject) {
            (None, _) => self.bindings.insert(name, Bound::Node(subject)).is_none(),
            (Some(Bound::Symbol(symbol)), Node::Expr(it)) => it.kind == ExprKind::Name(*symbol),
            (Some(Bound::Node(Node::Expr(known))), Node::Expr(it)) => same(known, it),
            (Some(Bound::Node(Node::Stmt(known))), Node::Stmt(it)) => {
                ctree::print::stmt(self.unit, known) == ctree::print::stmt(self.unit, it)
            }
            _ => false,
        }
    }

    /// Whether the subject can be bound to the metavariable, as it then is.
    fn metavariable(&mut self, symbol: &'a ctree::Symbol, subject: &'a Expr) -> bool {
        // A bit-field does not have the range of its type.
        let has_range =
            generic(&self.rule.unit.types, symbol.ty).is_some() || !is_bit_field(self.unit, subject);
        has_range
            && !matches!(subject.kind, ExprKind::InitList(_))
            && *self.unit.types.resolve(subject.ty) != Type::Void
            && self.fits(symbol.ty, subject.ty)
            && self.bind(&symbol.name, Node::Expr(subject))
    }

    /// Whether the two have the same form, down to the pattern's metavariables.
    fn expr(&mut self, pattern: &'a Expr, subject: &'a Expr) -> bool {
        let pattern = pattern.bare();
        let named = crate::conditions::named(self.unit, subject);
        let call = macro_call(self.unit, subject);
        let subject = subject.bare();
        let is_alike = match (&pattern.kind, &subject.kind) {
            (ExprKind::Name(id), _)
                if self.rule.unit.symbols[*id].linkage == Linkage::None
                    && self.rule.unit.symbols[*id].storage().is_some() =>
            {
                return self.metavariable(&self.rule.unit.symbols[*id], named.or(call).unwrap_or(subject));
            }
            // Another build may give it another value.
            _ if pattern.as_name().is_none() && named.is_some() => false,
            (ExprKind::Name(one), ExprKind::Name(other)) => {
                let one = &self.rule.unit.symbols[*one];
                let other = &self.unit.symbols[*other];
                one.name == other.name
                    && is_meant(one, other)
                    && (one.linkage == Linkage::None) == (other.linkage == Linkage::None)
                    && one.storage().is_some() == other.storage().is_some()
            }
            (ExprKind::Integer { value, .. }, ExprKind::Integer { value: other, .. }) => {
                value == other && self.fits(pattern.ty, subject.ty)
            }
            (ExprKind::Float(one), ExprKind::Float(other)) => {
                (one == other || one.parse::<f64>().is_ok_and(|it| other.parse() == Ok(it)))
                    && self.fits(pattern.ty, subject.ty)
            }
            (ExprKind::String(one), ExprKind::String(other)) => one == other,
            (ExprKind::Unary(one, _), ExprKind::Unary(other, _)) => one == other,
            (ExprKind::Binary(one, ..), ExprKind::Binary(other, ..)) => one == other,
            (ExprKind::Assign { op, .. }, ExprKind::Assign { op: other, .. }) => op == other,
            (ExprKind::Member { name, arrow, .. }, ExprKind::Member { name: other, arrow: also, .. }) => {
                (name, arrow) == (other, also)
            }
            (ExprKind::Cast { .. }, ExprKind::Cast { .. }) => self.fits(pattern.ty, subject.ty),
            (
                ExprKind::SizeOf { operand: SizeOperand::Type(one), .. },
                ExprKind::SizeOf { operand: SizeOperand::Type(other), .. },
            ) => self.fits(one.ty, other.ty),
            (
                ExprKind::SizeOf { operand: SizeOperand::Expr(_), .. },
                ExprKind::SizeOf { operand: SizeOperand::Expr(_), .. },
            )
            | (ExprKind::Conditional { .. }, ExprKind::Conditional { .. })
            | (ExprKind::Call { .. }, ExprKind::Call { .. })
            | (ExprKind::Index { .. }, ExprKind::Index { .. }) => true,
            _ => false,
        };
        is_alike
            && self.all(Node::Expr(pattern).children().into_vec(), Node::Expr(subject).children().into_vec())
    }

    fn stmt(&mut self, pattern: &'a Stmt, whole: &'a Stmt) -> bool {
        if let Some(name) = statement_variable(self.rule, pattern) {
            return !matches!(whole.kind, StmtKind::Declaration(_)) && self.bind(name, Node::Stmt(whole));
        }
        let subject = unbraced(whole);
        let is_alike = match (&pattern.kind, &subject.kind) {
            (StmtKind::Loop(one), StmtKind::Loop(other)) => {
                let parts = |it: &ctree::Loop| {
                    (it.kind, it.initial.is_some(), it.condition.is_some(), it.step.is_some())
                };
                parts(one) == parts(other) && other.annotations.is_empty()
            }
            (StmtKind::Declaration(one), StmtKind::Declaration(other)) => {
                one.declarators.len() == other.declarators.len()
                    && other.tags.is_empty()
                    && one.declarators.iter().zip(&other.declarators).all(|(one, other)| {
                        let own = &self.rule.unit.symbols[one.symbol];
                        let symbol = &self.unit.symbols[other.symbol];
                        one.initializer.is_some() == other.initializer.is_some()
                            && symbol.storage() == Some(Storage::Automatic)
                            && symbol.attributes.is_empty()
                            && self.unit.types.is_scalar(symbol.ty)
                            && self.fits(own.ty, symbol.ty)
                            && self.bindings.insert(&own.name, Bound::Symbol(other.symbol)).is_none()
                    })
            }
            (one, other) => std::mem::discriminant(one) == std::mem::discriminant(other),
        };
        is_alike
            && self.all(Node::Stmt(pattern).children().into_vec(), Node::Stmt(subject).children().into_vec())
    }
}

/// The parentheses that are a macro's whole expansion. With them, a metavariable keeps the macro's call.
fn macro_call<'a>(unit: &Unit, expr: &'a Expr) -> Option<&'a Expr> {
    let is_call = |span: ctree::Span| !unit.files[span.file].slice(span.range()).starts_with(b"(");
    match &expr.kind {
        ExprKind::Paren(_) if expr.origin.span().is_some_and(is_call) => Some(expr),
        ExprKind::Paren(inner) | ExprKind::Convert(inner) => macro_call(unit, inner),
        _ => None,
    }
}
