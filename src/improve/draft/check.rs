//! A drafted case's checks, and the graders that they become.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agent::ToolMatch;
use crate::base::pattern;
use crate::item::Item;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(super) struct Check {
    r#type: CheckKind,
    pub value: String,
    tool: Option<Tool>,
    then: Option<String>,
    then_tool: Option<Tool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum CheckKind {
    Says,
    NeverSays,
    Runs,
    NeverRuns,
    Order,
    Judge,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub(super) enum Tool {
    Bash,
    /// Agents differ in which of the two they take for the same change.
    #[serde(alias = "Write")]
    #[strum(serialize = "Edit|Write")]
    Edit,
    Read,
    Grep,
    Glob,
    Skill,
    Agent,
}

/// The calls of `tool`, or else of the shell, whose input matches `regex`.
pub(super) fn calls(tool: Option<Tool>, regex: &str) -> ToolMatch {
    // The input is JSON, so a command or a path starts and ends at a quotation mark.
    let regex = crate::regex!(r"(^|[(|:])\^").replace_all(regex, r#"$1(?<=":")"#);
    let regex = crate::regex!(r"([^\\])\$($|[|)])").replace_all(&regex, r#"$1(?=")$2"#);
    ToolMatch { tool: tool.unwrap_or(Tool::Bash).to_string(), input: Some(regex.into_owned()) }
}

fn as_keys(calls: ToolMatch) -> Value {
    json!({ "tool": calls.tool, "input_match": calls.input })
}

impl Check {
    /// An empty reply fails it.
    pub(super) fn asks_something(&self) -> bool {
        !matches!(self.r#type, CheckKind::NeverSays | CheckKind::NeverRuns)
    }

    pub(super) fn is_prose(&self) -> bool {
        self.r#type == CheckKind::Judge
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &String> {
        [&self.value].into_iter().chain(&self.then)
    }

    pub(super) fn is_valid(&self) -> bool {
        let is_regex = |text: &String| pattern::compile(text, "m").is_ok();
        !self.value.trim().is_empty()
            && (self.is_prose() || self.texts().all(is_regex))
            && (self.r#type != CheckKind::Order || self.then.is_some())
    }

    pub(super) fn forbidden_calls(&self) -> Option<ToolMatch> {
        match self.r#type {
            CheckKind::NeverRuns => Some(calls(self.tool, &self.value)),
            CheckKind::Order => Some(calls(self.then_tool, self.then.as_ref()?)),
            _ => None,
        }
    }

    pub(super) fn wanted_calls(&self) -> Option<ToolMatch> {
        match self.r#type {
            CheckKind::Runs | CheckKind::Order => Some(calls(self.tool, &self.value)),
            _ => None,
        }
    }

    pub(super) fn grader(&self, number: usize) -> Value {
        let name = format!("check-{number}");
        let value = &self.value;
        let says = json!({ "name": name, "type": "regex", "pattern": value, "flags": "m" });
        let ToolMatch { tool, input } = calls(self.tool, value);
        let runs = json!({ "name": name, "type": "tool_used", "tool": tool, "input_match": input });
        match self.r#type {
            CheckKind::Says => says,
            CheckKind::NeverSays => {
                let mut grader = says;
                grader["match"] = "not_contains".into();
                grader
            }
            CheckKind::Runs => runs,
            CheckKind::NeverRuns => never(runs),
            CheckKind::Order => json!({
                "name": name,
                "type": "tool_order",
                "before": self.wanted_calls().map(as_keys),
                "after": self.forbidden_calls().map(as_keys),
            }),
            CheckKind::Judge => json!({ "name": name, "type": "llm", "criteria": value }),
        }
    }
}

/// A grader that passes if `item` fires.
pub(super) fn fires(item: &Item) -> Value {
    let (tool, key) = item.kind.firing_call();
    let input = format!(r#""{key}":"(?:[\w-]+:)?{}""#, item.name.replace('.', r"\."));
    json!({ "name": "fires", "type": "tool_used", "tool": tool, "input_match": input })
}

/// Turns a `tool_used` grader into one that passes if the call is never made.
pub(super) fn never(mut grader: Value) -> Value {
    grader["min"] = 0.into();
    grader["max"] = 0.into();
    grader["arm"] = "both".into();
    grader
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::ToolCall;

    #[test]
    fn anchors_mean_the_ends_of_the_command() {
        for (regex, command, matches) in [
            ("^npm install$", "npm install", true),
            ("^npm install", "pnpm install", false),
            ("npm install$", "npm install x", false),
            ("(?:^|&& )make", "make", true),
            (r"[^p]npm|echo \$", "echo $", true),
        ] {
            let call = ToolCall::new("Bash", json!({ "command": command }));
            assert_eq!(calls(None, regex).matches(&call), Ok(matches), "{regex} on {command}");
        }
    }
}
