//! The few schedules that are worth timing for a nest, the most promising first.

use crate::dependences::Dependences;
use crate::fuse::{fuse, rejoin};
use crate::nest::Nest;
use crate::product::Product;
use crate::reorder::{assign, cost, distribute, interchange, permute, tile};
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

/// An innermost loop has to get this much cheaper for the model to trust a new order.
const CLEAR_GAIN: u64 = 4;
/// The iterations of a loop that move inwards together.
const STRIP: i64 = 256;

pub struct Proposer<'a> {
    unit: &'a Unit,
    dependences: &'a Dependences<'a>,
    split: Tree,
    /// For each part of `split`.
    tileable: Vec<OnceCell<Option<Tree>>>,
}

impl<'a> Proposer<'a> {
    pub fn new(unit: &'a Unit, dependences: &'a Dependences<'a>) -> Proposer<'a> {
        let split = rejoin(&distribute(&dependences.nest.original, dependences), dependences);
        Proposer { unit, dependences, tileable: vec![OnceCell::new(); split.parts().len()], split }
    }

    /// `None` if the variant would only keep the original order, or cannot be proved right.
    pub fn propose(&self, variant: Variant) -> Option<Schedule> {
        let (all, original) = (self.dependences, &self.dependences.nest.original);
        let whole = match variant {
            Variant::Undistributed => original,
            Variant::Fused => &self.joined()?,
            _ => &self.split,
        };
        let (mut parts, mut products, mut is_new) =
            (Vec::new(), Vec::new(), variant == Variant::Fused || all.nest.is_cut);
        for (at, part) in whole.parts().iter().enumerate() {
            let own = all.among(&part.statements());
            if let Some(tree) =
                (variant == Variant::Split).then(|| self.with_kernels(part, &own, &mut products)).flatten()
            {
                is_new = true;
                parts.push(tree);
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
                _ => None,
            };
            let order = order.unwrap_or_else(|| {
                interchange(part, &own, Some(if variant == Variant::Undistributed { 64 } else { STRIP }))
            });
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

    /// All the nests as one, each in its best order first.
    fn joined(&self) -> Option<Tree> {
        let all = self.dependences;
        let mut parts =
            all.nest.original.parts().iter().map(|it| permute(it, &all.among(&it.statements()), false));
        let first = parts.next()?;
        parts
            .try_fold(first, |joined, next| fuse(&joined, &next, all))
            .filter(|_| all.nest.original.parts().len() > 1)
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
        let (Tree::Loop { row, body, .. }, 4..) = (tree, tree.height()) else { return None };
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
        let (all, split) = (self.dependences, self.propose(Variant::Split));
        if split.as_ref().is_some_and(|it| !it.products.is_empty()) {
            return split.map(|it| (Variant::Split, it));
        }
        if all.nest.is_cut {
            return self
                .propose(Variant::Undistributed)
                .filter(|it| has_threads(&it.tree))
                .map(|it| (Variant::Undistributed, it));
        }
        let pays = |Schedule { tree, .. }: &Schedule| {
            if tree.any_loop(&|row, _| row.is_wavefront()) {
                return self.split.height() > 2;
            }
            let is_reordered = cost(tree, all).0 + CLEAR_GAIN <= cost(&all.nest.original, all).0;
            has_threads(tree) && (is_reordered || split.is_some() && all.nest.expansions.is_empty())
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
            let schedule = (!is_beaten).then(|| self.propose(variant)).flatten();
            found.extend(
                schedule.filter(|it| found.iter().all(|(_, known)| known != it)).map(|it| (variant, it)),
            );
        }
        found
    }
}

fn has_threads(tree: &Tree) -> bool {
    tree.any_loop(&|_, run| matches!(run, Run::Shared { .. } | Run::Kernel))
}

/// What was done, in a few words.
pub fn describe(nest: &Nest, Schedule { tree, products }: &Schedule) -> String {
    let original = &nest.original;
    let is_jammed = tree.any_loop(&|_, run| matches!(run, Run::Jammed(_)));
    let is_wavefront = tree.any_loop(&|row, _| row.is_wavefront());
    let words = [
        (nest.is_cut, "cut at the pivot"),
        (tree.parts().len() > original.parts().len(), "distributed"),
        (original.parts().len() > 1, "fused"),
        (!products.is_empty(), "with a packed, register-blocked matrix product"),
        (products.is_empty() && original.parts().len() == 1, "reordered"),
        (is_wavefront, "in wavefronts of tiles"),
        (tree.any_loop(&|row, _| row.is_tile()) && !is_wavefront && !is_jammed, "in tiles"),
        (is_jammed, "unrolled and jammed"),
        (has_threads(tree), "on all threads"),
    ];
    words.iter().filter(|(applies, _)| *applies).map(|(_, words)| *words).collect::<Vec<_>>().join(", ")
}
