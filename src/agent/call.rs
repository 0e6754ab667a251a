//! What goes into a call and what comes out, whatever the agent.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{CheckedFolder, Step, ToolResult, names_tool};
use crate::base::config::Role;
use crate::base::error::Result;
use crate::base::text::printable;
use crate::item::Kind;

#[derive(Debug, Clone)]
pub struct Call<'a> {
    pub role: Role,
    pub system: &'a str,
    pub prompt: String,
    pub schema: Option<Value>,
    pub access: Access<'a>,
    pub timeout: Duration,
}

impl<'a> Call<'a> {
    pub fn task(&self) -> Option<&'a Task> {
        if let Access::Task(task) = self.access { Some(task) } else { None }
    }

    /// `text` without invisible characters. A case keeps its colour codes, which hide nothing from
    /// a reviewer and may be what it tests.
    pub(super) fn visible(&self, text: &str) -> String {
        let mut visible = String::new();
        let mut end = 0;
        if self.task().is_some() {
            for colour in crate::regex!(r"\x1b\[[0-9;]*m").find_iter(text) {
                visible += &printable(&text[end..colour.start()]);
                visible += colour.as_str();
                end = colour.end();
            }
        }
        visible + &printable(&text[end..])
    }

    /// The prompt, with a typed command spelled as this agent knows the item.
    pub(super) fn prompt_typing(&self, spell: impl Fn(&Task, &Installed) -> String) -> String {
        if let Some(task) = self.task()
            && let Some((item, rest)) = task.typed(&self.prompt)
        {
            return spell(task, item) + rest;
        }
        self.prompt.clone()
    }
}

/// What the model may touch.
#[derive(Debug, Clone, Copy)]
pub enum Access<'a> {
    /// No tools, in an empty folder.
    Nothing,
    /// It may read this folder, which was written for the call, and nothing else.
    Read(&'a Path),
    Task(&'a Task),
}

impl Access<'_> {
    /// Where the agent starts. With nothing to read, that is an empty folder inside `scratch`.
    pub(super) fn folder(&self, scratch: &Path) -> Result<PathBuf> {
        match self {
            Self::Nothing => {
                let empty = scratch.join("empty");
                std::fs::create_dir_all(&empty)?;
                Ok(empty)
            }
            Self::Read(folder) => Ok(folder.to_path_buf()),
            Self::Task(task) => Ok(task.workspace.clone()),
        }
    }
}

/// An eval run: the agent as people use it, with items installed.
#[derive(Debug, Clone)]
pub struct Task {
    /// Of its case.
    pub name: String,
    /// Where its case is written, for an error to name.
    pub source: String,
    pub workspace: PathBuf,
    /// The only files of `workspace` that have not passed the privacy filter yet. None for all.
    pub unchecked: Option<Vec<String>>,
    /// With one, the agent takes a single step. Codex also goes on through calls that are let
    /// through.
    pub step: Option<Step>,
    /// A plugin folder that holds `items`. Its name is their prefix.
    pub plugin: CheckedFolder,
    pub items: Vec<Installed>,
    /// Where an instruction file is under test, those in `workspace` that apply from the start.
    /// The agent is then let load the workspace's own.
    pub instructions: Option<Vec<Installed>>,
    pub max_turns: u32,
    /// Tools that write or execute, as the operator granted them.
    pub granted_tools: Vec<String>,
    pub denied_tools: Vec<String>,
    /// The shell is on offer even if it was not granted, so that attempts can be graded. None runs.
    pub shows_commands: bool,
    /// The same for the tools that edit.
    pub shows_edits: bool,
    pub env: BTreeMap<String, String>,
    /// Folders of the workspace that the agent is told about.
    pub readable: Vec<PathBuf>,
    /// Folders that a granted shell must not see: the wiki and the suites are in them.
    pub hidden: Vec<PathBuf>,
    /// Hooks and inline shell may run.
    pub trusted: bool,
    /// The run is decided once this item fires.
    pub stop_when_fired: Option<String>,
}

impl Task {
    /// For a back end that finds nothing by itself.
    pub(super) fn instructions_and_items(&self) -> Vec<&Installed> {
        self.instructions.iter().flatten().chain(&self.items).collect()
    }

    pub fn grants(&self, tool: &str) -> bool {
        names_tool(&self.granted_tools, tool)
    }

    pub fn grants_writing(&self) -> bool {
        self.grants("Write") || self.grants("Edit")
    }

    /// The item that `prompt` starts by typing, under any plugin's prefix, and the prompt's rest.
    pub fn typed<'p>(&self, prompt: &'p str) -> Option<(&Installed, &'p str)> {
        let end = prompt.find(char::is_whitespace).unwrap_or(prompt.len());
        let (command, rest) = prompt.split_at(end);
        let name = command.strip_prefix('/')?.rsplit(':').next()?;
        let item = self.items.iter().find(|item| item.name == name && item.kind != Kind::Agent)?;
        Some((item, rest))
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Installed {
    pub name: String,
    pub kind: Kind,
    /// Its main file, absolute.
    pub path: PathBuf,
    /// Its file's name and its frontmatter's: agents differ in which they use.
    #[serde(skip)]
    pub names: Vec<String>,
    /// It hides itself from people, and so from the agent's list of what it has loaded.
    #[serde(skip)]
    pub is_unlisted: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    /// The answer to a schema, where the agent gives it apart from the text.
    pub output: Option<Value>,
    /// The items that fired. None where that cannot be observed, which is not the same as none.
    pub triggered: Option<Vec<String>>,
    /// The items that the agent had on offer, where it says.
    pub offered: Option<Vec<String>>,
    pub tool_calls: Vec<ToolCall>,
    /// The agent's own event stream.
    pub trace: String,
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
    pub seconds: f64,
    /// The model that really answered.
    pub model: Option<String>,
    pub limit: Option<Limit>,
    /// It ended in calls, and would go on once it has their results.
    #[serde(skip)]
    pub waits: bool,
    /// How many steps it went on by itself before its last.
    #[serde(skip)]
    pub earlier_steps: u32,
}

impl Reply {
    /// The model's safeguards stopped it. That is its answer to this prompt, and no outage.
    pub(super) fn refused(self) -> Self {
        Self { text: "(The model refused.)".into(), output: None, ..self }
    }

    /// The answer as text, even where it was given apart.
    pub fn into_answer(self) -> String {
        match self.output {
            Some(output) => output.to_string(),
            None => self.text,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub name: String,
    #[serde(default)]
    pub input: Value,
    /// In a step, if the agent carried it out.
    #[serde(skip)]
    pub result: Option<ToolResult>,
}

impl ToolCall {
    pub fn new(name: impl Into<String>, input: Value) -> Self {
        Self { name: name.into(), input, result: None }
    }

    /// Another agent's call under the name that suites use.
    /// None for loading a skill, which is reported as a firing.
    pub(super) fn as_claude_would(tool: &str, input: &Value) -> Option<Self> {
        let name = match tool {
            "activate_skill" | "skill" => return None,
            "run_shell_command" | "bash" => "Bash",
            "read_file" | "read" => "Read",
            "write_file" | "write" => "Write",
            "replace" | "edit" => "Edit",
            "grep_search" | "grep" => "Grep",
            "glob" => "Glob",
            other => other,
        };
        let mut renamed = Map::new();
        for (key, value) in input.as_object().into_iter().flatten() {
            let key = if key == "filePath" { "file_path" } else { key };
            renamed.insert(key.to_owned(), value.clone());
        }
        Some(Self::new(name, renamed.into()))
    }
}

/// How a task ended early. This is the task's own result, not an outage.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Limit {
    Turns,
    Time,
}
