//! Whether a head can be written as C apart from its middle, and run ahead of it unseen.

use super::{Head, Pace};
use crate::dependence::context::Context;
use crate::dependence::staging::carrying::{Carrier, Text};
use crate::dependence::staging::effects::Class;
use crate::dependence::staging::graph::Graph;
use crate::dependence::staging::iteration::{Iteration, library_call};
use crate::dependence::staging::nameable;
use crate::symbolic::Scene;
use crate::whole::{ObjectId, Targets};
use ctree::syntax::{any_stmt, declared_in, exits, named_in};
use ctree::{Node, Stmt, StmtKind, Storage};
use std::collections::BTreeSet;

impl Head {
    pub(super) fn can_be_written(&self, cx: &Context, iteration: &Iteration, graph: &Graph) -> bool {
        let pointers = &cx.whole.pointers;
        let carrier = Carrier { cx, iteration, graph, in_head: &self.members };
        // Such a pointer would lead the middle to the head's own copy.
        let leads_back =
            |targets: &Targets| targets.iter().any(|it| self.is_carried(it) || carrier.is_doubled(it));
        let unit = cx.site.unit;
        let can_give_result = |node: Node| match node {
            Node::Expr(call) if unit.types.is_pointer(call.ty) && leads_back(&pointers.result_of(call)) => {
                false
            }
            Node::Expr(call) => unit.types.is_scalar(call.ty) && nameable::at_loop(cx, call.ty),
            Node::Stmt(stmt) => !any_stmt(Node::Stmt(stmt), |it| matches!(it.kind, StmtKind::Label { .. })),
        };
        let keeps_its_order = |at: usize| match iteration.actions[at].class() {
            Some(Class::Output | Class::Fatal) => self.pace == Pace::Overlapped && self.leads(iteration, at),
            Some(Class::Draw) => !self.speculates,
            Some(Class::Input) => true,
            None => {
                // The header may read a member that no iteration passes on, from any thread's workspace.
                let action = &iteration.actions[at];
                self.can_touch(cx, iteration, at)
                    && (action.position.is_none() && !action.writes()
                        || !action.objects.iter().any(|it| graph.workspace.contains(&it)))
            }
        };
        carrier.goes_unseen(&self.carried, &self.texts(cx, iteration))
            && self.can_draw(iteration)
            && self.nodes(iteration).into_iter().all(can_give_result)
            && iteration.numbers().filter(|it| self.has(*it)).all(keeps_its_order)
            && self.has_its_declarations(cx, iteration)
            && self.keeps_its_jumps(cx, iteration)
    }

    /// A buffer is copied once, when the middle starts. It must be there then, and be what the middle is to read.
    fn can_touch(&self, cx: &Context, iteration: &Iteration, at: usize) -> bool {
        let action = &iteration.actions[at];
        let Some(access) = action.access() else { return true };
        let is_buffer = |it: ObjectId| self.carried.is_copied_once(it);
        let trails = || {
            action
                .position
                .is_none_or(|own| (own..iteration.statements.len()).all(|it| self.has_statement(it)))
        };
        !cx.whole.pointers.may_reach(&action.objects, ObjectId::ERRNO) | self.follows_a_wait(iteration, at)
            && (!access.is_write
                || !action.objects.iter().any(is_buffer)
                || library_call(cx, access) != Some("free") && (self.leads(iteration, at) || trails()))
    }

    /// Whether it is a part of a call that waits for its turn.
    fn follows_a_wait(&self, iteration: &Iteration, at: usize) -> bool {
        let path = iteration.actions[at].path;
        iteration.actions.iter().any(|it| it.class() == Some(Class::Fatal) && it.path == path)
    }

    /// The head and the middle each declare what they name of the variables at the top of the body.
    fn has_its_declarations(&self, cx: &Context, iteration: &Iteration) -> bool {
        let unit = cx.site.unit;
        let mut named = BTreeSet::new();
        for node in self.nodes(iteration) {
            named.extend(named_in(node).into_iter().chain(declared_in(node)));
        }
        let carried = Vec::from_iter(self.carried.variables.iter().filter_map(|it| cx.scope.visible(*it)));
        iteration.statements.iter().all(|stmt| {
            let StmtKind::Declaration(declaration) = &stmt.kind else { return true };
            (declaration.tags.is_empty() || self.taken.is_empty())
                && declaration.declarators.iter().all(|it| {
                    let symbol = &unit.symbols[it.symbol];
                    let is_plain =
                        symbol.storage() == Some(Storage::Automatic) && symbol.attributes.is_empty();
                    !carried.iter().any(|outer| unit.symbols[*outer].name == symbol.name)
                        && (symbol.storage().is_some() || self.taken.is_empty())
                        && (!named.contains(&it.symbol) || is_plain && nameable::at_loop(cx, symbol.ty))
                })
        })
    }

    fn keeps_its_jumps(&self, cx: &Context, iteration: &Iteration) -> bool {
        let exits = exits(cx.site.looped);
        let stays = |it: &Stmt| {
            matches!(it.kind, StmtKind::Goto(_)) && !exits.iter().any(|exit| std::ptr::eq(*exit, it))
        };
        let returned =
            |it: &&Stmt| if let StmtKind::Return(Some(value)) = &it.kind { Some(value.ty) } else { None };
        !self.nodes(iteration).into_iter().any(|it| any_stmt(it, stays))
            && exits.iter().filter_map(returned).all(|ty| nameable::at_loop(cx, ty))
    }

    pub fn texts<'p>(&self, cx: &'p Context, iteration: &'p Iteration<'p, 'p>) -> Vec<Text<'p>> {
        let (scenes, looped) = (iteration.scenes, cx.site.looped);
        let mut own = self.nodes(iteration);
        let taken = BTreeSet::from_iter(own.iter().flat_map(|it| iteration.scenes_of(*it)));
        let is_taken = |at: usize| {
            taken.contains(&at) || scenes[at].parent.is_none() && matches!(scenes[at].node, Node::Expr(_))
        };
        let text = |node, in_head| Text { unit: cx.site.unit_index, node, is_callee: false, in_head };
        own.extend(looped.condition.iter().chain(&looped.step).map(Node::Expr));
        let mut texts = Vec::from_iter(own.into_iter().map(|it| text(it, true)));
        let left = iteration.statements.iter().enumerate().filter(|it| !self.has_statement(it.0));
        texts.extend(left.map(|it| text(Node::Stmt(it.1), false)));
        for (at, &Scene { unit, node, parent, depth, .. }) in scenes.iter().enumerate() {
            if parent.is_some_and(|it| scenes[it].depth < depth) {
                texts.push(Text {
                    unit,
                    node,
                    is_callee: true,
                    in_head: iteration.outwards(Some(at)).any(is_taken),
                });
            }
        }
        texts
    }
}
