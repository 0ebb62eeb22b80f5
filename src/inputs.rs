//! The user's files, compiler and flags.

use crate::options::Common;
use crate::pipeline::Pipeline;
use crate::schemes::{Schemes, is_scheme};
use anyhow::{Context, Result, anyhow, bail};
use ctree::Program;
use std::path::{Path, PathBuf};
use toolchain::{Compiler, Flags};

pub struct Inputs {
    /// At least one, as the document names them. The C of the schemes comes first.
    pub sources: Vec<PathBuf>,
    pub schemes: Option<Schemes>,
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
        let (schemes, mut sources): (Vec<_>, Vec<_>) = sources.into_iter().partition(|file| is_scheme(file));
        let schemes = (!schemes.is_empty()).then(|| Schemes::generate(&schemes)).transpose()?;
        sources.splice(0..0, schemes.iter().map(|it| it.name.clone()));
        if sources.is_empty() {
            bail!("no C file is given");
        }
        let settings = &pipeline.compiler;
        let flags = Flags::new(&settings.flags)
            .then(&Flags::from_environment()?)
            .then(given)
            .with(schemes.iter().flat_map(|it| &it.flags));
        let added_optimization = (!flags.sets_optimization()).then(|| settings.optimization.clone());
        Ok(Inputs {
            sources,
            schemes,
            linked,
            compiler: Compiler::choose(options.cc.as_deref(), &settings.command)?,
            flags: Flags::new(&added_optimization).then(&flags),
            added_optimization,
        })
    }

    /// The C that a compiler can read.
    pub fn c_files(&self) -> Vec<PathBuf> {
        let generated = Vec::from_iter(self.schemes.iter().map(Schemes::c_file));
        [&generated, &self.sources[generated.len()..]].concat()
    }

    /// What is compiled and linked.
    pub fn files(&self) -> Vec<PathBuf> {
        [self.c_files(), self.linked.clone()].concat()
    }

    /// What no output may replace.
    pub fn protected(&self, options: &Common) -> Vec<PathBuf> {
        let others = options.run.stdin.iter().chain(&options.effects).chain(&options.rules);
        self.files()
            .iter()
            .chain(self.schemes.iter().flat_map(|it| &it.files))
            .chain(others)
            .cloned()
            .collect()
    }

    pub fn default_output(&self) -> PathBuf {
        PathBuf::from(self.first().file_stem().unwrap_or("a.out".as_ref()))
    }

    /// The file after which outputs are named.
    pub fn first(&self) -> &Path {
        self.schemes.as_ref().map_or(&self.sources[0], |it| &it.files[0])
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
