//! Makes a loop's body independent of its surroundings.
//!
//! What it uses from outside becomes values and arrays, which the launch passes. Each pointer must be
//! known to point into one of those arrays or into the work-item's own variables. A function is copied
//! for each call, with that knowledge. All this happens in a copy of the unit.

mod calls;
mod constants;
mod exprs;
mod imports;
mod portable;
mod workspace;

pub use calls::is_device_function;
pub use imports::Foreign;
pub use workspace::Workspace;

use crate::types::{DeviceTypes, safe_name};
use crate::unsupported;
use analysis::memory::Memory;
use ctree::{
    Declarator, Expr, ExprKind, Linkage, LoopSite, Names, Node, NodeMut, Origin, Refusal, Stmt, StmtKind,
    Storage, Symbol, SymbolId, SymbolKind, TypeId, Unit, WrittenType, build, lex, print, syntax,
};
use rewrite::assumptions::Fraction;
use std::collections::{BTreeMap, BTreeSet};

/// A work-item's own memory is small.
const MOST_PRIVATE_BYTES: u64 = 1 << 14;
const MOST_ARRAYS: usize = 24;

/// What a pointer points into, or where an lvalue lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Private,
    Array(usize),
    /// One of the rows that this array of pointers leads to.
    Rows(usize),
}

pub struct Capture {
    /// As the launch evaluates it.
    pub outside: Expr,
    pub symbol: SymbolId,
    /// For an array, the type of a row pointer if it is a table of them.
    pub rows: Option<TypeId>,
    /// If only another file can name it.
    pub foreign: Option<Foreign>,
}

pub struct Helper {
    pub symbol: SymbolId,
    pub parameters: Vec<SymbolId>,
    pub body: Stmt,
}

pub struct Lowering<'a, 'p> {
    memory: &'a Memory<'p>,
    site: LoopSite<'p>,
    /// Empty after [`Lowering::release`].
    pub unit: Unit,
    workspace: &'a Workspace,
    is_released: bool,
    pub types: DeviceTypes,
    pub values: Vec<Capture>,
    pub arrays: Vec<Capture>,
    /// Each after those that it calls.
    pub helpers: Vec<Helper>,
    pub spaces: BTreeMap<SymbolId, Space>,
    /// Whether it calls a function whose last bits depend on the library.
    pub is_inexact: bool,
    /// The lvalues that are reduced, with the variable for each.
    pub sums: Vec<(Expr, SymbolId)>,
    /// Members behind pointers that are passed by themselves, and not as a part of their struct.
    pub passed_members: Vec<Expr>,
    /// The arrays that it only adds to.
    pub histograms: Vec<usize>,
    imports: imports::Imports,
    /// The variables that need another name than the user's.
    namesakes: BTreeSet<SymbolId>,
    /// Whether sizes are passed by their names.
    keeps_names: bool,
    /// The named constants that it has as numbers.
    pub frozen: BTreeSet<analysis::constants::NamedConstant>,
    /// Those of them that are no integers, with their values.
    pub fractions: Vec<Fraction>,
    /// The arrays whose rows' lengths are passed.
    pub varied: BTreeSet<SymbolId>,
    names: Names,
    frame: Frame,
    /// The functions that are being copied.
    active: Vec<SymbolId>,
}

/// The function that is being lowered.
#[derive(Default)]
struct Frame {
    /// Its variables, with their copies.
    locals: BTreeMap<SymbolId, SymbolId>,
    used: BTreeSet<SymbolId>,
}

impl Drop for Lowering<'_, '_> {
    fn drop(&mut self) {
        self.release();
    }
}

impl<'a, 'p> Lowering<'a, 'p> {
    pub fn new(
        memory: &'a Memory<'p>,
        site: LoopSite<'p>,
        workspace: &'a Workspace,
        name: &str,
        keeps_names: bool,
    ) -> Lowering<'a, 'p> {
        let (unit, names) = workspace.lend(site.unit);
        Lowering {
            memory,
            site,
            names,
            unit,
            workspace,
            is_released: false,
            types: DeviceTypes { prefix: name.to_owned(), ..DeviceTypes::default() },
            values: Vec::new(),
            arrays: Vec::new(),
            helpers: Vec::new(),
            spaces: BTreeMap::new(),
            is_inexact: false,
            sums: Vec::new(),
            passed_members: Vec::new(),
            histograms: Vec::new(),
            imports: imports::Imports::default(),
            namesakes: BTreeSet::new(),
            fractions: Vec::new(),
            keeps_names,
            frozen: BTreeSet::new(),
            varied: BTreeSet::new(),
            frame: Frame::default(),
            active: Vec::new(),
        }
    }

    /// Leaves the copy of the unit to the next kernel.
    pub fn release(&mut self) {
        if !std::mem::replace(&mut self.is_released, true) {
            self.workspace.take_back(std::mem::take(&mut self.unit));
        }
    }

    fn refuse<T>(&self, part: &Expr, why: &str) -> Result<T, Refusal> {
        let place = part.origin.position().map(|position| self.unit.place(position));
        let at = place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
        let reason = format!("`{}`{at} {why}", self.quoted(part));
        Err(Refusal { place, ..unsupported(reason) })
    }

    /// Linearisation may have changed it, with types that only the kernel's unit has.
    fn quoted(&self, part: &Expr) -> String {
        let Some(span) = part.origin.span() else { return print::expr(&self.unit, part) };
        let tokens = lex::tokens_in(self.site.unit.files[span.file].text(), span.range());
        String::from_utf8_lossy(&lex::join(tokens.filter(lex::Token::is_code))).into_owned()
    }

    /// Whether the results of several iterations are merged.
    pub fn merges(&self) -> bool {
        !self.sums.is_empty() || !self.histograms.is_empty()
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        self.names.fresh(stem)
    }

    fn symbol(&mut self, name: String, ty: TypeId) -> SymbolId {
        let kind = SymbolKind::Variable(Storage::Automatic);
        self.unit.symbols.push(Symbol {
            name,
            kind,
            ty,
            linkage: Linkage::None,
            position: None,
            attributes: Vec::new(),
        })
    }

    fn name_of(&self, symbol: SymbolId) -> Expr {
        build::name(&self.unit, symbol)
    }

    /// Gives the work-item its own copy of a variable.
    pub fn local(&mut self, id: SymbolId) -> Result<SymbolId, Refusal> {
        if let Some(known) = self.frame.locals.get(&id) {
            return Ok(*known);
        }
        let own = self.unit.symbols[id].clone();
        if self.unit.types.size_of(own.ty).is_none_or(|it| it > MOST_PRIVATE_BYTES)
            || !own.attributes.iter().all(|it| it.contains("unused"))
        {
            return Err(unsupported(format!(
                "each iteration needs its own `{}`, which is not of a small, fixed size, or has attributes",
                own.name
            )));
        }
        // It must not hide a function of the device's, or a global that is passed on through here.
        let hides = self.imports.has(id)
            || self.namesakes.contains(&id)
            || self.workspace.linked_as(self.site.unit, &own.name).iter().any(|&other| other != id);
        let name = if hides { self.names.fresh(&own.name) } else { safe_name(&own.name) };
        let ty = self.types.map(&mut self.unit.types, own.ty, false)?;
        let symbol = self.symbol(name, ty);
        self.frame.locals.insert(id, symbol);
        Ok(symbol)
    }

    pub fn sum(&mut self, lvalue: &Expr) -> Result<SymbolId, Refusal> {
        let symbol = match lvalue.kind {
            ExprKind::Name(id) => self.local(id)?,
            _ => {
                let name = self.fresh("sum");
                let ty = self.mapped(lvalue.ty)?;
                self.symbol(name, ty)
            }
        };
        self.sums.push((lvalue.clone(), symbol));
        Ok(symbol)
    }

    /// A number that the launch works out.
    pub fn pass(&mut self, stem: &str, outside: Expr, ty: TypeId) -> Result<Expr, Refusal> {
        let name = self.fresh(stem);
        let ty = self.mapped(ty)?;
        let symbol = self.symbol(name, ty);
        self.values.push(Capture { outside, symbol, rows: None, foreign: None });
        Ok(self.name_of(symbol))
    }

    /// A pointer variable keeps to the memory that it first points into.
    fn point_at(&mut self, pointer: SymbolId, value: &Expr) -> Result<(), Refusal> {
        let space = self.space(value);
        if space.is_none() || self.spaces.get(&pointer).is_some_and(|it| Some(*it) != space) {
            return Err(unsupported(format!(
                "which array `{}` points into cannot be told",
                self.unit.symbols[pointer].name
            )));
        }
        if !self.spaces.contains_key(&pointer) {
            let ty = self.unit.symbols[pointer].ty;
            self.unit.symbols[pointer].ty =
                self.types.map(&mut self.unit.types, ty, space != Some(Space::Private))?;
            self.spaces.extend(space.map(|it| (pointer, it)));
        }
        Ok(())
    }

    fn declarator(&mut self, it: &mut Declarator) -> Result<(), Refusal> {
        let own = &self.unit.symbols[it.symbol];
        let is_table = own.storage() == Some(Storage::Static)
            && self.unit.types.qualifiers(own.ty).constant
            && it.initializer.is_some();
        if !matches!(own.storage(), Some(Storage::Automatic | Storage::Register)) && !is_table {
            return Err(unsupported(format!("it declares `{}`, which is no automatic variable", own.name)));
        }
        it.symbol = self.local(it.symbol)?;
        if let Some(value) = &mut it.initializer {
            self.expr(value)?;
            if self.unit.types.is_pointer(self.unit.symbols[it.symbol].ty) {
                self.point_at(it.symbol, value)?;
            }
        }
        it.attributes.clear();
        Ok(())
    }

    pub fn stmt(&mut self, stmt: &mut Stmt) -> Result<(), Refusal> {
        let place = stmt.origin.position().map(|position| self.unit.place(position));
        let refusal = |what: &str| {
            let at = place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
            Refusal { place: place.clone(), ..unsupported(format!("{what}{at}")) }
        };
        stmt.origin = Origin::New;
        match &mut stmt.kind {
            StmtKind::Declaration(it) if it.tags.is_empty() => {
                return it.declarators.iter_mut().try_for_each(|it| self.declarator(it));
            }
            StmtKind::Pragma { body, .. } => {
                *stmt = body.take().map_or(Stmt::new(StmtKind::Empty), |it| *it);
                return self.stmt(stmt);
            }
            StmtKind::Goto(_) | StmtKind::Label { .. } => {
                return Err(refusal("it has a `goto` or a label"));
            }
            StmtKind::Declaration(_)
            | StmtKind::Function(_)
            | StmtKind::Claim(_)
            | StmtKind::Template(_)
            | StmtKind::Opaque(_) => {
                return Err(refusal("a device cannot run the statement"));
            }
            StmtKind::Case { last: Some(_), .. } => return Err(refusal("it has a range of cases")),
            StmtKind::Case { value, .. } => portable::spell_conversion(value),
            StmtKind::Expr(it) => self.step_bool_by_assignment(it),
            StmtKind::Loop(looped) => {
                let declared = looped.initial.iter().flat_map(|it| syntax::declared_in(Node::Stmt(it)));
                self.rename_namesakes(&looped.body, &declared.collect());
            }
            StmtKind::Empty | StmtKind::Block(_) | StmtKind::If { .. } | StmtKind::Switch { .. } => {}
            StmtKind::Default(_) | StmtKind::Break | StmtKind::Continue | StmtKind::Return(_) => {}
        }
        self.children(NodeMut::Stmt(stmt))
    }

    fn children(&mut self, mut node: NodeMut) -> Result<(), Refusal> {
        let condition = match &mut node {
            NodeMut::Stmt(Stmt { kind: StmtKind::If { condition, .. }, .. }) => Some(condition),
            NodeMut::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => looped.condition.as_mut(),
            NodeMut::Expr(Expr { kind: ExprKind::Conditional { condition, .. }, .. }) => {
                Some(&mut **condition)
            }
            _ => None,
        };
        if let Some(pointer) = condition.filter(|it| self.unit.types.is_pointer(it.ty)) {
            return self.refuse(pointer, "is tested for null, which no pointer is on a device");
        }
        node.children().into_iter().try_for_each(|child| match child {
            NodeMut::Stmt(it) => self.stmt(it),
            NodeMut::Expr(it) => self.expr(it),
        })
    }

    /// Gives declarations their types, which for pointers are known only now. Each gets a statement of
    /// its own.
    pub fn settle(&self, body: &mut Stmt) {
        body.walk_stmts_mut(&mut |stmt| match &mut stmt.kind {
            StmtKind::Declaration(it) => {
                for declarator in &mut it.declarators {
                    declarator.written = WrittenType::plain(self.unit.symbols[declarator.symbol].ty);
                }
            }
            StmtKind::Block(all) => *all = std::mem::take(all).into_iter().flat_map(one_by_one).collect(),
            _ => {}
        });
    }

    /// What a lowered pointer points into.
    pub fn space(&self, pointer: &Expr) -> Option<Space> {
        if self.unit.types.is_array(pointer.ty) {
            return self.place(pointer);
        }
        match &pointer.kind {
            ExprKind::Name(id) => self.spaces.get(id).copied(),
            ExprKind::Template(_) => self.row(pointer).map(|it| Space::Rows(it.0)),
            ExprKind::Unary(ctree::UnaryOp::AddressOf, lvalue) => self.place(lvalue),
            ExprKind::Conditional { then, otherwise, .. } => {
                self.space(otherwise).filter(|it| then.iter().all(|then| self.space(then) == Some(*it)))
            }
            _ => self.pointer_in(pointer).and_then(|it| self.space(it)),
        }
    }

    /// The operand that a pointer expression is derived from.
    pub fn pointer_in<'e>(&self, pointer: &'e Expr) -> Option<&'e Expr> {
        let is_derived = match &pointer.kind {
            ExprKind::Unary(op, _) => op.step().is_some(),
            ExprKind::Binary(op, ..) => matches!(op, ctree::BinaryOp::Add | ctree::BinaryOp::Sub),
            other => matches!(
                other,
                ExprKind::Paren(_) | ExprKind::Convert(_) | ExprKind::Cast { .. } | ExprKind::Assign { .. }
            ),
        };
        syntax::operands(pointer)
            .into_iter()
            .find(|it| is_derived && self.unit.types.pointee(it.ty).is_some())
    }

    /// The table and the subscript of a lowered `table[row]`.
    pub fn row<'e>(&self, pointer: &'e Expr) -> Option<(usize, &'e Expr)> {
        let (ExprKind::Template(template), [table, row]) = (&pointer.kind, &syntax::operands(pointer)[..])
        else {
            return None;
        };
        Some((
            self.arrays.iter().position(|it| Some(it.symbol) == table.as_name() && template.name == "row")?,
            *row,
        ))
    }

    /// The pointer through which an lvalue is reached, if any.
    pub fn way_to<'e>(&self, lvalue: &'e Expr) -> Option<&'e Expr> {
        match &lvalue.without_parens().kind {
            ExprKind::Index { base, index } => Some(syntax::pointer_and_index(&self.unit, base, index).0),
            ExprKind::Unary(ctree::UnaryOp::Deref, base) | ExprKind::Member { base, arrow: true, .. } => {
                Some(base)
            }
            ExprKind::Member { base, .. } => self.way_to(base),
            _ => None,
        }
    }

    pub fn place(&self, lvalue: &Expr) -> Option<Space> {
        self.way_to(lvalue).map_or(Some(Space::Private), |it| self.space(it))
    }
}

fn one_by_one(stmt: Stmt) -> Vec<Stmt> {
    let StmtKind::Declaration(all) = &stmt.kind else { return vec![stmt] };
    all.declarators
        .iter()
        .map(|it| {
            Stmt::new(StmtKind::Declaration(ctree::Declaration {
                declarators: vec![it.clone()],
                ..all.clone()
            }))
        })
        .collect()
}
