//! The `atlas` command.

use crate::build::{self, Build};
use anyhow::Result;
use std::path::PathBuf;
use std::process::ExitCode;
use toolchain::{Compilation, Compiler, Database, Flags};

/// Compiles and links C with OpenMP directives and `speculative` clauses. Other flags go to the C compiler.
#[derive(clap::Parser, Debug)]
#[command(
    name = "atlas",
    version,
    after_help = "Example:\n  atlas -threads 4 -c prog.spec.c -e prog -O2 -lm"
)]
#[command(group = clap::ArgGroup::new("inputs").required(true).multiple(true))]
#[command(group = clap::ArgGroup::new("outputs").required(true).multiple(true))]
pub struct Options {
    /// A C file; may repeat
    #[arg(short = 'c', value_name = "FILE", group = "inputs")]
    sources: Vec<PathBuf>,
    /// More C files, objects and archives
    #[arg(value_name = "FILES", group = "inputs")]
    more_inputs: Vec<PathBuf>,
    /// Take the C files, each with its own flags, from this compile_commands.json or its folder
    #[arg(long, value_name = "PATH", group = "inputs")]
    compile_commands: Option<PathBuf>,
    /// Assume that other code calls these files too, even if they have a `main`
    #[arg(long)]
    pub library: bool,
    /// The executable to write
    #[arg(short = 'e', value_name = "PROGRAM", group = "outputs")]
    executable: Option<PathBuf>,
    /// Print the C that speculative loops are lowered to
    #[arg(long, group = "outputs")]
    emit_c: bool,
    /// Write the files that lowering changes into this folder. They include <atlas.h>
    #[arg(long, value_name = "FOLDER", group = "outputs")]
    emit_into: Option<PathBuf>,
    /// Write the runtime, atlas.h and libatlas.a, into this folder
    #[arg(long, value_name = "FOLDER", groups = ["inputs", "outputs"])]
    runtime: Option<PathBuf>,
    /// Threads to use unless OMP_NUM_THREADS is set [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    pub threads: Option<i32>,
    /// Iterations per chunk of speculative loops, and of `schedule(runtime)` loops unless OMP_SCHEDULE is set
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
    pub block: Option<i32>,
    /// Speculate at most this many iterations each time a loop is entered
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..))]
    pub max_iterations: Option<i64>,
    /// Log at most this many loads, and this many stores, for a chunk
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..))]
    pub max_elements: Option<i64>,
    /// A table of what library functions do, as for looper; may repeat
    #[arg(long, value_name = "FILE")]
    pub effects: Vec<PathBuf>,
    /// Do not say how each loop is speculated
    #[arg(long)]
    pub quiet: bool,
    /// The C compiler [default: $CC, or cc]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
}

pub fn main() -> ExitCode {
    let (options, flags) = toolchain::parse_with_compiler_flags::<Options>();
    stage::run("atlas", move || run(&options, &flags))
}

fn run(options: &Options, flags: &Flags) -> Result<()> {
    if let Some(folder) = &options.runtime {
        build::write_runtime(folder)?;
    }
    if options.executable.is_none() && !options.emit_c && options.emit_into.is_none() {
        return Ok(());
    }
    options.sources.iter().chain(&options.more_inputs).try_for_each(|it| stage::refuse_other_language(it))?;
    let database = options.compile_commands.as_deref().map(Database::read).transpose()?;
    let compiler =
        Compiler::choose(options.cc.as_deref(), database.as_ref().map_or("cc", |it| &it.compiler))?;
    let mut inputs = database.map_or(Vec::new(), |it| it.compilations);
    inputs.extend(options.sources.iter().chain(&options.more_inputs).map(Compilation::plain));
    let paths = Vec::from_iter(inputs.iter().map(|it| it.file.clone()));
    if let Some(output) = &options.executable {
        stage::refuse_to_overwrite(output, &paths)?;
    }
    let build = Build::new(options, compiler, &Flags::from_environment()?.then(flags), inputs)?;
    let lowered = build.lower()?;
    if options.emit_c {
        stage::write_output(None, &build.text_of(lowered.as_ref())?, &[])?;
    }
    if let Some(folder) = &options.emit_into {
        build.write_changed(lowered.as_ref(), folder)?;
    }
    if let Some(executable) = &options.executable {
        build.link(lowered.as_ref(), executable)?;
    }
    Ok(())
}
