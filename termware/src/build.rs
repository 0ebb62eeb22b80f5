//! Makes a rule's replacement in the program's own symbols and types. `None` means that it would not be
//! valid C there.

use crate::conditions::constant;
use crate::matching::{Bindings, Bound, is_meant, statement_variable};
use crate::rules::Rule;
use crate::typing::{self, generic};
use ctree::macros::identifiers;
use ctree::{
    BinaryOp, Declaration, Declarator, Expr, ExprKind, Length, Linkage, Loop, Names, Node, SizeOperand, Stmt,
    StmtKind,
};
use ctree::{Symbol, SymbolId, SymbolKind, Type, TypeId, Unit, WrittenType};

pub struct Builder<'a, 'u> {
    pub rule: &'a Rule,
    pub unit: &'u mut Unit,
    pub bindings: Bindings<'a>,
    /// What the replacement returns from.
    pub result: Option<TypeId>,
    /// The functions and globals that it names.
    pub named: Vec<SymbolId>,
}

impl<'a> Builder<'a, '_> {
    fn ty(&mut self, ty: TypeId) -> Option<TypeId> {
        let own = &self.rule.unit.types;
        let copy = match own.table()[ty].clone() {
            _ if generic(own, ty).is_some() => return None,
            Type::Typedef { target: inner, .. } | Type::Enum { underlying: inner, .. } => {
                return self.ty(inner);
            }
            Type::Pointer { target, bytes } => Type::Pointer { target: self.ty(target)?, bytes },
            Type::Array { element, length: length @ Length::Fixed(_) } => {
                Type::Array { element: self.ty(element)?, length }
            }
            Type::Qualified { inner, qualifiers } => Type::Qualified { inner: self.ty(inner)?, qualifiers },
            Type::Function { result, parameters, variadic, prototype } => {
                let parameters = parameters.into_iter().map(|it| self.ty(it)).collect::<Option<_>>()?;
                Type::Function { result: self.ty(result)?, parameters, variadic, prototype }
            }
            Type::Record(id) => {
                let record = &own.records[id];
                let mut all = self.unit.types.records.iter();
                Type::Record(all.find(|it| (&it.1.tag, &it.1.alias) == (&record.tag, &record.alias))?.0)
            }
            plain @ (Type::Void | Type::Bool | Type::Integer { .. } | Type::Float { .. }) => plain,
            _ => return None,
        };
        Some(self.unit.types.intern(copy))
    }

    fn name(&mut self, id: SymbolId) -> Option<Expr> {
        let own = &self.rule.unit.symbols[id];
        let symbol = match (own.kind, self.bindings.get(own.name.as_str())) {
            (SymbolKind::EnumConstant(value), _) => return Some(self.number(value, "int")),
            (_, Some(Bound::Node(Node::Expr(it)))) => return Some((*it).clone()),
            (_, Some(Bound::Symbol(it))) => *it,
            _ if own.linkage == Linkage::None => return None,
            _ => {
                let known = self
                    .unit
                    .symbols
                    .iter()
                    .find(|it| it.1.name == own.name && it.1.linkage != Linkage::None)
                    .map(|it| it.0);
                let found = known.or_else(|| {
                    let ty = self.ty(own.ty)?;
                    Some(self.unit.symbols.push(Symbol {
                        ty,
                        position: None,
                        attributes: Vec::new(),
                        ..own.clone()
                    }))
                })?;
                if !is_meant(own, &self.unit.symbols[found]) {
                    return None;
                }
                self.named.push(found);
                found
            }
        };
        Some(ctree::build::name(self.unit, symbol))
    }

    fn number(&mut self, value: i128, ty: &str) -> Expr {
        Expr::new(ExprKind::Integer { value, spelling: None }, typing::integer(self.unit, ty))
    }

    pub fn cast(&mut self, operand: Expr, ty: TypeId) -> Expr {
        Expr::new(
            ExprKind::Cast {
                to: WrittenType::plain(ty),
                operand: Box::new(typing::decayed(self.unit, operand)),
            },
            ty,
        )
    }

    fn size_of(&mut self, operand: Expr) -> Expr {
        let kind = ExprKind::SizeOf {
            value: self.unit.types.size_of(operand.ty),
            operand: SizeOperand::Expr(Box::new(operand)),
        };
        Expr::new(kind, typing::integer(self.unit, "unsigned long"))
    }

    /// An array's element type, by a name that follows the array if a macro may have chosen that type.
    fn as_declared(&mut self, element: TypeId, array: &Expr) -> TypeId {
        let types = &self.unit.types;
        let (Type::Integer { name, .. } | Type::Float { name, .. }) = types.resolve(element) else {
            return element;
        };
        let words = |text: &str| Vec::from_iter(identifiers(text.as_bytes()).filter(|it| it != "int"));
        let is_it = |body: &str| words(body) == words(name) && body.starts_with(char::is_alphabetic);
        if !ctree::macros::Macros::of(self.unit).bodies().any(is_it) {
            return element;
        }
        let depth = 1 + types.pointee(array.ty).map_or(0, |row| types.array_layers(row));
        let name =
            format!("__typeof__({}({}))", "*".repeat(depth as usize), ctree::print::expr(self.unit, array));
        self.unit.types.intern(Type::Typedef { name, target: element })
    }

    fn primitive(&mut self, name: &str, operand: Expr) -> Option<Expr> {
        match (name, self.unit.types.resolve(operand.ty).clone()) {
            ("fold", Type::Integer { .. }) => {
                let value = constant(self.unit, &operand)?.as_integer()?;
                Some(Expr::new(ExprKind::Integer { value, spelling: None }, operand.ty))
            }
            ("length", Type::Array { length: Length::Fixed(count), .. })
                if !matches!(
                    self.unit.length_source(operand.ty, &operand),
                    ctree::LengthSource::Written { .. }
                ) =>
            {
                Some(self.number(count.into(), "long"))
            }
            ("length", Type::Array { length: Length::Fixed(_) | Length::Variable, .. }) => {
                let zero = self.number(0, "int");
                let first = typing::index(self.unit, operand.clone(), zero)?;
                let whole = self.size_of(operand);
                let each = self.size_of(first);
                let long = typing::integer(self.unit, "long");
                let count = typing::binary(self.unit, BinaryOp::Div, whole, each)?;
                Some(self.cast(count, long))
            }
            ("flat", Type::Array { element: mut inner, .. } | Type::Pointer { target: mut inner, .. }) => {
                let qualifiers = self.unit.types.qualifiers(inner);
                inner = self.unit.types.innermost_element(inner);
                if qualifiers != self.unit.types.qualifiers(inner) {
                    inner = self.unit.types.intern(Type::Qualified { inner, qualifiers });
                }
                inner = self.as_declared(inner, &operand);
                let ty = typing::pointer(self.unit, inner);
                (!ctree::print::declaration(&self.unit.types, ty, "").contains("<unnamed>"))
                    .then(|| self.cast(operand, ty))
            }
            _ => None,
        }
    }

    pub fn expr(&mut self, it: &'a Expr) -> Option<Expr> {
        let it = it.bare();
        if let Some((name, arguments)) = self.rule.primitive(it) {
            let operand = self.expr(arguments.first()?)?;
            return self.primitive(name, operand);
        }
        let operands = Node::Expr(it)
            .children()
            .into_iter()
            .map(|it| if let Node::Expr(it) = it { self.expr(it) } else { None });
        let mut operands = operands.collect::<Option<Vec<_>>>()?.into_iter();
        let mut next = || operands.next();
        match &it.kind {
            ExprKind::Name(id) => self.name(*id),
            ExprKind::Unary(op, _) => typing::unary(self.unit, *op, next()?),
            ExprKind::Binary(op, ..) => typing::binary(self.unit, *op, next()?, next()?),
            ExprKind::Assign { op, .. } => typing::assign(self.unit, *op, next()?, next()?),
            ExprKind::Conditional { .. } => typing::conditional(self.unit, next()?, next()?, next()?),
            ExprKind::Index { .. } => typing::index(self.unit, next()?, next()?),
            ExprKind::Member { name, arrow, .. } => typing::member(self.unit, next()?, name, *arrow),
            ExprKind::Call { .. } => typing::call(self.unit, next()?, operands.collect()),
            ExprKind::Cast { .. } => self.ty(it.ty).zip(next()).map(|(ty, operand)| self.cast(operand, ty)),
            ExprKind::SizeOf { operand: SizeOperand::Expr(_), .. } => Some(self.size_of(next()?)),
            ExprKind::SizeOf { operand: SizeOperand::Type(written), value } => {
                let operand = SizeOperand::Type(WrittenType::plain(self.ty(written.ty)?));
                Some(Expr::new(ExprKind::SizeOf { operand, value: *value }, self.ty(it.ty)?))
            }
            ExprKind::Integer { .. } | ExprKind::Float(_) | ExprKind::String(_) | ExprKind::Folded { .. } => {
                Some(Expr::new(it.kind.clone(), self.ty(it.ty)?))
            }
            _ => None,
        }
    }

    fn value(&mut self, it: &'a Expr) -> Option<Expr> {
        self.expr(it).map(|it| typing::decayed(self.unit, it))
    }

    fn optional<T: 'a, U>(
        &mut self,
        it: Option<&'a T>,
        build: fn(&mut Self, &'a T) -> Option<U>,
    ) -> Option<Option<U>> {
        it.map_or(Some(None), |it| build(self, it).map(Some))
    }

    /// A name that the pattern declares too is the same variable. Any other gets a fresh name.
    fn declarator(&mut self, it: &'a Declarator) -> Option<Declarator> {
        let own = &self.rule.unit.symbols[it.symbol];
        let value = self.optional(it.initializer.as_ref(), Self::value)?;
        let symbol = match self.bindings.get(own.name.as_str()) {
            Some(Bound::Symbol(symbol)) => *symbol,
            _ => {
                let ty = self.ty(own.ty).or_else(|| Some(typing::plain(self.unit, value.as_ref()?.ty)))?;
                let name = Names::new(self.unit).fresh(&own.name);
                self.unit.symbols.push(Symbol { name, ty, position: None, ..own.clone() })
            }
        };
        self.bindings.insert(&own.name, Bound::Symbol(symbol));
        let ty = self.unit.symbols[symbol].ty;
        let initializer = value.map(|it| typing::convert(self.unit, it, ty));
        Some(Declarator {
            symbol,
            written: WrittenType::plain(ty),
            is_extern: false,
            initializer,
            attributes: Vec::new(),
        })
    }

    pub fn stmt(&mut self, it: &'a Stmt) -> Option<Stmt> {
        if let Some(Bound::Node(Node::Stmt(bound))) =
            statement_variable(self.rule, it).and_then(|name| self.bindings.get(name))
        {
            return Some((*bound).clone());
        }
        Some(Stmt::new(match &it.kind {
            StmtKind::Expr(expr) => StmtKind::Expr(self.expr(expr)?),
            StmtKind::Declaration(it) => {
                let declarators =
                    it.declarators.iter().map(|it| self.declarator(it)).collect::<Option<_>>()?;
                StmtKind::Declaration(Declaration { declarators, ..Declaration::default() })
            }
            StmtKind::Block(all) => {
                StmtKind::Block(all.iter().map(|it| self.stmt(it)).collect::<Option<_>>()?)
            }
            StmtKind::If { condition, then, otherwise } => StmtKind::If {
                condition: self.value(condition)?,
                then: Box::new(self.stmt(then)?),
                otherwise: self.optional(otherwise.as_deref(), Self::stmt)?.map(Box::new),
            },
            StmtKind::Loop(looped) => StmtKind::Loop(Box::new(Loop {
                initial: self.optional(looped.initial.as_ref(), Self::stmt)?,
                condition: self.optional(looped.condition.as_ref(), Self::value)?,
                step: self.optional(looped.step.as_ref(), Self::expr)?,
                body: self.stmt(&looped.body)?,
                ..(**looped).clone()
            })),
            StmtKind::Return(Some(value)) => {
                let value = self.expr(value)?;
                StmtKind::Return(Some(typing::convert(self.unit, value, self.result?)))
            }
            StmtKind::Empty | StmtKind::Break | StmtKind::Continue | StmtKind::Return(None) => {
                it.kind.clone()
            }
            _ => return None,
        }))
    }
}
