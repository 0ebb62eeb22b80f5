//! Statements, declarations and functions.

use crate::facts::{Decision, LoopFacts, Plan, Strategy};
use crate::staging::Staging;
use crate::{
    Directive, Expr, LoopId, LoopProfile, Node, Opaque, Origin, Refusal, SymbolId, Template, TypeId,
    WrittenType,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Stmt {
    pub kind: StmtKind,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StmtKind {
    Empty,
    Expr(Expr),
    Declaration(Declaration),
    /// Only at file scope.
    Function(Box<Function>),
    Block(Vec<Stmt>),
    If {
        condition: Expr,
        then: Box<Stmt>,
        otherwise: Option<Box<Stmt>>,
    },
    Loop(Box<Loop>),
    Switch {
        selector: Expr,
        body: Box<Stmt>,
    },
    /// `last` is the end of a GNU case range.
    Case {
        value: Expr,
        last: Option<Expr>,
        body: Box<Stmt>,
    },
    Default(Box<Stmt>),
    Label {
        name: String,
        body: Box<Stmt>,
    },
    Goto(String),
    Break,
    Continue,
    Return(Option<Expr>),
    /// `text` is what follows `#pragma`. A pragma that governs the next statement (`omp parallel`,
    /// `GCC unroll`, `bfca skip`) holds it, so that no edit can come between them.
    Pragma {
        text: String,
        body: Option<Box<Stmt>>,
    },
    Claim(Box<Claim>),
    Template(Template),
    Opaque(Opaque),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declaration {
    pub declarators: Vec<Declarator>,
    /// The structs, unions and enumerations that it declares, each before those inside it.
    pub tags: Vec<Tag>,
    pub is_inline: bool,
}

/// The declaration of a struct, union or enumeration.
#[derive(Clone, Debug, PartialEq)]
pub struct Tag {
    pub ty: TypeId,
    /// False for `struct node;`.
    pub has_body: bool,
    pub constants: Vec<SymbolId>,
    pub attributes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declarator {
    pub symbol: SymbolId,
    /// For a parameter, the type before it is adjusted to a pointer.
    pub written: WrittenType,
    /// Whether it says `extern`, and so defines nothing unless it has an initializer.
    pub is_extern: bool,
    pub initializer: Option<Expr>,
    /// Those of [`crate::Symbol::attributes`] that are written here.
    pub attributes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub symbol: SymbolId,
    pub parameters: Vec<Declarator>,
    pub body: Stmt,
    /// The tags that its result type defines.
    pub tags: Vec<Tag>,
    /// Those of [`crate::Symbol::attributes`] that are written on the definition.
    pub attributes: Vec<String>,
    pub is_extern: bool,
    pub is_inline: bool,
    /// Whether the parameters are declared after their list, as in K&R C.
    pub is_old_style: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    For,
    While,
    Do,
}

impl LoopKind {
    pub fn keyword(self) -> &'static str {
        match self {
            LoopKind::For => "for",
            LoopKind::While => "while",
            LoopKind::Do => "do",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub id: LoopId,
    /// For a loop that a stage made, the user's loop it stems from.
    pub derived_from: Option<LoopId>,
    pub kind: LoopKind,
    /// A declaration or an expression statement.
    pub initial: Option<Stmt>,
    pub condition: Option<Expr>,
    pub step: Option<Expr>,
    pub body: Stmt,
    /// New directives to print on the lines before the loop, each a `#pragma`, or an `#if` or `#endif`
    /// around those.
    pub annotations: Vec<String>,
    pub profile: Option<LoopProfile>,
    pub facts: Option<LoopFacts>,
    pub decision: Option<Decision>,
}

impl Loop {
    pub fn plan(&self) -> Option<&Plan> {
        self.facts.as_ref()?.plan.as_ref()
    }

    pub fn staging(&self) -> Option<&Staging> {
        self.facts.as_ref()?.staging.as_deref()
    }

    pub fn ahead(&self) -> Option<&Staging> {
        self.facts.as_ref()?.ahead.as_deref()
    }

    /// Why no stage may rewrite it, if none may.
    pub fn left_alone(&self) -> Option<&Refusal> {
        self.facts.as_ref()?.left_alone.as_ref()
    }

    pub fn is_chosen(&self) -> bool {
        self.decision.as_ref().is_some_and(|decision| decision.chosen)
    }

    /// Whether a new directive on it has the `speculative` clause.
    pub fn is_speculated(&self) -> bool {
        self.annotations
            .iter()
            .any(|text| Directive::parse(text.trim_start_matches("#pragma")).has("speculative"))
    }

    /// The first clause, the condition and the step.
    pub fn header(&self) -> impl Iterator<Item = Node<'_>> {
        self.initial.iter().map(Node::Stmt).chain(self.condition.iter().chain(&self.step).map(Node::Expr))
    }

    /// The loop that is all of this one's body, so that the two are perfectly nested.
    pub fn only_inner(&self) -> Option<&Loop> {
        let mut body = &self.body;
        while let StmtKind::Block(stmts) = &body.kind {
            let [only] = &stmts[..] else { return None };
            body = only;
        }
        body.as_loop()
    }
}

/// Code that a rewriter has taken, and that later stages and later runs leave alone.
/// In C it is the statement after a comment `/* bfca: NOTE */`.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub kind: ClaimKind,
    /// For the reader of the C.
    pub note: String,
    /// The user's loops that it stands for, if any. C does not record them.
    pub loops: Vec<LoopId>,
    pub body: Stmt,
    /// Set by a profile of the rewritten program, for the whole of `body`.
    pub profile: Option<LoopProfile>,
    /// For new code that holds a changed copy of the user's: the fingerprint of what else the copy was made
    /// from. Its comment then gets a [`crate::Seal`].
    pub context: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimKind {
    Rewrite(Strategy),
    /// The user's own `/* bfca: skip */`.
    Skip,
    /// A rewrite whose strategy is not on record, as in C that is read again.
    Unstated,
}

impl Claim {
    /// One of which only the comment is known.
    pub fn from_note(note: String, body: Stmt) -> Claim {
        let kind = if note == "skip" { ClaimKind::Skip } else { ClaimKind::Unstated };
        Claim { kind, note, loops: Vec::new(), body, profile: None, context: None }
    }

    pub fn strategy(&self) -> Option<Strategy> {
        match self.kind {
            ClaimKind::Rewrite(strategy) => Some(strategy),
            ClaimKind::Skip | ClaimKind::Unstated => None,
        }
    }

    /// Whether a stage made it in this document, so that it is not in the user's files.
    pub fn is_new(&self) -> bool {
        self.strategy().is_some() || !self.loops.is_empty()
    }
}

impl Stmt {
    pub fn new(kind: StmtKind) -> Stmt {
        Stmt { kind, origin: Origin::New }
    }

    /// Those of a block, or else this one.
    pub fn statements(&self) -> &[Stmt] {
        match &self.kind {
            StmtKind::Block(stmts) => stmts,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn statements_mut(&mut self) -> &mut [Stmt] {
        match self {
            Stmt { kind: StmtKind::Block(stmts), .. } => stmts,
            single => std::slice::from_mut(single),
        }
    }

    pub fn as_claim(&self) -> Option<&Claim> {
        match &self.kind {
            StmtKind::Claim(claim) => Some(claim),
            _ => None,
        }
    }

    pub fn as_loop(&self) -> Option<&Loop> {
        match &self.kind {
            StmtKind::Loop(looped) => Some(looped),
            _ => None,
        }
    }

    /// Puts what `build` makes of this statement in its place. The text around it stays as it is.
    /// Inside a function the result must be a single statement, unless the parent is a block.
    pub fn replace_with(&mut self, build: impl FnOnce(Stmt) -> StmtKind) {
        let hole = Stmt { kind: StmtKind::Empty, origin: self.origin.of_replacement() };
        let old = std::mem::replace(self, hole);
        self.kind = build(old);
    }
}
