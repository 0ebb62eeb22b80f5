//! Presburger formulas over variables of the caller's own type `V`.

/// `constant + coefficient * variable + ...`
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Affine<V> {
    pub constant: i128,
    pub terms: Vec<(V, i128)>,
}

/// `floor(dividend / divisor) + ...`, where each divisor is positive.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuasiAffine<V>(pub Vec<(Affine<V>, i128)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Relation {
    Less,
    AtMost,
    Equal,
    NotEqual,
    AtLeast,
    Greater,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Formula<V> {
    Compare(QuasiAffine<V>, Relation, QuasiAffine<V>),
    /// The value is a multiple of the number, which is positive.
    Multiple(Affine<V>, i128),
    All(Vec<Formula<V>>),
    Any(Vec<Formula<V>>),
}

/// The part that each variable plays in a set. Two sets can be combined if they have as many parameters
/// and as many dimensions, which are matched by position.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Space<V> {
    pub parameters: Vec<V>,
    pub dimensions: Vec<V>,
    /// A point is in the set if the formula holds for some values of these.
    pub existentials: Vec<V>,
}

impl<V> Affine<V> {
    pub fn constant(constant: i128) -> Affine<V> {
        Affine { constant, terms: Vec::new() }
    }

    pub fn variable(variable: V) -> Affine<V> {
        Affine { constant: 0, terms: vec![(variable, 1)] }
    }
}

impl<V> From<Affine<V>> for QuasiAffine<V> {
    fn from(value: Affine<V>) -> QuasiAffine<V> {
        QuasiAffine(vec![(value, 1)])
    }
}

impl<V> Formula<V> {
    pub const TRUE: Formula<V> = Formula::All(Vec::new());
    pub const FALSE: Formula<V> = Formula::Any(Vec::new());

    pub fn compare(
        left: impl Into<QuasiAffine<V>>,
        relation: Relation,
        right: impl Into<QuasiAffine<V>>,
    ) -> Formula<V> {
        Formula::Compare(left.into(), relation, right.into())
    }

    pub fn all(parts: impl IntoIterator<Item = Formula<V>>) -> Formula<V> {
        Formula::All(parts.into_iter().collect())
    }

    pub fn any(parts: impl IntoIterator<Item = Formula<V>>) -> Formula<V> {
        Formula::Any(parts.into_iter().collect())
    }
}

impl<V> Space<V> {
    pub fn new(parameters: Vec<V>, dimensions: Vec<V>) -> Space<V> {
        Space { parameters, dimensions, existentials: Vec::new() }
    }
}
