//! Loops in a header that several units include. Its text changes only if they all change it alike.

use crate::choose::{Choice, Options};
use anyhow::Result;
use ctree::{LoopId, LoopSite, Program};
use std::collections::BTreeSet;

/// Each loop of such a header, as the units see it. It is a candidate only if all of them do.
pub fn shared_loops(program: &Program) -> Vec<Vec<LoopSite<'_>>> {
    let mut twins = program.twins();
    twins.retain(|sites| sites.len() > 1 && sites.len() == program.readers(&sites[0].place().path));
    twins
}

/// Chooses, and leaves out the shared loops that would not come out the same in every unit.
pub fn choose_alike(program: &Program, options: &Options) -> Result<Choice> {
    let (shared, mut disputed) = (shared_loops(program), BTreeSet::<LoopId>::new());
    loop {
        let choice = crate::choose::choose(program, options, &disputed)?;
        let chosen =
            Vec::from_iter(shared.iter().filter(|sites| choice.orders.contains_key(&sites[0].looped.id)));
        if chosen.is_empty() {
            return Ok(choice);
        }
        let mut rewritten = program.clone();
        crate::rewrite::rewrite(&mut rewritten, &mut choice.clone());
        let paths = sirius::disputed_files(&rewritten);
        let at_fault =
            Vec::from_iter(chosen.into_iter().filter(|sites| paths.contains(&sites[0].place().path)));
        if at_fault.is_empty() {
            return Ok(choice);
        }
        disputed.extend(at_fault.into_iter().flatten().map(|site| site.looped.id));
    }
}
