//! Integer expressions whose range is known.

#[derive(Clone)]
pub struct Whole {
    pub text: String,
    pub least: i64,
    pub most: i64,
}

impl Whole {
    pub fn new(text: impl Into<String>, least: i64, most: i64) -> Whole {
        Whole { text: text.into(), least, most }
    }

    pub fn constant(value: i64) -> Whole {
        Whole::new(value.to_string(), value, value)
    }

    pub fn operand(&self) -> String {
        if self.text.contains([' ', '-']) { format!("({})", self.text) } else { self.text.clone() }
    }

    fn term(&self) -> String {
        if self.text.contains(['&', '^', '?', '>', '-']) { self.operand() } else { self.text.clone() }
    }

    pub fn plus(&self, other: &Whole) -> Whole {
        Whole::new(
            format!("{} + {}", self.term(), other.term()),
            self.least + other.least,
            self.most + other.most,
        )
    }

    pub fn minus(&self, other: &Whole) -> Whole {
        let text = format!("{} - {}", self.term(), other.operand());
        Whole::new(text, self.least - other.most, self.most - other.least)
    }

    pub fn shifted(&self, by: i64) -> Whole {
        match by {
            0 => self.clone(),
            1.. => self.plus(&Whole::constant(by)),
            _ => self.minus(&Whole::constant(-by)),
        }
    }

    pub fn times(&self, other: &Whole) -> Whole {
        let ends = [self.least, self.most].map(|it| [it * other.least, it * other.most]).concat();
        let (least, most) = ends.iter().fold((i64::MAX, i64::MIN), |(a, b), it| (a.min(*it), b.max(*it)));
        Whole::new(format!("{} * {}", self.operand(), other.operand()), least, most)
    }

    pub fn at_least(&self, least: i64) -> Whole {
        self.shifted((least - self.least).max(0))
    }
}
