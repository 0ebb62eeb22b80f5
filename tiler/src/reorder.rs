//! The steps from which schedules are made. Each keeps a change only if the dependences allow it.

use crate::dependences::Dependences;
use crate::nest::{Access, Nest};
use crate::tree::{Row, Run, Tree};

/// What it costs, beside the strides, that an innermost loop's iterations wait for each other.
const WAITING: u64 = 3;
/// Independent recurrences that fill a floating-point pipeline.
const JAM: i64 = 4;
/// Columns for a thread when the loop around them has to run in order.
const COLUMNS: i64 = 512;

/// Roughly the number of cache lines that eight steps of the index touch.
fn stride(access: &Access, index: usize) -> u64 {
    let cost = |(from_end, subscript): (usize, &Option<crate::poly::Poly>)| {
        let factor = subscript.as_ref().map(|it| it.split(index).0)?;
        let degree = factor.terms().map(|(product, _)| product.len()).max()?;
        Some(match (from_end + degree, factor.as_constant().map_or(0, i64::unsigned_abs)) {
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
            let is_jammed = body.any_loop(&|_, _| true);
            let waits = !hot.is_empty() && !is_jammed && !dependences.is_free(row);
            (strides(nest, &hot, row) + u64::from(waits || is_jammed) * WAITING * hot.len() as u64, waits)
        }
    }
}

fn cost(tree: &Tree, dependences: &Dependences) -> (u64, bool) {
    let depth = tree.statements().iter().map(|it| dependences.nest.statements[*it].loops.len()).max();
    inner_cost(tree, dependences, depth.unwrap_or(0))
}

/// Gives each group of statements that depend on each other in a cycle its own loops.
pub fn distribute(tree: &Tree, dependences: &Dependences) -> Tree {
    let each = |part: &Tree| {
        let own = dependences.among(&part.statements());
        let Tree::Loop { row, body, .. } = part else { return part.clone() };
        let groups = own.cycles(&part.statements()).into_iter();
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

/// Orders loops so that the innermost ones walk memory in small steps and do not wait. A loop that moves
/// inwards past several others does so in strips of this length, or whole.
pub fn interchange(tree: &Tree, dependences: &Dependences, strip: Option<i64>) -> Tree {
    let (rows, inner) = tree.chain();
    if rows.is_empty() {
        let each = |part: &Tree| interchange(part, &dependences.among(&part.statements()), strip);
        return if let Tree::Sequence(parts) = tree {
            Tree::sequence(parts.iter().map(each))
        } else {
            tree.clone()
        };
    }
    let statements = tree.statements();
    let mut sorted = rows.clone();
    sorted.sort_by_key(|row| std::cmp::Reverse(strides(dependences.nest, &statements, row)));
    let moved_last = (0..rows.len() - 1).map(|at| [&rows[..at], &rows[at + 1..], &rows[at..=at]].concat());
    let orders = [sorted]
        .into_iter()
        .chain(moved_last)
        .filter(|order| *order != rows)
        .map(|order| Tree::nested(&order, inner.clone()));
    let orders = orders
        .filter(|order| dependences.allow(order))
        .map(|order| if strip.is_none() { distribute(&order, dependences) } else { order });
    let best = [tree.clone()].into_iter().chain(orders).min_by_key(|order| cost(order, dependences).0);
    let Some(Tree::Loop { row, body, .. }) = &best else { return best.unwrap_or_default() };

    let kept = Tree::looped(row.clone(), interchange(body, &dependences.inside(row), strip));
    let (now, waits) = cost(&kept, dependences);
    let sunk = sink(body, row, Run::InOrder);
    let sunk = strip.map_or(sunk.clone(), |length| Tree::looped(row.tiled(length), sunk));
    if body.height() > 0 && dependences.allow(&sunk) && cost(&sunk, dependences).0 < now {
        return sunk;
    }
    let jammed = Tree::looped(row.tiled(JAM), sink(body, row, Run::Jammed(JAM)));
    if waits && body.height() == 1 && dependences.allow(&jammed) { jammed } else { kept }
}

/// Tiles the outer loops that allow it. If no loop over tiles is free, they run as a wavefront.
pub fn tile(tree: &Tree, dependences: &Dependences, [length, width]: [i64; 2]) -> Option<Tree> {
    let (rows, statements) = (tree.chain().0, tree.statements());
    let band: Vec<&Row> = rows.iter().take_while(|row| dependences.is_forward(row)).collect();
    let innermost = (0..band.len())
        .rev()
        .min_by_key(|at| strides(dependences.nest, &statements, band[*at]).wrapping_sub(1))
        .filter(|_| band.len() > 1)?;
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
    Some(Tree::nested(&tiles, interchange(&distribute(tree, &within), &within, None)))
}

/// Marks the outermost free loops for threads, if there are any, and the innermost for vectors.
pub fn assign(tree: &Tree, dependences: &Dependences, has_threads: bool, is_outermost: bool) -> Tree {
    let (nest, statements) = (dependences.nest, tree.statements());
    let Tree::Loop { row, run, body } = tree else {
        let each =
            |part: &Tree| assign(part, &dependences.among(&part.statements()), has_threads, is_outermost);
        return if let Tree::Sequence(parts) = tree {
            Tree::sequence(parts.iter().map(each))
        } else {
            tree.clone()
        };
    };
    let is_free = *run == Run::InOrder && dependences.is_free(row);
    if let Tree::Loop { row: inner, .. } = &**body
        && has_threads
        && !is_free
        && tree.height() == 2
        && !row.is_tile()
        && inner.covers(&statements)
        && dependences.is_free(inner)
    {
        return assign(&Tree::looped(inner.tiled(COLUMNS), tree.clone()), dependences, true, is_outermost);
    }
    let is_rectangular = statements
        .iter()
        .flat_map(|it| &nest.statements[*it].domain)
        .all(|bound| bound.indices().count() <= 1);
    let run = match () {
        () if is_free && has_threads && (body.height() > 0 || is_outermost) => {
            Run::Shared { is_even: is_rectangular && !row.is_tile() }
        }
        () if is_free && !body.any_loop(&|_, _| true) => Run::Vector,
        () => *run,
    };
    let has_threads = has_threads && !matches!(run, Run::Shared { .. });
    Tree::Loop {
        row: row.clone(),
        run,
        body: Box::new(assign(body, &dependences.inside(row), has_threads, false)),
    }
}
