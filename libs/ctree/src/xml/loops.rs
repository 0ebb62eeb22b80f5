//! Loops and their profiles, both ways.

use super::element::Element;
use super::input::{Input, Read};
use super::read_nodes::Reader;
use super::{facts, write_nodes};
use crate::{
    Expr, ExprKind, Loop, LoopId, LoopKind, LoopProfile, Node, ObservedDependence, Opaque, Origin, Stmt,
    StmtKind, Type, Unit, fingerprint, lex, print,
};

const HEADER: [&str; 3] = ["initial", "condition", "step"];

pub fn write_loop(unit: &Unit, stmt: &Stmt, looped: &Loop) -> Element {
    let name = match looped.kind {
        LoopKind::For => "ForLoop",
        LoopKind::While => "WhileLoop",
        LoopKind::Do => "DoLoop",
    };
    let place = unit.place_of(stmt.origin);
    let mut element = Element::new(name)
        .with("id", looped.id.0)
        .optional("derivedFrom", looped.derived_from.map(|id| id.0))
        .with("file", &place.path)
        .with("lineNumber", place.line)
        .with("columnNumber", place.column)
        .with("length", length(unit, stmt));
    element = write_header(element, unit, looped);
    let annotation = |text| Element::new("Annotation").with("annotation", text);
    element =
        write_profile(element.children(looped.annotations.iter().map(annotation)), looped.profile.as_ref());
    if let Some(found) = &looped.facts {
        element = facts::write_facts(element, unit, found);
    }
    let part = |name, expr: &Expr| Element::new(name).child(write_nodes::expr(unit, expr));
    element
        .children(looped.decision.iter().map(|it| facts::write_decision(unit, it)))
        .children(looped.initial.iter().map(|it| Element::new("Initial").child(write_nodes::stmt(unit, it))))
        .children(looped.condition.iter().map(|it| part("Condition", it)))
        .children(looped.step.iter().map(|it| part("Step", it)))
        .child(Element::new("Body").child(write_nodes::stmt(unit, &looped.body)))
}

/// The lines of text that the loop covers.
fn length(unit: &Unit, stmt: &Stmt) -> u32 {
    let Some(start) = stmt.origin.position() else { return 0 };
    let mut end = start.offset;
    Node::Stmt(stmt).walk_while(&mut |node| {
        let span = node.origin().span().filter(|span| span.file == start.file);
        end = end.max(span.map_or(0, |span| span.end));
        span.is_none()
    });
    let line = |offset| unit.files[start.file].place(offset).line;
    line(end).saturating_sub(line(start.offset)) + 1
}

fn write_header(mut element: Element, unit: &Unit, looped: &Loop) -> Element {
    let text =
        |expr: &Option<Expr>| expr.as_ref().map(|it| print::expr_as_written(unit, it)).unwrap_or_default();
    let initial = looped.initial.as_ref().map(|it| print::stmt_as_written(unit, it)).unwrap_or_default();
    let texts =
        [initial.trim_end_matches([';', ' ']).to_owned(), text(&looped.condition), text(&looped.step)];
    let parts = header_parts(looped.kind);
    for (name, text) in HEADER[parts.clone()].iter().zip(&texts[parts.clone()]) {
        element = element.with(name, text);
    }
    element.list("headerFingerprints", texts[parts].iter().map(|text| hash_of(text)))
}

/// Which of `HEADER` a loop has.
fn header_parts(kind: LoopKind) -> std::ops::Range<usize> {
    if kind == LoopKind::For { 0..3 } else { 1..2 }
}

fn hash_of(text: &str) -> String {
    format!("{:08x}", fingerprint::of_bytes(text.as_bytes()))
}

pub fn read_loop(input: Input, kind: LoopKind, reader: &mut Reader) -> Read<Loop> {
    let parts =
        ["Annotation", "ObservedDependence", "Facts", "Decision", "Condition", "Body", "Initial", "Step"];
    input.only(if kind == LoopKind::For { &parts } else { &parts[..6] })?;
    let mut looped = Loop {
        id: reader.loop_id(input)?,
        derived_from: input.optional("derivedFrom")?.map(LoopId),
        kind,
        initial: input.child("Initial")?.map(|it| reader.only_stmt(it)).transpose()?,
        condition: input.child("Condition")?.map(|it| reader.only_expr(it)).transpose()?,
        step: input.child("Step")?.map(|it| reader.only_expr(it)).transpose()?,
        body: reader.only_stmt(input.required("Body")?)?,
        annotations: input.all("Annotation").map(read_annotation).collect::<Read<_>>()?,
        profile: read_profile(input)?,
        facts: facts::read_facts(input, reader)?,
        decision: input.child("Decision")?.map(|it| facts::read_decision(it, reader)).transpose()?,
    };
    apply_header_edits(input, &mut looped, reader)?;
    if kind != LoopKind::For && looped.condition.is_none() {
        return Err(input.fault(format!("<{}> needs a condition", input.name())));
    }
    Ok(looped)
}

fn read_annotation(input: Input) -> Read<String> {
    let text: String = input.get("annotation")?;
    if !text.starts_with("#pragma") && !text.starts_with("#if ") && text != "#endif" {
        return Err(
            input.bad("annotation", "it must start with #pragma, or be an #if or an #endif around one")
        );
    }
    Ok(text)
}

/// An edited `initial`, `condition` or `step` attribute takes the place of that subtree, as opaque text.
fn apply_header_edits(input: Input, looped: &mut Loop, reader: &mut Reader) -> Read<()> {
    for (&name, hash) in
        HEADER[header_parts(looped.kind)].iter().zip(input.list::<String>("headerFingerprints")?)
    {
        let Some(text) = input.optional::<String>(name)?.filter(|text| hash_of(text) != hash) else {
            continue;
        };
        let words: Vec<_> = lex::tokens(text.as_bytes()).map(|token| token.text).collect();
        let named = reader.unit.symbols.iter().filter(|(_, symbol)| words.contains(&symbol.name.as_bytes()));
        let mentions = named.map(|(id, _)| id).collect();
        let opaque = (!words.is_empty()).then(|| Opaque { text: text.clone(), mentions });
        if name == "initial" {
            let origin = looped.initial.as_ref().map_or(Origin::New, |old| old.origin.of_replacement());
            let with_semicolon = |it: Opaque| StmtKind::Opaque(Opaque { text: it.text + ";", ..it });
            looped.initial = opaque.map(|opaque| Stmt { kind: with_semicolon(opaque), origin });
        } else {
            let part = if name == "condition" { &mut looped.condition } else { &mut looped.step };
            let (ty, origin) = match part {
                Some(old) => (old.ty, old.origin.of_replacement()),
                None => (reader.unit.types.intern(Type::Void), Origin::New),
            };
            *part = opaque.map(|opaque| Expr { origin, ..Expr::new(ExprKind::Opaque(opaque), ty) });
        }
    }
    Ok(())
}

pub fn write_profile(element: Element, profile: Option<&LoopProfile>) -> Element {
    let Some(profile) = profile else { return element };
    let dependence = |it: &ObservedDependence| {
        Element::new("ObservedDependence")
            .with("kind", it.kind)
            .place("source", &it.source)
            .place("sink", &it.sink)
            .with("iterations", it.iterations)
            .with("minDistance", it.min_distance)
            .with("maxDistance", it.max_distance)
    };
    element
        .with("entryCount", profile.entries)
        .with("tripCount", profile.trips)
        .with("absTime", profile.inclusive_nanoseconds)
        .with("absTimePercent", profile.inclusive_percent)
        .with("selfTime", profile.exclusive_nanoseconds)
        .with("selfTimePercent", profile.exclusive_percent)
        .list("callerLoops", profile.callers.iter().map(|(id, _)| id.0))
        .list("callerTimes", profile.callers.iter().map(|(_, time)| time))
        .list("frequentStores", &profile.frequent_stores)
        .children(profile.dependences.iter().map(dependence))
}

pub fn read_profile(input: Input) -> Read<Option<LoopProfile>> {
    let Some(entries) = input.optional("entryCount")? else { return Ok(None) };
    let percent = |name| match input.get::<f64>(name)? {
        value if value.is_finite() && value >= 0.0 => Ok(value),
        _ => Err(input.bad(name, "expected a percentage")),
    };
    let dependence = |it: Input| {
        Ok(ObservedDependence {
            kind: it.get("kind")?,
            source: it.place("source")?,
            sink: it.place("sink")?,
            iterations: it.get("iterations")?,
            min_distance: it.get("minDistance")?,
            max_distance: it.get("maxDistance")?,
        })
    };
    Ok(Some(LoopProfile {
        entries,
        trips: input.get("tripCount")?,
        inclusive_nanoseconds: input.get("absTime")?,
        inclusive_percent: percent("absTimePercent")?,
        exclusive_nanoseconds: input.get("selfTime")?,
        exclusive_percent: percent("selfTimePercent")?,
        callers: input.list("callerLoops")?.into_iter().map(LoopId).zip(input.list("callerTimes")?).collect(),
        frequent_stores: input.list("frequentStores")?,
        dependences: input.all("ObservedDependence").map(dependence).collect::<Read<_>>()?,
    }))
}
