//! The `claude` back end: how Claude Code is started.
//!
//! `--restricted` keeps out the user's skills, memory, hooks and MCP servers and confines the file
//! tools. `--bare` would lose a subscription login, and a scratch home would too.

mod resume;
mod settings;
mod stream;

use std::path::Path;
use std::process::Command;

use serde_json::{Map, Value, json};

use super::tool_rules::tool_of;
use super::{Access, Agent, Backend, Call, Installed, Launch, Outage, Reply, Task};
use crate::base::config::Host;
use crate::base::error::Result;
use crate::base::process::Finished;

const TASK_TOOLS: [&str; 5] = ["Skill", "Agent", "Read", "Glob", "Grep"];
const HOME_SECRETS: [&str; 6] =
    [".ssh", ".git-credentials", ".config/gh", ".config/git", ".netrc", ".aws"];
const ADDED_FOLDERS_INSTRUCTIONS: &str = "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD";
const REMOVED_VARIABLES: [&str; 6] = [
    ADDED_FOLDERS_INSTRUCTIONS,
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS",
    "CLAUDE_CODE_RETRY_WATCHDOG",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",
    "CLAUDE_CODE_SIMPLE",
    "CLAUDECODE",
];
/// In the order in which Claude Code prefers them.
const LOGIN_VARIABLES: [&str; 5] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_API_KEY",
];

pub(crate) struct Claude;

impl Backend for Claude {
    fn launch(&self, agent: &Agent, host: &Host, call: &Call, scratch: &Path) -> Result<Launch> {
        let mut command = agent.command(host, &call.access.folder(scratch)?);
        command.args(["-p", "--restricted", "--strict-mcp-config", "--no-session-persistence"]);
        command.args(["--permission-mode", "dontAsk"]);
        command.args(["--output-format", "stream-json", "--verbose"]);
        if let Some(model) = &agent.model {
            command.args(["--model", model]);
        }
        if let Some(schema) = &call.schema {
            command.args(["--json-schema", &schema.to_string()]);
        }
        // By default a dead login is retried for three minutes, and under the watchdog for ever.
        if host.var("CLAUDE_CODE_MAX_RETRIES").is_none() {
            command.env("CLAUDE_CODE_MAX_RETRIES", "3");
        }
        for name in REMOVED_VARIABLES {
            command.env_remove(name);
        }
        let mut settings = settings::kept(host);
        let mut input = call.prompt_typing(plugin_command);
        match call.access {
            Access::Task(task) => {
                as_task(&mut command, call, task);
                if task.step.is_some() {
                    input = resume::resume(&mut command, call, task, scratch)?;
                }
                let confinement = confinement(host, task);
                settings.extend(confinement.clone());
                // One mistyped value of the user's voids the whole file, so this goes twice.
                command.args(["--managed-settings", &Value::from(confinement).to_string()]);
            }
            Access::Read(_) => {
                command.args(["--tools", "Read,Grep,Glob", "--max-turns", "30"]);
                replace_system_prompt(&mut command, call, scratch)?;
            }
            Access::Nothing => {
                command.args(["--tools", "", "--max-turns", "4"]);
                replace_system_prompt(&mut command, call, scratch)?;
            }
        }
        // A file, because the settings may hold a key and arguments are visible to other users.
        let path = scratch.join("settings.json");
        std::fs::write(&path, Value::from(settings).to_string())?;
        command.arg("--settings").arg(path);
        Ok(Launch { command, input })
    }

    fn reply(&self, call: &Call, finished: &Finished) -> Result<Reply, Outage> {
        stream::reply(call, finished)
    }

    fn login_query(&self, _: &Host) -> Option<&'static [&'static str]> {
        Some(&["auth", "status"])
    }

    fn login(&self, host: &Host) -> String {
        let settings = Value::from(settings::kept(host));
        if let Some(variable) = LOGIN_VARIABLES.iter().find(|name| is_set(host, &settings, name)) {
            (*variable).into()
        } else if !settings["apiKeyHelper"].is_null() {
            "your apiKeyHelper".into()
        } else if is_set(host, &settings, "CLAUDE_CODE_OAUTH_TOKEN") {
            "CLAUDE_CODE_OAUTH_TOKEN".into()
        } else {
            "your Claude login".into()
        }
    }

    fn configured_model(&self, host: &Host) -> Option<String> {
        if let Some(model) = host.var("ANTHROPIC_MODEL") {
            return Some(model.to_string_lossy().into_owned());
        }
        Some(settings::kept(host).get("model")?.as_str()?.to_owned())
    }

    fn fired(&self, event: &Value) -> Option<String> {
        stream::fired(event).map(str::to_owned)
    }
}

fn is_set(host: &Host, settings: &Value, variable: &str) -> bool {
    host.var(variable).is_some() || !settings["env"][variable].is_null()
}

fn plugin_command(task: &Task, item: &Installed) -> String {
    let plugin = task.plugin.path().file_name().unwrap_or_default();
    format!("/{}:{}", plugin.display(), item.name)
}

fn replace_system_prompt(command: &mut Command, call: &Call, scratch: &Path) -> Result<()> {
    let system = scratch.join("system.md");
    std::fs::write(&system, call.system)?;
    command.args(["--disable-slash-commands", "--system-prompt-file"]).arg(system);
    // Without this, `@path` in a prompt attaches that file even with no tools.
    command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
    Ok(())
}

fn as_task(command: &mut Command, call: &Call, task: &Task) {
    let mut allowed: Vec<&str> = task.granted_tools.iter().map(String::as_str).collect();
    if task.grants("Write") {
        allowed.push("Edit");
    }
    let mut tools = TASK_TOOLS.to_vec();
    tools.extend(allowed.iter().map(|rule| tool_of(rule)));
    if task.shows_commands && !task.grants("Bash") {
        tools.push("Bash");
    }
    if task.shows_edits && !task.grants_writing() {
        tools.extend(["Edit", "Write"]);
    }
    tools.retain(|tool| !task.denied_tools.iter().any(|denied| denied == tool));
    command.args(["--tools", &tools.join(","), "--allowedTools", "Skill"]).args(allowed);
    let turns = if task.step.is_some() { 1 } else { task.max_turns };
    command.args(["--max-turns", &turns.to_string()]);
    // Subagents otherwise finish after the first result, in a second one.
    command.env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
    if !task.items.is_empty() {
        // A skill's other files are read with the confined tools.
        let plugin = task.plugin.path();
        command.arg("--plugin-dir").arg(plugin).arg("--add-dir").arg(plugin);
    }
    if task.instructions.is_some() && task.step.is_none() {
        // `--restricted` loads instruction files only from added folders, and only with this.
        command.env(ADDED_FOLDERS_INSTRUCTIONS, "1").arg("--add-dir").arg(&task.workspace);
    }
    for folder in &task.readable {
        command.arg("--add-dir").arg(folder);
    }
    if !call.system.is_empty() {
        command.arg(format!("--append-system-prompt={}", call.system));
    }
}

/// The settings that keep a task to what it was granted.
fn confinement(host: &Host, task: &Task) -> Map<String, Value> {
    let mut settings = Map::new();
    if !task.trusted {
        settings.insert("disableAllHooks".into(), true.into());
        settings.insert("disableSkillShellExecution".into(), true.into());
    }
    if !task.grants("Bash") {
        // Claude Code runs read-only commands unasked. With nobody to ask, this denies them all.
        let mut denied = vec!["Bash"];
        // A subagent would take many steps inside the one.
        if task.step.is_some() {
            denied.push("Agent");
        }
        settings.insert("permissions".into(), json!({ "ask": denied }));
        return settings;
    }
    let mut unreadable: Vec<_> = HOME_SECRETS.iter().map(|path| host.home().join(path)).collect();
    unreadable.push(host.claude_folder().join(".credentials.json"));
    unreadable.extend(task.hidden.iter().cloned());
    let sandbox = json!({
        "enabled": true,
        "failIfUnavailable": true,
        "allowUnsandboxedCommands": false,
        "filesystem": { "denyRead": unreadable },
    });
    settings.insert("sandbox".into(), sandbox);
    settings
}
