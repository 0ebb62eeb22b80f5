//! What is known of the unknowns: a bound on the difference of each two *nodes*, as in Miné's zones. A node is an unknown
//! or a sum of them, so that `length + count <= capacity` fits.

use super::linear::{Linear, Unknown};
use std::collections::BTreeSet;

pub const UNBOUNDED: i64 = 1 << 61;
const MOST_NODES: usize = 48;

#[derive(Clone, Debug, PartialEq)]
pub struct Zone {
    /// The first is 0. None has a constant.
    nodes: Vec<Linear>,
    /// `nodes[a] - nodes[b] <= bounds[a][b]`.
    bounds: Vec<Vec<i64>>,
}

/// A node of a joined zone, with what it stands for in each of the two.
pub struct Meaning {
    pub node: Linear,
    pub sides: [Linear; 2],
}

fn sum(a: i64, b: i64) -> i64 {
    if a >= UNBOUNDED || b >= UNBOUNDED { UNBOUNDED } else { (a + b).clamp(-UNBOUNDED, UNBOUNDED) }
}

impl Default for Zone {
    fn default() -> Zone {
        Zone { nodes: vec![Linear::default()], bounds: vec![vec![0]] }
    }
}

impl Zone {
    pub fn nodes(&self) -> &[Linear] {
        &self.nodes
    }

    fn position(&self, form: &Linear) -> Option<usize> {
        self.nodes.iter().position(|it| it.terms() == form.terms())
    }

    /// From the range of each unknown alone.
    fn rough_upper(&self, form: &Linear) -> i64 {
        let of_term = |&(unknown, factor): &(Unknown, i64)| {
            let at = self.nodes.iter().position(|it| it.as_unknown() == Some(unknown));
            let bound =
                at.map_or(UNBOUNDED, |at| if factor > 0 { self.bounds[at][0] } else { self.bounds[0][at] });
            if bound >= UNBOUNDED {
                bound
            } else {
                bound.saturating_mul(factor.abs()).clamp(-UNBOUNDED, UNBOUNDED)
            }
        };
        form.terms().iter().map(of_term).fold(form.constant, sum)
    }

    pub fn upper(&self, form: &Linear) -> i64 {
        let shares = |at: &usize| self.nodes[*at].unknowns().any(|it| form.unknowns().any(|own| own == it));
        let near = Vec::from_iter((1..self.nodes.len()).filter(shares).chain([0]));
        let mut best = self.rough_upper(form);
        for (a, b) in near.iter().flat_map(|a| near.iter().map(move |b| (*a, *b))) {
            if a != b && self.bounds[a][b] < UNBOUNDED {
                let rest = form.minus(&self.nodes[a]).plus(&self.nodes[b]);
                best = best.min(sum(self.bounds[a][b], self.rough_upper(&rest)));
            }
        }
        best
    }

    pub fn lower(&self, form: &Linear) -> i64 {
        -self.upper(&Linear::default().minus(form))
    }

    pub fn is_at_most(&self, small: &Linear, large: &Linear) -> bool {
        self.upper(&small.minus(large)) <= 0
    }

    /// `None` if there is no room.
    fn node(&mut self, form: &Linear) -> Option<usize> {
        if let Some(at) = self.position(form) {
            return Some(at);
        }
        let (form, new) = (form.without_constant(), self.nodes.len());
        (new < MOST_NODES).then_some(())?;
        let is_free = form
            .as_unknown()
            .is_some_and(|new| !self.nodes.iter().any(|it| it.unknowns().any(|it| it == new)));
        let bound = |a: &Linear, b: &Linear| if is_free { UNBOUNDED } else { self.upper(&a.minus(b)) };
        let above = Vec::from_iter(self.nodes.iter().map(|it| bound(&form, it)));
        let below = Vec::from_iter(self.nodes.iter().map(|it| bound(it, &form)));
        let shortest = |step: &dyn Fn(usize) -> i64| (0..new).map(step).fold(UNBOUNDED, i64::min);
        let row =
            Vec::from_iter((0..new).map(|b| shortest(&|it| sum(above[it], self.bounds[it][b]))).chain([0]));
        let column = Vec::from_iter((0..new).map(|a| shortest(&|it| sum(self.bounds[a][it], below[it]))));
        self.bounds.iter_mut().zip(column).for_each(|(row, bound)| row.push(bound));
        self.bounds.push(row);
        self.nodes.push(form);
        Some(new)
    }

    /// Returns false if it cannot be so.
    pub fn assume_at_most(&mut self, small: &Linear, large: &Linear) -> bool {
        let excess = small.minus(large);
        if self.lower(&excess) > 0 {
            return false;
        }
        for side in excess.sides() {
            // A bound on a sum says something of its terms only if those are nodes.
            side.unknowns().for_each(|it| _ = self.node(&Linear::unknown(it)));
        }
        let [Some(a), Some(b)] = excess.sides().map(|it| self.node(&it)) else { return true };
        let into_a = Vec::from_iter(self.bounds.iter().map(|row| sum(row[a], -excess.constant)));
        let from_b = self.bounds[b].clone();
        for (row, first) in self.bounds.iter_mut().zip(into_a) {
            row.iter_mut().zip(&from_b).for_each(|(bound, second)| *bound = sum(first, *second).min(*bound));
        }
        true
    }

    /// The bounds among some sums.
    fn table<'m>(&self, forms: impl Iterator<Item = &'m Linear> + Clone) -> Vec<Vec<i64>> {
        let mut zone = self.clone();
        let places = Vec::from_iter(forms.map(|it| zone.node(it).map(|at| (at, it.constant))));
        let bound = |a: &Option<(usize, i64)>, b: &Option<(usize, i64)>| {
            a.zip(*b).map_or(UNBOUNDED, |(a, b)| sum(zone.bounds[a.0][b.0], a.1 - b.1))
        };
        places.iter().map(|a| places.iter().map(|b| bound(a, b)).collect()).collect()
    }

    /// What holds in both. The first meaning is that of 0. With thresholds, a bound of the first zone's that does not
    /// hold in the second is widened to the next of them. Also returns whether any does not.
    pub fn joined(
        zones: [&Zone; 2],
        meanings: &[Meaning],
        thresholds: Option<&BTreeSet<i64>>,
    ) -> (Zone, bool) {
        let meanings = &meanings[..meanings.len().min(MOST_NODES)];
        let [mut bounds, others] =
            [0, 1].map(|side| zones[side].table(meanings.iter().map(move |it| &it.sides[side])));
        let mut has_grown = false;
        for (bound, other) in bounds.iter_mut().flatten().zip(others.into_iter().flatten()) {
            if other > *bound {
                *bound =
                    thresholds.map_or(other, |it| it.range(other..).next().copied().unwrap_or(UNBOUNDED));
                has_grown = true;
            }
        }
        (Zone { nodes: meanings.iter().map(|it| it.node.clone()).collect(), bounds }, has_grown)
    }

    /// Adds an unknown that is one of two values.
    pub fn add_either(&mut self, new: Unknown, values: [&Linear; 2]) {
        let same = |it: &Linear| Meaning { node: it.clone(), sides: [it.clone(), it.clone()] };
        let own = Meaning { node: Linear::unknown(new), sides: values.map(Linear::clone) };
        let meanings = Vec::from_iter(self.nodes.iter().map(same).chain([own]));
        *self = Zone::joined([self, self], &meanings, None).0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_form(random: &mut fastrand::Rng) -> Linear {
        let term = |it| Linear::unknown(it).times(random.i64(-2..=2)).unwrap();
        let sum = (0..3).map(term).fold(Linear::default(), |sum, it| sum.plus(&it));
        sum.shifted(random.i64(-4..=4))
    }

    fn value(form: &Linear, point: [i64; 3]) -> i64 {
        form.terms().iter().map(|(unknown, factor)| point[*unknown as usize] * factor).sum::<i64>()
            + form.constant
    }

    fn zone_around(point: [i64; 3], random: &mut fastrand::Rng) -> Zone {
        let mut zone = Zone::default();
        for _ in 0..6 {
            let form = random_form(random);
            assert!(zone.assume_at_most(&form, &Linear::number(value(&form, point) + random.i64(0..3))));
        }
        zone
    }

    #[test]
    fn bounds_hold_at_every_point_that_was_assumed() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..500 {
            let points = [(); 2].map(|()| [(); 3].map(|()| random.i64(-5..=5)));
            let zones = points.map(|it| zone_around(it, &mut random));
            let same = |it: &Linear| Meaning { node: it.clone(), sides: [it.clone(), it.clone()] };
            let meanings = Vec::from_iter(zones[0].nodes().iter().map(same));
            let (joined, _) = Zone::joined(
                [&zones[0], &zones[1]],
                &meanings,
                (round % 2 == 0).then_some(&BTreeSet::from([0, 3])),
            );
            for form in (0..10).map(|_| random_form(&mut random)) {
                for (zone, point) in zones.iter().zip(points) {
                    assert!(zone.upper(&form) >= value(&form, point));
                    assert!(joined.lower(&form) <= value(&form, point));
                }
            }
        }
    }

    #[test]
    fn a_doubled_sum_has_room_for_its_terms() {
        let [length, count, zero] = [Linear::unknown(0), Linear::unknown(1), Linear::default()];
        let mut zone = Zone::default();
        assert!(zone.assume_at_most(&zero, &length) && zone.assume_at_most(&zero, &count));
        let capacity = length.plus(&count).times(2).unwrap();
        assert!(zone.is_at_most(&length.plus(&count), &capacity));
        assert!(!zone.is_at_most(&length.plus(&count).shifted(1), &capacity));
    }
}
