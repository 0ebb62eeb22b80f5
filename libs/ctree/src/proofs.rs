//! Facts belong to the tree that they were proved on, so the reader drops those of an edited document.
//!
//! Any edit may outdate any loop's facts, through what is called, pointed to or live. A document with facts
//! therefore carries one digest of all its units. Our own rewriters keep the facts true, and write a new digest.

use crate::{FileId, Node, Origin, Program, Stmt, StmtKind, Unit, fingerprint};

/// How the facts of a program stand to its tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Proofs {
    #[default]
    Current,
    /// They are current, but were stored without a digest. None is written while the digest stays this one.
    Unsealed(u64),
    /// The document was edited after its analysis, and they were dropped.
    Dropped,
}

impl Program {
    pub fn has_facts(&self) -> bool {
        self.loops().iter().any(|site| site.looped.facts.is_some()) || !self.recursions().is_empty()
    }

    /// `stored` is the digest that the document has, and `found` the one that it should have.
    pub(crate) fn check_proofs(&mut self, stored: Option<u64>, found: u64) {
        self.proofs = match stored {
            Some(stored) if stored == found => Proofs::Current,
            None if self.units.iter().all(is_unedited) => Proofs::Unsealed(found),
            _ => Proofs::Dropped,
        };
        if self.proofs == Proofs::Dropped {
            self.for_each_loop_mut(|looped| looped.facts = None);
            self.units.iter_mut().for_each(|unit| unit.recursions.clear());
        }
    }
}

/// Whether its C is the text that was imported, but for what rewriters have claimed. Without a digest, the
/// fingerprints have to tell: every edit that shows in the C disturbs one.
fn is_unedited(unit: &Unit) -> bool {
    let has_its_items = |file: FileId| {
        let mut regions = unit.files[file].regions.iter().zip(unit.items_by_region(file));
        regions.all(|(region, items)| region.fingerprint == fingerprint::of_items(unit, &items))
    };
    let has_claims = || unit.items.iter().any(|item| Node::Stmt(item).any(&mut is_new_claim));
    unit.files.iter().all(|(id, _)| has_its_items(id))
        && unit.items.iter().all(|item| is_as_imported(unit, Node::Stmt(item), false))
        && (unit.prelude.is_empty() || has_claims())
}

fn is_as_imported(unit: &Unit, node: Node, is_claimed: bool) -> bool {
    let is_claimed = is_claimed || is_new_claim(node);
    let is_current = match node.origin() {
        Origin::Text { .. } => fingerprint::is_current(unit, node),
        Origin::Replaces(_) => is_claimed,
        // The fingerprint of the node around it covers it.
        Origin::New | Origin::Inside(_) => true,
    };
    is_current && node.children().into_iter().all(|child| is_as_imported(unit, child, is_claimed))
}

fn is_new_claim(node: Node) -> bool {
    matches!(node, Node::Stmt(Stmt { kind: StmtKind::Claim(claim), .. }) if claim.is_new())
}
