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
        // Java works a `float` function out as a `double` one, and rounds.
        let is_rounded = found.real == "float" && self.target == Target::Java;
        let name = if is_rounded { found.stem } else { name };
        let has_errno = self.checked.imported.contains(ERRNO);
        let template = match found.import.code.of(self.target) {
            Some(template) => template,
            None => self.template("import", it.at)?,
        };
        let call = self.fill(template, operands, it, context! { name, has_errno })?;
        if is_rounded && it.ty.is_real() {
            self.supported("rounded", context! { call }, it.at)
        } else {
            Ok(call)
        }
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

    /// A template takes all its `arguments` as a list, or each of its `operands` in parentheses if need be. Its
    /// text needs none around it.
    fn fill(&mut self, template: &str, operands: &[Expr], it: &Expr, more: Value) -> Located<String> {
        let least = if template.contains("operands") { POSTFIX } else { ASSIGNMENT };
        let operands = operands.iter().map(|it| self.expr(it, least)).collect::<Located<Vec<_>>>()?;
        let arguments = operands.join(", ");
        let result = self.declarator(&it.ty, "", it.at)?;
        self.render(template, context! { operands, arguments, result, ..more }, it.at)
    }
}
