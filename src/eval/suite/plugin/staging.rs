//! The keys of `case.yaml` that are ours alone: `repository`, `replay` and `canned`.

use serde_yaml::Value;

use super::graders;
use crate::agent::{Canned, ToolResult};
use crate::eval::suite::fields::Fields;
use crate::eval::suite::{Case, Pin, Replay, Severity};
use crate::git::is_branch_name;

pub(super) fn add(top: &Fields, case: &mut Case) {
    case.repository = mapping(top, "repository", "commit").and_then(|fields| pin(&fields));
    case.replay = mapping(top, "replay", "record").and_then(|fields| replay(&fields));
    if case.replay.is_some() && case.history.is_some() {
        top.diagnostic(Severity::Invalid, "replay", "a replay cannot have a `history_file` too");
    }
    match top.get("canned") {
        None => {}
        Some(Value::Sequence(entries)) => {
            case.canned = entries.iter().filter_map(|one| canned(&top.inside(Some(one)))).collect();
        }
        Some(_) => top.diagnostic(Severity::Invalid, "canned", "`canned` must be a list"),
    }
}

fn mapping<'a>(top: &Fields<'a>, key: &str, needed: &str) -> Option<Fields<'a>> {
    let value = top.get(key)?;
    if !value.is_mapping() {
        return top.invalid(key, format!("`{key}` must have keys below it, such as `{needed}`"));
    }
    Some(top.inside(Some(value)))
}

/// YAML reads some hex ids as numbers, and only a whole decimal one comes back as it was written.
fn id(fields: &Fields, key: &str) -> Option<String> {
    let id = fields.required(key)?;
    let is_number = fields.get(key).is_some_and(Value::is_number);
    if is_number && !crate::regex!("^[0-9]{7,}$").is_match(&id) {
        return fields.invalid(key, format!("`{key}` reads as a number; put it in quotes"));
    }
    Some(id)
}

fn pin(fields: &Fields) -> Option<Pin> {
    fields.allow_only(&["commit", "branch"]);
    let commit = id(fields, "commit")?.trim().to_lowercase();
    if !crate::regex!("^[0-9a-f]{7,64}$").is_match(&commit) {
        let message = "`commit` must be a commit's id, since a branch or a tag can move";
        return fields.invalid("commit", message);
    }
    let branch = fields.string("branch");
    if branch.as_deref().is_some_and(|branch| !is_branch_name(branch)) {
        return fields.invalid("branch", "`branch` is not a name that git accepts");
    }
    Some(Pin { commit, branch })
}

fn replay(fields: &Fields) -> Option<Replay> {
    fields.allow_only(&["record", "step"]);
    let Ok(record) = id(fields, "record")?.trim().parse() else {
        let message = "`record` must be a record's id, as `wikiskill show REF --json` gives it";
        return fields.invalid("record", message);
    };
    let Ok(step) = fields.string("step").unwrap_or("0".into()).trim().parse() else {
        return fields.invalid("step", "`step` must be a whole number, such as 0 or -1");
    };
    Some(Replay { record, step })
}

fn canned(fields: &Fields) -> Option<Canned> {
    fields.allow_only(&["tool", "input_match", "output", "failed"]);
    let Ok(failed) = fields.string("failed").unwrap_or("false".into()).to_lowercase().parse()
    else {
        return fields.invalid("failed", "`failed` must be true or false");
    };
    let output = fields.string("output").unwrap_or_default();
    Some(Canned { calls: graders::tool(fields)?, result: ToolResult { output, failed } })
}
