//! Lvalues, loads and stores, and the cells whose values are known.

use super::state::{Atom, Base, Cell, Descent, Facts, Key, Link, Pointer, Poly, State, Value, is_on_entry};
use super::{Access, Kind, Results, Runner};
use crate::identity::Identity;
use crate::symbolic::Scalar;
use crate::updates::Update;
use crate::whole::{Field, ObjectId, Targets};
use ctree::recursion::Combine;
use ctree::syntax::{pointer_and_index, record_of};
use ctree::{BinaryOp, Expr, ExprKind, Node, Storage, SymbolId, Type, TypeId, UnaryOp};

const MOST_CELLS: usize = 40;

#[derive(Clone)]
pub struct Place<'p> {
    pub expr: &'p Expr,
    /// Absent for a variable that is not in memory.
    pub pointer: Option<Pointer<'p>>,
    /// False for a bit-field, and for a part of a complex number.
    is_whole: bool,
}

/// The bytes that an access touches.
pub struct Bytes<'a, 'p> {
    pub pointer: &'a Pointer<'p>,
    pub size: Option<Poly>,
    pub targets: Targets,
    pub field: Field,
}

#[derive(PartialEq)]
enum Overlap {
    None,
    Same,
    Maybe,
}

impl<'p> Runner<'_, 'p> {
    fn is_register(&self, object: ObjectId) -> bool {
        let whole = self.family.whole;
        whole.objects[object].frame.is_some()
            && !whole.pointers.is_addressed(object)
            && self.family.scalar_of(object).is_some()
    }

    /// Gives a variable its first value.
    pub(super) fn initialise(&mut self, state: &mut State<'p>, symbol: SymbolId, value: Value<'p>) {
        let object = self.object(symbol);
        self.forget(state, symbol);
        if self.is_register(object) {
            state.values.insert(Key::Variable(object), value);
        } else if let Some(ty) = self.family.scalar_of(object) {
            let (base, address) = (Base::Local(object), self.family.address_of(object));
            let (size, targets) = (ty.bytes().into(), Targets::one(object));
            state.cells.push(Cell {
                base,
                address,
                size,
                ty,
                targets,
                field: Field::Any,
                value,
                original: None,
            });
        }
    }

    pub(super) fn place(&mut self, state: State<'p>, lvalue: &'p Expr) -> Vec<(State<'p>, Place<'p>)> {
        let expr = lvalue.without_parens();
        let unit = self.unit();
        let at = |state, pointer| (state, Place { expr, pointer: Some(pointer), is_whole: true });
        match &expr.kind {
            ExprKind::Name(symbol) => {
                let object = self.object(*symbol);
                let is_local =
                    matches!(unit.symbols[*symbol].storage(), Some(Storage::Automatic | Storage::Register));
                let base = if is_local { Base::Local(object) } else { Base::Static(object) };
                let pointer =
                    (!self.is_register(object)).then(|| Pointer::new(base, self.family.address_of(object)));
                vec![(state, Place { expr, pointer, is_whole: true })]
            }
            ExprKind::Unary(UnaryOp::Deref, pointer) => {
                self.pointers(state, pointer).into_iter().map(|it| at(it.0, it.1)).collect()
            }
            ExprKind::Index { base, index } => {
                let (array, index) = pointer_and_index(unit, base, index);
                let mut all = Vec::new();
                for (state, pointer) in self.pointers(state, array) {
                    for (state, count) in self.offset(state, index) {
                        let mut element = self.advanced(&pointer, array.ty, count.poly().cloned());
                        element.subscripts = pointer.subscripts.iter().chain(count.poly()).cloned().collect();
                        all.push(at(state, element));
                    }
                }
                all
            }
            ExprKind::Member { base, name, arrow } => self.member(state, base, name, *arrow, expr),
            ExprKind::Unary(UnaryOp::Real | UnaryOp::Imaginary, whole) => self
                .place(state, whole)
                .into_iter()
                .map(|(state, it)| (state, Place { is_whole: false, ..it }))
                .collect(),
            // A literal, or a struct that is no lvalue.
            _ => {
                let states = match expr.kind {
                    ExprKind::String(_) => vec![state],
                    ExprKind::CompoundLiteral { .. } => {
                        self.scatter(vec![state], ctree::syntax::operands(expr))
                    }
                    _ => self.scatter(vec![state], vec![expr]),
                };
                let pointer = Pointer::new(Base::Fresh(Identity::of(expr)), self.temporary().into());
                states.into_iter().map(|state| at(state, pointer.clone())).collect()
            }
        }
    }

    fn pointers(&mut self, state: State<'p>, expr: &'p Expr) -> Vec<(State<'p>, Pointer<'p>)> {
        let pointers = self.value(state, expr).into_iter().map(|(state, value)| match value {
            Value::Pointer(pointer) => (state, pointer),
            _ => (state, Pointer::new(Base::Unknown, self.temporary().into())),
        });
        pointers.collect()
    }

    fn member(
        &mut self,
        state: State<'p>,
        base: &'p Expr,
        name: &'p str,
        arrow: bool,
        expr: &'p Expr,
    ) -> Vec<(State<'p>, Place<'p>)> {
        let unit = self.unit();
        let record = record_of(unit, base, arrow);
        record.iter().for_each(|ty| self.family.note_layout(self.frame().definition.unit, *ty));
        let path = record.and_then(|it| unit.types.member_path(it, name)).unwrap_or_default();
        let is_whole = path.last().is_some_and(|(_, field)| field.bit_width.is_none());
        let is_in_union = path.iter().any(|(record, _)| record.is_union);
        let offset: u64 = path.iter().map(|(_, field)| field.bit_offset / 8).sum();
        let records = match arrow {
            true => self.pointers(state, base),
            false => self
                .place(state, base)
                .into_iter()
                .filter_map(|(state, it)| Some((state, it.pointer?)))
                .collect(),
        };
        let is_declared = |base: &Base| {
            record.is_some_and(|it| self.family.is_declared_as(self.frames[0].function, base, unit, it))
        };
        let places = records.into_iter().map(|(state, record)| {
            let is_outermost = record.member.is_none()
                && self.origin(&record.base).as_ref() == Some(&record.address)
                && is_declared(&record.base);
            let member = if is_outermost && !is_in_union && is_whole { Some(name) } else { record.member };
            // A bit-field stands for all of its struct, since a store may write its neighbours again.
            let address = &record.address + if is_whole { i128::from(offset) } else { 0 };
            let pointer = Some(Pointer { member, address, ..record });
            (state, Place { expr, pointer, is_whole })
        });
        places.collect()
    }

    fn origin(&self, base: &Base) -> Option<Poly> {
        self.family.origin(self.frames[0].function, base)
    }

    /// Of what a pointer of this type points to.
    pub(super) fn element_size(&self, pointer: TypeId) -> Option<i128> {
        let types = &self.unit().types;
        let element = types.pointee(pointer)?;
        self.family.note_layout(self.frame().definition.unit, element);
        if *types.resolve(element) == Type::Void { Some(1) } else { types.size_of(element).map(i128::from) }
    }

    pub(super) fn advanced(&mut self, pointer: &Pointer<'p>, ty: TypeId, count: Option<Poly>) -> Pointer<'p> {
        let bytes = count.zip(self.element_size(ty)).map(|(count, size)| count * size);
        let address = bytes.map(|it| it + &pointer.address).filter(Poly::is_tame);
        Pointer {
            address: address.unwrap_or_else(|| self.temporary().into()),
            subscripts: Pointer::unknown_subscripts(self.temporary()),
            ..pointer.clone()
        }
    }

    /// Notes that two pointers are compared or subtracted.
    pub(super) fn relate(
        &mut self,
        state: &State<'p>,
        pointers: [&Pointer<'p>; 2],
        is_one_array: bool,
        expr: &'p Expr,
    ) {
        let [left, right] = pointers;
        if left.base == right.base {
            return;
        }
        if let (Base::Parameter(left), Base::Parameter(right), true) = (&left.base, &right.base, is_one_array)
        {
            self.log.related.insert((*left, *right));
        }
        pointers.into_iter().for_each(|it| self.leak(state, &Value::Pointer(it.clone()), expr));
    }

    pub(super) fn leak(&mut self, state: &State<'p>, value: &Value<'p>, expr: &'p Expr) {
        if let Value::Pointer(pointer) = value {
            self.exposed.extend(pointer.base.is_own().then(|| pointer.base.clone()));
            let bytes = Bytes { pointer, size: None, targets: Targets::default(), field: Field::Any };
            self.note(state, &bytes, Kind::Leak, expr);
        }
    }

    pub(super) fn note(&mut self, state: &State<'p>, bytes: &Bytes<'_, 'p>, kind: Kind, expr: &'p Expr) {
        let is_callees =
            |object: &ObjectId| self.family.whole.objects[*object].frame != Some(self.frames[0].function);
        if matches!(&bytes.pointer.base, Base::Local(object) if is_callees(object))
            || bytes.pointer.base == Base::Null
        {
            return;
        }
        let element = match self.unit().types.resolve(expr.ty) {
            Type::Integer { name, .. } => Some(name.as_str()),
            _ => None,
        };
        self.log.accesses.push(Access {
            pointer: bytes.pointer.clone(),
            size: bytes.size.clone(),
            kind,
            targets: bytes.targets.clone(),
            field: bytes.field,
            element,
            facts: state.facts.clone(),
            stored: state.stored.clone(),
            node: self.node_of(expr),
            location: self.location(expr),
        });
    }

    /// What the order of the statement that has this lvalue does not matter for.
    fn kind_of(&self, lvalue: &'p Expr, otherwise: Kind) -> Kind {
        let tags = &self.frame().notes.tags;
        let is_integer = matches!(self.scalar(lvalue.ty), Some(Scalar::Int { .. }));
        let Some((update, statement)) = tags.get(&Identity::of(lvalue)).filter(|_| is_integer) else {
            return otherwise;
        };
        let has_more = || {
            tags.values()
                .any(|it| it.1 == *statement && matches!(it.0, Update::Companion | Update::HoistedLoad))
        };
        match update {
            Update::Reduction(BinaryOp::Add) => Kind::Update(Combine::Add),
            Update::Reduction(BinaryOp::BitXor) => Kind::Update(Combine::Xor),
            Update::Reduction(BinaryOp::BitOr) => Kind::Update(Combine::Or),
            Update::Reduction(BinaryOp::BitAnd) => Kind::Update(Combine::And),
            Update::Extremum(rule) if !has_more() => {
                Kind::Update(if rule.is_minimum() { Combine::Min } else { Combine::Max })
            }
            _ => otherwise,
        }
    }

    fn bytes_of<'b>(&self, place: &'b Place<'p>, pointer: &'b Pointer<'p>) -> Bytes<'b, 'p> {
        let unit = self.unit();
        let ty = match &place.expr.kind {
            ExprKind::Member { base, arrow, .. } if !place.is_whole => record_of(unit, base, *arrow),
            _ => Some(place.expr.ty),
        };
        ty.iter().for_each(|ty| self.family.note_layout(self.frame().definition.unit, *ty));
        Bytes {
            pointer,
            size: ty.and_then(|it| unit.types.size_of(it)).map(|it| i128::from(it).into()),
            targets: self.query().holders(place.expr),
            field: if place.is_whole { Field::of(unit, place.expr) } else { Field::Any },
        }
    }

    fn overlap(&self, facts: &Facts, cell: &Cell<'p>, bytes: &Bytes<'_, 'p>) -> Overlap {
        let pointer = bytes.pointer;
        let gap = &pointer.address - &cell.address;
        let is_as_large = bytes.size.as_ref().and_then(Poly::as_constant) == Some(cell.size);
        if gap.as_constant() == Some(0) && is_as_large {
            return Overlap::Same;
        }
        let may_meet = !cell.base.is_apart_from(&pointer.base)
            && cell.field.meets(bytes.field)
            && self.family.whole.pointers.may_meet(&cell.targets, &bytes.targets);
        let Some(size) = bytes.size.as_ref().filter(|_| may_meet) else {
            return if may_meet { Overlap::Maybe } else { Overlap::None };
        };
        // Elsewhere it is cheaper to forget a value than to prove that it stays.
        let is_wanted =
            gap.as_constant().is_some() || self.scans > 0 || self.options.boards.contains(&cell.base);
        if is_wanted && (self.proves(facts, &(&gap - cell.size)) || self.proves(facts, &(-&gap - size))) {
            Overlap::None
        } else if is_wanted && is_as_large && self.proves(facts, &gap) && self.proves(facts, &-&gap) {
            Overlap::Same
        } else {
            Overlap::Maybe
        }
    }

    /// Parts the state by how the element lies to each cell that must not be lost.
    fn disambiguate(
        &mut self,
        state: State<'p>,
        bytes: &Bytes<'_, 'p>,
        ty: Option<Scalar>,
        is_kept: impl Fn(&Cell<'p>) -> bool,
    ) -> Vec<State<'p>> {
        let mut pending = vec![(state, 0)];
        let mut done = Vec::new();
        while let Some((state, from)) = pending.pop() {
            let is_open = |it: &Cell<'p>| {
                is_kept(it) && Some(it.ty) == ty && self.overlap(&state.facts, it, bytes) == Overlap::Maybe
            };
            let open = state.cells.iter().enumerate().skip(from).find(|it| is_open(it.1));
            let Some((at, cell)) = open.filter(|_| done.len() + pending.len() < self.most_paths()) else {
                done.push(state);
                continue;
            };
            let gap = &bytes.pointer.address - &cell.address;
            let same = self.assume(state.clone(), &gap).and_then(|it| self.assume(it, &-&gap));
            let apart = [&gap - cell.size, -&gap - cell.size].map(|it| self.assume(state.clone(), &it));
            pending.extend(apart.into_iter().chain([same]).flatten().map(|it| (it, at + 1)));
        }
        done
    }

    pub(super) fn load(&mut self, mut state: State<'p>, place: &Place<'p>) -> Results<'p> {
        let expr = place.expr;
        let Some(pointer) = &place.pointer else {
            let key = Key::Variable(self.object(expr.as_name().unwrap_or(SymbolId(0))));
            let value = state.values.get(&key).cloned().unwrap_or_else(|| self.unknown(&mut state, expr.ty));
            state.values.insert(key, value.clone());
            return vec![(state, value)];
        };
        let bytes = self.bytes_of(place, pointer);
        self.note(&state, &bytes, self.kind_of(expr, Kind::Read), expr);
        if let (Base::Static(object), ExprKind::Name(_)) = (&pointer.base, &expr.kind)
            && !self.family.may_write(*object)
        {
            let value = self.input(&mut state, *object, Base::Pointed(*object));
            self.log.inputs.extend(matches!(value, Value::Number(_)).then_some(Atom::Value(*object)));
            return vec![(state, value)];
        }
        let Some(ty) = self.scalar(expr.ty).filter(|_| place.is_whole && !self.is_ignored(pointer)) else {
            return self.any_value(vec![state], expr.ty);
        };
        let is_moving = self.options.boards.contains(&pointer.base)
            && (self.frames.len() == 1
                || !self.family.whole.summaries.of(self.frame().function).may_write.is_empty());
        let mut all = Vec::new();
        for mut state in self.disambiguate(state, &bytes, Some(ty), |it| {
            is_moving && it.base == pointer.base && it.original.is_some()
        }) {
            let overlaps =
                Vec::from_iter(state.cells.iter().map(|it| (it, self.overlap(&state.facts, it, &bytes))));
            let known = overlaps
                .iter()
                .find(|it| it.1 == Overlap::Same && it.0.ty == ty)
                .map(|it| it.0.value.clone());
            let is_unclear = overlaps.iter().any(|it| {
                it.1 != Overlap::None && it.0.original.is_some() && self.options.boards.contains(&it.0.base)
            });
            let value = known.unwrap_or_else(|| {
                let value = self.loaded(&mut state, &bytes, expr);
                if !is_unclear {
                    self.remember(&mut state, &bytes, ty, value.clone(), None);
                }
                value
            });
            all.push((state, value));
        }
        all
    }

    fn loaded(&mut self, state: &mut State<'p>, bytes: &Bytes<'_, 'p>, expr: &'p Expr) -> Value<'p> {
        let mut value = self.unknown(state, expr.ty);
        let Value::Pointer(pointer) = &mut value else { return value };
        let mut descent = match &bytes.pointer.base {
            Base::Parameter(parameter) => {
                Descent { parameter: *parameter, links: Default::default(), nodes: 0, is_node: true }
            }
            Base::Below(descent) => descent.clone(),
            _ => return value,
        };
        descent.is_node =
            self.family.has_type_of(self.frames[0].function, descent.parameter, self.unit(), expr.ty);
        // A link of the node beside the parameter's does not lead below that.
        let Pointer { member, subscripts, .. } = bytes.pointer;
        if descent.is_node && descent.links.is_empty() && member.is_none() && !subscripts.is_empty() {
            return value;
        }
        descent.nodes = 2.min(descent.nodes + u8::from(descent.is_node));
        descent.links.insert(Link {
            holders: bytes.targets.clone(),
            field: bytes.field,
            is_to_node: descent.is_node,
        });
        pointer.base = Base::Below(descent);
        pointer.address = &pointer.address * self.element_size(expr.ty).unwrap_or(1).max(1);
        value
    }

    fn remember(
        &mut self,
        state: &mut State<'p>,
        bytes: &Bytes<'_, 'p>,
        ty: Scalar,
        value: Value<'p>,
        original: Option<Value<'p>>,
    ) {
        if state.cells.len() >= MOST_CELLS
            && let Some(at) = state
                .cells
                .iter()
                .position(|it| !self.options.boards.contains(&it.base) || it.original.is_none())
        {
            state.cells.remove(at);
        }
        let Pointer { base, address, .. } = bytes.pointer.clone();
        let size = bytes.size.as_ref().map_or(0, Poly::constant_part);
        state.cells.push(Cell {
            base,
            address,
            size,
            ty,
            targets: bytes.targets.clone(),
            field: bytes.field,
            value,
            original,
        });
    }

    pub(super) fn store(
        &mut self,
        mut state: State<'p>,
        place: &Place<'p>,
        value: &Value<'p>,
    ) -> Vec<State<'p>> {
        let expr = place.expr;
        let Some(pointer) = &place.pointer else {
            let key = Key::Variable(self.object(expr.as_name().unwrap_or(SymbolId(0))));
            state
                .values
                .insert(key, if place.is_whole { value.clone() } else { Value::Opaque(self.temporary()) });
            return vec![state];
        };
        let bytes = self.bytes_of(place, pointer);
        self.note(&state, &bytes, self.kind_of(expr, Kind::Write), expr);
        self.leak(&state, value, expr);
        if let Some(size) = bytes.size.as_ref().filter(|_| place.is_whole && is_on_entry(&pointer.address)) {
            let stored = (pointer.address.clone(), size.constant_part());
            state.stored.extend((!state.stored.contains(&stored)).then_some(stored));
        }
        if self.is_ignored(pointer) {
            return vec![state];
        }
        let Some(ty) = self.scalar(expr.ty).filter(|_| place.is_whole) else {
            self.overwrite(&mut state, &bytes);
            return vec![state];
        };
        let is_board = self.options.boards.contains(&pointer.base);
        let is_scanned = self.scans > 0;
        let is_kept = |it: &Cell<'p>| {
            if is_board {
                it.base == pointer.base
            } else {
                is_scanned && it.original.is_some() && !it.base.is_own()
            }
        };
        let mut states = self.disambiguate(state, &bytes, Some(ty), is_kept);
        for state in &mut states {
            let is_same =
                |it: &Cell<'p>| it.ty == ty && self.overlap(&state.facts, it, &bytes) == Overlap::Same;
            let (same, others): (Vec<_>, Vec<_>) =
                std::mem::take(&mut state.cells).into_iter().partition(is_same);
            state.cells = others;
            self.drop_cells(state, &bytes);
            let known =
                same.iter().find_map(|it| it.original.clone()).or(same.first().map(|it| it.value.clone()));
            let original = known.unwrap_or_else(|| self.first_value(pointer, is_board));
            self.remember(state, &bytes, ty, value.clone(), Some(original));
        }
        states
    }

    fn is_ignored(&self, pointer: &Pointer<'p>) -> bool {
        self.options
            .ignored
            .iter()
            .any(|(base, member)| *base == pointer.base && pointer.member == Some(member))
    }

    /// What a cell held that was written before it was read. A level's own row of a blank board is still blank.
    fn first_value(&mut self, pointer: &Pointer<'p>, is_board: bool) -> Value<'p> {
        let depth = self
            .options
            .depth
            .map(|it| self.family.value_of(self.family.parameter(self.frames[0].function, it)));
        if is_board && depth.is_some_and(|it| pointer.subscripts.contains(&it)) {
            self.log.blank.insert(pointer.base.clone());
            return Value::Number(0.into());
        }
        Value::Opaque(self.temporary())
    }

    /// For a write whose values are not followed.
    pub(super) fn overwrite(&mut self, state: &mut State<'p>, bytes: &Bytes<'_, 'p>) {
        let base = &bytes.pointer.base;
        self.log.unrestored.extend(self.options.boards.contains(base).then(|| base.clone()));
        self.drop_cells(state, bytes);
    }

    fn drop_cells(&mut self, state: &mut State<'p>, bytes: &Bytes<'_, 'p>) {
        let State { cells, facts, .. } = state;
        for lost in Vec::from_iter(cells.extract_if(.., |it| self.overlap(facts, it, bytes) != Overlap::None))
        {
            self.lose(&lost);
        }
    }

    pub(super) fn lose(&mut self, cell: &Cell<'p>) {
        if cell.original.is_some() && self.options.boards.contains(&cell.base) {
            self.log.unrestored.insert(cell.base.clone());
        }
    }

    /// Each cell of a board must hold what it has in `earlier`, or else what it had at first.
    pub(super) fn check_restored(&mut self, state: &State<'p>, facts: &Facts, earlier: &[Cell<'p>]) {
        for cell in state.cells.iter().filter(|it| self.options.boards.contains(&it.base)) {
            let before = earlier.iter().find(|it| it.address == cell.address).map(|it| &it.value);
            if before.or(cell.original.as_ref()).is_some_and(|it| !self.are_equal(facts, it, &cell.value)) {
                self.log.unrestored.insert(cell.base.clone());
            }
        }
    }

    /// Whether the node loads through a pointer or calls, so that its value is data and not a position.
    pub(super) fn is_data(expr: &Expr) -> bool {
        let loads = |it: &Expr| {
            matches!(
                it.kind,
                ExprKind::Index { .. } | ExprKind::Call { .. } | ExprKind::Unary(UnaryOp::Deref, _)
            )
        };
        !matches!(expr.bare().kind, ExprKind::Unary(UnaryOp::AddressOf, _))
            && ctree::syntax::any_expr(Node::Expr(expr), loads)
    }
}
