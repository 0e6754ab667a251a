//! What it takes to make a fresh repository out of a commit's files.

use std::path::Path;

use chrono::{DateTime, Utc};

use super::command::TIMEOUT;
use super::objects::{EXECUTABLE_MODE, FOLDER_MODE, LINK_MODE, SUBMODULE_MODE};
use super::{File, Oid, Repo, join};
use crate::base::config::Host;
use crate::base::error::{self, Result};
use crate::base::process::Job;

/// A file or a link of a commit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Blob {
    pub id: Oid,
    mode: i32,
}

impl Blob {
    pub(crate) fn is_link(self) -> bool {
        self.mode == LINK_MODE
    }
}

impl Repo {
    /// Every file and link of a commit, by its path, except where `skip` says so of a path.
    pub(crate) fn blobs(
        &self,
        commit: Oid,
        skip: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<(String, Blob)>> {
        let mut blobs = Vec::new();
        let mut pending = vec![(String::new(), commit)];
        while let Some((folder, id)) = pending.pop() {
            for entry in &self.git_tree(id)? {
                let Ok(name) = str::from_utf8(entry.name_bytes()) else { continue };
                let path = join(&folder, name);
                let is_unsafe = ["", ".", "..", ".git"].contains(&name.to_lowercase().as_str())
                    || name.contains('/');
                match entry.filemode() {
                    _ if is_unsafe || skip(&path) => {}
                    FOLDER_MODE => pending.push((path, entry.id())),
                    SUBMODULE_MODE => {}
                    mode => blobs.push((path, Blob { id: entry.id(), mode })),
                }
            }
        }
        Ok(blobs)
    }

    pub(crate) fn read_blob(&self, blob: Blob) -> Result<File> {
        Ok(File {
            bytes: self.blob(blob.id)?.content().to_vec(),
            executable: blob.mode == EXECUTABLE_MODE,
            is_link: blob.is_link(),
        })
    }

    /// What `tip`'s branch was at a time, or its first commit if it is younger than that.
    pub(crate) fn commit_at(&self, tip: Oid, time: DateTime<Utc>) -> Result<Oid> {
        let mut commit = self.git.find_commit(tip)?;
        while commit.time().seconds() > time.timestamp()
            && let Ok(parent) = commit.parent(0)
        {
            commit = parent;
        }
        Ok(commit.id())
    }
}

/// Makes `folder` a repository whose branch `main` has all of its files in one commit. None of the
/// operator's settings, hooks or filters has a say, so the same files give the same commit.
pub(crate) fn commit_everything(host: &Host, folder: &Path) -> Result<()> {
    let steps: [&[&str]; 3] = [
        &["init", "--quiet", "--template=", "--initial-branch=main"],
        // One pack without compression is several times faster to write than a file an object.
        &["-c", "pack.compression=0", "-c", "core.bigFileThreshold=1", "add", "--all", "--force"],
        &["-c", "maintenance.auto=false", "commit", "--quiet", "--allow-empty", "--message=Start"],
    ];
    // The files are already as git stores them, whatever the project's attributes say.
    let as_they_are = File::from("* -text -ident !filter !working-tree-encoding\n".to_owned());
    as_they_are.write_to(&folder.join(".git/info/attributes"))?;
    for arguments in steps {
        let mut command = host.command("git", folder);
        command.env_clear().envs(host.var("PATH").map(|path| ("PATH", path))).args(arguments);
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_DEFAULT_REF_FORMAT", "files");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "Developer");
            command.env(format!("GIT_{role}_EMAIL"), "developer@example.com");
            command.env(format!("GIT_{role}_DATE"), "2026-01-01T00:00:00Z");
        }
        let job = Job { command, input: String::new(), timeout: TIMEOUT, interrupted: None };
        let finished = job.run(|_| false)?;
        if !finished.succeeded() {
            return Err(error::unfinished(
                format!("cannot make a copy of the repository: git {}", finished.describe()),
                "check that the temporary folder has room for it",
            ));
        }
    }
    Ok(())
}

/// Puts such a repository on a new branch. `main` stays too, unless its name is in the way.
pub(crate) fn start_branch(folder: &Path, branch: &str) -> Result<()> {
    let heads = folder.join(".git/refs/heads");
    let commit = std::fs::read_to_string(heads.join("main"))?;
    if branch.starts_with("main/") {
        std::fs::remove_file(heads.join("main"))?;
    }
    File::from(commit).write_to(&heads.join(branch))?;
    File::from(format!("ref: refs/heads/{branch}\n")).write_to(&folder.join(".git/HEAD"))
}

pub(crate) fn is_branch_name(name: &str) -> bool {
    git2::Reference::is_valid_name(&format!("refs/heads/{name}"))
}
