//! The `ids` command.

use crate::operators::Database;
use crate::{Program, Settings, Source, Target, check, design, from_c, print};
use anyhow::{Context, Result};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use toolchain::{Compiler, Flags};

const EXAMPLES: &str = "\
Examples:
  ids generate sort.saa --to java -o Sort.java
  ids scheme prog.c -DN=100 > prog.saa
  ids design sort.saa";

/// Reads, builds and prints algorithm schemes, and generates code from them.
#[derive(clap::Parser)]
#[command(name = "ids", version, after_help = EXAMPLES)]
struct Options {
    #[command(subcommand)]
    command: Command,
    /// A file of your own operators; may repeat
    #[arg(long, value_name = "FILE", global = true)]
    operators: Vec<PathBuf>,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "FILE", global = true)]
    output: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write schemes as a program
    Generate {
        /// The files of one program [default: standard input]
        #[arg(value_name = "SCHEMES")]
        files: Vec<PathBuf>,
        /// The language
        #[arg(long, value_enum, default_value = "c", ignore_case = true)]
        to: Target,
        /// The scheme to start with [default: main, or the first that nothing calls]
        #[arg(long, value_name = "NAME")]
        entry: Option<String>,
        /// Mark each statement with its place in the scheme, which the stages then report by
        #[arg(long)]
        lines: bool,
    },
    /// Print a C file as a scheme; compiler flags may stand anywhere
    Scheme {
        #[arg(value_name = "FILE.c")]
        file: PathBuf,
    },
    /// Check schemes, and print them in a regular layout
    Format {
        /// [default: standard input]
        #[arg(value_name = "SCHEMES")]
        files: Vec<PathBuf>,
    },
    /// List the basic operators, each with its targets, and the part of C's library that all targets have
    Operators,
    /// Build a scheme in the terminal, one valid step at a time
    Design {
        /// The file to open, or to create
        #[arg(value_name = "SCHEME")]
        file: Option<PathBuf>,
    },
}

pub fn main() -> ExitCode {
    let (options, flags) = toolchain::parse_with_compiler_flags::<Options>();
    stage::run("ids", move || run(&options, &flags))
}

fn read(files: &[PathBuf], operators: &[PathBuf]) -> Result<Program> {
    if !files.is_empty() && files != [Path::new("-")] {
        return Program::read(files, operators);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
    Program::of(vec![Source::new("<stdin>", &stage::decode(&bytes))], operators)
}

/// Carries out one subcommand, and writes its output.
fn run(options: &Options, flags: &Flags) -> Result<()> {
    let output = options.output.as_deref();
    let (text, inputs) = match &options.command {
        Command::Generate { files, to, entry, lines } => {
            let program = read(files, &options.operators)?;
            let is_class = |it: &&str| {
                it.starts_with(|it: char| it.is_ascii_alphabetic())
                    && it.chars().all(|it| it.is_ascii_alphanumeric())
            };
            let class =
                output.and_then(|it| it.file_stem()?.to_str()).filter(is_class).unwrap_or("Main").to_owned();
            (
                program
                    .generate(&Settings { target: *to, entry: entry.clone(), class, marks_lines: *lines })?
                    .text,
                program.files,
            )
        }
        Command::Format { files } => {
            let program = read(files, &options.operators)?;
            check::check(&program.items, &program.database).map_err(|it| program.quote(it))?;
            (print::document(&program.items), program.files)
        }
        Command::Scheme { file } => {
            let flags: Vec<String> = Flags::from_environment()?
                .then(flags)
                .filter(|it| !it.is_for_linker())
                .arguments()
                .map(str::to_owned)
                .collect();
            let imported = xmlcetus::import_for(
                &Compiler::choose(None, "gcc")?.command(),
                std::slice::from_ref(file),
                &flags,
            )?;
            let text = print::document(&from_c::scheme(&imported.units[0])?);
            let again = Program::of(vec![Source::new("the scheme", &text)], &[])
                .and_then(|it| it.generate(&Settings::new(Target::C)));
            again.with_context(|| format!("{}: a scheme cannot say all of this", file.display()))?;
            (text, imported.source_paths())
        }
        Command::Operators => {
            (listing(&Program::of(Vec::new(), &options.operators)?.database), options.operators.clone())
        }
        Command::Design { file } => return design::run(file.as_deref(), &options.operators),
    };
    stage::write_output(output, text.as_bytes(), &inputs)
}

fn listing(database: &Database) -> String {
    let line = |it: &crate::operators::Operator| {
        let targets =
            Target::ALL.into_iter().filter(|target| it.entry.code.of(*target).is_some()).map(Target::name);
        let text = match it.entry.result.as_deref() {
            None => format!("\"{}\"", it.text()),
            Some("wait") => format!("WAIT '{}'", it.text()),
            Some(result) => format!("\"{}\": {}", it.text(), result.replace("common", "a number")),
        };
        format!("{text}  [{}]\n", targets.collect::<Vec<_>>().join(" "))
    };
    let import = |it: &crate::library::Import| {
        let floats = it.names.iter().filter(|_| it.has_float).map(|name| format!("{name}f"));
        format!(
            "IMPORT {}  [c c++ java]\n",
            Vec::from_iter(it.names.iter().cloned().chain(floats)).join(", ")
        )
    };
    database.operators.iter().map(line).chain(database.imports.iter().map(import)).collect()
}
