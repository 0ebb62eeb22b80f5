//! What the runs without numbers learn: which variables can be followed, and whose numbers the proof needs.
//!
//! In such a run a cell's number is an unknown that stands for the cell, so a sum names the cells that it comes from.

use super::linear::{Linear, Unknown};
use super::state::Cell;
use indexmap::IndexSet;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Survey {
    /// The cells that the loop stores to.
    pub changed: BTreeSet<Cell>,
    /// Those of the workspace that an iteration may leave at something other than 0.
    pub passed_on: BTreeSet<Cell>,
    cells: IndexSet<Cell>,
    /// Those in the sizes of buffers, and in their subscripts.
    needed: BTreeSet<Unknown>,
    /// From a parameter or a result to the cells that give it its value.
    copies: BTreeSet<(Unknown, Unknown)>,
    /// From any other cell to those, and to those that it is compared with.
    links: BTreeSet<(Unknown, Unknown)>,
}

impl Survey {
    pub fn name(&mut self, cell: Cell) -> Linear {
        Linear::unknown(self.cells.insert_full(cell).0 as Unknown)
    }

    pub fn note_need(&mut self, number: &Linear) {
        self.needed.extend(number.unknowns());
    }

    pub fn note_store(&mut self, cell: Cell, number: &Linear, is_passed: bool) {
        let target = self.cells.insert_full(cell).0 as Unknown;
        let edges = if is_passed { &mut self.copies } else { &mut self.links };
        edges.extend(number.unknowns().map(|source| (target, source)));
    }

    pub fn note_comparison(&mut self, sides: [&Linear; 2]) {
        let all = || sides.into_iter().flat_map(Linear::unknowns);
        self.links.extend(all().flat_map(|a| all().map(move |b| (a, b))));
    }

    /// The cells that are needed, and those at most this many links away.
    pub fn slice(&self, distance: usize) -> BTreeSet<Cell> {
        let follow = |found: &mut BTreeSet<Unknown>, edges: &BTreeSet<(Unknown, Unknown)>| {
            let count = found.len();
            found.extend(Vec::from_iter(edges.iter().filter(|it| found.contains(&it.0)).map(|it| it.1)));
            found.len() > count
        };
        let mut found = self.needed.clone();
        for round in 0..=distance {
            if round > 0 {
                follow(&mut found, &self.links);
            }
            while follow(&mut found, &self.copies) {}
        }
        found.into_iter().map(|it| self.cells[it as usize]).collect()
    }
}
