//! The git checkout that we work on.

mod command;
mod commit;
mod copy;
mod github;
mod history;
mod identity;
mod listing;
mod objects;
mod submodules;
mod tree;
mod write;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
pub(crate) use command::{ChangedPaths, Git, Push};
pub use commit::Sides;
pub(crate) use commit::merge_text;
pub(crate) use copy::{Blob, commit_everything, is_branch_name, start_branch};
pub(crate) use git2::Oid;
pub(crate) use github::{GitHub, GitHubError, Pull, PullState, Pulls};
pub(crate) use identity::{Identity, Remote};
pub use tree::Tree;
pub(crate) use tree::{File, join};
pub(crate) use write::{Changes, replace};

use crate::base::error::{self, Result};

const LOCAL: &str = "refs/heads/";
const FETCHED: &str = "refs/remotes/origin/";

pub struct Repo {
    git: git2::Repository,
    root: PathBuf,
    /// Why an object could not be fetched, once that has happened.
    missing_object: OnceCell<String>,
    /// The entries of each large git tree that has been looked into, by name.
    folders: RefCell<HashMap<Oid, HashMap<Vec<u8>, objects::Entry>>>,
}

pub struct Commit {
    pub message: String,
    pub tree: Oid,
}

fn not_a_checkout(folder: &Path, why: &str) -> anyhow::Error {
    error::input(
        format!("{} is not in a git checkout: {why}", folder.display()),
        "run this in your skills repository, name it with -C DIR, or start one with `git init`",
    )
}

impl Repo {
    /// Opens the checkout that holds `folder`.
    pub fn discover(folder: &Path) -> Result<Self> {
        let git = git2::Repository::discover(folder).map_err(|cause| match cause.code() {
            git2::ErrorCode::NotFound => not_a_checkout(folder, "no repository found"),
            _ => not_a_checkout(folder, cause.message()),
        })?;
        let Some(root) = git.workdir() else {
            return Err(not_a_checkout(folder, "the repository is bare"));
        };
        let root = root.canonicalize()?;
        Ok(Self { git, root, missing_object: OnceCell::new(), folders: RefCell::default() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The local store's folder, which all worktrees share.
    pub fn store_folder(&self) -> PathBuf {
        self.git.commondir().join("wikiskill")
    }

    pub fn identity(&self) -> Identity {
        Identity::of(&self.git)
    }

    pub fn working_tree(&self) -> Tree<'_> {
        Tree::Working(&self.root)
    }

    /// The files of a commit or a tree.
    pub fn tree(&self, commit: Oid) -> Result<Tree<'_>> {
        Ok(Tree::Commit(self, self.tree_id(commit)?))
    }

    /// The commit that a revision names, if there is one.
    pub fn find(&self, revision: &str) -> Option<Oid> {
        Some(self.git.revparse_single(revision).ok()?.peel_to_commit().ok()?.id())
    }

    /// The commit that the operator named.
    pub fn resolve(&self, revision: &str) -> Result<Oid> {
        self.find(revision).ok_or_else(|| {
            error::input(
                format!("`{revision}` names no commit here"),
                "check the name; in a shallow clone, fetch it first \
                 (`fetch-depth: 0` in GitHub Actions)",
            )
        })
    }

    /// The branch that changes are proposed to: the configured one, the remote's default,
    /// `main` or `master`, or else the one that is checked out.
    pub fn base_branch(&self, configured: Option<&str>) -> Option<String> {
        if let Some(name) = configured {
            return Some(name.to_owned());
        }
        if let Some(name) = self.branch_behind("refs/remotes/origin/HEAD", FETCHED) {
            return Some(name);
        }
        for name in ["main", "master"] {
            if self.branch_tip(name).is_some() {
                return Some(name.to_owned());
            }
        }
        self.branch_behind("HEAD", LOCAL)
    }

    fn branch_behind(&self, symbolic: &str, namespace: &str) -> Option<String> {
        let reference = self.git.find_reference(symbolic).ok()?;
        let target = reference.symbolic_target().ok()??;
        Some(target.strip_prefix(namespace)?.to_owned())
    }

    /// A local branch or, without one, the remote's.
    pub fn branch_tip(&self, name: &str) -> Option<Oid> {
        self.find(&format!("{LOCAL}{name}")).or_else(|| self.find(&format!("{FETCHED}{name}")))
    }

    /// Whether git would leave a file of the working tree out of a commit.
    pub fn is_ignored(&self, path: &str) -> bool {
        if !self.git.is_path_ignored(path).unwrap_or(false) {
            return false;
        }
        let is_tracked = self.git.index().is_ok_and(|index| index.find_prefix(path).is_ok());
        !is_tracked
    }

    /// Whether git would commit a file of the working tree as executable.
    /// With `core.fileMode` off it goes by the index, whatever the disk says.
    pub fn commits_as_executable(&self, path: &str, on_disk: bool) -> Result<bool> {
        if self.git.config()?.get_bool("core.filemode").unwrap_or(true) {
            return Ok(on_disk);
        }
        let tracked = self.git.index()?.get_path(Path::new(path), 0);
        Ok(tracked.is_some_and(|entry| entry.mode == objects::EXECUTABLE_MODE as u32))
    }

    /// Whether `commit` is `ancestor` or comes after it.
    pub fn contains(&self, commit: Oid, ancestor: Oid) -> bool {
        self.merge_base(commit, ancestor) == Some(ancestor)
    }

    pub fn time_of(&self, commit: Oid) -> Result<DateTime<Utc>> {
        let seconds = self.git.find_commit(commit)?.time().seconds();
        Ok(DateTime::from_timestamp(seconds, 0).unwrap_or_default())
    }

    /// The local branches whose names start with `prefix`.
    pub fn branches(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        self.branches_in(LOCAL, prefix)
    }

    /// The remote's branches whose names start with `prefix`, as of the last fetch.
    pub fn fetched_branches(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        self.branches_in(FETCHED, prefix)
    }

    fn branches_in(&self, namespace: &str, prefix: &str) -> Result<Vec<(String, Oid)>> {
        let mut branches = Vec::new();
        for reference in self.git.references_glob(&format!("{namespace}{prefix}*"))?.flatten() {
            if let Ok(name) = reference.name()
                && let Some(name) = name.strip_prefix(namespace)
                && let Some(tip) = reference.target()
            {
                branches.push((name.to_owned(), tip));
            }
        }
        Ok(branches)
    }

    pub fn merge_base(&self, a: Oid, b: Oid) -> Option<Oid> {
        self.git.merge_base(a, b).ok()
    }

    /// The commits that `tip` has and `base` lacks.
    pub fn commits_since(&self, base: Oid, tip: Oid) -> Result<Vec<Commit>> {
        let mut walk = self.git.revwalk()?;
        walk.push(tip)?;
        walk.hide(base)?;
        let mut commits = Vec::new();
        for id in walk {
            let commit = self.git.find_commit(id?)?;
            let message = String::from_utf8_lossy(commit.message_bytes()).into_owned();
            commits.push(Commit { message, tree: commit.tree_id() });
        }
        Ok(commits)
    }
}
