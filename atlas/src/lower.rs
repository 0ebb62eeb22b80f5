//! Lowers every speculative loop of a program.

use crate::chunk::{Chunk, ChunkWriter, Environment, Slot};
use crate::clone::{Cloner, Words, declaration_stmt, declarator};
use crate::directive::{self, Directive};
use crate::frame::{Frame, Passing};
use crate::mechanism::Mechanism;
use crate::mod_ref::ModRef;
use crate::outline::Outline;
use crate::output::{ATTEMPT, HEADER, Output, REAL, name};
use crate::real::{self, RealLoop};
use crate::slice::{Slice, Slices};
use crate::{mechanism, seals, statics};
use analysis::Library;
use analysis::memory::{Memory, ObjectId};
use anyhow::{Result, bail};
use ctree::facts::LoopFacts;
use ctree::syntax::any_stmt;
use ctree::{
    Declarator, Function, Hindrance, LoopId, LoopSite, Names, Node, Place, Program, Refusal, Stmt, StmtKind,
    UnaryOp, Unit, WrittenType, build, print,
};
use rewrite::assumptions::{Assumptions, Reliance, TypeReliance};
use rewrite::fusing::Change;
use rewrite::names::FixedNames;
use rewrite::{Action, Emitter, Restrictions};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

const FIXED_NAMES: FixedNames = FixedNames { prefixes: &["atlas_", "ATLAS_"] };

#[derive(Default)]
pub struct Lowered {
    /// `None` for a unit that stays as it is.
    pub units: Vec<Option<Output>>,
    pub loops: usize,
    /// How many units include each file.
    pub readers: BTreeMap<std::path::PathBuf, usize>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// See [`crate::treatments`].
    pub treatments: BTreeMap<LoopId, Result<Vec<crate::Treatments>, Refusal>>,
}

struct Lowering<'a, 'p> {
    memory: &'a Memory<'p>,
    names: Names,
    /// As they were before any loop was planned, and so quick to copy.
    first_names: Names,
    /// By definition, since an inline or weak function may have several.
    outlines: BTreeMap<*const Function, Outline>,
    words: Words,
    outputs: Vec<Output>,
    /// The functions that may run while a loop speculates.
    involved: BTreeSet<ObjectId>,
    /// Whether to write every mechanism that is right, and not just those that are worth trying.
    wants_all: bool,
}

/// `refuse` may give a reason not to speculate the loop with a number.
pub fn lower(
    mut program: Program,
    library: &Library,
    refuse: impl Fn(usize) -> Option<Refusal>,
) -> Result<Lowered> {
    let directives = directive::take_all(&mut program)?;
    lower_directed(program, directives, library, refuse, false)
}

pub fn lower_directed(
    mut program: Program,
    directives: BTreeMap<LoopId, Directive>,
    library: &Library,
    refuse: impl Fn(usize) -> Option<Refusal>,
    wants_all: bool,
) -> Result<Lowered> {
    let mut names = Names::of_all(&program.units);
    let naming = check_names(&names);
    let mut items = program.units.iter().flat_map(|unit| &unit.items);
    let has_other_claims = items.any(|item| any_stmt(Node::Stmt(item), |stmt| stmt.as_claim().is_some()));
    let mut originals = originals(&program, &directives);
    for unit in &mut program.units {
        name_conditions(unit, &directives, &mut names);
    }

    let memory = Memory::analyse(&mut program, library);
    let restrictions = Restrictions::of(memory.program());
    let mut lowering = Lowering::new(&memory, names, wants_all);
    let mut lowered = Lowered { loops: directives.len(), ..Lowered::default() };
    let mut loops = BTreeMap::new();
    let sites = memory.program().loops();
    let directed = sites.iter().filter_map(|site| Some((*site, directives.get(&site.looped.id)?)));
    for (number, (site, directive)) in directed.enumerate() {
        toolchain::check_for_interruption()?;
        let facts = memory.facts(site);
        // A stage's lists were written before other loops were rewritten, which blurs the analysis.
        if directive.has_lists() && !(directive.is_claimed && has_other_claims) {
            check_lists(&memory, site, directive, &facts)?;
        }
        lowering.outputs[site.unit_index].is_changed = true;
        let planned = match refuse(number) {
            Some(refusal) => Err(refusal),
            None => naming
                .clone()
                .and_then(|()| restrictions.check(site.site(), &[Action::CloneCallees]))
                .and_then(|()| lowering.plan(site, &facts, directive.frequent(), number))
                .and_then(|planned| {
                    lowering.assume(&restrictions, site, &facts, planned, originals.remove(&site.looped.id))
                }),
        };
        lowered.report(site.place(), &planned);
        let treatments = planned.as_ref().map(|it| it.treatments.clone()).map_err(Refusal::clone);
        lowered.treatments.insert(site.looped.id, treatments);
        if let Ok(planned) = planned {
            lowering.outputs[site.unit_index].calls_runtime = true;
            loops.insert(site.looped.id, planned);
        }
    }
    for path in memory.program().source_paths() {
        *lowered.readers.entry(path).or_default() += 1;
    }
    Ok(Lowered { units: lowering.finish(&loops), ..lowered })
}

/// A second copy of each loop that has a directive, as the user wrote it.
fn originals(program: &Program, directives: &BTreeMap<LoopId, Directive>) -> BTreeMap<LoopId, Stmt> {
    let sites = program.loops();
    let mut next_loop = sites.iter().map(|site| site.looped.id.0 + 1).max().unwrap_or(0);
    let mut emitters = BTreeMap::new();
    let mut originals = BTreeMap::new();
    for site in sites.iter().filter(|site| directives.contains_key(&site.looped.id)) {
        let emitter = emitters.entry(site.unit_index).or_insert_with(|| Emitter::new(site.unit, ""));
        originals.insert(site.looped.id, emitter.duplicate(site.stmt, &mut next_loop));
    }
    originals
}

pub fn sequential_warning(place: impl Display, why: impl Display) -> String {
    format!("{place}: warning: this loop is built to run sequentially, because {why}")
}

impl Lowered {
    fn report(&mut self, place: Place, planned: &Result<RealLoop, Refusal>) {
        match planned {
            Ok(planned) if planned.mechanisms.is_empty() => self.warnings.push(format!(
                "{place}: warning: no part of an iteration can be speculated, so this loop runs sequentially"
            )),
            Ok(planned) => {
                let mechanisms =
                    Vec::from_iter(planned.mechanisms.iter().map(|(.., chunk)| chunk.description.as_str()));
                self.notes.push(format!(
                    "{place}: note: speculated by {}",
                    mechanisms.join("; or, if that is slower, by ")
                ));
            }
            Err(why) => self.warnings.push(sequential_warning(place, why)),
        }
    }
}

/// A directive is at fault only if the facts that `looper` reports say so too.
fn check_lists<'p>(
    memory: &Memory<'p>,
    site: LoopSite<'p>,
    directive: &Directive,
    facts: &LoopFacts,
) -> Result<()> {
    if let Some(fault) = directive.fault(&site, facts)
        && directive.fault(&site, &memory.reported_facts(site)).is_some()
    {
        bail!("{}: {fault}", directive.place);
    }
    Ok(())
}

/// A clone has to spell the type of its result, and `struct { ... } f(void)` gives that no name.
fn check_callees(mod_ref: &ModRef) -> Result<(), Refusal> {
    for definition in mod_ref.callees.iter().filter_map(|callee| mod_ref.memory.body(*callee)) {
        let unit = &mod_ref.memory.program().units[definition.unit];
        let result = definition.function.tags.first().and_then(|tag| unit.types.record(tag.ty));
        if result.is_some_and(|record| record.tag.is_none() && record.alias.is_none()) {
            let function = &unit.symbols[definition.function.symbol];
            let place = function.position.map(|position| unit.place(position));
            let reason = format!("the type that `{}` returns has no name", function.name);
            return Err(Refusal { place, ..Hindrance::Name.because(reason) });
        }
    }
    Ok(())
}

/// Whether the runtime's header can go before the program, and the templates into it.
fn check_names(names: &Names) -> Result<(), Refusal> {
    let is_included = names.is_users("atlas_begin") && names.is_users("atlas_next");
    let mut spelled = [HEADER, ATTEMPT.0, REAL.0].into_iter().flat_map(|text| FIXED_NAMES.found_in(text));
    match spelled.find(|name| FIXED_NAMES.clashes(name, names)) {
        Some(name) if !is_included => {
            Err(Hindrance::Name.because(format!("the program uses the runtime's name `{name}`")))
        }
        _ => Ok(()),
    }
}

/// `if (test(i)) ...` becomes `int t = !!test(i); if (t) ...`, so that a prefix can end between the two.
fn name_conditions(unit: &mut Unit, directives: &BTreeMap<LoopId, Directive>, names: &mut Names) {
    let mut output = Output::new(std::mem::take(unit));
    let mut items = std::mem::take(&mut output.unit.items);
    let int = output.unit.types.int();
    let mut split = |mut stmt: Stmt| {
        let StmtKind::If { condition, .. } = &mut stmt.kind else { return vec![stmt] };
        if !ctree::syntax::calls(condition) || condition.origin.span().is_none() {
            return vec![stmt];
        }
        let symbol = output.add_local(names.fresh("holds"), int);
        let mut value = condition.clone();
        condition.replace_with(|_| name(symbol, int).kind);
        condition.ty = int;
        ctree::NodeMut::Expr(&mut value).walk(&mut |mut node| {
            let origin = node.origin_mut();
            *origin = origin.position().map_or(*origin, ctree::Origin::Inside);
        });
        let truth = build::unary(UnaryOp::Not, build::unary(UnaryOp::Not, value).typed(int));
        let declarator =
            Declarator { initializer: Some(truth), ..declarator(symbol, WrittenType::plain(int)) };
        vec![declaration_stmt(declarator), stmt]
    };
    for item in &mut items {
        item.walk_stmts_mut(&mut |stmt| match &mut stmt.kind {
            StmtKind::Loop(looped)
                if directives.contains_key(&looped.id)
                    && !Node::Stmt(&looped.body).any(&mut ctree::syntax::is_unmodelled) =>
            {
                if !matches!(looped.body.kind, StmtKind::Block(_)) {
                    looped.body.replace_with(|only| StmtKind::Block(vec![only]));
                }
                if let StmtKind::Block(stmts) = &mut looped.body.kind {
                    *stmts = std::mem::take(stmts).into_iter().flat_map(&mut split).collect();
                }
            }
            _ => {}
        });
    }
    *unit = Unit { items, ..output.unit };
}

impl<'a, 'p> Lowering<'a, 'p> {
    fn new(memory: &'a Memory<'p>, mut names: Names, wants_all: bool) -> Lowering<'a, 'p> {
        let words = Words { attempt: names.fresh("attempt"), own: names.fresh("own") };
        Lowering {
            memory,
            first_names: names.clone(),
            names,
            outlines: BTreeMap::new(),
            words,
            outputs: memory.program().units.iter().cloned().map(Output::new).collect(),
            involved: BTreeSet::new(),
            wants_all,
        }
    }

    /// Adds the loop's chunk functions to the units. The error says why it cannot have any.
    fn plan(
        &mut self,
        site: LoopSite<'p>,
        facts: &LoopFacts,
        mut frequent: Vec<String>,
        number: usize,
    ) -> Result<RealLoop, Refusal> {
        let mut mod_ref = ModRef::of(self.memory, site);
        check_callees(&mod_ref)?;
        let outline = self.outlines.entry(site.function).or_insert_with(|| Outline::around(&site));
        let frame = Frame::of(&mut mod_ref, facts, outline)?;
        let mut environment = Environment::new(site.unit, &frame, &mut self.names);
        self.involved.extend(mod_ref.callees.iter().chain([&mod_ref.function]));

        let (by_position, slices) = self.survey(&mod_ref, &frame, &environment, &frequent);
        frequent.retain(|_| slices.follow_profile);
        let columns = slices.read_mostly.first().and_then(|it| it.mod_ref.columns.clone());
        if columns.as_ref().is_some_and(|it| !it.conditions.is_empty()) {
            environment.slots.push((Slot::Columns, self.names.fresh("are_apart")));
        }
        let candidates = mechanism::in_order(by_position, &slices, self.wants_all);
        let (mechanisms, treatments) = self.write_chunks(&mod_ref, &frame, &environment, candidates);
        let assumptions = Assumptions::default();
        Ok(RealLoop {
            place: site.place(),
            number,
            frame,
            environment,
            mechanisms,
            columns,
            frequent,
            treatments,
            assumptions,
            original: None,
        })
    }

    /// The ways to cut an iteration: by position, and by its dependences.
    fn survey(
        &mut self,
        mod_ref: &ModRef<'a, 'p>,
        frame: &Frame,
        environment: &Environment,
        frequent: &[String],
    ) -> (Vec<Mechanism>, Slices<'a, 'p>) {
        // A survey leaves unused types and symbols behind, but no code.
        let mut names = self.first_names.clone();
        let cloner = Cloner::new(mod_ref, None, &mut self.outputs, &mut names, &self.words);
        let (header, parts) = ChunkWriter { cloner, frame, environment }.survey();
        let slices = Slices::find(mod_ref, frame, frequent, &mut |slice| {
            let cloner = Cloner::new(mod_ref, None, &mut self.outputs, &mut names, &self.words);
            ChunkWriter { cloner: cloner.sliced(Some(slice)), frame, environment }.survey_slice()
        });
        (mechanism::candidates(mod_ref, frame, &header, &parts), slices)
    }

    /// The mechanisms that have any work to do, and each one's [`crate::treatments`].
    fn write_chunks(
        &mut self,
        mod_ref: &ModRef<'_, 'p>,
        frame: &Frame,
        environment: &Environment,
        candidates: Vec<(Mechanism, Option<&Slice<'_, 'p>>)>,
    ) -> (Vec<(Mechanism, usize, Chunk)>, Vec<crate::Treatments>) {
        let mut mechanisms = Vec::new();
        let mut treatments = Vec::new();
        for (mechanism, slice) in candidates {
            if mechanisms.len() == mechanism::MOST && !self.wants_all {
                break;
            }
            let known = Vec::from_iter(self.outputs.iter().map(|it| it.definitions.len()));
            let resume = mechanisms.len() + 1;
            let cloner = Cloner::new(
                mod_ref,
                Some(&mechanism.strategies),
                &mut self.outputs,
                &mut self.names,
                &self.words,
            );
            let Some(chunk) =
                (ChunkWriter { cloner: cloner.sliced(slice), frame, environment }).write(&mechanism, resume)
            else {
                continue;
            };
            let new = self.outputs.iter().zip(known).flat_map(|(it, known)| {
                it.definitions[known..].iter().map(|item| print::stmt(&it.unit, item))
            });
            treatments.push(crate::treatments_in(Vec::from_iter(new).join("\n").as_bytes()));
            mechanisms.push((mechanism, resume, chunk));
        }
        (mechanisms, treatments)
    }

    /// Gives a planned loop what its clones take for granted about the build, and puts those in their units.
    fn assume(
        &mut self,
        restrictions: &Restrictions<'p>,
        site: LoopSite<'p>,
        facts: &LoopFacts,
        planned: RealLoop,
        original: Option<Stmt>,
    ) -> Result<RealLoop, Refusal> {
        let frozen = self.outputs.iter_mut().flat_map(|output| std::mem::take(&mut output.frozen));
        let frozen = frozen.chain(planned.columns.iter().flat_map(|it| it.pinned.iter().cloned()));
        let listed = facts.plan.iter().flat_map(|plan| plan.constants.iter().cloned());
        let own = planned.frame.variables.iter().filter(|it| it.passing == Passing::Own);
        let is_counter = |symbol: &_| planned.frame.inductions.iter().any(|it| it.symbol == *symbol);
        let duplication = restrictions.check(site.site(), &[Action::Duplicate]);
        let reliance = Reliance {
            fractions: Vec::new(),
            has_read_function: false,
            has_read_callers: false,
            constants: frozen.filter_map(|it| it.to_test()).chain(listed).collect(),
            types: TypeReliance::All,
            copies_arithmetic: duplication.is_ok(),
            multiply_adds: if duplication.is_ok() { Change::Copied } else { Change::Nothing },
            dropped: own.map(|it| it.symbol).filter(|it| !is_counter(it)).collect(),
        };
        let assumptions = restrictions.configuration.assumptions(&[site], &reliance);
        if let Err(refusal) = &duplication
            && !assumptions.witnesses.is_empty()
        {
            self.outputs.iter_mut().for_each(Output::discard);
            return Err(refusal.clone());
        }
        for (index, output) in self.outputs.iter_mut().enumerate() {
            let condition = assumptions.condition_at_end(index);
            condition.iter().for_each(|text| output.keep_macros(self.memory.macros(index), text));
            output.close(condition.as_deref());
        }
        Ok(RealLoop { assumptions, original: original.filter(|_| duplication.is_ok()), ..planned })
    }

    fn finish(mut self, loops: &BTreeMap<LoopId, RealLoop>) -> Vec<Option<Output>> {
        let chunks = loops.values().flat_map(|planned| &planned.mechanisms);
        for &(unit, symbol) in chunks.flat_map(|(.., chunk)| &chunk.statics) {
            statics::hoist(&mut self.outputs[unit].unit, self.memory.macros(unit), symbol, &mut self.names);
        }
        for (index, output) in self.outputs.iter_mut().enumerate() {
            let mut items = std::mem::take(&mut output.unit.items);
            for item in &mut items {
                let is_changeable = item.origin.position().is_none_or(|at| !output.unit.is_fixed(at));
                item.walk_stmts_mut(&mut |stmt| match &stmt.kind {
                    StmtKind::Loop(looped) => {
                        if let Some(planned) = loops.get(&looped.id) {
                            planned.rewrite(&mut output.unit, &mut self.names, stmt);
                        }
                    }
                    StmtKind::Function(it)
                        if is_changeable && self.involved.contains(&self.memory.object(index, it.symbol)) =>
                    {
                        output.calls_runtime |= real::announce_side_effects(&output.unit, stmt)
                    }
                    _ => {}
                });
            }
            output.unit.items = items;
        }
        seals::renew(&mut self.outputs);
        for (index, witness) in loops.values().flat_map(|planned| &planned.assumptions.witnesses) {
            rewrite::assumptions::add_witness(&mut self.outputs[*index].unit, witness);
            self.outputs[*index].is_changed = true;
        }
        self.outputs
            .into_iter()
            .map(|output| {
                (output.is_changed || output.calls_runtime || !output.tail.is_empty()).then_some(output)
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The interruption lasts, so no other test may share this process.
    #[test]
    fn an_interruption_is_heeded_before_the_next_loop() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("two.c");
        let looped =
            "#pragma omp parallel for speculative(a)\nfor (int i = 1; i < 99; i++) a[i] += a[i - 1];\n";
        std::fs::write(&path, format!("int a[99];\nvoid f(void) {{\n{looped}{looped}}}\n")).unwrap();
        let program = xmlcetus::import(&[path], &[]).unwrap();
        let interrupt = |number| {
            assert_eq!(number, 0);
            std::process::Command::new("sh").args(["-c", "kill $PPID"]).status().unwrap();
            while toolchain::check_for_interruption().is_ok() {
                std::thread::yield_now();
            }
            None
        };
        let error = lower(program, &Library::standard(), interrupt).err().unwrap();
        assert!(error.is::<toolchain::Interrupted>(), "{error}");
    }
}
