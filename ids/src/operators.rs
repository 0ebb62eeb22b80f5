//! The database of basic operators: phrases with holes, and the code for each target.

use crate::library::{Foreign, Import};
use crate::source::{At, Located};
use crate::tree::{Item, Parameter, Phrase};
use crate::types::Type;
use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;
use toml::Spanned;

const VERSION: i64 = 1;
const BUILT_IN: [&str; 15] = [
    include_str!("../data/frames.toml"),
    include_str!("../data/basic.toml"),
    include_str!("../data/random.toml"),
    include_str!("../data/math.toml"),
    include_str!("../data/opencl.toml"),
    include_str!("../data/threads.toml"),
    include_str!("../data/pointers.toml"),
    include_str!("../data/records.toml"),
    include_str!("../data/unsigned.toml"),
    include_str!("../data/libc/printf.toml"),
    include_str!("../data/libc/scanf.toml"),
    include_str!("../data/libc/stdlib.toml"),
    include_str!("../data/libc/string.toml"),
    include_str!("../data/libc/math.toml"),
    include_str!("../data/libc/time.toml"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Target {
    C,
    #[value(name = "c++", alias = "cpp")]
    Cpp,
    Java,
    /// The kernels, in OpenCL C
    Opencl,
    /// The kernels, in CUDA
    Cuda,
}

impl Target {
    pub const ALL: [Target; 5] = [Target::C, Target::Cpp, Target::Java, Target::Opencl, Target::Cuda];

    pub fn name(self) -> &'static str {
        ["c", "c++", "java", "opencl", "cuda"][self as usize]
    }

    pub fn is_device(self) -> bool {
        matches!(self, Target::Opencl | Target::Cuda)
    }

    /// Whether C's pointers, lists and library are translated for it.
    pub fn is_lowered(self) -> bool {
        matches!(self, Target::Cpp | Target::Java)
    }

    pub(crate) fn lacks<T>(self, what: &str, at: At) -> Located<T> {
        at.fail(format!("{what} has no mapping for the target {}", self.name()))
    }
}

/// By the names of targets, with spaces between them.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Code(BTreeMap<String, Spanned<String>>);

impl Code {
    pub fn of(&self, target: Target) -> Option<&str> {
        self.0
            .iter()
            .find(|(names, _)| names.split(' ').any(|it| it == target.name()))
            .map(|it| it.1.get_ref().as_str())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Hole {
    Number,
    Integer,
    /// A number or a text.
    Value,
    /// A number that the operator may change.
    Variable,
    /// One of the type of the first hole.
    LikeFirst,
    Array,
    /// An array of one dimension.
    Vector,
    /// An integer, or a list of up to three.
    Sizes,
    Any,
    /// A variable that it sets, and declares if need be.
    New(Type),
    Kernel,
    NewKernel,
    /// A kernel, whose parameters take the variables of their names.
    KernelCall,
    Typed(Type),
}

#[derive(Clone, Debug)]
pub struct Operator {
    pub phrase: Phrase<Parameter>,
    /// Each with whether it takes a list.
    pub holes: Vec<(String, Hole, bool)>,
    pub entry: Entry,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    phrase: Spanned<String>,
    /// Other wordings.
    #[serde(default)]
    also: Vec<Spanned<String>>,
    #[serde(default)]
    holes: BTreeMap<String, String>,
    /// A type, `common` for that of its holes, or `wait` for a condition whose code does the waiting.
    pub result: Option<String>,
    /// It makes a scheme a kernel.
    #[serde(default)]
    pub device: bool,
    #[serde(default)]
    pub needs: Vec<String>,
    pub code: Code,
}

/// Code that stands once at the top of a program.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Support {
    #[serde(default)]
    pub needs: Vec<String>,
    #[serde(default)]
    pub flags: Vec<String>,
    pub code: Code,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Handle {
    /// The type that a subscript gives.
    pub element: Option<String>,
    #[serde(default)]
    pub needs: Vec<String>,
    pub code: Code,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: i64,
    #[serde(default)]
    operator: Vec<Entry>,
    #[serde(default)]
    support: BTreeMap<String, Support>,
    #[serde(default, rename = "type")]
    types: BTreeMap<String, Handle>,
    #[serde(default)]
    frame: BTreeMap<String, Code>,
    #[serde(default)]
    import: Vec<Import>,
    #[serde(default)]
    foreign: BTreeMap<String, Foreign>,
}

#[derive(Clone, Debug, Default)]
pub struct Database {
    pub operators: Vec<Operator>,
    pub support: BTreeMap<String, Support>,
    pub types: BTreeMap<String, Handle>,
    /// The code around schemes, threads and waits, and for what a target has no operator for.
    pub frames: BTreeMap<String, Code>,
    pub imports: Vec<Import>,
    pub foreign: BTreeMap<String, Foreign>,
}

impl Database {
    pub fn built_in() -> Database {
        let mut database = Database::default();
        for text in BUILT_IN.iter() {
            database.add("built in", text).expect("the built-in operators are valid");
        }
        database
    }

    pub fn read(&mut self, path: &Path) -> Result<()> {
        self.add(&path.display().to_string(), &stage::read_text(path)?)
    }

    pub fn find(&self, key: &str) -> Option<usize> {
        self.operators.iter().position(|it| it.phrase.key().to_lowercase() == key.to_lowercase())
    }

    fn add(&mut self, name: &str, text: &str) -> Result<()> {
        let located = |offset: usize, message: &str| {
            anyhow!("{name}:{}: {message}", text[..offset].matches('\n').count() + 1)
        };
        let version = text.parse::<toml::Table>().ok().and_then(|table| table.get("version")?.as_integer());
        if let Some(version) = version.filter(|it| *it != VERSION) {
            bail!("{name} has version {version}, and this ids reads version {VERSION}");
        }
        let file: File = toml::from_str(text)
            .map_err(|error| located(error.span().map_or(0, |it| it.start), error.message()))?;
        let codes = file.operator.iter().map(|it| &it.code).chain(file.support.values().map(|it| &it.code));
        for (targets, code) in codes
            .chain(file.types.values().map(|it| &it.code))
            .chain(file.frame.values())
            .chain(file.import.iter().map(|it| &it.code))
            .flat_map(|it| &it.0)
        {
            if let Some(other) =
                targets.split(' ').find(|it| Target::ALL.iter().all(|known| known.name() != *it))
            {
                return Err(located(
                    code.span().start,
                    &format!("`{other}` is none of c, c++, java, opencl and cuda"),
                ));
            }
        }
        self.support.extend(file.support);
        self.types.extend(file.types);
        self.frames.extend(file.frame);
        self.imports.extend(file.import);
        self.foreign.extend(file.foreign);
        for entry in &file.operator {
            for wording in [&entry.phrase].into_iter().chain(&entry.also) {
                let operator = self
                    .operator(wording.get_ref(), entry)
                    .map_err(|why| located(wording.span().start, &why))?;
                self.insert(operator);
            }
        }
        Ok(())
    }

    /// A second entry for a phrase keeps the first one's code for the targets that it leaves out.
    fn insert(&mut self, mut operator: Operator) {
        let Some(at) = self.find(&operator.phrase.key()) else { return self.operators.push(operator) };
        let old = &self.operators[at].entry;
        let new = &mut operator.entry;
        for (targets, code) in &old.code.0 {
            let is_left = |it: &&str| new.code.0.keys().all(|own| own.split(' ').all(|own| own != *it));
            let left = targets.split(' ').filter(is_left).collect::<Vec<_>>().join(" ");
            new.code.0.insert(left, code.clone());
        }
        new.needs.extend(old.needs.iter().cloned());
        self.operators[at] = operator;
    }

    /// Reads one entry of the database. The error says what is wrong with it.
    fn operator(&self, wording: &str, entry: &Entry) -> Result<Operator, String> {
        let heading = crate::Source::new("", &format!("\"{}\" ====", wording.replace("...", "")));
        let Some(Item::Scheme(scheme)) =
            crate::parse::document(&heading.text, 0).ok().and_then(|mut it| it.pop())
        else {
            return Err(
                "a phrase starts with a word, and has the names of its holes in parentheses".to_owned()
            );
        };
        let known = |name: &str| match Type::named(name) {
            Type::Named(name) if !self.types.contains_key(&name) => {
                Err(format!("`{name}` is no type, and no kind of hole"))
            }
            ty => Ok(ty),
        };
        let hole = |it: &Parameter| {
            let kind = match entry.holes.get(&it.name).map_or("number", String::as_str) {
                "number" => Hole::Number,
                "integer" => Hole::Integer,
                "value" => Hole::Value,
                "variable" => Hole::Variable,
                "array" => Hole::Array,
                "variable like the first" => Hole::LikeFirst,
                "vector" => Hole::Vector,
                "sizes" => Hole::Sizes,
                "any" => Hole::Any,
                "kernel" => Hole::Kernel,
                "new kernel" => Hole::NewKernel,
                "kernel call" => Hole::KernelCall,
                other => other
                    .strip_prefix("new ")
                    .map_or_else(|| known(other).map(Hole::Typed), |it| known(it).map(Hole::New))?,
            };
            Ok((it.name.clone(), kind, wording.contains(&format!("({}...)", it.name))))
        };
        let holes = scheme.heading.holes().into_iter().map(hole).collect::<Result<Vec<_>, String>>()?;
        if let Some(stray) = entry.holes.keys().find(|name| holes.iter().all(|it| it.0 != **name)) {
            return Err(format!("the phrase has no hole `{stray}`"));
        }
        if let Some(missing) = entry.needs.iter().find(|it| !self.support.contains_key(*it)) {
            return Err(format!("there is no [support.{missing}]"));
        }
        entry
            .result
            .iter()
            .filter(|it| !["common", "wait"].contains(&it.as_str()))
            .try_for_each(|it| known(it).map(drop))?;
        for (targets, code) in &entry.code.0 {
            minijinja::Environment::new()
                .template_from_str(code.get_ref())
                .map_err(|error| format!("the code for {targets}: {error}"))?;
        }
        Ok(Operator { phrase: scheme.heading, holes, entry: entry.clone() })
    }
}

impl Operator {
    pub fn text(&self) -> String {
        let is_list = |name: &str| self.holes.iter().any(|it| it.0 == name && it.2);
        self.phrase.text(&mut |it| it.name.clone() + if is_list(&it.name) { "..." } else { "" })
    }

    pub fn waits(&self) -> bool {
        self.entry.result.as_deref() == Some("wait")
    }
}
