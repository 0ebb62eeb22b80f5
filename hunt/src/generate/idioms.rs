//! The habits of real programs that keep a loop from being plainly independent. Where one strays, it becomes its
//! nearest twin with a true dependence.

use super::Generator;
use super::frame::Support;
use super::places::Array;
use super::whole::Whole;

/// A function may use what comes before it.
pub const FUNCTIONS: [(&str, &str); 7] = [
    ("@lazy", "static T @lazy(T x) { static T unit; if (unit == 0) unit = 3; return x / unit; }"),
    ("@restless", "static T @restless(T x) { static int unit; if (unit == 0) unit = 3; return x / unit--; }"),
    (
        "@looked_up",
        "static T @looked_up(int at) { static T *table; if (!table) { static T room[4]; table = room; for (int q = 0; q < 4; q++) table[q] = q * q; } return table[at & 3]; }",
    ),
    (
        "@two_rows",
        "static T @two_rows(T x) { T *up = calloc(2, sizeof *up), *row = calloc(2, sizeof *row); if (!up || !row) { perror(\"calloc\"); exit(1); } for (int q = 0; q < 3; q++) { row[1] = up[1] / 2 + x / 4; T *other = up; up = row; row = other; } x = up[1]; free(up); free(row); return x; }",
    ),
    (
        "@kept_row",
        "static T @kept_row(T x) { static T *old; T *row = calloc(2, sizeof *row); row[1] = x / 4 + (old ? old[1] / 2 : 0); free(old); old = row; return row[1]; }",
    ),
    (
        "@checked",
        "static T @checked(T x, int at) { if (at < -99) { fprintf(stderr, \"bad\\n\"); exit(2); } if (at % 16 == 11) printf(\"@ warns of %d\\n\", at); return x; }",
    ),
    (
        "@feed",
        "static T @feed(struct @record r, T x) { r.buffer[(r.slot * 7 + (x > 0)) & 3] = x; return r.buffer[1]; }",
    ),
];

impl Generator {
    /// A value that an iteration leaves for the next.
    pub(super) fn handed_on(&mut self) {
        let [value, other] = [(); 2].map(|()| self.value(1));
        let target = self.target();
        let sometimes = if self.strays() { format!("if ({}) ", self.condition()) } else { String::new() };
        let lines = match self.tape.below(8) {
            0 => [
                format!("t += {value};"),
                format!("{target} = t;"),
                format!("{sometimes}t = {};", self.tape.pick(&["0", "scale"])),
            ],
            1 => [format!("{target} = t / 2;"), String::new(), format!("{sometimes}t = {value};")],
            2 => [
                format!("{target} = sum / 2 + t / 4;"),
                "sum = t;".to_owned(),
                format!("{sometimes}t = {value};"),
            ],
            3 => [
                format!("best = {value};"),
                format!("{target} = best / 2 + t / 4;"),
                format!("{sometimes}t = best;"),
            ],
            4 => [
                format!("scratch[{} & 3] += {value};", self.index().operand()),
                format!("{target} = scratch[1];"),
                format!(
                    "for (int q = 0; q < {}; q++) scratch[q] = 0;",
                    if self.strays() { "steps" } else { "4" }
                ),
            ],
            7 => {
                let i = self.index();
                let bin = format!("blank[{} & 7]", self.table("to", &i).text);
                [
                    format!("{bin} += 2;"),
                    format!("{target} = blank[{} & 7];", i.operand()),
                    format!("{sometimes}{bin} = 0;"),
                ]
            }
            5 => [
                format!("if ({}) t = {value};", self.condition()),
                format!("else if ({}) t = {other};", self.condition()),
                format!("{target} = t;"),
            ],
            _ => {
                let i = self.index();
                let bin = self.table("to", &i);
                let stored = if self.strays() { i.text } else { self.tape.pick(&["7", "off"]).to_owned() };
                [format!("{} = {stored};", self.table("u", &bin).text), String::new(), String::new()]
            }
        };
        lines.iter().filter(|it| !it.is_empty()).for_each(|it| self.line(it));
    }

    pub(super) fn first_use(&mut self) {
        let (value, target) = (self.value(1), self.target());
        let text = match (self.tape.below(3), self.strays()) {
            (0, false) => format!("{target} = @lazy({value});"),
            (0 | 1, true) => format!("{target} = @restless({value});"),
            (1, false) => format!("{target} = @looked_up({});", self.index().text),
            (_, false) => format!("if (!flag) {{ flag = 1; sum = {value}; }} {target} = sum;"),
            (_, true) => {
                format!("if (!flag) {{ flag = {}; sum = {value}; }} {target} = sum;", self.condition())
            }
        };
        self.line(&text);
    }

    pub(super) fn error_path(&mut self) {
        let (value, target, i) = (self.value(1), self.target(), self.index().text);
        let text = match self.tape.below(3) {
            0 => format!("{target} = @checked({value}, {i});"),
            1 => format!("if ((long){i} > 999) abort();"),
            _ => format!(
                "if ({}) printf(\"@ %d\\n\", (int){i}); else {target} = {value};",
                self.rare_condition()
            ),
        };
        self.line(&text);
    }

    pub(super) fn own_memory(&mut self) {
        let (value, target, i) = (self.value(1), self.target(), self.index().text);
        let print = format!("snprintf(text, sizeof text, \"%d\", (int){i} * 37 % 120);");
        let text = match (self.tape.below(4), self.strays()) {
            (0, false) => format!("{target} = @two_rows({value});"),
            (0, true) => format!("{target} = @kept_row({value});"),
            (1, false) => format!("{print} {target} = strlen(text) + atoi(text);"),
            (2, false) => format!("{print} for (int q = 0; text[q]; q++) {target} = text[q];"),
            (1 | 2, true) => format!("{print} {target} = text[2];"),
            (_, false) => {
                format!("{{ unsigned short own[3] = {{1, 2, {i}}}; {target} = nrand48(own) & 7; }}")
            }
            (_, true) => format!("{target} = nrand48(state) & 7;"),
        };
        self.line(&text);
    }

    /// Records that have buffers of their own, and rows that change places.
    pub(super) fn record(&mut self) {
        let (value, target) = (self.value(1), self.target());
        let home = self.home(Array::Member("x")).remove(0);
        let record = self.table("records", &home).text;
        let text = match self.tape.below(3) {
            0 => format!("{target} = @feed({record}, {value});"),
            1 => format!("{record}.buffer[{record}.slot & 3] += {value};"),
            _ => format!(
                "{record}.buffer[off & 3] = @get({record}.buffer, 0) / 2 + @get(&{record}.weight, 0);"
            ),
        };
        self.line(&text);
    }

    pub(super) fn swap_rows(&mut self) {
        self.element(Array::Grid("rows"), &[Whole::constant(3), Whole::constant(0)]);
        self.line("SWAP(T *, rows[0], rows[steps]);");
    }

    pub(super) fn records(&mut self, aliasing: usize) -> Support {
        let each = format!("for (int r = 0; r < {}; r++)", self.extent("records", 0));
        let shares = if aliasing == 1 {
            "if (r && input % 3 == 1) @records[r].buffer = @records[r / 2].buffer; else "
        } else {
            ""
        };
        let real = if self.is_real() { "sizeof(T)" } else { "0" };
        Support {
            global: format!(
                "static struct @record {{ int slot; T weight, *buffer; }} @records[{}];",
                self.extent("records", 0)
            ),
            parameter: "struct @record *records".to_owned(),
            argument: "@records".to_owned(),
            before: format!(
                "{each} {{ @records[r].slot = r * 5; @records[r].weight = r & 7; {shares}@records[r].buffer = calloc(4, sizeof(T)); }}"
            ),
            after: format!(
                "{each} show(@records[r].buffer, 4 * sizeof(T), {real});\n{each} if ({}) free(@records[r].buffer);",
                if aliasing == 1 { "!r || input % 3 != 1" } else { "1" }
            ),
            ..Support::default()
        }
    }
}
