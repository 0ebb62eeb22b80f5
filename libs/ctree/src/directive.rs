//! The words and clauses of a pragma, such as `omp parallel for private(i) reduction(+:sum)`.

use crate::lex::{self, Token};

#[derive(Clone, Debug, Default)]
pub struct Directive {
    /// Each word, with what stands in the parentheses after it, if it has any.
    parts: Vec<(String, Option<String>)>,
    pub is_balanced: bool,
}

impl Directive {
    /// `text` is what follows `#pragma`.
    pub fn parse(text: &str) -> Directive {
        let (mut parts, mut depth, mut start) = (Vec::<(String, Option<String>)>::new(), 0, 0);
        let mut is_balanced = true;
        let shown = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        for token in lex::tokens(text.as_bytes()).filter(Token::is_code) {
            match (token.text, depth, parts.last_mut()) {
                (b"(", 0, Some((_, inside))) => {
                    (*inside, start) = (Some(String::new()), token.end() as usize)
                }
                (b")", 1, Some((_, inside))) => {
                    *inside = Some(shown(&text.as_bytes()[start..token.start as usize]))
                }
                (word, 0, _) if token.kind == lex::TokenKind::Word => parts.push((shown(word), None)),
                _ => {}
            }
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            is_balanced &= depth >= 0;
        }
        Directive { parts, is_balanced: is_balanced && depth == 0 }
    }

    pub fn starts_with(&self, words: &[&str]) -> bool {
        self.parts.iter().map(|(word, _)| word).take(words.len()).eq(words)
    }

    pub fn has(&self, word: &str) -> bool {
        self.parts.iter().any(|(own, _)| own == word)
    }

    /// What stands in the parentheses of each clause of this name.
    pub fn arguments(&self, clause: &str) -> impl Iterator<Item = &str> {
        self.parts.iter().filter(move |(own, _)| own == clause).filter_map(|(_, inside)| inside.as_deref())
    }

    /// The variables that these clauses list, without modifiers, steps and array sections.
    pub fn listed(&self, clauses: &[&str]) -> Vec<String> {
        let mut names = Vec::new();
        for (clause, list) in
            clauses.iter().flat_map(|clause| self.arguments(clause).map(move |it| (*clause, it)))
        {
            let mut depth = 0;
            let outside_sections: String = list
                .chars()
                .filter(|letter| {
                    depth += i32::from(*letter == '[') - i32::from(*letter == ']');
                    depth == 0 && *letter != ']'
                })
                .collect();
            let mut sides = outside_sections.split(':');
            let list = if clause == "linear" { sides.next() } else { sides.next_back() }.unwrap_or_default();
            names.extend(list.split(',').map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()));
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_lose_their_modifiers_and_sections() {
        let text =
            "omp for if(n > f(1)) reduction(+ : a[0:n], b) linear(k:2) lastprivate(conditional: x) private()";
        let directive = Directive::parse(text);
        assert_eq!(
            directive.listed(&["reduction", "linear", "lastprivate", "private"]),
            ["a", "b", "k", "x"]
        );
        assert!(directive.starts_with(&["omp", "for"]) && directive.is_balanced && !directive.has("f"));
        assert!(!Directive::parse("omp parallel private(a").is_balanced);
    }
}
