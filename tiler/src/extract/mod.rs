//! Builds the polyhedral model of a loop nest, or says why it has none.
//!
//! Loop bounds, and conditions around loops, must be affine. Code without loops is taken whole, with all
//! the accesses that it may make, so it can have any conditions.

mod accesses;
mod arrays;
mod bounds;
mod constants;
mod delinearize;
mod places;
mod values;
mod variables;

pub use bounds::extreme;
pub use constants::Constants;

use crate::indices::Poly;
use crate::nest::{Access, Local, Nest, Statement};
use crate::tree::{Row, Tree};
use crate::unsupported;
use analysis::memory::Memory;
use arrays::Array;
use ctree::Refusal;
use ctree::facts::Cause;
use ctree::syntax::{assigned, named_by, root_variable};
use ctree::{Expr, ExprKind, Loop, LoopSite, Names, Node, Stmt, StmtKind, SymbolId, Unit};
use std::collections::{BTreeMap, BTreeSet};

const MOST_STATEMENTS: usize = 40;
const DEEPEST: usize = 7;

/// What a variable stands for at some point of the nest.
#[derive(Clone)]
enum Meaning {
    Index(usize),
    /// An integer that is set once.
    Value(Poly),
    /// A pointer, a minimum or a maximum that is set once, to a value that nothing in the nest changes.
    Alias(Expr),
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
    multiples: Vec<(Poly, i128)>,
    meanings: BTreeMap<SymbolId, Meaning>,
    locals: Vec<Local>,
    /// Those whose only assignment is still to come.
    undefined: BTreeSet<SymbolId>,
    /// Whether this is a whole innermost body with a `continue`.
    may_skip: bool,
}

struct Extractor<'a, 'p> {
    memory: &'a Memory<'p>,
    /// The first of the neighbouring nests.
    site: LoopSite<'p>,
    region: &'a [LoopSite<'p>],
    unit: &'p Unit,
    names: &'a mut Names,
    constants: Constants,
    nest: Nest,
    arrays: Vec<Array>,
    /// The variables that the nest assigns or declares, with the number of places where it sets each.
    changing: BTreeMap<SymbolId, usize>,
    /// Those of the statement that is being read.
    accesses: Vec<Access>,
    is_conditional: bool,
    /// What the functions that it calls may read, and its tables of rows.
    unchanging: Vec<analysis::memory::Region>,
    /// The arrays that it declares, with the loops around each.
    declared: BTreeMap<SymbolId, Vec<usize>>,
}

/// `region` is one nest, or several that follow each other.
pub fn extract<'p>(
    memory: &Memory<'p>,
    region: &[LoopSite<'p>],
    names: &mut Names,
    constants: Constants,
) -> Result<Nest, Refusal> {
    let site = *region.first().ok_or_else(|| unsupported("it has no loop"))?;
    let mut extractor = Extractor {
        memory,
        site,
        region,
        unit: site.unit,
        names,
        constants,
        nest: Nest::default(),
        arrays: Vec::new(),
        changing: changing_variables(region),
        accesses: Vec::new(),
        is_conditional: false,
        unchanging: Vec::new(),
        declared: BTreeMap::new(),
    };
    let mut parts = Vec::new();
    for site in region {
        let facts = site.looped.facts.as_ref().ok_or_else(|| unsupported("it has no facts"))?;
        if let Some(effect) = facts.obstacles.iter().find(|it| matches!(it.cause, Cause::Effect { .. })) {
            let place = effect.witnesses.first().map(|witness| witness.place.clone());
            return Err(Refusal { place, ..ctree::Hindrance::Dependence.because(effect.to_string()) });
        }
        parts.push(extractor.looped(site.looped, Scope::default())?);
    }
    extractor.nest.original = Tree::sequence(parts);
    extractor.separate_arrays()?;
    extractor.freeze_declared_lengths();
    Ok(extractor.nest)
}

/// The variables that the nests assign or declare, with the number of places where they set each.
fn changing_variables(region: &[LoopSite]) -> BTreeMap<SymbolId, usize> {
    let mut changing = BTreeMap::new();
    for site in region {
        Node::Stmt(site.stmt).walk(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
                for declarator in &declaration.declarators {
                    *changing.entry(declarator.symbol).or_default() +=
                        usize::from(declarator.initializer.is_some());
                }
            }
            Node::Expr(expr) => {
                if let Some(variable) = assigned(expr).and_then(|it| root_variable(site.unit, it)) {
                    *changing.entry(variable).or_default() += 1;
                }
            }
            Node::Stmt(_) => {}
        });
    }
    changing
}

fn has_loop(stmt: &Stmt) -> bool {
    Node::Stmt(stmt).any(&mut |node| matches!(node, Node::Stmt(Stmt { kind: StmtKind::Loop(_), .. })))
}

/// The variable and the value of `name = value;`.
fn assignment(stmt: &Stmt) -> Option<(SymbolId, &Expr)> {
    let StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) = &stmt.kind else {
        return None;
    };
    Some((target.as_name()?, value))
}

fn statements(body: &Stmt) -> &[Stmt] {
    if let StmtKind::Block(stmts) = &body.kind { stmts } else { std::slice::from_ref(body) }
}

/// Refuses a loop whose plan needs something that a new order cannot give.
fn check_plan(looped: &Loop) -> Result<(), Refusal> {
    let plan = looped
        .facts
        .as_ref()
        .and_then(|facts| facts.plan.as_ref())
        .ok_or_else(|| unsupported("a loop in it is not well-formed"))?;
    if !plan.thread_locals.is_empty() {
        return Err(unsupported("it reads a thread-local variable"));
    }
    if plan.keeps_errno {
        return Err(unsupported("the program may read the `errno` that it sets"));
    }
    if plan.inductions.iter().any(|it| it.live_out) {
        return Err(unsupported("an index is used after its loop"));
    }
    Ok(())
}

impl Extractor<'_, '_> {
    fn looped(&mut self, looped: &Loop, mut scope: Scope) -> Result<Tree, Refusal> {
        check_plan(looped)?;
        let (index, row) = self.header(looped, &mut scope)?;
        let privates: Vec<SymbolId> =
            self.changing.keys().copied().filter(|it| *it != index && self.is_private(looped, *it)).collect();
        let stmts = statements(&looped.body);
        let skips = Node::Stmt(&looped.body)
            .any(&mut |node| matches!(node, Node::Stmt(Stmt { kind: StmtKind::Continue, .. })));
        let body = if has_loop(&looped.body) {
            for symbol in privates {
                if !self.is_used_here(&looped.body, symbol) {
                    continue;
                }
                let is_set_here = stmts.iter().filter_map(assignment).any(|(target, _)| target == symbol);
                if is_set_here && self.is_set_once(symbol) {
                    scope.undefined.insert(symbol);
                } else {
                    self.expand(symbol, &mut scope)?;
                }
            }
            match stmts {
                [Stmt { kind: StmtKind::If { condition, then, otherwise: None }, .. }, rest @ ..]
                    if matches!(statements(then), [Stmt { kind: StmtKind::Continue, .. }]) =>
                {
                    Tree::sequence(self.under(condition, false, rest, &scope)?)
                }
                _ => self.sequence(stmts, scope)?,
            }
        } else if privates.is_empty()
            && !skips
            && !stmts.iter().any(|it| matches!(it.kind, StmtKind::Declaration(_)))
        {
            self.sequence(stmts, scope)?
        } else {
            for symbol in privates {
                scope.meanings.insert(symbol, Meaning::Temporary);
                scope.locals.push(Local { symbol, value: None });
            }
            scope.may_skip = skips;
            self.statement(stmts, scope)?
        };
        let rows = body.statements().into_iter().map(|statement| (statement, row.clone())).collect();
        Ok(Tree::looped(Row::new(rows), body))
    }

    fn sequence(&mut self, stmts: &[Stmt], mut scope: Scope) -> Result<Tree, Refusal> {
        let mut parts = Vec::new();
        for stmt in stmts {
            if let Some((symbol, value)) = assignment(stmt)
                && scope.undefined.remove(&symbol)
            {
                if self.define_around_loops(symbol, Some(value), &mut scope) {
                    continue;
                }
                self.expand(symbol, &mut scope)?;
            }
            match &stmt.kind {
                StmtKind::Empty => {}
                StmtKind::Loop(looped) => parts.push(self.looped(looped, scope.clone())?),
                StmtKind::Block(inner) => parts.push(self.sequence(inner, scope.clone())?),
                StmtKind::Declaration(_) => parts.extend(self.declaration(stmt, &mut scope)?),
                StmtKind::If { condition, then, otherwise } if has_loop(stmt) => {
                    parts.extend(self.under(condition, true, statements(then), &scope)?);
                    if let Some(otherwise) = otherwise {
                        parts.extend(self.under(condition, false, statements(otherwise), &scope)?);
                    }
                }
                _ => parts.push(self.statement(std::slice::from_ref(stmt), scope.clone())?),
            }
        }
        Ok(Tree::sequence(parts))
    }

    /// The statements, once for each case in which the condition holds or else fails.
    fn under(
        &mut self,
        condition: &Expr,
        holds: bool,
        stmts: &[Stmt],
        scope: &Scope,
    ) -> Result<Vec<Tree>, Refusal> {
        let mut parts = Vec::new();
        let cases = self.cases(condition, holds, scope)?;
        let mut declared = stmts.iter().flat_map(|it| ctree::syntax::declared_in(Node::Stmt(it)));
        if cases.len() > 1 && declared.any(|it| self.unit.types.is_array(self.unit.symbols[it].ty)) {
            return Err(unsupported("it declares an array under a test for inequality"));
        }
        for bounds in cases {
            let mut inner = scope.clone();
            inner.domain.extend(bounds);
            parts.push(self.sequence(stmts, inner)?);
        }
        Ok(parts)
    }

    fn statement(&mut self, stmts: &[Stmt], mut scope: Scope) -> Result<Tree, Refusal> {
        let outer = scope.clone();
        self.is_conditional = outer.may_skip;
        for stmt in stmts {
            self.scan(stmt, &mut scope)?;
        }
        self.is_conditional = false;
        let once = || vec![ctree::build::once(stmts.to_vec())];
        self.finish_statement(if outer.may_skip { once() } else { stmts.to_vec() }, &outer)
    }

    fn finish_statement(&mut self, code: Vec<Stmt>, scope: &Scope) -> Result<Tree, Refusal> {
        let Scope { loops, domain, multiples, locals, meanings, .. } = scope.clone();
        let mut accesses = std::mem::take(&mut self.accesses);
        let is_around =
            |symbol: &SymbolId| meanings.get(symbol).is_some_and(|it| !matches!(it, Meaning::Temporary));
        let is_own = |symbol: &SymbolId| {
            self.changing.contains_key(symbol)
                && !is_around(symbol)
                && !self.unit.types.is_array(self.unit.symbols[*symbol].ty)
        };
        let mut seen = BTreeSet::new();
        accesses.retain_mut(|it| {
            it.lvalue.take_if(|lvalue| Node::Expr(lvalue).any(&mut |node| named_by(node).iter().any(is_own)));
            let text = it.lvalue.as_ref().map(|it| ctree::print::expr(self.unit, it));
            seen.insert((it.array, it.subscripts.clone(), it.is_write, it.is_certain, text))
        });
        let mut statement = Statement { loops, domain, multiples, locals, code, accesses, remainder: None };
        for (symbol, meaning) in &meanings {
            if let Meaning::Expanded { element, .. } = meaning {
                statement.substitute(*symbol, element);
            }
        }
        let number = self.nest.statements.len();
        self.nest.statements.push(statement);
        if number >= MOST_STATEMENTS {
            return Err(unsupported(format!("it has more than {MOST_STATEMENTS} statements")));
        }
        Ok(Tree::Leaf(number))
    }
}
