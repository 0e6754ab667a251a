//! The few events that every format comes down to.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use super::stamp::Stamp;
use crate::base::hash::Hash;

/// Where the agent was working.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub folder: String,
    pub branch: String,
    /// Where the trace itself records one.
    pub remote: String,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub stamp: Stamp,
    pub place: Arc<Place>,
    pub kind: EventKind,
}

#[derive(Debug)]
pub(crate) enum EventKind {
    /// Starts a turn. A parent agent's brief to a subagent is not `by_person`.
    Prompt {
        text: String,
        by_person: bool,
    },
    /// What a person typed while the agent was working.
    QueuedMessage(String),
    Interrupt,
    AgentText(String),
    Call(Call),
    Result {
        call: Hash,
        outcome: Outcome,
    },
    /// An item fired, by whatever means. `via` is the call that loaded it.
    Fire {
        name: String,
        via: Option<Hash>,
    },
}

#[derive(Debug)]
pub(crate) struct Call {
    pub id: Hash,
    pub tool: Cow<'static, str>,
    pub kind: CallKind,
    /// The command line, the path, or the whole input.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallKind {
    Shell,
    Read,
    Search,
    Write,
    /// A question or a plan put to the person.
    Dialog,
    Other,
}

#[derive(Debug)]
pub(crate) enum Outcome {
    /// Output is kept only where it may hide a failure.
    Done(Option<String>),
    Failed(String),
    /// A person said no, perhaps with a reason.
    Refused(String),
    /// A sibling's failure, an interrupt or an outage: nothing about this call.
    Cancelled,
}

impl EventKind {
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Prompt { text, .. } | Self::QueuedMessage(text) | Self::AgentText(text) => {
                text.len()
            }
            Self::Call(call) => call.detail.len(),
            Self::Result {
                outcome: Outcome::Done(Some(text)) | Outcome::Failed(text) | Outcome::Refused(text),
                ..
            } => text.len(),
            _ => 0,
        }
    }
}
