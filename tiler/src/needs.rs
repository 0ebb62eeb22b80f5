//! What a new order of a nest rests on besides the nest's text, for `bfca check`.

use crate::extract::{self, Constants};
use analysis::memory::Memory;
use ctree::{Expr, LoopSite, Names, Refusal, SymbolId};
use std::collections::BTreeSet;

pub struct Needs {
    /// The pointers that must not lead to the same memory.
    pub apart: Vec<[Expr; 2]>,
    /// The variables whose values may be dropped.
    pub temporaries: BTreeSet<SymbolId>,
}

/// `region` is one nest, or several that follow each other.
pub fn needs<'p>(memory: &Memory<'p>, region: &[LoopSite<'p>]) -> Result<Needs, Refusal> {
    let nest = extract::extract(memory, region, &mut Names::new(&Default::default()), Constants::AsNumbers)?;
    let locals = nest.statements.iter().flat_map(|statement| &statement.locals).map(|local| local.symbol);
    let indices = nest.levels.iter().map(|level| level.index);
    Ok(Needs {
        apart: nest.apart.iter().map(|pair| pair.each_ref().map(|reach| reach.base.clone())).collect(),
        temporaries: locals.chain(indices).chain(nest.expanded.iter().map(|it| it.symbol)).collect(),
    })
}
