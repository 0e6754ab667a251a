//! Keeps a conversation that touched a client's or a skipped project from being replayed. Any
//! part of it counts, since the agent's later words can repeat what it saw there.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::{Moment, WORKSPACE_MARK};
use crate::base::error::{self, Result};
use crate::base::history::Message;
use crate::base::record::RecordMeta;
use crate::base::text::opening;
use crate::workspace::{ProjectClass, Workspace};

/// The profile's lists as of the last scan.
const SCANNED_LISTS: &str = "scanned-lists";
/// The keys of a call's input that say where it went.
const TARGET_KEYS: [&str; 4] = ["command", "file_path", "path", "pattern"];
const TARGET_BYTES: usize = 1_000;

/// Where the calls of `messages` went. It is kept for the day when a client is added.
fn targets(messages: &[Message]) -> BTreeSet<&str> {
    let mut targets = BTreeSet::new();
    for call in messages.iter().flat_map(|message| &message.tool_calls) {
        targets.extend(TARGET_KEYS.iter().filter_map(|key| call.input[key].as_str()));
    }
    targets
}

impl Moment {
    /// Its texts with their paths as they were, and its targets.
    pub(super) fn texts_as_written(&self) -> Vec<String> {
        let texts = self.messages.iter().flat_map(Message::texts);
        let texts = texts.map(|text| text.replace(WORKSPACE_MARK, &self.root));
        texts.chain(self.targets.iter().cloned()).collect()
    }
}

impl Workspace {
    pub(super) fn targets_to_keep(&self, messages: &[Message]) -> Vec<String> {
        let clear = targets(messages).into_iter().filter(|target| self.is_clear(target));
        clear.map(|target| opening(target, TARGET_BYTES).to_owned()).collect()
    }

    /// Only if the whole conversation stayed in the operator's own projects, and names no other.
    pub(super) fn may_replay(&self, meta: &RecordMeta, texts: &[String]) -> Result<bool> {
        let classifier = self.classifier()?;
        let places = self.store.places_of(meta.origin)?;
        for place in &places {
            match &*classifier.classify(place) {
                ProjectClass::Home | ProjectClass::Own(_) => {}
                ProjectClass::Held(project) if classifier.is_above_home(project) => {}
                _ => return Ok(false),
            }
        }
        for folder in self.store.reached_by(meta.origin)? {
            let class = classifier.classify_folder(Path::new(&folder));
            if !matches!(*class, ProjectClass::Home | ProjectClass::Own(_)) {
                return Ok(false);
            }
        }
        let folders: HashSet<&str> = places.iter().map(|place| place.folder.as_str()).collect();
        for folder in &folders {
            if texts.iter().any(|text| classifier.mentioned_in(text, Path::new(folder)).is_some()) {
                return Ok(false);
            }
        }
        Ok(!places.is_empty())
    }

    pub(crate) fn mark_lists_scanned(&self) -> Result<()> {
        if !self.has_scanned_with_these_lists()? {
            self.store.set(SCANNED_LISTS, &self.classifier()?.fingerprint().to_string())?;
        }
        Ok(())
    }

    /// Only a scan sees where a conversation's subagents went.
    pub(super) fn require_a_scan_with_these_lists(&self) -> Result<()> {
        if self.has_scanned_with_these_lists()? {
            return Ok(());
        }
        Err(error::input(
            "the profile's projects have changed, so no conversation can be replayed yet",
            "run `wikiskill scan`, which checks the conversations against them",
        ))
    }

    fn has_scanned_with_these_lists(&self) -> Result<bool> {
        let lists = self.classifier()?.fingerprint().to_string();
        Ok(self.store.setting(SCANNED_LISTS)? == Some(lists))
    }
}
