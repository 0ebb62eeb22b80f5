//! Calls: of clones, through pointers, and of the library functions that are safe on stale data.

use super::{Cloner, Event};
use crate::access_strategy::AccessStrategy;
use crate::output::name;
use analysis::memory::ObjectId;
use analysis::{Behaviour, Library, Returns};
use ctree::build;
use ctree::syntax::{direct_callee, operands};
use ctree::{Expr, ExprKind, Fill, Node, Stmt, Type, TypeId, WrittenType};
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// A call that costs this much is worth overlapping by itself.
const COSTLY: u32 = 20;
/// More than this are not cloned for one call through a pointer.
const MOST_TARGETS: usize = 64;

thread_local! {
    /// A user's library may abort on stale arguments, or hold a lock when its attempt is ended.
    static STANDARD: LazyLock<Library> = LazyLock::new(Library::standard);
}

fn is_harmless(name: &str, known: &Behaviour) -> bool {
    STANDARD.with(|library| library.get(name).is_some())
        && !matches!(name, "unreachable" | "assume" | "strcoll" | "gmtime_r")
        && known.effect.is_none()
        && known.calls.is_none()
        && known.format.is_none()
        && !(known.manages_memory || known.unknown_memory || known.reads_errno)
        && known.returns != Some(Returns::Errno)
        && known.writes.iter().all(|section| section.one && !section.onwards)
}

fn call_of(callee: Expr, arguments: Vec<Expr>, ty: TypeId) -> Expr {
    Expr::new(ExprKind::Call { callee: Box::new(callee), arguments }, ty)
}

impl<'p> Cloner<'_, 'p> {
    pub(super) fn call(&mut self, call: &'p Expr, callee: &'p Expr, arguments: &'p [Expr]) -> Expr {
        let called = direct_callee(self.here.unit, callee);
        let operands = Vec::from_iter(arguments.iter().chain(called.is_none().then_some(callee)));
        let Some(mut cloned) = self.unordered(&operands) else { return self.stop(call.ty) };
        let made = match called {
            called if self.here.replay.is_some() => {
                called.map(|it| self.call_for_real(call, name(it, callee.ty), cloned))
            }
            Some(symbol) => match self.mod_ref.memory.behaviour(self.object(symbol)) {
                Some(known) => self.call_library(
                    name(symbol, callee.ty),
                    self.object(symbol),
                    known,
                    arguments,
                    cloned,
                    call,
                ),
                None => self.call_clone(self.object(symbol), cloned, call.ty),
            },
            None => cloned.pop().and_then(|value| self.call_through(callee, value, cloned, call.ty)),
        };
        made.unwrap_or_else(|| self.stop(call.ty))
    }

    fn call_for_real(&mut self, call: &'p Expr, callee: Expr, arguments: Vec<Expr>) -> Expr {
        let footprint = self.mod_ref.footprint(self.here.index, Node::Expr(call), &operands(call));
        footprint.touches.into_iter().for_each(|it| self.note_replayed_load(it));
        self.here.events.extend(footprint.writes.into_iter().map(Event::Lent));
        call_of(callee, arguments, call.ty)
    }

    fn with_attempt(&self, arguments: Vec<Expr>, ty: TypeId) -> Vec<Expr> {
        [build::word(&self.words.attempt).typed(ty), build::word(&self.here.own).typed(ty)]
            .into_iter()
            .chain(arguments)
            .collect()
    }

    fn call_clone(&mut self, function: ObjectId, arguments: Vec<Expr>, ty: TypeId) -> Option<Expr> {
        let parameters = self.mod_ref.memory.body(function)?.function.parameters.len();
        let symbol = self.clone_of(function, self.here.index)?;
        if arguments.len() < parameters {
            return None;
        }
        self.here.events.push(Event::Work);
        Some(call_of(name(symbol, ty), self.with_attempt(arguments, ty), ty))
    }

    /// `None` unless the function is harmless, reads only what needs no log, and may be writing the
    /// attempt's own memory wherever it writes.
    fn call_library(
        &mut self,
        callee: Expr,
        function: ObjectId,
        known: &Behaviour,
        arguments: &'p [Expr],
        mut cloned: Vec<Expr>,
        call: &'p Expr,
    ) -> Option<Expr> {
        let ty = call.ty;
        let memory = self.mod_ref.memory;
        let index = self.here.index;
        let is_errno = |it: &Expr| {
            self.here.unit.types.is_pointer(it.ty) && self.may_be_errno(&memory.pointees(index, it))
        };
        if arguments.iter().any(is_errno) {
            return None;
        }
        let called = memory.name(function);
        if let ("memcpy" | "memmove" | "memset", [to, from, _]) = (called, arguments) {
            return self.copy_or_fill(called, to, from, cloned, ty);
        }
        if !is_harmless(called, known) {
            return self.emulated(called, known, call, arguments, &cloned);
        }
        if !self.read_sections(known, arguments, &mut cloned)? {
            return Some(self.lacking(ty));
        }
        for at in known.writes.iter().flat_map(|section| section.arguments(arguments.len())) {
            if !ctree::syntax::is_zero(&arguments[at]) {
                let written = memory.pointees(index, &arguments[at]);
                if !self.route(&written, None, false, true).may_be_own {
                    return None;
                }
                self.here.events.push(Event::Lent(written));
                cloned[at] = self.expr("owned", arguments[at].ty, &[("pointer", cloned[at].clone().into())]);
            }
        }
        if known.cost >= Some(COSTLY) {
            self.here.events.push(Event::Work);
        }
        Some(call_of(callee, cloned, ty))
    }

    /// Notes what a library function reads. `None` if that needs a log, and false if it lacks something.
    pub(super) fn read_sections(
        &mut self,
        known: &Behaviour,
        arguments: &'p [Expr],
        cloned: &mut [Expr],
    ) -> Option<bool> {
        let unit = self.here.unit;
        let mut has_all = true;
        for section in &known.reads {
            for pointer in
                arguments[section.arguments(arguments.len())].iter().filter(|it| unit.types.is_pointer(it.ty))
            {
                let (mut region, room) = self.mod_ref.section(self.here.index, section, pointer);
                if let Some((at, room)) = section.bytes.map(|it| it.index()).zip(room) {
                    let size = arguments.get(at)?;
                    if unit.value_of(size).is_some_and(|bytes| bytes > room.into()) {
                        region = self.mod_ref.memory.pointees(self.here.index, pointer);
                    } else {
                        let holes = [("size", cloned[at].clone().into()), ("room", Fill::number(room))];
                        cloned[at] = self.expr("at_most", size.ty, &holes);
                    }
                }
                match self.route(&region, None, true, false).load {
                    AccessStrategy::Plain => {}
                    AccessStrategy::Stops => has_all = false,
                    _ => return None,
                }
            }
        }
        Some(has_all)
    }

    /// `memcpy`, `memmove` or `memset`, for which the runtime has versions of its own.
    fn copy_or_fill(
        &mut self,
        function: &str,
        to: &Expr,
        from: &Expr,
        cloned: Vec<Expr>,
        ty: TypeId,
    ) -> Option<Expr> {
        let into = self.route(&self.mod_ref.reached_through(self.here.index, to), None, false, true);
        if into.always_stops() {
            return None;
        }
        let into = self.spell_route(into, ty);
        let [first, second, size] = <[Expr; 3]>::try_from(cloned).ok()?;
        if function == "memset" {
            let holes = [("way", into), ("to", first.into()), ("byte", second.into()), ("size", size.into())];
            return Some(self.expr("fill", ty, &holes));
        }
        let out_of = self.route(&self.mod_ref.reached_through(self.here.index, from), None, true, false);
        if out_of.lacks_load() {
            return Some(self.lacking(ty));
        }
        let holes = [
            ("into", into),
            ("out_of", self.spell_route(out_of, ty)),
            ("to", first.into()),
            ("from", second.into()),
            ("size", size.into()),
        ];
        Some(self.expr("copy", ty, &holes))
    }

    /// The pointer is compared with each function that it may point to, in that function's unit.
    fn call_through(
        &mut self,
        pointer: &Expr,
        value: Expr,
        arguments: Vec<Expr>,
        ty: TypeId,
    ) -> Option<Expr> {
        let types = &self.here.unit.types;
        let signature = types.pointee(pointer.ty)?;
        let Type::Function { prototype: true, variadic: false, .. } = types.resolve(signature) else {
            return None;
        };
        let (cases, may_be_direct) = self.finder_cases(pointer, signature);
        if cases.is_empty() {
            return None;
        }
        let lookups: Vec<Stmt> = cases.into_iter().map(|(unit, cases)| self.lookup(unit, cases)).collect();
        let extended = self.extended(self.here.index, signature, None)?;
        let to = WrittenType::plain(self.output().pointer_to(extended));
        let operand = Box::new(self.word("atlas_clone", pointer));
        let clone = Expr::new(ExprKind::Cast { to, operand }, pointer.ty);
        let mut call = call_of(clone, self.with_attempt(arguments.clone(), ty), ty);
        if may_be_direct {
            let direct = call_of(self.word("atlas_f", pointer), arguments, ty);
            call = self.expr("either_call", ty, &[("direct", direct.into()), ("cloned", call.into())]);
        }
        let holes = [("pointer", value.into()), ("lookups", lookups.into()), ("call", call.into())];
        Some(self.expr("indirect", ty, &holes))
    }

    /// By unit, the cases that lead from each of the pointer's targets to its clone. Also returns whether
    /// one of them is a pure library function, which needs no clone.
    fn finder_cases(&mut self, pointer: &Expr, signature: TypeId) -> (BTreeMap<usize, Vec<Stmt>>, bool) {
        let memory = self.mod_ref.memory;
        let index = self.here.index;
        let wanted = super::functions::shape(&self.here.unit.types, signature);
        let region = memory.pointees(index, pointer);
        let targets = memory
            .objects()
            .filter(|it| memory.describe(*it).is_function() && memory.may_reach(&region, *it));
        let mut cases = BTreeMap::<usize, Vec<Stmt>>::new();
        let mut may_be_direct = false;
        for target in targets.take(MOST_TARGETS).collect::<Vec<_>>() {
            let unit = memory.body(target).map_or(index, |definition| definition.unit);
            let Some(symbol) = memory.symbol_in(unit, target) else { continue };
            let home = &memory.program().units[unit];
            let ty = home.symbols[symbol].ty;
            // A stale pointer must not lead to a function that takes or returns something else.
            if super::functions::shape(&home.types, ty) != wanted {
                continue;
            }
            let is_pure = |known: &Behaviour| {
                is_harmless(memory.name(target), known) && known.reads.is_empty() && known.writes.is_empty()
            };
            let is_direct = memory.behaviour(target).is_some_and(is_pure);
            let clone = if is_direct { Some(symbol) } else { self.clone_of(target, unit) };
            let Some(clone) = clone else { continue };
            may_be_direct |= is_direct;
            let holes = [("function", name(symbol, ty).into()), ("clone", name(clone, ty).into())];
            cases.entry(unit).or_default().push(self.stmt("finder_case", &holes));
        }
        (cases, may_be_direct)
    }

    /// Gives the unit a function that tries the cases. Returns the call of it.
    fn lookup(&mut self, unit: usize, cases: Vec<Stmt>) -> Stmt {
        let finder = self.names.fresh("find");
        let declaration = self.stmt("finder_declaration", &[("name", (&finder).into())]);
        let definition = self.stmt("finder", &[("name", (&finder).into()), ("cases", cases.into())]);
        self.here.events.extend([
            Event::Declaration(self.here.index, declaration),
            Event::Definition(unit, definition),
            Event::Work,
        ]);
        self.stmt("lookup", &[("finder", finder.into())])
    }
}
