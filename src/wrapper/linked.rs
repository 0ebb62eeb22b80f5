//! The objects and libraries on a linker's line.

use super::stamp::Stamp;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};
use std::path::{Path, PathBuf};
use toolchain::{Flag, Flags};

pub struct Input {
    pub path: PathBuf,
    pub is_archive: bool,
    /// In their order. Any other file is its only member.
    pub members: Vec<Member>,
}

pub struct Member {
    pub name: String,
    pub bytes: Vec<u8>,
    pub stamp: Option<Stamp>,
}

impl Input {
    /// `None` for an option, and for a library of the system's.
    pub fn of(line: &Flags, flag: &Flag) -> Option<Input> {
        let path = match flag.value_of("-l") {
            Some(name) => library_named(line, name)?,
            None if flag.name().starts_with('-') => return None,
            None => PathBuf::from(flag.name()),
        };
        let bytes = std::fs::read(&path).ok()?;
        let member = |name: &[u8], bytes: &[u8]| Member {
            name: stage::decode(name),
            bytes: bytes.to_vec(),
            stamp: Stamp::of(bytes),
        };
        let Ok(archive) = ArchiveFile::parse(&*bytes) else {
            return Some(Input { path, is_archive: false, members: vec![member(b"", &bytes)] });
        };
        let members =
            archive.members().flatten().map(|it| member(it.name(), it.data(&*bytes).unwrap_or_default()));
        Some(Input { members: members.collect(), path, is_archive: true })
    }
}

impl Member {
    /// The external names that it defines. `None` if they cannot be read.
    pub fn definitions(&self) -> Option<Vec<String>> {
        // The C library's own files include linker scripts.
        if self.bytes.starts_with(b"/* GNU ld script") {
            return Some(Vec::new());
        }
        let file = object::File::parse(&*self.bytes).ok()?;
        let defined =
            file.symbols().chain(file.dynamic_symbols()).filter(|it| it.is_global() && !it.is_undefined());
        let names = Vec::from_iter(defined.filter_map(|it| Some(it.name().ok()?.to_owned())));
        (!names.iter().any(|it| it == "__gnu_lto_slim")).then_some(names)
    }
}

/// As the linker finds it in the folders of `-L`.
fn library_named(line: &Flags, name: &str) -> Option<PathBuf> {
    let is_static = line.has("-static") || line.arguments().any(|it| it.contains("-Bstatic"));
    let kinds: &[&str] = if is_static { &["a"] } else { &["so", "a"] };
    let folders = line.iter().filter_map(|flag| flag.value_of("-L"));
    let mut files = folders
        .flat_map(|folder| kinds.iter().map(move |kind| Path::new(folder).join(format!("lib{name}.{kind}"))));
    files.find(|it| it.is_file())
}
