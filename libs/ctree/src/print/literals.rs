//! Integer constants.

use crate::{Type, TypeId, Types};

/// A constant with this value and, as far as a suffix can say it, this type.
pub fn integer(types: &Types, ty: TypeId, value: i128) -> String {
    let (suffix, bytes) = match types.resolve(ty) {
        Type::Integer { name, bytes, .. } => match name.as_str() {
            "unsigned int" => ("U", *bytes),
            "long" => ("L", *bytes),
            "unsigned long" => ("UL", *bytes),
            "long long" => ("LL", *bytes),
            "unsigned long long" => ("ULL", *bytes),
            _ => ("", *bytes),
        },
        _ => ("", 4),
    };
    // The magnitude of the least value does not fit its type.
    if (4..=8).contains(&bytes) && value == -(1 << (8 * bytes - 1)) {
        return format!("({}{suffix} - 1)", value + 1);
    }
    format!("{value}{suffix}")
}

/// Whether a constant spelled so certainly has this value.
pub fn spells(spelling: &str, value: i128) -> bool {
    match spelling.strip_suffix('\'').and_then(|rest| rest.split_once('\'')) {
        Some(("", inside)) => character(inside).is_some_and(|code| code == value || code - 256 == value),
        Some((_, inside)) => character(inside) == Some(value),
        None => number(spelling) == Some(value),
    }
}

fn number(spelling: &str) -> Option<i128> {
    let digits = spelling.trim_end_matches(['u', 'U', 'l', 'L']);
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => (&digits[2..], 2),
        [b'0', ..] => (digits, 8),
        _ => (digits, 10),
    };
    i128::from_str_radix(digits, radix).ok()
}

fn character(inside: &str) -> Option<i128> {
    match inside.as_bytes() {
        [plain] => Some(i128::from(*plain)),
        [b'\\', b'x', ..] => i128::from_str_radix(&inside[2..], 16).ok(),
        [b'\\', b'0'..=b'7', ..] => i128::from_str_radix(&inside[1..], 8).ok(),
        [b'\\', same @ (b'\\' | b'\'' | b'"' | b'?')] => Some(i128::from(*same)),
        [b'\\', letter] => b"abtnvfr".iter().position(|known| known == letter).map(|index| index as i128 + 7),
        _ => None,
    }
}
