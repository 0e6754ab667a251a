//! The `text` back end: any model CLI, with the prompt on stdin and the answer on stdout.

use std::path::Path;

use serde_json::{Value, json};

use super::{Agent, Backend, Call, Launch, Outage, Reply, Task, ToolCall};
use crate::base::config::Host;
use crate::base::error::{self, Result};
use crate::base::frontmatter::Document;
use crate::base::history::Message;
use crate::base::process::{Ended, Finished};

/// Changes with the layout of the prompt, so that runs under two layouts are never compared.
pub(crate) const LAYOUT: &str = " under headings";

const NEXT_STEP: &str = r#"# Your turn
You are the agent. Give only your next step. To call a tool, write a line like one of these, and stop:
Bash: {"command": "…"}
Read: {"file_path": "…"}
Edit: {"file_path": "…", "old_string": "…", "new_string": "…"}
Write: {"file_path": "…", "content": "…"}
Otherwise write your reply to the person."#;

pub(crate) struct Text;

impl Backend for Text {
    fn launch(&self, agent: &Agent, host: &Host, call: &Call, scratch: &Path) -> Result<Launch> {
        let schema = scratch.join("schema.json");
        std::fs::write(&schema, call.schema.as_ref().unwrap_or(&json!({})).to_string())?;
        if agent.model.is_none()
            && agent.arguments.iter().any(|argument| argument.contains("{model}"))
        {
            return Err(error::input(
                "the agent command uses `{model}`, and no model is set",
                "give --model ID",
            ));
        }
        let model = agent.model.as_deref().unwrap_or_default();
        let mut command = host.command(&agent.program, &call.access.folder(scratch)?);
        for argument in &agent.arguments {
            let argument = argument.replace("{schema}", &schema.to_string_lossy());
            command.arg(argument.replace("{model}", model));
        }
        Ok(Launch { command, input: whole_prompt(call)? })
    }

    fn reply(&self, call: &Call, finished: &Finished) -> Result<Reply, Outage> {
        let text = crate::base::text::printable(finished.stdout.trim()).into_owned();
        if finished.ended == Ended::TimedOut {
            return Ok(Reply { text, ..Reply::default() });
        }
        if !finished.succeeded() {
            return Err(Outage::from_words(format!("it {}", finished.describe())));
        }
        if text.is_empty() {
            let reason = format!("it printed nothing and {}", finished.describe());
            return Err(Outage::from_words(reason));
        }
        if call.step().is_some() {
            return Ok(read_step(&text));
        }
        Ok(Reply { text, ..Reply::default() })
    }
}

/// With no discovery to go through, items stand in the prompt in full. They stand under headings,
/// because small models copy tags into their answers.
fn whole_prompt(call: &Call) -> Result<String> {
    let mut parts = vec![call.system.to_owned()];
    // What changes least comes first, where a server can keep it cached.
    parts.extend(call.schema.as_ref().map(schema_request));
    let items = call.task().map(Task::instructions_and_items).unwrap_or_default();
    let conversation = call.conversation();
    if !items.is_empty() {
        for item in items {
            let document = Document::parse(std::fs::read_to_string(&item.path)?);
            if call.step().is_some() && is_loaded(document.body().trim(), &conversation) {
                continue;
            }
            let description = document.string("description").unwrap_or_default();
            parts.push(format!(
                "# The {} `{}`\n{description}\n\n{}",
                item.kind,
                item.name,
                document.body().trim()
            ));
        }
        if call.step().is_none() {
            parts.push("# Request".into());
        }
    }
    if call.step().is_some() {
        let so_far: String = conversation.iter().map(Message::to_string).collect();
        parts.push(format!("# The conversation so far\n{so_far}\n{NEXT_STEP}"));
    } else {
        parts.push(call.prompt.clone());
    }
    if call.schema.is_some() {
        parts.push("Answer with the JSON object alone, on one line.".into());
    }
    parts.retain(|part| !part.is_empty());
    Ok(parts.join("\n\n") + "\n")
}

fn is_loaded(body: &str, conversation: &[Message]) -> bool {
    conversation.iter().flat_map(Message::texts).any(|text| text.contains(body))
}

/// Calls are lines such as `Bash: {…}`. A result that the model made up ends the step.
fn read_step(answer: &str) -> Reply {
    let mut reply = Reply::default();
    for line in answer.lines() {
        if ["result:", "error:", "person:"].iter().any(|label| line.starts_with(label)) {
            break;
        }
        if let Some((name, input)) = line.trim().trim_matches('`').split_once(": ")
            && !name.contains(' ')
            && let Ok(input @ Value::Object(_)) = serde_json::from_str(input)
        {
            reply.tool_calls.push(ToolCall::new(name, input));
        } else {
            reply.text += line.strip_prefix("agent: ").unwrap_or(line);
            reply.text.push('\n');
        }
    }
    reply.text = reply.text.trim().to_owned();
    reply.waits = !reply.tool_calls.is_empty();
    reply
}

/// For an agent that has no way of its own to be given a schema.
pub(crate) fn schema_request(schema: &serde_json::Value) -> String {
    format!("Answer with one JSON object and nothing else. It must fit this JSON Schema:\n{schema}")
}
