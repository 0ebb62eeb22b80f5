//! Precompiled headers. Only the compiler that made one can read it, and only under the same flags, so the
//! headers that it stands for take its place.

use crate::{Flag, Flags};
use std::path::Path;

/// It lists the headers of `target_precompile_headers`. The precompiled one lies beside it.
const CMAKE_LIST: &str = "cmake_pch.h";

/// `folder` is where the command ran.
pub fn as_plain_headers(flags: &Flags, folder: &Path) -> Flags {
    let mut plain = Flags::default();
    for flag in flags.iter().filter(|flag| !is_about_precompiling(flag)) {
        let list = flag.value_of("-include").filter(|path| Path::new(path).ends_with(CMAKE_LIST));
        plain = match list.and_then(|path| std::fs::read_to_string(folder.join(path)).ok()) {
            Some(text) => plain.with(included(&text).flat_map(|header| ["-include", header])),
            None => plain.then(&Flags::from_iter([flag.clone()])),
        };
    }
    plain
}

fn is_about_precompiling(flag: &Flag) -> bool {
    let name = flag.value_of("-Xclang").unwrap_or(flag.name());
    name.starts_with("-fpch-") || matches!(name, "-include-pch" | "-fno-pch-timestamp")
}

fn included(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| Some(line.strip_prefix("#include ")?.trim().trim_matches(['"', '<', '>'])))
}
