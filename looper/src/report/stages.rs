//! What keeps its order in a loop that can be staged, and what that leaves to gain.

use ctree::staging::{Kept, Stage, Staging};

/// A greater bound than this is beyond what an estimate can tell.
const GREATEST_BOUND: f64 = 100.0;

/// A heading, and a line for each statement.
pub fn describe(staging: &Staging) -> Vec<String> {
    let bound = match staging.bound() {
        bound if bound > GREATEST_BOUND => format!("more than {GREATEST_BOUND}x"),
        bound => format!("{bound:.1}x"),
    };
    let ordered = percent(staging.head_share + staging.tail_share);
    let heading = format!(
        "It can run in stages: an estimated {ordered} of its work keeps its order, which bounds the gain at {bound}"
    );
    [heading].into_iter().chain(staging.kept.iter().map(statement)).collect()
}

fn statement(kept: &Kept) -> String {
    let when = if kept.stage == Stage::Head { "Ahead of the rest" } else { "After the rest" };
    format!("{when}, in order: `{}` at {} ({})", kept.text, kept.place, percent(kept.share))
}

fn percent(thousandths: u64) -> String {
    format!("{:.1}%", thousandths.max(1) as f64 / 10.0)
}
