//! Gemini CLI's sessions: one JSON document, or a log in which the last copy of a message wins.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::calls::{self, call_id, tagged, typed_text};
use super::event::{EventKind, Outcome, Stamp};
use super::json::{self, Lazy, skimmed};
use super::reader::{Reader, Request};
use super::turn::{Listener, Turns};
use super::{Cursor, Reading, jsonl, sequence};
use crate::base::config::Host;
use crate::base::error::Result;
use crate::base::hash::Hash;

skimmed! {
    /// A header, a message, a `$set` or the whole document.
    struct Entry {
        session = b"sessionId",
        project = b"projectHash",
        role = b"kind",
        // Picked later, so that no nesting can make the reader recurse.
        messages: Vec<Lazy<'a>> = b"messages",
        set = b"$set",
        id = b"id",
        kind = b"type",
        timestamp = b"timestamp",
        model = b"model",
        content = b"content",
        calls: Vec<ToolCall<'a>> = b"toolCalls",
    }
}

skimmed! {
    struct ToolCall {
        id = b"id",
        name = b"name",
        args = b"args",
        status = b"status",
        result: Vec<Response<'a>> = b"result",
    }
}

skimmed! {
    struct Response {
        within = b"functionResponse" | b"response",
        output = b"output",
        error = b"error",
    }
}

pub(crate) struct Gemini;

impl Reader for Gemini {
    fn default_places(&self, host: &Host) -> Vec<PathBuf> {
        vec![host.gemini_folder().join("tmp")]
    }

    fn is_trace(&self, path: &Path) -> bool {
        let in_chats = path.ancestors().skip(1).take(2).any(|folder| folder.ends_with("chats"));
        let is_named =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("session-"));
        path.extension().is_some_and(|extension| extension == "json" || extension == "jsonl")
            && (in_chats || is_named)
    }

    fn read(&self, request: Request, listener: &mut dyn Listener) -> Result<Reading> {
        read(request.path, request.cursor, listener)
    }
}

fn read(path: &Path, cursor: Option<Cursor>, listener: &mut dyn Listener) -> Result<Reading> {
    let bytes = sequence::load(path)?;
    let mut rest = jsonl::trimmed(&bytes);
    let mut damaged = 0;
    let mut header = Entry::default();
    let mut messages: Vec<Entry> = Vec::new();
    let mut places = HashMap::new();
    while !rest.is_empty() {
        let Some((mut entry, length)) = json::first::<Entry>(rest) else {
            // A half-written last line waits.
            let Some(end) = memchr::memchr(b'\n', rest) else { break };
            rest = rest[end..].trim_ascii_start();
            damaged += 1;
            continue;
        };
        rest = rest[length..].trim_ascii_start();
        let listed = std::mem::take(&mut entry.messages)
            .into_iter()
            .chain(entry.set.pick::<Entry>().messages);
        let mut listed: Vec<Entry> = listed.map(Lazy::pick).collect();
        if !entry.id.is_missing() {
            listed.push(entry);
        } else if header.session.is_missing() {
            header = entry;
        }
        for mut message in listed {
            let place = *places.entry(message.id.0).or_insert(messages.len());
            match messages.get_mut(place) {
                Some(earlier) => {
                    // A later copy may have had its calls compressed away. They were still made.
                    let lost = std::mem::take(&mut earlier.calls)
                        .into_iter()
                        .filter(|call| message.calls.iter().all(|kept| kept.id.0 != call.id.0));
                    message.calls.extend(lost.collect::<Vec<_>>());
                    *earlier = message;
                }
                None => messages.push(message),
            }
        }
    }
    if header.session.is_missing()
        && messages.iter().all(|message| !matches!(message.kind.word(), b"user" | b"gemini"))
    {
        return Ok(sequence::unrecognised());
    }
    // A subagent's file is in a folder that is named for its parent.
    let parent = path
        .parent()
        .filter(|folder| folder.parent().is_some_and(|above| above.ends_with("chats")))
        .and_then(Path::file_name);
    let conversation = match parent {
        Some(parent) => Hash::of([parent.as_encoded_bytes()]),
        None => header.session.id(),
    };
    let folder = folder(path, &header, &messages, listener);
    let session = sequence::Session { conversation, folder: &folder, model: "" };
    let by_person = parent.is_none() && header.role.word() != b"subagent";
    let reading = sequence::read(
        &messages,
        |message| message.id.id(),
        cursor,
        listener,
        session,
        |message, turns| decode(message, header.session.id(), by_person, turns),
    );
    Ok(Reading { damaged, ..reading })
}

/// Older versions keep only a hash of the folder. Failing all else, the file's place stands in.
fn folder(path: &Path, header: &Entry, messages: &[Entry], listener: &dyn Listener) -> String {
    let project = path
        .ancestors()
        .find(|folder| folder.ends_with("chats"))
        .and_then(Path::parent)
        .or(path.parent())
        .unwrap_or(path);
    let recorded = std::fs::read_to_string(project.join(".project_root"))
        .ok()
        .map(|root| root.trim().to_owned());
    recorded
        .or_else(|| listener.folder_with_sha256(&header.project.text()))
        .or_else(|| announced_folder(messages))
        .unwrap_or_else(|| format!("gemini:{}", project.display()))
}

fn announced_folder(messages: &[Entry]) -> Option<String> {
    let announcement = crate::regex!(r"Workspace Directories:\**\s*- ([^\n]+)");
    Some(announcement.captures(&messages.first()?.content.text())?[1].to_owned())
}

fn decode(message: &Entry, session: Hash, by_person: bool, turns: &mut Turns) {
    let stamp = Stamp::derived(call_id(message.id, session), message.timestamp.word());
    let text = message.content.text();
    turns.set_model(&message.model.text());
    turns.begin_reply(stamp);
    match message.kind.word() {
        b"user" => {
            if let Some(text) = typed_text(&text) {
                turns.push(stamp, EventKind::Prompt { text, by_person });
            }
        }
        b"gemini" if !text.is_empty() => turns.push(stamp, EventKind::AgentText(text.into_owned())),
        b"info" if text.starts_with("Request cancelled") => turns.push(stamp, EventKind::Interrupt),
        _ => {}
    }
    for call in &message.calls {
        let id = call_id(call.id, session);
        let response: Response = call
            .result
            .first()
            .map(|result| result.within.pick::<Response>().within.pick())
            .unwrap_or_default();
        turns.tally(id, false);
        turns.call(stamp, id, &call.name.text(), call.args);
        let outcome = match call.status.word() {
            b"error" => {
                turns.tally(id, true);
                Outcome::Failed(response.error.text().into_owned())
            }
            b"cancelled"
                if crate::regex!("User (?:denied|did not allow)")
                    .is_match(&response.error.text()) =>
            {
                Outcome::Refused(String::new())
            }
            b"cancelled" => Outcome::Cancelled,
            b"success" if call.name.word() == b"ask_user" => {
                turns.hear_answers(stamp, id, response.output);
                Outcome::Done(None)
            }
            b"success" if call.name.word() == b"run_shell_command" => {
                shell_outcome(response.output)
            }
            b"success" => Outcome::Done(None),
            _ => continue,
        };
        turns.output(id, response.output);
        turns.result(stamp, id, outcome);
        if call.name.word() == b"activate_skill"
            && let Some(body) = tagged(&response.output.text(), "instructions")
        {
            turns.item_text(Some(id), body);
        }
    }
}

/// A command that fails is a "success" with its exit code in the text.
fn shell_outcome(output: Lazy) -> Outcome {
    let ending = &output.word()[output.word().len().saturating_sub(400)..];
    if memchr::memmem::rfind(ending, b"Exit Code: ")
        .is_none_or(|at| !matches!(ending.get(at + 11), Some(b'1'..=b'9')))
    {
        return calls::done(output);
    }
    let framing = crate::regex!(
        r"(?xm) ^(?:
            </?untrusted_context>
            | (?: Command | Directory | Exit\x20Code | Signal ) :.*
            | (?: Background\x20PIDs | Process\x20Group\x20PGID ) :.*
            | (?: Error | Output | Stdout | Stderr ) :\x20 (?: \(none\) | \(empty\) )?
        )"
    );
    Outcome::Failed(framing.replace_all(&output.text(), "").trim().to_owned())
}
