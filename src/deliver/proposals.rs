//! Proposals: their delivery, and what people have done with them since.
//!
//! A proposal's branch holds only files that are its own: the item, the proposal's file and the
//! item's baseline. Rows of the ledger are derived later, so no other change of ours is in its way.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::delivered::{Delivered, PREFIX, branch_of};
use super::resolution::{Facts, OnBase};
use super::series::{Presence, presence};
use super::{Branch, Delivery, Destination, body};
use crate::base::diff::changed_path;
use crate::base::error::{Kind, Result};
use crate::base::ids::ProposalId;
use crate::git::{Changes, Oid, PullState, Repo, join};
use crate::item::{Bundle, Snapshot};
use crate::wiki::ledger::{Ledger, Resolution};
use crate::wiki::{Proposal, Verdict, Wiki};

#[derive(Debug, Clone)]
pub(crate) struct TrackedProposal {
    pub proposal: Proposal,
    /// None for an open proposal, and for a person's own recorded edit that is not on the base.
    pub resolution: Option<Resolution>,
    /// Where it is still open. A stale proposal may be.
    pub open: Option<Delivery>,
    pub(super) touched: DateTime<Utc>,
    pub(super) is_marked_stale: bool,
}

impl TrackedProposal {
    pub(crate) fn merged(proposals: &[Self]) -> Vec<&Proposal> {
        proposals
            .iter()
            .filter(|tracked| tracked.resolution == Some(Resolution::Merged))
            .map(|tracked| &tracked.proposal)
            .collect()
    }

    /// Whether another proposal for its item has to wait.
    pub(crate) fn blocks(&self) -> bool {
        self.open.is_some() && self.resolution.is_none()
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Proposed {
    /// The item changed on the base while it was being measured.
    pub stale: bool,
    #[serde(flatten)]
    pub delivery: Delivery,
}

/// The base's items, each hashed once however many proposals it has had.
struct Base<'a> {
    /// None before the first commit.
    snapshot: Option<Snapshot<'a>>,
    digests: HashMap<String, Option<String>>,
}

impl Base<'_> {
    fn version_of(&mut self, proposal: &Proposal) -> Result<OnBase> {
        let Some(snapshot) = &self.snapshot else { return Ok(OnBase::Neither) };
        if !self.digests.contains_key(&proposal.item) {
            let digest = match snapshot.digest(&proposal.item) {
                Ok(digest) => digest,
                // It could be read when it was measured, so it has changed.
                Err(cause) if Kind::of(&cause) == Kind::Input => Some("unreadable".into()),
                Err(cause) => return Err(cause),
            };
            self.digests.insert(proposal.item.clone(), digest);
        }
        let digest = &self.digests[&proposal.item];
        let start = match &proposal.series {
            Some(series) => &series.start,
            None => &proposal.incumbent,
        };
        Ok(if digest.as_ref() == Some(&proposal.candidate) {
            OnBase::Candidate
        } else if digest == start {
            OnBase::Incumbent
        } else {
            OnBase::Neither
        })
    }

    fn path_of(&self, item: &str) -> Option<&str> {
        Some(&self.snapshot.as_ref()?.catalog.find(item)?.path)
    }

    fn has_file(&self, path: &str) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| snapshot.tree.is_file(path))
    }
}

impl Destination<'_> {
    /// Every proposal in the ledger, a pull request, a branch or the store, oldest first.
    pub(crate) fn proposals(&self) -> Result<Vec<TrackedProposal>> {
        self.track_all(&Ledger::load(&self.target()?)?)
    }

    fn track_all(&self, ledger: &Ledger) -> Result<Vec<TrackedProposal>> {
        if !self.has_reported_unreadable.replace(true) {
            for (path, why) in &ledger.unreadable {
                self.progress.warn(&format!("{path} is passed over: {why}; restore it from git"));
            }
        }
        let delivered = self.delivered(ledger)?;
        if delivered.is_empty() && ledger.proposals.is_empty() {
            return Ok(Vec::new());
        }
        let mut base = Base { snapshot: None, digests: HashMap::new() };
        if let Ok(commit) = self.base() {
            base.snapshot = Some(self.workspace.snapshot_at(commit)?);
        }
        let mut seen = HashSet::new();
        let mut tracked = Vec::new();
        for delivered in delivered {
            if seen.insert(delivered.proposal.id) {
                tracked.push(self.track(delivered, ledger, &mut base)?);
            }
        }
        for proposal in &ledger.proposals {
            if seen.insert(proposal.id) {
                tracked.push(TrackedProposal {
                    proposal: proposal.clone(),
                    resolution: facts_of_file(proposal, ledger, &mut base)?.resolution(),
                    open: None,
                    touched: self.workspace.host.now,
                    is_marked_stale: false,
                });
            }
        }
        tracked.sort_by_key(|TrackedProposal { proposal, .. }| {
            let ids = proposal.series.iter().flat_map(|series| &series.ids);
            (proposal.date, proposal.evidence, ids.take_while(|id| **id != proposal.id).count())
        });
        let mut by_branch: HashMap<ProposalId, Vec<&mut TrackedProposal>> = HashMap::new();
        for member in tracked.iter_mut().filter(|member| member.proposal.series.is_some()) {
            by_branch.entry(member.proposal.first_on_branch()).or_default().push(member);
        }
        for mut members in by_branch.into_values() {
            resolve_series(&self.workspace.repo, &mut members, ledger, &base)?;
        }
        Ok(tracked)
    }

    fn track(
        &self,
        delivered: Delivered,
        ledger: &Ledger,
        base: &mut Base,
    ) -> Result<TrackedProposal> {
        let repo = &self.workspace.repo;
        let Delivered { proposal, branch, pull, is_marked_stale } = delivered;
        let tip = self.tip(&branch);
        let mut facts = Facts {
            pull: pull.as_ref().map(|pull| pull.state),
            was_delivered: true,
            has_branch: tip.is_some(),
            is_marked_stale,
            ..facts_of_file(&proposal, ledger, base)?
        };
        // An item that has moved keeps its digest.
        if facts.item == OnBase::Incumbent
            && let Some(tip) = tip
            && let Some(path) = base.path_of(&proposal.item)
            && !repo.tree(tip)?.is_file(path)
        {
            facts.item = OnBase::Neither;
        }
        let resolution = facts.resolution();
        let is_open = match (&pull, tip) {
            (Some(pull), _) => pull.state == PullState::Open,
            (None, Some(tip)) => {
                matches!(resolution, None | Some(Resolution::Stale))
                    && !repo.contains(self.base()?, tip)
            }
            (None, None) => false,
        };
        let touched = match (&pull, tip) {
            (Some(pull), _) => pull.closed_at.or(pull.updated_at),
            (None, Some(tip)) => Some(repo.time_of(tip)?),
            (None, None) => None,
        };
        let touched = touched.unwrap_or(self.workspace.host.now);
        let open = if is_open { Some(Delivery::new(branch, pull.as_ref())) } else { None };
        Ok(TrackedProposal { proposal, resolution, open, touched, is_marked_stale })
    }

    /// The rows and files that the target's ledger lacks, for proposals that have ended.
    pub(super) fn ledger_changes(&self) -> Result<Changes> {
        let target = self.target()?;
        let mut ledger = Ledger::load(&target)?;
        for TrackedProposal { proposal, resolution, open, touched, .. } in
            self.track_all(&ledger)?
        {
            if let Some(resolution) = resolution
                && open.is_none()
                && (target.is_file(&proposal.path()) || !self.could_be_merged_in(&proposal)?)
            {
                ledger.follow(&proposal, resolution, touched.date_naive());
            }
        }
        Ok(ledger.changes())
    }

    /// Whether a merge may yet bring the proposal's file into the working tree. Git refuses a merge
    /// that would replace an untracked file, even with the same text.
    fn could_be_merged_in(&self, proposal: &Proposal) -> Result<bool> {
        if self.remote.is_some() {
            return Ok(false);
        }
        if self.tip(&self.spelling(&branch_of(proposal))?).is_some() {
            return Ok(true);
        }
        Ok(self.workspace.repo.tree(self.base()?)?.is_file(&proposal.path()))
    }

    /// A commit on `base` in which the item's files are the candidate's. No branch holds it yet.
    pub(crate) fn commit_item(
        &self,
        base: Oid,
        candidate: &Bundle,
        incumbent: Option<&Bundle>,
        message: &str,
    ) -> Result<Oid> {
        let repo = &self.workspace.repo;
        let mut written = files_by_path(candidate);
        let before = incumbent.map(files_by_path).unwrap_or_default();
        let removed: Vec<String> =
            before.keys().filter(|path| !written.contains_key(*path)).cloned().collect();
        written.retain(|path, file| before.get(path) != Some(file));
        let tree = repo.tree_with(repo.tree_without(base, &removed)?, &written)?;
        self.commit(tree, base, message)
    }

    /// Delivers changes to one item on one branch, oldest first. They are stale if the base's item
    /// has changed since the first was made.
    pub(crate) fn propose(
        &self,
        proposals: &[Proposal],
        base: Oid,
        mut commits: Vec<(Changes, String)>,
        wiki: &Wiki,
        drafted_cases: usize,
    ) -> Result<Proposed> {
        let first = &proposals[0];
        self.sync()?;
        let stale =
            self.workspace.snapshot_at(self.base()?)?.digest(&first.item)? != first.incumbent;
        let (title, body) = body::proposals(proposals, wiki, drafted_cases, stale);
        let kept: Vec<&Proposal> = proposals.iter().filter(|one| one.is_on_branch()).collect();
        if kept.is_empty() {
            // A pull request needs a commit.
            let files = proposals.iter().map(|one| (one.path(), one.text().into()));
            commits.push((files.collect(), "Record the result".into()));
        }
        let draft =
            stale || kept.is_empty() || kept.iter().any(|one| one.verdict != Verdict::Accepted);
        let branch =
            Branch { name: branch_of(first), base, commits, title, body, label: PREFIX, draft };
        let delivery = self.land(&branch, |tree, pull_request| {
            let mut files = Changes::new();
            for proposal in proposals.iter().filter(|one| !tree.is_file(&one.path())) {
                let proposal = Proposal { pull_request, ..proposal.clone() };
                files.insert(proposal.path(), proposal.text().into());
                files.extend(proposal.raised_baseline(tree)?);
            }
            Ok(files)
        })?;
        for proposal in proposals {
            let proposal = Proposal { pull_request: delivery.pull_request, ..proposal.clone() };
            if stale {
                self.mark_stale(&proposal, &delivery.branch)?;
            } else {
                self.remember(&proposal, false)?;
            }
        }
        Ok(Proposed { delivery, stale })
    }

    /// What people with write access last said on a pull request. Empty if that cannot be read.
    pub(crate) fn last_comments(&self, pull_request: u64) -> Vec<String> {
        let Some(remote) = &self.remote else { return Vec::new() };
        let comments = remote.pulls.comments_by_members(pull_request).unwrap_or_default();
        comments[comments.len().saturating_sub(2)..].to_vec()
    }
}

/// Once any change of a series is on the base, each of the others was merged or dropped.
fn resolve_series(
    repo: &Repo,
    members: &mut [&mut TrackedProposal],
    ledger: &Ledger,
    base: &Base,
) -> Result<()> {
    let Some(snapshot) = &base.snapshot else { return Ok(()) };
    let kept: Vec<&Proposal> =
        members.iter().map(|member| &member.proposal).filter(|one| one.is_on_branch()).collect();
    let presence = presence_on_base(repo, snapshot, &kept)?;
    // A line that is only like one of ours may be a person's own.
    let is_merged = presence.values().any(|presence| *presence == Presence::Exact)
        || members.iter().any(|member| member.resolution == Some(Resolution::Merged));
    if !is_merged {
        return Ok(());
    }
    for member in members {
        let presence = presence.get(&member.proposal.id).unwrap_or(&Presence::Absent);
        member.resolution = Some(match (presence, ledger.resolution(&member.proposal)) {
            (Presence::Exact, _) => Resolution::Merged,
            // The text may have changed again since.
            (_, Some(recorded @ (Resolution::Merged | Resolution::Dropped))) => recorded,
            (Presence::Reworded, _) => Resolution::Merged,
            (Presence::Absent, _) => Resolution::Dropped,
        });
        member.open.take_if(|open| open.pull_request.is_none());
    }
    Ok(())
}

fn presence_on_base(
    repo: &Repo,
    base: &Snapshot,
    kept: &[&Proposal],
) -> Result<HashMap<ProposalId, Presence>> {
    let Some(first) = kept.first() else { return Ok(HashMap::new()) };
    let made_on = first.series.as_ref().and_then(|series| repo.find(&series.base));
    let made_on = made_on.map(|commit| repo.tree(commit)).transpose()?;
    let mut start = String::new();
    // Its main file may have moved.
    let mut now = base
        .catalog
        .find(&first.item)
        .map(|item| item.document.text().to_owned())
        .unwrap_or_default();
    let paths: HashSet<&str> = kept.iter().filter_map(|one| changed_path(&one.diff)).collect();
    for path in paths {
        now += &format!("\n{}", base.tree.text(path).ok().flatten().unwrap_or_default());
        if let Some(tree) = &made_on {
            start += &format!("\n{}", tree.text(path).ok().flatten().unwrap_or_default());
        }
    }
    let diffs: Vec<&str> = kept.iter().map(|one| one.diff.as_str()).collect();
    Ok(kept.iter().map(|one| one.id).zip(presence(&diffs, &start, &now)).collect())
}

/// What is known of a proposal without its branch or pull request.
fn facts_of_file(proposal: &Proposal, ledger: &Ledger, base: &mut Base) -> Result<Facts> {
    Ok(Facts {
        pull: None,
        item: base.version_of(proposal)?,
        recorded: ledger.resolution(proposal),
        has_row: ledger.has_row(proposal),
        is_file_on_base: base.has_file(&proposal.path()),
        was_delivered: false,
        has_branch: false,
        is_marked_stale: false,
    })
}

fn files_by_path(bundle: &Bundle) -> Changes {
    let folder = bundle.item.folder();
    bundle.files.iter().map(|(path, file)| (join(folder, path), file.clone())).collect()
}
