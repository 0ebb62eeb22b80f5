//! Calls: followed into the callee's body, taken from the library's table, or logged if the callee is recursive.

use super::memory::Bytes;
use super::state::{Base, Key, Pointer, Poly, State, Value};
use super::{Call, Frame, Kind, Results, Runner};
use crate::identity::Identity;
use crate::library::{Argument, Behaviour, Returns, Section};
use crate::whole::{Definition, Field, ObjectId, Targets};
use ctree::syntax::{declared_in, direct_callee};
use ctree::{Expr, Node, Type};

const MOST_CALLEES: usize = 4;
const MOST_FRAMES: usize = 12;

struct Site<'a, 'p> {
    expr: &'p Expr,
    arguments: &'p [Expr],
    values: &'a [Value<'p>],
}

impl<'p> Runner<'_, 'p> {
    pub(super) fn call(
        &mut self,
        state: State<'p>,
        callee: &'p Expr,
        arguments: &'p [Expr],
        expr: &'p Expr,
    ) -> Results<'p> {
        let whole = self.family.whole;
        let callees = Vec::from_iter(
            self.query().pointees(callee).iter().filter(|it| whole.objects[*it].is_function()),
        );
        let states = match direct_callee(self.unit(), callee) {
            Some(_) => vec![state],
            None => self.scatter(vec![state], vec![callee]),
        };
        let known = callees.first().and_then(|it| whole.known_function(*it)).filter(|_| callees.len() == 1);
        let sizes = known.iter().flat_map(|it| it.reads.iter().chain(&it.writes)).filter_map(|it| it.bytes);
        let sizes = Vec::from_iter(sizes.map(Argument::index));
        let mut evaluated = Vec::from_iter(states.into_iter().map(|state| (state, Vec::new())));
        for (at, argument) in arguments.iter().enumerate() {
            let mut longer = Vec::new();
            for (state, values) in evaluated {
                let results = if sizes.contains(&at) {
                    self.offset(state, argument)
                } else {
                    self.value(state, argument)
                };
                longer.extend(
                    results.into_iter().map(|(state, value)| (state, [&values[..], &[value]].concat())),
                );
            }
            evaluated = longer;
        }
        let mut all = Vec::new();
        for (state, values) in evaluated {
            let site = Site { expr, arguments, values: &values };
            for function in &callees {
                all.extend(self.call_function(
                    state.clone(),
                    *function,
                    &site,
                    callees.len() <= MOST_CALLEES,
                ));
            }
            if callees.is_empty() {
                all.extend(self.any_value(vec![state], expr.ty));
            }
        }
        all
    }

    fn call_function(
        &mut self,
        mut state: State<'p>,
        function: ObjectId,
        site: &Site<'_, 'p>,
        may_follow: bool,
    ) -> Results<'p> {
        let whole = self.family.whole;
        if let Some(known) = whole.known_function(function) {
            let value = self.call_library(&mut state, known, site);
            return vec![(state, value)];
        }
        let summary = whole.summaries.of(function);
        let body =
            whole.objects.body(function).filter(|it| it.function.parameters.len() == site.values.len());
        let takes_pointers = site.values.iter().any(|it| matches!(it, Value::Pointer(_)));
        let matters = self.family.is_of_interest(&summary.may_read) || !summary.may_write.is_empty();
        let helps = summary.depth == 0 && summary.size < 200 && !self.unit().types.is_floating(site.expr.ty);
        let value = match body {
            Some(_) if summary.is_recursive => self.call_recursive(&mut state, function, site),
            Some(definition)
                if (matters || helps || takes_pointers && self.unit().types.is_pointer(site.expr.ty))
                    && may_follow
                    && self.frames.len() < MOST_FRAMES =>
            {
                return self.follow(state, function, definition, site);
            }
            _ => {
                site.values
                    .iter()
                    .filter(|_| !summary.may_write.is_empty())
                    .for_each(|it| self.leak(&state, it, site.expr));
                self.summarise(&mut state, function, site.expr);
                self.unknown(&mut state, site.expr.ty)
            }
        };
        vec![(state, value)]
    }

    fn summarise(&mut self, state: &mut State<'p>, function: ObjectId, expr: &'p Expr) {
        let summary = self.family.whole.summaries.of(function);
        let pointer = Pointer::new(Base::Unknown, self.temporary().into());
        for (targets, kind) in [(&summary.may_read, Kind::Read), (&summary.may_write, Kind::Write)] {
            let bytes = Bytes { pointer: &pointer, size: None, targets: targets.clone(), field: Field::Any };
            self.touch(state, &bytes, kind, expr);
        }
    }

    fn touch(&mut self, state: &mut State<'p>, bytes: &Bytes<'_, 'p>, kind: Kind, expr: &'p Expr) {
        if !bytes.targets.is_empty() {
            self.note(state, bytes, kind, expr);
            if kind == Kind::Write {
                self.overwrite(state, bytes);
            }
        }
    }

    fn follow(
        &mut self,
        mut state: State<'p>,
        function: ObjectId,
        definition: Definition<'p>,
        site: &Site<'_, 'p>,
    ) -> Results<'p> {
        let types = Vec::from_iter(site.arguments.iter().map(|it| self.scalar(it.ty)));
        let expected = self.scalar(site.expr.ty);
        let parameters = &definition.function.parameters;
        let is_in_memory = |symbol| {
            self.family.whole.pointers.is_addressed(self.family.whole.objects.of(definition.unit, symbol))
        };
        for (_, value) in
            parameters.iter().zip(site.values).filter(|it| is_in_memory(it.0.symbol)).collect::<Vec<_>>()
        {
            self.leak(&state, value, site.expr);
        }
        let notes = self.family.whole.notes(definition);
        self.frames.push(Frame { definition, notes, call: Some(site.expr), function });
        for ((parameter, value), ty) in parameters.iter().zip(site.values).zip(types) {
            let value =
                self.convert_from(&mut state, value.clone(), ty, self.unit().symbols[parameter.symbol].ty);
            self.initialise(&mut state, parameter.symbol, value);
        }
        let mut results = self.body(state);
        let own = declared_in(Node::Stmt(&definition.function.body));
        for (state, _) in &mut results {
            parameters
                .iter()
                .map(|it| it.symbol)
                .chain(own.iter().copied())
                .for_each(|it| self.forget(state, it));
        }
        // A call without a prototype may take the result for another type.
        let is_alike = match self.unit().types.resolve(self.unit().symbols[definition.function.symbol].ty) {
            Type::Function { result, .. } => self.scalar(*result) == expected,
            _ => false,
        };
        self.frames.pop();
        if !is_alike {
            results = self.any_value(results.into_iter().map(|it| it.0).collect(), site.expr.ty);
        }
        self.reduce_results(results)
    }

    fn call_recursive(
        &mut self,
        state: &mut State<'p>,
        function: ObjectId,
        site: &Site<'_, 'p>,
    ) -> Value<'p> {
        let mut arguments = site.values.to_vec();
        for (at, (value, argument)) in arguments.iter_mut().zip(site.arguments).enumerate() {
            if self.family.scalar_of(self.family.parameter(function, at)) != self.scalar(argument.ty) {
                *value = Value::Opaque(self.temporary());
            }
            if let Value::Pointer(Pointer { base: base @ (Base::Local(_) | Base::Fresh(_)), .. }) = value {
                self.exposed.insert(base.clone());
            }
        }
        let own = self.frames[0].function;
        let goes_deeper = |at: usize| {
            let next = self.family.value_of(self.family.parameter(own, at)) + 1;
            function == own && arguments[at].poly() == Some(&next)
        };
        let keeps_level = self.options.depth.is_some_and(goes_deeper);
        self.log.calls.push(Call {
            callee: function,
            arguments,
            facts: state.facts.clone(),
            stored: state.stored.clone(),
            node: self.node_of(site.expr),
        });
        if self.options.depth.is_some() && !keeps_level {
            state.stored.clear();
        }
        let whole = self.family.whole;
        let written = &whole.summaries.of(function).may_write;
        state.cells.retain(|cell| {
            self.options.boards.contains(&cell.base)
                || cell.base.is_own() && !self.exposed.contains(&cell.base)
                || !whole.pointers.may_meet(&cell.targets, written)
        });
        if self.family.returns_fresh(function) {
            return self.allocation(site.expr);
        }
        self.unknown(state, site.expr.ty)
    }

    fn allocation(&mut self, call: &'p Expr) -> Value<'p> {
        // Memory from `malloc` is aligned for any element.
        Value::Pointer(Pointer::new(Base::Fresh(Identity::of(call)), Poly::from(self.temporary()) * 16))
    }

    fn call_library(&mut self, state: &mut State<'p>, known: &Behaviour, site: &Site<'_, 'p>) -> Value<'p> {
        for (sections, kind) in [(&known.reads, Kind::Read), (&known.writes, Kind::Write)] {
            for section in sections {
                for at in section.arguments(site.values.len()) {
                    let Value::Pointer(pointer) = &site.values[at] else { continue };
                    let targets = self.query().pointees(&site.arguments[at]);
                    let bytes =
                        Bytes { pointer, size: self.size_of(section, at, site), targets, field: Field::Any };
                    self.touch(state, &bytes, kind, site.expr);
                }
            }
        }
        if let Some(stored) = known.stores.and_then(|it| site.values.get(it.from.index())) {
            self.leak(state, stored, site.expr);
        }
        if known.format.is_some() {
            // `%p` would show the address.
            site.values
                .iter()
                .zip(site.arguments)
                .filter(|it| !self.is_text(it.1))
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|it| self.leak(state, it.0, site.expr));
        }
        if let Some(callback) = known.calls.and_then(|it| site.arguments.get(it.index())) {
            self.call_back(state, &self.query().pointees(callback), site);
        }
        match known.returns {
            Some(Returns::Allocation) => self.allocation(site.expr),
            Some(Returns::Argument(at)) if at.index() < site.values.len() => site.values[at.index()].clone(),
            Some(Returns::Inside(at)) => {
                site.values.get(at.index()).into_iter().for_each(|it| self.leak(state, it, site.expr));
                self.unknown(state, site.expr.ty)
            }
            _ => self.unknown(state, site.expr.ty),
        }
    }

    fn is_text(&self, argument: &Expr) -> bool {
        let types = &self.unit().types;
        types.pointee(argument.ty).is_some_and(|it| types.is_integer(it) && types.size_of(it) == Some(1))
    }

    /// A comparison that follows no pointer of its own reads only the elements that it is given.
    fn call_back(&mut self, state: &mut State<'p>, callbacks: &Targets, site: &Site<'_, 'p>) {
        let whole = self.family.whole;
        for function in callbacks.iter().filter(|it| whole.objects[*it].definition.is_some()) {
            let summary = whole.summaries.of(function);
            let is_plain = |it: ObjectId| {
                !whole.pointers.holds_pointers(it)
                    && whole.objects[it].storage() != Some(ctree::Storage::Static)
            };
            if !summary.may_write.is_empty() || !summary.may_read.iter().all(is_plain) {
                self.summarise(state, function, site.expr);
            }
        }
    }

    fn size_of(&self, section: &Section, at: usize, site: &Site<'_, 'p>) -> Option<Poly> {
        let number = |argument: Argument| site.values.get(argument.index())?.poly().cloned();
        let element = || self.element_size(site.arguments[at].bare().ty);
        let size = match section {
            Section { bytes: Some(bytes), .. } => number(*bytes)?,
            Section { elements: Some(count), .. } => {
                number(*count)? * self.element_size(site.arguments[at].ty)?
            }
            Section { one: true, .. } => self.element_size(site.arguments[at].ty).max(element())?.into(),
            _ => return None,
        };
        section.times.map_or(Some(size.clone()), |it| Some(size * &number(it)?)).filter(Poly::is_tame)
    }

    /// What is left of a state where control may have come from anywhere in the function.
    pub(super) fn forget_paths(&mut self, state: &mut State<'p>) {
        let body = Node::Stmt(&self.frame().definition.function.body);
        for symbol in ctree::syntax::assigned_in(self.unit(), body) {
            state.values.remove(&Key::Variable(self.object(symbol)));
        }
        state.cells.clear();
        state.stored.clear();
        self.log.unrestored.extend(self.options.boards.iter().cloned());
    }
}
