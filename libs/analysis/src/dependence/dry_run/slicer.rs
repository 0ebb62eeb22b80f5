//! Slices callees for their addresses, and proves on the way that they are oblivious.
//!
//! It is a taint analysis that ignores the order of statements and tells no two calls of a function apart. Each integer
//! and pointer variable is taken to be free of data until some assignment says otherwise, and the slice is written again
//! until none does. A function returns `None` where data would decide an address, or where it meets what it does not know.

use super::TEMPLATES;
use super::value::{self, Roots, Value};
use crate::dependence::scope::LoopScope;
use crate::whole::{Definition, ObjectId, Targets, Whole};
use ctree::build::{self, word};
use ctree::facts::WaitingCall;
use ctree::{Expr, Stmt, SymbolId, Type, TypeId, Unit, lex, print};
use std::collections::{BTreeMap, BTreeSet};

/// The slice goes into the user's file.
const MOST_FUNCTIONS: usize = 40;
const MOST_LINES: usize = 1000;

#[derive(Default)]
pub struct Slice {
    /// The loop's own.
    pub calls: Vec<Stmt>,
    pub definitions: Vec<Stmt>,
    /// Those that it has read.
    pub functions: Vec<ObjectId>,
    /// The static variables whose addresses it needs.
    pub variables: Vec<ObjectId>,
    pub waiting_calls: Vec<WaitingCall>,
}

/// What holds for all the calls of a function. A function stands for its result.
#[derive(Clone, Default, PartialEq)]
pub struct Taint {
    pub data: BTreeSet<ObjectId>,
    pub roots: BTreeMap<ObjectId, Roots>,
    /// The functions that have no slice, and need none.
    pub left_out: BTreeSet<ObjectId>,
}

pub struct Slicer<'a, 'p> {
    pub whole: &'a Whole<'p>,
    pub scope: &'a LoopScope<'a, 'p>,
    /// All that the loop may write.
    pub writes: Targets,
    pub taint: Taint,
    pub slice: Slice,
    /// The function at hand, and the names of its variables in the slice.
    pub definition: Definition<'p>,
    names: Vec<(SymbolId, String)>,
    /// Whether data decides if the code at hand runs. The slice then always runs it, so it must be harmless.
    pub is_in_doubt: bool,
    /// Tells the loop's functions from another loop's.
    number: u64,
}

impl<'a, 'p> Slicer<'a, 'p> {
    pub fn new(scope: &'a LoopScope<'a, 'p>, writes: Targets, number: u64) -> Self {
        Slicer {
            whole: scope.whole,
            scope,
            writes,
            taint: Taint::default(),
            slice: Slice::default(),
            definition: Definition { unit: scope.site.unit_index, function: scope.site.function },
            names: Vec::new(),
            is_in_doubt: false,
            number,
        }
    }

    /// The calls are the loop's, each with its arguments.
    pub fn slice(mut self, calls: &[(ObjectId, Vec<Value>)]) -> Option<Slice> {
        loop {
            let before = self.taint.clone();
            self.slice = Slice::default();
            self.round(calls)?;
            if self.taint == before {
                let lines =
                    self.slice.definitions.iter().map(|it| print::stmt(self.unit(), it).lines().count());
                return (lines.sum::<usize>() <= MOST_LINES).then_some(self.slice);
            }
        }
    }

    fn round(&mut self, calls: &[(ObjectId, Vec<Value>)]) -> Option<()> {
        for (function, arguments) in calls {
            let effects = self.call_defined(*function, arguments.clone())?.effects();
            self.slice.calls.extend(effects.into_iter().map(value::statement));
        }
        let mut definitions = Vec::new();
        let mut done = 0;
        while let Some(&function) = self.slice.functions.get(done) {
            match self.function(function) {
                Some([prototype, definition]) => {
                    self.slice.definitions.push(prototype);
                    definitions.push(definition);
                }
                None if self.is_inert(function) => drop(self.taint.left_out.insert(function)),
                None => return None,
            }
            self.is_in_doubt = false;
            done += 1;
        }
        self.slice.definitions.extend(definitions);
        (done <= MOST_FUNCTIONS).then_some(())
    }

    /// Its prototype and its definition.
    fn function(&mut self, function: ObjectId) -> Option<[Stmt; 2]> {
        self.definition = self.whole.objects.body(function)?;
        self.names.clear();
        if self.unit().wraps_signed_arithmetic() != self.scope.site.unit.wraps_signed_arithmetic() {
            return None;
        }
        let source = self.definition.function;
        let mut parameters = vec![TEMPLATES.text("state", &[])];
        let mut passed = Vec::new();
        let mut body = Vec::new();
        for parameter in &source.parameters {
            body.extend(self.declare(parameter)?);
            if self.is_followed(parameter.symbol) {
                parameters.push(self.declarator(parameter.symbol));
                passed.push(parameter.symbol);
            }
        }
        body.extend(self.stmt(&source.body)?);
        let result = result_type(self.definition, self.unit())?;
        let (ty, leave) = if self.is_tainted(function, self.unit(), result) {
            ("void".to_owned(), TEMPLATES.stmt("return", &[]))
        } else {
            let leave = TEMPLATES.stmt("return_value", &[("value", self.zero(result).into())]);
            body.push(leave.clone());
            (self.type_name(result), leave)
        };
        let declarator = build::declarator(&ty, &self.function_name(function));
        let holes = [("declarator", declarator.into()), ("parameters", parameters.join(", ").into())];
        let holes = [
            ("head", TEMPLATES.text("head", &holes).into()),
            ("function", self.whole.objects.name(function).into()),
            ("locals", self.locals(&passed, &body).into()),
            ("leave", leave.into()),
            ("body", body.into()),
        ];
        Some(["prototype", "function"].map(|template| TEMPLATES.stmt(template, &holes)))
    }

    /// Declares what the body uses. A variable in memory becomes a pointer to that.
    fn locals(&mut self, passed: &[SymbolId], body: &[Stmt]) -> Vec<Stmt> {
        let text = print::stmt(self.unit(), &build::list(body.to_vec()));
        let words = BTreeSet::from_iter(lex::tokens(text.as_bytes()).map(|token| token.text));
        let mut locals = Vec::new();
        for (symbol, name) in self.names.clone() {
            if passed.contains(&symbol) || !words.contains(name.as_bytes()) {
                continue;
            }
            locals.push(if self.is_followed(symbol) {
                build::define(self.declarator(symbol), self.zero(self.unit().symbols[symbol].ty))
            } else {
                let own = TEMPLATES.untyped("own", &[("size", "0".into())]);
                build::define_as(&TEMPLATES.text("pointer_type", &[]), &name, own)
            });
        }
        locals
    }

    fn declarator(&mut self, symbol: SymbolId) -> String {
        build::declarator(&self.type_name(self.unit().symbols[symbol].ty), &self.name(symbol))
    }

    fn type_name(&self, ty: TypeId) -> String {
        let integer = value::integer_name(&self.unit().types, ty);
        integer.map_or_else(|| TEMPLATES.text("pointer_type", &[]), str::to_owned)
    }

    fn zero(&self, ty: TypeId) -> Expr {
        if self.unit().types.is_pointer(ty) { TEMPLATES.untyped("null", &[]) } else { word(0) }
    }

    /// Also asks for the function's slice.
    pub fn function_name(&mut self, function: ObjectId) -> String {
        if !self.slice.functions.contains(&function) {
            self.slice.functions.push(function);
        }
        let name = self.whole.objects.name(function);
        let earlier = self.slice.functions.iter().take_while(|it| **it != function);
        let namesakes = earlier.filter(|it| self.whole.objects.name(**it) == name).count();
        format!("bfca_dry{}{}_{name}", self.number, "x".repeat(namesakes))
    }

    /// The user's name for a local variable, unless that has another meaning where the slice goes.
    pub fn name(&mut self, symbol: SymbolId) -> String {
        if let Some((_, name)) = self.names.iter().find(|it| it.0 == symbol) {
            return name.clone();
        }
        let mut name = self.unit().symbols[symbol].name.clone();
        while name.is_empty()
            || name.starts_with("bfca_")
            || self.names.iter().any(|it| it.1 == name)
            || self.scope.site.unit.macro_names.contains_key(&name)
        {
            name.insert_str(0, "other_");
        }
        self.names.push((symbol, name.clone()));
        name
    }

    pub fn unit(&self) -> &'p Unit {
        &self.whole.program.units[self.definition.unit]
    }

    pub fn object(&self, symbol: SymbolId) -> ObjectId {
        self.whole.objects.of(self.definition.unit, symbol)
    }

    /// Whether the slice has the value of this variable. Otherwise it is memory.
    pub fn is_followed(&self, symbol: SymbolId) -> bool {
        let object = self.object(symbol);
        self.whole.objects[object].frame.is_some()
            && !self.is_tainted(object, self.unit(), self.unit().symbols[symbol].ty)
    }

    /// For a variable, or for the result of a function.
    pub fn is_tainted(&self, object: ObjectId, unit: &Unit, ty: TypeId) -> bool {
        let may_steer =
            value::integer_name(&unit.types, ty).is_some() || value::is_data_pointer(&unit.types, ty);
        let is_in_memory =
            !self.whole.objects[object].is_function() && self.whole.pointers.is_addressed(object);
        !may_steer || is_in_memory || self.taint.data.contains(&object)
    }

    /// What the slice has for a variable or a result that is not tainted.
    pub fn value_of(&self, object: ObjectId, is_pointer: bool, code: Expr) -> Value {
        if is_pointer {
            Value::Pointer(code, self.taint.roots.get(&object).copied().unwrap_or_default())
        } else {
            Value::Number(code)
        }
    }

    /// Notes that a variable or a result gets this value. Returns its code or, if that is tainted, its effects.
    pub fn flow(
        &mut self,
        object: ObjectId,
        unit: &Unit,
        ty: TypeId,
        value: Value,
    ) -> Result<Expr, Vec<Expr>> {
        let is_free = !self.is_in_doubt && !self.is_tainted(object, unit, ty);
        match value {
            Value::Number(code) if is_free && unit.types.is_integer(ty) => Ok(code),
            Value::Pointer(code, roots) if is_free && unit.types.is_pointer(ty) => {
                let known = self.taint.roots.entry(object).or_default();
                *known = known.with(roots);
                Ok(code)
            }
            other => {
                self.taint.data.insert(object);
                Err(other.effects())
            }
        }
    }

    /// Runs something for code that data may keep from running.
    pub fn in_doubt<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.is_in_doubt, true);
        let result = run(self);
        self.is_in_doubt = before;
        result
    }
}

pub fn result_type(definition: Definition, unit: &Unit) -> Option<TypeId> {
    match unit.types.resolve(unit.symbols[definition.function.symbol].ty) {
        Type::Function { result, variadic: false, .. } if !definition.function.is_old_style => Some(*result),
        _ => None,
    }
}
