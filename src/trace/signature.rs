//! Decides what a failed call means, and gives repeats of one failure the same signature.

use super::error_lines::{is_diagnostic, is_error, is_misuse, is_test_report, says_nothing};
use super::event::{Call, CallKind, Outcome};
use super::phrases::Phrases;
use super::quiet_errors::quiet_error;
use super::shell::{self, Program};
use crate::base::record::Signal;
use crate::base::text::{clip, lines, one_line, opening, printable, replace_matches};

/// What differs between repeats of one failure. The first phrase that fits is taken.
static VARIABLE: Phrases = Phrases::new(
    r"PHRASE",
    &[
        (r#"(?:branch|ref|pathspec|commit|tag|file) ['"`][^'"`]*['"`]"#, "branch 'fix-login'"),
        ("[!-~]+ -> [!-~]+", "main -> main"),
        (r#"[^\s'"`(]*[/\\][^\s'"`),]*"#, "src/main.rs"),
        ("[A-Za-z_.-]*[0-9][A-Za-z0-9_.-]*", "v1.2.3"),
    ],
);

#[derive(Debug, PartialEq)]
pub(crate) enum Diagnosis {
    /// A red build, lint or test, or a search that found nothing: ordinary work.
    Ordinary,
    Failure {
        signal: Signal,
        /// The tool, the program and the most specific error line, normalised.
        /// None when nothing in the output identifies the failure.
        signature: Option<String>,
    },
}

/// The part of a call's output that says it failed, if it did.
pub(crate) fn error_output<'a>(call: Option<&Call>, outcome: &'a Outcome) -> Option<&'a str> {
    match (call, outcome) {
        (_, Outcome::Failed(output)) => Some(output),
        (Some(call), Outcome::Done(Some(output))) if call.kind == CallKind::Shell => {
            quiet_error(&call.detail, output)
        }
        _ => None,
    }
}

/// What refusals of one command, or of one outside tool, have in common. An edit or a plan is
/// refused for what it says, which differs every time.
pub(crate) fn refusal_signature(call: &Call) -> Option<String> {
    match call.kind {
        CallKind::Shell => {
            let program = shell::main_program(&call.detail)?;
            if program.probes() { None } else { Some(format!("refused: {program}")) }
        }
        CallKind::Other => Some(format!("refused: {}", call.tool)),
        _ => None,
    }
}

pub(crate) fn diagnose(call: Option<&Call>, output: &str) -> Diagnosis {
    let output = clip(output, 6_000);
    let output = printable(&output);
    if call.is_some_and(|call| call.kind == CallKind::Shell) && is_test_report(&output) {
        return Diagnosis::Ordinary;
    }
    let lines: Vec<&str> = lines(&output)
        .map(|line| opening(line.trim(), 300))
        .filter(|line| !says_nothing(line))
        .collect();
    let (tool, kind) = match call {
        Some(call) => (&*call.tool, call.kind),
        None => ("tool", CallKind::Other),
    };
    let signal = match (call, kind) {
        (Some(call), CallKind::Shell) => return diagnose_shell(&call.detail, &lines),
        (_, CallKind::Read | CallKind::Search | CallKind::Write) => Signal::FileError,
        _ if lines.first().is_some_and(|line| is_misuse(line)) => Signal::Misuse,
        _ => Signal::ToolError,
    };
    // "…failed due to the following issue:" has its point on the next line.
    let line = lines.iter().find(|line| !line.ends_with(':')).or(lines.first());
    Diagnosis::Failure {
        signal,
        signature: line.map(|line| format!("{tool}: {}", normalise(line, signal))),
    }
}

fn diagnose_shell(command: &str, lines: &[&str]) -> Diagnosis {
    let programs = shell::programs(command);
    let verifies = programs.iter().any(Program::verifies);
    let misuse = lines.iter().find(|line| is_misuse(line) && !is_diagnostic(line));
    if misuse.is_none()
        && verifies
        && (lines.len() > 12 || lines.iter().any(|line| is_diagnostic(line)))
    {
        return Diagnosis::Ordinary;
    }
    let mut telling = misuse.or_else(|| lines.iter().find(|line| is_error(line)));
    if telling.is_none() && lines.len() <= 2 && !programs.iter().all(Program::probes) {
        telling = lines.first();
    }
    let Some(line) = telling else {
        let ordinary = verifies || programs.last().is_some_and(Program::probes);
        return if ordinary {
            Diagnosis::Ordinary
        } else {
            Diagnosis::Failure { signal: Signal::ToolError, signature: None }
        };
    };
    let program = culprit(&programs, line);
    let signal = match misuse {
        Some(_) => Signal::Misuse,
        None if program.is_some_and(|program| program.probes() && program.name != "git") => {
            Signal::FileError
        }
        None => Signal::ToolError,
    };
    // Every agent has its own name for the shell tool, and every shell its own prefix.
    let own_error = crate::regex!(
        r"^(?:\(eval\)|(?:[/a-z]*/)?(?:ba|z|da)?sh)(?:: -c)?(?:: line [0-9]+|: ?[0-9]+)?: "
    )
    .find(line);
    let signature = match (own_error, program) {
        (Some(prefix), _) => {
            format!("shell: {}", normalise(&shell_error(&line[prefix.end()..]), signal))
        }
        (None, Some(program)) => format!("{program}: {}", normalise(line, signal)),
        (None, None) => format!("shell: {}", normalise(line, signal)),
    };
    Diagnosis::Failure { signal, signature: Some(signature) }
}

/// The program that most likely printed the error `line`.
fn culprit<'a>(programs: &'a [Program], line: &str) -> Option<&'a Program> {
    for program in programs {
        let has_subcommand = !program.subcommand.is_empty();
        if line.starts_with(&program.name) || has_subcommand && line.contains(&program.subcommand) {
            return Some(program);
        }
    }
    programs.iter().rfind(|program| !program.probes()).or(programs.last())
}

/// One wording for what bash, dash and zsh each say in their own way.
fn shell_error(line: &str) -> String {
    match line.strip_suffix(": command not found").or(line.strip_suffix(": not found")) {
        Some(program) => format!("command not found: {program}"),
        None if line.starts_with("no matches found") => "no matches found".into(),
        None => line.into(),
    }
}

/// Drops what differs between repeats: paths, addresses, numbers, ids and most quoted names.
fn normalise(line: &str, signal: Signal) -> String {
    let first_sentence =
        if signal == Signal::FileError { line.split(". ").next().unwrap_or(line) } else { line };
    let normalised =
        replace_matches(VARIABLE.regex(), first_sentence, |part| stand_in(part, signal));
    one_line(opening(&normalised, 160)).to_lowercase()
}

/// What a signature keeps of a variable part of its line.
fn stand_in(text: &str, signal: Signal) -> String {
    if let Some((noun, rest)) = text.split_once(' ') {
        return if rest.starts_with("->") { "…".to_owned() } else { format!("{noun} …") };
    }
    let last = text.trim_end_matches([':', '.']).rsplit(['/', '\\']).next().unwrap_or_default();
    // Which script or flag is wrong is the point of a misuse.
    if signal == Signal::Misuse && crate::regex!(r"^[A-Za-z_.-]+[0-9]?$").is_match(last) {
        return last.to_owned();
    }
    // An HTTP status such as 404, or an error code such as TS2304.
    let code = crate::regex!(r"^(?:[45][0-9]{2}|[A-Z]+[0-9]{3,5})$");
    if code.is_match(last) && !text.contains('/') { text.to_owned() } else { "…".to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(command: &str, output: &str) -> String {
        let call = Call {
            id: crate::base::hash::Hash(0),
            tool: "Bash".into(),
            kind: CallKind::Shell,
            detail: command.into(),
        };
        match diagnose(Some(&call), output) {
            Diagnosis::Ordinary => "ordinary".into(),
            Diagnosis::Failure { signal, signature } => {
                format!("{signal} {}", signature.unwrap_or("alone".into()))
            }
        }
    }

    #[test]
    fn every_phrase_matches_its_example() {
        VARIABLE.check_examples();
    }

    #[test]
    fn red_checks_and_empty_searches_are_ordinary_work() {
        for (command, output) in [
            (
                "cargo test",
                "Exit code 101\ntest a ... FAILED\ntest result: FAILED. 1 passed; 1 failed",
            ),
            ("go build ./...", "Exit code 1\n# pkg\ninternal/a.go:4:2: undefined: x"),
            ("pytest", "Exit code 1\nE   PermissionError: permission denied\n1 failed in 0.2s"),
            ("npm test", "Exit code 1\nFAIL"),
            ("grep -r needle .", "Exit code 1"),
        ] {
            assert_eq!(check(command, output), "ordinary", "{command}");
        }
    }

    #[test]
    fn repeats_share_a_signature() {
        for output in [
            "Exit code 127\n(eval):1: command not found: python",
            "/bin/bash: line 3: python: command not found",
            "sh: 1: python: not found",
        ] {
            assert_eq!(
                check("cd x && python a.py", output),
                "misuse shell: command not found: python"
            );
        }
        for branch in ["fix-login", "team/issue-12"] {
            let output =
                format!("Exit code 128\nfatal: no upstream configured for branch '{branch}'");
            assert_eq!(
                check("git push", &output),
                "tool-error git push: fatal: no upstream configured for branch …"
            );
        }
    }

    #[test]
    fn different_mistakes_do_not() {
        assert_eq!(
            check("cargo test --quik", "error: unexpected argument '--quik' found"),
            "misuse cargo test: error: unexpected argument '--quik' found"
        );
        assert_ne!(
            check("./a/x.sh", "bash: ./a/x.sh: Permission denied"),
            check("./a/y.sh", "bash: ./a/y.sh: Permission denied")
        );
        assert_ne!(
            check("gh api x", "gh: failed to fetch (HTTP 404)"),
            check("gh api x", "gh: failed to fetch (HTTP 403)")
        );
        assert_eq!(check("./deploy", "Exit code 1\nFAIL"), "tool-error alone");
    }
}
