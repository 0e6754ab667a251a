//! A conversation that an agent is given to go on with. Tools have Claude Code's names.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Speaker {
    User,
    Assistant,
}

/// What a person said, or one step of the agent's: its words and the calls that it made at once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Speaker,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<PastCall>,
    /// Set where `text` is an item that the harness loaded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loads: Option<Load>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub item: String,
    pub arguments: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PastCall {
    pub name: String,
    pub input: Value,
    pub result: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
}

impl Message {
    pub fn new(role: Speaker, text: impl Into<String>) -> Self {
        Self { role, text: text.into(), tool_calls: Vec::new(), loads: None }
    }

    pub fn is_step(&self) -> bool {
        self.role == Speaker::Assistant
    }

    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.tool_calls.is_empty()
    }

    /// Every text in it, with each call's input as JSON.
    pub fn texts(&self) -> Vec<String> {
        let mut texts = vec![self.text.clone()];
        texts.extend(self.loads.iter().map(Load::line));
        for call in &self.tool_calls {
            texts.push(call.line());
            texts.push(call.result.clone());
        }
        texts
    }

    pub fn bytes(&self) -> usize {
        self.texts().iter().map(String::len).sum()
    }

    /// Passes every text in it through `change`.
    pub fn rewrite(&mut self, change: &dyn Fn(&str) -> String) {
        self.text = change(&self.text);
        if let Some(load) = &mut self.loads {
            load.arguments = change(&load.arguments);
        }
        for call in &mut self.tool_calls {
            rewrite_strings(&mut call.input, change);
            call.result = change(&call.result);
        }
    }
}

impl Load {
    /// Its item and arguments, as the privacy filter is shown them.
    pub fn line(&self) -> String {
        format!("{} {}", self.item, self.arguments)
    }
}

impl PastCall {
    /// Its name and input, as the privacy filter is shown them.
    pub fn line(&self) -> String {
        format!("{} {}", self.name, self.input)
    }

    /// The file that it reads or edits.
    pub fn file(&self) -> Option<&str> {
        self.input["file_path"].as_str()
    }
}

/// Passes every string in `value` through `change`.
pub(crate) fn rewrite_strings(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(values) => {
            for value in values {
                rewrite_strings(value, change);
            }
        }
        Value::Object(fields) => {
            for value in fields.values_mut() {
                rewrite_strings(value, change);
            }
        }
        _ => {}
    }
}

/// For people, and for a model that takes only text. Later lines of each part are indented, so
/// that none can pass for another speaker's.
impl std::fmt::Display for Message {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let indented = |text: &str| text.trim().replace('\n', "\n    ");
        if !self.text.trim().is_empty() {
            let speaker = if self.is_step() { "agent" } else { "person" };
            writeln!(f, "{speaker}: {}", indented(&self.text))?;
        }
        for call in &self.tool_calls {
            writeln!(f, "{}: {}", call.name, call.input)?;
            let label = if call.failed { "error" } else { "result" };
            writeln!(f, "{label}: {}", indented(&call.result))?;
        }
        Ok(())
    }
}
