//! Command lines that mix a tool's own options with a compiler's flags, in any order.

use crate::{Flag, Flags};
use clap::error::ErrorKind;
use std::ffi::OsString;

/// The compiler flags that look like a tool's long option. Any other unknown `--name` is a usage error.
const LONG_FLAGS: &[&str] = &["--param", "--sysroot", "--target", "--std", "--coverage"];

/// Parses the process's arguments. On bad usage it ends the process with status 2, as clap does.
///
/// A long option with a value may be spelled with one dash, as in `atlas -threads 4`.
pub fn parse_with_compiler_flags<T: clap::Parser>() -> (T, Flags) {
    let mut command = stage::command::<T>();
    command.build();
    match separate(&command, std::env::args_os()) {
        Ok((own, flags)) => (stage::parse_from(own), flags),
        Err(problem) => command.error(ErrorKind::InvalidValue, problem).exit(),
    }
}

fn separate(
    mut command: &clap::Command,
    mut arguments: impl Iterator<Item = OsString>,
) -> Result<(Vec<OsString>, Flags), String> {
    let mut own: Vec<OsString> = arguments.next().into_iter().collect();
    let mut flags = Vec::new();
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
        if text == "--" {
            own.push(argument);
            own.extend(arguments.by_ref());
        } else if let Some(subcommand) = command.find_subcommand(&text)
            && own.len() == 1
        {
            command = subcommand;
            own.push(argument);
        } else if let Some((spelling, option)) = own_option(command, &text) {
            own.push(spelling.into());
            if option.get_action().takes_values() {
                own.extend(arguments.next());
            }
        } else if !is_compiler_flag(command, &text) {
            own.push(argument);
        } else if Flag::takes_a_value(&text) {
            let value = arguments.next().ok_or_else(|| format!("`{text}` needs a value"))?;
            flags.extend([text, utf8(value)?]);
        } else {
            flags.push(utf8(argument)?);
        }
    }
    Ok((own, Flags::new(flags)))
}

fn utf8(argument: OsString) -> Result<String, String> {
    argument.into_string().map_err(|argument| format!("the flag {} is not UTF-8", argument.display()))
}

/// The option that `text` names in full, and clap's spelling of it.
fn own_option<'a>(command: &'a clap::Command, text: &str) -> Option<(String, &'a clap::Arg)> {
    command.get_arguments().find_map(|option| {
        let short = option.get_short().map(|short| format!("-{short}")).filter(|short| short == text);
        let long = option.get_long().map(|long| format!("--{long}"));
        // `-static` is the compiler's, though `--static` is ours.
        let may_lose_a_dash = option.get_action().takes_values();
        Some((short.or(long.filter(|long| long == text || may_lose_a_dash && long[1..] == *text))?, option))
    })
}

fn is_compiler_flag(command: &clap::Command, text: &str) -> bool {
    if text.starts_with("--") {
        return LONG_FLAGS.contains(&text.split('=').next().unwrap_or(text));
    }
    let mut letters = text.chars();
    let (Some('-'), Some(letter)) = (letters.next(), letters.next()) else { return false };
    // `-oprog` and `-p12` are ours, but `-pthread` and `-pedantic` are not.
    let has_joined_value = letter == 'o' || letters.next().is_some_and(|next| next.is_ascii_digit());
    !(has_joined_value && command.get_arguments().any(|option| option.get_short() == Some(letter)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::{Arg, Command};

    fn split(line: &str) -> Result<(String, String), String> {
        let mut command = Command::new("tool").args([
            Arg::new("output").short('o'),
            Arg::new("loop").short('p'),
            Arg::new("threads").long("threads"),
        ]);
        command.build();
        let (own, flags) = separate(&command, line.split(' ').map(OsString::from))?;
        Ok((own.join(" ".as_ref()).display().to_string(), flags.arguments().collect::<Vec<_>>().join(" ")))
    }

    #[test]
    fn flags_may_stand_anywhere_before_the_programs_arguments() {
        let (own, flags) =
            split("tool -O2 a.c -I inc -p5 -pthread -threads 4 -o -x --typo -lm -- -O1").unwrap();
        assert_eq!(own, "tool a.c -p5 --threads 4 -o -x --typo -- -O1");
        assert_eq!(flags, "-O2 -I inc -pthread -lm");
    }

    #[test]
    fn a_flag_without_its_value_is_refused() {
        assert_eq!(split("tool a.c -I"), Err("`-I` needs a value".to_owned()));
    }
}
