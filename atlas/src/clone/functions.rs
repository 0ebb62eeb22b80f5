//! The clones of functions. Each takes the attempt and the list of its own variables first.

use super::constants::retyped;
use super::{Cloner, Event, Here};
use analysis::memory::{Definition, ObjectId};
use ctree::syntax::any_expr;
use ctree::{
    Declaration, Declarator, ExprKind, Function, Length, Linkage, Node, Stmt, StmtKind, SymbolId, SymbolKind,
    Type, TypeId, Types, WrittenType,
};
use std::collections::BTreeSet;

/// Attributes that change what a function computes, or whether it compiles.
const KEPT_ATTRIBUTES: [&str; 2] = ["target", "noinline"];

/// In nodes.
const SMALL_FUNCTION: usize = 80;

#[derive(Default)]
pub(super) struct Clone {
    name: String,
    /// Absent while it is being made, and if it is sure to stop.
    function: Option<Function>,
    is_doomed: bool,
    /// The compiler would inline the original, and must not be put off by the clone's checks.
    is_small: bool,
    is_recursive: bool,
    pub events: Vec<Event>,
}

pub fn kept_attributes(unit: &ctree::Unit, function: &Function) -> Vec<String> {
    let is_kept =
        |text: &&String| KEPT_ATTRIBUTES.contains(&text.split('(').next().unwrap_or(text).trim_matches('_'));
    unit.symbols[function.symbol].attributes.iter().filter(is_kept).cloned().collect()
}

pub fn declarator(symbol: SymbolId, written: WrittenType) -> Declarator {
    Declarator { symbol, written, is_extern: false, initializer: None, attributes: Vec::new() }
}

pub fn declaration_stmt(declarator: Declarator) -> Stmt {
    Stmt::new(StmtKind::Declaration(Declaration { declarators: vec![declarator], ..Declaration::default() }))
}

/// What decides how a function is called: the size and kind of its result and of each parameter.
pub fn shape(types: &Types, function: TypeId) -> Option<Vec<(Option<u64>, bool, bool)>> {
    let Type::Function { result, parameters, prototype: true, variadic: false } = types.resolve(function)
    else {
        return None;
    };
    let size = |ty| {
        if types.is_array(ty) || matches!(types.resolve(ty), Type::Function { .. }) {
            Some(8)
        } else {
            types.size_of(ty)
        }
    };
    Some(
        [result]
            .into_iter()
            .chain(parameters)
            .map(|ty| (size(*ty), types.is_floating(*ty), types.record(*ty).is_some()))
            .collect(),
    )
}

impl<'p> Cloner<'_, 'p> {
    /// The symbol by which a unit can call a function's clone. `None` if the call could only stop.
    pub(super) fn clone_of(&mut self, function: ObjectId, unit: usize) -> Option<SymbolId> {
        let definition = self.mod_ref.memory.body(function)?;
        if !self.clones.contains_key(&function) {
            let name = self.names.fresh(self.mod_ref.memory.name(function));
            self.clones.insert(function, Clone { name, ..Clone::default() });
            self.make(function, definition);
        } else if let Some(clone) = self.clones.get_mut(&function).filter(|clone| clone.function.is_none()) {
            clone.is_recursive = true;
        }
        let symbol = self.symbol(function, definition, unit)?;
        if self.clones[&function].is_doomed {
            return None;
        }
        self.here.events.push(Event::Call(function, unit));
        Some(symbol)
    }

    /// A function type with the two extra parameters. Without a prototype, the definition gives the rest.
    pub(super) fn extended(
        &mut self,
        unit: usize,
        ty: TypeId,
        definition: Option<&Function>,
    ) -> Option<TypeId> {
        let output = &mut self.outputs[unit];
        let Type::Function { result, mut parameters, variadic, prototype } =
            output.unit.types.resolve(ty).clone()
        else {
            return None;
        };
        if !prototype || definition.is_some_and(|it| it.is_old_style) {
            parameters = definition?.parameters.iter().map(|it| output.unit.symbols[it.symbol].ty).collect();
        }
        // A prototype's `[*]` suits whatever length the definition names.
        for parameter in &mut parameters {
            let named = BTreeSet::from_iter(output.unit.lengths.values().map(|it| it.length));
            let mut is_named = |length, _| matches!(length, Length::Fixed(count) if named.contains(&count));
            *parameter = retyped(&mut output.unit, *parameter, &mut is_named);
        }
        parameters
            .splice(0..0, ["atlas_attempt", "const atlas_own"].map(|name| output.pointer_to_own_type(name)));
        Some(output.unit.types.intern(Type::Function { result, parameters, variadic, prototype: true }))
    }

    fn symbol(&mut self, function: ObjectId, definition: Definition, unit: usize) -> Option<SymbolId> {
        if let Some(symbol) = self.symbols.get(&(function, unit)) {
            return Some(*symbol);
        }
        let is_home = unit == definition.unit;
        if !is_home && definition.function.is_old_style {
            return None;
        }
        let declared = self.outputs[unit].unit.symbols[self.mod_ref.memory.symbol_in(unit, function)?].ty;
        let ty = self.extended(unit, declared, is_home.then_some(definition.function))?;
        let symbol =
            self.outputs[unit].add_symbol(self.clones[&function].name.clone(), SymbolKind::Function, ty);
        self.symbols.insert((function, unit), symbol);
        Some(symbol)
    }

    fn make(&mut self, function: ObjectId, definition: Definition<'p>) {
        let here = Here {
            index: definition.unit,
            unit: &self.mod_ref.memory.program().units[definition.unit],
            function: definition.function,
            is_loop_text: false,
            own: self.words.own.clone(),
            breakable: 0,
            labels: crate::frame::labels_in(Node::Stmt(&definition.function.body)),
            is_doomed: false,
            is_searching: false,
            replay: None,
            events: Vec::new(),
        };
        let outer = std::mem::replace(&mut self.here, here);
        let mut made = self
            .symbol(function, definition, definition.unit)
            .map(|symbol| self.function(symbol, definition.function));
        if self.clones[&function].is_recursive
            && let Some(made) = &mut made
            && let StmtKind::Block(stmts) = &mut made.body.kind
        {
            stmts.insert(0, self.stmt("check_depth", &[]));
        }
        let here = std::mem::replace(&mut self.here, outer);
        let clone = self.clones.entry(function).or_default();
        let mut size = 0;
        Node::Stmt(&definition.function.body).walk(&mut |_| size += 1);
        clone.is_small =
            size <= SMALL_FUNCTION && !here.events.iter().any(|event| matches!(event, Event::Call(..)));
        clone.is_doomed = here.is_doomed || made.is_none();
        clone.events = here.events;
        clone.function = made;
    }

    /// The clone's definition, under this symbol.
    fn function(&mut self, symbol: SymbolId, original: &'p Function) -> Function {
        let mut parameters = Vec::new();
        for (name, ty) in [(&self.words.attempt, "atlas_attempt"), (&self.words.own, "const atlas_own")] {
            let ty = self.output().pointer_to_own_type(ty);
            parameters.push(declarator(self.output().add_local(name.clone(), ty), WrittenType::plain(ty)));
        }
        if let Type::Function { result, .. } =
            self.here.unit.types.resolve(self.here.unit.symbols[original.symbol].ty)
        {
            self.freeze_type(Some(*result), &[]);
        }
        let mut stmts = Vec::new();
        for parameter in &original.parameters {
            let mut written = self.declared_type(&parameter.written);
            // A parameter list can hold no statements.
            let is_wrapped = |length: &ctree::Expr| {
                any_expr(Node::Expr(length), |it| matches!(it.kind, ExprKind::Template(_)))
            };
            if written.lengths.iter().any(is_wrapped) {
                self.here.is_doomed = true;
                for length in &mut written.lengths {
                    *length = self.word("1", length);
                }
            }
            parameters.push(Declarator {
                written: self.with_named_lengths(parameter.symbol, written),
                ..declarator(parameter.symbol, WrittenType::plain(parameter.written.ty))
            });
            stmts.extend(self.register(parameter.symbol));
        }
        match &original.body.kind {
            StmtKind::Block(body) if !self.here.is_doomed => {
                stmts.extend(self.sequence(body, |_| Vec::new()))
            }
            _ => stmts.push(self.stop_stmt()),
        }
        Function {
            symbol,
            parameters,
            body: Stmt::new(StmtKind::Block(stmts)),
            tags: Vec::new(),
            attributes: kept_attributes(self.here.unit, original),
            is_extern: false,
            is_inline: false,
            is_old_style: false,
        }
    }

    /// Adds what the events need to the ends of the units. Returns the static variables that they use.
    pub fn emit(&mut self, events: Vec<Event>) -> Vec<(usize, SymbolId)> {
        let mut uses = BTreeSet::new();
        let mut statics = Vec::new();
        for event in events {
            match event {
                Event::Call(function, unit) => {
                    uses.insert((function, unit));
                    if let Some(definition) = self.mod_ref.memory.body(function) {
                        uses.insert((function, definition.unit));
                    }
                }
                Event::Declaration(unit, stmt) => self.outputs[unit].declarations.push(stmt),
                Event::Definition(unit, stmt) => self.outputs[unit].definitions.push(stmt),
                Event::Static(unit, symbol) => statics.push((unit, symbol)),
                Event::Access(..) | Event::OwnLoad(_) | Event::Lent(_) | Event::Work | Event::Loop { .. } => {
                }
                Event::Need(_) | Event::Replay { .. } | Event::Late(_) | Event::Emulated => {}
            }
        }
        for &(function, unit) in &uses {
            let is_shared = uses.range((function, 0)..=(function, usize::MAX)).count() > 1;
            self.emit_clone(function, unit, is_shared);
        }
        statics
    }

    /// Declares a clone in a unit, and defines it if the original is there. A shared one serves several
    /// units.
    fn emit_clone(&mut self, function: ObjectId, unit: usize, is_shared: bool) {
        let symbol = self.symbols[&(function, unit)];
        let output = &mut self.outputs[unit];
        output.unit.symbols[symbol].linkage = if is_shared { Linkage::External } else { Linkage::Internal };
        let written = WrittenType::plain(output.unit.symbols[symbol].ty);
        let is_home = self.mod_ref.memory.body(function).is_some_and(|definition| definition.unit == unit);
        // In another build its own unit may leave it out, and nothing then calls it.
        let attributes = Vec::from_iter((!is_home).then(|| "__weak__".to_owned()));
        output.declarations.push(declaration_stmt(Declarator { attributes, ..declarator(symbol, written) }));
        if is_home
            && let Some(clone) = self.clones.get_mut(&function)
            && let Some(mut made) = clone.function.take()
        {
            if !is_shared && clone.is_small && made.attributes.is_empty() {
                made.attributes.push("__always_inline__".to_owned());
            }
            made.is_inline = !is_shared;
            output.definitions.push(Stmt::new(StmtKind::Function(Box::new(made))));
        }
    }
}
