//! One case, whichever format it was written in.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Check, Grader};
use crate::agent::{Access, Call, Canned};
use crate::base::config::Role;
use crate::base::hash::{Hash, digest};
use crate::git::File;
use crate::item::{Catalog, Item, Kind, digest_files};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Split {
    Train,
    #[default]
    Validation,
    Test,
}

impl Split {
    /// By any of the words that people use for it.
    pub fn from_word(word: &str) -> Option<Self> {
        match word.trim().to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "validation" | "valid" | "val" | "dev" => Some(Self::Validation),
            "test" | "holdout" => Some(Self::Test),
            _ => None,
        }
    }
}

/// What a case says about the item firing.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Expectation {
    /// It says so, or it says nothing and is taken to be about the item.
    #[default]
    Fires,
    /// It says that the item must not fire, or that another one must.
    StaysQuiet,
}

pub(crate) const MODEL_WRITTEN_TAG: &str = "model-written";
/// A case with this tag is like a page's mistake, and went well. It shows a rule that goes too far.
pub(crate) const NEAR_MISS_TAG: &str = "near-miss";

/// The state of this repository that a case runs in a copy of.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pin {
    pub commit: String,
    pub branch: Option<String>,
}

/// A step of a real conversation, which the agent takes again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Replay {
    pub record: Hash,
    /// 0 is the step that the record is about, and -1 the one before it.
    pub step: i32,
}

#[derive(Debug, Clone)]
pub struct Case {
    pub name: String,
    /// Its folder, or its file and place in it.
    pub source: String,
    pub tags: Vec<String>,
    pub split: Split,
    pub expectation: Expectation,
    pub runs: usize,
    pub prompt: String,
    pub system: String,
    pub model: Option<String>,
    pub max_turns: u32,
    pub timeout_seconds: u64,
    pub allowed_tools: Vec<String>,
    pub denied_tools: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// What the workspace starts with.
    pub fixtures: BTreeMap<String, File>,
    /// Those folders of the fixtures that the agent is told about.
    pub readable: Vec<String>,
    /// The scaffold's and history's files, which stay outside the workspace.
    pub support: BTreeMap<String, File>,
    pub scaffold: Option<String>,
    pub history: Option<String>,
    pub repository: Option<Pin>,
    pub replay: Option<Replay>,
    pub canned: Vec<Canned>,
    pub graders: Vec<Grader>,
    /// The right answer in words, for people and for training.
    pub expected: Option<String>,
    /// The records that a drafted case was made from.
    pub drafted_from: Vec<Hash>,
}

impl Case {
    /// With `claude plugin eval`'s defaults.
    pub fn new(name: &str, source: &str, prompt: &str) -> Self {
        Self {
            name: name.to_owned(),
            source: source.to_owned(),
            tags: Vec::new(),
            split: Split::Validation,
            expectation: Expectation::Fires,
            runs: 3,
            prompt: prompt.trim().replace("\r\n", "\n"),
            system: String::new(),
            model: None,
            max_turns: 10,
            timeout_seconds: 300,
            allowed_tools: Vec::new(),
            denied_tools: Vec::new(),
            env: BTreeMap::new(),
            fixtures: BTreeMap::new(),
            readable: Vec::new(),
            support: BTreeMap::new(),
            scaffold: None,
            history: None,
            repository: None,
            replay: None,
            canned: Vec::new(),
            graders: Vec::new(),
            expected: None,
            drafted_from: Vec::new(),
        }
    }

    pub fn tagged(self, tags: Vec<String>) -> Self {
        let has = |tag: &str| tags.iter().any(|own| own.eq_ignore_ascii_case(tag));
        let split = if has("test") {
            Split::Test
        } else if has("train") {
            Split::Train
        } else {
            Split::Validation
        };
        Self { split, tags, ..self }
    }

    pub fn is_guard(&self) -> bool {
        self.has_tag("guard")
    }

    pub fn has_tag(&self, wanted: &str) -> bool {
        self.tags.iter().any(|tag| tag.eq_ignore_ascii_case(wanted))
    }

    /// What a proposer may call it: a name can give the answer away.
    pub fn opaque_id(name: &str) -> String {
        format!("case-{}", &Hash::of([name]).to_string()[..6])
    }

    /// Everything that the agent's run depends on, and so mostly not the graders.
    pub fn task_digest(&self) -> String {
        let limits = (
            self.max_turns,
            self.timeout_seconds,
            &self.denied_tools,
            &self.env,
            &self.readable,
            &self.scaffold,
            &self.history,
        );
        let mut parts = vec![
            serde_json::json!((
                &self.prompt,
                &self.system,
                &self.model,
                limits,
                self.asks_for_shell()
            ))
            .to_string(),
            digest_files(&self.fixtures),
            digest_files(&self.support),
        ];
        if self.is_staged() {
            parts.push(
                serde_json::json!((&self.repository, &self.replay, &self.canned)).to_string(),
            );
        }
        // A replay ends once its graders are decided.
        if self.replay.is_some() {
            parts.push(serde_json::json!(self.graders).to_string());
        }
        digest(parts)
    }

    /// Whether it puts the agent in the middle of real work, with the instruction files in force
    /// and with commands and edits on offer.
    pub fn is_staged(&self) -> bool {
        self.repository.is_some() || self.needs_steps()
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds)
    }

    pub fn call<'a>(&'a self, access: Access<'a>) -> Call<'a> {
        Call {
            role: Role::Task,
            system: &self.system,
            prompt: self.prompt.clone(),
            schema: None,
            access,
            timeout: self.timeout(),
        }
    }

    /// Whether the agent has to go on from a history that we write.
    pub fn needs_steps(&self) -> bool {
        self.replay.is_some() || self.history.is_some() || !self.canned.is_empty()
    }

    /// The agent must then be able to attempt commands, even if none may run.
    pub fn asks_for_shell(&self) -> bool {
        self.allowed_tools.iter().any(|tool| tool.starts_with("Bash"))
    }

    pub fn runs_scripts(&self) -> bool {
        self.scaffold.is_some()
            || self.graders.iter().any(|grader| matches!(grader.check, Check::Script { .. }))
    }

    pub(super) fn expects(&self, item: &Item, catalog: &Catalog) -> Expectation {
        if item.kind == Kind::Instructions || self.requests(item, true) {
            return Expectation::Fires;
        }
        // Any skill and any agent will show a check that names none.
        let any_skill = Item::absent("any", "");
        let any_agent = Item { kind: Kind::Agent, ..any_skill.clone() };
        let mut others = self.items_checked(catalog).into_iter().chain([&any_skill, &any_agent]);
        if self.requests(item, false) || others.any(|other| self.requests(other, true)) {
            Expectation::StaysQuiet
        } else {
            Expectation::Fires
        }
    }

    fn requests(&self, item: &Item, to_fire: bool) -> bool {
        self.graders.iter().any(|grader| grader.check.expects_firing(item) == Some(to_fire))
    }

    /// The items that its graders name, and want to fire or not to.
    pub(super) fn items_checked<'c>(&self, catalog: &'c Catalog) -> Vec<&'c Item> {
        let mut items = Vec::new();
        for Grader { check, .. } in &self.graders {
            for word in check.words_for_items() {
                items.extend(
                    catalog.called(&word).filter(|item| check.expects_firing(item).is_some()),
                );
            }
        }
        items
    }

    /// Whether nothing that the agent does after `item` fires can change the score.
    pub fn is_decided_by_firing(&self, item: &Item) -> bool {
        self.graders.iter().all(|grader| grader.check.expects_firing(item).is_some())
    }
}
