//! Asks the build's compiler how it reads a file.

use ctree::{FileId, SourceFile, Table, Unit};
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

pub struct Compiler {
    command: Option<toolchain::Compiler>,
    flags: Vec<String>,
    /// What it has printed for each list of arguments. A unit may be read in several ways, which all ask again.
    outputs: RefCell<HashMap<String, Option<String>>>,
}

/// A line of a project file, counted from 1.
pub type Line = (FileId, u32);

impl Compiler {
    /// `command` may have arguments, as in `ccache gcc`.
    pub fn new(command: &str, flags: &[String]) -> Compiler {
        let command =
            if Path::new(command).is_file() { toolchain::quoted(command) } else { command.to_owned() };
        Compiler {
            command: toolchain::Compiler::choose(Some(&command), "").ok(),
            flags: flags.to_vec(),
            outputs: RefCell::default(),
        }
    }

    /// Its standard output. `None` if it fails or cannot be run.
    fn run(&self, arguments: &[&str]) -> Option<String> {
        self.outputs
            .borrow_mut()
            .entry(arguments.join("\n"))
            .or_insert_with(|| self.run_on("", arguments))
            .clone()
    }

    fn run_on(&self, input: &str, arguments: &[&str]) -> Option<String> {
        let command = self
            .command
            .as_ref()?
            .with_arguments(self.flags.iter().map(String::as_str).chain(arguments.iter().copied()));
        let output = command.stdin_bytes(input).stdout_capture().stderr_null().run().ok()?;
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Those of the command itself that may be given a second time. A forced header would be read twice.
    pub fn own_flags(&self) -> toolchain::Flags {
        let flags = self.command.as_ref().map(toolchain::Compiler::own_flags).unwrap_or_default();
        flags.filter(|flag| {
            flag.affects_meaning() && (flag.header_path().is_none() || flag.is_header_search())
        })
    }

    /// Its predefined macros, and what it says of its target and of where it looks for headers.
    pub fn self_description(&self) -> Option<(String, String)> {
        let arguments = self.flags.iter().map(String::as_str).chain(["-E", "-dM", "-v", "-xc", "/dev/null"]);
        let command = self.command.as_ref()?.with_arguments(arguments).env("LC_ALL", "C");
        let output = command.stdin_null().stdout_capture().stderr_capture().run().ok()?;
        Some([output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned()).into())
    }

    pub fn machine(&self) -> Option<String> {
        self.run(&["-dumpmachine"])
    }

    pub fn preprocessed(&self, path: &str) -> Option<String> {
        self.run(&["-E", "-P", "-w", "-xc", path])
    }

    pub fn accepts(&self, path: &str) -> bool {
        self.run(&["-fsyntax-only", "-w", "-xc", path]).is_some()
    }

    pub fn accepts_text(&self, text: &str) -> bool {
        self.run_on(text, &["-fsyntax-only", "-w", "-xc", "-"]).is_some()
    }

    /// The same compiler, with this macro defined beforehand.
    pub fn defining(&self, name: &str) -> Compiler {
        Compiler {
            command: self.command.clone(),
            flags: [&[format!("-D{name}")], &self.flags[..]].concat(),
            outputs: RefCell::default(),
        }
    }

    pub fn forces_headers(&self) -> bool {
        self.flags.iter().any(|flag| flag == "-include" || flag == "-imacros")
    }

    /// What `-include` and `-imacros` put before a file's first line, with their definitions.
    pub fn forced_text(&self) -> Option<String> {
        self.run(&["-E", "-P", "-dD", "-w", "-xc", "-"])
    }

    /// A `#define` line for each macro that is defined before a file's first line.
    pub fn definitions(&self) -> Option<String> {
        self.run(&["-E", "-dM", "-xc", "/dev/null"])
    }

    /// The lines of the project's files that hold anything after macros are expanded.
    pub fn expanded_lines(&self, files: &Table<FileId, SourceFile>) -> Option<Vec<(Line, String)>> {
        let output = self.run(&["-E", "-w", "-xc", &files[Unit::MAIN_FILE].path])?;
        let lines = project_lines(&output, files).filter(|(_, text)| !text.trim().is_empty());
        Some(lines.map(|(line, text)| (line, text.trim().to_owned())).collect())
    }

    /// The folder of the headers that come with it, such as `omp.h` and `quadmath.h`.
    pub fn own_headers(&self) -> Option<String> {
        Some(self.run(&["-print-file-name=include"])?.trim().to_owned())
            .filter(|path| Path::new(path).is_absolute())
    }

    /// The lines of the project's files that its conditionals let through.
    pub fn live_lines(&self, files: &Table<FileId, SourceFile>) -> Option<BTreeSet<Line>> {
        let mut arguments =
            vec!["-E", "-fdirectives-only", "-dD", "-dI", "-w", "-xc", &files[Unit::MAIN_FILE].path];
        // In this mode gcc drops the line of each OpenMP directive that is switched on.
        let has_openmp = self.flags.iter().any(|flag| flag.starts_with("-fopenmp"));
        let macros = if has_openmp { self.definitions()? } else { String::new() };
        let version =
            macros.lines().find_map(|it| Some(format!("-D_OPENMP={}", it.strip_prefix("#define _OPENMP ")?)));
        if has_openmp {
            arguments.extend(["-fno-openmp", "-fno-openmp-simd"]);
        }
        arguments.extend(version.iter().flat_map(|it| ["-pthread", it]));
        let output = self.run(&arguments)?;
        let lines = project_lines(&output, files).filter(|(_, text)| !text.trim().is_empty());
        lines.map(|(line, text)| stems_from(text, files[line.0].line(line.1)?).then_some(line)).collect()
    }

    /// What follows `#pragma`, for each one in the project's files after macros are expanded.
    pub fn pragmas(&self, files: &Table<FileId, SourceFile>) -> Option<Vec<(Line, String)>> {
        let pragma = |(line, text): (Line, String)| Some((line, text.strip_prefix("#pragma ")?.to_owned()));
        Some(self.expanded_lines(files)?.into_iter().filter_map(pragma).collect())
    }
}

/// The lines of a preprocessor's output that stem from the project's files.
fn project_lines<'a>(
    output: &'a str,
    files: &Table<FileId, SourceFile>,
) -> impl Iterator<Item = (Line, &'a str)> {
    let real = |path: &str| fs::canonicalize(path).ok();
    let ids: HashMap<PathBuf, FileId> =
        files.iter().filter_map(|(id, file)| Some((real(&file.path)?, id))).collect();
    let mut known = HashMap::new();
    let mut file = None;
    let mut number = 0u32;
    output.lines().filter_map(move |text| {
        if let Some((line, path)) = line_marker(text) {
            let unescaped = || path.replace("\\\"", "\"").replace("\\\\", "\\");
            file = *known.entry(path).or_insert_with(|| ids.get(&real(&unescaped())?).copied());
            number = line;
            return None;
        }
        number = number.saturating_add(1);
        Some(((file?, number - 1), text))
    })
}

/// Guards against miscounting lines, which would pass off a dead branch as live.
fn stems_from(output: &str, source: &[u8]) -> bool {
    let first_word = output.split(|c: char| !c.is_ascii_alphanumeric()).find(|word| !word.is_empty());
    output.trim_start().starts_with('#') || String::from_utf8_lossy(source).contains(first_word.unwrap_or(""))
}

/// `# 12 "file.c" 2`
fn line_marker(text: &str) -> Option<(u32, &str)> {
    let (number, rest) = text.trim_start().strip_prefix("# ")?.split_once(" \"")?;
    Some((number.parse().ok()?, rest.rsplit_once('"')?.0))
}
