//! An lvalue as a base that does not change, followed by subscripts and members.

use super::arrays::Array;
use super::{Extractor, Meaning, Scope};
use crate::indices::Poly;
use crate::nest::Access;
use ctree::Refusal;
use ctree::syntax::{any_expr, is_in_union, pointer_and_index, record_of};
use ctree::{BinaryOp, Expr, ExprKind, Length, Node, Type, UnaryOp};

/// One subscript: a constant, and what is added to it or taken from it.
#[derive(Default)]
struct Step<'e> {
    constant: i128,
    terms: Vec<(&'e Expr, i128)>,
    /// Of the array that it is in.
    length: Option<Poly>,
    /// Whether pointer arithmetic leads to it, with which programs do cross from one row into the next.
    is_derived: bool,
}

struct Place<'e> {
    base: &'e Expr,
    is_pointer: bool,
    /// Whether it goes through pointers that differ from one iteration to the next.
    is_spread: bool,
    /// Whether different subscripts are different memory.
    is_exact: bool,
    /// Outermost first.
    steps: Vec<Step<'e>>,
}

impl Extractor<'_, '_> {
    /// Takes the offsets off a pointer and into the step, through the variables that stand for it.
    fn peel<'e>(&self, pointer: &'e Expr, step: &mut Step<'e>, scope: &'e Scope) -> &'e Expr {
        let unit = self.unit;
        let types = &unit.types;
        let target = |it: &Expr| types.pointee(it.ty).map(|it| types.resolve(it));
        let mut offset = |left, right, sign| {
            let (inner, index) = pointer_and_index(unit, left, right);
            step.terms.push((index, sign));
            inner
        };
        let inner = match &pointer.without_parens().kind {
            ExprKind::Convert(inner) if types.is_pointer(inner.ty) && target(inner) == target(pointer) => {
                inner
            }
            ExprKind::Binary(BinaryOp::Add, left, right) => offset(left, right, 1),
            ExprKind::Binary(BinaryOp::Sub, left, right) => offset(left, right, -1),
            ExprKind::Unary(UnaryOp::AddressOf, element) => match &element.without_parens().kind {
                ExprKind::Index { base, index } => offset(base, index, 1),
                _ => return pointer,
            },
            ExprKind::Name(symbol) => match scope.meanings.get(symbol) {
                Some(Meaning::Alias(value)) => value,
                _ => return pointer,
            },
            _ => return pointer,
        };
        step.is_derived = true;
        self.peel(inner, step, scope)
    }

    /// The place of what a pointer points to, after this step.
    fn pointed_to<'e>(
        &mut self,
        pointer: &'e Expr,
        mut step: Step<'e>,
        scope: &'e Scope,
    ) -> Option<Place<'e>> {
        let types = &self.unit.types;
        let pointer = self.peel(pointer, &mut step, scope);
        let part = match &pointer.without_parens().kind {
            ExprKind::Convert(array) if types.is_array(array.ty) => array.without_parens(),
            _ => pointer.without_parens(),
        };
        // A conversion that is left changes what is pointed to.
        if matches!(part.kind, ExprKind::Convert(_)) {
            return None;
        }
        let is_changing = any_expr(
            Node::Expr(part),
            |it| matches!(it.kind, ExprKind::Name(symbol) if self.changing.contains_key(&symbol) && !types.is_array(it.ty)),
        );
        let mut place = if let Type::Array { element, length } = types.resolve(part.ty) {
            if types.resolve(types.pointee(pointer.ty)?) != types.resolve(*element) {
                return None;
            }
            step.length =
                if let Length::Fixed(count) = length { Some(self.length_of_row(part, *count)) } else { None };
            // The guard cannot check that a pointer stays in a row of variable length.
            self.place(part, scope)
                .filter(|it| step.length.is_some() || !step.is_derived || it.steps.is_empty())?
        } else if is_changing
            && matches!(part.kind, ExprKind::Index { .. })
            && self.memory.holds_distinct_allocations(self.site.unit_index, part)
        {
            self.unchanging.push(self.memory.region(self.site.unit_index, part));
            Place { is_spread: true, ..self.place(part, scope)? }
        } else {
            Place {
                base: pointer,
                is_pointer: true,
                is_spread: is_changing,
                is_exact: !is_changing,
                steps: Vec::new(),
            }
        };
        place.steps.push(step);
        Some(place)
    }

    fn place<'e>(&mut self, lvalue: &'e Expr, scope: &'e Scope) -> Option<Place<'e>> {
        let unit = self.unit;
        let lvalue = lvalue.without_parens();
        match &lvalue.kind {
            ExprKind::Name(_) => Some(Place {
                base: lvalue,
                is_pointer: false,
                is_spread: false,
                is_exact: true,
                steps: Vec::new(),
            }),
            ExprKind::Member { base, name, arrow } => {
                let [(_, field)] = unit.types.member_path(record_of(unit, base, *arrow)?, name)?[..] else {
                    return None;
                };
                if field.bit_width.is_some() || is_in_union(unit, lvalue) {
                    return None;
                }
                let mut place = if *arrow {
                    self.pointed_to(base, Step::default(), scope)
                } else {
                    self.place(base, scope)
                }?;
                place.steps.push(Step { constant: field.bit_offset.into(), ..Step::default() });
                Some(place)
            }
            ExprKind::Index { base, index } => {
                let (pointer, index) = pointer_and_index(unit, base, index);
                if !unit.types.is_pointer(pointer.ty) {
                    return None;
                }
                self.pointed_to(pointer, Step { terms: vec![(index, 1)], ..Step::default() }, scope)
            }
            ExprKind::Unary(UnaryOp::Deref, pointer) => self.pointed_to(pointer, Step::default(), scope),
            _ => None,
        }
    }

    fn subscript(&mut self, step: &Step, scope: &Scope) -> Option<Poly> {
        step.terms.iter().try_fold(Poly::from(step.constant), |sum, (term, sign)| {
            Some(sum + &(self.polynomial(term, scope)? * *sign))
        })
    }

    /// Whether the pointer has the same value wherever in the iteration it is worked out.
    pub(super) fn is_steady_pointer(&mut self, pointer: &Expr, scope: &Scope) -> bool {
        if !self.unit.types.is_pointer(pointer.ty) {
            return false;
        }
        self.pointed_to(pointer, Step::default(), scope).is_some_and(|place| {
            place.is_exact
                && place.steps.iter().all(|step| self.subscript(step, scope).is_some())
                && (!place.is_pointer || self.read_pointer(place.base, &mut scope.clone()).is_ok())
        })
    }

    /// Notes what the steps read, and has the guard check that they stay in their rows.
    fn subscripts(&mut self, steps: &[Step], scope: &mut Scope) -> Result<Vec<Option<Poly>>, Refusal> {
        let mut subscripts = Vec::new();
        for (position, step) in steps.iter().enumerate() {
            for (term, _) in &step.terms {
                self.read(term, scope)?;
            }
            let subscript = self.subscript(step, scope);
            if let (Some(subscript), Some(length)) = (&subscript, &step.length)
                && position > 0
            {
                self.keep_in_row(subscript, length, step.is_derived || !self.is_conditional)?;
            }
            subscripts.push(subscript);
        }
        Ok(subscripts)
    }

    /// A variable's own length is no row's, so nothing relies on it.
    fn length_of_row(&mut self, array: &Expr, count: u64) -> Poly {
        match array.kind {
            ExprKind::Name(_) => i128::from(count).into(),
            _ => self.length(array.ty, count, array),
        }
    }

    fn keep_in_row(&mut self, subscript: &Poly, length: &Poly, is_sure: bool) -> Result<(), Refusal> {
        if is_sure {
            return self.assume(subscript.clone()).and(self.assume(length - 1 - subscript));
        }
        // A condition may keep a neighbour such as `j + 1` inside, so only what a size decides is checked.
        let room = length - 1 - &subscript.without_constant() - subscript.constant_part().min(0);
        if self.nest.bound(&room, -1).is_some_and(|least| least.as_constant().is_none()) {
            self.assume(room)?;
        }
        Ok(())
    }

    pub(super) fn access(&mut self, lvalue: &Expr, is_write: bool, scope: &mut Scope) -> Result<(), Refusal> {
        let qualifiers = self.unit.types.qualifiers(lvalue.ty);
        let outer = scope.clone();
        let Some(Place { base, is_pointer, is_spread, is_exact, steps }) = self.place(lvalue, &outer) else {
            return Err(self.untraceable(lvalue));
        };
        if is_write && !is_exact || qualifiers.volatile || qualifiers.atomic {
            return Err(self.untraceable(lvalue));
        }
        let is_own = match base.as_name() {
            Some(symbol) if !is_pointer => self.variable(symbol, is_write, scope)?,
            _ => false,
        };
        let subscripts = self.subscripts(&steps, scope)?;
        if is_own {
            return if is_spread { Err(self.untraceable(lvalue)) } else { Ok(()) };
        }
        if is_pointer {
            self.read_pointer(base, scope)?;
        }
        let found = Array::new(self, base, lvalue, is_pointer, is_spread);
        let array = self.arrays.iter().position(|known| known.is_same(&found)).unwrap_or(self.arrays.len());
        match self.arrays.get_mut(array) {
            Some(known) => known.absorb(found),
            None => self.arrays.push(found),
        }
        let lvalue = Some(lvalue.without_parens().clone());
        self.accesses.push(Access {
            array,
            subscripts,
            is_write,
            is_certain: !self.is_conditional,
            lvalue,
            extreme: 0,
        });
        Ok(())
    }

    fn read_pointer(&mut self, pointer: &Expr, scope: &mut Scope) -> Result<(), Refusal> {
        let before = self.accesses.len();
        let read = self.read(pointer, scope);
        let accesses = self.accesses.split_off(before);
        for access in &accesses {
            self.arrays[access.array].must_not_change = true;
        }
        if accesses.iter().any(|access| access.is_write) { Err(self.untraceable(pointer)) } else { read }
    }
}
