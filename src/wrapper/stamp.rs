//! How an object was compiled. The stamp follows its last section, where no linker looks, and goes with it into archives.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use toolchain::Compiler;

const START: &[u8] = b"\nbfca compiled this as ";
const ELF: &[u8] = b"\x7fELF";

/// An entry of a compilation database.
#[derive(Clone, Deserialize, Serialize)]
pub struct Stamp {
    pub directory: PathBuf,
    pub file: PathBuf,
    /// The compiler, and then its flags.
    pub arguments: Vec<String>,
    pub digest: u32,
    /// Whether the file has a chosen site that could not be proved without the other files.
    pub is_waiting: bool,
}

impl Stamp {
    /// Returns false for what is no ELF object, such as clang's under `-flto`.
    pub fn add_to(&self, object: &Path) -> Result<bool> {
        if !fs::read(object)?.starts_with(ELF) {
            return Ok(false);
        }
        let mut file = fs::File::options().append(true).open(object)?;
        file.write_all(&[START, &serde_json::to_vec(self)?, b"\n"].concat())?;
        Ok(true)
    }

    /// Of the file as the compiler reads it now.
    pub fn digest_today(&self, compiler: &Compiler) -> Result<u32> {
        let file = self.file.to_string_lossy();
        let more = ["-E", "-P", "-w", "-D__DATE__=\"\"", "-D__TIME__=\"\"", &file];
        let command = compiler.with_arguments(self.arguments[1..].iter().map(String::as_str).chain(more));
        let done = toolchain::run_tool(
            "the compiler",
            &command.dir(&self.directory).stdin_null().stderr_null().stdout_capture(),
        )?;
        anyhow::ensure!(done.status.success(), "{file} is gone, or no longer compiles");
        Ok(ctree::fingerprint::of_bytes(&done.stdout))
    }

    pub fn of(object: &[u8]) -> Option<Stamp> {
        let line = object.strip_suffix(b"\n")?.rsplit(|byte| *byte == b'\n').next()?;
        serde_json::from_slice(line.strip_prefix(&START[1..])?).ok()
    }
}
