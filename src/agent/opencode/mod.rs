//! The `opencode` back end. Everything is denied that is not allowed: an "ask" would end the run
//! with exit 0 and no answer, and an agent that it does not find runs with every tool.

mod login;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::home::Home;
use super::outage::is_refusal;
use super::{
    Access, Agent, Backend, Call, Launch, Limit, Outage, Recovery, Reply, Task, ToolCall, settings,
};
use crate::base::config::Host;
use crate::base::error::Result;
use crate::base::process::{Ended, Finished};
use crate::item::instructions::names::{AGENTS, CLAUDE};

pub(crate) struct Opencode;

impl Backend for Opencode {
    fn launch(&self, agent: &Agent, host: &Host, call: &Call, scratch: &Path) -> Result<Launch> {
        call.refuse_shell("OpenCode")?;
        let home = Home::new(host, scratch, call)?;
        let mut settings = login::settings(host)?;
        settings::merge(&mut settings, confinement(&home, call));
        home.link(&login::state_folder(host), ".local/state/opencode", &["model.json"])?;

        let folder = call.access.folder(scratch)?;
        let mut command = agent.command(host, &folder);
        command.args(["run", "--pure", "--format", "json"]);
        command.args(["--title", "wikiskill", "--agent", "wikiskill", "--dir"]).arg(&folder);
        if let Some(model) = &agent.model {
            command.args(["--model", model]);
        }
        // The login is in the data folder, and downloaded providers are in the cache.
        command
            .env("XDG_DATA_HOME", host.folder("XDG_DATA_HOME", ".local/share"))
            .env("XDG_CACHE_HOME", host.folder("XDG_CACHE_HOME", ".cache"))
            .env("HOME", &home.0)
            .env("XDG_CONFIG_HOME", home.0.join(".config"))
            .env("XDG_STATE_HOME", home.0.join(".local/state"))
            .env("OPENCODE_CONFIG", home.write("opencode.json", settings)?)
            .env("OPENCODE_DB", ":memory:")
            .env("OPENCODE_DISABLE_AUTOUPDATE", "1")
            .env("OPENCODE_DISABLE_PROJECT_CONFIG", "1")
            .env_remove("OPENCODE_CONFIG_CONTENT")
            .env_remove("OPENCODE_CONFIG_DIR")
            .env_remove("OPENCODE_PERMISSION");
        Ok(Launch { command, input: call.spelled_out_with_schema()? })
    }

    fn reply(&self, call: &Call, finished: &Finished) -> Result<Reply, Outage> {
        let events = finished.events();
        if parts(&events, "tool_use").any(lacks_ripgrep) {
            let reason = "it cannot load a skill without ripgrep: put `rg` on the PATH";
            return Err(Outage::new(Recovery::NotInThisRun, reason));
        }
        let reply = gather(call, &events);
        if finished.ended == Ended::Decided {
            return Ok(reply);
        }
        if let Some(event) = events.iter().rfind(|event| event["type"] == "error") {
            let error = &event["error"];
            let message = error["data"]["message"].as_str().unwrap_or("it reported an error");
            if error["name"] == "ContentFilterError" || is_refusal(message) {
                return Ok(reply.refused());
            }
            return Err(failure(error, message).costing(reply.cost_usd));
        }
        let was_at_work = finished.ended == Ended::TimedOut && !reply.tool_calls.is_empty();
        let last_step = parts(&events, "step_finish").next_back();
        let has_ended =
            last_step.is_some_and(|step| step["reason"] != "tool-calls" || reply.limit.is_some());
        if was_at_work || (finished.succeeded() && has_ended) {
            return Ok(reply);
        }
        let reason = format!("it gave no answer and {}", finished.describe());
        Err(Outage::from_words(reason).costing(reply.cost_usd))
    }

    fn fired(&self, event: &Value) -> Option<String> {
        fired(event)
    }

    fn configured_model(&self, host: &Host) -> Option<String> {
        login::model(host)
    }

    fn login(&self, _: &Host) -> String {
        "your OpenCode provider".into()
    }
}

/// The settings that keep the call to what it may touch.
fn confinement(home: &Home, call: &Call) -> Value {
    let mut permission = json!({ "*": "deny" });
    if !matches!(call.access, Access::Nothing) {
        for tool in ["read", "glob", "grep"] {
            permission[tool] = "allow".into();
        }
    }
    let mut role = json!({ "mode": "primary", "steps": 30 });
    match call.task() {
        Some(task) => {
            role["steps"] = task.max_turns.into();
            permission["skill"] = "allow".into();
            permission["edit"] = if task.grants_writing() { "allow" } else { "deny" }.into();
            if task.shows_edits {
                // A tool is hidden only if its last rule denies everything.
                let attempted = json!({ "*": "deny", "any other command or path": "deny" });
                permission["bash"] = attempted.clone();
                if !task.grants_writing() {
                    permission["edit"] = attempted;
                }
            }
            let skills = format!("{}/*", home.installed().display());
            permission["external_directory"] = json!({ "*": "deny", skills: "allow" });
        }
        None => role["prompt"] = call.system.into(),
    }
    role["permission"] = permission.clone();
    json!({
        "snapshot": false,
        "share": "disabled",
        "autoupdate": false,
        "lsp": false,
        "formatter": false,
        "instructions": Vec::from_iter(call.task().and_then(instruction_file)),
        "permission": permission,
        "agent": { "wikiskill": role },
    })
}

/// The file that it would load by itself if the project's settings were not turned off.
fn instruction_file(task: &Task) -> Option<PathBuf> {
    task.instructions.as_ref()?;
    [AGENTS, CLAUDE].iter().map(|name| task.workspace.join(name)).find(|path| path.is_file())
}

fn parts<'e>(events: &'e [Value], kind: &str) -> impl DoubleEndedIterator<Item = &'e Value> {
    events.iter().filter(move |event| event["type"] == kind).map(|event| &event["part"])
}

fn fired(event: &Value) -> Option<String> {
    let state = &event["part"]["state"];
    if event["part"]["tool"] != "skill" || state["status"] != "completed" {
        return None;
    }
    state["input"]["name"].as_str().map(str::to_owned)
}

/// Its skill tool needs ripgrep. Without that, no item could ever fire.
fn lacks_ripgrep(part: &Value) -> bool {
    let error = part["state"]["error"].as_str().unwrap_or_default();
    part["tool"] == "skill" && error.starts_with("ripgrep execution failed")
}

fn gather(call: &Call, events: &[Value]) -> Reply {
    let triggered = Some(events.iter().filter_map(fired).collect());
    let mut reply = Reply { triggered, ..Reply::default() };
    if let Some(part) = parts(events, "text").next_back() {
        reply.text = part["text"].as_str().unwrap_or_default().to_owned();
    }
    for part in parts(events, "tool_use") {
        if let Some(tool) = part["tool"].as_str() {
            reply.tool_calls.extend(ToolCall::as_claude_would(tool, &part["state"]["input"]));
        }
    }
    let steps: Vec<&Value> = parts(events, "step_finish").collect();
    let cost: f64 = steps.iter().filter_map(|step| step["cost"].as_f64()).sum();
    // A model with no configured price costs 0, which is to say unknown.
    if cost > 0.0 {
        reply.cost_usd = Some(cost);
    }
    for tokens in steps.iter().filter_map(|step| step["tokens"]["total"].as_u64()) {
        *reply.tokens.get_or_insert(0) += tokens;
    }
    if call.task().is_some_and(|task| steps.len() >= task.max_turns as usize) {
        reply.limit = Some(Limit::Turns);
    }
    reply
}

fn failure(error: &Value, message: &str) -> Outage {
    if error["name"] == "ProviderAuthError" {
        return Outage::new(Recovery::NotInThisRun, message);
    }
    let Some(status) = error["data"]["statusCode"].as_u64() else {
        return Outage::from_words(message);
    };
    let header = error["data"]["responseHeaders"]["retry-after"].as_str().unwrap_or_default();
    let recovery = match header.parse() {
        Ok(seconds) if status == 429 => Recovery::after(Duration::from_secs(seconds)),
        _ => Recovery::from_status(status, message),
    };
    Outage::new(recovery, format!("{status} {message}"))
}
