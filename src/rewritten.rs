//! The rewritten C in a folder, and what it takes to build it.

use crate::results;
use crate::stages::{Arguments, Stages};
use anyhow::Result;
use ctree::facts::Strategy;
use ctree::{Node, Program, Stmt, StmtKind, Unit, lex};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use toolchain::{Compilation, Compiler, Database, Flags};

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
    /// The macros that lead to `__LINE__` or `__FILE__`.
    pub place_macros: BTreeSet<Vec<u8>>,
    /// The C files that no other includes.
    pub main_files: BTreeSet<PathBuf>,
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
            place_macros: place_macros(program),
            main_files: program.units.iter().map(Unit::path).filter(|it| program.readers(it) == 1).map(PathBuf::from).collect(),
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

    pub fn offload_flags(&self) -> Flags {
        if !self.needs.offload {
            return Flags::default();
        }
        let object = self.offload_runtime.as_ref().and_then(|it| std::path::absolute(it).ok());
        Flags::new(object.map(|it| it.display().to_string())).with(loopripper::runtime::LINK_FLAGS)
    }
}

fn place_macros(program: &Program) -> BTreeSet<Vec<u8>> {
    let mut names = BTreeSet::from(["__LINE__", "__FILE__", "__FILE_NAME__"].map(|it| it.as_bytes().to_vec()));
    for (_, file) in program.units.iter().flat_map(|unit| unit.files.iter()) {
        let call = |at: &u32| lex::tokens_in(file.text(), *at..file.text().len() as u32).next();
        names.extend(file.line_uses.iter().filter_map(call).map(|it| it.text.to_vec()));
    }
    names
}
