//! Carries what the workers have read to the store's one writer.

use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use foldhash::HashSet;

use super::files::Trace;
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::privacy::Foreign;
use crate::store::{Entry, Use};
use crate::trace::{Place, Reading};
use crate::workspace::ProjectClass;

/// A worker sends about this many rows at once. Waking the writer for each small file would cost
/// more than reading it.
const PARCEL_ROWS: usize = 192;

/// A part of what one file holds.
pub(crate) struct Batch<'a> {
    pub file: &'a Trace,
    /// Tool calls, and failed results, which are marked.
    pub tallies: Vec<(Hash, bool)>,
    pub places: Vec<(Hash, Place, Arc<ProjectClass>)>,
    /// Conversations, each with the folder of a client's project that one of its calls named.
    pub reached: Vec<(Hash, String)>,
    /// Those that the entries are from.
    pub projects: Vec<Foreign>,
    pub entries: Vec<Entry>,
    pub messages: Vec<Entry>,
    pub uses: Vec<Use>,
    /// Set in a file's last batch.
    pub ending: Option<Result<Ending>>,
}

pub(crate) struct Ending {
    pub reading: Reading,
    /// Every record that this reading gave.
    pub cut: HashSet<Hash>,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(file: &'a Trace) -> Self {
        Self {
            file,
            tallies: Vec::new(),
            places: Vec::new(),
            reached: Vec::new(),
            projects: Vec::new(),
            entries: Vec::new(),
            messages: Vec::new(),
            uses: Vec::new(),
            ending: None,
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.rows() >= PARCEL_ROWS
    }

    /// About how many rows it makes.
    fn rows(&self) -> usize {
        1 + self.entries.len() + self.messages.len() + self.uses.len() + self.tallies.len() / 64
    }
}

/// One worker's batches, on their way to the writer.
pub(crate) struct Outbox<'a> {
    /// None once the writer has failed.
    sender: Option<SyncSender<Vec<Batch<'a>>>>,
    batches: Vec<Batch<'a>>,
    rows: usize,
}

impl<'a> Outbox<'a> {
    pub(crate) fn new(sender: SyncSender<Vec<Batch<'a>>>) -> Self {
        Self { sender: Some(sender), batches: Vec::new(), rows: 0 }
    }

    pub(crate) fn is_wanted(&self) -> bool {
        self.sender.is_some()
    }

    pub(crate) fn put(&mut self, batch: Batch<'a>) {
        self.rows += batch.rows();
        self.batches.push(batch);
        if self.rows >= PARCEL_ROWS {
            self.flush();
        }
    }

    pub(crate) fn flush(&mut self) {
        let parcel = std::mem::take(&mut self.batches);
        if let Some(sender) = &self.sender
            && sender.send(parcel).is_err()
        {
            self.sender = None;
        }
        self.rows = 0;
    }
}
