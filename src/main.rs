//! The `bfca` driver. It runs the stages as processes, as `pipeline.toml` lays them out.

mod auto;
mod by_hand;
mod inputs;
mod options;
mod pipeline;
mod progress;
mod schemes;
mod stages;

use options::{Command, Options};
use pipeline::Pipeline;

fn main() -> std::process::ExitCode {
    let (options, flags) = toolchain::parse_with_compiler_flags::<Options>();
    stage::run("bfca", move || match &options.command {
        Some(Command::Auto(auto)) => {
            auto::run(auto, &flags, &Pipeline::load(auto.common.pipeline.as_deref())?)
        }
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
