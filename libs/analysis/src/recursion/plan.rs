//! Accounts for everything that a recursion's calls write, and puts together what it takes to run them as tasks.

use super::effects::{Effect, Effects};
use super::family::Family;
use super::groups::{self, Groups, Planner, Shared};
use super::preconditions::{self, Summaries};
use super::privates::{Finder, Found};
use super::regions::{Region, Subject, instance};
use super::run::{Base, Poly};
use super::trees::{self, Tree};
use super::{Obstacle, Roots, order};
use crate::whole::{Location, ObjectId};
use ctree::recursion::{Footprint, Interval, Member, Private, Size, TaskPlan};
use ctree::syntax::{any_stmt, named_in};
use ctree::{Node, Type};
use std::collections::{BTreeMap, BTreeSet};

pub struct Planned<'p> {
    pub groups: BTreeMap<ObjectId, Groups<'p>>,
    pub plan: TaskPlan,
    /// What its calls rely on, in words, and whether some of that is tested at run time.
    pub reason: String,
    pub is_guarded: bool,
}

struct Account<'a, 'p> {
    effects: &'a Effects<'a, 'p>,
    tree: Option<&'a Tree>,
    privates: Vec<(Found, Private)>,
    summaries: Summaries,
}

pub fn plan<'p>(family: &Family<'_, 'p>, roots: &Roots<'p>) -> Result<Planned<'p>, Obstacle> {
    let order = order::check(family)?;
    if let Some(function) = family.own.iter().find(|it| !can_be_task(family, **it)) {
        let reason = "is in another file, or has a variable number of arguments or arrays of variable length";
        return Err(Obstacle::new(format!("`{}` {reason}", family.name(*function))));
    }
    let effects = Effects::of(family)?;
    if let Some((_, effect, location)) =
        effects.own().find(|it| it.1.base == Base::Unknown && effects.is_contested(it.1))
    {
        let verb = if effect.is_write() { "write" } else { "read what another writes" };
        return Err(Obstacle::at(
            family,
            location,
            format!("a call may {verb} through a pointer whose origin is not known"),
        ));
    }
    let tree = trees::find(&effects, order.may_exit)?;
    // A proof that takes named constants as unknowns holds for other builds too.
    let first = attempt(&effects, roots, tree.as_ref(), &order);
    if first.is_ok() || !family.has_named_constants() || family.is_exhausted() {
        return first;
    }
    family.uses_values.set(true);
    attempt(&effects, roots, tree.as_ref(), &order)
}

/// Its arguments must fit into a struct.
fn can_be_task(family: &Family, function: ObjectId) -> bool {
    let definition = family.definition(function);
    let unit = family.unit();
    definition.unit == family.unit_index
        && matches!(
            unit.types.resolve(unit.symbols[definition.function.symbol].ty),
            Type::Function { variadic: false, .. }
        )
        && definition.function.parameters.iter().all(|it| {
            let mut layers =
                std::iter::successors(Some(unit.symbols[it.symbol].ty), |it| unit.types.pointee(*it));
            !layers.any(|it| {
                matches!(unit.types.resolve(it), Type::Array { length: ctree::Length::Variable, .. })
            })
        })
}

fn attempt<'p>(
    effects: &Effects<'_, 'p>,
    roots: &Roots<'p>,
    tree: Option<&Tree>,
    order: &order::Order,
) -> Result<Planned<'p>, Obstacle> {
    let family = effects.family;
    let account = Account::of(effects, roots, tree);
    let ordered = with_callers(family, order.ordered.clone());
    let has_open_loop = |it: &ObjectId| {
        family.whole.objects[*it]
            .definitions()
            .any(|it| any_stmt(Node::Stmt(&it.function.body), order::is_open_loop))
    };
    let unending = with_callers(family, family.reach.iter().copied().filter(has_open_loop).collect());
    let shared = Shared {
        effects,
        unending: order.may_exit.then_some(&unending),
        privates: account.privates.iter().map(|it| it.0.base.clone()).collect(),
        counters: account
            .privates
            .iter()
            .flat_map(|(it, _)| it.counters.iter().map(|counter| (it.base.clone(), counter.clone())))
            .collect(),
        tree,
        ordered: &ordered,
    };
    let is_member =
        |it: &ObjectId| family.own.contains(it) || can_be_task(family, *it) && account.is_bounded(*it);
    let mut members = BTreeSet::from_iter(family.recursive().filter(is_member));
    let (groups, mut plan) = loop {
        let (groups, plan) = split(&shared, &members);
        let known = members.len();
        // Another recursion's calls are tasks only where those of the members lead to it.
        let leads_there = |callee: &ObjectId| {
            groups.iter().any(|(caller, it)| caller != callee && calls(family, it).contains(callee))
        };
        members.retain(|it| {
            family.own.contains(it)
                || leads_there(it) && groups[it].siblings.iter().any(|it| it.split.is_ok())
        });
        if members.len() == known {
            break (groups, plan);
        }
    };
    for (function, at) in members.iter().zip(0..) {
        plan.members[at].regions = account.footprints(*function, &plan)?;
        let is_needed = !plan.members[at].regions.is_empty()
            || account.privates.iter().any(|it| matches!(it.1.size, Size::Prefix { .. }));
        let precondition =
            account.summaries.preconditions.get(function).into_iter().flatten().filter(|_| is_needed);
        // A fact about pointers is in elements.
        let in_bytes =
            |fact: &Poly| family.sum(&(fact * fact.atoms().map(|it| account.unit_of(it)).max().unwrap_or(1)));
        plan.members[at].precondition = precondition
            .map(in_bytes)
            .collect::<Option<_>>()
            .ok_or_else(|| Obstacle::new("its bounds cannot be written in C"))?;
    }
    plan.privates = account.privates.iter().map(|it| it.1.clone()).collect();
    plan.copied = copied(family, &plan.privates, &order.ordered)?;
    plan.roots = roots.all.iter().map(|it| it.0.clone()).collect();
    plan.is_ordered = !order.ordered.is_empty();
    plan.may_exit = order.may_exit;
    plan.inspector = tree.and_then(|it| it.inspector.clone());
    plan.constants = constants(family, &plan, tree)?;
    let (reason, is_guarded) = account.describe(&plan);
    Ok(Planned { groups, plan, reason, is_guarded })
}

fn calls(family: &Family, groups: &Groups) -> BTreeSet<ObjectId> {
    let split = groups.siblings.iter().filter(|it| it.split.is_ok()).flat_map(|it| &it.calls);
    split.chain(&groups.lone_calls).filter_map(|it| family.callee(family.unit_index, it)).collect()
}

fn split<'p>(
    shared: &Shared<'_, 'p>,
    members: &BTreeSet<ObjectId>,
) -> (BTreeMap<ObjectId, Groups<'p>>, TaskPlan) {
    let family = shared.effects.family;
    let mut plan = TaskPlan::default();
    let mut all = BTreeMap::new();
    for &function in members {
        // Bases that are parameters mean something else in another recursion.
        let is_own = family.own.contains(&function);
        let statics = |it: &Base| is_own || !matches!(it, Base::Parameter(_));
        let own = Shared {
            privates: shared.privates.iter().filter(|it| statics(it)).cloned().collect(),
            counters: shared.counters.iter().filter(|it| statics(&it.0)).cloned().collect(),
            tree: shared.tree.filter(|_| is_own),
            ..*shared
        };
        let planner = Planner::new(&own, function, members);
        let groups = groups::find(family, function, members, &|stmts| planner.split(stmts));
        plan.members.push(Member {
            function: family.definition(function).function.symbol,
            precondition: Vec::new(),
            regions: Vec::new(),
            splits: groups.siblings.iter().filter_map(|it| it.split.clone().ok()).collect(),
            lone_calls: groups.lone_calls.iter().map(|it| planner.number(Node::Expr(it))).collect(),
        });
        all.insert(function, groups);
    }
    (all, plan)
}

fn with_callers(family: &Family, functions: BTreeSet<ObjectId>) -> BTreeSet<ObjectId> {
    let callers = functions.iter().flat_map(|it| family.whole.summaries.callers_of(*it));
    callers.chain(functions.iter().copied()).filter(|it| family.reach.contains(it)).collect()
}

/// The functions that name a private variable or keep an order, and their callers.
fn copied(
    family: &Family,
    privates: &[Private],
    ordered: &BTreeSet<ObjectId>,
) -> Result<Vec<ctree::SymbolId>, Obstacle> {
    let whole = family.whole;
    let holders = Vec::from_iter(privates.iter().map(|it| whole.objects.of(family.unit_index, it.holder)));
    let names_one = |function: &ObjectId| {
        let mut named = whole.objects[*function].definitions().flat_map(|it| {
            named_in(Node::Stmt(&it.function.body))
                .into_iter()
                .map(move |symbol| whole.objects.of(it.unit, symbol))
        });
        named.any(|it| holders.contains(&it) && whole.objects[it].frame.is_none())
    };
    let changed = with_callers(
        family,
        family.reach.iter().copied().filter(names_one).chain(ordered.iter().copied()).collect(),
    );
    let symbol = |function: ObjectId| {
        let is_fit = whole.objects.body(function).is_some()
            && can_be_task(family, function)
            && !whole.pointers.is_addressed(function);
        let reason = "would need a copy for its output or its counters, and is in another file or is called through a pointer";
        if is_fit {
            Ok(family.definition(function).function.symbol)
        } else {
            Err(Obstacle::new(format!("`{}` {reason}", family.name(function))))
        }
    };
    changed.into_iter().map(symbol).collect()
}

fn constants(
    family: &Family,
    plan: &TaskPlan,
    tree: Option<&Tree>,
) -> Result<Vec<ctree::facts::Constant>, Obstacle> {
    let mut all = family.fixed.borrow().clone();
    let has_extents = plan.members.iter().any(|it| it.regions.len() > usize::from(tree.is_some()))
        || plan.privates.iter().any(|it| matches!(it.size, Size::Prefix { .. }));
    for constant in family.in_layouts.borrow().iter().filter(|_| has_extents) {
        all.insert(
            constant.clone().ok_or_else(|| {
                Obstacle::new("the size of an array depends on a macro that cannot be tested")
            })?,
        );
    }
    Ok(all.into_iter().collect())
}

impl<'a, 'p> Account<'a, 'p> {
    fn of(effects: &'a Effects<'a, 'p>, roots: &Roots<'p>, tree: Option<&'a Tree>) -> Account<'a, 'p> {
        let family = effects.family;
        let finder = Finder { effects, roots };
        let found = finder.find();
        let mut account = Account { effects, tree, privates: Vec::new(), summaries: Summaries::default() };
        let is_settled =
            |it: &Found| !it.may_be_region(effects) && finder.private(it, &account.summaries).is_some();
        let settled = Vec::from_iter(found.iter().filter(|it| is_settled(it)).map(|it| it.base.clone()));
        let is_open = |(function, base, _): &Subject| {
            !settled.contains(base) || matches!(base, Base::Parameter(_)) && !family.own.contains(function)
        };
        let subjects = Vec::from_iter(
            family.recursive().flat_map(|it| account.subjects(it).into_keys()).filter(is_open),
        );
        if subjects.iter().any(|it| family.own.contains(&it.0)) {
            account.summaries = preconditions::summarise(effects, &subjects);
        }
        for found in found {
            let is_divided = |is_write| account.is_divided(&(family.own[0], found.base.clone(), is_write));
            if !(found.may_be_region(effects) && is_divided(true)) {
                account
                    .privates
                    .extend(finder.private(&found, &account.summaries).map(|private| (found, private)));
            }
        }
        account
    }

    fn unit_of(&self, atom: super::run::Atom) -> i128 {
        if let super::run::Atom::Value(variable) = atom { self.effects.family.unit_of(variable) } else { 1 }
    }

    /// What the function may share with a sibling, other than through a tree.
    fn subjects(&self, function: ObjectId) -> BTreeMap<Subject, (&Effect<'p>, Location<'p>)> {
        let effects = self.effects;
        let is_own = effects.family.own.contains(&function);
        let writers = Vec::from_iter(effects.family.recursive());
        let is_shared = |it: &Effect| {
            if is_own {
                effects.is_contested(it) && !self.tree.is_some_and(|tree| tree.has(&it.base))
            } else {
                effects.is_written_by(&writers, it)
            }
        };
        let shared = effects.of_function(function).iter().filter(|it| is_shared(it.0));
        let all = shared.map(|(it, location)| {
            ((function, effects.class(function, &it.base), it.is_write()), (it, *location))
        });
        all.filter(|((_, base, _), _)| {
            !is_own || effects.family.holder(function, base).is_some() || matches!(base, Base::Below(_))
        })
        .collect()
    }

    fn is_private(&self, (function, base, _): &Subject) -> bool {
        let is_comparable = self.effects.family.own.contains(function) || !matches!(base, Base::Parameter(_));
        is_comparable && self.privates.iter().any(|it| it.0.base == *base)
    }

    fn region(&self, subject: &Subject) -> Option<&Region> {
        self.summaries
            .regions
            .get(subject)
            .filter(|it| it.is_bounded() && self.effects.family.holder(subject.0, &subject.1).is_some())
    }

    /// For a function of another recursion. Private memory that it gets through a parameter is not copied for it.
    fn is_bounded(&self, function: ObjectId) -> bool {
        self.privates.is_empty() && self.subjects(function).keys().all(|it| self.region(it).is_some())
    }

    /// Whether the calls can have different parts: in some dimension, neither end is the same for all of them.
    fn is_divided(&self, subject: &Subject) -> bool {
        let effects = self.effects;
        let Some(region) = self.region(subject) else { return false };
        let origin = effects.family.origin(subject.0, &subject.1).unwrap_or_default();
        let moves = |bound: &Poly| {
            effects.own_calls().any(|(_, call)| {
                call.callee != subject.0 || instance(effects, call, bound).as_ref() != Some(bound)
            })
        };
        let has_moving = |side: usize| region.bounds[side].iter().any(moves);
        moves(&origin) || has_moving(0) && has_moving(1) || has_moving(2) && has_moving(3)
    }

    /// Whether each task gets a copy of what the parameter points to.
    fn is_lent(&self, (function, base, _): &Subject, plan: &TaskPlan) -> bool {
        let family = self.effects.family;
        let Base::Parameter(at) = base else { return false };
        let mut lent = Vec::new();
        for member in &plan.members {
            let nodes = family.unit().function(member.function).map(|it| it.nodes()).unwrap_or_default();
            let calls_it = |at: u32| matches!(nodes[at as usize], Node::Expr(call) if family.callee(family.unit_index, call) == Some(*function));
            let forks = member.splits.iter().flat_map(|it| &it.batches).flat_map(|it| &it.forks);
            lent.extend(
                forks
                    .filter(|it| calls_it(it.call))
                    .map(|fork| fork.loans.iter().any(|it| it.argument == *at as u64)),
            );
        }
        !lent.is_empty() && !lent.contains(&false)
    }

    fn footprints(&self, function: ObjectId, plan: &TaskPlan) -> Result<Vec<Footprint>, Obstacle> {
        let family = self.effects.family;
        let is_own = family.own.contains(&function);
        let mut all = Vec::new();
        if let Some(tree) = self.tree.filter(|_| is_own) {
            // Two calls may be given one child.
            let bytes = Interval {
                starts: vec![Default::default()],
                ends: family.sum(&1.into()).into_iter().collect(),
            };
            let origin = family.definition(function).function.parameters[tree.parameter].symbol;
            all.push(Footprint { origin, is_pointer: true, is_write: true, bytes, stride: None, rows: None });
        }
        let mut subjects = Vec::from_iter(self.subjects(function));
        subjects.sort_by_key(|it| !it.0.2);
        for (subject, (_, location)) in
            subjects.into_iter().filter(|it| !self.is_private(&it.0) && !self.is_lent(&it.0, plan))
        {
            let footprint =
                self.footprint(&subject).filter(|_| !is_own || !subject.2 || self.is_divided(&subject));
            let footprint =
                footprint.ok_or_else(|| Obstacle::at(family, location, self.failure(&subject)))?;
            if !all.contains(&Footprint { is_write: true, ..footprint.clone() }) {
                all.push(footprint);
            }
        }
        Ok(all)
    }

    fn footprint(&self, subject: &Subject) -> Option<Footprint> {
        let family = self.effects.family;
        let region = self.region(subject)?;
        let sums =
            |side: usize| region.bounds[side].iter().map(|it| family.sum(it)).collect::<Option<Vec<_>>>();
        let interval = |side: usize| Some(Interval { starts: sums(side)?, ends: sums(side + 1)? });
        let (stride, rows) = match &region.stride {
            Some(stride) => (Some(family.sum(stride)?), Some(interval(2)?)),
            None => (None, None),
        };
        let origin = family.symbol(family.holder(subject.0, &subject.1)?)?;
        Some(Footprint {
            origin,
            is_pointer: !matches!(subject.1, Base::Static(_)),
            is_write: subject.2,
            bytes: interval(0)?,
            stride,
            rows,
        })
    }

    fn failure(&self, subject: &Subject) -> String {
        let family = self.effects.family;
        let Some(holder) = family.holder(subject.0, &subject.1) else {
            return "calls may meet in memory that they load pointers to".to_owned();
        };
        let name = family.name(holder);
        match subject {
            _ if family.is_exhausted() => {
                format!("it takes too long to work out which parts of `{name}` the calls touch")
            }
            (_, Base::Static(_), _) if family.scalar_of(holder).is_some() => {
                format!("a call may use the `{name}` that an earlier one has left")
            }
            (.., true) => {
                format!("calls may write the same part of `{name}`, and are not known to undo that")
            }
            _ => format!("a call may read any part of `{name}`, which others may write"),
        }
    }

    fn describe(&self, plan: &TaskPlan) -> (String, bool) {
        let unit = self.effects.family.unit();
        let names = |symbols: BTreeSet<ctree::SymbolId>| {
            let names = BTreeSet::from_iter(symbols.iter().map(|it| format!("`{}`", unit.symbols[*it].name)));
            Vec::from_iter(names).join(", ")
        };
        let holders = |is_counted: bool| {
            names(
                self.privates
                    .iter()
                    .filter(|it| it.0.is_only_counted() == is_counted)
                    .map(|it| it.1.holder)
                    .collect(),
            )
        };
        let own = plan.members.iter().filter(|it| {
            self.effects
                .family
                .own
                .contains(&self.effects.family.whole.objects.of(self.effects.family.unit_index, it.function))
        });
        let regions = names(
            own.flat_map(|it| it.regions.iter().skip(usize::from(self.tree.is_some())))
                .filter(|it| it.is_write)
                .map(|it| it.origin)
                .collect(),
        );
        let mut parts = Vec::new();
        parts.extend(self.tree.map(|it| {
            match it.inspector {
                Some(_) => {
                    "each call changes only its own node, and a walk beforehand tells that no node is shared"
                        .to_owned()
                }
                None => "each call changes only its own node, and the nodes are built as a tree".to_owned(),
            }
        }));
        parts.extend((!regions.is_empty()).then(|| {
            format!("each call keeps to its own part of {regions}, and waits for any whose part it meets")
        }));
        parts.extend(
            Some(holders(false))
                .filter(|it| !it.is_empty())
                .map(|it| format!("each task gets a copy of {it}")),
        );
        parts.extend(
            Some(holders(true)).filter(|it| !it.is_empty()).map(|it| format!("the tasks count {it} apart")),
        );
        if parts.is_empty() {
            parts.push("the calls write nothing that they share".to_owned());
        }
        parts.extend(plan.is_ordered.then(|| "output keeps its order".to_owned()));
        let is_guarded = !regions.is_empty()
            || plan.inspector.is_some()
            || plan.privates.iter().any(|it| it.must_be_blank);
        (parts.join("; "), is_guarded)
    }
}
