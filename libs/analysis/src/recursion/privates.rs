//! Memory of which each task can have a copy: counters, which are combined afterwards, and the boards of a
//! backtracking search, which a call either restores or writes only from its own level on.

use super::Roots;
use super::effects::{Effect, Effects};
use super::preconditions::Summaries;
use super::run::{self, Access, Base, Kind, Log, Options, Poly};
use crate::symbolic::Scalar;
use crate::whole::{Definition, Field, ObjectId, Targets};
use ctree::recursion::{Counter, Private, Size};
use ctree::syntax::{any_expr, assigned, root_variable};
use ctree::{Expr, ExprKind, Length, Node, Type};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug)]
pub struct Found {
    pub base: Base,
    pub counters: Vec<Counter>,
    /// The parameter that counts the levels, if all of it is a path that is written from there on.
    pub path_depth: Option<usize>,
    /// The members that are such paths.
    paths: Vec<String>,
    pub is_restored: bool,
    must_be_blank: bool,
}

impl Found {
    /// Whether it is an array of counters, of which calls may also have parts of their own.
    pub fn may_be_region(&self, effects: &Effects) -> bool {
        let is_scalar = effects.own().all(|(_, it, _)| it.base != self.base || it.is_confined());
        !is_scalar && self.is_only_counted()
    }

    pub fn is_only_counted(&self) -> bool {
        self.path_depth.is_none() && self.paths.is_empty() && !self.is_restored
    }
}

/// Whether it ends in an array that programs allocate more room for.
fn has_open_end(types: &ctree::Types, ty: ctree::TypeId) -> bool {
    match types.record(ty) {
        Some(union) if union.is_union => union.fields.iter().any(|it| has_open_end(types, it.ty)),
        Some(record) => record.fields.last().is_some_and(|it| has_open_end(types, it.ty)),
        None => {
            matches!(types.resolve(ty), Type::Array { length: Length::Unknown | Length::Fixed(0 | 1), .. })
        }
    }
}

pub struct Finder<'a, 'p> {
    pub effects: &'a Effects<'a, 'p>,
    pub roots: &'a Roots<'p>,
}

impl<'p> Finder<'_, 'p> {
    fn function(&self) -> ObjectId {
        self.effects.family.own[0]
    }

    fn contested(&self, base: &Base) -> Vec<&Effect<'p>> {
        self.effects
            .own()
            .map(|it| it.1)
            .filter(|it| it.base == *base && self.effects.is_contested(it))
            .collect()
    }

    /// Those that every call has, and that nothing else leads to.
    fn candidates(&self) -> BTreeSet<Base> {
        let effects = self.effects;
        let steady = effects.steady_parameters();
        let is_candidate = |base: &Base| match base {
            Base::Static(variable) | Base::Pointed(variable) => effects.family.symbol(*variable).is_some(),
            Base::Parameter(at) => steady.contains(at) && effects.kin(self.function(), *at).len() == 1,
            _ => false,
        };
        let is_alone = |base: &Base| {
            let own = self.contested(base);
            let is_rival = |it: &Effect| match it.kind {
                Kind::Leak => it.base == *base,
                // What is only read through it is copied too, and would not show another's writes.
                _ => {
                    it.base != *base
                        && own
                            .iter()
                            .any(|own| (own.is_write() || it.is_write()) && effects.may_meet(own, it))
                }
            };
            !effects.own().any(|it| is_rival(it.1))
        };
        let written =
            BTreeSet::from_iter(effects.own().filter(|it| it.1.is_write()).map(|it| it.1.base.clone()));
        written.into_iter().filter(|it| is_candidate(it) && is_alone(it)).collect()
    }

    pub fn find(&self) -> Vec<Found> {
        let depths = self.depths();
        let run = |depth| {
            run::run(
                self.effects.family,
                self.function(),
                &Options { is_exact: true, depth: Some(depth), ..Options::default() },
            )
        };
        let mut logs = BTreeMap::new();
        let mut all = Vec::new();
        for base in self.candidates() {
            let mut found = Found {
                base,
                counters: Vec::new(),
                path_depth: None,
                paths: Vec::new(),
                is_restored: false,
                must_be_blank: false,
            };
            let own = self.contested(&found.base);
            let has_members = own.iter().all(|it| it.member.is_some());
            for member in BTreeSet::from_iter(own.iter().map(|it| it.member.filter(|_| has_members))) {
                let part =
                    Vec::from_iter(own.iter().copied().filter(|it| !has_members || it.member == member));
                if let Some(counter) = self.counter(&found.base, member, &part) {
                    found.counters.push(counter);
                    continue;
                }
                let is_path = |depth: &&usize| {
                    self.is_path(
                        logs.entry(**depth).or_insert_with(|| run(**depth)),
                        &found.base,
                        member,
                        **depth,
                    )
                };
                match (depths.iter().filter(|it| self.is_dead(&part, **it)).find(is_path), member) {
                    (Some(_), Some(member)) => found.paths.push(member.to_owned()),
                    (Some(depth), None) => found.path_depth = Some(*depth),
                    (None, _) => found.is_restored = true,
                }
            }
            all.push(found);
        }
        self.keep_restored(&mut all, &depths);
        all
    }

    fn counter(&self, base: &Base, member: Option<&'p str>, part: &[&Effect<'p>]) -> Option<Counter> {
        let family = self.effects.family;
        let (Kind::Update(combine), Some(element)) = (part[0].kind, part[0].element) else { return None };
        let (types, ty) = family.type_of(family.holder(self.function(), base)?)?;
        let mut ty = if matches!(base, Base::Static(_)) { ty } else { types.pointee(ty)? };
        if let Some(member) = member {
            ty = types
                .member_path(ty, member)?
                .pop()
                .map(|it| it.1.ty)
                .filter(|it| !has_open_end(types, *it))?;
        }
        let is_integer = matches!(types.resolve(types.innermost_element(ty)), Type::Integer { name, .. } if name == element);
        let is_alike = part.iter().all(|it| it.kind == part[0].kind && it.element == part[0].element);
        // All of it is written back, though another of the program's threads may be counting in a part.
        let is_unshared = !family.whole.summaries.starts_threads;
        (is_integer && is_alike && is_unshared).then(|| Counter {
            member: member.map(str::to_owned),
            element: element.to_owned(),
            combine,
        })
    }

    /// The parameters to which each call adds one or nothing.
    fn depths(&self) -> Vec<usize> {
        let family = self.effects.family;
        let [function] = family.own[..] else { return Vec::new() };
        let is_depth = |(at, parameter): &(usize, ObjectId)| {
            let steps = self
                .effects
                .own_calls()
                .map(|(_, call)| (call.arguments[*at].poly()? - &family.value_of(*parameter)).as_constant());
            let steps = BTreeSet::from_iter(steps);
            matches!(family.scalar_of(*parameter), Some(Scalar::Int { .. }))
                && steps.contains(&Some(1))
                && steps.iter().all(|it| matches!(it, Some(0 | 1)))
        };
        family.parameters(function).into_iter().enumerate().filter(is_depth).map(|it| it.0).collect()
    }

    fn level(&self, depth: usize) -> Poly {
        self.effects.family.value_of(self.effects.family.parameter(self.function(), depth))
    }

    fn is_touched_by_others(&self, log: &Log<'p>, base: &Base, counts: impl Fn(&Effect) -> bool) -> bool {
        let others = log.calls.iter().filter(|it| !self.effects.family.own.contains(&it.callee));
        others
            .flat_map(|it| self.effects.of_call(self.function(), it))
            .any(|(it, _)| it.base == *base && counts(&it))
    }

    /// Whether a call writes the array only from its level on, and reads there only what it has written.
    fn is_path(&self, log: &Log<'p>, base: &Base, member: Option<&str>, depth: usize) -> bool {
        let family = self.effects.family;
        let level = self.level(depth);
        let is_own = |it: &&Access| {
            it.pointer.base == *base
                && it.kind != Kind::Leak
                && (member.is_none() || it.pointer.member == member)
        };
        let mut cells = BTreeSet::new();
        for access in log.accesses.iter().filter(is_own) {
            let ([index], Some(size)) =
                (&access.pointer.subscripts[..], access.size.as_ref().and_then(Poly::as_constant))
            else {
                return false;
            };
            let cell = (&access.pointer.address + &((&level - index) * size), size);
            let proves = |goal: Poly| family.proves(&access.facts, &goal);
            let holds = match access.kind {
                Kind::Write => proves(index - &level),
                _ => {
                    proves(index.clone())
                        && proves(&level - index - i128::from(!access.stored.contains(&cell)))
                }
            };
            if !holds || matches!(access.kind, Kind::Update(_)) && !proves(index - &level) {
                return false;
            }
            cells.insert(cell);
        }
        let [cell] = &Vec::from_iter(cells)[..] else { return false };
        // Otherwise one call's level could be where another's is not.
        let start = family.origin(self.function(), base).map(|it| &cell.0 - &(&level * cell.1) - &it);
        if start.and_then(|it| it.as_constant()).is_none() {
            return false;
        }
        let is_ready = |call: &run::Call| {
            let step = call.arguments[depth].poly().and_then(|it| (it - &level).as_constant());
            step == Some(0) || step == Some(1) && call.stored.contains(cell)
        };
        !log.is_incomplete
            && self.effects.foresees(self.function(), log)
            && log.calls.iter().filter(|it| it.callee == self.function()).all(is_ready)
            && !self.is_touched_by_others(log, base, |_| true)
    }

    /// Whether nothing reads what the last calls have left in a path.
    fn is_dead(&self, part: &[&Effect<'p>], depth: usize) -> bool {
        let whole = self.effects.family.whole;
        let targets: Targets = part.iter().flat_map(|it| it.targets.iter()).collect();
        let first_levels = BTreeSet::from_iter(self.roots.arguments(depth).map(|(unit, it)| {
            let argument = it.filter(|it| unit.constants_in(Node::Expr(it)).is_empty())?;
            unit.value_of(argument).filter(|level| *level >= 0)
        }));
        let Some(span) = self.effects.family.definition(self.function()).function.body.origin.span() else {
            return false;
        };
        // A later outermost call reads the cells before its first level, which must be the same ones.
        let holder = self.effects.family.holder(self.function(), &part[0].base);
        let stays = matches!(part[0].base, Base::Static(_))
            || holder.is_some_and(|it| whole.pointers.holds_only_starts(&Targets::one(it), Field::Any));
        first_levels.len() == 1
            && (stays || first_levels.contains(&Some(0)))
            && !first_levels.contains(&None)
            && !whole.summaries.is_read_outside(&targets, self.function(), span, &whole.pointers)
            && !targets.iter().any(|it| self.is_read_by_name(it, part[0].member))
    }

    /// The summaries leave out what a function does to its own variables.
    fn is_read_by_name(&self, variable: ObjectId, member: Option<&str>) -> bool {
        let whole = self.effects.family.whole;
        let object = &whole.objects[variable];
        let Some((named, frame)) = object.named.zip(object.frame.and_then(|it| whole.objects[it].definition))
        else {
            return false;
        };
        let unit = &whole.program.units[named.unit];
        fn reads(unit: &ctree::Unit, node: Node, variable: ctree::SymbolId, member: Option<&str>) -> bool {
            let Node::Expr(expr) = node else {
                return node.children().into_iter().any(|it| reads(unit, it, variable, member));
            };
            let is_part = |it: &Expr| root_variable(unit, it) == Some(variable);
            let in_subscripts = |it: &Expr| {
                any_expr(
                    Node::Expr(it),
                    |it| matches!(&it.kind, ExprKind::Index { index, .. } if reads(unit, Node::Expr(index), variable, member)),
                )
            };
            let is_other = |it: &Expr| matches!(&it.kind, ExprKind::Member { base, name, .. } if base.as_name().is_some() && member.is_some_and(|it| it != name));
            match &expr.kind {
                ExprKind::SizeOf { .. } => false,
                ExprKind::Assign { op: None, value, .. } if assigned(expr).is_some_and(is_part) => {
                    assigned(expr).is_some_and(in_subscripts)
                        || reads(unit, Node::Expr(value), variable, member)
                }
                ExprKind::Unary(ctree::UnaryOp::AddressOf, inner) if is_part(inner) => in_subscripts(inner),
                _ if is_part(expr) => !unit.types.is_array(expr.ty) && !is_other(expr) || in_subscripts(expr),
                _ => node.children().into_iter().any(|it| reads(unit, it, variable, member)),
            }
        }
        reads(unit, Node::Stmt(&frame.function.body), named.id, member)
    }

    /// Takes all that are to be restored for granted, and drops those that then are not, until the rest are.
    fn keep_restored(&self, all: &mut Vec<Found>, depths: &[usize]) {
        let family = self.effects.family;
        let always_deepens = |depth: &&usize| {
            self.effects.own_calls().all(|it| it.1.arguments[**depth].poly() != Some(&self.level(**depth)))
        };
        let mut depth = depths.iter().find(always_deepens).copied();
        loop {
            let boards = Vec::from_iter(all.iter().filter(|it| it.is_restored).map(|it| it.base.clone()));
            if boards.is_empty() {
                return;
            }
            let members = |it: &Found| {
                it.counters
                    .iter()
                    .filter_map(|it| it.member.clone())
                    .chain(it.paths.clone())
                    .map(|name| (it.base.clone(), name))
                    .collect::<Vec<_>>()
            };
            let options = Options {
                is_exact: true,
                boards,
                ignored: all.iter().flat_map(members).collect(),
                depth,
                ..Options::default()
            };
            let logs = Vec::from_iter(family.own.iter().map(|it| (*it, run::run(family, *it, &options))));
            let blank = &logs[0].1.blank;
            if depth
                .is_some_and(|depth| !blank.iter().all(|base| self.keeps_to_its_row(&logs[0].1, base, depth)))
            {
                depth = None;
                continue;
            }
            let fails = |base: &Base| {
                logs.iter().any(|(function, log)| {
                    log.is_incomplete
                        || !self.effects.foresees(*function, log)
                        || log.unrestored.contains(base)
                        || self.is_touched_by_others(log, base, |it| it.is_write())
                })
            };
            let known = all.len();
            all.retain(|it| !it.is_restored || !fails(&it.base));
            if all.len() == known {
                return all.iter_mut().for_each(|it| it.must_be_blank = blank.contains(&it.base));
            }
        }
    }

    /// Whether the level is one and the same subscript of every write, so that no two levels write one cell.
    fn keeps_to_its_row(&self, log: &Log<'p>, base: &Base, depth: usize) -> bool {
        let level = self.level(depth);
        let writes = Vec::from_iter(
            log.accesses
                .iter()
                .filter(|it| it.pointer.base == *base && !matches!(it.kind, Kind::Read | Kind::Leak)),
        );
        let is_row = |at: usize| {
            writes
                .iter()
                .all(|it| it.pointer.subscripts.get(at) == Some(&level) && it.pointer.member.is_none())
        };
        // Rows behind pointers of their own have another base, so these subscripts lead into one array.
        (0..2).any(is_row)
            && writes.iter().all(|it| it.pointer.subscripts.len() == writes[0].pointer.subscripts.len())
    }

    /// `None` if its size cannot be told.
    pub fn private(&self, found: &Found, summaries: &Summaries) -> Option<Private> {
        let family = self.effects.family;
        let holder = family.holder(self.function(), &found.base)?;
        let (types, ty) = family.type_of(holder)?;
        let own = || self.effects.own().map(|it| it.1).filter(|it| it.base == found.base);
        let is_array = |(unit, argument): (&ctree::Unit, Option<&Expr>)| {
            argument.is_some_and(|it| {
                it.as_name().is_some()
                    && matches!(
                        unit.types.resolve(it.bare().ty),
                        Type::Array { length: Length::Fixed(_) | Length::Variable, .. }
                    )
            })
        };
        let size = match found.base {
            Base::Static(_) => types.size_of(ty).map(|_| Size::Variable {})?,
            _ if own().all(Effect::is_confined)
                && !types.pointee(ty).is_some_and(|it| has_open_end(types, it)) =>
            {
                Size::Pointee {}
            }
            Base::Parameter(at) if self.roots.arguments(at).all(is_array) => Size::Array {},
            _ if self.holds_allocations(holder) => Size::Allocation {},
            Base::Parameter(_) => {
                let capacity = summaries
                    .regions
                    .get(&(self.function(), found.base.clone(), true))
                    .filter(|it| it.stride.is_none())?
                    .bounds[1]
                    .first()?;
                let used = self.level(found.path_depth?) * i128::from(types.size_of(types.pointee(ty)?)?);
                Size::Prefix { used: family.sum(&used)?, capacity: family.sum(capacity)? }
            }
            _ => return None,
        };
        Some(Private {
            holder: family.symbol(holder)?,
            size,
            counters: found.counters.clone(),
            must_be_blank: found.must_be_blank,
        })
    }

    /// Whether the pointer is always one that `malloc` has returned.
    fn holds_allocations(&self, pointer: ObjectId) -> bool {
        let whole = self.effects.family.whole;
        let holders = Targets::one(pointer);
        let held = whole.pointers.load(&holders, Field::Any);
        let has_other_source = |definition: Definition| {
            any_expr(Node::Stmt(&definition.function.body), |call| {
                let Some(callee) = self.effects.family.callee(definition.unit, call) else { return false };
                let name = crate::library::plain_name(whole.objects.name(callee));
                whole
                    .known_function(callee)
                    .is_some_and(|it| it.returns == Some(crate::library::Returns::Allocation))
                    && !["malloc", "calloc", "realloc", "aligned_alloc", "strdup", "strndup"].contains(&name)
                    && whole.pointers.may_meet(&whole.pointers.result_of(call), &held)
            })
        };
        whole.pointers.holds_only_starts(&holders, Field::Any)
            && held.iter().all(|it| whole.objects[it].is_heap)
            && !whole.objects.ids().flat_map(|it| whole.objects[it].definitions()).any(has_other_source)
    }
}
