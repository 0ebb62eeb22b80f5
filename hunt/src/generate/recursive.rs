//! Recursive programs of every kind that tasks take, with and without what must keep their calls in order.

use super::{Files, Program};
use crate::tape::Tape;
use std::collections::BTreeMap;

const GRAMMAR: &str = include_str!("recursive.txt");

#[derive(Default)]
struct Rule {
    usual: Vec<&'static str>,
    hazards: Vec<&'static str>,
}

struct Expander {
    tape: Tape,
    rules: BTreeMap<&'static str, Rule>,
    /// The percentage of choices that take a hazard.
    hazard: usize,
    kept: BTreeMap<&'static str, String>,
}

fn rules() -> BTreeMap<&'static str, Rule> {
    let mut rules = BTreeMap::<_, Rule>::new();
    let mut name = "";
    for line in GRAMMAR.lines().filter(|it| !it.is_empty() && !it.starts_with('#')) {
        match line.split_at_checked(4) {
            Some(("    ", text)) => rules.entry(name).or_default().usual.push(text.trim_start_matches('~')),
            Some(("  ? ", text)) => rules.entry(name).or_default().hazards.push(text),
            _ => name = line,
        }
    }
    rules
}

impl Expander {
    fn choose(&mut self, name: &'static str) -> String {
        if let Some(kept) = self.kept.get(name) {
            return kept.clone();
        }
        let of_kind = self.kept.get("Kind").and_then(|kind| self.rules.get(&*format!("{kind}.{name}")));
        let rule = of_kind.unwrap_or_else(|| &self.rules[name]);
        let strays = !rule.hazards.is_empty() && self.tape.chance(self.hazard);
        let mut pieces = self.tape.pick(if strays { &rule.hazards } else { &rule.usual }).split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (inner, rest) =
                piece.split_at(piece.find(|it: char| !it.is_alphabetic()).unwrap_or(piece.len()));
            text += &self.choose(inner);
            text += rest;
        }
        if name.starts_with(char::is_uppercase) {
            self.kept.insert(name, text.clone());
        }
        text
    }
}

/// With a line for each statement.
fn laid_out(text: &str) -> String {
    let (mut lines, mut line, mut depth) = (String::new(), Vec::new(), 0);
    for word in text.split_whitespace() {
        line.push(word);
        let joined = line.join(" ");
        if (word.ends_with(';') || word == "{" || word == "}")
            && joined.matches('(').count() == joined.matches(')').count()
        {
            depth -= usize::from(joined.starts_with('}'));
            lines += &format!("{}{joined}\n", "    ".repeat(depth));
            depth += usize::from(word == "{");
            line.clear();
        }
    }
    lines
}

pub fn program(name: &str, mut tape: Tape) -> Program {
    let hazard = tape.pick(&[0, 5, 10, 25]);
    let mut expander = Expander { tape, rules: rules(), hazard, kept: BTreeMap::new() };
    expander.choose("Kind");
    let main = laid_out(&expander.choose("program")).replace('@', &format!("{name}_"));
    Program {
        name: name.to_owned(),
        files: Files { main, header: String::new(), other: String::new() },
        changes: Vec::new(),
        has_exact_sums: false,
        has_stages: false,
        choices: expander.tape.into_choices(),
    }
}
