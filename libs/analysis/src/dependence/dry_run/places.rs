//! The slice of an access to memory: a note of its bytes, or a real load of what may steer the callees.

use super::TEMPLATES;
use super::slicer::Slicer;
use super::value::{self, Roots, Value};
use crate::whole::{ObjectId, PointsToQuery};
use ctree::build::{self, word};
use ctree::syntax::{pointer_and_index, record_of, root_variable};
use ctree::{BinaryOp, Expr, ExprKind, SymbolId, UnaryOp};

/// As many as `struct bfca_dry` has room for.
const MOST_VARIABLES: usize = 16;
/// The parts of a struct up to this size, such as a complex number, share one note.
const SMALL_STRUCT: u64 = 16;

impl<'p> Slicer<'_, 'p> {
    pub fn address(&mut self, lvalue: &'p Expr) -> Option<Value> {
        let unit = self.unit();
        match &lvalue.without_parens().kind {
            ExprKind::Name(symbol) => Some(self.address_of(*symbol)),
            ExprKind::Unary(UnaryOp::Deref, pointer) => self.value(pointer),
            ExprKind::Index { base, index } => {
                let (pointer, index) = pointer_and_index(unit, base, index);
                if !unit.types.is_pointer(pointer.ty) {
                    return None;
                }
                let [start, count] = [self.value(pointer)?, self.value(index)?];
                self.advanced(BinaryOp::Add, start, pointer.ty, count)
            }
            ExprKind::Member { base, name, arrow } => {
                let path = unit.types.member_path(record_of(unit, base, *arrow)?, name)?;
                if path.iter().any(|(_, field)| field.bit_width.is_some()) {
                    return None;
                }
                let offset: u64 = path.iter().map(|(_, field)| field.bit_offset / 8).sum();
                Some(match self.enclosing_struct(base, *arrow)? {
                    Value::Pointer(code, roots) if offset > 0 => {
                        Value::Pointer(value::moved(code, word(1), offset.into()), roots)
                    }
                    other => other,
                })
            }
            _ => None,
        }
    }

    fn enclosing_struct(&mut self, base: &'p Expr, arrow: bool) -> Option<Value> {
        if arrow { self.value(base) } else { self.address(base) }
    }

    fn address_of(&mut self, symbol: SymbolId) -> Value {
        let object = self.object(symbol);
        if self.whole.objects[object].frame.is_some() {
            self.taint.data.insert(object);
            return Value::Pointer(word(self.name(symbol)), Roots::OWN);
        }
        match self.number_of_variable(object) {
            Some(number) => Value::Pointer(value::variable(number), Roots::FIXED),
            None => Value::Data(Vec::new()),
        }
    }

    /// The loop hands over the address of a static variable, if it can name that.
    fn number_of_variable(&mut self, object: ObjectId) -> Option<usize> {
        let variables = &mut self.slice.variables;
        let is_variable = self.whole.objects[object].storage().is_some();
        if is_variable
            && !variables.contains(&object)
            && variables.len() < MOST_VARIABLES
            && self.scope.visible(object).is_some()
        {
            variables.push(object);
        }
        variables.iter().position(|it| *it == object)
    }

    pub fn read(&mut self, lvalue: &'p Expr) -> Option<Value> {
        let types = &self.unit().types;
        if types.is_array(lvalue.ty) {
            return self.address(lvalue);
        }
        let (address, size) = self.bytes_of(lvalue)?;
        let integer = value::integer_name(types, lvalue.ty);
        let may_steer = integer.is_some() || value::is_data_pointer(types, lvalue.ty);
        match address {
            // A load that the original may not make could fault.
            Value::Pointer(pointer, roots)
                if may_steer && roots.is_within(Roots::FIXED) && !self.is_in_doubt =>
            {
                let load = TEMPLATES.untyped("load", &[("pointer", pointer.into()), ("size", size.into())]);
                Some(match integer {
                    Some(name) => Value::Number(build::operand_cast(name, load)),
                    None => Value::Pointer(value::shared(load, word(0)), Roots::FIXED),
                })
            }
            Value::Data(effects) if self.is_local(lvalue) || self.is_never_written(lvalue) => {
                Some(Value::Data(effects))
            }
            address => self.touch(address, size, false),
        }
    }

    pub fn write(&mut self, lvalue: &'p Expr) -> Option<Value> {
        match self.bytes_of(lvalue)? {
            (Value::Data(effects), _) if self.is_local(lvalue) => Some(Value::Data(effects)),
            (address, size) => self.touch(address, size, true),
        }
    }

    pub fn touch(&self, address: Value, size: Expr, is_write: bool) -> Option<Value> {
        let Value::Pointer(pointer, roots) = address else { return None };
        if roots == Roots::OWN {
            return Some(Value::dropping([Value::Pointer(pointer, roots), Value::Number(size)]));
        }
        // All iterations would write the same bytes, so the guard would never pass.
        if is_write && Roots::FIXED.is_within(roots) {
            return None;
        }
        Some(Value::Data(vec![value::note(pointer, size, is_write)]))
    }

    /// The address and the size of what an access is noted as.
    fn bytes_of(&mut self, lvalue: &'p Expr) -> Option<(Value, Expr)> {
        let types = &self.unit().types;
        let qualifiers = types.qualifiers(lvalue.ty);
        if qualifiers.volatile || qualifiers.atomic {
            return None;
        }
        if let ExprKind::Member { base, arrow, .. } = &lvalue.without_parens().kind
            && types.is_floating(lvalue.ty)
            && let Some(size @ ..=SMALL_STRUCT) = types.size_of(record_of(self.unit(), base, *arrow)?)
        {
            return Some((self.enclosing_struct(base, *arrow)?, word(size)));
        }
        Some((self.address(lvalue)?, word(types.size_of(lvalue.ty)?)))
    }

    pub fn is_local(&self, lvalue: &Expr) -> bool {
        root_variable(self.unit(), lvalue)
            .is_some_and(|it| self.whole.objects[self.object(it)].frame.is_some())
    }

    /// This is asked only where the slice has no other way. So one that holds for other callers too, as `bfca check`
    /// proves it, is the same slice.
    fn is_never_written(&self, lvalue: &Expr) -> bool {
        let pointers = &self.whole.pointers;
        let query = PointsToQuery {
            unit: self.unit(),
            index: self.definition.unit,
            objects: &self.whole.objects,
            pointers,
        };
        !pointers.may_meet(&query.holders(lvalue), &self.writes)
    }
}
