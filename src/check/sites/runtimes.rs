//! Checks the sites that call a runtime: speculative loops, and kernels.

use super::restore::{Site, names};
use super::{Findings, Today};
use analysis::Library;
use anyhow::Result;
use ctree::facts::Strategy;
use ctree::macros::identifiers;
use ctree::syntax::{assigned, walk_exprs};
use ctree::{LoopId, Node, Program, Refusal, Stmt, StmtKind};
use rewrite::assumptions::{Configuration, Copied, is_generated};
use std::collections::{BTreeMap, BTreeSet};

/// How atlas would treat the accesses of each speculative loop today.
pub struct Speculation(BTreeMap<LoopId, Result<Vec<atlas::Treatments>, Refusal>>);

impl Speculation {
    pub fn of(patched: &Program, sites: &[Site], library: &Library) -> Result<Speculation> {
        let speculated = sites.iter().filter(|it| it.strategy == Strategy::Speculative && !it.is_off);
        let loops =
            BTreeMap::from_iter(speculated.filter_map(|it| Some((*it.originals.first()?, it.note.as_str()))));
        if loops.is_empty() {
            return Ok(Speculation(BTreeMap::new()));
        }
        let mut program = patched.clone();
        super::stretches::speculated(&mut program);
        Ok(Speculation(atlas::treatments(program, library, &loops)?))
    }

    pub(super) fn check(&mut self, today: &Today, site: &Site, findings: &mut Findings) {
        let context = Configuration::of(today.patched).context(site.unit, &[&site.code], Copied::Callees);
        findings.check_seal(site, context);
        let clones = clones_of(today.patched, site);
        let all = clones.concat();
        if site.seal.is_none() {
            let code = today.restrictions.configuration.code_of(&today.originals(site));
            super::unsealed::check_clones(today.memory.program(), &code, &all, findings);
        }
        let Some(needed) = site.originals.first().and_then(|id| self.0.remove(id)) else { return };
        match needed {
            Err(refusal) => findings.faults.push(format!("it cannot be speculated now, because {refusal}")),
            Ok(needed) if !clones.iter().all(|it| needed.contains(&atlas::treatments_in(it))) => findings.faults.push(
                "what it may read and write has changed, so its speculating threads would watch the wrong memory".to_owned(),
            ),
            Ok(_) => {}
        }
    }
}

/// For each chunk of a speculative loop, the text of the generated functions that it leads to.
fn clones_of(program: &Program, site: &Site) -> Vec<Vec<u8>> {
    let mut texts = BTreeMap::new();
    for unit in &program.units {
        for claim in unit.items.iter().filter_map(Stmt::as_claim) {
            if let (StmtKind::Function(function), Some(span)) = (&claim.body.kind, claim.body.origin.span()) {
                texts.insert(
                    unit.symbols[function.symbol].name.clone(),
                    unit.files[span.file].slice(span.range()),
                );
            }
        }
    }
    let unit = &program.units[site.unit];
    let mut named = Vec::new();
    Node::Stmt(&site.code).walk_while(&mut |node| {
        named.extend(ctree::syntax::named_by(node).iter().map(|it| unit.symbols[*it].name.clone()));
        !matches!(node, Node::Stmt(inner) if inner.as_claim().is_some())
    });
    let mut from_chunk = |chunk: String| {
        let mut all = Vec::new();
        let mut pending = vec![chunk];
        while let Some(name) = pending.pop() {
            if let Some(text) = texts.remove(&name).filter(|_| is_generated(&name)) {
                pending.extend(identifiers(text));
                all.extend([text, b"\n"].concat());
            }
        }
        all
    };
    named.into_iter().map(&mut from_chunk).filter(|it| !atlas::treatments_in(it).is_empty()).collect()
}

pub(super) fn check_kernels(today: &Today, site: &Site, findings: &mut Findings) {
    let loops = today.originals(site);
    let Some(first) = loops.first() else { return };
    let unit = first.unit;
    findings.check_seal(site, today.context(&loops, Copied::Layouts));
    let needs = match loopripper::needs(today.memory, &today.restrictions.configuration, &loops) {
        Ok(needs) => needs,
        Err(refusal) => {
            return findings.faults.push(format!("it cannot be offloaded like this now: {refusal}"));
        }
    };
    for (needs, version) in needs.iter().zip(&site.versions) {
        site.provided.check_guard(unit, &needs.guard, site.seal.is_some(), findings);
        let mut dimensions = 0;
        let mut set = BTreeSet::new();
        walk_exprs(Node::Stmt(&version.new), &mut |expr| {
            let Some(target) = assigned(expr) else { return };
            dimensions += usize::from(names(unit, Node::Expr(target), |name| name.contains("bfca_trips")));
            set.extend(target.as_name());
        });
        if needs.dimensions < dimensions {
            findings.faults.push("an inner loop of its kernel is not parallel now".to_owned());
        }
        for symbol in needs.results.iter().filter(|it| !set.contains(it)) {
            findings
                .faults
                .push(format!("it drops the value of `{}`, which is used now", unit.symbols[*symbol].name));
        }
        if site.seal.is_some() {
            findings.check_assumptions(site, &needs.assumptions);
        }
    }
}
