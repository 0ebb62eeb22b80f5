//! `bfca -c` and `bfca -x`: the two steps between which the user chooses the loops.

use crate::inputs::{Inputs, read_document};
use crate::options::Options;
use crate::pipeline::Pipeline;
use crate::progress::Progress;
use crate::schemes::is_scheme;
use crate::stages::{Arguments, Stages};
use anyhow::{Result, bail};
use ctree::{Node, Origin, Program, Unit};
use std::fs;
use std::path::Path;
use toolchain::Flags;

pub fn classify(options: &Options, flags: &Flags, pipeline: &Pipeline) -> Result<()> {
    let common = &options.common;
    let inputs = Inputs::new(common, flags, pipeline)?;
    let (scratch, progress) = (toolchain::scratch_folder()?, Progress::new());
    let stages =
        Stages { pipeline, options: common, progress: &progress, folder: scratch.path(), folder_name: "." };

    let imported = stages.import(&inputs)?;
    let program = read_document(&imported)?;
    let output = common.output.clone().unwrap_or_else(|| inputs.first().with_extension("xml"));
    let protected = [program.source_paths(), inputs.protected(common)].concat();
    stage::refuse_to_overwrite(&output, &protected)?;

    let can_run = profilazer::defines_main(&program) || !inputs.linked.is_empty();
    if !can_run && !common.never_run {
        progress.say("bfca: note: there is no `main` to run, so the report has no times");
    }
    let profiling = (can_run && !common.never_run).then(|| {
        let switches = Arguments::default()
            .switch("--dependences", options.dependences)
            .switch("--any-status", options.any_status);
        switches.for_profiling(&inputs, &common.run)
    });
    let analysed = stages.analyse(&stages.profile(&imported, profiling)?)?;
    let report = stages.report(&analysed)?;
    progress.finish();
    stage::write_whole(&output, &fs::read(analysed)?)?;
    stage::write_output(None, &report, &[])
}

pub fn transform(options: &Options, flags: &Flags, pipeline: &Pipeline) -> Result<()> {
    let common = &options.common;
    let [input] = common.files.as_slice() else { bail!("-x takes one document, as `bfca -c` writes it") };
    let (scratch, progress) = (toolchain::scratch_folder()?, Progress::new());
    let stages =
        Stages { pipeline, options: common, progress: &progress, folder: scratch.path(), folder_name: "." };
    let analysed = match is_scheme(input) {
        true => stages.analyse(&stages.import(&Inputs::new(common, flags, pipeline)?)?)?,
        false if common.rules.is_empty() => input.clone(),
        false => bail!("rules apply before the analysis; give --rules to `bfca -c`"),
    };
    let protected = [read_document(&analysed)?.source_paths(), vec![input.clone()]].concat();

    let rewritten = stages.rewrite(&analysed, Arguments::default().option("-p", &options.loops))?;
    let is_one_file = changes_one_file(&read_document(&rewritten)?);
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
