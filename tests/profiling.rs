//! `profilazer`, on programs whose loops say what must be found: see `tests/profile/`.

use crate::sandbox::{Sandbox, assert_has, clang};
use ctree::{LoopProfile, Program};

fn profile(sandbox: &Sandbox, command: &str) -> Program {
    let done = sandbox.run(command);
    assert_eq!((done.status, done.stderr.as_str()), (0, ""), "{command}");
    ctree::xml::read("the profile", done.stdout.as_bytes()).unwrap()
}

fn check_expectations(name: &str, front_flags: &str, flags: &str) {
    let sandbox = Sandbox::with(&[&format!("tests/profile/{name}")]);
    let program = profile(&sandbox, &format!("xmlcetus {name} {front_flags} | profilazer {flags}"));
    let loops = program.loops();
    let mut checked = 0;
    for (line, text) in (1..).zip(sandbox.read(name).lines()) {
        let Some((_, expected)) = text.split_once("/* expect: ") else { continue };
        let site = loops.iter().find(|site| site.place().line == line).unwrap();
        for (key, value) in expected.split(' ').filter_map(|word| word.split_once('=')) {
            assert_eq!(
                describe(site.looped.profile.as_ref().unwrap(), key, line),
                value,
                "{name}:{line}: {key}, with {flags}"
            );
            checked += 1;
        }
    }
    assert!(checked > 0);
}

fn describe(profile: &LoopProfile, key: &str, line: u32) -> String {
    let load = |nanoseconds| if nanoseconds > 150_000_000 { "busy" } else { "idle" };
    let carried = profile.dependences.iter().map(|it| {
        let source = i64::from(it.source.line) - i64::from(line);
        let sink = i64::from(it.sink.line) - i64::from(line);
        format!("{}({source}>{sink},{},{}..{})", it.kind, it.iterations, it.min_distance, it.max_distance)
    });
    match key {
        "entries" => profile.entries.to_string(),
        "trips" => profile.trips.to_string(),
        "time" => format!("{},{}", load(profile.inclusive_nanoseconds), load(profile.exclusive_nanoseconds)),
        "stores" => profile.frequent_stores.join(","),
        "carries" => carried.collect::<Vec<_>>().join(";"),
        _ => panic!("unknown expectation {key}"),
    }
}

#[test]
fn counts_are_exact_however_control_moves() {
    for compiler in ["gcc".to_owned(), clang()] {
        let flags = format!("--cc {compiler} --dependences -Wall -Wextra -Werror -pedantic-errors");
        check_expectations("control.c", "-std=c89", &flags);
    }
}

#[test]
fn time_goes_to_the_loops_that_are_running() {
    check_expectations("times.c", "", "");
}

#[test]
fn frequent_stores_are_told_from_rare_ones() {
    check_expectations("stores.c", "", "");
}

#[test]
fn probes_survive_forks_threads_and_extensions() {
    check_expectations("habits.c", "", "-pthread --dependences");
}

#[test]
fn the_trace_finds_the_dependences_that_occur_and_no_others() {
    for compiler in ["gcc".to_owned(), clang()] {
        check_expectations("dependences.c", "", &format!("--cc {compiler} --dependences"));
    }
}

#[test]
fn the_trace_keeps_the_meaning_of_every_dialect() {
    for compiler in ["gcc".to_owned(), clang()] {
        check_expectations("dialects.c", "", &format!("--cc {compiler} --dependences"));
    }
}

#[test]
fn only_the_profile_is_added_to_the_document() {
    let sandbox = Sandbox::with(&["tests/profile/control.c"]);
    sandbox
        .succeeds("xmlcetus control.c | profilazer -o profiled.xml && sirius profiled.xml | cmp - control.c");
    assert_has(
        &sandbox.read("profiled.xml"),
        &["entryCount=", "absTime=", "absTimePercent=", "selfTime=", "selfTimePercent="],
    );
}

#[test]
fn arguments_input_and_shared_headers_reach_the_program() {
    let sandbox = Sandbox::new();
    sandbox.write("my inc/sum.h", "static int sum(int n) { int s = 0; while (n) s += n--; return s; }\n");
    sandbox.write("lib/other.c", "#include <sum.h>\nint other(int n) { return sum(n); }\n");
    sandbox.write("extra.c", "int extra(void) { return 0; }\n");
    sandbox.write("numbers", "7\n");
    sandbox.write(
        "main.c",
        "#include <stdio.h>\n#include <stdlib.h>\n#include \"sum.h\"\nint other(int), extra(void);\n\
         int main(int argc, char **argv) { int n; scanf(\"%d\", &n); sum(n); other(atoi(argv[1])); return extra(); }\n",
    );
    let command = "cc -c extra.c && xmlcetus main.c lib/other.c -I 'my inc' | profilazer --link extra.o --stdin numbers -- 11 -x";
    let program = profile(&sandbox, command);
    let trips: Vec<_> =
        program.loops().iter().map(|site| site.looped.profile.as_ref().unwrap().trips).collect();
    assert_eq!(trips, [7, 11]);
    assert_eq!(program.profile.unwrap().arguments, ["11", "-x"]);
}

#[test]
fn a_short_run_has_the_counts_of_one_and_is_repeated_only_if_its_files_are_restored() {
    let sandbox = Sandbox::new();
    let body =
        r#"FILE *log = fopen("log", "a"); for (int i = 0; i < 3; i++) fputc('x', log); write(9, "x", 1);"#;
    sandbox.write("a.c", &format!("#include <stdio.h>\n#include <unistd.h>\nint main(void) {{ {body} }}\n"));
    for (option, most_runs) in [("", 1), ("--restore-files", 8)] {
        let program = profile(&sandbox, &format!("xmlcetus a.c | profilazer {option} 9> runs"));
        let seen = program.loops()[0].looped.profile.clone().unwrap();
        assert_eq!((seen.entries, seen.trips, sandbox.read("log").as_str()), (1, 3, "xxx"));
        assert!((1..=most_runs).contains(&sandbox.read("runs").len()));
    }
}

#[test]
fn timers_cover_only_the_loops_asked_for() {
    let sandbox = Sandbox::with(&["tests/profile/control.c"]);
    let program =
        profile(&sandbox, "xmlcetus control.c | tee plain.xml | profilazer --time-loops 0,1 --runs 2");
    let entries: Vec<_> =
        program.loops().iter().filter_map(|site| Some(site.looped.profile.as_ref()?.entries)).collect();
    assert_eq!(entries, [2, 15]);
    sandbox.fails("profilazer plain.xml --time-loops 999", &["no loop with the id 999"]);
}

#[test]
fn a_run_that_goes_wrong_is_reported_as_such() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "bad.c",
        "#include <signal.h>\n#include <stdio.h>\nint main(int argc, char **argv) {\n\
         if (argc == 2) raise(SIGSEGV);\nwhile (argc == 3) puts(\"flood\");\nfputs(\"no such input\\n\", stderr);\nreturn 3; }\n",
    );
    sandbox.write("library.c", "int f(void) { return 1; }\n");
    sandbox.succeeds("xmlcetus bad.c > bad.xml");
    sandbox.fails("profilazer bad.xml -o out.xml", &["exited with status 3", "no such input"]);
    sandbox.fails("profilazer bad.xml -o out.xml -- 1", &["crashed", "SIGSEGV"]);
    sandbox.fails("profilazer bad.xml -o out.xml --timeout 0.3 -- 1 2", &["timed out"]);
    sandbox.fails("profilazer bad.xml -o out.xml --stdin absent", &["cannot read absent"]);
    sandbox.fails("xmlcetus library.c | profilazer", &["no `main`"]);
    assert_eq!(sandbox.files(), ["bad.c", "bad.xml", "library.c"]);
    assert!(profile(&sandbox, "profilazer bad.xml --any-status").profile.is_some());
}
