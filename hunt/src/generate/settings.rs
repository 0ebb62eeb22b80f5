//! What a user may change after a rewrite: macros, enumerators, types and constants.
//!
//! A setting has two values. The program is rewritten with the first, and some rebuilds give it the second.
//! The range of a whole setting covers both, so no choice of values has undefined behaviour.

use super::Generator;
use super::whole::Whole;

/// How often a rewritten program is built again.
pub const REBUILDS: usize = 3;

/// How a setting gets its second value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Change {
    /// The argument of a `-D`.
    Define(String),
    /// One whole line of a source, and what replaces it.
    Edit(String, String),
}

pub(super) struct Setting {
    pub name: String,
    pub declaration: String,
    pub change: Change,
    pub is_changed_in: [bool; REBUILDS],
}

/// What the place where a whole setting stands can take.
#[derive(Clone, Copy)]
pub(super) enum Needs {
    /// `#if` can evaluate it.
    Macro,
    /// An integer constant expression.
    Constant,
    Value,
}

fn edited(values: &[String; 2], line: impl Fn(&str) -> String) -> (String, Change) {
    (line(&values[0]), Change::Edit(line(&values[0]), line(&values[1])))
}

fn chosen(name: &str, values: &[String; 2], line: impl Fn(&str) -> String) -> (String, Change) {
    let text = format!("#ifdef {name}_OTHER\n{}\n#else\n{}\n#endif", line(&values[1]), line(&values[0]));
    (text, Change::Define(format!("{name}_OTHER")))
}

fn literal(value: i64) -> String {
    if value < 0 { format!("({value})") } else { value.to_string() }
}

impl Generator {
    /// Never, and at no cost to the tape, unless the program is a project.
    pub(super) fn configures(&mut self, percent: usize) -> bool {
        self.style.is_project && self.tape.chance(percent)
    }

    fn setting_name(&self) -> String {
        format!("@K{}", self.settings.len())
    }

    /// Few settings change at once, since a test of one would hide that another has none.
    fn add_setting(&mut self, name: &str, (declaration, change): (String, Change)) {
        let mut is_changed_in = [self.tape.chance(15); REBUILDS];
        is_changed_in[self.tape.below(REBUILDS)] = true;
        self.settings.push(Setting { name: name.to_owned(), declaration, change, is_changed_in });
    }

    /// Two different ones of `values`. The first is likeliest to be the one that is analysed.
    fn two_of<T: Clone>(&mut self, values: &[T]) -> [T; 2] {
        let mut values = values.to_vec();
        let first = if self.tape.chance(35) { self.tape.below(values.len()) } else { 0 };
        [values.remove(first), self.tape.pick(&values)]
    }

    fn macro_definition(&mut self, name: &str, parameters: &str, values: &[String; 2]) -> (String, Change) {
        let line = |value: &str| format!("#define {name}{parameters} {value}");
        match self.tape.below(3) {
            1 if parameters.is_empty() => (
                format!("#ifndef {name}\n{}\n#endif", line(&values[0])),
                Change::Define(format!("{name}={}", values[1])),
            ),
            2 => chosen(name, values, line),
            // To edit a macro that stands for code is to edit that code, which only `bfca check` can see.
            _ if !parameters.is_empty() => chosen(name, values, line),
            _ => edited(values, line),
        }
    }

    /// The name of a macro that stands for one of `values`. `parameters` is empty, or in parentheses.
    pub(super) fn macro_setting(&mut self, parameters: &str, values: &[&str]) -> String {
        let name = self.setting_name();
        let values = self.two_of(values).map(str::to_owned);
        let definition = self.macro_definition(&name, parameters, &values);
        self.add_setting(&name, definition);
        name
    }

    pub(super) fn whole_setting(&mut self, needs: Needs, values: &[i64]) -> Whole {
        let name = self.setting_name();
        let values = self.two_of(values);
        let least = values[0].min(values[1]);
        let texts = values.map(literal);
        let forms: &[usize] = match needs {
            Needs::Macro => &[5, 2],
            Needs::Constant => &[5, 2, 2, 1, 1],
            Needs::Value => &[5, 2, 2, 1, 1, 2],
        };
        let mut mention = name.clone();
        let definition = match self.tape.weighted(forms) {
            1 => {
                let inner = values.map(|it| literal(it - 1));
                let (text, change) = self.macro_definition(&format!("{name}_INNER"), "", &inner);
                (format!("{text}\n#define {name} ({name}_INNER + 1)"), change)
            }
            2 => edited(&texts, |value| format!("enum {{ {name} = {value} }};")),
            3 if least > 0 => {
                mention = format!("(int)sizeof({name})");
                edited(&texts, |value| format!("typedef struct {{ char bytes[{value}]; }} {name};"))
            }
            4 if least > 0 => {
                mention = format!("(int)(sizeof({name})/sizeof(*{name}))");
                edited(&texts, |value| format!("static const short {name}[{value}];"))
            }
            5 => edited(&texts, |value| format!("static const int {name} = {value};")),
            _ => self.macro_definition(&name, "", &texts),
        };
        self.add_setting(&name, definition);
        Whole::new(mention, least, values[0].max(values[1]))
    }

    /// A floating constant. Its type may change with its value.
    pub(super) fn real_setting(&mut self) -> String {
        let values = ["0.3", "0.3f", "0.5", "1", "0.0", "(1.0 / 3)"];
        if self.tape.chance(75) {
            return self.macro_setting("", &values);
        }
        let name = self.setting_name();
        let values = self.two_of(&values).map(str::to_owned);
        self.add_setting(&name, edited(&values, |value| format!("static const double {name} = {value};")));
        name
    }

    /// A name for the type `first`, which may become another of `others`.
    pub(super) fn type_setting(&mut self, first: &str, others: &[&str]) -> String {
        let name = self.setting_name();
        let others = Vec::from_iter(others.iter().copied().filter(|it| *it != first));
        let values = [first, self.tape.pick(&others)].map(str::to_owned);
        let line = |value: &str| format!("typedef {value} {name};");
        let definition = match self.tape.below(3) {
            0 => edited(&values, line),
            1 => chosen(&name, &values, line),
            _ => self.macro_definition(&name, "", &values),
        };
        self.add_setting(&name, definition);
        name
    }

    /// An array's dimension, of at least `least`.
    pub(super) fn dimension(&mut self, least: i64) -> String {
        if self.configures(25) {
            return self.whole_setting(Needs::Constant, &[least, least + 1, least + 5]).text;
        }
        least.to_string()
    }

    /// The line that opens a conditional group.
    pub(super) fn directive(&mut self) -> String {
        let form = self.tape.weighted(&[4, 1, 1, 3, 2]);
        if form == 3 {
            let level = self.whole_setting(Needs::Macro, &[0, 1, 2]).text;
            return format!("#if {level}{}", self.tape.pick(&["", " > 1", " == 0"]));
        }
        if form == 4 {
            return self.tape.pick(&["#ifndef NDEBUG", "#ifdef NDEBUG"]).to_owned();
        }
        let name = self.setting_name();
        let definition = match self.tape.below(3) {
            0 => (String::new(), Change::Define(name.clone())),
            1 => edited(&["// ".to_owned(), String::new()], |start| format!("{start}#define {name}")),
            _ => edited(&["define".to_owned(), "undef".to_owned()], |word| format!("#{word} {name}")),
        };
        self.add_setting(&name, definition);
        match form {
            0 => format!("#ifdef {name}"),
            1 => format!("#ifndef {name}"),
            _ => format!("#if defined({name}) && !defined(NEVER)"),
        }
    }
}
