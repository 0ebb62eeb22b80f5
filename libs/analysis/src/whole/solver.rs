//! Solves the inclusion constraints of Andersen's analysis, with a worklist and difference propagation. The
//! result is their least solution, unless the budget runs out.
//!
//! An object has a cell for each [`Field`] that is used on it. What unknown code can reach has
//! *escaped*: it may hold, and may be named by, [`ObjectId::UNKNOWN`].

use super::Field;
use super::ObjectId;
use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};
use std::collections::{BTreeSet, VecDeque};

const LARGE_SET: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SetId(usize);

/// An arithmetic type, without its sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    pub bytes: u32,
    pub is_float: bool,
}

#[derive(Clone, Debug)]
pub enum Use {
    Load {
        field: Field,
        into: SetId,
    },
    Store {
        field: Field,
        from: SetId,
    },
    /// A load of a number, which can be part of a pointer only if the object is looked at as another type.
    LoadNumber {
        number: Number,
        into: SetId,
    },
    /// The pointer has been cast to one to such numbers.
    Pun(Number),
    /// The index of an indirect call, for whoever generates the constraints.
    Call(usize),
}

#[derive(Default)]
struct Set {
    members: BTreeSet<ObjectId>,
    /// The members of a large set again. Most insertions find theirs there already, and this says so quickly.
    known: FixedBitSet,
    unsent: Vec<ObjectId>,
    supersets: Vec<SetId>,
    uses: Vec<Use>,
}

#[derive(Clone, Copy)]
struct Cells {
    /// What was stored without a field, and so may be in any.
    anywhere: SetId,
    all: SetId,
}

/// Something that the solver cannot settle without more constraints.
pub enum Discovery {
    Callee { call: usize, callee: ObjectId },
    Escaped(ObjectId),
}

pub struct Solver {
    sets: Vec<Set>,
    edges: HashSet<(SetId, SetId)>,
    cells: HashMap<ObjectId, Cells>,
    member_cells: HashMap<(ObjectId, u64), SetId>,
    number_cells: HashMap<(ObjectId, Number), SetId>,
    pending: VecDeque<SetId>,
    discoveries: Vec<Discovery>,
    pub steps: u64,
}

impl Solver {
    pub const ESCAPED: SetId = SetId(0);
    pub const UNKNOWN: SetId = SetId(1);

    pub fn new() -> Solver {
        let mut solver = Solver {
            sets: vec![Set::default(), Set::default()],
            edges: HashSet::default(),
            cells: HashMap::default(),
            member_cells: HashMap::default(),
            number_cells: HashMap::default(),
            pending: VecDeque::new(),
            discoveries: Vec::new(),
            steps: 0,
        };
        solver.insert(Solver::UNKNOWN, ObjectId::UNKNOWN);
        solver
    }

    pub fn new_set(&mut self) -> SetId {
        self.sets.push(Set::default());
        SetId(self.sets.len() - 1)
    }

    pub fn members(&self, set: SetId) -> &BTreeSet<ObjectId> {
        &self.sets[set.0].members
    }

    pub fn insert(&mut self, id: SetId, object: ObjectId) {
        self.steps += 1;
        let set = &mut self.sets[id.0];
        if set.known.contains(object.index()) {
            return;
        }
        if set.members.len() >= LARGE_SET {
            set.known.grow_and_insert(object.index());
        }
        if set.members.insert(object) {
            if set.unsent.is_empty() {
                self.pending.push_back(id);
            }
            set.unsent.push(object);
        }
    }

    pub fn flow(&mut self, from: SetId, into: SetId) {
        self.steps += 1;
        if from != into && self.edges.insert((from, into)) {
            self.sets[from.0].supersets.push(into);
            for object in Vec::from_iter(self.sets[from.0].members.iter().copied()) {
                self.insert(into, object);
            }
        }
    }

    pub fn add_use(&mut self, pointer: SetId, usage: Use) {
        for object in self.sets[pointer.0].members.clone() {
            self.apply(&usage, object);
        }
        self.sets[pointer.0].uses.push(usage);
    }

    fn cells(&mut self, object: ObjectId) -> Cells {
        if let Some(cells) = self.cells.get(&object) {
            return *cells;
        }
        let cells = Cells { anywhere: self.new_set(), all: self.new_set() };
        self.flow(cells.anywhere, cells.all);
        self.cells.insert(object, cells);
        cells
    }

    fn member_cell(&mut self, object: ObjectId, offset: u64) -> SetId {
        if let Some(set) = self.member_cells.get(&(object, offset)) {
            return *set;
        }
        let set = self.new_set();
        let cells = self.cells(object);
        self.flow(cells.anywhere, set);
        self.flow(set, cells.all);
        self.member_cells.insert((object, offset), set);
        set
    }

    fn number_cell(&mut self, object: ObjectId, number: Number) -> SetId {
        if object == ObjectId::UNKNOWN {
            return Solver::UNKNOWN;
        }
        if let Some(set) = self.number_cells.get(&(object, number)) {
            return *set;
        }
        let set = self.new_set();
        let cells = self.cells(object);
        self.flow(cells.anywhere, set);
        self.number_cells.insert((object, number), set);
        set
    }

    pub fn read_cell(&mut self, object: ObjectId, field: Field) -> SetId {
        match field {
            _ if object == ObjectId::UNKNOWN => Solver::UNKNOWN,
            Field::Any => self.cells(object).all,
            Field::Member(offset) => self.member_cell(object, offset),
        }
    }

    pub fn written_cell(&mut self, object: ObjectId, field: Field) -> SetId {
        match field {
            _ if object == ObjectId::UNKNOWN => Solver::ESCAPED,
            Field::Any => self.cells(object).anywhere,
            Field::Member(offset) => self.member_cell(object, offset),
        }
    }

    /// What a load gives, once the constraints are solved.
    pub fn held(&self, object: ObjectId, field: Field) -> Option<&BTreeSet<ObjectId>> {
        let set = match field {
            _ if object == ObjectId::UNKNOWN => Solver::UNKNOWN,
            Field::Any => self.cells.get(&object)?.all,
            Field::Member(offset) => {
                self.member_cells.get(&(object, offset)).copied().unwrap_or(self.cells.get(&object)?.anywhere)
            }
        };
        Some(self.members(set))
    }

    /// Each object with all that it holds.
    pub fn contents(&self) -> impl Iterator<Item = (ObjectId, &BTreeSet<ObjectId>)> {
        self.cells.iter().map(|(object, cells)| (*object, self.members(cells.all)))
    }

    fn apply(&mut self, usage: &Use, object: ObjectId) {
        match *usage {
            _ if object == ObjectId::INTERIOR => {}
            Use::LoadNumber { number, into } => {
                let cell = self.number_cell(object, number);
                self.flow(cell, into);
            }
            Use::Pun(number) => {
                let [all, cell] = [self.read_cell(object, Field::Any), self.number_cell(object, number)];
                self.flow(all, cell);
            }
            Use::Load { field, into } => {
                let cell = self.read_cell(object, field);
                self.flow(cell, into);
            }
            Use::Store { field, from } => {
                let cell = self.written_cell(object, field);
                self.flow(from, cell);
            }
            Use::Call(call) => self.discoveries.push(Discovery::Callee { call, callee: object }),
        }
    }

    /// Runs until something is discovered, all is solved, or `budget` steps are spent.
    pub fn next_discovery(&mut self, budget: u64) -> Option<Discovery> {
        while self.discoveries.is_empty() && self.steps < budget {
            let id = self.pending.pop_front()?;
            let set = &mut self.sets[id.0];
            let added = std::mem::take(&mut set.unsent);
            let supersets = set.supersets.clone();
            let uses = set.uses.clone();
            for &object in &added {
                for superset in &supersets {
                    self.insert(*superset, object);
                }
                for usage in &uses {
                    self.apply(usage, object);
                }
                if id == Solver::ESCAPED && object != ObjectId::UNKNOWN {
                    let cells = self.cells(object);
                    self.insert(cells.anywhere, ObjectId::UNKNOWN);
                    self.flow(cells.all, Solver::ESCAPED);
                    self.discoveries.push(Discovery::Escaped(object));
                }
            }
        }
        if self.steps < budget { self.discoveries.pop() } else { None }
    }
}

#[cfg(test)]
mod tests;
