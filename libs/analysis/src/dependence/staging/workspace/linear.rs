//! Sums of multiples of unknowns. An unknown never changes its value.

/// A larger number is not followed, so that no arithmetic here overflows.
const LARGEST: i64 = 1 << 30;

pub type Unknown = u32;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    /// In order, and none with a factor of 0.
    terms: Vec<(Unknown, i64)>,
    pub constant: i64,
}

impl Linear {
    pub fn number(constant: i64) -> Linear {
        Linear { terms: Vec::new(), constant }
    }

    pub fn unknown(unknown: Unknown) -> Linear {
        Linear { terms: vec![(unknown, 1)], constant: 0 }
    }

    pub fn terms(&self) -> &[(Unknown, i64)] {
        &self.terms
    }

    pub fn unknowns(&self) -> impl Iterator<Item = Unknown> + '_ {
        self.terms.iter().map(|it| it.0)
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn as_unknown(&self) -> Option<Unknown> {
        if let ([(unknown, 1)], 0) = (&self.terms[..], self.constant) { Some(*unknown) } else { None }
    }

    pub fn tame(self) -> Option<Linear> {
        self.terms.iter().map(|it| it.1).chain([self.constant]).all(|it| it.abs() <= LARGEST).then_some(self)
    }

    pub fn shifted(&self, by: i64) -> Linear {
        Linear { terms: self.terms.clone(), constant: self.constant + by }
    }

    pub fn without_constant(&self) -> Linear {
        self.shifted(-self.constant)
    }

    pub fn plus(&self, other: &Linear) -> Linear {
        self.plus_times(other, 1)
    }

    pub fn minus(&self, other: &Linear) -> Linear {
        self.plus_times(other, -1)
    }

    pub fn times(&self, factor: i64) -> Option<Linear> {
        (factor.abs() <= LARGEST).then(|| Linear::default().plus_times(self, factor))?.tame()
    }

    fn plus_times(&self, other: &Linear, factor: i64) -> Linear {
        let mut terms = self.terms.clone();
        for (unknown, own) in &other.terms {
            match terms.binary_search_by_key(unknown, |it| it.0) {
                Ok(at) => terms[at].1 += own * factor,
                Err(at) => terms.insert(at, (*unknown, own * factor)),
            }
        }
        terms.retain(|it| it.1 != 0);
        Linear { terms, constant: self.constant + other.constant * factor }
    }

    /// The quotient and the remainder, if the remainder is a constant.
    pub fn divided(&self, by: i64) -> Option<(Linear, i64)> {
        let terms =
            self.terms.iter().map(|(unknown, factor)| (factor % by == 0).then_some((*unknown, factor / by)));
        let quotient =
            Linear { terms: terms.collect::<Option<_>>()?, constant: self.constant.div_euclid(by) };
        Some((quotient, self.constant.rem_euclid(by)))
    }

    /// The terms that are added, and those that are subtracted.
    pub fn sides(&self) -> [Linear; 2] {
        [1, -1].map(|sign| Linear {
            terms: self
                .terms
                .iter()
                .filter(|it| it.1.signum() == sign)
                .map(|it| (it.0, it.1.abs()))
                .collect(),
            constant: 0,
        })
    }
}
