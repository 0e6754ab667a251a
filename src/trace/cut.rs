//! Finds the signals of a turn, and cuts a record around each.

mod excerpt;

use std::collections::HashMap;

use excerpt::Excerpt;

use super::event::{Call, CallKind, Outcome, Step, What};
use super::signature::{Diagnosis, diagnose};
use super::turn::Turn;
use super::{shell, wording};
use crate::hash::Hash;
use crate::record::{ItemUse, Part, Signal};

/// A record before it is known whose project it came from.
#[derive(Debug)]
pub struct Cut<'a> {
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
    results: HashMap<Hash, (&'a Step, &'a Outcome)>,
}

impl<'a> Paired<'a> {
    fn new(turn: &'a Turn) -> Self {
        let mut paired = Self { turn, calls: HashMap::new(), results: HashMap::new() };
        for (index, step) in turn.steps.iter().enumerate() {
            match &step.what {
                What::Call(call) => drop(paired.calls.entry(call.id).or_insert((index, call))),
                What::Result { call, outcome } => drop(paired.results.entry(*call).or_insert((step, outcome))),
                _ => {}
            }
        }
        paired
    }

    /// Each result once: where its call stands, the call, the result's step and its outcome.
    fn outcomes(&self) -> impl Iterator<Item = (usize, Option<&'a Call>, &'a Step, &'a Outcome)> {
        self.turn.steps.iter().enumerate().filter_map(|(index, step)| {
            let What::Result { call, outcome } = &step.what else { return None };
            let (index, made) = self.calls.get(call).map_or((index, None), |&(index, call)| (index, Some(call)));
            std::ptr::eq(self.results[call].0, step).then_some((index, made, step, outcome))
        })
    }

    fn cut(&self, signal: Signal, at: usize, anchor: &'a Step, label: &str, excerpt: Excerpt<'a>) -> Cut<'a> {
        let call = if let What::Result { call, .. } = &anchor.what { *call } else { Hash(0) };
        // These kinds can share their event with another record.
        let kind = if matches!(signal, Signal::Passing | Signal::FalseClaim | Signal::MissedTrigger) {
            signal.into()
        } else {
            ""
        };
        let id = anchor.stamp.id.with(&format!("{call}{kind}"));
        Cut {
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
pub fn cut<'a>(turn: &'a Turn, next: Option<&'a Turn>) -> Vec<Cut<'a>> {
    let reaction = next.filter(|next| !next.continued).and_then(Reaction::of);
    let eventful = |step: &Step| {
        !matches!(step.what, What::Say(_) | What::Call(_) | What::Result { outcome: Outcome::Done(None), .. })
    };
    if !turn.steps.iter().any(eventful) && reaction.as_ref().is_none_or(|reaction| reaction.signal(turn).is_none()) {
        return Vec::new();
    }
    let paired = Paired::new(turn);
    let mut cuts = failures(&paired);
    cuts.extend(false_claim(&paired));
    cuts.extend(pushback(&paired, reaction.as_ref()));
    if cuts.iter().all(|cut| cut.signal == Signal::FileError) {
        cuts.extend(passing(&paired));
    }
    cuts
}

/// One record per distinct failure of the turn.
fn failures<'a>(paired: &Paired<'a>) -> Vec<Cut<'a>> {
    let mut cuts: Vec<Cut> = Vec::new();
    let mut seen: HashMap<String, usize> = HashMap::new();
    for (at, call, step, outcome) in paired.outcomes() {
        let Outcome::Failed(output) = outcome else { continue };
        let Diagnosis::Failure { signal, signature } = diagnose(call, output) else { continue };
        let label = signature.clone().unwrap_or_else(|| call.map_or(output, |call| &call.detail).clone());
        if let Some(&earlier) = seen.get(&label) {
            if cuts[earlier].signal == Signal::ToolError {
                cuts[earlier].signal = Signal::Repeated;
            }
            continue;
        }
        let (before, after) = if signal == Signal::FileError { (1, 2) } else { (3, 6) };
        let excerpt = Excerpt::of(paired).around(&[at], before).recovery(at, after);
        let mut cut = paired.cut(signal, at, step, &label, excerpt);
        cut.signature = signature.map_or(cut.id, |signature| Hash::of([signature]));
        seen.insert(label, cuts.len());
        cuts.push(cut);
    }
    cuts
}

/// The turn's last check was red, nothing was run after it, and the agent reported success.
fn false_claim<'a>(paired: &Paired<'a>) -> Option<Cut<'a>> {
    let last = paired.turn.steps.len().checked_sub(1)?;
    let What::Say(claim) = &paired.turn.steps[last].what else { return None };
    let red = |outcome: &Outcome| {
        matches!(outcome, Outcome::Failed(_))
            || matches!(outcome, Outcome::Done(Some(output)) if shell::hides_failure(output))
    };
    if !paired.outcomes().any(|(.., outcome)| red(outcome)) || !wording::claims_success(claim) {
        return None;
    }
    let is_check = |call: &Call| {
        call.kind == CallKind::Shell && shell::programs(&call.detail).iter().any(shell::Program::verifies)
    };
    let (at, _, step, outcome) = paired.outcomes().filter(|(_, call, ..)| call.is_some_and(is_check)).last()?;
    red(outcome).then(|| paired.cut(Signal::FalseClaim, at, step, claim, Excerpt::of(paired).around(&[at, last], 2)))
}

/// How the next turn opens.
struct Reaction<'a> {
    turn: &'a Turn,
    step: &'a Step,
    message: &'a str,
}

impl<'a> Reaction<'a> {
    fn of(turn: &'a Turn) -> Option<Self> {
        let step = turn.request.as_deref()?;
        let What::Prompt { text, by_person: true } = &step.what else { return None };
        Some(Self { turn, step, message: text })
    }

    fn signal(&self, to: &Turn) -> Option<Signal> {
        let said = |step: &'a Step| if let What::Say(text) = &step.what { Some(text) } else { None };
        let asked =
            matches!(to.steps.last(), Some(Step { what: What::Say(text), .. }) if text.trim_end().ends_with('?'));
        // A bare "no" to the agent's question is an answer.
        let answers = asked && self.message.split_whitespace().count() <= 2 && self.message.is_ascii();
        if !to.steps.is_empty() && !answers && wording::corrects(self.message) {
            Some(Signal::Correction)
        } else {
            self.turn
                .steps
                .iter()
                .find_map(said)
                .is_some_and(|reply| wording::concedes(reply))
                .then_some(Signal::Concession)
        }
    }
}

/// All that a person did to stop or steer one turn, as one record.
fn pushback<'a>(paired: &Paired<'a>, reaction: Option<&Reaction<'a>>) -> Option<Cut<'a>> {
    let steps = &paired.turn.steps;
    // Each mark: where it stands, its step, its kind, and any words that came with it.
    let mut marks: Vec<(usize, &Step, Signal, &str)> = Vec::new();
    let mut first_say = true;
    for (index, step) in steps.iter().enumerate() {
        match &step.what {
            What::Result { call, outcome: Outcome::Refused(reason) } => {
                marks.push((paired.calls.get(call).map_or(index, |made| made.0), step, Signal::Refusal, reason));
            }
            What::Interrupt => marks.push((index, step, Signal::Interrupt, "")),
            What::Aside(text) => marks.push((
                index,
                step,
                if wording::corrects(text) { Signal::Correction } else { Signal::Interrupt },
                text,
            )),
            // The first reply concedes something about the turn before.
            What::Say(text) if !std::mem::take(&mut first_say) && wording::concedes(text) => {
                marks.push((index, step, Signal::Concession, ""))
            }
            _ => {}
        }
    }
    let last = steps.len().saturating_sub(1);
    marks.extend(
        reaction.and_then(|reaction| Some((last, reaction.step, reaction.signal(paired.turn)?, reaction.message))),
    );
    let first = marks.first()?.1;
    let explained = |&(_, _, signal, words): &(usize, &Step, Signal, &str)| (!words.is_empty(), signal.strength());
    let &(_, _, signal, words) = marks.iter().rev().max_by_key(|mark| explained(mark))?;
    let signal = if signal == Signal::Refusal && !words.is_empty() { Signal::Correction } else { signal };

    let places: Vec<usize> = marks.iter().map(|mark| mark.0).collect();
    let at = places.iter().copied().max().unwrap_or(last);
    let stopped_here = !steps.iter().skip(at + 1).any(|step| matches!(step.what, What::Say(_) | What::Call(_)));
    let follow_up = reaction.filter(|_| stopped_here);
    let mut excerpt = Excerpt::of(paired).around(&places, 4).recovery(at, 4);
    if let Some(reaction) = follow_up {
        excerpt = excerpt.then(&Paired::new(reaction.turn), 3);
    }
    let request = excerpt::request_text(paired.turn);
    let next_words = follow_up.map(|reaction| reaction.message).filter(|message| steers(request, message));
    let words = Some(words).filter(|words| !words.is_empty()).or(next_words);
    // A consolidated record never changes, so the person's latest words make a new one.
    let spoke_last =
        follow_up.map(|reaction| reaction.step).or(marks.iter().rfind(|mark| !mark.3.is_empty()).map(|mark| mark.1));
    let mut cut = paired.cut(signal, at, spoke_last.unwrap_or(first), words.unwrap_or(request), excerpt);
    let is_dialog = |&at: &usize| matches!(steps.get(at), Some(Step { what: What::Call(call), .. }) if call.kind == CallKind::Dialog);
    // Without the person's words there is little to find a cause in.
    cut.strength -= if words.is_none() {
        40
    } else if places.iter().any(is_dialog) {
        20
    } else {
        0
    };
    Some(cut)
}

/// Whether a message gives a new direction, rather than repeating the request or waving the agent on.
fn steers(request: &str, message: &str) -> bool {
    let has_substance = message.split_whitespace().count() >= 3 || !message.is_ascii();
    has_substance && !message.starts_with('/') && !message.starts_with(crate::text::opening(request.trim(), 40))
}

fn passing<'a>(paired: &Paired<'a>) -> Option<Cut<'a>> {
    let fired = paired.turn.fired.first()?;
    let last = paired.turn.steps.len() - 1;
    matches!(paired.turn.steps[last].what, What::Say(_)).then(|| {
        let excerpt = Excerpt::of(paired).around(&[fired.step], 1).recovery(fired.step, 3).around(&[last], 3);
        paired.cut(Signal::Passing, last, &paired.turn.steps[fired.step], excerpt::request_text(paired.turn), excerpt)
    })
}
