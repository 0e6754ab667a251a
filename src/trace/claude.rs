//! Claude Code's transcripts.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::Reading;
use super::calls::{self, after, custom_agent, tagged, typed_text};
use super::event::{CallKind, EventKind, Outcome, Stamp};
use super::history::Recorder;
use super::json::{self, Lazy, TextOr, skimmed};
use super::jsonl::{self, Decode};
use super::reader::{Reader, Request};
use super::turn::{Listener, Turns};
use crate::base::config::Host;
use crate::base::error::Result;
use crate::base::hash::Hash;

/// Commands that Claude Code handles itself. Typing one is not a request.
const BUILT_IN_COMMANDS: &str = "\
    add-dir agents bug clear color compact config context copy cost diff doctor effort exit export \
    fast feedback fork help hooks ide keybindings login logout mcp memory model output-style \
    permissions plan plugin plugins quit release-notes reload-plugins rename resume rewind sandbox \
    skills stats status statusline tasks terminal-setup theme todos upgrade usage vim";

/// Record types that a transcript may hold nothing but.
const BOOKKEEPING: &str = "\
    summary system attachment progress mode permission-mode last-prompt ai-title custom-title \
    agent-name queue-operation file-history-snapshot bridge-session cost-state";

/// How the result starts of a call that a person refused.
const REFUSALS: [&str; 2] = ["The user doesn't want to ", "User rejected tool use"];
/// How the result starts of a call that never ran to its end.
const CANCELLATIONS: [&str; 5] = [
    "Sibling tool call errored",
    "Cancelled: parallel tool call",
    "[Request interrupted",
    "Interrupted by user",
    "API Error",
];

skimmed! {
    struct Line {
        kind = b"type",
        uuid = b"uuid",
        timestamp = b"timestamp",
        cwd = b"cwd",
        branch = b"gitBranch",
        session = b"sessionId",
        is_sidechain = b"isSidechain",
        is_meta = b"isMeta",
        is_compact_summary = b"isCompactSummary",
        is_api_error = b"isApiErrorMessage",
        origin = b"origin",
        entrypoint = b"entrypoint",
        operation = b"operation",
        queued = b"content",
        denied_by_person = b"toolDenialByPerson",
        source_call = b"sourceToolUseID",
        under_skill = b"attributionSkill",
        under_agent = b"attributionAgent",
        message: Message<'a> = b"message",
        attachment: Fields<'a> = b"attachment",
    }
}

skimmed! {
    struct Message { model = b"model", content: TextOr<'a, Block<'a>> = b"content" }
}

skimmed! {
    struct Block {
        kind = b"type",
        text = b"text",
        id = b"id" | b"tool_use_id",
        name = b"name",
        input = b"input",
        is_error = b"is_error",
        content = b"content",
    }
}

skimmed! {
    /// What we use of attachments, origins and subagents' side files.
    struct Fields {
        kind = b"type" | b"kind",
        prompt = b"prompt",
        command_mode = b"commandMode",
        names = b"names" | b"addedTypes",
        listing = b"content",
        origin = b"origin",
        is_meta = b"isMeta",
        agent = b"agentType",
    }
}

skimmed! {
    /// What only a replay needs of a line, and of its message.
    struct Links { parent = b"parentUuid", message = b"message", id = b"id" }
}

pub(crate) struct Claude;

impl Reader for Claude {
    fn default_places(&self, host: &Host) -> Vec<PathBuf> {
        let mut places = vec![host.claude_folder().join("projects")];
        // Where some versions kept them.
        if host.var("CLAUDE_CONFIG_DIR").is_none() {
            places.push(host.folder("XDG_CONFIG_HOME", ".config").join("claude/projects"));
        }
        places
    }

    fn is_trace(&self, path: &Path) -> bool {
        let side_file = path.ends_with("journal.jsonl")
            || path.parent().is_some_and(|folder| {
                folder.ends_with("tool-results") || folder.ends_with("memory")
            });
        path.extension().is_some_and(|extension| extension == "jsonl") && !side_file
    }

    fn read(&self, request: Request, listener: &mut dyn Listener) -> Result<Reading> {
        jsonl::read(request.path, request.cursor, Decoder::new(request.path.to_owned()), listener)
    }
}

struct Decoder {
    path: PathBuf,
    is_subagent: bool,
    only_bookkeeping: bool,
    last_call: LastId,
    /// What a person has typed and the agent has not been given yet.
    queue: Vec<(Stamp, String)>,
}

/// A result mostly follows its call, so their id is hashed once.
#[derive(Default)]
struct LastId {
    written: Vec<u8>,
    hash: Option<Hash>,
}

impl LastId {
    fn hash(&mut self, id: Lazy) -> Hash {
        if self.written != id.0 {
            id.0.clone_into(&mut self.written);
            self.hash = None;
        }
        *self.hash.get_or_insert_with(|| id.id())
    }
}

impl Decode for Decoder {
    fn decode(&mut self, bytes: &[u8], turns: &mut Turns) -> Option<usize> {
        let (line, length) = json::first::<Line>(bytes)?;
        let Line { kind, message, attachment, .. } = &line;
        self.only_bookkeeping = self.only_bookkeeping && line.is_bookkeeping();
        if let Some(recorder) = turns.recorder() {
            follow_links(&line, Lazy(&bytes[..length]).pick(), recorder);
        }
        if line.is_spoken() {
            turns.belongs_to(|| self.first_event(&line));
            if !line.cwd.is(&turns.place().folder) || !line.branch.is(&turns.place().branch) {
                turns.move_to(&line.cwd.text(), &line.branch.text(), "");
            }
            if kind.word() == b"user" {
                self.user(&line, message, turns)
            } else {
                assistant(&line, message, &mut self.last_call, turns)
            }
        } else if attachment.kind.word() == b"queued_command"
            && matches!(attachment.command_mode.word(), b"" | b"prompt")
            && let Some(text) = typed_text(&attachment.prompt.text())
        {
            self.queue.retain(|(_, queued)| *queued != text);
            turns.take_back_aside(&text);
            if is_human(attachment.origin) && !attachment.is_meta.is_true() && !self.is_subagent {
                line.push(turns, EventKind::QueuedMessage(text));
            }
        } else if kind.word() == b"queue-operation" {
            self.follow_queue(&line, turns);
        } else if matches!(attachment.kind.word(), b"skill_listing" | b"agent_listing_delta") {
            // Early versions list skills only in the text that the model reads.
            let names: Vec<_> =
                attachment.names.pick::<Vec<Lazy>>().into_iter().map(Lazy::text).collect();
            let listing = if names.is_empty() { attachment.listing } else { Lazy::default() };
            turns.offer(names.iter().map(|name| &**name).chain(calls::listed_names(listing)));
        }
        if let Some(recorder) = turns.recorder() {
            recorder.link(line.uuid.id());
        }
        Some(length)
    }

    fn only_bookkeeping(&self) -> bool {
        self.only_bookkeeping
    }
}

impl Line<'_> {
    /// Select on the record's type: bookkeeping records have a `message` too.
    fn is_spoken(&self) -> bool {
        let content = &self.message.content;
        matches!(self.kind.word(), b"user" | b"assistant")
            && !(content.text.is_missing() && content.parts.is_empty())
    }

    /// A person's line counts too, since it may be only a built-in command.
    fn is_bookkeeping(&self) -> bool {
        self.is_spoken() && self.kind.word() == b"user"
            || BOOKKEEPING.split(' ').any(|known| known.as_bytes() == self.kind.word())
    }

    fn push(&self, turns: &mut Turns, kind: EventKind) {
        turns.push(self.stamp(), kind);
    }

    fn stamp(&self) -> Stamp {
        let time = self.timestamp.word();
        match self.uuid.word() {
            b"" => Stamp::written(&[self.session.word(), time].concat(), time),
            uuid => Stamp::written(uuid, time),
        }
    }
}

impl Decoder {
    fn new(path: PathBuf) -> Self {
        let is_subagent =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("agent-"));
        Self {
            path,
            is_subagent,
            only_bookkeeping: true,
            last_call: LastId::default(),
            queue: Vec::new(),
        }
    }

    /// A subagent's conversation is its parent's, whose file is in a folder above.
    fn first_event(&self, line: &Line) -> Hash {
        if !self.is_subagent {
            return line.stamp().id();
        }
        let session = line.session.text();
        let parent = self.open_parent(&session);
        parent.and_then(first_spoken_id).unwrap_or_else(|| Hash::of([&*session]))
    }

    fn open_parent(&self, session: &str) -> Option<File> {
        if session.contains('/') {
            return None;
        }
        let mut folders = self.path.ancestors().skip(1).take(5);
        folders.find_map(|folder| File::open(folder.join(format!("{session}.jsonl"))).ok())
    }

    /// Older versions log a message during a turn only here. It leaves the queue when the agent
    /// is given it or the person takes it back. One that waits for the turn's end is written again
    /// as a prompt.
    fn follow_queue(&mut self, line: &Line, turns: &mut Turns) {
        match line.operation.word() {
            b"enqueue" => {
                if let Some(text) = typed_text(&line.queued.text()) {
                    self.queue.push((line.stamp(), text));
                }
            }
            b"remove" | b"popAll" => {
                for (stamp, text) in self.queue.drain(..) {
                    turns.aside(stamp, None, text);
                }
            }
            _ => {}
        }
    }

    fn user(&mut self, line: &Line, message: &Message, turns: &mut Turns) {
        let mut texts = Vec::new();
        if !message.content.text.is_missing() {
            texts.push(message.content.text);
        }
        for block in &message.content.parts {
            match block.kind.word() {
                b"tool_result" => result(line, block, self.last_call.hash(block.id), turns),
                b"text" => texts.push(block.text),
                _ => {}
            }
        }
        let text = match texts[..] {
            _ if line.is_compact_summary.is_true() => return,
            [] => return,
            [text] => text.text(),
            _ => texts.iter().map(|text| text.text()).collect::<Vec<_>>().join("\n").into(),
        };
        self.queue.retain(|(_, queued)| !text.contains(queued.as_str()));
        // `claude -p` and the SDKs.
        turns.set_scripted(line.entrypoint.word().starts_with(b"sdk-"));
        if line.is_meta.is_true() || text.starts_with(SKILL_BODY) {
            injected(line, &text, turns);
        } else if let Some(rest) = text.strip_prefix("[Request interrupted by user") {
            line.push(turns, EventKind::Interrupt);
            self.prompt(line, after(rest, "]").unwrap_or_default(), turns);
        } else if is_human(line.origin) || self.is_subagent {
            self.prompt(line, &text, turns);
        }
    }

    fn prompt(&self, line: &Line, text: &str, turns: &mut Turns) {
        let by_person = !line.is_sidechain.is_true() && !self.is_subagent;
        if text.trim_start().starts_with("<command-")
            && let Some(name) = tagged(text, "command-name")
        {
            let name = name.trim_start_matches('/');
            if !BUILT_IN_COMMANDS.split(' ').any(|built_in| built_in == name) {
                let text = format!("/{name} {}", tagged(text, "command-args").unwrap_or_default());
                line.push(turns, EventKind::Prompt { text, by_person });
                line.push(turns, EventKind::Fire { name: name.to_owned(), via: None });
            }
        } else if let Some(text) = typed_text(text) {
            // Early versions wrote subagents into their parent's file, in the middle of its turn.
            if by_person || self.is_subagent || turns.is_empty() {
                line.push(turns, EventKind::Prompt { text, by_person });
            }
            if self.is_subagent {
                let meta = std::fs::read(self.path.with_extension("meta.json")).unwrap_or_default();
                let agent = json::first::<Fields>(&meta)
                    .map(|(meta, _)| meta.agent.text())
                    .unwrap_or_default();
                turns.attribute(line.stamp(), custom_agent(&agent));
            }
        }
    }
}

fn follow_links(line: &Line, links: Links, recorder: &mut Recorder) {
    let content = &line.message.content;
    if line.kind.word() == b"assistant" {
        let reply = links.message.pick::<Links>().id;
        recorder.begin_reply(if reply.is_missing() { None } else { Some(reply.id()) });
    } else if line.is_compact_summary.is_true() {
        let parts = content.parts.iter().map(|block| block.text).chain([content.text]);
        recorder.compact(&parts.map(Lazy::text).collect::<String>());
    } else if line.is_spoken()
        && !line.is_meta.is_true()
        && !links.parent.is_missing()
        && content.parts.iter().all(|block| block.kind.word() != b"tool_result")
    {
        recorder.rewind_to(links.parent.id());
    }
}

/// Older versions give no origin.
fn is_human(origin: Lazy) -> bool {
    matches!(origin.pick::<Fields>().kind.word(), b"" | b"human")
}

fn first_spoken_id(transcript: File) -> Option<Hash> {
    let mut first = None;
    let reading = jsonl::for_each_line(transcript, |text, _, _| {
        if let Some((line, _)) = json::first::<Line>(jsonl::trimmed(text.unwrap_or_default()))
            && line.is_spoken()
        {
            first = Some(line.stamp().id());
        }
        first.is_none()
    });
    reading.ok()?;
    first
}

const SKILL_BODY: &str = "Base directory for this skill:";

/// Text that the harness put in a person's place. Only an item's body is of use.
fn injected(line: &Line, text: &str, turns: &mut Turns) {
    let (folder, body) = match text.strip_prefix(SKILL_BODY) {
        Some(rest) => rest.split_once('\n').unwrap_or((rest, "")),
        None if text.starts_with('<') || text.starts_with("Caveat:") => return,
        None => ("", text),
    };
    let body = &body[..memchr::memmem::find_iter(body.as_bytes(), "\n\nARGUMENTS: ")
        .last()
        .unwrap_or(body.len())];
    let name =
        folder.trim().trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next().unwrap_or_default();
    let via = if line.source_call.is_missing() { None } else { Some(line.source_call.id()) };
    if !turns.item_text(via, body) && !turns.item_text(None, body) && !name.is_empty() {
        line.push(turns, EventKind::Fire { name: name.to_owned(), via: None });
        turns.item_text(None, body);
    }
}

fn result(line: &Line, block: &Block, call: Hash, turns: &mut Turns) {
    turns.output(call, block.content);
    let outcome = if block.is_error.is_true() {
        turns.tally(call, true);
        failure(&block.content.text(), line.denied_by_person.is_true())
    } else if turns.kind_of(call).is_some_and(|kind| kind != CallKind::Shell) {
        turns.hear_answers(line.stamp(), call, block.content);
        Outcome::Done(None)
    } else {
        calls::done(block.content)
    };
    line.push(turns, EventKind::Result { call, outcome });
}

fn failure(text: &str, by_person: bool) -> Outcome {
    let text =
        text.trim().trim_start_matches("<tool_use_error>").trim_end_matches("</tool_use_error>");
    if by_person || REFUSALS.iter().any(|opening| text.starts_with(opening)) {
        let lead = crate::regex!(r"(?:the user said|following reason for the rejection):");
        let rest = lead.splitn(text, 2).nth(1).unwrap_or_default();
        let reason = rest.split("\n\nNote: The user's next message").next().unwrap_or_default();
        Outcome::Refused(reason.trim().to_owned())
    } else if CANCELLATIONS.iter().any(|opening| text.starts_with(opening)) {
        Outcome::Cancelled
    } else {
        Outcome::Failed(text.to_owned())
    }
}

fn assistant(line: &Line, message: &Message, last_call: &mut LastId, turns: &mut Turns) {
    if line.is_api_error.is_true() || message.model.is("<synthetic>") {
        return;
    } else if !message.model.is(turns.model()) {
        turns.set_model(&message.model.text());
    }
    for name in [&*line.under_skill.text(), custom_agent(&line.under_agent.text())]
        .into_iter()
        .filter(|name| !name.is_empty())
    {
        turns.attribute(line.stamp(), name);
    }
    if !message.content.text.is_missing() {
        line.push(turns, EventKind::AgentText(message.content.text.text().into_owned()));
    }
    for block in &message.content.parts {
        match block.kind.word() {
            b"text" => line.push(turns, EventKind::AgentText(block.text.text().into_owned())),
            b"tool_use" => {
                let id = last_call.hash(block.id);
                turns.tally(id, false);
                turns.call(line.stamp(), id, &block.name.text(), block.input);
            }
            _ => {}
        }
    }
}
