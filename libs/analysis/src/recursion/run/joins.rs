//! Keeps the number of paths down: those that agree on all numbers are merged, and too many are joined into one.

use super::Runner;
use super::invariants::Guess;
use super::state::{Base, Cell, Facts, Key, Pointer, State, Value};
use std::collections::BTreeMap;

const MOST_PATHS: usize = 24;
const MOST_SWAPS: usize = 6;

impl<'p> Runner<'_, 'p> {
    pub(super) fn most_paths(&self) -> usize {
        if self.options.is_exact { MOST_PATHS } else { 1 }
    }

    pub(super) fn limit(&mut self, states: Vec<State<'p>>) -> Vec<State<'p>> {
        if states.len() <= self.most_paths() { states } else { self.reduce(states) }
    }

    pub(super) fn reduce(&mut self, states: Vec<State<'p>>) -> Vec<State<'p>> {
        let mut merged: Vec<State<'p>> = Vec::new();
        for state in states {
            match merged.iter().position(|it| self.are_alike(it, &state)) {
                Some(at) => self.merge(&mut merged[at], &state),
                None => merged.push(state),
            }
        }
        if merged.len() <= self.most_paths() {
            return merged;
        }
        // Paths that have swapped two arrays stay apart, or those would count as one.
        let mut groups = BTreeMap::<Vec<(Key, Base)>, Vec<State<'p>>>::new();
        for state in merged {
            let bases = state.values.iter().filter_map(|(key, value)| match value {
                Value::Pointer(Pointer { base: base @ Base::Parameter(_), .. }) => Some((*key, base.clone())),
                _ => None,
            });
            groups.entry(bases.collect()).or_default().push(state);
        }
        if groups.len() > MOST_SWAPS {
            return vec![self.join(groups.into_values().flatten().collect())];
        }
        groups.into_values().map(|it| self.join(it)).collect()
    }

    /// The cells that a merge must not lose.
    fn valued_cells<'s>(&self, state: &'s State<'p>) -> impl Iterator<Item = &'s Cell<'p>> {
        let is_board = |it: &Cell<'p>| self.options.boards.contains(&it.base);
        let is_moved = state.cells.iter().any(|it| is_board(it) && it.original.is_some());
        state
            .cells
            .iter()
            .filter(move |it| if is_board(it) { is_moved } else { self.scans > 0 && it.original.is_some() })
    }

    fn are_alike(&self, left: &State<'p>, right: &State<'p>) -> bool {
        let is_alike = |(left, right): ((_, &Value<'p>), (_, &Value<'p>))| {
            left == right
                || left.0 == right.0
                    && matches!((left.1, right.1), (Value::Opaque(_), Value::Opaque(_)))
                    && self.scans == 0
        };
        left.values.len() == right.values.len()
            && left.values.iter().zip(&right.values).all(is_alike)
            && self.valued_cells(left).eq(self.valued_cells(right))
            // How two cells of a board lie to each other is in the facts.
            && (self.valued_cells(left).next().is_none() || self.options.boards.is_empty() || !self.are_opposed(left, right))
    }

    fn are_opposed(&self, left: &State<'p>, right: &State<'p>) -> bool {
        let addresses = Vec::from_iter(self.valued_cells(left).flat_map(|it| it.address.atoms()));
        let is_about_cells = |fact: &&super::Poly| fact.atoms().all(|it| addresses.contains(&it));
        let lacks = |one: &State<'p>, other: &State<'p>| {
            one.facts.iter().filter(is_about_cells).any(|it| !self.proves(&other.facts, it))
        };
        lacks(left, right) && lacks(right, left)
    }

    /// Keeps in `state` what holds in `other` too, but for the values of numbers and pointers.
    fn merge(&mut self, state: &mut State<'p>, other: &State<'p>) {
        for (key, value) in &mut state.values {
            if matches!(value, Value::Opaque(_)) && other.values.get(key) != Some(value) {
                *value = Value::Opaque(self.temporary());
            }
        }
        let mut facts = Facts::default();
        for (one, other) in [(&state.facts, &other.facts), (&other.facts, &state.facts)] {
            let is_shared =
                |fact: &&super::Poly| other.iter().any(|it| it == *fact) || self.proves(other, fact);
            one.iter().filter(is_shared).for_each(|it| facts.add(it));
        }
        for (one, other) in [(&*state, other), (other, &*state)] {
            for cell in one.cells.iter().filter(|it| !other.cells.contains(it)) {
                if cell.original.as_ref().is_some_and(|it| !self.are_equal(&one.facts, it, &cell.value)) {
                    self.lose(cell);
                }
            }
        }
        state.facts = facts;
        state.cells.retain(|it| other.cells.contains(it));
        state.stored.retain(|it| other.stored.contains(it));
        state.failed.retain(|it| other.failed.contains(it));
    }

    fn join(&mut self, states: Vec<State<'p>>) -> State<'p> {
        let mut common = states[0].clone();
        states[1..].iter().for_each(|it| self.merge(&mut common, it));
        common.values.retain(|key, _| states.iter().all(|it| it.values.contains_key(key)));
        let differs = |key: &&_| states.iter().any(|it| it.values[*key] != states[0].values[*key]);
        let changing = Vec::from_iter(common.values.keys().filter(differs).map(|key| (*key, true)));
        let steady = common.values.iter().filter(|it| !differs(&it.0)).map(|it| it.1.clone()).collect();
        let mut guess = Guess::new(self, common, &changing, steady);
        for state in &states {
            guess.weaken(self, state, &state.facts, None);
        }
        guess.state(self)
    }

    /// Forgets the changes to boards that have been undone, so that paths can be merged again.
    pub(super) fn settle(&self, state: &mut State<'p>) {
        let State { cells, facts, .. } = state;
        for cell in cells.iter_mut().filter(|it| self.options.boards.contains(&it.base)) {
            if cell.original.as_ref().is_some_and(|it| self.are_equal(facts, it, &cell.value)) {
                cell.original = None;
            }
        }
    }
}
