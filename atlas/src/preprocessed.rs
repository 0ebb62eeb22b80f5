//! Finding `speculative(...)` directives in preprocessed C.

use regex::bytes::Regex;
use std::sync::LazyLock;

static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*#\s*pragma\s+omp\b.*[\s,)]speculative\s*\("));
static LINE_MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^#(?:line)? (\d+) "((?-u:.)*)""#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The text with those directives blanked out, and the `FILE:LINE` of each.
pub fn remove_directives(preprocessed: &[u8]) -> (Vec<u8>, Vec<String>) {
    let mut kept = Vec::new();
    let mut places = Vec::new();
    let mut file = String::new();
    let mut next_line = 1u64;
    for line in preprocessed.split_inclusive(|&byte| byte == b'\n') {
        if DIRECTIVE.is_match(line) {
            places.push(format!("{file}:{next_line}"));
            kept.push(b'\n');
        } else {
            kept.extend(line);
        }
        next_line += 1;
        if let Some(marker) = LINE_MARKER.captures(line) {
            next_line = String::from_utf8_lossy(&marker[1]).parse().unwrap_or(next_line);
            file = String::from_utf8_lossy(&marker[2]).into_owned();
        }
    }
    (kept, places)
}
