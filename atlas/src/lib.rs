//! Compiles and links parallel C.
//!
//! Standard OpenMP goes to the C compiler as it is. A loop with a `speculative(...)` clause is built
//! to run sequentially, which is the result that the clause promises.

mod speculative;

use anyhow::{Result, anyhow};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use toolchain::{Compiler, Flags};

const DEFAULTS: &str = include_str!("defaults.c");

/// Compiles and links C with OpenMP directives. Other flags go to the C compiler.
#[derive(clap::Parser, Debug)]
#[command(
    name = "atlas",
    version,
    after_help = "Example:\n  atlas -threads 4 -c prog.spec.c -e prog -O2 -lm"
)]
#[command(group = clap::ArgGroup::new("inputs").required(true).multiple(true))]
struct Options {
    /// A C file; may repeat
    #[arg(short = 'c', value_name = "FILE", group = "inputs")]
    sources: Vec<PathBuf>,
    /// More C files, objects and archives
    #[arg(value_name = "FILES", group = "inputs")]
    more_inputs: Vec<PathBuf>,
    /// The executable to write
    #[arg(short = 'e', value_name = "PROGRAM")]
    executable: PathBuf,
    /// Threads to use unless OMP_NUM_THREADS is set [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    threads: Option<i32>,
    /// Iterations per block of `schedule(runtime)` loops, unless OMP_SCHEDULE is set
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    block: Option<i32>,
    /// The C compiler [default: $CC, or cc]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
}

pub fn main() -> ExitCode {
    let (options, flags) = toolchain::parse_with_compiler_flags::<Options>();
    stage::run("atlas", move || build(&options, &flags))
}

fn build(options: &Options, flags: &Flags) -> Result<()> {
    let compiler = Compiler::choose(options.cc.as_deref(), "cc")?;
    let mut flags = Flags::from_environment()?.then(flags).optimized().with(["-lm"]);
    if !flags.iter().any(|flag| flag.name() == "-fopenmp" || flag.name().starts_with("-fopenmp=")) {
        flags = flags.with(["-fopenmp"]);
    }
    let given = [options.sources.as_slice(), &options.more_inputs].concat();
    stage::refuse_to_overwrite(&options.executable, &given)?;

    let scratch = toolchain::scratch_folder()?;
    let mut inputs = Vec::new();
    for (number, path) in given.iter().enumerate() {
        let object = scratch.path().join(format!("{number}.o"));
        inputs.push(lower(&compiler, path, &flags, object)?);
    }
    if options.threads.is_some() || options.block.is_some() {
        let values = flags.for_target().with([
            format!("-DTHREADS={}", options.threads.unwrap_or(0)),
            format!("-DBLOCK={}", options.block.unwrap_or(0)),
        ]);
        inputs.push(compiler.build_support(scratch.path(), "defaults.c", DEFAULTS, &values)?);
    }
    toolchain::build_whole(&options.executable, |partial| compiler.build(&inputs, &flags, partial))
        .map(pass_on)
}

/// What to give the compiler in place of `path`: the file itself if it is standard C, else `object`.
fn lower(compiler: &Compiler, path: &Path, flags: &Flags, object: PathBuf) -> Result<PathBuf> {
    fs::File::open(path).map_err(|error| anyhow!("cannot read {}: {}", path.display(), error.kind()))?;
    if path.extension().is_none_or(|extension| extension != "c") {
        return Ok(path.to_owned());
    }
    let compile_flags = flags.filter(|flag| !flag.is_for_linker());
    // After preprocessing, every directive is one line, wherever and however it was written.
    let preprocessed = object.with_extension("i");
    compiler.build(&[path.to_owned()], &compile_flags.with(["-E"]), &preprocessed)?;
    let (sequential, places) = speculative::remove_directives(&fs::read(&preprocessed)?);
    if places.is_empty() {
        return Ok(path.to_owned());
    }
    for place in places {
        stage::say(&format!(
            "{place}: warning: this version has no speculation runtime, so the loop is built to run sequentially"
        ));
    }
    fs::write(&preprocessed, sequential)?;
    let flags = compile_flags.filter(|flag| !flag.is_for_preprocessor()).with(["-c"]);
    pass_on(compiler.build(&[preprocessed], &flags, &object)?);
    Ok(object)
}

fn pass_on(warnings: String) {
    if !warnings.is_empty() {
        stage::say(&warnings);
    }
}
