//! The runtime of recursions, which is `templates/tasks.c`.

use ctree::recursion::TaskPlan;
use ctree::{Stmt, Templates};

const TEMPLATES: Templates = Templates(include_str!("../templates/tasks.c"));

/// How all its names start.
pub const PREFIX: &str = "bfca_task";
/// A file that has this macro has the runtime.
pub const GUARD: &str = "BFCA_TASK";

/// What the file of such a recursion needs. Each may stand in a unit more than once.
pub fn definitions(plan: &TaskPlan) -> Vec<Stmt> {
    let parts = [
        ("runtime", true),
        ("output", plan.is_ordered),
        ("faults", plan.may_exit),
        ("trees", plan.inspector.is_some()),
    ];
    parts.into_iter().filter(|it| it.1).map(|it| TEMPLATES.stmt(it.0, &[])).collect()
}

/// The functions of the C library and of OpenMP that it calls.
pub(crate) fn imports() -> impl Iterator<Item = &'static str> {
    crate::helpers::imports(TEMPLATES).chain(["calloc", "malloc", "free", "strlen"])
}
