//! Exact times for a few chosen pieces of the program, with no probe anywhere else.
//!
//! This is how a rewritten piece is compared with the loops that it replaces.

use crate::executable::Setup;
use crate::functions;
use crate::outline::{for_each_function_mut, governed_loop, is_sealed, under_pragmas};
use crate::probes::{probe, surround};
use crate::refusals::{self, Counted};
use crate::shared::Layout;
use crate::turns::{self, Pair};
use anyhow::{Result, bail};
use ctree::facts::Strategy;
use ctree::recursion::{FunctionProfile, Recursion, RecursionSite};
use ctree::{LoopForest, LoopId, LoopProfile, Node, NodeMut, Program, Stmt, StmtKind, Unit, build};
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub enum Timed<'a> {
    Claims(Option<Turns<'a>>),
    Loops(&'a [LoopId]),
}

/// The claims that take turns with their originals, each by its first loop.
#[derive(Clone, Copy, Debug)]
pub struct Turns<'a> {
    /// Profiled, and from before the rewrite.
    pub original: &'a Program,
    pub loops: &'a [LoopId],
    pub may_stop: bool,
}

/// The program with its probes.
struct Instrumented {
    program: Program,
    timers: usize,
    /// For each timed piece, in order.
    pieces: Vec<Piece>,
    /// For each of those, its timer and what tells how often its new code ran.
    counts: Vec<(usize, Option<Counted>)>,
    pairs: Vec<Pair>,
    /// Each timed recursion, with its timer.
    recursions: Vec<(LoopId, usize)>,
}

enum Piece {
    Alone { timer: usize },
    InTurns { pair: usize, first_loop: LoopId, entries: u64 },
}

/// Sets the profile of what is timed, to the best of `runs` runs, and returns the best run's time.
///
/// A claim that takes turns gets the time that all of its entries would take, and so does its first loop for the
/// originals. Whatever is not known has no profile.
pub fn profile(program: &mut Program, timed: Timed, runs: u32, setup: &Setup) -> Result<Duration> {
    if let Timed::Loops(ids) = timed {
        check_loops(program, ids)?;
    }
    let Instrumented { program: with_probes, timers, pieces, counts, mut pairs, recursions } =
        instrument(program.clone(), timed);
    let executable = setup.build(&with_probes, Layout::Timers(timers))?;
    let may_stop = matches!(timed, Timed::Claims(Some(Turns { may_stop: true, .. })));
    let mut best = vec![[0, u64::MAX]; timers];
    let mut elapsed = Duration::MAX;
    let mut is_cut_short = false;
    for _ in 0..runs {
        let observed;
        (observed, is_cut_short) =
            executable.run_watched(|shared, ended| turns::watch(&mut pairs, may_stop, shared, ended))?;
        elapsed = elapsed.min(observed.elapsed);
        for (best, [entries, nanoseconds]) in best.iter_mut().zip(observed.shared.rows()) {
            *best = [entries, nanoseconds.min(best[1])];
        }
    }

    let profile_of = |entries, nanoseconds| {
        let time = Duration::from_nanos(nanoseconds);
        LoopProfile { entries, inclusive_nanoseconds: nanoseconds, ..crate::timed(time, time, elapsed) }
    };
    program.for_each_loop_mut(|looped| looped.profile = None);
    for unit in &mut program.units {
        let timer_of =
            |it: &Recursion| Some((it.functions[0], best[recursions.iter().find(|own| own.0 == it.id)?.1]));
        let profile = |(function, [entries, time]): (_, [u64; 2])| FunctionProfile {
            function,
            calls: 0,
            entries,
            depth: 0,
            inclusive_nanoseconds: time,
            exclusive_nanoseconds: time,
        };
        unit.function_profiles = unit.recursions.iter().filter_map(timer_of).map(profile).collect();
    }
    let mut originals = BTreeMap::new();
    let profiles = pieces.into_iter().map(|piece| match piece {
        Piece::Alone { .. } if is_cut_short => None,
        Piece::Alone { timer } => Some(profile_of(best[timer][0], best[timer][1])),
        Piece::InTurns { pair, first_loop, entries } => {
            let [own, original] =
                pairs[pair].steady_means()?.map(|mean| profile_of(entries, (mean * entries as f64) as u64));
            originals.insert(first_loop, original);
            Some(own)
        }
    });
    let entries = Vec::from_iter(best.iter().map(|row| row[0]));
    let mut profiles = profiles.zip(counts).map(|(profile, (timer, counted))| {
        let passes = counted.map_or(entries[timer], |it| it.passes(entries[timer], &entries));
        Some(LoopProfile { trips: if matches!(timed, Timed::Claims(_)) { passes } else { 0 }, ..profile? })
    });
    for unit in &mut program.units {
        for_each_timed(unit, timed, &mut |stmt| set_profile(stmt, profiles.next().flatten()));
    }
    program.for_each_loop_mut(|looped| {
        if let Some(original) = originals.remove(&looped.id) {
            looped.profile = Some(original);
        }
    });
    Ok(elapsed)
}

fn instrument(mut program: Program, timed: Timed) -> Instrumented {
    let turns = if let Timed::Claims(turns) = timed { turns } else { None };
    let forest = turns.map(|it| LoopForest::of(it.original));
    let mut timers = 0;
    let mut time = |stmt: &mut Stmt| {
        let counted = refusals::instrument(under_pragmas(stmt), timers);
        timers += usize::from(counted.is_some());
        surround(stmt, vec![probe("start_timer", &[("timer", timers)])], Vec::new());
        timers += 1;
        (timers - 1, counted)
    };
    let mut pieces = Vec::new();
    let mut counts = Vec::new();
    let mut pairs = Vec::new();
    for unit in &mut program.units {
        let earlier = pieces.len();
        for_each_timed(unit, timed, &mut |stmt| {
            let loops = stmt.as_claim().map(|claim| claim.loops.clone()).unwrap_or_default();
            let (timer, counted) = time(stmt);
            counts.push((timer, counted));
            let takes_turns =
                turns.zip(loops.first()).is_some_and(|(turns, first)| turns.loops.contains(first));
            let original =
                forest.as_ref().filter(|_| takes_turns).and_then(|forest| original_of(forest, &loops));
            let Some((mut original, seen)) = original else { return pieces.push(Piece::Alone { timer }) };
            let usual = seen.inclusive_nanoseconds as f64 / seen.entries as f64;
            pieces.push(Piece::InTurns { pair: pairs.len(), first_loop: loops[0], entries: seen.entries });
            pairs.push(Pair::new([timer, time(&mut original).0], seen.inclusive_percent, usual));
            turns::alternate(stmt, original);
        });
        // A unit that stays as it is can share its object with other builds.
        if pieces.len() > earlier {
            unit.prelude.push(probe("timer_declarations", &[]));
        }
    }
    let is_timed = |it: &RecursionSite| matches!(timed, Timed::Loops(ids) if ids.contains(&it.recursion.id));
    let wanted = Vec::from_iter(program.recursions().into_iter().filter(is_timed).map(|it| it.recursion.id));
    let recursions = Vec::from_iter(wanted.into_iter().zip(timers..));
    recursions.iter().for_each(|(id, timer)| functions::time_outer_calls(&mut program, *id, *timer));
    Instrumented { program, timers: timers + recursions.len(), pieces, counts, pairs, recursions }
}

/// Neighbouring loops as one statement, with their profile.
fn original_of(forest: &LoopForest, loops: &[LoopId]) -> Option<(Stmt, LoopProfile)> {
    let mut stmts = Vec::new();
    let mut sum = LoopProfile::default();
    for id in loops {
        let site = forest.site(*id)?;
        let seen = site.looped.profile.as_ref()?;
        sum.entries = seen.entries;
        sum.inclusive_nanoseconds += seen.inclusive_nanoseconds;
        sum.inclusive_percent += seen.inclusive_percent;
        stmts.push(site.stmt.clone());
    }
    Some((build::block(stmts), sum))
}

fn set_profile(stmt: &mut Stmt, profile: Option<LoopProfile>) {
    match &mut stmt.kind {
        StmtKind::Claim(claim) => claim.profile = profile,
        StmtKind::Loop(looped) => looped.profile = profile,
        StmtKind::Pragma { body: Some(body), .. } => set_profile(body, profile),
        _ => {}
    }
}

fn for_each_timed(unit: &mut Unit, timed: Timed, visit: &mut impl FnMut(&mut Stmt)) {
    for_each_function_mut(unit, |unit, function| walk(NodeMut::Stmt(&mut function.body), timed, unit, visit));
    // The function that has a recursion's claim is a template.
    for item in unit.items.iter_mut().filter(|_| matches!(timed, Timed::Claims(_))) {
        item.walk_stmts_mut(&mut |stmt| {
            if stmt.as_claim().is_some_and(|it| it.strategy() == Some(Strategy::Tasks)) {
                visit(stmt);
            }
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
        Timed::Claims(_) => matches!(under_pragmas(stmt).kind, StmtKind::Claim(_)),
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
    for &id in ids.iter().filter(|id| program.recursions().iter().all(|it| it.recursion.id != **id)) {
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
