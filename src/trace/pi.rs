//! Pi's sessions. Entries form a tree, and are read in the order in which they were written, since
//! an abandoned branch happened too.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Reading;
use super::calls::{self, call_id, typed_text};
use super::event::{EventKind, Outcome, Stamp};
use super::json::{Lazy, deserialize_first};
use super::jsonl::{self, Decode};
use super::reader::{Reader, Request};
use super::turn::{Listener, Turns};
use crate::base::config::Host;
use crate::base::error::Result;
use crate::base::hash::Hash;

const KNOWN_VERSIONS: [&str; 4] = ["", "1", "2", "3"];
/// How many forks of forks are followed back to their origin.
const MOST_FORKS: usize = 32;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Entry<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    id: Lazy<'a>,
    timestamp: Lazy<'a>,
    version: Lazy<'a>,
    cwd: Lazy<'a>,
    #[serde(alias = "branchedFrom")]
    parent_session: Lazy<'a>,
    message: Option<Message<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    role: Lazy<'a>,
    content: Lazy<'a>,
    model: Lazy<'a>,
    stop_reason: Lazy<'a>,
    tool_call_id: Lazy<'a>,
    tool_name: Lazy<'a>,
    is_error: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    text: Lazy<'a>,
    id: Lazy<'a>,
    name: Lazy<'a>,
    arguments: Lazy<'a>,
}

pub(crate) struct Pi;

impl Reader for Pi {
    fn default_places(&self, host: &Host) -> Vec<PathBuf> {
        let mut places = vec![host.folder("PI_CODING_AGENT_DIR", ".pi/agent").join("sessions")];
        if let Some(folder) = host.var("PI_CODING_AGENT_SESSION_DIR") {
            places.push(host.expand(Path::new(folder)));
        }
        places
    }

    fn is_trace(&self, path: &Path) -> bool {
        jsonl::has_extension(path)
    }

    fn read(&self, request: Request, listener: &mut dyn Listener) -> Result<Reading> {
        let decoder = Decoder {
            path: request.path,
            unknown_version: None,
            only_bookkeeping: true,
            is_working: false,
        };
        jsonl::read(request.path, request.cursor, decoder, listener)
    }
}

struct Decoder<'a> {
    path: &'a Path,
    unknown_version: Option<String>,
    only_bookkeeping: bool,
    /// The agent has not yet given its reply.
    is_working: bool,
}

impl Decode for Decoder<'_> {
    fn decode(&mut self, bytes: &[u8], turns: &mut Turns) -> Option<usize> {
        let (entry, length) = deserialize_first::<Entry>(bytes)?;
        match (entry.kind.word(), &entry.message) {
            (b"session", _) => self.start(&entry, turns),
            (b"message", Some(message)) => self.message(&entry, message, turns),
            // Settings, labels and summaries may be all that follows a first line.
            _ if !turns.place().folder.is_empty() => {}
            _ => self.only_bookkeeping = false,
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

impl Decoder<'_> {
    fn start(&mut self, header: &Entry, turns: &mut Turns) {
        if !KNOWN_VERSIONS.contains(&&*header.version.json()) {
            self.unknown_version = Some(header.version.json().into_owned());
        }
        turns.belongs_to(|| self.conversation(header));
        turns.move_to(&header.cwd.text(), "", "");
    }

    /// A fork belongs to the conversation that it was forked from.
    fn conversation(&self, header: &Entry) -> Hash {
        let mut session = header.id.text().into_owned();
        let mut parent = PathBuf::from(&*header.parent_session.text());
        for _ in 0..MOST_FORKS {
            let Some(name) = parent.file_name() else { break };
            session = session_in_name(&parent);
            let beside = self.path.with_file_name(name);
            let Some(line) = first_line(&beside).or_else(|| first_line(&parent)) else { break };
            let Some((header, _)) = deserialize_first::<Entry>(&line) else { break };
            session = header.id.text().into_owned();
            parent = PathBuf::from(&*header.parent_session.text());
        }
        Hash::of(["pi", &session])
    }

    fn message(&mut self, entry: &Entry, message: &Message, turns: &mut Turns) {
        // Where the first line is damaged, the path says almost as much.
        if turns.place().folder.is_empty() {
            turns.belongs_to(|| Hash::of(["pi", &session_in_name(self.path)]));
            let folder = self.path.parent().and_then(Path::file_name).unwrap_or_default();
            turns.move_to_slug(&folder.to_string_lossy());
        }
        // Not the entry's id, which Pi adds to an old file when it opens one.
        let time = entry.timestamp.text();
        let key = format!("{time}{}{}", message.role.text(), message.tool_call_id.text());
        let stamp = turns.stamp_for(&key, &time);
        match message.role.word() {
            b"user" => self.user(stamp, &message.content.text(), turns),
            b"assistant" => self.assistant(stamp, message, turns),
            b"toolResult" => self.result(stamp, message, turns),
            _ => {}
        }
    }

    fn user(&self, stamp: Stamp, text: &str, turns: &mut Turns) {
        if let Some(skill) = TypedSkill::parse(text) {
            let text = format!("/skill:{} {}", skill.name, skill.arguments);
            turns.push(stamp, EventKind::Prompt { text, by_person: true });
            let name = skill.name.to_owned();
            turns.push(stamp, EventKind::Fire { name, via: None });
            turns.item_text(None, skill.body);
        } else if let Some(text) = typed_text(text) {
            if self.is_working {
                turns.push(stamp, EventKind::QueuedMessage(text));
            } else {
                turns.push(stamp, EventKind::Prompt { text, by_person: true });
            }
        }
    }

    fn assistant(&mut self, stamp: Stamp, message: &Message, turns: &mut Turns) {
        self.is_working = message.stop_reason.is("toolUse");
        turns.set_model(&message.model.text());
        for block in message.content.parse::<Vec<Block>>() {
            if block.kind.is("text") {
                turns.push(stamp, EventKind::AgentText(block.text.text().into_owned()));
            } else if block.kind.is("toolCall") {
                let id = call_id(block.id, turns.conversation());
                turns.tally(id, false);
                turns.call(stamp.with_id(id), id, &block.name.text(), block.arguments);
            }
        }
        if message.stop_reason.is("aborted") {
            turns.push(stamp, EventKind::Interrupt);
        }
    }

    fn result(&mut self, stamp: Stamp, message: &Message, turns: &mut Turns) {
        let call = call_id(message.tool_call_id, turns.conversation());
        turns.output(call, message.content);
        let outcome = if message.is_error.is_true() {
            turns.tally(call, true);
            failure(&message.content.text())
        } else if message.tool_name.is("bash") {
            calls::done(message.content)
        } else {
            Outcome::Done(None)
        };
        if matches!(outcome, Outcome::Cancelled) {
            self.is_working = false;
        }
        turns.push(stamp, EventKind::Result { call, outcome });
    }
}

fn failure(text: &str) -> Outcome {
    let text = text.trim();
    if text.ends_with("Command aborted") || text == "Operation aborted" || text == SKIPPED {
        return Outcome::Cancelled;
    }
    Outcome::Failed(text.trim_start_matches("(no output)").to_owned())
}

const SKIPPED: &str = "Skipped due to queued user message.";

/// What Pi makes of `/skill:NAME ARGUMENTS`.
struct TypedSkill<'a> {
    name: &'a str,
    body: &'a str,
    arguments: &'a str,
}

impl<'a> TypedSkill<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (name, rest) = text.strip_prefix("<skill name=\"")?.split_once('"')?;
        let (_, rest) = rest.split_once('>')?;
        let (body, arguments) = rest.rsplit_once("</skill>")?;
        let mut body = body.trim();
        if body.starts_with("References are relative to ") {
            body = calls::after(body, "\n").unwrap_or_default();
        }
        Some(Self { name, body, arguments: arguments.trim() })
    }
}

/// Files are named `TIME_SESSION.jsonl`.
fn session_in_name(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    stem.rsplit('_').next().unwrap_or_default().to_owned()
}

fn first_line(path: &Path) -> Option<Vec<u8>> {
    if !jsonl::has_extension(path) || !path.is_file() {
        return None;
    }
    let mut first = None;
    let reading = jsonl::for_each_line(File::open(path).ok()?, |line, _, _| {
        first = line.map(|line| jsonl::trimmed(line).to_vec());
        false
    });
    reading.ok()?;
    first
}
