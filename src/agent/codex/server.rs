//! Has Codex go on from a history, through `codex app-server`.
//!
//! `codex exec` cannot: it adds a turn to a resumed conversation, and it does not show a patch or
//! a command that its sandbox stopped.

use serde_json::{Value, json};

use super::{is_broken_sandbox, recovery};
use crate::agent::outage::is_refusal;
use crate::agent::step::api_name;
use crate::agent::{Call, Outage, Recovery, Reply, Task, ToolCall, ToolResult};
use crate::base::history::Message;
use crate::base::process::{Ended, Finished, Next};
use crate::trace::history::{common_calls, item_read};

// The requests, in their order. Each is sent once the one before it is answered.
const INITIALIZE: &str = "initialize";
const START_THREAD: &str = "thread/start";
const INJECT: &str = "thread/inject_items";
const START_TURN: &str = "turn/start";

fn request(method: &str, params: Value) -> String {
    format!("{}\n", json!({ "id": method, "method": method, "params": params }))
}

pub(super) fn greeting() -> String {
    let client = json!({ "name": "wikiskill", "version": env!("CARGO_PKG_VERSION") });
    request(
        INITIALIZE,
        json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } }),
    )
}

/// One call, as far as Codex has told of it.
pub(super) struct Session<'c> {
    call: &'c Call<'c>,
    task: &'c Task,
    thread: Value,
    /// The history is echoed too, as part of another turn.
    turn: Value,
    reply: Reply,
    /// Codex's id for each of the reply's calls.
    call_ids: Vec<Value>,
    /// How many of those were made before the step that is under way.
    earlier_calls: usize,
    outcome: Option<Result<(), String>>,
}

impl<'c> Session<'c> {
    pub(super) fn new(call: &'c Call<'c>, task: &'c Task) -> Self {
        Self {
            call,
            task,
            thread: Value::Null,
            turn: Value::Null,
            reply: Reply::default(),
            call_ids: Vec::new(),
            earlier_calls: 0,
            outcome: None,
        }
    }

    pub(super) fn hear(&mut self, line: &str) -> Next {
        let event: Value = serde_json::from_str(line).unwrap_or_default();
        if let Some(message) = event["error"]["message"].as_str() {
            return self.end(Err(message.to_owned()));
        }
        let params = &event["params"];
        match event["id"].as_str().or(event["method"].as_str()).unwrap_or_default() {
            INITIALIZE => return Next::Say(self.start_thread()),
            START_THREAD => {
                self.thread = event["result"]["thread"]["id"].clone();
                self.reply.model = event["result"]["model"].as_str().map(str::to_owned);
                let items = items(&self.call.conversation());
                return Next::Say(request(
                    INJECT,
                    json!({ "threadId": self.thread, "items": items }),
                ));
            }
            INJECT => {
                return Next::Say(request(
                    START_TURN,
                    json!({ "threadId": self.thread, "input": [] }),
                ));
            }
            "turn/started" => self.turn = params["turn"]["id"].clone(),
            "rawResponseItem/completed" if params["turnId"] == self.turn => {
                self.add(&params["item"])
            }
            "rawResponse/completed" => return self.finish_step(&params["usage"]),
            "turn/completed" => {
                let error = params["turn"]["error"]["message"].as_str();
                return self.end(Err(error.unwrap_or("its turn ended with no answer").to_owned()));
            }
            _ => {}
        }
        Next::Listen
    }

    /// The sandbox is the one in the settings: asking for `read-only` would open the whole disk.
    fn start_thread(&self) -> String {
        let mut params =
            json!({ "cwd": self.task.workspace, "ephemeral": true, "experimentalRawEvents": true });
        if !self.call.system.is_empty() {
            params["developerInstructions"] = self.call.system.into();
        }
        request(START_THREAD, params)
    }

    fn add(&mut self, item: &Value) {
        let kind = item["type"].as_str().unwrap_or_default();
        if item["role"] == "assistant" {
            self.reply.text = ToolResult::from_content(&item["content"], false).output;
        } else if kind.ends_with("_call_output") {
            for (call, id) in self.reply.tool_calls.iter_mut().zip(&self.call_ids) {
                if *id == item["call_id"] {
                    call.result = Some(ToolResult::from_content(&item["output"], false));
                }
            }
        } else if kind.ends_with("_call") {
            let input = match item["arguments"].as_str() {
                Some(arguments) => serde_json::from_str(arguments).unwrap_or_default(),
                None => item["input"].clone(),
            };
            for (name, input) in common_calls(item["name"].as_str().unwrap_or(kind), &input) {
                self.reply.tool_calls.push(ToolCall::new(name, input));
                self.call_ids.push(item["call_id"].clone());
            }
        }
    }

    fn finish_step(&mut self, usage: &Value) -> Next {
        *self.reply.tokens.get_or_insert(0) += usage["totalTokens"].as_u64().unwrap_or(0);
        let calls = &self.reply.tool_calls[self.earlier_calls..];
        self.reply.waits = !calls.is_empty();
        let goes_on = self.reply.waits
            && calls.iter().all(|call| self.task.lets_through(call))
            && self.reply.earlier_steps + 1 < self.task.max_turns;
        if !goes_on {
            return self.end(Ok(()));
        }
        self.reply.earlier_steps += 1;
        self.earlier_calls = self.reply.tool_calls.len();
        Next::Listen
    }

    fn end(&mut self, outcome: Result<(), String>) -> Next {
        self.outcome = Some(outcome);
        Next::Kill
    }

    /// Hears the output again, up to the place where the call was ended.
    pub(super) fn reply(mut self, finished: &Finished) -> Result<Reply, Outage> {
        for line in finished.stdout.lines() {
            if self.outcome.is_none() {
                self.hear(line);
            }
        }
        let mut reply = self.reply;
        let mut triggered = Vec::new();
        for call in &reply.tool_calls {
            let Some(result) = &call.result else { continue };
            if is_broken_sandbox(result.output.rsplit("Output:\n").next().unwrap_or_default()) {
                return Err(super::broken_sandbox());
            }
            triggered.extend(item_read(&call.name, &call.input).map(str::to_owned));
        }
        reply.triggered = Some(triggered);
        match self.outcome {
            Some(Ok(())) => Ok(reply),
            Some(Err(message)) if is_refusal(&message) => {
                Ok(Reply { waits: false, ..reply.refused() })
            }
            Some(Err(message)) => Err(Outage::new(recovery(&message), message)),
            None if finished.ended == Ended::TimedOut && !reply.tool_calls.is_empty() => Ok(reply),
            None if self.thread.is_null() => {
                Err(Outage::new(Recovery::NotInThisRun, format!("it {}", finished.describe())))
            }
            None => Err(Outage::from_words(format!("it {}", finished.describe()))),
        }
    }
}

/// The conversation as the Responses API has it.
fn items(conversation: &[Message]) -> Vec<Value> {
    let mut items = Vec::new();
    for (index, message) in conversation.iter().enumerate() {
        if !message.text.trim().is_empty() {
            let kind = if message.is_step() { "output_text" } else { "input_text" };
            let content = json!([{ "type": kind, "text": message.text }]);
            let id = format!("msg_{index:04}");
            items.push(
                json!({ "type": "message", "id": id, "role": message.role, "content": content }),
            );
        }
        for (place, call) in message.tool_calls.iter().enumerate() {
            let id = format!("{index:04}_{place:02}");
            let (name, input) = match call.input["command"].as_str() {
                Some(command) if call.name == "Bash" => {
                    ("exec_command".into(), json!({ "cmd": command }))
                }
                _ => (api_name(&call.name), call.input.clone()),
            };
            items.push(json!({
                "type": "function_call", "id": format!("fc_{id}"), "call_id": format!("call_{id}"),
                "name": name, "arguments": input.to_string(),
            }));
            items.push(json!({
                "type": "function_call_output", "id": format!("fco_{id}"),
                "call_id": format!("call_{id}"), "output": call.result,
            }));
        }
    }
    items
}
