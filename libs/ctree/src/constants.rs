//! Numbers that have a name, and that another build of the program may so give another value: macros,
//! enumerators with a value of their own, and the count of an array's elements.

use crate::syntax::{pointer_and_index, record_of, walk_exprs};
use crate::{
    BinaryOp, Expr, ExprKind, Length, Node, RecordId, SymbolId, SymbolKind, Type, TypeId, Types, Unit,
    fingerprint, lex, print,
};

/// Says that a constant expression is all that one of the project's macros expands to.
#[derive(Clone, Debug, PartialEq)]
pub struct MacroUse {
    pub name: String,
    /// Of the expression. After an edit it no longer matches, and the name does not count.
    pub fingerprint: u32,
}

/// What is declared with an array's length.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LengthOwner {
    Variable(SymbolId),
    Member(RecordId, String),
    Typedef(String),
    /// The casts of a unit are numbered.
    Cast(u32),
}

/// A fixed length that is written with a named constant. Types have only its number.
#[derive(Clone, Debug, PartialEq)]
pub struct WrittenLength {
    pub length: u64,
    pub value: Expr,
}

/// How the length of an array that an expression leads to was written.
#[derive(Clone, Copy)]
pub enum LengthSource<'u> {
    Literal,
    Written {
        value: &'u Expr,
        is_member: bool,
    },
    /// The expression does not lead back to a declaration.
    Unknown,
}

impl Expr {
    pub fn macro_name(&self) -> Option<&str> {
        let used = self.macro_use.as_deref()?;
        (used.fingerprint == value_fingerprint(self)).then_some(&used.name)
    }

    pub fn set_macro_name(&mut self, name: String) {
        self.macro_use = Some(Box::new(MacroUse { name, fingerprint: value_fingerprint(self) }));
    }
}

fn value_fingerprint(expr: &Expr) -> u32 {
    let mut parts = Vec::new();
    walk_exprs(Node::Expr(expr), &mut |part| {
        parts.push(match &part.kind {
            ExprKind::Integer { value, .. } | ExprKind::Folded { value, .. } => value.to_string(),
            ExprKind::Float(text) => text.clone(),
            ExprKind::Name(symbol) => format!("#{}", symbol.0),
            ExprKind::Unary(op, _) => op.to_string(),
            ExprKind::Binary(op, ..) => op.to_string(),
            _ => String::new(),
        })
    });
    fingerprint::of_bytes(parts.join(" ").as_bytes())
}

impl Types {
    /// The arrays that a type is, holds or points to, outside any struct.
    pub fn array_layers(&self, ty: TypeId) -> u32 {
        let parts = std::iter::successors(Some(ty), |ty| self.pointee(*ty));
        parts.filter(|ty| self.is_array(*ty)).count() as u32
    }
}

impl Unit {
    /// Whether it is a number that is known when the program is compiled.
    pub fn is_constant(&self, expr: &Expr) -> bool {
        let is_number = self.types.is_integer(expr.ty) || self.types.is_floating(expr.ty);
        is_number
            && match &expr.kind {
                ExprKind::Integer { .. } | ExprKind::Float(_) | ExprKind::Folded { .. } => true,
                ExprKind::SizeOf { value, .. } => value.is_some(),
                ExprKind::Name(symbol) => matches!(self.symbols[*symbol].kind, SymbolKind::EnumConstant(_)),
                ExprKind::Paren(_)
                | ExprKind::Convert(_)
                | ExprKind::Cast { .. }
                | ExprKind::Unary(..)
                | ExprKind::Binary(..)
                | ExprKind::Conditional { .. } => {
                    crate::syntax::operands(expr).into_iter().all(|operand| self.is_constant(operand))
                }
                _ => false,
            }
    }

    /// The C by which this very expression is a named constant, if it is one.
    pub fn constant_name(&self, expr: &Expr) -> Option<String> {
        if let Some(name) = expr.macro_name() {
            return Some(name.to_owned());
        }
        let is_size = |operand: &Expr| matches!(operand.bare().kind, ExprKind::SizeOf { value: Some(_), .. });
        match &expr.kind {
            ExprKind::Name(symbol) if self.has_own_value(*symbol) => Some(self.symbols[*symbol].name.clone()),
            ExprKind::Binary(BinaryOp::Div, whole, part)
                if is_size(whole)
                    && (is_size(part) || matches!(part.bare().kind, ExprKind::Folded { .. })) =>
            {
                Some(print::expr_as_written(self, expr))
            }
            _ => None,
        }
    }

    /// Whether it is an enumerator that is declared as `NAME = value`. The others only tell cases apart.
    fn has_own_value(&self, symbol: SymbolId) -> bool {
        let symbol = &self.symbols[symbol];
        let (SymbolKind::EnumConstant(_), Some(position)) = (symbol.kind, symbol.position) else {
            return false;
        };
        let text = self.files[position.file].text();
        let mut code = lex::tokens_in(text, position.offset..text.len() as u32).filter(lex::Token::is_code);
        code.nth(1).is_some_and(|token| token.is("="))
    }

    /// The outermost named constants in a node, each with its name.
    pub fn constants_in<'a>(&self, node: Node<'a>) -> Vec<(String, &'a Expr)> {
        let mut found = Vec::new();
        node.walk_while(&mut |node| {
            let Node::Expr(expr) = node else { return true };
            let Some(name) = self.constant_name(expr) else { return true };
            found.push((name, expr));
            false
        });
        found
    }

    /// `array` is the type of `expr`, or a part of it.
    pub fn length_source(&self, array: TypeId, expr: &Expr) -> LengthSource<'_> {
        let Type::Array { element, length: Length::Fixed(_) } = self.types.resolve(array) else {
            return LengthSource::Literal;
        };
        if self.lengths.is_empty() {
            return LengthSource::Literal;
        }
        let Some((owner, declared)) = self.declaration_behind(expr) else { return LengthSource::Unknown };
        let is_member = matches!(owner, LengthOwner::Member(..));
        match self.written_length(owner, declared, self.types.array_layers(*element)) {
            Some(written) => LengthSource::Written { value: &written.value, is_member },
            None => LengthSource::Literal,
        }
    }

    /// The length of the array with `from_inside` arrays inside it, in the type that `owner` is declared with.
    pub fn written_length(
        &self,
        owner: LengthOwner,
        declared: TypeId,
        from_inside: u32,
    ) -> Option<&WrittenLength> {
        let mut owners = std::iter::once(owner).chain(self.typedefs_in(declared));
        owners.find_map(|owner| self.lengths.get(&(owner, from_inside)))
    }

    fn typedefs_in(&self, ty: TypeId) -> impl Iterator<Item = LengthOwner> {
        let layers = std::iter::successors(Some(&self.types.table()[ty]), |layer| match layer {
            Type::Pointer { target: inner, .. }
            | Type::Array { element: inner, .. }
            | Type::Typedef { target: inner, .. }
            | Type::Qualified { inner, .. } => Some(&self.types.table()[*inner]),
            _ => None,
        });
        layers.filter_map(|layer| match layer {
            Type::Typedef { name, .. } => Some(LengthOwner::Typedef(name.clone())),
            _ => None,
        })
    }

    /// The variable or member from which an array or a pointer has its type, and the type of that.
    fn declaration_behind(&self, expr: &Expr) -> Option<(LengthOwner, TypeId)> {
        match &expr.bare().kind {
            ExprKind::Name(symbol) => Some((LengthOwner::Variable(*symbol), self.symbols[*symbol].ty)),
            ExprKind::Member { base, name, arrow } => {
                let path = self.types.member_path(record_of(self, base, *arrow)?, name)?;
                let holder = match path[..] {
                    [.., (_, anonymous), _] => anonymous.ty,
                    _ => record_of(self, base, *arrow)?,
                };
                let Type::Record(record) = self.types.resolve(holder) else { return None };
                Some((LengthOwner::Member(*record, name.clone()), path.last()?.1.ty))
            }
            ExprKind::Index { base: left, index: right }
            | ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) => {
                self.declaration_behind(pointer_and_index(self, left, right).0)
            }
            ExprKind::Unary(_, operand) => self.declaration_behind(operand),
            _ => None,
        }
    }

    /// All that an array of this many elements may have been written with.
    pub fn lengths_of(&self, length: u64) -> impl Iterator<Item = &Expr> {
        self.lengths.values().filter(move |it| it.length == length).map(|it| &it.value)
    }

    /// The written lengths of a variable's type, and those of its typedefs. Members are left out.
    pub fn lengths_in_type_of(&self, symbol: SymbolId) -> Vec<&Expr> {
        let ty = self.symbols[symbol].ty;
        let layers = 0..self.types.array_layers(ty);
        let written =
            layers.filter_map(|layer| self.written_length(LengthOwner::Variable(symbol), ty, layer));
        written.map(|it| &it.value).collect()
    }

    /// The written lengths that decide where the members lie, if the type is a struct or leads to one.
    pub fn lengths_in_layout_of(&self, ty: TypeId) -> Vec<&Expr> {
        let innermost = std::iter::successors(Some(ty), |ty| self.types.pointee(*ty)).last().unwrap_or(ty);
        let Type::Record(record) = self.types.resolve(innermost) else { return Vec::new() };
        let mut lengths = Vec::new();
        for field in &self.types.records[*record].fields {
            for layer in 0..self.types.array_layers(field.ty) {
                let owner = LengthOwner::Member(*record, field.name.clone());
                lengths.extend(self.written_length(owner, field.ty, layer).map(|it| &it.value));
            }
            if self.types.record(self.types.innermost_element(field.ty)).is_some() {
                lengths.extend(self.lengths_in_layout_of(field.ty));
            }
        }
        lengths
    }

    /// The value of an integer constant. `None` for anything else, and for one that C leaves undefined.
    pub fn value_of(&self, expr: &Expr) -> Option<i128> {
        use crate::UnaryOp;
        let value = match &expr.kind {
            ExprKind::Integer { value, .. } | ExprKind::Folded { value, .. } => *value,
            ExprKind::SizeOf { value, .. } => (*value)?.into(),
            ExprKind::Name(symbol) => match self.symbols[*symbol].kind {
                SymbolKind::EnumConstant(value) => value,
                _ => return None,
            },
            ExprKind::Convert(inner) | ExprKind::Cast { operand: inner, .. } => match &inner.bare().kind {
                ExprKind::Float(text) => text.trim_end_matches(['f', 'F']).parse::<f64>().ok()? as i128,
                _ => self.value_of(inner)?,
            },
            ExprKind::Paren(inner) | ExprKind::Unary(UnaryOp::Plus, inner) => self.value_of(inner)?,
            ExprKind::Unary(UnaryOp::Negate, inner) => -self.value_of(inner)?,
            ExprKind::Unary(UnaryOp::Complement, inner) => !self.value_of(inner)?,
            ExprKind::Unary(UnaryOp::Not, inner) => (self.value_of(inner)? == 0).into(),
            ExprKind::Binary(op, left, right) => op.apply(self.value_of(left)?, self.value_of(right)?)?,
            ExprKind::Conditional { condition, then: Some(then), otherwise } => {
                self.value_of(if self.value_of(condition)? != 0 { then } else { otherwise })?
            }
            _ => return None,
        };
        match *self.types.resolve(expr.ty) {
            Type::Bool => Some((value != 0).into()),
            Type::Integer { bytes: bytes @ 1..=8, signed, .. } => {
                let count = 1i128 << (8 * bytes);
                let least = if signed { -count / 2 } else { 0 };
                Some(value.checked_sub(least)?.rem_euclid(count) + least)
            }
            _ => None,
        }
    }
}

impl BinaryOp {
    /// In exact arithmetic.
    pub fn apply(self, left: i128, right: i128) -> Option<i128> {
        let count = || u32::try_from(right).ok().filter(|count| *count < 64);
        Some(match self {
            BinaryOp::Mul => left.checked_mul(right)?,
            BinaryOp::Div => left.checked_div(right)?,
            BinaryOp::Rem => left.checked_rem(right)?,
            BinaryOp::Add => left + right,
            BinaryOp::Sub => left - right,
            BinaryOp::Shl => left << count()?,
            BinaryOp::Shr => left >> count()?,
            BinaryOp::Lt => (left < right).into(),
            BinaryOp::Gt => (left > right).into(),
            BinaryOp::Le => (left <= right).into(),
            BinaryOp::Ge => (left >= right).into(),
            BinaryOp::Eq => (left == right).into(),
            BinaryOp::Ne => (left != right).into(),
            BinaryOp::BitAnd => left & right,
            BinaryOp::BitXor => left ^ right,
            BinaryOp::BitOr => left | right,
            BinaryOp::And => (left != 0 && right != 0).into(),
            BinaryOp::Or => (left != 0 || right != 0).into(),
            BinaryOp::Comma => right,
        })
    }
}
