//! isl's answers, through this interface, against enumeration of small boxes.

use crate::Relation::{AtLeast, AtMost, Equal, Greater, Less, NotEqual};
use crate::*;
use fastrand::Rng;
use std::collections::BTreeMap;

type Point = BTreeMap<char, i128>;

const EDGE: i128 = 3;

fn sum(constant: i128, terms: &[(char, i128)]) -> Affine<char> {
    Affine { constant, terms: terms.to_vec() }
}

fn between(low: i128, name: char, high: Affine<char>) -> Formula<char> {
    let value = Affine::variable(name);
    Formula::all([
        Formula::compare(value.clone(), AtLeast, Affine::constant(low)),
        Formula::compare(value, AtMost, high),
    ])
}

fn space(parameters: &str, dimensions: &str) -> Space<char> {
    Space::new(parameters.chars().collect(), dimensions.chars().collect())
}

fn value(affine: &Affine<char>, point: &Point) -> i128 {
    affine.constant + affine.terms.iter().map(|(name, coefficient)| point[name] * coefficient).sum::<i128>()
}

fn rounded(QuasiAffine(quotients): &QuasiAffine<char>, point: &Point) -> i128 {
    quotients.iter().map(|(dividend, divisor)| value(dividend, point).div_euclid(*divisor)).sum()
}

fn holds(formula: &Formula<char>, point: &Point) -> bool {
    match formula {
        Formula::Compare(left, relation, right) => {
            let order = rounded(left, point).cmp(&rounded(right, point));
            match relation {
                Less => order.is_lt(),
                AtMost => order.is_le(),
                Equal => order.is_eq(),
                NotEqual => order.is_ne(),
                AtLeast => order.is_ge(),
                Greater => order.is_gt(),
            }
        }
        Formula::Multiple(affine, divisor) => value(affine, point) % divisor == 0,
        Formula::All(parts) => parts.iter().all(|part| holds(part, point)),
        Formula::Any(parts) => parts.iter().any(|part| holds(part, point)),
    }
}

/// Every point of the box in `n`, `i` and `j`.
fn points() -> Vec<Point> {
    let mut points = Vec::new();
    for n in -EDGE..=EDGE {
        for i in -EDGE..=EDGE {
            points.extend((-EDGE..=EDGE).map(|j| Point::from([('n', n), ('i', i), ('j', j)])));
        }
    }
    points
}

fn in_box(formula: Formula<char>) -> Formula<char> {
    let edges = ['n', 'i', 'j'].map(|name| between(-EDGE, name, Affine::constant(EDGE)));
    Formula::all(edges.into_iter().chain([formula]))
}

fn random_affine(random: &mut Rng) -> Affine<char> {
    let terms =
        (0..random.usize(..3)).map(|_| (random.choice(['n', 'i', 'j']).unwrap(), random.i128(-2..=2)));
    Affine { terms: terms.collect(), constant: random.i128(-3..=3) }
}

fn random_formula(random: &mut Rng, depth: u32, divides: bool) -> Formula<char> {
    if depth > 0 && random.u8(..4) > 0 {
        let parts = (0..random.usize(..4)).map(|_| random_formula(random, depth - 1, divides)).collect();
        return if random.bool() { Formula::All(parts) } else { Formula::Any(parts) };
    }
    if divides && random.u8(..5) == 0 {
        return Formula::Multiple(random_affine(random), random.i128(1..4));
    }
    let divisor = if divides { random.i128(1..4) } else { 1 };
    let left = QuasiAffine(vec![(random_affine(random), divisor)]);
    let relation = random.choice([Less, AtMost, Equal, NotEqual, AtLeast, Greater]).unwrap();
    Formula::compare(left, relation, random_affine(random))
}

fn contains(context: &Context, set: &Set, space: &Space<char>, point: &Point) -> bool {
    let names = space.parameters.iter().chain(&space.dimensions);
    let at = names.map(|it| Formula::compare(Affine::variable(*it), Equal, Affine::constant(point[it])));
    let only = context.set(space, &Formula::all(at)).unwrap();
    !set.intersect(&only).unwrap().is_empty().unwrap()
}

#[test]
fn a_set_has_the_points_of_its_formula() {
    let context = Context::new(0);
    let space = space("n", "ij");
    let points = points();
    let mut random = Rng::with_seed(1);
    let mut empty = 0;
    for round in 0..300 {
        let formula = in_box(random_formula(&mut random, 3, round % 2 == 0));
        let is_empty = !points.iter().any(|point| holds(&formula, point));
        assert_eq!(context.is_empty(&space, &formula), Some(is_empty), "{formula:?}");
        empty += usize::from(is_empty);
        let set = context.set(&space, &formula).unwrap();
        for point in random.choose_multiple(points.iter(), 12) {
            assert_eq!(
                contains(&context, &set, &space, point),
                holds(&formula, point),
                "{formula:?} {point:?}"
            );
        }
    }
    assert!((30..270).contains(&empty), "{empty}");
}

#[test]
fn existentials_are_projected_out() {
    let context = Context::new(0);
    let visible = space("n", "i");
    let whole = Space { existentials: vec!['j'], ..visible.clone() };
    let points = points();
    let mut random = Rng::with_seed(2);
    for round in 0..100 {
        let formula = in_box(random_formula(&mut random, 2, round % 2 == 0));
        let set = context.set(&whole, &formula).unwrap();
        for line in random.choose_multiple(points.chunks(2 * EDGE as usize + 1), 8) {
            let expected = line.iter().any(|point| holds(&formula, point));
            assert_eq!(contains(&context, &set, &visible, &line[0]), expected, "{formula:?} {line:?}");
        }
    }
}

#[test]
fn constraints_describe_their_set() {
    let context = Context::new(0);
    let space = space("nij", "");
    let points = points();
    let mut random = Rng::with_seed(3);
    for _ in 0..60 {
        let formula = random_formula(&mut random, 2, false);
        let set = context.set(&space, &formula).unwrap().parameters().unwrap();
        let cases = set.constraints(&space.parameters).unwrap();
        for point in &points {
            let passes = |it: &Constraint<char>| match value(&it.value, point) {
                0 => true,
                other => other > 0 && !it.is_equality,
            };
            assert_eq!(
                cases.iter().any(|case| case.iter().all(passes)),
                holds(&formula, point),
                "{formula:?}"
            );
        }
    }
}

#[test]
fn a_set_with_a_division_has_no_plain_constraints() {
    let context = Context::new(0);
    let even = context.set(&space("n", ""), &Formula::Multiple(Affine::variable('n'), 2)).unwrap();
    assert_eq!(even.constraints(&['n']), None);
    assert_eq!(even.without_divisions().unwrap().constraints(&['n']), Some(vec![Vec::new()]));
}

/// `4i = 6j + remainder`
fn parity(remainder: i128) -> Formula<char> {
    Formula::compare(sum(0, &[('i', 4)]), Equal, sum(remainder, &[('j', 6)]))
}

#[test]
fn numbers_beyond_64_bits_are_exact() {
    let context = Context::new(0);
    let is_empty = |formula| context.is_empty(&space("", "ij"), &formula);
    assert_eq!(is_empty(parity((1 << 100) + 1)), Some(true));
    assert_eq!(is_empty(parity(-(1 << 100))), Some(false));
    let from = |low| between(low, 'i', Affine::constant(-(1 << 70)));
    assert_eq!(is_empty(from(-(1 << 70))), Some(false));
    assert_eq!(is_empty(from(1 - (1 << 70))), Some(true));
    assert_eq!(is_empty(from(1 << 70)), Some(true));
}

#[test]
fn a_formula_that_cannot_be_stated_is_unknown() {
    let context = Context::new(0);
    assert_eq!(context.is_empty(&space("", "i"), &parity(1)), None);
    assert_eq!(context.is_empty(&space("", "ij"), &parity(i128::MIN)), None);
    assert_eq!(context.is_empty(&space("", "i"), &Formula::Multiple(Affine::variable('i'), 0)), None);
}

#[test]
fn a_spent_budget_means_unknown() {
    let context = Context::new(0);
    let formula = in_box(Formula::all([parity(2), Formula::Multiple(Affine::variable('n'), 2)]));
    let ask = |budget| {
        context.set_budget(budget);
        context.renew_budget();
        context.is_empty(&space("n", "ij"), &formula)
    };
    assert_eq!(ask(5), None);
    assert!((1..600).all(|budget| ask(budget) != Some(true)));
    assert_eq!(ask(100_000), Some(false));
}

#[test]
fn spent_time_means_unknown_until_the_next_question() {
    let context = Context::with_time(0, Duration::ZERO);
    let ask = || context.is_empty(&space("", "ij"), &parity(1));
    let wrong = std::iter::from_fn(ask).take(10_000_000).position(|is_empty| !is_empty);
    assert_eq!((wrong, ask()), (None, None));
    let afresh = || {
        context.renew_budget();
        ask()
    };
    // With no time at all, a thread that is held up may lose one more question.
    assert_eq!(std::iter::repeat_with(afresh).take(9).flatten().next(), Some(true));
}

#[test]
fn the_scheduler_skews_a_stencil() {
    let context = Context::new(0);
    let inside = |names: [char; 2]| Formula::all(names.map(|it| between(0, it, Affine::variable('n'))));
    let domain =
        Domain { tuple: Tuple { statement: 7, indices: vec!['t', 'i'] }, condition: inside(['t', 'i']) };
    let neighbours = Map {
        from: domain.tuple.clone(),
        to: Tuple { statement: 7, indices: vec!['u', 'j'] },
        condition: Formula::all([
            inside(['t', 'i']),
            inside(['u', 'j']),
            Formula::compare(Affine::variable('u'), Equal, sum(1, &[('t', 1)])),
            Formula::compare(Affine::variable('j'), AtLeast, sum(-1, &[('i', 1)])),
            Formula::compare(Affine::variable('j'), AtMost, sum(1, &[('i', 1)])),
        ]),
    };
    let rows = vec![Affine::variable('t'), sum(0, &[('t', 1), ('i', 1)])];
    assert_eq!(context.schedule(&['n'], &[domain], &[neighbours]), Some(BTreeMap::from([(7, rows)])));
}

/// Runs generated code, for one value of its only parameter.
struct Machine {
    parameter: i128,
    counters: BTreeMap<usize, i128>,
    visited: Vec<(usize, Vec<i128>)>,
}

impl Machine {
    fn term(&self, term: &Term) -> i128 {
        let (operator, operands) = match term {
            Term::Parameter(_) => return self.parameter,
            Term::Counter(dimension) => return self.counters[dimension],
            Term::Number(number) => return (*number).into(),
            Term::Apply(operator, operands) => (operator, operands),
        };
        let it: Vec<i128> = operands.iter().map(|it| self.term(it)).collect();
        match operator {
            Operator::And => (it[0] != 0 && it[1] != 0).into(),
            Operator::Or => (it[0] != 0 || it[1] != 0).into(),
            Operator::Max => *it.iter().max().unwrap(),
            Operator::Min => *it.iter().min().unwrap(),
            Operator::Negate => -it[0],
            Operator::Add => it[0] + it[1],
            Operator::Subtract => it[0] - it[1],
            Operator::Multiply => it[0] * it[1],
            Operator::Divide => it[0] / it[1],
            Operator::FloorDivide => it[0].div_euclid(it[1]),
            Operator::Remainder => it[0] % it[1],
            Operator::Choose => it[if it[0] != 0 { 1 } else { 2 }],
            Operator::Equal => (it[0] == it[1]).into(),
            Operator::AtMost => (it[0] <= it[1]).into(),
            Operator::Less => (it[0] < it[1]).into(),
            Operator::AtLeast => (it[0] >= it[1]).into(),
            Operator::Greater => (it[0] > it[1]).into(),
        }
    }

    fn run(&mut self, code: &Code) {
        match code {
            Code::For { dimension, first, condition, step, body } => {
                self.counters.insert(*dimension, self.term(first));
                while self.term(condition) != 0 {
                    self.run(body);
                    self.counters.insert(*dimension, self.counters[dimension] + self.term(step));
                }
            }
            Code::If { condition, then, .. } if self.term(condition) != 0 => self.run(then),
            Code::If { otherwise: Some(otherwise), .. } => self.run(otherwise),
            Code::If { .. } => {}
            Code::Block(parts) => {
                for part in parts {
                    self.run(part);
                }
            }
            Code::Instance(statement, indices) => {
                self.visited.push((*statement, indices.iter().map(|it| self.term(it)).collect()));
            }
        }
    }
}

/// A random outer loop, around loops that give each instance a time of its own.
fn random_timing(random: &mut Rng, statement: usize) -> Timing<char> {
    let outer = QuasiAffine(vec![(random_affine(random), random.i128(1..4))]);
    let inner = [Affine::variable('i'), Affine::constant(statement as i128), sum(0, &[('j', -1)])];
    let condition = in_box(random_formula(random, 1, true));
    Timing {
        domain: Domain { tuple: Tuple { statement, indices: vec!['i', 'j'] }, condition },
        time: [outer].into_iter().chain(inner.map(QuasiAffine::from)).collect(),
    }
}

#[test]
fn generated_loops_visit_each_instance_in_order() {
    let context = Context::new(0);
    let points = points();
    let mut random = Rng::with_seed(4);
    for _ in 0..30 {
        let schedule = [3, 11].map(|statement| random_timing(&mut random, statement));
        let code = context.generate(&['n'], &schedule).unwrap();
        for parameter in -EDGE..=EDGE {
            let mut expected = BTreeMap::new();
            for Timing { domain, time } in &schedule {
                for point in points.iter().filter(|it| it[&'n'] == parameter && holds(&domain.condition, it))
                {
                    let time: Vec<i128> = time.iter().map(|it| rounded(it, point)).collect();
                    expected.insert(time, (domain.tuple.statement, vec![point[&'i'], point[&'j']]));
                }
            }
            let mut machine = Machine { parameter, counters: BTreeMap::new(), visited: Vec::new() };
            machine.run(&code);
            assert_eq!(machine.visited, Vec::from_iter(expected.into_values()), "{schedule:?}");
        }
    }
}
