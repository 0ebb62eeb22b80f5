//! Expressions.

use super::{Generator, literals};
use crate::operators::Target;
use crate::precedence::{self, ASSIGNMENT, CHOICE, LOGIC, POSTFIX, PREFIX};
use crate::source::Located;
use crate::strings;
use crate::tree::{Expr, ExprKind, Meaning};
use crate::types::{BOOL, INT, Type};
use minijinja::context;

impl Generator<'_> {
    /// In parentheses if it binds more loosely than `least`.
    pub(super) fn expr(&mut self, it: &Expr, least: u8) -> Located<String> {
        let (text, own) = self.with_precedence(it)?;
        Ok(if own < least { format!("({text})") } else { text })
    }

    fn with_precedence(&mut self, it: &Expr) -> Located<(String, u8)> {
        if it.target().is_some_and(|target| self.is_watched(target)) {
            return it.at.fail("a WAIT depends on this variable, so change it in a statement of its own");
        }
        if self.target != Target::C && !it.ty.is_array() && !it.ty.is_unknown() {
            self.declarator(&it.ty, "", it.at)?;
        }
        if self.is_watched(it) { Ok((self.locked_read(it)?, PREFIX)) } else { self.bare(it) }
    }

    pub(super) fn list(&mut self, all: &[Expr]) -> Located<String> {
        Ok(all.iter().map(|it| self.expr(it, ASSIGNMENT)).collect::<Located<Vec<_>>>()?.join(", "))
    }

    /// The expression in the target language, with no parentheses around it, and its precedence.
    fn bare(&mut self, it: &Expr) -> Located<(String, u8)> {
        let is_java = self.target == Target::Java;
        let text = match &it.kind {
            ExprKind::Integer(value, _) if is_java => literals::java_integer(*value, &it.ty),
            ExprKind::Integer(value, suffix) => {
                format!(
                    "{value}{}{suffix}",
                    if *value > i64::MAX as u64 && !suffix.contains('U') { "U" } else { "" }
                )
            }
            ExprKind::Real(text) if self.target == Target::Cpp && text.contains(['x', 'X']) => {
                literals::decimal(text).map_or_else(|| self.lacks("this number", it.at), Ok)?
            }
            ExprKind::Real(text) => text.clone(),
            ExprKind::Truth(value) => value.to_string(),
            ExprKind::Null => self.zero(&it.ty).to_owned(),
            ExprKind::Text(bytes) => strings::encode(bytes),
            ExprKind::Unary(operator, operand) if operator == "&" && operand.ty.is_array() => {
                return Ok((
                    format!("({}){}", self.declarator(&it.ty, "", it.at)?, self.expr(operand, PREFIX)?),
                    PREFIX,
                ));
            }
            _ if self.target != Target::C
                && it.ty == BOOL
                && it.target().is_some()
                && !matches!(&it.kind, ExprKind::Assign(operator, _) if operator == ":=") =>
            {
                return self.lacks("arithmetic on a bool", it.at);
            }
            ExprKind::Unary(operator, operand) => {
                match (operator.strip_prefix('x'), self.expr(operand, POSTFIX)?) {
                    (Some(operator), operand) => operand + operator,
                    (None, operand) => format!("{operator}{operand}"),
                }
            }
            ExprKind::Binary(operator, both) if operator == "," && is_java => {
                return Ok((self.lowered("then", &both[..], it)?, POSTFIX));
            }
            ExprKind::Binary(_, both) if self.target.is_device() && both[0].ty.is_address() => {
                return self.lacks("comparing texts or arrays", it.at);
            }
            ExprKind::Binary(operator, both) => {
                let [left, right] = precedence::of_operands(operator, both);
                format!("{} {operator} {}", self.expr(&both[0], left)?, self.expr(&both[1], right)?)
            }
            ExprKind::Assign(operator, both) => {
                format!(
                    "{} {} {}",
                    self.expr(&both[0], PREFIX)?,
                    operator.trim_start_matches(':'),
                    self.expr(&both[1], ASSIGNMENT)?
                )
            }
            ExprKind::Choice(all) => {
                let is_arithmetic = precedence::of(&all[0]) > precedence::of_operator("<");
                let condition = self.expr(&all[0], if is_arithmetic { PREFIX } else { LOGIC })?;
                format!("{condition} ? {} : {}", self.expr(&all[1], CHOICE)?, self.expr(&all[2], CHOICE)?)
            }
            ExprKind::Index(both) => self.index(it, both)?,
            ExprKind::Member(base, field) => self.expr(base, POSTFIX)? + field,
            ExprKind::Cast(inner, _) if inner.ty.is_number() && it.ty.is_number() => {
                return self.converted(inner, it, true);
            }
            ExprKind::Cast(inner, ty) if self.target == Target::C => {
                let own = if matches!(inner.kind, ExprKind::List(_)) { POSTFIX } else { PREFIX };
                return Ok((
                    format!("({}){}", self.declarator(ty, "", it.at)?, self.expr(inner, PREFIX)?),
                    own,
                ));
            }
            ExprKind::SizeOf(ty) if is_java => literals::java_integer(self.layout(ty, it.at)?.0, &it.ty),
            ExprKind::SizeOf(ty) if !self.target.is_device() => {
                format!("sizeof({})", self.declarator(ty, "", it.at)?)
            }
            ExprKind::List(all) if self.target.is_lowered() => self.list_value(all, &it.ty, it.at)?,
            ExprKind::List(all) if all.is_empty() => "{0}".to_owned(),
            ExprKind::List(all) => format!("{{{}}}", self.list(all)?),
            ExprKind::Labelled(label, value) => format!("{label} = {}", self.expr(value, ASSIGNMENT)?),
            ExprKind::Apply(all) if is_java => {
                let values =
                    context! { function => self.expr(&all[0], POSTFIX)?, arguments => self.list(&all[1..])? };
                self.frame("apply", values, it.at)?
            }
            ExprKind::Apply(all) => format!("{}({})", self.expr(&all[0], POSTFIX)?, self.list(&all[1..])?),
            ExprKind::Meant(meaning, operands) => return self.meant(meaning, operands, it),
            ExprKind::Cast(..)
            | ExprKind::SizeOf(_)
            | ExprKind::SizeOfValue(_)
            | ExprKind::Name(_)
            | ExprKind::Call(_) => {
                return self.lacks("this", it.at);
            }
        };
        Ok((text, precedence::of(it)))
    }

    fn meant(&mut self, meaning: &Meaning, operands: &[Expr], it: &Expr) -> Located<(String, u8)> {
        let text = match meaning {
            Meaning::Variable(id) => {
                let variable = &self.checked.variables[*id];
                if variable.is_global {
                    self.globals.insert(*id);
                }
                self.renamed.get(id).unwrap_or(&variable.spelled).clone()
            }
            Meaning::Imported(name) if self.target.is_lowered() => self.imported(name, operands, it)?,
            Meaning::Imported(name) => name.clone(),
            Meaning::Frame(name) => self.lowered(name, operands, it)?,
            Meaning::Function(number) if self.target == Target::Java => {
                let routine = &self.checked.routines[*number];
                let count = routine.parameters.len();
                let interface = self.declarator(&it.ty, "", it.at)?;
                let values = context! { name => routine.spelled, count, type => interface };
                self.frame("function", values, it.at)?
            }
            Meaning::Function(number) => self.checked.routines[*number].spelled.clone(),
            Meaning::Call(number) => {
                if let Some(own) = operands
                    .iter()
                    .find(|it| self.target.is_device() && it.ty.is_array() && !self.is_flat(it))
                {
                    return own
                        .at
                        .fail("in a kernel, only the kernel's parameters can be passed on as arrays");
                }
                let arguments = self.arguments(*number, operands)?;
                let ordered =
                    Vec::from_iter(self.order(*number).into_iter().map(|at| arguments[at].as_str()));
                format!("{}({})", self.checked.routines[*number].spelled, ordered.join(", "))
            }
            Meaning::Operator(number) => {
                let text = self.operator(*number, operands, it)?;
                if is_one_call(&text) { text } else { format!("({text})") }
            }
            Meaning::Kernel(name, _) => strings::encode(name.as_bytes()),
            Meaning::Converted => return self.converted(&operands[0], it, false),
        };
        Ok((text, POSTFIX))
    }

    /// C finds an array's rows by the lengths in the heading, so the call checks those that are not
    /// constants. It does in every target, so that a scheme fails in all or in none.
    fn arguments(&mut self, routine: usize, operands: &[Expr]) -> Located<Vec<String>> {
        let mut texts = operands.iter().map(|it| self.expr(it, ASSIGNMENT)).collect::<Located<Vec<_>>>()?;
        let parameters = &self.checked.routines[routine].parameters;
        let is_repeatable =
            |id: &usize| parameters.iter().zip(operands).all(|(own, it)| own != id || !it.may_have_effect());
        let passed = Vec::from_iter(parameters.iter().copied().zip(texts.iter().map(|it| format!("({it})"))));
        let compared = if self.target.is_device() { &[] } else { &parameters[..] };
        for (at, id) in compared.iter().enumerate() {
            let wanted = self.checked.variables[*id].ty.row();
            let given = operands[at].ty.row();
            for (wanted, own) in wanted
                .lengths()
                .into_iter()
                .zip(given.lengths())
                .filter(|it| it.0 != it.1 && it.0.variables().iter().all(is_repeatable))
            {
                let own = self.expr(own, POSTFIX)?;
                let outer = self.renamed.clone();
                self.renamed.extend(passed.iter().cloned());
                let wanted = self.expr(wanted, POSTFIX)?;
                self.renamed = outer;
                texts[at] =
                    self.supported("rows", context! { own, wanted, array => texts[at] }, operands[at].at)?;
            }
        }
        Ok(texts)
    }

    fn converted(&mut self, from: &Expr, it: &Expr, is_written: bool) -> Located<(String, u8)> {
        let to = self.declarator(it.ty.plain(), "", it.at)?;
        if self.target == Target::Cpp && from.ty.is_array() {
            let is_vector = !matches!(from.kind, ExprKind::Member(..));
            let values =
                context! { array => self.expr(from, POSTFIX)?, is_vector, is_bool => *from.ty.row() == BOOL };
            return Ok((self.frame("first_element", values, it.at)?, POSTFIX));
        }
        let own = self.declarator(from.ty.plain(), "", it.at)?;
        let is_java = self.target == Target::Java;
        // C compilers warn where a conversion that is not written may change a constant.
        let is_silent = self.target == Target::C
            && from.ty != BOOL
            && !is_written
            && (it.ty.common(&from.ty) == it.ty || !from.ty.is_real() && !from.variables().is_empty());
        if let (ExprKind::Integer(value, _), true) = (&from.kind, it.ty == BOOL && self.target.is_lowered()) {
            return Ok(((*value != 0).to_string(), POSTFIX));
        }
        let text = if it.ty == BOOL && to != own {
            return Ok((
                format!("{} != 0", self.expr(from, precedence::of_operator("+"))?),
                precedence::of_operator("|"),
            ));
        } else if to == own || is_silent {
            return self.with_precedence(from);
        } else if is_java && from.ty == BOOL {
            format!("({} ? 1 : 0)", self.expr(from, LOGIC)?)
        } else {
            self.expr(from, PREFIX)?
        };
        Ok((if is_java && from.ty == BOOL && it.ty == INT { text } else { format!("({to}){text}") }, PREFIX))
    }

    /// Whether it is a kernel's array parameter, or a part of one.
    fn is_flat(&self, it: &Expr) -> bool {
        self.target.is_device()
            && it.root().is_some_and(|id| self.checked.routines[self.routine].parameters.contains(&id))
    }

    fn index(&mut self, it: &Expr, [base, index]: &[Expr; 2]) -> Located<String> {
        if base.ty == Type::Text && self.target != Target::C {
            return self.lacks("a subscript of a text", it.at);
        }
        if !(self.is_flat(it) && it.ty.is_array()) {
            return Ok(format!("{}[{}]", self.expr(base, POSTFIX)?, self.as_int(index)?));
        }
        let factors = [index].into_iter().chain(it.ty.lengths()).map(|it| self.expr(it, PREFIX));
        let offset = factors.collect::<Located<Vec<_>>>()?.join(" * ");
        Ok(format!("({} + (long){offset})", self.expr(base, POSTFIX)?))
    }
}

/// Whether the text is a name, or a name and its arguments.
fn is_one_call(text: &str) -> bool {
    let rest = text.trim_start_matches(|it: char| it.is_alphanumeric() || "_.".contains(it));
    let mut depths = rest.chars().scan(0, |depth, it| {
        *depth += i32::from(it == '(') - i32::from(it == ')');
        Some(*depth)
    });
    rest.is_empty()
        || rest.starts_with('(')
            && !rest.contains('"')
            && depths.position(|it| it == 0) == Some(rest.len() - 1)
}
