//! A site without a seal has its macros as numbers. These checks tell when those have clearly gone stale.

use super::Findings;
use ctree::syntax::{any_expr, walk_exprs};
use ctree::{ExprKind, LoopSite, Node, Program, Stmt, StmtKind, Unit};

/// A smaller number is in any code, for some other reason.
const SMALLEST_SIZE: i128 = 17;
/// How far `<=`, a start above 0 or a shift moves a bound.
const LEEWAY: i128 = 4;

fn integers_in(unit: &Unit, code: &Stmt) -> Vec<i128> {
    let mut found = Vec::new();
    walk_exprs(Node::Stmt(code), &mut |expr| found.extend(unit.value_of(expr).map(i128::abs)));
    found
}

/// Each constant bound of the nests must be somewhere in their new code.
pub fn check_bounds(nests: &[LoopSite], new: &Stmt, findings: &mut Findings) {
    let unit = nests[0].unit;
    let numbers = integers_in(unit, new);
    let mut check = |node: Node| {
        let Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) = node else { return };
        let Some(ExprKind::Binary(_, _, bound)) = looped.condition.as_ref().map(|it| &it.bare().kind) else {
            return;
        };
        let Some(value) = unit.value_of(bound).filter(|it| *it >= SMALLEST_SIZE) else { return };
        if let Some((name, _)) = unit.constants_in(Node::Expr(bound)).first()
            && numbers.iter().all(|it| (it - value).abs() > LEEWAY)
        {
            findings.faults.push(format!("its bounds were made for another value of `{name}`"));
        }
    };
    nests.iter().for_each(|nest| Node::Stmt(nest.stmt).walk(&mut check));
}

/// Clones are stale if they lack the numbers of a constant, and have one that the user's code lacks.
pub fn check_clones(program: &Program, code: &[(usize, Node)], clones: &[u8], findings: &mut Findings) {
    let spelled = |unit: &Unit, node: Node| {
        let mut numbers = Vec::new();
        walk_exprs(node, &mut |expr| match &expr.kind {
            ExprKind::Float(text) => numbers.extend(number(text)),
            _ => numbers.extend(unit.value_of(expr).map(|it| it as f64)),
        });
        numbers
    };
    let text = String::from_utf8_lossy(clones);
    let words = Vec::from_iter(text.split(|it: char| !it.is_alphanumeric() && !"._".contains(it)));
    let copied = Vec::from_iter(words.iter().filter_map(|word| number(word)));
    let all = Vec::from_iter(code.iter().flat_map(|&(unit, node)| spelled(&program.units[unit], node)));
    let is_foreign = |it: &f64| !all.contains(it) && (it.fract() != 0.0 || *it >= SMALLEST_SIZE as f64);
    if !copied.iter().any(is_foreign) {
        return;
    }
    for &(unit, node) in code {
        let unit = &program.units[unit];
        for (name, constant) in unit.constants_in(node) {
            let is_named = words.contains(&&*name);
            let is_spelled = any_expr(
                Node::Expr(constant),
                |it| matches!(&it.kind, ExprKind::Float(literal) if text.contains(&**literal)),
            );
            if !is_named
                && !is_spelled
                && !spelled(unit, Node::Expr(constant)).iter().any(|it| copied.contains(it))
            {
                return findings.faults.push(format!("its clones were made for another value of `{name}`"));
            }
        }
    }
}

/// The value of a decimal literal.
fn number(text: &str) -> Option<f64> {
    let is_number = text.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    text.trim_end_matches(['f', 'F', 'l', 'L', 'u', 'U']).parse().ok().filter(|_| is_number)
}
