//! The data-sharing clauses of a directive.

use super::clause;
use ctree::syntax::{declarators_in, walk_exprs};
use ctree::{BinaryOp, Expr, ExprKind, Linkage, Node, Piece, Storage, Symbol, SymbolId, Unit};
use std::collections::{BTreeMap, BTreeSet};

/// In the order in which a directive has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sharing {
    Private,
    FirstPrivate,
    LastPrivate,
    /// With its operator, as OpenMP spells it.
    Reduction(&'static str),
    CopyIn,
    Shared,
    Speculative,
}

impl Sharing {
    pub const MINIMUM: Sharing = Sharing::Reduction("min");
    pub const MAXIMUM: Sharing = Sharing::Reduction("max");

    pub fn reduction(operator: BinaryOp) -> Sharing {
        Sharing::Reduction(operator.spelling())
    }
}

/// Variables by the way the threads share them, in the order in which they were added.
#[derive(Clone, Debug, Default)]
pub struct DataClauses(Vec<(Sharing, String)>);

impl DataClauses {
    pub fn add(&mut self, sharing: Sharing, name: &str) {
        if !self.lists_as(sharing, name) {
            self.0.push((sharing, name.to_owned()));
        }
    }

    pub fn has(&self, sharing: Sharing) -> bool {
        self.all().any(|(own, _)| own == sharing)
    }

    pub fn lists(&self, name: &str) -> bool {
        self.all().any(|(_, listed)| listed == name)
    }

    pub fn lists_as(&self, sharing: Sharing, name: &str) -> bool {
        self.all().any(|entry| entry == (sharing, name))
    }

    pub fn all(&self) -> impl Iterator<Item = (Sharing, &str)> {
        self.0.iter().map(|(sharing, name)| (*sharing, name.as_str()))
    }

    /// Those of a `parallel` region, and those of the `for` inside it, that together mean what these mean
    /// on a `parallel for`. What carries a value out of the loop is the loop's, and shared by the region.
    /// With `region_reduces`, no thread waits for another at the end of the loop.
    pub fn split(&self, region_reduces: bool) -> (DataClauses, DataClauses) {
        let carries_out = |(sharing, _): &&(Sharing, String)| {
            *sharing == Sharing::LastPrivate || matches!(sharing, Sharing::Reduction(_)) && !region_reduces
        };
        let mut of_loop = DataClauses(self.0.iter().filter(carries_out).cloned().collect());
        let mut of_region = DataClauses::default();
        for (sharing, name) in self.all() {
            if of_loop.lists(name) {
                of_region.add(Sharing::Shared, name);
                of_loop.add(sharing, name);
            } else {
                of_region.add(sharing, name);
            }
        }
        (of_region, of_loop)
    }

    pub(super) fn spelled(&self) -> Vec<String> {
        let mut lists = BTreeMap::<Sharing, Vec<&str>>::new();
        for (sharing, name) in self.all() {
            lists.entry(sharing).or_default().push(name);
        }
        let spell = |(sharing, names): (Sharing, Vec<&str>)| {
            let names = names.join(", ");
            match sharing {
                Sharing::Private => clause("private", names),
                Sharing::FirstPrivate => clause("firstprivate", names),
                Sharing::LastPrivate => clause("lastprivate", names),
                Sharing::Reduction(operator) => clause("reduction", [operator, &names].join(":")),
                Sharing::CopyIn => clause("copyin", names),
                Sharing::Shared => clause("shared", names),
                Sharing::Speculative => clause("speculative", names),
            }
        };
        lists.into_iter().map(spell).collect()
    }
}

/// The variables that the code names and does not declare, other than the thread-local ones.
pub fn free_variables<'u>(unit: &'u Unit, node: Node) -> Vec<&'u str> {
    let own = declarators_in(node).into_iter().filter(|declarator| !declarator.is_extern);
    let mut seen = BTreeSet::from_iter(own.map(|declarator| declarator.symbol));
    let mut free = Vec::new();
    walk_exprs(node, &mut |expr| {
        let named = if let ExprKind::Name(id) = expr.kind { Some(id) } else { constant_variable(unit, expr) };
        if let Some(id) = named
            && seen.insert(id)
            && unit.symbols[id].storage().is_some_and(|storage| storage != Storage::Thread)
        {
            free.push(unit.symbols[id].name.as_str());
        }
    });
    free
}

/// New code has a named constant as a word, and that may be a `const` variable.
fn constant_variable(unit: &Unit, expr: &Expr) -> Option<SymbolId> {
    let ExprKind::Template(template) = &expr.kind else { return None };
    let [Piece::Text(word)] = &template.pieces[..] else { return None };
    let name = word.strip_prefix('(')?.strip_suffix(')')?;
    let is_constant = |it: &Symbol| it.linkage != Linkage::None && unit.types.qualifiers(it.ty).constant;
    unit.symbols.iter().find(|(_, it)| it.name == name && is_constant(it)).map(|(id, _)| id)
}
