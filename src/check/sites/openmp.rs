//! Checks a site of omplizer's. If its parallel version is the user's loop with directives, those are held against
//! today's plan, so that any harmless edit passes. Otherwise its seal must hold.

use super::restore::{Site, governed, names, openmp_directive};
use super::{Findings, Today};
use ctree::facts::{CopyOut, Plan, Privatization, Role, Strategy, Subject};
use ctree::syntax::{declared_in, named_in};
use ctree::{CountedLoop, Directive, Loop, LoopId, LoopSite, Node, Stmt, StmtKind, Unit, lex};
use rewrite::assumptions::Reliance;
use std::collections::BTreeSet;

const PRIVATE: [&str; 3] = ["private", "firstprivate", "lastprivate"];

/// A loop with a directive, as the site has it.
struct Member {
    /// The loop of the restored program that it is, or is a copy of.
    id: LoopId,
    directive: Directive,
    /// Whether all threads wait for each other before the next loop.
    waits: bool,
}

fn code_tokens(text: &[u8]) -> Vec<&[u8]> {
    let is_ours = |token: &lex::Token| token.directive_tokens().nth(1).is_some_and(|word| word.is("omp"));
    let tokens = lex::tokens(text).filter(|token| token.kind != lex::TokenKind::Comment && !is_ours(token));
    tokens
        .flat_map(|token| Some(token).filter(lex::Token::is_code).into_iter().chain(token.directive_tokens()))
        .map(|it| it.text)
        .collect()
}

/// Whether the parallel version has nothing but the user's loops and directives.
pub fn is_verbatim(unit: &Unit, code: &Stmt, version: Option<&super::restore::Version>) -> bool {
    let text =
        |stmt: &Stmt| stmt.origin.span().map(|span| code_tokens(unit.files[span.file].slice(span.range())));
    let Some(version) = version else {
        let is_generated = |name: &str| rewrite::assumptions::is_generated(name) && !name.contains("_ready");
        return !names(unit, Node::Stmt(code), is_generated) && !has_atomic(code);
    };
    let [Stmt { kind: StmtKind::Pragma { body: Some(new), .. }, .. }] = version.new.statements() else {
        return false;
    };
    let copies = if new.as_loop().is_some() { vec![&**new] } else { shared_loops(new) };
    let is_copy = |(new, original): (&&Stmt, &Stmt)| text(new).is_some() && text(new) == text(original);
    copies.len() == version.original.len()
        && copies.iter().zip(&version.original).all(is_copy)
        && !has_atomic(new)
}

fn has_atomic(code: &Stmt) -> bool {
    ctree::syntax::any_stmt(Node::Stmt(code), |it| openmp_directive(it).is_some_and(|it| it.has("atomic")))
}

/// What a parallel region holds, without our directives and tests.
fn shared_loops(region: &Stmt) -> Vec<&Stmt> {
    let is_barrier = |stmt: &&Stmt| openmp_directive(stmt).is_some_and(|it| it.has("barrier"));
    region.statements().iter().filter(|it| !is_barrier(it)).map(bare).collect()
}

fn bare(stmt: &Stmt) -> &Stmt {
    governed(stmt).map_or(stmt, bare)
}

pub(super) fn check(today: &Today, site: &Site, findings: &mut Findings) {
    let originals = today.originals(site);
    // Such a loop may look as it was written, and still rests on more than its clauses.
    let is_assisted = |it: &LoopSite| it.looped.plan().is_some_and(|plan| plan.assistance.is_some());
    if site.is_verbatim && !(site.seal.is_some() && matches!(&originals[..], [only] if is_assisted(only))) {
        check_directives(today, site, findings);
    } else if let ([original], Strategy::Staged) = (&originals[..], site.strategy) {
        check_stages(today, site, *original, findings);
    } else if let ([original], [_]) = (&originals[..], &site.versions[..])
        && let Some(plan) = proved_plan(original, findings)
    {
        findings.check_seal(site, omplizer::context(&today.restrictions.configuration, *original, plan));
        check_tests(today, site, *original, plan, findings);
    } else if originals.len() > 1 && !site.versions.is_empty() {
        findings.faults.push("its parallel loops are no longer the same as their plain copies".to_owned());
    }
    if !site.has_batches() {
        today.check_threads(site, &originals, findings);
    }
}

fn check_stages<'p>(today: &Today<'_, 'p>, site: &Site, original: LoopSite<'p>, findings: &mut Findings) {
    let staging = if site.has_batches() { original.looped.ahead() } else { original.looped.staging() };
    let Some(staging) = staging else {
        let line = original.place().line;
        return findings.faults.push(format!("the loop on line {line} can no longer run in these stages"));
    };
    super::stages::check_callees(today.patched, today.memory.program(), staging, findings);
    findings.check_seal(site, omplizer::context(&today.restrictions.configuration, original, &staging.plan));
    check_tests(today, site, original, &staging.plan, findings);
}

fn proved_plan<'p>(site: &LoopSite<'p>, findings: &mut Findings) -> Option<&'p Plan> {
    let facts = site.looped.facts.as_ref()?;
    let plan = site.looped.plan().filter(|plan| plan.strategy.is_proved());
    if plan.is_none() {
        findings.faults.push(format!(
            "the loop on line {} is {} now: {}",
            site.place().line,
            facts.verdict,
            facts.reason
        ));
    }
    plan
}

fn check_tests<'p>(
    today: &Today<'_, 'p>,
    site: &Site,
    looped: LoopSite<'p>,
    plan: &Plan,
    findings: &mut Findings,
) {
    let is_exact = site.seal.is_some() || site.versions.is_empty();
    site.provided.check_plan(looped.unit, plan, is_exact, findings);
    let calls = plan.assistance.iter().flat_map(|it| &it.waiting_calls);
    if let Some(call) =
        calls.into_iter().find(|it| !rewrite::turns::waits_already(today.memory.program(), it))
    {
        findings
            .faults
            .push(format!("a call of `{}` in it does not wait for the iterations before", call.callee));
    }
    if loops_since_inspection(today, site, looped) > plan.inspection_outlasts.unwrap_or(0)
        && rewrite::guard::inspects(&plan.guard)
    {
        findings.faults.push("it inspects only once what the loop around it may change".to_owned());
    }
    findings.check_assumptions(site, &omplizer::assumptions(&today.restrictions.configuration, looped, plan));
}

/// The number of loops around a site through which it keeps its inspector's answer.
fn loops_since_inspection(today: &Today, site: &Site, looped: LoopSite) -> u64 {
    let symbols = named_in(Node::Stmt(&site.code)).into_iter().map(|it| &looped.unit.symbols[it]);
    let Some(declared) =
        symbols.filter(|it| it.name.starts_with("bfca_inspected")).find_map(|it| it.position)
    else {
        return 0;
    };
    let around = std::iter::successors(looped.parent, |id| today.forest.site(*id)?.parent)
        .filter_map(|id| today.forest.site(id));
    around.filter(|outer| outer.stmt.origin.position().is_none_or(|at| at > declared)).count() as u64
}

fn loops_in(stmt: &Stmt) -> Vec<LoopId> {
    let mut ids = Vec::new();
    Node::Stmt(stmt).walk(&mut |node| {
        if let Node::Stmt(inner) = node {
            ids.extend(inner.as_loop().map(|looped| looped.id));
        }
    });
    ids
}

/// The loops with a `for` or a `simd`, in order.
fn members(site: &Site) -> Vec<Member> {
    let code = site.versions.first().map_or(&site.code, |it| &it.new);
    let copies = loops_in(code);
    let originals =
        site.versions.first().map_or(copies.clone(), |it| it.original.iter().flat_map(loops_in).collect());
    let mut members: Vec<Member> = Vec::new();
    Node::Stmt(code).walk(&mut |node| {
        let Node::Stmt(stmt) = node else { return };
        let Some(directive) = openmp_directive(stmt) else { return };
        if directive.has("barrier") {
            members
                .iter_mut()
                .rfind(|it| it.directive.has("for"))
                .into_iter()
                .for_each(|last| last.waits = true);
        }
        let at =
            governed(stmt).and_then(Stmt::as_loop).and_then(|it| copies.iter().position(|id| *id == it.id));
        if let Some(&id) = at.and_then(|at| originals.get(at))
            && (directive.has("for") || directive.has("simd"))
        {
            members.push(Member { id, waits: !directive.has("nowait"), directive });
        }
    });
    members
}

fn check_directives(today: &Today, site: &Site, findings: &mut Findings) {
    let mut since_barrier = 0;
    for member in members(site) {
        let Some(looped) = today.forest.site(member.id) else { continue };
        let Some(plan) = proved_plan(&looped, findings) else { continue };
        let line = looped.place().line;
        let faults = Clauses { site: looped, plan, directive: &member.directive }.faults(today);
        findings.faults.extend(faults.into_iter().map(|fault| format!("the loop on line {line} {fault}")));
        if !member.directive.has("for") {
            site.provided.check_guard(looped.unit, &plan.guard, true, findings);
            continue;
        }
        check_tests(today, site, looped, plan, findings);
        if site.is_exact && looped.looped.facts.as_ref().is_some_and(|facts| facts.reassociates) {
            findings.faults.push(format!("the loop on line {line} would reorder a floating-point sum now"));
        }
        if plan.independent_of_previous < since_barrier {
            findings.faults.push(format!("the loop on line {line} does not wait for one that it depends on"));
        }
        since_barrier = if member.waits { 0 } else { since_barrier + 1 };
    }
    let code = site.versions.first().and_then(|it| it.new.statements().first()).unwrap_or(&site.code);
    if let Some(region) = openmp_directive(code).filter(|it| !it.has("for")) {
        check_region(today, site, code, &region, findings);
    }
}

/// Every thread runs what is in a region and in none of its loops. In a patch of 0.1.0 that may be a loop.
fn check_region(today: &Today, site: &Site, code: &Stmt, region: &Directive, findings: &mut Findings) {
    let Some(mut body) = governed(code) else { return };
    if let Some(outer) = body.as_loop().and_then(|looped| today.forest.site(looped.id)) {
        let index =
            CountedLoop::of(outer.looped).map(|it| (it.declares_index, &outer.unit.symbols[it.index].name));
        let is_own =
            index.is_some_and(|(is_declared, name)| is_declared || region.listed(&PRIVATE).contains(name));
        let counts =
            outer.looped.plan().is_some_and(|it| it.canonical && it.inductions.iter().all(|it| !it.live_out));
        if !is_own || !counts {
            findings
                .faults
                .push(format!("each thread cannot count the loop on line {} for itself", outer.place().line));
        }
        findings.check_assumptions(
            site,
            &today.restrictions.configuration.assumptions(&[outer], &Reliance::default()),
        );
        body = body.as_loop().map_or(body, |looped| &looped.body);
    }
    let is_shared_out = |stmt: &&Stmt| {
        let mut stmts = stmt.statements().iter();
        stmts.all(|it| openmp_directive(it).is_some() || governed(it).is_some() || it.kind == StmtKind::Empty)
    };
    if let Some(stray) = body.statements().iter().find(|it| !is_shared_out(it)) {
        let line = today.patched.units[site.unit].place_of(stray.origin).line;
        findings.faults.push(format!("every thread would run line {line}"));
    }
}

struct Clauses<'a, 'p> {
    site: LoopSite<'p>,
    plan: &'p Plan,
    directive: &'a Directive,
}

impl<'p> Clauses<'_, 'p> {
    fn lists(&self, clauses: &[&str], name: &str) -> bool {
        self.directive.listed(clauses).iter().any(|it| it == name)
    }

    fn name(&self, symbol: ctree::SymbolId) -> &'p str {
        &self.site.unit.symbols[symbol].name
    }

    /// Each completes "the loop ...".
    fn faults(&self, today: &Today<'_, 'p>) -> Vec<String> {
        let plan = self.plan;
        if plan.strategy != Strategy::Independent
            || !plan.canonical
            || plan.keeps_errno
            || plan.assistance.is_some()
        {
            return vec!["needs more than a directive now".to_owned()];
        }
        let thread_private = &today.thread_private;
        let mut faults =
            Vec::from_iter(plan.copies.iter().filter_map(|copy| self.missing(copy, thread_private)));
        for index in plan
            .inductions
            .iter()
            .filter(|it| it.live_out && !self.lists(&["lastprivate"], self.name(it.symbol)))
        {
            faults.push(format!("lacks `lastprivate({})`", self.name(index.symbol)));
        }
        let copied = BTreeSet::from_iter(
            plan.copies
                .iter()
                .map(|it| &*it.name)
                .chain(plan.inductions.iter().map(|it| self.name(it.symbol))),
        );
        let outer = &named_in(Node::Stmt(self.site.stmt)) - &declared_in(Node::Stmt(self.site.stmt));
        for name in outer.into_iter().map(|it| self.name(it)).filter(|it| !copied.contains(it)) {
            if self.lists(&["private", "lastprivate", "reduction"], name) {
                faults.push(format!("must share `{name}` now"));
            }
        }
        for (unit, code) in today
            .restrictions
            .configuration
            .code_of(&[self.site])
            .into_iter()
            .filter(|_| self.directive.has("for"))
        {
            for symbol in named_in(code).into_iter().map(|it| &today.memory.program().units[unit].symbols[it])
            {
                let name = &*symbol.name;
                let is_own = matches!(symbol.storage(), Some(ctree::Storage::Thread))
                    || symbol.storage() == Some(ctree::Storage::Static) && thread_private.contains(name);
                if is_own && !copied.contains(name) && !self.lists(&["copyin"], name) {
                    faults.push(format!("must share `{name}` now, which is thread-private"));
                }
            }
        }
        let inner = self.site.looped.only_inner().filter(|_| self.directive.has("collapse"));
        let is_free = |inner: &Loop| {
            inner.plan().is_some_and(|it| it.strategy == Strategy::Independent && it.guard.is_empty())
        };
        if self.directive.has("collapse") && !inner.is_some_and(is_free) {
            faults.push("is collapsed with one that is not parallel".to_owned());
        }
        faults.dedup();
        faults
    }

    fn missing(&self, copy: &Privatization, thread_private: &BTreeSet<String>) -> Option<String> {
        let name = &copy.name;
        let reduces = |operator: &str| {
            let mut lists = self.directive.arguments("reduction").filter_map(|it| it.split_once(':'));
            lists.any(|(own, list)| {
                own.trim().replace('-', "+") == operator && list.split(',').any(|it| it.trim() == name)
            })
        };
        let clause = match (&copy.subject, &copy.role) {
            (Subject::Static { .. }, role) if *role == Role::SCRATCH && thread_private.contains(name) => {
                return None;
            }
            (Subject::Named { .. }, Role::Private { copy_in, copy_out }) => {
                if (*copy_in || *copy_out == CopyOut::Part) && !self.lists(&["firstprivate"], name) {
                    format!("firstprivate({name})")
                } else if *copy_out != CopyOut::Nothing && !self.lists(&["lastprivate"], name) {
                    format!("lastprivate({name})")
                } else if !self.lists(&PRIVATE, name) {
                    format!("private({name})")
                } else {
                    return None;
                }
            }
            (Subject::Named { .. }, Role::Reduction { operator }) if reduces(operator.spelling()) => {
                return None;
            }
            (Subject::Named { .. }, Role::Reduction { operator }) => format!("reduction({operator}:{name})"),
            (Subject::Named { symbol }, Role::Extremum { rule }) => {
                let types = &self.site.unit.types;
                let is_integer =
                    types.is_integer(types.innermost_element(self.site.unit.symbols[*symbol].ty));
                if is_integer && reduces(if rule.is_minimum() { "min" } else { "max" }) {
                    return None;
                }
                return Some(format!("does not merge `{name}` as it must now"));
            }
            _ => return Some(format!("needs a copy of `{name}` for each thread")),
        };
        Some(format!("lacks `{clause}`"))
    }
}

pub fn thread_private_names(program: &ctree::Program) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for item in program.units.iter().flat_map(|unit| &unit.items) {
        Node::Stmt(item).walk(&mut |node| {
            if let Node::Stmt(stmt) = node {
                names.extend(openmp_directive(stmt).iter().flat_map(|it| it.listed(&["threadprivate"])));
            }
        });
    }
    names
}
