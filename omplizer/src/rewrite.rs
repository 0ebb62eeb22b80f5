//! Rewrites one loop, in the simplest shape that holds all the parts of its [`Draft`].

use crate::choose::{Choice, Order};
use crate::clauses::{Clauses, Sharing, clause, free_variables};
use crate::code::{self, Code};
use crate::copies::{self, Copier};
use crate::draft::Draft;
use crate::duplicate::duplicate;
use crate::{checks, iterations, nest, pipeline, region, speculative};
use ctree::facts::{Decision, Plan, Role, Strategy};
use ctree::{
    AddressConstants, BinaryOp, Claim, Expr, ExprKind, Loop, LoopId, Node, Program, Stmt, StmtKind, Type,
    Unit, print,
};
use std::collections::BTreeSet;
use std::rc::Rc;

pub fn rewrite(program: &mut Program, choice: &mut Choice) {
    let mut next_loop =
        program.loops().iter().map(|site| site.looped.id.0.saturating_add(1)).max().unwrap_or(0);
    for unit in &mut program.units {
        let int = unit.types.intern(Type::Integer { name: "int".to_owned(), bytes: 4, signed: true });
        let address_constants = Rc::new(AddressConstants::of(unit));
        let mut items = std::mem::take(&mut unit.items);
        let home = |item: &Stmt| item.origin.position().map_or(Unit::MAIN_FILE, |at| at.file);
        let has_order = |item: &Stmt, choice: &Choice| {
            let is_ordered =
                |stmt: &Stmt| stmt.as_loop().is_some_and(|it| choice.orders.contains_key(&it.id));
            Node::Stmt(item).any(&mut |node| matches!(node, Node::Stmt(stmt) if is_ordered(stmt)))
        };
        let chosen = Vec::from_iter((0..items.len()).filter(|at| has_order(&items[*at], choice)));
        // A header gets helpers of its own, so that any file can include it.
        let mut prefixes = BTreeSet::new();
        for file in BTreeSet::from_iter(chosen.iter().map(|at| home(&items[*at]))) {
            let own = Vec::from_iter(chosen.iter().copied().filter(|at| home(&items[*at]) == file));
            let mut prefix =
                if file == Unit::MAIN_FILE { String::new() } else { helper_prefix(&unit.files[file].path) };
            while !prefixes.insert(prefix.clone()) {
                prefix += "h_";
            }
            let mut code = Code::with_prefix(unit, int, next_loop, &prefix);
            code.address_constants = Rc::clone(&address_constants);
            own.iter().for_each(|at| region::rewrite_in(&mut code, &mut items[*at], choice));
            let support = code.support();
            next_loop = code.next_loop;
            if file == Unit::MAIN_FILE {
                unit.prelude.extend(support);
            } else if !support.is_empty() {
                items[own[0]].replace_with(|item| code::list([support, vec![item]].concat()).kind);
            }
        }
        unit.items = items;
    }
}

fn helper_prefix(header: &str) -> String {
    let name = header.rsplit('/').next().unwrap_or(header);
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_") + "_"
}

/// A loop that needs only a directive, and so can share a parallel region with its neighbours.
pub struct Plain {
    pub id: LoopId,
    /// `for`, and the clauses that are not about variables.
    pub construct: Vec<String>,
    pub clauses: Clauses,
    pub is_worthwhile: Option<Expr>,
    /// The test that must come first, if the compiler could miscount the loop when it is empty.
    pub entry: Option<Expr>,
    pub note: String,
}

pub fn claim(
    stmt: &mut Stmt,
    strategy: Strategy,
    note: String,
    loops: Vec<LoopId>,
    build: impl FnOnce(Stmt) -> Stmt,
) {
    stmt.replace_with(|old| {
        let mut body = build(old);
        body.walk_stmts_mut(&mut |inner| drop_plan(inner));
        StmtKind::Claim(Box::new(Claim {
            kind: ctree::ClaimKind::Rewrite(strategy),
            note,
            loops,
            body,
            profile: None,
        }))
    });
}

/// A plan speaks of the loop as it was.
pub fn drop_plan(stmt: &mut Stmt) {
    if let StmtKind::Loop(looped) = &mut stmt.kind {
        looped.facts.iter_mut().for_each(|facts| facts.plan = None);
    }
}

pub fn annotate(stmt: &mut Stmt, words: &[String]) {
    if let StmtKind::Loop(looped) = &mut stmt.kind {
        looped.annotations.push(["#pragma omp", &words.join(" ")].join(" "));
    }
}

pub fn if_clause(unit: &Unit, test: Option<&Expr>, has_simd: bool) -> Option<String> {
    test.map(|test| {
        clause("if", &[if has_simd { "parallel: " } else { "" }, &print::expr(unit, test)].concat())
    })
}

/// `default(none)`, unless gcc would then ask for a clause on a variable that may not be in scope.
pub fn default_clause(code: &Code, stmt: &Stmt) -> Option<String> {
    let is_address = &mut |node| matches!(node, Node::Expr(Expr { kind: ExprKind::Name(it), .. }) if code.address_constants.contains(*it));
    (!Node::Stmt(stmt).any(is_address)).then(|| clause("default", "none"))
}

/// The default and the data clauses, in which every variable of `stmt` that has no other is shared.
pub fn data_clauses(code: &Code, stmt: &Stmt, mut clauses: Clauses, unlisted: &[String]) -> Vec<String> {
    for name in free_variables(code.unit, Node::Stmt(stmt))
        .into_iter()
        .filter(|name| !unlisted.iter().any(|it| it == name))
    {
        if !clauses.lists(name) {
            clauses.add(Sharing::Shared, name);
        }
    }
    default_clause(code, stmt).into_iter().chain(clauses.spelled()).collect()
}

struct Rewriter<'a, 'u> {
    code: &'a mut Code<'u>,
    /// The loop as the user wrote it.
    original: &'a Loop,
    plan: &'a Plan,
    order: Order,
    draft: Draft,
    construct: Vec<String>,
}

/// Rewrites the loop, unless it is plain: then the caller adds the directive.
pub fn rewrite_loop(code: &mut Code, stmt: &mut Stmt, order: Order, choice: &mut Choice) -> Option<Plain> {
    let source = stmt.clone();
    let original = source.as_loop()?;
    let (facts, plan) = (original.facts.as_ref()?, nest::plan_of(original)?);
    let mut decide = |reason: &str| {
        choice.decisions.insert(original.id, Decision { chosen: true, reason: reason.to_owned() })
    };
    if order.is_speculative {
        let note = "speculative, since iterations may depend on each other";
        decide(&format!(
            "speculated, since its iterations may depend on each other: {}",
            facts.obstacles.first().map_or(facts.reason.clone(), ToString::to_string)
        ));
        claim(stmt, Strategy::Speculative, note.to_owned(), vec![original.id], |mut old| {
            if let StmtKind::Loop(looped) = &mut old.kind {
                looped.annotations.push(speculative::directive(code.unit, original, facts, plan));
            }
            old
        });
        return None;
    }
    code.start_loop();
    let mut rewriter =
        Rewriter { code, original, plan, order, draft: Draft::default(), construct: vec!["for".to_owned()] };
    let mut edited = source.clone();
    rewriter.prepare(&mut edited);
    let summary = if plan.skew.is_some() {
        "a pipelined sweep, in which each tile waits for those above it"
    } else {
        &facts.reason
    };
    let note = summary.replace('`', "");
    decide(&[&[summary.to_owned()], &rewriter.draft.remarks[..]].concat().join("; "));
    let has_checks = !plan.guard.is_empty() || !rewriter.constants().is_empty();
    if rewriter.draft.is_plain()
        && !has_checks
        && plan.skew.is_none()
        && rewriter.draft.unlisted.is_empty()
        && plan.thread_locals.is_empty()
    {
        *stmt = edited;
        let is_worthwhile = rewriter.is_worthwhile();
        let entry = plan
            .inductions
            .first()
            .filter(|_| plan.may_miscount)
            .and_then(|index| iterations::is_entered(rewriter.code, original, index.symbol));
        return Some(Plain {
            id: original.id,
            construct: rewriter.construct,
            clauses: rewriter.draft.clauses,
            is_worthwhile,
            entry,
            note,
        });
    }
    let built = rewriter.build(&source, edited)?;
    claim(stmt, plan.strategy, note, vec![original.id], |_| built);
    None
}

impl Rewriter<'_, '_> {
    fn prepare(&mut self, edited: &mut Stmt) {
        let (code, draft, plan) = (&mut *self.code, &mut self.draft, self.plan);
        let edits = Copier { code, draft, stmt: edited, edits: Default::default() }.add_all(plan);
        copies::apply(code, edited, &edits);
        let StmtKind::Loop(looped) = &mut edited.kind else { return };
        if plan.skew.is_some() {
            return;
        }
        if !plan.canonical {
            draft.numbering(code);
        }
        if plan.keeps_errno {
            iterations::keep_errno(code, draft, plan, &mut looped.body);
        }
        let is_as_written = draft.numbering.is_none() && draft.each.is_empty() && edits.is_empty();
        if let (Some(index), None) = (plan.inductions.first(), &draft.numbering) {
            let is_declared = iterations::first_value(looped).is_some_and(|(_, is_declared)| is_declared);
            if !is_declared {
                draft.clauses.add(
                    if index.live_out { Sharing::Last } else { Sharing::Private },
                    code.name(index.symbol),
                );
            }
            // OpenMP divides by the step before it knows whether the loop runs.
            let is_constant = |step: &Expr| {
                !Node::Expr(step)
                    .any(&mut |node| matches!(node, Node::Expr(Expr { kind: ExprKind::Name(_), .. })))
            };
            draft.needs_an_iteration |=
                index.live_out && !is_declared || !index.step.as_ref().is_some_and(is_constant);
        }
        draft.needs_an_iteration &= plan.work.constant_trips.is_none_or(|trips| trips == 0)
            || !matches!(plan.trips, Some(Expr { kind: ExprKind::Integer { .. }, .. }));
        let collapses = is_as_written && nest::collapses(self.original);
        if is_as_written
            && !draft.needs_own_region()
            && nest::simd_clauses(code.unit, self.original, self.order.may_reassociate).is_some()
        {
            self.construct.push("simd".to_owned());
        } else if edits.is_empty() && !collapses {
            nest::vectorize_inside(code.unit, &mut looped.body, &draft.unlisted);
        }
        self.construct.extend(collapses.then(|| clause("collapse", "2")));
        self.construct.push(iterations::schedule(self.original, plan, draft));
    }

    fn constants(&self) -> Vec<Stmt> {
        let inner =
            nest::only_inner(self.original).and_then(nest::plan_of).filter(|_| self.plan.skew.is_some());
        let mut constants: Vec<_> =
            self.plan.constants.iter().chain(inner.into_iter().flat_map(|plan| &plan.constants)).collect();
        constants.sort_by_key(|it| &it.name);
        constants.dedup();
        constants
            .into_iter()
            .map(|it| {
                code::stmt(
                    "assertion",
                    &[("name", (&it.name).into()), ("value", it.value.to_string().into())],
                )
            })
            .collect()
    }

    fn is_worthwhile(&self) -> Option<Expr> {
        let unit = self.code.unit;
        let filled =
            self.plan.copies.iter().filter(|copy| !matches!(copy.role, Role::Private { copy_in: false, .. }));
        let bytes = filled.filter_map(|copy| {
            if let ctree::facts::Subject::Named { symbol } = copy.subject {
                unit.types.size_of(unit.symbols[symbol].ty)
            } else {
                None
            }
        });
        iterations::is_worthwhile(self.code, self.original, self.plan, bytes.sum::<u64>() / 2)
            .filter(|_| !self.order.is_forced)
    }

    fn build(mut self, source: &Stmt, edited: Stmt) -> Option<Stmt> {
        let (plan, is_pipeline) = (self.plan, self.plan.skew.is_some());
        let is_numbered = self.draft.numbering.is_some();
        let has_fallback =
            is_numbered || is_pipeline || !plan.guard.is_empty() || !self.draft.reservations.is_empty();
        let mut outer = self.constants();
        // Where the parallel version has another form, the user's loops live on in the fallback.
        let (edited, mut fallback) = match (is_numbered || is_pipeline, has_fallback) {
            (true, _) => (duplicate(self.code, &edited), source.clone()),
            (false, true) => (edited, duplicate(self.code, source)),
            (false, false) => (edited, source.clone()),
        };
        let StmtKind::Loop(kept) = &mut fallback.kind else { return None };
        let mut tests = Vec::new();
        if let Some((_, trips)) = self.draft.numbering.clone() {
            outer.extend(kept.initial.take());
            outer.push(code::define("long", &trips, plan.trips.clone()?));
            tests.push(self.code.binary(BinaryOp::Gt, self.code.word(trips), self.code.word(0)));
        } else if self.draft.needs_an_iteration || plan.may_miscount || is_pipeline {
            for looped in
                std::iter::once(self.original).chain(nest::only_inner(self.original).filter(|_| is_pipeline))
            {
                tests.push(iterations::is_entered(
                    self.code,
                    looped,
                    nest::plan_of(looped)?.inductions.first()?.symbol,
                )?);
            }
        }
        let (in_test, in_clause) =
            if has_fallback { (self.is_worthwhile(), None) } else { (None, self.is_worthwhile()) };
        tests.extend(in_test.into_iter().chain(checks::tests(self.code, &plan.guard)));
        outer.append(&mut self.draft.outer);
        if checks::inspects(&plan.guard) {
            let passed = self.code.fresh("passed");
            outer.push(code::define(
                "int",
                &passed,
                self.code.all(tests).unwrap_or_else(|| self.code.word(1)),
            ));
            outer.extend(checks::inspections(self.code, &plan.guard, &passed));
            tests = vec![self.code.word(passed)];
        }
        tests.append(&mut self.draft.reservations);
        let region = self.region(edited, in_clause.as_ref())?;
        let parallel: Vec<Stmt> =
            self.draft.before.drain(..).chain([region]).chain(self.draft.after.drain(..)).collect();
        let skipped = self.original.initial.clone().filter(|_| {
            plan.inductions.iter().any(|it| it.live_out)
                && iterations::first_value(self.original).is_some_and(|(_, is_declared)| !is_declared)
        });
        match (self.code.all(tests), if has_fallback { Some(fallback) } else { skipped }) {
            (Some(test), Some(original)) => outer.push(code::stmt(
                "either",
                &[("test", test.into()), ("parallel", parallel.into()), ("original", original.into())],
            )),
            (Some(test), None) => {
                outer.push(code::stmt("when", &[("test", test.into()), ("parallel", parallel.into())]))
            }
            (None, _) => outer.extend(parallel),
        }
        outer.append(&mut self.draft.releases);
        if outer.len() == 1 { outer.pop() } else { Some(code::block(outer)) }
    }

    /// The parallel construct itself.
    fn region(&mut self, mut edited: Stmt, is_worthwhile: Option<&Expr>) -> Option<Stmt> {
        let (unit, code, draft) = (self.code.unit, &mut *self.code, &mut self.draft);
        let directive = |words: Vec<String>, body: Stmt| {
            code::stmt("directive", &[("text", words.join(" ").into()), ("body", body.into())])
        };
        let parallel = || vec!["parallel".to_owned()];
        let StmtKind::Loop(looped) = &mut edited.kind else { return None };
        if self.plan.skew.is_some() {
            let tiles = pipeline::tiles(code, draft, self.original, &nest::only_inner(looped)?.body)?;
            return Some(directive(
                [parallel(), data_clauses(code, &tiles, draft.clauses.clone(), &draft.unlisted)].concat(),
                tiles,
            ));
        }
        let mut each = std::mem::take(&mut draft.each);
        let numbered = draft.numbering.clone().inspect(|names| {
            each.extend(iterations::number(code, draft, self.original, self.plan));
            draft.clauses.add(Sharing::Private, &names.0);
        });
        if !each.is_empty() {
            looped.body.replace_with(|old| if numbered.is_some() { code::list([each, vec![old]].concat()) } else { code::block([each, vec![old]].concat()) }.kind);
        }
        let body = looped.body.clone();
        let worksharing = |words: Vec<String>| match &numbered {
            Some((number, trips)) => code::stmt(
                "counted",
                &[
                    ("text", words.join(" ").into()),
                    ("counter", number.into()),
                    ("trips", trips.into()),
                    ("body", body.clone().into()),
                ],
            ),
            None => {
                let mut annotated = edited.clone();
                annotate(&mut annotated, &words);
                annotated
            }
        };
        let condition = if_clause(unit, is_worthwhile, self.construct.iter().any(|word| word == "simd"));
        if !draft.needs_own_region() {
            let data = data_clauses(code, &worksharing(Vec::new()), draft.clauses.clone(), &draft.unlisted);
            return Some(worksharing(region::combined(&self.construct, data, condition)));
        }
        let is_of_the_loop = |sharing| matches!(sharing, Sharing::Last | Sharing::Reduction(_));
        let carried: Vec<&str> = draft.clauses.names(is_of_the_loop).collect();
        let (mut of_loop, mut of_region) = (draft.clauses.only(is_of_the_loop), Clauses::default());
        for (sharing, name) in draft.clauses.all() {
            of_region.add(if carried.contains(&name) { Sharing::Shared } else { sharing }, name);
            if carried.contains(&name) {
                of_loop.add(sharing, name);
            }
        }
        let mut stmts = std::mem::take(&mut draft.locals);
        let turn = (!draft.merges.is_empty()).then(|| code.fresh("turn"));
        stmts.extend(turn.iter().map(|turn| code::declare("int", turn)));
        stmts.append(&mut draft.starts);
        stmts.push(worksharing(
            [self.construct.clone(), of_loop.spelled(), vec!["nowait".to_owned()]].concat(),
        ));
        stmts.append(&mut draft.ends);
        stmts.extend(turn.map(|turn| {
            code::stmt(
                "in_thread_order",
                &[
                    ("turn", turn.into()),
                    ("threads", code.helper("threads").into()),
                    ("merges", std::mem::take(&mut draft.merges).into()),
                ],
            )
        }));
        let block = code::block(stmts);
        Some(directive(
            [
                parallel(),
                data_clauses(code, &block, of_region, &draft.unlisted),
                condition.into_iter().collect(),
            ]
            .concat(),
            block,
        ))
    }
}
