//! The types of schemes. Numbers follow C's rules on a 64-bit machine.

use crate::tree::{Expr, ExprKind};

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    /// By its place in [`NUMBERS`].
    Number(usize),
    Text,
    Array(Box<Type>, Option<Box<Expr>>),
    Pointer(Box<Type>),
    Function(Vec<Type>, Box<Type>),
    /// A record, or a type from a file of operators.
    Named(String),
    /// A type from one of C's headers.
    Foreign(String),
    /// With C's word for the qualifier.
    Qualified(String, Box<Type>),
    /// That of an imported name, which only the C compiler checks.
    Unknown,
}

/// Each name with that of Java's type for its bits, if there is one. In arithmetic the later of two wins.
pub const NUMBERS: [(&str, &str); 15] = [
    ("bool", "boolean"),
    ("char", "byte"),
    ("signed char", "byte"),
    ("unsigned char", "byte"),
    ("short", "short"),
    ("unsigned short", "short"),
    ("int", "int"),
    ("unsigned int", "int"),
    ("long", "long"),
    ("long long", "long"),
    ("unsigned long", "long"),
    ("unsigned long long", "long"),
    ("float", "float"),
    ("double", "double"),
    ("long double", ""),
];
pub const BOOL: Type = Type::Number(0);
pub const INT: Type = Type::Number(6);
pub const LONG: Type = Type::Number(8);
pub const CHAR: Type = Type::Number(1);
pub const SIZE: Type = Type::Number(10);
pub const DOUBLE: Type = Type::Number(13);
const FIRST_REAL: usize = 12;

impl Type {
    pub fn named(name: &str) -> Type {
        let lower = name.to_lowercase();
        let spelled = match lower.as_str() {
            "void" => return Type::Void,
            "text" => return Type::Text,
            "integer" => "int",
            "real" => "double",
            "boolean" | "_bool" => "bool",
            "unsigned" => "unsigned int",
            sized if sized.contains("long") || sized.contains("short") => sized.trim_end_matches(" int"),
            other => other,
        };
        NUMBERS
            .iter()
            .position(|it| it.0 == spelled)
            .map_or_else(|| Type::Named(name.to_owned()), Type::Number)
    }

    pub fn of_integer(value: u64, suffix: &str) -> Type {
        let is_unsigned = suffix.contains('U') || value > i64::MAX as u64;
        let fits = value <= if is_unsigned { u32::MAX.into() } else { i32::MAX as u64 };
        let size = ["int", "long", "long long"][suffix.matches('L').count().max(usize::from(!fits))];
        Type::named(&format!("{}{size}", if is_unsigned { "unsigned " } else { "" }))
    }

    pub fn plain(&self) -> &Type {
        if let Type::Qualified(_, inner) = self { inner.plain() } else { self }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self, Type::Qualified(word, inner) if word == "const" || inner.is_constant())
    }

    pub fn is_number(&self) -> bool {
        matches!(self.plain(), Type::Number(_))
    }

    pub fn is_real(&self) -> bool {
        matches!(self.plain(), Type::Number(FIRST_REAL..))
    }

    pub fn is_unsigned(&self) -> bool {
        matches!(self.plain(), Type::Number(at) if NUMBERS[*at].0.starts_with("unsigned"))
    }

    pub fn is_character(&self) -> bool {
        matches!(self.plain(), Type::Number(at) if NUMBERS[*at].0.ends_with("char"))
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.plain(), Type::Pointer(_))
    }

    pub fn pointer(self) -> Type {
        Type::Pointer(Box::new(self))
    }

    pub fn is_array(&self) -> bool {
        matches!(self.plain(), Type::Array(..))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.plain(), Type::Unknown | Type::Foreign(_))
    }

    /// Whether C takes it as a pointer.
    pub fn is_address(&self) -> bool {
        matches!(self.plain(), Type::Pointer(_) | Type::Array(..) | Type::Text | Type::Function(..))
    }

    pub fn element(&self) -> Option<Type> {
        match self.plain() {
            Type::Array(inner, _) | Type::Pointer(inner) => Some((**inner).clone()),
            Type::Text => Some(Type::named("char")),
            Type::Function(..) => Some(self.clone()),
            _ => self.is_unknown().then_some(Type::Unknown),
        }
    }

    /// The element that is no array, and the lengths on the way to it.
    pub fn shape(&self) -> (&Type, Vec<Option<&Expr>>) {
        let Type::Array(inner, length) = self.plain() else { return (self, Vec::new()) };
        let (element, lengths) = inner.shape();
        (element, [vec![length.as_deref()], lengths].concat())
    }

    /// What a subscript of an array gives.
    pub fn row(&self) -> &Type {
        if let Type::Array(inner, _) = self.plain() { inner } else { self }
    }

    /// Those of all the arrays in it that have one.
    pub fn lengths(&self) -> Vec<&Expr> {
        self.shape().1.into_iter().flatten().collect()
    }

    /// The bytes of a number.
    pub fn size(&self) -> u8 {
        let sizes = [1, 1, 1, 1, 2, 2, 4, 4, 8, 8, 8, 8, 4, 8, 16];
        if let Type::Number(at) = self.plain() { sizes[*at] } else { 0 }
    }

    /// How many elements it has in all, if that is a constant.
    pub fn count(&self) -> Option<u64> {
        self.shape().1.into_iter().try_fold(1u64, |count, length| match length?.kind {
            ExprKind::Integer(length, _) => Some(count.saturating_mul(length)),
            _ => None,
        })
    }

    /// What arithmetic on the two gives.
    pub fn common(&self, other: &Type) -> Type {
        match (self.plain(), other.plain(), INT) {
            (Type::Number(left), Type::Number(right), Type::Number(least)) => {
                Type::Number(least.max(*left).max(*right))
            }
            _ => Type::Unknown,
        }
    }

    /// The word by which an operator's template tells values apart.
    pub fn kind(&self) -> &'static str {
        match self.plain() {
            Type::Number(0) => "bool",
            Type::Number(FIRST_REAL..) => "real",
            Type::Number(10 | 11) => "unsigned",
            Type::Number(_) => "integer",
            Type::Text => "text",
            Type::Array(..) => "array",
            _ => "other",
        }
    }
}
