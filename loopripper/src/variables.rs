//! What a loop's plan says of its variables, as far as a kernel can do that.

use crate::histograms::{self, Histogram};
use ctree::facts::{Extremum, Plan, Privatization, Role, Subject};
use ctree::syntax::same;
use ctree::{BinaryOp, Expr, Hindrance, Node, NodeMut, Refusal, Stmt, SymbolId, Type, Unit, build};

#[derive(Clone, Copy)]
pub enum Merge {
    Reduction(BinaryOp),
    /// With the comparison by which a new value wins, and whether it also wins over a NaN.
    Extremum(BinaryOp, bool),
    /// It is assigned together with the extremum that is this copy of the plan.
    Companion(usize),
}

pub struct Sum {
    pub lvalue: Expr,
    pub merge: Merge,
    /// Its number among the plan's copies.
    copy: usize,
}

#[derive(Default)]
pub struct Variables {
    pub privates: Vec<SymbolId>,
    pub sums: Vec<Sum>,
    pub histograms: Vec<Histogram>,
}

impl Merge {
    /// What a work-item starts with. Most extrema start with the variable's own value.
    pub fn identity(self, is_floating: bool) -> Option<&'static str> {
        match self {
            Merge::Reduction(BinaryOp::Mul | BinaryOp::And) => Some("1"),
            Merge::Reduction(BinaryOp::BitAnd) => Some("-1"),
            Merge::Reduction(_) => Some(if is_floating { "-0.0f" } else { "0" }),
            // That value would win a tie with a zero of the other sign, though no iteration has given it.
            Merge::Extremum(BinaryOp::Le, _) if is_floating => Some("LR_INFINITY()"),
            Merge::Extremum(BinaryOp::Ge, _) if is_floating => Some("-LR_INFINITY()"),
            Merge::Extremum(..) => None,
            Merge::Companion(_) => Some("0"),
        }
    }
}

impl Variables {
    /// Whether the results of several iterations are merged.
    pub fn merges(&self) -> bool {
        !self.sums.is_empty() || !self.histograms.is_empty()
    }

    /// By their numbers among the sums.
    pub fn companions(&self, extremum: &Sum) -> Vec<usize> {
        let follows =
            |at: &usize| matches!(self.sums[*at].merge, Merge::Companion(of) if of == extremum.copy);
        (0..self.sums.len()).filter(follows).collect()
    }

    /// Whether it matters which iteration wins a tie. Zeros of both signs are equal.
    pub fn is_ordered(&self, unit: &Unit, sum: &Sum) -> bool {
        matches!(sum.merge, Merge::Extremum(..))
            && (unit.types.is_floating(sum.lvalue.ty) || !self.companions(sum).is_empty())
    }

    /// Whether it merges what a copy in the plan of an inner loop stands for.
    pub fn covers(&self, unit: &Unit, inner: &Stmt, copy: &Privatization) -> bool {
        if histograms::is_one(unit, copy) {
            let is_known = |root: &Expr| self.histograms.iter().any(|it| same(&it.root, root));
            return histograms::roots(unit, inner, copy).is_some_and(|all| all.iter().all(is_known));
        }
        lvalue_of(unit, copy).is_some_and(|lvalue| self.sums.iter().any(|it| same(&it.lvalue, &lvalue)))
    }
}

fn lvalue_of(unit: &Unit, copy: &Privatization) -> Option<Expr> {
    match &copy.subject {
        Subject::Named { symbol } => Some(build::name(unit, *symbol)),
        Subject::Location { lvalue } => Some(lvalue.clone()),
        Subject::Static { .. } | Subject::Buffer { .. } | Subject::Scattered {} => None,
    }
}

pub fn of(unit: &Unit, looped: &Stmt, plan: &Plan) -> Result<Variables, Refusal> {
    let mut found = Variables::default();
    for (number, copy) in plan.copies.iter().enumerate() {
        let refusal = |why: &str| Hindrance::Storage.because(format!("`{}` {why}", copy.name));
        if histograms::is_one(unit, copy) {
            histograms::add(&mut found.histograms, unit, looped, copy).map_err(refusal)?;
            continue;
        }
        let lvalue = lvalue_of(unit, copy).ok_or_else(|| match copy.subject {
            Subject::Static { .. } => refusal("is a static variable that its callees change"),
            Subject::Buffer { .. } => refusal("points to memory that every iteration uses"),
            _ => refusal("is written at places that depend on the data"),
        })?;
        if let (&Role::SCRATCH, Subject::Named { symbol }) = (&copy.role, &copy.subject) {
            found.privates.push(*symbol);
            continue;
        }
        let merge = merge_of(&copy.role).map_err(refusal)?;
        let is_reduced_bool =
            *unit.types.resolve(lvalue.ty) == Type::Bool && !matches!(merge, Merge::Companion(_));
        if !unit.types.is_scalar(lvalue.ty) || unit.types.is_pointer(lvalue.ty) || is_reduced_bool {
            return Err(refusal("is reduced, and is no single number"));
        }
        found.sums.push(Sum { lvalue, merge, copy: number });
    }
    Ok(found)
}

fn merge_of(role: &Role) -> Result<Merge, &'static str> {
    Ok(match role {
        Role::Private { .. } | Role::LastAssigned {} => {
            return Err("carries a value into the iterations, or out of one of them");
        }
        Role::Recomputed {} | Role::Inherited {} | Role::SameValue {} => {
            return Err("passes from one iteration to another");
        }
        Role::Companion { of } => Merge::Companion(*of as usize),
        Role::Reduction { operator: BinaryOp::Sub } => Merge::Reduction(BinaryOp::Add),
        Role::Reduction { operator } => Merge::Reduction(*operator),
        Role::Extremum { rule } => match rule {
            Extremum::Less | Extremum::Fmin => Merge::Extremum(BinaryOp::Lt, *rule == Extremum::Fmin),
            Extremum::Greater | Extremum::Fmax => Merge::Extremum(BinaryOp::Gt, *rule == Extremum::Fmax),
            Extremum::LessOrEqual => Merge::Extremum(BinaryOp::Le, false),
            Extremum::GreaterOrEqual => Merge::Extremum(BinaryOp::Ge, false),
            _ => return Err("is an extremum whose value depends on where a NaN stands"),
        },
    })
}

/// A copy of a statement in the loop, in which each reduced location is spelled as the plan spells it.
pub fn with_sums_spelled_alike(plan: &Plan, looped: &Stmt, part: &Stmt) -> Stmt {
    fn respell(plan: &Plan, mut node: NodeMut, next: &mut u32) {
        let copy = plan.copies.iter().find(|copy| copy.sites.contains(next));
        *next += 1;
        for child in node.reborrow().children() {
            respell(plan, child, next);
        }
        if let (Some(Subject::Location { lvalue }), NodeMut::Expr(site)) = (copy.map(|it| &it.subject), node)
        {
            *site = lvalue.clone();
        }
    }
    let mut before = 0;
    let mut copy = part.clone();
    Node::Stmt(looped).any(&mut |node| {
        let is_part = matches!(node, Node::Stmt(stmt) if std::ptr::eq(stmt, part));
        before += u32::from(!is_part);
        is_part
    });
    respell(plan, NodeMut::Stmt(&mut copy), &mut before);
    copy
}
