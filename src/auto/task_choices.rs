//! What the file of choices says about recursions.

use super::Job;
use super::choice::Choice;
use crate::results;
use anyhow::Result;
use ctree::recursion::RecursionSite;
use ctree::{LoopId, Program};
use std::collections::BTreeSet;
use tiler::{Choices, TaskChoice};

impl Job<'_> {
    /// Those that the user's file keeps from tasks.
    pub(super) fn declined_recursions(&self, program: &Program) -> Result<BTreeSet<LoopId>> {
        let Some(path) = &self.options.choices else { return Ok(BTreeSet::new()) };
        let choices = Choices::read(path)?;
        let is_declined = |site: &RecursionSite| {
            choices
                .recursions
                .iter()
                .any(|it| !it.tasks && it.function == site.name() && it.file == site.place().path)
        };
        Ok(program.recursions().into_iter().filter(is_declined).map(|it| it.recursion.id).collect())
    }

    /// Adds each recursion that could have tasks to the file among the results.
    pub(super) fn record_recursions(&self, choice: &Choice, is_delivered: bool) -> Result<()> {
        let sites = choice.program.recursions().into_iter().filter(|it| it.recursion.plan.is_some());
        let describe = |site: RecursionSite| TaskChoice {
            file: site.place().path,
            function: site.name().to_owned(),
            tasks: is_delivered && site.recursion.is_chosen(),
        };
        let recursions = Vec::from_iter(sites.map(describe));
        if recursions.is_empty() {
            return Ok(());
        }
        let path = self.results.path().join(results::CHOICES);
        let mut choices = if path.exists() { Choices::read(&path)? } else { Choices::new(Vec::new()) };
        choices.recursions = recursions;
        Ok(std::fs::write(path, choices.text()?)?)
    }
}
