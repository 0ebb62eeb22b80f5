//! The `termware` command.

use crate::{Rules, Settings};
use anyhow::Result;
use clap::Parser;
use std::path::PathBuf;
use std::process::ExitCode;

/// Rewrites a program by rules.
#[derive(Parser)]
#[command(
    name = "termware",
    version,
    after_help = "Example:\n  xmlcetus a.c | termware -r simplify -r mine.rules --trace | sirius"
)]
struct Command {
    #[command(flatten)]
    streams: stage::Streams,
    /// A file of rules, or one of linearise, loops, simplify and square; may repeat
    #[arg(short, long, value_name = "FILE", required_unless_present = "show")]
    rules: Vec<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    /// Say each step on standard error
    #[arg(long)]
    trace: bool,
    /// A table of what library functions do, as for looper; may repeat
    #[arg(long, value_name = "FILE")]
    effects: Vec<PathBuf>,
    /// Print rules that come with termware, and nothing else
    #[arg(long, value_name = "NAME", value_parser = crate::rules::SHIPPED.map(|it| it.0))]
    show: Option<String>,
}

pub fn main() -> ExitCode {
    let command = stage::parse::<Command>();
    stage::run("termware", move || run(&command))
}

fn run(command: &Command) -> Result<()> {
    if let Some((_, text)) = crate::rules::SHIPPED.iter().find(|it| Some(it.0) == command.show.as_deref()) {
        return command.streams.write(text.as_bytes(), &[]);
    }
    let mut program = command.streams.read_program()?;
    let rules = Rules::read(&command.rules)?;
    let library = analysis::Library::with_files(&command.effects)?;
    let trace = crate::rewrite(&mut program, &rules, command.settings, &library)?;
    if command.trace {
        for line in &trace {
            stage::say(line);
        }
    }
    command
        .streams
        .write(&ctree::xml::write(&program), &[program.source_paths(), command.rules.clone()].concat())
}
