//! Finds out which check failed, and for what values, where a guarded loop has gained nothing.
//!
//! The original runs once more, and evaluates each such guard as its loop starts.

use super::bench::Bench;
use super::builder::Version;
use super::clock::Playback;
use anyhow::Result;
use ctree::facts::{Check, Touch};
use ctree::syntax::without_casts;
use ctree::{Expr, ExprKind, Fill, LoopId, Node, Program, Stmt, StmtKind, Templates, Unit, build, print};
use rewrite::{Emitter, guard};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use toolchain::Flags;

const PROBES: Templates = Templates(include_str!("guards.c"));
const PASSED: &str = "__bfca_passed";
/// Starts a line that the probes print. The loop's id follows, and then the words.
const MARK: &str = "bfca-guard ";

/// For each of the loops whose guard fails, why.
pub fn failures(
    bench: &Bench,
    mut program: Program,
    loops: &BTreeSet<LoopId>,
    patience: Duration,
) -> Result<BTreeMap<LoopId, String>> {
    program.units.iter_mut().for_each(|unit| instrument(unit, loops));
    rewrite::openmp::dormant::keep_asleep(&mut program)?;
    let workshop = &bench.workshop;
    let probed = workshop.export_edited(&program, "guards")?;
    let built = workshop.build(Version::Parallel(&probed), "guards", &Flags::new(["-w"]))?;
    let observed = bench.run(&built, Playback::Replay, Some(patience))?;
    let stderr = stage::decode(observed.behaviour.streams[1].bytes.as_deref().unwrap_or_default());
    let failure = |line: &str| {
        let (id, words) = line.strip_prefix(MARK)?.split_once(' ')?;
        Some((LoopId(id.parse().ok()?), words.to_owned()))
    };
    Ok(stderr.lines().filter_map(failure).collect())
}

fn instrument(unit: &mut Unit, loops: &BTreeSet<LoopId>) {
    let mut items = std::mem::take(&mut unit.items);
    let mut code = Emitter::new(unit, "probe_");
    let mut waiting = loops.clone();
    for item in &mut items {
        item.walk_stmts_mut(&mut |stmt| {
            let StmtKind::Loop(looped) = &mut stmt.kind else { return };
            let Some(plan) = looped.plan().cloned().filter(|_| waiting.remove(&looped.id)) else { return };
            let sizes = plan.sizes.into_iter().map(|condition| Check::Holds { condition });
            let checks =
                Vec::from_iter(sizes.chain(plan.guard).flat_map(|it| probe(&mut code, looped.id, &it)));
            let is_only_site = Fill::number(u8::from(loops.len() == 1));
            looped.body.replace_with(|body| {
                let holes =
                    [("checks", checks.into()), ("is_only_site", is_only_site), ("body", body.into())];
                PROBES.stmt("body", &holes).kind
            });
            stmt.replace_with(|looped| PROBES.stmt("site", &[("loop", looped.into())]).kind);
        });
    }
    let helpers = code.helpers.definitions();
    unit.items = items;
    if waiting != *loops {
        unit.prelude.push(PROBES.stmt("declarations", &[]));
        rewrite::helpers::add_to(unit, helpers);
    }
}

fn probe(code: &mut Emitter, id: LoopId, check: &Check) -> Vec<Stmt> {
    let one = std::slice::from_ref(check);
    let tests =
        guard::tests(&code.helpers, one).into_iter().map(|it| PROBES.stmt("test", &[("test", it.into())]));
    let mut stmts = Vec::from_iter(tests);
    stmts.extend(guard::inspections(code, one, PASSED));
    let (words, values) = failure(code.unit, check);
    let format = build::string_literal(&format!("#{MARK}{} {words}#", id.0));
    let format = format!("\"\\n{}\\n\"", &format[2..format.len() - 2]);
    let values = values.into_iter().map(|it| build::operand_cast("double", it));
    stmts.push(PROBES.stmt(
        "report",
        &[("arguments", Vec::from_iter([build::word(format)].into_iter().chain(values)).into())],
    ));
    stmts
}

/// What it means that the check fails, as a format for `printf`, and the numbers for that.
fn failure(unit: &Unit, check: &Check) -> (String, Vec<Expr>) {
    let name = |expr: &Expr| format!("`{}`", print::expr(unit, without_casts(expr)).replace('%', "%%"));
    let array = |touches: &[Touch]| touches.first().map_or("an array".to_owned(), |it| name(&it.extent.base));
    match check {
        Check::Holds { condition } => {
            let sizes = variables_in(unit, condition);
            let values =
                Vec::from_iter(sizes.iter().map(|it| format!("{} at %.15g", name(it)))).join(" and ");
            (
                format!(
                    "{} was false{}{values}",
                    name(condition),
                    if sizes.is_empty() { "" } else { ", with " }
                ),
                sizes,
            )
        }
        Check::Apart { first, second, .. } => {
            let distance = PROBES.untyped(
                "distance",
                &[("first", first.base.clone().into()), ("second", second.base.clone().into())],
            );
            let [first, second] = [first, second].map(|it| name(&it.base));
            (
                format!("{first} and {second} overlapped, with {second} starting %.0f bytes from {first}"),
                vec![distance],
            )
        }
        Check::HullsApart { first, second } => {
            (format!("{} and {} overlapped", array(first), array(second)), Vec::new())
        }
        Check::Distinct { writes, .. } => {
            (format!("two iterations touched the same element of {}", array(writes)), Vec::new())
        }
        Check::Never { .. } => {
            ("an iteration would have taken a path that must keep its order".to_owned(), Vec::new())
        }
    }
}

/// The variables and members that are numbers, each once.
fn variables_in(unit: &Unit, condition: &Expr) -> Vec<Expr> {
    let mut found = BTreeMap::new();
    Node::Expr(condition).walk_while(&mut |node| {
        let Node::Expr(expr) = node else { return false };
        let is_variable = matches!(expr.kind, ExprKind::Name(_) | ExprKind::Member { .. });
        if is_variable && unit.types.is_scalar(expr.ty) && !unit.types.is_pointer(expr.ty) {
            found.insert(print::expr(unit, expr), expr.clone());
        }
        !is_variable
    });
    found.into_values().collect()
}
