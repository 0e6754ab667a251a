//! What a reviewer weighs a change by: how often its lesson came up, and what it costs to load.

use std::collections::HashSet;
use std::fmt;

use chrono::NaiveDate;
use serde::Serialize;

use super::{Proposal, Verdict, Wiki};
use crate::base::diff::Lines;
use crate::base::text::count;
use crate::item::tokens;

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Grounds {
    /// Notes and issues count as one each.
    pub conversations: usize,
    pub since: Option<NaiveDate>,
    /// Negative for a change that shortens the item.
    pub tokens_added: i64,
    pub verdict: Verdict,
}

impl Grounds {
    pub(crate) fn of(proposal: &Proposal, wiki: &Wiki) -> Self {
        let pages = proposal.pages.iter().filter_map(|slug| wiki.resolve(slug));
        let evidence: Vec<_> = pages.flat_map(|page| page.evidence_for(&proposal.item)).collect();
        let refs: HashSet<&str> = evidence.iter().map(|seen| seen.reference.hash()).collect();
        let Lines { added, removed } = Lines::of(&proposal.diff);
        Self {
            conversations: refs.len(),
            since: evidence.iter().map(|seen| seen.date).min(),
            tokens_added: tokens(&added.join("\n")) as i64 - tokens(&removed.join("\n")) as i64,
            verdict: proposal.verdict,
        }
    }
}

impl fmt::Display for Grounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(since) = self.since {
            write!(f, "Seen in {} since {since}. ", count(self.conversations, "conversation"))?;
        }
        let verb = if self.tokens_added < 0 { "Saves" } else { "Adds" };
        let tokens = count(self.tokens_added.unsigned_abs() as usize, "token");
        if self.tokens_added != 0 {
            write!(f, "{verb} about {tokens}. ")?;
        }
        match self.verdict {
            Verdict::Unmeasured => write!(f, "Not measured."),
            verdict => write!(f, "The gate's verdict: {verdict}."),
        }
    }
}
