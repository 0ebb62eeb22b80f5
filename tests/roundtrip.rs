//! `xmlcetus | sirius` gives the user's bytes back, and the tree alone gives the same program.

use crate::sandbox::{Sandbox, assert_has};
use std::fs;
use std::path::Path;
use test_each_file::test_each_path;

test_each_path! { for ["c"] in "tests/roundtrip" as mixed => check_any_mix_of_copied_and_printed_nodes }
test_each_path! { for ["c"] in "tests/soundness" as soundness => check_file }

mod quick {
    use super::*;

    test_each_path! { for ["c"] in "tests/roundtrip" as programs => check_file }
}

/// A sandbox with the files of the program's folder, and the program's name.
fn among_its_neighbours(path: &Path) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(path).with_file_name("")).unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), sandbox.path("").join(entry.file_name())).unwrap();
    }
    (sandbox, path.file_name().unwrap().display().to_string())
}

fn check_file([path]: [&Path; 1]) {
    let (sandbox, name) = among_its_neighbours(path);
    check_programs(&sandbox, &[name], "");
}

/// Checks both promises for programs that are one file each.
fn check_programs(sandbox: &Sandbox, programs: &[String], flags: &str) {
    sandbox.succeeds(&format!("xmlcetus {} {flags} -o all.xml", programs.join(" ")));
    sandbox.succeeds("sirius all.xml -o same/ && sirius all.xml --from-tree -o tree/");
    for name in programs {
        assert_eq!(sandbox.read(&format!("same/{name}")), sandbox.read(name));
        assert_ne!(sandbox.read(&format!("tree/{name}")), sandbox.read(name), "{name} was only copied");
        let behaviour = |path: &str| {
            sandbox.succeeds(&format!("gcc -w -fopenmp {flags} {path} -o program -lm"));
            let done = sandbox.run("./program");
            (done.status, done.stdout)
        };
        assert_eq!(behaviour(&format!("tree/{name}")), behaviour(name), "{name}");
    }
}

#[test]
fn tricky_c_survives_under_other_flags() {
    for (file, flags) in [("expressions.c", "-O2 -D_GNU_SOURCE"), ("old.c", "-std=c89")] {
        let (sandbox, name) = among_its_neighbours(&Path::new("tests/roundtrip").join(file));
        check_programs(&sandbox, &[name], flags);
    }
}

fn check_any_mix_of_copied_and_printed_nodes([path]: [&Path; 1]) {
    let (sandbox, name) = among_its_neighbours(path);
    let run = "gcc -w -fopenmp -xc - -o program -lm && { ./program; echo $?; }";
    let expected = sandbox.succeeds(&format!("xmlcetus {name} -o a.xml && cat {name} | {run}"));
    // A spoilt fingerprint makes a node print from the tree, between copied parents and children.
    for digits in ["0-7", "89a-f", "02468ace", "13579bdf"] {
        let spoil = format!(r#"sed -E 's/( span="0:[0-9-]+" fingerprint=")[{digits}][0-9a-f]+/\10/' a.xml"#);
        assert_eq!(sandbox.succeeds(&format!("{spoil} | sirius | {run}")), expected, "{name}, {digits}");
    }
}

#[test]
fn csmith_programs_survive() {
    let sandbox = Sandbox::new();
    let generate = |seed: u32| {
        sandbox.succeeds(&format!("csmith --seed {seed} --max-funcs 4 --max-block-depth 3 > random{seed}.c"));
        format!("random{seed}.c")
    };
    check_programs(&sandbox, &[1, 2, 3, 4].map(generate), "-isystem /usr/include/csmith");
}

#[test]
fn the_stb_libraries_come_back_and_compile_from_the_tree() {
    let sandbox = Sandbox::new();
    let libraries = [
        ("c_lexer", "STB_C_LEXER"),
        ("divide", "STB_DIVIDE"),
        ("ds", "STB_DS"),
        ("dxt", "STB_DXT"),
        ("hexwave", "STB_HEXWAVE"),
        ("image", "STB_IMAGE"),
        ("image_write", "STB_IMAGE_WRITE"),
        ("perlin", "STB_PERLIN"),
        ("rect_pack", "STB_RECT_PACK"),
        ("sprintf", "STB_SPRINTF"),
        ("truetype", "STB_TRUETYPE"),
        ("vorbis", "STB_VORBIS"),
    ];
    for (name, prefix) in libraries {
        let flags = format!("-D{prefix}_IMPLEMENTATION -include string.h");
        sandbox.succeeds(&format!("cp /usr/include/stb/stb_{name}.h a.c && xmlcetus a.c {flags} -o a.xml"));
        let document = sandbox.read("a.xml");
        assert!(document.contains("<Function ") && !document.contains("compilerDependent"), "{name}");
        sandbox.succeeds("sirius a.xml | cmp - a.c");
        sandbox.succeeds(&format!("sirius --from-tree a.xml | gcc -w -fsyntax-only {flags} -xc -"));
    }
}

#[test]
fn files_as_people_save_them_come_back_also_after_an_edit() {
    let plain = "#define N 4\n/* size */\nint f(int *a) {\n    for (int i = 0; i < N; i++) // all\n        a[i] = 'x';\n    return sizeof \"s\";\n}\n";
    let with = |old: &str, new: &[u8]| plain.split(old).map(str::as_bytes).collect::<Vec<_>>().join(new);
    let variants = [
        with("\n", b"\r\n"),
        with("\n", b"\r"),
        with("#define", b"\xEF\xBB\xBF#define"),
        with("size ", b"gr\xF6\xDFe "),
        with("size ", "größe ␛0D <&]]> ".as_bytes()),
        with("\"s\"", b"\"\xE9\""),
        with("'x'", b"'\xE9'"),
        with("int f", b"\x0C\nint f"),
        with("    ", b"\t"),
        with("}\n", b"}"),
        with("return", b"ret\\\nurn"),
    ];
    let sandbox = Sandbox::new();
    for text in variants {
        fs::write(sandbox.path("ü b.c"), &text).unwrap();
        sandbox.succeeds("xmlcetus 'ü b.c' -o a.xml && sirius a.xml | cmp - 'ü b.c'");
        sandbox.succeeds("sirius --from-tree a.xml | gcc -w -fsyntax-only -xc -");
        sandbox.succeeds(r#"sed 's/operator="&lt;"/operator="!="/' a.xml | sirius -o edited.c"#);
        sandbox.succeeds("LC_ALL=C sed 's/i < N/i != N/' 'ü b.c' | cmp - edited.c");
    }
}

#[test]
fn several_files_go_into_a_folder_in_their_layout() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app/main.c",
        "#include \"size.h\"\nint one(void), two(void);\nint main(void) { return one() + two() + size(); }\n",
    );
    sandbox.write("app/util.c", "int one(void) { return 1; }\n");
    sandbox.write("lib/util.c", "int two(void) { return 2; }\n");
    sandbox.write("include/size.h", "static int size(void) { return 40; }\n");
    sandbox.succeeds("cd app && xmlcetus main.c -I ../include util.c ../lib/util.c -lm -Wall -o ../all.xml");
    sandbox.fails("sirius all.xml", &["3 C files", "-o DIR"]);
    sandbox.fails("cd app && sirius ../all.xml -o ..", &["main.c", "will not be overwritten"]);
    sandbox.succeeds(r#"cd app && sed 's/value="40"/value="50"/' ../all.xml | sirius -o ../out"#);
    assert_eq!(sandbox.run("gcc -Iout/include out/app/*.c out/lib/util.c && ./a.out").status, 53);
    let edited = r#"xmlcetus app/main.c -Iinclude | sed 's/value="40"/value="50"/' | sirius"#;
    sandbox.fails(edited, &["include/size.h changed", "-o DIR/"]);
}

#[test]
fn a_header_changes_only_if_all_its_readers_agree() {
    let sandbox = Sandbox::with(&[
        "tests/roundtrip/macros.c",
        "tests/roundtrip/twice.h",
        "tests/roundtrip/entries.def",
    ]);
    let edit = r#"sed '0,/operator="&lt;"/s//operator="!="/' | sirius -o out/"#;
    sandbox.fails(&format!("xmlcetus macros.c | {edit}"), &["twice.h:3", "several times"]);
    sandbox.write("less.h", "static int less(int a) { return a < 2; }\n");
    sandbox.succeeds("echo '#include \"less.h\"' | tee a.c > b.c");
    sandbox.fails(&format!("xmlcetus a.c b.c | {edit}"), &["a.c and b.c", "less.h"]);
}

#[test]
fn c_can_come_through_a_pipe_or_a_flag() {
    let sandbox = Sandbox::new();
    sandbox.write("size.h", "enum { SIZE = COUNT };\n");
    sandbox.write("first.h", "static const long first = 1;\n");
    sandbox.write("a.c", "#include \"size.h\"\nint a[SIZE + sizeof first];\n");
    for input in ["< a.c", "- < a.c", "<(cat a.c)"] {
        sandbox.succeeds(&format!(
            "xmlcetus -D COUNT=3 -include first.h {input} -o a.xml && sirius a.xml | cmp - a.c"
        ));
        assert_has(&sandbox.read("a.xml"), &["path=\"stdin.c\"", "path=\"first.h\"", "length=\"11\""]);
    }
    sandbox.fails("xmlcetus < /dev/null", &["<stdin>: empty input"]);
    sandbox.fails("echo 'int x = ;' | xmlcetus", &["<stdin>:1:9: error: expected expression"]);
}

#[test]
fn bad_c_gets_one_message_and_no_output() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.c", "int main(void) {\n\treturn x;\n}\n");
    sandbox.write("empty.c", "\n");
    sandbox.write("deep.c", &format!("int f(int a) {{ return a{}; }}\n", "+a".repeat(100_000)));
    sandbox.write("nested.c", &format!("void f(void) {}{}\n", "{".repeat(10_000), "}".repeat(10_000)));
    let caret =
        "broken.c:2:9: error: use of undeclared identifier 'x'\n    2 | \treturn x;\n      | \t       ^";
    sandbox.fails("xmlcetus broken.c -o out.xml", &[caret]);
    sandbox.fails("xmlcetus missing.c -o out.xml", &["cannot read missing.c"]);
    sandbox.fails("xmlcetus empty.c -o out.xml", &["empty.c: empty input"]);
    sandbox.fails("xmlcetus deep.c -o out.xml", &["deep.c:1:", "nest"]);
    sandbox.fails("xmlcetus nested.c -o out.xml", &["nested.c:1:", "nest"]);
    sandbox.fails("LIBCLANG_PATH=. xmlcetus broken.c", &["install libclang 17"]);
    sandbox.fails("LIBCLANG_PATH=$PWD xmlcetus broken.c", &["install libclang 17"]);
    assert!(!sandbox.path("out.xml").exists());
    sandbox.write("good.c", "int x;\n");
    sandbox.fails("xmlcetus good.c -o good.c", &["will not be overwritten"]);
    sandbox.fails("xmlcetus good.c | sirius -o good.c", &["will not be overwritten"]);
    sandbox.fails("xmlcetus good.c -std=c1234", &["-std="]);
    assert_eq!(sandbox.run("xmlcetus good.c -I").status, 2);
    assert_has(&sandbox.succeeds("xmlcetus good.c empty.c"), &["<Unit path=\"empty.c\""]);
}
