//! Checks the loops that keep the data of kernels on a device.

use super::build::fails;
use super::restore::{Site, names, outermost_loops};
use super::{Findings, Today};
use ctree::facts::Strategy;
use ctree::syntax::{is_zero, walk_exprs};
use ctree::{ExprKind, LoopId, Node, Stmt, StmtKind, Unit};
use rewrite::assumptions::Reliance;
use std::collections::{BTreeMap, BTreeSet};

pub struct Keeper {
    id: LoopId,
    /// Whether this build's tests keep it from keeping anything.
    pub is_off: bool,
    /// Whether it has code beside its loop.
    has_more: bool,
    /// The statements before which it brings the data back.
    pauses: Vec<Stmt>,
}

fn calls_runtime(unit: &Unit, stmt: &Stmt, function: &str) -> bool {
    matches!(stmt.kind, StmtKind::Expr(_) | StmtKind::Declaration(_))
        && names(unit, Node::Stmt(stmt), |it| it.contains(function))
}

/// Leaves the user's loops, with their launches.
pub fn take_out(unit: &Unit, code: &mut Stmt, witnesses: &BTreeMap<String, Option<i128>>) -> Vec<Keeper> {
    let mut keepers = Vec::new();
    // In a nest from 0.1.0, the data comes back only at the end.
    if code.statements().last().is_some_and(|last| calls_runtime(unit, last, "lr_finish")) {
        keepers.extend(outermost_loops(code).first().map(|&id| Keeper {
            id,
            is_off: false,
            has_more: false,
            pauses: Vec::new(),
        }));
    }
    let mut pauses = Vec::new();
    code.walk_stmts_mut(&mut |stmt| {
        let StmtKind::Block(stmts) = &mut stmt.kind else { return };
        let starts =
            |it: &Stmt| matches!(it.kind, StmtKind::Declaration(_)) && calls_runtime(unit, it, "lr_keep");
        let Some(start) = stmts.iter().position(starts) else { return take_pauses(unit, stmts, &mut pauses) };
        let is_on = stmts[..start].iter().any(|it| match &it.kind {
            StmtKind::Expr(ctree::Expr { kind: ExprKind::Assign { value, .. }, .. }) => {
                !fails(unit, value, witnesses)
            }
            _ => false,
        });
        stmts.drain(..=start);
        // The user may have added statements beside the loop, for which no proof stands.
        let has_more = stmts.len() != 2 || !calls_runtime(unit, &stmts[1], "lr_keep");
        stmts.retain(|it| !calls_runtime(unit, it, "lr_keep"));
        for id in outermost_loops(stmt).into_iter().take(1) {
            keepers.push(Keeper { id, is_off: !is_on, has_more, pauses: std::mem::take(&mut pauses) });
        }
    });
    keepers
}

fn take_pauses(unit: &Unit, block: &mut Vec<Stmt>, pauses: &mut Vec<Stmt>) {
    let mut is_paused = false;
    block.retain(|stmt| {
        if !calls_runtime(unit, stmt, "lr_keep") {
            pauses.extend(is_paused.then(|| stmt.clone()));
            return true;
        }
        walk_exprs(Node::Stmt(stmt), &mut |expr| {
            if let ExprKind::Call { arguments, .. } = &expr.kind {
                is_paused = arguments.iter().all(is_zero);
            }
        });
        false
    });
}

impl Keeper {
    /// A launch has become its original since the pause was noted, so what lies inside counts too.
    fn pauses_at(&self, needed: &Stmt) -> bool {
        let is_it = |node: Node| matches!(node, Node::Stmt(it) if it.origin == needed.origin);
        self.pauses.iter().any(|it| Node::Stmt(it).any(&mut |node| is_it(node)))
    }
}

/// `sites` are all of the program's.
pub(super) fn check(today: &Today, sites: &[Site], site: &Site, findings: &mut Findings) {
    let configuration = &today.restrictions.configuration;
    let offloaded = sites.iter().filter(|it| it.strategy == Strategy::Offloaded && !it.is_off);
    let kernels = Vec::from_iter(offloaded.flat_map(|it| today.originals(it)));
    for keeper in site.keepers.iter().filter(|it| !it.is_off) {
        let Some(looped) = today.forest.site(keeper.id) else { continue };
        if keeper.has_more {
            findings.faults.push("the code that keeps its data on the device has been edited".to_owned());
        }
        match loopripper::pauses(today.memory, configuration, &kernels, looped) {
            Err(refusal) => findings.faults.push(format!("it cannot be offloaded like this now: {refusal}")),
            Ok(needed) => {
                let missing = needed.into_iter().filter(|it| !keeper.pauses_at(it));
                for place in
                    BTreeSet::from_iter(missing.map(|it| looped.unit.place_of(it.origin).to_string()))
                {
                    findings
                        .faults
                        .push(format!("the host may use data that stays on the device, at {place}"));
                }
            }
        }
        if site.seal.is_some() || site.is_verbatim {
            findings.check_assumptions(site, &configuration.assumptions(&[looped], &Reliance::default()));
        }
    }
}
