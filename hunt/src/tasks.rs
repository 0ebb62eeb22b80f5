//! Runs the calls of every recursion that has a plan as tasks, in the orders that are most likely to show a fault.

use crate::paths::SANITIZED;
use crate::trial::{Failure, Trial};
use ctree::LoopForest;
use ctree::recursion::{Recursion, TaskPlan};

/// Changes to the runtime in a rewritten file. Each is a schedule that the runtime could have taken.
#[derive(Clone, Copy)]
pub enum Schedule {
    /// Of the calls that are ready, the last runs first.
    Backwards,
    /// Each call waits before it runs, so that other threads take its siblings meanwhile.
    Overlapping,
}

impl Schedule {
    /// `None` if the text has no runtime.
    pub fn imposed_on(self, text: &str) -> Option<String> {
        let (old, new) = match self {
            Schedule::Backwards => ("return bfca_task_take(team, task);", "best = task;"),
            Schedule::Overlapping => {
                ("task->run(task, task->how);", "bfca_task_sleep(1), task->run(task, task->how);")
            }
        };
        text.contains(old).then(|| text.replace(old, new))
    }
}

type Kind = (&'static str, fn(&TaskPlan) -> bool);

const KINDS: [Kind; 5] = [
    ("tasks: recursions", |_| true),
    ("tasks: recursions with regions", |it| it.members.iter().any(|it| !it.regions.is_empty())),
    ("tasks: recursions with private copies", |it| !it.privates.is_empty()),
    ("tasks: recursions that inspect a tree", |it| it.inspector.is_some()),
    ("tasks: recursions that print", |it| it.is_ordered),
];

impl Trial<'_> {
    pub(crate) fn tasks(&mut self) -> Result<(), Failure> {
        let unit = &self.program.units[0];
        let forest = LoopForest::of(&self.program);
        let order = |it: &Recursion| Some(format!("-p case.c:{}", forest.place(it.id)?.line));
        let (planned, refused): (Vec<_>, Vec<_>) = unit.recursions.iter().partition(|it| it.plan.is_some());
        let orders = Vec::from_iter(planned.iter().copied().filter_map(order));
        self.tally.add("tasks: recursions refused", refused.len());
        if orders.is_empty() {
            return Ok(());
        }
        self.bench.run(&format!("omplizer {} case.xml | sirius -o new/", orders.join(" ")))?;
        let text = self.bench.read("new/case.c")?;
        let compiler = self.by_seed(&["gcc -O1", "gcc -O0", "gcc -O2", "$CLANG -O1"]);
        self.build_with(&text, Schedule::Backwards, compiler)?;
        self.compare(|_| Some(String::new()))?;
        self.build_with(&text, Schedule::Overlapping, "$CLANG -fsanitize=thread -latomic")?;
        self.compare(|run| (run % 2 == 1).then(|| SANITIZED.to_owned()))?;
        for (name, is_one) in KINDS {
            self.tally
                .add(name, planned.iter().filter_map(|it| it.plan.as_ref()).filter(|it| is_one(it)).count());
        }
        Ok(())
    }

    fn build_with(&self, text: &str, schedule: Schedule, compiler: &str) -> Result<(), Failure> {
        let scheduled =
            schedule.imposed_on(text).ok_or_else(|| Failure::of("omplizer", "it wrote no tasks"))?;
        self.bench.write("scheduled.c", &scheduled)?;
        self.bench
            .run(&format!("{compiler} -fopenmp scheduled.c {} -o rewritten", self.subject.flags()))
            .map(drop)
    }
}
