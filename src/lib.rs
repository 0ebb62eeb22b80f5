//! The `bfca` driver. It runs the stages as processes, as `pipeline.toml` lays them out.

pub mod auto;
mod by_hand;
mod check;
mod choices;
mod doctor;
mod fusing;
mod inputs;
pub mod lsp;
mod offload;
pub mod options;
mod outputs;
pub mod patch;
mod patched;
pub mod pipeline;
mod progress;
mod results;
mod rewritten;
mod runtime;
mod schemes;
mod stages;
mod sweep;
mod threads;
mod wrapper;

use auto::stopwatch::RealTime;
use options::{Command, Options, Sources};
use pipeline::Pipeline;

pub fn main() -> std::process::ExitCode {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    // What follows `cc` is the compiler's, even where it looks like an option of ours.
    if let [command, rest @ ..] = &arguments[..]
        && command == "cc"
        && !matches!(rest, [only] if only == "--help" || only == "-h")
    {
        return wrapper::main(rest.to_vec());
    }
    let (options, flags) = toolchain::parse_with_compiler_flags::<Options>();
    let pipeline = |sources: &Sources| Pipeline::load(sources.pipeline.as_deref());
    stage::run("bfca", move || match &options.command {
        Some(Command::Auto(auto)) => auto::run(auto, &flags, &pipeline(&auto.common.sources)?, &RealTime),
        Some(Command::Offload(offload)) => offload::run(offload, &flags, pipeline(&offload.common.sources)?),
        Some(Command::Check(check)) => check::run(check, &flags, &pipeline(&check.sources)?),
        Some(Command::Lsp(lsp)) => lsp::run(lsp, &flags),
        Some(Command::Devices) => stage::write_output(None, loopripper::devices::listing()?.as_bytes(), &[]),
        Some(Command::Runtime(runtime)) => runtime::run(runtime, &flags),
        Some(Command::Undo(undo)) => patch::undo::run(undo),
        Some(Command::Doctor) => doctor::run(),
        Some(Command::Cc { .. }) => anyhow::bail!("`cc` must be the first argument"),
        None if options.transform => {
            by_hand::transform(&options, &flags, &pipeline(&options.common.sources)?)
        }
        None => by_hand::classify(&options, &flags, &pipeline(&options.common.sources)?),
    })
}
