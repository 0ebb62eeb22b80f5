//! Which PARALLELs give each thread a sequence of random numbers of its own.
//!
//! Threads that shared one would get their numbers in the order that they happen to run. But a scheme can fix
//! that order, with a WAIT or by drawing in one branch only, and then its threads go on with the one
//! sequence.

use super::Generator;
use crate::check::{Step, StepKind};
use crate::tree::{Expr, ExprKind, Meaning};
use std::collections::BTreeSet;

impl<'a> Generator<'a> {
    pub(super) fn has_random(&self) -> bool {
        self.checked.routines.iter().any(|it| self.draws(&it.body))
    }

    pub(super) fn splits_random(&self, index: usize, body: &[Step]) -> bool {
        let waits = self.run_by(body).iter().any(|it| matches!(it.kind, StepKind::Wait(_)));
        let has_branches = self.checked.variables[index].name.is_empty();
        !waits && if has_branches { self.drawing_branches(index, body) > 1 } else { self.draws(body) }
    }

    /// The branches are a chain of tests of the index.
    fn drawing_branches(&self, index: usize, body: &[Step]) -> usize {
        match body {
            [Step { kind: StepKind::If(test, branch, rest), .. }] if test.variables() == [index] => {
                usize::from(self.draws(branch)) + self.drawing_branches(index, rest)
            }
            _ => self.draws(body).into(),
        }
    }

    fn draws(&self, steps: &[Step]) -> bool {
        let is_draw = |it: &Expr| match it.kind {
            ExprKind::Meant(Meaning::Operator(number), _) => {
                self.database.operators[number].entry.needs.iter().any(|it| it == "random")
            }
            _ => false,
        };
        self.run_by(steps)
            .into_iter()
            .flat_map(|it| self.checked.exprs_of(it))
            .any(|it| it.find(&is_draw).is_some())
    }

    /// These steps, those inside them, and those of all the schemes that they may run.
    fn run_by<'s>(&self, steps: &'s [Step]) -> Vec<&'s Step>
    where
        'a: 's,
    {
        let checked = self.checked;
        let own = Vec::from_iter(steps.iter().flat_map(Step::nested));
        let mut exprs = Vec::from_iter(own.iter().flat_map(|it| checked.exprs_of(it)));
        let mut routines = BTreeSet::new();
        while let Some(it) = exprs.pop() {
            if let ExprKind::Meant(Meaning::Call(number) | Meaning::Function(number), _) = it.kind
                && routines.insert(number)
            {
                routines.extend(checked.reached_from(number));
            }
            exprs.extend(it.children());
        }
        let called = routines.into_iter().flat_map(|it| &checked.routines[it].body).flat_map(Step::nested);
        own.into_iter().chain(called).collect()
    }
}
