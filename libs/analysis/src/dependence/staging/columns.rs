//! The accesses to one table that the statement graph keeps apart in all iterations, as `t[k * width + d]` and
//! `t[best * width + dimensions]`. They are to a flat array what members are to an array of structs.

use super::graph::{Graph, Sums};
use super::iteration::Iteration;
use super::{QUESTIONS, Traced};
use crate::constants::NamedConstant;
use crate::dependence::alias::{self, Aliasing};
use crate::dependence::context::Context;
use crate::dependence::guard::Guard;
use crate::dependence::references::ReferenceGroups;
use crate::dependence::scope::LoopScope;
use crate::dependence::{DependenceAnalysis, generalise, plan, rows};
use crate::prove::Meeting;
use crate::symbolic::{Access, Part, Varying, plain_initial};
use ctree::facts::Check;
use ctree::{Expr, ExprKind, LoopSite, SymbolId};
use std::collections::{BTreeMap, BTreeSet};

/// Of the pairs that only the sizes could keep apart.
const MOST_TO_EXAMINE: usize = 60;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Operand {
    Lvalue(*const Expr),
    /// What the library reaches through it.
    Argument(*const Expr),
}

impl Operand {
    fn of(access: &Access) -> Option<Operand> {
        match (access.location.expr?.without_parens(), access.argument) {
            (Expr { kind: ExprKind::Call { arguments, .. }, .. }, Some(at)) => {
                Some(Operand::Argument(arguments.get(at)?))
            }
            (lvalue, None) => Some(Operand::Lvalue(lvalue)),
            _ => None,
        }
    }
}

/// The operands that are apart from the same others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Column {
    number: u32,
    /// A bit for each of those others' columns.
    apart: u64,
}

impl Column {
    /// It says nothing of two that only read.
    pub fn is_apart_from(self, other: Column) -> bool {
        self.apart >> other.number & 1 == 1
    }
}

pub struct Columns {
    of: BTreeMap<Operand, Column>,
    /// What must hold on entry, in an order that is safe to evaluate.
    pub conditions: Vec<Expr>,
    /// Whether those speak of the values after the loop's first clause, and not before it.
    pub follows_first_clause: bool,
    /// The named constants that the proof has as numbers.
    pub pinned: BTreeSet<NamedConstant>,
}

impl Columns {
    pub fn of_lvalue(&self, lvalue: &Expr) -> Option<Column> {
        self.of.get(&Operand::Lvalue(lvalue.without_parens())).copied()
    }

    pub fn of_argument(&self, argument: &Expr) -> Option<Column> {
        self.of.get(&Operand::Argument(argument)).copied()
    }
}

impl<'p> DependenceAnalysis<'_, 'p> {
    /// `None` if there are none.
    pub fn columns(&self, site: LoopSite<'p>) -> Option<Columns> {
        let scope = LoopScope::new(self.whole, self.unit, site);
        let with = |varying| {
            let Traced { found, pinned } = self.with_scenes(&scope, varying, columns)?;
            Some(Columns { pinned: &pinned | &found.pinned, ..found })
        };
        let configured = with(Varying::Nothing)?;
        let general = (!configured.pinned.is_empty()).then(|| with(Varying::ALL)).flatten();
        Some(general.filter(|it| it.of == configured.of).unwrap_or(configured))
    }
}

fn columns(cx: &mut Context) -> Option<Columns> {
    // A summary stands for accesses that the trace may also have in full, from another call.
    let is_summarised = |it: &Access| it.summarises.is_some();
    (!cx.trace.accesses.iter().any(is_summarised) && cx.trace.skipped_calls.is_empty()).then_some(())?;
    // A plain first clause is part of the trace, which must not miss what it changes behind a pointer.
    let settings = plain_initial(cx.site.looped);
    let is_addressed = |it: &(SymbolId, &Expr)| cx.whole.pointers.is_addressed(cx.scope.object(it.0));
    (!settings.iter().flatten().any(is_addressed)).then_some(())?;
    cx.prover.start_loop(QUESTIONS);
    let groups = ReferenceGroups::of(cx, false);
    let mut guard = Guard::default();
    let graph = Graph::of(cx, &Iteration::of(cx)?, &groups, &mut guard, Sums::Ordered)?;
    let apart = pairs_apart(cx, &groups, &graph, &mut guard);
    let of = numbered(&operands_apart(cx, &apart))?;

    let assumptions = plan::assumptions(cx, &groups, &[]);
    guard.prepend(|guard| plan::require_no_wrapping(cx, guard, assumptions)).is_none().then_some(())?;
    let mut conditions = guard.conditions_on_constants(cx)?;
    for check in guard.to_checks(cx) {
        let Check::Holds { condition } = check else { return None };
        conditions.push(condition);
    }
    conditions.extend(rows::tests(cx)?);
    Some(Columns {
        of,
        conditions,
        follows_first_clause: settings.is_none(),
        pinned: generalise::constants_in_layouts(cx),
    })
}

/// The accesses to one table that never meet, in both orders. It adds the sizes that they need to the guard.
fn pairs_apart(
    cx: &mut Context,
    groups: &ReferenceGroups,
    graph: &Graph,
    guard: &mut Guard,
) -> BTreeSet<(usize, usize)> {
    let mut apart = BTreeSet::new();
    let mut examined = 0;
    for pair in alias::pairs(cx, groups, &Vec::from_iter(groups.ids())) {
        let Aliasing::Same(slots) = pair.aliasing else { continue };
        let [writes, others] = pair.groups.map(|it| &groups[it].members);
        for (a, b) in writes.iter().flat_map(|a| others.iter().map(|b| (*a, *b))) {
            let [first, second] = [a, b].map(|it| cx.access(it));
            let meeting = Meeting { first: first.span(), second: second.span(), slots: slots.clone() };
            let is_table = first.offset.as_constant().is_none() || second.offset.as_constant().is_none();
            let may_part = is_table && first.offset != second.offset && examined < MOST_TO_EXAMINE;
            examined += usize::from(may_part && graph.may_meet(a, b));
            if !graph.may_meet(a, b) || may_part && guard.require_never(cx, &meeting).is_some() {
                apart.extend([(a, b), (b, a)]);
            }
        }
    }
    apart
}

/// For each operand, those from which it is apart wherever it is evaluated.
fn operands_apart(cx: &Context, apart: &BTreeSet<(usize, usize)>) -> BTreeMap<Operand, BTreeSet<Operand>> {
    let mut accesses = BTreeMap::<Operand, Vec<usize>>::new();
    for (at, access) in cx.trace.accesses.iter().enumerate().filter(|it| it.1.part != Part::Initial) {
        Operand::of(access).into_iter().for_each(|it| accesses.entry(it).or_default().push(at));
    }
    // What an iteration has allocated may be part of the table in a later one.
    for own in cx.trace.own_accesses.iter().filter_map(Operand::of) {
        accesses.remove(&own);
    }
    let are_apart = |first: &[usize], second: &[usize]| {
        let pairs = first.iter().flat_map(|a| second.iter().map(|b| (*a, *b)));
        let mut conflicts =
            pairs.filter(|(a, b)| cx.access(*a).is_write || cx.access(*b).is_write).peekable();
        conflicts.peek().is_some() && conflicts.all(|it| apart.contains(&it))
    };
    let others = |own: &[usize]| {
        BTreeSet::from_iter(accesses.iter().filter(|it| are_apart(own, it.1)).map(|it| *it.0))
    };
    accesses.iter().map(|(operand, own)| (*operand, others(own))).filter(|it| !it.1.is_empty()).collect()
}

/// `None` if there are none, or too many.
fn numbered(apart: &BTreeMap<Operand, BTreeSet<Operand>>) -> Option<BTreeMap<Operand, Column>> {
    let classes = Vec::from_iter(BTreeSet::from_iter(apart.values()));
    (1..=u64::BITS as usize).contains(&classes.len()).then_some(())?;
    let number = |operand: &Operand| classes.partition_point(|it| **it < apart[operand]) as u32;
    let column = |(operand, others): (&Operand, &BTreeSet<Operand>)| {
        let apart = others.iter().fold(0, |bits, other| bits | 1 << number(other));
        (*operand, Column { number: number(operand), apart })
    };
    Some(apart.iter().map(column).collect())
}
