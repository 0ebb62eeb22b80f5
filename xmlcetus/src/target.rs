//! The standard and the machine that the build's compiler compiles for, which need not be libclang's defaults.
//!
//! The compiler's predefined macros say what they are. libclang is told, and then has to confirm the sizes.

use crate::compiler::Compiler;
use crate::{flags, parse};
use clang::Index;
use std::collections::HashMap;
use std::path::Path;

const PROBE: &str = include_str!("../c/target.c");
/// Documents do not name it.
const USUAL_STANDARD: &str = "-std=gnu17";

#[derive(Default)]
pub struct Target {
    /// Flags that say what the compiler does unasked, where later stages need to know.
    pub implied_flags: Vec<String>,
    /// For libclang, before those that stand for the flags.
    pub arguments: Vec<String>,
    pub has_narrow_pointers: bool,
    /// Why libclang cannot follow, if it cannot.
    pub mismatch: Option<String>,
}

/// What `-E -dM -v` shows.
struct Answer<'a> {
    macros: HashMap<&'a str, &'a str>,
    triple: Option<&'a str>,
    /// Where `#include <...>` looks.
    folders: Vec<&'a str>,
}

impl Target {
    /// `flags` define no macro and name no header. A compiler that does not answer is taken to be like libclang.
    pub fn of(index: &Index, command: &str, flags: &[String]) -> Target {
        let Some((definitions, log)) = Compiler::new(command, flags).self_description() else {
            return Target::default();
        };
        let answer = Answer::read(&definitions, &log);
        let mut target = Target {
            implied_flags: answer.implied_flags(flags),
            arguments: answer.dialect_arguments(),
            has_narrow_pointers: answer.macros.get("__SIZEOF_POINTER__") == Some(&"4"),
            mismatch: None,
        };
        let machine = answer.machine_arguments();
        if let Some(values) = answer.probed_values() {
            let portable = flags::portable(flags::for_libclang(flags));
            let arguments = [&target.arguments[..], &machine, &portable, &values].concat();
            if let Err(error) = parse::check(index, PROBE, &arguments) {
                let cause = error.rsplit_once(": ").map_or(error.as_str(), |(_, last)| last);
                target.mismatch = Some(format!("{}: {cause}", answer.triple.unwrap_or("this machine")));
                if parse::check(index, "", &arguments).is_err() {
                    return target;
                }
            }
        }
        target.arguments.extend(machine);
        target
    }
}

impl<'a> Answer<'a> {
    fn read(definitions: &'a str, log: &'a str) -> Answer<'a> {
        let listed = log.lines().skip_while(|line| !line.starts_with("#include <...>")).skip(1);
        Answer {
            macros: definitions
                .lines()
                .filter_map(|it| it.strip_prefix("#define ")?.split_once(' '))
                .collect(),
            triple: log.lines().find_map(|line| line.strip_prefix("Target: ")),
            folders: listed.map_while(|line| line.strip_prefix(' ')).collect(),
        }
    }

    fn has(&self, name: &str) -> bool {
        self.macros.contains_key(name)
    }

    /// In a spelling that every compiler of that standard takes.
    fn standard(&self) -> String {
        let version =
            self.macros.get("__STDC_VERSION__").and_then(|it| it.trim_end_matches('L').parse().ok());
        let year = match version.unwrap_or(0) {
            ..199901 => "89",
            199901..201112 => "99",
            201112..201710 => "11",
            201710 => "17",
            201711..=202311 => "2x",
            _ => "2y",
        };
        format!("-std={}{year}", if self.has("__STRICT_ANSI__") { "c" } else { "gnu" })
    }

    fn implied_flags(&self, flags: &[String]) -> Vec<String> {
        let mut implied = Vec::new();
        let names_standard = flags.iter().any(|flag| flag == "-ansi" || flag.starts_with("-std="));
        if self.has("__STDC__") && !names_standard && self.standard() != USUAL_STANDARD {
            implied.push(self.standard());
        }
        // It brings in the x87.
        if self.has("__i386__") && !flags.iter().any(|flag| flag == "-m32") {
            implied.push("-m32".to_owned());
        }
        implied
    }

    fn dialect_arguments(&self) -> Vec<String> {
        let sign = if self.has("__CHAR_UNSIGNED__") { "-funsigned-char" } else { "-fsigned-char" };
        let mut arguments = vec![USUAL_STANDARD.to_owned(), sign.to_owned()];
        if self.macros.get("__ARM_SIZEOF_MINIMAL_ENUM") == Some(&"1") {
            arguments.push("-fshort-enums".to_owned());
        }
        arguments
    }

    /// The target and its C library, unless they are this machine's own.
    fn machine_arguments(&self) -> Vec<String> {
        let Some(triple) = self.triple else { return Vec::new() };
        let holds = |folder: &str, header: &str| Path::new(folder).join(header).exists();
        let is_native = triple.starts_with(std::env::consts::ARCH) && triple.contains("linux");
        if is_native && self.folders.contains(&"/usr/include") {
            // `mpicc` adds that one by itself.
            let of_mpi = self.folders.iter().filter(|it| holds(it, "mpi.h"));
            return of_mpi.map(|folder| format!("-idirafter{folder}")).collect();
        }
        let mut arguments = vec![format!("--target={triple}"), "-nostdlibinc".to_owned()];
        // libclang has its own version of the headers that come with a compiler.
        for folder in self.folders.iter().filter(|it| !holds(it, "stdarg.h") || holds(it, "stdio.h")) {
            arguments.push(format!("-idirafter{folder}"));
        }
        arguments
    }

    /// The definitions that the probe needs. `None` if the compiler lacks one of its macros.
    fn probed_values(&self) -> Option<Vec<String>> {
        let names = PROBE.lines().filter_map(|line| Some(line.strip_prefix("AGREES(")?.split_once(',')?.0));
        names.map(|name| Some(format!("-DBFCA{name}={}", self.macros.get(name)?))).collect()
    }
}
