//! The flows of pointers that the library's table lists for a function.

use super::{Call, Constraints, Holder, Value};
use crate::library::{Argument, Behaviour, Returns, Section};
use crate::whole::solver::Solver;
use crate::whole::{Field, Object, ObjectId};

impl Call {
    fn argument(&self, number: Argument) -> Value {
        self.arguments.get(number.index()).copied().flatten()
    }

    fn positions(&self, sections: &[Section]) -> Vec<usize> {
        sections.iter().flat_map(|it| it.arguments(self.arguments.len())).collect()
    }
}

impl Constraints<'_, '_> {
    pub(super) fn call_library(&mut self, known: &Behaviour, call: &Call) {
        let through = |value: Value| value.map(Holder::Pointer);
        let mut call = call.clone();
        if let Some(place) = known.resumes_from
            && !call.arguments.is_empty()
        {
            let saved = self.load(through(call.argument(place)), Field::Any);
            call.arguments[0] = self.join([call.arguments[0], saved]);
        }
        if known.resumes && !call.arguments.is_empty() {
            let kept = Some(Holder::Object(ObjectId::TOKENS));
            let (given, saved) = (self.inside(call.arguments[0]), self.load(kept, Field::Any));
            self.store(kept, Field::Any, given);
            call.arguments[0] = self.join([call.arguments[0], saved]);
        }
        let result = match known.returns {
            Some(Returns::Allocation) => self.allocate(),
            Some(Returns::Library) => self.address(ObjectId::LIBRARY),
            Some(Returns::Errno) => self.address(ObjectId::ERRNO),
            Some(Returns::Argument(number)) => call.argument(number),
            Some(Returns::Inside(number)) => self.inside(call.argument(number)),
            None => None,
        };
        self.flow(result, call.result);
        self.move_vectors(known, &call);
        let place = |to: Option<Argument>| through(to.map_or(result, |to| call.argument(to)));
        if let Some(copy) = known.copies {
            let contents = self.contents(&call, copy.from.index());
            self.store(place(copy.to), Field::Any, contents);
        }
        if let Some(store) = known.stores {
            let inside = self.inside(call.argument(store.from));
            self.store(place(store.to), Field::Any, inside);
        }
        if let Some(number) = known.allocates_into {
            let allocation = self.allocate();
            self.store(place(Some(number)), Field::Any, allocation);
        }
        if known.fills_with_pointers && call.may_scan_pointers {
            for at in call.positions(&known.writes).into_iter().filter(|at| !call.are_numbers[*at]) {
                self.store(through(call.arguments[at]), Field::Any, Some(Solver::UNKNOWN));
            }
        }
        if known.publishes_pointers {
            for at in call.positions(&known.reads).into_iter().filter(|at| !call.are_numbers[*at]) {
                let contents = self.contents(&call, at);
                self.flow(contents, Solver::ESCAPED);
            }
        }
        if let Some(number) = known.calls {
            let read = self.join(call.positions(&known.reads).into_iter().map(|at| call.arguments[at]));
            let elements = self.inside(read);
            let result = self.solver.new_set();
            let callback = Call {
                arguments: vec![elements; 2],
                are_numbers: vec![false; 2],
                vector_operands: None,
                numbers: vec![None; 2],
                may_scan_pointers: true,
                result,
            };
            self.call_through(call.argument(number), callback);
        }
    }

    /// Intrinsics can copy and shuffle pointers as they do numbers.
    fn move_vectors(&mut self, known: &Behaviour, call: &Call) {
        let Some(operands) = &call.vector_operands else { return };
        let mut values = Vec::from_iter(operands.iter().map(|at| call.arguments[*at]));
        for at in call.positions(&known.reads) {
            values.push(match call.arguments[at].zip(call.numbers[at]) {
                Some((pointer, number)) => Some(self.load_number(pointer, number)),
                None => self.contents(call, at),
            });
        }
        let moved = self.join(values);
        self.flow(moved, call.result);
        for at in call.positions(&known.writes) {
            self.store(call.arguments[at].map(Holder::Pointer), Field::Any, moved);
        }
    }

    /// The pointers in what an argument points to. A section may run on from one member into the next.
    fn contents(&mut self, call: &Call, at: usize) -> Value {
        self.load(call.arguments.get(at).copied().flatten().map(Holder::Pointer), Field::Any)
    }

    fn allocate(&mut self) -> Value {
        let site = self.objects.add(Object { is_heap: true, ..Object::default() });
        self.address(site)
    }
}
