//! The times of the last profile: those in `bfca-out/`, or in a document that `bfca -c` has left.

use super::snapshot::Lines;
use super::text::Text;
use super::uris::real;
use crate::inputs::read_document;
use crate::outputs::is_document;
use crate::results;
use ctree::{Place, Program};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Of the newest documents, so many are read.
const MOST_DOCUMENTS: usize = 16;

/// By the real path of each source file.
pub type Times = BTreeMap<PathBuf, Timed>;

pub struct Timed {
    /// As it was profiled.
    pub text: Text,
    pub sites: Vec<Time>,
}

pub struct Time {
    pub lines: Lines,
    pub percent: f64,
    pub seconds: f64,
}

/// For each of the open files, from the newest profile that has it.
pub fn read(open: &[PathBuf]) -> Times {
    let root = real(Path::new("."));
    let mut folders = BTreeSet::from_iter(open.iter().filter_map(|it| it.parent()));
    folders.insert(&root);
    let mut documents = Vec::new();
    for folder in folders {
        let is_analysed = |it: &PathBuf| it.to_string_lossy().ends_with("-looper.xml");
        let found = documents_in(folder)
            .into_iter()
            .chain(documents_in(&folder.join(results::FOLDER)).into_iter().filter(is_analysed));
        documents.extend(found.map(|it| (it.metadata().and_then(|it| it.modified()).ok(), it, folder)));
    }
    documents.sort();
    let mut times = Times::new();
    for (_, document, folder) in documents.iter().rev().take(MOST_DOCUMENTS) {
        if open.iter().all(|it| times.contains_key(it)) {
            break;
        }
        let Some(program) = read_document(document).ok().filter(|it| it.profile.is_some()) else { continue };
        for (_, file) in program.units.iter().flat_map(|unit| unit.files.iter()) {
            // Its paths start where `bfca` ran, which it does not say.
            let paths = [folder.join(&file.path), root.join(&file.path)].map(|it| real(&it));
            if let Some(path) = paths.into_iter().find(|it| it.exists()).filter(|it| open.contains(it)) {
                let timed =
                    || Timed { text: Text::decode(file.text()), sites: sites_in(&program, &file.path) };
                times.entry(path).or_insert_with(timed);
            }
        }
    }
    times
}

fn documents_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    paths
        .filter(|it| it.extension().is_some_and(|it| it == "xml") && it.is_file() && is_document(it))
        .collect()
}

fn sites_in(program: &Program, path: &str) -> Vec<Time> {
    let mut sites = Vec::new();
    let mut add = |place: &Place, lines, nanoseconds: u64| {
        if place.path == path {
            sites.push(Time {
                lines,
                percent: program.percent_of_run(nanoseconds),
                seconds: nanoseconds as f64 / 1e9,
            });
        }
    };
    for twins in program.twins() {
        let profiles = twins.iter().filter_map(|it| it.looped.profile.as_ref());
        let nanoseconds = profiles.map(|it| it.inclusive_nanoseconds).fold(0, u64::saturating_add);
        add(&twins[0].place(), Lines::of_loop(&twins[0]), nanoseconds);
    }
    for site in program.recursions() {
        let Some(profile) = site.profile() else { continue };
        for group in &site.recursion.groups {
            add(group.place(), Lines::of_group(group), profile.inclusive_nanoseconds);
        }
    }
    sites
}
