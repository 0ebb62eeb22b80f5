//! Runs an offloaded program with each share for the host, and plots the times.

use crate::progress::Progress;
use anyhow::{Result, bail};
use std::collections::BTreeMap;
use std::path::Path;
use toolchain::{Ending, Invocation, Keep, RunOptions};

const RUNS: usize = 3;
const SERIES: [(&str, &str); 3] = [("host", "#d95f02"), ("devices", "#1b9e77"), ("together", "#333333")];
/// The left, right, top and bottom of the plotting area.
const AREA: [f64; 4] = [80.0, 600.0, 50.0, 330.0];

/// The seconds of each of the series, from `LOOPRIPPER_STATS`.
fn seconds(stderr: &str) -> [f64; 3] {
    let mut devices = BTreeMap::<&str, f64>::new();
    let mut nests = BTreeMap::new();
    let mut host = 0.0;
    for (nest, fields) in
        stderr.lines().filter_map(|it| it.strip_prefix("loopripper: ")?.split_once(" device="))
    {
        let field = |name: &str| fields.split(' ').find_map(|it| it.strip_prefix(name)).unwrap_or_default();
        let own = if fields.starts_with("host ") {
            &mut host
        } else {
            devices.entry(field("number=")).or_default()
        };
        *own += field("seconds=").parse().unwrap_or(0.0);
        nests.insert(nest, field("total=").parse().unwrap_or(0.0));
    }
    [host, devices.into_values().fold(0.0, f64::max), nests.into_values().sum()]
}

/// Returns the figures as a table.
pub fn run(program: &Path, options: &RunOptions, plot: &Path, progress: &Progress) -> Result<String> {
    let scratch = toolchain::scratch_folder()?;
    let executable = Path::new(".").join(program);
    let mut rows = Vec::new();
    for share in (0..=100).step_by(10).map(|it| it.to_string()).chain(["measured".to_owned()]) {
        progress.step(&format!("timing the host's share: {share}"));
        let environment = [("LOOPRIPPER_STATS", Path::new("1")), ("LOOPRIPPER_CPU_SHARE", Path::new(&share))];
        let mut best = [f64::MAX; 3];
        for _ in 0..RUNS {
            let (run, journal) = Invocation {
                copy: None,
                executable: &executable,
                name: &executable,
                options,
                environment: &environment,
                folder: scratch.path(),
                keep: Keep::Everything,
            }
            .run()?;
            journal.undo()?;
            let Ending::Exited(_) = run.ending else { bail!(run.describe("the program")) };
            let own = seconds(&String::from_utf8_lossy(&std::fs::read(scratch.path().join("stderr"))?));
            if own[2] < best[2] {
                best = own;
            }
        }
        rows.push((share, best));
    }
    if rows[0].1[1] == 0.0 {
        bail!("no device took any work, so there is nothing to plot; `bfca devices` lists them");
    }
    stage::write_whole(plot, svg(&Vec::from_iter(rows[..rows.len() - 1].iter().map(|it| it.1))).as_bytes())?;
    let table = rows
        .iter()
        .map(|(share, [host, devices, all])| format!("{share:>14} {host:>9.4} {devices:>9.4} {all:>9.4}\n"));
    Ok(format!(
        "Host's share, %   Host, s Devices, s  Together\n{}Wrote {}.\n",
        String::from_iter(table),
        plot.display()
    ))
}

fn svg(rows: &[[f64; 3]]) -> String {
    let [left, right, top, bottom] = AREA;
    let most = rows.iter().flatten().fold(1e-9, |most, it| it.max(most));
    let unit = 10f64.powf((most / 5.0).log10().floor());
    let tick =
        [1.0, 2.0, 5.0, 10.0].map(|it| it * unit).into_iter().find(|it| 5.0 * it >= most).unwrap_or(most);
    let x = |at: usize| left + (right - left) * at as f64 / 10.0;
    let y = |value: f64| bottom - (bottom - top) * value / (5.0 * tick);
    let mut parts = Vec::from_iter((0..=10).map(|at| {
        format!(r#"<text x="{}" y="{}" text-anchor="middle">{}</text>"#, x(at), bottom + 20.0, at * 10)
    }));
    for value in (0..=5).map(|it| f64::from(it) * tick) {
        let height = y(value);
        let digits = (-tick.log10().floor()).max(0.0) as usize;
        parts.push(format!(r##"<path d="M{left} {height}H{right}" stroke="#ddd"/><text x="{}" y="{}" text-anchor="end">{value:.digits$}</text>"##, left - 8.0, height + 4.0));
    }
    for (series, (name, colour)) in SERIES.iter().enumerate() {
        let points: String =
            rows.iter().enumerate().map(|(at, it)| format!("{:.1},{:.1} ", x(at), y(it[series]))).collect();
        let dashes = if series == 2 { "6 4" } else { "none" };
        parts.push(format!(r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"/>"#));
        parts.push(format!(
            r#"<text x="{}" y="30" fill="{colour}" font-weight="bold">{name}</text>"#,
            left + 100.0 * series as f64
        ));
    }
    include_str!("sweep.svg").replace("$parts", &parts.join("\n"))
}
