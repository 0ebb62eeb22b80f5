//! Workspaces: variables whose buffers the iterations reuse, and grow when they are too small.
//!
//! A capacity and a buffer's old contents pass from one iteration to the next, but need not matter. Each thread can then
//! have a workspace of its own. The proof is an abstract interpretation of the loop's whole function, in which the
//! workspace is *stale* at the start of each iteration and after the loop: it is as any choice of the earlier iterations
//! has left it. It shows that
//!
//! - a stale value decides nothing but other stale values and when a buffer grows;
//! - each write to a buffer is inside it, and each read is of what the same iteration has written;
//! - no pointer to the workspace gets anywhere that the proof does not see.

mod buffers;
mod calls;
mod candidates;
mod conditions;
mod exprs;
mod layout;
mod library;
mod linear;
mod memory;
mod numbers;
mod run;
mod state;
mod stmts;
mod survey;
mod zone;

use super::graph::Graph;
use super::iteration::Iteration;
use crate::constants::NamedConstant;
use crate::dependence::context::Context;
use crate::whole::{Field, ObjectId, Targets};
use ctree::{Expr, Loop};
use layout::Buffer;
use run::Run;
use std::collections::BTreeSet;

const MOST_SURVEYS: usize = 8;
/// How far from the sizes and the subscripts a proof looks for numbers that bear on them.
const FARTHEST_LINK: usize = 3;

#[derive(Clone, Copy, PartialEq)]
struct Root {
    variable: ObjectId,
    /// If the buffers are in a struct that it points to, one of that struct's allocation sites, which stands for it.
    behind: Option<ObjectId>,
}

struct Attempt<'p> {
    roots: Vec<Root>,
    /// The inner loops that a guard makes sure to run at least once.
    entered: Vec<&'p Loop>,
}

pub struct Workspace {
    /// The variables and the allocation sites.
    pub objects: BTreeSet<ObjectId>,
    pub variables: Vec<ctree::staging::Reused>,
    pub conditions: Vec<Expr>,
    pub pinned: BTreeSet<NamedConstant>,
}

impl Root {
    fn objects(&self) -> impl Iterator<Item = ObjectId> + use<> {
        self.behind.into_iter().chain([self.variable])
    }

    /// What holds its buffers, as the points-to analysis knows it.
    fn holders(&self, cx: &Context) -> Targets {
        let variable = Targets::one(self.variable);
        if self.behind.is_some() { cx.whole.pointers.load(&variable, Field::Any) } else { variable }
    }
}

/// The largest that can be proved.
pub fn find(cx: &Context, iteration: &Iteration, graph: &Graph) -> Option<Workspace> {
    if cx.scope.notes.unstructured.any {
        return None;
    }
    let mut steps = 0;
    candidates::choices(cx, iteration, graph).into_iter().find_map(|roots| {
        let (entered, conditions) = candidates::entered_loops(cx, iteration, &roots).into_iter().unzip();
        let attempt = Attempt { roots, entered };
        let mut run = Run::new(cx, &attempt);
        run.steps = steps;
        let found = prove(&mut run);
        steps = run.steps;
        found.map(|it| Workspace { conditions, ..it })
    })
}

fn prove(run: &mut Run) -> Option<Workspace> {
    let Run { cx, attempt, .. } = *run;
    let mut buffers = Vec::new();
    for holder in attempt.roots.iter().map(|it| it.behind.unwrap_or(it.variable)) {
        let leaves = run.layout(holder)?;
        buffers
            .extend(leaves.iter().filter_map(|it| Buffer::behind(&cx.site.unit.types, holder, it.clone())));
    }
    run.buffers = buffers;
    settle(run)?;
    run.buffers.iter().all(|it| super::nameable::path(cx, &it.leaf.path)).then_some(())?;
    let mut slices = Vec::from_iter((1..=FARTHEST_LINK).map(|it| run.survey.slice(it)));
    slices.dedup();
    slices.into_iter().find(|slice| {
        run.slice = Some(slice.clone());
        !run.once() && !run.has_failed
    })?;

    let is_relied_on = |at: &usize| *at < 128 && run.relied_on >> at & 1 == 1;
    let reused = |root: &Root| {
        let own = run.buffers.iter().filter(|it| it.holder == root.behind.unwrap_or(root.variable));
        let path = |it: &Buffer| {
            if root.behind.is_some() { it.leaf.path.replacen('.', "->", 1) } else { it.leaf.path.clone() }
        };
        let paths = root.behind.map(|_| String::new()).into_iter().chain(own.map(path));
        let allocations = paths.map(|path| ctree::staging::Allocation { path }).collect();
        Some(ctree::staging::Reused { symbol: cx.scope.visible(root.variable)?, allocations })
    };
    Some(Workspace {
        objects: attempt.roots.iter().map(|it| it.variable).chain(run.sites.iter()).collect(),
        variables: attempt.roots.iter().map(reused).collect::<Option<_>>()?,
        conditions: Vec::new(),
        pinned: (0..run.names.len()).filter(is_relied_on).map(|at| run.names[at].clone()).collect(),
    })
}

fn sites(run: &Run) -> Targets {
    let mut sites = Targets::default();
    for root in &run.attempt.roots {
        let holders = root.holders(run.cx);
        for buffer in run.buffers.iter().filter(|it| holders.contains(it.holder)) {
            sites = sites.union(&run.cx.whole.pointers.load(&holders, buffer.leaf.field));
        }
        sites = if root.behind.is_some() { sites.union(&holders) } else { sites };
    }
    sites
}

/// Surveys the function until it is known which pointers own buffers. `None` if none does.
fn settle(run: &mut Run) -> Option<()> {
    let pointers = &run.cx.whole.pointers;
    for _ in 0..MOST_SURVEYS {
        run.sites = sites(run);
        if run.once() {
            continue;
        }
        let count = run.buffers.len();
        let owns = |(at, buffer): &(usize, Buffer)| {
            run.survey.changed.contains(&buffer.owner()) && !run.unowned.contains(at)
        };
        run.buffers =
            std::mem::take(&mut run.buffers).into_iter().enumerate().filter(owns).map(|it| it.1).collect();
        if run.buffers.len() == count || run.buffers.is_empty() {
            let is_private = |it: ObjectId| run.cx.whole.objects[it].is_heap && !pointers.is_escaped(it);
            return (!run.buffers.is_empty() && run.sites.iter().all(is_private)).then_some(());
        }
    }
    None
}
