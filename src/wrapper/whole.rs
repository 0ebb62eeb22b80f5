//! Replays the choices on the whole program as it is linked, for the sites that one file alone cannot prove.
//!
//! What is analysed must be what is linked: each source still has to be what its object was made from, and no other
//! input may define one of their names.

use super::Wrapper;
use super::linked::{Input, Member};
use super::rewriting::Parallel;
use crate::inputs::Inputs;
use crate::options::Sources;
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use toolchain::Flags;

impl Wrapper<'_> {
    /// The linker's line, with new objects if a site is waiting for them.
    pub(super) fn with_whole_program(&self, line: Flags) -> Result<Flags> {
        let inputs = Vec::from_iter(line.iter().map(|flag| Input::of(&line, flag)));
        let mut stamps = inputs.iter().flatten().flat_map(|it| &it.members).flat_map(|it| &it.stamp);
        let Some(waiting) = stamps.find(|it| it.is_waiting) else { return Ok(line) };
        match self.replace_objects(&line, &inputs) {
            Err(error) if !error.is::<toolchain::Interrupted>() => {
                let file = waiting.file.display();
                stage::say(&format!("{file}: warning: bfca leaves a chosen site here sequential: {error:#}"));
                Ok(line)
            }
            replaced => replaced,
        }
    }

    fn replace_objects(&self, line: &Flags, inputs: &[Option<Input>]) -> Result<Flags> {
        let folder = std::path::absolute(self.scratch.join("whole"))?;
        fs::create_dir(&folder)?;
        let present = Vec::from_iter(inputs.iter().flatten());
        let Some(parallel) = self.rewrite_whole(line, &present, &folder)? else { return Ok(line.clone()) };
        refuse_rivals(&parallel, &present)?;
        let mut replaced = Flags::default();
        for (number, (flag, input)) in line.iter().zip(inputs).enumerate() {
            replaced = match input.as_ref().filter(|it| it.members.iter().any(|it| it.stamp.is_some())) {
                Some(input) => replaced.with([self
                    .rebuild(&parallel, input, &folder.join(number.to_string()))?
                    .to_string_lossy()]),
                None => replaced.then(&Flags::from_iter([flag.clone()])),
            };
        }
        Ok(replaced)
    }

    fn rewrite_whole(&self, line: &Flags, inputs: &[&Input], folder: &Path) -> Result<Option<Parallel>> {
        let members = Vec::from_iter(inputs.iter().flat_map(|it| &it.members));
        let stamps = Vec::from_iter(members.iter().flat_map(|it| &it.stamp));
        for (stamp, digest) in
            stamps.iter().zip(stage::parallel::map(&stamps, |it| it.digest_today(self.compiler)))
        {
            ensure!(
                digest? == stamp.digest,
                "{} or a header of it has changed since it was compiled",
                stamp.file.display()
            );
        }
        let database = folder.join(toolchain::DATABASE_NAME);
        fs::write(&database, serde_json::to_vec(&stamps)?)?;
        let exports =
            |word: &str| ["-shared", "-rdynamic", "export-dynamic"].iter().any(|it| word.ends_with(it));
        let library = line.arguments().any(exports) || stamps.len() < members.len();
        let options = Sources {
            compile_commands: Some(database),
            library,
            cc: Some(self.compiler.command()),
            ..Sources::default()
        };
        let mut program = Inputs::new(&options, &Flags::default(), self.pipeline)?;
        program.flags = self.line.rebindings();
        let parallel = self.rewrite(&options, &program, folder, self.progress)?.parallel;
        if let Some(left_out) = parallel.iter().flat_map(|it| &it.program.left_out).next() {
            bail!("{}: {}", left_out.path, left_out.message);
        }
        Ok(parallel)
    }

    /// An archive keeps its name and the order of its members, since linkers go by both.
    fn rebuild(&self, parallel: &Parallel, input: &Input, folder: &Path) -> Result<PathBuf> {
        let name = input.path.file_name().unwrap_or_default();
        let write = |(number, member): &(usize, &Member)| {
            let own = folder.join(number.to_string());
            fs::create_dir_all(&own)?;
            let object = own.join(Path::new(&member.name).file_name().unwrap_or(name));
            match &member.stamp {
                Some(stamp) => self.compile_copy(parallel, stamp, "-c", &object)?,
                None => fs::write(&object, &member.bytes)?,
            }
            Ok(object.display().to_string())
        };
        let members = Vec::from_iter(input.members.iter().enumerate());
        let objects = stage::parallel::map(&members, write).into_iter().collect::<Result<Vec<_>>>()?;
        if !input.is_archive {
            return Ok(PathBuf::from(&objects[0]));
        }
        crate::runtime::archive(&folder.join(name), &objects)?;
        Ok(folder.join(name))
    }
}

fn refuse_rivals(parallel: &Parallel, inputs: &[&Input]) -> Result<()> {
    let analysed =
        BTreeSet::from_iter(parallel.program.units.iter().flat_map(|it| it.external_definitions()));
    for input in inputs {
        let path = input.path.display();
        for member in input.members.iter().filter(|it| it.stamp.is_none()) {
            let names =
                member.definitions().with_context(|| format!("it cannot tell what {path} defines"))?;
            if let Some(name) = names.iter().find(|it| analysed.contains(it.as_str())) {
                bail!("{path} defines `{name}` too");
            }
        }
    }
    Ok(())
}
