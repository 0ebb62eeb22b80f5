//! How a loop counts: whether OpenMP takes it as written, and its trip count and inductions as C.

use super::Judge;
use crate::symbolic::{Atom, Part, Poly, Scalar, plain_initial};
use ctree::facts::Induction;
use ctree::syntax::{assigns, mentions};
use ctree::{BinaryOp, Expr, ExprKind, LoopKind, SymbolId, Type};

/// A compiler adds the step to the bound, in the index's type. With a longer step that may overflow.
const LONGEST_UNCHECKED_STEP: i128 = 8;

fn subtracts(step: &Expr) -> bool {
    match &step.kind {
        ExprKind::Assign { op: None, value, .. } => matches!(value.kind, ExprKind::Binary(BinaryOp::Sub, ..)),
        kind => matches!(kind, ExprKind::Assign { op: Some(BinaryOp::Sub), .. }),
    }
}

/// Whether this is the variable's name, with no parentheses around it.
fn is_bare(expr: &Expr, index: SymbolId) -> bool {
    match &expr.kind {
        ExprKind::Convert(inner) => is_bare(inner, index),
        kind => *kind == ExprKind::Name(index),
    }
}

fn is_canonical_step(step: &Expr, index: SymbolId, is_amount: impl Fn(&Expr) -> bool) -> bool {
    match &step.kind {
        ExprKind::Unary(op, target) => op.step().is_some() && is_bare(target, index),
        ExprKind::Assign { op: Some(BinaryOp::Add | BinaryOp::Sub), target, value } => {
            is_bare(target, index) && is_amount(value)
        }
        ExprKind::Assign { op: None, target, value } => {
            let ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) = &value.kind else {
                return false;
            };
            is_bare(target, index)
                && (is_bare(left, index) && is_amount(right)
                    || *op == BinaryOp::Add && is_bare(right, index) && is_amount(left))
        }
        _ => false,
    }
}

impl Judge<'_, '_, '_> {
    pub(super) fn is_canonical(&mut self) -> bool {
        self.canonical_parts().is_some()
    }

    fn canonical_parts(&mut self) -> Option<()> {
        let (looped, trace, unit) = (self.site.looped, self.trace, self.site.unit);
        let ([induction], LoopKind::For) = (&trace.inductions[..], looped.kind) else { return None };
        let index = induction.symbol;
        let [(_, first)] =
            plain_initial(looped).filter(|it| it.iter().all(|(symbol, _)| *symbol == index))?[..]
        else {
            return None;
        };
        let sets_plainly = match &looped.initial.as_ref()?.kind {
            ctree::StmtKind::Expr(set) => {
                matches!(&set.kind, ExprKind::Assign { target, .. } if is_bare(target, index))
            }
            _ => !matches!(first.kind, ExprKind::InitList(_)),
        };
        let ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge), left, right) =
            &looped.condition.as_ref()?.kind
        else {
            return None;
        };
        let (op, compared, bound) =
            if is_bare(left, index) { (*op, left, right) } else { (op.swapped(), right, left) };
        let is_amount =
            |expr: &Expr| !assigns(expr) && !mentions(expr, index) && !unit.types.is_floating(expr.ty);
        let is_written = |base| trace.accesses.iter().any(|it| it.is_write && it.base == base);
        let is_steady = trace.accesses.iter().all(|access| match access.part {
            Part::Initial => !is_written(access.base),
            Part::Body => {
                !access.is_write
                    || access.base.and_then(|it| self.machine.object_at(it)) != Some(induction.object)
            }
            Part::Condition | Part::Step => true,
        });
        let address = Poly::from(self.machine.address_of(induction.object));
        let terms = &mut self.machine.terms;
        let is_known = terms
            .closure(induction.initial.atoms())
            .iter()
            .all(|it| !matches!(&terms[*it].atom, Atom::Load { address: loaded, .. } if *loaded == address));
        let (rises, start) = (matches!(op, BinaryOp::Lt | BinaryOp::Le), terms.range(&induction.initial));
        let step = induction.step.as_constant();
        // A compiler converts the bound to the index's type, and counts the trips in that type too.
        let keeps_bound = match (induction.ty, Scalar::of(&unit.types, compared.ty)?) {
            (own, compared) if own == compared => true,
            (Scalar::Int { bits: 32.., signed: true }, Scalar::Int { signed, .. }) => {
                signed || rises && start.low >= 0
            }
            _ => false,
        };
        let is_narrow = matches!(induction.ty, Scalar::Int { bits: ..64, .. });
        let distance = terms[trace.level?]
            .last
            .as_ref()?
            .as_constant()
            .zip(step)
            .map(|(last, step)| (last + 2) * step.abs());
        let has_fixed_end =
            if rises { start.low >= 0 } else { matches!(bound.bare().kind, ExprKind::Integer { .. }) };
        let is_short_step =
            step.is_some_and(|step| step.abs() == 1 || step.abs() <= LONGEST_UNCHECKED_STEP && has_fixed_end);
        let adds = !matches!(&looped.step.as_ref()?.kind, ExprKind::Unary(op, _) if op.step() == Some(-1))
            && !subtracts(looped.step.as_ref()?);
        let is_unsigned = matches!(induction.ty, Scalar::Int { signed: false, .. });
        let counts_safely = (!is_narrow || distance.map_or(is_short_step, |it| it < 1 << 31))
            && (!is_unsigned || adds == rises);
        let is_enumeration =
            std::iter::successors(Some(&unit.types.table()[unit.symbols[index].ty]), |ty| match ty {
                Type::Typedef { target: inner, .. } | Type::Qualified { inner, .. } => {
                    Some(&unit.types.table()[*inner])
                }
                _ => None,
            })
            .any(|ty| matches!(ty, Type::Enum { .. }));
        let is_plain = sets_plainly
            && is_bare(compared, index)
            && is_amount(bound)
            && is_canonical_step(looped.step.as_ref()?, index, is_amount);
        (is_plain
            && is_steady
            && is_known
            && keeps_bound
            && counts_safely
            && !is_enumeration
            && step.is_none_or(|step| (step > 0) == rises))
        .then_some(())
    }

    /// gcc subtracts a canonical loop's bounds before it compares them. That overflows for an empty range
    /// from `INT_MAX` to `INT_MIN`, and a wider bound is cut to the index's type first.
    pub(super) fn may_miscount(&self) -> bool {
        let (looped, types) = (self.site.looped, &self.site.unit.types);
        let (Some(index), Some(ExprKind::Binary(_, left, right))) =
            (self.trace.inductions.first(), looped.condition.as_ref().map(|it| &it.kind))
        else {
            return false;
        };
        let (compared, bound) = if is_bare(left, index.symbol) { (left, right) } else { (right, left) };
        let first = plain_initial(looped).into_iter().flatten().map(|(_, first)| first);
        let is_free = |end: &&Expr| {
            ctree::syntax::any_expr(ctree::Node::Expr(end), |part| {
                part.as_name().is_some_and(|it| self.site.unit.symbols[it].storage().is_some())
            })
        };
        let offset = self
            .trace
            .level
            .and_then(|level| self.machine.terms[level].last.as_ref())
            .map_or(0, |last| last.constant_part() + 1);
        let is_wider = types.size_of(compared.ty) > types.size_of(self.site.unit.symbols[index.symbol].ty);
        matches!(index.ty, Scalar::Int { signed: true, .. })
            && match first.chain([&**bound]).filter(is_free).collect::<Vec<_>>()[..] {
                [] => false,
                // With `n - 1` as a bound, the program itself overflows at the type's limit.
                [only] => {
                    is_wider && is_free(&&**bound)
                        || offset < 0 && !matches!(only.bare().kind, ExprKind::Binary(BinaryOp::Sub, ..))
                }
                _ => true,
            }
    }

    pub(super) fn trips(&self) -> Option<Expr> {
        let last = self.machine.terms[self.trace.level?].last.as_ref()?;
        let is_safe =
            self.machine.terms.closure(last.atoms()).into_iter().all(|atom| self.evidence(atom).is_none());
        self.express(&(last + 1)).filter(|_| is_safe)
    }

    pub(super) fn inductions(&mut self, needs_steps: bool) -> Vec<Induction> {
        let types = &self.site.unit.types;
        let mut all = Vec::new();
        for induction in &self.trace.inductions {
            let size = types
                .pointee(self.site.unit.symbols[induction.symbol].ty)
                .map_or(Some(1), |it| types.size_of(it).or((*types.resolve(it) == Type::Void).then_some(1)));
            let step = size.and_then(|size| induction.step.divided_exactly(size.into()));
            let step = step.and_then(|step| {
                if needs_steps {
                    self.attempt(|judge| judge.require_loads(step.atoms()).and(judge.express(&step)))
                } else {
                    self.express(&step)
                }
            });
            let is_set_first = plain_initial(self.site.looped)
                .into_iter()
                .flatten()
                .any(|(symbol, _)| symbol == induction.symbol);
            // The next entry of the loop starts from a static variable's last value.
            let carries_over = self.whole.objects[induction.object].frame.is_none() && !is_set_first;
            all.push(Induction {
                symbol: induction.symbol,
                step,
                live_out: carries_over || self.is_live_after(induction.object, false),
            });
        }
        all
    }

    /// The first write of the condition or the step to something other than an induction.
    pub(super) fn stray_write_in_header(&self) -> Option<&Expr> {
        let is_induction =
            |base| self.trace.inductions.iter().any(|it| self.machine.object_at(base) == Some(it.object));
        let mut writes = self.trace.accesses.iter().filter(|it| it.is_write && it.part != Part::Body);
        writes.find(|write| !write.base.is_some_and(is_induction)).and_then(|write| {
            write.spot.expr.filter(|_| write.chain.is_empty()).or(self.site.looped.condition.as_ref())
        })
    }

    /// Whether a write through another pointer may change what the trip count was worked out from.
    pub(super) fn count_may_change(&self) -> bool {
        let terms = &self.machine.terms;
        let last = self.trace.level.and_then(|level| terms[level].last.as_ref());
        let atoms = terms.closure(last.into_iter().flat_map(Poly::atoms));
        let suspects = self.aliased.iter().copied().chain(
            self.conflicts
                .iter()
                .filter(|it| it.meeting.is_none() && !it.is_unexamined)
                .flat_map(|it| it.families),
        );
        let mut accesses = suspects.flat_map(|family| self.each(&self.families[family].members));
        accesses.any(|access| {
            !access.is_write
                && (access.part == Part::Condition && access.is_forwarded
                    || access.loaded.iter().any(|atom| atoms.contains(atom)))
        })
    }
}
