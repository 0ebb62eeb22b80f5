//! What one iteration of a loop may do.

use super::rows::RowBounds;
use super::{AtomId, CondId, LevelId, Moment, PathId, Poly, Scalar, Scene};
use crate::updates::{Update, UpdateId};
use crate::whole::{Field, Location, ObjectId, PointsTo, SideEffect, Targets};
use ctree::{Expr, SymbolId, TypeId};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Root {
    /// An object, or a pointer that does not change; or what `depth` loads lead to from there.
    Base { base: AtomId, depth: u32 },
    /// Memory allocated in this iteration.
    Fresh,
    /// Reached through a pointer whose value is not known.
    Wild,
}

/// A part of memory, coarse enough to be the same in every iteration.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Region {
    pub root: Root,
    pub field: Field,
    /// Absent where C lets the access touch a value of any type.
    pub ty: Option<Scalar>,
    pub targets: Targets,
}

impl Region {
    pub fn overlaps(&self, other: &Region, pointers: &PointsTo) -> bool {
        let types_differ = matches!((self.ty, other.ty), (Some(a), Some(b)) if a != b);
        if self.root == Root::Wild || other.root == Root::Wild {
            return !types_differ && pointers.may_meet(&self.targets, &other.targets);
        }
        // Types alone do not part two uses of one pointer: that is how programs look at a float's bits.
        self.root == other.root
            && self.field.meets(other.field)
            && !(types_differ && self.field != other.field)
    }
}

/// A part of the analysed loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Initial,
    Condition,
    Step,
    Body,
}

#[derive(Clone, Debug)]
pub struct Access<'p> {
    /// Absent when only the region's targets are known.
    pub base: Option<AtomId>,
    /// In bytes from the base.
    pub offset: Poly,
    /// Absent when it may touch any part of the object.
    pub size: Option<Poly>,
    pub region: Region,
    pub ty: Option<Scalar>,
    pub is_write: bool,
    /// Whether every byte is touched whenever the path is taken.
    pub is_certain: bool,
    pub path: PathId,
    /// A read of what this iteration has written on every way here.
    pub is_covered: bool,
    /// A read that was taken to give a value stored earlier.
    pub is_forwarded: bool,
    /// The values on entry that the read was taken to give.
    pub loaded: Vec<AtomId>,
    pub update: Option<(Update, UpdateId)>,
    /// What must hold on entry for `offset` to be right.
    pub assumes: Vec<CondId>,
    pub location: Location<'p>,
    /// The calls that lead here from the loop.
    pub chain: Rc<[ObjectId]>,
    /// The function whose summary it stands for.
    pub summarises: Option<ObjectId>,
    pub part: Part,
    /// The position of the statement of the loop's body that makes it.
    pub statement: usize,
    /// What a write stores, if that is a scalar that does not vary.
    pub stored: Option<Poly>,
    pub work_before: f64,
    pub moment: Moment,
    /// For one that the library makes, the argument that points there.
    pub argument: Option<usize>,
    /// The pointer that a read gives.
    pub gives: Option<AtomId>,
}

#[derive(Clone, Debug)]
pub struct Event<'p> {
    pub side_effect: SideEffect<'p>,
    pub path: PathId,
    pub statement: usize,
    /// It stands for all of a summary's, of which some may happen in every call.
    pub is_sample: bool,
    /// It is a summary's, so `path` leads only to the call, and not through the conditions inside.
    pub is_summarised: bool,
    pub moment: Moment,
    pub part: Part,
}

/// A call whose accesses and side effects are not in the trace.
#[derive(Clone, Debug)]
pub struct SkippedCall<'p> {
    pub function: ObjectId,
    pub expr: &'p Expr,
    /// Those that are scalars.
    pub arguments: Vec<Option<Poly>>,
    pub path: PathId,
    /// How many of the trace's come before it.
    pub accesses_before: usize,
}

/// A variable that changes by the same amount in every iteration.
#[derive(Clone, Debug)]
pub struct Induction {
    /// Of a member, the variable that leads to it.
    pub symbol: SymbolId,
    pub object: ObjectId,
    pub address: Poly,
    /// Present for a member.
    pub field: Option<Field>,
    pub ty: Scalar,
    pub initial: Poly,
    /// In bytes, for a pointer.
    pub step: Poly,
    pub wraps: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Trace<'p> {
    /// The loop itself.
    pub level: Option<LevelId>,
    pub is_counted: bool,
    pub inductions: Vec<Induction>,
    /// Those that are members of structs.
    pub members: Vec<Induction>,
    /// The sizes of allocations, by their pointers.
    pub allocated: BTreeMap<AtomId, Poly>,
    /// Whether each iteration that ends has done input or output.
    pub always_prints: bool,
    /// In the order of the text. Those to an iteration's own variables and allocations are left out.
    pub accesses: Vec<Access<'p>>,
    pub events: Vec<Event<'p>>,
    pub skipped_calls: Vec<SkippedCall<'p>>,
    /// Only where the machine is asked for them.
    pub scenes: Vec<Scene<'p>>,
    /// In a trace with scenes, the accesses that the list above leaves out.
    pub own_accesses: Vec<Access<'p>>,
    pub rows: RowBounds,
    /// What must hold on entry for the trip counts to be right.
    pub assumes: Vec<CondId>,
    /// Whether some of that is about the loop's own count.
    pub count_is_assumed: bool,
    /// The bytes that every iteration has written by its end: base, offset and size.
    pub defined: BTreeSet<(AtomId, i128, u64)>,
    /// The functions that it calls, and those called in the ones that were followed.
    pub callees: BTreeSet<ObjectId>,
    pub named_in_callees: BTreeSet<ObjectId>,
    /// Pointers whose value is kept or looked at, with the local variable that keeps one, if it is that.
    pub leaks: Vec<(AtomId, Option<ObjectId>)>,
    /// Pointers that are stored, each with the base of its place, the iteration's own memory included.
    pub held: BTreeSet<(AtomId, AtomId)>,
    /// What is read in a way that would take a pointer's bytes along unnoticed.
    pub read_as_bytes: BTreeSet<Targets>,
    /// The structs whose layout it relies on, each with its unit.
    pub records: BTreeSet<(usize, TypeId)>,
    pub sets_errno: bool,
    pub uses_floats: bool,
    pub makes_calls: bool,
    /// It calls something recursive, so that its iterations may differ much in their work.
    pub is_irregular: bool,
    pub io_calls: BTreeSet<&'p str>,
    pub memory_calls: BTreeSet<&'p str>,
    /// Operations in one pass over the body of each loop, with the path into it.
    pub work: BTreeMap<LevelId, (PathId, f64)>,
    /// Operations in one iteration, with a guess for each trip count that is not a constant.
    pub total_work: f64,
    /// A budget ran out, so that nothing here can be relied on.
    pub is_incomplete: bool,
}
