//! Finds the sites that BFCA has rewritten, by their comments, and puts the user's loops back.

use super::clause::Constants;
use super::provided::Provided;
use ctree::facts::Strategy;
use ctree::syntax::{any_expr, any_stmt, chain, declarators_in, has_loop, mentions, named_by, walk_exprs};
use ctree::{
    BinaryOp, ClaimKind, Directive, Expr, ExprKind, Loop, LoopId, LoopKind, Node, NodeMut, Place, Program,
    Seal, Span, Stmt, StmtKind, Unit,
};
use rewrite::assumptions::is_generated;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

pub struct Site {
    pub unit: usize,
    pub place: Place,
    pub lines: RangeInclusive<u32>,
    /// `Independent` stands for all of omplizer's.
    pub strategy: Strategy,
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
    /// Whether its parallel version is the user's loops, with directives.
    pub is_verbatim: bool,
}

pub struct Version {
    pub test: Expr,
    pub new: Stmt,
    pub original: Vec<Stmt>,
    /// The block around the `if`, or that itself.
    pub whole: Stmt,
}

/// What decides whether a site's new code runs.
struct Build<'a> {
    witnesses: &'a BTreeMap<String, Option<i128>>,
    constants: Constants,
}

/// Takes the generated functions out too, since they would blur what pointers point to.
pub fn all(program: &mut Program) -> Vec<Site> {
    let witnesses = witnesses(program);
    let mut sites = Vec::new();
    for (index, unit) in program.units.iter_mut().enumerate() {
        let build = Build { witnesses: &witnesses, constants: Constants::of(unit) };
        let mut items = std::mem::take(&mut unit.items);
        items.retain(|item| !is_generated_function(unit, item) && !is_thread_private(item));
        let mut ours = Vec::new();
        for item in &mut items {
            // A claim around a declaration is a helper's comment.
            let body = match &mut item.kind {
                StmtKind::Claim(claim) => &mut claim.body,
                _ => item,
            };
            body.walk_stmts_mut(&mut |stmt| {
                if is_thread_private(stmt) {
                    stmt.kind = StmtKind::Empty;
                }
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

/// Each that this build defines, with its value if that can be worked out.
fn witnesses(program: &Program) -> BTreeMap<String, Option<i128>> {
    let mut found = BTreeMap::new();
    for unit in &program.units {
        let declarators = unit.items.iter().flat_map(|item| declarators_in(Node::Stmt(item)));
        for declarator in declarators.filter(|it| is_witness(&unit.symbols[it.symbol].name)) {
            if let Some(value) = &declarator.initializer {
                let fails = chain(value.bare(), BinaryOp::And).into_iter().any(|it| is_false(unit, it));
                found.insert(unit.symbols[declarator.symbol].name.clone(), fails.then_some(0));
            }
        }
    }
    found
}

fn is_witness(name: &str) -> bool {
    name.starts_with(rewrite::assumptions::WITNESS)
}

fn is_false(unit: &Unit, test: &Expr) -> bool {
    let strings = |call: &Expr| match &call.bare().kind {
        ExprKind::Call { arguments, .. } => Vec::from_iter(arguments.iter().map(|it| it.bare().kind.clone())),
        _ => Vec::new(),
    };
    match &test.bare().kind {
        ExprKind::Binary(BinaryOp::Eq, left, _)
            if let [ExprKind::String(now), ExprKind::String(then)] = &strings(left)[..] =>
        {
            now != then
        }
        _ => unit.value_of(test) == Some(0),
    }
}

fn is_generated_function(unit: &Unit, item: &Stmt) -> bool {
    match &item.kind {
        StmtKind::Claim(claim) => is_generated_function(unit, &claim.body),
        StmtKind::Function(function) => is_generated(&unit.symbols[function.symbol].name),
        _ => false,
    }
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
fn strategy_of(unit: &Unit, code: &Stmt) -> Option<Strategy> {
    let own = own_part(code);
    let uses = |part: &str| names(unit, Node::Stmt(&own), |name| name.contains(part));
    if openmp_directive(code).is_some_and(|it| it.has("speculative")) {
        None
    } else if uses("atlas_begin") {
        Some(Strategy::Speculative)
    } else if uses("lr_launch") {
        Some(Strategy::Offloaded)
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
    let seal = Seal::in_note(&claim.note);
    let span = stmt.origin.span()?;
    let Some(strategy) = strategy_of(unit, &code) else {
        *stmt = without_directives(code);
        return None;
    };
    let mut restored = code.clone();
    let mut versions = Vec::new();
    if strategy == Strategy::Offloaded {
        restored.walk_stmts_mut(&mut |inner| versions.extend(take_original(unit, inner)));
        drop_statements(&mut restored, |it| is_runtime_call(unit, it));
    } else {
        versions.extend(take_original(unit, &mut restored));
    }
    let is_off = match &versions[..] {
        [] if openmp_directive(&code).is_some_and(|it| build.constants.rule_out(&it)) => true,
        [] => strategy == Strategy::Independent && !has_openmp(&code),
        all => all.iter().all(|version| fails_a_test(unit, &code, version, build.witnesses)),
    };
    if strategy == Strategy::Speculative && !is_off {
        restored = real_loop(unit, versions.first().map_or(&code, |it| &it.new))?;
    } else if versions.is_empty() {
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
        seal,
        text: file.slice(span.range()).to_vec(),
        provided: Provided::of(file, span, &kept),
        is_verbatim: strategy == Strategy::Independent
            && super::openmp::is_verbatim(unit, &code, versions.first()),
        code,
        versions,
        originals,
        is_off,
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
fn take_original(unit: &Unit, stmt: &mut Stmt) -> Option<Version> {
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

/// Whether a test of a constant, a type or a witness keeps this build from the new code.
fn fails_a_test(
    unit: &Unit,
    code: &Stmt,
    version: &Version,
    witnesses: &BTreeMap<String, Option<i128>>,
) -> bool {
    let is_flag = |symbol| is_generated(&unit.symbols[symbol].name) && mentions(&version.test, symbol);
    let mut tests = vec![&version.test];
    let flags = declarators_in(Node::Stmt(code)).into_iter().filter(|it| is_flag(it.symbol));
    // A flag that starts as a plain number is set later.
    tests.extend(
        flags
            .filter_map(|it| it.initializer.as_ref())
            .filter(|it| !matches!(it.bare().kind, ExprKind::Integer { .. })),
    );
    walk_exprs(Node::Stmt(code), &mut |expr| {
        if let ExprKind::Assign { target, value, op: None } = &expr.kind
            && target.as_name().is_some_and(|flag| is_flag(flag) && mentions(value, flag))
        {
            tests.push(value);
        }
    });
    let is_missing =
        |name: &str| is_witness(name) && witnesses.get(name).is_none_or(|value| *value == Some(0));
    let mut parts = tests.into_iter().flat_map(|test| chain(test.bare(), BinaryOp::And));
    parts.any(|part| is_false(unit, part) || names(unit, Node::Expr(part), is_missing))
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

/// The user's loop, from the one that the calling thread runs in stretches.
fn real_loop(unit: &Unit, code: &Stmt) -> Option<Stmt> {
    let mut block = code;
    while let Some(inner) = block.statements().iter().find(|it| matches!(it.kind, StmtKind::Block(_))) {
        block = inner;
    }
    let stretches = block.statements().iter().find_map(Stmt::as_loop)?;
    let mut restored = stretches.body.statements().last()?.clone();
    let StmtKind::Loop(looped) = &mut restored.kind else { return None };
    let is_users = |it: &&Stmt| {
        matches!(it.kind, StmtKind::Expr(_) | StmtKind::Declaration(_))
            && !names(unit, Node::Stmt(it), is_generated)
    };
    looped.initial = block.statements().first().filter(is_users).cloned();
    restore_header(looped)?;
    if let StmtKind::Block(stmts) = &mut looped.body.kind {
        let resumes = |it: &Stmt| matches!(&it.kind, StmtKind::Label { name, .. } if is_generated(name));
        stmts.retain(|it| !matches!(&it.kind, StmtKind::If { then, .. } if then.statements().first().is_some_and(resumes)));
    }
    Some(restored)
}

fn restore_header(looped: &mut Loop) -> Option<()> {
    match (&looped.condition.take()?.kind, &looped.step.take()?.kind) {
        (_, ExprKind::Assign { value, .. }) => {
            let ExprKind::Conditional { condition, .. } = &value.bare().kind else { return None };
            (looped.kind, looped.condition) = (LoopKind::Do, Some((**condition).clone()));
        }
        (ExprKind::Binary(BinaryOp::And, _, condition), ExprKind::Binary(BinaryOp::Comma, _, step)) => {
            looped.condition = Some(condition.without_parens().clone());
            let has_effect = any_expr(Node::Expr(step), |it| {
                !matches!(it.kind, ExprKind::Cast { .. } | ExprKind::Integer { .. })
            });
            looped.step = has_effect.then(|| step.without_parens().clone());
        }
        _ => return None,
    }
    Some(())
}

/// Puts back only the speculative loops, as atlas saw them. The others stay as they are.
pub fn speculated(program: &mut Program) {
    for unit in &mut program.units {
        let mut items = std::mem::take(&mut unit.items);
        let uses_runtime = |item: &Stmt| names(unit, Node::Stmt(item), |name| name.starts_with("atlas_"));
        let is_clone = |item: &Stmt| {
            let text = item.origin.span().map_or(&[][..], |span| unit.files[span.file].slice(span.range()));
            is_generated_function(unit, item)
                && (uses_runtime(item) || text.windows(6).any(|it| it == b"atlas_"))
        };
        items.retain(|item| !is_clone(item));
        for item in &mut items {
            NodeMut::Stmt(item).walk(&mut |node| match node {
                NodeMut::Stmt(stmt) => {
                    let Some(mut code) = stmt.as_claim().map(|it| it.body.clone()) else { return };
                    if strategy_of(unit, &code) == Some(Strategy::Speculative) {
                        let new = take_original(unit, &mut code).map_or(code, |it| it.new);
                        real_loop(unit, &new).into_iter().for_each(|real| *stmt = real);
                    }
                }
                NodeMut::Expr(expr) => {
                    if let ExprKind::Binary(BinaryOp::Comma, first, call) = &expr.kind
                        && names(unit, Node::Expr(first), |name| name == "atlas_leave")
                    {
                        *expr = (**call).clone();
                    }
                }
            });
        }
        unit.items = items;
    }
}
