//! Liveness of automatic variables after a loop, found on demand by a search of the function's control-flow
//! graph.
//!
//! Naming a variable is a use, unless it is the target of a plain assignment that is sure to run. Uses
//! through pointers are not seen, so the caller must rule those out.

use ctree::syntax::{chain, is_unevaluated, is_unmodelled, named_by};
use ctree::{
    BinaryOp, Declarator, Expr, ExprKind, Function, Loop, LoopId, LoopKind, Node, Stmt, StmtKind, SymbolId,
    Unit,
};
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::OnceLock;

#[derive(Default)]
struct Point {
    uses: Vec<SymbolId>,
    /// Defined after the uses.
    defines: Option<SymbolId>,
    next: Vec<usize>,
}

const FEW_USES: usize = 32;

struct Backwards {
    /// The points that use each variable.
    users: HashMap<SymbolId, Vec<usize>>,
    /// The points that lead to each point.
    predecessors: Vec<Vec<usize>>,
}

/// A function's control flow, built from its end to its start.
pub struct Liveness<'p> {
    unit: &'p Unit,
    points: Vec<Point>,
    backwards: OnceLock<Backwards>,
    labels: HashMap<&'p str, usize>,
    /// The point after each loop, and the points of its body.
    loops: HashMap<LoopId, (usize, Range<usize>)>,
    /// Control may move in ways that the graph does not show.
    is_irregular: bool,
}

#[derive(Clone, Copy)]
struct Jumps {
    breaks: usize,
    continues: usize,
    switch: usize,
}

const RETURN: usize = 0;

impl<'p> Liveness<'p> {
    pub fn of(unit: &'p Unit, function: &'p Function) -> Liveness<'p> {
        let mut graph = Liveness {
            unit,
            points: vec![Point::default()],
            backwards: OnceLock::new(),
            labels: HashMap::new(),
            loops: HashMap::new(),
            is_irregular: false,
        };
        graph.stmt(&function.body, RETURN, Jumps { breaks: RETURN, continues: RETURN, switch: RETURN });
        graph
    }

    /// `is_scratch` says that the loop's own body reads only what it has just written.
    pub fn is_used_after(&self, looped: LoopId, variable: SymbolId, is_scratch: bool) -> bool {
        if self.is_irregular {
            return true;
        }
        let Some((start, body)) = self.loops.get(&looped) else { return true };
        let Backwards { users, predecessors } = self.backwards.get_or_init(|| self.turned_around());
        let users = users.get(&variable).map_or(&[][..], Vec::as_slice);
        let counts = |at: &usize| !(is_scratch && body.contains(at));
        let passes = |at: &usize| self.points[*at].defines != Some(variable);
        // A search that finds nothing must stay short: it ends at a definition, or starts from few uses.
        if users.len() <= FEW_USES {
            let uses = users.iter().copied().filter(counts).collect();
            search(uses, |at| at == *start, |at| predecessors[at].iter().copied().filter(passes))
        } else {
            let is_use = |at: usize| self.points[at].uses.contains(&variable) && counts(&at);
            let successors = |at: usize| if passes(&at) { &self.points[at].next[..] } else { &[] };
            search(vec![*start], is_use, |at| successors(at).iter().copied())
        }
    }

    fn turned_around(&self) -> Backwards {
        let mut users: HashMap<SymbolId, Vec<usize>> = HashMap::new();
        let mut predecessors = vec![Vec::new(); self.points.len()];
        for (at, point) in self.points.iter().enumerate() {
            for variable in &point.uses {
                users.entry(*variable).or_default().push(at);
            }
            for next in &point.next {
                predecessors[*next].push(at);
            }
        }
        Backwards { users, predecessors }
    }

    fn point(&mut self, next: Vec<usize>) -> usize {
        self.points.push(Point { next, ..Point::default() });
        self.points.len() - 1
    }

    fn label(&mut self, name: &'p str) -> usize {
        let fresh = self.point(Vec::new());
        *self.labels.entry(name).or_insert(fresh)
    }

    fn uses(&mut self, node: Node<'p>, defines: Option<SymbolId>, next: Vec<usize>) -> usize {
        let mut uses = Vec::new();
        let mut inner_jumps = false;
        node.walk_while(&mut |part| {
            uses.extend(named_by(part));
            inner_jumps |= is_unmodelled(part) && matches!(part, Node::Stmt(_));
            inner_jumps |= matches!(
                part,
                Node::Stmt(Stmt {
                    kind: StmtKind::Goto(_) | StmtKind::Break | StmtKind::Continue | StmtKind::Label { .. },
                    ..
                })
            );
            !matches!(part, Node::Expr(expr) if is_unevaluated(expr))
        });
        let returns_twice = |symbol: &SymbolId| {
            ["setjmp", "getcontext", "vfork"].iter().any(|it| self.unit.symbols[*symbol].name.ends_with(it))
        };
        self.is_irregular |= inner_jumps || uses.iter().any(returns_twice);
        self.points.push(Point { uses, defines, next });
        self.points.len() - 1
    }

    fn expr(&mut self, expr: &'p Expr, next: Vec<usize>) -> usize {
        let end = self.point(next);
        chain(expr, BinaryOp::Comma).into_iter().rev().fold(end, |next, part| self.assignment(part, next))
    }

    fn assignment(&mut self, expr: &'p Expr, next: usize) -> usize {
        match &expr.bare().kind {
            ExprKind::Assign { op: None, target, value } if target.as_name().is_some() => {
                self.points.push(Point { uses: Vec::new(), defines: target.as_name(), next: vec![next] });
                self.assignment(value, self.points.len() - 1)
            }
            _ => self.uses(Node::Expr(expr), None, vec![next]),
        }
    }

    fn declarator(&mut self, declarator: &'p Declarator, next: usize) -> usize {
        let symbol = &self.unit.symbols[declarator.symbol];
        let types = &self.unit.types;
        // `typeof` can hide the expression of a variable length.
        let hides_length = types.is_array(symbol.ty)
            && types.size_of(symbol.ty).is_none()
            && declarator.written.lengths.is_empty();
        self.is_irregular |= hides_length || symbol.has_attribute("cleanup");
        let is_automatic =
            matches!(symbol.storage(), Some(ctree::Storage::Automatic | ctree::Storage::Register));
        self.points.push(Point {
            uses: Vec::new(),
            defines: is_automatic.then_some(declarator.symbol),
            next: vec![next],
        });
        let parts = declarator.written.lengths.iter().chain(&declarator.initializer);
        parts.fold(self.points.len() - 1, |next, part| self.uses(Node::Expr(part), None, vec![next]))
    }

    fn loop_stmt(&mut self, looped: &'p Loop, next: usize, jumps: Jumps) -> usize {
        let test = self.point(Vec::new());
        let step = looped.step.as_ref().map_or(test, |step| self.expr(step, vec![test]));
        let first_point = self.points.len();
        let body = self.stmt(&looped.body, step, Jumps { breaks: next, continues: step, ..jumps });
        self.loops.insert(looped.id, (next, first_point..self.points.len()));
        let condition =
            looped.condition.as_ref().map_or(body, |condition| self.expr(condition, vec![body, next]));
        self.points[test].next.push(condition);
        let first = if looped.kind == LoopKind::Do { body } else { test };
        looped.initial.as_ref().map_or(first, |initial| self.stmt(initial, first, jumps))
    }

    /// Adds the points of a statement that `next` follows, and returns where it starts.
    fn stmt(&mut self, stmt: &'p Stmt, next: usize, jumps: Jumps) -> usize {
        match &stmt.kind {
            StmtKind::Empty | StmtKind::Function(_) | StmtKind::Pragma { body: None, .. } => next,
            StmtKind::Expr(expr) => self.expr(expr, vec![next]),
            StmtKind::Declaration(declaration) => declaration
                .declarators
                .iter()
                .rev()
                .fold(next, |next, declarator| self.declarator(declarator, next)),
            StmtKind::Block(stmts) => {
                stmts.iter().rev().fold(next, |next, stmt| self.stmt(stmt, next, jumps))
            }
            StmtKind::If { condition, then, otherwise } => {
                let branches = vec![
                    self.stmt(then, next, jumps),
                    otherwise.as_ref().map_or(next, |it| self.stmt(it, next, jumps)),
                ];
                self.expr(condition, branches)
            }
            StmtKind::Loop(looped) => self.loop_stmt(looped, next, jumps),
            StmtKind::Switch { selector, body } => {
                let switch = self.point(vec![next]);
                self.stmt(body, next, Jumps { breaks: next, switch, ..jumps });
                self.expr(selector, vec![switch])
            }
            StmtKind::Case { body, .. } | StmtKind::Default(body) => {
                let start = self.stmt(body, next, jumps);
                self.points[jumps.switch].next.push(start);
                start
            }
            StmtKind::Label { name, body } => {
                let label = self.label(name);
                let start = self.stmt(body, next, jumps);
                self.points[label].next.push(start);
                start
            }
            StmtKind::Goto(name) => self.label(name),
            StmtKind::Break => jumps.breaks,
            StmtKind::Continue => jumps.continues,
            StmtKind::Return(_) => self.uses(Node::Stmt(stmt), None, Vec::new()),
            StmtKind::Pragma { body: Some(body), .. } => self.stmt(body, next, jumps),
            StmtKind::Claim(claim) => self.stmt(&claim.body, next, jumps),
            StmtKind::Template(_) | StmtKind::Opaque(_) => self.uses(Node::Stmt(stmt), None, vec![next]),
        }
    }
}

/// Whether a goal can be reached from one of the `pending` points.
fn search<I: Iterator<Item = usize>>(
    mut pending: Vec<usize>,
    is_goal: impl Fn(usize) -> bool,
    neighbours: impl Fn(usize) -> I,
) -> bool {
    let mut seen = HashSet::new();
    while let Some(at) = pending.pop() {
        if is_goal(at) {
            return true;
        }
        if seen.insert(at) {
            pending.extend(neighbours(at));
        }
    }
    false
}
