//! C's statements.

use super::{Translator, defines};
use crate::source::At;
use crate::tree::*;
use anyhow::Result;
use ctree::syntax::{assigned, assigns, calls, mentions};
use ctree::{self as c, Advance, BinaryOp, Bound, CountedLoop, ExprKind as E, StmtKind as C};

/// Whether one of these statements has such a jump out of it.
fn jumps(stmts: &[Stmt], jump: &StmtKind) -> bool {
    stmts.iter().any(|it| match it.kind {
        StmtKind::If(..) | StmtKind::Block(_) => it.bodies().into_iter().any(|body| jumps(body, jump)),
        _ => it.kind == *jump,
    })
}

impl Translator<'_> {
    pub(super) fn body(&mut self, stmt: &c::Stmt) -> Result<Vec<Stmt>> {
        let stmts = if let C::Block(stmts) = &stmt.kind { stmts } else { std::slice::from_ref(stmt) };
        Ok(stmts.iter().map(|it| self.stmt(it)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The scheme's statements for one of C's.
    pub(super) fn stmt(&mut self, stmt: &c::Stmt) -> Result<Vec<Stmt>> {
        self.origin = stmt.origin;
        let kind = match &stmt.kind {
            C::Empty => return Ok(Vec::new()),
            C::Expr(it) => return self.effect(it),
            C::Declaration(it) => {
                let symbols = &self.unit.symbols;
                let is_hidden = |id: c::SymbolId| {
                    self.defined.iter().any(|it| {
                        symbols[*it].linkage == c::Linkage::None && symbols[*it].name == symbols[id].name
                    })
                };
                if it
                    .declarators
                    .iter()
                    .any(|it| symbols[it.symbol].linkage != c::Linkage::None && is_hidden(it.symbol))
                {
                    return self.refuse("an `extern` in a block, of a name that a local variable has too");
                }
                let own = Vec::from_iter(it.declarators.iter().filter(|it| defines(self.unit, it)));
                return own
                    .into_iter()
                    .map(|it| Ok(Stmt::new(StmtKind::Declare(self.declaration(it, false)?))))
                    .collect();
            }
            C::Block(_) => StmtKind::Block(self.body(stmt)?),
            C::If { condition, then, otherwise } => StmtKind::If(
                self.expr(condition)?,
                self.body(then)?,
                otherwise.as_ref().map_or(Ok(Vec::new()), |it| self.body(it))?,
            ),
            C::Loop(looped) => return self.looped(looped),
            C::Switch { selector, body } => self.switch(selector, body)?,
            C::Break => StmtKind::Break,
            C::Continue => StmtKind::Continue,
            C::Return(Some(value)) if *self.unit.types.resolve(value.ty) == c::Type::Void => {
                return Ok([self.effect(value)?, vec![Stmt::new(StmtKind::Return(None))]].concat());
            }
            C::Return(value) => StmtKind::Return(value.as_ref().map(|it| self.expr(it)).transpose()?),
            // A label does nothing by itself.
            C::Label { body, .. } => return self.stmt(body),
            C::Claim(claim) => return self.stmt(&claim.body),
            C::Pragma { text, .. }
                if ["omp", "pack", "STDC"].iter().any(|it| text.trim_start().starts_with(it)) =>
            {
                return self.refuse(&format!("`#pragma {}`", text.trim()));
            }
            C::Pragma { body, .. } => return body.as_ref().map_or(Ok(Vec::new()), |it| self.stmt(it)),
            C::Goto(_) => return self.refuse("`goto`"),
            C::Case { .. } | C::Default(_) => return self.refuse("a `case` inside another statement"),
            C::Opaque(opaque) if opaque.text.starts_with("_Static_assert") => return Ok(Vec::new()),
            C::Opaque(opaque) => return self.refuse(&format!("`{}`", opaque.text)),
            C::Function(_) | C::Template(_) => return self.refuse("this statement"),
        };
        Ok(vec![Stmt::new(kind)])
    }

    /// An expression whose value is not used.
    fn effect(&mut self, it: &c::Expr) -> Result<Vec<Stmt>> {
        let it = it.bare();
        let kind = match &it.kind {
            E::Statements(block) => return self.stmt(block),
            _ if ctree::syntax::is_unevaluated(it)
                || !assigns(it)
                    && !calls(it)
                    && !ctree::syntax::any_expr(c::Node::Expr(it), |it| {
                        matches!(it.kind, E::Statements(_))
                    }) =>
            {
                return Ok(Vec::new());
            }
            E::Conditional { condition, then: Some(then), otherwise } => {
                StmtKind::If(self.expr(condition)?, self.effect(then)?, self.effect(otherwise)?)
            }
            E::Binary(BinaryOp::And, left, right) => {
                StmtKind::If(self.expr(left)?, self.effect(right)?, Vec::new())
            }
            E::Binary(BinaryOp::Or, left, right) => {
                StmtKind::If(Expr::unary("!", self.expr(left)?), self.effect(right)?, Vec::new())
            }
            _ if assigned(it).is_some()
                || matches!(it.kind, E::Call { .. } | E::Opaque(_) | E::Conditional { .. }) =>
            {
                StmtKind::Do(self.expr(it)?)
            }
            _ => {
                let operands = c::Node::Expr(it)
                    .children()
                    .into_iter()
                    .filter_map(|it| if let c::Node::Expr(it) = it { Some(it) } else { None });
                return Ok(operands.map(|it| self.effect(it)).collect::<Result<Vec<_>>>()?.concat());
            }
        };
        Ok(vec![Stmt::new(kind)])
    }

    fn looped(&mut self, looped: &c::Loop) -> Result<Vec<Stmt>> {
        if let Some(count) = self.count(looped)? {
            return Ok(vec![Stmt::new(StmtKind::For(Box::new(count), self.body(&looped.body)?))]);
        }
        let first = looped.initial.as_ref().map_or(Ok(Vec::new()), |it| self.stmt(it))?;
        let condition =
            looped.condition.as_ref().map_or(Ok(Expr::new(ExprKind::Truth(true))), |it| self.expr(it))?;
        let steps =
            looped.step.as_ref().map_or(Ok(Vec::new()), |it| self.effect(it))?.into_iter().map(|it| match it
                .kind
            {
                StmtKind::Do(effect) => Ok(effect),
                _ => self.refuse("a condition in the third part of a `for`"),
            });
        let step =
            steps.collect::<Result<Vec<_>>>()?.into_iter().reduce(|all, next| Expr::binary(",", all, next));
        let body = self.body(&looped.body)?;
        let kind = match looped.kind {
            c::LoopKind::Do => StmtKind::Repeat(body, Expr::unary("!", condition)),
            _ => StmtKind::While(condition, step, body),
        };
        let declares = first.iter().any(|it| matches!(it.kind, StmtKind::Declare(_)));
        let all = [first, vec![Stmt::new(kind)]].concat();
        Ok(if declares { vec![Stmt::new(StmtKind::Block(all))] } else { all })
    }

    /// For `for (i = first; i < limit; i++)`, with a variable of the function's own.
    fn count(&mut self, looped: &c::Loop) -> Result<Option<Count>> {
        let Some(counted) = CountedLoop::of(looped) else { return Ok(None) };
        let CountedLoop { index, first, declares_index, advance, .. } = counted;
        let Some(Bound { op: BinaryOp::Lt, limit, .. }) = counted.bound() else { return Ok(None) };
        let by = match advance {
            Advance::Increment => None,
            Advance::Add(amount) if counted.literal_step().is_some() => Some(amount),
            _ => return Ok(None),
        };
        let symbol = &self.unit.symbols[index];
        if symbol.storage() != Some(c::Storage::Automatic)
            || !self.unit.types.is_integer(symbol.ty)
            || mentions(first, index)
        {
            return Ok(None);
        }
        let counter = Parameter {
            name: self.name(index),
            ty: if declares_index { Some(self.plain_type(symbol.ty)?) } else { None },
            at: At::default(),
        };
        Ok(Some(Count {
            counter,
            first: self.expr(first)?,
            limit: self.expr(limit)?,
            step: by.map(|it| self.expr(it)).transpose()?,
        }))
    }

    /// A chain of IFs. A case that falls through gets a copy of what follows it.
    fn switch(&mut self, selector: &c::Expr, body: &c::Stmt) -> Result<StmtKind> {
        let name = self.names.fresh("choice").replace("bfca_", "the_") + "_made";
        let ty = Some(self.plain_type(selector.ty)?);
        let value = Some(self.expr(selector)?);
        let chosen =
            Declaration { storage: Storage::Plain, names: vec![name.clone()], ty, value, at: At::default() };
        let mut stmts = Vec::new();
        let mut arms = Vec::<(usize, Expr)>::new();
        let mut default = None;
        for mut stmt in if let C::Block(stmts) = &body.kind { stmts } else { std::slice::from_ref(body) } {
            while let C::Case { body, .. } | C::Default(body) = &stmt.kind {
                match &stmt.kind {
                    C::Case { last: Some(_), .. } => return self.refuse("a range of cases"),
                    C::Case { value, .. } => {
                        let mut own = self.expr(value)?;
                        if self.unit.types.resolve(value.bare().ty) != self.unit.types.resolve(selector.ty) {
                            own = Expr::new(ExprKind::Cast(Box::new(own), self.plain_type(selector.ty)?));
                        }
                        let test = Expr::binary("==", Expr::name(&name), own);
                        let same = arms.pop_if(|it| it.0 == stmts.len());
                        arms.push((
                            stmts.len(),
                            same.map_or(test.clone(), |it| Expr::binary("||", it.1, test)),
                        ));
                    }
                    _ => default = Some(stmts.len()),
                }
                stmt = body;
            }
            stmts.extend(self.stmt(stmt)?);
        }
        let from = |start: usize| {
            let ends =
                |it: &Stmt| matches!(it.kind, StmtKind::Break | StmtKind::Continue | StmtKind::Return(_));
            let mut own = stmts[start..].split_inclusive(ends).next().unwrap_or_default().to_vec();
            own.pop_if(|it| it.kind == StmtKind::Break);
            if stmts[..start].iter().any(|it| matches!(it.kind, StmtKind::Declare(_)))
                || own.iter().any(declares_static)
            {
                self.refuse("a variable that several cases of a `switch` share")
            } else if !jumps(&own, &StmtKind::Break) {
                Ok(own)
            } else if jumps(&own, &StmtKind::Continue) {
                self.refuse("a `case` with both a `continue` and an inner `break`")
            } else {
                Ok(vec![Stmt::new(StmtKind::Repeat(own, Expr::new(ExprKind::Truth(true))))])
            }
        };
        let mut chain = default.map_or(Ok(Vec::new()), from)?;
        for (start, test) in arms.into_iter().rev() {
            chain = vec![Stmt::new(StmtKind::If(test, from(start)?, chain))];
        }
        Ok(StmtKind::Block([vec![Stmt::new(StmtKind::Declare(chosen))], chain].concat()))
    }
}

fn declares_static(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Declare(it) if it.storage != Storage::Plain)
        || stmt.bodies().into_iter().flatten().any(declares_static)
}
