//! Nests for unit tests, built without C, and the enumeration of their iterations. They have one size.

use crate::indices::{Poly, Var};
use crate::nest::{Level, Nest};
use ctree::{Expr, ExprKind, SymbolId, TypeId};

pub fn size() -> Poly {
    Var::Size(0).into()
}

pub fn index(level: usize) -> Poly {
    Var::Index(level).into()
}

/// Loops inside each other, each from its first bound up to its second, with no statement.
pub fn with_loops(ranges: &[[Poly; 2]]) -> Nest {
    let level = |[low, high]: &[Poly; 2]| Level {
        counts_panels: false,
        index: SymbolId(0),
        rises: true,
        low: low.clone(),
        high: high.clone(),
    };
    Nest {
        sizes: vec![Expr::new(ExprKind::Name(SymbolId(1)), TypeId(0))],
        levels: ranges.iter().map(level).collect(),
        ..Nest::default()
    }
}

pub fn value(poly: &Poly, size: i128, indices: &[i128]) -> i128 {
    let number = poly.map_atoms(|var| match var {
        Var::Size(_) => size.into(),
        Var::Index(level) => indices[level].into(),
    });
    number.constant_part()
}

/// The indices of each iteration of the innermost loop, in order.
pub fn iterations(nest: &Nest, size: i128) -> Vec<Vec<i128>> {
    let mut points = vec![Vec::new()];
    for Level { low, high, .. } in &nest.levels {
        for outer in std::mem::take(&mut points) {
            for own in value(low, size, &outer)..=value(high, size, &outer) {
                points.push([&outer[..], &[own]].concat());
            }
        }
    }
    points
}
