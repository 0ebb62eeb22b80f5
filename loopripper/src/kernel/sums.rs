//! Reductions: what a work-item does before and after its iterations, and how two results are merged.
//!
//! On a GPU a work-item's iterations lie far apart, and results are merged in any order. Where the order would
//! decide a tie, an extremum therefore carries the number of the iteration that gave it.

use crate::code::{self, Holes};
use crate::lower::Lowering;
use crate::variables::{Merge, Sum, Variables};
use ctree::syntax::assigned;
use ctree::{BinaryOp, Expr, Fill, NodeMut, Refusal, Stmt, SymbolId, Unit, build, print};

#[derive(Default)]
pub struct Sums {
    pub starts: Vec<Stmt>,
    pub ends: Vec<Stmt>,
    /// The function that merges two results on a device, and the one that the runtime calls.
    pub merged: Vec<Stmt>,
    pub combine: Vec<Stmt>,
    /// The members of a result that number iterations.
    pub iterations: Vec<String>,
}

pub struct Writer<'w, 'a, 'p> {
    pub name: &'w str,
    pub unit: &'w Unit,
    pub lowering: &'w mut Lowering<'a, 'p>,
    pub variables: &'w Variables,
    /// Grows in the order of the original's iterations.
    pub iteration: Expr,
}

impl Writer<'_, '_, '_> {
    /// Also has the lowered body note which iteration gives each ordered extremum.
    pub fn write(mut self, body: &mut Stmt) -> Result<Sums, Refusal> {
        let mut sums = Sums::default();
        let mut merges = Vec::new();
        for (number, sum) in self.variables.sums.iter().enumerate() {
            let start = match sum.merge.identity(self.unit.types.is_floating(sum.lvalue.ty)) {
                Some(identity) => build::word(identity),
                None => self.lowering.pass("start", sum.lvalue.clone(), sum.lvalue.ty)?,
            };
            let declarator = build::declarator_of(&self.lowering.unit, self.symbol(number));
            sums.starts.push(build::define(declarator, start.clone()));
            match sum.merge {
                Merge::Reduction(operator) => merges.push(self.merge("reduction", number, operator)),
                Merge::Extremum(operator, _) if !self.variables.is_ordered(self.unit, sum) => {
                    merges.push(self.merge("extremum", number, operator))
                }
                Merge::Extremum(operator, takes_over_nan) => {
                    let when = self.lowering.fresh("when");
                    let holes = self.order(number, &when, operator, takes_over_nan);
                    self.note_iterations(body, sum, &holes, start);
                    merges.push(self.merge_in_order(number, &when, &holes));
                    sums.starts.push(build::define_as("long", &when, code::expr("no_iteration", &[])));
                    sums.iterations.push(when);
                }
                Merge::Companion(_) => {}
            }
        }
        if merges.is_empty() {
            return Ok(sums);
        }
        let name = ("name", Fill::from(self.name));
        let members =
            (0..self.variables.sums.len()).map(|at| self.name_of(at)).chain(sums.iterations.clone());
        let kept = Vec::from_iter(members.map(|it| code::stmt("keep_sum", &[("sum", it.into())])));
        sums.ends.push(code::stmt("keep_sums", &[name.clone(), ("stmts", kept.into())]));
        sums.merged.push(code::stmt("merged", &[name.clone(), ("stmts", merges.into())]));
        sums.combine.push(code::stmt("combine", &[name]));
        Ok(sums)
    }

    fn symbol(&self, number: usize) -> SymbolId {
        self.lowering.sums[number].1
    }

    fn name_of(&self, number: usize) -> String {
        self.lowering.unit.symbols[self.symbol(number)].name.clone()
    }

    fn merge(&self, template: &str, number: usize, operator: BinaryOp) -> Stmt {
        code::stmt(
            template,
            &[("sum", self.name_of(number).into()), ("operator", operator.spelling().into())],
        )
    }

    /// The holes of the templates for an ordered extremum.
    fn order(
        &mut self,
        number: usize,
        when: &str,
        operator: BinaryOp,
        takes_over_nan: bool,
    ) -> Vec<(&'static str, Fill)> {
        let ty = self.lowering.unit.symbols[self.symbol(number)].ty;
        let sum = self.name_of(number);
        let before = self.lowering.fresh("before");
        let member = |of: &str| code::expr("member", &[("of", of.into()), ("sum", (&sum).into())]);
        let wins = |new: Expr, operator: &str, old: Expr| {
            let holes = [("new", new.into()), ("operator", operator.into()), ("old", old.into())];
            Fill::from(code::expr(if takes_over_nan { "wins_over_nan" } else { "wins" }, &holes))
        };
        let better = if matches!(operator, BinaryOp::Lt | BinaryOp::Le) { "<" } else { ">" };
        vec![
            ("part_wins", wins(member("bfca_part"), better, member("bfca_all"))),
            ("iteration_wins", wins(build::word(&sum), operator.spelling(), build::word(&before))),
            ("sum", sum.into()),
            ("type", print::declaration(&self.lowering.unit.types, ty, "").into()),
            ("before", before.into()),
            ("when", when.into()),
            ("iteration", self.iteration.clone().into()),
            ("sooner", if matches!(operator, BinaryOp::Lt | BinaryOp::Gt) { "<" } else { ">" }.into()),
        ]
    }

    /// A companion is assigned in the loop's own text, just when its extremum is taken. An extremum without one may
    /// be assigned its own value.
    fn note_iterations(&self, body: &mut Stmt, sum: &Sum, holes: Holes, start: Expr) {
        let Some(&first) = self.variables.companions(sum).first() else {
            let own = [("start", start.into()), ("body", build::once(vec![body.clone()]).into())];
            *body = code::stmt("afresh", &[holes, &own].concat());
            return;
        };
        NodeMut::Stmt(body).walk(&mut |node| {
            if let NodeMut::Expr(it) = node
                && assigned(it).is_some_and(|target| target.as_name() == Some(self.symbol(first)))
            {
                *it = code::expr("noting", &[holes, &[("assignment", it.clone().into())]].concat())
                    .typed(it.ty);
            }
        });
    }

    fn merge_in_order(&self, number: usize, when: &str, holes: Holes) -> Stmt {
        let numbers = [number].into_iter().chain(self.variables.companions(&self.variables.sums[number]));
        let members = numbers.map(|at| self.name_of(at)).chain([when.to_owned()]);
        let taken = Vec::from_iter(members.map(|it| code::stmt("take_sum", &[("sum", it.into())])));
        code::stmt("ordered_extremum", &[holes, &[("stmts", taken.into())]].concat())
    }
}
