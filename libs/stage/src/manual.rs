//! Parses a tool's command line, and gives every tool `--generate` for its man page and completions.

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, Parser};
use clap_complete::Shell;
use std::ffi::OsString;

fn generate_option() -> Arg {
    Arg::new("generate")
        .long("generate")
        .value_name("WHAT")
        .exclusive(true)
        .value_parser(PossibleValuesParser::new(["man", "bash", "zsh", "fish"]))
        .help("Print the man page, or the completions for a shell")
}

/// The tool's options, with `--generate`.
pub fn command<T: Parser>() -> Command {
    T::command().arg(generate_option())
}

pub fn parse<T: Parser>() -> T {
    parse_from(std::env::args_os())
}

/// Ends the process after `--help` and the like, and with status 2 on bad usage.
pub fn parse_from<T: Parser>(arguments: impl IntoIterator<Item = OsString>) -> T {
    let arguments = Vec::from_iter(arguments);
    let mut command = command::<T>();
    // It stands alone, so what the tool otherwise requires does not apply.
    let alone = Command::new("").arg(generate_option()).try_get_matches_from(&arguments);
    if let Some(what) = alone.ok().and_then(|mut it| it.remove_one::<String>("generate")) {
        let name = command.get_name().to_owned();
        let mut text = Vec::new();
        match what.parse::<Shell>() {
            Ok(shell) => clap_complete::generate(shell, &mut command, name, &mut text),
            Err(_) => write_man_page(command, &mut text).expect("memory takes any write"),
        }
        std::process::exit(i32::from(crate::write_output(None, &text, &[]).is_err()));
    }
    let matches = command.get_matches_from(arguments);
    T::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

/// One page, which holds the subcommands' options too.
fn write_man_page(mut command: Command, page: &mut Vec<u8>) -> std::io::Result<()> {
    command = command.disable_help_subcommand(true);
    command.build();
    let mut write = |command: &Command, is_top: bool| {
        let man = clap_mangen::Man::new(command.clone());
        let mut part = Vec::new();
        if is_top {
            man.render_title(&mut part)?;
            man.render_name_section(&mut part)?;
        }
        man.render_synopsis_section(&mut part)?;
        man.render_description_section(&mut part)?;
        man.render_options_section(&mut part)?;
        let mut text = String::from_utf8_lossy(&part).into_owned();
        if let Some(examples) = command.get_after_help() {
            let escaped =
                examples.to_string().replace('\\', "\\e").replace('-', "\\-").replace('\n', "\n\\&");
            text += &format!(".SH NOTES\n.nf\n{escaped}\n.fi\n");
        }
        if !is_top {
            text = format!(".SH {}\n{}", command.get_name().to_uppercase(), text.replace(".SH ", ".SS "));
        }
        page.extend(text.into_bytes());
        Ok(())
    };
    write(&command, true)?;
    command.get_subcommands().try_for_each(|inner| write(inner, false))
}
