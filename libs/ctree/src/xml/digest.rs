//! A digest of a program's units, taken from their elements as they are written. So it covers whatever the
//! document holds, and does not depend on how the XML was laid out.

use crate::fingerprint::Hash;
use xmltree::XMLNode;

/// What profiles, the analysis and choices add to a loop or a claim.
const ADDED_CHILDREN: [&str; 4] = ["Annotation", "ObservedDependence", "Facts", "Decision"];
#[rustfmt::skip]
const ADDED_ATTRIBUTES: [&str; 12] = [
    "entryCount", "tripCount", "absTime", "absTimePercent", "selfTime", "selfTimePercent", "callerLoops", "callerTimes",
    "wellFormed", "verdict", "reassociates", "strategy",
];

pub fn add(hash: &mut Hash, element: &xmltree::Element) {
    add_word(hash, &element.name);
    for (name, value) in element.attributes.iter().filter(|it| !ADDED_ATTRIBUTES.contains(&it.0.as_str())) {
        add_word(hash, name);
        add_word(hash, value);
    }
    for child in &element.children {
        match child {
            XMLNode::Element(inner) if !ADDED_CHILDREN.contains(&inner.name.as_str()) => add(hash, inner),
            XMLNode::Text(text) => add_word(hash, text),
            _ => {}
        }
    }
    add_word(hash, "/");
}

fn add_word(hash: &mut Hash, word: &str) {
    hash.add(word.as_bytes());
    hash.add(&[0]);
}
