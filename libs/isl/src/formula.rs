//! Reads the simplest part of isl's notation: linear constraints, `and` and `or`.
//!
//! isl's own reader builds and simplifies a set for every term, which costs far more than most questions do.

/// A constant, then a coefficient for each parameter and each dimension.
pub type Row = Vec<i64>;

pub enum Formula {
    Zero(Row),
    AtLeastZero(Row),
    All(Vec<Formula>),
    Any(Vec<Formula>),
}

pub struct Description<'t> {
    pub parameters: Vec<&'t str>,
    pub dimensions: usize,
    pub formula: Formula,
}

struct Reader<'t> {
    rest: &'t str,
    names: Vec<&'t str>,
}

/// `None` if the text has anything else, which is then for isl to read.
pub fn read(text: &str) -> Option<Description<'_>> {
    let mut reader = Reader { rest: text, names: Vec::new() };
    if reader.take("[") {
        reader.names()?;
        reader.expect("->")?;
    }
    let parameters = reader.names.clone();
    reader.expect("{")?;
    reader.expect("[")?;
    reader.names()?;
    reader.expect(":")?;
    let formula = reader.any()?;
    reader.expect("}")?;
    let dimensions = reader.names.len() - parameters.len();
    reader.rest.trim().is_empty().then_some(Description { parameters, dimensions, formula })
}

/// `first + factor * second + constant`
fn combined(first: &Row, factor: i64, second: &Row, constant: i64) -> Option<Row> {
    let terms = first.iter().zip(second).map(|(a, b)| a.checked_add(b.checked_mul(factor)?));
    let mut row: Row = terms.collect::<Option<_>>()?;
    row[0] = row[0].checked_add(constant)?;
    Some(row)
}

impl<'t> Reader<'t> {
    fn take(&mut self, sign: &str) -> bool {
        self.rest.trim_start().strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, sign: &str) -> Option<()> {
        self.take(sign).then_some(())
    }

    fn next_word(&self) -> &'t str {
        self.rest
            .trim_start()
            .split(|it: char| !it.is_ascii_alphanumeric() && it != '_')
            .next()
            .unwrap_or_default()
    }

    fn take_word(&mut self, word: &str) -> bool {
        self.next_word() == word && self.take(word)
    }

    fn names(&mut self) -> Option<()> {
        while !self.take("]") {
            let name = self.next_word();
            if !name.starts_with(|it: char| it.is_ascii_alphabetic()) || self.names.contains(&name) {
                return None;
            }
            self.names.push(name);
            self.take(name);
            self.take(",");
        }
        Some(())
    }

    fn joined(
        &mut self,
        word: &str,
        part: fn(&mut Self) -> Option<Formula>,
        whole: fn(Vec<Formula>) -> Formula,
    ) -> Option<Formula> {
        let mut parts = vec![part(self)?];
        while self.take_word(word) {
            parts.push(part(self)?);
        }
        if parts.len() == 1 { parts.pop() } else { Some(whole(parts)) }
    }

    fn any(&mut self) -> Option<Formula> {
        self.joined("or", |reader| reader.joined("and", Self::simple, Formula::All), Formula::Any)
    }

    fn simple(&mut self) -> Option<Formula> {
        if self.take_word("true") {
            return Some(Formula::All(Vec::new()));
        }
        if self.take_word("false") {
            return Some(Formula::Any(Vec::new()));
        }
        let start = self.rest;
        self.comparisons().or_else(|| {
            self.rest = start;
            self.expect("(")?;
            self.any().filter(|_| self.take(")"))
        })
    }

    fn comparisons(&mut self) -> Option<Formula> {
        let (mut left, mut parts) = (self.sum()?, Vec::new());
        while let Some(sign) = ["<=", ">=", "<", ">", "="].into_iter().find(|sign| self.take(sign)) {
            let right = self.sum()?;
            parts.push(match sign {
                "<=" => Formula::AtLeastZero(combined(&right, -1, &left, 0)?),
                ">=" => Formula::AtLeastZero(combined(&left, -1, &right, 0)?),
                "<" => Formula::AtLeastZero(combined(&right, -1, &left, -1)?),
                ">" => Formula::AtLeastZero(combined(&left, -1, &right, -1)?),
                _ => Formula::Zero(combined(&left, -1, &right, 0)?),
            });
            left = right;
        }
        (!parts.is_empty()).then_some(Formula::All(parts))
    }

    fn sum(&mut self) -> Option<Row> {
        let mut sum = self.term()?;
        while let Some((_, factor)) = [("+", 1), ("-", -1)].into_iter().find(|(sign, _)| self.take(sign)) {
            sum = combined(&sum, factor, &self.term()?, 0)?;
        }
        Some(sum)
    }

    fn term(&mut self) -> Option<Row> {
        let mut row = vec![0; 1 + self.names.len()];
        if self.take("-") {
            return combined(&row, -1, &self.term()?, 0);
        }
        if self.take("(") {
            return self.sum().filter(|_| self.take(")"));
        }
        let word = self.next_word();
        self.take(word);
        match word.parse() {
            Ok(factor) if self.take("*") => return combined(&row, factor, &self.term()?, 0),
            Ok(constant) => row[0] = constant,
            Err(_) => row[1 + self.names.iter().position(|it| *it == word)?] = 1,
        }
        Some(row)
    }
}
