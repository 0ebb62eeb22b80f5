//! A rewritten project is built again as its user might later: with other settings, with or without `NDEBUG`,
//! and for this processor. It must still agree with the original, changed and built alike.

use crate::generate::{Change, REBUILDS};
use crate::paths::dealt_out;
use crate::trial::{Bench, Failure, Subject, Trial};
use std::collections::HashMap;

/// A rebuild tries fewer inputs than the first build.
const RUNS: [u64; 3] = [0, 3, 4];

/// One way to build a project again, and what the original prints then.
pub(crate) struct Rebuild {
    number: usize,
    flags: String,
    edits: HashMap<String, String>,
    expected: HashMap<u64, String>,
}

impl Rebuild {
    /// Builds and runs the original in each way. There are none unless the subject is a project.
    pub fn all(bench: &Bench, subject: &Subject) -> Result<Vec<Rebuild>, Failure> {
        let mut rebuilds = Vec::new();
        for (number, changes) in subject.changes.iter().enumerate() {
            let mut rebuild = Rebuild::new(subject, number, changes);
            let folder = format!("original{number}");
            rebuild.copy(bench, subject, ".", &folder, str::to_owned)?;
            let build = format!("gcc {} {}", subject.sources(&folder), rebuild.flags);
            bench.check_generator(subject, &format!("{build} -O0"))?;
            bench.run(&format!("{build} -o original"))?;
            for run in RUNS {
                rebuild
                    .expected
                    .insert(run, bench.run(&format!("./original {}", subject.inputs(run)))?.stdout);
            }
            rebuilds.push(rebuild);
        }
        Ok(rebuilds)
    }

    fn new(subject: &Subject, number: usize, changes: &[Change]) -> Rebuild {
        let flipped = if subject.is_release() { "-UNDEBUG" } else { "-DNDEBUG" };
        let fuses = number == REBUILDS - 1 && subject.seed.is_multiple_of(2);
        let native = if fuses { "-O3 -march=native -ffp-contract=fast" } else { "-O3 -march=native" };
        let kinds: [&str; REBUILDS] = ["", flipped, native];
        let mut flags = format!("{} {}", subject.flags(), kinds[number]);
        let mut edits = HashMap::new();
        for change in changes {
            match change {
                Change::Define(definition) => flags += &format!(" '-D{definition}'"),
                Change::Edit(old, new) => drop(edits.insert(old.clone(), new.clone())),
            }
        }
        Rebuild { number, flags, edits, expected: HashMap::new() }
    }

    /// Copies the sources to another folder, with this rebuild's edits.
    fn copy(
        &self,
        bench: &Bench,
        subject: &Subject,
        from: &str,
        to: &str,
        adapt: fn(&str) -> String,
    ) -> Result<(), Failure> {
        for (name, _) in &subject.files {
            let text = adapt(&bench.read(&format!("{from}/{name}"))?);
            let edited =
                text.lines().flat_map(|line| [self.edits.get(line).map_or(line, String::as_str), "\n"]);
            bench.write(&format!("{to}/{name}"), &String::from_iter(edited))?;
        }
        Ok(())
    }
}

impl Trial<'_> {
    /// Builds the C in `new/` in each other way, with `link` added, and compares. `launcher` gives what stands
    /// before the program, by the rebuild's number and the run's.
    pub(crate) fn rebuild(
        &mut self,
        link: &str,
        launcher: impl Fn(usize, u64) -> String,
    ) -> Result<(), Failure> {
        for rebuild in &self.rebuilds {
            let folder = format!("new{}", rebuild.number);
            rebuild.copy(self.bench, self.subject, "new", &folder, dealt_out)?;
            let sources = self.subject.sources(&folder);
            self.bench.run(&format!("gcc {sources} {link} {} -o {folder}/rewritten", rebuild.flags))?;
            for run in RUNS {
                let command = format!("{} {folder}/rewritten", launcher(rebuild.number, run));
                self.compare_run(&command, run, &rebuild.expected[&run])?;
            }
            self.tally.add("rebuilds compared", 1);
        }
        Ok(())
    }
}
