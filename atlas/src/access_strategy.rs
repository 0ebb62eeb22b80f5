//! The access strategies: how each load and store of an attempt is carried out.
//!
//! A load of memory that the loop never writes is left as it is. A store that no load of the attempt
//! can see is deferred. The rest is where iterations may meet: a read-mostly attempt stops at those
//! stores, and a validated one keeps them in scratch cells or in its write buffer.
//!
//! The stores that meet are found with a worklist, from the loads, by which regions may overlap. The
//! accesses come from the survey; a store that it did not find stops the attempt.

use crate::mod_ref::ModRef;
use analysis::memory::{ObjectId, Region};
use ctree::{Type, Types};
use std::collections::{BTreeMap, BTreeSet};

const MOST_CELLS_OF_A_VARIABLE: u64 = 1 << 15;
const MOST_CELLS: u64 = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Load,
    Store,
    /// An update, such as `+=`, whose value is not used.
    Accumulation,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub region: Region,
    pub kind: Kind,
    /// The variable, if the access goes by its name.
    pub root: Option<ObjectId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccessStrategy {
    /// A load as the user wrote it.
    Plain,
    /// A load whose value is checked before the attempt is kept.
    Logged,
    /// Through the attempt's write buffer.
    Buffered,
    /// A store that is made when the attempt is kept.
    Deferred,
    /// A store that ends the attempt.
    Stops,
    /// In these of the attempt's scratch cells.
    Scratch { first: u64, count: u64 },
}

pub struct AccessStrategies {
    pub is_read_mostly: bool,
    /// The stores that a load may see, or that must keep their order with one that it may.
    meeting: BTreeSet<Region>,
    stores: BTreeSet<Region>,
    pub scratch: BTreeMap<ObjectId, AccessStrategy>,
    pub cells: u64,
}

/// How many scalars of at most a word the type consists of, if of nothing else.
fn cells_of(types: &Types, ty: ctree::TypeId) -> Option<u64> {
    match types.resolve(ty) {
        Type::Array { element, .. } => {
            cells_of(types, *element)?.checked_mul(types.size_of(ty)?.checked_div(types.size_of(*element)?)?)
        }
        Type::Bool | Type::Integer { .. } | Type::Float { .. } | Type::Pointer { .. } => {
            (types.size_of(ty)? <= 8).then_some(1)
        }
        _ => None,
    }
}

impl AccessStrategies {
    pub fn new(mod_ref: &ModRef, accesses: &BTreeSet<Access>, is_read_mostly: bool) -> AccessStrategies {
        let regions = |is_load: bool| -> BTreeSet<Region> {
            accesses
                .iter()
                .filter(|it| (it.kind == Kind::Load) == is_load)
                .map(|it| it.region.clone())
                .collect()
        };
        let mut strategies = AccessStrategies {
            is_read_mostly,
            meeting: BTreeSet::new(),
            stores: regions(false),
            scratch: BTreeMap::new(),
            cells: 0,
        };
        let mut pending: Vec<Region> = regions(true).into_iter().collect();
        while let Some(seen) = pending.pop() {
            for store in strategies.stores.iter().filter(|store| mod_ref.overlap(store, &seen)) {
                if strategies.meeting.insert(store.clone()) && !is_read_mostly {
                    pending.push(store.clone());
                }
            }
        }
        if !is_read_mostly {
            strategies.find_scratch(mod_ref, accesses);
        }
        strategies
    }

    fn find_scratch(&mut self, mod_ref: &ModRef, accesses: &BTreeSet<Access>) {
        let memory = mod_ref.memory;
        let stored = accesses.iter().filter(|it| self.meeting.contains(&it.region));
        for variable in stored.filter_map(|access| access.root).collect::<BTreeSet<_>>() {
            let Some(named) = memory.describe(variable).named else { continue };
            let count = cells_of(&memory.program().units[named.unit].types, named.symbol.ty);
            let is_only_named =
                accesses.iter().all(|it| it.root.is_some() || !memory.may_reach(&it.region, variable));
            if let Some(count @ 1..=MOST_CELLS_OF_A_VARIABLE) = count
                && is_only_named
                && self.cells + count <= MOST_CELLS
            {
                self.scratch.insert(variable, AccessStrategy::Scratch { first: self.cells, count });
                self.cells += count;
            }
        }
    }

    pub fn of(&self, mod_ref: &ModRef, access: &Access) -> AccessStrategy {
        let region = &access.region;
        let meets = || self.meeting.iter().any(|store| mod_ref.overlap(store, region));
        match access.root.and_then(|root| self.scratch.get(&root)) {
            Some(strategy) => *strategy,
            None if access.kind == Kind::Load => {
                if self.is_read_mostly || !mod_ref.may_change(region) {
                    AccessStrategy::Plain
                } else if meets() {
                    AccessStrategy::Buffered
                } else {
                    AccessStrategy::Logged
                }
            }
            None if !mod_ref.reaches_shared(region) || !self.stores.contains(region) => AccessStrategy::Stops,
            None if !self.meeting.contains(region) => AccessStrategy::Deferred,
            None if self.is_read_mostly => AccessStrategy::Stops,
            None => AccessStrategy::Buffered,
        }
    }

    /// Whether the attempt may store into the object through a pointer.
    pub fn is_pointed_into(&self, mod_ref: &ModRef, object: ObjectId) -> bool {
        mod_ref.memory.is_addressed(object)
            && self.stores.iter().any(|region| mod_ref.memory.may_reach(region, object))
    }
}
