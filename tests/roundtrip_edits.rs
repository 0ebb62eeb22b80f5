//! What a stage does to the tree, and the C that comes of it.

use ctree::{
    BinaryOp, Claim, Expr, ExprKind, Node, NodeMut, Program, Stmt, StmtKind, Templates, Unit, print, xml,
};

const TEMPLATES: Templates = Templates(
    "//@ guard
if ($bound > 9) {
    #pragma omp parallel if($bound * 2 > 9)
    $loop
} else {
    $loop
}
//@ when
if (ready)
    $loop
//@ holes
f($e, -$e, a[$e], $e * 2, 2 + $e, (long)$e, $e ? $e : $e)
//@ include
#include <omp.h>
//@ items
static int calls;
$function
",
);

/// Imports `source`, edits it, and prints it after a trip through the document.
fn edited(source: &str, edit: impl FnOnce(&mut Unit)) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.c");
    std::fs::write(&path, source).unwrap();
    let mut program = xmlcetus::import(&[path], &[]).unwrap();
    edit(&mut program.units[0]);
    let document = xml::write(&program);
    let validate = duct::cmd!("xmllint", "--noout", "--schema", "libs/ctree/schema/program.xsd", "-");
    let verdict = validate.stdin_bytes(document.clone()).stderr_to_stdout().unchecked().read().unwrap();
    assert_eq!(verdict, "- validates");
    let read: Program = xml::read("a.xml", &document).unwrap();
    assert_eq!(read, program);
    String::from_utf8(sirius::render(&read).unwrap().remove(0).bytes).unwrap()
}

fn with_loop(source: &str, id: u32, mut edit: impl FnMut(&mut Stmt)) -> String {
    edited(source, |unit| {
        for item in &mut unit.items {
            item.walk_stmts_mut(&mut |stmt| {
                if stmt.as_loop().is_some_and(|looped| looped.id.0 == id) {
                    edit(stmt);
                }
            });
        }
    })
}

fn with_exprs(source: &str, mut edit: impl FnMut(&mut Expr)) -> String {
    edited(source, |unit| {
        NodeMut::Stmt(unit.items.last_mut().unwrap()).walk(&mut |node| {
            if let NodeMut::Expr(expr) = node {
                edit(expr);
            }
        });
    })
}

fn annotate(text: &str) -> impl FnMut(&mut Stmt) {
    move |stmt| {
        let StmtKind::Loop(looped) = &mut stmt.kind else { panic!("not a loop") };
        looped.annotations.push(text.to_owned());
    }
}

fn guard(stmt: &mut Stmt) {
    let Some(ExprKind::Binary(_, _, bound)) = stmt.as_loop().unwrap().condition.clone().map(|it| it.kind)
    else {
        panic!("no bound")
    };
    stmt.replace_with(|old| {
        let body = TEMPLATES.stmt("guard", &[("bound", (*bound).into()), ("loop", old.into())]);
        StmtKind::Claim(Box::new(Claim::from_note("guarded".to_owned(), body)))
    });
}

#[test]
fn an_annotation_gets_its_own_line() {
    let source = "void f(int n) {\n  n++; if (n) for (;;) { /* spin */ }\n  for (;;);\n}\n";
    assert_eq!(
        with_loop(source, 0, annotate("#pragma omp for")),
        "void f(int n) {\n  n++; if (n)\n    #pragma omp for\n    for (;;) { /* spin */ }\n  for (;;);\n}\n"
    );
    assert_eq!(
        with_loop(source, 1, annotate("#pragma x")),
        source.replace("  for (;;);", "  #pragma x\n  for (;;);")
    );
}

#[test]
fn a_long_pragma_is_wrapped_between_clauses() {
    let names = "first_name, second_name, third_name";
    let pragma = format!("#pragma omp parallel for default(none) shared({names}) firstprivate({names})");
    let expected = format!(
        "void f(void) {{\n    #pragma omp parallel for default(none) shared({names}) \\\n            firstprivate({names})\n    for (;;);\n}}\n"
    );
    assert_eq!(with_loop("void f(void) {\n    for (;;);\n}\n", 0, annotate(&pragma)), expected);
}

#[test]
fn a_template_takes_the_files_indentation_and_line_ends() {
    let source = "#define N 5\nvoid f(char **a) {\n\tfor (int i = 0; i < N + 1; i++) {\n#if N\n\t\ta[i] = \"x\\\n\ty\"; // keep\n#endif\n\n\t}\n}\n";
    let copy =
        "\t\tfor (int i = 0; i < N + 1; i++) {\n#if N\n\t\t\ta[i] = \"x\\\n\ty\"; // keep\n#endif\n\n\t\t}\n";
    let expected = format!(
        "#define N 5\nvoid f(char **a) {{\n\t/* bfca: guarded */\n\tif (N + 1 > 9) {{\n\t\t#pragma omp parallel if((N + 1) * 2 > 9)\n{copy}\t}} else {{\n{copy}\t}}\n}}\n"
    );
    assert_eq!(with_loop(source, 0, guard), expected);
    assert_eq!(with_loop(&source.replace('\n', "\r\n"), 0, guard), expected.replace('\n', "\r\n"));
    let again = edited(&expected, |unit| {
        let is_claim = |node: Node| matches!(node, Node::Stmt(Stmt { kind: StmtKind::Claim(it), .. }) if it.note == "guarded");
        assert!(Node::Stmt(&unit.items[0]).any(&mut { is_claim }));
    });
    assert_eq!(again, expected);
}

#[test]
fn only_the_macro_that_hides_a_changed_loop_is_expanded() {
    let macros =
        "#define EACH(i) for (int i = 0; i < 9; i++)\n#define CLEAR(a) do { EACH(k) a[k] = 0; } while (0)\n";
    let source =
        format!("{macros}void f(int *a) {{\n    EACH(i) EACH(j) a[i] += j;\n    CLEAR(a); /* done */\n}}\n");
    assert_eq!(
        with_loop(&source, 1, annotate("#pragma x")),
        source.replace("EACH(i) EACH(j)", "EACH(i)\n        #pragma x\n        EACH(j)")
    );
    let expanded = "do {\n        #pragma x\n        for (int k = 0; k < 9; k++)\n            a[k] = 0;\n    } while (0);";
    assert_eq!(with_loop(&source, 3, annotate("#pragma x")), source.replace("CLEAR(a);", expanded));
}

#[test]
fn a_block_printed_from_the_tree_keeps_comments_directives_and_empty_macros() {
    let macros = "#define TRACE(x)\n#define TWO(n) n++; for (;;) n--\n";
    let before =
        "void f(int n) {\n    TRACE(n); // first\n\n    /* second */\n#ifdef NEVER\n    n = 'x;\n#endif\n";
    let source = format!("{macros}{before}    TWO(n);\n    // last\n}}\n");
    let expected = source.replace("TWO(n);", "n++;\n    #pragma x\n    for (;;)\n        n--;");
    assert_eq!(with_loop(&source, 0, annotate("#pragma x")), expected);
}

#[test]
fn a_macro_that_makes_several_items_is_expanded_as_a_whole() {
    let head = "#define SPINNER(name) static int name##_on; void name(void) { for (;;); }\nSPINNER(a)\n";
    let expanded = "static int b_on;\nvoid b(void)\n{\n    #pragma x\n    for (;;)\n        ;\n}";
    let result = with_loop(&format!("{head}SPINNER(b) // b\n"), 1, annotate("#pragma x"));
    assert_eq!(result, format!("{head}{expanded} // b\n"));
}

#[test]
fn an_else_stays_with_its_if() {
    let wrap =
        |stmt: &mut Stmt| stmt.replace_with(|old| TEMPLATES.stmt("when", &[("loop", old.into())]).kind);
    let result = with_loop("void f(int n) {\n    if (n) while (n) n--; else n++;\n}\n", 0, wrap);
    assert_eq!(
        result,
        "void f(int n) {\n    if (n) {\n        if (ready)\n            while (n) n--;\n    } else n++;\n}\n"
    );
}

#[test]
fn an_edited_operator_gets_the_parentheses_it_needs() {
    let swap = |from: BinaryOp, to: BinaryOp| {
        move |expr: &mut Expr| match &mut expr.kind {
            ExprKind::Binary(op, ..) if *op == from => *op = to,
            _ => {}
        }
    };
    let function = |body: &str| format!("#define SUM a + 1\nint f(int a, int b) {{ return {body}; }}\n");
    assert_eq!(with_exprs(&function("a-b*2"), swap(BinaryOp::Mul, BinaryOp::Add)), function("a-(b + 2)"));
    assert_eq!(with_exprs(&function("SUM << b"), swap(BinaryOp::Shl, BinaryOp::Mul)), function("(SUM) * b"));
    assert_eq!(with_exprs(&function("SUM * b"), swap(BinaryOp::Mul, BinaryOp::Div)), function("a + 1 / b"));
    let negate = |expr: &mut Expr| {
        if let ExprKind::Integer { value, .. } = &mut expr.kind {
            *value = -*value;
        }
    };
    assert_eq!(with_exprs(&function("a-0x10"), negate), function("a- -16"));
}

#[test]
fn a_hole_is_parenthesised_only_where_it_must_be() {
    let fill = |expr: &mut Expr| {
        if let ExprKind::Binary(..) = expr.kind {
            expr.replace_with(|old| TEMPLATES.expr("holes", old.ty, &[("e", old.into())]).kind);
        }
    };
    let function = |body: &str| format!("int g(int x) {{ return {body}; }}\n");
    assert_eq!(
        with_exprs(&function("x - 1"), fill),
        function(
            "f(x - 1, -(x - 1), a[x - 1], (x - 1) * 2, 2 + (x - 1), (long)(x - 1), x - 1 ? x - 1 : x - 1)"
        )
    );
}

#[test]
fn line_numbers_keep_their_values() {
    let source =
        "int f(int n) {\n    for (int i = 0; i < n; i++)\n        n -= __LINE__;\n    return __LINE__;\n}\n";
    let result = with_loop(source, 0, guard);
    let expanded = duct::cmd!("gcc", "-E", "-P", "-").stdin_bytes(result.as_bytes()).read().unwrap();
    assert_eq!(
        (expanded.matches("n -= 3;").count(), expanded.matches("return 4;").count()),
        (2, 1),
        "{result}"
    );
    let with_assert = format!("#include <assert.h>\n{}", source.replace("__LINE__", "(assert(n), 1)"));
    assert!(!with_loop(&with_assert, 0, guard).contains("#line"));
}

#[test]
fn file_scope_items_can_be_added_wrapped_and_removed() {
    let source = "\u{FEFF}/* top */\nint unused;\n__attribute__((cold))\nint f(void) { return 1; }\n";
    let result = edited(source, |unit| {
        unit.prelude.push(TEMPLATES.stmt("include", &[]));
        unit.items.remove(0);
        unit.items[0].replace_with(|old| TEMPLATES.stmt("items", &[("function", old.into())]).kind);
    });
    let expected = "\u{FEFF}#include <omp.h>\n/* top */\n\nstatic int calls;\n__attribute__((cold))\nint f(void) { return 1; }\n";
    assert_eq!(result, expected);
}

#[test]
fn expressions_and_types_print_for_reports() {
    let source =
        "#define N 4\nconst char *const (*table[2])(int, ...);\nint f(int a) { return a /* c */ +\n  N; }\n";
    edited(source, |unit| {
        let StmtKind::Block(body) = &unit.functions()[0].body.kind else { panic!("no block") };
        let StmtKind::Return(Some(sum)) = &body[0].kind else { panic!("no return") };
        assert_eq!([print::expr(unit, sum), print::expr_as_written(unit, sum)], ["a + 4", "a + N"]);
        let (_, table) = unit.symbols.iter().next().unwrap();
        assert_eq!(print::declaration(&unit.types, table.ty, "t"), "const char *const (*t[2])(int, ...)");
    });
}
