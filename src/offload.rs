//! `bfca offload`: builds a program whose chosen nests run on devices, on the host's threads and on other ranks.

use crate::inputs::{Inputs, read_document};
use crate::options::{Devices, OffloadOptions};
use crate::pipeline::Pipeline;
use crate::progress::Progress;
use crate::results::{self, Results};
use crate::stages::{Arguments, Stages};
use crate::sweep;
use anyhow::{Result, bail};
use loopripper::Target;
use std::path::{Path, PathBuf};
use toolchain::{Compiler, Flags};

pub fn run(options: &OffloadOptions, flags: &Flags, pipeline: &Pipeline) -> Result<()> {
    let (common, inputs) = (&options.common, Inputs::new(&options.common, flags, pipeline)?);
    let output = common.output.clone().unwrap_or_else(|| inputs.default_output());
    let (results, progress) = (Results::new()?, Progress::new());
    let stages = Stages {
        pipeline,
        options: common,
        progress: &progress,
        folder: results.path(),
        folder_name: results::FOLDER,
    };
    let imported = stages.import(&inputs)?;
    let protected = [read_document(&imported)?.source_paths(), inputs.protected(common)].concat();
    results::refuse_to_replace(&protected)?;
    options.sweep.iter().chain([&output]).try_for_each(|it| stage::refuse_to_overwrite(it, &protected))?;

    let profiling = (options.loops.is_empty() && !common.never_run)
        .then(|| Arguments::default().for_profiling(&inputs, &common.run));
    let analysed = stages.analyse(&stages.profile(&imported, profiling)?)?;
    let arguments = Arguments::default()
        .option("-p", &options.loops)
        .option("--in", &options.inputs)
        .option("--out", &options.outputs);
    let document = stages.offload(&analysed, arguments.and(target_arguments(&options.devices)))?;
    let program = read_document(&document)?;
    let chosen = program
        .loops()
        .into_iter()
        .filter_map(|it| Some((it.place(), it.looped.decision.as_ref().filter(|it| it.chosen)?)));
    let summary: String = chosen.map(|(place, decision)| format!("{place}: {}\n", decision.reason)).collect();
    if summary.is_empty() {
        bail!("no hot nest can be offloaded; name one with -p to see why");
    }

    progress.step("building the program");
    let rewritten =
        stages.export_folder(&document, &program, &inputs, &results.path().join(results::SOURCES))?;
    let runtime =
        build_runtime(&inputs, &options.devices, options.mpi, &results.path().join(results::RUNTIME))?;
    // The user's files are not compiled with -fopenmp, which would wake their own pragmas.
    let (scratch, compile) =
        (toolchain::scratch_folder()?, rewritten.flags.filter(|it| !it.is_for_linker()).with(["-c"]));
    let mut objects = Vec::new();
    for (number, source) in rewritten.sources.iter().enumerate() {
        objects.push(scratch.path().join(format!("{number}.o")));
        progress.say(&inputs.compiler.build(std::slice::from_ref(source), &compile, &objects[number])?);
    }
    let (files, link) = (
        [objects, inputs.linked.clone(), vec![runtime]].concat(),
        inputs.flags.with(loopripper::runtime::LINK_FLAGS).with(["-lm"]),
    );
    toolchain::build_whole(&output, |partial| linker(&inputs, options.mpi)?.build(&files, &link, partial))?;
    let curve =
        options.sweep.as_deref().map(|plot| sweep::run(&output, &common.run, plot, &progress)).transpose()?;
    results.publish()?;
    progress.finish();
    let wrote = format!("Wrote {}. The C is in {}/.\n", output.display(), results::FOLDER);
    stage::write_output(None, [summary, curve.unwrap_or_default(), wrote].concat().as_bytes(), &[])
}

pub fn target_arguments(devices: &Devices) -> [&'static str; 2] {
    ["--target", if devices.target == Target::Cuda { "cuda" } else { "opencl" }]
}

fn linker(inputs: &Inputs, has_ranks: bool) -> Result<Compiler> {
    let wrapper = std::env::var("MPICC").unwrap_or("mpicc".to_owned());
    if has_ranks { Compiler::choose(Some(&wrapper), "") } else { Ok(inputs.compiler.clone()) }
}

/// Returns the object file, which stays in `folder` with its C.
pub fn build_runtime(inputs: &Inputs, devices: &Devices, has_ranks: bool, folder: &Path) -> Result<PathBuf> {
    let source = loopripper::runtime::write(folder)?;
    let share = devices.cpu_share.iter().map(|it| format!("-DLR_CPU_SHARE=\"{it}\""));
    let switches = [(devices.target == Target::Cuda, "-DLR_CUDA"), (has_ranks, "-DLR_MPI")]
        .into_iter()
        .filter(|it| it.0)
        .map(|it| it.1);
    let flags = inputs
        .flags
        .for_target()
        .with(["-c", "-O2", "-std=gnu11", "-fPIC", "-fopenmp"])
        .with(switches)
        .with(share);
    linker(inputs, has_ranks)?
        .build(std::slice::from_ref(&source), &flags, &source.with_extension("o"))
        .map(|_| source.with_extension("o"))
}
