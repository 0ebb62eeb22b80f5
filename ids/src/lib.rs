//! Algorithm schemes in the notation of Glushkov's system of algorithmic algebra.
//!
//! [`parse`] and [`print`] go between text and trees. [`check`] gives a tree its meaning, with the
//! [`operators`], and [`generate`] writes it in a target language. For C++ and Java, [`lower`] first rewrites
//! C's pointers, and the [`library`] maps its functions. [`from_c`] goes the other way.

mod check;
mod cli;
mod design;
mod from_c;
mod generate;
mod library;
mod lower;
mod operators;
mod parse;
mod precedence;
mod print;
#[cfg(test)]
mod round_trip;
mod source;
mod strings;
mod tree;
mod types;

pub use cli::main;
pub use generate::{Generated, Settings};
pub use operators::Target;
use source::{Fault, Source};

use anyhow::Result;
use operators::Database;
use std::path::{Path, PathBuf};
use tree::Item;

/// Schemes from one or more files, and the operators that they may use.
pub struct Program {
    sources: Vec<Source>,
    items: Vec<Item>,
    database: Database,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
}

impl Program {
    pub fn read(schemes: &[PathBuf], operators: &[PathBuf]) -> Result<Program> {
        Program::of(schemes.iter().map(|it| Source::read(it)).collect::<Result<_>>()?, operators)
    }

    fn of(sources: Vec<Source>, operators: &[PathBuf]) -> Result<Program> {
        let mut items = Vec::new();
        let mut operators = operators.to_vec();
        for (number, source) in sources.iter().enumerate() {
            for item in parse::document(&source.text, number).map_err(|fault| source.quote(&fault))? {
                if let Item::Operators(file, _) = &item {
                    operators.push(Path::new(&source.path).with_file_name("").join(file));
                }
                items.push(item);
            }
        }
        let mut database = Database::built_in();
        operators.iter().try_for_each(|file| database.read(file))?;
        let files = sources.iter().map(|it| PathBuf::from(&it.path)).chain(operators).collect();
        Ok(Program { sources, items, database, files })
    }

    fn quote(&self, fault: Fault) -> anyhow::Error {
        self.sources[fault.at.file].quote(&fault)
    }

    pub fn generate(&self, settings: &Settings) -> Result<Generated> {
        generate::generate(&self.items, &self.database, &self.sources, settings).map_err(|it| self.quote(it))
    }
}

impl Settings {
    pub fn new(target: Target) -> Settings {
        Settings { target, entry: None, class: "Main".to_owned(), marks_lines: false }
    }
}
