//! The folder `bfca-out`. It is filled aside and moved into place, so that it is never half written.

use crate::outputs::is_document;
use anyhow::{Context, Result, bail};
use std::fs;
use std::path::{Path, PathBuf};

pub const FOLDER: &str = "bfca-out";
pub const SOURCES: &str = "src";
/// That of offloaded loops.
pub const RUNTIME: &str = "runtime";
pub const REPORT: &str = "report.txt";
pub const PAGE: &str = "report.html";
pub const PATCH: &str = "changes.patch";
pub const CHOICES: &str = "choices.toml";
pub const SUMMARY: &str = "summary.txt";
/// What the two versions did, after a mismatch.
pub const ORIGINAL: &str = "original";
pub const PARALLEL: &str = "parallel";

pub struct Results(tempfile::TempDir);

impl Results {
    pub fn new() -> Result<Results> {
        toolchain::scratch_folder_in(Path::new("."))
            .map(Results)
            .with_context(|| format!("cannot make {FOLDER} here"))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Replaces an earlier run's results, and leaves alone whatever else the user keeps there.
    pub fn publish(&self) -> Result<()> {
        let publish = || -> std::io::Result<()> {
            fs::create_dir_all(FOLDER)?;
            let _turn = toolchain::lock_folder(FOLDER.as_ref())?;
            for old in earlier_results()? {
                if fs::symlink_metadata(&old)?.is_dir() {
                    fs::remove_dir_all(old)?
                } else {
                    fs::remove_file(old)?
                }
            }
            for new in fs::read_dir(self.path())? {
                let new = new?;
                fs::rename(new.path(), Path::new(FOLDER).join(new.file_name()))?;
            }
            Ok(())
        };
        publish().with_context(|| format!("cannot write {FOLDER}"))
    }
}

/// Fails if publishing would replace an input, or a file in a folder that no earlier run has filled.
pub fn refuse_to_replace(inputs: &[PathBuf]) -> Result<()> {
    refuse_inputs(inputs)?;
    let folder = Path::new(FOLDER);
    if folder.exists() && !folder.is_dir() {
        bail!("cannot write {FOLDER}: it is not a folder");
    }
    let mut earlier = earlier_results().unwrap_or_default();
    let is_ours = earlier.iter().any(|path| is_document(path))
        || fs::read_to_string(folder.join(SUMMARY)).is_ok_and(|text| text.contains(FOLDER));
    earlier.extend(Some(folder.join(CHOICES)).filter(|it| it.exists() && tiler::Choices::read(it).is_err()));
    match earlier.first() {
        Some(path) if !is_ours => {
            bail!("{} was not written by bfca, and will not be replaced; move it", path.display())
        }
        _ => Ok(()),
    }
}

fn refuse_inputs(inputs: &[PathBuf]) -> Result<()> {
    let earlier: Vec<PathBuf> =
        earlier_results().unwrap_or_default().iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_result = |input: &&PathBuf| {
        input.canonicalize().is_ok_and(|input| earlier.iter().any(|result| input.starts_with(result)))
    };
    match inputs.iter().find(is_result) {
        Some(input) => {
            bail!("{} is an input, and this run would replace it; move it out of {FOLDER}", input.display())
        }
        None => Ok(()),
    }
}

fn earlier_results() -> std::io::Result<Vec<PathBuf>> {
    // A stage that fails leaves its document empty.
    let is_stages = |path: &Path| is_document(path) || fs::metadata(path).is_ok_and(|it| it.len() == 0);
    let is_ours = |name: &str| {
        let is_numbered = name.split_once('-').is_some_and(|(number, _)| number.parse::<u32>().is_ok());
        [SOURCES, RUNTIME, REPORT, PAGE, PATCH, SUMMARY, ORIGINAL, PARALLEL].contains(&name)
            || is_numbered && name.ends_with(".xml") && is_stages(&Path::new(FOLDER).join(name))
    };
    let entries = fs::read_dir(FOLDER)?.collect::<Result<Vec<_>, _>>()?;
    Ok(entries
        .iter()
        .filter(|entry| entry.file_name().to_str().is_some_and(is_ours))
        .map(fs::DirEntry::path)
        .collect())
}
