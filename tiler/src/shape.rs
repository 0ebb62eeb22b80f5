//! The sizes at which a schedule pays. Much work in all is not enough: threads must have enough between two
//! barriers and tiles to share, and the loops that the new code vectorizes or packs must not be short.

use crate::dependences::Dependences;
use crate::indices::Poly;
use crate::nest::Nest;
use crate::tree::{Row, Run, Step};
use crate::variants::Schedule;

/// A parallel region needs this part of the work that a whole nest does.
const REGIONS_PER_NEST: i128 = 2;
/// The rows, columns and terms of a product below which packing costs more than the kernel saves.
const LEAST_PRODUCT: [i128; 3] = [12, 12, 6];
/// The iterations of a loop that has become the innermost.
const LEAST_INNERMOST: i128 = 8;
/// Those of an innermost loop in skewed tiles, whose bounds are costly.
const LEAST_SKEWED: i128 = 48;

/// Polynomials in the sizes that must not be negative. `least_work` is in statement instances.
pub fn conditions(dependences: &Dependences, schedule: &Schedule, least_work: i128) -> Option<Vec<Poly>> {
    let nest = dependences.nest;
    // Without a better order, the new loops may be the slower ones on one thread.
    let needs_threads = !schedule.has_better_order(dependences);
    let work = instances(nest)?;
    let mut conditions = vec![&work - least_work];
    for product in &schedule.products {
        let mut volume = Poly::from(1);
        for (index, least) in product.loops.into_iter().zip(LEAST_PRODUCT) {
            let length = nest.span(index)?.1;
            volume = volume * &length;
            conditions.push(length - least);
        }
        conditions.push(volume - least_work);
    }
    let depth = nest.statements.iter().map(|it| it.loops.len()).max()?;
    for (number, statement) in nest.statements.iter().enumerate() {
        let mut loops = Vec::new();
        for step in schedule.tree.path(number) {
            if let Step::Loop(row, run) = step {
                loops.push((row, run));
            }
        }
        if let Some(shared) = loops.iter().position(|(_, run)| matches!(run, Run::Shared { .. })) {
            let mut scaled_work = work.clone();
            let mut scaled_least = Poly::from(least_work / REGIONS_PER_NEST);
            for (row, _) in &loops[..shared] {
                let (trips, scale) = scaled_trips(nest, row, number)?;
                scaled_work = scaled_work * scale;
                scaled_least = scaled_least * &trips;
            }
            conditions.extend((shared > 0).then(|| scaled_work - &scaled_least));
            if needs_threads && statement.loops.len() == depth {
                conditions.extend(has_tiles_to_share(nest, loops[shared].0, number));
            }
        }
        let innermost = loops.iter().rfind(|(_, run)| !matches!(run, Run::Jammed(_)));
        if let Some((row, Run::InOrder | Run::Vector)) = innermost
            && let Some(index) = row.index(number)
            && statement.loops.len() == depth
        {
            let length = nest.span(index)?.1;
            let is_skewed = loops.iter().any(|(row, _)| row.is_wavefront());
            // The model has heeded a constant length.
            if length.as_constant().is_none() && (is_skewed || statement.loops.last() != Some(&index)) {
                conditions.push(length - if is_skewed { LEAST_SKEWED } else { LEAST_INNERMOST });
            }
        }
    }
    Some(conditions)
}

/// Not negative if the loop has a tile and a half, and so work for a second thread. `None` if it is not over tiles.
fn has_tiles_to_share(nest: &Nest, row: &Row, statement: usize) -> Option<Poly> {
    let (trips, scale) = scaled_trips(nest, row, statement).filter(|(_, scale)| *scale > 1)?;
    let length = trips - (scale - 1);
    Some(length - 3 * scale / 2)
}

/// At most how often the deepest statement runs.
pub fn instances(nest: &Nest) -> Option<Poly> {
    let deepest = nest.statements.iter().max_by_key(|statement| statement.loops.len())?;
    deepest.loops.iter().try_fold(Poly::from(1), |work, index| Some(work * &nest.span(*index)?.1))
}

/// About how many iterations a loop of the schedule has, as a polynomial and what that is to be divided by.
fn scaled_trips(nest: &Nest, row: &Row, statement: usize) -> Option<(Poly, i128)> {
    let scale = i128::from(row.quotients(statement).map(|(_, size)| size).max()?);
    let mut trips = Poly::from(scale);
    for (value, size) in row.quotients(statement) {
        let range = nest.bound(value, 1)? - &nest.bound(value, -1)?;
        trips = trips + &(range * (scale / i128::from(size)));
    }
    Some((trips, scale))
}
