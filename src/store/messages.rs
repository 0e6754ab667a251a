//! What people typed, and where the sifter put it.
//!
//! A message is a record, so it is filtered, held and erased as any other is. It is no evidence
//! until it is placed: that copies it into a record with its topic's signature.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use foldhash::HashSet;

use super::Store;
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::ids::ProjectId;
use crate::base::record::{ItemUse, Signal};

/// The copy of a message in one topic, or under one item that did not fire.
#[derive(Debug)]
pub struct Placement {
    pub id: Hash,
    pub message: Hash,
    pub topic: Option<String>,
    pub signature: Hash,
    pub signal: Signal,
    pub strength: u8,
    pub items: Vec<ItemUse>,
}

#[derive(Debug)]
pub struct Topic {
    pub slug: String,
    pub summary: Option<String>,
    pub signature: Hash,
    pub signal: Signal,
    pub conversations: u32,
}

/// How far the sifter has come in one conversation.
#[derive(Debug, Default)]
pub struct Heard {
    pub has_sorted: bool,
    pub first_unsorted: Option<DateTime<Utc>>,
}

/// How many messages the store holds.
#[derive(Debug, Clone, Copy, Default)]
pub struct MessageTotals {
    pub kept: usize,
    /// For a credential or a tenant literal.
    pub refused: usize,
}

impl Store {
    /// Notes that these records are messages.
    pub fn mark_as_messages(&self, mut ids: Vec<Hash>) -> Result<()> {
        // In the table's order, each row goes next to the one before.
        ids.sort_unstable_by_key(|id| id.0.cast_signed());
        let mut insert =
            self.db.prepare_cached("INSERT OR IGNORE INTO messages (id) VALUES (?)")?;
        for id in ids {
            insert.execute([id])?;
        }
        Ok(())
    }

    pub fn has_sorted_messages(&self) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM messages WHERE sorted)";
        Ok(self.db.query_row(sql, [], |row| row.get(0))?)
    }

    pub fn message_totals(&self) -> Result<MessageTotals> {
        const SQL: &str = "
            SELECT count(*) FILTER (WHERE signal = 'message'),
                   count(*) FILTER (
                       WHERE refused IN ('credential', 'tenant') AND id IN (SELECT id FROM messages)
                   )
            FROM records INDEXED BY heads";
        let (kept, refused): (u32, u32) = self.db.query_row(SQL, [], |row| row.try_into())?;
        Ok(MessageTotals { kept: kept as usize, refused: refused as usize })
    }

    /// Shows `visit` the id and the project of each message that the sifter has not read.
    pub fn visit_unsorted(&self, mut visit: impl FnMut(Hash, Option<ProjectId>)) -> Result<()> {
        const SQL: &str =
            "SELECT id, project FROM records INDEXED BY heads WHERE signal = 'message'";
        let sorted = self.sorted_messages()?;
        self.rows(SQL, [], |row| {
            let id = row.get(0)?;
            if !sorted.contains(&id) {
                visit(id, row.get(1)?);
            }
            Ok(())
        })
    }

    /// By conversation, for those that have messages.
    pub fn heard(&self) -> Result<HashMap<Hash, Heard>> {
        const SQL: &str =
            "SELECT id, origin, at FROM records INDEXED BY heads WHERE signal = 'message'";
        let sorted = self.sorted_messages()?;
        let messages: Vec<(Hash, Hash, i64)> = self.rows(SQL, [], |row| Ok(row.try_into()?))?;
        let mut conversations: HashMap<Hash, Heard> = HashMap::new();
        for (id, origin, at) in messages {
            let heard = conversations.entry(origin).or_default();
            let at = super::time(at);
            if sorted.contains(&id) {
                heard.has_sorted = true;
            } else if heard.first_unsorted.is_none_or(|first| at < first) {
                heard.first_unsorted = Some(at);
            }
        }
        Ok(conversations)
    }

    /// Looking each message up in this set is several times faster than a join.
    fn sorted_messages(&self) -> Result<HashSet<Hash>> {
        self.rows("SELECT id FROM messages WHERE sorted", [], |row| Ok(row.get(0)?))
    }

    pub fn mark_sorted(&self, message: Hash) -> Result<()> {
        self.execute("UPDATE messages SET sorted = 1 WHERE id = ?", [message])?;
        Ok(())
    }

    pub fn place(&self, placement: &Placement) -> Result<()> {
        // It counts as cited, so that reading its source again leaves it alone.
        const COPY: &str = "
            INSERT OR IGNORE INTO records (
                id, signature, signal, strength, items, cited,
                source, position, size, origin, kind, project, at, agent, model, label, text
            )
            SELECT ?1, ?2, ?3, ?4, ?5, 1,
                source, position, size, origin, kind, project, at, agent, model, label, text
            FROM records WHERE id = ?6";
        let Placement { id, message, topic, signature, signal, strength, items } = placement;
        let items = serde_json::to_string(items)?;
        self.execute(COPY, (id, signature, <&str>::from(signal), strength, items, message))?;
        self.execute("INSERT OR IGNORE INTO placements VALUES (?, ?, ?)", (id, message, topic))?;
        Ok(())
    }

    /// Without a new summary, a topic keeps the one that it has.
    pub fn save_topic(&self, slug: &str, summary: Option<&str>) -> Result<()> {
        const SQL: &str = "
            INSERT INTO topics VALUES (?1, ?2)
            ON CONFLICT DO UPDATE SET summary = coalesce(?2, summary)";
        self.execute(SQL, (slug, summary))?;
        Ok(())
    }

    /// Gives the records of the topic `from` to the topic `into`, with this signature.
    pub fn move_topic(&self, from: &str, into: &str, signature: Hash) -> Result<()> {
        const SIGN: &str = "
            UPDATE records SET signature = ?2
            WHERE id IN (SELECT record FROM placements WHERE topic = ?1)
              AND signal <> 'reversal' AND signature <> ?2";
        self.execute(SIGN, (from, signature))?;
        if from != into {
            self.execute("UPDATE placements SET topic = ?2 WHERE topic = ?1", (from, into))?;
            self.execute("DELETE FROM topics WHERE slug = ?", [from])?;
        }
        Ok(())
    }

    /// The most widespread first.
    pub fn topics(&self) -> Result<Vec<Topic>> {
        const SQL: &str = "
            SELECT slug, summary, signature, max(signal), count(DISTINCT origin) AS conversations
            FROM placements JOIN topics ON slug = topic JOIN records ON id = record
            WHERE signal IN ('rule', 'routine')
            GROUP BY slug ORDER BY conversations DESC, slug";
        self.rows(SQL, [], |row| {
            Ok(Topic {
                slug: row.get(0)?,
                summary: row.get(1)?,
                signature: row.get(2)?,
                signal: row.get_ref(3)?.as_str()?.parse()?,
                conversations: row.get(4)?,
            })
        })
    }

    /// The slug of the page that each reversal contradicts, by the record's id.
    pub fn reversals(&self) -> Result<HashMap<Hash, String>> {
        const SQL: &str = "
            SELECT record, topic FROM placements CROSS JOIN records ON id = record
            WHERE signal = 'reversal'";
        self.rows(SQL, [], |row| Ok(row.try_into()?))
    }

    /// Makes the copies follow their messages: into another project, or out of the store. A summary
    /// may tell of any message of its topic, so it goes with the first of them.
    pub(super) fn follow_messages(&self) -> Result<()> {
        Ok(self.db.execute_batch(include_str!("follow_messages.sql"))?)
    }
}
