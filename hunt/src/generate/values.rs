//! Expressions without side effects.

use super::Generator;
use super::settings::Needs;

impl Generator {
    /// Where values are integers, its type is unsigned.
    pub(super) fn value(&mut self, depth: usize) -> String {
        let text = self.operand(depth);
        match (self.is_real(), self.value_type) {
            (true, _) => text,
            (false, "long") => format!("{text} + 1ul"),
            (false, _) => format!("{text} + 1u"),
        }
    }

    pub(super) fn operand(&mut self, depth: usize) -> String {
        if depth == 0 || self.tape.chance(25) {
            return self.leaf();
        }
        let form = self.choose(&[
            [8, 6, 6],
            [4, 2, 2],
            [2, 2, 2],
            [1, 1, 1],
            [0, 1, 1],
            [1, 2, 2],
            [0, 1, 1],
            [0, 0, 1],
        ]);
        let x = self.operand(depth - 1);
        let y = self.operand(depth - 1);
        let one = if self.value_type == "long" { "1ul" } else { "1u" };
        match (form, self.is_real()) {
            (0, true) => format!("(0.5f * {x} + {y} / 3)"),
            (0, false) => format!("({x} * 3{} + {y})", &one[1..]),
            (1, true) => format!("({x} * {y})"),
            (1, false) => format!("({one} * {x} * {y})"),
            (2, true) => format!("({x} - {y})"),
            (2, false) => format!("({x} ^ {y} >> 1)"),
            (3, true) => format!("(sqrt(fabs({x})) - {y})"),
            (3, false) => format!("(({x} + {one}) % 8 * 1 + 0 + {y})"),
            (4, _) => format!("({} ? {x} : {y})", self.condition()),
            (5, _) => format!("@mix({x}, {y})"),
            (6, _) => format!("@repeat({x}, 2)"),
            _ => format!("apply({x}, {y})"),
        }
    }

    fn leaf(&mut self) -> String {
        if self.configures(6) {
            if self.is_real() {
                return self.real_setting();
            }
            return self.whole_setting(Needs::Value, &[1, 0, 2, 8, -3]).text;
        }
        if !self.fresh.is_empty() && self.tape.chance(35) {
            return self.tape.pick(&self.fresh);
        }
        match self.choose(&[[12, 12, 12], [4, 4, 4], [1, 1, 1], [1, 1, 1], [0, 1, 1], [1, 2, 2]]) {
            0 => self.source(),
            1 => self.target(),
            2 => format!("(T){}", self.index().text),
            3 => "scale".to_owned(),
            4 => self.tape.pick(&["(*one)", "c[0]", "@get(c, 1)"]).to_owned(),
            _ if self.strays() => {
                self.tape.pick(&["t", "sum", "best", "scratch[1]", "@total", "@work[0]"]).to_owned()
            }
            _ => self.source(),
        }
    }

    pub(super) fn condition(&mut self) -> String {
        let i = self.index().text;
        let other = self.index().text;
        match self.choose(&[[3, 2, 2], [3, 1, 1], [1, 1, 1], [1, 1, 1], [2, 4, 6]]) {
            0 => format!(
                "{i} {} {}",
                self.tape.pick(&[">", "<", "==", "!="]),
                self.tape.pick(&["3", "0", "m / 2"])
            ),
            1 if i != other => format!("{i} {} {other}", self.tape.pick(&["!=", "<", ">=", "=="])),
            2 => format!("{i} % 2 == 0"),
            3 => "off > 0".to_owned(),
            _ if self.is_real() => format!("{} > 0.25", self.leaf()),
            _ => format!("({} & 3) == 1", self.leaf()),
        }
    }

    pub(super) fn rare_condition(&mut self) -> String {
        match self.tape.below(3) {
            0 => "off == 3".to_owned(),
            _ if self.is_real() => format!("{} > 0.95", self.leaf()),
            _ => format!("({} & 31) == 7", self.leaf()),
        }
    }
}
