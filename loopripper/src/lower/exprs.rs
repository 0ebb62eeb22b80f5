//! Expressions, and what they use from outside.

use super::{Capture, Lowering, MOST_ARRAYS, Space};
use crate::types::safe_name;
use crate::{code, unsupported};
use ctree::syntax::{self, assigned, same};
use ctree::{
    Expr, ExprKind, Length, Node, NodeMut, Origin, Refusal, SymbolId, SymbolKind, Type, TypeId, UnaryOp,
    WrittenType, build, print,
};

impl Lowering<'_, '_> {
    /// Whether it is a variable from outside, or a member of what one is or points to.
    fn is_outside(&self, it: &Expr) -> bool {
        match &it.without_parens().kind {
            ExprKind::Name(id) => {
                self.unit.symbols[*id].storage().is_some() && !self.frame.locals.contains_key(id)
            }
            ExprKind::Member { base, .. } if self.passed_members.iter().any(|own| same(own, it)) => {
                self.is_outside(base)
            }
            // What a pointer leads to may be written, unless it is a pointer itself.
            ExprKind::Member { base, arrow, .. } => {
                self.is_outside(base)
                    && (!arrow || self.unit.types.is_pointer(it.ty) || self.unit.types.is_integer(it.ty))
            }
            _ => false,
        }
    }

    /// The kernel's parameter for a value or an array from outside. It is added at its first use.
    pub(super) fn capture(&mut self, it: &Expr) -> Result<SymbolId, Refusal> {
        let ty = it.ty;
        let is_array = !self.unit.types.is_scalar(ty) || self.unit.types.is_pointer(ty);
        let text = print::expr(&self.unit, it);
        // Only the kernel has its rows of variable length.
        let varied = it.as_name().filter(|symbol| self.varied.contains(symbol));
        let outside = it.clone().typed(varied.map_or(ty, |symbol| self.unit.symbols[symbol].ty));
        let is_foreign = syntax::named_in(Node::Expr(it)).iter().any(|id| self.imports.has(*id));
        let is_it = |known: &&Capture| match known.foreign {
            Some(_) => same(&known.outside, it),
            None => {
                !is_foreign
                    && known.outside.ty == outside.ty
                    && print::expr(&self.unit, &known.outside) == text
            }
        };
        if let Some(known) = self.values.iter().chain(&self.arrays).find(is_it) {
            self.frame.used.insert(known.symbol);
            return Ok(known.symbol);
        }
        let mut foreign = None;
        if is_foreign {
            foreign = Some(self.foreign(it).or_else(|why| self.refuse(it, why))?);
        } else {
            for id in syntax::named_in(Node::Expr(it)) {
                self.check_visible(id).or_else(|why| self.refuse(it, why))?;
            }
        }
        let name = self.parameter_name(it, &text, is_foreign);
        let target = self.unit.types.pointee(ty).unwrap_or(ty);
        let rows = if self.unit.types.is_pointer(target) {
            Some(self.types.map(&mut self.unit.types, target, true)?)
        } else {
            None
        };
        let is_opaque = rows.is_some()
            || matches!(self.unit.types.resolve(target), Type::Array { .. })
                && self.unit.types.size_of(target).is_none();
        let target = if is_opaque { self.unit.types.intern(Type::Void) } else { target };
        let own = if is_array { self.unit.types.intern(Type::Pointer { target, bytes: 8 }) } else { ty };
        let own = self.types.map(&mut self.unit.types, own, true)?;
        let symbol = self.symbol(name, own);
        let capture = Capture { outside, symbol, rows, foreign };
        if is_array {
            self.spaces.insert(symbol, Space::Array(self.arrays.len()));
            self.arrays.push(capture);
        } else {
            self.values.push(capture);
        }
        self.frame.used.insert(symbol);
        if self.arrays.len() > MOST_ARRAYS {
            return Err(unsupported(format!("it uses more than {MOST_ARRAYS} arrays")));
        }
        Ok(symbol)
    }

    fn parameter_name(&mut self, outside: &Expr, text: &str, is_foreign: bool) -> String {
        let words = text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|it| !it.is_empty());
        let stem = words.collect::<Vec<_>>().join("_");
        match outside.kind {
            ExprKind::Name(_) if !is_foreign => safe_name(&stem),
            ExprKind::SizeOf { .. } => self.fresh("size"),
            _ => self.fresh(&stem),
        }
    }

    /// The launch has to name what a callee names.
    fn check_visible(&self, id: SymbolId) -> Result<(), &'static str> {
        if self.active.is_empty() {
            return Ok(());
        }
        let ctree::LoopSite { unit, function, .. } = self.site;
        let own = &unit.symbols[id];
        let mut locals = syntax::declared_in(Node::Stmt(&function.body))
            .into_iter()
            .chain(function.parameters.iter().map(|it| it.symbol));
        let is_later = own
            .position
            .zip(self.site.stmt.origin.position())
            .is_some_and(|(own, here)| own.file == here.file && own.offset > here.offset);
        if is_later || locals.any(|it| unit.symbols[it].name == own.name) {
            return Err("cannot be named at the loop");
        }
        Ok(())
    }

    pub(super) fn mapped(&mut self, ty: TypeId) -> Result<TypeId, Refusal> {
        self.types.map(&mut self.unit.types, ty, false)
    }

    /// Turns an expression of the loop into one of the kernel.
    pub fn expr(&mut self, it: &mut Expr) -> Result<(), Refusal> {
        if let Some(replacement) = self.stand_in(it)? {
            *it = replacement;
            return Ok(());
        }
        let old = it.clone();
        self.lower_parts(it, &old)?;
        it.origin = Origin::New;
        self.finish(it, &old)
    }

    /// What stands in the kernel for a sum, or for something from outside. `None` for any other expression.
    fn stand_in(&mut self, it: &Expr) -> Result<Option<Expr>, Refusal> {
        if let Some(constant) = self.named_constant(it)? {
            return Ok(Some(constant));
        }
        let types = &self.unit.types;
        if let Some(&(_, sum)) = self.sums.iter().find(|own| {
            self.active.is_empty() && !matches!(it.kind, ExprKind::Convert(_)) && same(&own.0, it)
        }) {
            return Ok(Some(self.name_of(sum)));
        }
        if assigned(it).is_some_and(|target| {
            self.is_outside(target) && self.sums.iter().all(|own| !same(&own.0, target))
        }) {
            return self.refuse(it, "changes a variable that all iterations share");
        }
        let is_variable_size = matches!(it.kind, ExprKind::SizeOf { value: None, .. })
            && syntax::named_in(Node::Expr(it)).iter().all(|it| !self.frame.locals.contains_key(it));
        let address =
            if let ExprKind::Unary(UnaryOp::AddressOf, inner) = &it.kind { Some(&**inner) } else { None };
        if address.is_some_and(|it| self.is_outside(it) && types.is_scalar(it.ty)) {
            return self.refuse(it, "takes the address of a variable outside the loop");
        }
        if is_variable_size || self.is_outside(it) && !matches!(it.kind, ExprKind::Paren(_)) {
            let is_record = types.record(it.ty).is_some();
            let name = self.capture(it).map(|symbol| self.name_of(symbol))?;
            return Ok(Some(if is_record { build::unary(UnaryOp::Deref, name).typed(it.ty) } else { name }));
        }
        Ok(None)
    }

    /// Lowers a leaf, or the operands of anything else.
    fn lower_parts(&mut self, it: &mut Expr, old: &Expr) -> Result<(), Refusal> {
        match &mut it.kind {
            ExprKind::Name(id) => match (self.frame.locals.get(id), self.unit.symbols[*id].kind) {
                (Some(own), _) => *id = *own,
                (_, SymbolKind::EnumConstant(value)) => it.kind = ExprKind::Integer { value, spelling: None },
                _ => return self.refuse(old, "is a function, used as a value"),
            },
            ExprKind::Integer { value, .. } | ExprKind::Folded { value, .. } => {
                it.kind = ExprKind::Integer { value: *value, spelling: None }
            }
            ExprKind::SizeOf { value: Some(value), .. } => {
                it.kind = ExprKind::Integer { value: (*value).into(), spelling: None }
            }
            ExprKind::Float(_) => {}
            ExprKind::Call { .. } => self.call(it)?,
            ExprKind::Paren(_)
            | ExprKind::Unary(..)
            | ExprKind::Binary(..)
            | ExprKind::Assign { .. }
            | ExprKind::Index { .. } => self.children(NodeMut::Expr(it))?,
            ExprKind::Conditional { then: Some(_), .. }
            | ExprKind::Member { .. }
            | ExprKind::Cast { .. }
            | ExprKind::Convert(_) => self.children(NodeMut::Expr(it))?,
            ExprKind::InitList(all) if all.iter().all(|it| it.designators.is_empty()) => {
                self.children(NodeMut::Expr(it))?
            }
            _ => return self.refuse(it, "has no counterpart on a device"),
        }
        Ok(())
    }

    /// Once its operands are lowered.
    fn finish(&mut self, it: &mut Expr, old: &Expr) -> Result<(), Refusal> {
        let types = &self.unit.types;
        let is_pointer = types.is_pointer(it.ty);
        if let ExprKind::Index { base, index } = &it.kind
            && is_pointer
            && let Some(&Capture { symbol: table, rows: Some(rows), .. }) =
                self.arrays.iter().find(|own| Some(own.symbol) == base.as_name())
        {
            let holes = [
                ("type", print::declaration(types, rows, "").into()),
                ("table", self.name_of(table).into()),
                ("row", (**index).clone().into()),
            ];
            *it = Expr { ty: rows, ..code::expr("row", &holes) };
            return Ok(());
        }
        self.check_pointers(it, old)?;
        self.make_portable(it, old)?;
        self.map_types(it)
    }

    /// Refuses what would mean something else with the device's addresses.
    fn check_pointers(&self, it: &Expr, old: &Expr) -> Result<(), Refusal> {
        let types = &self.unit.types;
        let is_pointer = types.is_pointer(it.ty);
        let is_table =
            |it: &&Expr| self.arrays.iter().any(|own| own.rows.is_some() && it.as_name() == Some(own.symbol));
        let is_read = matches!(
            it.kind,
            ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Unary(UnaryOp::Deref, _)
        );
        let is_decay = matches!(it.kind, ExprKind::Convert(_) | ExprKind::Paren(_) | ExprKind::Call { .. });
        let has_variable_rows =
            is_read && matches!(types.resolve(it.ty), Type::Array { length: Length::Variable, .. });
        // Such an array is passed as bytes, so only a cast of it says how far a step goes.
        let has_lost_rows = |operand: &&Expr| {
            self.arrays.iter().any(|own| {
                operand.as_name() == Some(own.symbol)
                    && types
                        .pointee(self.unit.symbols[own.symbol].ty)
                        .is_some_and(|it| *types.resolve(it) == Type::Void)
            })
        };
        let is_cast = matches!(it.kind, ExprKind::Cast { .. });
        if is_read && (is_pointer || self.place(it).is_none())
            || has_variable_rows
            || !is_decay && !is_cast && syntax::operands(it).iter().any(has_lost_rows)
            || !is_decay && syntax::operands(it).iter().any(is_table)
        {
            return self.refuse(old, "goes through a pointer that a device cannot follow");
        }
        if assigned(it).is_some_and(|it| matches!(it.without_parens().kind, ExprKind::Template(_))) {
            return self.refuse(old, "changes a pointer in memory");
        }
        let operands = syntax::operands(it);
        let tests_pointer = !is_pointer
            && !is_read
            && !matches!(it.kind, ExprKind::Call { .. })
            && operands.iter().any(|it| types.is_pointer(it.ty));
        let is_one_array = |a, b| {
            let space = self.space(a);
            space == self.space(b) && !matches!(space, None | Some(Space::Rows(_)))
        };
        if tests_pointer && !matches!(operands[..], [a, b] if is_one_array(a, b)) {
            return self.refuse(old, "depends on an address, which differs on a device");
        }
        Ok(())
    }

    /// Gives the expression the device's types and names of members, and notes where a pointer is aimed.
    fn map_types(&mut self, it: &mut Expr) -> Result<(), Refusal> {
        let is_pointer = self.unit.types.is_pointer(it.ty);
        let is_global = is_pointer && self.space(it) != Some(Space::Private);
        match &mut it.kind {
            ExprKind::Assign { op: None, target, value } if is_pointer => {
                if let Some(pointer) = target.as_name() {
                    self.point_at(pointer, value)?;
                }
            }
            ExprKind::Cast { to, .. } => {
                *to = WrittenType::plain(self.types.map(&mut self.unit.types, to.ty, is_global)?)
            }
            ExprKind::Member { name, .. } => *name = safe_name(name),
            _ => {}
        }
        if !is_pointer && !self.unit.types.is_array(it.ty) {
            it.ty = self.mapped(it.ty)?;
        }
        Ok(())
    }
}
