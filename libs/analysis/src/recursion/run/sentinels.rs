//! Scans such as `while (a[i] < pivot) i++`, which stay inside their array only because some element stops them.
//!
//! The loop around a scan keeps the place of such an element as one more variable. An element that passes the
//! comparison is not that one, so the scan has not got there yet.

use super::Runner;
use super::state::{Cell, Key, Pointer, Poly, State, Value};
use crate::identity::Identity;
use crate::symbolic::Scalar;
use crate::whole::{Field, Targets};
use ctree::syntax::{chain, named_in, pointer_and_index};
use ctree::{BinaryOp, Expr, ExprKind, Loop, Node, SymbolId, UnaryOp};
use std::collections::BTreeSet;

#[derive(Clone)]
pub struct Scan<'p> {
    comparison: &'p Expr,
    /// It goes on while `element op pivot`.
    op: BinaryOp,
    pivot: Value<'p>,
    /// The array, if it counts with a subscript and not with a pointer.
    array: Option<Pointer<'p>>,
    ty: Scalar,
    size: i128,
    targets: Targets,
}

impl Scan<'_> {
    pub fn key(&self) -> Key {
        Key::Sentinel(Identity::of(self.comparison))
    }
}

/// The load in `*p`, `a[i]` or `(x = *p)`.
fn element(expr: &Expr) -> Option<&Expr> {
    match &expr.bare().kind {
        ExprKind::Assign { op: None, value, .. } => element(value),
        ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _) => Some(expr.bare()),
        _ => None,
    }
}

/// `None` unless the cell fails the comparison. It is larger for one that was seen to do so later.
fn stops<'p>(state: &State<'p>, cell: &Cell<'p>, op: BinaryOp, pivot: &Value<'p>) -> Option<usize> {
    let has_failed = |(left, failed, right): &(Value<'p>, BinaryOp, Value<'p>)| {
        (left, *failed, right) == (&cell.value, op, pivot)
            || (right, failed.swapped(), left) == (&cell.value, op, pivot)
    };
    if cell.value == *pivot {
        return matches!(op, BinaryOp::Lt | BinaryOp::Gt).then_some(0);
    }
    state.failed.iter().rposition(has_failed).map(|at| at + 1)
}

impl<'p> Runner<'_, 'p> {
    /// Those directly inside a loop, whose pivots it does not change.
    pub(super) fn scans_in(
        &mut self,
        entry: &State<'p>,
        looped: &'p Loop,
        changed: &BTreeSet<SymbolId>,
    ) -> Vec<Scan<'p>> {
        let inner = looped.body.statements().iter().filter_map(|it| it.as_loop()?.condition.as_ref());
        let comparisons =
            Vec::from_iter(inner.flat_map(|it| chain(it, BinaryOp::And)).filter(|_| self.options.is_exact));
        let mut scans = Vec::new();
        for comparison in comparisons {
            if let ExprKind::Binary(
                op @ (BinaryOp::Lt | BinaryOp::Gt | BinaryOp::Le | BinaryOp::Ge),
                left,
                right,
            ) = &comparison.kind
            {
                for (load, op, pivot) in [(left, *op, right), (right, op.swapped(), left)] {
                    scans.extend(self.scan(entry, comparison, (load, op, pivot), changed));
                }
            }
        }
        scans
    }

    fn scan(
        &mut self,
        entry: &State<'p>,
        comparison: &'p Expr,
        (load, op, pivot): (&'p Expr, BinaryOp, &'p Expr),
        changed: &BTreeSet<SymbolId>,
    ) -> Option<Scan<'p>> {
        let load = element(load)?;
        let mut steady = |expr: &'p Expr| {
            self.peek(entry, expr).filter(|_| named_in(Node::Expr(expr)).is_disjoint(changed))
        };
        let pivot = steady(pivot)?;
        let array = match &load.kind {
            ExprKind::Index { base, index } => {
                let array = pointer_and_index(self.unit(), base, index).0;
                let Value::Pointer(array) =
                    self.peek(entry, array).filter(|_| named_in(Node::Expr(array)).is_disjoint(changed))?
                else {
                    return None;
                };
                Some(array)
            }
            _ => None,
        };
        let size = self.unit().types.size_of(load.ty)?.into();
        Some(Scan {
            comparison,
            op,
            pivot,
            array,
            ty: self.scalar(load.ty)?,
            size,
            targets: self.query().holders(load),
        })
    }

    /// Sets the scan's variable to the place of an element that stops it. Returns whether there is one.
    pub(super) fn find_sentinel(&self, state: &mut State<'p>, scan: &Scan<'p>) -> bool {
        let cells = state.cells.iter().filter(|it| it.ty == scan.ty && !it.base.is_own());
        let latest =
            cells.filter_map(|it| Some((stops(state, it, scan.op, &scan.pivot)?, it))).max_by_key(|it| it.0);
        let place = latest.and_then(|(_, cell)| match &scan.array {
            Some(array) => (&cell.address - &array.address).divided_exactly(scan.size).map(Value::Number),
            None => Some(Value::Pointer(Pointer::new(cell.base.clone(), cell.address.clone()))),
        });
        state.values.remove(&scan.key());
        state.values.extend(place.map(|it| (scan.key(), it)));
        state.values.contains_key(&scan.key())
    }

    /// The inverse: gives the state the element that the variable stands for.
    pub(super) fn place_sentinel(&mut self, state: &mut State<'p>, scan: &Scan<'p>) {
        let (base, address) = match (state.values.get(&scan.key()), &scan.array) {
            (Some(Value::Number(index)), Some(array)) => {
                (array.base.clone(), index * scan.size + &array.address)
            }
            (Some(Value::Pointer(it)), None) => (it.base.clone(), it.address.clone()),
            _ => return,
        };
        let atom = self.temporary();
        let value = if scan.ty.is_float() { Value::Opaque(atom) } else { Value::Number(atom.into()) };
        if scan.ty != Scalar::Pointer {
            state.failed.push((value.clone(), scan.op, scan.pivot.clone()));
            let (size, ty, targets) = (scan.size, scan.ty, scan.targets.clone());
            state.cells.push(Cell {
                base,
                address,
                size,
                ty,
                targets,
                field: Field::Any,
                value,
                original: None,
            });
        }
    }

    /// After a comparison that was true: the element that was compared is none of those that would have failed it.
    pub(super) fn pass_sentinels(
        &self,
        state: State<'p>,
        op: BinaryOp,
        [left, right]: [&Value<'p>; 2],
    ) -> Option<State<'p>> {
        let mut gaps: Vec<Poly> = Vec::new();
        for (value, op, pivot) in [(left, op, right), (right, op.swapped(), left)] {
            for passed in state.cells.iter().filter(|it| it.value == *value) {
                let stopping = state
                    .cells
                    .iter()
                    .filter(|it| it.ty == passed.ty && stops(&state, it, op, pivot).is_some());
                gaps.extend(stopping.map(|it| &it.address - &passed.address));
            }
        }
        gaps.into_iter().try_fold(state, |state, gap| {
            match [-&gap, gap].into_iter().find(|it| self.proves(&state.facts, it)) {
                Some(known) => self.assume(state, &(known - 1)),
                None => Some(state),
            }
        })
    }
}
