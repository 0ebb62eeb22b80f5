//! isl's scheduler, and the maps between statements that it and the generator of loops work on.

use crate::formula::{Affine, Formula, QuasiAffine};
use crate::owned::{Identifier, Owned, positions};
use crate::rows::Columns;
use crate::set::{Layout, Set};
use crate::{Context, ffi};
use std::collections::BTreeMap;
use std::ffi::c_int;

const LARGEST_COEFFICIENT: c_int = 4;
const LARGEST_SHIFT: c_int = 10;

/// An instance of a statement: its number, and the variables that stand for its indices.
#[derive(Clone, Debug)]
pub struct Tuple<V> {
    pub statement: usize,
    pub indices: Vec<V>,
}

/// The instances of a statement that run.
#[derive(Clone, Debug)]
pub struct Domain<V> {
    pub tuple: Tuple<V>,
    pub condition: Formula<V>,
}

/// The pairs of instances for which the condition holds. The two tuples share no variable.
#[derive(Clone, Debug)]
pub struct Map<V> {
    pub from: Tuple<V>,
    pub to: Tuple<V>,
    pub condition: Formula<V>,
}

/// When each instance of a statement runs. Times are compared lexicographically.
#[derive(Clone, Debug)]
pub struct Timing<V> {
    pub domain: Domain<V>,
    pub time: Vec<QuasiAffine<V>>,
}

impl Context {
    /// Rows for each statement that respect the dependences and keep them short, with as many leading rows
    /// as possible that can be tiled. A statement without instances may get none. `None` too if a row is
    /// not affine.
    pub fn schedule<V: Copy + Eq>(
        &self,
        parameters: &[V],
        domains: &[Domain<V>],
        dependences: &[Map<V>],
    ) -> Option<BTreeMap<usize, Vec<Affine<V>>>> {
        let instances = self.union_set(parameters, domains)?;
        let order =
            self.union_map(parameters.len(), dependences.iter().map(|it| self.map(parameters, it)))?;
        let mut rows = BTreeMap::new();
        for map in maps_of(&self.compute_schedule(instances, order)?)? {
            // SAFETY: the map is live, and the identifier is a new reference.
            let name = unsafe { Owned::new(ffi::isl_map_get_tuple_id(map.lend(), ffi::DIM_IN)) }?;
            let Identifier::Statement(statement) = name.meaning()? else { return None };
            let domain = domains.iter().find(|it| it.tuple.statement == statement)?;
            rows.insert(statement, rows_of(map, parameters, &domain.tuple.indices)?);
        }
        Some(rows)
    }

    fn compute_schedule<'c>(
        &'c self,
        instances: Owned<'c, ffi::UnionSet>,
        order: Owned<'c, ffi::UnionMap>,
    ) -> Option<Owned<'c, ffi::UnionMap>> {
        // SAFETY: the context is live. Each call consumes its references, but for the last, which looks.
        unsafe {
            ffi::isl_options_set_schedule_maximize_band_depth(self.raw(), 1);
            ffi::isl_options_set_schedule_whole_component(self.raw(), 1);
            ffi::isl_options_set_schedule_max_coefficient(self.raw(), LARGEST_COEFFICIENT);
            ffi::isl_options_set_schedule_max_constant_term(self.raw(), LARGEST_SHIFT);
            let order = Owned::new(ffi::isl_union_map_coalesce(order.give()))?;
            let problem = ffi::isl_schedule_constraints_on_domain(instances.give());
            let problem = ffi::isl_schedule_constraints_set_validity(problem, order.share());
            let problem = ffi::isl_schedule_constraints_set_proximity(problem, order.give());
            let schedule = Owned::new(ffi::isl_schedule_constraints_compute_schedule(problem))?;
            Owned::new(ffi::isl_schedule_get_map(schedule.lend()))
        }
    }

    fn statement_space<V>(&self, parameters: usize, tuple: &Tuple<V>) -> Option<Owned<'_, ffi::Space>> {
        let space = self.space(parameters, tuple.indices.len())?;
        let name = self.identifier(Identifier::Statement(tuple.statement));
        // SAFETY: this consumes both references.
        unsafe { Owned::new(ffi::isl_space_set_tuple_id(space.give(), ffi::DIM_SET, name)) }
    }

    fn union_set<V: Copy + Eq>(
        &self,
        parameters: &[V],
        domains: &[Domain<V>],
    ) -> Option<Owned<'_, ffi::UnionSet>> {
        // SAFETY: this consumes the space.
        let mut union =
            unsafe { Owned::new(ffi::isl_union_set_empty(self.space(parameters.len(), 0)?.give())) }?;
        for Domain { tuple, condition } in domains {
            let columns = Columns::new(&[parameters, &tuple.indices], 0);
            let space = self.statement_space(parameters.len(), tuple)?;
            let layout =
                Layout { context: self, space, parameters: parameters.len(), width: columns.width() };
            let set = layout.restrict(&layout.universe()?, &columns.lower(condition)?)?;
            // SAFETY: this consumes both references.
            union = unsafe { Owned::new(ffi::isl_union_set_add_set(union.give(), set.0.give())) }?;
        }
        Some(union)
    }

    pub(crate) fn union_map<'c>(
        &'c self,
        parameters: usize,
        maps: impl Iterator<Item = Option<Owned<'c, ffi::Map>>>,
    ) -> Option<Owned<'c, ffi::UnionMap>> {
        // SAFETY: this consumes the space.
        let mut union = unsafe { Owned::new(ffi::isl_union_map_empty(self.space(parameters, 0)?.give())) }?;
        for map in maps {
            let map = map?;
            // SAFETY: this consumes both references.
            union = unsafe { Owned::new(ffi::isl_union_map_add_map(union.give(), map.give())) }?;
        }
        Some(union)
    }

    /// For sets of pairs, which [`as_map`] turns into maps.
    fn pairs<'c, V: Copy + Eq>(
        &'c self,
        parameters: usize,
        [from, to]: [Owned<'c, ffi::Space>; 2],
        columns: &Columns<V>,
    ) -> Option<Layout<'c>> {
        // SAFETY: each call consumes its references.
        let space = unsafe {
            Owned::new(ffi::isl_space_wrap(ffi::isl_space_map_from_domain_and_range(from.give(), to.give())))
        }?;
        Some(Layout { context: self, space, parameters, width: columns.width() })
    }

    fn map<V: Copy + Eq>(&self, parameters: &[V], map: &Map<V>) -> Option<Owned<'_, ffi::Map>> {
        let columns = Columns::new(&[parameters, &map.from.indices, &map.to.indices], 0);
        let from = self.statement_space(parameters.len(), &map.from)?;
        let to = self.statement_space(parameters.len(), &map.to)?;
        let layout = self.pairs(parameters.len(), [from, to], &columns)?;
        as_map(layout.restrict(&layout.universe()?, &columns.lower(&map.condition)?)?)
    }

    pub(crate) fn timing_map<V: Copy + Eq>(
        &self,
        parameters: &[V],
        Timing { domain, time }: &Timing<V>,
    ) -> Option<Owned<'_, ffi::Map>> {
        let columns = Columns::new(&[parameters, &domain.tuple.indices], time.len());
        let from = self.statement_space(parameters.len(), &domain.tuple)?;
        let to = self.space(parameters.len(), time.len())?;
        let layout = self.pairs(parameters.len(), [from, to], &columns)?;
        let mut pairs = layout.universe()?;
        for (at, value) in time.iter().enumerate() {
            pairs = layout.restrict(&pairs, &columns.define(at, value)?)?;
        }
        as_map(layout.restrict(&pairs, &columns.lower(&domain.condition)?)?)
    }
}

fn as_map(pairs: Set<'_>) -> Option<Owned<'_, ffi::Map>> {
    // SAFETY: this consumes the set.
    unsafe { Owned::new(ffi::isl_set_unwrap(pairs.0.give())) }
}

fn maps_of<'c>(union: &Owned<'c, ffi::UnionMap>) -> Option<Vec<Owned<'c, ffi::Map>>> {
    // SAFETY: each getter looks at a live object and returns a new reference, and positions are in the list.
    unsafe {
        let list = Owned::new(ffi::isl_union_map_get_map_list(union.lend()))?;
        positions(ffi::isl_map_list_size(list.lend()))?
            .map(|at| Owned::new(ffi::isl_map_list_get_at(list.lend(), at)))
            .collect()
    }
}

/// The map's values, if each is one affine function.
fn rows_of<V: Copy>(map: Owned<ffi::Map>, parameters: &[V], indices: &[V]) -> Option<Vec<Affine<V>>> {
    // SAFETY: the first call consumes the map. The others look at a live function, inside its sizes, and
    // return new references.
    unsafe {
        let function = Owned::new(ffi::isl_pw_multi_aff_from_map(map.give()))?;
        if ffi::isl_pw_multi_aff_isa_multi_aff(function.lend()) <= 0 {
            return None;
        }
        let function = Owned::new(ffi::isl_pw_multi_aff_as_multi_aff(function.give()))?;
        positions(ffi::isl_multi_aff_size(function.lend()))?
            .map(|at| {
                affine(&Owned::new(ffi::isl_multi_aff_get_at(function.lend(), at))?, parameters, indices)
            })
            .collect()
    }
}

fn affine<V: Copy>(row: &Owned<ffi::Aff>, parameters: &[V], indices: &[V]) -> Option<Affine<V>> {
    // SAFETY: each getter looks at a live function and returns a new reference. isl checks the positions.
    unsafe {
        if ffi::isl_aff_involves_locals(row.lend()) != 0 {
            return None;
        }
        let constant = Owned::new(ffi::isl_aff_get_constant_val(row.lend()))?.integer()?;
        let mut value = Affine::constant(constant.into());
        for (kind, variables) in [(ffi::DIM_PARAMETER, parameters), (ffi::DIM_IN, indices)] {
            for (at, variable) in (0..).zip(variables) {
                let coefficient =
                    Owned::new(ffi::isl_aff_get_coefficient_val(row.lend(), kind, at))?.integer()?;
                if coefficient != 0 {
                    value.terms.push((*variable, coefficient.into()));
                }
            }
        }
        Some(value)
    }
}
