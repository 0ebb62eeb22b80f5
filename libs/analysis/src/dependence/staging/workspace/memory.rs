//! Loads and stores. Automatic variables are followed while it is known where each pointer to them is. Of a buffer only
//! its size and its filled part are. No other memory is, so nothing stale and no pointer to the workspace may get there.

use super::layout::{self, Leaf};
use super::linear::Linear;
use super::run::Run;
use super::state::{Cell, Kind, Value};
use crate::whole::{ObjectId, Targets};
use ctree::syntax::{self, pointer_and_index};
use ctree::{Expr, ExprKind, Node, Storage, SymbolId, TypeId, UnaryOp};
use std::rc::Rc;

pub enum Place {
    /// By its offset in bits.
    Variable(ObjectId, u64),
    /// Behind this pointer.
    Buffer(Value),
    Elsewhere,
}

/// An lvalue such as `record->length`, which gives the same until one of these objects is written.
pub struct Remote<'p> {
    unit: usize,
    lvalue: &'p Expr,
    objects: Targets,
}

impl<'p> Run<'_, '_, 'p> {
    /// The scalars of an object that is followed.
    pub fn layout(&mut self, object: ObjectId) -> Option<Rc<[Leaf]>> {
        if self.joiner.escaped.contains(&object) {
            return None;
        }
        let (cx, roots) = (self.cx, &self.attempt.roots);
        let find = || {
            let pointer = roots.iter().find(|it| it.behind == Some(object)).map(|it| it.variable);
            let (types, own) = cx.type_of_variable(pointer.unwrap_or(object))?;
            let ty = if pointer.is_some() { types.pointee(own)? } else { own };
            let storage = cx.whole.objects[pointer.unwrap_or(object)].storage();
            let leaves = layout::leaves(types, ty).filter(|_| !types.is_array(ty))?;
            let is_plain = |ty| !types.qualifiers(ty).volatile && !types.qualifiers(ty).atomic;
            (matches!(storage, Some(Storage::Automatic | Storage::Register))
                && is_plain(ty)
                && leaves.iter().all(|it| is_plain(it.ty)))
            .then(|| leaves.into())
        };
        self.layouts.entry(object).or_insert_with(find).clone()
    }

    pub fn escape(&mut self, variable: ObjectId) {
        if self.joiner.roots.contains(&variable) {
            self.require(false);
        } else if !self.state.is_dead {
            self.joiner.escaped.insert(variable);
        }
    }

    /// The value goes where it is not followed, and so may be seen.
    pub fn release(&mut self, value: &Value) {
        self.require(!value.is_stale);
        match &value.kind {
            Kind::Plain | Kind::Null => {}
            Kind::Variable(variable, _) => self.escape(*variable),
            Kind::Fresh { .. } => self.state.change_all(|_, it| it.forget_freshness()),
            Kind::Buffer { .. } | Kind::Lost => self.require(false),
            Kind::Record(parts) => parts.iter().for_each(|it| self.release(&it.1)),
        }
    }

    /// Code that is not followed. It must name nothing that matters, and end as a call does.
    pub fn unmodelled(&mut self, node: Node<'p>) {
        let unit = self.frame().unit;
        node.walk(&mut |inner| {
            syntax::named_by(inner).iter().for_each(|it| self.escape(self.cx.whole.objects.of(unit, *it)))
        });
        let jumps = node.any(&mut |inner| match inner {
            Node::Stmt(ctree::Stmt {
                kind: ctree::StmtKind::Opaque(_) | ctree::StmtKind::Template(_),
                ..
            }) => true,
            Node::Stmt(stmt) => matches!(
                stmt.kind,
                ctree::StmtKind::Goto(_) | ctree::StmtKind::Label { .. } | ctree::StmtKind::Return(_)
            ),
            Node::Expr(_) => false,
        });
        let leaves = matches!(node, Node::Stmt(it) if syntax::jumps(it, &ctree::StmtKind::Break) || syntax::jumps(it, &ctree::StmtKind::Continue));
        self.require(!self.state.is_doubted && !self.is_in_loop && !jumps && !leaves);
        self.forget_all_remotes();
    }

    pub fn place(&mut self, lvalue: &'p Expr) -> Place {
        let unit = self.unit();
        let lvalue = lvalue.without_parens();
        match &lvalue.kind {
            ExprKind::Name(symbol) => {
                let variable = self.cx.whole.objects.of(self.frame().unit, *symbol);
                self.layout(variable).map_or(Place::Elsewhere, |_| Place::Variable(variable, 0))
            }
            ExprKind::Unary(UnaryOp::Deref, pointer) => {
                let pointer = self.value(pointer);
                self.behind(pointer)
            }
            ExprKind::Index { base, index } => {
                let (pointer, index) = pointer_and_index(unit, base, index);
                let values = self.operands([pointer, index]);
                let moved = self.advance([&values[0], &values[1]], [pointer.ty, index.ty], 1);
                self.behind(moved)
            }
            ExprKind::Member { base, name, arrow } => {
                let outer = if *arrow { self.value(base) } else { Value::ANY };
                let outer = if *arrow { self.behind(outer) } else { self.place(base) };
                let path =
                    syntax::record_of(unit, base, *arrow).and_then(|ty| unit.types.member_path(ty, name));
                let path = path.filter(|it| it.iter().all(|(record, _)| !record.is_union));
                let is_bit_field = path.iter().flatten().any(|it| it.1.bit_width.is_some());
                match (outer, path.map(|it| it.iter().map(|it| it.1.bit_offset).sum::<u64>())) {
                    (Place::Variable(variable, start), Some(bit)) => Place::Variable(variable, start + bit),
                    (Place::Buffer(pointer), Some(bit)) if !is_bit_field => {
                        Place::Buffer(self.moved(&pointer, Some(Linear::number(bit as i64 / 8))))
                    }
                    (outer, _) => self.give_up(outer),
                }
            }
            ExprKind::String(_) => Place::Elsewhere,
            ExprKind::Unary(UnaryOp::Real | UnaryOp::Imaginary, whole) => {
                let whole = self.place(whole);
                self.give_up(whole)
            }
            _ => {
                let value = if let ExprKind::CompoundLiteral { list, .. } = &lvalue.kind {
                    self.value(list)
                } else {
                    self.value(lvalue)
                };
                self.release(&value);
                Place::Elsewhere
            }
        }
    }

    fn give_up(&mut self, place: Place) -> Place {
        let pointer = self.address_of(place);
        self.release(&pointer);
        Place::Elsewhere
    }

    pub fn address_of(&mut self, place: Place) -> Value {
        match place {
            Place::Variable(variable, bit) => Value::of_kind(Kind::Variable(variable, bit / 8)),
            Place::Buffer(pointer) => pointer,
            Place::Elsewhere => Value::ANY,
        }
    }

    fn behind(&mut self, pointer: Value) -> Place {
        match pointer.kind {
            Kind::Variable(variable, byte) if self.layout(variable).is_some() => {
                Place::Variable(variable, 8 * byte)
            }
            Kind::Buffer { .. } => Place::Buffer(pointer),
            _ => {
                // The original may never have come here with this pointer.
                self.require(!self.state.is_doubted);
                self.release(&pointer);
                Place::Elsewhere
            }
        }
    }

    /// The scalars of a type at a place in a variable, by their offsets in the type. The variable escapes unless they are
    /// its own.
    fn cells_at(&mut self, variable: ObjectId, start: u64, ty: TypeId) -> Vec<(u64, Cell, Leaf)> {
        let types = &self.unit().types;
        let (own, own_types) = (self.layout(variable), self.types_of(variable));
        let find = |leaf: Leaf| {
            let found = own.as_ref()?.iter().find(|it| it.bit == start + leaf.bit)?;
            let fits = layout::shape(own_types, found.ty) == layout::shape(types, leaf.ty);
            let cell = Cell::Scalar(variable, found.bit);
            fits.then_some((leaf.bit, cell, Leaf { is_bit_field: found.is_bit_field, ..leaf }))
        };
        let found = layout::leaves(types, ty).and_then(|it| it.into_iter().map(find).collect());
        found.unwrap_or_else(|| {
            self.escape(variable);
            Vec::new()
        })
    }

    pub fn types_of(&self, object: ObjectId) -> &'p ctree::Types {
        self.cx.type_of_variable(object).map_or(&self.cx.site.unit.types, |it| it.0)
    }

    pub fn load(&mut self, place: &Place, lvalue: &'p Expr) -> Value {
        let types = &self.unit().types;
        match place {
            Place::Variable(variable, bit) => {
                let cells = self.cells_at(*variable, *bit, lvalue.ty);
                let mut parts = cells.into_iter().map(|(bit, cell, leaf)| (bit, self.get(cell, leaf.ty)));
                if types.record(lvalue.ty).is_some_and(|it| !it.is_union) {
                    return Value::of_kind(Kind::Record(parts.collect()));
                }
                parts.next().map_or(Value::ANY, |it| it.1)
            }
            Place::Buffer(pointer) => {
                self.read_buffer(
                    pointer,
                    types.size_of(lvalue.ty).map(|it| Linear::number(it as i64)),
                    types.record(lvalue.ty).is_some(),
                );
                Value::ANY
            }
            Place::Elsewhere => {
                self.remote(lvalue).map_or(Value::ANY, |it| self.get(Cell::Remote(it), lvalue.ty))
            }
        }
    }

    pub fn get(&mut self, cell: Cell, ty: TypeId) -> Value {
        self.touched.push((cell, false));
        let mut value = self.state.get(cell);
        self.touched.extend(value.buffer().map(|it| (Cell::Size(it), false)));
        let is_integer = value.kind == Kind::Plain && self.unit().types.is_integer(ty);
        match &self.slice {
            None if is_integer || value.buffer().is_some() && value.as_start().is_none() => {
                value.number = Some(self.survey.name(cell))
            }
            Some(slice) if is_integer && value.number.is_none() && slice.contains(&cell) => {
                value.number = Some(self.unknown_of(ty));
                self.state.set(cell, value.clone());
            }
            _ => {}
        }
        value
    }

    /// Sets a cell, whatever its kind.
    pub fn set(&mut self, cell: Cell, mut value: Value) {
        let is_start = value.as_start().is_some();
        value.is_stale |= self.state.is_doubted
            && (value.kind == Kind::Plain || value.kind == Kind::Null || value.is_fresh());
        match (&self.slice, &value.number) {
            (None, Some(number)) if !is_start => {
                self.survey.note_store(cell, number, self.is_passing || matches!(cell, Cell::Kept(..)));
                value.number = None;
            }
            // A constant argument often chooses what its callee does.
            (Some(_), Some(number)) if self.is_passing && number.as_constant().is_some() => {}
            (Some(slice), Some(_)) if !is_start && !slice.contains(&cell) => value.number = None,
            (_, Some(_)) => self.relied_on |= value.names,
            _ => {}
        }
        if value.bits == u64::MAX && value.number.is_none() {
            value.names = 0;
        }
        if self.is_in_loop {
            self.survey.changed.insert(cell);
        }
        self.touched.push((cell, true));
        self.state.set(cell, value);
    }

    pub fn store(&mut self, place: &Place, lvalue: &'p Expr, value: Value) {
        match place {
            Place::Variable(variable, bit) => self.store_in_variable(*variable, *bit, lvalue.ty, value),
            Place::Buffer(pointer) => {
                self.release(&value);
                let bytes = self.unit().types.size_of(lvalue.ty).map(|it| Linear::number(it as i64));
                self.write_buffer(pointer, bytes, true);
                if value.bits == 0 {
                    self.note_terminator(pointer, value.names);
                }
            }
            Place::Elsewhere => {
                self.release(&value);
                self.write_elsewhere(&self.query().holders(lvalue));
            }
        }
    }

    pub fn declare(&mut self, symbol: SymbolId, value: Value) {
        let variable = self.cx.whole.objects.of(self.frame().unit, symbol);
        if self.layout(variable).is_some() {
            return self.store_in_variable(variable, 0, self.unit().symbols[symbol].ty, value);
        }
        self.release(&value);
        self.forget_remotes(&Targets::one(variable));
    }

    fn store_in_variable(&mut self, variable: ObjectId, start: u64, ty: TypeId, value: Value) {
        let is_record = self.unit().types.record(ty).is_some_and(|it| !it.is_union);
        for (bit, cell, leaf) in self.cells_at(variable, start, ty) {
            let any = Value { is_stale: value.is_stale, ..Value::ANY };
            let mut part = match &value.kind {
                Kind::Record(parts) => parts.iter().find(|it| it.0 == bit).map_or(any, |it| it.1.clone()),
                _ if is_record => any,
                _ => value.clone(),
            };
            if leaf.is_bit_field {
                (part.number, part.bits) = (None, u64::MAX);
            }
            if part.number.is_none()
                && self.slice.as_ref().is_some_and(|it| it.contains(&cell))
                && self.unit().types.is_integer(leaf.ty)
            {
                part.number = Some(self.unknown_of(leaf.ty));
            }
            let part = self.up_to_date(part, self.allocations);
            self.store_scalar(cell, part);
        }
        self.require(!is_record || matches!(value.kind, Kind::Record(_) | Kind::Plain));
        self.forget_remotes(&Targets::one(variable));
    }

    pub fn store_scalar(&mut self, cell: Cell, value: Value) {
        let buffer = self.buffers.iter().position(|it| it.owner() == cell);
        let value = match buffer {
            Some(buffer) if value.kind == Kind::Null || value.is_fresh() => self.adopt(buffer, &value),
            _ => value,
        };
        self.set(cell, value);
    }

    pub fn write_elsewhere(&mut self, objects: &Targets) {
        // The dependences on these are dropped, so all that the loop writes there must be a buffer.
        let is_mistaken = self.is_in_loop && self.cx.whole.pointers.may_meet(objects, &self.sites);
        self.require(!self.state.is_doubted && !is_mistaken);
        self.forget_remotes(objects);
    }

    pub fn forget_all_remotes(&mut self) {
        (0..self.remotes.len()).for_each(|it| self.forget_remote(it));
    }

    fn forget_remote(&mut self, at: usize) {
        self.survey.changed.extend(self.is_in_loop.then_some(Cell::Remote(at)));
        self.state.set(Cell::Remote(at), Value::ANY);
    }

    pub fn forget_remotes(&mut self, objects: &Targets) {
        for at in 0..self.remotes.len() {
            let is_known =
                self.is_survey() || self.slice.as_ref().is_some_and(|it| it.contains(&Cell::Remote(at)));
            if is_known && self.cx.whole.pointers.may_meet(&self.remotes[at].objects, objects) {
                self.forget_remote(at);
            }
        }
    }

    fn remote(&mut self, lvalue: &'p Expr) -> Option<usize> {
        let (unit, index) = (self.unit(), self.frame().unit);
        let qualifiers = unit.types.qualifiers(lvalue.ty);
        (unit.types.is_integer(lvalue.ty) && !qualifiers.volatile && !qualifiers.atomic).then_some(())?;
        let outer = |part: &&'p Expr| match &part.kind {
            ExprKind::Member { base: outer, .. } | ExprKind::Unary(UnaryOp::Deref, outer) => {
                Some(outer.without_parens())
            }
            _ => None,
        };
        let parts = || std::iter::successors(Some(lvalue.without_parens()), outer);
        matches!(parts().last()?.kind, ExprKind::Name(_)).then_some(())?;
        let known = self.remotes.iter().position(|it| it.unit == index && syntax::same(it.lvalue, lvalue));
        known.or_else(|| {
            let objects = parts().fold(Targets::default(), |all, it| all.union(&self.query().holders(it)));
            self.remotes.push(Remote { unit: index, lvalue, objects });
            Some(self.remotes.len() - 1)
        })
    }
}
