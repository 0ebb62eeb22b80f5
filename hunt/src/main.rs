//! The `hunt` command.

use anyhow::{Result, bail};
use clap::{Parser, ValueEnum};
use hunt::campaign::{self, Campaign};
use hunt::generate::{Storage, Style};
use hunt::trial::Way;
use std::path::PathBuf;

/// Sends generated programs through every rewrite of BFCA's, and compares each with the original.
#[derive(Parser)]
struct Options {
    /// The number of programs
    #[arg(default_value_t = 200)]
    count: u64,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Take the programs from csmith
    #[arg(long)]
    csmith: bool,
    /// Make variables global, thread-local, static or volatile, or read them through calls
    #[arg(long, conflicts_with = "csmith")]
    mixed_storage: bool,
    /// Spread each program over several files, and build what is rewritten again with other macros and flags
    #[arg(long, conflicts_with = "csmith")]
    projects: bool,
    /// Generate loops that read, print and may be left early, and run them in stages unless --only says otherwise
    #[arg(long, conflicts_with_all = ["csmith", "mixed_storage", "projects"])]
    stages: bool,
    /// Generate recursive programs, and run their calls as tasks
    #[arg(long, conflicts_with_all = ["csmith", "mixed_storage", "projects", "stages", "only"])]
    recursion: bool,
    /// Take only this path; may repeat
    #[arg(long, value_enum)]
    only: Vec<Way>,
    /// The folder with BFCA's executables [default: that of this one]
    #[arg(long)]
    tools: Option<PathBuf>,
    /// Trials to run at once [default: one per core]
    #[arg(short, long)]
    jobs: Option<usize>,
    /// Attempts at making a program that fails smaller
    #[arg(long, default_value_t = 400)]
    shrink: usize,
    /// Where each failure is saved
    #[arg(long, default_value = "target/hunt")]
    failures: PathBuf,
    /// Print the programs, and run nothing
    #[arg(long, conflicts_with = "csmith")]
    print: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let seeds = options.from..options.from + options.count;
    let storage = if options.mixed_storage { Storage::Mixed } else { Storage::Plain };
    let style = Style {
        storage,
        is_project: options.projects,
        has_stages: options.stages,
        is_recursive: options.recursion,
    };
    if options.print {
        let programs = Vec::from_iter(seeds.map(|seed| campaign::seeded(seed, style)));
        for (name, text) in campaign::subject(&programs, 0).files {
            print!("/* {name} */\n{text}");
        }
        return Ok(());
    }
    let campaign = Campaign {
        tools: options.tools.unwrap_or(std::env::current_exe()?.with_file_name("")),
        seeds,
        uses_csmith: options.csmith,
        style,
        ways: match options.only {
            only if options.stages && only.is_empty() => vec![Way::Stages],
            _ if options.recursion => vec![Way::Tasks],
            only if only.is_empty() => Way::value_variants().to_vec(),
            only => only,
        },
        jobs: options.jobs.unwrap_or(std::thread::available_parallelism()?.get()),
        shrinking_attempts: options.shrink,
        failures: options.failures,
    };
    let findings = campaign.run()?;
    for (name, count) in &findings.tally.0 {
        println!("{count:8}  {name}");
    }
    if !findings.failures.is_empty() {
        bail!("{}", Vec::from_iter(findings.failures.iter().filter_map(|it| it.lines().next())).join("\n"));
    }
    Ok(())
}
