//! `bfca cc`: a compiler for a project's own build, which makes parallel what it can prove in each file.
//!
//! The real compiler always reads the user's file first, so messages, lists of headers and the exit
//! status are its own. Where a stage then fails, the file is built as it is.

mod linked;
mod rewriting;
mod stamp;
mod whole;

use crate::auto::runtime_flags;
use crate::choices::devices_of;
use crate::pipeline::Pipeline;
use crate::progress::Progress;
use crate::rewritten::Needs;
use crate::runtime::build_runtime;
use anyhow::Result;
use stamp::Stamp;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;
use tiler::{Choices, LoopStrategy};
use toolchain::{Compiler, Flag, Flags};

/// Those of programs without a C library, and those that write or read more files beside the object.
const LEFT_SEQUENTIAL: [&str; 7] = [
    "-ffreestanding",
    "-nostdlib",
    "--coverage",
    "-fprofile-",
    "-ftest-coverage",
    "-gsplit-dwarf",
    "-save-temps",
];
const RUNNING: &str = "BFCA_CC_IS_RUNNING";

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    if std::env::var_os(RUNNING).is_some() {
        stage::say(
            "bfca: error: the compiler that `bfca cc` runs is `bfca cc` again; set BFCA_CC to a real one",
        );
        return ExitCode::FAILURE;
    }
    // SAFETY: no other thread has started yet.
    unsafe {
        std::env::set_var(RUNNING, "1");
        // The build passes them on the command line, if it wants them.
        std::env::remove_var("CFLAGS");
    }
    let (sender, receiver) = mpsc::channel();
    let ended = stage::run("bfca", move || Ok(sender.send(run(&arguments)?)?));
    receiver.try_recv().map_or(ended, ExitCode::from)
}

/// Returns the compiler's exit status.
fn run(arguments: &[OsString]) -> Result<u8> {
    let pipeline = Pipeline::load(None)?;
    let compiler = Compiler::choose(None, &pipeline.compiler.command)?;
    let (choices, arguments) = split_choices(arguments)?;
    let words: Option<Vec<&str>> = arguments.iter().map(|it| it.to_str()).collect();
    let line = Flags::new(words.unwrap_or_default()).with_response_files();
    let has = |names: &[&str]| line.iter().any(|flag| names.contains(&flag.name()));
    let has_input = line.iter().any(|flag| !flag.name().starts_with('-'));
    if !has_input || has(&["-E", "-M", "-MM", "-fsyntax-only", "-r", "-###"]) {
        return pass_on(&compiler, arguments);
    }
    let scratch = toolchain::scratch_folder()?;
    let progress = Progress::hidden();
    let wrapper = Wrapper {
        pipeline: &pipeline,
        compiler: &compiler,
        progress: &progress,
        line: &line,
        choices: choices.as_ref(),
        scratch: scratch.path(),
    };
    // Their meaning may lie in files of flags, or in another language.
    let is_plain = !line.has("@") && !line.has("-x");
    let sources = Vec::from_iter(
        line.iter().filter(|flag| is_plain && is_c(flag)).map(|flag| PathBuf::from(flag.name())),
    );
    if has(&["-S"]) {
        wrapper.compile(&sources, "-S", "s")
    } else if has(&["-c"]) {
        wrapper.compile(&sources, "-c", "o")
    } else {
        wrapper.link(&sources)
    }
}

/// The file that a first argument `--choices` names, and the compiler's own arguments.
fn split_choices(arguments: &[OsString]) -> Result<(Option<Choices>, &[OsString])> {
    let (path, rest) = match arguments {
        [option, path, rest @ ..] if option == "--choices" => (Some(Path::new(path)), rest),
        [first, rest @ ..] => {
            (first.to_str().and_then(|it| it.strip_prefix("--choices=")).map(Path::new), rest)
        }
        [] => (None, arguments),
    };
    let Some(path) = path else { return Ok((None, arguments)) };
    let choices = Choices::read(path)?;
    anyhow::ensure!(
        choices.is_complete(),
        "{} lists only nests; `bfca auto --choices` writes a complete file from it",
        path.display()
    );
    Ok((Some(choices), rest))
}

fn is_c(flag: &Flag) -> bool {
    !flag.name().starts_with('-') && flag.name().ends_with(".c")
}

fn pass_on(compiler: &Compiler, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Result<u8> {
    let done = compiler.with_arguments(arguments).unchecked().run();
    let done =
        done.map_err(|error| anyhow::anyhow!("cannot run `{}`: {}", compiler.command(), error.kind()))?;
    Ok(done.status.code().map_or(1, |status| status as u8))
}

struct Wrapper<'a> {
    pipeline: &'a Pipeline,
    compiler: &'a Compiler,
    progress: &'a Progress,
    line: &'a Flags,
    choices: Option<&'a Choices>,
    scratch: &'a Path,
}

impl Wrapper<'_> {
    /// Without the inputs and the outputs.
    fn compile_flags(&self) -> Flags {
        self.line.filter(|flag| !flag.is_for_linker() && !flag.is_about_outputs() && flag.name() != "-shared")
    }

    fn compile(&self, sources: &[PathBuf], mode: &str, extension: &str) -> Result<u8> {
        let status = pass_on(self.compiler, self.line.arguments())?;
        if status != 0 {
            return Ok(status);
        }
        let named = self.line.iter().filter_map(|flag| flag.value_of("-o")).last().map(PathBuf::from);
        for source in sources {
            let output = named.clone().unwrap_or_else(|| {
                Path::new(source.file_name().unwrap_or_default()).with_extension(extension)
            });
            if output.is_file() {
                self.make_parallel(source, mode, &output)?;
            }
        }
        Ok(status)
    }

    /// Each C file is compiled alone, since `-fopenmp` could wake directives in one that is not rewritten.
    fn link(&self, sources: &[PathBuf]) -> Result<u8> {
        if !sources.is_empty() {
            let check = self.line.filter(|flag| is_c(flag) || !flag.is_for_linker()).with(["-fsyntax-only"]);
            match pass_on(self.compiler, check.arguments())? {
                0 => {}
                status => return Ok(status),
            }
        }
        let mut line = Flags::default();
        for (number, flag) in self.line.iter().enumerate() {
            let Some(source) = sources.iter().find(|it| *it == Path::new(flag.name())) else {
                line = line.then(&Flags::from_iter([flag.clone()]));
                continue;
            };
            let object = self.scratch.join(format!("{number}.o"));
            self.make_parallel(source, "-c", &object)?;
            line = line.with([object.to_string_lossy()]);
        }
        if self.choices.is_some() {
            line = self.with_whole_program(line)?;
        }
        let mut arguments = Vec::from_iter(line.arguments().map(OsString::from));
        let is_freestanding = self.line.has("-nostdlib") || self.line.has("-nodefaultlibs");
        let still_compiles = self.line.has("-x") || sources.is_empty() && self.line.iter().any(is_c);
        if !is_freestanding && !still_compiles {
            arguments.push("-fopenmp".into());
            arguments.extend(self.runtimes()?.arguments().map(OsString::from));
            if crate::threads::links_no_openmp(self.line) {
                arguments.push(crate::threads::start_up(self.compiler, self.line, self.scratch)?.into());
            }
        }
        pass_on(self.compiler, arguments)
    }

    /// What the chosen strategies need at the link, beyond OpenMP.
    fn runtimes(&self) -> Result<Flags> {
        let Some(choices) = self.choices else { return Ok(Flags::default()) };
        let has = |strategy| choices.loops.iter().any(|it| it.strategy == strategy);
        let needs = Needs { speculation: has(LoopStrategy::Speculative), ..Needs::default() };
        let flags = runtime_flags(needs, self.scratch)?.filter(|it| !it.is_for_preprocessor());
        if !has(LoopStrategy::Offloaded) {
            return Ok(flags);
        }
        let object = build_runtime(self.compiler, self.line, &devices_of(choices)?, false, self.scratch)?;
        Ok(flags.with([object.to_string_lossy()]).with(loopripper::runtime::LINK_FLAGS))
    }

    /// Puts a parallel version in place of `output`, or else sees to it that there is a plain one.
    fn make_parallel(&self, source: &Path, mode: &str, output: &Path) -> Result<()> {
        let flags = self.compile_flags();
        let mut stamp = Stamp {
            directory: std::env::current_dir()?,
            file: source.to_owned(),
            arguments: ["cc"].into_iter().chain(flags.arguments()).map(str::to_owned).collect(),
            digest: 0,
            is_waiting: false,
        };
        // The link has the last word on a chosen site.
        let held = Progress::silent();
        let progress = if self.choices.is_some() { &held } else { self.progress };
        let mut attempt = || -> Result<()> {
            let folder = tempfile::tempdir_in(self.scratch)?;
            let outcome = self.rewrite_alone(source, &flags, folder.path(), progress)?;
            stamp.is_waiting = outcome.has_lost_a_site;
            let Some(parallel) = outcome.parallel else { return Ok(()) };
            let built = std::path::absolute(folder.path().join("parallel"))?;
            self.compile_copy(&parallel, &stamp, mode, &built)?;
            stage::write_whole(output, &std::fs::read(&built)?)
        };
        let is_left = LEFT_SEQUENTIAL.iter().any(|it| self.line.has(it));
        let attempted = if is_left { Ok(()) } else { attempt() };
        if let Err(error) = &attempted {
            if error.is::<toolchain::Interrupted>() {
                return attempted;
            }
            stage::say(&format!(
                "{}: warning: bfca leaves this file sequential: {error:#}",
                source.display()
            ));
        }
        if !output.exists() {
            self.compiler.build(&[source.to_owned()], &flags.with([mode, "-w"]), output)?;
        }
        let mut is_stamped = false;
        if self.choices.is_some()
            && !is_left
            && attempted.is_ok()
            && let Ok(digest) = stamp.digest_today(self.compiler)
        {
            stamp.digest = digest;
            is_stamped = stamp.add_to(output)?;
        }
        if !is_stamped || !stamp.is_waiting {
            held.said().iter().for_each(|it| stage::say(it));
        }
        Ok(())
    }
}
