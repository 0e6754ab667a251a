//! Reads agents' traces. One reader per format turns a source into the same few events,
//! and nothing after it knows the format.

mod answers;
mod atif;
mod calls;
mod claude;
mod codex;
mod copilot;
mod cursor;
mod error_lines;
mod event;
mod fired;
mod gemini;
pub(crate) mod history;
mod json;
mod jsonl;
mod lint_rules;
mod missing_path;
mod opencode;
mod phrases;
mod pi;
mod quiet_errors;
mod reader;
mod sequence;
mod shell;
mod signals;
mod signature;
mod stamp;
mod turn;
mod wording;

use std::path::Path;

pub(crate) use event::{CallKind, EventKind, Place, Step};
pub(crate) use fired::item_read_by;
pub(crate) use reader::{Reader, Request};
use serde::{Deserialize, Serialize};
pub(crate) use signals::{Detection, detect, messages};
use strum::VariantArray;
pub(crate) use turn::{Listener, Turn};

use crate::base::config::{Format, Host, Source};
use crate::base::hash::Hash;

/// Raise this when a reader finds more than it did. Every trace is then read again, and since ids
/// come from the events, only what is new is added.
pub(crate) const READER_VERSION: &str = "2";
/// Our own calls run in folders with this prefix, so that they are never read back as use.
pub(crate) const OWN_FOLDER_PREFIX: &str = "wikiskill-run-";
/// Our own prompts start with this, for agents that log a call under another folder.
pub(crate) const OWN_PROMPT_PREFIX: &str = "wikiskill task:";

/// Where a reader stopped, and what it needs in order to go on. It holds no trace text.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Cursor {
    /// The start of the last turn but one: a turn's records depend on the turn after it.
    checkpoint: turn::Checkpoint,
    read: jsonl::Extent,
}

/// What one reading of a source found, besides the turns that its listener was given.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub cursor: Cursor,
    /// Set when reading went on from a cursor: records from this position on were cut again.
    pub resumed_at: Option<u64>,
    pub damaged: usize,
    /// The source holds lines that we could not make a single turn of.
    pub unrecognised: bool,
    /// The version that the source gives for its format, if we do not know it.
    pub unknown_version: Option<String>,
}

pub(crate) fn reader(format: Format) -> &'static dyn Reader {
    match format {
        Format::Claude => &claude::Claude,
        Format::Codex => &codex::Codex,
        Format::Gemini => &gemini::Gemini,
        Format::Opencode => &opencode::Opencode,
        Format::Pi => &pi::Pi,
        Format::Copilot => &copilot::Copilot,
        Format::Cursor => &cursor::CursorAgent,
        Format::Atif => &atif::Atif,
    }
}

/// The places where each agent keeps its traces.
pub(crate) fn default_sources(host: &Host) -> Vec<Source> {
    let mut sources = Vec::new();
    for &format in Format::VARIANTS {
        for path in reader(format).default_places(host) {
            sources.push(Source { format, path });
        }
    }
    sources
}

/// The id under which a trace, or one part of it, is stored.
pub(crate) fn source_id(format: Format, path: &Path, part: Option<&str>) -> Hash {
    let name = [path.as_os_str().as_encoded_bytes(), part.unwrap_or_default().as_bytes()].concat();
    Hash::of([<&str>::from(format).as_bytes(), &name])
}
