//! What every stage does at its rim: input, output, messages and exit status.

pub mod address_space;
mod allocator;
mod choice;
mod language;
mod manual;
pub mod parallel;

pub use choice::LoopChoice;
pub use language::refuse_other_language;
pub use manual::{command, parse, parse_from};

use anyhow::{Context, Result, bail};
use ctree::Program;
use std::fs;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Runs a tool's `main`: status 0 when done, 1 with a message on an error. Bad usage is clap's status 2.
pub fn run(tool: &str, main: impl FnOnce() -> Result<()> + Send + 'static) -> ExitCode {
    // Otherwise libclang parses on a thread of its own, whose small stack deep code overflows.
    // SAFETY: this comes first in `main`, before any other thread starts.
    unsafe { std::env::set_var("LIBCLANG_NOTHREADS", "1") };
    address_space::prepare(tool);
    let outcome = match std::thread::Builder::new().stack_size(address_space::stack_bytes()).spawn(main) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => Err(error).context("cannot start a thread, or reserve address space for its stack"),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            if !error.is::<AlreadyReported>() {
                say(&format!("{tool}: error: {error:#}"));
                if let Some(shortage) = address_space::shortage() {
                    say(&format!("{tool}: note: {shortage}"));
                }
            }
            ExitCode::FAILURE
        }
    }
}

/// A failure whose message is on standard error already, such as a compiler's or another stage's.
#[derive(Debug)]
pub struct AlreadyReported;

impl std::fmt::Display for AlreadyReported {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("see the message above")
    }
}

impl std::error::Error for AlreadyReported {}

/// Writes a line on standard error. Unlike `eprintln!`, it does not panic when that is closed.
pub fn say(message: &str) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Reads an option's value as a share of the run.
pub fn percent(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it: &f64| !it.is_nan()).ok_or("a number of percent is expected")
}

/// The input and output of a stage that reads the document.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Streams {
    /// The program document [default: standard input]
    #[arg(value_name = "XML")]
    pub input: Option<PathBuf>,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Streams {
    /// The input's name for messages, and its bytes.
    pub fn read(&self) -> Result<(String, Vec<u8>)> {
        if let Some(path) = self.input.as_deref().filter(|path| *path != Path::new("-")) {
            refuse_other_language(path)?;
            let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            return Ok((path.display().to_string(), bytes));
        }
        if self.input.is_none() && io::stdin().is_terminal() {
            bail!("no input: name a document, or pipe one in from xmlcetus");
        }
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
        Ok(("<stdin>".to_owned(), bytes))
    }

    pub fn read_program(&self) -> Result<Program> {
        let (name, bytes) = self.read()?;
        Ok(parallel::if_large(bytes.len(), || ctree::xml::read(&name, &bytes))?)
    }

    /// Never overwrites the input or one of the program's source files.
    pub fn write_program(&self, program: &Program) -> Result<()> {
        self.write(&document(program), &program.source_paths())
    }

    /// `sources` are the other files that count as input, and so must not be overwritten.
    pub fn write(&self, bytes: &[u8], sources: &[PathBuf]) -> Result<()> {
        let inputs: Vec<PathBuf> = self.input.iter().chain(sources).cloned().collect();
        write_output(self.output.as_deref(), bytes, &inputs)
    }
}

/// The program as XML.
pub fn document(program: &Program) -> Vec<u8> {
    parallel::if_large(ctree::xml::likely_size(program), || ctree::xml::write(program))
}

/// Writes to `path`, or to standard output if there is none.
pub fn write_output(path: Option<&Path>, bytes: &[u8], inputs: &[PathBuf]) -> Result<()> {
    if let Some(path) = path.filter(|path| *path != Path::new("-")) {
        refuse_to_overwrite(path, inputs)?;
        return write_whole(path, bytes);
    }
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        // The reader has seen enough, as `head` does.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write standard output"),
    }
}

/// Compares files, not names, so that links and other spellings of a path are caught too.
pub fn refuse_to_overwrite(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let identity =
        |path: &Path| fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    let target = identity(output);
    if target.is_some() && inputs.iter().any(|input| identity(input) == target) {
        bail!("{} is an input and will not be overwritten; choose another output", output.display());
    }
    Ok(())
}

/// The file appears whole or not at all.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        // Renaming onto a device or a pipe would replace it.
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return fs::write(path, bytes);
        }
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file =
            tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(bytes)?;
        if let Ok(existing) = fs::metadata(&path) {
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| anyhow::anyhow!("cannot write {}: {}", path.display(), error.kind()))
}

/// A private folder that is removed when it is dropped.
pub fn temporary_folder() -> Result<tempfile::TempDir> {
    let private = fs::Permissions::from_mode(0o700);
    tempfile::Builder::new().permissions(private).tempdir().context("cannot make a temporary folder")
}

pub fn read_text(path: &Path) -> Result<String> {
    fs::read(path)
        .map(|it| decode(&it))
        .map_err(|error| anyhow::anyhow!("cannot read {}: {}", path.display(), error.kind()))
}

/// Text as editors save it: UTF-8 with or without a mark, UTF-16 with one, or else Windows-1252.
pub fn decode(bytes: &[u8]) -> String {
    let guess =
        if std::str::from_utf8(bytes).is_ok() { encoding_rs::UTF_8 } else { encoding_rs::WINDOWS_1252 };
    guess.decode(bytes).0.into_owned()
}

/// `FILE:LINE:COLUMN: message`
pub fn json_fault(path: &Path, error: &serde_json::Error) -> String {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
    format!("{}:{}:{}: {message}", path.display(), error.line(), error.column())
}

/// As many as a rewritten program will use: `OMP_NUM_THREADS`, or the cores that affinity and a CPU quota allow.
pub fn threads() -> usize {
    let asked =
        std::env::var("OMP_NUM_THREADS").ok().and_then(|list| list.split(',').next()?.trim().parse().ok());
    asked
        .filter(|&count| count > 0)
        .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
}
