//! The kinds of line in a failed call's output.

use super::phrases::Phrases;
use crate::base::text::lines_with;

/// Lines that any failure could print.
static NOISE: Phrases = Phrases::new(
    r"(?i-u)^PHRASE",
    &[
        (
            concat!(
                "(?:error:? )?(?:process |command )?",
                "exit(?:ed with)? (?:code|status):? -?[0-9]+[.:!]?$"
            ),
            "Exit code 1",
        ),
        ("fail(?:ed|ure)?[.:!]?$", "FAILED"),
        ("error[.:!]?$", "Error:"),
        ("aborted[.:!]?$", "Aborted."),
        ("killed[.:!]?$", "Killed"),
        (r"[ -@\[-`{-~]*$", "==== 100% ===="),
        ("(?:npm )?warn", "npm WARN deprecated"),
        ("hint:", "hint: pull first"),
        ("[$>] ", "$ tsc"),
        (r"\[rerun", "[rerun: b2]"),
        (r"make(?:\[[0-9]+\])?: \*\*\* \[", "make[1]: *** [all] Error 2"),
        (r"Traceback \(most", "Traceback (most recent call last):"),
        ("Command failed", "Command failed: ls"),
    ],
);

/// A wrong command, flag or environment.
static MISUSE: Phrases = Phrases::new(
    r"(?i-u)PHRASE",
    &[
        (
            concat!(
                "(?:unrecogni[sz]ed|unknown|unexpected|invalid|illegal|no such|bad|unsupported) ",
                "(?:sub)?(?:command|option|flag|argument|switch|choice|skill|tool|task)"
            ),
            "unknown flag: --all",
        ),
        ("command not found", "zsh: command not found: python"),
        ("sh: [0-9]+: [!-~]+: not found", "sh: 1: python: not found"),
        ("no matches found", "zsh: no matches found: *.md"),
        ("missing script", "npm error Missing script: lint"),
        ("no rule to make target", "make: *** No rule to make target 'lint'"),
        ("is not a [a-z]+ command", "git: 'psuh' is not a git command"),
        ("is not recognized as", "'ls' is not recognized as a cmdlet"),
        ("flag provided but not defined", "flag provided but not defined: -v"),
        ("required (?:argument|parameter|flag)", "missing required argument 'name'"),
        ("not a git repository", "fatal: not a git repository"),
        ("no module named", "No module named yaml"),
        ("cannot find main module", "go: cannot find main module"),
        (r"could not find `cargo\.toml", "could not find `Cargo.toml` in `/`"),
        ("permission denied", "./a.sh: Permission denied"),
        ("externally-managed", "error: externally-managed-environment"),
        ("environment variable", "set the GH_HOST environment variable"),
        ("is not set", "JAVA_HOME is not set"),
        ("not logged in", "You are not logged in"),
        ("unknown shorthand", "unknown shorthand flag: 'x'"),
        ("syntax error near", "syntax error near `('"),
        ("bad substitution", "sh: 1: Bad substitution"),
        ("inputvalidationerror", "InputValidationError: Read failed"),
        ("no such tool", "No such tool available: Search"),
    ],
);

/// A label at the start of a line, after two words at most.
static ERROR_LABEL: Phrases = Phrases::new(
    r"(?i-u)^(?:[a-z0-9_.-]+[: ] ?){0,2}PHRASE\b",
    &[
        ("[a-z.]*error", "KeyError: 'name'"),
        ("[a-z.]*exception", "java.io.IOException: closed"),
        ("fatal", "fatal: bad object"),
        ("err!", "npm ERR!code"),
        ("panic", "panic: nil map"),
    ],
);

/// Words that make any line an error.
static ERROR_WORDS: Phrases = Phrases::new(
    r"(?i-u)\bPHRASE\b",
    &[
        ("cannot|can't", "cannot open a.txt"),
        ("could not|couldn't", "could not resolve host"),
        ("unable to", "unable to connect"),
        ("failed to", "failed to push"),
        ("no such", "No such file or directory"),
        ("not found", "404 Not Found"),
        ("denied", "Access denied"),
        ("refused", "Connection refused"),
        ("rejected", "! [rejected] main"),
        ("timed out", "the request timed out"),
        ("not allowed", "Method Not Allowed"),
        ("already exists", "the branch already exists"),
        ("does not exist", "the file does not exist"),
        ("are ignored", "The following paths are ignored"),
        ("is a directory", "cat: src: Is a directory"),
    ],
);

/// A file's name at the start of a line.
macro_rules! file_then {
    ($place:literal) => {
        concat!(r"^(?:at |--> |\./)?[a-z0-9_./@\[\]-]+\.[a-z]{1,5}", $place)
    };
}

/// A compiler's or linter's remark about a place in the code.
static DIAGNOSTIC: Phrases = Phrases::new(
    r"(?i-u)PHRASE",
    &[
        (file_then!(":[0-9]+:[0-9]+"), "--> src/a.rs:4:2"),
        (file_then!(r"\([0-9]+,[0-9]+\)"), "src/a.ts(4,2): oops"),
        (file_then!(":[0-9]+: (?:error|warning)"), "a.py:4: error: oops"),
        (r"^error\[E[0-9]+\]", "error[E0425]: cannot find value"),
        ("^error TS[0-9]+", "error TS2304: Cannot find name"),
        ("could not compile", "error: could not compile `app`"),
        ("failed to compile", "Failed to compile."),
        ("^found [0-9]+ errors?", "Found 2 errors."),
        ("[0-9]+ problems? ", "3 problems (3 errors)"),
        ("assertion", "AssertionError: 1 != 2"),
        ("^diff ", "Diff in src/a.rs"),
        ("^type error", "Type error: no such property"),
    ],
);

/// A test runner's word that a test failed.
static TEST_REPORT: Phrases = Phrases::new(
    r"(?m-u)PHRASE",
    &[
        (r"^\s*--- FAIL", "--- FAIL: TestAdd"),
        (r"^\s*FAIL(?:ED)?[ \t:]+[(a-zA-Z./]", "FAILED tests/a.py"),
        (r"^\s*test result: FAILED", "test result: FAILED."),
        (r"^\s*\(fail\) ", "(fail) adds"),
        (r"^\s*not ok [0-9]", "not ok 1 - adds"),
        (r"\b[1-9][0-9]* (?:tests? )?(?:failed|failing|fail)\b", "2 tests failed"),
    ],
);

pub(crate) fn says_nothing(line: &str) -> bool {
    // Apart, because in the regex it would make every line be read to its end.
    let unnumbered = line.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_exit = unnumbered.len() < line.len()
        && unnumbered.to_ascii_lowercase().ends_with("exited with code ");
    line.is_empty() || is_exit || NOISE.is_match(line)
}

pub(crate) fn is_misuse(line: &str) -> bool {
    MISUSE.is_match(line)
}

pub(crate) fn is_error(line: &str) -> bool {
    // As `grep -n` prints it: a line of somebody's code, whatever it says.
    let search_result = crate::regex!(r"^[^ :]+:[0-9]+:[^ 0-9]");
    (ERROR_LABEL.is_match(line) || ERROR_WORDS.is_match(line)) && !search_result.is_match(line)
}

pub(crate) fn is_diagnostic(line: &str) -> bool {
    DIAGNOSTIC.is_match(line)
}

pub(crate) fn is_test_report(output: &str) -> bool {
    // The regex has no literal to start from, so it is shown only the lines that have one.
    let marks = crate::regex!("fail|FAIL|not ok ");
    lines_with(marks, output).any(|line| TEST_REPORT.is_match(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_matches_its_example() {
        NOISE.check_examples();
        MISUSE.check_examples();
        ERROR_LABEL.check_examples();
        ERROR_WORDS.check_examples();
        DIAGNOSTIC.check_examples();
        TEST_REPORT.check_examples();
    }
}
