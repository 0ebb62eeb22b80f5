//! Checks a site of tiler's. Its seal says that the nest is the same, so its order stays legal while its arrays
//! stay apart, its callees write nothing, and its temporaries are not read afterwards.

use super::restore::Site;
use super::{Findings, Today};
use ctree::syntax::{assigned_in, declared_in, direct_callee, walk_exprs, without_casts};
use ctree::{ExprKind, Node, Stmt, Unit, print};
use rewrite::assumptions::{Copied, is_generated};
use std::collections::BTreeSet;

pub(super) fn check(today: &Today, site: &Site, findings: &mut Findings) {
    let nests = today.originals(site);
    let (Some(first), [version]) = (nests.first(), &site.versions[..]) else {
        return findings.faults.push("its original loops are gone".to_owned());
    };
    let unit = first.unit;
    findings.check_seal(site, today.context(&nests, Copied::Site));
    let needs = match tiler::needs(today.memory, &nests) {
        Ok(needs) => needs,
        Err(refusal) => return findings.faults.push(format!("its loops cannot be reordered now: {refusal}")),
    };
    let checked = pairs_kept_apart(unit, &version.whole);
    for pair in &needs.apart {
        let [first, second] = pair.each_ref().map(|base| print::expr(unit, without_casts(base)));
        let reason = format!("it needs a check that `{first}` and `{second}` do not overlap");
        if !checked.contains(&BTreeSet::from([first, second])) && !findings.faults.contains(&reason) {
            findings.faults.push(reason);
        }
    }
    let kept = assigned_in(unit, Node::Stmt(&version.new));
    for nest in &nests {
        let outer = &assigned_in(unit, Node::Stmt(nest.stmt)) - &declared_in(Node::Stmt(nest.stmt));
        for symbol in outer.into_iter().filter(|it| unit.types.is_scalar(unit.symbols[*it].ty)) {
            if !kept.contains(&symbol) && !needs.temporaries.contains(&symbol) {
                findings.faults.push(format!(
                    "it drops the value of `{}`, which is used now",
                    unit.symbols[symbol].name
                ));
            }
        }
    }
    if site.seal.is_some() {
        findings.check_assumptions(
            site,
            &today.restrictions.configuration.assumptions(&nests, &Default::default()),
        );
    } else {
        super::unsealed::check_bounds(&nests, &version.new, findings);
    }
    today.check_threads(site, &nests, findings);
}

/// The two pointers of each call of the helper that checks for overlap.
fn pairs_kept_apart(unit: &Unit, code: &Stmt) -> BTreeSet<BTreeSet<String>> {
    let mut pairs = BTreeSet::new();
    walk_exprs(Node::Stmt(code), &mut |expr| {
        if let ExprKind::Call { callee, arguments } = &expr.kind
            && let [first, _, _, second, _, _] = &arguments[..]
            && direct_callee(unit, callee).is_some_and(|it| is_generated(&unit.symbols[it].name))
        {
            pairs.insert(BTreeSet::from([first, second].map(|base| print::expr(unit, without_casts(base)))));
        }
    });
    pairs
}
