//! An output that the user has not named replaces only a file that BFCA wrote.
//!
//! Such a file is known by what it holds, so that those of earlier releases are too.

use crate::results;
use anyhow::{Context, Result, bail};
use regex::bytes::Regex;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::sync::LazyLock;

/// Follows the executable's last section, where no loader looks.
const SIGNATURE: &[u8] = b"\nbuilt by bfca\n";
const HEAD_BYTES: u64 = 4096;

static DOCUMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?s-u)<Program\s[^>]*version=[^>]*>.*<Unit\s[^>]*path=|<Program\s[^>]*version=[^>]*>\s*<Run\s",
    )
    .expect("the pattern is valid")
});
static THREADS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"GOMP_parallel|__kmpc_fork_call|ATLAS_STATS|LOOPRIPPER_STATS").expect("the pattern is valid")
});

/// `option` is the one by which the user can choose the name.
pub fn refuse_to_replace(path: &Path, option: &str, is_ours: impl FnOnce(&Path) -> bool) -> Result<()> {
    let Ok(about) = fs::metadata(path) else { return Ok(()) };
    let is_empty = about.len() == 0 || fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
    if !is_empty && !is_ours(path) {
        bail!(
            "{} was not written by bfca, and will not be replaced; move it, or name the output with {option}",
            path.display()
        );
    }
    Ok(())
}

fn head(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    head
}

pub fn is_document(path: &Path) -> bool {
    DOCUMENT.is_match(&head(path))
}

pub fn is_baseline(path: &Path) -> bool {
    let text = stage::decode(&head(path));
    text.contains(r#""version""#) && text.contains(r#""loops""#)
}

/// C with a rewritten loop, or else the unchanged text of a file in `document`.
pub fn is_rewritten_c(path: &Path, document: &Path) -> bool {
    let Ok(text) = fs::read(path) else { return false };
    let is_rewritten =
        String::from_utf8_lossy(&text).split("/* bfca: ").skip(1).any(|it| !it.starts_with("skip"));
    let is_its_text = |program: ctree::Program| {
        sirius::render(&program).is_ok_and(|files| files.iter().any(|file| file.bytes == text))
    };
    is_rewritten || crate::inputs::read_document(document).is_ok_and(is_its_text)
}

pub fn sign_executable(path: &Path) -> Result<()> {
    let signed = File::options().append(true).open(path).and_then(|mut file| file.write_all(SIGNATURE));
    signed.with_context(|| format!("cannot write {}", path.display()))
}

/// One without a signature is ours if the last summary says so, or if it has threads that its source does not.
pub fn is_executable_of(path: &Path, program: &ctree::Program) -> bool {
    if !head(path).starts_with(b"\x7fELF") {
        return false;
    }
    let bytes = fs::read(path).unwrap_or_default();
    let has = |text: &[u8], word: &[u8]| text.windows(word.len().max(1)).any(|it| it == word);
    let is_plain_source = |unit: &ctree::Unit| {
        let name = Path::new(unit.path()).file_name().unwrap_or_default().as_encoded_bytes();
        has(&bytes, name) && !unit.files.iter().any(|(_, file)| has(file.text(), b"pragma omp"))
    };
    bytes.ends_with(SIGNATURE)
        || is_in_summary(path)
        || THREADS.is_match(&bytes) && program.units.iter().all(is_plain_source)
}

fn is_in_summary(path: &Path) -> bool {
    let summary = Path::new(results::FOLDER).join(results::SUMMARY);
    let time = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    let text = fs::read_to_string(&summary).unwrap_or_default();
    [".", ","].iter().any(|end| text.contains(&format!("Wrote {}{end} ", path.display())))
        && time(path) <= time(&summary)
}
