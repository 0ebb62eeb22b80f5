//! Library functions that an attempt has versions of, which keep to its own memory.

use super::{Cloner, Event};
use analysis::Behaviour;
use ctree::syntax::may_convert;
use ctree::{Expr, Fill, TypeId, build};

impl<'p> Cloner<'_, 'p> {
    /// `None` for any other call.
    pub(super) fn emulated(
        &mut self,
        function: &str,
        known: &Behaviour,
        call: &'p Expr,
        arguments: &'p [Expr],
        cloned: &[Expr],
    ) -> Option<Expr> {
        let slice = self.slice?;
        let memory = self.mod_ref.memory;
        let index = self.here.index;
        let is_private = |pointer: &Expr| {
            let region = memory.pointees(index, pointer);
            region.objects().next().is_some() && region.objects().all(|it| slice.allocations.contains(&it))
        };
        let (template, holes): (_, Vec<(_, Fill)>) = match (function, cloned) {
            ("malloc", [size]) if is_private(call) => (
                "allocate",
                vec![("count", "1".into()), ("size", size.clone().into()), ("clears", "0".into())],
            ),
            ("calloc", [count, size]) if is_private(call) => (
                "allocate",
                vec![("count", count.clone().into()), ("size", size.clone().into()), ("clears", "1".into())],
            ),
            ("free", [pointer]) if is_private(&arguments[0]) => {
                ("release", vec![("pointer", pointer.clone().into())])
            }
            ("snprintf" | "sprintf" | "strcpy", _) => {
                return self.write_string(function, known, arguments, cloned, call.ty);
            }
            _ => return None,
        };
        self.here.events.push(Event::Emulated);
        Some(self.expr(template, call.ty, &holes))
    }

    fn write_string(
        &mut self,
        function: &str,
        known: &Behaviour,
        arguments: &'p [Expr],
        cloned: &[Expr],
        ty: TypeId,
    ) -> Option<Expr> {
        let written = self.mod_ref.memory.pointees(self.here.index, arguments.first()?);
        let format = known.format.map(|it| arguments.get(it.index()));
        let is_special = format.is_some_and(|it| may_convert(it, 'n') || may_convert(it, 'm'));
        if is_special
            || self.mod_ref.reaches_shared(&written)
            || !self.route(&written, None, false, true).may_be_own
        {
            return None;
        }
        let mut cloned = cloned.to_vec();
        if !self.read_sections(known, arguments, &mut cloned)? {
            return Some(self.lacking(ty));
        }
        self.here.events.extend([Event::Lent(written), Event::Emulated, Event::Work]);
        let (size, is_bounded, rest) = match (function, &cloned[1..]) {
            ("strcpy", [from]) => {
                return Some(self.expr(
                    "copy_string",
                    ty,
                    &[("to", cloned[0].clone().into()), ("from", from.clone().into())],
                ));
            }
            ("snprintf", [size, rest @ ..]) => (size.clone(), "1", rest),
            (_, rest) => (build::word(0), "0", rest),
        };
        let holes = [
            ("to", cloned[0].clone().into()),
            ("is_bounded", is_bounded.into()),
            ("size", size.into()),
            (
                "arguments",
                Fill::Exprs(
                    rest.iter()
                        .map(|it| Expr::new(ctree::ExprKind::Paren(Box::new(it.clone())), it.ty))
                        .collect(),
                ),
            ),
        ];
        Some(self.expr("format", ty, &holes))
    }
}
