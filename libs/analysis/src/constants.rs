//! Where a named constant that a loop meets, in its own text or a callee's, can be named and tested.

use crate::whole::{Named, Whole};
use ctree::facts::Constant;
use ctree::macros::identifiers;
use ctree::{Expr, Linkage, LoopSite, Node, Position, SymbolKind, syntax};

/// A named constant, and where it can be written by its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NamedConstant {
    pub name: String,
    /// Absent for one that is no integer.
    pub value: Option<i128>,
    pub scope: ConstantScope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ConstantScope {
    Loop,
    EndOfUnit(usize),
    Nowhere,
}

impl NamedConstant {
    /// `expr` is in the unit with this index, and has this name there.
    pub fn of(whole: &Whole, site: &LoopSite, index: usize, name: String, expr: &Expr) -> NamedConstant {
        let unit = &whole.program.units[index];
        let can_name_at = |at| whole.macros(index).can_name_at(unit, &name, expr, at);
        let is_known_at_loop = site.stmt.origin.position().is_some_and(|at| {
            if index == site.unit_index { can_name_at(at) } else { is_shared(whole, site, at, index, expr) }
        });
        let scope = if is_known_at_loop {
            ConstantScope::Loop
        } else if can_name_at(unit.end()) {
            ConstantScope::EndOfUnit(index)
        } else {
            ConstantScope::Nowhere
        };
        NamedConstant { value: unit.value_of(expr), name, scope }
    }

    /// A `const` integer outside any function, which users edit as they do a macro.
    pub(crate) fn of_variable(whole: &Whole, site: &LoopSite, named: Named, value: i128) -> NamedConstant {
        let name = &named.symbol.name;
        let mut namesakes = site.unit.symbols.iter().map(|(_, it)| it).filter(|it| it.name == *name);
        let is_known_at_loop = match (namesakes.next(), namesakes.next(), site.stmt.origin.position()) {
            (Some(only), None, Some(at)) => {
                let is_it = named.unit == site.unit_index
                    || [only, named.symbol].iter().all(|it| it.linkage == Linkage::External);
                is_it
                    && only.position.is_some_and(|it| {
                        site.unit.moment(it) < site.unit.moment(at) && site.unit.is_in_scope(it, at)
                    })
            }
            _ => false,
        };
        let scope = match is_known_at_loop {
            _ if !whole.macros(named.unit).definitions(name).is_empty() => ConstantScope::Nowhere,
            true => ConstantScope::Loop,
            false => ConstantScope::EndOfUnit(named.unit),
        };
        NamedConstant { name: name.clone(), value: Some(value), scope }
    }

    /// The outermost ones in a node.
    pub fn all_in(whole: &Whole, site: &LoopSite, index: usize, node: Node) -> Vec<NamedConstant> {
        let found = whole.program.units[index].constants_in(node);
        found.into_iter().map(|(name, expr)| NamedConstant::of(whole, site, index, name, expr)).collect()
    }

    /// As an operand, whatever a later build defines it to be.
    pub fn operand(&self) -> String {
        format!("({})", self.name)
    }

    /// What a plan lists to have its value tested.
    pub fn to_test(&self) -> Option<Constant> {
        let unit = match self.scope {
            ConstantScope::Loop => None,
            ConstantScope::EndOfUnit(index) => Some(index as u64),
            ConstantScope::Nowhere => return None,
        };
        Some(Constant { name: self.name.clone(), value: self.value?, unit })
    }
}

/// Whether the loop's unit has a constant of another unit's from the same header or flag.
fn is_shared(whole: &Whole, site: &LoopSite, at: Position, index: usize, expr: &Expr) -> bool {
    let unit = &whole.program.units[index];
    let Some(used) = expr.origin.position().map(|position| unit.moment(position)) else { return false };
    let here = site.unit.moment(at);
    let source = |index: usize, word: &str, moment| {
        let definition = whole.macros(index).meaning(word, moment)?;
        Some((definition.at.map(|at| whole.program.units[index].place(at)), &definition.body))
    };
    let words =
        whole.macros(index).reach(expr.macro_name().into_iter().flat_map(|it| identifiers(it.as_bytes())));
    let has_enumerator = |symbol| {
        let own: &ctree::Symbol = &unit.symbols[symbol];
        let mut namesakes = site.unit.symbols.iter().map(|(_, it)| it).filter(|it| it.name == own.name);
        let (Some(only), None) = (namesakes.next(), namesakes.next()) else { return false };
        matches!(own.kind, SymbolKind::EnumConstant(_))
            && only.kind == own.kind
            && only.position.map(|it| site.unit.place(it)) == own.position.map(|it| unit.place(it))
            && only.position.is_none_or(|it| site.unit.moment(it) < here)
    };
    !words.contains("sizeof")
        && words.iter().all(|word| source(index, word, &used) == source(site.unit_index, word, &here))
        && syntax::named_in(Node::Expr(expr)).into_iter().all(has_enumerator)
}
