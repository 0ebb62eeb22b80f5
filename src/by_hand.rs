//! `bfca -c` and `bfca -x`: the two steps between which the user chooses the loops.

use crate::inputs::{Inputs, read_document};
use crate::options::Options;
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
use std::path::Path;
use toolchain::{Compilation, Compiler, Flags};

pub fn classify(options: &Options, flags: &Flags, pipeline: &Pipeline) -> Result<()> {
    let common = &options.common;
    let inputs = Inputs::new(&common.sources, flags, pipeline)?;
    let (scratch, progress) = (toolchain::scratch_folder()?, Progress::new());
    let stages = Stages::new(pipeline, common, &progress, scratch.path(), ".")?;

    let imported = stages.import(&inputs)?;
    let program = read_document(&imported)?;
    let output = common.output.clone().unwrap_or_else(|| inputs.first(&program).with_extension("xml"));
    stage::refuse_to_overwrite(
        &output,
        &[inputs.protected(&program), Vec::from_iter(common.run.stdin.clone())].concat(),
    )?;

    let hindrance = match program.mains().len() {
        _ if common.run.build.is_some() => None,
        0 if inputs.linked.is_empty() => Some("there is no `main` to run"),
        0 | 1 => None,
        _ => Some("there are several programs, and neither --main nor --build and --run says which to run"),
    };
    let can_run = hindrance.is_none();
    if let Some(why) = hindrance.filter(|_| !common.never_run) {
        progress.say(&format!("bfca: note: {why}, so the report has no times"));
    }
    let profiling = (can_run && !common.never_run).then(|| {
        let switches = Arguments::default()
            .switch("--dependences", options.dependences)
            .switch("--any-status", options.any_status);
        let name = common.run.needs_copy().then(|| inputs.default_output(&program));
        switches.option("--program-name", name).for_profiling(&inputs, &common.run)
    });
    let analysed = stages.analyse(&stages.profile(&imported, profiling)?)?;
    let report = stages.report(&analysed, options.report, Arguments::default())?;
    progress.finish();
    stage::write_whole(&output, &fs::read(analysed)?)?;
    stage::write_output(None, &report, &[])
}

pub fn transform(options: &Options, flags: &Flags, pipeline: &Pipeline) -> Result<()> {
    let common = &options.common;
    let [input] = common.sources.files.as_slice() else {
        bail!("-x takes one document, as `bfca -c` writes it")
    };
    let (scratch, progress) = (toolchain::scratch_folder()?, Progress::new());
    let stages = Stages::new(pipeline, common, &progress, scratch.path(), ".")?;
    let analysed = match is_scheme(input) {
        true => stages.analyse(&stages.import(&Inputs::new(&common.sources, flags, pipeline)?)?)?,
        false if common.sources.rules.is_empty() => input.clone(),
        false => bail!("rules apply before the analysis; give --rules to `bfca -c`"),
    };
    let protected = [read_document(&analysed)?.source_paths(), vec![input.clone()]].concat();

    let rewritten = stages.rewrite(&analysed, Arguments::default().option("-p", &options.loops))?;
    let program = read_document(&rewritten)?;
    if options.patching.is_wanted() {
        let compiler = Compiler::choose(common.sources.cc.as_deref(), &pipeline.compiler.command)?;
        let own = |unit: &Unit| Compilation { file: unit.path().into(), flags: Flags::new(&unit.flags) };
        let originals = Vec::from_iter(program.units.iter().map(own));
        let folder = scratch.path().join(results::SOURCES);
        let patch = Patch::of(
            &stages,
            &compiler,
            &Rewritten::export(&stages, &rewritten, &program, &originals, Flags::default(), &folder)?,
        )?;
        progress.finish();
        return patch.deliver(&options.patching, "");
    }
    let is_one_file = changes_one_file(&program);
    let source = common
        .output
        .clone()
        .unwrap_or_else(|| input.with_extension(if is_one_file { "spec.c" } else { "spec" }));
    let document = if is_one_file { source.with_extension("xml") } else { with_suffix(&source, ".xml") };
    stage::refuse_to_overwrite(&document, &protected)?;
    if source == document {
        bail!("with -x, -o names the C file; the document goes beside it");
    }
    if is_one_file {
        stage::write_output(Some(&source), &stages.export(&rewritten, Arguments::default())?, &protected)?;
    } else {
        stages.export(&rewritten, Arguments::default().option("-o", [with_suffix(&source, "/")]))?;
        progress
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

fn with_suffix(path: &Path, suffix: &str) -> std::path::PathBuf {
    let mut name = path.components().as_path().as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
