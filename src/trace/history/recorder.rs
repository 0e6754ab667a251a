//! Gathers a trace's events into messages. They form a tree, because a person can rewind.

use foldhash::HashMap;
use serde_json::{Value, json};

use super::tools::common_calls;
use crate::base::hash::Hash;
use crate::base::history::{Load, Message, PastCall, Speaker};
use crate::trace::calls::DELEGATING_TOOLS;
use crate::trace::event::{Call, CallKind, EventKind, Outcome, Step};

const INTERRUPTED: &str = "[Request interrupted by user]";

struct Node {
    parent: Option<usize>,
    /// Without its calls.
    message: Message,
    calls: Vec<Hash>,
    /// The model's reply that it came from, where the trace says.
    reply: Option<Hash>,
}

struct RecordedCall {
    node: usize,
    tool: String,
    input: Value,
    output: Option<String>,
    failed: bool,
}

#[derive(Default)]
pub(crate) struct Recorder {
    nodes: Vec<Node>,
    last: Option<usize>,
    reply: Option<Hash>,
    calls: HashMap<Hash, RecordedCall>,
    /// The latest message as of each event.
    by_event: HashMap<Hash, Option<usize>>,
    /// The same for each record of a trace whose records name their parents.
    by_link: HashMap<Hash, Option<usize>>,
}

impl Recorder {
    /// The words and calls that follow are of this reply, even with results between them.
    pub(crate) fn begin_reply(&mut self, reply: Option<Hash>) {
        self.reply = reply;
    }

    /// Notes how far the conversation had come with the record `id`.
    pub(crate) fn link(&mut self, id: Hash) {
        self.by_link.insert(id, self.last);
    }

    /// Goes on from the record `parent`, if a person took back what they said after it.
    pub(crate) fn rewind_to(&mut self, parent: Hash) {
        let Some(&then) = self.by_link.get(&parent) else { return };
        let since = self.lineage(self.last).take_while(|node| Some(*node) != then);
        if since.filter(|node| !self.nodes[*node].message.is_step()).count() > 0 {
            self.last = then;
        }
    }

    /// From here on, the agent saw only this summary of what came before.
    pub(crate) fn compact(&mut self, summary: &str) {
        self.last = None;
        self.add(Message::new(Speaker::User, summary));
    }

    pub(crate) fn hear(&mut self, step: &Step) {
        match &step.kind {
            EventKind::Prompt { text, .. } | EventKind::QueuedMessage(text) => {
                self.note_event(step);
                self.add(Message::new(Speaker::User, text));
            }
            EventKind::Interrupt => {
                self.note_event(step);
                self.add(Message::new(Speaker::User, INTERRUPTED));
            }
            EventKind::AgentText(text) => {
                let node = self.open_step();
                let said = &mut self.nodes[node].message.text;
                *said = format!("{said}\n\n{text}").trim().to_owned();
                self.note_event(step);
            }
            EventKind::Call(call) => self.add_call(call),
            EventKind::Result { call, outcome } => self.add_result(*call, outcome),
            EventKind::Fire { name, via } => self.add_load(name, *via),
        }
    }

    /// An answer to a question is in that call's result already.
    pub(crate) fn hear_aside(&mut self, step: &Step, is_answer: bool) {
        if is_answer { self.note_event(step) } else { self.hear(step) }
    }

    /// A call's whole input, of which its event has only the gist.
    pub(crate) fn set_input(&mut self, call: Hash, tool: &str, input: Value) {
        if let Some(recorded) = self.calls.get_mut(&call) {
            tool.clone_into(&mut recorded.tool);
            recorded.input = input;
        }
    }

    pub(crate) fn set_output(&mut self, call: Hash, output: &str) {
        if let Some(recorded) = self.calls.get_mut(&call) {
            recorded.output = Some(output.to_owned());
        }
    }

    /// The text of the item that was loaded last.
    pub(crate) fn set_item_text(&mut self, via: Option<Hash>, text: &str) {
        let is_load = |node: &usize| self.nodes[*node].message.loads.is_some();
        let Some(node) = self.lineage(self.last).take(4).find(is_load) else { return };
        text.trim().clone_into(&mut self.nodes[node].message.text);
        // Some agents give the text as the call's result, where it would stand a second time.
        if let Some(call) = via.and_then(|via| self.calls.get_mut(&via))
            && call.output.as_ref().is_some_and(|output| output.contains(text.trim()))
        {
            call.output = Some("Loaded.".into());
        }
    }

    fn note_event(&mut self, step: &Step) {
        self.by_event.entry(step.stamp.id()).or_insert(self.last);
    }

    fn add(&mut self, message: Message) -> usize {
        // A message that was typed during a turn can be logged twice.
        if let Some(last) = self.last
            && !message.is_step()
            && self.nodes[last].message == message
        {
            return last;
        }
        self.nodes.push(Node { parent: self.last, message, calls: Vec::new(), reply: self.reply });
        *self.last.insert(self.nodes.len() - 1)
    }

    /// The step that the agent's next words or call belong to.
    fn open_step(&mut self) -> usize {
        let latest = self.lineage(self.last).find(|node| self.nodes[*node].message.loads.is_none());
        if let Some(latest) = latest
            && self.is_open(latest)
        {
            return latest;
        }
        self.add(Message::new(Speaker::Assistant, ""))
    }

    fn is_open(&self, node: usize) -> bool {
        let Node { message, calls, reply, .. } = &self.nodes[node];
        let is_same_reply = reply.is_some() && *reply == self.reply;
        let has_results = calls.iter().any(|call| self.calls[call].output.is_some());
        message.is_step() && (is_same_reply || !has_results)
    }

    fn add_call(&mut self, call: &Call) {
        if self.calls.contains_key(&call.id) {
            return;
        }
        let input = match call.kind {
            CallKind::Shell => json!({ "command": call.detail }),
            _ => json!({ "file_path": call.detail }),
        };
        let node = self.open_step();
        self.nodes[node].calls.push(call.id);
        let tool = call.tool.to_string();
        self.calls.insert(call.id, RecordedCall { node, tool, input, output: None, failed: false });
    }

    fn add_result(&mut self, call: Hash, outcome: &Outcome) {
        let Some(recorded) = self.calls.get_mut(&call) else { return };
        recorded.failed = !matches!(outcome, Outcome::Done(_));
        let text = match outcome {
            Outcome::Done(text) => text.clone().unwrap_or_default(),
            Outcome::Failed(text) => text.clone(),
            Outcome::Refused(reason) => format!("The person refused this call. {reason}"),
            Outcome::Cancelled => "The call was cancelled.".into(),
        };
        if recorded.output.as_ref().is_none_or(String::is_empty) {
            recorded.output = Some(text);
        }
    }

    /// Leaves a place for an item's text. A file that was read has its place in that call's
    /// result, and a subagent's text is no part of its parent's conversation.
    fn add_load(&mut self, item: &str, via: Option<Hash>) {
        let mut arguments = "";
        if let Some(call) = via.and_then(|via| self.calls.get(&via)) {
            let is_read = crate::trace::calls::kind(&call.tool) != CallKind::Other;
            if is_read || DELEGATING_TOOLS.contains(&call.tool.as_str()) {
                return;
            }
            arguments = call.input["args"].as_str().unwrap_or_default();
        } else if let Some(last) = self.last
            && let Some(typed) = self.nodes[last].message.text.strip_prefix('/')
        {
            arguments = typed.split_once(' ').unwrap_or_default().1;
        }
        let load = Load { item: item.to_owned(), arguments: arguments.trim().to_owned() };
        self.add(Message { loads: Some(load), ..Message::new(Speaker::User, "") });
    }

    /// From `node` back to the start.
    fn lineage(&self, node: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(node, |node| self.nodes[*node].parent)
    }

    pub(super) fn last(&self) -> Option<usize> {
        self.last
    }

    pub(super) fn step_with(&self, call: Hash) -> Option<usize> {
        Some(self.calls.get(&call)?.node)
    }

    pub(super) fn step_before(&self, event: Hash) -> Option<usize> {
        self.lineage(*self.by_event.get(&event)?).find(|node| self.nodes[*node].message.is_step())
    }

    /// With what a compaction or a rewind has put out of the agent's view.
    pub(super) fn everything(&self) -> Vec<Message> {
        (0..self.nodes.len()).map(|node| self.message(node)).collect()
    }

    /// Oldest first, and with `node` itself.
    pub(super) fn up_to(&self, node: Option<usize>) -> Vec<Message> {
        let mut messages: Vec<Message> = self.lineage(node).map(|at| self.message(at)).collect();
        messages.reverse();
        messages
    }

    /// What followed `node`, up to this many of the agent's steps.
    pub(super) fn after(&self, node: usize, steps: usize) -> Vec<Message> {
        let mut messages: Vec<Message> = Vec::new();
        for next in node + 1..self.nodes.len() {
            let taken = messages.iter().filter(|message| message.is_step()).count();
            if taken == steps || self.nodes[next].parent != Some(next - 1) {
                break;
            }
            messages.push(self.message(next));
        }
        messages
    }

    /// A call that has no result cannot be sent, so it is left out.
    fn message(&self, node: usize) -> Message {
        let mut message = self.nodes[node].message.clone();
        for id in &self.nodes[node].calls {
            let RecordedCall { tool, input, output: Some(output), failed, .. } = &self.calls[id]
            else {
                continue;
            };
            for (name, input) in common_calls(tool, input) {
                let result = without_reminders(output);
                message.tool_calls.push(PastCall { name, input, result, failed: *failed });
            }
        }
        message
    }
}

/// Claude Code adds these to results, and some hold the instruction files of that day.
fn without_reminders(output: &str) -> String {
    let reminder = crate::regex!(r"(?s)\s*<system-reminder>.*?</system-reminder>");
    reminder.replace_all(output, "").into_owned()
}
