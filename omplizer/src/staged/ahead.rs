//! Rewrites a loop that is to be speculated, and whose head does what no attempt can:
//!
//! ```c
//! {
//!     first clause
//!     if (tests)
//!         while (!exit) {
//!             for (a batch of frames) head
//!             #pragma omp parallel for speculative(...)
//!             for (those frames) middle
//!         }
//!     if (exit) take it; else the original loop
//! }
//! ```

use super::draws::StandIn;
use super::exits::Exits;
use super::frames::Frames;
use super::records::Tail;
use super::split::Splitter;
use super::{Names, streams, take_header, with_original};
use crate::speculative;
use crate::units::Context;
use ctree::build::{self, word};
use ctree::facts::{Decision, Strategy};
use ctree::{Fill, Loop, LoopKind, Stmt, StmtKind, Templates};
use rewrite::assumptions::only_if;
use rewrite::{claim, guard};

pub const TEMPLATES: Templates = Templates(include_str!("../../templates/ahead.c"));

pub fn rewrite(context: &mut Context, stmt: &mut Stmt) -> Option<()> {
    let source = stmt.clone();
    let original = source.as_loop()?;
    let (facts, staging) = (original.facts.as_ref()?, original.ahead()?);
    context.code.start_site();
    let names = Names::for_batches(&mut context.code);
    let mut copy = context.code.duplicate(&source, context.next_loop);
    let mut frames = Frames::new(&mut context.code, &names, staging, original);
    let exits = Exits::of(&mut context.code, &names, staging, &source);
    let mut tail = Tail::new(&mut context.code, staging, word(0), "");
    let mut stand_in = StandIn::new(0, "");
    let calls = Splitter::of_loop(&mut context.code, staging, &mut frames, &exits, &mut tail, &mut stand_in)
        .split(&mut copy);
    let StmtKind::Loop(mut looped) = copy.kind else { return None };
    let (mut head, before) = frames.part(&mut context.code, &mut looped.body, calls);
    let steps = take_header(&names, &mut looped, &mut head);
    let mut middles = middles(&names, *looped, before, exits.leaving(&context.code));
    speculative::annotate(context.code.unit, &mut middles, original, facts);

    let errno = |template| Vec::from_iter(staging.plan.keeps_errno.then(|| names.stmt(template, &[]))).into();
    let rewinding = |template| {
        let stream = streams::rewound(staging);
        Fill::Stmts(Vec::from_iter(stream.map(|it| names.stmt(template, &[("stream", it.into())]))))
    };
    let holes = [
        ("open", rewinding("open")),
        ("close", rewinding("close")),
        ("steps", steps.into()),
        ("head", head.into()),
        ("after_head", exits.label_after_head().into()),
        ("middles", claim::around(middles, Strategy::Speculative, speculative::NOTE, Vec::new()).into()),
        ("clear_errno", errno("clear_errno")),
        ("keep_errno", errno("keep_errno")),
        ("last_errno", errno("last_errno")),
    ];
    let mut batches = exits.declare_last_values(&context.code);
    batches.push(names.stmt("batches", &holes));
    batches.extend(exits.take_last_values(&context.code));

    let id = original.id;
    let assumptions = context.choice.assumptions.get(&id).cloned().unwrap_or_default();
    let mut tests = assumptions.tests();
    tests.extend(staging.plan.sizes.iter().cloned());
    tests.extend(guard::tests(&context.code.helpers, &staging.plan.guard));
    tests.extend(streams::tests(staging));
    let mut attempt = assumptions.declarations();
    attempt.extend([frames.declaration(None), build::when(build::all(tests), batches)]);
    if let Some(condition) = assumptions.condition() {
        attempt = vec![only_if(&condition, attempt)];
    }
    context.definitions.extend(rewrite::stages::for_batches(staging));

    let quotes = Vec::from_iter(staging.kept.iter().map(|it| format!("`{}`", it.text)));
    let reason = format!("{}; made ahead, in order: {}", speculative::reason(facts), quotes.join(", "));
    context.choice.decisions.insert(id, Decision::taken(reason));
    let note = "speculative, behind a head that runs in order and a batch ahead";
    let whole = with_original(&names, &exits, source.clone(), attempt)?;
    claim::replace(stmt, Strategy::Speculative, note, vec![id], |_| whole);
    claim::seal(stmt, context.choice.contexts[&id]);
    Some(())
}

/// The loop over a batch's frames.
fn middles(names: &Names, mut looped: Loop, before: Vec<Stmt>, leaving: Option<Stmt>) -> Stmt {
    let mut first = [vec![names.stmt("own_frame", &[])], before].concat();
    match (leaving, &mut looped.body.kind) {
        // An attempt at a prefix can end only between statements of the body itself.
        (None, StmtKind::Block(stmts)) => _ = stmts.splice(..0, first),
        (leaving, _) => {
            first.extend([looped.body].into_iter().chain(leaving));
            looped.body = build::block(first);
        }
    }
    Stmt::new(StmtKind::Loop(Box::new(Loop {
        kind: LoopKind::For,
        initial: Some(names.stmt("first_middle", &[])),
        condition: Some(names.expr("has_middle", &[])),
        step: Some(names.expr("next_middle", &[])),
        facts: None,
        ..looped
    })))
}
