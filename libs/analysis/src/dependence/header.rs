//! Whether OpenMP takes a loop as it is written: the canonical loop form.
//!
//! [`CountedLoop`] reads the syntax. Here are the conditions on types, effects and values under which
//! the count that a compiler works out beforehand is the number of iterations that the loop would run.

use super::context::Context;
use crate::symbolic::{Atom, Induction, Part, Poly, Scalar, plain_initial};
use ctree::syntax::{any_expr, assigns};
use ctree::{Advance, BinaryOp, Bound, CountedLoop, Expr, ExprKind, Node, Type, TypeId, Types};

/// A compiler adds the step to the bound, in the index's type. With a longer step that may overflow.
const LONGEST_UNCHECKED_STEP: i128 = 8;

/// What is left to know of a header in canonical form.
#[derive(Clone, Copy)]
pub struct CanonicalHeader {
    /// If the loop is empty, a compiler's count of it may overflow.
    pub may_miscount: bool,
}

/// A header's syntax, with the induction variable that the trace found for its index.
struct Header<'a> {
    counted: CountedLoop<'a>,
    bound: Bound<'a>,
    index: &'a Induction,
    starts_non_negative: bool,
}

pub fn canonical(cx: &mut Context) -> Option<CanonicalHeader> {
    let counted = CountedLoop::of(cx.site.looped)?;
    let [index] = &cx.trace.inductions[..] else { return None };
    if index.symbol != counted.index || !counted.has_openmp_form() || plain_initial(cx.site.looped).is_none()
    {
        return None;
    }
    let starts_non_negative = cx.terms.range(&index.initial).low >= 0;
    let header = Header { counted, bound: counted.bound()?, index, starts_non_negative };
    let is_canonical = header.has_pure_integer_parts(cx)
        && header.is_left_alone_by_body(cx)
        && !header.starts_from_own_value(cx)
        && header.keeps_its_limit(cx)
        && header.moves_towards_limit()
        && header.is_counted_without_overflow(cx)
        && !is_enumeration(&cx.site.unit.types, cx.site.unit.symbols[index.symbol].ty);
    is_canonical.then(|| CanonicalHeader { may_miscount: header.may_miscount(cx) })
}

impl Header<'_> {
    fn has_pure_integer_parts(&self, cx: &Context) -> bool {
        let is_plain = |expr: &Expr| !assigns(expr) && !cx.site.unit.types.is_floating(expr.ty);
        match self.counted.advance {
            Advance::Add(amount) | Advance::Subtract(amount) => {
                is_plain(amount) && is_plain(self.bound.limit)
            }
            Advance::Increment | Advance::Decrement => is_plain(self.bound.limit),
            Advance::Assign(_) => false,
        }
    }

    /// Whether the body writes neither the index nor what the first clause reads.
    fn is_left_alone_by_body(&self, cx: &Context) -> bool {
        let is_written = |base| cx.trace.accesses.iter().any(|it| it.is_write && it.base == base);
        cx.trace.accesses.iter().all(|access| match access.part {
            Part::Initial => !is_written(access.base),
            Part::Body => !access.is_write || cx.object_of(access) != Some(self.index.object),
            Part::Condition | Part::Step => true,
        })
    }

    /// A thread's private index does not have the value that the variable had before.
    fn starts_from_own_value(&self, cx: &Context) -> bool {
        cx.terms.closure(self.index.initial.atoms()).into_iter().any(|atom| {
            let Atom::Load { address, .. } = &cx.terms[atom].atom else { return false };
            address.as_atom().and_then(|base| cx.terms.object_at(base)) == Some(self.index.object)
        })
    }

    /// A compiler converts the limit to the index's type.
    fn keeps_its_limit(&self, cx: &Context) -> bool {
        match (self.index.ty, Scalar::of(&cx.site.unit.types, self.bound.compared.ty)) {
            (own, Some(compared)) if own == compared => true,
            (Scalar::Int { bits: 32.., signed: true }, Some(Scalar::Int { signed, .. })) => {
                signed || self.bound.is_upper() && self.starts_non_negative
            }
            _ => false,
        }
    }

    /// For an unsigned index a compiler takes the direction from the spelling of the step.
    fn moves_towards_limit(&self) -> bool {
        let rises = self.bound.is_upper();
        let adds = matches!(self.counted.advance, Advance::Increment | Advance::Add(_));
        let is_unsigned = matches!(self.index.ty, Scalar::Int { signed: false, .. });
        (!is_unsigned || adds == rises)
            && self.index.step.as_constant().is_none_or(|step| (step > 0) == rises)
    }

    /// A compiler counts the trips in the index's type.
    fn is_counted_without_overflow(&self, cx: &Context) -> bool {
        let Some(last) = cx.last_counter() else { return false };
        if !matches!(self.index.ty, Scalar::Int { bits: ..64, .. }) {
            return true;
        }
        let Some(step) = self.index.step.as_constant().map(i128::abs) else { return false };
        if let Some(last) = last.as_constant() {
            return (last + 2) * step < 1 << 31;
        }
        let has_fixed_low_end = if self.bound.is_upper() {
            self.starts_non_negative
        } else {
            matches!(self.bound.limit.bare().kind, ExprKind::Integer { .. })
        };
        step == 1 || step <= LONGEST_UNCHECKED_STEP && has_fixed_low_end
    }

    /// gcc subtracts a canonical loop's bounds before it compares them. That overflows for an empty range
    /// from `INT_MAX` to `INT_MIN`, and a wider bound is cut to the index's type first.
    fn may_miscount(&self, cx: &Context) -> bool {
        if !matches!(self.index.ty, Scalar::Int { signed: true, .. }) {
            return false;
        }
        let unit = cx.site.unit;
        let is_variable = |part: &Expr| part.as_name().is_some_and(|it| unit.symbols[it].storage().is_some());
        let varies = |end: &Expr| any_expr(Node::Expr(end), is_variable);
        let is_wider = unit.types.size_of(self.bound.compared.ty)
            > unit.types.size_of(unit.symbols[self.index.symbol].ty);
        let offset = cx.last_counter().map(Poly::constant_part).map_or(0, |last| last + 1);
        // With `n - 1` as a bound, the program itself overflows at the type's limit.
        let may_underflow =
            |end: &Expr| offset < 0 && !matches!(end.bare().kind, ExprKind::Binary(BinaryOp::Sub, ..));
        match (varies(self.counted.first), varies(self.bound.limit)) {
            (false, false) => false,
            (true, false) => may_underflow(self.counted.first),
            (false, true) => is_wider || may_underflow(self.bound.limit),
            (true, true) => true,
        }
    }
}

fn is_enumeration(types: &Types, ty: TypeId) -> bool {
    match &types.table()[ty] {
        Type::Typedef { target: inner, .. } | Type::Qualified { inner, .. } => is_enumeration(types, *inner),
        other => matches!(other, Type::Enum { .. }),
    }
}
