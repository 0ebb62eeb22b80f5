//! Variables and memory: their values, and the record of each access.

use super::index::{Class, Target};
use super::numbers::Number;
use super::trace::{Access, Location, ObjectId, ScopeId, Source, Step};
use super::walker::Walker;
use ctree::{Expr, Node, Storage, SymbolId, TypeId, syntax};

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(Number),
    Pointer(Location),
    Other,
}

impl Value {
    fn class(&self) -> Class {
        match self {
            Value::Number(_) => Class::Integer,
            Value::Pointer(_) => Class::Pointer,
            Value::Other => Class::Other,
        }
    }
}

impl<'p> Walker<'_, 'p> {
    pub fn unknown(&mut self, ty: TypeId) -> Value {
        self.unknown_since(Class::of(self.unit(), ty), self.now())
    }

    fn unknown_since(&mut self, class: Class, born: ScopeId) -> Value {
        match class {
            Class::Integer => Value::Number(self.variable(born, true).into()),
            Class::Pointer => {
                Value::Pointer(Location::of(self.object(born, false)).then(Step::Element(Number::default())))
            }
            Class::Other => Value::Other,
        }
    }

    /// Brings a new instance of the variable into scope.
    pub fn declare(&mut self, symbol: SymbolId, value: Option<Value>) {
        let object = self.object(self.now(), true);
        self.frame.bindings.push((symbol, object));
        let ty = self.unit().symbols[symbol].ty;
        let class = Class::of(self.unit(), ty);
        if class != Class::Other
            && !self.index.whole.addressed.contains(&self.index.name(self.frame.unit, symbol))
        {
            let value = value.filter(|it| it.class() == class).unwrap_or_else(|| self.unknown(ty));
            self.values.insert(object, value);
        }
    }

    /// Ends the scope of all but so many variables.
    pub fn undeclare(&mut self, kept: usize) {
        for (_, object) in self.frame.bindings.split_off(kept) {
            self.values.remove(&object);
        }
    }

    pub fn bound_object(&self, symbol: SymbolId) -> Option<ObjectId> {
        self.frame.bindings.iter().rfind(|it| it.0 == symbol).map(|it| it.1)
    }

    pub fn object_of(&mut self, id: SymbolId) -> ObjectId {
        if let Some(object) = self.bound_object(id) {
            return object;
        }
        let symbol = &self.unit().symbols[id];
        // Which thread's it is, is not known, so it meets nothing.
        if symbol.storage() != Some(Storage::Static) || self.index.thread_private.contains(&symbol.name) {
            return self.object(self.now(), false);
        }
        let name = self.index.name(self.frame.unit, id);
        if let Some(object) = self.statics.get(&name) {
            return *object;
        }
        let object = self.object(0, true);
        self.statics.insert(name, object);
        object
    }

    /// Makes the variables unknown that the node assigns.
    pub fn forget_assigned(&mut self, node: Node) {
        for symbol in syntax::assigned_in(self.unit(), node) {
            if let Some(object) = self.bound_object(symbol) {
                self.forget(object);
            }
        }
    }

    pub fn forget(&mut self, object: ObjectId) {
        if let Some(class) = self.values.get(&object).map(Value::class) {
            let value = self.unknown_since(class, self.now());
            self.values.insert(object, value);
        }
    }

    pub fn read(&mut self, location: Location, lvalue: &'p Expr) -> Value {
        if self.is_volatile(lvalue.ty) {
            return self.unknown(lvalue.ty);
        }
        self.record(&location, false, Source::Lvalue(self.unit(), lvalue));
        self.value_at(location, self.index.target(self.frame.unit, lvalue), lvalue.ty)
    }

    pub fn write(&mut self, location: Location, lvalue: &'p Expr, value: Value) {
        if !self.is_volatile(lvalue.ty) {
            self.record(&location, true, Source::Lvalue(self.unit(), lvalue));
        }
        match self.values.get_mut(&location.object) {
            Some(old) if old.class() == value.class() => *old = value,
            _ => self.forget(location.object),
        }
    }

    /// Without an access.
    pub fn value_of_variable(&mut self, symbol: SymbolId) -> Value {
        let target = Target::Variable(self.index.name(self.frame.unit, symbol));
        let location = Location::of(self.object_of(symbol));
        self.value_at(location, target, self.unit().symbols[symbol].ty)
    }

    fn value_at(&mut self, location: Location, target: Target<'p>, ty: TypeId) -> Value {
        let class = Class::of(self.unit(), ty);
        let is_unstable = self.region.as_ref().is_some_and(|it| it.unstable.contains(&location.object));
        if is_unstable || class == Class::Other {
            return self.unknown(ty);
        }
        if let Some(value) = self.values.get(&location.object) {
            return value.clone();
        }
        if let (Target::Variable(name), Class::Integer) = (target, class)
            && let Some(value) = self.index.constants.get(&name)
        {
            return Value::Number(Number::from(*value));
        }
        // What is read under a lock is meant to change.
        if !self.locks.is_empty() || !self.is_kept_in_region(target, class) {
            return self.unknown(ty);
        }
        if let Some(value) = self.region.as_ref().and_then(|it| it.loads.get(&location)) {
            return value.clone();
        }
        let subscripts = location.subscripts().map(|it| self.trace.birth_of(it));
        let born = subscripts.fold(self.trace.objects[location.object].born, ScopeId::max);
        let value = self.unknown_since(class, born);
        if let Some(region) = &mut self.region {
            region.loads.insert(location, value.clone());
        }
        value
    }

    fn is_kept_in_region(&self, target: Target<'p>, class: Class) -> bool {
        let Some(region) = &self.region else { return false };
        let writes = |it| region.scan.written.contains(&it);
        let writes_through_pointers = writes(Target::Pointee(class)) || writes(Target::AnyMemory);
        match target {
            _ if writes(target) => false,
            Target::Variable(name) if region.scan.addressed.contains(&name) => false,
            Target::Variable(name) => !writes_through_pointers || !self.index.whole.addressed.contains(&name),
            Target::Member(_) | Target::Element(_) => !writes_through_pointers,
            Target::Pointee(_) | Target::AnyMemory => false,
        }
    }

    fn is_volatile(&self, ty: TypeId) -> bool {
        let qualifiers = self.unit().types.qualifiers(ty);
        qualifiers.volatile || qualifiers.atomic
    }

    pub fn record(&mut self, location: &Location, is_write: bool, source: Source<'p>) {
        let Some(region) = &self.region else { return };
        self.trace.accesses.push(Access {
            location: location.clone(),
            is_write,
            path: self.path.clone(),
            phases: region.phases.clone(),
            locks: self.locks.clone(),
            ended: region.strands.last().map(|it| it.ended.clone()).unwrap_or_default(),
            has_waited: region.has_waited,
            source,
        });
    }
}
