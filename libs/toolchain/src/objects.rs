//! Object files that the builds of one command share. Most of a program's files are the same in all of its trials.
//!
//! An object is known by its preprocessed text and by the flags that shape the code, wherever its source lay.

use crate::{Compiler, Flag, Flags};
use anyhow::Result;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

/// Tells a stage the folder.
pub(crate) const VARIABLE: &str = "BFCA_OBJECTS";
/// With these, a compilation reads or writes further files.
const WITH_OTHER_FILES: [&str; 9] = [
    "-M",
    "-Wp,",
    "-Wa,",
    "-fprofile",
    "-ftest-coverage",
    "-fstack-usage",
    "-fdump",
    "-gsplit",
    "-save-temps",
];
/// With these, the object says where its code came from.
const WITH_PLACES: [&str; 2] = ["-g", "-fsanitize"];

static FOLDER: RwLock<Option<PathBuf>> = RwLock::new(None);

/// While it lives, this process and its stages reuse objects.
pub struct SharedObjects(#[expect(dead_code, reason = "dropping it removes the objects")] tempfile::TempDir);

impl SharedObjects {
    pub fn new() -> Result<SharedObjects> {
        let folder = crate::scratch_folder()?;
        *FOLDER.write().unwrap_or_else(PoisonError::into_inner) = Some(std::path::absolute(folder.path())?);
        Ok(SharedObjects(folder))
    }
}

impl Drop for SharedObjects {
    fn drop(&mut self) {
        *FOLDER.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

pub(crate) fn folder() -> Option<PathBuf> {
    let own = FOLDER.read().unwrap_or_else(PoisonError::into_inner).clone();
    own.or_else(|| std::env::var_os(VARIABLE).map(PathBuf::from))
}

/// Where the object of this compilation is kept. `None` if it cannot be shared.
pub(crate) fn place_of(compiler: &Compiler, source: &Path, flags: &Flags) -> Option<PathBuf> {
    let folder = folder()?;
    let all = compiler.own_flags().then(flags);
    if WITH_OTHER_FILES.iter().any(|it| all.has(it)) || all.has("--") || all.has("@") {
        return None;
    }
    let has_places = WITH_PLACES.iter().any(|it| all.has(it));
    let preprocessed = tempfile::NamedTempFile::new_in(&folder).ok()?;
    let more = ["-E", "-w"].into_iter().chain((!has_places).then_some("-P"));
    compiler
        .run(&[source.to_owned()], &flags.filter(|it| it.name() != "-c").with(more), preprocessed.path())
        .ok()?;
    let text = stage::read_text(preprocessed.path()).ok()?;
    if !has_places && (text.contains("__builtin_FILE") || text.contains("__builtin_LINE")) {
        return None;
    }
    let mut hasher = DefaultHasher::new();
    (compiler.command(), fs::read(preprocessed.path()).ok()?).hash(&mut hasher);
    let shaping = Vec::from_iter(flags.iter().filter(|flag| shapes_code(flag, has_places)));
    // Of a flag that is given twice, the last one counts.
    for (at, flag) in shaping.iter().enumerate() {
        if !shaping[at + 1..].contains(flag) {
            flag.hash(&mut hasher);
        }
    }
    Some(folder.join(format!("{:016x}.o", hasher.finish())))
}

fn shapes_code(flag: &Flag, has_places: bool) -> bool {
    let name = flag.name();
    let is_warning = name == "-w" || name.starts_with("-W") && name != "-Wwrite-strings";
    !flag.is_for_preprocessor()
        && !is_warning
        && name != "-c"
        && (has_places || !name.contains("-prefix-map="))
}
