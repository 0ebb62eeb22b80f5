//! How an object was compiled. The stamp follows its last section, where no linker looks, and goes with it into archives.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

const START: &[u8] = b"\nbfca compiled this as ";
const ELF: &[u8] = b"\x7fELF";

/// An entry of a compilation database.
#[derive(Clone, Deserialize, Serialize)]
pub struct Stamp {
    pub directory: PathBuf,
    pub file: PathBuf,
    /// The compiler, and then its flags.
    pub arguments: Vec<String>,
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

    /// That of each object in a file, if it has one.
    pub fn all_in(path: &Path) -> Vec<Option<Stamp>> {
        let bytes = fs::read(path).unwrap_or_default();
        let Ok(archive) = object::read::archive::ArchiveFile::parse(&*bytes) else {
            return vec![Stamp::of(&bytes)];
        };
        archive.members().map(|member| Stamp::of(member.ok()?.data(&*bytes).ok()?)).collect()
    }

    fn of(object: &[u8]) -> Option<Stamp> {
        let line = object.strip_suffix(b"\n")?.rsplit(|byte| *byte == b'\n').next()?;
        serde_json::from_slice(line.strip_prefix(&START[1..])?).ok()
    }
}
