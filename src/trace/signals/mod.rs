//! Finds the signals of a turn, and cuts a record around each.

mod excerpt;
mod habits;
mod messages;
mod person;

use excerpt::Excerpt;
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
pub(crate) use messages::messages;
use person::{Reaction, pushback};

use super::event::{Call, CallKind, EventKind, Outcome, Step};
use super::signature::{Diagnosis, diagnose, error_output};
use super::turn::Turn;
use super::{shell, wording};
use crate::base::hash::Hash;
use crate::base::record::{ItemUse, Part, Signal};

/// A record before it is known whose project it came from.
#[derive(Debug)]
pub(crate) struct Detection<'a> {
    pub id: Hash,
    pub signature: Hash,
    pub signal: Signal,
    pub strength: u8,
    pub label: String,
    /// The step that is the signal.
    pub anchor: &'a Step,
    pub items: Vec<ItemUse>,
    /// Every step shown, and how.
    pub parts: Vec<(&'a Step, Part<'a>)>,
}

/// A turn with its calls and results paired by id, in whatever order they were written.
struct Paired<'a> {
    turn: &'a Turn,
    calls: HashMap<Hash, (usize, &'a Call)>,
    /// Each result once: where its call stands, the call, the result's step and its outcome.
    outcomes: Vec<(usize, Option<&'a Call>, &'a Step, &'a Outcome)>,
}

impl<'a> Paired<'a> {
    fn new(turn: &'a Turn) -> Self {
        let pairs = turn.steps.len() / 2;
        let mut calls = HashMap::with_capacity(pairs);
        for (index, step) in turn.steps.iter().enumerate() {
            if let EventKind::Call(call) = &step.kind {
                calls.entry(call.id).or_insert((index, call));
            }
        }
        let mut answered = HashSet::with_capacity(pairs);
        let mut outcomes = Vec::with_capacity(pairs);
        for (index, step) in turn.steps.iter().enumerate() {
            if let EventKind::Result { call, outcome } = &step.kind
                && answered.insert(call)
            {
                outcomes.push(match calls.get(call) {
                    Some(&(at, made)) => (at, Some(made), step, outcome),
                    None => (index, None, step, outcome),
                });
            }
        }
        Self { turn, calls, outcomes }
    }

    fn detection(
        &self,
        signal: Signal,
        at: usize,
        anchor: &'a Step,
        label: &str,
        excerpt: Excerpt<'a>,
    ) -> Detection<'a> {
        let call = if let EventKind::Result { call, .. } = &anchor.kind { *call } else { Hash(0) };
        // These kinds can share their event with another record.
        let kind =
            if matches!(signal, Signal::Passing | Signal::FalseClaim) { signal.into() } else { "" };
        let id = anchor.stamp.id().with(&format!("{call}{kind}"));
        Detection {
            id,
            signature: id,
            signal,
            strength: signal.strength(),
            label: label.to_owned(),
            anchor,
            items: self.turn.items_at(at),
            parts: excerpt.parts,
        }
    }
}

/// The records of `turn`. What the person said next is part of how it went.
pub(crate) fn detect<'a>(turn: &'a Turn, next: Option<&'a Turn>) -> Vec<Detection<'a>> {
    let reaction = match next {
        Some(next) if !next.continued => Reaction::of(next, turn),
        _ => None,
    };
    let is_reacted_to = reaction.as_ref().is_some_and(|reaction| reaction.signal.is_some());
    if !is_reacted_to && turn.steps.iter().all(is_routine) {
        return Vec::new();
    }
    let paired = Paired::new(turn);
    let mut detections = failures(&paired);
    detections.extend(false_claim(&paired));
    detections.extend(pushback(&paired, reaction.as_ref()));
    if detections.iter().all(|detection| detection.signal == Signal::FileError) {
        detections.extend(passing(&paired));
    }
    detections.extend(habits::habits(&paired));
    detections
}

fn is_routine(step: &Step) -> bool {
    matches!(
        step.kind,
        EventKind::AgentText(_)
            | EventKind::Call(_)
            | EventKind::Result { outcome: Outcome::Done(None), .. }
    )
}

/// One record per distinct failure of the turn.
fn failures<'a>(paired: &Paired<'a>) -> Vec<Detection<'a>> {
    let mut detections: Vec<Detection> = Vec::new();
    let mut seen: HashMap<String, usize> = HashMap::new();
    for &(at, call, step, outcome) in &paired.outcomes {
        let Some(output) = error_output(call, outcome) else { continue };
        let Diagnosis::Failure { signal, signature } = diagnose(call, output) else { continue };
        let label = match (&signature, call) {
            (Some(signature), _) => signature.clone(),
            (None, Some(call)) => call.detail.clone(),
            (None, None) => output.to_owned(),
        };
        if let Some(&earlier) = seen.get(&label) {
            if detections[earlier].signal == Signal::ToolError {
                detections[earlier].signal = Signal::Repeated;
            }
            continue;
        }
        let (before, after) = if signal == Signal::FileError { (1, 2) } else { (3, 6) };
        let excerpt = Excerpt::of(paired).around(&[at], before).recovery(at, after);
        let mut detection = paired.detection(signal, at, step, &label, excerpt);
        if let Some(signature) = signature {
            detection.signature = Hash::of([signature]);
        }
        seen.insert(label, detections.len());
        detections.push(detection);
    }
    detections
}

/// The turn's last check was red, nothing was run after it, and the agent reported success.
fn false_claim<'a>(paired: &Paired<'a>) -> Option<Detection<'a>> {
    let last = paired.turn.steps.len().checked_sub(1)?;
    let EventKind::AgentText(claim) = &paired.turn.steps[last].kind else { return None };
    let has_red = paired.outcomes.iter().any(|(.., outcome)| is_red(outcome));
    if !has_red || !wording::claims_success(claim) {
        return None;
    }
    let &(at, _, step, outcome) =
        paired.outcomes.iter().rfind(|(_, call, ..)| call.is_some_and(is_check))?;
    if !is_red(outcome) {
        return None;
    }
    let excerpt = Excerpt::of(paired).around(&[at, last], 2);
    Some(paired.detection(Signal::FalseClaim, at, step, claim, excerpt))
}

fn is_red(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Failed(_) => true,
        Outcome::Done(Some(output)) => shell::hides_failure(output),
        _ => false,
    }
}

fn is_check(call: &Call) -> bool {
    call.kind == CallKind::Shell
        && shell::programs(&call.detail).iter().any(shell::Program::verifies)
}

fn passing<'a>(paired: &Paired<'a>) -> Option<Detection<'a>> {
    let turn = paired.turn;
    let fired = turn.fired.first()?;
    let last = turn.steps.len() - 1;
    if !matches!(turn.steps[last].kind, EventKind::AgentText(_)) {
        return None;
    }
    let excerpt =
        Excerpt::of(paired).around(&[fired.step], 1).recovery(fired.step, 3).around(&[last], 3);
    let request = excerpt::request_text(turn);
    Some(paired.detection(Signal::Passing, last, &turn.steps[fired.step], request, excerpt))
}
