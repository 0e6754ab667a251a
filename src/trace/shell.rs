//! Just enough shell to say which program of a command line failed.

use super::phrases::Phrases;

/// A program with its subcommand, such as `git push` or `npm run build`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Program {
    pub name: String,
    pub subcommand: String,
}

/// Words that stand before the real program.
const WRAPPERS: [&str; 14] = [
    "sudo", "time", "env", "exec", "command", "nohup", "timeout", "npx", "bunx", "uvx", "do",
    "then", "if", "!",
];
/// Programs that set the scene and are rarely the one that failed.
const INCIDENTAL: [&str; 13] = [
    "cd", "echo", "export", "set", "true", "sleep", "source", "pwd", "printf", "for", "done", "fi",
    "else",
];
/// Programs that only look. Their first argument is a file or a pattern, not a subcommand.
const PROBES: [&str; 14] = [
    "ls", "cat", "grep", "rg", "find", "head", "tail", "sed", "awk", "test", "which", "diff",
    "stat", "wc",
];
/// Other programs that have no subcommands.
const UTILITIES: [&str; 8] = ["rm", "cp", "mv", "mkdir", "touch", "tree", "jq", "curl"];
const INTERPRETERS: [&str; 6] = ["python", "python3", "node", "bash", "sh", "ruby"];
/// Options that stand before a subcommand and take a value.
const OPTIONS_WITH_VALUES: [&str; 5] = ["-C", "-c", "--prefix", "--cwd", "-R"];
const FILTERS: [&str; 9] = ["head", "tail", "grep", "sort", "uniq", "wc", "tee", "cat", "sed"];

/// A word in a program's name or subcommand that makes it a check.
static CHECK: Phrases = Phrases::new(
    r"(?-u)\bPHRASE\b",
    &[
        ("tests?|spec|nextest|ci", "run test:unit"),
        ("build|compile|verify", "build"),
        ("lint|check|typecheck|clippy|vet|fmt|format", "run lint"),
        ("pytest|unittest|tox|jest|vitest|rspec", "pytest"),
        ("tsc|eslint|biome|prettier|ruff|mypy|gofmt|golangci", "golangci-lint"),
        ("gcc|rustc|javac|mvn|gradlew?", "gradlew"),
    ],
);

/// The programs of a command line, in order, without filters at the end of a pipe.
pub(crate) fn programs(command: &str) -> Vec<Program> {
    let lists = with_plain_separators(command);
    let pipelines = lists
        .split([';', '\n', '(', ')'])
        .filter(|pipeline| !pipeline.trim_start().starts_with('#'));
    let mut programs = Vec::new();
    for pipeline in pipelines {
        for (stage, words) in pipeline.split('|').enumerate() {
            if let Some(program) = program(words)
                && (stage == 0 || !FILTERS.contains(&program.name.as_str()))
            {
                programs.push(program);
            }
        }
    }
    programs
}

/// `command` up to any here-document, with `''` for quoted text and `;` for `&&` and `||`.
fn with_plain_separators(command: &str) -> String {
    let mut plain = String::with_capacity(command.len());
    let mut rest = match memchr::memmem::find(command.as_bytes(), b"<<") {
        Some(here_document) => &command[..here_document],
        None => command,
    };
    while let Some(at) = rest.bytes().position(|byte| b"'\"\\&|".contains(&byte)) {
        plain += &rest[..at];
        rest = &rest[at..];
        let (replacement, length) = match quoted_length(rest.as_bytes()) {
            Some(length) => (" '' ", length),
            None if rest.starts_with("&&") || rest.starts_with("||") => (";", 2),
            None => (&rest[..1], 1),
        };
        plain += replacement;
        rest = &rest[length..];
    }
    plain + rest
}

/// The length of the quoted text, or the escaped line end, that `bytes` starts with.
fn quoted_length(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [b'\\', b'\n', ..] => Some(2),
        [b'\'', inside @ ..] => Some(memchr::memchr(b'\'', inside)? + 2),
        [b'"', ..] => {
            let mut length = 1;
            loop {
                match bytes[length..] {
                    [b'"', ..] => return Some(length + 1),
                    [] | [b'\\'] => return Some(length),
                    [b'\\', ..] => length += 2,
                    _ => length += 1,
                }
            }
        }
        _ => None,
    }
}

/// What a person most likely objected to in a command line that they refused.
pub(crate) fn main_program(command: &str) -> Option<Program> {
    // Of equals, the last: earlier commands mostly prepare for it.
    programs(command).into_iter().max_by_key(|program| !program.probes())
}

fn program(words: &str) -> Option<Program> {
    let mut words = words.split_whitespace().skip_while(|word| is_prelude(word));
    let name = file_name(words.next()?);
    if name.is_empty() || INCIDENTAL.contains(&name) {
        return None;
    }
    let subcommand = if has_subcommands(name) { subcommand(name, words) } else { String::new() };
    Some(Program { name: name.to_owned(), subcommand })
}

/// A variable, a wrapper, or a wrapper's argument.
fn is_prelude(word: &str) -> bool {
    word.contains('=')
        || WRAPPERS.contains(&word)
        || word.starts_with(|c: char| c == '-' || c == '\'' || c.is_ascii_digit())
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn has_subcommands(name: &str) -> bool {
    !PROBES.contains(&name) && !UTILITIES.contains(&name)
}

/// One word, or two after `run` and for `gh`. An interpreter's subcommand is its script.
fn subcommand<'a>(name: &str, mut words: impl Iterator<Item = &'a str>) -> String {
    let mut subcommand = Vec::new();
    while let Some(word) = words.next() {
        if OPTIONS_WITH_VALUES.contains(&word) {
            words.next();
        }
        if word.starts_with('-') {
            continue;
        }
        let is_script = subcommand.is_empty() && INTERPRETERS.contains(&name);
        let word = if is_script { file_name(word) } else { word };
        let is_name = word.chars().all(|c| c.is_ascii_alphanumeric() || "-:_".contains(c));
        if !word.starts_with(|c: char| c.is_ascii_lowercase()) || !(is_name || is_script) {
            break;
        }
        subcommand.push(word);
        let takes_another = subcommand.len() == 1 && (word == "run" || name == "gh");
        if !takes_another {
            break;
        }
    }
    subcommand.join(" ")
}

impl Program {
    /// A build, a linter or a test run: turning red is its job.
    pub(crate) fn verifies(&self) -> bool {
        let is_bare_make = self.name == "make" && self.subcommand.is_empty();
        has_subcommands(&self.name)
            && (CHECK.is_match(&self.name) || CHECK.is_match(&self.subcommand) || is_bare_make)
    }

    /// Linters also run from scripts and commit hooks, so this only rules out what prints old text.
    pub(crate) fn may_lint(&self) -> bool {
        !self.probes() && self.name != "gh" && has_subcommands(&self.name)
    }

    /// It only looks, so its failure usually just says that something is not there.
    pub(crate) fn probes(&self) -> bool {
        PROBES.contains(&self.name.as_str())
            || self.name == "git"
                && ["log", "status", "diff", "show"].contains(&self.subcommand.as_str())
    }
}

impl std::fmt::Display for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}{}{}",
            self.name,
            if self.subcommand.is_empty() { "" } else { " " },
            self.subcommand
        )
    }
}

/// A check that exits 0 because its output was piped, as in `make test | tail`.
pub(crate) fn hides_failure(output: &str) -> bool {
    crate::regex!(r"(?m-u)^(?:(?:--- |test result: )?FAIL(?:ED)?\b|Traceback \(most|panic: )")
        .is_match(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_matches_its_example() {
        CHECK.check_examples();
    }

    #[test]
    fn programs_are_named_with_their_subcommands() {
        for (command, expected) in [
            ("cd /a && CI=1 npm run build 2>&1 | tail -5", "npm run build"),
            ("git -C /a/b add x && git commit -m 'a; b | c'", "git add,git commit"),
            ("gh pr view 11 --json url", "gh pr view"),
            ("timeout 30 ./scripts/release.sh v1.2", "release.sh"),
            ("python3 tools/notes.py --all", "python3 notes.py"),
            ("grep -rn needle src | head", "grep"),
            (r#"gh pr edit -b "a \"; é\é" || jq . && echo it's"#, "gh pr edit,jq"),
            ("git \\\n  push \"never closed; ls", "git"),
            ("cat > f <<EOF\nrm -rf x\nEOF", "cat"),
        ] {
            let found: Vec<String> = programs(command).iter().map(Program::to_string).collect();
            assert_eq!(found.join(","), expected);
        }
    }
}
