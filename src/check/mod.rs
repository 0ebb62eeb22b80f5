//! `bfca check`: fails if a rewritten site no longer holds, if OpenMP code has a race, or if a loop has lost
//! parallelism that a baseline records.

pub mod baseline;
pub mod pairing;
mod rules;
mod sites;

use crate::inputs::{Inputs, read_document};
use crate::options::{CheckFormat, CheckOptions};
use crate::pipeline::Pipeline;
use crate::progress::Progress;
use crate::stages::Stages;
use anyhow::{Result, bail};
use baseline::{Baseline, Current, Record, Standing};
use ctree::{Place, Program};
use looper::report::sarif::{Alert, Level, Log, Related};
use rules::{BROKEN_REWRITE, FRAGILE_REWRITE, LOST_GROUND, RACE, alert};
use sites::Checked;
use std::collections::BTreeMap;
use std::path::PathBuf;
use toolchain::Flags;

const MEND: &str = "run `bfca undo`, and then bfca again";
const DEFAULT_BASELINE: &str = "bfca-baseline.json";

/// What needs no baseline.
pub struct Examination {
    pub alerts: Vec<Alert>,
    /// What is worth saying besides.
    remarks: String,
    sites: Vec<Checked>,
}

/// Analyses the program, and prints its races and how its loops stand to the baseline.
pub fn run(options: &CheckOptions, flags: &Flags, pipeline: &Pipeline) -> Result<()> {
    let path = options.baseline.clone().unwrap_or(PathBuf::from(DEFAULT_BASELINE));
    let is_compared = !options.update && (options.baseline.is_some() || path.exists());
    let baseline = if is_compared { Some(Baseline::read(&path)?) } else { None };

    let inputs = Inputs::new(&options.sources, flags, pipeline)?;
    let scratch = toolchain::scratch_folder()?;
    let progress = Progress::new();
    let stages = Stages {
        pipeline,
        options: &options.sources,
        reassociate: false,
        progress: &progress,
        folder: scratch.path(),
        folder_name: ".",
    };
    let program = read_document(&stages.analyse_without_running(&inputs)?)?;
    let library = analysis::Library::with_files(&options.sources.effects)?;
    let Examination { mut alerts, remarks: of_sites, sites } = examine(&program, &library, &progress)?;
    progress.finish();

    let current = Current::all_of(&program);
    let remarks = match &baseline {
        Some(baseline) => compare(baseline, &current, &sites, &mut alerts),
        None if options.update => {
            if options.baseline.is_none() {
                crate::outputs::refuse_to_replace(&path, "--baseline", crate::outputs::is_baseline)?;
            }
            stage::write_output(
                Some(&path),
                Baseline::of(&current).text()?.as_bytes(),
                &inputs.protected(&program),
            )?;
            let free = current.iter().filter(|it| it.record.standing.is_independent()).count();
            format!("Wrote {}: {free} of {} loops are parallel or guarded.\n", path.display(), current.len())
        }
        None => format!(
            "There is no {DEFAULT_BASELINE}, so only rewritten and OpenMP loops were checked. --update writes one.\n"
        ),
    };
    print(options.report, &program, &alerts, &(of_sites + &remarks))?;
    match alerts.iter().filter(|it| it.rule.level == Level::Error).count() {
        0 => Ok(()),
        1 => bail!("the check found 1 problem"),
        count => bail!("the check found {count} problems"),
    }
}

/// Proves the rewritten sites again, and looks for races.
pub fn examine(program: &Program, library: &analysis::Library, progress: &Progress) -> Result<Examination> {
    progress.step("proving the rewritten loops again");
    let sites = toolchain::computing("bfca", || sites::check(program, library))?;
    progress.step("looking for races");
    let races = toolchain::computing("bfca", || analysis::races::faults(program, library));
    let mut alerts = Vec::new();
    for race in races.into_iter().filter(|it| !is_settled(&sites, &it.place)) {
        let related =
            race.accesses.iter().map(|it| Related::access(it, "One of the accesses that race.".to_owned()));
        alerts.push(Alert { related: related.collect(), ..alert(&RACE, &race.place, race.message) });
    }
    let remarks = report(&sites, &mut alerts);
    Ok(Examination { alerts, remarks, sites })
}

fn print(format: CheckFormat, program: &Program, alerts: &[Alert], remarks: &str) -> Result<()> {
    let text = match format {
        CheckFormat::Text => {
            let line = |it: &Alert| format!("{}: {}: {}\n", it.place, it.rule.level.name(), it.message);
            String::from_iter(alerts.iter().map(line)) + remarks
        }
        CheckFormat::Sarif => {
            stage::say(remarks.trim_end());
            Log { tool: "bfca check", rules: &rules::ALL, alerts, settled: &[] }.text(program)
        }
    };
    stage::write_output(None, text.as_bytes(), &[])
}

/// Whether the place lies in a site of which nothing more is to be said.
fn is_settled(sites: &[Checked], place: &Place) -> bool {
    sites
        .iter()
        .any(|site| site.is_complete && site.place.path == place.path && site.lines.contains(&place.line))
}

/// Returns what is worth saying besides the alerts.
fn report(sites: &[Checked], alerts: &mut Vec<Alert>) -> String {
    let mut remarks = String::new();
    // A site in a header is checked in each unit.
    let mut by_place = BTreeMap::<&Place, &Checked>::new();
    for site in sites {
        let known = by_place.entry(&site.place).or_insert(site);
        if known.findings.faults.is_empty() && !site.findings.faults.is_empty() {
            *known = site;
        }
    }
    for (place, site) in &by_place {
        let original = if site.is_recursion { "function" } else { "loop" };
        if let Some(fault) = site.findings.faults.first() {
            alerts.push(alert(
                &BROKEN_REWRITE,
                place,
                format!("this rewrite no longer holds: {fault}; {MEND}"),
            ));
        } else if let Some(doubt) = site.findings.doubts.first() {
            let message = format!("this rewrite is not safe in every build: {doubt}; {MEND}");
            alerts.push(alert(&FRAGILE_REWRITE, place, message));
        } else if site.is_off {
            remarks += &format!(
                "{place}: note: this build differs from the one that was analysed, so the original {original} runs\n"
            );
        }
    }
    if !by_place.is_empty() {
        let faultless = by_place.values().filter(|it| it.findings.faults.is_empty());
        let (held, open): (Vec<&&Checked>, _) = faultless.partition(|it| it.is_complete);
        let rest = if open.is_empty() {
            String::new()
        } else {
            format!(", and {} cannot be proved in full", open.len())
        };
        remarks += &format!("{} of {} rewrites still hold{rest}.\n", held.len(), by_place.len());
    }
    remarks
}

/// Returns what is worth saying besides the alerts.
fn compare(baseline: &Baseline, current: &[Current], sites: &[Checked], alerts: &mut Vec<Alert>) -> String {
    let mut remarks = String::new();
    let mut kept = 0;
    let mut gained = 0;
    let partners = pairing::pair(&baseline.loops, &Vec::from_iter(current.iter().map(|it| &it.record)));
    for (old, partner) in baseline.loops.iter().zip(partners) {
        match partner.map(|at| &current[at]) {
            Some(new) if !old.standing.is_independent() => {
                gained += usize::from(new.record.standing.is_independent())
            }
            Some(new) if new.record.standing.is_worse_than(old.standing) => {
                let [was, is] = [old.standing, new.record.standing].map(Standing::words);
                let message = format!("this {} was {was}, and is now {is}: {}", old.noun(), new.reason);
                alerts.push(alert(&LOST_GROUND, &new.place, message))
            }
            Some(new) if is_edited_rewrite(old, new) && !is_settled(sites, &new.place) => {
                let message = "this loop has been edited since it was rewritten, so the rewrite may be wrong now; \
                    run `bfca undo`, and then bfca again";
                alerts.push(alert(&BROKEN_REWRITE, &new.place, message.to_owned()))
            }
            Some(_) => kept += 1,
            None if old.standing.is_independent() => {
                remarks += &format!(
                    "{}: note: the {} `{}` of `{}` is gone\n",
                    old.file,
                    old.noun(),
                    old.header,
                    old.function
                )
            }
            None => {}
        }
    }
    let recorded = baseline.loops.iter().filter(|it| it.standing.is_independent()).count();
    remarks += &format!("{kept} of the baseline's {recorded} parallel and guarded loops still are.\n");
    if gained > 0 {
        remarks += &format!("{gained} more are now; --update records them.\n");
    }
    remarks
}

/// Its guard, its clauses and its order were made for the old text.
fn is_edited_rewrite(old: &Record, new: &Current) -> bool {
    let stays_rewritten = old.standing == Standing::Rewritten && new.record.standing == Standing::Rewritten;
    stays_rewritten && new.record.digest != old.digest && !new.is_proved
}
