//! `bfca -c` and `bfca -x`: the two steps between which the user chooses the loops.

use crate::inputs::{Inputs, read_document};
use crate::options::Options;
use crate::outputs;
use crate::patch::Patch;
use crate::pipeline::Pipeline;
use crate::progress::Progress;
use crate::results;
use crate::rewritten::Rewritten;
use crate::schemes::is_scheme;
use crate::stages::{Arguments, Stages};
use anyhow::{Result, bail};
use ctree::{Node, Origin, Program, Unit};
use std::fs;
use std::path::{Path, PathBuf};
use toolchain::{Compilation, Compiler, Flags};

pub fn classify(options: &Options, flags: &Flags, pipeline: &Pipeline) -> Result<()> {
    let common = &options.common;
    let inputs = Inputs::new(&common.sources, flags, pipeline)?;
    let scratch = toolchain::scratch_folder()?;
    let progress = Progress::new();
    let stages = Stages::new(pipeline, common, &progress, scratch.path(), ".")?;

    let imported = stages.import(&inputs)?;
    let program = read_document(&imported)?;
    let output = common.output.clone().unwrap_or_else(|| inputs.first(&program).with_extension("xml"));
    stage::refuse_to_overwrite(
        &output,
        &[inputs.protected(&program), Vec::from_iter(common.run.stdin.clone())].concat(),
    )?;
    if common.output.is_none() {
        outputs::refuse_to_replace(&output, "-o", outputs::is_document)?;
    }

    let mut profiling = None;
    if !common.never_run {
        match why_not_run(options, &inputs, &program) {
            Some(why) => progress.say(&format!("bfca: note: {why}, so the report has no times")),
            None => profiling = Some(profiling_arguments(options, &inputs, &program)),
        }
    }
    let analysed = stages.analyse(&stages.profile(&imported, profiling)?)?;
    let report = stages.report(&analysed, options.report, Arguments::default())?;
    progress.finish();
    stage::write_whole(&output, &fs::read(analysed)?)?;
    stage::write_output(None, &report, &[])
}

fn why_not_run(options: &Options, inputs: &Inputs, program: &Program) -> Option<&'static str> {
    if options.common.run.build.is_some() {
        return None;
    }
    match program.mains().len() {
        0 if inputs.linked.is_empty() => Some("there is no `main` to run"),
        0 | 1 => None,
        _ => Some("there are several programs, and neither --main nor --build and --run says which to run"),
    }
}

fn profiling_arguments(options: &Options, inputs: &Inputs, program: &Program) -> Arguments {
    let run = &options.common.run;
    Arguments::default()
        .switch("--dependences", options.dependences)
        .switch("--any-status", options.any_status)
        .option("--program-name", run.needs_copy().then(|| inputs.default_output(program)))
        .for_profiling(inputs, run)
}

pub fn transform(options: &Options, flags: &Flags, pipeline: &Pipeline) -> Result<()> {
    let common = &options.common;
    let [input] = common.sources.files.as_slice() else {
        bail!("-x takes one document, as `bfca -c` writes it")
    };
    let scratch = toolchain::scratch_folder()?;
    let progress = Progress::new();
    let stages = Stages::new(pipeline, common, &progress, scratch.path(), ".")?;
    let analysed = if is_scheme(input) {
        stages.analyse(&stages.import(&Inputs::new(&common.sources, flags, pipeline)?)?)?
    } else if common.sources.rules.is_empty() {
        input.clone()
    } else {
        bail!("rules apply before the analysis; give --rules to `bfca -c`")
    };
    let protected = [read_document(&analysed)?.source_paths(), vec![input.clone()]].concat();

    let rewritten = stages.rewrite(&analysed, Arguments::default().option("-p", &options.loops))?;
    if options.patching.is_wanted() {
        let patch = patch_of(&stages, &rewritten)?;
        progress.finish();
        return patch.deliver(&options.patching, "");
    }
    write_files(&stages, &rewritten, input, common.output.as_deref(), &protected)
}

pub fn patch_of(stages: &Stages, document: &Path) -> Result<Patch> {
    let program = read_document(document)?;
    let compiler = Compiler::choose(stages.options.cc.as_deref(), &stages.pipeline.compiler.command)?;
    let own = |unit: &Unit| Compilation { file: unit.path().into(), flags: Flags::new(&unit.flags) };
    let originals = Vec::from_iter(program.units.iter().map(own));
    let folder = stages.folder.join(results::SOURCES);
    let rewritten = Rewritten::export(stages, document, &program, &originals, Flags::default(), &folder)?;
    Patch::of(stages, &compiler, &rewritten)
}

/// Writes the C and its document. Without `output`, they are named after `input`.
fn write_files(
    stages: &Stages,
    rewritten: &Path,
    input: &Path,
    output: Option<&Path>,
    protected: &[PathBuf],
) -> Result<()> {
    let is_one_file = changes_one_file(&read_document(rewritten)?);
    let source = match output {
        Some(output) => output.to_owned(),
        None => input.with_extension(if is_one_file { "spec.c" } else { "spec" }),
    };
    let document = if is_one_file { source.with_extension("xml") } else { with_suffix(&source, ".xml") };
    stage::refuse_to_overwrite(&document, protected)?;
    if source == document {
        bail!("with -x, -o names the C file; the document goes beside it");
    }
    outputs::refuse_to_replace(&document, "-o", outputs::is_document)?;
    if output.is_none() {
        stage::refuse_to_overwrite(&source, protected)?;
        let is_ours = |path: &Path| {
            if is_one_file {
                outputs::is_rewritten_c(path, &document)
            } else {
                outputs::is_document(&document)
            }
        };
        outputs::refuse_to_replace(&source, "-o", is_ours)?;
    }
    if is_one_file {
        stage::write_output(Some(&source), &stages.export(rewritten, Arguments::default())?, protected)?;
    } else {
        stages.export(rewritten, Arguments::default().option("-o", [with_suffix(&source, "/")]))?;
        stages
            .progress
            .say(&format!("bfca: note: the program has several files; they are in {}/", source.display()));
    }
    stage::write_whole(&document, &fs::read(rewritten)?)
}

fn changes_one_file(program: &Program) -> bool {
    let [unit] = program.units.as_slice() else { return false };
    let changes_header =
        &mut |node: Node| matches!(node.origin(), Origin::Replaces(span) if span.file != Unit::MAIN_FILE);
    !unit.items.iter().any(|item| Node::Stmt(item).any(changes_header))
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.components().as_path().as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
