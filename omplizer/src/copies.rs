//! Gives each thread its own copy of what the plan lists, and combines the copies afterwards.
//!
//! OpenMP's own clauses serve where they give exactly the sequential result. The rest is merged by
//! the threads in turn, which keeps ties, signed zeros and NaNs as the sequential loop has them.

use crate::clauses::Sharing;
use crate::code::{self, Code};
use crate::draft::Draft;
use crate::heap;
use ctree::facts::{CopyOut, Extremum, LoopFacts, Plan, Privatization, Role, Subject};
use ctree::{BinaryOp, Expr, ExprKind, LoopSite, Node, NodeMut, Stmt, StmtKind, TypeId, UnaryOp, Unit};
use std::collections::HashMap;

/// More than this would crowd a thread's stack.
const LARGEST_ON_THE_STACK: u64 = 64 << 10;

/// What to do at an lvalue of the loop.
#[derive(Clone, Default)]
pub struct Edit {
    pub rename: Option<Expr>,
    /// The flag that an assignment to it sets, and its name if the flag tells of a NaN too.
    note: Option<(String, Option<String>)>,
    is_atomic: bool,
}

/// By the number of the lvalue in a walk of the loop.
pub type Edits = HashMap<u32, Edit>;

/// A variable with a copy in each thread: the user's, or one that stands in for a member.
struct Variable {
    name: String,
    ty: TypeId,
    type_name: String,
}

pub fn is_on_the_stack(unit: &Unit, copy: &Privatization) -> bool {
    match &copy.subject {
        Subject::Named { symbol } => {
            let ty = unit.symbols[*symbol].ty;
            let is_float_extremum = matches!(copy.role, Role::Extremum { .. })
                && unit.types.is_array(ty)
                && !std::iter::successors(Some(ty), |ty| unit.types.pointee(*ty))
                    .any(|ty| unit.types.is_integer(ty));
            let is_merged_by_value = matches!(copy.role, Role::LastAssigned {} | Role::Companion { .. });
            // clang crashes on a reduction clause for an array of `_Bool`.
            let is_folded_flags = matches!(copy.role, Role::Reduction { .. } | Role::Extremum { .. })
                && unit.types.is_array(ty)
                && std::iter::successors(Some(ty), |ty| unit.types.pointee(*ty))
                    .any(|ty| *unit.types.resolve(ty) == ctree::Type::Bool);
            is_merged_by_value
                || !is_float_extremum
                    && !is_folded_flags
                    && unit.types.size_of(ty).is_some_and(|size| size <= LARGEST_ON_THE_STACK)
        }
        Subject::Location { .. } => true,
        Subject::Static { .. } | Subject::Buffer { .. } | Subject::Scattered {} => false,
    }
}

pub fn why_unwritable(site: &LoopSite, facts: &LoopFacts, plan: &Plan) -> Option<String> {
    let is_countable = plan.trips.is_some() && plan.inductions.iter().all(|it| it.step.is_some());
    let needs_count = |copy: &Privatization| {
        !is_on_the_stack(site.unit, copy)
            && !matches!(copy.subject, Subject::Static { .. })
            && matches!(copy.role, Role::Private { copy_out: CopyOut::Whole | CopyOut::Part, .. })
    };
    let is_consistent = plan.copies.iter().all(|copy| match copy.role {
        Role::Companion { of } => {
            plan.copies.get(of as usize).is_some_and(|it| matches!(it.role, Role::Extremum { .. }))
        }
        _ => true,
    });
    if !is_consistent
        || plan.inductions.is_empty() && !is_countable
        || plan.canonical && (plan.inductions.len() != 1 || site.looped.condition.is_none())
    {
        return Some("its facts do not fit it; run looper again".to_owned());
    }
    let is_too_large = |copy: &&Privatization| match copy.subject {
        Subject::Named { symbol } if is_on_the_stack(site.unit, copy) => site
            .unit
            .types
            .size_of(site.unit.symbols[symbol].ty)
            .is_none_or(|size| size > LARGEST_ON_THE_STACK),
        _ => false,
    };
    if let Some(copy) = plan.copies.iter().find(is_too_large) {
        return Some(format!("`{}` is too large for a copy on each thread's stack", copy.name));
    }
    let needs_count =
        !plan.canonical || !facts.verdict.is_independent() || plan.copies.iter().any(needs_count);
    (needs_count && !is_countable).then(|| "its trip count cannot be computed where it starts".to_owned())
}

pub struct Copier<'a, 'u> {
    pub code: &'a mut Code<'u>,
    pub draft: &'a mut Draft,
    pub stmt: &'a Stmt,
    pub edits: Edits,
}

impl Copier<'_, '_> {
    pub fn add_all(mut self, plan: &Plan) -> Edits {
        let variables: Vec<Option<Variable>> = plan.copies.iter().map(|copy| self.variable(copy)).collect();
        for (at, (copy, variable)) in plan.copies.iter().zip(&variables).enumerate() {
            let follows = |(other, _): &(&Privatization, _)| other.role == Role::Companion { of: at as u64 };
            let companions: Vec<&Variable> = plan
                .copies
                .iter()
                .zip(&variables)
                .filter(follows)
                .filter_map(|(_, variable)| variable.as_ref())
                .collect();
            match (variable, &copy.subject) {
                (Some(variable), _) => self.on_the_stack(copy, variable, &companions),
                (None, Subject::Scattered {}) => {
                    copy.sites.iter().for_each(|site| self.edits.entry(*site).or_default().is_atomic = true);
                    self.draft.remarks.push(format!("atomic updates of {}", copy.name));
                }
                (None, _) => heap::add(&mut self, copy),
            }
        }
        plan.thread_locals
            .iter()
            .for_each(|symbol| self.draft.clauses.add(Sharing::CopyIn, self.code.name(*symbol)));
        self.edits
    }

    fn variable(&mut self, copy: &Privatization) -> Option<Variable> {
        match &copy.subject {
            Subject::Named { symbol } if is_on_the_stack(self.code.unit, copy) => Some(Variable {
                name: self.code.name(*symbol).to_owned(),
                ty: self.code.unit.symbols[*symbol].ty,
                type_name: self.code.type_of(*symbol),
            }),
            Subject::Location { lvalue } => {
                let (name, type_name) = (self.code.fresh(&copy.name), self.code.type_name(lvalue.ty, lvalue));
                self.draft.before.push(code::define(&type_name, &name, lvalue.clone()));
                // Where no iteration has written it, it may lie in memory that cannot be written.
                let template = match self.code.unit.types.is_floating(lvalue.ty) {
                    _ if !self.has_branches() => "assign",
                    true => "assign_if_bits_differ",
                    false => "assign_if_different",
                };
                self.draft.after.push(code::stmt(
                    template,
                    &[("target", lvalue.clone().into()), ("value", (&name).into())],
                ));
                copy.sites.iter().for_each(|site| {
                    self.edits.entry(*site).or_default().rename = Some(self.code.word(&name))
                });
                Some(Variable { name, ty: lvalue.ty, type_name })
            }
            _ => None,
        }
    }

    fn on_the_stack(&mut self, copy: &Privatization, variable: &Variable, companions: &[&Variable]) {
        let name = &variable.name;
        match copy.role {
            Role::Private { copy_in, copy_out } => {
                let sharings = [
                    (Sharing::First, copy_in || copy_out == CopyOut::Part),
                    (Sharing::Last, copy_out != CopyOut::Nothing),
                    (Sharing::Private, !copy_in && copy_out == CopyOut::Nothing),
                ];
                sharings
                    .into_iter()
                    .filter(|(_, is_needed)| *is_needed)
                    .for_each(|(sharing, _)| self.draft.clauses.add(sharing, name));
                self.draft.needs_an_iteration |= copy_out != CopyOut::Nothing;
            }
            // OpenMP's `&&` turns 5 into 1 even if no iteration would have.
            Role::Reduction { operator: operator @ (BinaryOp::And | BinaryOp::Or) }
                if self.has_branches() =>
            {
                let (total, flag) = (self.total(variable), self.flag(copy, None));
                self.draft.starts.push(code::assign(name, if operator == BinaryOp::And { "1" } else { "0" }));
                let combined = self.code.binary(operator, self.code.word(&total), self.code.word(name));
                self.merge(flag, vec![code::assign(total, combined)]);
            }
            Role::Reduction { operator } => {
                self.draft.clauses.add(Sharing::Reduction(operator.spelling()), name);
                self.draft.needs_an_iteration |= matches!(operator, BinaryOp::And | BinaryOp::Or);
            }
            Role::Extremum { rule }
                if companions.is_empty()
                    && self.code.unit.types.is_integer(self.code.element(variable.ty)) =>
            {
                self.draft
                    .clauses
                    .add(Sharing::Reduction(if rule.is_minimum() { "min" } else { "max" }), name);
            }
            Role::Extremum { rule } => self.extremum(copy, rule, variable, companions),
            Role::LastAssigned {} => {
                let (total, flag) = (self.total(variable), self.flag(copy, None));
                self.merge(flag, vec![code::assign(total, name)]);
            }
            Role::Companion { .. } => {}
        }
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
        self.draft.before.push(code::define(&variable.type_name, &total, &variable.name));
        self.draft.after.insert(0, code::assign(&variable.name, &total));
        self.draft.clauses.add(Sharing::Shared, &total);
        self.draft.clauses.add(Sharing::First, &variable.name);
        total
    }

    /// Whether the thread has assigned the copy: 1 if so, and more if that was ever a NaN.
    fn flag(&mut self, copy: &Privatization, watched: Option<&str>) -> Expr {
        let flag = self.code.fresh(&[&copy.name, "set"].join("_"));
        self.draft.locals.push(code::define("int", &flag, "0"));
        copy.sites.iter().for_each(|site| {
            self.edits.entry(*site).or_default().note = Some((flag.clone(), watched.map(str::to_owned)))
        });
        self.code.word(flag)
    }

    pub fn merge(&mut self, test: Expr, assignments: Vec<Stmt>) {
        self.draft
            .merges
            .push(code::stmt("merge_if", &[("test", test.into()), ("assignments", assignments.into())]));
        self.draft.needs_static_schedule = true;
    }

    fn extremum(
        &mut self,
        copy: &Privatization,
        rule: Extremum,
        variable: &Variable,
        companions: &[&Variable],
    ) {
        let (name, total) = (&variable.name, self.total(variable));
        let mut assignments = vec![code::assign(&total, name)];
        assignments.extend(
            companions
                .iter()
                .map(|companion| code::assign(self.total(companion), &companion.name))
                .collect::<Vec<_>>(),
        );
        let is_better = is_better(self.code, rule, self.code.word(name), self.code.word(&total));
        if companions.is_empty() || rule.takes_nan() {
            self.draft.starts.push(code::assign(name, heap::identity(self.code, &copy.role, variable.ty)));
        }
        let test = if rule.takes_nan() {
            // A NaN wipes out all that came before it.
            let flag = self.flag(copy, Some(name));
            let saw_nan = self.code.binary(BinaryOp::Gt, flag.clone(), self.code.word(1));
            self.code.binary(BinaryOp::And, flag, self.code.binary(BinaryOp::Or, saw_nan, is_better))
        } else if companions.is_empty() {
            is_better
        } else {
            let flag = self.flag(copy, None);
            self.code.binary(BinaryOp::And, flag, is_better)
        };
        match rule {
            Extremum::Fmin | Extremum::Fmax => self.merge(
                test,
                vec![code::assign(
                    &total,
                    chosen(self.code, rule, variable.ty, self.code.word(&total), self.code.word(name)),
                )],
            ),
            _ => self.merge(test, assignments),
        }
    }
}

/// Whether `new` takes the place of `current` or, for `fmin` and `fmax`, may.
pub fn is_better(code: &Code, rule: Extremum, new: Expr, current: Expr) -> Expr {
    let op = match rule {
        Extremum::Less | Extremum::NotLess => BinaryOp::Lt,
        Extremum::LessOrEqual | Extremum::NotLessOrEqual => BinaryOp::Le,
        Extremum::Greater | Extremum::NotGreater => BinaryOp::Gt,
        Extremum::GreaterOrEqual | Extremum::NotGreaterOrEqual => BinaryOp::Ge,
        Extremum::Fmin | Extremum::Fmax => return code.binary(BinaryOp::Eq, new.clone(), new),
    };
    let test = code.binary(op, new, current);
    if rule.takes_nan() { code.unary(UnaryOp::Not, test) } else { test }
}

/// What takes the place of `current`, once `new` is known to be better.
pub fn chosen(code: &Code, rule: Extremum, ty: TypeId, current: Expr, new: Expr) -> Expr {
    let suffix = match code.unit.types.size_of(ty) {
        Some(4) => "f",
        Some(8) => "",
        _ => "l",
    };
    let function = match rule {
        Extremum::Fmin => "__builtin_fmin",
        Extremum::Fmax => "__builtin_fmax",
        _ => return new,
    };
    code.expr(
        "call",
        &[
            ("function", [function, suffix].concat().into()),
            ("first", current.into()),
            ("second", new.into()),
        ],
    )
}

/// Carries the edits out on the loop that they were numbered in.
pub fn apply(code: &Code, stmt: &mut Stmt, edits: &Edits) {
    if !edits.is_empty() {
        visit(code, NodeMut::Stmt(stmt), edits, &mut 0);
    }
}

/// Returns the edit of the lvalue that this node is, or that it assigns, for its parent to finish.
fn visit(code: &Code, node: NodeMut, edits: &Edits, count: &mut u32) -> Option<Edit> {
    let own = edits.get(count).cloned();
    *count += 1;
    let mut below = |node: NodeMut| {
        node.children()
            .into_iter()
            .map(|child| visit(code, child, edits, count))
            .collect::<Vec<_>>()
            .into_iter()
            .next()
            .flatten()
    };
    match node {
        NodeMut::Stmt(stmt) => {
            if below(NodeMut::Stmt(stmt)).is_some_and(|edit| edit.is_atomic)
                && matches!(stmt.kind, StmtKind::Expr(_))
            {
                stmt.replace_with(|old| StmtKind::Pragma {
                    text: "omp atomic".to_owned(),
                    body: Some(Box::new(old)),
                });
            }
            None
        }
        NodeMut::Expr(expr) => {
            let first = below(NodeMut::Expr(expr));
            if let Some(name) = own.as_ref().and_then(|edit| edit.rename.clone()) {
                expr.replace_with(|_| name.kind);
                return own;
            }
            let assigns = matches!(&expr.kind, ExprKind::Assign { .. })
                || matches!(&expr.kind, ExprKind::Unary(op, _) if op.step().is_some());
            match first.as_ref().and_then(|edit| edit.note.clone()).filter(|_| assigns) {
                Some((flag, watched)) => expr.replace_with(|old| {
                    let template = if watched.is_some() { "noted_with_nan" } else { "noted" };
                    code.expr(
                        template,
                        &[
                            ("flag", flag.into()),
                            ("assignment", old.into()),
                            ("name", watched.unwrap_or_default().into()),
                        ],
                    )
                    .kind
                }),
                None if assigns => {
                    return first.map(|edit| Edit { is_atomic: edit.is_atomic, ..Edit::default() });
                }
                None if matches!(expr.kind, ExprKind::Paren(_)) => return first,
                None => {}
            }
            own
        }
    }
}
