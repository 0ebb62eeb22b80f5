//! Many trials in a row. A generated program that fails is shrunk, and saved with its commands.

use crate::generate::{self, Files, Program, Style};
use crate::tape::{self, Tape};
use crate::trial::{Bench, Failure, SOURCES, Subject, Tally, Way};
use anyhow::Result;
use clap::ValueEnum;
use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;

/// Programs that share a file, and so the start-up of each tool.
pub const BATCH: u64 = 50;
/// Each must be above 0 in a campaign of generated programs, or it has shown nothing.
const EVIDENCE: [&str; 9] = [
    "OpenMP: loops proved",
    "OpenMP: loops guarded",
    "OpenMP: regions entered",
    "speculation: loops with work kept",
    "speculation: loops with work squashed",
    "tiling: nests",
    "tiling: regions entered",
    "offload: nests run on a device",
    "rules: steps",
];
const EVIDENCE_OF_STAGES: [&str; 3] =
    ["stages: loops that read ahead", "stages: loops that record", "stages: searches"];
const EVIDENCE_OF_TASKS: [&str; 3] =
    ["tasks: recursions with regions", "tasks: recursions with private copies", "tasks: recursions refused"];

pub struct Campaign {
    pub tools: PathBuf,
    pub seeds: Range<u64>,
    pub uses_csmith: bool,
    pub style: Style,
    pub ways: Vec<Way>,
    pub jobs: usize,
    pub shrinking_attempts: usize,
    /// Where each failure gets a folder.
    pub failures: PathBuf,
}

#[derive(Default)]
pub struct Findings {
    pub tally: Tally,
    pub failures: Vec<String>,
}

pub fn seeded(seed: u64, style: Style) -> Program {
    generate::program(&format!("p{seed}"), Tape::seeded(seed), style)
}

pub fn subject(programs: &[Program], seed: u64) -> Subject {
    let calls =
        String::from_iter(programs.iter().map(|it| format!("        {}_run(atoi(*argv));\n", it.name)));
    let joined =
        |part: fn(&Files) -> &str| String::from_iter(programs.iter().flat_map(|it| [part(&it.files), "\n"]));
    let main = format!(
        "{}int main(int argc, char **argv)\n{{\n    while (*++argv) {{\n{calls}    }}\n    return 0;\n}}\n",
        joined(|it| &it.main)
    );
    let rebuilds = programs.first().map_or(0, |it| it.changes.len());
    let has_stages = programs.iter().any(|it| it.has_stages);
    let texts = if has_stages {
        vec![format!("{}\n{main}", generate::HEADERS)]
    } else if rebuilds == 0 {
        vec![format!("#include \"support.h\"\n\n{main}")]
    } else {
        vec![
            format!("#include \"shared.h\"\n\n{main}"),
            format!("#include <assert.h>\n#include \"support.h\"\n\n{}", joined(|it| &it.header)),
            format!("#include \"shared.h\"\n\n{}", joined(|it| &it.other)),
        ]
    };
    let changes = |number: usize| programs.iter().flat_map(|it| it.changes[number].clone()).collect();
    Subject {
        files: SOURCES.into_iter().zip(texts).collect(),
        changes: (0..rebuilds).map(changes).collect(),
        seed,
        exact: programs
            .iter()
            .filter(|it| it.has_exact_sums)
            .map(|it| format!("{}_loops", it.name))
            .collect(),
        is_ours: true,
        has_stages,
    }
}

impl Campaign {
    pub fn run(&self) -> Result<Findings> {
        let step = if self.uses_csmith { 1 } else { BATCH };
        let starts = Mutex::new(self.seeds.clone().step_by(step as usize));
        let findings = Mutex::new(Findings::default());
        let work = || -> Result<()> {
            let bench = Bench::new(&self.tools)?;
            let next = || starts.lock().ok()?.next();
            while let Some(start) = next() {
                let found =
                    if self.uses_csmith { self.csmith(&bench, start)? } else { self.batch(&bench, start)? };
                for failure in &found.failures {
                    eprintln!("{failure}\n");
                }
                if let Ok(mut all) = findings.lock() {
                    all.tally.absorb(&found.tally);
                    all.failures.extend(found.failures);
                }
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let workers = Vec::from_iter((0..self.jobs).map(|_| scope.spawn(work)));
            for worker in workers {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            }
            anyhow::Ok(())
        })?;
        let mut findings = findings.into_inner().unwrap_or_default();
        let lacking =
            self.evidence().into_iter().filter(|name| findings.tally.0.get(name).is_none_or(|it| *it == 0));
        findings.failures.extend(lacking.map(|name| format!("nothing was counted as `{name}`")));
        Ok(findings)
    }

    fn evidence(&self) -> Vec<&'static str> {
        match self.style {
            Style { has_stages: true, .. } if self.ways == [Way::Speculation] => {
                vec!["speculation: loops behind a head"]
            }
            Style { has_stages: true, .. } => EVIDENCE_OF_STAGES.to_vec(),
            Style { is_recursive: true, .. } => EVIDENCE_OF_TASKS.to_vec(),
            _ if self.uses_csmith || self.ways != Way::value_variants() => Vec::new(),
            style => EVIDENCE.into_iter().chain(style.is_project.then_some("rebuilds compared")).collect(),
        }
    }

    fn failed(&self, bench: &Bench, name: &str, failure: &Failure) -> Result<Findings> {
        let folder = self.failures.join(name);
        bench.save(&folder, failure)?;
        Ok(Findings { tally: Tally::default(), failures: vec![format!("{}: {failure}", folder.display())] })
    }

    /// Tries the programs that share a file. After a failure, finds the one at fault by halving, and shrinks it.
    fn batch(&self, bench: &Bench, start: u64) -> Result<Findings> {
        let mut programs =
            Vec::from_iter((start..self.seeds.end.min(start + BATCH)).map(|seed| seeded(seed, self.style)));
        let seed = start / BATCH;
        let mut failure = match bench.try_out(&subject(&programs, seed), &self.ways) {
            Ok(mut tally) => {
                tally.add("programs", programs.len());
                return Ok(Findings { tally, failures: Vec::new() });
            }
            Err(failure) => failure,
        };
        // A race may not show a second time.
        let mut findings = self.failed(bench, &programs[0].name, &failure)?;
        let way = failure.way;
        let mut fails = |programs: &[Program]| match bench.try_out(&subject(programs, seed), way.as_slice()) {
            Err(again) if again.way == way => {
                failure = again;
                true
            }
            _ => false,
        };
        while programs.len() > 1 {
            let (front, back) = programs.split_at(programs.len() / 2);
            let Some(half) = [front, back].into_iter().find(|half| fails(half)) else { return Ok(findings) };
            programs = half.to_vec();
        }
        let Program { name, choices, .. } = programs.remove(0);
        let replay =
            |choices: &[u16]| generate::program(&name, Tape::replaying(choices.to_vec()), self.style);
        let mut tried = HashMap::new();
        let mut length = replay(&choices).length();
        let smallest = tape::shrink(choices, self.shrinking_attempts, |choices| {
            let program = replay(choices);
            let is_better = program.length() <= length
                && *tried
                    .entry((program.files.clone(), program.changes.clone()))
                    .or_insert_with(|| fails(std::slice::from_ref(&program)));
            if is_better {
                length = program.length();
            }
            is_better
        });
        if fails(&[replay(&smallest)]) {
            std::fs::remove_dir_all(self.failures.join(format!("p{start}")))?;
            findings = self.failed(bench, &name, &failure)?;
        }
        Ok(findings)
    }

    fn csmith(&self, bench: &Bench, seed: u64) -> Result<Findings> {
        let mut tally = Tally::default();
        // Some never end. Each of those is replaced by one whose seed is far off.
        for candidate in (seed..).step_by(1 << 24) {
            let made = bench.run(&format!("csmith --seed {candidate} --max-funcs 3 --max-block-depth 3 --max-expr-complexity 6 --max-array-dim 2 | tee made.c"));
            let text = made.map_err(|it| anyhow::anyhow!("{it}"))?.stdout;
            if bench.run("gcc -w -isystem /usr/include/csmith made.c -o made && timeout 0.5 ./made").is_err()
            {
                tally.add("programs replaced, since they run too long", 1);
                continue;
            }
            let files = vec![(SOURCES[0], text)];
            let subject = Subject {
                files,
                changes: Vec::new(),
                seed,
                exact: Vec::new(),
                is_ours: false,
                has_stages: false,
            };
            match bench.try_out(&subject, &self.ways) {
                Ok(counts) => tally.absorb(&counts),
                Err(failure) => return self.failed(bench, &format!("csmith{candidate}"), &failure),
            }
            break;
        }
        tally.add("programs", 1);
        Ok(Findings { tally, failures: Vec::new() })
    }
}
