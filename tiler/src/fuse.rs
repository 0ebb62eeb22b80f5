//! Loop fusion, with shifting: merges loops that follow each other, so that what one brings into the cache serves the next.

use crate::dependences::Dependences;
use crate::tree::Tree;

/// How many iterations the second loop may be made to lag.
const LONGEST_LAG: i128 = 2;

/// One loop for both, and likewise inside it as far as that keeps the innermost loops free.
pub fn fuse(first: &Tree, second: &Tree, dependences: &Dependences) -> Option<Tree> {
    let (Tree::Loop { row: early, body: head, .. }, Tree::Loop { row: late, body: tail, .. }) =
        (first, second)
    else {
        return None;
    };
    let earlier = first.statements();
    let later = second.statements();
    let arrays = |of: &[usize]| -> Vec<usize> {
        let accesses = of.iter().flat_map(|it| &dependences.nest.statements[*it].accesses);
        accesses.filter(|it| !it.subscripts.is_empty()).map(|it| it.array).collect()
    };
    let shares = arrays(&earlier).iter().any(|it| arrays(&later).contains(it));
    if !shares || early.rises(*earlier.first()?) != late.rises(*later.first()?) {
        return None;
    }
    let own = dependences.among(&[&earlier[..], &later].concat());
    let must_be_free = head.height() == 0 && own.among(&earlier).is_free(early)
        || tail.height() == 0 && own.among(&later).is_free(late);
    let (last, before) = head.parts().split_last()?;
    let (next, after) = tail.parts().split_first()?;
    for lag in 0..=LONGEST_LAG {
        let row = early.fused(late, &later, lag);
        let is_legal = if must_be_free { own.is_free(&row) } else { own.is_forward(&row) };
        if !is_legal {
            continue;
        }
        let inside = own.inside(&row);
        let middle = fuse(last, next, &inside).unwrap_or(Tree::sequence([last.clone(), next.clone()]));
        let body = Tree::sequence([before, &[middle], after].concat());
        if inside.allow(&body) {
            return Some(Tree::looped(row, body));
        }
    }
    None
}

/// Undoes the distribution of single free loops, which would only add passes over memory.
pub fn undo_distribution(tree: &Tree, dependences: &Dependences) -> Tree {
    let mut parts: Vec<Tree> = Vec::new();
    for part in tree.parts() {
        if let (Some(Tree::Loop { row, body, .. }), Tree::Loop { row: same, body: more, .. }) =
            (parts.last_mut(), part)
            && row == same
            && body.height() + more.height() == 0
            && dependences.among(&[body.statements(), more.statements()].concat()).is_free(row)
        {
            **body = Tree::sequence([(**body).clone(), (**more).clone()]);
        } else {
            parts.push(part.clone());
        }
    }
    Tree::sequence(parts)
}
