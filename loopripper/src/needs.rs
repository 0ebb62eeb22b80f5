//! What kernels rest on besides their text, for `bfca check`.

use crate::Options;
use crate::keeping::{self, Launches};
use crate::kernel::{Kernel, Surroundings};
use crate::lower::Workspace;
use analysis::memory::Memory;
use ctree::facts::Check;
use ctree::{LoopSite, Refusal, Stmt, SymbolId};
use rewrite::assumptions::{Assumptions, Configuration};
use std::cell::OnceCell;

pub struct Needs {
    pub guard: Vec<Check>,
    /// How many of its loops may run as work-items.
    pub dimensions: usize,
    /// The variables that the launch has to set.
    pub results: Vec<SymbolId>,
    pub assumptions: Assumptions,
}

pub fn needs<'p>(
    memory: &Memory<'p>,
    configuration: &Configuration<'p>,
    loops: &[LoopSite<'p>],
) -> Result<Vec<Needs>, Refusal> {
    with_kernels(memory, configuration, loops, |kernels| Ok(kernels.iter().map(needs_of).collect()))
}

/// The statements before which a loop must bring the data back, if it keeps that on the device. `offloaded` are all the
/// program's loops that are kernels.
pub fn pauses<'p>(
    memory: &Memory<'p>,
    configuration: &Configuration<'p>,
    offloaded: &[LoopSite<'p>],
    keeper: LoopSite<'p>,
) -> Result<Vec<&'p Stmt>, Refusal> {
    with_kernels(memory, configuration, offloaded, |kernels| {
        Ok(keeping::pauses(&Launches::new(memory, kernels), keeper)?.iter().map(|it| it.stmt).collect())
    })
}

fn with_kernels<'p, T>(
    memory: &Memory<'p>,
    configuration: &Configuration<'p>,
    loops: &[LoopSite<'p>],
    ask: impl FnOnce(&[Kernel<'_, 'p>]) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let options = &Options { reassociate: true, ..Options::default() };
    let workspaces = &Vec::from_iter(memory.program().units.iter().map(|_| Workspace::default()));
    let around = Surroundings { memory, options, configuration, workspaces, linearise: &OnceCell::new() };
    let kernels = loops.iter().map(|site| Kernel::new(&around, *site, "kernel".to_owned()));
    ask(&kernels.collect::<Result<Vec<_>, _>>()?)
}

fn needs_of(kernel: &Kernel) -> Needs {
    let inner = kernel.grid.dimensions.iter().flat_map(|dimension| dimension.guard.iter().cloned());
    let indices = kernel.plan.inductions.iter().filter(|it| it.live_out).map(|it| it.symbol);
    Needs {
        guard: kernel.plan.guard.iter().cloned().chain(inner).collect(),
        dimensions: kernel.grid.dimensions.len(),
        results: kernel
            .lowering
            .sums
            .iter()
            .filter_map(|(lvalue, _)| lvalue.as_name())
            .chain(indices)
            .collect(),
        assumptions: kernel.assumptions.clone(),
    }
}
