//! Affine numbers, and tests on them.

use ctree::BinaryOp;
use isl::{Affine, Formula, Relation};
use std::collections::BTreeMap;

/// Larger coefficients could overflow in the next operation.
const LARGEST: i128 = 1 << 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VariableId(pub usize);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Number {
    constant: i128,
    terms: BTreeMap<VariableId, i128>,
}

#[derive(Clone, Debug)]
pub enum Test {
    NotNegative(Number),
    All(Vec<Test>),
    Any(Vec<Test>),
}

impl From<i128> for Number {
    fn from(constant: i128) -> Number {
        Number { constant, terms: BTreeMap::new() }
    }
}

impl From<VariableId> for Number {
    fn from(variable: VariableId) -> Number {
        Number { constant: 0, terms: BTreeMap::from([(variable, 1)]) }
    }
}

impl Number {
    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        self.terms.keys().copied()
    }

    pub fn plus(&self, other: &Number) -> Number {
        let mut sum = self.clone();
        sum.constant = sum.constant.saturating_add(other.constant);
        for (variable, factor) in &other.terms {
            let own = sum.terms.entry(*variable).or_default();
            *own = own.saturating_add(*factor);
        }
        sum.terms.retain(|_, factor| *factor != 0);
        sum
    }

    pub fn minus(&self, other: &Number) -> Number {
        self.plus(&other.times(-1))
    }

    pub fn times(&self, factor: i128) -> Number {
        let terms = self.terms.iter().map(|(variable, own)| (*variable, own.saturating_mul(factor)));
        Number {
            constant: self.constant.saturating_mul(factor),
            terms: terms.filter(|it| it.1 != 0).collect(),
        }
    }

    pub fn is_too_large(&self) -> bool {
        self.terms.values().chain([&self.constant]).any(|it| !(-LARGEST..=LARGEST).contains(it))
    }

    pub fn has_subtraction(&self) -> bool {
        self.terms.values().chain([&self.constant]).any(|it| *it < 0)
    }

    pub fn to_affine<V>(&self, rename: &impl Fn(VariableId) -> V) -> Affine<V> {
        let terms = self.terms.iter().map(|(variable, factor)| (rename(*variable), *factor));
        Affine { constant: self.constant, terms: terms.collect() }
    }
}

impl Test {
    pub const TRUE: Test = Test::All(Vec::new());

    /// `op` is a comparison.
    pub fn compare(left: &Number, op: BinaryOp, right: &Number) -> Test {
        match op {
            BinaryOp::Ge => Test::NotNegative(left.minus(right)),
            BinaryOp::Gt => Test::NotNegative(left.minus(right).plus(&Number::from(-1))),
            BinaryOp::Le | BinaryOp::Lt => Test::compare(right, op.swapped(), left),
            BinaryOp::Eq => Test::All(vec![
                Test::compare(left, BinaryOp::Ge, right),
                Test::compare(left, BinaryOp::Le, right),
            ]),
            _ => Test::compare(left, BinaryOp::Eq, right).negated(),
        }
    }

    /// `0 <= number < end`
    pub fn below(number: &Number, end: &Number) -> Test {
        Test::All(vec![Test::NotNegative(number.clone()), Test::compare(number, BinaryOp::Lt, end)])
    }

    pub fn negated(&self) -> Test {
        match self {
            Test::NotNegative(number) => Test::compare(number, BinaryOp::Lt, &Number::default()),
            Test::All(parts) => Test::Any(parts.iter().map(Test::negated).collect()),
            Test::Any(parts) => Test::All(parts.iter().map(Test::negated).collect()),
        }
    }

    pub fn as_constant(&self) -> Option<bool> {
        let (parts, deciding) = match self {
            Test::NotNegative(number) => return number.as_constant().map(|it| it >= 0),
            Test::All(parts) => (parts, false),
            Test::Any(parts) => (parts, true),
        };
        let values = Vec::from_iter(parts.iter().map(Test::as_constant));
        if values.contains(&Some(deciding)) {
            Some(deciding)
        } else if values.contains(&None) {
            None
        } else {
            Some(!deciding)
        }
    }

    pub fn variables(&self) -> Vec<VariableId> {
        match self {
            Test::NotNegative(number) => number.variables().collect(),
            Test::All(parts) | Test::Any(parts) => parts.iter().flat_map(Test::variables).collect(),
        }
    }

    pub fn to_formula<V>(&self, rename: &impl Fn(VariableId) -> V) -> Formula<V> {
        match self {
            Test::NotNegative(number) => {
                Formula::compare(number.to_affine(rename), Relation::AtLeast, Affine::constant(0))
            }
            Test::All(parts) => Formula::all(parts.iter().map(|it| it.to_formula(rename))),
            Test::Any(parts) => Formula::any(parts.iter().map(|it| it.to_formula(rename))),
        }
    }
}
