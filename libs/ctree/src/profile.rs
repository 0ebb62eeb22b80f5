//! What a run of the program showed. It chooses what is worth doing and proves nothing.

use crate::Place;
use crate::facts::DependenceKind;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunProfile {
    pub nanoseconds: u64,
    pub arguments: Vec<String>,
    /// Whether memory accesses were traced, so that a dependence that is not listed did not occur.
    pub traced_dependences: bool,
    /// The nanoseconds in no loop, by the function that was running: one of the program's or of a library.
    pub outside: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoopProfile {
    pub entries: u64,
    /// Iterations over all entries. For a claim, the entries at which its tests chose the new code.
    pub trips: u64,
    pub inclusive_nanoseconds: u64,
    pub inclusive_percent: f64,
    /// Without the loops inside it, those of its callees included.
    pub exclusive_nanoseconds: u64,
    pub exclusive_percent: f64,
    /// The nanoseconds that it took while a loop of a calling function was the nearest around it.
    pub callers: Vec<(crate::LoopId, u64)>,
    /// The [names](crate::stores) of what it stores to in many of its iterations.
    pub frequent_stores: Vec<String>,
    pub dependences: Vec<ObservedDependence>,
}

/// Two accesses that touched the same memory in different iterations of one entry of a loop.
#[derive(Clone, Debug, PartialEq)]
pub struct ObservedDependence {
    pub kind: DependenceKind,
    /// The access of the earlier iteration: the place where its lvalue expression starts.
    pub source: Place,
    pub sink: Place,
    /// The iterations in which the sink met the source.
    pub iterations: u64,
    pub min_distance: u64,
    pub max_distance: u64,
}
