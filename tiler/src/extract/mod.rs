//! Builds the model of a loop nest, or says why it has none.
//!
//! Loop bounds, and conditions around loops, must be affine. Code without loops is taken whole, with all
//! the accesses that it may make, so it can have any conditions.

mod accesses;
mod arrays;
mod values;

use crate::code::{NEST, word};
use crate::nest::{Access, Expansion, Level, Nest, Statement};
use crate::poly::{Poly, Var};
use crate::tree::{Row, Tree};
use arrays::Array;
use ctree::facts::{Cause, CopyOut, Plan, Role, Subject, Verdict};
use ctree::{
    BinaryOp, Expr, ExprKind, Loop, LoopKind, LoopSite, Names, Node, NodeMut, Stmt, StmtKind, Storage,
    SymbolId, Type, Unit,
};
use looper::memory::Memory;
use looper::syntax::{assigned, chain, named_by, root_variable, walk_exprs};
use std::collections::{BTreeMap, BTreeSet};

const MOST_STATEMENTS: usize = 40;
const DEEPEST: usize = 7;

type Refusal = String;

/// What a variable stands for at some point of the nest.
#[derive(Clone)]
enum Meaning {
    Index(usize),
    /// An integer that is set once.
    Value(Poly),
    /// It lives within one statement.
    Temporary,
    Expanded {
        array: usize,
        loops: Vec<usize>,
        element: Expr,
    },
}

#[derive(Clone, Default)]
struct Scope {
    loops: Vec<usize>,
    domain: Vec<Poly>,
    multiples: Vec<(Poly, i64)>,
    meanings: BTreeMap<SymbolId, Meaning>,
    preamble: Vec<Stmt>,
}

struct Extractor<'a, 'p> {
    memory: &'a Memory<'p>,
    site: LoopSite<'p>,
    unit: &'p Unit,
    names: &'a mut Names,
    nest: Nest,
    arrays: Vec<Array>,
    /// The variables that the nest assigns or declares, with the number of places where it sets each.
    changing: BTreeMap<SymbolId, usize>,
    /// Those of the statement that is being read.
    accesses: Vec<Access>,
    is_conditional: bool,
    /// What the functions that it calls may read.
    read_by_callees: Vec<looper::memory::Region>,
}

pub fn extract<'p>(memory: &Memory<'p>, site: LoopSite<'p>, names: &mut Names) -> Result<Nest, Refusal> {
    let mut changing = BTreeMap::new();
    Node::Stmt(site.stmt).walk(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Declaration(it), .. }) => it
            .declarators
            .iter()
            .for_each(|it| *changing.entry(it.symbol).or_default() += usize::from(it.initializer.is_some())),
        Node::Expr(expr) => assigned(expr)
            .and_then(|it| root_variable(site.unit, it))
            .into_iter()
            .for_each(|it| *changing.entry(it).or_default() += 1),
        Node::Stmt(_) => {}
    });
    let mut extractor = Extractor {
        memory,
        site,
        unit: site.unit,
        names,
        nest: Nest::default(),
        arrays: Vec::new(),
        changing,
        accesses: Vec::new(),
        is_conditional: false,
        read_by_callees: Vec::new(),
    };
    let facts = site.looped.facts.as_ref().ok_or("it has no facts")?;
    if let Some(effect) = facts.obstacles.iter().find(|it| matches!(it.cause, Cause::Effect { .. })) {
        return Err(effect.to_string());
    }
    extractor.nest.original = extractor.looped(site.looped, Scope::default())?;
    extractor.separate_arrays()?;
    Ok(extractor.nest)
}

fn has_loop(stmt: &Stmt) -> bool {
    Node::Stmt(stmt).any(&mut |node| matches!(node, Node::Stmt(Stmt { kind: StmtKind::Loop(_), .. })))
}

fn statements(body: &Stmt) -> &[Stmt] {
    if let StmtKind::Block(stmts) = &body.kind { stmts } else { std::slice::from_ref(body) }
}

fn plan_of(looped: &Loop) -> Result<&Plan, Refusal> {
    let plan = looped
        .facts
        .as_ref()
        .and_then(|facts| facts.plan.as_ref())
        .ok_or("a loop in it is not well-formed")?;
    match () {
        () if !plan.thread_locals.is_empty() => Err("it reads a thread-local variable".to_owned()),
        () if plan.keeps_errno => Err("the program may read the `errno` that it sets".to_owned()),
        () if plan.inductions.iter().any(|it| it.live_out) => {
            Err("an index is used after its loop".to_owned())
        }
        () => Ok(plan),
    }
}

impl<'p> Extractor<'_, 'p> {
    /// Whether each iteration sets the scalar before it reads it, and nothing reads it afterwards.
    fn is_private(&self, looped: &Loop, symbol: SymbolId) -> bool {
        let is_dead = Role::Private { copy_in: false, copy_out: CopyOut::Nothing };
        let is_unconditional = |facts: &&ctree::facts::LoopFacts| {
            facts.verdict != Verdict::Guarded
                || !facts.obstacles.iter().any(|it| matches!(it.cause, Cause::Effect { .. }))
        };
        let plan = looped.facts.as_ref().filter(is_unconditional).and_then(|facts| facts.plan.as_ref());
        self.is_plain_scalar(symbol)
            && plan.is_some_and(|plan| {
                plan.copies
                    .iter()
                    .any(|copy| copy.subject == Subject::Named { symbol } && copy.role == is_dead)
            })
    }

    fn is_plain_scalar(&self, id: SymbolId) -> bool {
        let (symbol, types) = (&self.unit.symbols[id], &self.unit.types);
        matches!(symbol.storage(), Some(Storage::Automatic | Storage::Register))
            && matches!(types.resolve(symbol.ty), Type::Integer { .. } | Type::Float { .. })
            && !types.qualifiers(symbol.ty).volatile
            && !self.memory.is_addressed(self.memory.object(self.site.unit_index, id))
    }

    fn looped(&mut self, looped: &'p Loop, mut scope: Scope) -> Result<Tree, Refusal> {
        plan_of(looped)?;
        let (index, row) = self.header(looped, &mut scope)?;
        let privates: Vec<SymbolId> =
            self.changing.keys().copied().filter(|it| *it != index && self.is_private(looped, *it)).collect();
        let body = if has_loop(&looped.body) {
            for symbol in privates
                .into_iter()
                .filter(|symbol| self.is_used_here(&looped.body, *symbol))
                .collect::<Vec<_>>()
            {
                self.expand(symbol, &mut scope)?;
            }
            self.sequence(statements(&looped.body), scope.clone())?
        } else if privates.is_empty()
            && !statements(&looped.body).iter().any(|it| matches!(it.kind, StmtKind::Declaration(_)))
        {
            self.sequence(statements(&looped.body), scope.clone())?
        } else {
            let mut inner = scope.clone();
            for symbol in privates {
                inner.meanings.insert(symbol, Meaning::Temporary);
                let declared = ctree::print::declaration(
                    &self.unit.types,
                    self.unit.symbols[symbol].ty,
                    &self.unit.symbols[symbol].name,
                );
                inner.preamble.push(NEST.stmt("declare", &[("declarator", declared.into())]));
            }
            self.statement(statements(&looped.body), inner)?
        };
        let rows = body.statements().into_iter().map(|statement| (statement, row.clone())).collect();
        Ok(Tree::looped(Row::new(rows), body))
    }

    /// Whether the body uses the variable other than within inner loops to which it is private, or that it counts.
    fn is_used_here(&self, body: &Stmt, symbol: SymbolId) -> bool {
        let mut is_used = false;
        Node::Stmt(body).walk_while(&mut |node| {
            is_used |= named_by(node).contains(&symbol);
            let Node::Stmt(Stmt { kind: StmtKind::Loop(inner), .. }) = node else { return true };
            !self.is_private(inner, symbol)
                && inner.step.as_ref().and_then(assigned).and_then(Expr::as_name) != Some(symbol)
        });
        is_used
    }

    fn expand(&mut self, symbol: SymbolId, scope: &mut Scope) -> Result<(), Refusal> {
        let (ty, name) = (self.unit.symbols[symbol].ty, self.names.fresh(&self.unit.symbols[symbol].name));
        let (mut position, mut count) = (Poly::default(), Poly::from(1));
        for &index in &scope.loops {
            let (low, length) = self.nest.span(index).ok_or("a bound is not affine")?;
            self.nest.assumptions.push(length.clone() - 1.into());
            (position, count) = (position * length.clone() + Var::Index(index).into() - low, count * length);
        }
        self.nest.assumptions.push(Poly::from(1 << 27) - count.clone());
        let index = |level: usize| Expr::new(ExprKind::Name(self.nest.levels[level].index), ty);
        let position = crate::code::poly(&position, ty, &|var| match var {
            Var::Index(level) => index(level),
            Var::Size(size) => self.nest.sizes[size].clone(),
        });
        let element =
            Expr::new(ExprKind::Index { base: Box::new(word(&name, ty)), index: Box::new(position) }, ty);
        scope.meanings.insert(
            symbol,
            Meaning::Expanded { array: self.arrays.len(), loops: scope.loops.clone(), element },
        );
        self.arrays.push(Array::own(&name));
        self.nest.expansions.push(Expansion { name, ty, count });
        Ok(())
    }

    /// Adds the loop to the scope. Returns its index, and what rises from one iteration to the next.
    fn header(&mut self, looped: &'p Loop, scope: &mut Scope) -> Result<(SymbolId, Poly), Refusal> {
        let refusal = || "a loop in it does not count with one index and a constant step".to_owned();
        let (index, first) =
            match looped.initial.as_ref().filter(|_| looped.kind == LoopKind::For).map(|it| &it.kind) {
                Some(StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. })) => {
                    target.as_name().zip(Some(&**value))
                }
                Some(StmtKind::Declaration(it)) if it.declarators.len() == 1 => {
                    Some(it.declarators[0].symbol).zip(it.declarators[0].initializer.as_ref())
                }
                _ => None,
            }
            .ok_or_else(refusal)?;
        let step = looped
            .step
            .as_ref()
            .map(Expr::without_parens)
            .filter(|it| assigned(it).and_then(Expr::as_name) == Some(index));
        let mut is_assigned = false;
        walk_exprs(Node::Stmt(&looped.body), &mut |it| {
            is_assigned |= assigned(it).and_then(Expr::as_name) == Some(index)
        });
        let ty = self.unit.symbols[index].ty;
        self.hides_nothing(index, scope)?;
        let (&Type::Integer { bytes: 4..=8, signed, .. }, true) =
            (self.unit.types.resolve(ty), self.is_plain_scalar(index) && !is_assigned)
        else {
            return Err(refusal());
        };
        let first = self.affine(first, scope)?;
        let (number, own) = (self.nest.levels.len(), Poly::from(Var::Index(self.nest.levels.len())));
        scope.meanings.insert(index, Meaning::Index(number));
        self.nest.levels.push(Level { index, low: first.clone(), high: first.clone() });
        let amount = match &step.ok_or_else(refusal)?.kind {
            ExprKind::Unary(op, _) => op.step().map(|it| it as i64),
            ExprKind::Assign { op: Some(BinaryOp::Add), value, .. } => {
                self.affine(value, scope)?.as_constant()
            }
            ExprKind::Assign { op: Some(BinaryOp::Sub), value, .. } => {
                self.affine(value, scope)?.as_constant().map(|it| -it)
            }
            ExprKind::Assign { op: None, value, .. } => {
                (self.affine(value, scope)? - own.clone()).as_constant()
            }
            _ => None,
        };
        let amount = amount.filter(|it| (1..=1024).contains(&it.abs())).ok_or_else(refusal)?;
        let direction = Poly::from(amount.signum());
        let limits = self.conditions(looped.condition.as_ref().ok_or_else(refusal)?, scope)?;
        (limits.iter().all(|limit| limit.coefficient(number) == -amount.signum())
            && scope.loops.len() < DEEPEST)
            .then_some(())
            .ok_or_else(refusal)?;
        let last = limits[0].split(number).1 * direction.clone();
        let level = &mut self.nest.levels[number];
        *(if amount > 0 { &mut level.high } else { &mut level.low }) = last.clone();
        // Again, now that what it assumes can be worked out for the index's whole range.
        self.conditions(looped.condition.as_ref().ok_or_else(refusal)?, scope)?;
        if !signed && amount < 0 {
            self.assume(last + amount.into())?;
        }
        scope.loops.push(number);
        scope.domain.extend(limits.into_iter().chain([(own.clone() - first.clone()) * direction.clone()]));
        scope.multiples.extend((amount.abs() > 1).then(|| (own.clone() - first, amount.abs())));
        Ok((index, own * direction))
    }

    /// Polynomials that are all at least 0 exactly if the condition holds.
    fn conditions(&mut self, condition: &'p Expr, scope: &Scope) -> Result<Vec<Poly>, Refusal> {
        let mut all = Vec::new();
        for part in chain(condition, BinaryOp::And) {
            let ExprKind::Binary(op, left, right) = &part.bare().kind else {
                return Err(self.not_affine(part));
            };
            let excess = self.affine(left, scope)? - self.affine(right, scope)?;
            all.extend(match op {
                BinaryOp::Lt => vec![-excess - 1.into()],
                BinaryOp::Le => vec![-excess],
                BinaryOp::Gt => vec![excess - 1.into()],
                BinaryOp::Ge => vec![excess],
                BinaryOp::Eq => vec![excess.clone(), -excess],
                _ => return Err(self.not_affine(part)),
            });
        }
        Ok(all)
    }

    fn sequence(&mut self, stmts: &'p [Stmt], mut scope: Scope) -> Result<Tree, Refusal> {
        let mut parts = Vec::new();
        for stmt in stmts {
            match &stmt.kind {
                StmtKind::Empty => {}
                StmtKind::Loop(looped) => parts.push(self.looped(looped, scope.clone())?),
                StmtKind::Block(inner) => parts.push(self.sequence(inner, scope.clone())?),
                StmtKind::Declaration(_) => parts.extend(self.declaration(stmt, &mut scope)?),
                StmtKind::If { condition, then, otherwise } if has_loop(stmt) => {
                    let (conditions, mut inner) = (self.conditions(condition, &scope)?, scope.clone());
                    inner.domain.extend(conditions.iter().cloned());
                    parts.push(self.sequence(statements(then), inner)?);
                    if let Some(otherwise) = otherwise {
                        let ([only], mut inner) = (&conditions[..], scope.clone()) else {
                            return Err(self.not_affine(condition));
                        };
                        inner.domain.push(-only.clone() - 1.into());
                        parts.push(self.sequence(statements(otherwise), inner)?);
                    }
                }
                _ => parts.push(self.statement(std::slice::from_ref(stmt), scope.clone())?),
            }
        }
        Ok(Tree::sequence(parts))
    }

    /// One whose variables live across loops.
    fn declaration(&mut self, stmt: &'p Stmt, scope: &mut Scope) -> Result<Vec<Tree>, Refusal> {
        let StmtKind::Declaration(declaration) = &stmt.kind else { return Ok(Vec::new()) };
        let mut parts = Vec::new();
        for declarator in &declaration.declarators {
            let (symbol, name) = (declarator.symbol, &self.unit.symbols[declarator.symbol].name);
            self.hides_nothing(symbol, scope)?;
            if !self.is_plain_scalar(symbol) || !declaration.tags.is_empty() {
                return Err(format!("`{name}` is declared around an inner loop, and is not a plain number"));
            }
            if self.define(symbol, declarator.initializer.as_ref(), scope) {
                let alone =
                    ctree::Declaration { declarators: vec![declarator.clone()], ..declaration.clone() };
                scope.preamble.push(Stmt::new(StmtKind::Declaration(alone)));
            } else if self.is_used_here(self.site.stmt, symbol) || declarator.initializer.is_some() {
                self.expand(symbol, scope)?;
                if let Some(value) = &declarator.initializer {
                    self.read(value, scope)?;
                    self.variable(symbol, true, scope)?;
                    let (target, ty) = (Box::new(Expr::new(ExprKind::Name(symbol), value.ty)), value.ty);
                    let set =
                        Expr::new(ExprKind::Assign { op: None, target, value: Box::new(value.clone()) }, ty);
                    parts.push(self.finish_statement(vec![Stmt::new(StmtKind::Expr(set))], scope)?);
                }
            }
        }
        Ok(parts)
    }

    /// New code names the indices and sizes around a statement, so no declaration may hide one of them.
    fn hides_nothing(&self, symbol: SymbolId, scope: &Scope) -> Result<(), Refusal> {
        let name = &self.unit.symbols[symbol].name;
        let is_namesake = |other: &SymbolId| *other != symbol && self.unit.symbols[*other].name == *name;
        let is_outside =
            &mut |node| named_by(node).iter().any(|it| is_namesake(it) && !self.changing.contains_key(it));
        let hides = scope.meanings.keys().any(is_namesake) || Node::Stmt(self.site.stmt).any(is_outside);
        if hides { Err(format!("one `{name}` in it hides another")) } else { Ok(()) }
    }

    /// Notes the value of an integer that is set only here.
    fn define(&mut self, symbol: SymbolId, value: Option<&'p Expr>, scope: &mut Scope) -> bool {
        let is_set_once = self.changing.get(&symbol) == Some(&1) && self.is_plain_scalar(symbol);
        let known = value.filter(|_| is_set_once).and_then(|value| self.polynomial(value, scope));
        known.map(|poly| scope.meanings.insert(symbol, Meaning::Value(poly))).is_some()
    }

    fn statement(&mut self, stmts: &'p [Stmt], mut scope: Scope) -> Result<Tree, Refusal> {
        let outer = scope.clone();
        stmts.iter().try_for_each(|stmt| self.scan(stmt, &mut scope))?;
        self.finish_statement(stmts.to_vec(), &outer)
    }

    fn finish_statement(&mut self, mut code: Vec<Stmt>, scope: &Scope) -> Result<Tree, Refusal> {
        for stmt in &mut code {
            NodeMut::Stmt(stmt).walk(&mut |node| {
                if let NodeMut::Expr(expr) = node
                    && let ExprKind::Name(symbol) = expr.kind
                    && let Some(Meaning::Expanded { element, .. }) = scope.meanings.get(&symbol)
                {
                    expr.replace_with(|_| element.kind.clone());
                }
            });
        }
        let Scope { loops, domain, multiples, preamble: offered, .. } = scope.clone();
        let mut preamble: Vec<Stmt> = Vec::new();
        for stmt in offered.into_iter().rev() {
            let is_used = |symbol| {
                code.iter()
                    .chain(&preamble)
                    .any(|it| Node::Stmt(it).any(&mut |node| named_by(node).contains(&symbol)))
            };
            if !matches!(&stmt.kind, StmtKind::Declaration(it) if !is_used(it.declarators[0].symbol)) {
                preamble.insert(0, stmt);
            }
        }
        let mut accesses = std::mem::take(&mut self.accesses);
        let mut seen = BTreeSet::new();
        accesses.retain(|it| seen.insert((it.array, it.subscripts.clone(), it.is_write)));
        self.nest.statements.push(Statement { loops, domain, multiples, preamble, code, accesses });
        let number = self.nest.statements.len() - 1;
        (number < MOST_STATEMENTS)
            .then_some(Tree::Leaf(number))
            .ok_or(format!("it has more than {MOST_STATEMENTS} statements"))
    }
}
