//! The lines about the whole program.

use super::section;
use crate::auto::bench::shown;
use crate::auto::contest::{Evidence, Times};
use crate::auto::tuner::Trial;
use toolchain::{Change, State};

const MOST_FILES: usize = 20;
const BUSY_SHARE: f64 = 0.15;

pub fn evidence(evidence: Evidence, tolerance: Option<f64>, has_files: bool) -> String {
    let lines = |count| if count == 1 { "1 line".to_owned() } else { format!("{count} lines") };
    let advice = "Print a result, or write it to a file.";
    match evidence {
        Evidence::UsersCommand => "Verified by the --verify-with command.\n".to_owned(),
        Evidence::OnlyTimings => format!("Result unverified: the program prints nothing but timings. {advice}\n"),
        Evidence::NotParallel => {
            "Result unverified: no rewritten loop ran in parallel on this input. Try a larger one.\n".to_owned()
        }
        Evidence::Unaffected => {
            format!("Result unverified: what was compared is the same without the rewritten loops. {advice}\n")
        }
        Evidence::Compared(agreement) => match (agreement.compared, agreement.unstable) {
            (0, 0) if agreement.uncompared_files > 0 => {
                "Result unverified: its files vary or are rounded, and cannot be compared. Use --verify-with.\n".to_owned()
            }
            (0, 0) => format!("Result unverified: there is no output to compare. {advice}\n"),
            (0, _) => "Result unverified: the original's own output changes from run to run.\n".to_owned(),
            (_, unstable) => {
                let files = if has_files { ", files" } else { "" };
                let mut text = format!("Verified: the same output{files} and exit status");
                if let Some(tolerance) = tolerance
                    && agreement.rounded > 0
                {
                    text += &format!(", with {} equal within a tolerance of {tolerance:e}", lines(agreement.rounded));
                }
                if unstable > 0 {
                    text += &format!(", except for what changes between runs of the original, on {}", lines(unstable));
                }
                if agreement.uncompared_files > 0 {
                    text += &format!("; files that vary or are rounded and were not compared: {}", agreement.uncompared_files);
                }
                text + ".\n"
            }
        },
    }
}

/// What one run of the original has done to the user's files.
pub fn files(changes: &[Change]) -> String {
    let row = |change: &Change| {
        let state = match change.state {
            State::Created => "created",
            State::Changed => "changed",
            State::Removed => "removed",
        };
        format!("  {}: {state}", shown(&change.path))
    };
    let mut rows = Vec::from_iter(changes.iter().take(MOST_FILES).map(row));
    if changes.len() > MOST_FILES {
        rows.push(format!("  and {} more", changes.len() - MOST_FILES));
    }
    section("The program's files, left as after one run of the original:", rows)
}

pub fn speedup(gain: Trial, times: &Times, threads: usize) -> String {
    let runs = match times.parallel.len() {
        1 => "One whole run of each".to_owned(),
        count => format!("The best of {count} whole runs of each"),
    };
    format!(
        "Speed-up: {:.2}x on {threads} thread{} ({:.3} s to {:.3} s). {runs} gave {:.2}x.\n",
        gain.speedup(),
        if threads == 1 { "" } else { "s" },
        gain.original,
        gain.parallel,
        times.speedup(),
    )
}

pub fn load(others_share: f64) -> String {
    if others_share < BUSY_SHARE {
        return String::new();
    }
    format!(
        "Other programs kept {:.0}% of the cores busy meanwhile. A quiet machine may show more gain.\n",
        100.0 * others_share
    )
}
