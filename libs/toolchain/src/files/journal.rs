//! An undo log of one run's changes to files.
//!
//! A call is noted before it runs, and it may fail. So each entry holds a state to return to, and undoing it first
//! looks whether the call had its effect. Entries are undone last first, so each finds its paths as they were then.

use super::calls::Effect;
use super::paths::{Exempt, own_path};
use super::stash::{self, Stash};
use super::undo::{Identity, Remade, Undo, identity, look_at, may_write, time_of};
use anyhow::{Context, Result, bail};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Dropping it undoes the run, unless it is [kept](Journal::keep).
pub struct Journal {
    exempt: Exempt,
    entries: Vec<(PathBuf, Undo)>,
    stash: Stash,
    /// The copy of each file that has been opened for writing.
    copies: BTreeMap<Identity, PathBuf>,
    /// What the run has made needs no saving. It is known by its path until it is renamed.
    new_paths: BTreeSet<PathBuf>,
    new_files: BTreeSet<Identity>,
    dated_folders: BTreeSet<Identity>,
    /// From where, and to where.
    moved_folders: Vec<(PathBuf, PathBuf)>,
    touched: BTreeMap<PathBuf, Touch>,
}

struct Touch {
    order: usize,
    before: Option<Metadata>,
    by: PathBuf,
}

/// A path at which the run has left something other than it found.
#[derive(Clone, Debug)]
pub struct Change {
    pub path: PathBuf,
    pub state: State,
    /// The executable that first touched it.
    pub by: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Created,
    Changed,
    Removed,
}

impl Journal {
    /// What happens to the files and folders that are `ours` is not noted.
    pub(crate) fn new(ours: &[&Path]) -> Journal {
        Journal {
            exempt: Exempt::new(ours),
            entries: Vec::new(),
            stash: Stash::default(),
            copies: BTreeMap::new(),
            new_paths: BTreeSet::new(),
            new_files: BTreeSet::new(),
            dated_folders: BTreeSet::new(),
            moved_folders: Vec::new(),
            touched: BTreeMap::new(),
        }
    }

    /// For a file that the user says the program writes.
    pub(crate) fn expect_write(&mut self, path: &Path) -> Result<()> {
        self.prepare_for(
            Effect::Open { path: own_path(path)?, writes: true, creates: true },
            std::process::id(),
        )
    }

    /// Saves what a call of this thread would destroy.
    pub(super) fn prepare_for(&mut self, effect: Effect, caller: u32) -> Result<()> {
        let (Effect::Open { path, .. }
        | Effect::Create(path)
        | Effect::Link(path)
        | Effect::Remove(path)
        | Effect::Rename { to: path, .. }
        | Effect::ChangeAttributes(path)) = &effect;
        let before = look_at(path);
        if self.exempt.has(path) || before.is_none() && self.exempt.has_one_in(path) {
            return Ok(());
        }
        let is_made =
            matches!(effect, Effect::Open { creates: true, .. } | Effect::Create(_) | Effect::Link(_));
        self.touch(path, caller);
        let saved = match (&effect, before) {
            (Effect::Rename { from, exchanges, .. }, _) => self.before_rename(from, path, *exchanges, caller),
            (_, None) if is_made => {
                self.before_creation(path, matches!(effect, Effect::Link(_)));
                Ok(())
            }
            (Effect::Open { writes: true, .. }, Some(before)) => self.before_write(path, before),
            (Effect::Remove(_), Some(before)) => self.before_removal(path, before),
            (Effect::ChangeAttributes(_), Some(before)) => {
                self.entries.push((path.clone(), Undo::SetAttributes(before)));
                Ok(())
            }
            _ => Ok(()),
        };
        saved.with_context(|| {
            format!("the program was stopped, since {} cannot be saved first", path.display())
        })
    }

    fn touch(&mut self, path: &Path, caller: u32) {
        if self.touched.contains_key(path) {
            return;
        }
        let by = fs::read_link(format!("/proc/{caller}/exe")).unwrap_or_default();
        // What lies in a renamed folder had another path when the run began.
        let mut first = path.to_owned();
        for (from, to) in self.moved_folders.iter().rev() {
            if let Some(rest) = first.strip_prefix(to).ok().filter(|_| first != *to) {
                first = from.join(rest);
            }
        }
        for (path, before) in [(first, look_at(path)), (path.to_owned(), None)] {
            let order = self.touched.len();
            self.touched.entry(path).or_insert(Touch { order, before, by: by.clone() });
        }
    }

    fn is_new(&self, path: &Path, about: &Metadata) -> bool {
        self.new_paths.contains(path) || self.new_files.contains(&identity(about))
    }

    fn before_creation(&mut self, path: &Path, is_link: bool) {
        self.date_folder_of(path);
        self.entries.push((path.to_owned(), Undo::Remove));
        if is_link {
            self.new_paths.remove(path);
        } else {
            self.new_paths.insert(path.to_owned());
        }
    }

    fn before_write(&mut self, path: &Path, before: Metadata) -> io::Result<()> {
        let is_saved = self.is_new(path, &before) || self.copies.contains_key(&identity(&before));
        if before.is_file() && !is_saved && may_write(path)? {
            let saved = self.stash.copy(path, &before)?;
            self.copies.insert(identity(&before), saved.clone());
            self.entries.push((path.to_owned(), Undo::Rewrite { saved, before }));
        }
        Ok(())
    }

    fn before_removal(&mut self, path: &Path, before: Metadata) -> io::Result<()> {
        if self.is_new(path, &before) && !before.is_dir() || !may_write(&path.with_file_name(""))? {
            return Ok(());
        }
        self.date_folder_of(path);
        let saved = if before.is_dir() { None } else { Some(self.stash.hold(path, &before)?) };
        self.entries.push((path.to_owned(), Undo::Bring { saved, before }));
        Ok(())
    }

    fn before_rename(&mut self, from: &Path, to: &Path, exchanges: bool, caller: u32) -> io::Result<()> {
        let Some(moved) = look_at(from) else { return Ok(()) };
        self.touch(from, caller);
        // What the run has done in a folder is found under the folder's new name.
        let inside =
            self.touched.range(from.to_owned()..).map_while(|(path, _)| path.strip_prefix(from).ok());
        for path in Vec::from_iter(inside.skip(1).map(|rest| to.join(rest))) {
            self.touch(&path, caller);
        }
        if moved.is_dir() {
            self.moved_folders.push((from.to_owned(), to.to_owned()));
        }
        if let Some(replaced) = look_at(to).filter(|_| !exchanges) {
            self.before_removal(to, replaced)?;
        }
        for end in [from, to] {
            self.date_folder_of(end);
            let inside = self.new_paths.range(end.to_owned()..).take_while(|path| path.starts_with(end));
            for path in Vec::from_iter(inside.cloned()) {
                self.new_files.extend(look_at(&path).as_ref().map(identity));
                self.new_paths.remove(&path);
            }
        }
        self.entries.push((
            to.to_owned(),
            Undo::Move { back_to: from.to_owned(), moved: identity(&moved), exchanges },
        ));
        Ok(())
    }

    /// The time of a folder that all users share, such as `/tmp`, is not the run's to set back.
    fn date_folder_of(&mut self, path: &Path) {
        if let Some(folder) = path.parent()
            && let Some(before) = look_at(folder).filter(|it| it.mode() & libc::S_ISVTX == 0)
            && self.dated_folders.insert(identity(&before))
        {
            self.entries.push((folder.to_owned(), Undo::SetTime(before)));
        }
    }

    /// In the order in which the run first touched them. Temporary files, devices and pipes are not among them.
    pub fn changes(&self) -> Vec<Change> {
        let mut touched = Vec::from_iter(&self.touched);
        touched.sort_by_key(|(_, touch)| touch.order);
        let mut changes = Vec::new();
        for (path, touch) in touched {
            let state = match (&touch.before, look_at(path)) {
                (None, None) => continue,
                (None, Some(_)) => State::Created,
                (Some(_), None) => State::Removed,
                (Some(before), Some(now)) if self.is_unchanged(path, before, &now) => continue,
                (Some(_), Some(_)) => State::Changed,
            };
            changes.push(Change { path: path.clone(), state, by: touch.by.clone() });
        }
        changes
    }

    fn is_unchanged(&self, path: &Path, before: &Metadata, now: &Metadata) -> bool {
        let stamp = |it: &Metadata| (identity(it), it.mode(), it.uid(), it.gid());
        // A write through a mapping need not change the time.
        let has_same_bytes =
            || self.copies.get(&identity(now)).is_none_or(|saved| stash::is_unchanged(saved, path));
        stamp(before) == stamp(now) && (!now.is_file() || time_of(before) == time_of(now) && has_same_bytes())
    }

    /// Leaves the files as the run left them.
    pub fn keep(mut self) {
        self.entries.clear();
    }

    pub fn undo(mut self) -> Result<()> {
        self.undo_all()
    }

    fn undo_all(&mut self) -> Result<()> {
        let mut remade = Remade::default();
        let mut failure = None;
        while let Some((path, undo)) = self.entries.pop() {
            if let Err(error) = remade.undo(&path, undo) {
                failure.get_or_insert(format!(
                    "cannot put {} back as it was: {}",
                    path.display(),
                    error.kind()
                ));
            }
        }
        let Some(mut failure) = failure else { return Ok(()) };
        for folder in self.stash.keep() {
            failure += &format!("\nWhat was saved is in {}.", folder.display());
        }
        bail!(failure)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if let Err(error) = self.undo_all() {
            stage::say(&format!("error: {error}"));
        }
    }
}
