//! How a loop is cut into stages: a head and a tail that keep their order, and a middle that runs in parallel.
//!
//! A node's number is its place in a walk of the loop or, for a callee's, of that function's body.

use crate::facts::{Plan, StaticName};
use crate::spelled::spelled;
use crate::{Expr, Place};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Staging {
    /// Its copies, its guard and its error paths. It has no trip count.
    pub plan: Plan,
    /// The head is the loop's header and these, in order.
    pub head: Vec<HeadStep>,
    pub carried: Vec<Carried>,
    pub workspace: Vec<Reused>,
    pub draws: Option<Draws>,
    pub tail: Vec<Ordered>,
    /// Those that the head reads, and with them those that the tail writes.
    pub streams: Vec<Stream>,
    /// The head may read ahead only in a regular file.
    pub needs_file: bool,
    /// What the head has read beyond an exit is given back.
    pub rewinds: bool,
    /// The middle may leave the loop, so that later iterations may turn out not to be wanted.
    pub speculates: bool,
    /// The estimated parts of an iteration's work, in thousandths.
    pub head_share: u64,
    pub tail_share: u64,
    /// For reports.
    pub kept: Vec<Kept>,
}

/// A statement of the loop's body, by position.
#[derive(Clone, Debug, PartialEq)]
pub struct HeadStep {
    pub position: u64,
    /// If it is only one call of the statement, that call's number.
    pub call: Option<u64>,
    /// The symbols of the carried variables that it writes.
    pub writes: Vec<u32>,
}

/// A variable that the head writes, and of which each iteration gets its own values.
#[derive(Clone, Debug, PartialEq)]
pub struct Carried {
    pub symbol: crate::SymbolId,
    pub slots: Vec<Slot>,
    /// It points to a struct that the middle changes, so an iteration waits if an earlier one has the same.
    pub is_node: bool,
}

/// A pointer in a carried variable, or an array of them, which is moved to the iteration's own copy of its target.
#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    /// What follows the variable's name, such as `.name.text` or `->bytes`.
    pub path: String,
    /// The carried variable that it points into. Without one it holds an allocation, which is copied.
    pub into: Option<crate::SymbolId>,
    /// It points into the allocation that this variable holds.
    pub is_behind: bool,
    /// It never points to the end of that, where another of its targets may start.
    pub is_inside: bool,
}

/// A variable of which each thread has its own, and keeps it from one iteration to the next.
#[derive(Clone, Debug, PartialEq)]
pub struct Reused {
    pub symbol: crate::SymbolId,
    /// Those that each thread has its own of too. A struct comes before those that it holds.
    pub allocations: Vec<Allocation>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Allocation {
    /// What follows the variable's name to give the pointer to it.
    pub path: String,
}

/// The calls of a generator that the head makes ahead, the same number for each iteration.
#[derive(Clone, Debug, PartialEq)]
pub struct Draws {
    pub generator: crate::SymbolId,
    /// These and the count are valid where the loop stands, once its guard has passed.
    pub arguments: Vec<Expr>,
    pub count: Expr,
    pub calls: Vec<Drawn>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Drawn {
    /// `None` for one in the loop's own text.
    pub function: Option<StaticName>,
    pub call: u64,
}

/// A statement that takes effect only when all earlier iterations are done.
#[derive(Clone, Debug, PartialEq)]
pub struct Ordered {
    /// `None` for one in the loop's own text.
    pub function: Option<StaticName>,
    /// Its number, or that of the operand in it before which the iteration waits.
    pub statement: u64,
    /// Without one, its iteration waits for its turn.
    pub record: Option<Record>,
}

/// What the middle notes down, so that the tail can run a statement later. Symbols are those of its own unit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub captures: Vec<Capture>,
    /// The variables whose values go with it.
    pub copied: Vec<u32>,
    /// Those that it uses only to count with.
    pub scratch: Vec<u32>,
    /// Those of the loop's function that the tail reaches by their addresses.
    pub shared: Vec<u32>,
    /// Those of that function that no pointer reaches, so that the tail may hold them in registers.
    pub held: Vec<u32>,
}

/// An expression that the middle evaluates.
#[derive(Clone, Debug, PartialEq)]
pub struct Capture {
    pub site: u64,
    pub kind: CaptureKind,
    /// For bytes: the captures, by their sites, whose product is the count.
    pub factors: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureKind {
    Value,
    /// Of an lvalue.
    Address,
    /// A pointer, with a copy of the string that it points to.
    String,
    /// A pointer, with a copy of the bytes that it points to.
    Bytes,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stream {
    /// It is valid where the loop stands. `None` for `stdin` or `stdout`.
    pub handle: Option<Expr>,
    /// It is a file descriptor, and no `FILE *`.
    pub is_descriptor: bool,
    /// Only a library knows its descriptor, so it has no handle.
    pub is_hidden: bool,
    pub is_input: bool,
}

/// Something that keeps its order.
#[derive(Clone, Debug, PartialEq)]
pub struct Kept {
    pub stage: Stage,
    pub place: Place,
    pub text: String,
    /// In thousandths of an iteration's work.
    pub share: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Head,
    Tail,
}

impl Staging {
    /// The share of the slower of the two ordered stages, which overlap each other.
    pub fn ordered_share(&self) -> f64 {
        self.head_share.max(self.tail_share).clamp(1, 1000) as f64 / 1000.0
    }

    /// The speed-up that no number of cores can pass.
    pub fn bound(&self) -> f64 {
        1.0 / self.ordered_share()
    }

    /// Whether iterations may run that the original would not have come to.
    pub fn may_fault(&self) -> bool {
        self.speculates || self.plan.assistance.as_ref().is_some_and(|it| it.may_exit)
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.carried.iter().flat_map(|it| &it.slots)
    }

    /// The numbers of the calls in a function that the head makes ahead.
    pub fn drawn_in(&self, function: Option<StaticName>) -> Vec<u64> {
        let calls = self.draws.iter().flat_map(|it| &it.calls);
        calls.filter(|it| it.function == function).map(|it| it.call).collect()
    }

    pub fn has_hidden_stream(&self) -> bool {
        self.streams.iter().any(|it| it.is_hidden)
    }

    pub fn has_input(&self) -> bool {
        self.streams.iter().any(|it| it.is_input)
    }
}

spelled!(CaptureKind { Value = "value", Address = "address", String = "string", Bytes = "bytes" });
spelled!(Stage { Head = "head", Tail = "tail" });
