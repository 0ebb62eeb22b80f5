//! A document as rows to select, and the changes that can be made at one.

use crate::source::{Located, Source};
use crate::tree::{Item, Stmt, StmtKind};
use crate::{parse, print};

/// Where a row is: in an item, and then through statements and their bodies.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    pub item: usize,
    /// The statement and the body of it, for each level on the way.
    pub way: Vec<(usize, usize)>,
    pub spot: Spot,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Spot {
    #[default]
    Item,
    /// A statement in the sequence that the way leads to.
    Stmt(usize),
    /// The end of that sequence.
    End,
}

pub struct Row {
    pub place: Place,
    pub depth: usize,
    pub text: String,
}

/// The last row is the end of the document.
pub fn rows(items: &[Item]) -> Vec<Row> {
    let mut rows = Vec::new();
    for (item, it) in items.iter().enumerate() {
        rows.push(Row { place: Place { item, ..Place::default() }, depth: 0, text: print::item_head(it) });
        if let Item::Scheme(scheme) = it {
            sequence_rows(
                &scheme.body,
                &Place { item, way: Vec::new(), spot: Spot::End },
                "END OF SCHEME",
                &mut rows,
            );
        }
    }
    rows.push(Row {
        place: Place { item: items.len(), ..Place::default() },
        depth: 0,
        text: "(end of file)".to_owned(),
    });
    rows
}

fn sequence_rows(stmts: &[Stmt], end: &Place, closer: &str, rows: &mut Vec<Row>) {
    for (at, stmt) in stmts.iter().enumerate() {
        let frame = print::frame(stmt);
        rows.push(Row {
            place: Place { spot: Spot::Stmt(at), ..end.clone() },
            depth: end.way.len() + 1,
            text: frame[0].clone(),
        });
        for (number, body) in stmt.bodies().into_iter().enumerate() {
            sequence_rows(
                body,
                &Place { way: [&end.way[..], &[(at, number)]].concat(), ..end.clone() },
                &frame[number + 1],
                rows,
            );
        }
    }
    rows.push(Row { place: end.clone(), depth: end.way.len(), text: closer.to_owned() });
}

fn sequence<'a>(items: &'a mut [Item], place: &Place) -> Option<&'a mut Vec<Stmt>> {
    let Item::Scheme(scheme) = items.get_mut(place.item)? else { return None };
    place.way.iter().try_fold(&mut scheme.body, |stmts, (at, body)| {
        stmts.get_mut(*at)?.bodies_mut().into_iter().nth(*body)
    })
}

fn items_in(text: &str) -> Located<Vec<Item>> {
    let read = |text: &str| parse::document(&Source::new("", text).text, 0);
    read(text).or_else(|fault| read(&format!("{text};")).map_err(|_| fault))
}

fn stmts_in(text: &str) -> Located<Vec<Stmt>> {
    match &mut items_in(&format!("\"it\" ==== {text}\nEND OF SCHEME"))?[..] {
        [Item::Scheme(scheme)] => Ok(std::mem::take(&mut scheme.body)),
        _ => crate::source::At::default().fail("only statements can stand here"),
    }
}

/// What is new goes before the row.
pub fn insert(items: &mut Vec<Item>, place: &Place, text: &str) -> Located<()> {
    match (place.spot, sequence(items, place)) {
        (Spot::Stmt(at), Some(stmts)) => drop(stmts.splice(at..at, stmts_in(text)?)),
        (Spot::End, Some(stmts)) => stmts.extend(stmts_in(text)?),
        _ => drop(items.splice(place.item..place.item, items_in(text)?)),
    }
    Ok(())
}

/// A row's text for editing: a statement with empty bodies.
pub fn editable(items: &[Item], place: &Place) -> Option<String> {
    match place.spot {
        Spot::Item => items.get(place.item).map(print::item_head),
        Spot::Stmt(at) => Some(print::frame(sequence(&mut items.to_vec(), place)?.get(at)?).join(" ")),
        Spot::End => None,
    }
}

/// The new statement or heading keeps the bodies of the old.
pub fn replace(items: &mut [Item], place: &Place, text: &str) -> Located<()> {
    let refuse = |why: &str| crate::source::At::default().fail(why);
    let lost = "this would lose the statements inside; delete them first";
    if let (Spot::Stmt(at), Some(stmts)) = (place.spot, sequence(items, place)) {
        let Ok([mut new]) = <[Stmt; 1]>::try_from(stmts_in(text)?) else {
            return refuse("expected one statement");
        };
        let mut bodies = stmts[at].bodies().into_iter();
        for (own, old) in new.bodies_mut().into_iter().zip(bodies.by_ref()) {
            own.extend(old.iter().cloned());
        }
        if bodies.any(|it| !it.is_empty()) {
            return refuse(lost);
        }
        stmts[at] = new;
        return Ok(());
    }
    let Ok([mut new]) = <[Item; 1]>::try_from(items_in(text)?) else {
        return refuse("expected one heading or declaration");
    };
    match (&items[place.item], &mut new) {
        (Item::Scheme(old), Item::Scheme(own)) => own.body.extend(old.body.iter().cloned()),
        (Item::Scheme(old), _) if !old.body.is_empty() => return refuse(lost),
        _ => {}
    }
    items[place.item] = new;
    Ok(())
}

/// Returns its text, if the row is something that can be removed.
pub fn remove(items: &mut Vec<Item>, place: &Place) -> Option<String> {
    match place.spot {
        Spot::Item => (place.item < items.len()).then(|| print::document(&[items.remove(place.item)])),
        Spot::Stmt(at) => Some(print::statements(&[sequence(items, place)?.remove(at)])),
        Spot::End => None,
    }
}

/// The names that are declared before a place, the nearest first.
pub fn names_before(items: &[Item], place: &Place) -> Vec<String> {
    let globals =
        items.iter().filter_map(|it| if let Item::Declare(it) = it { Some(&it.names) } else { None });
    let mut names: Vec<String> = globals.flatten().cloned().collect();
    if let Some(Item::Scheme(scheme)) = items.get(place.item)
        && place.spot != Spot::Item
    {
        names.extend(scheme.heading.holes().iter().map(|it| it.name.clone()));
        let mut stmts = &scheme.body;
        let last = if let Spot::Stmt(at) = place.spot { at } else { usize::MAX };
        for &(at, body) in place.way.iter().chain([&(last, usize::MAX)]) {
            for stmt in stmts.iter().take(at) {
                match &stmt.kind {
                    StmtKind::Declare(it) => names.extend(it.names.iter().cloned()),
                    // An operator may have declared these.
                    StmtKind::Do(it) => names.extend(
                        it.children().iter().map(|it| print::expr(it)).filter(|it| parse::is_name(it)),
                    ),
                    _ => {}
                }
            }
            let Some((stmt, inner)) = stmts.get(at).and_then(|it| Some((it, *it.bodies().get(body)?))) else {
                break;
            };
            match &stmt.kind {
                StmtKind::For(count, _) => names.push(count.counter.name.clone()),
                StmtKind::Parallel(Some(range), _) => names.push(range.index.clone()),
                _ => {}
            }
            stmts = inner;
        }
    }
    let mut seen = std::collections::BTreeSet::new();
    names.into_iter().rev().filter(|it| seen.insert(it.clone())).collect()
}
