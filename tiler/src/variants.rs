//! The few schedules that are worth timing for a nest, the most promising first.

use crate::dependences::Dependences;
use crate::fuse::{fuse, undo_distribution};
use crate::nest::Nest;
use crate::product::Product;
use crate::reorder::{assign, cost, distribute, has_branches, interchange, permute, tile};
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
    #[serde(rename = "fused")]
    #[value(name = "fused")]
    Undistributed,
    /// Loops are skewed where need be, and tiled
    Tiles,
    /// The same with smaller tiles
    SmallTiles,
    /// As `split`, on one thread
    Serial,
    /// The nest is fused with those that follow it
    #[serde(rename = "joined")]
    #[value(name = "joined")]
    Fused,
}

impl Variant {
    /// Those of a single nest.
    pub const ALL: [Variant; 5] =
        [Variant::Split, Variant::Tiles, Variant::Undistributed, Variant::Serial, Variant::SmallTiles];
}

#[derive(Clone, PartialEq)]
pub struct Schedule {
    pub tree: Tree,
    pub products: Vec<Product>,
}

impl Schedule {
    /// Whether the model trusts it to gain on one thread too.
    pub fn has_better_order(&self, all: &Dependences) -> bool {
        cost(&self.tree, all).0 + CLEAR_GAIN <= cost(&all.nest.original, all).0
    }
}

/// An innermost loop has to get this much cheaper for the model to trust a new order.
const CLEAR_GAIN: u64 = 4;
/// The iterations of a loop that move inwards together.
pub const STRIP: i64 = 256;
/// The same, where the statements stay together.
const SHORT_STRIP: i64 = 64;

pub struct Proposer<'a> {
    unit: &'a Unit,
    dependences: &'a Dependences<'a>,
    split: Tree,
    /// For each part of `split`.
    tileable: Vec<OnceCell<Option<Tree>>>,
}

impl<'a> Proposer<'a> {
    pub fn new(unit: &'a Unit, dependences: &'a Dependences<'a>) -> Proposer<'a> {
        let split = undo_distribution(&distribute(&dependences.nest.original, dependences), dependences);
        Proposer { unit, dependences, tileable: vec![OnceCell::new(); split.parts().len()], split }
    }

    /// `None` if the variant would only keep the original order, or cannot be proved right.
    pub fn propose(&self, variant: Variant) -> Option<Schedule> {
        let all = self.dependences;
        let original = &all.nest.original;
        let whole = match variant {
            Variant::Undistributed => original,
            Variant::Fused => &self.fused()?,
            _ => &self.split,
        };
        let mut parts = Vec::new();
        let mut products = Vec::new();
        let mut is_new = variant == Variant::Fused || all.nest.has_split_loop;
        for (at, part) in whole.parts().iter().enumerate() {
            let own = all.among(&part.statements());
            if variant == Variant::Split
                && let Some(tree) = self.with_kernels(part, &own, &mut products)
            {
                is_new = true;
                parts.push(tree);
                continue;
            }
            let strip = if variant == Variant::Undistributed { SHORT_STRIP } else { STRIP };
            let order = self.tiled(variant, at, &own).unwrap_or_else(|| interchange(part, &own, Some(strip)));
            is_new |= order != *part;
            parts.push(assign(&order, &own, variant != Variant::Serial, true));
        }
        let tree = Tree::sequence(parts);
        let frees_a_loop = || {
            variant == Variant::Split
                && whole != original
                && has_threads(&tree)
                && !has_threads(&assign(original, all, true, true))
        };
        ((is_new || frees_a_loop()) && all.allow(&tree)).then_some(Schedule { tree, products })
    }

    /// This part of `split` in tiles, if the variant has tiles and the part allows them.
    fn tiled(&self, variant: Variant, at: usize, dependences: &Dependences) -> Option<Tree> {
        let (sizes, sizes_if_deep) = match variant {
            // A processor predicts the branches of a row from those of the rows before it.
            Variant::Tiles
                if self.split.height() == 2
                    && has_branches(dependences.nest, &self.split.parts()[at].statements()) =>
            {
                ([128, 1024], [8, 1024])
            }
            Variant::Tiles => ([32, 512], [8, 1024]),
            Variant::SmallTiles => ([16, 96], [4, 1024]),
            _ => return None,
        };
        let part = &self.split.parts()[at];
        if part.height() < 2 {
            return None;
        }
        let tileable = self.tileable[at].get_or_init(|| skew::tileable(part, dependences)).as_ref()?;
        // A diagonal pays only if it is long, so one variant does without.
        let may_slant = variant == Variant::SmallTiles;
        tile(tileable, dependences, if part.height() > 3 { sizes_if_deep } else { sizes }, may_slant)
    }

    /// All the nests as one, each in its best order first.
    fn fused(&self) -> Option<Tree> {
        let all = self.dependences;
        let nests = all.nest.original.parts();
        if nests.len() < 2 {
            return None;
        }
        let mut parts = nests.iter().map(|it| permute(it, &all.among(&it.statements()), false));
        let first = parts.next()?;
        parts.try_fold(first, |fused, next| fuse(&fused, &next, all))
    }

    /// `None` if there is no matrix product in it.
    fn with_kernels(
        &self,
        tree: &Tree,
        dependences: &Dependences,
        products: &mut Vec<Product>,
    ) -> Option<Tree> {
        if let Some((product, order)) = Product::find(self.unit, tree, dependences) {
            products.push(product);
            return Some(order);
        }
        let Tree::Loop { row, body, .. } = tree else { return None };
        if tree.height() < 4 {
            return None;
        }
        let inside = dependences.inside(row);
        let own = |part: &Tree| inside.among(&part.statements());
        let found: Vec<Option<Tree>> =
            body.parts().iter().map(|it| self.with_kernels(it, &own(it), products)).collect();
        let or_loops = |(part, kernel): (&Tree, &Option<Tree>)| {
            kernel.clone().unwrap_or_else(|| {
                assign(&interchange(part, &own(part), Some(STRIP)), &own(part), true, false)
            })
        };
        found
            .iter()
            .any(Option::is_some)
            .then(|| Tree::looped(row.clone(), Tree::sequence(body.parts().iter().zip(&found).map(or_loops))))
    }

    /// The one to take without timing any: kernels if there are some, and else tiles where the order of
    /// the loops is poor or where only a wavefront frees a deep nest.
    pub fn favourite(&self) -> Option<(Variant, Schedule)> {
        let all = self.dependences;
        let split = self.propose(Variant::Split);
        if split.as_ref().is_some_and(|it| !it.products.is_empty()) {
            return split.map(|it| (Variant::Split, it));
        }
        if all.nest.has_split_loop {
            return self
                .propose(Variant::Undistributed)
                .filter(|it| has_threads(&it.tree))
                .map(|it| (Variant::Undistributed, it));
        }
        let pays = |schedule: &Schedule| {
            let tree = &schedule.tree;
            if tree.any_loop(&|row, _| row.is_wavefront()) {
                return self.split.height() > 2;
            }
            let has_temporaries = !all.nest.expansions.is_empty() || !all.nest.expanded.is_empty();
            has_threads(tree) && (schedule.has_better_order(all) || split.is_some() && !has_temporaries)
        };
        self.propose(Variant::Tiles).filter(pays).map(|it| (Variant::Tiles, it))
    }

    /// Those that differ from each other. Beside kernels, only tiles and the statements as they are may win.
    pub fn all(&self) -> Vec<(Variant, Schedule)> {
        let mut found: Vec<(Variant, Schedule)> = Vec::new();
        for variant in Variant::ALL {
            let mut products = found.iter().flat_map(|(_, it)| &it.products);
            let is_beaten = match variant {
                Variant::Tiles => false,
                Variant::Undistributed => products.any(|it| it.outer_loops(self.dependences.nest).is_empty()),
                _ => products.next().is_some(),
            };
            if !is_beaten
                && let Some(schedule) = self.propose(variant)
                && found.iter().all(|(_, known)| *known != schedule)
            {
                found.push((variant, schedule));
            }
        }
        found
    }
}

fn has_threads(tree: &Tree) -> bool {
    tree.any_loop(&|_, run| matches!(run, Run::Shared { .. } | Run::Kernel))
}

const ON_ALL_THREADS: &str = "on all threads";

/// Whether it is a restructured nest that never starts threads, and gains by its new order alone.
pub fn is_serial(claim: &ctree::Claim) -> bool {
    claim.strategy() == Some(ctree::facts::Strategy::Restructured) && !claim.note.contains(ON_ALL_THREADS)
}

/// What was done, in a few words.
pub fn describe(nest: &Nest, Schedule { tree, products }: &Schedule) -> String {
    let original = &nest.original;
    let is_jammed = tree.any_loop(&|_, run| matches!(run, Run::Jammed(_)));
    let is_wavefront = tree.any_loop(&|row, _| row.is_wavefront());
    let words = [
        (nest.has_split_loop, "cut at the pivot"),
        (nest.levels.iter().any(|it| it.counts_panels), "in panels"),
        (tree.parts().len() > original.parts().len(), "distributed"),
        (original.parts().len() > 1, "fused"),
        (!products.is_empty(), "with a packed, register-blocked matrix product"),
        (products.is_empty() && original.parts().len() == 1, "reordered"),
        (is_wavefront, "in wavefronts of tiles"),
        (tree.any_loop(&|row, _| row.is_tile()) && !is_wavefront && !is_jammed, "in tiles"),
        (is_jammed, "unrolled and jammed"),
        (has_threads(tree), ON_ALL_THREADS),
    ];
    words.iter().filter(|(applies, _)| *applies).map(|(_, words)| *words).collect::<Vec<_>>().join(", ")
}
