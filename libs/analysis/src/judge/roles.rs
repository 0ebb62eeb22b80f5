//! Whether each thread can have its own copy of something that the iterations all touch, and how
//! the copies then give the sequential result.

use super::Judge;
use super::conflicts::merged;
use super::copies::has_flexible_member;
use crate::prove::{Exposure, Span};
use crate::symbolic::{Access, Atom, AtomId, Part, PathId, Poly, Step};
use crate::updates::{Group, Update};
use crate::whole::ObjectId;
use ctree::facts::{CopyOut, Role};
use ctree::syntax::assigned;
use ctree::{BinaryOp, ExprKind, Node};
use std::collections::{BTreeMap, BTreeSet};

/// All the accesses to something that might be copied.
pub struct Uses {
    pub accesses: Vec<usize>,
    pub base: AtomId,
    /// The offset and size of a scalar or of a whole variable.
    pub bytes: Option<(i128, u64)>,
    pub is_scalar: bool,
    /// The variable, if it is all of one.
    pub object: Option<ObjectId>,
}

impl<'p> Judge<'_, '_, 'p> {
    pub(super) fn each<'a>(&'a self, accesses: &'a [usize]) -> impl Iterator<Item = &'a Access<'p>> + Clone {
        accesses.iter().map(|at| &self.trace.accesses[*at])
    }

    /// The numbers of the accesses' lvalues, if all are in the loop's own text.
    pub(super) fn sites(&self, accesses: &[usize]) -> Option<Vec<u32>> {
        let site = |access: &Access| {
            let lvalue = access
                .spot
                .expr
                .filter(|it| access.chain.is_empty() && !matches!(it.kind, ExprKind::Call { .. }))?;
            self.text.numbers.get(&std::ptr::from_ref(lvalue)).copied()
        };
        let sites: Option<BTreeSet<u32>> = self.each(accesses).map(site).collect();
        Some(sites?.into_iter().collect())
    }

    /// The same, if no effect is lost when other lvalues take their place.
    pub(super) fn replaceable_sites(&self, accesses: &[usize]) -> Option<Vec<u32>> {
        let acts = |part: &ctree::Expr| {
            assigned(part).is_some() || matches!(part.kind, ExprKind::Call { .. } | ExprKind::Statements(_))
        };
        let mut lvalues = self.each(accesses).filter_map(|access| access.spot.expr);
        self.sites(accesses)
            .filter(|_| !lvalues.any(|lvalue| ctree::syntax::any_expr(Node::Expr(lvalue), acts)))
    }

    pub(super) fn is_unconditional(&self, path: PathId) -> bool {
        self.machine.terms.steps(path).len() == 1
    }

    /// The one kind of update that all the accesses are part of, all on one type.
    pub(super) fn common_update(&self, accesses: &[usize]) -> Option<Update> {
        let kind = |access: &Access| {
            let types = &self.whole.program.units[access.spot.unit].types;
            Some((access.update?.0, access.ty, access.size.clone(), types.is_floating(access.spot.expr?.ty)))
        };
        let first = kind(&self.trace.accesses[*accesses.first()?])?;
        let is_uniform = self
            .each(accesses)
            .all(|access| kind(access).as_ref() == Some(&first) && access.part == Part::Body);
        (is_uniform && self.groups(accesses).into_iter().all(|group| self.may_load_ahead(group)))
            .then_some(first.0)
    }

    pub(super) fn groups(&self, accesses: &[usize]) -> BTreeSet<Group> {
        self.each(accesses).filter_map(|access| Some(access.update?.1)).collect()
    }

    /// Whether the loads that a statement would now make more often are sure to find memory.
    fn may_load_ahead(&self, group: Group) -> bool {
        let terms = &self.machine.terms;
        self.trace.accesses.iter().all(|load| {
            if load.update != Some((Update::Ahead, group)) {
                return true;
            }
            let is_made_anyway = self.trace.accesses.iter().any(|other| {
                let is_ahead = matches!(other.update, Some((Update::Ahead, _)));
                !is_ahead
                    && other.base.is_some()
                    && (other.base, other.offset.without_constant())
                        == (load.base, load.offset.without_constant())
                    && (other.offset == load.offset || other.region.lane != load.region.lane)
                    && terms.prefixes(load.path).any(|prefix| prefix == other.path)
            });
            is_made_anyway || self.is_inside_its_variable(load)
        })
    }

    fn is_inside_its_variable(&self, access: &Access) -> bool {
        let size = access.base.and_then(|base| self.size_of_variable(self.machine.object_at(base)?));
        let beyond = |offset: Poly| {
            let meeting = crate::prove::Meeting {
                first: Span { offset, size: Some((1 << 60).into()), path: access.path },
                second: access.span(),
                slots: Vec::new(),
            };
            self.may_meet(&meeting, crate::prove::Order::Anytime)
        };
        size.is_some_and(|size| !beyond(i128::from(size).into()) && !beyond((-(1 << 60)).into()))
    }

    pub(super) fn size_of_variable(&self, object: ObjectId) -> Option<u64> {
        let named = self.whole.objects[object].named?;
        let types = &self.whole.program.units[named.unit].types;
        types.size_of(named.symbol.ty).filter(|_| !has_flexible_member(types, named.symbol.ty))
    }

    /// `is_live` is asked only if the answer matters, and is told whether every read is covered.
    pub(super) fn role(&self, uses: &Uses, is_live: impl Fn(bool) -> bool) -> Option<Role> {
        let has_sites = || self.sites(&uses.accesses).is_some();
        match self.common_update(&uses.accesses) {
            Some(Update::Fold(BinaryOp::And | BinaryOp::Or)) if !uses.is_scalar || !has_sites() => None,
            Some(Update::Fold(operator)) => Some(Role::Reduction { operator }),
            Some(Update::Extremum(rule)) => {
                (!rule.takes_nan() || uses.is_scalar && has_sites()).then_some(Role::Extremum { rule })
            }
            Some(Update::Companion | Update::Ahead) | None => self.private_role(uses, is_live),
        }
    }

    /// The wanted writes, joined where they are adjacent.
    fn writes(&self, uses: &Uses, wanted: impl Fn(usize, &Access) -> bool) -> Vec<Span> {
        let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &at in uses
            .accesses
            .iter()
            .filter(|at| self.trace.accesses[**at].is_write && wanted(**at, &self.trace.accesses[**at]))
        {
            let write = &self.trace.accesses[at];
            alike.entry((write.path, write.offset.without_constant())).or_default().push((write.span(), at));
        }
        alike.into_values().flat_map(merged).map(|(span, _)| span).collect()
    }

    fn exposure(&self, uses: &Uses) -> Exposure {
        let possible = self.writes(uses, |_, _| true);
        let (mut worst, mut seen) = (Exposure::Covered, BTreeSet::new());
        for (&at, read) in uses
            .accesses
            .iter()
            .zip(self.each(&uses.accesses))
            .filter(|(_, it)| !it.is_write && !it.is_covered)
        {
            // An earlier read of the same bytes on the same path has fewer writes to cover it.
            if !seen.insert(read.span()) {
                continue;
            }
            let before = self
                .writes(uses, |write, it| it.is_certain && write < at)
                .into_iter()
                .map(|span| (span, true));
            let after = self
                .writes(uses, |write, it| it.is_certain && write > at)
                .into_iter()
                .map(|span| (span, false));
            let certain: Vec<_> = before.chain(after).collect();
            let is_plainly_carried = uses.is_scalar
                && self.is_unconditional(read.path)
                && certain.iter().all(|(_, is_before)| !is_before);
            worst = worst.max(if is_plainly_carried {
                Exposure::Carried
            } else {
                self.prover.exposure(&self.machine.terms, self.trace, &read.span(), &certain, &possible)
            });
            if worst == Exposure::Carried {
                break;
            }
        }
        worst
    }

    fn private_role(&self, uses: &Uses, is_live: impl Fn(bool) -> bool) -> Option<Role> {
        if self.is_replayed_scratch(uses) && !is_live(true) {
            return Some(Role::Private { copy_in: false, copy_out: CopyOut::Nothing });
        }
        let copy_in = Some(self.exposure(uses)).filter(|it| *it != Exposure::Carried)? == Exposure::Entry;
        let is_automatic = uses.object.is_some_and(|object| self.whole.objects[object].frame.is_some());
        let writes = || self.each(&uses.accesses).filter(|access| access.is_write);
        let copy_out = if !is_live(!copy_in) && (is_automatic || !copy_in) {
            CopyOut::Nothing
        } else if uses
            .bytes
            .is_some_and(|(offset, size)| self.trace.defined.contains(&(uses.base, offset, size)))
        {
            CopyOut::Whole
        } else if writes().all(|write| write.is_certain && self.repeats(write))
            || self.is_rewritten_last(uses)
        {
            CopyOut::Part
        } else {
            return (!copy_in && self.is_assigned_whole(uses)).then_some(Role::LastAssigned {});
        };
        Some(Role::Private { copy_in, copy_out })
    }

    /// Whether each write is an assignment to all of it, in the loop's own text.
    pub(super) fn is_assigned_whole(&self, uses: &Uses) -> bool {
        let writes: Vec<usize> =
            uses.accesses.iter().copied().filter(|at| self.trace.accesses[*at].is_write).collect();
        let is_whole = |write: &Access| {
            write.is_certain
                && uses.bytes.is_some_and(|(offset, size)| {
                    write.offset == offset.into() && write.size == Some(i128::from(size).into())
                })
        };
        let is_array = uses
            .object
            .and_then(|it| self.whole.objects[it].named)
            .is_some_and(|it| self.whole.program.units[it.unit].types.is_array(it.symbol.ty));
        !is_array && self.each(&writes).all(is_whole) && self.sites(&writes).is_some()
    }

    fn is_rewritten_last(&self, uses: &Uses) -> bool {
        let certain = self.writes(uses, |_, write| write.is_certain);
        self.writes(uses, |_, _| true)
            .iter()
            .all(|write| self.prover.is_rewritten_last(&self.machine.terms, self.trace, write, &certain))
    }

    /// Whether every iteration makes this access at the same addresses, in the same order.
    fn repeats(&self, access: &Access) -> bool {
        let terms = &self.machine.terms;
        let inner = terms.levels_of(access.path).into_iter().skip(1);
        let paths = inner.flat_map(|level| terms[level].exits.iter().copied()).chain([access.path]);
        let conds =
            paths.flat_map(|path| terms.steps(path).into_iter().skip(1)).flat_map(|step| match step {
                Step::Enter(level) => terms[level].bounds.clone(),
                Step::Holds(cond) => vec![cond],
            });
        let atoms = conds
            .flat_map(|cond| terms.atoms_of(cond))
            .chain(access.offset.atoms())
            .chain(access.size.iter().flat_map(Poly::atoms));
        terms.closure(atoms).into_iter().all(|atom| match terms[atom].atom {
            Atom::Counter(level) | Atom::Stepped(level) => Some(level) != self.trace.level,
            Atom::Unknown(_) | Atom::Fresh(_) => terms[atom].scope.is_none(),
            _ => true,
        })
    }

    /// Scratch space with subscripts that are not affine, as in an FFT. If it holds no value when the
    /// loop starts and every iteration uses it in the same pattern, then a read that its iteration has
    /// not prepared would, in the first iteration, be a use of an indeterminate value.
    fn is_replayed_scratch(&self, uses: &Uses) -> bool {
        let Some(object) = uses
            .object
            .map(|it| &self.whole.objects[it])
            .filter(|it| it.frame.is_some() && it.initializer.is_none())
        else {
            return false;
        };
        let terms = &self.machine.terms;
        let is_curved = |write: &Access| {
            write.is_write
                && write
                    .offset
                    .terms()
                    .any(|(product, _)| product.iter().filter(|it| terms[**it].scope.is_some()).count() > 1)
        };
        let Some(symbol) =
            object.named.map(|named| named.id).filter(|_| self.each(&uses.accesses).any(is_curved))
        else {
            return false;
        };
        let mut scope = None;
        let is_this_loop =
            |node: Node| matches!(node, Node::Stmt(stmt) if std::ptr::eq(stmt, self.site.stmt));
        let is_used_elsewhere = &mut false;
        Node::Stmt(&self.site.function.body).walk_while(&mut |node| {
            *is_used_elsewhere |= ctree::syntax::named_by(node).contains(&symbol);
            if matches!(node, Node::Stmt(stmt) if stmt.as_loop().is_some_and(|it| Some(it.id) == self.site.parent)) {
                scope = Some(node);
            }
            !is_this_loop(node)
        });
        let is_new = super::scope::declared_in(scope.unwrap_or(Node::Stmt(&self.site.function.body)))
            .contains(&symbol);
        let is_number =
            |access: &Access| access.is_certain && access.ty.is_some() && access.region.ty.is_some();
        is_new
            && !*is_used_elsewhere
            && !self.notes.tangles.any
            && self.each(&uses.accesses).all(|access| is_number(access) && self.repeats(access))
    }

    /// Whether each update is a statement of its own, of the form that `omp atomic` takes.
    pub(super) fn are_atomic_statements(&self, accesses: &[usize]) -> bool {
        // Anything else would need libatomic.
        let is_aligned = |access: &Access| {
            access.ty.is_some()
                && access
                    .size
                    .as_ref()
                    .and_then(Poly::as_constant)
                    .is_some_and(|size| size <= 8 && access.offset.divided_exactly(size).is_some())
        };
        let mut targets = BTreeSet::new();
        Node::Stmt(&self.site.looped.body).walk(&mut |node| {
            if let Node::Stmt(ctree::Stmt { kind: ctree::StmtKind::Expr(expr), .. }) = node
                && !matches!(expr.kind, ExprKind::Assign { op: None, .. })
            {
                targets.extend(assigned(expr).map(std::ptr::from_ref));
            }
        });
        self.each(accesses).all(|access| {
            is_aligned(access) && access.spot.expr.is_some_and(|it| targets.contains(&std::ptr::from_ref(it)))
        })
    }
}
