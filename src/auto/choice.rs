//! A program as omplizer has rewritten it.

use super::tuner::Findings;
use crate::fusing::Fusing;
use crate::inputs::read_document;
use crate::stages::{Arguments, Stages};
use anyhow::Result;
use ctree::{Claim, LoopId, Node, Program, Stmt, StmtKind};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct Choice {
    /// The next choice overwrites it.
    pub document: PathBuf,
    pub program: Program,
}

impl Choice {
    pub fn new(stages: &Stages, analysed: &Path, arguments: Arguments) -> Result<Choice> {
        Choice::read(stages.rewrite(analysed, arguments)?)
    }

    /// Among the loops that are not ruled out, to which it adds those that a pragma would round differently.
    pub fn rounding_alike(fusing: &Fusing, prepared: &Path, findings: &mut Findings) -> Result<Choice> {
        let (document, ruled_out) = fusing.choose(prepared, &findings.skipped, &Arguments::default())?;
        findings.rule_out_for_fusing(&ruled_out);
        Choice::read(document)
    }

    pub fn read(document: PathBuf) -> Result<Choice> {
        Ok(Choice { program: read_document(&document)?, document })
    }

    pub fn is_empty(&self) -> bool {
        new_claims(&self.program).is_empty()
    }

    /// The loops that its claims stand for.
    pub fn loops(&self) -> BTreeSet<LoopId> {
        new_claims(&self.program).iter().flat_map(|claim| &claim.loops).copied().collect()
    }

    /// Whether all that it changes stays on one thread.
    pub fn is_serial(&self) -> bool {
        !self.is_empty() && new_claims(&self.program).into_iter().all(tiler::is_serial)
    }
}

pub fn skip_arguments(skipped: &BTreeSet<LoopId>) -> Arguments {
    Arguments::default().option("--skip", skipped.iter().map(|id| id.0.to_string()))
}

/// The pieces that were rewritten in this run, as opposed to those that the user's C has already.
pub fn new_claims(program: &Program) -> Vec<&Claim> {
    let mut claims = Vec::new();
    for item in program.units.iter().flat_map(|unit| &unit.items) {
        Node::Stmt(item).walk_while(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Claim(claim), .. }) if claim.is_new() => {
                claims.push(&**claim);
                false
            }
            _ => true,
        });
    }
    claims
}
