//! A drafted case: what the model gives, and the files that it becomes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::check::{self, Check, fires, never};
use crate::agent::Entry;
use crate::base::hash::Hash;
use crate::base::pattern;
use crate::base::text::words;
use crate::eval::PAGE_TAG;
use crate::eval::suite::{MODEL_WRITTEN_TAG, NEAR_MISS_TAG, Pin, Replay};
use crate::git::{Changes, is_branch_name};
use crate::item::Item;
use crate::privacy::added_hidden_text;

/// How many steps a replay may take to get to the one that matters.
const REPLAY_STEPS: u32 = 5;
const REPOSITORY_STEPS: u32 = 20;
const STAGED_SECONDS: u32 = 900;
/// The format needs a prompt, and a replay sends none.
const REPLAY_PROMPT: &str = "This case replays a conversation, which only wikiskill can do.";
const MAX_BYTES: usize = 20_000;

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct Answer {
    pub cases: Vec<Entry<Drafted>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Drafted {
    pub name: String,
    pub kind: Purpose,
    pub page: Option<String>,
    pub records: Option<Vec<String>>,
    pub step: Option<i32>,
    near_miss: Option<bool>,
    prompt: Option<String>,
    pub branch: Option<String>,
    files: Option<Vec<Fixture>>,
    outputs: Option<Vec<Output>>,
    checks: Option<Vec<Check>>,
    /// `records`, as the store knows them.
    #[serde(default)]
    #[schemars(skip)]
    pub drafted_from: Vec<Hash>,
    #[serde(skip)]
    pub replay: Option<Replay>,
    #[serde(skip)]
    pub pin: Option<Pin>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Purpose {
    Replay,
    Repository,
    Reproduces,
    Works,
    Fires,
    Quiet,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
struct Fixture {
    path: String,
    content: String,
}

/// What a command would print.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
struct Output {
    command: String,
    output: String,
    failed: Option<bool>,
}

impl Fixture {
    fn path(&self) -> &str {
        self.path.trim_start_matches("./").trim_start_matches("files/")
    }

    /// Nothing hidden, so that no agent takes a fixture for its settings.
    fn has_plain_path(&self) -> bool {
        let plain = crate::regex!(r"^[A-Za-z0-9_][A-Za-z0-9_. -]{0,80}$");
        self.path().split('/').all(|part| plain.is_match(part))
    }
}

impl Output {
    fn canned(&self) -> Value {
        let calls = check::calls(None, &self.command);
        let mut canned =
            json!({ "tool": calls.tool, "input_match": calls.input, "output": self.output });
        if self.failed == Some(true) {
            canned["failed"] = true.into();
        }
        canned
    }
}

impl Drafted {
    pub(crate) fn is_about_firing(&self) -> bool {
        matches!(self.kind, Purpose::Fires | Purpose::Quiet)
    }

    /// All that the model wrote in it.
    pub(crate) fn written(&self) -> String {
        let mut texts = vec![&self.name];
        texts.extend(self.prompt.iter().chain(&self.branch));
        texts.extend(self.files.iter().flatten().flat_map(|file| [&file.path, &file.content]));
        texts.extend(self.outputs.iter().flatten().flat_map(|one| [&one.command, &one.output]));
        texts.extend(self.checks().iter().flat_map(Check::texts));
        texts.into_iter().map(String::as_str).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn prompt(&self) -> &str {
        match self.kind {
            Purpose::Replay => REPLAY_PROMPT,
            _ => self.prompt.as_deref().unwrap_or_default(),
        }
    }

    pub(super) fn checks(&self) -> &[Check] {
        self.checks.as_deref().unwrap_or_default()
    }

    pub(crate) fn is_staged(&self) -> bool {
        matches!(self.kind, Purpose::Replay | Purpose::Repository)
    }

    pub(crate) fn is_near_miss(&self) -> bool {
        self.is_staged() && self.near_miss == Some(true)
    }

    /// Whether today's item is meant to fail it.
    pub(crate) fn is_a_target(&self) -> bool {
        self.kind == Purpose::Reproduces || self.is_staged() && !self.is_near_miss()
    }

    /// Why it cannot be used, if it cannot.
    pub(crate) fn flaw(&self) -> Option<&'static str> {
        let checks = self.checks();
        let files = self.files.as_deref().unwrap_or_default();
        if self.prompt().trim().is_empty() || self.written().len() > MAX_BYTES {
            return Some("its prompt is empty, or it is too large");
        }
        // A replay in which the agent does nothing is no pass, whatever its checks.
        if self.kind == Purpose::Replay && checks.is_empty() {
            return Some("it has no check");
        }
        let needs_a_demand = self.kind != Purpose::Replay && !self.is_about_firing();
        if needs_a_demand && !checks.iter().any(Check::asks_something) {
            return Some("it has no `says`, `runs`, `order` or `judge` check");
        }
        let mut commands = self.outputs.iter().flatten().map(|output| &output.command);
        if !checks.iter().all(Check::is_valid)
            || commands.any(|regex| pattern::compile(regex, "").is_err())
        {
            return Some("a check is not a JavaScript regex");
        }
        if self.branch.as_deref().is_some_and(|name| !name.is_empty() && !is_branch_name(name)) {
            return Some("its branch is not a name that git accepts");
        }
        if !files.iter().all(Fixture::has_plain_path) {
            return Some("a file's path is not a plain relative one");
        }
        if self.prose().iter().any(|text| added_hidden_text("", text).is_some()) {
            return Some("it holds a comment, an image or other hidden text outside a code block");
        }
        None
    }

    /// What a reviewer may read as Markdown. Regexes and other files are shown as they are.
    fn prose(&self) -> Vec<&str> {
        let mut prose = vec![self.prompt()];
        for check in self.checks.iter().flatten() {
            if check.is_prose() {
                prose.push(&check.value);
            }
        }
        for file in self.files.iter().flatten() {
            if crate::regex!(r"(?i-u)\.(?:md|mdx|markdown)$").is_match(&file.path) {
                prose.push(&file.content);
            }
        }
        prose
    }

    /// A folder name that says what it is, and that no other case has.
    pub(crate) fn folder(&self) -> String {
        let name: Vec<String> = words(&self.name)
            .into_iter()
            .filter(|word| word.is_ascii() && word.len() < 20)
            .take(6)
            .collect();
        let subject = match self.replay {
            Some(Replay { record, step }) => record.with(&step.to_string()),
            None => Hash::of([self.prompt()]),
        };
        [name, vec![subject.to_string()[..4].to_owned()]].concat().join("-")
    }

    fn description(&self) -> String {
        let what = match self.kind {
            _ if self.is_near_miss() => "is a near miss of".into(),
            Purpose::Replay => "replays a mistake of".into(),
            Purpose::Repository => "stages a mistake of".into(),
            kind => kind.to_string(),
        };
        let page = self.page.as_ref().map(|page| format!(" the page {page}")).unwrap_or_default();
        format!("Drafted by a model: {what}{page}.")
    }

    fn add_staging(&self, case: &mut Value) {
        if let Some(replay) = self.replay {
            case["replay"] = json!(replay);
            case["execution"]["max_turns"] = REPLAY_STEPS.into();
        } else if self.is_staged() {
            case["execution"]["max_turns"] = REPOSITORY_STEPS.into();
        }
        if self.is_staged() {
            case["execution"]["timeout_seconds"] = STAGED_SECONDS.into();
        }
        if let Some(Pin { commit, branch }) = &self.pin {
            case["repository"] = json!({ "commit": commit });
            if let Some(branch) = branch {
                case["repository"]["branch"] = json!(branch);
            }
        }
        if let Some(outputs) = self.outputs.as_ref().filter(|outputs| !outputs.is_empty())
            && self.is_staged()
        {
            case["canned"] = outputs.iter().map(Output::canned).collect();
        }
    }

    /// Its files below `suite`, in `claude plugin eval`'s format. None of them is a script.
    pub(crate) fn files(&self, suite: &str, item: &Item, tags: &[&str]) -> Changes {
        let graders: Vec<Value> = match self.kind {
            Purpose::Fires => vec![fires(item)],
            Purpose::Quiet => vec![never(fires(item))],
            _ => {
                let checks = self.checks.iter().flatten();
                checks.zip(1..).map(|(check, number)| check.grader(number)).collect()
            }
        };
        let mut tools = vec!["Read", "Glob", "Grep", "Skill"];
        let names_shell = |grader: &Value| {
            [&grader["tool"], &grader["before"]["tool"], &grader["after"]["tool"]]
                .contains(&&json!("Bash"))
        };
        if !self.is_staged() && graders.iter().any(names_shell) {
            tools.push("Bash");
        }
        let mut all_tags = vec![MODEL_WRITTEN_TAG.to_owned()];
        all_tags.extend(tags.iter().map(|&tag| tag.to_owned()));
        // A change is aimed at the cases of its page, and a near miss has nothing to gain.
        if self.is_near_miss() {
            all_tags.push(NEAR_MISS_TAG.to_owned());
        } else if let Some(slug) = &self.page {
            all_tags.push(format!("{PAGE_TAG}{slug}"));
        }
        let mut case = json!({
            "schema_version": "1.1",
            "name": self.folder(),
            "description": self.description(),
            "tags": all_tags,
            "execution": { "prompt": self.prompt().trim(), "allowed_tools": tools },
            "graders": graders,
        });
        self.add_staging(&mut case);
        let folder = format!("{suite}/{}", self.folder());
        let mut files: Changes = self
            .files
            .iter()
            .flatten()
            .map(|file| (format!("{folder}/files/{}", file.path()), file.content.clone().into()))
            .collect();
        if !files.is_empty() {
            case["context"] = json!({ "add_dirs": ["files"] });
        }
        if !self.drafted_from.is_empty() {
            case["drafted_from"] = json!(self.drafted_from);
        }
        files.insert(
            format!("{folder}/case.yaml"),
            serde_yaml::to_string(&case).expect("a case is plain data").into(),
        );
        files
    }
}
