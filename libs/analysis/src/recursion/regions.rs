//! Symbolic bounds, after Rugina and Rinard: which bytes a call may read and write, in terms of its parameters.
//!
//! Bounds are guessed from templates. Those stay that every access obeys, and that each recursive call obeys if its
//! own accesses do. So they hold by induction.

use super::effects::{Effects, base_of};
use super::run::{Atom, Base, Call, Facts, Kind, Log, Poly, is_on_entry};
use crate::symbolic::Scalar;
use crate::whole::ObjectId;
use std::collections::{BTreeMap, BTreeSet};

const MOST_INPUTS: usize = 9;
/// Of a callee's bounds, so many are tried for one of its caller's.
const MOST_TRIED: usize = 10;
const MOST_KEPT: usize = 3;

/// A function, one of its bases, and whether it is about writes.
pub type Subject = (ObjectId, Base, bool);

/// Offsets from the origin of the base.
#[derive(Clone, Debug, Default)]
pub struct Region {
    /// The bytes from one row to the next.
    pub stride: Option<Poly>,
    /// The starts and the ends of the bytes in a row, and then those of the rows.
    pub bounds: [Vec<Poly>; 4],
}

pub type Regions = BTreeMap<Subject, Region>;

impl Region {
    fn sides(&self) -> std::ops::Range<usize> {
        0..if self.stride.is_some() { 4 } else { 2 }
    }

    pub fn is_bounded(&self) -> bool {
        self.sides().all(|side| !self.bounds[side].is_empty())
    }

    /// An offset as bytes and rows. Any such split is right, and this one follows how the subscript is written.
    fn split(&self, offset: &Poly) -> [Poly; 2] {
        let Some((factors, size)) = self.stride.as_ref().and_then(|it| it.terms().next()) else {
            return [offset.clone(), 0.into()];
        };
        let mut rows = Poly::default();
        for (monomial, coefficient) in offset.divided_by(factors).0.terms() {
            if coefficient % size == 0 {
                rows.add_term(monomial.clone(), coefficient / size);
            } else if monomial.is_empty() && factors.is_empty() {
                rows.add_term(Vec::new(), (coefficient + size / 2).div_euclid(size));
            }
        }
        [offset - &(&rows * &Poly::term(factors.clone(), size)), rows]
    }
}

/// That `bound` lies on this side of `value`.
fn beyond(side: usize, bound: &Poly, value: &Poly) -> Poly {
    if side.is_multiple_of(2) { value - bound } else { bound - value }
}

pub struct Bounder<'a, 'p> {
    pub effects: &'a Effects<'a, 'p>,
    /// From exact runs of the functions of one recursion.
    pub logs: &'a BTreeMap<ObjectId, Log<'p>>,
    /// The static integers and named constants that they and their callees read.
    pub inputs: &'a BTreeSet<Atom>,
    /// Those of the recursions that they call, if their preconditions hold at the calls.
    pub known: &'a Regions,
    pub subjects: &'a [Subject],
}

impl<'p> Bounder<'_, 'p> {
    pub fn regions(&self, preconditions: &BTreeMap<ObjectId, Facts>) -> Regions {
        let mut strides =
            BTreeMap::from_iter(self.subjects.iter().filter_map(|it| Some((it.clone(), self.stride(it)?))));
        let mut regions = loop {
            let regions = self.solve(&strides);
            let known = strides.len();
            strides.retain(|subject, _| regions[subject].is_bounded());
            if strides.len() == known {
                break regions;
            }
        };
        for ((function, ..), region) in &mut regions {
            for (side, bounds) in region.bounds.iter_mut().enumerate() {
                *bounds = self.tightest(&preconditions[function], side, bounds);
            }
        }
        regions
    }

    fn tightest(&self, facts: &Facts, side: usize, bounds: &[Poly]) -> Vec<Poly> {
        let is_within =
            |tight: &Poly, loose: &Poly| self.effects.family.proves(facts, &beyond(side, loose, tight));
        let mut kept: Vec<Poly> = Vec::new();
        for bound in bounds {
            if !kept.iter().any(|it| is_within(it, bound)) {
                kept.retain(|it| !is_within(bound, it));
                kept.push(bound.clone());
            }
        }
        kept.truncate(MOST_KEPT);
        kept
    }

    /// The offset, the size and the facts of each access in the function's own text and in the callees that were followed.
    fn accesses(&self, (function, base, is_write): &Subject) -> Vec<(Poly, Option<&Poly>, &Facts)> {
        let effects = self.effects;
        let origin = effects.family.origin(*function, base).unwrap_or_default();
        let all: Vec<_> = effects.family.recursive().collect();
        let own = self.logs[function].accesses.iter().filter(|it| {
            it.kind != Kind::Leak
                && (it.kind != Kind::Read) == *is_write
                && effects.class(*function, &it.pointer.base) == *base
                && effects.of_access(*function, it).iter().any(|it| effects.is_written_by(&all, it))
        });
        own.map(|it| (&it.pointer.address - &origin, it.size.as_ref(), &it.facts)).collect()
    }

    /// The calls that may touch it, each with the callee's subject.
    fn calls(&self, (function, base, is_write): &Subject) -> Vec<(&Call<'p>, Subject)> {
        let effects = self.effects;
        let all: Vec<_> = effects.family.recursive().collect();
        let mut found = Vec::new();
        for call in &self.logs[function].calls {
            let touched = effects
                .of_function(call.callee)
                .keys()
                .filter(|it| it.is_write() == *is_write && effects.is_written_by(&all, it));
            let leads_there = |inner: &&Base| match inner {
                Base::Parameter(at) => {
                    base_of(call, *at).is_some_and(|it| effects.class(*function, it) == *base)
                }
                other => *other == base,
            };
            let classes = BTreeSet::from_iter(
                touched.map(|it| &it.base).filter(leads_there).map(|it| effects.class(call.callee, it)),
            );
            found.extend(classes.into_iter().map(|it| (call, (call.callee, it, *is_write))));
        }
        found
    }

    /// A size that stays the same from call to call and that multiplies a subscript, or else the size of a row's type.
    fn stride(&self, subject: &Subject) -> Option<Poly> {
        let family = self.effects.family;
        let is_steady = |atom: &Atom| match atom {
            Atom::Value(variable) if family.whole.objects[*variable].frame.is_some() => {
                let mut calls = self.logs[&subject.0].calls.iter().filter(|it| it.callee == subject.0);
                calls.all(|call| self.instance(call, &(*atom).into()) == Some((*atom).into()))
            }
            other => family.can_name(*other),
        };
        let mut strides = Vec::new();
        for (offset, size, _) in self.accesses(subject) {
            let element = size.and_then(Poly::as_constant).unwrap_or(i128::MAX);
            for (monomial, coefficient) in offset.terms() {
                match monomial[..] {
                    [one, other] => strides.extend(
                        [one, other].into_iter().find(is_steady).map(|it| Poly::from(it) * coefficient.abs()),
                    ),
                    [_] if coefficient.abs() / 8 > element.max(self.element(subject)) => {
                        strides.push(coefficient.abs().into())
                    }
                    _ => {}
                }
            }
        }
        strides.into_iter().max()
    }

    fn element(&self, (function, base, _): &Subject) -> i128 {
        let family = self.effects.family;
        let origin = family.origin(*function, base).unwrap_or_default().content();
        // Behind a `void *` or a `char *` there may be anything.
        let mut sizes = self.logs[function]
            .accesses
            .iter()
            .filter(|it| it.pointer.base == *base)
            .filter_map(|it| it.size.as_ref()?.as_constant());
        if origin > 1 { origin } else { sizes.next().unwrap_or(1).max(1) }
    }

    /// A callee's polynomial at a call.
    pub fn instance(&self, call: &Call<'p>, poly: &Poly) -> Option<Poly> {
        instance(self.effects, call, poly)
    }

    /// In elements or rows. The simplest come first.
    fn templates(&self, function: ObjectId, side: usize) -> Vec<Poly> {
        let family = self.effects.family;
        let is_integer = |it: &ObjectId| matches!(family.scalar_of(*it), Some(Scalar::Int { .. }));
        let atoms = family.parameters(function).into_iter().filter(is_integer).map(Atom::Value);
        let atoms = atoms.chain(self.inputs.iter().copied().filter(|it| family.can_name(*it)));
        let values = Vec::from_iter(atoms.take(MOST_INPUTS).map(Poly::from));
        let limits =
            self.logs[&function].compared.iter().map(|it| it.constant_part().abs()).filter(|it| *it > 1);
        let mut all =
            Vec::from_iter([0, 1].into_iter().chain(limits.flat_map(|it| [it, it + 1])).map(Poly::from));
        let is_end = side % 2 == 1;
        for value in &values {
            all.extend([value.clone(), value + 1, if is_end { value + 2 } else { value - 1 }]);
        }
        for (at, value) in values.iter().enumerate() {
            for (place, other) in values.iter().enumerate() {
                let product = value * other;
                if place <= at {
                    all.extend([value + other, product.clone()]);
                }
                if is_end && place != at {
                    all.extend([
                        value + other + 1,
                        value - other,
                        value - other + 1,
                        &product - other + 1,
                        product + other,
                    ]);
                }
            }
        }
        all
    }

    /// In bytes: where the other pointers into the array are, and how long the other arrays.
    fn pointer_templates(&self, (function, base, _): &Subject, element: i128) -> Vec<Poly> {
        let family = self.effects.family;
        let value = |at: usize| family.value_of(family.parameter(*function, at));
        let (mut all, mut lengths) = (Vec::new(), Vec::new());
        for at in 0..family.parameters(*function).len() {
            let first = self.effects.kin(*function, at)[0];
            if first != at {
                let own = if Base::Parameter(first) == *base { &mut all } else { &mut lengths };
                own.push(value(at) - &value(first));
            }
        }
        for (at, length) in lengths.iter().enumerate() {
            all.extend(lengths[..at].iter().map(|other| other + length).chain([length.clone()]));
        }
        all.iter().flat_map(|it| [0, 1, 2].map(|count| it + count * element)).collect()
    }

    /// With the bounds that the accesses allow.
    fn first_guess(&self, subject: &Subject, stride: Option<Poly>) -> Region {
        let mut region = Region { stride, ..Region::default() };
        let accesses = self.accesses(subject);
        let element = self.element(subject);
        for side in region.sides() {
            let unit = if side < 2 { element } else { 1 };
            let mut bounds = Vec::from_iter(self.templates(subject.0, side).into_iter().map(|it| it * unit));
            if side < 2 {
                bounds.splice(
                    2..2,
                    self.pointer_templates(subject, element).into_iter().chain(region.stride.clone()),
                );
            }
            let edges = accesses.iter().map(|(offset, size, facts)| {
                let [bytes, row] = region.split(offset);
                Some(([bytes.clone(), bytes + (*size)?, row.clone(), row + 1][side].clone(), *facts))
            });
            let Some(edges) = edges.collect::<Option<Vec<_>>>() else { continue };
            let is_nameable = |it: &&Poly| is_on_entry(it) && self.effects.family.sum(it).is_some();
            bounds.extend(edges.iter().map(|it| &it.0).filter(is_nameable).cloned());
            let mut seen = BTreeSet::new();
            bounds.retain(|it| seen.insert(it.clone()));
            bounds.retain(|bound| {
                edges
                    .iter()
                    .all(|(edge, facts)| self.effects.family.proves(facts, &beyond(side, bound, edge)))
            });
            region.bounds[side] = bounds;
        }
        region
    }

    fn solve(&self, strides: &BTreeMap<Subject, Poly>) -> Regions {
        let mut regions = Regions::from_iter(
            self.subjects.iter().map(|it| (it.clone(), self.first_guess(it, strides.get(it).cloned()))),
        );
        let calls = Vec::from_iter(self.subjects.iter().map(|it| self.calls(it)));
        let mut is_stable = false;
        while !std::mem::replace(&mut is_stable, true) {
            for (subject, calls) in self.subjects.iter().zip(&calls) {
                let mut region = regions[subject].clone();
                for side in region.sides() {
                    let mut bounds = std::mem::take(&mut region.bounds[side]);
                    let known = bounds.len();
                    for (call, inner) in calls {
                        let callee = regions.get(inner).or(self.known.get(inner));
                        bounds.retain(|bound| {
                            callee.is_some_and(|it| {
                                self.is_obeyed((subject, &region), (inner, it), call, side, bound)
                            })
                        });
                    }
                    is_stable &= bounds.len() == known;
                    region.bounds[side] = bounds;
                }
                regions.insert(subject.clone(), region);
            }
        }
        regions
    }

    /// Whether a call stays on the right side of one of its caller's bounds.
    fn is_obeyed(
        &self,
        outer: (&Subject, &Region),
        inner: (&Subject, &Region),
        call: &Call<'p>,
        side: usize,
        bound: &Poly,
    ) -> bool {
        let family = self.effects.family;
        let ((caller, region), (callee, own)) = (outer, inner);
        let start = family.origin(callee.0, &callee.1).and_then(|it| self.instance(call, &it));
        let Some(offset) =
            start.zip(family.origin(caller.0, &caller.1)).map(|(start, origin)| start - &origin)
        else {
            return false;
        };
        if own.stride.as_ref().map(|it| self.instance(call, it)) != region.stride.clone().map(Some) {
            return false;
        }
        let offset = &region.split(&offset)[side / 2];
        let tried = if caller == callee { std::slice::from_ref(bound) } else { &own.bounds[side][..] };
        let mut edges = tried.iter().take(MOST_TRIED).filter_map(|it| self.instance(call, it));
        edges.any(|edge| family.proves(&call.facts, &beyond(side, bound, &(edge + offset))))
    }
}

/// A callee's polynomial at a call. `None` if it needs an argument that is not known.
pub fn instance(effects: &Effects, call: &Call, poly: &Poly) -> Option<Poly> {
    let family = effects.family;
    let parameters = family.parameters(call.callee);
    let mut sum = Poly::default();
    for (monomial, mut coefficient) in poly.terms() {
        let mut product = Poly::from(1);
        for atom in monomial {
            let Some(at) = parameters.iter().position(|it| Atom::Value(*it) == *atom) else {
                product = product * &(*atom).into();
                continue;
            };
            let (argument, unit) = (call.arguments[at].poly()?, family.unit_of(parameters[at]));
            if coefficient % unit == 0 {
                coefficient /= unit;
                product = product * argument;
            } else {
                product = product * &argument.divided_exactly(unit)?;
            }
        }
        sum = sum + &(product * coefficient);
    }
    Some(sum).filter(Poly::is_tame)
}
