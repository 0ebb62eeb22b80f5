//! Comparing text whose numbers may differ by rounding.

use regex::bytes::Regex;
use std::sync::LazyLock;

/// A number, or one byte of anything else. Spaces are skipped, since a sign may take one's place.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let hexadecimal = r"0x[0-9a-f]+(?:\.[0-9a-f]*)?p[-+]?[0-9]+";
    let decimal = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?";
    Regex::new(&format!(r"(?i-u)[-+]?(?:{hexadecimal}|{decimal})|\S")).expect("the pattern is valid")
});

struct Number {
    value: f64,
    /// The worth of the last digit printed. `None` for a whole number.
    last_digit: Option<f64>,
}

/// Whether the texts differ only in numbers, by at most `tolerance` times one plus their size and one
/// in the last digit. Two whole numbers must be equal. `nan` and `inf` are words, not numbers.
pub fn agree_within(tolerance: f64, left: &[u8], right: &[u8]) -> bool {
    let tokens = |text| TOKEN.find_iter(text).map(|token| token.as_bytes()).collect::<Vec<_>>();
    let left = tokens(left);
    let right = tokens(right);
    let agree = |(left, right): (&&[u8], &&[u8])| {
        left == right
            || parse(left).zip(parse(right)).is_some_and(|(left, right)| are_close(tolerance, left, right))
    };
    left.len() == right.len() && left.iter().zip(&right).all(agree)
}

fn are_close(tolerance: f64, left: Number, right: Number) -> bool {
    let Some(last_digit) = left.last_digit.into_iter().chain(right.last_digit).reduce(f64::min) else {
        return left.value == 0.0 && right.value == 0.0;
    };
    let size = left.value.abs().max(right.value.abs());
    (left.value - right.value).abs() <= tolerance * (1.0 + size) + last_digit * 1.001
}

fn parse(token: &[u8]) -> Option<Number> {
    let text = str::from_utf8(token).ok()?.to_ascii_lowercase();
    let number = if text.contains('x') { parse_hexadecimal(&text)? } else { parse_decimal(&text)? };
    number.value.is_finite().then_some(number)
}

fn parse_decimal(text: &str) -> Option<Number> {
    let (digits, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let last_digit = 10f64.powf(exponent.parse::<f64>().ok()? - decimals as f64);
    // `%g` prints 1e-07 for 1.00000e-07, so a lone digit says nothing about the precision.
    let last_digit = text.contains(['.', 'e']).then_some(if decimals == 0 { 0.0 } else { last_digit });
    Some(Number { value: text.parse().ok()?, last_digit })
}

fn parse_hexadecimal(text: &str) -> Option<Number> {
    let (digits, exponent) = text.split_once('x')?.1.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()? as f64;
    let size = mantissa / 16f64.powi(fraction.len() as i32) * 2f64.powi(exponent.parse().ok()?);
    Some(Number { value: if text.starts_with('-') { -size } else { size }, last_digit: Some(0.0) })
}

#[cfg(test)]
mod tests {
    fn agree(left: &str, right: &str) -> bool {
        super::agree_within(1e-8, left.as_bytes(), right.as_bytes())
    }

    #[test]
    fn rounding_passes() {
        assert!(agree("sum=1234.5678901234", "sum=1234.5678909999"));
        assert!(agree("residual  1.2e-15", "residual -3.4e-14"));
        assert!(agree("0.13 ", "0.12 "));
        assert!(agree("3", "2.9999999999"));
        assert!(agree("0x1.8p+1", "0x1.8000000000001p+1"));
        assert!(agree("-0", "0"));
    }

    #[test]
    fn anything_more_does_not() {
        assert!(!agree("0.14", "0.12"));
        assert!(!agree("0.5", "0.55"));
        assert!(!agree("1e+06", "2e+06"));
        assert!(!agree("count 123456789012", "count 123456789013"));
        assert!(!agree("1.0", "nan"));
        assert!(!agree("1e999", "1.0"));
        assert!(!agree("1.0 PASSED", "1.0 FAILED"));
        assert!(!agree("1.0", "1.0 2.0"));
    }
}
