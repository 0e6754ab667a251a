//! A change on a branch of its own. Each step looks before it acts, so a rerun repeats none.

use serde::Serialize;
use serde_json::json;

use super::Destination;
use crate::base::error::{self, Result};
use crate::git::{Changes, Oid, Pull, PullState, Push, Tree};

/// All our branches are below these.
pub(crate) const BRANCH_FOLDERS: [&str; 2] = ["wikiskill", "skill-proposal"];
pub(crate) const EVOLVE_PREFIX: &str = "wikiskill/evolve";

pub(crate) struct Branch<'a> {
    pub name: String,
    pub base: Oid,
    /// Each commit's files and message.
    pub commits: Vec<(Changes, String)>,
    pub title: String,
    pub body: String,
    pub label: &'a str,
    pub draft: bool,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Delivery {
    pub branch: String,
    pub pull_request: Option<u64>,
    pub url: Option<String>,
}

impl Delivery {
    pub(super) fn new(branch: String, pull: Option<&Pull>) -> Self {
        Self {
            branch,
            pull_request: pull.map(|pull| pull.number),
            url: pull.map(|pull| pull.url.clone()),
        }
    }

    /// Where a person should look.
    pub(crate) fn place(&self) -> String {
        self.url.clone().unwrap_or_else(|| format!("branch {}", self.branch))
    }
}

/// `PREFIX/ITEM/SUFFIX`, with anything that git would refuse taken out of the item's name.
pub(crate) fn branch_name(prefix: &str, item: &str, suffix: &str) -> String {
    if crate::item::is_instructions_id(item) {
        return format!("{prefix}/{}/{suffix}", crate::item::slug(item));
    }
    format!("{prefix}/{}/{suffix}", item.replace(|c: char| !c.is_alphanumeric() && c != '_', "-"))
}

/// Git cannot have both `a` and `a/b`. Where someone has `a`, ours is called `a.b`.
pub(super) fn dotted(name: &str) -> String {
    name.replace('/', ".")
}

/// A branch's usual name. Those have no dots, so this undoes [`dotted`].
pub(super) fn undotted(branch: &str) -> String {
    branch.replace('.', "/")
}

fn moved(branch: &str) -> anyhow::Error {
    error::unfinished(
        format!("{branch} was changed by someone else while we were writing to it"),
        "the work is kept: run it again",
    )
}

impl Destination<'_> {
    pub(crate) fn tip(&self, branch: &str) -> Option<Oid> {
        if self.remote.is_some() {
            self.git().fetched(branch)
        } else {
            self.workspace.repo.find(&format!("refs/heads/{branch}"))
        }
    }

    fn branches(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        if self.remote.is_some() {
            self.workspace.repo.fetched_branches(prefix)
        } else {
            self.workspace.repo.branches(prefix)
        }
    }

    /// The branches below a prefix that ends in a slash, under either spelling.
    pub(super) fn branches_below(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        Ok([self.branches(prefix)?, self.branches(&dotted(prefix))?].concat())
    }

    /// The spelling of `name` that exists already, or else the one that git can create.
    pub(super) fn spelling(&self, name: &str) -> Result<String> {
        if self.tip(name).is_some() {
            return Ok(name.to_owned());
        }
        let is_blocked = name.match_indices('/').any(|(end, _)| self.tip(&name[..end]).is_some())
            || !self.branches(&format!("{name}/"))?.is_empty();
        if is_blocked || self.tip(&dotted(name)).is_some() {
            return Ok(dotted(name));
        }
        Ok(name.to_owned())
    }

    /// A branch's latest pull request. GitHub is asked once between two syncs.
    pub(super) fn pull_for(&self, branch: &str) -> Result<Option<Pull>> {
        let Some(remote) = &self.remote else { return Ok(None) };
        if let Some(known) = remote.by_branch.borrow().get(branch) {
            return Ok(known.clone());
        }
        let pull = remote.pulls.of_branch(branch)?.pop();
        remote.by_branch.borrow_mut().insert(branch.to_owned(), pull.clone());
        Ok(pull)
    }

    /// Moves a branch from where we last saw it. False if someone else has moved it or is on it.
    pub(super) fn advance(&self, branch: &str, commit: Oid) -> Result<bool> {
        let tip = self.tip(branch);
        if self.remote.is_some() {
            Ok(self.git().push(commit, branch, tip)? == Push::Done)
        } else {
            self.git().set_branch(branch, Some(commit), tip)
        }
    }

    fn commit_on(&self, parent: Oid, changes: &Changes, message: &str) -> Result<Oid> {
        self.commit(self.workspace.repo.tree_with(parent, changes)?, parent, message)
    }

    /// Commits and opens the pull request. `record` then gives a last commit, which can name its
    /// number.
    pub(crate) fn land(
        &self,
        branch: &Branch,
        record: impl FnOnce(&Tree, Option<u64>) -> Result<Changes>,
    ) -> Result<Delivery> {
        let name = self.spelling(&branch.name)?;
        let mut pull = self.pull_for(&name)?;
        if self.tip(&name).is_none() && pull.is_none() {
            let mut tip = branch.base;
            for (changes, message) in &branch.commits {
                tip = self.commit_on(tip, changes, message)?;
            }
            if !self.advance(&name, tip)? {
                return Err(moved(&name));
            }
        }
        if let Some(remote) = &self.remote {
            let opened = match pull {
                Some(pull) => pull,
                None => remote.pulls.open(&name, &branch.title, &branch.body, branch.draft)?,
            };
            self.label(remote, &opened, branch.label);
            pull = Some(opened);
            remote.by_branch.borrow_mut().insert(name.clone(), pull.clone());
        }
        let delivery = Delivery::new(name, pull.as_ref());
        if let Some(tip) = self.tip(&delivery.branch) {
            let changes = record(&self.workspace.repo.tree(tip)?, delivery.pull_request)?;
            if !changes.is_empty() {
                let commit = self.commit_on(tip, &changes, "Record the result")?;
                if !self.advance(&delivery.branch, commit)? {
                    return Err(moved(&delivery.branch));
                }
            }
        }
        Ok(delivery)
    }

    /// Adds the commits of `branch` after its first `landed` to the branch `name`. False, with
    /// nothing done, unless that is open and still at `tip`.
    pub(crate) fn extend(
        &self,
        name: &str,
        tip: Option<Oid>,
        branch: &Branch,
        landed: usize,
    ) -> Result<bool> {
        let Some(mut tip) = tip else { return Ok(false) };
        if self.tip(name) != Some(tip) {
            return Ok(false);
        }
        let Some(open) = self.if_open(name, tip)? else { return Ok(false) };
        for (changes, message) in branch.commits.iter().skip(landed) {
            tip = self.commit_on(tip, changes, message)?;
        }
        if !self.advance(name, tip)? {
            return Ok(false);
        }
        if let Some(remote) = &self.remote
            && let Some(number) = open.pull_request
        {
            remote.pulls.update(number, &json!({ "title": branch.title, "body": branch.body }))?;
        }
        Ok(true)
    }

    /// The first open branch below `prefix`, with its pull request's address if it has one.
    pub(crate) fn open_below(&self, prefix: &str) -> Result<Option<Delivery>> {
        for (branch, tip) in self.branches_below(prefix)? {
            if let Some(open) = self.if_open(&branch, tip)? {
                return Ok(Some(open));
            }
        }
        Ok(None)
    }

    pub(super) fn if_open(&self, branch: &str, tip: Oid) -> Result<Option<Delivery>> {
        let pull = self.pull_for(branch)?;
        let is_open = match &pull {
            Some(pull) => pull.state == PullState::Open,
            None => self.remote.is_none() && !self.workspace.repo.contains(self.base()?, tip),
        };
        Ok(if is_open { Some(Delivery::new(branch.to_owned(), pull.as_ref())) } else { None })
    }
}
