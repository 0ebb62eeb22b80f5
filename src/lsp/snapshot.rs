//! What one analysis found, by file, with the text that it read.

use super::project::Recipe;
use super::text::{Text, width};
use super::uris::real;
use ctree::facts::LoopFacts;
use ctree::recursion::Group;
use ctree::{LoopSite, Place, Program};
use looper::report::sarif::{Alert, Rule};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub struct Snapshot {
    /// By their real paths.
    pub files: BTreeMap<PathBuf, File>,
    pub recipe: Recipe,
    /// The analysed document, in `_folder`.
    pub document: PathBuf,
    _folder: tempfile::TempDir,
}

pub struct File {
    pub bytes: Vec<u8>,
    pub text: Text,
    pub sites: Vec<Site>,
    pub findings: Vec<Finding>,
}

/// A loop, or a group of recursive calls.
pub struct Site {
    pub lines: Lines,
    /// As `-p` names it.
    pub choice: String,
    pub verdict: String,
    /// In Markdown.
    pub explanation: String,
    /// The title of its code action, if it has one.
    pub offer: Option<&'static str>,
}

/// They count from 0.
#[derive(Clone, Copy)]
pub struct Lines {
    pub first: u32,
    pub last: u32,
}

pub struct Finding {
    pub rule: &'static Rule,
    pub message: String,
    pub spot: Spot,
    pub related: Vec<(Spot, String)>,
}

/// A place as LSP counts.
pub struct Spot {
    pub path: PathBuf,
    pub line: u32,
    pub column: u32,
}

impl Lines {
    pub fn of_loop(site: &LoopSite) -> Lines {
        Lines { first: site.place().line.saturating_sub(1), last: site.last_line().saturating_sub(1) }
    }

    pub fn of_group(group: &Group) -> Lines {
        let first = group.place().line;
        let last = group.calls.iter().map(|it| it.place.line).fold(first, u32::max);
        Lines { first: first.saturating_sub(1), last: last.saturating_sub(1) }
    }
}

impl Snapshot {
    pub fn new(recipe: Recipe, document: PathBuf, folder: tempfile::TempDir) -> Snapshot {
        Snapshot { files: BTreeMap::new(), recipe, document, _folder: folder }
    }

    pub fn fill(&mut self, program: &Program, alerts: Vec<Alert>, may_reassociate: bool) {
        for (_, file) in program.units.iter().flat_map(|unit| unit.files.iter()) {
            self.files.entry(real(file.path.as_ref())).or_insert_with(|| File {
                bytes: file.text().to_vec(),
                text: Text::decode(file.text()),
                sites: Vec::new(),
                findings: Vec::new(),
            });
        }
        for twins in program.twins() {
            let judged = twins.iter().filter_map(|site| Some((site, site.looped.facts.as_ref()?)));
            if let Some((site, facts)) = judged.max_by_key(|(_, facts)| facts.verdict) {
                self.add(&site.place(), Site::of_loop(site, facts, may_reassociate));
            }
        }
        for group in program.recursions().iter().flat_map(|it| &it.recursion.groups) {
            self.add(group.place(), Site::of_group(group));
        }
        for alert in alerts {
            let spot = spot_of(program, &alert.place);
            let related =
                alert.related.into_iter().map(|it| (spot_of(program, &it.place), it.label)).collect();
            if let Some(file) = self.files.get_mut(&spot.path) {
                file.findings.push(Finding { rule: alert.rule, message: alert.message, spot, related });
            }
        }
    }

    fn add(&mut self, place: &Place, site: Site) {
        if let Some(file) = self.files.get_mut(&real(place.path.as_ref()))
            && file.sites.iter().all(|it| it.choice != site.choice)
        {
            file.sites.push(site);
        }
    }

    /// Whether all that it has read is still so on the disk.
    pub fn is_saved(&self) -> bool {
        let is_so = |path: &Path, bytes: &Vec<u8>| std::fs::read(path).is_ok_and(|it| it == *bytes);
        self.files.iter().all(|(path, file)| is_so(path, &file.bytes))
            && self.recipe.database.iter().all(|it| is_so(&it.path, &it.bytes))
    }
}

fn spot_of(program: &Program, place: &Place) -> Spot {
    let mut files = program.units.iter().flat_map(|unit| unit.files.iter());
    let line =
        files.find(|it| it.1.path == place.path).and_then(|it| it.1.line(place.line)).unwrap_or_default();
    let before = &line[..line.len().min(place.column.saturating_sub(1) as usize)];
    Spot {
        path: real(place.path.as_ref()),
        line: place.line.saturating_sub(1),
        column: width(&stage::decode(before)),
    }
}

fn choice(place: &Place) -> String {
    format!("{place}:{}", place.column)
}

impl Site {
    fn of_loop(site: &LoopSite, facts: &LoopFacts, may_reassociate: bool) -> Site {
        let needs_flag = facts.reassociates && !may_reassociate;
        let is_whole = facts.verdict.is_independent() && !needs_flag;
        let mut verdict = facts.verdict.to_string();
        if needs_flag {
            verdict += " with --reassociate";
        }
        let mut paragraphs = vec![format!("**{verdict}**: {}.", facts.reason)];
        for (number, obstacle) in facts.obstacles.iter().enumerate() {
            if obstacle.guarded {
                paragraphs.push(format!("Checked at run time: {obstacle}."));
            } else if number > 0 {
                paragraphs.push(format!("Also: {obstacle}."));
            }
            if !obstacle.advice.is_empty() {
                paragraphs.push(format!("To free the loop: {}.", obstacle.advice));
            }
        }
        let mut offer = None;
        if let Some(why) = &facts.left_alone {
            verdict += ", left alone";
            paragraphs.push(format!("It is left alone: {why}."));
        } else if is_whole {
            offer = Some("Make this loop parallel (needs -fopenmp)");
        } else if facts.staging.is_some() {
            verdict += ", can run in stages";
            offer = Some("Run this loop in stages (needs -fopenmp)");
        }
        let explanation = paragraphs.join("\n\n");
        Site { lines: Lines::of_loop(site), choice: choice(&site.place()), verdict, explanation, offer }
    }

    fn of_group(group: &Group) -> Site {
        Site {
            lines: Lines::of_group(group),
            choice: choice(group.place()),
            verdict: format!("{} calls", group.verdict),
            explanation: format!("**{}**: {}.", group.verdict, group.reason),
            offer: group.verdict.is_independent().then_some("Run these calls as tasks (needs -fopenmp)"),
        }
    }
}
