//! A task that goes on from a history, one step at a time. The harness decides between steps
//! what the agent's calls came to, and whether it has seen enough.

use serde::Serialize;
use serde_json::Value;

use super::{Call, Task, ToolCall};
use crate::base::history::{Message, Speaker};
use crate::base::pattern;
use crate::trace::history::{is_edit, is_look};

#[derive(Debug, Clone, Default)]
pub struct Step {
    /// The call's prompt, if it has one, comes after it.
    pub history: Vec<Message>,
    pub canned: Vec<Canned>,
}

/// What a call is answered with, in place of being carried out.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Canned {
    pub calls: ToolMatch,
    pub result: ToolResult,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ToolMatch {
    /// One name, or several with `|` between them.
    pub tool: String,
    /// A regex over the call's input as compact JSON.
    pub input: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ToolResult {
    pub output: String,
    pub failed: bool,
}

impl ToolMatch {
    /// Fails for a regex that takes too long.
    pub fn matches(&self, call: &ToolCall) -> Result<bool, String> {
        if self.tool.split('|').all(|tool| !tool.trim().eq_ignore_ascii_case(&call.name)) {
            return Ok(false);
        }
        match &self.input {
            Some(regex) => Ok(pattern::count(regex, "", &call.input.to_string())? > 0),
            None => Ok(true),
        }
    }
}

impl ToolResult {
    /// From a string, or from a list of parts with `text`.
    pub(super) fn from_content(content: &Value, failed: bool) -> Self {
        let parts = content.as_array().into_iter().flatten().map(|part| &part["text"]);
        let texts: Vec<&str> = parts.chain([content]).filter_map(Value::as_str).collect();
        Self { output: texts.join("\n"), failed }
    }
}

impl Step {
    pub fn canned_result(&self, call: &ToolCall) -> Option<&ToolResult> {
        let canned = self.canned.iter().find(|canned| canned.calls.matches(call) == Ok(true))?;
        Some(&canned.result)
    }
}

impl Task {
    /// Whether the agent's own result for a call stands: it only looks, or its tool was granted.
    pub fn lets_through(&self, call: &ToolCall) -> bool {
        let is_granted = self.grants(&call.name) || is_edit(&call.name) && self.grants_writing();
        let is_canned = self.step.as_ref().is_some_and(|step| step.canned_result(call).is_some());
        !is_canned && (is_granted || is_look(&call.name, &call.input))
    }
}

impl<'a> Call<'a> {
    pub(super) fn step(&self) -> Option<&'a Step> {
        self.task()?.step.as_ref()
    }

    /// A step's history, and then the prompt.
    pub fn conversation(&self) -> Vec<Message> {
        let mut messages = self.step().map(|step| step.history.clone()).unwrap_or_default();
        if !self.prompt.is_empty() {
            messages.push(Message::new(Speaker::User, &self.prompt));
        }
        messages
    }
}

/// A tool's name as model APIs accept it.
pub(super) fn api_name(tool: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let name: String = tool.chars().take(64).map(|c| if is_plain(c) { c } else { '_' }).collect();
    if name.is_empty() { "tool".into() } else { name }
}
