//! Facts about how loops stand to each other, once each has been analysed: which wavefronts hold, which
//! loops a loop reaches through calls, and which neighbours are independent.
//!
//! It uses each loop's footprint and the call graph, and asks the prover nothing.

use crate::dependence::{AnalysedLoop, Footprint};
use crate::whole::{ObjectId, Whole};
use ctree::facts::{Plan, Privatization, Role, StaticName, Strategy, Subject};
use ctree::{LoopId, LoopSite, Node, Stmt, StmtKind};
use std::collections::{BTreeSet, HashMap};

/// Of the loops just before one, this many are compared with it.
const MOST_NEIGHBOURS: usize = 16;

pub type AnalysedLoops = HashMap<LoopId, AnalysedLoop>;

pub fn relate(whole: &Whole, sites: &[LoopSite], analysed: &mut AnalysedLoops) {
    confirm_wavefronts(sites, analysed);
    list_reached_loops(whole, sites, analysed);
    list_statics(whole, analysed);
    find_independent_neighbours(whole, analysed);
}

fn function_of(whole: &Whole, site: &LoopSite) -> ObjectId {
    whole.objects.of(site.unit_index, site.function.symbol)
}

/// Takes the strategy back from each wavefront that the plan of its inner loop does not bear out.
fn confirm_wavefronts(sites: &[LoopSite], analysed: &mut AnalysedLoops) {
    for site in sites {
        let plan_of = |id: LoopId| analysed.get(&id)?.facts.plan.as_ref();
        let Some(outer) = plan_of(site.looped.id) else { continue };
        if outer.strategy != Strategy::Wavefront {
            continue;
        }
        let inner = site.looped.only_inner().and_then(|inner| plan_of(inner.id));
        if inner.is_some_and(|inner| can_interleave_rows(outer, inner)) {
            continue;
        }
        let Some(AnalysedLoop { facts, .. }) = analysed.get_mut(&site.looped.id) else { continue };
        if let Some(plan) = &mut facts.plan {
            plan.skew = None;
            plan.strategy = Strategy::implied_by(facts.verdict);
        }
        facts.reason = facts.obstacles.first().map(ToString::to_string).unwrap_or_default();
    }
}

/// In a wavefront a thread leaves a row and comes back to it, so nothing may be kept from one step of
/// the inner loop to the next, other than in the arrays.
fn can_interleave_rows(outer: &Plan, inner: &Plan) -> bool {
    let is_countable =
        |plan: &Plan| plan.canonical && plan.trips.is_some() && plan.inductions[0].step.is_some();
    let is_scratch = |copy: &Privatization| {
        let Subject::Named { symbol } = copy.subject else { return false };
        let renews = |it: &Privatization| {
            it.subject == copy.subject && matches!(it.role, Role::Private { copy_in: false, .. })
        };
        copy.role == Role::SCRATCH
            && (inner.copies.iter().any(renews) || inner.inductions[0].symbol == symbol)
    };
    is_countable(inner) && is_countable(outer) && !outer.keeps_errno && outer.copies.iter().all(is_scratch)
}

fn list_reached_loops(whole: &Whole, sites: &[LoopSite], analysed: &mut AnalysedLoops) {
    let mut loops_in: HashMap<ObjectId, Vec<LoopId>> = HashMap::new();
    for site in sites {
        loops_in.entry(function_of(whole, site)).or_default().push(site.looped.id);
    }
    for site in sites {
        let Some(AnalysedLoop { facts, footprint, .. }) = analysed.get_mut(&site.looped.id) else { continue };
        // For every loop of a large program, the lists would be most of the document.
        let is_hot = site.looped.profile.as_ref().is_some_and(|it| it.inclusive_percent >= 1.0);
        for plan in facts.plans_mut().filter(|plan| is_hot || plan.strategy.is_proved()) {
            let reached = whole.summaries.reached_from(footprint.callees.iter().copied());
            plan.reaches =
                reached.iter().filter_map(|function| loops_in.get(function)).flatten().copied().collect();
        }
    }
}

fn list_statics(whole: &Whole, analysed: &mut AnalysedLoops) {
    let plans = analysed.values().flat_map(|it| it.facts.plans());
    let proved = plans.filter(|plan| plan.strategy.is_proved());
    let thread_private: BTreeSet<StaticName> = proved.flat_map(Plan::thread_private).collect();
    for AnalysedLoop { facts, footprint, .. } in analysed.values_mut() {
        let names =
            footprint.statics.iter().filter_map(|object| Some(whole.objects[*object].named?.static_name()));
        let statics = Vec::from_iter(names.filter(|name| thread_private.contains(name)));
        facts.plans_mut().for_each(|plan| plan.statics.clone_from(&statics));
    }
}

fn find_independent_neighbours(whole: &Whole, analysed: &mut AnalysedLoops) {
    for item in whole.program.units.iter().flat_map(|unit| &unit.items) {
        Node::Stmt(item).walk(&mut |node| {
            if let Node::Stmt(Stmt { kind: StmtKind::Block(stmts), .. }) = node {
                count_independent_in_block(whole, stmts, analysed);
            }
        });
    }
}

fn count_independent_in_block(whole: &Whole, stmts: &[Stmt], analysed: &mut AnalysedLoops) {
    let mut run: Vec<LoopId> = Vec::new();
    for stmt in stmts {
        let is_parallel = |id: &LoopId| analysed.get(id).is_some_and(|it| it.facts.verdict.is_independent());
        let Some(id) = stmt.as_loop().map(|looped| looped.id).filter(is_parallel) else {
            run.clear();
            continue;
        };
        let is_apart =
            |earlier: &&LoopId| commute(whole, &analysed[*earlier].footprint, &analysed[&id].footprint);
        let count = run.iter().rev().take(MOST_NEIGHBOURS).take_while(is_apart).count();
        if let Some(plan) = analysed.get_mut(&id).and_then(|it| it.facts.plan.as_mut()) {
            plan.independent_of_previous = count as u64;
        }
        run.push(id);
    }
}

/// Bernstein's conditions.
fn commute(whole: &Whole, first: &Footprint, second: &Footprint) -> bool {
    !whole.pointers.may_meet(&first.writes, &second.reads)
        && !whole.pointers.may_meet(&first.writes, &second.writes)
        && !whole.pointers.may_meet(&first.reads, &second.writes)
}
