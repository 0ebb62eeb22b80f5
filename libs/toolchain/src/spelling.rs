//! A compiler takes most flags in several spellings. The rest of the crate knows one of each.

/// Long names for flags with a value, and what the value is joined to in the short form.
const LONG_NAMES: [(&str, &str); 12] = [
    ("--define-macro", "-D"),
    ("--undefine-macro", "-U"),
    ("--include-directory", "-I"),
    ("--include-directory-after", "-idirafter"),
    ("--include", "-include"),
    ("--imacros", "-imacros"),
    ("--std", "-std="),
    ("--output", "-o"),
    ("--language", "-x"),
    ("-target", "--target="),
    ("--target", "--target="),
    ("-fp-model", "-fp-model="),
];

/// Those that mean the same to the compiler as to its preprocessor.
const DIRECT: [&str; 8] = ["-D", "-U", "-I", "-include", "-imacros", "-isystem", "-iquote", "-idirafter"];
const DEPENDENCY_FILES: [&str; 5] = ["-MD", "-MMD", "-MF", "-MT", "-MQ"];

/// The arguments of each flag. What was passed to the preprocessor comes last, which is where that reads it.
pub fn plain(
    mut arguments: impl Iterator<Item = String>,
    takes_a_value: fn(&str) -> bool,
) -> Vec<Vec<String>> {
    let mut flags = Vec::new();
    let mut passed = Vec::new();
    let mut for_clang = Vec::new();
    while let Some(name) = arguments.next() {
        let (long, joined) = name.split_once('=').map_or((&*name, None), |(long, value)| (long, Some(value)));
        if let Some((_, short)) = LONG_NAMES.iter().find(|it| it.0 == long) {
            flags.push(match joined.map(str::to_owned).or_else(|| arguments.next()) {
                Some(value) if takes_a_value(short) => vec![(*short).to_owned(), value],
                Some(value) => vec![format!("{short}{value}")],
                None => vec![name],
            });
        } else if name == "-fno-hosted" {
            flags.push(vec!["-ffreestanding".to_owned()]);
        } else if let Some(list) = name.strip_prefix("-Wp,") {
            passed.extend(list.split(',').map(str::to_owned));
        } else {
            match takes_a_value(&name).then(|| arguments.next()).flatten() {
                Some(value) if name == "-Xpreprocessor" => passed.push(value),
                Some(value) if name == "-Xclang" => for_clang.push(value),
                value => flags.push(std::iter::once(name).chain(value).collect()),
            }
        }
    }
    flags.extend(from_clang(for_clang));
    flags.extend(from_preprocessor(passed));
    flags
}

/// What follows each `-Xclang`. CMake names headers so.
fn from_clang(words: Vec<String>) -> Vec<Vec<String>> {
    let mut direct = Vec::new();
    let mut wrapped = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        if word == "-include-pch" || DIRECT.contains(&word.as_str()) {
            direct.push(std::iter::once(word).chain(words.next()).collect());
        } else {
            wrapped.push(vec!["-Xclang".to_owned(), word]);
        }
    }
    [direct, wrapped].concat()
}

/// Those that stay wrapped come last, so that reading the result again changes nothing.
fn from_preprocessor(words: Vec<String>) -> Vec<Vec<String>> {
    let mut direct = Vec::new();
    let mut wrapped = Vec::new();
    let mut words = words.into_iter();
    while let Some(name) = words.next() {
        let needs_value = DIRECT.iter().chain(&DEPENDENCY_FILES).any(|it| *it == name);
        let is_direct = DIRECT.iter().any(|it| name.starts_with(it));
        let flag = Vec::from_iter(std::iter::once(name).chain(needs_value.then(|| words.next()).flatten()));
        if is_direct {
            direct.push(flag);
        } else if flag.iter().any(|word| word.contains(',')) {
            wrapped.extend(flag.into_iter().map(|word| vec!["-Xpreprocessor".to_owned(), word]));
        } else {
            wrapped.push(vec![format!("-Wp,{}", flag.join(","))]);
        }
    }
    [direct, wrapped].concat()
}

/// Each `--wrap` and `--defsym` among the linker's arguments, as one flag for the compiler.
pub fn rebindings<'a>(mut words: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut found = Vec::new();
    while let Some(word) = words.next() {
        let (name, joined) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        if let "--wrap" | "-wrap" | "--defsym" | "-defsym" = name {
            let name = name.trim_start_matches('-');
            found.extend(joined.or_else(|| words.next()).map(|value| format!("-Wl,--{name}={value}")));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use crate::Flags;

    fn shown(flags: &Flags) -> String {
        Vec::from_iter(flags.arguments()).join(" ")
    }

    #[test]
    fn each_flag_gets_one_spelling() {
        for (given, plain) in [
            ("--define-macro=N=9 --include c.h --std c99", "-D N=9 -include c.h -std=c99"),
            ("-Wp,-D,A,-UB -UA -lm", "-UA -lm -D A -UB"),
            ("-Xpreprocessor -include -Xpreprocessor c.h", "-include c.h"),
            ("-Wp,-MMD,a.d,-DA,-undef", "-DA -Wp,-MMD,a.d -Wp,-undef"),
            ("-Xpreprocessor -DF(a,b) -Xpreprocessor -Aa,b", "-DF(a,b) -Xpreprocessor -Aa,b"),
            ("-target arm-none-eabi -fp-model precise", "--target=arm-none-eabi -fp-model=precise"),
            ("-Xclang -fa -Xclang -include -Xclang c.h -O2", "-O2 -include c.h -Xclang -fa"),
            ("-fno-hosted", "-ffreestanding"),
            ("-o --include --include", "-o --include --include"),
        ] {
            assert_eq!(shown(&Flags::new(given.split(' '))), plain);
            assert_eq!(shown(&Flags::new(plain.split(' '))), plain);
        }
    }

    #[test]
    fn of_the_linkers_flags_the_analysis_gets_those_that_rebind_names() {
        let given = "-O2 -lm -Wl,-z,now,--wrap,f -Xlinker -defsym -Xlinker c=a -Wl,--wrap=g";
        assert_eq!(
            shown(&Flags::new(given.split(' ')).for_analysis()),
            "-O2 -Wl,--wrap=f -Wl,--defsym=c=a -Wl,--wrap=g"
        );
    }
}
