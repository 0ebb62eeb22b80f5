//! Keeps data on the device from one launch to the next, across calls and swaps of pointers.
//!
//! A *keeper* is a loop around launches, in its own text or its callees'. While it runs, the runtime leaves their data on
//! the device. Each statement of it that may use that data on the host is a *pause*, before which all comes back. The
//! runtime knows copies by their addresses, so it does not matter which pointer leads to which.

mod choice;
mod host;
mod launches;

pub use choice::Chooser;
pub use launches::{Launches, callee};

use crate::code;
use ctree::{Expr, Hindrance, LoopSite, Node, Refusal, Span, Stmt, StmtKind, build};
use host::Host;
use rewrite::assumptions::{Assumptions, Configuration, Reliance, only_if};

pub struct Pause<'p> {
    pub stmt: &'p Stmt,
    /// The statement that it is a part of.
    parent: &'p Stmt,
    is_conditional: bool,
}

/// The pauses that a loop needs as a keeper.
pub fn pauses<'p>(launches: &Launches<'_, '_, 'p>, site: LoopSite<'p>) -> Result<Vec<Pause<'p>>, Refusal> {
    let host = Host::new(launches, site);
    let mut pauses = Vec::new();
    let can_keep = !can_be_entered(Node::Stmt(site.stmt), false)
        && host.handlers_keep_away()
        && host.head_keeps_away(site.stmt)
        && find(&host, &site.looped.body, site.stmt, false, &mut pauses);
    if can_keep {
        Ok(pauses)
    } else {
        Err(Hindrance::Dependence.because("the host may use data that stays on the device"))
    }
}

/// By a jump from outside.
fn can_be_entered(node: Node, is_in_switch: bool) -> bool {
    let kind = if let Node::Stmt(stmt) = node { Some(&stmt.kind) } else { None };
    match kind {
        Some(StmtKind::Label { .. }) => true,
        Some(StmtKind::Case { .. } | StmtKind::Default(_)) if !is_in_switch => true,
        _ => {
            let is_in_switch = is_in_switch || matches!(kind, Some(StmtKind::Switch { .. }));
            node.children().into_iter().any(|child| can_be_entered(child, is_in_switch))
        }
    }
}

/// Adds the smallest statements that will do. Returns false if only the parent will.
fn find<'p>(
    host: &Host<'_, '_, '_, 'p>,
    stmt: &'p Stmt,
    parent: &'p Stmt,
    is_conditional: bool,
    pauses: &mut Vec<Pause<'p>>,
) -> bool {
    if host.keeps_away(stmt) {
        return true;
    }
    let parts: Vec<&Stmt> = match &stmt.kind {
        StmtKind::Block(all) => all.iter().collect(),
        StmtKind::If { then, otherwise, .. } => [&**then].into_iter().chain(otherwise.as_deref()).collect(),
        // Any other loop is better paused once than in each iteration.
        StmtKind::Loop(looped) if host.runs_launches(stmt) => vec![&looped.body],
        _ => Vec::new(),
    };
    let before = pauses.len();
    let is_under_condition = is_conditional || matches!(stmt.kind, StmtKind::If { .. });
    if !parts.is_empty()
        && host.head_keeps_away(stmt)
        && parts.into_iter().all(|part| find(host, part, stmt, is_under_condition, pauses))
    {
        return true;
    }
    pauses.truncate(before);
    pauses.push(Pause { stmt, parent, is_conditional });
    stmt.origin.span().is_some()
}

/// Whether the data would come back in every iteration.
pub fn always_pauses(pauses: &[Pause]) -> bool {
    pauses.iter().any(|it| !it.is_conditional)
}

/// What goes around a pause.
pub struct Bracket {
    before: Option<Stmt>,
    after: Option<Stmt>,
    is_in_block: bool,
}

impl Bracket {
    pub fn around(self, stmt: Stmt) -> Stmt {
        let stmts = self.before.into_iter().chain([stmt]).chain(self.after).collect();
        if self.is_in_block { build::list(stmts) } else { build::block(stmts) }
    }
}

pub struct Keeper {
    pub assumptions: Assumptions,
    /// The template of a call of the runtime.
    call: &'static str,
}

impl Keeper {
    pub fn new<'p>(
        launches: &Launches<'_, '_, 'p>,
        configuration: &Configuration<'p>,
        site: LoopSite<'p>,
    ) -> Keeper {
        // Code that another build switches on between the launches could look at the data.
        let assumptions = configuration.assumptions(&[site], &Reliance::default());
        // In a build that fuses, the original of such a kernel may run without bringing the data back.
        let needs_unfused = launches.under(site.unit_index, site.stmt).iter().any(|it| it.needs_unfused());
        Keeper { assumptions, call: if needs_unfused { "keep_unless_fused" } else { "keep" } }
    }

    fn keep(&self, keeps: Expr) -> Expr {
        code::expr(self.call, &[("keeps", keeps.into())])
    }

    fn keep_from_here(&self, keeps: Expr) -> Stmt {
        code::stmt("discarded", &[("call", self.keep(keeps).into())])
    }

    /// Pauses that follow each other share their calls.
    pub fn brackets(&self, pauses: &[Pause]) -> Vec<(Span, Bracket)> {
        let is_paused = |stmt: Option<&Stmt>| {
            stmt.is_some_and(|stmt| pauses.iter().any(|it| std::ptr::eq(it.stmt, stmt)))
        };
        let bracket = |pause: &Pause| {
            let siblings = pause.parent.statements();
            let at = siblings.iter().position(|it| std::ptr::eq(it, pause.stmt));
            let previous = at.and_then(|at| siblings.get(at.checked_sub(1)?));
            let next = at.and_then(|at| siblings.get(at + 1));
            let before = (!is_paused(previous)).then(|| self.keep_from_here(build::word(0)));
            let after = (!is_paused(next)).then(|| self.keep_from_here(code::fixed("bfca_keeps")));
            Some((pause.stmt.origin.span()?, Bracket { before, after, is_in_block: at.is_some() }))
        };
        pauses.iter().filter_map(bracket).collect()
    }

    pub fn around(&self, nest: Stmt) -> Stmt {
        let tests = [self.assumptions.tests(), vec![build::word(1)]].concat();
        let mut stmts = self.assumptions.declarations();
        stmts.push(code::stmt("may_keep", &[("tests", build::all(tests).into())]));
        if let Some(condition) = self.assumptions.condition() {
            stmts = vec![only_if(&condition, stmts)];
        }
        let holes = [
            ("tests", stmts.into()),
            ("start", self.keep(code::fixed("bfca_keeps")).into()),
            ("nest", nest.into()),
            ("end", self.keep_from_here(code::fixed("bfca_kept")).into()),
        ];
        code::stmt("keeping", &holes)
    }
}
