//! The gate: the test, at each entry of a site, of whether threads will pay.
//!
//! A site that is entered only a few times needs no more than a test of its size. Any other calls the helper in
//! `templates/gate.c`, which also heeds the machine's load, and times sites that are entered very often.

use crate::helpers::{Group, Helpers};
use crate::names::identifiers_in;
use ctree::facts::Plan;
use ctree::{BinaryOp, Expr, ExprKind, Fill, Names, Templates, build};

const TEMPLATES: Templates = Templates(include_str!("../templates/gate.c"));

/// In the order in which a file has them.
pub(crate) const GROUPS: [Group; 3] = [
    Group { templates: TEMPLATES, template: "quota", serves: &["gate"] },
    Group { templates: TEMPLATES, template: "gate", serves: &["gate"] },
    Group { templates: TEMPLATES, template: "may_resize", serves: &["gate_may_resize"] },
];
/// The function that sites call.
pub const FUNCTION: &str = "bfca_gate";
/// A file that has this macro has the helper.
const GUARD: &str = "BFCA_GATE";

/// The work of one entry, and how much of it threads need. The unit is the rewriter's.
#[derive(Clone, Debug)]
pub struct Size {
    pub work: Expr,
    pub least: Expr,
    pub duration: Duration,
}

/// How the helper can tell how long an entry takes.
#[derive(Clone, Debug)]
pub enum Duration {
    /// `least` is the work of about 6 µs.
    ByLeast,
    /// `least` pays for copies too, so this other size tells.
    BySize(Box<Size>),
    /// There may be far more work than the size says.
    Unknown,
}

impl Duration {
    fn of(plan: &Plan) -> Duration {
        if plan.work.uneven { Duration::Unknown } else { Duration::ByLeast }
    }
}

impl Size {
    /// Of a loop whose iterations each do `operations` times the product of `factors`, and that needs `least` operations
    /// in all. `None` if it always has those, or cannot be counted on entry.
    pub fn of_loop(plan: &Plan, operations: u64, mut factors: Vec<Expr>, least: u64) -> Option<Size> {
        let least = match plan.work.constant_trips {
            Some(trips) => least / operations.max(1).saturating_mul(trips.max(1)),
            None => {
                factors.insert(0, plan.trips.clone()?);
                (least / operations.max(1)).max(1)
            }
        };
        if least == 0 {
            return None;
        }
        if factors.len() > 1 {
            factors[0] = build::cast("double", factors[0].clone());
        }
        let work =
            factors.into_iter().reduce(|product, factor| build::binary(BinaryOp::Mul, product, factor))?;
        Some(Size { work, least: rounded(least), duration: Duration::of(plan) })
    }

    /// For a loop that has enough work by the present values of its macros, and may lack it in another build.
    pub fn of_named_trips(plan: &Plan, operations: u64, least: u64) -> Option<Size> {
        let trips = plan
            .trips
            .as_ref()
            .filter(|it| !matches!(it.kind, ExprKind::Integer { .. }) || it.macro_name().is_some())?;
        let least = (least / operations.max(1)).min(plan.work.constant_trips? / 2).max(1);
        Some(Size { work: trips.clone(), least: rounded(least), duration: Duration::of(plan) })
    }

    pub fn suffices(self) -> Expr {
        build::binary(BinaryOp::Gt, self.work, self.least)
    }
}

/// The figure is an estimate, and should look like one.
fn rounded(figure: u64) -> Expr {
    let unit = 10u64.pow(figure.ilog10().saturating_sub(1));
    build::word(figure / unit * unit)
}

/// What a site's place in the program asks of its test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gate {
    /// Whether the site may be entered more than a few times.
    pub may_repeat: bool,
    /// Whether the helper can be called there.
    pub has_helper: bool,
    /// Whether the number of threads may change in the middle of a run.
    pub may_resize: bool,
    /// The helper keeps its timings by this. With 0 it takes none, and heeds only the load.
    pub line: u32,
}

impl Gate {
    /// Without a size, the site always has enough work. `None` if there is nothing to test.
    pub fn test(self, helpers: &Helpers, size: Option<Size>) -> Option<Expr> {
        if !self.may_repeat || !self.has_helper {
            return size.map(Size::suffices);
        }
        helpers.require("gate");
        if self.may_resize {
            helpers.require("gate_may_resize");
        }
        let call = |work: Expr, least: Expr| {
            let holes = [("line", Fill::number(self.line)), ("work", work.into()), ("least", least.into())];
            TEMPLATES.untyped("call", &holes)
        };
        let Some(size) = size else { return Some(call(build::word(1), build::word(0))) };
        let asked = match size.duration.clone() {
            Duration::ByLeast => return Some(call(size.work, size.least)),
            Duration::BySize(timed) => call(timed.work, timed.least),
            Duration::Unknown => call(build::word(1), build::word(0)),
        };
        build::conjunction([size.suffices(), asked])
    }
}

/// Whether the unit has one of the helper's names, other than from an earlier patch.
pub(crate) fn clashes(names: &Names) -> bool {
    let mut own = identifiers_in(TEMPLATES.0).filter(|name| name.starts_with(FUNCTION));
    !names.is_users(GUARD) && own.any(|name| names.is_users(name))
}

/// The functions of the C library and of OpenMP that the helper calls.
pub(crate) fn imports() -> impl Iterator<Item = &'static str> {
    crate::helpers::imports(TEMPLATES)
}

/// C that sets the number of threads by a container's quota. It may be linked only into a program that has no OpenMP but ours.
pub fn start_up_file() -> String {
    ["quota", "start"].map(|name| TEMPLATES.text(name, &[]) + "\n").concat()
}

/// C that defines `bfca_gate_quota`, for a runtime.
pub fn quota_function() -> String {
    TEMPLATES.text("quota", &[]) + "\n"
}
