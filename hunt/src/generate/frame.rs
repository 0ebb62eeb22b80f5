//! What stands around the loops: the data and functions that they name, and the caller that sets them up.

use super::loops::LONGEST;
use super::places::{INDICES, MARGIN};
use super::settings::Needs;
use super::storage::renamed;
use super::{Generator, Storage, pieces};

/// What a name needs, if the loops use it. Each part may be empty.
#[derive(Default)]
pub(super) struct Support {
    pub global: String,
    pub parameter: String,
    pub argument: String,
    /// In the caller, around the call.
    pub before: String,
    pub after: String,
    /// In the function with the loops, around them.
    pub local: String,
    pub result: String,
}

/// A program's definitions, in an order in which they may stand.
pub(super) struct Parts {
    /// One line each.
    pub globals: Vec<String>,
    pub functions: Vec<String>,
    pub loops: String,
    pub run: String,
}

impl Parts {
    pub const CELL: &str = "struct @cell { T x, y, z[2]; };";
}

/// A function may use what comes before it.
const FUNCTIONS: [(&str, &str); 8] = [
    ("@mix", "static T @mix(T x, T y) { return x / 2 + y / 4; }"),
    ("@repeat", "static T @repeat(T x, int times) { return times ? @repeat(x / 2 + 1, times - 1) : x; }"),
    ("@get", "static T @get(const T *from, int at) { return from[at]; }"),
    ("@put", "static void @put(T *place, T x) { *place = *place / 2 + x / 4; }"),
    (
        "@set_three",
        "static void @set_three(T *row, T x) { for (int q = 0; q < 3; q++) row[q] = x / (q + 1); }",
    ),
    (
        "@through_work",
        "static T @through_work(T x) { @work[1] = x; @work[2] = @work[1] / 2; return @work[2]; }",
    ),
    (
        "@random",
        "static T @random(void) { static unsigned state; return (state = state * 69069 + 1) >> 26; }",
    ),
    ("@count", "static void @count(int by) { @calls += by; }"),
];

impl Generator {
    pub(super) fn frame(&mut self) -> Parts {
        let mut named = self.body.clone();
        // A setting may name `@calls` only in its second value.
        named += if self.style.is_project { " @calls" } else { "" };
        let mut supports = Vec::new();
        let is_named = |text: &str, name: &str| pieces(text).any(|it| it == name);
        named += if is_named(&named, "AT") { " pitch m" } else { "" };
        named += if is_named(&named, "pitch") { " m" } else { "" };
        named += if is_named(&named, "apply") { " @mix" } else { "" };
        let functions = FUNCTIONS
            .iter()
            .chain(&super::idioms::FUNCTIONS)
            .filter(|it| is_named(&named, it.0))
            .map(|it| it.1.to_owned());
        let functions = Vec::from_iter(functions.chain(self.callees.clone()));
        named = [named, functions.concat()].join("\n");
        let aliasing = self.tape.weighted(&[3, 5, 1]);
        let names = "n m len pitch off steps scale a b c one spare s u to starts bits v w rows apply \
            @g @h @grid @other @third @work @total @calls i j k at_i at_j at_k t sum best pair scratch \
            hits where tiny flag exact records text state cursor blank";
        for name in names.split_whitespace().filter(|name| is_named(&named, name)) {
            supports.push((name, self.support(name, aliasing)));
        }
        if self.style.storage == Storage::Mixed {
            self.mix_storage(&mut supports);
        }
        let all = |part: fn(&Support) -> &String| {
            let mut parts = Vec::<&str>::new();
            for part in supports.iter().flat_map(|it| part(&it.1).lines()) {
                if !parts.contains(&part) {
                    parts.push(part);
                }
            }
            parts
        };
        let lines = |parts: Vec<&str>, indent: &str| {
            String::from_iter(parts.iter().map(|it| format!("{indent}{it}\n")))
        };
        let parameters = all(|it| &it.parameter).join(", ");
        // Two variables' results may have a directive in common.
        let results = Vec::from_iter(supports.iter().flat_map(|it| it.1.result.lines()));
        let loops = [
            format!("static void @loops({})\n{{\n", if parameters.is_empty() { "void" } else { &parameters }),
            lines(all(|it| &it.local), "    "),
            self.body.clone(),
            if is_named(&named, "done") { "done:;\n" } else { "" }.to_owned(),
            lines(results, "    "),
            "}".to_owned(),
        ];
        let run = [
            "static void @run(int input)\n{\n".to_owned(),
            lines(all(|it| &it.before), "    "),
            format!("    @loops({});\n", all(|it| &it.argument).join(", ")),
            lines(all(|it| &it.after), "    "),
            "    finish(\"@\", input);\n}".to_owned(),
        ];
        let globals = all(|it| &it.global).into_iter().map(str::to_owned).collect();
        Parts { globals, functions, loops: loops.concat(), run: run.concat() }
    }

    /// The same for each array that shares it.
    fn shared_dimension(&mut self, key: (&'static str, usize), least: i64) -> String {
        if !self.dimensions.contains_key(&key) {
            let dimension = self.dimension(least);
            self.dimensions.insert(key, dimension);
        }
        self.dimensions[&key].clone()
    }

    fn grid_shape(&mut self) -> [String; 2] {
        [0, 1].map(|at| self.shared_dimension(("grid", at), self.extent("grid", at)))
    }

    /// A size that is a setting. Mostly the loops name it themselves, and otherwise only their caller does.
    fn fixed_size(&mut self, name: &str) -> String {
        let values: &[i64] = match name {
            "len" => &[40, 17, 64, LONGEST],
            "m" if self.size > 35 => &[16, 35, 7],
            _ => &[8, 13, 18, 5, 1],
        };
        let size = self.whole_setting(Needs::Value, values).text;
        if self.tape.chance(85) {
            self.body = renamed(&self.body, name, &size);
        }
        size
    }

    fn real_size(&self) -> &'static str {
        if self.is_real() { "sizeof(T)" } else { "0" }
    }

    /// A global that is filled before the loops and shown after them.
    fn data(&self, declaration: String, name: &str, real: &str) -> Support {
        let salt = name.bytes().map(usize::from).sum::<usize>();
        Support {
            global: format!("static {declaration};"),
            before: format!("fill(&{name}, sizeof {name}, {real}, input, {salt});"),
            after: format!("show(&{name}, sizeof {name}, {real});"),
            ..Support::default()
        }
    }

    fn support(&mut self, name: &str, aliasing: usize) -> Support {
        let salt = self.tape.below(1000);
        let real = self.real_size();
        let passed = |parameter: &str, argument: String, data: Support| Support {
            parameter: parameter.to_owned(),
            argument,
            ..data
        };
        let size = |value: String| Support {
            before: format!("int {name} = {value};"),
            ..passed(&format!("int {name}"), name.to_owned(), Support::default())
        };
        match name {
            "n" | "m" | "len" if self.configures(45) => size(self.fixed_size(name)),
            "n" | "m" | "len" => {
                let most = if name == "len" { LONGEST } else { self.size };
                size(if self.tape.chance(15) {
                    if name == "len" { "40" } else { "7" }.to_owned()
                } else {
                    format!("draw_size(input, {salt}, {most})")
                })
            }
            "pitch" => {
                size(self.tape.pick(&["MAX(0, m + draw_distance(input, 3, 2))", "m", "m + 2"]).to_owned())
            }
            "off" => size(format!("draw_distance(input, {salt}, {MARGIN})")),
            "steps" => size(format!("draw_size(input, {salt}, 3)")),
            "scale" => passed("T scale", "input % 3 + 1".to_owned(), Support::default()),
            "a" | "b" | "c" | "one" | "spare" | "@g" | "@h" => self.flat(name, aliasing, salt),
            "s" => passed(
                "struct @cell *s",
                "@cells".to_owned(),
                self.data(format!("struct @cell @cells[{}]", self.extent("s", 0)), "@cells", real),
            ),
            "u" => passed(
                "unsigned *u",
                "@counts".to_owned(),
                self.data(format!("unsigned @counts[{}]", self.extent("u", 0)), "@counts", "0"),
            ),
            "bits" => {
                let declaration = format!(
                    "struct @packed {{ unsigned low : 5, high : 11; unsigned short tag; }} @bits[{}]",
                    self.extent("bits", 0)
                );
                passed("struct @packed *bits", "@bits".to_owned(), self.data(declaration, "@bits", "0"))
            }
            "to" | "starts" => {
                let (count, filler) =
                    if name == "to" { (INDICES, "indices") } else { (self.extent("starts", 0), "starts") };
                let data = self.data(format!("int @{name}[{count}]"), &format!("@{name}"), "0");
                let before = format!("fill_{filler}(@{name}, {count}, input, {salt});");
                passed(&format!("int *{name}"), format!("@{name}"), Support { before, ..data })
            }
            "v" | "w" => {
                let [rows, columns] = self.grid_shape();
                let data = self.data(format!("T @{name}[2 * {rows}][{columns}]"), &format!("@{name}"), real);
                let overlaps = name == "w" && aliasing == 1 && pieces(&self.body).any(|it| it == "v");
                let argument = if overlaps {
                    format!("input % 2 ? @w : @v + draw(input, {salt}, MIN(2, {rows}))")
                } else {
                    format!("@{name}")
                };
                passed(
                    &format!("int {name}_width, T {name}[][{name}_width]"),
                    format!("{columns}, {argument}"),
                    data,
                )
            }
            "rows" => self.rows(aliasing),
            "records" => self.records(aliasing),
            "apply" => passed("T (*apply)(T, T)", "@mix".to_owned(), Support::default()),
            "@grid" | "@other" | "@third" => {
                let [rows, columns] = self.grid_shape();
                self.data(format!("T {name}[{rows}][{columns}]"), name, real)
            }
            "@work" if aliasing == 1 && self.aliased() == name => self.flat(name, aliasing, salt),
            "@work" | "@total" => {
                let data =
                    self.data(format!("T {name}{}", if name == "@work" { "[4]" } else { "" }), name, real);
                if self.tape.chance(50) {
                    Support { global: data.global, ..Support::default() }
                } else {
                    data
                }
            }
            "@calls" => Support {
                global: "static int @calls;".to_owned(),
                after: "show_whole(@calls);".to_owned(),
                ..Support::default()
            },
            _ => self.local(name),
        }
    }

    /// The array that pointers may point into. Of `@work`, the loops name only the start.
    fn aliased(&self) -> &'static str {
        ["@work", "@g"].into_iter().find(|name| pieces(&self.body).any(|it| it == *name)).unwrap_or("@a")
    }

    fn flat(&mut self, name: &str, aliasing: usize, salt: usize) -> Support {
        // Aliases start up to `far` elements apart, so that a guard sees ranges that only just overlap.
        let far = self.extent("pool", 0).min(2 * LONGEST) + 2;
        let length = self.shared_dimension(("pool", 0), self.extent("pool", 0) + 2 * far + 2 * MARGIN + 4);
        let pool = |name: &str| self.data(format!("T {name}[{length}]"), name, self.real_size());
        if name.starts_with('@') {
            return pool(name);
        }
        let own = format!("@{name}");
        let shared = self.aliased();
        let mut support = pool(&own);
        let other = pool(shared);
        let qualifier = if aliasing == 2 { "restrict " } else { "" };
        support.parameter = format!("{}T *{qualifier}{name}", if name == "c" { "const " } else { "" });
        support.argument = format!("{own} + {}", far + MARGIN);
        if aliasing == 1 && own != shared {
            let distance =
                if name == "a" { String::new() } else { format!(" + draw_distance(input, {salt}, {far})") };
            support.argument = format!(
                "draw(input, {salt} + 1, 2) ? {} : {shared} + {}{distance}",
                support.argument,
                far + MARGIN
            );
            for (part, more) in [
                (&mut support.global, other.global),
                (&mut support.before, other.before),
                (&mut support.after, other.after),
            ] {
                *part += &format!("\n{more}");
            }
        }
        support
    }

    fn rows(&mut self, aliasing: usize) -> Support {
        let [rows, columns] = self.grid_shape();
        let real = self.real_size();
        let each = format!("for (int r = 0; r < {rows}; r++)");
        let mut support = self.data(format!("T @block[{rows}][{columns}]"), "@block", real);
        let bytes = format!("{columns} * sizeof(T)");
        support.before += &match aliasing {
            0 => {
                support.after += &format!("\n{each} {{ show(@rows[r], {bytes}, {real}); free(@rows[r]); }}");
                format!("\n{each} {{ @rows[r] = malloc({bytes}); memcpy(@rows[r], @block[r], {bytes}); }}")
            }
            1 => format!("\n{each} @rows[r] = @block[input % 3 == 1 ? r / 2 : r];"),
            _ => format!("\n{each} @rows[r] = @block[r];"),
        };
        support.global += &format!("\nstatic T *@rows[{rows}];");
        Support { parameter: "T **rows".to_owned(), argument: "@rows".to_owned(), ..support }
    }

    fn local(&mut self, name: &str) -> Support {
        let show = if self.is_real() { "show_real" } else { "show_whole" };
        let (local, result) = match name {
            "t" | "sum" | "best" => (format!("T {name} = 0;"), format!("{show}({name});")),
            "pair" => {
                ("struct @cell pair = {1, 2, {3, 4}};".to_owned(), format!("{show}(pair.x); {show}(pair.y);"))
            }
            "scratch" => (
                "T scratch[4] = {1, 2, 3, 4};".to_owned(),
                format!("{show}(scratch[2]); {show}(scratch[3]);"),
            ),
            "text" => ("char text[16] = \"\";".to_owned(), "show_whole(text[0]);".to_owned()),
            "blank" => (
                format!("int blank[8] = {{0, {}}};", self.tape.below(4) / 3),
                "show_whole(blank[1]);".to_owned(),
            ),
            "state" => {
                ("unsigned short state[3] = {1, 2, 3};".to_owned(), "show_whole(state[0]);".to_owned())
            }
            "cursor" => (
                format!("struct {{ {} i, j, k; }} cursor = {{0, 0, 0}};", self.index_name),
                "show_whole(cursor.i + cursor.j);".to_owned(),
            ),
            "exact" => ("double exact = 1;".to_owned(), "show_real(exact);".to_owned()),
            _ => {
                let declared = match name {
                    "hits" | "where" => "int",
                    "tiny" => self.tape.pick(&["unsigned char", "signed char", "unsigned short"]),
                    "flag" => self.tape.pick(&["int", "_Bool"]),
                    _ => &self.index_name,
                };
                (format!("{declared} {name} = {};", self.tape.below(2)), format!("show_whole({name});"))
            }
        };
        let is_used_later = !self.tape.chance(if name.len() == 1 { 70 } else { 15 });
        let result = if self.configures(35) {
            self.configured_result(&result)
        } else if is_used_later {
            result
        } else {
            String::new()
        };
        Support { local, result, ..Support::default() }
    }
}
