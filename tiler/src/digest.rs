//! Code that prints a hash of the floating-point numbers that a nest has written, so that two versions of the nest
//! can be compared whatever the program shows of them.

use crate::code::{NEST, Writer};
use crate::indices::OverIndices;
use crate::nest::{Access, Nest, Statement, names};
use crate::product::shadow;
use crate::rounding::{ROUNDING, real_name};
use ctree::build::{self, binary, word};
use ctree::{BinaryOp, Expr, Fill, LoopId, Names, Node, Stmt, StmtKind, Unit, print};

/// Which code runs before the hash is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Digest {
    Original,
    New,
}

/// Adds it to the parts of a site.
pub fn add(
    writer: &Writer,
    holes: &mut [(&'static str, Fill)],
    digest: Digest,
    root: LoopId,
    names: &mut Names,
) -> Option<()> {
    let mut own =
        Vec::from_iter(["print", "hash", "bits", "value"].map(|stem| (stem, Fill::from(names.fresh(stem)))));
    let counters = Vec::from_iter(writer.nest.levels.iter().map(|_| names.fresh("at")));
    let mut walks = Vec::new();
    for (statement, access) in results(writer.unit, writer.nest).filter(|(_, it)| it.is_certain) {
        let Some(element) = &access.lvalue else { continue };
        let Some(ty) = real_name(writer.unit, element.ty) else { continue };
        let hash = ROUNDING.stmt(
            "digest_element",
            &[&own[..], &[("type", ty.into()), ("element", element.clone().into())]].concat(),
        );
        walks.push(walk(writer, statement, hash, &counters)?);
    }
    own.extend([("walks", walks.into()), ("nest", Fill::number(root.0))]);
    own.extend(holes.iter().find(|(hole, _)| *hole == "fits").cloned());
    for (hole, fill) in holes {
        match (*hole, fill) {
            ("frees", Fill::Stmts(stmts)) => stmts.push(ROUNDING.stmt("digest", &own)),
            ("has_all", fill) if digest == Digest::Original => *fill = word(0).into(),
            _ => {}
        }
    }
    Some(())
}

/// Whether the hash covers all that the nest writes.
pub fn is_complete(unit: &Unit, nest: &Nest) -> bool {
    let is_covered =
        |it: &Access| it.is_certain && it.lvalue.as_ref().is_some_and(|it| real_name(unit, it.ty).is_some());
    results(unit, nest).all(|(_, access)| is_covered(access))
}

/// The writes, but for those to the new code's own buffers.
fn results<'a>(unit: &'a Unit, nest: &'a Nest) -> impl Iterator<Item = (&'a Statement, &'a Access)> {
    let writes = nest
        .statements
        .iter()
        .flat_map(|it| it.accesses.iter().filter(|it| it.is_write).map(move |access| (it, access)));
    writes.filter(move |(statement, access)| {
        let code = Vec::from_iter(access.lvalue.iter().map(|it| Stmt::new(StmtKind::Expr(it.clone()))));
        let locals = statement.locals_of(&code).into_iter().flat_map(|it| &it.value);
        let text = String::from_iter(access.lvalue.iter().chain(locals).map(|it| print::expr(unit, it)));
        !nest.expansions.iter().any(|it| text.contains(&it.name))
    })
}

/// Runs `visit` at each point of the statement's domain, without the loops whose indices it does not use.
fn walk(writer: &Writer, statement: &Statement, visit: Stmt, counters: &[String]) -> Option<Stmt> {
    let code = vec![visit];
    let locals = statement.locals_of(&code);
    let mut projected = statement.clone();
    for &index in statement.loops.iter().rev() {
        let symbol = writer.nest.levels[index].index;
        let is_used = names(Node::Stmt(&code[0]), symbol)
            || locals.iter().flat_map(|it| &it.value).any(|it| names(Node::Expr(it), symbol))
            || statement.multiples.iter().any(|(value, _)| value.uses(index));
        let has_unit_steps =
            projected.domain.iter().all(|it| !it.uses(index) || it.coefficient(index).abs() == 1);
        if !is_used && has_unit_steps {
            projected.domain = shadow(&projected, index);
            projected.loops.retain(|it| *it != index);
        }
    }
    let at_point = |value| -> Expr { writer.poly(value, &|index| word(&counters[index])) };
    let bounds = projected.domain.iter().map(|it| binary(BinaryOp::Ge, at_point(it), word(0)));
    let multiples = projected.multiples.iter().map(|(value, step)| {
        binary(BinaryOp::Eq, binary(BinaryOp::Rem, at_point(value), word(step)), word(0))
    });
    let indices = projected.loops.iter().map(|index| (*index, word(&counters[*index]))).collect();
    let mut walk =
        build::when(build::all(bounds.chain(multiples)), writer.instance(statement, indices, code.clone()));
    for &index in projected.loops.iter().rev() {
        let (low, count) = writer.nest.span(index)?;
        let counter = &counters[index];
        let holes = [
            ("counter", counter.into()),
            ("first", writer.poly(&low, &|_| word(0)).into()),
            (
                "condition",
                binary(BinaryOp::Lt, word(counter), writer.poly(&(count + &low), &|_| word(0))).into(),
            ),
            ("advance", NEST.untyped("increment", &[("counter", counter.into())]).into()),
            ("body", walk.into()),
        ];
        walk = NEST.stmt("for", &holes);
    }
    Some(walk)
}
