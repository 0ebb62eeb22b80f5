//! Turns symbolic values and conditions into linear constraints, by linearization.
//!
//! The constraints hold in every execution. They may allow more, unless a side asks to be exact.
//!
//! An atom has one variable for each side of a question, unless the sides share it. A product of two
//! variables is one more variable, which linear bounds tie to its factors; that is what lets
//! `a[i * n + j]` be told from `a[i' * n + j']` when `0 <= j < n`.

use super::Description;
use super::linear::{Formula, against, compare, is_below, product_bounds, remainder_bounds};
use crate::symbolic::{Atom, AtomId, Cond, CondId, LevelId, PathId, Poly, Terms, Trace};
use isl::Relation::{AtLeast, AtMost, Equal, Less, NotEqual};
use std::collections::{BTreeMap, BTreeSet, HashMap};

const MOST_PRODUCTS: usize = 6;
const LARGEST_CONDITION: usize = 24;

/// One execution of an access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Side {
    /// Side 0 owns the shared variables.
    pub number: usize,
    /// The loops in whose iteration it is together with side 0.
    pub shares: Vec<LevelId>,
    /// Whether what is said of it must be exact. Otherwise it may allow too much.
    pub is_exact: bool,
}

impl Side {
    pub fn apart(number: usize) -> Side {
        Side { number, shares: Vec::new(), is_exact: false }
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub side: usize,
    /// Its value in atoms, if the loop does not change it.
    pub invariant: Option<Poly>,
    /// The same on the sides of the question at hand.
    is_shared: bool,
}

pub struct System<'t> {
    terms: &'t Terms,
    /// Polynomials in this module are over these, numbered as atoms are.
    variables: Vec<Variable>,
    atoms: HashMap<(AtomId, usize), AtomId>,
    products: HashMap<(Poly, Poly), AtomId>,
    /// What defines the variables of each side.
    definitions: BTreeMap<usize, Vec<Formula>>,
    /// The sides that must be exact and could not be.
    pub inexact: BTreeSet<usize>,
    /// Loops whose counters count as constants when products are taken apart.
    pub common: Vec<LevelId>,
}

impl<'t> System<'t> {
    pub fn new(terms: &'t Terms) -> System<'t> {
        System {
            terms,
            variables: Vec::new(),
            atoms: HashMap::new(),
            products: HashMap::new(),
            definitions: BTreeMap::new(),
            inexact: BTreeSet::new(),
            common: Vec::new(),
        }
    }

    pub fn fresh(&mut self, side: usize) -> Poly {
        self.add(Variable { side, invariant: None, is_shared: false }).into()
    }

    fn add(&mut self, variable: Variable) -> AtomId {
        self.variables.push(variable);
        AtomId(self.variables.len() as u32 - 1)
    }

    pub fn definitions(&self, side: usize) -> Vec<Formula> {
        self.definitions.get(&side).cloned().unwrap_or_default()
    }

    pub fn variable_at(&self, id: AtomId) -> &Variable {
        &self.variables[id.0 as usize]
    }

    pub fn select(&self, wanted: impl Fn(&Variable) -> bool) -> Vec<AtomId> {
        (0..self.variables.len() as u32).map(AtomId).filter(|id| wanted(self.variable_at(*id))).collect()
    }

    /// The set of all values of all variables for which `parts` hold.
    pub fn into_set(self, parts: impl IntoIterator<Item = Formula>) -> Description {
        let space = isl::Space::new(Vec::new(), self.select(|_| true));
        (space, Formula::all(self.definitions.into_values().flatten().chain(parts)))
    }

    /// Notes that what is said of the side allows too much.
    fn approximate(&mut self, side: &Side) {
        if side.is_exact {
            self.inexact.insert(side.number);
        }
    }

    /// A polynomial over atoms, as one over the variables of a side.
    pub fn on(&mut self, side: &Side, poly: &Poly) -> Poly {
        poly.map_atoms(|atom| self.variable(side, atom).into())
    }

    fn variable(&mut self, side: &Side, atom: AtomId) -> AtomId {
        let info = &self.terms[atom];
        let side =
            if info.scope.is_none_or(|level| side.shares.contains(&level)) { &Side::apart(0) } else { side };
        if let Some(known) = self.atoms.get(&(atom, side.number)) {
            return *known;
        }
        let is_shared = info.scope.is_none_or(|level| self.common.contains(&level));
        let variable = self.add(Variable {
            side: side.number,
            invariant: info.scope.is_none().then(|| atom.into()),
            is_shared,
        });
        self.atoms.insert((atom, side.number), variable);
        let definition = self.define(side, atom, &variable.into());
        self.definitions.entry(side.number).or_default().extend(definition);
        variable
    }

    fn define(&mut self, side: &Side, atom: AtomId, value: &Poly) -> Vec<Formula> {
        let info = &self.terms[atom];
        match &info.atom {
            Atom::Counter(_) => Vec::new(),
            Atom::Modulo(dividend, modulus) => self.define_residue(side, value, dividend, 0, modulus - 1),
            Atom::Wrap(dividend, ty) => {
                self.define_residue(side, value, dividend, ty.range().low, ty.range().high)
            }
            Atom::Floor(dividend, divisor) => {
                let remainder = self.linear_on(side, dividend) - &(value * *divisor);
                vec![is_below(&remainder, &Poly::from(*divisor))]
            }
            Atom::Select(cond, then, otherwise) if info.targets.is_none() && self.is_small(*cond) => {
                let holds = self.cond(side, *cond, true);
                let fails = self.cond(side, *cond, false);
                let then = Formula::all([holds, compare(value, Equal, &self.linear_on(side, then))]);
                let otherwise =
                    Formula::all([fails, compare(value, Equal, &self.linear_on(side, otherwise))]);
                vec![Formula::any([then, otherwise])]
            }
            _ => self.bound(side, atom, value),
        }
    }

    /// That `value` is the number from `low` to `high` that the dividend wraps around to.
    fn define_residue(
        &mut self,
        side: &Side,
        value: &Poly,
        dividend: &Poly,
        low: i128,
        high: i128,
    ) -> Vec<Formula> {
        let dividend = self.linear_on(side, dividend);
        let multiple = self.fresh(side.number) * (high - low + 1);
        vec![
            compare(value, Equal, &(dividend - &multiple)),
            against(value, AtLeast, low),
            against(value, AtMost, high),
        ]
    }

    /// What is known of an atom that has no linear definition.
    fn bound(&mut self, side: &Side, atom: AtomId, value: &Poly) -> Vec<Formula> {
        let info = &self.terms[atom];
        self.approximate(side);
        let mut parts = Vec::new();
        for (relation, limit) in [(AtLeast, info.range.low), (AtMost, info.range.high)] {
            // The limits of an `int` tell nothing, and large numbers slow isl down.
            if limit.abs() < i32::MAX.into() {
                parts.push(against(value, relation, limit));
            }
        }
        if let Atom::Rem(dividend, divisor, ty) = &info.atom {
            let dividend = self.linear_on(side, dividend);
            let divisor = self.linear_on(side, divisor);
            parts.push(remainder_bounds(value, &dividend, &divisor, ty.is_unsigned_wide()));
        }
        parts
    }

    pub fn linear_on(&mut self, side: &Side, poly: &Poly) -> Poly {
        let poly = self.on(side, poly);
        self.linear(side, &poly)
    }

    /// The shared factor to take out first: one that all products have, or else the most common.
    fn stride(&self, poly: &Poly) -> Option<Vec<AtomId>> {
        let is_shared = |variable: &AtomId| self.variable_at(*variable).is_shared;
        let mixed = poly
            .terms()
            .map(|(monomial, _)| monomial)
            .filter(|it| it.iter().any(is_shared) && !it.iter().all(is_shared));
        let strides: Vec<Vec<AtomId>> =
            mixed.map(|monomial| monomial.iter().copied().filter(is_shared).collect()).collect();
        let mut common = strides.first()?.clone();
        for stride in &strides {
            common = common_factor(&common, stride);
        }
        let frequent = || {
            strides
                .iter()
                .flatten()
                .copied()
                .max_by_key(|factor| strides.iter().filter(|it| it.contains(factor)).count())
        };
        if common.is_empty() { Some(vec![frequent()?]) } else { Some(common) }
    }

    /// A polynomial over variables, with its products replaced.
    pub fn linear(&mut self, side: &Side, poly: &Poly) -> Poly {
        if let Some(stride) = self.stride(poly) {
            let (count, rest) = poly.divided_by(&stride);
            let stride = self.linear(side, &Poly::term(stride, 1));
            let count = self.linear(side, &count);
            return self.product(side, &stride, &count, true) + &self.linear(side, &rest);
        }
        let mut sum = Poly::default();
        for (monomial, coefficient) in poly.terms() {
            match monomial.split_last() {
                Some((last, others)) if !others.is_empty() => {
                    let product = self.product(side, &Poly::term(others.to_vec(), 1), &(*last).into(), false);
                    sum = sum + &(product * coefficient);
                }
                _ => sum.add_term(monomial.clone(), coefficient),
            }
        }
        sum
    }

    /// A multiple of the variable that stands for the product. With `is_bounded`, both factors are linear.
    fn product(&mut self, side: &Side, stride: &Poly, count: &Poly, is_bounded: bool) -> Poly {
        let sign = count.terms().last().map_or(1, |(_, coefficient)| coefficient.signum());
        let scale = count.content().max(1) * sign;
        let count = count.divided_exactly(scale).unwrap_or_default();
        let factors: Vec<AtomId> = stride.atoms().chain(count.atoms()).collect();
        let owner = factors.iter().map(|it| self.variable_at(*it).side).max().unwrap_or(0);
        if owner == side.number {
            self.approximate(side);
        }
        if let Some(known) = self.products.get(&(stride.clone(), count.clone())) {
            return Poly::from(*known) * scale;
        }
        let is_shared = factors.iter().all(|it| self.variable_at(*it).is_shared);
        let is_invariant = factors.iter().all(|it| self.variable_at(*it).invariant.is_some());
        let invariant = is_invariant.then(|| self.in_atoms(&(stride * &count)));
        let product = self.add(Variable { side: owner, invariant, is_shared });
        self.products.insert((stride.clone(), count.clone()), product);
        if is_bounded && self.products.len() <= MOST_PRODUCTS {
            self.definitions.entry(owner).or_default().push(product_bounds(&product.into(), stride, &count));
        }
        Poly::from(product) * scale
    }

    /// A polynomial over invariant variables, as one over atoms.
    pub fn in_atoms(&self, poly: &Poly) -> Poly {
        poly.map_atoms(|it| self.variable_at(it).invariant.clone().unwrap_or_default())
    }

    /// Splits `poly` into a part without products of the side's own variables, and the counts of
    /// those products, which must each be zero for the part to be all of it.
    pub fn by_dimension(&mut self, side: &Side, poly: &Poly) -> (Poly, Vec<Formula>) {
        let is_own = |monomial: &Vec<AtomId>| {
            monomial.len() > 1 && monomial.iter().any(|it| self.variable_at(*it).side == side.number)
        };
        let Some(stride) = self.stride(&poly.filter(is_own)) else {
            return (self.linear(side, poly), Vec::new());
        };
        let (count, rest) = poly.divided_by(&stride);
        let (count, mut zeros) = self.by_dimension(side, &count);
        let (rest, more) = self.by_dimension(side, &rest);
        zeros.extend(more);
        zeros.push(against(&count, Equal, 0));
        (rest, zeros)
    }

    fn is_small(&self, cond: CondId) -> bool {
        let mut pending = vec![cond];
        for _ in 0..LARGEST_CONDITION {
            match pending.pop().map(|cond| &self.terms[cond]) {
                None => return true,
                Some(Cond::All(parts)) => pending.extend(parts),
                Some(Cond::Not(inner)) => pending.push(*inner),
                Some(Cond::Always | Cond::AtLeastZero(_) | Cond::Zero(_)) => {}
            }
        }
        false
    }

    fn cond(&mut self, side: &Side, cond: CondId, holds: bool) -> Formula {
        match &self.terms[cond] {
            Cond::Always if holds => Formula::TRUE,
            Cond::Always => Formula::FALSE,
            Cond::AtLeastZero(poly) => {
                against(&self.linear_on(side, poly), if holds { AtLeast } else { Less }, 0)
            }
            Cond::Zero(poly) => against(&self.linear_on(side, poly), if holds { Equal } else { NotEqual }, 0),
            Cond::Not(inner) => self.cond(side, *inner, !holds),
            Cond::All(parts) => {
                let parts = parts.iter().map(|part| self.cond(side, *part, holds));
                if holds { Formula::all(parts) } else { Formula::any(parts) }
            }
        }
    }

    /// The conditions, without those that are too large.
    pub fn conds(&mut self, side: &Side, conds: impl IntoIterator<Item = CondId>) -> Vec<Formula> {
        let (small, large): (Vec<_>, Vec<_>) = conds.into_iter().partition(|cond| self.is_small(*cond));
        if !large.is_empty() {
            self.approximate(side);
        }
        small.into_iter().map(|cond| self.cond(side, cond, true)).collect()
    }

    /// The atoms that isl is told something about when it is told of these.
    pub fn visible(&self, atoms: impl IntoIterator<Item = AtomId>) -> BTreeSet<AtomId> {
        let mut all = BTreeSet::new();
        let mut pending: Vec<_> = atoms.into_iter().collect();
        while let Some(atom) = pending.pop() {
            let inner = &self.terms[atom].atom;
            if all.insert(atom) && !matches!(inner, Atom::Load { .. } | Atom::Apply { .. }) {
                pending.extend(self.terms.parts(inner));
            }
        }
        all
    }

    /// What is known where a path is taken, as far as it bears on `values`.
    pub fn domain(&mut self, side: &Side, trace: &Trace, path: PathId, values: &[&Poly]) -> Vec<Formula> {
        let terms = self.terms;
        let outermost = trace.level.map(|level| terms[level].counter);
        let mut relevant = self.visible(values.iter().flat_map(|value| value.atoms()).chain(outermost));
        let is_known = |it: &AtomId| {
            relevant.contains(it) || matches!(terms[*it].atom, Atom::Length { .. } | Atom::Named(_))
        };
        let facts = trace.rows.on(terms, path, |fact| terms.atoms_of(fact).iter().all(is_known));
        let conds: Vec<_> = terms
            .conditions(path)
            .into_iter()
            .map(|cond| (cond, self.visible(terms.atoms_of(cond))))
            .collect();
        let bears = |atoms: &BTreeSet<AtomId>, relevant: &BTreeSet<AtomId>| {
            atoms.iter().any(|it| relevant.contains(it) || matches!(terms[*it].atom, Atom::Counter(_)))
                || atoms.iter().all(|it| terms[*it].scope.is_none())
        };
        for (_, atoms) in conds.iter().rev() {
            if bears(atoms, &relevant) {
                relevant.extend(atoms);
            }
        }
        self.conds(
            side,
            conds.iter().filter(|(_, atoms)| bears(atoms, &relevant)).map(|(cond, _)| *cond).chain(facts),
        )
    }
}

/// The greatest monomial that divides both.
fn common_factor(first: &[AtomId], second: &[AtomId]) -> Vec<AtomId> {
    let mut rest = second.to_vec();
    let mut common = Vec::new();
    for factor in first {
        if let Some(at) = rest.iter().position(|it| it == factor) {
            common.push(rest.remove(at));
        }
    }
    common
}
