//! Reads the names and the numbers in clauses, which are only text in the tree.

use super::memory::Value;
use super::numbers::Number;
use super::walker::Walker;
use ctree::lex::{self, Token};
use ctree::{BinaryOp, Directive, Linkage, Storage, SymbolId, SymbolKind};

/// Of macros and parentheses.
const DEEPEST: usize = 16;

impl Walker<'_, '_> {
    /// The variable or enumerator that has this name here.
    pub fn symbol_named(&self, name: &str) -> Option<SymbolId> {
        let symbols = &self.unit().symbols;
        if let Some((symbol, _)) = self.frame.bindings.iter().rfind(|it| symbols[it.0].name == name) {
            return Some(*symbol);
        }
        let mut found = symbols.iter().filter(|(_, it)| {
            let is_lasting = it.storage() == Some(Storage::Static) || it.linkage != Linkage::None;
            it.name == name && (is_lasting || matches!(it.kind, SymbolKind::EnumConstant(_)))
        });
        let (first, _) = found.next()?;
        found.next().is_none().then_some(first)
    }

    /// `None` if there is no such clause. A modifier before its value is left out.
    pub fn clause_number(&mut self, directive: &Directive, clause: &str) -> Option<Number> {
        let text = directive.arguments(clause).next()?;
        let value = if text.contains('?') { text } else { text.rsplit(':').next()? };
        Some(self.number_in(value))
    }

    /// Anything but sums and products of names and numbers is unknown.
    pub fn number_in(&mut self, text: &str) -> Number {
        let tokens = Vec::from_iter(lex::tokens(text.as_bytes()).filter(Token::is_code).map(|it| it.text));
        self.parse(&tokens, 0).unwrap_or_else(|| self.unknown_number())
    }

    fn parse(&mut self, tokens: &[&[u8]], depth: usize) -> Option<Number> {
        if depth > DEEPEST {
            return None;
        }
        let levels =
            [[(b"+", BinaryOp::Add), (b"-", BinaryOp::Sub)], [(b"*", BinaryOp::Mul), (b"/", BinaryOp::Div)]];
        for operators in levels {
            let mut nesting = 0;
            for (at, token) in tokens.iter().enumerate().rev() {
                nesting += i32::from(*token == b")") - i32::from(*token == b"(");
                if let Some((_, op)) = operators.iter().find(|it| nesting == 0 && it.0 == *token) {
                    let left = self.parse(&tokens[..at], depth + 1)?;
                    let right = self.parse(&tokens[at + 1..], depth + 1)?;
                    return Some(self.arithmetic(left, *op, right));
                }
            }
        }
        match tokens {
            [b"(", inner @ .., b")"] => self.parse(inner, depth + 1),
            [word] => self.parse_word(std::str::from_utf8(word).ok()?, depth),
            _ => None,
        }
    }

    fn parse_word(&mut self, word: &str, depth: usize) -> Option<Number> {
        if word == "0" || word == "false" {
            return Some(Number::default());
        }
        if word.starts_with(|it: char| it.is_ascii_digit() && it != '0') {
            return word.parse::<u32>().ok().map(|it| i128::from(it).into());
        }
        let unit = self.unit();
        if self.index.macros[self.frame.unit].iter().any(|it| it == word) {
            let definitions = unit.files.iter().flat_map(|(_, file)| file.definitions());
            let mut own = definitions
                .map(|it| {
                    Vec::from_iter(
                        it.directive_tokens().skip_while(|it| !it.is("define")).skip(1).map(|it| it.text),
                    )
                })
                .filter(|it| it.first() == Some(&word.as_bytes()));
            let definition = own.next()?;
            let is_flag =
                unit.flags.iter().any(|it| it.strip_prefix("-D").is_some_and(|it| it.starts_with(word)));
            // Without parentheses, its operators could bind to what stands around it.
            let is_closed = definition.len() == 2 || definition.get(1) == Some(&&b"("[..]);
            if own.next().is_some() || is_flag || !is_closed {
                return None;
            }
            return self.parse(&definition[1..], depth + 1);
        }
        let symbol = self.symbol_named(word)?;
        if let SymbolKind::EnumConstant(value) = unit.symbols[symbol].kind {
            return Some(value.into());
        }
        match self.value_of_variable(symbol) {
            Value::Number(number) => Some(number),
            Value::Pointer(_) | Value::Other => None,
        }
    }
}
