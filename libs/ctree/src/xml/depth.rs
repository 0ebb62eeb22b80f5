//! Bounds the nesting of a document before the XML parser, which recurses, sees it.

use super::input::Fault;

/// A level of the tree takes up to three elements.
const MOST_LEVELS: usize = 4 * crate::MAX_DEPTH;

pub fn check(text: &str) -> Result<(), Fault> {
    let mut rest = text;
    let mut depth = 0_usize;
    while let Some((_, tag)) = rest.split_once('<') {
        let past = |end: &str| tag.split_once(end).unwrap_or_default().1;
        rest = match tag.as_bytes() {
            [b'!', b'-', b'-', ..] => tag[3..].split_once("-->").unwrap_or_default().1,
            [b'!', ..] => past("]]>"),
            [b'?', ..] => past("?>"),
            [b'/', ..] => {
                depth = depth.saturating_sub(1);
                tag
            }
            _ => {
                let inside = &tag[..end_of(tag)];
                depth += usize::from(!inside.ends_with('/'));
                &tag[inside.len()..]
            }
        };
        if depth > MOST_LEVELS {
            let message = format!("elements nest more than {MOST_LEVELS} deep");
            return Err(Fault { offset: text.len() - tag.len() - 1, message });
        }
    }
    Ok(())
}

/// A value may hold a `>`.
fn end_of(tag: &str) -> usize {
    let mut quote = None;
    let ends = |byte| {
        match (quote, byte) {
            (None, b'"' | b'\'') => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
        quote.is_none() && byte == b'>'
    };
    tag.bytes().position(ends).unwrap_or(tag.len())
}
