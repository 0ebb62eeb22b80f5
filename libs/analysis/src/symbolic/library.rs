//! Calls of functions that the library's table describes.

use super::Poly;
use super::calls::Call;
use super::machine::{Machine, Value};
use super::places::Place;
use super::terms::{Atom, Operation, Scalar};
use super::trace::{Region, Root};
use crate::library::{Argument, Behaviour, Effect, Returns, Section};
use crate::whole::{Field, ObjectId, Targets};
use ctree::facts::EffectKind;
use ctree::syntax::{self, may_convert};
use ctree::{Expr, Node};

impl<'p> Machine<'_, 'p> {
    /// Makes the accesses and side effects that the library's table lists for a function.
    pub(super) fn call_library(&mut self, known: &'p Behaviour, name: &'p str, call: &Call<'p>) -> Value {
        let call = &self.resumed(known, call);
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
        call.values.iter().take(usize::from(known.resumes)).for_each(|it| self.leak_value(it));
        if let Some(stored) = known.stores.and_then(|it| call.values.get(it.from.index())) {
            self.leak_value(stored);
        }
        if format.is_some_and(|format| may_convert(format, 'p')) {
            for value in &call.values {
                self.leak_value(value);
            }
        }
        for section in &known.reads {
            self.touch_section(section, false, call);
        }
        if known.arguments_list.is_some() {
            self.touch_listed_arguments(node);
        }
        if let Some(place) = known.refills.filter(|it| it.index() < call.values.len()) {
            self.refill(place, call);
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
        self.string_result(known, name, call).unwrap_or_else(|| self.library_result(known, name, call))
    }

    /// The call, with the pointer that it may go on from in place of its first argument.
    fn resumed(&mut self, known: &Behaviour, call: &Call<'p>) -> Call<'p> {
        let mut call = call.clone();
        if known.resumes && !call.values.is_empty() {
            call.values[0] = Value::Scalar(self.string_being_cut(&call));
            return call;
        }
        let Some(place) = known.resumes_from.filter(|it| it.index() < call.values.len()) else { return call };
        let first = call.values[0].clone();
        let first = self.number_of(first, &call.arguments[0]);
        if self.terms.truth(&first) == super::CondId::TRUE {
            return call;
        }
        let saved = self.number_of(call.values[place.index()].clone(), &call.arguments[place.index()]);
        let region = self.region(self.terms.base(&saved), Field::Any, None);
        self.touch(&saved, Some(8.into()), region, false, Node::Expr(call.expr));
        let holders =
            self.region(call.number(place).and_then(|it| self.terms.base(it)), Field::Any, None).targets;
        let mut targets = self.whole.pointers.load(&holders, Field::Any);
        if first.as_constant().is_none() {
            targets = targets.union(&self.region(self.terms.base(&first), Field::Any, None).targets);
        }
        call.values[0] = Value::Scalar(self.unknown(Scalar::Pointer, Some(targets)));
        call
    }

    /// Where `strtok` starts: at its argument, or somewhere in the last string that it was given.
    fn string_being_cut(&mut self, call: &Call<'p>) -> Poly {
        let given = self.number_of(call.values[0].clone(), &call.arguments[0]);
        let address = self.terms.address_of(ObjectId::TOKENS).into();
        let kept = Place::whole(address, call.expr.ty, Node::Expr(call.expr));
        let is_new = self.terms.truth(&given);
        if is_new == super::CondId::FALSE
            && let Value::Scalar(last) = self.load(&kept)
            && let Some(base) = self.terms.base(&last)
        {
            return &self.unknown(Scalar::WIDE, None) + &base.into();
        }
        let start = match is_new {
            super::CondId::TRUE => given,
            _ => self.unknown(Scalar::Pointer, Some(self.whole.pointers.result_of(call.expr))),
        };
        self.store(&kept, &Value::Scalar(start.clone()));
        start
    }

    /// Writes the allocation whose pointer is kept at an argument.
    fn refill(&mut self, place: Argument, call: &Call<'p>) {
        let holder = self.number_of(call.values[place.index()].clone(), &call.arguments[place.index()]);
        let holders = self.region(self.terms.base(&holder), Field::Any, None).targets;
        let buffer = self.unknown(Scalar::Pointer, Some(self.whole.pointers.load(&holders, Field::Any)));
        let region = self.region(self.terms.base(&buffer), Field::Any, None);
        self.touch(&buffer, None, region.clone(), true, Node::Expr(call.expr));
        self.overwrite(&buffer, None, region, false);
    }

    /// What is passed in a `va_list` has escaped.
    fn touch_listed_arguments(&mut self, node: Node<'p>) {
        let region = Region {
            root: Root::Wild,
            field: Field::Any,
            ty: None,
            targets: Targets::one(ObjectId::UNKNOWN),
        };
        self.read_as_bytes(&region.targets);
        self.touch(&Poly::default(), None, region, false, node);
        if self.whole.summaries.counts_output {
            self.summarise(ObjectId::UNKNOWN, node);
        }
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
            let is_null = match &call.values[at] {
                Value::Scalar(value) => value.as_constant() == Some(0),
                _ => syntax::is_zero(argument),
            };
            if !self.unit().types.is_pointer(argument.ty) || is_null {
                continue;
            }
            let address = self.number_of(call.values[at].clone(), argument);
            let size = self.section_size(section, argument, call);
            let region = self.region(self.terms.base(&address), Field::Any, None);
            let is_written_string = section.string && self.is_written_string(&address);
            if let Some(access) =
                self.touch(&address, size.clone(), region.clone(), is_write, Node::Expr(call.expr))
            {
                access.is_certain &= section.always;
                access.argument = Some(at);
                access.is_covered |= is_written_string && !is_write;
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
            (None, None) if is_typed => &self.size_of_pointee(pointer) * i128::from(section.count?),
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
