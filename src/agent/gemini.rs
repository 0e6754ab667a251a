//! The `gemini` back end. Tools are confined by a policy file: headless plan mode is not read-only.

use std::path::Path;

use serde_json::{Value, json};

use super::home::Home;
use super::{
    Access, Agent, Backend, Call, Launch, Limit, Outage, Recovery, Reply, Task, ToolCall, settings,
};
use crate::base::config::Host;
use crate::base::error::Result;
use crate::base::process::{Ended, Finished};

const READING: [&str; 4] = ["read_file", "list_directory", "glob", "grep_search"];
const WRITING: [&str; 2] = ["write_file", "replace"];
const ANY_ARGUMENTS: &str = "argsPattern = '.'\n";
const LOGIN_FILES: [&str; 4] =
    ["oauth_creds.json", "google_accounts.json", "gemini-credentials.json", ".env"];
const EXIT_TURN_LIMIT: i32 = 53;

pub(crate) struct Gemini;

impl Backend for Gemini {
    fn launch(&self, agent: &Agent, host: &Host, call: &Call, scratch: &Path) -> Result<Launch> {
        call.refuse_shell("Gemini CLI")?;
        let mut tools = tools(call);
        let home = Home::new(host, scratch, call)?;
        let mut policy = rule(json!("*"), "deny", 900) + &rule(json!(tools), "allow", 950);
        if let Some(task) = call.task().filter(|task| task.shows_edits) {
            offer_attempts(task, &mut tools, &mut policy);
        }
        home.write(".gemini/settings.json", call_settings(host, call, &tools)?)?;
        home.link(&host.gemini_folder(), ".gemini", &LOGIN_FILES)?;
        home.link(&host.gemini_folder().with_file_name(""), "", &[".env"])?;

        let mut command = agent.command(host, &call.access.folder(scratch)?);
        command.args(["--skip-trust", "-e", "none", "-o", "stream-json"]);
        command.arg("--policy").arg(home.write("policy.toml", policy)?);
        if let Some(model) = &agent.model {
            command.args(["-m", model]);
        }
        command.env("GEMINI_CLI_HOME", &home.0).env("NO_BROWSER", "1");
        // It reads `.env` before its flags, and takes little from it in a folder without trust.
        command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
        // A failed request is dumped, readable by all, into the temporary folder.
        command.env("TMPDIR", scratch);
        match call.task() {
            Some(_) => command.env_remove("GEMINI_SYSTEM_MD"),
            None => command.env("GEMINI_SYSTEM_MD", home.write("system.md", call.system)?),
        };
        Ok(Launch { command, input: call.spelled_out_with_schema()? })
    }

    fn reply(&self, _: &Call, finished: &Finished) -> Result<Reply, Outage> {
        let events = finished.events();
        let result = events.iter().rfind(|event| event["type"] == "result").unwrap_or(&Value::Null);
        let reply = gather(&events, result);
        if finished.exit_code() == Some(EXIT_TURN_LIMIT) {
            return Ok(Reply { limit: Some(Limit::Turns), ..reply });
        }
        let was_at_work = finished.ended == Ended::TimedOut
            && !reply.tool_calls.is_empty()
            && !finished.stderr.contains("Retrying");
        let has_answered = finished.succeeded() && result["status"] == "success";
        if finished.ended == Ended::Decided || was_at_work || has_answered {
            return Ok(reply);
        }
        if events.iter().any(shows_refusal) {
            return Ok(reply.refused());
        }
        let reason = match result["error"]["message"].as_str() {
            Some(message) => message.to_owned(),
            None => format!("it {}", finished.describe()),
        };
        Err(Outage::new(recovery(finished.exit_code(), &reason), reason))
    }

    fn fired(&self, event: &Value) -> Option<String> {
        fired(event)
    }

    fn configured_model(&self, host: &Host) -> Option<String> {
        if let Some(model) = host.var("GEMINI_MODEL") {
            return Some(model.to_string_lossy().into_owned());
        }
        Some(own_settings(host).ok()?["model"]["name"].as_str()?.to_owned())
    }

    fn login(&self, host: &Host) -> String {
        match host.var("GEMINI_API_KEY") {
            Some(_) => "GEMINI_API_KEY".into(),
            None => "your Gemini login".into(),
        }
    }
}

fn tools(call: &Call) -> Vec<&'static str> {
    match call.access {
        // With no tool it sends an empty list of functions, which is not a valid request.
        // This one can only show that the folder is empty.
        Access::Nothing => vec!["list_directory"],
        Access::Read(_) => READING.to_vec(),
        Access::Task(task) => {
            let mut tools = READING.to_vec();
            tools.push("activate_skill");
            if task.grants_writing() {
                tools.extend(WRITING);
            }
            tools
        }
    }
}

/// A tool that is denied outright is not on offer, and so no attempt at it could be graded.
fn offer_attempts(task: &Task, tools: &mut Vec<&str>, policy: &mut String) {
    // The shell has no sandbox, so even a lost policy must leave it nothing but this to run.
    tools.push("run_shell_command(true)");
    *policy += &rule(json!("run_shell_command"), "allow", 950);
    *policy += &(rule(json!("run_shell_command"), "deny", 990) + ANY_ARGUMENTS);
    if !task.grants_writing() {
        tools.extend(WRITING);
        *policy += &rule(json!(WRITING), "allow", 950);
        *policy += &(rule(json!(WRITING), "deny", 990) + ANY_ARGUMENTS);
    }
}

fn own_settings(host: &Host) -> Result<Value> {
    settings::read(&host.gemini_folder().join("settings.json"))
}

fn call_settings(host: &Host, call: &Call, tools: &[&str]) -> Result<Value> {
    let turns = match call.task() {
        Some(task) => task.max_turns,
        None => 30,
    };
    let mut settings = json!({
        "general": { "enableAutoUpdate": false, "maxAttempts": 2 },
        "privacy": { "usageStatisticsEnabled": false },
        "model": { "maxSessionTurns": turns },
        "skills": { "enabled": call.task().is_some() },
        "hooksConfig": { "enabled": false },
        // It ignores a policy that it cannot read, so the tools are limited here too.
        "tools": { "core": tools },
    });
    let own = own_settings(host)?;
    for (section, key) in [("security", "auth"), ("model", "name")] {
        if !own[section][key].is_null() {
            settings[section][key] = own[section][key].clone();
        }
    }
    Ok(settings)
}

fn rule(tools: Value, decision: &str, priority: u16) -> String {
    format!("[[rule]]\ntoolName = {tools}\ndecision = \"{decision}\"\npriority = {priority}\n")
}

fn fired(event: &Value) -> Option<String> {
    if event["tool_name"] != "activate_skill" {
        return None;
    }
    event["parameters"]["name"].as_str().map(str::to_owned)
}

fn gather(events: &[Value], result: &Value) -> Reply {
    let mut reply = Reply { tokens: result["stats"]["total_tokens"].as_u64(), ..Reply::default() };
    let mut triggered = Vec::new();
    for event in events {
        if let Some(tool) = event["tool_name"].as_str() {
            reply.text.clear();
            reply.tool_calls.extend(ToolCall::as_claude_would(tool, &event["parameters"]));
            let has_failed = events
                .iter()
                .any(|other| other["tool_id"] == event["tool_id"] && other["status"] == "error");
            if !has_failed {
                triggered.extend(fired(event));
            }
        } else if event["role"] == "assistant" {
            reply.text += event["content"].as_str().unwrap_or_default();
        }
    }
    reply.triggered = Some(triggered);
    // With no model named, a router picks one per request. Only a single one is worth the name.
    if let Some(models) = result["stats"]["models"].as_object()
        && models.len() == 1
    {
        reply.model = models.keys().next().cloned();
    }
    reply
}

/// As in `The model response was blocked due to safety settings.`
fn shows_refusal(event: &Value) -> bool {
    let message = event["message"].as_str().unwrap_or_default();
    event["type"] == "error" && message.contains("response was blocked")
}

fn recovery(exit_code: Option<i32>, message: &str) -> Recovery {
    match exit_code {
        // Its own codes for a login, its input, its sandbox, its settings and an untrusted folder.
        Some(41 | 42 | 44 | 52 | 55) => Recovery::NotInThisRun,
        // An API failure exits with the HTTP status, of which only the low byte is left.
        Some(code @ 144..=255) => Recovery::from_status(256 + code as u64, message),
        _ => Recovery::from_words(message),
    }
}
