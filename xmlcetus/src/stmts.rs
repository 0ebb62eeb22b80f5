//! Statements. A function here returns `None` for what it does not understand, which becomes opaque.

use crate::importer::Importer;
use crate::libclang::{self, Location};
use crate::sources::candidate;
use clang::{Entity, EntityKind, EntityVisitResult};
use ctree::lex::{self, Token};
use ctree::{Loop, LoopId, LoopKind, Node, Origin, Span, Stmt, StmtKind};
use std::collections::{HashMap, HashSet};

/// What must be known of a whole function before its statements are imported.
#[derive(Default)]
pub struct Outline<'tu> {
    empty_statements: Vec<Entity<'tu>>,
    /// Where each `for` starts, in source order.
    loops: Vec<Location>,
    /// Both are worked out when first needed.
    lone_semicolons: Option<HashSet<u32>>,
    headers: Option<HashMap<Location, [bool; 3]>>,
}

impl<'tu> Outline<'tu> {
    pub fn of(body: Entity<'tu>) -> Outline<'tu> {
        let mut outline = Outline::default();
        let mut seen = HashSet::new();
        body.visit_children(|entity, _| {
            match entity.get_kind() {
                EntityKind::NullStmt => outline.empty_statements.push(entity),
                EntityKind::ForStmt => {
                    outline.loops.extend(Some(libclang::extent(entity).0).filter(|it| seen.insert(*it)))
                }
                _ => {}
            }
            EntityVisitResult::Recurse
        });
        outline
    }
}

impl<'tu> Importer<'tu> {
    pub fn stmt(&mut self, entity: Entity<'tu>) -> Stmt {
        // clang wraps a loop that follows `#pragma GCC unroll`.
        if entity.get_kind() == EntityKind::UnexposedStmt
            && let [inner] = entity.get_children()[..]
            && matches!(inner.get_kind(), EntityKind::ForStmt | EntityKind::WhileStmt | EntityKind::DoStmt)
        {
            return self.stmt(inner);
        }
        let origin = self.origin(entity);
        let kind = self.nested(origin, |importer| importer.stmt_kind(entity));
        let mut stmt = Stmt { kind: kind.unwrap_or_else(|| StmtKind::Opaque(self.opaque(entity))), origin };
        if let Some(span) = origin.span() {
            stmt.origin = candidate(Span { end: self.end_of(entity, &stmt, span), ..span });
        }
        stmt
    }

    fn boxed_stmt(&mut self, entity: Entity<'tu>) -> Box<Stmt> {
        Box::new(self.stmt(entity))
    }

    /// `None` for a statement that the tree has no node for.
    fn stmt_kind(&mut self, entity: Entity<'tu>) -> Option<StmtKind> {
        if entity.is_expression() {
            return Some(StmtKind::Expr(self.expr(entity)));
        }
        let children = entity.get_children();
        Some(match (entity.get_kind(), children.as_slice()) {
            (EntityKind::NullStmt, _) => StmtKind::Empty,
            // `__attribute__((fallthrough));`
            (EntityKind::UnexposedStmt, [inner]) if inner.get_kind() == EntityKind::NullStmt => {
                StmtKind::Empty
            }
            (EntityKind::DeclStmt, parts) => self.declaration(parts)?,
            (EntityKind::CompoundStmt, stmts) => self.block(stmts),
            (EntityKind::IfStmt, &[condition, then, ref otherwise @ ..]) => StmtKind::If {
                condition: self.expr(condition),
                then: self.boxed_stmt(then),
                otherwise: otherwise.first().map(|stmt| self.boxed_stmt(*stmt)),
            },
            (EntityKind::ForStmt, &[ref header @ .., body]) => {
                let mut parts = header.iter().copied();
                let header =
                    self.header_parts(entity, header)?.map(|is_present| is_present.then(|| parts.next())?);
                self.looped(LoopKind::For, header, body)
            }
            (EntityKind::WhileStmt, &[condition, body]) => {
                self.looped(LoopKind::While, [None, Some(condition), None], body)
            }
            (EntityKind::DoStmt, &[body, condition]) => {
                self.looped(LoopKind::Do, [None, Some(condition), None], body)
            }
            (EntityKind::SwitchStmt, &[selector, body]) => {
                StmtKind::Switch { selector: self.expr(selector), body: self.boxed_stmt(body) }
            }
            (EntityKind::CaseStmt, &[value, ref last @ .., body]) => StmtKind::Case {
                value: self.expr(value),
                last: last.first().map(|last| self.expr(*last)),
                body: self.boxed_stmt(body),
            },
            (EntityKind::DefaultStmt, &[body]) => StmtKind::Default(self.boxed_stmt(body)),
            (EntityKind::LabelStmt, &[body]) => {
                StmtKind::Label { name: libclang::name(entity), body: self.boxed_stmt(body) }
            }
            (EntityKind::GotoStmt, &[label]) => StmtKind::Goto(libclang::name(label)),
            (EntityKind::BreakStmt, _) => StmtKind::Break,
            (EntityKind::ContinueStmt, _) => StmtKind::Continue,
            (EntityKind::ReturnStmt, value) => StmtKind::Return(value.first().map(|value| self.expr(*value))),
            _ => return None,
        })
    }

    fn block(&mut self, entities: &[Entity<'tu>]) -> StmtKind {
        let mut stmts: Vec<Stmt> = Vec::new();
        for entity in entities {
            let mut stmt = self.stmt(*entity);
            if let (StmtKind::Empty, Some(span)) = (&stmt.kind, stmt.origin.span())
                && let Some(call) = self.empty_call_before(span, stmts.last())
            {
                stmt.origin = candidate(Span { start: call.start, ..span });
            }
            stmts.push(stmt);
        }
        StmtKind::Block(stmts)
    }

    /// The call in `TRACE(x);` where that expands to nothing, so that the statement keeps it.
    fn empty_call_before(&mut self, semicolon: Span, previous: Option<&Stmt>) -> Option<Span> {
        let file = semicolon.file;
        let call = self.sources.call_around(ctree::Position {
            file,
            offset: self.sources.code_before(file, semicolon.start)?.start,
        })?;
        let is_unused = match previous {
            Some(previous) => previous.origin.span()?.end <= call.start,
            None => self.sources.code_before(file, call.start)?.is("{"),
        };
        let name = String::from_utf8_lossy(self.sources.code_after(file, call.start)?.text).into_owned();
        (is_unused && !self.macros.reach(&name).contains("_Pragma")).then_some(call)
    }

    fn looped(
        &mut self,
        kind: LoopKind,
        [initial, condition, step]: [Option<Entity<'tu>>; 3],
        body: Entity<'tu>,
    ) -> StmtKind {
        StmtKind::Loop(Box::new(Loop {
            id: LoopId(0),
            derived_from: None,
            kind,
            initial: initial.map(|initial| self.stmt(initial)),
            condition: condition.map(|condition| self.expr(condition)),
            step: step.map(|step| self.expr(step)),
            body: self.stmt(body),
            annotations: Vec::new(),
            profile: None,
            facts: None,
            decision: None,
        }))
    }

    /// Which parts of a `for` header are there. libclang just leaves the others out.
    fn header_parts(&mut self, entity: Entity, present: &[Entity]) -> Option<[bool; 3]> {
        if let 0 | 3 = present.len() {
            return Some([!present.is_empty(); 3]);
        }
        let start = libclang::extent(entity).0;
        let agrees =
            |parts: &[bool; 3]| parts.iter().filter(|is_present| **is_present).count() == present.len();
        let position = if start.is_in_macro() { None } else { self.sources.position(start) };
        let written = position.and_then(|at| header_of(self.sources.tokens_from(at.file, at.offset + 1)));
        written.filter(agrees).or_else(|| self.printed_headers().get(&start).copied().filter(agrees))
    }

    /// The headers of the function as clang prints it, where no macro hides them.
    fn printed_headers(&mut self) -> &HashMap<Location, [bool; 3]> {
        self.outline.headers.get_or_insert_with(|| {
            let text = libclang::printed(self.item.0, true);
            let tokens: Vec<Token> = lex::tokens(text.as_bytes()).collect();
            let after_for = (0..tokens.len()).filter(|&at| tokens[at].is("for")).map(|at| &tokens[at + 1..]);
            let headers: Vec<_> = after_for.filter_map(|rest| header_of(rest.iter().copied())).collect();
            let loops = &self.outline.loops;
            if loops.len() != headers.len() {
                return HashMap::new();
            }
            loops.iter().copied().zip(headers).collect()
        })
    }

    /// clang's range for a statement leaves out the `;` that ends it, except for a declaration.
    fn end_of(&mut self, entity: Entity, stmt: &Stmt, span: Span) -> u32 {
        let lacks_semicolon = match &stmt.kind {
            StmtKind::Empty | StmtKind::Declaration(_) | StmtKind::Block(_) => false,
            StmtKind::Expr(_)
            | StmtKind::Goto(_)
            | StmtKind::Break
            | StmtKind::Continue
            | StmtKind::Return(_) => true,
            StmtKind::Loop(looped) if looped.kind == LoopKind::Do => true,
            StmtKind::Opaque(_) => {
                let last = self.sources.code_before(span.file, span.end);
                !matches!(entity.get_kind(), EntityKind::DeclStmt | EntityKind::CompoundStmt)
                    && !last.is_some_and(|it| it.is(";"))
            }
            _ => {
                let last = Node::Stmt(stmt).children().last().map_or(Origin::New, |last| last.origin());
                return last.span().map_or(span.end, |last| last.end.max(span.end));
            }
        };
        if !lacks_semicolon {
            return span.end;
        }
        let next = self.sources.code_after(span.file, span.end);
        let Some((start, end, is_semicolon)) = next.map(|token| (token.start, token.end(), token.is(";")))
        else {
            return span.end;
        };
        match (is_semicolon, self.sources.ends_call(span.file, span.end)) {
            (true, true) if self.is_lone_semicolon(start) => span.end,
            (true, _) => end,
            // The `;` is in the macro before this point, or else in the one after it.
            (false, true) => span.end,
            (false, false) => self
                .sources
                .call_around(ctree::Position { file: span.file, offset: start })
                .map_or(span.end, |call| call.end),
        }
    }

    fn is_lone_semicolon(&mut self, offset: u32) -> bool {
        let position = |entity: &Entity| Some(self.sources.position(libclang::extent(*entity).0)?.offset);
        let all = || self.outline.empty_statements.iter().filter_map(position).collect();
        self.outline.lone_semicolons.get_or_insert_with(all).contains(&offset)
    }
}

/// Which of the three parts hold anything, given the tokens after `for`.
fn header_of<'a>(tokens: impl Iterator<Item = Token<'a>>) -> Option<[bool; 3]> {
    let mut tokens = tokens.filter(Token::is_code);
    tokens.next().filter(|token| token.is("("))?;
    let mut parts = [false; 3];
    let mut part = 0;
    let mut depth = 0;
    for token in tokens {
        depth += token.nesting();
        match depth {
            ..0 => return (part == 2).then_some(parts),
            0 if token.is(";") => part += 1,
            _ => *parts.get_mut(part)? = true,
        }
    }
    None
}
