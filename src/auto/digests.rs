//! Compares the numbers that restructured nests write with those that the original nests do.

use super::bench::Bench;
use super::builder::Version;
use super::clock::Playback;
use super::tuner::Tuner;
use crate::inputs::read_document;
use crate::stages::Arguments;
use anyhow::Result;
use ctree::LoopId;
use regex::bytes::Regex;
use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;
use toolchain::Flags;

static DIGEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"bfca digest (\d+) ([0-9a-f]+)\n").expect("the pattern is valid"));

/// A hash for each time that a nest ran, in order.
#[derive(Default)]
pub struct Digests(Vec<(LoopId, Vec<u8>)>);

impl Digests {
    /// `version` is `original` or `new`.
    pub fn of(tuner: &Tuner, nests: Vec<tiler::Choice>, version: &str) -> Result<Digests> {
        let bench: &Bench = tuner.timer.bench;
        let folder = bench.workshop.folder("digests")?;
        let choices = folder.join("choices.toml");
        std::fs::write(&choices, tiler::Choices::new(nests).text()?)?;
        let arguments = Arguments::default().option("--choices", [choices]).and(["--digest", version]);
        let document = tuner.stages.restructure(tuner.analysed, arguments)?;
        let rewritten = bench.workshop.export(&document, &read_document(&document)?, "digests")?;
        let built = bench.workshop.build(Version::Parallel(&rewritten), "digests", &Flags::new(["-w"]))?;
        tuner.stages.progress.step("comparing what the restructured nests write");
        let behaviour = bench.run(&built, Playback::Replay, Some(tuner.timer.patience))?.behaviour;
        let mut digests = Vec::new();
        // The program may have sent its standard error elsewhere.
        for bytes in behaviour.streams.iter().chain(&behaviour.files).flat_map(|it| &it.bytes) {
            for (_, [nest, hash]) in DIGEST.captures_iter(bytes).map(|it| it.extract()) {
                digests.push((LoopId(String::from_utf8_lossy(nest).parse()?), hash.to_vec()));
            }
        }
        Ok(Digests(digests))
    }

    pub fn has(&self, nest: LoopId) -> bool {
        self.0.iter().any(|(id, _)| *id == nest)
    }

    /// The first of `nests` to write something else than in the original. Later ones may only have read that.
    pub fn first_to_differ(&self, original: &Digests, nests: &[LoopId]) -> Option<LoopId> {
        let mut expected = BTreeMap::<LoopId, VecDeque<&[u8]>>::new();
        for (nest, hash) in original.0.iter().filter(|(nest, _)| nests.contains(nest)) {
            expected.entry(*nest).or_default().push_back(hash);
        }
        for (nest, hash) in &self.0 {
            if expected.entry(*nest).or_default().pop_front() != Some(hash) {
                return Some(*nest);
            }
        }
        expected.into_iter().find(|(_, missing)| !missing.is_empty()).map(|(nest, _)| nest)
    }
}
