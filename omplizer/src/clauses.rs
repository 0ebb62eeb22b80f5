//! The clauses of an OpenMP directive.

use ctree::{Node, Stmt, StmtKind, Storage, Unit};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sharing {
    Private,
    First,
    Last,
    Reduction(&'static str),
    CopyIn,
    Shared,
    Speculative,
}

/// Variables by the way the threads share them, in the order in which they were added.
#[derive(Clone, Debug, Default)]
pub struct Clauses(Vec<(Sharing, String)>);

impl Clauses {
    pub fn add(&mut self, sharing: Sharing, name: &str) {
        if !self.0.iter().any(|(own, listed)| *own == sharing && listed == name) {
            self.0.push((sharing, name.to_owned()));
        }
    }

    pub fn lists(&self, name: &str) -> bool {
        self.0.iter().any(|(_, listed)| listed == name)
    }

    pub fn names(&self, wanted: impl Fn(Sharing) -> bool) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(sharing, _)| wanted(*sharing)).map(|(_, name)| name.as_str())
    }

    pub fn all(&self) -> impl Iterator<Item = (Sharing, &str)> {
        self.0.iter().map(|(sharing, name)| (*sharing, name.as_str()))
    }

    pub fn only(&self, wanted: impl Fn(Sharing) -> bool) -> Clauses {
        Clauses(self.0.iter().filter(|(sharing, _)| wanted(*sharing)).cloned().collect())
    }

    pub fn spelled(&self) -> Vec<String> {
        let kinds: BTreeSet<Sharing> = self.0.iter().map(|(sharing, _)| *sharing).collect();
        let clause = |kind: Sharing| {
            let names = self.names(|sharing| sharing == kind).collect::<Vec<_>>().join(", ");
            match kind {
                Sharing::Private => clause("private", &names),
                Sharing::First => clause("firstprivate", &names),
                Sharing::Last => clause("lastprivate", &names),
                Sharing::Reduction(operator) => clause("reduction", &[operator, &names].join(":")),
                Sharing::CopyIn => clause("copyin", &names),
                Sharing::Shared => clause("shared", &names),
                Sharing::Speculative => clause("speculative", &names),
            }
        };
        kinds.into_iter().map(clause).collect()
    }
}

pub fn clause(name: &str, contents: &str) -> String {
    [name, "(", contents, ")"].concat()
}

/// The variables that the code names and does not declare, other than the thread-local ones.
pub fn free_variables<'u>(unit: &'u Unit, node: Node) -> Vec<&'u str> {
    let (mut named, mut declared) = (Vec::new(), BTreeSet::new());
    node.walk(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Declaration(declaration), .. }) => {
            declared.extend(declaration.declarators.iter().filter(|it| !it.is_extern).map(|it| it.symbol))
        }
        Node::Expr(ctree::Expr { kind: ctree::ExprKind::Name(symbol), .. }) if !named.contains(symbol) => {
            named.push(*symbol)
        }
        Node::Stmt(_) | Node::Expr(_) => {}
    });
    let symbols =
        named.into_iter().filter(|symbol| !declared.contains(symbol)).map(|symbol| &unit.symbols[symbol]);
    symbols
        .filter(|symbol| symbol.storage().is_some_and(|storage| storage != Storage::Thread))
        .map(|symbol| symbol.name.as_str())
        .collect()
}
