//! ATIF trajectories. They record no folder, so they are foreign, and no error flag, so a failure
//! is known only by an exit code in its output.

use std::path::{Path, PathBuf};

use super::calls::{self, typed_text};
use super::event::{EventKind, Outcome};
use super::json::{self, skimmed};
use super::reader::{Reader, Request};
use super::turn::{Listener, Turns};
use super::{Reading, jsonl, sequence};
use crate::base::config::Host;
use crate::base::error::Result;
use crate::base::hash::Hash;

skimmed! {
    struct Trajectory {
        version = b"schema_version",
        session = b"session_id",
        id = b"trajectory_id",
        agent: Step<'a> = b"agent",
        steps: Vec<Step<'a>> = b"steps",
    }
}

skimmed! {
    struct Step {
        source = b"source",
        timestamp = b"timestamp",
        model = b"model_name",
        message = b"message",
        calls: Vec<Call<'a>> = b"tool_calls",
        observation: Observation<'a> = b"observation",
    }
}

skimmed! {
    struct Observation { results: Vec<Call<'a>> = b"results" }
}

skimmed! {
    /// A call, or its result.
    struct Call {
        id = b"tool_call_id" | b"source_call_id",
        name = b"function_name",
        input = b"arguments",
        content = b"content",
    }
}

pub(crate) struct Atif;

impl Reader for Atif {
    fn default_places(&self, _host: &Host) -> Vec<PathBuf> {
        Vec::new()
    }

    fn is_trace(&self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == "json")
    }

    fn read(&self, request: Request, listener: &mut dyn Listener) -> Result<Reading> {
        let Request { path, cursor, .. } = request;
        let bytes = sequence::load(path)?;
        let parsed =
            json::first::<Trajectory>(jsonl::trimmed(&bytes)).map(|(trajectory, _)| trajectory);
        let Some(trajectory) =
            parsed.filter(|trajectory| trajectory.version.word().starts_with(b"ATIF"))
        else {
            return Ok(sequence::unrecognised());
        };
        let opening = match trajectory.steps.iter().find(|step| step.source.word() == b"user") {
            Some(step) => key(step),
            None => Hash(0),
        };
        let conversation = if trajectory.session.is_missing() {
            opening.with(&trajectory.id.text())
        } else {
            trajectory.session.id()
        };
        let folder = format!("atif:{}", path.parent().unwrap_or(path).display());
        let model = trajectory.agent.model.text();
        let session = sequence::Session { conversation, folder: &folder, model: &model };
        Ok(sequence::read(&trajectory.steps, key, cursor, listener, session, decode))
    }
}

fn key(step: &Step) -> Hash {
    Hash::of([step.message.text().as_bytes(), step.timestamp.word()])
}

/// As in "Exit code: 1" and "[The command completed with exit code 2.]".
fn has_failed(output: &str) -> bool {
    let exit = crate::regex!(
        r"(?xim-u) ^\[? (?:the\x20)? (?: command\x20 | process\x20 )?
        (?: (?: finished | completed | exited | failed ) \x20with\x20 )?
        (?:exit\x20)? code:? \x20 [1-9]"
    );
    exit.is_match(output)
}

fn decode(step: &Step, turns: &mut Turns) {
    let text = step.message.text();
    let stamp = turns.stamp_for(&format!("{} {text}", turns.position), &step.timestamp.text());
    turns.set_model(&step.model.text());
    turns.begin_reply(stamp);
    match step.source.word() {
        b"user" => {
            if let Some(text) = typed_text(&text) {
                turns.push(stamp, EventKind::Prompt { text, by_person: true });
            }
        }
        b"agent" if !text.is_empty() => turns.push(stamp, EventKind::AgentText(text.into_owned())),
        _ => {}
    }
    for (index, call) in step.calls.iter().enumerate() {
        let id = stamp.id().with(&format!("{index} {}", call.id.text()));
        turns.tally(id, false);
        turns.call(stamp, id, &call.name.text(), call.input);
        let result = step.observation.results.iter().find(|result| {
            result.id.0 == call.id.0 || result.id.is_missing() && step.calls.len() == 1
        });
        let Some(result) = result else { continue };
        turns.output(id, result.content);
        let text = result.content.text();
        if has_failed(&text) {
            turns.result(stamp, id, Outcome::Failed(text.into_owned()));
        } else {
            turns.hear_answers(stamp, id, result.content);
            turns.result(stamp, id, calls::done(result.content));
        }
    }
}
