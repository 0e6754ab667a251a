//! `wiki/dismissed.md`: records that taught nothing, kept in git so that no clone pays for them again.

use std::collections::{HashMap, HashSet};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::table;
use crate::hash::Hash;

const HEADER: &str = "# Dismissed\n\nRecords that taught nothing. A group comes back once it has been seen in twice as many conversations.\n";
const COLUMNS: [&str; 4] = ["Date", "Signature", "Conversations", "Reason"];
/// The reason given to records whose pull request a person closed.
pub const DECLINED: &str = "the wiki pull request was closed unmerged";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dismissal {
    pub date: NaiveDate,
    pub signature: Hash,
    pub conversations: usize,
    pub reason: String,
}

#[derive(Debug)]
pub struct Dismissals {
    text: String,
    sizes: HashMap<Hash, usize>,
    declined: HashSet<Hash>,
    /// Rows added since loading.
    pub added: usize,
}

impl Dismissals {
    pub fn parse(text: Option<String>) -> Self {
        let text = text.unwrap_or_else(|| HEADER.to_owned());
        let (mut sizes, mut declined) = (HashMap::new(), HashSet::new());
        for cells in table::rows(&text) {
            let [_, signature, conversations, reason, ..] = &cells[..] else { continue };
            let (Ok(signature), Ok(conversations)) = (signature.trim_matches('`').parse(), conversations.parse())
            else {
                continue;
            };
            let size = sizes.entry(signature).or_insert(0);
            *size = usize::max(*size, conversations);
            declined.extend((reason == DECLINED).then_some(signature));
        }
        Self { text, sizes, declined, added: 0 }
    }

    /// Whether a group of this size is still covered by a dismissal.
    pub fn quiets(&self, signature: Hash, conversations: usize) -> bool {
        self.sizes.get(&signature).is_some_and(|&then| conversations < then.saturating_mul(2))
    }

    /// Whether a person turned down the answer that was given for this signature.
    pub fn is_declined(&self, signature: Hash) -> bool {
        self.declined.contains(&signature)
    }

    /// Returns false if it was there already.
    pub fn add(&mut self, dismissal: &Dismissal) -> bool {
        let Dismissal { date, signature, conversations, reason } = dismissal;
        if self.sizes.get(signature) >= Some(conversations) {
            return false;
        }
        self.sizes.insert(*signature, *conversations);
        self.declined.extend((reason == DECLINED).then_some(*signature));
        self.text = table::append(
            &self.text,
            &COLUMNS,
            &[date.to_string(), signature.to_string(), conversations.to_string(), table::inert(reason)],
        );
        self.added += 1;
        true
    }

    pub fn changed_text(&self) -> Option<String> {
        (self.added > 0).then(|| self.text.clone())
    }
}
