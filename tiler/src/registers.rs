//! Finds the array elements that a jammed loop can keep in variables, which a compiler may not assume.

use crate::code::element;
use crate::dependences::Dependences;
use crate::nest::Access;
use crate::tree::Row;
use ctree::{Expr, ExprKind, Unit, print};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Across {
    /// Each lane has its own element for the whole loop, as in a dot product.
    Loop,
    /// The lanes of one iteration share an element.
    Lanes,
}

pub struct Held {
    pub statement: usize,
    pub lvalue: Expr,
    pub number: String,
    pub across: Across,
}

/// `rows` are those of the loops around the statements, the last two being the loop and its lanes.
pub fn held(unit: &Unit, dependences: &Dependences, statements: &[usize], rows: &[&Row]) -> Vec<Held> {
    let nest = dependences.nest;
    let text = |access: &Access| access.lvalue.as_ref().map(|it| print::expr(unit, it));
    let find = |number: usize, written: &Access| {
        let lvalue = written.lvalue.as_ref().filter(|it| !matches!(it.kind, ExprKind::Name(_)))?;
        let kind = element(&unit.types, lvalue.ty).filter(|_| written.is_write && written.is_certain)?;
        // Whether no instance of `other`, in the same iteration of so many loops, meets the condition.
        let never = |other: usize, depth: usize, condition: String| {
            let domains = [nest.statements[number].domain_text("x"), nest.statements[other].domain_text("y")];
            let equal = rows[..depth]
                .iter()
                .map(|row| format!("{} = {}", row.text(number, "x"), row.text(other, "y")));
            let all: Vec<String> = domains.into_iter().chain(equal).chain([condition]).collect();
            dependences.set(number, other, &all.join(" and ")).and_then(|it| it.is_empty()) == Some(true)
        };
        let is_alone = |depth: usize| {
            statements.iter().all(|&other| {
                let is_itself = |it: &Access| other == number && text(it) == text(written);
                let mut others =
                    nest.statements[other].accesses.iter().filter(|it| it.array == written.array);
                others.all(|it| is_itself(it) || never(other, depth, written.meets(it)))
            })
        };
        let (depth, lanes, same) = (rows.len() - 2, rows[rows.len() - 1], written.meets(written));
        let lane = |relation| format!("{} {relation} {}", lanes.text(number, "x"), lanes.text(number, "y"));
        let across = if never(number, depth, format!("{} and not {same}", lane("=")))
            && never(number, depth, format!("{} and {same}", lane("<")))
            && is_alone(depth)
        {
            Across::Loop
        } else if never(number, depth + 1, format!("not {same}")) && is_alone(depth + 1) {
            Across::Lanes
        } else {
            return None;
        };
        Some(Held { statement: number, lvalue: lvalue.clone(), number: kind.number, across })
    };
    let accesses = statements
        .iter()
        .flat_map(|it| nest.statements[*it].accesses.iter().map(move |access| (*it, access)));
    accesses.filter_map(|(number, access)| find(number, access)).collect()
}
