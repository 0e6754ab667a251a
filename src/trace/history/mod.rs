//! Reads a whole conversation word for word, for a replay. A scan keeps far less of it.

mod recorder;
mod tools;

use std::path::Path;

use foldhash::HashMap;
pub(crate) use recorder::Recorder;
pub(crate) use tools::{common_calls, is_edit, is_lasting, is_look, is_same_kind, item_read};

use super::event::{EventKind, Outcome, Place};
use super::turn::{Listener, Turn};
use super::{Detection, Request, detect, messages, reader};
use crate::base::config::Format;
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::history::Message;
use crate::base::ids::BodyVersion;

/// How many of the agent's later steps are kept, since they show what would have been right.
const LATER_STEPS: usize = 2;

#[derive(Default)]
pub(crate) struct Conversation {
    recorder: Recorder,
    /// The step that each record is about, and where the agent was at the time.
    steps: HashMap<Hash, (usize, Place)>,
}

/// A conversation up to a little after one step.
pub(crate) struct Excerpt {
    pub messages: Vec<Message>,
    /// The index of that step.
    pub step: usize,
    pub place: Place,
}

impl Conversation {
    pub(crate) fn read(format: Format, path: &Path, part: Option<&str>) -> Result<Self> {
        let mut conversation = Self::default();
        reader(format).read(Request { path, part, cursor: None }, &mut conversation)?;
        Ok(conversation)
    }

    /// All that was in the agent's view at the end.
    pub(crate) fn whole(&self) -> Vec<Message> {
        self.recorder.up_to(self.recorder.last())
    }

    /// All that was ever in the agent's view.
    pub(crate) fn everything(&self) -> Vec<Message> {
        self.recorder.everything()
    }

    /// None if the record is not about a step, as a first prompt is not.
    pub(crate) fn around(&self, record: Hash) -> Option<Excerpt> {
        let (node, place) = self.steps.get(&record)?;
        let mut messages = self.recorder.up_to(Some(*node));
        let step = messages.len().checked_sub(1)?;
        messages.extend(self.recorder.after(*node, LATER_STEPS));
        Some(Excerpt { messages, step, place: place.clone() })
    }

    /// A refused call, if the record has one, or else the step at or just before its signal.
    fn step_of(&self, record: &Detection) -> Option<usize> {
        if let EventKind::Result { call, .. } = &record.anchor.kind {
            return self.recorder.step_with(*call);
        }
        for (step, _) in record.parts.iter().rev() {
            if let EventKind::Result { call, outcome: Outcome::Refused(_) } = &step.kind {
                return self.recorder.step_with(*call);
            }
        }
        self.recorder.step_before(record.anchor.stamp.id())
    }
}

impl Listener for Conversation {
    fn recorder(&mut self) -> Option<&mut Recorder> {
        Some(&mut self.recorder)
    }

    fn turn(&mut self, turn: &Turn, next: Option<&Turn>) {
        for record in detect(turn, next).into_iter().chain(messages(turn, next)) {
            if let Some(step) = self.step_of(&record) {
                self.steps.entry(record.id).or_insert((step, Place::clone(&record.anchor.place)));
            }
        }
    }

    // The rest was settled when the trace was scanned.

    fn enter(&mut self, _: Hash, _: &Place) -> bool {
        true
    }

    fn identify(&self, _: &str, text: &str) -> (BodyVersion, bool) {
        (crate::item::version(text), false)
    }

    fn tally(&mut self, _: Hash, _: bool) {}

    fn our_item(&self, _: &str) -> Option<&str> {
        None
    }

    fn folder_with_sha256(&self, _: &str) -> Option<String> {
        None
    }

    fn folder_with_slug(&self, _: &str) -> String {
        String::new()
    }
}
