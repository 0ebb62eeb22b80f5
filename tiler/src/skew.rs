//! Asks isl for an order of a nest whose outer loops can be tiled, by skewing, shifting and fusing.

use crate::dependences::{Dependences, condition, either_writes};
use crate::poly::{Poly, Var};
use crate::tree::{Row, Tree};
use regex::Regex;
use std::collections::BTreeMap;
use std::sync::LazyLock;

static PIECE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"S(\d+)\[([^\]]*)\] -> \[([^\]]*)\]").expect("it is valid"));
static TERM: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(-?)(\d*)(\w*)$").expect("it is valid"));

/// The answer is only a proposal: it is checked like any other.
pub fn tileable(tree: &Tree, dependences: &Dependences) -> Option<Tree> {
    let (nest, statements) = (dependences.nest, tree.statements());
    let tuple =
        |number: usize, prefix| format!("S{number}[{}]", nest.statements[number].indices(prefix).join(", "));
    let union = |pieces: Vec<String>| format!("{}{{ {} }}", nest.parameters(), pieces.join("; "));
    let domains = statements
        .iter()
        .map(|it| format!("{} : {}", tuple(*it, "x"), nest.statements[*it].domain_text("x")));
    let pairs = statements.iter().flat_map(|from| statements.iter().map(move |to| (*from, *to)));
    let order = pairs.filter_map(|(from, to)| {
        Some(format!(
            "{} -> {} : {}",
            tuple(from, "x"),
            tuple(to, "y"),
            condition(nest, from, to, either_writes)?
        ))
    });
    dependences.context.renew_budget();
    let answer = dependences.context.schedule(&union(domains.collect()), &union(order.collect()))?;
    let mut rows = BTreeMap::new();
    for (_, [number, names, values]) in PIECE.captures_iter(&answer).map(|found| found.extract()) {
        let (number, names): (usize, Vec<&str>) = (number.parse().ok()?, names.split(", ").collect());
        let index =
            |name: &str| nest.statements[number].loops.get(names.iter().position(|it| *it == name)?).copied();
        rows.insert(
            number,
            values.split(", ").map(|value| parse(value, index)).collect::<Option<Vec<Poly>>>()?,
        );
    }
    (rows.len() == statements.len())
        .then(|| build(&rows, &statements, 0))
        .filter(|tree| dependences.allow(tree))
}

fn parse(text: &str, index: impl Fn(&str) -> Option<usize>) -> Option<Poly> {
    text.replace(" - ", " + -").split(" + ").try_fold(Poly::default(), |sum, term| {
        let (_, [sign, digits, name]) = TERM.captures(term)?.extract();
        let size: i64 = if digits.is_empty() { 1 } else { digits.parse().ok()? };
        let product = if name.is_empty() { Vec::new() } else { vec![Var::Index(index(name)?)] };
        Some(sum + Poly::term(product, if sign.is_empty() { size } else { -size }))
    })
}

fn build(rows: &BTreeMap<usize, Vec<Poly>>, statements: &[usize], depth: usize) -> Tree {
    let values: Option<BTreeMap<usize, Poly>> =
        statements.iter().map(|it| Some((*it, rows[it].get(depth)?.clone()))).collect();
    let Some(values) = values else { return Tree::sequence(statements.iter().map(|it| Tree::Leaf(*it))) };
    if values.values().any(|value| value.as_constant().is_none()) {
        return Tree::looped(Row::new(values), build(rows, statements, depth + 1));
    }
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    statements.iter().for_each(|it| groups.entry(values[it].as_constant()).or_default().push(*it));
    Tree::sequence(groups.values().map(|group| build(rows, group, depth + 1)))
}
