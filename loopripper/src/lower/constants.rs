//! Named constants in a kernel. A device compiles its text without the program's macros, so the launch passes
//! their values, and the lengths of rows. Those that stay numbers are tested before the launch.

use super::{Foreign, Lowering};
use crate::code;
use analysis::constants::{ConstantScope, NamedConstant};
use ctree::facts::Constant;
use ctree::syntax::{calls, walk_exprs};
use ctree::{
    Expr, ExprKind, Length, LengthOwner, LengthSource, Node, NodeMut, Refusal, Stmt, StmtKind, SymbolId,
    Type, TypeId, UnaryOp, Unit, build, print,
};
use rewrite::assumptions::Fraction;
use std::collections::{BTreeMap, BTreeSet};

/// Up to this, a constant is a step, a distance or the length of a short loop, which a compiler should see.
const LARGEST_NUMBER: i128 = 16;

impl<'p> Lowering<'_, 'p> {
    fn constants_in(&self, node: Node) -> Vec<NamedConstant> {
        self.memory.constants_in(&self.site, self.site.unit_index, node)
    }

    /// Has the launch test the named constants in a node of some unit, which the kernel has as numbers.
    pub(super) fn freeze(&mut self, unit_index: usize, node: Node) {
        let unit = &self.memory.program().units[unit_index];
        let constants = self.memory.constants_in(&self.site, unit_index, node);
        for (constant, (_, expr)) in constants.into_iter().zip(unit.constants_in(node)) {
            if constant.value.is_none() && constant.scope != ConstantScope::Nowhere && !calls(expr) {
                let mut value = expr.clone();
                NodeMut::Expr(&mut value).walk(&mut super::imports::forget_text);
                self.fractions.push(Fraction {
                    name: constant.name.clone(),
                    value: print::expr(unit, &Expr::new(ExprKind::Paren(Box::new(value)), expr.ty)),
                    unit: (constant.scope != ConstantScope::Loop).then_some(unit_index),
                });
            }
            self.frozen.insert(constant);
        }
    }

    /// What its types take for granted, beyond the rows that the launch tests: the sign of `char`, and the sizes of what
    /// other files pass.
    pub fn layouts(&self) -> Vec<Constant> {
        let units = &self.memory.program().units;
        let in_unit = |index: usize, name: String, value: i128| Constant {
            name,
            value,
            unit: (index != self.site.unit_index).then_some(index as u64),
        };
        let mut constants = Vec::new();
        for index in self
            .imports
            .units()
            .into_iter()
            .chain([self.site.unit_index])
            .filter(|_| self.types.has_plain_chars)
        {
            for (_, ty) in units[index].types.table().iter() {
                if let Type::Integer { name, signed, .. } = ty
                    && name == "char"
                {
                    constants.push(in_unit(index, "(char)-1".to_owned(), if *signed { -1 } else { 255 }));
                }
            }
        }
        for Foreign { unit: index, expr, .. } in self.arrays.iter().filter_map(|it| it.foreign.as_ref()) {
            let unit = &units[*index];
            let element = match unit.types.pointee(expr.ty) {
                Some(ty) => build::unary(UnaryOp::Deref, expr.clone()).typed(ty),
                None => expr.clone(),
            };
            if let Some(bytes) = unit.types.size_of(element.ty) {
                let size = print::expr(unit, &code::expr("size", &[("lvalue", element.into())]));
                constants.push(in_unit(*index, size, bytes.into()));
            }
        }
        constants
    }

    /// The kernel's parameter for a named constant, if it gets one.
    pub(super) fn named_constant(&mut self, it: &Expr) -> Result<Option<Expr>, Refusal> {
        let is_original =
            (it.ty.0 as usize) < self.site.unit.types.table().len() && it.origin.position().is_some();
        if !is_original || self.site.unit.constant_name(it).is_none() {
            return Ok(None);
        }
        let Some(constant) = self.constants_in(Node::Expr(it)).pop() else { return Ok(None) };
        let is_number =
            constant.value.is_some_and(|value| !self.keeps_names || value.abs() <= LARGEST_NUMBER);
        if is_number || constant.scope != ConstantScope::Loop || self.frozen.contains(&constant) {
            self.freeze(self.site.unit_index, Node::Expr(it));
            return Ok(None);
        }
        let symbol = self.capture(&build::word(constant.operand()).typed(it.ty))?;
        Ok(Some(self.name_of(symbol)))
    }

    /// Makes the rows of the arrays from outside of variable length, if they have a named one.
    pub fn vary_rows(&mut self, body: &mut Stmt, own: &BTreeSet<SymbolId>) {
        let unit = self.site.unit;
        subscript_whole_arrays(&mut self.unit, body);
        for symbol in only_subscripted(&self.unit, body).into_iter().filter(|it| !own.contains(it)) {
            let ty = unit.symbols[symbol].ty;
            let rows = unit.types.pointee(ty).map_or(0, |row| unit.types.array_layers(row));
            let lengths =
                (0..rows).filter_map(|layer| unit.written_length(LengthOwner::Variable(symbol), ty, layer));
            if self.keeps_names
                && Vec::from_iter(lengths).iter().any(|it| i128::from(it.length) > LARGEST_NUMBER)
            {
                self.varied.insert(symbol);
            }
        }
        let mut known = BTreeMap::new();
        vary(&mut self.unit, NodeMut::Stmt(body), &self.varied, &mut known);
    }

    /// Notes what the kernel has as numbers beyond its operands: cases, and the lengths in its types.
    pub fn freeze_the_rest(
        &mut self,
        unit_index: usize,
        code: Node<'p>,
        own: &BTreeSet<SymbolId>,
        is_callee: bool,
    ) {
        let unit = &self.memory.program().units[unit_index];
        let mut lengths = Vec::new();
        walk_exprs(code, &mut |expr| {
            lengths.extend(unit.lengths_in_layout_of(expr.ty));
            match &expr.kind {
                ExprKind::Name(symbol) if self.varied.contains(symbol) && !is_callee => {}
                ExprKind::Name(symbol) if own.contains(symbol) => {
                    lengths.extend(unit.lengths_in_type_of(*symbol))
                }
                ExprKind::Name(_) | ExprKind::Cast { .. } => lengths.extend(rows_of(unit, expr)),
                ExprKind::SizeOf { operand: ctree::SizeOperand::Expr(operand), .. } => {
                    lengths.extend(
                        ctree::syntax::named_in(Node::Expr(operand))
                            .into_iter()
                            .flat_map(|it| unit.lengths_in_type_of(it)),
                    );
                }
                _ => {}
            }
        });
        code.walk(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Case { value, last, .. }, .. }) => {
                lengths.extend([value].into_iter().chain(last))
            }
            Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => lengths.extend(&looped.step),
            _ => {}
        });
        lengths.into_iter().for_each(|it| self.freeze(unit_index, Node::Expr(it)));
    }
}

/// Spells `*p` as `p[0]` where that is an array, so that it is linearised too.
fn subscript_whole_arrays(unit: &mut Unit, body: &mut Stmt) {
    let int = unit.types.int();
    NodeMut::Stmt(body).walk(&mut |node| {
        if let NodeMut::Expr(expr) = node
            && let ExprKind::Unary(UnaryOp::Deref, pointer) = &expr.kind
            && unit.types.is_array(expr.ty)
        {
            let zero = Expr::new(ExprKind::Integer { value: 0, spelling: None }, int);
            *expr = build::index((**pointer).clone(), zero).typed(expr.ty);
        }
    });
}

/// The variables that are subscripted down to an element at each use. Any other use needs the type of a row.
fn only_subscripted(unit: &Unit, body: &Stmt) -> Vec<SymbolId> {
    let mut other_uses = BTreeMap::<SymbolId, i32>::new();
    walk_exprs(Node::Stmt(body), &mut |expr| match &expr.kind {
        ExprKind::Name(symbol) => *other_uses.entry(*symbol).or_default() += 1,
        ExprKind::Index { base, .. } if !unit.types.is_array(expr.ty) => {
            let mut array = base.bare();
            while let ExprKind::Index { base, .. } = &array.kind
                && unit.types.is_array(array.ty)
            {
                array = base.bare();
            }
            if let Some(symbol) = array.as_name() {
                *other_uses.entry(symbol).or_default() -= 1;
            }
        }
        _ => {}
    });
    other_uses.into_iter().filter(|it| it.1 == 0).map(|it| it.0).collect()
}

/// The written lengths of the rows that an array or a pointer has.
fn rows_of<'u>(unit: &'u Unit, expr: &Expr) -> Vec<&'u Expr> {
    let mut lengths = Vec::new();
    for row in std::iter::successors(unit.types.pointee(expr.ty), |ty| unit.types.pointee(*ty)) {
        match (unit.length_source(row, expr), unit.types.resolve(row)) {
            (LengthSource::Written { value, .. }, _) => lengths.push(value),
            (LengthSource::Unknown, Type::Array { length: Length::Fixed(count), .. }) => {
                lengths.extend(unit.lengths_of(*count))
            }
            _ => {}
        }
    }
    lengths
}

/// Retypes the expressions that lead from the symbols to their rows. Returns whether the node is one.
fn vary(
    unit: &mut Unit,
    mut node: NodeMut,
    symbols: &BTreeSet<SymbolId>,
    known: &mut BTreeMap<TypeId, TypeId>,
) -> bool {
    let operands =
        Vec::from_iter(node.reborrow().children().into_iter().map(|child| vary(unit, child, symbols, known)));
    let NodeMut::Expr(expr) = node else { return false };
    let is_varied = match expr.kind {
        ExprKind::Name(symbol) => symbols.contains(&symbol),
        ExprKind::Paren(_) | ExprKind::Convert(_) | ExprKind::Index { .. } => operands.first() == Some(&true),
        _ => false,
    };
    if is_varied {
        expr.ty = variable(unit, expr.ty, known);
    }
    is_varied
}

/// The type with a variable length in each of its arrays.
fn variable(unit: &mut Unit, ty: TypeId, known: &mut BTreeMap<TypeId, TypeId>) -> TypeId {
    if let Some(new) = known.get(&ty) {
        return *new;
    }
    let new = match unit.types.resolve(ty).clone() {
        Type::Array { element, .. } => {
            Type::Array { element: variable(unit, element, known), length: Length::Variable }
        }
        Type::Pointer { target, bytes } if unit.types.is_array(target) => {
            Type::Pointer { target: variable(unit, target, known), bytes }
        }
        _ => return ty,
    };
    *known.entry(ty).or_insert(unit.types.intern(new))
}
