//! How the variables around a loop reach the threads that attempt its iterations.
//!
//! This is data-sharing classification, as for OpenMP: each variable that the loop names is private, copied
//! or reached by its address. Privatization is taken from the analysis's plan, unless that rests on a guard,
//! a `goto` leaves the body, or the loop has text that is not modelled. Inductions need no proof, since the
//! runtime checks them.

use crate::mod_ref::{ModRef, is_automatic, repeated_parts};
use crate::outline::Outline;
use crate::temporaries::is_temporary;
use analysis::memory::Region;
use ctree::facts::{Class, LoopFacts, Role, Subject, Verdict};
use ctree::syntax::{
    assigned, chain, decayed_array, declared_in, enclosing, is_unevaluated, is_unmodelled, named_in,
    root_variable,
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

pub fn has_constant_part(types: &Types, ty: TypeId) -> bool {
    let element = types.innermost_element(ty);
    types.qualifiers(ty).constant
        || types
            .record(element)
            .is_some_and(|record| record.fields.iter().any(|it| has_constant_part(types, it.ty)))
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
    /// Also tells the mod/ref sets which variables are the attempts' own. The error says why there can be
    /// none.
    pub fn of(mod_ref: &mut ModRef, facts: &LoopFacts, outline: &Outline) -> Result<Frame, Refusal> {
        let site = mod_ref.site;
        if may_be_jumped_into(&site) {
            return Err(Hindrance::Unsupported.because("a jump may go into it"));
        }
        let (inductions, trips) = counting(&site, facts);
        let classifier = Classifier {
            mod_ref,
            facts,
            outline,
            inductions: &inductions,
            addressed: addressed_in(&site),
            trusts_analysis: can_trust_analysis(&site, facts),
        };
        let named: BTreeSet<SymbolId> = repeated_parts(&site).flat_map(named_in).collect();
        let mut variables = Vec::new();
        for &symbol in named.difference(&declared_in(Node::Stmt(&site.looped.body))) {
            if let Some(passing) = classifier.passing(symbol)? {
                check_type(&site, symbol)?;
                variables.push(Variable { symbol, passing });
            }
        }
        for variable in variables.iter().filter(|it| it.passing == Passing::Own) {
            mod_ref.own.insert(mod_ref.memory.object(site.unit_index, variable.symbol));
        }
        Ok(Frame { variables, inductions, trips, declarations: outline.declarations_before(&site)? })
    }

    pub fn passing(&self, symbol: SymbolId) -> Option<Passing> {
        self.variables.iter().find(|it| it.symbol == symbol).map(|it| it.passing)
    }
}

fn may_be_jumped_into(site: &LoopSite) -> bool {
    let body = Node::Stmt(&site.looped.body);
    let whole = Node::Stmt(&site.function.body);
    let labels = labels_in(body);
    let is_inside = |label: &str| labels.contains(&label);
    has_case(body)
        || !labels.is_empty()
            && (gotos_in(whole, is_inside) > gotos_in(body, is_inside) || whole.any(&mut is_unmodelled))
}

/// Whether what the analysis says of private variables holds in an attempt.
fn can_trust_analysis(site: &LoopSite, facts: &LoopFacts) -> bool {
    let body = Node::Stmt(&site.looped.body);
    let labels = labels_in(body);
    facts.verdict != Verdict::Guarded
        && gotos_in(body, |label| !labels.contains(&label)) == 0
        && !Node::Stmt(site.stmt).any(&mut is_unmodelled)
}

/// Whether the variable can be declared again in another function.
fn check_type(site: &LoopSite, id: SymbolId) -> Result<(), Refusal> {
    let types = &site.unit.types;
    let symbol = &site.unit.symbols[id];
    let hides_length =
        |layer: &Type| matches!(layer, Type::Typedef { target, .. } if has_variable_length(types, *target));
    if layers(types, symbol.ty).any(hides_length) {
        let reason = format!("the type of `{}` is a typedef of variable length", symbol.name);
        return Err(Hindrance::Storage.because(reason));
    }
    Ok(())
}

/// What decides how each variable of one loop is passed.
struct Classifier<'a, 'p> {
    mod_ref: &'a ModRef<'a, 'p>,
    facts: &'a LoopFacts,
    outline: &'a Outline,
    inductions: &'a [Induction],
    addressed: BTreeSet<SymbolId>,
    trusts_analysis: bool,
}

impl Classifier<'_, '_> {
    /// `None` for what is not a variable, or can be named from any function.
    fn passing(&self, id: SymbolId) -> Result<Option<Passing>, Refusal> {
        let ModRef { site, memory, .. } = self.mod_ref;
        let types = &site.unit.types;
        let symbol = &site.unit.symbols[id];
        let object = memory.object(site.unit_index, id);
        let Some(storage) = symbol.storage() else { return Ok(None) };
        let qualifiers = types.qualifiers(symbol.ty);
        let is_ordinary = is_automatic(Some(storage))
            && !qualifiers.volatile
            && !qualifiers.atomic
            && !memory.describe(object).irregular;
        let fits = |limit| is_ordinary && types.size_of(symbol.ty).is_some_and(|size| size <= limit);
        let is_small = fits(LARGEST_COPY) && !types.is_array(symbol.ty);
        let is_addressed_here = self.addressed.contains(&id);
        let is_own = if self.inductions.iter().any(|it| it.symbol == id) {
            !is_addressed_here && self.mod_ref.uses_only_by_name(object)
        } else if self.facts.plan.is_none() {
            fits(LARGEST_COPY)
                && !memory.is_addressed(object)
                && types.is_scalar(symbol.ty)
                && is_temporary(site, id)
        } else {
            self.trusts_analysis
                && fits(LARGEST_PRIVATE)
                && is_private(site, self.facts, id)
                && self.mod_ref.is_only_lent(object)
        };
        if is_own {
            Ok(Some(Passing::Own))
        } else if is_small && !is_addressed_here && !self.mod_ref.may_change(&Region::of(object)) {
            Ok(Some(Passing::Value))
        } else if is_small && !memory.is_addressed(object) && !has_constant_part(types, symbol.ty) {
            Ok(Some(Passing::Copy))
        } else if storage == Storage::Register {
            Err(Hindrance::Storage.because(format!("`{}` is a register variable", symbol.name)))
        } else if storage == Storage::Thread || self.outline.variables.contains(&id) {
            Ok(Some(Passing::Address))
        } else {
            Ok(None)
        }
    }
}

fn is_private(site: &LoopSite, facts: &LoopFacts, symbol: SymbolId) -> bool {
    let Some(plan) = &facts.plan else { return false };
    let is_scratch = |copy: &ctree::facts::Privatization| {
        copy.subject == Subject::Named { symbol } && copy.role == Role::SCRATCH
    };
    // The guard is not tested here, and what covers an array may depend on it.
    (plan.guard.is_empty() || site.unit.types.is_scalar(site.unit.symbols[symbol].ty))
        && plan.copies.iter().any(is_scratch)
        && facts.variables.iter().any(|it| it.symbol == symbol && it.class == Class::Private)
}

/// The inductions and the trip count. Without facts, a fixed step in the header is still a good guess.
fn counting(site: &LoopSite, facts: &LoopFacts) -> (Vec<Induction>, Option<Expr>) {
    let unit = site.unit;
    let plan = facts.plan.as_ref();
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
    let unit = site.unit;
    let mut addressed = BTreeSet::new();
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
