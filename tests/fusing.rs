//! The same bytes where the compiler may fuse multiply-adds. These tests need a processor that can.

use crate::sandbox::{Sandbox, assert_has};

/// Tuned for Intel, gcc fuses all of a sum at `-O2`, and at `-O3` only the terms that fill no vector.
const FUSING: &str = if cfg!(target_arch = "x86_64") { "-march=haswell" } else { "" };

fn products() -> Sandbox {
    let sandbox = Sandbox::with(&["tests/fusing/products.c"]);
    let settings =
        "version = 1\n[auto]\nrounds = 1\nmin_choice_speedup = 0\nmin_speedup = 0\nmeasure_seconds = 0\n";
    sandbox.write("pipeline.toml", settings);
    sandbox
}

#[track_caller]
fn assert_agrees(sandbox: &Sandbox, source: &str, flags: &str) {
    let run = |source| {
        sandbox.succeeds(&format!("gcc {flags} {source} -o a -lm && ./a 64 && ./a 67 && ./a 70 && ./a 5"))
    };
    assert_eq!(run(format!("-fopenmp {source}")), run("products.c".to_owned()), "{flags}");
}

#[test]
fn auto_pins_the_form_that_agrees_at_every_size() {
    for (level, form) in [("-O2", r#"multiply_adds = "fused""#), ("-O3", r#"multiply_adds = "unfused""#)] {
        let sandbox = products();
        let flags = format!("{level} {FUSING}");
        sandbox.succeeds(&format!(
            "bfca auto products.c --tune-seconds 0 --no-speculation --diff {flags} -- 128"
        ));
        if cfg!(target_arch = "x86_64") {
            assert_has(&sandbox.read("bfca-out/choices.toml"), &[form]);
            assert_has(&sandbox.read("bfca-out/src/products.c"), &["register-blocked"]);
        }
        // The guard lets the new code run in the build that it was made for, before the first line is printed.
        let build = format!("gcc {flags} -fopenmp bfca-out/src/products.c -o a -lm");
        let run = "OMP_DISPLAY_AFFINITY=true OMP_AFFINITY_FORMAT=team stdbuf -oL ./a 128 2>&1";
        assert!(sandbox.succeeds(&format!("{build} && {run}")).starts_with("team"));
        for flags in [&format!("-O2 {FUSING}"), &format!("-O3 {FUSING}"), "-O2"] {
            assert_agrees(&sandbox, "bfca-out/src/products.c", flags);
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn auto_pins_each_sum_of_a_nest_as_the_compiler_has_it() {
    let sandbox = products();
    sandbox.write("mixed.c", include_str!("fusing/mixed.c"));
    // Tuned so, gcc fuses no sum that each term has to wait for.
    let flags = "-O3 -march=haswell -mtune=znver2";
    sandbox.succeeds(&format!("bfca auto mixed.c --tune-seconds 0 --no-speculation -o new {flags} -- 200"));
    assert_has(&sandbox.read("bfca-out/choices.toml"), &["remainder = 4", "unfused_sums = [0]"]);
    sandbox.succeeds(&format!("gcc {flags} mixed.c -o original"));
    let run = |program| sandbox.succeeds(&format!("for size in 5 67 193 261; do ./{program} $size; done"));
    assert_eq!(run("new"), run("original"));
}

#[test]
fn a_patch_from_a_build_that_cannot_fuse_holds_in_one_that_can() {
    let sandbox = products();
    sandbox.succeeds("xmlcetus products.c -O2 | looper | tiler | sirius > new.c");
    assert_has(&sandbox.read("new.c"), &["register-blocked"]);
    assert_agrees(&sandbox, "new.c", &format!("-O3 {FUSING}"));
}

#[test]
fn without_a_trial_only_the_user_can_allow_other_rounding() {
    let sandbox = products();
    let restructured = |flags: &str, options: &str| {
        let pipeline = format!("xmlcetus products.c -O3 {FUSING} {flags} | looper | tiler --list {options}");
        ["line = 7", "line = 18"].map(|nest| sandbox.succeeds(&pipeline).contains(nest))
    };
    assert_eq!(restructured("", ""), [false, true]);
    assert_eq!(restructured("-ffp-contract=off", ""), [true, true]);
    assert_eq!(restructured("-ffast-math", ""), [true, true]);
    assert_eq!(restructured("", "--reassociate"), [true, true]);

    // In ISO C, gcc fuses nothing, which its assembly shows.
    assert_has(
        &sandbox.succeeds(&format!("bfca auto --static products.c -std=c11 -O3 {FUSING}")),
        &["register-blocked"],
    );
    // With a known size gcc fuses the whole sum, but not in the function that it makes for a pragma.
    let flags = format!("-O3 {FUSING} -DSIZE=304");
    let run = |compiler| sandbox.succeeds(&format!("{compiler} {flags} products.c -o a && ./a"));
    assert_eq!(run("bfca cc"), run("gcc"));
}

#[test]
fn a_digest_tells_the_right_form_from_the_wrong_one() {
    let sandbox = products();
    sandbox.succeeds(&format!("xmlcetus products.c -O2 {FUSING} | looper > case.xml"));
    let digest = |options: &str| {
        sandbox.succeeds(&format!(
            "tiler --variant tiles {options} case.xml | sirius > new.c && gcc -O2 {FUSING} -fopenmp new.c -o new -lm && \
            ./new 50 2>&1 | grep 'digest 0 '"
        ))
    };
    let original = digest("--fused 0 --digest original");
    assert_eq!(digest("--fused 0 --digest new"), original);
    assert_ne!(digest("--unfused 0 --digest new"), original);
}

#[test]
fn a_product_that_stands_twice_rounds_as_it_did() {
    let sandbox = Sandbox::with(&["tests/fusing/twins.c"]);
    let text = sandbox.succeeds("xmlcetus twins.c | looper | omplizer -p 7 -p 16 -p 25 | sirius | tee new.c");
    assert_eq!(text.matches("omp parallel for").count(), 3, "{text}");
    if cfg!(target_arch = "x86_64") {
        assert_eq!(text.matches("!defined __FP_FAST_FMA").count(), 2, "{text}");
        let run = |source| sandbox.succeeds(&format!("gcc -O3 {FUSING} {source} -o a && ./a"));
        assert_eq!(run("-fopenmp new.c"), run("twins.c"));
    }
}
