//! `bfca offload`: builds a program whose chosen nests run on devices, on the host's threads and on other ranks.

use crate::inputs::{Inputs, read_document};
use crate::options::{Devices, OffloadOptions};
use crate::patch::Patch;
use crate::pipeline::Pipeline;
use crate::progress::Progress;
use crate::results::{self, Results};
use crate::rewritten::Rewritten;
use crate::runtime::{build_runtime, linker};
use crate::stages::{Arguments, Stages};
use crate::sweep;
use anyhow::{Result, bail};
use loopripper::Target;
use std::fs;
use toolchain::Flags;

pub fn run(options: &OffloadOptions, flags: &Flags, pipeline: &Pipeline) -> Result<()> {
    let (common, inputs) = (&options.common, Inputs::new(&options.common.sources, flags, pipeline)?);
    let (results, progress) = (Results::new()?, Progress::new());
    let stages = Stages::new(pipeline, common, &progress, results.path(), results::FOLDER)?;
    let imported = stages.import(&inputs)?;
    let original = read_document(&imported)?;
    let output = common.output.clone().unwrap_or_else(|| inputs.default_output(&original));
    let protected = [inputs.protected(&original), Vec::from_iter(common.run.stdin.clone())].concat();
    results::refuse_to_replace(&protected)?;
    options.sweep.iter().chain([&output]).try_for_each(|it| stage::refuse_to_overwrite(it, &protected))?;

    let name = common.run.needs_copy().then_some(&output);
    let profiling = (options.loops.is_empty() && !common.never_run)
        .then(|| Arguments::default().option("--program-name", name).for_profiling(&inputs, &common.run));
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

    let (originals, folder) = (inputs.compilations(&program), results.path().join(results::SOURCES));
    let rewritten =
        Rewritten::export(&stages, &document, &program, &originals, inputs.common_flags(), &folder)?;
    if options.patching.is_wanted() || common.run.build.is_some() {
        let patch = Patch::of(&stages, &inputs.compiler, &rewritten)?;
        fs::write(results.path().join(results::PATCH), patch.text())?;
        results.publish()?;
        progress.finish();
        return patch.deliver(&options.patching, &summary);
    }

    progress.step("building the program");
    let runtime = build_runtime(
        &inputs.compiler,
        &inputs.flags,
        &options.devices,
        options.mpi,
        &results.path().join(results::RUNTIME),
    )?;
    // The user's files are not compiled with -fopenmp, which would wake their own pragmas.
    let (scratch, mut objects) = (toolchain::scratch_folder()?, Vec::new());
    for (number, source) in rewritten.sources.iter().enumerate() {
        objects.push(scratch.path().join(format!("{number}.o")));
        let flags = source.flags.then(&rewritten.flags).filter(|it| !it.is_for_linker()).with(["-c"]);
        progress.say(&inputs.compiler.build(std::slice::from_ref(&source.file), &flags, &objects[number])?);
    }
    let (files, link) = (
        [objects, inputs.linked.clone(), vec![runtime]].concat(),
        inputs.flags.with(loopripper::runtime::LINK_FLAGS).with(["-lm"]),
    );
    toolchain::build_whole(&output, |partial| {
        linker(&inputs.compiler, options.mpi)?.build(&files, &link, partial)
    })?;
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
