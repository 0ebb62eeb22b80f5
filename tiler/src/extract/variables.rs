//! The variables that a nest sets: each is defined once, kept within a statement, or expanded.

use super::arrays::Array;
use super::{Extractor, Meaning, Scope};
use crate::code::element;
use crate::indices::{Poly, Var};
use crate::nest::{Expanded, Expansion, Local};
use crate::scratch::MOST_ELEMENTS;
use crate::tree::Tree;
use crate::unsupported;
use ctree::Refusal;
use ctree::build::word;
use ctree::facts::{Cause, CopyOut, Role, Subject, Verdict};
use ctree::syntax::{assigned, assigns, calls, named_by};
use ctree::{Declarator, Expr, ExprKind, Loop, Node, Stmt, StmtKind, Storage, SymbolId, Type};

impl Extractor<'_, '_> {
    /// Whether each iteration sets the variable before it reads it, and nothing reads it afterwards.
    pub(super) fn is_private(&self, looped: &Loop, symbol: SymbolId) -> bool {
        let is_dead = Role::Private { copy_in: false, copy_out: CopyOut::Nothing };
        let is_unconditional = |facts: &&ctree::facts::LoopFacts| {
            facts.verdict != Verdict::Guarded
                || !facts.obstacles.iter().any(|it| matches!(it.cause, Cause::Effect { .. }))
        };
        let plan = looped.facts.as_ref().filter(is_unconditional).and_then(|facts| facts.plan.as_ref());
        self.is_plain_variable(symbol)
            && plan.is_some_and(|plan| {
                plan.copies
                    .iter()
                    .any(|copy| copy.subject == Subject::Named { symbol } && copy.role == is_dead)
            })
    }

    /// A number or a pointer to numbers, which only its name reaches.
    pub(super) fn is_plain_variable(&self, id: SymbolId) -> bool {
        let symbol = &self.unit.symbols[id];
        let types = &self.unit.types;
        let has_plain_type = match types.resolve(symbol.ty) {
            Type::Pointer { target, .. } => types.size_of(*target).is_some(),
            other => matches!(other, Type::Integer { .. } | Type::Float { .. }),
        };
        self.is_automatic(id)
            && has_plain_type
            && !self.memory.is_addressed(self.memory.object(self.site.unit_index, id))
    }

    fn is_automatic(&self, id: SymbolId) -> bool {
        let symbol = &self.unit.symbols[id];
        let types = &self.unit.types;
        matches!(symbol.storage(), Some(Storage::Automatic | Storage::Register))
            && !types.qualifiers(symbol.ty).volatile
            && !types.qualifiers(symbol.ty).atomic
            && symbol.attributes.is_empty()
    }

    pub(super) fn is_set_once(&self, symbol: SymbolId) -> bool {
        self.changing.get(&symbol) == Some(&1) && self.is_plain_variable(symbol)
    }

    /// Whether the body uses the variable other than within inner loops to which it is private, or that it counts.
    pub(super) fn is_used_here(&self, body: &Stmt, symbol: SymbolId) -> bool {
        let mut is_used = false;
        Node::Stmt(body).walk_while(&mut |node| {
            is_used |= named_by(node).contains(&symbol);
            let Node::Stmt(Stmt { kind: StmtKind::Loop(inner), .. }) = node else { return true };
            !self.is_private(inner, symbol)
                && inner.step.as_ref().and_then(assigned).and_then(Expr::as_name) != Some(symbol)
        });
        is_used
    }

    /// Scalar expansion: gives a number an element for each iteration of the loops around it.
    pub(super) fn expand(&mut self, symbol: SymbolId, scope: &mut Scope) -> Result<(), Refusal> {
        let ty = self.unit.symbols[symbol].ty;
        let own_name = &self.unit.symbols[symbol].name;
        let kind = element(&self.unit.types, ty)
            .ok_or_else(|| unsupported(format!("where `{own_name}` points cannot be told")))?;
        let name = self.names.fresh(own_name);
        let mut position = Poly::default();
        let mut count = Poly::from(1);
        for &index in &scope.loops {
            let (low, length) = self.nest.span(index).ok_or_else(|| unsupported("a bound is not affine"))?;
            self.nest.assumptions.push(&length - 1);
            position = position * &length + &Poly::from(Var::Index(index)) - &low;
            count = count * &length;
        }
        self.nest.assumptions.push(Poly::from(MOST_ELEMENTS) - &count);
        let base = Box::new(word(&name).typed(ty));
        let index = Box::new(self.nest.spelled(&position, ty));
        let element = Expr::new(ExprKind::Index { base, index }, ty);
        let expanded = Expanded {
            symbol,
            array: self.arrays.len(),
            loops: scope.loops.clone(),
            name: name.clone(),
            element: element.clone(),
        };
        scope.meanings.insert(
            symbol,
            Meaning::Expanded { array: self.arrays.len(), loops: scope.loops.clone(), element },
        );
        self.arrays.push(Array::own(&name));
        self.nest.expanded.push(expanded);
        self.nest.expansions.push(Expansion { name, element: kind, count });
        Ok(())
    }

    /// One whose variables live across loops.
    pub(super) fn declaration(&mut self, stmt: &Stmt, scope: &mut Scope) -> Result<Vec<Tree>, Refusal> {
        let StmtKind::Declaration(declaration) = &stmt.kind else { return Ok(Vec::new()) };
        if !declaration.tags.is_empty() {
            return Err(unsupported("it declares a type"));
        }
        let is_list = |it: &Expr| matches!(it.bare().kind, ExprKind::InitList(_));
        let mut parts = Vec::new();
        for declarator in &declaration.declarators {
            let symbol = declarator.symbol;
            let name = &self.unit.symbols[symbol].name;
            self.hides_nothing(symbol, scope)?;
            if self.is_scratch(declarator) {
                self.declared.insert(symbol, scope.loops.clone());
            } else if !self.is_plain_variable(symbol) || declarator.initializer.iter().any(is_list) {
                return Err(unsupported(format!("it declares `{name}` around an inner loop")));
            } else if self.define_around_loops(symbol, declarator.initializer.as_ref(), scope) {
                continue;
            } else if let Some(value) = &declarator.initializer {
                self.expand(symbol, scope)?;
                self.read(value, scope)?;
                self.variable(symbol, true, scope)?;
                let target = Box::new(Expr::new(ExprKind::Name(symbol), value.ty));
                let set = Expr::new(
                    ExprKind::Assign { op: None, target, value: Box::new(value.clone()) },
                    value.ty,
                );
                parts.push(self.finish_statement(vec![Stmt::new(StmtKind::Expr(set))], scope)?);
            } else if self.region.iter().any(|it| self.is_used_here(it.stmt, symbol)) {
                self.expand(symbol, scope)?;
            }
        }
        Ok(parts)
    }

    fn is_scratch(&self, declarator: &Declarator) -> bool {
        self.is_automatic(declarator.symbol)
            && self.unit.types.is_array(self.unit.symbols[declarator.symbol].ty)
            && declarator.initializer.is_none()
            && !declarator.written.lengths.iter().any(|it| assigns(it) || calls(it))
    }

    /// New code names the indices and sizes around a statement, so no declaration may hide one of them.
    pub(super) fn hides_nothing(&self, symbol: SymbolId, scope: &Scope) -> Result<(), Refusal> {
        let name = &self.unit.symbols[symbol].name;
        let is_namesake = |other: &SymbolId| *other != symbol && self.unit.symbols[*other].name == *name;
        let is_temporary = |it: &SymbolId| {
            self.changing.contains_key(it) && !self.unit.types.is_array(self.unit.symbols[*it].ty)
        };
        let is_outside = &mut |node| named_by(node).iter().any(|it| is_namesake(it) && !is_temporary(it));
        let hides = scope.meanings.keys().any(is_namesake)
            || self.region.iter().any(|it| Node::Stmt(it.stmt).any(is_outside));
        if hides { Err(unsupported(format!("one `{name}` in it hides another"))) } else { Ok(()) }
    }

    /// Notes the value of an integer or a pointer that is set only here, if it can be worked out again.
    pub(super) fn define(&mut self, symbol: SymbolId, value: Option<&Expr>, scope: &mut Scope) -> bool {
        let Some(value) = value else { return false };
        if !self.is_set_once(symbol) {
            return false;
        }
        let meaning = match self.polynomial(value, scope) {
            Some(poly) => Meaning::Value(poly),
            None if self.is_steady_pointer(value, scope) => Meaning::Alias(value.clone()),
            None if [1, -1].iter().any(|sign| self.extremes(value, *sign, scope).is_ok()) => {
                Meaning::Alias(value.clone())
            }
            None => return false,
        };
        scope.meanings.insert(symbol, meaning);
        true
    }

    pub(super) fn define_around_loops(
        &mut self,
        symbol: SymbolId,
        value: Option<&Expr>,
        scope: &mut Scope,
    ) -> bool {
        let is_defined = self.define(symbol, value, scope);
        if is_defined {
            scope.locals.push(Local { symbol, value: value.cloned() });
        }
        is_defined
    }
}
