//! What keeps a recursion's functions from being copied, and what the copies take for granted.

use ctree::macros::{Macros, identifiers};
use ctree::recursion::{Factor, Member, Private, RecursionSite, Root, Size, TaskPlan};
use ctree::syntax::{any_expr, direct_callee};
use ctree::{
    Expr, ExprKind, Hindrance, Linkage, Node, Position, Program, Refusal, Site, Stmt, StmtKind, SymbolId,
    Type, TypeId, Unit, fingerprint, print, seal,
};
use rewrite::assumptions::{Assumptions, Configuration, Copied, Reliance, TypeReliance, is_generated};
use rewrite::restrictions::{check_compiler, check_position, check_unshared};
use rewrite::{Action, Restrictions, fusing};
use std::collections::BTreeSet;

/// Those that a copy can do without.
const HARMLESS: [&str; 11] = [
    "noinline",
    "always_inline",
    "hot",
    "cold",
    "pure",
    "const",
    "unused",
    "used",
    "nonnull",
    "warn_unused_result",
    "visibility",
];

/// In bytes. On its way to a task an argument is copied several times, on the stack.
const LARGEST_ARGUMENT: u64 = 1 << 14;

const TYPE_WORDS: [&str; 8] = ["char", "short", "int", "long", "signed", "unsigned", "float", "double"];

/// The last of the main file, after which new code goes.
pub fn last_item(unit: &Unit) -> Option<(usize, Position)> {
    let mut positions =
        unit.items.iter().enumerate().filter_map(|(at, item)| Some((at, item.origin.position()?)));
    positions.rfind(|(_, it)| it.file == Unit::MAIN_FILE && check_position(unit, *it).is_ok())
}

/// Those that are copied.
pub fn definitions<'p>(site: RecursionSite<'p>, plan: &TaskPlan) -> Vec<&'p Stmt> {
    let functions =
        BTreeSet::from_iter(plan.members.iter().map(|it| it.function).chain(plan.copied.iter().copied()));
    functions.into_iter().filter_map(|it| site.unit.definition(it)).collect()
}

pub fn site_of<'p>(site: RecursionSite<'p>, stmt: &'p Stmt) -> Site<'p> {
    Site { unit_index: site.unit_index, unit: site.unit, stmt, pragma: None }
}

pub fn check<'p>(
    program: &'p Program,
    restrictions: &Restrictions<'p>,
    site: RecursionSite<'p>,
    plan: &TaskPlan,
) -> Result<(), Refusal> {
    let unit = site.unit;
    let taken = || Hindrance::Taken.because("it has been rewritten already, or a part of it has");
    let is_ours = |it: &Root| {
        program
            .units
            .get(it.caller.unit as usize)
            .and_then(|unit| unit.symbols.get(SymbolId(it.caller.index as u32)))
            .is_none_or(|it| is_generated(&it.name))
    };
    if plan.roots.iter().any(is_ours) || !is_current(unit, plan) {
        return Err(taken());
    }
    let (_, end) = last_item(unit)
        .ok_or_else(|| Hindrance::FixedText.because(format!("{} cannot be changed", unit.path())))?;
    check_unshared(program, unit, end)?;
    let names = ctree::Names::new(unit);
    if !names.is_users(rewrite::tasks::GUARD)
        && unit.symbols.iter().any(|(_, it)| it.name.starts_with(rewrite::tasks::PREFIX))
    {
        return Err(Hindrance::Name
            .because(format!("the program has names that start with `{}`", rewrite::tasks::PREFIX)));
    }
    let macros = Macros::of(unit);
    if let Some(word) = TYPE_WORDS.iter().find(|it| !macros.definitions(it).is_empty()) {
        return Err(Hindrance::Preprocessor
            .because(format!("`{word}` is a macro, which would change the new code's types")));
    }
    for stmt in definitions(site, plan) {
        let words = ["parallel", "task", "firstprivate"];
        let actions = [
            Action::MixDeclarations,
            Action::Duplicate,
            Action::MoveToEnd,
            Action::WriteDirectives(&words),
            Action::StartThreads { calls_openmp: true },
            Action::RunTasks,
        ];
        check_compiler(unit)?;
        restrictions.check(site_of(site, stmt), &actions)?;
    }
    for function in plan.members.iter().map(|it| it.function).chain(plan.copied.iter().copied()) {
        check_function(unit, function).map_err(|it| it.at(unit.place_of_function(function)))?;
    }
    if plan.members.iter().any(|it| may_lose_a_type(unit, &macros, it)) {
        return Err(Hindrance::Name
            .because("a `typeof` among the calls may name a variable that is declared after the join"));
    }
    if let Some(name) = hidden_name(unit, plan) {
        return Err(
            Hindrance::Name.because(format!("a parameter hides the global `{name}`, which its callees use"))
        );
    }
    let kept = plan
        .members
        .iter()
        .flat_map(|it| &it.splits)
        .flat_map(|it| &it.batches)
        .flat_map(|it| it.captures.iter().chain(&it.scratch));
    if let Some(variable) = kept.map(|it| &unit.symbols[*it]).find(|it| !is_assignable(unit, it.ty)) {
        return Err(Hindrance::Storage.because(format!("`{}` cannot be kept in a struct", variable.name)));
    }
    let has_stdio = unit.files.iter().any(|(_, file)| file.text().windows(7).any(|it| it == b"stdio.h"));
    if plan.is_ordered && !has_stdio && definitions(site, plan).into_iter().any(|it| prints(unit, it)) {
        return Err(Hindrance::Unsupported.because("it prints without <stdio.h>"));
    }
    if fusing::may_round_differently(program, unit, &definitions(site, plan)) {
        return Err(Hindrance::Rounding.because(
            "a copy of it could fuse its multiply-adds differently; -ffp-contract=off prevents that",
        ));
    }
    Ok(())
}

/// A declaration that uses a result moves behind the calls, and the tree does not have the names in a `typeof`.
fn may_lose_a_type(unit: &Unit, macros: &Macros, member: &Member) -> bool {
    let nodes = unit.function(member.function).map(|it| it.nodes()).unwrap_or_default();
    let has_typeof = |at: &u32| {
        let text = nodes[*at as usize]
            .origin()
            .span()
            .map(|it| unit.files[it.file].slice(it.range()))
            .unwrap_or_default();
        macros.reach(identifiers(text)).iter().any(|it| it.trim_matches('_').starts_with("typeof"))
    };
    let declares =
        |at: &u32| matches!(nodes[*at as usize], Node::Stmt(Stmt { kind: StmtKind::Declaration(_), .. }));
    member.splits.iter().any(|split| {
        split.batches.iter().flat_map(|it| &it.tails).any(declares) && split.statements.iter().any(has_typeof)
    })
}

/// A global that new code would name where a parameter has the same name.
fn hidden_name<'p>(unit: &'p Unit, plan: &'p TaskPlan) -> Option<&'p str> {
    let regions = || plan.members.iter().flat_map(|it| &it.regions);
    let intervals = regions().flat_map(|it| it.rows.iter().chain([&it.bytes]));
    let mut sums = Vec::from_iter(intervals.flat_map(|it| it.starts.iter().chain(&it.ends)));
    sums.extend(
        regions().flat_map(|it| &it.stride).chain(plan.members.iter().flat_map(|it| &it.precondition)),
    );
    for private in &plan.privates {
        if let Size::Prefix { used, capacity } = &private.size {
            sums.extend([used, capacity]);
        }
    }
    let mut symbols =
        Vec::from_iter(regions().map(|it| it.origin).chain(plan.privates.iter().map(|it| it.holder)));
    let mut names = Vec::from_iter(plan.constants.iter().map(|it| it.name.as_str()));
    for factor in sums.into_iter().flat_map(|it| &it.terms).flat_map(|it| &it.factors) {
        match factor {
            Factor::Variable { symbol } => symbols.push(*symbol),
            Factor::Constant { name } => names.push(name),
        }
    }
    let globals = symbols.into_iter().map(|it| &unit.symbols[it]).filter(|it| it.linkage != Linkage::None);
    names.extend(globals.map(|it| it.name.as_str()));
    let parameters =
        plan.members.iter().filter_map(|it| unit.function(it.function)).flat_map(|it| &it.parameters);
    parameters.map(|it| unit.symbols[it.symbol].name.as_str()).find(|it| names.contains(it))
}

fn prints(unit: &Unit, stmt: &Stmt) -> bool {
    any_expr(Node::Stmt(stmt), |it| {
        analysis::recursion::treatment(unit, it) == Some(analysis::recursion::Treatment::Buffered)
    })
}

/// Whether the plan's numbers still lead to the nodes that it means. Another rewriter may have taken a loop.
fn is_current(unit: &Unit, plan: &TaskPlan) -> bool {
    let is_member = |function: SymbolId| plan.members.iter().any(|it| it.function == function);
    let is_unclaimed = |function: SymbolId| {
        unit.function(function).is_some_and(|it| {
            !it.nodes()
                .iter()
                .any(|it| matches!(it, Node::Stmt(stmt) if stmt.as_claim().is_some_and(|it| it.is_new())))
        })
    };
    let fits = |member: &Member| {
        let nodes = unit.function(member.function).map(|it| it.nodes()).unwrap_or_default();
        let is_stmt = |at: &u32| matches!(nodes.get(*at as usize), Some(Node::Stmt(_)));
        let arguments = |at: u32| match nodes.get(at as usize)? {
            Node::Expr(Expr { kind: ExprKind::Call { callee, arguments }, .. }) => {
                let callee = unit.function(direct_callee(unit, callee).filter(|it| is_member(*it))?)?;
                (callee.parameters.len() == arguments.len()).then_some(arguments.len() as u64)
            }
            _ => None,
        };
        let mut batches = member.splits.iter().flat_map(|it| &it.batches);
        member.lone_calls.iter().all(|it| arguments(*it).is_some())
            && member.splits.iter().flat_map(|it| &it.statements).all(is_stmt)
            && batches.all(|batch| {
                let is_fork = |it: &ctree::recursion::Fork| {
                    is_stmt(&it.statement)
                        && arguments(it.call)
                            .is_some_and(|count| it.loans.iter().all(|it| it.argument < count))
                };
                !batch.forks.is_empty() && batch.forks.iter().all(is_fork) && batch.tails.iter().all(is_stmt)
            })
    };
    !plan.members.is_empty()
        && plan.members.iter().all(|it| is_unclaimed(it.function) && fits(it))
        && plan.copied.iter().all(|it| is_unclaimed(*it))
        && plan.roots.iter().all(|it| is_member(it.callee))
}

fn check_function(unit: &Unit, function: SymbolId) -> Result<(), Refusal> {
    let symbol = &unit.symbols[function];
    let is_harmless =
        |text: &&String| HARMLESS.contains(&text.split('(').next().unwrap_or(text).trim().trim_matches('_'));
    if let Some(attribute) = symbol.attributes.iter().find(|it| !is_harmless(it)) {
        return Err(Hindrance::Unsupported
            .because(format!("a copy of `{}` would lack its attribute `{attribute}`", symbol.name)));
    }
    let parameters =
        unit.function(function).into_iter().flat_map(|it| &it.parameters).map(|it| &unit.symbols[it.symbol]);
    let result =
        if let Type::Function { result, .. } = unit.types.resolve(symbol.ty) { Some(*result) } else { None };
    if parameters.clone().any(|it| it.name.is_empty())
        || !parameters.map(|it| it.ty).chain(result).all(|it| {
            is_assignable(unit, it) && unit.types.size_of(it).is_none_or(|it| it <= LARGEST_ARGUMENT)
        })
    {
        return Err(Hindrance::Storage
            .because(format!("the arguments of `{}` cannot be kept in a struct", symbol.name)));
    }
    Ok(())
}

/// Whether a variable of the type can be declared anywhere, and assigned.
fn is_assignable(unit: &Unit, ty: TypeId) -> bool {
    fn has_constant(unit: &Unit, ty: TypeId) -> bool {
        let fields =
            unit.types.record(unit.types.innermost_element(ty)).into_iter().flat_map(|it| &it.fields);
        unit.types.qualifiers(ty).constant || fields.into_iter().any(|it| has_constant(unit, it.ty))
    }
    !has_constant(unit, unit.types.without_qualifiers(ty))
        && !print::declaration(&unit.types, ty, "").contains("__typeof__")
}

/// Whether the call can be led elsewhere. Otherwise it stays as it is.
pub fn can_redirect(program: &Program, site: RecursionSite, plan: &TaskPlan, root: &Root) -> bool {
    let Some(unit) = program.units.get(root.caller.unit as usize) else { return false };
    let Some(caller) = unit.function(SymbolId(root.caller.index as u32)) else { return false };
    let nodes = caller.nodes();
    let Some(Node::Expr(Expr { kind: ExprKind::Call { callee, .. }, origin, .. })) =
        nodes.get(root.call as usize)
    else {
        return false;
    };
    let Some(callee) = direct_callee(unit, callee).map(|it| &unit.symbols[it]) else { return false };
    let is_declared_before = callee
        .position
        .zip(caller.body.origin.position())
        .is_some_and(|(own, start)| unit.moment(own) < unit.moment(start));
    let is_changeable = |at| check_position(unit, at).and(check_unshared(program, unit, at)).is_ok();
    let start_of = |symbol| Some(unit.moment(unit.function(symbol)?.body.origin.position()?));
    let follows_definition =
        root.caller.unit as usize == site.unit_index && start_of(root.callee) < start_of(caller.symbol);
    let is_old_style = site.unit.function(root.callee).is_none_or(|it| it.is_old_style);
    callee.name == site.unit.symbols[root.callee].name
        && matches!(unit.types.resolve(callee.ty), Type::Function { prototype: true, .. })
        && !is_old_style
        && is_declared_before
        && check_compiler(unit).is_ok()
        && caller.body.origin.span().is_some()
        && origin.position().is_some_and(is_changeable)
        && !(caller.is_inline && unit.symbols[caller.symbol].linkage == Linkage::External)
        && !nodes.iter().any(|it| matches!(it, Node::Stmt(stmt) if stmt.as_claim().is_some() && any_expr(*it, |it| it.origin == *origin)))
        && (follows_definition || plan.privates.iter().all(|it| it.size != Size::Array {}))
}

pub fn assumptions<'p>(
    configuration: &Configuration<'p>,
    site: RecursionSite<'p>,
    plan: &TaskPlan,
) -> Assumptions {
    let is_counter = |it: &Private| it.counters.iter().any(|it| it.member.is_none());
    let boards = || plan.privates.iter().filter(|it| !is_counter(it));
    let reliance = Reliance {
        constants: plan.constants.iter().cloned().collect(),
        types: TypeReliance::All,
        // What the last calls leave on a board is lost.
        dropped: boards().map(|it| it.holder).collect(),
        has_read_callers: boards().any(|it| it.size != Size::Variable {}),
        ..Reliance::default()
    };
    configuration.assumptions_of_functions(site.unit_index, &definitions(site, plan), &reliance)
}

/// What the seal covers beyond its own text. The method is part of what patched sources store.
pub fn context<'p>(configuration: &Configuration<'p>, site: RecursionSite<'p>, plan: &TaskPlan) -> u32 {
    let name = |symbol: SymbolId| &site.unit.symbols[symbol].name;
    let definitions = definitions(site, plan);
    let mut parts = BTreeSet::from_iter(
        definitions
            .iter()
            .map(|it| seal::of_tokens(print::stmt_as_written(site.unit, it).as_bytes()).to_string()),
    );
    for member in &plan.members {
        parts.extend(
            member
                .regions
                .iter()
                .map(|it| format!("{} {} {}", name(member.function), name(it.origin), it.is_write)),
        );
        parts.extend(
            member.splits.iter().map(|it| format!("{} {}", name(member.function), it.statements.len())),
        );
    }
    for private in &plan.privates {
        let size = match private.size {
            Size::Variable {} | Size::Pointee {} => "typed",
            Size::Array {} => "array",
            Size::Allocation {} => "allocation",
            Size::Prefix { .. } => "prefix",
        };
        parts.insert(format!(
            "{} {size} {} {}",
            name(private.holder),
            private.counters.len(),
            private.must_be_blank
        ));
    }
    parts.insert(format!(
        "{} {}",
        plan.inspector.is_some(),
        configuration.context(site.unit_index, &definitions, Copied::Layouts)
    ));
    fingerprint::of_bytes(Vec::from_iter(parts).join("\n").as_bytes())
}
