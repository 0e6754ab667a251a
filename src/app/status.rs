//! Where things stand, from the store and the wiki as they are. Nothing is read from a source.

use std::collections::BTreeMap;

use chrono::Days;
use serde::Serialize;

use super::next_steps::{AlwaysLoaded, NextStep, always_loaded, next_steps};
use crate::base::error::Result;
use crate::deliver::{Destination, TrackedProposal};
use crate::eval::suite::Suites;
use crate::improve::effect::{Effect, effects};
use crate::improve::propose::{BaseState, ItemStatus, Request, SkipReason};
use crate::ingest::{self, Owner, Scan};
use crate::learn::backlog::{Backlog, Counts, Ranked, State};
use crate::learn::sift::MessageCounts;
use crate::store::Spend;
use crate::wiki::{UnreadFile, Verdict, Wiki};
use crate::workspace::Workspace;

pub(crate) const SPEND_DAYS: u64 = 30;

#[derive(Debug, Serialize)]
pub(crate) struct Status {
    pub pages: usize,
    /// Here `refused` counts the whole store.
    pub records: Counts,
    pub messages: MessageCounts,
    /// The best of those that have no page yet.
    pub topics: Vec<Ranked>,
    pub parked: Vec<Ranked>,
    /// The items that pages name, best first.
    pub items: Vec<ItemStatus>,
    pub without_suite: Vec<String>,
    pub open_proposals: Vec<Open>,
    pub effects: Vec<Effect>,
    /// One for each active page.
    pub next_steps: Vec<NextStep>,
    pub always_loaded: Vec<AlwaysLoaded>,
    /// By command, over the last [`SPEND_DAYS`].
    pub spend: BTreeMap<String, Spend>,
    /// What is wrong with the set-up or with a file, though work can go on.
    pub warnings: Vec<String>,
    pub next: String,
}

#[derive(Debug, Serialize)]
pub(crate) struct Open {
    pub item: String,
    pub title: String,
    pub verdict: Verdict,
    pub place: String,
}

impl Status {
    pub(crate) fn new(destination: &Destination) -> Result<Self> {
        if destination.base().is_err() {
            let metas = destination.workspace.store.metas()?;
            return Self::of(destination, &destination.wiki(&metas)?, &metas, &[], Vec::new());
        }
        Self::on_base(destination, &BaseState::new(destination)?)
    }

    pub(super) fn on_base(destination: &Destination, base_state: &BaseState) -> Result<Self> {
        let items = base_state.statuses(&Request::default())?;
        Self::of(destination, &base_state.wiki, &base_state.metas, &base_state.proposals, items)
    }

    fn of(
        destination: &Destination,
        wiki: &Wiki,
        metas: &[crate::base::record::RecordMeta],
        proposals: &[TrackedProposal],
        items: Vec<ItemStatus>,
    ) -> Result<Self> {
        let workspace = destination.workspace;
        let mut backlog = Backlog::new(workspace, wiki, metas)?;
        let records =
            backlog.counts(&Scan { refused: workspace.store.refusals()?, ..Scan::default() });
        let topics = backlog.topics(workspace, crate::learn::maintain::RANKING_LENGTH)?;
        backlog.groups.retain(|group| group.state == State::Parked);
        let mut without_suite = Vec::new();
        let tree = workspace.repo.working_tree();
        let suites = Suites::new(&tree, &workspace.catalog);
        for item in &workspace.catalog.items {
            if matches!(suites.has(item), Ok(false)) {
                without_suite.push(item.id.clone());
            }
        }
        let open = |TrackedProposal { proposal, open, .. }: &TrackedProposal| {
            if !proposal.is_on_branch() {
                return None;
            }
            let place = open.as_ref()?.place();
            Some(Open {
                item: proposal.item.clone(),
                title: proposal.title.clone(),
                verdict: proposal.verdict,
                place,
            })
        };
        let mut status = Self {
            pages: wiki.active().count(),
            records,
            messages: MessageCounts::of_store(workspace)?,
            topics,
            parked: backlog.ranking(workspace, crate::learn::maintain::RANKING_LENGTH)?,
            next_steps: next_steps(wiki, &workspace.catalog, &items, proposals),
            always_loaded: always_loaded(&workspace.catalog),
            items,
            without_suite,
            open_proposals: proposals.iter().filter_map(open).collect(),
            effects: effects(workspace, wiki, metas, &TrackedProposal::merged(proposals))?,
            spend: workspace.store.spend_since(workspace.host.now - Days::new(SPEND_DAYS))?,
            warnings: workspace.warnings()?,
            next: String::new(),
        };
        status.warnings.extend(wiki.unread.iter().map(UnreadFile::describe));
        status.next = status.next_step(workspace)?;
        Ok(status)
    }

    /// The step that helps most.
    fn next_step(&self, workspace: &Workspace) -> Result<String> {
        let Counts { eligible, held, .. } = self.records;
        let held = held + self.messages.held;
        let mut can_admit = false;
        if held > 0 {
            let mut projects = ingest::projects(workspace)?.into_iter();
            can_admit =
                projects.any(|project| project.owner == Owner::Held && !project.holds_others);
        }
        Ok(if eligible > 0 && can_admit && held > eligible {
            "wikiskill init --ask".into()
        } else if eligible > 0 {
            "wikiskill maintain".into()
        } else if let Some(step) = self.step_for_an_item() {
            step
        } else if self.messages.unsorted > 0 {
            "wikiskill maintain".into()
        } else if can_admit {
            "wikiskill init --ask".into()
        } else if held > 0 {
            "wikiskill init --own DIR, for a held folder that is yours".into()
        } else {
            "wikiskill maintain, after more work with your agent".into()
        })
    }

    fn step_for_an_item(&self) -> Option<String> {
        let mut open = self.open_proposals.iter();
        if let Some(accepted) =
            open.find(|open| matches!(open.verdict, Verdict::Accepted | Verdict::Unmeasured))
        {
            return Some(format!("review {}", accepted.place));
        }
        if let Some(ready) = self.items.iter().find(|status| status.skip_reason.is_none()) {
            return Some(match ready.turn.setback {
                Some(_) => {
                    format!("see to what set {0} aside, then wikiskill propose {0}", ready.item)
                }
                None => "wikiskill propose --auto".into(),
            });
        }
        for status in &self.items {
            match &status.skip_reason {
                Some(SkipReason::SuiteNotCommitted(folder)) => {
                    return Some(format!("commit {folder}"));
                }
                Some(SkipReason::SuiteIgnored(folder)) => {
                    return Some(format!("take {folder} out of .gitignore, and commit it"));
                }
                Some(SkipReason::NoSuite) => {
                    return Some(status.propose_command());
                }
                _ if status.needs_cases() => {
                    return Some(format!("wikiskill eval draft {}", status.item));
                }
                _ => {}
            }
        }
        None
    }
}
