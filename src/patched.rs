//! Sources that an earlier run has patched, which are read and built with the flags that it printed.

use crate::options::Devices;
use anyhow::Result;
use regex::bytes::RegexSet;
use std::path::PathBuf;
use toolchain::{Compiler, Flags};

/// Of OpenMP, speculation and offload. The text is searched, since it cannot be parsed without those flags.
const SIGNS: [&str; 3] = [
    r"(?s-u)/\* bfca: (?:[^s]|s[^k]).*#\s*pragma omp",
    r"(?m)^#include <atlas\.h>",
    r"\blr_(?:register\(&|keep\(bfca_)",
];

#[derive(Default)]
pub struct Patched {
    /// Those that the user has not given.
    pub flags: Flags,
    _runtime: Option<tempfile::TempDir>,
}

impl Patched {
    pub fn among<'a>(
        files: impl Iterator<Item = &'a PathBuf>,
        compiler: &Compiler,
        given: &Flags,
    ) -> Result<Patched> {
        let signs = RegexSet::new(SIGNS)?;
        let mut seen = [false; 3];
        for text in files.filter(|it| it.is_file()).filter_map(|it| ctree::parts::read_unfolded(it).ok()) {
            for sign in signs.matches(&text) {
                seen[sign] = true;
            }
        }
        let [has_openmp, speculates, offloads] = seen;
        let mut flags = Flags::new((has_openmp && !given.has("-fopenmp")).then_some("-fopenmp"));
        if !speculates && !offloads || given.has("-latlas") {
            return Ok(Patched { flags, _runtime: None });
        }
        let runtime = toolchain::scratch_folder()?;
        let folder = std::path::absolute(runtime.path())?;
        atlas::write_runtime(&folder)?;
        let archive = folder.join("libatlas.a").display().to_string();
        flags = flags.with(["-idirafter", &folder.to_string_lossy(), &archive, "-pthread", atlas::BIND_NOW]);
        if offloads {
            let devices = Devices { target: loopripper::Target::Opencl, cpu_share: None };
            let object = crate::runtime::build_runtime(compiler, given, &devices, false, &folder)?;
            flags = flags.with([object.to_string_lossy()]).with(loopripper::runtime::LINK_FLAGS);
        }
        Ok(Patched { flags, _runtime: Some(runtime) })
    }
}
