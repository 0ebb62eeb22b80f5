//! The facts, for people.

mod explain;
mod text;

pub use explain::explain;
pub use text::text;

use ctree::facts::{Cause, Obstacle};
use ctree::{LoopSite, Program};

/// What a run with traced accesses saw of a dependence.
fn observed(program: &Program, site: &LoopSite, obstacle: &Obstacle) -> Option<String> {
    let (Cause::Dependence { kind, .. }, [source, sink]) = (&obstacle.cause, &obstacle.witnesses[..]) else {
        return None;
    };
    let profile =
        site.looped.profile.as_ref().filter(|it| {
            it.trips > 0 && program.profile.as_ref().is_some_and(|run| run.traced_dependences)
        })?;
    let is_at = |a: &ctree::Place, b: &ctree::Place| (&a.path, a.line) == (&b.path, b.line);
    let on_the_lines = profile
        .dependences
        .iter()
        .filter(|it| it.kind == *kind && is_at(&it.source, &source.place) && is_at(&it.sink, &sink.place));
    let exact: Vec<_> =
        on_the_lines.clone().filter(|it| it.source == source.place && it.sink == sink.place).collect();
    let is_in_macro = [source, sink].iter().any(|it| it.text.is_empty());
    let seen = if exact.is_empty() && is_in_macro { on_the_lines.collect() } else { exact };
    let (Some(nearest), Some(farthest)) =
        (seen.iter().map(|it| it.min_distance).min(), seen.iter().map(|it| it.max_distance).max())
    else {
        return Some(format!("it never occurred in the {} profiled iterations", profile.trips));
    };
    let distance = if nearest == farthest {
        format!("distance {nearest}")
    } else {
        format!("distances {nearest} to {farthest}")
    };
    Some(format!(
        "it occurred in {} of {} profiled iterations, at {distance}",
        seen.iter().map(|it| it.iterations).max()?,
        profile.trips
    ))
}
