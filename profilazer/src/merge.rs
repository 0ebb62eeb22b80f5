//! Adds up the profiles of several runs, as if they had been one.

use ctree::recursion::FunctionProfile;
use ctree::{LoopId, LoopProfile, Program, RunProfile};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

pub struct Earlier {
    run: RunProfile,
    loops: HashMap<LoopId, LoopProfile>,
    /// Those of each unit.
    functions: Vec<Vec<FunctionProfile>>,
}

impl Earlier {
    pub fn of(program: &Program) -> Option<Earlier> {
        let loops =
            program.loops().into_iter().filter_map(|it| Some((it.looped.id, it.looped.profile.clone()?)));
        let functions = program.units.iter().map(|it| it.function_profiles.clone()).collect();
        Some(Earlier { run: program.profile.clone()?, loops: loops.collect(), functions })
    }

    pub fn add_to(mut self, program: &mut Program) {
        let run = program.profile.get_or_insert_default();
        run.nanoseconds = run.nanoseconds.saturating_add(self.run.nanoseconds);
        run.traced_dependences &= self.run.traced_dependences;
        run.arguments.splice(0..0, self.run.arguments);
        for (function, time) in self.run.outside {
            let total = run.outside.entry(function).or_default();
            *total = total.saturating_add(time);
        }
        let whole = Duration::from_nanos(run.nanoseconds);
        for (unit, earlier) in program.units.iter_mut().zip(&self.functions) {
            for new in &mut unit.function_profiles {
                let Some(old) = earlier.iter().find(|it| it.function == new.function) else { continue };
                new.calls = new.calls.saturating_add(old.calls);
                new.entries = new.entries.saturating_add(old.entries);
                new.depth = new.depth.max(old.depth);
                new.inclusive_nanoseconds =
                    new.inclusive_nanoseconds.saturating_add(old.inclusive_nanoseconds);
                new.exclusive_nanoseconds =
                    new.exclusive_nanoseconds.saturating_add(old.exclusive_nanoseconds);
            }
        }
        program.for_each_loop_mut(|looped| {
            let Some(new) = looped.profile.take() else { return };
            let old = self.loops.remove(&looped.id).unwrap_or_default();
            let sum = |of: fn(&LoopProfile) -> u64| of(&old).saturating_add(of(&new));
            let [inclusive, exclusive] =
                [sum(|it| it.inclusive_nanoseconds), sum(|it| it.exclusive_nanoseconds)]
                    .map(Duration::from_nanos);
            let mut callers = BTreeMap::<LoopId, u64>::new();
            for (caller, time) in old.callers.iter().chain(&new.callers) {
                let total = callers.entry(*caller).or_default();
                *total = total.saturating_add(*time);
            }
            looped.profile = Some(LoopProfile {
                entries: sum(|it| it.entries),
                trips: sum(|it| it.trips),
                callers: callers.into_iter().collect(),
                frequent_stores: BTreeSet::from_iter([old.frequent_stores, new.frequent_stores].concat())
                    .into_iter()
                    .collect(),
                dependences: crate::dependences::merged([old.dependences, new.dependences].concat()),
                ..crate::timed(inclusive, exclusive, whole)
            });
        });
    }
}
