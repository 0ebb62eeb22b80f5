//! C goes through `ids scheme` to C, C++ and Java. The original is the oracle.

use crate::sandbox::Sandbox;

const PROGRAMS: [&str; 4] = ["sieves", "products", "language", "library"];

#[test]
fn c_programs_print_the_same_in_every_language() {
    let files = PROGRAMS.map(|it| format!("tests/ported/{it}.c"));
    let sandbox = Sandbox::with(&files.each_ref().map(String::as_str));
    for name in PROGRAMS {
        sandbox.succeeds(&format!(
            "gcc -w {name}.c -o {name}.original -lm && ids scheme {name}.c > a.saa \
             && ids generate a.saa | gcc -w -x c - -o {name}.again -lm \
             && ids generate a.saa --to c++ | g++ -std=c++11 -pedantic-errors -x c++ - -o {name}.ported \
             && ids generate a.saa --to java -o {name}.java"
        ));
    }
    // One run of javac, which takes longest to start.
    sandbox.succeeds("javac -J-XX:TieredStopAtLevel=1 -Xlint:all -Werror *.java");
    for name in PROGRAMS {
        let run = |program: String| sandbox.succeeds(&format!("{program} 97 <<< 10; echo $?"));
        let expected = run(format!("./{name}.original"));
        assert!(expected.lines().count() > 5, "{expected}");
        for program in [format!("./{name}.again"), format!("./{name}.ported"), format!("java {name}")] {
            assert_eq!(run(program.clone()), expected, "{program}");
        }
    }
}

/// Each case has what is refused, the nearest thing that is not, and words of the message.
fn check_refusals(target: &str, cases: &[(&str, &str, &str)]) {
    let sandbox = Sandbox::new();
    let scheme = |body: &str| {
        format!(
            "IMPORT printf, scanf, memset, memcpy, log, erf FROM \"stdio.h\";\n\
             RECORD pair (a: int, b: long); UNION either (a: int, b: float);\n\
             \"main\" ==== DECLARE i: int[4]; DECLARE x: double; DECLARE p: pair; DECLARE any: POINTER TO void;\n\
             {body}"
        )
    };
    for (refused, _, words) in cases {
        sandbox.write("a.saa", &scheme(refused));
        sandbox.fails(&format!("ids generate a.saa --to {target}"), &["a.saa:", words, "^"]);
    }
    sandbox.write("a.saa", &scheme(&Vec::from_iter(cases.iter().map(|it| it.1)).join(";")));
    sandbox.succeeds(&format!("ids generate a.saa --to {target}"));
}

#[test]
fn what_java_cannot_do_is_refused() {
    check_refusals(
        "java",
        &[
            (r#"printf("%p", i)"#, r#"printf("%%p %x", i[0])"#, "the conversion `%p`"),
            (r#"printf("%d", x)"#, r#"printf("%*f", 2, x)"#, "`%d` does not fit the type double"),
            (r#"printf("%*d", 1)"#, r#"printf("%d", 1, 2)"#, "`%*d` has no argument"),
            (r#"scanf("%f", &x)"#, r#"scanf("%*f %lf", &x)"#, "`%f` does not fit"),
            ("x := *CAST(i AS POINTER TO float)", "x := *CAST(i AS POINTER TO unsigned)", "a conversion of"),
            (
                "x := *CAST(&p AS POINTER TO char)",
                "any := i; x := *CAST(any AS POINTER TO char)",
                "may be records",
            ),
            (
                "any := i; *CAST(any AS POINTER TO char) := 1",
                "*CAST(any AS POINTER TO int) := 1",
                "more than reading",
            ),
            ("memset(&p, 1, 16)", "memset(&p, 0, 16)", "`memset` of records"),
            ("memcpy(&p, i, 16)", "memcpy(&x, i, 8)", "`memcpy` of records"),
            ("DECLARE u: either", "DECLARE u: pair", "UNION"),
            ("x := 1.0L", "x := 1UL", "long double"),
        ],
    );
}

#[test]
fn what_cpp_cannot_do_is_refused() {
    check_refusals(
        "c++",
        &[
            ("x := erf(x)", "x := log(x)", "`erf` has no mapping"),
            (r#"DECLARE t: C "struct tm""#, r#"DECLARE t: C "struct timespec""#, "the type `struct tm`"),
            ("x := CAST(any AS long)", "x := *CAST(i AS POINTER TO float)", "a conversion of"),
            ("any := any + 1", "any := i + 1", "arithmetic on this pointer"),
            ("any := CAST({1} AS int[1])", "p := CAST({1} AS pair); DECLARE u: either", "no variable's"),
        ],
    );
}
