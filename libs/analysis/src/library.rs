//! What functions without a body do: the built-in table of libc and libm, and the user's additions.

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug)]
pub struct Library {
    functions: HashMap<String, Arc<Behaviour>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Option<u32>,
    #[serde(default)]
    function: Vec<Behaviour>,
}

/// An argument's number, counted from 1 as in the file.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
pub struct Argument(NonZeroUsize);

impl Argument {
    pub fn index(self) -> usize {
        self.0.get() - 1
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Behaviour {
    names: Vec<String>,
    suffixes: Vec<String>,
    pub reads: Vec<Section>,
    pub writes: Vec<Section>,
    pub returns: Option<Returns>,
    pub effect: Option<Effect>,
    pub sets_errno: bool,
    pub reads_errno: bool,
    pub reads_locale: bool,
    pub manages_memory: bool,
    pub unknown_memory: bool,
    pub copies: Option<Transfer>,
    pub stores: Option<Transfer>,
    pub allocates_into: Option<Argument>,
    pub resumes_from: Option<Argument>,
    pub resumes: bool,
    pub refills: Option<Argument>,
    pub arguments_list: Option<Argument>,
    pub fills_with_pointers: bool,
    pub publishes_pointers: bool,
    pub format: Option<Argument>,
    pub calls: Option<Argument>,
    pub cost: Option<u32>,
}

/// Memory reached through a pointer argument.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Section {
    pub argument: Argument,
    /// Every later pointer argument too.
    #[serde(default)]
    pub onwards: bool,
    #[serde(default)]
    pub one: bool,
    pub count: Option<u32>,
    pub bytes: Option<Argument>,
    pub elements: Option<Argument>,
    pub times: Option<Argument>,
    #[serde(default)]
    pub always: bool,
    #[serde(default)]
    pub string: bool,
}

impl Section {
    pub fn arguments(&self, count: usize) -> std::ops::Range<usize> {
        let first = self.argument.index();
        first..if self.onwards { count } else { count.min(first + 1) }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    pub from: Argument,
    /// The result, if absent.
    pub to: Option<Argument>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Returns {
    Allocation,
    Library,
    Errno,
    Argument(Argument),
    Inside(Argument),
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Io,
    State,
    Clock,
    Exit,
    ReturnsTwice,
    FloatingEnvironment,
    Threads,
}

impl Library {
    pub fn standard() -> Library {
        let mut library = Library { functions: HashMap::new() };
        library
            .extend("library.toml", include_str!("../data/library.toml"))
            .expect("the built-in table is valid");
        library
    }

    /// The standard table with the user's effects files.
    pub fn with_files(paths: &[PathBuf]) -> Result<Library> {
        let mut library = Library::standard();
        for path in paths {
            library.extend(&path.display().to_string(), &stage::read_text(path)?)?;
        }
        Ok(library)
    }

    /// Adds the functions of an effects file. They replace earlier ones of the same name.
    pub fn extend(&mut self, name: &str, text: &str) -> Result<()> {
        let text = text.trim_start_matches('\u{feff}');
        let file: File = toml::from_str(text).map_err(|error| {
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            anyhow!("{name}:{line}: {}", error.message())
        })?;
        if let Some(version) = file.version.filter(|version| *version > FORMAT_VERSION) {
            bail!("{name} has version {version}, and this looper reads up to version {FORMAT_VERSION}");
        }
        for behaviour in file.function.into_iter().map(Arc::new) {
            if behaviour.names.is_empty() {
                bail!("{name}: a [[function]] has no `names`");
            }
            for stem in &behaviour.names {
                for suffix in behaviour.suffixes.iter().map(String::as_str).chain([""]) {
                    self.functions.insert(format!("{stem}{suffix}"), Arc::clone(&behaviour));
                }
            }
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&Behaviour> {
        self.functions.get(name).or_else(|| self.functions.get(plain_name(name))).map(|found| &**found)
    }
}

/// A builtin behaves as the function that it is named after.
pub fn plain_name(name: &str) -> &str {
    name.strip_prefix("__builtin_").unwrap_or(name)
}
