//! The changes to the user's own files, in plain C: as a patch, or made in place.
//!
//! [`fold`] keeps them small. [`strip`] and [`record`] take them out again.

mod align;
mod apply;
mod diff;
mod edits;
mod files;
mod fold;
mod lines;
mod record;
mod strip;
pub(crate) mod undo;
mod wrap;

pub use files::Folding;

use crate::options::Patching;
use crate::results;
use crate::rewritten::{Needs, Rewritten};
use crate::stages::Stages;
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use toolchain::Compiler;

pub struct Change {
    pub path: PathBuf,
    /// `None` if there is no such file.
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct Patch {
    /// Those of the user's own files come first.
    pub changes: Vec<Change>,
    needs: Needs,
    /// Whether it adds a test of whether the build fuses multiply-adds.
    tests_fusing: bool,
}

impl Patch {
    pub fn of(stages: &Stages, compiler: &Compiler, rewritten: &Rewritten) -> Result<Patch> {
        let scratch = toolchain::scratch_folder()?;
        let lowered = rewritten.lower(stages, compiler, scratch.path())?;
        let mut patch = Patch { needs: rewritten.needs, ..Patch::default() };
        let tests_of_fusing = |text: &[u8]| stage::decode(text).matches(rewrite::fusing::MACRO).count();
        for (path, (inside, old)) in &rewritten.originals {
            let new = fs::read(lowered.join(inside)).or_else(|_| fs::read(rewritten.folder.join(inside)))?;
            if new != *old {
                patch.tests_fusing |= tests_of_fusing(&new) > tests_of_fusing(old);
                patch.changes.extend(rewritten.folding.changes(path, old, &new)?);
            }
        }
        patch.changes.sort_by_key(Change::is_generated);
        Ok(patch)
    }

    /// The folder at which the patch's paths start, which is the working folder if that holds every file.
    fn root(&self) -> PathBuf {
        let working = std::env::current_dir().unwrap_or_default();
        let holds_all = |folder: &&Path| self.changes.iter().all(|it| it.real_path().starts_with(folder));
        let first = self.changes.first().map(Change::real_path).unwrap_or_default();
        working
            .ancestors()
            .take(1)
            .chain(first.ancestors().skip(1))
            .find(holds_all)
            .unwrap_or(&working)
            .to_owned()
    }

    pub fn text(&self) -> Vec<u8> {
        let root = self.root();
        let diff = |change: &Change| {
            let path = change.real_path();
            diff::of(change, path.strip_prefix(&root).unwrap_or(&path))
        };
        self.changes.iter().flat_map(diff).collect()
    }

    /// Prints or applies it, as the user asks, after `summary`.
    pub fn deliver(&self, wanted: &Patching, summary: &str) -> Result<()> {
        if wanted.apply {
            apply::apply(&self.changes)?;
        }
        let summary = [summary, &self.advice(wanted)].concat();
        if wanted.diff {
            stage::say(summary.trim_end());
        }
        stage::write_output(None, &if wanted.diff { self.text() } else { summary.into_bytes() }, &[])
    }

    /// The user's own files, and the folders of the generated ones.
    fn names(&self) -> String {
        let name = |it: &Change| {
            if it.is_generated() { it.path.with_file_name("").join("") } else { it.path.clone() }
        };
        let mut names = Vec::from_iter(self.changes.iter().map(|it| name(it).display().to_string()));
        names.dedup();
        names.join(", ")
    }

    fn advice(&self, wanted: &Patching) -> String {
        if self.changes.is_empty() {
            return "No file needs a change.\n".to_owned();
        }
        let names = self.names();
        let mut text = match (wanted.apply, wanted.diff) {
            (true, _) => format!("Changed {names}. `bfca undo` takes the changes out again.\n"),
            (false, true) => format!("The patch changes {names}.\n"),
            (false, false) => {
                format!("To change {names}, run `git apply {}/{}`.\n", results::FOLDER, results::PATCH)
            }
        };
        if !wanted.apply && std::env::current_dir().is_ok_and(|it| it != self.root()) {
            text += &format!("Its paths start at {}.\n", self.root().display());
        }
        text += match self.needs {
            Needs { speculation: true, .. } | Needs { offload: true, .. } => {
                "Then run `bfca runtime DIR` once, and add these flags:\n  to compile: -fopenmp -IDIR/include\n  \
                to link: -fopenmp -LDIR/lib -latlas -lloopripper -ldl -lm -pthread -Wl,-z,now\n"
            }
            Needs { openmp: true, .. } => "Compile and link with -fopenmp.\n",
            _ => "",
        };
        if self.tests_fusing {
            text += "Some of the loops stay sequential in a build with -march=native, which could round them differently.\n\
                If you build so, give bfca that flag too.\n";
        }
        text
    }
}

/// The line of `old` that a line of `new` is, or else the next one that is still there.
pub(crate) fn original_line(old: &[u8], new: &[u8], line: u32) -> u32 {
    let [old, new] =
        [old, new].map(|text| Vec::from_iter(text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii)));
    let next = align::align(&old, &new).into_iter().skip(line.saturating_sub(1) as usize).flatten().next();
    next.map_or(old.len(), |at| at + 1) as u32
}

impl Change {
    fn is_generated(&self) -> bool {
        self.path.parent().is_some_and(|it| it.to_string_lossy().ends_with(ctree::parts::FOLDER_ENDING))
    }

    /// git patches no file through a link.
    pub(crate) fn real_path(&self) -> PathBuf {
        let absolute = std::path::absolute(&self.path).unwrap_or_else(|_| self.path.clone());
        let real = |known: &Path| {
            let rest = absolute.strip_prefix(known).ok()?;
            Some(known.canonicalize().ok()?.components().chain(rest.components()).collect())
        };
        absolute.ancestors().find_map(real).unwrap_or(absolute.clone())
    }
}
