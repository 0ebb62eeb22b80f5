//! Finds which lines of an old text stand in a new one.
//!
//! A rewritten site has the user's loop several times. The shortest diff would take a few lines from each copy; this
//! takes one whole, and of equal ones the last, which is the plain one.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

/// Beyond this many pairs of lines, the search for the longest run gives way to the shortest diff.
const MOST_PAIRS: usize = 20_000_000;

/// For each new line, the old one that it is. Those increase.
pub fn align<K: Eq + Hash + Ord>(old: &[K], new: &[K]) -> Vec<Option<usize>> {
    let mut partners = vec![None; new.len()];
    let mut gaps = Vec::new();
    let mut from = (0, 0);
    for (in_old, in_new) in anchors(old, new) {
        partners[in_new] = Some(in_old);
        gaps.push((from.0..in_old, from.1..in_new));
        from = (in_old + 1, in_new + 1);
    }
    gaps.push((from.0..old.len(), from.1..new.len()));
    while let Some((left, right)) = gaps.pop() {
        if left.len() * right.len() > MOST_PAIRS {
            let changes = similar::capture_diff(similar::Algorithm::Myers, old, left, new, right);
            for change in changes.iter().filter(|it| it.tag() == similar::DiffTag::Equal) {
                change.old_range().zip(change.new_range()).for_each(|(old, new)| partners[new] = Some(old));
            }
        } else if let Some((in_old, in_new, length)) = longest_run(old, new, left.clone(), right.clone()) {
            (0..length).for_each(|step| partners[in_new + step] = Some(in_old + step));
            gaps.push((left.start..in_old, right.start..in_new));
            gaps.push((in_old + length..left.end, in_new + length..right.end));
        }
    }
    slide_down(new, &mut partners);
    partners
}

/// The most lines that each text has once, and in the same order: patience sorting.
fn anchors<K: Eq + Hash>(old: &[K], new: &[K]) -> Vec<(usize, usize)> {
    let mut seen = HashMap::<&K, [Vec<usize>; 2]>::new();
    for (side, lines) in [old, new].into_iter().enumerate() {
        lines.iter().enumerate().for_each(|(at, line)| seen.entry(line).or_default()[side].push(at));
    }
    let unique = seen.into_values().filter(|sides| sides.iter().all(|it| it.len() == 1));
    let mut pairs = Vec::from_iter(unique.map(|[old, new]| (old[0], new[0])));
    pairs.sort_unstable();
    let mut piles: Vec<usize> = Vec::new();
    let mut previous = Vec::new();
    for (index, pair) in pairs.iter().enumerate() {
        let pile = piles.partition_point(|top| pairs[*top].1 < pair.1);
        previous.push(pile.checked_sub(1).map(|before| piles[before]));
        piles.resize(piles.len().max(pile + 1), 0);
        piles[pile] = index;
    }
    let chain = Vec::from_iter(std::iter::successors(piles.last().copied(), |index| previous[*index]));
    chain.into_iter().rev().map(|index| pairs[index]).collect()
}

/// Its start in each text, and its length. One that continues a neighbouring match counts for more.
fn longest_run<K: Eq>(
    old: &[K],
    new: &[K],
    left: Range<usize>,
    right: Range<usize>,
) -> Option<(usize, usize, usize)> {
    let mut best = None;
    let mut lengths = vec![0; left.len() + 1];
    for in_new in right.clone() {
        for (index, in_old) in left.clone().enumerate().rev() {
            lengths[index + 1] = if old[in_old] == new[in_new] { lengths[index] + 1 } else { 0 };
            let length = lengths[index + 1];
            if length > 0 {
                let start = (in_old + 1 - length, in_new + 1 - length);
                let continues = usize::from(start == (left.start, right.start))
                    + usize::from((in_old + 1, in_new + 1) == (left.end, right.end));
                best = best.max(Some((length + continues, start.1, start.0, length)));
            }
        }
    }
    best.map(|(_, in_new, in_old, length)| (in_old, in_new, length))
}

/// Of several closing braces in a row, the first is the user's, and those after it are new.
fn slide_down<K: Eq>(new: &[K], partners: &mut [Option<usize>]) {
    let mut first_new = None;
    for at in 0..new.len() {
        first_new = match (partners[at], first_new) {
            (None, first) => first.or(Some(at)),
            (Some(_), Some(first)) if new[first] == new[at] => {
                partners.swap(first, at);
                Some(first + 1)
            }
            (Some(_), _) => None,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(old: &str, new: &str) -> String {
        let partners = align(old.as_bytes(), new.as_bytes());
        new.chars().zip(partners).map(|(line, partner)| if partner.is_some() { line } else { '.' }).collect()
    }

    #[test]
    fn the_last_whole_copy_is_the_users() {
        assert_eq!(kept("AfxyZ", "A[fxy]e[fxy]Z"), "A.......fxy.Z");
        assert_eq!(kept("Afx}}Z", "A{fx}{fx}}q}}Z"), "A.....fx}}...Z");
    }
}
