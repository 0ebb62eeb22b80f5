//! The manual's commands. A page's `sh` blocks run in order, in one shell, beside a copy of `examples/`.

use crate::sandbox::{Sandbox, blocks_in};
use std::path::Path;

/// Timing trials would add nothing but time.
const QUICK: &str = "version = 1\n[auto]\nrounds = 0\nmin_speedup = 0\nmeasure_seconds = 0\n";

fn pages() -> Vec<String> {
    let folder = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap();
    let mut pages = Vec::from_iter(folder.map(|it| it.unwrap().file_name().display().to_string()));
    pages.sort();
    [pages, vec!["../README.md".to_owned()]].concat()
}

#[test]
fn every_command_succeeds() {
    let mut blocks_run = 0;
    for page in pages() {
        let blocks = blocks_in(&page, "sh");
        let sandbox = Sandbox::with(&["examples"]);
        sandbox.write("pipeline.toml", QUICK);
        sandbox.write("examples/project/pipeline.toml", QUICK);
        sandbox.write("mine.rules", &blocks_in("rules.md", "rules")[0]);
        let settings = "export POCL_CACHE_DIR=$PWD/cache XDG_CACHE_HOME=$PWD/cache; set -ex";
        sandbox.succeeds(&format!("# {page}\n{settings}\n{}", blocks.concat()));
        blocks_run += blocks.len();
    }
    assert!(blocks_run >= 20, "only {blocks_run} blocks were found");
}

#[test]
fn every_link_leads_somewhere() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let link = regex::Regex::new(r"\]\(([\w./-]+)(?:#([\w-]+))?\)").unwrap();
    for page in pages().iter().map(|it| docs.join(it)) {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = std::fs::read_to_string(page.with_file_name(&found[1]));
            let headings = target.unwrap_or_else(|_| panic!("{}: {}", page.display(), &found[0]));
            let headings = headings.to_lowercase().replace(' ', "-");
            let has_anchor = found.get(2).is_none_or(|it| headings.contains(&format!("#-{}\n", it.as_str())));
            assert!(has_anchor, "{}: {}", page.display(), &found[0]);
        }
    }
}
