//! Results that cost model calls, kept by what they depend on.
//!
//! An entry of another version, or one that cannot be read, is a miss: it costs a call and no more.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;
use crate::base::error::Result;
use crate::base::hash::Hash;

#[derive(Debug, Clone, Copy)]
pub enum CacheKind {
    /// One agent run on one case.
    Run,
    /// A judge's votes on one output.
    Votes,
    /// The model that an alias last resolved to.
    Alias,
    /// What a run of an agent last cost.
    Price,
    /// An item version whose runs won an acceptance.
    Won,
    Verdict,
    /// The latest document that scored an item version.
    Score,
    /// A proposer's answer, from before it is gated until it is delivered.
    ProposalInProgress,
    /// A proposal that went to a local branch, which is all that is left of it once that is
    /// deleted.
    Delivered,
    /// A drafter's answer, until its cases are delivered.
    Draft,
    /// How far an `evolve` has come.
    EvolveState,
    /// Evidence on which a proposer or drafter found nothing to do.
    Declined,
    /// How an item has fared in runs that choose for themselves.
    Turn,
    /// Items that were renamed or deleted.
    Departures,
    /// The conversation around a record, for replays. Null where there is none to be had.
    Moment,
    /// The cases that a proposal has drafted, until it is delivered.
    DraftedCases,
}

impl CacheKind {
    /// Its name in the store, and its version. Raise the version when an entry's meaning changes.
    fn bucket(self) -> (&'static str, u32) {
        match self {
            Self::Run => ("run", 1),
            Self::Votes => ("votes", 2),
            Self::Alias => ("alias", 1),
            Self::Price => ("price", 1),
            Self::Won => ("won", 1),
            Self::Verdict => ("verdict", 1),
            Self::Score => ("score", 1),
            Self::ProposalInProgress => ("pending", 1),
            Self::Delivered => ("delivered", 1),
            Self::Draft => ("draft", 1),
            Self::EvolveState => ("lineage", 1),
            Self::Declined => ("declined", 1),
            Self::Turn => ("turn", 1),
            Self::Departures => ("departures", 1),
            Self::Moment => ("moment", 1),
            Self::DraftedCases => ("drafted", 1),
        }
    }
}

impl Store {
    pub fn cached<T: DeserializeOwned>(&self, kind: CacheKind, key: &str) -> Result<Option<T>> {
        let (name, version) = kind.bucket();
        let sql = "SELECT value FROM memos WHERE kind = ? AND version = ? AND key = ?";
        Ok(self.row(sql, (name, version, key), readable)?.flatten())
    }

    /// Oldest first.
    pub fn memos<T: DeserializeOwned>(&self, kind: CacheKind) -> Result<Vec<T>> {
        let sql = "SELECT value FROM memos WHERE kind = ? AND version = ? ORDER BY at, key";
        let entries: Vec<Option<T>> = self.rows(sql, kind.bucket(), readable)?;
        Ok(entries.into_iter().flatten().collect())
    }

    pub fn remember(
        &self,
        kind: CacheKind,
        key: &str,
        at: DateTime<Utc>,
        value: &impl Serialize,
    ) -> Result<()> {
        self.remember_with(None, kind, key, at, value)
    }

    /// With `record`, the entry is erased as soon as that is refused or forgotten.
    pub fn remember_with(
        &self,
        record: Option<Hash>,
        kind: CacheKind,
        key: &str,
        at: DateTime<Utc>,
        value: &impl Serialize,
    ) -> Result<()> {
        let (name, version) = kind.bucket();
        self.execute(
            "REPLACE INTO memos (kind, version, key, at, value, record) VALUES (?, ?, ?, ?, ?, ?)",
            (name, version, key, at.timestamp(), serde_json::to_string(value)?, record),
        )?;
        Ok(())
    }

    /// The records that have an entry of this kind, and whether it is anything but null.
    pub fn records_with(&self, kind: CacheKind) -> Result<HashMap<Hash, bool>> {
        const SQL: &str = "
            SELECT record, octet_length(value) > length('null') FROM memos
            WHERE kind = ? AND version = ? AND record NOT NULL";
        self.rows(SQL, kind.bucket(), |row| Ok(row.try_into()?))
    }

    /// Erases every entry that was made from `record`.
    pub fn erase_memos_of(&self, record: Hash) -> Result<()> {
        self.execute("DELETE FROM memos WHERE record = ?", [record])?;
        Ok(())
    }

    pub(super) fn erase_orphaned_memos(&self) -> Result<()> {
        const SQL: &str = "
            DELETE FROM memos WHERE record NOT NULL AND NOT EXISTS (
                SELECT 1 FROM records WHERE id = record AND refused IS NULL
            )";
        self.execute(SQL, [])?;
        Ok(())
    }

    pub fn forget(&self, kind: CacheKind, key: &str) -> Result<()> {
        let (name, _) = kind.bucket();
        self.execute("DELETE FROM memos WHERE kind = ? AND key = ?", [name, key])?;
        Ok(())
    }

    pub fn expire(&self, kind: CacheKind, before: DateTime<Utc>) -> Result<()> {
        let (name, _) = kind.bucket();
        self.execute("DELETE FROM memos WHERE kind = ? AND at < ?", (name, before.timestamp()))?;
        Ok(())
    }
}

fn readable<T: DeserializeOwned>(row: &rusqlite::Row) -> Result<Option<T>> {
    Ok(super::json(row, 0).ok())
}
