//! Calls: into the callee's body if it is given anything that is followed, and else by its summary or the library's table.

use super::Root;
use super::exprs::zero_of;
use super::layout::shape;
use super::run::{Frame, Run, Target};
use super::state::{Cell, Kind, Value};
use crate::library::plain_name;
use crate::whole::{Definition, ObjectId, Targets};
use ctree::Expr;
use ctree::syntax::direct_callee;

/// A function with no more nodes is followed for the number that it gives.
const SMALL_FUNCTION: u64 = 120;

pub struct Call<'p> {
    pub expr: &'p Expr,
    pub arguments: &'p [Expr],
    pub values: Vec<Value>,
}

fn matters(value: &Value) -> bool {
    match &value.kind {
        Kind::Plain | Kind::Null => value.is_stale,
        Kind::Record(parts) => parts.iter().any(|it| matters(&it.1)),
        _ => true,
    }
}

impl<'p> Run<'_, '_, 'p> {
    pub fn call(&mut self, expr: &'p Expr, callee: &'p Expr, arguments: &'p [Expr]) -> Value {
        let whole = self.cx.whole;
        let call = Call { expr, arguments, values: self.operands(arguments) };
        let Some(function) =
            direct_callee(self.unit(), callee).map(|it| whole.objects.of(self.frame().unit, it))
        else {
            let pointer = self.value(callee);
            self.release(&pointer);
            return self.summarise(self.query().pointees(callee), &call);
        };
        if let Some(known) = whole.known_function(function) {
            let name = plain_name(whole.objects.name(function));
            return self.manage_memory(name, &call).unwrap_or_else(|| self.call_library(known, name, &call));
        }
        let summary = whole.summaries.of(function);
        let may_allocate = !summary.memory_calls.is_empty() && self.may_give_buffer(expr);
        let may_write = self.is_in_loop && whole.pointers.may_meet(&summary.may_write, &self.sites);
        let is_needed = self.state.is_doubted || may_allocate || may_write || call.values.iter().any(matters);
        match whole.objects.body(function).filter(|it| self.can_follow(*it, function, &call)) {
            Some(definition)
                if is_needed || summary.size <= SMALL_FUNCTION && self.unit().types.is_integer(expr.ty) =>
            {
                self.follow(function, definition, call)
            }
            _ => self.summarise(Targets::one(function), &call),
        }
    }

    fn may_give_buffer(&self, call: &Expr) -> bool {
        let pointers = &self.cx.whole.pointers;
        !self.unit().types.is_integer(call.ty)
            && pointers.result_of(call).iter().any(|it| self.sites.contains(it))
    }

    fn can_follow(&self, definition: Definition<'p>, id: ObjectId, call: &Call) -> bool {
        let whole = self.cx.whole;
        let (unit, function) = (&whole.program.units[definition.unit], definition.function);
        let fits = |(parameter, argument): (&ctree::Declarator, &Expr)| {
            shape(&unit.types, unit.symbols[parameter.symbol].ty) == shape(&self.unit().types, argument.ty)
                && parameter.written.lengths.is_empty()
        };
        !whole.summaries.of(id).is_recursive
            && !whole.notes(definition).unstructured.any
            && function.parameters.len() == call.arguments.len()
            && function.parameters.iter().zip(call.arguments).all(fits)
    }

    fn follow(&mut self, function: ObjectId, definition: Definition<'p>, call: Call<'p>) -> Value {
        let (start, touched) = (self.fork(), self.touched.len());
        self.frames.push(Frame { unit: definition.unit, call: Some(call.expr), start });
        self.is_passing = true;
        for (parameter, value) in definition.function.parameters.iter().zip(call.values) {
            self.declare(parameter.symbol, value);
        }
        self.is_passing = false;
        self.stmt(&definition.function.body);
        self.arrive(Target::Return, start);
        self.rejoin(start);
        self.frames.pop();
        let objects = &self.cx.whole.objects;
        let is_gone = |cell: Cell| matches!(cell, Cell::Scalar(variable, _) if objects[variable].frame == Some(function));
        self.state.change_all(|cell, value| {
            if is_gone(cell) {
                *value = Value::ANY;
            }
        });
        let mut own = self.touched.split_off(touched);
        own.retain(|it| !is_gone(it.0) && !matches!(it.0, Cell::Kept(..)));
        own.sort_unstable();
        own.dedup();
        self.touched.extend(own);
        self.take_kept(call.expr)
    }

    /// Such a callee can reach nothing that is followed.
    fn summarise(&mut self, callees: Targets, call: &Call<'p>) -> Value {
        let whole = self.cx.whole;
        call.values.iter().for_each(|it| self.release(it));
        for callee in callees.iter() {
            let is_library = whole.known_function(callee).is_some();
            self.write_elsewhere(if is_library {
                &whole.pointers.anything
            } else {
                &whole.summaries.of(callee).may_write
            });
        }
        Value::ANY
    }

    /// `None` for any other function, and for memory that is not followed.
    fn manage_memory(&mut self, name: &str, call: &Call<'p>) -> Option<Value> {
        let product = |run: &mut Self, at: usize| {
            run.arithmetic(
                ctree::BinaryOp::Mul,
                [&call.values[at], &call.values[at + 1]],
                call.arguments[at].ty,
            )
        };
        let (old, bytes) = match (name, &call.values[..]) {
            ("malloc", [bytes]) => (None, bytes.clone()),
            ("calloc", [_, _]) => (None, product(self, 0)),
            ("realloc", [old, bytes]) => (Some(old), bytes.clone()),
            ("reallocarray", [old, _, _]) => (Some(old), product(self, 1)),
            ("free", [old]) => return self.free(old),
            _ => return None,
        };
        match old.filter(|it| it.kind != Kind::Null) {
            Some(old) => Some(self.resize(old.as_start()?, &bytes)),
            None => Some(self.allocate(call.expr, bytes, name == "calloc")),
        }
    }

    fn free(&mut self, pointer: &Value) -> Option<Value> {
        match pointer.kind {
            Kind::Null => {}
            Kind::Variable(own, 0) if self.sites.contains(own) => self.lose_pointers_to(own),
            _ => self.empty_buffer(pointer.as_start()?),
        }
        Some(Value::ANY)
    }

    fn lose_pointers_to(&mut self, object: ObjectId) {
        self.require(!self.is_in_loop && !self.state.is_doubted);
        self.state.change_all(|_, it| {
            if matches!(it.kind, Kind::Variable(own, _) if own == object) {
                *it = Value::of_kind(Kind::Lost);
            }
        });
    }

    fn allocate(&mut self, call: &'p Expr, bytes: Value, is_zeroed: bool) -> Value {
        let pointers = &self.cx.whole.pointers;
        let is_given = |root: &&Root| {
            let has_it = |result: &Targets| root.holders(self.cx).iter().any(|it| result.contains(it));
            let outer = self.frames.iter().rev().map_while(|it| it.call).map(|it| pointers.result_of(it));
            root.behind.is_some()
                && has_it(&pointers.result_of(call))
                && outer.filter(|it| !it.contains(ObjectId::UNKNOWN)).all(|it| has_it(&it))
        };
        if let Some(own) = self.attempt.roots.iter().find(is_given).and_then(|it| it.behind) {
            self.release(&bytes);
            self.lose_pointers_to(own);
            for leaf in self.layout(own).iter().flat_map(|it| it.iter()) {
                let value = if is_zeroed { zero_of(&self.cx.site.unit.types, leaf.ty) } else { Value::ANY };
                self.store_scalar(Cell::Scalar(own, leaf.bit), value);
            }
            return Value::of_kind(Kind::Variable(own, 0));
        }
        self.allocations += 1;
        self.state.change_all(|_, it| it.forget_freshness());
        let is_stale = bytes.is_stale || self.state.is_doubted;
        if self.may_give_buffer(call) {
            self.set(Cell::Allocated, bytes);
            self.touched.pop();
            self.state.set(Cell::Latest, Value::of_kind(Kind::Fresh { is_zeroed: false }));
            return Value { is_stale, ..Value::of_kind(Kind::Fresh { is_zeroed }) };
        }
        self.require(!is_stale);
        Value::ANY
    }
}
