//! What it takes to write new code into one unit: free names, helpers, and ids for new loops.

use crate::helpers::{COMMON, Helpers};
use ctree::build::{self, word};
use ctree::{
    BinaryOp, Expr, LoopId, Names, Node, Qualifiers, Stmt, StmtKind, SymbolId, Templates, Type, TypeId, Unit,
    print,
};
use std::collections::HashMap;

const TYPES: Templates = Templates(include_str!("../templates/types.c"));

pub struct Emitter<'u> {
    /// It may lack its items, while those are being rewritten.
    pub unit: &'u Unit,
    pub helpers: Helpers,
    names: Names,
    /// With those given out since [`Emitter::start_site`].
    locals: Names,
}

impl<'u> Emitter<'u> {
    /// The prefix keeps its helpers apart from those of another stage or file.
    pub fn new(unit: &'u Unit, prefix: &str) -> Emitter<'u> {
        let mut names = Names::new(unit);
        let helpers = Helpers::new(&mut names, prefix, &COMMON).with_start_up(&mut names, prefix);
        Emitter { unit, helpers, locals: names.clone(), names }
    }

    /// Each rewritten site keeps its variables in its own block, so the next may use the same names.
    pub fn start_site(&mut self) {
        self.locals = self.names.clone();
    }

    /// The stem may be any C, such as `p->sum`.
    pub fn fresh(&mut self, stem: &str) -> String {
        let words =
            stem.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        self.locals.fresh(&Vec::from_iter(words).join("_"))
    }

    /// For a variable that lives beyond its site.
    pub fn fresh_in_file(&mut self, stem: &str) -> String {
        let name = self.names.fresh(stem);
        self.locals.reserve(&name);
        name
    }

    /// A second copy of a site, for the branch that a guard does not take. Its labels get other names,
    /// and its loops the ids from `next_loop` on.
    pub fn duplicate(&mut self, stmt: &Stmt, next_loop: &mut u32) -> Stmt {
        let mut labels = HashMap::new();
        Node::Stmt(stmt).walk(&mut |node| {
            if let Node::Stmt(Stmt { kind: StmtKind::Label { name, .. }, .. }) = node {
                // A label is seen in the whole function, so its name is never given out again.
                labels.insert(name.clone(), self.names.fresh(&format!("{name}_again")));
            }
        });
        let mut copy = stmt.clone();
        copy.walk_stmts_mut(&mut |stmt| match &mut stmt.kind {
            StmtKind::Label { name, .. } | StmtKind::Goto(name) => {
                if let Some(renamed) = labels.get(name) {
                    name.clone_from(renamed);
                }
            }
            StmtKind::Loop(looped) => {
                looped.derived_from = looped.derived_from.or(Some(looped.id));
                looped.id = LoopId(*next_loop);
                *next_loop += 1;
                looped.facts = None;
                looped.profile = None;
                looped.decision = None;
            }
            _ => {}
        });
        copy
    }

    pub fn name(&self, symbol: SymbolId) -> &'u str {
        &self.unit.symbols[symbol].name
    }

    /// C's own name for an arithmetic type, which no declaration of the user's can hide.
    pub fn arithmetic_name(&self, ty: TypeId) -> Option<String> {
        match self.unit.types.resolve(ty) {
            Type::Bool => Some("_Bool".to_owned()),
            Type::Integer { name, .. } | Type::Float { name, .. } => Some(name.clone()),
            Type::Complex(part) => Some(self.arithmetic_name(*part)? + " _Complex"),
            _ => None,
        }
    }

    /// The type of `example`, spelled so that it is valid wherever that is.
    pub fn type_name(&self, ty: TypeId, example: &Expr) -> String {
        if let Some(name) = self.arithmetic_name(ty) {
            return name;
        }
        let types = &self.unit.types;
        let is_unqualified = |ty| types.qualifiers(ty) == Qualifiers::default();
        let mut example = example.clone();
        if types.is_pointer(ty) {
            let target = types.pointee(ty).filter(|target| is_unqualified(*target));
            if let Some(name) = target.and_then(|target| self.arithmetic_name(target)) {
                return name + " *";
            }
            if !is_unqualified(ty) {
                // Adding zero drops the qualifiers of the pointer itself.
                example = build::binary(BinaryOp::Add, example, word(0));
            }
        }
        print::expr(self.unit, &TYPES.untyped("type_of", &[("example", example.into())]))
    }

    pub fn type_of(&self, symbol: SymbolId) -> String {
        self.type_name(self.unit.symbols[symbol].ty, &word(self.name(symbol)))
    }
}
