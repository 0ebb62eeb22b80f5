//! Runs the stages on the saved files: to analyse them, and to rewrite one site. It never runs the program.

use super::LspOptions;
use super::snapshot::Snapshot;
use super::uris::real;
use crate::inputs::{Inputs, read_document};
use crate::options::Sources;
use crate::patch::Patch;
use crate::pipeline::Pipeline;
use crate::progress::Progress;
use crate::stages::{Arguments, Stages};
use anyhow::{Result, anyhow};
use std::path::{Path, PathBuf};
use toolchain::{DATABASE_NAME, Database, Flags};

pub struct Project {
    pub options: LspOptions,
    pub flags: Flags,
}

/// What one analysis is given.
#[derive(Clone, PartialEq)]
pub struct Recipe {
    /// `None` for all of the database.
    pub file: Option<PathBuf>,
    pub database: Option<DatabaseFile>,
}

#[derive(Clone, PartialEq)]
pub struct DatabaseFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

impl Project {
    /// It is looked for each time, since a build may write it while we run.
    pub fn database(&self) -> Option<DatabaseFile> {
        let places = match &self.options.compile_commands {
            Some(given) => vec![given.join(DATABASE_NAME), given.clone()],
            None => vec![DATABASE_NAME.into(), Path::new("build").join(DATABASE_NAME)],
        };
        places.into_iter().find_map(|path| Some(DatabaseFile { bytes: std::fs::read(&path).ok()?, path }))
    }

    /// For one file on its own, with the database's flags if that has any for it.
    pub fn recipe_for(&self, file: &Path) -> Recipe {
        let lists_it = |it: &DatabaseFile| {
            Database::read(&it.path).is_ok_and(|it| it.compilations.iter().any(|it| real(&it.file) == file))
        };
        Recipe { file: Some(file.to_owned()), database: self.database().filter(lists_it) }
    }

    pub fn analyse(&self, recipe: &Recipe) -> Result<Snapshot> {
        let folder = toolchain::scratch_folder()?;
        let (document, program, alerts) = self.with_stages(recipe, folder.path(), |stages| {
            let inputs = Inputs::new(stages.options, &self.flags, stages.pipeline)?;
            let document = stages.analyse_without_running(&inputs)?;
            let program = read_document(&document)?;
            let library = analysis::Library::with_files(&self.options.effects)?;
            let alerts = crate::check::examine(&program, &library, stages.progress)?.alerts;
            Ok((document, program, alerts))
        })?;
        let mut snapshot = Snapshot::new(recipe.clone(), document, folder);
        snapshot.fill(&program, alerts, self.options.reassociate);
        Ok(snapshot)
    }

    pub fn patch(&self, snapshot: &Snapshot, choice: &str) -> Result<Patch> {
        let folder = toolchain::scratch_folder()?;
        self.with_stages(&snapshot.recipe, folder.path(), |stages| {
            let rewritten =
                stages.rewrite(&snapshot.document, Arguments::default().option("-p", [choice]))?;
            crate::by_hand::patch_of(stages, &rewritten)
        })
    }

    /// An error has the words of the stage that failed.
    fn with_stages<T>(
        &self,
        recipe: &Recipe,
        folder: &Path,
        work: impl FnOnce(&Stages) -> Result<T>,
    ) -> Result<T> {
        let sources = Sources {
            files: Vec::from_iter(recipe.file.clone()),
            compile_commands: recipe.database.as_ref().map(|it| it.path.clone()),
            library: self.options.library,
            effects: self.options.effects.clone(),
            cc: self.options.cc.clone(),
            ..Sources::default()
        };
        let progress = Progress::hidden();
        let stages = Stages {
            pipeline: &Pipeline::load(None)?,
            options: &sources,
            reassociate: self.options.reassociate,
            progress: &progress,
            folder,
            folder_name: ".",
        };
        work(&stages).map_err(|error| {
            let said = progress.said();
            match said.iter().flat_map(|it| it.lines()).find(|it| it.contains("error: ")) {
                Some(line) if error.is::<stage::AlreadyReported>() => anyhow!("{line}"),
                _ => error,
            }
        })
    }
}
