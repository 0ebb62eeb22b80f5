//! Calls of the functions that the library's table describes, other than those that manage buffers.

use super::calls::Call;
use super::exprs::zero_of;
use super::linear::Linear;
use super::run::Run;
use super::state::{Cell, Kind, State, Value};
use crate::library::{Argument, Behaviour, Effect, Returns, Section};
use crate::whole::{Definition, ObjectId, Targets, Whole};
use ctree::syntax::{any_expr, direct_callee, may_convert};
use ctree::{ExprKind, Node};

/// These are pure only on the ways and with the arguments that the original gives them.
const MAY_BE_UNDEFINED: [&str; 5] = ["unreachable", "assume", "div", "ldiv", "lldiv"];

impl<'p> Run<'_, '_, 'p> {
    pub fn call_library(&mut self, known: &Behaviour, name: &str, call: &Call<'p>) -> Value {
        let has_effect = known.effect_kind().is_some()
            || MAY_BE_UNDEFINED.contains(&name)
            || known.sets_errno
            || known.manages_memory
            || known.calls.is_some();
        if !has_effect
            && known.reads.is_empty()
            && known.writes.is_empty()
            && call.values.iter().all(|it| it.kind == Kind::Plain)
        {
            let is_stale = call.values.iter().any(|it| it.is_stale);
            return if name == "expect" { call.values[0].clone() } else { Value { is_stale, ..Value::ANY } };
        }
        self.require(
            !self.state.is_doubted && known.effect != Some(Effect::ReturnsTwice) && !name.contains("longjmp"),
        );
        let format = known.format.map(|it| call.arguments.get(it.index()));
        let only_touches = known.stores.is_none()
            && known
                .resumes_from
                .or(known.refills)
                .or(known.allocates_into)
                .or(known.arguments_list)
                .is_none()
            && !(known.resumes || known.unknown_memory || known.manages_memory && !name.starts_with("str"))
            && !format.is_some_and(|it| may_convert(it, 'p') || may_convert(it, 'n'))
            && self.has_quiet_callback(known, call);
        for (at, value) in call.values.iter().enumerate() {
            let sections = |all: &[Section]| {
                Vec::from_iter(all.iter().copied().filter(|it| it.arguments(call.values.len()).contains(&at)))
            };
            let (reads, writes) = (sections(&known.reads), sections(&known.writes));
            match value.kind {
                _ if !only_touches || reads.is_empty() && writes.is_empty() => self.release(value),
                Kind::Buffer { .. } => self.touch_buffer(call, at, &reads, &writes),
                Kind::Variable(variable, byte) if !matches!(known.returns, Some(Returns::Inside(_))) => {
                    self.touch_variable(name, call, (variable, byte), !writes.is_empty())
                }
                _ => self.release(value),
            }
            if value.buffer().is_none()
                && !matches!(value.kind, Kind::Variable(..) | Kind::Null)
                && self.unit().types.is_pointer(call.arguments[at].ty)
            {
                match (only_touches, writes.is_empty()) {
                    (true, true) => {}
                    _ => self.write_elsewhere(&self.query().pointees(&call.arguments[at])),
                }
            }
        }
        if !only_touches && name != "free" {
            self.forget_all_remotes();
        }
        self.library_result(known, call)
    }

    fn library_result(&mut self, known: &Behaviour, call: &Call<'p>) -> Value {
        if known.effect == Some(Effect::Exit) {
            self.state = State::dead();
        }
        match known.returns {
            Some(Returns::Argument(at)) => {
                call.values.get(at.index()).filter(|it| !it.is_fresh()).cloned().unwrap_or(Value::ANY)
            }
            Some(Returns::Inside(at))
                if call.values.get(at.index()).is_some_and(|it| it.buffer().is_some()) =>
            {
                Value::of_kind(Kind::Lost)
            }
            _ => Value::ANY,
        }
    }

    /// A comparison function that writes nothing cannot keep the pointers that it is given.
    fn has_quiet_callback(&self, known: &Behaviour, call: &Call<'p>) -> bool {
        let whole = self.cx.whole;
        let callees =
            known.calls.and_then(|it| call.arguments.get(it.index())).map(|it| self.query().pointees(it));
        callees.iter().flat_map(Targets::iter).all(|it| {
            let summary = whole.summaries.of(it);
            whole.objects.body(it).is_some_and(|it| only_loads_through_pointers(whole, it))
                && summary.may_write.is_empty()
                && summary.side_effect.is_none()
        })
    }

    fn touch_buffer(&mut self, call: &Call<'p>, at: usize, reads: &[Section], writes: &[Section]) {
        let pointer = &call.values[at];
        for section in reads {
            match self.bytes_of(section, call, at) {
                None if section.string => self.read_string(pointer),
                bytes => self.read_buffer(pointer, bytes, section.times.is_some() && !writes.is_empty()),
            }
        }
        for section in writes {
            let bytes = self.bytes_of(section, call, at);
            bytes
                .iter()
                .filter(|_| section.always)
                .for_each(|it| self.assume_at_most(&Linear::default(), it));
            self.write_buffer(pointer, bytes, section.always);
        }
    }

    fn bytes_of(&mut self, section: &Section, call: &Call<'p>, at: usize) -> Option<Linear> {
        let types = &self.unit().types;
        let mut number = |argument: Argument| {
            let value = call.values.get(argument.index())?;
            self.relied_on |= value.names;
            value.number.clone()
        };
        let element = || Some(types.size_of(types.pointee(call.arguments[at].ty)?)? as i64);
        let bytes = match (section.bytes, section.elements, section.count) {
            (Some(bytes), ..) => number(bytes)?,
            (_, Some(count), _) => number(count)?.times(element()?)?,
            (.., count) => Linear::number(element()? * i64::from(count.or(section.one.then_some(1))?)),
        };
        let Some(times) = section.times else { return Some(bytes) };
        let times = number(times)?;
        match (bytes.as_constant(), times.as_constant()) {
            (Some(factor), _) => times.times(factor),
            (_, factor) => bytes.times(factor?),
        }
    }

    /// The library may read or write any of it, but for `memset` of a whole variable to zero.
    fn touch_variable(
        &mut self,
        name: &str,
        call: &Call<'p>,
        (variable, byte): (ObjectId, u64),
        writes: bool,
    ) {
        let Some(leaves) = self.layout(variable) else {
            return self.write_elsewhere(&Targets::one(variable));
        };
        let types = self.types_of(variable);
        let cleared = match &call.values[..] {
            [_, fill, bytes] if name == "memset" && fill.bits == 0 && fill.names | bytes.names == 0 => {
                bytes.number.as_ref().and_then(Linear::as_constant).map(|it| 8 * byte..8 * (byte + it as u64))
            }
            _ => None,
        };
        for leaf in leaves.iter() {
            let (cell, end) =
                (Cell::Scalar(variable, leaf.bit), leaf.bit + 8 * types.size_of(leaf.ty).unwrap_or(0));
            match &cleared {
                Some(bits)
                    if bits.start <= leaf.bit
                        && (end <= bits.end || leaf.is_bit_field && leaf.bit + 64 <= bits.end) =>
                {
                    self.store_scalar(cell, zero_of(types, leaf.ty))
                }
                Some(bits) if end <= bits.start || bits.end <= leaf.bit => {}
                _ => {
                    let old = self.state.get(cell);
                    self.touched.push((cell, false));
                    self.release(&old);
                    if writes {
                        self.store_scalar(cell, Value::ANY);
                    }
                }
            }
        }
        if writes {
            self.forget_remotes(&Targets::one(variable));
        }
    }
}

/// Whether a function neither compares pointers nor makes numbers of them, nor calls one that could.
fn only_loads_through_pointers(whole: &Whole, definition: Definition) -> bool {
    let unit = &whole.program.units[definition.unit];
    !any_expr(Node::Stmt(&definition.function.body), |expr| match &expr.kind {
        ExprKind::Binary(_, left, right) => unit.types.is_pointer(left.ty) || unit.types.is_pointer(right.ty),
        ExprKind::Cast { operand, .. } => {
            unit.types.is_pointer(operand.ty) && !unit.types.is_pointer(expr.ty)
        }
        ExprKind::Index { .. } => true,
        ExprKind::Call { callee, .. } => direct_callee(unit, callee)
            .is_none_or(|it| whole.known_function(whole.objects.of(definition.unit, it)).is_none()),
        _ => false,
    })
}
