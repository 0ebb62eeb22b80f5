//! Spreads a project over its files: the one with the loops, a shared header, and another C file.

use super::frame::Parts;
use super::{Generator, is_own_name, pieces};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Files {
    /// It has the loops.
    pub main: String,
    pub header: String,
    pub other: String,
}

impl Files {
    /// Whether the header declares all that a definition needs.
    fn may_move(&self, definition: &str) -> bool {
        let head = definition.split('(').next().unwrap_or_default();
        let defined = pieces(head).filter(is_own_name).last();
        let mut needed = pieces(definition).filter(is_own_name).filter(|it| Some(*it) != defined);
        needed.all(|name| pieces(&self.header).any(|it| it == name))
    }

    /// Puts a function's prototype in the header, and returns its definition without `static`.
    fn export<'a>(&mut self, definition: &'a str) -> &'a str {
        let definition = definition.trim_start_matches("static ");
        self.header += &format!("{};\n", definition.split('{').next().unwrap_or_default().trim_end());
        definition
    }
}

impl Generator {
    pub(super) fn files(&mut self, parts: Parts) -> Files {
        let mut files = Files::default();
        if !self.style.is_project {
            let lines = [Parts::CELL.to_owned()].into_iter().chain(parts.globals).chain(parts.functions);
            files.main = String::from_iter(lines.chain([parts.loops, parts.run]).map(|it| it + "\n"));
            return files;
        }
        files.header = format!("{}\n", Parts::CELL);
        let share = self.tape.pick(&[0, 60, 100, 100]);
        for line in &parts.globals {
            self.place_global(&mut files, line, &parts.globals, share);
        }
        for function in &parts.functions {
            if !files.may_move(function) || !self.tape.chance(share) {
                files.main += &format!("{function}\n");
            } else if self.tape.chance(30) {
                files.header += &format!("{}\n", function.replacen("static", "static inline", 1));
            } else {
                let definition = files.export(function);
                files.other += &format!("{definition}\n");
            }
        }
        let run = parts.run.replace("@loops", "");
        let head = parts.loops.lines().next().unwrap_or_default();
        if files.may_move(&run) && files.may_move(head) && self.tape.chance(50) {
            let loops = files.export(&parts.loops);
            let run = files.export(&parts.run);
            files.main += &format!("{loops}\n");
            files.other += &format!("{run}\n");
        } else {
            files.main += &format!("{}\n{}\n", parts.loops, parts.run);
        }
        self.place_settings(&mut files);
        files
    }

    fn place_global(&mut self, files: &mut Files, line: &str, all: &[String], share: usize) {
        let name = pieces(line).filter(is_own_name).last().unwrap_or_default();
        let is_threadprivate = all.contains(&format!("#pragma omp threadprivate({name})"));
        let may_move = !line.contains('{') && !is_threadprivate && files.may_move(line);
        match line.strip_prefix("static ") {
            Some(plain) if may_move && self.tape.chance(share) => {
                files.header += &format!("extern {plain}\n");
                files.other += &format!("{plain}\n");
            }
            _ => files.main += &format!("{line}\n"),
        }
    }

    /// A setting that only the loops' file names may be declared there.
    fn place_settings(&mut self, files: &mut Files) {
        let elsewhere = format!("{} {}{}", self.value_name, files.header, files.other);
        let mut shared = String::new();
        let mut own = String::new();
        for setting in self.settings.iter().filter(|it| !it.declaration.is_empty()) {
            let is_own = !pieces(&elsewhere).any(|it| it == setting.name) && self.tape.chance(40);
            let text = if is_own { &mut own } else { &mut shared };
            *text += &format!("{}\n", setting.declaration);
        }
        files.header.insert_str(0, &shared);
        files.main.insert_str(0, &own);
    }
}
