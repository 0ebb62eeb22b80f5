//! What every phase may look at: one loop, the trace of one of its iterations, and the program around it.

use super::scope::LoopScope;
use crate::prove::{Meeting, Order, Prover};
use crate::symbolic::{Access, Atom, AtomId, CondId, Locals, Machine, PathId, Poly, Terms, Trace};
use crate::whole::{ObjectId, Whole};
use ctree::{ExprKind, LoopSite, TypeId, Types};
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// No phase keeps a result here. A phase borrows it mutably only to intern new terms.
pub struct Context<'a, 'p> {
    pub whole: &'a Whole<'p>,
    pub site: LoopSite<'p>,
    pub scope: &'a LoopScope<'a, 'p>,
    pub prover: &'a Prover,
    pub trace: &'a Trace<'p>,
    pub terms: &'a mut Terms,
    /// The conditions that the trace took as true.
    pub given: &'a [CondId],
    /// The pointers to static variables that cannot be named, while those may be used.
    pub shown: BTreeMap<ObjectId, String>,
    locals: &'a Locals,
    loads: HashMap<AtomId, Vec<usize>>,
    older_allocations: OnceCell<BTreeSet<ObjectId>>,
    tried: RefCell<BTreeMap<Meeting, bool>>,
}

impl<'a, 'p> Context<'a, 'p> {
    pub fn new(
        scope: &'a LoopScope<'a, 'p>,
        prover: &'a Prover,
        machine: &'a mut Machine<'_, 'p>,
        trace: &'a Trace<'p>,
    ) -> Self {
        let mut loads: HashMap<AtomId, Vec<usize>> = HashMap::new();
        for (at, access) in trace.accesses.iter().enumerate() {
            for atom in &access.loaded {
                loads.entry(*atom).or_default().push(at);
            }
        }
        let Machine { terms, given, locals, .. } = machine;
        Context {
            whole: scope.whole,
            site: scope.site,
            scope,
            prover,
            trace,
            terms,
            given,
            shown: BTreeMap::new(),
            locals,
            loads,
            older_allocations: OnceCell::new(),
            tried: RefCell::default(),
        }
    }

    pub fn access(&self, at: usize) -> &'a Access<'p> {
        &self.trace.accesses[at]
    }

    pub fn accesses(&self, numbers: &[usize]) -> impl Iterator<Item = &'a Access<'p>> + Clone {
        let all = &self.trace.accesses;
        numbers.iter().map(move |at| &all[*at])
    }

    /// The accesses that read a value known on entry.
    pub fn loads_of(&self, value: AtomId) -> &[usize] {
        self.loads.get(&value).map_or(&[], Vec::as_slice)
    }

    pub fn may_meet(&self, meeting: &Meeting, order: Order) -> bool {
        // Quotients make a question costly, and an example settles it.
        let divides = self
            .terms
            .closure(meeting.first.offset.atoms())
            .iter()
            .any(|it| self.terms.divisions.contains_key(it));
        divides && order == Order::Later && super::trials::sometimes_meet(self, meeting)
            || self.prover.may_meet(self.terms, self.trace, meeting, order)
    }

    /// On all the sizes that were tried.
    pub fn always_meet(&self, meeting: &Meeting) -> bool {
        *self
            .tried
            .borrow_mut()
            .entry(meeting.clone())
            .or_insert_with(|| super::trials::always_meet(self, meeting))
    }

    /// The last value of the loop's counter, which starts at zero.
    pub fn last_counter(&self) -> Option<&Poly> {
        self.terms[self.trace.level?].last.as_ref()
    }

    /// The path that every iteration takes.
    pub fn outermost_path(&self) -> PathId {
        let work = self.trace.level.and_then(|level| self.trace.work.get(&level));
        work.map_or(PathId::START, |(path, _)| *path)
    }

    pub fn is_unconditional(&self, path: PathId) -> bool {
        self.terms.steps(path).len() == 1
    }

    /// The object that an access is known to lie in.
    pub fn object_of(&self, access: &Access) -> Option<ObjectId> {
        self.terms.object_at(access.base?)
    }

    /// The variable that a base is, or is reached from.
    pub fn root_variable(&self, base: AtomId) -> Option<ObjectId> {
        match &self.terms[base].atom {
            Atom::Address(object) => Some(*object),
            Atom::Load { address, .. } => self.root_variable(self.terms.base(address)?),
            _ => None,
        }
    }

    /// Whether each iteration has an object of its own by this name.
    pub fn is_local(&self, object: ObjectId) -> bool {
        self.locals.contains(&self.whole.objects, object)
    }

    /// Whether no other iteration can have this base.
    pub fn is_own(&self, base: AtomId) -> bool {
        matches!(self.terms[base].atom, Atom::Fresh(_))
            || self.terms.object_at(base).is_some_and(|it| self.is_local(it))
    }

    /// Whether an automatic object can exist only while one iteration runs.
    pub fn lives_in_one_iteration(&self, object: ObjectId) -> bool {
        self.is_local(object)
            && !self.whole.summaries.starts_threads
            && self.whole.objects[object].frame.is_some_and(|frame| !self.scope.callers().contains(&frame))
    }

    /// Whether all that an iteration can reach of an allocation site is what it has allocated there itself.
    pub fn is_own_allocation(&self, object: ObjectId) -> bool {
        self.whole.objects[object].is_heap
            && !self.whole.pointers.is_escaped(object)
            && !self.older_allocations.get_or_init(|| super::allocations::older(self)).contains(&object)
    }

    /// Whether a pointer is to the start of its object.
    pub fn is_start(&self, pointer: AtomId) -> bool {
        match &self.terms[pointer].atom {
            Atom::Address(_) => true,
            Atom::Load { address, .. } => {
                let holders = self.terms.base(address).and_then(|base| self.terms[base].targets.as_ref());
                holders
                    .is_some_and(|it| self.whole.pointers.holds_only_starts(it, self.terms.field_of(pointer)))
            }
            _ => false,
        }
    }

    /// The type of a variable, with the types of the unit that defines it.
    pub fn type_of_variable(&self, object: ObjectId) -> Option<(&'p Types, TypeId)> {
        let named = self.whole.objects[object].named?;
        Some((&self.whole.program.units[named.unit].types, named.symbol.ty))
    }

    pub fn size_of_variable(&self, object: ObjectId) -> Option<u64> {
        let (types, ty) = self.type_of_variable(object)?;
        if has_flexible_member(types, ty) {
            return None;
        }
        types.size_of(ty)
    }

    /// The size of the variable whose address this is.
    pub fn size_at(&self, base: AtomId) -> Option<u64> {
        self.size_of_variable(self.terms.object_at(base)?)
    }

    /// All of the variable or allocation that starts there.
    pub fn whole_size(&self, base: AtomId) -> Option<Poly> {
        self.size_at(base)
            .map(|size| i128::from(size).into())
            .or_else(|| self.trace.allocated.get(&base).cloned())
    }

    pub fn is_scalar_variable(&self, base: AtomId) -> bool {
        let ty = self.terms.object_at(base).and_then(|object| self.type_of_variable(object));
        ty.is_some_and(|(types, ty)| types.is_scalar(ty))
    }

    /// The numbers of the accesses' lvalues, if all are in the loop's own text.
    pub fn sites(&self, accesses: &[usize]) -> Option<Vec<u32>> {
        let mut sites = BTreeSet::new();
        for access in self.accesses(accesses) {
            let lvalue = access.location.expr?;
            if !access.chain.is_empty() || matches!(lvalue.kind, ExprKind::Call { .. }) {
                return None;
            }
            sites.insert(self.scope.number_of(lvalue)?);
        }
        Some(sites.into_iter().collect())
    }
}

/// An initializer can make a variable of such a type larger than `sizeof` says.
pub fn has_flexible_member(types: &Types, ty: TypeId) -> bool {
    let mut fields = types.record(ty).into_iter().flat_map(|record| &record.fields);
    fields
        .any(|field| types.size_of(field.ty).is_none_or(|it| it == 0) || has_flexible_member(types, field.ty))
}
