//! Reorders affine loop nests for the cache, SIMD and threads, with bit-identical results.
//!
//! [`select`] finds the nests. [`extract`] makes a model of one, and [`dependences`] says which
//! orders are right for it.
//! [`variants`] builds a few schedules from the steps in [`reorder`], [`fuse`] and [`skew`], and checks each as a
//! whole. [`loops`] and [`kernel`] write one as C, and [`guard`] keeps the original beside it.

mod apply;
mod choices;
mod cli;
mod code;
mod dependences;
mod extract;
mod fuse;
mod guard;
mod index_set;
mod indices;
mod job;
mod kernel;
mod loops;
mod nest;
mod polyhedra;
mod product;
mod registers;
mod reorder;
mod scratch;
mod select;
mod skew;
#[cfg(test)]
mod testing;
mod tree;
mod variants;

pub use choices::{Choice, Choices};
pub use cli::main;
pub use variants::Variant;

pub use select::{Outcome, restructure};

use ctree::{Hindrance, Refusal};
use std::path::PathBuf;

/// The new loops count with `int`, which leaves room for skewed sums of sizes up to this.
const LARGEST_SIZE: i128 = 1 << 25;

#[derive(clap::Args, Clone, Debug)]
pub struct Options {
    /// Rewrite just the nests in this file, as it says
    #[arg(long, value_name = "FILE")]
    pub choices: Option<PathBuf>,
    /// Give every nest this variant, if it has it
    #[arg(long, value_enum, conflicts_with = "choices")]
    pub variant: Option<Variant>,
    /// Leave nests that take less than this share of the profiled run
    #[arg(long, value_name = "PERCENT", default_value_t = 1.0, value_parser = stage::percent)]
    pub min_percent: f64,
    /// At run time, take the original loops if the nest has fewer iterations than this
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    pub least_work: u32,
    /// A table of what library functions do, as for looper; may repeat
    #[arg(long, value_name = "FILE")]
    pub effects: Vec<PathBuf>,
    /// Say why each hot nest that is left has no variant
    #[arg(long)]
    pub explain: bool,
}

fn unsupported(reason: impl Into<String>) -> Refusal {
    Hindrance::Unsupported.because(reason)
}
