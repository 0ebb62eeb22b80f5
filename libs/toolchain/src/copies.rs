//! Compiling copies of the user's files, in another folder, as if they were the files themselves.

use crate::Flags;
use std::path::{Path, PathBuf};

impl Flags {
    /// The copies of the C files `originals`, and these flags for them: the copied headers are found
    /// first, and `__FILE__` keeps its value. `copy_of` says where a file or folder would be copied to.
    pub fn for_copies(
        &self,
        originals: &[PathBuf],
        copy_of: impl Fn(&Path) -> Option<PathBuf>,
    ) -> (Vec<PathBuf>, Flags) {
        let copy_of = |path: &Path| copy_of(path).filter(|copy| copy.exists());
        let mut flags = Flags::default();
        // What a copy's name starts with, and what the original's does.
        let mut renamed = Vec::new();
        for flag in self.iter() {
            let copied =
                flag.header_path().and_then(|(option, path)| Some((option, path, copy_of(path.as_ref())?)));
            flags = match copied {
                Some((option, path, copy)) if flag.is_header_search() => {
                    renamed.push((prefix(&copy), prefix(path.as_ref())));
                    flags.with([option, &text(&copy), option, path])
                }
                Some((option, _, copy)) => flags.with([option, &text(&copy)]),
                None => flags.iter().chain([flag]).cloned().collect(),
            };
        }
        let copies: Vec<PathBuf> =
            originals.iter().map(|file| copy_of(file).unwrap_or_else(|| file.clone())).collect();
        for (original, copy) in originals.iter().zip(&copies) {
            let folder = |file: &Path| file.parent().unwrap_or(Path::new("")).to_owned();
            // For a file beside the original that only another compiler or configuration includes.
            flags = flags.with(["-idirafter", &text(&Path::new(".").join(folder(original)))]);
            renamed
                .extend([(prefix(&folder(copy)), prefix(&folder(original))), (text(copy), text(original))]);
        }
        // Of the maps that match, compilers take the last.
        renamed.sort_by_key(|(copy, _)| copy.len());
        (
            copies,
            flags
                .with(renamed.iter().map(|(copy, original)| format!("-fmacro-prefix-map={copy}={original}"))),
        )
    }

    /// These flags for copies, with the originals' names as the user's own maps would give them.
    pub fn through_prefix_maps(&self, user: &Flags) -> Flags {
        let map_of = |word: &str| {
            let map = word.strip_prefix("-fmacro-prefix-map=").or(word.strip_prefix("-ffile-prefix-map="))?;
            map.split_once('=').map(|(from, to)| (from.to_owned(), to.to_owned()))
        };
        let mapped = |word: &str| {
            let (copy, original) = map_of(word)?;
            let names = user
                .arguments()
                .filter_map(map_of)
                .filter_map(|(from, to)| Some(to + original.strip_prefix(&from)?));
            Some(format!("-fmacro-prefix-map={copy}={}", names.last()?))
        };
        Flags::new(self.arguments().map(|word| mapped(word).unwrap_or(word.to_owned())))
    }
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

fn prefix(folder: &Path) -> String {
    text(&folder.join(""))
}
