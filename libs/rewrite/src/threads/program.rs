//! What a program does, anywhere in it, that concerns all of its threads.

use super::frames::Frames;
use super::{Locale, called_by_helpers, may_grow};
use analysis::helpers::is_import_of_helper;
use ctree::lex::{self, TokenKind};
use ctree::{Linkage, Node, Program, Stmt, StmtKind, Storage, SymbolId, SymbolKind, Unit};
use std::collections::BTreeSet;

/// More than this would crowd a thread's stack, out of which glibc takes it.
pub const LARGE_THREAD_LOCAL: u64 = 64 << 10;

const HANDLING: [&str; 6] = ["signal", "sigaction", "sigset", "bsd_signal", "sysv_signal", "ssignal"];
const BLOCKING: [&str; 15] = [
    "sigprocmask",
    "pthread_sigmask",
    "sigblock",
    "sigsetmask",
    "sighold",
    "sigpause",
    "sigsuspend",
    "sigwait",
    "sigwaitinfo",
    "sigtimedwait",
    "signalfd",
    "pselect",
    "ppoll",
    "epoll_pwait",
    "syscall",
];
const FORKING: [&str; 9] =
    ["fork", "_Fork", "__fork", "vfork", "forkpty", "daemon", "clone", "__clone", "syscall"];
const READING_ERRNO: [&str; 6] = ["__errno_location", "perror", "err", "verr", "warn", "vwarn"];
const JUMPING: [&str; 3] = ["longjmp", "_longjmp", "siglongjmp"];

pub struct Habits<'p> {
    /// Code that is not in the document may run in the process, and do any of the rest.
    pub is_open: bool,
    /// Its own, or a library's.
    pub may_have_openmp: bool,
    pub uses_signals: bool,
    pub forks: bool,
    pub reads_errno: bool,
    pub locale: Locale,
    pub has_large_thread_locals: bool,
    /// A function that may be a signal's handler, and may not return to where the signal came.
    pub jumping_handler: Option<&'p str>,
    pub replaced: Vec<Replacement<'p>>,
}

/// A definition of the program's, under a name that the start-up code or the gate calls.
pub struct Replacement<'p> {
    pub name: &'p str,
    /// That of a `static` one.
    unit_index: Option<usize>,
}

impl Replacement<'_> {
    pub fn is_seen_from(&self, unit_index: usize) -> bool {
        self.unit_index.is_none_or(|own| own == unit_index)
    }
}

impl<'p> Habits<'p> {
    pub fn of(program: &'p Program, frames: &Frames<'p>) -> Habits<'p> {
        let mut called = BTreeSet::new();
        let mut is_open = program.mains().is_empty();
        let mut calls_unknown = false;
        for (unit_index, unit) in program.units.iter().enumerate() {
            is_open |= unit.has_unseen_callers || unit.compiler_dependent.is_some();
            called.extend(called_in_other_builds(unit));
            for id in used_functions(unit).into_iter().filter(|id| !frames.is_defined(unit_index, *id)) {
                let symbol = &unit.symbols[id];
                called.insert(symbol.name.as_bytes());
                let is_unknown = frames.is_unknown(&symbol.name) && !is_import_of_helper(symbol);
                calls_unknown |= is_unknown;
                is_open |= is_unknown && symbol.position.is_some();
            }
        }
        let calls = |names: &[&str]| names.iter().any(|name| called.contains(name.as_bytes()));
        let locale = if calls(&["uselocale"]) {
            Locale::PerThread
        } else if is_open || calls_unknown || calls(&["setlocale"]) {
            Locale::Global
        } else {
            Locale::Initial
        };
        let may_jump = calls(&HANDLING) && calls(&JUMPING);
        Habits {
            is_open,
            may_have_openmp: is_open || calls_unknown || has_openmp(program, &called),
            uses_signals: calls(&HANDLING) || calls(&BLOCKING),
            forks: calls(&FORKING),
            reads_errno: calls(&READING_ERRNO) || program.units.iter().any(mentions_errno),
            locale,
            has_large_thread_locals: has_large_thread_locals(program),
            jumping_handler: if may_jump { frames.callback_that_calls(&JUMPING) } else { None },
            replaced: replacements(program, frames),
        }
    }
}

fn has_openmp(program: &Program, called: &BTreeSet<&[u8]>) -> bool {
    program.units.iter().any(Unit::has_openmp)
        || called.iter().any(|name| name.starts_with(b"omp_") && *name != b"omp_get_wtime")
}

/// By name or as `%m`, also in an `#if` branch that this build leaves out.
fn mentions_errno(unit: &Unit) -> bool {
    let mut tokens = unit.files.iter().flat_map(|(_, file)| lex::tokens(file.text()));
    tokens.any(|it| it.is("errno") || it.text.contains(&b'"') && it.text.windows(2).any(|pair| pair == b"%m"))
}

fn used_functions(unit: &Unit) -> BTreeSet<SymbolId> {
    let named = unit.items.iter().flat_map(|item| ctree::syntax::named_in(Node::Stmt(item)));
    named.filter(|id| unit.symbols[*id].kind == SymbolKind::Function).collect()
}

/// What looks like a call and is not in the tree: it is in a macro or an `#if` branch that this build leaves out.
fn called_in_other_builds(unit: &Unit) -> Vec<&[u8]> {
    let declared = BTreeSet::from_iter(unit.symbols.iter().map(|(_, symbol)| symbol.name.as_bytes()));
    let fields = unit.types.records.iter().flat_map(|(_, record)| &record.fields);
    let members = BTreeSet::from_iter(fields.map(|field| field.name.as_bytes()));
    let mut called = Vec::new();
    let mut previous: &[u8] = b"";
    let tokens = unit.files.iter().flat_map(|(_, file)| lex::tokens(file.text()));
    for token in tokens.flat_map(|token| std::iter::once(token).chain(token.directive_tokens())) {
        if token.is("(") && !declared.contains(previous) && !members.contains(previous) {
            called.push(previous);
        }
        previous = if token.kind == TokenKind::Word { token.text } else { b"" };
    }
    called
}

/// The program's own, those that a directive has made thread-private, and those that a plan would.
fn has_large_thread_locals(program: &Program) -> bool {
    let is_large = |unit: &Unit, id: SymbolId| {
        unit.types.size_of(unit.symbols[id].ty).is_none_or(|size| size > LARGE_THREAD_LOCAL)
            || may_grow(unit, id)
    };
    let has_one = |unit: &Unit| {
        let listed = thread_private_names(unit);
        unit.symbols.iter().any(|(id, symbol)| {
            let is_listed =
                symbol.storage() == Some(Storage::Static) && listed.contains(symbol.name.as_str());
            (is_listed || symbol.storage() == Some(Storage::Thread)) && is_large(unit, id)
        })
    };
    let loops = program.loops();
    let plans = loops.iter().filter_map(|site| site.looped.plan()).filter(|plan| plan.strategy.is_proved());
    let mut planned = plans.flat_map(|plan| plan.thread_private());
    program.units.iter().any(has_one)
        || planned.any(|name| {
            let id = SymbolId(name.index as u32);
            let unit = program.units.get(name.unit as usize);
            unit.is_some_and(|unit| unit.symbols.get(id).is_some() && is_large(unit, id))
        })
}

fn thread_private_names(unit: &Unit) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for item in &unit.items {
        Node::Stmt(item).walk(&mut |node| {
            if let Node::Stmt(Stmt { kind: StmtKind::Pragma { text, .. }, .. }) = node
                && text.contains("threadprivate")
            {
                names.extend(text.split(['(', ',', ')']).skip(1).map(str::trim));
            }
        });
    }
    names
}

fn replacements<'p>(program: &'p Program, frames: &Frames) -> Vec<Replacement<'p>> {
    let called = BTreeSet::from_iter(called_by_helpers());
    let mut found = Vec::new();
    for (unit_index, unit) in program.units.iter().enumerate() {
        for (id, symbol) in unit.symbols.iter().filter(|(_, it)| it.linkage != Linkage::None) {
            let is_own =
                symbol.storage().is_some() && symbol.position.is_some() || frames.is_defined(unit_index, id);
            if is_own && called.contains(symbol.name.as_str()) {
                let unit_index = (symbol.linkage == Linkage::Internal).then_some(unit_index);
                found.push(Replacement { name: &symbol.name, unit_index });
            }
        }
    }
    found
}
