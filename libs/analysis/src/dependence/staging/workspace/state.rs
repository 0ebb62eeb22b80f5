//! What is known at one point of the function, and how two ways to a point come together.

use super::linear::{Linear, Unknown};
use super::zone::{Meaning, Zone};
use crate::whole::ObjectId;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// Something that has a value. Buffers go by their numbers in the workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cell {
    /// A scalar in an automatic variable, or in the struct behind one, by its offset in bits.
    Scalar(ObjectId, u64),
    /// How many elements a buffer has at least.
    Size(usize),
    /// In how many of its first elements this iteration has set the member with this number.
    Filled(usize, usize),
    /// It is 0 if one of those elements is known to be.
    Terminator(usize),
    /// The latest allocation, while it is fresh, and its bytes.
    Latest,
    Allocated,
    /// A value that must outlast a join, by the address of its node and its offset in bits.
    Kept(usize, u64),
    /// An integer elsewhere in memory, by the number of the text that reads it.
    Remote(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A number, or a pointer to memory that is not followed.
    Plain,
    Null,
    /// To a variable that is followed, with an offset in bytes.
    Variable(ObjectId, u64),
    /// To a byte of the element whose subscript is the value's number.
    Buffer {
        buffer: usize,
        byte: i64,
        is_set: bool,
    },
    /// To the latest allocation, which nothing has used yet.
    Fresh {
        is_zeroed: bool,
    },
    /// A pointer that must not be used: it dangles, or may lead into another thread's workspace.
    Lost,
    /// A struct's scalars, by their offsets in bits.
    Record(Rc<[(u64, Value)]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub kind: Kind,
    /// That of an unsigned type may be negative, and then stands for what it wraps to.
    pub number: Option<Linear>,
    /// Those that may be set.
    pub bits: u64,
    /// Whether it may depend on which iterations have used the workspace before.
    pub is_stale: bool,
    /// The named constants that its number and its bits come from, one bit for each.
    pub names: u128,
}

#[derive(Clone, Debug, Default)]
pub struct State {
    pub is_dead: bool,
    /// Whether a stale value has decided that this point is reached.
    pub is_doubted: bool,
    /// Any other has [`Value::ANY`].
    cells: Rc<BTreeMap<Cell, Value>>,
    pub zone: Rc<Zone>,
}

/// What a join needs beside the two states.
#[derive(Default)]
pub struct Joiner {
    pub next_unknown: Unknown,
    /// Variables to which a pointer may lead that is no longer followed.
    pub escaped: BTreeSet<ObjectId>,
    /// Those of the workspace, which never escape.
    pub roots: BTreeSet<ObjectId>,
}

impl Value {
    pub const ANY: Value =
        Value { kind: Kind::Plain, number: None, bits: u64::MAX, is_stale: false, names: 0 };

    pub fn of_kind(kind: Kind) -> Value {
        Value { kind, ..Value::ANY }
    }

    pub fn of_number(number: Option<Linear>) -> Value {
        Value { number, ..Value::ANY }
    }

    pub fn start_of(buffer: usize, is_set: bool) -> Value {
        Value { number: Some(Linear::default()), ..Value::of_kind(Kind::Buffer { buffer, byte: 0, is_set }) }
    }

    pub fn buffer(&self) -> Option<usize> {
        if let Kind::Buffer { buffer, .. } = self.kind { Some(buffer) } else { None }
    }

    /// The buffer at whose start it points.
    pub fn as_start(&self) -> Option<usize> {
        let is_first = self.number.as_ref().and_then(Linear::as_constant) == Some(0);
        self.buffer().filter(|_| is_first && matches!(self.kind, Kind::Buffer { byte: 0, .. }))
    }

    pub fn is_fresh(&self) -> bool {
        matches!(self.kind, Kind::Fresh { .. })
    }

    /// For one that was worked out before its allocation ceased to be fresh.
    pub fn outdate(&mut self) {
        match &self.kind {
            Kind::Fresh { .. } => *self = Value::of_kind(Kind::Lost),
            Kind::Record(parts) => {
                let mut parts = parts.to_vec();
                parts.iter_mut().for_each(|it| it.1.outdate());
                self.kind = Kind::Record(parts.into());
            }
            _ => {}
        }
    }

    /// An allocation whose size is stale can only become a buffer.
    pub fn forget_freshness(&mut self) {
        if self.is_fresh() {
            *self = Value::of_kind(if self.is_stale { Kind::Lost } else { Kind::Plain });
        }
    }
}

impl State {
    pub fn dead() -> State {
        State { is_dead: true, ..State::default() }
    }

    pub fn get(&self, cell: Cell) -> Value {
        self.cells.get(&cell).cloned().unwrap_or(Value::ANY)
    }

    pub fn set(&mut self, cell: Cell, value: Value) {
        if value != Value::ANY {
            Rc::make_mut(&mut self.cells).insert(cell, value);
        } else if self.cells.contains_key(&cell) {
            Rc::make_mut(&mut self.cells).remove(&cell);
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = (Cell, &Value)> {
        self.cells.iter().map(|(cell, value)| (*cell, value))
    }

    pub fn change_all(&mut self, mut change: impl FnMut(Cell, &mut Value)) {
        Rc::make_mut(&mut self.cells).retain(|cell, value| {
            change(*cell, value);
            *value != Value::ANY
        });
    }

    pub fn assume_at_most(&mut self, small: &Linear, large: &Linear) {
        if !self.zone.is_at_most(small, large) {
            self.is_dead |= !Rc::make_mut(&mut self.zone).assume_at_most(small, large);
        }
    }
}

impl Joiner {
    pub fn unknown(&mut self) -> Unknown {
        self.next_unknown += 1;
        self.next_unknown
    }

    pub fn join(&mut self, first: State, second: State) -> State {
        match (first.is_dead, second.is_dead) {
            (_, true) => first,
            (true, _) => second,
            _ if Rc::ptr_eq(&first.cells, &second.cells) && Rc::ptr_eq(&first.zone, &second.zone) => {
                State { is_doubted: first.is_doubted || second.is_doubted, ..first }
            }
            _ => self.merge(&first, &second, None).0,
        }
    }

    /// Joins what comes round to a loop's head. Unknowns after `first_own` are those that earlier rounds gave its
    /// cells. `None` if the head has all of it already.
    pub fn widen(&mut self, head: &State, back: &State, first_own: Unknown) -> Option<State> {
        let (merged, has_grown) = (!back.is_dead).then(|| self.merge(head, back, Some(first_own)))?;
        has_grown.then_some(merged)
    }

    fn merge(&mut self, first: &State, second: &State, first_own: Option<Unknown>) -> (State, bool) {
        let is_doubted = first.is_doubted || second.is_doubted;
        let mut has_grown = is_doubted != first.is_doubted;
        let (mut cells, mut new, mut kept) = (BTreeMap::new(), Vec::new(), Vec::new());
        let mut loses_fresh = false;
        for cell in BTreeSet::from_iter(first.cells.keys().chain(second.cells.keys())) {
            let [a, b] = [first, second].map(|it| it.cells.get(cell).unwrap_or(&Value::ANY));
            let kind = self.join_kinds(a, b);
            loses_fresh |= (a.is_fresh() || b.is_fresh()) && !matches!(kind, Kind::Fresh { .. });
            let mut value = Value {
                kind,
                number: None,
                bits: a.bits | b.bits,
                is_stale: a.is_stale || b.is_stale,
                names: a.names | b.names,
            };
            match a
                .number
                .clone()
                .zip(b.number.clone())
                .filter(|_| value.kind == Kind::Plain || value.buffer().is_some())
            {
                Some((own, other)) if own == other => {
                    kept.push(own.without_constant());
                    value.number = Some(own);
                }
                Some((own, other)) => {
                    let old = own.as_unknown().filter(|it| first_own.is_some_and(|first| *it > first));
                    let node = Linear::unknown(old.unwrap_or_else(|| self.unknown()));
                    value.is_stale |= is_doubted && value.buffer().is_some();
                    value.number = Some(node.clone());
                    new.push(Meaning { node, sides: [own, other] });
                }
                None => {}
            }
            has_grown |= value != *a;
            if value != Value::ANY {
                cells.insert(*cell, value);
            }
        }
        let live = BTreeSet::from_iter(kept.iter().flat_map(Linear::unknowns));
        let of_second = if first_own.is_none() { second.zone.nodes() } else { &[] };
        let mut meanings: Vec<Meaning> = Vec::new();
        for node in first.zone.nodes().iter().chain(of_second).chain(&kept) {
            if node.unknowns().all(|it| live.contains(&it)) && !meanings.iter().any(|it| it.node == *node) {
                meanings.push(Meaning { node: node.clone(), sides: [node.clone(), node.clone()] });
            }
        }
        meanings.splice(1..1, new);
        // A count often runs up to a capacity that is still the constant which it started as.
        let widens = first_own.is_some() && !has_grown;
        let constants = cells.values().filter_map(|it| it.number.as_ref()?.as_constant()).filter(|_| widens);
        let thresholds = BTreeSet::from_iter(constants.chain([0]).flat_map(|it| [it - 1, it]));
        let (zone, is_wider) =
            Zone::joined([&first.zone, &second.zone], &meanings, widens.then_some(&thresholds));
        let mut state = State { is_dead: false, is_doubted, cells: Rc::new(cells), zone: Rc::new(zone) };
        if loses_fresh {
            state.change_all(|_, it| it.forget_freshness());
        }
        (state, has_grown || is_wider)
    }

    fn join_kinds(&mut self, first: &Value, second: &Value) -> Kind {
        match (&first.kind, &second.kind) {
            (a, b) if a == b => a.clone(),
            (
                &Kind::Buffer { buffer, byte, is_set },
                &Kind::Buffer { buffer: other, byte: at, is_set: also },
            ) if (buffer, byte) == (other, at) => Kind::Buffer { buffer, byte, is_set: is_set && also },
            _ if [first, second].map(|it| self.can_forget(it)) == [true; 2] => Kind::Plain,
            _ => Kind::Lost,
        }
    }

    /// Whether a pointer may go on as one that is not followed.
    fn can_forget(&mut self, value: &Value) -> bool {
        match &value.kind {
            Kind::Plain | Kind::Null => true,
            Kind::Fresh { .. } => !value.is_stale,
            Kind::Variable(variable, _) if !self.roots.contains(variable) => {
                self.escaped.insert(*variable);
                true
            }
            Kind::Variable(..) | Kind::Buffer { .. } | Kind::Lost | Kind::Record(_) => false,
        }
    }
}
