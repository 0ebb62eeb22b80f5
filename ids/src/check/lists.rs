//! Initial values in braces, for the targets that lack C's labels and left-out braces (C11 6.7.9).
//!
//! The result has one list for each array and record. An array's may be short, and an empty list stands for
//! the zero of any type.

use super::Checker;
use crate::operators::Target;
use crate::source::{At, Located};
use crate::tree::*;
use crate::types::{INT, Type};

/// A label further into an array would make a list that no compiler takes.
const LAST_PLACE: usize = 1 << 16;

fn zero(ty: &Type, at: At) -> Expr {
    Expr { kind: ExprKind::List(Vec::new()), ty: ty.clone(), at }
}

fn is_string_for(value: &Expr, ty: &Type) -> bool {
    matches!(value.kind, ExprKind::Text(_)) && ty.is_array() && ty.row().is_character()
}

impl Checker<'_> {
    pub(super) fn regular(&mut self, value: &Expr, ty: &Type, target: Target) -> Located<Expr> {
        let all = match &value.kind {
            ExprKind::Text(bytes) if is_string_for(value, ty) => return self.characters(bytes, ty, value.at),
            ExprKind::List(all) => all,
            _ => return self.value_as(value, ty),
        };
        if let [only] = &all[..]
            && (self.part(ty, 0).is_none() || is_string_for(only, ty))
        {
            return self.regular(only, ty, target);
        }
        let mut whole = zero(ty, value.at);
        let mut path = vec![0];
        for mut item in all {
            if let ExprKind::Labelled(label, value) = &item.kind {
                path = self.labelled(label, ty).map_or_else(|| target.lacks("this label", item.at), Ok)?;
                item = value;
            }
            let own = self.placed(item, ty, &mut path, target)?;
            self.store(&mut whole, &path, own);
            self.advance(ty, &mut path);
        }
        Ok(whole)
    }

    fn characters(&mut self, bytes: &[u8], ty: &Type, at: At) -> Located<Expr> {
        let bytes = bytes.iter().take(ty.count().unwrap_or(0) as usize);
        let all = bytes.map(|it| self.coerce(Expr { ty: INT, at, ..Expr::number((*it).into()) }, ty.row()));
        Ok(Expr { kind: ExprKind::List(all.collect::<Located<_>>()?), ty: ty.clone(), at })
    }

    /// The type of an element or a field. Of a union, C++11 can give only the first a value.
    fn part(&self, ty: &Type, place: usize) -> Option<Type> {
        if let Type::Array(element, Some(length)) = ty {
            return self.fold(length).filter(|it| (place as i64) < *it).map(|_| (**element).clone());
        }
        let record = self.out.record(ty).filter(|it| !it.is_union || place == 0)?;
        Some(record.fields.get(place)?.1.clone())
    }

    fn part_at(&self, ty: &Type, path: &[usize]) -> Option<Type> {
        path.iter().try_fold(ty.clone(), |ty, place| self.part(&ty, *place))
    }

    fn labelled(&self, label: &str, ty: &Type) -> Option<Vec<usize>> {
        let mut path = Vec::new();
        for word in label.split(['.', '[', ']']).filter(|it| !it.is_empty()) {
            path.push(match self.out.record(&self.part_at(ty, &path)?) {
                Some(record) => record.fields.iter().position(|it| it.0 == word)?,
                None => word.parse().ok().filter(|it| *it <= LAST_PLACE)?,
            });
        }
        self.part_at(ty, &path).and(Some(path))
    }

    /// Checks an item of a list. Where its braces are left out, the path goes down to what it fits.
    fn placed(&mut self, item: &Expr, ty: &Type, path: &mut Vec<usize>, target: Target) -> Located<Expr> {
        let mut wanted = self
            .part_at(ty, path)
            .ok_or_else(|| item.at.fault("this list is too long, or fills an array of no given length"))?;
        if matches!(item.kind, ExprKind::List(_)) {
            return self.regular(item, &wanted, target);
        }
        let value = self.value(item)?;
        while value.ty != wanted || wanted.is_array() {
            if is_string_for(item, &wanted) {
                return self.regular(item, &wanted, target);
            }
            let Some(first) = self.part(&wanted, 0) else { break };
            wanted = first;
            path.push(0);
        }
        self.coerce(value, &wanted)
    }

    fn store(&self, whole: &mut Expr, path: &[usize], value: Expr) {
        let (ExprKind::List(all), [place, rest @ ..]) = (&mut whole.kind, path) else {
            *whole = value;
            return;
        };
        while all.len() <= *place {
            all.push(zero(&self.part(&whole.ty, all.len()).unwrap_or(Type::Void), whole.at));
        }
        self.store(&mut all[*place], rest, value);
    }

    fn advance(&self, ty: &Type, path: &mut Vec<usize>) {
        while let Some(last) = path.pop() {
            path.push(last + 1);
            if path.len() == 1 || self.part_at(ty, path).is_some() {
                return;
            }
            path.pop();
        }
    }
}
