//! Loops in a header that several units include. Its text changes only if they all change it alike.

use crate::choose::{Choice, Options};
use anyhow::Result;
use ctree::{LoopId, LoopSite, Program};
use std::collections::{BTreeSet, HashMap};

/// Each loop of such a header, as the units see it. It is a candidate only if all of them do.
pub fn shared_loops(program: &Program) -> Vec<Vec<LoopSite<'_>>> {
    let mut twins = program.twins();
    twins.retain(|sites| sites.len() > 1 && sites.len() == program.readers(&sites[0].place().path));
    twins
}

/// Chooses, and leaves out the shared loops that would not come out the same in every unit.
pub fn choose_alike(program: &Program, options: &Options) -> Result<Choice> {
    let shared = shared_loops(program);
    let mut disputed = BTreeSet::<LoopId>::new();
    loop {
        let choice = crate::choose::choose(program, options, &disputed)?;
        let chosen =
            Vec::from_iter(shared.iter().filter(|sites| choice.orders.contains_key(&sites[0].looped.id)));
        if chosen.is_empty() {
            return Ok(choice);
        }
        let mut rewritten = program.clone();
        rewrite_alike(&mut rewritten, &mut choice.clone());
        let paths = sirius::disputed_files(&rewritten);
        let at_fault =
            Vec::from_iter(chosen.into_iter().filter(|sites| paths.contains(&sites[0].place().path)));
        if at_fault.is_empty() {
            return Ok(choice);
        }
        disputed.extend(at_fault.into_iter().flatten().map(|site| site.looped.id));
    }
}

/// The code depends on a loop's profile, so meanwhile each shared loop has that of its hottest unit.
pub fn rewrite_alike(program: &mut Program, choice: &mut Choice) {
    let mut profiles = HashMap::new();
    for sites in shared_loops(program) {
        let hottest = sites
            .iter()
            .filter_map(|it| it.looped.profile.as_ref())
            .max_by_key(|it| it.inclusive_nanoseconds);
        profiles.extend(sites.iter().map(|site| (site.looped.id, hottest.cloned())));
    }
    let mut swap = |program: &mut Program| {
        program.for_each_loop_mut(|looped| {
            if let Some(other) = profiles.get_mut(&looped.id) {
                std::mem::swap(other, &mut looped.profile);
            }
        })
    };
    swap(program);
    crate::units::rewrite(program, choice);
    swap(program);
}
