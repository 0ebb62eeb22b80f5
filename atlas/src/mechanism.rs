//! The ways to speculate one loop, cheapest first. The runtime's governor times them and keeps the best.

use crate::clone::Event;
use crate::frame::{Frame, Passing, has_variable_length, labels_in, mentioned_in};
use crate::fusing::Products;
use crate::scene::{Scene, is_automatic};
use crate::ways::{Access, Kind, Way, Ways};
use ctree::{Node, Stmt, StmtKind, SymbolId, Type};
use std::collections::BTreeSet;

const LARGEST_HANDOVER: u64 = 2048;

/// What the survey found in one statement of the body, with its callees.
#[derive(Default)]
pub struct Part {
    pub is_doomed: bool,
    has_work: bool,
    accesses: BTreeSet<Access>,
}

impl Part {
    pub fn new((is_doomed, events): (bool, Vec<Event>)) -> Part {
        let has_work = events.iter().any(|event| matches!(event, Event::Work));
        let accesses = events
            .into_iter()
            .filter_map(|event| if let Event::Access(access, _) = event { Some(access) } else { None });
        Part { is_doomed, has_work, accesses: accesses.collect() }
    }
}

pub struct Mechanism {
    /// How many of the body's statements an attempt runs. The calling thread runs the rest.
    pub split: usize,
    /// The variables that the rest needs from the attempt. `None` if there is no rest.
    pub handed: Option<Vec<SymbolId>>,
    pub ways: Ways,
}

pub fn statements(body: &Stmt) -> &[Stmt] {
    match &body.kind {
        StmtKind::Block(stmts) => stmts,
        _ => std::slice::from_ref(body),
    }
}

/// `header` covers the condition, the step and the inductions.
pub fn candidates(scene: &Scene, frame: &Frame, header: &Part, parts: &[Part]) -> Vec<Mechanism> {
    let ways = |split: usize, is_read_mostly: bool| {
        let accesses = parts[..split].iter().chain([header]).flat_map(|part| part.accesses.iter().cloned());
        Ways::new(scene, &accesses.collect(), is_read_mostly)
    };
    let longest = parts.iter().position(|part| part.is_doomed).unwrap_or(parts.len());
    let whole = ways(longest, false);
    let meets = |at: &usize| {
        parts[*at].accesses.iter().any(|it| {
            it.kind != Kind::Load && matches!(whole.of(scene, it), Way::Buffered | Way::Scratch { .. })
        })
    };
    let first_meeting_after = |work: Option<usize>| work.and_then(|work| (work + 1..longest).find(meets));
    let work = || (0..longest).filter(|at| parts[*at].has_work);
    let ideal = [first_meeting_after(work().next()), first_meeting_after(work().next_back()), Some(longest)];
    let feasible = |ideal: usize| {
        (1..=ideal).rev().find_map(|split| {
            Some((split, if split == parts.len() { None } else { Some(handover(scene, frame, split)?) }))
        })
    };
    let mut splits: Vec<_> = ideal.into_iter().flatten().filter_map(feasible).collect();
    // A rest that follows a `continue` may be rare enough to do without the handover.
    splits.extend((splits.last().is_none_or(|(split, _)| *split < longest)).then_some((parts.len(), None)));
    splits.dedup_by_key(|(split, _)| *split);
    let read_mostly = Mechanism { split: parts.len(), handed: None, ways: ways(parts.len(), true) };
    let validated =
        splits.into_iter().map(|(split, handed)| Mechanism { split, handed, ways: ways(split, false) });
    [read_mostly].into_iter().chain(validated).take(4).collect()
}

/// What the body from statement `split` on needs from the part before. `None` if it cannot start there.
fn handover(scene: &Scene, frame: &Frame, split: usize) -> Option<Vec<SymbolId>> {
    let (site, memory) = (scene.site, scene.memory);
    let (unit, (before, rest)) = (site.unit, statements(&site.looped.body).split_at(split));
    labels_in(Node::Stmt(&site.looped.body)).is_empty().then_some(())?;
    let declarations = before
        .iter()
        .filter_map(|stmt| if let StmtKind::Declaration(it) = &stmt.kind { Some(it) } else { None });
    let declared: Vec<SymbolId> = declarations.flat_map(|it| &it.declarators).map(|it| it.symbol).collect();
    // C has no jump past a variable length, and no pointer into the attempt's stack may be handed over.
    let is_literal = |object: &_| {
        memory.describe(*object).frame == Some(scene.function) && memory.describe(*object).named.is_none()
    };
    let own = frame.variables.iter().filter(|it| it.passing == Passing::Own).map(|it| it.symbol);
    let own: Vec<SymbolId> =
        own.chain(declared.iter().copied().filter(|it| is_automatic(unit.symbols[*it].storage()))).collect();
    let objects = own
        .iter()
        .filter(|it| is_automatic(unit.symbols[**it].storage()))
        .map(|it| memory.object(site.unit_index, *it));
    let is_self_contained =
        objects.chain(memory.objects().filter(is_literal)).all(|object| scene.is_only_lent(object));
    (is_self_contained && !declared.iter().any(|it| has_variable_length(&unit.types, unit.symbols[*it].ty)))
        .then_some(())?;
    let is_hidden =
        |outer: SymbolId| declared.iter().any(|it| unit.symbols[*it].name == unit.symbols[outer].name);
    (!frame.variables.iter().any(|it| it.passing == Passing::Own && is_hidden(it.symbol))).then_some(())?;
    let later = site
        .looped
        .condition
        .iter()
        .chain(&site.looped.step)
        .map(Node::Expr)
        .chain(rest.iter().map(Node::Stmt));
    let mut needed = mentioned_in(later);
    needed.extend(frame.inductions.iter().map(|induction| induction.symbol));
    let handed: Vec<SymbolId> = own.into_iter().filter(|symbol| needed.contains(symbol)).collect();
    let size = |symbol: &SymbolId| {
        let ty = unit.symbols[*symbol].ty;
        // `_Generic` could tell that the `const` has been taken off.
        let may_lose_const = || {
            matches!(&unit.types.table()[ty], Type::Qualified { inner, .. } if !unit.types.qualifiers(*inner).constant)
                && !unit.files.iter().any(|(_, file)| {
                    ctree::lex::tokens(file.text())
                        .any(|it| it.text.windows(8).any(|word| word == b"_Generic"))
                })
        };
        let can_be_set = (!unit.types.qualifiers(ty).constant || may_lose_const())
            && (unit.types.is_scalar(ty)
                || unit.symbols[*symbol].storage() != Some(ctree::Storage::Register))
            && !Products::of(memory, site.unit_index, site.function)
                .is_some_and(|products| products.may_hold(*symbol));
        unit.types.size_of(ty).filter(|_| can_be_set)
    };
    (handed.iter().map(size).sum::<Option<u64>>()? <= LARGEST_HANDOVER).then_some(handed)
}

impl Mechanism {
    /// In words, given what its code turned out to do.
    pub fn describe(&self, scene: &Scene, events: &[Event]) -> String {
        let used = |wanted: Way| {
            events.iter().any(
                |it| matches!(it, Event::Access(access, way) if *way == wanted && access.kind != Kind::Load),
            )
        };
        let rest = statements(&scene.site.looped.body).get(self.split);
        let scratch: Vec<String> =
            self.ways.scratch.keys().map(|it| format!("`{}`", scene.memory.name(*it))).collect();
        let parts = [
            self.ways.is_read_mostly.then(|| "read-mostly".to_owned()),
            rest.map(|rest| {
                format!("validated prefix before line {}", scene.site.unit.place_of(rest.origin).line)
            }),
            used(Way::Buffered).then(|| "write buffer".to_owned()),
            (!scratch.is_empty()).then(|| format!("checked private scratch ({})", scratch.join(", "))),
            used(Way::Deferred).then(|| "deferred operations".to_owned()),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        if parts.is_empty() { "validated loads".to_owned() } else { parts.join(" with ") }
    }
}
