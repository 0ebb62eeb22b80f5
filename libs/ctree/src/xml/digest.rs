//! A digest of a program's units, taken from their elements as they are written. So it covers whatever the
//! document holds, and does not depend on how the XML was laid out.

use xmltree::XMLNode;

/// What profiles, the analysis and choices add to a loop or a claim.
const ADDED_CHILDREN: [&str; 4] = ["Annotation", "ObservedDependence", "Facts", "Decision"];
#[rustfmt::skip]
const ADDED_ATTRIBUTES: [&str; 13] = [
    "entryCount", "tripCount", "absTime", "absTimePercent", "selfTime", "selfTimePercent", "callerLoops", "callerTimes",
    "frequentStores", "wellFormed", "verdict", "reassociates", "strategy",
];

/// The bytes of an element that go into the digest.
pub fn words(element: &xmltree::Element) -> Vec<u8> {
    let mut words = Vec::new();
    add(&mut words, element);
    words
}

fn add(words: &mut Vec<u8>, element: &xmltree::Element) {
    add_word(words, &element.name);
    for (name, value) in element.attributes.iter().filter(|it| !ADDED_ATTRIBUTES.contains(&it.0.as_str())) {
        add_word(words, name);
        add_word(words, value);
    }
    for child in &element.children {
        match child {
            XMLNode::Element(inner) if !ADDED_CHILDREN.contains(&inner.name.as_str()) => add(words, inner),
            XMLNode::Text(text) => add_word(words, text),
            _ => {}
        }
    }
    add_word(words, "/");
}

fn add_word(words: &mut Vec<u8>, word: &str) {
    words.extend(word.as_bytes());
    words.push(0);
}
