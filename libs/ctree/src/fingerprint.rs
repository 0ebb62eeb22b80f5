//! Tells whether a node still is what its text says.
//!
//! A fingerprint covers all that printing the node would show, down to the descendants that have
//! spans. Of those it covers only the span, so that a change disturbs no text around it. It leaves
//! out ids, profiles, facts and the loop's own annotations. The hash is part of the document's format.

use crate::{
    Declarator, Designator, Expr, ExprKind, Length, Loop, Node, NodeMut, Origin, Piece, SizeOperand, Stmt,
    StmtKind, SymbolId, SymbolKind, Tag, Template, Type, TypeId, Unit, WrittenType,
};
use std::fmt::{Display, Write};

/// Whether the node has text, and that text is right apart from changes in descendants with spans.
pub fn is_current(unit: &Unit, node: Node) -> bool {
    matches!(node.origin(), Origin::Text { fingerprint, .. } if fingerprint == of_node(unit, node))
}

/// Whether the node has text, and nothing at all has changed in it.
pub fn is_untouched(unit: &Unit, node: Node) -> bool {
    node.origin().span().is_some()
        && !node.any(&mut |inner| match inner {
            Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) if !looped.annotations.is_empty() => true,
            _ => inner.origin().span().is_some() && !is_current(unit, inner),
        })
}

/// Records that every node and region of a freshly imported unit matches its text.
pub fn seal(unit: &mut Unit) {
    let mut items = std::mem::take(&mut unit.items);
    for item in &mut items {
        NodeMut::Stmt(item).walk(&mut |mut node| {
            if let Origin::Text { span, .. } = *node.origin_mut() {
                *node.origin_mut() = Origin::Text { span, fingerprint: of_node(unit, node.as_node()) };
            }
        });
    }
    unit.items = items;
    for file in (0..unit.files.len() as u32).map(crate::FileId) {
        let sums: Vec<u32> = unit.items_by_region(file).iter().map(|items| of_items(unit, items)).collect();
        for (region, sum) in unit.files[file].regions.iter_mut().zip(sums) {
            region.fingerprint = sum;
        }
    }
}

pub fn of_node(unit: &Unit, node: Node) -> u32 {
    let mut digest = Digest { unit, hash: Hash::default() };
    digest.node(node);
    digest.hash.finish()
}

pub fn of_items(unit: &Unit, items: &[&Stmt]) -> u32 {
    let mut digest = Digest { unit, hash: Hash::default() };
    for item in items.iter() {
        digest.child(Node::Stmt(item));
    }
    digest.hash.finish()
}

pub fn of_bytes(bytes: &[u8]) -> u32 {
    let mut hash = Hash::default();
    hash.add(bytes);
    hash.finish()
}

/// 64-bit FNV-1a, folded in half.
pub(crate) struct Hash(pub u64);

impl Default for Hash {
    fn default() -> Hash {
        Hash(0xCBF2_9CE4_8422_2325)
    }
}

impl Hash {
    pub fn add(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
        }
    }

    fn finish(&self) -> u32 {
        (self.0 ^ (self.0 >> 32)) as u32
    }
}

impl Write for Hash {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.add(text.as_bytes());
        Ok(())
    }
}

struct Digest<'a> {
    unit: &'a Unit,
    hash: Hash,
}

impl Digest<'_> {
    fn add(&mut self, value: impl Display) {
        let _ = write!(self.hash, "{value}\0");
    }

    fn add_all<T: Display>(&mut self, values: impl IntoIterator<Item = T>) {
        for value in values {
            self.add(value);
        }
        self.add("");
    }

    fn node(&mut self, node: Node) {
        match node {
            Node::Stmt(stmt) => self.stmt(stmt),
            Node::Expr(expr) => self.expr(expr),
        }
        for child in node.children() {
            self.child(child);
        }
        self.add("end");
    }

    fn child(&mut self, child: Node) {
        if let Some(span) = child.origin().span() {
            for number in [span.file.0, span.start, span.end] {
                self.hash.add(&number.to_le_bytes());
            }
            return;
        }
        if let Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) = child {
            self.add_all(&looped.annotations);
        }
        self.node(child);
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match &stmt.kind {
            StmtKind::Empty => self.add("empty"),
            StmtKind::Expr(_) => self.add("expression"),
            StmtKind::Declaration(declaration) => {
                self.add(format_args!("declaration {}", declaration.is_inline));
                self.tags(&declaration.tags);
                for declarator in &declaration.declarators {
                    self.declarator(declarator);
                }
            }
            StmtKind::Function(function) => {
                self.add("function");
                self.add_all([function.is_extern, function.is_inline, function.is_old_style]);
                self.add_all(&function.attributes);
                self.declared(function.symbol);
                self.ty(self.unit.symbols[function.symbol].ty);
                self.tags(&function.tags);
                for parameter in &function.parameters {
                    self.declarator(parameter);
                }
            }
            StmtKind::Block(_) => self.add("block"),
            StmtKind::If { .. } => self.add("if"),
            StmtKind::Loop(looped) => self.looped(looped),
            StmtKind::Switch { .. } => self.add("switch"),
            StmtKind::Case { .. } => self.add("case"),
            StmtKind::Default(_) => self.add("default"),
            StmtKind::Label { name, .. } => self.add_all(["label", name]),
            StmtKind::Goto(label) => self.add_all(["goto", label]),
            StmtKind::Break => self.add("break"),
            StmtKind::Continue => self.add("continue"),
            StmtKind::Return(_) => self.add("return"),
            StmtKind::Pragma { text, .. } => self.add_all(["pragma", text]),
            StmtKind::Claim(claim) => self.add_all(["claim", &claim.note]),
            StmtKind::Template(template) => self.template(template),
            StmtKind::Opaque(opaque) => self.add_all(["opaque", &opaque.text]),
        }
    }

    fn looped(&mut self, looped: &Loop) {
        self.add(looped.kind.keyword());
        self.add_all([looped.initial.is_some(), looped.condition.is_some(), looped.step.is_some()]);
    }

    fn expr(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Integer { value, .. } => self.add(value),
            ExprKind::Float(text) | ExprKind::String(text) => self.add_all(["literal", text]),
            ExprKind::Name(symbol) => self.add_all(["name", &self.unit.symbols[*symbol].name]),
            ExprKind::Paren(_) => self.add("paren"),
            ExprKind::Unary(op, _) => self.add_all(["unary", op.spelling()]),
            ExprKind::Binary(op, ..) => self.add_all(["binary", op.spelling()]),
            ExprKind::Assign { op, .. } => self.add_all(["assign", op.map_or("", |op| op.spelling())]),
            ExprKind::Conditional { .. } => self.add("conditional"),
            ExprKind::Call { .. } => self.add("call"),
            ExprKind::Index { .. } => self.add("index"),
            ExprKind::Member { name, arrow, .. } => self.add_all([if *arrow { "->" } else { "." }, name]),
            ExprKind::Cast { to, .. } => self.written("cast", to),
            ExprKind::Convert(_) => self.add("convert"),
            ExprKind::SizeOf { operand: SizeOperand::Type(written), .. } => self.written("sizeof", written),
            ExprKind::SizeOf { operand: SizeOperand::Expr(_), .. } => self.add("sizeof"),
            ExprKind::Folded { text, .. } => self.add_all(["folded", text]),
            ExprKind::InitList(list) => {
                for entry in list {
                    self.designators(&entry.designators);
                }
            }
            ExprKind::CompoundLiteral { to, .. } => self.written("compound", to),
            ExprKind::Statements(_) => self.add("statements"),
            ExprKind::Template(template) => self.template(template),
            ExprKind::Opaque(opaque) => self.add_all(["opaque", &opaque.text]),
        }
    }

    fn designators(&mut self, designators: &[Designator]) {
        for designator in designators {
            match designator {
                Designator::Field(name) => self.add(name),
                Designator::Index { first, last } => self.add_all([first, last]),
            }
        }
        self.add("=");
    }

    fn template(&mut self, template: &Template) {
        self.add("template");
        for piece in &template.pieces {
            match piece {
                Piece::Text(text) => self.add(text),
                Piece::Expr(_) | Piece::Stmt(_) => self.add("$"),
            }
        }
    }

    fn declarator(&mut self, declarator: &Declarator) {
        self.declared(declarator.symbol);
        self.written("declarator", &declarator.written);
        self.add_all([declarator.is_extern, declarator.initializer.is_some()]);
        self.add_all(&declarator.attributes);
    }

    fn declared(&mut self, symbol: SymbolId) {
        let symbol = &self.unit.symbols[symbol];
        self.add_all([&symbol.name, symbol.linkage.spelling()]);
        match symbol.kind {
            SymbolKind::Variable(storage) => self.add(storage),
            SymbolKind::Function => self.add("function"),
            SymbolKind::EnumConstant(value) => self.add(value),
            SymbolKind::Typedef => self.add("typedef"),
        }
    }

    fn written(&mut self, role: &str, written: &WrittenType) {
        self.add(role);
        self.ty(written.ty);
        self.tags(&written.tags);
    }

    fn tags(&mut self, tags: &[Tag]) {
        for tag in tags {
            self.ty(tag.ty);
            self.add(tag.has_body);
            self.add_all(&tag.attributes);
            for constant in &tag.constants {
                self.declared(*constant);
            }
            let defined = if tag.has_body { self.unit.types.record(tag.ty) } else { None };
            for field in defined.iter().flat_map(|it| &it.fields) {
                self.add(&field.name);
                self.ty(field.ty);
                self.add_all(field.bit_width);
                self.add_all(&field.attributes);
            }
        }
    }

    fn ty(&mut self, ty: TypeId) {
        match &self.unit.types.table()[ty] {
            Type::Void => self.add("void"),
            Type::Bool => self.add("bool"),
            Type::Integer { name, .. }
            | Type::Float { name, .. }
            | Type::Typedef { name, .. }
            | Type::Opaque { spelling: name, .. } => self.add(name),
            Type::Complex(part) => self.derived("complex", *part),
            Type::Pointer { target, .. } => self.derived("*", *target),
            Type::Array { element, length: Length::Fixed(count) } => self.derived(count, *element),
            Type::Array { element, length: Length::Variable } => self.derived("[*]", *element),
            Type::Array { element, length: Length::Unknown } => self.derived("[]", *element),
            Type::Function { result, parameters, variadic, prototype } => {
                self.add_all([variadic, prototype]);
                for parameter in parameters.iter() {
                    self.ty(*parameter);
                }
                self.derived("()", *result);
            }
            Type::Record(record) => {
                let record = &self.unit.types.records[*record];
                self.add(if record.is_union { "union" } else { "struct" });
                self.add_all(&record.tag);
            }
            Type::Enum { tag, .. } => self.add_all(["enum", tag.as_deref().unwrap_or("")]),
            Type::Qualified { inner, qualifiers } => self.derived(qualifiers.words().join(" "), *inner),
        }
    }

    fn derived(&mut self, how: impl Display, from: TypeId) {
        self.add(how);
        self.ty(from);
    }
}
