//! The rewritten C in a folder, and what it takes to build it.

use crate::patch::Folding;
use crate::results;
use crate::stages::{Arguments, Stages};
use anyhow::Result;
use ctree::facts::Strategy;
use ctree::{Node, Program, SourceFile, Stmt, StmtKind};
use regex::{Captures, Regex};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use toolchain::{Compilation, Compiler, Database, Flags};

static PLACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^([^:\n]+):(\d+):(?:\d+:)? warning:").expect("the pattern is valid"));

#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    pub openmp: bool,
    /// Speculation alone has threads of its own, and spares a program the loading of OpenMP's library.
    pub openmp_threads: bool,
    pub speculation: bool,
    pub offload: bool,
}

pub struct Rewritten {
    pub folder: PathBuf,
    /// The copies of the C files, with the flags that make each mean what its original means.
    pub sources: Vec<Compilation>,
    /// For all of them.
    pub flags: Flags,
    /// By its path, where each C file and header is in the folder, and the text that was analysed.
    pub originals: BTreeMap<PathBuf, (PathBuf, Vec<u8>)>,
    pub folding: Folding,
    pub needs: Needs,
    pub offload_runtime: Option<PathBuf>,
    has_unseen_callers: bool,
}

impl Needs {
    /// Of the loops that were rewritten in this run.
    fn of(program: &Program) -> Needs {
        let mut needs = Needs::default();
        let mut note = |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Claim(claim), .. }) if claim.is_new() => {
                needs.openmp = true;
                needs.openmp_threads |= claim.strategy() != Some(Strategy::Speculative);
                needs.offload |= claim.strategy() == Some(Strategy::Offloaded);
            }
            // A stage of the user's may add the directive without a claim.
            Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => {
                needs.speculation |= looped.is_speculated()
            }
            _ => {}
        };
        for item in program.units.iter().flat_map(|unit| &unit.items) {
            Node::Stmt(item).walk(&mut note);
        }
        needs
    }
}

impl Rewritten {
    /// Writes the C of `document`, which holds `program`. `originals` are its C files.
    pub fn export(
        stages: &Stages,
        document: &Path,
        program: &Program,
        originals: &[Compilation],
        flags: Flags,
        folder: &Path,
    ) -> Result<Rewritten> {
        let folder = &std::path::absolute(folder)?;
        stages.export(document, Arguments::default().option("-o", [folder.join("")]))?;
        let layout = sirius::Layout::of(program, folder);
        let copy = |original: &Compilation| {
            let (mut files, flags) =
                original.flags.for_copies(std::slice::from_ref(&original.file), |path| layout.copy_of(path));
            Compilation { file: files.remove(0), flags }
        };
        let files = program.units.iter().flat_map(|unit| unit.files.iter()).filter_map(|(_, file)| {
            let inside = layout.copy_of(file.path.as_ref())?.strip_prefix(folder).ok()?.to_owned();
            Some((PathBuf::from(&file.path), (inside, file.text().to_vec())))
        });
        let published = Path::new(results::FOLDER).join(results::SOURCES);
        Ok(Rewritten {
            folder: folder.clone(),
            sources: originals.iter().map(copy).collect(),
            flags: flags.with([format!("-fdebug-prefix-map={}={}", folder.display(), published.display())]),
            originals: files.collect(),
            folding: Folding::of(program),
            needs: Needs::of(program),
            offload_runtime: None,
            has_unseen_callers: program.units.iter().any(|unit| unit.has_unseen_callers),
        })
    }

    /// The arguments that give atlas the C files, through a database in `scratch`.
    pub fn for_atlas(&self, compiler: &Compiler, scratch: &Path) -> Result<Arguments> {
        let database = std::path::absolute(scratch.join(toolchain::DATABASE_NAME))?;
        std::fs::write(&database, Database::text("cc", &self.sources)?)?;
        let arguments = Arguments::default()
            .option("--compile-commands", [database])
            .option("--cc", [compiler.command()]);
        Ok(arguments.switch("--library", self.has_unseen_callers))
    }

    /// Has atlas write the files with speculative loops into `scratch` as plain C, and returns their folder.
    pub fn lower(&self, stages: &Stages, compiler: &Compiler, scratch: &Path) -> Result<PathBuf> {
        let lowered = std::path::absolute(scratch.join("lowered"))?;
        if self.needs.speculation {
            let arguments = self.for_atlas(compiler, scratch)?.option("--emit-into", [&lowered]);
            stages.lower(self, arguments.and(self.flags.filter(|it| !it.is_for_linker()).arguments()))?;
        }
        Ok(lowered)
    }

    /// Messages about the copies, with the place of each warning as the user knows it.
    pub fn with_users_places(&self, messages: &str) -> String {
        let users_place = |found: &Captures| {
            let is_named =
                |(_, (inside, _)): &(&PathBuf, &(PathBuf, _))| Path::new(&found[1]).ends_with(inside);
            let (path, (inside, old)) =
                self.originals.iter().filter(is_named).max_by_key(|it| it.1.0.as_os_str().len())?;
            let line = crate::patch::original_line(
                old,
                &std::fs::read(self.folder.join(inside)).ok()?,
                found[2].parse().ok()?,
            );
            Some(format!(
                "{}:{}: warning:",
                path.display(),
                SourceFile::new(String::new(), old.clone()).saved_line(line)
            ))
        };
        PLACE
            .replace_all(messages, |found: &Captures| users_place(found).unwrap_or(found[0].to_owned()))
            .into_owned()
    }

    pub fn offload_flags(&self) -> Flags {
        if !self.needs.offload {
            return Flags::default();
        }
        let object = self.offload_runtime.as_ref().and_then(|it| std::path::absolute(it).ok());
        Flags::new(object.map(|it| it.display().to_string())).with(loopripper::runtime::LINK_FLAGS)
    }
}
