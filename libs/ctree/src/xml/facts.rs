//! A loop's facts and decision in the document. `schema/facts.xsd` describes them.
//!
//! Each type is listed once, with the document's name for each field, and that serves both ways.

use super::element::Element;
use super::input::{Input, Read};
use super::read_nodes::Reader;
use super::write_nodes;
use crate::facts::*;
use crate::staging::*;
use crate::{BinaryOp, Expr, Hindrance, LoopId, Place, Refusal, SymbolId, Unit};

/// What can be kept under a name in an element, as an attribute or as a child.
trait Field: Sized {
    fn store(&self, on: Element, name: &str, unit: &Unit) -> Element;
    fn load(from: Input, name: &str, reader: &mut Reader) -> Read<Self>;
}

/// What is an element of its own.
trait Item: Sized {
    fn write(&self, unit: &Unit) -> Element;
    fn read(input: Input, reader: &mut Reader) -> Read<Self>;
}

macro_rules! attributes {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn store(&self, on: Element, name: &str, _: &Unit) -> Element {
                on.with(name, self)
            }

            fn load(from: Input, name: &str, _: &mut Reader) -> Read<Self> {
                from.get(name)
            }
        }
    )*};
}

attributes!(String, u64, i128, BinaryOp, Class, CopyOut, DependenceKind, EffectKind, Extremum, Hindrance);
attributes!(CaptureKind, Stage);

/// Attributes that take more than `Display` and `FromStr`.
macro_rules! attribute {
    ($type:ty, |$on:ident, $name:ident, $value:ident| $store:expr, |$from:ident, $reader:pat_param| $load:expr) => {
        impl Field for $type {
            fn store(&self, $on: Element, $name: &str, _: &Unit) -> Element {
                let $value = self;
                $store
            }

            fn load($from: Input, $name: &str, $reader: &mut Reader) -> Read<Self> {
                $load
            }
        }
    };
}

attribute!(bool, |on, name, value| on.flag(name, *value), |from, _| from.flag(name));
attribute!(Place, |on, name, value| on.place(name, value), |from, _| from.place(name));
attribute!(Vec<u32>, |on, name, values| on.list(name, values), |from, _| from.list(name));
attribute!(Vec<String>, |on, name, values| on.list(name, values), |from, _| from.list(name));
attribute!(SymbolId, |on, name, id| on.with(name, id.0), |from, reader| symbol(
    from,
    name,
    from.get(name)?,
    reader
));
attribute!(Vec<SymbolId>, |on, name, ids| on.list(name, ids.iter().map(|id| id.0)), |from, reader| {
    from.list(name)?.into_iter().map(|index| symbol(from, name, index, reader)).collect()
});
attribute!(Vec<LoopId>, |on, name, ids| on.list(name, ids.iter().map(|id| id.0)), |from, _| {
    Ok(from.list(name)?.into_iter().map(LoopId).collect())
});

fn symbol(from: Input, name: &str, index: u32, reader: &Reader) -> Read<SymbolId> {
    reader
        .unit
        .symbols
        .get(SymbolId(index))
        .map(|_| SymbolId(index))
        .ok_or_else(|| from.bad(name, "there is no such symbol"))
}

impl<T: Field> Field for Option<T> {
    fn store(&self, on: Element, name: &str, unit: &Unit) -> Element {
        self.iter().fold(on, |on, value| value.store(on, name, unit))
    }

    fn load(from: Input, name: &str, reader: &mut Reader) -> Read<Self> {
        (from.has(name) || from.child(name)?.is_some()).then(|| T::load(from, name, reader)).transpose()
    }
}

impl Item for Expr {
    fn write(&self, unit: &Unit) -> Element {
        write_nodes::expr(unit, self)
    }

    fn read(input: Input, reader: &mut Reader) -> Read<Self> {
        reader.expr(input)
    }
}

impl<T: Item> Field for Vec<T> {
    fn store(&self, on: Element, name: &str, unit: &Unit) -> Element {
        on.children(
            (!self.is_empty()).then(|| Element::new(name).children(self.iter().map(|item| item.write(unit)))),
        )
    }

    fn load(from: Input, name: &str, reader: &mut Reader) -> Read<Self> {
        let items = from.child(name)?.map(Input::children).transpose()?.unwrap_or_default();
        items.into_iter().map(|item| T::read(item, reader)).collect()
    }
}

/// Items that stand alone in a child which says what they are for.
macro_rules! wrapped {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn store(&self, on: Element, name: &str, unit: &Unit) -> Element {
                on.child(Element::new(name).child(self.write(unit)))
            }

            fn load(from: Input, name: &str, reader: &mut Reader) -> Read<Self> {
                let [only] = from.required(name)?.exactly()?;
                Self::read(only, reader)
            }
        }
    )*};
}

wrapped!(Expr, Cause, Subject, Role);

/// An element has the name of its type or variant, unless `as` gives another.
macro_rules! element_name {
    ($own:ident) => {
        stringify!($own)
    };
    ($own:ident $given:literal) => {
        $given
    };
}

/// A field after the `;` is not kept in the element.
macro_rules! structs {
    ($($type:ident $(as $element:literal)? { $($field:ident: $name:literal),* $(; $elsewhere:ident)? })*) => {$(
        impl $type {
            const ELEMENT: &str = element_name!($type $($element)?);

            fn fill(&self, element: Element, unit: &Unit) -> Element {
                $(let element = self.$field.store(element, $name, unit);)*
                element
            }

            fn from_element(input: Input, reader: &mut Reader) -> Read<Self> {
                Ok($type { $($field: Field::load(input, $name, reader)?,)* $($elsewhere: Default::default())? })
            }
        }

        impl Item for $type {
            fn write(&self, unit: &Unit) -> Element {
                self.fill(Element::new(Self::ELEMENT), unit)
            }

            fn read(input: Input, reader: &mut Reader) -> Read<Self> {
                if input.name() == Self::ELEMENT { Self::from_element(input, reader) } else { Err(input.unexpected()) }
            }
        }

        impl Field for $type {
            fn store(&self, on: Element, name: &str, unit: &Unit) -> Element {
                on.child(self.fill(Element::new(name), unit))
            }

            fn load(from: Input, name: &str, reader: &mut Reader) -> Read<Self> {
                Self::from_element(from.required(name)?, reader)
            }
        }
    )*};
}

macro_rules! enums {
    ($($type:ident { $($variant:ident $(as $element:literal)? { $($field:ident: $name:literal),* })* })*) => {$(
        impl Item for $type {
            fn write(&self, unit: &Unit) -> Element {
                match self {$(
                    $type::$variant { $($field),* } => {
                        let fields: &[&dyn Fn(Element) -> Element] = &[$(&|on| $field.store(on, $name, unit)),*];
                        fields.iter().fold(Element::new(element_name!($variant $($element)?)), |on, store| store(on))
                    }
                )*}
            }

            fn read(input: Input, reader: &mut Reader) -> Read<Self> {
                match input.name() {
                    $(element_name!($variant $($element)?) => Ok($type::$variant { $($field: Field::load(input, $name, reader)?),* }),)*
                    _ => Err(input.unexpected()),
                }
            }
        }
    )*};
}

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
        members: "CountingMembers", waiting_calls: "WaitingCalls"
    }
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
    let strategy = facts.plan.as_ref().map(|plan| plan.strategy);
    looped
        .with("wellFormed", facts.well_formed)
        .with("verdict", facts.verdict)
        .optional("strategy", strategy.filter(|it| *it != Strategy::implied_by(facts.verdict)))
        .flag("reassociates", facts.reassociates)
        .child(facts.staging.iter().fold(element, |on, staging| staging.store(on, "Staging", unit)))
}

pub fn read_facts(looped: Input, reader: &mut Reader) -> Read<Option<LoopFacts>> {
    let Some(verdict) = looped.optional("verdict")? else { return Ok(None) };
    let facts = looped.required("Facts")?;
    facts.only(&["Variables", "Obstacles", "Plan", "Staging"])?;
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
        staging: Option::<Staging>::load(facts, "Staging", reader)?.map(|mut staging| {
            staging.plan.strategy = Strategy::Staged;
            Box::new(staging)
        }),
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
