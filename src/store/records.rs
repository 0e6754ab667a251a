//! Records: the raw layer that the wiki's refs point into.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use foldhash::{HashMap, HashSet};
use rusqlite::Row;

use super::Store;
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::ids::BodyVersion;
use crate::base::record::{ItemUse, Record, RecordMeta};
use crate::privacy::Scrubbed;

const HEAD: &str =
    "id, signature, signal, strength, kind, origin, project, at, agent, model, items";

/// A record of a topic goes by the topic's summary.
const LABEL: &str = "coalesce(
    (SELECT summary FROM placements JOIN topics ON slug = topic WHERE record = id), label
)";

/// A record on its way into the store.
#[derive(Debug)]
pub struct Entry {
    pub id: Hash,
    pub origin: Hash,
    /// Where its turn starts in its source.
    pub position: u64,
    /// Its size before clipping.
    pub size: usize,
    /// The record, or why it was refused.
    pub record: Result<Scrubbed, &'static str>,
}

/// One firing of an item.
#[derive(Debug, Clone)]
pub struct Use {
    pub id: Hash,
    pub origin: Hash,
    pub item: String,
    pub version: Option<BodyVersion>,
    pub at: DateTime<Utc>,
}

/// A stored record, and the source that it was cut from.
#[derive(Debug)]
pub struct Found {
    pub source: Option<String>,
    pub record: Result<Record, String>,
}

/// Where a record was cut from.
#[derive(Debug)]
pub struct Source {
    pub id: Hash,
    pub path: String,
    /// The record's id as a reader gives it. The copy of a message in a topic has another.
    pub cut_as: Hash,
}

/// Most heads repeat the same few models and item lists.
#[derive(Default)]
struct Interner {
    names: HashSet<Arc<str>>,
    items: HashMap<String, Arc<[ItemUse]>>,
}

impl Interner {
    fn name(&mut self, name: &str) -> Arc<str> {
        if let Some(known) = self.names.get(name) {
            return Arc::clone(known);
        }
        let name: Arc<str> = name.into();
        self.names.insert(Arc::clone(&name));
        name
    }

    fn meta(&mut self, row: &Row) -> Result<RecordMeta> {
        let items = text(row, 10)?;
        if !self.items.contains_key(items) {
            self.items.insert(items.to_owned(), serde_json::from_str(items)?);
        }
        Ok(RecordMeta {
            id: row.get(0)?,
            signature: row.get(1)?,
            signal: text(row, 2)?.parse()?,
            strength: row.get(3)?,
            kind: text(row, 4)?.parse()?,
            origin: row.get(5)?,
            foreign: row.get(6)?,
            at: super::time(row.get(7)?),
            agent: self.name(text(row, 8)?),
            model: row.get_ref(9)?.as_str_or_null()?.map(|model| self.name(model)),
            items: Arc::clone(&self.items[items]),
        })
    }

    fn record(&mut self, row: &Row) -> Result<Record> {
        Ok(Record { meta: self.meta(row)?, label: row.get(11)?, text: row.get(12)? })
    }
}

impl Store {
    /// Adds a record, or replaces one that is still waiting with a later or fuller cut of it.
    pub fn put(&self, source: Option<Hash>, entry: &Entry) -> Result<()> {
        // Not one upsert: a statement that may abort makes SQLite copy every page that it touches.
        const INSERT: &str = "
            INSERT OR IGNORE INTO records (
                id, source, position, size, origin, refused, signature, signal, strength, kind,
                project, at, agent, model, items, label, text
            )
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17)";
        const UPDATE: &str = "
            UPDATE records
            SET (source, position, size, origin, refused, signature, signal, strength, kind,
                 project, at, agent, model, items, label, text)
              = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17)
            WHERE id = ?1 AND NOT cited AND (source IS ?2 OR size < ?4)";
        let record = entry.record.as_deref().ok();
        let meta = record.map(|record| &record.meta);
        let row = rusqlite::params![
            entry.id,
            source,
            entry.position.cast_signed(),
            entry.size as i64,
            entry.origin,
            entry.record.as_ref().err(),
            meta.map(|meta| meta.signature),
            meta.map(|meta| <&str>::from(meta.signal)),
            meta.map(|meta| meta.strength),
            meta.map(|meta| <&str>::from(meta.kind)),
            meta.and_then(|meta| meta.foreign),
            meta.map(|meta| meta.at.timestamp()),
            meta.map(|meta| &*meta.agent),
            meta.and_then(|meta| meta.model.as_deref()),
            meta.map(|meta| serde_json::to_string(&meta.items)).transpose()?,
            record.map(|record| &record.label),
            record.map(|record| &record.text),
        ];
        if self.execute(INSERT, row)? == 0 {
            self.execute(UPDATE, row)?;
        }
        Ok(())
    }

    /// Drops waiting records from `position` on that a fresh cut of those turns no longer gave.
    pub fn withdraw(&self, source: Hash, position: u64, except: &HashSet<Hash>) -> Result<()> {
        let sql = "SELECT id FROM records WHERE source = ? AND position >= ? AND NOT cited";
        let ids: Vec<Hash> =
            self.rows(sql, (source, position.cast_signed()), |row| Ok(row.get(0)?))?;
        for id in ids {
            if !except.contains(&id) {
                self.execute("DELETE FROM records WHERE id = ?", [id])?;
            }
        }
        Ok(())
    }

    /// Keeps only where a record was.
    pub fn refuse(&self, id: Hash, reason: &str) -> Result<()> {
        const SQL: &str = "
            UPDATE records
            SET refused = ?, cited = 0,
                (signature, signal, strength, kind, project, at, agent, model, items, label, text)
              = (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
            WHERE id = ?";
        self.execute(SQL, (reason, id))?;
        Ok(())
    }

    /// Freezes records that the wiki now rests on.
    pub fn mark_cited(&self, ids: impl IntoIterator<Item = Hash>) -> Result<()> {
        self.transaction(|| {
            for id in ids {
                self.execute("UPDATE records SET cited = 1 WHERE id = ? AND NOT cited", [id])?;
            }
            Ok(())
        })
    }

    /// The records that can be evidence, which a message is only once it has been placed.
    pub fn metas(&self) -> Result<Vec<RecordMeta>> {
        self.metas_where("signal <> 'message'")
    }

    pub fn metas_with_messages(&self) -> Result<Vec<RecordMeta>> {
        self.metas_where("TRUE")
    }

    /// In the order in which they were read.
    pub fn unsorted_messages(&self) -> Result<Vec<RecordMeta>> {
        self.metas_where("signal = 'message' AND id IN (SELECT id FROM messages WHERE NOT sorted)")
    }

    fn metas_where(&self, condition: &str) -> Result<Vec<RecordMeta>> {
        let mut interner = Interner::default();
        let sql = format!(
            "SELECT {HEAD} FROM records INDEXED BY heads WHERE refused IS NULL AND {condition}"
        );
        self.rows(&sql, [], |row| interner.meta(row))
    }

    pub fn record(&self, id: Hash) -> Result<Option<Record>> {
        self.row(
            &format!("SELECT {HEAD}, {LABEL}, text FROM records WHERE id = ? AND refused IS NULL"),
            [id],
            |row| Interner::default().record(row),
        )
    }

    pub fn source_of(&self, record: Hash) -> Result<Option<Source>> {
        const SQL: &str = "
            SELECT sources.id, path, coalesce(message, records.id)
            FROM records JOIN sources ON sources.id = source
                LEFT JOIN placements ON record = records.id
            WHERE records.id = ?";
        self.row(SQL, [record], |row| {
            Ok(Source { id: row.get(0)?, path: row.get(1)?, cut_as: row.get(2)? })
        })
    }

    /// What `pick` makes of each record, without holding them all.
    pub fn pick_from_records<T>(
        &self,
        mut pick: impl FnMut(Record) -> Option<T>,
    ) -> Result<Vec<T>> {
        let mut interner = Interner::default();
        let sql = format!("SELECT {HEAD}, {LABEL}, text FROM records WHERE refused IS NULL");
        let picked: Vec<Option<T>> = self.rows(&sql, [], |row| Ok(pick(interner.record(row)?)))?;
        Ok(picked.into_iter().flatten().collect())
    }

    /// The records whose conversation, id or signature starts with these hex digits, six at least.
    pub fn find(&self, prefix: &str) -> Result<Vec<Found>> {
        if prefix.len() < 6 {
            return Ok(Vec::new());
        }
        let Ok(low) = format!("{prefix:0<16}").parse::<Hash>() else { return Ok(Vec::new()) };
        let Ok(high) = format!("{prefix:f<16}").parse::<Hash>() else { return Ok(Vec::new()) };
        let sql = format!(
            "SELECT {HEAD}, {LABEL}, text, refused,
                    (SELECT path FROM sources WHERE sources.id = source)
             FROM records
             WHERE seq IN (
                 SELECT seq FROM records INDEXED BY heads
                 WHERE origin BETWEEN ?1 AND ?2
                    OR id BETWEEN ?1 AND ?2
                    OR signature BETWEEN ?1 AND ?2
             ) AND id NOT IN (SELECT id FROM messages)
             ORDER BY at, id"
        );
        let mut interner = Interner::default();
        self.rows(&sql, [low, high], |row| {
            let record = match row.get(13)? {
                Some(reason) => Err(reason),
                None => Ok(interner.record(row)?),
            };
            Ok(Found { source: row.get(14)?, record })
        })
    }

    /// The newest row, against which [`Store::added_since`] counts.
    pub fn last_row(&self) -> Result<i64> {
        Ok(self.db.query_row("SELECT coalesce(max(seq), 0) FROM records", [], |row| row.get(0))?)
    }

    /// How many failing and how many passing records came after a row.
    pub fn added_since(&self, row: i64) -> Result<(usize, usize)> {
        let sql = "SELECT count(signal), count(CASE signal WHEN 'passing' THEN 1 END) FROM \
            records INDEXED BY heads WHERE seq > ? AND signal <> 'message'";
        let (all, passing): (u32, u32) = self.db.query_row(sql, [row], |row| row.try_into())?;
        Ok(((all - passing) as usize, passing as usize))
    }

    /// How many records stand refused, by reason.
    pub fn refusals(&self) -> Result<BTreeMap<String, usize>> {
        let sql = "SELECT refused, count(*) FROM records INDEXED BY heads WHERE refused NOT \
            NULL AND id NOT IN (SELECT id FROM messages) GROUP BY refused";
        self.rows(sql, [], |row| Ok((row.get(0)?, row.get::<_, u32>(1)? as usize)))
    }

    /// By conversation, and in order within each.
    pub fn uses(&self) -> Result<Vec<Use>> {
        self.rows("SELECT * FROM uses ORDER BY origin, at", [], |row| {
            Ok(Use {
                id: row.get(0)?,
                origin: row.get(1)?,
                item: row.get(2)?,
                version: row.get(3)?,
                at: super::time(row.get(4)?),
            })
        })
    }

    pub fn add_use(&self, used: &Use) -> Result<()> {
        self.execute(
            "REPLACE INTO uses VALUES (?, ?, ?, ?, ?)",
            (used.id, used.origin, &used.item, used.version, used.at.timestamp()),
        )?;
        Ok(())
    }
}

fn text<'r>(row: &'r Row, column: usize) -> Result<&'r str> {
    Ok(row.get_ref(column)?.as_str()?)
}
