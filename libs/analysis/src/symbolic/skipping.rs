//! Leaves the loop's own calls out of a trace, for a dry run to vouch for.

use super::Poly;
use super::calls::Call;
use super::machine::{Machine, Value};
use super::terms::Scalar;
use super::trace::{Part, SkippedCall};
use crate::whole::{Field, ObjectId, Whole};

pub fn leads_to_recursion(whole: &Whole, functions: impl IntoIterator<Item = ObjectId>) -> bool {
    let summaries = &whole.summaries;
    let recurs = |it: ObjectId| whole.objects.body(it).is_some() && summaries.of(it).is_recursive;
    summaries.reached_from(functions).into_iter().any(recurs)
}

impl<'p> Machine<'_, 'p> {
    /// A function that only works out an argument is followed as ever.
    pub(super) fn is_skipped(&self, function: ObjectId) -> bool {
        self.skips_calls
            && self.frames.len() == 1
            && self.part == Part::Body
            && (!self.whole.summaries.of(function).may_write.is_empty()
                || leads_to_recursion(self.whole, [function]))
    }

    pub(super) fn skip(&mut self, function: ObjectId, call: &Call<'p>) -> Value {
        let mut assumes = Vec::new();
        let mut arguments = Vec::new();
        for value in &call.values {
            self.leak_value(value);
            arguments.push(match value {
                Value::Scalar(value) => Some(self.without_wrapping(value.clone(), &mut assumes)),
                Value::Fields(_) | Value::Opaque => None,
            });
        }
        // The dry run lets it write only through the arguments that differ between iterations.
        for pointer in arguments.iter().flatten() {
            if let Some(base) = self.terms.base(pointer)
                && (self.is_own(base) || self.terms.scope(pointer).is_some())
            {
                self.overwrite(&Poly::default(), None, self.region(Some(base), Field::Any, None), false);
            }
        }
        let summary = self.whole.summaries.of(function);
        self.spend_on(summary);
        self.read_as_bytes(&summary.may_read);
        self.trace.callees.insert(function);
        if self.is_observed() {
            let accesses_before = self.trace.accesses.len();
            let path = self.state.path;
            self.trace.skipped_calls.push(SkippedCall {
                function,
                expr: call.expr,
                arguments,
                path,
                accesses_before,
            });
            self.trace.assumes.extend(assumes);
            let touched = summary.may_read.iter().chain(summary.may_write.iter());
            self.trace.named_in_callees.extend(touched.filter(|it| self.whole.objects[*it].frame.is_none()));
            self.trace.is_irregular = true;
            self.trace.uses_floats = true;
            self.trace.sets_errno |= summary.sets_errno;
            self.trace.io_calls.extend(&summary.io_calls);
            self.trace.memory_calls.extend(&summary.memory_calls);
        }
        match self.scalar(call.expr.ty) {
            Some(Scalar::Pointer) => {
                Value::Scalar(self.unknown(Scalar::Pointer, Some(self.whole.pointers.result_of(call.expr))))
            }
            _ => Value::Opaque,
        }
    }
}
