//! Unified diffs.

use super::Change;
use similar::{Algorithm, ChangeTag};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const CONTEXT_LINES: usize = 3;

/// Without git's own header, since git then reads its paths from the working folder, as `patch -p1` does.
pub fn of(change: &Change, path: &Path) -> Vec<u8> {
    let [old, new] = [("a", &change.old), ("b", &change.new)].map(|(side, text)| match text {
        Some(text) => (spelled(&Path::new(side).join(path)), &text[..]),
        None => ("/dev/null".to_owned(), &[][..]),
    });
    [format!("--- {}\n+++ {}\n", old.0, new.0).into_bytes(), hunks(old.1, new.1)].concat()
}

pub fn hunks(old: &[u8], new: &[u8]) -> Vec<u8> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n')));
    let mut text = Vec::new();
    for hunk in
        similar::group_diff_ops(similar::capture_diff_slices(Algorithm::Myers, &old, &new), CONTEXT_LINES)
    {
        let changes = || hunk.iter().flat_map(|operation| operation.iter_changes(&old, &new));
        let range = |absent: ChangeTag, start: usize| match changes().filter(|it| it.tag() != absent).count()
        {
            0 => format!("{start},0"),
            count => format!("{},{count}", start + 1),
        };
        let before = range(ChangeTag::Insert, hunk[0].old_range().start);
        let after = range(ChangeTag::Delete, hunk[0].new_range().start);
        text.extend(format!("@@ -{before} +{after} @@\n").bytes());
        for change in changes() {
            text.extend(change.tag().to_string().bytes().chain(change.value().iter().copied()));
            if !change.value().ends_with(b"\n") {
                text.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
    text
}

/// A name with a space ends at a tab, and one with stranger characters is a C string.
fn spelled(path: &Path) -> String {
    let bytes = path.as_os_str().as_bytes();
    let is_strange = |byte: &u8| byte.is_ascii_control() || b"\"\\".contains(byte);
    match path.to_str() {
        Some(name) if !bytes.iter().any(is_strange) => {
            [name, if name.contains(' ') { "\t" } else { "" }].concat()
        }
        _ => {
            let escaped = |byte: &u8| {
                if is_strange(byte) || !byte.is_ascii() {
                    format!("\\{byte:03o}")
                } else {
                    char::from(*byte).to_string()
                }
            };
            format!("\"{}\"", String::from_iter(bytes.iter().map(escaped)))
        }
    }
}
