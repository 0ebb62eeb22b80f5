//! Notes what a build's configuration decides: which macro each constant comes from, and how the lengths of
//! arrays are written.

use crate::exprs::evaluate;
use crate::importer::Importer;
use crate::macros::Macros;
use crate::sources::Sources;
use crate::{libclang, spans};
use clang::{Entity, EntityKind};
use ctree::lex::{self, Token};
use ctree::macros::identifiers;
use ctree::{
    Expr, ExprKind, Length, LengthOwner, Node, NodeMut, Origin, Position, SizeOperand, Span, SymbolKind,
    Type, TypeId, UnaryOp, Unit, WrittenLength, print,
};
use std::collections::{HashMap, HashSet};

/// The body of a macro that is one expression wherever it is expanded.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Number,
    Negative,
    Parenthesised,
}

/// The macros without arguments that the project's files and flags define.
#[derive(Default)]
pub struct ObjectMacros {
    names: HashSet<String>,
    /// By the place of the body's first token.
    bodies: HashMap<u32, (String, Shape)>,
}

impl ObjectMacros {
    pub fn find(top: &[Entity], sources: &Sources, macros: &mut Macros) -> ObjectMacros {
        let mut found = ObjectMacros::default();
        for &entity in top.iter().filter(|entity| entity.get_kind() == EntityKind::MacroDefinition) {
            let place = libclang::location(entity);
            // The compiler's own are in no file either.
            let is_flag = place.expansion().is_none() && !libclang::name(entity).starts_with('_');
            if !is_flag && sources.position(place).is_none() {
                continue;
            }
            let (tokens, takes_arguments) = libclang::definition_tokens(entity);
            let Some((name, body)) = tokens.split_first().filter(|_| !takes_arguments) else { continue };
            // Written at another place, such a name would have another value.
            let words = macros.reach(name);
            if words.contains("__COUNTER__") || words.contains("__LINE__") {
                continue;
            }
            found.names.insert(name.clone());
            if let Some((shape, start)) = shape(body).zip(libclang::body_start(entity)) {
                found.bodies.insert(start, (name.clone(), shape));
            }
        }
        found
    }
}

fn shape(body: &[String]) -> Option<Shape> {
    let is_number = |token: &String| token.starts_with(|it: char| it.is_ascii_digit() || ".'".contains(it));
    let mut depth = 0;
    let closing = body.iter().position(|token| {
        depth += i32::from(token == "(") - i32::from(token == ")");
        depth == 0
    });
    match body {
        [only] if is_number(only) => Some(Shape::Number),
        [sign, number] if sign == "-" && is_number(number) => Some(Shape::Negative),
        [first, _, ..] if first == "(" && closing == Some(body.len() - 1) => Some(Shape::Parenthesised),
        _ => None,
    }
}

impl<'tu> Importer<'tu> {
    /// Names a constant that is a macro's whole body, however deep in other macros that is expanded.
    pub fn name_by_spelling(&self, entity: Entity<'tu>, expr: &mut Expr) {
        let shape = match (entity.get_kind(), &expr.kind) {
            (EntityKind::IntegerLiteral | EntityKind::CharacterLiteral | EntityKind::FloatingLiteral, _) => {
                Shape::Number
            }
            (EntityKind::UnaryOperator, ExprKind::Unary(UnaryOp::Negate, _)) => Shape::Negative,
            (EntityKind::ParenExpr, _) => Shape::Parenthesised,
            _ => return,
        };
        if !libclang::extent(entity).0.is_in_macro() || !self.unit.is_constant(expr) {
            return;
        }
        let body = libclang::spelling_start(entity).and_then(|start| self.object_macros.bodies.get(&start));
        if let Some((name, _)) = body.filter(|(_, own)| *own == shape) {
            expr.set_macro_name(name.clone());
        }
    }

    /// Names each constant whose text is one macro. That needs spans that are exact.
    pub fn name_by_text(&mut self) {
        let mut items = std::mem::take(&mut self.unit.items);
        for item in &mut items {
            self.name_in(NodeMut::Stmt(item));
        }
        self.unit.items = items;
        self.unit.names_constants = true;
    }

    fn name_in(&self, node: NodeMut) {
        node.walk(&mut |node| {
            let NodeMut::Expr(expr) = node else { return };
            let Some(span) = expr.origin.span() else { return };
            if matches!(expr.kind, ExprKind::Convert(_)) || !self.sources.starts_call(span.file, span.start) {
                return;
            }
            let text = self.sources.text(span);
            if self.object_macros.names.contains(&text) && self.unit.is_constant(expr) {
                expr.set_macro_name(text);
            }
        });
    }

    /// Keeps the fixed lengths of a type that have named constants. `children` are as for [`Importer::written`].
    pub fn note_lengths(&mut self, owner: LengthOwner, ty: TypeId, children: &[Entity<'tu>]) {
        let exprs = Vec::from_iter(children.iter().copied().filter(Entity::is_expression));
        let arrays = written_arrays(&self.unit, ty);
        // Only the outermost length can have come from an initializer instead.
        let arrays = &arrays[arrays.len().saturating_sub(exprs.len()).min(1)..];
        for (&(length, from_inside), &entity) in arrays.iter().zip(exprs.iter().rev()) {
            let Length::Fixed(length) = length else { continue };
            let start = libclang::extent(entity).0;
            let is_literal = entity.get_kind() == EntityKind::IntegerLiteral && !start.is_in_macro();
            if is_literal || self.sources.position(start).is_none() || evaluate(entity) != Some(length.into())
            {
                continue;
            }
            if let Some(value) = self.length(entity) {
                self.unit.lengths.insert((owner.clone(), from_inside), WrittenLength { length, value });
            }
        }
    }

    fn length(&mut self, entity: Entity<'tu>) -> Option<Expr> {
        let mut value = self.expr(entity);
        let position = self.sources.position(libclang::extent(entity).0)?;
        if Node::Expr(&value).any(&mut ctree::syntax::is_unmodelled) {
            return None;
        }
        let is_bracketed = |span: Span| {
            self.sources.code_before(span.file, span.start).is_some_and(|token| token.is("["))
                && self.sources.code_after(span.file, span.end).is_some_and(|token| token.is("]"))
        };
        let has_own_text = value.origin.span().is_some_and(is_bracketed);
        spans::settle_expr(&self.sources, &mut value, has_own_text);
        self.name_in(NodeMut::Expr(&mut value));
        NodeMut::Expr(&mut value).walk(&mut |mut node| *node.origin_mut() = Origin::Inside(position));
        Some(value)
    }
}

/// Names the size of an array or of one of the project's typedefs, where it is a number like any other. In a call it
/// is nearly always the size of what the call is given, and so follows that. This needs the unit's text.
pub fn name_sizes(unit: &mut Unit) {
    let mut items = std::mem::take(&mut unit.items);
    items.iter_mut().for_each(|item| name_sizes_in(unit, NodeMut::Stmt(item)));
    unit.items = items;
    let mut lengths = std::mem::take(&mut unit.lengths);
    lengths.values_mut().for_each(|it| name_sizes_in(unit, NodeMut::Expr(&mut it.value)));
    unit.lengths = lengths;
}

fn name_sizes_in(unit: &Unit, mut node: NodeMut) {
    if let NodeMut::Expr(expr) = &mut node {
        if matches!(expr.kind, ExprKind::Call { .. }) || unit.constant_name(expr).is_some() {
            return;
        }
        if let (ExprKind::Folded { text, value }, Origin::Inside(at)) = (&mut expr.kind, expr.origin)
            && let Some(spelled) = size_in_arguments(unit, at, *value)
        {
            *text = spelled;
        }
        let is_projects = match &expr.kind {
            ExprKind::SizeOf { value: Some(_), operand: SizeOperand::Expr(operand) } => {
                !unit.types.is_scalar(operand.ty)
            }
            ExprKind::Folded { text, .. } => match &Vec::from_iter(identifiers(text.as_bytes()))[..] {
                [first, name] if first == "sizeof" && !text.contains('*') => is_own_typedef(unit, name),
                _ => false,
            },
            _ => false,
        };
        if is_projects {
            let text = print::expr(unit, expr);
            return expr.set_macro_name(text);
        }
    }
    node.children().into_iter().for_each(|child| name_sizes_in(unit, child));
}

/// Inside a macro's call, the size of a type comes as a bare number. This finds its text among the arguments.
fn size_in_arguments(unit: &Unit, call: Position, value: i128) -> Option<String> {
    let text = unit.files[call.file].text();
    let mut depth = 0;
    let after_name = lex::tokens_in(text, call.offset..text.len() as u32).filter(Token::is_code).skip(1);
    let tokens = Vec::from_iter(after_name.take_while(|token| {
        depth += token.nesting();
        depth > 0
    }));
    let sizes = tokens.windows(4).filter(|it| it[0].is("sizeof") && it[1].is("(") && it[3].is(")"));
    let has_value = |name: &String| {
        let mut typedefs =
            unit.symbols.iter().filter(|(_, it)| it.kind == SymbolKind::Typedef && it.name == *name);
        typedefs.next().is_some_and(|(_, it)| unit.types.size_of(it.ty).map(i128::from) == Some(value))
            && typedefs.next().is_none()
    };
    let name = sizes.map(|it| String::from_utf8_lossy(it[2].text).into_owned()).find(has_value)?;
    Some(format!("sizeof({name})"))
}

fn is_own_typedef(unit: &Unit, name: &str) -> bool {
    let mut symbols = unit.symbols.iter().map(|(_, it)| it);
    symbols.any(|it| it.name == name && it.kind == SymbolKind::Typedef && it.position.is_some())
}

/// Drops the lengths that turn out to have no named constant. That needs the unit's text.
pub fn drop_literal_lengths(unit: &mut Unit) {
    let mut lengths = std::mem::take(&mut unit.lengths);
    lengths.retain(|_, it| !unit.constants_in(Node::Expr(&it.value)).is_empty());
    unit.lengths = lengths;
}

/// The lengths that stand in brackets when the type is written out, outermost first. Each comes with the
/// number of arrays inside its own.
pub fn written_arrays(unit: &Unit, mut ty: TypeId) -> Vec<(Length, u32)> {
    let mut arrays = Vec::new();
    loop {
        ty = match &unit.types.table()[ty] {
            Type::Array { element, length } => {
                if *length != Length::Unknown {
                    arrays.push((*length, unit.types.array_layers(*element)));
                }
                *element
            }
            Type::Pointer { target: inner, .. }
            | Type::Qualified { inner, .. }
            | Type::Function { result: inner, .. } => *inner,
            _ => return arrays,
        };
    }
}
