//! Facts about how loops stand to each other, once each has been judged.

use crate::judge::{Judgement, only_inner};
use crate::steering::SKIP;
use crate::whole::{ObjectId, Whole};
use ctree::facts::{CopyOut, LoopFacts, Privatization, Role, StaticName, Subject};
use ctree::{Directive, LoopId, LoopSite, Node, Stmt, StmtKind, SymbolId};
use std::collections::{BTreeSet, HashMap};

pub type Judgements = HashMap<LoopId, Judgement>;

pub fn relate(whole: &Whole, sites: &[LoopSite], judged: &mut Judgements) {
    leave_alone(whole, sites, judged);
    confirm_pipelines(sites, judged);
    list_reached_loops(whole, sites, judged);
    list_statics(whole, judged);
    find_independent_neighbours(whole, judged);
}

fn is_proved(facts: &LoopFacts) -> bool {
    facts.verdict.is_independent() || facts.plan.as_ref().is_some_and(|it| it.skew.is_some())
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

fn leave_alone(whole: &Whole, sites: &[LoopSite], judged: &mut Judgements) {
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
        let Some(Judgement { facts, .. }) = judged.get_mut(&site.looped.id) else { continue };
        facts.left_alone = reason
            .or_else(|| {
                let name =
                    &facts.plan.as_ref().filter(|_| is_proved(facts))?.copies.iter().find(is_shared)?.name;
                Some(format!("it needs a thread-private copy of `{name}`, which a parallel region uses"))
            })
            .map(|why| ctree::Hindrance::Taken.because(why));
    }
}

/// In a pipeline a thread leaves a row and comes back to it, so nothing may be kept from one step of
/// the inner loop to the next, other than in the arrays.
fn confirm_pipelines(sites: &[LoopSite], judged: &mut Judgements) {
    for site in sites {
        let plan_of = |id: LoopId| judged[&id].facts.plan.as_ref();
        let Some(outer) = plan_of(site.looped.id).filter(|plan| plan.skew.is_some()) else {
            continue;
        };
        let inner = only_inner(site.looped).and_then(Stmt::as_loop).and_then(|inner| plan_of(inner.id));
        let holds = inner.is_some_and(|inner| {
            let is_scratch = |copy: &ctree::facts::Privatization| {
                let Subject::Named { symbol } = copy.subject else { return false };
                let is_renewed = inner.copies.iter().any(|it| {
                    it.subject == copy.subject && matches!(it.role, Role::Private { copy_in: false, .. })
                });
                copy.role == Role::Private { copy_in: false, copy_out: CopyOut::Nothing }
                    && (is_renewed || inner.inductions[0].symbol == symbol)
            };
            let is_countable = |plan: &ctree::facts::Plan| {
                plan.canonical && plan.trips.is_some() && plan.inductions[0].step.is_some()
            };
            is_countable(inner)
                && is_countable(outer)
                && !outer.keeps_errno
                && outer.copies.iter().all(is_scratch)
        });
        if let Some(facts) = judged.get_mut(&site.looped.id).map(|it| &mut it.facts).filter(|_| !holds) {
            if let Some(plan) = &mut facts.plan {
                plan.skew = None;
                plan.strategy = ctree::facts::Strategy::implied_by(facts.verdict);
            }
            facts.reason = facts.obstacles.first().map(ToString::to_string).unwrap_or_default();
        }
    }
}

fn list_reached_loops(whole: &Whole, sites: &[LoopSite], judged: &mut Judgements) {
    let mut loops_in: HashMap<ObjectId, Vec<LoopId>> = HashMap::new();
    for site in sites {
        loops_in.entry(function_of(whole, site)).or_default().push(site.looped.id);
    }
    for site in sites {
        let Some(judgement) = judged.get_mut(&site.looped.id) else { continue };
        // For every loop of a large program, the lists would be most of the document.
        let may_be_chosen = judgement.facts.verdict.is_independent()
            || site.looped.profile.as_ref().is_some_and(|it| it.inclusive_percent >= 1.0);
        if let Some(plan) = judgement.facts.plan.as_mut().filter(|plan| may_be_chosen || plan.skew.is_some())
        {
            let reached = whole.summaries.reached_from(judgement.callees.iter().copied());
            plan.reaches =
                reached.iter().filter_map(|function| loops_in.get(function)).flatten().copied().collect();
        }
    }
}

fn list_statics(whole: &Whole, judged: &mut Judgements) {
    let plans = judged.values().filter(|it| is_proved(&it.facts)).filter_map(|it| it.facts.plan.as_ref());
    let wanted: BTreeSet<StaticName> = plans
        .flat_map(|plan| &plan.copies)
        .filter_map(|copy| if let Subject::Static { name, .. } = copy.subject { Some(name) } else { None })
        .collect();
    for judgement in judged.values_mut() {
        let names = judgement.statics.iter().filter_map(|object| whole.objects[*object].named);
        let names = names.map(|named| StaticName { unit: named.unit as u64, index: named.id.0.into() });
        judgement
            .facts
            .plan
            .iter_mut()
            .for_each(|plan| plan.statics = names.clone().filter(|name| wanted.contains(name)).collect());
    }
}

fn find_independent_neighbours(whole: &Whole, judged: &mut Judgements) {
    let mut visit = |node| {
        let Node::Stmt(Stmt { kind: StmtKind::Block(stmts), .. }) = node else { return };
        let mut run: Vec<LoopId> = Vec::new();
        for stmt in stmts {
            let Some(id) = stmt
                .as_loop()
                .map(|it| it.id)
                .filter(|id| judged.get(id).is_some_and(|it| it.facts.verdict.is_independent()))
            else {
                run.clear();
                continue;
            };
            let is_apart = |earlier: &&LoopId| {
                let (a, b) = (&judged[*earlier], &judged[&id]);
                [(&a.writes, &b.reads), (&a.writes, &b.writes), (&a.reads, &b.writes)]
                    .iter()
                    .all(|(one, other)| !whole.pointers.may_meet(one, other))
            };
            let count = run.iter().rev().take(16).take_while(is_apart).count() as u64;
            judged.entry(id).and_modify(|it| {
                it.facts.plan.iter_mut().for_each(|plan| plan.independent_of_previous = count)
            });
            run.push(id);
        }
    };
    whole
        .program
        .units
        .iter()
        .flat_map(|unit| &unit.items)
        .for_each(|item| Node::Stmt(item).walk(&mut visit));
}
