//! Makes a static variable thread-private, by a directive in each unit that declares it.

use super::TEMPLATES;
use crate::restrictions::{check_position, check_unshared};
use crate::threads::LARGE_THREAD_LOCAL;
use ctree::facts::StaticName;
use ctree::syntax::{any_expr, declaration_of};
use ctree::{ExprKind, Hindrance, Linkage, Node, Position, Program, Refusal, Stmt, SymbolId, Unit};
use std::collections::BTreeSet;

/// Where the directive for a file-scope variable goes, by the number of an item.
#[derive(Clone, Copy)]
enum Insertion {
    Before(usize),
    After(usize),
}

pub fn check(program: &Program, name: StaticName) -> Result<(), Refusal> {
    let symbols = symbols_of(program, name);
    if symbols.is_empty() {
        return Err(Hindrance::Storage.because("there is no such variable"));
    }
    for (unit_index, id) in symbols {
        let unit = &program.units[unit_index];
        let symbol = &unit.symbols[id];
        if unit.compiler_dependent.is_some() || unit.has_flag("-fcommon") {
            return Err(Hindrance::Dialect.because(format!("{} cannot be changed", unit.path())));
        }
        if unit.types.size_of(symbol.ty) > Some(LARGE_THREAD_LOCAL) && may_start_small_threads(program) {
            let reason = "it would take room from every thread's stack, and the program's own may be small";
            return Err(Hindrance::Storage.because(reason));
        }
        if symbol.linkage == Linkage::None {
            let Some(position) = symbol.position else { continue };
            check_position(unit, position)?;
            check_unshared(program, unit, position)?;
        } else if insertion_for(unit, id).is_none() || unit.types.size_of(symbol.ty).is_none() {
            return Err(Hindrance::Storage.because(format!("{} has no place for the directive", unit.path())));
        }
    }
    Ok(())
}

/// The start-up code enlarges only those stacks whose size the program does not choose.
fn may_start_small_threads(program: &Program) -> bool {
    let mut symbols = program.units.iter().flat_map(|unit| unit.symbols.iter());
    program.mains().is_empty() || symbols.any(|(_, it)| it.name.starts_with("pthread_attr_setstack"))
}

pub fn declare(program: &mut Program, variables: &BTreeSet<StaticName>) {
    // An item that has got one directive no longer looks like a declaration, so all are placed first.
    let mut insertions = Vec::new();
    for (unit_index, symbol) in variables.iter().flat_map(|name| symbols_of(program, *name)) {
        insertions.push((unit_index, symbol, insertion_for(&program.units[unit_index], symbol)));
    }
    for (unit_index, symbol, insertion) in insertions {
        let unit = &mut program.units[unit_index];
        let name = &unit.symbols[symbol].name;
        let add = |stmt: &mut Stmt, template| {
            stmt.replace_with(|old| {
                TEMPLATES.stmt(template, &[("name", name.into()), ("item", old.into())]).kind
            });
        };
        match insertion {
            Some(Insertion::Before(at)) => add(&mut unit.items[at], "thread_private_before"),
            Some(Insertion::After(at)) => add(&mut unit.items[at], "thread_private_after"),
            None => {
                for item in &mut unit.items {
                    item.walk_stmts_mut(&mut |stmt| {
                        if declaration_of(stmt, symbol).is_some() {
                            add(stmt, "thread_private_after");
                        }
                    });
                }
            }
        }
    }
}

/// The variable's symbol in each unit that has it.
fn symbols_of(program: &Program, name: StaticName) -> Vec<(usize, SymbolId)> {
    let home = name.unit as usize;
    let id = SymbolId(name.index as u32);
    let Some(symbol) = program.units.get(home).and_then(|unit| unit.symbols.get(id)) else {
        return Vec::new();
    };
    if symbol.linkage != Linkage::External {
        return vec![(home, id)];
    }
    let find = |(unit_index, unit): (usize, &Unit)| {
        let (id, _) =
            unit.symbols.iter().find(|(_, it)| it.linkage == Linkage::External && it.name == symbol.name)?;
        Some((unit_index, id))
    };
    program.units.iter().enumerate().filter_map(find).collect()
}

/// After the last declaration before the first use or, if that is in a header, before the first item of
/// the main file that follows.
fn insertion_for(unit: &Unit, symbol: SymbolId) -> Option<Insertion> {
    let uses_it = |item: &Stmt| any_expr(Node::Stmt(item), |expr| expr.kind == ExprKind::Name(symbol));
    let first_use = unit.items.iter().position(uses_it).unwrap_or(unit.items.len());
    let declaration =
        unit.items[..first_use].iter().rposition(|item| declaration_of(item, symbol).is_some())?;
    let is_in_main_file = |at: &usize| {
        unit.items.get(*at).and_then(|item| item.origin.span()).is_some_and(|span| {
            span.file == Unit::MAIN_FILE
                && check_position(unit, Position { file: span.file, offset: span.start }).is_ok()
        })
    };
    let at = (declaration..=first_use).find(is_in_main_file)?;
    Some(if at == declaration { Insertion::After(at) } else { Insertion::Before(at) })
}
