//! Nests, and the many ways to write a loop's header.

use super::settings::Needs;
use super::whole::Whole;
use super::{Flavour, Generator, Index};

pub const LONGEST: i64 = 120;
const NAMES: [&str; 3] = ["i", "j", "k"];
const MEMBERS: [&str; 3] = ["cursor.i", "cursor.j", "cursor.k"];

impl Generator {
    pub(super) fn nest(&mut self) {
        let depth = 1 + self.choose(&[[0, 6, 4], [7, 4, 1], [8, 2, 1]]);
        // Neighbours that share arrays are what fusion and `nowait` are about.
        if self.written.is_empty() || self.tape.chance(40) {
            self.written = (0..=self.tape.below(2)).map(|_| self.array(depth, true)).collect();
            self.read = (0..=self.tape.below(2)).map(|_| self.array(depth, false)).collect();
        } else if self.read.iter().all(|it| it.is_writable()) {
            std::mem::swap(&mut self.written, &mut self.read);
        }
        if self.tape.chance(self.by_flavour([6, 2, 0])) {
            return self.column_fill();
        }
        if self.written.contains(&super::Array::Grid("rows")) && self.tape.chance(50) {
            self.swap_rows();
        }
        let repeats = self.tape.chance(15);
        if repeats {
            self.line("for (int step = 0; step < steps; step++) {");
        }
        self.a_loop(depth);
        if repeats {
            if self.tape.chance(50) {
                self.a_loop(depth);
            }
            self.line("}");
        }
    }

    fn column_fill(&mut self) {
        self.line("for (int j = 0; j < m; j++)");
        self.line("    for (int i = 0; i < n; i++)");
        for (name, most) in [("i", self.size), ("j", self.size)] {
            let value = Whole::new(name, 0, most);
            self.loops += 1;
            self.indices.push(Index {
                value,
                end: None,
                induction: None,
                may_continue: true,
                number: self.loops,
            });
        }
        let grid = self.element(
            self.written[0].or_grid(),
            &[self.indices[0].value.clone(), self.indices[1].value.clone()],
        );
        let value = self.value(1);
        self.line(&format!("        {grid} = {value};"));
        self.indices.clear();
    }

    pub(super) fn size_named(&self, name: &'static str) -> Whole {
        Whole::new(name, 0, if name == "len" { LONGEST } else { self.size })
    }

    /// The first value, the end, and the end's name if it is a plain variable. Neither is negative for an
    /// unsigned index.
    fn bounds(&mut self, depth_left: usize) -> (Whole, Whole, Option<&'static str>) {
        let name = match self.indices.len() {
            0 if depth_left == 1 => self.tape.pick(&["len", "len", "n"]),
            1 => self.tape.pick(&["m", "m", "n"]),
            _ => self.tape.pick(&["n", "n", "m"]),
        };
        let zero = Whole::constant(0);
        let size = self.size_named(name);
        if self.configures(6) {
            return (self.whole_setting(Needs::Value, &[0, 1, 3]), size, Some(name));
        }
        let outer = self.indices.last().map(|it| it.value.clone());
        let weights = [[12, 14, 10], [4, 2, 1], [1, 1, 1], [2, 1, 1], [2, 1, 1], [1, 1, 1], [0, 1, 4]];
        match (self.choose(&weights), outer) {
            (1, _) if !self.has_unsigned_indices() => (Whole::constant(1), size.shifted(-1), Some(name)),
            (1, _) => (Whole::constant(1), size, Some(name)),
            (2, _) => (zero, Whole::constant(self.tape.pick(&[4, 1, 9, 17])), None),
            (3, Some(outer)) => (zero, outer.shifted(self.tape.below(2) as i64), None),
            (4, Some(outer)) => (outer.shifted(self.tape.below(2) as i64), size, Some(name)),
            (5, Some(outer)) => {
                let text = format!("MIN({}, {name})", outer.shifted(3).text);
                (outer.clone(), Whole::new(text, 0, size.most), None)
            }
            (6, Some(outer)) if outer.most <= self.size + 2 => {
                let first = self.table("starts", &outer);
                let end = self.table("starts", &outer.shifted(1));
                (first, end, None)
            }
            _ => (zero, size, Some(name)),
        }
    }

    pub(super) fn a_loop(&mut self, depth_left: usize) {
        let (first, end, end_name) = self.bounds(depth_left);
        let i = NAMES[self.indices.len()];
        let level = self.indices.len();
        let induction = self.tape.chance(self.by_flavour([0, 10, 20])).then(|| {
            let step = self.tape.pick(&[1, 2, 3]);
            let name = format!("at_{i}");
            self.line(&format!("{name} = 1;"));
            (step, Whole::new(name, 0, 1 + step * (end.most + 2)))
        });
        let is_member = self.tape.chance(self.by_flavour([0, 6, 6]));
        let i = if is_member { MEMBERS[level] } else { i };
        let declared =
            if is_member || self.tape.chance(30) { i.to_owned() } else { format!("{} {i}", self.index_name) };
        let from = &first.text;
        let to = &end.text;
        let mut tail = None;
        let weights =
            [[20, 20, 20], [2, 2, 2], [2, 2, 1], [2, 2, 1], [0, 1, 1], [0, 2, 2], [1, 2, 2], [0, 1, 1]];
        let form = self.choose(&weights);
        let counts_from_zero = first.most == 0 && end.least >= 0;
        let header = match form {
            0 | 2 if self.configures(8) => {
                let step = self.whole_setting(Needs::Value, &[2, 1, 3]).text;
                format!("for ({declared} = {from}; {i} < {to}; {i} += {step}) {{")
            }
            1 => format!("for ({declared} = {from}; {i} <= {to}; ++{i}) {{"),
            2 => format!(
                "for ({declared} = {from}; {i} < {to}; {i} += {}) {{",
                self.tape.pick(&["2", "3", "STRIDE"])
            ),
            3 if !self.has_unsigned_indices() => {
                format!("for ({declared} = {to} - 1; {i} >= {from}; {i}--) {{")
            }
            3 => format!("for ({declared} = {to}; {i}-- > {from};) {{"),
            4 if counts_from_zero => format!("for ({declared} = 0; {i} != {to}; {i}++) {{"),
            5 => {
                self.line(&format!("{i} = {from};"));
                tail = Some("}".to_owned());
                format!("while ({i} < {to}) {{")
            }
            6 if counts_from_zero => format!("EACH({i}, {to}) {{"),
            7 => {
                self.line(&format!("{i} = {from};"));
                tail = Some(format!("}} while ({i} < {to});"));
                "do {".to_owned()
            }
            _ => format!("for ({declared} = {from}; {i} < {to}; {i}++) {{"),
        };
        if form == 0 && self.tape.chance(self.by_flavour([0, 4, 4])) {
            self.line("#pragma omp parallel for");
        }
        self.line(&header);
        self.loops += 1;
        self.indices.push(Index {
            value: Whole::new(i, first.least, end.most.max(first.most)),
            end: if form == 1 || form == 7 { None } else { end_name },
            induction: induction.as_ref().map(|it| it.1.clone()),
            may_continue: tail.is_none(),
            number: self.loops,
        });
        let known = self.fresh.len();
        self.loop_body(depth_left);
        if let Some((step, counter)) = induction {
            let condition = if self.strays() { format!("if ({}) ", self.condition()) } else { String::new() };
            self.line(&format!("{condition}{} += {step};", counter.text));
        }
        self.fresh.truncate(known);
        self.indices.truncate(level);
        if tail.is_some() {
            self.line(&format!("{i}++;"));
        }
        self.line(tail.as_deref().unwrap_or("}"));
    }

    fn loop_body(&mut self, depth_left: usize) {
        if depth_left == 1 {
            let more = if self.flavour == Flavour::Affine { [6, 3, 1] } else { [5, 4, 2] };
            for _ in 0..=self.tape.weighted(&more) {
                self.statement();
            }
            return;
        }
        if self.tape.chance(30) {
            self.statement();
        }
        for _ in 0..=usize::from(self.tape.chance(15)) {
            self.a_loop(depth_left - 1);
        }
        if self.tape.chance(25) {
            self.statement();
        }
    }
}
