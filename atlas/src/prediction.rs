//! Cheap recurrences, such as a generator's state or a list's cursor, that each worker steps on by itself.
//!
//! The head is the backward slice of the body for those variables (a pre-computation slice). A worker runs it for
//! the iterations that it skips. The calling thread checks the values that come of it, so the slice need not be exact.

use crate::frame::{Frame, Passing, labels_in};
use crate::mod_ref::{ModRef, is_automatic, repeated_parts};
use analysis::memory::{ObjectId, Region};
use ctree::syntax::{declared_in, jumps, named_in, operands};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, SymbolId};
use std::collections::BTreeSet;

/// As many as `atlas.h` has room for.
const MOST_WORDS: u64 = 32;

#[derive(Clone, Copy)]
pub struct Predicted {
    pub object: ObjectId,
    /// In the loop's unit.
    pub symbol: SymbolId,
    /// Where the attempt's copy starts.
    pub word: u64,
}

/// A statement of the body, or those of its operands that step a recurrence.
#[derive(Clone, Copy)]
pub enum Step<'p> {
    Whole(&'p Stmt),
    Operand(&'p Expr),
}

#[derive(Clone, Default)]
pub struct Prediction<'p> {
    pub variables: Vec<Predicted>,
    pub words: u64,
    pub head: Vec<Step<'p>>,
}

impl<'p> Prediction<'p> {
    pub fn of(&self, object: ObjectId) -> Option<&Predicted> {
        self.variables.iter().find(|it| it.object == object)
    }

    /// With the variable in which the region lies, and all else that the head then writes. `None` if a head cannot
    /// give their values cheaply. `mod_ref` has none of them as the attempt's own.
    pub fn with(&self, mod_ref: &ModRef<'_, 'p>, frame: &Frame, region: &Region) -> Option<Prediction<'p>> {
        let mut objects = BTreeSet::from_iter(self.variables.iter().map(|it| it.object));
        let mut more = BTreeSet::from_iter(region.objects());
        let mut prediction = Prediction::default();
        while !more.is_subset(&objects) {
            objects.append(&mut more);
            prediction = Prediction::default();
            for &object in &objects {
                let (symbol, bytes) = can_be_copied(mod_ref, frame, object)?;
                prediction.variables.push(Predicted { object, symbol, word: prediction.words });
                prediction.words += bytes.next_multiple_of(16) / 8;
            }
            prediction.head = slice(mod_ref, &objects)?;
            for step in &prediction.head {
                let footprint = mod_ref.footprint(mod_ref.site.unit_index, step.node(), &[]);
                more.extend(
                    footprint.writes.iter().flat_map(Region::objects).filter(|it| mod_ref.may_be_shared(*it)),
                );
            }
        }
        (1..=MOST_WORDS).contains(&prediction.words).then_some(prediction)
    }
}

impl<'p> Step<'p> {
    fn node(self) -> Node<'p> {
        match self {
            Step::Whole(stmt) => Node::Stmt(stmt),
            Step::Operand(expr) => Node::Expr(expr),
        }
    }
}

/// Its symbol and size, if the chunk's function can name it and every access of an attempt would go to the copy.
fn can_be_copied(mod_ref: &ModRef, frame: &Frame, object: ObjectId) -> Option<(SymbolId, u64)> {
    let ModRef { memory, site, .. } = mod_ref;
    let described = memory.describe(object);
    described.named?;
    let id = memory.symbol_in(site.unit_index, object)?;
    let symbol = &site.unit.symbols[id];
    let qualifiers = site.unit.types.qualifiers(symbol.ty);
    let is_at_file_scope = site.unit.items.iter().any(|it| ctree::syntax::declaration_of(it, id).is_some());
    let can_be_named = match frame.passing(id) {
        Some(passing) => {
            matches!(passing, Passing::Copy | Passing::Address) && is_automatic(symbol.storage())
        }
        None => {
            is_at_file_scope && symbol.storage() == Some(ctree::Storage::Static)
                || owner_of_static(mod_ref, id).is_some()
        }
    };
    let is_ordinary = !qualifiers.volatile && !qualifiers.atomic && !described.irregular;
    let is_apart = mod_ref.is_held_privately(object) && !mod_ref.callees.contains(&mod_ref.function);
    let is_induction = frame.inductions.iter().any(|it| it.symbol == id);
    (can_be_named && is_ordinary && is_apart && !is_induction && !memory.starts_threads())
        .then_some((id, site.unit.types.size_of(symbol.ty)?))
}

/// The callee in the loop's unit that declares the static variable, if that can move to file scope.
pub fn owner_of_static(mod_ref: &ModRef, id: SymbolId) -> Option<ObjectId> {
    let ModRef { memory, site, .. } = mod_ref;
    let symbol = &site.unit.symbols[id];
    let is_owner = |callee: &ObjectId| {
        memory.body(*callee).is_some_and(|it| {
            it.unit == site.unit_index
                && declared_in(Node::Stmt(&it.function.body)).contains(&id)
                && crate::statics::can_hoist(site.unit, memory.macros(it.unit), it.function, id)
        })
    };
    let is_static =
        symbol.storage() == Some(ctree::Storage::Static) && symbol.linkage == ctree::Linkage::None;
    mod_ref.callees.iter().copied().filter(|_| is_static).find(is_owner)
}

/// What the values of the objects at the end of an iteration come from. `None` unless that is cheap.
fn slice<'p>(mod_ref: &ModRef<'_, 'p>, objects: &BTreeSet<ObjectId>) -> Option<Vec<Step<'p>>> {
    let ModRef { memory, site, .. } = mod_ref;
    let index = site.unit_index;
    let looped = site.looped;
    let header = Vec::from_iter(repeated_parts(site).filter(|it| matches!(it, Node::Expr(_))));
    if !labels_in(Node::Stmt(&looped.body)).is_empty()
        || !header.iter().all(|it| mod_ref.is_cheap(index, *it, &[]))
    {
        return None;
    }
    let writes_any = |node: Node<'p>, wanted: &BTreeSet<ObjectId>| {
        let writes = mod_ref.footprint(index, node, &[]).writes;
        wanted.iter().any(|object| writes.iter().any(|it| memory.may_reach(it, *object)))
    };
    let steps = |node: Node<'p>| writes_any(node, objects);
    let own_in = |node| {
        named_in(node).into_iter().map(|it| memory.object(index, it)).filter(|it| mod_ref.own.contains(it))
    };
    let mut wanted = BTreeSet::from_iter(header.iter().flat_map(|it| own_in(*it)));
    let mut head = Vec::new();
    for stmt in looped.body.statements().iter().rev() {
        let node = Node::Stmt(stmt);
        let declares = |it: &ctree::Declaration| {
            let is_wanted = |it: &ctree::Declarator| {
                !is_automatic(site.unit.symbols[it.symbol].storage())
                    || wanted.contains(&memory.object(index, it.symbol))
            };
            !it.tags.is_empty() || it.declarators.iter().any(is_wanted)
        };
        let is_needed = matches!(&stmt.kind, StmtKind::Declaration(it) if declares(it))
            || writes_any(node, &wanted)
            || !head.is_empty() && jumps(stmt, &StmtKind::Continue);
        let first = head.len();
        match &stmt.kind {
            StmtKind::Expr(_) | StmtKind::Declaration(_) if !is_needed => {
                for child in node.children().into_iter().rev() {
                    let Node::Expr(expr) = child else { continue };
                    stepping_operands(mod_ref, expr, &steps, objects, &mut head);
                }
            }
            _ if is_needed || steps(node) => head.push(Step::Whole(stmt)),
            _ => {}
        }
        for step in &head[first..] {
            mod_ref.is_cheap(index, step.node(), &[]).then_some(())?;
            wanted.extend(own_in(step.node()));
        }
    }
    head.reverse();
    // An operand may name what its own statement declares.
    let is_declared = |id: &SymbolId| head.iter().any(|it| declared_in(it.node()).contains(id));
    let locals = declared_in(Node::Stmt(&looped.body));
    head.iter()
        .flat_map(|it| named_in(it.node()))
        .all(|it| !locals.contains(&it) || is_declared(&it))
        .then_some(head)
}

/// Adds the smallest parts of the expression that make its writes to the objects, the last first.
fn stepping_operands<'p>(
    mod_ref: &ModRef<'_, 'p>,
    expr: &'p Expr,
    steps: &dyn Fn(Node<'p>) -> bool,
    objects: &BTreeSet<ObjectId>,
    head: &mut Vec<Step<'p>>,
) {
    if !steps(Node::Expr(expr)) {
        return;
    }
    let inner = operands(expr);
    let writes = mod_ref.footprint(mod_ref.site.unit_index, Node::Expr(expr), &inner).writes;
    let steps_itself =
        objects.iter().any(|object| writes.iter().any(|it| mod_ref.memory.may_reach(it, *object)));
    let chooses = matches!(
        expr.kind,
        ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..)
            | ExprKind::Conditional { .. }
            | ExprKind::Statements(_)
    );
    if steps_itself || chooses {
        return head.push(Step::Operand(expr));
    }
    inner.into_iter().rev().for_each(|it| stepping_operands(mod_ref, it, steps, objects, head));
}
