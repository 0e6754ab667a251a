//! What a copy of the repository must not hold: the answers, another version of what is under
//! test, a client's files, and anything that an agent would start by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::base::config::{self, Config};
use crate::base::error::Result;
use crate::base::wiki_folder;
use crate::eval::suite;
use crate::git::{Blob, File, Oid, Repo, Tree};
use crate::item::instructions::names::{
    AGENTS, AGENTS_OVERRIDE, CLAUDE, GEMINI, file_name, is_loaded_by_name,
};
use crate::workspace::ProjectClassifier;

/// Agents' settings, with their hooks and MCP servers, and the items that a run installs itself.
const AGENT_PATHS: [&str; 14] = [
    ".agents/skills",
    ".claude/agents",
    ".claude/commands",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".codex",
    ".env",
    ".gemini",
    ".mcp.json",
    ".opencode",
    "CLAUDE.local.md",
    "opencode.json",
    "opencode.jsonc",
];

pub(crate) fn is_for_an_agent(path: &str) -> bool {
    AGENT_PATHS.iter().any(|ending| ends_with_path(path, ending))
}

fn ends_with_path(path: &str, ending: &str) -> bool {
    path.strip_suffix(ending).is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
}

/// Where a commit's own settings put the wiki, if it has any.
fn wiki_folder_in(tree: &Tree) -> Option<String> {
    let config = Config::parse(&tree.text(config::FILE).ok()??).ok()?;
    Some(config.wiki.unwrap_or_else(|| wiki_folder::DEFAULT.into()))
}

pub(super) struct LeftOut {
    /// The Markdown files under test, and the instruction files that each run is given.
    pub staged: BTreeSet<String>,
    /// How the paths of the files under test end. In an older commit they may be elsewhere.
    pub endings: BTreeSet<String>,
    pub classifier: Arc<ProjectClassifier>,
}

impl LeftOut {
    fn covers(&self, path: &str) -> bool {
        wiki_folder::holds(path)
            || file_name(path) == suite::FOLDER
            || is_loaded_by_name(path)
            || self.staged.contains(path)
            || self.endings.iter().any(|ending| ends_with_path(path, ending))
            || is_for_an_agent(path)
    }

    /// Whether `path` or a folder above it is covered.
    fn covers_any_part(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        folders.chain([path]).any(|part| self.covers(part))
    }

    /// The rest of a commit, less any link that leads out of it.
    pub(super) fn remaining(&self, repo: &Repo, commit: Oid) -> Result<Vec<(String, Blob)>> {
        let tree = repo.tree(commit)?;
        let wiki_then = wiki_folder_in(&tree);
        let mut blobs = repo.blobs(commit, &|path| {
            self.covers(path)
                || wiki_then.as_deref() == Some(path)
                || self.classifier.is_protected(&repo.root().join(path))
        })?;
        blobs.retain(|(path, blob)| !blob.is_link() || tree.real_path(path).is_ok());
        // Through a linked folder, a file has a second path.
        let mut links = Vec::new();
        for (path, blob) in &blobs {
            if blob.is_link() && tree.is_folder(path) {
                links.push((format!("{path}/"), format!("{}/", tree.real_path(path)?)));
            }
        }
        for (link, target) in links {
            blobs.retain(|(path, _)| match path.strip_prefix(&target) {
                Some(rest) => !self.covers_any_part(&format!("{link}{rest}")),
                None => true,
            });
        }
        let mut files = BTreeMap::new();
        for (path, blob) in &blobs {
            let mut file = File::from(String::new());
            if suite::may_hold_cases(file_name(path)) {
                file = repo.read_blob(*blob)?;
            }
            files.insert(path.clone(), file);
        }
        let files = suite::without_suites(&files);
        blobs.retain(|(path, _)| files.contains_key(path));
        Ok(blobs)
    }

    /// Keeps the files that a run is given out of `git status`, where they would stand out.
    pub(super) fn ignore_rules(&self) -> String {
        let names = [CLAUDE, AGENTS, AGENTS_OVERRIDE, GEMINI].map(|name| format!("{name}\n"));
        names.into_iter().chain(self.staged.iter().map(|path| format!("/{path}\n"))).collect()
    }
}
