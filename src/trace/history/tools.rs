//! Any agent's calls under Claude Code's names, which cases are written against.

use serde_json::{Value, json};

use crate::trace::calls::{command_line, kind};
use crate::trace::codex::{commands_in, patched_files};
use crate::trace::event::CallKind;
use crate::trace::json::Lazy;
use crate::trace::shell;

/// Programs that only show something, besides those that [`shell::Program::probes`] knows.
const VIEWERS: [&str; 16] = [
    "tree",
    "jq",
    "nl",
    "git blame",
    "git grep",
    "git ls-files",
    "git merge-base",
    "git rev-parse",
    "gh issue list",
    "gh issue view",
    "gh pr checks",
    "gh pr diff",
    "gh pr list",
    "gh pr view",
    "gh run list",
    "gh run view",
];

/// Each call's name and input. One of Codex's scripts or patches can hold several.
pub(crate) fn common_calls(tool: &str, input: &Value) -> Vec<(String, Value)> {
    if let Some(text) = input.as_str().or(input["input"].as_str()) {
        return free_form(tool, text);
    }
    let mut input = if input.is_object() { input.clone() } else { json!({}) };
    let name = match kind(tool) {
        CallKind::Shell if tool != "Bash" => {
            let given = ["command", "cmd", "keystrokes"].iter().find_map(|key| input.get(key));
            let command = given.map(Value::to_string).unwrap_or_default();
            input = json!({ "command": command_line(Lazy(command.as_bytes())) });
            "Bash"
        }
        CallKind::Read => "Read",
        CallKind::Write if input.get("content").is_some() => "Write",
        CallKind::Write => "Edit",
        _ => return vec![(tool.to_owned(), input)],
    };
    for key in ["filePath", "absolute_path", "notebook_path", "path"] {
        if let Some(path) = input.as_object_mut().and_then(|fields| fields.shift_remove(key)) {
            input["file_path"] = path;
        }
    }
    vec![(name.to_owned(), input)]
}

fn free_form(tool: &str, text: &str) -> Vec<(String, Value)> {
    let mut calls = Vec::new();
    for command in commands_in(text) {
        calls.push(("Bash".to_owned(), json!({ "command": command })));
    }
    for file in patched_files(text) {
        calls.push(("Edit".to_owned(), json!({ "file_path": file, "patch": text })));
    }
    if calls.is_empty() {
        calls.push((tool.to_owned(), json!({ "input": text })));
    }
    calls
}

pub(crate) fn is_edit(tool: &str) -> bool {
    kind(tool) == CallKind::Write
}

/// Whether a call only looks around, plans or loads a skill, and so puts off the real step.
pub(crate) fn is_look(tool: &str, input: &Value) -> bool {
    match kind(tool) {
        CallKind::Read | CallKind::Search => true,
        CallKind::Shell => only_looks(input["command"].as_str().unwrap_or_default()),
        _ => tool == "Skill",
    }
}

fn only_looks(command: &str) -> bool {
    let lists_branches =
        crate::regex!(r"git branch(?: -[avr]+| --show-current| --list)*\s*($|[;&|])");
    let command = lists_branches.replace_all(command, "git status $1");
    let command = crate::regex!(r">\s*/dev/null").replace_all(&command, "");
    let writes = crate::regex!(r"(?:^|\s)>>?\s*[^\s&]|\bsed -i|\s-delete\b");
    let is_viewer = |program: &shell::Program| {
        program.probes() || VIEWERS.contains(&program.to_string().as_str())
    };
    !writes.is_match(&command) && shell::programs(&command).iter().all(is_viewer)
}

/// Whether its result bears on all later steps: a person's answer, or an item's text.
pub(crate) fn is_lasting(tool: &str, input: &Value) -> bool {
    kind(tool) == CallKind::Dialog || item_read(tool, input).is_some()
}

/// The skill or command whose file a call reads.
pub(crate) fn item_read<'a>(tool: &str, input: &'a Value) -> Option<&'a str> {
    let detail = input["command"].as_str().or(input["file_path"].as_str())?;
    crate::trace::item_read_by(kind(tool), detail)
}

/// Whether two calls use one tool and, in a shell, one program.
pub(crate) fn is_same_kind(one: (&str, &Value), other: (&str, &Value)) -> bool {
    let program = |input: &Value| shell::main_program(input["command"].as_str()?);
    one.0 == other.0 && program(one.1) == program(other.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_look_changes_nothing_and_decides_nothing() {
        for (command, looks) in [
            ("git status && git diff --stat | head", true),
            ("cd api; rg needle 2>/dev/null", true),
            ("git branch --show-current && gh pr view 3", true),
            ("git branch -D old", false),
            ("cat > notes.md <<EOF\nx\nEOF", false),
            ("echo hi > /tmp/body.md", false),
            ("ls > /dev/null && cat a", true),
            ("sed -i s/a/b/ f", false),
            ("git status && git commit -m x", false),
            ("npm test", false),
        ] {
            assert_eq!(is_look("Bash", &json!({ "command": command })), looks, "{command}");
        }
    }

    #[test]
    fn a_script_gives_each_command_and_each_patched_file() {
        let script = r#"await tools.exec_command({ workdir: "/a", cmd: "ls" });
            await tools.exec_command({cmd: 'git push'});
            await tools.apply_patch("*** Begin Patch\n*** Update File: a.go\n*** End Patch");"#;
        let calls = common_calls("exec", &script.into());
        assert_eq!(calls[0], ("Bash".into(), json!({ "command": "ls" })));
        assert_eq!(calls[1], ("Bash".into(), json!({ "command": "git push" })));
        assert_eq!((calls[2].0.as_str(), &calls[2].1["file_path"]), ("Edit", &json!("a.go")));
    }
}
