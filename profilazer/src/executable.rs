//! Builds an instrumented program and runs it.

use crate::shared::{FINISHED, Layout, Shared};
use anyhow::{Context, Result, bail};
use ctree::{Node, Program, Stmt, StmtKind, Unit};
use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use toolchain::{Additions, Compiler, Ending, Flag, Flags, Invocation, Keep, ProjectCopy, RunOptions};

const RUNTIME: &str = include_str!("../c/runtime.c");
const TRACER: &str = include_str!("../c/tracer.c");
const WRAPS: &str = "-Wl,--wrap=_exit,--wrap=_Exit,--wrap=quick_exit";
/// The libraries that a project loads use its executable's runtime, and stay until that has reported.
const ONE_RUNTIME: &str = "-Wl,--export-dynamic,-z,nodelete";

/// How programs are built and run.
pub struct Setup {
    pub compiler: Compiler,
    /// Added to each unit's own.
    pub flags: Flags,
    pub run: RunOptions,
    /// The program's `argv[0]`.
    pub name: PathBuf,
    pub any_status: bool,
    /// No run keeps its changes to files, so one more does no harm.
    pub restores_files: bool,
    /// How many runs have their changes to files undone before one keeps them.
    pub runs_to_undo: Cell<u32>,
}

pub struct Executable<'a> {
    setup: &'a Setup,
    layout: Layout,
    folder: tempfile::TempDir,
    copy: Option<ProjectCopy>,
}

pub struct Observed {
    pub shared: Shared,
    pub elapsed: Duration,
}

impl Setup {
    pub fn build(&self, program: &Program, layout: Layout) -> Result<Executable<'_>> {
        let folder = toolchain::scratch_folder()?;
        let mut flags = self.flags.clone();
        if is_rewritten(program) && !flags.has("-fopenmp") {
            flags = flags.with(["-fopenmp"]);
        }
        let compiler = &self.compiler;
        let compile_unit = |&(number, unit): &(usize, &Unit)| {
            let own = Flags::new(&unit.flags);
            let is_repeated = |flag: &Flag| flag.is_for_preprocessor() && own.iter().any(|it| it == flag);
            let more = flags.filter(|flag| !flag.is_for_linker() && !is_repeated(flag));
            compile(compiler, unit, &own.then(&more).optimized(), &folder.path().join(number.to_string()))
        };
        let objects = stage::parallel::map(&Vec::from_iter(program.units.iter().enumerate()), compile_unit);
        let objects = objects.into_iter().collect::<Result<Vec<_>>>()?;
        let mut link_flags = Flags::default();
        for unit in &program.units {
            link_flags = link_flags.then(&Flags::new(&unit.flags).filter(|flag| !flag.is_for_preprocessor()));
        }

        let link_flags = link_flags.then(&flags).with(["-lm", "-w", WRAPS]);
        let support_flags = link_flags.for_target().with(layout.definitions());
        let support = |name, text| self.compiler.build_support(folder.path(), name, text, &support_flags);
        let mut runtime = vec![support("runtime.c", RUNTIME)?];
        if let Layout::Dependences = layout {
            runtime.push(support("tracer.c", TRACER)?);
        }
        let copy = self.run.needs_copy().then(|| ProjectCopy::new(&self.compiler)).transpose()?;
        if let Some((copy, command)) = copy.as_ref().zip(self.run.build.as_ref()) {
            let sources = Vec::from_iter(program.units.iter().map(|unit| PathBuf::from(unit.path())));
            let link = Flags::new(runtime.iter().map(|it| it.to_string_lossy()))
                .then(&flags.filter(|flag| flag.is_for_linker() || flag.is_for_both_steps()))
                .with([WRAPS, ONE_RUNTIME, "-lm"]);
            let objects = sources.iter().cloned().zip(objects).collect();
            copy.build(command, &sources, &Additions { link, objects, ..Additions::default() })?;
        } else {
            let output =
                copy.as_ref().map_or(Ok(folder.path().join("program")), |it| it.target(&self.name))?;
            let linked = self.compiler.build(&[runtime, objects].concat(), &link_flags, &output);
            linked.context("cannot link the program; name all its C files and its libraries (-L, -l)")?;
        }
        Ok(Executable { setup: self, layout, folder, copy })
    }
}

/// Each unit gets a folder of its own, since units put different probes into a header they share.
fn compile(compiler: &Compiler, unit: &Unit, flags: &Flags, folder: &Path) -> Result<PathBuf> {
    let alone = Program { units: vec![unit.clone()], ..Program::default() };
    sirius::write_folder(&alone, folder)?;
    let layout = sirius::Layout::of(&alone, folder);
    let (sources, flags) = flags.for_copies(&[PathBuf::from(unit.path())], |path| layout.copy_of(path));
    let object = folder.with_extension("o");
    let built = compiler.build(&sources, &flags.with(["-c", "-w"]), &object);
    built.with_context(|| format!("cannot compile {} with its probes", unit.path()))?;
    Ok(object)
}

fn is_rewritten(program: &Program) -> bool {
    let is_new_claim =
        &mut |node| matches!(node, Node::Stmt(Stmt { kind: StmtKind::Claim(claim), .. }) if claim.is_new());
    program.units.iter().flat_map(|unit| &unit.items).any(|item| Node::Stmt(item).any(is_new_claim))
}

impl Executable<'_> {
    pub fn run(&self) -> Result<Observed> {
        Ok(self.run_watched(|_, _| ())?.0)
    }

    /// Runs `watch` beside the program. It must return once its flag says that the program has ended.
    pub fn run_watched<T: Send>(
        &self,
        watch: impl FnOnce(&Shared, &AtomicBool) -> T + Send,
    ) -> Result<(Observed, T)> {
        let folder = self.folder.path();
        let path = std::path::absolute(folder.join("shared"))?;
        let shared = Shared::create(&path, self.layout)?;
        let invocation = Invocation {
            executable: &folder.join("program"),
            name: &self.setup.name,
            options: &self.setup.run,
            copy: self.copy.as_ref(),
            environment: &[("BFCA_PROFILE", &path)],
            folder,
            keep: Keep::LastWords,
        };
        let ended = AtomicBool::new(false);
        let (run, watched) = std::thread::scope(|scope| {
            let watcher = scope.spawn(|| watch(&shared, &ended));
            let run = invocation.run();
            ended.store(true, Ordering::Relaxed);
            (run, watcher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let (run, journal) = run?;
        match run.ending {
            Ending::Exited(status) if status != 0 && !self.setup.any_status => {
                bail!("{}\nIf that status is normal, add --any-status.", run.describe("the program"))
            }
            Ending::Exited(_) if shared.word(FINISHED) == 0 && self.copy.is_some() => {
                bail!("--run started no program that was built from these files, or that did not call `exit`")
            }
            Ending::Exited(_) if shared.word(FINISHED) == 0 => {
                bail!(
                    "the program ended without calling `exit` (through `exec`, say), so its counts are lost"
                )
            }
            Ending::Exited(_) => {
                match self.setup.runs_to_undo.replace(self.setup.runs_to_undo.get().saturating_sub(1)) {
                    0 => journal.keep(),
                    _ => journal.undo()?,
                }
                Ok((Observed { shared, elapsed: run.elapsed }, watched))
            }
            Ending::Crashed { .. } | Ending::TimedOut(_) | Ending::Flooded => {
                bail!(run.describe("the program"))
            }
        }
    }
}
