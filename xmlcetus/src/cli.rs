//! The `xmlcetus` command.

use crate::{default_compiler, flags, import_for};
use clap::{CommandFactory, Parser};
use std::path::PathBuf;
use std::process::ExitCode;

/// Turns C files into one program document.
#[derive(Parser)]
#[command(name = "xmlcetus", version, override_usage = "xmlcetus [OPTIONS] [COMPILER FLAGS] <FILE>...", after_help = AFTER_HELP)]
struct Options {
    /// The program's C files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The compiler that builds the program [default: $CC, or else gcc]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
}

const AFTER_HELP: &str =
    "Compiler flags may stand anywhere. -I, -D, -U, -std=, -include, -isystem, -iquote, -f..., -m...,
-O... and -pthread are kept in the document; -l, -L, -W... and -g are ignored.

Example:
  xmlcetus main.c util.c -I include -DN=1000 -o program.xml";

pub fn main() -> ExitCode {
    // Otherwise libclang parses on a thread of its own, whose small stack deep code overflows.
    // SAFETY: no other thread has started yet.
    unsafe { std::env::set_var("LIBCLANG_NOTHREADS", "1") };
    let (flags, own) = flags::separate(std::env::args_os()).unwrap_or_else(|message| {
        Options::command().error(clap::error::ErrorKind::InvalidValue, message).exit()
    });
    let options = Options::parse_from(own);
    stage::run("xmlcetus", move || {
        let program = import_for(&options.cc.unwrap_or_else(default_compiler), &options.files, &flags)?;
        stage::write_output(options.output.as_deref(), &ctree::xml::write(&program), &program.source_paths())
    })
}
