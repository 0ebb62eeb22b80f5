//! Reorders affine loop nests for the cache, SIMD and threads, with bit-identical results.
//!
//! [`extract`] makes a model of a nest, and [`dependences`] says which orders are right for it.
//! [`variants`] builds a few schedules from the steps in [`reorder`], [`fuse`] and [`skew`], and checks each as a
//! whole. [`loops`] and [`kernel`] write one as C, and [`guard`] keeps the original beside it.

mod choices;
mod claim;
mod cli;
mod code;
mod dependences;
mod extract;
mod fuse;
mod guard;
mod index_set;
mod indices;
mod kernel;
mod loops;
mod nest;
mod polyhedra;
mod product;
mod registers;
mod reorder;
mod scratch;
mod skew;
#[cfg(test)]
mod testing;
mod tree;
mod variants;

pub use choices::{Choice, Choices};
pub use cli::main;
pub use variants::Variant;

use analysis::memory::Memory;
use anyhow::{Result, bail};
use claim::Rewrite;
use code::Helpers;
use ctree::{LoopId, LoopSite, Names, Node, Program, StmtKind};
use dependences::Dependences;
use indices::OverIndices;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use variants::Proposer;

/// The new loops count with `int`, which leaves room for skewed sums of sizes up to this.
const LARGEST_SIZE: i128 = 1 << 25;
/// With more indices in one subscript, isl's numbers grow so large that its budget bounds no time.
const MOST_COUPLED: usize = 4;
const ISL_OPERATIONS: u32 = 1_500_000;

#[derive(clap::Args, Clone, Debug)]
pub struct Options {
    /// Rewrite just the nests in this file, as it says
    #[arg(long, value_name = "FILE")]
    pub choices: Option<PathBuf>,
    /// Give every nest this variant, if it has it
    #[arg(long, value_enum, conflicts_with = "choices")]
    pub variant: Option<Variant>,
    /// Leave nests that take less than this share of the profiled run
    #[arg(long, value_name = "PERCENT", default_value_t = 1.0, value_parser = stage::percent)]
    pub min_percent: f64,
    /// At run time, take the original loops if the nest has fewer iterations than this
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    pub least_work: u32,
    /// A table of what library functions do, as for looper; may repeat
    #[arg(long, value_name = "FILE")]
    pub effects: Vec<PathBuf>,
    /// Say why each hot nest that is left has no variant
    #[arg(long)]
    pub explain: bool,
}

#[derive(Default)]
pub struct Outcome {
    pub offers: Vec<Choice>,
    pub messages: Vec<String>,
}

/// With `only_lists`, finds every variant and changes nothing.
pub fn restructure(program: &mut Program, options: &Options, only_lists: bool) -> Result<Outcome> {
    if program.loops().iter().any(|site| site.looped.derived_from.is_none() && site.looped.facts.is_none()) {
        bail!("the document has no facts about its loops; pass it through looper first");
    }
    let (library, choices) = (
        analysis::Library::with_files(&options.effects)?,
        options.choices.as_deref().map(Choices::read).transpose()?,
    );
    let (mut outcome, mut rewrites, mut done) = (Outcome::default(), Vec::new(), BTreeSet::<LoopId>::new());
    let mut names: Vec<Names> = program.units.iter().map(Names::new).collect();
    let helpers: Vec<Helpers> = names.iter_mut().map(Helpers::new).collect();
    let (memory, context) = (Memory::analyse(program, &library), isl::Context::new(ISL_OPERATIONS));
    let (in_parallel_loops, sites) = (claim::in_parallel_loops(memory.program()), memory.program().loops());
    let allows_openmp = !memory.program().forks() && memory.program().openmp_stubs().is_empty();
    let (followers, mut fused) = (claim::Followers::of(memory.program(), &sites), BTreeSet::<LoopId>::new());
    // Of two choices for one place, the first holds.
    let variants_at = choices
        .as_ref()
        .map(|it| BTreeMap::from_iter(it.nests.iter().rev().map(|it| (it.place(), it.variant))));
    for &site in &sites {
        let id = site.looped.id;
        if done.contains(&id) || site.parent.is_some_and(|parent| done.contains(&parent)) {
            done.insert(id);
            continue;
        }
        let chosen = variants_at.as_ref().map(|it| it.get(&site.place()).copied());
        let is_hot = memory.program().profile.is_none()
            || site.looped.profile.as_ref().is_some_and(|it| it.inclusive_percent >= options.min_percent);
        let is_asked_for = only_lists || options.variant.is_some() || !in_parallel_loops.contains(&id);
        if !chosen.map_or(is_hot && is_asked_for, |variant| variant.is_some()) {
            continue;
        }
        let (wanted, names) = (chosen.flatten().or(options.variant), &names[site.unit_index]);
        let job = Job {
            memory: &memory,
            context: &context,
            names,
            helpers: &helpers[site.unit_index],
            options,
            allows_openmp,
        };
        let is_nest = Node::Stmt(&site.looped.body)
            .any(&mut |node| matches!(node, Node::Stmt(it) if matches!(it.kind, StmtKind::Loop(_))));
        let mut found = match wanted {
            Some(Variant::Fused) => job.fused(&followers.run_from(site)),
            _ if is_nest => job.rewrites(&[site], wanted, only_lists),
            _ => Ok(Vec::new()),
        }
        .unwrap_or_else(|why| {
            let note = format!("{}: note: not restructured: {why}", site.place());
            outcome.messages.extend((options.explain || chosen.is_some()).then_some(note));
            Vec::new()
        });
        done.extend(found.iter().flat_map(|it| &it.roots));
        if only_lists && wanted.is_none() && !fused.contains(&id) {
            found.extend(job.fused(&followers.run_from(site)).unwrap_or_default());
            fused.extend(found.iter().flat_map(|it| &it.roots));
        }
        let ctree::Place { path, line, column } = site.place();
        outcome.offers.extend(found.iter().map(|it| Choice {
            file: path.clone(),
            line,
            column,
            variant: it.variant,
        }));
        rewrites.extend(found.into_iter().take(1));
    }
    let places: BTreeSet<_> = sites.iter().map(LoopSite::place).collect();
    for stale in choices.iter().flat_map(|it| &it.nests).filter(|it| !places.contains(&it.place())) {
        outcome.messages.push(format!(
            "{}: warning: no loop starts here any more, so its choice is ignored",
            stale.place()
        ));
    }
    drop(memory);
    if !only_lists {
        claim::apply(program, rewrites, &helpers);
    }
    Ok(outcome)
}

struct Job<'a, 'p> {
    memory: &'a Memory<'p>,
    context: &'a isl::Context,
    names: &'a Names,
    helpers: &'a Helpers,
    options: &'a Options,
    allows_openmp: bool,
}

impl<'p> Job<'_, 'p> {
    /// The first of the nests, fused with as many of the others as can be.
    fn fused(&self, nests: &[LoopSite<'p>]) -> Result<Vec<Rewrite>, String> {
        let fuse = |count| self.rewrites(&nests[..count], Some(Variant::Fused), false).ok();
        (2..=nests.len()).map_while(fuse).last().ok_or("no loop that follows can be fused with it".to_owned())
    }

    /// The variant that is wanted; or else the most promising, or with `wants_all` every one.
    fn rewrites(
        &self,
        region: &[LoopSite<'p>],
        wanted: Option<Variant>,
        wants_all: bool,
    ) -> Result<Vec<Rewrite>, String> {
        let (unit, mut names) = (region[0].unit, self.names.clone());
        region.iter().try_for_each(|site| claim::check(self.memory.program(), site, self.allows_openmp))?;
        let mut nest = extract::extract(self.memory, region, &mut names)?;
        let subscripts =
            nest.statements.iter().flat_map(|it| &it.accesses).flat_map(|it| it.subscripts.iter().flatten());
        if subscripts.map(|it| BTreeSet::from_iter(it.indices()).len()).any(|count| count > MOST_COUPLED) {
            return Err(format!("a subscript joins more than {MOST_COUPLED} indices"));
        }
        scratch::expand(&mut nest, unit, self.context);
        index_set::split(&mut nest, self.context);
        let dependences =
            &Dependences::of(&nest, self.context).ok_or("its dependences are too many to work out")?;
        let proposer = Proposer::new(unit, dependences);
        let proposals = match wanted {
            None if wants_all => proposer.all(),
            None => proposer.favourite().into_iter().collect(),
            Some(variant) => proposer.propose(variant).map(|it| (variant, it)).into_iter().collect(),
        };
        let write = |(variant, schedule): (Variant, variants::Schedule)| {
            let (helpers, least_work) = (self.helpers, self.options.least_work);
            let around = guard::Surroundings { unit, dependences, helpers, names: names.clone(), least_work };
            let (holes, note) = (guard::write(around, &schedule)?, variants::describe(&nest, &schedule));
            Some(Rewrite { roots: region.iter().map(|it| it.looped.id).collect(), variant, note, holes })
        };
        Some(proposals.into_iter().filter_map(write).collect::<Vec<_>>())
            .filter(|it| !it.is_empty())
            .ok_or("no better order was found".to_owned())
    }
}
