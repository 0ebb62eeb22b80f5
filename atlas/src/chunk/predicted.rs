//! The parts of a chunk's function that keep its predicted variables.

use super::ChunkWriter;
use crate::clone::Cloner;
use crate::prediction::{Step, owner_of_static};
use ctree::{Fill, Stmt, StmtKind, build};

impl ChunkWriter<'_, '_> {
    /// The template, on the program's own instance of each.
    pub(super) fn for_each_predicted(&mut self, template: &str) -> Vec<Stmt> {
        let mod_ref = self.cloner.mod_ref;
        let mut stmts = Vec::new();
        for predicted in self.cloner.slice.into_iter().flat_map(|it| &it.prediction.variables) {
            let variable = match owner_of_static(mod_ref, predicted.symbol) {
                Some(_) => self.cloner.hoisted(predicted.symbol),
                None => self.cloner.true_variable(predicted.symbol),
            };
            self.cloner.freeze_size(predicted.symbol);
            stmts.push(
                self.cloner
                    .stmt(template, &[("variable", variable.into()), ("word", Fill::number(predicted.word))]),
            );
        }
        stmts
    }

    /// Steps the predicted variables on to the chunk's first iteration.
    pub(super) fn catch_up(&mut self, number: &str) -> Vec<Stmt> {
        let Some(slice) = self.cloner.slice.filter(|it| it.prediction.words > 0) else { return Vec::new() };
        let skipped = self.cloner.names.fresh("skipped");
        let mut head =
            Vec::from_iter((!slice.allocations.is_empty()).then(|| self.cloner.stmt("empty_heap", &[])));
        head.extend(self.opening(&skipped));
        head.push(build::once(steps(&mut self.cloner, &slice.prediction.head)));
        head.extend(self.closing(&skipped));
        let holes = [
            ("reads", self.for_each_predicted("read_prediction").into()),
            ("number", number.into()),
            ("words", Fill::number(slice.prediction.words)),
            ("skipped", skipped.into()),
            ("head", head.into()),
        ];
        let mut stmts = vec![self.cloner.stmt("catch_up", &holes)];
        if slice.is_read_mostly {
            stmts.extend(self.for_each_predicted("expect"));
        }
        stmts
    }
}

/// Each is in the scope of those before it.
fn steps<'p>(cloner: &mut Cloner<'_, 'p>, head: &[Step<'p>]) -> Vec<Stmt> {
    match head {
        [] => Vec::new(),
        [Step::Whole(stmt), rest @ ..] => cloner.sequence(std::slice::from_ref(*stmt), |it| steps(it, rest)),
        [Step::Operand(expr), rest @ ..] => {
            [vec![Stmt::new(StmtKind::Expr(cloner.effect(expr)))], steps(cloner, rest)].concat()
        }
    }
}
