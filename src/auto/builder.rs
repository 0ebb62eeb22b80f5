//! Builds a version of the program: by itself, or by the project's own build in a scratch copy.

use crate::inputs::Inputs;
use crate::patch::Patch;
use crate::rewritten::{Needs, Rewritten};
use crate::stages::Stages;
use anyhow::Result;
use ctree::Program;
use std::path::{Path, PathBuf};
use toolchain::{Additions, Compilation, Flags, ProjectCopy, RunOptions};

#[derive(Clone, Copy)]
pub enum Version<'a> {
    Original,
    Parallel(&'a Rewritten),
}

#[derive(Clone, Copy)]
pub struct Builder<'a> {
    pub stages: Stages<'a>,
    pub inputs: &'a Inputs,
    /// As it was imported.
    pub program: &'a Program,
    pub run: &'a RunOptions,
}

impl Builder<'_> {
    /// The executable appears whole or not at all.
    pub fn executable(&self, version: Version, more: &Flags, output: &Path) -> Result<()> {
        let inputs = self.inputs;
        let Version::Parallel(rewritten) = version else {
            self.stages.progress.step("building the original");
            let mut sources = inputs.compilations(self.program);
            if let Some(schemes) = &inputs.schemes {
                sources[0].file = schemes.c_file();
            }
            let flags = inputs.common_flags().then(more).with(["-lm"]);
            let build =
                |partial: &Path| inputs.compiler.build_program(&sources, &inputs.linked, &flags, partial);
            return toolchain::build_whole(output, build).map(drop);
        };
        self.stages.progress.step("building the parallel program");
        let scratch = toolchain::scratch_folder()?;
        let arguments = rewritten.for_atlas(&inputs.compiler, scratch.path())?;
        let mut arguments = arguments.and(&inputs.linked).option("-e", [output]);
        if rewritten.needs.openmp_threads && rewrite::threads::Survey::of(self.program).allows_start_up_file()
        {
            arguments =
                arguments.and([crate::threads::start_up(&inputs.compiler, &inputs.flags, scratch.path())?]);
        }
        // The user has had the warnings, with their true lines.
        let quiet = (!inputs.flags.has("-Werror")).then_some("-w");
        let flags = rewritten.flags.then(more).then(&rewritten.offload_flags()).with(quiet);
        self.stages.build(rewritten, arguments.and(flags.arguments()))
    }

    /// Passes on what the compiler has to say about the user's own files.
    pub fn warn(&self) -> Result<()> {
        let scratch = toolchain::scratch_folder()?;
        let check = |source: &Compilation| {
            let flags = source.flags.then(&self.inputs.common_flags());
            let flags =
                flags.filter(|it| !it.is_for_linker() && !it.is_about_outputs()).with(["-fsyntax-only"]);
            self.inputs.compiler.build(
                std::slice::from_ref(&source.file),
                &flags,
                &scratch.path().join("none"),
            )
        };
        let sources = self.inputs.compilations(self.program);
        // The build reports an error itself.
        for warnings in stage::parallel::map(&sources, check).into_iter().flatten() {
            self.stages.progress.say(&warnings);
        }
        toolchain::check_for_interruption()
    }

    /// Without a build command of the project's, the executable goes into the copy as `name`.
    pub fn in_copy(&self, version: Version, more: &Flags, name: &Path) -> Result<ProjectCopy> {
        self.stages.progress.step("copying the project");
        let copy = ProjectCopy::new(&self.inputs.compiler)?;
        let Some(command) = &self.run.build else {
            self.executable(version, more, &copy.target(name)?)?;
            return Ok(copy);
        };
        // The user's -D was analysed, so it must be compiled too. A relative -I would mislead in a subfolder.
        let is_ours = |flag: &toolchain::Flag| self.inputs.added_optimization() == Some(flag.name());
        let is_relative =
            |flag: &toolchain::Flag| flag.header_path().is_some_and(|(_, path)| !path.starts_with('/'));
        let mut flags = self.inputs.flags.filter(|flag| !is_ours(flag) && !is_relative(flag)).then(more);
        let scratch = toolchain::scratch_folder()?;
        if let Version::Parallel(rewritten) = version {
            let patch = Patch::of(&self.stages, &self.inputs.compiler, rewritten)?;
            for change in &patch.changes {
                if let Some(new) = &change.new {
                    copy.write(&change.path, new)?;
                }
            }
            flags =
                flags.then(&runtime_flags(rewritten.needs, scratch.path())?).then(&rewritten.offload_flags());
        }
        self.stages.progress.step("running the project's build");
        let additions = Additions {
            compile: flags.filter(|flag| !flag.is_for_linker()),
            link: flags.filter(|flag| flag.is_for_linker() || flag.is_for_both_steps()),
            ..Additions::default()
        };
        let sources = Vec::from_iter(self.program.units.iter().map(|unit| PathBuf::from(unit.path())));
        copy.build(command, &sources, &additions)?;
        Ok(copy)
    }
}

/// What the user will be told to add, with the runtime in `folder`.
pub fn runtime_flags(needs: Needs, folder: &Path) -> Result<Flags> {
    let flags = Flags::new(needs.openmp.then_some("-fopenmp"));
    if !needs.speculation {
        return Ok(flags);
    }
    atlas::write_runtime(folder)?;
    let [headers, archive] = [folder, &folder.join("libatlas.a")].map(|it| it.display().to_string());
    Ok(flags.with(["-I", &headers, &archive, "-lm", "-pthread", atlas::BIND_NOW]))
}
