//! The folder that a case starts in: an empty one, or a copy of the repository.

use std::path::{Path, PathBuf};

use super::RunSetup;
use super::copies::{Copies, Copy, Difference};
use crate::agent::Supervisor;
use crate::base::error::Result;
use crate::eval::run::RunOutput;
use crate::eval::suite::Case;
use crate::git::start_branch;

pub(in crate::eval) struct RunFolder<'a> {
    pub path: PathBuf,
    copies: &'a Copies,
    copy: Option<Copy>,
}

impl RunSetup {
    /// Makes `parent/workspace`. `branch` stands in where the case names none.
    pub(super) fn folder(
        &self,
        supervisor: &Supervisor,
        case: &Case,
        branch: Option<&str>,
        parent: &Path,
    ) -> Result<RunFolder<'_>> {
        let mut folder =
            RunFolder { path: parent.join("workspace"), copies: &self.copies, copy: None };
        let Some(pin) = &case.repository else {
            std::fs::create_dir(&folder.path)?;
            return Ok(folder);
        };
        folder.copy = Some(self.copies.take(supervisor, &pin.commit, &folder.path)?);
        if let Some(branch) = pin.branch.as_deref().or(branch)
            && crate::git::is_branch_name(branch)
        {
            start_branch(&folder.path, branch)?;
        }
        Ok(folder)
    }

    /// The workspace as a saved run left it, in `parent`.
    pub(in crate::eval) fn folder_after(
        &self,
        supervisor: &Supervisor,
        case: &Case,
        output: &RunOutput,
        parent: &Path,
    ) -> Result<RunFolder<'_>> {
        let folder = self.folder(supervisor, case, None, parent)?;
        for path in output.deleted.iter().chain(output.files.keys()) {
            super::instruction_files::clear(&folder.path.join(path))?;
        }
        for (path, kept) in &output.files {
            kept.file().write_to(&folder.path.join(path))?;
        }
        Ok(folder)
    }
}

impl RunFolder<'_> {
    pub(super) fn difference(&self) -> Difference {
        Difference::of(&self.path, self.copy.as_ref())
    }

    pub(super) fn is_a_copy(&self) -> bool {
        self.copy.is_some()
    }

    /// Whether the commit has this path.
    pub(super) fn started_with(&self, path: &str) -> bool {
        self.copy.as_ref().is_some_and(|copy| copy.has(path))
    }

    /// Spares the copy another look at every file.
    pub(super) fn close(mut self, difference: &Difference) {
        if let Some(copy) = self.copy.take() {
            self.copies.give_back(copy, &self.path, difference);
        }
    }
}

impl Drop for RunFolder<'_> {
    fn drop(&mut self) {
        if let Some(copy) = self.copy.take() {
            let difference = Difference::of(&self.path, Some(&copy));
            self.copies.give_back(copy, &self.path, &difference);
        }
    }
}
