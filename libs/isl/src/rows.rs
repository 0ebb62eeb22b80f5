//! Formulas in the form that isl takes: each variable is a column, and each comparison is with zero.
//!
//! Lowering gives `None` for a variable that has no column, a divisor that is not positive, and a
//! coefficient that overflows.

use crate::formula::{Affine, Formula, QuasiAffine, Relation};

/// A constant, then a coefficient for each parameter and each dimension.
pub type Row = Vec<i128>;

/// `factor * floor(dividend / divisor)`
pub struct Floor {
    pub factor: i128,
    pub dividend: Row,
    pub divisor: i128,
}

pub struct Sum {
    pub linear: Row,
    pub floors: Vec<Floor>,
}

pub enum Condition {
    Zero(Sum),
    AtLeastZero(Sum),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    pub fn is_linear(&self) -> bool {
        match self {
            Condition::Zero(sum) | Condition::AtLeastZero(sum) => sum.floors.is_empty(),
            Condition::All(parts) | Condition::Any(parts) => parts.iter().all(Condition::is_linear),
        }
    }
}

pub struct Columns<V> {
    /// Those of the first columns after the constant's.
    variables: Vec<V>,
    width: usize,
}

impl<V: Copy + Eq> Columns<V> {
    /// `unnamed` more columns follow those of the variables.
    pub fn new(variables: &[&[V]], unnamed: usize) -> Columns<V> {
        let variables = variables.concat();
        Columns { width: 1 + variables.len() + unnamed, variables }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn lower(&self, formula: &Formula<V>) -> Option<Condition> {
        let each = |parts: &[Formula<V>]| parts.iter().map(|part| self.lower(part)).collect::<Option<_>>();
        match formula {
            Formula::Compare(left, relation, right) => self.comparison(left, *relation, right),
            Formula::Multiple(value, divisor) => {
                let mut remainder = self.zero();
                self.add(&mut remainder.linear, 1, value)?;
                remainder.floors.push(self.floor(divisor.checked_neg()?, value, *divisor)?);
                Some(Condition::Zero(remainder))
            }
            Formula::All(parts) => each(parts).map(Condition::All),
            Formula::Any(parts) if parts.len() == 1 => self.lower(&parts[0]),
            Formula::Any(parts) => each(parts).map(Condition::Any),
        }
    }

    /// That one of the unnamed columns has this value.
    pub fn define(&self, unnamed: usize, value: &QuasiAffine<V>) -> Option<Condition> {
        let mut sum = self.difference(value, &QuasiAffine(Vec::new()))?;
        sum.linear[1 + self.variables.len() + unnamed] = -1;
        Some(Condition::Zero(sum))
    }

    fn comparison(
        &self,
        left: &QuasiAffine<V>,
        relation: Relation,
        right: &QuasiAffine<V>,
    ) -> Option<Condition> {
        let exceeds = |larger, smaller, gap: i128| {
            let mut sum = self.difference(larger, smaller)?;
            sum.linear[0] = sum.linear[0].checked_sub(gap)?;
            Some(Condition::AtLeastZero(sum))
        };
        match relation {
            Relation::Less => exceeds(right, left, 1),
            Relation::AtMost => exceeds(right, left, 0),
            Relation::Equal => self.difference(left, right).map(Condition::Zero),
            Relation::NotEqual => {
                Some(Condition::Any(vec![exceeds(right, left, 1)?, exceeds(left, right, 1)?]))
            }
            Relation::AtLeast => exceeds(left, right, 0),
            Relation::Greater => exceeds(left, right, 1),
        }
    }

    fn difference(&self, left: &QuasiAffine<V>, right: &QuasiAffine<V>) -> Option<Sum> {
        let mut sum = self.zero();
        for (sign, side) in [(1, left), (-1, right)] {
            for (dividend, divisor) in &side.0 {
                if *divisor == 1 {
                    self.add(&mut sum.linear, sign, dividend)?;
                } else {
                    sum.floors.push(self.floor(sign, dividend, *divisor)?);
                }
            }
        }
        Some(sum)
    }

    fn zero(&self) -> Sum {
        Sum { linear: vec![0; self.width], floors: Vec::new() }
    }

    fn floor(&self, factor: i128, value: &Affine<V>, divisor: i128) -> Option<Floor> {
        if divisor <= 0 {
            return None;
        }
        let mut dividend = vec![0; self.width];
        self.add(&mut dividend, 1, value)?;
        Some(Floor { factor, dividend, divisor })
    }

    fn add(&self, row: &mut Row, sign: i128, value: &Affine<V>) -> Option<()> {
        row[0] = row[0].checked_add(value.constant.checked_mul(sign)?)?;
        for (variable, coefficient) in &value.terms {
            let column = 1 + self.variables.iter().position(|it| it == variable)?;
            row[column] = row[column].checked_add(coefficient.checked_mul(sign)?)?;
        }
        Some(())
    }
}
