//! A recursion with all that it may call, and what the runs of its functions share.

use super::prover;
use super::run::{Atom, Base, Facts, Poly};
use crate::symbolic::Scalar;
use crate::whole::{Definition, ObjectId, Targets, Whole};
use ctree::facts::Constant;
use ctree::recursion::{Factor, Sum, Term};
use ctree::syntax::direct_callee;
use ctree::{Expr, ExprKind, Length, Linkage, Node, SizeOperand, SymbolId, Type, TypeId, Unit};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

/// For all of one recursion. That is about ten seconds.
const MOST_QUESTIONS: u64 = 1_500_000;

struct Named {
    name: String,
    /// Whether the name means the same at the end of the recursion's unit, where new code goes.
    is_nameable: bool,
}

pub struct Family<'a, 'p> {
    pub whole: &'a Whole<'p>,
    /// That of its first function.
    pub unit_index: usize,
    pub own: Vec<ObjectId>,
    pub reach: BTreeSet<ObjectId>,
    /// The recursions in its reach, each after those that it calls. The last is its own.
    pub components: Vec<Vec<ObjectId>>,
    /// The functions that are taken to return only new memory.
    pub allocators: RefCell<BTreeSet<ObjectId>>,
    /// Whether exact runs take named constants by their values.
    pub uses_values: Cell<bool>,
    /// The constants that runs have taken by their values, and those that sizes and layouts depend on.
    pub fixed: RefCell<BTreeSet<Constant>>,
    pub in_layouts: RefCell<BTreeSet<Option<Constant>>>,
    written: Targets,
    named: RefCell<Vec<Named>>,
    seen_types: RefCell<BTreeSet<(usize, TypeId)>>,
    questions: Cell<u64>,
}

/// The functions that call each other, in groups.
pub fn components(whole: &Whole, functions: impl Iterator<Item = ObjectId>) -> Vec<Vec<ObjectId>> {
    let summary = |function: ObjectId| whole.summaries.of(function);
    let mut groups: Vec<Vec<ObjectId>> = Vec::new();
    for function in
        functions.filter(|it| whole.objects[*it].definition.is_some() && summary(*it).is_recursive)
    {
        match groups.iter_mut().find(|group| std::ptr::eq(summary(group[0]), summary(function))) {
            Some(group) => group.push(function),
            None => groups.push(vec![function]),
        }
    }
    groups
}

impl<'a, 'p> Family<'a, 'p> {
    pub fn of(whole: &'a Whole<'p>, unit_index: usize, own: Vec<ObjectId>) -> Family<'a, 'p> {
        let reach = whole.summaries.reached_from(own.iter().copied());
        let mut components = components(whole, reach.iter().copied());
        components.sort_by_cached_key(|it| whole.summaries.reached_from([it[0]]).len());
        Family {
            written: whole.summaries.of(own[0]).may_write.clone(),
            allocators: RefCell::new(components.iter().flatten().copied().collect()),
            whole,
            unit_index,
            own,
            reach,
            components,
            uses_values: Cell::new(false),
            fixed: RefCell::default(),
            in_layouts: RefCell::default(),
            named: RefCell::default(),
            seen_types: RefCell::default(),
            questions: Cell::new(0),
        }
    }

    pub fn unit(&self) -> &'p Unit {
        &self.whole.program.units[self.unit_index]
    }

    pub fn recursive(&self) -> impl Iterator<Item = ObjectId> {
        self.components.iter().flatten().copied()
    }

    /// # Panics
    /// If it has none. The functions of a component have.
    pub fn definition(&self, function: ObjectId) -> Definition<'p> {
        self.whole.objects[function].definition.expect("the function is defined")
    }

    pub fn name(&self, object: ObjectId) -> &'p str {
        self.whole.objects.name(object)
    }

    pub fn parameter(&self, function: ObjectId, at: usize) -> ObjectId {
        let Definition { unit, function } = self.definition(function);
        self.whole.objects.of(unit, function.parameters[at].symbol)
    }

    pub fn parameters(&self, function: ObjectId) -> Vec<ObjectId> {
        (0..self.definition(function).function.parameters.len())
            .map(|at| self.parameter(function, at))
            .collect()
    }

    /// The function that the expression calls by name.
    pub fn callee(&self, unit: usize, expr: &Expr) -> Option<ObjectId> {
        let ExprKind::Call { callee, .. } = &expr.kind else { return None };
        Some(self.whole.objects.of(unit, direct_callee(&self.whole.program.units[unit], callee)?))
    }

    pub fn type_of(&self, variable: ObjectId) -> Option<(&'p ctree::Types, TypeId)> {
        let named = self.whole.objects[variable].named?;
        Some((&self.whole.program.units[named.unit].types, named.symbol.ty))
    }

    pub fn scalar_of(&self, variable: ObjectId) -> Option<Scalar> {
        self.type_of(variable).and_then(|(types, ty)| Scalar::of(types, ty))
    }

    /// The bytes of what a pointer points to, or 1.
    pub fn unit_of(&self, variable: ObjectId) -> i128 {
        let size =
            |(types, ty): (&ctree::Types, TypeId)| types.size_of(types.innermost_element(types.pointee(ty)?));
        self.type_of(variable).and_then(size).unwrap_or(1).max(1).into()
    }

    /// On entry, with a pointer in bytes.
    pub fn value_of(&self, variable: ObjectId) -> Poly {
        Poly::from(Atom::Value(variable)) * self.unit_of(variable)
    }

    pub fn address_of(&self, variable: ObjectId) -> Poly {
        let size = self.type_of(variable).and_then(|(types, ty)| types.size_of(types.innermost_element(ty)));
        Poly::from(Atom::Address(variable)) * i128::from(size.unwrap_or(1).max(1))
    }

    /// The variable that a base is the value or the address of.
    pub fn holder(&self, function: ObjectId, base: &Base) -> Option<ObjectId> {
        match base {
            Base::Parameter(at) => Some(self.parameter(function, *at)),
            Base::Static(object) | Base::Pointed(object) | Base::Local(object) => Some(*object),
            _ => None,
        }
    }

    pub fn origin(&self, function: ObjectId, base: &Base) -> Option<Poly> {
        let holder = self.holder(function, base)?;
        Some(if matches!(base, Base::Static(_) | Base::Local(_)) {
            self.address_of(holder)
        } else {
            self.value_of(holder)
        })
    }

    /// Whether what lies at the base is declared as this struct, and not just cast to it.
    pub fn is_declared_as(&self, function: ObjectId, base: &Base, unit: &Unit, record: TypeId) -> bool {
        let own = self.holder(function, base).and_then(|holder| {
            let (types, ty) = self.type_of(holder)?;
            shape(
                types,
                if matches!(base, Base::Static(_) | Base::Local(_)) { ty } else { types.pointee(ty)? },
            )
        });
        own.is_some() && own == shape(&unit.types, record)
    }

    /// Whether the type is a pointer to the struct that the parameter points to.
    pub fn has_type_of(&self, function: ObjectId, parameter: usize, unit: &Unit, ty: TypeId) -> bool {
        let base = Base::Parameter(parameter);
        unit.types.pointee(ty).is_some_and(|record| self.is_declared_as(function, &base, unit, record))
    }

    pub fn may_write(&self, object: ObjectId) -> bool {
        self.whole.pointers.may_meet(&self.written, &Targets::one(object))
    }

    /// Whether some of it may change while the recursion runs.
    pub fn is_of_interest(&self, targets: &Targets) -> bool {
        let is_ours =
            |it: ObjectId| self.whole.objects[it].frame.is_some_and(|frame| self.reach.contains(&frame));
        self.whole.pointers.may_meet(targets, &self.written) || targets.iter().any(is_ours)
    }

    pub fn returns_fresh(&self, function: ObjectId) -> bool {
        self.allocators.borrow().contains(&function)
    }

    pub fn proves(&self, facts: &Facts, goal: &Poly) -> bool {
        self.questions.set(self.questions.get() + u64::from(goal.as_constant().is_none()));
        !self.is_exhausted() && prover::proves(facts.iter(), goal)
    }

    pub fn is_exhausted(&self) -> bool {
        self.questions.get() > MOST_QUESTIONS
    }

    fn testable(&self, index: usize, name: &str, expr: &Expr) -> Option<Constant> {
        let unit = &self.whole.program.units[index];
        let value = unit
            .value_of(expr)
            .filter(|_| self.whole.macros(index).can_name_at(unit, name, expr, unit.end()))?;
        Some(Constant {
            name: name.to_owned(),
            value,
            unit: (index != self.unit_index).then_some(index as u64),
        })
    }

    /// An atom, so that a proof holds for other builds too, or else a value that is to be tested.
    pub fn constant(&self, unit: usize, name: String, expr: &Expr, is_exact: bool) -> Option<Poly> {
        let testable = self.testable(unit, &name, expr);
        if let Some(constant) = testable.clone().filter(|_| is_exact && self.uses_values.get()) {
            let value = constant.value;
            self.fixed.borrow_mut().insert(constant);
            return Some(value.into());
        }
        // One that cannot be named may have had another meaning a moment ago.
        testable?;
        let is_nameable = unit == self.unit_index;
        let name = if is_nameable { name } else { format!("{unit} {name}") };
        let mut named = self.named.borrow_mut();
        let at = named.iter().position(|it| it.name == name).unwrap_or_else(|| {
            named.push(Named { name, is_nameable });
            named.len() - 1
        });
        Some(Atom::Constant(at).into())
    }

    pub fn has_named_constants(&self) -> bool {
        !self.named.borrow().is_empty()
    }

    pub fn note_size(&self, unit: usize, size: &Expr) {
        match &size.kind {
            ExprKind::SizeOf { operand: SizeOperand::Type(written), .. } => {
                self.note_layout(unit, written.ty)
            }
            ExprKind::SizeOf { operand: SizeOperand::Expr(operand), .. } => {
                self.note_layout(unit, operand.ty)
            }
            _ => {}
        }
    }

    /// Notes the named constants that the size of a type may depend on.
    pub fn note_layout(&self, index: usize, ty: TypeId) {
        if !self.seen_types.borrow_mut().insert((index, ty)) {
            return;
        }
        let unit = &self.whole.program.units[index];
        match unit.types.resolve(ty) {
            Type::Array { element, length } => {
                let count = if let Length::Fixed(count) = length { *count } else { u64::MAX };
                let constants = unit.lengths_of(count).flat_map(|it| unit.constants_in(Node::Expr(it)));
                self.in_layouts
                    .borrow_mut()
                    .extend(constants.map(|(name, expr)| self.testable(index, &name, expr)));
                self.note_layout(index, *element);
            }
            Type::Record(record) => {
                unit.types.records[*record].fields.iter().for_each(|it| self.note_layout(index, it.ty))
            }
            _ => {}
        }
    }

    /// How new code at the end of the unit names a parameter, or a variable outside any function.
    pub fn symbol(&self, variable: ObjectId) -> Option<SymbolId> {
        let symbol = self.whole.objects.symbol_in(self.unit_index, variable)?;
        let is_visible = self.unit().symbols[symbol].linkage != Linkage::None
            || self.whole.objects[variable].frame.is_some();
        is_visible.then_some(symbol)
    }

    pub fn can_name(&self, atom: Atom) -> bool {
        match atom {
            Atom::Value(variable) => self.symbol(variable).is_some(),
            Atom::Constant(at) => self.named.borrow()[at].is_nameable,
            Atom::Address(_) | Atom::Temporary(_) => false,
        }
    }

    /// `None` if it cannot be written in C.
    pub fn sum(&self, poly: &Poly) -> Option<Sum> {
        let mut sum = Sum::default();
        for (monomial, mut coefficient) in poly.terms() {
            let mut factors = Vec::new();
            for atom in monomial {
                factors.push(match *atom {
                    Atom::Value(variable) if coefficient % self.unit_of(variable) == 0 => {
                        coefficient /= self.unit_of(variable);
                        Factor::Variable { symbol: self.symbol(variable)? }
                    }
                    Atom::Constant(at) if self.can_name(*atom) => {
                        Factor::Constant { name: self.named.borrow()[at].name.clone() }
                    }
                    _ => return None,
                });
            }
            sum.terms.push(Term { coefficient, factors });
        }
        Some(sum)
    }
}

/// What tells one struct from another, across units.
fn shape(types: &ctree::Types, ty: TypeId) -> Option<impl PartialEq + use<>> {
    types.record(ty).map(|it| (it.tag.clone(), it.alias.clone(), it.bytes))
}
