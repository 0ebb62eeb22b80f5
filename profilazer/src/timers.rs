//! Exact times for a few chosen pieces of the program, with no probe anywhere else.
//!
//! This is how a rewritten piece is compared with the loops that it replaces.

use crate::executable::Setup;
use crate::outline::{for_each_function_mut, governed_loop, is_sealed, under_pragmas};
use crate::probes::{probe, surround};
use crate::shared::Layout;
use anyhow::{Result, bail};
use ctree::{LoopId, LoopProfile, Node, NodeMut, Program, Stmt, StmtKind, Unit};
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub enum Timed<'a> {
    Claims,
    Loops(&'a [LoopId]),
}

/// Sets the profile of what is timed, to the best of `runs` runs, and returns the best run's time.
pub fn profile(program: &mut Program, timed: Timed, runs: u32, setup: &Setup) -> Result<Duration> {
    if let Timed::Loops(ids) = timed {
        check_loops(program, ids)?;
    }
    let mut instrumented = program.clone();
    let mut timers = 0;
    for_each_timed(&mut instrumented, timed, &mut |stmt| {
        surround(stmt, vec![probe("start_timer", &[("timer", timers)])], Vec::new());
        timers += 1;
    });
    for unit in &mut instrumented.units {
        unit.prelude.push(probe("timer_declarations", &[]));
    }

    let executable = setup.build(&instrumented, Layout::Timers(timers))?;
    let mut best = vec![[0, u64::MAX]; timers];
    let mut elapsed = Duration::MAX;
    for _ in 0..runs {
        let observed = executable.run()?;
        elapsed = elapsed.min(observed.elapsed);
        for (best, [entries, nanoseconds]) in best.iter_mut().zip(observed.shared.rows()) {
            *best = [entries, nanoseconds.min(best[1])];
        }
    }

    program.for_each_loop_mut(|looped| looped.profile = None);
    let mut profiles = best.into_iter().map(|[entries, nanoseconds]| {
        let time = Duration::from_nanos(nanoseconds);
        LoopProfile { entries, ..crate::timed(time, time, elapsed) }
    });
    for_each_timed(program, timed, &mut |stmt| set_profile(stmt, profiles.next()));
    Ok(elapsed)
}

fn set_profile(stmt: &mut Stmt, profile: Option<LoopProfile>) {
    match &mut stmt.kind {
        StmtKind::Claim(claim) => claim.profile = profile,
        StmtKind::Loop(looped) => looped.profile = profile,
        StmtKind::Pragma { body: Some(body), .. } => set_profile(body, profile),
        _ => {}
    }
}

fn for_each_timed(program: &mut Program, timed: Timed, visit: &mut impl FnMut(&mut Stmt)) {
    for unit in &mut program.units {
        for_each_function_mut(unit, |unit, function| {
            walk(NodeMut::Stmt(&mut function.body), timed, unit, visit)
        });
    }
}

fn walk(node: NodeMut, timed: Timed, unit: &Unit, visit: &mut impl FnMut(&mut Stmt)) {
    let stmt = match node {
        NodeMut::Stmt(stmt) => stmt,
        NodeMut::Expr(_) => {
            for child in node.children() {
                walk(child, timed, unit, visit);
            }
            return;
        }
    };
    let is_timed = match timed {
        // The probe goes around the pragmas that govern a claim, as it does around those of a loop.
        Timed::Claims => matches!(under_pragmas(stmt).kind, StmtKind::Claim(_)),
        Timed::Loops(ids) => governed_loop(stmt).is_some_and(|looped| ids.contains(&looped.id)),
    };
    if !is_sealed(stmt, unit) {
        let inner = if is_timed { under_pragmas(stmt) } else { &mut *stmt };
        for child in NodeMut::Stmt(inner).children() {
            walk(child, timed, unit, visit);
        }
    }
    if is_timed {
        visit(stmt);
    }
}

fn check_loops(program: &Program, ids: &[LoopId]) -> Result<()> {
    let sites = program.loops();
    for &id in ids {
        let Some(site) = sites.iter().find(|site| site.looped.id == id) else {
            bail!("the document has no loop with the id {}", id.0);
        };
        if may_be_jumped_into(site.stmt, &site.function.body) {
            bail!("{}: a loop that control jumps into cannot be timed alone", site.place());
        }
    }
    Ok(())
}

fn may_be_jumped_into(looped: &Stmt, function_body: &Stmt) -> bool {
    let mut labels = Vec::new();
    Node::Stmt(looped).walk(&mut |node| {
        if let Node::Stmt(Stmt { kind: StmtKind::Label { name, .. }, .. }) = node {
            labels.push(name);
        }
    });
    let mut found = false;
    Node::Stmt(function_body).walk_while(&mut |node| {
        found |=
            matches!(node, Node::Stmt(Stmt { kind: StmtKind::Goto(name), .. }) if labels.contains(&name));
        !matches!(node, Node::Stmt(stmt) if std::ptr::eq(stmt, looped))
    });
    Node::Stmt(looped).walk_while(&mut |node| {
        found |= matches!(node, Node::Stmt(Stmt { kind: StmtKind::Case { .. } | StmtKind::Default(_), .. }));
        !matches!(node, Node::Stmt(Stmt { kind: StmtKind::Switch { .. }, .. }))
    });
    found
}
