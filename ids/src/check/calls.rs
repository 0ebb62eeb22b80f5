//! Phrases: calls of schemes, of basic operators and of C's functions.

use super::{Checker, lookup, nearest};
use crate::operators::Hole;
use crate::print::datatype;
use crate::source::{At, Located};
use crate::tree::*;
use crate::types::{INT, Type};

fn count_fits<T>(given: &[Expr], wanted: &[T], heading: &str, at: At) -> Located<()> {
    if given.len() == wanted.len() {
        Ok(())
    } else {
        at.fail(format!(
            "\"{heading}\" takes {} in these parentheses, and is given {}",
            wanted.len(),
            given.len()
        ))
    }
}

impl Checker<'_> {
    pub(super) fn call(&mut self, phrase: &Phrase<Expr>, at: At) -> Located<Expr> {
        // INFINITY and NAN expand to calls of the compiler's own functions.
        if self.is_static && !phrase.words().iter().all(|it| it.starts_with("__builtin_")) {
            return at.fail("a constant is needed here");
        }
        let is_pointer = |name: &str| {
            self.visible()
                .any(|(own, id)| own == name && matches!(self.out.variables[id].ty.plain(), Type::Pointer(_)))
        };
        if let [Part::Word(name), Part::Group(arguments)] = &phrase.0[..]
            && (is_pointer(name) || self.out.imported.contains(name))
        {
            if let Some(target) = self.lowered
                && !is_pointer(name)
            {
                return self.imported_call(name, arguments, target, at);
            }
            let function = self.name(name, at)?;
            return self.apply(function, arguments);
        }
        let key = phrase.key();
        let keys = Vec::from_iter(self.out.routines.iter().map(|it| it.heading.key()));
        if let Some(number) = lookup(&key, keys.iter().map(String::as_str).zip(0..)) {
            return self.scheme_call(number, phrase, at);
        }
        if let Some(number) = self.database.find(&key) {
            return self.operator(number, phrase, at);
        }
        let schemes =
            self.out.routines.iter().map(|it| (it.heading.key(), it.heading.text(&mut |it| it.name.clone())));
        let operators = self.database.operators.iter().map(|it| (it.phrase.key(), it.text()));
        let near = nearest(&key, operators.chain(schemes)).unwrap_or_default().1;
        at.fail(format!(
            "there is no operator or scheme \"{}\"; the nearest is \"{near}\"",
            phrase.text(&mut crate::print::expr)
        ))
    }

    pub(super) fn apply(&mut self, function: Expr, arguments: &[Expr]) -> Located<Expr> {
        let at = function.at;
        let (parameters, ty) = match function.ty.element().as_ref().map(Type::plain) {
            Some(Type::Function(parameters, result)) => (parameters.clone(), (**result).clone()),
            Some(Type::Unknown) => (Vec::new(), Type::Unknown),
            _ => return at.fail("this is no function"),
        };
        let arguments = if self.lowered.is_some() {
            count_fits(arguments, &parameters, &crate::print::datatype(&function.ty), at)?;
            arguments
                .iter()
                .zip(&parameters)
                .map(|(it, ty)| self.value_as(it, ty))
                .collect::<Located<Vec<_>>>()?
        } else {
            arguments.iter().map(|it| self.value(it)).collect::<Located<_>>()?
        };
        Ok(Expr { kind: ExprKind::Apply([vec![function], arguments].concat()), ty, at })
    }

    fn scheme_call(&mut self, number: usize, phrase: &Phrase<Expr>, at: At) -> Located<Expr> {
        let routine = &self.out.routines[number];
        let heading = routine.heading.text(&mut |it| it.name.clone());
        for (given, wanted) in phrase.groups().into_iter().zip(routine.heading.groups()) {
            count_fits(given, wanted, &heading, at)?;
        }
        let ty = routine.result.clone();
        let types = Vec::from_iter(routine.parameters.iter().map(|it| self.out.variables[*it].ty.clone()));
        let mut arguments = phrase
            .holes()
            .into_iter()
            .zip(&types)
            .map(|(it, ty)| self.value_as(it, ty))
            .collect::<Located<Vec<_>>>()?;
        let is_constant = |it: &&Expr| {
            it.ty.is_array()
                && it.root().is_some_and(|id| self.out.variables[id].storage == Storage::Constant)
        };
        if let Some(constant) = arguments.iter().find(is_constant) {
            return constant.at.fail("a scheme could change this array, which is a constant");
        }
        self.out.routines[self.routine].callees.insert(number);
        let stores = self.store_row_lengths(number, &mut arguments);
        let call = Expr { kind: ExprKind::Meant(Meaning::Call(number), arguments), ty: ty.clone(), at };
        Ok(stores
            .into_iter()
            .rfold(call, |rest, store| Expr { ty: ty.clone(), ..Expr::binary(",", store, rest) }))
    }

    /// A call checks the lengths of its arrays' rows, so an argument that gives one is worked out twice. If
    /// it has an effect, a variable takes its place. Returns the assignments that must come before the call.
    fn store_row_lengths(&mut self, routine: usize, arguments: &mut [Expr]) -> Vec<Expr> {
        let parameters = self.out.routines[routine].parameters.clone();
        let rows = parameters.iter().map(|id| &self.out.variables[*id].ty).filter(|it| it.is_array());
        let lengths = Vec::from_iter(rows.flat_map(|it| it.row().lengths()).flat_map(Expr::variables));
        let mut stores = Vec::new();
        for (id, argument) in parameters.iter().zip(arguments) {
            if lengths.contains(id) && argument.ty.is_number() && argument.may_have_effect() {
                let kept = self.define_temporary(argument.ty.plain(), argument.at);
                let value = std::mem::replace(argument, self.mention(kept, argument.at));
                stores.push(Expr { ty: argument.ty.clone(), ..Expr::assign(":=", argument.clone(), value) });
            }
        }
        stores
    }

    fn operator(&mut self, number: usize, phrase: &Phrase<Expr>, at: At) -> Located<Expr> {
        let operator = &self.database.operators[number];
        let mut holes = operator.holes.iter();
        let mut operands = Vec::new();
        for (given, wanted) in phrase.groups().into_iter().zip(operator.phrase.groups()) {
            let own: Vec<_> = holes.by_ref().take(wanted.len()).collect();
            if let [(_, hole, true)] = own[..] {
                let all = given.iter().map(|it| self.fill(it, hole)).collect::<Located<_>>()?;
                operands.push(Expr { at, ..Expr::new(ExprKind::List(all)) });
                continue;
            }
            count_fits(given, wanted, &operator.text(), at)?;
            for (argument, (_, hole, _)) in given.iter().zip(own) {
                operands.push(self.fill(argument, hole)?);
                if *hole == Hole::LikeFirst
                    && operands[0].ty.plain() != operands[operands.len() - 1].ty.plain()
                {
                    return argument
                        .at
                        .fail(format!("this must have the type {} too", datatype(&operands[0].ty)));
                }
            }
        }
        let ty = match operator.entry.result.as_deref() {
            None | Some("wait") => Type::Void,
            Some("common") => operands.iter().fold(INT, |ty, it| ty.common(&it.ty)),
            Some(name) => Type::named(name),
        };
        self.out.routines[self.routine].uses_device |= operator.entry.device;
        Ok(Expr { kind: ExprKind::Meant(Meaning::Operator(number), operands), ty, at })
    }

    /// Checks an operator's argument against the kind of hole that it fills.
    fn fill(&mut self, argument: &Expr, hole: &Hole) -> Located<Expr> {
        let at = argument.at;
        let needs = |checked: Expr, fits: fn(&Type) -> bool, what: &str| {
            if fits(&checked.ty) { Ok(checked) } else { at.fail(format!("this operator needs {what} here")) }
        };
        let checked = match (hole, &argument.kind) {
            (Hole::Number, _) => self.number(argument, false),
            (Hole::Value, _) => {
                needs(self.value(argument)?, |it| it.is_number() || *it == Type::Text, "a number or a text")
            }
            (Hole::Variable | Hole::LikeFirst, _) => {
                needs(self.place(argument)?, Type::is_number, "a variable that holds a number")
            }
            (Hole::Array, _) => needs(
                self.value(argument)?,
                |it| it.is_array() && it.shape().0.is_number(),
                "an array of numbers",
            ),
            (Hole::Vector, _) => needs(
                self.fill(argument, &Hole::Array)?,
                |it| it.shape().1.len() == 1,
                "an array of one dimension",
            ),
            (Hole::Sizes, ExprKind::List(all)) if (1..=3).contains(&all.len()) => Ok(Expr {
                at,
                ..Expr::new(ExprKind::List(all.iter().map(|it| self.integer(it)).collect::<Located<_>>()?))
            }),
            (Hole::Integer | Hole::Sizes, _) => self.integer(argument),
            (Hole::Any, _) => self.value(argument),
            (Hole::Typed(ty), _) => self.value_as(argument, ty),
            (Hole::New(ty), kind) => {
                if let ExprKind::Name(name) = kind
                    && lookup(name, self.visible()).is_none()
                {
                    let id = self.define(name, ty.clone(), Storage::Plain, None, at)?;
                    self.pending.push(id);
                }
                Some(self.place(argument)?)
                    .filter(|it| it.ty == *ty)
                    .ok_or_else(|| at.fault(format!("this must be a new name, or a {}", datatype(ty))))
            }
            (Hole::Kernel | Hole::NewKernel | Hole::KernelCall, _) => self.kernel(argument, hole),
        }?;
        let is_call = |it: &Expr| {
            matches!(
                it.kind,
                ExprKind::Meant(Meaning::Call(_) | Meaning::Operator(_), _) | ExprKind::Apply(_)
            )
        };
        // An operator's code may use a variable or an array more than once.
        let is_repeated = matches!(hole, Hole::Variable | Hole::LikeFirst) || checked.ty.is_array();
        if let Some(effect) = checked.find(&|it| is_call(it) || it.target().is_some())
            && is_repeated
        {
            return effect
                .at
                .fail("store this in a variable first: the operator would work it out more than once");
        }
        self.measure(&checked.ty, 0, at);
        // Its code may use only the length.
        if checked.ty.is_array()
            && let Some(id) = checked.root()
        {
            self.out.variables[id].mentions = self.out.variables[id].mentions.saturating_sub(1)
        }
        Ok(checked)
    }

    /// By the name of its scheme, with or without `_kernel`. Any other name means the one created last.
    fn kernel(&mut self, argument: &Expr, hole: &Hole) -> Located<Expr> {
        let (at, name) = match &argument.kind {
            ExprKind::Name(name) => (argument.at, name.clone()),
            ExprKind::Text(bytes) => (argument.at, String::from_utf8_lossy(bytes).into_owned()),
            _ => return argument.at.fail("expected the name of a kernel"),
        };
        let schemes = self.out.routines.iter().zip(0..).map(|(it, number)| (it.heading.words()[0], number));
        let scheme = lookup(&format!("{name}_kernel"), schemes.clone()).or_else(|| lookup(&name, schemes));
        let own = Meaning::Kernel(
            scheme.map_or(name.clone(), |it: usize| self.out.routines[it].spelled.clone()),
            scheme,
        );
        let meaning = match lookup(&name, self.kernels.iter().map(|it| (it.0.as_str(), &it.1))) {
            _ if *hole == Hole::NewKernel || scheme.is_some() => own,
            known => known
                .or(self.kernels.last().map(|it| &it.1))
                .ok_or_else(|| at.fault("no kernel has been created yet"))?
                .clone(),
        };
        if *hole == Hole::NewKernel {
            self.kernels.push((name, meaning.clone()));
        }
        let mut arguments = Vec::new();
        if *hole == Hole::KernelCall {
            let Meaning::Kernel(_, Some(scheme)) = meaning else {
                return at.fail("this kernel is no scheme of the program, so set its arguments one by one");
            };
            for id in self.out.routines[scheme].parameters.clone() {
                let name = self.out.variables[id].name.clone();
                let ty = self.out.variables[id].ty.clone();
                let argument = self.value_as(&Expr { at, ..Expr::name(&name) }, &ty);
                arguments.push(argument.map_err(|it| {
                    at.fault(format!("for the kernel's parameter `{name}`: {}", it.message))
                })?);
            }
        }
        Ok(Expr { at, ..Expr::new(ExprKind::Meant(meaning, arguments)) })
    }
}
