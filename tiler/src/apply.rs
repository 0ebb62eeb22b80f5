//! Puts the new nests into the program.

use crate::Variant;
use crate::code::NEST;
use analysis::constants::NamedConstant;
use ctree::facts::Strategy;
use ctree::syntax::chain;
use ctree::{BinaryOp, Fill, LoopId, Program, Stmt, StmtKind, Unit, build, neighbours};
use rewrite::assumptions::{self, Assumptions, Versions};
use rewrite::claim;
use rewrite::helpers::Helpers;
use std::collections::{BTreeMap, BTreeSet};

pub struct Rewrite {
    /// The nest, and any after it that are fused with it.
    pub roots: Vec<LoopId>,
    pub variant: Variant,
    pub pin: Option<crate::rounding::Pin>,
    pub note: String,
    /// The parts of the new code, as [`crate::guard::write`] gives them.
    pub holes: Vec<(&'static str, Fill)>,
    /// The named constants that those have as numbers.
    pub frozen: BTreeSet<NamedConstant>,
    pub assumptions: Assumptions,
    /// For its seal.
    pub context: u32,
}

/// `helpers` are those of each unit.
pub fn apply(program: &mut Program, rewrites: Vec<Rewrite>, helpers: &[Helpers]) {
    let notes = rewrites.iter().flat_map(|it| it.roots.iter().map(|root| (*root, it.note.clone()))).collect();
    claim::reserve_nests(program, Strategy::Restructured, &notes);
    assumptions::add_witnesses(program, rewrites.iter().map(|it| &it.assumptions));
    let mut rewrites = BTreeMap::from_iter(rewrites.into_iter().map(|it| (it.roots[0], it)));
    for (unit, helpers) in program.units.iter_mut().zip(helpers) {
        let before = rewrites.len();
        let mut items = std::mem::take(&mut unit.items);
        for item in &mut items {
            item.walk_stmts_mut(&mut |stmt| {
                replace_fused(unit, stmt, &mut rewrites);
                if let Some(id) = stmt.as_loop().map(|looped| looped.id)
                    && rewrites.get(&id).is_some_and(|it| it.roots.len() == 1)
                    && let Some(rewrite) = rewrites.remove(&id)
                {
                    replace(stmt, rewrite);
                }
            });
        }
        unit.items = items;
        if rewrites.len() < before {
            rewrite::helpers::add_to(unit, helpers.definitions());
        }
    }
}

/// Replaces each run of a block's nests that is fused.
fn replace_fused(unit: &Unit, block: &mut Stmt, rewrites: &mut BTreeMap<LoopId, Rewrite>) {
    let StmtKind::Block(stmts) = &block.kind else { return };
    let run_at = |(at, stmt): (usize, &Stmt)| {
        let id = stmt.as_loop()?.id;
        let length = Some(rewrites.get(&id)?.roots.len()).filter(|length| *length > 1)?;
        Some((at..at + length, rewrites.remove(&id)?))
    };
    let (runs, fused): (Vec<_>, Vec<_>) = stmts.iter().enumerate().filter_map(run_at).unzip();
    let positions = neighbours::group(unit, block, &runs);
    let StmtKind::Block(stmts) = &mut block.kind else { return };
    for (at, rewrite) in positions.into_iter().zip(fused).filter_map(|(at, it)| Some((at?, it))) {
        replace(&mut stmts[at], rewrite);
    }
}

fn replace(stmt: &mut Stmt, Rewrite { roots, note, mut holes, assumptions, context, .. }: Rewrite) {
    let Some((_, Fill::Expr(test))) = holes.iter().find(|(hole, _)| *hole == "has_all").cloned() else {
        return;
    };
    for (hole, fill) in &mut holes {
        if let ("checks", Fill::Expr(checks)) = (*hole, fill) {
            *checks = build::all(
                assumptions.tests().into_iter().chain(chain(checks, BinaryOp::And).into_iter().cloned()),
            );
        }
    }
    let stmts = |name: &str| match holes.iter().find(|(hole, _)| *hole == name) {
        Some((_, Fill::Stmts(stmts))) => stmts.clone(),
        _ => Vec::new(),
    };
    let before = [stmts("sizes"), vec![NEST.stmt("fits", &holes)], stmts("buffers")].concat();
    claim::replace(stmt, Strategy::Restructured, &note, roots, |original| {
        assumptions.versions(Versions {
            first: Vec::new(),
            before,
            test,
            new: stmts("new"),
            original,
            after: stmts("frees"),
        })
    });
    claim::seal(stmt, context);
}
