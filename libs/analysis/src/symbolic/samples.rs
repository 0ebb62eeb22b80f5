//! Runs symbolic values on made-up sizes. That proves no independence. It tells a guard that can pass from one
//! that cannot, and a dependence that occurs from one that the prover only fails to rule out.

use super::Poly;
use super::terms::{Atom, AtomId, Cond, CondId, LevelId, Operation, PathId, Scalar, Step, Terms};
use ctree::BinaryOp;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The least value and the width of each class of sizes.
const SIZES: [(i128, i128); 7] =
    [(1, 2), (3, 4), (7, 6), (16, 48), (100, 500), (2000, 7000), (200_000, 700_000)];
/// Deeper loops are tried only at their ends.
const WIDELY_TRIED_LEVELS: usize = 3;
/// Two pointers into one array are seen to meet if they are fewer iterations apart.
const LIKELY_REACH: i128 = 100;
const MOST_POINTS: usize = 1500;

/// One choice of all sizes, at one point of the loops. Different places of memory hold different values.
#[derive(Clone)]
pub struct Sample<'t> {
    terms: &'t Terms,
    seed: u32,
    least_size: i128,
    is_likely: bool,
    counters: Vec<(LevelId, i128)>,
}

impl<'t> Sample<'t> {
    pub fn new(terms: &'t Terms, seed: u32, least_size: i128) -> Sample<'t> {
        Sample { terms, seed, least_size, is_likely: false, counters: Vec::new() }
    }

    /// With the values on entry that the program's text suggests.
    pub fn likely(self) -> Sample<'t> {
        Sample { is_likely: true, ..self }
    }

    fn random(&self, key: impl Hash) -> i128 {
        let mut hasher = DefaultHasher::new();
        (self.seed, key).hash(&mut hasher);
        hasher.finish().into()
    }

    /// Whether each loop on the way whose count is not fixed runs at least so often.
    pub fn is_long(&self, path: PathId, trips: i128) -> bool {
        let mut point = self.clone();
        self.terms.levels_of(path).into_iter().all(|level| {
            let last = self.terms[level].last.as_ref();
            let value = last.and_then(|last| point.value(last));
            point.counters.push((level, value.unwrap_or(0).max(0) / 2));
            last.is_none_or(|it| self.terms.is_compile_time(it.atoms())) || value >= Some(trips - 1)
        })
    }

    /// Some of the points at which a path is taken, each with the outermost counter.
    pub fn points(&self, path: PathId) -> Vec<(i128, Sample<'t>)> {
        let mut points = vec![self.clone()];
        for step in self.terms.steps(path) {
            match step {
                Step::Holds(cond) => points.retain(|it| it.holds(cond) == Some(true)),
                Step::Enter(level) => {
                    points = points.iter().flat_map(|it| it.enter(level)).take(MOST_POINTS).collect()
                }
            }
        }
        points.into_iter().filter_map(|it| Some((it.counters.first()?.1, it))).collect()
    }

    fn enter(&self, level: LevelId) -> Vec<Sample<'t>> {
        let Some(last) = self.terms[level].last.as_ref().and_then(|it| self.value(it)) else {
            return Vec::new();
        };
        let mut counters = match self.counters.len() {
            0 if self.is_likely => Vec::from_iter(0..LIKELY_REACH),
            0 => vec![0, 1, 2, 3, 4, 5],
            1..WIDELY_TRIED_LEVELS => vec![0, 1, 2, last - 1, last],
            _ => vec![0, last],
        };
        counters.retain(|it| (0..=last).contains(it));
        counters.sort_unstable();
        counters.dedup();
        let at = |counter| Sample { counters: [&self.counters[..], &[(level, counter)]].concat(), ..*self };
        counters.into_iter().map(at).collect()
    }

    /// `None` if it divides by zero, or needs a counter that has no value here.
    pub fn value(&self, poly: &Poly) -> Option<i128> {
        poly.terms().try_fold(0i128, |sum, (monomial, coefficient)| {
            sum.checked_add(
                monomial.iter().try_fold(coefficient, |it, atom| it.checked_mul(self.atom(*atom)?))?,
            )
        })
    }

    pub fn holds(&self, cond: CondId) -> Option<bool> {
        match &self.terms[cond] {
            Cond::Always => Some(true),
            Cond::AtLeastZero(poly) => Some(self.value(poly)? >= 0),
            Cond::Zero(poly) => Some(self.value(poly)? == 0),
            Cond::Not(inner) => Some(!self.holds(*inner)?),
            Cond::All(parts) => parts.iter().try_fold(true, |all, part| Some(all && self.holds(*part)?)),
        }
    }

    fn atom(&self, atom: AtomId) -> Option<i128> {
        if self.is_likely
            && let Some(value) = self.terms.likely.get(&atom)
        {
            return self.value(value);
        }
        let info = &self.terms[atom];
        let counter = |level| self.counters.iter().find(|it| it.0 == level).map(|it| it.1);
        let within = |value: i128| {
            info.range.low + (value - info.range.low).rem_euclid(info.range.high - info.range.low + 1)
        };
        Some(match &info.atom {
            Atom::Counter(level) => counter(*level)?,
            Atom::Stepped(level) => {
                counter(*level)? * self.value(&self.terms[*level].stepped.as_ref()?.step)?
            }
            Atom::Named(constant) if constant.value.is_some() => constant.value?,
            Atom::Floor(dividend, divisor) => self.value(dividend)?.div_euclid(*divisor),
            Atom::Modulo(dividend, modulus) => self.value(dividend)?.rem_euclid(*modulus),
            Atom::Wrap(value, _) => within(self.value(value)?),
            Atom::Rem(dividend, divisor, _) => self.value(dividend)?.checked_rem(self.value(divisor)?)?,
            Atom::Select(cond, then, otherwise) => {
                self.value(if self.holds(*cond)? { then } else { otherwise })?
            }
            Atom::Apply { operation, operands, ty } => {
                let values = operands.iter().map(|(it, _)| self.value(it)).collect::<Option<Vec<_>>>()?;
                match (operation, &values[..], ty) {
                    (Operation::Binary(op), &[left, right], Scalar::Int { .. }) => {
                        within(computed(*op, left, right)?)
                    }
                    _ if info.scope.is_none() => within(self.size(atom)),
                    _ => within(self.random((operation, values)) % (1 << 30)),
                }
            }
            _ if info.scope.is_none() && info.targets.is_none() => within(self.size(atom)),
            Atom::Load { address, .. } => within(
                self.random(self.value(address)?) % if info.targets.is_some() { 1 << 60 } else { 1 << 30 },
            ),
            _ if info.scope.is_none() => self.random(atom) % (1 << 60),
            _ => within(self.random((atom, &self.counters)) % (1 << 30)),
        })
    }

    fn size(&self, atom: AtomId) -> i128 {
        let random = self.random(atom);
        let (least, width) = SIZES[(random % SIZES.len() as i128) as usize];
        (least + (random >> 8) % width).max(self.least_size)
    }
}

fn computed(op: BinaryOp, left: i128, right: i128) -> Option<i128> {
    let count = u32::try_from(right).ok().filter(|it| *it < 32);
    match op {
        BinaryOp::Div => left.checked_div(right),
        BinaryOp::Rem => left.checked_rem(right),
        BinaryOp::Shl => left.checked_mul(1 << count?),
        BinaryOp::Shr => Some(left >> count?),
        BinaryOp::BitAnd => Some(left & right),
        BinaryOp::BitOr => Some(left | right),
        BinaryOp::BitXor => Some(left ^ right),
        BinaryOp::Add => left.checked_add(right),
        BinaryOp::Sub => left.checked_sub(right),
        _ => left.checked_mul(right),
    }
}
