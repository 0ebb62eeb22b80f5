//! Recognises C++ in a file whose name says that it is C.

use anyhow::{Error, anyhow};

/// The usual ones of the standard library. Those for C's own headers are found by their form.
const HEADERS: &str = "algorithm array atomic bitset chrono complex deque exception filesystem fstream functional \
    iomanip iosfwd iostream istream iterator limits list map memory mutex new numeric optional ostream queue random \
    set sstream stack stdexcept string string_view thread tuple type_traits unordered_map unordered_set utility \
    valarray variant vector bits/stdc++.h";
const OF_C: &str =
    "assert ctype errno float inttypes limits math signal stdarg stddef stdint stdio stdlib string time";

/// In place of an error for a header that is missing because only C++ has it.
pub fn explain(error: Error) -> Error {
    let message = format!("{error:#}");
    let missing =
        message.lines().find_map(|line| line.strip_suffix("' file not found")?.split_once(": error: '"));
    match missing.filter(|(_, header)| is_header(header)) {
        Some((place, header)) => anyhow!("{place}: <{header}> is a C++ header, and BFCA reads only C"),
        None => error,
    }
}

fn is_header(name: &str) -> bool {
    let is_among = |list: &str, name: &str| list.split(' ').any(|it| it == name);
    is_among(HEADERS, name) || name.strip_prefix('c').is_some_and(|rest| is_among(OF_C, rest))
}
