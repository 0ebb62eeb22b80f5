//! Andersen's points-to analysis: what each pointer may point to, for the whole program. It is
//! flow-insensitive and field-sensitive, and names heap memory by its allocation site.
//!
//! It assumes that arithmetic keeps a pointer inside its object. If the budget runs out, every object whose
//! address is taken counts as escaped and every pointer as unknown.

use super::Field;
use super::constraints::{Constraints, Holder};
use super::fresh::Allocators;
use super::solver::{SetId, Solver};
use super::{ObjectId, Objects};
use crate::identity::Identity;
use crate::library::{Library, Returns};
use ctree::syntax::{
    decayed_array, direct_callee, enclosing, is_unevaluated, is_unmodelled, named_by, root_variable,
};
use ctree::{Expr, ExprKind, Node, Program, UnaryOp};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::{Mutex, PoisonError};

const SOLVER_STEPS: u64 = 30_000_000;
const LARGEST_COPIED_FUNCTION: usize = 600;

/// A set of objects, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Targets(Arc<[ObjectId]>);

impl Targets {
    pub fn one(object: ObjectId) -> Targets {
        Targets(Arc::new([object]))
    }

    pub fn contains(&self, object: ObjectId) -> bool {
        self.0.binary_search(&object).is_ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = ObjectId> + '_ {
        self.0.iter().copied()
    }

    pub fn union(&self, other: &Targets) -> Targets {
        self.iter().chain(other.iter()).collect()
    }
}

impl FromIterator<ObjectId> for Targets {
    fn from_iter<I: IntoIterator<Item = ObjectId>>(objects: I) -> Targets {
        Targets(objects.into_iter().collect::<BTreeSet<_>>().into_iter().collect())
    }
}

pub struct PointsTo {
    /// Absent when the budget ran out.
    solution: Option<Solution>,
    escaped: Vec<bool>,
    address_taken: Vec<bool>,
    /// What a pointer about which nothing is known may point to.
    pub anything: Targets,
    /// Whether code that is not seen may use the program's external names.
    pub is_open: bool,
    loads: Mutex<HashMap<(Targets, Field), Targets>>,
}

struct Solution {
    solver: Solver,
    originals: HashMap<ObjectId, ObjectId>,
    copies: HashMap<ObjectId, Vec<ObjectId>>,
    /// The fields of each object that may hold one allocation in two slots.
    sharing: HashMap<ObjectId, BTreeSet<Field>>,
    call_results: HashMap<Identity, Vec<SetId>>,
    holders: HashMap<ObjectId, Vec<ObjectId>>,
}

impl PointsTo {
    pub fn solve<'p>(program: &'p Program, objects: &mut Objects<'p>, library: &Library) -> PointsTo {
        let (mut address_taken, used) = find_uses(program, objects);
        let is_open = is_open(program, objects, library, &used);
        let stores = Allocators::find(program, objects, library).stores();
        let copied = allocating_functions(program, objects, library);
        let mut constraints = Constraints::new(program, objects, library, stores, copied);
        let solution = constraints.solve(is_open, SOLVER_STEPS).then(|| Solution::new(constraints));
        address_taken.resize(objects.ids().count(), false);
        let mut escaped = vec![false; address_taken.len()];
        if let Some(solution) = &solution {
            for id in solution.solver.members(Solver::ESCAPED) {
                escaped[solution.original(*id).index()] = true;
            }
        } else {
            for id in objects.ids() {
                let object = &objects[id];
                let is_shown = address_taken[id.index()] || object.named.is_none() || object.irregular;
                escaped[id.index()] = is_shown || object.is_external() && (is_open || !object.defined);
            }
        }
        escaped[ObjectId::UNKNOWN.index()] = true;
        let anything = objects
            .ids()
            .filter(|id| *id != ObjectId::INTERIOR)
            .filter(|id| !escaped[id.index()] && (address_taken[id.index()] || objects[*id].named.is_none()));
        let anything = anything.chain([ObjectId::UNKNOWN]).collect();
        PointsTo { solution, escaped, address_taken, anything, is_open, loads: Mutex::default() }
    }

    pub fn is_escaped(&self, object: ObjectId) -> bool {
        self.escaped[object.index()]
    }

    /// Whether anything but its name can reach the object.
    pub fn is_addressed(&self, object: ObjectId) -> bool {
        self.address_taken[object.index()] || self.is_escaped(object)
    }

    pub fn may_reach(&self, targets: &Targets, object: ObjectId) -> bool {
        targets.contains(object) || self.is_escaped(object) && targets.contains(ObjectId::UNKNOWN)
    }

    /// Whether both sets can mean one object for which `counts` holds.
    pub fn may_meet_in(&self, left: &Targets, right: &Targets, counts: impl Fn(ObjectId) -> bool) -> bool {
        let (small, large) = if left.0.len() <= right.0.len() { (left, right) } else { (right, left) };
        small.iter().any(|object| self.may_reach(large, object) && counts(object))
            || small.contains(ObjectId::UNKNOWN)
                && large.iter().any(|object| self.is_escaped(object) && counts(object))
    }

    pub fn may_meet(&self, left: &Targets, right: &Targets) -> bool {
        self.may_meet_in(left, right, |_| true)
    }

    /// What a pointer read from one of `holders` may point to.
    pub fn load(&self, holders: &Targets, field: Field) -> Targets {
        let Some(solution) = &self.solution else { return self.anything.clone() };
        let mut loads = self.loads.lock().unwrap_or_else(PoisonError::into_inner);
        let loaded = loads.entry((holders.clone(), field)).or_insert_with(|| {
            let holders = holders.iter().flat_map(|holder| solution.with_copies(holder));
            self.targets(solution, holders.filter_map(|holder| solution.solver.held(holder, field)).flatten())
        });
        loaded.clone()
    }

    /// Whether each pointer read from one of `holders` is to the start of its object. Two such pointers are
    /// equal, or lead to different objects.
    pub fn holds_only_starts(&self, holders: &Targets, field: Field) -> bool {
        let Some(solution) = &self.solution else { return false };
        let is_open = |held: &BTreeSet<ObjectId>| {
            [ObjectId::INTERIOR, ObjectId::UNKNOWN, ObjectId::LIBRARY].iter().any(|it| held.contains(it))
        };
        let holders = holders.iter().flat_map(|holder| solution.with_copies(holder));
        let held = Vec::from_iter(holders.filter_map(|holder| solution.solver.held(holder, field)));
        held.iter().any(|it| !it.is_empty()) && !held.into_iter().any(is_open)
    }

    pub fn result_of(&self, call: &Expr) -> Targets {
        if let Some(solution) = &self.solution
            && let Some(results) = solution.call_results.get(&Identity::of(call))
        {
            return self
                .targets(solution, results.iter().flat_map(|result| solution.solver.members(*result)));
        }
        self.anything.clone()
    }

    /// A pointer that nothing was seen to set comes from where the analysis does not look.
    fn targets<'a>(&self, solution: &Solution, members: impl Iterator<Item = &'a ObjectId>) -> Targets {
        let objects = members.filter(|member| **member != ObjectId::INTERIOR);
        let all: Targets = objects.map(|member| solution.original(*member)).collect();
        if all.is_empty() || all.contains(ObjectId::UNKNOWN) {
            return all
                .iter()
                .filter(|object| !self.is_escaped(*object))
                .chain([ObjectId::UNKNOWN])
                .collect();
        }
        all
    }

    pub fn holds_pointers(&self, object: ObjectId) -> bool {
        self.solution
            .as_ref()
            .is_none_or(|it| it.solver.held(object, Field::Any).is_some_and(|held| !held.is_empty()))
    }

    /// The objects that may hold a pointer to this one, or `None` if that cannot be told.
    pub fn holders_of(&self, object: ObjectId) -> Option<&[ObjectId]> {
        match &self.solution {
            _ if self.is_escaped(object) => None,
            Some(solution) => Some(solution.holders.get(&object).map_or(&[], Vec::as_slice)),
            None if self.is_addressed(object) => None,
            None => Some(&[]),
        }
    }

    /// Whether different slots of these tables, and of all others like them, hold different allocations.
    pub fn holds_distinct_allocations(&self, tables: &Targets, field: Field) -> bool {
        let Some(solution) = &self.solution else { return false };
        tables.iter().all(|table| !self.is_escaped(table) && !solution.shares(table, field))
    }
}

impl Solution {
    fn new(constraints: Constraints) -> Solution {
        let Constraints { solver, call_results, originals, sharing_stores, swapped, .. } = constraints;
        let mut solution = Solution {
            solver,
            call_results,
            originals,
            copies: HashMap::new(),
            sharing: HashMap::new(),
            holders: HashMap::new(),
        };
        for (copy, original) in &solution.originals {
            solution.copies.entry(*original).or_default().push(*copy);
        }
        for (holder, held) in solution.solver.contents() {
            let original = |object| solution.originals.get(&object).copied().unwrap_or(object);
            for object in held {
                solution.holders.entry(original(*object)).or_default().push(original(holder));
            }
        }
        for store in sharing_stores {
            if solution.solver.members(store.value).iter().any(|it| *it != ObjectId::INTERIOR) {
                solution.share(store.holder, store.field);
            }
        }
        solution.share_through(swapped.into_values().collect());
        solution
    }

    fn objects_of(&self, holder: Holder) -> Vec<ObjectId> {
        match holder {
            Holder::Object(object) => vec![self.original(object)],
            Holder::Pointer(pointer) => {
                let members = self.solver.members(pointer).iter().filter(|it| **it != ObjectId::INTERIOR);
                members.map(|it| self.original(*it)).collect()
            }
        }
    }

    fn share(&mut self, holder: Holder, field: Field) {
        for object in self.objects_of(holder) {
            self.sharing.entry(object).or_default().insert(field);
        }
    }

    /// A swap keeps allocations in one slot each, unless one of its own slots may share its allocation.
    fn share_through(&mut self, mut swaps: Vec<Vec<(Holder, Field)>>) {
        let escaped =
            BTreeSet::from_iter(self.solver.members(Solver::ESCAPED).iter().map(|it| self.original(*it)));
        loop {
            let shares = |(holder, field): &(Holder, Field)| {
                self.objects_of(*holder)
                    .iter()
                    .any(|it| *it == ObjectId::UNKNOWN || escaped.contains(it) || self.shares(*it, *field))
            };
            let Some(at) = swaps.iter().position(|slots| slots.iter().any(shares)) else { return };
            for (holder, field) in swaps.swap_remove(at) {
                self.share(holder, field);
            }
        }
    }

    fn shares(&self, table: ObjectId, field: Field) -> bool {
        self.sharing.get(&table).is_some_and(|fields| fields.iter().any(|it| it.meets(field)))
    }

    fn with_copies(&self, object: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.copies.get(&object).into_iter().flatten().copied().chain([object])
    }

    fn original(&self, object: ObjectId) -> ObjectId {
        self.originals.get(&object).copied().unwrap_or(object)
    }
}

/// Whether some of the program is not seen, or may be misread.
fn is_open(program: &Program, objects: &Objects, library: &Library, used: &BTreeSet<ObjectId>) -> bool {
    let is_missing = |id: &ObjectId| {
        let object = &objects[*id];
        let is_absent = if object.is_function() {
            object.definition.is_none() && library.get(objects.name(*id)).is_none()
        } else {
            object.storage().is_some() && !object.defined
        };
        is_absent && !object.is_from_system() && !crate::helpers::is_turn_taking(objects.name(*id))
    };
    let is_unread =
        program.units.iter().any(|unit| unit.compiler_dependent.is_some() || unit.has_unseen_callers);
    objects.main.is_none() || is_unread || used.iter().any(is_missing)
}

/// Which objects have their address taken, and which are named at all.
fn find_uses(program: &Program, objects: &Objects) -> (Vec<bool>, BTreeSet<ObjectId>) {
    let mut address_taken = vec![false; objects.ids().count()];
    let mut used = BTreeSet::new();
    for (index, unit) in program.units.iter().enumerate() {
        let mut pending: Vec<(Node, bool)> =
            unit.items.iter().map(|item| (Node::Stmt(item), false)).collect();
        while let Some((node, in_unmodelled)) = pending.pop() {
            let in_unmodelled = in_unmodelled || is_unmodelled(node);
            let mut taken = if in_unmodelled { named_by(node).to_vec() } else { Vec::new() };
            used.extend(named_by(node).iter().map(|symbol| objects.of(index, *symbol)));
            let mut children = node.children();
            match node {
                Node::Expr(expr) if is_unevaluated(expr) => continue,
                Node::Expr(Expr { kind: ExprKind::Unary(UnaryOp::AddressOf, lvalue), .. }) => {
                    taken.extend(root_variable(unit, lvalue))
                }
                Node::Expr(Expr { kind: ExprKind::Call { callee, .. }, .. })
                    if direct_callee(unit, callee).is_some() =>
                {
                    used.extend(direct_callee(unit, callee).map(|symbol| objects.of(index, symbol)));
                    children.remove(0);
                }
                Node::Expr(expr @ Expr { kind: ExprKind::Convert(_), .. })
                    if decayed_array(unit, expr).is_some() =>
                {
                    taken.extend(root_variable(unit, expr.bare()));
                }
                Node::Expr(Expr { kind: ExprKind::Name(symbol), .. })
                    if objects[objects.of(index, *symbol)].is_function() =>
                {
                    taken.push(*symbol)
                }
                // An array that decays only to be subscripted keeps its address to itself.
                Node::Expr(expr) if !matches!(expr.kind, ExprKind::Paren(_)) => {
                    for child in &mut children {
                        if let (Node::Expr(operand), Some(outer)) = (*child, enclosing(unit, expr))
                            && std::ptr::eq(operand.bare(), outer)
                        {
                            *child = Node::Expr(outer);
                        }
                    }
                }
                Node::Expr(_) | Node::Stmt(_) => {}
            }
            for symbol in taken {
                address_taken[objects.of(index, symbol).index()] = true;
            }
            pending.extend(children.into_iter().map(|child| (child, in_unmodelled)));
        }
    }
    (address_taken, used)
}

/// The small functions that allocate, or call one that does, with their sizes.
fn allocating_functions(program: &Program, objects: &Objects, library: &Library) -> HashMap<ObjectId, usize> {
    let mut candidates = Vec::new();
    for (id, definition) in objects.ids().filter_map(|id| Some((id, objects.body(id)?))) {
        let mut size = 0;
        let mut callees = Vec::new();
        Node::Stmt(&definition.function.body).walk(&mut |node| {
            size += 1;
            if let Node::Expr(Expr { kind: ExprKind::Call { callee, .. }, .. }) = node {
                callees.extend(
                    direct_callee(&program.units[definition.unit], callee)
                        .map(|it| objects.of(definition.unit, it)),
                );
            }
        });
        if size <= LARGEST_COPIED_FUNCTION && !callees.contains(&id) && Some(id) != objects.main {
            candidates.push((id, size, callees));
        }
    }
    let mut found = HashMap::new();
    for _ in 0..4 {
        for (id, size, callees) in &candidates {
            let allocates = |callee: &ObjectId| {
                let known = library.get(objects.name(*callee));
                found.contains_key(callee)
                    || known.is_some_and(|it| {
                        it.returns == Some(Returns::Allocation) || it.allocates_into.is_some()
                    })
            };
            if callees.iter().any(allocates) {
                found.insert(*id, *size);
            }
        }
    }
    found
}
