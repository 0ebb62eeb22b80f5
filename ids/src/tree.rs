//! Schemes as trees.

use crate::source::At;
use crate::types::Type;

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Comment(String),
    /// A file of operators.
    Operators(String, At),
    /// Names from C's headers.
    Import {
        names: Vec<String>,
        headers: Vec<String>,
        at: At,
    },
    Record(Record),
    Declare(Declaration),
    Scheme(Scheme),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub name: String,
    pub is_union: bool,
    /// Each with its width, if it is a bit-field.
    pub fields: Vec<(String, Type, Option<u64>)>,
    pub at: At,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    Plain,
    Constant,
    Static,
    Thread,
    /// One for each work-group of a kernel.
    Local,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    pub storage: Storage,
    pub names: Vec<String>,
    /// Only a constant may have none.
    pub ty: Option<Type>,
    pub value: Option<Expr>,
    pub at: At,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Scheme {
    pub heading: Phrase<Parameter>,
    pub result: Option<Type>,
    pub body: Vec<Stmt>,
    pub at: At,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub ty: Option<Type>,
    pub at: At,
}

/// Words, with holes between them. It starts with a word.
#[derive(Clone, Debug, PartialEq)]
pub struct Phrase<T>(pub Vec<Part<T>>);

#[derive(Clone, Debug, PartialEq)]
pub enum Part<T> {
    Word(String),
    Group(Vec<T>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stmt {
    pub kind: StmtKind,
    pub at: At,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StmtKind {
    Comment(String),
    Declare(Declaration),
    Do(Expr),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    For(Box<Count>, Vec<Stmt>),
    /// The condition, and what is done after each iteration.
    While(Expr, Option<Expr>, Vec<Stmt>),
    Repeat(Vec<Stmt>, Expr),
    Block(Vec<Stmt>),
    /// With a range there is one branch.
    Parallel(Option<Box<Range>>, Vec<Vec<Stmt>>),
    Wait(Expr),
    Return(Option<Expr>),
    Break,
    Continue,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Count {
    pub counter: Parameter,
    pub first: Expr,
    pub limit: Expr,
    pub step: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Range {
    pub index: String,
    pub first: Expr,
    pub last: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    /// Unknown until it is checked.
    pub ty: Type,
    pub at: At,
}

/// Operators are spelled as in C, but for `:=`. A postfix one is `x++` or `x--`.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// With its suffix, in capitals.
    Integer(u64, String),
    Real(String),
    Truth(bool),
    Null,
    Text(Vec<u8>),
    Name(String),
    Unary(String, Box<Expr>),
    Binary(String, Box<[Expr; 2]>),
    Assign(String, Box<[Expr; 2]>),
    Choice(Box<[Expr; 3]>),
    Index(Box<[Expr; 2]>),
    /// With `.` or `->` before the name.
    Member(Box<Expr>, String),
    Cast(Box<Expr>, Type),
    SizeOf(Type),
    /// The size of a value's type. The value is not worked out.
    SizeOfValue(Box<Expr>),
    List(Vec<Expr>),
    Labelled(String, Box<Expr>),
    Call(Phrase<Expr>),
    /// The first is the function.
    Apply(Vec<Expr>),
    /// What checking puts in the place of names and calls.
    Meant(Meaning, Vec<Expr>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    Variable(usize),
    /// For C++ and Java it is the whole call, and the operands are the arguments.
    Imported(String),
    /// A scheme as a value.
    Function(usize),
    Call(usize),
    /// It has one operand for each hole, which is a list if the hole takes several.
    Operator(usize),
    /// Its name and its scheme, if it has one. The operands are the variables named like its parameters.
    Kernel(String, Option<usize>),
    /// A change of type that C makes by itself.
    Converted,
    /// What lowering puts in the place of an operation that the target lacks.
    Frame(&'static str),
}

impl<T> Phrase<T> {
    pub fn call(name: &str, arguments: Vec<T>) -> Phrase<T> {
        Phrase(vec![Part::Word(name.to_owned()), Part::Group(arguments)])
    }

    /// What identifies it, whatever its line breaks and hyphens.
    pub fn key(&self) -> String {
        let part = |part: &Part<T>| match part {
            Part::Word(word) => word.replace('-', ""),
            Part::Group(group) => if group.is_empty() { "" } else { "()" }.to_owned(),
        };
        self.0.iter().map(part).collect()
    }

    pub fn words(&self) -> Vec<&str> {
        self.0
            .iter()
            .filter_map(|it| if let Part::Word(word) = it { Some(word.as_str()) } else { None })
            .collect()
    }

    /// Those that are not empty.
    pub fn groups(&self) -> Vec<&[T]> {
        let all =
            self.0.iter().filter_map(|it| if let Part::Group(group) = it { Some(&group[..]) } else { None });
        all.filter(|it| !it.is_empty()).collect()
    }

    pub fn holes(&self) -> Vec<&T> {
        self.groups().into_iter().flatten().collect()
    }

    pub fn text(&self, hole: &mut dyn FnMut(&T) -> String) -> String {
        let parts = self.0.iter().map(|part| match part {
            Part::Word(word) => word.clone(),
            Part::Group(group) => {
                format!("({})", group.iter().map(&mut *hole).collect::<Vec<_>>().join(", "))
            }
        });
        parts.collect::<Vec<_>>().join(if self.0.len() == 2 && self.words().len() == 1 { "" } else { " " })
    }
}

impl Expr {
    pub fn new(kind: ExprKind) -> Expr {
        Expr { kind, ty: Type::Unknown, at: At::default() }
    }

    pub fn number(value: u64) -> Expr {
        Expr::new(ExprKind::Integer(value, String::new()))
    }

    pub fn name(name: &str) -> Expr {
        Expr::new(ExprKind::Name(name.to_owned()))
    }

    pub fn unary(operator: &str, operand: Expr) -> Expr {
        Expr { at: operand.at, ..Expr::new(ExprKind::Unary(operator.to_owned(), Box::new(operand))) }
    }

    pub fn binary(operator: &str, left: Expr, right: Expr) -> Expr {
        Expr { at: left.at, ..Expr::new(ExprKind::Binary(operator.to_owned(), Box::new([left, right]))) }
    }

    pub fn assign(operator: &str, target: Expr, value: Expr) -> Expr {
        Expr { at: target.at, ..Expr::new(ExprKind::Assign(operator.to_owned(), Box::new([target, value]))) }
    }

    pub fn children(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Unary(_, one)
            | ExprKind::Member(one, _)
            | ExprKind::Cast(one, _)
            | ExprKind::SizeOfValue(one)
            | ExprKind::Labelled(_, one) => vec![one],
            ExprKind::Binary(_, two) | ExprKind::Assign(_, two) | ExprKind::Index(two) => {
                two.iter().collect()
            }
            ExprKind::Choice(three) => three.iter().collect(),
            ExprKind::List(all) | ExprKind::Apply(all) | ExprKind::Meant(_, all) => all.iter().collect(),
            ExprKind::Call(phrase) => phrase.holes(),
            ExprKind::Integer(..) | ExprKind::Real(_) | ExprKind::Truth(_) | ExprKind::Null => Vec::new(),
            ExprKind::Text(_) | ExprKind::Name(_) | ExprKind::SizeOf(_) => Vec::new(),
        }
    }

    /// Its kind, with each operand replaced. It has been checked.
    pub fn map<E>(&self, mut each: impl FnMut(&Expr) -> Result<Expr, E>) -> Result<ExprKind, E> {
        let mut all = |all: &[Expr]| all.iter().map(&mut each).collect::<Result<Vec<_>, E>>();
        Ok(match &self.kind {
            ExprKind::List(own) => ExprKind::List(all(own)?),
            ExprKind::Apply(own) => ExprKind::Apply(all(own)?),
            ExprKind::Meant(meaning, own) => ExprKind::Meant(meaning.clone(), all(own)?),
            ExprKind::Unary(operator, one) => ExprKind::Unary(operator.clone(), Box::new(each(one)?)),
            ExprKind::Member(one, field) => ExprKind::Member(Box::new(each(one)?), field.clone()),
            ExprKind::Cast(one, ty) => ExprKind::Cast(Box::new(each(one)?), ty.clone()),
            ExprKind::Binary(operator, two) => Expr::binary(operator, each(&two[0])?, each(&two[1])?).kind,
            ExprKind::Assign(operator, two) => Expr::assign(operator, each(&two[0])?, each(&two[1])?).kind,
            ExprKind::Index(two) => ExprKind::Index(Box::new([each(&two[0])?, each(&two[1])?])),
            ExprKind::Choice(three) => {
                ExprKind::Choice(Box::new([each(&three[0])?, each(&three[1])?, each(&three[2])?]))
            }
            ExprKind::Integer(..) | ExprKind::Real(_) | ExprKind::Truth(_) | ExprKind::Null => {
                self.kind.clone()
            }
            ExprKind::Text(_) | ExprKind::SizeOf(_) => self.kind.clone(),
            ExprKind::Name(_) | ExprKind::Call(_) | ExprKind::Labelled(..) | ExprKind::SizeOfValue(_) => {
                self.kind.clone()
            }
        })
    }

    /// Whether it runs a scheme, or what a pointer leads to.
    pub fn is_call(&self) -> bool {
        matches!(self.kind, ExprKind::Meant(Meaning::Call(_), _) | ExprKind::Apply(_))
    }

    /// Whether working it out a second time could change anything, or give another value.
    pub fn may_have_effect(&self) -> bool {
        let is_effect = |it: &Expr| match &it.kind {
            ExprKind::Meant(meaning, _) => !matches!(meaning, Meaning::Variable(_) | Meaning::Converted),
            ExprKind::Apply(_) => true,
            _ => it.target().is_some(),
        };
        self.find(&is_effect).is_some()
    }

    pub fn find(&self, test: &dyn Fn(&Expr) -> bool) -> Option<&Expr> {
        if test(self) { Some(self) } else { self.children().into_iter().find_map(|it| it.find(test)) }
    }

    /// Those that it names, once it is checked.
    pub fn variables(&self) -> Vec<usize> {
        match self.kind {
            ExprKind::Meant(Meaning::Variable(id), _) => vec![id],
            _ => self.children().into_iter().flat_map(Expr::variables).collect(),
        }
    }

    /// The variable that it is, or is an element or a member of.
    pub fn root(&self) -> Option<usize> {
        match &self.kind {
            ExprKind::Meant(Meaning::Variable(id), _) => Some(*id),
            ExprKind::Index(operands) if operands[0].ty.is_array() => operands[0].root(),
            ExprKind::Member(base, field) if field.starts_with('.') => base.root(),
            _ => None,
        }
    }

    /// What it assigns or steps.
    pub fn target(&self) -> Option<&Expr> {
        match &self.kind {
            ExprKind::Assign(_, operands) => Some(&operands[0]),
            ExprKind::Unary(operator, operand) if operator.len() > 1 => Some(operand),
            _ => None,
        }
    }
}

impl Stmt {
    pub fn new(kind: StmtKind) -> Stmt {
        Stmt { kind, at: At::default() }
    }

    pub fn bodies(&self) -> Vec<&Vec<Stmt>> {
        match &self.kind {
            StmtKind::If(_, then, otherwise) => vec![then, otherwise],
            StmtKind::For(_, body)
            | StmtKind::While(.., body)
            | StmtKind::Repeat(body, _)
            | StmtKind::Block(body) => vec![body],
            StmtKind::Parallel(_, branches) => branches.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub fn bodies_mut(&mut self) -> Vec<&mut Vec<Stmt>> {
        match &mut self.kind {
            StmtKind::If(_, then, otherwise) => vec![then, otherwise],
            StmtKind::For(_, body)
            | StmtKind::While(.., body)
            | StmtKind::Repeat(body, _)
            | StmtKind::Block(body) => vec![body],
            StmtKind::Parallel(_, branches) => branches.iter_mut().collect(),
            _ => Vec::new(),
        }
    }
}
