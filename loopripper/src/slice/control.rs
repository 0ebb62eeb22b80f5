//! Statements: which conditions, loops and jumps stay in a footprint's code.

use super::survey::counted;
use super::{Sliced, Slicer};
use crate::code;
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
        (self.context.is_doubtful, self.context.is_top) = (outer.is_doubtful || is_doubtful, false);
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

    /// A condition is left out if that costs nothing, or if it reads the data and the branches can do without it.
    pub(super) fn branch(&mut self, condition: &Expr, arms: [Option<Node>; 2]) -> Sliced {
        let mut done = self.expr(condition)?;
        let attempt = |it: &mut Self, is_doubtful| {
            let mut each = |arm: Option<Node>| {
                it.within(is_doubtful, |it| arm.map_or(Ok(Vec::new()), |arm| it.node(arm)))
            };
            Ok::<_, Refusal>([each(arms[0])?, each(arms[1])?])
        };
        let (known, before) = (self.usable(condition), self.found.clone());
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

    fn stmt(&mut self, stmt: &Stmt) -> Sliced {
        match &stmt.kind {
            StmtKind::Expr(it) => self.expr(it),
            StmtKind::Declaration(it) => {
                let mut done = Vec::new();
                for declarator in &it.declarators {
                    done.extend(self.declare(declarator.symbol));
                    if let Some(value) = &declarator.initializer {
                        let target = Box::new(Expr::new(ExprKind::Name(declarator.symbol), value.ty));
                        done.extend(self.expr(&Expr::new(
                            ExprKind::Assign { op: None, target, value: Box::new(value.clone()) },
                            value.ty,
                        ))?);
                    }
                }
                Ok(done)
            }
            StmtKind::Block(_) => {
                // Its names end with it, and with them what is known of the accesses.
                let (made, done) = (self.context.made.clone(), self.node(Node::Stmt(stmt)).map(scoped));
                self.context.made = made;
                done
            }
            StmtKind::If { condition, then, otherwise } => {
                self.branch(condition, [Some(Node::Stmt(then)), otherwise.as_deref().map(Node::Stmt)])
            }
            StmtKind::Loop(looped) => {
                let (jumps, returns) =
                    (self.found.lost_jumps, has(Node::Stmt(stmt), |it| matches!(it, StmtKind::Return(_))));
                let done = self.within(returns, |it| it.looped(looped));
                self.found.lost_jumps = jumps + usize::from(returns);
                done.map(scoped)
            }
            StmtKind::Switch { selector, body } => {
                let (jumps, leaves) = (
                    self.found.lost_jumps,
                    has(Node::Stmt(body), |it| matches!(it, StmtKind::Continue | StmtKind::Return(_))),
                );
                let done = [self.expr(selector)?, scoped(self.within(true, |it| it.node(Node::Stmt(body)))?)]
                    .concat();
                self.found.lost_jumps = jumps + usize::from(leaves);
                Ok(done)
            }
            StmtKind::Case { body, .. } | StmtKind::Default(body) => self.stmt(body),
            StmtKind::Return(value) => Ok([
                value.as_ref().map_or(Ok(Vec::new()), |it| self.expr(it))?,
                self.jump(StmtKind::Return(None)),
            ]
            .concat()),
            StmtKind::Break | StmtKind::Continue => Ok(self.jump(stmt.kind.clone())),
            _ => Ok(Vec::new()),
        }
    }

    fn jump(&mut self, kind: StmtKind) -> Vec<Stmt> {
        self.found.lost_jumps += usize::from(self.context.is_doubtful);
        if self.context.is_doubtful { Vec::new() } else { vec![Stmt::new(kind)] }
    }

    fn looped(&mut self, looped: &Loop) -> Sliced {
        let (lowering, body) = (self.lowering, Node::Stmt(&looped.body));
        if let Some(header) = counted(lowering, looped) {
            let (mut done, is_known) = (self.each(&header.bounds())?, self.enter(&header));
            let hidden = &lowering.unit.symbols[header.index].name;
            self.context.made.retain(|it| !it.0.contains(hidden));
            let inside = self.within(!is_known, |it| it.node(body))?;
            let (at, ends) =
                (format!("bfca_walk{}", self.loops.len()), [build::word(0), header.trips(&lowering.unit)]);
            done.extend(if is_known && !inside.is_empty() {
                vec![self.around(&header, &at, ends, inside)]
            } else {
                inside
            });
            self.found.known.remove(&header.index);
            return Ok(done);
        }
        // Any other loop is run as it is if all that steers it is known, which one pass finds out.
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
        let exact = (is_plain && steers(self).is_some()).then(|| self.within(false, pass).ok()).flatten();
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
