//! Makes new code for one unit from the templates, with names that the user does not have.

use ctree::{
    AddressConstants, BinaryOp, Expr, ExprKind, Fill, LoopId, Names, Stmt, SymbolId, Templates, Type, TypeId,
    Unit, print,
};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

const LOOPS: Templates = Templates(include_str!("../templates/loops.c"));
pub const CHECKS: Templates = Templates(include_str!("../templates/checks.c"));
const SUPPORT: Templates = Templates(include_str!("../templates/support.c"));

/// Each support template, and the names that call for it.
const HELPERS: [(&str, &[&str]); 8] = [
    ("threads", &["threads"]),
    ("thread", &["thread", "slice"]),
    ("await", &["await", "yield"]),
    ("errno", &["errno"]),
    ("apart", &["apart"]),
    ("widen", &["widen"]),
    ("pool", &["most_threads", "reserve", "slice"]),
    ("inspection", &["range", "inspection", "note_write", "sift", "seal", "check_read", "finish"]),
];

pub struct Code<'u> {
    /// Without its items, which are being rewritten.
    pub unit: &'u Unit,
    pub int: TypeId,
    /// Empty where no directive is written.
    pub address_constants: Rc<AddressConstants>,
    names: Names,
    /// The names given out since `start_loop`.
    locals: Names,
    helpers: BTreeMap<&'static str, String>,
    used_helpers: BTreeSet<&'static str>,
    pub next_loop: u32,
}

pub fn stmt(name: &str, holes: &[(&str, Fill)]) -> Stmt {
    LOOPS.stmt(name, holes)
}

pub fn list(stmts: Vec<Stmt>) -> Stmt {
    stmt("list", &[("stmts", stmts.into())])
}

pub fn block(stmts: Vec<Stmt>) -> Stmt {
    stmt("block", &[("stmts", stmts.into())])
}

pub fn assign(target: impl Into<Fill>, value: impl Into<Fill>) -> Stmt {
    stmt("assign", &[("target", target.into()), ("value", value.into())])
}

/// `ty` is a type's name, or the start of a pointer's declaration.
fn declarator(ty: &str, name: &str) -> Fill {
    [ty, if ty.ends_with('*') { "" } else { " " }, name].concat().into()
}

pub fn declare(ty: &str, name: &str) -> Stmt {
    stmt("declare", &[("declarator", declarator(ty, name))])
}

pub fn define(ty: &str, name: &str, value: impl Into<Fill>) -> Stmt {
    stmt("define", &[("declarator", declarator(ty, name)), ("value", value.into())])
}

impl<'u> Code<'u> {
    /// The prefix keeps its helpers apart from those of another stage or file.
    pub fn with_prefix(unit: &'u Unit, int: TypeId, next_loop: u32, prefix: &str) -> Code<'u> {
        let mut names = Names::new(unit);
        let defined: BTreeSet<&str> = HELPERS.iter().flat_map(|(_, defined)| *defined).copied().collect();
        let helpers = defined.into_iter().map(|name| (name, names.fresh(&[prefix, name].concat()))).collect();
        Code {
            unit,
            int,
            address_constants: Rc::default(),
            locals: names.clone(),
            names,
            helpers,
            used_helpers: BTreeSet::new(),
            next_loop,
        }
    }

    /// Each rewritten loop keeps its variables in its own block, so the next may use the same names.
    pub fn start_loop(&mut self) {
        self.locals = self.names.clone();
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        let words: Vec<&str> =
            stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        self.locals.fresh(&words.join("_"))
    }

    /// A label is seen in the whole function, so its name is never given out again.
    pub fn fresh_label(&mut self, stem: &str) -> String {
        self.names.fresh(&[stem, "again"].join("_"))
    }

    pub fn fresh_loop_id(&mut self) -> LoopId {
        self.next_loop += 1;
        LoopId(self.next_loop - 1)
    }

    pub fn helper(&mut self, name: &'static str) -> String {
        self.used_helpers.extend(
            HELPERS.iter().filter(|(_, defined)| defined.contains(&name)).map(|(template, _)| *template),
        );
        self.helpers[name].clone()
    }

    pub fn support(&self) -> Vec<Stmt> {
        let holes: Vec<(&str, Fill)> = self.helpers.iter().map(|(hole, name)| (*hole, name.into())).collect();
        HELPERS
            .iter()
            .filter(|(template, _)| self.used_helpers.contains(template))
            .map(|(template, _)| SUPPORT.stmt(template, &holes))
            .collect()
    }

    pub fn expr(&self, name: &str, holes: &[(&str, Fill)]) -> Expr {
        LOOPS.expr(name, self.int, holes)
    }

    pub fn word(&self, word: impl ToString) -> Expr {
        self.expr("word", &[("word", word.to_string().into())])
    }

    pub fn binary(&self, op: BinaryOp, left: Expr, right: Expr) -> Expr {
        Expr::new(ExprKind::Binary(op, Box::new(left), Box::new(right)), self.int)
    }

    pub fn unary(&self, op: ctree::UnaryOp, operand: Expr) -> Expr {
        Expr::new(ExprKind::Unary(op, Box::new(operand)), self.int)
    }

    pub fn all(&self, tests: Vec<Expr>) -> Option<Expr> {
        tests.into_iter().reduce(|all, test| self.binary(BinaryOp::And, all, test))
    }

    pub fn name(&self, symbol: SymbolId) -> &'u str {
        &self.unit.symbols[symbol].name
    }

    /// The innermost element of an array, or the type itself.
    pub fn element(&self, ty: TypeId) -> TypeId {
        let types = &self.unit.types;
        std::iter::successors(Some(ty), |ty| types.pointee(*ty).filter(|_| types.is_array(*ty)))
            .last()
            .unwrap_or(ty)
    }

    /// C's own name for an arithmetic type, which no declaration of the user's can hide.
    pub fn arithmetic_name(&self, ty: TypeId) -> Option<String> {
        match self.unit.types.resolve(ty) {
            Type::Bool => Some("_Bool".to_owned()),
            Type::Integer { name, .. } | Type::Float { name, .. } => Some(name.clone()),
            Type::Complex(part) => Some([self.arithmetic_name(*part)?.as_str(), "_Complex"].join(" ")),
            _ => None,
        }
    }

    /// The type of `example`, spelled so that it is valid wherever that is.
    pub fn type_name(&self, ty: TypeId, example: &Expr) -> String {
        let types = &self.unit.types;
        let target = types
            .pointee(ty)
            .filter(|it| types.is_pointer(ty) && types.qualifiers(*it) == ctree::Qualifiers::default());
        let pointer = target.and_then(|it| self.arithmetic_name(it)).map(|name| name + " *");
        // Adding zero drops the qualifiers of the pointer itself.
        let unqualified = if types.is_pointer(ty) && types.qualifiers(ty) != ctree::Qualifiers::default() {
            self.binary(BinaryOp::Add, example.clone(), self.word(0))
        } else {
            example.clone()
        };
        self.arithmetic_name(ty).or(pointer).unwrap_or_else(|| {
            print::expr(self.unit, &self.expr("type_of", &[("example", unqualified.into())]))
        })
    }

    pub fn type_of(&self, symbol: SymbolId) -> String {
        self.type_name(self.unit.symbols[symbol].ty, &self.word(self.name(symbol)))
    }
}
