//! Drops what cannot be seen. It could hide a secret from the privacy filter, hide an instruction
//! from a reviewer, or drive a terminal.

use std::borrow::Cow;

/// How many bytes get a quick look together.
const BLOCK: usize = 64;

const UNPRINTABLE: &str = r"(?x)
    \x1b\[ [0-?]* [\x20-/]* [@-~]                       # a terminal's colours and movements
    | \x1b\] [^\x07\x1b\n]* (?:\x07|\x1b\\)             # its titles and links
    | [\x00-\x08\x0b-\x1f\x7f-\x9f]                     # control characters but tab and line feed
    | [\p{Default_Ignorable_Code_Point}\u{fff9}-\u{fffb}]   # tags, bidi marks, selectors, fillers
    # The flags of England, Scotland and Wales, which are spelled in tags.
    | \u{1f3f4}\u{e0067}\u{e0062}
      (?: \u{e0065}\u{e006e}\u{e0067} | \u{e0073}\u{e0063}\u{e0074} | \u{e0077}\u{e006c}\u{e0073} )
      \u{e007f}";

/// A letter or sign of a script in which a joiner changes the shape of letters.
const JOINING_SCRIPT: &str = r"(?x) [
    \p{Arabic} \p{Syriac} \p{Nko} \p{Mongolian} \p{Devanagari} \p{Bengali} \p{Gurmukhi}
    \p{Gujarati} \p{Oriya} \p{Tamil} \p{Telugu} \p{Kannada} \p{Malayalam} \p{Sinhala} \p{Myanmar}
    \p{Khmer} \u{64b}-\u{655}
    -- \p{Default_Ignorable_Code_Point} ]";

/// `text` without escape sequences, control characters and invisible marks. A single joiner or
/// selector stays where it changes how an emoji or a letter looks.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !may_be_unprintable(text) {
        return Cow::Borrowed(text);
    }
    let mut kept = String::with_capacity(text.len());
    let mut end = 0;
    for found in crate::regex!(UNPRINTABLE).find_iter(text) {
        kept += &text[end..found.start()];
        end = found.end();
        if shows(&kept, found.as_str(), &text[end..]) {
            kept += found.as_str();
        }
    }
    kept += &text[end..];
    Cow::Owned(kept)
}

/// Whether `mark` has an effect that can be seen, between `before` and `after`.
fn shows(before: &str, mark: &str, after: &str) -> bool {
    let previous = &before[before.floor_char_boundary(before.len().saturating_sub(1))..];
    let next = &after[..after.ceil_char_boundary(1)];
    match mark {
        "\u{fe0e}" | "\u{fe0f}" => {
            let is_keycap = next == "\u{20e3}" && "0123456789#*".contains(previous);
            is_keycap || is_emoji(previous)
        }
        "\u{200d}" if is_emoji(next) => is_emoji(previous) || previous == "\u{fe0f}",
        "\u{200c}" | "\u{200d}" => crate::regex!(JOINING_SCRIPT).is_match(previous),
        "\u{180b}" | "\u{180c}" | "\u{180d}" | "\u{180e}" | "\u{180f}" => {
            ("\u{1820}"..="\u{18aa}").contains(&previous)
        }
        _ => mark.starts_with('\u{1f3f4}'),
    }
}

fn is_emoji(character: &str) -> bool {
    crate::regex!(r"[\p{Extended_Pictographic}\p{Emoji_Modifier}]").is_match(character)
}

/// A quick look at the bytes. Most blocks are plain ASCII, and need no closer one.
fn may_be_unprintable(text: &str) -> bool {
    let bytes = text.as_bytes();
    let (blocks, rest) = bytes.as_chunks::<BLOCK>();
    for (number, block) in blocks.iter().enumerate() {
        if is_plain(block) {
            continue;
        }
        // One byte more, for a pair that straddles two blocks.
        let end = bytes.len().min((number + 1) * BLOCK + 1);
        if may_hold_unprintable(&bytes[number * BLOCK..end]) {
            return true;
        }
    }
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    !is_plain(&last) && may_hold_unprintable(&last)
}

#[inline(always)]
fn is_plain(block: &[u8; BLOCK]) -> bool {
    block.iter().fold(0, |any, &byte| any | u8::from(is_control(byte) | !byte.is_ascii())) == 0
}

/// It has no early exit and no branch, so that it is vectorised.
fn may_hold_unprintable(bytes: &[u8]) -> bool {
    if bytes.iter().fold(false, |any, &byte| any | is_control(byte)) {
        return true;
    }
    !bytes.is_ascii()
        && bytes.iter().zip(&bytes[1..]).fold(false, |any, (&a, &b)| any | may_be_in_mark(a, b))
}

#[inline(always)]
fn is_control(byte: u8) -> bool {
    (byte < 0x20) & (byte != b'\n') & (byte != b'\t') | (byte == 0x7f)
}

/// Every invisible mark has such a pair of bytes in UTF-8, and few other characters do.
#[inline(always)]
fn may_be_in_mark(first: u8, second: u8) -> bool {
    (first == 0xc2) & ((second < 0xa0) | (second == 0xad))
        | (first == 0x80) & ((second.wrapping_sub(0x8b) < 5) | (second.wrapping_sub(0xaa) < 5))
        | (first == 0xcd) & (second == 0x8f)
        | (first == 0xd8) & (second == 0x9c)
        | (first == 0xe1)
        | (first == 0xe2) & (second == 0x81)
        | (first == 0xe3) & (second == 0x85)
        | (first == 0xef) & (second != 0xbc)
        | (first == 0xf0) & (second < 0x9f)
        | (first == 0xf3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_look_misses_no_character_that_is_dropped() {
        let everything: String = (char::MIN..=char::MAX).collect();
        for found in crate::regex!(UNPRINTABLE).find_iter(&everything) {
            // At the start, and across the end of a block in every way.
            for before in [0, 60, 61, 62, 63, 64] {
                for after in [0, 70] {
                    let text = "a".repeat(before) + found.as_str() + &"a".repeat(after);
                    assert!(may_be_unprintable(&text), "{text:?}");
                }
            }
        }
    }

    #[test]
    fn escapes_and_invisible_marks_are_dropped() {
        for (text, seen) in [
            ("a\x1b[31mb\x1b]0;title\x07c\u{200b}d\r\n\te→", "abcd\n\te→"),
            ("a\u{e0041}\u{200d}\u{200c}\u{200f}\u{61c}\u{3164}\u{34f}\u{fe0f}b", "ab"),
            ("😀\u{fe0f}\u{fe0f}\u{fe01}\u{e0100}\u{200d}\u{200d}", "😀\u{fe0f}"),
            ("🏴\u{e0068}\u{e0069}\u{e007f}", "🏴"),
            ("می\u{200c}\u{200d}\u{200c}خواهم", "می\u{200c}خواهم"),
        ] {
            assert_eq!(printable(text), seen);
        }
    }

    #[test]
    fn emoji_and_joining_scripts_are_kept() {
        for text in [
            "👩🏽\u{200d}💻 ❤\u{fe0f}\u{200d}🔥 ⚠\u{fe0f} 1\u{fe0f}\u{20e3}",
            "🏴\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
            "می\u{200c}خواهم क्\u{200d}ष ශ්\u{200d}රී",
        ] {
            assert_eq!(printable(text), text);
        }
    }
}
