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
mod digest;
mod extract;
mod extremes;
mod fuse;
mod guard;
mod homes;
mod index_set;
mod indices;
mod job;
mod kernel;
mod loops;
mod needs;
mod nest;
mod panels;
mod polyhedra;
mod product;
mod registers;
mod remainders;
mod reorder;
mod rounding;
mod scratch;
mod select;
mod shape;
mod skew;
#[cfg(test)]
mod testing;
mod tree;
mod variants;

pub use choices::{Choice, Choices, Identity, LoopChoice, LoopStrategy, TaskChoice};
pub use cli::main;
pub use digest::Digest;
pub use needs::{Needs, needs};
pub use rounding::{Form, sample_sum};
pub use variants::{Variant, is_serial};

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
    /// At run time, take the original loops if the nest has fewer iterations than this, or a shape that does not
    /// suit the new ones. With 0 the new ones always run
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    pub least_work: u32,
    /// A table of what library functions do, as for looper; may repeat
    #[arg(long, value_name = "FILE")]
    pub effects: Vec<PathBuf>,
    /// Let multiply-adds be fused differently than in the original
    #[arg(long)]
    pub reassociate: bool,
    /// The build fuses the multiply-adds of the nest with this id, and so shall the new code; may repeat. SUMS
    /// are the numbers of those that it does not fuse, from 0 and with commas
    #[arg(long, value_name = "ID[:SUMS]", value_parser = |text: &str| id_and_numbers(text, ','), conflicts_with = "choices")]
    pub fused: Vec<(u32, Vec<u32>)>,
    /// The build fuses none in the nest with this id, and nor shall the new code; may repeat. With LANES,
    /// that holds for sums whose length is a multiple of it. Of others it fuses the length modulo REMAINDER, at the end
    #[arg(long, value_name = "ID[:LANES[:REMAINDER]]", value_parser = |text: &str| id_and_numbers(text, ':'), conflicts_with = "choices")]
    pub unfused: Vec<(u32, Vec<u32>)>,
    /// A predefined macro by which that build is known; may repeat
    #[arg(long, value_name = "NAME=NUMBER", conflicts_with = "choices")]
    pub build: Vec<String>,
    /// What that build fuses of a plain sum of products: 0 nothing, 1 its last term only, 3 all
    #[arg(long, value_name = "N", conflicts_with = "choices")]
    pub sample_sum: Option<u8>,
    /// Run this version of each nest, and then print a hash of what it wrote
    #[arg(long, value_enum, value_name = "VERSION")]
    pub digest: Option<Digest>,
    /// Say why each hot nest that is left has no variant
    #[arg(long)]
    pub explain: bool,
}

fn id_and_numbers(text: &str, separator: char) -> Result<(u32, Vec<u32>), std::num::ParseIntError> {
    let (id, numbers) = text.split_once(':').unwrap_or((text, ""));
    Ok((id.parse()?, numbers.split_terminator(separator).map(str::parse).collect::<Result<_, _>>()?))
}

fn unsupported(reason: impl Into<String>) -> Refusal {
    Hindrance::Unsupported.because(reason)
}
