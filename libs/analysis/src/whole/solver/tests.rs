use super::{Discovery, SetId, Solver, Use};
use crate::whole::{Field, ObjectId};
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};

const SEEDS: u64 = 500;
const SETS: usize = 10;
const OBJECTS: u32 = 7;
const FIELDS: [Field; 3] = [Field::Any, Field::Member(0), Field::Member(8)];
const A: ObjectId = ObjectId(10);
const B: ObjectId = ObjectId(11);
const C: ObjectId = ObjectId(12);

type Objects = BTreeSet<ObjectId>;

#[derive(Debug)]
enum Constraint {
    Address(SetId, ObjectId),
    Copy { from: SetId, into: SetId },
    Through(SetId, Use),
}

/// What the solver has reported.
#[derive(Debug, Default, PartialEq)]
struct Found {
    callees: BTreeSet<(usize, ObjectId)>,
    escaped: Objects,
}

fn solve(solver: &mut Solver, found: &mut Found) {
    while let Some(discovery) = solver.next_discovery(u64::MAX) {
        match discovery {
            Discovery::Callee { call, callee } => found.callees.insert((call, callee)),
            Discovery::Escaped(object) => found.escaped.insert(object),
        };
    }
}

fn solved(mut solver: Solver) -> Solver {
    solve(&mut solver, &mut Found::default());
    solver
}

fn address(solver: &mut Solver, object: ObjectId) -> SetId {
    let set = solver.new_set();
    solver.insert(set, object);
    set
}

fn store(solver: &mut Solver, holder: ObjectId, field: Field, value: ObjectId) {
    let pointer = address(solver, holder);
    let from = address(solver, value);
    solver.add_use(pointer, Use::Store { field, from });
}

fn held(solver: &Solver, object: ObjectId, field: Field) -> Vec<ObjectId> {
    solver.held(object, field).into_iter().flatten().copied().collect()
}

/// The reference: it applies every rule to every member until nothing changes.
#[derive(Clone, PartialEq)]
struct Naive {
    sets: Vec<Objects>,
    stored: BTreeMap<(ObjectId, Field), Objects>,
    callees: BTreeSet<(usize, ObjectId)>,
}

impl Naive {
    fn solve(constraints: &[Constraint]) -> Naive {
        let mut naive =
            Naive { sets: vec![Objects::new(); SETS], stored: BTreeMap::new(), callees: BTreeSet::new() };
        naive.sets[Solver::UNKNOWN.0].insert(ObjectId::UNKNOWN);
        loop {
            let before = naive.clone();
            for constraint in constraints {
                naive.apply(constraint, &before);
            }
            for object in before.escaped() {
                naive.write(object, Field::Any, &Objects::from([ObjectId::UNKNOWN]));
                naive.sets[Solver::ESCAPED.0].extend(before.read(object, Field::Any));
            }
            if naive == before {
                return naive;
            }
        }
    }

    fn apply(&mut self, constraint: &Constraint, before: &Naive) {
        match constraint {
            Constraint::Address(set, object) => self.sets[set.0].extend([*object]),
            Constraint::Copy { from, into } => self.sets[into.0].extend(&before.sets[from.0]),
            Constraint::Through(pointer, usage) => {
                for &object in &before.sets[pointer.0] {
                    match *usage {
                        Use::Load { field, into } => self.sets[into.0].extend(before.read(object, field)),
                        Use::Store { field, from } => self.write(object, field, &before.sets[from.0]),
                        Use::Call(call) => self.callees.extend([(call, object)]),
                        Use::LoadNumber { .. } | Use::Pun(_) => unreachable!("none is generated"),
                    }
                }
            }
        }
    }

    fn read(&self, object: ObjectId, field: Field) -> Objects {
        if object == ObjectId::UNKNOWN {
            return self.sets[Solver::UNKNOWN.0].clone();
        }
        let cells =
            self.stored.iter().filter(|((holder, stored), _)| *holder == object && stored.meets(field));
        cells.flat_map(|(_, values)| values).copied().collect()
    }

    fn write(&mut self, object: ObjectId, field: Field, values: &Objects) {
        if object == ObjectId::UNKNOWN {
            self.sets[Solver::ESCAPED.0].extend(values);
        } else {
            self.stored.entry((object, field)).or_default().extend(values);
        }
    }

    fn escaped(&self) -> Objects {
        self.sets[Solver::ESCAPED.0].iter().copied().filter(|it| *it != ObjectId::UNKNOWN).collect()
    }
}

fn random_constraint(rng: &mut Rng, number: usize) -> Constraint {
    let first = SetId(rng.usize(..SETS));
    let second = SetId(rng.usize(..SETS));
    let field = FIELDS[rng.usize(..FIELDS.len())];
    match rng.u8(..10) {
        0..3 => match ObjectId(rng.u32(..OBJECTS)) {
            // A mark on a pointer, with no contents.
            ObjectId::INTERIOR => Constraint::Address(first, ObjectId(OBJECTS - 1)),
            object => Constraint::Address(first, object),
        },
        3..5 => Constraint::Copy { from: first, into: second },
        5..7 => Constraint::Through(first, Use::Load { field, into: second }),
        7..9 => Constraint::Through(first, Use::Store { field, from: second }),
        _ => Constraint::Through(first, Use::Call(number)),
    }
}

#[test]
fn copies_go_one_way() {
    let mut solver = Solver::new();
    let from = address(&mut solver, A);
    let into = address(&mut solver, B);
    solver.flow(from, into);
    let solver = solved(solver);
    assert_eq!(*solver.members(from), Objects::from([A]));
    assert_eq!(*solver.members(into), Objects::from([A, B]));
}

#[test]
fn members_are_told_apart_unless_a_store_names_none() {
    let mut solver = Solver::new();
    store(&mut solver, A, Field::Member(0), B);
    store(&mut solver, A, Field::Any, C);
    let solver = solved(solver);
    assert_eq!(held(&solver, A, Field::Member(0)), [B, C]);
    assert_eq!(held(&solver, A, Field::Member(8)), [C]);
    assert_eq!(held(&solver, A, Field::Any), [B, C]);
}

#[test]
fn what_an_escaped_object_holds_escapes_too() {
    let mut solver = Solver::new();
    store(&mut solver, A, Field::Member(0), B);
    store(&mut solver, C, Field::Member(0), A);
    store(&mut solver, ObjectId::UNKNOWN, Field::Any, A);
    let solver = solved(solver);
    assert_eq!(*solver.members(Solver::ESCAPED), Objects::from([ObjectId::UNKNOWN, A, B]));
    assert_eq!(held(&solver, B, Field::Member(8)), [ObjectId::UNKNOWN]);
    assert_eq!(held(&solver, C, Field::Any), [A]);
}

#[test]
fn a_spent_budget_shows_in_the_steps() {
    let mut solver = Solver::new();
    let chain: Vec<SetId> = (0..100).map(|_| solver.new_set()).collect();
    for link in chain.windows(2) {
        solver.flow(link[0], link[1]);
    }
    solver.add_use(chain[99], Use::Call(0));
    solver.insert(chain[0], A);
    let budget = solver.steps + 10;
    assert!(solver.next_discovery(budget).is_none());
    assert!(solver.steps >= budget);
    assert!(solver.members(chain[99]).is_empty());
}

#[test]
fn the_solution_is_the_naive_fixpoint() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let constraints: Vec<_> =
            (0..rng.usize(1..30)).map(|number| random_constraint(rng, number)).collect();
        let mut solver = Solver::new();
        while solver.new_set() != SetId(SETS - 1) {}
        let mut found = Found::default();
        for constraint in &constraints {
            match constraint {
                Constraint::Address(set, object) => solver.insert(*set, *object),
                Constraint::Copy { from, into } => solver.flow(*from, *into),
                Constraint::Through(pointer, usage) => solver.add_use(*pointer, usage.clone()),
            }
            // The constraints of an indirect call come while the others are being solved.
            if rng.u8(..5) == 0 {
                solve(&mut solver, &mut found);
            }
        }
        solve(&mut solver, &mut found);

        let naive = Naive::solve(&constraints);
        for (set, members) in naive.sets.iter().enumerate() {
            assert_eq!(solver.members(SetId(set)), members, "seed {seed}, set {set}");
        }
        for object in (0..OBJECTS).map(ObjectId) {
            for field in FIELDS {
                let expected = Vec::from_iter(naive.read(object, field));
                assert_eq!(held(&solver, object, field), expected, "seed {seed}, {field:?} of {object:?}");
            }
        }
        assert_eq!(found, Found { escaped: naive.escaped(), callees: naive.callees }, "seed {seed}");
    }
}
