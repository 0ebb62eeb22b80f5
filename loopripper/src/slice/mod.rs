//! Derives the code that tells which memory a chunk touches: the kernel, with all but its addresses left out.
//!
//! This is a program slice, whose criterion is the addresses of the kernel's accesses. It assumes that the
//! kernel is lowered, so that every access lies in a known array or in private memory.
//!
//! A loop in whose index the addresses are linear is walked at its two ends only. A condition on the data
//! is left out where that can be done, and what lies under it is touched only maybe. An address that
//! depends on what the kernel computes cannot be told.

mod control;
mod survey;
mod values;

use crate::grid::Grid;
use crate::header::Header;
use crate::lower::{Helper, Lowering, Space};
use crate::{code, unsupported};
use ctree::syntax::{self, assigned};
use ctree::{BinaryOp, Expr, ExprKind, Fill, Node, Refusal, Stmt, StmtKind, SymbolId, UnaryOp, build, print};
use std::collections::{BTreeMap, BTreeSet};
pub use survey::Survey;
use values::Known;

type Symbols = BTreeSet<SymbolId>;
type Sliced = Result<Vec<Stmt>, Refusal>;

/// Each condition is tried in two ways.
const MOST_STEPS: usize = 2_000_000;

/// What has been found so far. It is set back when an attempt is given up.
#[derive(Clone, Default)]
pub struct Findings {
    known: BTreeMap<SymbolId, Known>,
    /// The variables that get a value which cannot be worked out.
    lost: Symbols,
    lost_jumps: usize,
    doubtful_touches: usize,
    /// The loops that have to be walked whole.
    walked: Symbols,
    pub functions: Vec<Stmt>,
    pub is_bent: bool,
    pub reads_arrays: bool,
}

impl Findings {
    /// The arrays whose elements the slice reads. Of the others it takes only addresses and sizes.
    pub fn inspected(&self, lowering: &Lowering, slice: &[Stmt]) -> BTreeSet<usize> {
        let mut arrays = BTreeSet::new();
        let mut pending = Vec::from_iter(slice.iter().chain(&self.functions).map(Node::Stmt));
        while let Some(node) = pending.pop() {
            match node {
                Node::Expr(it @ Expr { kind: ExprKind::Template(template), .. })
                    if ["address", "size"].contains(&template.name.as_str()) =>
                {
                    pending.extend(
                        syntax::operands(it).iter().flat_map(|it| Node::Expr(it.without_parens()).children()),
                    );
                    continue;
                }
                Node::Expr(it) if lowering.way_to(it).is_some() && lowering.unit.types.is_scalar(it.ty) => {
                    if let Some(Space::Array(array) | Space::Rows(array)) = lowering.place(it) {
                        arrays.insert(array);
                    }
                }
                _ => {}
            }
            pending.extend(node.children());
        }
        arrays
    }
}

#[derive(Clone, Default)]
struct Context {
    /// A condition around here has been left out.
    is_doubtful: bool,
    /// The accesses that have certainly been made, each with whether it was a write.
    made: Vec<(String, bool)>,
    /// Every iteration of the grid gets here once.
    is_top: bool,
}

struct Slicer<'l, 'a, 'p> {
    lowering: &'l Lowering<'a, 'p>,
    survey: &'l Survey,
    /// The arrays whose extents the user has given.
    given: &'l [usize],
    found: Findings,
    context: Context,
    loops: Vec<SymbolId>,
    steps: usize,
}

fn row_variable(name: &str) -> String {
    format!("bfca_row_of_{name}")
}

/// `counters` names the counter of each dimension, and gives its first value and its end.
pub fn slice(
    lowering: &Lowering,
    survey: &Survey,
    grid: &Grid,
    counters: &[(String, [Expr; 2])],
    privates: &[SymbolId],
    given: &[usize],
) -> Result<(Vec<Stmt>, Findings), Refusal> {
    let mut lost = survey.addressed.clone();
    // A variable that is set twice may be used before the assignment that loses it, so this goes on until
    // no more are lost.
    loop {
        let known =
            lowering.values.iter().chain(&lowering.arrays).map(|it| (it.symbol, Known::default())).collect();
        let context =
            Context { is_top: grid.dimensions.iter().all(|it| !it.is_ragged), ..Context::default() };
        let mut slicer = Slicer {
            lowering,
            survey,
            given,
            found: Findings { known, lost: lost.clone(), ..Findings::default() },
            context,
            loops: Vec::new(),
            steps: 0,
        };
        if !grid.dimensions.iter().all(|it| slicer.enter(&it.header)) {
            return Err(unsupported("the bounds of its loops cannot be told"));
        }
        let mut stmts = [
            privates.iter().flat_map(|it| slicer.declare(*it)).collect(),
            slicer.node(Node::Stmt(&grid.body))?,
        ]
        .concat();
        let more = &(&slicer.found.lost & &survey.unsteady) - &lost;
        if !more.is_empty() {
            lost.extend(more);
            continue;
        }
        for (dimension, (at, ends)) in grid.dimensions.iter().zip(counters).rev() {
            stmts = vec![slicer.around(&dimension.header, at, ends.clone(), stmts)];
            if dimension.is_ragged {
                stmts.insert(0, code::stmt("widen", &[("trips", ends[1].clone().into())]));
            }
        }
        return Ok((stmts, slicer.found));
    }
}

impl Slicer<'_, '_, '_> {
    /// Makes the loop's index known. Returns false if its bounds are not.
    fn enter(&mut self, header: &Header) -> bool {
        let Some((first, limit)) = self.usable(&header.first).zip(self.usable(&header.limit)) else {
            return false;
        };
        self.rely_on(&first.and(limit).bent());
        self.found.known.insert(header.index, Known::index(header.index));
        self.loops.push(header.index);
        true
    }

    fn around(&self, header: &Header, at: &str, [from, to]: [Expr; 2], inside: Vec<Stmt>) -> Stmt {
        let stmts = [vec![header.define(&self.lowering.unit, build::word(at))], inside].concat();
        let holes = [("at", at.into()), ("from", from.into()), ("to", to.into()), ("stmts", stmts.into())];
        code::stmt(if self.found.walked.contains(&header.index) { "counted" } else { "both_ends" }, &holes)
    }

    fn rely_on(&mut self, value: &Known) {
        self.found.walked.extend(&value.other);
        self.found.is_bent |= !value.other.is_empty();
        self.found.reads_arrays |= value.may_fault;
    }

    /// The code that reports an access to an array, unless the same one is sure to have been reported.
    fn touch(&mut self, lvalue: &Expr, [reads, writes]: [bool; 2]) -> Sliced {
        let lowering = self.lowering;
        let mut done = self.parts_of(lvalue)?;
        let (array, row) = match lowering.place(lvalue) {
            Some(Space::Array(array)) if !self.given.contains(&array) => {
                (array, Some(code::fixed("LR_NO_ROW")))
            }
            Some(Space::Rows(array)) => (array, lowering.way_to(lvalue).and_then(|it| self.row(it))),
            _ => return Ok(done),
        };
        let text = print::expr(&lowering.unit, lvalue);
        let [was_read, was_written] = [false, true].map(|it| self.context.made.contains(&(text.clone(), it)));
        if (was_read || !reads) && (was_written || !writes) {
            return Ok(done);
        }
        let is_doubtful = self.context.is_doubtful && !was_read && !was_written;
        let Some((known, row)) = self.address(lvalue).filter(|it| !(it.may_fault && is_doubtful)).zip(row)
        else {
            return Err(self.untold(array, &text));
        };
        self.rely_on(&known);
        self.found.doubtful_touches += usize::from(is_doubtful);
        let fills = self.context.is_top && !reads && !self.context.is_doubtful;
        // What is written only maybe may be constant, so only the bytes that change can go back.
        let is_maybe = is_doubtful || self.context.is_doubtful && writes && !was_written;
        let modes = [(reads, "LR_READ"), (writes, "LR_WRITE"), (is_maybe, "LR_MAYBE"), (fills, "LR_FILL")];
        let mode = modes.iter().filter(|it| it.0).map(|it| it.1).collect::<Vec<_>>().join(" | ");
        let of = |template| Fill::from(code::expr(template, &[("lvalue", lvalue.clone().into())]));
        done.push(code::stmt(
            "touch",
            &[
                ("array", Fill::number(array)),
                ("row", row.into()),
                ("address", of("address")),
                ("bytes", of("size")),
                ("mode", mode.into()),
            ],
        ));
        if !is_doubtful && syntax::named_in(Node::Expr(lvalue)).is_disjoint(&self.survey.unsteady) {
            if reads {
                self.context.made.push((text.clone(), false));
            }
            if writes {
                self.context.made.push((text, true));
            }
        }
        Ok(done)
    }

    /// The refusal for an access whose address cannot be worked out.
    fn untold(&self, array: usize, access: &str) -> Refusal {
        let capture = &self.lowering.arrays[array];
        let name = print::expr(&self.lowering.unit, &capture.outside);
        let option = if self.survey.writes(array) { "out" } else { "in" };
        let advice = if capture.rows.is_some() {
            String::new()
        } else {
            format!("; give it with --{option} '{name}[COUNT]'")
        };
        unsupported(format!("the part of `{name}` that it touches cannot be told from `{access}`{advice}"))
    }

    fn each(&mut self, parts: &[&Expr]) -> Sliced {
        Ok(parts.iter().map(|it| self.expr(it)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// What is read to find an lvalue's address.
    fn parts_of(&mut self, lvalue: &Expr) -> Sliced {
        match &lvalue.without_parens().kind {
            ExprKind::Member { base, arrow: false, .. } => self.parts_of(base),
            _ => self.each(&syntax::operands(lvalue.without_parens())),
        }
    }

    fn expr(&mut self, it: &Expr) -> Sliced {
        let it = it.without_parens();
        let lowering = self.lowering;
        let operands = syntax::operands(it);
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return Err(unsupported("its conditions are nested too deeply"));
        }
        if let Some(target) = assigned(it) {
            let reads = !matches!(it.kind, ExprKind::Assign { op: None, .. });
            let mut done = self.each(&operands[1..])?;
            done.extend(self.touch(target, [reads, true])?);
            if let Some(id) = target.as_name() {
                done.extend(self.assign(id, it, operands.get(1).copied()));
            }
            return Ok(done);
        }
        match &it.kind {
            ExprKind::Conditional { condition, then, otherwise } => {
                self.branch(condition, [then.as_deref().map(Node::Expr), Some(Node::Expr(otherwise))])
            }
            ExprKind::Binary(BinaryOp::And, left, right) => {
                self.branch(left, [Some(Node::Expr(right)), None])
            }
            ExprKind::Binary(BinaryOp::Or, left, right) => self.branch(left, [None, Some(Node::Expr(right))]),
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => self.parts_of(lvalue),
            _ if lowering.way_to(it).is_some() && lowering.unit.types.is_array(it.ty) => self.parts_of(it),
            _ if lowering.way_to(it).is_some() => self.touch(it, [true, false]),
            ExprKind::Call { arguments, .. } => {
                Ok([self.each(&Vec::from_iter(arguments))?, self.call(it, arguments)?].concat())
            }
            _ => self.each(&operands),
        }
    }

    fn has_row(&self, id: SymbolId) -> bool {
        matches!(self.lowering.spaces.get(&id), Some(Space::Rows(_)))
    }

    /// Returns false if the variable is unknown from here on.
    fn learn(&mut self, id: SymbolId, known: Option<Known>) -> bool {
        let is_unsteady = self.survey.unsteady.contains(&id);
        let is_followed = self.survey.needed.contains(&id) && !(is_unsteady && self.found.lost.contains(&id));
        let mut known = match known {
            Some(known) if is_followed => known,
            _ => {
                self.found.known.remove(&id);
                self.found.lost.extend(self.survey.needed.get(&id));
                return false;
            }
        };
        self.found.reads_arrays |= std::mem::take(&mut known.may_fault);
        if is_unsteady {
            known.other.extend(&self.loops);
            self.rely_on(&known);
        }
        self.found.known.insert(id, known);
        true
    }

    fn assign(&mut self, id: SymbolId, whole: &Expr, value: Option<&Expr>) -> Vec<Stmt> {
        let is_plain = matches!(whole.kind, ExprKind::Assign { op: None, .. });
        let old = if is_plain { Some(Known::default()) } else { self.found.known.get(&id).cloned() };
        let row = if is_plain && self.has_row(id) { value.map(|it| self.row(it)) } else { None };
        let is_sure = row != Some(None) && !(self.context.is_doubtful && self.survey.unsteady.contains(&id));
        let new = value.map_or(Some(Known::default()), |it| self.usable(it));
        let known = if is_sure { old.zip(new) } else { None };
        if !self.learn(id, known.map(|(old, new)| old.and(new))) {
            return Vec::new();
        }
        let row =
            row.flatten().map(|it| build::assign(row_variable(&self.lowering.unit.symbols[id].name), it));
        row.into_iter().chain([Stmt::new(StmtKind::Expr(whole.clone()))]).collect()
    }

    fn declare(&self, id: SymbolId) -> Vec<Stmt> {
        let unit = &self.lowering.unit;
        let mut stmts = Vec::new();
        if self.survey.needed.contains(&id) {
            stmts.push(build::define(build::declarator_of(unit, id), "0"));
        }
        if self.has_row(id) {
            stmts.push(build::define_as("long", &row_variable(&unit.symbols[id].name), "0"));
        }
        stmts
    }

    /// What a helper's footprint takes, and what this call gives it: the arguments that can be worked out.
    fn pass_on(&mut self, helper: &Helper, arguments: &[Expr]) -> (Vec<Expr>, Vec<Expr>) {
        let unit = &self.lowering.unit;
        let mut parameters = vec![code::expr("found_parameter", &[])];
        let mut passed = vec![code::fixed("bfca_found")];
        for (&id, argument) in helper.parameters.iter().zip(arguments) {
            let row = self.has_row(id).then(|| self.row(argument));
            let known = if row == Some(None) { None } else { self.usable(argument) };
            if argument.as_name() == Some(id) || self.learn(id, known) {
                parameters.push(build::word(build::declarator_of(unit, id)));
                passed.push(argument.clone());
                if let Some(row) = row {
                    parameters
                        .push(build::word(build::declarator("long", &row_variable(&unit.symbols[id].name))));
                    passed.extend(row);
                }
            } else if self.survey.needed.contains(&id) {
                // It may get a value of its own later.
                parameters.push(build::word(build::declarator_of(unit, id)));
                passed.push(build::word(0));
            }
        }
        (parameters, passed)
    }

    fn call(&mut self, call: &Expr, arguments: &[Expr]) -> Sliced {
        let lowering = self.lowering;
        let Some(helper) = lowering.helper(call).filter(|it| lowering.uses_memory(Node::Stmt(&it.body)))
        else {
            return Ok(Vec::new());
        };
        let (parameters, passed) = self.pass_on(helper, arguments);
        let jumps = self.found.lost_jumps;
        let stmts = self.within(false, |it| {
            it.context.made.clear();
            it.node(Node::Stmt(&helper.body))
        })?;
        self.found.lost_jumps = jumps;
        let name = format!("{}_footprint", lowering.unit.symbols[helper.symbol].name);
        self.found.functions.push(code::stmt(
            "slice_function",
            &[("name", (&name).into()), ("parameters", parameters.into()), ("stmts", stmts.into())],
        ));
        Ok(vec![Stmt::new(StmtKind::Expr(Expr::new(
            ExprKind::Call { callee: Box::new(build::word(name)), arguments: passed },
            call.ty,
        )))])
    }
}
