//! Codex's rollouts, old and new. It has no error flag and no skill tool: failures are read from
//! exit codes, and a skill is used by reading its file.

mod archive;
mod output;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use archive::Archive;
use output::Output;

use super::Reading;
use super::calls::{self, after, call_id, tagged, typed_text};
use super::event::{Call, CallKind, EventKind, Outcome, Stamp};
use super::json::{self, Lazy, skimmed};
use super::jsonl::{self, Decode};
use super::reader::{Reader, Request};
use super::turn::{Listener, Turns};
use crate::base::config::Host;
use crate::base::error::Result;
use crate::base::frontmatter::Document;
use crate::base::hash::Hash;

skimmed! {
    struct Line { kind = b"type", timestamp = b"timestamp", payload: Payload<'a> = b"payload" }
}

skimmed! {
    struct Payload {
        kind = b"type",
        id = b"id",
        role = b"role",
        content = b"content" | b"message",
        name = b"name",
        call = b"call_id",
        input = b"arguments" | b"input" | b"action",
        output = b"output" | b"aggregated_output",
        command = b"command",
        exit_code = b"exit_code",
        item = b"item",
        reason = b"reason",
        cwd = b"cwd",
        model = b"model",
        git = b"git",
        source = b"source",
        root = b"session_id",
        parent = b"forked_from_id" | b"parent_thread_id",
    }
}

skimmed! {
    struct Detail {
        branch = b"branch",
        url = b"repository_url",
        text = b"text",
        within = b"subagent" | b"thread_spawn",
        parent = b"parent_thread_id",
    }
}

pub(crate) struct Codex;

impl Reader for Codex {
    fn default_places(&self, host: &Host) -> Vec<PathBuf> {
        let folder = host.codex_folder();
        vec![folder.join("sessions"), folder.join("archived_sessions")]
    }

    fn is_trace(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // While Codex compresses a rollout there are two, and the plain one counts.
        name.ends_with(".jsonl") && !["history.jsonl", "session_index.jsonl"].contains(&&*name)
            || name.ends_with(".jsonl.zst") && !path.with_extension("").exists()
    }

    fn read(&self, request: Request, listener: &mut dyn Listener) -> Result<Reading> {
        let Request { path, cursor, .. } = request;
        if path.extension().is_some_and(|extension| extension == "zst") {
            let decoder = Decoder::new(Archive::open(path)?)?;
            jsonl::read_stream(Archive::open(path)?, None, decoder, listener)
        } else {
            jsonl::read(path, cursor, Decoder::new(File::open(path)?)?, listener)
        }
    }
}

struct Decoder {
    thread: Hash,
    /// The thread that a chain of forks or subagents began with.
    root: Hash,
    is_subagent: bool,
    /// `codex exec` ran it, or another program did through MCP.
    is_scripted: bool,
    script: Option<Script>,
    only_bookkeeping: bool,
}

/// A code-mode call that has not ended.
struct Script {
    id: Hash,
    javascript: String,
    /// Its commands were logged by themselves.
    was_logged: bool,
}

impl Decoder {
    /// An old fork starts with the headers of all its ancestors, the root's last.
    fn new(start: impl Read) -> Result<Self> {
        let mut decoder = Self {
            thread: Hash(0),
            root: Hash(0),
            is_subagent: false,
            is_scripted: false,
            script: None,
            only_bookkeeping: true,
        };
        jsonl::for_each_line(start, |bytes, _, _| {
            let Some((line, _)) = json::first::<Line>(jsonl::trimmed(bytes.unwrap_or_default()))
            else {
                return false;
            };
            let is_first = decoder.thread == Hash(0);
            let meta = match line.kind.word() {
                b"session_meta" => line.payload,
                b"" if is_first => Lazy(bytes.unwrap_or_default()).pick(),
                _ => return false,
            };
            let spawner =
                meta.source.pick::<Detail>().within.pick::<Detail>().within.pick::<Detail>().parent;
            if is_first {
                decoder.thread = meta.id.id();
                decoder.is_subagent = meta.source.0.starts_with(b"{");
                decoder.is_scripted = matches!(meta.source.word(), b"exec" | b"mcp");
            }
            let mut ancestors = vec![meta.parent, spawner];
            if meta.root.0 != meta.id.0 {
                ancestors.insert(0, meta.root);
            }
            decoder.root = ancestors.iter().find(|id| !id.is_missing()).unwrap_or(&meta.id).id();
            true
        })?;
        Ok(decoder)
    }

    fn message(&self, role: &[u8], content: Lazy, time: &str, turns: &mut Turns) {
        let mut parts: Vec<Lazy> =
            content.pick::<Vec<Detail>>().iter().map(|part| part.text).collect();
        if content.0.starts_with(b"\"") {
            parts.push(content);
        }
        let mut typed = Vec::new();
        for part in parts {
            match role {
                b"assistant" => typed.push(part.text().into_owned()),
                b"user" if part.word().starts_with(b"<skill>") => {
                    injected_skill(&part.text(), time, turns)
                }
                b"user"
                    if part.word().starts_with(b"<image")
                        || part.word().starts_with(b"</image") => {}
                b"user" => {
                    if let Some(text) = typed_text(&part.text()) {
                        let request = text.rsplit("## My request for Codex:").next();
                        typed.push(request.unwrap_or_default().trim().to_owned());
                    }
                }
                _ if part.word().starts_with(b"<skills_instructions>") => {
                    turns.offer(calls::listed_names(part))
                }
                _ => {}
            }
        }
        let text = typed.join("\n");
        // Most messages are written twice, as an item and as an event.
        if !text.is_empty() && !turns.has_just_heard(&text) {
            let stamp = turns.stamp_for(&text, time);
            turns.set_scripted(self.is_scripted);
            turns.push(
                stamp,
                if role == b"user" {
                    EventKind::Prompt { text, by_person: !self.is_subagent }
                } else {
                    EventKind::AgentText(text)
                },
            );
        }
    }

    fn call(&mut self, payload: &Payload, time: &str, turns: &mut Turns) {
        let id = call_id(payload.call, self.thread);
        let name = payload.name.text();
        let input = payload.input.text();
        let stamp = turns.stamp_for("", time);
        turns.tally(id, false);
        match (payload.kind.word(), &*name) {
            (b"local_shell_call", _) => turns.call(stamp, id, "shell", payload.input),
            (b"function_call", _) => turns.call(stamp, id, &name, Lazy(input.as_bytes())),
            (_, "exec") => {
                self.script = Some(Script { id, javascript: input.into_owned(), was_logged: false })
            }
            _ => push_free_form(turns, stamp, id, &name, &input),
        }
    }

    fn output(&mut self, payload: &Payload, time: &str, turns: &mut Turns) {
        let id = call_id(payload.call, self.thread);
        let stamp = turns.stamp_for("", time);
        turns.hear_answers(stamp, id, payload.output);
        let output = Output::read(payload.output);
        if output.counts_as_failed {
            turns.tally(id, true);
        }
        if let Some(script) = self.script.take_if(|script| script.id == id) {
            if script.was_logged && !output.counts_as_failed {
                return;
            }
            push_free_form(turns, stamp, id, "exec", &script.javascript);
        }
        turns.output(id, payload.output);
        if let Some(outcome) = output.outcome {
            turns.result(stamp, id, outcome);
        }
    }

    /// A command's own event. In code mode it is all that there is of the command.
    fn command(&mut self, command: &Payload, time: &str, turns: &mut Turns) {
        let stamp = turns.stamp_for("", time);
        let failed = !matches!(command.exit_code.0, b"0" | b"" | b"null");
        let id =
            call_id(if command.call.is_missing() { command.id } else { command.call }, self.thread);
        if let Some(script) = &mut self.script {
            script.was_logged = true;
            turns.push(
                stamp,
                EventKind::Call(Call {
                    id,
                    tool: "shell".into(),
                    kind: CallKind::Shell,
                    detail: calls::command_line(command.command),
                }),
            );
            turns.output(id, command.output);
        } else if !failed || !turns.has_call(id) {
            return;
        }
        turns.result(
            stamp,
            id,
            if failed {
                Outcome::Failed(command.output.text().into_owned())
            } else {
                calls::done(command.output)
            },
        );
    }
}

impl Decode for Decoder {
    fn decode(&mut self, bytes: &[u8], turns: &mut Turns) -> Option<usize> {
        let (Line { kind, timestamp, mut payload }, length) = json::first::<Line>(bytes)?;
        // The oldest rollouts have no envelope.
        if matches!(
            kind.word(),
            b"message" | b"function_call" | b"function_call_output" | b"local_shell_call" | b""
        ) {
            payload = Lazy(bytes).pick();
        }
        let time = timestamp.text();
        turns.belongs_to(|| self.root);
        self.only_bookkeeping &= matches!(
            kind.word(),
            b"session_meta" | b"turn_context" | b"event_msg" | b"response_item" | b"world_state"
        );
        match (kind.word(), payload.kind.word()) {
            (b"session_meta" | b"turn_context" | b"", _) => {
                let git: Detail = payload.git.pick();
                turns.move_to(&payload.cwd.text(), &git.branch.text(), &git.url.text());
                turns.set_model(&payload.model.text());
            }
            (_, b"message") => self.message(payload.role.word(), payload.content, &time, turns),
            (b"event_msg", b"user_message") => self.message(b"user", payload.content, &time, turns),
            (b"event_msg", b"agent_message") => {
                self.message(b"assistant", payload.content, &time, turns)
            }
            // A parent's brief to this subagent.
            (_, b"agent_message") if self.is_subagent => {
                self.message(b"user", payload.content, &time, turns)
            }
            (_, b"function_call" | b"custom_tool_call" | b"local_shell_call") => {
                self.call(&payload, &time, turns)
            }
            (_, b"function_call_output" | b"custom_tool_call_output") => {
                self.output(&payload, &time, turns)
            }
            (_, b"exec_command_end") => self.command(&payload, &time, turns),
            (_, b"item_completed") => {
                let item: Payload = payload.item.pick();
                if item.kind.word() == b"CommandExecution" {
                    self.command(&item, &time, turns);
                }
            }
            (_, b"turn_aborted")
                if payload.reason.word() == b"interrupted" && !self.is_subagent =>
            {
                turns.push(turns.stamp_for("interrupt", &time), EventKind::Interrupt)
            }
            _ => {}
        }
        Some(length)
    }

    fn only_bookkeeping(&self) -> bool {
        self.only_bookkeeping
    }
}

/// `$name` in a prompt puts the whole skill into the conversation.
fn injected_skill(text: &str, time: &str, turns: &mut Turns) {
    let Some(name) = tagged(text, "name") else { return };
    turns.push(turns.stamp_for(name, time), EventKind::Fire { name: name.to_owned(), via: None });
    let file = after(text, "</path>").unwrap_or_default().trim().trim_end_matches("</skill>");
    turns.item_text(None, Document::parse(file).body());
}

fn push_free_form(turns: &mut Turns, stamp: Stamp, id: Hash, tool: &str, input: &str) {
    turns.push(stamp, EventKind::Call(free_form(id, tool, input)));
    if let Some(recorder) = turns.recorder() {
        recorder.set_input(id, tool, input.into());
    }
}

/// A call whose input is a patch or JavaScript, by the file or the command in it.
fn free_form(id: Hash, tool: &str, input: &str) -> Call {
    if tool == "exec"
        && let Some(command) = commands_in(input).next()
    {
        Call { id, tool: "shell".into(), kind: CallKind::Shell, detail: command }
    } else if input.contains("*** Begin Patch") {
        let file = patched_files(input).next().unwrap_or_default().to_owned();
        Call { id, tool: "apply_patch".into(), kind: CallKind::Write, detail: file }
    } else {
        Call { id, tool: tool.to_owned().into(), kind: CallKind::Other, detail: input.to_owned() }
    }
}

/// The command of each `exec_command({ cmd: "…" })`.
pub(super) fn commands_in(javascript: &str) -> impl Iterator<Item = String> {
    let call = crate::regex!(
        r#"(?x) exec_command\(\s*\{ [^{}]*? "?\bcmd"?\s*:\s*
        (?: ("(?:[^"\\]|\\.)*") | '((?:[^'\\]|\\.)*)' | `([^`]*)` )"#
    );
    call.captures_iter(javascript).filter_map(|found| match found.get(1) {
        Some(quoted) => serde_json::from_str(quoted.as_str()).ok(),
        None => Some(found.get(2).or(found.get(3))?.as_str().to_owned()),
    })
}

pub(super) fn patched_files(patch: &str) -> impl Iterator<Item = &str> {
    let header = crate::regex!(r"\*\*\* (?:Add|Update|Delete) File: ([^\n\\]+)");
    header.captures_iter(patch).filter_map(|found| Some(found.get(1)?.as_str()))
}
