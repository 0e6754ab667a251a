//! What a copy of the repository must not hold: the answers, another version of what is under
//! test, and anything that an agent would start by itself.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::error::Result;
use crate::base::wiki_folder;
use crate::eval::suite;
use crate::git::{Blob, File, Oid, Repo};
use crate::item::instructions::names::{
    AGENTS, AGENTS_OVERRIDE, CLAUDE, GEMINI, file_name, is_loaded_by_name,
};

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
    let mut folders = AGENT_PATHS.iter().filter_map(|ending| path.strip_suffix(ending));
    folders.any(|folder| folder.is_empty() || folder.ends_with('/'))
}

pub(super) struct LeftOut {
    /// The Markdown files under test, and the instruction files that each run is given.
    pub staged: BTreeSet<String>,
}

impl LeftOut {
    fn covers(&self, path: &str) -> bool {
        wiki_folder::holds(path)
            || file_name(path) == suite::FOLDER
            || is_loaded_by_name(path)
            || self.staged.contains(path)
            || is_for_an_agent(path)
    }

    /// The rest of a commit, less any link that leads out of it.
    pub(super) fn remaining(&self, repo: &Repo, commit: Oid) -> Result<Vec<(String, Blob)>> {
        let tree = repo.tree(commit)?;
        let mut blobs = repo.blobs(commit, &|path| self.covers(path))?;
        blobs.retain(|(path, blob)| !blob.is_link() || tree.real_path(path).is_ok());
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
