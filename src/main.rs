//! The `bfca` driver. It runs the stages as processes, as `pipeline.toml` lays them out.

mod auto;
mod by_hand;
mod inputs;
mod offload;
mod options;
mod pipeline;
mod progress;
mod results;
mod schemes;
mod stages;
mod sweep;

use options::{Command, Options};
use pipeline::Pipeline;

fn main() -> std::process::ExitCode {
    let (options, flags) = toolchain::parse_with_compiler_flags::<Options>();
    stage::run("bfca", move || match &options.command {
        Some(Command::Auto(auto)) => {
            auto::run(auto, &flags, &Pipeline::load(auto.common.pipeline.as_deref())?)
        }
        Some(Command::Offload(offload)) => {
            offload::run(offload, &flags, &Pipeline::load(offload.common.pipeline.as_deref())?)
        }
        Some(Command::Devices) => stage::write_output(None, loopripper::devices::listing()?.as_bytes(), &[]),
        None => {
            let pipeline = Pipeline::load(options.common.pipeline.as_deref())?;
            if options.transform {
                by_hand::transform(&options, &flags, &pipeline)
            } else {
                by_hand::classify(&options, &flags, &pipeline)
            }
        }
    })
}
