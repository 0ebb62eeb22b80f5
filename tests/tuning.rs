//! What `bfca auto` keeps and drops. The stages, the builds and the runs are real, and the times are a script's.
//!
//! In `tests/tuning`, a comment on a loop's line is the name by which a test knows it.

use crate::sandbox::{Sandbox, assert_has, on_pocl};
use bfca::auto::stopwatch::{Stopwatch, Timed};
use bfca::options::{Command, Options};
use bfca::pipeline::Pipeline;
use clap::Parser;
use ctree::Place;
use ctree::facts::Strategy::{self, Independent, Offloaded, Restructured, Speculative, Wavefront};
use std::cell::{Cell, RefCell};
use std::fs;

const PRAGMAS_ONLY: &str = "--no-restructure --no-speculation";

/// Runs the calling test again, alone in a process and a sandbox. The driver writes into its working
/// folder, and ends whatever children its process gains while a program runs.
fn alone(test: impl FnOnce()) {
    if std::env::var_os("TEST_IS_ALONE").is_some() {
        return test();
    }
    let tests = std::env::current_exe().unwrap();
    let name = std::thread::current().name().unwrap().to_owned();
    let command = format!("TEST_IS_ALONE=1 LOOPRIPPER_STATS=0 '{}' --exact {name}", tests.display());
    assert_has(&Sandbox::new().succeeds(&on_pocl(&command)), &["1 passed"]);
}

/// A program whose named loops take a second each in the original.
struct Script {
    source: String,
    /// A candidate's speed-up in each of its timings. The last one repeats, and one that is not listed loses.
    speedups: Vec<(&'static str, Strategy, Vec<f64>)>,
    /// A speculative loop that keeps none of its work.
    squashed: Option<&'static str>,
    whole_speedup: f64,
    /// What the runs of the original take after the first two, which take 4 s.
    later_originals: f64,
    originals: Cell<u32>,
    /// The lines that are added to `pipeline.toml`.
    settings: String,
    timed: RefCell<Vec<(String, Strategy)>>,
}

impl Stopwatch for Script {
    fn seconds(&self, timed: &Timed, _: f64) -> f64 {
        match timed {
            Timed::OriginalProgram if self.originals.replace(self.originals.get() + 1) < 2 => 4.0,
            Timed::OriginalProgram => self.later_originals,
            Timed::ParallelProgram => 4.0 / self.whole_speedup,
            Timed::Original(_) => 1.0,
            Timed::Candidate(place, strategy) => 1.0 / self.next_speedup(self.name_at(place), *strategy),
        }
    }

    fn kept_share(&self, place: &Place, _: f64) -> f64 {
        if self.squashed == Some(self.name_at(place)) { 0.0 } else { 1.0 }
    }
}

impl Script {
    fn of(file: &str) -> Script {
        let source =
            fs::read_to_string(format!("{}/tests/tuning/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let settings = String::new();
        Script {
            source,
            speedups: Vec::new(),
            squashed: None,
            whole_speedup: 2.0,
            later_originals: 4.0,
            originals: Cell::new(0),
            settings,
            timed: RefCell::default(),
        }
    }

    fn with(mut self, name: &'static str, strategy: Strategy, speedups: &[f64]) -> Script {
        self.speedups.push((name, strategy, speedups.to_vec()));
        self
    }

    /// With a stage that changes the result of each program in which the strategy is used.
    fn sabotaging(mut self, strategy: Strategy) -> Script {
        self.settings = format!(
            r#"stages = ["xmlcetus", "profilazer", "looper", "tiler", "omplizer", "sabotage", "sirius"]
            commands.sabotage = ["sed", "-z", '/<Claim [^>]*strategy="{strategy}"/s/value="12345"/value="54321"/g']"#
        );
        self
    }

    fn name_at(&self, place: &Place) -> &str {
        let line = self.source.lines().nth(place.line as usize - 1).unwrap();
        line.split_once("/* ").map_or("", |(_, comment)| comment.trim_end_matches(" */"))
    }

    fn line_of(&self, name: &str) -> usize {
        self.source.lines().position(|line| line.ends_with(&format!("/* {name} */"))).unwrap() + 1
    }

    fn next_speedup(&self, name: &str, strategy: Strategy) -> f64 {
        let earlier = self.timings(name, strategy);
        self.timed.borrow_mut().push((name.to_owned(), strategy));
        let listed = self.speedups.iter().find(|it| (it.0, it.1) == (name, strategy));
        listed.map_or(0.25, |(.., speedups)| speedups[earlier.min(speedups.len() - 1)])
    }

    fn timings(&self, name: &str, strategy: Strategy) -> usize {
        self.timed.borrow().iter().filter(|it| it.0 == name && it.1 == strategy).count()
    }

    fn auto(&self, options: &str) -> anyhow::Result<()> {
        fs::write("a.c", &self.source)?;
        // A loop's share of the run is real, so it must not decide whether the summary lists the loop.
        let common = "version = 1\nauto.measure_seconds = 0\nauto.hot_percent = 0";
        fs::write("pipeline.toml", format!("{common}\n{}\n", self.settings))?;
        let words =
            ["bfca", "auto", "a.c", "--tune-seconds", "9999"].into_iter().chain(options.split_whitespace());
        let Some(Command::Auto(options)) = Options::parse_from(words).command else { unreachable!() };
        let flags = toolchain::Flags::new(["-O1", "-ffp-contract=off"]);
        bfca::auto::run(&options, &flags, &Pipeline::load(None)?, self)
    }

    /// Checks that the delivered program has just these rewrites.
    #[track_caller]
    fn delivers(&self, options: &str, expected: &[(&str, Strategy)]) {
        self.auto(options).unwrap();
        let program = ctree::xml::read("the choice", &fs::read("bfca-out/5-omplizer.xml").unwrap()).unwrap();
        let forest = ctree::LoopForest::of(&program);
        let mut rewrites = Vec::new();
        for item in &program.units[0].items {
            ctree::Node::Stmt(item).walk(&mut |node| {
                if let ctree::Node::Stmt(stmt) = node
                    && let Some(claim) = stmt.as_claim()
                    && let Some(first) = claim.loops.first()
                {
                    let place = forest.site(*first).unwrap().place();
                    rewrites.push((self.name_at(&place), claim.strategy().unwrap()));
                }
            });
        }
        assert_eq!(rewrites, expected, "{}", summary());
    }

    /// Checks the loop's row of the summary.
    #[track_caller]
    fn says(&self, name: &str, words: &str) {
        let summary = summary();
        let start = format!("  a.c:{} (", self.line_of(name));
        let rows = summary.replace("\n      ", " ");
        let row = rows.lines().find(|row| row.starts_with(&start));
        assert!(row.is_some_and(|row| row.contains(words)), "no `{words}` for {name} in:\n{summary}");
    }

    #[track_caller]
    fn mismatches(&self, options: &str) {
        let error = self.auto(options).unwrap_err().to_string();
        assert_has(&error, &["mismatch: standard output differs at line 1", "No executable was written"]);
        assert!(!fs::exists("a").unwrap());
    }
}

fn summary() -> String {
    fs::read_to_string("bfca-out/summary.txt").unwrap()
}

mod quick {
    use super::*;

    #[test]
    fn an_asserted_loop_is_timed_like_any_other_and_one_with_output_is_speculated() {
        alone(|| {
            let script = Script::of("asserted.c")
                .with("winner", Independent, &[1.5])
                .with("loser", Independent, &[0.3])
                .with("warns", Speculative, &[1.4]);
            script.delivers("--no-restructure", &[("winner", Independent), ("warns", Speculative)]);
            script.says("winner", ": 1.50x, ");
            script.says("loser", "Tried: threads, at 0.30x");
            assert_has(&summary(), &["Verified"]);
        });
    }

    #[test]
    fn an_independent_loop_is_kept_or_dropped_and_then_its_inner_loop_has_a_turn() {
        alone(|| {
            let script = Script::of("independent.c")
                .with("row", Independent, &[1.06])
                .with("outer", Independent, &[1.04])
                .with("inner", Independent, &[1.5]);
            script.delivers(PRAGMAS_ONLY, &[("row", Independent), ("inner", Independent)]);
            script.says("row", ": 1.06x, ");
            script.says("outer", "Tried: threads, at 1.04x");
            script.says("inner", ": 1.50x, ");
            assert_has(&summary(), &["Made parallel:", "Verified", "Speed-up: 1.11x", "gave 2.00x"]);
        });
    }

    #[test]
    fn a_wavefront_is_kept_or_dropped() {
        alone(|| {
            let script = Script::of("wavefront.c").with("second", Wavefront, &[1.5]);
            script.delivers(PRAGMAS_ONLY, &[("second", Wavefront)]);
            script.says("first", "Tried: a pipeline, at 0.25x");
            assert_eq!(script.timings("first", Wavefront), 1, "a clear loser gets no second look");
        });
    }

    #[test]
    fn a_nest_gets_its_fastest_variant_if_that_beats_its_pragma() {
        alone(|| {
            let script = Script::of("products.c")
                .with("first", Independent, &[2.0])
                .with("first", Restructured, &[3.0, 3.05, 1.0])
                .with("second", Independent, &[2.0])
                .with("second", Restructured, &[1.6]);
            script.delivers("--no-speculation", &[("first", Restructured), ("second", Independent)]);
            script.says("first", ": 3.05x, ");
            script.says("second", ": 2.00x, ");
            assert!(script.timings("second", Restructured) > 0);

            let listed = duct::cmd!("tiler", "--list", "bfca-out/3-looper.xml").read().unwrap();
            let mut variants = tiler::Choices::parse("the list", &listed).unwrap().nests;
            variants.retain(|it| {
                it.line as usize == script.line_of("first") && it.variant != tiler::Variant::Fused
            });
            let saved = tiler::Choices::read("bfca-out/choices.toml".as_ref()).unwrap();
            let nests = Vec::from_iter(saved.nests.into_iter().map(|it| tiler::Choice { site: None, ..it }));
            assert_eq!(nests, variants[1..2]);
        });
    }

    #[test]
    fn speculation_is_kept_or_dropped() {
        alone(|| {
            let script = Script::of("speculative.c").with("first", Speculative, &[1.04]).with(
                "second",
                Speculative,
                &[1.2, 1.3],
            );
            script.delivers("--no-restructure", &[("second", Speculative)]);
            script.says("first", "speculation, at 1.04x");
            // Its time beside the loser does not count.
            script.says("second", ": 1.30x, ");
        });
    }
}

#[test]
fn a_near_miss_gets_a_second_look_and_what_is_not_timed_is_not_kept() {
    alone(|| {
        let mut script = Script::of("independent.c").with("row", Independent, &[0.9, 1.4]);
        script.settings = "auto.rounds = 1".to_owned();
        script.delivers(PRAGMAS_ONLY, &[("row", Independent)]);
        script.says("row", ": 1.40x, ");
        script.says("inner", "not tried: the loop around it did not pay");
    });
}

#[test]
fn winners_are_not_delivered_in_a_program_that_is_slower() {
    alone(|| {
        let script =
            Script { whole_speedup: 0.8, ..Script::of("wavefront.c").with("first", Wavefront, &[2.0]) };
        script.auto(PRAGMAS_ONLY).unwrap();
        assert_has(&summary(), &["Tried:", "the parallel program ran at 0.80x", "the plain build"]);
    });
}

#[test]
fn a_small_gain_is_given_up_only_for_a_loss_that_is_more_than_noise() {
    alone(|| {
        for (later_originals, ending) in [(4.2, "Speed-up: 1.05x"), (4.0, "ran at 0.98x")] {
            let script = Script::of("wavefront.c").with("first", Wavefront, &[1.25]);
            Script { whole_speedup: 0.98, later_originals, ..script }.auto(PRAGMAS_ONLY).unwrap();
            assert_has(&summary(), &[ending]);
        }
    });
}

#[test]
fn speculation_that_keeps_no_work_is_dropped_however_fast_it_was() {
    alone(|| {
        let script = Script::of("speculative.c").with("first", Speculative, &[3.0]);
        let script = Script { squashed: Some("first"), ..script };
        script.delivers("--no-restructure", &[]);
        script.says("first", "kept next to none of its work");
        assert_has(&summary(), &["No speed-up: BFCA found no loop", "the plain build"]);
    });
}

#[test]
fn a_speculative_loop_inside_a_loser_is_timed_again() {
    alone(|| {
        let script = Script::of("nested.c").with("inner", Speculative, &[0.9, 1.6]);
        script.delivers("--no-restructure", &[("inner", Speculative)]);
        script.says("outer", "speculation, at 0.25x");
        script.says("inner", ": 1.60x, ");
    });
}

#[test]
fn speculation_replaces_a_guard_that_gains_little_unless_that_is_within_a_tenth_of_it() {
    alone(|| {
        let script = Script::of("guarded.c")
            .with("good", Independent, &[1.6])
            .with("good", Speculative, &[9.0])
            .with("beaten", Independent, &[1.2])
            .with("beaten", Speculative, &[1.35])
            .with("unbeaten", Independent, &[1.2])
            .with("unbeaten", Speculative, &[1.32]);
        let expected = [("good", Independent), ("beaten", Speculative), ("unbeaten", Independent)];
        script.delivers("--no-restructure", &expected);
        script.says("beaten", ": 1.35x, ");
        script.says("unbeaten", ": 1.20x, ");
        assert_eq!(["good", "unbeaten"].map(|name| script.timings(name, Speculative) > 0), [false, true]);
    });
}

#[test]
fn a_nest_is_offloaded_if_that_beats_the_best_on_the_host() {
    alone(|| {
        let script = Script::of("products.c")
            .with("first", Restructured, &[2.0])
            .with("first", Offloaded, &[3.0])
            .with("second", Restructured, &[3.0])
            .with("second", Offloaded, &[2.4]);
        script.delivers("--offload --no-speculation", &[("first", Offloaded), ("second", Restructured)]);
        script.says("first", ": 3.00x, offloaded");
        assert!(script.timings("second", Offloaded) > 0);
    });
}

#[test]
fn a_program_can_have_an_offloaded_nest_and_a_speculative_loop() {
    alone(|| {
        let script = Script::of("mixed.c").with("nest", Offloaded, &[2.0]).with("chain", Speculative, &[1.5]);
        script.delivers("--offload --no-restructure", &[("nest", Offloaded), ("chain", Speculative)]);
        script.says("chain", ": 1.50x, ");
    });
}

mod a_winner_whose_result_differs_is_an_error {
    use super::*;

    fn check(file: &str, name: &'static str, strategy: Strategy, options: &str) {
        alone(|| Script::of(file).with(name, strategy, &[2.0]).sabotaging(strategy).mismatches(options));
    }

    #[test]
    fn independent() {
        check("independent.c", "row", Independent, PRAGMAS_ONLY);
    }

    #[test]
    fn wavefront() {
        check("wavefront.c", "first", Wavefront, PRAGMAS_ONLY);
    }

    #[test]
    fn restructured() {
        check("products.c", "first", Restructured, "--no-speculation");
    }

    #[test]
    fn speculative() {
        check("speculative.c", "first", Speculative, "--no-restructure");
    }

    #[test]
    fn offloaded() {
        check("products.c", "first", Offloaded, &format!("--offload {PRAGMAS_ONLY}"));
    }
}

#[test]
fn only_an_unclear_trial_is_repeated() {
    alone(|| {
        for (speedups, timings) in [(&[1.8][..], 1), (&[1.2, 1.2], 2), (&[1.09], 4)] {
            let script = Script::of("wavefront.c").with("first", Wavefront, speedups).with(
                "second",
                Wavefront,
                &[2.0],
            );
            script.delivers(PRAGMAS_ONLY, &[("first", Wavefront), ("second", Wavefront)]);
            assert_eq!(script.timings("first", Wavefront), timings);
        }
    });
}

#[test]
fn a_lucky_whole_run_does_not_deliver_what_the_trials_promise_too_little_of() {
    alone(|| {
        let script =
            Script { whole_speedup: 1.2, ..Script::of("wavefront.c").with("first", Wavefront, &[1.1]) };
        script.auto(PRAGMAS_ONLY).unwrap();
        assert_has(&summary(), &["the whole run would be only 1.02x as fast", "the plain build"]);
    });
}

#[test]
fn a_site_that_saves_under_two_percent_is_left_unless_a_pragma_does_it() {
    alone(|| {
        let script =
            Script::of("wavefront.c").with("first", Wavefront, &[1.07]).with("second", Wavefront, &[2.0]);
        script.delivers(PRAGMAS_ONLY, &[("second", Wavefront)]);
        script.says("first", "a pipeline, at 1.07x, but 1.6% of the run is not worth the new code");
        // The same saving is more of a run that the other site has shortened further.
        let script =
            Script::of("wavefront.c").with("first", Wavefront, &[1.07]).with("second", Wavefront, &[10.0]);
        script.delivers(PRAGMAS_ONLY, &[("first", Wavefront), ("second", Wavefront)]);
        let script =
            Script::of("independent.c").with("row", Independent, &[1.07]).with("outer", Independent, &[2.0]);
        script.delivers(PRAGMAS_ONLY, &[("row", Independent), ("outer", Independent)]);
    });
}

#[test]
fn reassociating_is_suggested_only_if_its_trial_gains() {
    alone(|| {
        Script::of("sum.c").with("sum", Independent, &[0.36]).auto(PRAGMAS_ONLY).unwrap();
        assert!(!summary().contains("With --reassociate"), "{}", summary());
        Script::of("sum.c").with("sum", Independent, &[2.0]).auto(PRAGMAS_ONLY).unwrap();
        // With one core there is nothing to try.
        assert!(
            stage::threads() < 2 || summary().contains("would be 1.14x as fast, against 1.00x now"),
            "{}",
            summary()
        );
    });
}

#[test]
fn a_speculative_loop_inside_another_gets_no_figure_of_its_own() {
    alone(|| {
        let script =
            Script::of("nested.c").with("outer", Speculative, &[1.3]).with("inner", Speculative, &[3.99]);
        script.delivers("--no-restructure", &[("outer", Speculative), ("inner", Speculative)]);
        script.says("inner", "as a part of the loop around it");
        assert!(!summary().contains("3.99"), "{}", summary());
    });
}

#[test]
fn small_sites_with_a_pragma_and_a_test_are_kept_if_they_add_up() {
    alone(|| {
        for (second, expected) in [
            (0.5, &[("third", Independent)][..]),
            (1.07, &[("first", Independent), ("second", Independent), ("third", Independent)]),
        ] {
            let script = Script::of("sweeps.c").with("first", Independent, &[1.07]).with(
                "second",
                Independent,
                &[second],
            );
            script.with("third", Independent, &[2.0]).delivers(PRAGMAS_ONLY, expected);
        }
    });
}

#[test]
fn a_sweep_that_loses_narrowly_is_timed_again_among_parallel_neighbours() {
    alone(|| {
        let both = [("large", Independent), ("small", Independent)];
        for (large, small, expected) in [(2.0, 0.7, &both[..]), (2.0, 0.3, &both[..1]), (0.3, 0.7, &[])] {
            let script = Script::of("steps.c").with("large", Independent, &[large]);
            let script = script.with("tiny", Independent, &[0.3]);
            script.with("small", Independent, &[small, 2.0]).delivers(PRAGMAS_ONLY, expected);
        }
    });
}

#[test]
fn a_sweep_stays_parallel_among_parallel_neighbours_though_it_gains_nothing() {
    alone(|| {
        let [large, small, tiny] = ["large", "small", "tiny"].map(|it| (it, Independent));
        for (speedups, expected) in [
            ([2.0, 0.9, 0.9], &[large, tiny][..]),
            ([2.0, 0.98, 0.6], &[large, small]),
            ([0.3, 0.98, 0.9], &[]),
        ] {
            let script = Script::of("steps.c").with("large", Independent, &speedups[..1]);
            let script = script.with("small", Independent, &speedups[1..2]);
            script.with("tiny", Independent, &speedups[2..]).delivers(PRAGMAS_ONLY, expected);
        }
    });
}
