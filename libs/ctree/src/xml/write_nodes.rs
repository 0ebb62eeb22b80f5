//! Writes statements and expressions.

use super::element::Element;
use super::loops;
use crate::{
    Declarator, Designator, Expr, ExprKind, Function, Initializer, Node, Opaque, Piece, SizeOperand, Stmt,
    StmtKind, SymbolId, Tag, Template, Unit, WrittenType,
};

pub fn stmt(unit: &Unit, stmt: &Stmt) -> Element {
    let with_children = |element| with_children(element, unit, Node::Stmt(stmt));
    let plain = |name| with_children(Element::new(name));
    let element = match &stmt.kind {
        StmtKind::Empty => plain("Empty"),
        StmtKind::Expr(_) => plain("ExpressionStatement"),
        StmtKind::Declaration(declaration) => Element::new("Declaration")
            .flag("inline", declaration.is_inline)
            .children(declaration.tags.iter().map(tag))
            .children(declaration.declarators.iter().map(|it| declarator("Declarator", unit, it))),
        StmtKind::Function(defined) => function(unit, stmt, defined),
        StmtKind::Block(_) => plain("Block"),
        StmtKind::If { .. } => plain("If"),
        StmtKind::Loop(looped) => loops::write_loop(unit, stmt, looped),
        StmtKind::Switch { .. } => plain("Switch"),
        StmtKind::Case { .. } => plain("Case"),
        StmtKind::Default(_) => plain("Default"),
        StmtKind::Label { name, .. } => plain("Label").with("name", name),
        StmtKind::Goto(label) => plain("Goto").with("label", label),
        StmtKind::Break => plain("Break"),
        StmtKind::Continue => plain("Continue"),
        StmtKind::Return(_) => plain("Return"),
        StmtKind::Pragma { text, .. } => plain("Pragma").with("text", text),
        StmtKind::Claim(claim) => {
            let element = Element::new("Claim")
                .with("note", &claim.note)
                .optional("strategy", claim.strategy())
                .list("loops", claim.loops.iter().map(|id| id.0))
                .optional("context", claim.context.map(|hash| format!("{hash:08x}")));
            with_children(loops::write_profile(element, claim.profile.as_ref()))
        }
        StmtKind::Template(filled) => template("TemplateStatement", unit, filled),
        StmtKind::Opaque(unknown) => opaque("OpaqueStatement", unknown),
    };
    element.origin(stmt.origin)
}

/// The element of an expression, with its operands as children.
pub fn expr(unit: &Unit, expr: &Expr) -> Element {
    let plain = |name| with_children(Element::new(name), unit, Node::Expr(expr));
    let element = match &expr.kind {
        ExprKind::Integer { value, spelling } => {
            plain("Integer").with("value", value).optional("spelling", spelling.as_ref())
        }
        ExprKind::Float(text) => plain("Float").with("text", text),
        ExprKind::String(text) => plain("String").with("text", text),
        ExprKind::Name(symbol) => named("Name", unit, *symbol),
        ExprKind::Paren(_) => plain("Paren"),
        ExprKind::Unary(op, _) => plain("Unary").with("operator", op),
        ExprKind::Binary(op, ..) => plain("Binary").with("operator", op),
        ExprKind::Assign { op, .. } => {
            plain("Assign").with("operator", format_args!("{}=", op.map_or("", |op| op.spelling())))
        }
        ExprKind::Conditional { .. } => plain("Conditional"),
        ExprKind::Call { .. } => plain("Call"),
        ExprKind::Index { .. } => plain("Index"),
        ExprKind::Member { name, arrow, .. } => plain("Member").with("name", name).flag("arrow", *arrow),
        ExprKind::Cast { to, operand } => {
            Element::new("Cast").child(type_name(unit, to)).child(self::expr(unit, operand))
        }
        ExprKind::Convert(_) => plain("Convert"),
        ExprKind::SizeOf { operand: SizeOperand::Expr(_), value } => {
            plain("SizeOf").optional("value", *value)
        }
        ExprKind::SizeOf { operand: SizeOperand::Type(written), value } => {
            Element::new("SizeOf").optional("value", *value).child(type_name(unit, written))
        }
        ExprKind::Folded { text, value } => plain("Folded").with("text", text).with("value", value),
        ExprKind::InitList(list) => {
            Element::new("InitList").children(list.iter().map(|it| initializer(unit, it)))
        }
        ExprKind::CompoundLiteral { to, list } => {
            Element::new("CompoundLiteral").child(type_name(unit, to)).child(self::expr(unit, list))
        }
        ExprKind::Statements(_) => plain("Statements"),
        ExprKind::Template(filled) => template("TemplateExpression", unit, filled),
        ExprKind::Opaque(unknown) => opaque("OpaqueExpression", unknown),
    };
    let element = element.with("type", expr.ty.0).origin(expr.origin);
    match &expr.macro_use {
        Some(used) => element.with("macro", &used.name).hash("macroFingerprint", used.fingerprint),
        None => element,
    }
}

fn with_children(element: Element, unit: &Unit, node: Node) -> Element {
    element.children(node.children().into_iter().map(|child| match child {
        Node::Stmt(child) => stmt(unit, child),
        Node::Expr(child) => expr(unit, child),
    }))
}

fn named(element: &str, unit: &Unit, symbol: SymbolId) -> Element {
    Element::new(element).with("name", &unit.symbols[symbol].name).with("symbol", symbol.0)
}

fn function(unit: &Unit, item: &Stmt, function: &Function) -> Element {
    let place = unit.place_of(item.origin);
    named("Function", unit, function.symbol)
        .with("file", &place.path)
        .with("lineNumber", place.line)
        .flag("extern", function.is_extern)
        .flag("inline", function.is_inline)
        .flag("oldStyle", function.is_old_style)
        .attributes_in_c(&function.attributes)
        .children(function.tags.iter().map(tag))
        .children(function.parameters.iter().map(|it| declarator("Parameter", unit, it)))
        .child(Element::new("Body").child(stmt(unit, &function.body)))
}

fn declarator(element: &str, unit: &Unit, declarator: &Declarator) -> Element {
    let element = named(element, unit, declarator.symbol).flag("extern", declarator.is_extern);
    with_type(element.attributes_in_c(&declarator.attributes), unit, &declarator.written)
        .children(declarator.initializer.iter().map(|it| Element::new("Initializer").child(expr(unit, it))))
}

fn type_name(unit: &Unit, written: &WrittenType) -> Element {
    with_type(Element::new("TypeName"), unit, written)
}

fn with_type(element: Element, unit: &Unit, written: &WrittenType) -> Element {
    let lengths = written.lengths.iter().map(|length| Element::new("Length").child(expr(unit, length)));
    element.with("type", written.ty.0).children(written.tags.iter().map(tag)).children(lengths)
}

fn tag(tag: &Tag) -> Element {
    Element::new("Tag")
        .with("type", tag.ty.0)
        .flag("body", tag.has_body)
        .list("constants", tag.constants.iter().map(|id| id.0))
        .attributes_in_c(&tag.attributes)
}

fn initializer(unit: &Unit, entry: &Initializer) -> Element {
    let value = expr(unit, &entry.value);
    if entry.designators.is_empty() {
        return value;
    }
    let designators = entry.designators.iter().map(|designator| match designator {
        Designator::Field(name) => Element::new("AtField").with("name", name),
        Designator::Index { first, last } => {
            Element::new("AtIndex").with("first", first).optional("last", (first != last).then_some(last))
        }
    });
    Element::new("Designated").children(designators).child(value)
}

fn template(element: &str, unit: &Unit, template: &Template) -> Element {
    Element::new(element).with("name", &template.name).children(template.pieces.iter().map(
        |piece| match piece {
            Piece::Text(text) => Element::new("Code").with("text", text),
            Piece::Expr(hole) => expr(unit, hole),
            Piece::Stmt(hole) => stmt(unit, hole),
        },
    ))
}

fn opaque(element: &str, opaque: &Opaque) -> Element {
    Element::new(element).with("text", &opaque.text).list("mentions", opaque.mentions.iter().map(|id| id.0))
}
