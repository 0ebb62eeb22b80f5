//! The way in: a function that stands for the user's in the calls from outside, and chooses between tasks and the original.

use super::calls::RESULT;
use super::choice::Chosen;
use super::copies::replace;
use super::names::Role;
use super::{NOTE, TEMPLATES, Writer, call, size_of, statement};
use ctree::build::{self, unary, word};
use ctree::facts::Strategy;
use ctree::recursion::{Private, Root, Size};
use ctree::syntax::any_stmt;
use ctree::{Expr, ExprKind, Fill, Node, NodeMut, Program, Stmt, SymbolId, UnaryOp};
use rewrite::assumptions::Versions;
use rewrite::{Emitter, claim};

pub struct Redirection {
    root: Root,
    /// As it stands in the call.
    callee: Expr,
    name: String,
    /// The arguments whose sizes are passed too.
    measured: Vec<usize>,
    declaration: Stmt,
}

impl Writer<'_> {
    fn arrays(&self) -> impl Iterator<Item = &Private> {
        self.plan.privates.iter().filter(|it| it.size == Size::Array {})
    }

    fn entry_declarator(&self, function: SymbolId, role: Role) -> String {
        self.declarator(
            function,
            role,
            self.arrays().map(|it| build::declarator("__SIZE_TYPE__", &self.bytes_name(it))).collect(),
        )
    }

    fn is_local(&self) -> bool {
        self.chosen.roots.iter().all(|it| it.caller.unit as usize == self.chosen.unit)
    }

    fn returned(&self, function: SymbolId, value: Expr) -> Stmt {
        if self.result_type(function).is_some() {
            TEMPLATES.stmt("return", &[("value", value.into())])
        } else {
            statement(value)
        }
    }

    pub(super) fn start(&self, code: &Emitter, function: SymbolId) -> Stmt {
        let test = self.chosen.protections.test(&code.helpers, self.chosen.gate.test(&code.helpers, None));
        let [mut before, mut after] = self.state_at_root();
        if self.plan.may_exit {
            before.push(TEMPLATES.stmt("catch_faults", &[]));
            after.push(TEMPLATES.stmt("release_faults", &[]));
        }
        let value = self.call_of(function, Role::Alone, self.words(&self.parameters(function)));
        let result = self.result_type(function);
        let is_eager = match self.chosen {
            Chosen { is_forced: false, starts_early: true, .. } => {
                TEMPLATES.untyped("is_first", &[("credit", self.names.of(function, Role::Credit).into())])
            }
            chosen => word(u8::from(chosen.is_forced)),
        };
        let holes = [
            ("function", self.name(function).into()),
            ("may_start", self.names.of(function, Role::MayStart).into()),
            ("test", build::all(test).into()),
            ("credit", self.names.of(function, Role::Credit).into()),
            ("declarator", self.entry_declarator(function, Role::Start).into()),
            ("before", before.into()),
            ("is_eager", is_eager.into()),
            ("is_ordered", Fill::number(u8::from(self.plan.is_ordered))),
            (
                "call",
                result
                    .map_or(statement(value.clone()), |_| {
                        TEMPLATES.stmt("keep_result", &[("value", value.into())])
                    })
                    .into(),
            ),
            ("after", after.into()),
            ("result", Vec::from_iter(result.map(|_| self.returned(function, word(RESULT)))).into()),
        ];
        TEMPLATES.stmt("start_function", &holes)
    }

    pub(super) fn entry(&self, function: SymbolId) -> Stmt {
        let name = self.name(function);
        let arguments = self.words(&self.parameters(function));
        let assumptions = &self.chosen.assumptions;
        let mut tests = assumptions.tests();
        tests.push(call(
            "bfca_task_admits",
            vec![unary(UnaryOp::AddressOf, word(self.names.of(function, Role::Credit)))],
        ));
        if self.plan.privates.iter().any(|it| matches!(it.size, Size::Prefix { .. })) {
            tests.extend(self.member(function).and_then(|it| self.precondition(it)));
        }
        tests.extend(self.private_tests());
        tests.extend(
            self.walker()
                .map(|(_, it)| call(self.names.of(function, Role::IsTree), self.words(&it.parameters))),
        );
        let all =
            arguments.iter().cloned().chain(self.arrays().map(|it| word(self.bytes_name(it)))).collect();
        let choice = assumptions.versions(Versions {
            first: Vec::new(),
            before: Vec::new(),
            test: build::all(tests),
            new: vec![self.returned(function, call(self.names.of(function, Role::Start), all))],
            original: self.returned(function, call(name, arguments)),
            after: Vec::new(),
        });
        let mut claim =
            claim::around(choice, Strategy::Tasks, &format!("{NOTE} {name}"), vec![self.chosen.id]);
        claim::seal(&mut claim, self.chosen.context);
        let declarator =
            [if self.is_local() { "static " } else { "" }, &self.entry_declarator(function, Role::Entry)]
                .concat();
        TEMPLATES.stmt(
            "entry_function",
            &[("function", name.into()), ("declarator", declarator.into()), ("claim", claim.into())],
        )
    }

    pub(super) fn redirections(&self, program: &Program) -> Vec<Redirection> {
        let redirection = |root: &Root| {
            let (function, name) = (self.name(root.callee), self.names.of(root.callee, Role::Entry));
            let parameters = self.parameters(root.callee);
            let measured = Vec::from_iter(
                self.arrays().filter_map(|it| parameters.iter().position(|own| *own == it.holder)),
            );
            // The caller may have other names for the types, or none yet.
            let declarator = if !measured.is_empty() {
                self.entry_declarator(root.callee, Role::Entry)
            } else {
                format!("__typeof__({function}) {name}")
            };
            let declarator = [if self.is_local() { "static " } else { "extern " }, &declarator].concat();
            let declaration = TEMPLATES
                .stmt("declare_entry", &[("function", function.into()), ("declarator", declarator.into())]);
            let caller =
                program.units[root.caller.unit as usize].function(SymbolId(root.caller.index as u32))?;
            let Node::Expr(Expr { kind: ExprKind::Call { callee, .. }, .. }) =
                *caller.nodes().get(root.call as usize)?
            else {
                return None;
            };
            Some(Redirection {
                root: root.clone(),
                callee: (**callee).clone(),
                name: name.to_owned(),
                measured,
                declaration,
            })
        };
        self.chosen.roots.iter().filter_map(redirection).collect()
    }
}

impl Redirection {
    /// It goes by the place of the call, since the rewrite of a loop may have moved or copied that.
    pub fn apply(&self, program: &mut Program) {
        let Root { caller, .. } = self.root;
        let copy =
            rewrite::callees::Copy { unit: caller.unit as usize, symbol: SymbolId(caller.index as u32) };
        let is_declared = program.units[copy.unit]
            .items
            .iter()
            .any(|item| any_stmt(Node::Stmt(item), |it| *it == self.declaration));
        copy.change(program, |definition| {
            NodeMut::Stmt(definition).walk(&mut |node| {
                if let NodeMut::Expr(Expr { kind: ExprKind::Call { callee, arguments }, .. }) = node
                    && **callee == self.callee
                {
                    replace(callee, word(&self.name));
                    let sizes = Vec::from_iter(
                        self.measured
                            .iter()
                            .filter_map(|at| arguments.get(*at))
                            .map(|it| size_of(it.bare().clone())),
                    );
                    arguments.extend(sizes);
                }
            });
            if !is_declared {
                definition.replace_with(|old| {
                    build::list(vec![self.declaration.clone(), build::list(Vec::new()), old]).kind
                });
            }
        });
    }
}
