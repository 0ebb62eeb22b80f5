//! What the chosen loops need of the functions that they call.

use crate::choose::Choice;
use ctree::facts::{Assistance, Shown};
use ctree::{Hindrance, LoopSite, Program, Refusal, Unit};
use rewrite::{shown, turns};
use std::collections::{BTreeMap, BTreeSet};

pub fn check(program: &Program, site: LoopSite, assistance: &Assistance) -> Result<(), Refusal> {
    let is_in_header = site.stmt.origin.position().is_some_and(|it| it.file != Unit::MAIN_FILE);
    if is_in_header && !assistance.shown.is_empty() {
        return Err(Hindrance::FixedText
            .because("it is in a header, and would have to test a static variable of a callee's"));
    }
    assistance.waiting_calls.iter().try_for_each(|call| turns::check(program, call))?;
    assistance.shown.iter().try_for_each(|it| shown::check(program, it))
}

pub struct Changes {
    waits: turns::Waits,
    /// By the name of the pointer, with the units that test it.
    shown: BTreeMap<String, (Shown, BTreeSet<usize>)>,
}

impl Changes {
    pub fn for_choice(program: &Program, choice: &Choice) -> Changes {
        let mut sites = program.loops();
        sites.retain(|site| {
            choice.orders.get(&site.looped.id).is_some_and(|order| order.strategy.is_proved())
        });
        let assisted = sites
            .iter()
            .filter_map(|site| Some((site.unit_index, choice.plan_of(site.looped)?.assistance.as_ref()?)));
        let mut shown = BTreeMap::new();
        for (unit, assistance) in assisted.clone() {
            for it in &assistance.shown {
                shown
                    .entry(it.pointer.clone())
                    .or_insert_with(|| (it.clone(), BTreeSet::new()))
                    .1
                    .insert(unit);
            }
        }
        Changes {
            waits: turns::functions_for(program, assisted.flat_map(|(_, it)| &it.waiting_calls)),
            shown,
        }
    }

    pub fn apply(&self, program: &mut Program) {
        for (it, units) in self.shown.values() {
            shown::show(program, it, units);
        }
        turns::make_wait(program, &self.waits);
    }
}
