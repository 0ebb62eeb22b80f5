//! OpenMP directives as data, and what a program needs before it can be built with `-fopenmp`.

pub mod dormant;
mod sharing;
pub mod thread_private;

pub use sharing::{DataClauses, Sharing, free_variables};

use ctree::{Expr, Linkage, Stmt, StmtKind, Templates, Unit, print};
use std::fmt;

const TEMPLATES: Templates = Templates(include_str!("../../templates/openmp.c"));

/// The words of directives, which no macro of the user's may be named like.
pub const WORDS: [&str; 19] = [
    "omp",
    "parallel",
    "simd",
    "collapse",
    "schedule",
    "dynamic",
    "monotonic",
    "none",
    "private",
    "firstprivate",
    "lastprivate",
    "shared",
    "reduction",
    "copyin",
    "nowait",
    "ordered",
    "atomic",
    "barrier",
    "threadprivate",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Construct {
    Parallel,
    For,
    ForSimd,
    ParallelFor,
    ParallelForSimd,
    Simd,
    Atomic,
    AtomicWrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    Static,
    /// Each thread takes its chunks in order.
    Guided,
    /// With `is_monotonic`, each thread takes its chunks in the order of their iterations.
    Dynamic {
        chunk: Option<u64>,
        is_monotonic: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Directive {
    pub construct: Construct,
    pub default_none: bool,
    pub collapse: Option<u32>,
    pub schedule: Option<Schedule>,
    pub data: DataClauses,
    /// It has `atlas`'s clause, even if that lists nothing.
    pub is_speculative: bool,
    /// For `atlas`: the names of what many iterations store to.
    pub frequent: Vec<String>,
    /// Unless this holds, the region gets one thread.
    pub condition: Option<Expr>,
    pub nowait: bool,
}

impl Directive {
    pub fn new(construct: Construct) -> Directive {
        Directive {
            construct,
            default_none: false,
            collapse: None,
            schedule: None,
            data: DataClauses::default(),
            is_speculative: false,
            frequent: Vec::new(),
            condition: None,
            nowait: false,
        }
    }

    /// A worksharing directive, made to start a parallel region of its own.
    pub fn combined(self) -> Directive {
        let construct = match self.construct {
            Construct::For => Construct::ParallelFor,
            Construct::ForSimd => Construct::ParallelForSimd,
            other => other,
        };
        Directive { construct, ..self }
    }

    /// What follows `#pragma`.
    pub fn text(&self, unit: &Unit) -> String {
        let mut words = vec!["omp".to_owned(), self.construct.to_string()];
        if self.default_none {
            words.push(clause("default", "none"));
        }
        words.extend(self.collapse.map(|levels| clause("collapse", levels)));
        words.extend(self.schedule.map(|schedule| clause("schedule", schedule)));
        words.extend(self.data.spelled());
        if self.is_speculative && !self.data.has(Sharing::Speculative) {
            words.push(clause("speculative", ""));
        }
        words.extend((!self.frequent.is_empty()).then(|| clause("frequent", self.frequent.join(", "))));
        if let Some(condition) = &self.condition {
            // A plain `if` would switch the vectors off too.
            let modifier = if self.construct == Construct::ParallelForSimd { "parallel: " } else { "" };
            words.push(clause("if", [modifier, &print::expr(unit, condition)].concat()));
        }
        if self.nowait {
            words.push("nowait".to_owned());
        }
        words.join(" ")
    }

    /// Puts it on a loop of the user's, whose text stays as it is.
    pub fn annotate(&self, unit: &Unit, stmt: &mut Stmt) {
        if let StmtKind::Loop(looped) = &mut stmt.kind {
            looped.annotations.push(["#pragma", &self.text(unit)].join(" "));
        }
    }

    /// It stands before any statement.
    pub fn before(&self, unit: &Unit, body: Stmt) -> Stmt {
        TEMPLATES.stmt("directive", &[("text", self.text(unit).into()), ("body", body.into())])
    }
}

/// gcc shares out a static schedule by calling two of OpenMP's functions. If the unit has `static` ones of
/// those names, the assembler binds the calls to them, and every thread runs all of the iterations.
pub fn allows_static_schedule(unit: &Unit) -> bool {
    !unit.symbols.iter().any(|(_, symbol)| {
        symbol.linkage == Linkage::Internal
            && matches!(&*symbol.name, "omp_get_thread_num" | "omp_get_num_threads")
    })
}

pub fn barrier() -> Stmt {
    TEMPLATES.stmt("barrier", &[])
}

fn clause(name: &str, contents: impl fmt::Display) -> String {
    format!("{name}({contents})")
}

impl fmt::Display for Construct {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Construct::Parallel => "parallel",
            Construct::For => "for",
            Construct::ForSimd => "for simd",
            Construct::ParallelFor => "parallel for",
            Construct::ParallelForSimd => "parallel for simd",
            Construct::Simd => "simd",
            Construct::Atomic => "atomic",
            Construct::AtomicWrite => "atomic write",
        })
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Schedule::Static => out.write_str("static"),
            Schedule::Guided => out.write_str("monotonic: guided"),
            Schedule::Dynamic { chunk, is_monotonic } => {
                out.write_str(if *is_monotonic { "monotonic: dynamic" } else { "dynamic" })?;
                chunk.map_or(Ok(()), |chunk| write!(out, ", {chunk}"))
            }
        }
    }
}
