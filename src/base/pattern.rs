//! Suites' regexes and globs, by JavaScript's rules.

use std::sync::mpsc;
use std::time::Duration;

/// A backtracking engine can take for ever, and no sound pattern takes a hundredth of this.
const PATIENCE: Duration = Duration::from_secs(3);

pub(crate) fn compile(pattern: &str, flags: &str) -> Result<regress::Regex, String> {
    if let Some(flag) = flags.chars().find(|flag| !"dgimsuvy".contains(*flag)) {
        return Err(format!("`{flag}` is not a flag"));
    }
    let anchored =
        if flags.contains('y') { format!("(?<![^])(?:{pattern})") } else { pattern.to_owned() };
    regress::Regex::with_flags(&anchored, flags).map_err(|cause| cause.to_string())
}

/// How often `pattern` matches. A search that overruns is left to its thread: that is an error
/// in the suite, which ends the run and the process.
pub(crate) fn count(pattern: &str, flags: &str, text: &str) -> Result<usize, String> {
    let (regex, text) = (compile(pattern, flags)?, text.to_owned());
    let (sender, counted) = mpsc::channel();
    std::thread::spawn(move || sender.send(regex.find_iter(&text).count()));
    counted.recv_timeout(PATIENCE).map_err(|_| {
        format!(
            "its regex did not finish in {} seconds; remove the nested repetition",
            PATIENCE.as_secs()
        )
    })
}

/// `**` crosses folders, `*` and `?` do not, and nothing else is special.
pub(crate) fn glob_matches(glob: &str, path: &str) -> bool {
    let translated =
        crate::regex!(r"\*\*/|\*\*|[*?]|[^*?]+").replace_all(glob, |piece: &regex::Captures| {
            match &piece[0] {
                "**/" => "(?:.*/)?".to_owned(),
                "**" => ".*".to_owned(),
                "*" => "[^/]*".to_owned(),
                "?" => "[^/]".to_owned(),
                literal => regex::escape(literal),
            }
        });
    regex::Regex::new(&format!("^{translated}$")).is_ok_and(|regex| regex.is_match(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regexes_follow_javascript() {
        assert_eq!(count("(?<=to )x(?!y)", "", "to x, to xy, x"), Ok(1));
        assert_eq!(count(r"\d", "", "٣ 3"), Ok(1));
        assert_eq!(count("^- ", "m", "- a\n- b"), Ok(2));
        assert!(compile("(?i)a", "").is_err() && compile("a", "x").is_err());
    }

    #[test]
    fn globs_follow_the_plugin_evaluator() {
        assert!(
            glob_matches("**/*.md", "a.md")
                && glob_matches("**/*.md", "a/b/.c.md")
                && glob_matches("?.log", "a.log")
        );
        assert!(
            !glob_matches("*.md", "a/b.md")
                && !glob_matches("./a.md", "a.md")
                && !glob_matches("{a,b}.md", "a.md")
        );
    }
}
