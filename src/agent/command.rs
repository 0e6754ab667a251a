//! The `command` back end: any program that reads one JSON object and prints one.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Agent, Backend, Call, Launch, Outage, Reply, Task, ToolCall};
use crate::base::config::Host;
use crate::base::error::Result;
use crate::base::process::{Ended, Finished};

pub(crate) struct Plugged;

#[derive(Deserialize)]
struct Printed {
    text: Option<String>,
    output: Option<Value>,
    triggered: Option<Vec<String>>,
    tool_calls: Option<Vec<ToolCall>>,
    cost_usd: Option<f64>,
    tokens: Option<u64>,
    model: Option<String>,
}

impl Backend for Plugged {
    fn launch(&self, agent: &Agent, host: &Host, call: &Call, scratch: &Path) -> Result<Launch> {
        let items = call.task().map(Task::instructions_and_items).unwrap_or_default();
        let prompt = call.prompt_typing(|_, item| format!("/{}", item.name));
        let mut input = json!({
            "role": call.role,
            "system": call.system,
            "prompt": prompt,
            "schema": call.schema,
            "model": agent.model,
            "items": items,
        });
        if let Some(step) = call.step() {
            input["history"] = json!(step.history);
        }
        Ok(Launch {
            command: agent.command(host, &call.access.folder(scratch)?),
            input: format!("{input}\n"),
        })
    }

    fn reply(&self, call: &Call, finished: &Finished) -> Result<Reply, Outage> {
        if finished.ended == Ended::TimedOut {
            return Ok(Reply::default());
        }
        if !finished.succeeded() {
            return Err(Outage::from_words(format!("it {}", finished.describe())));
        }
        let printed: Printed = match serde_json::from_str(&finished.stdout) {
            Ok(printed) => printed,
            // To a schema, this is an answer to refuse and ask for again.
            Err(_) if call.schema.is_some() && !finished.stdout.trim().is_empty() => {
                return Ok(Reply { text: finished.stdout.clone(), ..Reply::default() });
            }
            Err(cause) => {
                let reason = format!(
                    "it did not print one JSON object with its reply (line {}, column {}), and {}",
                    cause.line(),
                    cause.column(),
                    finished.describe()
                );
                return Err(Outage::from_words(reason));
            }
        };
        let Printed { text, output, triggered, tool_calls, cost_usd, tokens, model } = printed;
        let tool_calls = tool_calls.unwrap_or_default();
        Ok(Reply {
            waits: call.step().is_some() && !tool_calls.is_empty(),
            text: text.unwrap_or_default(),
            output,
            triggered,
            tool_calls,
            cost_usd,
            tokens,
            model,
            ..Reply::default()
        })
    }
}
