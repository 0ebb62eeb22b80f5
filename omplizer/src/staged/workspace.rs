//! Gives each thread a workspace of its own, which starts as a copy of the program's.

use super::STAGES;
use crate::draft::Draft;
use ctree::staging::Staging;
use rewrite::Emitter;
use rewrite::openmp::Sharing;

pub fn add(code: &Emitter, draft: &mut Draft, staging: &Staging) {
    for reused in &staging.workspace {
        let name = code.name(reused.symbol);
        draft.clauses.add(Sharing::FirstPrivate, name);
        for allocation in &reused.allocations {
            let holes = [("pointer", [name, &allocation.path].concat().into())];
            draft.locals.push(STAGES.stmt("own_allocation", &holes));
            draft.ends.insert(0, STAGES.stmt("free_allocation", &holes));
        }
    }
    let holders = staging.workspace.iter().filter(|it| !it.allocations.is_empty());
    draft.remarks.extend(holders.map(|it| format!("each thread has its own {}", code.name(it.symbol))));
}
