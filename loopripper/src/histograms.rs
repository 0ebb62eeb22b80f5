//! Arrays that a loop only adds to, at places that depend on the data. The runtime gives each thread or group
//! zeroed bins in the array's place, so the kernel must do nothing else with it.

use crate::code;
use crate::lower::{Lowering, Space};
use ctree::facts::{Privatization, Role, Subject};
use ctree::syntax::{self, any_expr, assigned, same};
use ctree::{
    BinaryOp, Expr, ExprKind, Fill, Hindrance, Node, NodeMut, Refusal, Stmt, Type, TypeId, UnaryOp, Unit,
    build, print,
};

pub struct Histogram {
    name: String,
    /// The array or the pointer through which it is updated.
    pub root: Expr,
    /// How many updates the plan knows, if it does not speak for all accesses through the root.
    updates: Option<usize>,
}

/// The type of a histogram's bins.
#[derive(Clone, Copy, PartialEq)]
pub struct Bins {
    bytes: u32,
    is_floating: bool,
}

pub fn is_one(unit: &Unit, copy: &Privatization) -> bool {
    matches!(copy.role, Role::Reduction { .. })
        && match &copy.subject {
            Subject::Named { symbol } => unit.types.is_array(unit.symbols[*symbol].ty),
            Subject::Buffer { .. } | Subject::Scattered {} => true,
            Subject::Static { .. } | Subject::Location { .. } => false,
        }
}

/// One for each of the copy's sites.
pub fn roots(unit: &Unit, looped: &Stmt, copy: &Privatization) -> Option<Vec<Expr>> {
    if let Subject::Named { symbol } = copy.subject {
        return Some(vec![build::name(unit, symbol)]);
    }
    let mut roots = Vec::new();
    let mut number = 0;
    Node::Stmt(looped).walk(&mut |node| {
        if let Node::Expr(site) = node
            && copy.sites.contains(&number)
        {
            roots.push(root_of(unit, site).cloned());
        }
        number += 1;
    });
    roots.into_iter().collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())
}

fn root_of<'e>(unit: &Unit, access: &'e Expr) -> Option<&'e Expr> {
    fn is_path(it: &Expr) -> bool {
        match &it.bare().kind {
            ExprKind::Member { base, .. } => is_path(base),
            other => matches!(other, ExprKind::Name(_)),
        }
    }
    let access = access.bare();
    if is_path(access) && unit.types.pointee(access.ty).is_some() {
        return Some(access);
    }
    match &access.kind {
        ExprKind::Member { base, .. } => root_of(unit, base),
        ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _) | ExprKind::Binary(..) => {
            root_of(unit, syntax::operands(access).into_iter().find(|it| unit.types.is_pointer(it.ty))?)
        }
        _ => None,
    }
}

pub fn add(
    all: &mut Vec<Histogram>,
    unit: &Unit,
    looped: &Stmt,
    copy: &Privatization,
) -> Result<(), &'static str> {
    if !matches!(copy.role, Role::Reduction { operator: BinaryOp::Add | BinaryOp::Sub }) {
        return Err("is reduced at places that depend on the data, and not by adding");
    }
    let is_partial = copy.subject == Subject::Scattered {};
    for root in roots(unit, looped, copy).ok_or("is updated through a pointer that a device cannot follow")? {
        match all.iter_mut().find(|it| same(&it.root, &root)) {
            Some(known) => known.updates = known.updates.map(|count| count + 1),
            None => all.push(Histogram { name: copy.name.clone(), root, updates: is_partial.then_some(1) }),
        }
    }
    Ok(())
}

/// An update of a lowered body.
struct Update {
    bins: Bins,
    bin: Expr,
    sign: &'static str,
    value: Expr,
}

impl Histogram {
    pub fn refusal(&self, why: &str) -> Refusal {
        Hindrance::Storage.because(format!("`{}` is a histogram, and {why}", self.name))
    }

    /// Turns each update in a lowered body into a tally. The histogram is the kernel's array with this number.
    pub fn tally(&self, lowering: &Lowering, array: usize, body: &mut Stmt) -> Result<Bins, Refusal> {
        let is_bin = |it: &Expr| {
            matches!(
                it.kind,
                ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Unary(UnaryOp::Deref, _)
            ) && !lowering.unit.types.is_array(it.ty)
                && lowering.place(it) == Some(Space::Array(array))
        };
        let replace_updates = |tree: &mut Stmt, replacement: &mut dyn FnMut(Update) -> Expr| {
            NodeMut::Stmt(tree).walk(&mut |node| {
                if let NodeMut::Expr(it) = node
                    && let Some(bin) = assigned(it).map(Expr::without_parens).filter(|it| is_bin(it))
                    && let Some(update) = Update::of(lowering, it, bin)
                {
                    *it = replacement(update);
                }
            });
        };
        let mut kinds = Vec::new();
        let mut rest = body.clone();
        replace_updates(&mut rest, &mut |update| {
            kinds.push(update.bins);
            update.value
        });
        let mut others = lowering.helpers.iter().map(|it| &it.body).chain([&rest]);
        if others.any(|it| any_expr(Node::Stmt(it), is_bin))
            || self.updates.is_some_and(|it| it != kinds.len())
        {
            return Err(self.refusal("is used in other ways than by adding to it in the loop's own text"));
        }
        replace_updates(body, &mut |update| update.tally(lowering, array));
        match kinds.first() {
            Some(first) if kinds.iter().all(|it| it == first) => Ok(*first),
            _ => Err(self.refusal("has bins of several types")),
        }
    }
}

impl Update {
    fn of(lowering: &Lowering, update: &Expr, bin: &Expr) -> Option<Update> {
        let (sign, value) = match &update.kind {
            ExprKind::Unary(op, _) => (if op.step()? > 0 { "" } else { "-" }, build::word(1).typed(bin.ty)),
            ExprKind::Assign { op: Some(BinaryOp::Add), value, .. } => ("", (**value).clone()),
            ExprKind::Assign { op: Some(BinaryOp::Sub), value, .. } => ("-", (**value).clone()),
            ExprKind::Assign { op: None, value, .. } => ("", other_terms(lowering, value, bin)?),
            _ => return None,
        };
        let bins = bins_of(lowering, bin.ty, value.ty)?;
        Some(Update { bins, bin: bin.clone(), sign, value })
    }

    fn tally(self, lowering: &Lowering, array: usize) -> Expr {
        let (kind, ty) = match (self.bins.is_floating, self.bins.bytes) {
            (true, 8) => ("double", "double"),
            (true, _) => ("float", "float"),
            (false, 8) => ("long", "unsigned long"),
            (false, _) => ("int", "unsigned int"),
        };
        let result = self.bin.ty;
        let holes = [
            ("kind", kind.into()),
            ("type", ty.into()),
            ("array", build::name(&lowering.unit, lowering.arrays[array].symbol).into()),
            ("bytes", Fill::number(self.bins.bytes)),
            ("sign", self.sign.into()),
            ("value", self.value.into()),
            ("lvalue", self.bin.into()),
        ];
        code::expr("tally", &holes).typed(result)
    }
}

/// The analysis has shown the value to be a sum with the bin as one term. That term becomes zero.
fn other_terms(lowering: &Lowering, sum: &Expr, bin: &Expr) -> Option<Expr> {
    let types = &lowering.unit.types;
    let zero = build::word(if types.is_floating(bin.ty) { "-0.0f" } else { "0" });
    let zero = build::operand_cast(&print::declaration(types, bin.ty, ""), zero).typed(bin.ty);
    let mut value = sum.bare().clone();
    let mut terms = 0;
    NodeMut::Expr(&mut value).walk(&mut |node| {
        if let NodeMut::Expr(term) = node
            && !matches!(term.kind, ExprKind::Convert(_) | ExprKind::Paren(_))
            && same(term, bin)
        {
            *term = zero.clone();
            terms += 1;
        }
    });
    (terms == 1).then_some(value)
}

fn bins_of(lowering: &Lowering, bin: TypeId, value: TypeId) -> Option<Bins> {
    let types = &lowering.unit.types;
    match types.resolve(bin) {
        Type::Integer { bytes, .. } if !types.is_floating(value) => {
            Some(Bins { bytes: *bytes, is_floating: false })
        }
        Type::Float { bytes, .. } => Some(Bins { bytes: *bytes, is_floating: true }),
        _ => None,
    }
}

/// What tells the runtime of one of a kernel's arrays. `whole` is the size of the array, if it has one.
pub fn description(bins: Option<Bins>, whole: Option<u64>) -> Expr {
    let Bins { bytes, is_floating } = bins.unwrap_or(Bins { bytes: 0, is_floating: false });
    let holes = [
        ("bytes", Fill::number(bytes)),
        ("is_floating", Fill::number(u8::from(is_floating))),
        ("length", Fill::number(whole.and_then(|it| it.checked_div(bytes.into())).unwrap_or(0))),
    ];
    code::expr("histogram", &holes)
}
