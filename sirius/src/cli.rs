//! The `sirius` command.

use crate::{folder, render_with};
use anyhow::{Result, bail};
use clap::Parser;
use ctree::print::Text;
use std::path::Path;
use std::process::ExitCode;

/// Turns a program document back into C. Text that no stage changed comes back byte for byte.
///
/// -o names a folder if the program has several C files, if the folder exists, or if the name ends
/// in a slash. The folder gets the C files and the project's headers, in their own layout.
#[derive(Parser)]
#[command(name = "sirius", version, verbatim_doc_comment, after_help = EXAMPLES)]
struct Options {
    #[command(flatten)]
    streams: stage::Streams,
    /// Print every node from the tree, with macros expanded, instead of copying its text
    #[arg(long)]
    from_tree: bool,
}

const EXAMPLES: &str = "Examples:
  xmlcetus a.c | looper | omplizer | sirius > a.omp.c
  xmlcetus a.c b.c | looper | omplizer | sirius -o parallel/";

pub fn main() -> ExitCode {
    let options = stage::parse::<Options>();
    stage::run("sirius", move || run(&options))
}

fn run(options: &Options) -> Result<()> {
    let streams = &options.streams;
    let program = streams.read_program()?;
    if program.proofs == ctree::Proofs::Dropped && program.loops().iter().any(|it| it.looped.is_chosen()) {
        stage::say(
            "sirius: warning: the document was edited after its loops were rewritten, so their proofs may not hold; check the C with `bfca check`",
        );
    }
    let files = render_with(&program, if options.from_tree { Text::Reprint } else { Text::Keep })?;
    let has_several = program.units.len() > 1;
    let is_folder =
        |path: &&Path| has_several || path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
    if let Some(path) = streams.output.as_deref().filter(|path| *path != Path::new("-")).filter(is_folder) {
        return folder::write_files(&program, &files, path, streams.input.as_slice()).map(drop);
    }
    if has_several {
        bail!("the program has {} C files; name a folder for them with -o DIR", program.units.len());
    }
    let needed = if options.from_tree { &crate::render(&program)? } else { &files };
    if let Some(header) = needed[1..].iter().find(|file| file.changed) {
        bail!("the header {} changed too; name a folder for all files with -o DIR/", header.path.display());
    }
    let bytes = if files[0].changed { &files[0].bytes } else { &ctree::parts::folded(&files[0].bytes) };
    streams.write(bytes, &program.source_paths())
}
