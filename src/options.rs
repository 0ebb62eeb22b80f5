//! The command line.

use regex::bytes::Regex;
use std::path::PathBuf;
use toolchain::RunOptions;

const EXAMPLES: &str = "\
Examples:
  bfca auto a.c b.c -o prog -O2 -lm -- 1000    make it parallel, check it and time it
  bfca offload prog.c -p 5 -o prog -O2 -lm     run the nest on line 5 on OpenCL devices
  bfca auto --compile-commands build --static --diff > parallel.patch
  bfca -c prog.c -- 1000                       report on the loops; write prog.xml
  bfca -x prog.xml -p 5                        write prog.spec.c, with the loop on line 5 parallel";

/// Makes sequential C programs parallel, with the same result.
///
/// Compiler flags (-O3, -I, -D, -l and so on) may stand anywhere before `--`.
#[derive(clap::Parser, Debug)]
#[command(name = "bfca", version, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(group = clap::ArgGroup::new("mode").required(true))]
pub struct Options {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Profile and analyse the C files: report on their loops and write NAME.xml
    #[arg(short = 'c', group = "mode", conflicts_with_all = ["diff", "apply"])]
    pub classify: bool,
    /// Rewrite the document from -c: write NAME.spec.xml and NAME.spec.c
    #[arg(short = 'x', group = "mode", conflicts_with_all = ["stdin", "timeout", "arguments", "never_run"])]
    pub transform: bool,
    /// With -x, make this loop parallel; may repeat [default: the loops that pay]
    #[arg(short = 'p', value_name = "[FILE:]LINE[:COLUMN]", conflicts_with = "classify")]
    pub loops: Vec<String>,
    /// With -c, also trace which dependences really occur
    #[arg(long, conflicts_with_all = ["transform", "never_run"])]
    pub dependences: bool,
    /// With -c, accept an exit status other than 0
    #[arg(long, conflicts_with = "transform")]
    pub any_status: bool,
    /// With -c, the format of the report
    #[arg(long, value_name = "FORMAT", default_value = "text", conflicts_with = "transform")]
    pub report: looper::report::Format,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub patching: Patching,
}

#[derive(clap::Subcommand, Debug)]
pub enum Command {
    /// Profile, choose loops, rewrite, build, compare with the original, and time
    #[command(
        after_help = "Compiler flags may stand anywhere before `--`. The program is run several times.\n\n\
        Example:\n  bfca auto a.c b.c -o prog -O2 -Iinclude -lm -- 1000"
    )]
    Auto(AutoOptions),
    /// Build the program with loop nests on OpenCL or CUDA devices
    #[command(after_help = "Example:\n  bfca offload prog.c -p 5 -o prog -O2 -lm")]
    Offload(OffloadOptions),
    /// List the OpenCL devices
    #[command(after_help = "Example:\n  bfca devices")]
    Devices,
    /// Fail if a loop is less parallel than in a baseline, or if OpenMP code has a race
    #[command(
        after_help = "Examples:\n  bfca check --compile-commands build --update\n  bfca check --compile-commands build"
    )]
    Check(CheckOptions),
    /// Take BFCA's changes out of patched files again, and keep your own edits
    #[command(after_help = "Examples:\n  bfca undo\n  bfca undo prog.c --diff")]
    Undo(UndoOptions),
    /// Serve an editor: verdicts and times beside loops, races, and patches
    #[command(
        after_help = "It speaks LSP on standard input and output.\n\nExample:\n  bfca lsp -Iinclude -fopenmp"
    )]
    Lsp(crate::lsp::LspOptions),
    /// Compile as cc does, with the loops that are proved independent made parallel
    #[command(
        after_help = "The real compiler is $BFCA_CC, or cc. With --choices=FILE as the first argument, \
        just the sites of that file are rewritten.\n\nExamples:\n  make CC=\"bfca cc\"\n  \
        make CC=\"bfca cc --choices=$PWD/choices.toml\""
    )]
    Cc {
        /// The compiler's arguments
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<std::ffi::OsString>,
    },
    /// Write the libraries and the header that speculative and offloaded loops need
    #[command(after_help = "Example:\n  bfca runtime third_party/bfca")]
    Runtime(RuntimeOptions),
    /// Check what BFCA needs on this machine, and say how to get what is missing
    #[command(after_help = "Example:\n  CC=clang bfca doctor")]
    Doctor,
}

#[derive(clap::Args, Debug)]
pub struct Patching {
    /// Print a patch for the sources; a summary then goes to standard error
    #[arg(long)]
    pub diff: bool,
    /// Change the sources in place
    #[arg(long)]
    pub apply: bool,
}

impl Patching {
    pub fn is_wanted(&self) -> bool {
        self.diff || self.apply
    }
}

#[derive(clap::Args, Debug)]
pub struct CheckOptions {
    #[command(flatten)]
    pub sources: Sources,
    /// The verdicts to keep [default: bfca-baseline.json, if there is one]
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Write today's verdicts as the baseline
    #[arg(long)]
    pub update: bool,
    /// The format of the errors and warnings
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub report: CheckFormat,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
pub enum CheckFormat {
    Text,
    Sarif,
}

#[derive(clap::Args, Debug)]
pub struct UndoOptions {
    /// C files, or folders that hold them
    #[arg(value_name = "PATHS", default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// Print a patch that does so, and change nothing
    #[arg(long)]
    pub diff: bool,
}

#[derive(clap::Args, Debug)]
pub struct RuntimeOptions {
    /// The folder to write them into
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    #[command(flatten)]
    pub devices: Devices,
    /// Let offloaded loops use MPI ranks; builds with $MPICC, or mpicc
    #[arg(long)]
    pub mpi: bool,
    /// The C compiler [default: $CC, or cc]
    #[arg(long, value_name = "COMMAND")]
    pub cc: Option<String>,
}

#[derive(clap::Args, Debug)]
pub struct Devices {
    /// The devices' language
    #[arg(long, value_enum, default_value = "opencl")]
    pub target: loopripper::Target,
    /// The percentage of the iterations that the host's threads take, or `measured`
    #[arg(long, value_name = "PERCENT", value_parser = cpu_share)]
    pub cpu_share: Option<String>,
}

#[derive(clap::Args, Debug)]
pub struct OffloadOptions {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub patching: Patching,
    /// Offload the nest that starts here; may repeat [default: the hot nests, from a profiled run]
    #[arg(short = 'p', value_name = "[FILE:]LINE[:COLUMN]")]
    pub loops: Vec<String>,
    /// The nest reads only the first COUNT elements of this array; may repeat
    #[arg(long = "in", value_name = "ARRAY[COUNT]")]
    pub inputs: Vec<String>,
    /// The nest reads and writes only the first COUNT elements of this array; may repeat
    #[arg(long = "out", value_name = "ARRAY[COUNT]")]
    pub outputs: Vec<String>,
    #[command(flatten)]
    pub devices: Devices,
    /// Share the work among MPI ranks too; builds with $MPICC, or mpicc
    #[arg(long)]
    pub mpi: bool,
    /// Run the program with each share for the host, and plot the times in this file
    #[arg(long, value_name = "FILE.svg", conflicts_with_all = ["never_run", "diff", "apply", "build", "commands"])]
    pub sweep: Option<PathBuf>,
}

pub fn cpu_share(text: &str) -> Result<String, &'static str> {
    let number = text.trim_end_matches('%');
    let is_valid = text == "measured" || number.parse().is_ok_and(|it: f64| (0.0..=100.0).contains(&it));
    if is_valid { Ok(number.to_owned()) } else { Err("expected a percentage from 0 to 100, or `measured`") }
}

/// What the program is, and how to read it.
#[derive(clap::Args, Debug, Default)]
pub struct Sources {
    /// C files, schemes, objects and archives; with -x, the document or a scheme
    #[arg(value_name = "FILES", required_unless_present = "compile_commands")]
    pub files: Vec<PathBuf>,
    /// Take the C files, or just those named, and their flags from this compile_commands.json or its folder
    #[arg(long, value_name = "PATH")]
    pub compile_commands: Option<PathBuf>,
    /// Of a project with several programs, take the one whose `main` is in this file
    #[arg(long, value_name = "FILE", requires = "compile_commands")]
    pub main: Option<PathBuf>,
    /// Assume that other code calls these files too, even if they have a `main`
    #[arg(long)]
    pub library: bool,
    /// A table of what library functions read and write; may repeat
    #[arg(long, value_name = "FILE")]
    pub effects: Vec<PathBuf>,
    /// Rewrite the program by these rules first; may repeat
    #[arg(long, value_name = "FILE")]
    pub rules: Vec<PathBuf>,
    /// The C compiler [default: the database's, $CC, or cc]
    #[arg(long, value_name = "COMMAND")]
    pub cc: Option<String>,
    /// The stages and thresholds [default: ./pipeline.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    pub pipeline: Option<PathBuf>,
}

#[derive(clap::Args, Debug)]
pub struct Common {
    #[command(flatten)]
    pub sources: Sources,
    /// The file to write [default: named after the first input]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Never run the program: estimate which loops pay
    #[arg(long = "static")]
    pub never_run: bool,
    /// Allow floating-point sums and products to be reordered
    #[arg(long)]
    pub reassociate: bool,
    #[command(flatten)]
    pub run: RunOptions,
}

#[derive(clap::Args, Debug)]
pub struct AutoOptions {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub patching: Patching,
    /// A file that the program must write, which is compared in full; may repeat
    #[arg(long = "output-file", value_name = "FILE")]
    pub output_files: Vec<PathBuf>,
    /// Leave lines that match out of the comparison; may repeat
    #[arg(long, value_name = "REGEX", value_parser = |pattern: &str| Regex::new(pattern))]
    pub ignore: Vec<Regex>,
    /// Let printed numbers differ by this much, absolute plus relative [default with --reassociate: 1e-8, or 1e-3 for `float`]
    #[arg(long, value_name = "T", value_parser = tolerance)]
    pub tolerance: Option<f64>,
    /// A shell command that replaces the comparison; $1 and $2 are the two standard outputs
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["ignore", "tolerance", "never_run"])]
    pub verify_with: Option<String>,
    /// Use only loops that are proved independent, so that the C needs OpenMP alone
    #[arg(long)]
    pub no_speculation: bool,
    /// Try the hot nests on the devices too, and keep them there if that wins
    #[arg(long, conflicts_with_all = ["never_run", "choices"])]
    pub offload: bool,
    #[command(flatten)]
    pub devices: Devices,
    /// Keep to pragmas: do not reorder or tile loop nests
    #[arg(long)]
    pub no_restructure: bool,
    /// Start no more trials of restructured nests after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    pub tune_seconds: u64,
    /// End within this time, and deliver the best result that is verified by then
    #[arg(long, value_name = "SECONDS", value_parser = toolchain::seconds)]
    pub budget: Option<std::time::Duration>,
    /// Rewrite what this file says, such as an earlier run's bfca-out/choices.toml, and prove it afresh
    #[arg(long, value_name = "FILE", conflicts_with = "no_restructure")]
    pub choices: Option<PathBuf>,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
        .ok_or("expected a number, 0 or more")
}
