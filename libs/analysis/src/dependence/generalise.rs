//! Makes a loop's plan hold for other values of its named constants, or else lists the values that it needs.
//!
//! The loop is analysed again with the constants as unknowns. If that gives a plan of the same outline, it is
//! the plan. If not, the small constants, which tend to be steps and distances, keep their values and the sizes
//! get another try.

use super::context::Context;
use super::privatization::Privatized;
use super::scope::LoopScope;
use super::{AnalysedLoop, DependenceAnalysis};
use crate::constants::NamedConstant;
use crate::symbolic::Varying;
use ctree::facts::{Cause, Check, LoopFacts, Plan, Privatization, Role, Subject};
use ctree::{Expr, Node};
use std::collections::BTreeSet;

const TRIES: [Varying; 3] = [Varying::ALL, Varying::Above(16), Varying::Above(256)];

/// What the plan for other values must have in common with the one for the present values.
#[derive(Clone, Copy, PartialEq)]
pub enum Kept {
    Proof,
    /// Only how the loop counts, and which variables each iteration has to itself.
    Variables,
}

impl<'p> DependenceAnalysis<'_, 'p> {
    pub(super) fn generalise(
        &self,
        scope: &LoopScope<'_, 'p>,
        configured: AnalysedLoop,
        kept: Kept,
    ) -> AnalysedLoop {
        let mut left_to_vary = usize::MAX;
        for varying in TRIES {
            let count =
                configured.constants.iter().filter(|it| it.value.is_some() && varying.includes(it)).count();
            if count == 0 || std::mem::replace(&mut left_to_vary, count) == count {
                continue;
            }
            let general = self.trace_and_analyse(scope, varying);
            if is_as_good(&general, &configured, kept) {
                return listing_constants(adopt(general, configured, kept), varying);
            }
        }
        listing_constants(configured, Varying::Nothing)
    }
}

fn is_as_good(general: &AnalysedLoop, configured: &AnalysedLoop, kept: Kept) -> bool {
    let (Some(new), Some(old)) = (&general.facts.plan, &configured.facts.plan) else { return false };
    let is_alike = |(a, b): (&Privatization, &Privatization)| a.name == b.name && a.role == b.role;
    if kept == Kept::Variables {
        let scratch = |plan: &Plan| {
            let own = plan.copies.iter().filter(|it| it.role == Role::SCRATCH);
            BTreeSet::from_iter(own.map(|it| it.name.clone()))
        };
        let rules_out = |facts: &LoopFacts| rules_out_effects(facts) && facts.verdict.is_independent();
        return scratch(old).is_subset(&scratch(new))
            && new.is_countable() == old.is_countable()
            && new.inductions.len() == old.inductions.len()
            && rules_out(&general.facts) == rules_out(&configured.facts);
    }
    let memory_checks =
        |plan: &Plan| plan.guard.iter().filter(|it| !matches!(it, Check::Holds { .. })).count();
    general.on_constants.is_some()
        && (new.strategy, new.canonical, new.skew) == (old.strategy, old.canonical, old.skew)
        && new.guard.is_empty() >= old.guard.is_empty()
        && memory_checks(new) == memory_checks(old)
        && new.assistance.is_some() == old.assistance.is_some()
        && new.copies.len() == old.copies.len()
        && new.copies.iter().zip(&old.copies).all(is_alike)
}

fn rules_out_effects(facts: &LoopFacts) -> bool {
    facts.obstacles.iter().any(|it| it.guarded && matches!(it.cause, Cause::Effect { .. }))
}

/// The general plan, with the verdict and the estimates for the present values.
fn adopt(mut general: AnalysedLoop, configured: AnalysedLoop, kept: Kept) -> AnalysedLoop {
    let (Some(mut plan), Some(old)) = (general.facts.plan.take(), &configured.facts.plan) else {
        return configured;
    };
    plan.work = old.work.clone();
    if kept == Kept::Variables {
        plan = Plan { trips: plan.trips, inductions: plan.inductions, ..old.clone() };
        return AnalysedLoop {
            facts: LoopFacts { plan: Some(plan), ..configured.facts },
            frozen: BTreeSet::new(),
            ..general
        };
    }
    // Whether a variable is private may rest on a path that a condition rules out.
    let is_plain = |copy: &Privatization| matches!(copy.subject, Subject::Named { .. });
    let suits_one_thread =
        plan.copies.is_empty() || !rules_out_effects(&general.facts) && plan.copies.iter().all(is_plain);
    let conditions = general.on_constants.take().unwrap_or_default();
    let names_its_constants = conditions.is_empty()
        && general.facts.verdict == configured.facts.verdict
        && general.facts.obstacles.len() == configured.facts.obstacles.len();
    if suits_one_thread && plan.assistance.is_none() {
        plan.sizes.splice(0..0, conditions);
    } else {
        plan.guard.splice(0..0, conditions.into_iter().map(|condition| Check::Holds { condition }));
    }
    if !names_its_constants {
        general.facts = configured.facts;
    }
    general.facts.plan = Some(plan);
    general
}

fn listing_constants(mut analysed: AnalysedLoop, varying: Varying) -> AnalysedLoop {
    let fixed = analysed.constants.iter().filter(|it| !varying.includes(it)).chain(&analysed.frozen);
    let constants = BTreeSet::from_iter(fixed.filter_map(NamedConstant::to_test));
    if let Some(plan) = &mut analysed.facts.plan {
        plan.constants = Vec::from_iter(constants);
    }
    analysed
}

/// The constants behind sizes and offsets that a plan has as numbers: those of structs, and of variables
/// that are copied whole.
pub fn layout_constants(cx: &Context, copies: &[Privatized], facts: &LoopFacts) -> BTreeSet<NamedConstant> {
    let Some(plan) = facts.plan.as_ref().filter(|plan| plan.strategy.is_proved()) else {
        return BTreeSet::new();
    };
    let units = &cx.whole.program.units;
    let mut lengths: Vec<(usize, &Expr)> = Vec::new();
    let checks_memory = plan.guard.iter().any(|check| !matches!(check, Check::Holds { .. }));
    for copy in
        copies.iter().filter(|it| it.copy.role != Role::SCRATCH && (checks_memory || !it.is_combined()))
    {
        let Some(named) = copy.uses.object.and_then(|object| cx.whole.objects[object].named) else {
            continue;
        };
        let unit = &units[named.unit];
        let own =
            unit.lengths_in_type_of(named.id).into_iter().chain(unit.lengths_in_layout_of(named.symbol.ty));
        lengths.extend(own.map(|length| (named.unit, length)));
    }
    if !plan.guard.is_empty() || plan.copies.iter().any(|it| matches!(it.subject, Subject::Buffer { .. })) {
        lengths.extend(lengths_in_records(cx));
    }
    constants_in(cx, lengths)
}

/// Those behind the layouts of all the structs that the trace relies on.
pub fn constants_in_layouts(cx: &Context) -> BTreeSet<NamedConstant> {
    constants_in(cx, lengths_in_records(cx))
}

/// Those behind the lengths of the arrays in these variables' types, which a second declaration has as numbers.
/// Each comes with its unit.
pub fn constants_in_types(
    cx: &Context,
    variables: &BTreeSet<(usize, ctree::SymbolId)>,
) -> BTreeSet<NamedConstant> {
    let mut lengths = Vec::new();
    for &(index, symbol) in variables {
        let unit = &cx.whole.program.units[index];
        let ty = unit.symbols[symbol].ty;
        for layer in 0..unit.types.array_layers(ty) {
            let written = unit.written_length(ctree::LengthOwner::Variable(symbol), ty, layer);
            lengths.extend(written.map(|it| (index, &it.value)));
        }
    }
    constants_in(cx, lengths)
}

fn lengths_in_records<'p>(cx: &Context<'_, 'p>) -> Vec<(usize, &'p Expr)> {
    let units = &cx.whole.program.units;
    let of_record = |&(unit, record)| {
        let unit: usize = unit;
        units[unit].lengths_in_layout_of(record).into_iter().map(move |length| (unit, length))
    };
    cx.trace.records.iter().flat_map(of_record).collect()
}

fn constants_in(cx: &Context, lengths: Vec<(usize, &Expr)>) -> BTreeSet<NamedConstant> {
    let constants = |(unit, length)| NamedConstant::all_in(cx.whole, &cx.site, unit, Node::Expr(length));
    lengths.into_iter().flat_map(constants).collect()
}
