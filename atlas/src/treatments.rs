//! How a loop's clones treat memory, in a form that `bfca check` can compare with a patched file's.

use crate::directive::Directive;
use crate::lower::lower_directed;
use analysis::Library;
use anyhow::Result;
use ctree::macros::identifiers;
use ctree::{LoopId, LoopSite, Program, Refusal};
use std::collections::BTreeMap;

/// The runtime's names in the clones of one mechanism, sorted.
pub type Treatments = Vec<String>;

/// For each of the loops, which come with their comments' notes, what [`treatments_in`] would find in the clones of
/// each mechanism that is right for it now.
pub fn treatments(
    program: Program,
    library: &Library,
    loops: &BTreeMap<LoopId, &str>,
) -> Result<BTreeMap<LoopId, Result<Vec<Treatments>, Refusal>>> {
    let sites = program.loops();
    let directive = |site: &LoopSite| {
        Some((site.looped.id, Directive::of_lowered(site.place(), loops.get(&site.looped.id)?)))
    };
    let directives = sites.iter().filter_map(directive).collect();
    Ok(lower_directed(program, directives, library, |_| None, true)?.treatments)
}

/// They tell how each access is carried out.
pub fn treatments_in(clones: &[u8]) -> Treatments {
    let is_runtimes = |word: &String| word.starts_with("ATLAS_") || word.starts_with("atlas_");
    let mut words = Vec::from_iter(identifiers(clones).filter(is_runtimes));
    words.sort();
    words
}
