//! The file that says which variant each nest gets, and which recursions get tasks.

use crate::{Form, Variant};
use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use std::path::Path;

const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choices {
    version: u32,
    #[serde(default, rename = "nest", skip_serializing_if = "Vec::is_empty")]
    pub nests: Vec<Choice>,
    #[serde(default, rename = "recursion", skip_serializing_if = "Vec::is_empty")]
    pub recursions: Vec<TaskChoice>,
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
    /// What the build fuses of a plain sum of products, which tells its level of optimization.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample_sum: Option<u8>,
}

impl Choice {
    pub fn place(&self) -> ctree::Place {
        ctree::Place { path: self.file.clone(), line: self.line, column: self.column }
    }
}

impl Choices {
    pub fn new(nests: Vec<Choice>) -> Choices {
        Choices { version: VERSION, nests, recursions: Vec::new() }
    }

    pub fn read(path: &Path) -> Result<Choices> {
        Choices::parse(&path.display().to_string(), &stage::read_text(path)?)
    }

    pub fn parse(name: &str, text: &str) -> Result<Choices> {
        let text = text.trim_start_matches('\u{feff}');
        let version = text.parse::<toml::Table>().ok().and_then(|table| table.get("version")?.as_integer());
        if let Some(version) = version.filter(|version| *version != i64::from(VERSION)) {
            bail!("{name} has version {version}, and this tiler reads version {VERSION}");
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
