//! Runs the two versions of the program under the same conditions.

use super::budget::Budget;
use super::builder::{Builder, Version};
use super::clock::{Clock, Playback};
use super::compare::{Behaviour, Stream};
use super::load::Lookout;
use crate::rewritten::Rewritten;
use crate::stages::Arguments;
use anyhow::{Context, Result};
use ctree::{LoopId, Program, Stmt, StmtKind};
use std::collections::BTreeSet;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use toolchain::{Change, Flags, Invocation, Journal, Keep, ProjectCopy, Run, RunOptions, State};

/// A larger file is compared by the hashes of its blocks, unless the user names it.
const LARGEST_HELD_FILE: u64 = 256 << 20;
const BLOCK_BYTES: u64 = 1 << 20;
/// What profilers and coverage tools write is about the code, and so differs.
const REPORTS_ON_CODE: [&str; 3] = [".gcda", ".profraw", "gmon.out"];
const SHELLS: [&str; 4] = ["sh", "dash", "bash", "busybox"];

/// A version on the replayed clock.
pub struct Built {
    /// It holds what the last run left, and the `program` unless that is in a copy of the project.
    pub folder: PathBuf,
    copy: Option<ProjectCopy>,
}

pub struct Observation {
    pub run: Run,
    pub behaviour: Behaviour,
    /// What it did to the user's files, as opposed to those of a copy of the project.
    pub changes: Vec<Change>,
}

pub struct Bench<'a> {
    pub workshop: Workshop<'a>,
    pub options: RunOptions,
    budget: &'a Budget,
    lookout: Lookout,
}

/// Builds the versions, which several threads may do at once.
pub struct Workshop<'a> {
    builder: Builder<'a>,
    /// What the program sees as `argv[0]`.
    name: PathBuf,
    pub clock: Clock,
    scratch: tempfile::TempDir,
}

impl<'a> Bench<'a> {
    pub fn new(
        builder: Builder<'a>,
        name: &Path,
        output_files: &[PathBuf],
        budget: &'a Budget,
    ) -> Result<Bench<'a>> {
        let scratch = toolchain::scratch_folder()?;
        let mut options = builder.run.clone();
        // A pipe can be read only once.
        if let Some(pipe) = options.stdin.as_mut().filter(|path| !path.is_file()) {
            let copy = scratch.path().join("stdin");
            fs::write(&copy, fs::read(&pipe).with_context(|| format!("cannot read {}", pipe.display()))?)?;
            *pipe = copy;
        }
        options.writes = output_files.to_vec();
        let clock = Clock::new(builder.program, builder.inputs, scratch.path())?;
        let workshop = Workshop { builder, name: Path::new(".").join(name), clock, scratch };
        Ok(Bench { workshop, options, budget, lookout: Lookout::new() })
    }

    /// Does the timing again if other programs have disturbed it.
    pub fn undisturbed<T>(&self, timing: impl FnMut() -> Result<T>) -> Result<T> {
        self.lookout.undisturbed(|seconds| self.budget.may_wait(seconds), timing)
    }

    /// Each run starts from the same files, since what it does to them is undone.
    pub fn run(&self, built: &Built, playback: Playback, timeout: Option<Duration>) -> Result<Observation> {
        let (observed, journal) = self.run_with(built, playback, timeout, &[])?;
        journal.undo()?;
        Ok(observed)
    }

    /// The files stay as the run left them for as long as the journal lives.
    pub fn run_with(
        &self,
        built: &Built,
        playback: Playback,
        timeout: Option<Duration>,
        environment: &[(&str, &Path)],
    ) -> Result<(Observation, Journal)> {
        let folder = &built.folder;
        let invocation = Invocation {
            executable: &folder.join("program"),
            name: &self.workshop.name,
            options: &RunOptions { timeout: timeout.or(self.options.timeout), ..self.options.clone() },
            copy: built.copy.as_ref(),
            environment: &[&[self.workshop.clock.start(playback)?], environment].concat(),
            folder,
            keep: Keep::Everything,
        };
        let (run, journal) = invocation.run()?;
        let mut changes = journal.changes();
        let behaviour = Behaviour {
            ending: run.ending,
            streams: self.streams(built)?,
            files: self.files(built, &changes)?,
        };
        changes.retain(|change| built.original_of(&change.path).is_none());
        Ok((Observation { run, behaviour, changes }, journal))
    }

    /// The standard ones, and the files that the user names.
    fn streams(&self, built: &Built) -> Result<Vec<Stream>> {
        let standard = [("standard output", "stdout"), ("standard error", "stderr")]
            .map(|(name, file)| (name.to_owned(), built.folder.join(file)));
        let files = self.options.writes.iter().map(|path| (path.display().to_string(), built.path_of(path)));
        let stream = |(name, path): (String, PathBuf)| {
            Ok(Stream { name, bytes: read_if_present(&path)?.map(|it| built.as_in_original(it)) })
        };
        standard.into_iter().chain(files).map(stream).collect()
    }

    /// The other files that hold results.
    fn files(&self, built: &Built, changes: &[Change]) -> Result<Vec<Stream>> {
        let named =
            Vec::from_iter(self.options.writes.iter().filter_map(|it| built.path_of(it).canonicalize().ok()));
        let mut files = Vec::new();
        for change in changes.iter().filter(|it| !named.contains(&it.path) && built.is_result(it)) {
            let name = shown(&built.original_of(&change.path).unwrap_or_else(|| change.path.clone()));
            let mut bytes = None;
            if change.state != State::Removed {
                let read = contents(&change.path).with_context(|| format!("cannot read {name}"))?;
                bytes = Some(built.as_in_original(read));
            }
            files.push(Stream { name, bytes });
        }
        Ok(files)
    }

    /// What profilazer needs to run the program as we do.
    pub fn profiling(&self, first: Arguments, timeout: Option<Duration>) -> Arguments {
        let options = RunOptions { timeout: timeout.or(self.options.timeout), ..self.options.clone() };
        first
            .and(["--any-status", "--restore-files"])
            .option("--program-name", [&self.workshop.name])
            .for_profiling(self.workshop.builder.inputs, &options)
    }
}

impl Workshop<'_> {
    /// A folder for whatever else the runs need.
    pub fn folder(&self, label: &str) -> Result<PathBuf> {
        let folder = self.scratch.path().join(label);
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    /// Writes the C of a document that is only tried.
    pub fn export(&self, document: &Path, program: &Program, label: &str) -> Result<Rewritten> {
        let Builder { stages, inputs, .. } = self.builder;
        let folder = self.folder(label)?.join("src");
        Rewritten::export(
            &stages,
            document,
            program,
            &inputs.compilations(program),
            inputs.common_flags(),
            &folder,
        )
    }

    /// The program in which these loops end at once.
    pub fn export_without(&self, mut program: Program, loops: &BTreeSet<LoopId>) -> Result<Rewritten> {
        program.for_each_loop_mut(|looped| {
            if loops.contains(&looped.id) {
                looped
                    .body
                    .replace_with(|body| ctree::build::block(vec![Stmt::new(StmtKind::Break), body]).kind);
            }
        });
        for unit in &mut program.units {
            let chosen = unit.recursions.iter().filter(|it| loops.contains(&it.id));
            for function in Vec::from_iter(chosen.flat_map(|it| it.functions.clone())) {
                let returned = ctree::build::early_return(unit, function);
                rewrite::callees::change_in(&mut unit.items, function, &mut |definition| {
                    if let StmtKind::Function(own) = &mut definition.kind {
                        own.body.replace_with(|body| ctree::build::block(vec![returned.clone(), body]).kind);
                    }
                });
            }
        }
        rewrite::openmp::dormant::keep_asleep(&mut program)?;
        self.export_edited(&program, "without-loops")
    }

    pub fn export_edited(&self, program: &Program, label: &str) -> Result<Rewritten> {
        let document = self.folder(label)?.join("program.xml");
        fs::write(&document, ctree::xml::write(program))?;
        self.export(&document, program, label)
    }

    pub fn build(&self, version: Version, label: &str, more: &Flags) -> Result<Built> {
        let folder = self.folder(label)?;
        let flags = more.then(&self.clock.flags);
        if self.builder.run.needs_copy() {
            return Ok(Built { copy: Some(self.builder.in_copy(version, &flags, &self.name)?), folder });
        }
        self.builder.executable(version, &flags.with(["-w"]), &folder.join("program"))?;
        Ok(Built { folder, copy: None })
    }
}

impl Built {
    fn path_of(&self, path: &Path) -> PathBuf {
        self.copy.as_ref().map_or(path.to_owned(), |copy| copy.path_of(path))
    }

    fn original_of(&self, path: &Path) -> Option<PathBuf> {
        self.copy.as_ref()?.original_of(path)
    }

    fn as_in_original(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.copy.as_ref().map(|copy| copy.as_in_original(&bytes)).unwrap_or(bytes)
    }

    /// A `--run` command may start compilers and test runners too. There, results are what the project's own
    /// executables write, and what a shell redirects.
    fn is_result(&self, change: &Change) -> bool {
        let is_projects =
            self.original_of(&change.by).is_some() || SHELLS.iter().any(|it| change.by.ends_with(it));
        let is_on_code = REPORTS_ON_CODE.iter().any(|end| change.path.to_string_lossy().ends_with(end));
        (self.copy.is_none() || is_projects) && !is_on_code
    }
}

/// From the working folder, if it lies there.
pub fn shown(path: &Path) -> String {
    let inside = std::env::current_dir().ok().and_then(|working| path.strip_prefix(working).ok());
    inside.unwrap_or(path).display().to_string()
}

/// Of a link, where it leads. A folder, a pipe and a file that may not be read have none.
fn contents(path: &Path) -> std::io::Result<Vec<u8>> {
    let about = path.symlink_metadata()?;
    if about.is_symlink() {
        return Ok(path.read_link()?.into_os_string().into_vec());
    }
    if !about.is_file() || fs::File::open(path).is_err() {
        return Ok(Vec::new());
    }
    if about.len() <= LARGEST_HELD_FILE {
        return fs::read(path);
    }
    let file = fs::File::open(path)?;
    // The zero marks it as binary data, in which no number is rounded.
    let mut hashes = vec![0];
    let mut block = Vec::new();
    for offset in (0..about.len()).step_by(BLOCK_BYTES as usize) {
        block.clear();
        (&file).take(BLOCK_BYTES).read_to_end(&mut block)?;
        let mut hasher = DefaultHasher::new();
        hasher.write(&block);
        hashes.extend(format!("the block at byte {offset} has the hash {:x}\n", hasher.finish()).bytes());
    }
    Ok(hashes)
}

/// Writes `stdout`, `stderr`, `status`, and the files as `file1`, `file2` and so on, the named ones first.
pub fn save(behaviour: &Behaviour, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let names = ["stdout".to_owned(), "stderr".to_owned()]
        .into_iter()
        .chain((1..).map(|number| format!("file{number}")));
    for (stream, name) in behaviour.streams.iter().chain(&behaviour.files).zip(names) {
        put(&folder.join(name), stream.bytes.as_deref())?;
    }
    let status = match behaviour.ending {
        toolchain::Ending::Exited(status) => status.to_string(),
        other => other.to_string(),
    };
    Ok(fs::write(folder.join("status"), status + "\n")?)
}

fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

fn put(path: &Path, bytes: Option<&[u8]>) -> Result<()> {
    match bytes {
        Some(bytes) => fs::write(path, bytes),
        None if path.exists() => fs::remove_file(path),
        None => Ok(()),
    }
    .with_context(|| format!("cannot write {}", path.display()))
}
