//! A loop's mod/ref sets, by object, for relating it to other loops.

use super::context::Context;
use super::privatization::Privatized;
use super::references::ReferenceGroups;
use super::roles::SCRATCH;
use crate::whole::{ObjectId, Targets};
use ctree::Storage;
use ctree::facts::{LoopFacts, Subject};
use std::collections::BTreeSet;

pub struct Footprint {
    pub callees: BTreeSet<ObjectId>,
    /// The objects that it may read and may write, other than through private copies that are dropped.
    /// Both are empty unless its iterations are independent.
    pub reads: Targets,
    pub writes: Targets,
    /// The static variables that it uses by name.
    pub statics: BTreeSet<ObjectId>,
}

impl Footprint {
    pub(super) fn of(
        cx: &Context,
        groups: &ReferenceGroups,
        copies: &[Privatized],
        facts: &LoopFacts,
    ) -> Footprint {
        let mut reads = Vec::new();
        let mut writes = Vec::new();
        if facts.verdict.is_independent() {
            for at in groups.ids().map(|group| groups[group].members[0]) {
                if !is_scratch(cx, copies, facts, at) {
                    let access = cx.access(at);
                    let touched = if access.is_write { &mut writes } else { &mut reads };
                    touched.extend(access.region.targets.iter());
                }
            }
            for summary in cx.trace.skipped_calls.iter().map(|it| cx.whole.summaries.of(it.function)) {
                reads.extend(summary.may_read.iter());
                writes.extend(summary.may_write.iter());
            }
        }
        Footprint {
            callees: cx.trace.callees.clone(),
            reads: reads.into_iter().collect(),
            writes: writes.into_iter().collect(),
            statics: statics(cx),
        }
    }
}

/// Whether the access goes to a private variable whose value is dropped after the loop.
fn is_scratch(cx: &Context, copies: &[Privatized], facts: &LoopFacts, access: usize) -> bool {
    let object = cx.object_of(cx.access(access));
    let mut inductions = cx.trace.inductions.iter().zip(facts.plan.iter().flat_map(|plan| &plan.inductions));
    let is_dropped =
        |it: &Privatized| it.copy.role == SCRATCH && matches!(it.copy.subject, Subject::Named { .. });
    inductions.any(|(traced, planned)| Some(traced.object) == object && !planned.live_out)
        || copies.iter().any(|copy| is_dropped(copy) && copy.has(access))
}

fn statics(cx: &Context) -> BTreeSet<ObjectId> {
    let mentioned = cx.scope.mentioned.iter().map(|symbol| cx.scope.object(*symbol));
    let summaries = cx.trace.accesses.iter().filter(|access| access.summarises.is_some());
    mentioned
        .chain(cx.trace.named_in_callees.iter().copied())
        .chain(summaries.flat_map(|access| access.region.targets.iter()))
        .filter(|object| cx.whole.objects[*object].storage() == Some(Storage::Static))
        .collect()
}
