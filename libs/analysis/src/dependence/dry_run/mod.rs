//! Dry runs: a guard for loops whose callees recur, so that no formula says how far a call reaches.
//!
//! The calls must be *oblivious*. Their branches and addresses may depend on arguments that do not change, and on memory
//! that no iteration writes, but not on the data or on where a moving pointer is. Each iteration then touches what the
//! first does, shifted by the steps of the pointers that it is given.
//!
//! [`slicer`] proves that, and writes the callees' slice for their addresses: C that changes nothing, and notes what they
//! would touch. The guard runs it for the first iteration, and tests that the shifted notes cannot meet. The memory that
//! steers the callees is among the notes, so that test completes the proof.

mod calls;
mod constants;
mod exprs;
mod failures;
mod places;
mod slicer;
mod stmts;
mod value;

use super::context::Context;
use super::express::Expresser;
use super::guard::Guard;
use super::obstacles;
use super::privatization::Privatized;
use crate::constants::NamedConstant;
use crate::symbolic::{Access, AtomId, Poly, SkippedCall};
use crate::whole::{ObjectId, Targets};
use ctree::build::{self, word};
use ctree::facts::{Assistance, Check, DryRun, Obstacle};
use ctree::{BinaryOp, Expr, Node, Stmt, Storage, Templates, Unit, print};
use slicer::Slicer;
use std::collections::BTreeSet;
use value::{Roots, Value};

const TEMPLATES: Templates = Templates(include_str!("../../../templates/dry_run.c"));

/// Makes up for the calls that the trace has skipped. Returns the constants that the dry run has as numbers, or else
/// what blocks the loop.
pub fn arrange(
    cx: &mut Context,
    guard: &mut Guard,
    copies: &[Privatized],
    assistance: &mut Assistance,
) -> Result<BTreeSet<NamedConstant>, Box<Obstacle>> {
    let Some(first) = cx.trace.skipped_calls.first() else { return Ok(BTreeSet::new()) };
    let name = cx.whole.objects.name(first.function);
    let what = format!("how far `{name}` reads and writes is known only at run time");
    let obstacle = obstacles::form(cx, what, Node::Expr(first.expr));
    let Some(constants) = require(cx, guard, copies, assistance) else { return Err(Box::new(obstacle)) };
    guard.record(obstacle, format!("a dry run shows that the calls of `{name}` keep apart"));
    Ok(constants)
}

/// Whether it is worth asking the prover about the rest of the loop.
pub fn may_be_possible(cx: &mut Context) -> bool {
    require(cx, &mut Guard::default(), &[], &mut Assistance::default()).is_some()
}

fn require(
    cx: &mut Context,
    guard: &mut Guard,
    copies: &[Privatized],
    assistance: &mut Assistance,
) -> Option<BTreeSet<NamedConstant>> {
    let [reads, writes] = touched_by_callees(cx)?;
    let mut entry = Entry::default();
    let trips = cx.last_counter()? + 1;
    entry.parameters.push(build::declarator("long", "bfca_trips"));
    entry.arguments.push(Expresser::on_entry(cx).express(&trips)?);
    guard.require_loads(cx, trips.atoms())?;
    let mut body = entry.note_own_accesses(cx, guard, copies, [&reads, &writes])?;
    let mut calls = Vec::new();
    for call in &cx.trace.skipped_calls {
        calls.push((call.function, entry.arguments_of(cx, guard, call)));
    }

    let own_writes =
        cx.trace.accesses.iter().filter(|it| it.is_write).flat_map(|it| it.region.targets.iter());
    let number = free_number(cx.site.unit, cx.site.looped.id.0);
    let slice = Slicer::new(cx.scope, writes.iter().chain(own_writes).collect(), number).slice(&calls)?;
    for (number, variable) in slice.variables.iter().enumerate() {
        let base = cx.terms.address_of(*variable);
        let pointer = entry.pointer(cx, guard, base, &0.into(), &0.into())?;
        body.push(build::assign(value::variable(number), pointer));
    }
    body.extend(slice.calls);

    let constants = constants::relied_on(cx, &slice.functions)?;
    let name = entry_name(number);
    let holes = [
        ("name", (&name).into()),
        ("function", cx.whole.objects.name(cx.scope.function()).into()),
        ("parameters", entry.parameters.join(", ").into()),
        ("body", body.into()),
        ("arguments", entry.arguments.into()),
    ];
    let definitions = [slice.definitions, vec![TEMPLATES.stmt("entry", &holes)]].concat();
    let code = TEMPLATES.stmt("file", &[("definitions", definitions.into())]);
    guard.add_check(Check::Holds { condition: TEMPLATES.expr("test", cx.scope.unit.long, &holes) });
    assistance.dry_run = Some(DryRun {
        code: print::stmt(&Unit::default(), &code),
        numbers: constants::fingerprint(cx, &slice.functions),
    });
    assistance.waiting_calls.extend(slice.waiting_calls);
    assistance.waiting_calls.sort();
    assistance.waiting_calls.dedup();
    Some(constants)
}

/// The objects that the skipped calls may read, and write. `None` if they do what no dry run can vouch for.
fn touched_by_callees(cx: &Context) -> Option<[Targets; 2]> {
    let whole = cx.whole;
    let calls = &cx.trace.skipped_calls;
    let summaries = Vec::from_iter(calls.iter().map(|call| whole.summaries.of(call.function)));
    let reads: Targets = summaries.iter().flat_map(|it| it.may_read.iter()).collect();
    let writes: Targets = summaries.iter().flat_map(|it| it.may_write.iter()).collect();
    let differs_by_thread = |object: ObjectId| {
        let variable = &whole.objects[object];
        variable.storage() == Some(Storage::Thread) || variable.irregular && !variable.is_function()
    };
    let reached = whole.summaries.reached_from(calls.iter().map(|call| call.function));
    let reads_errno = cx.trace.sets_errno && reads.contains(ObjectId::ERRNO);
    let is_fit = calls.iter().all(|call| cx.is_unconditional(call.path))
        && !summaries.iter().any(|it| it.has_plain_effects)
        && !reached.contains(&cx.scope.function())
        && !reads.iter().chain(writes.iter()).any(differs_by_thread)
        && !reads_errno
        && !may_end_before_a_load(cx)
        && cx.site.stmt.origin.position().is_some_and(|it| it.file == Unit::MAIN_FILE)
        && cx.site.unit.pointer_bytes() == 8;
    is_fit.then_some([reads, writes])
}

/// A path does not show that a callee may end the program, as one does that finds a null pointer. The guard must not
/// follow that pointer first.
fn may_end_before_a_load(cx: &Context) -> bool {
    let may_end = |call: &&SkippedCall| cx.whole.summaries.of(call.function).side_effect.is_some();
    let is_new_load = |before: usize, value: &AtomId| {
        let is_late = |at: &usize| *at >= before && cx.object_of(cx.access(*at)).is_none();
        cx.terms[*value].scope.is_none() && cx.loads_of(*value).iter().all(is_late)
    };
    let mut loaded = cx.trace.accesses.iter().flat_map(|it| &it.loaded);
    let first = cx.trace.skipped_calls.iter().find(may_end);
    cx.trace.events.iter().any(|it| it.is_summarised)
        || first.is_some_and(|call| loaded.any(|value| is_new_load(call.accesses_before, value)))
}

fn entry_name(number: u64) -> String {
    format!("bfca_dry_run{number}")
}

/// One that no other loop of the unit gets, and that no earlier rewriting has used.
fn free_number(unit: &Unit, id: u32) -> u64 {
    let mut number = u64::from(id);
    while unit.symbols.iter().any(|(_, it)| it.name == entry_name(number)) {
        number += 1_000_000;
    }
    number
}

/// What the loop hands to its dry run.
#[derive(Default)]
struct Entry {
    parameters: Vec<String>,
    arguments: Vec<Expr>,
}

impl Entry {
    fn pass(&mut self, ty: &str, stem: &str, argument: Expr) -> Expr {
        let name = format!("{stem}{}", self.parameters.len());
        self.parameters.push(build::declarator(ty, &name));
        self.arguments.push(argument);
        word(name)
    }

    /// `None` unless it is the same in each iteration, and can be worked out on entry.
    fn number(&mut self, cx: &mut Context, guard: &mut Guard, stem: &str, value: &Poly) -> Option<Expr> {
        let argument = Expresser::on_entry(cx).express(value)?;
        guard.attempt(|guard| guard.require_loads(cx, value.atoms()))?;
        Some(self.pass("long", stem, argument))
    }

    fn pointer(
        &mut self,
        cx: &mut Context,
        guard: &mut Guard,
        base: AtomId,
        start: &Poly,
        step: &Poly,
    ) -> Option<Expr> {
        let argument = Expresser::on_entry(cx).express_pointer(base)?;
        guard.attempt(|guard| guard.require_loads(cx, [base]))?;
        let base = build::operand_cast("unsigned long", self.pass("const void *", "base", argument));
        let address = build::binary(BinaryOp::Add, base, self.number(cx, guard, "start", start)?);
        Some(value::shared(address, self.number(cx, guard, "step", step)?))
    }

    fn arguments_of(&mut self, cx: &mut Context, guard: &mut Guard, call: &SkippedCall) -> Vec<Value> {
        let mut values = Vec::new();
        for (poly, argument) in
            call.arguments.iter().zip(ctree::syntax::operands(call.expr).into_iter().skip(1))
        {
            let known = poly.as_ref().and_then(|poly| self.argument(cx, guard, poly, argument));
            values.push(known.unwrap_or(Value::Data(Vec::new())));
        }
        values
    }

    fn argument(&mut self, cx: &mut Context, guard: &mut Guard, poly: &Poly, expr: &Expr) -> Option<Value> {
        let types = &cx.site.unit.types;
        if let Some(ty) = value::integer_name(types, expr.ty) {
            return Some(Value::Number(build::operand_cast(ty, self.number(cx, guard, "value", poly)?)));
        }
        if !value::is_data_pointer(types, expr.ty) {
            return None;
        }
        if poly.as_constant() == Some(0) {
            return Some(value::null());
        }
        let base = cx.terms.base(poly)?;
        if cx.is_own(base) {
            return Some(value::own(word(0)));
        }
        let [step, start] = by_iteration(cx, &(poly - &base.into()))?;
        let roots = if step == Poly::default() { Roots::FIXED } else { Roots::MOVING };
        Some(Value::Pointer(self.pointer(cx, guard, base, &start, &step)?, roots))
    }

    /// The trace knows nothing of the skipped calls, so the dry run has to hold its accesses against theirs.
    fn note_own_accesses(
        &mut self,
        cx: &mut Context,
        guard: &mut Guard,
        copies: &[Privatized],
        [reads, writes]: [&Targets; 2],
    ) -> Option<Vec<Stmt>> {
        let pointers = &cx.whole.pointers;
        let before_calls = cx.trace.skipped_calls.first()?.accesses_before;
        let mut noted = Vec::new();
        let mut notes = Vec::new();
        for (at, access) in cx.trace.accesses.iter().enumerate() {
            let targets = &access.region.targets;
            if !(pointers.may_meet(targets, writes) || access.is_write && pointers.may_meet(targets, reads)) {
                continue;
            }
            let [step, start, size] = stretch(cx, guard, access)?;
            let is_fixed = step == Poly::default();
            // The guard lets a call change what its own iteration reads afterwards, if that moves. And it would
            // follow a pointer that a call has yet to set.
            let is_read_before = |value: &AtomId| cx.loads_of(*value).iter().any(|it| *it < before_calls);
            let may_be_stale = at >= before_calls
                && (access.is_forwarded || !access.loaded.iter().all(|it| is_fixed && is_read_before(it)));
            if may_be_stale || access.is_write && is_fixed || copies.iter().any(|it| it.has(at)) {
                return None;
            }
            for cond in &access.assumes {
                guard.require(cx, *cond)?;
            }
            let note = (access.base?, start, step, size, access.is_write);
            if !noted.contains(&note) {
                let pointer = self.pointer(cx, guard, note.0, &note.1, &note.2)?;
                let size = self.number(cx, guard, "size", &note.3)?;
                notes.push(value::statement(value::note(pointer, size, access.is_write)));
                noted.push(note);
            }
        }
        Some(notes)
    }
}

/// The step, the start and the size of the bytes around all that an access touches in the first iteration.
fn stretch(cx: &mut Context, guard: &mut Guard, access: &Access) -> Option<[Poly; 3]> {
    let [start, end] = guard.limits(cx, &[access.span()], cx.trace.level)?;
    let size = &end - &start;
    let [step, start] = by_iteration(cx, &start)?;
    Some([step, start, size])
}

/// The step and the first value.
fn by_iteration(cx: &Context, value: &Poly) -> Option<[Poly; 2]> {
    let level = &cx.terms[cx.trace.level?];
    let value = value.map_atoms(|atom| match &level.stepped {
        Some(stepped) if stepped.index == atom => &stepped.low + &(&stepped.step * &level.counter.into()),
        _ => atom.into(),
    });
    let (step, start) = value.linear_in(level.counter).filter(|_| value.is_tame())?;
    Some([step, start])
}
