//! Cuts out each message that a person typed, with what the agent had just said or done.

use super::Detection;
use crate::base::hash::Hash;
use crate::base::record::{ItemUse, Part, Signal, speaker};
use crate::trace::event::{EventKind, Outcome, Step};
use crate::trace::turn::{Aside, Turn};
use crate::trace::wording;

// Bytes kept of each kind of text.
const MESSAGE: usize = 1800;
const CONTEXT: usize = 330;
/// A message of more bytes says what it is about, unless it is a refusal or an answer.
const NEEDS_CONTEXT: usize = 160;

/// The messages during `turn`, and the one that starts `next`.
pub(crate) fn messages<'a>(turn: &'a Turn, next: Option<&'a Turn>) -> Vec<Detection<'a>> {
    let mut found = Vec::new();
    if turn.is_first() {
        found.extend(request(turn, &[]));
    }
    if !turn.is_scripted() {
        for (at, step) in turn.steps.iter().enumerate() {
            found.extend(during_turn(turn, at, step));
        }
        for aside in &turn.asides {
            found.extend(from_aside(turn, aside));
        }
    }
    if let Some(next) = next
        && !next.continued
    {
        found.extend(request(next, &turn.steps));
    }
    found
}

/// The prompt of `turn`, which came after the steps `before`.
fn request<'a>(turn: &'a Turn, before: &'a [Step]) -> Option<Detection<'a>> {
    let step = turn.request.as_deref()?;
    let EventKind::Prompt { text, by_person: true } = &step.kind else { return None };
    let mut context = Vec::from_iter(last_move(before));
    if let Some(last) = before.last()
        && matches!(last.kind, EventKind::Interrupt)
    {
        context.push((last, Part { speaker: speaker::INTERRUPT, text: "", keep: 0 }));
    }
    message(step, speaker::PERSON, text, context, turn.items_at(usize::MAX))
}

fn during_turn<'a>(turn: &'a Turn, at: usize, step: &'a Step) -> Option<Detection<'a>> {
    let before = &turn.steps[..at];
    match &step.kind {
        EventKind::QueuedMessage(text) => {
            let context = Vec::from_iter(last_move(before));
            message(step, speaker::MEANWHILE, text, context, turn.items_at(at))
        }
        EventKind::Result { call, outcome: Outcome::Refused(reason) } => {
            let refused = before.iter().rfind(|step| is_call(step, *call));
            let context = Vec::from_iter(refused.and_then(as_context));
            message(step, speaker::REFUSAL, reason, context, turn.items_at(at))
        }
        _ => None,
    }
}

fn from_aside<'a>(turn: &'a Turn, aside: &'a Aside) -> Option<Detection<'a>> {
    let Aside { at, step, question } = aside;
    let EventKind::QueuedMessage(text) = &step.kind else { return None };
    let items = turn.items_at(*at);
    match question {
        Some(question) => {
            let asked = Part { speaker: "agent", text: question, keep: CONTEXT };
            message(step, speaker::ANSWER, text, vec![(step, asked)], items)
        }
        None => {
            let context = Vec::from_iter(last_move(&turn.steps[..*at]));
            message(step, speaker::MEANWHILE, text, context, items)
        }
    }
}

fn is_call(step: &Step, id: Hash) -> bool {
    matches!(&step.kind, EventKind::Call(call) if call.id == id)
}

fn last_move(steps: &[Step]) -> Option<(&Step, Part<'_>)> {
    steps.iter().rev().find_map(as_context)
}

fn as_context(step: &Step) -> Option<(&Step, Part<'_>)> {
    let (speaker, text) = match &step.kind {
        EventKind::AgentText(text) if !text.trim().is_empty() => ("agent", text),
        EventKind::Call(call) => (&*call.tool, &call.detail),
        _ => return None,
    };
    Some((step, Part { speaker, text, keep: CONTEXT }))
}

/// Its last part is what was typed. Messages with the same words share their signature.
fn message<'a>(
    step: &'a Step,
    speaker: &'a str,
    text: &'a str,
    mut parts: Vec<(&'a Step, Part<'a>)>,
    items: Vec<ItemUse>,
) -> Option<Detection<'a>> {
    if wording::says_nothing(text) || wording::is_generated(text) {
        return None;
    }
    if text.len() > NEEDS_CONTEXT && !matches!(speaker, speaker::REFUSAL | speaker::ANSWER) {
        parts.retain(|(_, part)| part.speaker == speaker::INTERRUPT);
    }
    let signature = Hash::of(["message", text.trim()]);
    parts.push((step, Part { speaker, text, keep: MESSAGE }));
    Some(Detection {
        id: step.stamp.id().with(&signature.to_string()),
        signature,
        signal: Signal::Message,
        strength: Signal::Message.strength(),
        label: text.to_owned(),
        anchor: step,
        items,
        parts,
    })
}
