//! Compiler flags: which ones decide what the text means, and which of those libclang gets.

use crate::sources::project_path;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::path::Path;
use toolchain::{Flag, Flags};

/// Kept as one argument, with the value joined to the flag.
const JOINED: [&str; 3] = ["-I", "-D", "-U"];
/// Kept as two arguments.
const WITH_PATH: [&str; 6] = ["-include", "-imacros", "-isystem", "-iquote", "-idirafter", "--sysroot"];
const IGNORED_WITH_VALUE: [&str; 11] = [
    "-include-pch",
    "-l",
    "-L",
    "-MF",
    "-MT",
    "-MQ",
    "-Xlinker",
    "-Xpreprocessor",
    "-Xclang",
    "-mllvm",
    "--param",
];
/// [`Flags`] joins the value to each of these.
const RESPELLED: [&str; 3] = ["-target", "--target", "-fp-model"];
const KEPT_PREFIXES: [&str; 9] =
    ["-std=", "--std=", "--target=", "-f", "-m", "-O", "-ansi", "-nostdinc", "-trigraphs"];
/// The `-m` flags that decide the sizes and the layout of types.
#[rustfmt::skip]
const LAYOUT_FLAGS: [&str; 9] = [
    "-m32", "-m64", "-mx32", "-mabi=", "-mlong-double-", "-malign-double", "-mms-bitfields", "-mbig-endian", "-mlittle-endian",
];
const IGNORED_PREFIXES: [&str; 6] = ["-W", "-g", "-M", "-pedantic", "-static", "-shared"];
const IGNORED: [&str; 9] = ["-c", "-s", "-w", "-pg", "-pipe", "-pie", "-no-pie", "-rdynamic", "--coverage"];

/// The `-f` flags that change how C is read. libclang rejects many of gcc's others.
const READING_FLAGS: [&str; 19] = [
    "unsigned-char",
    "signed-char",
    "short-enums",
    "short-wchar",
    "wrapv",
    "gnu89-inline",
    "ms-extensions",
    "fast-math",
    "finite-math-only",
    "math-errno",
    "builtin",
    "freestanding",
    "pack-struct",
    "PIC",
    "pic",
    "PIE",
    "pie",
    "asm",
    "common",
];

/// The flag that takes a value, and the value if it is in the same argument.
fn with_value(argument: &str) -> Option<(&'static str, Option<&str>)> {
    let name = IGNORED_WITH_VALUE
        .iter()
        .chain(&JOINED)
        .chain(&WITH_PATH)
        .chain(RESPELLED.iter().filter(|name| **name == argument))
        .find(|name| argument.starts_with(**name))?;
    let value = &argument[name.len()..];
    let value = if name.starts_with("--") { value.trim_start_matches('=') } else { value };
    Some((name, Some(value).filter(|value| !value.is_empty())))
}

fn is_kept(argument: &str) -> bool {
    let is_processor = argument.starts_with("-x")
        && argument != "-x"
        && Flags::new([argument]).iter().all(|it| it.language().is_none());
    argument == "-pthread" || is_processor || KEPT_PREFIXES.iter().any(|prefix| argument.starts_with(prefix))
}

/// Splits a command line into the compiler's flags and the other arguments.
pub fn separate(
    mut arguments: impl Iterator<Item = OsString>,
) -> Result<(Vec<String>, Vec<OsString>), String> {
    let mut flags = Vec::new();
    let mut own = Vec::from_iter(arguments.next());
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
        let is_ignored =
            IGNORED.contains(&text.as_str()) || IGNORED_PREFIXES.iter().any(|it| text.starts_with(it));
        match with_value(&text) {
            Some((_, None)) => {
                let value = arguments.next().ok_or_else(|| format!("{text} needs a value"))?;
                flags.extend([text, value.to_string_lossy().into_owned()]);
            }
            Some(_) => flags.push(text),
            None if is_kept(&text) || is_ignored => flags.push(text),
            None if text == "--" => own.extend([argument].into_iter().chain(arguments.by_ref())),
            None => own.push(argument),
        }
    }
    Ok((flags, own))
}

/// The flags to keep in the document, each in one spelling.
pub fn meaningful(flags: &[String]) -> Result<Vec<String>> {
    let mut kept = Vec::new();
    let given = Flags::new(flags);
    let mut flags = given.arguments();
    while let Some(flag) = flags.next() {
        let Some((name, value)) = with_value(flag) else {
            if is_kept(flag) {
                kept.push(flag.to_owned());
            }
            continue;
        };
        let value = value.or_else(|| flags.next()).with_context(|| format!("{flag} needs a value"))?;
        match name {
            "-I" => kept.push(format!("-I{}", project_path(Path::new(value))?)),
            _ if JOINED.contains(&name) => kept.push(format!("{name}{value}")),
            _ if WITH_PATH.contains(&name) => kept.extend([name.to_owned(), project_path(Path::new(value))?]),
            _ => {}
        }
    }
    kept.extend(given.filter(Flag::is_obscure).then(&given.rebindings()).arguments().map(str::to_owned));
    Ok(kept)
}

/// Those of the flags that give the same preprocessed text another meaning.
pub fn dialect(flags: &[String]) -> Vec<String> {
    let words = [
        "char",
        "short-",
        "wrapv",
        "pack-struct",
        "strict-",
        "openmp",
        "m32",
        "mx32",
        "long-double",
        "common",
        "precision-constant",
        "signed-bitfields",
    ];
    let is_option = |flag: &&String| flag.starts_with("-f") || flag.starts_with("-m");
    flags
        .iter()
        .filter(is_option)
        .filter(|flag| words.iter().any(|word| flag.contains(word)))
        .cloned()
        .collect()
}

/// libclang's arguments for flags that [`meaningful`] kept.
pub fn for_libclang(flags: &[String]) -> Vec<String> {
    // With `-fopenmp` libclang would hide the statements that pragmas govern.
    let has_openmp = flags.iter().any(|flag| flag == "-fopenmp");
    let is_passed = |flag: &Flag| match flag.name().strip_prefix("-f") {
        Some(name) => {
            READING_FLAGS.contains(&name.trim_start_matches("no-").split('=').next().unwrap_or(name))
        }
        None => !flag.is_obscure() && !flag.is_for_linker() && !flag.name().starts_with("-x"),
    };
    // Without warnings, old C is no error.
    let fixed = ["-xc", "-Wno-everything", "-fbracket-depth=2000", "-fno-spell-checking"];
    let own = fixed.into_iter().chain(has_openmp.then_some("-D_OPENMP=201511")).map(str::to_owned);
    let mut arguments = Vec::from_iter(own);
    // Under `_FORTIFY_SOURCE`, glibc then keeps `printf` and its like as functions, as it does for gcc.
    arguments.push("-D__va_arg_pack()=0".to_owned());
    if flags.iter().any(|flag| flag.eq_ignore_ascii_case("-xHost")) {
        arguments.push("-march=native".to_owned());
    }
    for flag in Flags::new(flags).iter().filter(|flag| is_passed(flag)) {
        match (flag.value_of("-include"), flag.value_of("-std=")) {
            // Otherwise clang would take a precompiled header that lies beside it.
            (Some(header), _) => {
                arguments.extend(["-Xclang", "-include", "-Xclang", header].map(str::to_owned))
            }
            // libclang 17 knows C23 only by its working name.
            (_, Some("c23" | "iso9899:2024")) => arguments.push("-std=c2x".to_owned()),
            (_, Some("gnu23")) => arguments.push("-std=gnu2x".to_owned()),
            _ => arguments.extend(Flags::from_iter([flag.clone()]).arguments().map(str::to_owned)),
        }
    }
    arguments
}

/// Without the flags about the processor, which libclang may not know.
pub fn portable(mut arguments: Vec<String>) -> Vec<String> {
    let is_needed =
        |flag: &str| flag == "-march=native" || LAYOUT_FLAGS.iter().any(|it| flag.starts_with(it));
    arguments.retain(|flag| !flag.starts_with("-m") || is_needed(flag));
    arguments
}

pub fn without_preprocessor(flags: &[String]) -> Vec<String> {
    let flags = Flags::new(flags).filter(|flag| !flag.is_for_preprocessor() && !flag.is_for_linker());
    flags.arguments().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_get_one_spelling_and_link_flags_go() {
        let given = "-I ./inc -D N=9 -UX -lm -L lib -Wall -g -O2 -includepre.h -fopenmp -MF a.d --std=c99";
        let given: Vec<String> = given.split(' ').map(str::to_owned).collect();
        assert_eq!(
            meaningful(&given).unwrap().join(" "),
            "-Iinc -DN=9 -UX -O2 -include pre.h -fopenmp -std=c99"
        );
    }
}
