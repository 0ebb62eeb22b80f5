//! Java has no pointers, no records that are values, and no unsigned numbers.
//!
//! A pointer is an array, with an offset where the [`survey`] finds that it needs one. A variable or a field
//! whose address is taken becomes an array of one element. A record is an object, which is copied wherever C
//! would copy it. An unsigned number has its bits in the signed type of its size.

mod bytes;
mod pointers;
mod survey;
mod unsigned;
mod updates;

use super::build::{self, Update};
use super::{Pass, globals_and_parameters};
use crate::check::{Checked, Step, StepKind, Variable};
use crate::operators::{Database, Hole, Target};
use crate::source::{At, Located};
use crate::tree::{Expr, ExprKind, Meaning, Storage};
use crate::types::{LONG, Type};
use survey::Survey;

struct Lowerer<'a> {
    checked: &'a Checked,
    database: &'a Database,
    survey: Survey,
    out: Checked,
    temporaries: Vec<usize>,
}

pub fn lower(checked: &Checked, database: &Database) -> Located<Checked> {
    let survey = Survey::of(checked, database)?;
    let mut pass = Lowerer { checked, database, survey, out: checked.clone(), temporaries: Vec::new() };
    for (number, record) in checked.records.iter().enumerate() {
        for (place, (name, ty, _)) in record.fields.iter().enumerate() {
            let ty = pass.ty(ty)?;
            let is_boxed = pass.survey.is_boxed_field(&Type::Named(record.name.clone()), name);
            pass.out.records[number].fields[place].1 = if is_boxed { box_of(ty) } else { ty };
        }
    }
    for id in globals_and_parameters(checked) {
        pass.define(id)?;
        if !pass.temporaries.is_empty() {
            return lacks("this initial value", checked.variables[id].at);
        }
    }
    for (number, routine) in checked.routines.iter().enumerate() {
        pass.out.routines[number].result = pass.ty(&routine.result)?;
        let mut body = pass.box_parameters(number);
        body.extend(pass.steps(&routine.body)?);
        pass.out.routines[number].body = body;
    }
    Ok(pass.out)
}

fn lacks<T>(what: &str, at: At) -> Located<T> {
    Target::Java.lacks(what, at)
}

fn box_of(ty: Type) -> Type {
    build::array_of(ty, build::integer(1))
}

fn boxed(value: Expr) -> Expr {
    Expr { ty: box_of(value.ty.clone()), at: value.at, kind: ExprKind::List(vec![value]) }
}

impl Pass for Lowerer<'_> {
    fn temporaries(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.temporaries)
    }

    fn define(&mut self, id: usize) -> Located<()> {
        let variable = &self.checked.variables[id];
        let ty = self.ty(&variable.ty)?;
        let value = variable.value.as_ref().map(|it| self.stored(it)).transpose()?;
        let own = &mut self.out.variables[id];
        if self.survey.is_boxed(id) {
            *own = Variable {
                ty: box_of(ty),
                value: value.map(boxed),
                is_shared: false,
                writes: 0,
                ..own.clone()
            };
        } else {
            // Nothing assigns the variable of a record: its fields are copied.
            own.is_shared &= self.checked.record(&ty).is_none();
            own.ty = ty;
            own.value = value;
        }
        Ok(())
    }

    fn effect(&mut self, it: &Expr) -> Located<Expr> {
        match (&it.kind, Update::of(it)) {
            (ExprKind::Binary(..), _) => Ok(Expr { kind: it.map(|it| self.effect(it))?, ..it.clone() }),
            (_, Some(update)) => self.update(it, Update { is_postfix: false, ..update }),
            (ExprKind::Meant(Meaning::Variable(_) | Meaning::Converted, _), _) => {
                lacks("this operand of a comma", it.at)
            }
            (ExprKind::Assign(..) | ExprKind::Apply(_) | ExprKind::Meant(..), _) => self.value(it),
            _ => lacks("this operand of a comma", it.at),
        }
    }

    fn value(&mut self, it: &Expr) -> Located<Expr> {
        if let Some(update) = Update::of(it) {
            return self.update(it, update);
        }
        let kind = match &it.kind {
            ExprKind::Meant(Meaning::Variable(id), _) if self.survey.is_boxed(*id) => {
                return Ok(build::element(self.holder(it)?, build::integer(0)));
            }
            ExprKind::Member(base, field) if self.survey.is_boxed_field(&base.ty, &field[1..]) => {
                return Ok(build::element(self.holder(it)?, build::integer(0)));
            }
            ExprKind::Unary(operator, place) if operator == "&" => {
                let holder = self.holder(place)?;
                return self.start_of(holder, &it.ty);
            }
            ExprKind::Index(both) if self.survey.has_offset(&both[0].ty) => return self.element(both),
            ExprKind::Binary(operator, both) => return self.binary(it, operator, both),
            ExprKind::Cast(inner, _) => return self.convert(inner, &it.ty),
            ExprKind::Meant(Meaning::Converted, inner) => return self.convert(&inner[0], &it.ty),
            ExprKind::Assign(_, both) if self.checked.record(&it.ty).is_some() => {
                return Ok(build::frame(
                    "assign_record",
                    vec![self.value(&both[0])?, self.value(&both[1])?],
                    &it.ty,
                ));
            }
            ExprKind::Meant(Meaning::Imported(_), _) => it.map(|it| self.library_argument(it))?,
            ExprKind::Meant(Meaning::Operator(number), operands) => self.operator(*number, operands)?,
            ExprKind::List(all) if self.checked.record(&it.ty).is_some() => self.fields(all, &it.ty)?,
            ExprKind::Meant(Meaning::Call(_), _) | ExprKind::Apply(_) | ExprKind::List(_) => {
                it.map(|it| self.stored(it))?
            }
            _ => it.map(|it| self.value(it))?,
        };
        Ok(Expr { kind, ty: self.ty(&it.ty)?, at: it.at })
    }
}

impl Lowerer<'_> {
    /// A value for a variable, a parameter or an element. What a scheme returns is copied here too, since it
    /// may be a global.
    fn stored(&mut self, it: &Expr) -> Located<Expr> {
        let value = self.value(it)?;
        let is_shared = self.checked.record(&it.ty).is_some() && !matches!(it.kind, ExprKind::List(_));
        Ok(if is_shared { build::frame("copy_record", vec![value], &it.ty) } else { value })
    }

    fn fields(&mut self, all: &[Expr], record: &Type) -> Located<ExprKind> {
        let fields = self.checked.record(record).into_iter().flat_map(|it| &it.fields);
        let each = |(value, (name, ..)): (&Expr, &(String, _, _))| {
            let value = self.stored(value)?;
            Ok(if self.survey.is_boxed_field(record, name) { boxed(value) } else { value })
        };
        all.iter().zip(fields).map(each).collect::<Located<_>>().map(ExprKind::List)
    }

    /// The array that holds a boxed variable or field.
    fn holder(&mut self, place: &Expr) -> Located<Expr> {
        Ok(Expr { kind: place.map(|it| self.value(it))?, ty: box_of(self.ty(&place.ty)?), at: place.at })
    }

    /// Gives each boxed parameter's place to a new one. Returns the steps that fill the boxes.
    fn box_parameters(&mut self, routine: usize) -> Vec<Step> {
        let mut steps = Vec::new();
        for (place, &id) in self.checked.routines[routine].parameters.iter().enumerate() {
            if self.survey.is_boxed(id) {
                let Variable { spelled, ty, at, .. } = self.out.variables[id].clone();
                let given = self.add_variable(format!("ids_given_{spelled}"), ty.row(), at);
                self.out.routines[routine].parameters[place] = given;
                self.out.variables[id].value = Some(boxed(build::variable(given, ty.row(), at)));
                steps.push(Step { kind: StepKind::Define(id), at });
            }
        }
        steps
    }

    fn add_variable(&mut self, spelled: String, ty: &Type, at: At) -> usize {
        self.out.variables.push(Variable::new(String::new(), spelled, ty.clone(), Storage::Plain, at));
        self.out.variables.len() - 1
    }

    fn binary(&mut self, it: &Expr, operator: &str, both: &[Expr; 2]) -> Located<Expr> {
        let left = self.value(&both[0])?;
        let right = self.value(&both[1])?;
        match operator {
            "," if left.ty == Type::Void => lacks("a comma after what gives no value", it.at),
            "," => Ok(Expr { ty: right.ty.clone(), ..Expr::binary(",", left, right) }),
            "&&" | "||" => Ok(build::compare(operator, left, right)),
            _ if left.ty.is_pointer() => pointers::binary(operator, left, right),
            _ => Ok(unsigned::binary(operator, left, right)),
        }
    }

    fn convert(&mut self, from: &Expr, to: &Type) -> Located<Expr> {
        if from.ty.is_number() {
            Ok(unsigned::convert(self.value(from)?, to))
        } else {
            self.convert_address(from, to)
        }
    }

    /// An operator's code knows nothing of unsigned numbers, so it may only be shown them.
    fn operator(&mut self, number: usize, operands: &[Expr]) -> Located<ExprKind> {
        let holes = self.database.operators[number].holes.iter().map(|it| &it.1);
        let operands =
            holes.zip(operands).map(|(hole, it)| self.filling(it, hole)).collect::<Located<_>>()?;
        Ok(ExprKind::Meant(Meaning::Operator(number), operands))
    }

    fn filling(&mut self, it: &Expr, hole: &Hole) -> Located<Expr> {
        match &it.kind {
            ExprKind::List(_) => Ok(Expr { kind: it.map(|it| self.filling(it, hole))?, ..it.clone() }),
            _ if !it.ty.shape().0.is_unsigned() => self.value(it),
            _ if *hole == Hole::Value => Ok(build::frame(
                "unsigned_text",
                vec![unsigned::convert(self.value(it)?, &LONG)],
                &Type::Text,
            )),
            _ => lacks("this operator on unsigned numbers", it.at),
        }
    }
}
