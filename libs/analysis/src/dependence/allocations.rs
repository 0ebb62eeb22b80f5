//! The allocations that are an iteration's own.
//!
//! An iteration can come by memory that it has not allocated only by loading a pointer that was stored before it
//! began. An allocation site that no such load can lead to is reached only in memory that is new, however the
//! pointers to it are swapped, stored in tables or passed around.

use super::context::Context;
use crate::symbolic::Access;
use crate::whole::{ObjectId, Targets};
use std::collections::BTreeSet;

/// The allocation sites whose older memory the loop may reach.
pub fn older(cx: &Context) -> BTreeSet<ObjectId> {
    let is_heap = |object: &ObjectId| cx.whole.objects[*object].is_heap;
    let pointers = &cx.whole.pointers;
    let is_exposed = |it: &&Access| !it.is_write && !it.is_covered && !it.ty.is_some_and(|ty| ty.is_float());
    let reads = BTreeSet::from_iter(
        cx.trace.accesses.iter().filter(is_exposed).map(|it| (&it.region.targets, it.region.field)),
    );
    let mut older = BTreeSet::new();
    loop {
        let count = older.len();
        for (targets, field) in &reads {
            let is_older = |it: &ObjectId| {
                if is_heap(it) {
                    older.contains(it) || pointers.is_escaped(*it)
                } else {
                    !cx.lives_in_one_iteration(*it)
                }
            };
            let holders: Targets = targets.iter().filter(is_older).collect();
            older.extend(pointers.load(&holders, *field).iter().filter(is_heap));
        }
        if older.len() == count {
            return older;
        }
    }
}
