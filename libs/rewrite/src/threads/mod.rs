//! Keeps OpenMP's threads from changing anything but speed.
//!
//! A thread has a stack, a signal mask, a locale and a floating-point mode of its own, and a child process
//! has none of its parent's threads. [`Survey::protections`] says which of these a site could notice, and
//! [`Protections::test`] is the call to the start-up code that sees to them. Most sites of a whole program
//! need none, and so get no helper.

mod entries;
mod frames;
mod program;
mod sizes;

pub(crate) use program::LARGE_THREAD_LOCAL;
pub use sizes::may_grow;

use crate::gate::{self, Gate};
use crate::helpers::{self, Group, Helpers};
use ctree::{Expr, Hindrance, Linkage, LoopSite, Names, Program, Refusal, Site, Templates, build};
use entries::Entries;
use frames::Frames;
use program::Habits;
use std::cell::OnceCell;

const TEMPLATES: Templates = Templates(include_str!("../../templates/threads.c"));

/// In the order in which a file has them.
pub const START_UP: [Group; 4] = [
    group(
        "threads_ready",
        &[
            "threads_ready",
            "stacks_ready",
            "getpid",
            "sigprocmask",
            "errno_location",
            "dlopen",
            "omp_level",
            "omp_threads",
            "omp_thread",
            "usleep",
            "omp_dynamic",
            "process",
            "note_process",
            "float_mode",
        ],
    ),
    group(
        "stacks_ready",
        &[
            "stacks_ready",
            "getrlimit",
            "memory_pages",
            "processors",
            "mmap",
            "munmap",
            "getenv",
            "atol",
            "this_thread",
            "get_attributes",
            "get_defaults",
            "set_defaults",
            "get_stack",
            "set_stack",
            "free_attributes",
            "kmp_get_stack",
            "kmp_set_stack",
            "module",
            "each_module",
            "add_thread_locals",
            "grow_stacks",
            "size_stacks",
            "stack_room",
        ],
    ),
    group("locale_ready", &["locale_ready", "uselocale"]),
    group("rand48_ready", &["rand48_ready", "nrand48"]),
];

const fn group(template: &'static str, serves: &'static [&'static str]) -> Group {
    Group { templates: TEMPLATES, template, serves }
}

/// What a site needs before it may run on OpenMP's threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Protections {
    /// The program may handle or block signals.
    pub signals: bool,
    /// The site may run in a child process.
    pub fork: bool,
    /// An unseen caller may round otherwise, or flush to zero.
    pub float_mode: bool,
    /// The program may read `errno`, which LLVM's OpenMP changes as it starts.
    pub errno: bool,
    /// Its frames, or the thread-local variables, are large or may become so.
    pub stack: bool,
    pub locale: Locale,
    /// It calls `erand48` or its like.
    pub rand48: bool,
}

/// Which locales a site may read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Locale {
    /// None, or only the one that the program starts with.
    #[default]
    Initial,
    /// What `setlocale` has set.
    Global,
    /// Also those that the program gives to `uselocale`.
    PerThread,
}

impl Protections {
    /// For sites that share a parallel region.
    pub fn union(self, other: Protections) -> Protections {
        Protections {
            signals: self.signals || other.signals,
            fork: self.fork || other.fork,
            float_mode: self.float_mode || other.float_mode,
            errno: self.errno || other.errno,
            stack: self.stack || other.stack,
            locale: self.locale.max(other.locale),
            rand48: self.rand48 || other.rand48,
        }
    }

    /// `test`, and then what must hold before the threads are used. `None` if there is nothing to test.
    pub fn test(self, helpers: &Helpers, test: Option<Expr>) -> Option<Expr> {
        let call = |helper, arguments: &str| {
            TEMPLATES.untyped(
                "call",
                &[("function", helpers.name(helper).into()), ("arguments", arguments.into())],
            )
        };
        let mut tests = Vec::from_iter(test);
        if self.stack {
            tests.push(call("stacks_ready", ""));
        } else if self.signals || self.fork || self.float_mode || self.errno {
            tests.push(call("threads_ready", ""));
        }
        match self.locale {
            Locale::Initial => {}
            Locale::Global => tests.push(call("locale_ready", "0")),
            Locale::PerThread => tests.push(call("locale_ready", "1")),
        }
        tests.extend(self.rand48.then(|| call("rand48_ready", "")));
        build::conjunction(tests)
    }
}

/// What a program does that its threads could change.
pub struct Survey<'p> {
    habits: Habits<'p>,
    frames: Frames<'p>,
    entries: Entries<'p>,
    /// For each unit, whether its names are in the way of the gate's.
    clashes: Vec<OnceCell<bool>>,
}

impl<'p> Survey<'p> {
    pub fn of(program: &'p Program) -> Survey<'p> {
        let frames = Frames::of(program);
        let habits = Habits::of(program, &frames);
        let entries = Entries::of(program, habits.is_open);
        Survey { habits, frames, entries, clashes: vec![OnceCell::new(); program.units.len()] }
    }

    /// Whether no code in the process has OpenMP of its own, and so could notice how many threads ours has.
    fn owns_openmp(&self) -> bool {
        !self.habits.may_have_openmp
    }

    /// Whether [`gate::start_up_file`] may be linked in.
    pub fn allows_start_up_file(&self) -> bool {
        let is_called = |own: &program::Replacement| gate::imports().any(|name| name == own.name);
        self.owns_openmp() && !self.habits.replaced.iter().any(is_called)
    }

    pub fn gate(&self, site: LoopSite<'p>) -> Gate {
        // C forbids such a function to call a `static` one.
        let is_external_inline =
            site.function.is_inline && site.unit.symbols[site.function.symbol].linkage == Linkage::External;
        let gate = self.gate_of_unit(site.unit_index, site.unit);
        Gate {
            may_repeat: !self.entries.are_few(site),
            has_helper: gate.has_helper && !is_external_inline,
            line: site.place().line,
            ..gate
        }
    }

    pub fn gate_of_unit(&self, index: usize, unit: &ctree::Unit) -> Gate {
        let is_replaced =
            |name| self.habits.replaced.iter().any(|it| it.name == name && it.is_seen_from(index));
        let clashes = self.clashes[index].get_or_init(|| gate::clashes(&Names::new(unit)));
        Gate {
            may_repeat: true,
            has_helper: !clashes && !gate::imports().any(is_replaced),
            may_resize: self.owns_openmp()
                && !self.habits.uses_signals
                && self.habits.locale == Locale::Initial,
            line: 0,
        }
    }

    /// It goes by today's text alone, so it also serves for a site that was rewritten earlier.
    pub fn protections(&self, site: Site) -> Protections {
        let habits = &self.habits;
        let usage = self.frames.usage(site);
        Protections {
            signals: habits.is_open || habits.uses_signals,
            fork: habits.is_open || habits.forks,
            float_mode: habits.is_open,
            errno: habits.reads_errno,
            stack: usage.may_be_deep() || habits.has_large_thread_locals,
            rand48: ["erand48", "nrand48", "jrand48"].iter().any(|it| usage.library_calls.contains(it)),
            locale: if usage.may_read_locale { habits.locale } else { Locale::Initial },
        }
    }

    /// Whether a runtime would reach the functions that it calls.
    pub(crate) fn check_runtime(&self, site: Site, imports: &[&str]) -> Result<(), Refusal> {
        let mut seen = self.habits.replaced.iter().filter(|it| it.is_seen_from(site.unit_index));
        let Some(own) = seen.find(|it| imports.contains(&it.name)) else {
            return Ok(());
        };
        Err(Hindrance::Name
            .because(format!("the program's own `{}` would take the place of the C library's", own.name)))
    }

    /// What no start-up code can make harmless.
    pub(crate) fn check(&self, site: Site) -> Result<(), Refusal> {
        if let Some(name) = self.habits.jumping_handler {
            let reason =
                format!("`{name}` may handle a signal by jumping out of it, while the threads go on");
            return Err(Hindrance::Threads.because(reason));
        }
        let mut seen = self.habits.replaced.iter().filter(|it| it.is_seen_from(site.unit_index));
        match seen.find(|it| helpers::imports(TEMPLATES).any(|name| name == it.name)) {
            Some(own) if self.protections(site) != Protections::default() => {
                let reason =
                    format!("the program's own `{}` would take the place of the C library's", own.name);
                Err(Hindrance::Name.because(reason))
            }
            _ => Ok(()),
        }
    }
}

/// The functions that the start-up code or the gate calls.
fn called_by_helpers() -> impl Iterator<Item = &'static str> {
    helpers::imports(TEMPLATES)
        .chain(gate::imports())
        .chain(crate::stages::imports())
        .chain(crate::tasks::imports())
}
