//! Where one item stands: how much new evidence it has, and what is in its way.

use serde::Serialize;

use super::Turn;

/// Why `--auto` passes over an item.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", content = "detail", rename_all = "kebab-case")]
pub(crate) enum SkipReason {
    /// A person took it off the base branch, and its pages are still there.
    Deleted,
    /// One of its files cannot be read.
    Unreadable(String),
    OpenProposal(String),
    NoPages,
    /// It is installed from elsewhere, and a copy here would only shadow it.
    NotOurs,
    NoSuite,
    /// The folder of a suite that only the working tree has.
    SuiteNotCommitted(String),
    SuiteIgnored(String),
    BrokenSuite(String),
    FullMarks,
    NoNewEvidence,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct ItemStatus {
    pub item: String,
    /// False for an item that pages ask for.
    pub exists: bool,
    pub pages: usize,
    pub evidence: usize,
    pub new_evidence: usize,
    pub has_suite: bool,
    /// An interrupted proposal is waiting to go on.
    pub resumes: bool,
    #[serde(rename = "obstacle")]
    pub skip_reason: Option<SkipReason>,
    /// Why the proposer gave no change when it was last asked.
    pub declined: Option<String>,
    #[serde(flatten)]
    pub turn: Turn,
}

impl ItemStatus {
    /// Why it is passed over, and what would change that.
    pub(crate) fn skip_message(&self) -> Option<String> {
        let draft = format!("`wikiskill eval draft {}`", self.item);
        Some(match self.skip_reason.as_ref()? {
            SkipReason::Deleted => {
                "it was deleted; retire its pages, or name another item on them".into()
            }
            SkipReason::Unreadable(why) => why.clone(),
            SkipReason::OpenProposal(place) => format!("a proposal is already open ({place})"),
            SkipReason::NoPages => "no active page names it".into(),
            SkipReason::NoSuite => format!("no suite on the base branch: {draft}"),
            SkipReason::NotOurs => {
                "it is not this repository's: propose the change where it is kept".into()
            }
            SkipReason::SuiteNotCommitted(folder) => {
                format!("{folder} is not committed to the base branch")
            }
            SkipReason::SuiteIgnored(folder) => {
                format!("git ignores {folder}, so the base branch has no suite")
            }
            SkipReason::BrokenSuite(why) => format!("its suite cannot be run: {why}"),
            SkipReason::FullMarks => {
                format!("it already scores 1.0, so it needs harder cases: {draft}")
            }
            SkipReason::NoNewEvidence => "no new evidence since it was last asked about".into(),
        })
    }

    /// The command that drafts its cases and changes it.
    pub(crate) fn propose_command(&self) -> String {
        let command = format!("wikiskill propose {}", self.item);
        if self.pages > 1 && crate::item::is_instructions_id(&self.item) {
            return format!("{command} --changes {}", self.pages.min(5));
        }
        command
    }

    /// Whether cases are all that it lacks.
    pub(crate) fn needs_cases(&self) -> bool {
        match self.skip_reason {
            Some(SkipReason::NoSuite) => true,
            Some(SkipReason::FullMarks) => self.new_evidence > 0,
            _ => false,
        }
    }

    /// What its last turn ended in, if that was no proposal and still matters.
    pub(crate) fn last_word(&self) -> Option<String> {
        match &self.turn.setback {
            Some(setback) if self.skip_reason.is_none() || self.needs_cases() => {
                Some(format!("set aside on {}: {}", setback.at.date_naive(), setback.reason))
            }
            _ => self.declined.clone(),
        }
    }
}
