//! Places as SARIF names them, and fingerprints that stay when code moves.

use crate::report::split_line;
use ctree::{Place, Program, fingerprint};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub struct Locations<'p> {
    program: &'p Program,
    working_folder: PathBuf,
    /// Where each function starts, in order.
    functions: Vec<(Place, &'p str)>,
    /// How often each hash has been given out in each file.
    counts: HashMap<(String, u32), u32>,
}

impl<'p> Locations<'p> {
    pub fn new(program: &'p Program) -> Locations<'p> {
        let mut functions = Vec::new();
        for unit in &program.units {
            let named =
                |it: &ctree::Function| (unit.place_of(it.body.origin), unit.symbols[it.symbol].name.as_str());
            functions.extend(unit.functions().into_iter().map(named));
        }
        functions.sort();
        let working_folder = std::env::current_dir().unwrap_or_default();
        Locations { program, working_folder, functions, counts: HashMap::new() }
    }

    /// It covers `code` if that stands at the place, and otherwise the rest of the line.
    pub fn of(&self, place: &Place, code: &str) -> Value {
        let (start, length) = match split_line(self.program, place) {
            Some((before, rest)) => {
                let covered = if !code.is_empty() && rest.starts_with(code) { code } else { rest.trim_end() };
                (before.chars().count() + 1, covered.chars().count())
            }
            None => (place.column.max(1) as usize, 1),
        };
        let line = place.line.max(1);
        json!({ "physicalLocation": {
            "artifactLocation": self.artifact(&place.path),
            "region": { "startLine": line, "startColumn": start, "endLine": line, "endColumn": start + length },
        } })
    }

    /// From the root of the repository, or else from the working folder.
    fn artifact(&self, path: &str) -> Value {
        let full = self.working_folder.join(path);
        let full = full.canonicalize().unwrap_or(full);
        let is_repository = |folder: &&Path| folder.join(".git").exists();
        let roots = self.working_folder.ancestors().chain(full.ancestors()).filter(is_repository);
        let inside =
            roots.chain([self.working_folder.as_path()]).find_map(|root| full.strip_prefix(root).ok());
        let encoded = |path: &Path| percent_encode(path.as_os_str().as_bytes(), ESCAPED_IN_PATHS).to_string();
        match inside {
            Some(inside) => json!({ "uri": encoded(inside), "uriBaseId": "%SRCROOT%" }),
            None => json!({ "uri": format!("file://{}", encoded(&full)) }),
        }
    }

    /// Of the rule, the function's name and the line without its blanks. A count tells equal ones apart.
    pub fn fingerprint(&mut self, rule: &str, place: &Place) -> String {
        let earlier = &self.functions[..self.functions.partition_point(|it| it.0 <= *place)];
        let function = earlier.last().filter(|it| it.0.path == place.path).map_or("", |it| it.1);
        let (_, code) = split_line(self.program, place).unwrap_or_default();
        let code = String::from_iter(code.split_whitespace());
        let hash = fingerprint::of_bytes([rule, function, &code].join(" ").as_bytes());
        let count = self.counts.entry((place.path.clone(), hash)).or_default();
        *count += 1;
        format!("{hash:08x}:{count}")
    }
}
