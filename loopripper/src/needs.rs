//! What kernels rest on besides their text, for `bfca check`.

use crate::kernel::{Kernel, Surroundings};
use crate::lower::Workspace;
use crate::{Options, residency};
use analysis::memory::Memory;
use ctree::facts::Check;
use ctree::{Hindrance, LoopSite, Refusal, SymbolId};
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

/// `resident` is the nest around the loops, if its data is to stay on the device.
pub fn needs<'p>(
    memory: &Memory<'p>,
    configuration: &Configuration<'p>,
    loops: &[LoopSite<'p>],
    resident: Option<LoopSite<'p>>,
) -> Result<Vec<Needs>, Refusal> {
    let options = &Options { reassociate: true, ..Options::default() };
    let workspaces = &Vec::from_iter(memory.program().units.iter().map(|_| Workspace::default()));
    let around = Surroundings { memory, options, configuration, workspaces, linearise: &OnceCell::new() };
    let kernels = loops.iter().map(|site| Kernel::new(&around, *site, "kernel".to_owned()));
    let kernels = kernels.collect::<Result<Vec<_>, _>>()?;
    if resident.is_some_and(|nest| !residency::may_stay(memory, &nest, &kernels)) {
        return Err(Hindrance::Dependence.because("the host may use data that stays on the device"));
    }
    Ok(kernels.iter().map(needs_of).collect())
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
