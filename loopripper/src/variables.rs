//! What a loop's plan says of its variables, as far as a kernel can do that.

use ctree::facts::{Extremum, Plan, Role, Subject};
use ctree::{BinaryOp, Expr, Hindrance, Node, NodeMut, Refusal, Stmt, SymbolId, Unit, build};

#[derive(Clone, Copy)]
pub enum Merge {
    Reduction(BinaryOp),
    /// With the comparison by which a new value wins, and whether it also wins over a NaN.
    Extremum(BinaryOp, bool),
}

#[derive(Default)]
pub struct Variables {
    pub privates: Vec<SymbolId>,
    pub sums: Vec<(Expr, Merge)>,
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
        }
    }
}

pub fn of(unit: &Unit, plan: &Plan) -> Result<Variables, Refusal> {
    let mut found = Variables::default();
    for copy in &plan.copies {
        let refuse = |why: &str| Err(Hindrance::Storage.because(format!("`{}` {why}", copy.name)));
        let lvalue = match &copy.subject {
            Subject::Named { symbol } => build::name(unit, *symbol),
            Subject::Location { lvalue } => lvalue.clone(),
            Subject::Static { .. } => return refuse("is a static variable that its callees change"),
            Subject::Buffer { .. } => return refuse("points to memory that every iteration uses"),
            Subject::Scattered {} => return refuse("is updated at places that depend on the data"),
        };
        let merge = match (&copy.role, &copy.subject) {
            (&Role::SCRATCH, Subject::Named { symbol }) => {
                found.privates.push(*symbol);
                continue;
            }
            (Role::Private { .. } | Role::LastAssigned {} | Role::Companion { .. }, _) => {
                return refuse("carries a value into the iterations, or out of one of them");
            }
            _ if !unit.types.is_scalar(lvalue.ty)
                || unit.types.is_pointer(lvalue.ty)
                || *unit.types.resolve(lvalue.ty) == ctree::Type::Bool =>
            {
                return refuse("is reduced, and is no single number");
            }
            (Role::Recomputed {} | Role::Inherited {} | Role::SameValue {}, _) => {
                return refuse("passes from one iteration to another");
            }
            (Role::Reduction { operator }, _) => {
                Merge::Reduction(if *operator == BinaryOp::Sub { BinaryOp::Add } else { *operator })
            }
            (Role::Extremum { rule }, _) => match rule {
                Extremum::Less | Extremum::Fmin => Merge::Extremum(BinaryOp::Lt, *rule == Extremum::Fmin),
                Extremum::Greater | Extremum::Fmax => Merge::Extremum(BinaryOp::Gt, *rule == Extremum::Fmax),
                Extremum::LessOrEqual => Merge::Extremum(BinaryOp::Le, false),
                Extremum::GreaterOrEqual => Merge::Extremum(BinaryOp::Ge, false),
                _ => return refuse("is an extremum whose value depends on where a NaN stands"),
            },
        };
        found.sums.push((lvalue, merge));
    }
    Ok(found)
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
