//! Follows calls, and knows OpenMP's functions.

use super::exprs::moved;
use super::index::Class;
use super::memory::Value;
use super::numbers::Number;
use super::trace::{Location, Lock, Scope, Source};
use super::walker::{Frame, Walker};
use ctree::{Expr, Node, Type, TypeId, syntax};

const DEEPEST_CALL: usize = 12;
/// Outside a region, a function is followed from so many calls.
const MOST_VISITS: u32 = 4;

impl<'p> Walker<'_, 'p> {
    pub fn call(&mut self, callee: &'p Expr, arguments: &'p [Expr], ty: TypeId) -> Value {
        if self.fill(callee, arguments).is_some() {
            return self.unknown(ty);
        }
        let values = Vec::from_iter(arguments.iter().map(|it| self.evaluate(it)));
        let result = match syntax::direct_callee(self.unit(), callee) {
            Some(symbol) => match self.index.function(self.frame.unit, symbol) {
                Some(function) => self.follow(function, values),
                None => self.call_library(&self.unit().symbols[symbol].name, values.into_iter().next()),
            },
            None => {
                self.wait();
                None
            }
        };
        match (result, Class::of(self.unit(), ty)) {
            (Some(value @ Value::Number(_)), Class::Integer)
            | (Some(value @ Value::Pointer(_)), Class::Pointer) => value,
            _ => self.unknown(ty),
        }
    }

    /// Records what `memset`, `memcpy` and their like touch. `None` for any other call.
    fn fill(&mut self, callee: &'p Expr, arguments: &'p [Expr]) -> Option<()> {
        let unit = self.unit();
        let symbol = syntax::direct_callee(unit, callee)
            .filter(|it| self.index.function(self.frame.unit, *it).is_none())?;
        let name = &unit.symbols[symbol].name;
        let behaviour = self.index.library.get(name).filter(|_| self.index.is_harmless(name))?;
        let [written] = behaviour.writes[..] else { return None };
        if !written.always || written.bytes.is_none() || written.times.is_some() {
            return None;
        }
        // Without the conversion to `void *`, which would lose the elements' size.
        let values = Vec::from_iter(arguments.iter().map(|it| self.evaluate(it.bare())));
        for (section, is_write) in behaviour.reads.iter().map(|it| (it, false)).chain([(&written, true)]) {
            let at = section.argument.index();
            if let (Some(Value::Pointer(start)), Some(Value::Number(bytes)), false) =
                (values.get(at), section.bytes.and_then(|it| values.get(it.index())), section.string)
            {
                self.touch(start.clone(), bytes, arguments[at].bare(), is_write);
            }
        }
        Some(())
    }

    fn touch(&mut self, start: Location, bytes: &Number, pointer: &'p Expr, is_write: bool) {
        let unit = self.unit();
        let (Type::Pointer { target: element, .. } | Type::Array { element, .. }) =
            unit.types.resolve(pointer.ty)
        else {
            return;
        };
        let Some(stride) = unit.types.size_of(*element).map(i128::from) else { return };
        let depth = self.path.len();
        let span = bytes.minus(&stride.into());
        let counter = self.open_counter(Number::default(), span, stride);
        if let Value::Pointer(location) = moved(start, &counter.into()) {
            self.record(&location, is_write, Source::Argument(unit, pointer));
        }
        self.path.truncate(depth);
    }

    fn follow(&mut self, function: usize, arguments: Vec<Value>) -> Option<Value> {
        // Another function may stand in for it.
        if self.index.whole.has_any(&["variant"]) {
            self.wait();
            return None;
        }
        let is_wanted = self.region.is_some()
            || self.index.reaches_directive[function]
                && self.visits.get(&function).is_none_or(|it| *it < MOST_VISITS);
        if !is_wanted {
            return None;
        }
        if !self.calls.contains(&function) && self.calls.len() < DEEPEST_CALL {
            return self.enter(function, arguments);
        }
        let (unit, callee) = self.index.functions[function];
        let scan = self.index.scan(unit, Node::Stmt(&callee.body));
        if scan.may_signal() || scan.has_barrier {
            self.wait();
        }
        if scan.has_any(&["taskwait", "depend"]) {
            self.wait_for_children();
        }
        None
    }

    /// Returns the result, if only one `return` is reached.
    pub fn enter(&mut self, function: usize, arguments: Vec<Value>) -> Option<Value> {
        let (unit, callee) = self.index.functions[function];
        if self.region.is_none() {
            *self.visits.entry(function).or_default() += 1;
        }
        let caller = std::mem::replace(&mut self.frame, Frame { unit, ..Frame::default() });
        let depth = self.path.len();
        self.calls.push(function);
        let mut arguments = arguments.into_iter();
        for parameter in &callee.parameters {
            self.declare(parameter.symbol, arguments.next());
        }
        self.execute(&callee.body);
        self.undeclare(0);
        self.calls.pop();
        self.path.truncate(depth);
        let mut returned = std::mem::replace(&mut self.frame, caller).returned;
        if returned.len() == 1 { returned.pop() } else { None }
    }

    fn call_library(&mut self, name: &str, argument: Option<Value>) -> Option<Value> {
        match (name, argument) {
            ("omp_get_thread_num", _) => return Some(Value::Number(self.own_team(false)?.0)),
            ("omp_get_num_threads", _) => return Some(Value::Number(self.own_team(false)?.1)),
            ("omp_get_team_num", _) => return Some(Value::Number(self.own_team(true)?.0)),
            ("omp_get_num_teams", _) => return Some(Value::Number(self.own_team(true)?.1)),
            ("omp_set_num_threads", Some(Value::Number(size))) => self.team_size = Some(size),
            ("omp_set_lock" | "omp_set_nest_lock", argument) => self.locks.push(self.lock_at(argument)),
            ("omp_unset_lock" | "omp_unset_nest_lock", argument) => {
                let lock = self.lock_at(argument);
                match self.locks.iter().rposition(|it| it.may_be(&lock)) {
                    Some(at) => drop(self.locks.remove(at)),
                    // It is a signal, then.
                    None => self.give_up(),
                }
            }
            _ if self.index.is_harmless(name) => {}
            _ => self.wait(),
        }
        None
    }

    /// The number of this member, and the size. A task may run on any thread.
    pub fn own_team(&self, is_league: bool) -> Option<(Number, Number)> {
        let team = self.team(is_league)?;
        let is_in_task =
            self.path.iter().any(|id| *id > team && matches!(self.trace.scopes[*id], Scope::Task));
        match &self.trace.scopes[team] {
            Scope::Team { member, size, .. } if !is_in_task => Some(((*member).into(), size.clone())),
            _ => None,
        }
    }

    fn lock_at(&self, pointer: Option<Value>) -> Lock {
        match pointer {
            Some(Value::Pointer(it)) if self.trace.objects[it.object].is_declared => {
                Lock::Variable(Some(it.object))
            }
            _ => Lock::Variable(None),
        }
    }
}
