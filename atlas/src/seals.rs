//! The seals in the comments of the lowered loops, and of the sites around them.

use crate::output::Output;
use ctree::facts::Strategy;
use ctree::syntax::any_stmt;
use ctree::{Node, Program, Seal, Stmt, StmtKind, Unit};
use rewrite::assumptions::{Configuration, Copied};
use std::collections::BTreeMap;

fn is_lowered(stmt: &Stmt) -> bool {
    stmt.as_claim().is_some_and(|it| it.strategy() == Some(Strategy::Speculative))
}

/// Has the comment of each speculative loop say what its clones were made from.
pub fn renew(outputs: &mut [Output]) {
    let program = Program { units: outputs.iter().map(|it| it.unit.clone()).collect(), ..Program::default() };
    let configuration = Configuration::of(&program);
    for (index, (output, unit)) in outputs.iter_mut().zip(&program.units).enumerate() {
        let mut contexts = BTreeMap::new();
        for item in &unit.items {
            Node::Stmt(item).walk(&mut |node| match node {
                Node::Stmt(stmt) if is_lowered(stmt) => {
                    contexts.insert(
                        stmt.origin.position(),
                        configuration.context(index, &[stmt], Copied::Callees),
                    );
                }
                _ => {}
            });
        }
        for item in &mut output.unit.items {
            item.walk_stmts_mut(&mut |stmt| match contexts.get(&stmt.origin.position()) {
                Some(context) if is_lowered(stmt) => rewrite::claim::seal(stmt, *context),
                _ => _ = extend(unit, stmt),
            });
        }
    }
}

/// Has the seal of a site cover the loop that was lowered inside it, unless the site had been edited.
fn extend(unit: &Unit, site: &mut Stmt) -> Option<()> {
    let claim = site.as_claim().filter(|it| any_stmt(Node::Stmt(&it.body), is_lowered))?;
    let (seal, span) = (Seal::in_note(&claim.note)?, site.origin.span()?);
    (Seal::new(unit.files[span.file].slice(span.range()), seal.context) == seal).then_some(())?;
    let mut claim = claim.clone();
    claim.note = claim.note.strip_suffix(&seal.to_string())?.trim_end().to_owned();
    claim.context = Some(seal.context);
    site.replace_with(|_| StmtKind::Claim(Box::new(claim)));
    Some(())
}
