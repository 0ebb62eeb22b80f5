//! The pairs of statement instances that must keep their order, and what they say of a schedule.
//!
//! This is memory-based dependence analysis in the polyhedral model. Two instances depend on each other if they
//! may touch one element and one of them writes it. So every element goes through the same values in the same
//! order, but for integers that are only raised to maxima or only lowered to minima. Different arrays are taken to be different memory. Where isl gives no answer, they may depend.

#[cfg(test)]
mod tests;

use crate::indices::Poly;
use crate::nest::{Access, Nest};
use crate::polyhedra::{Formula, Instance, Unknown, compare_index};
use crate::tree::{Row, Run, Step, Tree};
use isl::{Context, Relation, Set, Space};
use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};

#[derive(Clone)]
struct Dependence<'a> {
    from: usize,
    to: usize,
    /// Of the earlier instance's indices, and then the later one's.
    pairs: Set<'a>,
    /// Either may come first, but they must not run at once.
    commutes: bool,
}

/// Those that the loops around some point of a schedule do not order yet.
#[derive(Clone)]
pub struct Dependences<'a> {
    pub nest: &'a Nest,
    pub context: &'a Context,
    all: Vec<Dependence<'a>>,
}

/// The condition under which an instance of `from` runs before one of `to` and meets it in such accesses.
/// `None` if it plainly never does.
pub fn condition(
    nest: &Nest,
    from: usize,
    to: usize,
    counts: impl Fn(&Access, &Access) -> bool,
) -> Option<Formula> {
    let earlier = &nest.statements[from];
    let later = &nest.statements[to];
    let mut meetings = Vec::new();
    for first in &earlier.accesses {
        let others = later.accesses.iter().filter(|it| it.array == first.array && counts(first, it));
        meetings.extend(others.map(|second| first.may_meet(second)));
    }
    meetings.sort();
    meetings.dedup();
    let orders = ways_to_precede(&nest.original, from, to);
    if meetings.is_empty() || orders.is_empty() {
        return None;
    }
    Some(Formula::all([
        earlier.runs(Instance::First),
        later.runs(Instance::Second),
        Formula::Any(meetings),
        Formula::Any(orders),
    ]))
}

/// The cases of the lexicographic order in which an instance of `from` comes before one of `to`.
fn ways_to_precede(tree: &Tree, from: usize, to: usize) -> Vec<Formula> {
    let mut ways = Vec::new();
    let mut equal = Vec::new();
    for steps in tree.path(from).into_iter().zip(tree.path(to)) {
        match steps {
            (Step::Loop(row, _), Step::Loop(..)) => {
                ways.push(Formula::all(equal.iter().cloned().chain([row.compare(from, Relation::Less, to)])));
                equal.push(row.compare(from, Relation::Equal, to));
            }
            (Step::Part(first), Step::Part(second)) if first == second => {}
            (Step::Part(first), Step::Part(second)) if first < second => {
                ways.push(Formula::All(equal));
                break;
            }
            _ => break,
        }
    }
    ways
}

fn commute(first: &Access, second: &Access) -> bool {
    first.extreme != 0 && first.extreme == second.extreme
}

pub fn keep_order(first: &Access, second: &Access) -> bool {
    (first.is_write || second.is_write) && !commute(first, second)
}

impl<'a> Dependences<'a> {
    /// Only to ask questions with.
    pub fn none(nest: &'a Nest, context: &'a Context) -> Dependences<'a> {
        Dependences { nest, context, all: Vec::new() }
    }

    /// `None` if they are too many to work out.
    pub fn of(nest: &'a Nest, context: &'a Context) -> Option<Dependences<'a>> {
        let mut found = Dependences::none(nest, context);
        for from in 0..nest.statements.len() {
            for to in 0..nest.statements.len() {
                for commutes in [false, true] {
                    let counts = if commutes { commute } else { keep_order };
                    let Some(condition) = condition(nest, from, to, counts) else { continue };
                    let pairs = found.set(from, to, &condition)?;
                    // isl's simplification may fail, and is only for speed.
                    let pairs = pairs.coalesce().unwrap_or(pairs);
                    if pairs.is_empty() != Some(true) {
                        found.all.push(Dependence { from, to, pairs, commutes });
                    }
                }
            }
        }
        Some(found)
    }

    /// Starts a question about pairs of instances of two statements.
    fn start_question(&self, first: usize, second: usize) -> Space<Unknown> {
        self.context.renew_budget();
        let tuples = [self.nest.tuple(first, Instance::First), self.nest.tuple(second, Instance::Second)];
        Space::new(self.nest.parameters(), tuples.map(|it| it.indices).concat())
    }

    fn set(&self, first: usize, second: usize, condition: &Formula) -> Option<Set<'a>> {
        self.context.set(&self.start_question(first, second), condition)
    }

    /// Whether it is proved that no instances of the two statements meet the condition.
    pub fn is_impossible(&self, first: usize, second: usize, condition: &Formula) -> bool {
        self.context.is_empty(&self.start_question(first, second), condition) == Some(true)
    }

    fn pairs_with(&self, dependence: &Dependence<'a>, condition: &Formula) -> Option<Set<'a>> {
        dependence.pairs.intersect(&self.set(dependence.from, dependence.to, condition)?)
    }

    fn has_no_pair(&self, dependence: &Dependence<'a>, condition: &Formula) -> bool {
        self.pairs_with(dependence, condition).and_then(|pairs| pairs.is_empty()) == Some(true)
    }

    /// Whether the earlier instance's value in the row never stands so to the later one's.
    fn never(&self, row: &Row, relation: Relation) -> bool {
        self.all.iter().all(|it| self.has_no_pair(it, &row.compare(it.from, relation, it.to)))
    }

    pub fn is_forward(&self, row: &Row) -> bool {
        self.ordered().all(|it| self.has_no_pair(it, &row.compare(it.from, Relation::Greater, it.to)))
    }

    fn ordered(&self) -> impl Iterator<Item = &Dependence<'a>> {
        self.all.iter().filter(|it| !it.commutes)
    }

    /// Whether the iterations of a loop over the row are independent.
    pub fn is_free(&self, row: &Row) -> bool {
        self.never(row, Relation::Less) && self.never(row, Relation::Greater)
    }

    /// Whether they are once the iteration in which the index has this value is taken out.
    pub fn is_free_but_for(&self, index: usize, value: &Poly) -> bool {
        let is_other = |it: Instance| Formula::compare(it.index(index), Relation::NotEqual, it.value(value));
        let carried = compare_index(index, Relation::NotEqual);
        let condition = Formula::all([carried, is_other(Instance::First), is_other(Instance::Second)]);
        self.all.iter().all(|it| self.has_no_pair(it, &condition))
    }

    /// Those within one iteration of a loop over the row.
    pub fn inside(&self, row: &Row) -> Dependences<'a> {
        let mut all = Vec::new();
        for it in &self.all {
            let pairs = self.pairs_with(it, &row.compare(it.from, Relation::Equal, it.to));
            match pairs.and_then(|pairs| Some((pairs.is_empty()?, pairs))) {
                Some((true, _)) => {}
                Some((false, pairs)) => all.push(Dependence { pairs, ..*it }),
                None => all.push(it.clone()),
            }
        }
        Dependences { all, ..*self }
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
                self.ordered().all(|it| place(it.from) <= place(it.to))
                    && parts.iter().all(|part| self.among(&part.statements()).allow(part))
            }
        }
    }

    /// The strongly connected components of the statements' dependence graph, in an order in which they can run.
    pub fn components(&self, statements: &[usize]) -> Vec<Vec<usize>> {
        let position = |statement| statements.iter().position(|it| *it == statement);
        let edges = self.ordered().filter_map(|it| position(it.from).zip(position(it.to)));
        let components = ordered_components(statements.len(), edges);
        components.iter().map(|members| members.iter().map(|at| statements[*at]).collect()).collect()
    }
}

/// The components of a graph in topological order. Where that leaves a choice, lower nodes come first.
fn ordered_components(nodes: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<usize, ()>::new();
    for node in 0..nodes {
        graph.add_node(node);
    }
    graph.extend_with_edges(edges.map(|(from, to)| (NodeIndex::new(from), NodeIndex::new(to))));
    let mut graph = petgraph::algo::condensation(graph, true);
    for members in graph.node_weights_mut() {
        members.sort_unstable();
    }
    let mut components = Vec::new();
    while let Some(ready) = graph.externals(Incoming).min_by_key(|it| &graph[*it]) {
        components.extend(graph.remove_node(ready));
    }
    components
}
