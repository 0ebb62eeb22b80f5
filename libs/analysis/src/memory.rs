//! Answers about single accesses, for a stage that must treat each of them in its own way.

use crate::constants::NamedConstant;
use crate::dependence::{DependenceAnalysis, Mode, UnitScope};
use crate::library::{Behaviour, Library, plain_name};
use crate::prove::Prover;
use crate::whole::{PointsToQuery, Targets, Whole};
use ctree::facts::LoopFacts;
use ctree::syntax::{enclosing, is_in_union, record_of};
use ctree::{Expr, ExprKind, LoopSite, Node, Program, Span, SymbolId, TypeId};
use std::cell::OnceCell;
use std::collections::BTreeSet;

pub use crate::dependence::{Column, Columns};
pub use crate::origins::Origins;
pub use crate::whole::{Definition, Object, ObjectId};

/// The memory that an access may touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Region {
    targets: Targets,
    members: Vec<Member>,
    /// Set only by [`Origins`].
    leaf: Option<Leaf>,
    /// If there are any, it also lies in one of these.
    cases: Vec<Region>,
    /// Among the [`Columns`] of one loop.
    column: Option<Column>,
}

/// The name and size of a struct, and the name of a member of it.
type Member = ((String, u64), String);

/// A member that is a scalar or an array of scalars: its struct, and its offset and size there.
type Leaf = ((String, u64), (u64, Option<u64>));

/// A scalar is a member of only one struct. Members that could be a common first part of two are taken to be one,
/// since programs cast between such structs although C forbids it.
fn are_other_leaves(left: &Option<Leaf>, right: &Option<Leaf>) -> bool {
    left.as_ref().zip(right.as_ref()).is_some_and(|(left, right)| left.0 != right.0 && left.1 != right.1)
}

/// The members that an lvalue lies in, as far as C lets that be relied on.
pub(crate) fn members_around(unit: &ctree::Unit, lvalue: &Expr) -> Vec<Member> {
    let member = |part: &Expr| {
        let ExprKind::Member { base, name, arrow } = &part.kind else { return None };
        let record = unit.types.record(record_of(unit, base, *arrow)?)?;
        Some(((record.tag.clone().or(record.alias.clone())?, record.bytes?), name.clone()))
    };
    if is_in_union(unit, lvalue) || unit.has_flag("-fno-strict-aliasing") {
        return Vec::new();
    }
    std::iter::successors(Some(lvalue.without_parens()), |inner| enclosing(unit, inner))
        .filter_map(member)
        .collect()
}

/// Two structs of one type are the same or lie apart, so different members of that type share no byte.
pub(crate) fn are_other_members(left: &[Member], right: &[Member]) -> bool {
    left.iter().any(|member| right.iter().any(|other| other.0 == member.0) && !right.contains(member))
}

impl Region {
    pub fn of(object: ObjectId) -> Region {
        Targets::one(object).into()
    }

    /// [`ObjectId::UNKNOWN`] stands for every object that has escaped.
    pub fn objects(&self) -> impl Iterator<Item = ObjectId> + '_ {
        self.targets.iter()
    }

    pub fn in_column(self, column: Option<Column>) -> Region {
        Region { column, ..self }
    }

    pub(crate) fn is_in_member(&self) -> bool {
        !self.members.is_empty()
    }

    pub(crate) fn in_members_of(mut self, other: &Region) -> Region {
        self.members.extend_from_slice(&other.members);
        Region { leaf: other.leaf.clone().or(self.leaf), ..self }
    }

    /// For the region of this lvalue.
    pub(crate) fn with_leaf(self, unit: &ctree::Unit, lvalue: &Expr) -> Region {
        let leaf = || {
            let mut parts =
                std::iter::successors(Some(lvalue.without_parens()), |inner| enclosing(unit, inner));
            let member = parts.find(|it| matches!(it.kind, ExprKind::Member { .. }))?;
            let ExprKind::Member { base, name, arrow } = &member.kind else { return None };
            let [(record, field)] = unit.types.member_path(record_of(unit, base, *arrow)?, name)?[..] else {
                return None;
            };
            let holder = (record.tag.clone().or(record.alias.clone())?, record.bytes?);
            let is_leaf = self.is_in_member() && unit.types.is_scalar(unit.types.innermost_element(field.ty));
            is_leaf.then_some((holder, (field.bit_offset, unit.types.size_of(field.ty))))
        };
        Region { leaf: leaf(), ..self }
    }

    pub(crate) fn in_one_of(self, cases: impl Iterator<Item = Region>) -> Region {
        let cases = Vec::from_iter(BTreeSet::from_iter(cases));
        let adds_nothing = cases.iter().all(|it| it.members == self.members);
        if adds_nothing { self } else { Region { cases, ..self } }
    }

    fn cases(&self) -> &[Region] {
        if self.cases.is_empty() { std::slice::from_ref(self) } else { &self.cases }
    }
}

impl From<Targets> for Region {
    fn from(targets: Targets) -> Region {
        Region { targets, ..Region::default() }
    }
}

pub struct Memory<'p> {
    pub(crate) whole: Whole<'p>,
    /// The type in which each unit's facts are expressed.
    pub(crate) longs: Vec<TypeId>,
    scopes: Vec<OnceCell<UnitScope>>,
}

impl<'p> Memory<'p> {
    pub fn analyse(program: &'p mut Program, library: &'p Library) -> Memory<'p> {
        let longs = Vec::from_iter(program.units.iter_mut().map(|unit| unit.types.long()));
        let scopes = longs.iter().map(|_| OnceCell::new()).collect();
        Memory { whole: Whole::analyse(program, library), longs, scopes }
    }

    pub fn program(&self) -> &'p Program {
        self.whole.program
    }

    /// The facts about one loop, without those on how it stands to others. Of the plan, only the trip count,
    /// the inductions and the scratch variables are right for other values of the constants that it does not list.
    pub fn facts(&self, site: LoopSite<'p>) -> LoopFacts {
        self.dependence_analysis(&site, &Prover::new()).analyse_variables(site).facts
    }

    /// As `looper` reports them. A proof may succeed with a macro's name where it fails with its value.
    pub fn reported_facts(&self, site: LoopSite<'p>) -> LoopFacts {
        self.dependence_analysis(&site, &Prover::new()).analyse(site).facts
    }

    pub fn columns(&self, site: LoopSite<'p>) -> Option<Columns> {
        self.dependence_analysis(&site, &Prover::new()).columns(site)
    }

    fn dependence_analysis<'a>(
        &'a self,
        site: &LoopSite<'p>,
        prover: &'a Prover,
    ) -> DependenceAnalysis<'a, 'p> {
        let long = self.longs[site.unit_index];
        let unit = self.scopes[site.unit_index].get_or_init(|| UnitScope::new(site.unit, long));
        DependenceAnalysis {
            whole: &self.whole,
            prover,
            unit,
            mode: Mode::Conservative,
            most_steps: crate::symbolic::MOST_STEPS,
        }
    }

    /// The outermost named constants in a node of one of the units, as a loop sees them.
    pub fn constants_in(&self, site: &LoopSite, unit: usize, node: Node) -> Vec<NamedConstant> {
        NamedConstant::all_in(&self.whole, site, unit, node)
    }

    pub fn macros(&self, unit: usize) -> &ctree::macros::Macros {
        self.whole.macros(unit)
    }

    pub fn object(&self, unit: usize, symbol: SymbolId) -> ObjectId {
        self.whole.objects.of(unit, symbol)
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> + use<> {
        self.whole.objects.ids()
    }

    pub fn describe(&self, object: ObjectId) -> &Object<'p> {
        &self.whole.objects[object]
    }

    /// Without `__builtin_`.
    pub fn name(&self, object: ObjectId) -> &'p str {
        plain_name(self.whole.objects.name(object))
    }

    pub fn symbol_in(&self, unit: usize, object: ObjectId) -> Option<SymbolId> {
        self.whole.objects.symbol_in(unit, object)
    }

    /// The body that a call is certain to run.
    pub fn body(&self, function: ObjectId) -> Option<Definition<'p>> {
        self.whole.objects.body(function)
    }

    pub fn behaviour(&self, function: ObjectId) -> Option<&'p Behaviour> {
        self.whole.known_function(function).filter(|_| !self.whole.draws_from_array(self.name(function)))
    }

    fn query(&self, index: usize) -> PointsToQuery<'_, 'p> {
        let whole = &self.whole;
        PointsToQuery {
            unit: &whole.program.units[index],
            index,
            objects: &whole.objects,
            pointers: &whole.pointers,
        }
    }

    pub fn region(&self, index: usize, lvalue: &Expr) -> Region {
        let members = members_around(&self.whole.program.units[index], lvalue);
        Region { targets: self.query(index).holders(lvalue), members, ..Region::default() }
    }

    pub fn pointees(&self, unit: usize, pointer: &Expr) -> Region {
        self.query(unit).pointees(pointer).into()
    }

    /// Whether the regions can share a byte of an object for which `counts` holds.
    pub fn may_overlap(&self, left: &Region, right: &Region, counts: impl Fn(ObjectId) -> bool) -> bool {
        let meet = |left: &Region, right: &Region| {
            !are_other_members(&left.members, &right.members)
                && !are_other_leaves(&left.leaf, &right.leaf)
                && self.whole.pointers.may_meet_in(&left.targets, &right.targets, &counts)
        };
        !left.column.zip(right.column).is_some_and(|(left, right)| left.is_apart_from(right))
            && left.cases().iter().any(|left| right.cases().iter().any(|right| meet(left, right)))
    }

    pub fn may_reach(&self, region: &Region, object: ObjectId) -> bool {
        self.whole.pointers.may_reach(&region.targets, object)
    }

    /// Whether different elements of a table of pointers, such as `rows[i]`, lead to different allocations.
    pub fn holds_distinct_allocations(&self, index: usize, element: &Expr) -> bool {
        let field = crate::whole::Field::of(&self.whole.program.units[index], element);
        self.whole.pointers.holds_distinct_allocations(&self.query(index).holders(element), field)
    }

    pub fn is_escaped(&self, object: ObjectId) -> bool {
        self.whole.pointers.is_escaped(object)
    }

    /// Whether anything but its name can reach the object.
    pub fn is_addressed(&self, object: ObjectId) -> bool {
        self.whole.pointers.is_addressed(object)
    }

    /// The objects that may hold a pointer to this one, or `None` if that cannot be told.
    pub fn holders_of(&self, object: ObjectId) -> Option<&[ObjectId]> {
        self.whole.pointers.holders_of(object)
    }

    /// What a call may read and write. [`ObjectId::UNKNOWN`] stands for all code that is not seen.
    pub fn touched_by(&self, function: ObjectId) -> (Region, Region) {
        let summary = self.whole.summaries.of(function);
        (summary.may_read.clone().into(), summary.may_write.clone().into())
    }

    /// The functions that calls of these may run, themselves included.
    pub fn reached_from(&self, functions: impl IntoIterator<Item = ObjectId>) -> BTreeSet<ObjectId> {
        self.whole.summaries.reached_from(functions)
    }

    /// The functions that calls within a span of `caller` may run directly.
    pub fn called_within(&self, caller: ObjectId, span: Span) -> impl Iterator<Item = ObjectId> {
        self.whole.summaries.called_within(caller, span)
    }

    /// The functions that may be waiting for a call to return while this one runs.
    pub fn callers_of(&self, function: ObjectId) -> BTreeSet<ObjectId> {
        self.whole.summaries.callers_of(function)
    }

    pub fn has_exit_handlers(&self) -> bool {
        self.whole.summaries.has_exit_handlers
    }

    pub fn handles_signals(&self) -> bool {
        self.whole.summaries.handles_signals
    }

    pub fn starts_threads(&self) -> bool {
        self.whole.summaries.starts_threads
    }
}
