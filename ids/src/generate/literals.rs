//! Numbers that a target cannot write as C does.

use crate::types::Type;

/// Java takes the bits of an unsigned number only in hexadecimal.
pub fn java_integer(value: u64, ty: &Type) -> String {
    let (most, suffix) = if ty.size() == 8 { (i64::MAX as u64, "L") } else { (i32::MAX as u64, "") };
    if value > most { format!("{value:#x}{suffix}") } else { format!("{value}{suffix}") }
}

/// A hexadecimal real in decimal, since C++11 has no others. None if a `double` may not hold it exactly.
pub fn decimal(text: &str) -> Option<String> {
    let text = text.to_lowercase();
    let (digits, exponent) = text.strip_prefix("0x")?.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let units = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()?;
    let (exponent, suffix) = exponent.strip_suffix('f').map_or((exponent, ""), |it| (it, "f"));
    let power = i32::from(exponent.parse::<i16>().ok()?) - 4 * fraction.len() as i32;
    // In two steps, since the power alone may be out of range.
    let value = units as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2);
    let is_exact = units as f64 as u128 == units && value.is_finite();
    is_exact.then(|| format!("{value:e}{suffix}"))
}
