//! Chooses nests, and the loops in each that become kernels. What lies around those stays on the host.

use crate::apply::{self, Edits, Nest};
use crate::kernel::{Kernel, Surroundings};
use crate::launch::Launcher;
use crate::lower::Workspace;
use crate::{Options, residency, runtime};
use analysis::memory::Memory;
use anyhow::{Result, bail};
use ctree::{Hindrance, Linkage, LoopForest, LoopSite, Names, Place, Program, Refusal, print};
use rewrite::assumptions::{Configuration, Copied, Reliance};
use rewrite::{Action, Restrictions};
use std::cell::OnceCell;

const ACTIONS: [Action; 5] =
    [Action::Edit, Action::EditOneUnit, Action::WriteC99, Action::RunOnDevice, Action::MoveArithmetic];

#[derive(Default)]
pub struct Outcome {
    /// Each kernel's loop and source.
    pub kernels: Vec<(Place, String)>,
    pub messages: Vec<String>,
}

/// The outermost loops of a nest that can be kernels, and why those around them cannot.
#[derive(Default)]
struct Found<'a, 'p> {
    kernels: Vec<Kernel<'a, 'p>>,
    refusals: Vec<(Place, Refusal)>,
}

struct Finder<'a, 'p> {
    around: Surroundings<'a, 'p>,
    forest: &'a LoopForest<'p>,
    restrictions: Restrictions<'p>,
    /// Whether the runtime can be linked with the program.
    linking: Result<(), Refusal>,
    names: Names,
}

pub fn offload(program: &mut Program, options: &Options) -> Result<Outcome> {
    rewrite::require_facts(program)?;
    let library = analysis::Library::with_files(&options.effects)?;
    let (outcome, edits) = choose(&Memory::analyse(program, &library), options)?;
    let is_changed = !edits.nests.is_empty();
    apply::apply(program, edits);
    if is_changed {
        rewrite::openmp::dormant::keep_asleep(program)?;
    }
    Ok(outcome)
}

fn choose(memory: &Memory, options: &Options) -> Result<(Outcome, Edits)> {
    let program = memory.program();
    let forest = LoopForest::of(program);
    let workspaces = &Vec::from_iter(program.units.iter().map(|_| Workspace::default()));
    let configuration = &Configuration::of(program);
    let mut finder = Finder {
        around: Surroundings { memory, options, configuration, workspaces, linearise: &OnceCell::new() },
        forest: &forest,
        restrictions: Restrictions::of(program),
        linking: check_linking(program),
        names: Names::of_all(&program.units),
    };
    let mut launchers =
        Vec::from_iter(program.units.iter().map(|unit| Launcher::new(unit, options.least_work)));
    let mut outcome = Outcome::default();
    let mut edits = Edits::default();
    let mut arrays = Vec::new();
    for site in wanted(program, &forest, options)? {
        if forest.enclosing(site.looped.id).any(|outer| edits.nests.contains_key(&outer)) {
            continue;
        }
        let found = finder.nest(site);
        if !options.loops.is_empty() {
            outcome.messages.extend(found.report()?);
        }
        let Some(first) = found.kernels.first() else { continue };
        let is_resident = first.site.looped.id != site.looped.id && residency::may_stay(memory, &site, &found.kernels)
            // Code that another build switches on between the launches could look at the data.
            && configuration.assumptions(&[site], &Reliance::default()).is_empty();
        let stmts = Vec::from_iter(found.kernels.iter().map(|kernel| kernel.site.stmt));
        let context = configuration.context(site.unit_index, &stmts, Copied::Layouts);
        let finish = crate::launch::finish(&found.kernels);
        let nest = Nest { kernels: found.kernels.len(), is_resident, finish: finish.clone(), context };
        edits.nests.insert(site.looped.id, nest);
        for kernel in &found.kernels {
            outcome.kernels.push((kernel.site.place(), kernel.source.clone()));
            arrays.extend(kernel.lowering.arrays.iter().map(|it| print::expr(site.unit, &it.outside)));
            edits
                .launches
                .insert(kernel.site.looped.id, launchers[site.unit_index].guarded(kernel, finish.clone()));
            let items = edits.items.entry((site.unit_index, site.function.symbol)).or_default();
            items.push(kernel.item(&site.place(), is_resident));
        }
    }
    if let Some(stray) = options.inputs.iter().chain(&options.outputs).find(|it| !arrays.contains(&it.array))
    {
        bail!("no offloaded loop uses an array `{}`; they use {}", stray.array, arrays.join(", "));
    }
    edits.helpers = launchers.iter().map(Launcher::helpers).collect();
    Ok((outcome, edits))
}

/// The loops that `-p` names, or else the hot ones, each before those inside it.
fn wanted<'p>(program: &Program, forest: &LoopForest<'p>, options: &Options) -> Result<Vec<LoopSite<'p>>> {
    let mut sites = forest.sites().to_vec();
    if options.loops.is_empty() {
        sites.retain(|site| rewrite::is_hot(program, site, options.min_percent));
    } else {
        let named = options
            .loops
            .iter()
            .map(|it| Ok(it.find(program, &sites)?.looped.id))
            .collect::<Result<Vec<_>>>()?;
        sites.retain(|site| named.contains(&site.looped.id));
    }
    Ok(sites)
}

/// Any other name of the runtime's can be spelled otherwise, but the linker has to find these.
fn check_linking(program: &Program) -> Result<(), Refusal> {
    for unit in &program.units {
        let mut linked =
            unit.symbols.iter().map(|(_, symbol)| symbol).filter(|it| it.linkage != Linkage::None);
        let Some(symbol) = linked.find(|it| runtime::FUNCTIONS.contains(&it.name.as_str())) else { continue };
        if unit.symbols.iter().any(|(_, it)| it.name == "lr_kernel") {
            return Err(
                Hindrance::Taken.because("the program has offloaded loops already; start from the original")
            );
        }
        let place = symbol.position.map(|position| unit.place(position));
        let reason = format!("the program uses the runtime's name `{}`", symbol.name);
        return Err(Refusal { place, ..Hindrance::Name.because(reason) });
    }
    Ok(())
}

impl<'a, 'p> Finder<'a, 'p> {
    fn nest(&mut self, root: LoopSite<'p>) -> Found<'a, 'p> {
        let mut found = Found::default();
        match self.check(root) {
            Ok(()) => self.search(root, &mut found),
            Err(refusal) => found.refusals.push((root.place(), refusal)),
        }
        found
    }

    fn search(&mut self, site: LoopSite<'p>, found: &mut Found<'a, 'p>) {
        match self.kernel(site) {
            Ok(kernel) => found.kernels.push(kernel),
            Err(refusal) => {
                found.refusals.push((site.place(), refusal.at(site.place())));
                for inner in self.forest.children(site.looped.id) {
                    self.search(inner, found);
                }
            }
        }
    }

    fn kernel(&mut self, site: LoopSite<'p>) -> Result<Kernel<'a, 'p>, Refusal> {
        self.check(site)?;
        let name = self.names.fresh(&format!("{}_{}", site.function_name(), site.place().line));
        Kernel::new(&self.around, site, name)
    }

    fn check(&self, site: LoopSite) -> Result<(), Refusal> {
        if let Some(refusal) = site.looped.left_alone() {
            return Err(refusal.clone());
        }
        self.restrictions.check(site.site(), &ACTIONS)?;
        self.linking.clone()
    }
}

impl Found<'_, '_> {
    /// What a user who has ordered the nest should know. Fails if it has no kernel.
    fn report(&self) -> Result<Vec<String>> {
        if self.kernels.is_empty() {
            let reasons = self
                .refusals
                .iter()
                .take(4)
                .map(|(place, why)| format!("{place}: this loop cannot be offloaded: {why}"));
            bail!(Vec::from_iter(reasons).join("\n"));
        }
        let mut notes = Vec::new();
        for (place, why) in &self.refusals {
            notes.push(format!("{place}: note: this loop stays on the host: {why}"));
        }
        for kernel in &self.kernels {
            let place = kernel.site.place();
            if kernel.site.looped.facts.as_ref().is_some_and(|facts| facts.reassociates) {
                notes.push(format!("{place}: note: a floating-point sum is reordered, so its last bits may change from run to run"));
            }
            if kernel.lowering.is_inexact {
                notes.push(format!(
                    "{place}: note: a device's math library may differ from the host's in the last bits"
                ));
            }
        }
        Ok(notes)
    }
}
