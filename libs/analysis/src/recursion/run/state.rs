//! What is known at one point of a function, on some of the paths that lead there.

use crate::identity::Identity;
use crate::recursion::prover::tightened;
use crate::symbolic::Scalar;
use crate::whole::{Field, ObjectId, Targets};
use ctree::BinaryOp;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// Of a parameter on entry, or of a static variable that nothing writes. A pointer counts in elements.
    Value(ObjectId),
    /// Of a variable, in its elements.
    Address(ObjectId),
    /// By its number in the family's list of named constants.
    Constant(usize),
    Temporary(u32),
}

pub type Poly = crate::poly::Poly<Atom>;

impl From<Atom> for Poly {
    fn from(atom: Atom) -> Poly {
        Poly::term(vec![atom], 1)
    }
}

/// Whether it means the same wherever the function is.
pub fn is_on_entry(poly: &Poly) -> bool {
    poly.atoms().all(|it| !matches!(it, Atom::Temporary(_)))
}

/// What a pointer was computed from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Base {
    Parameter(usize),
    Static(ObjectId),
    /// The value of a static pointer that nothing writes.
    Pointed(ObjectId),
    Local(ObjectId),
    /// Allocated during this call, by that expression.
    Fresh(Identity),
    /// Loaded through a parameter.
    Below(Descent),
    Null,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Descent {
    pub parameter: usize,
    pub links: BTreeSet<Link>,
    /// How many of the pointers on the way had the parameter's type, with 2 for any more.
    pub nodes: u8,
    /// Whether the last one had.
    pub is_node: bool,
}

/// Where a pointer was loaded from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub holders: Targets,
    pub field: Field,
    pub is_to_node: bool,
}

impl Base {
    /// Whether the memory came to be during this call.
    pub fn is_own(&self) -> bool {
        matches!(self, Base::Local(_) | Base::Fresh(_))
    }

    /// Whether the two are known to lie in different objects, whatever the points-to sets say.
    pub fn is_apart_from(&self, other: &Base) -> bool {
        let is_loaded = |it: &Base| matches!(it, Base::Below(_) | Base::Unknown);
        self != other && (self.is_own() || other.is_own()) && !is_loaded(self) && !is_loaded(other)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pointer<'p> {
    pub base: Base,
    /// In bytes.
    pub address: Poly,
    /// The member that it lies in, of the struct at the start of its base.
    pub member: Option<&'p str>,
    /// Those that led here from the base, if each was into an array of known length.
    pub subscripts: Vec<Poly>,
}

impl Pointer<'_> {
    pub fn new(base: Base, address: Poly) -> Self {
        Pointer { base, address, member: None, subscripts: Vec::new() }
    }

    /// For a pointer that has moved along its row. There are two, so that the next subscript is not taken for a column's.
    pub fn unknown_subscripts(unknown: Atom) -> Vec<Poly> {
        vec![unknown.into(); 2]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'p> {
    Number(Poly),
    Pointer(Pointer<'p>),
    /// Anything else. Equal atoms stand for equal values.
    Opaque(Atom),
}

impl Value<'_> {
    /// A number, or an address.
    pub fn poly(&self) -> Option<&Poly> {
        match self {
            Value::Number(it) | Value::Pointer(Pointer { address: it, .. }) => Some(it),
            Value::Opaque(_) => None,
        }
    }
}

/// A scalar in memory whose value is known.
#[derive(Clone, Debug, PartialEq)]
pub struct Cell<'p> {
    pub base: Base,
    pub address: Poly,
    pub size: i128,
    pub ty: Scalar,
    pub targets: Targets,
    pub field: Field,
    pub value: Value<'p>,
    /// What it held before this call first wrote it.
    pub original: Option<Value<'p>>,
}

/// Polynomials that are not negative.
#[derive(Clone, Debug, Default)]
pub struct Facts(pub Vec<Rc<Poly>>);

impl Facts {
    pub fn add(&mut self, fact: &Poly) {
        let fact = tightened(fact);
        if fact.as_constant().is_none() && fact.is_tame() && !self.0.iter().any(|it| **it == fact) {
            self.0.push(Rc::new(fact));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Poly> {
        self.0.iter().map(|it| &**it)
    }
}

/// What a state has a value for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// A scalar whose address is never taken.
    Variable(ObjectId),
    /// Where the element is that stops the scan with this condition.
    Sentinel(Identity),
    /// That of an expression, while states are joined.
    Result,
}

#[derive(Clone, Debug, Default)]
pub struct State<'p> {
    /// One that is absent may be anything.
    pub values: BTreeMap<Key, Value<'p>>,
    pub facts: Facts,
    pub cells: Vec<Cell<'p>>,
    /// The addresses and sizes that every path has written.
    pub stored: Vec<(Poly, i128)>,
    /// Comparisons of elements with a pivot that were false.
    pub failed: Vec<(Value<'p>, BinaryOp, Value<'p>)>,
}
