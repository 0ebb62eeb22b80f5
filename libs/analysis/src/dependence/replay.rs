//! Values that an iteration hands to the next, but that a thread can work out for itself: `previous = x[i]`,
//! `before = i`, or scratch space that is cleared at the end.
//!
//! The statements of the body that give those values are its backward slice. If they depend on nothing else that
//! is carried, a thread runs them for the iterations just before its first.

use super::alias::{AliasPair, Aliasing};
use super::context::Context;
use super::privatization::Privatized;
use super::references::{GroupId, ReferenceGroups};
use super::roles::{is_rewritten_by, repeats};
use crate::symbolic::{Access, AtomId, Part};
use ctree::facts::{CopyOut, Role, Subject};
use ctree::syntax::{any_expr, any_stmt, assigned, assigned_in, calls, declared_in, named_in};
use ctree::{ExprKind, Node, Stmt, StmtKind, SymbolId};
use std::collections::BTreeSet;

/// As in `older = old; old = new;`.
const DEEPEST: u64 = 3;

#[derive(Default)]
pub struct Replay {
    pub statements: BTreeSet<usize>,
    pub depth: u64,
    /// What the statements read and no iteration may write.
    pub inputs: BTreeSet<GroupId>,
}

/// What must have a value at some point of the body.
#[derive(Clone, Default)]
struct Needs {
    copies: BTreeSet<AtomId>,
    locals: BTreeSet<SymbolId>,
}

struct Slicer<'c, 'a, 'p> {
    cx: &'c Context<'a, 'p>,
    carried: &'c BTreeSet<AtomId>,
    copies: &'c [Privatized],
}

/// `carried` are the bases of the variables and buffers in question, and `copies` those of all else.
pub fn find(
    cx: &Context,
    groups: &ReferenceGroups,
    pairs: &[AliasPair],
    carried: &BTreeSet<AtomId>,
    copies: &[Privatized],
) -> Option<Replay> {
    let body = &cx.site.looped.body;
    let jumps = ctree::syntax::jumps(body, &StmtKind::Continue)
        || any_stmt(Node::Stmt(body), |it| matches!(it.kind, StmtKind::Goto(_)));
    let is_stepped_in_body = |it: &Access| it.is_write && it.part == Part::Body && is_induction(cx, it);
    if carried.is_empty() || jumps || !cx.trace.members.is_empty() {
        return None;
    }
    let slicer = Slicer { cx, carried, copies };
    let mut replay = Replay::default();
    let mut needs = Needs { copies: carried.clone(), ..Needs::default() };
    while !needs.copies.is_empty() {
        replay.depth += 1;
        for (at, stmt) in body.statements().iter().enumerate().rev() {
            if slicer.gives(at, stmt, &needs) {
                slicer.step_back(at, stmt, &mut needs)?;
                replay.statements.insert(at);
            }
        }
        if replay.depth > DEEPEST || !needs.copies.is_subset(carried) {
            return None;
        }
    }
    for (at, access) in cx.trace.accesses.iter().enumerate() {
        if access.part != Part::Body
            || !replay.statements.contains(&access.statement)
            || slicer.is_copied(access)
        {
            continue;
        }
        if is_induction(cx, access) {
            let is_the_same = |it: &&Access| it.base == access.base;
            if cx.trace.accesses.iter().filter(is_the_same).any(is_stepped_in_body) {
                return None;
            }
        } else if access.is_write {
            return None;
        } else {
            replay.inputs.insert(groups.group_of(at));
        }
    }
    let is_written = |pair: &AliasPair| {
        replay.inputs.contains(&pair.groups[1]) && !matches!(pair.aliasing, Aliasing::IfOverlapping(..))
    };
    let counts_in_condition = cx.trace.accesses.iter().any(|it| it.is_write && it.part == Part::Condition);
    (!pairs.iter().any(is_written) && !counts_in_condition).then_some(replay)
}

fn is_induction(cx: &Context, access: &Access) -> bool {
    cx.trace.inductions.iter().any(|it| cx.object_of(access) == Some(it.object))
}

impl<'a, 'p> Slicer<'_, 'a, 'p> {
    fn accesses(&self, statement: usize) -> impl Iterator<Item = &'a Access<'p>> + Clone {
        self.cx.trace.accesses.iter().filter(move |it| it.part == Part::Body && it.statement == statement)
    }

    /// Whether it goes to something of which each thread has a copy that the loop leaves behind.
    fn is_copied(&self, access: &Access) -> bool {
        let is_dropped = |it: &Privatized| {
            matches!(
                (&it.copy.subject, &it.copy.role),
                (Subject::Named { .. }, Role::Private { copy_in: false, copy_out: CopyOut::Nothing })
            )
        };
        access.base.is_some_and(|base| {
            self.carried.contains(&base)
                || self.copies.iter().any(|it| it.uses.base == base && is_dropped(it))
        })
    }

    fn gives(&self, at: usize, stmt: &Stmt, needs: &Needs) -> bool {
        let changed = &declared_in(Node::Stmt(stmt)) | &assigned_in(self.cx.site.unit, Node::Stmt(stmt));
        !changed.is_disjoint(&needs.locals)
            || self
                .accesses(at)
                .any(|it| it.is_write && it.base.is_some_and(|base| needs.copies.contains(&base)))
    }

    /// Turns what is needed after a statement into what is needed before it. `None` if it cannot be run again.
    fn step_back(&self, at: usize, stmt: &Stmt, needs: &mut Needs) -> Option<()> {
        let cx = self.cx;
        let has_lasting_calls =
            cx.trace.sets_errno && cx.whole.summaries.reads_errno || !cx.trace.memory_calls.is_empty();
        let makes_calls =
            any_expr(Node::Stmt(stmt), |it| calls(it) && matches!(it.kind, ExprKind::Call { .. }));
        if cx.trace.events.iter().any(|it| it.statement == at)
            || has_lasting_calls && makes_calls && !self.only_fills(stmt)
        {
            return None;
        }
        needs.copies.retain(|base| !self.kills(at, *base));
        let mut written = BTreeSet::new();
        for access in self.accesses(at).filter(|it| self.is_copied(it)) {
            let base = access.base?;
            if access.is_write && cx.is_scalar_variable(base) && self.is_written_first(at, base) {
                written.insert(base);
            }
            if access.is_write || written.contains(&base) {
                continue;
            }
            // Where it is replayed for an early iteration, what it reads may be stale.
            if self.carried.contains(&base) && !access.is_covered && !is_plain_copy(stmt) {
                return None;
            }
            needs.copies.insert(base);
        }
        for local in named_in(Node::Stmt(stmt)).intersection(&cx.scope.declared_in_body) {
            let is_inner = !matches!(stmt.kind, StmtKind::Declaration(_))
                && declared_in(Node::Stmt(stmt)).contains(local);
            if !is_inner && cx.whole.pointers.is_addressed(cx.scope.object(*local)) {
                return None;
            }
            needs.locals.insert(*local);
        }
        needs.locals.retain(|it| !declared_in(Node::Stmt(stmt)).contains(it));
        Some(())
    }

    fn only_fills(&self, stmt: &Stmt) -> bool {
        let StmtKind::Expr(ctree::Expr { kind: ExprKind::Call { callee, arguments }, .. }) = &stmt.kind
        else {
            return false;
        };
        let function =
            ctree::syntax::direct_callee(self.cx.site.unit, callee).map(|it| self.cx.scope.object(it));
        let known = function.and_then(|it| self.cx.whole.known_function(it));
        known.is_some_and(|it| !it.sets_errno && !it.manages_memory) && !arguments.iter().any(calls)
    }

    /// Whether the first thing that a statement does with a scalar, on any way, is to assign it.
    fn is_written_first(&self, at: usize, base: AtomId) -> bool {
        let mut own = self.accesses(at).filter(|it| it.base == Some(base));
        own.next().is_some_and(|first| {
            first.is_write
                && first.is_certain
                && own.all(|it| self.cx.terms.prefixes(it.path).any(|prefix| prefix == first.path))
        })
    }

    /// Whether the statement leaves nothing of what came before it.
    fn kills(&self, at: usize, base: AtomId) -> bool {
        let cx = self.cx;
        let writes = self.accesses(at).filter(|it| it.is_write && it.is_certain && it.base == Some(base));
        // All iterations that end get past a test that would have ended the program.
        let last_path = cx
            .trace
            .accesses
            .iter()
            .rfind(|it| it.part == Part::Step)
            .map_or(cx.outermost_path(), |it| it.path);
        let is_sure = |it: &Access| cx.terms.prefixes(last_path).any(|prefix| prefix == it.path);
        if writes.clone().any(|it| is_sure(it) && it.offset == 0.into() && it.size == cx.whole_size(base)) {
            return true;
        }
        self.carried.contains(&base)
            && !cx.is_scalar_variable(base)
            && is_rewritten_by(cx, base, writes.filter(|it| repeats(cx, it)))
    }
}

fn is_plain_copy(stmt: &Stmt) -> bool {
    let StmtKind::Expr(expr @ ctree::Expr { kind: ExprKind::Assign { op: None, value, .. }, .. }) =
        &stmt.kind
    else {
        return false;
    };
    value.as_name().is_some() && assigned(expr).is_some_and(|it| it.as_name().is_some())
}
