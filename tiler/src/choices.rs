//! The file of choices. tiler heeds only its nests, and the driver all of it.

use crate::{Form, Variant};
use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// A file of this version leaves the loops that it does not name to the other stages.
const PARTIAL: u32 = 1;
/// One of this version has every decision, and what it does not name stays as it is.
const COMPLETE: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choices {
    version: u32,
    /// Whether floating-point sums were allowed to be reordered.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reassociate: bool,
    /// For offloaded loops, as the options of those names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_share: Option<String>,
    #[serde(default, rename = "loop", skip_serializing_if = "Vec::is_empty")]
    pub loops: Vec<LoopChoice>,
    #[serde(default, rename = "nest", skip_serializing_if = "Vec::is_empty")]
    pub nests: Vec<Choice>,
    #[serde(default, rename = "recursion", skip_serializing_if = "Vec::is_empty")]
    pub recursions: Vec<TaskChoice>,
}

/// A loop with any strategy but restructuring.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoopChoice {
    pub file: String,
    pub line: u32,
    pub strategy: LoopStrategy,
    /// Roughly those of one entry in the profile, from which chunks and the gate's threshold follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trips: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nanoseconds: Option<u64>,
    /// For speculation: what it stored to in many of its iterations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frequent: Vec<String>,
    pub site: Option<Identity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LoopStrategy {
    Independent,
    Wavefront,
    Staged,
    Speculative,
    Offloaded,
}

/// What finds a loop again after edits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub function: String,
    pub header: String,
    /// The loops around it.
    pub depth: usize,
    pub variables: String,
    /// Of its tokens.
    pub digest: String,
    /// How many loops with the same tokens come before it in its function.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub twins_before: usize,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskChoice {
    /// Where its first function is.
    pub file: String,
    pub function: String,
    pub tasks: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    /// Where its outermost loop starts.
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub variant: Variant,
    /// What the original's multiply-adds are in the build that these predefined macros describe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub multiply_adds: Option<Form>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub build: Vec<String>,
    /// The form holds only for sums whose length is a multiple of this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lanes: Option<u32>,
    /// Of a sum whose length varies within the nest, the last terms are fused: that length modulo this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remainder: Option<u32>,
    /// The multiply-adds that are unfused although the form is fused, by their numbers in the text from 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unfused_sums: Vec<u32>,
    /// What the build fuses of a plain sum of products, which tells its level of optimization.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample_sum: Option<u8>,
    pub site: Option<Identity>,
}

impl Choice {
    pub fn place(&self) -> ctree::Place {
        ctree::Place { path: self.file.clone(), line: self.line, column: self.column }
    }
}

impl Choices {
    pub fn new(nests: Vec<Choice>) -> Choices {
        let (loops, recursions) = Default::default();
        Choices {
            version: PARTIAL,
            reassociate: false,
            target: None,
            cpu_share: None,
            loops,
            nests,
            recursions,
        }
    }

    /// One that leaves everything as it is, so far.
    pub fn complete() -> Choices {
        Choices { version: COMPLETE, ..Choices::new(Vec::new()) }
    }

    pub fn is_complete(&self) -> bool {
        self.version == COMPLETE
    }

    pub fn read(path: &Path) -> Result<Choices> {
        Choices::parse(&path.display().to_string(), &stage::read_text(path)?)
    }

    pub fn parse(name: &str, text: &str) -> Result<Choices> {
        let text = text.trim_start_matches('\u{feff}');
        let version = text.parse::<toml::Table>().ok().and_then(|table| table.get("version")?.as_integer());
        if let Some(version) = version.filter(|version| ![PARTIAL, COMPLETE].map(i64::from).contains(version))
        {
            bail!("{name} has version {version}, and this release reads versions {PARTIAL} and {COMPLETE}");
        }
        toml::from_str(text).map_err(|error| {
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            anyhow!("{name}:{line}: {}", error.message())
        })
    }

    pub fn text(&self) -> Result<String> {
        Ok(toml::to_string(self)?)
    }
}
