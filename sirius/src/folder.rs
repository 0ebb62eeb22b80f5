//! Writes a program into a folder, in its own layout.

use crate::{RenderedFile, render};
use anyhow::{Context, Result};
use ctree::Program;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// Writes every main file and project header, and returns the main files' new paths in unit order.
/// [`Layout`] says where the headers are, so that `-I` can be pointed at the copies.
pub fn write_folder(program: &Program, folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    write_files(program, &render(program)?, folder.as_ref(), &[])
}

pub(crate) fn write_files(
    program: &Program,
    files: &[RenderedFile],
    folder: &Path,
    other_inputs: &[PathBuf],
) -> Result<Vec<PathBuf>> {
    let layout = Layout::of(program, folder);
    let inputs = [&program.source_paths(), other_inputs].concat();
    let target = |path: &Path| layout.copy_of(path).expect("the root holds every file of the program");
    for file in files {
        stage::refuse_to_overwrite(&target(&file.path), &inputs)?;
    }
    for file in files {
        let path = target(&file.path);
        let parent = path.parent().unwrap_or(folder);
        fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display()))?;
        stage::write_whole(&path, &file.bytes)?;
    }
    Ok(program.units.iter().map(|unit| target(Path::new(unit.path()))).collect())
}

/// Maps the folder that holds all of a program's files onto the output folder.
pub struct Layout<'a> {
    working_folder: PathBuf,
    root: PathBuf,
    folder: &'a Path,
}

impl<'a> Layout<'a> {
    /// The root is the working folder if that holds every file, and else the deepest folder that does.
    pub fn of(program: &Program, folder: &'a Path) -> Layout<'a> {
        let working_folder = std::env::current_dir().unwrap_or_else(|_| PathBuf::from("/"));
        let paths: Vec<PathBuf> =
            program.source_paths().iter().map(|it| normal(&working_folder.join(it))).collect();
        let holds_all =
            |root: &&Path| paths.iter().all(|path| path.parent().unwrap_or(path).starts_with(root));
        let above_first = paths.iter().take(1).flat_map(|path| path.ancestors());
        let root = [working_folder.as_path()]
            .into_iter()
            .chain(above_first)
            .find(holds_all)
            .unwrap_or(Path::new("/"));
        Layout { root: root.to_owned(), working_folder, folder }
    }

    pub fn copy_of(&self, path: &Path) -> Option<PathBuf> {
        Some(self.folder.join(normal(&self.working_folder.join(path)).strip_prefix(&self.root).ok()?))
    }
}

/// An absolute path without `.` and `..`.
fn normal(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            Component::CurDir => {}
            other => plain.push(other),
        }
    }
    plain
}
