//! Gives every run the clock readings of the first. `clock.c` says how.

use crate::inputs::Inputs;
use anyhow::Result;
use ctree::{Linkage, Program, SymbolKind};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use toolchain::Flags;

#[rustfmt::skip]
const FUNCTIONS: [&str; 9] = [
    "clock_gettime", "timespec_get", "gettimeofday", "ftime", "time", "clock", "times", "getrusage", "omp_get_wtime",
];
const ONE_BUILD_TIME: [&str; 4] = [
    "-Wno-builtin-macro-redefined",
    r#"-D__DATE__="Jan  1 2000""#,
    r#"-D__TIME__="00:00:00""#,
    r#"-D__TIMESTAMP__="Sat Jan  1 00:00:00 2000""#,
];
/// Four million readings. The file is sparse.
const TAPE_BYTES: u64 = 64 << 20;
const LENGTH_OFFSET: u64 = 0;
const POSITION_OFFSET: u64 = 8;
const THREADS_OFFSET: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub enum Playback {
    Record,
    Replay,
    /// Replay, with every interval made longer.
    Skew,
}

pub struct Clock {
    tape: PathBuf,
    /// What puts a program on this clock.
    pub flags: Flags,
}

impl Clock {
    pub fn new(program: &Program, inputs: &Inputs, folder: &Path) -> Result<Clock> {
        let wrapped = || FUNCTIONS.into_iter().filter(|name| !is_programs_own(program, name));
        let flags = inputs.flags.for_target().with([format!("-DTAPE_BYTES={TAPE_BYTES}")]);
        let flags = flags.with(wrapped().map(|name| format!("-DWRAP_{name}")));
        let object = inputs.compiler.build_support(folder, "clock.c", include_str!("clock.c"), &flags)?;
        let tape = std::path::absolute(folder.join("tape"))?;
        File::create(&tape)?.set_len(TAPE_BYTES)?;
        let flags = Flags::new(ONE_BUILD_TIME).with(["-Xlinker".to_owned(), object.display().to_string()]);
        Ok(Clock { tape, flags: flags.with(wrapped().map(|name| format!("-Wl,--wrap={name}"))) })
    }

    /// Rewinds the tape, and returns the variable that has a run use it.
    pub fn start(&self, playback: Playback) -> Result<(&'static str, &Path)> {
        let tape = File::options().write(true).open(&self.tape)?;
        tape.write_all_at(&[0; 16], POSITION_OFFSET)?;
        if let Playback::Record = playback {
            tape.write_all_at(&[0; 8], LENGTH_OFFSET)?;
        }
        let variable = match playback {
            Playback::Record => "BFCA_RECORD_CLOCK",
            Playback::Replay => "BFCA_REPLAY_CLOCK",
            Playback::Skew => "BFCA_SKEW_CLOCK",
        };
        Ok((variable, &self.tape))
    }

    pub fn readings(&self) -> Result<u64> {
        self.word_at(LENGTH_OFFSET)
    }

    /// How many the last run had at its exit, or 0 if that is not known.
    pub fn threads(&self) -> Result<u64> {
        self.word_at(THREADS_OFFSET)
    }

    fn word_at(&self, offset: u64) -> Result<u64> {
        let mut word = [0; 8];
        File::open(&self.tape)?.read_exact_at(&mut word, offset)?;
        Ok(u64::from_ne_bytes(word))
    }
}

/// A program that does not include <time.h> may have a global `time` of its own.
fn is_programs_own(program: &Program, name: &str) -> bool {
    program.units.iter().any(|unit| {
        let defined = unit.functions().into_iter().map(|function| &unit.symbols[function.symbol]);
        let variables = unit
            .symbols
            .iter()
            .map(|(_, symbol)| symbol)
            .filter(|symbol| symbol.kind != SymbolKind::Function);
        defined.chain(variables).any(|symbol| symbol.name == name && symbol.linkage == Linkage::External)
    })
}
