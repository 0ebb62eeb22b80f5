//! Calls: into the callee's body with the caller's arguments where that is possible, as if it were inlined;
//! else by its mod/ref summary or the library's table.

use super::Poly;
use super::machine::{Frame, Machine, Target, Value};
use super::terms::{Atom, Operation, Scalar};
use super::trace::{Region, Root};
use crate::library::{Argument, Behaviour, Effect, Returns, Section, plain_name};
use crate::whole::{Definition, Field, ObjectId, Targets};
use ctree::facts::EffectKind;
use ctree::syntax::{self, may_convert};
use ctree::{Expr, Node};

const LARGEST_FOLLOWED_CALL: u64 = 12_000;
const MOST_CALLEES: usize = 4;

/// A call, with its arguments evaluated.
struct Call<'p> {
    expr: &'p Expr,
    arguments: &'p [Expr],
    values: Vec<Value>,
}

impl Call<'_> {
    fn number(&self, argument: Argument) -> Option<&Poly> {
        if let Value::Scalar(value) = self.values.get(argument.index())? { Some(value) } else { None }
    }
}

impl<'p> Machine<'_, 'p> {
    pub(super) fn call(&mut self, callee: &'p Expr, arguments: &'p [Expr], expr: &'p Expr) -> Value {
        let pointer = self.number(callee);
        let values = arguments.iter().map(|argument| self.value(argument)).collect();
        let call = Call { expr, arguments, values };
        let callees = self.callees(&pointer);
        if callees.len() > MOST_CALLEES {
            for callee in callees {
                // Any one of them runs, so none of them is sure to.
                let cond = self.unknown_condition();
                self.branch(cond, |it| it.call_function(callee, &call, false), |_| Value::Opaque);
            }
            return Value::Opaque;
        }
        self.call_one_of(&callees, &pointer, &call)
    }

    fn callees(&self, pointer: &Poly) -> Vec<ObjectId> {
        let targets = self.region(self.terms.base(pointer), Field::Any, None).targets;
        let callees: Vec<_> = targets
            .iter()
            .filter(|it| *it == ObjectId::UNKNOWN || self.whole.objects[*it].is_function())
            .collect();
        if callees.is_empty() { vec![ObjectId::UNKNOWN] } else { callees }
    }

    fn call_one_of(&mut self, callees: &[ObjectId], pointer: &Poly, call: &Call<'p>) -> Value {
        let first = callees[0];
        let rest = &callees[1..];
        if rest.is_empty() {
            return self.call_function(first, call, true);
        }
        let cond = if first == ObjectId::UNKNOWN {
            self.unknown_condition()
        } else {
            let function = self.terms.address_of(first).into();
            let is_it = self.terms.apply(
                Operation::Binary(ctree::BinaryOp::Eq),
                &[(pointer, Scalar::Pointer), (&function, Scalar::Pointer)],
                Scalar::Bool,
            );
            self.terms.truth(&is_it)
        };
        self.branch(cond, |it| it.call_function(first, call, true), |it| it.call_one_of(rest, pointer, call))
    }

    /// Runs a call of one function in the most exact way that it allows.
    fn call_function(&mut self, function: ObjectId, call: &Call<'p>, may_follow: bool) -> Value {
        if !self.state.is_live {
            return Value::Opaque;
        }
        let name = if function == ObjectId::UNKNOWN {
            "a function pointer"
        } else {
            self.whole.objects.name(function)
        };
        if let Some(known) = self.whole.known_function(function) {
            return self.call_library(known, plain_name(name), call);
        }
        self.trace.makes_calls = true;
        let Some(definition) = self.whole.objects.body(function) else {
            self.unmodelled(name, Node::Expr(call.expr));
            if self.whole.objects[function].definition.is_some() {
                self.summarise(function, Node::Expr(call.expr));
            }
            return Value::Opaque;
        };
        let summary = self.whole.summaries.of(function);
        let is_simple = !summary.is_recursive
            && summary.size <= LARGEST_FOLLOWED_CALL
            && function != self.locals.function;
        if may_follow
            && self.options.follows_calls
            && is_simple
            && !self.whole.notes(definition).unstructured.any
        {
            return self.follow(function, definition, call);
        }
        for value in &call.values {
            self.leak_value(value);
        }
        self.summarise(function, Node::Expr(call.expr));
        match self.scalar(call.expr.ty) {
            Some(Scalar::Pointer) => {
                Value::Scalar(self.unknown(Scalar::Pointer, Some(self.whole.pointers.result_of(call.expr))))
            }
            _ => Value::Opaque,
        }
    }

    fn leak_value(&mut self, value: &Value) {
        match value {
            Value::Scalar(value) => self.leak(value, None),
            Value::Fields(fields) => {
                for (_, _, value) in fields {
                    self.leak(value, None);
                }
            }
            Value::Opaque => {}
        }
    }

    fn follow(&mut self, function: ObjectId, definition: Definition<'p>, call: &Call<'p>) -> Value {
        let types: Vec<_> = call.arguments.iter().map(|argument| self.scalar(argument.ty)).collect();
        let start = self.fork_point();
        self.trace.callees.insert(function);
        let chain = self.frame().chain.iter().copied().chain([function]).collect();
        self.frames.push(Frame { unit: definition.unit, notes: self.whole.notes(definition), chain });
        let body = &definition.function.body;
        for (at, parameter) in definition.function.parameters.iter().enumerate() {
            let place = self.place_of_variable(parameter.symbol, Node::Stmt(body));
            let value = match (call.values.get(at).cloned().unwrap_or(Value::Opaque), self.scalar(place.ty)) {
                (value, to @ Some(_)) => self.convert(value, types.get(at).copied().flatten(), to),
                (value, None) => value,
            };
            self.store(&place, &value);
        }
        for parameter in &definition.function.parameters {
            self.declare_lengths(parameter);
        }
        self.stmt(body, &mut Default::default());
        let value = self.arrive(Target::Return(self.frames.len()));
        let returned = match self.unit().types.resolve(self.unit().symbols[definition.function.symbol].ty) {
            ctree::Type::Function { result, .. } => self.scalar(*result),
            _ => None,
        };
        self.frames.pop();
        self.rejoin(start);
        self.state.cells.retain(|(base, ..), _| {
            self.terms
                .object_at(*base)
                .is_none_or(|object| self.whole.objects[object].frame != Some(function))
        });
        match (value, self.scalar(call.expr.ty)) {
            // A call without a prototype may take the result for another type.
            (_, expected) if expected != returned => Value::Opaque,
            (Value::Opaque, Some(Scalar::Pointer)) => {
                Value::Scalar(self.unknown(Scalar::Pointer, Some(self.whole.pointers.result_of(call.expr))))
            }
            (value, _) => value,
        }
    }

    /// Code that may do anything that unseen code can.
    pub(super) fn unmodelled(&mut self, name: &'p str, node: Node<'p>) {
        self.note_effect(EffectKind::Unknown, name, node);
        self.summarise(ObjectId::UNKNOWN, node);
    }

    fn summarise(&mut self, function: ObjectId, node: Node<'p>) {
        let summary = self.whole.summaries.of(function);
        self.trace.callees.insert(function);
        self.spend(summary.size.clamp(50, 2000) as f64);
        self.read_as_bytes(&summary.may_read);
        for (targets, is_write) in [(&summary.may_read, false), (&summary.may_write, true)] {
            let region = Region { root: Root::Wild, field: Field::Any, ty: None, targets: targets.clone() };
            if targets.is_empty() {
                continue;
            }
            if let Some(access) = self.touch(&Poly::default(), None, region.clone(), is_write, node) {
                access.summarises = Some(function);
            }
            if is_write {
                self.overwrite(&Poly::default(), None, region, false);
            }
        }
        if self.is_observed() {
            // One witness is enough, and finding it takes a search.
            if self.trace.events.iter().all(|event| event.path != self.state.path)
                && let Some(found) = self.whole.summaries.side_effect_in(function)
            {
                self.note(found);
            }
            self.trace.is_irregular |= summary.is_recursive;
            self.trace.uses_floats = true;
            self.trace.sets_errno |= summary.sets_errno;
            self.trace.io_calls.extend(&summary.io_calls);
            self.trace.memory_calls.extend(&summary.memory_calls);
        }
    }

    /// Makes the accesses and side effects that the library's table lists for a function.
    fn call_library(&mut self, known: &'p Behaviour, name: &'p str, call: &Call<'p>) -> Value {
        let node = Node::Expr(call.expr);
        self.spend(known.cost.unwrap_or(1).into());
        if self.is_observed() {
            self.trace.makes_calls |= known.cost.is_some();
            self.trace.sets_errno |= known.sets_errno;
            self.trace.io_calls.extend((known.effect == Some(Effect::Io)).then_some(name));
            self.trace.memory_calls.extend(known.manages_memory.then_some(name));
        }
        let format = known.format.map(|it| call.arguments.get(it.index()));
        let counts = format.is_some_and(|format| may_convert(format, 'n'));
        if format.is_some_and(|format| may_convert(format, 'm')) {
            self.note_effect(EffectKind::Errno, name, node);
        }
        if known.stores.is_some() || format.is_some_and(|format| may_convert(format, 'p')) {
            for value in &call.values {
                self.leak_value(value);
            }
        }
        for section in &known.reads {
            self.touch_section(section, false, call);
        }
        for section in &known.writes {
            self.touch_section(section, true, call);
        }
        if counts {
            for section in &known.reads {
                self.touch_section(section, true, call);
            }
        }
        if let Some(kind) = known.effect_kind() {
            self.note_effect(kind, name, node);
        }
        if known.unknown_memory {
            self.summarise(ObjectId::UNKNOWN, node);
        }
        if let Some(callback) = known.calls {
            self.call_back(callback, call);
        }
        if known.effect == Some(Effect::Exit) {
            self.dead_end();
        }
        self.library_result(known, name, call)
    }

    /// Runs a comparison function on elements of what the caller reads. Those reads are recorded already.
    fn call_back(&mut self, callback: Argument, call: &Call<'p>) {
        let pointer = call.number(callback).cloned().unwrap_or_default();
        for function in self.callees(&pointer) {
            match self.whole.known_function(function) {
                Some(inner) if inner.writes.is_empty() && inner.effect_kind().is_none() => {}
                _ if self.whole.objects.body(function).is_none() => {
                    self.unmodelled("a function pointer", Node::Expr(call.expr))
                }
                _ => self.summarise(function, Node::Expr(call.expr)),
            }
        }
    }

    fn touch_section(&mut self, section: &Section, is_write: bool, call: &Call<'p>) {
        for at in section.arguments(call.arguments.len()) {
            let argument = &call.arguments[at];
            if !self.unit().types.is_pointer(argument.ty) || syntax::is_zero(argument) {
                continue;
            }
            let address = self.number_of(call.values[at].clone(), argument);
            let size = self.section_size(section, argument, call);
            let region = self.region(self.terms.base(&address), Field::Any, None);
            if let Some(access) =
                self.touch(&address, size.clone(), region.clone(), is_write, Node::Expr(call.expr))
            {
                access.is_certain &= section.always;
            }
            if is_write {
                self.overwrite(&address, size.as_ref(), region, section.always);
            } else {
                self.read_as_bytes(&region.targets);
            }
        }
    }

    fn section_size(&mut self, section: &Section, pointer: &'p Expr, call: &Call<'p>) -> Option<Poly> {
        let is_typed =
            self.unit().types.pointee(pointer.ty).is_some_and(|ty| self.unit().types.size_of(ty).is_some());
        let size = match (section.bytes, section.elements) {
            (Some(bytes), _) => call.number(bytes)?.clone(),
            (None, Some(count)) if is_typed => call.number(count)? * &self.size_of_pointee(pointer),
            (None, None) if section.one && is_typed => self.size_of_pointee(pointer),
            _ => return None,
        };
        let size = match section.times {
            Some(times) => &size * call.number(times)?,
            None => size,
        };
        // A limit such as SIZE_MAX stands here as a negative number.
        let is_limit = !section.always
            && self.terms.range(&size).low < 0
            && section.times.is_none()
            && section.elements.is_none();
        (size.is_tame() && !is_limit).then_some(size)
    }

    fn library_result(&mut self, known: &Behaviour, name: &'p str, call: &Call<'p>) -> Value {
        let Some(ty) = self.scalar(call.expr.ty) else { return Value::Opaque };
        match known.returns {
            Some(_) if ty != Scalar::Pointer && !matches!(known.returns, Some(Returns::Argument(_))) => {
                Value::Opaque
            }
            Some(Returns::Allocation) => {
                let sites = Some(self.whole.pointers.result_of(call.expr));
                Value::Scalar(self.terms.unique(Atom::Fresh, self.scope(), ty.range(), sites).into())
            }
            Some(Returns::Library) => Value::Scalar(self.unknown(ty, Some(Targets::one(ObjectId::LIBRARY)))),
            Some(Returns::Errno) => {
                self.note_effect(EffectKind::Errno, "errno", Node::Expr(call.expr));
                Value::Scalar(self.terms.address_of(ObjectId::ERRNO).into())
            }
            Some(Returns::Argument(argument)) => {
                call.values.get(argument.index()).cloned().unwrap_or(Value::Opaque)
            }
            Some(Returns::Inside(argument)) => {
                let Some(inside) = call.number(argument).and_then(|pointer| self.terms.base(pointer)) else {
                    return Value::Opaque;
                };
                let found = self.unknown_condition();
                let offset = self.unknown(Scalar::WIDE, None);
                Value::Scalar(self.terms.select(found, &(&offset + &inside.into()), &0.into()))
            }
            None => self.pure_result(known, name, call, ty).map_or(Value::Opaque, Value::Scalar),
        }
    }

    /// The result of a function that depends only on its arguments, and on memory that the loop leaves alone.
    fn pure_result(&mut self, known: &Behaviour, name: &str, call: &Call<'p>, ty: Scalar) -> Option<Poly> {
        if known.effect_kind().is_some()
            || !known.writes.is_empty()
            || known.calls.is_some()
            || known.manages_memory
            || ty == Scalar::Pointer
        {
            return None;
        }
        let mut operands = Vec::new();
        for (argument, value) in call.arguments.iter().zip(&call.values) {
            let (Value::Scalar(value), Some(ty)) = (value, self.scalar(argument.ty)) else { return None };
            operands.push((value, ty));
        }
        if matches!(name, "abs" | "labs" | "llabs")
            && let [(value, Scalar::Int { signed: true, .. })] = &operands[..]
        {
            return Some(self.terms.maximum(value, &-*value));
        }
        let mut relied_on = Vec::new();
        for (pointer, _) in operands.iter().filter(|(_, ty)| *ty == Scalar::Pointer) {
            // The first byte stands for all of them: they are one region.
            let (first, is_forwarded) =
                self.peek(pointer, Scalar::Int { bits: 8, signed: true }, Field::Any, false);
            let byte = first?.as_atom()?;
            if is_forwarded || !matches!(self.terms[byte].atom, Atom::Load { .. }) {
                return None;
            }
            relied_on.push(byte);
        }
        let reads = self
            .trace
            .accesses
            .iter_mut()
            .rev()
            .take_while(|access| access.location.expr.is_some_and(|it| std::ptr::eq(it, call.expr)));
        for access in reads {
            access.loaded.extend(&relied_on);
        }
        let bytes: Vec<Poly> = relied_on.into_iter().map(Poly::from).collect();
        operands.extend(bytes.iter().map(|byte| (byte, Scalar::INT)));
        let is_followed =
            !ty.is_float() || operands.iter().all(|(operand, _)| self.terms.scope(operand).is_none());
        is_followed.then(|| self.terms.apply(Operation::Call(name.to_owned()), &operands, ty))
    }
}
