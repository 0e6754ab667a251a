//! Gathers events into turns, and keeps the little state that a later reading resumes from.
//!
//! A decoder calls [`Turns`] in the order of its trace, and keeps to these rules:
//!
//! 1. `belongs_to` comes before `move_to`, which tells the listener whose conversation moved.
//! 2. `position`, `move_to`, `set_model` and `offer` come before the events that they apply to.
//!    `push` copies the state as it is at that moment.
//! 3. A prompt starts a turn, and every other event joins the open one. After a resume, events are
//!    dropped until the first prompt, since they belong to a turn that has been read.
//! 4. `stamp_for` derives an id from the latest prompt, so it is called before its event is pushed.
//! 5. The event of an item firing directly follows the call that loaded it. `item_text` comes after
//!    that, and within one step unless it names the call.
//! 6. `finish` comes last. The listener gets a turn only once the next one has ended, because what
//!    a person says next is part of how it went. For the same reason a later reading resumes at
//!    the last turn but one.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::calls::DELEGATING_TOOLS;
use super::event::{CallKind, EventKind, Place, Stamp, Step};
use super::fired::{self, Fired, item_read_by};
use super::history::Recorder;
use crate::base::hash::Hash;
use crate::base::ids::BodyVersion;
use crate::base::record::ItemUse;
use crate::item::bare_name;

/// A longer turn is handed on in pieces, so that memory does not follow the file.
const MAX_TURN_STEPS: usize = 4_000;
const MAX_TURN_BYTES: usize = 2 << 20;
const MAX_ITEMS_IN_USE: usize = 6;

/// Takes the turns of one source.
pub(crate) trait Listener {
    /// The agent moved to `place`. Returning false ends the reading.
    fn enter(&mut self, conversation: Hash, place: &Place) -> bool;

    /// The version of an item whose text ran, and whether it is only a namesake of ours.
    fn identify(&self, name: &str, text: &str) -> (BodyVersion, bool);

    /// A tool call, or a failed result, by an id that is the same in every copy of it.
    fn tally(&mut self, id: Hash, failure: bool);

    /// The name of this repository's item that goes by `name`.
    fn our_item(&self, name: &str) -> Option<&str>;

    /// A folder that we know of, for a format that records only its hash.
    fn folder_with_sha256(&self, hash: &str) -> Option<String>;

    /// The folder that a slug of its path stands for.
    fn folder_with_slug(&self, slug: &str) -> String;

    fn turn(&mut self, turn: &Turn, next: Option<&Turn>);

    /// Where the conversation is wanted word for word.
    fn recorder(&mut self) -> Option<&mut Recorder> {
        None
    }
}

/// What is known at the start of a turn.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub position: u64,
    /// The hash of the root conversation's first event id.
    conversation: Option<Hash>,
    place: Arc<Place>,
    model: Option<Arc<str>>,
    /// Most recent first.
    items: Vec<ItemUse>,
    /// Which of our items the agent had on offer, if the trace has said.
    offered: Option<Arc<[String]>>,
    /// The id of the last prompt, from which ids are derived in formats that have none.
    last_prompt: Option<Hash>,
    /// A script is in the person's place.
    #[serde(default)]
    is_scripted: bool,
}

/// Words of a person's that are no step of the turn: an answer to a question, or a message that the
/// trace shows only in its bookkeeping.
#[derive(Debug)]
pub(crate) struct Aside {
    /// How many steps came before it.
    pub at: usize,
    pub step: Step,
    pub question: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Turn {
    start: Checkpoint,
    pub conversation: Hash,
    pub model: Option<Arc<str>>,
    /// The prompt, which the pieces of a long turn share. A trace may start without one.
    pub request: Option<Rc<Step>>,
    /// This is a later piece of a long turn.
    pub continued: bool,
    pub offered: Option<Arc<[String]>>,
    pub steps: Vec<Step>,
    pub asides: Vec<Aside>,
    pub fired: Vec<Fired>,
    /// Items that fired before this turn or piece.
    earlier: Vec<ItemUse>,
    bytes: usize,
}

impl Turn {
    pub(crate) fn position(&self) -> u64 {
        self.start.position
    }

    /// Whether it starts with its source's first prompt.
    pub(crate) fn is_first(&self) -> bool {
        self.start.last_prompt.is_none() && !self.continued
    }

    pub(crate) fn is_scripted(&self) -> bool {
        self.start.is_scripted
    }

    /// The items in use at a step, most recent first.
    pub(crate) fn items_at(&self, step: usize) -> Vec<ItemUse> {
        let fired =
            self.fired.iter().rev().filter(|fired| fired.step <= step).map(|fired| &fired.item);
        let mut items: Vec<ItemUse> = Vec::new();
        for item in fired.chain(&self.earlier) {
            if items.len() == MAX_ITEMS_IN_USE {
                break;
            }
            if items.iter().all(|known| known.name != item.name) {
                items.push(item.clone());
            }
        }
        items
    }

    /// Whether `next` should start a new piece.
    fn is_full(&self, next: &EventKind) -> bool {
        let last = self.steps.last().map(|step| &step.kind);
        let is_settled = matches!(last, Some(EventKind::Result { .. } | EventKind::AgentText(_)));
        let is_move = matches!(next, EventKind::AgentText(_) | EventKind::Call(_));
        // Between a result and the next move is the place to cut, unless the trace offers none.
        let slack = if is_settled && is_move { 1 } else { 8 };
        self.steps.len() >= slack * MAX_TURN_STEPS || self.bytes >= slack * MAX_TURN_BYTES
    }

    /// Whether an item's text belongs to `fired`. See [`Turns::item_text`].
    fn awaits_text(&self, fired: &Fired, via: Option<Hash>) -> bool {
        if via.is_some() {
            matches!(self.steps[fired.step].kind, EventKind::Fire { via: call, .. } if call == via)
        } else {
            fired.item.version.is_none() && fired.step + 2 >= self.steps.len()
        }
    }
}

fn new_or<'a>(new: &'a str, old: &'a str) -> &'a str {
    if new.is_empty() { old } else { new }
}

/// What a format's decoder writes its events to.
pub(crate) struct Turns<'a> {
    listener: &'a mut dyn Listener,
    /// Where the record that is being decoded starts.
    pub position: u64,
    state: Checkpoint,
    previous: Option<Turn>,
    current: Option<Turn>,
    /// A resumed record may still hold the end of the turn before the checkpoint.
    awaiting_prompt: bool,
    stopped: bool,
}

impl<'a> Turns<'a> {
    pub(crate) fn resume(state: Checkpoint, listener: &'a mut dyn Listener) -> Self {
        let stopped = state
            .conversation
            .is_some_and(|conversation| !listener.enter(conversation, &state.place));
        Self {
            listener,
            position: state.position,
            awaiting_prompt: state.position > 0,
            state,
            previous: None,
            current: None,
            stopped,
        }
    }

    pub(crate) fn recorder(&mut self) -> Option<&mut Recorder> {
        self.listener.recorder()
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.current.is_none()
    }

    /// Names the conversation by its root's first event. Only the first naming counts.
    pub(crate) fn belongs_to(&mut self, first_event: impl FnOnce() -> Hash) {
        self.state.conversation.get_or_insert_with(first_event);
    }

    /// Empty parts stay as they were. Call [`Turns::belongs_to`] first.
    pub(crate) fn move_to(&mut self, folder: &str, branch: &str, remote: &str) {
        let here = &self.state.place;
        let folder = new_or(folder, &here.folder);
        let branch = new_or(branch, &here.branch);
        let remote = new_or(remote, &here.remote);
        if folder == here.folder && branch == here.branch && remote == here.remote {
            return;
        }
        self.enter(Place { folder: folder.into(), branch: branch.into(), remote: remote.into() });
    }

    /// For a trace that names its folder only by a slug, or not at all.
    pub(crate) fn move_to_slug(&mut self, slug: &str) {
        self.move_to(&self.listener.folder_with_slug(slug), "", "");
    }

    /// Keeps nothing of the place before.
    pub(crate) fn enter(&mut self, place: Place) {
        self.state.place = Arc::new(place);
        let own = self
            .state
            .place
            .folder
            .split(['/', '\\'])
            .any(|part| part.starts_with(super::OWN_FOLDER_PREFIX));
        self.stopped |= own || !self.listener.enter(self.conversation(), &self.state.place);
    }

    pub(crate) fn place(&self) -> &Place {
        &self.state.place
    }

    pub(crate) fn model(&self) -> &str {
        self.state.model.as_deref().unwrap_or_default()
    }

    pub(crate) fn conversation(&self) -> Hash {
        self.state.conversation.unwrap_or(Hash(0))
    }

    pub(crate) fn set_model(&mut self, model: &str) {
        if !model.is_empty() && self.state.model.as_deref() != Some(model) {
            self.state.model = Some(model.into());
        }
    }

    /// Says whether the prompts that follow come from a script.
    pub(crate) fn set_scripted(&mut self, is_scripted: bool) {
        self.state.is_scripted = is_scripted;
    }

    /// Adds an [`Aside`] to the open turn.
    pub(crate) fn aside(&mut self, stamp: Stamp, question: Option<String>, text: String) {
        if let Some(turn) = &mut self.current {
            let place = Arc::clone(&self.state.place);
            turn.bytes += text.len();
            let step = Step { stamp, place, kind: EventKind::QueuedMessage(text) };
            if let Some(recorder) = self.listener.recorder() {
                recorder.hear_aside(&step, question.is_some());
            }
            turn.asides.push(Aside { at: turn.steps.len(), step, question });
        }
    }

    /// For an aside that the trace goes on to show as an event.
    pub(crate) fn take_back_aside(&mut self, text: &str) {
        if let Some(turn) = &mut self.current {
            turn.asides.retain(
                |aside| !matches!(&aside.step.kind, EventKind::QueuedMessage(said) if said == text),
            );
        }
    }

    /// Adds to the items on offer.
    pub(crate) fn offer<'n>(&mut self, names: impl Iterator<Item = &'n str>) {
        let known =
            self.state.offered.iter().flat_map(|offered| offered.iter().map(String::as_str));
        let all: BTreeSet<&str> =
            names.filter_map(|name| self.listener.our_item(name)).chain(known).collect();
        self.state.offered = Some(all.into_iter().map(str::to_owned).collect());
    }

    /// An id for an event that has none. A fork that replays the conversation derives the same.
    pub(crate) fn stamp_for(&self, text: &str, time: &str) -> Stamp {
        let id = self
            .state
            .last_prompt
            .unwrap_or(self.conversation())
            .with(crate::base::text::opening(text, 200));
        Stamp::derived(id, time.as_bytes())
    }

    /// Whether `text` is the last thing that anyone said, with no call since.
    pub(crate) fn has_just_heard(&self, text: &str) -> bool {
        let steps = self
            .current
            .iter()
            .flat_map(|turn| turn.steps.iter().rev().chain(turn.request.as_deref()));
        for step in steps {
            match &step.kind {
                EventKind::Fire { .. } => {}
                EventKind::AgentText(last) | EventKind::Prompt { text: last, .. } => {
                    return last.trim() == text.trim();
                }
                _ => return false,
            }
        }
        false
    }

    pub(crate) fn has_call(&self, id: Hash) -> bool {
        self.current
            .iter()
            .flat_map(|turn| turn.steps.iter().rev())
            .any(|step| matches!(&step.kind, EventKind::Call(call) if call.id == id))
    }

    pub(crate) fn tally(&mut self, call: Hash, failure: bool) {
        if !self.stopped {
            self.listener.tally(if failure { call.with("failed") } else { call }, failure);
        }
    }

    pub(crate) fn push(&mut self, stamp: Stamp, mut kind: EventKind) {
        if let EventKind::Prompt { text, by_person } = &mut kind {
            *by_person &= !self.state.is_scripted;
            let is_first = self.current.is_none() && !self.awaiting_prompt;
            if is_first && text.contains(super::OWN_PROMPT_PREFIX) {
                self.stopped = true;
            }
            self.awaiting_prompt = false;
        }
        if self.stopped || self.awaiting_prompt {
            return;
        }
        let step = Step { stamp, place: Arc::clone(&self.state.place), kind };
        if let Some(recorder) = self.listener.recorder() {
            recorder.hear(&step);
        }
        match &step.kind {
            EventKind::Prompt { .. } => {
                self.start_turn(Some(Rc::new(step)));
                self.state.last_prompt = Some(stamp.id());
            }
            EventKind::Call(call) => {
                let read =
                    item_read_by(call.kind, &call.detail).map(|name| (name.to_owned(), call.id));
                self.add(step);
                if let Some((name, via)) = read {
                    self.push(stamp, EventKind::Fire { name, via: Some(via) });
                }
            }
            _ => self.add(step),
        }
    }

    /// The kind of a call among the last few steps.
    pub(crate) fn kind_of(&self, id: Hash) -> Option<CallKind> {
        self.current.as_ref()?.steps.iter().rev().take(32).find_map(|step| match &step.kind {
            EventKind::Call(call) if call.id == id => Some(call.kind),
            _ => None,
        })
    }

    /// Says that the work is being done under an item, which may have fired out of our sight.
    pub(crate) fn attribute(&mut self, stamp: Stamp, name: &str) {
        let fired = self.current.iter().flat_map(|turn| &turn.fired).map(|fired| &fired.item);
        if !name.is_empty()
            && !fired
                .chain(&self.state.items)
                .any(|item| item.name == name || bare_name(&item.name) == bare_name(name))
        {
            self.push(stamp, EventKind::Fire { name: name.to_owned(), via: None });
        }
    }

    /// The text of an item as it ran: of the one that `via` loaded, or else of the last to fire.
    /// Returns false if no item was waiting for its text.
    pub(crate) fn item_text(&mut self, via: Option<Hash>, text: &str) -> bool {
        let Some(turn) = &mut self.current else { return false };
        let Some(index) = turn.fired.iter().rposition(|fired| turn.awaits_text(fired, via)) else {
            return false;
        };
        let item = &mut turn.fired[index].item;
        let (version, namesake) = self.listener.identify(&item.name, text);
        item.version = Some(version);
        item.namesake = namesake;
        if let Some(recorder) = self.listener.recorder() {
            recorder.set_item_text(via, text);
        }
        true
    }

    fn add(&mut self, step: Step) {
        if self.current.as_ref().is_none_or(|turn| turn.is_full(&step.kind)) {
            self.start_turn(None);
        }
        let Some(turn) = &mut self.current else { return };
        if let EventKind::Fire { name, .. } = &step.kind {
            let is_agent = turn.steps.last().is_some_and(|before| match &before.kind {
                EventKind::Call(call) => DELEGATING_TOOLS.contains(&&*call.tool),
                _ => false,
            });
            let item = ItemUse { is_agent, ..ItemUse::named(name) };
            turn.fired.push(Fired { step: turn.steps.len(), item });
        }
        if turn.model != self.state.model || turn.offered != self.state.offered {
            turn.model = self.state.model.clone();
            turn.offered = self.state.offered.clone();
        }
        turn.bytes += step.kind.size();
        turn.steps.push(step);
    }

    /// Starts a turn or, without a prompt, the next piece of this one.
    fn start_turn(&mut self, prompt: Option<Rc<Step>>) {
        self.close_turn();
        let continued = prompt.is_none() && self.previous.is_some();
        let (start, request) = match (prompt, &self.previous) {
            (None, Some(whole)) => (whole.start.clone(), whole.request.clone()),
            (None, None) => (Checkpoint { position: 0, ..self.state.clone() }, None),
            (prompt, _) => (Checkpoint { position: self.position, ..self.state.clone() }, prompt),
        };
        if !continued {
            for item in &mut self.state.items {
                item.age += 1;
            }
        }
        self.current = Some(Turn {
            start,
            conversation: self.conversation(),
            model: self.state.model.clone(),
            request,
            continued,
            offered: self.state.offered.clone(),
            steps: Vec::with_capacity(32),
            asides: Vec::new(),
            fired: Vec::new(),
            earlier: self.state.items.clone(),
            bytes: 0,
        });
    }

    fn close_turn(&mut self) {
        let Some(mut turn) = self.current.take() else { return };
        fired::drop_false_uses(&mut turn.fired, &turn.steps);
        self.state.items = turn.items_at(usize::MAX);
        if let Some(previous) = &self.previous {
            self.listener.turn(previous, Some(&turn));
        }
        self.previous = Some(turn);
    }

    /// Hands on the last turns, and returns where the next reading starts.
    pub(crate) fn finish(mut self) -> Checkpoint {
        if self.stopped {
            return Checkpoint::default();
        }
        let resume_at =
            self.previous.as_ref().or(self.current.as_ref()).map(|turn| turn.start.clone());
        self.close_turn();
        if let Some(last) = &self.previous {
            self.listener.turn(last, None);
        }
        resume_at.unwrap_or_default()
    }
}
