//! What a guard establishes, in a few words and with no formula.

use ctree::syntax::without_casts;
use ctree::{BinaryOp, Expr, ExprKind, UnaryOp, Unit, print};

const MOST_SAID: usize = 3;
const MOST_COMPARISONS: usize = 2;
const MOST_NAMES: usize = 4;
const LONGEST_NAME: usize = 40;

#[derive(Clone, PartialEq)]
pub enum Proviso {
    /// Two arrays, by name, do not overlap.
    Apart([String; 2]),
    /// The sizes keep the iterations apart in this array.
    Sizes(String),
    Other(String),
}

/// It completes "iterations are independent if". `size_tests` are all that the provisos on sizes ask.
pub fn in_words(unit: &Unit, provisos: &[Proviso], size_tests: &[Expr]) -> String {
    let mut pairs = Vec::new();
    let mut sized = Vec::new();
    let mut others = Vec::new();
    for proviso in provisos {
        match proviso {
            Proviso::Apart(pair) => pairs.push(pair),
            Proviso::Sizes(name) => sized.push(name),
            Proviso::Other(words) => others.push(words.clone()),
        }
    }
    let mut parts = Vec::from_iter(overlaps(&pairs));
    if !sized.is_empty() {
        parts.extend(sizes(unit, &sized, size_tests));
    }
    parts.extend(others);
    if parts.len() > MOST_SAID + 1 {
        let more = parts.split_off(MOST_SAID).len();
        parts.push(format!("{more} more checks pass"));
    }
    listed(&parts, "and")
}

fn overlaps(pairs: &[&[String; 2]]) -> Option<String> {
    let [one, other] = pairs.first()?;
    let mut names: Vec<&String> = Vec::new();
    for name in pairs.iter().copied().flatten() {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let is_in_all = |name: &&String| pairs.iter().all(|pair| pair.contains(name) && pair[0] != pair[1]);
    Some(match [one, other].into_iter().find(is_in_all) {
        _ if names.len() > MOST_NAMES => "its arrays do not overlap".to_owned(),
        _ if names.len() == 1 => format!("the arrays in `{one}` do not overlap"),
        Some(common) if names.len() > 2 => {
            names.retain(|it| *it != common);
            format!("`{common}` does not overlap {}", listed(&quoted(&names), "or"))
        }
        _ => format!("{} do not overlap", listed(&quoted(&names), "and")),
    })
}

fn sizes(unit: &Unit, arrays: &[&String], tests: &[Expr]) -> Vec<String> {
    let said: Option<Vec<String>> = tests.iter().map(|it| comparison(unit, it)).collect();
    if let Some(said) = said.filter(|it| (1..=MOST_COMPARISONS).contains(&it.len())) {
        return said;
    }
    if arrays.len() > MOST_NAMES {
        return vec!["its sizes keep the parts of its arrays apart".to_owned()];
    }
    vec![format!("its sizes keep the parts of {} apart", listed(&quoted(arrays), "and"))]
}

/// `None` unless it compares names and numbers.
pub fn comparison(unit: &Unit, test: &Expr) -> Option<String> {
    let operand = |value: &Expr| match without_casts(value).kind {
        ExprKind::Integer { value, .. } => Some(value.to_string()),
        _ => as_name(unit, value).map(|name| format!("`{name}`")),
    };
    let (op, left, right) = match &test.kind {
        ExprKind::Unary(UnaryOp::Not, value) => (BinaryOp::Eq, operand(value)?, "0".to_owned()),
        ExprKind::Binary(op, left, right) => (*op, operand(left)?, operand(right)?),
        _ => return None,
    };
    let relation = match op {
        BinaryOp::Gt if right == "0" => return Some(format!("{left} is positive")),
        BinaryOp::Lt => "is below",
        BinaryOp::Le => "is at most",
        BinaryOp::Gt => "is above",
        BinaryOp::Ge => "is at least",
        BinaryOp::Eq => "is",
        BinaryOp::Ne => "is not",
        _ => return None,
    };
    Some(format!("{left} {relation} {right}"))
}

/// Its text, if that is as easy to read as a name: `n`, `p->n` or `*n`.
pub fn as_name(unit: &Unit, value: &Expr) -> Option<String> {
    let text = print::expr(unit, without_casts(value));
    (text.len() <= LONGEST_NAME && !text.contains([' ', '(', '&'])).then_some(text)
}

fn quoted(names: &[&String]) -> Vec<String> {
    names.iter().map(|name| format!("`{name}`")).collect()
}

fn listed(parts: &[String], conjunction: &str) -> String {
    match parts {
        [first @ .., last] if !first.is_empty() => format!("{} {conjunction} {last}", first.join(", ")),
        _ => parts.concat(),
    }
}
