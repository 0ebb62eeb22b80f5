//! Ties a callee's summary to its arguments, where it is too large or too recursive to be followed.
//!
//! What it can reach only through one of them lies in that pointer's object, or in those that are loaded from there.
//! So a call on `rows[i]` stays in that row, if the rows are distinct allocations.

use super::Poly;
use super::machine::{Machine, Value};
use super::terms::{Atom, AtomId, Scalar};
use crate::whole::{Field, ObjectId, Summary, Targets};

/// A structure that goes deeper, as a list does, counts by its objects alone.
const MOST_LOADS: usize = 3;

/// The objects of a summary that are reached only from these bases.
#[derive(Default)]
pub struct Reached {
    pub bases: Vec<AtomId>,
    pub objects: Targets,
}

impl Machine<'_, '_> {
    pub(super) fn reached_through(&mut self, summary: &Summary, arguments: &[Value]) -> Reached {
        let is_variable = |it: &ObjectId| {
            let object = &self.whole.objects[*it];
            object.frame.is_none() && !object.is_heap
        };
        let mut otherwise: Targets =
            summary.may_read.iter().chain(summary.may_write.iter()).filter(is_variable).collect();
        if otherwise.contains(ObjectId::UNKNOWN) {
            return Reached::default();
        }
        let mut bases = Vec::new();
        for argument in arguments {
            let Value::Scalar(value) = argument else { continue };
            let Some(base) = self.terms.base(value) else { continue };
            match self.layers(summary, base) {
                Some(layers) => bases.extend(layers),
                None => otherwise = otherwise.union(&self.targets_of(base)),
            }
        }
        loop {
            let more = otherwise.union(&self.loaded_by(summary, &otherwise));
            if std::mem::replace(&mut otherwise, more) == otherwise {
                break;
            }
        }
        let objects = bases.iter().flat_map(|base| self.targets_of(*base).iter().collect::<Vec<_>>());
        let objects = objects
            .filter(|it| self.whole.objects[*it].is_heap && !self.whole.pointers.may_reach(&otherwise, *it))
            .collect();
        Reached { bases, objects }
    }

    fn targets_of(&self, base: AtomId) -> Targets {
        self.region(Some(base), Field::Any, None).targets
    }

    /// What the callee may get by loading pointers from these objects.
    fn loaded_by(&self, summary: &Summary, holders: &Targets) -> Targets {
        let pointers = &self.whole.pointers;
        let read: Targets = holders
            .iter()
            .filter(|it| summary.may_read.contains(*it) && pointers.holds_pointers(*it))
            .collect();
        if read.is_empty() { read } else { pointers.load(&read, Field::Any) }
    }

    /// The base, a pointer loaded from anywhere in its object, and so on. `None` if that does not end.
    fn layers(&mut self, summary: &Summary, base: AtomId) -> Option<Vec<AtomId>> {
        let mut layers = vec![base];
        while layers.len() <= MOST_LOADS {
            let last = layers[layers.len() - 1];
            let loaded = self.loaded_by(summary, &self.targets_of(last));
            if loaded.is_empty() {
                return Some(layers);
            }
            let address = &Poly::from(last) + &self.unknown(Scalar::WIDE, None);
            layers.push(self.terms.atom(
                Atom::Load { address, ty: Scalar::Pointer },
                Scalar::Pointer.range(),
                Some(loaded),
            ));
        }
        None
    }
}
