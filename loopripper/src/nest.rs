//! Chooses nests, and the loops in each that become kernels. What lies around those stays on the host.

use crate::apply::{self, Edits, Nest};
use crate::keeping::{self, Launches};
use crate::kernel::{Kernel, Surroundings};
use crate::launch::Launcher;
use crate::lower::Workspace;
use crate::{Options, getters, runtime};
use analysis::memory::Memory;
use anyhow::{Result, bail};
use ctree::syntax::has_loop;
use ctree::{Hindrance, Linkage, LoopForest, LoopId, LoopSite, Names, Node, Place, Program, Refusal, print};
use rewrite::assumptions::{Configuration, Copied};
use rewrite::{Action, Restrictions};
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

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
    let mut outcome = Outcome::default();
    let nests = finder.nests(&wanted(program, &forest, options)?, &mut outcome.messages)?;
    let kernels = || nests.values().flat_map(|found| &found.kernels);
    let arrays = Vec::from_iter(kernels().flat_map(|kernel| {
        kernel
            .lowering
            .arrays
            .iter()
            .filter(|it| it.foreign.is_none())
            .map(|it| print::expr(kernel.site.unit, &it.outside))
    }));
    if let Some(stray) = options.inputs.iter().chain(&options.outputs).find(|it| !arrays.contains(&it.array))
    {
        bail!("no offloaded loop uses an array `{}`; they use {}", stray.array, arrays.join(", "));
    }
    outcome.kernels = kernels().map(|kernel| (kernel.site.place(), kernel.source.clone())).collect();

    let mut edits = Edits::default();
    for (id, found) in &nests {
        let stmts = Vec::from_iter(found.kernels.iter().map(|kernel| kernel.site.stmt));
        let context = configuration.context(found.kernels[0].site.unit_index, &stmts, Copied::Layouts);
        edits.nests.insert(*id, Nest { kernels: stmts.len(), keeps_data: false, context });
    }
    let launches = &Launches::new(memory, kernels());
    let restrictions = &finder.restrictions;
    keeping::Chooser { launches, forest: &forest, restrictions, configuration, options }.add(&mut edits);
    let roots = nests.iter().filter_map(|(id, found)| Some((forest.site(*id)?, &found.kernels[..])));
    add_launches(program, roots, options, &mut edits);
    Ok((outcome, edits))
}

fn add_launches<'k, 'a: 'k, 'p: 'a>(
    program: &Program,
    nests: impl Iterator<Item = (LoopSite<'p>, &'k [Kernel<'a, 'p>])>,
    options: &Options,
    edits: &mut Edits,
) {
    let mut launchers =
        Vec::from_iter(program.units.iter().map(|unit| Launcher::new(unit, options.least_work)));
    for (site, kernels) in nests {
        let finish = crate::launch::finish(kernels, &edits.kept_by_other_units);
        for kernel in kernels {
            let launch = launchers[site.unit_index].guarded(program, kernel, finish.clone());
            edits.launches.insert(kernel.site.looped.id, launch);
            let items = edits.items.entry((site.unit_index, site.function.symbol)).or_default();
            items.push(kernel.item(&site.place()));
            edits.getters.extend(getters::definitions(program, kernel));
        }
    }
    for unit_index in BTreeSet::from_iter(edits.items.keys().map(|it| it.0)) {
        edits.helpers.insert(unit_index, launchers[unit_index].helpers());
    }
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

/// Such as one over the three coordinates.
fn is_short(site: LoopSite) -> bool {
    !has_loop(Node::Stmt(&site.looped.body))
        && site.looped.plan().and_then(|it| it.work.constant_trips).is_some_and(|it| it < 32)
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
    /// By their outermost loops. A loop that the user has named, and that has no kernel, stands for those of its callees.
    fn nests(
        &mut self,
        wanted: &[LoopSite<'p>],
        messages: &mut Vec<String>,
    ) -> Result<BTreeMap<LoopId, Found<'a, 'p>>> {
        let is_order = !self.around.options.loops.is_empty();
        let mut nests = BTreeMap::new();
        let mut callers = Vec::new();
        for &site in wanted {
            if self.forest.enclosing(site.looped.id).any(|outer| nests.contains_key(&outer)) {
                continue;
            }
            let found = self.nest(site);
            if !found.kernels.is_empty() {
                messages.extend(if is_order { found.report()? } else { Vec::new() });
                nests.insert(site.looped.id, found);
            } else if is_order {
                callers.push((site, found));
            }
        }
        for (site, own) in callers {
            if !self.add_callees(site, &mut nests, messages)? {
                own.report()?;
            }
        }
        Ok(nests)
    }

    /// Adds the nests of the functions that a loop runs on the host. Returns whether there are any.
    fn add_callees(
        &mut self,
        site: LoopSite<'p>,
        nests: &mut BTreeMap<LoopId, Found<'a, 'p>>,
        messages: &mut Vec<String>,
    ) -> Result<bool> {
        let memory = self.around.memory;
        let mut has_any = false;
        let mut on_device = BTreeSet::new();
        let mut seen = BTreeSet::from([memory.object(site.unit_index, site.function.symbol)]);
        let mut pending = vec![(site.unit_index, Node::Stmt(site.stmt))];
        while let Some((unit_index, node)) = pending.pop() {
            if let Node::Stmt(stmt) = node
                && let Some(inner) = stmt.as_loop().and_then(|it| self.forest.site(it.id))
            {
                let id = inner.looped.id;
                if self.is_free_root(inner, nests) && id != site.looped.id && !is_short(inner) {
                    let found = self.nest(inner);
                    if !found.kernels.is_empty() {
                        messages.extend(found.report()?);
                        nests.insert(id, found);
                    }
                }
                on_device.extend(
                    nests.get(&id).into_iter().flat_map(|it| &it.kernels).map(|it| it.site.looped.id),
                );
                if on_device.contains(&id) {
                    has_any = true;
                    continue;
                }
            }
            let callee = keeping::callee(memory, unit_index, node).filter(|it| seen.insert(*it));
            pending.extend(
                callee.and_then(|it| memory.body(it)).map(|it| (it.unit, Node::Stmt(&it.function.body))),
            );
            pending
                .extend(Vec::from_iter(node.children()).into_iter().rev().map(|child| (unit_index, child)));
        }
        Ok(has_any)
    }

    /// Whether it is an outermost loop, and no part of it is in a nest yet.
    fn is_free_root(&self, site: LoopSite, nests: &BTreeMap<LoopId, Found>) -> bool {
        let id = site.looped.id;
        self.forest.enclosing(id).next().is_none()
            && !nests.keys().any(|it| self.forest.outwards(*it).any(|outer| outer == id))
    }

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
