//! Makes a unit report its reads and writes to the tracer.
//!
//! A variable that begins to live inside an iteration carries no dependence out of it, though it
//! has the same address each time. An access by name says how deep the declaration is; memory that
//! a pointer may reach has its history forgotten when it is declared or freed.

use crate::locals::{Locals, target_of, variable_of};
use crate::outline::{Outline, callee_name, for_each_function_mut, is_sealed};
use crate::probes::{TEMPLATES, expression, number, probe, put_beside, surround};
use ctree::{
    Declaration, Expr, ExprKind, Fill, Function, Loop, Node, NodeMut, Place, Stmt, StmtKind, Storage,
    SymbolId, Types, UnaryOp, Unit,
};
use std::collections::HashMap;

const READS: u8 = 1;
const WRITES: u8 = 2;

/// `places` gets the place of each access, which the tracer knows by its index.
pub fn instrument(unit: &mut Unit, outline: &Outline, places: &mut Vec<Place>) {
    for_each_function_mut(unit, |unit, function| {
        let mut walk = Walk {
            unit,
            types: &unit.types,
            outline,
            places,
            locals: Locals::new(&function.body, &unit.types),
            depth: 0,
            declared_at: HashMap::new(),
            counters: Vec::new(),
            proxies: Vec::new(),
        };
        walk.function(function);
    });
}

struct Walk<'a> {
    unit: &'a Unit,
    types: &'a Types,
    outline: &'a Outline,

    places: &'a mut Vec<Place>,
    locals: Locals,
    /// The number of this function's loops around the current point.
    depth: usize,
    /// The depth of each automatic variable's declaration.
    declared_at: HashMap<SymbolId, usize>,
    /// The counters of the loops around the current point.
    counters: Vec<SymbolId>,
    proxies: Vec<SymbolId>,
}

/// The bytes that an access touches, from a pointer that is computed once.
struct Location {
    pointer: Expr,
    offset: u64,
    bytes: u64,
    is_bit_field: bool,
}

impl Walk<'_> {
    fn function(&mut self, function: &mut Function) {
        let mut prologue: Vec<Stmt> =
            function.parameters.iter().filter_map(|it| self.declare(it.symbol)).collect();
        self.stmt(&mut function.body);
        if !self.proxies.is_empty() {
            prologue.push(probe("proxies", &[("count", self.proxies.len())]));
        }
        surround(&mut function.body, prologue, Vec::new());
    }

    fn stmt(&mut self, stmt: &mut Stmt) {
        if is_sealed(stmt, self.unit) {
            return;
        }
        match &mut stmt.kind {
            StmtKind::Declaration(declaration) => {
                let forget = self.declaration(declaration, false);
                put_beside(stmt, Vec::new(), forget);
            }
            StmtKind::Loop(looped) if self.outline.slot(looped.id).is_some() => self.probed_loop(looped),
            StmtKind::Case { body, .. } => self.stmt(body),
            _ => self.children(NodeMut::Stmt(stmt)),
        }
    }

    fn children(&mut self, node: NodeMut) {
        for child in node.children() {
            match child {
                NodeMut::Stmt(stmt) => self.stmt(stmt),
                NodeMut::Expr(expr) => self.value(expr),
            }
        }
    }

    fn probed_loop(&mut self, looped: &mut Loop) {
        let outer_counters = self.counters.len();
        let counters = self.locals.counters_of(looped);
        match &mut looped.initial {
            Some(Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
                drop(self.declaration(declaration, true))
            }
            Some(initial) => self.stmt(initial),
            None => {}
        }
        self.counters.extend(counters);
        self.depth += 1;
        for part in looped.condition.iter_mut().chain(&mut looped.step) {
            self.value(part);
        }
        self.stmt(&mut looped.body);
        self.depth -= 1;
        self.counters.truncate(outer_counters);
    }

    /// Forgets each variable before the next initializer can use it, and returns the probes that are
    /// left for after the declaration. A `for` has no room there, so it forgets in the variable's own.
    fn declaration(&mut self, declaration: &mut Declaration, in_for: bool) -> Vec<Stmt> {
        let mut pending = Vec::new();
        for declarator in &mut declaration.declarators {
            if !matches!(
                self.unit.symbols[declarator.symbol].storage(),
                Some(Storage::Automatic | Storage::Register)
            ) {
                continue;
            }
            let mut own = self.declare(declarator.symbol);
            pending.extend(own.take_if(|_| in_for));
            if let Some(initializer) = &mut declarator.initializer {
                self.value(initializer);
                let is_value = !matches!(
                    initializer.bare().kind,
                    ExprKind::InitList(_) | ExprKind::Integer { value: 0, .. }
                );
                if is_value && !self.types.is_array(declarator.written.ty) && !pending.is_empty() {
                    let probes = std::mem::take(&mut pending);
                    initializer.replace_with(|old| {
                        expression("forget_first", &[("probes", probes.into()), ("value", old.into())])
                    });
                }
            }
            pending.extend(own);
        }
        pending
    }

    /// Returns the probe that forgets the variable's memory, if it needs one.
    fn declare(&mut self, symbol: SymbolId) -> Option<Stmt> {
        self.declared_at.insert(symbol, self.depth);
        let variable = &self.unit.symbols[symbol];
        let may_be_pointed_to =
            self.locals.escaped.contains(&symbol) && variable.storage() == Some(Storage::Automatic);
        may_be_pointed_to.then(|| TEMPLATES.stmt("forget", &[("variable", (&variable.name).into())]))
    }

    /// An expression whose value is used.
    fn value(&mut self, expr: &mut Expr) {
        match &mut expr.kind {
            ExprKind::SizeOf { .. } => {}
            ExprKind::Unary(UnaryOp::AddressOf, operand) => self.address(operand),
            ExprKind::Convert(operand) if self.types.is_array(operand.ty) => self.address(operand),
            ExprKind::Call { .. } => self.call(expr),
            ExprKind::Assign { op, .. } => {
                let how = if op.is_some() { READS | WRITES } else { WRITES };
                self.access(expr, how);
            }
            ExprKind::Unary(op, _) if op.step().is_some() => self.access(expr, READS | WRITES),
            ExprKind::Name(_)
            | ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::Unary(UnaryOp::Deref, _) => {
                self.access(expr, READS);
            }
            _ => self.children(NodeMut::Expr(expr)),
        }
    }

    /// An lvalue that is not read, though what leads to it is.
    fn address(&mut self, lvalue: &mut Expr) {
        match &mut lvalue.kind {
            ExprKind::Paren(inner)
            | ExprKind::Member { base: inner, arrow: false, .. }
            | ExprKind::Unary(UnaryOp::Real | UnaryOp::Imaginary | UnaryOp::Extension, inner) => {
                self.address(inner)
            }
            ExprKind::Index { base, index } if !self.types.is_scalar(base.ty) => {
                self.address(base);
                self.value(index);
            }
            _ => self.children(NodeMut::Expr(lvalue)),
        }
    }

    fn access(&mut self, expr: &mut Expr, how: u8) {
        let lvalue = target_of(expr).unwrap_or(expr);
        let floor = if has_compound_literal(expr) { None } else { self.floor(lvalue) };
        let variable = variable_of(lvalue, self.types);
        if let ExprKind::Assign { value, .. } = &mut expr.kind {
            self.value(value);
        }
        self.address(lvalue_of(expr));
        let Some(floor) = floor else { return };
        let place = self.add_place(lvalue_of(expr));
        let mut operation = None;
        // The lvalue is taken out of the operation, so the operation must be taken out of the tree first.
        expr.replace_with(|old| {
            operation = Some(old);
            ExprKind::InitList(Vec::new())
        });
        let Some(mut operation) = operation else { return };
        let at = self.locate(lvalue_of(&mut operation), variable);
        expr.kind = expression(
            "access",
            &[
                ("pointer", at.pointer.into()),
                // A bit-field has no type that a variable could have.
                ("promote", if at.is_bit_field { "+" } else { "" }.into()),
                ("operation", operation.into()),
                ("offset", number(at.offset)),
                ("bytes", number(at.bytes)),
                ("how", number(how)),
                ("place", number(place)),
                ("floor", floor),
            ],
        );
    }

    /// The level of the outermost loop that can carry a dependence through this lvalue, as C.
    /// `None` if no loop can, or if it has no address.
    fn floor(&self, lvalue: &Expr) -> Option<Fill> {
        let qualifiers = self.types.qualifiers(lvalue.ty);
        let is_object = self.types.size_of(lvalue.ty).is_some() && !self.types.is_array(lvalue.ty);
        if !is_object || qualifiers.atomic || !self.has_address(lvalue) {
            return None;
        }
        let Some(symbol) = variable_of(lvalue, self.types) else { return Some(number(0)) };
        let variable = &self.unit.symbols[symbol];
        let is_part = lvalue.as_name().is_none();
        let unaddressable =
            variable.has_attribute("asm") || variable.storage()? == Storage::Register && is_part;
        if unaddressable || self.types.qualifiers(variable.ty).constant {
            return None;
        }
        let Some(&declared_at) = self.declared_at.get(&symbol) else { return Some(number(0)) };
        let may_change =
            self.locals.escaped.contains(&symbol) || self.locals.written_in_loop.contains(&symbol);
        (self.depth > declared_at && may_change && !self.counters.contains(&symbol))
            .then(|| TEMPLATES.expr("floor", lvalue.ty, &[("level", number(declared_at))]).into())
    }

    /// False for a member of a call's result, and for an element of a GNU vector.
    fn has_address(&self, lvalue: &Expr) -> bool {
        match &lvalue.without_parens().kind {
            ExprKind::Name(_) | ExprKind::Unary(UnaryOp::Deref, _) | ExprKind::Member { arrow: true, .. } => {
                true
            }
            ExprKind::Member { base, .. } => self.has_address(base),
            ExprKind::Index { base, .. } if self.types.is_array(base.bare().ty) => {
                self.has_address(base.bare())
            }
            ExprKind::Index { base, .. } => self.types.is_scalar(base.ty),
            _ => false,
        }
    }

    /// Leaves in the lvalue's place one that goes through the returned pointer.
    fn locate(&mut self, lvalue: &mut Expr, variable: Option<SymbolId>) -> Location {
        let ty = lvalue.ty;
        let address = |lvalue: Expr| TEMPLATES.expr("address", ty, &[("lvalue", lvalue.into())]);
        let whole = |pointer, bytes| Location { pointer, offset: 0, bytes, is_bit_field: false };
        if let Some(symbol) =
            variable.filter(|&symbol| self.unit.symbols[symbol].storage() == Some(Storage::Register))
        {
            if !self.proxies.contains(&symbol) {
                self.proxies.push(symbol);
            }
            let proxy = self.proxies.iter().position(|&known| known == symbol).unwrap_or_default();
            return whole(TEMPLATES.expr("proxy", ty, &[("number", number(proxy))]), 8);
        }
        let mut location = whole(lvalue.clone(), self.types.size_of(ty).unwrap_or_default());
        lvalue.replace_with(|old| match (self.bits_of(&old), old.without_parens().kind.clone()) {
            (Some((first, width)), ExprKind::Member { base, name, arrow }) => {
                let pointer = if arrow { *base } else { address(*base) };
                location = Location {
                    pointer,
                    offset: first / 8,
                    bytes: (first % 8 + width).div_ceil(8),
                    is_bit_field: true,
                };
                expression("accessed_field", &[("field", name.into())])
            }
            _ => {
                location.pointer = address(old);
                expression("accessed", &[])
            }
        });
        location
    }

    /// The first bit and the width of a bit-field.
    fn bits_of(&self, lvalue: &Expr) -> Option<(u64, u64)> {
        let ExprKind::Member { base, name, arrow } = &lvalue.without_parens().kind else { return None };
        let record = if *arrow { self.types.pointee(base.ty)? } else { base.ty };
        let path = self.types.member_path(record, name)?;
        Some((path.iter().map(|(_, field)| field.bit_offset).sum(), path.last()?.1.bit_width?.into()))
    }

    fn call(&mut self, call: &mut Expr) {
        let ExprKind::Call { callee, arguments } = &mut call.kind else { return };
        let is_library = callee.as_name().is_some_and(|symbol| self.unit.symbols[symbol].position.is_none());
        let name = if is_library { callee_name(self.unit, callee).unwrap_or_default() } else { "" };
        let name = name.strip_prefix("__builtin_").unwrap_or(name);
        // These look at their arguments' form, not at their values.
        if name.starts_with("va_") || ["constant_p", "object_size", "classify_type"].contains(&name) {
            return;
        }
        self.value(callee);
        for argument in arguments.iter_mut() {
            self.value(argument);
        }
        let replacement = match (name, arguments.as_slice()) {
            ("memcpy" | "memmove" | "memset", [to, from, bytes]) => {
                let place = self.add_place(to);
                self.add_place(from);
                let operation = if name == "memset" { "fill" } else { "copy" };
                expression(
                    "block_operation",
                    &[
                        ("operation", operation.into()),
                        ("place", number(place)),
                        ("to", to.clone().into()),
                        ("from", from.clone().into()),
                        ("bytes", bytes.clone().into()),
                    ],
                )
            }
            ("alloca", [bytes]) => expression("alloca", &[("bytes", bytes.clone().into())]),
            ("free" | "realloc", _) => {
                return callee.replace_with(|_| expression("heap_function", &[("function", name.into())]));
            }
            _ => return,
        };
        call.replace_with(|_| replacement);
    }

    fn add_place(&mut self, expr: &Expr) -> usize {
        self.places.push(self.unit.place_of(expr.origin));
        self.places.len() - 1
    }
}

/// The lvalue that an assignment, an increment or a read accesses.
fn lvalue_of(access: &mut Expr) -> &mut Expr {
    if target_of(access).is_none() {
        return access;
    }
    match &mut access.kind {
        ExprKind::Assign { target, .. } | ExprKind::Unary(_, target) => target,
        _ => unreachable!("only these have a target"),
    }
}

/// Its life would end with the probe's block.
fn has_compound_literal(expr: &Expr) -> bool {
    Node::Expr(expr)
        .any(&mut |node| matches!(node, Node::Expr(Expr { kind: ExprKind::CompoundLiteral { .. }, .. })))
}
