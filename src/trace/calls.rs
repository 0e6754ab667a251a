//! Tool calls, under the names and input keys of every agent that we read.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashMap;
use memchr::memmem;

use super::event::{Call, CallKind, EventKind, Outcome, Stamp};
use super::json::{Lazy, skimmed};
use super::quiet_errors::may_hide_failure;
use super::turn::Turns;
use crate::base::hash::Hash;

/// The tools with which each agent starts a subagent.
pub(crate) const DELEGATING_TOOLS: [&str; 4] = ["Agent", "Task", "task", "spawn_agent"];

skimmed! {
    struct Input {
        command = b"command" | b"cmd" | b"keystrokes",
        path = b"file_path" | b"filePath" | b"notebook_path" | b"absolute_path" | b"path",
        skill = b"skill" | b"name",
        agent = b"subagent_type" | b"agent_type",
    }
}

/// Each kind's tools, by the names that all the agents give them.
const TOOLS: [(CallKind, &str); 5] = [
    (CallKind::Read, "Read ReadFile read read_file view view_image"),
    (
        CallKind::Shell,
        "Bash PowerShell Shell bash powershell shell shell_command exec_command write_stdin \
         run_shell_command execute_bash bash_command read_bash write_bash",
    ),
    (
        CallKind::Write,
        "Edit MultiEdit Write NotebookEdit StrReplace ApplyPatch Delete edit write create replace \
         write_file apply_patch",
    ),
    (
        CallKind::Search,
        "Grep Glob LS TodoWrite TaskUpdate TaskCreate ToolSearch SemanticSearch grep rg glob find \
         ls list todowrite grep_search search_file_content list_directory read_many_files \
         write_todos update_plan update_todo report_intent",
    ),
    (
        CallKind::Dialog,
        "AskUserQuestion AskQuestion ExitPlanMode EnterPlanMode CreatePlan question ask_user \
         request_user_input exit_plan_mode",
    ),
];

pub(super) fn kind(tool: &str) -> CallKind {
    look_up(tool).1
}

/// The name and the kind of a tool. A known one's name needs no copy.
fn look_up(tool: &str) -> (Cow<'static, str>, CallKind) {
    static KINDS: LazyLock<HashMap<&str, CallKind>> = LazyLock::new(|| {
        let mut kinds = HashMap::default();
        for (kind, names) in TOOLS {
            kinds.extend(names.split(' ').map(|name| (name, kind)));
        }
        kinds
    });
    match KINDS.get_key_value(tool) {
        Some((&name, &kind)) => (name.into(), kind),
        None => (tool.to_owned().into(), CallKind::Other),
    }
}

/// An agent that is not one of those built in.
pub(crate) fn custom_agent(name: &str) -> &str {
    let built_in = [
        "general-purpose",
        "general",
        "default",
        "explore",
        "explorer",
        "worker",
        "plan",
        "claude",
        "fork",
    ];
    if built_in.iter().any(|known| known.eq_ignore_ascii_case(name)) { "" } else { name }
}

/// A command line, from a string or from an argument list such as `["bash", "-lc", "ls"]`.
pub(crate) fn command_line(command: Lazy) -> String {
    let words: Vec<Lazy> = if command.0.starts_with(b"[") { command.pick() } else { Vec::new() };
    match &words[..] {
        [] => command.text().into_owned(),
        [_, flag, script] if flag.word().starts_with(b"-") && flag.word().ends_with(b"c") => {
            script.text().into_owned()
        }
        words => words.iter().map(|word| word.text()).collect::<Vec<_>>().join(" "),
    }
}

/// The id of a call in every copy of it. An id too short to be unique is one only within `scope`.
pub(crate) fn call_id(id: Lazy, scope: Hash) -> Hash {
    if id.word().len() >= 20 { id.id() } else { scope.with(&id.text()) }
}

/// A call that worked. Its output is kept only where it may hide a failure.
pub(crate) fn done(output: Lazy) -> Outcome {
    if may_hide_failure(output.0) {
        Outcome::Done(Some(output.text().into_owned()))
    } else {
        Outcome::Done(None)
    }
}

impl Turns<'_> {
    /// Adds a call, and the item that it fires if it is that kind of call.
    pub(crate) fn call(&mut self, stamp: Stamp, id: Hash, tool: &str, input: Lazy) {
        let (name, kind) = look_up(tool);
        let fields: Input = input.pick();
        let detail = match kind {
            CallKind::Shell => command_line(fields.command),
            CallKind::Read | CallKind::Write => fields.path.text().into_owned(),
            _ => input.json().into_owned(),
        };
        let item = match tool {
            "Skill" | "SlashCommand" | "skill" | "activate_skill" => {
                let invocation = fields.skill.text() + fields.command.text();
                invocation.split(' ').next().unwrap_or_default().trim_start_matches('/').to_owned()
            }
            _ if DELEGATING_TOOLS.contains(&tool) => custom_agent(&fields.agent.text()).to_owned(),
            _ => String::new(),
        };
        self.push(stamp, EventKind::Call(Call { id, tool: name, kind, detail }));
        if let Some(recorder) = self.recorder() {
            recorder.set_input(id, tool, serde_json::from_slice(input.0).unwrap_or_default());
        }
        if !item.is_empty() {
            self.push(stamp, EventKind::Fire { name: item, via: Some(id) });
        }
    }

    /// What a call printed, which only a replay needs.
    pub(crate) fn output(&mut self, call: Hash, output: Lazy) {
        if let Some(recorder) = self.recorder() {
            recorder.set_output(call, &output.text());
        }
    }

    /// For formats that write each call with its result: these are all of one reply.
    pub(crate) fn begin_reply(&mut self, stamp: Stamp) {
        if let Some(recorder) = self.recorder() {
            recorder.begin_reply(Some(stamp.id()));
        }
    }

    /// For formats whose results have no id of their own.
    pub(crate) fn result(&mut self, stamp: Stamp, call: Hash, outcome: Outcome) {
        self.push(stamp.with_id(call), EventKind::Result { call, outcome });
    }
}

/// What a person typed, without the notices that harnesses and editors wrap around it.
pub(crate) fn typed_text(text: &str) -> Option<String> {
    let mut text = text.trim();
    while text.starts_with('<')
        && let Some(notice) = crate::regex!(r"^<([a-z]+[-_][a-z_-]+)[ >]").captures(text)
    {
        text = after(text, &["</", &notice[1], ">"].concat()).unwrap_or_default().trim_start();
    }
    let generated = [
        "This session is being continued from",
        "Caveat: The messages below",
        "# AGENTS.md instructions",
    ]
    .iter()
    .any(|start| text.starts_with(start));
    if text.is_empty() || generated {
        return None;
    }
    Some(text.to_owned())
}

/// The names in a listing of items, whose lines read `- NAME: DESCRIPTION`.
/// The descriptions are long, so it is not decoded.
pub(crate) fn listed_names(listing: Lazy<'_>) -> impl Iterator<Item = &str> {
    let written = listing.word();
    let later = memmem::find_iter(written, br"\n- ").map(|at| &written[at + 4..]);
    written.strip_prefix(b"- ").into_iter().chain(later).filter_map(|entry| {
        let end = memchr::memchr2_iter(b':', b'\\', entry)
            .find(|&at| entry[at] == b'\\' || entry[at..].starts_with(b": "));
        str::from_utf8(&entry[..end.unwrap_or(entry.len())]).ok()
    })
}

/// What follows the first `mark` in `text`.
pub(crate) fn after<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    let start = memmem::find(text.as_bytes(), mark.as_bytes())?;
    Some(&text[start + mark.len()..])
}

/// The text between `<tag>` and `</tag>`.
pub(crate) fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let inside = after(text, &["<", tag, ">"].concat())?;
    let end = memmem::find(inside.as_bytes(), ["</", tag, ">"].concat().as_bytes())?;
    Some(inside[..end].trim())
}
