//! What the sifter's work means for the records that wait.

use std::collections::HashMap;

use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::record::{RecordMeta, STATED, Signal};
use crate::ingest::concerned;
use crate::item::Catalog;
use crate::store::Heard;
use crate::wiki::{Page, Wiki};
use crate::workspace::Workspace;

/// In how many conversations a group must be seen before this member makes it worth a call.
pub(crate) fn conversations_needed(meta: &RecordMeta) -> usize {
    match meta.signal {
        Signal::Rule | Signal::Routine if meta.strength >= STATED => 1,
        Signal::Rule => 2,
        Signal::Routine => 3,
        signal if signal.needs_repeating() => 2,
        _ => 1,
    }
}

/// Whether only a word list or an interrupt speaks for this record. A correction under one of our
/// items is more than that: it may show a fault of the item, though it states no rule.
pub(crate) fn is_guess(catalog: &Catalog, meta: &RecordMeta) -> bool {
    match meta.signal {
        _ if meta.signature != meta.id => false,
        Signal::Interrupt | Signal::Concession => true,
        Signal::Correction | Signal::Refusal => concerned(catalog, &meta.items).next().is_none(),
        _ => false,
    }
}

pub(crate) struct Verdicts<'a> {
    catalog: &'a Catalog,
    heard: HashMap<Hash, Heard>,
    reversals: HashMap<Hash, String>,
}

impl<'a> Verdicts<'a> {
    pub(crate) fn load(workspace: &'a Workspace) -> Result<Self> {
        let Workspace { store, catalog, .. } = workspace;
        let heard = if store.has_sorted_messages()? { store.heard()? } else { HashMap::new() };
        Ok(Self { catalog, heard, reversals: store.reversals()? })
    }

    /// Whether it is a guess at words that the sifter has read. If they taught anything, they are
    /// in a topic.
    pub(crate) fn supersede(&self, meta: &RecordMeta) -> bool {
        let Some(heard) = self.heard.get(&meta.origin) else { return false };
        heard.has_sorted
            && heard.first_unsorted.is_none_or(|first| meta.at < first)
            && is_guess(self.catalog, meta)
    }

    /// The page that a reversal sends back, and the signature that stands for that review.
    pub(crate) fn review<'w>(&self, wiki: &'w Wiki, meta: &RecordMeta) -> Option<(&'w Page, Hash)> {
        let page = wiki.resolve(self.reversals.get(&meta.id)?)?;
        Some((page, meta.id.with("review")))
    }
}
