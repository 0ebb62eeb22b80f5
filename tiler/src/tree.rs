//! A schedule: the order in which a nest's statement instances run.

use crate::indices::{OverIndices, Poly, Var};
use crate::nest::Nest;
use std::collections::BTreeMap;

/// The value of one loop for each statement in it: a sum of quotients, rounded down.
#[derive(Clone, Debug, PartialEq)]
pub struct Row(Vec<(BTreeMap<usize, Poly>, i64)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Run {
    InOrder,
    /// On all threads.
    Shared {
        is_even: bool,
    },
    Vector,
    /// It has at most this many iterations, which are written out to overlap in the processor.
    Jammed(i64),
    /// It is one of the three loops of a matrix product, for which a kernel stands.
    Kernel,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    Leaf(usize),
    Sequence(Vec<Tree>),
    Loop { row: Row, run: Run, body: Box<Tree> },
}

/// One step on the way from the root of a tree to a statement.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Loop(&'a Row, Run),
    /// Into this part of a sequence.
    Part(usize),
}

impl<'a> Step<'a> {
    pub fn row(self) -> Option<&'a Row> {
        match self {
            Step::Loop(row, _) => Some(row),
            Step::Part(_) => None,
        }
    }
}

impl Default for Tree {
    fn default() -> Tree {
        Tree::Sequence(Vec::new())
    }
}

impl Row {
    pub fn new(values: BTreeMap<usize, Poly>) -> Row {
        Row(vec![(values, 1)])
    }

    /// The dividends of the first quotient, which is the only one but in a wavefront.
    fn values(&self) -> &BTreeMap<usize, Poly> {
        &self.0[0].0
    }

    pub fn tiled(&self, size: i64) -> Row {
        Row(vec![(self.values().clone(), size)])
    }

    pub fn plus(&self, other: &Row) -> Row {
        Row([&self.0[..], &other.0].concat())
    }

    /// With the other's values, so many iterations later, for these statements.
    pub fn fused(&self, other: &Row, statements: &[usize], lag: i128) -> Row {
        let added = statements.iter().map(|it| (*it, &other.values()[it] + lag));
        Row::new(self.values().clone().into_iter().chain(added).collect())
    }

    pub fn rises(&self, statement: usize) -> bool {
        self.index(statement).is_some_and(|it| self.values()[&statement].coefficient(it) > 0)
    }

    /// Whether its value is just one of the user's indices.
    pub fn is_index(&self, statement: usize) -> bool {
        !self.is_tile()
            && !self.is_wavefront()
            && self.index(statement).is_some_and(|it| self.values()[&statement] == Var::Index(it).into())
    }

    pub fn is_tile(&self) -> bool {
        self.0[0].1 > 1
    }

    /// Whether one tile holds all of a short loop.
    pub fn has_one_tile(&self, nest: &Nest) -> bool {
        let (values, size) = &self.0[0];
        let tile = |value, sign| Some(nest.bound(value, sign)?.as_constant()?.div_euclid((*size).into()));
        values.values().all(|value| tile(value, -1) == Some(0) && tile(value, 1) == Some(0))
    }

    pub fn is_wavefront(&self) -> bool {
        self.0.len() > 1
    }

    pub fn covers(&self, statements: &[usize]) -> bool {
        statements.iter().all(|statement| self.values().contains_key(statement))
    }

    /// The user's loop that moves when this one does.
    pub fn index(&self, statement: usize) -> Option<usize> {
        self.values()[&statement].indices().max()
    }

    /// Each dividend for the statement, with its divisor.
    pub fn quotients(&self, statement: usize) -> impl Iterator<Item = (&Poly, i64)> {
        self.0.iter().map(move |(values, size)| (&values[&statement], *size))
    }
}

impl Tree {
    pub fn looped(row: Row, body: Tree) -> Tree {
        if body == Tree::default() {
            body
        } else {
            Tree::Loop { row, run: Run::InOrder, body: Box::new(body) }
        }
    }

    pub fn nested(rows: &[Row], body: Tree) -> Tree {
        rows.iter().rev().fold(body, |body, row| Tree::looped(row.clone(), body))
    }

    pub fn sequence(parts: impl IntoIterator<Item = Tree>) -> Tree {
        let mut parts: Vec<Tree> = parts.into_iter().flat_map(|part| part.parts().to_vec()).collect();
        if parts.len() == 1 { parts.remove(0) } else { Tree::Sequence(parts) }
    }

    pub fn parts(&self) -> &[Tree] {
        if let Tree::Sequence(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    pub fn statements(&self) -> Vec<usize> {
        match self {
            Tree::Leaf(statement) => vec![*statement],
            Tree::Sequence(parts) => parts.iter().flat_map(Tree::statements).collect(),
            Tree::Loop { body, .. } => body.statements(),
        }
    }

    /// How deep its loops nest.
    pub fn height(&self) -> usize {
        match self {
            Tree::Leaf(_) => 0,
            Tree::Sequence(parts) => parts.iter().map(Tree::height).max().unwrap_or(0),
            Tree::Loop { run, body, .. } => body.height() + usize::from(!matches!(run, Run::Jammed(_))),
        }
    }

    /// The loops that are nested perfectly from here on, and what is in them.
    pub fn chain(&self) -> (Vec<Row>, &Tree) {
        let mut rows = Vec::new();
        let mut tree = self;
        while let Tree::Loop { row, run: Run::InOrder, body } = tree {
            rows.push(row.clone());
            tree = body;
        }
        (rows, tree)
    }

    pub fn only(&self, statements: &[usize]) -> Tree {
        match self {
            Tree::Leaf(statement) => Tree::sequence(statements.contains(statement).then(|| self.clone())),
            Tree::Sequence(parts) => Tree::sequence(parts.iter().map(|part| part.only(statements))),
            Tree::Loop { row, body, .. } => Tree::looped(row.clone(), body.only(statements)),
        }
    }

    pub fn any_loop(&self, test: &impl Fn(&Row, Run) -> bool) -> bool {
        match self {
            Tree::Leaf(_) => false,
            Tree::Sequence(parts) => parts.iter().any(|part| part.any_loop(test)),
            Tree::Loop { row, run, body } => test(row, *run) || body.any_loop(test),
        }
    }

    /// The loops and the places in sequences on the way to a statement.
    pub fn path(&self, statement: usize) -> Vec<Step<'_>> {
        match self {
            Tree::Leaf(_) => Vec::new(),
            Tree::Sequence(parts) => {
                let at =
                    parts.iter().position(|part| part.statements().contains(&statement)).unwrap_or_default();
                [vec![Step::Part(at)], parts[at].path(statement)].concat()
            }
            Tree::Loop { row, run, body } => [vec![Step::Loop(row, *run)], body.path(statement)].concat(),
        }
    }

    /// Those of the loops around a statement, outermost first.
    pub fn rows(&self, statement: usize) -> impl Iterator<Item = &Row> {
        self.path(statement).into_iter().filter_map(Step::row)
    }
}
