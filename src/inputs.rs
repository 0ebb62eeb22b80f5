//! The user's files, compiler and flags.

use crate::options::Common;
use crate::pipeline::Pipeline;
use anyhow::{Context, Result, anyhow, bail};
use ctree::Program;
use std::path::{Path, PathBuf};
use toolchain::{Compiler, Flags};

pub struct Inputs {
    /// At least one.
    pub sources: Vec<PathBuf>,
    /// Objects and archives.
    pub linked: Vec<PathBuf>,
    pub compiler: Compiler,
    pub flags: Flags,
    /// The optimization level that we added, since no flag set one.
    pub added_optimization: Option<String>,
}

impl Inputs {
    pub fn new(options: &Common, given: &Flags, pipeline: &Pipeline) -> Result<Inputs> {
        for file in options.files.iter().chain(&options.run.stdin).chain(&options.effects) {
            std::fs::metadata(file)
                .map_err(|error| anyhow!("cannot read {}: {}", file.display(), error.kind()))?;
        }
        let (linked, sources): (Vec<_>, Vec<_>) =
            options.files.iter().map(|file| not_an_option(file)).partition(|file| is_linked(file));
        if sources.is_empty() {
            bail!("no C file is given");
        }
        let settings = &pipeline.compiler;
        let flags = Flags::new(&settings.flags).then(&Flags::from_environment()?).then(given);
        let added_optimization = (!flags.sets_optimization()).then(|| settings.optimization.clone());
        Ok(Inputs {
            sources,
            linked,
            compiler: Compiler::choose(options.cc.as_deref(), &settings.command)?,
            flags: Flags::new(&added_optimization).then(&flags),
            added_optimization,
        })
    }

    pub fn files(&self) -> Vec<PathBuf> {
        [self.sources.as_slice(), &self.linked].concat()
    }
}

fn is_linked(file: &Path) -> bool {
    let name = file.to_string_lossy();
    [".o", ".a", ".so"].iter().any(|extension| name.ends_with(extension)) || name.contains(".so.")
}

fn not_an_option(file: &Path) -> PathBuf {
    if file.to_string_lossy().starts_with('-') { Path::new(".").join(file) } else { file.to_owned() }
}

pub fn read_document(path: &Path) -> Result<Program> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(ctree::xml::read(&path.display().to_string(), &bytes)?)
}
