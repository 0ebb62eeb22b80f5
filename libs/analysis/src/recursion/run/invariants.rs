//! One state that stands for many: each changing value is a new atom, and guessed facts tie those together.

use super::Runner;
use super::state::{Atom, Base, Facts, Key, Pointer, Poly, State, Value};

/// A bound is tried with so many constants, from the tightest on.
const TRIES: u8 = 3;
const MOST_FOR_TRIPLES: usize = 6;

struct Slot {
    key: Key,
    atom: Atom,
    /// For a pointer, with the bytes of the elements that the atom counts.
    pointer: Option<(Base, i128)>,
    /// Whether facts about it are guessed.
    is_position: bool,
    /// Nothing is known of it any more.
    is_lost: bool,
}

struct Candidate {
    fact: Poly,
    tries: u8,
}

pub struct Guess<'p> {
    /// What all the states share.
    pub common: State<'p>,
    slots: Vec<Slot>,
    candidates: Vec<Candidate>,
    /// The number of iterations so far.
    pub trips: Atom,
}

impl Slot {
    fn value_in(&self, state: &State) -> Option<Poly> {
        match (state.values.get(&self.key)?, &self.pointer) {
            (Value::Number(number), None) => Some(number.clone()),
            (Value::Pointer(it), Some((_, unit))) => it.address.divided_exactly(*unit),
            _ => None,
        }
    }

    /// The value in the slot's unit, if the two can be compared.
    fn comparable(&self, value: &Value) -> Option<Poly> {
        match (value, &self.pointer) {
            (Value::Number(number), None) => Some(number.clone()),
            (Value::Pointer(it), Some((base, unit))) => {
                let may_be_one =
                    it.base == *base || matches!((&it.base, base), (Base::Parameter(_), Base::Parameter(_)));
                it.address.divided_exactly(*unit).filter(|_| may_be_one)
            }
            _ => None,
        }
    }
}

impl<'p> Guess<'p> {
    /// Each of `changing` says whether it is a position. Those are compared with each other and with `steady`.
    pub fn new(
        runner: &mut Runner<'_, 'p>,
        mut common: State<'p>,
        changing: &[(Key, bool)],
        mut steady: Vec<Value<'p>>,
    ) -> Guess<'p> {
        let mut slots = Vec::new();
        for &(key, is_position) in changing {
            let pointer = match common.values.get(&key) {
                Some(Value::Number(_)) => None,
                Some(Value::Pointer(it)) => Some((it.base.clone(), runner.unit_of(key, it))),
                _ => {
                    common.values.remove(&key);
                    continue;
                }
            };
            slots.push(Slot {
                key,
                atom: runner.temporary(),
                pointer,
                is_position: is_position && runner.options.is_exact,
                is_lost: false,
            });
        }
        let mut guess = Guess { common, slots, candidates: Vec::new(), trips: runner.temporary() };
        steady.push(Value::Number(0.into()));
        for slot in guess.slots.iter().filter(|it| it.is_position) {
            let others = guess
                .slots
                .iter()
                .filter(|it| it.is_position && it.key < slot.key)
                .map(|it| guess.value_of(it));
            let mut bounds =
                Vec::from_iter(others.chain(steady.iter().cloned()).filter_map(|it| slot.comparable(&it)));
            bounds.sort_by_key(Poly::without_constant);
            bounds.dedup();
            for difference in bounds.iter().map(|it| Poly::from(slot.atom) - it) {
                guess
                    .candidates
                    .extend([&difference - 1, -&difference - 1].map(|fact| Candidate { fact, tries: TRIES }));
            }
        }
        guess
    }

    fn value_of(&self, slot: &Slot) -> Value<'p> {
        match &slot.pointer {
            None => Value::Number(slot.atom.into()),
            Some((base, unit)) => {
                let unknown = Poly::from(slot.atom);
                Value::Pointer(Pointer {
                    subscripts: Pointer::unknown_subscripts(slot.atom),
                    ..Pointer::new(base.clone(), unknown * *unit)
                })
            }
        }
    }

    fn guess_equal(&mut self, difference: Poly) {
        self.candidates.extend([-&difference, difference].map(|fact| Candidate { fact, tries: 1 }));
    }

    /// For a loop: guesses how far the positions have moved, against each other and by their `steps` in each iteration.
    pub fn add_progress(&mut self, steps: &[(Key, Poly)]) {
        let moved = |slot: &Slot| Some((slot.key, Poly::from(slot.atom) - &slot.value_in(&self.common)?));
        let moves = Vec::from_iter(self.slots.iter().filter(|it| it.is_position).filter_map(moved));
        for (at, (key, own)) in moves.iter().enumerate() {
            for (_, step) in steps.iter().filter(|it| it.0 == *key) {
                self.guess_equal(own - &(step * &self.trips.into()));
            }
            for (_, other) in &moves[..at] {
                self.guess_equal(own - other);
                self.guess_equal(own + other);
            }
            let others =
                Vec::from_iter(moves.iter().filter(|it| it.0 != *key && moves.len() <= MOST_FOR_TRIPLES));
            for (at, (_, first)) in others.iter().enumerate() {
                others[..at].iter().for_each(|(_, second)| self.guess_equal(own - first - second));
            }
        }
        self.candidates.push(Candidate { fact: self.trips.into(), tries: 1 });
    }

    /// Makes the guess hold for the values of `state`, given `facts`. Returns whether it did already.
    pub fn weaken(
        &mut self,
        runner: &mut Runner<'_, 'p>,
        state: &State<'p>,
        facts: &Facts,
        trips: Option<Poly>,
    ) -> bool {
        let mut holds = true;
        let mut values = vec![(self.trips, trips)];
        for slot in self.slots.iter_mut().filter(|it| !it.is_lost) {
            let value = slot.value_in(state);
            match (state.values.get(&slot.key), &mut slot.pointer) {
                (Some(Value::Number(_)), None) => {}
                (Some(Value::Pointer(it)), Some((base, unit))) => {
                    let joined = if matches!(slot.key, Key::Sentinel(_)) {
                        base.clone()
                    } else {
                        runner.join_bases(base, &it.base)
                    };
                    let widened = (joined, if value.is_some() { *unit } else { 1 });
                    holds &= widened == (base.clone(), *unit);
                    (*base, *unit) = widened;
                }
                _ => (slot.is_lost, holds) = (true, false),
            }
            values.push((slot.atom, value));
        }
        let value_of = |atom: Atom| values.iter().find(|it| it.0 == atom).map(|it| it.1.as_ref());
        self.candidates.retain_mut(|candidate| {
            let is_known = candidate.fact.atoms().all(|it| value_of(it) != Some(None));
            let mut goal =
                candidate.fact.map_atoms(|it| value_of(it).flatten().cloned().unwrap_or_else(|| it.into()));
            while candidate.tries > 0 && !(is_known && goal.is_tame() && runner.proves(facts, &goal)) {
                holds = false;
                candidate.tries -= 1;
                candidate.fact = &candidate.fact + 1;
                goal = goal + 1;
            }
            candidate.tries > 0
        });
        holds
    }

    pub fn state(&self, runner: &mut Runner<'_, 'p>) -> State<'p> {
        let mut state = self.common.clone();
        for slot in &self.slots {
            state.values.insert(slot.key, self.value_of(slot));
            if let (Key::Variable(object), None) = (slot.key, &slot.pointer)
                && let Some(ty) = runner.family.scalar_of(object)
            {
                runner.integer(&mut state, slot.atom, ty);
            }
            if slot.is_lost {
                state.values.remove(&slot.key);
            }
        }
        // Fewer facts make each later question cheaper.
        for candidate in &self.candidates {
            if !runner.proves(&state.facts, &candidate.fact) {
                state.facts.add(&candidate.fact);
            }
        }
        state
    }
}

impl<'p> Runner<'_, 'p> {
    /// A pointer that may come from either of two parameters makes those count as one.
    fn join_bases(&mut self, left: &Base, right: &Base) -> Base {
        match (left, right) {
            (Base::Null, only) | (only, Base::Null) => only.clone(),
            _ if left == right => left.clone(),
            (Base::Parameter(one), Base::Parameter(other)) => {
                self.log.related.insert((*one, *other));
                left.clone()
            }
            _ => Base::Unknown,
        }
    }

    fn unit_of(&self, key: Key, pointer: &Pointer) -> i128 {
        let unit = match key {
            Key::Variable(object) => self.family.unit_of(object),
            _ => pointer.address.content().max(1),
        };
        if pointer.address.divided_exactly(unit).is_some() { unit } else { 1 }
    }
}
