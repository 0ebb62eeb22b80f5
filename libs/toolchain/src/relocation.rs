//! Changes absolute paths in text to others.

use regex::bytes::{Captures, Regex};
use std::path::PathBuf;

/// How a space in a path is written: plainly, for make or a shell, and for Ninja.
const SPACES: [&str; 3] = [" ", "\\ ", "$ "];

#[derive(Debug)]
pub struct Relocation {
    moves: Vec<(String, String)>,
    pattern: Regex,
}

impl Relocation {
    /// `moves` are at least one, each a path with what it becomes.
    pub fn new(moves: &[(PathBuf, PathBuf)]) -> Relocation {
        let spelled = |path: &PathBuf, space| path.to_string_lossy().replace(' ', space);
        let mut moves = Vec::from_iter(
            moves
                .iter()
                .flat_map(|(from, to)| SPACES.map(|space| (spelled(from, space), spelled(to, space)))),
        );
        moves.sort_by_key(|(from, _)| std::cmp::Reverse(from.len()));
        let pattern = Vec::from_iter(moves.iter().map(|(from, _)| regex::escape(from))).join("|");
        Relocation { pattern: Regex::new(&pattern).expect("it is escaped"), moves }
    }

    pub fn apply(&self, text: &[u8]) -> Vec<u8> {
        let is_in_name =
            |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+.".contains(byte) || !byte.is_ascii();
        let moved = self.pattern.replace_all(text, |found: &Captures| {
            let found = found.get_match();
            // An option such as -I may come before a path, but no part of a longer path may.
            let before = text[..found.start()].iter().rev().find(|byte| !is_in_name(byte));
            let is_whole = before != Some(&b'/') && !text.get(found.end()).is_some_and(is_in_name);
            let to = self.moves.iter().find(|(from, _)| is_whole && from.as_bytes() == found.as_bytes());
            to.map_or(found.as_bytes(), |(_, to)| to.as_bytes()).to_vec()
        });
        moved.into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_move() {
        let moves = [("/my work".into(), "/copy".into()), ("/usr/bin/cc".into(), "/own/cc".into())];
        let text = "/usr/bin/ccache /usr/bin/cc -I/my\\ work/inc \"/my work\" /my works /x/usr/bin/cc";
        assert_eq!(
            String::from_utf8_lossy(&Relocation::new(&moves).apply(text.as_bytes())),
            "/usr/bin/ccache /own/cc -I/copy/inc \"/copy\" /my works /x/usr/bin/cc"
        );
    }
}
