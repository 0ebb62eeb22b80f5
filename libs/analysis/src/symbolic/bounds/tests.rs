use super::End;
use crate::symbolic::Poly;
use crate::symbolic::terms::{Atom, AtomId, Cond, CondId, LevelId, Range, Scalar, Terms};
use ctree::{BinaryOp, LoopId};
use fastrand::Rng;
use std::collections::HashMap;

const SEEDS: u64 = 400;

/// The values of the parameters and the counters in one iteration.
type Point = HashMap<AtomId, i128>;

/// A nest of counted loops, with parameters that do not change in it.
struct Nest {
    terms: Terms,
    parameters: Vec<AtomId>,
    levels: Vec<LevelId>,
}

impl Nest {
    fn new() -> Nest {
        Nest { terms: Terms::new(), parameters: Vec::new(), levels: Vec::new() }
    }

    fn parameter(&mut self, low: i128, high: i128) -> Poly {
        let atom = self.terms.unknown(None, Range { low, high }, None);
        self.parameters.push(atom);
        atom.into()
    }

    /// Adds an inner loop whose counter goes from 0 to `last`, and returns the counter.
    fn counter(&mut self, last: Poly) -> Poly {
        let level = self.terms.new_level(LoopId(self.levels.len() as u32));
        self.terms.level_mut(level).last = Some(last);
        self.levels.push(level);
        self.terms[level].counter.into()
    }

    fn ends(&mut self, poly: &Poly) -> [Option<Poly>; 2] {
        [End::Low, End::High].map(|end| self.terms.bound(poly, end, None, None))
    }

    /// Every iteration, for every value of the parameters.
    fn points(&self) -> Vec<Point> {
        let mut points = vec![Point::new()];
        let with = |point: &Point, atom, value| point.clone().into_iter().chain([(atom, value)]).collect();
        for &atom in &self.parameters {
            let Range { low, high } = self.terms[atom].range;
            points =
                points.iter().flat_map(|point| (low..=high).map(move |it| with(point, atom, it))).collect();
        }
        for &level in &self.levels {
            let level = &self.terms[level];
            let mut inside = Vec::new();
            for point in &points {
                let last = self.value(level.last.as_ref().unwrap(), point);
                inside.extend((0..=last).map(|it| with(point, level.counter, it)));
            }
            points = inside;
        }
        points
    }

    fn value(&self, poly: &Poly, point: &Point) -> i128 {
        let product =
            |atoms: &[AtomId]| atoms.iter().map(|atom| self.atom_value(*atom, point)).product::<i128>();
        poly.terms().map(|(atoms, coefficient)| coefficient * product(atoms)).sum()
    }

    fn atom_value(&self, atom: AtomId, point: &Point) -> i128 {
        let value = |poly| self.value(poly, point);
        match &self.terms[atom].atom {
            Atom::Counter(_) | Atom::Unknown(_) => point[&atom],
            Atom::Floor(dividend, divisor) => value(dividend).div_euclid(*divisor),
            Atom::Modulo(dividend, modulus) => value(dividend).rem_euclid(*modulus),
            Atom::Rem(dividend, divisor, _) => value(dividend) % value(divisor),
            Atom::Select(cond, then, otherwise) => {
                value(if self.holds(*cond, point) { then } else { otherwise })
            }
            other => panic!("no test makes {other:?}"),
        }
    }

    fn holds(&self, cond: CondId, point: &Point) -> bool {
        match &self.terms[cond] {
            Cond::Always => true,
            Cond::AtLeastZero(poly) => self.value(poly, point) >= 0,
            Cond::Zero(poly) => self.value(poly, point) == 0,
            Cond::All(parts) => parts.iter().all(|part| self.holds(*part, point)),
            Cond::Not(inner) => !self.holds(*inner, point),
        }
    }
}

fn affine(rng: &mut Rng, variables: &[Poly], largest: i128) -> Poly {
    let constant = Poly::from(rng.i128(-2..=4));
    variables.iter().fold(constant, |sum, variable| &sum + &(variable * rng.i128(-largest..=largest)))
}

/// A nest of up to three loops, which may be triangular or empty, and a subscript in the innermost.
fn random_case(seed: u64) -> (Nest, Poly) {
    let rng = &mut Rng::with_seed(seed);
    let mut nest = Nest::new();
    let size = nest.parameter(1, 3);
    let mut variables = vec![size.clone(), nest.parameter(-2, 2)];
    for _ in 0..rng.usize(1..=3) {
        let last = affine(rng, &variables, 1);
        variables.push(nest.counter(last));
    }
    let terms = &mut nest.terms;
    let mut subscript = affine(rng, &variables, 3);
    for _ in 0..rng.usize(0..=2) {
        let left = affine(rng, &variables, 2);
        let right = affine(rng, &variables, 2);
        let part = match rng.u8(0..7) {
            0 => &left * &variables[rng.usize(..variables.len())],
            1 => terms.floor(&left, rng.i128(2..=3)),
            2 => terms.maximum(&left, &right),
            3 => terms.minimum(&left, &right),
            4 => terms.binary(BinaryOp::Rem, &left, &3.into(), Scalar::INT, false),
            5 => terms.binary(BinaryOp::Rem, &left, &size, Scalar::INT, false),
            _ => {
                let cond = terms.at_least_zero(affine(rng, &variables, 1));
                terms.select(cond, &left, &right)
            }
        };
        subscript = &subscript + &(&part * rng.i128(-2..=2));
    }
    (nest, subscript)
}

#[test]
fn a_triangle_is_bounded_through_its_outer_loop() {
    let mut nest = Nest::new();
    let n = nest.parameter(0, 100);
    let i = nest.counter(&n + -1);
    let j = nest.counter(i.clone());
    assert_eq!(nest.ends(&(&i - &j)), [Some(0.into()), Some(&n + -1)]);
    assert_eq!(nest.terms.range(&(&n - &j)), Range { low: 1, high: 100 });
    assert!(nest.terms.plain_range(&(&n - &j)).low < 0);
}

#[test]
fn a_kept_loop_stays_in_the_bound() {
    let mut nest = Nest::new();
    let n = nest.parameter(0, 100);
    let row = &nest.counter(9.into()) * &n;
    let column = nest.counter(&n + -1);
    let high = nest.terms.bound(&(&row + &column), End::High, Some(nest.levels[0]), None);
    assert_eq!(high, Some(&(&row + &n) + -1));
}

#[test]
fn a_stride_of_unknown_sign_needs_an_assumption() {
    let mut nest = Nest::new();
    let stride = nest.parameter(-5, 5);
    let offset = &nest.counter(9.into()) * &stride;
    assert_eq!(nest.ends(&offset), [None, None]);
    let mut assumed = Vec::new();
    assert_eq!(nest.terms.bound(&offset, End::High, None, Some(&mut assumed)), Some(&stride * 9));
    assert_eq!(assumed, [nest.terms.at_least_zero(stride)]);
}

#[test]
fn a_square_of_a_counter_has_no_bound() {
    let mut nest = Nest::new();
    let i = nest.counter(9.into());
    assert_eq!(nest.ends(&(&i * &i)), [None, None]);
}

#[test]
fn a_pointer_that_varies_has_no_bound() {
    let mut nest = Nest::new();
    nest.counter(9.into());
    let pointer = nest.terms.unknown(Some(nest.levels[0]), Scalar::Pointer.range(), Some(Default::default()));
    assert_eq!(nest.ends(&pointer.into()), [None, None]);
}

#[test]
fn bounds_hold_in_every_iteration() {
    let mut compared = 0;
    for seed in 0..SEEDS {
        let (mut nest, subscript) = random_case(seed);
        let points = nest.points();
        for keep in [None, Some(nest.levels[0])] {
            for (end, may_assume) in
                [(End::Low, false), (End::Low, true), (End::High, false), (End::High, true)]
            {
                let mut assumed = Vec::new();
                let bound = nest.terms.bound(&subscript, end, keep, may_assume.then_some(&mut assumed));
                let Some(bound) = bound else { continue };
                assert!(nest.terms.scope(&bound) <= keep, "seed {seed}");
                assert!(assumed.iter().all(|cond| nest.terms.scope_of(*cond).is_none()), "seed {seed}");
                for point in points.iter().filter(|point| assumed.iter().all(|cond| nest.holds(*cond, point)))
                {
                    let slack = nest.value(&bound, point) - nest.value(&subscript, point);
                    let holds = if end == End::High { slack >= 0 } else { slack <= 0 };
                    assert!(holds, "seed {seed}: {end:?} of {subscript:?} is not {bound:?} at {point:?}");
                    compared += 1;
                }
            }
        }
    }
    assert!(compared > 10 * SEEDS, "the cases are mostly empty");
}

#[test]
fn ranges_hold_in_every_iteration() {
    for seed in 0..SEEDS {
        let (mut nest, subscript) = random_case(seed);
        let range = nest.terms.range(&subscript);
        assert!(range.within(nest.terms.plain_range(&subscript)), "seed {seed}");
        for point in nest.points() {
            let value = nest.value(&subscript, &point);
            assert!((range.low..=range.high).contains(&value), "seed {seed}: {value} is outside {range:?}");
        }
    }
}

#[test]
fn affine_bounds_over_a_box_are_attained() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let mut nest = Nest::new();
        let counters: Vec<Poly> = (0..3).map(|_| nest.counter(rng.i128(0..4).into())).collect();
        let subscript = affine(rng, &counters, 5);
        let values: Vec<i128> = nest.points().iter().map(|point| nest.value(&subscript, point)).collect();
        let extremes = [values.iter().min(), values.iter().max()].map(|value| value.copied().map(Poly::from));
        assert_eq!(nest.ends(&subscript), extremes, "seed {seed}");
    }
}
