//! Lets an expanded scalar live in the element that it ends up in, and so saves its array.
//!
//! In `s = 0; for (k...) s += ...; c[i][j] = s;` nothing looks at `c[i][j]` while `s` is in use, so it can stand for `s`.

use crate::dependences::Dependences;
use crate::indices::OverIndices;
use crate::nest::{Access, Expanded, Nest, Statement};
use crate::polyhedra::{Formula, Instance, same_iteration};
use ctree::syntax::same;
use ctree::{Expr, ExprKind, NodeMut, Stmt, StmtKind, Unit, print};
use isl::Context;

pub fn move_in(nest: &mut Nest, unit: &Unit, context: &Context) {
    for scalar in nest.expanded.clone() {
        let Some(home) = home_of(&scalar, nest, unit, context) else { continue };
        for statement in
            nest.statements.iter_mut().filter(|it| it.accesses.iter().any(|it| it.array == scalar.array))
        {
            replace(statement, &scalar, &home, unit);
            let is_copy =
                |(target, value): (&Expr, &Expr)| same(target, value) && !ctree::syntax::assigns(value);
            if assignment(statement).is_some_and(is_copy) {
                statement.accesses.clear();
                statement.domain.push((-1).into());
            }
        }
        nest.expansions.retain(|it| it.name != scalar.name);
    }
}

/// The two sides, if that is all that the statement is.
fn assignment(statement: &Statement) -> Option<(&Expr, &Expr)> {
    match &statement.code[..] {
        [
            Stmt {
                kind: StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }),
                ..
            },
        ] => Some((target, value)),
        _ => None,
    }
}

/// The write of the last statement that uses the scalar, if its element can stand for that.
fn home_of(scalar: &Expanded, nest: &Nest, unit: &Unit, context: &Context) -> Option<Access> {
    let all = &nest.statements;
    let uses = |it: &Statement| it.accesses.iter().any(|it| it.array == scalar.array);
    let (first, last) = (all.iter().position(uses)?, all.iter().rposition(uses)?);
    let [home] = Vec::from_iter(all[last].accesses.iter().filter(|it| it.is_write))[..] else { return None };
    let (target, _) = assignment(&all[last])?;
    let (start, _) = assignment(&all[first])?;
    let is_users = !nest.expanded.iter().any(|it| it.array == home.array)
        && !nest.scratch.iter().any(|it| it.array == home.array);
    let locals = all[last].locals_of(&[Stmt::new(StmtKind::Expr(target.clone()))]);
    // Wherever the scalar is used, the element can be named and is sure to be written afterwards.
    let is_covered = |it: &Statement| {
        all[last].domain.iter().all(|bound| it.domain.contains(bound))
            && all[last].multiples.iter().all(|multiple| it.multiples.contains(multiple))
            && locals.iter().all(|local| it.locals.iter().any(|it| it.symbol == local.symbol))
    };
    let fits = is_users
        && first < last
        && [first, last].iter().all(|it| all[*it].loops == scalar.loops)
        && all[first].accesses.iter().filter(|it| it.is_write).count() == 1
        && is_element(start, scalar, unit)
        && home.is_certain
        && home.lvalue.is_some()
        && home.subscripts.iter().all(Option::is_some)
        && home
            .subscripts
            .iter()
            .flatten()
            .any(|it| scalar.loops.last().is_some_and(|index| it.uses(*index)))
        && unit.types.resolve(target.ty) == unit.types.resolve(unit.symbols[scalar.symbol].ty)
        && !matches!(target.without_parens().kind, ExprKind::Member { .. })
        && all.iter().filter(|it| uses(it)).all(is_covered);
    // An earlier write to an array that the nest also reads could forbid orders that were possible.
    let reads = |it: &Access| it.array == home.array && !it.is_write;
    let is_updated = all[first].accesses.iter().any(|it| reads(it) && it.subscripts == home.subscripts);
    if !fits || !is_updated && all.iter().any(|it| it.accesses.iter().any(reads)) {
        return None;
    }
    let questions = Dependences::none(nest, context);
    let is_apart = |number: usize, access: &Access| {
        let together = [
            all[last].runs(Instance::First),
            all[number].runs(Instance::Second),
            same_iteration(&scalar.loops),
        ];
        let meet = || Formula::all(together.into_iter().chain([home.may_meet(access)]));
        access.array != home.array
            || std::ptr::eq(access, home)
            || questions.is_impossible(last, number, &meet())
    };
    (first + 1..=last)
        .all(|number| all[number].accesses.iter().all(|it| is_apart(number, it)))
        .then(|| home.clone())
}

fn is_element(expr: &Expr, scalar: &Expanded, unit: &Unit) -> bool {
    matches!(expr.kind, ExprKind::Index { .. })
        && print::expr(unit, expr) == print::expr(unit, &scalar.element)
}

fn replace(statement: &mut Statement, scalar: &Expanded, home: &Access, unit: &Unit) {
    let Some(lvalue) = &home.lvalue else { return };
    for stmt in &mut statement.code {
        NodeMut::Stmt(stmt).walk(&mut |node| match node {
            NodeMut::Expr(expr) if is_element(expr, scalar, unit) => {
                expr.replace_with(|_| lvalue.kind.clone())
            }
            _ => {}
        });
    }
    for access in statement.accesses.iter_mut().filter(|it| it.array == scalar.array) {
        *access = Access { is_write: access.is_write, is_certain: access.is_certain, ..home.clone() };
    }
}
