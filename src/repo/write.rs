//! Writes changed files into the working tree.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use super::{File, Repo};
use crate::error::{Context, Result};

/// New contents by repository path.
pub type Changes = BTreeMap<String, File>;

/// One fixed name, so that the run after a kill takes over whatever was left.
const PARTIAL: &str = ".wikiskill.partial";

impl Repo {
    /// Writes each file whole or not at all. The caller holds the lock.
    pub fn write(&self, changes: &Changes) -> Result<()> {
        for (path, file) in changes {
            let target = self.root.join(self.working_tree().real_path(path)?);
            replace(&target, &file.bytes).with_context(|| format!("cannot write {path}"))?;
        }
        Ok(())
    }
}

/// Writes one file whole or not at all, with the permissions that it had.
pub fn replace(target: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let partial = target.with_file_name(PARTIAL);
    std::fs::create_dir_all(target.with_file_name(""))?;
    let _ = std::fs::remove_file(&partial);
    let written = std::fs::File::create_new(&partial).and_then(|mut file| {
        if let Ok(existing) = target.metadata() {
            file.set_permissions(existing.permissions())?;
        }
        file.write_all(bytes)?;
        file.sync_data()?;
        crate::fail::point();
        std::fs::rename(&partial, target)
    });
    written.inspect_err(|_| drop(std::fs::remove_file(&partial)))
}
