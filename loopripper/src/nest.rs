//! Chooses nests, and the loops in each that become kernels. What lies around those stays on the host.

use crate::kernel::{Kernel, Surroundings};
use crate::lower::Workspace;
use crate::{NOTE, Options, code, launch, runtime};
use analysis::memory::Memory;
use anyhow::{Result, bail};
use ctree::syntax::direct_callee;
use ctree::{
    Claim, ExprKind, Fill, LoopId, LoopSite, Names, Node, Origin, Place, Program, Stmt, StmtKind, SymbolId,
    UnaryOp,
};
use omplizer::Guards;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Outcome {
    /// Each kernel's loop and source.
    pub kernels: Vec<(Place, String)>,
    pub messages: Vec<String>,
}

/// The loops directly inside each loop.
type Children<'p> = BTreeMap<Option<LoopId>, Vec<LoopSite<'p>>>;

#[derive(Default)]
struct Edits {
    /// Each nest's note, and whether its data stays on the device.
    nests: BTreeMap<LoopId, (String, bool)>,
    launches: BTreeMap<LoopId, Vec<(&'static str, Fill)>>,
    /// By unit and function.
    items: BTreeMap<(usize, SymbolId), Vec<Stmt>>,
    preludes: Vec<Vec<Stmt>>,
}

pub fn offload(program: &mut Program, options: &Options) -> Result<Outcome> {
    if program.loops().iter().any(|site| site.looped.derived_from.is_none() && site.looped.facts.is_none()) {
        bail!("the document has no facts about its loops; pass it through looper first");
    }
    let library = analysis::Library::with_files(&options.effects)?;
    let (mut outcome, mut edits) = (Outcome::default(), Edits::default());
    choose(&Memory::analyse(program, &library), options, &mut outcome, &mut edits)?;
    apply(program, edits);
    Ok(outcome)
}

fn choose(memory: &Memory, options: &Options, outcome: &mut Outcome, edits: &mut Edits) -> Result<()> {
    let (program, linearise) = (memory.program(), std::cell::OnceCell::new());
    let workspaces = &Vec::from_iter(program.units.iter().map(|_| Workspace::default()));
    let (sites, around) =
        (program.loops(), Surroundings { memory, options, workspaces, linearise: &linearise });
    let ordered =
        options.loops.iter().map(|it| it.find(&sites).map(|it| it.looped.id)).collect::<Result<Vec<_>>>()?;
    let is_hot = |site: &LoopSite| {
        program.profile.is_none()
            || site.looped.profile.as_ref().is_some_and(|it| it.inclusive_percent >= options.min_percent)
    };
    let mut guards = Vec::from_iter(program.units.iter().map(|unit| Guards::new(unit, "offload")));
    let (mut names, mut inside, mut arrays) = (Names::of_all(&program.units), BTreeSet::new(), Vec::new());
    let mut children = Children::new();
    sites.iter().for_each(|site| children.entry(site.parent).or_default().push(*site));
    for site in &sites {
        let id = site.looped.id;
        if site.parent.is_some_and(|it| inside.contains(&it)) {
            inside.insert(id);
            continue;
        }
        if if ordered.is_empty() { !is_hot(site) } else { !ordered.contains(&id) } {
            continue;
        }
        let (mut kernels, mut refusals) = (Vec::new(), Vec::new());
        match why_fixed(program, site, &names) {
            Some(why) => refusals.push((site.place(), why)),
            None => find_kernels(&around, *site, &children, &mut names, &mut kernels, &mut refusals),
        }
        if kernels.is_empty() && !ordered.is_empty() {
            let reasons = refusals
                .iter()
                .take(4)
                .map(|(place, why)| format!("{place}: this loop cannot be offloaded: {why}"));
            bail!(reasons.collect::<Vec<_>>().join("\n"));
        }
        if kernels.is_empty() {
            continue;
        }
        inside.insert(id);
        let said = refusals
            .iter()
            .filter(|_| !ordered.is_empty())
            .map(|(place, why)| format!("{place}: note: this loop stays on the host: {why}"));
        outcome.messages.extend(said);
        let is_resident = kernels[0].site.looped.id != id && may_stay(memory, site, &kernels);
        for kernel in &kernels {
            let (place, facts) = (kernel.site.place(), kernel.site.looped.facts.as_ref());
            let sums = facts.is_some_and(|it| it.reassociates).then(|| format!("{place}: note: a floating-point sum is reordered, so its last bits may change from run to run"));
            let math = kernel.lowering.is_inexact.then(|| {
                format!("{place}: note: a device's math library may differ from the host's in the last bits")
            });
            outcome.messages.extend([sums, math].into_iter().flatten().filter(|_| !ordered.is_empty()));
            outcome.kernels.push((place, kernel.source.clone()));
            arrays.extend(kernel.lowering.arrays.iter().map(|it| ctree::print::expr(site.unit, &it.outside)));
            edits.launches.insert(kernel.site.looped.id, launch::holes(kernel, &mut guards[site.unit_index]));
            edits
                .items
                .entry((site.unit_index, site.function.symbol))
                .or_default()
                .push(kernel.item(&site.place(), is_resident));
        }
        let count =
            if kernels.len() == 1 { "one kernel".to_owned() } else { format!("{} kernels", kernels.len()) };
        edits.nests.insert(
            id,
            (
                format!(
                    "{NOTE} as {count}{}",
                    if is_resident { ", with the data kept on the device" } else { "" }
                ),
                is_resident,
            ),
        );
    }
    if let Some(stray) = options.inputs.iter().chain(&options.outputs).find(|it| !arrays.contains(&it.array))
    {
        bail!("no offloaded loop uses an array `{}`; they use {}", stray.array, arrays.join(", "));
    }
    edits.preludes = guards.iter().map(Guards::support).collect();
    Ok(())
}

fn why_fixed(program: &Program, site: &LoopSite, names: &Names) -> Option<String> {
    let reason = match () {
        () if names.is_taken("lr_kernel") => {
            Some("the program has offloaded loops already; start from the original")
        }
        () if site.unit.is_c89() || site.unit.has_flag("-m32") => {
            Some("offloading needs C99 and 64-bit pointers")
        }
        () if site.unit.wraps_signed_arithmetic() => {
            Some("a device's compiler has no `-fwrapv`, so signed arithmetic might not wrap there")
        }
        () if site.unit.extra_precision_flag().is_some() => {
            Some("a device does not keep the extra precision of x87 arithmetic")
        }
        () => None,
    };
    site.looped
        .facts
        .as_ref()?
        .left_alone
        .clone()
        .or_else(|| omplizer::why_fixed(program, site))
        .or(reason.map(str::to_owned))
}

fn find_kernels<'a, 'p>(
    around: &Surroundings<'a, 'p>,
    site: LoopSite<'p>,
    children: &Children<'p>,
    names: &mut Names,
    kernels: &mut Vec<Kernel<'a, 'p>>,
    refusals: &mut Vec<(Place, String)>,
) {
    let stem = format!("{}_{}", site.unit.symbols[site.function.symbol].name, site.place().line);
    match why_fixed(around.memory.program(), &site, names)
        .map_or_else(|| Kernel::new(around, site, names.fresh(&stem)), Err)
    {
        Ok(kernel) => kernels.push(kernel),
        Err(why) => {
            refusals.push((site.place(), why));
            for inner in children.get(&Some(site.looped.id)).into_iter().flatten() {
                find_kernels(around, *inner, children, names, kernels, refusals);
            }
        }
    }
}

/// Whether the host's part of the nest keeps away from all that its kernels touch, and runs to its end.
fn may_stay(memory: &Memory, site: &LoopSite, kernels: &[Kernel]) -> bool {
    let (unit, index, mut is_apart) = (site.unit, site.unit_index, true);
    Node::Stmt(site.stmt).walk_while(&mut |node| {
        is_apart &= match node {
            Node::Stmt(it) if kernels.iter().any(|kernel| std::ptr::eq(kernel.site.stmt, it)) => return false,
            Node::Stmt(it) => !matches!(it.kind, StmtKind::Return(_) | StmtKind::Goto(_) | StmtKind::Label { .. } | StmtKind::Declaration(_) if !is_plain(unit, it)),
            Node::Expr(it) => match &it.kind {
                ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _) => false,
                ExprKind::Name(id) if unit.symbols[*id].storage().is_none() => true,
                ExprKind::Name(_) | ExprKind::Member { .. } => !kernels.iter().any(|kernel| reaches(memory, kernel, it, false)),
                ExprKind::Call { callee, .. } => {
                    let known = direct_callee(unit, callee).and_then(|it| memory.behaviour(memory.object(index, it)));
                    known.is_some_and(|it| it.reads.is_empty() && it.writes.is_empty() && it.effect.is_none() && !it.manages_memory && !it.unknown_memory)
                }
                _ => true,
            },
        } && !ctree::syntax::is_unmodelled(node);
        true
    });
    let passed = kernels.iter().flat_map(|it| {
        it.lowering
            .values
            .iter()
            .chain(&it.lowering.arrays)
            .map(|it| &it.outside)
            .chain(it.lowering.sums.iter().map(|it| &it.0))
    });
    let is_read = |it: &ctree::Expr| {
        matches!(it.kind, ExprKind::Name(_) | ExprKind::Member { .. })
            && unit.types.is_scalar(it.ty)
            && kernels.iter().any(|kernel| reaches(memory, kernel, it, true))
    };
    let has_stored_sum = kernels.iter().flat_map(|it| &it.lowering.sums).any(|it| {
        it.0.as_name().is_none() || kernels.iter().any(|kernel| reaches(memory, kernel, &it.0, false))
    });
    is_apart
        && !has_stored_sum
        && !passed.into_iter().any(|it| ctree::syntax::any_expr(Node::Expr(it), is_read))
}

/// A declaration of scalars, which cannot take an array's place in memory.
fn is_plain(unit: &ctree::Unit, stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Declaration(it) if it.declarators.iter().all(|it| unit.types.is_scalar(unit.symbols[it.symbol].ty)))
}

/// Whether one of the kernel's arrays, or with `only_written` one that it writes, may hold the lvalue.
fn reaches(memory: &Memory, kernel: &Kernel, lvalue: &ctree::Expr, only_written: bool) -> bool {
    let (unit, index) = (kernel.site.unit, kernel.site.unit_index);
    let is_own = lvalue
        .as_name()
        .is_some_and(|id| unit.types.is_scalar(lvalue.ty) && !memory.is_addressed(memory.object(index, id)));
    let mut arrays = kernel
        .lowering
        .arrays
        .iter()
        .enumerate()
        .filter(|it| !is_own && (!only_written || kernel.survey.writes(it.0)));
    arrays.any(|(_, it)| {
        let own = if unit.types.is_pointer(it.outside.ty) {
            memory.pointees(index, &it.outside)
        } else {
            memory.region(index, &it.outside)
        };
        it.rows.is_some() || memory.may_overlap(&own, &memory.region(index, lvalue), |_| true)
    })
}

fn apply(program: &mut Program, mut edits: Edits) {
    ctree::claims::take(program, &edits.nests.iter().map(|(id, it)| (*id, it.0.clone())).collect(), NOTE);
    for ((number, unit), support) in program.units.iter_mut().enumerate().zip(edits.preludes) {
        if edits.items.keys().any(|it| it.0 == number) {
            unit.prelude.extend(code::lines(&runtime::interface()).into_iter().chain(support));
        }
        for mut item in std::mem::take(&mut unit.items) {
            if let StmtKind::Function(function) = &item.kind {
                let origin = item.origin.position().map_or(Origin::New, Origin::Inside);
                unit.items.extend(
                    edits
                        .items
                        .remove(&(number, function.symbol))
                        .into_iter()
                        .flatten()
                        .map(|it| Stmt { origin, ..it }),
                );
            }
            item.walk_stmts_mut(&mut |stmt| {
                let Some(id) = stmt.as_loop().map(|it| it.id) else { return };
                let launched = |old: Stmt, holes: Vec<_>| {
                    code::stmt("guarded", &[holes, vec![("original", old.into())]].concat())
                };
                match (edits.nests.remove(&id), edits.launches.remove(&id)) {
                    (None, None) => {}
                    (None, Some(holes)) => stmt.replace_with(|old| launched(old, holes).kind),
                    (Some((note, is_resident)), holes) => stmt.replace_with(|old| {
                        let body = match holes {
                            Some(holes) => launched(old, holes),
                            None if is_resident => code::stmt("then_finish", &[("nest", old.into())]),
                            None => old,
                        };
                        StmtKind::Claim(Box::new(Claim {
                            kind: ctree::ClaimKind::Rewrite(ctree::facts::Strategy::Offloaded),
                            note,
                            loops: vec![id],
                            body,
                            profile: None,
                        }))
                    }),
                }
            });
            unit.items.push(item);
        }
    }
}
