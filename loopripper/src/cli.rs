//! The `loopripper` command.

use crate::{Options, Target, devices, runtime};
use anyhow::Result;
use clap::Parser;
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLE: &str = "\
Example:
  xmlcetus a.c | looper | loopripper -p 5 | sirius > a.offload.c
  loopripper --runtime rt && cc -O2 -fopenmp a.offload.c rt/loopripper.c -ldl -lm";

/// Offloads loop nests to OpenCL or CUDA devices.
#[derive(Parser)]
#[command(name = "loopripper", version, after_help = EXAMPLE)]
struct Command {
    #[command(flatten)]
    streams: stage::Streams,
    #[command(flatten)]
    options: Options,
    /// The devices' language
    #[arg(long, value_enum, default_value = "opencl")]
    target: Target,
    /// Print the kernels as a device gets them, in place of the document
    #[arg(long)]
    kernels: bool,
    /// Write the runtime's C into this folder, and do nothing else
    #[arg(long, value_name = "DIR", exclusive = true)]
    runtime: Option<PathBuf>,
}

pub fn main() -> ExitCode {
    let command = stage::parse::<Command>();
    stage::run("loopripper", move || run(&command))
}

fn run(command: &Command) -> Result<()> {
    if let Some(folder) = &command.runtime {
        return runtime::write(folder).map(drop);
    }
    let mut program = command.streams.read_program()?;
    let outcome = crate::offload(&mut program, &command.options)?;
    outcome.messages.iter().for_each(|message| stage::say(message));
    let sources = Vec::from_iter(outcome.kernels.iter().map(|it| it.1.as_str()));
    if command.kernels {
        let text = runtime::prelude(command.target) + &sources.join("\n\n") + "\n";
        return command.streams.write(text.as_bytes(), &program.source_paths());
    }
    if command.target == Target::Opencl && !sources.is_empty() {
        devices::try_build(&outcome.kernels)?.iter().for_each(|note| stage::say(note));
    }
    command.streams.write_program(&program)
}
