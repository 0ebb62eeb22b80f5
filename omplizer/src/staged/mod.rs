//! Rewrites a loop in stages. One parallel region runs the head in one thread at a time, the middle in all, and the
//! tail from what the middle has recorded:
//!
//! ```c
//! {
//!     first clause
//!     if (tests && begin) {
//!         #pragma omp parallel
//!         while (next work) { head, or a batch of middles }
//!         exit = end;
//!     }
//!     if (exit) take it; else the original loop, from where the stages stopped
//! }
//! ```

pub mod ahead;
mod callees;
mod draws;
mod exits;
mod frames;
mod legality;
mod records;
mod registers;
mod split;
mod streams;
mod workspace;

pub use callees::{changed_functions, record_in_callees};
pub use legality::check;

use crate::choose::Order;
use crate::copies;
use crate::draft::Draft;
use crate::units::Context;
use ctree::build::{self, word};
use ctree::facts::{Decision, Strategy};
use ctree::staging::{Stage, Staging};
use ctree::{Expr, Fill, Loop, LoopKind, LoopSite, Stmt, StmtKind, Templates, fingerprint};
use draws::{Queue, StandIn};
use exits::Exits;
use frames::Frames;
use records::Tail;
use rewrite::assumptions::only_if;
use rewrite::openmp::{Construct, Directive};
use rewrite::{Emitter, claim, guard, turns};
use split::Splitter;

const STAGES: Templates = Templates(include_str!("../../templates/stages.c"));
const MOST_QUOTED: usize = 2;

/// The names that a site's parts have in common.
struct Names {
    stage: String,
    frame_type: String,
    frame: String,
    worker: String,
    work: String,
    exit: String,
    /// For a head that runs a batch ahead: the frames, and how many of them are filled.
    batch: Option<[String; 2]>,
}

impl Names {
    fn new(code: &mut Emitter) -> Names {
        Names {
            stage: code.fresh_in_file("staged"),
            frame_type: code.fresh("frame"),
            frame: code.fresh("iteration"),
            worker: code.fresh("self"),
            work: code.fresh("work"),
            exit: code.fresh("exit"),
            batch: None,
        }
    }

    fn for_batches(code: &mut Emitter) -> Names {
        let batch = Some(["frames", "filled"].map(|it| code.fresh(it)));
        // atlas repeats the type, and so needs its name to be unique.
        let frame_type = code.fresh_in_file("batch_frame");
        Names { stage: code.fresh("batch"), frame_type, batch, ..Names::new(code) }
    }

    fn templates(&self, name: &str) -> Templates {
        if self.batch.is_some() && ahead::TEMPLATES.has(name) { ahead::TEMPLATES } else { STAGES }
    }

    fn holes(&self, more: &[(&'static str, Fill)]) -> Vec<(&'static str, Fill)> {
        let own = [
            ("stage", &self.stage),
            ("frame_type", &self.frame_type),
            ("frame", &self.frame),
            ("self", &self.worker),
            ("work", &self.work),
            ("exit", &self.exit),
        ];
        let batch = ["frames", "count"].into_iter().zip(self.batch.iter().flatten());
        more.iter()
            .cloned()
            .chain(own.into_iter().chain(batch).map(|(hole, name)| (hole, name.into())))
            .collect()
    }

    fn stmt(&self, template: &str, more: &[(&'static str, Fill)]) -> Stmt {
        self.templates(template).stmt(template, &self.holes(more))
    }

    fn expr(&self, template: &str, more: &[(&'static str, Fill)]) -> Expr {
        self.templates(template).untyped(template, &self.holes(more))
    }
}

/// By this a callee knows for which loop it is to record. It is never 0.
pub fn id_of(site: LoopSite) -> u32 {
    let place = site.place();
    let name = format!("{} {}", site.unit.symbols[site.function.symbol].name, place.line);
    fingerprint::of_bytes(name.as_bytes()) % 1_000_000 + 1
}

/// All that the new code depends on, in words that other edits of the files leave as they are.
pub fn outline(site: LoopSite, staging: &Staging) -> Vec<String> {
    let mut parts = vec![format!("staged {} {} {}", staging.needs_file, staging.rewinds, staging.speculates)];
    let name = |it: u32| &site.unit.symbols[ctree::SymbolId(it)].name;
    parts.extend(
        staging
            .head
            .iter()
            .map(|it| format!("head {} {} {}", it.position, it.call.is_some(), it.writes.len())),
    );
    parts.extend(staging.carried.iter().map(|it| format!("carried {} {}", name(it.symbol.0), it.is_node)));
    parts.extend(staging.slots().map(|it| {
        format!("slot {} {:?} {:?}", it.path, it.into.map(|it| name(it.0)), [it.is_behind, it.is_inside])
    }));
    for reused in &staging.workspace {
        let paths = Vec::from_iter(reused.allocations.iter().map(|it| &it.path));
        parts.push(format!("reused {} {paths:?}", name(reused.symbol.0)));
    }
    if let Some(draws) = &staging.draws {
        let values = draws.arguments.iter().chain([&draws.count]).map(|it| ctree::print::expr(site.unit, it));
        parts.push(format!(
            "draws {} {} {:?}",
            name(draws.generator.0),
            draws.calls.len(),
            Vec::from_iter(values)
        ));
    }
    for (at, ordered) in staging.tail.iter().enumerate() {
        let record = ordered.record.as_ref().map(|it| {
            let captures = Vec::from_iter(
                it.captures.iter().map(|it| format!("{} {}", it.site - ordered.statement, it.kind)),
            );
            format!("{} {} {} {}", captures.join(" "), it.copied.len(), it.held.len(), it.shared.len())
        });
        parts.push(format!("tail {at} {} {}", ordered.function.is_some(), record.unwrap_or_default()));
    }
    parts.push(format!("streams {}", staging.streams.len()));
    parts.extend(staging.has_hidden_stream().then(|| "hidden stream".to_owned()));
    parts
}

/// In one line.
pub fn summary(staging: &Staging) -> String {
    let stages = [Stage::Head, Stage::Tail].map(|stage| staging.kept.iter().any(|it| it.stage == stage));
    let ordered = match stages {
        [true, true] => "its head and its tail keep their order",
        [false, true] => "its tail keeps its order",
        _ => "its head keeps its order",
    };
    format!("staged: {ordered}, and the rest runs in parallel")
}

/// The same, with the first few statements that do and with their share.
fn reason(staging: &Staging) -> String {
    let quotes = Vec::from_iter(staging.kept.iter().take(MOST_QUOTED).map(|it| format!("`{}`", it.text)));
    let more = if staging.kept.len() > MOST_QUOTED { " and more" } else { "" };
    let percent = (100.0 * staging.ordered_share()).ceil();
    match quotes.join(", ") {
        quotes if quotes.is_empty() => summary(staging),
        quotes => format!("staged, with about {percent}% in order: {quotes}{more}"),
    }
}

pub fn rewrite(context: &mut Context, stmt: &mut Stmt, order: Order) -> Option<()> {
    let source = stmt.clone();
    let original = source.as_loop()?;
    let staging = original.staging()?;
    context.code.start_site();
    let names = Names::new(&mut context.code);
    let mut draft = Draft::default();
    copies::add_all(&mut context.code, &mut draft, &source, &staging.plan);
    workspace::add(&context.code, &mut draft, staging);

    let mut copy = context.code.duplicate(&source, context.next_loop);
    let mut frames = Frames::new(&mut context.code, &names, staging, original);
    let exits = Exits::of(&mut context.code, &names, staging, &source);
    let mut tail = Tail::new(&mut context.code, staging, names.expr("pen", &[]), "");
    let mut stand_in = StandIn::new(context.choice.stage_ids[&original.id], "");
    let calls = Splitter::of_loop(&mut context.code, staging, &mut frames, &exits, &mut tail, &mut stand_in)
        .split(&mut copy);
    let StmtKind::Loop(mut looped) = copy.kind else { return None };
    let (mut head, mut middle) = frames.part(&mut context.code, &mut looped.body, calls);
    let queue = staging.draws.as_ref().and_then(|it| Queue::of(&mut context.code, &names, it));
    if let Some(queue) = &queue {
        head.insert(0, queue.in_head.clone());
        middle.insert(0, queue.in_middle.clone());
        draft.outer.push(queue.declaration.clone());
    }
    let region = region(context, &names, &mut draft, staging, &exits, *looped, [head, middle]);

    let id = original.id;
    let assumptions = context.choice.assumptions.get(&id).cloned().unwrap_or_default();
    let (shared, addresses) = tail.addresses(&mut context.code);
    let marks = Vec::from_iter(
        changed_functions(staging).into_iter().map(|it| callees::mark(context.choice.stage_ids[&id], it)),
    );
    let mut tests = assumptions.tests();
    tests.extend(marks.iter().map(|it| STAGES.untyped("has_mark", it)));
    tests.extend((!order.is_forced).then(|| context.gate(id, None)).flatten());
    tests.extend(
        staging.plan.sizes.iter().cloned().chain(guard::tests(&context.code.helpers, &staging.plan.guard)),
    );
    tests.extend(streams::tests(staging).into_iter().chain(draft.reservations));
    tests.extend(queue.as_ref().map(|it| it.test.clone()));
    let bytes = queue.as_ref().map_or_else(|| names.expr("bytes", &[]), |it| it.frame_bytes.clone());
    tests.push(names.expr("begin", &[("shared", shared.into()), ("bytes", bytes.into())]));

    let directive = Directive {
        condition: context.when_ready([id], None),
        data: draft.clauses,
        ..Directive::new(Construct::Parallel)
    };
    let mut staged =
        [draft.before, exits.declare_last_values(&context.code), preparations(&names, staging)].concat();
    staged.extend([directive.before(context.code.unit, region), names.stmt("end", &[])]);
    staged.extend(exits.take_last_values(&context.code));
    let mut attempt = [
        assumptions.declarations(),
        vec![frames.declaration(queue.map(|it| it.member))],
        addresses,
        draft.outer,
    ]
    .concat();
    attempt.push(build::when(build::all(tests), staged));
    attempt.extend(draft.releases);

    let holes = [
        ("id", Fill::number(context.choice.stage_ids[&id])),
        ("tail", tail.function().into()),
        ("buffers", Fill::number(staging.slots().filter(|it| it.into.is_none()).count())),
        ("reads", Fill::number(u8::from(staging.has_input()))),
    ];
    let mut preamble = tail.definitions(&context.code);
    preamble.extend(marks.iter().map(|it| STAGES.stmt("declare_mark", it)));
    preamble.extend(stand_in.definition(&context.code));
    preamble.push(names.stmt("site", &holes));
    if let Some(condition) = assumptions.condition() {
        attempt = vec![only_if(&condition, attempt)];
        preamble = vec![only_if(&condition, preamble)];
    }
    context.before_function.extend(preamble);
    context.definitions.extend(rewrite::stages::definitions(staging));

    let whole = with_original(&names, &exits, source.clone(), attempt)?;
    let note = summary(staging);
    context
        .choice
        .decisions
        .insert(id, Decision::taken([&[reason(staging)], &draft.remarks[..]].concat().join("; ")));
    claim::replace(stmt, Strategy::Staged, &note, vec![id], |_| whole);
    claim::seal(stmt, context.choice.contexts[&id]);
    Some(())
}

/// The whole site. The original loop runs unless the attempt has come to an exit.
fn with_original(names: &Names, exits: &Exits, mut original: Stmt, attempt: Vec<Stmt>) -> Option<Stmt> {
    let StmtKind::Loop(looped) = &mut original.kind else { return None };
    let mut whole = Vec::from_iter(looped.initial.take());
    whole.push(build::define_as("int", &names.exit, "0"));
    whole.extend(exits.declare_results().into_iter().chain(attempt));
    whole.push(build::either(word(&names.exit), exits.take(), vec![original]));
    Some(build::block(whole))
}

/// Moves the loop's condition and step to the head. Returns what ends each of its iterations.
fn take_header(names: &Names, looped: &mut Loop, head: &mut Vec<Stmt>) -> Vec<Expr> {
    let mut steps = vec![names.expr("publish", &[])];
    steps.extend(looped.step.take().map(|it| STAGES.untyped("discard", &[("value", it.into())])));
    match (looped.condition.take(), looped.kind) {
        (Some(it), LoopKind::Do) => steps.push(names.expr("go_on_if", &[("condition", it.into())])),
        (Some(it), _) => head.insert(0, names.stmt("finish_unless", &[("condition", it.into())])),
        (None, _) => {}
    }
    steps
}

fn preparations(names: &Names, staging: &Staging) -> Vec<Stmt> {
    let mut stmts = Vec::from_iter(staging.may_fault().then(|| turns::statement("catch_faults", &[])));
    stmts.extend(staging.speculates.then(|| names.stmt("speculate", &[])));
    stmts.extend(streams::rewound(staging).map(|it| names.stmt("watch", &[("stream", it.into())])));
    stmts
}

fn region(
    context: &mut Context,
    names: &Names,
    draft: &mut Draft,
    staging: &Staging,
    exits: &Exits,
    mut looped: Loop,
    [mut head, mut middle]: [Vec<Stmt>; 2],
) -> Stmt {
    let steps = take_header(names, &mut looped, &mut head);
    middle.push(looped.body);
    middle.extend(exits.leaving(&context.code));
    let mut protection = Vec::from_iter(staging.may_fault().then(|| names.stmt("spare_stack", &[])));
    protection.extend(staging.speculates.then(|| names.stmt("mark", &[])));
    let holes = [
        ("locals", std::mem::take(&mut draft.locals).into()),
        ("ends", std::mem::take(&mut draft.ends).into()),
        ("protection", protection.into()),
        ("steps", steps.into()),
        ("head", head.into()),
        ("middle", middle.into()),
        ("after_head", exits.label_after_head().into()),
    ];
    names.stmt("region", &holes)
}

/// What declares a variable that can be given a value of the type.
fn holder(code: &Emitter, ty: ctree::TypeId, name: &str) -> String {
    let types = &code.unit.types;
    ctree::print::declaration(types, types.without_qualifiers(ty), name)
}

/// An assignment that serves for arrays too.
fn copy(code: &Emitter, ty: ctree::TypeId, to: Expr, from: Expr) -> Stmt {
    if code.unit.types.is_array(ty) {
        return STAGES.stmt("copy", &[("to", to.into()), ("from", from.into())]);
    }
    build::assign(to, from)
}
