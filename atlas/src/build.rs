//! Runs the compiler.

use crate::cli::Options;
use crate::lower::{self, Lowered};
use crate::output::{HEADER, Header, Output};
use crate::preprocessed;
use analysis::Library;
use anyhow::{Context, Result, anyhow, bail};
use ctree::{Hindrance, Program, Refusal, Unit};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use toolchain::{Compilation, Compiler, Flags, Interrupted};

const DEFAULTS: &str = include_str!("defaults.c");
const ARCHIVE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libatlas.a"));
/// A worker may be interrupted anywhere, so it must never be in the dynamic linker.
pub const BIND_NOW: &str = "-Wl,-z,now";
/// clang's reductions of `long double` and complex numbers need it.
pub const ATOMICS: [&str; 3] = ["-Wl,--push-state,--as-needed", "-latomic", "-Wl,--pop-state"];

pub fn write_runtime(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    stage::write_whole(&folder.join("atlas.h"), HEADER.as_bytes())?;
    stage::write_whole(&folder.join("libatlas.a"), ARCHIVE)
}

struct Input {
    path: PathBuf,
    /// Those that come before the common ones.
    flags: Flags,
    /// If it has speculative directives: its preprocessed text without them, and their places.
    sequential: Option<(Vec<u8>, Vec<String>)>,
}

pub struct Build<'a> {
    options: &'a Options,
    compiler: Compiler,
    flags: Flags,
    inputs: Vec<Input>,
    scratch: tempfile::TempDir,
}

fn is_c(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "c")
}

/// A compiler's first error, in a few words. An interruption stays an error.
fn cause(error: anyhow::Error) -> Result<String> {
    if error.is::<Interrupted>() {
        return Err(error);
    }
    let text = format!("{error:#}");
    Ok(text.lines().find_map(|line| line.split_once("error: ")).map_or(&*text, |it| it.1).to_owned())
}

fn pass_on(warnings: String) {
    if !warnings.is_empty() {
        stage::say(&warnings);
    }
}

impl<'a> Build<'a> {
    pub fn new(
        options: &'a Options,
        compiler: Compiler,
        flags: &Flags,
        files: Vec<Compilation>,
    ) -> Result<Build<'a>> {
        let scratch = toolchain::scratch_folder()?;
        let runtime = scratch.path().join("runtime");
        write_runtime(&runtime)?;
        let mut flags = flags.with(["-lm", "-idirafter", &runtime.to_string_lossy()]);
        if !files.iter().any(|it| it.flags.sets_optimization()) {
            flags = flags.optimized();
        }
        if !flags.iter().any(|flag| flag.name() == "-fopenmp" || flag.name().starts_with("-fopenmp=")) {
            flags = flags.with(["-fopenmp"]);
        }
        let mut build = Build { options, compiler, flags, inputs: Vec::new(), scratch };
        for Compilation { file: path, flags } in files {
            fs::File::open(&path)
                .map_err(|error| anyhow!("cannot read {}: {}", path.display(), error.kind()))?;
            let mut input = Input { path, flags, sequential: None };
            if is_c(&input.path) {
                input.sequential = build.without_directives(&input.path, &build.compile_flags(&input))?;
            }
            build.inputs.push(input);
        }
        Ok(build)
    }

    fn compile_flags(&self, input: &Input) -> Flags {
        input.flags.then(&self.flags).filter(|flag| !flag.is_for_linker())
    }

    /// After preprocessing, every directive is one line, wherever and however it was written.
    fn without_directives(&self, path: &Path, flags: &Flags) -> Result<Option<(Vec<u8>, Vec<String>)>> {
        let output = self.scratch.path().join("preprocessed.i");
        self.compiler.build(&[path.to_owned()], &flags.with(["-E"]), &output)?;
        Ok(Some(preprocessed::remove_directives(&fs::read(&output)?))
            .filter(|(_, places)| !places.is_empty()))
    }

    fn sources(&self) -> Vec<Compilation> {
        let sources = self.inputs.iter().filter(|input| is_c(&input.path));
        sources
            .map(|input| Compilation { file: input.path.clone(), flags: self.compile_flags(input) })
            .collect()
    }

    /// `None` if no loop is to be speculated. Otherwise the changed units have been compiled.
    pub fn lower(&self) -> Result<Option<Lowered>> {
        if self.inputs.iter().all(|input| input.sequential.is_none()) {
            return Ok(None);
        }
        let is_in_the_way = |name: &str| {
            matches!(name, "-m32" | "-mx32")
                || name.starts_with("-fsanitize=")
                || name == "-finstrument-functions"
        };
        if let Some(flag) =
            self.sources().iter().flat_map(|it| it.flags.iter()).find(|flag| is_in_the_way(flag.name()))
        {
            self.give_up(&format!("the runtime does not work with {}", flag.name()));
            return Ok(None);
        }
        let mut sources = self.sources();
        for it in &mut sources {
            it.flags = it.flags.then(&self.flags.rebindings());
        }
        let mut program = match xmlcetus::import_each(&self.compiler.command(), &sources) {
            Ok(program) => program,
            Err(error) => {
                self.report_faults_of_source()?;
                self.give_up(&format!("the program cannot be analysed ({})", cause(error)?));
                return Ok(None);
            }
        };
        for unit in &mut program.units {
            unit.has_unseen_callers = self.options.library;
        }
        let library = Library::with_files(&self.options.effects)?;
        let mut lowered =
            toolchain::computing("atlas", || lower::lower(program.clone(), &library, |_| None))?;
        if let Some(fault) = self.compile(&lowered)? {
            self.report_faults_of_source()?;
            lowered = self.without_faulty_loops(program, &library, lowered.loops)?;
            if self.compile(&lowered)?.is_some() {
                self.give_up(&fault.reason);
                return Ok(None);
            }
        }
        for warning in &lowered.warnings {
            stage::say(warning);
        }
        if !self.options.quiet {
            for note in &lowered.notes {
                stage::say(note);
            }
        }
        Ok(Some(lowered))
    }

    /// A clone that does not compile is our own fault. The user still gets a program, and a warning on each
    /// loop that is at fault. The tests take that warning for a failure.
    fn without_faulty_loops(&self, program: Program, library: &Library, loops: usize) -> Result<Lowered> {
        let mut faults = Vec::new();
        for tried in 0..loops {
            let others = |number| {
                (number != tried).then(|| Hindrance::Excluded.because("another loop is being tried"))
            };
            faults.push(self.compile(&lower::lower(program.clone(), library, others)?)?);
        }
        lower::lower(program, library, |number| faults[number].clone())
    }

    fn object(&self, input: usize) -> PathBuf {
        self.scratch.path().join(format!("{input}.o"))
    }

    /// Each input with its changed unit, if it has one.
    fn with_units<'l>(&self, lowered: Option<&'l Lowered>) -> Vec<(usize, &Input, Option<&'l Output>)> {
        let mut units = lowered.into_iter().flat_map(|lowered| &lowered.units);
        let mut all = Vec::new();
        for (number, input) in self.inputs.iter().enumerate() {
            let unit = if is_c(&input.path) { units.next().and_then(Option::as_ref) } else { None };
            all.push((number, input, unit));
        }
        all
    }

    /// Compiles the changed units. Returns why that fails, if it does.
    fn compile(&self, lowered: &Lowered) -> Result<Option<Refusal>> {
        for (number, input, unit) in self.with_units(Some(lowered)) {
            let Some(unit) = unit else { continue };
            let object = self.object(number);
            let compile = || {
                let (source, flags) = unit.write(
                    &object.with_extension(""),
                    &input.path,
                    &self.compile_flags(input).with(["-w"]),
                )?;
                match self.without_directives(&source, &flags)? {
                    Some((text, places)) => self.compile_leftovers(&text, &places, &flags, &object),
                    None => self.compiler.build(&[source], &flags.with(["-c"]), &object).map(drop),
                }
            };
            if let Err(error) = compile() {
                let reason = format!(
                    "its speculative version does not compile ({}), which is a fault in BFCA",
                    cause(error)?
                );
                return Ok(Some(Hindrance::Unsupported.because(reason)));
            }
        }
        Ok(None)
    }

    /// Fails with the compiler's own message if the user's C is at fault.
    fn report_faults_of_source(&self) -> Result<()> {
        for source in self.sources() {
            let flags = source
                .flags
                .filter(|flag| !flag.name().starts_with("-fopenmp"))
                .with(["-fsyntax-only", "-w"]);
            self.compiler.build(&[source.file], &flags, &self.object(0))?;
        }
        Ok(())
    }

    fn give_up(&self, why: &str) {
        for place in self.inputs.iter().flat_map(|input| &input.sequential).flat_map(|(_, places)| places) {
            stage::say(&lower::sequential_warning(place, why));
        }
    }

    /// The C files, each under its name if there are several.
    pub fn text_of(&self, lowered: Option<&Lowered>) -> Result<Vec<u8>> {
        let mut files = Vec::new();
        for (number, Compilation { file: path, .. }) in self.sources().into_iter().enumerate() {
            match lowered.and_then(|lowered| lowered.units[number].as_ref()) {
                Some(unit) => files.extend(
                    unit.files(Header::Copied)?
                        .into_iter()
                        .filter(|it| it.changed)
                        .map(|it| (it.path, it.bytes)),
                ),
                None => files.push((path.clone(), fs::read(&path)?)),
            }
        }
        let heading = |path: &Path| {
            if files.len() > 1 { format!("/* ==== {} ==== */\n", path.display()) } else { String::new() }
        };
        Ok(files
            .iter()
            .flat_map(|(path, bytes)| [heading(path).into_bytes(), bytes.clone()])
            .flatten()
            .collect())
    }

    /// In the layout that `sirius` would give them.
    pub fn write_changed(&self, lowered: Option<&Lowered>, folder: &Path) -> Result<()> {
        let lowered = lowered.context("no speculative loop could be lowered")?;
        let mut files = BTreeMap::new();
        let units = lowered.units.iter().flatten();
        for unit in units.clone() {
            for file in unit.files(Header::Included)? {
                let readers = lowered.readers[&file.path];
                if file.changed && readers > 1 {
                    bail!("speculation would change {}, which several files include", file.path.display());
                }
                if file.changed {
                    files.insert(file.path, file.bytes);
                }
            }
        }
        let units = units.map(|it| Unit { files: it.unit.files.clone(), ..Unit::default() }).collect();
        let layout = sirius::Layout::of(&Program { units, ..Program::default() }, folder);
        for (path, bytes) in &files {
            let target = layout.copy_of(path).context("a file lies outside the program's folder")?;
            fs::create_dir_all(target.with_file_name(""))?;
            stage::write_output(Some(&target), bytes, std::slice::from_ref(path))?;
        }
        Ok(())
    }

    pub fn link(&self, lowered: Option<&Lowered>, executable: &Path) -> Result<()> {
        let mut files = Vec::new();
        for (number, input, unit) in self.with_units(lowered) {
            if let (None, Some((text, places))) = (unit, &input.sequential) {
                let places = if lowered.is_some() { &places[..] } else { &[] };
                self.compile_leftovers(text, places, &self.compile_flags(input), &self.object(number))?;
            }
            let is_compiled = unit.is_some() || input.sequential.is_some();
            files.push(if is_compiled {
                Compilation::plain(self.object(number))
            } else {
                Compilation { file: input.path.clone(), flags: input.flags.clone() }
            });
        }
        self.link_files(&files, executable)
    }

    /// Compiles preprocessed C, and warns of the directives that had to be taken out of it.
    fn compile_leftovers(&self, text: &[u8], places: &[String], flags: &Flags, object: &Path) -> Result<()> {
        for place in places {
            stage::say(&lower::sequential_warning(place, "its directive is in text that cannot be changed"));
        }
        let source = object.with_extension("i");
        fs::write(&source, text)?;
        self.compiler
            .build(&[source], &flags.filter(|flag| !flag.is_for_preprocessor()).with(["-c"]), object)
            .map(pass_on)
    }

    fn link_files(&self, files: &[Compilation], executable: &Path) -> Result<()> {
        let options = self.options;
        let mut objects = Vec::new();
        let values = [
            ("THREADS", options.threads.map(i64::from)),
            ("BLOCK", options.block.map(i64::from)),
            ("ITERATIONS", options.max_iterations),
            ("ELEMENTS", options.max_elements),
        ];
        if values.iter().any(|(_, value)| value.is_some()) {
            let flags = self
                .flags
                .for_target()
                .with(values.map(|(name, value)| format!("-D{name}={}", value.unwrap_or(0))));
            objects.push(self.compiler.build_support(self.scratch.path(), "defaults.c", DEFAULTS, &flags)?);
        }
        if !self.flags.has("-m32") && !self.flags.has("-mx32") {
            objects.push(self.scratch.path().join("runtime/libatlas.a"));
        }
        let flags = self.flags.with([BIND_NOW]).with(ATOMICS);
        toolchain::build_whole(executable, |partial| {
            self.compiler.build_program(files, &objects, &flags, partial)
        })
        .map(pass_on)
    }
}
