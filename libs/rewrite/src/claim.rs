//! A rewriter claims what it takes, so that later stages and later runs leave that alone.

use ctree::facts::{Decision, Strategy};
use ctree::{Claim, ClaimKind, Hindrance, LoopForest, LoopId, Program, Refusal, Stmt, StmtKind};
use std::collections::{BTreeMap, BTreeSet};

/// Puts what `build` makes of a site in its place, under a claim. `loops` are the user's that it stands for.
pub fn replace(
    site: &mut Stmt,
    strategy: Strategy,
    note: &str,
    loops: Vec<LoopId>,
    build: impl FnOnce(Stmt) -> Stmt,
) {
    site.replace_with(|original| around(build(original), strategy, note, loops).kind);
}

/// Has a claim's comment say what its copy of the user's code was made from.
pub fn seal(site: &mut Stmt, context: u32) {
    if let StmtKind::Claim(claim) = &mut site.kind {
        claim.context = Some(context);
    }
}

/// The claimed form of new code.
pub fn around(mut body: Stmt, strategy: Strategy, note: &str, loops: Vec<LoopId>) -> Stmt {
    body.walk_stmts_mut(&mut drop_plan);
    let claim = Claim {
        kind: ClaimKind::Rewrite(strategy),
        note: note.to_owned(),
        loops,
        body,
        profile: None,
        context: None,
    };
    Stmt::new(StmtKind::Claim(Box::new(claim)))
}

/// A plan speaks of the loop as it was.
pub fn drop_plan(stmt: &mut Stmt) {
    if let StmtKind::Loop(looped) = &mut stmt.kind
        && let Some(facts) = &mut looped.facts
    {
        facts.drop_plans();
    }
}

/// Records that these nests are about to be claimed, each with its note, and keeps later stages off the
/// loops that are tied to them.
pub fn reserve_nests(program: &mut Program, strategy: Strategy, notes: &BTreeMap<LoopId, String>) {
    let refusals = refusals_of_tied_loops(program, &notes.keys().copied().collect(), strategy);
    program.for_each_loop_mut(|looped| {
        if let Some(note) = notes.get(&looped.id) {
            looped.decision = Some(Decision::taken(note.clone()));
        }
        if let Some(facts) = &mut looped.facts
            && let Some(refusal) = refusals.get(&looped.id)
        {
            facts.left_alone = Some(refusal.clone());
            facts.drop_plans();
        }
    });
}

/// How a loop is tied to a nest, the loosest way first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    NeedsCopy,
    Runs,
    PartOf,
}

fn refusals_of_tied_loops(
    program: &Program,
    roots: &BTreeSet<LoopId>,
    strategy: Strategy,
) -> BTreeMap<LoopId, Refusal> {
    let forest = LoopForest::of(program);
    let mut ties = ties_to(&forest, roots);
    // A loop with several ties is given the closest one to the last of its nests.
    ties.sort_unstable();
    let mut refusals = BTreeMap::new();
    for (id, root, tie) in ties {
        let Some(place) = forest.site(root).map(|site| site.place()) else { continue };
        let relation = match tie {
            Tie::NeedsCopy => "it needs a thread-private copy of a variable of",
            Tie::Runs => "it runs",
            Tie::PartOf => "it is part of",
        };
        let reason = format!("{relation} the {strategy} nest at {place}");
        refusals.insert(id, Hindrance::Taken.because(reason).at(place));
    }
    refusals
}

/// Each loop that is tied to a nest, with that nest's root.
fn ties_to(forest: &LoopForest, roots: &BTreeSet<LoopId>) -> Vec<(LoopId, LoopId, Tie)> {
    let mut ties = Vec::new();
    let mut user_of = BTreeMap::new();
    for &root in roots {
        ties.extend(forest.outwards(root).map(|id| (id, root, Tie::Runs)));
        if let Some(plan) = forest.site(root).and_then(|site| site.looped.plan()) {
            ties.extend(plan.reaches.iter().map(|&id| (id, root, Tie::PartOf)));
            user_of.extend(plan.statics.iter().map(|&name| (name, root)));
        }
    }
    for site in forest.sites() {
        let id = site.looped.id;
        ties.extend(forest.outwards(id).filter(|it| roots.contains(it)).map(|root| (id, root, Tie::PartOf)));
        let Some(plan) = site.looped.plan() else { continue };
        ties.extend(plan.reaches.iter().filter(|it| roots.contains(it)).map(|&root| (id, root, Tie::Runs)));
        ties.extend(
            plan.thread_private().filter_map(|name| Some((id, *user_of.get(&name)?, Tie::NeedsCopy))),
        );
    }
    ties
}
