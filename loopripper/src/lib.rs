//! Offloads loop nests to OpenCL and CUDA devices.
//!
//! [`nest`] finds the outermost parallel loops of a nest. For each, [`grid`] maps loops to work-items,
//! [`lower`] makes the body independent of its surroundings, [`lanes`] lays it out for vectors and local
//! memory, and [`slice`] derives the function that tells a chunk's footprint. [`kernel`] and [`launch`]
//! write all that as C, [`keeping`] finds the loops in which data can stay on the device, and [`apply`] puts
//! it into the program. The runtime, in `runtime/`, cuts launches into chunks and moves the data.

mod apply;
mod cli;
mod code;
pub mod devices;
mod getters;
mod grid;
mod header;
mod histograms;
mod keeping;
mod kernel;
mod lanes;
mod launch;
mod lower;
mod needs;
mod nest;
pub mod runtime;
mod slice;
mod types;
mod variables;

pub use cli::main;
pub use needs::{Needs, needs, pauses};
pub use nest::{Outcome, offload};

use ctree::{Hindrance, Refusal};
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Target {
    Opencl,
    Cuda,
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Options {
    /// Offload the nest that starts here; may repeat [default: every hot nest that can be]
    #[arg(short = 'p', value_name = "[FILE:]LINE[:COLUMN]")]
    pub loops: Vec<stage::LoopChoice>,
    /// The nest reads only the first COUNT elements of this array; may repeat
    #[arg(long = "in", value_name = "ARRAY[COUNT]")]
    pub inputs: Vec<Extent>,
    /// The nest reads and writes only the first COUNT elements of this array; may repeat
    #[arg(long = "out", value_name = "ARRAY[COUNT]")]
    pub outputs: Vec<Extent>,
    /// Without -p, allow floating-point sums to be reordered
    #[arg(long)]
    pub reassociate: bool,
    /// Without -p, leave nests that call the device's own math library
    #[arg(long)]
    pub exact: bool,
    /// Without -p, leave nests that take less than this share of the profiled run
    #[arg(long, value_name = "PERCENT", default_value_t = 5.0, value_parser = stage::percent)]
    pub min_percent: f64,
    /// At run time, take the original loop if a launch would have fewer operations than about this
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub least_work: u64,
    /// A table of what library functions do, as for looper; may repeat
    #[arg(long, value_name = "FILE")]
    pub effects: Vec<PathBuf>,
}

/// How much of an array a nest uses, as the user says.
#[derive(Clone, Debug)]
pub struct Extent {
    array: String,
    /// C that is valid at the loop.
    count: String,
}

impl std::str::FromStr for Extent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Extent, Self::Err> {
        let parts = text
            .strip_suffix(']')
            .and_then(|it| it.split_once('['))
            .filter(|it| !it.0.is_empty() && !it.1.is_empty());
        parts
            .map(|(array, count)| Extent { array: array.replace(' ', ""), count: count.to_owned() })
            .ok_or("expected ARRAY[COUNT], as in x[n+1]")
    }
}

fn unsupported(reason: impl Into<String>) -> Refusal {
    Hindrance::Unsupported.because(reason)
}
