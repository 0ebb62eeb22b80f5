//! Lowers every speculative loop of a program.

use crate::chunk::{ChunkWriter, Environment};
use crate::clone::{Cloner, Words, declarator};
use crate::directive::{self, Directive};
use crate::frame::Frame;
use crate::outline::Outline;
use crate::output::{HEADER, Output, name};
use crate::real::{self, RealLoop};
use crate::scene::Scene;
use crate::{mechanism, statics};
use analysis::Library;
use analysis::memory::{Memory, ObjectId};
use anyhow::{Result, bail};
use ctree::facts::LoopFacts;
use ctree::{
    Declaration, Declarator, Expr, ExprKind, Function, LoopId, LoopSite, Names, Node, Program, Stmt,
    StmtKind, Type, UnaryOp, Unit, WrittenType,
};
use std::collections::{BTreeMap, BTreeSet};

pub struct Lowered {
    /// `None` for a unit that stays as it is.
    pub units: Vec<Option<Output>>,
    pub loops: usize,
    /// How many units include each file.
    pub readers: BTreeMap<std::path::PathBuf, usize>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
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
}

/// `refuse` may give a reason not to speculate the loop with a number.
pub fn lower(
    mut program: Program,
    library: &Library,
    refuse: impl Fn(usize) -> Option<String>,
) -> Result<Lowered> {
    let mut names = Names::of_all(&program.units);
    let clash = clashing_name(&names);
    let directives = directive::take_all(&mut program)?;
    let is_claim = &mut |node| matches!(node, Node::Stmt(Stmt { kind: StmtKind::Claim(_), .. }));
    let has_other_claims =
        program.units.iter().flat_map(|unit| &unit.items).any(|item| Node::Stmt(item).any(is_claim));
    program.units.iter_mut().for_each(|unit| name_conditions(unit, &directives, &mut names));

    let memory = Memory::analyse(&mut program, library);
    let words = Words { attempt: names.fresh("attempt"), own: names.fresh("own") };
    let outputs = memory.program().units.iter().cloned().map(Output::new).collect();
    let mut lowering = Lowering {
        memory: &memory,
        first_names: names.clone(),
        names,
        outlines: BTreeMap::new(),
        words,
        outputs,
        involved: BTreeSet::new(),
    };
    let (mut notes, mut warnings, mut loops) = (Vec::new(), Vec::new(), BTreeMap::new());
    let (sites, obstacle) = (memory.program().loops(), clash.or_else(|| why_uncopyable(memory.program())));
    for (number, (site, directive)) in
        sites.iter().filter_map(|it| Some((it, directives.get(&it.looped.id)?))).enumerate()
    {
        toolchain::check_for_interruption()?;
        let (place, facts) = (site.place(), memory.facts(*site));
        // The lists were written before other loops were rewritten, which blurs the analysis.
        if let Some(fault) =
            directive.fault(site, &facts).filter(|_| !(directive.is_claimed && has_other_claims))
            && directive.fault(site, &memory.reported_facts(*site)).is_some()
        {
            bail!("{}: {fault}", directive.place);
        }
        lowering.outputs[site.unit_index].is_changed = true;
        match refuse(number).or(obstacle.clone()).map_or_else(|| lowering.plan(*site, &facts, number), Err) {
            Ok(planned) => {
                let ways: Vec<&str> =
                    planned.mechanisms.iter().map(|(.., chunk)| chunk.description.as_str()).collect();
                match &ways[..] {
                    [] => warnings.push(format!("{place}: warning: no part of an iteration can be speculated, so this loop runs sequentially")),
                    ways => notes.push(format!("{place}: note: speculated by {}", ways.join("; or, if that is slower, by "))),
                }
                lowering.outputs[site.unit_index].calls_runtime = true;
                loops.insert(site.looped.id, planned);
            }
            Err(why) => warnings
                .push(format!("{place}: warning: this loop is built to run sequentially, because {why}")),
        }
    }
    let mut readers = BTreeMap::new();
    memory.program().source_paths().into_iter().for_each(|path| *readers.entry(path).or_default() += 1);
    Ok(Lowered { readers, loops: directives.len(), units: lowering.finish(&loops), notes, warnings })
}

/// Why no function of the program can be copied faithfully, if none can.
fn why_uncopyable(program: &Program) -> Option<String> {
    if let Some(why) = program.units.iter().find_map(Unit::why_compiler_dependent) {
        return Some(why);
    }
    for unit in &program.units {
        if let Some(flag) = unit.extra_precision_flag() {
            return Some(format!("a copy would not keep the extra precision of {flag} in the same places"));
        }
        if unit.may_have_optimize_attribute() {
            return Some(format!(
                "an `optimize` attribute changes how parts of {} are compiled",
                unit.path()
            ));
        }
        if let Some(name) = crate::hiding::name_hidden_in_passing(unit) {
            return Some(format!(
                "`{name}` has several meanings in {}, and one has no declaration of its own",
                unit.path()
            ));
        }
    }
    let changes_code = [
        "GCC target",
        "GCC optimize",
        "GCC pop_options",
        "STDC",
        "clang fp",
        "clang attribute",
        "float_control",
    ];
    let unit = program.units.iter().find(|unit| crate::clone::has_pragma(unit, &changes_code))?;
    Some(format!("a pragma changes how parts of {} are compiled", unit.path()))
}

/// Why the runtime's header cannot be put before the program, if it cannot.
fn clashing_name(names: &Names) -> Option<String> {
    let is_included = names.is_taken("atlas_begin") && names.is_taken("atlas_next");
    let words = HEADER.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let clash = words
        .filter(|word| word.starts_with("atlas_") || word.starts_with("ATLAS_"))
        .find(|word| names.is_taken(word))?;
    (!is_included).then(|| format!("the program uses the runtime's name `{clash}`"))
}

/// `if (test(i)) ...` becomes `int t = !!test(i); if (t) ...`, so that a prefix can end between the two.
fn name_conditions(unit: &mut Unit, directives: &BTreeMap<LoopId, Directive>, names: &mut Names) {
    let mut output = Output::new(std::mem::take(unit));
    let mut items = std::mem::take(&mut output.unit.items);
    let int = output.unit.types.intern(Type::Integer { name: "int".to_owned(), bytes: 4, signed: true });
    let mut split = |mut stmt: Stmt| {
        let StmtKind::If { condition, .. } = &mut stmt.kind else { return vec![stmt] };
        if !ctree::syntax::calls(condition) || condition.origin.span().is_none() {
            return vec![stmt];
        }
        let (symbol, mut value) = (output.add_local(names.fresh("holds"), int), condition.clone());
        condition.replace_with(|_| name(symbol, int).kind);
        condition.ty = int;
        ctree::NodeMut::Expr(&mut value).walk(&mut |mut node| {
            let origin = node.origin_mut();
            *origin = origin.position().map_or(*origin, ctree::Origin::Inside);
        });
        let not = |operand| Expr::new(ExprKind::Unary(UnaryOp::Not, Box::new(operand)), int);
        let declarators = vec![Declarator {
            initializer: Some(not(not(value))),
            ..declarator(symbol, WrittenType::plain(int))
        }];
        vec![Stmt::new(StmtKind::Declaration(Declaration { declarators, ..Declaration::default() })), stmt]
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

impl<'p> Lowering<'_, 'p> {
    /// Adds the loop's chunk functions to the units. The error says why it cannot have any.
    fn plan(&mut self, site: LoopSite<'p>, facts: &LoopFacts, number: usize) -> Result<RealLoop, String> {
        let mut scene = Scene::of(self.memory, site);
        let outline = self.outlines.entry(site.function).or_insert_with(|| Outline::around(&site));
        let frame = Frame::of(&mut scene, facts, outline)?;
        let environment = Environment::new(site.unit, &frame, &mut self.names);
        self.involved.extend(scene.callees.iter().chain([&scene.function]));

        // The survey leaves unused types and symbols behind, but no code.
        let mut names = self.first_names.clone();
        let cloner = Cloner::new(&scene, None, &mut self.outputs, &mut names, &self.words);
        let (header, parts) = ChunkWriter { cloner, frame: &frame, environment: &environment }.survey();
        let mut mechanisms = Vec::new();
        for (at, mechanism) in mechanism::candidates(&scene, &frame, &header, &parts).into_iter().enumerate()
        {
            let cloner =
                Cloner::new(&scene, Some(&mechanism.ways), &mut self.outputs, &mut self.names, &self.words);
            let chunk =
                ChunkWriter { cloner, frame: &frame, environment: &environment }.write(&mechanism, at + 1);
            mechanisms.extend(chunk.map(|chunk| (mechanism, at + 1, chunk)));
        }
        Ok(RealLoop { place: site.place(), number, frame, environment, mechanisms })
    }

    fn finish(mut self, loops: &BTreeMap<LoopId, RealLoop>) -> Vec<Option<Output>> {
        let chunks = loops.values().flat_map(|planned| &planned.mechanisms);
        for &(unit, symbol) in chunks.flat_map(|(.., chunk)| &chunk.statics) {
            statics::hoist(&mut self.outputs[unit].unit, symbol, &mut self.names);
        }
        for (index, output) in self.outputs.iter_mut().enumerate() {
            let mut items = std::mem::take(&mut output.unit.items);
            for item in &mut items {
                let is_changeable = item.origin.position().is_none_or(|at| !output.unit.is_fixed(at));
                item.walk_stmts_mut(&mut |stmt| match &stmt.kind {
                    StmtKind::Loop(looped) => loops
                        .get(&looped.id)
                        .into_iter()
                        .for_each(|it| it.rewrite(&mut output.unit, &mut self.names, stmt)),
                    StmtKind::Function(it)
                        if is_changeable && self.involved.contains(&self.memory.object(index, it.symbol)) =>
                    {
                        output.calls_runtime |= real::announce_disturbances(&output.unit, stmt)
                    }
                    _ => {}
                });
            }
            output.unit.items = items;
        }
        self.outputs
            .into_iter()
            .map(|output| {
                (output.is_changed || output.calls_runtime || !output.definitions.is_empty())
                    .then_some(output)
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
