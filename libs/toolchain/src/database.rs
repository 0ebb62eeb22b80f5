//! `compile_commands.json`, as CMake, Meson and bear write it.

use crate::{Flag, Flags};
use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

pub const DATABASE_NAME: &str = "compile_commands.json";
const LAUNCHERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];
const DEEPEST_RESPONSE_FILE: usize = 16;

/// A C file, with the flags that only it has. Paths start at the working folder.
#[derive(Clone, Debug, PartialEq)]
pub struct Compilation {
    pub file: PathBuf,
    pub flags: Flags,
}

impl Compilation {
    pub fn plain(file: impl Into<PathBuf>) -> Compilation {
        Compilation { file: file.into(), flags: Flags::default() }
    }
}

#[derive(Debug)]
pub struct Database {
    /// That of the first C file.
    pub compiler: String,
    /// At least one. A file that is compiled twice is here twice.
    pub compilations: Vec<Compilation>,
    /// That of each compilation. A cross build may compile its own tools for this machine.
    pub compilers: Vec<String>,
    pub has_other_languages: bool,
}

#[derive(Deserialize, Serialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    #[serde(skip_serializing)]
    command: Option<String>,
}

impl Database {
    /// `path` is the file, or the folder that holds it.
    pub fn read(path: &Path) -> Result<Database> {
        let path = if path.is_dir() { path.join(DATABASE_NAME) } else { path.to_owned() };
        let entries: Vec<Entry> = serde_json::from_str(&stage::read_text(&path)?)
            .map_err(|error| anyhow!("{}", stage::json_fault(&path, &error)))?;
        let mut compilers = Vec::new();
        let mut compilations = Vec::new();
        let mut has_other_languages = false;
        for (number, entry) in (1..).zip(entries) {
            let folder = Folder::new(&path.with_file_name("").join(&entry.directory))?;
            let (own, flags) =
                entry.split(&folder).with_context(|| format!("{}: entry {number}", path.display()))?;
            let language = flags.iter().filter_map(Flag::language).last();
            // Such an entry precompiles a header.
            if language == Some("c-header") || entry.file.extension().is_some_and(|it| it == "h") {
                continue;
            }
            let is_c = entry.file.extension().is_some_and(|it| it == "c") && !own.contains("++");
            if language.map_or(is_c, |it| it == "c") {
                compilers.push(own);
                let flags = crate::precompiled::as_plain_headers(&flags, &folder.absolute);
                let flags = flags.iter().filter_map(|flag| folder.adopt(flag)).collect();
                compilations.push(Compilation { file: folder.resolve(&entry.file), flags });
            } else {
                has_other_languages = true;
            }
        }
        let compiler =
            compilers.first().cloned().with_context(|| format!("{} lists no C file", path.display()))?;
        Ok(Database { compiler, compilations, compilers, has_other_languages })
    }

    /// The text of a database whose commands run in the working folder.
    pub fn text(compiler: &str, compilations: &[Compilation]) -> Result<String> {
        let directory = std::env::current_dir()?;
        let entry = |it: &Compilation| {
            let file = it.file.to_string_lossy();
            let words = [compiler].into_iter().chain(it.flags.arguments()).chain(["-c", &file]);
            let arguments = Some(words.map(str::to_owned).collect());
            Entry { directory: directory.clone(), file: it.file.clone(), arguments, command: None }
        };
        Ok(serde_json::to_string_pretty(&Vec::from_iter(compilations.iter().map(entry)))? + "\n")
    }
}

impl Entry {
    /// The compiler, and what follows it.
    fn split(&self, folder: &Folder) -> Result<(String, Flags)> {
        let words = match (&self.arguments, &self.command) {
            (Some(arguments), _) => arguments.clone(),
            (None, Some(command)) => {
                shlex::split(command).context("its command has a quote that is not closed")?
            }
            (None, None) => bail!("it has neither `arguments` nor `command`"),
        };
        let is_launcher = |word: &String| LAUNCHERS.iter().any(|it| Path::new(word).ends_with(it));
        let mut words = words.into_iter().skip_while(is_launcher);
        let mut compiler = words.next().context("its command is empty")?;
        if compiler.contains('/') {
            compiler = folder.absolute.join(compiler).display().to_string();
        }
        let mut words = folder.expand(words.collect(), 0)?;
        if Path::new(&compiler).ends_with("bfca") && words.first().is_some_and(|it| it == "cc") {
            compiler = words.remove(0);
        }
        Ok((compiler, Flags::new(words)))
    }
}

/// Where an entry's command ran.
struct Folder {
    absolute: PathBuf,
    working: PathBuf,
}

impl Folder {
    fn new(path: &Path) -> Result<Folder> {
        let working = std::env::current_dir()?;
        Ok(Folder { absolute: path.canonicalize().unwrap_or_else(|_| working.join(path)), working })
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        let full = self.absolute.join(path);
        if self.absolute == self.working && (path.is_relative() || path.starts_with(&self.working)) {
            return path.to_owned();
        }
        // A file that is a link still finds its headers beside the link.
        let real = match (full.is_dir(), full.parent(), full.file_name()) {
            (false, Some(parent), Some(name)) => parent.canonicalize().map(|it| it.join(name)),
            _ => full.canonicalize(),
        };
        let real = real.unwrap_or(full);
        real.strip_prefix(&self.working).map_or(real.clone(), |rest| Path::new(".").join(rest))
    }

    /// The flag as it must be spelled in the working folder. `None` for inputs, and for what names an output.
    fn adopt(&self, flag: &Flag) -> Option<Flag> {
        let name = flag.name();
        if !name.starts_with('-') || flag.is_about_outputs() || flag.language().is_some() {
            return None;
        }
        // A forced header that is not in the folder is looked for along the search path.
        match flag
            .header_path()
            .filter(|(_, path)| flag.is_header_search() || self.absolute.join(path).exists())
        {
            Some((option, path)) => {
                Flags::new([option, &self.resolve(path.as_ref()).to_string_lossy()]).iter().next().cloned()
            }
            None => Some(flag.clone()),
        }
    }

    /// With the contents of each `@file` in its place.
    fn expand(&self, words: Vec<String>, depth: usize) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for word in words {
            match word.strip_prefix('@').map(|name| self.absolute.join(name)).filter(|it| it.is_file()) {
                Some(_) if depth == DEEPEST_RESPONSE_FILE => bail!("{word} includes itself"),
                Some(path) => {
                    let inner = shlex::split(&stage::read_text(&path)?.replace('\r', ""));
                    all.extend(self.expand(
                        inner.with_context(|| format!("a quote in {word} is not closed"))?,
                        depth + 1,
                    )?);
                }
                None => all.push(word),
            }
        }
        Ok(all)
    }
}
