//! Which loops of a kernel become work-items, and along which axes.
//!
//! Axis 0 has the loop that walks memory in the smallest steps, so that neighbouring work-items touch
//! neighbouring elements. Axis 2 has the one with the largest, along which chunks are cut. Axis 1 has the
//! rest.

use crate::header::Header;
use crate::variables::Variables;
use analysis::memory::Memory;
use ctree::facts::{Check, Role, Strategy, Subject};
use ctree::syntax::{self, any_expr, assigned, calls, mentions, root_variable, same, walk_exprs};
use ctree::{BinaryOp, Expr, ExprKind, Loop, LoopSite, Node, NodeMut, Stmt, StmtKind, SymbolId, Unit};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone)]
pub struct Dimension {
    pub header: Header,
    pub axis: usize,
    /// Its bounds depend on the loops around it.
    pub is_ragged: bool,
    /// What an inner loop needs to be independent, in each iteration of those around it.
    pub guard: Vec<Check>,
}

#[derive(Clone)]
pub struct Grid {
    /// As the loops are nested.
    pub dimensions: Vec<Dimension>,
    pub body: Stmt,
    /// Those that the inner loops' plans depend on.
    pub constants: Vec<ctree::facts::Constant>,
}

/// 0 if the subscript does not move with the index, 1 for single elements, and more for each size that
/// multiplies it.
fn stride(subscript: &Expr, index: SymbolId, values: &BTreeMap<SymbolId, &Expr>) -> u32 {
    let of = |part: &Expr| stride(part, index, values);
    match &subscript.bare().kind {
        ExprKind::Name(id) if *id == index => 1,
        ExprKind::Name(id) => values.get(id).map_or(0, |it| {
            stride(it, index, &values.iter().filter(|it| it.0 != id).map(|(id, it)| (*id, *it)).collect())
        }),
        ExprKind::Binary(BinaryOp::Mul, left, right) if of(left) + of(right) > 0 => {
            let factors = |it: &Expr| syntax::chain(it, BinaryOp::Mul).len() as u32;
            if of(left) > 0 { of(left) + factors(right) } else { of(right) + factors(left) }
        }
        ExprKind::Index { base, index } if of(base) + of(index) > 0 => {
            (of(base) + 4 * u32::from(of(base) > 0)).max(of(index))
        }
        _ => syntax::operands(subscript.bare()).into_iter().map(of).max().unwrap_or(0),
    }
}

/// Of each whole access in the code, with how many loops are around it there.
pub fn strides(body: &Stmt, index: SymbolId) -> Vec<(u32, usize)> {
    fn visit(node: Node, depth: usize, each: &mut dyn FnMut(&Expr, usize)) {
        match node {
            Node::Expr(it) if matches!(it.kind, ExprKind::Index { .. }) => each(it, depth),
            _ => {
                let is_loop = matches!(node, Node::Stmt(it) if it.as_loop().is_some());
                for child in node.children() {
                    visit(child, depth + usize::from(is_loop), each);
                }
            }
        }
    }
    let mut values = BTreeMap::new();
    let mut all = Vec::new();
    Node::Stmt(body).walk(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Declaration(it), .. }) => {
            values.extend(it.declarators.iter().filter_map(|it| Some((it.symbol, it.initializer.as_ref()?))))
        }
        Node::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) => {
            values.extend(target.as_name().map(|it| (it, &**value)))
        }
        _ => {}
    });
    visit(Node::Stmt(body), 0, &mut |access, depth| all.push((stride(access, index, &values), depth)));
    all
}

/// Whether it can be worked out wherever its variables are known, with no fault.
pub fn is_arithmetic(expr: &Expr) -> bool {
    !any_expr(Node::Expr(expr), |it| match &it.kind {
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, by) => {
            !matches!(by.bare().kind, ExprKind::Integer { value: 1.., .. })
        }
        ExprKind::Index { .. } | ExprKind::Call { .. } | ExprKind::Unary(ctree::UnaryOp::Deref, _) => true,
        _ => false,
    })
}

/// All that must hold before a loop's iterations run apart.
pub fn checks_of(plan: &ctree::facts::Plan) -> Vec<Check> {
    let sizes = plan.sizes.iter().map(|condition| Check::Holds { condition: condition.clone() });
    sizes.chain(plan.guard.iter().cloned()).collect()
}

/// Its header and its guard, if its iterations need only variables of their own, and those that the kernel merges.
fn free_loop(unit: &Unit, stmt: &Stmt, merged: &Variables) -> Option<(Header, Vec<Check>)> {
    let looped = stmt.as_loop()?;
    let plan = looped.plan()?;
    let header = Header::of(unit, looped)?;
    let is_free = plan.strategy == Strategy::Independent
        && plan.canonical
        && plan.inductions.iter().all(|it| !it.live_out)
        && plan.copies.iter().all(|it| {
            it.role == Role::SCRATCH && matches!(it.subject, Subject::Named { .. })
                || merged.covers(unit, stmt, it)
        })
        && !rewrite::guard::inspects(&plan.guard)
        && header.bounds().into_iter().all(is_arithmetic);
    is_free.then(|| (header, checks_of(plan)))
}

/// `body` is that of the site's loop, whose header is `root`.
pub fn find(memory: &Memory, site: &LoopSite, root: Header, body: Stmt, variables: &Variables) -> Grid {
    let single = Grid {
        dimensions: vec![Dimension { header: root, axis: 0, is_ragged: false, guard: Vec::new() }],
        body,
        constants: Vec::new(),
    };
    let grid = widened(memory, site, single.clone(), variables);
    // A work-item must then meet its iterations in their order, and be able to number them.
    let is_ordered = variables.sums.iter().any(|it| variables.is_ordered(site.unit, it));
    let keeps_order =
        grid.dimensions.is_sorted_by(|outer, inner| outer.axis > inner.axis && !inner.is_ragged);
    if is_ordered && !keeps_order { single } else { grid }
}

/// With as many of the inner loops as can be work-items too.
fn widened(memory: &Memory, site: &LoopSite, mut grid: Grid, variables: &Variables) -> Grid {
    let unit = site.unit;
    let changing =
        &(&syntax::declared_in(Node::Stmt(site.stmt)) | &syntax::assigned_in(unit, Node::Stmt(site.stmt)));
    // The sites of an inner plan are numbered in the text as the user wrote it.
    let mut original = Some(&site.looped.body);
    while grid.dimensions.iter().all(|it| !it.is_ragged) {
        let inner = original.and_then(only_loop);
        let next = only_loop(&grid.body).and_then(|stmt| {
            Some((free_loop(unit, inner.unwrap_or(stmt), variables)?, stmt.as_loop()?.body.clone()))
        });
        original = if next.is_some() { inner.and_then(Stmt::as_loop).map(|it| &it.body) } else { None };
        let next = next.or_else(|| if variables.merges() { None } else { hoisted(memory, site, &grid.body) });
        let Some(((header, guard), body)) = next else { break };
        let indices = BTreeSet::from_iter(grid.dimensions.iter().map(|it| it.header.index));
        let is_ragged = !header.names().is_disjoint(&indices);
        let cost =
            |index| strides(&body, index).iter().map(|it| it.0 * (1 << (2 * it.1.min(8)))).sum::<u32>();
        if header.names().intersection(changing).any(|it| !indices.contains(it))
            || is_ragged && indices.iter().any(|it| cost(*it) < cost(header.index))
        {
            break;
        }
        let inner = grid.body.statements().iter().filter_map(Stmt::as_loop).filter_map(Loop::plan);
        grid.constants.extend(inner.flat_map(|plan| plan.constants.iter().cloned()));
        grid.dimensions.push(Dimension { header, axis: 0, is_ragged, guard });
        grid.body = body;
    }
    let mut order: Vec<usize> = (0..grid.dimensions.len()).rev().collect();
    order.sort_by_key(|at| {
        (
            !grid.dimensions[*at].is_ragged,
            strides(&grid.body, grid.dimensions[*at].header.index).iter().map(|it| it.0).sum::<u32>(),
        )
    });
    for (rank, at) in order.iter().enumerate().skip(1) {
        grid.dimensions[*at].axis = if rank + 1 == order.len() { 2 } else { 1 };
    }
    grid
}

fn only_loop(body: &Stmt) -> Option<&Stmt> {
    match body.statements() {
        [only] if only.as_loop().is_some() => Some(only),
        _ => None,
    }
}

/// Takes a loop out of `for j {..} for k { for j {..} }`. That is right if each value of `j` has its own
/// column of every array that is written.
fn hoisted(memory: &Memory, site: &LoopSite, body: &Stmt) -> Option<((Header, Vec<Check>), Stmt)> {
    let unit = site.unit;
    let mut found = Vec::new();
    let mut rest = without_columns(unit, body, &mut found)?;
    let (header, others) = found.split_first()?;
    if !others
        .iter()
        .all(|it| it.is_like(header) && unit.symbols[it.index].name == unit.symbols[header.index].name)
    {
        return None;
    }
    NodeMut::Stmt(&mut rest).walk(&mut |node| {
        if let NodeMut::Expr(Expr { kind: ExprKind::Name(id), .. }) = node
            && others.iter().any(|it| it.index == *id)
        {
            *id = header.index;
        }
    });
    let mut accesses = Vec::new();
    let mut written = Vec::new();
    walk_exprs(Node::Stmt(&rest), &mut |it| {
        written.extend(
            assigned(it).map(Expr::without_parens).filter(|it| {
                root_variable(unit, it).is_none_or(|id| unit.types.is_array(unit.symbols[id].ty))
            }),
        );
        let is_access = matches!(
            it.kind,
            ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Unary(ctree::UnaryOp::Deref, _)
        );
        if is_access && !unit.types.is_array(it.ty) {
            accesses.push(it);
        }
    });
    let inner = &(&syntax::declared_in(Node::Stmt(&rest)) | &syntax::assigned_in(unit, Node::Stmt(&rest)));
    let is_own_column = |it: &Expr| {
        let ExprKind::Index { base, index } = &it.kind else { return false };
        let terms = syntax::chain(index.bare(), BinaryOp::Add);
        let moves = |it: &Expr| {
            mentions(it, header.index)
                || syntax::named_in(Node::Expr(it))
                    .iter()
                    .any(|id| inner.contains(id) && !unit.types.is_array(unit.symbols[*id].ty))
        };
        !moves(base) && terms.iter().filter(|it| moves(it)).map(|it| it.as_name()).eq([Some(header.index)])
    };
    let region = |it: &Expr| memory.region(site.unit_index, it);
    let is_safe = |own: &&Expr| {
        is_own_column(own)
            && accesses
                .iter()
                .all(|it| same(it, own) || !memory.may_overlap(&region(it), &region(own), |_| true))
    };
    if !written.iter().all(is_safe) || any_expr(Node::Stmt(&rest), calls) {
        return None;
    }
    Some(((header.clone(), Vec::new()), rest))
}

/// The statement with each innermost loop replaced by its body, if nothing else in it does any work.
fn without_columns(unit: &Unit, stmt: &Stmt, found: &mut Vec<Header>) -> Option<Stmt> {
    match &stmt.kind {
        StmtKind::Block(all) => all
            .iter()
            .map(|it| without_columns(unit, it, found))
            .collect::<Option<_>>()
            .map(|all| Stmt::new(StmtKind::Block(all))),
        StmtKind::Loop(looped) if syntax::has_loop(Node::Stmt(&looped.body)) => {
            let header = Header::of(unit, looped).filter(|it| it.bounds().into_iter().all(is_arithmetic))?;
            let body = without_columns(unit, &looped.body, found)?;
            if found.iter().any(|it| header.names().contains(&it.index) || it.index == header.index) {
                return None;
            }
            Some(Stmt::new(StmtKind::Loop(Box::new(Loop { body, ..(**looped).clone() }))))
        }
        StmtKind::Loop(looped) if !syntax::jumps(&looped.body, &StmtKind::Continue) => {
            found.push(free_loop(unit, stmt, &Variables::default())?.0);
            Some(looped.body.clone())
        }
        _ => None,
    }
}
