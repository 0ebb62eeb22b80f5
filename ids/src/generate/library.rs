//! Calls of C's library in C++ and Java, and the frames that lowering has put in.

use super::Generator;
use crate::library::{self, ERRNO};
use crate::operators::Target;
use crate::precedence::{ASSIGNMENT, POSTFIX};
use crate::source::{At, Located};
use crate::tree::Expr;
use minijinja::{Value, context};

impl Generator<'_> {
    pub(super) fn imported(&mut self, name: &str, operands: &[Expr], it: &Expr) -> Located<String> {
        let Some(found) = library::find(&self.database.imports, name) else { return self.lacks(name, it.at) };
        for it in &found.import.needs {
            self.need(it);
        }
        let template = match found.import.code.of(self.target) {
            Some(template) => template,
            None => self.template("import", it.at)?,
        };
        if self.target != Target::Java {
            return self.fill(template, operands, it, context! { name });
        }
        // Java works a `float` function out as a `double` one, and rounds.
        let name = found.stem;
        let is_float = found.real == "float" && it.ty.is_real();
        let rounded = |own: &mut Self, call| {
            if is_float { own.supported("rounded", context! { call }, it.at) } else { Ok(call) }
        };
        if !found.import.sets_errno || !self.checked.imported.contains(ERRNO) {
            let call = self.fill(template, operands, it, context! { name })?;
            return rounded(self, call);
        }
        // The call goes into a lambda, so that its arguments are worked out once and can still be looked at.
        let parameter = |(place, it): (usize, &Expr)| {
            self.frame("errno_parameter", context! { place, kind => it.ty.kind() }, it.at)
        };
        let parameters = operands.iter().enumerate().map(parameter).collect::<Located<Vec<_>>>()?;
        let call = self.render(
            template,
            context! { name, arguments => parameters.join(", "), operands => parameters },
            it.at,
        )?;
        let call = rounded(self, call)?;
        self.need("with_errno");
        let call = self.fill(self.template("with_errno", it.at)?, operands, it, context! { name, call })?;
        rounded(self, call)
    }

    /// A frame needs the support code of its own name, if there is any.
    pub(super) fn lowered(&mut self, name: &str, operands: &[Expr], it: &Expr) -> Located<String> {
        self.need(name);
        self.fill(self.template(name, it.at)?, operands, it, context! {})
    }

    /// The same for one that the generator puts in itself.
    pub(super) fn supported(&mut self, name: &str, values: Value, at: At) -> Located<String> {
        self.need(name);
        self.frame(name, values, at)
    }

    /// A template takes all its `arguments` as a list, or each of its `operands` in parentheses if need be.
    /// Its text needs none around it.
    fn fill(&mut self, template: &str, operands: &[Expr], it: &Expr, more: Value) -> Located<String> {
        let least = if template.contains("operands") { POSTFIX } else { ASSIGNMENT };
        let operands = operands.iter().map(|it| self.expr(it, least)).collect::<Located<Vec<_>>>()?;
        let arguments = operands.join(", ");
        let result = self.declarator(&it.ty, "", it.at)?;
        self.render(template, context! { operands, arguments, result, ..more }, it.at)
    }
}
