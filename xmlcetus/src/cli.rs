//! The `xmlcetus` command.

use crate::project::{self, Selection};
use crate::sources::project_path;
use crate::{default_compiler, flags, import_for};
use anyhow::{Context, Result, anyhow, bail};
use clap::{CommandFactory, Parser};
use ctree::{Program, Unit};
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use toolchain::{Database, Flags};

/// Turns C files into one program document.
#[derive(Parser)]
#[command(name = "xmlcetus", version, after_help = AFTER_HELP)]
#[command(override_usage = "xmlcetus [OPTIONS] [COMPILER FLAGS] [FILE]...")]
struct Options {
    /// The program's C files [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The compiler that builds the program [default: $CC, or else gcc]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
    /// Take the files, or just those named, and their flags from this compile_commands.json or its folder
    #[arg(long, value_name = "PATH")]
    compile_commands: Option<PathBuf>,
    /// Of a project with several programs, keep the one whose `main` is in this file
    #[arg(long, value_name = "FILE", requires = "compile_commands")]
    main: Option<PathBuf>,
    /// Assume that other code calls these files too, even if they have a `main`
    #[arg(long)]
    library: bool,
}

const AFTER_HELP: &str =
    "Compiler flags may stand anywhere, and follow CFLAGS. -I, -D, -U, -std=, -include, -isystem, -iquote, -f..., -m...,
-O..., --target and -pthread are kept in the document; -l, -L, -W... and -g are ignored.

Example:
  xmlcetus main.c util.c -I include -DN=1000 -o program.xml";

pub fn main() -> ExitCode {
    let (flags, own) = flags::separate(std::env::args_os()).unwrap_or_else(|message| {
        Options::command().error(clap::error::ErrorKind::InvalidValue, message).exit()
    });
    let options: Options = stage::parse_from(own);
    stage::run("xmlcetus", move || {
        let mut program = import(&options, &Flags::from_environment()?.with(flags))?;
        for unit in &mut program.units {
            unit.has_unseen_callers |= options.library;
        }
        for unit in &program.units {
            for it in &unit.unread {
                stage::say(&format!("{}: warning: {}", unit.place(it.position), it.message));
            }
        }
        let inputs = [program.source_paths(), Vec::from_iter(options.compile_commands)].concat();
        let written = stage::write_output(options.output.as_deref(), &stage::document(&program), &inputs);
        // The process ends now, and freeing a large tree takes time.
        std::mem::forget(program);
        written
    })
}

fn import(options: &Options, flags: &Flags) -> Result<Program> {
    if let Some(path) = &options.compile_commands {
        let database = Database::read(path)?;
        let selection = Selection { files: &options.files, main: options.main.as_deref() };
        return project::import(
            &database,
            selection,
            options.cc.as_ref().unwrap_or(&database.compiler),
            flags,
        );
    }
    let compiler = &options.cc.clone().unwrap_or_else(default_compiler);
    let flags = &Vec::from_iter(flags.arguments().map(str::to_owned));
    match options.files.as_slice() {
        [] if io::stdin().is_terminal() => bail!("no input: name a C file, or pipe one in"),
        [] => import_stream(io::stdin(), compiler, flags),
        [dash] if dash == Path::new("-") => import_stream(io::stdin(), compiler, flags),
        [pipe] if pipe.exists() && !pipe.is_file() && !pipe.is_dir() => {
            let stream = File::open(pipe).with_context(|| format!("cannot read {}", pipe.display()))?;
            import_stream(stream, compiler, flags)
        }
        files => import_for(compiler, files, flags),
    }
}

/// Imports C that can be read only once, as if it were the file `stdin.c` in the working folder.
fn import_stream(mut stream: impl Read, compiler: &str, flags: &[String]) -> Result<Program> {
    const NAME: &str = "stdin.c";
    let folder = stage::temporary_folder()?;
    let copy = folder.path().join(NAME);
    File::create(&copy)
        .and_then(|mut file| io::copy(&mut stream, &mut file))
        .context("cannot read the input")?;
    let flags = [&["-iquote".to_owned(), ".".to_owned()], flags].concat();
    let spelled = project_path(&copy)?;
    let renamed = |error: anyhow::Error| anyhow!(format!("{error:#}").replace(&spelled, "<stdin>"));
    let mut program = import_for(compiler, &[copy], &flags).map_err(renamed)?;
    program.units[0].files[Unit::MAIN_FILE].path = NAME.to_owned();
    Ok(program)
}
