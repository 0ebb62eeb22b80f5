//! A nest's domains, accesses and schedules as formulas for isl, over one or two statement instances.
//!
//! All that is stated here is affine: extraction admits no other bounds, and no other subscripts of an array
//! that is written.

use crate::indices::{OverIndices, Poly, Var};
use crate::nest::{Access, Nest, Statement};
use crate::tree::{Row, Run, Step, Tree};
use isl::{Affine, Domain, QuasiAffine, Relation, Timing, Tuple};

/// One of the two statement instances that a formula is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Instance {
    First,
    Second,
}

/// A variable of a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unknown {
    Size(usize),
    Index(Instance, usize),
}

pub type Formula = isl::Formula<Unknown>;

impl Unknown {
    pub fn var(self) -> Var {
        match self {
            Unknown::Size(size) => Var::Size(size),
            Unknown::Index(_, index) => Var::Index(index),
        }
    }
}

impl Instance {
    pub fn value(self, poly: &Poly) -> Affine<Unknown> {
        let unknown = |var| match var {
            Var::Size(size) => Unknown::Size(size),
            Var::Index(index) => Unknown::Index(self, index),
        };
        poly.to_affine(unknown).expect("bounds, rows and the subscripts of written arrays are affine")
    }

    pub fn index(self, index: usize) -> Affine<Unknown> {
        Affine::variable(Unknown::Index(self, index))
    }

    pub fn indices(self, loops: &[usize]) -> Vec<Unknown> {
        loops.iter().map(|index| Unknown::Index(self, *index)).collect()
    }
}

/// That the first instance's index stands so to the second's.
pub fn compare_index(index: usize, relation: Relation) -> Formula {
    Formula::compare(Instance::First.index(index), relation, Instance::Second.index(index))
}

pub fn same_iteration(loops: &[usize]) -> Formula {
    Formula::all(loops.iter().map(|index| compare_index(*index, Relation::Equal)))
}

impl Nest {
    pub fn parameters(&self) -> Vec<Unknown> {
        (0..self.sizes.len()).map(Unknown::Size).collect()
    }

    pub fn tuple(&self, statement: usize, instance: Instance) -> Tuple<Unknown> {
        Tuple { statement, indices: instance.indices(&self.statements[statement].loops) }
    }
}

impl Statement {
    /// That the instance is in the statement's domain.
    pub fn runs(&self, instance: Instance) -> Formula {
        self.runs_without(&[], instance)
    }

    /// The same, without the bounds that have one of these indices.
    fn runs_without(&self, hidden: &[usize], instance: Instance) -> Formula {
        let mut parts = Vec::new();
        for bound in self.domain.iter().filter(|it| !hidden.iter().any(|index| it.uses(*index))) {
            parts.push(Formula::compare(instance.value(bound), Relation::AtLeast, Affine::constant(0)));
        }
        for (value, step) in &self.multiples {
            parts.push(Formula::Multiple(instance.value(value), *step));
        }
        Formula::All(parts)
    }
}

impl Access {
    /// That this access in the first instance and the other in the second may be to one element.
    pub fn may_meet(&self, other: &Access) -> Formula {
        Formula::All(self.compare_subscripts(Relation::Equal, other))
    }

    /// The negation of [`Access::may_meet`].
    pub fn must_differ(&self, other: &Access) -> Formula {
        Formula::Any(self.compare_subscripts(Relation::NotEqual, other))
    }

    fn compare_subscripts(&self, relation: Relation, other: &Access) -> Vec<Formula> {
        let mut parts = Vec::new();
        for pair in self.subscripts.iter().zip(&other.subscripts) {
            if let (Some(first), Some(second)) = pair {
                parts.push(Formula::compare(
                    Instance::First.value(first),
                    relation,
                    Instance::Second.value(second),
                ));
            }
        }
        parts
    }
}

impl Row {
    fn value(&self, statement: usize, instance: Instance) -> QuasiAffine<Unknown> {
        QuasiAffine(
            self.quotients(statement).map(|(value, size)| (instance.value(value), size.into())).collect(),
        )
    }

    /// That its value for the first instance, which is of `first`, stands so to that for the second.
    pub fn compare(&self, first: usize, relation: Relation, second: usize) -> Formula {
        Formula::compare(self.value(first, Instance::First), relation, self.value(second, Instance::Second))
    }
}

impl Tree {
    /// The dimensions of time are the steps of [`Tree::path`]. A kernel is one instance.
    pub fn timings(&self, nest: &Nest) -> Vec<Timing<Unknown>> {
        let statements = self.statements();
        let depth = statements.iter().map(|it| self.path(*it).len()).max().unwrap_or(0);
        statements.into_iter().map(|number| self.timing(nest, number, depth)).collect()
    }

    fn timing(&self, nest: &Nest, number: usize, depth: usize) -> Timing<Unknown> {
        let mut time = Vec::new();
        let mut hidden = Vec::new();
        for step in self.path(number) {
            match step {
                Step::Loop(row, Run::Kernel) => hidden.extend(row.index(number)),
                Step::Loop(row, _) => time.push(row.value(number, Instance::First)),
                Step::Part(at) => time.push(Affine::constant(at as i128).into()),
            }
        }
        time.resize(depth, Affine::constant(0).into());
        let statement = &nest.statements[number];
        let loops: Vec<usize> = statement.loops.iter().copied().filter(|it| !hidden.contains(it)).collect();
        let tuple = Tuple { statement: number, indices: Instance::First.indices(&loops) };
        Timing { domain: Domain { tuple, condition: statement.runs_without(&hidden, Instance::First) }, time }
    }
}
