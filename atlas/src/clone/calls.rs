//! Calls: of clones, through pointers, and of the library functions that are safe on stale data.

use super::{Cloner, Event};
use crate::output::name;
use crate::ways::Way;
use analysis::memory::ObjectId;
use analysis::{Behaviour, Library, Returns};
use ctree::build;
use ctree::syntax::direct_callee;
use ctree::{Expr, ExprKind, Stmt, Type, TypeId, WrittenType};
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
        && !matches!(name, "unreachable" | "assume" | "strcoll")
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
        let Some(cloned) = self.unordered(&arguments.iter().collect::<Vec<_>>()) else {
            return self.stop(call.ty);
        };
        let made = match direct_callee(self.here.unit, callee) {
            Some(symbol) => match self.scene.memory.behaviour(self.object(symbol)) {
                Some(known) => self.call_library(
                    name(symbol, callee.ty),
                    self.object(symbol),
                    known,
                    arguments,
                    cloned,
                    call.ty,
                ),
                None => self.call_clone(self.object(symbol), cloned, call.ty),
            },
            None => self.call_through(callee, cloned, call.ty),
        };
        made.unwrap_or_else(|| self.stop(call.ty))
    }

    fn with_attempt(&self, arguments: Vec<Expr>, ty: TypeId) -> Vec<Expr> {
        [build::word(&self.words.attempt).typed(ty), build::word(&self.here.own).typed(ty)]
            .into_iter()
            .chain(arguments)
            .collect()
    }

    fn call_clone(&mut self, function: ObjectId, arguments: Vec<Expr>, ty: TypeId) -> Option<Expr> {
        let parameters = self.scene.memory.body(function)?.function.parameters.len();
        let symbol = self.clone_of(function, self.here.index).filter(|_| arguments.len() >= parameters)?;
        self.here.events.push(Event::Work);
        Some(call_of(name(symbol, ty), self.with_attempt(arguments, ty), ty))
    }

    fn call_library(
        &mut self,
        callee: Expr,
        function: ObjectId,
        known: &Behaviour,
        arguments: &'p [Expr],
        mut cloned: Vec<Expr>,
        ty: TypeId,
    ) -> Option<Expr> {
        let (memory, index) = (self.scene.memory, self.here.index);
        let is_errno = |it: &Expr| {
            self.here.unit.types.is_pointer(it.ty) && self.may_be_errno(&memory.pointees(index, it))
        };
        (!arguments.iter().any(is_errno)).then_some(())?;
        match (memory.name(function), arguments) {
            ("memcpy" | "memmove" | "memset", [to, from, _]) => {
                let into = Some(self.route(&memory.pointees(index, to), None, false, true))
                    .filter(|it| !it.always_stops())?;
                let (into, [first, second, size]) = (self.way(into, ty), <[Expr; 3]>::try_from(cloned).ok()?);
                if memory.name(function) == "memset" {
                    return Some(self.expr(
                        "fill",
                        ty,
                        &[
                            ("way", into),
                            ("to", first.into()),
                            ("byte", second.into()),
                            ("size", size.into()),
                        ],
                    ));
                }
                let out_of = self.route(&memory.pointees(index, from), None, true, false);
                let holes = [
                    ("into", into),
                    ("out_of", self.way(out_of, ty)),
                    ("to", first.into()),
                    ("from", second.into()),
                    ("size", size.into()),
                ];
                return Some(self.expr("copy", ty, &holes));
            }
            (name, _) if !is_harmless(name, known) => return None,
            _ => {}
        }
        for at in known.reads.iter().flat_map(|section| section.arguments(arguments.len())) {
            let is_pointer = self.here.unit.types.is_pointer(arguments[at].ty);
            if is_pointer
                && self.route(&memory.pointees(index, &arguments[at]), None, true, false).load != Way::Plain
            {
                return None;
            }
        }
        for at in known.writes.iter().flat_map(|section| section.arguments(arguments.len())) {
            if !ctree::syntax::is_zero(&arguments[at]) {
                self.route(&memory.pointees(index, &arguments[at]), None, false, true)
                    .may_be_own
                    .then_some(())?;
                self.here.events.push(Event::Lent(memory.pointees(index, &arguments[at])));
                cloned[at] = self.expr("owned", arguments[at].ty, &[("pointer", cloned[at].clone().into())]);
            }
        }
        self.here.events.extend((known.cost >= Some(COSTLY)).then_some(Event::Work));
        Some(call_of(callee, cloned, ty))
    }

    /// The pointer is compared with each function that it may point to, in that function's unit.
    fn call_through(&mut self, pointer: &'p Expr, arguments: Vec<Expr>, ty: TypeId) -> Option<Expr> {
        let (memory, index, types) = (self.scene.memory, self.here.index, &self.here.unit.types);
        let signature = types.pointee(pointer.ty)?;
        let Type::Function { prototype: true, variadic: false, .. } = types.resolve(signature) else {
            return None;
        };
        let region = memory.pointees(index, pointer);
        let targets = memory
            .objects()
            .filter(|it| memory.describe(*it).is_function() && memory.may_reach(&region, *it));
        let (mut cases, mut may_be_direct) = (std::collections::BTreeMap::<usize, Vec<Stmt>>::new(), false);
        for target in targets.take(MOST_TARGETS).collect::<Vec<_>>() {
            let unit = memory.body(target).map_or(index, |definition| definition.unit);
            let Some(symbol) = memory.symbol_in(unit, target) else { continue };
            let home = &memory.program().units[unit];
            // A stale pointer must not lead to a function that takes or returns something else.
            if super::functions::shape(&home.types, home.symbols[symbol].ty)
                != super::functions::shape(types, signature)
            {
                continue;
            }
            let is_pure = |known: &Behaviour| {
                is_harmless(memory.name(target), known) && known.reads.is_empty() && known.writes.is_empty()
            };
            let is_direct = memory.behaviour(target).is_some_and(is_pure);
            let Some(clone) = (if is_direct { Some(symbol) } else { self.clone_of(target, unit) }) else {
                continue;
            };
            may_be_direct |= is_direct;
            let any = home.symbols[symbol].ty;
            let case = self.stmt(
                "finder_case",
                &[("function", name(symbol, any).into()), ("clone", name(clone, any).into())],
            );
            cases.entry(unit).or_default().push(case);
        }
        let mut lookups = Vec::new();
        for (unit, cases) in cases {
            let finder = self.names.fresh("find");
            let declaration = self.stmt("finder_declaration", &[("name", (&finder).into())]);
            let definition = self.stmt("finder", &[("name", (&finder).into()), ("cases", cases.into())]);
            self.here.events.extend([
                Event::Declaration(index, declaration),
                Event::Definition(unit, definition),
                Event::Work,
            ]);
            lookups.push(self.stmt("lookup", &[("finder", finder.into())]));
        }
        (!lookups.is_empty()).then_some(())?;
        let extended = self.extended(index, signature, None)?;
        let to = WrittenType::plain(self.output().pointer_to(extended));
        let clone = Expr::new(
            ExprKind::Cast { to, operand: Box::new(self.word("atlas_clone", pointer)) },
            pointer.ty,
        );
        let direct = may_be_direct.then(|| call_of(self.word("atlas_f", pointer), arguments.clone(), ty));
        let cloned = call_of(clone, self.with_attempt(arguments, ty), ty);
        let call = direct.map_or(cloned.clone(), |direct| {
            self.expr("either_call", ty, &[("direct", direct.into()), ("cloned", cloned.into())])
        });
        let pointer = self.value(pointer);
        Some(self.expr(
            "indirect",
            ty,
            &[("pointer", pointer.into()), ("lookups", lookups.into()), ("call", call.into())],
        ))
    }
}
