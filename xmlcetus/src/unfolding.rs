//! Reads a unit that includes the [parts](ctree::parts) of a patch.
//!
//! libclang and the build's compiler must both see its files unfolded, so they are given copies.

use anyhow::{Context, Result, anyhow};
use ctree::{FileId, Unit, parts};
use std::fs;
use std::path::{Path, PathBuf};
use toolchain::Flags;

/// `read` imports a main file with some flags.
pub fn unit(path: &str, flags: &[String], read: impl Fn(&str, &[String]) -> Result<Unit>) -> Result<Unit> {
    let saved = read(path, flags)?;
    if !saved.files.iter().any(|(_, file)| parts::has_parts(file.text())) {
        return Ok(saved);
    }
    let folder = stage::temporary_folder()?;
    let root = folder.path().canonicalize()?;
    let copy_of = |path: &Path| Some(root.join(std::path::absolute(path).ok()?.strip_prefix("/").ok()?));
    let mut originals: Vec<(PathBuf, &str)> = Vec::new();
    for (_, file) in saved.files.iter() {
        let text = parts::read_unfolded(file.path.as_ref())
            .map_err(|(path, error)| anyhow!("cannot read {}: {}", path.display(), error.kind()))?;
        let copy = copy_of(file.path.as_ref()).context("cannot find the working folder")?;
        fs::create_dir_all(copy.with_file_name(""))?;
        fs::write(&copy, text)?;
        originals.push((copy.canonicalize()?, &file.path));
    }
    // A header that the copies miss is found where it was.
    let (copies, for_copies) = Flags::new(flags).for_copies(&[path.into()], copy_of);
    let for_copies = Vec::from_iter(for_copies.arguments().map(str::to_owned));
    let mut unit = read(&copies[0].to_string_lossy(), &for_copies)?;
    for id in (0..unit.files.len() as u32).map(FileId) {
        let real = Path::new(&unit.files[id].path).canonicalize()?;
        if let Some((_, name)) = originals.iter().find(|(copy, _)| *copy == real) {
            unit.files[id].path = (*name).to_owned();
        }
    }
    Ok(Unit { flags: saved.flags, ..unit })
}
