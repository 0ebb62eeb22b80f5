//! Writes a program into a folder, in its own layout.

use crate::{RenderedFile, render};
use anyhow::{Context, Result};
use ctree::{Program, Unit};
use std::fs;
use std::path::{Component, Path, PathBuf};

/// Writes every main file and project header, and returns the main files' new paths in unit order.
/// Compile them with [`flags_in_folder`], so that headers found through `-I` are the copies.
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

/// The unit's flags for compiling its copy in `folder`. Each include folder is searched in the copy
/// first, and the original folders stay for headers that the analysed configuration did not read.
pub fn flags_in_folder(program: &Program, unit: &Unit, folder: impl AsRef<Path>) -> Vec<String> {
    let layout = Layout::of(program, folder.as_ref());
    let copy_of =
        |path: &str| Some(layout.copy_of(Path::new(path)).filter(|it| it.exists())?.display().to_string());
    let mut flags = Vec::new();
    let mut given = unit.flags.iter();
    while let Some(flag) = given.next() {
        if let Some(path) = flag.strip_prefix("-I") {
            flags.extend(copy_of(path).map(|copy| format!("-I{copy}")));
        }
        flags.push(flag.clone());
        if let "-iquote" | "-include" | "-imacros" = flag.as_str()
            && let Some(path) = given.next()
        {
            flags.push(copy_of(path).unwrap_or_else(|| path.clone()));
            if flag == "-iquote" {
                flags.extend([flag.clone(), path.clone()]);
            }
        }
    }
    let home = Path::new(unit.path()).parent().filter(|home| !home.as_os_str().is_empty());
    flags.extend(["-idirafter".to_owned(), home.unwrap_or(Path::new(".")).display().to_string()]);
    flags
}

/// Maps the folder that holds all of a program's files onto the output folder.
struct Layout<'a> {
    working_folder: PathBuf,
    root: PathBuf,
    folder: &'a Path,
}

impl<'a> Layout<'a> {
    /// The root is the working folder if that holds every file, and else the deepest folder that does.
    fn of(program: &Program, folder: &'a Path) -> Layout<'a> {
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

    fn copy_of(&self, path: &Path) -> Option<PathBuf> {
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
