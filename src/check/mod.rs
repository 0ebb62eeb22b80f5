//! `bfca check`: fails if a rewritten site no longer holds, if an OpenMP loop has a race, or if a loop has lost
//! parallelism that a baseline records.

pub mod baseline;
pub mod pairing;
mod sites;

use crate::inputs::{Inputs, read_document};
use crate::options::CheckOptions;
use crate::pipeline::Pipeline;
use crate::progress::Progress;
use crate::stages::Stages;
use anyhow::{Result, bail};
use baseline::{Baseline, Current, Record, Standing};
use ctree::Place;
use sites::Checked;
use std::collections::BTreeMap;
use std::path::PathBuf;
use toolchain::Flags;

const DEFAULT_BASELINE: &str = "bfca-baseline.json";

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
    progress.step("proving the rewritten loops again");
    let sites = toolchain::computing("bfca", || sites::check(&program, &library))?;
    progress.step("looking for races");
    let mut races = toolchain::computing("bfca", || analysis::races::faults(&program, &library));
    races.retain(|race| !is_settled(&sites, &race.place));
    progress.finish();

    let mut errors = Vec::from_iter(races.iter().map(|it| format!("{}: error: {}\n", it.place, it.message)));
    let of_sites = report(&sites, &mut errors);
    let current = Current::all_of(&program);
    let remarks = match &baseline {
        Some(baseline) => compare(baseline, &current, &sites, &mut errors),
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
    stage::write_output(None, [errors.concat(), of_sites, remarks].concat().as_bytes(), &[])?;
    if !errors.is_empty() {
        bail!("the check found {} problem{}", errors.len(), if errors.len() == 1 { "" } else { "s" });
    }
    Ok(())
}

/// Whether the place lies in a site of which nothing more is to be said.
fn is_settled(sites: &[Checked], place: &Place) -> bool {
    sites
        .iter()
        .any(|site| site.is_complete && site.place.path == place.path && site.lines.contains(&place.line))
}

/// Returns what is worth saying besides the errors.
fn report(sites: &[Checked], errors: &mut Vec<String>) -> String {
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
        let (advice, original) = match site.is_recursion {
            true => ("call the function itself again, take the new code out, and run bfca again", "function"),
            false => ("put the plain loop back, and run bfca again", "loop"),
        };
        if let Some(fault) = site.findings.faults.first() {
            errors.push(format!("{place}: error: this rewrite no longer holds: {fault}; {advice}\n"));
        } else if let Some(doubt) = site.findings.doubts.first() {
            remarks +=
                &format!("{place}: warning: this rewrite is not safe in every build: {doubt}; {advice}\n");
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

/// Returns what is worth saying besides the errors.
fn compare(baseline: &Baseline, current: &[Current], sites: &[Checked], errors: &mut Vec<String>) -> String {
    let mut remarks = String::new();
    let mut kept = 0;
    let mut gained = 0;
    let partners = pairing::pair(&baseline.loops, &Vec::from_iter(current.iter().map(|it| &it.record)));
    for (old, partner) in baseline.loops.iter().zip(partners) {
        match partner.map(|at| &current[at]) {
            Some(new) if !old.standing.is_independent() => {
                gained += usize::from(new.record.standing.is_independent())
            }
            Some(new) if new.record.standing.is_worse_than(old.standing) => errors.push(format!(
                "{}: error: this {} was {}, and is now {}: {}\n",
                new.place,
                old.noun(),
                old.standing.words(),
                new.record.standing.words(),
                new.reason
            )),
            Some(new) if is_edited_rewrite(old, new) && !is_settled(sites, &new.place) => {
                errors.push(format!(
                    "{}: error: this loop has been edited since it was rewritten, so the rewrite may be wrong now; \
                    put the plain loop back, and run bfca again\n",
                    new.place
                ))
            }
            Some(_) => kept += 1,
            None if old.standing.is_independent() => {
                remarks +=
                    &format!("{}: note: the {} `{}` of `{}` is gone\n", old.file, old.noun(), old.header, old.function)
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
