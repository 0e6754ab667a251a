//! The local store: SQLite inside the git folder, readable by its owner alone, never committed.

mod answers;
mod cache;
mod copies;
mod forgotten;
mod lock;
mod messages;
mod records;
mod sources;
mod tallies;
mod upkeep;

use std::collections::BTreeMap;
use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use cache::CacheKind;
use chrono::{DateTime, Utc};
pub use lock::Lock;
pub(crate) use messages::{Heard, MessageTotals, Placement};
pub(crate) use records::{Entry, Found, Source, Use};
use rusqlite::Connection;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};
use serde::de::DeserializeOwned;

use crate::base::error::{self, Context, Result};
use crate::base::hash::Hash;

/// `MIGRATIONS[n]` takes a store from version `n` to the next.
const MIGRATIONS: [&str; 6] = [
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
    include_str!("migrations/4.sql"),
    include_str!("migrations/5.sql"),
    include_str!("migrations/6.sql"),
];
const DAMAGE_ADVICE: &str = "the local store is damaged: move .git/wikiskill/store.sqlite \
    aside and run again. The wiki keeps every count, and traces are read again";
const FILE: &str = "store.sqlite";

#[derive(Debug, serde::Serialize)]
pub struct Spend {
    pub calls: u32,
    pub cost_usd: f64,
}

pub struct Store {
    db: Connection,
    path: PathBuf,
    /// The list of forgotten conversations.
    forgotten: PathBuf,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        create_folder(folder)?;
        if !path.exists() {
            OpenOptions::new()
                .create(true)
                .append(true)
                .mode(0o600)
                .open(&path)
                .with_context(|| format!("cannot create {}", path.display()))?;
        }
        let store =
            Self { db: Connection::open(&path)?, path, forgotten: forgotten::list_path(folder) };
        store.db.busy_timeout(Duration::from_secs(60))?;
        store.db.set_prepared_statement_cache_capacity(64);
        // `secure_delete`, because a record can be refused after it was stored.
        store.db.execute_batch(
            "PRAGMA page_size = 16384; PRAGMA cache_size = -8000; PRAGMA secure_delete = ON",
        )?;
        if store.version()? != MIGRATIONS.len() {
            store.transaction(|| store.migrate())?;
        }
        store.catch_up_with_forgotten()?;
        Ok(store)
    }

    fn version(&self) -> Result<usize> {
        Ok(self.db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize)
    }

    fn migrate(&self) -> Result<()> {
        let version = self.version()?;
        let pending = MIGRATIONS.get(version..).ok_or_else(|| {
            error::input(
                format!("{} has format {version}, from a newer wikiskill", self.path.display()),
                "upgrade wikiskill",
            )
        })?;
        for migration in pending {
            self.db.execute_batch(migration)?;
        }
        if version <= 2 {
            self.export_forgotten()?;
        }
        Ok(self.db.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?)
    }

    /// Runs `work` whole or not at all. Inside another transaction it is part of that one.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.db.is_autocommit() { self.enclose("COMMIT", work) } else { work() }
    }

    /// Runs `work` and then takes back all that it stored.
    pub fn dry_run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.enclose("ROLLBACK", work)
    }

    fn enclose<T>(&self, ending: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.db.execute_batch("BEGIN IMMEDIATE")?;
        let result = self.run_to_end(ending, work);
        if result.is_err() {
            // SQLite may have rolled back already, and the first error is the one to report.
            let _ = self.db.execute_batch("ROLLBACK");
        }
        result
    }

    fn run_to_end<T>(&self, ending: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let value = work()?;
        crate::base::fail_points::point();
        self.db.execute_batch(ending)?;
        Ok(value)
    }

    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.row("SELECT value FROM settings WHERE key = ?", [key], |row| Ok(row.get(0)?))
    }

    pub fn set(&self, key: &str, value: &str) -> Result<()> {
        self.execute("REPLACE INTO settings VALUES (?, ?)", [key, value])?;
        Ok(())
    }

    pub fn add_spend(&self, at: DateTime<Utc>, command: &str, calls: u32, cost: f64) -> Result<()> {
        self.execute(
            "INSERT INTO spend VALUES (?, ?, ?, ?)",
            (at.timestamp(), command, calls, cost),
        )?;
        Ok(())
    }

    /// By command.
    pub fn spend_since(&self, since: DateTime<Utc>) -> Result<BTreeMap<String, Spend>> {
        let sql = "SELECT command, sum(calls), sum(cost) FROM spend WHERE at >= ? GROUP BY command";
        self.rows(sql, [since.timestamp()], |row| {
            Ok((row.get(0)?, Spend { calls: row.get(1)?, cost_usd: row.get(2)? }))
        })
    }

    fn execute(&self, sql: &str, params: impl rusqlite::Params) -> Result<usize> {
        if self.db.is_autocommit() {
            crate::base::fail_points::point();
        }
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    fn rows<T, C: FromIterator<T>>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        mut read: impl FnMut(&rusqlite::Row) -> Result<T>,
    ) -> Result<C> {
        self.db
            .prepare_cached(sql)?
            .query_and_then(params, |row| read(row).map_err(damaged))?
            .collect()
    }

    fn row<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        mut read: impl FnMut(&rusqlite::Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.db
            .prepare_cached(sql)?
            .query_and_then(params, |row| read(row).map_err(damaged))?
            .next()
            .transpose()
    }
}

fn create_folder(folder: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .with_context(|| format!("cannot create {}", folder.display()))
}

/// For a row that holds what we never write.
fn damaged(cause: anyhow::Error) -> anyhow::Error {
    error::unfinished(format!("a row of the local store cannot be read: {cause}"), DAMAGE_ADVICE)
}

/// A column that holds JSON.
fn json<T: DeserializeOwned>(row: &rusqlite::Row, column: usize) -> Result<T> {
    Ok(serde_json::from_str(row.get_ref(column)?.as_str()?)?)
}

/// What to do about an error that came from the store.
pub(crate) fn advice(error: &anyhow::Error) -> Option<&'static str> {
    use rusqlite::ErrorCode::{DatabaseBusy, DatabaseCorrupt, DiskFull, NotADatabase, Unknown};
    Some(match error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code()? {
        // Our statements are sound, so an `Unknown` error in one is in the schema.
        DatabaseCorrupt | NotADatabase | Unknown => DAMAGE_ADVICE,
        DiskFull => "free some disk space and run again",
        DatabaseBusy => "another run is writing to the local store; try again when it ends",
        _ => "check that .git/wikiskill is writable and its disk has room, then run again",
    })
}

impl ToSql for Hash {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        self.0.cast_signed().to_sql(assign)
    }
}

impl FromSql for Hash {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        value.as_i64().map(|bits| Self(bits.cast_unsigned()))
    }
}

fn time(seconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(seconds, 0).unwrap_or_default()
}
