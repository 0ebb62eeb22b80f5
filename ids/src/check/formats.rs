//! The formats of `printf` and `scanf`, which in Java are read by the program's own code. What that code
//! lacks, and arguments that do not fit, are refused here if the format is a literal.

use crate::library::Format;
use crate::operators::Target;
use crate::print::datatype;
use crate::source::Located;
use crate::tree::{Expr, ExprKind};
use crate::types::Type;

struct Conversion<'a> {
    /// From `%` to the letter.
    text: &'a str,
    stars: usize,
    length: &'a str,
    letter: char,
}

/// The first of `arguments` is the format.
pub fn check(format: Format, arguments: &[Expr]) -> Located<()> {
    let [Expr { kind: ExprKind::Text(bytes), at, .. }, values @ ..] = arguments else { return Ok(()) };
    let text = String::from_utf8_lossy(bytes);
    let mut values = values.iter();
    for conversion in conversions(&text).into_iter().filter(|it| it.letter != '%') {
        let Conversion { text, stars, length, letter } = conversion;
        let is_wide = "cs[".contains(letter) && !length.is_empty();
        if !"diuxXoeEfFgGaAcs[".contains(letter) || is_wide || format == Format::Print && letter == '[' {
            return Target::Java.lacks(&format!("the conversion `{}`", text.escape_debug()), *at);
        }
        let letters = match format {
            Format::Print => [vec!['d'; stars], vec![letter]].concat(),
            Format::Scan if stars > 0 => Vec::new(),
            Format::Scan => vec![letter],
        };
        for letter in letters {
            let value = values.next().ok_or_else(|| at.fault(format!("`{text}` has no argument")))?;
            let fits = match format {
                Format::Print => is_printed(letter, &value.ty),
                Format::Scan => is_scanned(letter, length, &value.ty),
            };
            if !fits {
                return value.at.fail(format!("`{text}` does not fit the type {}", datatype(&value.ty)));
            }
        }
    }
    Ok(())
}

fn conversions(mut format: &str) -> Vec<Conversion<'_>> {
    let mut all = Vec::new();
    while let Some(start) = format.find('%') {
        let spec = &format[start..];
        let sized = spec[1..].trim_start_matches(|it: char| it.is_ascii_digit() || "-+ #'.*".contains(it));
        let lettered = sized.trim_start_matches(['h', 'l', 'j', 'z', 't', 'q', 'L']);
        let mut rest = lettered.chars();
        let letter = rest.next().unwrap_or_default();
        format = rest.as_str();
        let text = &spec[..spec.len() - format.len()];
        let length = &sized[..sized.len() - lettered.len()];
        all.push(Conversion { text, stars: text.matches('*').count(), length, letter });
        if letter == '[' {
            // A `]` at the start of a set belongs to it.
            let mut set = format.strip_prefix('^').unwrap_or(format).chars();
            set.next();
            format = set.as_str().split_once(']').map_or("", |it| it.1);
        }
    }
    all
}

fn is_real(letter: char) -> bool {
    "eEfFgGaA".contains(letter)
}

fn is_printed(letter: char, ty: &Type) -> bool {
    match letter {
        's' => *ty == Type::Text || ty.element().is_some_and(|it| it.is_character()),
        _ => ty.is_number() && ty.is_real() == is_real(letter),
    }
}

fn is_scanned(letter: char, length: &str, ty: &Type) -> bool {
    let Type::Pointer(target) = ty else { return false };
    let target = target.shape().0;
    let size = match length {
        _ if "cs[".contains(letter) => 1,
        "hh" => 1,
        "h" => 2,
        "" => 4,
        _ => 8,
    };
    target.size() == size && target.is_real() == is_real(letter)
}
