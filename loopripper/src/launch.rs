//! What stands in the place of an offloaded loop: its guard, its launch, and the loop itself for when the guard fails.

use crate::grid::{self, is_arithmetic};
use crate::kernel::Kernel;
use crate::lower::Capture;
use crate::{code, getters};
use ctree::facts::Check;
use ctree::syntax::{any_expr, named_in};
use ctree::{Expr, ExprKind, Fill, LoopId, Node, Program, Stmt, SymbolId, UnaryOp, Unit, build, print};
use rewrite::assumptions::{Assumptions, Versions};
use rewrite::gate::Size;
use rewrite::{Emitter, guard};
use std::collections::BTreeSet;

/// A launch, with what decides whether it is made.
pub struct Guarded {
    pub assumptions: Assumptions,
    checks: Vec<Stmt>,
    passed: String,
    launch: Vec<Stmt>,
    finish: Stmt,
}

/// What brings the data back to the host. A build that fuses, and so has none of the launches, must not have
/// this call either: it would change which products the compiler moves, and so how they round.
pub fn finish(kernels: &[Kernel], kept_by_other_units: &BTreeSet<LoopId>) -> Stmt {
    let may_skip = |it: &Kernel| it.needs_unfused() && !kept_by_other_units.contains(&it.site.looped.id);
    code::stmt(if kernels.iter().all(may_skip) { "finish_unless_fused" } else { "finish" }, &[])
}

impl Guarded {
    pub fn or_else(self, original: Stmt) -> Stmt {
        self.assumptions.versions(Versions {
            first: Vec::new(),
            before: self.checks,
            test: build::word(self.passed),
            new: self.launch,
            original: build::list(vec![self.finish, original]),
            after: Vec::new(),
        })
    }
}

/// Writes the guards of one unit's launches.
pub struct Launcher<'u> {
    code: Emitter<'u>,
    /// The variable that says whether all checks so far have passed.
    passed: String,
    /// The operations that a launch needs, or 0.
    least_work: u64,
}

impl<'u> Launcher<'u> {
    pub fn new(unit: &'u Unit, least_work: u64) -> Launcher<'u> {
        let mut code = Emitter::new(unit, "offload_");
        Launcher { passed: code.fresh("may_launch"), code, least_work }
    }

    pub fn helpers(&self) -> Vec<Stmt> {
        let mut helpers = self.code.helpers.definitions();
        rewrite::helpers::avoid_macros_at_top(self.code.unit, &mut helpers);
        helpers
    }

    pub fn guarded(&mut self, program: &Program, kernel: &Kernel, finish: Stmt) -> Guarded {
        let root = &kernel.grid.dimensions[0].header;
        let mut checks = self.tests(&grid::checks_of(kernel.plan));
        checks.extend(guard::inspections(&mut self.code, &kernel.plan.guard, &self.passed));
        checks.extend(self.inner_tests(kernel));
        let types = &kernel.site.unit.types;
        // No kernel changes a table of rows.
        let is_load = |expr: &Expr| {
            matches!(expr.kind, ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _))
                && !(types.table().get(expr.ty).is_some() && types.is_pointer(expr.ty))
        };
        let reads_arrays = checks.iter().any(|check| any_expr(Node::Stmt(check), is_load))
            || !root.bounds().into_iter().all(is_arithmetic);
        if reads_arrays {
            checks.insert(0, code::stmt("finish", &[]));
        }
        let mut tests = kernel.assumptions.tests();
        let (declarations, has_getters) = getters::declarations(program, kernel);
        tests.extend(has_getters);
        tests.extend(same_layouts(kernel));
        if self.least_work > 0 {
            let work = &kernel.plan.work;
            let operations = work.operations * if work.uneven { 8 } else { 1 };
            tests.extend(
                Size::of_loop(kernel.plan, operations, work.factors.clone(), self.least_work)
                    .map(Size::suffices),
            );
        }
        tests.push(code::expr("is_on", &[("trips", root.trips(kernel.site.unit).into())]));
        checks.insert(0, build::define_as("int", &self.passed, build::all(tests)));
        Guarded {
            assumptions: kernel.assumptions.clone(),
            checks: [declarations, checks].concat(),
            passed: self.passed.clone(),
            launch: kernel.launch.clone(),
            finish,
        }
    }

    fn tests(&self, checks: &[Check]) -> Vec<Stmt> {
        let require =
            |test: Expr| code::stmt("require", &[("passed", (&self.passed).into()), ("test", test.into())]);
        guard::tests(&self.code.helpers, checks).into_iter().map(require).collect()
    }

    /// An inner loop's guard is checked in each iteration of the loops whose indices it names.
    fn inner_tests(&self, kernel: &Kernel) -> Vec<Stmt> {
        let mut inner = Vec::new();
        for (depth, dimension) in kernel.grid.dimensions.iter().enumerate().rev() {
            if inner.iter().any(|it| named_in(Node::Stmt(it)).contains(&dimension.header.index)) {
                inner =
                    vec![dimension.header.counted(kernel.site.unit, &format!("bfca_check{depth}"), inner)];
            }
            inner.splice(0..0, self.tests(&dimension.guard));
        }
        inner
    }
}

pub fn pointer_to(unit: &Unit, array: &Expr) -> Expr {
    match unit.types.pointee(array.ty) {
        Some(_) => array.clone(),
        None => code::expr("address", &[("lvalue", array.clone().into())]),
    }
}

/// The loop may follow a pointer only where it has seen that it can.
pub fn unless_null(value: &Expr, whole: Expr) -> Expr {
    match &value.bare().kind {
        ExprKind::Member { base, arrow: true, .. } if base.bare().ty == base.ty => unless_null(
            base,
            code::expr("unless_null", &[("pointer", (**base).clone().into()), ("value", whole.into())]),
        ),
        ExprKind::Member { base, .. } => unless_null(base, whole),
        _ => whole,
    }
}

pub fn launch(kernel: &Kernel) -> Stmt {
    let unit = kernel.site.unit;
    let sums = &kernel.lowering.sums;
    let name = ("name", Fill::from(&kernel.name));
    let field =
        |id: SymbolId| code::expr("sum_field", &[("sum", (&kernel.lowering.unit.symbols[id].name).into())]);
    let mut stmts = arguments(kernel);
    if !sums.is_empty() {
        stmts.push(code::stmt("declare_sums", std::slice::from_ref(&name)));
    }
    stmts.extend(sums.iter().map(|(lvalue, id)| build::assign(field(*id), lvalue.clone())));
    for name in &kernel.iterations {
        stmts.push(build::assign(
            code::expr("sum_field", &[("sum", name.into())]),
            code::expr("no_iteration", &[]),
        ));
    }
    // The bounds may read what the kernel changes, so the index gets its last value first.
    let root = &kernel.grid.dimensions[0].header;
    if !root.declares_index && kernel.plan.inductions[0].live_out {
        stmts.push(build::assign(&unit.symbols[root.index].name, root.nth(unit, root.trips(unit))));
    }
    let address = if sums.is_empty() { build::word(0) } else { code::expr("sums_address", &[]) };
    stmts.push(code::stmt("call_launch", &[name.clone(), ("sums", address.into())]));
    stmts.extend(sums.iter().map(|(lvalue, id)| build::assign(lvalue.clone(), field(*id))));
    code::stmt("launch", &[name, ("stmts", stmts.into())])
}

/// Sets the values, the arrays and the trip counts that the runtime is given.
fn arguments(kernel: &Kernel) -> Vec<Stmt> {
    let unit = kernel.site.unit;
    let lowering = &kernel.lowering;
    let mut stmts = Vec::new();
    for value in &lowering.values {
        let mut outside = value.outside.clone();
        // What linearisation has made is in the copy of the unit only.
        if outside.ty.0 as usize >= unit.types.table().len()
            || matches!(outside.kind, ExprKind::SizeOf { .. })
        {
            outside = build::word(print::expr(&lowering.unit, &outside));
        }
        let passed =
            value.foreign.as_ref().map_or_else(|| unless_null(&value.outside, outside), getters::call);
        let name = &lowering.unit.symbols[value.symbol].name;
        stmts.push(code::stmt("set_value", &[("name", name.into()), ("value", passed.into())]));
    }
    for (at, Capture { outside, foreign, .. }) in lowering.arrays.iter().enumerate() {
        let value =
            foreign.as_ref().map_or_else(|| unless_null(outside, pointer_to(unit, outside)), getters::call);
        stmts.push(code::stmt("set_array", &[("number", Fill::number(at)), ("value", value.into())]));
    }
    for dimension in &kernel.grid.dimensions {
        let trips = if dimension.is_ragged { code::fixed("LR_RAGGED") } else { dimension.header.trips(unit) };
        stmts.push(code::stmt(
            "set_trips",
            &[("axis", Fill::number(dimension.axis)), ("trips", trips.into())],
        ));
    }
    stmts
}

/// That the rows and structs which the kernel declares for itself still have their sizes.
fn same_layouts(kernel: &Kernel) -> Vec<Expr> {
    let types = &kernel.site.unit.types;
    let same_layout = |array: &Capture| {
        let is_varied = array.outside.as_name().is_some_and(|it| kernel.lowering.varied.contains(&it));
        let ty = types.table().get(array.outside.ty).map(|_| array.outside.ty).filter(|_| !is_varied)?;
        let element = types.pointee(ty).filter(|it| !types.is_scalar(*it))?;
        let holes =
            [("pointer", array.outside.clone().into()), ("bytes", Fill::number(types.size_of(element)?))];
        Some(code::expr("same_layout", &holes))
    };
    kernel
        .lowering
        .arrays
        .iter()
        .filter(|it| it.rows.is_none() && it.foreign.is_none())
        .filter_map(same_layout)
        .collect()
}
