//! C's library, for the targets that cannot leave its types to a C compiler.

use super::{Checker, Routine, Step, StepKind, Variable, formats};
use crate::library::{self, Found};
use crate::operators::Target;
use crate::source::{At, Located};
use crate::tree::*;
use crate::types::{DOUBLE, INT, Type};

impl<'a> Checker<'a> {
    fn import(&mut self, name: &str, target: Target, at: At) -> Located<(Found<'a>, Type)> {
        let found = library::find(&self.database.imports, name);
        let Some((ty, found)) = found.and_then(|it| Some((it.ty()?, it))) else {
            return target.lacks(&format!("`{name}`"), at);
        };
        Ok((found, self.datatype(&ty, at, None)?))
    }

    pub(super) fn imported_variable(&mut self, name: &str, target: Target, at: At) -> Located<Expr> {
        let meant = |meaning, ty| Ok(Expr { kind: ExprKind::Meant(meaning, Vec::new()), ty, at });
        let (found, ty) = self.import(name, target, at)?;
        match &ty {
            Type::Function(parameters, result)
                if found.import.format.is_none() && !parameters.contains(&Type::Text) =>
            {
                let wrapper = self.wrapper(name, parameters, result, at);
                self.out.routines[self.routine].callees.insert(wrapper);
                meant(Meaning::Function(wrapper), ty)
            }
            Type::Function(..) => target.lacks(&format!("a pointer to `{name}`"), at),
            _ => meant(Meaning::Imported(name.to_owned()), ty),
        }
    }

    /// A scheme that only calls an imported function, whose own code may be no function that a pointer can
    /// lead to.
    fn wrapper(&mut self, name: &str, types: &[Type], result: &Type, at: At) -> usize {
        let spelled = format!("ids_call_{name}");
        if let Some(number) = self.out.routines.iter().position(|it| it.spelled == spelled) {
            return number;
        }
        let mut routine = Routine::new(spelled.clone(), Phrase::call(&spelled, Vec::new()), at);
        let mut arguments = Vec::new();
        for (place, ty) in types.iter().enumerate() {
            let id = self.out.variables.len();
            let parameter =
                Variable::new(String::new(), format!("ids_given{place}"), ty.clone(), Storage::Plain, at);
            self.out.variables.push(Variable { mentions: 1, ..parameter });
            routine.parameters.push(id);
            arguments.push(Expr {
                kind: ExprKind::Meant(Meaning::Variable(id), Vec::new()),
                ty: ty.clone(),
                at,
            });
        }
        let call = Expr {
            kind: ExprKind::Meant(Meaning::Imported(name.to_owned()), arguments),
            ty: result.clone(),
            at,
        };
        let kind = if *result == Type::Void { StepKind::Do(call) } else { StepKind::Return(Some(call)) };
        self.out.routines.push(Routine { result: result.clone(), body: vec![Step { kind, at }], ..routine });
        self.out.routines.len() - 1
    }

    pub(super) fn imported_call(
        &mut self,
        name: &str,
        given: &[Expr],
        target: Target,
        at: At,
    ) -> Located<Expr> {
        let (found, Type::Function(parameters, result)) = self.import(name, target, at)? else {
            return at.fail("this is no function");
        };
        let format = found.import.format;
        if given.len() < parameters.len() || given.len() > parameters.len() && format.is_none() {
            return at.fail(format!(
                "`{name}` takes {} here, and is given {}",
                parameters.len(),
                given.len()
            ));
        }
        let mut arguments = Vec::new();
        for (place, argument) in given.iter().enumerate() {
            let argument = self.value(argument)?;
            let ty = parameters.get(place).cloned().unwrap_or_else(|| promoted(&argument.ty));
            arguments.push(self.coerce(argument, &ty)?);
        }
        if let Some(format) = format
            && target == Target::Java
        {
            formats::check(format, &arguments[parameters.len().saturating_sub(1)..])?;
        }
        Ok(Expr { kind: ExprKind::Meant(Meaning::Imported(name.to_owned()), arguments), ty: *result, at })
    }

    /// A type with fields becomes a record of the program's own.
    pub(super) fn foreign(&mut self, name: &str, target: Target, at: At) -> Located<Type> {
        let Some(foreign) = self.database.foreign.get(name) else {
            return target.lacks(&format!("the type `{name}`"), at);
        };
        let Some(record) = foreign.record(name) else { return Ok(Type::Foreign(name.to_owned())) };
        let ty = Type::Named(record.name.clone());
        if self.out.records.iter().all(|it| it.name != record.name) {
            // First, since another record may hold it.
            self.out.records.insert(0, Record { at, ..record });
        }
        Ok(ty)
    }
}

/// The type that C passes a value as, where no parameter gives one.
fn promoted(ty: &Type) -> Type {
    match ty {
        Type::Number(_) => ty.common(&if ty.is_real() { DOUBLE } else { INT }),
        Type::Array(element, _) => Type::Pointer(element.clone()),
        _ => ty.clone(),
    }
}
