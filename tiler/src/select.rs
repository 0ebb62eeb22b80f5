//! Which nests are restructured, and into which variant: as the user's choices say, or else the hot ones.

use crate::apply::{self, Rewrite};
use crate::job::{Job, Wanted};
use crate::rounding::Pin;
use crate::{Choice, Choices, Form, Options, Variant, code};
use analysis::Library;
use analysis::memory::Memory;
use anyhow::Result;
use ctree::syntax::has_loop;
use ctree::{LoopForest, LoopId, LoopSite, Names, Node, Place, Program, Refusal, Stmt, StmtKind, neighbours};
use rewrite::Restrictions;
use std::collections::{BTreeMap, BTreeSet};

const ISL_OPERATIONS: u32 = 1_500_000;
const MOST_FUSED: usize = 6;

#[derive(Default)]
pub struct Outcome {
    pub offers: Vec<Choice>,
    pub messages: Vec<String>,
}

struct Selection<'a, 'p> {
    program: &'p Program,
    options: &'a Options,
    only_lists: bool,
    /// What the file of choices says, if there is one.
    chosen: Option<BTreeMap<Place, Variant>>,
    in_parallel_loops: BTreeSet<LoopId>,
    followers: Followers<'p>,
}

/// With `only_lists`, finds every variant and changes nothing.
pub fn restructure(program: &mut Program, options: &Options, only_lists: bool) -> Result<Outcome> {
    rewrite::require_facts(program)?;
    let library = Library::with_files(&options.effects)?;
    let choices = options.choices.as_deref().map(Choices::read).transpose()?;
    let mut names = Vec::from_iter(program.units.iter().map(Names::new));
    let helpers = Vec::from_iter(names.iter_mut().map(code::helpers));
    let memory = Memory::analyse(program, &library);
    let forest = LoopForest::of(memory.program());
    let job = Job {
        memory: &memory,
        context: &isl::Context::new(ISL_OPERATIONS),
        restrictions: Restrictions::of(memory.program()),
        names: &names,
        helpers: &helpers,
        options,
        pins: &pins(options, choices.as_ref(), &forest)?,
    };
    let selection = Selection {
        program: memory.program(),
        options,
        only_lists,
        // Of two choices for one place, the first holds.
        chosen: choices.as_ref().map(|it| it.nests.iter().rev().map(|it| (it.place(), it.variant)).collect()),
        in_parallel_loops: in_parallel_loops(&forest),
        followers: Followers::of(memory.program(), &forest),
    };
    let (mut outcome, mut rewrites) = selection.run(&forest, &job);
    if !only_lists {
        rewrites.iter_mut().for_each(|rewrite| job.complete(&forest, rewrite));
    }
    let places = BTreeSet::from_iter(forest.sites().iter().map(LoopSite::place));
    for stale in choices.iter().flat_map(|it| &it.nests).map(Choice::place).filter(|it| !places.contains(it))
    {
        outcome
            .messages
            .push(format!("{stale}: warning: no loop starts here any more, so its choice is ignored"));
    }
    if !only_lists {
        let is_changed = !rewrites.is_empty();
        apply::apply(program, rewrites, &helpers);
        if is_changed {
            rewrite::openmp::dormant::keep_asleep(program)?;
        }
    }
    Ok(outcome)
}

fn pins(options: &Options, choices: Option<&Choices>, forest: &LoopForest) -> Result<BTreeMap<LoopId, Pin>> {
    let mut pins = BTreeMap::new();
    let plain = |form| Pin {
        form,
        build: options.build.clone(),
        sample_sum: options.sample_sum,
        lanes: None,
        remainder: None,
        unfused_sums: Vec::new(),
    };
    for (id, sums) in &options.fused {
        pins.insert(LoopId(*id), Pin { unfused_sums: sums.clone(), ..plain(Form::Fused) }.checked()?);
    }
    for (id, numbers) in &options.unfused {
        let [lanes, remainder] = [0, 1].map(|at| numbers.get(at).copied());
        pins.insert(LoopId(*id), Pin { lanes, remainder, ..plain(Form::Unfused) }.checked()?);
    }
    for choice in choices.iter().flat_map(|it| &it.nests).rev() {
        let Choice { multiply_adds: Some(form), build, lanes, remainder, unfused_sums, sample_sum, .. } =
            choice.clone()
        else {
            continue;
        };
        let pin = Pin { form, build, lanes, remainder, unfused_sums, sample_sum }
            .checked()
            .map_err(|error| error.context(choice.place().to_string()))?;
        let sites = forest.sites().iter().filter(|site| site.place() == choice.place());
        pins.extend(sites.map(|site| (site.looped.id, pin.clone())));
    }
    Ok(pins)
}

impl<'p> Selection<'_, 'p> {
    fn run(&self, forest: &LoopForest<'p>, job: &Job<'_, 'p>) -> (Outcome, Vec<Rewrite>) {
        let mut outcome = Outcome::default();
        let mut rewrites = Vec::new();
        let mut taken = BTreeSet::new();
        let mut offered_fused = BTreeSet::new();
        for &site in forest.sites() {
            let id = site.looped.id;
            let Some(wanted) = self.wanted(&site) else { continue };
            if forest.outwards(id).any(|it| taken.contains(&it)) {
                continue;
            }
            let mut found = self.rewrites(job, site, wanted).unwrap_or_else(|refusal| {
                if self.options.explain || self.chosen.is_some() {
                    outcome.messages.push(format!("{}: note: not restructured: {refusal}", site.place()));
                }
                Vec::new()
            });
            taken.extend(found.iter().flat_map(|it| &it.roots).copied());
            if wanted == Wanted::All && !offered_fused.contains(&id) {
                found.extend(job.fused(&self.followers.run_from(site)).unwrap_or_default());
                offered_fused.extend(found.iter().flat_map(|it| &it.roots).copied());
            }
            let Place { path, line, column } = site.place();
            outcome.offers.extend(found.iter().map(|it| Choice {
                file: path.clone(),
                line,
                column,
                site: None,
                variant: it.variant,
                multiply_adds: it.pin.as_ref().map(|pin| pin.form),
                sample_sum: it.pin.as_ref().and_then(|pin| pin.sample_sum),
                lanes: it.pin.as_ref().and_then(|pin| pin.lanes),
                remainder: it.pin.as_ref().and_then(|pin| pin.remainder),
                unfused_sums: it.pin.iter().flat_map(|pin| pin.unfused_sums.clone()).collect(),
                build: it.pin.iter().flat_map(|pin| pin.build.clone()).collect(),
            }));
            rewrites.extend(found.into_iter().next());
        }
        (outcome, rewrites)
    }

    fn wanted(&self, site: &LoopSite) -> Option<Wanted> {
        if let Some(chosen) = &self.chosen {
            return chosen.get(&site.place()).copied().map(Wanted::Only);
        }
        if !rewrite::is_hot(self.program, site, self.options.min_percent) {
            return None;
        }
        match self.options.variant {
            Some(variant) => Some(Wanted::Only(variant)),
            None if self.only_lists => Some(Wanted::All),
            None if self.in_parallel_loops.contains(&site.looped.id) => None,
            None => Some(Wanted::Favourite),
        }
    }

    fn rewrites(
        &self,
        job: &Job<'_, 'p>,
        site: LoopSite<'p>,
        wanted: Wanted,
    ) -> Result<Vec<Rewrite>, Refusal> {
        if wanted == Wanted::Only(Variant::Fused) {
            job.fused(&self.followers.run_from(site))
        } else if has_loop(Node::Stmt(&site.looped.body)) {
            job.rewrites(&[site], wanted)
        } else {
            Ok(Vec::new())
        }
    }
}

/// The loops that run inside one that is independent. Taking such a nest would keep that from the threads.
fn in_parallel_loops(forest: &LoopForest) -> BTreeSet<LoopId> {
    let mut inside = BTreeSet::new();
    for LoopSite { looped, .. } in forest.sites() {
        let is_independent = looped.facts.as_ref().is_some_and(|facts| facts.verdict.is_independent());
        if is_independent {
            inside.extend(looped.plan().into_iter().flat_map(|plan| &plan.reaches));
        }
        if is_independent || inside.contains(&looped.id) {
            inside.extend(forest.children(looped.id).map(|inner| inner.looped.id));
        }
    }
    inside
}

/// For each loop, the loop that follows it with nothing between them.
struct Followers<'p>(BTreeMap<LoopId, LoopSite<'p>>);

impl<'p> Followers<'p> {
    fn of(program: &'p Program, forest: &LoopForest<'p>) -> Self {
        let mut next = BTreeMap::new();
        for unit in &program.units {
            let link = |pair: &[Stmt]| {
                let link = (pair[0].as_loop()?.id, forest.site(pair[1].as_loop()?.id)?);
                neighbours::covering(unit, pair).map(|_| link)
            };
            for item in &unit.items {
                Node::Stmt(item).walk(&mut |node| {
                    if let Node::Stmt(Stmt { kind: StmtKind::Block(stmts), .. }) = node {
                        next.extend(stmts.windows(2).filter_map(link));
                    }
                });
            }
        }
        Followers(next)
    }

    /// A loop, and those that might be fused with it.
    fn run_from(&self, site: LoopSite<'p>) -> Vec<LoopSite<'p>> {
        std::iter::successors(Some(site), |it| self.0.get(&it.looped.id).copied()).take(MOST_FUSED).collect()
    }
}
