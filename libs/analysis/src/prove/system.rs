//! Writes symbolic values and conditions in isl's notation.
//!
//! An atom has one variable for each side of a question, unless the sides share it. A product of two
//! variables is one more variable, which linear bounds tie to its factors; that is what lets
//! `a[i * n + j]` be told from `a[i' * n + j']` when `0 <= j < n`.

use crate::symbolic::{Atom, AtomId, Cond, CondId, LevelId, PathId, Poly, Terms, Trace};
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
    pub variables: Vec<Variable>,
    atoms: HashMap<(AtomId, usize), AtomId>,
    products: HashMap<(Poly, Poly), AtomId>,
    /// What defines the variables of each side.
    definitions: BTreeMap<usize, Vec<String>>,
    /// The sides that must be exact and could not be.
    pub inexact: BTreeSet<usize>,
    /// Loops whose counters count as constants when products are taken apart.
    pub common: Vec<LevelId>,
}

pub fn name(variable: usize) -> String {
    format!("x{variable}")
}

fn spelled(linear: &Poly) -> String {
    let terms = linear.terms().map(|(monomial, coefficient)| match monomial.first() {
        Some(variable) => format!("{coefficient}*{}", name(variable.0 as usize)),
        None => coefficient.to_string(),
    });
    let text = terms.collect::<Vec<_>>().join(" + ");
    if text.is_empty() { "0".to_owned() } else { text }
}

pub fn all(parts: &[String]) -> String {
    if parts.is_empty() { "true".to_owned() } else { format!("({})", parts.join(" and ")) }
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

    pub fn definitions(&self, side: usize) -> Vec<String> {
        self.definitions.get(&side).cloned().unwrap_or_default()
    }

    pub fn names(&self, wanted: impl Fn(&Variable) -> bool) -> String {
        self.variables
            .iter()
            .enumerate()
            .filter(|(_, it)| wanted(it))
            .map(|(at, _)| name(at))
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The set of all values of all variables for which `parts` hold.
    pub fn set(&self, parts: &[String]) -> String {
        let definitions: Vec<String> = self.definitions.values().flatten().chain(parts).cloned().collect();
        format!("{{ [{}] : {} }}", self.names(|_| true), all(&definitions))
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

    fn define(&mut self, side: &Side, atom: AtomId, value: &Poly) -> Vec<String> {
        let info = &self.terms[atom];
        let (x, range) = (spelled(value), info.range);
        let mut rounded = |dividend: &Poly, modulus: i128, low: i128| {
            let (dividend, quotient) = (self.linear_on(side, dividend), self.fresh(side.number));
            vec![
                format!(
                    "{x} = {dividend} - {modulus}*{}",
                    name(quotient.atoms().next().map_or(0, |it| it.0 as usize))
                ),
                format!("{low} <= {x} <= {}", low + modulus - 1),
            ]
        };
        match &info.atom {
            Atom::Counter(_) => return Vec::new(),
            Atom::Modulo(dividend, modulus) => return rounded(dividend, *modulus, 0),
            Atom::Wrap(dividend, ty) => {
                return rounded(dividend, ty.range().high - ty.range().low + 1, ty.range().low);
            }
            Atom::Floor(dividend, divisor) => {
                let dividend = self.linear_on(side, dividend);
                return vec![format!("0 <= {dividend} - {} < {divisor}", spelled(&(value * *divisor)))];
            }
            Atom::Select(cond, then, otherwise) if info.targets.is_none() && self.is_small(*cond) => {
                let (holds, fails) = (self.cond(side, *cond, true), self.cond(side, *cond, false));
                let (then, otherwise) = (self.linear_on(side, then), self.linear_on(side, otherwise));
                return vec![format!("(({holds} and {x} = {then}) or ({fails} and {x} = {otherwise}))")];
            }
            _ => {}
        }
        self.inexact.extend(side.is_exact.then_some(side.number));
        // The limits of an `int` tell nothing, and large numbers slow isl down.
        let is_telling = |limit: i128| limit.abs() < (1 << 31) - 1;
        let mut parts: Vec<String> = [(range.low, ">="), (range.high, "<=")]
            .iter()
            .filter(|(limit, _)| is_telling(*limit))
            .map(|(limit, op)| format!("{x} {op} {limit}"))
            .collect();
        if let Atom::Rem(dividend, divisor, ty) = &info.atom {
            let (a, n) = (self.linear_on(side, dividend), self.linear_on(side, divisor));
            let negative =
                if ty.is_unsigned_wide() { format!("0 <= {x} < {n}") } else { format!("-({n}) < {x} <= 0") };
            parts.push(format!(
                "({n} <= 0 or (0 <= {a} < {n} and {x} = {a}) or (0 <= {a} - ({n}) < {n} and {x} = {a} - ({n})) or \
                 ({a} - ({n}) >= {n} and 0 <= {x} < {n}) or ({a} < 0 and {negative}))"
            ));
        }
        parts
    }

    pub fn linear_on(&mut self, side: &Side, poly: &Poly) -> String {
        let poly = self.on(side, poly);
        self.linear(side, &poly)
    }

    /// A polynomial over variables, with its products replaced.
    pub fn linear(&mut self, side: &Side, poly: &Poly) -> String {
        spelled(&self.without_products(side, poly))
    }

    /// The shared factor to take out first: one that all products have, or else the most common.
    fn stride(&self, poly: &Poly) -> Option<Vec<AtomId>> {
        let is_shared = |variable: &AtomId| self.variables[variable.0 as usize].is_shared;
        let mixed = poly
            .terms()
            .map(|(monomial, _)| monomial)
            .filter(|it| it.iter().any(is_shared) && !it.iter().all(is_shared));
        let strides: Vec<Vec<AtomId>> =
            mixed.map(|monomial| monomial.iter().copied().filter(is_shared).collect()).collect();
        let mut common = strides.first()?.clone();
        for stride in &strides {
            let mut rest = stride.clone();
            common
                .retain(|factor| rest.iter().position(|it| it == factor).map(|at| rest.remove(at)).is_some());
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

    fn without_products(&mut self, side: &Side, poly: &Poly) -> Poly {
        if let Some(stride) = self.stride(poly) {
            let (count, rest) = poly.divided_by(&stride);
            let (stride, count) =
                (self.without_products(side, &Poly::term(stride, 1)), self.without_products(side, &count));
            return &self.product(side, &stride, &count, true) + &self.without_products(side, &rest);
        }
        poly.terms().fold(Poly::default(), |sum, (monomial, coefficient)| match monomial.split_last() {
            Some((last, others)) if !others.is_empty() => {
                &sum + &(&self.product(side, &Poly::term(others.to_vec(), 1), &(*last).into(), false)
                    * coefficient)
            }
            _ => &sum + &Poly::term(monomial.clone(), coefficient),
        })
    }

    fn product(&mut self, side: &Side, stride: &Poly, count: &Poly, is_bounded: bool) -> Poly {
        let scale =
            count.content().max(1) * count.terms().last().map_or(1, |(_, coefficient)| coefficient.signum());
        let count = count.divided_exactly(scale).unwrap_or_default();
        let factors: Vec<&Variable> =
            stride.atoms().chain(count.atoms()).map(|it| &self.variables[it.0 as usize]).collect();
        let owner = factors.iter().map(|it| it.side).max().unwrap_or(0);
        self.inexact.extend((side.is_exact && owner == side.number).then_some(owner));
        if let Some(known) = self.products.get(&(stride.clone(), count.clone())) {
            return &Poly::from(*known) * scale;
        }
        let is_shared = factors.iter().all(|it| it.is_shared);
        let invariant = factors.iter().all(|it| it.invariant.is_some()).then(|| {
            (stride * &count)
                .map_atoms(|it| self.variables[it.0 as usize].invariant.clone().unwrap_or_default())
        });
        let product = self.add(Variable { side: owner, invariant, is_shared });
        self.products.insert((stride.clone(), count.clone()), product);
        if is_bounded && self.products.len() <= MOST_PRODUCTS {
            let [p, n, d] = [&product.into(), stride, &count].map(spelled);
            let twice = spelled(&(stride * 2));
            // For n >= 1 and d >= 2, (n - 1)(d - 2) >= 0; and likewise on the other side of zero.
            self.definitions.entry(owner).or_default().push(format!(
                "(({d} = 0 and {p} = 0) or ({d} = 1 and {p} = {n}) or ({d} = -1 and {p} + {n} = 0) or \
                 ({d} >= 2 and {n} >= 1 and {p} >= {twice} + {d} - 2) or \
                 ({d} <= -2 and {n} >= 1 and {p} + {twice} <= {d} + 2) or ({n} <= 0 and ({d} >= 2 or {d} <= -2)))"
            ));
        }
        &Poly::from(product) * scale
    }

    /// Splits `poly` into a part without products of the side's own variables, and the counts of
    /// those products, which must each be zero for the part to be all of it.
    pub fn by_dimension(&mut self, side: &Side, poly: &Poly) -> (String, Vec<String>) {
        let is_own = |monomial: &Vec<AtomId>| {
            monomial.len() > 1 && monomial.iter().any(|it| self.variables[it.0 as usize].side == side.number)
        };
        let Some(stride) = self.stride(&poly.filter(is_own)) else {
            return (self.linear(side, poly), Vec::new());
        };
        let (count, rest) = poly.divided_by(&stride);
        let ((count, mut zeros), (rest, more)) =
            (self.by_dimension(side, &count), self.by_dimension(side, &rest));
        zeros.extend(more.into_iter().chain([format!("{count} = 0")]));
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

    fn cond(&mut self, side: &Side, cond: CondId, holds: bool) -> String {
        match &self.terms[cond] {
            Cond::Always => holds.to_string(),
            Cond::AtLeastZero(poly) => {
                format!("{} {} 0", self.linear_on(side, poly), if holds { ">=" } else { "<" })
            }
            Cond::Zero(poly) => {
                let value = self.linear_on(side, poly);
                if holds { format!("{value} = 0") } else { format!("({value} < 0 or {value} > 0)") }
            }
            Cond::Not(inner) => self.cond(side, *inner, !holds),
            Cond::All(parts) => {
                let parts: Vec<String> = parts.iter().map(|part| self.cond(side, *part, holds)).collect();
                format!("({})", parts.join(if holds { " and " } else { " or " }))
            }
        }
    }

    /// The conditions, without those that are too large.
    pub fn conds(&mut self, side: &Side, conds: impl IntoIterator<Item = CondId>) -> Vec<String> {
        let (small, large): (Vec<_>, Vec<_>) = conds.into_iter().partition(|cond| self.is_small(*cond));
        self.inexact.extend((side.is_exact && !large.is_empty()).then_some(side.number));
        small.into_iter().map(|cond| self.cond(side, cond, true)).collect()
    }

    /// The atoms that isl is told something about when it is told of these.
    fn visible(&self, atoms: impl IntoIterator<Item = AtomId>) -> BTreeSet<AtomId> {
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
    pub fn domain(&mut self, side: &Side, trace: &Trace, path: PathId, values: &[&Poly]) -> Vec<String> {
        let terms = self.terms;
        let outermost = trace.level.map(|level| terms[level].counter);
        let mut relevant = self.visible(values.iter().flat_map(|value| value.atoms()).chain(outermost));
        let in_bounds =
            terms.prefixes(path).filter_map(|prefix| trace.in_bounds.get(&prefix)).flatten().copied();
        let facts: BTreeSet<CondId> = in_bounds
            .filter(|fact| {
                terms
                    .atoms_of(*fact)
                    .iter()
                    .all(|it| relevant.contains(it) || matches!(terms[*it].atom, Atom::Length { .. }))
            })
            .collect();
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
