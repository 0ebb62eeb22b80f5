//! SARIF 2.1.0, as GitHub's code scanning reads it. [`verdicts`] has looper's results, and `bfca check` has its own.

mod locations;
mod verdicts;

pub use verdicts::sarif;

use ctree::facts::Witness;
use ctree::{Place, Program};
use locations::Locations;
use serde_json::{Value, json};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Error,
    Warning,
    Note,
}

pub struct Rule {
    pub id: &'static str,
    pub level: Level,
    pub title: &'static str,
    pub description: &'static str,
    pub help: &'static str,
}

pub struct Alert {
    pub rule: &'static Rule,
    pub place: Place,
    pub message: String,
    pub related: Vec<Related>,
    /// An object, or null.
    pub properties: Value,
}

/// Another place that an alert is about.
pub struct Related {
    pub place: Place,
    /// The code that stands there, if it is known.
    pub code: String,
    /// The words that link to it. They are added to the alert's message if it lacks them.
    pub label: String,
    pub message: String,
}

pub struct Log<'a> {
    pub tool: &'a str,
    pub rules: &'a [&'a Rule],
    pub alerts: &'a [Alert],
    /// What needs no action. Viewers would show any result, so these are properties of the run.
    pub settled: &'a [Alert],
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Note => "note",
        }
    }
}

impl Related {
    pub fn access(access: &Witness, message: String) -> Related {
        Related { place: access.place.clone(), code: access.text.clone(), label: access.to_string(), message }
    }
}

impl Log<'_> {
    pub fn text(&self, program: &Program) -> String {
        let mut locations = Locations::new(program);
        let unread = Vec::from_iter(program.unread().into_iter().map(|(place, why)| {
            json!({ "level": "warning", "message": { "text": escaped(&why) }, "locations": [locations.of(&place, "")] })
        }));
        let results = Vec::from_iter(self.alerts.iter().map(|it| it.result(&mut locations)));
        let settled = Vec::from_iter(self.settled.iter().map(|it| it.result(&mut locations)));
        let log = json!({
            "$schema": SCHEMA,
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": {
                    "name": self.tool,
                    "version": env!("CARGO_PKG_VERSION"),
                    "rules": Vec::from_iter(self.rules.iter().map(|it| it.descriptor())),
                } },
                "invocations": [{ "executionSuccessful": true, "toolExecutionNotifications": unread }],
                "columnKind": "unicodeCodePoints",
                "results": results,
                "properties": { "settled": settled },
            }],
        });
        format!("{log:#}\n")
    }
}

impl Rule {
    fn descriptor(&self) -> Value {
        json!({
            "id": self.id,
            "shortDescription": { "text": self.title },
            "fullDescription": { "text": self.description },
            "help": { "text": self.help, "markdown": self.help },
            "defaultConfiguration": { "level": self.level.name() },
        })
    }
}

impl Alert {
    fn result(&self, locations: &mut Locations) -> Value {
        let related = (1..).zip(&self.related).map(|(id, it)| {
            let mut location = locations.of(&it.place, &it.code);
            location["id"] = json!(id);
            location["message"] = json!({ "text": escaped(&it.message) });
            location
        });
        let related = Vec::from_iter(related);
        let mut result = json!({
            "ruleId": self.rule.id,
            "level": self.rule.level.name(),
            "message": { "text": self.linked_message() },
            "locations": [locations.of(&self.place, "")],
            "relatedLocations": related,
            "partialFingerprints": { "primaryLocationLineHash": locations.fingerprint(self.rule.id, &self.place) },
        });
        if self.properties.is_object() {
            result["properties"] = self.properties.clone();
        }
        result
    }

    /// GitHub shows a related location only if the message links to it.
    fn linked_message(&self) -> String {
        let mut text = String::new();
        let mut rest = self.message.as_str();
        let mut others = Vec::new();
        for (id, related) in (1..).zip(&self.related) {
            let link = format!("[{}]({id})", escaped(&related.label));
            match rest.split_once(&related.label) {
                Some((before, after)) => {
                    text += &(escaped(before) + &link);
                    rest = after;
                }
                None => others.push(link),
            }
        }
        text += &escaped(rest);
        if !others.is_empty() {
            text += &format!(" See {}.", others.join(", "));
        }
        text
    }
}

/// SARIF reads brackets as links.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")
}
