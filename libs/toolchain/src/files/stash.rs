//! Where files wait while a program changes or removes them.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const PREFIX: &str = ".bfca-saved-";
const BLOCK_BYTES: u64 = 1 << 20;

/// A folder on each file system, since only there can a removed file be kept as itself.
#[derive(Default)]
pub struct Stash {
    folders: BTreeMap<u64, TempDir>,
    count: u64,
}

/// Whether a process with this `TMPDIR` has files to put back.
pub(crate) fn is_in_use(temporary: &Path) -> bool {
    let mut entries = fs::read_dir(temporary).into_iter().flatten().flatten();
    entries.any(|it| it.file_name().as_bytes().starts_with(PREFIX.as_bytes()))
}

impl Stash {
    pub fn copy(&mut self, path: &Path, about: &Metadata) -> io::Result<PathBuf> {
        let copy = self.place_for(path, about)?;
        if about.is_symlink() {
            std::os::unix::fs::symlink(path.read_link()?, &copy)?;
        } else {
            io::copy(&mut File::open(path)?, &mut File::create(&copy)?)?;
        }
        Ok(copy)
    }

    /// Another name for the file, or where that is refused a copy.
    pub fn hold(&mut self, path: &Path, about: &Metadata) -> io::Result<PathBuf> {
        let link = self.place_for(path, about)?;
        match fs::hard_link(path, &link) {
            Ok(()) => Ok(link),
            Err(_) if about.is_file() || about.is_symlink() => self.copy(path, about),
            Err(error) => Err(error),
        }
    }

    /// Leaves the folders on disk, and returns them.
    pub fn keep(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.folders).into_values().map(TempDir::keep).collect()
    }

    fn place_for(&mut self, path: &Path, about: &Metadata) -> io::Result<PathBuf> {
        // The first is in TMPDIR whatever its file system, where `is_in_use` finds it.
        if self.folders.is_empty() {
            let folder = private_folder(&std::path::absolute(std::env::temp_dir())?)?;
            self.folders.insert(folder.path().metadata()?.dev(), folder);
        }
        if let Entry::Vacant(vacant) = self.folders.entry(about.dev()) {
            vacant.insert(folder_on(about.dev(), path)?);
        }
        self.count += 1;
        let mut name = PathBuf::from(self.count.to_string());
        // It helps whoever has to look for the file by hand.
        name.set_extension(path.file_name().filter(|it| it.len() < 200).unwrap_or_default());
        Ok(self.folders[&about.dev()].path().join(name))
    }
}

/// The further from the file, the less likely the program is to come across it. If no folder on the device may be
/// written, TMPDIR has to do.
fn folder_on(device: u64, file: &Path) -> io::Result<TempDir> {
    let working = std::env::current_dir()?;
    let outermost_first = Vec::from_iter(file.ancestors().skip(1)).into_iter().rev();
    let parents = [working.as_path()].into_iter().chain(outermost_first);
    let mut on_device = parents.filter(|parent| parent.metadata().is_ok_and(|it| it.dev() == device));
    match on_device.find_map(|parent| private_folder(parent).ok()) {
        Some(folder) => Ok(folder),
        None => private_folder(&std::env::temp_dir()),
    }
}

fn private_folder(parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(PREFIX).permissions(fs::Permissions::from_mode(0o700)).tempdir_in(parent)
}

/// Calls `differs` with each block of `saved`, and its offset, that `path` does not have.
fn compare(
    saved: &Path,
    path: &Path,
    mut differs: impl FnMut(&[u8], u64) -> io::Result<()>,
) -> io::Result<()> {
    let files = [File::open(saved)?, File::open(path)?];
    let mut blocks = [Vec::new(), Vec::new()];
    for offset in (0..files[0].metadata()?.len()).step_by(BLOCK_BYTES as usize) {
        for (file, block) in files.iter().zip(&mut blocks) {
            block.clear();
            file.take(BLOCK_BYTES).read_to_end(block)?;
        }
        if !blocks[1].starts_with(&blocks[0]) {
            differs(&blocks[0], offset)?;
        }
    }
    Ok(())
}

pub fn is_unchanged(saved: &Path, path: &Path) -> bool {
    let length = |path: &Path| path.metadata().map(|it| it.len()).ok();
    length(saved) == length(path) && compare(saved, path, |_, _| Err(io::ErrorKind::Other.into())).is_ok()
}

/// In place, so that links, owner and open descriptors stay. A file that has not changed is not written.
pub fn put_back(saved: &Path, path: &Path) -> io::Result<()> {
    let open = || File::options().write(true).open(path);
    let length = saved.metadata()?.len();
    if path.metadata()?.len() != length {
        open()?.set_len(length)?;
    }
    compare(saved, path, |block, offset| open()?.write_all_at(block, offset))
}
