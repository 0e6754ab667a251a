//! All that is kept of a run: enough to grade it again with any grader.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::agent::Reply;
use crate::base::hash::Hash;
use crate::base::history::Message;
use crate::git::File;

/// Of a workspace's files, the smallest are kept up to this total.
const MAX_KEPT_BYTES: u64 = 8 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunOutput {
    pub item: String,
    pub case: String,
    pub prompt: String,
    /// None for a run that was saved without it, which expires by the store's date alone.
    #[serde(default)]
    pub made_at: Option<DateTime<Utc>>,
    pub reply: Reply,
    /// Whether the item fired. None where the agent does not show it.
    pub fired: Option<bool>,
    /// Other items that fired, with their digests: the run depends on their contents too.
    pub others_fired: BTreeMap<String, String>,
    /// It was ended as soon as the item fired.
    pub stopped_early: bool,
    /// Paths that were not there when the agent started.
    pub created: Vec<String>,
    /// In a copy of the repository, only those that differ from the commit.
    pub files: BTreeMap<String, Kept>,
    /// The commit's files that are gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deleted: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replayed: Option<Replayed>,
}

/// What a replay is compared with.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Replayed {
    pub record: Hash,
    /// The step that the agent took at the time.
    pub original: Message,
}

impl RunOutput {
    /// A replay that ended in neither the mistake nor the right step.
    pub fn is_undecided(&self) -> bool {
        let Reply { limit, text, tool_calls, .. } = &self.reply;
        let is_silent = text.trim().is_empty() && tool_calls.is_empty();
        self.replayed.is_some() && (limit.is_some() || is_silent)
    }

    /// The record that it must be erased with.
    pub fn record(&self) -> Option<Hash> {
        self.replayed.as_ref().map(|replayed| replayed.record)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Kept {
    contents: Contents,
    executable: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Contents {
    Text(String),
    Bytes(Vec<u8>),
}

impl Kept {
    pub fn text(&self) -> Option<&str> {
        if let Contents::Text(text) = &self.contents { Some(text) } else { None }
    }

    pub fn file(&self) -> File {
        let bytes = match &self.contents {
            Contents::Text(text) => text.clone().into_bytes(),
            Contents::Bytes(bytes) => bytes.clone(),
        };
        File { bytes, executable: self.executable, is_link: false }
    }
}

pub(crate) fn keep(workspace: &Path, listed: &BTreeMap<String, u64>) -> BTreeMap<String, Kept> {
    let mut paths: Vec<(&String, &u64)> = listed.iter().collect();
    paths.sort_by_key(|(path, size)| {
        (path.contains("node_modules/") || path.starts_with("target/"), **size)
    });
    let mut room = MAX_KEPT_BYTES;
    let mut kept = BTreeMap::new();
    for (path, &size) in paths {
        if size > room {
            continue;
        }
        room -= size;
        if let Ok(file) = read(&workspace.join(path)) {
            kept.insert(path.clone(), file);
        }
    }
    kept
}

fn read(path: &Path) -> std::io::Result<Kept> {
    let contents = match String::from_utf8(std::fs::read(path)?) {
        Ok(text) => Contents::Text(text),
        Err(binary) => Contents::Bytes(binary.into_bytes()),
    };
    Ok(Kept { contents, executable: path.metadata()?.permissions().mode() & 0o100 != 0 })
}
