//! The watermark, and what is known about where traces came from.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::Store;
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::privacy::Foreign;
use crate::trace::Place;

impl Store {
    /// Each source's stamp as of its last reading.
    pub fn stamps(&self) -> Result<HashMap<Hash, Hash>> {
        self.rows("SELECT id, stamp FROM sources WHERE stamp NOT NULL", [], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
    }

    pub fn stamp(&self, source: Hash) -> Result<Option<Hash>> {
        Ok(self
            .row("SELECT stamp FROM sources WHERE id = ?", [source], |row| Ok(row.get(0)?))?
            .flatten())
    }

    pub fn cursor(&self, source: Hash) -> Result<Option<String>> {
        Ok(self
            .row("SELECT cursor FROM sources WHERE id = ?", [source], |row| Ok(row.get(0)?))?
            .flatten())
    }

    pub fn move_watermark(
        &self,
        source: Hash,
        path: &str,
        stamp: Hash,
        cursor: &str,
    ) -> Result<()> {
        let row = (source, path, stamp, cursor);
        if self.execute("INSERT OR IGNORE INTO sources VALUES (?, ?, ?, ?)", row)? == 0 {
            self.execute(
                "UPDATE sources SET (path, stamp, cursor) = (?2, ?3, ?4) WHERE id = ?1",
                row,
            )?;
        }
        Ok(())
    }

    /// Makes the next scan read every source from its start.
    pub fn read_again(&self) -> Result<()> {
        self.execute("UPDATE sources SET stamp = NULL, cursor = NULL", [])?;
        Ok(())
    }

    /// Makes the next scan read everything again, and judge every conversation afresh.
    pub fn reset_watermarks(&self) -> Result<()> {
        self.execute("DELETE FROM barred WHERE reason <> 'forgotten'", [])?;
        self.read_again()
    }

    pub fn add_project(&self, project: &Foreign) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO projects VALUES (?, ?, ?)",
            (project.id, &project.root, &project.remote),
        )?;
        Ok(())
    }

    pub fn projects(&self) -> Result<Vec<Foreign>> {
        self.rows("SELECT * FROM projects ORDER BY root", [], |row| {
            Ok(Foreign { id: row.get(0)?, root: row.get(1)?, remote: row.get(2)? })
        })
    }

    /// By the hash of a folder's path.
    pub fn main_checkouts(&self) -> Result<HashMap<Hash, PathBuf>> {
        self.rows("SELECT id, main FROM folders", [], |row| {
            Ok((row.get(0)?, row.get::<_, String>(1)?.into()))
        })
    }

    pub fn set_main_checkout(&self, folder: Hash, main: &Path) -> Result<()> {
        self.execute("REPLACE INTO folders VALUES (?, ?)", (folder, main.to_string_lossy()))?;
        Ok(())
    }

    pub fn add_place(&self, origin: Hash, place: &Place) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO places VALUES (?, ?)",
            (origin, serde_json::to_string(place)?),
        )?;
        Ok(())
    }

    pub fn places(&self) -> Result<Vec<(Hash, Place)>> {
        self.rows("SELECT * FROM places", [], |row| Ok((row.get(0)?, super::json(row, 1)?)))
    }

    pub fn places_of(&self, origin: Hash) -> Result<Vec<Place>> {
        self.rows("SELECT place FROM places WHERE origin = ?", [origin], |row| super::json(row, 0))
    }

    /// Notes that a call of a conversation reached into a client's project.
    pub fn add_reach(&self, origin: Hash, folder: &str) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO reached VALUES (?, ?)", (origin, folder))?;
        Ok(())
    }

    pub fn reached_by(&self, origin: Hash) -> Result<Vec<String>> {
        self.rows("SELECT folder FROM reached WHERE origin = ?", [origin], |row| Ok(row.get(0)?))
    }

    pub fn reach_count(&self) -> Result<Option<i64>> {
        self.row("SELECT count(*) FROM reached", [], |row| Ok(row.get(0)?))
    }

    /// Marks a conversation as refused whole. [`Store::refuse_barred`] carries that out.
    pub fn bar(&self, origin: Hash, reason: &str) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO barred VALUES (?, ?)", (origin, reason))?;
        Ok(())
    }

    /// Refuses all that barred conversations gave before their verdict was known.
    pub fn refuse_barred(&self) -> Result<()> {
        let sql = "SELECT id, reason FROM barred JOIN records INDEXED BY heads USING (origin) \
            WHERE refused IS NULL AND EXISTS (SELECT 1 FROM barred)";
        let records: Vec<(Hash, String)> =
            self.rows(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
        for (id, reason) in records {
            self.refuse(id, &reason)?;
        }
        self.execute("DELETE FROM uses WHERE origin IN (SELECT origin FROM barred)", [])?;
        self.execute("DELETE FROM places WHERE origin IN (SELECT origin FROM barred)", [])?;
        self.execute("DELETE FROM reached WHERE origin IN (SELECT origin FROM barred)", [])?;
        self.follow_messages()?;
        self.erase_orphaned_memos()
    }
}
