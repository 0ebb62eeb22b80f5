//! What a loop's body does.

use super::Generator;
use super::configured::RISKY;
use super::places::Array;

type Kind = fn(&mut Generator);

const KINDS: [(Kind, [usize; 3]); 16] = [
    (Generator::store, [20, 14, 12]),
    (Generator::product, [8, 1, 0]),
    (Generator::temporary, [5, 6, 4]),
    (Generator::reduction, [1, 6, 3]),
    (Generator::extremum, [0, 3, 1]),
    (Generator::false_reduction, [0, 1, 2]),
    (Generator::branch, [3, 4, 4]),
    (Generator::scratch, [2, 3, 2]),
    (Generator::call, [0, 3, 3]),
    (Generator::irregular_store, [0, 2, 5]),
    (Generator::exit, [0, 1, 4]),
    (Generator::handed_on, [0, 4, 2]),
    (Generator::first_use, [0, 2, 1]),
    (Generator::error_path, [0, 2, 1]),
    (Generator::own_memory, [0, 2, 1]),
    (Generator::record, [0, 2, 2]),
];

impl Generator {
    pub(super) fn statement(&mut self) {
        if self.indent <= 7 && self.hazard != RISKY && self.configures(self.by_flavour([12, 22, 22])) {
            return self.configured_statement();
        }
        let kind = if self.indent > 7 { 0 } else { self.choose(&KINDS.map(|it| it.1)) };
        KINDS[kind].0(self);
    }

    pub(super) fn store(&mut self) {
        let depth = self.tape.pick(&[1, 1, 2]);
        let target = self.target();
        let value = self.value(depth);
        let operator = self.tape.pick(&["=", "=", "+=", "-="]);
        self.line(&format!("{target} {operator} {value};"));
    }

    fn product(&mut self) {
        let target = self.target();
        let x = self.source();
        let y = self.source();
        let factor = if self.is_real() { self.tape.pick(&["", "scale * "]) } else { "1ul * " };
        let operator = self.tape.pick(&["+=", "-="]);
        self.line(&format!("{target} {operator} {factor}{x} * {y};"));
    }

    fn temporary(&mut self) {
        let value = self.value(1);
        let name = match self.choose(&[[4, 4, 4], [3, 3, 3], [0, 1, 1], [0, 1, 1], [0, 1, 1]]) {
            1 => {
                let name = format!("d{}", self.body.lines().count());
                self.line(&format!("T {name} = {value};"));
                return self.fresh.push(name);
            }
            2 => "@total",
            3 => "pair.x",
            4 => "(*one)",
            _ => "t",
        };
        let operator = if self.fresh.iter().any(|it| it == name) { "+=" } else { "=" };
        self.line(&format!("{name} {operator} {value};"));
        self.fresh.push(name.to_owned());
        if self.tape.chance(60) {
            self.store();
        }
    }

    /// Two of them on one variable may also be no reduction.
    fn reduction(&mut self) {
        let value = self.value(1);
        let condition = self.condition();
        let into = self.tape.pick(&["sum", "sum", "@total", "pair.y", "(*one)", "scratch[2]"]);
        let text = match (self.tape.below(10), self.is_real()) {
            (0, _) => format!("{into} += {value};"),
            (1, _) => format!("{into} = {into} - ({value});"),
            (2, false) => format!("{into} {} {value};", self.tape.pick(&["^=", "|=", "&=", "*="])),
            (3, false) => format!("exact += ({value}) & 255;"),
            (4, false) => format!("tiny += {value};"),
            (2..=4, true) => format!("tiny += {condition};"),
            (5, _) => format!("if ({condition}) hits++;"),
            (6, _) => format!("flag = flag {} {condition};", self.tape.pick(&["||", "&&"])),
            (7, _) => format!("if ({condition}) flag = 1;"),
            (8, _) => format!("flag {} {condition};", self.tape.pick(&["+=", "-=", "^="])),
            _ => format!("hits += {};", self.index().text),
        };
        self.line(&text);
    }

    fn extremum(&mut self) {
        let value = self.source();
        let i = self.index().text;
        let test = self.tape.pick(&[">", "<", ">=", "<="]);
        let text = match self.tape.below(6) {
            0 => format!("if ({value} {test} best) best = {value};"),
            1 => format!("if ({value} {test} best) {{ best = {value}; where = {i}; }}"),
            2 => format!("best = {}(best, {value});", self.tape.pick(&["MAX", "MIN"])),
            3 if self.is_real() => format!("best = {}(best, {value});", self.tape.pick(&["fmax", "fmin"])),
            4 => format!("if ({}) where = {i};", self.condition()),
            _ => format!("if (!(best {test} {value})) best = {value};"),
        };
        self.line(&text);
    }

    fn false_reduction(&mut self) {
        let value = self.value(1);
        let source = self.source();
        let text = match self.tape.below(7) {
            0 => format!("sum = sum / 2 + ({value});"),
            1 => format!("sum = {value} - sum;"),
            2 => format!("sum += {value}; {} = sum;", self.target()),
            3 => format!("if ({source} > best) best = {value};"),
            4 => format!("if ({source} > best) {{ best = {source}; hits++; }}"),
            5 => format!("hits += ({}) - 0.5;", self.condition()),
            _ => format!("if (hits < 9) hits += {};", self.condition()),
        };
        self.line(&text);
    }

    fn branch(&mut self) {
        let arms: &[&str] = match self.choose(&[[5, 5, 5], [3, 3, 3], [0, 1, 1]]) {
            0 => &["if (?) {", "}"],
            1 => &["if (?) {", "} else {", "}"],
            _ => &["switch (?) { case 0: {", "} /* fall through */ case 1: {", "} }"],
        };
        let condition = self.condition();
        let known = self.fresh.len();
        for (number, arm) in (1..).zip(arms) {
            self.line(&arm.replace('?', &condition));
            if number < arms.len() {
                self.statement();
                self.fresh.truncate(known);
            }
        }
    }

    fn scratch(&mut self) {
        let name = self.tape.pick(&["scratch", "scratch", "@work", "spare"]);
        let value = self.value(1);
        let end = if self.strays() { self.tape.pick(&["3", "steps"]) } else { "4" };
        self.line(&format!("for (int q = 0; q < {end}; q++)"));
        self.line(&format!("    {name}[q] = {value} + q;"));
        let element = self.tape.pick(&["3", "0", "steps"]);
        self.fresh.push(format!("{name}[{element}]"));
        let target = self.target();
        self.line(&format!("{target} = {name}[{element}];"));
    }

    fn call(&mut self) {
        let value = self.value(1);
        let text = match self.tape.below(8) {
            0 => format!("@put(&{}, {value});", self.target()),
            1 => format!("@set_three({}, {value});", self.run("a", 3)),
            2 => format!("t = @through_work({value}); {} = t;", self.target()),
            3 => format!("t = @random(); {} = t;", self.target()),
            4 => format!("memmove({}, {}, 2 * sizeof *a);", self.run("a", 2), self.run("c", 2)),
            5 => format!("@count({});", self.condition()),
            6 => format!(
                "{{ T *heap = malloc(2 * sizeof *heap); heap[1] = {value}; {} = heap[1]; free(heap); }}",
                self.target()
            ),
            _ => format!("if ({}) printf(\"@ %d\\n\", (int){});", self.rare_condition(), self.index().text),
        };
        self.line(&text);
    }

    fn irregular_store(&mut self) {
        let i = self.index();
        let home = self.home(Array::Member("x")).remove(0);
        let cell =
            self.element(Array::Member(""), std::slice::from_ref(&home)).trim_end_matches('.').to_owned();
        let text = match self.tape.below(7) {
            0 => {
                let bin = self.table("to", &i);
                format!("{} += {};", self.table("u", &bin).text, self.tape.pick(&["1", "3u * off"]))
            }
            1 => format!(
                "{}.{} += 1;",
                self.table("bits", &home).text,
                self.tape.pick(&["low", "high", "tag"])
            ),
            2 => format!("{{ struct @cell copy = {cell}; copy.x = {}; {cell} = copy; }}", self.value(1)),
            3 => format!("SWAP(T, {}, {});", self.target(), self.target()),
            4 => format!("{} = {};", self.table("to", &i).text, self.table("to", &home).text),
            5 => format!("{{ T *row = {}; row[0] = {}; row[1] = row[0]; }}", self.run("b", 2), self.value(1)),
            _ => format!("{}++;", self.table("u", &home).text),
        };
        self.line(&text);
    }

    fn exit(&mut self) {
        let may_continue = self.indices.last().is_some_and(|it| it.may_continue);
        let text = match self.tape.below(5) {
            0 | 1 if may_continue => format!("if ({}) continue;", self.condition()),
            2 => format!("if ({}) return;", self.rare_condition()),
            3 => format!("if ({}) goto done;", self.rare_condition()),
            _ => format!("if ({}) break;", self.rare_condition()),
        };
        self.line(&text);
    }
}
