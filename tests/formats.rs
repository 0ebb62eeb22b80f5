//! The reports in JSON, SARIF and HTML, the last in a real browser.

use crate::sandbox::{Sandbox, assert_has};
use serde_json::{Value, json};

const NAME: &str = "<img src=x> é#\"&.c";
const PROGRAM: &str = r#"#include <math.h>
#include <stdio.h>
static double a[200000];
static void relax(int n) {
	for (int i = 0; i < n; i++)
		a[i] = sin(a[i] + i);
}
int main(void) {
	for (int step = 0; step < 10; step++)
		relax(200000);
	/* é */ for (int i = 1; i < 9; i++) /* </pre><script>document.title = "ran"</script> */
		a[i] = sizeof "<img src=x>" * a[i - 1];
	printf("%a\n", a[8]);
}
"#;

fn analysed() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(NAME, PROGRAM);
    sandbox.succeeds("bfca -c *.c -o p.xml");
    sandbox
}

#[test]
fn json_has_each_loop_and_the_shares_of_the_time() {
    let sandbox = analysed();
    let report: Value = serde_json::from_str(&sandbox.succeeds("looper --report json p.xml")).unwrap();
    let last = &report["loops"][2];
    assert_eq!(
        [&last["file"], &last["line"], &last["verdict"]],
        [&json!(NAME), &json!(11), &json!("sequential")]
    );
    assert_eq!(last["obstacles"][0]["dependence"], json!({"kind": "flow", "certain": true, "distance": 1}));
    let percents = report["timePercent"].as_object().unwrap();
    assert!(
        (percents.values().map(|it| it.as_f64().unwrap()).sum::<f64>() - 100.0).abs() < 0.1,
        "{percents:?}"
    );
    // The callee's loop is parallel, though a sequential one calls it.
    let called = report["loops"][0]["profile"]["inclusivePercent"].as_f64().unwrap();
    assert!((percents["parallel"].as_f64().unwrap() - called).abs() < 0.1, "{percents:?}");
    assert_has(&sandbox.succeeds("looper --report text p.xml"), &["Of the run's time: ", "% outside loops."]);
}

#[test]
fn sarif_is_valid_against_its_schema() {
    let sandbox = analysed();
    let log: Value =
        serde_json::from_str(&sandbox.succeeds("bfca -c *.c --report sarif | tee report.sarif")).unwrap();
    let location = &log["runs"][0]["properties"]["settled"].as_array().unwrap().last().unwrap()["locations"]
        [0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "%3Cimg%20src%3Dx%3E%20%C3%A9%23%22%26.c");
    assert_eq!(
        location["region"],
        json!({"startLine": 11, "startColumn": 10, "endLine": 11, "endColumn": 89})
    );

    let metadata = duct::cmd!(env!("CARGO"), "metadata", "--format-version=1", "--locked").read().unwrap();
    let metadata: Value = serde_json::from_str(&metadata).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|it| it["name"] == "serde-sarif").unwrap();
    let schema = package["manifest_path"].as_str().unwrap().replace("Cargo.toml", "src/schema.json");
    let validate = format!("/usr/bin/python3 -m jsonschema '{schema}'");
    sandbox.succeeds(&format!("{validate} < report.sarif"));
    sandbox.write("racy.c", include_str!("races/teams.c"));
    sandbox.succeeds(&format!("bfca check racy.c --report sarif > check.sarif; {validate} < check.sarif"));
    assert_eq!(sandbox.run(&format!("sed s/startLine/line/ report.sarif | {validate}")).status, 1);
}

#[test]
fn the_page_shows_source_as_text_and_draws_dependences_between_their_accesses() {
    let sandbox = analysed();
    sandbox.write("pipeline.toml", "version = 1\n[auto]\nrounds = 0\nmin_speedup = 0\nmeasure_seconds = 0\n");
    sandbox.succeeds("bfca auto *.c -o program");
    let page = sandbox.read("bfca-out/report.html");
    assert_has(
        &page,
        &["Measured on 2", "Bound on 2", "#pragma omp parallel", "Rewritten: ", "default-src 'none'"],
    );
    // Without its policy, the page would run whatever the source had smuggled into it.
    let unguarded = page.replace("Content-Security-Policy", "none");
    sandbox.write("page.html", &(unguarded + include_str!("projects/measure.html")));
    let shown = sandbox.succeeds(
        "mkdir browser && HOME=$PWD/browser chromium $([ $(id -u) = 0 ] && echo --no-sandbox) --headless --disable-gpu \
        --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync \
        --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=browser --window-size=1280,900 --dump-dom page.html; \
        rm -rf \"$TMPDIR\"/.org.chromium.* \"$TMPDIR\"/org.chromium.*",
    );
    let measured = shown.split("<pre id=\"measured\">").nth(1).unwrap().split("</pre>").next().unwrap();
    let measured = measured.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    let expected = json!({
        "title": format!("Loops of {NAME}"),
        "scripts": 1,
        "arrows": true,
        "beside": true,
        "links": true,
        "nested": true,
        "deepest": "relax",
        "fits": true,
    });
    assert_eq!(serde_json::from_str::<Value>(&measured).unwrap(), expected);
}
