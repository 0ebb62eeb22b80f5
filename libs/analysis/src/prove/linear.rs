//! Linear constraints between polynomials without products, and the case splits that stand in for the
//! operations that Presburger arithmetic lacks.
//!
//! Each case split holds for the true result, and may hold for other values too.

use crate::symbolic::{AtomId, Poly};
use isl::Relation::{self, AtLeast, AtMost, Equal, Less};

pub type Formula = isl::Formula<AtomId>;

/// Neither side has a product of variables.
pub fn compare(left: &Poly, relation: Relation, right: &Poly) -> Formula {
    let affine = |side: &Poly| side.to_affine(|variable| variable).expect("products have been replaced");
    Formula::compare(affine(left), relation, affine(right))
}

pub fn against(value: &Poly, relation: Relation, constant: i128) -> Formula {
    compare(value, relation, &constant.into())
}

/// `0 <= value < limit`
pub fn is_below(value: &Poly, limit: &Poly) -> Formula {
    Formula::all([against(value, AtLeast, 0), compare(value, Less, limit)])
}

/// What is linear about `product = stride * count`. It is exact for a count of -1, 0 or 1.
pub fn product_bounds(product: &Poly, stride: &Poly, count: &Poly) -> Formula {
    let twice = stride * 2;
    let is_positive = || against(stride, AtLeast, 1);
    let is_many = || against(count, AtLeast, 2);
    let is_many_back = || against(count, AtMost, -2);
    Formula::any([
        Formula::all([against(count, Equal, 0), against(product, Equal, 0)]),
        Formula::all([against(count, Equal, 1), compare(product, Equal, stride)]),
        Formula::all([against(count, Equal, -1), compare(product, Equal, &-stride)]),
        // Here (stride - 1)(count - 2) >= 0; and likewise on the other side of zero.
        Formula::all([is_many(), is_positive(), compare(product, AtLeast, &(&twice + count - 2))]),
        Formula::all([is_many_back(), is_positive(), compare(&(product + &twice), AtMost, &(count + 2))]),
        Formula::all([against(stride, AtMost, 0), Formula::any([is_many(), is_many_back()])]),
    ])
}

/// What is linear about C's `remainder = dividend % divisor`. It is exact for a quotient of 0 or 1.
/// With `is_unsigned_wide`, a negative number stands for a large one.
pub fn remainder_bounds(
    remainder: &Poly,
    dividend: &Poly,
    divisor: &Poly,
    is_unsigned_wide: bool,
) -> Formula {
    let reduced = dividend - divisor;
    let of_negative = if is_unsigned_wide {
        is_below(remainder, divisor)
    } else {
        Formula::all([compare(&-divisor, Less, remainder), against(remainder, AtMost, 0)])
    };
    Formula::any([
        against(divisor, AtMost, 0),
        Formula::all([is_below(dividend, divisor), compare(remainder, Equal, dividend)]),
        Formula::all([is_below(&reduced, divisor), compare(remainder, Equal, &reduced)]),
        Formula::all([compare(&reduced, AtLeast, divisor), is_below(remainder, divisor)]),
        Formula::all([against(dividend, Less, 0), of_negative]),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(context: &isl::Context, formula: &Formula) -> bool {
        !context.is_empty(&isl::Space::new(Vec::new(), Vec::new()), formula).unwrap()
    }

    #[test]
    fn a_product_keeps_its_bounds_which_are_exact_for_neighbouring_rows() {
        let context = isl::Context::new(0);
        for stride in -5..=5 {
            for count in -5..=5_i128 {
                let allows = |error: i128| {
                    holds(
                        &context,
                        &product_bounds(&(stride * count + error).into(), &stride.into(), &count.into()),
                    )
                };
                assert!(allows(0), "{stride} * {count}");
                assert!(count.abs() > 1 || !allows(1) && !allows(-1), "{stride} * {count}");
            }
        }
    }

    #[test]
    fn a_remainder_keeps_its_bounds_which_are_exact_for_one_wrap() {
        let context = isl::Context::new(0);
        for dividend in -12..=12_i64 {
            for divisor in [-3, -1, 1, 2, 5_i64] {
                let allows = |remainder: i64, is_unsigned| {
                    let [remainder, dividend, divisor] =
                        [remainder, dividend, divisor].map(|it| i128::from(it).into());
                    holds(&context, &remainder_bounds(&remainder, &dividend, &divisor, is_unsigned))
                };
                let signed = dividend % divisor;
                assert!(allows(signed, false), "{dividend} % {divisor}");
                assert!(allows((dividend as u64 % divisor as u64) as i64, true), "{dividend} % {divisor}");
                if (0..2 * divisor).contains(&dividend) {
                    assert!(
                        !allows(signed + 1, false) && !allows(signed - 1, false),
                        "{dividend} % {divisor}"
                    );
                }
            }
        }
    }
}
