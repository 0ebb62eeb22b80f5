//! `bfca undo`: takes BFCA's changes out of the user's files, and keeps the user's own edits.

use super::{Patch, apply, files};
use crate::options::UndoOptions;
use crate::results;
use anyhow::{Context, Result, bail};
use ctree::{lex, parts};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const EXTENSIONS: [&str; 6] = ["c", "h", "inc", "inl", "def", "i"];

/// By their names in their real folders, each with the name that the user knows, and its text.
type Patched = BTreeMap<PathBuf, (PathBuf, Vec<u8>)>;

pub fn run(options: &UndoOptions) -> Result<()> {
    let mut patched = Patched::new();
    for path in &options.paths {
        crate::inputs::must_exist(path)?;
        if path.is_dir() { add_folder(path, &mut patched)? } else { add_file(path, &mut patched)? }
    }
    if options.paths.iter().any(|it| it.is_file()) {
        refuse_to_part(&patched)?;
    }
    let mut patch = Patch::default();
    for (path, saved) in patched.into_values() {
        patch.changes.extend(files::for_undo(&path, saved).context("no file was changed")?);
    }
    // A file and a link to it have the same changes.
    let mut seen = BTreeSet::new();
    patch.changes.retain(|it| seen.insert(it.real_path()));
    patch.changes.sort_by_key(super::Change::is_generated);
    if options.diff {
        return stage::write_output(None, &patch.text(), &[]);
    }
    apply::apply(&patch.changes)?;
    let summary = match patch.changes.len() {
        0 => "No file has a change of BFCA's.\n".to_owned(),
        _ => format!("Took BFCA's changes out of {}.\n", patch.names()),
    };
    stage::write_output(None, summary.as_bytes(), &[])
}

/// With the headers beside it that it includes, since those may call its helpers.
fn add_file(path: &Path, patched: &mut Patched) -> Result<()> {
    let mut pending = vec![path.to_owned()];
    let mut seen = BTreeSet::new();
    while let Some(path) = pending.pop() {
        if !seen.insert(path.canonicalize()?) {
            continue;
        }
        let text = add(&path, patched)?;
        let includes = lex::tokens(&text)
            .filter(|it| it.directive_name() == b"include" && parts::included(it).is_none());
        let names = includes.filter_map(|it| it.directive_tokens().nth(1)).map(|it| stage::decode(it.text));
        pending.extend(names.map(|it| path.with_file_name(it.trim_matches('"'))).filter(|it| it.is_file()));
    }
    Ok(())
}

/// Returns its text.
fn add(path: &Path, patched: &mut Patched) -> Result<Vec<u8>> {
    let text = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    if files::is_patched(path, &text) {
        let name = path.strip_prefix(".").unwrap_or(path).to_owned();
        patched
            .entry(
                Path::new(".")
                    .join(path)
                    .with_file_name("")
                    .canonicalize()?
                    .join(path.file_name().unwrap_or_default()),
            )
            .or_insert((name, text.clone()));
    }
    Ok(text)
}

/// Without hidden folders, and without BFCA's own outputs.
fn add_folder(folder: &Path, patched: &mut Patched) -> Result<()> {
    let is_users = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_output = name == results::FOLDER
            || [".spec", ".spec.c", parts::FOLDER_ENDING].iter().any(|it| name.ends_with(it));
        entry.depth() == 0 || !name.starts_with('.') && !is_output
    };
    for entry in
        walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_users).flatten()
    {
        let path = entry.path();
        if path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known)) && path.is_file() {
            add(path, patched)?;
        }
    }
    Ok(())
}

/// A loop in one file may rely on changes to another, such as a thread-private variable or a directive that is off.
fn refuse_to_part(named: &Patched) -> Result<()> {
    let mut others = Patched::new();
    add_folder(Path::new("."), &mut others)?;
    let real = BTreeSet::from_iter(named.keys().filter_map(|it| it.canonicalize().ok()));
    others.retain(|path, _| path.canonicalize().is_ok_and(|it| !real.contains(&it)));
    let folders = Vec::from_iter(named.iter().map(|(path, (_, text))| files::folder_of(path, text)));
    let is_copy = |path: &Path, text: &[u8]| folders.contains(&files::folder_of(path, text));
    let has_main = |text: &[u8]| {
        let tokens = Vec::from_iter(lex::tokens(text));
        tokens.windows(2).any(|it| it[0].is("main") && it[1].is("("))
    };
    let is_whole_program = named.values().any(|(_, text)| has_main(text));
    let related =
        others.iter().find(|(path, (_, text))| !(is_whole_program && has_main(text)) || is_copy(path, text));
    match related.filter(|_| !named.is_empty()) {
        Some((_, (other, _))) => bail!(
            "{} is patched too, and may rely on these changes; name it as well, or name a folder",
            other.display()
        ),
        None => Ok(()),
    }
}
