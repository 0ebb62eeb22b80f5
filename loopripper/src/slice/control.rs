//! Statements: which conditions, loops and jumps stay in a footprint's code.
//!
//! This is the slice's control dependence, by trial: code is sliced without its condition, and again with
//! it if something was lost. It assumes structured code, with no `goto`.

use super::survey::counted;
use super::{Sliced, Slicer};
use crate::code;
use crate::header::Header;
use ctree::{Expr, ExprKind, Loop, LoopKind, Node, Refusal, Stmt, StmtKind, build, syntax};

fn has(code: Node, test: fn(&StmtKind) -> bool) -> bool {
    code.any(&mut |it| matches!(it, Node::Stmt(it) if test(&it.kind)))
}

impl Slicer<'_, '_, '_> {
    /// For code that may be skipped. With `is_doubtful`, on a condition that is left out.
    pub(super) fn within<T>(
        &mut self,
        is_doubtful: bool,
        inside: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let outer = self.context.clone();
        self.context.is_doubtful |= is_doubtful;
        self.context.is_top = false;
        let loops = self.loops.len();
        let done = inside(self);
        self.context = outer;
        self.loops.truncate(loops);
        done
    }

    pub(super) fn node(&mut self, node: Node) -> Sliced {
        let stmts = match node {
            Node::Expr(it) => return self.expr(it),
            Node::Stmt(it) => it.statements(),
        };
        let mut done = Vec::new();
        for stmt in stmts {
            let jumps = self.found.lost_jumps;
            done.extend(self.stmt(stmt)?);
            self.context.is_doubtful |= self.found.lost_jumps > jumps;
            self.context.is_top &= !syntax::jumps(stmt, &StmtKind::Continue);
        }
        Ok(done)
    }

    /// A condition is left out if that costs nothing, or if it reads the data and the branches can do
    /// without it.
    pub(super) fn branch(&mut self, condition: &Expr, arms: [Option<Node>; 2]) -> Sliced {
        let mut done = self.expr(condition)?;
        let attempt = |it: &mut Self, is_doubtful| {
            let mut each = |arm: Option<Node>| {
                it.within(is_doubtful, |it| arm.map_or(Ok(Vec::new()), |arm| it.node(arm)))
            };
            Ok::<_, Refusal>([each(arms[0])?, each(arms[1])?])
        };
        let known = self.usable(condition);
        let before = self.found.clone();
        let without = attempt(self, true);
        let loses_nothing =
            without.is_ok() && self.found.lost == before.lost && self.found.lost_jumps == before.lost_jumps;
        match known.filter(|it| {
            !(loses_nothing && (it.may_fault || self.found.doubtful_touches == before.doubtful_touches))
        }) {
            Some(known) => {
                self.found = before;
                self.rely_on(&known.bent());
                let [then, otherwise] = attempt(self, false)?;
                done.push(build::either(condition.clone(), then, otherwise));
            }
            None => done.extend(without?.into_iter().flat_map(scoped)),
        }
        Ok(done)
    }

    /// What is left of a statement in the slice.
    fn stmt(&mut self, stmt: &Stmt) -> Sliced {
        match &stmt.kind {
            StmtKind::Expr(it) => self.expr(it),
            StmtKind::Declaration(it) => self.declaration(it),
            StmtKind::Block(_) => {
                // Its names end with it, and with them what is known of the accesses.
                let made = self.context.made.clone();
                let done = self.node(Node::Stmt(stmt)).map(scoped);
                self.context.made = made;
                done
            }
            StmtKind::If { condition, then, otherwise } => {
                self.branch(condition, [Some(Node::Stmt(then)), otherwise.as_deref().map(Node::Stmt)])
            }
            StmtKind::Loop(looped) => {
                let jumps = self.found.lost_jumps;
                let returns = has(Node::Stmt(stmt), |it| matches!(it, StmtKind::Return(_)));
                let done = self.within(returns, |it| it.looped(looped));
                self.found.lost_jumps = jumps + usize::from(returns);
                done.map(scoped)
            }
            StmtKind::Switch { selector, body } => {
                let jumps = self.found.lost_jumps;
                let leaves =
                    has(Node::Stmt(body), |it| matches!(it, StmtKind::Continue | StmtKind::Return(_)));
                let done = [self.expr(selector)?, scoped(self.within(true, |it| it.node(Node::Stmt(body)))?)]
                    .concat();
                self.found.lost_jumps = jumps + usize::from(leaves);
                Ok(done)
            }
            StmtKind::Case { body, .. } | StmtKind::Default(body) => self.stmt(body),
            StmtKind::Return(value) => {
                let mut done = self.each(&Vec::from_iter(value))?;
                done.extend(self.jump(StmtKind::Return(None)));
                Ok(done)
            }
            StmtKind::Break | StmtKind::Continue => Ok(self.jump(stmt.kind.clone())),
            _ => Ok(Vec::new()),
        }
    }

    fn declaration(&mut self, declaration: &ctree::Declaration) -> Sliced {
        let mut done = Vec::new();
        for declarator in &declaration.declarators {
            done.extend(self.declare(declarator.symbol));
            if let Some(value) = &declarator.initializer {
                let target = Box::new(Expr::new(ExprKind::Name(declarator.symbol), value.ty));
                let assignment = ExprKind::Assign { op: None, target, value: Box::new(value.clone()) };
                done.extend(self.expr(&Expr::new(assignment, value.ty))?);
            }
        }
        Ok(done)
    }

    fn jump(&mut self, kind: StmtKind) -> Vec<Stmt> {
        self.found.lost_jumps += usize::from(self.context.is_doubtful);
        if self.context.is_doubtful { Vec::new() } else { vec![Stmt::new(kind)] }
    }

    fn looped(&mut self, looped: &Loop) -> Sliced {
        match counted(self.lowering, looped) {
            Some(header) => self.counted_loop(&header, &looped.body),
            None => self.other_loop(looped),
        }
    }

    fn counted_loop(&mut self, header: &Header, body: &Stmt) -> Sliced {
        let unit = &self.lowering.unit;
        let mut done = self.each(&header.bounds())?;
        let is_known = self.enter(header);
        let hidden = &unit.symbols[header.index].name;
        self.context.made.retain(|it| !it.0.contains(hidden));
        let inside = self.within(!is_known, |it| it.node(Node::Stmt(body)))?;
        if is_known && !inside.is_empty() {
            let at = format!("bfca_walk{}", self.loops.len());
            done.push(self.around(header, &at, [build::word(0), header.trips(unit)], inside));
        } else {
            done.extend(inside);
        }
        self.found.known.remove(&header.index);
        Ok(done)
    }

    /// It is run as it is if all that steers it is known, which one pass finds out.
    fn other_loop(&mut self, looped: &Loop) -> Sliced {
        let body = Node::Stmt(&looped.body);
        let mut done = looped.initial.as_ref().map_or(Ok(Vec::new()), |it| self.stmt(it))?;
        let pass = |it: &mut Self| {
            let tested = looped.condition.as_ref().map_or(Ok(Vec::new()), |condition| it.expr(condition))?;
            let inside = scoped(it.within(false, |it| it.node(body))?);
            Ok((
                tested,
                [inside, looped.step.as_ref().map_or(Ok(Vec::new()), |step| it.expr(step))?].concat(),
            ))
        };
        let before = self.found.clone();
        let is_plain = looped.kind != LoopKind::Do
            && !self.context.is_doubtful
            && !syntax::jumps(&looped.body, &StmtKind::Continue);
        let steers = |it: &Self| looped.condition.as_ref().and_then(|condition| it.usable(condition));
        let exact = if is_plain && steers(self).is_some() { self.within(false, pass).ok() } else { None };
        let steering = if self.found.lost_jumps == before.lost_jumps { steers(self) } else { None };
        match exact.zip(steering.zip(looped.condition.clone())) {
            Some(((tested, inside), (known, condition))) => {
                self.rely_on(&known.bent());
                done.push(code::stmt(
                    "as_it_is",
                    &[("tested", tested.into()), ("condition", condition.into()), ("stmts", inside.into())],
                ));
            }
            None => {
                self.found = before;
                let (tested, inside) = self.within(true, pass)?;
                done.extend([tested, inside].concat());
            }
        }
        Ok(done)
    }
}

fn scoped(stmts: Vec<Stmt>) -> Vec<Stmt> {
    if stmts.len() > 1 {
        vec![Stmt::new(StmtKind::Block(stmts))]
    } else {
        stmts
            .into_iter()
            .filter(|it| !matches!(&it.kind, StmtKind::Template(it) if it.name == "define"))
            .collect()
    }
}
