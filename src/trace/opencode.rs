//! OpenCode's SQLite store, opened read-only, or a session that it exported.
//! Only the `session`, `message` and `part` tables are read: the same file holds credentials.

use std::path::{Path, PathBuf};

use chrono::DateTime;
use rusqlite::{Connection, OpenFlags};

use super::calls::{self, after, call_id, typed_text};
use super::event::{EventKind, Outcome, Stamp};
use super::json::{self, Lazy, skimmed};
use super::reader::{Reader, Request};
use super::turn::{Listener, Turns};
use super::{Reading, jsonl, sequence};
use crate::base::config::Host;
use crate::base::error::Result;
use crate::base::hash::Hash;

skimmed! {
    /// An export, a session, a message or a part.
    struct Row {
        info = b"info",
        children: Vec<Lazy<'a>> = b"messages" | b"parts",
        id = b"id",
        parent = b"parentID",
        directory = b"directory",
        role = b"role",
        model = b"modelID",
        time = b"time",
        error = b"error",
        kind = b"type",
        text = b"text",
        synthetic = b"synthetic",
        tool = b"tool",
        call = b"callID",
        state: State<'a> = b"state",
    }
}

skimmed! {
    struct State {
        status = b"status",
        input = b"input",
        output = b"output" | b"error",
        metadata = b"metadata",
        exit = b"exit",
        created = b"created",
        name = b"name",
    }
}

struct Message {
    id: Hash,
    info: Vec<u8>,
    parts: Vec<Vec<u8>>,
}

struct Session {
    id: String,
    root: String,
    directory: String,
    messages: Vec<Message>,
}

fn is_export(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json")
}

pub(crate) struct Opencode;

impl Reader for Opencode {
    fn default_places(&self, host: &Host) -> Vec<PathBuf> {
        vec![host.folder("XDG_DATA_HOME", ".local/share").join("opencode/opencode.db")]
    }

    fn is_trace(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".db") || is_export(path) && name.starts_with("export")
    }

    fn parts(&self, path: &Path) -> Option<Result<Vec<(String, Hash)>>> {
        if is_export(path) { None } else { Some(sessions(path)) }
    }

    fn read(&self, request: Request, listener: &mut dyn Listener) -> Result<Reading> {
        let Request { path, part, cursor } = request;
        let session = match part {
            Some(id) => Some(stored(path, id)?),
            None => exported(&sequence::load(path)?),
        };
        let Some(session) = session else { return Ok(sequence::unrecognised()) };
        let conversation = Hash::of([&session.root]);
        let start = sequence::Session { conversation, folder: &session.directory, model: "" };
        Ok(sequence::read(
            &session.messages,
            |message| message.id,
            cursor,
            listener,
            start,
            |message, turns| decode(message, &session, turns),
        ))
    }
}

fn open(path: &Path) -> Result<Connection> {
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    db.busy_timeout(std::time::Duration::from_secs(5))?;
    Ok(db)
}

/// Each session's id, and a stamp that changes with it.
fn sessions(path: &Path) -> Result<Vec<(String, Hash)>> {
    const SQL: &str = "
        SELECT session.id,
            session.time_updated || ' ' || count(*) || ' '
                || total(message.time_updated % 1000000007)
        FROM session JOIN message ON session_id = session.id GROUP BY session.id";
    let db = open(path)?;
    let mut statement = db.prepare(SQL)?;
    let mut rows = statement.query([])?;
    let mut sessions = Vec::new();
    while let Some(row) = rows.next()? {
        let stamp: String = row.get(1)?;
        sessions.push((row.get(0)?, Hash::of([stamp])));
    }
    Ok(sessions)
}

fn stored(path: &Path, id: &str) -> Result<Session> {
    const ROOT: &str = "
        WITH RECURSIVE chain(id, parent, depth) AS (
            SELECT id, parent_id, 0 FROM session WHERE id = ?1
            UNION SELECT session.id, parent_id, depth + 1
                FROM session JOIN chain ON session.id = parent WHERE depth < 32)
        SELECT (SELECT coalesce(parent, id) FROM chain ORDER BY depth DESC), directory
        FROM session WHERE id = ?1";
    const PARTS: &str = "
        SELECT message.id, message.data, part.data
        FROM message LEFT JOIN part ON message_id = message.id
        WHERE message.session_id = ? ORDER BY message.time_created, message.id, part.id";
    let db = open(path)?;
    let (root, directory) = db.query_row(ROOT, [id], |row| row.try_into())?;
    let mut statement = db.prepare(PARTS)?;
    let mut messages: Vec<Message> = Vec::new();
    let mut rows = statement.query([id])?;
    while let Some(row) = rows.next()? {
        let id = Hash::of([row.get_ref(0)?.as_bytes()?]);
        if messages.last().is_none_or(|last| last.id != id) {
            messages.push(Message {
                id,
                info: row.get_ref(1)?.as_bytes()?.to_vec(),
                parts: Vec::new(),
            });
        }
        if let Some((message, part)) = messages.last_mut().zip(row.get_ref(2)?.as_bytes_or_null()?)
        {
            message.parts.push(part.to_vec());
        }
    }
    Ok(Session { id: id.to_owned(), root, directory, messages })
}

fn exported(bytes: &[u8]) -> Option<Session> {
    let (export, _) = json::first::<Row>(jsonl::trimmed(bytes))?;
    let info: Row = export.info.pick();
    if info.id.is_missing() {
        return None;
    }
    let root = if info.parent.is_missing() { info.id } else { info.parent };
    let messages = export.children.iter().map(|child| exported_message(child.pick())).collect();
    Some(Session {
        id: info.id.text().into(),
        root: root.text().into(),
        directory: info.directory.text().into(),
        messages,
    })
}

fn exported_message(message: Row) -> Message {
    Message {
        id: message.info.pick::<Row>().id.id(),
        info: message.info.0.to_vec(),
        parts: message.children.iter().map(|part| part.0.to_vec()).collect(),
    }
}

fn decode(message: &Message, session: &Session, turns: &mut Turns) {
    let info: Row = Lazy(&message.info).pick();
    let time = info
        .time
        .pick::<State>()
        .created
        .json()
        .parse()
        .ok()
        .and_then(DateTime::from_timestamp_millis);
    let stamp = Stamp::known(message.id, time);
    let parts = message.parts.iter().map(|part| Lazy(part).pick::<Row>());
    if info.role.word() == b"user" {
        let typed: Vec<String> = parts
            .filter(|part| part.kind.word() == b"text" && !part.synthetic.is_true())
            .filter_map(|part| typed_text(&part.text.text()))
            .collect();
        // A prompt that was given as an argument is stored in quotes.
        let text = typed.join("\n");
        let text = text
            .strip_prefix('"')
            .and_then(|text| text.strip_suffix('"'))
            .unwrap_or(&text)
            .to_owned();
        if !text.is_empty() {
            turns.push(stamp, EventKind::Prompt { text, by_person: session.root == session.id });
        }
        return;
    }
    turns.set_model(&info.model.text());
    turns.begin_reply(stamp);
    for part in parts {
        match part.kind.word() {
            b"text" => turns.push(stamp, EventKind::AgentText(part.text.text().into_owned())),
            b"tool" => tool(&part, call_id(part.call, Hash::of([&session.id])), stamp, turns),
            _ => {}
        }
    }
    if info.error.pick::<State>().name.word() == b"MessageAbortedError" {
        turns.push(stamp, EventKind::Interrupt);
    }
}

fn tool(Row { tool, state, .. }: &Row, id: Hash, stamp: Stamp, turns: &mut Turns) {
    turns.tally(id, false);
    turns.call(stamp, id, &tool.text(), state.input);
    turns.hear_answers(stamp, id, state.output);
    let exit = state.metadata.pick::<State>().exit;
    let outcome = match state.status.word() {
        b"completed" if exit.is_missing() || exit.0 == b"0" => calls::done(state.output),
        b"completed" | b"error" => {
            turns.tally(id, true);
            match state.output.text() {
                text if text.contains("rejected permission") => Outcome::Refused(
                    after(&text, "feedback:").unwrap_or_default().trim().to_owned(),
                ),
                text if text.starts_with("Tool execution aborted") => Outcome::Cancelled,
                text => Outcome::Failed(text.into_owned()),
            }
        }
        _ => return,
    };
    turns.output(id, state.output);
    turns.result(stamp, id, outcome);
    let skill = crate::regex!(r"(?s)# Skill: [^\n]*\n(.*)\nBase directory for this skill");
    if tool.word() == b"skill"
        && let Some(found) = skill.captures(&state.output.text())
    {
        turns.item_text(Some(id), &found[1]);
    }
}
