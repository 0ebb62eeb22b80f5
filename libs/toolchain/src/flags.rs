//! Compiler flags, each kept together with its value.

use crate::spelling;
use anyhow::{Context, Result};

/// Flags whose value may be the next argument.
#[rustfmt::skip]
const TAKE_A_VALUE: &[&str] = &[
    "-I", "-D", "-U", "-L", "-l", "-B", "-T", "-u", "-z", "-x", "-include", "-imacros", "-isystem", "-iquote",
    "-idirafter", "-isysroot", "-MF", "-MT", "-MQ", "-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang",
    "-mllvm", "-o", "-target", "--param", "--sysroot", "-include-pch",
];
const HEADER_SEARCH: &[&str] = &["-I", "-iquote", "-isystem", "-idirafter"];
const FORCED_HEADER: &[&str] = &["-include", "-imacros"];
/// The first word of each.
const LANGUAGES: &[&str] =
    &["none", "c", "cpp", "objective", "objc", "assembler", "cuda", "hip", "cl", "f77", "f95"];
const LINK_ONLY: &[&str] = &["-l", "-L", "-Wl,", "-Xlinker", "-z", "-T", "-static", "-rdynamic", "-fuse-ld="];
/// gcc takes any other `--name` for `-fname`, or for another of its flags.
#[rustfmt::skip]
const KNOWN_LONG: &[&str] = &[
    "--param", "--sysroot", "--target", "--gcc-", "--ld-path", "--rtlib", "--specs", "--coverage", "--debug",
    "--pedantic", "--pipe", "--save-temps", "--shared", "--static", "--verbose", "--all-warnings", "--extra-warnings",
];

/// One flag, as the one or two arguments that spell it. An object file or archive counts as a flag.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Flag(Vec<String>);

impl Flag {
    pub(crate) fn takes_a_value(argument: &str) -> bool {
        TAKE_A_VALUE.contains(&argument)
    }

    pub fn name(&self) -> &str {
        &self.0[0]
    }

    pub fn is_for_preprocessor(&self) -> bool {
        self.starts_with_any(&["-D", "-U"]) || self.header_path().is_some()
    }

    pub fn is_for_linker(&self) -> bool {
        self.starts_with_any(LINK_ONLY) || !self.name().starts_with('-')
    }

    /// Whether a file that is compiled with it must be linked with it too.
    pub fn is_for_both_steps(&self) -> bool {
        self.starts_with_any(&[
            "-pthread",
            "-fopenmp",
            "-fsanitize",
            "-flto",
            "-fprofile-",
            "-m32",
            "-mx32",
            "--sysroot",
            "--target=",
        ])
    }

    /// The option and its path, if the flag names a header or a folder of headers.
    pub fn header_path(&self) -> Option<(&'static str, &str)> {
        if self.name() == "-include-pch" {
            return None;
        }
        HEADER_SEARCH.iter().chain(FORCED_HEADER).find_map(|&option| Some((option, self.value_of(option)?)))
    }

    /// The language that `-x` names. Intel's compilers also name processors so, as in `-xHost`.
    pub fn language(&self) -> Option<&str> {
        let is_language = |name: &&str| LANGUAGES.iter().any(|it| name.split(['-', '+']).next() == Some(it));
        self.value_of("-x").filter(|name| self.0.len() > 1 || is_language(name))
    }

    /// The value, joined to the option or not.
    pub fn value_of(&self, option: &str) -> Option<&str> {
        let joined = self.name().strip_prefix(option)?;
        Some(self.0.get(1).map_or(joined, String::as_str))
    }

    /// Whether it can change how the text is read, or what it means.
    pub fn affects_meaning(&self) -> bool {
        self.is_for_preprocessor()
            || self.starts_with_any(&[
                "-std=",
                "-f",
                "-m",
                "-O",
                "-ansi",
                "-nostdinc",
                "-trigraphs",
                "-pthread",
                "--sysroot",
                "--target=",
                "-x",
            ]) && self.name() != "-mllvm"
                && self.language().is_none()
    }

    /// Whether it may change how the text is read, in a way that is not known.
    pub fn is_obscure(&self) -> bool {
        self.starts_with_any(&["--", "-Wp,", "-Xpreprocessor", "-undef", "-traditional"])
            && !self.starts_with_any(KNOWN_LONG)
            && !self.is_about_outputs()
    }

    /// Whether it says what the compiler is to write, and where.
    pub fn is_about_outputs(&self) -> bool {
        matches!(self.name(), "-c" | "-S" | "-E")
            || self.starts_with_any(&["-o", "-M", "-Wp,-M", "-save-temps"])
    }

    pub fn is_header_search(&self) -> bool {
        self.starts_with_any(HEADER_SEARCH)
    }

    fn starts_with_any(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.name().starts_with(prefix))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags(Vec<Flag>);

impl Flags {
    pub fn new<S: Into<String>>(arguments: impl IntoIterator<Item = S>) -> Flags {
        spelling::plain(arguments.into_iter().map(Into::into), Flag::takes_a_value)
            .into_iter()
            .map(Flag)
            .collect()
    }

    /// The flags in `CFLAGS`.
    pub fn from_environment() -> Result<Flags> {
        let text = std::env::var("CFLAGS").unwrap_or_default();
        Ok(Flags::new(shlex::split(&text).context("CFLAGS has a quote that is not closed")?))
    }

    /// With the words of each `@FILE` that can be read in its place.
    pub fn with_response_files(&self) -> Flags {
        let words = |word: &str| shlex::split(&std::fs::read_to_string(word.strip_prefix('@')?).ok()?);
        Flags::new(self.arguments().flat_map(|word| words(word).unwrap_or_else(|| vec![word.to_owned()])))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Flag> {
        self.0.iter()
    }

    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|flag| &flag.0).map(String::as_str)
    }

    pub fn filter(&self, keep: impl Fn(&Flag) -> bool) -> Flags {
        self.iter().filter(|flag| keep(flag)).cloned().collect()
    }

    /// These flags and then `later`, which win where the two disagree.
    pub fn then(&self, later: &Flags) -> Flags {
        self.iter().chain(later.iter()).cloned().collect()
    }

    pub fn with<S: Into<String>>(&self, later: impl IntoIterator<Item = S>) -> Flags {
        self.then(&Flags::new(later))
    }

    pub fn has(&self, prefix: &str) -> bool {
        self.iter().any(|flag| flag.name().starts_with(prefix))
    }

    pub fn sets_optimization(&self) -> bool {
        self.has("-O")
    }

    /// With `-O2` in front, unless a level is given.
    pub fn optimized(&self) -> Flags {
        if self.sets_optimization() { self.clone() } else { Flags::new(["-O2"]).then(self) }
    }

    /// Those by which the linker gives a name to something else, each in one spelling.
    pub fn rebindings(&self) -> Flags {
        let words = self.iter().flat_map(|flag| {
            let listed = flag.value_of("-Wl,").into_iter().flat_map(|list| list.split(','));
            listed.chain(flag.value_of("-Xlinker"))
        });
        Flags::new(spelling::rebindings(words))
    }

    /// Without the linker's, except for its [`Flags::rebindings`].
    pub fn for_analysis(&self) -> Flags {
        self.filter(|flag| !flag.is_for_linker()).then(&self.rebindings())
    }

    /// Those that an object of our own needs in order to link with the user's, such as `-m32`.
    pub fn for_target(&self) -> Flags {
        self.filter(|flag| {
            flag.starts_with_any(&["-m32", "-m64", "-mx32", "-mabi", "-target", "--target", "--sysroot"])
        })
    }
}

impl FromIterator<Flag> for Flags {
    fn from_iter<I: IntoIterator<Item = Flag>>(flags: I) -> Flags {
        Flags(flags.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_with_its_flag() {
        let flags = Flags::new(["-I", "-lib", "-DN=9", "-O3", "-L", "lib", "-lm", "util.o"]);
        let kept = |keep: fn(&Flag) -> bool| flags.filter(keep).arguments().collect::<Vec<_>>().join(" ");
        assert_eq!(kept(Flag::is_for_preprocessor), "-I -lib -DN=9");
        assert_eq!(kept(Flag::is_for_linker), "-L lib -lm util.o");
    }

    #[test]
    fn only_a_missing_level_is_supplied() {
        assert_eq!(Flags::new(["-g"]).optimized(), Flags::new(["-O2", "-g"]));
        assert_eq!(Flags::new(["-O0"]).optimized(), Flags::new(["-O0"]));
    }
}
