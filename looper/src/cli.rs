//! The `looper` command.

use crate::{Library, report};
use anyhow::Result;
use clap::{Parser, ValueEnum};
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
    /// Explain the verdict on one loop, quoting the source
    #[arg(long, value_name = "[FILE:]LINE[:COLUMN]")]
    explain: Vec<LoopChoice>,
    /// A TOML file that says what the functions of your libraries do
    #[arg(long, value_name = "FILE")]
    effects: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
}

const EXAMPLES: &str = "Examples:
  xmlcetus a.c b.c | looper > prog.xml
  looper --report text prog.xml
  looper --explain a.c:42 prog.xml";

pub fn main() -> ExitCode {
    let options = Options::parse();
    stage::run("looper", move || run(&options))
}

fn run(options: &Options) -> Result<()> {
    let library = Library::with_files(&options.effects)?;
    let mut program = options.streams.read_program()?;
    let only_prints = options.report.is_some() || !options.explain.is_empty();
    // A document that has its facts may have got them with effects files that are not given now.
    if !only_prints
        || !options.effects.is_empty()
        || program.loops().iter().any(|site| site.looped.facts.is_none())
    {
        crate::analyse(&mut program, &library);
    }
    let sites = program.loops();
    let text = match options.report {
        Some(Format::Text) => report::text(&program),
        None if only_prints => options
            .explain
            .iter()
            .map(|choice| Ok(report::explain(&program, &choice.find(&sites)?)))
            .collect::<Result<Vec<_>>>()?
            .join("\n"),
        None => return options.streams.write_program(&program),
    };
    options.streams.write(text.as_bytes(), &[program.source_paths(), options.effects.clone()].concat())
}
