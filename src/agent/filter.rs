//! Holds everything that a call gives an agent to the privacy filter.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use walkdir::WalkDir;

use super::{Access, Call};
use crate::base::error::{self, Result};
use crate::base::hash::Hash;
use crate::base::text::printable;
use crate::privacy::{PrivacyFilter, Violation};

/// A folder whose files have passed the filter. Only [`Filter::check_folder`] makes one.
#[derive(Debug, Clone)]
pub struct CheckedFolder(PathBuf);

impl CheckedFolder {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

pub struct Filter {
    privacy: Arc<PrivacyFilter>,
    /// Contents that have passed, since every run of a case is given the same files.
    passed: Mutex<HashSet<Hash>>,
}

impl Filter {
    pub(super) fn new(privacy: Arc<PrivacyFilter>) -> Self {
        Self { privacy, passed: Mutex::default() }
    }

    /// `text` with whatever may not be sent starred out.
    pub fn mask(&self, text: &str) -> String {
        self.privacy.mask(text)
    }

    /// Fails with an input error that names `place`, if `text` may not be sent.
    pub fn check_text(&self, place: impl Display, text: &str) -> Result<()> {
        self.privacy.check(text).map_err(|violation| self.refusal(place, &violation))
    }

    /// The same for a file, whose `name` the agent sees too.
    pub fn check_file(&self, place: impl Display, name: &str, bytes: &[u8]) -> Result<()> {
        self.check_text(format_args!("the name of {place}"), name)?;
        let text = String::from_utf8_lossy(bytes);
        let contents = Hash::of([&*text]);
        if !self.passed.lock().expect("no holder panics").contains(&contents) {
            self.check_text(place, &text)?;
            self.passed.lock().expect("no holder panics").insert(contents);
        }
        Ok(())
    }

    /// For a file that nobody wrote for a run, so that nothing in it counts as an example.
    pub fn passes_strictly(&self, name: &str, bytes: &[u8]) -> bool {
        let text = String::from_utf8_lossy(bytes);
        let passes = [name, &text].iter().all(|text| self.privacy.check_strictly(text).is_ok());
        if passes {
            self.passed.lock().expect("no holder panics").insert(Hash::of([&*text]));
        }
        passes
    }

    /// Checks every file that can be read through `folder`, which an error calls `description`.
    pub fn check_folder(&self, description: &str, folder: &Path) -> Result<CheckedFolder> {
        self.check_paths(description, folder, &[String::new()])?;
        Ok(CheckedFolder(folder.to_owned()))
    }

    fn check_paths(&self, description: &str, folder: &Path, paths: &[String]) -> Result<()> {
        for path in paths {
            // What cannot be opened, such as a broken link, cannot be opened by the agent either.
            for entry in WalkDir::new(folder.join(path)).follow_links(true).into_iter().flatten() {
                let name = entry.path().strip_prefix(folder)?.to_string_lossy();
                let mut bytes = Vec::new();
                if entry.file_type().is_file() {
                    bytes = std::fs::read(entry.path())?;
                }
                self.check_file(format_args!("`{name}` in {description}"), &name, &bytes)?;
            }
        }
        Ok(())
    }

    /// Checks all that `call` would show the agent.
    pub(super) fn check_call(&self, call: &Call) -> Result<()> {
        let role = call.role;
        self.check_text(format_args!("the {role}'s system prompt"), call.system)?;
        self.check_text(format_args!("the {role}'s prompt"), &call.prompt)?;
        match call.access {
            Access::Nothing => {}
            Access::Read(folder) => {
                drop_invisible_characters(folder)?;
                self.check_folder(&format!("the {role}'s folder"), folder)?;
            }
            // Its items are in a `CheckedFolder`.
            Access::Task(task) => {
                for (name, value) in &task.env {
                    let place = format_args!("the variable {name}");
                    self.check_text(place, &format!("{name}={value}"))?;
                }
                let description = format!("the workspace of {}", task.source);
                match &task.unchecked {
                    Some(paths) => self.check_paths(&description, &task.workspace, paths)?,
                    None => drop(self.check_folder(&description, &task.workspace)?),
                }
                for message in task.step.iter().flat_map(|step| &step.history) {
                    for text in message.texts() {
                        self.check_text(format_args!("the history of {}", task.source), &text)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn refusal(&self, place: impl Display, violation: &Violation) -> anyhow::Error {
        let place = self.mask(&place.to_string());
        error::input(
            format!("{place} holds {violation}, so no model may be shown it"),
            "take that out; `wikiskill lint` points at the line in an item or a suite",
        )
    }
}

/// A folder that a model reads is written by us, so it is part of the prompt.
fn drop_invisible_characters(folder: &Path) -> Result<()> {
    for entry in WalkDir::new(folder) {
        let entry = entry?;
        if entry.file_type().is_file()
            && let Ok(text) = std::fs::read_to_string(entry.path())
            && printable(&text) != text
        {
            std::fs::write(entry.path(), &*printable(&text))?;
        }
    }
    Ok(())
}
