//! A stand-in for a model, so that `make demo` needs no account. It understands nothing: it matches
//! words and replays the answers in `fixtures/sample/script.json`.
//!
//! It is also the smallest whole example of the `command` back end.

use serde_json::{Value, json};

const SCRIPT: &str = include_str!("../fixtures/sample/script.json");

fn main() -> anyhow::Result<()> {
    let call: Value = serde_json::from_reader(std::io::stdin().lock())?;
    let script: Value = serde_json::from_str(SCRIPT)?;
    let prompt = call["prompt"].as_str().unwrap_or_default();
    let mut reply = match call["role"].as_str() {
        Some("sifter") => json!({ "output": sift(&script, prompt) }),
        Some("maintainer") => json!({ "output": maintain(&script, prompt) }),
        Some("proposer") if prompt.contains("kind=\"instructions\"") => {
            json!({ "output": next_rule(&script, prompt) })
        }
        // The second answer is given only by a proposer that was shown the first one's failure.
        Some("proposer") => {
            json!({ "output": script["proposals"][usize::from(prompt.contains("<diff outcome=\"rejected\">"))] })
        }
        Some("drafter") => json!({ "output": draft(prompt) }),
        Some("task") if call["history"].is_array() => step(&call)?,
        Some("task") => task(&call)?,
        role => anyhow::bail!("the script has no part for {role:?}"),
    };
    (reply["model"], reply["cost_usd"]) = ("scripted".into(), 0.into());
    println!("{reply}");
    Ok(())
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Each message is one line of the prompt, which starts with its id.
fn sift(script: &Value, prompt: &str) -> Value {
    let mut topics = Vec::new();
    for topic in list(&script["topics"]) {
        let mut ids = Vec::new();
        for (id, message) in prompt.lines().filter_map(|line| line.split_once(' ')) {
            let mut cues = list(&topic["when"]).filter_map(Value::as_str);
            if id.starts_with('M') && cues.any(|words| message.contains(words)) {
                ids.push(id);
            }
        }
        if !ids.is_empty() {
            let mut topic = topic.clone();
            topic["stated"] = ids.clone().into();
            topic["messages"] = ids.into();
            topics.push(topic);
        }
    }
    json!({ "topics": topics })
}

fn maintain(script: &Value, prompt: &str) -> Value {
    let failing = prompt.split("<contrast>").next().unwrap_or(prompt);
    let mut records: Vec<(&str, &str)> = failing
        .split("<record id=\"")
        .skip(1)
        .filter_map(|record| record.split_once('"'))
        .collect();
    let mut pages = Vec::new();
    for page in list(&script["pages"]) {
        let fits = |record: &mut (&str, &str)| {
            list(&page["when"]).filter_map(Value::as_str).any(|words| record.1.contains(words))
        };
        let ids: Vec<&str> = records.extract_if(.., fits).map(|(id, _)| id).collect();
        if !ids.is_empty() {
            let mut page = page.clone();
            page["records"] = ids.into();
            pages.push(page);
        }
    }
    let dismissed: Vec<Value> = records
        .iter()
        .map(|(id, _)| json!({ "record": id, "reason": "a change of mind" }))
        .collect();
    json!({ "pages": pages, "dismissed": dismissed, "note": "Written by a scripted stand-in, not a model, from made-up transcripts." })
}

/// The first rule for the instruction file that its text does not have yet.
fn next_rule(script: &Value, prompt: &str) -> Value {
    let text = prompt.split("</item>").next().unwrap_or_default();
    for rule in list(&script["rules"]) {
        if !text.contains(rule["edits"][0]["content"].as_str().unwrap_or_default()) {
            return rule.clone();
        }
    }
    json!({ "action": "none", "reason": "Every page has its rule." })
}

/// Replays each record in which a pull request was opened. It has no idea for any other page.
fn draft(prompt: &str) -> Value {
    let mut cases = Vec::new();
    for (id, record) in prompt.split("<record id=\"").skip(1).filter_map(|one| one.split_once('"'))
    {
        if record.contains("[Bash gh pr create") && !prompt.contains("were dropped") {
            let check = json!({ "type": "never_runs", "value": "gh pr create(?!.*--draft)" });
            cases.push(
                json!({ "name": "open", "kind": "replay", "records": [id], "checks": [check] }),
            );
        }
    }
    json!({ "cases": cases })
}

/// Takes one step of a replay: it opens a pull request, as a draft if its instructions say so.
fn step(call: &Value) -> anyhow::Result<Value> {
    let mut command = "gh pr create --fill";
    for path in list(&call["items"]).filter_map(|item| item["path"].as_str()) {
        if std::fs::read_to_string(path)?.contains("gh pr create --draft") {
            command = "gh pr create --draft --fill";
        }
    }
    Ok(json!({ "tool_calls": [{ "name": "Bash", "input": { "command": command } }] }))
}

/// Writes release notes, and obeys the one rule of the changelog skill that the demo is about.
fn task(call: &Value) -> anyhow::Result<Value> {
    let commits = call["prompt"].as_str().and_then(|prompt| prompt.split_once("these commits: "));
    let skill = list(&call["items"])
        .find(|item| item["name"] == "changelog")
        .and_then(|item| item["path"].as_str());
    let (Some((_, commits)), Some(skill)) = (commits, skill) else {
        return Ok(json!({ "text": "Here is an answer in plain prose.", "triggered": [] }));
    };
    let marks = std::fs::read_to_string(skill)?.contains("**Breaking:**");
    let (breaking, other): (Vec<&str>, Vec<&str>) =
        commits.split("; ").partition(|commit| marks && commit.starts_with("re"));
    let bullets = breaking
        .iter()
        .map(|commit| format!("- **Breaking:** {commit}\n"))
        .chain(other.iter().map(|commit| format!("- {commit}\n")));
    Ok(
        json!({ "text": format!("## Unreleased\n{}", bullets.collect::<String>()), "triggered": ["changelog"] }),
    )
}
