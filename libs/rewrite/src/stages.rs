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

/// What a file needs whose functions record or wait.
pub fn for_callees() -> Vec<Stmt> {
    vec![turns::statement("turns", &[]), TEMPLATES.stmt("pen", &[])]
}

/// What the file of such a loop needs. Each may stand in a unit more than once.
pub fn definitions(staging: &Staging) -> Vec<Stmt> {
    let parts = [
        ("runtime", true),
        ("nodes", staging.carried.iter().any(|it| it.is_node)),
        ("buffers", staging.slots().next().is_some()),
        ("workspaces", !staging.workspace.is_empty()),
        ("streams", staging.has_input()),
        ("hidden_streams", staging.has_hidden_stream()),
        ("rewinding", staging.rewinds),
        ("searches", staging.speculates),
    ];
    let mut all = for_callees();
    all.extend(staging.may_fault().then(|| turns::statement("faults", &[])));
    all.extend(parts.into_iter().filter(|it| it.1).map(|it| TEMPLATES.stmt(it.0, &[])));
    all
}

/// The functions of the C library and of OpenMP that it calls.
pub(crate) fn imports() -> impl Iterator<Item = &'static str> {
    crate::helpers::imports(TEMPLATES)
        .chain(crate::helpers::imports(turns::TEMPLATES))
        .chain(["malloc", "calloc", "realloc", "free"])
}
