//! The copy of a unit in which kernels get their symbols and types.

use ctree::{Names, Unit};
use std::cell::{Cell, OnceCell};

/// Kernels only add to the copy, so one serves them all in turn. A copy for each would cost the square of
/// the unit's size.
#[derive(Default)]
pub struct Workspace {
    copy: Cell<Option<Unit>>,
    names: OnceCell<Names>,
}

impl Workspace {
    pub(super) fn lend(&self, original: &Unit) -> (Unit, Names) {
        let names = self.names.get_or_init(|| Names::new(original));
        (self.copy.take().unwrap_or_else(|| original.clone()), names.clone())
    }

    pub(super) fn take_back(&self, copy: Unit) {
        self.copy.set(Some(copy));
    }
}
