//! A call's precondition and regions as C, in terms of its parameters.

use super::{TEMPLATES, Writer, member};
use ctree::build::{self, binary, word};
use ctree::recursion::{Factor, Footprint, Interval, Member, Sum, Term};
use ctree::{BinaryOp, Expr, Stmt, UnaryOp};

const WIDE: &str = "bfca_task_long";

impl Writer<'_> {
    fn factor(&self, factor: &Factor) -> Expr {
        match factor {
            Factor::Variable { symbol } if self.unit.types.is_pointer(self.unit.symbols[*symbol].ty) => {
                build::operand_cast("__UINTPTR_TYPE__", word(self.name(*symbol)))
            }
            Factor::Variable { symbol } => word(self.name(*symbol)),
            Factor::Constant { name } => word(format!("({name})")),
        }
    }

    /// Without its sign.
    fn term(&self, term: &Term) -> Expr {
        let factors = term.factors.iter().map(|it| build::operand_cast(WIDE, self.factor(it)));
        let scale =
            (term.coefficient.abs() != 1 || term.factors.is_empty()).then(|| word(term.coefficient.abs()));
        scale
            .into_iter()
            .chain(factors)
            .reduce(|all, it| binary(BinaryOp::Mul, all, it))
            .unwrap_or_else(|| word(1))
    }

    pub(super) fn sum(&self, sum: &Sum) -> Expr {
        let mut terms = Vec::from_iter(&sum.terms);
        terms.sort_by_key(|it| (it.coefficient < 0, it.factors.is_empty()));
        let total = terms.into_iter().fold(None, |all, it| match (all, it.coefficient < 0) {
            (None, false) => Some(self.term(it)),
            (None, true) => Some(build::unary(UnaryOp::Negate, self.term(it))),
            (Some(all), is_negative) => {
                Some(binary(if is_negative { BinaryOp::Sub } else { BinaryOp::Add }, all, self.term(it)))
            }
        });
        total.unwrap_or_else(|| word(0))
    }

    pub(super) fn precondition(&self, member: &Member) -> Option<Expr> {
        let side = |sum: &Sum, sign: i128| {
            let terms = sum.terms.iter().filter(|it| it.coefficient.signum() == sign);
            self.sum(&Sum {
                terms: terms.map(|it| Term { coefficient: it.coefficient.abs(), ..it.clone() }).collect(),
            })
        };
        build::conjunction(
            member.precondition.iter().map(|it| binary(BinaryOp::Ge, side(it, 1), side(it, -1))),
        )
    }

    fn ends(&self, interval: &Interval) -> [Expr; 2] {
        [(&interval.starts, "bfca_task_max"), (&interval.ends, "bfca_task_min")].map(|(sums, choice)| {
            sums.iter()
                .map(|it| self.sum(it))
                .reduce(|all, it| build::call(choice, all, it))
                .unwrap_or_else(|| word(0))
        })
    }

    fn claim(&self, region: &Footprint) -> Stmt {
        let origin = word(self.name(region.origin));
        let origin = if region.is_pointer { origin } else { build::unary(UnaryOp::AddressOf, origin) };
        let mut arguments = vec![word(u8::from(region.is_write)), origin];
        arguments.extend(self.ends(&region.bytes));
        arguments.push(region.stride.as_ref().map_or(word(0), |it| self.sum(it)));
        arguments.extend(region.rows.as_ref().map_or([word(0), word(1)], |it| self.ends(it)));
        TEMPLATES.stmt("claim", &[("arguments", arguments.into())])
    }

    /// Outside its precondition a call may touch anything.
    pub(super) fn claims(&self, own: &Member) -> Vec<Stmt> {
        if own.regions.is_empty() {
            return Vec::new();
        }
        let mut claims =
            vec![build::assign(member("bfca_call", "bfca_task.claims"), member("bfca_call", "bfca_claims"))];
        claims.extend(own.regions.iter().map(|it| self.claim(it)));
        match self.precondition(own) {
            Some(test) => vec![build::either(
                test,
                claims,
                vec![build::assign(member("bfca_call", "bfca_task.is_exclusive"), "1")],
            )],
            None => claims,
        }
    }
}
