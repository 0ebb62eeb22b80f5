//! Runs in stages every loop that can be, at several sizes of batch.

use crate::campaign::BATCH;
use crate::generate::FATAL_INPUT;
use crate::paths::{SANITIZED, order};
use crate::trial::{Failure, Trial};
use ctree::facts::Strategy;
use ctree::staging::Staging;
use ctree::syntax::any_stmt;
use ctree::{LoopForest, LoopSite, Node};

/// With 0 the runtime chooses.
const BATCHES: [u64; 5] = [1, 0, 2, 1, 7];

type Kind = (&'static str, fn(&Staging) -> bool);

const KINDS: [Kind; 11] = [
    ("stages: loops", |_| true),
    ("stages: loops that read ahead", Staging::has_input),
    ("stages: loops that move pointers", |it| it.slots().next().is_some()),
    ("stages: loops that draw ahead", |it| it.draws.is_some()),
    ("stages: loops that reuse buffers", |it| !it.workspace.is_empty()),
    ("stages: loops over nodes", |it| it.carried.iter().any(|it| it.is_node)),
    ("stages: loops that record", |it| it.tail.iter().any(|it| it.record.is_some())),
    ("stages: loops whose callees record", |it| it.tail.iter().any(|it| it.function.is_some())),
    ("stages: loops that wait", |it| it.tail.iter().any(|it| it.record.is_none())),
    ("stages: searches", |it| it.speculates),
    ("stages: loops that may exit", |it| it.plan.assistance.is_some()),
];

impl Trial<'_> {
    /// The outermost loops with a staging, each as an order.
    fn stageable(&self) -> Vec<String> {
        let forest = LoopForest::of(&self.program);
        let fits = |site: &LoopSite| {
            let is_ours = !self.subject.is_ours || site.function_name().ends_with("_loops");
            is_ours && site.place().path == "case.c" && site.looped.staging().is_some()
        };
        let is_outermost = |site: &&LoopSite| {
            fits(site)
                && !forest.enclosing(site.looped.id).filter_map(|it| forest.site(it)).any(|it| fits(&it))
        };
        forest.sites().iter().filter(is_outermost).map(order).collect()
    }

    /// Returns the orders that led to stages.
    fn stage(&self, orders: &[String]) -> Result<Vec<String>, Failure> {
        self.bench.run(&format!("omplizer --in-order {} case.xml -o new.xml", orders.join(" ")))?;
        let rewritten = self.bench.document("new.xml")?;
        let mut staged = Vec::new();
        for item in rewritten.units.iter().flat_map(|it| &it.items) {
            any_stmt(Node::Stmt(item), |stmt| {
                let claim = stmt.as_claim().filter(|it| it.strategy() == Some(Strategy::Staged));
                staged.extend(claim.iter().flat_map(|it| it.loops.clone()));
                false
            });
        }
        Ok(self.program.loops().iter().filter(|it| staged.contains(&it.looped.id)).map(order).collect())
    }

    pub(crate) fn staging(&mut self) -> Result<(), Failure> {
        let mut orders = self.stageable();
        // One that cannot be written in stages would be speculated, or be an error if it is not well-formed.
        while !orders.is_empty() {
            let staged = match self.stage(&orders) {
                Err(failure) if failure.detail.contains("not well-formed") => {
                    let is_at_fault = |it: &String| {
                        let line = it.trim_start_matches("-p ").rsplit_once(':').map_or("", |it| it.0);
                        failure.detail.contains(&format!("{line}: this loop is not well-formed"))
                    };
                    Vec::from_iter(orders.iter().filter(|it| !is_at_fault(it)).cloned())
                }
                other => other?,
            };
            if staged.len() == orders.len() {
                return self.compare_stages(&orders);
            }
            orders = staged;
        }
        Ok(())
    }

    fn compare_stages(&mut self, orders: &[String]) -> Result<(), Failure> {
        let (sources, flags) = (self.subject.sources("new"), self.subject.flags());
        let compiler = self.by_seed(&["gcc -O1", "gcc -O0", "gcc -O2", "$CLANG -O1"]);
        self.bench
            .run(&format!("sirius new.xml -o new/ && {compiler} -fopenmp {sources} {flags} -o rewritten"))?;
        let seed = self.subject.seed;
        let batch = |run: u64| format!("BFCA_BATCH={}", BATCHES[(run + seed) as usize % BATCHES.len()]);
        self.compare(|run| Some(batch(run)))?;
        self.compare_endings(&batch(0))?;
        self.rebuild("-fopenmp", |_, run| batch(run))?;
        self.bench
            .run(&format!("$CLANG -fsanitize=thread -fopenmp {sources} {flags} -latomic -o rewritten"))?;
        self.compare(|run| (run % 4 == 1).then(|| format!("{} {SANITIZED}", batch(run))))?;
        for site in self.program.loops().iter().filter(|it| orders.contains(&order(it))) {
            for (name, is_one) in KINDS {
                self.tally.add(name, site.looped.staging().map_or(0, |it| usize::from(is_one(it))));
            }
        }
        Ok(())
    }

    /// Gives each program the input with which it may end the process.
    pub(crate) fn compare_endings(&self, settings: &str) -> Result<(), Failure> {
        if !self.subject.has_stages {
            return Ok(());
        }
        let inputs = format!("$(seq {FATAL_INPUT} {})", FATAL_INPUT + BATCH - 1);
        let each = |program| {
            format!(
                "<(for k in {inputs}; do OMP_NUM_THREADS=$((1 + k % 8)) {settings} ./{program} $k; echo \" $?\"; done)"
            )
        };
        self.bench.run(&format!("diff {} {} >&2", each("original"), each("rewritten"))).map(drop)
    }
}
