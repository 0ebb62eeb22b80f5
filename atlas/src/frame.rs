//! How the variables around a loop reach the threads that attempt its iterations.

use crate::outline::Outline;
use crate::scene::{Scene, declared_in, is_automatic, repeated_parts};
use analysis::memory::Region;
use ctree::facts::{Class, CopyOut, LoopFacts, Role, Subject, Verdict};
use ctree::syntax::{
    assigned, chain, decayed_array, enclosing, is_unevaluated, is_unmodelled, root_variable,
};
use ctree::{
    BinaryOp, Declaration, Expr, ExprKind, Hindrance, Length, LoopSite, Node, Refusal, Stmt, StmtKind,
    Storage, SymbolId, Type, TypeId, Types, UnaryOp, build,
};
use std::collections::BTreeSet;

const LARGEST_COPY: u64 = 64;
/// The calling thread's stack may have to hold a second one.
pub const LARGEST_PRIVATE: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// Each iteration sets it before it reads it.
    Own,
    /// It does not change.
    Value,
    /// The threads share a copy, which the loop brings up to date whenever it calls the runtime.
    /// The variable itself can so stay in a register.
    Copy,
    Address,
}

pub struct Variable {
    pub symbol: SymbolId,
    pub passing: Passing,
}

/// A variable whose value in any iteration is predicted. Every prediction is checked at run time.
pub struct Induction {
    pub symbol: SymbolId,
    pub step: Expr,
}

pub struct Frame {
    pub variables: Vec<Variable>,
    pub inductions: Vec<Induction>,
    pub trips: Option<Expr>,
    /// The types, constants and external names that the function declares before the loop, and the
    /// variables by which a struct without a tag is known.
    pub declarations: Vec<Declaration>,
}

/// The type and those that it points to or is an array of, through qualifiers but not through typedefs.
pub fn layers(types: &Types, ty: TypeId) -> impl Iterator<Item = &Type> {
    std::iter::successors(Some(&types.table()[ty]), |ty| match ty {
        Type::Pointer { target: inner, .. }
        | Type::Array { element: inner, .. }
        | Type::Qualified { inner, .. } => Some(&types.table()[*inner]),
        _ => None,
    })
}

pub fn has_variable_length(types: &Types, ty: TypeId) -> bool {
    layers(types, ty).any(|layer| match layer {
        Type::Typedef { target, .. } => has_variable_length(types, *target),
        _ => matches!(layer, Type::Array { length: Length::Variable, .. }),
    })
}

fn has_constant_part(types: &Types, ty: TypeId) -> bool {
    let element = std::iter::successors(Some(ty), |ty| types.pointee(*ty).filter(|_| types.is_array(*ty)))
        .last()
        .unwrap_or(ty);
    types.qualifiers(ty).constant
        || types
            .record(element)
            .is_some_and(|record| record.fields.iter().any(|it| has_constant_part(types, it.ty)))
}

pub fn mentioned_in<'p>(nodes: impl IntoIterator<Item = Node<'p>>) -> BTreeSet<SymbolId> {
    let mut mentioned = BTreeSet::new();
    nodes
        .into_iter()
        .for_each(|node| node.walk(&mut |inner| mentioned.extend(ctree::syntax::named_by(inner))));
    mentioned
}

pub fn labels_in(node: Node<'_>) -> Vec<&str> {
    let mut labels = Vec::new();
    node.walk(&mut |node| {
        if let Node::Stmt(Stmt { kind: StmtKind::Label { name, .. }, .. }) = node {
            labels.push(name.as_str());
        }
    });
    labels
}

/// Whether it holds a `case` of a `switch` around it.
pub fn has_case(node: Node) -> bool {
    match node {
        Node::Stmt(Stmt { kind: StmtKind::Case { .. } | StmtKind::Default(_), .. }) => true,
        Node::Stmt(Stmt { kind: StmtKind::Switch { .. }, .. }) | Node::Expr(_) => false,
        Node::Stmt(_) => node.children().into_iter().any(has_case),
    }
}

pub fn gotos_in(node: Node, is_counted: impl Fn(&str) -> bool) -> usize {
    let mut count = 0;
    node.walk(&mut |node| {
        count +=
            usize::from(matches!(node, Node::Stmt(Stmt { kind: StmtKind::Goto(it), .. }) if is_counted(it)))
    });
    count
}

impl Frame {
    /// Also tells the scene which variables are the attempts' own. The error says why there can be none.
    pub fn of(scene: &mut Scene, facts: &LoopFacts, outline: &Outline) -> Result<Frame, Refusal> {
        let (site, memory) = (scene.site, scene.memory);
        let (unit, body, whole) = (site.unit, Node::Stmt(&site.looped.body), Node::Stmt(&site.function.body));
        let labels = labels_in(body);
        let is_inside = |label: &str| labels.contains(&label);
        if has_case(body)
            || !labels.is_empty()
                && (gotos_in(whole, is_inside) > gotos_in(body, is_inside) || whole.any(&mut is_unmodelled))
        {
            return Err(Hindrance::Unsupported.because("a jump may go into it"));
        }
        let (inductions, trips) = counting(&site, facts);
        let (declared, addressed) = (declared_in(body), addressed_in(&site));
        let trusts_analysis = facts.verdict != Verdict::Guarded
            && gotos_in(body, |label| !is_inside(label)) == 0
            && !Node::Stmt(site.stmt).any(&mut is_unmodelled);
        let mut variables = Vec::new();
        for id in mentioned_in(repeated_parts(&site)).into_iter().filter(|id| !declared.contains(id)) {
            let (symbol, object) = (&unit.symbols[id], memory.object(site.unit_index, id));
            let Some(storage) = symbol.storage() else { continue };
            let qualifiers = unit.types.qualifiers(symbol.ty);
            let is_ordinary =
                !qualifiers.volatile && !qualifiers.atomic && !memory.describe(object).irregular;
            let size = unit.types.size_of(symbol.ty).filter(|_| is_ordinary);
            let is_small = is_automatic(Some(storage))
                && size.is_some_and(|it| it <= LARGEST_COPY)
                && !unit.types.is_array(symbol.ty);
            let is_induction = inductions.iter().any(|it| it.symbol == id);
            let is_private = trusts_analysis
                && is_automatic(Some(storage))
                && size.is_some_and(|it| it <= LARGEST_PRIVATE)
                && is_private(&site, facts, id)
                && scene.is_only_lent(object);
            let passing = match () {
                () if is_induction && !addressed.contains(&id) && scene.uses_only_by_name(object)
                    || is_private && !is_induction =>
                {
                    Passing::Own
                }
                () if is_small && !addressed.contains(&id) && !scene.may_change(&Region::of(object)) => {
                    Passing::Value
                }
                () if is_small
                    && !memory.is_addressed(object)
                    && !has_constant_part(&unit.types, symbol.ty) =>
                {
                    Passing::Copy
                }
                () if storage == Storage::Register => {
                    return Err(
                        Hindrance::Storage.because(format!("`{}` is a register variable", symbol.name))
                    );
                }
                () if storage == Storage::Thread || outline.variables.contains(&id) => Passing::Address,
                () => continue,
            };
            if layers(&unit.types, symbol.ty).any(
                |it| matches!(it, Type::Typedef { target, .. } if has_variable_length(&unit.types, *target)),
            ) {
                return Err(Hindrance::Storage
                    .because(format!("the type of `{}` is a typedef of variable length", symbol.name)));
            }
            variables.push(Variable { symbol: id, passing });
        }
        let own = variables.iter().filter(|it| it.passing == Passing::Own);
        scene.own.extend(own.map(|it| memory.object(site.unit_index, it.symbol)));
        Ok(Frame { variables, inductions, trips, declarations: outline.declarations_before(&site)? })
    }

    pub fn passing(&self, symbol: SymbolId) -> Option<Passing> {
        self.variables.iter().find(|it| it.symbol == symbol).map(|it| it.passing)
    }
}

fn is_private(site: &LoopSite, facts: &LoopFacts, symbol: SymbolId) -> bool {
    let Some(plan) = &facts.plan else { return false };
    let is_scratch = |copy: &ctree::facts::Privatization| {
        copy.subject == Subject::Named { symbol }
            && copy.role == Role::Private { copy_in: false, copy_out: CopyOut::Nothing }
    };
    // The guard is not tested here, and what covers an array may depend on it.
    (plan.guard.is_empty() || site.unit.types.is_scalar(site.unit.symbols[symbol].ty))
        && plan.copies.iter().any(is_scratch)
        && facts.variables.iter().any(|it| it.symbol == symbol && it.class == Class::Private)
}

/// The inductions and the trip count. Without facts, a fixed step in the header is still a good guess.
fn counting(site: &LoopSite, facts: &LoopFacts) -> (Vec<Induction>, Option<Expr>) {
    let (unit, plan) = (site.unit, facts.plan.as_ref());
    let proved = plan.iter().flat_map(|plan| &plan.inductions);
    let mut all: Vec<Induction> =
        proved.filter_map(|it| Some(Induction { symbol: it.symbol, step: it.step.clone()? })).collect();
    for part in site.looped.step.iter().flat_map(|step| chain(step, BinaryOp::Comma)) {
        let amount = match &part.kind {
            ExprKind::Unary(op, _) => op.step(),
            ExprKind::Assign { op: Some(op @ (BinaryOp::Add | BinaryOp::Sub)), value, .. } => {
                match value.bare().kind {
                    ExprKind::Integer { value: value @ ..0x8000_0000, .. } => {
                        Some(if *op == BinaryOp::Add { value } else { -value })
                    }
                    _ => None,
                }
            }
            _ => None,
        };
        if let Some((symbol, amount)) = assigned(part).and_then(Expr::as_name).zip(amount)
            && !all.iter().any(|it| it.symbol == symbol)
        {
            all.push(Induction {
                symbol,
                step: Expr::new(ExprKind::Paren(Box::new(build::word(amount))), part.ty),
            });
        }
    }
    all.retain(|induction| {
        let ty = unit.symbols[induction.symbol].ty;
        let qualifiers = unit.types.qualifiers(ty);
        matches!(unit.types.resolve(ty), Type::Integer { bytes: ..=8, .. } | Type::Pointer { .. })
            && !qualifiers.volatile
            && !qualifiers.atomic
            && !declared_in(Node::Stmt(&site.looped.body)).contains(&induction.symbol)
    });
    (all, plan.and_then(|plan| plan.trips.clone()))
}

/// The variables whose address the loop takes.
fn addressed_in(site: &LoopSite) -> BTreeSet<SymbolId> {
    let (unit, mut addressed) = (site.unit, BTreeSet::new());
    let mut subscripted: Vec<*const Expr> = Vec::new();
    for part in repeated_parts(site) {
        part.walk_while(&mut |node| {
            let Node::Expr(expr) = node else { return true };
            subscripted.extend(enclosing(unit, expr).map(std::ptr::from_ref));
            let lvalue = match &expr.kind {
                ExprKind::Unary(UnaryOp::AddressOf, lvalue) => Some(&**lvalue),
                ExprKind::Convert(_) => decayed_array(unit, expr)
                    .filter(|array| !subscripted.contains(&std::ptr::from_ref(*array))),
                _ => None,
            };
            addressed.extend(lvalue.and_then(|lvalue| root_variable(unit, lvalue)));
            !is_unevaluated(expr)
        });
    }
    addressed
}
