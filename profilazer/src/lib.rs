//! Instruments, builds and runs a program, and records in its document what the loops did.
//!
//! The probes go into a copy of the tree. The document that comes out differs only in its profile.

mod accesses;
mod control;
mod dependences;
mod executable;
mod functions;
mod locals;
mod merge;
mod outline;
mod outside;
mod probes;
mod refusals;
mod sampling;
mod shared;
mod stores;
mod timers;
mod turns;

use anyhow::{Result, bail};
use ctree::{LoopId, LoopProfile, Program, RunProfile};
use executable::Setup;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use timers::{Timed, Turns};
use toolchain::{Compiler, Flags, RunOptions};

/// Runs a program and adds each loop's counts and times to its document.
///
/// Other flags, such as -O3, -L and -l, go to the C compiler.
#[derive(clap::Parser, Debug)]
#[command(
    name = "profilazer",
    version,
    after_help = "Example:\n  xmlcetus prog.c | profilazer -O3 -- 1000 | looper --report text"
)]
struct Options {
    #[command(flatten)]
    streams: stage::Streams,
    /// Also record the dependences between iterations, in a second and much slower run
    #[arg(long, conflicts_with = "timers")]
    dependences: bool,
    /// Time only the pieces that a rewriter has claimed, with exact timers
    #[arg(long, group = "timers")]
    time_claims: bool,
    /// Time only the loops and recursions with these ids, with exact timers
    #[arg(long, group = "timers", value_name = "ID,...", value_delimiter = ',')]
    time_loops: Vec<u32>,
    /// Keep each timer's best of this many runs
    #[arg(long, requires = "timers", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// Have the claim of the loop with each of these ids take turns with its original loops
    #[arg(
        long,
        requires = "original",
        conflicts_with = "runs",
        value_name = "ID,...",
        value_delimiter = ','
    )]
    in_turns: Vec<u32>,
    /// For --in-turns: the profiled document from before the rewrite
    #[arg(long, requires = "time_claims", value_name = "XML")]
    original: Option<PathBuf>,
    /// End the run once the claims that take turns are timed well enough
    #[arg(long, requires_all = ["in_turns", "restore_files"])]
    stop_early: bool,
    /// Only compile, for a later run that shares the objects
    #[arg(long, hide = true)]
    prepare: bool,
    /// Add this run to the profile that the document has, in place of replacing that
    #[arg(long, conflicts_with = "timers")]
    merge: bool,
    /// Accept an exit status other than 0
    #[arg(long)]
    any_status: bool,
    /// Put back the files that the program changes [default: leave them as one run does]
    #[arg(long)]
    restore_files: bool,
    /// An object file or archive to link with; may repeat
    #[arg(long, value_name = "FILE")]
    link: Vec<String>,
    /// The program's argv[0] [default: named after its first file]
    #[arg(long, value_name = "NAME")]
    program_name: Option<PathBuf>,
    /// The C compiler [default: $CC, or cc]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
    #[command(flatten)]
    run: RunOptions,
}

pub fn main() -> ExitCode {
    let (options, flags) = toolchain::parse_with_compiler_flags::<Options>();
    stage::run("profilazer", move || {
        let mut program = options.streams.read_program()?;
        let earlier = options.merge.then(|| merge::Earlier::of(&program)).flatten();
        profile(&mut program, &options, &flags)?;
        if let Some(it) = earlier {
            it.add_to(&mut program);
        }
        options.streams.write_program(&program)
    })
}

/// Builds and runs the program with probes, and adds the figures to its loops.
fn profile(program: &mut Program, options: &Options, flags: &Flags) -> Result<()> {
    let Some(first) = program.units.first() else { bail!("the document holds no C file") };
    // What CFLAGS says about the meaning of the text is in the document already.
    let from_environment = Flags::from_environment()?.filter(|flag| !flag.is_for_preprocessor());
    let runs = options.runs.unwrap_or(1);
    let earlier_runs = runs - 1 + u32::from(options.dependences);
    let setup = Setup {
        compiler: Compiler::choose(options.cc.as_deref(), "cc")?,
        flags: Flags::new(&options.link).then(&from_environment).then(flags),
        run: options.run.clone(),
        name: options
            .program_name
            .clone()
            .unwrap_or_else(|| Path::new(".").join(first.path()).with_extension("")),
        any_status: options.any_status,
        restores_files: options.restore_files,
        runs_to_undo: if options.restore_files { u32::MAX } else { earlier_runs }.into(),
    };
    if options.link.is_empty() && !flags.has("-l") && options.run.build.is_none() && !defines_main(program) {
        bail!("there is no `main` to run; give xmlcetus all of the program's files, or leave profiling out");
    }

    options.run.check()?;
    if let ([one, other, ..], None) = (&program.mains()[..], &options.run.build) {
        bail!(
            "both {} and {} define `main`; give --build and --run, or choose one with --main",
            one.path(),
            other.path()
        );
    }

    if options.prepare {
        return sampling::prepare(program, &setup);
    }
    let read = |path: &PathBuf| stage::Streams { input: Some(path.clone()), output: None }.read_program();
    let original = options.original.as_ref().map(read).transpose()?;
    let in_turns = Vec::from_iter(options.in_turns.iter().copied().map(LoopId));
    let turns =
        original.as_ref().map(|original| Turns { original, loops: &in_turns, may_stop: options.stop_early });
    let loops: Vec<LoopId> = options.time_loops.iter().copied().map(LoopId).collect();
    let mut outside = Default::default();
    let elapsed = if options.time_claims {
        timers::profile(program, Timed::Claims(turns), runs, &setup)?
    } else if loops.is_empty() {
        let elapsed;
        (elapsed, outside) = sampling::profile(program, &setup)?;
        elapsed
    } else {
        timers::profile(program, Timed::Loops(&loops), runs, &setup)?
    };
    let traced_dependences = options.dependences && dependences::trace(program, &setup)?;
    if options.dependences && !traced_dependences {
        stage::say(
            "profilazer: warning: the trace outgrew its memory and covers only the start of the run; \
             use a smaller input",
        );
    }
    let arguments = options
        .run
        .arguments
        .iter()
        .map(|it| it.to_string_lossy().into_owned())
        .chain(options.run.commands.clone())
        .collect();
    program.profile =
        Some(RunProfile { nanoseconds: elapsed.as_nanos() as u64, arguments, traced_dependences, outside });
    Ok(())
}

pub fn defines_main(program: &Program) -> bool {
    !program.mains().is_empty()
}

/// A profile with these times out of a run of `whole`, and no counts.
fn timed(inclusive: Duration, exclusive: Duration, whole: Duration) -> LoopProfile {
    let inclusive = inclusive.min(whole);
    let exclusive = exclusive.min(whole);
    let percent = |time: Duration| (10_000.0 * time.div_duration_f64(whole)).round() / 100.0;
    LoopProfile {
        inclusive_nanoseconds: inclusive.as_nanos() as u64,
        inclusive_percent: percent(inclusive),
        exclusive_nanoseconds: exclusive.as_nanos() as u64,
        exclusive_percent: percent(exclusive),
        ..LoopProfile::default()
    }
}
