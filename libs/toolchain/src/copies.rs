//! Compiling copies of the user's files, in another folder, as if they were the files themselves.

use crate::Flags;
use std::path::{Component, Path, PathBuf};

impl Flags {
    /// These flags, for the `copies` of the C files `originals`. The copies and those of the project's
    /// headers keep their places relative to each other. The copied headers are found first, and
    /// `__FILE__` keeps its value.
    pub fn for_copies(&self, originals: &[PathBuf], copies: &[PathBuf]) -> Flags {
        let mirrors: Vec<Mirror> =
            originals.iter().zip(copies).map(|(original, copy)| Mirror::new(original, copy)).collect();
        let mut renamed: Vec<(String, String)> = Vec::new();
        let mut flags = Flags::default();
        for flag in self.iter() {
            let copied = flag.header_path().and_then(|(option, path)| {
                Some((option, path, mirrors.iter().find_map(|mirror| mirror.copy_of(Path::new(path)))?))
            });
            if let Some((option, path, copy)) = &copied {
                flags = flags.with([(*option).to_owned(), text(copy)]);
                renamed.push(if flag.is_header_search() {
                    (prefix(copy), prefix(Path::new(path)))
                } else {
                    (text(copy), (*path).to_owned())
                });
            }
            if copied.is_none() || flag.is_header_search() {
                flags = flags.then(&[flag.clone()].into_iter().collect());
            }
        }
        let mut by_file = Vec::new();
        for (original, copy) in originals.iter().zip(copies) {
            let folder = |file: &Path| file.parent().unwrap_or(Path::new("")).to_owned();
            // For a file beside the original that only another compiler or configuration includes.
            flags = flags.with(["-idirafter".to_owned(), text(&Path::new(".").join(folder(original)))]);
            renamed.push((prefix(&folder(copy)), prefix(&folder(original))));
            by_file.push((text(copy), text(original)));
        }
        // Of the maps that match, compilers take the last.
        renamed.sort_by_key(|(copy, _)| copy.len());
        flags.with(
            renamed
                .iter()
                .chain(&by_file)
                .map(|(copy, original)| format!("-fmacro-prefix-map={copy}={original}")),
        )
    }
}

/// A folder of the user's, and the folder that stands for it.
struct Mirror {
    original: PathBuf,
    copy: PathBuf,
}

impl Mirror {
    fn new(original: &Path, copy: &Path) -> Mirror {
        let mut mirror = Mirror { original: normalized(original), copy: copy.to_owned() };
        while mirror.original.file_name().is_some() && mirror.original.file_name() == mirror.copy.file_name()
        {
            mirror.original.pop();
            mirror.copy.pop();
        }
        mirror
    }

    fn copy_of(&self, path: &Path) -> Option<PathBuf> {
        Some(self.copy.join(normalized(path).strip_prefix(&self.original).ok()?)).filter(|copy| copy.exists())
    }
}

/// Absolute, with no `.` or `..`.
fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in std::path::absolute(path).unwrap_or_default().components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

/// What the names of the files in a folder start with.
fn prefix(folder: &Path) -> String {
    text(&folder.join(""))
}
