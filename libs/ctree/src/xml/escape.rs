//! One escape for the bytes that XML would reject or change: `␛` and two hexadecimal digits.

use std::fmt::Write;

const MARK: char = '␛';

/// In an attribute a parser would turn a tab into a space.
pub fn escape(bytes: &[u8], keep_tabs: bool) -> String {
    let mut text = String::with_capacity(bytes.len());
    let escape_all = |text: &mut String, bytes: &[u8]| {
        for byte in bytes {
            let _ = write!(text, "{MARK}{byte:02X}");
        }
    };
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            let is_kept = character == '\n' || character == '\t' && keep_tabs;
            let is_fragile = character.is_control()
                || matches!(character, MARK | '\u{2028}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}');
            if is_fragile && !is_kept {
                escape_all(&mut text, character.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                text.push(character);
            }
        }
        escape_all(&mut text, chunk.invalid());
    }
    text
}

/// `None` if a mark is not followed by two hexadecimal digits.
pub fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut parts = text.split(MARK);
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_and_the_mark_itself_come_back() {
        let bytes: Vec<u8> = (0..=255).chain("␛0D é\u{FFFF}".bytes()).collect();
        let text = escape(&bytes, false);
        assert!(!text.contains(['\r', '\t', '\x0C', '\0', '\u{FFFF}']));
        assert_eq!(unescape(&text), Some(bytes));
    }
}
