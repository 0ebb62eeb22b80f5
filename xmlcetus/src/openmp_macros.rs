//! `-fopenmp` defines macros. A unit that would notice must have them hidden once it is built with that flag.

use crate::compiler::Compiler;
use crate::importer::Importer;
use ctree::{Position, Unit, lex};

impl Importer<'_> {
    pub fn note_openmp_macros(&mut self, compiler: &Compiler) {
        self.unit.tests_openmp_macro = self.mentions("_OPENMP");
        self.unit.tests_reentrant_macro = self.notices_reentrant(compiler);
        if !self.macros.definitions("_OPENMP").is_empty() {
            return;
        }
        // They are hidden at the top of the file, which is too late for a header that a flag includes.
        let noticed =
            [("_OPENMP", self.unit.tests_openmp_macro), ("_REENTRANT", self.unit.tests_reentrant_macro)];
        if noticed.iter().any(|(name, is_noticed)| *is_noticed && changes_forced_headers(compiler, name)) {
            self.unit.compiler_dependent.get_or_insert(Position { file: Unit::MAIN_FILE, offset: 0 });
        }
    }

    fn mentions(&self, name: &str) -> bool {
        let mut tokens = self.sources.files.iter().flat_map(|(_, file)| lex::tokens(file.text()));
        tokens.any(|it| it.is(name) || it.directive_tokens().any(|it| it.is(name)))
    }

    /// glibc takes `_REENTRANT` as a request for POSIX's names, which it gives by default anyway.
    fn notices_reentrant(&mut self, compiler: &Compiler) -> bool {
        let mut is_defined = |name| !self.macros.definitions(name).is_empty();
        let is_strict = is_defined("_FEATURES_H") && !is_defined("_DEFAULT_SOURCE");
        if !is_strict && !self.mentions("_REENTRANT") {
            return false;
        }
        let other = compiler.defining("_REENTRANT");
        let files = &self.sources.files;
        let path = &files[Unit::MAIN_FILE].path;
        other.expanded_lines(files) != compiler.expanded_lines(files)
            || !other.accepts(path) && compiler.accepts(path)
    }
}

fn changes_forced_headers(compiler: &Compiler, name: &str) -> bool {
    let definition = format!("#define {name} ");
    let lines = |compiler: &Compiler| {
        let text = compiler.forced_text().unwrap_or_default();
        let is_telling = |line: &&str| !line.trim().is_empty() && !line.starts_with(&definition);
        Vec::from_iter(text.lines().filter(is_telling).map(str::to_owned))
    };
    compiler.forces_headers() && lines(compiler) != lines(&compiler.defining(name))
}
