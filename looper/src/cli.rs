//! The `looper` command.

use crate::report;
use crate::report::{Format, Outcome};
use analysis::Library;
use anyhow::Result;
use clap::Parser;
use stage::LoopChoice;
use std::path::PathBuf;
use std::process::ExitCode;

/// Works out what each loop reads and writes, and whether its iterations are independent.
///
/// It adds its findings to the document or, with --report or --explain, prints them.
#[derive(Parser)]
#[command(name = "looper", version, after_help = EXAMPLES)]
struct Options {
    #[command(flatten)]
    streams: stage::Streams,
    /// Print a report on all loops instead of the document
    #[arg(long, value_name = "FORMAT", conflicts_with = "explain")]
    report: Option<Format>,
    /// Explain the verdict on one loop or recursion, quoting the source
    #[arg(long, value_name = "[FILE:]LINE[:COLUMN]")]
    explain: Vec<LoopChoice>,
    /// A TOML file that says what the functions of your libraries do
    #[arg(long, value_name = "FILE")]
    effects: Vec<PathBuf>,
    /// Try to prove nothing of loops that take less than this share of the profiled run
    #[arg(long, value_name = "PERCENT", value_parser = stage::percent)]
    min_percent: Option<f64>,
    /// For the HTML report: the rewritten document, which says what was done to each loop
    #[arg(long, value_name = "XML", requires = "report")]
    rewritten: Option<PathBuf>,
    /// For the HTML report: a patch to show
    #[arg(long, value_name = "FILE", requires = "report")]
    patch: Option<PathBuf>,
    /// For the HTML report: the speed-up that was measured, on as many threads as OpenMP uses here
    #[arg(long, value_name = "RATIO", requires = "rewritten")]
    speedup: Option<f64>,
}

const EXAMPLES: &str = "Examples:
  xmlcetus a.c b.c | looper > prog.xml
  looper --report text prog.xml
  looper --report html prog.xml -o report.html
  looper --explain a.c:42 prog.xml";

pub fn main() -> ExitCode {
    let options = stage::parse::<Options>();
    stage::run("looper", move || run(&options))
}

fn run(options: &Options) -> Result<()> {
    let library = Library::with_files(&options.effects)?;
    let mut program = options.streams.read_program()?;
    let only_prints = options.report.is_some() || !options.explain.is_empty();
    // A document that has its facts may have got them with effects files that are not given now.
    if !only_prints
        || !options.effects.is_empty()
        || !program.has_facts()
        || program.loops().iter().any(|site| site.looped.facts.is_none())
    {
        for warning in analysis::steering::warnings(&program) {
            stage::say(&warning);
        }
        crate::analyse_hot(&mut program, &library, options.min_percent);
    }
    let sites = program.loops();
    let text = match options.report {
        Some(Format::Text) => report::text(&program),
        Some(Format::Json) => report::json(&program),
        Some(Format::Sarif) => report::sarif(&program),
        Some(Format::Html) => report::html(&program, &outcome(options)?),
        None if only_prints => options
            .explain
            .iter()
            .map(|choice| match choice.find_recursion(&program, &sites) {
                Some(site) => Ok(report::explain_recursion(&program, site)),
                None => Ok(report::explain(&program, &choice.find(&program, &sites)?)),
            })
            .collect::<Result<Vec<_>>>()?
            .join("\n"),
        None => {
            // The process ends now, and freeing a large tree takes time.
            return options.streams.write_program(&std::mem::ManuallyDrop::new(program));
        }
    };
    options.streams.write(text.as_bytes(), &[program.source_paths(), options.effects.clone()].concat())
}

fn outcome(options: &Options) -> Result<Outcome> {
    let read = |path: &PathBuf| stage::Streams { input: Some(path.clone()), output: None }.read_program();
    let rewritten = options.rewritten.as_ref().map(read).transpose()?.unwrap_or_default();
    let done = |site: ctree::LoopSite| {
        Some((site.looped.id, site.looped.decision.clone().filter(|it| it.chosen)?.reason))
    };
    let recursions = rewritten.recursions().into_iter().filter(|it| it.recursion.is_chosen());
    let with_tasks =
        recursions.filter_map(|it| Some((it.recursion.id, it.recursion.decision.clone()?.reason)));
    Ok(Outcome {
        chosen: rewritten.loops().into_iter().filter_map(done).chain(with_tasks).collect(),
        patch: options.patch.as_deref().map(stage::read_text).transpose()?,
        speedup: options.speedup,
        threads: stage::threads(),
    })
}
