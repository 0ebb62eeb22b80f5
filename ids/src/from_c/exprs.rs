//! C's expressions.

use super::Translator;
use crate::parse::is_name;
use crate::strings;
use crate::tree::*;
use crate::types::Type;
use anyhow::Result;
use ctree::{self as c, ExprKind as C, SymbolId, SymbolKind, UnaryOp};

/// Their effects are jumps, or need the C function's own frame.
const UNSAYABLE: [&str; 9] = [
    "setjmp",
    "_setjmp",
    "__sigsetjmp",
    "longjmp",
    "_longjmp",
    "siglongjmp",
    "__longjmp_chk",
    "alloca",
    "__builtin_alloca",
];

impl Translator<'_> {
    fn integer(&self, value: i128, ty: c::TypeId) -> Expr {
        let spelled = c::print::integer(&self.unit.types, ty, 0);
        let literal = |value: i128| Expr::new(ExprKind::Integer(value as u64, spelled[1..].to_owned()));
        match value {
            0.. => literal(value),
            _ if [i128::from(i32::MIN), i128::from(i64::MIN)].contains(&value) => {
                Expr::binary("-", Expr::unary("-", literal(-value - 1)), Expr::number(1))
            }
            _ => Expr::unary("-", literal(-value)),
        }
    }

    fn symbol(&mut self, id: SymbolId) -> Result<String> {
        let symbol = &self.unit.symbols[id];
        if self.defined.contains(&id) {
            Ok(self.name(id))
        } else if UNSAYABLE.contains(&symbol.name.as_str()) {
            self.refuse(&format!("`{}`", symbol.name.trim_start_matches('_')))
        } else if symbol.position.is_some() && !symbol.name.starts_with("__builtin") || !is_name(&symbol.name)
        {
            self.refuse(&format!("`{}`, which this file does not define", symbol.name))
        } else {
            self.imported.insert(symbol.name.clone());
            Ok(symbol.name.clone())
        }
    }

    fn written(&mut self, ty: &c::WrittenType) -> Result<Type> {
        self.datatype(ty.ty, &mut ty.lengths.iter())
    }

    /// The scheme's expression for one of C's, without its parentheses and implicit conversions.
    pub(super) fn expr(&mut self, it: &c::Expr) -> Result<Expr> {
        let types = &self.unit.types;
        Ok(Expr::new(match &it.kind {
            C::Integer { value, .. } | C::Folded { value, .. } => return Ok(self.integer(*value, it.ty)),
            C::Float(text) => self.plain_type(it.ty).map(|_| ExprKind::Real(text.clone()))?,
            C::String(text) if text.starts_with("__") => ExprKind::Text(self.function.into()),
            C::String(text) => self.string(text)?,
            C::Name(id) => match self.unit.symbols[*id].kind {
                SymbolKind::EnumConstant(value) => return Ok(self.integer(value, it.ty)),
                _ => ExprKind::Name(self.symbol(*id)?),
            },
            C::Convert(inner) | C::Cast { operand: inner, .. }
                if types.is_pointer(it.ty) && is_null(self.unit, inner) =>
            {
                let null = Expr::new(ExprKind::Null);
                match &it.kind {
                    C::Cast { to, .. }
                        if types.pointee(it.ty).is_some_and(|it| *types.resolve(it) != c::Type::Void) =>
                    {
                        ExprKind::Cast(Box::new(null), self.written(to)?)
                    }
                    _ => null.kind,
                }
            }
            C::Paren(inner) | C::Convert(inner) | C::Unary(UnaryOp::Extension, inner) => {
                return self.expr(inner);
            }
            C::Unary(UnaryOp::Real | UnaryOp::Imaginary, _) => return self.refuse("a complex number"),
            C::Unary(operator, inner) => {
                Expr::unary(&operator.to_string().replace("post", "x"), self.expr(inner)?).kind
            }
            C::Binary(operator, left, right) => {
                Expr::binary(&operator.to_string(), self.expr(left)?, self.expr(right)?).kind
            }
            C::Assign { op, target, value } => {
                let operator = op.map_or(":=".to_owned(), |it| format!("{it}="));
                Expr::assign(&operator, self.expr(target)?, self.expr(value)?).kind
            }
            C::Conditional { condition, then: Some(then), otherwise } => {
                ExprKind::Choice(Box::new([self.expr(condition)?, self.expr(then)?, self.expr(otherwise)?]))
            }
            C::Conditional { .. } => return self.refuse("`?:` with no middle operand"),
            C::Call { callee, arguments } => {
                let function = self.expr(callee)?;
                let arguments = arguments.iter().map(|it| self.expr(it)).collect::<Result<Vec<_>>>()?;
                match &function.kind {
                    ExprKind::Name(name) => ExprKind::Call(Phrase::call(name, arguments)),
                    _ => ExprKind::Apply([vec![function], arguments].concat()),
                }
            }
            C::Index { base, index } => {
                let (pointer, index) = ctree::syntax::pointer_and_index(self.unit, base, index);
                ExprKind::Index(Box::new([self.expr(pointer)?, self.expr(index)?]))
            }
            C::Member { base, name, arrow } => ExprKind::Member(
                Box::new(self.expr(base)?),
                format!("{}{name}", if *arrow { "->" } else { "." }),
            ),
            C::Cast { to, operand } => ExprKind::Cast(Box::new(self.expr(operand)?), self.written(to)?),
            C::CompoundLiteral { list, .. } => {
                ExprKind::Cast(Box::new(self.expr(list)?), self.plain_type(it.ty)?)
            }
            C::SizeOf { operand: c::SizeOperand::Type(ty), .. } => ExprKind::SizeOf(self.written(ty)?),
            C::SizeOf { operand: c::SizeOperand::Expr(operand), .. } if is_variable(types, operand.ty) => {
                if ctree::syntax::assigns(operand) || ctree::syntax::calls(operand) {
                    return self.refuse("a `sizeof` that has an effect");
                }
                ExprKind::SizeOfValue(Box::new(self.expr(operand)?))
            }
            C::SizeOf { operand: c::SizeOperand::Expr(operand), .. } => {
                ExprKind::SizeOf(self.plain_type(operand.ty)?)
            }
            C::InitList(all) => {
                ExprKind::List(all.iter().map(|it| self.initializer(it)).collect::<Result<_>>()?)
            }
            C::Statements(_) => return self.refuse("a statement expression"),
            C::Opaque(opaque) => return self.refuse(&format!("`{}`", opaque.text)),
            C::Template(_) => return self.refuse("code that a stage made"),
        }))
    }

    fn string(&self, text: &str) -> Result<ExprKind> {
        let pieces =
            c::lex::tokens(text.as_bytes()).map(|it| strings::decode(&String::from_utf8_lossy(it.text)));
        match pieces.collect::<Option<Vec<_>>>() {
            Some(pieces) => Ok(ExprKind::Text(pieces.concat())),
            None => self.refuse(&format!("the string {text}")),
        }
    }

    fn initializer(&mut self, it: &c::Initializer) -> Result<Expr> {
        let label = it.designators.iter().map(|designator| match designator {
            c::Designator::Field(name) => Ok(format!(".{name}")),
            c::Designator::Index { first, last } if first == last => Ok(format!("[{first}]")),
            c::Designator::Index { .. } => self.refuse("a range of elements in an initializer"),
        });
        let label = label.collect::<Result<String>>()?;
        let value = self.expr(&it.value)?;
        Ok(if label.is_empty() { value } else { Expr::new(ExprKind::Labelled(label, Box::new(value))) })
    }
}

/// Whether one of the lengths in the type is no constant.
fn is_variable(types: &c::Types, ty: c::TypeId) -> bool {
    match types.resolve(ty) {
        c::Type::Array { length: c::Length::Variable, .. } => true,
        c::Type::Array { element: inner, .. } | c::Type::Pointer { target: inner, .. } => {
            is_variable(types, *inner)
        }
        _ => false,
    }
}

fn is_null(unit: &c::Unit, it: &c::Expr) -> bool {
    unit.types.is_integer(it.ty) && ctree::syntax::is_zero(it)
}
