//! The document: what it says about C, how edits to it show, and how damage to it is reported.

use crate::sandbox::{Sandbox, assert_has};

const SCHEMA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/libs/ctree/schema/program.xsd");

const SUM: &str = "#define N 100
struct cell { int value; };
int sum(struct cell *a) {
    int total = 0;
    for (int i = 0; i < N; i++) /* each */
        total += a[i].value * 2;
    while (total > 7) total--;
    return total;
}
";

fn imported(source: &str, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", source);
    sandbox.succeeds(&format!("xmlcetus a.c {flags} -o a.xml"));
    sandbox
}

fn query(sandbox: &Sandbox, path: &str) -> String {
    sandbox.succeeds(&format!("xmllint --xpath 'string({path})' a.xml")).trim_end().to_owned()
}

/// The type of a symbol, as C.
fn type_of(sandbox: &Sandbox, name: &str) -> String {
    let program = ctree::xml::read("a.xml", sandbox.read("a.xml").as_bytes()).unwrap();
    let unit = &program.units[0];
    let (_, symbol) = unit.symbols.iter().find(|(_, symbol)| symbol.name == name).unwrap();
    ctree::print::declaration(&unit.types, symbol.ty, "")
}

#[test]
fn documents_are_valid_and_always_the_same() {
    let sandbox = Sandbox::new();
    let import = format!("cd {}/tests/roundtrip && xmlcetus \"$PWD\"/*.c", env!("CARGO_MANIFEST_DIR"));
    let document = sandbox.succeeds(&import);
    assert_eq!(sandbox.succeeds(&import), document);
    assert!(!document.contains(env!("CARGO_MANIFEST_DIR")));
    assert!(
        ctree::xml::write(&ctree::xml::read("a.xml", document.as_bytes()).unwrap()) == document.as_bytes()
    );
    sandbox.write("a.xml", &document);
    sandbox.succeeds(&format!("xmllint --noout --schema {SCHEMA} a.xml"));
}

#[test]
fn a_reformatted_document_means_the_same() {
    let sandbox = imported(SUM, "");
    for reformat in ["xmllint --format a.xml", "xmllint --c14n a.xml", "sed 's/$/\\r/' a.xml"] {
        assert_eq!(sandbox.succeeds(&format!("{reformat} | sirius")), SUM);
    }
}

#[test]
fn a_loop_shows_its_header_as_written() {
    let header =
        r#"lineNumber="5" columnNumber="5" length="2" initial="int i = 0" condition="i &lt; N" step="i++""#;
    assert_has(&imported(SUM, "").read("a.xml"), &[header, "<WhileLoop id=\"1\""]);
}

#[test]
fn edits_show_in_the_c_and_disturb_nothing_else() {
    let sandbox = imported(SUM, "");
    let document = sandbox.read("a.xml");
    for (old, new, old_c, new_c) in [
        (r#"operator="*""#, r#"operator="&lt;&lt;""#, "value * 2", "value << 2"),
        (r#"operator="+=""#, r#"operator="^=""#, "total +=", "total ^="),
        (r#"value="100""#, r#"value="50""#, "i < N", "i < 50"),
        (r#"condition="i &lt; N""#, r#"condition="i &lt;= N / 2""#, "i < N", "i <= N / 2"),
        (r#"initial="int i = 0""#, r#"initial="long i = 1""#, "int i = 0", "long i = 1"),
        (r#"step="i++""#, r#"step="""#, "; i++) /* each */\n        ", ";)\n        /* each */\n        "),
        (r#"condition="total > 7""#, r#"condition="total > 8""#, "> 7", "> 8"),
        (r#"name="total""#, r#"name="all""#, "total", "all"),
    ] {
        let document = document.replace("&gt;", ">");
        assert!(document.contains(old), "{old}");
        sandbox.write("b.xml", &document.replace(old, new));
        assert_eq!(sandbox.succeeds("sirius b.xml"), SUM.replace(old_c, new_c));
    }
}

#[test]
fn damage_is_reported_where_it_is() {
    let sandbox = imported(SUM, "");
    let document = sandbox.read("a.xml");
    for (old, new, message) in [
        (r#"<Program version="1""#, r#"<Program version="2""#, "has version 2"),
        (r#"<Name name="i" symbol=""#, r#"<Name name="i" symbol="9"#, "no such symbol"),
        (r#"<Name name="i""#, r#"<Name name="j""#, "change `symbol` too"),
        (r#"value="100" type=""#, r#"value="100" type="99"#, "no such type"),
        (r#"value="100""#, r#"value="many""#, "value=\"many\" in <Integer>"),
        (r#"operator="*""#, r#"operator="**""#, "expected one of"),
        (r#" operator="*""#, "", "needs the attribute `operator`"),
        (r#"<Integer value="2""#, r#"<Break/><Integer value="2""#, "has 3 child elements and needs 2"),
        (r#"<Integer value="2""#, r#"<Number value="2""#, "<Number> cannot stand here in <Binary>"),
        (r#"<Block span="0:"#, r#"<Block span="0:999"#, "does not lie inside"),
        (r#"<Block span="0:"#, r#"<Block span="7:"#, "no such file"),
        (r#"<WhileLoop id="1""#, r#"<WhileLoop id="0""#, "another loop has this id"),
        (r#"<PointerType id="1" of="0""#, r#"<PointerType id="1" of="1""#, "only to earlier types"),
        (r#"<Field name="value" type="2""#, r#"<Field name="value" type="0""#, "contains itself"),
        ("<Items>", "<Items><Break/>", "<Break> cannot stand here in <Items>"),
        ("<Return ", r#"<Function symbol="0"/><Return "#, "<Function> cannot stand here in <Block>"),
        ("#define N 100", "#define N 1000", "source text was changed"),
        ("<Symbols>", "<Symbols", "malformed XML"),
    ] {
        let at = document.find(old).unwrap_or_else(|| panic!("no {old} in {document}"));
        sandbox.write("b.xml", &document.replacen(old, new, 1));
        let error = ctree::xml::read("b.xml", sandbox.read("b.xml").as_bytes()).unwrap_err();
        assert!(error.line.abs_diff(document[..at].lines().count() as u32) <= 8, "{error}");
        sandbox.fails("sirius b.xml -o b.c", &[&format!("b.xml:{}:", error.line), message]);
        assert!(!sandbox.path("b.c").exists());
    }
}

#[test]
fn what_is_no_document_gets_its_own_message() {
    let sandbox = imported(SUM, "");
    sandbox.fails("sirius < /dev/null", &["<stdin>:1:1: empty input"]);
    sandbox.fails("sirius a.c", &["not XML", "run xmlcetus"]);
    sandbox.fails("sirius missing.xml", &["cannot read missing.xml"]);
    sandbox.fails("echo '<html/>' | sirius", &["not a BFCA document", "<html>"]);
    sandbox.fails("head -n 30 a.xml | sirius", &["<stdin>:31:1:", "cut short"]);
    sandbox.fails("iconv -f utf-8 -t utf-16 a.xml | sirius", &["UTF-16"]);
    sandbox.fails("echo '<!DOCTYPE a [<!ENTITY b \"c\">]><a>&b;</a>' | sirius", &["DOCTYPE"]);
    let blocks = format!("{}{}<Return ", "<Block>".repeat(10_000), "</Block>".repeat(10_000));
    sandbox.write("deep.xml", &sandbox.read("a.xml").replace("<Return ", &blocks));
    sandbox.fails("sirius deep.xml", &["nests deeper"]);
}

/// Whatever a changed number or a dropped line does to a document, it is refused or it prints.
#[test]
fn no_small_damage_causes_a_panic() {
    let document = imported(SUM, "").read("a.xml");
    let digits = document.char_indices().filter(|(_, it)| it.is_ascii_digit()).map(|(at, _)| at);
    let changed =
        digits.flat_map(|at| ["0", "3"].map(|digit| [&document[..at], digit, &document[at + 1..]].concat()));
    let dropped = document.lines().map(|line| document.replacen(line, "", 1));
    let programs: Vec<_> =
        changed.chain(dropped).filter_map(|it| ctree::xml::read("a.xml", it.as_bytes()).ok()).collect();
    assert!(programs.len() > 100);
    for program in programs {
        assert!(sirius::render(&program).is_ok());
        assert!(!ctree::xml::write(&program).is_empty());
    }
}

#[test]
fn array_parameters_are_pointers_and_conversions_are_explicit() {
    let source = "typedef float row[4];
        double f(int n, double a[restrict n][n], int b[restrict], const row c, char small) {
            __typeof__(b) walker = b;
            volatile struct { int x; } box;
            return a[1][2] + c[0] * small + *walker + box.x;
        }";
    let sandbox = imported(source, "");
    let types = ["a", "b", "c", "walker"].map(|name| type_of(&sandbox, name));
    assert_eq!(types[..3], ["double (*__restrict)[]", "int *__restrict", "const float *"]);
    assert!(types[3].starts_with("int *"));
    assert_eq!(query(&sandbox, r#"count(//Convert/Name[@name="a" or @name="c"])"#), "0");
    assert_eq!(query(&sandbox, r#"count(//Index/Convert/Index/Name[@name="a"])"#), "1");
    assert_eq!(query(&sandbox, r#"count(//Convert/Name[@name="small"])"#), "1");
    assert_eq!(query(&sandbox, "//QualifiedType[@id=//Member/@type]/@volatile"), "true");
}

#[test]
fn all_declarations_of_a_thing_share_a_symbol() {
    let source = "#include <stdlib.h>\n#include <tgmath.h>
        float f(float x) { extern int table[]; abort(); return table[0] + sqrt(x); }
        int table[3] __attribute__((weak));
        _Noreturn void stop(void) __asm__(\"halt\");";
    let sandbox = imported(source, "");
    assert_eq!(query(&sandbox, r#"count(//Symbol[@name="table"])"#), "1");
    assert_eq!(type_of(&sandbox, "table"), "int [3]");
    for (name, attribute) in
        [("table", "weak"), ("abort", "noreturn"), ("stop", "noreturn"), ("stop", "asm(")]
    {
        let path = format!(r#"count(//Symbol[@name="{name}"]/Attribute[starts-with(@text, "{attribute}")])"#);
        assert_eq!(query(&sandbox, &path), "1", "{name}");
    }
    assert_eq!(query(&sandbox, r#"count(//Symbol[@name="abort" or @name="sqrtf"][not(@at)])"#), "2");
}

#[test]
fn pragmas_hold_the_statements_they_govern() {
    let sandbox = imported(include_str!("roundtrip/statements.c"), "");
    assert_eq!(query(&sandbox, r#"count(//Pragma[starts-with(@text, "omp parallel for")]/ForLoop)"#), "4");
    assert_eq!(query(&sandbox, r#"count(//Pragma[@text="omp atomic"]/OpaqueStatement)"#), "1");
    assert_eq!(query(&sandbox, "//Claim[Pragma/ForLoop]/@note"), "taken earlier");
    assert_eq!(query(&sandbox, "count(//Block/Pragma[not(*)])"), "3");
    assert_eq!(query(&sandbox, "//Items/Pragma/@text"), "omp declare simd");
}

#[test]
fn the_tree_shows_what_the_builds_compiler_reads() {
    let source = include_str!("roundtrip/compilers.c");
    let name =
        |sandbox: &Sandbox| [query(sandbox, "//String/@text"), query(sandbox, "count(//@compilerDependent)")];
    assert_eq!(name(&imported(source, "--cc gcc")), ["\"gcc\"", "0"]);
    assert_eq!(name(&imported(source, &format!("--cc {}", crate::sandbox::clang()))), ["\"clang\"", "0"]);
    assert_eq!(name(&imported(source, "--cc ./no-compiler")), ["\"clang\"", "1"]);
    let openmp = "#ifdef _OPENMP\nchar *s = \"on\";\n#else\nchar *s = \"off\";\n#endif\n";
    assert_eq!(name(&imported(openmp, "-fopenmp")), ["\"on\"", "0"]);
    assert_has(&imported(openmp, "").read("a.xml"), &["testsOpenmpMacro=\"true\"", "text=\"&quot;off"]);
}

#[test]
fn what_only_gcc_accepts_is_opaque() {
    let sandbox = imported(include_str!("roundtrip/gcc_only.c"), "");
    assert_eq!(query(&sandbox, "count(//Function/Body/OpaqueStatement) * 10 + count(//ForLoop)"), "21");
    let mentions = query(&sandbox, "//OpaqueStatement/@mentions");
    assert!(mentions.split(' ').any(|id| id == query(&sandbox, r#"//Symbol[@name="offset"]/@id"#)));
    let source = "void f(int n; int a[n], int n) { a[0] = n; }\n";
    let sandbox = imported(source, "");
    assert_has(&sandbox.read("a.xml"), &["compilerDependent", "<OpaqueStatement"]);
    assert_eq!(sandbox.succeeds("sirius a.xml"), source);
}
