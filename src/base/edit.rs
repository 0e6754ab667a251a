//! The edits with which a model changes a page or an item.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::frontmatter::with_line_ends_of;
use crate::base::text::{headline, printable, without_bom};

/// Up to this size, listing a text's lines in a schema costs little.
const SHORT_TEXT_BYTES: usize = 1_500;
const TO_ADD: &str = "to add new text, use `append`, which needs no target";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    pub op: Op,
    /// Text that occurs exactly once. Not used by `append`.
    #[serde(default)]
    pub target: Option<String>,
    pub content: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Append,
    Replace,
    InsertAfter,
}

/// The schema of one edit, in which only `append` goes without a target. With `targets`, it must
/// be one of those.
pub(crate) fn schema(targets: Option<&[&str]>) -> Value {
    let append = json!({
        "type": "object",
        "properties": {
            "op": { "type": "string", "enum": ["append"] },
            "content": { "type": "string", "minLength": 1 },
        },
        "required": ["op", "content"],
    });
    let target = match targets {
        Some([]) => return append,
        Some(targets) => json!({ "type": "string", "enum": targets }),
        None => json!({ "type": "string", "minLength": 1 }),
    };
    let targeted = json!({
        "type": "object",
        "properties": {
            "op": { "type": "string", "enum": ["replace", "insert_after"] },
            "target": target,
            "content": { "type": "string" },
        },
        "required": ["op", "target", "content"],
    });
    json!({ "anyOf": [append, targeted] })
}

/// The lines of a short text, if each of them can be named in a schema as a target.
pub(crate) fn lines_as_targets(text: &str) -> Option<Vec<&str>> {
    if text.len() > SHORT_TEXT_BYTES {
        return None;
    }
    let mut lines = Vec::new();
    for line in without_bom(text).lines().filter(|line| !["", "---"].contains(&line.trim())) {
        // Codex's strict mode refuses a listed value that JSON has to escape.
        let is_plain = !line.contains(['"', '\\', '\t']) && printable(line) == line;
        if !is_plain || places_of(text, line).len() > 1 {
            return None;
        }
        lines.push(line);
    }
    Some(lines)
}

/// Applies every edit in order, keeping all other bytes, or says which one does not fit.
pub fn apply(text: &str, edits: &[Edit]) -> Result<String, String> {
    let mut text = text.to_owned();
    for edit in edits {
        text = edit.apply(text)?;
    }
    Ok(text)
}

/// `after`, with the invisible characters of `before` put back in each line that is otherwise
/// unchanged. A model is never shown them, so it cannot have meant to remove them.
pub(crate) fn keep_unchanged_lines(before: &str, after: &str) -> String {
    let mut originals = HashMap::new();
    for line in before.lines() {
        originals.entry(printable(line)).or_insert(line);
    }
    let known: HashSet<&str> = before.lines().collect();
    let mut kept = String::with_capacity(after.len());
    for whole in after.split_inclusive('\n') {
        let line = whole.trim_end_matches(['\r', '\n']);
        match originals.remove(line) {
            Some(original) if !known.contains(line) && !line.is_empty() => kept += original,
            _ => kept += line,
        }
        kept += &whole[line.len()..];
    }
    kept
}

/// The lines of `after` that `before` does not have.
pub(crate) fn added_lines(before: &str, after: &str) -> String {
    let known: HashSet<&str> = before.lines().collect();
    after.lines().filter(|line| !known.contains(line)).collect::<Vec<_>>().join("\n")
}

impl Edit {
    fn apply(&self, mut text: String) -> Result<String, String> {
        let (span, content) = match self.op {
            Op::Append => {
                let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
                (text.len()..text.len(), format!("{gap}{}\n", self.content.trim_end()))
            }
            Op::Replace if self.content.is_empty() => {
                (with_its_line_end(&text, self.find(&text)?), String::new())
            }
            Op::Replace => (self.find(&text)?, self.content.clone()),
            Op::InsertAfter => {
                let end = self.find(&text)?.end;
                (end..end, self.inserted(&text[..end], &text[end..]))
            }
        };
        let content = with_line_ends_of(&text, &content);
        text.replace_range(span, &content);
        Ok(text)
    }

    /// After a whole line, new text is a line of its own.
    fn inserted(&self, before: &str, after: &str) -> String {
        let content = &self.content;
        if before.ends_with('\n') {
            format!("{}\n", content.strip_suffix('\n').unwrap_or(content))
        } else if (after.is_empty() || after.starts_with(['\r', '\n']))
            && !content.starts_with(['\r', '\n', ' '])
        {
            format!("\n{}", content.trim_end())
        } else {
            content.clone()
        }
    }

    fn find(&self, text: &str) -> Result<Range<usize>, String> {
        let target = self.target.as_deref().unwrap_or_default();
        if target.is_empty() {
            return Err(format!("`replace` and `insert_after` need a `target`; {TO_ADD}"));
        }
        let mut places = places_of(text, target);
        if places.is_empty() {
            places = places_as_shown(text, target);
        }
        let quoted = headline(target, 60);
        match &places[..] {
            [place] => Ok(place.clone()),
            [] => Err(format!(
                "the target `{quoted}` does not occur in the text that is being edited; copy a \
                 line of that text exactly, or, {TO_ADD}"
            )),
            _ => Err(format!("the target `{quoted}` occurs more than once; quote more of it")),
        }
    }
}

/// A whole line that is deleted leaves no blank one behind.
fn with_its_line_end(text: &str, span: Range<usize>) -> Range<usize> {
    let starts_a_line = span.start == 0 || text[..span.start].ends_with('\n');
    if starts_a_line && !text[..span.end].ends_with('\n') {
        for line_end in ["\n", "\r\n"] {
            if text[span.end..].starts_with(line_end) {
                return span.start..span.end + line_end.len();
            }
        }
    }
    span
}

/// The first and the last place of `target`, which may overlap.
fn places_of(text: &str, target: &str) -> Vec<Range<usize>> {
    let mut starts: Vec<usize> = text.find(target).into_iter().chain(text.rfind(target)).collect();
    starts.dedup();
    starts.into_iter().map(|start| start..start + target.len()).collect()
}

/// The places of `target` in `text` as a model saw it: with no carriage return or invisible mark.
fn places_as_shown(text: &str, target: &str) -> Vec<Range<usize>> {
    let shown = printable(text);
    let target = printable(target);
    if target.is_empty() {
        return Vec::new();
    }
    // For each byte that was shown, its place in `text`.
    let mut origins = Vec::with_capacity(shown.len());
    let mut characters = text.char_indices();
    for character in shown.chars() {
        if let Some((at, _)) = characters.find(|(_, original)| *original == character) {
            origins.extend(at..at + character.len_utf8());
        }
    }
    let mut places = Vec::new();
    for place in places_of(&shown, &target) {
        let mut start = origins[place.start];
        if target.starts_with('\n') && text[..start].ends_with('\r') {
            start -= 1;
        }
        places.push(start..origins[place.end - 1] + 1);
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, op: Op, target: &str, content: &str) -> Result<String, String> {
        apply(text, &[Edit { op, target: Some(target.into()), content: content.into() }])
    }

    #[test]
    fn edits_keep_the_mark_and_the_line_ends() {
        let text = "\u{feff}a\r\nb\r\nc";
        assert_eq!(edited(text, Op::Replace, "a\nb", "x\ny").unwrap(), "\u{feff}x\r\ny\r\nc");
        assert_eq!(edited(text, Op::InsertAfter, "b", "x").unwrap(), "\u{feff}a\r\nb\r\nx\r\nc");
        assert_eq!(edited(text, Op::Append, "", "x").unwrap(), "\u{feff}a\r\nb\r\nc\r\nx\r\n");
    }

    #[test]
    fn a_deleted_line_leaves_no_gap() {
        assert_eq!(edited("a\r\nb\r\nc", Op::Replace, "b", "").unwrap(), "a\r\nc");
        assert_eq!(edited("a\nb\n\nc", Op::Replace, "b\n", "").unwrap(), "a\n\nc");
        assert_eq!(edited("a b\nc", Op::Replace, " b", "").unwrap(), "a\nc");
    }

    #[test]
    fn a_target_must_match_exactly_once() {
        assert!(edited("aaa", Op::Replace, "aa", "").unwrap_err().contains("more than once"));
        assert!(edited("aaa", Op::Replace, "b", "").unwrap_err().contains("does not occur"));
        assert!(edited("aaa", Op::InsertAfter, "", "").unwrap_err().contains("need a `target`"));
    }
}
