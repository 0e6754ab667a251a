//! GitHub Copilot CLI's event logs. A subagent's events are in its parent's file.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Reading;
use super::calls::{self, after, call_id, typed_text};
use super::event::{CallKind, EventKind, Outcome, Place, Stamp};
use super::json::{Lazy, deserialize_first};
use super::jsonl::{self, Decode};
use super::reader::{Reader, Request};
use super::turn::{Listener, Turns};
use crate::base::config::Host;
use crate::base::error::Result;
use crate::base::hash::Hash;

const KNOWN_VERSIONS: [&str; 2] = ["", "1"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    id: Lazy<'a>,
    timestamp: Lazy<'a>,
    agent_id: Lazy<'a>,
    data: Option<Data<'a>>,
}

/// What we use of all kinds of event.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Data<'a> {
    version: Lazy<'a>,
    context: Lazy<'a>,
    model: Lazy<'a>,
    content: Lazy<'a>,
    source: Lazy<'a>,
    delivery: Lazy<'a>,
    is_autopilot_continuation: Lazy<'a>,
    tool_call_id: Lazy<'a>,
    tool_name: Lazy<'a>,
    arguments: Lazy<'a>,
    is_user_requested: Lazy<'a>,
    success: Lazy<'a>,
    result: Lazy<'a>,
    error: Lazy<'a>,
    reason: Lazy<'a>,
    name: Lazy<'a>,
    trigger: Lazy<'a>,
    cwd: Lazy<'a>,
    branch: Lazy<'a>,
    repository: Lazy<'a>,
    repository_host: Lazy<'a>,
}

/// What we use of a call's arguments, result or error, and of a person's answer to it.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Detail<'a> {
    skill: Lazy<'a>,
    question: Lazy<'a>,
    content: Lazy<'a>,
    message: Lazy<'a>,
    code: Lazy<'a>,
    kind: Lazy<'a>,
    feedback: Lazy<'a>,
}

pub(crate) struct Copilot;

impl Reader for Copilot {
    fn default_places(&self, host: &Host) -> Vec<PathBuf> {
        vec![host.folder("COPILOT_HOME", ".copilot").join("session-state")]
    }

    /// A session's folder also has `files`, where the agent keeps whatever it likes.
    fn is_trace(&self, path: &Path) -> bool {
        let is_in_a_session = path.iter().rev().skip(3).any(|folder| folder == "session-state");
        jsonl::has_extension(path) && !is_in_a_session
    }

    fn read(&self, request: Request, listener: &mut dyn Listener) -> Result<Reading> {
        let decoder = Decoder {
            unknown_version: None,
            only_bookkeeping: true,
            loading: Vec::new(),
            question: None,
        };
        jsonl::read(request.path, request.cursor, decoder, listener)
    }
}

struct Decoder {
    unknown_version: Option<String>,
    only_bookkeeping: bool,
    /// The skills that the agent has asked for in this turn, each with its call.
    loading: Vec<(String, Hash)>,
    /// The last question that was put to the person, with its call.
    question: Option<(Hash, String)>,
}

impl Decode for Decoder {
    fn decode(&mut self, bytes: &[u8], turns: &mut Turns) -> Option<usize> {
        let (event, length) = deserialize_first::<Event>(bytes)?;
        match &event.data {
            Some(data) => self.event(&event, data, turns),
            None => self.only_bookkeeping = false,
        }
        Some(length)
    }

    fn only_bookkeeping(&self) -> bool {
        self.only_bookkeeping
    }

    fn unknown_version(&self) -> Option<String> {
        self.unknown_version.clone()
    }
}

impl Decoder {
    fn event(&mut self, event: &Event, data: &Data, turns: &mut Turns) {
        let stamp = Stamp::written(event.id.word(), event.timestamp.word());
        let is_subagents = !event.agent_id.is_missing();
        turns.belongs_to(|| stamp.id());
        match event.kind.word() {
            b"session.start" => {
                if !KNOWN_VERSIONS.contains(&&*data.version.json()) {
                    self.unknown_version = Some(data.version.json().into_owned());
                }
                enter(&data.context.parse(), turns);
            }
            b"session.resume" => enter(&data.context.parse(), turns),
            b"session.context_changed" => enter(data, turns),
            b"system.message" if !is_subagents => turns.set_scripted(is_headless(data.content)),
            b"user.message" if !is_subagents => self.user(stamp, data, turns),
            b"assistant.message" if !is_subagents => {
                turns.set_model(&data.model.text());
                let text = data.content.text();
                if !text.is_empty() {
                    turns.push(stamp, EventKind::AgentText(text.into_owned()));
                }
            }
            b"tool.execution_start" => self.call(stamp, data, turns),
            b"tool.execution_complete" if !data.is_user_requested.is_true() => {
                self.result(stamp, data, turns);
            }
            b"permission.completed" => permission(stamp, data, turns),
            b"skill.invoked" | b"skill.invoked_ref" => self.skill(stamp, data, turns),
            b"abort" if !is_subagents && data.reason.word().starts_with(b"user") => {
                turns.push(stamp, EventKind::Interrupt);
            }
            _ => {}
        }
        if turns.place().folder.is_empty() {
            turns.move_to_slug("");
        }
    }

    fn user(&mut self, stamp: Stamp, data: &Data, turns: &mut Turns) {
        let source = data.source.text();
        let is_typed = source.is_empty() || source == "user";
        if !is_typed || data.is_autopilot_continuation.is_true() {
            return;
        }
        let Some(text) = typed_text(&data.content.text()) else { return };
        if data.delivery.is("steering") {
            turns.push(stamp, EventKind::QueuedMessage(text));
        } else {
            self.loading.clear();
            turns.push(stamp, EventKind::Prompt { text, by_person: true });
        }
    }

    fn call(&mut self, stamp: Stamp, data: &Data, turns: &mut Turns) {
        let id = call_id(data.tool_call_id, turns.conversation());
        if data.tool_name.is("skill") {
            let arguments: Detail = data.arguments.parse();
            self.loading.push((arguments.skill.text().into_owned(), id));
        } else if data.tool_name.is("ask_user") {
            let arguments: Detail = data.arguments.parse();
            self.question = Some((id, arguments.question.text().into_owned()));
        }
        turns.tally(id, false);
        turns.call(stamp, id, &data.tool_name.text(), data.arguments);
    }

    fn result(&mut self, stamp: Stamp, data: &Data, turns: &mut Turns) {
        let call = call_id(data.tool_call_id, turns.conversation());
        let output = data.result.parse::<Detail>().content;
        turns.output(call, output);
        let outcome = if data.success.0 == b"false" {
            turns.tally(call, true);
            failure(&data.error.parse())
        } else if let Some(failed) = failed_command(output) {
            turns.tally(call, true);
            Outcome::Failed(failed)
        } else if turns.kind_of(call).is_some_and(|kind| kind != CallKind::Shell) {
            Outcome::Done(None)
        } else {
            calls::done(output)
        };
        if let Some((_, question)) = self.question.take_if(|(asked, _)| *asked == call)
            && let Some(answer) = output.text().strip_prefix("User responded: ")
        {
            turns.aside(stamp, Some(question), answer.to_owned());
        }
        turns.result(stamp, call, outcome);
    }

    fn skill(&mut self, stamp: Stamp, data: &Data, turns: &mut Turns) {
        let name = data.name.text().into_owned();
        let mut via = None;
        if let Some(index) = self.loading.iter().position(|(asked, _)| *asked == name) {
            via = Some(self.loading.remove(index).1);
        } else if !name.is_empty() {
            turns.push(stamp, EventKind::Fire { name, via: None });
        }
        if !data.content.is_missing() {
            turns.item_text(via, &data.content.text());
        }
    }
}

/// The system prompt of `copilot -p` says so in its first lines.
fn is_headless(system_prompt: Lazy) -> bool {
    let written = system_prompt.word();
    let opening = &written[..written.len().min(300)];
    memchr::memmem::find(opening, b"You are running in non-interactive mode").is_some()
}

fn enter(context: &Data, turns: &mut Turns) {
    if context.cwd.is_missing() {
        return;
    }
    let mut remote = String::new();
    if !context.repository.is_missing() && !context.repository_host.is_missing() {
        remote =
            format!("https://{}/{}", context.repository_host.text(), context.repository.text());
    }
    let folder = context.cwd.text().into_owned();
    turns.enter(Place { folder, branch: context.branch.text().into_owned(), remote });
}

fn permission(stamp: Stamp, data: &Data, turns: &mut Turns) {
    let answer: Detail = data.result.parse();
    if answer.kind.is("denied-interactively-by-user") {
        let call = call_id(data.tool_call_id, turns.conversation());
        turns.result(stamp, call, Outcome::Refused(answer.feedback.text().trim().to_owned()));
    }
}

fn failure(error: &Detail) -> Outcome {
    let message = error.message.text();
    if error.code.is("rejected") {
        Outcome::Refused(after(&message, "feedback:").unwrap_or_default().trim().to_owned())
    } else {
        Outcome::Failed(message.into_owned())
    }
}

/// A command that fails is logged as a success, whose text ends in `<… exit code 1>`.
fn failed_command(output: Lazy) -> Option<String> {
    if !output.word().ends_with(b">") || output.word().ends_with(b" exit code 0>") {
        return None;
    }
    let text = output.text();
    let (printed, ending) = text.rsplit_once('<')?;
    let code: i64 = after(ending, " exit code ")?.strip_suffix('>')?.parse().ok()?;
    Some(format!("Exit code {code}\n{}", printed.trim()))
}
