//! Finds what a recursion's bounds need of its arguments, such as that a count is not negative. Each call must pass
//! that on to the calls that it makes, and new code tests it.

use super::effects::Effects;
use super::regions::{Bounder, Regions, Subject, instance};
use super::run::{self, Atom, Facts, Log, Options, Poly};
use crate::symbolic::Scalar;
use crate::whole::ObjectId;
use std::collections::{BTreeMap, BTreeSet};

/// Sums of such counts fit any type that counts elements.
const LARGEST_COUNT: i128 = i32::MAX as i128;

#[derive(Clone, Default)]
pub struct Summaries {
    pub preconditions: BTreeMap<ObjectId, Vec<Poly>>,
    pub regions: Regions,
}

/// Ever weaker forms of one guess about a function.
#[derive(Clone)]
struct Chain {
    function: ObjectId,
    facts: Vec<Poly>,
}

struct Search<'a, 'p> {
    effects: &'a Effects<'a, 'p>,
    functions: &'a [ObjectId],
    subjects: Vec<Subject>,
    inputs: BTreeSet<Atom>,
    known: &'a Summaries,
}

struct Attempt {
    chains: Vec<Chain>,
    regions: Regions,
}

impl Attempt {
    fn failures(&self) -> usize {
        self.regions.values().filter(|it| !it.is_bounded()).count()
    }

    fn strided(&self) -> usize {
        self.regions.values().filter(|it| it.stride.is_some()).count()
    }

    fn is_as_good_as(&self, other: &Attempt) -> bool {
        self.failures() <= other.failures() && self.strided() >= other.strided()
    }
}

/// For all the recursions of a family.
pub fn summarise(effects: &Effects, subjects: &[Subject]) -> Summaries {
    let mut all = Summaries::default();
    let mut inputs = BTreeSet::new();
    for functions in &effects.family.components {
        inputs.extend(functions.iter().flat_map(|it| &effects.logs[it].inputs));
        inputs.retain(|it| !effects.family.uses_values.get() || !matches!(it, Atom::Constant(_)));
        let subjects = Vec::from_iter(subjects.iter().filter(|it| functions.contains(&it.0)).cloned());
        if subjects.is_empty() {
            continue;
        }
        let found = Search { effects, functions, subjects, inputs: inputs.clone(), known: &all }.weakest();
        all.preconditions.extend(functions.iter().map(|it| (*it, strongest(&found.chains, *it))));
        all.regions.extend(found.regions);
    }
    all
}

fn strongest(chains: &[Chain], function: ObjectId) -> Vec<Poly> {
    chains.iter().filter(|it| it.function == function).filter_map(|it| it.facts.first().cloned()).collect()
}

impl<'p> Search<'_, 'p> {
    fn weakest(&self) -> Attempt {
        let plain = self.attempt(Vec::new());
        if plain.failures() == 0 && plain.strided() == 0 {
            return plain;
        }
        let mut best = self.attempt(self.functions.iter().flat_map(|it| self.guesses(*it)).collect());
        if plain.is_as_good_as(&best) || best.failures() == self.subjects.len() {
            return plain;
        }
        for at in 0..best.chains.len() {
            for kept in 0..best.chains[at].facts.len() {
                let mut chains = best.chains.clone();
                let facts = &mut chains[at].facts;
                facts.drain(..facts.len() - kept);
                let weaker = self.attempt(chains);
                if weaker.is_as_good_as(&best) {
                    best = weaker;
                    break;
                }
            }
        }
        best
    }

    fn guesses(&self, function: ObjectId) -> Vec<Chain> {
        let family = self.effects.family;
        let mut all: Vec<Vec<Poly>> = Vec::new();
        let parameters = family.parameters(function);
        for (at, parameter) in parameters.iter().enumerate() {
            let value = Poly::from(Atom::Value(*parameter));
            let first = parameters[self.effects.kin(function, at)[0]];
            match family.scalar_of(*parameter) {
                Some(ty @ Scalar::Int { .. }) => {
                    all.push(vec![&value - 1, value.clone(), &value + 1]);
                    all.extend((ty.range().high > LARGEST_COUNT).then(|| vec![-&value + LARGEST_COUNT]));
                }
                Some(Scalar::Pointer)
                    if first != *parameter && family.unit_of(first) == family.unit_of(*parameter) =>
                {
                    let length = value - &Atom::Value(first).into();
                    all.push(vec![length.clone(), &length + 1]);
                    all.push(vec![-&length + (LARGEST_COUNT - 1)]);
                }
                _ => {}
            }
        }
        for input in self.inputs.iter().filter(|it| family.can_name(**it)).map(|it| Poly::from(*it)) {
            all.push(vec![&input - 2, &input - 1, input]);
        }
        let distances =
            self.effects.logs[&function].compared.iter().filter_map(|it| self.distance(function, it));
        let is_integer = |it: &ObjectId| matches!(family.scalar_of(*it), Some(Scalar::Int { .. }));
        let ranges = parameters.windows(2).filter(|it| it.iter().all(is_integer));
        let lengths = ranges.map(|it| Poly::from(Atom::Value(it[1])) - &Atom::Value(it[0]).into());
        let distances = distances.chain(lengths.filter_map(|it| self.distance(function, &it)));
        all.extend(BTreeSet::from_iter(distances).into_iter().map(|it| vec![&it - 1, it.clone(), &it + 1]));
        all.into_iter().map(|facts| Chain { function, facts }).collect()
    }

    /// Of something that the function compares with zero, the sign that shrinks from call to call.
    fn distance(&self, function: ObjectId, compared: &Poly) -> Option<Poly> {
        let family = self.effects.family;
        let atoms = Vec::from_iter(compared.atoms());
        let is_integer = |it: &Atom| {
            family.can_name(*it)
                && !matches!(it, Atom::Value(it) if family.scalar_of(*it) == Some(Scalar::Pointer))
        };
        if !compared.is_affine() || atoms.len() > 3 || !atoms.iter().all(is_integer) {
            return None;
        }
        let calls = self.effects.logs[&function].calls.iter().filter(|it| it.callee == function);
        let changes = calls.map(|call| (instance(self.effects, call, compared)? - compared).as_constant());
        let distance = match changes.sum::<Option<i128>>() {
            Some(0) => return None,
            Some(change) => compared * -change.signum(),
            // The end of a range is written after its start.
            None => {
                let parameters = compared.filter(
                    |it| matches!(it[..], [Atom::Value(it)] if family.whole.objects[it].frame.is_some()),
                );
                return Some(&parameters * parameters.terms().last()?.1.signum())
                    .filter(|it| it.terms().count() == 2);
            }
        };
        let is_sign = atoms.len() == 1 && distance.without_constant().terms().all(|it| it.1 > 0);
        (!is_sign).then_some(distance)
    }

    /// Weakens the guesses until each call meets those of its callee.
    fn attempt(&self, mut chains: Vec<Chain>) -> Attempt {
        let family = self.effects.family;
        let holds = |call: &run::Call, fact: &Poly| {
            instance(self.effects, call, fact).is_some_and(|it| family.proves(&call.facts, &it))
        };
        let logs = loop {
            let options = |function| Options {
                is_exact: true,
                precondition: strongest(&chains, function),
                ..Options::default()
            };
            let logs: BTreeMap<ObjectId, Log<'p>> =
                self.functions.iter().map(|it| (*it, run::run(family, *it, &options(*it)))).collect();
            let mut is_stable = true;
            for Chain { function, facts } in &mut chains {
                let calls = || logs.values().flat_map(|it| &it.calls).filter(|it| it.callee == *function);
                let failed = facts.iter().take_while(|fact| !calls().all(|call| holds(call, fact))).count();
                is_stable &= facts.drain(..failed).count() == 0;
            }
            if is_stable {
                break logs;
            }
        };
        let is_met = |function: &ObjectId| {
            let mut calls = logs.values().flat_map(|it| &it.calls).filter(|it| it.callee == *function);
            calls.all(|call| self.known.preconditions[function].iter().all(|fact| holds(call, fact)))
        };
        let known = Regions::from_iter(self.known.regions.clone().into_iter().filter(|it| is_met(&it.0.0)));
        let facts = |function: &ObjectId| {
            let mut facts = Facts::default();
            strongest(&chains, *function).iter().for_each(|it| facts.add(it));
            (*function, facts)
        };
        let bounder = Bounder {
            effects: self.effects,
            logs: &logs,
            inputs: &self.inputs,
            known: &known,
            subjects: &self.subjects,
        };
        let mut regions = bounder.regions(&self.functions.iter().map(facts).collect());
        // An exact run may tell pointers apart less well, or find them related.
        let is_foreseen = |(function, log): (&ObjectId, &Log<'p>)| {
            !log.is_incomplete && self.effects.foresees(*function, log)
        };
        if !logs.iter().all(is_foreseen) {
            regions.values_mut().for_each(|it| *it = Default::default());
        }
        Attempt { chains, regions }
    }
}
