//! The slice of a call.

use super::TEMPLATES;
use super::slicer::{Slicer, result_type};
use super::value::{self, Roots, Value};
use crate::library::{Behaviour, Effect, Returns, Section, plain_name};
use crate::whole::ObjectId;
use ctree::build::{self, word};
use ctree::syntax::direct_callee;
use ctree::{BinaryOp, Expr, Type};

impl<'p> Slicer<'_, 'p> {
    pub fn call(&mut self, callee: &'p Expr, arguments: &'p [Expr]) -> Option<Value> {
        let symbol = direct_callee(self.unit(), callee)?;
        let function = self.object(symbol);
        let name = plain_name(self.whole.objects.name(function));
        if crate::helpers::is_turn_taking(name) {
            return Some(Value::Data(Vec::new()));
        }
        if let Some(known) = self.whole.known_function(function) {
            return self.call_library(known, name, arguments);
        }
        // Only a prototype converts the arguments.
        if !matches!(
            self.unit().types.resolve(self.unit().symbols[symbol].ty),
            Type::Function { prototype: true, .. }
        ) && !arguments.is_empty()
        {
            return None;
        }
        let values: Option<Vec<Value>> = arguments.iter().map(|it| self.value(it)).collect();
        self.call_defined(function, values?)
    }

    pub fn call_defined(&mut self, function: ObjectId, arguments: Vec<Value>) -> Option<Value> {
        if self.is_in_doubt || self.taint.left_out.contains(&function) {
            return self.is_inert(function).then(|| Value::dropping(arguments));
        }
        let definition = self.whole.objects.body(function)?;
        let unit = &self.whole.program.units[definition.unit];
        let result = result_type(definition, unit)?;
        if arguments.len() != definition.function.parameters.len() {
            return None;
        }
        let mut earlier = Vec::new();
        let mut passed = vec![TEMPLATES.untyped("deeper", &[])];
        for (parameter, value) in definition.function.parameters.iter().zip(arguments) {
            let object = self.whole.objects.of(definition.unit, parameter.symbol);
            match self.flow(object, unit, unit.symbols[parameter.symbol].ty, value) {
                Ok(code) => passed.push(code),
                Err(effects) => earlier.extend(effects),
            }
        }
        let holes = [("name", self.function_name(function).into()), ("arguments", passed.into())];
        let call = TEMPLATES.untyped("call", &holes);
        let value = if self.is_tainted(function, unit, result) {
            Value::Data(vec![call])
        } else {
            self.value_of(function, unit.types.is_pointer(result), call)
        };
        Some(value.after(earlier))
    }

    /// Whether a call does nothing that another iteration could notice, or be noticed in.
    pub fn is_inert(&self, function: ObjectId) -> bool {
        let summary = self.whole.summaries.of(function);
        self.whole.objects.body(function).is_some()
            && summary.side_effect.is_none()
            && summary.may_write.is_empty()
            && !self.whole.pointers.may_meet(&summary.may_read, &self.writes)
    }

    fn call_library(&mut self, known: &Behaviour, name: &str, arguments: &'p [Expr]) -> Option<Value> {
        match known.effect {
            // If the dry run does not get here, no iteration does.
            Some(Effect::Io | Effect::Exit) if !self.is_in_doubt => {
                return Some(Value::Data(vec![TEMPLATES.untyped("give_up", &[])]));
            }
            Some(_) => return None,
            None => {}
        }
        let values: Vec<Value> = arguments.iter().map(|it| self.value(it)).collect::<Option<_>>()?;
        let touches_nothing = known.reads.is_empty() && known.writes.is_empty();
        match (name, &values[..], known.returns) {
            ("expect", [value, Value::Number(_)], _) => Some(value.clone()),
            ("free", [Value::Pointer(_, roots)], _) if roots.is_within(Roots::OWN) => {
                Some(Value::dropping(values))
            }
            (_, _, Some(Returns::Allocation)) if touches_nothing => allocation(values),
            _ if known.manages_memory
                || known.unknown_memory
                || known.reads_errno
                || known.calls.is_some() =>
            {
                None
            }
            (_, _, None | Some(Returns::Argument(_))) if known.format.is_none() => {
                self.sections(known, arguments, values)
            }
            _ => None,
        }
    }

    /// Notes what a function of the library touches. Each argument must be evaluated once, so one that is used twice
    /// may have no effects.
    fn sections(&mut self, known: &Behaviour, arguments: &[Expr], mut values: Vec<Value>) -> Option<Value> {
        let mut notes = Vec::new();
        let mut used = Vec::new();
        let reads = known.reads.iter().map(|it| (it, false));
        for (section, is_write) in reads.chain(known.writes.iter().map(|it| (it, true))) {
            let pointer = section.argument.index();
            let size = self.size_of_section(section, arguments, &values)?;
            notes.push(self.touch(values.get(pointer)?.clone(), size, is_write)?);
            for at in [pointer].into_iter().chain(section.bytes.map(|it| it.index())) {
                if used.contains(&at) && value::changes_something(&values[at]) {
                    return None;
                }
                used.push(at);
            }
        }
        for at in used {
            values[at] = Value::Data(Vec::new());
        }
        Some(Value::dropping(values.into_iter().chain(notes)))
    }

    fn size_of_section(&self, section: &Section, arguments: &[Expr], values: &[Value]) -> Option<Expr> {
        let types = &self.unit().types;
        match section {
            Section { onwards: true, .. } | Section { times: Some(_), .. } => None,
            Section { bytes: Some(bytes), .. } => match values.get(bytes.index())? {
                Value::Number(size) => Some(size.clone()),
                _ => None,
            },
            Section { one: true, argument, .. } => {
                Some(word(types.size_of(types.pointee(arguments.get(argument.index())?.ty)?)?))
            }
            _ => None,
        }
    }
}

/// The product of the arguments is at least the size. The dry run gives up on one that may always fail.
fn allocation(values: Vec<Value>) -> Option<Value> {
    let mut factors = Vec::new();
    for value in values {
        let Value::Number(factor) = value else { return None };
        factors.push(build::operand_cast("double", factor));
    }
    Some(value::own(factors.into_iter().reduce(|all, it| build::binary(BinaryOp::Mul, all, it))?))
}
