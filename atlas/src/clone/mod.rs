//! Makes the version of a loop's text, and of its callees, that an attempt runs.
//!
//! The clone writes only to its own stack and to the runtime's logs, whatever stale values it has
//! read. Anything else becomes a stop, after which the iteration runs for real; so a stop is always
//! right, and code that is sure to reach one is replaced by it.
//!
//! The same walk first runs without [`AccessStrategies`], as a survey of the accesses that they must cover.

mod accesses;
mod calls;
mod constants;
mod emulated;
mod endings;
mod exprs;
mod functions;
mod replays;
mod stmts;

pub use constants::{length_by_name, with_lengths};
pub use functions::{declaration_stmt, declarator, kept_attributes};

use crate::access_strategy::{Access, AccessStrategies, AccessStrategy};
use crate::mod_ref::ModRef;
use crate::output::{ATTEMPT, Output};
use crate::slice::Slice;
use analysis::memory::{ObjectId, Region};
use ctree::{
    Expr, ExprKind, Fill, Names, Node, Stmt, StmtKind, SymbolId, Type, TypeId, UnaryOp, Unit, WrittenType,
};
use std::collections::{BTreeMap, BTreeSet};

/// What a piece of cloned code does or needs.
#[derive(Clone)]
pub enum Event {
    Access(Access, AccessStrategy),
    /// A load of one of the attempt's own variables that a callee may write.
    OwnLoad(ObjectId),
    /// A library function writes the attempt's own memory.
    Lent(Region),
    /// A clone is used in this unit.
    Call(ObjectId, usize),
    /// A loop or a call, which makes it worth overlapping.
    Work,
    /// So many of the events before this one may repeat.
    Loop {
        events: usize,
        /// Whether it can load from a table that the speculative loop changes, and go on.
        searches: bool,
    },
    Declaration(usize, Stmt),
    Definition(usize, Stmt),
    /// A function's static variable is used.
    Static(usize, SymbolId),
    /// The code stops here for lack of something that another [`Slice`] could give it.
    Need(Need),
    /// A statement is left to the commit, since it would have needed the causes.
    Replay {
        stmt: *const Stmt,
        writes: Vec<Region>,
        causes: Vec<Region>,
        may_end_round: bool,
    },
    /// A replay uses this local variable in place of the attempt.
    Late(ObjectId),
    /// A call goes to the attempt's own version of a library function.
    Emulated,
}

impl Event {
    pub fn may_end_round(&self) -> bool {
        matches!(self, Event::Replay { may_end_round: true, .. })
    }
}

#[derive(Clone)]
pub enum Need {
    Load(Region),
    /// One that replays set.
    Variable(ObjectId),
}

impl Need {
    pub fn region(&self) -> Option<&Region> {
        if let Need::Load(region) = self { Some(region) } else { None }
    }

    pub fn variable(&self) -> Option<ObjectId> {
        if let Need::Variable(variable) = self { Some(*variable) } else { None }
    }
}

/// What a variable around the loop is called in the clone.
#[derive(Clone, Copy)]
pub enum Binding {
    Local(SymbolId),
    Pointer(SymbolId),
}

/// The names that all generated functions use for the same things.
pub struct Words {
    pub attempt: String,
    pub own: String,
}

/// The function, or the loop's text, that is being cloned.
struct Here<'p> {
    index: usize,
    unit: &'p Unit,
    function: &'p ctree::Function,
    is_loop_text: bool,
    /// The list of the attempt's own variables, as C.
    own: String,
    /// The loops and switches that the current statement is in.
    breakable: usize,
    /// Those that a `goto` can reach.
    labels: Vec<&'p str>,
    /// Whether the code since the last branch is sure to stop.
    is_doomed: bool,
    /// Whether the current statement runs in each iteration of a search.
    is_searching: bool,
    /// Set while a statement is copied as it is, for the calling thread. A stop clears it.
    replay: Option<replays::Replay<'p>>,
    events: Vec<Event>,
}

pub struct Cloner<'a, 'p> {
    pub mod_ref: &'a ModRef<'a, 'p>,
    strategies: Option<&'a AccessStrategies>,
    pub slice: Option<&'a Slice<'a, 'p>>,
    /// A statement after which the attempt touches nothing that is shared.
    pub last_statement: Option<&'p Stmt>,
    /// The static variable that stands for each late one.
    late: BTreeMap<ObjectId, SymbolId>,
    pub outputs: &'a mut [Output],
    pub names: &'a mut Names,
    pub words: &'a Words,
    pub bindings: BTreeMap<SymbolId, Binding>,
    clones: BTreeMap<ObjectId, functions::Clone>,
    /// Each clone's symbol in each unit that uses it.
    symbols: BTreeMap<(ObjectId, usize), SymbolId>,
    here: Here<'p>,
}

/// Whether the layout of a function's own struct could differ at the end of the unit.
pub fn packs(unit: &Unit) -> bool {
    rewrite::restrictions::has_late_pragma(unit, &["pack"])
}

impl<'a, 'p> Cloner<'a, 'p> {
    pub fn new(
        mod_ref: &'a ModRef<'a, 'p>,
        strategies: Option<&'a AccessStrategies>,
        outputs: &'a mut [Output],
        names: &'a mut Names,
        words: &'a Words,
    ) -> Self {
        let site = mod_ref.site;
        let here = Here {
            index: site.unit_index,
            unit: site.unit,
            function: site.function,
            is_loop_text: true,
            own: words.own.clone(),
            breakable: 0,
            labels: crate::frame::labels_in(Node::Stmt(&site.looped.body)),
            is_doomed: false,
            is_searching: false,
            replay: None,
            events: Vec::new(),
        };
        Cloner {
            mod_ref,
            strategies,
            slice: None,
            last_statement: None,
            late: BTreeMap::new(),
            outputs,
            names,
            words,
            bindings: BTreeMap::new(),
            clones: BTreeMap::new(),
            symbols: BTreeMap::new(),
            here,
        }
    }

    pub fn sliced(self, slice: Option<&'a Slice<'a, 'p>>) -> Self {
        Cloner { slice, mod_ref: slice.map_or(self.mod_ref, |it| &it.mod_ref), ..self }
    }

    /// Those of the events from this one on and of their callees, in the order in which the code meets them.
    pub fn needs(&self, first_event: usize) -> Vec<Need> {
        let mut needs = Vec::new();
        let mut seen = BTreeSet::new();
        let mut pending = Vec::from_iter(self.here.events[first_event..].iter().rev());
        while let Some(event) = pending.pop() {
            match event {
                Event::Need(need) => needs.push(need.clone()),
                Event::Call(function, _) if seen.insert(function) => {
                    pending.extend(self.clones[function].events.iter().rev())
                }
                _ => {}
            }
        }
        needs
    }

    pub fn output(&mut self) -> &mut Output {
        &mut self.outputs[self.here.index]
    }

    /// Whether what was cloned since the last call is sure to stop, and its events with its callees'.
    pub fn take(&mut self) -> (bool, Vec<Event>) {
        let mut events = std::mem::take(&mut self.here.events);
        let mut seen = BTreeSet::new();
        let mut at = 0;
        while let Some(event) = events.get(at) {
            if let Event::Call(function, _) = *event
                && seen.insert(function)
            {
                events.extend(self.clones[&function].events.iter().cloned());
            }
            at += 1;
        }
        (std::mem::take(&mut self.here.is_doomed), events)
    }

    fn object(&self, symbol: SymbolId) -> ObjectId {
        self.mod_ref.memory.object(self.here.index, symbol)
    }

    /// Fills `$attempt` and `$own` too.
    fn holes<'h>(&self, holes: &[(&'h str, Fill)]) -> Vec<(&'h str, Fill)> {
        [holes, &[("attempt", (&self.words.attempt).into()), ("own", (&self.here.own).into())]].concat()
    }

    pub fn expr(&self, template: &str, ty: TypeId, holes: &[(&str, Fill)]) -> Expr {
        ATTEMPT.expr(template, ty, &self.holes(holes))
    }

    pub fn stmt(&self, template: &str, holes: &[(&str, Fill)]) -> Stmt {
        ATTEMPT.stmt(template, &self.holes(holes))
    }

    /// A stop that can stand wherever an expression of this type can.
    fn stop(&mut self, ty: TypeId) -> Expr {
        self.here.is_doomed = true;
        self.lacking(ty)
    }

    /// The stop at a [`Need`]. What follows it is still cloned, to find its needs too.
    fn lacking(&mut self, ty: TypeId) -> Expr {
        self.refuse_replay();
        let call = Box::new(self.expr("stop", ty, &[]));
        if *self.here.unit.types.resolve(ty) == Type::Void {
            return Expr::new(ExprKind::Cast { to: WrittenType::plain(ty), operand: call }, ty);
        }
        let pointer = self.output().pointer_to(ty);
        let cast = Expr::new(ExprKind::Cast { to: WrittenType::plain(pointer), operand: call }, pointer);
        ctree::build::unary(UnaryOp::Deref, cast).typed(ty)
    }

    fn stop_stmt(&mut self) -> Stmt {
        self.here.is_doomed = true;
        self.refuse_replay();
        let void = self.output().unit.types.intern(Type::Void);
        Stmt::new(StmtKind::Expr(self.expr("stop", void, &[])))
    }

    /// Clones something that may not run. Also returns whether that is sure to stop if it does.
    fn branch<T>(&mut self, clone: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let outer = std::mem::take(&mut self.here.is_doomed);
        let cloned = clone(self);
        (cloned, std::mem::replace(&mut self.here.is_doomed, outer))
    }
}
