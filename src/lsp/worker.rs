//! The thread that does the slow work, one job at a time, so that the server can keep answering.

use super::edits;
use super::project::{Project, Recipe};
use super::snapshot::Snapshot;
use super::times::{self, Times};
use crate::patch::Change;
use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, Sender};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a job gets to stop, and to remove its temporary files.
const TIME_TO_STOP: Duration = Duration::from_secs(5);

pub enum Job {
    /// `known` are used again if their files have not changed.
    Analyse {
        open: Vec<PathBuf>,
        known: Vec<Arc<Snapshot>>,
    },
    Patch {
        snapshot: Arc<Snapshot>,
        choice: String,
    },
}

pub enum Done {
    Analysed(Analysed),
    Patched { choice: String, changes: Result<Vec<Change>> },
}

#[derive(Default)]
pub struct Analysed {
    pub snapshots: Vec<Arc<Snapshot>>,
    /// Why a file is not analysed, or not with the rest of its project.
    pub failures: BTreeMap<PathBuf, String>,
    pub times: Times,
}

pub struct Worker {
    pub jobs: Sender<Job>,
    pub done: Receiver<Done>,
}

impl Worker {
    pub fn start(project: Project) -> Result<Worker> {
        let (jobs, waiting) = crossbeam_channel::unbounded();
        let (finished, done) = crossbeam_channel::unbounded();
        let work = move || {
            for job in waiting {
                let done = match job {
                    Job::Analyse { open, known } => Done::Analysed(analyse(&project, &open, &known)),
                    Job::Patch { snapshot, choice } => {
                        let changes = surviving(|| Ok(edits::changes_of(project.patch(&snapshot, &choice)?)));
                        Done::Patched { choice, changes }
                    }
                };
                if finished.send(done).is_err() {
                    break;
                }
            }
        };
        std::thread::Builder::new().stack_size(stage::address_space::stack_bytes()).spawn(work)?;
        Ok(Worker { jobs, done })
    }

    pub fn stop(self) {
        // That interrupts the stage that is running.
        toolchain::set_deadline(Some(Instant::now()));
        drop(self.jobs);
        let end = Instant::now() + TIME_TO_STOP;
        while self.done.recv_deadline(end).is_ok() {}
    }
}

/// The whole project if there is a database, and then each open C file that this leaves out.
fn analyse(project: &Project, open: &[PathBuf], known: &[Arc<Snapshot>]) -> Analysed {
    let snapshot = |recipe: Recipe| match known.iter().find(|it| it.recipe == recipe && it.is_saved()) {
        Some(same) => Ok(Arc::clone(same)),
        None => surviving(|| project.analyse(&recipe)).map(Arc::new),
    };
    let mut analysed = Analysed { times: times::read(open), ..Analysed::default() };
    let mut of_project = None;
    if let Some(database) = project.database() {
        match snapshot(Recipe { file: None, database: Some(database) }) {
            Ok(whole) => analysed.snapshots.push(whole),
            Err(error) => of_project = Some(format!("this file is analysed without its project: {error:#}")),
        }
    }
    for file in open.iter().filter(|it| it.extension().is_some_and(|it| it == "c") && it.exists()) {
        if analysed.snapshots.iter().any(|it| it.files.contains_key(file)) {
            continue;
        }
        let failure = match snapshot(project.recipe_for(file)) {
            Ok(alone) => {
                analysed.snapshots.push(alone);
                of_project.clone()
            }
            Err(error) => Some(format!("this file is not analysed: {error:#}")),
        };
        analysed.failures.extend(failure.map(|it| (file.clone(), it)));
    }
    analysed
}

/// A fault of ours on one file must not end the service for the others.
fn surviving<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(anyhow!("bfca has a fault; its log says where")))
}
