//! Counters and boards: how a task gets its copies, and how its counts get back.

use super::{TEMPLATES, Writer, call, member, size_of};
use ctree::build::{self, binary, unary, word};
use ctree::recursion::{Combine, Counter, Private, Size};
use ctree::{BinaryOp, Expr, Linkage, Stmt, SymbolId, UnaryOp};

const LARGEST: &str = "BFCA_TASK_LARGEST_COPY";

fn address(lvalue: Expr) -> Expr {
    unary(UnaryOp::AddressOf, lvalue)
}

fn copy_bytes(to: Expr, from: Expr) -> Stmt {
    TEMPLATES.stmt("copy_bytes", &[("to", to.into()), ("from", from.into())])
}

fn part_of(whole: Expr, counter: &Counter) -> Expr {
    counter.member.as_ref().map_or(whole.clone(), |name| build::member(whole, name))
}

impl Writer<'_> {
    fn is_static(&self, private: &Private) -> bool {
        self.unit.symbols[private.holder].linkage != Linkage::None
    }

    /// Whether the variable is replaced by a member of the state.
    pub(super) fn is_in_state(&self, symbol: SymbolId) -> bool {
        self.plan.privates.iter().any(|it| it.holder == symbol && self.is_static(it))
    }

    fn is_measured(private: &Private) -> bool {
        matches!(private.size, Size::Array {} | Size::Allocation {})
    }

    pub(super) fn has_state(&self) -> bool {
        self.plan.privates.iter().any(|it| self.is_static(it) || Self::is_measured(it))
    }

    pub(super) fn bytes_name(&self, private: &Private) -> String {
        format!("bfca_{}_bytes", self.name(private.holder))
    }

    fn outer_name(&self, private: &Private) -> String {
        format!("bfca_outer_{}", self.name(private.holder))
    }

    pub(super) fn state(&self) -> Option<Stmt> {
        let mut members = Vec::new();
        for private in &self.plan.privates {
            let name = self.name(private.holder);
            members.extend(
                self.is_static(private).then(|| build::declare_as(&format!("__typeof__({name})"), name)),
            );
            members.extend(
                Self::is_measured(private)
                    .then(|| build::declare_as("__SIZE_TYPE__", &self.bytes_name(private))),
            );
        }
        let function = self.name(self.plan.members[0].function);
        Some(TEMPLATES.stmt(
            "state",
            &[
                ("function", function.into()),
                ("name", self.state_name()?.into()),
                ("members", members.into()),
            ],
        ))
    }

    /// What the record of a call has for them.
    pub(super) fn private_members(&self) -> Vec<Stmt> {
        let state =
            self.state_name().map(|it| build::declare(format!("struct {it} bfca_state, *bfca_outer")));
        let counted = self.plan.privates.iter().filter(|it| !self.is_static(it) && !it.counters.is_empty());
        let outer = counted.map(|it| {
            build::declare(self.declare_like(self.unit.symbols[it.holder].ty, &self.outer_name(it)))
        });
        state.into_iter().chain(outer).collect()
    }

    /// The holder as a task has it, and as its caller has.
    fn holders(&self, private: &Private) -> [Expr; 2] {
        let name = self.name(private.holder);
        match self.is_static(private) {
            true => {
                [member("bfca_call", &format!("bfca_state.{name}")), member("bfca_call->bfca_outer", name)]
            }
            false => [member("bfca_call", name), member("bfca_call", &self.outer_name(private))],
        }
    }

    /// Where a counter starts, and its bytes.
    fn counter_in(&self, holder: Expr, private: &Private, counter: &Counter) -> [Expr; 2] {
        let whole = if private.size == (Size::Variable {}) {
            holder.clone()
        } else {
            unary(UnaryOp::Deref, holder.clone())
        };
        match &counter.member {
            None if Self::is_measured(private) => {
                [holder, member("bfca_call", &format!("bfca_state.{}", self.bytes_name(private)))]
            }
            _ => {
                let lvalue = part_of(whole, counter);
                [address(lvalue.clone()), size_of(lvalue)]
            }
        }
    }

    /// A pointer may be null where the function does without it.
    fn if_present(&self, private: &Private, stmts: Vec<Stmt>) -> Vec<Stmt> {
        if private.size == (Size::Variable {}) || stmts.is_empty() {
            stmts
        } else {
            vec![build::when(self.holders(private)[0].clone(), stmts)]
        }
    }

    /// For `bfca_call`, which has its arguments already.
    pub(super) fn make_copies(&self) -> Vec<Stmt> {
        let mut all = Vec::new();
        if self.has_state() {
            all.push(copy_bytes(member("bfca_call", "bfca_state"), word("bfca_state")));
            all.push(build::assign(member("bfca_call", "bfca_outer"), "bfca_state"));
        }
        for private in &self.plan.privates {
            let [own, outer] = self.holders(private);
            if !self.is_static(private) && !private.counters.is_empty() {
                all.push(build::assign(outer, own.clone()));
            }
            let sizes = match &private.size {
                Size::Variable {} => None,
                Size::Pointee {} => Some([size_of(unary(UnaryOp::Deref, own.clone())), word(0)]),
                Size::Array {} | Size::Allocation {} => {
                    Some([member("bfca_state", &self.bytes_name(private)), word(0)])
                }
                Size::Prefix { used, capacity } => {
                    Some([self.sum(used), build::call("bfca_task_max", self.sum(capacity), word(0))])
                }
            };
            if let Some([used, size]) = sizes {
                let copy = TEMPLATES.untyped(
                    "copy",
                    &[("from", own.clone().into()), ("used", used.into()), ("size", size.into())],
                );
                all.push(build::assign(own.clone(), copy));
            }
            // Combining the others twice does no harm.
            let summed =
                private.counters.iter().filter(|it| matches!(it.combine, Combine::Add | Combine::Xor));
            let clear = |[start, bytes]: [Expr; 2]| {
                TEMPLATES.stmt("clear", &[("start", start.into()), ("bytes", bytes.into())])
            };
            all.extend(self.if_present(
                private,
                summed.map(|it| clear(self.counter_in(own.clone(), private, it))).collect(),
            ));
        }
        all
    }

    pub(super) fn merges(&self) -> Vec<Stmt> {
        let merge = |private: &Private, counter: &Counter| {
            let [[part, bytes], [total, _]] =
                self.holders(private).map(|it| self.counter_in(it, private, counter));
            let ty = ("type", (&counter.element).into());
            let combined = TEMPLATES.untyped(counter.combine.spelling(), std::slice::from_ref(&ty));
            TEMPLATES.stmt(
                "merge",
                &[
                    ty,
                    ("bytes", bytes.into()),
                    ("total", total.into()),
                    ("part", part.into()),
                    ("combined", combined.into()),
                ],
            )
        };
        self.plan
            .privates
            .iter()
            .flat_map(|it| {
                self.if_present(it, it.counters.iter().map(|counter| merge(it, counter)).collect())
            })
            .collect()
    }

    /// Of what an outermost call is given.
    fn bytes_at_root(&self, private: &Private) -> Expr {
        let holder = word(self.name(private.holder));
        match &private.size {
            Size::Variable {} => size_of(holder),
            Size::Pointee {} => size_of(unary(UnaryOp::Deref, holder)),
            Size::Array {} => word(self.bytes_name(private)),
            Size::Allocation {} => call("bfca_task_bytes_of", vec![holder]),
            Size::Prefix { capacity, .. } => self.sum(capacity),
        }
    }

    /// That the copies are small enough to pay, and blank where they must be.
    pub(super) fn private_tests(&self) -> Vec<Expr> {
        let mut tests = Vec::new();
        for private in &self.plan.privates {
            let holder = word(self.name(private.holder));
            if !self.unit.types.is_integer(self.unit.symbols[private.holder].ty) {
                tests.push(binary(BinaryOp::Le, self.bytes_at_root(private), word(LARGEST)));
            }
            if private.must_be_blank {
                let start = if private.size == (Size::Variable {}) { address(holder) } else { holder };
                tests.push(build::call("bfca_task_is_blank", start, self.bytes_at_root(private)));
            }
        }
        tests
    }

    /// What an outermost call does before and after.
    pub(super) fn state_at_root(&self) -> [Vec<Stmt>; 2] {
        let mut before =
            Vec::from_iter(self.state_name().map(|it| TEMPLATES.stmt("own_state", &[("name", it.into())])));
        let mut after = Vec::new();
        for private in &self.plan.privates {
            let name = self.name(private.holder);
            before.extend(
                self.is_static(private).then(|| copy_bytes(member("bfca_state", name), address(word(name)))),
            );
            before.extend(Self::is_measured(private).then(|| {
                build::assign(member("bfca_state", &self.bytes_name(private)), self.bytes_at_root(private))
            }));
            // Its other members may have been written through pointers meanwhile.
            for counter in private.counters.iter().filter(|_| private.size == (Size::Variable {})) {
                let [to, from] = [word(name), member("bfca_state", name)].map(|it| part_of(it, counter));
                after.push(copy_bytes(to, address(from)));
            }
        }
        [before, after]
    }
}
