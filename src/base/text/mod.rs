//! Small operations on prose that every layer shares.

mod invisible;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

pub(crate) use invisible::printable;
use regex::Regex;

/// A regex that is compiled on first use. `(?-u)` in a pattern keeps that cheap.
#[macro_export]
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid regex"));
        &*REGEX
    }};
}

pub(crate) fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// `text` with line feeds, if it ends its lines with carriage returns alone.
pub(crate) fn with_line_feeds(text: String) -> String {
    if text.contains('\n') { text } else { text.replace('\r', "\n") }
}

/// `text` with `name` in place of the path that `folder` finds, unless that only starts another.
pub(crate) fn with_folder_as<'a>(
    text: &'a str,
    folder: &memchr::memmem::Finder,
    name: &str,
) -> Cow<'a, str> {
    let mut changed = String::new();
    let mut copied = 0;
    for start in folder.find_iter(text.as_bytes()) {
        let end = start + folder.needle().len();
        if !text[end..].starts_with(|c: char| c.is_alphanumeric() || "-_".contains(c)) {
            changed.reserve(text.len() - copied);
            changed += &text[copied..start];
            changed += name;
            copied = end;
        }
    }
    if copied == 0 {
        return text.into();
    }
    (changed + &text[copied..]).into()
}

/// The start and end of `text`, about `limit` bytes in all, with the cut marked.
pub(crate) fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let head = text.floor_char_boundary(limit * 2 / 3);
    let tail = text.ceil_char_boundary(text.len() - limit / 3);
    Cow::Owned([&text[..head], " […] ", &text[tail..]].concat())
}

/// Like `str::lines`, which is several times slower on long ones.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let Some(end) = memchr::memchr(b'\n', rest.as_bytes()) else {
            return Some(std::mem::take(&mut rest));
        };
        let line = &rest[..end];
        rest = &rest[end + 1..];
        Some(line.strip_suffix('\r').unwrap_or(line))
    })
}

/// The line that holds the byte at `at`, without its line feed.
pub(crate) fn line_around(text: &str, at: usize) -> Range<usize> {
    let (before, after) = text.as_bytes().split_at(at);
    let start = match memchr::memrchr(b'\n', before) {
        Some(line_feed) => line_feed + 1,
        None => 0,
    };
    start..at + memchr::memchr(b'\n', after).unwrap_or(after.len())
}

/// The lines in which `marks` finds something. A search for plain words is many times faster than
/// trying a pattern on every line.
pub(crate) fn lines_with<'a>(marks: &Regex, text: &'a str) -> impl Iterator<Item = &'a str> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let line = line_around(text, marks.find_at(text, from)?.start());
        from = line.end;
        Some(&text[line])
    })
}

/// `text` with each match replaced. `Regex::replace_all` would also work out the capture groups,
/// which takes several times as long.
pub(crate) fn replace_matches<'a, R: AsRef<str>>(
    pattern: &regex::Regex,
    text: &'a str,
    replacement: impl Fn(&str) -> R,
) -> Cow<'a, str> {
    let mut replaced = String::new();
    let mut copied = 0;
    for found in pattern.find_iter(text) {
        replaced += &text[copied..found.start()];
        replaced += replacement(found.as_str()).as_ref();
        copied = found.end();
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(replaced + &text[copied..]) }
}

/// The first `limit` bytes or so.
pub(crate) fn opening(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

pub fn one_line(text: &str) -> String {
    first_words(text, usize::MAX)
}

/// At most `limit` words, with one space between them.
fn first_words(text: &str, limit: usize) -> String {
    let mut line = String::with_capacity(text.len());
    for word in printable(text).split_whitespace().take(limit) {
        if !line.is_empty() {
            line.push(' ');
        }
        line += word;
    }
    line
}

/// One line of at most `limit` characters.
pub(crate) fn headline(text: &str, limit: usize) -> String {
    // No more of a long text is looked at than can matter.
    let mut line = first_words(opening(text.trim_start(), 16 * limit), limit / 2 + 2);
    if line.chars().count() > limit {
        line = line.chars().take(limit - 1).chain(['…']).collect();
    }
    line
}

/// `text` with a word joiner in each mention and issue reference, so that GitHub acts on none.
pub(crate) fn defuse_mentions(text: &str) -> String {
    crate::regex!(r"(@)([A-Za-z0-9])|(#|(?i-u:gh-)|/issues/|/pull/)([0-9])")
        .replace_all(text, "$1$3\u{2060}$2$4")
        .into_owned()
}

/// The lower-case words of `text`, without punctuation.
pub(crate) fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Every run of `length` words.
pub(crate) fn runs(text: &str, length: usize) -> HashSet<String> {
    words(text).windows(length).map(|run| run.join(" ")).collect()
}

/// The share of the smaller set that the other one holds too.
pub(crate) fn overlap(a: &HashSet<String>, b: &HashSet<String>) -> f64 {
    a.intersection(b).count() as f64 / a.len().min(b.len()).max(1) as f64
}

/// The first of `parts` that fit in `budget` bytes.
pub(crate) fn take_within_budget(
    mut budget: usize,
    parts: impl IntoIterator<Item = String>,
) -> Vec<String> {
    let mut taken = Vec::new();
    for part in parts {
        if part.len() > budget {
            break;
        }
        budget -= part.len();
        taken.push(part);
    }
    taken
}

/// `1 page`, `2 pages`.
pub(crate) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The name that a person probably meant, ignoring letter case and separators.
pub(crate) fn nearest<'a>(
    typed: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let names: Vec<&str> = names.into_iter().collect();
    let same = names.iter().find(|name| words(name) == words(typed)).copied();
    let likeness = |name: &str| strsim::jaro(typed, name);
    let closest = names.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    same.or(closest.filter(|name| likeness(name) >= 0.8))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_keeps_both_ends_and_whole_characters() {
        assert_eq!(clip("ééééééééé", 9), "ééé […] é");
        assert_eq!(clip("short", 9), "short");
    }

    #[test]
    fn lines_are_the_standard_librarys() {
        for text in ["", "\n", "a", "a\r\n\nb\r", "é\n\r\n"] {
            assert!(lines(text).eq(text.lines()), "{text:?}");
        }
    }
}
