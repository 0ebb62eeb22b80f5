//! What the user could change so that an obstacle goes away.
//!
//! There is advice only for a pattern that is recognised, since wrong advice costs more than none.

use super::alias::parameter_at;
use super::context::Context;
use super::live_out::is_live_after;
use super::testing::Dependence;
use crate::symbolic::{Access, AtomId, Event, Part};
use crate::whole::{ObjectId, SideEffect};
use ctree::facts::{DependenceKind, EffectKind};
use ctree::syntax::{
    any_expr, any_stmt, assigned, declarators_in, direct_callee, mentions, walk_exprs, without_casts,
};
use ctree::{Advance, BinaryOp, CountedLoop, Expr, ExprKind, Node, StmtKind, SymbolId, UnaryOp, print};
use std::collections::BTreeSet;

const PRINTERS: [&str; 8] = ["printf", "fprintf", "puts", "fputs", "putchar", "putc", "fputc", "fwrite"];
const READERS: [&str; 7] = ["scanf", "fscanf", "fread", "fgets", "getchar", "getc", "fgetc"];
const GENERATORS: [&str; 5] = ["rand", "random", "drand48", "lrand48", "mrand48"];
/// Each writes a whole string to its first argument.
const FORMATTERS: [&str; 3] = ["snprintf", "sprintf", "strcpy"];

macro_rules! kinds {
    ($($kind:ident = $wording:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Advice {
            $($kind,)*
        }

        impl Advice {
            pub const ALL: &[Advice] = &[$(Advice::$kind,)*];

            fn wording(self) -> &'static str {
                match self {
                    $(Advice::$kind => $wording,)*
                }
            }
        }
    };
}

kinds! {
    CallLater = "move the call of `$` to a later loop that takes its values from an array",
    CallEarlier = "move the call of `$` to an earlier loop that fills an array",
    AddFile = "give BFCA the file that defines `$` too",
    Restrict = "declare `$` and `$` as `restrict`, if no caller lets them overlap",
    AppendLater = "append to `$` in a later loop, from an array with an element for each iteration",
    DeclareInside = "declare `$` inside the loop",
    ReadCopy = "read `$` from a copy made before the loop",
    CountWithInteger = "compute `$` from an integer index",
    HoistBound = "put `$` in a local variable before the loop, if its value never changes",
}

impl Advice {
    /// As one imperative clause, with the user's names in it.
    pub fn about(self, names: &[&str]) -> String {
        let names = names.iter().copied().chain(std::iter::repeat(""));
        self.wording().split('$').zip(names).flat_map(|(words, name)| [words, name]).collect()
    }
}

pub fn on_effect(cx: &Context, effect: &SideEffect) -> Option<String> {
    let name = effect.name;
    let calls = Vec::from_iter(cx.trace.events.iter().filter(|it| it.side_effect.name == name));
    let is_in_body = |it: &&Event| it.part == Part::Body && it.side_effect.chain.is_empty();
    let advice = match effect.kind {
        EffectKind::Unknown if is_defined_elsewhere(cx, effect) => Advice::AddFile,
        _ if !has_work_beside(cx, name) => return None,
        EffectKind::Io if PRINTERS.contains(&name) && calls.iter().all(|it| is_result_dropped(cx, it)) => {
            Advice::CallLater
        }
        EffectKind::Io | EffectKind::State
            if (READERS.contains(&name) || GENERATORS.contains(&name))
                && calls.iter().all(|it| is_in_body(it) && is_foreseeable(cx, it)) =>
        {
            Advice::CallEarlier
        }
        _ => return None,
    };
    Some(advice.about(&[name]))
}

/// Whether the call is a statement of the body.
fn is_result_dropped(cx: &Context, event: &Event) -> bool {
    let Some(call) = event.side_effect.location.expr else { return false };
    any_stmt(
        Node::Stmt(&cx.site.looped.body),
        |stmt| matches!(&stmt.kind, StmtKind::Expr(expr) if std::ptr::eq(without_casts(expr), call)),
    )
}

/// Whether the body would still do something without its calls of this function.
fn has_work_beside(cx: &Context, name: &str) -> bool {
    let unit = cx.site.unit;
    let is_work = |expr: &Expr| match &expr.kind {
        ExprKind::Call { callee, .. } => {
            direct_callee(unit, callee).is_none_or(|it| unit.symbols[it].name != name)
        }
        _ => assigned(expr).is_some(),
    };
    let body = Node::Stmt(&cx.site.looped.body);
    any_expr(body, is_work) || declarators_in(body).iter().any(|it| it.initializer.is_some())
}

/// Whether it is a call by name of a function that the program's own files declare.
fn is_defined_elsewhere(cx: &Context, effect: &SideEffect) -> bool {
    let Some(Expr { kind: ExprKind::Call { callee, .. }, .. }) = effect.location.expr else { return false };
    let unit = effect.location.unit;
    let Some(symbol) = direct_callee(&cx.whole.program.units[unit], callee) else { return false };
    let function = &cx.whole.objects[cx.whole.objects.of(unit, symbol)];
    function.is_function() && function.may_be_from_library() && !function.is_from_system()
}

/// Whether another loop could know how often it happens.
fn is_foreseeable(cx: &Context, event: &Event) -> bool {
    cx.terms.steps(event.path).iter().all(|step| step.condition().is_none())
        && cx.terms.levels_of(event.path).into_iter().all(|level| cx.terms[level].is_exact)
}

/// `all` are the dependences that the loop is left with.
pub fn on_dependence(
    cx: &Context,
    dependence: &Dependence,
    all: &[Dependence],
    name: &str,
) -> Option<String> {
    let [source, sink] = dependence.ends(cx);
    let base = source.base.filter(|base| sink.base == Some(*base) && cx.terms[*base].scope.is_none())?;
    let counts = BTreeSet::from_iter(
        all.iter().filter(|it| it.is_in_scalar_variable(cx)).filter_map(|it| it.ends(cx)[0].base),
    );
    let filled = || counts.iter().filter_map(|it| list_counted_by(cx, *it)).find(|list| list == name);
    if let Some(list) = list_counted_by(cx, base).or_else(filled) {
        return Some(Advice::AppendLater.about(&[&list]));
    }
    if is_string_buffer(cx, base) {
        return Some(Advice::DeclareInside.about(&[name]));
    }
    let mut on_base = all.iter().filter(|it| it.ends(cx).iter().any(|end| end.base == Some(base)));
    let is_only_anti = on_base.all(|it| !it.is_unexamined && it.kind(cx) == DependenceKind::Anti);
    (is_only_anti && reads_only_old_values(cx, base)).then(|| Advice::ReadCopy.about(&[name]))
}

fn accesses_from<'a, 'p>(cx: &Context<'a, 'p>, base: AtomId) -> Vec<&'a Access<'p>> {
    cx.trace.accesses.iter().filter(|it| it.base == Some(base)).collect()
}

/// Whether an iteration has done all its reading before it writes.
fn reads_only_old_values(cx: &Context, base: AtomId) -> bool {
    let accesses = accesses_from(cx, base);
    let is_direct = |it: &&Access| it.chain.is_empty() && cx.terms.levels_of(it.path).len() == 1;
    accesses.iter().all(is_direct) && accesses.iter().skip_while(|it| !it.is_write).all(|it| it.is_write)
}

/// An array that each iteration fills with a string before it looks at it, and that nothing needs afterwards.
fn is_string_buffer(cx: &Context, base: AtomId) -> bool {
    let accesses = accesses_from(cx, base);
    let (Some(object), Some(first)) = (cx.terms.object_at(base), accesses.first()) else { return false };
    let Some(Expr { kind: ExprKind::Call { callee, .. }, .. }) = first.location.expr else { return false };
    let unit = cx.site.unit;
    let comes_after = |it: &&Access| cx.terms.prefixes(it.path).any(|path| path == first.path);
    first.chain.is_empty()
        && first.is_write
        && first.offset.as_constant() == Some(0)
        && direct_callee(unit, callee).is_some_and(|it| FORMATTERS.contains(&&*unit.symbols[it].name))
        && accesses.iter().all(comes_after)
        && !cx.trace.named_in_callees.contains(&object)
        && !is_live_after(cx, object, true)
}

/// The `list` of `list[count++] = x`, if the loop does nothing else with either.
fn list_counted_by(cx: &Context, count: AtomId) -> Option<String> {
    let count = cx.scope.visible(cx.terms.object_at(count)?)?;
    let body = Node::Stmt(&cx.site.looped.body);
    let mut lists: Vec<&Expr> = Vec::new();
    let mut explained = 0;
    walk_exprs(body, &mut |expr| {
        explained += usize::from(is_increment(expr, count));
        if let ExprKind::Assign { op: None, target, .. } = &expr.kind
            && let Some((list, index)) = element_of(target)
            && (index.as_name() == Some(count) || is_increment(index, count))
        {
            explained += usize::from(index.as_name().is_some());
            lists.push(list);
        }
    });
    let list = lists.first()?.as_name()?;
    let uses = |symbol| {
        let mut found = 0;
        walk_exprs(body, &mut |it| found += usize::from(it.kind == ExprKind::Name(symbol)));
        found
    };
    let stores = lists.iter().filter(|it| it.as_name() == Some(list)).count();
    let is_tested = cx.site.looped.condition.as_ref().is_some_and(|it| mentions(it, count));
    (uses(count) == explained && uses(list) == stores && !is_tested)
        .then(|| cx.site.unit.symbols[list].name.clone())
}

/// The array and the subscript of `a[i]` or `a[i].member`.
fn element_of(lvalue: &Expr) -> Option<(&Expr, &Expr)> {
    match &lvalue.bare().kind {
        ExprKind::Index { base, index } => Some((base.bare(), index.bare())),
        ExprKind::Member { base, arrow: false, .. } => element_of(base),
        _ => None,
    }
}

fn is_increment(expr: &Expr, symbol: SymbolId) -> bool {
    let adds = matches!(
        expr.kind,
        ExprKind::Unary(UnaryOp::PreIncrement | UnaryOp::PostIncrement, _)
            | ExprKind::Assign { op: Some(BinaryOp::Add), .. }
    );
    adds && assigned(expr).and_then(Expr::as_name) == Some(symbol)
}

/// For two parameters that only callers that are not seen could make overlap.
pub fn on_overlap(cx: &Context, dependence: &Dependence) -> Option<String> {
    let [source, sink] = dependence.ends(cx);
    let [first, second] = [parameter_at(cx, source.base?)?, parameter_at(cx, sink.base?)?];
    let is_shared = |object| object != ObjectId::UNKNOWN && sink.region.targets.contains(object);
    let is_restricted = [first, second].iter().any(|it| cx.site.unit.types.qualifiers(it.ty).restrict);
    (!is_restricted && !source.region.targets.iter().any(is_shared))
        .then(|| Advice::Restrict.about(&[&first.name, &second.name]))
}

/// Only whole numbers add up to just what a product gives.
pub fn on_floating_index(cx: &Context, counted: &CountedLoop) -> Option<String> {
    let is_whole = |value: &Expr| match &value.bare().kind {
        ExprKind::Float(text) => {
            text.trim_end_matches(['f', 'F', 'l', 'L']).parse::<f64>().is_ok_and(|it| it.fract() == 0.0)
        }
        _ => cx.site.unit.types.is_integer(value.bare().ty),
    };
    let has_whole_step = match counted.advance {
        Advance::Increment | Advance::Decrement => true,
        Advance::Add(amount) | Advance::Subtract(amount) => is_whole(amount),
        Advance::Assign(_) => false,
    };
    let sets_index = |it: &Expr| assigned(it).and_then(Expr::as_name) == Some(counted.index);
    let is_left_alone = !any_expr(Node::Stmt(&cx.site.looped.body), sets_index);
    (has_whole_step && is_whole(counted.first) && is_left_alone && counted.bound().is_some())
        .then(|| Advice::CountWithInteger.about(&[&cx.site.unit.symbols[counted.index].name]))
}

/// For a limit that the loop is not seen to write.
pub fn on_bound(cx: &Context, limit: &Expr) -> Option<String> {
    let has_effects = cx.trace.events.iter().any(|it| it.part == Part::Condition);
    let is_formula = matches!(limit.bare().kind, ExprKind::Binary(..) | ExprKind::Conditional { .. });
    (!has_effects && !is_formula)
        .then(|| Advice::HoistBound.about(&[&print::expr_as_written(cx.site.unit, limit.bare())]))
}
