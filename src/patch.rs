//! The changes to the user's own files, in plain C: as a patch, or made in place.

use crate::options::Patching;
use crate::results;
use crate::rewritten::{Needs, Rewritten};
use crate::stages::Stages;
use anyhow::{Context, Result, bail};
use similar::{Algorithm, ChangeTag};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use toolchain::Compiler;

const CONTEXT_LINES: usize = 3;

pub struct Change {
    pub path: PathBuf,
    old: Vec<u8>,
    pub new: Vec<u8>,
}

#[derive(Default)]
pub struct Patch {
    pub changes: Vec<Change>,
    needs: Needs,
}

impl Patch {
    pub fn of(stages: &Stages, compiler: &Compiler, rewritten: &Rewritten) -> Result<Patch> {
        let scratch = toolchain::scratch_folder()?;
        let lowered = std::path::absolute(scratch.path().join("lowered"))?;
        if rewritten.needs.speculation {
            let arguments = rewritten.for_atlas(compiler, scratch.path())?.option("--emit-into", [&lowered]);
            stages.lower(
                &rewritten.folder,
                arguments.and(rewritten.flags.filter(|it| !it.is_for_linker()).arguments()),
            )?;
        }
        let mut changes = Vec::new();
        for (path, (inside, old)) in &rewritten.originals {
            let new = fs::read(lowered.join(inside)).or_else(|_| fs::read(rewritten.folder.join(inside)))?;
            if new != *old {
                changes.push(Change { path: path.clone(), old: old.clone(), new });
            }
        }
        Ok(Patch { changes, needs: rewritten.needs })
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

    /// Without git's own header, since git then reads its paths from the working folder, as `patch -p1` does.
    pub fn text(&self) -> Vec<u8> {
        let root = self.root();
        let mut text = Vec::new();
        for change in &self.changes {
            let path = change.real_path();
            let inside = path.strip_prefix(&root).unwrap_or(&path);
            let [old, new] = ["a", "b"].map(|side| spelled(&Path::new(side).join(inside)));
            text.extend(format!("--- {old}\n+++ {new}\n").bytes());
            text.extend(change.hunks());
        }
        text
    }

    /// Prints or applies it, as the user asks, after `summary`.
    pub fn deliver(&self, wanted: &Patching, summary: &str) -> Result<()> {
        if wanted.apply {
            self.apply()?;
        }
        let summary = [summary, &self.advice(wanted)].concat();
        if wanted.diff {
            stage::say(summary.trim_end());
        }
        stage::write_output(None, &if wanted.diff { self.text() } else { summary.into_bytes() }, &[])
    }

    /// Changes all of the files, or none.
    fn apply(&self) -> Result<()> {
        if let Some(change) = self.changes.iter().find(|it| fs::read(&it.path).ok().as_ref() != Some(&it.old))
        {
            bail!("{} is not as it was when it was analysed, so no file was changed", change.path.display());
        }
        if let Some(change) =
            self.changes.iter().find(|it| fs::metadata(&it.path).is_ok_and(|it| it.permissions().readonly()))
        {
            bail!("{} is read-only, so no file was changed", change.path.display());
        }
        let mut written = Vec::new();
        for change in &self.changes {
            let done = fs::File::options().write(true).open(&change.path).and_then(|file| {
                let time = file.metadata()?.modified()?;
                written.push((change, file.try_clone()?, time));
                overwrite(&file, &change.new)
            });
            let Err(error) = done else { continue };
            for (change, file, time) in written.into_iter().rev() {
                overwrite(&file, &change.old).with_context(|| {
                    format!(
                        "cannot put {} back; {}/{} has the changes",
                        change.path.display(),
                        results::FOLDER,
                        results::PATCH
                    )
                })?;
                // Only its owner may.
                let _ = file.set_modified(time);
            }
            bail!("cannot write {}: {}; no file was changed", change.path.display(), error.kind());
        }
        Ok(())
    }

    fn advice(&self, wanted: &Patching) -> String {
        if self.changes.is_empty() {
            return "No file needs a change.\n".to_owned();
        }
        let names = Vec::from_iter(self.changes.iter().map(|it| it.path.display().to_string())).join(", ");
        let mut text = match (wanted.apply, wanted.diff) {
            (true, _) => format!("Changed {names}.\n"),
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
        let tests_fusing =
            |text: &[u8]| String::from_utf8_lossy(text).matches(rewrite::fusing::MACRO).count();
        if self.changes.iter().any(|it| tests_fusing(&it.new) > tests_fusing(&it.old)) {
            text += "Some of the loops stay sequential in a build with -march=native, which could round them differently.\n\
                If you build so, give bfca that flag too.\n";
        }
        text
    }
}

impl Change {
    /// git patches no file through a link.
    fn real_path(&self) -> PathBuf {
        self.path.canonicalize().unwrap_or_else(|_| self.path.clone())
    }

    fn hunks(&self) -> Vec<u8> {
        let [old, new] =
            [&self.old, &self.new].map(|text| Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n')));
        let mut text = Vec::new();
        for hunk in
            similar::group_diff_ops(similar::capture_diff_slices(Algorithm::Myers, &old, &new), CONTEXT_LINES)
        {
            let changes = || hunk.iter().flat_map(|operation| operation.iter_changes(&old, &new));
            let range =
                |absent: ChangeTag, start: usize| match changes().filter(|it| it.tag() != absent).count() {
                    0 => format!("{start},0"),
                    count => format!("{},{count}", start + 1),
                };
            let before = range(ChangeTag::Insert, hunk[0].old_range().start);
            let after = range(ChangeTag::Delete, hunk[0].new_range().start);
            text.extend(format!("@@ -{before} +{after} @@\n").bytes());
            for change in changes() {
                text.extend(change.tag().to_string().bytes().chain(change.value().iter().copied()));
                if !change.value().ends_with(b"\n") {
                    text.extend(b"\n\\ No newline at end of file\n");
                }
            }
        }
        text
    }
}

/// In place, which keeps the file's owner, mode, attributes and links. It grows first, so that a full disk shows
/// before any of the old text is gone.
fn overwrite(file: &fs::File, text: &[u8]) -> std::io::Result<()> {
    let (over_old, beyond) = text.split_at(text.len().min(file.metadata()?.len() as usize));
    file.write_all_at(beyond, over_old.len() as u64)?;
    file.sync_data()?;
    file.write_all_at(over_old, 0)?;
    file.set_len(text.len() as u64)
}

/// A name with a space ends at a tab, and one with stranger characters is a C string.
fn spelled(path: &Path) -> String {
    let bytes = path.as_os_str().as_bytes();
    let is_strange = |byte: &u8| byte.is_ascii_control() || b"\"\\".contains(byte);
    match path.to_str() {
        Some(name) if !bytes.iter().any(is_strange) => {
            [name, if name.contains(' ') { "\t" } else { "" }].concat()
        }
        _ => {
            let escaped = |byte: &u8| {
                if is_strange(byte) || !byte.is_ascii() {
                    format!("\\{byte:03o}")
                } else {
                    char::from(*byte).to_string()
                }
            };
            format!("\"{}\"", String::from_iter(bytes.iter().map(escaped)))
        }
    }
}
