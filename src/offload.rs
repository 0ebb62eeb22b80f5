//! `bfca offload`: builds a program whose chosen nests run on devices, on the host's threads and on other ranks.

use crate::inputs::{Inputs, read_document};
use crate::options::{Devices, OffloadOptions};
use crate::outputs;
use crate::patch::Patch;
use crate::pipeline::Pipeline;
use crate::progress::Progress;
use crate::results::{self, Results};
use crate::rewritten::Rewritten;
use crate::runtime::{build_runtime, linker, mpi_compiler};
use crate::stages::{Arguments, Stages};
use crate::sweep;
use anyhow::{Result, bail};
use ctree::Program;
use loopripper::Target;
use std::fs;
use std::path::{Path, PathBuf};
use toolchain::Flags;

/// Offloads the nests, and delivers a patch or an executable.
pub fn run(options: &OffloadOptions, flags: &Flags, mut pipeline: Pipeline) -> Result<()> {
    let common = &options.common;
    let wants_patch = options.patching.is_wanted() || common.run.build.is_some();
    // The program may use MPI too.
    if options.mpi && !wants_patch && pipeline.compiler.command == "cc" {
        pipeline.compiler.command = mpi_compiler();
    }
    let pipeline = &pipeline;
    let inputs = Inputs::new(&options.common.sources, flags, pipeline)?;
    let results = Results::new()?;
    let progress = Progress::new();
    let stages = Stages::new(pipeline, common, &progress, results.path(), results::FOLDER)?;
    let imported = stages.import(&inputs)?;
    let original = read_document(&imported)?;
    let output = common.output.clone().unwrap_or_else(|| inputs.default_output(&original));
    let protected = [inputs.protected(&original), Vec::from_iter(common.run.stdin.clone())].concat();
    results::refuse_to_replace(&protected)?;
    for file in options.sweep.iter().chain([&output]) {
        stage::refuse_to_overwrite(file, &protected)?;
    }

    if common.output.is_none() && !wants_patch {
        outputs::refuse_to_replace(&output, "-o", |path| outputs::is_executable_of(path, &original))?;
    }

    let document = offload(options, &stages, &inputs, &imported, &output)?;
    let program = read_document(&document)?;
    let mut summary = String::new();
    for site in program.loops() {
        if let Some(decision) = site.looped.decision.as_ref().filter(|it| it.chosen) {
            summary += &format!("{}: {}\n", site.place(), decision.reason);
        }
    }
    if summary.is_empty() {
        bail!("no hot nest can be offloaded; name one with -p to see why");
    }

    let originals = inputs.compilations(&program);
    let folder = results.path().join(results::SOURCES);
    let rewritten =
        Rewritten::export(&stages, &document, &program, &originals, inputs.common_flags(), &folder)?;
    if wants_patch {
        let patch = Patch::of(&stages, &inputs.compiler, &rewritten)?;
        fs::write(results.path().join(results::PATCH), patch.text())?;
        results.publish()?;
        progress.finish();
        return patch.deliver(&options.patching, &summary);
    }

    progress.step("building the program");
    crate::auto::Builder { stages, inputs: &inputs, program: &original, run: &common.run }.warn()?;
    let has_own_ranks = options.mpi && starts_mpi(&original);
    if has_own_ranks {
        summary += "The program starts MPI itself, so each of its ranks offloads its own loops.\n";
    }
    build(options, options.mpi && !has_own_ranks, &stages, &inputs, &rewritten, &output)?;
    outputs::sign_executable(&output)?;
    if let Some(plot) = &options.sweep {
        summary += &sweep::run(&output, &common.run, plot, &progress)?;
    }
    results.publish()?;
    progress.finish();
    summary += &format!("Wrote {}. The C is in {}/.\n", output.display(), results::FOLDER);
    stage::write_output(None, summary.as_bytes(), &[])
}

/// Returns loopripper's document. The program is profiled only if that has to find the nests.
fn offload(
    options: &OffloadOptions,
    stages: &Stages,
    inputs: &Inputs,
    imported: &Path,
    output: &Path,
) -> Result<PathBuf> {
    let run = &options.common.run;
    let mut profiling = None;
    if options.loops.is_empty() && !options.common.never_run {
        let name = run.needs_copy().then_some(output);
        let arguments = Arguments::default().option("--program-name", name);
        profiling =
            Some(arguments.switch("--restore-files", options.sweep.is_some()).for_profiling(inputs, run));
    }
    let analysed = stages.analyse(&stages.profile(imported, profiling)?)?;
    let arguments = Arguments::default()
        .option("-p", &options.loops)
        .option("--in", &options.inputs)
        .option("--out", &options.outputs);
    stages.offload(&analysed, arguments.and(target_arguments(&options.devices)))
}

/// The runtime's other ranks never reach `main`, and MPI cannot be started twice.
fn starts_mpi(program: &Program) -> bool {
    let mut symbols = program.units.iter().flat_map(|unit| unit.symbols.iter());
    symbols.any(|(_, it)| ["MPI_Init", "MPI_Init_thread", "MPI_Session_init"].contains(&it.name.as_str()))
}

/// The user's files are not compiled with -fopenmp, which would wake their own pragmas.
fn build(
    options: &OffloadOptions,
    shares_with_ranks: bool,
    stages: &Stages,
    inputs: &Inputs,
    rewritten: &Rewritten,
    output: &Path,
) -> Result<()> {
    let compiler = &inputs.compiler;
    let folder = stages.folder.join(results::RUNTIME);
    let runtime = build_runtime(compiler, &inputs.flags, &options.devices, shares_with_ranks, &folder)?;
    let scratch = toolchain::scratch_folder()?;
    let mut objects = Vec::new();
    for (number, source) in rewritten.sources.iter().enumerate() {
        let object = scratch.path().join(format!("{number}.o"));
        let flags = source.flags.then(&rewritten.flags).filter(|it| !it.is_for_linker()).with(["-c"]);
        compiler.build(std::slice::from_ref(&source.file), &flags, &object)?;
        objects.push(object);
    }
    let files = [objects, inputs.linked.clone(), vec![runtime]].concat();
    let flags = inputs.flags.with(loopripper::runtime::LINK_FLAGS).with(["-lm"]);
    toolchain::build_whole(output, |partial| linker(compiler, options.mpi)?.build(&files, &flags, partial))?;
    Ok(())
}

pub fn target_arguments(devices: &Devices) -> [&'static str; 2] {
    ["--target", if devices.target == Target::Cuda { "cuda" } else { "opencl" }]
}
