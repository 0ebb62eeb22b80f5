//! Finds the sites that BFCA has rewritten, by their comments, and puts the user's loops back.

use super::build::{Build, fails_a_test, witnesses};
use super::clause::Constants;
use super::keepers::{self, Keeper};
use super::provided::Provided;
use super::stretches::real_loop;
use ctree::facts::Strategy;
use ctree::syntax::{any_stmt, declarators_in, has_loop, named_by};
use ctree::{ClaimKind, Directive, Expr, LoopId, Node, Place, Program, Seal, Span, Stmt, StmtKind, Unit};
use rewrite::assumptions::is_generated;
use std::ops::RangeInclusive;

pub struct Site {
    pub unit: usize,
    pub place: Place,
    pub lines: RangeInclusive<u32>,
    /// `Independent` stands for all of omplizer's.
    pub strategy: Strategy,
    pub note: String,
    pub seal: Option<Seal>,
    /// As it stands in the file.
    pub text: Vec<u8>,
    pub code: Stmt,
    /// Each `if` that chooses between new code and an original.
    pub versions: Vec<Version>,
    /// The outermost loops of the restored program that it stands for.
    pub originals: Vec<LoopId>,
    pub provided: Provided,
    pub is_off: bool,
    /// Whether its comment says that no floating-point sum is reordered.
    pub is_exact: bool,
    /// Whether its parallel version is the user's loops, with directives.
    pub is_verbatim: bool,
    /// Its loops that keep data on a device.
    pub keepers: Vec<Keeper>,
}

impl Site {
    /// Whether it has a head that runs a batch ahead of a speculative loop.
    pub fn has_batches(&self) -> bool {
        self.strategy == Strategy::Staged && self.provided.has_helper(rewrite::stages::BATCHES)
    }

    /// Whether that loop is the other site.
    pub fn feeds(&self, other: &Site) -> bool {
        other.strategy == Strategy::Speculative
            && self.has_batches()
            && self.text.windows(other.text.len()).any(|it| it == other.text)
    }
}

pub struct Version {
    pub test: Expr,
    pub new: Stmt,
    pub original: Vec<Stmt>,
    /// The block around the `if`, or that itself.
    pub whole: Stmt,
}

/// Takes the generated functions out too, since they would blur what pointers point to.
pub fn all(program: &mut Program) -> Vec<Site> {
    let witnesses = witnesses(program);
    let mut sites = Vec::new();
    for (index, unit) in program.units.iter_mut().enumerate() {
        let build = Build { witnesses: &witnesses, constants: Constants::of(unit) };
        let stand_ins = super::stages::stand_ins(unit);
        let mut items = std::mem::take(&mut unit.items);
        items.retain(|item| {
            !is_generated_function(unit, item)
                && !is_thread_private(item)
                && !is_kernel_description(unit, item)
                && !super::stages::is_state(unit, item)
        });
        let mut ours = Vec::new();
        for item in &mut items {
            super::stages::restore_draws(item, &stand_ins);
            super::stretches::drop_announcements(unit, item);
            // A claim around a declaration is a helper's comment.
            let body = match &mut item.kind {
                StmtKind::Claim(claim) => &mut claim.body,
                _ => item,
            };
            body.walk_stmts_mut(&mut |stmt| {
                let shows = matches!(stmt.kind, StmtKind::Expr(_))
                    && names(unit, Node::Stmt(stmt), |it| it.starts_with(analysis::helpers::SHOWN));
                if is_thread_private(stmt) || shows {
                    stmt.kind = StmtKind::Empty;
                }
                super::stages::restore(unit, stmt);
                let span = stmt.origin.span();
                if let Some(site) = restore(unit, index, stmt, &build) {
                    ours.extend(span.map(|span| (span, user_spans(stmt))));
                    sites.push(site);
                }
            });
        }
        unit.items = items;
        for (claim, kept) in ours {
            let is_in = |span: &Span, offset| span.range().contains(&offset);
            let conditionals = &mut unit.files[claim.file].conditionals;
            conditionals.retain(|it| {
                !is_in(&claim, it.range.start) || kept.iter().any(|span| is_in(span, it.range.start))
            });
        }
    }
    sites
}

/// The text of each loop that has come back.
fn user_spans(restored: &Stmt) -> Vec<Span> {
    let mut spans = Vec::new();
    Node::Stmt(restored).walk(&mut |node| {
        if let Node::Stmt(stmt @ Stmt { kind: StmtKind::Loop(looped), .. }) = node {
            spans.extend(stmt.origin.span().or(looped.body.origin.span()));
        }
    });
    spans
}

pub fn is_generated_function(unit: &Unit, item: &Stmt) -> bool {
    match &item.kind {
        StmtKind::Claim(claim) => is_generated_function(unit, &claim.body),
        StmtKind::Function(function) => is_generated(&unit.symbols[function.symbol].name),
        _ => false,
    }
}

/// It names generated functions, which would seem to be missing from the program.
fn is_kernel_description(unit: &Unit, item: &Stmt) -> bool {
    let describes = |it: &ctree::Declarator| {
        let symbol = &unit.symbols[it.symbol];
        is_generated(&symbol.name)
            && ctree::print::declaration(&unit.types, symbol.ty, "").contains("lr_kernel")
    };
    matches!(&item.kind, StmtKind::Declaration(it) if it.declarators.iter().any(describes))
}

fn is_thread_private(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Pragma { text, .. } if Directive::parse(text).starts_with(&["omp", "threadprivate"]))
}

pub fn names(unit: &Unit, node: Node, is_wanted: impl Fn(&str) -> bool) -> bool {
    let declares = declarators_in(node).iter().any(|it| is_wanted(&unit.symbols[it.symbol].name));
    declares || node.any(&mut |inner| named_by(inner).iter().any(|it| is_wanted(&unit.symbols[*it].name)))
}

pub fn openmp_directive(stmt: &Stmt) -> Option<Directive> {
    match &stmt.kind {
        StmtKind::Pragma { text, .. } if text.starts_with("omp") => Some(Directive::parse(text)),
        _ => None,
    }
}

fn has_openmp(stmt: &Stmt) -> bool {
    any_stmt(Node::Stmt(stmt), |it| openmp_directive(it).is_some())
}

/// The code of a claim by itself, without that of the claims inside it.
fn own_part(code: &Stmt) -> Stmt {
    let mut own = code.clone();
    own.walk_stmts_mut(&mut |stmt| {
        if stmt.as_claim().is_some() {
            stmt.kind = StmtKind::Empty;
        }
    });
    own
}

/// `None` for a directive that atlas has still to lower: that proves what it needs in each build.
pub fn strategy_of(unit: &Unit, code: &Stmt) -> Option<Strategy> {
    let own = own_part(code);
    let uses = |part: &str| names(unit, Node::Stmt(&own), |name| name.contains(part));
    if openmp_directive(code).is_some_and(|it| it.has("speculative")) {
        None
    } else if uses("atlas_begin") {
        Some(Strategy::Speculative)
    } else if uses("lr_launch") || uses("lr_keep") {
        Some(Strategy::Offloaded)
    } else if uses("bfca_exit") {
        Some(Strategy::Staged)
    } else if uses("bfca_fits") {
        Some(Strategy::Restructured)
    } else {
        Some(Strategy::Independent)
    }
}

fn restore(unit: &Unit, index: usize, stmt: &mut Stmt, build: &Build) -> Option<Site> {
    let claim =
        stmt.as_claim().filter(|it| it.kind == ClaimKind::Unstated && has_loop(Node::Stmt(&it.body)))?;
    let code = claim.body.clone();
    let note = claim.note.clone();
    let seal = Seal::in_note(&note);
    let is_exact = claim.note.contains(omplizer::EXACT);
    let span = stmt.origin.span()?;
    let Some(strategy) = strategy_of(unit, &code) else {
        *stmt = without_directives(code);
        return None;
    };
    let mut restored = code.clone();
    let mut versions = Vec::new();
    let mut keepers = Vec::new();
    if strategy == Strategy::Offloaded {
        keepers = keepers::take_out(unit, &mut restored, build.witnesses);
        // A launch's block has its guard too.
        restored.walk_stmts_mut(&mut |inner| {
            if matches!(inner.kind, StmtKind::Block(_)) {
                versions.extend(take_original(unit, inner));
            }
        });
        drop_statements(&mut restored, |it| is_runtime_call(unit, it));
    } else {
        versions.extend(take_original(unit, &mut restored));
    }
    let is_off = match &versions[..] {
        [] if openmp_directive(&code).is_some_and(|it| build.constants.rule_out(&it)) => true,
        [] if !keepers.is_empty() => keepers.iter().all(|it| it.is_off),
        [] => strategy == Strategy::Independent && !has_openmp(&code),
        _ if strategy == Strategy::Staged => super::build::never_stages(unit, &code, build.witnesses),
        all => all.iter().all(|version| fails_a_test(unit, &code, version, build.witnesses)),
    };
    if strategy == Strategy::Speculative && !is_off {
        restored = real_loop(unit, versions.first().map_or(&code, |it| &it.new))?;
    } else if versions.is_empty() && keepers.is_empty() {
        restored = without_directives(restored);
    }
    let originals = match strategy {
        Strategy::Offloaded => {
            versions.iter().flat_map(|it| &it.original).flat_map(outermost_loops).collect()
        }
        _ => outermost_loops(&restored),
    };
    let file = &unit.files[span.file];
    let kept = Vec::from_iter(versions.iter().flat_map(|it| &it.original).filter_map(|it| it.origin.span()));
    let first = Some(&restored).into_iter().flat_map(first_loop).next().unwrap_or(&code);
    let site = Site {
        unit: index,
        place: unit.place_of(first.origin),
        lines: file.place(span.start).line..=file.place(span.end).line,
        strategy,
        note,
        seal,
        text: file.slice(span.range()).to_vec(),
        provided: Provided::of(file, span, &kept),
        is_verbatim: strategy == Strategy::Independent
            && super::openmp::is_verbatim(unit, &code, versions.first())
            || versions.is_empty() && !keepers.is_empty(),
        keepers,
        code,
        versions,
        originals,
        is_off,
        is_exact,
    };
    *stmt = restored;
    Some(site)
}

fn first_loop(stmt: &Stmt) -> Option<&Stmt> {
    let mut first = None;
    Node::Stmt(stmt).walk(&mut |node| match node {
        Node::Stmt(inner) if inner.as_loop().is_some() => first = first.or(Some(inner)),
        _ => {}
    });
    first
}

pub fn outermost_loops(stmt: &Stmt) -> Vec<LoopId> {
    let mut loops = Vec::new();
    Node::Stmt(stmt).walk_while(&mut |node| {
        let Node::Stmt(inner) = node else { return false };
        loops.extend(inner.as_loop().map(|looped| looped.id));
        inner.as_loop().is_none()
    });
    loops
}

fn is_runtime_call(unit: &Unit, stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Expr(_)) && names(unit, Node::Stmt(stmt), |name| name.contains("lr_finish"))
}

fn drop_statements(stmt: &mut Stmt, is_dropped: impl Fn(&Stmt) -> bool) {
    stmt.walk_stmts_mut(&mut |inner| {
        if let StmtKind::Block(stmts) = &mut inner.kind {
            stmts.retain(|it| !is_dropped(it));
        }
    });
}

/// If the statement chooses between new code and the original, it becomes the original.
pub fn take_original(unit: &Unit, stmt: &mut Stmt) -> Option<Version> {
    let is_new = |then: &Stmt| {
        has_openmp(then)
            || names(unit, Node::Stmt(then), |name| is_generated(name) || name.contains("lr_launch"))
    };
    let chooses = |inner: &Stmt| match &inner.kind {
        StmtKind::If { then, otherwise: Some(original), condition } => {
            let is_ours = names(unit, Node::Expr(condition), is_generated);
            // The user's own `if` may stand around a launch.
            let launches = names(unit, Node::Stmt(then), |name| name.contains("lr_launch"));
            has_loop(Node::Stmt(original)) && (is_ours || is_new(then) && !launches)
        }
        _ => false,
    };
    let at = stmt.statements().iter().position(chooses)?;
    let StmtKind::If { condition, then, otherwise: Some(other) } = &stmt.statements()[at].kind else {
        return None;
    };
    let mut original = other.statements().to_vec();
    if let [only @ Stmt { kind: StmtKind::Block(_), .. }] = &original[..] {
        original = only.statements().to_vec();
    }
    original.retain(|it| !is_runtime_call(unit, it));
    // A loop that goes by its iterations' numbers has its first clause before both versions.
    let is_users = |it: &&Stmt| {
        matches!(it.kind, StmtKind::Expr(_) | StmtKind::Declaration(_))
            && !names(unit, Node::Stmt(it), |name| is_generated(name) || name.contains("lr_finish"))
    };
    if let [Stmt { kind: StmtKind::Loop(looped), .. }] = &mut original[..]
        && looped.initial.is_none()
    {
        looped.initial = stmt.statements()[..at].iter().find(is_users).cloned();
    }
    let version = Version {
        test: condition.clone(),
        new: (**then).clone(),
        original: original.clone(),
        whole: stmt.clone(),
    };
    *stmt = match <[Stmt; 1]>::try_from(original) {
        Ok([only]) => only,
        Err(several) => Stmt { kind: StmtKind::Block(several), origin: stmt.origin },
    };
    Some(version)
}

/// Without OpenMP, and without the tests that a loop has an iteration.
fn without_directives(mut code: Stmt) -> Stmt {
    drop_statements(&mut code, |it| openmp_directive(it).is_some_and(|it| it.has("barrier")));
    code.walk_stmts_mut(&mut |stmt| {
        while let Some(inner) = governed(stmt) {
            *stmt = inner.clone();
        }
    });
    code
}

/// What a directive or a test of ours stands before.
pub fn governed(stmt: &Stmt) -> Option<&Stmt> {
    match &stmt.kind {
        StmtKind::Pragma { text, body: Some(body) } if text.starts_with("omp") => Some(body),
        StmtKind::If { then, otherwise, .. }
            if !otherwise.as_ref().is_some_and(|it| has_loop(Node::Stmt(it))) =>
        {
            let [only] = then.statements() else { return None };
            let directive = openmp_directive(only)?;
            (matches!(then.kind, StmtKind::Block(_)) && directive.has("for")).then_some(only)
        }
        _ => None,
    }
}
