//! A function's static variable moves to file scope, so that the function and its clones share it.

use crate::clone::{length_by_name, with_lengths};
use crate::frame::layers;
use ctree::build;
use ctree::macros::{Macros, identifiers};
use ctree::syntax::{
    any_expr, declaration_of, declarators_in, declared_in, is_unmodelled, named_by, named_in,
};
use ctree::{
    Declarator, Expr, ExprKind, Function, LengthOwner, Names, Node, NodeMut, Origin, Position, SizeOperand,
    Stmt, StmtKind, SymbolId, Type, TypeId, Unit,
};

/// The names and types that mean something only inside a function.
pub struct Locals<'p> {
    unit: &'p Unit,
    symbols: Vec<SymbolId>,
    tags: Vec<&'p Type>,
}

impl<'p> Locals<'p> {
    pub fn of(unit: &'p Unit, function: &'p Function) -> Locals<'p> {
        let body = Node::Stmt(&function.body);
        let mut symbols =
            Vec::from_iter(function.parameters.iter().map(|it| it.symbol).chain(declared_in(body)));
        let mut tags = Vec::new();
        body.walk(&mut |node| {
            if let Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) = node {
                symbols.extend(declaration.tags.iter().flat_map(|tag| &tag.constants));
                tags.extend(declaration.tags.iter().map(|tag| &unit.types.table()[tag.ty]));
            }
        });
        Locals { unit, symbols, tags }
    }

    pub fn has(&self, symbol: SymbolId) -> bool {
        self.symbols.contains(&symbol)
    }

    pub fn has_type(&self, ty: TypeId) -> bool {
        layers(&self.unit.types, ty).any(|layer| match layer {
            Type::Typedef { name, .. } => self.symbols.iter().any(|it| self.unit.symbols[*it].name == *name),
            _ => self.tags.contains(&layer),
        })
    }
}

/// Whether its declaration means the same before the function, and every use can be given its new name.
pub fn can_hoist(unit: &Unit, macros: &Macros, function: &Function, symbol: SymbolId) -> bool {
    let body = Node::Stmt(&function.body);
    let locals = Locals::of(unit, function);
    let is_own_type = |ty: TypeId| locals.has_type(ty);
    let means_something_else_outside = |expr: &Expr| {
        is_own_type(expr.ty)
            || match &expr.kind {
                ExprKind::String(text) | ExprKind::Folded { text, .. } => text.starts_with('_'),
                ExprKind::SizeOf { operand: SizeOperand::Type(of), .. } => is_own_type(of.ty),
                _ => false,
            }
    };
    let is_in_the_way = &mut |node: Node| match node {
        Node::Stmt(stmt) if declaration_of(stmt, symbol).is_some() => {
            declared_in(node).iter().any(|it| is_own_type(unit.symbols[*it].ty))
                || named_in(node).iter().any(|it| locals.has(*it) || *it == function.symbol)
                || any_expr(node, means_something_else_outside)
                || node.any(&mut is_unmodelled)
                || !keeps_its_macros(unit, macros, function, stmt)
        }
        Node::Stmt(Stmt { kind: StmtKind::Pragma { text, .. }, .. }) => text.starts_with("omp"),
        _ => is_unmodelled(node) && !named_by(node).is_empty(),
    };
    !body.any(is_in_the_way) && !is_named_out_of_sight(unit, macros, function, symbol)
}

/// Whether each macro in a declaration is a constant that can keep its name before the function.
fn keeps_its_macros(unit: &Unit, macros: &Macros, function: &Function, declaration: &Stmt) -> bool {
    let (Some(span), Some(before)) = (declaration.origin.span(), unit.symbols[function.symbol].position)
    else {
        return true;
    };
    let mut constants = unit.constants_in(Node::Stmt(declaration));
    for symbol in declared_in(Node::Stmt(declaration)) {
        constants.extend(
            unit.lengths_in_type_of(symbol).into_iter().flat_map(|it| unit.constants_in(Node::Expr(it))),
        );
    }
    let start = function.body.origin.position().unwrap_or(before);
    let is_kept = |word: &String| {
        constants.iter().any(|(name, it)| name == word && macros.can_name_at(unit, name, it, start))
    };
    let mut words = identifiers(unit.files[span.file].slice(span.range()));
    words.all(|word| macros.definitions(&word).is_empty() || is_kept(&word))
}

/// Whether another build could have a use that the tree lacks, such as one in an `assert`.
fn is_named_out_of_sight(unit: &Unit, macros: &Macros, function: &Function, symbol: SymbolId) -> bool {
    let Some(span) = function.body.origin.span() else { return false };
    let name = &unit.symbols[symbol].name;
    let words = Vec::from_iter(identifiers(unit.files[span.file].slice(span.range())));
    let mut uses = 0;
    Node::Stmt(&function.body).walk(&mut |node| uses += usize::from(named_by(node).contains(&symbol)));
    let is_in_unread_macro =
        |word: &String| macros.definitions(word).iter().any(|it| !it.is_read && it.words.contains(name));
    words.iter().filter(|word| *word == name).count() > uses + 1 || words.iter().any(is_in_unread_macro)
}

/// It moves with the other variables of its declaration. Nothing happens if it has moved already.
pub fn hoist(unit: &mut Unit, macros: &Macros, symbol: SymbolId, names: &mut Names) {
    let mut items = std::mem::take(&mut unit.items);
    hoist_among(&mut items, unit, macros, symbol, names);
    unit.items = items;
}

fn hoist_among(items: &mut [Stmt], unit: &mut Unit, macros: &Macros, symbol: SymbolId, names: &mut Names) {
    for item in items {
        let mut moved = None;
        item.walk_stmts_mut(&mut |function| {
            let StmtKind::Function(function) = &mut function.kind else { return };
            function.body.walk_stmts_mut(&mut |stmt| {
                if declaration_of(stmt, symbol).is_some() {
                    stmt.replace_with(|old| {
                        moved = Some(old);
                        StmtKind::Empty
                    });
                }
            });
        });
        let Some(mut moved) = moved else { continue };
        if let (Some(at), StmtKind::Declaration(declaration)) = (moved.origin.position(), &mut moved.kind) {
            declaration.declarators.iter_mut().for_each(|it| name_lengths(unit, macros, it, at));
        }
        NodeMut::Stmt(&mut moved).walk(&mut |mut node| *node.origin_mut() = Origin::New);
        for id in declarators_in(Node::Stmt(&moved)).into_iter().map(|it| it.symbol) {
            unit.symbols[id].name = names.fresh(&unit.symbols[id].name);
        }
        return item.replace_with(|function| build::list(vec![moved, function]).kind);
    }
}

fn name_lengths(unit: &mut Unit, macros: &Macros, declarator: &mut Declarator, at: Position) {
    let spelled = |inside| {
        let written = unit.lengths.get(&(LengthOwner::Variable(declarator.symbol), inside))?;
        length_by_name(unit, macros, &written.value, at)
    };
    let lengths = Vec::from_iter((0..unit.types.array_layers(declarator.written.ty)).map(spelled));
    declarator.written =
        with_lengths(unit, declarator.written.clone(), &mut |inside| lengths[inside as usize].clone());
}
