//! The loops that `--static` leaves, because their text shows that they take next to none of the run.

use ctree::syntax::{any_expr, named_in};
use ctree::{ExprKind, Hindrance, LoopForest, LoopId, LoopSite, Node, Program, Refusal, Stmt, StmtKind};
use rewrite::Restrictions;
use std::collections::{BTreeMap, BTreeSet};

/// The analysis guesses as many for an inner loop.
const GUESSED_TRIPS: f64 = 64.0;
/// So one more level of loops is enough, if its body is not far lighter.
const COLD_RATIO: f64 = 24.0;

/// The work of a loop in the whole run.
#[derive(Clone, Copy)]
struct Heat {
    guess: f64,
    /// How many sizes that are not known it is the product of.
    degree: usize,
}

/// A loop that is parallel already has no plan. It counts as hot enough that a second run leaves what the first has left.
const OF_TAKEN: Heat = Heat { guess: COLD_RATIO * GUESSED_TRIPS * GUESSED_TRIPS * 40.0, degree: 2 };

/// Returns whether there is any. With `is_whole`, nothing but the program's C is linked.
pub fn leave_cold_loops(program: &mut Program, is_whole: bool) -> bool {
    let cold = cold_loops(program, is_whole);
    program.for_each_loop_mut(|looped| {
        if let Some((facts, refusal)) = looped.facts.as_mut().zip(cold.get(&looped.id)) {
            facts.left_alone.get_or_insert(refusal.clone());
        }
    });
    !cold.is_empty()
}

fn cold_loops(program: &Program, is_whole: bool) -> BTreeMap<LoopId, Refusal> {
    let forest = LoopForest::of(program);
    let restrictions = Restrictions::of(program);
    let called = called_functions(program).filter(|_| is_whole);
    let certain = unconditional_loops(program);
    let is_called = |site: &LoopSite| called.as_ref().is_none_or(|it| it.contains(site.function_name()));
    let is_free = |site: &&LoopSite| {
        site.looped.facts.as_ref().is_some_and(|it| it.verdict.is_independent() && it.left_alone.is_none())
            || is_taken(site)
    };
    // The hottest of each degree.
    let mut hottest = BTreeMap::<usize, (Heat, LoopSite)>::new();
    for site in forest.sites().iter().filter(is_free).filter(|it| certain.contains(&it.looped.id)) {
        let Some(own) = heat(&forest, site) else { continue };
        let best = hottest.entry(own.degree).or_insert((own, *site));
        if own.guess > best.0.guess {
            *best = (own, *site);
        }
    }
    let mut cold = BTreeMap::new();
    for site in forest.sites() {
        let id = site.looped.id;
        let refusal = if let Some(outer) = site.parent {
            cold.get(&outer).cloned()
        } else if !is_called(site) {
            Some(Hindrance::Cost.because(format!("nothing calls `{}`", site.function_name())))
        } else {
            let own = heat(&forest, site)
                .filter(|_| certain.contains(&id) && is_light(site) && !restrictions.gate(*site).may_repeat);
            let hotter = own.and_then(|own| {
                hottest.range(own.degree..).find(|(_, it)| it.0.guess >= COLD_RATIO * own.guess)
            });
            // The hotter one may be one of its own.
            let hotter =
                hotter.map(|(_, it)| it.1).filter(|it| !forest.outwards(it.looped.id).any(|it| it == id));
            hotter.map(|it| {
                Hindrance::Cost.because(format!("it does far less than the loop at {}", it.place()))
            })
        };
        cold.extend(refusal.map(|it| (id, it.at(site.place()))));
    }
    cold
}

/// Of the loops around it only one counts, since they may lie on different paths.
fn heat(forest: &LoopForest, site: &LoopSite) -> Option<Heat> {
    if is_taken(site) {
        return Some(OF_TAKEN);
    }
    let work = &site.looped.plan()?.work;
    let trips = |id: LoopId| forest.site(id).and_then(|it| it.looped.plan()?.work.constant_trips);
    let guessed = |id: &LoopId| trips(*id).map_or(GUESSED_TRIPS, |it| it as f64);
    let around = forest.may_run_around(site.looped.id);
    let repeats = around.iter().map(guessed).fold(1.0, f64::max);
    let unknown = usize::from(work.constant_trips.is_none())
        + usize::from(around.iter().any(|it| trips(*it).is_none()));
    Some(Heat {
        guess: repeats * guessed(&site.looped.id) * work.guess as f64,
        degree: work.factors.len() + unknown,
    })
}

fn is_taken(site: &LoopSite) -> bool {
    site.looped.left_alone().is_some_and(|it| it.cause == Hindrance::Taken) && site.parent.is_none()
}

/// A call, or an inner loop whose trips are not known, could hide any amount of work.
fn is_light(site: &LoopSite) -> bool {
    !any_expr(Node::Stmt(site.stmt), |it| matches!(it.kind, ExprKind::Call { .. }))
        && site.looped.plan().is_some_and(|it| !it.work.uneven || !it.work.factors.is_empty())
}

/// Those that `main` comes to under no `if`. Any other may belong to one of several things that the program can do.
fn unconditional_loops(program: &Program) -> BTreeSet<LoopId> {
    let mut loops = BTreeSet::new();
    let mut bodies = BTreeMap::<&str, Vec<_>>::new();
    for unit in &program.units {
        for function in unit.functions() {
            bodies.entry(&unit.symbols[function.symbol].name).or_default().push((unit, &function.body));
        }
    }
    let mut pending = bodies.remove("main").unwrap_or_default();
    while let Some((unit, body)) = pending.pop() {
        Node::Stmt(body).walk_while(&mut |node| match node {
            Node::Stmt(stmt) => {
                loops.extend(stmt.as_loop().map(|it| it.id));
                // What is parallel already stands behind tests of ours.
                if stmt.as_claim().is_some() {
                    node.walk(&mut |inner| loops.extend(as_loop(inner)));
                }
                !matches!(stmt.kind, StmtKind::If { .. } | StmtKind::Switch { .. })
            }
            Node::Expr(expr) => {
                let callee = expr.as_name().and_then(|it| bodies.remove(unit.symbols[it].name.as_str()));
                pending.extend(callee.into_iter().flatten());
                !matches!(expr.kind, ExprKind::Conditional { .. })
            }
        });
    }
    loops
}

fn as_loop(node: Node) -> Option<LoopId> {
    let Node::Stmt(stmt) = node else { return None };
    stmt.as_loop().map(|it| it.id)
}

/// The names of those that the program may come to. `None` if other code may call any.
fn called_functions(program: &Program) -> Option<BTreeSet<&str>> {
    if program.mains().is_empty()
        || program.units.iter().any(|it| it.has_unseen_callers || !it.unread.is_empty())
    {
        return None;
    }
    let mut named = BTreeMap::<&str, Vec<&str>>::new();
    for unit in &program.units {
        for item in &unit.items {
            let mut holder = "main";
            if let Stmt { kind: StmtKind::Function(function), .. } =
                item.as_claim().map_or(item, |it| &it.body)
            {
                let symbol = &unit.symbols[function.symbol];
                let is_root = symbol.has_attribute("constructor") || symbol.has_attribute("destructor");
                holder = if is_root { holder } else { &symbol.name };
                named.entry("main").or_default().extend(is_root.then_some(symbol.name.as_str()));
            }
            let names = named_in(Node::Stmt(item)).into_iter().map(|it| unit.symbols[it].name.as_str());
            named.entry(holder).or_default().extend(names);
        }
    }
    let mut called = BTreeSet::new();
    let mut pending = vec!["main"];
    while let Some(name) = pending.pop() {
        if called.insert(name) {
            pending.extend(named.get(name).into_iter().flatten());
        }
    }
    Some(called)
}
