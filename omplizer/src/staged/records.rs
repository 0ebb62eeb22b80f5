//! Records: the structs in which the middle notes down a statement, and the functions that run it later.

use super::registers::{Registers, Update};
use super::{STAGES, copy, holder};
use ctree::build::{self, word};
use ctree::staging::{CaptureKind, Record, Staging};
use ctree::syntax::{any_expr, assigned_in, assigns, calls, same};
use ctree::{BinaryOp, Expr, ExprKind, Fill, Node, NodeMut, Stmt, SymbolId, UnaryOp, print};
use rewrite::Emitter;
use std::collections::{BTreeMap, BTreeSet};

/// Of neighbours that share a record. A log has room for this many of the largest.
const MOST_STATEMENTS: usize = 8;
const MOST_VALUES: usize = 48;

/// A value that the middle evaluates.
#[derive(PartialEq)]
struct Value {
    expr: Expr,
    kind: CaptureKind,
    factors: Vec<Expr>,
}

/// Neighbouring statements that are to go into one record.
pub struct Pending(Vec<(Stmt, u64, Record)>);

/// The records of one function.
pub struct Tail {
    name: String,
    /// Where the middle writes.
    pen: Expr,
    /// In a callee, the number of the loop that it records for.
    site: Option<u32>,
    keeps_errno: bool,
    has_callees: bool,
    /// The number of the loop's statements that are recorded.
    recorded: usize,
    /// Whether each record starts with its kind, as it must unless there is only one.
    is_tagged: bool,
    /// For the names that it gives out.
    prefix: String,
    types: Vec<Stmt>,
    replays: Vec<Stmt>,
    /// The function's variables that the tail shares, each with the pointer that it reaches it by, unless it is held.
    shared: BTreeMap<SymbolId, Option<String>>,
    written: BTreeSet<SymbolId>,
    registers: Option<Registers>,
}

fn symbols(ids: &[u32]) -> impl Iterator<Item = SymbolId> + '_ {
    ids.iter().map(|it| SymbolId(*it))
}

fn member(name: &str) -> Expr {
    STAGES.untyped("member", &[("frame", "bfca_record".into()), ("member", name.into())])
}

/// The expressions of a statement, by the numbers that they had before any was changed.
fn numbered(stmt: &Stmt, first: u64) -> BTreeMap<u64, &Expr> {
    let (mut count, mut all) = (first, BTreeMap::new());
    Node::Stmt(stmt).walk(&mut |node| {
        all.extend(if let Node::Expr(expr) = node { Some((count, expr)) } else { None });
        count += 1;
    });
    all
}

impl Pending {
    pub fn of(stmt: &Stmt, number: u64, record: Record) -> Pending {
        Pending(vec![(stmt.clone(), number, record)])
    }

    /// The later one's values are evaluated before the earlier is recorded, so they must do nothing else.
    pub fn can_take(&self, next: &Pending) -> bool {
        let is_plain = |(stmt, first, record): &(Stmt, u64, Record)| {
            let exprs = numbered(stmt, *first);
            record.captures.iter().all(|it| exprs.get(&it.site).is_some_and(|it| !calls(it) && !assigns(it)))
        };
        let records = || self.0.iter().chain(&next.0).map(|it| &it.2);
        let copying = records().filter(|it| !it.copied.is_empty()).count();
        next.0.iter().all(is_plain)
            && records().count() <= MOST_STATEMENTS
            && records().map(|it| it.captures.len()).sum::<usize>() <= MOST_VALUES
            && copying <= 2
    }

    pub fn take(&mut self, next: Pending) {
        self.0.extend(next.0);
    }
}

impl Tail {
    pub fn new(code: &mut Emitter, staging: &Staging, pen: Expr, prefix: &str) -> Tail {
        let recorded = || staging.tail.iter().filter(|it| it.record.is_some());
        Tail {
            name: code.fresh_in_file("tail"),
            pen,
            site: None,
            keeps_errno: staging.plan.keeps_errno,
            has_callees: recorded().any(|it| it.function.is_some()),
            recorded: recorded().count(),
            is_tagged: true,
            prefix: prefix.to_owned(),
            types: Vec::new(),
            replays: Vec::new(),
            shared: BTreeMap::new(),
            written: BTreeSet::new(),
            registers: None,
        }
    }

    pub fn of_callee(code: &mut Emitter, staging: &Staging, site: u32, prefix: &str) -> Tail {
        Tail { site: Some(site), ..Tail::new(code, staging, word("bfca_stage_now"), prefix) }
    }

    /// A callee has other callers too. The later statements of a record leave nothing behind.
    pub fn in_place_of(&self, put: Option<Stmt>, original: Stmt) -> Stmt {
        match (put, self.site) {
            (Some(put), Some(site)) => build::either(
                STAGES.untyped("records", &[("id", Fill::number(site))]),
                vec![put],
                vec![original],
            ),
            (Some(put), None) => put,
            (None, _) => build::list(Vec::new()),
        }
    }

    /// Returns the middle's code, and keeps the tail's. `changing` are the variables of the innermost loop around it.
    pub fn put(
        &mut self,
        code: &mut Emitter,
        Pending(statements): Pending,
        changing: Option<&BTreeSet<SymbolId>>,
    ) -> Stmt {
        let record_type = code.fresh_in_file(&[&self.prefix, "record"].concat());
        let function = self.site.map(|_| code.fresh_in_file(&[&self.prefix, "replay"].concat()));
        self.is_tagged = self.has_callees || statements.len() < self.recorded;
        if let Some(changing) = changing.filter(|_| !self.is_tagged) {
            let updates = statements.iter().map(|(stmt, first, record)| Update {
                stmt,
                exprs: numbered(stmt, *first),
                record,
            });
            self.registers = Registers::choose(code, &Vec::from_iter(updates), changing);
        }
        let (mut members, mut stores) = (Vec::new(), Vec::new());
        let mut values = Vec::new();
        let (mut copied, mut scratch) = (BTreeSet::new(), BTreeSet::new());
        let mut residues = Vec::new();
        for (at, (stmt, first, record)) in statements.into_iter().enumerate() {
            copied.extend(symbols(&record.copied));
            scratch.extend(symbols(&record.scratch));
            residues.extend(self.residue(code, (at, stmt), first, &record, &mut values));
        }
        if self.is_tagged || function.is_some() || values.is_empty() && copied.is_empty() {
            members.push(build::declare_as("unsigned char", "bfca_kind"));
            stores.push(build::assign(
                member("bfca_kind"),
                Fill::number(if function.is_some() { 0 } else { self.replays.len() + 1 }),
            ));
        }
        if let Some(function) = &function {
            members.push(STAGES.stmt("replay_member", &[]));
            stores.push(build::assign(member("bfca_replay"), function));
        }
        let mut evaluations = Vec::new();
        for (at, value) in values.into_iter().enumerate() {
            let name = value_name(at);
            let declarator = match value.kind {
                CaptureKind::Address => {
                    print::declaration(&code.unit.types, value.expr.ty, &["*", &name].concat())
                }
                _ => holder(code, value.expr.ty, &name),
            };
            members.push(build::declare(declarator.clone()));
            evaluations.push(build::define(declarator, self.evaluated(value)));
            stores.push(build::assign(member(&name), name));
        }
        let declare = |it: &SymbolId| build::declare(holder(code, code.unit.symbols[*it].ty, code.name(*it)));
        let mut variables = Vec::from_iter(copied.union(&scratch).map(declare));
        for (at, symbol) in copied.iter().enumerate() {
            let (name, ty, own) =
                (code.name(*symbol), code.unit.symbols[*symbol].ty, format!("bfca_copy_{at}"));
            members.push(build::declare(holder(code, ty, &own)));
            stores.push(copy(code, ty, member(&own), word(name)));
            variables.push(copy(code, ty, word(name), member(&own)));
        }
        // What the middle has put in `errno` comes before what a call of the tail's reads or puts there.
        let makes_calls =
            residues.iter().any(|it| any_expr(Node::Stmt(it), |it| matches!(it.kind, ExprKind::Call { .. })));
        let errno = (self.keeps_errno && makes_calls)
            .then(|| STAGES.stmt("wait_if", &[("value", STAGES.untyped("errno", &[]).into())]));
        let holes = [
            ("record_type", record_type.into()),
            ("members", members.into()),
            ("values", evaluations.into()),
            ("errno", Vec::from_iter(errno).into()),
            ("pen", self.pen.clone().into()),
            ("stores", stores.into()),
            ("variables", variables.into()),
            ("statements", residues.into()),
        ];
        self.types.push(STAGES.stmt("record_type", &holes));
        let replay = STAGES.stmt("replay", &holes);
        match function {
            Some(name) => self
                .types
                .push(STAGES.stmt("callee_function", &[("tail", name.into()), ("replay", replay.into())])),
            None => self.replays.push(replay),
        }
        STAGES.stmt("put", &holes)
    }

    fn evaluated(&self, Value { expr, kind, factors }: Value) -> Expr {
        let size = factors.into_iter().map(|it| STAGES.untyped("size", &[("value", it.into())]));
        let size = size.reduce(|product, factor| build::binary(BinaryOp::Mul, product, factor));
        let holes = [
            ("pen", self.pen.clone().into()),
            ("value", expr.clone().into()),
            ("size", size.unwrap_or(word(0)).into()),
        ];
        match kind {
            CaptureKind::Value => expr,
            CaptureKind::Address => build::unary(UnaryOp::AddressOf, expr),
            CaptureKind::String => STAGES.untyped("keep_string", &holes),
            CaptureKind::Bytes => STAGES.untyped("keep_bytes", &holes),
        }
    }

    /// The statement as the tail runs it. Its captures join `values`.
    fn residue(
        &mut self,
        code: &mut Emitter,
        (position, stmt): (usize, Stmt),
        first: u64,
        record: &Record,
        values: &mut Vec<Value>,
    ) -> Vec<Stmt> {
        let mut stmts = Vec::new();
        let exprs = numbered(&stmt, first);
        let mut replacements = BTreeMap::new();
        for capture in &record.captures {
            let Some(&expr) = exprs.get(&capture.site) else { continue };
            let factors = capture
                .factors
                .iter()
                .filter_map(|it| exprs.get(&u64::from(*it)).copied().cloned())
                .collect();
            let is_plain = |it: &Expr| {
                !calls(it)
                    && !assigns(it)
                    && !any_expr(Node::Expr(it), |it| matches!(it.kind, ExprKind::Template(_)))
            };
            let is_same =
                |it: &Value| it.kind == CaptureKind::Value && it.expr.ty == expr.ty && same(&it.expr, expr);
            let earlier = values.iter().rposition(is_same).filter(|at| {
                capture.kind == CaptureKind::Value && values[*at..].iter().all(|it| is_plain(&it.expr))
            });
            let at = earlier.unwrap_or_else(|| {
                values.push(Value { expr: expr.clone(), kind: capture.kind, factors });
                values.len() - 1
            });
            let mut value = member(&value_name(at));
            if capture.kind == CaptureKind::Address {
                stmts.extend(self.registers.iter().flat_map(|it| it.prepare(position, &value)));
                value =
                    self.registers.as_ref().and_then(|it| it.stand_in(position)).unwrap_or(pointed_to(value));
            }
            replacements.insert(capture.site, value);
        }
        self.shared.extend(symbols(&record.held).map(|it| (it, None)));
        for symbol in symbols(&record.shared) {
            let name = code.name(symbol);
            self.shared.entry(symbol).or_insert_with(|| Some(code.fresh(name)));
        }
        self.written.extend(assigned_in(code.unit, Node::Stmt(&stmt)));
        let mut residue = stmt.clone();
        self.replace(NodeMut::Stmt(&mut residue), &mut { first }, &replacements);
        stmts.push(residue);
        stmts
    }

    fn replace(&self, mut node: NodeMut, count: &mut u64, replacements: &BTreeMap<u64, Expr>) {
        let number = *count;
        *count += 1;
        node.reborrow().children().into_iter().for_each(|it| self.replace(it, count, replacements));
        let NodeMut::Expr(expr) = node else { return };
        let pointer =
            if let ExprKind::Name(it) = expr.kind { self.shared.get(&it).cloned().flatten() } else { None };
        if let Some(new) = replacements.get(&number).cloned().or(pointer.map(|it| pointed_to(word(it)))) {
            expr.replace_with(|_| new.kind);
        }
    }

    /// The function that the runtime calls, or a null pointer.
    pub fn function(&self) -> &str {
        if self.replays.is_empty() && !self.has_callees { "0" } else { &self.name }
    }

    /// The array of the shared variables' addresses, and what declares it.
    pub fn addresses(&self, code: &mut Emitter) -> (String, Vec<Stmt>) {
        if self.shared.is_empty() {
            return ("0".to_owned(), Vec::new());
        }
        let name = code.fresh("shared");
        let addresses = Vec::from_iter(
            self.shared.keys().map(|it| STAGES.untyped("address", &[("name", code.name(*it).into())])),
        );
        (name.clone(), vec![STAGES.stmt("shared", &[("name", name.into()), ("addresses", addresses.into())])])
    }

    /// What must stand before the function.
    pub fn definitions(&self, code: &Emitter) -> Vec<Stmt> {
        if self.site.is_some() || self.function() == "0" {
            return self.types.clone();
        }
        let types = &code.unit.types;
        let (mut variables, mut results) = (Vec::new(), Vec::new());
        for (number, (symbol, pointer)) in self.shared.iter().enumerate() {
            let (name, ty) = (code.name(*symbol), code.unit.symbols[*symbol].ty);
            let holes =
                [("number", Fill::number(number)), ("type", print::declaration(types, ty, "*").into())];
            if let Some(pointer) = pointer {
                let declarator = print::declaration(types, ty, &["*", pointer].concat());
                variables.push(build::define(declarator, STAGES.untyped("shared_variable", &holes)));
                continue;
            }
            let original = STAGES.untyped("held_variable", &holes);
            variables.push(build::define(holder(code, ty, name), original.clone()));
            results.extend(self.written.contains(symbol).then(|| build::assign(original, name)));
        }
        variables.extend(self.registers.iter().flat_map(Registers::declarations));
        results.extend(self.registers.iter().flat_map(Registers::stores));
        let case = |(at, replay): (usize, &Stmt)| {
            STAGES.stmt("case", &[("kind", Fill::number(at + 1)), ("replay", replay.clone().into())])
        };
        let mut cases = Vec::from_iter(self.replays.iter().enumerate().map(case));
        cases.extend(self.has_callees.then(|| STAGES.stmt("case_of_callees", &[])));
        let replay = if self.is_tagged {
            STAGES.stmt("switch", &[("cases", cases.into())])
        } else {
            build::list(self.replays.clone())
        };
        let holes = [
            ("tail", (&self.name).into()),
            ("variables", variables.into()),
            ("replay", replay.into()),
            ("results", results.into()),
        ];
        [self.types.clone(), vec![STAGES.stmt("tail_function", &holes)]].concat()
    }
}

fn value_name(at: usize) -> String {
    format!("bfca_value_{at}")
}

fn pointed_to(pointer: Expr) -> Expr {
    STAGES.untyped("pointed_to", &[("pointer", pointer.into())])
}
