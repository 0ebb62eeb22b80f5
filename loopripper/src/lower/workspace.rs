//! The copy of a unit in which kernels get their symbols and types.

use ctree::{Linkage, Names, SymbolId, Unit};
use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;

/// Kernels only add to the copy, so one serves them all in turn. A copy for each would cost the square of
/// the unit's size.
#[derive(Default)]
pub struct Workspace {
    copy: Cell<Option<Unit>>,
    names: OnceCell<Names>,
    linked: OnceCell<BTreeMap<String, Vec<SymbolId>>>,
}

impl Workspace {
    pub(super) fn lend(&self, original: &Unit) -> (Unit, Names) {
        let names = self.names.get_or_init(|| crate::code::free_names(original));
        (self.copy.take().unwrap_or_else(|| original.clone()), names.clone())
    }

    /// The functions and globals of the original that have this name.
    pub(super) fn linked_as(&self, original: &Unit, name: &str) -> &[SymbolId] {
        let linked = self.linked.get_or_init(|| {
            let mut linked = BTreeMap::<_, Vec<_>>::new();
            for (id, symbol) in original.symbols.iter().filter(|(_, it)| it.linkage != Linkage::None) {
                linked.entry(symbol.name.clone()).or_default().push(id);
            }
            linked
        });
        linked.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn take_back(&self, copy: Unit) {
        self.copy.set(Some(copy));
    }
}
