//! Whether a loop that has a staging can be written so.

use super::callees::changed_functions;
use crate::copies::is_on_the_stack;
use ctree::facts::Subject;
use ctree::staging::Staging;
use ctree::syntax::any_expr;
use ctree::{Function, Hindrance, Linkage, LoopSite, Node, Program, Refusal, Stmt, Type, Unit, lex};
use rewrite::{Action, Restrictions, callees, fusing};

/// A record's kind is one byte.
const MOST_RECORDS: usize = 200;

pub fn check<'p>(
    program: &'p Program,
    restrictions: &Restrictions<'p>,
    site: LoopSite<'p>,
    staging: &Staging,
) -> Result<(), Refusal> {
    let actions =
        [Action::EditOneUnit, Action::Duplicate, Action::WriteC99, Action::MoveArithmetic, Action::RunStages];
    restrictions.check(site.site(), &actions)?;
    check_function(site.unit, site.function)?;
    let repeated = site.looped.condition.iter().chain(&site.looped.step).filter_map(|it| it.origin.span());
    let has_directive = |text: &[u8]| lex::tokens(text).any(is_conditional);
    if site.pragma.is_some_and(|it| !it.starts_with("omp"))
        || !staging.head.is_empty() && has_directive(site.site().text())
        || repeated.into_iter().any(|it| has_directive(site.unit.files[it.file].slice(it.range())))
    {
        return Err(Hindrance::Preprocessor.because("a directive stands where the stages would be parted"));
    }
    if staging.tail.len() > MOST_RECORDS {
        return Err(Hindrance::Unsupported.because("too many of its statements must keep their order"));
    }
    if let Some(copy) = staging
        .plan
        .copies
        .iter()
        .find(|it| matches!(it.subject, Subject::Named { .. }) && !is_on_the_stack(site.unit, it))
    {
        return Err(Hindrance::Storage
            .because(format!("`{}` is too large for a copy on each thread's stack", copy.name)));
    }
    let facts = site.looped.facts.as_ref();
    if restrictions.protections(site.site()).signals && facts.is_some_and(|it| !it.io_calls.is_empty()) {
        return Err(Hindrance::Threads
            .because("the program may handle signals, which its input and output would then miss"));
    }
    for name in changed_functions(staging) {
        let copies = callees::copies(program, name)?;
        let (Some(function), [only]) = (copies[0].function(program), &copies[..]) else {
            return Err(Hindrance::FixedText
                .because("a function that it calls would have to change, and several files include it"));
        };
        let unit = &program.units[only.unit];
        check_function(unit, function)?;
        if unit.is_c89()
            || function
                .body
                .origin
                .span()
                .is_some_and(|it| has_directive(unit.files[it.file].slice(it.range())))
        {
            let name = &unit.symbols[function.symbol].name;
            return Err(Hindrance::Preprocessor
                .because(format!("`{name}` would have to change, but is C89 or has an `#if`")));
        }
    }
    check_fusing(program, site, staging)
}

fn is_conditional(token: lex::Token) -> bool {
    token.directive_name().starts_with(b"if") || token.directive_name().starts_with(b"e")
}

/// New definitions go just before it.
fn check_function(unit: &Unit, function: &Function) -> Result<(), Refusal> {
    let symbol = &unit.symbols[function.symbol];
    let has_own_options = ["target", "optimize", "target_clones"].iter().any(|it| symbol.has_attribute(it));
    if function.is_inline && symbol.linkage == Linkage::External
        || has_own_options
        || !function.tags.is_empty()
    {
        return Err(Hindrance::Unsupported.because(format!(
            "`{}` is declared in a way that new code before it cannot share",
            symbol.name
        )));
    }
    Ok(())
}

/// A compiler cannot fuse a product and a sum that are in different stages.
fn check_fusing(program: &Program, site: LoopSite, staging: &Staging) -> Result<(), Refusal> {
    if !fusing::matters(&site) {
        return Ok(());
    }
    let mut moved: Vec<&Stmt> = Vec::new();
    for ordered in staging.tail.iter().filter(|it| it.record.is_some()) {
        let function =
            ordered.function.and_then(|it| callees::copies(program, it).ok()?[0].function(program));
        let mut count = 0;
        Node::Stmt(function.map_or(site.stmt, |it| &it.body)).walk(&mut |node| {
            moved.extend(if let (Node::Stmt(stmt), true) = (node, count == ordered.statement) {
                Some(stmt)
            } else {
                None
            });
            count += 1;
        });
    }
    let types = &site.unit.types;
    let has_floats = |stmt: &Stmt| {
        any_expr(Node::Stmt(stmt), |it| {
            types.is_floating(it.ty) && (fusing::is_product(site.unit, it) || ctree::syntax::calls(it))
        })
    };
    let head = staging.head.iter().filter_map(|it| site.looped.body.statements().get(it.position as usize));
    let all = fusing::Reach::of(program, &[site]).multiply_adds();
    let is_moved = |it: &fusing::MultiplyAdd| {
        moved.iter().any(|stmt| any_expr(Node::Stmt(stmt), |own| std::ptr::eq(own, it.expr)))
    };
    let draws_floats = staging.draws.as_ref().is_some_and(|it| {
        matches!(types.resolve(site.unit.symbols[it.generator].ty), Type::Function { result, .. } if types.is_floating(*result))
    });
    if all.iter().any(is_moved) || !all.is_empty() && (draws_floats || head.into_iter().any(has_floats)) {
        return Err(Hindrance::Rounding.because("the compiler may fuse a product with a sum that would be in another stage; add -ffp-contract=off"));
    }
    Ok(())
}
