//! Finds each loop of a baseline again, after code has been moved, renamed and edited.

use super::baseline::Record;
use std::collections::{BTreeSet, HashMap, HashSet};

/// For each old loop, the new one that it has become. The most alike are paired first.
pub fn pair(old: &[Record], new: &[&Record]) -> Vec<Option<usize>> {
    let old_homes: HashSet<_> = old.iter().map(home).collect();
    let new_homes: HashSet<_> = new.iter().map(|it| home(it)).collect();
    let mut by_digest = HashMap::<_, Vec<_>>::new();
    let mut by_function = HashMap::<_, Vec<_>>::new();
    let mut newcomers = Vec::new();
    for (at, it) in new.iter().enumerate() {
        by_digest.entry(&it.digest).or_default().push(at);
        by_function.entry(home(it)).or_default().push(at);
        if !old_homes.contains(&home(it)) {
            newcomers.push(at);
        }
    }
    let mut pairs = Vec::new();
    for (from, it) in old.iter().enumerate() {
        // It may have left for a function that is new, or has a new name or file.
        let is_homeless = !new_homes.contains(&home(it));
        let moved = newcomers.iter().filter(|at| {
            let other = new[**at];
            is_homeless && other.function == it.function
                || other.header == it.header && overlap(it, other) >= 0.5
        });
        let candidates =
            by_digest.get(&it.digest).into_iter().chain(by_function.get(&home(it))).flatten().chain(moved);
        pairs.extend(candidates.map(|&to| (std::cmp::Reverse(likeness(it, new[to])), from, to)));
    }
    pairs.sort();
    let mut partners = vec![None; old.len()];
    let mut taken = HashSet::new();
    for (_, from, to) in pairs {
        if partners[from].is_none() && taken.insert(to) {
            partners[from] = Some(to);
        }
    }
    partners
}

fn home(record: &Record) -> (&str, &str) {
    (&record.file, &record.function)
}

/// The share of their variables that both use.
pub fn overlap(one: &Record, other: &Record) -> f64 {
    let [one, other] = [one, other].map(|it| BTreeSet::from_iter(it.variables.split(' ')));
    one.intersection(&other).count() as f64 / one.union(&other).count() as f64
}

fn likeness(old: &Record, new: &Record) -> u32 {
    let is_same_text = old.digest == new.digest;
    // The same text in another function counts for less than an edited loop in its own place.
    let points = [
        (is_same_text, if old.function == new.function { 200 } else { 45 }),
        (old.function == new.function, 50),
        (old.file == new.file, 10),
        (old.header == new.header, 20),
        (old.depth == new.depth, 15),
    ];
    points.iter().filter(|(holds, _)| *holds).map(|(_, points)| points).sum::<u32>()
        + (60.0 * overlap(old, new)) as u32
}
