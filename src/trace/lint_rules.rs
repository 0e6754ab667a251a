//! The rules that a linter's output says were broken.

use std::borrow::Cow;

use super::phrases::Phrases;
use crate::base::text::lines;

/// `PATH:LINE:COLUMN: ` at the start of a line, after any prefix of a task runner.
macro_rules! place_then {
    ($rest:literal) => {
        concat!(r"^(?:\[[!-~]+\] )?[!-~]+\.[A-Za-z]+:[0-9]+:[0-9]+: ", $rest)
    };
}

/// One finding. Each phrase's only group is the rule's name.
static FINDING: Phrases = Phrases::new(
    "PHRASE",
    &[
        // Ruff, Flake8 and Pylint.
        (place_then!("([A-Z]{1,5}[0-9]{3,4}):? "), "a.py:1:8: F401 `os` is unused"),
        (r"^([A-Z]{1,5}[0-9]{3,4}) (?:\[\*\] )?[A-Z`]", "F401 [*] `os` is unused"),
        // RuboCop.
        (
            place_then!(r"[CWEFR]: (?:\[[A-Za-z]+\] )?([A-Z][A-Za-z]+/[A-Za-z/]+): "),
            "a.rb:1:1: C: [Correctable] Style/Not: Use `!`.",
        ),
        // golangci-lint, Staticcheck, SwiftLint and ktlint.
        (place_then!(r".* \(([A-Za-z][A-Za-z0-9_:-]+)\)$"), "a.go:4:2: not checked (errcheck)"),
        // ESLint and Stylelint, in their default formats, and ESLint's `unix`.
        (
            r"^[0-9]+:[0-9]+ +(?:error|warning|Error:|Warning:|✖|⚠) .*  ([@a-z][a-z0-9/@-]+)$",
            "3:7  error  'a' is never used  no-unused-vars",
        ),
        (place_then!(r".* \[(?:Error|Warning)/([!-~]+)\]$"), "a.js:3:7: Use ===. [Error/eqeqeq]"),
        // Oxlint and Biome.
        (r"^[×⚠x!] [a-z-]+\(([a-z0-9/-]+)\): ", "× eslint(no-debugger): not allowed"),
        (r"^[!-~]+ (lint/[a-z0-9]+/[A-Za-z0-9]+) ", "a.ts:1:1 lint/style/useConst ━━━"),
        // Clippy.
        (
            r"^= help: .*/rust-clippy/[!-~]+#([a-z0-9_]+)$",
            "= help: visit https://rust-lang.github.io/rust-clippy/master/index.html#ptr_arg",
        ),
        // ShellCheck, in its default format and in `gcc`.
        (r"^\^[-^]* (SC[0-9]{4})", "^--^ SC2086 (info): Double quote"),
        (place_then!(r".* \[(SC[0-9]{4})\]$"), "a.sh:2:6: note: Double quote [SC2086]"),
        // markdownlint.
        (r"^[!-~]+:[0-9]+ (?:error )?(MD[0-9]{3})/", "a.md:3:81 MD013/line-length Line length"),
    ],
);

/// What linters call code that does not compile, which breaks no rule.
const NOT_RULES: [&str; 6] = ["typecheck", "compile", "E999", "E902", "E0001", "Lint/Syntax"];
/// One run that breaks more rules than this is a first run on old code, not a habit.
const MOST_RULES: usize = 8;

/// Each broken rule once, with the first line that names it.
pub(crate) fn broken_rules(output: &str) -> Vec<(String, &str)> {
    let mut rules: Vec<(String, &str)> = Vec::new();
    let is_coloured = memchr::memchr(0x1b, output.as_bytes()).is_some();
    for line in lines(output) {
        let mut plain = Cow::from(line);
        if is_coloured {
            plain = crate::regex!(r"\x1b\[[0-9;]*m").replace_all(line, "");
        }
        let Some(rule) = FINDING.group(plain.trim()) else { continue };
        if !NOT_RULES.contains(&rule) && rules.iter().all(|(known, _)| known != rule) {
            rules.push((rule.to_owned(), line));
        }
        if rules.len() > MOST_RULES {
            return Vec::new();
        }
    }
    rules
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_matches_its_example() {
        FINDING.check_examples();
    }
}
