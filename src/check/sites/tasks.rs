//! Recursions that run as tasks. Their functions are the user's still, and new code holds copies of them.

use super::build::fails;
use super::provided::Provided;
use super::{Checked, Findings, Today};
use ctree::recursion::Recursion;
use ctree::{ExprKind, NodeMut, Place, Program, Seal, Stmt, StmtKind, SymbolId, Type, Unit};
use omplizer::tasks::{self, NOTE};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// The function that stands for one of the user's in the calls from outside.
pub struct Entry {
    unit: usize,
    function: SymbolId,
    place: Place,
    lines: RangeInclusive<u32>,
    seal: Option<Seal>,
    text: Vec<u8>,
    provided: Provided,
    is_off: bool,
}

/// By the symbol of each entry that the unit knows, the user's function.
pub fn targets(unit: &Unit) -> BTreeMap<SymbolId, SymbolId> {
    let functions = Vec::from_iter(unit.symbols.iter().filter(|it| it.1.kind == ctree::SymbolKind::Function));
    let ours = functions.iter().filter(|it| it.1.name.starts_with("bfca_"));
    ours.filter_map(|(entry, own)| {
        Some((*entry, functions.iter().find(|it| tasks::entry_target(&own.name, &it.1.name))?.0))
    })
    .collect()
}

/// Leads the calls back to the user's functions.
pub fn take_out(program: &mut Program) -> Vec<Entry> {
    let witnesses = super::build::witnesses(program);
    let mut all = Vec::new();
    for (index, unit) in program.units.iter_mut().enumerate() {
        let targets = targets(unit);
        for (entry, function) in &targets {
            let claim = unit.function(*entry).and_then(|it| {
                it.body
                    .statements()
                    .iter()
                    .find(|it| it.as_claim().is_some_and(|it| it.note.starts_with(NOTE)))
            });
            let Some((claim, span)) = claim.and_then(|it| it.as_claim().zip(it.origin.span())) else {
                continue;
            };
            let file = &unit.files[span.file];
            let is_skipped = |it: &Stmt| !matches!(&it.kind, StmtKind::If { condition, .. } if !fails(unit, condition, &witnesses));
            all.push(Entry {
                unit: index,
                function: *function,
                place: unit.place_of_function(*function),
                lines: file.place(span.start).line..=file.place(span.end).line,
                seal: Seal::in_note(&claim.note),
                text: file.slice(span.range()).to_vec(),
                provided: Provided::of(file, span, &[]),
                is_off: claim.body.statements().iter().all(is_skipped),
            });
        }
        let mut items = std::mem::take(&mut unit.items);
        items.iter_mut().filter(|_| !targets.is_empty()).for_each(|item| lead_back(unit, item, &targets));
        unit.items = items;
    }
    all
}

fn lead_back(unit: &Unit, item: &mut Stmt, targets: &BTreeMap<SymbolId, SymbolId>) {
    NodeMut::Stmt(item).walk(&mut |node| {
        let NodeMut::Expr(ctree::Expr { kind: ExprKind::Call { callee, arguments }, .. }) = node else {
            return;
        };
        let Some(target) = callee.as_name().and_then(|it| targets.get(&it)) else { return };
        NodeMut::Expr(callee).walk(&mut |node| {
            if let NodeMut::Expr(ctree::Expr { kind: ExprKind::Name(symbol), .. }) = node {
                *symbol = *target;
            }
        });
        if let Type::Function { parameters, .. } = unit.types.resolve(unit.symbols[*target].ty) {
            arguments.truncate(parameters.len());
        }
    });
}

/// `recursions` are those of each unit of today's program.
pub(super) fn check<'p>(today: &Today<'_, 'p>, recursions: &'p [Vec<Recursion>], entry: &Entry) -> Checked {
    let mut findings = Findings::default();
    let unit = &today.memory.program().units[entry.unit];
    let recursion = recursions[entry.unit].iter().find(|it| it.functions.contains(&entry.function));
    match recursion.map(|it| (it, &it.plan)) {
        _ if entry.is_off => {}
        None => findings.faults.push("it has been edited since it was rewritten".to_owned()),
        Some((recursion, None)) => findings.faults.push(recursion.reason.clone()),
        Some((recursion, Some(plan))) => {
            let site = ctree::recursion::RecursionSite { unit_index: entry.unit, unit, recursion };
            let configuration = &today.restrictions.configuration;
            let now = Seal::new(&entry.text, tasks::context(configuration, site, plan));
            if entry.seal != Some(now) {
                findings.faults.push(
                    "its tasks run copies of code that has changed, or rely on callers that have".to_owned(),
                );
            }
            if let Some(missing) =
                entry.provided.lacks_assumption(&tasks::assumptions(configuration, site, plan))
            {
                findings.doubts.push(format!("it relies on {missing}, and does not test that"));
            }
            let names = |name: &str| {
                unit.symbols.iter().any(|it| it.1.name.starts_with("bfca_") && it.1.name.contains(name))
            };
            let body = unit.definition(entry.function).map(|stmt| ctree::Site {
                unit_index: entry.unit,
                unit,
                stmt,
                pragma: None,
            });
            if body.is_some_and(|it| {
                today.restrictions.protections(it).locale != rewrite::threads::Locale::Initial
            }) && !names("locale_ready")
            {
                findings.faults.push("its threads would not see the program's locale".to_owned());
            }
        }
    }
    Checked {
        place: entry.place.clone(),
        lines: entry.lines.clone(),
        is_off: entry.is_off,
        is_complete: true,
        is_recursion: true,
        findings,
    }
}
