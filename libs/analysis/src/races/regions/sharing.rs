//! Which variables a construct shares, and of which it makes copies.

use super::memory::Value;
use super::trace::{Location, Lock, ScopeId, Source};
use super::walker::Walker;
use crate::races::OWN;
use ctree::{Directive, Node, Stmt, SymbolId, syntax};

impl<'p> Walker<'_, 'p> {
    /// The variables that the body names, and that are declared outside it.
    fn outer_variables(&self, body: &Stmt) -> Vec<SymbolId> {
        let declared = syntax::declared_in(Node::Stmt(body));
        let named = syntax::named_in(Node::Stmt(body)).into_iter();
        named.filter(|it| !declared.contains(it) && self.unit().symbols[*it].storage().is_some()).collect()
    }

    /// Each variable that the construct copies, with its first value if it has one.
    pub fn copies(
        &mut self,
        stmt: &'p Stmt,
        directive: &Directive,
        body: &'p Stmt,
    ) -> Vec<(SymbolId, Option<Value>)> {
        let own = directive.listed(&OWN);
        let first = directive.listed(&["firstprivate"]);
        let shared = directive.listed(&["shared"]);
        let default = directive.arguments("default").next().map(str::trim);
        let is_task = directive.has("task") || directive.has("taskloop");
        let mut copies = Vec::new();
        for symbol in self.outer_variables(body) {
            let unit = self.unit();
            let name = &unit.symbols[symbol].name;
            let keeps_value = match default {
                _ if own.contains(name) => first.contains(name),
                _ if shared.contains(name) => continue,
                Some("private") => false,
                Some("firstprivate") => true,
                None if is_task && !directive.has("parallel") && !self.is_shared_by_team(symbol) => true,
                _ => continue,
            };
            if keeps_value && directive.has("task") && first.contains(name) {
                let location = Location::of(self.object_of(symbol));
                self.record(&location, false, Source::Clause(unit, stmt.origin, name));
            }
            copies.push((symbol, keeps_value.then(|| self.value_of_variable(symbol))));
        }
        copies
    }

    pub fn make_copies(&mut self, copies: Vec<(SymbolId, Option<Value>)>) {
        for (symbol, value) in copies {
            self.declare(symbol, value);
        }
    }

    fn is_shared_by_team(&self, symbol: SymbolId) -> bool {
        let Some(object) = self.bound_object(symbol) else { return true };
        self.team(false).is_some_and(|team| self.trace.objects[object].born <= team)
    }

    /// Notes the variables from before `start` that several threads may now change.
    pub fn share_assigned(&mut self, body: &Stmt, start: ScopeId) {
        for symbol in syntax::assigned_in(self.unit(), Node::Stmt(body)) {
            let Some(object) = self.bound_object(symbol).filter(|it| self.trace.objects[*it].born <= start)
            else {
                continue;
            };
            self.forget(object);
            if let Some(region) = &mut self.region {
                region.unstable.insert(object);
            }
        }
    }

    /// Each thread adds its part of a reduction to the original, in turn with the others.
    pub fn combine(&mut self, stmt: &'p Stmt, directive: &Directive) {
        for name in directive.listed(&["reduction"]) {
            let unit = self.unit();
            let Some(symbol) = self.symbol_named(&name) else { continue };
            let ty = unit.symbols[symbol].ty;
            if directive.has("for") && (unit.types.is_integer(ty) || unit.types.is_floating(ty)) {
                let location = Location::of(self.object_of(symbol));
                self.locks.push(Lock::Atomic);
                self.record(&location, true, Source::Clause(unit, stmt.origin, &unit.symbols[symbol].name));
                self.locks.pop();
            }
        }
    }

    /// Forgets the variables to which clauses have given new values.
    pub fn forget_results(&mut self, directive: &Directive) {
        for name in directive.listed(&[
            "reduction",
            "in_reduction",
            "lastprivate",
            "linear",
            "induction",
            "copyprivate",
        ]) {
            if let Some(object) = self.symbol_named(&name).and_then(|it| self.bound_object(it)) {
                self.forget(object);
            }
        }
    }
}
