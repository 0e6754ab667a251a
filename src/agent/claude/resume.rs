//! Has Claude Code go on from a history.
//!
//! Resuming a recorded file would keep the old instructions and add a turn that nobody took. So
//! the history is written afresh, all but its last message, which goes on stdin.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::agent::step::api_name;
use crate::agent::{Call, Task};
use crate::base::error::Result;
use crate::base::history::{Message, Speaker};

/// How Claude Code itself introduces instruction files.
const INTRODUCTION: &str = "Codebase and user instructions are shown below. Be sure to adhere to \
    these instructions. IMPORTANT: These instructions OVERRIDE any default behavior and you MUST \
    follow them exactly as written.";

/// A message as the API has it.
struct Turn {
    role: Speaker,
    blocks: Vec<Value>,
}

/// Adds the flags, and gives the input.
pub(super) fn resume(
    command: &mut Command,
    call: &Call,
    task: &Task,
    scratch: &Path,
) -> Result<String> {
    let mut turns = Vec::new();
    // Left to Claude Code they would come last, just before the step, and weigh more than they do.
    add(&mut turns, Speaker::User, Vec::from_iter(instructions(task)?.as_deref().and_then(text)));
    for (index, message) in call.conversation().iter().enumerate() {
        add_message(&mut turns, message, index);
    }
    let mut last = turns.pop().map(|turn| turn.blocks).unwrap_or_default();
    keep_from_being_a_command(&mut last);
    command.args(["--input-format", "stream-json"]);
    if !turns.is_empty() {
        let session = scratch.join("history.jsonl");
        let lines = turns.iter().enumerate().map(|(index, turn)| line(index, turn, task));
        std::fs::write(&session, lines.collect::<String>())?;
        command.arg("--resume").arg(session).args(["--resume-session-at", &uuid(turns.len() - 1)]);
    }
    Ok(format!("{}\n", json!({ "type": "user", "message": { "role": "user", "content": last } })))
}

fn instructions(task: &Task) -> Result<Option<String>> {
    let mut contents = String::new();
    for file in task.instructions.iter().flatten() {
        contents += &format!(
            "\n\nContents of {} (project instructions, checked into the codebase):\n\n{}",
            file.path.display(),
            std::fs::read_to_string(&file.path)?.trim()
        );
    }
    if contents.is_empty() {
        return Ok(None);
    }
    Ok(Some(format!("<system-reminder>\n{INTRODUCTION}{contents}\n</system-reminder>")))
}

fn text(text: &str) -> Option<Value> {
    if text.trim().is_empty() { None } else { Some(json!({ "type": "text", "text": text })) }
}

fn add_message(turns: &mut Vec<Turn>, message: &Message, index: usize) {
    let mut said = Vec::from_iter(text(&message.text));
    let mut results = Vec::new();
    for (place, call) in message.tool_calls.iter().enumerate() {
        let id = format!("toolu_{index:04}_{place:02}");
        let name = api_name(&call.name);
        said.push(json!({ "type": "tool_use", "id": id, "name": name, "input": call.input }));
        let output = if call.result.trim().is_empty() { "(no output)" } else { &call.result };
        results.push(json!({
            "type": "tool_result", "tool_use_id": id, "content": output, "is_error": call.failed,
        }));
    }
    add(turns, message.role, said);
    add(turns, Speaker::User, results);
}

/// The two sides take turns, so neighbours from one side are joined.
fn add(turns: &mut Vec<Turn>, role: Speaker, blocks: Vec<Value>) {
    match turns.last_mut() {
        Some(last) if last.role == role => last.blocks.extend(blocks),
        _ if blocks.is_empty() => {}
        _ => turns.push(Turn { role, blocks }),
    }
}

/// Claude Code would carry out a message such as `/clear` or `/review`, and send nothing.
fn keep_from_being_a_command(blocks: &mut [Value]) {
    if let Some(last) = blocks.last_mut()
        && let Some(typed) = last["text"].as_str()
        && typed.trim_start().starts_with('/')
    {
        last["text"] = format!("<command-name>{typed}</command-name>").into();
    }
}

fn uuid(index: usize) -> String {
    format!("00000000-0000-4000-8000-{:012}", index + 1)
}

fn line(index: usize, turn: &Turn, task: &Task) -> String {
    let mut message = json!({ "role": turn.role, "content": turn.blocks });
    if turn.role == Speaker::Assistant {
        message["id"] = format!("msg_{index:06}").into();
        message["type"] = "message".into();
    }
    let record = json!({
        "type": turn.role,
        "message": message,
        "uuid": uuid(index),
        "parentUuid": index.checked_sub(1).map(uuid),
        "sessionId": uuid(0),
        "isSidechain": false,
        "timestamp": "2026-01-01T00:00:00.000Z",
        "cwd": task.workspace,
    });
    format!("{record}\n")
}
