//! Files as people save and name them give the clean file's result, or a message that names the cause.

use crate::sandbox::{Sandbox, assert_has};

const PROGRAM: &str = "int printf(const char *, ...);\ndouble a[99999];\nint main(void) {\n    for (int i = 0; i < 99999; i++)\n        a[i] = i * 1;\n    printf(\"%g\\n\", a[7]);\n}\n";

/// `text` has an `é` in a comment or a name.
fn savings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let wide = text.encode_utf16().flat_map(u16::to_le_bytes);
    vec![
        ("clean", text.into()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("BOM", format!("\u{feff}{text}").into()),
        ("tabs", text.replace("    ", "\t").replace(" = ", "\t=\t").into()),
        ("no last line end", text.trim_end().into()),
        ("Latin-1", text.chars().map(|it| it as u8).collect()),
        ("UTF-16", [0xFF, 0xFE].into_iter().chain(wide).collect()),
    ]
}

/// Those that are `refused` must say what they are, or what they should be.
fn assert_alike(name: &str, text: &str, command: &str, shows: &str, refused: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.write("p.c", PROGRAM);
    let mut clean = None;
    for (saving, bytes) in savings(text) {
        std::fs::write(sandbox.path(name), bytes).unwrap();
        if refused.contains(&saving) {
            sandbox.fails(command, &[name, "UTF-"]);
            continue;
        }
        let output = sandbox.succeeds(&format!("# {saving}\n{command}"));
        assert_has(&output, &[shows]);
        assert_eq!(&output, clean.get_or_insert(output.clone()), "{saving}");
    }
}

#[test]
fn c() {
    let spliced = PROGRAM
        .replace("for (", "f\\\nor (")
        .replace("a[i]", "a[\\\ni]")
        .replace("double a", "double r\\u00e9sum\\u00e9, a");
    for text in [PROGRAM, &spliced] {
        let command = "bfca auto q.c --static >&2 && ./q && grep -ac 'omp parallel for' bfca-out/src/q.c";
        assert_alike("q.c", &format!("/* café */\n{text}"), command, "7\n1\n", &["UTF-16"]);
    }
}

#[test]
fn schemes() {
    let text = format!("// café\n{}", include_str!("../examples/schemes/sort.saa"));
    assert_alike(
        "s.saa",
        &text,
        "ids generate s.saa --to c > s.c && cc s.c -pthread -lm && ./a.out",
        "17 54",
        &[],
    );
}

#[test]
fn rules() {
    let text = "// café\nversion 1;\nrule times_one(integer x)\n    x * \\\n1 [pure(x)]\n    -> x;\n";
    assert_alike("r.rules", text, "xmlcetus p.c | termware -r r.rules | sirius", "a[i] = i;", &[]);
}

#[test]
fn settings() {
    let pipeline = "# café\nversion = 1\n[compiler]\noptimization = \"-O1\"\n";
    assert_alike("pipeline.toml", pipeline, "bfca auto p.c --static", "-O1", &[]);
    let effects = "# café\nversion = 1\n[[function]]\nnames = [\"f\"]\n";
    let command = "echo 'int f(int), a[9]; void g(void) { for (int i = 0; i < 9; i++) a[i] = f(i); }' | xmlcetus | looper --effects e.toml";
    assert_alike("e.toml", effects, command, "verdict=\"parallel\"", &[]);
}

#[test]
fn compilation_databases() {
    let text =
        "[{\n    \"directory\": \".\", \"file\": \"p.c\", \"command\": \"cc -DNAME=café -c p.c\"\n}]\n";
    assert_alike(
        "compile_commands.json",
        text,
        "xmlcetus --compile-commands . | grep Flag",
        "-DNAME=café",
        &[],
    );
}

#[test]
fn documents() {
    let sandbox = Sandbox::new();
    sandbox.write("p.c", &format!("/* café */\n{}", PROGRAM.replace("    ", "\t").replace(" = ", "=")));
    let document = sandbox.succeeds("xmlcetus p.c | looper | tee p.xml");
    let expected = sandbox.succeeds("omplizer p.xml | sirius");
    for tool in [
        "xmllint --format",
        "xmllint --noblanks",
        "xmllint --c14n",
        "xmllint --encode ASCII",
        "sed 's/$/\\r/'",
    ] {
        assert_eq!(sandbox.succeeds(&format!("{tool} p.xml | omplizer | sirius")), expected, "{tool}");
    }
    assert_alike(
        "p.xml",
        &document.replace(" = ", " &#61; ").replace("    ", " "),
        "omplizer p.xml | sirius",
        "#pragma omp",
        &["Latin-1", "UTF-16"],
    );
}

#[test]
fn a_name_is_never_a_command_or_an_option() {
    for name in [
        "-o",
        "@list",
        "$(touch ran)",
        "`touch ran`;touch ran",
        "it's \"é\" 語",
        "a=b,c:d",
        "*",
        "new\nline",
        "back\\slash",
    ] {
        let sandbox = Sandbox::new();
        let folder = format!("my {name}");
        sandbox.write(&format!("{folder}/{name}.c"), PROGRAM);
        sandbox.write(
            &format!("{folder}/pipeline.toml"),
            "version = 1\n[auto]\nrounds = 0\nmin_speedup = 0\nmeasure_seconds = 0\n",
        );
        let inside = |command: &str| sandbox.succeeds(&format!("cd my* && {command}"));
        assert_has(&inside("bfca auto ./*.c -o fast && ./fast"), &["Wrote fast", "\n7\n"]);
        inside(
            "bfca -c ./*.c -o p.xml && bfca -x p.xml -p 4 -o new.C && bfca cc -c ./*.c -o p.o && bfca check ./*.c --update",
        );
        inside(
            "bfca auto ./*.c --static --diff -o fast | git apply && grep -q omp ./*.c && atlas ./*.c -e fast",
        );
        assert_eq!(sandbox.succeeds("find . -name ran"), "", "{name}");
    }
}
