//! A schedule: the order in which a nest's statement instances run.

use crate::nest::Nest;
use crate::poly::{Poly, Var};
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

impl Default for Tree {
    fn default() -> Tree {
        Tree::Sequence(Vec::new())
    }
}

impl Row {
    pub fn new(values: BTreeMap<usize, Poly>) -> Row {
        Row(vec![(values, 1)])
    }

    pub fn tiled(&self, size: i64) -> Row {
        Row(vec![(self.0[0].0.clone(), size)])
    }

    pub fn plus(&self, other: &Row) -> Row {
        Row([&self.0[..], &other.0].concat())
    }

    /// With the other's values, so many iterations later, for these statements.
    pub fn joined(&self, other: &Row, statements: &[usize], lag: i64) -> Row {
        let added = statements.iter().map(|it| (*it, other.0[0].0[it].clone() + lag.into()));
        Row::new(self.0[0].0.clone().into_iter().chain(added).collect())
    }

    pub fn rises(&self, statement: usize) -> bool {
        self.index(statement).is_some_and(|it| self.0[0].0[&statement].coefficient(it) > 0)
    }

    /// Whether its value is just one of the user's indices.
    pub fn is_index(&self, statement: usize) -> bool {
        !self.is_tile()
            && !self.is_wavefront()
            && self.index(statement).is_some_and(|it| self.0[0].0[&statement] == Var::Index(it).into())
    }

    pub fn is_tile(&self) -> bool {
        self.0[0].1 > 1
    }

    /// Whether one tile holds all of a short loop.
    pub fn has_one_tile(&self, nest: &Nest) -> bool {
        let (values, size) = &self.0[0];
        let tile = |value, sign| Some(nest.bound(value, sign)?.as_constant()?.div_euclid(*size));
        values.values().all(|value| tile(value, -1) == Some(0) && tile(value, 1) == Some(0))
    }

    pub fn is_wavefront(&self) -> bool {
        self.0.len() > 1
    }

    pub fn covers(&self, statements: &[usize]) -> bool {
        statements.iter().all(|statement| self.0[0].0.contains_key(statement))
    }

    /// The user's loop that moves when this one does.
    pub fn index(&self, statement: usize) -> Option<usize> {
        self.0[0].0[&statement].indices().max()
    }

    pub fn text(&self, statement: usize, prefix: &str) -> String {
        let term = |(values, size): &(BTreeMap<usize, Poly>, i64)| match size {
            1 => format!("({})", values[&statement].text(prefix)),
            _ => format!("floor(({})/{size})", values[&statement].text(prefix)),
        };
        self.0.iter().map(term).collect::<Vec<_>>().join(" + ")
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
        let (mut rows, mut tree) = (Vec::new(), self);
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
    pub fn path(&self, statement: usize) -> Vec<Result<(&Row, Run), usize>> {
        match self {
            Tree::Leaf(_) => Vec::new(),
            Tree::Sequence(parts) => {
                let at =
                    parts.iter().position(|part| part.statements().contains(&statement)).unwrap_or_default();
                [vec![Err(at)], parts[at].path(statement)].concat()
            }
            Tree::Loop { row, run, body } => [vec![Ok((row, *run))], body.path(statement)].concat(),
        }
    }

    /// As a map of isl's, whose dimensions are the steps of [`Tree::path`]. A kernel is one instance.
    pub fn text(&self, nest: &Nest) -> String {
        let statements = self.statements();
        let depth = statements.iter().map(|it| self.path(*it).len()).max().unwrap_or(0);
        let piece = |&number: &usize| {
            let (statement, path) = (&nest.statements[number], self.path(number));
            let (kernel, path): (Vec<_>, Vec<_>) =
                path.into_iter().partition(|it| matches!(it, Ok((_, Run::Kernel))));
            let hidden: Vec<usize> =
                kernel.iter().flatten().filter_map(|(row, _)| row.index(number)).collect();
            let steps = path
                .iter()
                .map(|step| step.map_or_else(|at| at.to_string(), |(row, _)| row.text(number, "x")));
            let steps: Vec<String> = steps.chain(std::iter::repeat("0".to_owned())).take(depth).collect();
            let indices: Vec<String> =
                statement.loops.iter().filter(|it| !hidden.contains(it)).map(|it| format!("x{it}")).collect();
            format!(
                "S{number}[{}] -> [{}] : {}",
                indices.join(", "),
                steps.join(", "),
                statement.domain_without(&hidden, "x")
            )
        };
        format!("{}{{ {} }}", nest.parameters(), statements.iter().map(piece).collect::<Vec<_>>().join("; "))
    }
}
