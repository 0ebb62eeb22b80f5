//! Conditions: the states in which one is true, and those in which it is false.

use super::Runner;
use super::state::{Base, Poly, State, Value, is_on_entry};
use ctree::{BinaryOp, Expr, ExprKind, UnaryOp};

#[derive(Default)]
pub struct Outcomes<'p> {
    pub yes: Vec<State<'p>>,
    pub no: Vec<State<'p>>,
}

impl<'p> Runner<'_, 'p> {
    /// `None` if the fact cannot hold.
    pub(super) fn assume(&self, mut state: State<'p>, fact: &Poly) -> Option<State<'p>> {
        if self.proves(&state.facts, &(-fact - 1)) {
            return None;
        }
        if self.options.is_exact {
            state.facts.add(fact);
        }
        Some(state)
    }

    pub(super) fn test_all(&mut self, states: Vec<State<'p>>, condition: &'p Expr) -> Outcomes<'p> {
        let mut all = Outcomes::default();
        for state in states {
            let Outcomes { yes, no } = self.test(state, condition);
            all.yes.extend(yes);
            all.no.extend(no);
        }
        Outcomes { yes: self.limit(all.yes), no: self.limit(all.no) }
    }

    pub(super) fn test(&mut self, state: State<'p>, condition: &'p Expr) -> Outcomes<'p> {
        let was_offset = std::mem::replace(&mut self.is_offset, false);
        let outcomes = self.decide(state, condition);
        self.is_offset = was_offset;
        outcomes
    }

    fn decide(&mut self, state: State<'p>, condition: &'p Expr) -> Outcomes<'p> {
        let mut all = Outcomes::default();
        let is_named = self.unit().constant_name(condition).is_some();
        match &condition.kind {
            ExprKind::Paren(inner) if !is_named => return self.decide(state, inner),
            ExprKind::Unary(UnaryOp::Not, inner) if !is_named => {
                let Outcomes { yes, no } = self.decide(state, inner);
                return Outcomes { yes: no, no: yes };
            }
            ExprKind::Binary(BinaryOp::And, left, right) if !is_named => {
                let first = self.decide(state, left);
                all = self.test_all(first.yes, right);
                all.no.extend(first.no);
            }
            ExprKind::Binary(BinaryOp::Or, left, right) if !is_named => {
                let first = self.decide(state, left);
                all = self.test_all(first.no, right);
                all.yes.extend(first.yes);
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() && !is_named => {
                for (state, [left, right]) in self.pair(state, left, right) {
                    self.compare(state, *op, [&left, &right], condition, &mut all);
                }
            }
            _ => {
                for (state, value) in self.value(state, condition) {
                    self.compare(
                        state,
                        BinaryOp::Ne,
                        [&value, &Value::Number(0.into())],
                        condition,
                        &mut all,
                    );
                }
            }
        }
        all
    }

    fn compare(
        &mut self,
        state: State<'p>,
        op: BinaryOp,
        operands: [&Value<'p>; 2],
        expr: &'p Expr,
        all: &mut Outcomes<'p>,
    ) {
        let difference = match operands {
            [Value::Number(left), Value::Number(right)] => Some(left - right),
            [Value::Pointer(left), Value::Pointer(right)]
                if left.base != Base::Null && right.base != Base::Null =>
            {
                let is_alias_test = matches!(op, BinaryOp::Eq | BinaryOp::Ne)
                    && [left, right].iter().all(|it| is_on_entry(&it.address));
                self.relate(&state, [left, right], !is_alias_test, expr);
                // A pointer of unknown origin is not counted in whole elements, and a member need not start at one.
                let difference = &left.address - &right.address;
                let is_in_step = left.base == right.base
                    || difference.divided_exactly(difference.without_constant().content().max(1)).is_some();
                (left.base != Base::Unknown && right.base != Base::Unknown && is_in_step)
                    .then_some(difference)
            }
            _ => None,
        };
        let (mut yes, mut no) = match difference.filter(Poly::is_tame) {
            Some(difference) => self.split(state, op, &difference),
            None => (vec![state.clone()], vec![state]),
        };
        if self.scans > 0 && !matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
            yes = yes.into_iter().filter_map(|state| self.pass_sentinels(state, op, operands)).collect();
            no.iter_mut().for_each(|state| state.failed.push((operands[0].clone(), op, operands[1].clone())));
        }
        all.yes.extend(yes);
        all.no.extend(no);
    }

    fn split(
        &mut self,
        state: State<'p>,
        op: BinaryOp,
        difference: &Poly,
    ) -> (Vec<State<'p>>, Vec<State<'p>>) {
        if is_on_entry(difference) && difference.as_constant().is_none() {
            self.log.compared.insert(difference.clone());
        }
        let given = |fact: &Poly| Vec::from_iter(self.assume(state.clone(), fact));
        let (below, above) = (-difference - 1, difference - 1);
        let equal = || {
            let states = given(difference).into_iter().filter_map(|it| self.assume(it, &-difference));
            states.map(|state| with_constant(state, difference)).collect()
        };
        let unequal = || given(&below).into_iter().chain(given(&above)).collect();
        match op {
            BinaryOp::Lt => (given(&below), given(difference)),
            BinaryOp::Ge => (given(difference), given(&below)),
            BinaryOp::Gt => (given(&above), given(&-difference)),
            BinaryOp::Le => (given(&-difference), given(&above)),
            BinaryOp::Eq => (equal(), unequal()),
            _ => (unequal(), equal()),
        }
    }
}

/// Puts the constant into the cells that have been found to hold it, so that paths which have each found that agree.
fn with_constant<'p>(mut state: State<'p>, difference: &Poly) -> State<'p> {
    let tested = Value::Number(difference.without_constant());
    for cell in state.cells.iter_mut().filter(|it| it.value == tested && it.original.is_none()) {
        cell.value = Value::Number((-difference.constant_part()).into());
    }
    state
}
