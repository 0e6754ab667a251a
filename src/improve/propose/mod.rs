//! Changes to one item: the one that was named, or the one whose turn it is.

mod answer;
mod attempt;
mod cases;
mod change_report;
mod checks;
mod context;
mod item_status;
pub(crate) mod queue;
mod select;
mod turns;

use std::num::NonZeroUsize;

pub(crate) use answer::{ProposedChange, ProposerReply, ask};
use attempt::Attempt;
pub(crate) use attempt::{commit, gate};
pub(crate) use change_report::ChangeReport;
pub(crate) use context::{ProposerContext, SYSTEM};
pub(crate) use item_status::{ItemStatus, SkipReason};
use queue::{SetAside, Step};
pub(crate) use select::BaseState;
use select::Selection;
use serde::Serialize;
pub(crate) use turns::Turn;

use crate::agent::Agent;
use crate::base::config::AgentChoice;
use crate::base::error::Result;
use crate::deliver::{Destination, Proposed};
use crate::eval::Evaluator;
use crate::ingest;
use crate::wiki::Verdict;

pub(crate) struct Request<'a> {
    /// None picks the item with the most new evidence.
    pub item: Option<&'a str>,
    pub unmeasured: bool,
    /// Ask for a shorter text, and gate it as "no worse".
    pub trim: bool,
    /// The most changes to make, each on top of the kept ones.
    pub changes: NonZeroUsize,
    pub proposer: AgentChoice,
    /// Drafts the cases that a named item's pages lack.
    pub drafter: AgentChoice,
}

impl Default for Request<'_> {
    fn default() -> Self {
        Self {
            item: None,
            unmeasured: false,
            trim: false,
            changes: NonZeroUsize::MIN,
            proposer: AgentChoice::default(),
            drafter: AgentChoice::default(),
        }
    }
}

impl Request<'_> {
    /// Where the state of an item's proposal is stored. A trim has its own place, so that no run
    /// goes on with one unless it was asked to.
    fn progress_key(&self, item: &str) -> String {
        if self.trim { format!("{item} --trim") } else { item.to_owned() }
    }
}

#[derive(Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub(crate) enum Outcome {
    /// The verdict, title, diff and gate are those of the first change that was kept.
    Delivered {
        item: String,
        verdict: Verdict,
        title: String,
        #[serde(flatten)]
        proposed: Proposed,
        changes: Vec<ChangeReport>,
        /// How many cases it drafted, which are on the branch too.
        drafted_cases: usize,
        diff: String,
        gate: Option<serde_json::Value>,
    },
    /// The proposer saw nothing that would help.
    None { item: String, reason: String },
    /// No case could test the change, and nobody had asked for it.
    Dropped { item: String, verdict: Verdict, reason: String },
    /// No item could be proposed for.
    Idle { reason: String },
}

#[derive(Debug, Serialize)]
pub(crate) struct Report {
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Every item that has evidence, best first.
    pub items: Vec<ItemStatus>,
    /// Items whose turn came, and that could not go on.
    pub set_aside: Vec<SetAside>,
}

/// What a run would do.
#[derive(Debug, Serialize)]
pub(crate) struct DryRun {
    /// The pick.
    pub item: Option<String>,
    /// Why there is none.
    pub reason: Option<String>,
    pub items: Vec<ItemStatus>,
    pub system: &'static str,
    /// None too when an interrupted proposal would go on.
    pub prompt: Option<String>,
}

pub(crate) fn dry_run(destination: &Destination, request: &Request) -> Result<DryRun> {
    ingest::apply_profile(destination.workspace)?;
    let base_state = BaseState::new(destination)?;
    let items = base_state.statuses(request)?;
    let mut dry_run =
        DryRun { item: None, reason: None, items: Vec::new(), system: SYSTEM, prompt: None };
    match select::select(&items, request)? {
        Selection::Idle(reason) => dry_run.reason = Some(reason),
        Selection::Items(ready) => {
            dry_run.item = Some(ready[0].item.clone());
            if !ready[0].resumes {
                dry_run.prompt = Some(base_state.context(ready[0], request, &[])?.prompt());
            }
        }
    }
    Ok(DryRun { items, ..dry_run })
}

pub(crate) fn propose(
    destination: &Destination,
    evaluator: &Evaluator,
    request: &Request,
) -> Result<Report> {
    let workspace = destination.workspace;
    ingest::apply_profile(workspace)?;
    let base_state = BaseState::new(destination)?;
    let items = base_state.statuses(request)?;
    let ready = match select::select(&items, request)? {
        Selection::Items(ready) => ready,
        Selection::Idle(reason) => {
            return Ok(Report { outcome: Outcome::Idle { reason }, items, set_aside: Vec::new() });
        }
    };
    let attempt =
        |status| Attempt { destination, evaluator, request, base_state: &base_state, status }.run();
    if request.item.is_some() {
        let outcome = attempt(ready[0])?;
        Turn::finish(workspace, &ready[0].item)?;
        return Ok(Report { outcome, items, set_aside: Vec::new() });
    }

    // A missing agent is no item's fault.
    Agent::find(&request.proposer, &workspace.host)?;
    evaluator.agent()?;
    let served = queue::serve(evaluator, &ready, |status| {
        Ok(match attempt(status)? {
            outcome @ Outcome::Delivered { .. } => Step::Last(outcome),
            outcome => Step::GoOn(outcome),
        })
    })?;
    let idle = Outcome::Idle { reason: "every item that was ready had to be set aside".into() };
    Ok(Report { outcome: served.result.unwrap_or(idle), items, set_aside: served.set_aside })
}
