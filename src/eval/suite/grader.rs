//! What a case checks. Grading itself is in `eval::grade`.

use serde::Serialize;

use crate::agent::ToolMatch;
use crate::item::{Item, Kind};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Grader {
    pub name: String,
    pub weight: f64,
    /// It only makes sense with the item installed, so it is shown and not scored,
    /// unless the case has nothing else.
    pub with_only: bool,
    pub check: Check,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Check {
    Regex {
        pattern: String,
        flags: String,
        expect: Match,
        target: Target,
    },
    ToolUsed {
        call: ToolMatch,
        min: usize,
        max: Option<usize>,
    },
    ToolOrder {
        before: ToolMatch,
        after: ToolMatch,
    },
    FileExists {
        glob: String,
        exists: bool,
    },
    Llm {
        criteria: String,
        focus: Target,
    },
    Baseline {
        criteria: String,
        reference: String,
    },
    /// From a task file: the reply, or its last line, is this.
    Equals {
        expected: String,
    },
    /// From a trigger set: whether the named item fires.
    Fires {
        item: String,
        expected: bool,
    },
    Script {
        source: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum Match {
    Contains,
    NotContains,
    Count(usize),
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Target {
    LastMessage,
    Trace,
    /// The paths that the run created.
    Files,
    File(String),
    /// The last message and the files that the run created, as skill-creator's grader sees them.
    Outputs,
}

impl Grader {
    pub fn new(name: impl Into<String>, check: Check) -> Self {
        Self { name: name.into(), weight: 1.0, with_only: false, check }
    }
}

impl ToolMatch {
    /// Whether the call with which `item` fires would match, under its plugin's prefix or none.
    fn is_firing_of(&self, item: &Item) -> bool {
        let (tool, key) = item.kind.firing_call();
        if self.tool != tool || item.kind == Kind::Instructions {
            return false;
        }
        let Some(pattern) = &self.input else { return true };
        let mut prefixes = vec!["", "plugin:"];
        prefixes.extend(
            crate::regex!(r"[A-Za-z0-9_-]+:").find_iter(pattern).map(|found| found.as_str()),
        );
        prefixes.into_iter().any(|prefix| {
            let input = format!(r#"{{"{key}":"{prefix}{}"}}"#, item.name);
            crate::base::pattern::count(pattern, "", &input).is_ok_and(|count| count > 0)
        })
    }
}

impl Check {
    /// Whether it asks `item` to fire or not to, if that is all that it asks.
    pub fn expects_firing(&self, item: &Item) -> Option<bool> {
        match self {
            Self::Fires { item: name, expected } => item.answers_to(name).then_some(*expected),
            Self::ToolUsed { call, min: 1, max: None } => call.is_firing_of(item).then_some(true),
            Self::ToolUsed { call, min: 0, max: Some(0) } => {
                call.is_firing_of(item).then_some(false)
            }
            _ => None,
        }
    }

    /// The words in it that could be the name of an item that fires.
    pub(super) fn words_for_items(&self) -> Vec<String> {
        let pattern = match self {
            Self::Fires { item, .. } => item,
            Self::ToolUsed { call: ToolMatch { input: Some(pattern), .. }, .. } => pattern,
            _ => return Vec::new(),
        };
        let plain = crate::regex!(r"\\[A-Za-z]").replace_all(pattern, " ").replace('\\', "");
        let words = plain.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
        words.map(|word| word.trim_matches('.').to_owned()).collect()
    }

    /// It cannot be graded for an agent that does not show what fired.
    pub fn needs_triggers(&self) -> bool {
        let fires = |call: &ToolMatch| call.tool == "Skill" || call.tool == "Agent";
        match self {
            Self::Fires { .. } => true,
            Self::ToolUsed { call, .. } => fires(call),
            Self::ToolOrder { before, after } => fires(before) || fires(after),
            _ => false,
        }
    }
}
