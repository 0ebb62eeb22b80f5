//! Whole-program analysis, done once: objects, points-to sets and mod/ref summaries. What is known of
//! single functions, such as liveness, is worked out when it is first asked for.

mod constraints;
mod field;
mod fresh;
mod linking;
mod liveness;
mod objects;
mod points_to;
mod query;
mod solver;
mod summary;
mod swaps;

pub use field::Field;
pub use liveness::Liveness;
pub use objects::{Definition, Named, Object, ObjectId, Objects};
pub use points_to::{PointsTo, Targets};
pub use query::PointsToQuery;
pub use summary::{Location, SideEffect, Summaries, Summary};

use crate::library::{Behaviour, Library};
use crate::shape::UnstructuredJumps;
use crate::updates::{self, Tags};
use ctree::macros::Macros;
use ctree::{AddressConstants, Program};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::{OnceLock, PoisonError, RwLock};

pub struct Whole<'p> {
    pub program: &'p Program,
    pub library: &'p Library,
    pub objects: Objects<'p>,
    pub pointers: PointsTo,
    pub summaries: Summaries<'p>,
    /// Those of each unit.
    pub address_constants: Vec<AddressConstants>,
    macros: Vec<OnceLock<Macros>>,
    /// By the address of the definition.
    notes: RwLock<HashMap<usize, Arc<Notes<'p>>>>,
}

/// What is kept about a function once one of its loops, or a call of it, has been looked at.
pub struct Notes<'p> {
    pub tags: Tags,
    pub unstructured: UnstructuredJumps<'p>,
    pub claimed: BTreeSet<ctree::LoopId>,
    pub asserted: BTreeSet<ctree::LoopId>,
    pub liveness: OnceLock<Liveness<'p>>,
    pub callers: OnceLock<BTreeSet<ObjectId>>,
    /// The variables that a plain `=` sets.
    pub assigned: OnceLock<BTreeSet<ctree::SymbolId>>,
    /// The names of its parameters and of all that its body declares.
    pub declared: OnceLock<BTreeSet<&'p str>>,
    /// What changes each variable by name.
    pub assignments: OnceLock<BTreeMap<ctree::SymbolId, Vec<&'p ctree::Expr>>>,
    /// The arguments of its calls, if those are all in its unit.
    pub calls: OnceLock<Vec<&'p [ctree::Expr]>>,
}

impl<'p> Whole<'p> {
    pub fn analyse(program: &'p Program, library: &'p Library) -> Whole<'p> {
        Whole::with_exposed(program, library, &[])
    }

    /// The `exposed` functions, each with its unit, are taken to have callers that are not seen.
    pub fn with_exposed(
        program: &'p Program,
        library: &'p Library,
        exposed: &[(usize, ctree::SymbolId)],
    ) -> Whole<'p> {
        let mut objects = Objects::link(program);
        for (unit, symbol) in exposed {
            objects.expose(*unit, *symbol);
        }
        let pointers = PointsTo::solve(program, &mut objects, library);
        let summaries = Summaries::compute(program, library, &objects, &pointers);
        let address_constants = program.units.iter().map(AddressConstants::of).collect();
        let macros = program.units.iter().map(|_| OnceLock::new()).collect();
        let notes = RwLock::default();
        Whole { program, library, objects, pointers, summaries, address_constants, macros, notes }
    }

    pub fn macros(&self, unit: usize) -> &Macros {
        self.macros[unit].get_or_init(|| Macros::of(&self.program.units[unit]))
    }

    pub fn notes(&self, definition: Definition<'p>) -> Arc<Notes<'p>> {
        let key = std::ptr::from_ref(definition.function).addr();
        if let Some(known) = self.notes.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Arc::clone(known);
        }
        let notes = Arc::new(Notes {
            tags: updates::find(self, definition.unit, definition.function),
            unstructured: UnstructuredJumps::of(&definition.function.body),
            claimed: crate::shape::claimed_loops(&definition.function.body),
            asserted: crate::steering::asserted_loops(&definition.function.body),
            liveness: OnceLock::new(),
            callers: OnceLock::new(),
            assigned: OnceLock::new(),
            declared: OnceLock::new(),
            assignments: OnceLock::new(),
            calls: OnceLock::new(),
        });
        Arc::clone(self.notes.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert(notes))
    }

    /// What the table says of a function that the program does not define.
    pub fn known_function(&self, function: ObjectId) -> Option<&'p Behaviour> {
        let object = &self.objects[function];
        if !object.is_function() || !object.may_be_from_library() {
            return None;
        }
        self.library.get(self.objects.name(function))
    }

    /// Whether the library's function is a generator whose state may be in an array of the program's.
    pub fn draws_from_array(&self, name: &str) -> bool {
        let mut symbols = self.program.units.iter().flat_map(|unit| unit.symbols.iter());
        ["rand", "srand", "random", "srandom"].contains(&name)
            && symbols.any(|(_, it)| it.name == "initstate")
    }
}
