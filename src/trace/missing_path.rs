//! Reads of a file that is not there.

use super::event::{Call, CallKind};
use super::phrases::Phrases;

/// How each agent's read tool says it.
static NOT_THERE: Phrases = Phrases::new(
    r"(?i-u)PHRASE",
    &[
        ("does not exist", "File does not exist."),
        ("file not found", "Error: File not found: /a/b.txt"),
        ("no such file", "ENOENT: no such file or directory, access 'b.txt'"),
        ("no file was found", "Could not read file because no file was found"),
    ],
);

/// How the programs that print a file say it. Each phrase's only group is the path.
static NOT_PRINTED: Phrases = Phrases::new(
    r"(?m)^PHRASE: No such file or directory",
    &[
        ("sed: can't read (.+)", "sed: can't read a.txt: No such file or directory"),
        (
            "(?:head|tail): cannot open '(.+)' for reading",
            "head: cannot open 'a.txt' for reading: No such file or directory",
        ),
        ("(?:cat|nl|sed|head|tail): (.+)", "cat: a.txt: No such file or directory"),
    ],
);

/// Names that say nothing without their folder's.
const COMMON_STEMS: [&str; 10] =
    ["index", "mod", "main", "lib", "__init__", "page", "route", "layout", "README", "SKILL"];

/// The name of the file that `call` did not find. Folders are left out, because they differ
/// between people and worktrees.
pub(crate) fn missing_file(call: &Call, output: &str) -> Option<String> {
    let path = match call.kind {
        CallKind::Read if NOT_THERE.is_match(output) => call.detail.as_str(),
        CallKind::Shell if output.contains("No such file") => NOT_PRINTED.group(output)?,
        _ => return None,
    };
    let mut parts = path.trim_matches('\'').rsplit(['/', '\\']);
    let name = parts.next()?;
    if name.is_empty() || !call.detail.contains(name) {
        return None;
    }
    let stem = name.split('.').next().unwrap_or(name);
    match parts.next() {
        Some(folder) if COMMON_STEMS.contains(&stem) => Some(format!("{folder}/{name}")),
        _ => Some(name.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_matches_its_example() {
        NOT_THERE.check_examples();
        NOT_PRINTED.check_examples();
    }
}
