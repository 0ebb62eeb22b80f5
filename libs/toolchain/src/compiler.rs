//! The C compiler.

use crate::{Compilation, Flags, objects, run_tool, scratch_folder_in};
use anyhow::{Context, Result, bail};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Compiler {
    /// A program and its first arguments, as in `ccache gcc`.
    words: Vec<String>,
}

impl Compiler {
    /// The command that the user gave, else `BFCA_CC`, else `CC`, else `fallback`.
    pub fn choose(given: Option<&str>, fallback: &str) -> Result<Compiler> {
        // Under `make CC="bfca cc"`, that names us.
        let is_ours = |word: &str| Path::new(word.trim_matches(['"', '\''])).ends_with("bfca");
        let is_usable =
            |command: &String| !command.trim().is_empty() && !command.split_whitespace().any(is_ours);
        let from_environment =
            ["BFCA_CC", "CC"].iter().find_map(|name| std::env::var(name).ok().filter(is_usable));
        let command = given.or(from_environment.as_deref()).unwrap_or(fallback);
        let words = shlex::split(command).filter(|words| !words.is_empty());
        Ok(Compiler { words: words.with_context(|| format!("`{command}` is not a compiler command"))? })
    }

    /// As [`Compiler::choose`] reads it.
    pub fn command(&self) -> String {
        shlex::try_join(self.words.iter().map(String::as_str)).unwrap_or_else(|_| self.words.join(" "))
    }

    /// The compiler itself, without a launcher or flags.
    pub fn program(&self) -> &str {
        self.words.iter().take_while(|word| !word.starts_with('-')).last().unwrap_or(&self.words[0])
    }

    /// The flags that are part of the command, as in `gcc -m32`.
    pub fn own_flags(&self) -> Flags {
        Flags::new(self.words.iter().skip_while(|word| !word.starts_with('-')))
    }

    pub fn with_arguments(
        &self,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> duct::Expression {
        let own = self.words[1..].iter().map(OsString::from);
        duct::cmd(&self.words[0], own.chain(arguments.into_iter().map(Into::into)))
    }

    /// Compiles each C file with its own flags and then the common ones, and links them with `linked`.
    pub fn build_program(
        &self,
        sources: &[Compilation],
        linked: &[PathBuf],
        common: &Flags,
        output: &Path,
    ) -> Result<String> {
        let scratch = crate::scratch_folder()?;
        let is_separate = sources.len() > 1 || objects::folder().is_some();
        let compile = |&(number, source): &(usize, &Compilation)| -> Result<(PathBuf, String)> {
            if source.flags == Flags::default() && !(is_separate && is_c(&source.file)) {
                return Ok((source.file.clone(), String::new()));
            }
            let object = scratch.path().join(format!("{number}.o"));
            let flags = source.flags.then(common).filter(|flag| !flag.is_for_linker()).with(["-c"]);
            let messages = self.build(std::slice::from_ref(&source.file), &flags, &object)?;
            Ok((object, messages))
        };
        let compiled = stage::parallel::map(&Vec::from_iter(sources.iter().enumerate()), compile);
        let (inputs, mut messages): (Vec<_>, Vec<_>) = compiled.into_iter().collect::<Result<_>>()?;
        let mut link = Flags::default();
        for source in sources {
            link = link.then(
                &source.flags.filter(|flag| flag.is_for_both_steps() && !link.iter().any(|it| it == flag)),
            );
        }
        messages.push(self.build(&[&inputs, linked].concat(), &link.then(common), output)?);
        messages.retain(|it| !it.is_empty());
        Ok(messages.join("\n"))
    }

    /// Compiles and links, or with `-c` only compiles. Returns the compiler's warnings.
    /// The flags follow the inputs, which is where libraries must stand.
    pub fn build(&self, inputs: &[PathBuf], flags: &Flags, output: &Path) -> Result<String> {
        let compiles = flags.iter().any(|flag| flag.name() == "-c");
        let shared = match inputs {
            [source] if compiles && is_c(source) => objects::place_of(self, source, flags),
            _ => None,
        };
        let Some(shared) = shared else { return self.run(inputs, flags, output) };
        if fs::copy(&shared, output).is_ok() {
            return Ok(String::new());
        }
        let messages = self.run(inputs, flags, output)?;
        stage::write_whole(&shared, &fs::read(output)?)?;
        Ok(messages)
    }

    pub(crate) fn run(&self, inputs: &[PathBuf], flags: &Flags, output: &Path) -> Result<String> {
        let mut arguments: Vec<OsString> = inputs.iter().map(|input| not_an_option(input)).collect();
        arguments.extend(flags.arguments().map(OsString::from));
        arguments.extend(["-o".into(), not_an_option(output)]);
        let name = &self.words[0];
        let command = self.with_arguments(arguments).stdin_null().stderr_to_stdout().stdout_capture();
        let done = run_tool(name, &command)?;
        let messages = String::from_utf8_lossy(&done.stdout).trim_end().to_owned();
        if !done.status.success() {
            bail!("`{name}` failed:\n{messages}");
        }
        Ok(messages)
    }

    /// Compiles a C file of our own into `folder`, out of reach of the user's macros and dialect.
    pub fn build_support(&self, folder: &Path, name: &str, text: &str, flags: &Flags) -> Result<PathBuf> {
        let source = folder.join(name);
        let object = source.with_extension("o");
        fs::write(&source, text).with_context(|| format!("cannot write {}", source.display()))?;
        self.build(&[source], &flags.with(["-c", "-O2", "-std=gnu11", "-fPIC", "-w"]), &object)?;
        Ok(object)
    }
}

/// Lets `build` write a file beside `output`, and renames it only if that succeeds.
pub fn build_whole<T>(output: &Path, build: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let cannot_write = || format!("cannot write {}", output.display());
    if fs::metadata(output).is_ok_and(|existing| !existing.is_file()) {
        bail!("cannot write {}: it is not a regular file", output.display());
    }
    let parent = output.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let folder = scratch_folder_in(parent).with_context(cannot_write)?;
    let partial = folder.path().join("program");
    let built = build(&partial)?;
    fs::rename(&partial, output).with_context(cannot_write)?;
    Ok(built)
}

fn is_c(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "c")
}

/// A compiler reads `-name` as an option and `@name` as a file of options.
fn not_an_option(path: &Path) -> OsString {
    match path.as_os_str().as_encoded_bytes().first() {
        Some(b'-' | b'@') => Path::new(".").join(path).into(),
        _ => path.into(),
    }
}

/// As one word of a shell command.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or(word.to_owned(), Into::into)
}
