//! The runtime's C files, which are compiled with the user's program.

use crate::Target;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

macro_rules! files {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../runtime/", $name)))),*] };
}

const FILES: [(&str, &str); 18] = files!(
    "loopripper.c" "shared.h" "cache.c" "footprint.c" "pack.c" "opencl.c" "nvrtc.c" "cuda.c" "buffers.c" "grid.c" "bins.c"
    "host.c" "blocks.c" "chunk.c" "schedule.c" "ranks.c" "report.c" "start.c"
);
pub(crate) const DECLARATIONS: &str = include_str!("../runtime/interface.h");
const COMMON: &str = include_str!("../runtime/common.h");
/// All that the runtime gives the linker.
pub(crate) const FUNCTIONS: [&str; 9] = [
    "lr_is_on",
    "lr_register",
    "lr_launch",
    "lr_finish",
    "lr_keep",
    "lr_more_bins",
    "lr_touch",
    "lr_widen",
    "lr_next_end",
];
pub const LINK_FLAGS: [&str; 3] = ["-fopenmp", "-pthread", "-ldl"];

/// What stands at the top of a C file with offloaded loops.
pub(crate) fn interface() -> String {
    [DECLARATIONS, COMMON].concat()
}

/// What a device's compiler reads before a kernel.
pub(crate) fn prelude(target: Target) -> String {
    let own = match target {
        Target::Opencl => {
            concat!(include_str!("../runtime/opencl.h"), include_str!("../runtime/vector_math.h"))
        }
        Target::Cuda => include_str!("../runtime/cuda.h"),
    };
    [own, include_str!("../runtime/device.h"), COMMON].concat()
}

/// Returns the one file to compile.
pub fn write(folder: &Path) -> Result<PathBuf> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let literal = |target| {
        prelude(target).split_inclusive('\n').map(|line| format!("\n    {line:?}")).collect::<String>()
    };
    let preludes = format!(
        include_str!("../runtime/preludes.h"),
        cuda = literal(Target::Cuda),
        opencl = literal(Target::Opencl)
    );
    let made = [
        ("interface.h", interface()),
        ("preludes.h", preludes),
        ("quota.h", rewrite::gate::quota_function()),
    ];
    for (name, text) in FILES.into_iter().chain(made.iter().map(|(name, text)| (*name, text.as_str()))) {
        stage::write_whole(&folder.join(name), text.as_bytes())?;
    }
    Ok(folder.join(FILES[0].0))
}
