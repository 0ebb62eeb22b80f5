//! What forbids a rewrite, however independent the iterations are.
//!
//! A rewriter names the [`Action`]s that it would take, and each restriction belongs to the action that it
//! would spoil. So a new strategy inherits those that concern it.

mod copying;
mod hiding;
pub mod ownership;
mod text;

pub use copying::has_late_pragma;
pub use text::{check_position, check_unshared};

use crate::assumptions::Configuration;
use crate::gate::Gate;
use crate::threads::{Protections, Survey};
use ctree::{Hindrance, Linkage, LoopSite, Program, Refusal, Site, Symbol, Unit};
use std::cell::OnceCell;

#[derive(Clone, Copy, Debug)]
pub enum Action<'a> {
    /// Changes the site's text, in all the units that share it.
    Edit,
    /// Changes it in the site's unit alone.
    EditOneUnit,
    /// Writes directives with these words, which the preprocessor expands.
    WriteDirectives(&'a [&'a str]),
    /// Writes `reduction(min: ...)` or `reduction(max: ...)`.
    ReduceExtrema,
    /// Lists the site's variables in clauses.
    ListVariables,
    /// Starts OpenMP's threads, and perhaps calls its functions by name. A rewriter that says it does
    /// not must heed [`crate::openmp::allows_static_schedule`].
    StartThreads { calls_openmp: bool },
    /// Calls the runtime of [`crate::stages`].
    RunStages,
    /// Calls the runtime of [`crate::tasks`].
    RunTasks,
    /// Copies the site, which is a function, to the end of its unit.
    MoveToEnd,
    /// Keeps a second copy of the site's text beside the first.
    Duplicate,
    /// Takes the site apart, and puts its statements in another order.
    Reorder,
    /// Writes code that C89 does not have.
    WriteC99,
    /// Puts declarations after statements, which compilers take in C89 too.
    MixDeclarations,
    /// Moves floating-point operations to other places in the code.
    MoveArithmetic,
    /// Has a device's compiler build the site.
    RunOnDevice,
    /// Copies any function that the site may call to the end of its file.
    CloneCallees,
}

pub struct Restrictions<'p> {
    program: &'p Program,
    survey: OnceCell<Survey<'p>>,
    /// The functions that the program defines in place of OpenMP's, each with its unit's index.
    stubs: Vec<(usize, &'p Symbol)>,
    cloning: OnceCell<Result<(), Refusal>>,
    pub configuration: Configuration<'p>,
}

impl<'p> Restrictions<'p> {
    pub fn of(program: &'p Program) -> Restrictions<'p> {
        Restrictions {
            program,
            survey: OnceCell::new(),
            stubs: program.openmp_stubs(),
            cloning: OnceCell::new(),
            configuration: Configuration::of(program),
        }
    }

    pub fn program(&self) -> &'p Program {
        self.program
    }

    /// The refusal is that of the first action that is forbidden.
    pub fn check(&self, site: Site, actions: &[Action]) -> Result<(), Refusal> {
        let checked = actions.iter().try_for_each(|action| self.check_action(site, *action));
        checked.map_err(|refusal| refusal.at(site.place()))
    }

    fn check_action(&self, site: Site, action: Action) -> Result<(), Refusal> {
        match action {
            Action::Edit => text::check_edit(site),
            Action::EditOneUnit => match site.stmt.origin.position() {
                Some(position) => check_unshared(self.program, site.unit, position),
                None => Ok(()),
            },
            Action::WriteDirectives(words) => text::check_words(site.unit, words),
            Action::ReduceExtrema => text::check_extrema(site.unit),
            Action::ListVariables => text::check_variables(site),
            Action::StartThreads { calls_openmp } => self.check_threads(site, calls_openmp),
            Action::RunStages => self.survey().check_runtime(site, &Vec::from_iter(crate::stages::imports())),
            Action::RunTasks => self.survey().check_runtime(site, &Vec::from_iter(crate::tasks::imports())),
            Action::MoveToEnd => copying::check_move(site, self.configuration.macros(site.unit_index)),
            Action::Duplicate => copying::check_duplicate(site, self.configuration.macros(site.unit_index)),
            Action::Reorder => copying::check_reorder(site),
            Action::WriteC99 if site.unit.is_c89() => {
                Err(Hindrance::Dialect.because("the new code needs C99"))
            }
            Action::MixDeclarations if site.unit.is_pedantic_c89() => {
                Err(Hindrance::Dialect.because("the new code needs C99"))
            }
            Action::WriteC99 | Action::MixDeclarations => Ok(()),
            Action::MoveArithmetic => check_precision(site.unit),
            Action::RunOnDevice => check_device(site.unit),
            Action::CloneCallees => self.cloning.get_or_init(|| copying::check_clones(self.program)).clone(),
        }
    }

    fn check_threads(&self, site: Site, calls_openmp: bool) -> Result<(), Refusal> {
        for (unit_index, stub) in &self.stubs {
            if stub.linkage == Linkage::External || calls_openmp && *unit_index == site.unit_index {
                let reason = format!("the program's own `{}` would take the place of OpenMP's", stub.name);
                let place = stub.position.map(|position| self.program.units[*unit_index].place(position));
                return Err(Refusal { place, ..Hindrance::Threads.because(reason) });
            }
        }
        self.survey().check(site)
    }

    /// What a rewriter that takes [`Action::StartThreads`] must see to.
    pub fn protections(&self, site: Site) -> Protections {
        self.survey().protections(site)
    }

    pub fn gate(&self, site: LoopSite<'p>) -> Gate {
        self.survey().gate(site)
    }

    /// For new code at the end of a unit, which heeds only the load.
    pub fn gate_of_unit(&self, unit_index: usize) -> Gate {
        self.survey().gate_of_unit(unit_index, &self.program.units[unit_index])
    }

    fn survey(&self) -> &Survey<'p> {
        self.survey.get_or_init(|| Survey::of(self.program))
    }
}

/// Whether the tree is what the build's compiler reads.
pub fn check_compiler(unit: &Unit) -> Result<(), Refusal> {
    let Some(position) = unit.compiler_dependent else { return Ok(()) };
    let place = unit.place(position);
    let reason = match unit.unfollowed_flag() {
        Some(flag) => format!("libclang cannot read {} as `{flag}` has it", unit.path()),
        None => format!("{place} may read differently to the compiler that builds it"),
    };
    Err(Hindrance::Dialect.because(reason).at(place))
}

/// Whether a device would run a function of this unit as its own compiler has it.
pub fn check_copy_for_device(unit: &Unit) -> Result<(), Refusal> {
    check_compiler(unit)?;
    check_precision(unit)?;
    check_device(unit)
}

fn check_precision(unit: &Unit) -> Result<(), Refusal> {
    let Some(flag) = unit.extra_precision_flag() else { return Ok(()) };
    let reason =
        format!("new code would not keep the extra precision of x87 arithmetic ({flag}) in the same places");
    Err(Hindrance::Rounding.because(reason))
}

fn check_device(unit: &Unit) -> Result<(), Refusal> {
    if unit.pointer_bytes() != 8 {
        return Err(Hindrance::Dialect.because("offloading needs 64-bit pointers"));
    }
    if unit.wraps_signed_arithmetic() {
        let reason = "a device's compiler has no `-fwrapv`, so signed arithmetic might not wrap there";
        return Err(Hindrance::Dialect.because(reason));
    }
    Ok(())
}
