//! A loop's facts and decision in the document. `schema/facts.xsd` describes them.

use super::element::Element;
use super::fields::{Field, Item, element_name, enums, structs};
use super::input::{Input, Read};
use super::read_nodes::Reader;
use crate::facts::*;
use crate::staging::*;
use crate::{Hindrance, Refusal, Unit};

structs! {
    Variable { symbol: "symbol", name: "name", class: "class", control: "control", read: "read", written: "written" }
    Obstacle { subject: "subject", guarded: "guarded", advice: "advice", cause: "Cause", witnesses: "Witnesses" }
    Witness { place: "place", text: "text", calls: "calls" }
    Plan {
        canonical: "canonical", may_miscount: "mayMiscount", keeps_errno: "keepsErrno", thread_locals: "threadLocals",
        skew: "pipelineSkew", independent_of_previous: "independentOfPrevious", reaches: "reaches",
        trips: "Trips", inductions: "Inductions", copies: "Copies", guard: "Guard", sizes: "Sizes", constants: "Constants",
        statics: "Statics", assistance: "Assistance", inspection_outlasts: "inspectionOutlasts",
        work: "Work"; strategy
    }
    Induction { symbol: "symbol", live_out: "liveOut", step: "By" }
    Constant { name: "name", value: "value", unit: "unit" }
    StaticName { unit: "unit", index: "symbol" }
    Privatization as "OwnCopy" { name: "name", sites: "sites", subject: "Subject", role: "Role" }
    Extent { is_narrowed: "narrowed", base: "Base", start: "Start", end: "End" }
    Interleaving { first: "First", second: "Second", stride: "Stride" }
    Assistance {
        replayed: "replayed", replay_depth: "replayDepth", may_exit: "mayExit", ready: "Ready", shown: "ShownVariables",
        members: "CountingMembers", waiting_calls: "WaitingCalls", dry_run: "DryRun"
    }
    DryRun { numbers: "numbers", code: "code" }
    Shown { pointer: "pointer", variable: "Static", function: "In" }
    CountingMember { lvalue: "Lvalue", step: "By" }
    WaitingCall { callee: "callee", function: "In" }
    Staging {
        needs_file: "needsFile", rewinds: "rewinds", speculates: "speculates", head_share: "headShare", tail_share: "tailShare",
        plan: "Plan", head: "Head", carried: "CarriedVariables", workspace: "Workspace", draws: "Draws", tail: "Tail",
        streams: "Streams", kept: "InOrder"
    }
    HeadStep { position: "position", call: "call", writes: "writes" }
    Carried { symbol: "symbol", is_node: "node", slots: "Slots" }
    Slot { path: "path", into: "into", is_behind: "behind", is_inside: "inside" }
    Reused { symbol: "symbol", allocations: "Allocations" }
    Allocation { path: "path" }
    Draws { generator: "generator", arguments: "Arguments", count: "Count", calls: "Calls" }
    Drawn { call: "call", function: "In" }
    Ordered { statement: "statement", function: "In", record: "Recorded" }
    Record as "Recorded" { copied: "copied", scratch: "scratch", shared: "shared", held: "held", captures: "Captures" }
    Capture { site: "site", kind: "kind", factors: "factors" }
    Stream { is_descriptor: "descriptor", is_hidden: "hidden", is_input: "input", handle: "Handle" }
    Kept { stage: "stage", place: "place", text: "text", share: "share" }
    Touch { exclusive: "exclusive", steps: "Steps", extent: "Extent" }
    Work {
        operations: "operations", guess: "guess", constant_trips: "constantTrips", uneven: "uneven",
        vectorizable: "vectorizable", factors: "Factors"
    }
}

enums! {
    Cause {
        Dependence { kind: "kind", certain: "certain", distance: "distance" }
        Effect { kind: "kind" }
        Form { what: "what" }
    }
    Subject {
        Named { symbol: "symbol" }
        Static { symbol: "symbol", name: "StaticName" }
        Location { lvalue: "Lvalue" }
        Buffer { extent: "Extent" }
        Scattered {}
    }
    Role {
        Private { copy_in: "copyIn", copy_out: "copyOut" }
        LastAssigned {}
        Reduction as "Fold" { operator: "operator" }
        Extremum { rule: "rule" }
        Companion { of: "of" }
        Recomputed {}
        Inherited {}
        SameValue {}
    }
    Check {
        Holds { condition: "Test" }
        Apart { may_coincide: "mayCoincide", first: "First", second: "Second", interleaving: "Interleaving" }
        Never { steps: "Steps" }
        HullsApart { first: "First", second: "Second" }
        Distinct { writes: "Writes", reads: "Reads" }
    }
    Step {
        Repeat { counter: "counter", trips: "Trips" }
        When { condition: "Test" }
    }
}

/// Adds the attributes and the `<Facts>` child to the loop's element.
pub fn write_facts(looped: Element, unit: &Unit, facts: &LoopFacts) -> Element {
    let element =
        Element::new("Facts").with("reason", &facts.reason).optional("leftAlone", facts.left_alone.as_ref());
    let refusal = facts.left_alone.as_ref().filter(|it| it.cause != Hindrance::Unstated);
    let element = refusal.map(|it| it.cause).store(element, "leftAloneCause", unit);
    let element = refusal
        .and_then(|it| it.place.clone())
        .store(element, "leftAlonePlace", unit)
        .flag("asserted", facts.asserted)
        .flag("pointerArithmetic", facts.pointer_arithmetic)
        .list("ioCalls", &facts.io_calls)
        .list("memoryCalls", &facts.memory_calls);
    let element = facts.obstacles.store(facts.variables.store(element, "Variables", unit), "Obstacles", unit);
    let element = facts.plan.store(element, "Plan", unit);
    let element = facts.staging.iter().fold(element, |on, it| it.store(on, "Staging", unit));
    let element = facts.ahead.iter().fold(element, |on, it| it.store(on, "Ahead", unit));
    let strategy = facts.plan.as_ref().map(|plan| plan.strategy);
    looped
        .with("wellFormed", facts.well_formed)
        .with("verdict", facts.verdict)
        .optional("strategy", strategy.filter(|it| *it != Strategy::implied_by(facts.verdict)))
        .flag("reassociates", facts.reassociates)
        .child(element)
}

pub fn read_facts(looped: Input, reader: &mut Reader) -> Read<Option<LoopFacts>> {
    let Some(verdict) = looped.optional("verdict")? else { return Ok(None) };
    let facts = looped.required("Facts")?;
    facts.only(&["Variables", "Obstacles", "Plan", "Staging", "Ahead"])?;
    Ok(Some(LoopFacts {
        verdict,
        well_formed: looped.get("wellFormed")?,
        reassociates: looped.flag("reassociates")?,
        reason: facts.get("reason")?,
        asserted: facts.flag("asserted")?,
        left_alone: read_left_alone(facts, reader)?,
        pointer_arithmetic: facts.flag("pointerArithmetic")?,
        io_calls: facts.list("ioCalls")?,
        memory_calls: facts.list("memoryCalls")?,
        variables: Field::load(facts, "Variables", reader)?,
        obstacles: Field::load(facts, "Obstacles", reader)?,
        plan: read_plan(looped, facts, verdict, reader)?,
        staging: read_staging(facts, "Staging", reader)?,
        ahead: read_staging(facts, "Ahead", reader)?,
    }))
}

fn read_staging(facts: Input, name: &'static str, reader: &mut Reader) -> Read<Option<Box<Staging>>> {
    Ok(Option::<Staging>::load(facts, name, reader)?.map(|mut staging| {
        staging.plan.strategy = Strategy::Staged;
        Box::new(staging)
    }))
}

fn read_plan(looped: Input, facts: Input, verdict: Verdict, reader: &mut Reader) -> Read<Option<Plan>> {
    let Some(plan) = Option::<Plan>::load(facts, "Plan", reader)? else { return Ok(None) };
    // A stored document may have a wavefront's skew and no `strategy`.
    let strategy = if plan.skew.is_some() { Strategy::Wavefront } else { Strategy::implied_by(verdict) };
    if looped.optional::<Strategy>("strategy")?.is_some_and(|stated| stated != strategy) {
        return Err(looped.bad("strategy", "the loop's verdict and plan do not allow it"));
    }
    Ok(Some(Plan { strategy, ..plan }))
}

fn read_left_alone(facts: Input, reader: &mut Reader) -> Read<Option<Refusal>> {
    let Some(reason) = facts.optional("leftAlone")? else { return Ok(None) };
    let cause = facts.optional("leftAloneCause")?.unwrap_or(Hindrance::Unstated);
    Ok(Some(Refusal { cause, place: Field::load(facts, "leftAlonePlace", reader)?, reason }))
}

pub fn write_decision(unit: &Unit, decision: &Decision) -> Element {
    let element = Element::new("Decision").with("chosen", decision.chosen).with("reason", &decision.reason);
    decision.place.store(element.optional("cause", decision.cause), "place", unit)
}

pub fn read_decision(decision: Input, reader: &mut Reader) -> Read<Decision> {
    Ok(Decision {
        chosen: decision.get("chosen")?,
        reason: decision.get("reason")?,
        cause: decision.optional("cause")?,
        place: Field::load(decision, "place", reader)?,
    })
}
