//! Reads and verifies statements and expressions.

use super::input::{Input, Read};
use super::loops;
use crate::{
    BinaryOp, Claim, Declaration, Declarator, Designator, Expr, ExprKind, FileId, Function, Initializer,
    LoopId, LoopKind, MAX_DEPTH, Opaque, Origin, Piece, Position, SizeOperand, Span, Stmt, StmtKind,
    SymbolId, SymbolKind, Tag, Template, Type, TypeId, Unit, WrittenType,
};
use std::collections::HashSet;

/// Rewriters wrap what was imported, so a document may nest a little deeper than C may.
const MAX_DOCUMENT_DEPTH: usize = MAX_DEPTH + 200;

pub(crate) struct Reader<'a> {
    /// The tables read so far.
    pub unit: Unit,
    loop_ids: &'a mut HashSet<LoopId>,
    depth: usize,
    at_file_scope: bool,
    /// Inside a rewriter's work, where a loop may stand several times.
    in_rewritten_code: bool,
}

impl<'a> Reader<'a> {
    pub fn new(loop_ids: &'a mut HashSet<LoopId>) -> Reader<'a> {
        Reader { unit: Unit::default(), loop_ids, depth: 0, at_file_scope: true, in_rewritten_code: false }
    }

    pub fn ty(&self, input: Input, name: &str) -> Read<TypeId> {
        let id = TypeId(input.get(name)?);
        self.unit.types.table().get(id).map(|_| id).ok_or_else(|| input.bad(name, "there is no such type"))
    }

    pub fn symbol(&self, input: Input, name: &str) -> Read<SymbolId> {
        self.checked_symbol(input, name, input.get(name)?)
    }

    pub fn symbols(&self, input: Input, name: &str) -> Read<Vec<SymbolId>> {
        input.list(name)?.into_iter().map(|id| self.checked_symbol(input, name, id)).collect()
    }

    fn checked_symbol(&self, input: Input, name: &str, id: u32) -> Read<SymbolId> {
        self.unit
            .symbols
            .get(SymbolId(id))
            .map(|_| SymbolId(id))
            .ok_or_else(|| input.bad(name, "there is no such symbol"))
    }

    /// The `symbol` attribute, which the `name` beside it must agree with.
    fn named(&self, input: Input) -> Read<SymbolId> {
        let id = self.symbol(input, "symbol")?;
        let actual = &self.unit.symbols[id].name;
        if input.optional::<String>("name")?.is_some_and(|name| name != *actual) {
            return Err(input.bad("name", format_args!("symbol {} is `{actual}`; change `symbol` too", id.0)));
        }
        Ok(id)
    }

    pub fn loop_id(&mut self, input: Input) -> Read<LoopId> {
        let id = LoopId(input.get("id")?);
        if !self.in_rewritten_code && !self.loop_ids.insert(id) {
            return Err(input.bad("id", "another loop has this id"));
        }
        Ok(id)
    }

    pub fn position(&self, input: Input, name: &str) -> Read<Option<Position>> {
        Ok(self.span(input, name, false)?.map(|span| Position { file: span.file, offset: span.start }))
    }

    fn span(&self, input: Input, name: &str, has_end: bool) -> Read<Option<Span>> {
        let Some(text) = input.optional::<String>(name)? else { return Ok(None) };
        let parse = || {
            let (file, range) = text.split_once(':')?;
            let (start, end) = if has_end { range.split_once('-')? } else { (range, range) };
            Some(Span {
                file: FileId(file.parse().ok()?),
                start: start.parse().ok()?,
                end: end.parse().ok()?,
            })
        };
        let form = if has_end { "expected FILE:START-END" } else { "expected FILE:OFFSET" };
        let span = parse().ok_or_else(|| input.bad(name, form))?;
        let file = self.unit.files.get(span.file).ok_or_else(|| input.bad(name, "there is no such file"))?;
        if span.start > span.end || span.end as usize > file.text().len() {
            let size = file.text().len();
            return Err(
                input.bad(name, format_args!("it does not lie inside the {size} bytes of {}", file.path))
            );
        }
        Ok(Some(span))
    }

    fn origin(&self, input: Input) -> Read<Origin> {
        if let Some(span) = self.span(input, "span", true)? {
            return Ok(Origin::Text { span, fingerprint: input.hash("fingerprint")? });
        }
        if let Some(span) = self.span(input, "replaces", true)? {
            return Ok(Origin::Replaces(span));
        }
        Ok(self.position(input, "at")?.map_or(Origin::New, Origin::Inside))
    }

    fn nested<T>(&mut self, input: Input, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        if self.depth == MAX_DOCUMENT_DEPTH {
            return Err(input.fault(format!("the tree nests deeper than {MAX_DOCUMENT_DEPTH} levels")));
        }
        let outer = (self.depth, self.at_file_scope, self.in_rewritten_code);
        self.depth += 1;
        // A template by such a name spells out a function's head, and has its statements as pieces.
        let is_function = || input.get::<String>("name").is_ok_and(|name| name.ends_with("_function"));
        self.at_file_scope = self.at_file_scope
            && matches!(input.name(), "TemplateStatement" | "Claim" | "Pragma")
            && !is_function();
        self.in_rewritten_code |=
            matches!(input.name(), "TemplateStatement" | "TemplateExpression" | "Claim");
        let result = read(self);
        (self.depth, self.at_file_scope, self.in_rewritten_code) = outer;
        result
    }

    pub fn items(&mut self, parent: Input) -> Read<Vec<Stmt>> {
        parent.children()?.into_iter().map(|item| self.stmt(item)).collect()
    }

    pub fn only_stmt(&mut self, parent: Input) -> Read<Stmt> {
        self.stmt(parent.exactly::<1>()?[0])
    }

    pub fn only_expr(&mut self, parent: Input) -> Read<Expr> {
        self.expr(parent.exactly::<1>()?[0])
    }

    pub fn stmt(&mut self, input: Input) -> Read<Stmt> {
        let is_item = matches!(
            input.name(),
            "Declaration" | "Empty" | "Pragma" | "Claim" | "TemplateStatement" | "OpaqueStatement"
        );
        if !is_item && self.at_file_scope != (input.name() == "Function") {
            return Err(input.unexpected());
        }
        Ok(Stmt { kind: self.nested(input, |reader| reader.stmt_kind(input))?, origin: self.origin(input)? })
    }

    fn boxed_stmt(&mut self, input: Input) -> Read<Box<Stmt>> {
        self.stmt(input).map(Box::new)
    }

    /// Reads a statement by its element's name, which also fixes how many children it has.
    fn stmt_kind(&mut self, input: Input) -> Read<StmtKind> {
        let looped =
            |reader: &mut Self, kind| Ok(StmtKind::Loop(Box::new(loops::read_loop(input, kind, reader)?)));
        Ok(match (input.name(), input.children()?.as_slice()) {
            ("Empty", []) => StmtKind::Empty,
            ("ExpressionStatement", &[value]) => StmtKind::Expr(self.expr(value)?),
            ("Declaration", _) => StmtKind::Declaration(self.declaration(input)?),
            ("Function", _) => StmtKind::Function(Box::new(self.function(input)?)),
            ("Block", _) => StmtKind::Block(self.items(input)?),
            ("If", &[condition, then, ref otherwise @ ..]) if otherwise.len() < 2 => StmtKind::If {
                condition: self.expr(condition)?,
                then: self.boxed_stmt(then)?,
                otherwise: otherwise.first().map(|it| self.boxed_stmt(*it)).transpose()?,
            },
            ("ForLoop", _) => looped(self, LoopKind::For)?,
            ("WhileLoop", _) => looped(self, LoopKind::While)?,
            ("DoLoop", _) => looped(self, LoopKind::Do)?,
            ("Switch", &[selector, body]) => {
                StmtKind::Switch { selector: self.expr(selector)?, body: self.boxed_stmt(body)? }
            }
            ("Case", &[value, ref last @ .., body]) if last.len() < 2 => StmtKind::Case {
                value: self.expr(value)?,
                last: last.first().map(|it| self.expr(*it)).transpose()?,
                body: self.boxed_stmt(body)?,
            },
            ("Default", &[body]) => StmtKind::Default(self.boxed_stmt(body)?),
            ("Label", &[body]) => StmtKind::Label { name: input.get("name")?, body: self.boxed_stmt(body)? },
            ("Goto", []) => StmtKind::Goto(input.get("label")?),
            ("Break", []) => StmtKind::Break,
            ("Continue", []) => StmtKind::Continue,
            ("Return", value @ ([] | [_])) => {
                StmtKind::Return(value.first().map(|it| self.expr(*it)).transpose()?)
            }
            ("Pragma", body @ ([] | [_])) => StmtKind::Pragma {
                text: input.get("text")?,
                body: body.first().map(|it| self.boxed_stmt(*it)).transpose()?,
            },
            ("Claim", &[ref before @ .., body])
                if before.iter().all(|it| it.name() == "ObservedDependence") =>
            {
                let claim = Claim::from_note(input.get("note")?, self.stmt(body)?);
                StmtKind::Claim(Box::new(Claim {
                    kind: input.optional("strategy")?.map_or(claim.kind, crate::ClaimKind::Rewrite),
                    loops: input.list("loops")?.into_iter().map(LoopId).collect(),
                    profile: loops::read_profile(input)?,
                    context: if input.has("context") { Some(input.hash("context")?) } else { None },
                    ..claim
                }))
            }
            ("TemplateStatement", pieces) => StmtKind::Template(self.template(input, pieces)?),
            ("OpaqueStatement", []) => StmtKind::Opaque(self.opaque(input)?),
            (name, children) => return Err(misshapen(input, STATEMENTS, name, children.len())),
        })
    }

    pub fn expr(&mut self, input: Input) -> Read<Expr> {
        let kind = self.nested(input, |reader| reader.expr_kind(input))?;
        let macro_use = match input.optional("macro")? {
            Some(name) => {
                Some(Box::new(crate::MacroUse { name, fingerprint: input.hash("macroFingerprint")? }))
            }
            None => None,
        };
        Ok(Expr { kind, ty: self.ty(input, "type")?, origin: self.origin(input)?, macro_use })
    }

    fn boxed(&mut self, input: Input) -> Read<Box<Expr>> {
        self.expr(input).map(Box::new)
    }

    /// Reads an expression by its element's name, which also fixes how many children it has.
    fn expr_kind(&mut self, input: Input) -> Read<ExprKind> {
        Ok(match (input.name(), input.children()?.as_slice()) {
            ("Integer", []) => {
                ExprKind::Integer { value: input.get("value")?, spelling: input.optional("spelling")? }
            }
            ("Float", []) => ExprKind::Float(input.get("text")?),
            ("String", []) => ExprKind::String(input.get("text")?),
            ("Name", []) => ExprKind::Name(self.named(input)?),
            ("Paren", &[inner]) => ExprKind::Paren(self.boxed(inner)?),
            ("Unary", &[operand]) => ExprKind::Unary(input.get("operator")?, self.boxed(operand)?),
            ("Binary", &[left, right]) => {
                ExprKind::Binary(input.get("operator")?, self.boxed(left)?, self.boxed(right)?)
            }
            ("Assign", &[target, value]) => ExprKind::Assign {
                op: assignment_operator(input)?,
                target: self.boxed(target)?,
                value: self.boxed(value)?,
            },
            ("Conditional", &[condition, ref then @ .., otherwise]) if then.len() < 2 => {
                ExprKind::Conditional {
                    condition: self.boxed(condition)?,
                    then: then.first().map(|it| self.boxed(*it)).transpose()?,
                    otherwise: self.boxed(otherwise)?,
                }
            }
            ("Call", &[callee, ref arguments @ ..]) => ExprKind::Call {
                callee: self.boxed(callee)?,
                arguments: arguments.iter().map(|it| self.expr(*it)).collect::<Read<_>>()?,
            },
            ("Index", &[base, index]) => {
                ExprKind::Index { base: self.boxed(base)?, index: self.boxed(index)? }
            }
            ("Member", &[base]) => ExprKind::Member {
                base: self.boxed(base)?,
                name: input.get("name")?,
                arrow: input.flag("arrow")?,
            },
            ("Cast", &[to, operand]) => {
                ExprKind::Cast { to: self.type_name(to)?, operand: self.boxed(operand)? }
            }
            ("Convert", &[inner]) => ExprKind::Convert(self.boxed(inner)?),
            ("SizeOf", &[operand]) => ExprKind::SizeOf {
                operand: match operand.name() {
                    "TypeName" => SizeOperand::Type(self.type_name(operand)?),
                    _ => SizeOperand::Expr(self.boxed(operand)?),
                },
                value: input.optional("value")?,
            },
            ("Folded", []) => ExprKind::Folded { text: input.get("text")?, value: input.get("value")? },
            ("InitList", list) => {
                ExprKind::InitList(list.iter().map(|it| self.initializer(*it)).collect::<Read<_>>()?)
            }
            ("CompoundLiteral", &[to, list]) => {
                ExprKind::CompoundLiteral { to: self.type_name(to)?, list: self.boxed(list)? }
            }
            ("Statements", &[block]) => ExprKind::Statements(self.boxed_stmt(block)?),
            ("TemplateExpression", pieces) => ExprKind::Template(self.template(input, pieces)?),
            ("OpaqueExpression", []) => ExprKind::Opaque(self.opaque(input)?),
            (name, children) => return Err(misshapen(input, EXPRESSIONS, name, children.len())),
        })
    }

    fn declaration(&mut self, input: Input) -> Read<Declaration> {
        input.only(&["Tag", "Declarator"])?;
        Ok(Declaration {
            declarators: input.all("Declarator").map(|it| self.declarator(it)).collect::<Read<_>>()?,
            tags: self.tags(input)?,
            is_inline: input.flag("inline")?,
        })
    }

    fn function(&mut self, input: Input) -> Read<Function> {
        input.only(&["Attribute", "Tag", "Parameter", "Body"])?;
        let symbol = self.named(input)?;
        let declared = &self.unit.symbols[symbol];
        if declared.kind != SymbolKind::Function
            || !matches!(self.unit.types.resolve(declared.ty), Type::Function { .. })
        {
            return Err(input.bad("symbol", "it is not a function"));
        }
        Ok(Function {
            symbol,
            parameters: input.all("Parameter").map(|it| self.declarator(it)).collect::<Read<_>>()?,
            body: self.only_stmt(input.required("Body")?)?,
            tags: self.tags(input)?,
            attributes: input.attributes_in_c()?,
            is_extern: input.flag("extern")?,
            is_inline: input.flag("inline")?,
            is_old_style: input.flag("oldStyle")?,
        })
    }

    fn declarator(&mut self, input: Input) -> Read<Declarator> {
        let parts = ["Attribute", "Tag", "Length", "Initializer"];
        input.only(if input.name() == "Parameter" { &parts[..3] } else { &parts })?;
        Ok(Declarator {
            symbol: self.named(input)?,
            written: self.written(input)?,
            is_extern: input.flag("extern")?,
            initializer: input.child("Initializer")?.map(|it| self.only_expr(it)).transpose()?,
            attributes: input.attributes_in_c()?,
        })
    }

    fn type_name(&mut self, input: Input) -> Read<WrittenType> {
        if input.name() != "TypeName" {
            return Err(input.unexpected());
        }
        input.only(&["Tag", "Length"])?;
        self.written(input)
    }

    fn written(&mut self, input: Input) -> Read<WrittenType> {
        let lengths = input.all("Length").map(|it| self.only_expr(it)).collect::<Read<_>>()?;
        Ok(WrittenType { ty: self.ty(input, "type")?, lengths, tags: self.tags(input)? })
    }

    fn tags(&self, parent: Input) -> Read<Vec<Tag>> {
        let tag = |input: Input| {
            let ty = self.ty(input, "type")?;
            if !matches!(self.unit.types.table()[ty], Type::Record(_) | Type::Enum { .. }) {
                return Err(input.bad("type", "expected a struct, union or enumeration"));
            }
            let constants = self.symbols(input, "constants")?;
            Ok(Tag { ty, has_body: input.flag("body")?, constants, attributes: input.attributes_in_c()? })
        };
        parent.all("Tag").map(tag).collect()
    }

    fn initializer(&mut self, input: Input) -> Read<Initializer> {
        if input.name() != "Designated" {
            return Ok(Initializer { designators: Vec::new(), value: self.expr(input)? });
        }
        let children = input.children()?;
        let (value, designators) = children.split_last().ok_or_else(|| input.miscounted("2 or more", 0))?;
        let designator = |it: &Input| match it.name() {
            "AtField" => Ok(Designator::Field(it.get("name")?)),
            "AtIndex" => {
                let first = it.get("first")?;
                Ok(Designator::Index { first, last: it.optional("last")?.unwrap_or(first) })
            }
            _ => Err(it.unexpected()),
        };
        Ok(Initializer {
            designators: designators.iter().map(designator).collect::<Read<_>>()?,
            value: self.expr(*value)?,
        })
    }

    fn template(&mut self, input: Input, pieces: &[Input]) -> Read<Template> {
        let piece = |&piece: &Input| match piece.name() {
            "Code" => piece.get("text").map(Piece::Text),
            name if EXPRESSIONS.iter().any(|(known, _)| *known == name) => self.expr(piece).map(Piece::Expr),
            _ => self.stmt(piece).map(Piece::Stmt),
        };
        Ok(Template { name: input.get("name")?, pieces: pieces.iter().map(piece).collect::<Read<_>>()? })
    }

    fn opaque(&self, input: Input) -> Read<Opaque> {
        Ok(Opaque { text: input.get("text")?, mentions: self.symbols(input, "mentions")? })
    }
}

fn assignment_operator(input: Input) -> Read<Option<BinaryOp>> {
    let can_assign =
        |op: &BinaryOp| !op.is_comparison() && !matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Comma);
    match input.get::<String>("operator")?.strip_suffix('=') {
        Some("") => Some(None),
        Some(op) => op.parse().ok().filter(can_assign).map(Some),
        None => None,
    }
    .ok_or_else(|| input.bad("operator", "expected one of: = *= /= %= += -= <<= >>= &= ^= |="))
}

/// Elements, with the number of children that each takes.
type Shapes = &'static [(&'static str, &'static str)];

#[rustfmt::skip]
const STATEMENTS: Shapes = &[
    ("Empty", "0"), ("ExpressionStatement", "1"), ("If", "2 or 3"), ("Switch", "2"), ("Case", "2 or 3"),
    ("Default", "1"), ("Label", "1"), ("Goto", "0"), ("Break", "0"), ("Continue", "0"), ("Return", "0 or 1"),
    ("Pragma", "0 or 1"), ("Claim", "1"), ("OpaqueStatement", "0"),
];

#[rustfmt::skip]
const EXPRESSIONS: Shapes = &[
    ("Integer", "0"), ("Float", "0"), ("String", "0"), ("Name", "0"), ("Paren", "1"), ("Unary", "1"),
    ("Binary", "2"), ("Assign", "2"), ("Conditional", "2 or 3"), ("Call", "1 or more"), ("Index", "2"),
    ("Member", "1"), ("Cast", "2"), ("Convert", "1"), ("SizeOf", "1"), ("Folded", "0"), ("InitList", "any"),
    ("CompoundLiteral", "2"), ("Statements", "1"), ("TemplateExpression", "any"), ("OpaqueExpression", "0"),
];

fn misshapen(input: Input, shapes: Shapes, name: &str, children: usize) -> super::input::Fault {
    match shapes.iter().find(|(known, _)| *known == name) {
        Some((_, expected)) => input.miscounted(expected, children),
        None => input.unexpected(),
    }
}
