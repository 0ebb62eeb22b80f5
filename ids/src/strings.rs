//! String literals, which have C's escapes.

const ESCAPES: [(u8, u8); 11] = [
    (b'n', b'\n'),
    (b't', b'\t'),
    (b'"', b'"'),
    (b'\\', b'\\'),
    (b'r', b'\r'),
    (b'a', 7),
    (b'b', 8),
    (b'v', 11),
    (b'f', 12),
    (b'\'', b'\''),
    (b'?', b'?'),
];
/// The first of them, which every target has.
const COMMON: usize = 5;

/// The bytes of a literal with its quotes. A line break in it is one space.
pub fn decode(literal: &str) -> Option<Vec<u8>> {
    let joined = literal.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    let mut rest = joined.strip_prefix('"')?.strip_suffix('"')?.as_bytes();
    let mut bytes = Vec::new();
    let number = |digits: &[u8], radix: u32, most: usize| {
        let count = digits.iter().take(most).take_while(|it| char::from(**it).is_digit(radix)).count();
        Some((u8::from_str_radix(std::str::from_utf8(&digits[..count]).ok()?, radix).ok()?, count))
    };
    while let Some(first) = rest.first() {
        let (byte, length) = match rest {
            [b'\\', b'x', digits @ ..] => number(digits, 16, 2).map(|(byte, count)| (byte, count + 2))?,
            [b'\\', b'0'..=b'7', ..] => number(&rest[1..], 8, 3).map(|(byte, count)| (byte, count + 1))?,
            [b'\\', letter, ..] => (ESCAPES.iter().find(|it| it.0 == *letter)?.1, 2),
            [b'"', ..] => return None,
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    Some(bytes)
}

/// In ASCII, for a scheme, C, C++ or Java.
pub fn encode(bytes: &[u8]) -> String {
    let spell = |(at, byte): (usize, &u8)| match ESCAPES[..COMMON].iter().find(|it| it.1 == *byte) {
        Some((letter, _)) => format!("\\{}", char::from(*letter)),
        // Two question marks could start a trigraph.
        None if (b' '..=b'~').contains(byte) && !bytes[at..].starts_with(b"??") => {
            char::from(*byte).to_string()
        }
        None => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes.iter().enumerate().map(spell).collect::<String>())
}

/// For a scheme, where letters of any alphabet stay as they are.
pub fn encode_readably(bytes: &[u8]) -> String {
    let is_letter = |it: char| it.is_alphabetic() && !it.is_ascii() && it < '\u{e000}';
    let Ok(text) = std::str::from_utf8(bytes) else { return encode(bytes) };
    let spell = |it: char| {
        let ascii = encode(it.to_string().as_bytes());
        if is_letter(it) { it.to_string() } else { ascii[1..ascii.len() - 1].to_owned() }
    };
    format!("\"{}\"", text.chars().map(spell).collect::<String>())
}
