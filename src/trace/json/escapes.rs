//! Turns the bytes of a JSON string into text.

use std::borrow::Cow;

use super::ends::backslash;

/// Agents write lone surrogates, for which `serde_json` would refuse the whole string.
pub(crate) fn unescaped(written: &[u8]) -> Cow<'_, str> {
    let written = lossy(written);
    if memchr::memchr(b'\\', written.as_bytes()).is_none() {
        return written;
    }
    let mut text = String::with_capacity(written.len());
    let mut rest = &*written;
    while let Some(at) = backslash(rest.as_bytes()) {
        text += &rest[..at];
        let (character, length) = match rest.as_bytes().get(at + 1) {
            Some(b'n') => ('\n', 2),
            Some(b't') => ('\t', 2),
            Some(b'r') => ('\r', 2),
            Some(b'b') => ('\x08', 2),
            Some(b'f') => ('\x0c', 2),
            Some(&byte @ (b'"' | b'\\' | b'/')) => (byte.into(), 2),
            _ => code_point(&rest[at..]),
        };
        text.push(character);
        rest = &rest[at + length..];
    }
    (text + rest).into()
}

/// The character that one or two `\u` escapes spell at the start of `text`, and their length.
fn code_point(text: &str) -> (char, usize) {
    let units = [0, 6].into_iter().map_while(|at| utf16_unit(text.get(at..at + 6)?));
    match char::decode_utf16(units).next() {
        Some(Ok(character)) => (character, 6 * character.len_utf16()),
        Some(Err(_)) => (char::REPLACEMENT_CHARACTER, 6),
        None => ('\\', 1),
    }
}

fn utf16_unit(escape: &str) -> Option<u16> {
    u16::from_str_radix(escape.strip_prefix("\\u")?, 16).ok()
}

/// Like `String::from_utf8_lossy`, which is several times slower on valid text.
pub(crate) fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    match simdutf8::basic::from_utf8(bytes) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => String::from_utf8_lossy(bytes),
    }
}
