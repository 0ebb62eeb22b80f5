//! `ids`: generated programs are compiled with warnings as errors, run, and compared.

mod ported;

use crate::sandbox::{Sandbox, assert_has, blocks_in, clang, cuda_compiler, on_pocl, thread_sanitizer};

const STRICT: &str = "-O2 -Wall -Wextra -Wpedantic -Werror";

/// The output and the status, which all the targets must agree on.
fn everywhere(sandbox: &Sandbox, scheme: &str, arguments: &str) -> String {
    let builds = [
        ("c", format!("gcc -std=c11 {STRICT} -x c code -o program -lm -pthread && ./program")),
        ("c", format!("{} -std=c11 {STRICT} -x c code -o program -lm -pthread && ./program", clang())),
        ("c++", format!("g++ -std=c++11 {STRICT} -x c++ code -o program -pthread && ./program")),
        ("java", "cp code Main.java && javac -Xlint:all -Werror Main.java && java Main".to_owned()),
    ];
    let outputs = builds.map(|(target, build)| {
        let done = sandbox.run(&format!("ids generate {scheme} --to {target} > code && {build} {arguments}"));
        assert_eq!(done.stderr, "", "{target}");
        format!("{}status {}", done.stdout, done.status)
    });
    assert!(outputs.iter().all(|it| *it == outputs[0]), "{outputs:#?}");
    outputs[0].clone()
}

fn example(name: &str) -> Sandbox {
    Sandbox::with(&[&format!("examples/schemes/{name}")])
}

#[test]
fn the_examples_print_the_same_in_every_language() {
    let sorted = everywhere(&example("sort.saa"), "sort.saa", "");
    let numbers: Vec<u32> = sorted.lines().next().unwrap().split(' ').map(|it| it.parse().unwrap()).collect();
    assert!(numbers.len() == 40 && numbers.is_sorted() && numbers[0] < numbers[39], "{sorted}");
    assert_has(&everywhere(&example("product.saa"), "product.saa", "1"), &["trace 0.000000\nstatus 0"]);
    assert_has(&everywhere(&example("product.saa"), "product.saa", "37"), &["trace 4126.013267"]);
    let digest = (0..2000u64).fold(0, |digest, i| (digest * 31 + i * i) % 1_000_000_007);
    assert_eq!(
        everywhere(&example("queue.saa"), "queue.saa", ""),
        format!("digest {digest}\npassed on 2000\nstatus 0")
    );
}

#[test]
fn conversions_names_and_threads_mean_the_same_in_every_language() {
    let sandbox = Sandbox::with(&["tests/schemes/portable.saa", "examples/schemes/queue.saa"]);
    let expected = "4 7 -56 true false 0.333333 -0.000000 2.500000 6000000000 naïve \"??/\"\n5 6 1.500000 2 3 \n\
        18.000000 2009\n2.000000 2001\n0.000000 4 -2\n0.750000 4 -2\nturn of 2 0\nturn of 1 1\nturn of 0 2\n84 6\ntrue false true\n5 calls\n\
        1 423 509 648\n791 635\n259 551\n197 58 859 964\n1.0 6\nstatus 3";
    assert_eq!(everywhere(&sandbox, "portable.saa", ""), expected);
    for program in ["./program", "java Main"] {
        sandbox.fails(&format!("{program} <<< x > /dev/null"), &["rows do not have the length"]);
    }
    for (scheme, sanitizer) in [
        ("portable", "gcc -fsanitize=address".to_owned()),
        ("portable", thread_sanitizer().0),
        ("queue", thread_sanitizer().0),
    ] {
        let done = sandbox
            .run(&format!("ids generate {scheme}.saa > a.c && {sanitizer} a.c -pthread -lm && ./a.out"));
        assert_eq!(done.stderr, "");
    }
}

#[test]
fn the_papers_interpolation_runs_on_opencl_and_agrees_with_the_sequential_loops() {
    let sandbox = example("interpolation.saa");
    let mut expected = vec![0.0; 3 * 4 * 5 * 6];
    let field = |at: usize, low: f64, high: f64| low + (high - low) * ((at * 37 % 1009) as f64 / 1009.0);
    for (at, value) in expected.iter_mut().enumerate() {
        let a = (0.05 + field(at, -20.0, 20.0) / 0.321) * 287.04 * field(at, -20.0, 20.0);
        let potential = field(at, 220.0, 310.0) * (1000.0 / field(at, 200.0, 1000.0)).powf(2.0 / 7.0);
        let slope = (1.0 - field(at / 3 % 4, 0.0, 1.0)) * 9.81 * field(at / 12, -0.1, 0.1) / 0.321;
        *value = a - (0.5 * potential * (1.0 + 0.6078 * field(at, 0.0, 0.02)) + slope);
    }
    let kernels = "mkdir kernels && ids generate interpolation.saa --to opencl -o kernels/interpolation.cl";
    for build in [
        format!("ids generate interpolation.saa > a.c && gcc {STRICT} a.c"),
        format!("{kernels} && ids generate interpolation.saa --to c++ > a.cc && g++ {STRICT} a.cc"),
    ] {
        let output =
            sandbox.succeeds(&format!("{build} -lOpenCL && POCL_CACHE_DIR=$PWD/cache ./a.out 3 4 5 6"));
        let values: Vec<f64> = output.split_whitespace().map(|it| it.parse().unwrap()).collect();
        assert!(
            values.len() == expected.len() && values.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-6),
            "{output}"
        );
    }
    sandbox.fails("./a.out 3 4 five", &["a whole number for Mmz"]);
    sandbox.fails(
        "ids generate interpolation.saa --to java",
        &["interpolation.saa:", "has no mapping for the target java"],
    );
    let cuda = cuda_compiler() + " a.cu";
    assert_has(
        &sandbox.succeeds(&format!("ids generate interpolation.saa --to cuda > a.cu && {cuda}")),
        &[".entry interpolation_kernel"],
    );
}

#[test]
fn a_kernel_is_built_to_round_correctly_where_the_device_can_or_else_shows_the_log() {
    let sandbox = Sandbox::with(&["examples/schemes/interpolation.saa", "tests/ported/opencl_spy.c"]);
    sandbox.write("kernels/interpolation.cl", "kernel void interpolation_kernel() { no_such_name; }");
    let spied = "-Wl,--wrap=clBuildProgram,--wrap=clGetDeviceInfo";
    sandbox
        .succeeds(&format!("ids generate interpolation.saa > a.c && gcc a.c opencl_spy.c {spied} -lOpenCL"));
    let [able, unable] = ["ROUNDS=1", ""].map(|it| sandbox.run(&on_pocl(&format!("{it} ./a.out 1 1 1 1"))));
    assert_eq!(able.stdout, "-cl-kernel-arg-info -cl-fp32-correctly-rounded-divide-sqrt\n");
    assert_eq!((unable.stdout.as_str(), unable.status), ("-cl-kernel-arg-info\n", 1));
    let message = unable.stderr.split_once("cannot build the kernel:").unwrap().1;
    assert_has(message, &["no_such_name"]);
}

test_each_file::test_each_path! { for ["c"] in "tests/soundness" as soundness => check_c_comes_back }

mod quick {
    use super::*;

    test_each_file::test_each_path! { for ["c"] in "tests/schemes" as programs => check_c_comes_back }
}

/// From a scheme, and with the same behaviour.
fn check_c_comes_back([path]: [&std::path::Path; 1]) {
    let sandbox = Sandbox::new();
    let file = path.display();
    let text = std::fs::read_to_string(path).unwrap();
    if text.contains("goto ") || text.contains("longjmp(") {
        sandbox.fails(
            &format!("ids scheme '{file}'"),
            &["a scheme cannot say", if text.contains("goto ") { "`goto`" } else { "jmp`" }],
        );
        return;
    }
    sandbox.succeeds(&format!("ids scheme '{file}' > a.saa && ids generate a.saa > a.c && gcc -w a.c -o again -lm && gcc -w '{file}' -o original -lm"));
    let [original, again] =
        ["original", "again"].map(|it| sandbox.succeeds(&format!("./{it}; echo $?; ./{it} x; echo $?")));
    assert_eq!(original, again, "{file}");
}

#[test]
fn mistakes_are_quoted_and_explained() {
    let sandbox = Sandbox::new();
    let cases = [
        ("\"Get all avalable platforms (p)\"", "the nearest is \"Get all available platforms (list)\""),
        ("DECLARE total: int; totl := 1", "the nearest name is `total`"),
        ("DECLARE x: int; x = 1", "write `:=`"),
        ("IF TRUE BREAK END IF", "expected THEN"),
        ("DECLARE x: int x := 1", "`;`"),
        ("FOR (i FROM 0 TO 3) PARALLEL (BREAK) END OF LOOP", "a PARALLEL lies between"),
        ("DECLARE i: int; PARALLEL (FOR (i FROM 0 TO 3) END OF LOOP)", "count with one `i`"),
        ("DECLARE x: double := 1e400", "out of the range"),
        ("DECLARE a: int[3]; a := 1", "element by element"),
        ("CONSTANT c = 1; \"Read (c)\"", "cannot be changed"),
        ("DECLARE x: double; x := x % 2", "expected an integer"),
        (
            "DECLARE x: int; PARALLEL (WAIT 'x > 0') (x := f()) \"f\" RETURNS int ==== RETURN 1",
            "in a variable first",
        ),
    ];
    for (body, words) in cases {
        sandbox.write("bad.saa", &format!("\"main\" ====\n{body}\n"));
        sandbox.fails("ids generate bad.saa", &["bad.saa:2:", words, &body[..body.len().min(12)], "^"]);
    }
    sandbox.write(
        "rows.saa",
        "\"main\" ==== DECLARE a: int[3][3]; f(a, 2) \"f(a: int[n][n], n: int)\" ==== a[1][1] := 1",
    );
    sandbox.fails("ids generate rows.saa | gcc -x c - && ./a.out", &["rows do not have the length"]);
    sandbox.write("hidden.c", "int g; int main(void) { int g = 5; { extern int g; return g; } }");
    sandbox.fails("ids scheme hidden.c", &["hidden.c:1: a scheme cannot say an `extern`"]);
}

#[test]
fn the_manuals_scheme_and_operators_work() {
    let sandbox = Sandbox::new();
    sandbox.write("first.saa", &blocks_in("schemes.md", "saa")[0]);
    sandbox.write("own/mine.toml", &blocks_in("ids.md", "toml")[0]);
    sandbox.write("own/a.saa", &blocks_in("ids.md", "saa")[0]);
    assert_eq!(sandbox.succeeds("ids generate first.saa | gcc -x c - -pthread && ./a.out"), "sum 140\n");
    assert_eq!(everywhere(&sandbox, "own/a.saa", ""), "2.000000\nstatus 0");
    sandbox.write("own/mine.toml", &sandbox.read("own/mine.toml").replace("\"variable\"", "\"varible\""));
    sandbox.fails("ids generate own/a.saa", &["mine.toml:4:", "`varible`"]);
}

#[test]
fn bfca_goes_by_a_schemes_own_lines() {
    let sandbox = example("product.saa");
    assert_has(
        &sandbox.succeeds("bfca -c product.saa -- 60"),
        &["product.saa:17: Verdict: parallel", "product.saa:6: Entries: 1, iterations: 60"],
    );
    let expected = sandbox.succeeds("ids generate product.saa | gcc -x c - -lm && ./a.out 90");
    for input in ["product.xml", "product.saa"] {
        assert_eq!(
            sandbox.succeeds(&format!(
                "bfca -x {input} -p 17 && atlas -c product.spec.c -e parallel -lm && ./parallel 90"
            )),
            expected
        );
        assert_has(&sandbox.read("product.spec.c"), &["omp parallel for"]);
    }
    assert_has(
        &sandbox.succeeds("bfca auto --static product.saa -ffp-contract=off"),
        &["product.saa:17", "matrix product"],
    );
    assert_eq!(sandbox.succeeds("./product 90"), expected);
}

#[test]
fn the_constructor_works_in_a_terminal() {
    let sandbox = Sandbox::new();
    let script = r#"
        tmux() { command tmux -S socket -u "$@"; }
        trap 'tmux kill-server 2>/dev/null' EXIT
        shows() { for _ in {1..200}; do tmux capture-pane -p | grep -qF -- "$1" && return; sleep 0.05; done; tmux capture-pane -p; echo "no $1"; exit 1; }
        keys() { tmux send-keys "$@"; }
        offers() { keys a "$1"; shows "Find: $1"; tmux capture-pane -p | grep -c "││$1 "; keys Escape; shows 'q quit'; }
        tmux new-session -d -x 150 -y 50 'ids design new.saa; echo ended; sleep 60'
        shows 'Valid before'; offers BREAK
        keys a decl Enter C-u 'DECLARE total: int' Enter a FOR Enter Enter; shows 'for (int i = 0; i < 10; i++)'
        offers BREAK
        keys a assign Enter C-u 'totl += i' Enter; shows 'Not done: `totl` is not declared'
        keys C-u 'total += i' Enter Down a print Enter Enter; shows '"Print(total)";'
        keys Home Down d; shows 'Not done: `total` is not declared'
        keys Down e C-u 'FOR (i FROM 0 TO 5) END OF LOOP' Enter; shows 'i < 5'
        keys u; shows 'i < 10'; keys r t t; shows 'final class Main'
        keys q; shows 'unsaved changes'; keys s Enter; shows 'Saved new.saa'
        keys Down d; shows '(changed)'; keys o o new.saa Enter; shows 'total += i'
        keys q; shows ended"#;
    assert_eq!(sandbox.succeeds(script), "0\n1\n");
    assert_eq!(sandbox.succeeds("ids generate new.saa | gcc -x c - && ./a.out"), "10\n");
}
