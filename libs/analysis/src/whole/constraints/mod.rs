//! Constraint generation for Andersen's points-to analysis: turns a program into inclusion constraints, and
//! adds those of each indirect call as the solver finds its callees.
//!
//! Values of every type carry their pointers along, since C may copy a pointer as bytes. A small function
//! that allocates is looked at once per call (heap cloning), so that each call has its own heap objects.

mod library;
mod records;

use super::Field;
use super::fresh::Stores;
use super::solver::{Discovery, Number, SetId, Solver, Use};
use super::{Definition, Object, ObjectId, Objects};
use crate::alignment::rounded_pointer;
use crate::identity::Identity;
use crate::library::Library;
use ctree::syntax::{
    direct_callee, enclosing, is_in_union, is_unevaluated, is_zero, may_convert, named_by, pointer_and_index,
    without_casts,
};
use ctree::{BinaryOp, Expr, ExprKind, Node, Program, Stmt, StmtKind, Type, UnaryOp, Unit};
use std::collections::HashMap;

const MOST_COPIED_NODES: usize = 200_000;
const DEEPEST_COPY: usize = 5;

/// What a value may point to. `None` is nothing.
type Value = Option<SetId>;

#[derive(Clone, Copy)]
pub enum Holder {
    Object(ObjectId),
    Pointer(SetId),
}

/// A store that may put one allocation into a second slot.
pub struct SharingStore {
    pub holder: Holder,
    pub field: Field,
    pub value: SetId,
}

#[derive(Clone)]
struct Call {
    arguments: Vec<Value>,
    /// Which arguments point to numbers that are too narrow for an address, or floating.
    are_numbers: Vec<bool>,
    /// If it takes or gives a vector, the arguments that are no pointers.
    vector_operands: Option<Vec<usize>>,
    /// The numbers that each argument points to.
    numbers: Vec<Option<Number>>,
    /// False if its format is known to have no `%p`.
    may_scan_pointers: bool,
    result: SetId,
}

/// The function body being looked at.
struct Frame {
    unit: usize,
    function: Option<ObjectId>,
    result: SetId,
    /// The stand-ins for its variables, if this is a copy made for one call.
    copies: Option<HashMap<ObjectId, ObjectId>>,
}

pub struct Constraints<'a, 'p> {
    program: &'p Program,
    objects: &'a mut Objects<'p>,
    library: &'a Library,
    stores: Stores,
    /// For the set of a struct's value, those of its members.
    members: HashMap<SetId, records::Members>,
    /// The slots that each swap exchanges.
    pub swapped: HashMap<usize, Vec<(Holder, Field)>>,
    /// The size of each function that is copied for each call.
    copied: HashMap<ObjectId, usize>,
    copied_nodes: usize,
    frames: Vec<Frame>,
    calls: Vec<Call>,
    pub solver: Solver,
    results: HashMap<ObjectId, SetId>,
    pub originals: HashMap<ObjectId, ObjectId>,
    pub sharing_stores: Vec<SharingStore>,
    /// The results of each call, in every copy of its function.
    pub call_results: HashMap<Identity, Vec<SetId>>,
}

impl<'a, 'p> Constraints<'a, 'p> {
    pub fn new(
        program: &'p Program,
        objects: &'a mut Objects<'p>,
        library: &'a Library,
        stores: Stores,
        copied: HashMap<ObjectId, usize>,
    ) -> Self {
        Constraints {
            program,
            objects,
            library,
            stores,
            members: HashMap::new(),
            swapped: HashMap::new(),
            copied,
            copied_nodes: 0,
            frames: Vec::new(),
            calls: Vec::new(),
            solver: Solver::new(),
            results: HashMap::new(),
            originals: HashMap::new(),
            sharing_stores: Vec::new(),
            call_results: HashMap::new(),
        }
    }

    /// Returns whether the solution is complete. `is_open` says that code which is not seen may use
    /// the program's external names.
    pub fn solve(&mut self, is_open: bool, budget: u64) -> bool {
        let library = self.address(ObjectId::LIBRARY);
        self.store(Some(Holder::Object(ObjectId::LIBRARY)), Field::Any, library);
        self.solver.insert(Solver::ESCAPED, ObjectId::LIBRARY);
        if is_open {
            self.solver.insert(Solver::ESCAPED, ObjectId::TOKENS);
        }
        self.escape_visible_objects(is_open);
        if let Some(main) = self.objects.main {
            self.bind(main, &[None, library, library]);
        }
        for (unit, contents) in self.program.units.iter().enumerate() {
            self.frames.push(Frame { unit, function: None, result: Solver::ESCAPED, copies: None });
            for item in &contents.items {
                self.stmt(item);
            }
            self.frames.pop();
        }
        while let Some(discovery) = self.solver.next_discovery(budget) {
            match discovery {
                Discovery::Callee { call, callee } => self.call(callee, &self.calls[call].clone()),
                Discovery::Escaped(function) => {
                    if let Some(definition) = self.objects[function].definition {
                        let arguments = vec![Some(Solver::UNKNOWN); definition.function.parameters.len()];
                        let result = self.bind(function, &arguments);
                        self.solver.flow(result, Solver::ESCAPED);
                    }
                }
            }
        }
        self.solver.steps < budget
    }

    /// Those that code which is not seen can reach by name.
    fn escape_visible_objects(&mut self, is_open: bool) {
        for id in self.objects.ids() {
            let object = &self.objects[id];
            let is_main = Some(id) == self.objects.main;
            let is_foreign = object.storage().is_some() && !object.defined;
            let runs_unasked = object.named.is_some_and(|it| {
                ["constructor", "destructor", "used"].iter().any(|name| it.symbol.has_attribute(name))
            });
            if is_foreign
                || object.irregular
                || object.is_exposed
                || runs_unasked
                || is_open && object.is_external() && !is_main
            {
                self.solver.insert(Solver::ESCAPED, id);
            }
        }
    }

    fn frame(&self) -> &Frame {
        self.frames.last().expect("constraints are made inside a unit")
    }

    fn unit(&self) -> &'p Unit {
        &self.program.units[self.frame().unit]
    }

    fn variable(&mut self, symbol: ctree::SymbolId) -> ObjectId {
        let original = self.objects.of(self.frame().unit, symbol);
        let frame = self.frames.last_mut().expect("constraints are made inside a unit");
        match &mut frame.copies {
            Some(copies) if self.objects[original].frame == frame.function => {
                *copies.entry(original).or_insert_with(|| {
                    let copy = self.objects.add(Object::default());
                    self.originals.insert(copy, original);
                    copy
                })
            }
            _ => original,
        }
    }

    fn address(&mut self, object: ObjectId) -> Value {
        let set = self.solver.new_set();
        self.solver.insert(set, object);
        Some(set)
    }

    fn flow(&mut self, value: Value, into: SetId) {
        if let Some(value) = value {
            self.solver.flow(value, into);
            self.flow_members(value, into);
        }
    }

    fn join(&mut self, values: impl IntoIterator<Item = Value>) -> Value {
        let sets: Vec<SetId> = values.into_iter().flatten().collect();
        if sets.len() < 2 {
            return sets.first().copied();
        }
        let joined = self.set_like(sets[0]);
        for set in sets {
            self.flow(Some(set), joined);
        }
        Some(joined)
    }

    fn load(&mut self, holder: Option<Holder>, field: Field) -> Value {
        Some(match holder? {
            Holder::Object(object) => self.solver.read_cell(object, field),
            Holder::Pointer(pointer) => {
                let into = self.solver.new_set();
                self.solver.add_use(pointer, Use::Load { field, into });
                into
            }
        })
    }

    fn store_fresh(&mut self, holder: Option<Holder>, field: Field, value: Value) {
        match (holder, value) {
            (Some(Holder::Object(object)), Some(from)) => {
                let cell = self.solver.written_cell(object, field);
                self.solver.flow(from, cell);
            }
            (Some(Holder::Pointer(pointer)), Some(from)) => {
                self.solver.add_use(pointer, Use::Store { field, from })
            }
            _ => {}
        }
    }

    fn store(&mut self, holder: Option<Holder>, field: Field, value: Value) {
        if field == Field::Any
            && let Some(members) = value.and_then(|it| self.members.get(&it).cloned())
        {
            return members.into_iter().for_each(|(field, value)| self.store(holder, field, Some(value)));
        }
        self.store_fresh(holder, field, value);
        if let (Some(holder), Some(value)) = (holder, value) {
            self.sharing_stores.push(SharingStore { holder, field, value });
        }
    }

    fn stmt(&mut self, stmt: &'p Stmt) {
        match &stmt.kind {
            StmtKind::Function(function) => {
                let unit = self.frame().unit;
                let id = self.objects.of(unit, function.symbol);
                let result = self.result(id);
                self.frames.push(Frame { unit, function: Some(id), result, copies: None });
                if self.objects[id].irregular {
                    for parameter in &function.parameters {
                        let holder = Holder::Object(self.variable(parameter.symbol));
                        self.store(Some(holder), Field::Any, Some(Solver::UNKNOWN));
                    }
                }
                self.children(Node::Stmt(stmt));
                self.frames.pop();
            }
            StmtKind::Declaration(declaration) => {
                for declarator in &declaration.declarators {
                    for length in &declarator.written.lengths {
                        self.value(length);
                    }
                    let value = declarator.initializer.as_ref().and_then(|value| self.value(value));
                    let variable = self.variable(declarator.symbol);
                    self.store(Some(Holder::Object(variable)), Field::Any, value);
                    if self.unit().symbols[declarator.symbol].has_attribute("cleanup") {
                        self.solver.insert(Solver::ESCAPED, variable);
                    }
                }
            }
            StmtKind::Return(Some(value)) => {
                let value = self.value(value);
                self.flow(value, self.frame().result);
            }
            StmtKind::Opaque(_) | StmtKind::Template(_) => {
                self.unmodelled(Node::Stmt(stmt));
            }
            _ => {
                self.children(Node::Stmt(stmt));
            }
        }
    }

    fn children(&mut self, node: Node<'p>) -> Vec<Value> {
        let mut visit = |child| match child {
            Node::Expr(expr) => self.value(expr),
            Node::Stmt(stmt) => {
                self.stmt(stmt);
                None
            }
        };
        node.children().into_iter().map(&mut visit).collect()
    }

    fn unmodelled(&mut self, node: Node<'p>) -> Value {
        node.walk(&mut |part| {
            for symbol in named_by(part) {
                let variable = self.variable(*symbol);
                self.solver.insert(Solver::ESCAPED, variable);
            }
        });
        self.children(node);
        self.flow(Some(Solver::UNKNOWN), self.frame().result);
        Some(Solver::UNKNOWN)
    }

    fn holder(&mut self, lvalue: &'p Expr) -> Option<Holder> {
        let lvalue = lvalue.without_parens();
        if let ExprKind::Index { base, index } = &lvalue.kind {
            self.value(pointer_and_index(self.unit(), base, index).1);
        }
        if let Some(outer) = enclosing(self.unit(), lvalue) {
            return self.holder(outer);
        }
        match &lvalue.kind {
            ExprKind::Name(symbol) => Some(Holder::Object(self.variable(*symbol))),
            ExprKind::String(_) => Some(Holder::Object(ObjectId::LITERALS)),
            ExprKind::Member { base: pointer, .. } | ExprKind::Unary(UnaryOp::Deref, pointer) => {
                self.value(pointer).map(Holder::Pointer)
            }
            ExprKind::Index { base, index } => {
                self.value(pointer_and_index(self.unit(), base, index).0).map(Holder::Pointer)
            }
            ExprKind::Opaque(_) | ExprKind::Template(_) => self.value(lvalue).map(Holder::Pointer),
            ExprKind::CompoundLiteral { list, .. } => {
                let holder = Some(Holder::Object(self.objects.of_literal(lvalue)));
                let value = self.value(list);
                self.store(holder, Field::Any, value);
                holder
            }
            _ => {
                let temporary = Some(Holder::Object(self.objects.add(Object::default())));
                let value = self.value(lvalue);
                self.store(temporary, Field::Any, value);
                temporary
            }
        }
    }

    fn address_of(&mut self, lvalue: &'p Expr) -> Value {
        let address = match self.holder(lvalue)? {
            Holder::Object(object) => self.address(object),
            Holder::Pointer(pointer) => Some(pointer),
        };
        if is_in_union(self.unit(), lvalue) {
            self.pun(address, Number::of(&self.unit().types, lvalue.ty));
        }
        if lvalue.as_name().is_some() { address } else { self.inside(address) }
    }

    /// A pointer to any part of what `pointer` points to.
    fn inside(&mut self, pointer: Value) -> Value {
        let moved = self.address(ObjectId::INTERIOR)?;
        self.solver.flow(pointer?, moved);
        Some(moved)
    }

    /// Adds the constraints of an expression of any kind, and returns what it may point to.
    fn value(&mut self, expr: &'p Expr) -> Value {
        let unit = self.unit();
        let decays = matches!(unit.types.resolve(expr.ty), Type::Array { .. } | Type::Function { .. });
        match &expr.kind {
            ExprKind::Integer { .. } | ExprKind::Float(_) | ExprKind::Folded { .. } => None,
            ExprKind::Paren(inner) | ExprKind::Unary(UnaryOp::Extension, inner) => self.value(inner),
            ExprKind::Name(_)
            | ExprKind::String(_)
            | ExprKind::Index { .. }
            | ExprKind::Member { .. }
            | ExprKind::CompoundLiteral { .. }
            | ExprKind::Unary(UnaryOp::Deref, _) => {
                if decays {
                    return self.address_of(expr);
                }
                let holder = self.holder(expr);
                self.load_value(holder, expr)
            }
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => self.address_of(lvalue),
            ExprKind::Unary(UnaryOp::Not, operand) => {
                self.value(operand);
                None
            }
            ExprKind::Unary(op, pointer) if op.step().is_some() && unit.types.is_pointer(pointer.ty) => {
                let holder = self.holder(pointer);
                self.advance(holder, Field::of(unit, pointer))
            }
            ExprKind::Unary(_, operand) => self.value(operand),
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right),
            ExprKind::Assign { op, target, value } => self.assign(expr, *op, target, value),
            ExprKind::Conditional { then, .. } => {
                let values = self.children(Node::Expr(expr));
                self.join(values.into_iter().skip(usize::from(then.is_some())))
            }
            ExprKind::InitList(list) => self.list(expr.ty, list),
            ExprKind::Cast { operand, .. } | ExprKind::Convert(operand) => self.cast(expr, operand),
            ExprKind::Call { callee, arguments } => self.call_expr(expr, callee, arguments),
            ExprKind::SizeOf { .. } => {
                if !is_unevaluated(expr) {
                    self.children(Node::Expr(expr));
                }
                None
            }
            ExprKind::Statements(block) => self.statement_expr(block),
            ExprKind::Opaque(opaque) if opaque.is_table() => None,
            ExprKind::Template(_) | ExprKind::Opaque(_) => self.unmodelled(Node::Expr(expr)),
        }
    }

    fn binary(&mut self, op: BinaryOp, left: &'p Expr, right: &'p Expr) -> Value {
        let unit = self.unit();
        let first = self.value(left);
        let second = self.value(right);
        match (op, unit.types.is_pointer(left.ty), unit.types.is_pointer(right.ty)) {
            (BinaryOp::Comma, ..) => second,
            (BinaryOp::Add, false, true) => self.inside(second),
            (BinaryOp::Add | BinaryOp::Sub, true, false) => self.inside(first),
            (BinaryOp::And | BinaryOp::Or, ..) | (_, true, _) => None,
            _ if op.is_comparison() => None,
            _ => self.join([first, second]),
        }
    }

    fn assign(&mut self, expr: &'p Expr, op: Option<BinaryOp>, target: &'p Expr, value: &'p Expr) -> Value {
        let unit = self.unit();
        let holder = self.holder(target);
        let field = Field::of(unit, target);
        let value = self.value(value);
        if op.is_some() && unit.types.is_pointer(target.ty) {
            return self.advance(holder, field);
        }
        if let Some(swap) = self.stores.swaps.get(&Identity::of(expr)) {
            self.swapped.entry(*swap).or_default().extend(holder.map(|holder| (holder, field)));
            self.store_fresh(holder, field, value);
        } else if self.stores.fresh.contains(&Identity::of(expr)) {
            self.store_fresh(holder, field, value);
        } else {
            self.store(holder, field, value);
        }
        if op.is_some() { self.load(holder, field) } else { value }
    }

    /// Adding to a pointer keeps it in its object.
    fn advance(&mut self, holder: Option<Holder>, field: Field) -> Value {
        let moved = self.address(ObjectId::INTERIOR);
        self.store_fresh(holder, field, moved);
        self.load(holder, field)
    }

    fn cast(&mut self, expr: &'p Expr, operand: &Expr) -> Value {
        let unit = self.unit();
        if let Some(pointer) = rounded_pointer(unit, expr) {
            let value = self.value(pointer);
            self.note_cast(value, pointer.ty, expr.ty);
            return self.inside(value);
        }
        let value = self.children(Node::Expr(expr)).pop().flatten();
        if unit.types.is_pointer(expr.ty) {
            self.note_cast(value, operand.ty, expr.ty);
        }
        if unit.types.is_pointer(expr.ty) && unit.types.is_integer(operand.ty) && !is_zero(operand) {
            return self.join([value, Some(Solver::UNKNOWN)]);
        }
        // An integer can be rebuilt in ways that no flow of values shows.
        if unit.types.is_pointer(operand.ty) && matches!(unit.types.resolve(expr.ty), Type::Integer { .. }) {
            self.flow(value, Solver::ESCAPED);
        }
        value
    }

    fn call_expr(&mut self, expr: &'p Expr, callee: &'p Expr, arguments: &'p [Expr]) -> Value {
        let unit = self.unit();
        let number = |it: &Expr| {
            Number::of(&unit.types, unit.types.pointee(without_casts(it).ty)?).filter(|it| it.bytes > 1)
        };
        let is_scan = direct_callee(unit, callee).is_some_and(|it| unit.symbols[it].name.ends_with("scanf"));
        let is_plain = |format: &Expr| !may_convert(Some(format), 'p') && !may_convert(Some(format), 'm');
        let format = arguments
            .get(usize::from(direct_callee(unit, callee).is_some_and(|it| unit.symbols[it].name != "scanf")));
        let is_vector = |it: &Expr| matches!(unit.types.resolve(it.ty), Type::Opaque { .. });
        let call = Call {
            vector_operands: (is_vector(expr) || arguments.iter().any(is_vector)).then(|| {
                (0..arguments.len()).filter(|at| !unit.types.is_pointer(arguments[*at].ty)).collect()
            }),
            numbers: arguments.iter().map(|it| Number::of(&unit.types, unit.types.pointee(it.ty)?)).collect(),
            arguments: arguments.iter().map(|argument| self.value(argument)).collect(),
            are_numbers: arguments
                .iter()
                .map(|it| number(it).is_some_and(|it| it.is_float || it.bytes < unit.pointer_bytes()))
                .collect(),
            may_scan_pointers: !(is_scan && format.is_some_and(is_plain)),
            result: self.set_for(self.frame().unit, expr.ty),
        };
        self.call_results.entry(Identity::of(expr)).or_default().push(call.result);
        match direct_callee(unit, callee) {
            Some(symbol) => self.call(self.objects.of(self.frame().unit, symbol), &call),
            None => {
                let pointer = self.value(callee);
                self.call_through(pointer, call.clone());
            }
        }
        Some(call.result)
    }

    fn statement_expr(&mut self, block: &'p Stmt) -> Value {
        self.stmt(block);
        let mut values = Vec::new();
        Node::Stmt(block).walk_while(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Expr(last), .. }) => {
                values = vec![last];
                false
            }
            other => matches!(other, Node::Stmt(_)),
        });
        values.pop().and_then(|last| self.value(last))
    }

    fn call_through(&mut self, pointer: Value, call: Call) {
        self.calls.push(call);
        if let Some(pointer) = pointer {
            self.solver.add_use(pointer, Use::Call(self.calls.len() - 1));
        }
    }

    fn result(&mut self, function: ObjectId) -> SetId {
        if let Some(known) = self.results.get(&function) {
            return *known;
        }
        let returned = self.objects[function].definition.and_then(|Definition { unit, function }| {
            let Unit { types, symbols, .. } = &self.program.units[unit];
            let Type::Function { result, .. } = types.resolve(symbols[function.symbol].ty) else {
                return None;
            };
            Some((unit, *result))
        });
        let set = match returned {
            Some((unit, ty)) => self.set_for(unit, ty),
            None => self.solver.new_set(),
        };
        self.results.insert(function, set);
        set
    }

    fn bind(&mut self, function: ObjectId, arguments: &[Value]) -> SetId {
        if let Some(definition) = self.objects[function].definition {
            let parameters = definition
                .function
                .parameters
                .iter()
                .map(|it| self.objects.of(definition.unit, it.symbol))
                .collect();
            self.pass(parameters, arguments);
        }
        self.result(function)
    }

    fn pass(&mut self, parameters: Vec<ObjectId>, arguments: &[Value]) {
        for (at, argument) in arguments.iter().enumerate() {
            // What `va_arg` fetches is unknown.
            let holder = parameters.get(at).copied().unwrap_or(ObjectId::UNKNOWN);
            self.store(Some(Holder::Object(holder)), Field::Any, *argument);
        }
    }

    fn call(&mut self, callee: ObjectId, call: &Call) {
        let object = &self.objects[callee];
        if !object.is_function() && callee != ObjectId::UNKNOWN {
            return;
        }
        if let Some(definition) = self.objects.body(callee) {
            return self.call_body(callee, definition, call);
        }
        let library = self.library;
        match library.get(self.objects.name(callee)) {
            Some(known) if object.may_be_from_library() && !known.unknown_memory => {
                self.call_library(known, call)
            }
            _ => {
                self.pass(Vec::new(), &call.arguments);
                self.flow(Some(Solver::UNKNOWN), call.result);
            }
        }
    }

    /// Into a copy of the callee made for this call, while the budget for copies lasts.
    fn call_body(&mut self, callee: ObjectId, definition: Definition<'p>, call: &Call) {
        let depth = self.frames.len().saturating_sub(1);
        let can_copy = (1..=DEEPEST_COPY).contains(&depth) && self.copied_nodes < MOST_COPIED_NODES;
        if can_copy && let Some(size) = self.copied.get(&callee) {
            self.copied_nodes += size;
            let copies = Some(HashMap::new());
            self.frames.push(Frame {
                unit: definition.unit,
                function: Some(callee),
                result: call.result,
                copies,
            });
            let parameters =
                definition.function.parameters.iter().map(|it| self.variable(it.symbol)).collect();
            self.pass(parameters, &call.arguments);
            self.stmt(&definition.function.body);
            self.frames.pop();
        } else {
            let result = self.bind(callee, &call.arguments);
            self.flow(Some(result), call.result);
        }
    }
}
