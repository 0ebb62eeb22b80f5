//! Names for new code that cannot collide with the user's.

use crate::Unit;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// Hands out identifiers that appear nowhere in a unit: not in its text (so not as a macro, a label
/// or in code that `#if` left out), its flags or the system declarations that it uses.
#[derive(Clone, Debug)]
pub struct Names {
    /// Shared, since each loop that is rewritten gets a copy.
    written: Arc<HashSet<String>>,
    given: HashSet<String>,
    /// The last number that each stem got, where it needed one.
    numbers: HashMap<String, u32>,
}

impl Names {
    /// For names that several units share.
    pub fn of_all(units: &[Unit]) -> Names {
        let words: HashSet<&[u8]> = units.iter().flat_map(Names::words_of).collect();
        let written = words.into_iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect();
        Names { written: Arc::new(written), given: HashSet::new(), numbers: HashMap::new() }
    }

    pub fn is_taken(&self, name: &str) -> bool {
        self.is_users(name) || self.given.contains(name)
    }

    pub fn is_users(&self, name: &str) -> bool {
        self.written.contains(name)
    }

    /// Keeps [`Names::fresh`] from handing out a name that a template spells out.
    pub fn reserve(&mut self, name: &str) {
        self.given.insert(name.to_owned());
    }

    pub fn new(unit: &Unit) -> Names {
        Names::of_all(std::slice::from_ref(unit))
    }

    fn words_of(unit: &Unit) -> impl Iterator<Item = &[u8]> {
        let texts = unit.files.iter().map(|(_, file)| file.text());
        let flags = unit.flags.iter().map(|flag| flag.strip_prefix("-D").unwrap_or(flag).as_bytes());
        let symbols = unit.symbols.iter().map(|(_, symbol)| symbol.name.as_bytes());
        texts
            .chain(flags)
            .chain(symbols)
            .flat_map(|text| text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_'))
    }

    /// `bfca_STEM`, with a number after it if that is taken. The prefix keeps clear of system macros.
    pub fn fresh(&mut self, stem: &str) -> String {
        let mut name = format!("bfca_{stem}");
        let mut number = self.numbers.get(stem).copied().unwrap_or(1);
        while self.is_taken(&name) {
            number += 1;
            name = format!("bfca_{stem}{number}");
        }
        self.numbers.extend((number > 1).then(|| (stem.to_owned(), number)));
        self.given.insert(name.clone());
        name
    }
}
