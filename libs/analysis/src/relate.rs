//! Facts about how loops stand to each other, once each has been analysed: which are someone else's, which
//! wavefronts hold, which loops a loop reaches through calls, and which neighbours are independent.
//!
//! It uses each loop's footprint and the call graph, and asks the prover nothing.

use crate::dependence::{AnalysedLoop, Footprint};
use crate::steering::SKIP;
use crate::whole::{ObjectId, Whole};
use ctree::facts::{CopyOut, LoopFacts, Plan, Privatization, Role, StaticName, Strategy, Subject};
use ctree::{Directive, LoopId, LoopSite, Node, Stmt, StmtKind, SymbolId};
use std::collections::{BTreeSet, HashMap};

/// Of the loops just before one, this many are compared with it.
const MOST_NEIGHBOURS: usize = 16;

pub type AnalysedLoops = HashMap<LoopId, AnalysedLoop>;

pub fn relate(whole: &Whole, sites: &[LoopSite], analysed: &mut AnalysedLoops) {
    leave_alone(whole, sites, analysed);
    confirm_wavefronts(sites, analysed);
    list_reached_loops(whole, sites, analysed);
    list_statics(whole, analysed);
    find_independent_neighbours(whole, analysed);
}

fn is_proved(facts: &LoopFacts) -> bool {
    facts.plan.as_ref().is_some_and(|plan| plan.strategy.is_proved())
}

fn function_of(whole: &Whole, site: &LoopSite) -> ObjectId {
    whole.objects.of(site.unit_index, site.function.symbol)
}

/// Why the statement, with all that is in it and all that it calls, is someone else's.
fn taken(stmt: &Stmt) -> Option<&'static str> {
    match &stmt.kind {
        StmtKind::Pragma { text, body: Some(_) } if text.starts_with("omp") => Some("it has OpenMP already"),
        StmtKind::Pragma { text, body: Some(_) } if text.starts_with("acc") => Some("it has OpenACC already"),
        StmtKind::Claim(_) => Some("it has been rewritten already"),
        _ => None,
    }
}

fn leave_alone(whole: &Whole, sites: &[LoopSite], analysed: &mut AnalysedLoops) {
    let mut reasons: HashMap<LoopId, String> = HashMap::new();
    let (mut called, mut regions) = (BTreeSet::new(), Vec::new());
    let made_by_stage = |item: &Stmt| match &item.kind {
        StmtKind::Claim(claim) => match &claim.body.kind {
            StmtKind::Function(function) => Some(std::ptr::from_ref(&**function)),
            _ => None,
        },
        _ => None,
    };
    let made: BTreeSet<_> =
        whole.program.units.iter().flat_map(|unit| &unit.items).filter_map(made_by_stage).collect();
    for (function, definition) in
        whole.objects.ids().flat_map(|id| whole.objects[id].definitions().map(move |it| (id, it)))
    {
        let mut reason = None;
        if made.contains(&std::ptr::from_ref(definition.function)) {
            reason = Some("it has been rewritten already");
            called.insert(function);
        }
        let mut pending = vec![(Node::Stmt(&definition.function.body), reason, Vec::new())];
        while let Some((node, mut reason, mut around)) = pending.pop() {
            if let Node::Stmt(stmt) = node {
                if let Some(why) = taken(stmt) {
                    around.iter().for_each(|outer| {
                        _ = reasons
                            .entry(*outer)
                            .or_insert("a loop or region inside it is parallel already".to_owned())
                    });
                    called.extend(
                        ctree::syntax::governed_span(stmt)
                            .into_iter()
                            .flat_map(|span| whole.summaries.called_within(function, span)),
                    );
                    regions.extend(reason.is_none().then_some((definition.unit, stmt)));
                    reason = reason.or(Some(why));
                }
                if matches!(&stmt.kind, StmtKind::Pragma { text, .. } if Directive::parse(text).starts_with(&SKIP))
                {
                    reason = reason.or(Some("you have marked it with `#pragma bfca skip`"));
                }
                if let Some(looped) = stmt.as_loop() {
                    reasons.extend(reason.map(|why| (looped.id, why.to_owned())));
                    around.push(looped.id);
                }
            }
            pending.extend(
                node.children()
                    .into_iter()
                    .filter(|it| matches!(it, Node::Stmt(_)))
                    .map(|child| (child, reason, around.clone())),
            );
        }
    }
    let called = whole.summaries.reached_from(called);
    let callees = called.iter().flat_map(|it| whole.objects[*it].definitions());
    regions.extend(callees.map(|it| (it.unit, &it.function.body)));
    let mut shared = BTreeSet::new();
    for (unit, stmt) in regions {
        Node::Stmt(stmt).walk(&mut |node| {
            shared.extend(ctree::syntax::named_by(node).iter().map(|it| whole.objects.of(unit, *it)))
        });
    }
    let is_shared = |copy: &&Privatization| match copy.subject {
        Subject::Static { name, .. } => {
            shared.contains(&whole.objects.of(name.unit as usize, SymbolId(name.index as u32)))
        }
        _ => false,
    };
    for site in sites {
        let reason = if let Some(why) = site.unit.why_compiler_dependent() {
            Some(why)
        } else {
            reasons.remove(&site.looped.id).or_else(|| {
                called
                    .contains(&function_of(whole, site))
                    .then(|| "it is called from a parallel region".to_owned())
            })
        };
        let Some(AnalysedLoop { facts, .. }) = analysed.get_mut(&site.looped.id) else { continue };
        facts.left_alone = reason.or_else(|| {
            let name = &facts.plan.as_ref().filter(|_| is_proved(facts))?.copies.iter().find(is_shared)?.name;
            Some(format!("it needs a thread-private copy of `{name}`, which a parallel region uses"))
        });
    }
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
        copy.role == Role::Private { copy_in: false, copy_out: CopyOut::Nothing }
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
        let Some(plan) = &mut facts.plan else { continue };
        // For every loop of a large program, the lists would be most of the document.
        let is_hot = site.looped.profile.as_ref().is_some_and(|it| it.inclusive_percent >= 1.0);
        if is_hot || plan.strategy.is_proved() {
            let reached = whole.summaries.reached_from(footprint.callees.iter().copied());
            plan.reaches =
                reached.iter().filter_map(|function| loops_in.get(function)).flatten().copied().collect();
        }
    }
}

fn list_statics(whole: &Whole, analysed: &mut AnalysedLoops) {
    let plans = analysed.values().filter_map(|it| it.facts.plan.as_ref());
    let mut thread_private: BTreeSet<StaticName> = BTreeSet::new();
    for copy in plans.filter(|plan| plan.strategy.is_proved()).flat_map(|plan| &plan.copies) {
        if let Subject::Static { name, .. } = copy.subject {
            thread_private.insert(name);
        }
    }
    for AnalysedLoop { facts, footprint, .. } in analysed.values_mut() {
        let Some(plan) = &mut facts.plan else { continue };
        let names =
            footprint.statics.iter().filter_map(|object| Some(whole.objects[*object].named?.static_name()));
        plan.statics = names.filter(|name| thread_private.contains(name)).collect();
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
