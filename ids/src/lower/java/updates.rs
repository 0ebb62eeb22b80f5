//! `+=`, `++` and their like, and the temporaries that let an operand be worked out only once.

use super::{Lowerer, pointers, unsigned};
use crate::lower::Pass;
use crate::lower::build::{self, Update};
use crate::source::Located;
use crate::tree::{Expr, ExprKind, Meaning};

impl Lowerer<'_> {
    /// Two uses of a value that is worked out only by the first. Java goes from left to right.
    pub(super) fn twice(&mut self, value: Expr) -> [Expr; 2] {
        if matches!(value.kind, ExprKind::Integer(..) | ExprKind::Meant(Meaning::Variable(_), _)) {
            return [value.clone(), value];
        }
        let id = self.add_variable(format!("ids_kept{}", self.out.variables.len()), &value.ty, value.at);
        self.temporaries.push(id);
        let kept = build::variable(id, &value.ty, value.at);
        [build::assign(":=", kept.clone(), value), kept]
    }

    /// The same for something that is assigned.
    fn place_twice(&mut self, place: Expr) -> Located<[Expr; 2]> {
        if !place.may_have_effect() {
            return Ok([place.clone(), place]);
        }
        let mut seconds = Vec::new();
        let first = place.map(|operand| {
            let [first, second] = if operand.ty.is_array() {
                self.place_twice(operand.clone())?
            } else {
                self.twice(operand.clone())
            };
            seconds.insert(0, second);
            Ok(first)
        })?;
        let second = place.map(|operand| Ok(seconds.pop().unwrap_or_else(|| operand.clone())))?;
        Ok([first, second].map(|kind| Expr { kind, ..place.clone() }))
    }

    /// In C a call in the amount comes before the target is read (C11 6.5.16.2), and in Java after.
    pub(super) fn update(&mut self, it: &Expr, update: Update) -> Located<Expr> {
        let target = self.value(update.target)?;
        let amount = self.value(&update.amount)?;
        let is_local = match target.kind {
            ExprKind::Meant(Meaning::Variable(id), _) => !self.out.variables[id].is_global,
            _ => false,
        };
        if is_local || amount.find(&Expr::is_call).is_none() {
            return self.updated(it, Update { target: &target, amount, ..update });
        }
        let [first, amount] = self.twice(amount);
        let updated = self.updated(it, Update { target: &target, amount, ..update })?;
        Ok(Expr { ty: target.ty, ..Expr::binary(",", first, updated) })
    }

    /// Where Java's own `+=` would not do, it is spelled out. The parts have been lowered.
    fn updated(&mut self, it: &Expr, update: Update) -> Located<Expr> {
        let inverse = update.inverse();
        let Update { target, operator, amount, is_postfix } = update;
        let own = target.clone();
        if target.ty.is_pointer() {
            let [first, second] = self.place_twice(own)?;
            let moved = build::assign(":=", first, pointers::moved(second, operator, amount));
            return Ok(if is_postfix { pointers::moved(moved, inverse, build::integer(1)) } else { moved });
        }
        match &it.kind {
            ExprKind::Unary(written, _) => Ok(Expr { ty: it.ty.clone(), ..Expr::unary(written, own) }),
            _ if unsigned::minds_sign(operator, &own.ty, &amount.ty) => {
                let [first, second] = self.place_twice(own)?;
                Ok(build::assign(
                    ":=",
                    first,
                    unsigned::convert(unsigned::binary(operator, second, amount), &it.ty),
                ))
            }
            _ => Ok(build::assign(&format!("{operator}="), own, unsigned::operand(amount, &it.ty))),
        }
    }
}
