//! Names for new code that cannot collide with the user's.

use crate::Unit;
use std::collections::HashSet;

/// Hands out identifiers that appear nowhere in a unit: not in its text (so not as a macro, a label
/// or in code that `#if` left out), its flags or the system declarations that it uses.
#[derive(Clone, Debug)]
pub struct Names {
    taken: HashSet<String>,
}

impl Names {
    /// For names that several units share.
    pub fn of_all(units: &[Unit]) -> Names {
        Names { taken: units.iter().flat_map(|unit| Names::new(unit).taken).collect() }
    }

    pub fn is_taken(&self, name: &str) -> bool {
        self.taken.contains(name)
    }

    pub fn new(unit: &Unit) -> Names {
        let texts = unit.files.iter().map(|(_, file)| file.text());
        let flags = unit.flags.iter().map(|flag| flag.strip_prefix("-D").unwrap_or(flag).as_bytes());
        let symbols = unit.symbols.iter().map(|(_, symbol)| symbol.name.as_bytes());
        let words: HashSet<&[u8]> = texts
            .chain(flags)
            .chain(symbols)
            .flat_map(|text| text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_'))
            .collect();
        Names { taken: words.into_iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect() }
    }

    /// `bfca_STEM`, with a number after it if that is taken. The prefix keeps clear of system macros.
    pub fn fresh(&mut self, stem: &str) -> String {
        let mut name = format!("bfca_{stem}");
        let mut number = 1;
        while self.taken.contains(&name) {
            number += 1;
            name = format!("bfca_{stem}{number}");
        }
        self.taken.insert(name.clone());
        name
    }
}
