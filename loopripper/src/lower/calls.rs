//! Calls: of the math library, and of the program's own functions.

use super::{Frame, Helper, Lowering};
use crate::{code, unsupported};
use analysis::memory::ObjectId;
use ctree::syntax::{self, direct_callee};
use ctree::{Expr, ExprKind, Node, Refusal, StmtKind, SymbolId, SymbolKind, Type, WrittenType};

/// Their results are the same everywhere.
const EXACT: &str =
    "sqrt fabs floor ceil trunc round rint fmin fmax fmod copysign fma fdim remainder nextafter ldexp logb";
const INEXACT: &str = "pow exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 \
    sinh cosh tanh asinh acosh atanh cbrt hypot erf erfc tgamma";
const MOST_HELPERS: usize = 200;

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|it| it == name)
}

/// A kernel may call it though the user's code does not: `sqrtf` becomes `sqrt`, and `labs` becomes `abs`.
pub fn is_device_function(name: &str) -> bool {
    [EXACT, INEXACT, "abs isnan isfinite"].iter().any(|list| is_in(list, name))
}

/// `sqrt` for `sqrtf`.
fn float_stem(name: &str) -> Option<&str> {
    name.strip_suffix('f').filter(|it| is_in(EXACT, it) || is_in(INEXACT, it))
}

/// What a kernel calls in place of the library's function.
fn device_function(name: &str, takes_float: bool) -> Option<Expr> {
    let of_family = |family: &str, name: &str| {
        code::expr("library_function", &[("family", family.into()), ("name", name.into())])
    };
    if let Some(stem) = float_stem(name) {
        return Some(of_family("LR_FLOAT", stem));
    }
    Some(match name {
        "exp" => code::fixed("LR_EXP"),
        "log" => code::fixed("LR_LOG"),
        "pow" => code::fixed("LR_POW"),
        _ if is_in(EXACT, name) || is_in(INEXACT, name) => of_family("LR_DOUBLE", name),
        "isnan" | "isfinite" => of_family("LR_CLASS", name),
        "isinf" | "isinff" | "isinf_sign" | "__isinf" | "__isinff" => {
            code::expr("infinite", &[("type", if takes_float { "float" } else { "double" }.into())])
        }
        "abs" | "labs" | "llabs" => code::fixed("LR_ABS"),
        "inff" | "huge_valf" | "inf" | "huge_val" => code::fixed("LR_INFINITY"),
        _ => return None,
    })
}

impl Lowering<'_, '_> {
    /// Has the call go to a copy of the program's function, or to the device's version of the library's.
    pub(super) fn call(&mut self, it: &mut Expr) -> Result<(), Refusal> {
        let old = it.clone();
        let ExprKind::Call { callee, arguments } = &mut it.kind else { return Ok(()) };
        let Some(function) = direct_callee(&self.unit, callee) else {
            return self.refuse(&old, "calls through a pointer");
        };
        let object = self.object(function);
        if self.is_plain_nan(object, arguments) {
            let to = WrittenType::plain(self.mapped(old.ty)?);
            it.kind = ExprKind::Cast { to, operand: Box::new(code::expr("not_a_number", &[]).typed(old.ty)) };
            return Ok(());
        }
        for argument in arguments.iter_mut() {
            self.expr(argument)?;
        }
        if let Some(definition) = self.memory.body(object) {
            let function = self.imported(definition)?;
            if self.active.contains(&function.symbol) || self.helpers.len() >= MOST_HELPERS {
                return self.refuse(&old, "is recursive, or makes too many calls for a device");
            }
            let copy = self.copy(&function, arguments).map_err(|why| self.in_callee(definition, why))?;
            **callee = self.name_of(copy);
            return Ok(());
        }
        if self.memory.describe(object).irregular {
            return self.refuse(&old, "calls a function whose body the linker chooses");
        }
        let name = self.memory.name(object);
        self.is_inexact |= is_in(INEXACT, float_stem(name).unwrap_or(name));
        let takes_float = matches!(&arguments[..], [only] if self.unit.types.size_of(only.ty) == Some(4));
        let Some(on_device) = device_function(name, takes_float) else {
            return self.refuse(&old, "calls a function that a device does not have");
        };
        **callee = on_device;
        // The device's functions are overloaded, so each conversion is written out.
        for argument in arguments.iter_mut().filter(|it| matches!(it.kind, ExprKind::Convert(_))) {
            argument.replace_with(|old| ExprKind::Cast {
                to: WrittenType::plain(old.ty),
                operand: Box::new(old),
            });
        }
        if name.ends_with("abs") && self.unit.types.is_integer(old.ty)
            || name.contains("inf") && arguments.is_empty()
            || name == "huge_val"
        {
            let to = WrittenType::plain(self.types.map(&mut self.unit.types, old.ty, false)?);
            it.replace_with(|call| ExprKind::Cast { to, operand: Box::new(call) });
        }
        Ok(())
    }

    /// Whether it is what `NAN` stands for. A device's own NaN has other bits.
    fn is_plain_nan(&self, function: ObjectId, arguments: &[Expr]) -> bool {
        matches!(self.memory.name(function), "nan" | "nanf")
            && self.memory.behaviour(function).is_some()
            && matches!(arguments, [only] if matches!(&only.bare().kind, ExprKind::String(text) if text == "\"\""))
    }

    /// What the copy uses from outside is added to the arguments.
    fn copy(&mut self, function: &ctree::Function, arguments: &mut Vec<Expr>) -> Result<SymbolId, Refusal> {
        let id = function.symbol;
        let own = self.unit.symbols[id].clone();
        let &Type::Function { result, variadic: false, .. } = self.unit.types.resolve(own.ty) else {
            return Err(unsupported(format!("`{}` takes `...`", own.name)));
        };
        if self.unit.types.is_pointer(result) || arguments.len() != function.parameters.len() {
            return Err(unsupported(format!(
                "`{}` returns a pointer, or is not called as it is defined",
                own.name
            )));
        }
        let outer = std::mem::take(&mut self.frame);
        self.active.push(id);
        let mut parameters = Vec::new();
        let mut body = function.body.clone();
        for (parameter, argument) in function.parameters.iter().zip(arguments.iter()) {
            parameters.push(self.local(parameter.symbol)?);
            if self.unit.types.is_pointer(self.unit.symbols[parameter.symbol].ty) {
                self.point_at(parameters[parameters.len() - 1], argument)?;
            }
        }
        self.stmt(&mut body)?;
        self.settle(&mut body);
        self.active.pop();
        let Frame { used, .. } = std::mem::replace(&mut self.frame, outer);
        parameters.extend(&used);
        arguments.extend(used.iter().map(|it| self.name_of(*it)));
        self.frame.used.extend(used);
        let name = format!("{}_{}{}", self.types.prefix, own.name, self.helpers.len() + 1);
        let result = self.mapped(result)?;
        let symbol = self.symbol(name, result);
        self.unit.symbols[symbol].kind = SymbolKind::Function;
        self.helpers.push(Helper { symbol, parameters, body });
        Ok(symbol)
    }

    pub fn helper(&self, call: &Expr) -> Option<&Helper> {
        let ExprKind::Call { callee, .. } = &call.kind else { return None };
        self.helpers.iter().find(|it| callee.as_name() == Some(it.symbol))
    }

    /// What may stand before a loop over iterations of the body. A compiler that vectorises such a loop
    /// on our word would have all its iterations share the variables that are in memory.
    pub fn hint(&self, body: &ctree::Stmt) -> &'static str {
        let is_own_memory = |it: &Expr| {
            self.unit.types.record(it.ty).is_some() && self.place(it) == Some(super::Space::Private)
                || self.unit.types.pointee(it.ty).is_some() && self.space(it) == Some(super::Space::Private)
        };
        let mut all = self.helpers.iter().map(|it| &it.body).chain([body]);
        if self.merges() || all.any(|it| syntax::any_expr(Node::Stmt(it), is_own_memory)) {
            ""
        } else {
            "LR_INDEPENDENT "
        }
    }

    /// Whether the code uses a pointer or an array, itself or in a callee.
    pub fn uses_memory(&self, node: Node) -> bool {
        node.any(&mut |it| match it {
            Node::Expr(it) => {
                self.unit.types.pointee(it.ty).is_some() && self.space(it) != Some(super::Space::Private)
            }
            Node::Stmt(it) => matches!(it.kind, StmtKind::Opaque(_)),
        })
    }
}
