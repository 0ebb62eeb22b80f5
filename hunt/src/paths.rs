//! Each way to rewrite a program, forced on all the loops that it applies to.

use crate::generate::REBUILDS;
use crate::trial::{Failure, Trial, Way};
use ctree::facts::{LoopFacts, Strategy, Verdict};
use ctree::{LoopForest, LoopSite};
use std::collections::BTreeSet;

const VARIANTS: [&str; 6] = ["split", "tiles", "fused", "small-tiles", "joined", "serial"];
const IN_TURNS: &str = "-fopenmp turns.o -Wl,--wrap=GOMP_parallel";
pub(crate) const SANITIZED: &str = "OMP_TOOL_LIBRARIES=$($CLANG -print-file-name=libarcher.so) TSAN_OPTIONS=ignore_noninstrumented_modules=1";
const OCLGRIND: &str = "OCLGRIND_NUM_THREADS=1 LOOPRIPPER_LIBRARY=./oclgrind.so";

/// What a stage made of the program.
struct Rewrite {
    /// Of each loop that was taken.
    verdicts: Vec<Verdict>,
    /// The orders that led to speculation.
    speculated: Vec<String>,
}

impl Trial<'_> {
    pub fn take(&mut self, way: Way) -> Result<(), Failure> {
        match way {
            Way::Openmp => self.openmp(),
            Way::Stages => self.staging(),
            Way::Tasks => self.tasks(),
            Way::Speculation => self.speculation(),
            Way::Tiling => self.tiling(),
            Way::Offload => self.offload(),
            Way::Rules => self.rules(),
        }
    }

    pub(crate) fn by_seed<'a>(&self, all: &[&'a str]) -> &'a str {
        all[self.subject.seed as usize % all.len()]
    }

    /// The outermost loops that `fits` takes. With some seeds, one that has such a loop inside is passed over.
    fn orders(&self, fits: impl Fn(&LoopFacts) -> bool) -> Vec<String> {
        let forest = LoopForest::of(&self.program);
        let is_fit = |site: &&LoopSite| {
            let facts = site.looped.facts.as_ref();
            let function = site.function_name();
            let may_reorder = self.subject.exact.iter().any(|it| *it == function);
            let is_ours =
                site.place().path == "case.c" && (!self.subject.is_ours || function.ends_with("_loops"));
            is_ours
                && facts.is_some_and(|it| {
                    (it.plan.is_some() || it.ahead.is_some()) && fits(it) && (!it.reassociates || may_reorder)
                })
        };
        let fit = Vec::from_iter(forest.sites().iter().filter(is_fit));
        let parents = BTreeSet::from_iter(fit.iter().filter_map(|it| it.parent));
        let mut taken = BTreeSet::new();
        let mut orders = Vec::new();
        for site in fit {
            let is_passed_over =
                self.subject.seed % 5 == 4 && site.parent.is_none() && parents.contains(&site.looped.id);
            if !is_passed_over && !forest.enclosing(site.looped.id).any(|it| taken.contains(&it)) {
                taken.insert(site.looped.id);
                orders.push(order(site));
            }
        }
        orders
    }

    /// Runs a stage and `sirius`.
    fn rewrite(&self, stage: &str) -> Result<Rewrite, Failure> {
        self.bench.run(&format!("{stage} -o new.xml && sirius new.xml -o new/"))?;
        let rewritten = self.bench.document("new.xml")?;
        let is_chosen = |site: &&LoopSite| site.looped.decision.as_ref().is_some_and(|it| it.chosen);
        let chosen = BTreeSet::from_iter(rewritten.loops().iter().filter(is_chosen).map(|it| it.looped.id));
        let sites = self.program.loops();
        let facts = sites
            .iter()
            .filter(|it| chosen.contains(&it.looped.id))
            .filter_map(|it| it.looped.facts.as_ref());
        let speculated = rewritten.loops().iter().filter(|it| it.looped.is_speculated()).map(order).collect();
        Ok(Rewrite { verdicts: facts.map(|it| it.verdict).collect(), speculated })
    }

    /// Returns the most regions that one run entered.
    fn compare_in_turns(&mut self, level: &str) -> Result<usize, Failure> {
        for (name, _) in &self.subject.files {
            self.bench
                .write(&format!("turns/{name}"), &dealt_out(&self.bench.read(&format!("new/{name}"))?))?;
        }
        let sources = self.subject.sources("turns");
        self.bench.run(&format!("gcc {level} {sources} {IN_TURNS} {} -o rewritten", self.subject.flags()))?;
        let said = self.compare(|_| Some(String::new()))?;
        self.rebuild(IN_TURNS, |_, _| String::new())?;
        Ok(said.iter().filter_map(|it| field(it, "regions")).max().unwrap_or(0))
    }

    fn rewritten(&self) -> String {
        self.subject.sources("new")
    }

    /// atlas must see the files that the analysis saw.
    fn atlas_flags(&self) -> String {
        self.subject.flags().replace("support.o -I.", "new/support.c")
    }

    /// Rebuilds the C that atlas makes, as a patch has it.
    fn rebuild_lowered(&mut self) -> Result<(), Failure> {
        if self.rebuilds.is_empty() {
            return Ok(());
        }
        // atlas does not patch a header that several files include, so the other file gets its own copy.
        let header = self.bench.read("new/shared.h")?;
        let other = self.bench.read("new/other.c")?.replacen("#include \"shared.h\"", &header, 1);
        self.bench.write("new/other.c", &other)?;
        // A patch that is made under this flag relies on it, and one rebuild drops it.
        let flags = self.atlas_flags().replace("-ffp-contract=off", "");
        let lower = format!("atlas --quiet {} {flags} --emit-into lowered", self.rewritten());
        self.bench.run(&format!("rm -rf lowered && mkdir lowered && {lower} && atlas --runtime rt"))?;
        self.bench.run("find lowered -type f -exec cp {} new ';'")?;
        self.rebuild("-fopenmp -Irt rt/libatlas.a", |_, run| {
            format!("ATLAS_FALLBACK=0 ATLAS_BLOCK={}", 1 + run)
        })
    }

    fn lower(&self, compiler: &str) -> Result<(), Failure> {
        let flags = self.atlas_flags();
        let command = format!("atlas --quiet --cc {compiler} {} {flags} -e rewritten", self.rewritten());
        match self.bench.run(&command)?.stderr {
            detail if detail.contains("does not compile") || detail.contains("cannot be analysed") => {
                Err(Failure { way: None, command, detail })
            }
            _ => Ok(()),
        }
    }

    fn openmp(&mut self) -> Result<(), Failure> {
        let is_wavefront =
            |facts: &LoopFacts| facts.plan.as_ref().is_some_and(|it| it.strategy == Strategy::Wavefront);
        let mut orders = self.orders(|facts| facts.verdict.is_independent() || is_wavefront(facts));
        if orders.is_empty() {
            return Ok(());
        }
        let mut rewrite = self.rewrite(&format!("omplizer {} case.xml", orders.join(" ")))?;
        // Most projects have a loop that OpenMP cannot express, and none would be run in turns.
        if !self.rebuilds.is_empty() && (1..orders.len()).contains(&rewrite.speculated.len()) {
            orders.retain(|it| !rewrite.speculated.contains(it));
            rewrite = self.rewrite(&format!("omplizer {} case.xml", orders.join(" ")))?;
        }
        let Rewrite { verdicts, speculated } = rewrite;
        for verdict in verdicts {
            let name = match verdict {
                Verdict::Parallel => "OpenMP: loops proved",
                Verdict::Guarded => "OpenMP: loops guarded",
                _ => "OpenMP: loops pipelined",
            };
            self.tally.add(name, 1);
        }
        // A loop that OpenMP cannot express is speculated, which only atlas builds.
        if !speculated.is_empty() {
            self.lower("gcc -O0")?;
            self.compare(|_| Some("ATLAS_FALLBACK=0".to_owned()))?;
            return self.rebuild_lowered();
        }
        let entered =
            self.compare_in_turns(self.by_seed(&["-O0", "-O1", "-O0", "-O0", "-O2", "-O0", "-O0"]))?;
        self.tally.add("OpenMP: regions entered", entered);
        // Threads that take turns would not show a variable that should have been private.
        if self.subject.seed.is_multiple_of(3) {
            self.bench.run(&format!(
                "$CLANG -fsanitize=thread -fopenmp {} {} -latomic -o rewritten",
                self.rewritten(),
                self.subject.flags()
            ))?;
            self.compare(|run| (run % 4 == 1).then(|| SANITIZED.to_owned()))?;
            self.tally.add("OpenMP: loops under ThreadSanitizer", orders.len());
        }
        Ok(())
    }

    fn speculation(&mut self) -> Result<(), Failure> {
        let orders = self.orders(|facts| {
            !facts.verdict.is_independent() || facts.verdict == Verdict::Guarded && self.subject.seed % 4 == 1
        });
        if orders.is_empty() {
            return Ok(());
        }
        let Rewrite { verdicts, .. } =
            self.rewrite(&format!("omplizer --speculate {} case.xml", orders.join(" ")))?;
        self.lower(self.by_seed(&[
            "gcc -O0",
            "gcc -O0",
            "$CLANG -O0",
            "gcc -O0",
            "gcc -O0",
            "gcc -O1",
            "gcc -O0",
        ]))?;
        let said = self.compare(|run| {
            Some(format!("ATLAS_FALLBACK=0 ATLAS_STATS=1 ATLAS_BLOCK={}", [1, 3, 0, 7, 2][run as usize % 5]))
        })?;
        self.compare_endings("ATLAS_FALLBACK=0")?;
        self.tally.add("speculation: loops", verdicts.len());
        let batches = self.bench.read("new/case.c")?.matches("= bfca_stage_frames(").count();
        self.tally.add("speculation: loops behind a head", batches);
        for (name, key) in [
            ("speculation: loops with work kept", "speculated"),
            ("speculation: loops with work squashed", "squashes"),
        ] {
            let lines =
                said.iter().flat_map(|it| it.lines()).filter(|it| field(it, key).is_some_and(|it| it > 0));
            self.tally.add(name, BTreeSet::from_iter(lines.map(|it| field(it, "site"))).len());
        }
        self.rebuild_lowered()
    }

    fn tiling(&mut self) -> Result<(), Failure> {
        let variant = self.by_seed(&VARIANTS);
        let Rewrite { verdicts, .. } =
            self.rewrite(&format!("tiler --variant {variant} --least-work 0 --min-percent 0 case.xml"))?;
        if !verdicts.is_empty() {
            let entered = self.compare_in_turns(self.by_seed(&["-O0", "-O0", "-O1", "-O0", "-O0"]))?;
            self.tally.add("tiling: nests", verdicts.len());
            self.tally.add("tiling: regions entered", entered);
        }
        Ok(())
    }

    /// Runs the kernels on a simulated device, alone and in chunks beside the host, and on the host alone.
    fn offload(&mut self) -> Result<(), Failure> {
        // With no driver, it skips its own trial build of each kernel.
        let stage = "OCL_ICD_VENDORS=/nowhere loopripper --exact --min-percent 0 case.xml";
        let Rewrite { verdicts, .. } = self.rewrite(stage)?;
        if verdicts.is_empty() {
            return Ok(());
        }
        self.bench.run(&format!(
            "gcc -fopenmp {} loopripper.o {} -ldl -o rewritten",
            self.rewritten(),
            self.subject.flags()
        ))?;
        self.bench.run(&format!("{stage} --kernels -o kernels.cl"))?;
        // Oclgrind builds kernels far sooner than PoCL, and sees an access outside a chunk's footprint.
        let device = if self.subject.seed % 100 == 99 { "" } else { OCLGRIND };
        let kind =
            self.by_seed(&["LOOPRIPPER_AS_GPU=1", "LOOPRIPPER_AS_GPU=1", "", "LOOPRIPPER_AS_GPU=1", ""]);
        let said = self.compare(|run| {
            let way = match run {
                0 => format!("LOOPRIPPER_CPU_SHARE=0 {kind} {device}"),
                1 => format!("LOOPRIPPER_CPU_SHARE=40 LOOPRIPPER_MEMORY=6000 {kind} {device}"),
                2..=4 => "OCL_ICD_VENDORS=/nowhere".to_owned(),
                // A launch in an inner loop would take too long on the large inputs.
                _ => return None,
            };
            Some(format!("LOOPRIPPER_STATS=1 {way}"))
        })?;
        // Oclgrind cannot interpret some of what its own optimizer makes. The host takes those kernels.
        let is_fault =
            |it: &&String| it.contains("Invalid ") || it.contains("error") && !it.contains("OCLGRIND FATAL");
        if let Some(said) = said.iter().find(is_fault) {
            let detail = String::from_iter(said.split_inclusive('\n').take(40));
            return Err(Failure { way: None, command: "./rewritten, on a device".to_owned(), detail });
        }
        let launches = said
            .iter()
            .flat_map(|it| it.lines())
            .filter(|it| it.contains(" device=") && !it.contains("device=host"));
        self.tally.add("offload: nests", verdicts.len());
        self.tally.add(
            "offload: nests run on a device",
            BTreeSet::from_iter(launches.map(|it| it.split(' ').nth(1))).len(),
        );
        let on_device = self.subject.seed as usize % (REBUILDS - 1);
        self.rebuild("-fopenmp loopripper.o -ldl", |number, run| {
            if run == 0 && number == on_device {
                return format!("LOOPRIPPER_CPU_SHARE=0 {kind} {device}");
            }
            "OCL_ICD_VENDORS=/nowhere".to_owned()
        })
    }

    fn rules(&mut self) -> Result<(), Failure> {
        let strategy = self.by_seed(&[
            "top-down",
            "bottom-up",
            "top-down",
            "bottom-up",
            "top-down",
            "bottom-up",
            "fixpoint",
        ]);
        let rules = "-r loops -r simplify -r linearise";
        let trace = self
            .bench
            .run(&format!("termware {rules} --strategy {strategy} --trace case.xml | sirius -o new/"))?
            .stderr;
        self.tally.add("rules: steps", trace.lines().filter(|it| it.starts_with("case.c:")).count());
        self.bench.run(&format!("gcc {} {} -o rewritten", self.rewritten(), self.subject.flags()))?;
        self.compare(|_| Some(String::new()))?;
        self.rebuild("", |_, _| String::new())
    }
}

pub(crate) fn order(site: &LoopSite) -> String {
    format!("-p case.c:{}:{}", site.place().line, site.place().column)
}

fn field(line: &str, key: &str) -> Option<usize> {
    line.split_whitespace().find_map(|it| it.strip_prefix(key)?.strip_prefix('=')?.parse().ok())
}

/// With each dynamic schedule fixed to one that it allows. The first thread would otherwise take all the work.
pub(crate) fn dealt_out(text: &str) -> String {
    let mut parts = text.split("schedule(dynamic");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, rest| {
        let mut depth = 1;
        let closes = |letter| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            depth == 0
        };
        format!("{done}schedule(static, 1{}", &rest[rest.find(closes).unwrap_or(0)..])
    })
}
