//! Errors of commands that exit 0, because a pipe or a later command hid their status.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::phrases::Phrases;
use super::shell::{self, Program};
use crate::base::text::lines_with;

/// Each phrase's only group must be in the command line too, or else the line is one of a log or
/// a file that the command printed.
static NAMES_ITS_CAUSE: Phrases = Phrases::new(
    "PHRASE",
    &[
        (r"^(?:\(eval\)|zsh)[:0-9]* no matches found: (.+)", "zsh: no matches found: *.md"),
        (r"^(?:\(eval\)|zsh)[:0-9]* command not found: (.+)", "(eval):1: command not found: rg"),
        (
            r"^[/a-z]*sh: (?:line )?(?:[0-9]+: )?([!-~]+): (?:command )?not found$",
            "bash: line 1: rg: command not found",
        ),
        (r"^(gh): .*\(HTTP [45][0-9]{2}\)$", "gh: Not Found (HTTP 404)"),
        (r"^(curl): \([0-9]+\) ", "curl: (7) Failed to connect"),
        (r"^(jq): error", "jq: error: syntax error"),
        (
            concat!(
                r"^(?:[Ee]rror: |[a-z-]+: )?(?:unknown|unrecognized|unexpected) ",
                r"(?:flag|option|argument):? ['`]?(--[a-z-]+)"
            ),
            "Error: unknown flag: --format",
        ),
    ],
);

/// Every line that [`quiet_error`] can give holds one of these.
const ERROR_MARKS: &str = concat!(
    r"no matches found|not found|\(HTTP |curl: |jq: error|fatal: ",
    "|unknown |unrecognized |unexpected "
);

/// The line of `output` which shows that `command` failed after all.
pub(crate) fn quiet_error<'a>(command: &str, output: &'a str) -> Option<&'a str> {
    for line in lines_with(crate::regex!(ERROR_MARKS), output) {
        let line = line.strip_suffix('\r').unwrap_or(line);
        // `gh api` prints the answer's JSON first, with no line end.
        let mut message = line;
        if line.ends_with(')')
            && let Some((_, after_json)) = line.rsplit_once('}')
            && after_json.starts_with("gh: ")
        {
            message = after_json;
        }
        if let Some(cause) = NAMES_ITS_CAUSE.group(message)
            && command.contains(cause)
        {
            return Some(line);
        }
        if line.starts_with("fatal: ") && shell::programs(command).iter().any(is_git) {
            return Some(line);
        }
    }
    None
}

fn is_git(program: &Program) -> bool {
    program.name == "git" && !program.probes()
}

/// A quick test on a result that is still JSON-escaped. Only one that passes is decoded and kept.
pub(crate) fn may_hide_failure(raw: &[u8]) -> bool {
    // Plain texts of four bytes or more, which are found several times faster than patterns.
    const MARKS: [&str; 19] = [
        // A red check.
        "FAIL",
        "Traceback (most",
        "panic: ",
        // An error.
        "not found",
        "no matches found",
        "No such file",
        "(HTTP ",
        "curl: (",
        "jq: error",
        "fatal: ",
        "nknown flag",
        "nknown option",
        "nknown argument",
        "nrecognized ",
        "nexpected argument",
        // A linter's finding that has no column.
        "shellcheck.net",
        "^-- SC",
        "-^ SC",
        " MD0",
    ];
    static ANY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&MARKS.map(regex::escape).join("|")).expect("a valid regex"));
    ANY.is_match(raw) || has_line_and_column(raw)
}

/// Whether it holds a place such as `a.go:4:2`, or such as `  4:2` below a file's name.
fn has_line_and_column(raw: &[u8]) -> bool {
    memchr::memchr_iter(b':', raw).any(|colon| {
        if !raw.get(colon + 1).is_some_and(u8::is_ascii_digit) {
            return false;
        }
        let digits = raw[..colon].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let start = colon - digits;
        let column = raw[colon + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let is_in_a_table = raw[colon + 1 + column..].starts_with(b"  ");
        // The end of a time of day, as in `12:30:05`, is no place.
        let follows_a_name =
            start >= 2 && raw[start - 1] == b':' && !raw[start - 2].is_ascii_digit();
        digits > 0 && (is_in_a_table || follows_a_name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_matches_its_example() {
        NAMES_ITS_CAUSE.check_examples();
    }

    #[test]
    fn every_example_has_a_mark() {
        for example in NAMES_ITS_CAUSE.examples() {
            assert_eq!(quiet_error(example, &format!("a\n{example}\r\nb")), Some(example));
        }
    }
}
