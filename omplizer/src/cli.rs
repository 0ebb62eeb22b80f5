//! The `omplizer` command.

use crate::Options;
use anyhow::Result;
use clap::Parser;
use std::process::ExitCode;

/// Rewrites loops with OpenMP: those named with -p, or else those that should pay.
///
/// It chooses by the profile if the document has one, and by an estimate if not.
#[derive(Parser)]
#[command(name = "omplizer", version, after_help = EXAMPLES)]
struct Command {
    #[command(flatten)]
    streams: stage::Streams,
    #[command(flatten)]
    options: Options,
}

const EXAMPLES: &str = "Examples:
  xmlcetus a.c | profilazer | looper | omplizer | sirius > a.omp.c
  omplizer -p 5 -p 40 a.xml -o a.spec.xml";

pub fn main() -> ExitCode {
    let command = stage::parse::<Command>();
    stage::run("omplizer", move || run(&command))
}

fn run(command: &Command) -> Result<()> {
    let mut program = command.streams.read_program()?;
    crate::parallelize(&mut program, &command.options)?.iter().for_each(|warning| stage::say(warning));
    command.streams.write_program(&program)
}
