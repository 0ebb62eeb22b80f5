//! Chooses with no trial: by the model, or by the user's file of choices.

use super::budget::Phase;
use super::choice::Choice;
use super::hints::Hints;
use super::tuner::Findings;
use super::{Job, NOTHING_FOUND, Plan, cold};
use crate::choices::{Replay, devices_of};
use crate::fusing::Fusing;
use crate::inputs::read_document;
use crate::results;
use crate::stages::Arguments;
use anyhow::Result;
use ctree::recursion::RecursionSite;
use ctree::{LoopId, Program};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use tiler::{Choices, LoopStrategy};

impl Job<'_> {
    pub(super) fn estimate(&self, imported: &Path) -> Result<Plan> {
        self.budget.enter(Phase::Contest);
        let analysed = self.analyse(&self.stages.profile(imported, None)?)?;
        let program = read_document(&analysed)?;
        let fusing = Fusing::of(self.stages, self.inputs, &analysed, &program)?;
        let mut findings = Findings::default();
        let mut hints = Hints::default();
        let choice = if let Some(choices) = self.choices.filter(|it| it.is_complete()) {
            self.replay(choices, &fusing, (&analysed, &program), &BTreeSet::new())?
        } else {
            findings.skipped = self.declined_recursions(&program);
            let warm = self.without_cold_loops(&analysed, &program)?;
            let prepared =
                if self.restructures() { self.restructure_untimed(&warm, &fusing)? } else { warm.clone() };
            let choice = Choice::rounding_alike(&fusing, &prepared, &mut findings)?;
            hints = Hints::estimated(&self.stages, &warm, &program, &choice.program)?;
            choice
        };
        let rewritten = self.export(&choice)?;
        let conclusion = match rewritten {
            Some(_) => {
                "Result unverified and speed-up not measured: with --static the program is never run.\n"
            }
            None => NOTHING_FOUND,
        };
        let (conclusion, remarks) = (conclusion.to_owned(), String::new());
        Ok(Plan {
            analysed,
            choice,
            findings,
            rewritten,
            hints,
            conclusion,
            remarks,
            speedup: None,
            last_run: None,
        })
    }

    /// The user's own choice of a nest holds, however cold that looks.
    fn without_cold_loops(&self, analysed: &Path, program: &Program) -> Result<PathBuf> {
        let mut marked = program.clone();
        if self.choices.is_none() && cold::leave_cold_loops(&mut marked, self.inputs.linked.is_empty()) {
            return self.stages.amend(analysed, "cold", &marked);
        }
        Ok(analysed.to_owned())
    }

    pub(super) fn replay(
        &self,
        choices: &Choices,
        fusing: &Fusing,
        (document, program): (&Path, &Program),
        barred: &BTreeSet<LoopId>,
    ) -> Result<Choice> {
        if choices.loops.iter().any(|it| it.strategy == LoopStrategy::Offloaded) {
            let folder = self.results.path().join(results::RUNTIME);
            crate::runtime::build_runtime(
                &self.inputs.compiler,
                &self.inputs.flags,
                &devices_of(choices)?,
                false,
                &folder,
            )?;
        }
        let replay = Replay { stages: self.stages, fusing, choices, document, program, is_part: false };
        Choice::read(replay.run(barred)?.0)
    }

    /// By the user's file of nests, or else by the model's first choices.
    pub(super) fn restructure_untimed(&self, analysed: &Path, fusing: &Fusing) -> Result<PathBuf> {
        let Some(given) = &self.options.choices else { return fusing.restructure(analysed) };
        let document =
            self.stages.restructure(analysed, Arguments::default().option("--choices", [given]))?;
        std::fs::copy(given, self.results.path().join(results::CHOICES))?;
        Ok(document)
    }

    /// Those that the user's file keeps from tasks.
    pub(super) fn declined_recursions(&self, program: &Program) -> BTreeSet<LoopId> {
        let is_declined = |site: &RecursionSite| {
            let mut listed = self.choices.iter().flat_map(|it| &it.recursions);
            listed.any(|it| !it.tasks && it.function == site.name() && it.file == site.place().path)
        };
        program.recursions().into_iter().filter(is_declined).map(|it| it.recursion.id).collect()
    }
}
