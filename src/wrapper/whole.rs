//! Replays the choices on the whole program as it is linked, for the sites that one file alone cannot prove.
//!
//! Every stamped object is compiled anew from the sources that were analysed, so no stale one can break a proof.

use super::Wrapper;
use super::stamp::Stamp;
use crate::inputs::Inputs;
use crate::options::Sources;
use anyhow::{Result, bail};
use std::path::{Path, PathBuf};
use toolchain::{Flag, Flags};

/// An object or an archive on the linker's line.
struct Input {
    is_archive: bool,
    stamps: Vec<Option<Stamp>>,
}

impl Wrapper<'_> {
    /// The linker's line, with new objects if a site is waiting for them.
    pub(super) fn with_whole_program(&self, line: Flags) -> Result<Flags> {
        let inputs = Vec::from_iter(line.iter().map(|flag| input_of(&line, flag)));
        let stamps = Vec::from_iter(inputs.iter().flatten().flat_map(|it| &it.stamps));
        let Some(waiting) = stamps.iter().copied().flatten().find(|it| it.is_waiting) else {
            return Ok(line);
        };
        match self.replace_objects(&line, &inputs) {
            Err(error) if !error.is::<toolchain::Interrupted>() => {
                stage::say(&format!(
                    "{}: warning: bfca leaves a chosen site here sequential: {error:#}",
                    waiting.file.display()
                ));
                Ok(line)
            }
            replaced => replaced,
        }
    }

    fn replace_objects(&self, line: &Flags, inputs: &[Option<Input>]) -> Result<Flags> {
        if line.arguments().any(|it| it.contains("whole-archive")) {
            bail!("it cannot replace the members of a whole archive");
        }
        let stamps = Vec::from_iter(inputs.iter().flatten().flat_map(|it| &it.stamps));
        let folder = std::path::absolute(self.scratch.join("whole"))?;
        std::fs::create_dir(&folder)?;
        let database = folder.join(toolchain::DATABASE_NAME);
        std::fs::write(&database, serde_json::to_vec(&Vec::from_iter(stamps.iter().copied().flatten()))?)?;
        let is_exported = line
            .arguments()
            .any(|it| ["-shared", "-rdynamic", "export-dynamic"].iter().any(|name| it.ends_with(name)));
        let library = is_exported || stamps.iter().any(|it| it.is_none());
        let options = Sources {
            compile_commands: Some(database),
            library,
            cc: Some(self.compiler.command()),
            ..Sources::default()
        };
        let mut program = Inputs::new(&options, &Flags::default(), self.pipeline)?;
        program.flags = self.line.rebindings();
        let Some(parallel) = self.rewrite(&options, &program, &folder, self.progress)?.parallel else {
            return Ok(line.clone());
        };
        if let Some(left_out) = parallel.program.left_out.first() {
            bail!("{}: {}", left_out.path, left_out.message);
        }
        let mut replaced = Flags::default();
        for (number, (flag, input)) in line.iter().zip(inputs).enumerate() {
            let own = Flags::from_iter([flag.clone()]);
            let stamps = Vec::from_iter(input.iter().flat_map(|it| &it.stamps).flatten().enumerate());
            let compile = |(member, stamp): &(usize, &Stamp)| {
                let object = folder.join(format!("{number}-{member}.o"));
                self.compile_copy(&parallel, stamp, "-c", &object).map(|()| object.display().to_string())
            };
            let objects = stage::parallel::map(&stamps, compile).into_iter().collect::<Result<Vec<_>>>()?;
            replaced = match input {
                _ if objects.is_empty() => replaced.then(&own),
                // The old archive is left with nothing to add but its members without a stamp.
                Some(Input { is_archive: true, .. }) => {
                    let archive = folder.join(format!("{number}.a"));
                    crate::runtime::archive(&archive, &objects)?;
                    replaced.with([archive.display().to_string()]).then(&own)
                }
                _ => replaced.with(objects),
            };
        }
        Ok(replaced)
    }
}

/// `None` for an option, a shared library, and a library of the system's.
fn input_of(line: &Flags, flag: &Flag) -> Option<Input> {
    let path = match flag.value_of("-l") {
        Some(name) => archive_named(line, name)?,
        None if flag.name().starts_with('-') || flag.name().contains(".so") => return None,
        None => PathBuf::from(flag.name()),
    };
    Some(Input { is_archive: path.extension().is_some_and(|it| it == "a"), stamps: Stamp::all_in(&path) })
}

/// As the linker finds it in the folders of `-L`.
fn archive_named(line: &Flags, name: &str) -> Option<PathBuf> {
    let kinds: &[&str] = if line.has("-static") { &["a"] } else { &["so", "a"] };
    let folders = line.iter().filter_map(|flag| flag.value_of("-L"));
    let mut files = folders
        .flat_map(|folder| kinds.iter().map(move |kind| Path::new(folder).join(format!("lib{name}.{kind}"))));
    files.find(|it| it.is_file()).filter(|it| it.extension().is_some_and(|it| it == "a"))
}
