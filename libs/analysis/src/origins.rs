//! Where pointers come from, within some functions.
//!
//! Points-to sets know objects, and not the members inside them. But a pointer that was made from a member stays in it,
//! so `distance(table[k].centre, x)` reads no other member of the table. This follows pointers back through local
//! variables, parameters and results, in no particular order, and stops at casts and at loads from memory.

use crate::memory::{Memory, ObjectId, Region};
use ctree::syntax::{
    assigned, decayed_array, direct_callee, enclosing, is_unmodelled, is_zero, named_by, pointer_and_index,
};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, Storage, UnaryOp};
use std::collections::{BTreeMap, BTreeSet};

/// A pointer with more ways to come about is not worth following.
const MOST_STEPS: usize = 32;
const DEEPEST: u32 = 2;

/// What gives a pointer variable or a function's result its values.
#[derive(Default)]
struct Sources<'p> {
    /// Each with its unit.
    values: Vec<(usize, &'p Expr)>,
    /// Whether it is also stepped.
    moves: bool,
}

pub struct Origins<'a, 'p> {
    memory: &'a Memory<'p>,
    sources: BTreeMap<ObjectId, Sources<'p>>,
    /// Those that may have other sources too.
    open: BTreeSet<ObjectId>,
}

/// One way in which a pointer comes about.
struct Origin {
    region: Region,
    /// The size of the member at whose start it is, if it is at one.
    room: Option<u64>,
}

/// The state of one search.
#[derive(Default)]
struct Search {
    /// How many others it serves.
    depth: u32,
    seen: BTreeSet<(ObjectId, bool)>,
    found: Vec<Origin>,
}

impl<'a, 'p> Origins<'a, 'p> {
    /// The answers hold while `function` runs code that calls none but the `callees`.
    pub fn within(
        memory: &'a Memory<'p>,
        function: ObjectId,
        callees: &BTreeSet<ObjectId>,
    ) -> Origins<'a, 'p> {
        let mut origins = Origins { memory, sources: BTreeMap::new(), open: BTreeSet::new() };
        for &each in callees.iter().chain([&function]) {
            let Some(definition) = memory.body(each) else { continue };
            let parameters =
                definition.function.parameters.iter().map(|it| memory.object(definition.unit, it.symbol));
            if each == function || memory.is_addressed(each) || definition.function.is_old_style {
                origins.open.extend(parameters);
            }
            Node::Stmt(&definition.function.body).walk(&mut |node| origins.note(each, definition.unit, node));
        }
        origins
    }

    fn add(&mut self, holder: ObjectId, index: usize, value: &'p Expr) {
        self.sources.entry(holder).or_default().values.push((index, value));
    }

    fn note(&mut self, function: ObjectId, index: usize, node: Node<'p>) {
        let memory = self.memory;
        if is_unmodelled(node) {
            self.open.insert(function);
            for named in named_by(node).iter().map(|it| memory.object(index, *it)) {
                self.open.insert(named);
                self.open_parameters(named);
            }
        }
        match node {
            Node::Stmt(Stmt { kind: StmtKind::Return(Some(value)), .. }) => self.add(function, index, value),
            Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
                for declarator in &declaration.declarators {
                    if let Some(value) = &declarator.initializer {
                        self.add(memory.object(index, declarator.symbol), index, value);
                    }
                }
            }
            Node::Expr(Expr { kind: ExprKind::Call { callee, arguments }, .. }) => {
                self.note_call(index, callee, arguments)
            }
            Node::Expr(expr) => {
                let Some(variable) = assigned(expr).and_then(Expr::as_name) else { return };
                let variable = memory.object(index, variable);
                match &expr.kind {
                    ExprKind::Assign { op: None, value, .. } => self.add(variable, index, value),
                    _ => self.sources.entry(variable).or_default().moves = true,
                }
            }
            Node::Stmt(_) => {}
        }
    }

    fn open_parameters(&mut self, function: ObjectId) {
        let memory = self.memory;
        if let Some(definition) = memory.body(function) {
            self.open.extend(
                definition.function.parameters.iter().map(|it| memory.object(definition.unit, it.symbol)),
            );
        }
    }

    fn note_call(&mut self, index: usize, callee: &'p Expr, arguments: &'p [Expr]) {
        let memory = self.memory;
        let Some(symbol) = direct_callee(&memory.program().units[index], callee) else {
            return memory.pointees(index, callee).objects().for_each(|it| self.open_parameters(it));
        };
        let Some(definition) = memory.body(memory.object(index, symbol)) else { return };
        for (parameter, argument) in definition.function.parameters.iter().zip(arguments) {
            self.add(memory.object(definition.unit, parameter.symbol), index, argument);
        }
    }

    /// As [`Memory::region`], but narrower.
    pub fn region(&self, index: usize, lvalue: &Expr) -> Region {
        let whole = self.memory.region(index, lvalue).with_leaf(&self.memory.program().units[index], lvalue);
        let mut search = Search::default();
        self.follow_lvalue(index, lvalue, &whole, &mut search);
        whole.in_one_of(search.found.into_iter().map(|it| it.region))
    }

    /// What a library function reaches through an argument, if it keeps to the array or the element there.
    /// Also the number of bytes for which that is sure, if known.
    pub fn pointees(&self, index: usize, argument: &Expr) -> (Region, Option<u64>) {
        let mut search = Search::default();
        let types = &self.memory.program().units[index].types;
        let pointer = match &argument.without_parens().kind {
            // To the type of the function's parameter.
            ExprKind::Convert(operand) if types.is_pointer(operand.ty) => operand,
            _ => argument,
        };
        self.follow(index, pointer, false, &Region::default(), &mut search);
        let is_member = |it: &&Origin| it.region.is_in_member();
        let rooms = search.found.iter().filter(is_member).map(|it| it.room);
        let room = rooms.min().flatten();
        (self.memory.pointees(index, argument).in_one_of(search.found.into_iter().map(|it| it.region)), room)
    }

    /// `inner` has the members that the access itself names.
    fn follow_lvalue(&self, index: usize, lvalue: &Expr, inner: &Region, search: &mut Search) {
        let unit = &self.memory.program().units[index];
        let parts = std::iter::successors(Some(lvalue.without_parens()), |it| enclosing(unit, it));
        let (pointer, moves) = match parts.last().map(|it| &it.kind) {
            Some(ExprKind::Member { base, arrow: true, .. } | ExprKind::Unary(UnaryOp::Deref, base)) => {
                (&**base, false)
            }
            Some(ExprKind::Index { base, index }) => {
                let (pointer, at) = pointer_and_index(unit, base, index);
                (pointer, !is_zero(at))
            }
            _ => return,
        };
        self.follow(index, pointer, moves, inner, search);
    }

    fn follow(&self, index: usize, pointer: &Expr, moves: bool, inner: &Region, search: &mut Search) {
        let unit = &self.memory.program().units[index];
        let types = &unit.types;
        let pointer = pointer.without_parens();
        let pointee = |it: &Expr| types.pointee(it.ty).map(|ty| types.resolve(ty));
        if let Some(array) = decayed_array(unit, pointer) {
            return self.enter(index, array, moves, inner, search);
        }
        let holder = match &pointer.kind {
            // A pointer that is stepped from one member may be meant to reach the next.
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) if !moves => {
                return self.enter(index, lvalue, false, inner, search);
            }
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => match &lvalue.without_parens().kind {
                ExprKind::Index { base, index: at } => {
                    return self.follow(index, pointer_and_index(unit, base, at).0, true, inner, search);
                }
                _ => None,
            },
            ExprKind::Convert(operand) if pointee(operand) == pointee(pointer) => {
                return self.follow(index, operand, moves, inner, search);
            }
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, right) => {
                return self.follow(index, pointer_and_index(unit, left, right).0, true, inner, search);
            }
            ExprKind::Unary(op, operand) if op.step().is_some() => {
                return self.follow(index, operand, true, inner, search);
            }
            ExprKind::Conditional { then: Some(then), otherwise, .. } => {
                return [then, otherwise]
                    .into_iter()
                    .for_each(|it| self.follow(index, it, moves, inner, search));
            }
            ExprKind::Name(symbol)
                if matches!(
                    unit.symbols[*symbol].storage(),
                    Some(Storage::Automatic | Storage::Register)
                ) =>
            {
                Some(self.memory.object(index, *symbol)).filter(|it| !self.memory.is_addressed(*it))
            }
            ExprKind::Call { callee, .. } => {
                direct_callee(unit, callee).map(|it| self.memory.object(index, it))
            }
            _ => None,
        };
        let holder = holder.filter(|it| !self.open.contains(it) && search.seen.len() < MOST_STEPS);
        let Some((holder, sources)) = holder.and_then(|it| Some((it, self.sources.get(&it)?))) else {
            return search.found.push(Origin {
                region: self.memory.pointees(index, pointer).in_members_of(inner),
                room: None,
            });
        };
        let moves = moves || sources.moves;
        if !search.seen.insert((holder, moves)) {
            return;
        }
        for (index, value) in &sources.values {
            self.follow(*index, value, moves, inner, search);
        }
    }

    /// For a pointer to this lvalue, or to its first element.
    fn enter(&self, index: usize, lvalue: &Expr, moves: bool, inner: &Region, search: &mut Search) {
        let unit = &self.memory.program().units[index];
        let room = unit.types.size_of(lvalue.ty).filter(|_| !moves);
        let whole = self.memory.region(index, lvalue).with_leaf(unit, lvalue).in_members_of(inner);
        if search.depth == DEEPEST {
            return search.found.push(Origin { region: whole, room });
        }
        // As in `norm(point->x)`, where `point` is itself a member of something.
        let mut outer = Search { depth: search.depth + 1, ..Search::default() };
        self.follow_lvalue(index, lvalue, &whole, &mut outer);
        let is_whole = outer.found.is_empty();
        search.found.extend(outer.found.into_iter().map(|it| Origin { room, ..it }));
        search.found.extend(is_whole.then_some(Origin { region: whole, room }));
    }
}
