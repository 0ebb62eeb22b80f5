//! Loop programs that are free of undefined behaviour by construction.
//!
//! Every subscript comes with the range of its values, and each array is made as large as those need.
//! Integers that may overflow are unsigned. In the text, `@` stands for the program's prefix, and `T` for
//! the type of its values.

mod configured;
mod files;
mod frame;
mod idioms;
mod loops;
mod places;
mod recursive;
mod settings;
mod staged;
mod statements;
mod storage;
mod values;
mod whole;
mod workspaces;

use crate::tape::Tape;
pub use files::Files;
use places::Array;
use settings::Setting;
pub use settings::{Change, REBUILDS};
pub use staged::{FATAL_INPUT, HEADERS};
use std::collections::BTreeMap;
pub use storage::Storage;
use whole::Whole;

#[derive(Clone, Copy, Default)]
pub struct Style {
    pub storage: Storage,
    /// It has several files, and settings that a rebuild changes.
    pub is_project: bool,
    /// Its loop reads, prints and may be left early. The other styles do not apply to it.
    pub has_stages: bool,
    /// Its work is in a recursion. The other styles do not apply to it either.
    pub is_recursive: bool,
}

#[derive(Clone)]
pub struct Program {
    /// The prefix of its names.
    pub name: String,
    /// They define `NAME_run(int input)`.
    pub files: Files,
    /// What each rebuild changes. It is empty unless the program is a project.
    pub changes: Vec<Vec<Change>>,
    /// Its floating-point sums are of small whole numbers, so that their order does not matter.
    pub has_exact_sums: bool,
    pub has_stages: bool,
    pub choices: Vec<u16>,
}

impl Program {
    pub fn length(&self) -> usize {
        self.files.main.len() + self.files.header.len() + self.files.other.len()
    }
}

/// Most stages take only some kinds of loop, which an even mix would seldom give.
#[derive(Clone, Copy, PartialEq)]
enum Flavour {
    /// Perfectly regular nests.
    Affine,
    /// Scalars, reductions and calls.
    General,
    /// Index arrays and early exits too.
    Irregular,
}

/// The variable of a loop around the current statement.
#[derive(Clone)]
struct Index {
    value: Whole,
    /// What it stays below, as a variable.
    end: Option<&'static str>,
    /// A second variable that the loop steps.
    induction: Option<Whole>,
    may_continue: bool,
    number: usize,
}

struct Generator {
    tape: Tape,
    style: Style,
    flavour: Flavour,
    value_type: &'static str,
    index_type: &'static str,
    /// How those two are written.
    value_name: String,
    index_name: String,
    /// The most that `n` and `m` are.
    size: i64,
    /// The percentage of accesses that stray from an array's usual subscript.
    hazard: usize,
    body: String,
    indent: usize,
    indices: Vec<Index>,
    loops: usize,
    written: Vec<Array>,
    read: Vec<Array>,
    /// The usual subscripts of a written array in a loop.
    homes: BTreeMap<(Array, usize), Vec<Whole>>,
    /// The scalars and scratch elements that this iteration has set.
    fresh: Vec<String>,
    /// The largest subscript of each dimension.
    extents: BTreeMap<(&'static str, usize), i64>,
    /// How each dimension is written.
    dimensions: BTreeMap<(&'static str, usize), String>,
    settings: Vec<Setting>,
    /// Functions that were made for one call.
    callees: Vec<String>,
}

pub fn program(name: &str, mut tape: Tape, style: Style) -> Program {
    if style.has_stages {
        return staged::program(name, tape);
    }
    if style.is_recursive {
        return recursive::program(name, tape);
    }
    let flavour = tape.pick(&[Flavour::Affine, Flavour::General, Flavour::General, Flavour::Irregular]);
    let value_types =
        ["double", "double", "double", "float", "int", "int", "unsigned", "long", "short", "unsigned char"];
    let index_types = ["int", "int", "int", "int", "int", "long", "unsigned", "size_t", "short"];
    let mut generator = Generator {
        style,
        flavour,
        value_type: tape.pick(&value_types),
        index_type: tape.pick(&index_types),
        value_name: String::new(),
        index_name: String::new(),
        // Tiles and register blocks show their faults only in larger nests.
        size: if flavour == Flavour::Affine && tape.chance(40) { 70 } else { 18 },
        hazard: tape.pick(&[0, 10, 10, 25, 50]),
        tape,
        body: String::new(),
        indent: 1,
        indices: Vec::new(),
        loops: 0,
        written: Vec::new(),
        read: Vec::new(),
        homes: BTreeMap::new(),
        fresh: Vec::new(),
        extents: BTreeMap::new(),
        dimensions: BTreeMap::new(),
        settings: Vec::new(),
        callees: Vec::new(),
    };
    generator.value_name = generator.value_name();
    generator.index_name = generator.index_name();
    for _ in 0..=generator.tape.weighted(&[40, 5, 1]) {
        generator.nest();
    }
    let parts = generator.frame();
    let files = generator.files(parts);
    let named = |text: &str| {
        let typed = pieces(text).map(|word| if word == "T" { &generator.value_name } else { word });
        String::from_iter(typed).replace('@', &format!("{name}_"))
    };
    Program {
        name: name.to_owned(),
        files: Files { main: named(&files.main), header: named(&files.header), other: named(&files.other) },
        changes: generator.changes(named),
        has_exact_sums: !generator.is_real(),
        has_stages: false,
        choices: generator.tape.into_choices(),
    }
}

/// It names one of the program's variables, functions or structs. Settings start with `@K`.
fn is_own_name(word: &&str) -> bool {
    word.starts_with('@') && !word.starts_with("@K")
}

/// Words, and what stands between them.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || b"_@".contains(byte);
    text.as_bytes()
        .chunk_by(move |a, b| is_letter(a) == is_letter(b))
        .filter_map(|it| str::from_utf8(it).ok())
}

impl Generator {
    /// The other types are those for which the same expressions have no undefined behaviour.
    fn value_name(&mut self) -> String {
        if !self.configures(35) {
            return self.value_type.to_owned();
        }
        let others: &[&str] = if self.is_real() {
            &["double", "float"]
        } else {
            &["int", "unsigned", "short", "unsigned char"]
        };
        self.type_setting(self.value_type, others)
    }

    fn index_name(&mut self) -> String {
        if !self.configures(15) {
            return self.index_type.to_owned();
        }
        let others: &[&str] =
            if self.has_unsigned_indices() { &["unsigned", "size_t"] } else { &["int", "long"] };
        self.type_setting(self.index_type, others)
    }

    fn changes(&self, named: impl Fn(&str) -> String) -> Vec<Vec<Change>> {
        let mut rebuilds = vec![Vec::new(); if self.style.is_project { REBUILDS } else { 0 }];
        for (number, changes) in rebuilds.iter_mut().enumerate() {
            for setting in self.settings.iter().filter(|it| it.is_changed_in[number]) {
                changes.push(match &setting.change {
                    Change::Define(definition) => Change::Define(named(definition)),
                    Change::Edit(old, new) => Change::Edit(named(old), named(new)),
                });
            }
        }
        rebuilds
    }

    fn is_real(&self) -> bool {
        matches!(self.value_type, "double" | "float")
    }

    fn has_unsigned_indices(&self) -> bool {
        matches!(self.index_type, "unsigned" | "size_t")
    }

    /// One of three figures, for the affine, the general and the irregular flavour.
    fn by_flavour(&self, figures: [usize; 3]) -> usize {
        figures[self.flavour as usize]
    }

    fn choose(&mut self, weights: &[[usize; 3]]) -> usize {
        let weights = Vec::from_iter(weights.iter().map(|it| self.by_flavour(*it)));
        self.tape.weighted(&weights)
    }

    fn strays(&mut self) -> bool {
        self.tape.chance(self.hazard)
    }

    fn line(&mut self, text: &str) {
        self.indent -= usize::from(text.starts_with('}'));
        self.body += &format!("{}{text}\n", "    ".repeat(self.indent));
        self.indent += usize::from(text.ends_with('{'));
    }
}
