//! The user's files, compiler and flags.

use crate::options::Sources;
use crate::patched::Patched;
use crate::pipeline::Pipeline;
use crate::schemes::{Schemes, is_scheme};
use anyhow::{Context, Result, anyhow, bail};
use ctree::Program;
use std::path::{Path, PathBuf};
use toolchain::{Compilation, Compiler, Database, Flags};

pub struct Inputs {
    /// The C files that the user names, as the document names them. The C of the schemes comes first.
    pub sources: Vec<PathBuf>,
    pub schemes: Option<Schemes>,
    pub database: Option<PathBuf>,
    /// Objects and archives.
    pub linked: Vec<PathBuf>,
    pub compiler: Compiler,
    /// For all the files.
    pub flags: Flags,
    /// For a file whose flags set no level.
    pub optimization: String,
    is_optimized_by_user: bool,
    /// Tables, rules and the like.
    others: Vec<PathBuf>,
    _patched: Patched,
}

impl Inputs {
    /// Sorts the files by kind, and settles the compiler and the flags.
    pub fn new(options: &Sources, given: &Flags, pipeline: &Pipeline) -> Result<Inputs> {
        for file in options.files.iter().chain(&options.effects) {
            must_exist(file)?;
        }
        let (linked, sources): (Vec<_>, Vec<_>) =
            options.files.iter().map(|file| not_an_option(file)).partition(|file| is_linked(file));
        let (schemes, mut sources): (Vec<_>, Vec<_>) = sources.into_iter().partition(|file| is_scheme(file));
        let schemes = if schemes.is_empty() { None } else { Some(Schemes::generate(&schemes)?) };
        sources.splice(0..0, schemes.iter().map(|it| it.name.clone()));
        let database = options.compile_commands.as_deref().map(Database::read).transpose()?;
        match &database {
            None if sources.is_empty() => bail!("no C file is given"),
            Some(_) if schemes.is_some() => bail!("a scheme cannot be combined with --compile-commands"),
            _ => {}
        }
        let settings = &pipeline.compiler;
        let flags = Flags::new(&settings.flags)
            .then(&Flags::from_environment()?)
            .then(given)
            .with(schemes.iter().flat_map(|it| &it.flags));
        let is_optimized_by_user = flags.sets_optimization()
            || database
                .as_ref()
                .is_some_and(|it| it.compilations.iter().all(|it| it.flags.sets_optimization()));
        let level = (!is_optimized_by_user && database.is_none()).then_some(&settings.optimization);
        let compiler = options.cc.clone().or(database.as_ref().map(|it| toolchain::quoted(&it.compiler)));
        let compiler = Compiler::choose(compiler.as_deref(), &settings.command)?;
        let listed = database.iter().flat_map(|it| &it.compilations).map(|it| &it.file);
        let patched = Patched::among(sources.iter().chain(listed), &compiler, &flags)?;
        Ok(Inputs {
            sources,
            schemes,
            database: options.compile_commands.clone(),
            linked,
            compiler,
            flags: Flags::new(level).then(&flags).then(&patched.flags),
            _patched: patched,
            optimization: settings.optimization.clone(),
            is_optimized_by_user,
            others: options
                .effects
                .iter()
                .chain(&options.rules)
                .chain(&options.compile_commands)
                .cloned()
                .collect(),
        })
    }

    /// The optimization level that we add, since no flag sets one.
    pub fn added_optimization(&self) -> Option<&str> {
        (!self.is_optimized_by_user).then_some(&self.optimization)
    }

    /// The named C files, as a compiler can read them.
    pub fn c_files(&self) -> Vec<PathBuf> {
        let generated = Vec::from_iter(self.schemes.iter().map(Schemes::c_file));
        [&generated, &self.sources[generated.len()..]].concat()
    }

    /// Each unit's file as the user's build names it, with the flags that go before [`Inputs::common_flags`].
    pub fn compilations(&self, program: &Program) -> Vec<Compilation> {
        if self.database.is_none() {
            let flags = self.flags.filter(|flag| flag.is_for_preprocessor());
            return self
                .sources
                .iter()
                .map(|file| Compilation { file: file.clone(), flags: flags.clone() })
                .collect();
        }
        let flags = |unit: &ctree::Unit| Flags::new([&self.optimization]).with(&unit.flags);
        program
            .units
            .iter()
            .map(|unit| Compilation { file: unit.path().into(), flags: flags(unit) })
            .collect()
    }

    pub fn common_flags(&self) -> Flags {
        self.flags.filter(|flag| !flag.is_for_preprocessor())
    }

    /// What no output may replace.
    pub fn protected(&self, program: &Program) -> Vec<PathBuf> {
        let schemes = self.schemes.iter().flat_map(|it| &it.files);
        program
            .source_paths()
            .iter()
            .chain(&self.linked)
            .chain(schemes)
            .chain(&self.others)
            .cloned()
            .collect()
    }

    /// The file after which outputs are named.
    pub fn first(&self, program: &Program) -> PathBuf {
        match (&self.schemes, &self.database, &program.mains()[..]) {
            (Some(schemes), ..) => schemes.files[0].clone(),
            (_, None, _) => self.sources[0].clone(),
            (.., [unit]) => Path::new(unit.path()).file_name().unwrap_or_default().into(),
            _ => "project.c".into(),
        }
    }

    pub fn default_output(&self, program: &Program) -> PathBuf {
        PathBuf::from(self.first(program).file_stem().unwrap_or("a.out".as_ref()))
    }
}

pub fn must_exist(file: &Path) -> Result<()> {
    std::fs::metadata(file)
        .map(drop)
        .map_err(|error| anyhow!("cannot read {}: {}", file.display(), error.kind()))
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
