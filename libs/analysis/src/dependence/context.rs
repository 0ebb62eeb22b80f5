//! What every phase may look at: one loop, the trace of one of its iterations, and the program around it.

use super::scope::LoopScope;
use crate::prove::{Meeting, Order, Prover};
use crate::symbolic::{Access, Atom, AtomId, CondId, Locals, Machine, PathId, Poly, Terms, Trace};
use crate::whole::{ObjectId, Whole};
use ctree::{ExprKind, LoopSite, TypeId, Types};
use std::collections::{BTreeSet, HashMap};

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
    locals: &'a Locals,
    loads: HashMap<AtomId, Vec<usize>>,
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
        Context { whole: scope.whole, site: scope.site, scope, prover, trace, terms, given, locals, loads }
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
        self.prover.may_meet(self.terms, self.trace, meeting, order)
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

    /// Whether an automatic object can exist only while one iteration runs.
    pub fn lives_in_one_iteration(&self, object: ObjectId) -> bool {
        self.is_local(object)
            && !self.whole.summaries.starts_threads
            && self.whole.objects[object].frame.is_some_and(|frame| !self.scope.callers().contains(&frame))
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
