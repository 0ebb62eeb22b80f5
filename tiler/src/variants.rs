//! The few schedules that are worth timing for a nest, the most promising first.

use crate::dependences::Dependences;
use crate::product::Product;
use crate::reorder::{assign, distribute, interchange, tile};
use crate::skew;
use crate::tree::{Run, Tree};
use ctree::Unit;
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;

/// These names are stored in users' files of choices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Variant {
    /// Loops are distributed and interchanged, and matrix products get a kernel
    Split,
    /// Loops are interchanged, but statements stay together
    Fused,
    /// Loops are skewed where need be, and tiled
    Tiles,
    /// The same with smaller tiles
    SmallTiles,
    /// As `split`, on one thread
    Serial,
}

impl Variant {
    pub const ALL: [Variant; 5] =
        [Variant::Split, Variant::Tiles, Variant::Fused, Variant::Serial, Variant::SmallTiles];
}

#[derive(Clone, PartialEq)]
pub enum Part {
    Loops(Tree),
    Product(Product),
}

pub struct Proposer<'a> {
    unit: &'a Unit,
    dependences: &'a Dependences<'a>,
    split: Tree,
    /// For each part of `split`.
    tileable: Vec<OnceCell<Option<Tree>>>,
}

impl<'a> Proposer<'a> {
    pub fn new(unit: &'a Unit, dependences: &'a Dependences<'a>) -> Proposer<'a> {
        let split = distribute(&dependences.nest.original, dependences);
        Proposer { unit, dependences, tileable: vec![OnceCell::new(); split.parts().len()], split }
    }

    /// `None` if the variant would only keep the original order, or cannot be proved right.
    pub fn propose(&self, variant: Variant) -> Option<Vec<Part>> {
        let (all, original) = (self.dependences, &self.dependences.nest.original);
        let whole = if variant == Variant::Fused { original } else { &self.split };
        let (mut parts, mut checked, mut is_new) = (Vec::new(), Vec::new(), false);
        for (at, part) in whole.parts().iter().enumerate() {
            let own = all.among(&part.statements());
            if let Some(product) = Product::find(self.unit, part, &own).filter(|_| variant == Variant::Split)
            {
                is_new = true;
                parts.push(Part::Product(product));
                checked.push(part.clone());
                continue;
            }
            let tiled = |sizes| {
                let tileable = self.tileable[at]
                    .get_or_init(|| (part.height() > 1).then(|| skew::tileable(part, &own)).flatten());
                tile(tileable.as_ref()?, &own, sizes)
            };
            let is_deep = part.height() > 3;
            let order = match variant {
                Variant::Tiles => tiled(if is_deep { [8, 1024] } else { [32, 512] }),
                Variant::SmallTiles => tiled(if is_deep { [4, 1024] } else { [16, 96] }),
                Variant::Split | Variant::Fused | Variant::Serial => None,
            };
            let order = order.unwrap_or_else(|| {
                interchange(part, &own, Some(if variant == Variant::Fused { 64 } else { 256 }))
            });
            is_new |= order != *part;
            let order = assign(&order, &own, variant != Variant::Serial, true);
            checked.push(order.clone());
            parts.push(Part::Loops(order));
        }
        let frees_a_loop = || {
            let has_threads = |tree: &Tree| tree.any_loop(&|_, run| matches!(run, Run::Shared { .. }));
            variant == Variant::Split
                && whole != original
                && checked.iter().any(has_threads)
                && !has_threads(&assign(original, all, true, true))
        };
        ((is_new || frees_a_loop()) && all.allow(&Tree::Sequence(checked))).then_some(parts)
    }

    /// The one to take without timing any: kernels if there are some, and else tiles where the order of
    /// the loops is poor or where only a wavefront frees a deep nest.
    pub fn favourite(&self) -> Option<(Variant, Vec<Part>)> {
        let split = self.propose(Variant::Split);
        if split.iter().flatten().any(|part| matches!(part, Part::Product(_))) {
            return split.map(|parts| (Variant::Split, parts));
        }
        let is_wavefront =
            |part: &Part| matches!(part, Part::Loops(tree) if tree.any_loop(&|row, _| row.is_wavefront()));
        let pays = |parts: &Vec<Part>| {
            if parts.iter().any(is_wavefront) { self.split.height() > 2 } else { split.is_some() }
        };
        self.propose(Variant::Tiles).filter(pays).map(|parts| (Variant::Tiles, parts))
    }

    /// Those that differ from each other.
    pub fn all(&self) -> Vec<(Variant, Vec<Part>)> {
        let mut found: Vec<(Variant, Vec<Part>)> = Vec::new();
        for variant in Variant::ALL {
            let has_product =
                found.iter().flat_map(|(_, parts)| parts).any(|part| matches!(part, Part::Product(_)));
            let parts = (!has_product || variant == Variant::Tiles).then(|| self.propose(variant)).flatten();
            found.extend(
                parts
                    .filter(|parts| found.iter().all(|(_, known)| known != parts))
                    .map(|parts| (variant, parts)),
            );
        }
        found
    }
}

/// What was done, in a few words.
pub fn describe(original: &Tree, parts: &[Part]) -> String {
    let has = |test: &dyn Fn(&crate::tree::Row, Run) -> bool| {
        parts.iter().any(|part| matches!(part, Part::Loops(tree) if tree.any_loop(&test)))
    };
    let has_product = parts.iter().any(|part| matches!(part, Part::Product(_)));
    let is_jammed = has(&|_, run| matches!(run, Run::Jammed(_)));
    let words = [
        (parts.len() > original.parts().len(), "distributed"),
        (has_product, "with a packed, register-blocked matrix product"),
        (!has_product, "reordered"),
        (has(&|row, _| row.is_wavefront()), "in wavefronts of tiles"),
        (has(&|row, _| row.is_tile()) && !has(&|row, _| row.is_wavefront()) && !is_jammed, "in tiles"),
        (is_jammed, "unrolled and jammed"),
        (has_product || has(&|_, run| matches!(run, Run::Shared { .. })), "on all threads"),
    ];
    words.iter().filter(|(applies, _)| *applies).map(|(_, words)| *words).collect::<Vec<_>>().join(", ")
}
