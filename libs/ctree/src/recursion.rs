//! What the analysis found out about a recursion, and what it takes to run its calls as tasks.
//!
//! Nodes are given by their numbers in a walk of their function's body, and symbols are those of the recursion's unit.

use crate::facts::{Constant, Decision, StaticName, Verdict};
use crate::spelled::spelled;
use crate::{Function, LoopId, Node, Place, Program, SymbolId, Unit};

/// Functions that call each other, or one that calls itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Recursion {
    /// From [`Recursion::FIRST_ID`] on, so that options and claims can name loops and recursions alike.
    pub id: LoopId,
    /// Those of its functions that this unit defines, in the order of the text. There is at least one.
    pub functions: Vec<SymbolId>,
    pub verdict: Verdict,
    /// The reason for the verdict, in one line.
    pub reason: String,
    pub groups: Vec<Group>,
    /// The loops and recursions that may run inside it, and those that may run around it.
    pub reaches: Vec<LoopId>,
    pub around: Vec<LoopId>,
    /// Present when some group is independent.
    pub plan: Option<TaskPlan>,
    pub decision: Option<Decision>,
}

/// Sibling calls: several in a row, or those of a loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub function: SymbolId,
    /// There is at least one.
    pub calls: Vec<Call>,
    pub verdict: Verdict,
    pub reason: String,
    /// Where the obstacle is, if it is not at the calls.
    pub obstacle: Option<Place>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub place: Place,
    pub callee: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskPlan {
    /// The functions whose calls become tasks: the recursion's own, and recursive ones that they call.
    pub members: Vec<Member>,
    /// Memory of which each task has a copy.
    pub privates: Vec<Private>,
    /// The functions that must be copied even below the cut-off, for a private variable or for output.
    pub copied: Vec<SymbolId>,
    /// The calls from outside the recursion.
    pub roots: Vec<Root>,
    /// Whether it prints or may end the program, which must keep its order.
    pub is_ordered: bool,
    /// It may end the program for what it has computed, so that later calls may fault.
    pub may_exit: bool,
    /// What tells at run time that the structure is a tree.
    pub inspector: Option<Inspector>,
    /// The named constants whose values the plan depends on.
    pub constants: Vec<Constant>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub function: SymbolId,
    /// A call stays inside its regions if none of these is negative.
    pub precondition: Vec<Sum>,
    /// All that a call touches of what its siblings may write.
    pub regions: Vec<Footprint>,
    pub splits: Vec<Split>,
    /// Calls with no siblings, which only lead on to more groups.
    pub lone_calls: Vec<u32>,
}

/// Bytes from the value of a pointer or from the address of a variable, perhaps repeated in rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Footprint {
    pub origin: SymbolId,
    pub is_pointer: bool,
    pub is_write: bool,
    pub bytes: Interval,
    pub stride: Option<Sum>,
    pub rows: Option<Interval>,
}

/// From the largest of `starts` to before the least of `ends`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Interval {
    pub starts: Vec<Sum>,
    pub ends: Vec<Sum>,
}

/// A polynomial in parameters, variables and named constants.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sum {
    pub terms: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub coefficient: i128,
    pub factors: Vec<Factor>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Factor {
    /// A pointer counts in bytes.
    Variable {
        symbol: SymbolId,
    },
    Constant {
        name: String,
    },
}

/// Neighbouring statements, whose calls are started in order and then joined.
#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    pub statements: Vec<u32>,
    pub batches: Vec<Batch>,
}

/// The calls of one list of statements: the split's own, or one inside it.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub forks: Vec<Fork>,
    /// The statements that use results, and so run after the join.
    pub tails: Vec<u32>,
    /// The variables that the tails need as they were.
    pub captures: Vec<SymbolId>,
    /// Variables of inner blocks that the tails need, but not with their values.
    pub scratch: Vec<SymbolId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fork {
    pub statement: u32,
    pub call: u32,
    pub loans: Vec<Loan>,
}

/// An argument that points to one of the caller's variables. The task gets a copy of that.
#[derive(Clone, Debug, PartialEq)]
pub struct Loan {
    pub argument: u64,
    pub variable: SymbolId,
    /// Whether the tails need what the call leaves in it.
    pub is_returned: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Private {
    /// A static variable, or a parameter that every call passes on.
    pub holder: SymbolId,
    pub size: Size,
    /// The parts that are combined at a join. Each call leaves the rest as good as it found it.
    pub counters: Vec<Counter>,
    /// That holds only if it is all zeros at first.
    pub must_be_blank: bool,
}

/// How much a copy takes.
#[derive(Clone, Debug, PartialEq)]
pub enum Size {
    /// The holder itself. In all other cases it is a pointer.
    Variable {},
    Pointee {},
    /// The array that the outermost call names.
    Array {},
    /// What `malloc` gave.
    Allocation {},
    /// Only the first `used` bytes have values that matter.
    Prefix {
        used: Sum,
        capacity: Sum,
    },
}

/// An integer, or an array of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Counter {
    /// Absent for the whole.
    pub member: Option<String>,
    /// C's name for the integer type.
    pub element: String,
    pub combine: Combine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Combine {
    Add,
    Xor,
    Or,
    And,
    Min,
    Max,
}

spelled!(Combine { Add = "add", Xor = "xor", Or = "or", And = "and", Min = "min", Max = "max" });

#[derive(Clone, Debug, PartialEq)]
pub struct Root {
    pub caller: StaticName,
    pub call: u32,
    pub callee: SymbolId,
}

/// A walk that only visits the nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Inspector {
    pub node: SymbolId,
    /// Those that it needs.
    pub parameters: Vec<SymbolId>,
    /// The simple statements that it needs, besides the calls and jumps, and the statements around all those.
    pub kept: Vec<u32>,
}

/// What a run showed of a recursive function.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionProfile {
    pub function: SymbolId,
    pub calls: u64,
    /// The calls while none of it was running.
    pub entries: u64,
    /// The most of its calls that were running at once.
    pub depth: u64,
    pub inclusive_nanoseconds: u64,
    /// Without the other recursive functions that it calls.
    pub exclusive_nanoseconds: u64,
}

/// A recursion with what surrounds it.
#[derive(Clone, Copy, Debug)]
pub struct RecursionSite<'a> {
    pub unit_index: usize,
    pub unit: &'a Unit,
    pub recursion: &'a Recursion,
}

impl Recursion {
    pub const FIRST_ID: u32 = 1_000_000_000;

    pub fn is_chosen(&self) -> bool {
        self.decision.as_ref().is_some_and(|decision| decision.chosen)
    }
}

impl Group {
    pub fn place(&self) -> &Place {
        &self.calls[0].place
    }
}

impl<'a> RecursionSite<'a> {
    pub fn name(&self) -> &'a str {
        &self.unit.symbols[self.recursion.functions[0]].name
    }

    /// That of its first function.
    pub fn place(&self) -> Place {
        self.unit.place_of_function(self.recursion.functions[0])
    }

    /// That of the function which took longest.
    pub fn profile(&self) -> Option<&'a FunctionProfile> {
        let own =
            self.unit.function_profiles.iter().filter(|it| self.recursion.functions.contains(&it.function));
        own.max_by_key(|it| it.inclusive_nanoseconds)
    }
}

impl Program {
    pub fn recursions(&self) -> Vec<RecursionSite<'_>> {
        let units = self.units.iter().enumerate();
        let sites = units.flat_map(|(unit_index, unit)| {
            unit.recursions.iter().map(move |recursion| RecursionSite { unit_index, unit, recursion })
        });
        sites.collect()
    }

    /// Of the profiled run, rounded as a loop's is.
    pub fn percent_of_run(&self, nanoseconds: u64) -> f64 {
        let whole = self.profile.as_ref().map_or(0, |run| run.nanoseconds).max(nanoseconds).max(1);
        (10_000.0 * nanoseconds as f64 / whole as f64).round() / 100.0
    }
}

impl Unit {
    pub fn function(&self, symbol: SymbolId) -> Option<&Function> {
        self.functions().into_iter().find(|it| it.symbol == symbol)
    }

    /// The statement that defines it.
    pub fn definition(&self, symbol: SymbolId) -> Option<&crate::Stmt> {
        let mut found = None;
        for item in &self.items {
            Node::Stmt(item).walk_while(&mut |node| match node {
                Node::Stmt(stmt @ crate::Stmt { kind: crate::StmtKind::Function(function), .. }) => {
                    found = found.or((function.symbol == symbol).then_some(stmt));
                    false
                }
                Node::Stmt(_) => true,
                Node::Expr(_) => false,
            });
        }
        found
    }

    pub fn place_of_function(&self, symbol: SymbolId) -> Place {
        self.place_of(self.definition(symbol).map_or(crate::Origin::New, |it| it.origin))
    }
}

impl Function {
    /// The nodes of its body, by their numbers.
    pub fn nodes(&self) -> Vec<Node<'_>> {
        let mut nodes = Vec::new();
        Node::Stmt(&self.body).walk(&mut |node| nodes.push(node));
        nodes
    }
}
