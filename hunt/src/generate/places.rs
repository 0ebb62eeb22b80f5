//! Arrays and their subscripts.

use super::Generator;
use super::settings::Needs;
use super::whole::Whole;

/// Pointers start so far into their arrays, which allows some negative subscripts and shifted aliases.
pub const MARGIN: i64 = 4;
pub const INDICES: i64 = 128;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Array {
    /// A parameter, which may overlap the others.
    Pointer(&'static str),
    Global(&'static str),
    /// A member of an array of structs.
    Member(&'static str),
    /// Of two dimensions: a global, one of variable length, or a table of rows.
    Grid(&'static str),
}

impl Array {
    pub fn is_writable(&self) -> bool {
        *self != Array::Pointer("c")
    }

    pub fn or_grid(self) -> Array {
        if matches!(self, Array::Grid(_)) { self } else { Array::Grid("@grid") }
    }
}

impl Generator {
    pub(super) fn array(&mut self, depth: usize, is_written: bool) -> Array {
        let grids = if depth > 1 { 10 } else { 1 };
        match self.tape.weighted(&[8, 3, 2, grids]) {
            0 if is_written => Array::Pointer(self.tape.pick(&["a", "a", "b"])),
            0 => Array::Pointer(self.tape.pick(&["c", "c", "b"])),
            1 => Array::Global(self.tape.pick(&["@g", "@h"])),
            2 => Array::Member(self.tape.pick(&["x", "y", "z[1]", "z[off & 1]"])),
            _ => Array::Grid(self.tape.pick(&["@grid", "@other", "@third", "v", "w", "rows"])),
        }
    }

    fn reach(&mut self, name: &'static str, dimension: usize, subscript: &Whole, least: i64) -> String {
        let subscript = subscript.at_least(if self.has_unsigned_indices() { 0 } else { least });
        let extent = self.extents.entry((name, dimension)).or_default();
        *extent = subscript.most.max(*extent);
        subscript.text
    }

    pub(super) fn extent(&self, name: &'static str, dimension: usize) -> i64 {
        self.extents.get(&(name, dimension)).map_or(1, |most| most + 1)
    }

    /// An element of `to`, `starts`, `u` or `bits`.
    pub(super) fn table(&mut self, name: &'static str, subscript: &Whole) -> Whole {
        let subscript = match subscript.at_least(0) {
            it if name == "to" && it.most >= INDICES => {
                Whole::new(format!("{} % {INDICES}", it.operand()), 0, INDICES - 1)
            }
            it => it,
        };
        let most = if name == "starts" { 3 * subscript.most } else { INDICES - 1 };
        Whole::new(format!("{name}[{}]", self.reach(name, 0, &subscript, 0)), 0, most)
    }

    pub(super) fn element(&mut self, array: Array, subscripts: &[Whole]) -> String {
        match array {
            Array::Pointer(name) => {
                let subscript = self.reach("pool", 0, &subscripts[0], -MARGIN);
                if self.tape.chance(5) {
                    format!("(*({name} + ({subscript})))")
                } else {
                    format!("{name}[{subscript}]")
                }
            }
            Array::Global(name) => format!("{name}[{}]", self.reach("pool", 0, &subscripts[0], 0)),
            Array::Member(name) => format!("s[{}].{name}", self.reach("s", 0, &subscripts[0], 0)),
            Array::Grid(name) => {
                let [row, column] = [0, 1].map(|at| self.reach("grid", at, &subscripts[at], 0));
                format!("{name}[{row}][{column}]")
            }
        }
    }

    pub(super) fn index(&mut self) -> Whole {
        let at = self.indices.len() - 1 - self.tape.below(self.indices.len());
        self.indices[at].value.clone()
    }

    /// Mostly just the index.
    fn along(&mut self, level: usize) -> Whole {
        let index = self.indices[level].clone();
        let i = &index.value;
        if let Some(counter) = index.induction
            && self.tape.chance(70)
        {
            return counter;
        }
        if self.configures(self.by_flavour([3, 6, 6])) {
            return self.configured_subscript(i);
        }
        let mut weights = [[30, 30, 20], [4, 3, 2], [2, 2, 1], [1, 2, 1], [1, 2, 2], [0, 2, 12]].to_vec();
        weights.extend([[0, 1, 1]; 11]);
        match (self.choose(&weights), index.end) {
            (1, _) => i.shifted(self.tape.pick(&[1, -1, 2])),
            (2, _) => Whole::constant(2).times(i).shifted(self.tape.below(2) as i64),
            (3, Some(end)) => Whole::new(format!("{end} - 1 - {}", i.text), 0, self.size_named(end).most),
            (4, _) => i.plus(&Whole::new("off", -MARGIN, MARGIN)),
            (5, _) => self.table("to", i),
            (6, Some(end)) => Whole::new(format!("({} + 1) % {end}", i.text), 0, self.size_named(end).most),
            (7, _) => Whole::new(format!("{} / 2", i.text), 0, i.most / 2),
            (8, _) => Whole::new(format!("{} % 7", i.text), 0, 6),
            (9, _) => Whole::new(format!("{} & 15", i.text), 0, 15),
            (10, _) => {
                Whole::new(format!("(unsigned char)({} * {})", i.text, self.tape.pick(&[1, 3, 16])), 0, 255)
            }
            (11, _) => Whole::new(format!("{} ^ 1", i.text), 0, i.most + 1),
            (12, _) => i.times(&Whole::new("steps", 0, 3)),
            (13, _) if i.least >= 0 => Whole::new(format!("({0} == 0 ? {0} : {0} - 1)", i.text), 0, i.most),
            (14, Some(end)) if i.least >= 0 => {
                Whole::new(format!("({} + {end} - 1) % {end}", i.text), 0, self.size_named(end).most)
            }
            (15, _) if i.least >= 0 => {
                let pitch = if self.strays() {
                    self.tape.pick(&["steps", "2"])
                } else {
                    self.tape.pick(&["(steps + 1)", "4"])
                };
                Whole::new(
                    format!("{0} / (steps + 1) * {pitch} + {0} % (steps + 1)", i.text),
                    0,
                    4 * i.most + 3,
                )
            }
            (16, _) if i.least >= 0 && !self.has_unsigned_indices() => {
                i.times(&Whole::new("(m / (steps + 1))", 0, self.size))
            }
            _ => i.clone(),
        }
    }

    /// Subscripts that mostly tell the iterations of two of the loops apart.
    pub(super) fn subscripts(&mut self, array: Array) -> Vec<Whole> {
        let depth = self.indices.len();
        let levels = match depth {
            1 => [0, 0],
            2 => self.tape.pick(&[[0, 1], [0, 1], [0, 1], [1, 0]]),
            _ => self.tape.pick(&[[0, 1], [0, 2], [1, 2], [2, 1], [0, 1], [2, 0]]),
        };
        let [row, column] = levels.map(|level| self.along(level));
        if matches!(array, Array::Grid(_)) {
            return vec![row, if depth == 1 && self.tape.chance(60) { Whole::constant(1) } else { column }];
        }
        if depth > 1 && self.configures(15) {
            let pitch = self.whole_setting(Needs::Value, &[self.size + 2, self.size + 5, 4]);
            return vec![row.times(&pitch).plus(&column)];
        }
        let most_pitch = self.size + 2;
        let subscript = match if depth == 1 { 0 } else { self.tape.weighted(&[2, 4, 3, 1, 1, 2, 1]) } {
            1 => row.times(&self.size_named("m")).plus(&column),
            2 => row.times(&Whole::new("pitch", 0, most_pitch)).plus(&column),
            3 => {
                let range = row.times(&Whole::new("pitch", 0, most_pitch)).plus(&column);
                Whole { text: format!("AT({}, {})", row.text, column.text), ..range }
            }
            4 => row.times(&Whole::constant(self.size + self.tape.pick(&[0, -1, 2, -2]))).plus(&column),
            5 => column,
            6 => row.plus(&column),
            _ => row,
        };
        vec![subscript]
    }

    /// The subscripts with which this loop usually reaches an array that it writes.
    pub(super) fn home(&mut self, array: Array) -> Vec<Whole> {
        let numbers = Vec::from_iter(self.indices.iter().rev().map(|it| it.number));
        let known = numbers.iter().find_map(|it| Some((*it, self.homes.get(&(array, *it))?.clone())));
        let mut subscripts = match known {
            Some((number, home)) if number == numbers[0] || self.tape.chance(50) => home,
            _ => self.subscripts(array),
        };
        self.homes.insert((array, numbers[0]), subscripts.clone());
        if self.configures(8) {
            let shift = self.whole_setting(Needs::Value, &[0, 1, -1]);
            let at = self.tape.below(subscripts.len());
            subscripts[at] = subscripts[at].plus(&shift);
        }
        if self.strays() {
            if self.tape.chance(30) {
                return self.subscripts(array);
            }
            for subscript in &mut subscripts {
                *subscript = subscript.shifted(self.tape.pick(&[1, -1, 0, -1, 2, -3]));
            }
        }
        subscripts
    }

    pub(super) fn target(&mut self) -> String {
        let array = self.tape.pick(&self.written);
        let subscripts = self.home(array);
        self.element(array, &subscripts)
    }

    pub(super) fn source(&mut self) -> String {
        let array = self.tape.pick(&self.read);
        let subscripts =
            if self.written.contains(&array) { self.home(array) } else { self.subscripts(array) };
        self.element(array, &subscripts)
    }

    /// The address of a run of `length` elements.
    pub(super) fn run(&mut self, name: &'static str, length: i64) -> String {
        let stride = Whole::constant(if self.strays() { length - 1 } else { length });
        let start = self.index().times(&stride);
        self.reach("pool", 0, &start.shifted(length), 0);
        format!("{name} + {}", start.text)
    }
}
