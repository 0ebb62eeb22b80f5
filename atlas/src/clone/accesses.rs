//! Loads and stores.

use super::{Cloner, Event, Need};
use crate::access_strategy::{Access, AccessStrategy, Kind};
use crate::fusing::Products;
use analysis::memory::{ObjectId, Region};
use ctree::build;
use ctree::syntax::{any_expr, assigned, enclosing, record_of, root_variable};
use ctree::{BinaryOp, Expr, ExprKind, Fill, SymbolId, Type, TypeId, UnaryOp, Unit};

fn parts<'p>(unit: &'p Unit, lvalue: &'p Expr) -> impl Iterator<Item = &'p Expr> {
    std::iter::successors(Some(lvalue.without_parens()), |inner| enclosing(unit, inner))
}

/// Whether it lies in a literal or in a function's result.
fn is_temporary(unit: &Unit, lvalue: &Expr) -> bool {
    parts(unit, lvalue).last().is_some_and(|outermost| !super::exprs::is_lvalue(unit, outermost))
}

/// Whether it is a bit-field or a part of a complex number, and so has no address.
pub(super) fn is_partial(unit: &Unit, lvalue: &Expr) -> bool {
    match &lvalue.kind {
        ExprKind::Member { base, name, arrow } => {
            let field = record_of(unit, base, *arrow).and_then(|ty| unit.types.member_path(ty, name)?.pop());
            field.is_none_or(|(_, field)| field.bit_width.is_some())
        }
        kind => matches!(kind, ExprKind::Unary(UnaryOp::Real | UnaryOp::Imaginary, _)),
    }
}

/// Rebuilds a partial lvalue around what `wrap` makes of the whole that it lies in.
fn around_whole(unit: &Unit, partial: Expr, wrap: impl FnOnce(Expr) -> Expr) -> Expr {
    let kind = match partial.kind {
        ExprKind::Member { base, name, arrow } => {
            let ty = record_of(unit, &base, arrow).unwrap_or(base.ty);
            let whole = if arrow { Expr::new(ExprKind::Unary(UnaryOp::Deref, base), ty) } else { *base };
            ExprKind::Member { base: Box::new(wrap(whole)), name, arrow: false }
        }
        ExprKind::Unary(op @ (UnaryOp::Real | UnaryOp::Imaginary), whole) => {
            ExprKind::Unary(op, Box::new(wrap(*whole)))
        }
        stop => stop,
    };
    Expr::new(kind, partial.ty)
}

/// The C name of an arithmetic type that fits in a word.
fn word_type(unit: &Unit, ty: TypeId) -> Option<&str> {
    match unit.types.resolve(ty) {
        Type::Integer { name, bytes: ..=8, .. } | Type::Float { name, bytes: ..=8 } => Some(name),
        _ => None,
    }
}

/// A literal whose address is taken would end with the macro's block.
fn points_into_literal(unit: &Unit, value: &Expr) -> bool {
    any_expr(ctree::Node::Expr(value), |part| match &part.kind {
        ExprKind::CompoundLiteral { .. } => unit.types.is_array(part.ty),
        ExprKind::Unary(UnaryOp::AddressOf, lvalue) => is_temporary(unit, lvalue),
        _ => false,
    })
}

fn spelling(strategy: AccessStrategy) -> &'static str {
    match strategy {
        AccessStrategy::Plain => "ATLAS_PLAIN",
        AccessStrategy::Logged => "ATLAS_LOGGED",
        AccessStrategy::Buffered => "ATLAS_BUFFERED",
        AccessStrategy::Deferred => "ATLAS_DEFERRED",
        AccessStrategy::Stops | AccessStrategy::Scratch { .. } => "ATLAS_STOPS",
    }
}

/// The operator and the right side of an assignment, `++` or `--`.
fn operator_and_value(write: &Expr) -> (Option<BinaryOp>, Option<&Expr>) {
    match &write.kind {
        ExprKind::Assign { op, value, .. } => (*op, Some(value)),
        ExprKind::Unary(op, _) if op.step() == Some(1) => (Some(BinaryOp::Add), None),
        _ => (Some(BinaryOp::Sub), None),
    }
}

/// The same assignment, `++` or `--`, with other operands.
fn with_operands(write: &Expr, target: Expr, value: Option<Expr>) -> Expr {
    let target = Box::new(target);
    let kind = match &write.kind {
        ExprKind::Unary(op, _) => ExprKind::Unary(*op, target),
        _ => {
            let value = Box::new(value.expect("an assignment has one"));
            ExprKind::Assign { op: operator_and_value(write).0, target, value }
        }
    };
    Expr::new(kind, write.ty)
}

/// How an assignment, `++` or `--` is carried out.
#[derive(Clone, Copy)]
enum Write<'p> {
    /// As written, to this one of the attempt's own variables.
    Own(SymbolId),
    /// Deferred as a whole, with the C types of the target and of the value.
    Accumulation(BinaryOp, (&'p str, &'p str)),
    Routed(Route),
    /// As written, by the calling thread.
    Real,
}

/// How a load, a store or both reach one place.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub load: AccessStrategy,
    pub store: AccessStrategy,
    pub root: Option<SymbolId>,
    pub may_be_own: bool,
}

impl Route {
    pub fn always_stops(self) -> bool {
        self.store == AccessStrategy::Stops && !self.may_be_own
    }

    pub fn lacks_load(self) -> bool {
        self.load == AccessStrategy::Stops
    }
}

impl<'p> Cloner<'_, 'p> {
    fn note(&mut self, region: &Region, root: Option<SymbolId>, kind: Kind) -> AccessStrategy {
        let access = Access { region: region.clone(), kind, root: root.map(|root| self.object(root)) };
        let surveyed = if kind == Kind::Load { AccessStrategy::Plain } else { AccessStrategy::Deferred };
        let strategy = match self.slice {
            Some(slice)
                if kind == Kind::Load
                    && !slice.needed.contains(region)
                    && self.mod_ref.may_change(region) =>
            {
                self.here.events.push(Event::Need(Need::Load(region.clone())));
                self.here.is_doomed |= slice.declined.contains(region);
                return AccessStrategy::Stops;
            }
            Some(slice) if kind != Kind::Load && slice.is_read_mostly && slice.is_seen(region) => {
                AccessStrategy::Stops
            }
            _ => self.strategies.map_or(surveyed, |strategies| strategies.of(self.mod_ref, &access)),
        };
        self.here.events.push(Event::Access(access, strategy));
        strategy
    }

    pub(super) fn route(
        &mut self,
        region: &Region,
        root: Option<SymbolId>,
        loads: bool,
        stores: bool,
    ) -> Route {
        Route {
            load: if loads { self.note(region, root, Kind::Load) } else { AccessStrategy::Plain },
            store: if stores { self.note(region, root, Kind::Store) } else { AccessStrategy::Stops },
            root,
            may_be_own: root.is_none() && self.mod_ref.reaches_own(region),
        }
    }

    /// The route as an `atlas_way`.
    pub(super) fn spell_route(&mut self, route: Route, ty: TypeId) -> Fill {
        if let Some(root) = route.root
            && let (AccessStrategy::Scratch { first, count }, _)
            | (_, AccessStrategy::Scratch { first, count }) = (route.load, route.store)
        {
            self.freeze_size(root);
            let holes = [
                ("variable", self.variable(root).into()),
                ("first", first.to_string().into()),
                ("count", count.to_string().into()),
            ];
            return self.expr("scratch", ty, &holes).into();
        }
        let shared = self.expr(
            "shared",
            ty,
            &[("load", spelling(route.load).into()), ("store", spelling(route.store).into())],
        );
        if route.may_be_own {
            return self.expr("own_or", ty, &[("way", shared.into())]).into();
        }
        shared.into()
    }

    /// Whether only the calling thread can make the access.
    fn keeps_order(&self, lvalue: &Expr) -> bool {
        let qualifiers = self.here.unit.types.qualifiers(lvalue.ty);
        qualifiers.volatile
            || qualifiers.atomic
            || self.may_be_errno(&self.mod_ref.memory.region(self.here.index, lvalue))
    }

    pub(super) fn may_be_errno(&self, region: &Region) -> bool {
        self.mod_ref.memory.may_reach(region, ObjectId::ERRNO)
    }

    /// Whether the value means the same once it has been stored in a variable of its type.
    pub(super) fn can_wait(&self, value: &Expr) -> bool {
        let here = &self.here;
        let changes_bit_field = any_expr(ctree::Node::Expr(value), |it| {
            assigned(it).is_some_and(|target| is_partial(here.unit, target))
        });
        !changes_bit_field
            && !Products::of(self.mod_ref.memory, here.index, here.function)
                .is_some_and(|it| it.may_be(value))
    }

    fn note_own_load(&mut self, root: SymbolId) {
        let object = self.object(root);
        if self.mod_ref.memory.is_addressed(object) {
            self.here.events.push(Event::OwnLoad(object));
        }
    }

    /// So that [`Cloner::order_matters`] sees a call that could come before or after it.
    pub(super) fn note_replayed_load(&mut self, region: Region) {
        self.here
            .events
            .push(Event::Access(Access { region, kind: Kind::Load, root: None }, AccessStrategy::Buffered));
    }

    pub(super) fn load(&mut self, lvalue: &'p Expr) -> Expr {
        let unit = self.here.unit;
        let place = self.place(lvalue);
        let root = root_variable(unit, lvalue);
        match root {
            _ if self.here.replay.is_some() => {
                self.note_replayed_load(self.mod_ref.region(self.here.index, lvalue))
            }
            Some(root) if self.is_own(root) => self.note_own_load(root),
            _ if is_temporary(unit, lvalue) => {}
            _ if self.keeps_order(lvalue) => return self.stop(lvalue.ty),
            _ => {
                let route = self.route(&self.mod_ref.region(self.here.index, lvalue), root, true, false);
                return match route.load {
                    AccessStrategy::Plain => place,
                    AccessStrategy::Stops => self.lacking(lvalue.ty),
                    _ if is_partial(unit, lvalue) => {
                        around_whole(unit, place, |whole| self.get(route, whole))
                    }
                    _ => self.get(route, place),
                };
            }
        }
        place
    }

    fn get(&mut self, route: Route, place: Expr) -> Expr {
        let ty = place.ty;
        let strategy = self.spell_route(route, place.ty);
        self.expr("get", ty, &[("way", strategy), ("lvalue", place.into())])
    }

    fn put(&mut self, route: Route, place: Expr, value: Expr) -> Expr {
        let ty = place.ty;
        let strategy = self.spell_route(route, place.ty);
        self.expr("put", ty, &[("way", strategy), ("lvalue", place.into()), ("value", value.into())])
    }

    pub fn read_variable(&mut self, symbol: SymbolId) -> Expr {
        let place = self.variable(symbol);
        if self.is_own(symbol) {
            return place;
        }
        let route = self.route(&Region::of(self.object(symbol)), Some(symbol), true, false);
        if route.lacks_load() { self.lacking(place.ty) } else { self.get(route, place) }
    }

    pub fn set_variable(&mut self, symbol: SymbolId, value: Expr) -> Expr {
        let place = self.variable(symbol);
        let ty = place.ty;
        if self.is_own(symbol) {
            return Expr::new(
                ExprKind::Assign { op: None, target: Box::new(place), value: Box::new(value) },
                ty,
            );
        }
        let route = self.route(&Region::of(self.object(symbol)), Some(symbol), false, true);
        if route.always_stops() { self.stop(ty) } else { self.put(route, place, value) }
    }

    /// An assignment, `++` or `--`.
    pub(super) fn write(&mut self, expr: &'p Expr, target: &'p Expr, is_unused: bool) -> Expr {
        let first_event = self.here.events.len();
        let place = self.place(target);
        let Some(write) = self.plan_write(expr, target, is_unused) else { return self.stop(expr.ty) };
        let (operator, given) = operator_and_value(expr);
        let value_event = self.here.events.len();
        let value = given.map(|value| self.value(value));
        if self.order_matters(&[first_event, value_event])
            || self.calls_interfere(first_event, value_event)
            || matches!(write, Write::Routed(route) if route.always_stops())
        {
            return self.stop(expr.ty);
        }
        match (write, value) {
            (Write::Real, value) => with_operands(expr, place, value),
            (Write::Routed(route), _) if route.lacks_load() => self.lacking(expr.ty),
            (Write::Routed(route), Some(value)) if operator.is_none() => self.put(route, place, value),
            (Write::Routed(route), value) => {
                let strategy = self.spell_route(route, expr.ty);
                let change = with_operands(expr, build::word("atlas_it").typed(target.ty), value);
                let holes = [("way", strategy), ("lvalue", place.into()), ("change", change.into())];
                self.expr("change", expr.ty, &holes)
            }
            (Write::Accumulation(operator, types), value) => {
                let value = value.unwrap_or_else(|| build::word("1").typed(expr.ty));
                self.accumulate(operator, types, place, value)
            }
            (Write::Own(root), value) => with_operands(expr, self.checked(root, target, place), value),
        }
    }

    /// Notes the accesses that the write makes to its target. `None` if no attempt can make it.
    fn plan_write(&mut self, expr: &'p Expr, target: &'p Expr, is_unused: bool) -> Option<Write<'p>> {
        let unit = self.here.unit;
        let (operator, given) = operator_and_value(expr);
        let root = root_variable(unit, target);
        if self.here.replay.is_some() {
            if operator.is_some() {
                self.note_replayed_load(self.mod_ref.region(self.here.index, target));
            }
            return Some(Write::Real);
        }
        if let Some(root) = root
            && self.is_own(root)
        {
            if operator.is_some() {
                self.note_own_load(root);
            }
            return Some(Write::Own(root));
        }
        if is_temporary(unit, target)
            || is_partial(unit, target)
            || self.keeps_order(target)
            || points_into_literal(unit, expr)
        {
            return None;
        }
        let region = self.mod_ref.region(self.here.index, target);
        let value_type = given.map_or(Some("int"), |value| word_type(unit, value.ty));
        let may_accumulate = is_unused
            && given.is_none_or(|value| self.can_wait(value))
            && (root.is_some() || !self.mod_ref.reaches_own(&region));
        if may_accumulate
            && let Some(operator) = operator
            && let Some(types) = word_type(unit, target.ty).zip(value_type)
            && self.note(&region, root, Kind::Accumulation) == AccessStrategy::Deferred
        {
            return Some(Write::Accumulation(operator, types));
        }
        Some(Write::Routed(self.route(&region, root, operator.is_some(), true)))
    }

    /// A stale index must not reach the rest of the stack.
    fn checked(&mut self, root: SymbolId, target: &Expr, place: Expr) -> Expr {
        let unit = self.here.unit;
        let is_computed = |part: &Expr| match &part.kind {
            ExprKind::Index { index, .. } => !matches!(index.bare().kind, ExprKind::Integer { .. }),
            _ => false,
        };
        if !parts(unit, target).any(is_computed) {
            return place;
        }
        let variable = self.variable(root);
        let within = |lvalue: Expr| {
            self.expr("within", lvalue.ty, &[("variable", variable.into()), ("lvalue", lvalue.into())])
        };
        if is_partial(unit, target) { around_whole(unit, place, within) } else { within(place) }
    }

    fn accumulate(
        &mut self,
        operator: BinaryOp,
        (ty, value_type): (&str, &str),
        place: Expr,
        value: Expr,
    ) -> Expr {
        let apply = self.names.fresh("apply");
        let holes = [
            ("name", (&apply).into()),
            ("type", ty.into()),
            ("value_type", value_type.into()),
            ("operator", operator.spelling().into()),
        ];
        self.here.events.push(Event::Declaration(self.here.index, self.stmt("apply", &holes)));
        let ty = place.ty;
        self.expr(
            "accumulate",
            ty,
            &[
                ("apply", apply.into()),
                ("type", value_type.into()),
                ("lvalue", place.into()),
                ("value", value.into()),
            ],
        )
    }
}
