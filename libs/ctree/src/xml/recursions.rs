//! A unit's recursions and the profiles of their functions. `schema/recursions.xsd` describes them.

use super::element::{Element, Output};
use super::facts::{read_decision, write_decision};
use super::fields::{Field, Item, element_name, enums, structs};
use super::input::{Input, Read};
use super::read_nodes::Reader;
use crate::Unit;
use crate::facts::Decision;
use crate::recursion::*;

structs! {
    FunctionProfile {
        function: "function", calls: "calls", entries: "entryCount", depth: "depth", inclusive_nanoseconds: "absTime",
        exclusive_nanoseconds: "selfTime"
    }
    Recursion {
        id: "id", functions: "functions", verdict: "verdict", reason: "reason", reaches: "reaches", around: "around",
        groups: "Groups", plan: "Tasks", decision: "Decision"
    }
    Group { function: "function", verdict: "verdict", reason: "reason", obstacle: "obstacle", calls: "Siblings" }
    Call as "Sibling" { place: "place", callee: "callee" }
    TaskPlan {
        copied: "copied", is_ordered: "ordered", may_exit: "mayExit", members: "TaskFunctions", privates: "Privates",
        roots: "Roots", inspector: "Inspector", constants: "Constants"
    }
    Member as "TaskFunction" {
        function: "function", lone_calls: "loneCalls", precondition: "Precondition", regions: "Footprints", splits: "Splits"
    }
    Footprint { origin: "origin", is_pointer: "pointer", is_write: "write", bytes: "Bytes", stride: "Stride", rows: "Rows" }
    Interval { starts: "Starts", ends: "Ends" }
    Sum { terms: "Terms" }
    Term { coefficient: "coefficient", factors: "Factors" }
    Split { statements: "statements", batches: "Batches" }
    Batch { tails: "tails", captures: "captures", scratch: "scratch", forks: "Forks" }
    Fork { statement: "statement", call: "call", loans: "Loans" }
    Loan { argument: "argument", variable: "variable", is_returned: "returned" }
    Private as "TaskCopy" { holder: "holder", must_be_blank: "blank", size: "Size", counters: "Counters" }
    Counter { member: "member", element: "element", combine: "combine" }
    Root { call: "call", callee: "callee", caller: "In" }
    Inspector { node: "node", parameters: "parameters", kept: "kept" }
}

enums! {
    Factor {
        Variable as "VariableFactor" { symbol: "symbol" }
        Constant as "ConstantFactor" { name: "name" }
    }
    Size {
        Variable as "WholeVariable" {}
        Pointee {}
        Array as "NamedArray" {}
        Allocation as "WholeAllocation" {}
        Prefix { used: "Used", capacity: "Capacity" }
    }
}

impl Field for Decision {
    fn store(&self, on: Element, _: &str, unit: &Unit) -> Element {
        on.child(write_decision(unit, self))
    }

    fn load(from: Input, name: &str, reader: &mut Reader) -> Read<Self> {
        read_decision(from.required(name)?, reader)
    }
}

pub fn write(out: &mut Output, unit: &Unit) {
    if !unit.function_profiles.is_empty() {
        out.add_finding(
            Element::new("FunctionProfiles").children(unit.function_profiles.iter().map(|it| it.write(unit))),
        );
    }
    if !unit.recursions.is_empty() {
        out.add_finding(Element::new("Recursions").children(unit.recursions.iter().map(|it| it.write(unit))));
    }
}

pub fn read(unit: Input, reader: &mut Reader) -> Read<()> {
    reader.unit.function_profiles = Field::load(unit, "FunctionProfiles", reader)?;
    let recursions: Vec<Recursion> = Field::load(unit, "Recursions", reader)?;
    if recursions.iter().any(|it| it.functions.is_empty() || it.groups.iter().any(|it| it.calls.is_empty())) {
        return Err(unit.fault("a <Recursion> needs a function, and each of its groups a call"));
    }
    reader.unit.recursions = recursions;
    Ok(())
}
