//! A loop's facts and decision in the document. `schema/facts.xsd` describes them.

use super::element::Element;
use super::input::{Input, Read};
use super::read_nodes::Reader;
use crate::Unit;
use crate::facts::{Decision, LoopFacts};

/// Adds the attributes and the `<Facts>` child to the loop's element.
pub fn write_facts(looped: Element, _unit: &Unit, facts: &LoopFacts) -> Element {
    looped
        .with("wellFormed", facts.well_formed)
        .with("verdict", facts.verdict)
        .flag("reassociates", facts.reassociates)
        .child(Element::new("Facts").with("reason", &facts.reason))
}

pub fn read_facts(looped: Input, _reader: &mut Reader) -> Read<Option<LoopFacts>> {
    let Some(verdict) = looped.optional("verdict")? else { return Ok(None) };
    let facts = looped.required("Facts")?;
    Ok(Some(LoopFacts {
        verdict,
        well_formed: looped.get("wellFormed")?,
        reassociates: looped.flag("reassociates")?,
        reason: facts.get("reason")?,
    }))
}

pub fn write_decision(decision: &Decision) -> Element {
    Element::new("Decision").with("chosen", decision.chosen).with("reason", &decision.reason)
}

pub fn read_decision(decision: Input) -> Read<Decision> {
    Ok(Decision { chosen: decision.get("chosen")?, reason: decision.get("reason")? })
}
