//! The steps from which schedules are made: distribution, interchange, unroll-and-jam, tiling, and the choice
//! of loops for threads and vectors.
//!
//! Each keeps a change only if the dependences allow it. Orders are ranked by the strides of their innermost loops.

use crate::dependences::Dependences;
use crate::indices::{OverIndices, Poly};
use crate::nest::{Access, Nest};
use crate::tree::{Row, Run, Step, Tree};

/// What it costs, beside the strides, that an innermost loop's iterations wait for each other.
const WAITING: u64 = 3;
/// Independent recurrences that fill a floating-point pipeline.
const JAM: i64 = 4;
/// Columns for a thread when the loop around them has to run in order.
const COLUMNS: i64 = 512;

/// Roughly the number of cache lines that eight steps of the index touch.
fn stride(access: &Access, index: usize) -> u64 {
    let cost = |(from_end, subscript): (usize, &Option<Poly>)| {
        let factor = subscript.as_ref().map(|it| it.split(index).0)?;
        let degree = factor.terms().map(|(product, _)| product.len()).max()?;
        let step = factor.as_constant().map_or(0, |it| u64::try_from(it.unsigned_abs()).unwrap_or(u64::MAX));
        Some(match (from_end + degree, step) {
            (0, step) => step.min(8 + u64::from(step.ilog2() / 4)),
            (far, _) => 7 + far as u64,
        })
    };
    let constants = access
        .subscripts
        .iter()
        .rev()
        .take_while(|it| it.as_ref().is_some_and(|it| it.as_constant().is_some()))
        .count();
    access.subscripts.iter().rev().skip(constants).enumerate().filter_map(cost).max().unwrap_or(0)
}

/// For the statements that run most often.
pub fn strides(nest: &Nest, statements: &[usize], row: &Row) -> u64 {
    let deepest = statements.iter().map(|it| nest.statements[*it].loops.len()).max();
    let hot = statements.iter().filter(|it| Some(nest.statements[**it].loops.len()) == deepest);
    hot.filter_map(|it| Some((&nest.statements[*it].accesses, row.index(*it)?)))
        .flat_map(|(all, index)| all.iter().map(move |it| stride(it, index)))
        .sum()
}

/// What the innermost loops of the statements that run most often cost, and whether one of them waits.
fn inner_cost(tree: &Tree, dependences: &Dependences, depth: usize) -> (u64, bool) {
    let nest = dependences.nest;
    match tree {
        Tree::Leaf(_) => (0, false),
        Tree::Sequence(parts) => {
            let costs =
                parts.iter().map(|part| inner_cost(part, &dependences.among(&part.statements()), depth));
            costs.fold((0, false), |all, one| (all.0 + one.0, all.1 || one.1))
        }
        Tree::Loop { row, body, .. } if body.height() > 0 => {
            inner_cost(body, &dependences.inside(row), depth)
        }
        Tree::Loop { row, body, .. } => {
            let hot: Vec<usize> = body
                .statements()
                .into_iter()
                .filter(|it| nest.statements[*it].loops.len() == depth)
                .collect();
            let waits = !hot.is_empty() && !dependences.is_free(row);
            let is_jammed = body.any_loop(&|_, _| true);
            (strides(nest, &hot, row) + u64::from(waits) * WAITING * hot.len() as u64, waits && !is_jammed)
        }
    }
}

pub fn cost(tree: &Tree, dependences: &Dependences) -> (u64, bool) {
    let depth = tree.statements().iter().map(|it| dependences.nest.statements[*it].loops.len()).max();
    inner_cost(tree, dependences, depth.unwrap_or(0))
}

/// Gives each group of statements that depend on each other in a cycle its own loops.
pub fn distribute(tree: &Tree, dependences: &Dependences) -> Tree {
    let each = |part: &Tree| {
        let own = dependences.among(&part.statements());
        let Tree::Loop { row, body, .. } = part else { return part.clone() };
        let groups = own.components(&part.statements()).into_iter();
        Tree::sequence(groups.map(|group| {
            Tree::looped(row.clone(), distribute(&body.only(&group), &own.among(&group).inside(row)))
        }))
    };
    Tree::sequence(tree.parts().iter().map(each))
}

/// Puts a loop over the row directly around the statements.
fn sink(tree: &Tree, row: &Row, run: Run) -> Tree {
    let around = |body: Tree| Tree::Loop { row: row.clone(), run, body: Box::new(body) };
    match tree {
        Tree::Leaf(_) => around(tree.clone()),
        Tree::Loop { row: own, run: own_run, body } => {
            Tree::Loop { row: own.clone(), run: *own_run, body: Box::new(sink(body, row, run)) }
        }
        Tree::Sequence(parts) => {
            Tree::sequence(parts.chunk_by(|a, b| matches!((a, b), (Tree::Leaf(_), Tree::Leaf(_)))).map(
                |chunk| match chunk {
                    [only] => sink(only, row, run),
                    leaves => around(Tree::sequence(leaves.to_vec())),
                },
            ))
        }
    }
}

/// The best order of the perfectly nested outer loops, whose statements may be distributed again.
pub fn permute(tree: &Tree, dependences: &Dependences, distributes: bool) -> Tree {
    let (rows, inner) = tree.chain();
    let statements = tree.statements();
    let mut sorted = rows.clone();
    sorted.sort_by_key(|row| std::cmp::Reverse(strides(dependences.nest, &statements, row)));
    let moved_last =
        (0..rows.len().saturating_sub(1)).map(|at| [&rows[..at], &rows[at + 1..], &rows[at..=at]].concat());
    let orders = [sorted]
        .into_iter()
        .chain(moved_last)
        .filter(|order| *order != rows)
        .map(|order| Tree::nested(&order, inner.clone()));
    let orders = orders
        .filter(|order| dependences.allow(order))
        .map(|order| if distributes { distribute(&order, dependences) } else { order });
    [tree.clone()]
        .into_iter()
        .chain(orders)
        .min_by_key(|order| cost(order, dependences).0)
        .unwrap_or_default()
}

/// Whether the iterations of the loop add to elements that an inner loop runs through.
fn accumulates(nest: &Nest, statements: &[usize], row: &Row) -> bool {
    statements.iter().any(|it| {
        let mut written = nest.statements[*it].accesses.iter().filter(|it| it.is_write && it.is_certain);
        row.index(*it)
            .is_some_and(|index| written.any(|it| !it.subscripts.is_empty() && stride(it, index) == 0))
    })
}

/// Orders loops so that the innermost ones walk memory in small steps and do not wait. A loop that moves
/// inwards past several others does so in strips of this length, or whole.
pub fn interchange(tree: &Tree, dependences: &Dependences, strip: Option<i64>) -> Tree {
    let best =
        if tree.chain().0.is_empty() { tree.clone() } else { permute(tree, dependences, strip.is_none()) };
    let (row, body) = match &best {
        Tree::Loop { row, body, .. } => (row, body),
        Tree::Leaf(_) => return best,
        Tree::Sequence(parts) => {
            let each = |part: &Tree| interchange(part, &dependences.among(&part.statements()), strip);
            return Tree::sequence(parts.iter().map(each));
        }
    };
    let kept = Tree::looped(row.clone(), interchange(body, &dependences.inside(row), strip));
    let (now, waits) = cost(&kept, dependences);
    let sunk = sink(body, row, Run::InOrder);
    let inside = strip.map_or(dependences.clone(), |length| dependences.inside(&row.tiled(length)));
    let stripped = |body: Tree| strip.map_or(body.clone(), |length| Tree::looped(row.tiled(length), body));
    if body.height() > 0 && dependences.allow(&stripped(sunk.clone())) && cost(&sunk, &inside).0 < now {
        return stripped(jam_all(&sunk, &inside, false));
    }
    let ahead = look_ahead(&best, dependences).filter(|it| cost(it, dependences).0 + WAITING < now);
    ahead.or_else(|| jam(&best, dependences, waits)).unwrap_or(kept)
}

/// Interchanges `for j { ...; for k < j { S } }`, in which each `j` gathers from all before it. Each `k` is then
/// finished, and passes itself on to all after it.
fn look_ahead(tree: &Tree, dependences: &Dependences) -> Option<Tree> {
    let Tree::Loop { row, body, .. } = tree else { return None };
    let (loops, others): (Vec<&Tree>, Vec<&Tree>) = body.parts().iter().partition(|it| it.height() > 0);
    let [Tree::Loop { row: inner, body: gathering, .. }] = loops[..] else { return None };
    if others.is_empty() || gathering.height() > 0 || row.is_tile() || inner.is_tile() {
        return None;
    }
    let parts = others.into_iter().cloned().chain([Tree::looped(row.clone(), (**gathering).clone())]);
    let ahead = Tree::looped(row.fused(inner, &gathering.statements(), 0), Tree::sequence(parts));
    dependences.allow(&ahead).then_some(ahead)
}

/// Whether one of the statements writes under a condition.
pub fn has_branches(nest: &Nest, statements: &[usize]) -> bool {
    statements.iter().flat_map(|it| &nest.statements[*it].accesses).any(|it| it.is_write && !it.is_certain)
}

/// Unrolls a loop into the innermost ones, if those wait or it adds to their elements.
fn jam(tree: &Tree, dependences: &Dependences, waits: bool) -> Option<Tree> {
    let Tree::Loop { row, body, .. } = tree else { return None };
    let inner: Vec<usize> =
        body.parts().iter().filter(|it| it.height() > 0).flat_map(Tree::statements).collect();
    if body.height() != 1 || row.is_tile() || !(waits || accumulates(dependences.nest, &inner, row)) {
        return None;
    }
    // Rows side by side would mix their branches, and the processor could predict none.
    if waits && has_branches(dependences.nest, &inner) {
        return None;
    }
    let jammed = Tree::looped(row.tiled(JAM), sink(body, row, Run::Jammed(JAM)));
    dependences.allow(&jammed).then_some(jammed)
}

fn jam_all(tree: &Tree, dependences: &Dependences, waits: bool) -> Tree {
    match tree {
        Tree::Sequence(parts) => Tree::sequence(
            parts.iter().map(|part| jam_all(part, &dependences.among(&part.statements()), waits)),
        ),
        Tree::Loop { row, body, .. } if body.height() > 1 => {
            Tree::looped(row.clone(), jam_all(body, &dependences.inside(row), waits))
        }
        _ => jam(tree, dependences, waits).unwrap_or_else(|| tree.clone()),
    }
}

/// Tiles the outer loops that allow it. If no loop over tiles is free, they run as a wavefront.
/// Where a row's iterations wait for each other, `may_slant` lets the innermost loop walk a diagonal instead.
pub fn tile(
    tree: &Tree,
    dependences: &Dependences,
    [length, width]: [i64; 2],
    may_slant: bool,
) -> Option<Tree> {
    let (rows, _) = tree.chain();
    let statements = tree.statements();
    let band: Vec<&Row> = rows.iter().take_while(|row| dependences.is_forward(row)).collect();
    if band.len() < 2 {
        return None;
    }
    // The least stride wins, but a stride of 0 comes last.
    let innermost = (0..band.len())
        .rev()
        .min_by_key(|at| strides(dependences.nest, &statements, band[*at]).wrapping_sub(1))?;
    let mut tiles: Vec<Row> = band
        .iter()
        .enumerate()
        .map(|(at, row)| row.tiled(if at == innermost { width } else { length }))
        .collect();
    tiles.retain(|row| !row.has_one_tile(dependences.nest));
    let within = tiles.iter().fold(dependences.clone(), |left, row| left.inside(row));
    match tiles.iter().position(|row| dependences.is_free(row)) {
        Some(free) => tiles[..=free].rotate_right(1),
        None if tiles.len() > 1 => tiles[0] = tiles[0].plus(&tiles[1]),
        None => {}
    }
    // Distributing first may part statements that have to move together, such as an update and its division.
    let orders = [tree.clone(), permute(tree, &within, true)]
        .map(|it| interchange(&distribute(&it, &within), &within, None));
    let kept = distribute(tree, &within);
    let waits = cost(&kept, &within).1;
    let best = orders
        .into_iter()
        .filter(|it| (may_slant && waits) || !has_diagonal_innermost(it))
        .min_by_key(|it| (has_diagonal_innermost(it), cost(it, &within).0));
    Some(Tree::nested(&tiles, best.unwrap_or_else(|| jam_all(&kept, &within, waits))))
}

/// Whether an innermost loop moves an index by which a loop around it is skewed. It then moves that loop's index
/// too, and walks memory along a diagonal, which [`strides`] does not see.
fn has_diagonal_innermost(tree: &Tree) -> bool {
    tree.statements().into_iter().any(|statement| {
        let mut rows = Vec::new();
        for step in tree.path(statement) {
            if let Step::Loop(row, Run::InOrder | Run::Vector) = step {
                rows.push(row);
            }
        }
        let Some(index) = rows.pop().and_then(|row| row.index(statement)) else { return false };
        let is_skewed_by_it = |row: &Row| {
            row.index(statement) != Some(index)
                && row.quotients(statement).any(|(value, _)| value.uses(index))
        };
        rows.into_iter().any(is_skewed_by_it)
    })
}

/// Whether the row is a whole loop of the user's, or the groups of one that is jammed.
fn is_outermost_of_its_loop(row: &Row, body: &Tree) -> bool {
    !row.is_tile() || body.any_loop(&|_, run| matches!(run, Run::Jammed(_))) && *row == row.tiled(JAM)
}

/// Whether the bounds of the loop over the row are independent of the loops in its body, and theirs of it.
fn is_rectangular(nest: &Nest, row: &Row, body: &Tree) -> bool {
    body.statements().into_iter().all(|statement| {
        let Some(index) = row.index(statement) else { return true };
        let inner: Vec<usize> = body.rows(statement).filter_map(|row| row.index(statement)).collect();
        let mut own = nest.statements[statement].domain.iter().filter(|bound| bound.uses(index));
        own.all(|bound| !inner.iter().any(|it| bound.uses(*it)))
    })
}

/// Marks the outermost free loops for threads, if there are any, and the innermost for vectors.
pub fn assign(tree: &Tree, dependences: &Dependences, has_threads: bool, is_outermost: bool) -> Tree {
    let (row, run, body) = match tree {
        Tree::Loop { row, run, body } => (row, run, body),
        Tree::Leaf(_) => return tree.clone(),
        Tree::Sequence(parts) => {
            let each =
                |part: &Tree| assign(part, &dependences.among(&part.statements()), has_threads, is_outermost);
            return Tree::sequence(parts.iter().map(each));
        }
    };
    let is_free = *run == Run::InOrder && dependences.is_free(row);
    if let Tree::Loop { row: inner, .. } = &**body
        && has_threads
        && !is_free
        && tree.height() == 2
        && is_outermost_of_its_loop(row, body)
        && inner.covers(&tree.statements())
        && dependences.is_free(inner)
    {
        return assign(&Tree::looped(inner.tiled(COLUMNS), tree.clone()), dependences, true, is_outermost);
    }
    let run = if is_free && has_threads && (body.height() > 0 || is_outermost) {
        Run::Shared { is_even: !row.is_tile() && is_rectangular(dependences.nest, row, body) }
    } else if is_free && body.height() == 0 {
        Run::Vector
    } else {
        *run
    };
    let has_threads = has_threads && !matches!(run, Run::Shared { .. });
    Tree::Loop {
        row: row.clone(),
        run,
        body: Box::new(assign(body, &dependences.inside(row), has_threads, false)),
    }
}
