//! Statements and declarations.

use super::{Cloner, Event};
use crate::access_strategy::Access;
use crate::frame::{LARGEST_PRIVATE, gotos_in, has_case, labels_in};
use crate::mod_ref::is_automatic;
use crate::output::ATTEMPT;
use ctree::{
    Declaration, Declarator, Length, Loop, LoopKind, Node, Stmt, StmtKind, Storage, SymbolId, Type, build,
};

/// The workers' stacks have a guard that is larger than this.
const LARGEST_LOCAL: u64 = 16 << 20;

pub(super) fn is_jumped_into(stmt: &Stmt) -> bool {
    has_case(Node::Stmt(stmt)) || !labels_in(Node::Stmt(stmt)).is_empty()
}

/// Whether it may jump to somewhere other than its end.
pub(super) fn may_jump(node: Node, is_in_loop: bool) -> bool {
    match node {
        Node::Stmt(Stmt { kind: StmtKind::Return(_) | StmtKind::Goto(_), .. }) => true,
        Node::Stmt(Stmt { kind: StmtKind::Break | StmtKind::Continue, .. }) => !is_in_loop,
        _ => {
            let is_in_loop = is_in_loop || matches!(node, Node::Stmt(Stmt { kind: StmtKind::Loop(_), .. }));
            node.children().into_iter().any(|child| may_jump(child, is_in_loop))
        }
    }
}

impl<'p> Cloner<'_, 'p> {
    /// The statements of a block, and then what `tail` makes in their scope.
    pub fn sequence(&mut self, stmts: &'p [Stmt], tail: impl FnOnce(&mut Self) -> Vec<Stmt>) -> Vec<Stmt> {
        let own = self.here.own.clone();
        let first_event = self.here.events.len();
        let last_target = stmts.iter().rposition(is_jumped_into);
        let mut cloned = Vec::new();
        let mut is_straight = last_target.is_none();
        // The events and the code up to the last statement that may jump.
        let mut before_straight = (first_event, 0);
        for (at, stmt) in stmts.iter().enumerate() {
            let is_skippable =
                last_target.is_some_and(|target| at <= target) && self.is_entered_midway(&stmts[at..]);
            let own_event = self.here.events.len();
            let (made, stops) = self.item(stmt, is_skippable);
            if stops && !is_skippable {
                if is_straight {
                    // Nothing before it can jump past it, so the whole block is sure to stop.
                    self.here.events.truncate(first_event);
                    self.here.is_doomed = true;
                    cloned.clear();
                } else if self.slice.is_some() && last_target.is_none() {
                    self.here.events.truncate(before_straight.0);
                    cloned.truncate(before_straight.1);
                } else {
                    self.here.events.truncate(own_event);
                }
                cloned.push(self.branch(Cloner::stop_stmt).0);
                self.here.own = own;
                return cloned;
            }
            cloned.extend(made);
            if may_jump(Node::Stmt(stmt), false) {
                is_straight = false;
                before_straight = (self.here.events.len(), cloned.len());
            }
        }
        cloned.extend(tail(self));
        self.here.own = own;
        cloned
    }

    /// Whether a jump from elsewhere may land among these statements.
    fn is_entered_midway(&self, stmts: &[Stmt]) -> bool {
        let labels: Vec<&str> = stmts.iter().flat_map(|stmt| labels_in(Node::Stmt(stmt))).collect();
        let jumps_in = |stmt: &Stmt| gotos_in(Node::Stmt(stmt), |label| labels.contains(&label));
        stmts.iter().any(|stmt| has_case(Node::Stmt(stmt)))
            || !labels.is_empty() && jumps_in(&self.here.function.body) > stmts.iter().map(jumps_in).sum()
    }

    /// A statement or a declaration, and whether it is sure to stop.
    fn item(&mut self, stmt: &'p Stmt, is_skippable: bool) -> (Vec<Stmt>, bool) {
        let StmtKind::Declaration(declaration) = &stmt.kind else {
            return self.branch(|it| vec![it.statement(stmt)]);
        };
        let first_event = self.here.events.len();
        let (mut made, stops) = self.branch(|it| it.declaration(declaration, is_skippable));
        if let Some(replayed) = self.replayed(stmt, first_event, stops) {
            return (replayed, false);
        }
        if stops {
            made.insert(0, self.branch(Cloner::stop_stmt).0);
        }
        (made, stops)
    }

    /// Lets pointers store into one of the attempt's variables, from here to the end of the block.
    pub fn register(&mut self, symbol: SymbolId) -> Option<Stmt> {
        let strategies = self.strategies.filter(|_| self.here.replay.is_none())?;
        if !self.is_own(symbol) || !strategies.is_pointed_into(self.mod_ref, self.object(symbol)) {
            return None;
        }
        let name = self.names.fresh("own");
        let variable = self.variable(symbol);
        let outer =
            std::mem::replace(&mut self.here.own, ATTEMPT.text("own_address", &[("name", (&name).into())]));
        Some(
            self.stmt(
                "own",
                &[("name", name.into()), ("variable", variable.into()), ("outer", outer.into())],
            ),
        )
    }

    /// The same for an array in the attempt's workspace.
    pub fn register_part(&mut self, part: &str) -> Stmt {
        let name = self.names.fresh("own");
        let outer =
            std::mem::replace(&mut self.here.own, ATTEMPT.text("own_address", &[("name", (&name).into())]));
        self.stmt("own_part", &[("name", name.into()), ("part", part.into()), ("outer", outer.into())])
    }

    /// A jump past the declaration would leave what `register` adds unset.
    fn declaration(&mut self, declaration: &'p Declaration, is_skippable: bool) -> Vec<Stmt> {
        let unit = self.here.unit;
        self.here.is_doomed |= !declaration.tags.is_empty() && super::packs(unit);
        let mut stmts = Vec::new();
        let mut declarators = Vec::new();
        self.freeze_type(None, &declaration.tags);
        for declarator in &declaration.declarators {
            let symbol = &unit.symbols[declarator.symbol];
            if matches!(symbol.storage(), Some(Storage::Static | Storage::Thread)) && !declarator.is_extern {
                continue;
            }
            let is_beside_original =
                self.here.is_loop_text && self.strategies.is_some_and(|strategies| strategies.is_read_mostly);
            let is_large = unit.types.size_of(symbol.ty)
                > Some(if is_beside_original { LARGEST_PRIVATE } else { LARGEST_LOCAL });
            self.here.is_doomed |=
                is_automatic(symbol.storage()) && is_large || symbol.has_attribute("cleanup");
            let mut written = self.declared_type(&declarator.written);
            if symbol.storage().is_some()
                && unit.types.is_array(symbol.ty)
                && unit.types.size_of(symbol.ty).is_none()
                && !declarator.is_extern
            {
                stmts.push(self.limit_lengths(&mut written));
            }
            let written = self.with_named_lengths(declarator.symbol, written);
            let mut initializer = declarator.initializer.as_ref().map(|value| self.value(value));
            if initializer.is_some() && self.here.replay.is_none() {
                initializer = self.late_variable(declarator.symbol).or(initializer);
            }
            let attributes =
                declarator.attributes.iter().filter(|it| !it.contains("cleanup")).cloned().collect();
            declarators.push(Declarator {
                written,
                initializer,
                attributes,
                symbol: declarator.symbol,
                is_extern: declarator.is_extern,
            });
        }
        let symbols: Vec<SymbolId> = declarators.iter().map(|it| it.symbol).collect();
        let kept =
            Declaration { declarators, tags: declaration.tags.clone(), is_inline: declaration.is_inline };
        stmts.push(Stmt::new(StmtKind::Declaration(kept)));
        if !is_skippable {
            stmts.extend(symbols.into_iter().filter_map(|symbol| self.register(symbol)));
        }
        stmts
    }

    /// A stale length must not move the stack pointer past the guard.
    fn limit_lengths(&mut self, written: &mut ctree::WrittenType) -> Stmt {
        let types = &self.here.unit.types;
        let room = self.names.fresh("room");
        let mut ty = written.ty;
        let mut factor = 1u64;
        let mut lengths = written.lengths.iter_mut();
        while let Type::Array { element, length } = &types.table()[ty] {
            if let Length::Fixed(count) = length {
                factor = factor.saturating_mul(*count);
            } else if *length == Length::Variable
                && let Some(length) = lengths.next()
            {
                let holes = [("room", (&room).into()), ("length", length.clone().into())];
                *length = self.expr("length", length.ty, &holes);
            }
            ty = *element;
        }
        let bytes =
            types.size_of(ty).map(|size| size.saturating_mul(factor)).filter(|bytes| *bytes <= LARGEST_LOCAL);
        self.here.is_doomed |= bytes.is_none();
        self.stmt("room", &[("name", room.into()), ("bytes", bytes.unwrap_or(1).to_string().into())])
    }

    pub(super) fn statement(&mut self, stmt: &'p Stmt) -> Stmt {
        let first_event = self.here.events.len();
        let (kind, stops) = self.branch(|it| it.kind_of(stmt));
        if let Some(replayed) = self.replayed(stmt, first_event, stops) {
            return build::block(replayed);
        }
        match kind {
            Some(kind) if !stops || is_jumped_into(stmt) => Stmt::new(kind),
            _ => {
                self.here.events.truncate(first_event);
                self.stop_stmt()
            }
        }
    }

    fn inner(&mut self, stmt: &'p Stmt) -> Box<Stmt> {
        Box::new(self.branch(|it| it.statement(stmt)).0)
    }

    /// The statement with its parts cloned. `None` for one that an attempt cannot run.
    fn kind_of(&mut self, stmt: &'p Stmt) -> Option<StmtKind> {
        Some(match &stmt.kind {
            StmtKind::Expr(expr) => StmtKind::Expr(self.effect(expr)),
            StmtKind::Block(stmts) => StmtKind::Block(self.sequence(stmts, |_| Vec::new())),
            StmtKind::If { condition, then, otherwise } => {
                let condition = self.value(condition);
                let is_searching = std::mem::take(&mut self.here.is_searching);
                let (then, first_stops) = self.branch(|it| it.branch_statement(then));
                let (otherwise, second_stops) =
                    self.branch(|it| otherwise.as_ref().map(|stmt| it.branch_statement(stmt)));
                self.here.is_searching = is_searching;
                self.here.is_doomed |= first_stops && second_stops;
                StmtKind::If { condition, then, otherwise }
            }
            StmtKind::Loop(looped) => self.looped(looped),
            StmtKind::Switch { selector, body } => {
                StmtKind::Switch { selector: self.selector(selector), body: Box::new(self.breakable(body).0) }
            }
            StmtKind::Case { value, last, body } => StmtKind::Case {
                value: self.value(value),
                last: last.as_ref().map(|it| self.value(it)),
                body: self.inner(body),
            },
            StmtKind::Default(body) => StmtKind::Default(self.inner(body)),
            StmtKind::Label { name, body } => StmtKind::Label { name: name.clone(), body: self.inner(body) },
            StmtKind::Goto(label) if self.here.labels.contains(&label.as_str()) => stmt.kind.clone(),
            StmtKind::Break if self.here.breakable > 0 => StmtKind::Break,
            StmtKind::Return(value) if !self.here.is_loop_text => {
                StmtKind::Return(value.as_ref().map(|it| self.value(it)))
            }
            StmtKind::Pragma { text, .. } if text.starts_with("omp") || text.starts_with("acc") => {
                return None;
            }
            StmtKind::Pragma { body: Some(body), .. } => self.statement(body).kind,
            StmtKind::Claim(claim) => self.statement(&claim.body).kind,
            StmtKind::Empty | StmtKind::Continue | StmtKind::Pragma { .. } => stmt.kind.clone(),
            StmtKind::Goto(_)
            | StmtKind::Break
            | StmtKind::Return(_)
            | StmtKind::Declaration(_)
            | StmtKind::Function(_)
            | StmtKind::Template(_)
            | StmtKind::Opaque(_) => return None,
        })
    }

    /// With whether it is sure to stop.
    fn breakable(&mut self, body: &'p Stmt) -> (Stmt, bool) {
        self.here.breakable += 1;
        let body = self.branch(|it| it.statement(body));
        self.here.breakable -= 1;
        body
    }

    /// The first clause goes before the loop, where it may be several statements.
    fn looped(&mut self, looped: &'p Loop) -> StmtKind {
        let rest = |it: &mut Self| {
            let first_event = it.here.events.len();
            let (condition, stops) =
                it.branch(|it| looped.condition.as_ref().map(|condition| it.value(condition)));
            it.here.is_doomed |= stops && looped.kind != LoopKind::Do;
            let is_searching = it.here.is_searching;
            it.here.is_searching |= it.slice.is_some() && it.mod_ref.is_search(it.here.index, looped);
            let (body, body_stops) = it.breakable(&looped.body);
            it.here.is_searching = is_searching;
            let (step, _) = it.branch(|it| looped.step.as_ref().map(|step| it.effect(step)));
            if it.slice.is_some_and(|slice| slice.is_read_mostly) {
                let is_to_table = |load: &Access| load.root.is_none_or(|root| !it.mod_ref.is_scalar(root));
                let searches =
                    !stops && !body_stops && it.load_changing(&it.here.events[first_event..], is_to_table);
                it.here.events.push(Event::Loop { events: it.here.events.len() - first_event, searches });
            }
            it.here.events.push(Event::Work);
            let made = Loop {
                id: looped.id,
                kind: looped.kind,
                condition,
                step,
                body,
                initial: None,
                derived_from: None,
                annotations: Vec::new(),
                profile: None,
                facts: None,
                decision: None,
            };
            vec![Stmt::new(StmtKind::Loop(Box::new(made)))]
        };
        let mut stmts = match &looped.initial {
            Some(initial) if is_jumped_into(&looped.body) => {
                [self.item(initial, true).0, rest(self)].concat()
            }
            initial => self.sequence(initial.as_slice(), rest),
        };
        if stmts.len() == 1 { stmts.remove(0).kind } else { StmtKind::Block(stmts) }
    }
}
