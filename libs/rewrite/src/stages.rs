//! The runtime of staged loops, which is `templates/stages.c`.

use crate::turns;
use ctree::staging::Staging;
use ctree::{Stmt, Templates};

pub(crate) const TEMPLATES: Templates = Templates(include_str!("../templates/stages.c"));

/// How all its names start.
pub const PREFIX: &str = "bfca_stage";
/// The test by which a callee's statement is recorded instead of run.
pub const RECORDS: &str = "bfca_stage_records";
/// The function that gives a number which the head has drawn.
pub const DRAW: &str = "bfca_stage_draw";
/// The function that gives a head the frames of a batch.
pub const BATCHES: &str = "bfca_stage_frames";

/// What a file needs whose functions record or wait.
pub fn for_callees() -> Vec<Stmt> {
    vec![turns::statement("turns", &[]), TEMPLATES.stmt("pen", &[])]
}

/// What the file of such a loop needs. Each may stand in a unit more than once.
pub fn definitions(staging: &Staging) -> Vec<Stmt> {
    let own = [
        ("runtime", true),
        ("nodes", staging.carried.iter().any(|it| it.is_node)),
        ("buffers", staging.slots().next().is_some()),
        ("workspaces", !staging.workspace.is_empty()),
        ("rewinding", staging.rewinds),
        ("searches", staging.speculates),
    ];
    let mut all = for_callees();
    all.extend(staging.may_fault().then(|| turns::statement("faults", &[])));
    all.extend(with_head(staging, &own));
    all
}

/// The same for a speculative loop whose head runs a batch ahead.
pub fn for_batches(staging: &Staging) -> Vec<Stmt> {
    let own = [("batches", true), ("rewinding_batches", staging.rewinds)];
    [vec![TEMPLATES.stmt("pen", &[])], with_head(staging, &own)].concat()
}

/// The parts that a head needs, and then those of `own` that are wanted.
fn with_head(staging: &Staging, own: &[(&str, bool)]) -> Vec<Stmt> {
    let common = [
        ("heads", true),
        ("views", staging.slots().next().is_some()),
        ("streams", staging.has_input()),
        ("hidden_streams", staging.has_hidden_stream()),
        ("positions", staging.rewinds),
    ];
    common.iter().chain(own).filter(|it| it.1).map(|it| TEMPLATES.stmt(it.0, &[])).collect()
}

/// The functions of the C library and of OpenMP that it calls.
pub(crate) fn imports() -> impl Iterator<Item = &'static str> {
    crate::helpers::imports(TEMPLATES)
        .chain(crate::helpers::imports(turns::TEMPLATES))
        .chain(["malloc", "calloc", "realloc", "free"])
}
