//! The `codex` back end. Its settings go in a generated file, where a key that this version does
//! not know is a warning; as a flag it would be fatal.

mod login;
mod server;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use server::Session;

use super::home::Home;
use super::outage::is_refusal;
use super::{Access, Agent, Backend, Call, Dialogue, Launch, Outage, Recovery, Reply, ToolCall};
use crate::base::config::Host;
use crate::base::error::Result;
use crate::base::process::{Ended, Finished};
use crate::trace::{CallKind, item_read_by};

pub(crate) struct Codex;

impl Backend for Codex {
    fn launch(&self, agent: &Agent, host: &Host, call: &Call, scratch: &Path) -> Result<Launch> {
        let home = Home::new(host, scratch, call)?;
        let mut settings = login::settings(host)?;
        settings.extend(toml::Table::try_from(confinement(agent, &home, call)?)?);
        login::carry_files(host, &home)?;

        let mut command = agent.command(host, &call.access.folder(scratch)?);
        command.env("HOME", &home.0).env("CODEX_HOME", home.0.join(".codex"));
        if call.step().is_some() {
            settings.extend(agent.model.clone().map(|model| ("model".into(), model.into())));
            login::store_key(host, &home, &mut settings)?;
            home.write(".codex/config.toml", settings)?;
            command.arg("app-server");
            return Ok(Launch { command, input: server::greeting() });
        }
        home.write(".codex/config.toml", settings)?;
        command.args(["exec", "--json", "--ephemeral", "--skip-git-repo-check"]);
        if let Some(model) = &agent.model {
            command.args(["--model", model]);
        }
        if let Some(schema) = &call.schema {
            let mut schema = schema.clone();
            make_strict(&mut schema);
            command.arg("--output-schema").arg(home.write("schema.json", schema)?);
        }
        command.arg("-");
        Ok(Launch { command, input: call.spelled_out()? })
    }

    fn dialogue<'c>(&self, call: &'c Call) -> Option<Dialogue<'c>> {
        let mut session = Session::new(call, call.task().filter(|task| task.step.is_some())?);
        Some(Box::new(move |line| session.hear(line)))
    }

    fn reply(&self, call: &Call, finished: &Finished) -> Result<Reply, Outage> {
        if let Some(task) = call.task().filter(|task| task.step.is_some()) {
            return Session::new(call, task).reply(finished);
        }
        let events = finished.events();
        let mut outputs =
            events.iter().filter_map(|event| event["item"]["aggregated_output"].as_str());
        if outputs.any(is_broken_sandbox) {
            return Err(broken_sandbox());
        }
        let reply = gather(&events);
        let is_complete = events.iter().any(|event| event["type"] == "turn.completed");
        if finished.ended == Ended::Decided || (finished.succeeded() && is_complete) {
            return Ok(reply);
        }
        // `error` events are retries. They matter only if nothing came after them.
        let last = events.last().unwrap_or(&Value::Null);
        match last["error"]["message"].as_str().or(last["message"].as_str()) {
            Some(message) if is_refusal(message) => Ok(reply.refused()),
            Some(message) => Err(Outage::new(recovery(message), message)),
            None if finished.ended == Ended::TimedOut && !reply.tool_calls.is_empty() => Ok(reply),
            None => Err(Outage::from_words(format!("it {}", finished.describe()))),
        }
    }

    fn fired(&self, event: &Value) -> Option<String> {
        fired(event)
    }

    fn configured_model(&self, host: &Host) -> Option<String> {
        Some(login::settings(host).ok()?.get("model")?.as_str()?.to_owned())
    }

    fn login_query(&self, host: &Host) -> Option<&'static [&'static str]> {
        // It knows only of a stored login, which a key or another provider does not need.
        let settings = login::settings(host).ok()?;
        if host.var("CODEX_API_KEY").is_some() || settings.contains_key("model_provider") {
            return None;
        }
        Some(&["login", "status"])
    }

    fn login(&self, host: &Host) -> String {
        match host.var("CODEX_API_KEY") {
            Some(_) => "CODEX_API_KEY".into(),
            None => "your Codex login or provider".into(),
        }
    }
}

/// The settings that keep the call to what it may touch.
fn confinement(agent: &Agent, home: &Home, call: &Call) -> Result<Value> {
    let writes = call.task().is_some_and(|task| task.grants_writing() || task.grants("Bash"));
    let workspace = if writes { "write" } else { "read" };
    let mut filesystem = json!({ ":minimal": "read", ":workspace_roots": workspace });
    for readable in [installation(&agent.program), home.installed()] {
        filesystem[&*readable.to_string_lossy()] = "read".into();
    }
    let variables = call.task().map(|task| task.env.clone()).unwrap_or_default();
    let mut settings = json!({
        "approval_policy": "never",
        "web_search": "disabled",
        // The folders above the workspace are not the project's.
        "project_root_markers": [],
        "check_for_update_on_startup": false,
        "analytics": { "enabled": false },
        "agents": { "enabled": false },
        "skills": {
            "include_instructions": call.task().is_some(),
            "bundled": { "enabled": false },
        },
        "features": {
            "unbounded_connection_retries": false,
            "apps": false,
            "plugins": false,
            "hooks": false,
            "goals": false,
            "view_image": false,
            "shell_tool": !matches!(call.access, Access::Nothing),
        },
        // Commands would otherwise see the provider's key.
        "shell_environment_policy": { "inherit": "core", "set": variables },
        // The read-only sandbox alone can read the whole disk.
        "default_permissions": "confined",
        "permissions": { "confined": { "filesystem": filesystem } },
    });
    if call.task().is_none_or(|task| task.instructions.is_none()) {
        settings["project_doc_max_bytes"] = 0.into();
    }
    if call.task().is_none() {
        settings["model_instructions_file"] = json!(home.write("system.md", call.system)?);
    }
    Ok(settings)
}

fn gather(events: &[Value]) -> Reply {
    let triggered = Some(events.iter().filter_map(fired).collect());
    let mut reply = Reply { triggered, ..Reply::default() };
    for event in events {
        if event["type"] == "turn.completed" {
            reply.tokens = tokens(&event["usage"]);
        }
        if event["type"] != "item.completed" {
            continue;
        }
        let item = &event["item"];
        match item["type"].as_str() {
            Some("agent_message") => reply.text = item["text"].as_str().unwrap_or("").to_owned(),
            Some("command_execution") => {
                let input = json!({ "command": script(item) });
                reply.tool_calls.push(ToolCall::new("Bash", input));
            }
            Some("file_change") => {
                let input = json!({ "file_path": item["changes"][0]["path"] });
                reply.tool_calls.push(ToolCall::new("Write", input));
            }
            _ => {}
        }
    }
    reply
}

fn tokens(usage: &Value) -> Option<u64> {
    Some(usage["input_tokens"].as_u64()? + usage["output_tokens"].as_u64()?)
}

/// Codex gives a failure as one sentence, such as `unexpected status 401 Unauthorized: …`.
fn recovery(message: &str) -> Recovery {
    let status = crate::regex!(r"(?:unexpected|last) status:? ([0-9]{3})").captures(message);
    if let Some(status) = status.and_then(|found| found[1].parse().ok()) {
        return Recovery::from_status(status, message);
    }
    if message.starts_with("Missing environment variable") || message.contains("refresh token") {
        return Recovery::NotInThisRun;
    }
    Recovery::from_words(message)
}

fn is_broken_sandbox(output: &str) -> bool {
    output.starts_with("bwrap: ")
}

fn broken_sandbox() -> Outage {
    Outage::new(Recovery::NotInThisRun, "its sandbox cannot start commands on this machine")
}

/// A command without the `bash -lc` around it.
fn script(item: &Value) -> String {
    let command = item["command"].as_str().unwrap_or_default();
    match shlex::split(command).as_deref() {
        Some([_shell, flag, script]) if flag.starts_with('-') => script.clone(),
        _ => command.to_owned(),
    }
}

/// Codex has no event for a skill, so reading its file is taken for firing.
fn fired(event: &Value) -> Option<String> {
    if event["type"] != "item.completed" || event["item"]["exit_code"] != 0 {
        return None;
    }
    let command = event["item"]["command"].as_str()?;
    item_read_by(CallKind::Shell, command).map(str::to_owned)
}

/// The sandbox starts commands through Codex's own binary, which npm keeps beside the launcher.
fn installation(program: &Path) -> PathBuf {
    let program = program.canonicalize().unwrap_or_else(|_| program.to_owned());
    program.ancestors().find(|folder| folder.ends_with("@openai")).unwrap_or(&program).to_owned()
}

/// Strict mode wants every property required and no others allowed. Optional ones are nullable.
fn make_strict(schema: &mut Value) {
    let Value::Object(fields) = schema else { return };
    if let Some(Value::Object(properties)) = fields.get_mut("properties") {
        for property in properties.values_mut() {
            make_strict(property);
        }
        let names = properties.keys().cloned().collect();
        fields.insert("required".into(), names);
        fields.insert("additionalProperties".into(), false.into());
    }
    if let Some(items) = fields.get_mut("items") {
        make_strict(items);
    }
    if let Some(Value::Array(forms)) = fields.get_mut("anyOf") {
        for form in forms {
            make_strict(form);
        }
    }
    // These are not among the keywords that strict mode documents.
    for keyword in ["default", "minLength", "maxLength"] {
        fields.shift_remove(keyword);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn each_form_of_an_edit_is_made_strict() {
        let mut schema = json!({ "type": "array", "items": crate::base::edit::schema(None) });
        super::make_strict(&mut schema);
        for form in 0..2 {
            assert_eq!(schema["items"]["anyOf"][form]["additionalProperties"], false);
        }
        assert!(!schema.to_string().contains("minLength"));
    }
}
