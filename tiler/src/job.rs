//! Takes one nest, or a few that follow each other, from their text to their new code.

use crate::apply::Rewrite;
use crate::dependences::Dependences;
use crate::extract::Constants;
use crate::indices::OverIndices;
use crate::nest::Nest;
use crate::rounding::{Pin, Rounding};
use crate::variants::{self, Proposer};
use crate::{
    Form, Options, Variant, digest, extract, extremes, guard, homes, index_set, panels, remainders, scratch,
    unsupported,
};
use analysis::constants::NamedConstant;
use analysis::memory::Memory;
use ctree::facts::Role;
use ctree::{Hindrance, LoopForest, LoopId, LoopSite, Names, Refusal};
use rewrite::assumptions::{Assumptions, Copied, Reliance, TypeReliance};
use rewrite::helpers::Helpers;
use rewrite::threads::Protections;
use rewrite::{Action, Restrictions};
use std::collections::{BTreeMap, BTreeSet};

/// With more indices in one subscript, isl's numbers grow so large that its budget bounds no time.
const MOST_COUPLED: usize = 4;

const ACTIONS: [Action; 7] = [
    Action::Edit,
    Action::EditOneUnit,
    Action::Reorder,
    Action::WriteDirectives(&[
        "omp", "parallel", "simd", "schedule", "dynamic", "nowait", "unroll", "collapse",
    ]),
    Action::StartThreads { calls_openmp: true },
    Action::WriteC99,
    Action::MoveArithmetic,
];

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Only(Variant),
    /// The one that the cost model expects most of.
    Favourite,
    All,
}

pub struct Job<'a, 'p> {
    pub memory: &'a Memory<'p>,
    pub context: &'a isl::Context,
    pub restrictions: Restrictions<'p>,
    /// These two are each unit's.
    pub names: &'a [Names],
    pub helpers: &'a [Helpers],
    pub options: &'a Options,
    /// By the outermost loop of a nest.
    pub pins: &'a BTreeMap<LoopId, Pin>,
}

impl<'p> Job<'_, 'p> {
    /// The first of the nests, fused with as many of the others as can be.
    pub fn fused(&self, nests: &[LoopSite<'p>]) -> Result<Vec<Rewrite>, Refusal> {
        let fuse = |count| self.rewrites(&nests[..count], Wanted::Only(Variant::Fused)).ok();
        let refusal = || unsupported("no loop that follows can be fused with it").at(nests[0].place());
        (2..=nests.len()).map_while(fuse).last().ok_or_else(refusal)
    }

    pub fn rewrites(&self, region: &[LoopSite<'p>], wanted: Wanted) -> Result<Vec<Rewrite>, Refusal> {
        region.iter().try_for_each(|site| self.check(site))?;
        let in_numbers = self.write(region, wanted, Constants::AsNumbers);
        let in_numbers = in_numbers.map_err(|refusal| refusal.at(region[0].place()))?;
        // The numbers decide what is worth doing. Those that are listed are not written.
        let Some(chosen) = in_numbers.first().filter(|it| !it.frozen.is_empty() && wanted != Wanted::All)
        else {
            return Ok(in_numbers);
        };
        Ok(self.write(region, Wanted::Only(chosen.variant), Constants::ByName).unwrap_or(in_numbers))
    }

    /// Works out what a rewrite takes for granted about the build, and what its seal covers.
    pub fn complete(&self, forest: &LoopForest<'p>, rewrite: &mut Rewrite) {
        let region = Vec::from_iter(rewrite.roots.iter().filter_map(|root| forest.site(*root)));
        let mut constants = BTreeSet::from_iter(rewrite.frozen.iter().filter_map(NamedConstant::to_test));
        let mut pending = region.clone();
        while let Some(site) = pending.pop() {
            pending.extend(forest.children(site.looped.id));
            // The model has taken over what the plan says of private variables.
            let has_private =
                site.looped.plan().is_some_and(|it| it.copies.iter().any(|it| it.role == Role::SCRATCH));
            if has_private {
                constants.extend(self.memory.facts(site).plan.into_iter().flat_map(|plan| plan.constants));
            }
        }
        let configuration = &self.restrictions.configuration;
        let reliance = Reliance {
            constants,
            types: TypeReliance::All,
            copies_arithmetic: true,
            multiply_adds: rewrite::fusing::Change::Tested,
            ..Reliance::default()
        };
        rewrite.assumptions = configuration.assumptions(&region, &reliance);
        let stmts = Vec::from_iter(region.iter().map(|site| site.stmt));
        rewrite.context = configuration.context(region[0].unit_index, &stmts, Copied::Site);
    }

    fn check(&self, site: &LoopSite) -> Result<(), Refusal> {
        self.restrictions.check(site.site(), &ACTIONS)?;
        if site.depth >= analysis::MOST_LEVELS {
            return Err(unsupported("it lies in too deep a nest").at(site.place()));
        }
        site.looped.left_alone().cloned().map_or(Ok(()), Err)
    }

    fn rounding(
        &self,
        region: &[LoopSite<'p>],
        nest: &Nest,
        names: &mut Names,
    ) -> Result<Option<Rounding>, Refusal> {
        if self.options.reassociate {
            return Ok(None);
        }
        let first = region[0];
        // A choice speaks for all the nests that it joins.
        let is_common = |pin: &&Pin| {
            (self.options.choices.is_some()
                || region.iter().all(|it| self.pins.get(&it.looped.id) == Some(pin)))
                && (region.len() == 1 || pin.unfused_sums.is_empty())
        };
        let can_be_checked = |pin: &&Pin| {
            pin.form == Form::Unfused && pin.lanes.is_none() || digest::is_complete(first.unit, nest)
        };
        let pin = self.pins.get(&first.looped.id).filter(is_common).filter(can_be_checked);
        Rounding::of(self.memory.program(), region, pin.cloned(), names)
    }

    fn write(
        &self,
        region: &[LoopSite<'p>],
        wanted: Wanted,
        constants: Constants,
    ) -> Result<Vec<Rewrite>, Refusal> {
        let LoopSite { unit, unit_index, .. } = region[0];
        let mut names = self.names[unit_index].clone();
        let mut nest = extract::extract(self.memory, region, &mut names, constants)?;
        check_coupling(&nest)?;
        homes::move_in(&mut nest, unit, self.context);
        extremes::mark(&mut nest, self.memory, unit_index);
        scratch::expand(&mut nest, unit, self.context);
        index_set::split(&mut nest, self.context);
        nest.rounding = self.rounding(region, &nest, &mut names)?;
        remainders::find(&mut nest, unit);
        let pin = nest.rounding.as_ref().and_then(|it| it.pin.clone());
        let Some(dependences) = &Dependences::of(&nest, self.context) else {
            return Err(Hindrance::Dependence.because("its dependences are too many to work out"));
        };
        let proposer = Proposer::new(unit, dependences);
        let cut = if matches!(wanted, Wanted::Only(it) if it != Variant::Split) {
            None
        } else {
            panels::cut(dependences)
        };
        let cut = cut.filter(|_| proposer.propose(Variant::Split).is_none_or(|it| it.products.is_empty()));
        let cut_dependences = cut.as_ref().and_then(|it| Dependences::of(&it.nest, self.context));
        let in_panels = cut
            .as_ref()
            .zip(cut_dependences.as_ref())
            .and_then(|(cut, all)| Some((Variant::Split, cut.schedule(unit, all)?, all)));
        let others = match wanted {
            Wanted::All if in_panels.is_some() => {
                Vec::from_iter(proposer.propose(Variant::Tiles).map(|it| (Variant::Tiles, it)))
            }
            _ if in_panels.is_some() => Vec::new(),
            Wanted::All => proposer.all(),
            Wanted::Favourite => Vec::from_iter(proposer.favourite()),
            Wanted::Only(variant) => {
                Vec::from_iter(proposer.propose(variant).map(|schedule| (variant, schedule)))
            }
        };
        let proposals = in_panels
            .into_iter()
            .chain(others.into_iter().map(|(variant, schedule)| (variant, schedule, dependences)));
        let helpers = &self.helpers[unit_index];
        let needs = region.iter().map(|site| self.restrictions.protections(site.site()));
        let protections = needs.fold(Protections::default(), Protections::union);
        let mut rewrites = Vec::new();
        for (variant, schedule, dependences) in proposals {
            let around = guard::Surroundings {
                unit,
                dependences,
                uncut: &nest,
                helpers,
                names: names.clone(),
                protections,
                gate: self.restrictions.gate(region[0]),
                least_work: self.options.least_work,
                digest: self.options.digest.map(|it| (it, region[0].looped.id)),
            };
            let Some(holes) = guard::write(around, &schedule) else { continue };
            let roots = region.iter().map(|site| site.looped.id).collect();
            rewrites.push(Rewrite {
                roots,
                variant,
                pin: pin.clone(),
                note: variants::describe(dependences.nest, &schedule),
                holes,
                frozen: nest.frozen.clone(),
                assumptions: Assumptions::default(),
                context: 0,
            });
        }
        if rewrites.is_empty() {
            return Err(Hindrance::Cost.because("no better order was found"));
        }
        Ok(rewrites)
    }
}

fn check_coupling(nest: &Nest) -> Result<(), Refusal> {
    let accesses = nest.statements.iter().flat_map(|statement| &statement.accesses);
    let mut subscripts = accesses.flat_map(|access| access.subscripts.iter().flatten());
    if subscripts.any(|subscript| BTreeSet::from_iter(subscript.indices()).len() > MOST_COUPLED) {
        return Err(unsupported(format!("a subscript joins more than {MOST_COUPLED} indices")));
    }
    Ok(())
}
