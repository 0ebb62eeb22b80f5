//! What the analysis found out about a loop, and what a rewriter decided to do with it.
//!
//! Expressions here are valid where the loop stands, after its first clause has run.

use crate::spelled::spelled;
use crate::staging::Staging;
use crate::{BinaryOp, Expr, Hindrance, LoopId, Place, Refusal, SymbolId};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    Parallel,
    Guarded,
    Speculative,
    Sequential,
}

impl Verdict {
    /// Whether the iterations are known to be independent, perhaps after a check.
    pub fn is_independent(self) -> bool {
        matches!(self, Verdict::Parallel | Verdict::Guarded)
    }
}

/// A way to run a site in parallel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Strategy {
    /// DOALL: no dependence is carried, given private copies and reductions.
    Independent,
    /// DOACROSS: the carried dependences are short and regular.
    Wavefront,
    /// The carried dependences stay in a head and a tail that keep their order.
    Staged,
    /// Sibling calls of a recursion touch disjoint regions.
    Tasks,
    /// An affine nest in another order.
    Restructured,
    /// Always legal, since the runtime keeps the sequential order.
    #[default]
    Speculative,
    /// Independent, and run on a device.
    Offloaded,
}

impl Strategy {
    /// The one that a verdict allows with no further proof.
    pub fn implied_by(verdict: Verdict) -> Strategy {
        if verdict.is_independent() { Strategy::Independent } else { Strategy::Speculative }
    }

    /// Whether it rests on a proof about dependences.
    pub fn is_proved(self) -> bool {
        self != Strategy::Speculative
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LoopFacts {
    pub verdict: Verdict,
    pub well_formed: bool,
    /// The verdict holds only if a floating-point sum or product may be reordered.
    pub reassociates: bool,
    /// The verdict rests on the user's `#pragma bfca independent`.
    pub asserted: bool,
    /// The reason for the verdict, in one line.
    pub reason: String,
    /// Why no stage may rewrite it, such as that it has OpenMP already.
    pub left_alone: Option<Refusal>,
    pub pointer_arithmetic: bool,
    pub io_calls: Vec<String>,
    pub memory_calls: Vec<String>,
    pub variables: Vec<Variable>,
    /// The one that really blocks the loop comes first, and those that the guard removes come last.
    pub obstacles: Vec<Obstacle>,
    /// Present when the loop is well-formed.
    pub plan: Option<Plan>,
    /// Present when it is not independent as it stands, and most of an iteration could still run in parallel.
    pub staging: Option<Box<Staging>>,
    /// A head with no tail, for a loop that is speculated although it reads input or draws numbers.
    pub ahead: Option<Box<Staging>>,
}

impl LoopFacts {
    /// Its own, and those of its stagings.
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.plan.iter().chain(self.stagings().map(|it| &it.plan))
    }

    pub fn plans_mut(&mut self) -> impl Iterator<Item = &mut Plan> {
        self.plan.iter_mut().chain(self.staging.iter_mut().chain(&mut self.ahead).map(|it| &mut it.plan))
    }

    pub fn stagings(&self) -> impl Iterator<Item = &Staging> {
        self.staging.iter().chain(&self.ahead).map(Box::as_ref)
    }

    /// For a loop that has changed, or that no stage may take.
    pub fn drop_plans(&mut self) {
        self.plan = None;
        self.staging = None;
        self.ahead = None;
    }
}

/// A variable that can be named at the loop. A pointer stands also for what is reached through it.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub symbol: SymbolId,
    pub name: String,
    pub class: Class,
    pub control: bool,
    /// By the body, that is.
    pub read: bool,
    pub written: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// Declared in the body.
    Local,
    Private,
    Shared,
    Reduction,
    Speculative,
}

/// Something that keeps a loop from being `parallel`.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub cause: Cause,
    /// The variable or function at fault.
    pub subject: String,
    /// For a dependence, the access of the earlier iteration and then that of the later.
    pub witnesses: Vec<Witness>,
    /// The guard's checks rule it out.
    pub guarded: bool,
    /// What change would remove it, as one imperative clause. It is empty unless the pattern is a known one.
    pub advice: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// One that is not `certain` could only not be ruled out.
    Dependence {
        kind: DependenceKind,
        certain: bool,
        distance: Option<u64>,
    },
    Effect {
        kind: EffectKind,
    },
    /// How the loop is written, or a limit of the analysis.
    Form {
        what: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DependenceKind {
    Flow,
    Anti,
    Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EffectKind {
    Io,
    State,
    Exit,
    Errno,
    Volatile,
    ThreadLocal,
    FloatingEnvironment,
    OpenMp,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Witness {
    pub place: Place,
    pub text: String,
    /// The functions that lead there from the loop.
    pub calls: Vec<String>,
}

/// What it takes to run a loop's iterations apart.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The plainest one that is legal for the loop as it stands.
    pub strategy: Strategy,
    /// Whether OpenMP takes the loop as it is written. Its index is then the only induction, and
    /// the expressions here are valid before the first clause too.
    pub canonical: bool,
    /// If it is empty, its bounds may lie so far apart that a compiler's count of it overflows.
    pub may_miscount: bool,
    /// The number of iterations, or less than 1 if there are none.
    pub trips: Option<Expr>,
    pub inductions: Vec<Induction>,
    pub copies: Vec<Privatization>,
    /// To be evaluated in order, until one fails.
    pub guard: Vec<Check>,
    /// Thread-local variables that the loop reads.
    pub thread_locals: Vec<SymbolId>,
    /// The loop may set `errno`, and something may read it afterwards.
    pub keeps_errno: bool,
    /// Conditions on sizes, such as that a subscript stays inside its row. Where one fails, the rest of the
    /// plan still holds for a single thread.
    pub sizes: Vec<Expr>,
    /// The named constants whose values the plan depends on.
    pub constants: Vec<Constant>,
    pub work: Work,
    /// For a wavefront: how many steps of the inner loop a dependence may reach back.
    pub skew: Option<u64>,
    /// How many of the loops just before it, in the same block, touch none of what it does.
    pub independent_of_previous: u64,
    /// The loops in the functions that it may call.
    pub reaches: Vec<LoopId>,
    /// The variables that it uses among those that some loop needs to be thread-private.
    pub statics: Vec<StaticName>,
    /// What its iterations need at run time to be independent, beyond copies and a guard.
    pub assistance: Option<Assistance>,
    /// How many of the loops around it leave alone all that its guard inspects.
    pub inspection_outlasts: Option<u64>,
}

/// Only OpenMP's threads on the host can be given this.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assistance {
    /// Iterations run one by one until this holds. The rest of the plan is then for those that are left.
    pub ready: Option<Expr>,
    /// The variables that `ready` reads and the loop cannot name.
    pub shown: Vec<Shown>,
    /// Members of structs that count with the iterations.
    pub members: Vec<CountingMember>,
    /// The statements of the body, by position, that give the recomputed variables their values.
    pub replayed: Vec<u32>,
    /// For how many iterations those run, before a thread's first one.
    pub replay_depth: Option<u64>,
    /// The calls that must wait until all earlier iterations are done.
    pub waiting_calls: Vec<WaitingCall>,
    /// An iteration may end the program for what it has computed, so that later ones may fault.
    pub may_exit: bool,
    pub dry_run: Option<DryRun>,
}

/// The functions by which a check of the guard finds out what the callees would touch.
#[derive(Clone, Debug, PartialEq)]
pub struct DryRun {
    /// C that names nothing of the user's.
    pub code: String,
    /// A fingerprint of the sizes and enumerators that it has as numbers. Its method is part of what patched sources store.
    pub numbers: u32,
}

/// A static variable whose address `function` is to leave in `pointer`.
#[derive(Clone, Debug, PartialEq)]
pub struct Shown {
    pub variable: StaticName,
    pub function: StaticName,
    pub pointer: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CountingMember {
    pub lvalue: Expr,
    /// In elements, for a pointer.
    pub step: Expr,
}

/// All calls of one function of the C library in one of the program's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WaitingCall {
    pub function: StaticName,
    pub callee: String,
}

impl Plan {
    /// Whether any iteration can be started from its number alone.
    pub fn is_countable(&self) -> bool {
        self.trips.is_some() && self.inductions.iter().all(|induction| induction.step.is_some())
    }

    pub fn dry_run(&self) -> Option<&DryRun> {
        self.assistance.as_ref()?.dry_run.as_ref()
    }

    pub fn counts_with_members(&self) -> bool {
        self.assistance.as_ref().is_some_and(|it| !it.members.is_empty())
    }

    /// The variables that it needs to be thread-private.
    pub fn thread_private(&self) -> impl Iterator<Item = StaticName> {
        self.copies.iter().filter_map(|copy| match copy.subject {
            Subject::Static { name, .. } => Some(name),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Induction {
    pub symbol: SymbolId,
    /// In elements, for a pointer.
    pub step: Option<Expr>,
    pub live_out: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Constant {
    /// As C.
    pub name: String,
    pub value: i128,
    /// If it cannot be named at the loop, the unit at whose end it can.
    pub unit: Option<u64>,
}

/// A function or a variable with static storage, by a unit that declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StaticName {
    pub unit: u64,
    pub index: u64,
}

/// Memory of which each thread needs its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Privatization {
    pub name: String,
    pub subject: Subject,
    pub role: Role,
    /// The lvalues that stand for it in the loop's text, by their numbers in a walk of the loop.
    pub sites: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "a plan has only a few")]
pub enum Subject {
    Named {
        symbol: SymbolId,
    },
    /// A variable that the loop's callees use by name. `symbol` is given if the loop can name it too.
    Static {
        name: StaticName,
        symbol: Option<SymbolId>,
    },
    /// A scalar that does not move during the loop, such as `p->sum`.
    Location {
        lvalue: Expr,
    },
    /// Bytes behind a pointer that does not change. The sites are where the pointer is read.
    Buffer {
        extent: Extent,
    },
    /// Whatever the sites touch. It cannot be copied, so each update must be atomic.
    Scattered {},
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// Each iteration writes what it reads, except, with `copy_in`, parts that none writes.
    Private {
        copy_in: bool,
        copy_out: CopyOut,
    },
    /// Some iterations assign it, and the last such value is used afterwards.
    LastAssigned {},
    Reduction {
        operator: BinaryOp,
    },
    Extremum {
        rule: Extremum,
    },
    /// Assigned together with the extremum that is this copy of the plan.
    Companion {
        of: u64,
    },
    /// An iteration leaves it as the plan's replayed statements do or, if those do not write it, as it was on entry.
    Recomputed {},
    /// Most iterations assign it before they read it. One that does not gets it from those before.
    Inherited {},
    /// It is only written, and always with one value.
    SameValue {},
}

impl Role {
    /// Private, with no value to carry in or out.
    pub const SCRATCH: Role = Role::Private { copy_in: false, copy_out: CopyOut::Nothing };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyOut {
    Nothing,
    /// The last iteration writes all of it.
    Whole,
    /// The last iteration writes all that any does, which may be only a part, or nothing.
    Part,
}

/// When a new value takes the place of the current one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extremum {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// These four take a NaN, and drop it again at the next value.
    NotLess,
    NotLessOrEqual,
    NotGreater,
    NotGreaterOrEqual,
    Fmin,
    Fmax,
}

impl Extremum {
    /// For `new OP current`, or its negation.
    pub fn new(op: BinaryOp, negated: bool, has_nan: bool) -> Extremum {
        use Extremum::*;
        let (plain, opposite, negation) = match op {
            BinaryOp::Lt => (Less, GreaterOrEqual, NotLess),
            BinaryOp::Le => (LessOrEqual, Greater, NotLessOrEqual),
            BinaryOp::Gt => (Greater, LessOrEqual, NotGreater),
            _ => (GreaterOrEqual, Less, NotGreaterOrEqual),
        };
        match (negated, has_nan) {
            (false, _) => plain,
            (true, false) => opposite,
            (true, true) => negation,
        }
    }

    pub fn is_minimum(self) -> bool {
        use Extremum::*;
        matches!(self, Less | LessOrEqual | NotGreater | NotGreaterOrEqual | Fmin)
    }

    pub fn takes_nan(self) -> bool {
        use Extremum::*;
        matches!(self, NotLess | NotLessOrEqual | NotGreater | NotGreaterOrEqual)
    }
}

/// The bytes `start..end` from a pointer.
#[derive(Clone, Debug, PartialEq)]
pub struct Extent {
    pub base: Expr,
    pub start: Expr,
    pub end: Expr,
    /// Conditions in the loop keep it within these, where its bounds alone would not.
    pub is_narrowed: bool,
}

/// Two arrays that repeat with one stride, by their first stretches. They may lie between each other.
#[derive(Clone, Debug, PartialEq)]
pub struct Interleaving {
    pub first: Extent,
    pub second: Extent,
    pub stride: Expr,
}

#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "a plan has only a few")]
pub enum Check {
    Holds {
        condition: Expr,
    },
    /// With `may_coincide`, equal bases pass too, and with `interleaving` arrays that miss each other in each stride.
    Apart {
        first: Extent,
        second: Extent,
        may_coincide: bool,
        interleaving: Option<Interleaving>,
    },
    /// No iteration gets through these steps.
    Never {
        steps: Vec<Step>,
    },
    /// Nothing in `first` lies between two things in `second`, or the other way round.
    HullsApart {
        first: Vec<Touch>,
        second: Vec<Touch>,
    },
    /// No iteration touches what another writes.
    Distinct {
        writes: Vec<Touch>,
        reads: Vec<Touch>,
    },
}

/// What one access touches, to be found by walking the iterations before the loop runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Touch {
    /// The first is the loop itself.
    pub steps: Vec<Step>,
    pub extent: Extent,
    /// It must not meet a write of its own iteration either.
    pub exclusive: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// `counter` runs from 0 to below `trips`.
    Repeat {
        counter: String,
        trips: Expr,
    },
    When {
        condition: Expr,
    },
}

/// An estimate of one iteration, in simple operations.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Work {
    /// To be multiplied by the factors.
    pub operations: u64,
    /// Trip counts of inner loops.
    pub factors: Vec<Expr>,
    /// With a guess for each factor.
    pub guess: u64,
    pub constant_trips: Option<u64>,
    /// Some iterations may take much longer than others.
    pub uneven: bool,
    /// It has no inner loop and no call, and walks its arrays element by element.
    pub vectorizable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub chosen: bool,
    /// What was done, or why the loop was left, in one line.
    pub reason: String,
    /// For a loop that was left: the rest of the [`Refusal`].
    pub cause: Option<Hindrance>,
    pub place: Option<Place>,
}

impl Decision {
    pub fn taken(reason: String) -> Decision {
        Decision { chosen: true, reason, cause: None, place: None }
    }

    pub fn left(Refusal { cause, place, reason }: Refusal) -> Decision {
        Decision { chosen: false, reason, cause: Some(cause), place }
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.text.is_empty() {
            write!(out, "`{}` ", self.text)?;
        }
        write!(out, "at {}", self.place)?;
        if !self.calls.is_empty() {
            write!(out, " (in {})", self.calls.join(" -> "))?;
        }
        Ok(())
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let subject = &self.subject;
        let verbs = match &self.cause {
            Cause::Dependence { kind, certain, distance } => {
                write!(out, "{}{kind} dependence on `{subject}`", if *certain { "" } else { "possible " })?;
                distance.iter().try_for_each(|distance| write!(out, ", distance {distance}"))?;
                match kind {
                    DependenceKind::Flow => [": written by", ", then read by"],
                    DependenceKind::Anti => [": read by", ", then written by"],
                    DependenceKind::Output => [": written by", ", then written by"],
                }
            }
            Cause::Effect { kind } => {
                match kind {
                    EffectKind::Io => write!(out, "input or output through `{subject}` must keep its order"),
                    EffectKind::State => write!(out, "`{subject}` changes the C library's own state"),
                    EffectKind::Exit => write!(out, "`{subject}` may leave the loop"),
                    EffectKind::Errno => write!(out, "`errno` is used inside the loop"),
                    EffectKind::Volatile => write!(
                        out,
                        "`{subject}` is volatile or atomic, so its accesses must keep their order"
                    ),
                    EffectKind::ThreadLocal => {
                        write!(out, "`{subject}` is thread-local, so other threads would use another one")
                    }
                    EffectKind::FloatingEnvironment => {
                        write!(out, "`{subject}` acts on one thread's floating-point environment")
                    }
                    EffectKind::OpenMp => write!(out, "it has OpenMP inside"),
                    EffectKind::Unknown if subject.contains(' ') => {
                        write!(out, "the effects of {subject} are unknown")
                    }
                    EffectKind::Unknown => write!(out, "the effects of `{subject}` are unknown"),
                }?;
                [":", " and"]
            }
            Cause::Form { what } => {
                out.write_str(what)?;
                [":", " and"]
            }
        };
        verbs.iter().zip(&self.witnesses).try_for_each(|(verb, witness)| write!(out, "{verb} {witness}"))
    }
}

spelled!(Verdict { Parallel = "parallel", Guarded = "guarded", Speculative = "speculative", Sequential = "sequential" });
spelled!(Strategy {
    Independent = "independent", Wavefront = "wavefront", Staged = "staged", Restructured = "restructured",
    Speculative = "speculative", Offloaded = "offloaded", Tasks = "tasks",
});
spelled!(DependenceKind { Flow = "flow", Anti = "anti", Output = "output" });
spelled!(Class { Local = "local", Private = "private", Shared = "shared", Reduction = "reduction", Speculative = "speculative" });
spelled!(CopyOut { Nothing = "nothing", Whole = "whole", Part = "part" });
spelled!(EffectKind {
    Io = "io", State = "state", Exit = "exit", Errno = "errno", Volatile = "volatile", ThreadLocal = "thread-local",
    FloatingEnvironment = "floating-environment", OpenMp = "openmp", Unknown = "unknown",
});
spelled!(Extremum {
    Less = "less", LessOrEqual = "less-or-equal", Greater = "greater", GreaterOrEqual = "greater-or-equal",
    NotLess = "not-less", NotLessOrEqual = "not-less-or-equal", NotGreater = "not-greater",
    NotGreaterOrEqual = "not-greater-or-equal", Fmin = "fmin", Fmax = "fmax",
});
