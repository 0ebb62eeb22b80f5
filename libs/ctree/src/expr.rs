//! Expressions.

use crate::spelled::spelled;
use crate::{MacroUse, Origin, Stmt, SymbolId, Tag, Template, TypeId};

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    /// An lvalue keeps its qualifiers, those inherited from the struct around it included.
    pub ty: TypeId,
    pub origin: Origin,
    /// Read it through [`Expr::macro_name`].
    pub macro_use: Option<Box<MacroUse>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// An integer or character constant. The spelling, where known, is used while it has this value.
    Integer {
        value: i128,
        spelling: Option<String>,
    },
    /// A floating or imaginary constant, as C.
    Float(String),
    /// A string literal or `__func__`, as C.
    String(String),
    Name(SymbolId),
    Paren(Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `target = value`, or `target op= value`.
    Assign {
        op: Option<BinaryOp>,
        target: Box<Expr>,
        value: Box<Expr>,
    },
    /// `then` is absent in GNU's `a ?: b`.
    Conditional {
        condition: Box<Expr>,
        then: Option<Box<Expr>>,
        otherwise: Box<Expr>,
    },
    Call {
        callee: Box<Expr>,
        arguments: Vec<Expr>,
    },
    /// As written, so in `2[a]` the base is the integer. An array operand is inside a `Convert`.
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
    },
    /// `name` may lie in an anonymous member: see [`crate::Types::member_path`].
    Member {
        base: Box<Expr>,
        name: String,
        arrow: bool,
    },
    Cast {
        to: WrittenType,
        operand: Box<Expr>,
    },
    /// An implicit conversion that changes the type, the decay of an array or function included.
    /// Reading an lvalue has no node.
    Convert(Box<Expr>),
    /// `value` is absent when the operand has a variable length, and only then is the operand evaluated.
    SizeOf {
        operand: SizeOperand,
        value: Option<u64>,
    },
    /// An integer constant with no effects that is not modelled further, such as `offsetof` or `_Alignof`.
    Folded {
        text: String,
        value: i128,
    },
    InitList(Vec<Initializer>),
    CompoundLiteral {
        to: WrittenType,
        list: Box<Expr>,
    },
    /// GNU's `({ ... })`, around a block.
    Statements(Box<Stmt>),
    Template(Template),
    Opaque(Opaque),
}

/// A type as it is written in a declaration, cast or `sizeof`.
#[derive(Clone, Debug, PartialEq)]
pub struct WrittenType {
    pub ty: TypeId,
    /// The length of each variable-length array written here, outermost first.
    pub lengths: Vec<Expr>,
    /// The tags that a cast, `sizeof` or compound literal defines. A declaration holds its own.
    pub tags: Vec<Tag>,
}

impl WrittenType {
    pub fn plain(ty: TypeId) -> WrittenType {
        WrittenType { ty, lengths: Vec::new(), tags: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum SizeOperand {
    Type(WrittenType),
    Expr(Box<Expr>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Initializer {
    pub designators: Vec<Designator>,
    pub value: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Designator {
    Field(String),
    /// `[first]`, or GNU's `[first ... last]`.
    Index {
        first: u64,
        last: u64,
    },
}

/// A construct that is not modelled. It may read and write whatever it can reach, and may jump.
#[derive(Clone, Debug, PartialEq)]
pub struct Opaque {
    /// C that means the same, for when the original text cannot be copied.
    pub text: String,
    /// Every variable and function named in it.
    pub mentions: Vec<SymbolId>,
}

impl Opaque {
    /// Whether it is an initializer of nothing but literal numbers. A long one is kept as text.
    pub fn is_table(&self) -> bool {
        crate::lex::is_table(self.text.as_bytes())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum UnaryOp {
    Plus,
    Negate,
    Not,
    Complement,
    Deref,
    AddressOf,
    PreIncrement,
    PreDecrement,
    PostIncrement,
    PostDecrement,
    Real,
    Imaginary,
    Extension,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BinaryOp {
    Mul,
    Div,
    Rem,
    Add,
    Sub,
    Shl,
    Shr,
    Lt,
    Gt,
    Le,
    Ge,
    Eq,
    Ne,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
    Comma,
}

spelled!(UnaryOp {
    Plus = "+", Negate = "-", Not = "!", Complement = "~", Deref = "*", AddressOf = "&",
    PreIncrement = "++", PreDecrement = "--", PostIncrement = "post++", PostDecrement = "post--",
    Real = "__real__", Imaginary = "__imag__", Extension = "__extension__",
});
spelled!(BinaryOp {
    Mul = "*", Div = "/", Rem = "%", Add = "+", Sub = "-", Shl = "<<", Shr = ">>",
    Lt = "<", Gt = ">", Le = "<=", Ge = ">=", Eq = "==", Ne = "!=",
    BitAnd = "&", BitXor = "^", BitOr = "|", And = "&&", Or = "||", Comma = ",",
});

impl UnaryOp {
    /// By how much `++` or `--` changes its operand.
    pub fn step(self) -> Option<i128> {
        match self {
            UnaryOp::PreIncrement | UnaryOp::PostIncrement => Some(1),
            UnaryOp::PreDecrement | UnaryOp::PostDecrement => Some(-1),
            _ => None,
        }
    }

    pub fn is_postfix(self) -> bool {
        matches!(self, UnaryOp::PostIncrement | UnaryOp::PostDecrement)
    }
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        matches!(
            self,
            BinaryOp::Lt | BinaryOp::Gt | BinaryOp::Le | BinaryOp::Ge | BinaryOp::Eq | BinaryOp::Ne
        )
    }

    /// The comparison that gives the same answer with its operands swapped.
    pub fn swapped(self) -> BinaryOp {
        match self {
            BinaryOp::Lt => BinaryOp::Gt,
            BinaryOp::Gt => BinaryOp::Lt,
            BinaryOp::Le => BinaryOp::Ge,
            BinaryOp::Ge => BinaryOp::Le,
            other => other,
        }
    }
}

impl Expr {
    pub fn new(kind: ExprKind, ty: TypeId) -> Expr {
        Expr { kind, ty, origin: Origin::New, macro_use: None }
    }

    pub fn typed(self, ty: TypeId) -> Expr {
        Expr { ty, ..self }
    }

    pub fn without_parens(&self) -> &Expr {
        match &self.kind {
            ExprKind::Paren(inner) | ExprKind::Unary(UnaryOp::Extension, inner) => inner.without_parens(),
            _ => self,
        }
    }

    /// Without parentheses and implicit conversions around it.
    pub fn bare(&self) -> &Expr {
        let expr = self.without_parens();
        match &expr.kind {
            ExprKind::Convert(inner) => inner.bare(),
            _ => expr,
        }
    }

    /// The symbol, if the expression is only a name.
    pub fn as_name(&self) -> Option<SymbolId> {
        match self.bare().kind {
            ExprKind::Name(symbol) => Some(symbol),
            _ => None,
        }
    }

    /// Puts what `build` makes of this expression in its place.
    pub fn replace_with(&mut self, build: impl FnOnce(Expr) -> ExprKind) {
        let hole = Expr {
            origin: self.origin.of_replacement(),
            ..Expr::new(ExprKind::InitList(Vec::new()), self.ty)
        };
        let old = std::mem::replace(self, hole);
        self.kind = build(old);
    }
}
