//! Fills an operator's template. A hole prints as its code, and has attributes that describe it.

use super::{Generator, Settings, generate};
use crate::operators::Target;
use crate::precedence::POSTFIX;
use crate::source::Located;
use crate::strings::encode;
use crate::tree::{Expr, ExprKind, Meaning};
use crate::types::{INT, Type};
use minijinja::Value;
use minijinja::value::{Object, ObjectRepr};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Debug)]
struct Filling {
    code: String,
    attributes: BTreeMap<&'static str, Value>,
}

impl Object for Filling {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.attributes.get(key.as_str()?).cloned()
    }

    fn render(self: &Arc<Self>, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.code)
    }
}

impl Generator<'_> {
    pub(super) fn operator(&mut self, number: usize, operands: &[Expr], it: &Expr) -> Located<String> {
        let operator = &self.database.operators[number];
        let Some(template) = operator.entry.code.of(self.target) else {
            return self.lacks(&format!("the operator \"{}\"", operator.text()), it.at);
        };
        for it in &operator.entry.needs {
            self.need(it);
        }
        let mut values = BTreeMap::from([("result", Value::from(self.declarator(&it.ty, "", it.at)?))]);
        for ((name, ..), operand) in operator.holes.iter().zip(operands) {
            values.insert(name, self.filling(operand, template)?);
        }
        self.render(template, Value::from(values), it.at)
    }

    fn filling(&mut self, it: &Expr, template: &str) -> Located<Value> {
        let mut all =
            |parts: &[Expr]| parts.iter().map(|it| self.filling(it, template)).collect::<Located<Value>>();
        let mut attributes = BTreeMap::from([("kind", it.ty.kind().into())]);
        match &it.kind {
            ExprKind::List(parts) => return all(parts),
            ExprKind::Meant(Meaning::Kernel(_, scheme), arguments) => {
                attributes.insert("arguments", all(arguments)?);
                let settings =
                    Settings { target: Target::Opencl, marks_lines: false, ..self.settings.clone() };
                let text = if scheme.is_some() && template.contains(".lines") {
                    generate(self.items, self.database, self.sources, &settings)?.text
                } else {
                    String::new()
                };
                attributes.insert(
                    "lines",
                    text.split_inclusive('\n').map(|line| encode(line.as_bytes())).collect(),
                );
            }
            _ if it.ty.is_array() => attributes.extend(self.of_array(it, template)?),
            _ if it.ty.is_unknown() => {}
            _ => {
                let name = self.declarator(it.ty.plain(), "", it.at)?;
                attributes.extend([("type", name.into()), ("size", it.ty.size().into())]);
            }
        }
        let name = it.root().map_or("a value", |id| &self.checked.variables[id].name);
        attributes.insert("name", encode(name.as_bytes()).into());
        Ok(Value::from_object(Filling { code: self.expr(it, POSTFIX)?, attributes }))
    }

    fn of_array(&mut self, it: &Expr, template: &str) -> Located<Vec<(&'static str, Value)>> {
        let code = self.expr(it, POSTFIX)?;
        let (element, lengths) = it.ty.shape();
        let mut all = vec![
            ("element", self.declarator(element.plain(), "", it.at)?),
            ("element_kind", element.kind().to_owned()),
        ];
        if ![".length", ".bytes", ".data"].iter().any(|it| template.contains(it)) {
            return Ok(all.into_iter().map(|(name, text)| (name, text.into())).collect());
        }
        let length = match (self.target, lengths[0]) {
            (Target::Java, None) => format!("{code}.length"),
            (Target::Cpp, None) => format!("(long){code}.size()"),
            (_, Some(length)) => self.expr(length, POSTFIX)?,
            (_, None) => return it.at.fail(
                "this operator needs the array's length: give it in the parameter's type, as in double[n]",
            ),
        };
        let is_int =
            lengths[0].map_or(self.target == Target::Java, |it| matches!(it.ty, INT | Type::Unknown));
        all.extend([
            ("bytes", format!("{length} * sizeof {code}[0]")),
            ("length", if is_int { length } else { format!("(int){length}") }),
        ]);
        match self.target {
            Target::Cpp if lengths.len() > 1 && template.contains(".data") => {
                return self.lacks("passing the memory of an array of arrays", it.at);
            }
            Target::Cpp => all.push(("data", format!("{code}.data()"))),
            _ => all.push(("data", code)),
        }
        Ok(all.into_iter().map(|(name, text)| (name, text.into())).collect())
    }
}
