//! The numbers that the head draws for an iteration, and the function by which the middle's calls take them.
//!
//! A call keeps its shape and changes only its callee, so that the compiler orders it among the others as before.

use super::{Names, STAGES, holder};
use ctree::build::{self, word};
use ctree::staging::Draws;
use ctree::syntax::direct_callee;
use ctree::{Expr, ExprKind, Fill, NodeMut, Stmt, SymbolId, Type, TypeId, print};
use rewrite::Emitter;

/// The function that stands in for the generator in one function's text.
pub struct StandIn {
    site: u32,
    prefix: String,
    made: Option<(String, SymbolId)>,
}

impl StandIn {
    pub fn new(site: u32, prefix: &str) -> StandIn {
        StandIn { site, prefix: prefix.to_owned(), made: None }
    }

    pub fn take(&mut self, code: &mut Emitter, call: &mut Expr) {
        let ExprKind::Call { callee, .. } = &mut call.kind else { return };
        let Some(generator) = direct_callee(code.unit, callee) else { return };
        let stem = format!("{}drawn_{}", self.prefix, code.name(generator));
        let (name, _) = self.made.get_or_insert_with(|| (code.fresh_in_file(&stem), generator));
        // The nodes after it keep their numbers.
        NodeMut::Expr(callee).walk(&mut |node| match node {
            NodeMut::Expr(it) if matches!(it.kind, ExprKind::Name(_)) => {
                it.replace_with(|_| word(&*name).kind)
            }
            _ => {}
        });
    }

    pub fn definition(&self, code: &Emitter) -> Option<Stmt> {
        let (name, generator) = self.made.as_ref()?;
        let types = &code.unit.types;
        let (result, parameters) = signature(code, *generator)?;
        let names = Vec::from_iter((0..parameters.len()).map(|at| format!("bfca_{at}")));
        let declared = Vec::from_iter(
            parameters.iter().zip(&names).map(|(ty, name)| print::declaration(types, *ty, name)),
        );
        let declared = if declared.is_empty() { "void".to_owned() } else { declared.join(", ") };
        let holes = [
            ("type", holder(code, result, "").into()),
            ("name", name.into()),
            ("parameters", declared.into()),
            ("id", Fill::number(self.site)),
            ("generator", code.name(*generator).into()),
            ("arguments", Vec::from_iter(names.iter().map(word)).into()),
        ];
        Some(STAGES.stmt("draw_function", &holes))
    }
}

fn signature<'u>(code: &Emitter<'u>, function: SymbolId) -> Option<(TypeId, &'u [TypeId])> {
    let Type::Function { result, parameters, .. } = code.unit.types.resolve(code.unit.symbols[function].ty)
    else {
        return None;
    };
    Some((*result, parameters))
}

/// A site's parts for its draws.
pub struct Queue {
    pub declaration: Stmt,
    /// It sets the count, after the guard has made that safe.
    pub test: Expr,
    /// The frame's last.
    pub member: Stmt,
    pub frame_bytes: Expr,
    pub in_head: Stmt,
    pub in_middle: Stmt,
}

impl Queue {
    pub fn of(code: &mut Emitter, names: &Names, draws: &Draws) -> Option<Queue> {
        let (result, parameters) = signature(code, draws.generator)?;
        let argument = |(value, ty): (&Expr, &TypeId)| build::cast(&holder(code, *ty, ""), value.clone());
        let arguments = Vec::from_iter(draws.arguments.iter().zip(parameters).map(argument));
        let count = code.fresh("draws");
        let holes = [
            ("type", holder(code, result, "").into()),
            ("count", (&count).into()),
            ("value", draws.count.clone().into()),
            ("generator", code.name(draws.generator).into()),
            ("arguments", arguments.into()),
        ];
        Some(Queue {
            declaration: build::define_as("long", &count, "0"),
            test: names.expr("count_draws", &holes),
            member: names.stmt("draws", &holes),
            frame_bytes: names.expr("bytes_with_draws", &holes),
            in_head: names.stmt("draw_ahead", &holes),
            in_middle: names.stmt("start_draws", &holes),
        })
    }
}
