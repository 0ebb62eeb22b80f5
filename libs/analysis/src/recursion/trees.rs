//! Walks that write only their own node. Their calls are independent if no node has two parents, which the way
//! that the structure is built may prove. Otherwise a walk that only visits the nodes tells at run time.

use super::Obstacle;
use super::construction::is_built_as_tree;
use super::effects::{Effect, Effects, base_of};
use super::run::{Base, Descent, Kind, Link};
use crate::identity::Identity;
use crate::whole::ObjectId;
use ctree::recursion::Inspector;
use ctree::syntax::{any_expr, any_stmt, assigned_in, declared_in, is_zero, named_in, same};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, SymbolId, SymbolKind, UnaryOp};
use std::collections::BTreeSet;

pub struct Tree {
    pub parameter: usize,
    pub inspector: Option<Inspector>,
}

impl Tree {
    pub fn has(&self, base: &Base) -> bool {
        matches!(base, Base::Parameter(at) | Base::Below(Descent { parameter: at, .. }) if *at == self.parameter)
    }
}

/// `None` if nothing that the calls write is behind a pointer that they load through a parameter.
pub fn find(effects: &Effects, may_exit: bool) -> Result<Option<Tree>, Obstacle> {
    let family = effects.family;
    let contested = || effects.own().filter(|it| effects.is_contested(it.1));
    let below = |(function, effect, location): (ObjectId, &Effect, _)| match &effect.base {
        Base::Below(descent) => Some((function, descent.parameter, location)),
        _ => None,
    };
    let Some((function, parameter, location)) = contested().find_map(below) else { return Ok(None) };
    let name = family.name(family.parameter(function, parameter));
    let goes_down = |base: Option<&Base>| matches!(base, Some(Base::Below(it)) if it.parameter == parameter && it.nodes == 1 && it.is_node);
    if family.own.len() > 1 || !effects.own_calls().all(|(_, call)| goes_down(base_of(call, parameter))) {
        return Err(Obstacle::at(
            family,
            location,
            format!("calls may meet in memory that is reached through `{name}`"),
        ));
    }
    let mut tree = Tree { parameter, inspector: None };
    let on_nodes = Vec::from_iter(contested().map(|it| it.1).filter(|it| tree.has(&it.base)));
    if let Some((.., location)) =
        contested().find(|it| !tree.has(&it.1.base) && on_nodes.iter().any(|own| effects.may_meet(own, it.1)))
    {
        return Err(Obstacle::at(
            family,
            location,
            format!("the nodes that it changes are not only reached through `{name}`"),
        ));
    }
    let log = &effects.logs[&function];
    let direct = log
        .accesses
        .iter()
        .flat_map(|it| effects.of_access(function, it).into_iter().map(|effect| (effect, it.location)));
    let others =
        log.calls.iter().filter(|it| it.callee != function).flat_map(|it| effects.of_call(function, it));
    let mut reads_below = Vec::new();
    for (effect, location) in
        direct.chain(others).filter(|it| tree.has(&it.0.base) && effects.is_contested(&it.0))
    {
        let is_allowed = match &effect.base {
            Base::Below(descent) if descent.nodes == 0 => {
                descent.links.iter().all(|it| is_distinct(effects, it))
            }
            Base::Below(descent) => {
                reads_below.push(descent.clone());
                effect.kind == Kind::Read && descent.is_node
            }
            _ => effect.is_confined(),
        };
        if !is_allowed {
            return Err(Obstacle::at(
                family,
                location,
                format!("it may change more than the node `{name}` and what that alone points to"),
            ));
        }
    }
    let descents = on_nodes
        .iter()
        .filter_map(|it| if let Base::Below(descent) = &it.base { Some(descent) } else { None });
    let links = BTreeSet::from_iter(descents.flat_map(|it| &it.links));
    let to_nodes = Vec::from_iter(links.iter().copied().filter(|it| it.is_to_node));
    if links.iter().all(|it| it.is_to_node || is_distinct(effects, it))
        && is_built_as_tree(family.whole, &to_nodes)
    {
        return Ok(Some(tree));
    }
    let slicer = Slicer {
        effects,
        function,
        node: family.definition(function).function.parameters[parameter].symbol,
        at: parameter,
    };
    tree.inspector = slicer.inspector().filter(|it| {
        !may_exit && (reads_below.is_empty() || slicer.visits(it, &reads_below) && !slicer.steps_aside())
    });
    if tree.inspector.is_none() {
        let reason = format!(
            "it changes the nodes below `{name}`, which are not known to form a tree, and cannot be visited beforehand"
        );
        return Err(Obstacle::at(family, location, reason));
    }
    Ok(Some(tree))
}

fn is_distinct(effects: &Effects, link: &Link) -> bool {
    effects.family.whole.pointers.holds_distinct_allocations(&link.holders, link.field)
}

/// Finds what the function needs in order to make the same calls.
struct Slicer<'a, 'p> {
    effects: &'a Effects<'a, 'p>,
    function: ObjectId,
    node: SymbolId,
    at: usize,
}

/// What a compound statement evaluates itself.
fn header(stmt: &Stmt) -> Vec<Node<'_>> {
    match &stmt.kind {
        StmtKind::Loop(looped) => looped.header().collect(),
        StmtKind::If { condition, .. } | StmtKind::Switch { selector: condition, .. } => {
            vec![Node::Expr(condition)]
        }
        _ => Vec::new(),
    }
}

fn is_simple(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Expr(_) | StmtKind::Declaration(_) | StmtKind::Return(_))
}

/// The pointer that a condition only compares with null, and whether it is true for null.
fn null_test(condition: &Expr) -> (&Expr, bool) {
    match &condition.bare().kind {
        ExprKind::Unary(UnaryOp::Not, inner) => (inner.bare(), true),
        ExprKind::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne), left, right) if is_zero(right) => {
            (left.bare(), *op == BinaryOp::Eq)
        }
        _ => (condition.bare(), false),
    }
}

impl<'p> Slicer<'_, 'p> {
    fn definition(&self) -> crate::whole::Definition<'p> {
        self.effects.family.definition(self.function)
    }

    fn is_call(&self, expr: &Expr) -> bool {
        self.effects.family.callee(self.definition().unit, expr) == Some(self.function)
    }

    fn has_call(&self, node: Node) -> bool {
        any_expr(node, |it| self.is_call(it))
    }

    /// Whether it may go from a node to one beside it in an array, which the walk need not come to.
    fn steps_aside(&self) -> bool {
        let family = self.effects.family;
        family.reach.iter().flat_map(|it| family.whole.objects[*it].definitions()).any(|definition| {
            let unit = &family.whole.program.units[definition.unit];
            let is_node = |it: &Expr| family.has_type_of(self.function, self.at, unit, it.ty);
            any_expr(Node::Stmt(&definition.function.body), |expr| match &expr.kind {
                ExprKind::Index { base, index } => is_node(base) || is_node(index),
                ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, ..)
                | ExprKind::Assign { op: Some(_), .. } => is_node(expr),
                ExprKind::Unary(op, _) => op.step().is_some() && is_node(expr),
                _ => false,
            })
        })
    }

    /// Whether evaluating it beforehand gives the same, and does nothing.
    fn is_clean(&self, node: Node<'p>) -> bool {
        let (effects, index) = (self.effects, self.definition().unit);
        let is_dirty = |expr: &'p Expr| {
            let mut own =
                effects.logs[&self.function].accesses.iter().filter(|it| it.node == Identity::of(expr));
            let is_pure = |callee: ObjectId| {
                let summary = effects.family.whole.summaries.of(callee);
                effects.family.whole.objects.body(callee).is_some()
                    && summary.side_effect.is_none()
                    && !summary.sets_errno
                    && !summary.is_recursive
                    && summary.memory_calls.is_empty()
            };
            let is_unclear = |it: &Effect| it.is_write() || it.base.is_own() || effects.is_contested(it);
            own.any(|it| effects.of_access(self.function, it).iter().any(is_unclear))
                || matches!(expr.kind, ExprKind::Call { .. })
                    && !effects.family.callee(index, expr).is_some_and(is_pure)
        };
        !any_expr(node, is_dirty)
    }

    /// What a simple statement evaluates in order to make its calls: their conditions, and the arguments that matter.
    fn needs_of_calls(&self, node: Node<'p>, needed: &BTreeSet<SymbolId>, parts: &mut Vec<Node<'p>>) {
        match node {
            _ if !self.has_call(node) => return,
            Node::Expr(call @ Expr { kind: ExprKind::Call { arguments, .. }, .. }) if self.is_call(call) => {
                let own = arguments.iter().zip(&self.definition().function.parameters);
                return parts.extend(
                    own.filter(|(it, parameter)| {
                        needed.contains(&parameter.symbol) || self.has_call(Node::Expr(it))
                    })
                    .map(|it| Node::Expr(it.0)),
                );
            }
            Node::Expr(Expr {
                kind:
                    ExprKind::Conditional { condition, .. }
                    | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, condition, _),
                ..
            }) => {
                parts.push(Node::Expr(condition));
            }
            Node::Expr(Expr { kind: ExprKind::Statements(_) | ExprKind::SizeOf { .. }, .. }) => {
                parts.push(node)
            }
            _ => {}
        }
        node.children().into_iter().for_each(|child| self.needs_of_calls(child, needed, parts));
    }

    fn inspector(&self) -> Option<Inspector> {
        let family = self.effects.family;
        let function = self.definition().function;
        let nodes = function.nodes();
        let stmts = || {
            nodes.iter().enumerate().filter_map(|(at, it)| {
                if let Node::Stmt(stmt) = it { Some((at as u32, *stmt)) } else { None }
            })
        };
        let mut needed = BTreeSet::from([self.node]);
        loop {
            let sets = |stmt: &Stmt| {
                !(&assigned_in(family.unit(), Node::Stmt(stmt)) | &declared_in(Node::Stmt(stmt)))
                    .is_disjoint(&needed)
            };
            let jumps = |it: &Stmt| {
                matches!(
                    it.kind,
                    StmtKind::Return(_)
                        | StmtKind::Break
                        | StmtKind::Continue
                        | StmtKind::Case { .. }
                        | StmtKind::Default(_)
                )
            };
            let steers = |stmt: &Stmt| {
                let leaves = any_stmt(Node::Stmt(stmt), |it| matches!(it.kind, StmtKind::Return(_)));
                leaves
                    || stmt.as_loop().is_none()
                        && !matches!(stmt.kind, StmtKind::Switch { .. })
                        && any_stmt(Node::Stmt(stmt), jumps)
            };
            let (mut kept, mut parts) = (Vec::new(), Vec::new());
            let mut dropped = 0..0;
            for (at, stmt) in stmts() {
                let is_needed = if is_simple(stmt) {
                    sets(stmt)
                } else {
                    sets(stmt) || steers(stmt) || self.has_call(Node::Stmt(stmt))
                };
                if dropped.contains(&at) {
                    continue;
                }
                if is_needed {
                    kept.push(at);
                    parts.extend(if is_simple(stmt) { vec![Node::Stmt(stmt)] } else { header(stmt) });
                } else {
                    self.needs_of_calls(Node::Stmt(stmt), &needed, &mut parts);
                    let mut size = 0;
                    Node::Stmt(stmt).walk(&mut |_| size += 1);
                    dropped = at..at + size;
                }
            }
            let named = BTreeSet::from_iter(parts.iter().flat_map(|it| named_in(*it)));
            if named.is_subset(&needed) {
                // The walk could not leave out what these need.
                let is_odd = |it: &Stmt| match &it.kind {
                    StmtKind::Declaration(it) => {
                        !it.tags.is_empty()
                            || it
                                .declarators
                                .iter()
                                .any(|it| family.unit().symbols[it.symbol].kind == SymbolKind::Typedef)
                    }
                    kind => matches!(kind, StmtKind::Goto(_) | StmtKind::Label { .. }),
                };
                let parameters =
                    function.parameters.iter().map(|it| it.symbol).filter(|it| needed.contains(it)).collect();
                return (!stmts().any(|it| is_odd(it.1)) && parts.iter().all(|it| self.is_clean(*it)))
                    .then_some(Inspector { node: self.node, parameters, kept });
            }
            needed.extend(named);
        }
    }

    /// Whether each child that the function reads is one that it goes on to.
    fn visits(&self, inspector: &Inspector, reads: &[Descent]) -> bool {
        let nodes = self.definition().function.nodes();
        let followed = self
            .effects
            .own_calls()
            .filter_map(|it| if let Base::Below(own) = base_of(it.1, self.at)? { Some(own) } else { None });
        let followed = Vec::from_iter(followed);
        let goes_to = |child: &Expr, node: Node| {
            !any_expr(
                node,
                |it| matches!(&it.kind, ExprKind::Call { arguments, .. } if self.is_call(it) && !same(&arguments[self.at], child)),
            )
        };
        let is_plain = |at: &u32| match nodes[*at as usize] {
            Node::Stmt(Stmt { kind: StmtKind::If { condition, then, otherwise }, .. }) => {
                match null_test(condition) {
                    (pointer, _) if pointer.as_name() == Some(self.node) => true,
                    (child, false) => {
                        otherwise.is_none()
                            && goes_to(child, Node::Stmt(then))
                            && !any_stmt(Node::Stmt(then), |it| matches!(it.kind, StmtKind::Return(_)))
                    }
                    _ => false,
                }
            }
            Node::Stmt(stmt) => matches!(stmt.kind, StmtKind::Block(_)),
            Node::Expr(_) => false,
        };
        let is_chosen = |it: &Expr| {
            matches!(
                it.kind,
                ExprKind::Conditional { .. } | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..)
            ) && self.has_call(Node::Expr(it))
        };
        let has_subscript = any_expr(nodes[0], |it| {
            matches!(it.kind, ExprKind::Index { .. }) && self.effects.family.unit().types.is_pointer(it.ty)
        });
        let may_skip = |it: &Expr| match &it.kind {
            ExprKind::Call { arguments, .. } if self.is_call(it) => {
                !matches!(&arguments[self.at].bare().kind, ExprKind::Member { base, .. } if base.as_name() == Some(self.node))
            }
            _ => false,
        };
        reads.iter().all(|it| followed.contains(&it))
            && !any_expr(nodes[0], may_skip)
            && inspector.kept.iter().all(is_plain)
            && !any_expr(nodes[0], is_chosen)
            && !has_subscript
    }
}
