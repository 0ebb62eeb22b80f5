//! The `tiler` command.

use crate::{Choices, Options};
use anyhow::Result;
use clap::Parser;
use std::process::ExitCode;

/// Reorders affine loop nests for the cache, SIMD and threads.
///
/// It takes the hot nests if the document has a profile, and else all that it can.
#[derive(Parser)]
#[command(
    name = "tiler",
    version,
    after_help = "Example:\n  xmlcetus a.c | looper | tiler | omplizer | sirius > a.fast.c"
)]
struct Command {
    #[command(flatten)]
    streams: stage::Streams,
    #[command(flatten)]
    options: Options,
    /// Print every variant of every nest, as a file of choices, in place of the document
    #[arg(long, conflicts_with_all = ["choices", "variant"])]
    list: bool,
    /// Write the variants that were taken into this file of choices
    #[arg(long, value_name = "FILE", conflicts_with = "list")]
    save_choices: Option<std::path::PathBuf>,
}

pub fn main() -> ExitCode {
    let command = stage::parse::<Command>();
    stage::run("tiler", move || run(&command))
}

fn run(command: &Command) -> Result<()> {
    let mut program = command.streams.read_program()?;
    let outcome = crate::restructure(&mut program, &command.options, command.list)?;
    for message in &outcome.messages {
        stage::say(message);
    }
    if command.list {
        return command
            .streams
            .write(Choices::new(outcome.offers).text()?.as_bytes(), &program.source_paths());
    }
    if let Some(path) = &command.save_choices {
        stage::write_output(
            Some(path),
            Choices::new(outcome.offers).text()?.as_bytes(),
            &program.source_paths(),
        )?;
    }
    command.streams.write_program(&program)
}
