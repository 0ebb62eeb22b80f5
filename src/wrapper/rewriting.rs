//! Runs the stages for the wrapper, and compiles what they write.

use super::Wrapper;
use super::stamp::Stamp;
use crate::auto::runtime_flags;
use crate::choices::{Replay, may_concern};
use crate::fusing::Fusing;
use crate::inputs::{Inputs, read_document};
use crate::options::Sources;
use crate::progress::Progress;
use crate::rewritten::Rewritten;
use crate::stages::{Arguments, Stages};
use anyhow::Result;
use std::path::Path;
use toolchain::{Flag, Flags};

/// What the stages have made of some files.
#[derive(Default)]
pub struct Outcome {
    pub parallel: Option<Parallel>,
    pub has_lost_a_site: bool,
}

pub struct Parallel {
    pub program: ctree::Program,
    rewritten: Rewritten,
}

impl Wrapper<'_> {
    /// Compiles the rewritten copy of a file as the stamp says that the file was.
    pub(super) fn compile_copy(
        &self,
        parallel: &Parallel,
        stamp: &Stamp,
        mode: &str,
        output: &Path,
    ) -> Result<()> {
        let Parallel { program, rewritten } = parallel;
        let layout = sirius::Layout::of(program, &rewritten.folder);
        // The document may know a file by its real folder.
        let copy_of = |path: &Path| {
            let whole = stamp.directory.join(path);
            let real = || {
                if whole.is_dir() {
                    whole.canonicalize().ok()
                } else {
                    Some(whole.parent()?.canonicalize().ok()?.join(whole.file_name()?))
                }
            };
            layout.copy_of(&whole).filter(|it| it.exists()).or_else(|| layout.copy_of(&real()?))
        };
        anyhow::ensure!(
            copy_of(&stamp.file).is_some_and(|it| it.exists()),
            "{} was not analysed",
            stamp.file.display()
        );
        let own = Flags::new(&stamp.arguments[1..]);
        let (copies, flags) =
            own.filter(Flag::is_for_preprocessor).for_copies(std::slice::from_ref(&stamp.file), copy_of);
        let runtime = runtime_flags(rewritten.needs, &output.with_extension("runtime"))?;
        let beside = format!("-fdebug-prefix-map={}=.", rewritten.folder.display());
        let flags = flags
            .through_prefix_maps(&own)
            .then(&own.filter(|flag| !flag.is_for_preprocessor()))
            .then(&runtime.filter(Flag::is_for_preprocessor))
            .with([
                mode,
                "-w",
                "-fopenmp",
                &beside,
                &copies[0].to_string_lossy(),
                "-o",
                &output.to_string_lossy(),
            ]);
        let command = self.compiler.with_arguments(flags.arguments()).dir(&stamp.directory);
        let done =
            toolchain::run_tool("the compiler", &command.stdin_null().stderr_to_stdout().stdout_capture())?;
        anyhow::ensure!(
            done.status.success(),
            "its parallel version does not compile:\n{}",
            stage::decode(&done.stdout)
        );
        Ok(())
    }

    pub(super) fn rewrite_alone(
        &self,
        source: &Path,
        flags: &Flags,
        folder: &Path,
        progress: &Progress,
    ) -> Result<Outcome> {
        if let Some(flag) = flags.iter().find(|flag| flag.is_obscure()) {
            anyhow::bail!("it does not know what `{}` does", flag.name());
        }
        let text = stage::decode(&std::fs::read(source)?);
        if text.trim().is_empty() || self.choices.is_some_and(|it| !may_concern(it, source, &text)) {
            return Ok(Outcome::default());
        }
        let options = Sources { files: vec![source.to_owned()], library: true, ..Sources::default() };
        let mut inputs = Inputs::new(&options, flags, self.pipeline)?;
        // The level decides what some headers say, so none may be added.
        inputs.flags = flags.filter(|flag| flag.affects_meaning()).then(&self.line.rebindings());
        self.rewrite(&options, &inputs, folder, progress)
    }

    pub(super) fn rewrite(
        &self,
        options: &Sources,
        inputs: &Inputs,
        folder: &Path,
        progress: &Progress,
    ) -> Result<Outcome> {
        let reassociate = self.choices.is_some_and(|it| it.reassociate);
        let stages =
            Stages { pipeline: self.pipeline, options, reassociate, progress, folder, folder_name: "." };
        let mut document = stages.analyse_without_running(inputs)?;
        let analysed = read_document(&document)?;
        let fusing = Fusing::of(stages, inputs, &document, &analysed)?;
        let mut has_lost_a_site = false;
        if let Some(choices) = self.choices {
            let replay = Replay {
                stages,
                fusing: &fusing,
                choices,
                document: &document,
                program: &analysed,
                is_part: true,
            };
            (document, has_lost_a_site) = replay.run(&Default::default())?;
        } else {
            if self.pipeline.stages().any(|stage| stage == "tiler") {
                document = fusing.restructure(&document)?;
            }
            (document, _) = fusing.choose(&document, &Default::default(), &Arguments::default())?;
        }
        let program = read_document(&document)?;
        if !announce_chosen(&program, progress) {
            return Ok(Outcome { parallel: None, has_lost_a_site });
        }
        let originals = inputs.compilations(&program);
        let rewritten = Rewritten::export(
            &stages,
            &document,
            &program,
            &originals,
            Flags::default(),
            &folder.join("src"),
        )?;
        let lowered = rewritten.lower(&stages, self.compiler, folder)?;
        for (inside, _) in rewritten.originals.values().filter(|(inside, _)| lowered.join(inside).exists()) {
            std::fs::rename(lowered.join(inside), rewritten.folder.join(inside))?;
        }
        Ok(Outcome { parallel: Some(Parallel { program, rewritten }), has_lost_a_site })
    }
}

/// Returns whether any loop was chosen. With `BFCA_VERBOSE`, each gets a note.
fn announce_chosen(program: &ctree::Program, progress: &Progress) -> bool {
    let is_verbose = std::env::var_os("BFCA_VERBOSE").is_some_and(|it| !it.is_empty() && it != "0");
    let loops = program.loops().into_iter().map(|it| (it.place(), &it.looped.decision));
    let recursions = program.recursions().into_iter().map(|it| (it.place(), &it.recursion.decision));
    let mut has_chosen = false;
    for (place, decision) in loops.chain(recursions) {
        let Some(decision) = decision.as_ref().filter(|it| it.chosen) else { continue };
        has_chosen = true;
        if is_verbose {
            progress.say(&format!("{place}: note: made parallel: {}", decision.reason));
        }
    }
    has_chosen
}
