//! The kinds of error and warning that the check reports.

use ctree::Place;
use looper::report::sarif::{Alert, Level, Rule};

pub const ALL: [&Rule; 4] = [&RACE, &BROKEN_REWRITE, &FRAGILE_REWRITE, &LOST_GROUND];

pub const RACE: Rule = Rule {
    id: "race",
    level: Level::Error,
    title: "OpenMP code has a race, or a wrong clause.",
    description: "Two threads, tasks or lanes touch the same memory in no fixed order, and one of them writes it; or a \
        clause does not match what the loop does. The result can differ from run to run.",
    help: "Give each thread its own variable, order the two accesses, or take the directive out. The message names \
        a clause only where that mends it.",
};

pub const BROKEN_REWRITE: Rule = Rule {
    id: "broken-rewrite",
    level: Level::Error,
    title: "A rewrite no longer holds.",
    description: "Code that BFCA made parallel, or something that it uses, has changed, and the proof now fails.",
    help: "Put the plain code back, and run `bfca auto` again.",
};

pub const FRAGILE_REWRITE: Rule = Rule {
    id: "fragile-rewrite",
    level: Level::Warning,
    title: "A rewrite is not safe in every build.",
    description: "Code that BFCA made parallel may be wrong in a build with other macros or flags.",
    help: "Put the plain code back, and run `bfca auto` again.",
};

pub const LOST_GROUND: Rule = Rule {
    id: "lost-ground",
    level: Level::Error,
    title: "A loop is less parallel than in the baseline.",
    description: "A loop or a group of recursive calls was parallel or guarded in the baseline, and its verdict is worse now.",
    help: "Remove the obstacle that the message names, or accept it with `bfca check --update`.",
};

pub fn alert(rule: &'static Rule, place: &Place, message: String) -> Alert {
    Alert { rule, place: place.clone(), message, related: Vec::new(), properties: serde_json::Value::Null }
}
