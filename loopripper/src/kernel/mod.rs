//! One parallel loop as a kernel, with the functions that the runtime needs beside it.

mod sums;
mod text;
mod work;

use crate::grid::{self, Dimension, Grid};
use crate::header::Header;
use crate::lower::{Capture, Lowering, Workspace};
use crate::slice::Survey;
use crate::variables::{self, Sum, Variables};
use crate::{Extent, Options, code, keeping, launch, unsupported};
use analysis::memory::Memory;
use ctree::facts::{Plan, Verdict};
use ctree::syntax::{any_expr, assigned, calls, declared_in, same, walk_exprs};
use ctree::{
    Expr, ExprKind, Fill, Hindrance, Length, LoopSite, Node, NodeMut, Place, Refusal, Stmt, SymbolId, Type,
    UnaryOp, Unit, build, print,
};
use rewrite::assumptions::{Assumptions, Configuration, Reliance, TypeReliance};
use std::cell::OnceCell;
use std::collections::BTreeSet;

pub struct Kernel<'a, 'p> {
    pub name: String,
    pub site: LoopSite<'p>,
    pub plan: &'p Plan,
    /// In the program's own symbols.
    pub grid: Grid,
    pub lowering: Lowering<'a, 'p>,
    pub survey: Survey,
    /// What a device builds.
    pub source: String,
    /// The host's call of it.
    pub launch: Vec<Stmt>,
    pub assumptions: Assumptions,
    /// The members of its sums that number iterations.
    pub iterations: Vec<String>,
    /// The arrays that the host reads to find a footprint.
    pub inspected: BTreeSet<usize>,
    /// The extents that the user has given for its arrays, as C.
    pub counts: Vec<String>,
    /// Of the template `kernel`, but for those that depend on the nest.
    holes: Vec<(&'static str, Fill)>,
    flags: Vec<&'static str>,
}

pub struct Surroundings<'a, 'p> {
    pub memory: &'a Memory<'p>,
    pub options: &'a Options,
    pub configuration: &'a Configuration<'p>,
    /// One for each unit.
    pub workspaces: &'a [Workspace],
    pub linearise: &'a OnceCell<Option<termware::Rules>>,
}

/// The loops and the body, in the symbols of the lowering.
struct Lowered {
    grid: Grid,
    /// The body's variables that it does not declare.
    privates: Vec<SymbolId>,
}

impl<'a, 'p> Kernel<'a, 'p> {
    pub fn new(
        around: &Surroundings<'a, 'p>,
        site: LoopSite<'p>,
        name: String,
    ) -> Result<Kernel<'a, 'p>, Refusal> {
        match Kernel::with_names(around, site, name.clone(), true) {
            Ok(kernel) => Ok(kernel),
            Err(_) => Kernel::with_names(around, site, name, false),
        }
    }

    fn with_names(
        around: &Surroundings<'a, 'p>,
        site: LoopSite<'p>,
        name: String,
        keeps_names: bool,
    ) -> Result<Kernel<'a, 'p>, Refusal> {
        let options = around.options;
        let plan = plan_of(&site, options)?;
        let header = match Header::of(site.unit, site.looped) {
            Some(header) if plan.canonical && plan.inductions.len() == 1 => header,
            _ => return Err(unsupported("it does not count with one index and a constant step")),
        };
        let variables = variables::of(site.unit, site.stmt, plan)?;
        let body = variables::with_sums_spelled_alike(plan, site.stmt, &site.looped.body);
        let grid = grid::find(around.memory, &site, header, body, &variables);

        let mut lowering =
            Lowering::new(around.memory, site, &around.workspaces[site.unit_index], &name, keeps_names);
        lowering.passed_members = steady_members(around.memory, &site);
        let mut body = grid.body.clone();
        let mut own = declared_in(Node::Stmt(site.stmt));
        own.extend(&variables.privates);
        // A sum is known by its spelling, which linearisation must not change.
        let stand_in = |(at, Sum { lvalue, .. }): (usize, &Sum)| {
            (lvalue.clone(), build::word(format!("sum{at}")).typed(lvalue.ty))
        };
        let stand_ins = Vec::from_iter(variables.sums.iter().enumerate().map(stand_in));
        stand_ins.iter().for_each(|(lvalue, stand_in)| replace(&mut body, |it| same(it, lvalue), stand_in));
        lowering.vary_rows(&mut body, &own);
        for (at, (unit_index, code)) in around.configuration.code_of(&[site]).into_iter().enumerate() {
            if unit_index == site.unit_index {
                own.extend(declared_in(code));
                lowering.freeze_the_rest(unit_index, code, &own, at > 0);
            } else {
                lowering.freeze_the_rest(unit_index, code, &declared_in(code), true);
            }
        }
        linearise(around, &mut lowering.unit, &mut body)?;
        stand_ins.iter().for_each(|(lvalue, stand_in)| replace(&mut body, |it| it == stand_in, lvalue));
        let lowered = lower(&mut lowering, &grid.dimensions, &variables, body)?;
        if lowering.is_inexact && options.exact && options.loops.is_empty() {
            return Err(
                Hindrance::Rounding.because("it calls the math library, whose last bits differ on a device")
            );
        }
        let survey = Survey::of(&lowering, &lowered.grid.body);
        let writer = text::Writer {
            name: &name,
            site,
            lowering: &mut lowering,
            survey: &survey,
            variables: &variables,
        };
        let text::Text { source, holes, flags, iterations, inspected } = writer.write(lowered, options)?;
        let mut constants = BTreeSet::from_iter(lowering.frozen.iter().filter_map(|it| it.to_test()));
        constants.extend(plan.constants.iter().chain(&grid.constants).cloned());
        constants.extend(lowering.layouts());
        let reliance = Reliance {
            constants,
            fractions: lowering.fractions.clone(),
            types: TypeReliance::All,
            copies_arithmetic: true,
            multiply_adds: rewrite::fusing::Change::Copied,
            ..Reliance::default()
        };
        let assumptions = around.configuration.assumptions(&[site], &reliance);
        let launch = Vec::new();
        let is_own = |extent: &&Extent| {
            lowering
                .arrays
                .iter()
                .any(|it| it.foreign.is_none() && print::expr(site.unit, &it.outside) == extent.array)
        };
        let counts =
            options.inputs.iter().chain(&options.outputs).filter(is_own).map(|it| it.count.clone()).collect();
        let mut kernel = Kernel {
            name,
            site,
            plan,
            grid,
            lowering,
            survey,
            source,
            launch,
            assumptions,
            iterations,
            inspected,
            counts,
            holes,
            flags,
        };
        kernel.launch = vec![launch::launch(&kernel)];
        kernel.lowering.release();
        Ok(kernel)
    }

    /// Whether a build that fuses multiply-adds runs the original.
    pub fn needs_unfused(&self) -> bool {
        self.assumptions.at_site.conditions.contains(&format!("!defined {}", rewrite::fusing::MACRO))
    }

    /// What stands before the function that launches it.
    pub fn item(&self, nest: &Place) -> Stmt {
        let flags = &self.flags;
        let flags = if flags.is_empty() { "0".to_owned() } else { flags.join(" | ") };
        let own = [("nest", build::string_literal(&nest.to_string()).into()), ("flags", flags.into())];
        code::stmt("kernel", &[&own[..], &self.holes].concat())
    }
}

fn plan_of<'p>(site: &LoopSite<'p>, options: &Options) -> Result<&'p Plan, Refusal> {
    let Some(facts) = &site.looped.facts else { return Err(Hindrance::Taken.because("it has no facts")) };
    let plan = match &facts.plan {
        Some(plan) if facts.verdict.is_independent() => plan,
        _ => {
            let relation = if facts.verdict == Verdict::Sequential { "wait for" } else { "may depend on" };
            return Err(Hindrance::Dependence
                .because(format!("its iterations {relation} each other: {}", facts.reason)));
        }
    };
    if facts.reassociates && options.loops.is_empty() && !options.reassociate {
        return Err(Hindrance::Rounding.because("it would reorder a floating-point sum"));
    }
    if plan.assistance.is_some() {
        return Err(unsupported(format!("only the host's threads can see to this: {}", facts.reason)));
    }
    if plan.keeps_errno {
        return Err(unsupported("the program may read the `errno` that it sets"));
    }
    Ok(plan)
}

/// The floating members that the loop reads through a pointer, and cannot change. If those are passed as values, their
/// struct stays on the host, where a time loop may swap its pointers.
fn steady_members(memory: &Memory, site: &LoopSite) -> Vec<Expr> {
    let LoopSite { unit, unit_index, stmt, .. } = *site;
    let mut written = Vec::new();
    let mut members = Vec::new();
    walk_exprs(Node::Stmt(stmt), &mut |expr| {
        written.extend(assigned(expr).map(|target| memory.region(unit_index, target)));
        written
            .extend(keeping::callee(memory, unit_index, Node::Expr(expr)).map(|it| memory.touched_by(it).1));
        if matches!(expr.kind, ExprKind::Member { arrow: true, .. }) && unit.types.is_floating(expr.ty) {
            members.push(expr);
        }
    });
    let is_addressed = |member: &Expr| {
        any_expr(
            Node::Stmt(stmt),
            |it| matches!(&it.kind, ExprKind::Unary(UnaryOp::AddressOf, of) if same(of, member)),
        )
    };
    members.retain(|member| {
        let region = memory.region(unit_index, member);
        !is_addressed(member) && !written.iter().any(|it| memory.may_overlap(it, &region, |_| true))
    });
    members.into_iter().cloned().collect()
}

/// A device has no arrays of variable length.
fn linearise(around: &Surroundings, unit: &mut Unit, body: &mut Stmt) -> Result<(), Refusal> {
    let is_variable = |expr: &Expr| match unit.types.resolve(expr.ty) {
        Type::Array { length, .. } => *length != Length::Unknown && unit.types.size_of(expr.ty).is_none(),
        _ => false,
    };
    if !any_expr(Node::Stmt(body), is_variable) {
        return Ok(());
    }
    let Some(rules) = around.linearise.get_or_init(|| termware::Rules::read(&["linearise".into()]).ok())
    else {
        return Err(unsupported("its arrays cannot be linearised"));
    };
    let settings = termware::Settings { strategy: termware::Strategy::TopDown, max_steps: 200 };
    // Rules drop the facts of the loops that they change. These change subscripts only.
    let mut facts = std::collections::BTreeMap::new();
    body.walk_stmts_mut(&mut |stmt| facts.extend(stmt.as_loop().map(|it| (it.id, it.facts.clone()))));
    let rewritten = termware::Rewriter::new(unit, rules, settings).statement(body);
    body.walk_stmts_mut(&mut |stmt| {
        if let ctree::StmtKind::Loop(looped) = &mut stmt.kind {
            looped.facts = facts.remove(&looped.id).flatten();
        }
    });
    rewritten.map(drop).map_err(|error| unsupported(error.to_string()))
}

fn replace(body: &mut Stmt, is_old: impl Fn(&Expr) -> bool, new: &Expr) {
    NodeMut::Stmt(body).walk(&mut |node| match node {
        NodeMut::Expr(it) if is_old(it) => *it = new.clone(),
        _ => {}
    });
}

fn lower(
    lowering: &mut Lowering,
    dimensions: &[Dimension],
    variables: &Variables,
    mut body: Stmt,
) -> Result<Lowered, Refusal> {
    let lowered = dimensions.iter().map(|it| lower_dimension(lowering, it)).collect::<Result<Vec<_>, _>>()?;
    lowering.rename_namesakes(&body, &dimensions.iter().map(|it| it.header.index).collect());
    let mut privates = Vec::new();
    for id in variables.privates.iter().filter(|id| dimensions.iter().all(|it| it.header.index != **id)) {
        privates.push(lowering.local(*id)?);
    }
    for sum in &variables.sums {
        lowering.sum(&sum.lvalue)?;
    }
    lowering.passed_members.extend(variables.histograms.iter().map(|it| it.root.clone()));
    lowering.stmt(&mut body)?;
    for histogram in &variables.histograms {
        let mut arrays =
            lowering.arrays.iter().enumerate().filter(|(_, it)| same(&it.outside, &histogram.root));
        match (arrays.next(), arrays.next()) {
            (Some((array, Capture { rows: None, .. })), None) => lowering.histograms.push(array),
            _ => {
                return Err(histogram.refusal("is reached through a pointer that differs between iterations"));
            }
        }
    }
    lowering.settle(&mut body);
    Ok(Lowered { grid: Grid { dimensions: lowered, body, constants: Vec::new() }, privates })
}

/// The launch works out the first value and the trip count of a rectangular loop. The count stands as its limit.
fn lower_dimension(lowering: &mut Lowering, dimension: &Dimension) -> Result<Dimension, Refusal> {
    let mut header = dimension.header.clone();
    let index = lowering.unit.symbols[header.index].clone();
    if dimension.is_ragged {
        lowering.expr(&mut header.first)?;
        lowering.expr(&mut header.limit)?;
    } else {
        if calls(&header.first) {
            return Err(unsupported("its first value comes from a call"));
        }
        let long = lowering.unit.types.long();
        header.limit = lowering.pass(&format!("{}_trips", index.name), header.trips(&lowering.unit), long)?;
        if let ExprKind::Integer { .. } = header.first.bare().kind {
            lowering.expr(&mut header.first)?;
        } else {
            header.first = lowering.pass(&format!("{}_first", index.name), header.first.clone(), index.ty)?;
        }
    }
    header.index = lowering.local(header.index)?;
    Ok(Dimension { header, guard: Vec::new(), ..*dimension })
}
