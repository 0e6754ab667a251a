//! Chooses the steps that a record shows, and how much of each.

use super::Paired;
use crate::base::record::{Part, speaker};
use crate::trace::event::{CallKind, EventKind, Outcome, Step};
use crate::trace::turn::Turn;

// Bytes kept of each kind of text. A person's words are the scarcest and say the most.
const PERSON: usize = 700;
const SIGNAL: usize = 700;
const CONTEXT: usize = 220;
/// The first signals of a turn and its last are shown; those between add little.
const MAX_SIGNALS: usize = 4;

pub(crate) struct Excerpt<'a> {
    pub parts: Vec<(&'a Step, Part<'a>)>,
    steps: &'a [Step],
    /// Each call's result, by the index of the call's step.
    results: Vec<Option<(&'a Step, &'a Outcome)>>,
    /// Steps before this one have been shown or passed over.
    next: usize,
}

pub(crate) fn request_text(turn: &Turn) -> &str {
    match turn.request.as_deref() {
        Some(Step { kind: EventKind::Prompt { text, .. }, .. }) => text,
        _ => "",
    }
}

impl<'a> Excerpt<'a> {
    /// Starts with the turn's request.
    pub(crate) fn of(paired: &Paired<'a>) -> Self {
        let steps = &paired.turn.steps;
        let mut results = vec![None; steps.len()];
        for &(at, _, step, outcome) in &paired.outcomes {
            results[at] = Some((step, outcome));
        }
        let mut excerpt = Self { parts: Vec::with_capacity(16), steps, results, next: 0 };
        if let Some(step @ Step { kind: EventKind::Prompt { text, by_person }, .. }) =
            paired.turn.request.as_deref()
        {
            excerpt.add(
                step,
                if *by_person { speaker::PERSON } else { "parent agent" },
                text,
                PERSON,
            );
        }
        excerpt
    }

    /// Shows the steps at `signals` in full, each after `before` steps of context.
    pub(crate) fn around(mut self, signals: &[usize], before: usize) -> Self {
        let mut signals = signals.to_vec();
        signals.sort_unstable();
        signals.dedup();
        signals.drain((MAX_SIGNALS - 1).min(signals.len() - 1)..signals.len() - 1);
        for at in signals.into_iter().filter(|&at| at < self.steps.len()) {
            let context: Vec<usize> = (self.next..at)
                .rev()
                .filter(|&index| self.is_telling(index))
                .take(before)
                .collect();
            for index in context.into_iter().rev() {
                self.show(index, CONTEXT);
            }
            self.show(at, SIGNAL);
        }
        self
    }

    /// Shows up to `limit` steps after `at`, ending once a call of the same tool has worked twice.
    pub(crate) fn recovery(mut self, at: usize, limit: usize) -> Self {
        let mut worked = 0;
        for index in self.next_telling(limit) {
            self.show(index, CONTEXT);
            let is_done = matches!(self.results[index], Some((_, Outcome::Done(_))));
            if is_done && self.tool(index) == self.tool(at) {
                worked += 1;
            }
            if worked == 2 {
                break;
            }
        }
        self
    }

    /// Goes on into the next turn: its request and its first steps.
    pub(crate) fn followed_by(mut self, next: &Paired<'a>, limit: usize) -> Self {
        let mut opening = Self::of(next);
        for index in opening.next_telling(limit) {
            opening.show(index, if index == 0 { 2 * CONTEXT } else { CONTEXT });
        }
        self.parts.extend(opening.parts);
        self
    }

    fn tool(&self, index: usize) -> Option<&str> {
        match &self.steps.get(index)?.kind {
            EventKind::Call(call) => Some(&call.tool),
            _ => None,
        }
    }

    /// The next steps that are worth showing, up to `limit`.
    fn next_telling(&self, limit: usize) -> Vec<usize> {
        (self.next..self.steps.len()).filter(|&index| self.is_telling(index)).take(limit).collect()
    }

    /// Looking around, when it works, tells nothing about a cause.
    fn is_telling(&self, index: usize) -> bool {
        match &self.steps[index].kind {
            EventKind::Call(call) => {
                call.kind != CallKind::Search
                    || !matches!(self.results[index], Some((_, Outcome::Done(_))))
            }
            EventKind::AgentText(text) => !text.trim().is_empty(),
            EventKind::Result { .. } => self.results[index].is_some(),
            EventKind::Fire { .. } => false,
            _ => true,
        }
    }

    fn show(&mut self, index: usize, keep: usize) {
        if index < self.next {
            return;
        }
        let Some(step) = self.steps.get(index) else { return };
        if (self.next..index).any(|passed| self.is_telling(passed)) {
            self.add(step, "[…]", "", 0);
        }
        self.next = index + 1;
        match &step.kind {
            EventKind::QueuedMessage(text) => self.add(step, speaker::MEANWHILE, text, PERSON),
            EventKind::Interrupt => self.add(step, speaker::INTERRUPT, "", 0),
            EventKind::AgentText(text) => self.add(step, "agent", text, keep),
            EventKind::Call(call) => {
                self.add(step, &call.tool, &call.detail, keep.min(2 * CONTEXT))
            }
            EventKind::Fire { .. } | EventKind::Prompt { .. } | EventKind::Result { .. } => {}
        }
        match self.results[index] {
            Some((step, Outcome::Failed(output))) => self.add(step, "failed", output, keep),
            Some((step, Outcome::Refused(reason))) => {
                self.add(step, speaker::REFUSAL, reason, PERSON)
            }
            Some((step, Outcome::Done(Some(output)))) if keep == SIGNAL => {
                self.add(step, "exit 0, with", output, keep)
            }
            Some((step, Outcome::Cancelled)) => self.add(step, "cancelled", "", 0),
            Some((_, Outcome::Done(_))) | None => {}
        }
    }

    fn add(&mut self, step: &'a Step, speaker: &'a str, text: &'a str, keep: usize) {
        self.parts.push((step, Part { speaker, text, keep }));
    }
}
