//! `pipeline.toml`: the built-in one, and a project's changes to it.

use anyhow::{Result, anyhow};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const BUILT_IN: &str = include_str!("../pipeline.toml");
const VERSION: u32 = 1;
/// Ours too, but run only where a command asks for them.
pub const SIDE_STAGES: [&str; 3] = ["atlas", "termware", "loopripper"];
pub const OWN_STAGES: [&str; 6] = ["xmlcetus", "profilazer", "looper", "tiler", "omplizer", "sirius"];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pipeline {
    #[serde(rename = "version")]
    _version: u32,
    stages: Spanned<Vec<Spanned<String>>>,
    commands: BTreeMap<String, Spanned<Vec<String>>>,
    pub compiler: CompilerSettings,
    pub auto: AutoSettings,
    /// Where the file is, and so where a command's relative path starts.
    #[serde(skip)]
    folder: PathBuf,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CompilerSettings {
    pub command: String,
    pub flags: Vec<String>,
    pub optimization: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AutoSettings {
    pub rounds: u32,
    #[serde(deserialize_with = "amount")]
    pub min_choice_speedup: f64,
    #[serde(deserialize_with = "amount")]
    pub min_speedup: f64,
    #[serde(deserialize_with = "amount")]
    pub measure_seconds: f64,
    #[serde(deserialize_with = "amount")]
    pub tolerance: f64,
    pub float_tolerance: f64,
    #[serde(deserialize_with = "amount")]
    pub hot_percent: f64,
}

fn amount<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let value = f64::deserialize(deserializer)?;
    if !value.is_finite() || value < 0.0 {
        return Err(serde::de::Error::custom("expected a number, 0 or more"));
    }
    Ok(value)
}

/// What is wrong, and the bytes of the project's file that it concerns.
struct Problem(Range<usize>, String);

impl From<toml::de::Error> for Problem {
    fn from(error: toml::de::Error) -> Problem {
        Problem(error.span().unwrap_or_default(), error.message().to_owned())
    }
}

impl Pipeline {
    /// With the changes in the file given, or else in `./pipeline.toml`.
    pub fn load(given: Option<&Path>) -> Result<Pipeline> {
        let path = given.unwrap_or(Path::new("pipeline.toml"));
        let text = match std::fs::read(path) {
            Ok(bytes) => stage::decode(&bytes),
            Err(error) if given.is_none() && error.kind() == std::io::ErrorKind::NotFound => {
                BUILT_IN.to_owned()
            }
            Err(error) => return Err(anyhow!("cannot read {}: {}", path.display(), error.kind())),
        };
        let pipeline = Pipeline::parse(&text).map_err(|Problem(span, message)| {
            let before = text.get(..span.start).unwrap_or_default();
            let line = before.split('\n').count();
            let column = before.len() - before.rfind('\n').map_or(0, |at| at + 1) + 1;
            anyhow!("{}:{line}:{column}: {message}", path.display())
        })?;
        Ok(Pipeline { folder: path.parent().unwrap_or(Path::new("")).to_owned(), ..pipeline })
    }

    fn parse(text: &str) -> Result<Pipeline, Problem> {
        let mut table = DeTable::parse(text)?;
        check_version(table.get_ref())?;
        fill_in(table.get_mut(), DeTable::parse(BUILT_IN)?.into_inner());
        let pipeline = Pipeline::deserialize(toml::de::Deserializer::from(table))?;
        pipeline.check_stages()?;
        Ok(pipeline)
    }

    fn check_stages(&self) -> Result<(), Problem> {
        let names: Vec<&str> = self.stages().collect();
        let own = names.iter().copied().filter(|name| OWN_STAGES.contains(name));
        let wanted = OWN_STAGES
            .into_iter()
            .filter(|name| *name != "tiler" || names.windows(2).any(|pair| pair == ["tiler", "omplizer"]));
        if !own.eq(wanted) || names.first() != OWN_STAGES.first() || names.last() != OWN_STAGES.last() {
            let message = format!(
                "the stages must be {}, in this order, with yours between them; tiler may be left out, and none may follow it but omplizer",
                OWN_STAGES.join(", ")
            );
            return Err(Problem(self.stages.span(), message));
        }
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        if let Some(stage) = self.stages.get_ref().iter().find(|stage| !is_name(stage.get_ref())) {
            return Err(Problem(
                stage.span(),
                "a stage's name is one word; its command goes under [commands]".to_owned(),
            ));
        }
        for (name, command) in &self.commands {
            if !names.contains(&name.as_str()) && !SIDE_STAGES.contains(&name.as_str()) {
                return Err(Problem(command.span(), format!("`{name}` is not in `stages`")));
            }
            if command.get_ref().is_empty() {
                return Err(Problem(command.span(), "a command needs a program".to_owned()));
            }
        }
        Ok(())
    }

    pub fn stages(&self) -> impl Iterator<Item = &str> {
        self.stages.get_ref().iter().map(|name| name.get_ref().as_str())
    }

    pub fn has_user_stages(&self) -> bool {
        self.stages().any(|name| !OWN_STAGES.contains(&name))
    }

    /// A stage's program and first arguments. A bare name is looked for beside this executable, then on PATH.
    pub fn command(&self, stage: &str) -> (std::ffi::OsString, &[String]) {
        let given = self.commands.get(stage).and_then(|command| command.get_ref().split_first());
        let (program, arguments) = given.map_or((stage, &[][..]), |(program, rest)| (program.as_str(), rest));
        if program.contains('/') {
            return (self.folder.join(program).into(), arguments);
        }
        let beside =
            std::env::current_exe().ok().map(|own| own.with_file_name(program)).filter(|path| path.is_file());
        (beside.map_or(program.into(), PathBuf::into_os_string), arguments)
    }
}

/// Comes first, because a newer file may have keys that we would otherwise complain about.
fn check_version(table: &DeTable) -> Result<(), Problem> {
    let Some(version) = table.get("version") else {
        return Err(Problem(0..0, format!("the file needs the line `version = {VERSION}`")));
    };
    match version.get_ref().as_integer().map(|number| number.as_str()) {
        Some(number) if number.parse() == Ok(VERSION) => Ok(()),
        Some(number) => {
            Err(Problem(version.span(), format!("this bfca reads version {VERSION}, not version {number}")))
        }
        None => Err(Problem(version.span(), "the version is a whole number".to_owned())),
    }
}

/// Merging before serde sees the values keeps their positions for its messages.
fn fill_in<'a>(table: &mut DeTable<'a>, defaults: DeTable<'a>) {
    for (key, default) in defaults {
        match table.get_mut(&key) {
            None => drop(table.insert(key, default)),
            Some(given) => {
                if let (DeValue::Table(given), DeValue::Table(default)) =
                    (given.get_mut(), default.into_inner())
                {
                    fill_in(given, default);
                }
            }
        }
    }
}
