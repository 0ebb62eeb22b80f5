//! Gives each thread its own copy of what the plan lists, and combines the copies afterwards.
//!
//! OpenMP's own clauses serve where they give exactly the sequential result. The rest is merged by
//! the threads in turn, which keeps ties, signed zeros and NaNs as the sequential loop has them.

use crate::draft::{Draft, Numbering};
use crate::edits::{Edit, Edits, Flag};
use crate::{LOOPS, heap};
use ctree::build::{self, word};
use ctree::facts::{CopyOut, Extremum, Plan, Privatization, Role, Subject};
use ctree::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, SymbolId, Type, TypeId, UnaryOp, Unit};
use rewrite::Emitter;
use rewrite::openmp::{Construct, Sharing};
use std::collections::BTreeSet;

/// More than this would crowd a thread's stack.
pub const LARGEST_ON_THE_STACK: u64 = 64 << 10;

/// A copy that another build has made larger than this stays off the stack: the original loop runs.
const LARGEST_IN_ANY_BUILD: u64 = 4 * LARGEST_ON_THE_STACK;

/// A variable with a copy in each thread: the user's, or one that stands in for a member.
struct Variable {
    name: String,
    ty: TypeId,
    type_name: String,
}

pub fn is_on_the_stack(unit: &Unit, copy: &Privatization) -> bool {
    let ty = match copy.subject {
        Subject::Named { symbol } => unit.symbols[symbol].ty,
        Subject::Location { .. } => return true,
        Subject::Static { .. } | Subject::Buffer { .. } | Subject::Scattered {} => return false,
    };
    let types = &unit.types;
    let element = types.innermost_element(ty);
    // clang crashes on a reduction clause for an array of `_Bool`.
    let is_flags = *types.resolve(element) == Type::Bool;
    match copy.role {
        Role::LastAssigned {} | Role::Companion { .. } | Role::Inherited {} => true,
        Role::Extremum { .. } if types.is_array(ty) && (is_flags || !types.is_integer(element)) => false,
        Role::Reduction { .. } if types.is_array(ty) && is_flags => false,
        _ => types.size_of(ty).is_some_and(|size| size <= LARGEST_ON_THE_STACK),
    }
}

/// The variable, if its copies are on the stack and another value of a macro could make them too large for it.
pub fn may_outgrow_the_stack(unit: &Unit, copy: &Privatization) -> Option<SymbolId> {
    let Subject::Named { symbol } = copy.subject else { return None };
    (is_on_the_stack(unit, copy) && rewrite::threads::may_grow(unit, symbol)).then_some(symbol)
}

pub struct Copier<'a, 'u> {
    pub code: &'a mut Emitter<'u>,
    pub draft: &'a mut Draft,
    pub stmt: &'a Stmt,
    edits: Edits,
    /// Whether a thread may wait, inside the loop, for another to get through it.
    threads_wait: bool,
}

/// Returns what is then to change inside the loop.
pub fn add_all(code: &mut Emitter, draft: &mut Draft, stmt: &Stmt, plan: &Plan) -> Edits {
    let threads_wait = plan.assistance.iter().any(|it| !it.waiting_calls.is_empty())
        || plan.copies.iter().any(|it| it.role == Role::Inherited {});
    let mut copier = Copier { code, draft, stmt, edits: Edits::new(), threads_wait };
    let variables = Vec::from_iter(plan.copies.iter().map(|copy| copier.variable(copy)));
    let copies = || plan.copies.iter().zip(&variables);
    for (at, (copy, variable)) in copies().enumerate() {
        if let Some(variable) = variable {
            let companions = copies().filter(|(other, _)| other.role == Role::Companion { of: at as u64 });
            let companions = Vec::from_iter(companions.filter_map(|(_, variable)| variable.as_ref()));
            copier.on_the_stack(copy, variable, &companions);
        } else if let Subject::Scattered {} = copy.subject {
            let construct =
                if copy.role == (Role::SameValue {}) { Construct::AtomicWrite } else { Construct::Atomic };
            copier.edit(&copy.sites, |edit| edit.atomic = Some(construct));
            copier.draft.remarks.push(format!("atomic updates of {}", copy.name));
        } else {
            heap::add(&mut copier, copy);
        }
    }
    for symbol in plan.copies.iter().filter_map(|copy| may_outgrow_the_stack(copier.code.unit, copy)) {
        let size = LOOPS.untyped("size_of", &[("name", copier.code.name(symbol).into())]);
        copier.draft.reservations.push(build::binary(BinaryOp::Le, size, word(LARGEST_IN_ANY_BUILD)));
    }
    for symbol in &plan.thread_locals {
        copier.draft.clauses.add(Sharing::CopyIn, copier.code.name(*symbol));
    }
    copier.edits
}

impl Copier<'_, '_> {
    fn edit(&mut self, sites: &[u32], change: impl Fn(&mut Edit)) {
        for site in sites {
            change(self.edits.entry(*site).or_default());
        }
    }

    pub fn rename(&mut self, sites: &[u32], name: &Expr) {
        self.edit(sites, |edit| edit.rename = Some(name.clone()));
    }

    fn variable(&mut self, copy: &Privatization) -> Option<Variable> {
        match &copy.subject {
            Subject::Named { symbol } if is_on_the_stack(self.code.unit, copy) => Some(Variable {
                name: self.code.name(*symbol).to_owned(),
                ty: self.code.unit.symbols[*symbol].ty,
                type_name: self.code.type_of(*symbol),
            }),
            Subject::Location { lvalue } => Some(self.stand_in(copy, lvalue)),
            _ => None,
        }
    }

    /// A variable that takes the place of a scalar in memory while the loop runs.
    fn stand_in(&mut self, copy: &Privatization, lvalue: &Expr) -> Variable {
        let name = self.code.fresh(&copy.name);
        let type_name = self.code.type_name(lvalue.ty, lvalue);
        self.draft.before.push(build::define_as(&type_name, &name, lvalue.clone()));
        let write_back = if self.has_branches() {
            // Where no iteration has written it, it may lie in memory that cannot be written.
            let is_floating = self.code.unit.types.is_floating(lvalue.ty);
            let template = if is_floating { "assign_if_bits_differ" } else { "assign_if_different" };
            LOOPS.stmt(template, &[("target", lvalue.clone().into()), ("value", (&name).into())])
        } else {
            build::assign(lvalue.clone(), &name)
        };
        self.draft.after.push(write_back);
        self.rename(&copy.sites, &word(&name));
        self.draft.stand_ins.insert(copy.name.clone(), name.clone());
        Variable { name, ty: lvalue.ty, type_name }
    }

    fn on_the_stack(&mut self, copy: &Privatization, variable: &Variable, companions: &[&Variable]) {
        let name = &variable.name;
        match copy.role {
            Role::Private { copy_in, copy_out } => {
                if copy_in || copy_out == CopyOut::Part {
                    self.draft.clauses.add(Sharing::FirstPrivate, name);
                }
                if copy_out != CopyOut::Nothing && self.threads_wait {
                    self.copy_out_last(variable);
                } else if copy_out != CopyOut::Nothing {
                    self.draft.clauses.add(Sharing::LastPrivate, name);
                } else if !copy_in {
                    self.draft.clauses.add(Sharing::Private, name);
                }
                self.draft.needs_an_iteration |= copy_out != CopyOut::Nothing;
            }
            // OpenMP's `&&` turns 5 into 1 even if no iteration would have.
            Role::Reduction { operator: operator @ (BinaryOp::And | BinaryOp::Or) }
                if self.has_branches() =>
            {
                let total = self.total(variable);
                let flag = self.flag(copy, None);
                self.draft
                    .starts
                    .push(build::assign(name, if operator == BinaryOp::And { "1" } else { "0" }));
                let combined = build::binary(operator, word(&total), word(name));
                self.merge(flag, vec![build::assign(total, combined)]);
            }
            Role::Reduction { operator } => {
                self.draft.clauses.add(Sharing::reduction(operator), name);
                self.draft.needs_an_iteration |= matches!(operator, BinaryOp::And | BinaryOp::Or);
            }
            Role::Extremum { rule }
                if companions.is_empty()
                    && self
                        .code
                        .unit
                        .types
                        .is_integer(self.code.unit.types.innermost_element(variable.ty)) =>
            {
                self.draft
                    .clauses
                    .add(if rule.is_minimum() { Sharing::MINIMUM } else { Sharing::MAXIMUM }, name);
            }
            Role::Extremum { rule } => self.extremum(copy, rule, variable, companions),
            Role::LastAssigned {} => {
                let total = self.total(variable);
                let flag = self.flag(copy, None);
                let own = self.at_end(variable);
                self.merge(flag, vec![build::assign(total, own)]);
            }
            Role::Recomputed {} => self.draft.clauses.add(Sharing::FirstPrivate, name),
            Role::Inherited {} => self.inherited(copy, variable),
            Role::Companion { .. } | Role::SameValue {} => {}
        }
    }

    /// What `lastprivate` does. With that clause clang ends the loop at a barrier, before a thread can tell those that
    /// wait for it that it is through.
    fn copy_out_last(&mut self, variable: &Variable) {
        let Numbering { number, trips } = self.draft.numbering(self.code);
        let [last, is_last] = [&[&variable.name, "last"].join("_"), "is_last"].map(|it| self.code.fresh(it));
        let holes = [
            ("name", (&variable.name).into()),
            ("last", (&last).into()),
            ("is_last", (&is_last).into()),
            ("number", number.into()),
            ("trips", trips.into()),
        ];
        let is_scalar = self.code.unit.types.is_scalar(variable.ty);
        let copy = |to: &str, from: &str| match is_scalar {
            true => build::assign(to, from),
            false => LOOPS.stmt("copy_variable", &[("to", to.into()), ("from", from.into())]),
        };
        self.draft.before.push(LOOPS.stmt("declare_last", &holes));
        self.draft.locals.push(build::define_as("int", &is_last, "0"));
        self.draft.each.push(LOOPS.stmt("note_last", &holes));
        self.draft.ends.push(build::when(word(&is_last), vec![copy(&last, &variable.name)]));
        self.draft.after.insert(0, copy(&variable.name, &last));
        self.draft.clauses.add(Sharing::Shared, &last);
        if !self.draft.clauses.lists(&variable.name) {
            self.draft.clauses.add(Sharing::Private, &variable.name);
        }
    }

    /// A read before the thread's first assignment takes the value that the threads before it end with.
    fn inherited(&mut self, copy: &Privatization, variable: &Variable) {
        let mut assigned = BTreeSet::new();
        let mut nodes = Vec::new();
        Node::Stmt(self.stmt).walk(&mut |node| {
            let expr = if let Node::Expr(expr) = node { Some(expr) } else { None };
            assigned.extend(expr.and_then(ctree::syntax::assigned).map(std::ptr::from_ref));
            nodes.push(expr.map(std::ptr::from_ref));
        });
        let is_write = |site: &u32| {
            nodes.get(*site as usize).copied().flatten().is_some_and(|it| assigned.contains(&it))
        };
        let (writes, reads): (Vec<u32>, Vec<u32>) = copy.sites.iter().partition(|site| is_write(site));
        let total = self.total(variable);
        let flag = self.flag(&Privatization { sites: writes, ..copy.clone() }, None);
        let holes = [
            (
                "table",
                crate::assistance::table(self.code, self.draft, &[&copy.name, "table"].join("_")).into(),
            ),
            ("flag", flag.clone().into()),
            ("name", (&variable.name).into()),
            ("type", (&variable.type_name).into()),
            ("last", self.code.fresh("last").into()),
            self.code.helpers.hole("inherit"),
            self.code.helpers.hole("bequeath"),
            self.code.helpers.hole("thread"),
        ];
        self.draft.starts.push(build::assign(
            flag.clone(),
            build::unary(UnaryOp::Not, LOOPS.untyped("is_later_thread", &holes)),
        ));
        self.rename(&reads, &LOOPS.untyped("inherited", &holes));
        self.draft.ends.push(LOOPS.stmt("bequeath", &holes));
        let own = self.at_end(variable);
        self.merge(flag, vec![build::assign(total, own)]);
    }

    /// The name of the value that a thread's copy ends with. Calls come between the loop and the merges, and no
    /// floating-point register outlasts a call: a variable that had to would stay on the stack all through the loop.
    fn at_end(&mut self, variable: &Variable) -> String {
        if !self.code.unit.types.is_floating(variable.ty) {
            return variable.name.clone();
        }
        let name = self.code.fresh(&[variable.name.trim_start_matches("bfca_"), "own"].join("_"));
        self.draft.locals.push(build::declare_as(&variable.type_name, &name));
        self.draft.ends.insert(0, LOOPS.stmt("set_aside", &[("name", (&name).into())]));
        self.draft.ends.insert(0, build::assign(&name, &variable.name));
        name
    }

    fn has_branches(&self) -> bool {
        let is_straight = |stmt: &Stmt| {
            matches!(
                stmt.kind,
                StmtKind::Expr(_) | StmtKind::Declaration(_) | StmtKind::Block(_) | StmtKind::Empty
            )
        };
        self.stmt.as_loop().is_none_or(|looped| {
            Node::Stmt(&looped.body).any(&mut |node| match node {
                Node::Stmt(stmt) => !is_straight(stmt),
                Node::Expr(expr) => matches!(expr.kind, ExprKind::Conditional { .. }),
            })
        })
    }

    /// A shared variable that holds the result so far, while each thread has `variable` to itself.
    fn total(&mut self, variable: &Variable) -> String {
        let total = self.code.fresh(variable.name.trim_start_matches("bfca_"));
        self.draft.before.push(build::define_as(&variable.type_name, &total, &variable.name));
        self.draft.after.insert(0, build::assign(&variable.name, &total));
        self.draft.clauses.add(Sharing::Shared, &total);
        self.draft.clauses.add(Sharing::FirstPrivate, &variable.name);
        total
    }

    /// Whether the thread has assigned the copy: 1 if so, and more if that was ever a NaN.
    fn flag(&mut self, copy: &Privatization, watched: Option<&str>) -> Expr {
        let flag = self.code.fresh(&[&copy.name, "set"].join("_"));
        self.draft.locals.push(build::define_as("int", &flag, "0"));
        self.edit(&copy.sites, |edit| {
            edit.flag = Some(Flag { name: flag.clone(), watched: watched.map(str::to_owned) })
        });
        word(flag)
    }

    fn merge(&mut self, test: Expr, assignments: Vec<Stmt>) {
        self.draft.merges.push(build::when(test, assignments));
        self.draft.needs_static_schedule = true;
    }

    fn extremum(
        &mut self,
        copy: &Privatization,
        rule: Extremum,
        variable: &Variable,
        companions: &[&Variable],
    ) {
        let name = &variable.name;
        let total = self.total(variable);
        let own = &self.at_end(variable);
        let mut assignments = vec![build::assign(&total, own)];
        for companion in companions {
            assignments.push(build::assign(self.total(companion), self.at_end(companion)));
        }
        let is_better = is_better(rule, word(own), word(&total));
        if companions.is_empty() || rule.takes_nan() {
            self.draft.starts.push(build::assign(name, heap::identity(self.code, &copy.role, variable.ty)));
        }
        let test = if rule.takes_nan() {
            // A NaN wipes out all that came before it.
            let flag = self.flag(copy, Some(name));
            let saw_nan = build::binary(BinaryOp::Gt, flag.clone(), word(1));
            build::binary(BinaryOp::And, flag, build::binary(BinaryOp::Or, saw_nan, is_better))
        } else if companions.is_empty() || matches!(rule, Extremum::Less | Extremum::Greater) {
            // A copy that is strictly better than the start has been assigned.
            is_better
        } else {
            let flag = self.flag(copy, None);
            build::binary(BinaryOp::And, flag, is_better)
        };
        match rule {
            Extremum::Fmin | Extremum::Fmax => self.merge(
                test,
                vec![build::assign(
                    &total,
                    chosen(self.code.unit, rule, variable.ty, word(&total), word(own)),
                )],
            ),
            _ => self.merge(test, assignments),
        }
    }
}

/// Whether `new` takes the place of `current` or, for `fmin` and `fmax`, may.
pub fn is_better(rule: Extremum, new: Expr, current: Expr) -> Expr {
    let op = match rule {
        Extremum::Less | Extremum::NotLess => BinaryOp::Lt,
        Extremum::LessOrEqual | Extremum::NotLessOrEqual => BinaryOp::Le,
        Extremum::Greater | Extremum::NotGreater => BinaryOp::Gt,
        Extremum::GreaterOrEqual | Extremum::NotGreaterOrEqual => BinaryOp::Ge,
        Extremum::Fmin | Extremum::Fmax => return build::binary(BinaryOp::Eq, new.clone(), new),
    };
    let test = build::binary(op, new, current);
    if rule.takes_nan() { build::unary(UnaryOp::Not, test) } else { test }
}

/// What takes the place of `current`, once `new` is known to be better.
pub fn chosen(unit: &Unit, rule: Extremum, ty: TypeId, current: Expr, new: Expr) -> Expr {
    let suffix = match unit.types.size_of(ty) {
        Some(4) => "f",
        Some(8) => "",
        _ => "l",
    };
    let function = match rule {
        Extremum::Fmin => "__builtin_fmin",
        Extremum::Fmax => "__builtin_fmax",
        _ => return new,
    };
    build::call(&[function, suffix].concat(), current, new)
}
