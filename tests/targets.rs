//! What is analysed is what the build's compiler compiles: its standard, its machine and its headers.

use crate::sandbox::{Sandbox, assert_has, clang};

/// If `char` is unsigned, iterations meet.
const BY_SIGN: &str = "int a[999];
void f(void) {
    for (int i = 0; i < 100; i++) a[i + 100] = a[i + 100 + ((char)200 > 0)] + 1;
}
";

/// A compiler whose defaults are another's flags.
fn wrapper(sandbox: &Sandbox, name: &str, command: &str) {
    sandbox.write(name, &format!("#!/bin/sh\nexec {command} \"$@\"\n"));
    sandbox.succeeds(&format!("chmod +x {name}"));
}

fn verdicts(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let document = sandbox.succeeds(&format!("xmlcetus {arguments} | looper"));
    document.split(" verdict=\"").skip(1).map(|it| it[..it.find('"').unwrap()].to_owned()).collect()
}

#[test]
fn c23_is_read_where_it_is_the_compilers_default() {
    let sandbox = Sandbox::with(&["tests/support/c23.c"]);
    wrapper(&sandbox, "cc23", &format!("{} -std=gnu23 -w", clang()));
    let expected = sandbox.succeeds("./cc23 c23.c -o old && ./old");
    let found = verdicts(&sandbox, "--cc ./cc23 c23.c");
    assert_eq!(found, ["parallel", "parallel", "parallel", "sequential", "sequential", "sequential"]);
    sandbox.succeeds("xmlcetus --cc ./cc23 c23.c | looper > c23.xml && sirius c23.xml | cmp - c23.c");
    let rewritten = "omplizer -p 19 -p 23 -p 30 c23.xml | sirius > new.c && grep -c 'omp parallel' new.c";
    assert_eq!(sandbox.succeeds(rewritten), "3\n");
    assert_eq!(sandbox.succeeds("./cc23 -fopenmp new.c -o new && ./new"), expected);
    assert_eq!(
        sandbox.succeeds("sirius --from-tree c23.xml > new.c && ./cc23 new.c -o new && ./new"),
        expected
    );
}

#[test]
fn an_auto_that_the_two_compilers_read_differently_is_not_rewritten() {
    let sandbox = Sandbox::new();
    sandbox.write("p.c", "double a[999999];\nvoid f(void) {\n    for (int i = 0; i < 999999; i++) {\n        auto x = a[i] * 3;\n        a[i] = x;\n    }\n}\n");
    // It says that it compiles C23, as gcc 12 does with -std=c2x, and takes `auto` for int.
    wrapper(&sandbox, "early", "gcc -std=gnu17 -w -U__STDC_VERSION__ -D__STDC_VERSION__=202000L");
    let done = sandbox.run("xmlcetus --cc ./early p.c | looper | omplizer | sirius | cmp - p.c");
    assert_eq!(done.status, 0, "{}", done.stdout);
    assert_has(&done.stderr, &["p.c:4: warning:", "`auto`", "not rewritten"]);
    let agreeing = "xmlcetus --cc 'gcc -std=gnu17' p.c | looper | omplizer | sirius";
    assert_has(&sandbox.succeeds(agreeing), &["#pragma omp"]);
}

#[test]
fn a_cross_builds_types_are_those_of_its_target() {
    let sandbox = Sandbox::new();
    let clang = clang();
    sandbox.write("p.c", BY_SIGN);
    wrapper(&sandbox, "aarch64-linux-gnu-gcc", &format!("{clang} --target=aarch64-linux-gnu"));
    wrapper(&sandbox, "unsigned-gcc", "gcc -funsigned-char");
    assert_eq!(verdicts(&sandbox, &format!("p.c --cc {clang} --target=x86_64-linux-gnu")), ["parallel"]);
    for arguments in [
        format!("--cc {clang} --target=aarch64-linux-gnu"),
        format!("--cc {clang} -target riscv64-linux-gnu"),
        "--cc ./aarch64-linux-gnu-gcc".to_owned(),
        "--cc ./unsigned-gcc".to_owned(),
    ] {
        assert_ne!(verdicts(&sandbox, &format!("p.c {arguments}")), ["parallel"], "{arguments}");
    }
    let entry = format!(
        r#"[{{"directory": ".", "file": "p.c", "command": "{clang} -target aarch64-linux-gnu -c p.c"}}]"#
    );
    sandbox.write("compile_commands.json", &entry);
    for arguments in
        ["--compile-commands .".to_owned(), format!("p.c --cc {clang} --target=aarch64-linux-gnu")]
    {
        assert_has(&sandbox.succeeds(&format!("bfca -c --static {arguments}")), &["0 parallel"]);
    }

    sandbox.write("p.c", "long double x; long n; int a[999999];\nvoid f(void) { for (int i = 0; i < 999999; i++) a[i] = i; }\n");
    wrapper(&sandbox, "arm-gcc", &format!("{clang} --target=arm-linux-gnueabihf"));
    let document = sandbox.succeeds("xmlcetus p.c --cc ./arm-gcc | tee p.xml");
    assert_has(&document, &[r#"name="long double" bytes="8""#, r#"name="long" bytes="4""#]);
    sandbox.fails("looper p.xml | loopripper -p 2", &["64-bit pointers"]);
    let windows =
        sandbox.run(&format!("xmlcetus p.c --cc {clang} --target=x86_64-w64-mingw32 | looper | omplizer"));
    assert_has(&windows.stderr, &["p.c:1: warning:", "not rewritten"]);
    assert!(!windows.stdout.contains("pragma omp"));
}

#[test]
fn each_file_of_a_database_is_read_as_its_own_compiler_reads_it() {
    let sandbox = Sandbox::new();
    wrapper(&sandbox, "host", &format!("{} --target=x86_64-linux-gnu", clang()));
    wrapper(&sandbox, "cross", &format!("{} --target=aarch64-linux-gnu", clang()));
    let mut entries = Vec::new();
    for (compiler, file) in [("host", "tool.c"), ("cross", "p.c"), ("host", "both.c"), ("cross", "both.c")] {
        sandbox.write(file, &BY_SIGN.replace("void f", "static void f").replace("int a", "static int a"));
        entries
            .push(format!(r#"{{"directory": ".", "file": "{file}", "command": "./{compiler} -c {file}"}}"#));
    }
    sandbox.write("compile_commands.json", &format!("[{}]", entries.join(",")));
    let report = sandbox.succeeds("bfca -c --static --compile-commands .");
    assert_has(
        &report,
        &["tool.c:3: Verdict: parallel", "both.c:1: this file is left out", "Of 2 in all: 1 parallel"],
    );
}

#[test]
fn precompiled_headers_are_read_as_the_headers_they_stand_for() {
    for compiler in ["gcc".to_owned(), clang()] {
        let sandbox = Sandbox::new();
        sandbox.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_executable(p p.c)\ntarget_precompile_headers(p PRIVATE <stdio.h> common.h)\n");
        sandbox.write("common.h", "#define COUNT 999999\nstatic inline int twice(int x) { return 2 * x; }\n");
        sandbox.write("p.c", "int a[COUNT];\nint main(void) {\n    for (int i = 0; i < COUNT; i++) a[i] = twice(i);\n    printf(\"%d\\n\", a[7]);\n}\n");
        sandbox.succeeds(&format!(
            "CC={compiler} cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON && cmake --build build"
        ));
        assert_has(
            &sandbox.succeeds("bfca -c --compile-commands build"),
            &["p.c:3: Verdict: parallel", "Hottest"],
        );
    }
}

mod quick {
    use super::*;

    #[test]
    fn a_flag_of_intels_for_the_processor_names_no_language() {
        let sandbox = Sandbox::new();
        sandbox.write("icx", "#!/bin/bash\nexec gcc \"${@/-xHost/-DTUNED}\"\n");
        sandbox.write("p.c", "int a[999];\nvoid f(void) {\n#ifdef TUNED\n    for (int i = 0; i < 999; i++) a[i] = i;\n#endif\n}\n");
        sandbox.write(
            "compile_commands.json",
            r#"[{"directory": ".", "file": "p.c", "command": "./icx -xHost -c p.c"}]"#,
        );
        assert_has(
            &sandbox.succeeds("chmod +x icx && bfca -c --compile-commands ."),
            &["p.c:4: Verdict: parallel"],
        );
    }

    #[test]
    fn what_cannot_be_read_is_never_said_to_have_no_loops() {
        let sandbox = Sandbox::new();
        let fill = "    for (int i = 0; i < 9; i++) a[i] = i;\n}\n";
        sandbox.write("file.c", &format!("int a[9];\n_Decimal32 price;\nvoid f(void) {{\n{fill}"));
        sandbox.write("body.c", &format!("int a[9];\nvoid f(void) {{ void nested(void) {{}}\n\n{fill}"));
        for name in ["file.c", "body.c"] {
            let imported = sandbox.run(&format!("xmlcetus {name} | looper > p.xml"));
            assert_has(&imported.stderr, &[&format!("{name}:2: warning: libclang cannot read this")]);
            for format in ["text", "json", "sarif", "html"] {
                let report = sandbox.succeeds(&format!("looper --report {format} p.xml"));
                assert!(report.contains("libclang cannot read") && !report.contains("no loops"), "{report}");
            }
            for command in ["looper --explain 4", "omplizer -p 4", "loopripper -p 4"] {
                sandbox.fails(&format!("{command} p.xml"), &[&format!("{name}:2: libclang cannot read")]);
            }
            assert_has(&sandbox.run(&format!("bfca check {name}")).stderr, &["libclang cannot read"]);
        }
    }
}
