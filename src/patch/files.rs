//! Which files change, appear and go when one of the user's is rewritten, or when that is undone.

use super::fold::{self, Source};
use super::lines::lines;
use super::record::{self, Fault};
use super::strip::{is_of_site, strip};
use super::{Change, edits};
use anyhow::{Result, bail};
use ctree::{Program, Unit, lex, parts};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// By their names.
type Generated = BTreeMap<String, Vec<u8>>;

/// What it takes to move a program's new code into other files.
pub struct Folding {
    /// The macros that lead to `__LINE__` or `__FILE__`.
    place_macros: BTreeSet<Vec<u8>>,
    /// The C files that no other includes.
    main_files: BTreeSet<PathBuf>,
}

impl Folding {
    pub fn of(program: &Program) -> Folding {
        let mut place_macros =
            BTreeSet::from(["__LINE__", "__FILE__", "__FILE_NAME__"].map(|it| it.as_bytes().to_vec()));
        for (_, file) in program.units.iter().flat_map(|unit| unit.files.iter()) {
            let call = |at: &u32| lex::tokens_in(file.text(), *at..file.text().len() as u32).next();
            place_macros.extend(file.line_uses.iter().filter_map(call).map(|it| it.text.to_vec()));
        }
        let main_files = program.units.iter().map(Unit::path).filter(|it| program.readers(it) == 1);
        Folding { place_macros, main_files: main_files.map(PathBuf::from).collect() }
    }

    /// `old` and `new` are unfolded. An earlier patch becomes part of this one.
    pub fn changes(&self, path: &Path, old: &[u8], new: &[u8]) -> Result<Vec<Change>> {
        let saved = parts::folded(old);
        // What cannot be taken out now counts as the user's own from here on.
        let original = without_changes(path, &saved).unwrap_or_else(|_| old.to_vec());
        let folded = fold::fold(&Source {
            original: &original,
            rewritten: new,
            folder: &folder_name(path),
            place_macros: &self.place_macros,
            is_main_file: self.main_files.contains(path),
        });
        let mut generated = folded.parts;
        let stripped = strip(&folded.text);
        if stripped.text != original || stripped.leftover.is_some() {
            generated.insert(record::NAME.to_owned(), record::text(&original, &folded.text));
        }
        changes(path, saved, folded.text, &generated)
    }
}

pub fn for_undo(path: &Path, saved: Vec<u8>) -> Result<Vec<Change>> {
    let original = without_changes(path, &saved)?;
    changes(path, saved, original, &Generated::new())
}

/// Whether it has a change of BFCA's.
pub fn is_patched(path: &Path, saved: &[u8]) -> bool {
    if is_generated(saved) || !stage::decode(saved).contains("bfca") {
        return false;
    }
    record_of(path, saved).is_some()
        || parts::has_parts(saved)
        || strip(saved).text != saved
        || lines(saved).iter().any(is_of_site)
}

fn without_changes(path: &Path, saved: &[u8]) -> Result<Vec<u8>> {
    if !is_patched(path, saved) {
        return Ok(saved.to_vec());
    }
    let Some(record) = record_of(path, saved) else {
        let stripped = strip(saved);
        let Some((line, _)) = stripped.leftover else { return Ok(stripped.text) };
        bail!(
            "{}:{line}: there is no record of this new code: it has been edited, or {} is lost, or the file is from \
            version 0.1.0 or from sirius; take it out by hand, or take the file from your version control",
            path.display(),
            folder_of(path, saved).join(record::NAME).display()
        );
    };
    let (path, name) = (path.display(), record.display());
    match record::take_out(&fs::read(&record)?, saved) {
        Ok(original) => Ok(original),
        Err(Fault::Unreadable) => bail!("{name} is damaged; take it from your version control"),
        Err(Fault::Edited(line)) => bail!(
            "{path}: new code has been edited at `{line}`, and that edit would be lost; put it back as {name} has it, \
            and make the edit after the undo"
        ),
        Err(Fault::Left(line)) => {
            bail!("{path}: `{line}` is new code that {name} does not have; take it out by hand")
        }
    }
}

/// A file that was renamed or copied still includes its parts from their old folder.
pub fn folder_of(path: &Path, saved: &[u8]) -> PathBuf {
    let included = lex::tokens(saved).find_map(|it| parts::included(&it));
    path.with_file_name(included.and_then(|it| it.split('/').next()).map_or(folder_name(path), str::to_owned))
}

/// A file that has been put back in another way has left its record behind, which then does not count.
fn record_of(path: &Path, saved: &[u8]) -> Option<PathBuf> {
    let record = folder_of(path, saved).join(record::NAME);
    fs::read(&record).is_ok_and(|text| record::is_in(&text, saved)).then_some(record)
}

/// One that an `#include` can spell.
fn folder_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.replace(|it: char| !it.is_alphanumeric() && !"._-+ ".contains(it), "_") + parts::FOLDER_ENDING
}

fn changes(path: &Path, old: Vec<u8>, new: Vec<u8>, generated: &Generated) -> Result<Vec<Change>> {
    let mut all = vec![Change { path: path.to_owned(), old: Some(old), new: Some(new) }];
    // A compiler looks beside the name that it was given, which may be the link or the file.
    let mut homes = vec![path.with_file_name("")];
    if let Ok(real) = path.canonicalize()
        && Path::new(".").join(&homes[0]).canonicalize().is_ok_and(|it| real.parent() != Some(&it))
    {
        homes.push(real.with_file_name(""));
    }
    for folder in homes.iter().map(|it| it.join(folder_name(path))) {
        let present = fs::read_dir(&folder).into_iter().flatten().flatten();
        let mut names = BTreeSet::from_iter(present.filter_map(|it| it.file_name().into_string().ok()));
        names.extend(generated.keys().cloned());
        for name in names {
            let path = folder.join(&name);
            let change = Change { old: fs::read(&path).ok(), new: generated.get(&name).cloned(), path };
            if change.old.as_deref().is_none_or(is_generated) {
                all.push(change);
            } else if change.new.is_some() {
                bail!("{} was not written by bfca, and will not be replaced; move it", change.path.display());
            }
        }
    }
    all.retain(|it| it.old != it.new);
    Ok(all)
}

fn is_generated(text: &[u8]) -> bool {
    [edits::NOTICE, record::NOTICE.trim_end()].iter().any(|it| text.starts_with(it.as_bytes()))
}
