//! What users of a release have stored and scripted. Later releases must pass these as they stand, so a
//! change adds files to `tests/compatibility/` and edits none.

use crate::sandbox::{Sandbox, assert_has};

const RESULT: &str = "900 1981\n";

fn version_1() -> (Sandbox, impl Fn(&Sandbox, &str) -> String) {
    let inside = |sandbox: &Sandbox, command: &str| {
        sandbox.succeeds(&format!("cd v1; export XDG_CACHE_HOME=$PWD POCL_CACHE_DIR=$PWD; {command}"))
    };
    (Sandbox::with(&["tests/compatibility/v1"]), inside)
}

#[test]
fn a_version_1_document_opens_whole() {
    let (sandbox, inside) = version_1();
    for name in ["analysed.xml", "rewritten.xml"] {
        let stored = sandbox.read(&format!("v1/{name}"));
        let written = ctree::xml::write(&ctree::xml::read(name, stored.as_bytes()).unwrap());
        assert_eq!(String::from_utf8(written).unwrap(), stored);
    }
    inside(&sandbox, "sirius analysed.xml | cmp - prog.c");
    for c in ["sirius rewritten.xml", "omplizer -p 5 -p 11 -p 14 analysed.xml | sirius"] {
        assert_eq!(inside(&sandbox, &format!("{c} > new.c && grep -c 'omp parallel' new.c")), "3\n");
        assert_eq!(inside(&sandbox, "atlas -c new.c -e new -DN=40 && ./new"), RESULT);
    }
}

#[test]
fn version_1_settings_rules_schemes_and_baselines_are_read() {
    let (sandbox, inside) = version_1();
    let summary =
        inside(&sandbox, "bfca auto prog.c --static --choices choices.toml --rules own.rules -DN=400 -o big");
    assert_has(&summary, &["prog.c:11", "-O1"]);
    assert_has(&inside(&sandbox, "cat bfca-out/src/prog.c"), &["restructured", "+ i + j"]);
    assert_has(&inside(&sandbox, "cat seen.xml"), &["<Program version="]);
    assert_has(&inside(&sandbox, "bfca check prog.c"), &["4 of the baseline's 4"]);
    assert_has(
        &inside(&sandbox, "xmlcetus calls.c | looper --effects effects.toml"),
        &["verdict=\"parallel\""],
    );
    assert_has(
        &inside(&sandbox, "ids generate sort.saa --to c > s.c && cc s.c -pthread -lm && ./a.out"),
        &["17 54 65 183 "],
    );
    assert_has(
        &inside(&sandbox, "atlas -c manual.c -e manual && ATLAS_FALLBACK=0 ./manual"),
        &["2716395.737"],
    );
}

#[test]
fn the_contracts_command_lines_work() {
    let (sandbox, inside) = version_1();
    sandbox.write("v1/b.c", "int other;\n");
    sandbox.write(
        "v1/plain.c",
        "int main(void) { int sum = 0; for (int i = 0; i < 9; i++) sum += i; return sum; }\n",
    );
    for (command, words) in [
        (
            "xmlcetus prog.c -I inc -DN=40 | profilazer -- | looper | omplizer -p 5 | sirius > a.spec.c; cat a.spec.c",
            "#pragma omp",
        ),
        ("xmlcetus prog.c b.c -DN=40 | looper | omplizer | sirius -o DIR; ls DIR", "b.c\nprog.c"),
        ("bfca -c prog.c -- x", "prog.c:5:"),
        ("looper --report text prog.xml", "prog.c:5:"),
        ("looper --report json prog.xml", "\"verdict\""),
        ("looper --report sarif prog.xml", "2.1.0"),
        ("looper --report html prog.xml", "<html"),
        ("bfca -x prog.xml -p 5 >&2; grep Annotation prog.spec.xml", "annotation=\"#pragma omp "),
        ("atlas -threads 4 -block 100 -c prog.spec.c -e prog -O2 -DN=40 -lm && ./prog", RESULT),
        ("bfca auto prog.c b.c -o auto -O2 -I. -DN=40 -lm -- x >&2 && ./auto", RESULT),
        ("bfca offload prog.c -p 11 -o device -O2 -lm >&2 && ./device", RESULT),
        ("LOOPRIPPER_STATS=1 LOOPRIPPER_MEMORY=99999 ./device 2>&1", "loopripper: prog.c:11 device="),
        ("ids generate sort.saa --to c++", "int main"),
        ("ids generate sort.saa --to java", "class "),
        ("ids scheme plain.c", "sum"),
        ("echo x | looper; echo $?; looper --typo; echo $?", "1\n2\n"),
    ] {
        assert_has(&inside(&sandbox, &format!("{{ {command}; }}")), &[words]);
    }
    let attributes = "lineNumber initial condition step entryCount absTime absTimePercent selfTime selfTimePercent wellFormed verdict";
    let query = format!("count(//ForLoop[@{}])", attributes.replace(' ', " and @"));
    assert_eq!(inside(&sandbox, &format!("xmllint --xpath '{query}' prog.xml")).trim(), "4");
}

#[test]
fn a_source_with_kernels_from_version_1_runs_with_today_s_runtime() {
    let sandbox = Sandbox::with(&["tests/compatibility/v1/offloaded.c"]);
    sandbox
        .succeeds("loopripper --runtime rt && gcc -fopenmp -DLR_CUDA offloaded.c rt/loopripper.c -ldl -lm");
    for share in [0, 40, 100] {
        let done =
            sandbox.run(&crate::sandbox::on_stand_in(&format!("LOOPRIPPER_CPU_SHARE={share} ./a.out")));
        assert_eq!(done.stdout, "3407.217 -0\n", "{}", done.stderr);
        assert_eq!(done.stderr.contains("device=Stand-in"), share < 100, "{}", done.stderr);
    }
    assert_has(&sandbox.succeeds("bfca check offloaded.c 2>&1"), &["2 cannot be proved in full"]);
}
