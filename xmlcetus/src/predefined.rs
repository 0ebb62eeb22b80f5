//! Macros that both gcc and libclang predefine, each with a value of its own.

use crate::compiler::Compiler;
use ctree::{FileId, Position, SourceFile, Table, Unit};

/// The starts of their names. No system header chooses its syntax by these, as it does by `__GNUC__`.
const ADOPTED: [&str; 5] =
    ["__VERSION__", "__BIGGEST_ALIGNMENT__", "__STDC_HOSTED__", "__INT_FAST", "__UINT_FAST"];

/// libclang's arguments that give them the compiler's values. Few units name one, and the others need none.
pub fn adopted(files: &Table<FileId, SourceFile>, flags: &[String], compiler: &Compiler) -> Vec<String> {
    adopted_in(&Vec::from_iter(files.iter().map(|(_, file)| file.text())), flags, compiler)
}

pub fn adopted_in(texts: &[&[u8]], flags: &[String], compiler: &Compiler) -> Vec<String> {
    let names_one =
        |text: &[u8]| ADOPTED.iter().any(|name| memchr::memmem::find(text, name.as_bytes()).is_some());
    if !flags.iter().map(String::as_bytes).chain(texts.iter().copied()).any(names_one) {
        return Vec::new();
    }
    let definitions = compiler.definitions().unwrap_or_default();
    definitions
        .lines()
        .filter_map(|line| line.strip_prefix("#define ")?.split_once(' '))
        .filter(|(name, _)| ADOPTED.iter().any(|start| name.starts_with(start)))
        .flat_map(|(name, value)| [format!("-U{name}"), format!("-D{name}={value}")])
        .collect()
}

/// Without a C library each compiler has its own `<stdint.h>`, and clang's ignores the macros.
pub fn first_freestanding_type(unit: &Unit) -> Option<Position> {
    unit.flags.iter().find(|flag| *flag == "-ffreestanding")?;
    first_mention(&unit.files, &["int_fast", "INT_FAST"])
}

fn first_mention(files: &Table<FileId, SourceFile>, words: &[&str]) -> Option<Position> {
    files.iter().find_map(|(file, source)| {
        let offset =
            words.iter().filter_map(|word| memchr::memmem::find(source.text(), word.as_bytes())).min()?;
        Some(Position { file, offset: offset as u32 })
    })
}
