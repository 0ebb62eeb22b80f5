//! Calls: into the callee's body with the caller's arguments where that is possible, as if it were inlined;
//! else by its mod/ref summary or the library's table.

use super::Poly;
use super::loops::GUESSED_TRIPS;
use super::machine::{Frame, Machine, Target, Value};
use super::terms::{Operation, Scalar};
use super::trace::{Region, Root};
use crate::library::{Argument, plain_name};
use crate::whole::{Definition, Field, ObjectId, Summary};
use ctree::facts::EffectKind;

use ctree::{Expr, Node};

const LARGEST_FOLLOWED_CALL: u64 = 12_000;
const DEEPEST_GUESS: u32 = 2;
const MOST_CALLEES: usize = 4;

/// A call, with its arguments evaluated.
#[derive(Clone)]
pub struct Call<'p> {
    pub expr: &'p Expr,
    pub arguments: &'p [Expr],
    pub values: Vec<Value>,
}

impl Call<'_> {
    pub(super) fn number(&self, argument: Argument) -> Option<&Poly> {
        if let Value::Scalar(value) = self.values.get(argument.index())? { Some(value) } else { None }
    }
}

impl<'p> Machine<'_, 'p> {
    pub(super) fn call(&mut self, callee: &'p Expr, arguments: &'p [Expr], expr: &'p Expr) -> Value {
        let pointer = self.number(callee);
        let values = arguments.iter().map(|argument| self.value(argument)).collect();
        let call = Call { expr, arguments, values };
        self.note_arguments(&call.values);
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

    pub(super) fn callees(&self, pointer: &Poly) -> Vec<ObjectId> {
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
        if crate::helpers::is_turn_taking(name) {
            return Value::Opaque;
        }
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
        if self.is_skipped(function) {
            return self.skip(function, call);
        }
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
        // A pointer that was lost track of could be any.
        let is_followed = |(value, argument): (&Value, &Expr)| match self.scalar(argument.ty) {
            Some(Scalar::Pointer) => {
                matches!(value, Value::Scalar(it) if it.as_constant().is_some() || self.terms.base(it).is_some())
            }
            other => other.is_some(),
        };
        let are_followed = call.values.iter().zip(call.arguments).all(is_followed);
        self.summarise_with(function, if are_followed { &call.values } else { &[] }, Node::Expr(call.expr));
        match self.scalar(call.expr.ty) {
            Some(Scalar::Pointer) => {
                Value::Scalar(self.unknown(Scalar::Pointer, Some(self.whole.pointers.result_of(call.expr))))
            }
            _ => Value::Opaque,
        }
    }

    pub(super) fn leak_value(&mut self, value: &Value) {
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

    fn note_effects_of(&mut self, function: ObjectId) {
        let summaries = &self.whole.summaries;
        if !summaries.of(function).has_plain_effects {
            summaries.error_paths_in(function).into_iter().for_each(|found| self.note_possible(found, false));
        // One witness is enough, and finding it takes a search.
        } else if !self.trace.events.iter().any(|event| event.is_sample && event.path == self.state.path)
            && let Some(found) = summaries.side_effect_in(function)
        {
            self.note_possible(found, true);
        }
    }

    pub(super) fn spend_on(&mut self, summary: &Summary) {
        // Stages are cut by comparing it with calls that were followed, whose loops count.
        let depth = if self.keeps_scenes { summary.depth.min(DEEPEST_GUESS) } else { 0 };
        self.spend(summary.size.clamp(50, 2000) as f64 * GUESSED_TRIPS.powf(depth.into()));
    }

    pub(super) fn summarise(&mut self, function: ObjectId, node: Node<'p>) {
        self.summarise_with(function, &[], node);
    }

    /// `arguments` are all of the call's, or none.
    fn summarise_with(&mut self, function: ObjectId, arguments: &[Value], node: Node<'p>) {
        let summary = self.whole.summaries.of(function);
        let reached =
            if arguments.is_empty() { Default::default() } else { self.reached_through(summary, arguments) };
        self.trace.callees.insert(function);
        self.spend_on(summary);
        self.read_as_bytes(&summary.may_read);
        for (targets, is_write) in [(&summary.may_read, false), (&summary.may_write, true)] {
            let everything =
                Region { root: Root::Wild, field: Field::Any, ty: None, targets: targets.clone() };
            let others = targets.iter().filter(|it| !reached.objects.contains(*it)).collect();
            let mut places = vec![(Poly::default(), Region { targets: others, ..everything.clone() })];
            for &base in &reached.bases {
                let region = self.region(Some(base), Field::Any, None);
                let touched = region
                    .targets
                    .iter()
                    .filter(|it| reached.objects.contains(*it) && targets.contains(*it))
                    .collect();
                places.push((base.into(), Region { targets: touched, ..region }));
            }
            for (address, region) in places.into_iter().filter(|it| !it.1.targets.is_empty()) {
                if let Some(access) = self.touch(&address, None, region.clone(), is_write, node) {
                    access.summarises = Some(function);
                }
            }
            if is_write && !targets.is_empty() {
                self.overwrite(&Poly::default(), None, everything, false);
            }
        }
        if self.is_observed() {
            self.note_effects_of(function);
            self.trace.is_irregular |= summary.is_recursive;
            self.trace.uses_floats = true;
            self.trace.sets_errno |= summary.sets_errno;
            self.trace.io_calls.extend(&summary.io_calls);
            self.trace.memory_calls.extend(&summary.memory_calls);
        }
    }
}
