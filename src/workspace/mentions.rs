//! Finds the path of a skipped or a client's project in a command, or in any other text.
//! An agent that is started here can still read files over there.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use regex::{Regex, RegexBuilder};

use super::folder_list::without_dots;
use super::projects::{ProjectClass, ProjectClassifier};
use crate::base::text::line_around;
use crate::git::Identity;

/// A path with spaces is taken for up to this many words.
const WORDS_IN_A_PATH: usize = 4;
const MOST_CHANGES_OF_FOLDER: usize = 8;

/// Matches a word of each protected folder's name, so that most text needs no closer look.
pub(crate) struct FolderNames(Option<Regex>);

impl ProjectClassifier {
    /// The most private project whose path `text` holds. Relative paths start from `cwd`.
    pub fn mentioned_in(&self, text: &str, cwd: &Path) -> Option<Arc<ProjectClass>> {
        let names = self.protected_names.get_or_init(|| self.folder_names()).0.as_ref()?;
        let mut client = None;
        let mut from = 0;
        let mut starts = None;
        while let Some(name) = names.find_at(text, from) {
            let line = line_around(text, name.start());
            from = line.end;
            let starts = starts.get_or_insert_with(|| self.folders_entered(text, cwd));
            for written in possible_paths(&text[line], names) {
                let mut paths = starts.iter().map(|start| self.resolved(&written, start));
                let Some(folder) = paths.find_map(|path| self.protected_around(&path)) else {
                    continue;
                };
                let class = self.classify_folder(&folder);
                match *class {
                    ProjectClass::Excluded(_) => return Some(class),
                    ProjectClass::Client(_) => client = Some(class),
                    _ => {}
                }
            }
        }
        client
    }

    /// Whether a file is in a client's or a skipped project.
    pub(crate) fn is_protected(&self, path: &Path) -> bool {
        self.protected_around(path).is_some()
    }

    /// `cwd`, and where the first few `cd`s of a command lead from it.
    fn folders_entered(&self, text: &str, cwd: &Path) -> Vec<PathBuf> {
        let mut folders = vec![cwd.to_owned()];
        let change = crate::regex!(r#"(?-u:\b)(?:cd|pushd) +["'\\]*([^\s"'\\;&|)]+)"#);
        for change in change.captures_iter(text).take(MOST_CHANGES_OF_FOLDER) {
            folders.push(self.resolved(&change[1], &folders[folders.len() - 1]));
        }
        folders
    }

    fn folder_names(&self) -> FolderNames {
        let mut names = Vec::new();
        for list in [&self.skip, &self.clients] {
            let written = list.entries.iter().map(|entry| entry.written.as_path());
            let checkouts = list.repositories().iter().flat_map(Identity::checkouts);
            names
                .extend(written.chain(list.folders()).chain(checkouts).filter_map(last_plain_word));
        }
        if names.is_empty() {
            return FolderNames(None);
        }
        let mut builder = RegexBuilder::new(&names.join("|"));
        let regex = builder.case_insensitive(true).size_limit(usize::MAX).build();
        FolderNames(Some(regex.expect("escaped words are a valid regex")))
    }

    fn resolved(&self, written: &str, cwd: &Path) -> PathBuf {
        let in_home =
            ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| written.strip_prefix(home));
        without_dots(&match in_home {
            Some(rest) => self.user_folder.join(rest),
            None => cwd.join(written),
        })
    }

    fn protected_around(&self, path: &Path) -> Option<PathBuf> {
        let is_ours = self.home.checkouts().any(|workspace| path.starts_with(workspace));
        for list in [&self.skip, &self.clients] {
            if let Some(listed) = list.folder_around(path)
                && !(is_ours && self.is_only_around_home(&listed))
            {
                return Some(listed);
            }
            let mut checkouts = list.repositories().iter().flat_map(Identity::checkouts);
            if !is_ours && let Some(workspace) = checkouts.find(|root| path.starts_with(root)) {
                return Some(workspace.to_owned());
            }
        }
        None
    }
}

/// As a regex: the last word of the last part of `path` that is not a glob.
fn last_plain_word(path: &Path) -> Option<String> {
    let mut parts = path.iter().rev().filter_map(|part| part.to_str());
    let name = parts.find(|part| !part.contains(['*', '?', '[']))?;
    name.split(ends_a_word).rfind(|word| !word.is_empty()).map(regex::escape)
}

fn ends_a_word(character: char) -> bool {
    character.is_whitespace() || "=:;,()[]<>|&`".contains(character)
}

/// Each word or short run of words that holds one of the names, without the shell's quoting.
fn possible_paths(line: &str, names: &Regex) -> Vec<String> {
    let unquoted = line.replace("\\n", " ").replace("\\t", " ").replace(['"', '\'', '\\'], "");
    let words: Vec<&str> = unquoted.split(ends_a_word).filter(|word| !word.is_empty()).collect();
    let mut paths = Vec::new();
    for last in (0..words.len()).filter(|&last| names.is_match(words[last])) {
        for first in (last + 1).saturating_sub(WORDS_IN_A_PATH)..=last {
            let path = words[first..=last].join(" ");
            // Not the full stop of a sentence, nor the flag of `-C/path`.
            let path = path.trim_end_matches(['.', '!', '?', '}']);
            let flag = crate::regex!(r"^-[A-Za-z]|^@");
            paths.push(flag.replace(path, "").into_owned());
        }
    }
    paths
}
