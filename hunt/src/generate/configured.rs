//! Subscripts, statements and callees whose dependences come and go with a project's settings.

use super::Generator;
use super::settings::Needs;
use super::whole::Whole;

/// The hazard of a statement that only some builds have.
pub(super) const RISKY: usize = 60;

impl Generator {
    /// A subscript that mostly tells the values of `i` apart as it is analysed, and may not in a rebuild.
    pub(super) fn configured_subscript(&mut self, i: &Whole) -> Whole {
        match self.tape.below(5) {
            0 => i.times(&self.whole_setting(Needs::Value, &[1, 0, 2])),
            1 => {
                let modulus = self.whole_setting(Needs::Value, &[128, 3, 8]);
                Whole::new(format!("{} % {}", i.text, modulus.text), 0, i.most)
            }
            2 => {
                let name = self.macro_setting("(x)", &["(x)", "((x) / 2)", "((x) & 3)"]);
                Whole::new(format!("{name}({})", i.text), 0, i.most)
            }
            3 => {
                let divisor = self.whole_setting(Needs::Value, &[1, 2, 3]).text;
                let name = self.callee("int", "int at", &format!("return at / {divisor};"));
                Whole::new(format!("{name}({})", i.text), 0, i.most)
            }
            _ => {
                let body = format!("\n{}\n    at /= 2;\n#endif\n    return at;", self.directive());
                Whole::new(format!("{}({})", self.callee("int", "int at", &body), i.text), 0, i.most)
            }
        }
    }

    /// Defines a function, and returns its name.
    fn callee(&mut self, result: &str, parameters: &str, body: &str) -> String {
        let name = format!("@f{}", self.callees.len());
        self.callees.push(format!("static {result} {name}({parameters}) {{ {body} }}"));
        name
    }

    pub(super) fn configured_statement(&mut self) {
        match self.tape.weighted(&[6, 2, 4, 4, 2]) {
            0 => {
                let directive = self.directive();
                let arms = if self.tape.chance(40) { vec![&*directive, "#else"] } else { vec![&*directive] };
                for arm in arms {
                    self.line(arm);
                    self.risky_statement();
                }
                self.line("#endif");
            }
            1 => {
                let setting = self.whole_setting(Needs::Value, &[0, 1]).text;
                self.line(&format!("if ({setting}) {{"));
                self.risky_statement();
                self.line("}");
            }
            2 => self.assertion(),
            3 => self.configured_call(),
            _ => {
                let name = self.macro_setting("(x)", &["", "((void)0)", "(@calls = @calls / 2 + (x))"]);
                let i = self.index().text;
                self.line(&format!("{name}({i});"));
            }
        }
        // A loop whose statements were all left out would show nothing.
        self.store();
    }

    /// One that is likely to carry a dependence, and that later statements do not count on.
    fn risky_statement(&mut self) {
        let known = self.fresh.len();
        let hazard = std::mem::replace(&mut self.hazard, RISKY);
        self.statement();
        self.hazard = hazard;
        self.fresh.truncate(known);
    }

    /// Each holds on every input.
    fn assertion(&mut self) {
        let i = self.index();
        let condition = match self.tape.below(5) {
            0 => format!("{} <= {}", i.text, i.most),
            1 => "scale > 0 && steps <= 3".to_owned(),
            2 => format!("n <= {}", self.size),
            3 => format!("{0} || !({0})", self.condition()),
            _ => format!("(@calls = @calls / 2 + {}) >= 0", i.text),
        };
        self.line(&format!("assert({condition});"));
    }

    fn configured_call(&mut self) {
        let value = self.value(1);
        if self.tape.chance(30) {
            let width = self.whole_setting(Needs::Value, &[3, 4, 2]).text;
            let body = format!("for (int q = 0; q < {width}; q++) row[q] = x / (q + 1);");
            let name = self.callee("void", "T *row, T x", &body);
            let row = self.run("a", 3);
            return self.line(&format!("{name}({row}, {value});"));
        }
        let remember = "static T last; x = last = last / 2 + x / 4;";
        let start = match self.tape.below(4) {
            0 => format!("\n{}\n    {remember}\n#endif\n   ", self.directive()),
            1 => format!("if ({}) {{ {remember} }}", self.whole_setting(Needs::Value, &[0, 1]).text),
            2 => "assert(x == x || x != x);".to_owned(),
            _ => "assert((@calls = @calls / 2 + (x > 0)) >= 0);".to_owned(),
        };
        let divisor =
            if self.tape.chance(40) { self.whole_setting(Needs::Value, &[2, 3]) } else { Whole::constant(2) };
        let name = self.callee("T", "T x", &format!("{start} return x / {};", divisor.text));
        let target = self.target();
        self.line(&format!("{target} = {name}({value});"));
    }

    /// `uses` are calls that show a variable after the loops. Only some builds make them.
    pub(super) fn configured_result(&mut self, uses: &str) -> String {
        if self.tape.chance(50) {
            return format!("assert(({} 1));", uses.replace(';', ","));
        }
        format!("{}\n{uses}\n#endif", self.directive())
    }
}
