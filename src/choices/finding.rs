//! Finds the loops that a file of choices names, after they have been moved, renamed or edited.

use crate::check::baseline::{Current, Record, Standing};
use crate::check::pairing::{overlap, pair};
use ctree::{Place, Program};
use std::path::{Component, Path, PathBuf};
use tiler::{Choices, Identity};

/// A choice as it was stored. One that was written by hand may have only a place.
pub struct Wanted<'a> {
    pub file: &'a str,
    pub line: u32,
    pub identity: Option<&'a Identity>,
}

/// Those of the program today, in the order of the text.
pub struct Loops(Vec<Current>);

impl Loops {
    pub fn of(program: &Program) -> Loops {
        Loops(Current::loops_of(program))
    }

    pub fn identity(&self, place: &Place) -> Option<Identity> {
        let at = self.0.iter().position(|it| it.place == *place)?;
        let Record { function, header, depth, variables, digest, .. } = self.0[at].record.clone();
        let twins_before = self.twins(at).take_while(|other| *other != at).count();
        Some(Identity { function, header, depth, variables, digest, twins_before })
    }

    /// The loops of its function that have its tokens, itself included.
    fn twins(&self, at: usize) -> impl Iterator<Item = usize> {
        let key = |at: usize| {
            let Record { file, function, digest, .. } = &self.0[at].record;
            (file, function, digest)
        };
        (0..self.0.len()).filter(move |other| key(*other) == key(at))
    }

    /// The place that each has now.
    pub fn find(&self, wanted: &[Wanted]) -> Vec<Option<Place>> {
        let stored = Vec::from_iter(wanted.iter().filter_map(|it| Some(self.record(it.file, it.identity?))));
        let mut partners =
            stored.iter().zip(pair(&stored, &Vec::from_iter(self.0.iter().map(|it| &it.record))));
        let mut find = |wanted: &Wanted| {
            let Some(identity) = wanted.identity else {
                return self
                    .0
                    .iter()
                    .position(|it| is_named(&it.place.path, wanted.file) && it.place.line == wanted.line);
            };
            let (old, partner) = partners.next()?;
            let at = partner.filter(|at| is_same_loop(old, &self.0[*at].record))?;
            let is_unedited = old.digest == self.0[at].record.digest;
            self.twins(at).nth(identity.twins_before).filter(|_| is_unedited).or(Some(at))
        };
        wanted.iter().map(|it| Some(self.0[find(it)?].place.clone())).collect()
    }

    /// With the name that its file has here.
    fn record(&self, file: &str, identity: &Identity) -> Record {
        let Identity { function, header, depth, variables, digest, .. } = identity.clone();
        let named = self.0.iter().map(|it| &it.record).filter(|it| is_named(&it.file, file));
        let file =
            named.min_by_key(|it| (it.function != function, it.file.len())).map_or(file, |it| &it.file);
        Record {
            file: file.to_owned(),
            function,
            header,
            depth,
            variables,
            digest,
            standing: Standing::Parallel,
        }
    }
}

/// A loop that is gone must not pass its choice on to a neighbour.
fn is_same_loop(old: &Record, new: &Record) -> bool {
    if old.file != new.file && old.function != new.function {
        return false;
    }
    let is_in_place = old.function == new.function && old.depth == new.depth;
    old.digest == new.digest
        || overlap(old, new) >= if is_in_place && old.header == new.header { 0.4 } else { 0.6 }
}

/// A build runs in other folders than the run that chose, so only the end of a path counts.
pub fn is_named(path: &str, stored: &str) -> bool {
    let end =
        PathBuf::from_iter(Path::new(stored).components().filter(|it| matches!(it, Component::Normal(_))));
    let whole = Path::new(path).canonicalize().unwrap_or(path.into());
    path == stored || whole.ends_with(&end) || Path::new(path).ends_with(&end)
}

/// False if it is plain without an analysis that the C file has none of the sites.
pub fn may_concern(choices: &Choices, path: &Path, text: &str) -> bool {
    let function = |site: &Option<Identity>| site.as_ref().map(|it| it.function.clone());
    let loops = choices.loops.iter().map(|it| (&it.file, function(&it.site)));
    let nests = choices.nests.iter().map(|it| (&it.file, function(&it.site)));
    let recursions =
        choices.recursions.iter().filter(|it| it.tasks).map(|it| (&it.file, Some(it.function.clone())));
    let may_be_here = |(file, function): (&String, Option<String>)| {
        !file.ends_with(".c")
            || is_named(&path.to_string_lossy(), file)
            || function.is_some_and(|it| text.contains(&it))
    };
    !choices.is_complete() || text.contains(".c\"") || loops.chain(nests).chain(recursions).any(may_be_here)
}
