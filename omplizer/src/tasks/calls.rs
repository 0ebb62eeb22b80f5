//! For each function whose calls are tasks: the record of a call, and the functions that start and make one.

use super::names::Role;
use super::{TEMPLATES, Writer, call, member, statement};
use ctree::build::{self, unary, word};
use ctree::recursion::Member;
use ctree::{Expr, Stmt, SymbolId, UnaryOp};

pub const RESULT: &str = "bfca_result";

pub fn spawns(member: &Member) -> bool {
    !member.splits.is_empty() || !member.lone_calls.is_empty()
}

impl Writer<'_> {
    pub(super) fn call_record(&self, own: &Member) -> Stmt {
        let like = |it: SymbolId| build::declare(self.declare_like(self.unit.symbols[it].ty, self.name(it)));
        let mut members = Vec::from_iter(self.parameters(own.function).into_iter().map(like));
        members
            .extend(self.result_type(own.function).map(|it| build::declare(self.declare_like(it, RESULT))));
        members.extend(
            (!own.regions.is_empty()).then(|| {
                build::declare(format!("struct bfca_task_claim bfca_claims[{}]", own.regions.len()))
            }),
        );
        members.extend(self.private_members());
        let name = self.names.of(own.function, Role::Record);
        TEMPLATES.stmt(
            "call_record",
            &[
                ("function", self.name(own.function).into()),
                ("name", name.into()),
                ("members", members.into()),
            ],
        )
    }

    pub(super) fn prototypes(&self) -> Vec<Stmt> {
        let mut all = Vec::from_iter(self.plan.copied.iter().map(|it| (*it, Role::Serial)));
        for member in &self.plan.members {
            all.extend(
                [Role::Spawn, Role::Alone]
                    .into_iter()
                    .chain(spawns(member).then_some(Role::Split))
                    .map(|it| (member.function, it)),
            );
        }
        let declare = |(function, role)| {
            TEMPLATES.stmt("prototype", &[("declarator", self.declarator(function, role, Vec::new()).into())])
        };
        all.into_iter().map(declare).collect()
    }

    pub(super) fn call_functions(&self, own: &Member) -> [Stmt; 3] {
        let function = own.function;
        let parameters = self.parameters(function);
        let common = [
            ("function", self.name(function).into()),
            ("record", self.names.of(function, Role::Record).into()),
        ];
        let fill =
            |template, more: &[(&str, ctree::Fill)]| TEMPLATES.stmt(template, &[&common[..], more].concat());
        let declarator = |role| ("declarator", self.declarator(function, role, Vec::new()).into());

        let run = self.names.of(function, Role::Run);
        let spare_stack = self.plan.may_exit.then(|| TEMPLATES.stmt("spare_stack", &[]));
        let mut filling = Vec::from_iter(
            parameters.iter().map(|it| build::assign(member("bfca_call", self.name(*it)), self.name(*it))),
        );
        filling.extend(self.make_copies());
        filling.extend(self.claims(own));
        let spawn = self.call_of(function, Role::Spawn, self.words(&parameters));
        let result = self
            .result_type(function)
            .map(|_| TEMPLATES.stmt("return", &[("value", member("bfca_call", RESULT).into())]));
        [
            fill(
                "run_function",
                &[
                    ("name", run.into()),
                    ("merges", self.merges().into()),
                    ("call", Vec::from_iter(spare_stack.into_iter().chain([self.making(own)])).into()),
                ],
            ),
            fill(
                "spawn_function",
                &[declarator(Role::Spawn), ("run", run.into()), ("filling", filling.into())],
            ),
            fill(
                "alone_function",
                &[
                    declarator(Role::Alone),
                    ("spawn", spawn.into()),
                    ("result", Vec::from_iter(result).into()),
                ],
            ),
        ]
    }

    /// Makes the call that `bfca_call` stands for.
    fn making(&self, own: &Member) -> Stmt {
        let function = own.function;
        let arguments = Vec::from_iter(
            self.parameters(function).into_iter().map(|it| member("bfca_call", self.name(it))),
        );
        let state = self.has_state().then(|| unary(UnaryOp::AddressOf, member("bfca_call", "bfca_state")));
        let after = |first: Vec<Expr>| [first, arguments.clone()].concat();
        let make = |value: Expr| {
            if self.result_type(function).is_some() {
                build::assign(member("bfca_call", RESULT), value)
            } else {
                statement(value)
            }
        };
        let plain = match self.plan.copied.contains(&function) {
            true => make(call(self.names.of(function, Role::Serial), after(state.iter().cloned().collect()))),
            false => make(self.plain_call(function, arguments.clone())),
        };
        if !spawns(own) {
            return plain;
        }
        let context = [word("bfca_self")].into_iter().chain(state).collect();
        let split = make(call(self.names.of(function, Role::Split), after(context)));
        TEMPLATES.stmt("split_or_plain", &[("split", split.into()), ("plain", plain.into())])
    }
}
