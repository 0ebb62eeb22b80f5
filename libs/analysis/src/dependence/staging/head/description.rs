//! A head as the rewriter and the reports get it.

use super::{Head, Portion, WORK_OF_HEADER};
use crate::dependence::context::Context;
use crate::dependence::staging::carrying::symbol_of;
use crate::dependence::staging::iteration::{Iteration, number_in};
use crate::dependence::staging::tail::{Tail, kept};
use crate::whole::ObjectId;
use ctree::staging::{Carried, HeadStep, Kept, Stage};
use ctree::syntax::{assigned_in, calls};
use ctree::{Node, SymbolId};
use std::collections::BTreeSet;

impl Head {
    pub fn steps(&self, cx: &Context, iteration: &Iteration) -> Option<Vec<HeadStep>> {
        let step = |(position, portion): (&usize, &Portion)| {
            let call = match portion {
                Portion::Call(scene) => {
                    Some(number_in(Node::Stmt(cx.site.stmt), iteration.scenes[*scene].node)?)
                }
                Portion::Whole => None,
            };
            let is_own_write = |at: &usize| {
                self.has(*at)
                    && iteration.actions[*at].position == Some(*position)
                    && iteration.actions[*at].writes()
            };
            let written = BTreeSet::from_iter(
                iteration.numbers().filter(is_own_write).flat_map(|at| iteration.actions[at].objects.iter()),
            );
            let writes = written
                .intersection(&self.carried.variables)
                .filter_map(|it| symbol_of(cx, *it))
                .map(|it| it.0)
                .collect();
            Some(HeadStep { position: *position as u64, call, writes })
        };
        self.taken.iter().map(step).collect()
    }

    pub fn carried_variables(&self, cx: &Context, tail: &Tail) -> Option<Vec<Carried>> {
        let carried = |object: &ObjectId| {
            Some(Carried {
                symbol: symbol_of(cx, *object)?,
                slots: self.carried.slots_of(cx, *object)?,
                is_node: tail.node == Some(*object),
            })
        };
        self.carried.variables.iter().map(carried).collect()
    }

    pub fn kept(&self, cx: &Context, iteration: &Iteration) -> Vec<Kept> {
        let looped = cx.site.looped;
        let unit = cx.site.unit_index;
        // A header that only counts says nothing new.
        let is_induction =
            |it: &SymbolId| cx.trace.inductions.iter().any(|induction| induction.symbol == *it);
        let header =
            looped.condition.iter().chain(&looped.step).filter(|it| {
                calls(it) || !assigned_in(cx.site.unit, Node::Expr(it)).iter().all(is_induction)
            });
        let share = |node| iteration.share(Head::work_of(iteration, node).max(WORK_OF_HEADER));
        let of_header = header.map(|it| {
            kept(cx, Stage::Head, unit, Node::Expr(it), iteration.share(Head::work_of_header(iteration)))
        });
        let work_of_draws = self.drawn.iter().map(|it| iteration.scenes[*it].work).sum();
        let drawn = self.drawn.first().map(|it| &iteration.scenes[*it]);
        of_header
            .chain(drawn.map(|it| kept(cx, Stage::Head, it.unit, it.node, iteration.share(work_of_draws))))
            .chain(self.nodes(iteration).into_iter().map(|it| kept(cx, Stage::Head, unit, it, share(it))))
            .collect()
    }
}
