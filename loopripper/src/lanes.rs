//! Lays out a body with inner loops so that neighbouring iterations move through those loops together.
//!
//! A loop whose bounds are the same for all of them stays outside, and each statement runs once for each
//! lane. On a CPU the lanes become vectors. On a GPU each work-item has one lane, and what all the lanes
//! read in an innermost loop goes through local memory.

use crate::code::{self, TEMPLATES};
use crate::grid::{is_arithmetic, strides};
use crate::header::Header;
use crate::lower::{Lowering, Space};
use crate::slice::Survey;
use ctree::syntax::{self, any_expr, same};
use ctree::{Expr, ExprKind, Fill, Node, NodeMut, Stmt, StmtKind, SymbolId, build, print};
use std::collections::BTreeSet;

/// Where they walk along rows, enough to stream from memory. Elsewhere, enough to fill the pipelines.
const ALONG_ROWS: u32 = 1024;
/// With loops around the lanes, what a strip reads should stay in the cache for the next row.
const ALONG_ROWS_AGAIN: u32 = 64;
const ACROSS_ROWS: u32 = 8;
const TILE: u32 = 64;
const MOST_SHARED: usize = 16;

pub struct Laid {
    pub lanes: u32,
    /// Declarations for the top of the kernel.
    pub shared: Vec<Stmt>,
    pub stmts: Vec<Stmt>,
}

struct Layout<'l, 'a, 'p> {
    lowering: &'l mut Lowering<'a, 'p>,
    /// Declares the lane's own index.
    index: Stmt,
    /// The variables that are the same in all lanes.
    uniform: BTreeSet<SymbolId>,
    /// Those that have an element for each lane.
    expanded: BTreeSet<SymbolId>,
    written: Vec<Space>,
    shared: Vec<Stmt>,
    /// Those of them that a lane has used so.
    spread: BTreeSet<SymbolId>,
    has_loop: bool,
    hint: &'static str,
}

/// `None` if there is no such loop. `privates` are the body's variables that it does not declare.
pub fn lay_out(
    lowering: &mut Lowering,
    survey: &Survey,
    body: &Stmt,
    own: &Header,
    at: &str,
    outer: &[SymbolId],
    privates: &[SymbolId],
) -> Option<Laid> {
    if syntax::jumps(body, &StmtKind::Continue) || own.names().iter().any(|it| privates.contains(it)) {
        return None;
    }
    let all = strides(body, own.index);
    let deepest = all.iter().map(|it| it.1).max()?;
    let lanes = match (all.iter().all(|it| it.1 < deepest || it.0 <= 1), outer) {
        (true, []) => ALONG_ROWS,
        (true, _) => ALONG_ROWS_AGAIN,
        (false, _) => ACROSS_ROWS,
    };
    let written = survey.written.clone();
    let uniform = lowering
        .values
        .iter()
        .chain(&lowering.arrays)
        .map(|it| it.symbol)
        .chain(outer.iter().copied())
        .collect();
    let first = lowering.fresh("strip");
    let unit = &lowering.unit;
    let from_strip = Header { first: build::word(&first).typed(unit.symbols[own.index].ty), ..own.clone() };
    let start = build::define_as(
        "const",
        &print::declaration(&unit.types, unit.symbols[own.index].ty, &first),
        own.nth(unit, build::word(at)),
    );
    let index = from_strip.define(unit, code::fixed("bfca_lane"));
    let expanded = privates.iter().copied().collect();
    let hint = if lanes == ACROSS_ROWS { "LR_ONE_BY_ONE " } else { lowering.hint(body) };
    let mut layout = Layout {
        hint,
        lowering,
        index,
        uniform,
        expanded,
        written,
        shared: Vec::new(),
        has_loop: false,
        spread: Default::default(),
    };
    let mut stmts = layout.sequence(body.statements())?;
    let declarations = layout.lane_arrays(&stmts, own.index, lanes)?;
    stmts.splice(0..0, [start].into_iter().chain(declarations));
    layout.has_loop.then_some(Laid { lanes, shared: layout.shared, stmts })
}

impl Layout<'_, '_, '_> {
    /// Declares the variables that have an element for each lane. `None` if one of them cannot.
    fn lane_arrays(&self, stmts: &[Stmt], index: SymbolId, lanes: u32) -> Option<Vec<Stmt>> {
        let unit = &self.lowering.unit;
        let used = BTreeSet::from_iter(stmts.iter().flat_map(|it| syntax::named_in(Node::Stmt(it))));
        let mut declarations = Vec::new();
        for symbol in self.spread.iter().map(|id| &unit.symbols[*id]) {
            let in_scope = self.expanded.iter().chain(&self.uniform).chain([&index]);
            let namesakes =
                in_scope.filter(|it| used.contains(it) && unit.symbols[**it].name == symbol.name).count();
            // Two of one name would collide here, and a pointer or an array in each lane would be too much.
            if namesakes != 1
                || unit.types.pointee(symbol.ty).is_some()
                || unit.types.size_of(symbol.ty) > Some(64)
            {
                return None;
            }
            let array = TEMPLATES
                .text("per_lane", &[("name", (&symbol.name).into()), ("lanes", Fill::number(lanes))]);
            declarations.push(build::declare(print::declaration(&unit.types, symbol.ty, &array)));
        }
        Some(declarations)
    }

    fn uniform_header(&self, stmt: &Stmt) -> Option<Header> {
        let looped = stmt.as_loop().filter(|it| !syntax::jumps(&it.body, &StmtKind::Continue))?;
        let is_dead = looped.plan()?.inductions.iter().all(|it| !it.live_out);
        let returns =
            Node::Stmt(stmt).any(&mut |it| matches!(it, Node::Stmt(Stmt { kind: StmtKind::Return(_), .. })));
        Header::of(&self.lowering.unit, looped).filter(|it| {
            is_dead
                && !returns
                && it.names().is_subset(&self.uniform)
                && it.bounds().into_iter().all(is_arithmetic)
        })
    }

    fn has_structure(&self, stmt: &Stmt) -> bool {
        self.uniform_header(stmt).is_some()
            || matches!(&stmt.kind, StmtKind::Block(all) if all.iter().any(|it| self.has_structure(it)))
    }

    fn sequence(&mut self, stmts: &[Stmt]) -> Option<Vec<Stmt>> {
        let mut done = Vec::new();
        let mut pending = Vec::new();
        let is_plain = !stmts.iter().any(|it| self.has_structure(it));
        for stmt in stmts {
            match &stmt.kind {
                _ if self.has_structure(stmt) => {
                    done.extend(self.in_lanes(std::mem::take(&mut pending)));
                    done.extend(match self.uniform_header(stmt).zip(stmt.as_loop()) {
                        Some((header, looped)) => vec![self.looped(&header, &looped.body)?],
                        None => self.sequence(stmt.statements())?,
                    });
                }
                StmtKind::Declaration(it) if !is_plain => {
                    for declarator in &it.declarators {
                        self.expanded.insert(declarator.symbol);
                        let Some(value) = &declarator.initializer else { continue };
                        if let ExprKind::InitList(_) = value.kind {
                            return None;
                        }
                        pending.push(build::assign(
                            Expr::new(ExprKind::Name(declarator.symbol), value.ty),
                            value.clone(),
                        ));
                    }
                }
                _ => pending.push(stmt.clone()),
            }
        }
        done.extend(self.in_lanes(pending));
        Some(done)
    }

    fn in_lanes(&mut self, mut stmts: Vec<Stmt>) -> Option<Stmt> {
        for stmt in &mut stmts {
            NodeMut::Stmt(stmt).walk(&mut |node| {
                if let NodeMut::Expr(it) = node
                    && let ExprKind::Name(id) = it.kind
                    && self.expanded.contains(&id)
                    && !self.uniform.contains(&id)
                {
                    self.spread.insert(id);
                    it.replace_with(|name| ExprKind::Index {
                        base: Box::new(name),
                        index: Box::new(code::fixed("bfca_lane")),
                    });
                }
            });
        }
        (!stmts.is_empty()).then(|| {
            code::stmt(
                "each_lane",
                &[("hint", self.hint.into()), ("stmts", [vec![self.index.clone()], stmts].concat().into())],
            )
        })
    }

    /// A loop that all lanes run in step. Any loads that they share are staged in tiles.
    fn looped(&mut self, header: &Header, body: &Stmt) -> Option<Stmt> {
        let [at, tile, trips, size] = ["step", "tile", "count", "size"].map(|stem| self.lowering.fresh(stem));
        self.has_loop = true;
        self.uniform.insert(header.index);
        let mut body = body.clone();
        let mut loads = Vec::new();
        let reused = if self.has_structure(&body) { Vec::new() } else { self.reused(&body, header.index) };
        for access in reused {
            let name = self.lowering.fresh("reused");
            let holes = [("name", (&name).into()), ("at", (&at).into())];
            let slot = code::expr("shared_element", &holes);
            let ty = print::declaration(&self.lowering.unit.types, access.ty, "");
            self.shared.push(code::stmt(
                "shared",
                &[("type", ty.into()), ("name", name.into()), ("length", Fill::number(TILE))],
            ));
            NodeMut::Stmt(&mut body).walk(&mut |node| match node {
                NodeMut::Expr(it)
                    if !matches!(it.kind, ExprKind::Convert(_) | ExprKind::Paren(_)) && same(it, &access) =>
                {
                    *it = slot.clone()
                }
                _ => {}
            });
            loads.push(build::assign(slot, access));
        }
        let stmts = self.sequence(body.statements())?;
        self.uniform.remove(&header.index);
        let unit = &self.lowering.unit;
        if loads.is_empty() {
            return Some(header.counted(unit, &at, stmts));
        }
        let index =
            header.define(unit, code::expr("in_tile", &[("tile", (&tile).into()), ("at", (&at).into())]));
        let names = [("at", at), ("tile", tile), ("trips", trips), ("size", size)]
            .map(|(hole, name)| (hole, name.into()));
        let holes = [
            ("count", header.trips(unit).into()),
            ("length", Fill::number(TILE)),
            ("index", index.into()),
            ("loads", loads.into()),
            ("stmts", stmts.into()),
        ];
        Some(code::stmt("tiled", &[&names[..], &holes].concat()))
    }

    /// The numbers that every lane is certain to read in each iteration, from memory that nothing writes.
    fn reused(&self, body: &Stmt, index: SymbolId) -> Vec<Expr> {
        let mut found = Vec::<Expr>::new();
        let types = &self.lowering.unit.types;
        let is_candidate = |it: &Expr| {
            let names = syntax::named_in(Node::Expr(it));
            matches!(it.kind, ExprKind::Index { .. } | ExprKind::Member { .. })
                && (types.is_floating(it.ty) || matches!(types.resolve(it.ty), ctree::Type::Integer { .. }))
                && names.contains(&index)
                && names.is_subset(&self.uniform)
                && !any_expr(Node::Expr(it), |part| {
                    self.lowering.way_to(part).is_some()
                        && self.lowering.place(part).is_none_or(|it| self.written.contains(&it))
                })
        };
        for stmt in body
            .statements()
            .iter()
            .filter(|it| matches!(it.kind, StmtKind::Expr(_) | StmtKind::Declaration(_)))
        {
            Node::Stmt(stmt).walk_while(&mut |node| match node {
                Node::Expr(it) if is_candidate(it) => {
                    if !found.iter().any(|known| same(known, it)) {
                        found.push(it.clone());
                    }
                    false
                }
                Node::Expr(it) => !matches!(
                    it.kind,
                    ExprKind::Conditional { .. }
                        | ExprKind::Binary(ctree::BinaryOp::And | ctree::BinaryOp::Or, ..)
                ),
                Node::Stmt(_) => true,
            });
        }
        let takes_address =
            any_expr(Node::Stmt(body), |it| matches!(it.kind, ExprKind::Unary(ctree::UnaryOp::AddressOf, _)));
        found.truncate(if takes_address { 0 } else { MOST_SHARED.saturating_sub(self.shared.len()) });
        found
    }
}
