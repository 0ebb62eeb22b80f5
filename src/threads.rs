//! The start-up object that we link into programs whose only OpenMP is ours.

use anyhow::Result;
use std::path::{Path, PathBuf};
use toolchain::{Compiler, Flag, Flags};

/// The libraries that are known to have no OpenMP.
const PLAIN_LIBRARIES: [&str; 7] = ["m", "c", "dl", "rt", "pthread", "z", "atomic"];

/// It gives the program no more threads than a container's quota has cores.
pub fn start_up(compiler: &Compiler, flags: &Flags, folder: &Path) -> Result<PathBuf> {
    compiler.build_support(folder, "bfca_start.c", &rewrite::gate::start_up_file(), &flags.for_target())
}

/// Whether a link command makes an executable that has no OpenMP unless we add it.
pub fn links_no_openmp(line: &Flags) -> bool {
    let may_bring_some = |flag: &Flag| {
        let name = flag.name();
        flag.value_of("-l").is_some_and(|library| !PLAIN_LIBRARIES.contains(&library))
            || ["-fopenmp", "-shared", "@"].iter().any(|start| name.starts_with(start))
            || name.contains(".so")
            || name.contains("omp.a")
    };
    !line.iter().any(may_bring_some)
}
