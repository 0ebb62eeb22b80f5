//! The pairs of statement instances that must keep their order, and what they say of a schedule.
//!
//! Two instances depend on each other if they may touch one element and one of them writes it. So every
//! element goes through the same values in the same order. Where isl gives no answer, they may depend.

use crate::nest::{Access, Nest};
use crate::poly::Poly;
use crate::tree::{Row, Run, Tree};
use isl::{Context, Set};

#[derive(Clone)]
struct Dependence<'a> {
    from: usize,
    to: usize,
    /// Of the earlier instance's indices `x` and the later one's `y`.
    pairs: Set<'a>,
}

/// Those that the loops around some point of a schedule do not order yet.
#[derive(Clone)]
pub struct Dependences<'a> {
    pub nest: &'a Nest,
    pub context: &'a Context,
    all: Vec<Dependence<'a>>,
}

/// The condition under which an instance of `from` runs before one of `to` and meets it in such accesses.
pub fn condition(
    nest: &Nest,
    from: usize,
    to: usize,
    counts: impl Fn(&Access, &Access) -> bool,
) -> Option<String> {
    let (earlier, later) = (&nest.statements[from], &nest.statements[to]);
    let pairs = earlier.accesses.iter().flat_map(|a| later.accesses.iter().map(move |b| (a, b)));
    let mut meetings: Vec<String> =
        pairs.filter(|(a, b)| a.array == b.array && counts(a, b)).map(|(a, b)| a.meets(b)).collect();
    meetings.sort();
    meetings.dedup();
    let (mut orders, mut equal) = (Vec::new(), "0 = 0".to_owned());
    for steps in nest.original.path(from).into_iter().zip(nest.original.path(to)) {
        match steps {
            (Ok((row, _)), Ok(_)) => {
                let (x, y) = (row.text(from, "x"), row.text(to, "y"));
                orders.push(format!("({equal} and {x} < {y})"));
                equal += &format!(" and {x} = {y}");
            }
            (Err(first), Err(second)) if first == second => {}
            (first, second) => {
                orders.extend((first.err() < second.err()).then(|| format!("({equal})")));
                break;
            }
        }
    }
    let (domain, range) = (earlier.domain_text("x"), later.domain_text("y"));
    (!meetings.is_empty() && !orders.is_empty()).then(|| {
        format!("{domain} and {range} and ({}) and ({})", meetings.join(" or "), orders.join(" or "))
    })
}

pub fn either_writes(first: &Access, second: &Access) -> bool {
    first.is_write || second.is_write
}

impl<'a> Dependences<'a> {
    /// `None` if they are too many to work out.
    pub fn of(nest: &'a Nest, context: &'a Context) -> Option<Dependences<'a>> {
        let mut found = Dependences { nest, context, all: Vec::new() };
        for (from, to) in
            (0..nest.statements.len()).flat_map(|from| (0..nest.statements.len()).map(move |to| (from, to)))
        {
            if let Some(condition) = condition(nest, from, to, either_writes) {
                let pairs = found.set(from, to, &condition)?;
                // isl's simplification may fail, and is only for speed.
                let pairs = pairs.coalesce().unwrap_or(pairs);
                found.all.extend((pairs.is_empty() != Some(true)).then_some(Dependence { from, to, pairs }));
            }
        }
        Some(found)
    }

    pub fn set(&self, from: usize, to: usize, condition: &str) -> Option<Set<'a>> {
        let indices =
            [self.nest.statements[from].indices("x"), self.nest.statements[to].indices("y")].concat();
        self.context.renew_budget();
        self.context.set(&format!("{}{{ [{}] : {condition} }}", self.nest.parameters(), indices.join(", ")))
    }

    /// The pairs whose values in the row compare in this way. `Err` if that cannot be told.
    fn compared(&self, it: &Dependence<'a>, row: &Row, relation: &str) -> Result<Option<Set<'a>>, ()> {
        let condition = format!("{} {relation} {}", row.text(it.from, "x"), row.text(it.to, "y"));
        let pairs = self.set(it.from, it.to, &condition).and_then(|set| it.pairs.intersect(&set)).ok_or(())?;
        Ok((!pairs.is_empty().ok_or(())?).then_some(pairs))
    }

    fn none(&self, row: &Row, relation: &str) -> bool {
        self.all.iter().all(|it| matches!(self.compared(it, row, relation), Ok(None)))
    }

    pub fn is_forward(&self, row: &Row) -> bool {
        self.none(row, ">")
    }

    /// Whether the iterations of a loop over the row are independent.
    pub fn is_free(&self, row: &Row) -> bool {
        self.none(row, "<") && self.none(row, ">")
    }

    /// Whether they are once the iteration in which the index is the pivot is taken out.
    pub fn is_free_but_for(&self, index: usize, pivot: &Poly) -> bool {
        let [x, y] = ["x", "y"].map(|prefix| pivot.text(prefix));
        let condition = format!("x{index} != y{index} and x{index} != {x} and y{index} != {y}");
        self.all.iter().all(|it| {
            self.set(it.from, it.to, &condition).and_then(|set| it.pairs.intersect(&set)?.is_empty())
                == Some(true)
        })
    }

    /// Those within one iteration of a loop over the row.
    pub fn inside(&self, row: &Row) -> Dependences<'a> {
        let narrowed = |it: &Dependence<'a>| match self.compared(it, row, "=") {
            Ok(pairs) => pairs.map(|pairs| Dependence { pairs, ..*it }),
            Err(()) => Some(it.clone()),
        };
        Dependences { all: self.all.iter().filter_map(narrowed).collect(), ..*self }
    }

    pub fn among(&self, statements: &[usize]) -> Dependences<'a> {
        let all = self.all.iter().filter(|it| statements.contains(&it.from) && statements.contains(&it.to));
        Dependences { all: all.cloned().collect(), ..*self }
    }

    /// Whether the schedule keeps every pair in order, its threads and vectors included.
    pub fn allow(&self, tree: &Tree) -> bool {
        match tree {
            Tree::Leaf(_) => self.all.is_empty(),
            Tree::Loop { row, run: Run::InOrder | Run::Jammed(_) | Run::Kernel, body } => {
                self.is_forward(row) && self.inside(row).allow(body)
            }
            Tree::Loop { row, body, .. } => self.is_free(row) && self.inside(row).allow(body),
            Tree::Sequence(parts) => {
                let place = |statement| parts.iter().position(|part| part.statements().contains(&statement));
                self.all.iter().all(|it| place(it.from) <= place(it.to))
                    && parts.iter().all(|part| self.among(&part.statements()).allow(part))
            }
        }
    }

    /// The groups of statements that depend on each other in a cycle, in an order in which they can run.
    pub fn cycles(&self, statements: &[usize]) -> Vec<Vec<usize>> {
        let count = self.nest.statements.len();
        let mut reaches = vec![vec![false; count]; count];
        self.all.iter().for_each(|it| reaches[it.from][it.to] = true);
        for &via in statements {
            for (&from, &to) in statements.iter().flat_map(|from| statements.iter().map(move |to| (from, to)))
            {
                reaches[from][to] |= reaches[from][via] && reaches[via][to];
            }
        }
        let (mut left, mut groups) = (statements.to_vec(), Vec::new());
        while let Some(&first) =
            left.iter().find(|it| left.iter().all(|other| !reaches[*other][**it] || reaches[**it][*other]))
        {
            let (group, rest) =
                left.iter().partition(|it| **it == first || reaches[first][**it] && reaches[**it][first]);
            groups.push(group);
            left = rest;
        }
        groups
    }
}
