//! Works out whether a directive's `if` clause is false in this build. A clause has no tree, only text.

use ctree::lex::{self, Token};
use ctree::{Directive, Node, Unit};
use std::collections::BTreeMap;

/// The operators that such a clause has, the loosest first.
const LEVELS: [&[&str]; 6] = [&["||"], &["&&"], &["==", "!="], &["<", ">", "<=", ">="], &["+", "-"], &["*"]];

/// The values of a unit's named constants, by their tokens. `None` for one that has several.
pub struct Constants(BTreeMap<Vec<String>, Option<i128>>);

fn words(text: &str) -> Vec<String> {
    let code = lex::tokens(text.as_bytes()).filter(Token::is_code);
    code.map(|token| String::from_utf8_lossy(token.text).into_owned()).collect()
}

impl Constants {
    pub fn of(unit: &Unit) -> Constants {
        let lengths = unit.lengths.values().map(|it| Node::Expr(&it.value));
        let mut values = BTreeMap::new();
        for node in unit.items.iter().map(Node::Stmt).chain(lengths) {
            for (name, expr) in unit.constants_in(node) {
                let value = unit.value_of(expr);
                let known = values.entry(words(&name)).or_insert(value);
                *known = known.filter(|_| *known == value);
            }
        }
        Constants(values)
    }

    pub fn rule_out(&self, directive: &Directive) -> bool {
        directive.arguments("if").any(|test| self.value(&words(&test.replace("(long)", ""))) == Some(0))
    }

    fn value(&self, words: &[String]) -> Option<i128> {
        if let Some(known) = self.0.get(words) {
            return *known;
        }
        if let Some(at) = LEVELS.iter().find_map(|level| last_operator(words, level)) {
            return combine(&words[at], self.value(&words[..at]), self.value(&words[at + 1..]));
        }
        match words {
            [number] => number.trim_end_matches(['l', 'L', 'u', 'U']).parse().ok(),
            [sign, rest @ ..] if sign == "-" => self.value(rest).map(|it| -it),
            [open, inner @ .., close] if open == "(" && close == ")" => self.value(inner),
            _ => None,
        }
    }
}

/// Outside all parentheses.
fn last_operator(words: &[String], operators: &[&str]) -> Option<usize> {
    let mut depth = 0;
    (1..words.len()).rev().find(|&at| {
        depth += i32::from(words[at] == ")") - i32::from(words[at] == "(");
        let follows_operand = words[at - 1].ends_with(|it: char| it.is_alphanumeric() || "_)]".contains(it));
        depth == 0 && follows_operand && operators.contains(&&*words[at])
    })
}

fn combine(operator: &str, left: Option<i128>, right: Option<i128>) -> Option<i128> {
    if operator == "&&" && (left == Some(0) || right == Some(0)) {
        return Some(0);
    }
    operator.parse::<ctree::BinaryOp>().ok()?.apply(left?, right?)
}
