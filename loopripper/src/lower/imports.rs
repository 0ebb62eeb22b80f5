//! Functions of other files, brought into the kernel's copy of its own unit.
//!
//! Their symbols and types get new numbers there, and their macros become values that the launch tests. The launch
//! cannot name their variables, so it gets each from a function that is added to the other file.

use super::Lowering;
use crate::unsupported;
use analysis::memory::{Definition, ObjectId};
use ctree::macros::identifiers;
use ctree::syntax::{same, walk_exprs};
use ctree::{
    Expr, ExprKind, Field, Function, Node, NodeMut, Origin, Record, RecordId, Refusal, SizeOperand, StmtKind,
    Storage, Symbol, SymbolId, Type, TypeId, Unit, print,
};
use std::collections::{BTreeMap, BTreeSet};

/// Something that a kernel is passed, as another unit names it.
pub struct Foreign {
    pub unit: usize,
    pub expr: Expr,
    pub getter: String,
}

/// Each pair is another unit's index and its own number for something.
#[derive(Default)]
pub struct Imports {
    symbols: BTreeMap<(usize, SymbolId), SymbolId>,
    homes: BTreeMap<SymbolId, (usize, SymbolId)>,
    records: BTreeMap<(usize, RecordId), RecordId>,
    /// Each variable that outlives a call, and each member of one, with the original.
    paths: Vec<(Expr, usize, Expr)>,
}

impl Imports {
    pub fn units(&self) -> BTreeSet<usize> {
        self.symbols.keys().map(|it| it.0).collect()
    }

    pub fn has(&self, symbol: SymbolId) -> bool {
        self.homes.contains_key(&symbol)
    }
}

/// Has a node be printed from the tree, with its macros expanded.
pub fn forget_text(mut node: NodeMut) {
    *node.origin_mut() = Origin::New;
    if let NodeMut::Expr(it) = node {
        it.macro_use = None;
    }
}

struct Importer<'i> {
    index: usize,
    from: &'i Unit,
    into: &'i mut Unit,
    /// The kernel's unit without any kernel's additions.
    own: &'i Unit,
    imports: &'i mut Imports,
}

impl<'p> Lowering<'_, 'p> {
    pub(super) fn object(&self, symbol: SymbolId) -> ObjectId {
        let (unit, symbol) =
            self.imports.homes.get(&symbol).copied().unwrap_or((self.site.unit_index, symbol));
        self.memory.object(unit, symbol)
    }

    /// The function in the symbols and types of the kernel's unit.
    pub(super) fn imported(&mut self, definition: Definition<'p>) -> Result<Function, Refusal> {
        let mut function = definition.function.clone();
        if definition.unit == self.site.unit_index {
            return Ok(function);
        }
        let from = &self.memory.program().units[definition.unit];
        rewrite::restrictions::check_copy_for_device(from).map_err(|why| self.in_callee(definition, why))?;
        self.freeze(definition.unit, Node::Stmt(&definition.function.body));
        let mut importer = Importer {
            index: definition.unit,
            from,
            into: &mut self.unit,
            own: self.site.unit,
            imports: &mut self.imports,
        };
        importer.function(&mut function);
        // The kernel's text stands among the macros of its own file.
        let macros = self.memory.macros(self.site.unit_index);
        let records =
            self.imports.records.values().filter(|it| self.site.unit.types.records.get(**it).is_none());
        let mut members = records.flat_map(|it| &self.unit.types.records[*it].fields);
        match members.find(|it| !macros.definitions(&it.name).is_empty()) {
            Some(member) => {
                Err(unsupported(format!("`{}` is a macro here, and a member in another file", member.name)))
            }
            None => Ok(function),
        }
    }

    /// An imported function has no places of its own.
    pub(super) fn in_callee(&self, definition: Definition, refusal: Refusal) -> Refusal {
        if definition.unit == self.site.unit_index || refusal.place.is_some() {
            return refusal;
        }
        let unit = &self.memory.program().units[definition.unit];
        let place = unit.place_of(definition.function.body.origin);
        let reason = format!("in `{}` at {place}, {refusal}", unit.symbols[definition.function.symbol].name);
        Refusal { reason, place: Some(place), ..refusal }
    }

    /// For an imported variable, or a member of one.
    pub(super) fn foreign(&mut self, it: &Expr) -> Result<Foreign, &'static str> {
        let Some((_, index, expr)) = self.imports.paths.iter().find(|path| same(&path.0, it)).cloned() else {
            return Err("cannot be named at the loop");
        };
        let program = self.memory.program();
        let unit = &program.units[index];
        let is_macro = |word: String| !self.memory.macros(index).definitions(&word).is_empty();
        if identifiers(print::expr(unit, &expr).as_bytes()).into_iter().any(is_macro)
            || !rewrite::assumptions::can_append(program, unit)
        {
            return Err("cannot be named at the loop, and its own file cannot pass it on");
        }
        let getter = format!("{}_gets{}", self.types.prefix, self.values.len() + self.arrays.len());
        Ok(Foreign { unit: index, expr, getter })
    }
}

impl Importer<'_> {
    fn function(&mut self, function: &mut Function) {
        let mut paths = Vec::new();
        walk_exprs(Node::Stmt(&function.body), &mut |it| paths.extend(self.is_path(it).then(|| it.clone())));
        for mut original in paths {
            NodeMut::Expr(&mut original).walk(&mut forget_text);
            let mut imported = original.clone();
            NodeMut::Expr(&mut imported).walk(&mut |node| self.node(node));
            self.imports.paths.push((imported, self.index, original));
        }
        function.symbol = self.symbol(function.symbol);
        for parameter in &mut function.parameters {
            parameter.symbol = self.symbol(parameter.symbol);
        }
        NodeMut::Stmt(&mut function.body).walk(&mut |node| self.node(node));
    }

    fn is_path(&self, it: &Expr) -> bool {
        match &it.kind {
            ExprKind::Member { base, .. } => self.is_path(base.without_parens()),
            ExprKind::Name(id) => {
                matches!(self.from.symbols[*id].storage(), Some(Storage::Static | Storage::Thread))
            }
            _ => false,
        }
    }

    /// What it leaves as it is, the lowering refuses.
    fn node(&mut self, mut node: NodeMut) {
        forget_text(node.reborrow());
        match node {
            NodeMut::Stmt(stmt) => {
                if let StmtKind::Declaration(declaration) = &mut stmt.kind {
                    for it in &mut declaration.declarators {
                        it.symbol = self.symbol(it.symbol);
                        it.written.ty = self.ty(it.written.ty);
                    }
                }
            }
            NodeMut::Expr(expr) => {
                expr.ty = self.ty(expr.ty);
                match &mut expr.kind {
                    ExprKind::Name(id) => *id = self.symbol(*id),
                    ExprKind::Cast { to, .. }
                    | ExprKind::CompoundLiteral { to, .. }
                    | ExprKind::SizeOf { operand: SizeOperand::Type(to), .. } => {
                        to.ty = self.ty(to.ty);
                        to.tags.clear();
                    }
                    _ => {}
                }
            }
        }
    }

    fn symbol(&mut self, id: SymbolId) -> SymbolId {
        if let Some(known) = self.imports.symbols.get(&(self.index, id)) {
            return *known;
        }
        let original = &self.from.symbols[id];
        let ty = self.ty(original.ty);
        let new = self.into.symbols.push(Symbol { ty, position: None, ..original.clone() });
        self.imports.symbols.insert((self.index, id), new);
        self.imports.homes.insert(new, (self.index, id));
        new
    }

    fn ty(&mut self, id: TypeId) -> TypeId {
        let mut ty = self.from.types.table()[id].clone();
        match &mut ty {
            Type::Void | Type::Bool | Type::Integer { .. } | Type::Float { .. } | Type::Opaque { .. } => {}
            Type::Complex(inner)
            | Type::Pointer { target: inner, .. }
            | Type::Array { element: inner, .. }
            | Type::Enum { underlying: inner, .. }
            | Type::Typedef { target: inner, .. }
            | Type::Qualified { inner, .. } => *inner = self.ty(*inner),
            Type::Function { result, parameters, .. } => {
                for inner in parameters.iter_mut().chain([result]) {
                    *inner = self.ty(*inner);
                }
            }
            Type::Record(record) => *record = self.record(*record),
        }
        self.into.types.intern(ty)
    }

    /// A struct from a header that both files read is one type, in whichever file a callee stands.
    fn record(&mut self, id: RecordId) -> RecordId {
        if let Some(known) = self.imports.records.get(&(self.index, id)) {
            return *known;
        }
        let original = &self.from.types.records[id];
        let mut candidates =
            self.own.types.records.iter().map(|it| it.0).chain(self.imports.records.values().copied());
        let twin =
            candidates.find(|it| is_twin(original, self.from, &self.into.types.records[*it], self.into));
        let new = twin.unwrap_or_else(|| {
            self.into.types.records.push(Record { fields: Vec::new(), ..original.clone() })
        });
        self.imports.records.insert((self.index, id), new);
        if twin.is_none() {
            let mut fields = original.fields.clone();
            fields.iter_mut().for_each(|field| field.ty = self.ty(field.ty));
            self.into.types.records[new].fields = fields;
        }
        new
    }
}

fn is_twin(left: &Record, left_unit: &Unit, right: &Record, right_unit: &Unit) -> bool {
    let is_same_member = |(left, right): (&Field, &Field)| {
        let spelled = |it: &Field, unit: &Unit| {
            (print::declaration(&unit.types, it.ty, &it.name), unit.types.size_of(it.ty))
        };
        let [one, other] = [(left, left_unit), (right, right_unit)]
            .map(|(it, unit)| unit.types.resolve(unit.types.innermost_element(it.ty)));
        let has_same_elements = match (one, other) {
            (Type::Record(one), Type::Record(other)) => is_twin(
                &left_unit.types.records[*one],
                left_unit,
                &right_unit.types.records[*other],
                right_unit,
            ),
            // A device never follows one.
            (Type::Pointer { .. }, Type::Pointer { .. }) => true,
            _ => one == other,
        };
        has_same_elements
            && (left.bit_offset, left.bit_width) == (right.bit_offset, right.bit_width)
            && spelled(left, left_unit) == spelled(right, right_unit)
    };
    (&left.tag, &left.alias, left.is_union, left.bytes, left.fields.len())
        == (&right.tag, &right.alias, right.is_union, right.bytes, right.fields.len())
        && left.fields.iter().zip(&right.fields).all(is_same_member)
}
