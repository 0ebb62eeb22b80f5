//! Scalar replacement: finds the array elements that a jammed loop can keep in variables, which a compiler
//! may not assume.

use crate::code::element;
use crate::dependences::Dependences;
use crate::nest::Access;
use crate::polyhedra::{Formula, Instance};
use crate::tree::Row;
use ctree::{Expr, ExprKind, Unit, print};
use isl::Relation;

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
    let mut all = Vec::new();
    for &statement in statements {
        let accesses = &dependences.nest.statements[statement].accesses;
        for written in accesses.iter().filter(|it| it.is_write && it.is_certain) {
            let Some(lvalue) = &written.lvalue else { continue };
            if matches!(lvalue.kind, ExprKind::Name(_)) {
                continue;
            }
            let Some(kind) = element(&unit.types, lvalue.ty) else { continue };
            let candidate = Candidate { unit, dependences, statements, rows, statement, written };
            if let Some(across) = candidate.across() {
                all.push(Held { statement, lvalue: lvalue.clone(), number: kind.number, across });
            }
        }
    }
    all
}

/// A write of one of the statements in a jammed loop.
struct Candidate<'a> {
    unit: &'a Unit,
    dependences: &'a Dependences<'a>,
    statements: &'a [usize],
    rows: &'a [&'a Row],
    statement: usize,
    written: &'a Access,
}

impl Candidate<'_> {
    fn across(&self) -> Option<Across> {
        let depth = self.rows.len() - 2;
        let lane = |relation| self.rows[depth + 1].compare(self.statement, relation, self.statement);
        let same = || self.written.may_meet(self.written);
        let differs = || self.written.must_differ(self.written);
        if self.never(self.statement, depth, Formula::all([lane(Relation::Equal), differs()]))
            && self.never(self.statement, depth, Formula::all([lane(Relation::Less), same()]))
            && self.is_alone(depth)
        {
            Some(Across::Loop)
        } else if self.never(self.statement, depth + 1, differs()) && self.is_alone(depth + 1) {
            Some(Across::Lanes)
        } else {
            None
        }
    }

    /// Whether no instance of `other`, in the same iteration of so many loops, meets the condition.
    fn never(&self, other: usize, depth: usize, condition: Formula) -> bool {
        let all = &self.dependences.nest.statements;
        let mut parts = vec![all[self.statement].runs(Instance::First), all[other].runs(Instance::Second)];
        parts
            .extend(self.rows[..depth].iter().map(|row| row.compare(self.statement, Relation::Equal, other)));
        parts.push(condition);
        self.dependences.is_impossible(self.statement, other, &Formula::All(parts))
    }

    /// Whether, in one iteration of so many loops, only this spelling in this statement reaches the element.
    fn is_alone(&self, depth: usize) -> bool {
        let text = |access: &Access| access.lvalue.as_ref().map(|it| print::expr(self.unit, it));
        self.statements.iter().all(|&other| {
            let is_itself = |it: &Access| other == self.statement && text(it) == text(self.written);
            let accesses = &self.dependences.nest.statements[other].accesses;
            let mut rivals = accesses.iter().filter(|it| it.array == self.written.array && !is_itself(it));
            rivals.all(|it| self.never(other, depth, self.written.may_meet(it)))
        })
    }
}
