//! Reads Claude Code's `stream-json`. An API failure arrives as `subtype: "success"`, so only
//! `is_error` and `terminal_reason` tell an answer from an outage.

use std::time::Duration;

use chrono::DateTime;
use serde_json::Value;

use crate::agent::{Call, Installed, Limit, Outage, Recovery, Reply, Task, ToolCall, ToolResult};
use crate::base::process::{Ended, Finished};
use crate::item::{Kind, bare_name};

const TOKEN_COUNTS: [&str; 4] =
    ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];

/// The item that an event shows to have loaded. A call for an unknown name is not a firing.
pub(crate) fn fired(event: &Value) -> Option<&str> {
    let result = &event["tool_use_result"];
    if result["success"] == true
        && let Some(skill) = result["commandName"].as_str()
    {
        return Some(bare_name(skill));
    }
    if event["subtype"] == "task_started" {
        return event["subagent_type"].as_str().map(bare_name);
    }
    None
}

pub(crate) fn reply(call: &Call, finished: &Finished) -> Result<Reply, Outage> {
    let events = finished.events();
    let result = events.iter().rfind(|event| event["type"] == "result").unwrap_or(&Value::Null);
    let mut reply = gather(&events, result);
    reply.trace.clone_from(&finished.stdout);
    if let Some(task) = call.task()
        && let Some(init) = events.iter().find(|event| event["subtype"] == "init")
    {
        reply.offered = Some(offered(task, init));
    }
    let cost = reply.cost_usd;
    conclude(call, finished, &events, result, reply).map_err(|outage| outage.costing(cost))
}

/// Whether the call ended in an answer, a limit of its own or an outage.
fn conclude(
    call: &Call,
    finished: &Finished,
    events: &[Value],
    result: &Value,
    mut reply: Reply,
) -> Result<Reply, Outage> {
    let last_word = events
        .iter()
        .rfind(|event| event["type"] == "assistant" || event["subtype"] == "api_retry")
        .unwrap_or(&Value::Null);
    match finished.ended {
        Ended::Decided => return Ok(reply),
        Ended::TimedOut if last_word["type"] == "assistant" => return Ok(reply),
        // Time that went on waiting for the API is not the task's.
        Ended::TimedOut => {
            return Err(Outage::new(Recovery::Soon, "the model did not answer in time"));
        }
        _ => {}
    }
    if result.is_null() {
        // With no event at all, it did not accept its flags.
        let recovery = if events.is_empty() { Recovery::NotInThisRun } else { Recovery::Soon };
        return Err(Outage::new(recovery, format!("it {}", finished.describe())));
    }
    if result["stop_reason"] == "refusal" {
        return Ok(reply.refused());
    }
    if result["terminal_reason"] == "max_turns" && call.step().is_some() {
        reply.waits = true;
    } else if result["terminal_reason"] == "max_turns" {
        reply.limit = Some(Limit::Turns);
    } else if result["terminal_reason"] == "structured_output_retry_exhausted" {
        // The model answered, badly: that is for validation to refuse.
        reply.output = reply.tool_calls.last().map(|call| call.input.clone());
    } else if call.schema.is_some() && last_word["error"] == "max_output_tokens" {
        // Likewise for an answer that was cut off.
    } else if result["is_error"] == true {
        return Err(failure(events, result, last_word));
    } else if last_word.is_null() || result["num_turns"] == 0 {
        return Err(Outage::new(Recovery::Soon, "the prompt never reached the model"));
    } else if let Some(text) = result["result"].as_str() {
        reply.text = text.to_owned();
    }
    Ok(reply)
}

fn failure(events: &[Value], result: &Value, last_word: &Value) -> Outage {
    let said = result["result"].as_str().or(result["errors"][0].as_str());
    let said = said.unwrap_or("it reported an error");
    let mut limits = events.iter().map(|event| &event["rate_limit_info"]);
    if let Some(plan_limit) = limits.rfind(|limit| limit["status"] == "rejected") {
        let mut reason = said.to_owned();
        if let Some(seconds) = plan_limit["resetsAt"].as_i64()
            && let Some(at) = DateTime::from_timestamp(seconds, 0)
        {
            reason += &format!(" (the limit resets at {})", at.format("%Y-%m-%d %H:%M UTC"));
        }
        return Outage::new(Recovery::NotInThisRun, reason);
    }
    let recovery = match (result["api_error_status"].as_u64(), last_word["error"].as_str()) {
        (_, Some("authentication_failed" | "billing_error")) => Recovery::NotInThisRun,
        (Some(status), _) => Recovery::from_status(status, said),
        (None, Some(_)) => Recovery::Soon,
        (None, None) => Recovery::from_words(said),
    };
    // Its own last wait follows the service's `retry-after`.
    let last_wait = events.iter().rev().find_map(|event| event["retry_delay_ms"].as_u64());
    match (recovery, last_wait) {
        (Recovery::AfterWaiting(None), Some(wait)) => {
            Outage::new(Recovery::after(Duration::from_millis(wait)), said)
        }
        _ => Outage::new(recovery, said),
    }
}

fn offered(task: &Task, init: &Value) -> Vec<String> {
    let listed = task.items.iter().filter(|item| item.is_unlisted || is_listed(item, init));
    listed.map(|item| item.name.clone()).collect()
}

/// A skill whose frontmatter does not load is still listed as a command, so the kind's list counts.
fn is_listed(item: &Installed, init: &Value) -> bool {
    let list = match item.kind {
        Kind::Skill => "skills",
        Kind::Command => "slash_commands",
        Kind::Agent => "agents",
        Kind::Instructions => return true,
    };
    let mut names = init[list].as_array().into_iter().flatten().filter_map(Value::as_str);
    names.any(|name| item.names.iter().any(|own| name.ends_with(&format!(":{own}"))))
}

fn gather(events: &[Value], result: &Value) -> Reply {
    let mut reply = Reply {
        triggered: Some(events.iter().filter_map(fired).map(str::to_owned).collect()),
        cost_usd: result["total_cost_usd"].as_f64(),
        output: result.get("structured_output").cloned(),
        ..Reply::default()
    };
    for (_, usage) in result["modelUsage"].as_object().into_iter().flatten() {
        for count in TOKEN_COUNTS.iter().filter_map(|key| usage[key].as_u64()) {
            *reply.tokens.get_or_insert(0) += count;
        }
    }
    for event in events {
        let message = &event["message"];
        if event["type"] != "assistant" || message["model"] == "<synthetic>" {
            continue;
        }
        let is_main = event["parent_tool_use_id"].is_null();
        if is_main {
            reply.model = message["model"].as_str().map(str::to_owned);
        }
        for block in message["content"].as_array().into_iter().flatten() {
            match (block["type"].as_str(), block["text"].as_str(), block["name"].as_str()) {
                (Some("text"), Some(text), _) if is_main => reply.text = text.to_owned(),
                (Some("tool_use"), _, Some(name)) => {
                    let call = ToolCall::new(name, block["input"].clone());
                    reply
                        .tool_calls
                        .push(ToolCall { result: result_of(&block["id"], events), ..call });
                }
                _ => {}
            }
        }
    }
    reply
}

/// None for a call that was denied.
fn result_of(id: &Value, events: &[Value]) -> Option<ToolResult> {
    if events
        .iter()
        .any(|event| event["subtype"] == "permission_denied" && event["tool_use_id"] == *id)
    {
        return None;
    }
    let mut blocks =
        events.iter().filter_map(|event| event["message"]["content"].as_array()).flatten();
    let block = blocks.find(|block| block["tool_use_id"] == *id)?;
    Some(ToolResult::from_content(&block["content"], block["is_error"] == true))
}
