//! The races that `bfca check` proves. In `tests/races/`, a line with a fault has words that its message must hold,
//! and nothing may be said of any other line.

use crate::sandbox::{Sandbox, assert_has, split_marks};
use std::path::Path;

test_each_file::test_each_path! { in "tests/races" as labelled => has_its_faults_and_no_others }

fn has_its_faults_and_no_others(path: &Path) {
    let (text, marks) = split_marks(path, "/* fault:");
    let sandbox = Sandbox::new();
    sandbox.write("p.c", &text);
    let done = sandbox.run("bfca check p.c -fopenmp");
    assert_eq!(done.status, 1, "{}", done.stderr);
    for number in 1..=text.lines().count() as u32 {
        let said =
            String::from_iter(done.stdout.lines().filter(|it| it.starts_with(&format!("p.c:{number}:"))));
        match marks.iter().find(|it| it.0 == number) {
            Some((_, words)) => {
                assert!(said.contains(words), "line {number} lacks `{words}`:\n{}", done.stdout)
            }
            None => assert_eq!(said, ""),
        }
    }
}

/// A program with this loop, which prints what the loop has left.
fn with_loop(clauses: &str, body: &str) -> String {
    format!(
        "#include <stdio.h>\nint out[4000];\nint main(void) {{\n    int n = 0, product = 1;\n\
        #pragma omp parallel for {clauses}\n    for (int i = 0; i < 1000; i++) {{\n{body}\n    }}\n    long sum = 0;\n    \
        for (int i = 0; i < 4000; i++) sum += (long)i * out[i];\n    printf(\"%d %d %ld\\n\", n, product, sum);\n}}\n"
    )
}

fn complaint(sandbox: &Sandbox, text: &str) -> String {
    sandbox.write("p.c", text);
    let done = sandbox.run("bfca check p.c -fopenmp");
    assert_eq!((done.status, done.stdout.matches("error").count()), (1, 1), "{text}\n{}", done.stdout);
    done.stdout.lines().next().unwrap().to_owned()
}

fn assert_is_right(sandbox: &Sandbox, text: &str) {
    sandbox.write("p.c", text);
    sandbox.succeeds("bfca check p.c -fopenmp");
    let parallel = sandbox.succeeds("cc -fopenmp p.c -o p && OMP_NUM_THREADS=4 timeout 60 ./p");
    assert_eq!(parallel, sandbox.succeeds("cc p.c -o p && timeout 60 ./p"), "{text}");
}

#[test]
fn the_clause_that_is_advised_gives_the_sequential_result() {
    let sandbox = Sandbox::new();
    for (clauses, body, expected) in [
        ("", "out[n++] = i;", "linear(n)"),
        ("reduction(+:n)", "out[n++] = i;", "linear(n)"),
        ("", "out[n] = i; n += 3;", "linear(n:3)"),
        ("", "out[i] = i; n++;", "reduction(+:n)"),
        ("reduction(+:product)", "product *= i % 400 ? 1 : 3;", "reduction(*:product)"),
    ] {
        let said = complaint(&sandbox, &with_loop(clauses, body));
        let advised = said.rsplit('`').nth(1).unwrap();
        assert_eq!(advised, expected, "{said}");
        assert_is_right(&sandbox, &with_loop(advised, body));
    }
}

#[test]
fn a_counter_that_only_some_iterations_step_gets_no_clause() {
    let sandbox = Sandbox::new();
    for clauses in ["", "reduction(+:n)"] {
        let said = complaint(&sandbox, &with_loop(clauses, "if (i % 3) out[n++] = 7;"));
        assert_has(&said, &["has a race", "`omp atomic capture`"]);
        assert!(!said.contains("linear") && !said.contains("reduction"), "{said}");
    }
    let captured = "if (i % 3) {\nint at;\n#pragma omp atomic capture\nat = n++;\nout[at] = 7;\n}";
    assert_is_right(&sandbox, &with_loop("", captured));
}

#[test]
fn a_shift_is_a_race_and_lacks_no_clause() {
    let sandbox = Sandbox::new();
    for after in ["", "return a[5];"] {
        let text = format!(
            "int main(void) {{\n    int a[100] = {{1}};\n#pragma omp parallel for\n    \
            for (int i = 0; i < 99; i++) a[i] = a[i + 1];\n{after}\n}}\n"
        );
        let said = complaint(&sandbox, &text);
        assert_has(&said, &["p.c:4: error: this parallel loop has a race", "`a[i + 1]`"]);
        assert!(!said.contains("private"), "{said}");
    }
}
