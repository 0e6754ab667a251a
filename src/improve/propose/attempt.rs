//! One item's turn: ask, check and gate each change, then deliver them.
//!
//! The proposer's answer is stored before any run is paid for, and its verdict before anything is
//! pushed, so an interrupted proposal goes on from the step that it reached.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::{
    BaseState, ChangeReport, ItemStatus, Outcome, ProposedChange, ProposerContext, ProposerReply,
    Request, ask,
};
use crate::agent::{Agent, Asked};
use crate::base::error::Result;
use crate::base::ids::ProposalId;
use crate::base::text::defuse_mentions;
use crate::deliver::Destination;
use crate::eval::{self, Change, Evaluator, GateInput};
use crate::git::{Changes, Oid, join};
use crate::item::{Bundle, Snapshot};
use crate::store::CacheKind;
use crate::wiki::{Grounds, Proposal, Seen, Series, Verdict};

/// Runs with refused answers after which `--auto` leaves that evidence alone.
const UNUSABLE_RUNS: u32 = 2;

/// The changes to an item between the proposer's first answer and their delivery.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ProposalInProgress {
    base: String,
    pub incumbent: Option<String>,
    evidence: usize,
    #[serde(default)]
    evidence_by_page: BTreeMap<String, usize>,
    /// The latest change, and its verdict once it has one.
    #[serde(rename = "edited")]
    latest: ProposedChange,
    gated: Option<Proposal>,
    #[serde(default)]
    earlier: Vec<Made>,
    /// Its branch may exist, so no change can be added.
    #[serde(default)]
    is_complete: bool,
}

/// A change with its verdict.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Made {
    pub proposed: ProposedChange,
    pub proposal: Proposal,
}

impl ProposalInProgress {
    pub(super) fn is_measured(&self) -> bool {
        self.made().iter().any(|made| made.proposal.gate.is_some())
    }

    pub(super) fn first_id(&self) -> Option<ProposalId> {
        self.made().first().map(|made| made.proposal.id)
    }

    fn made(&self) -> Vec<Made> {
        let mut made = self.earlier.clone();
        if let Some(proposal) = self.gated.clone() {
            made.push(Made { proposed: self.latest.clone(), proposal });
        }
        made
    }

    /// Goes back to the first answer, which is to be measured after all.
    fn restart(&mut self) {
        if let Some(first) = self.earlier.drain(..).next() {
            self.latest = first.proposed;
        }
        self.gated = None;
        self.is_complete = false;
    }
}

/// The evidence on which an item was last asked about in vain.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Declined {
    evidence: usize,
    /// Runs on that evidence whose answers were all refused.
    unusable_runs: u32,
    said_none: bool,
    #[serde(default)]
    evidence_by_page: BTreeMap<String, usize>,
    #[serde(default)]
    date: Option<NaiveDate>,
    #[serde(default)]
    pub reason: String,
}

impl Declined {
    /// None while the same evidence is worth another try.
    pub(crate) fn seen(&self) -> Option<Seen<'_>> {
        if !self.said_none && self.unusable_runs < UNUSABLE_RUNS {
            return None;
        }
        let date = self.date.unwrap_or(NaiveDate::MAX);
        Some(Seen { by_page: &self.evidence_by_page, total: self.evidence, date })
    }
}

pub(super) struct Attempt<'a> {
    pub destination: &'a Destination<'a>,
    pub evaluator: &'a Evaluator<'a>,
    pub request: &'a Request<'a>,
    pub base_state: &'a BaseState<'a>,
    pub status: &'a ItemStatus,
}

impl Attempt<'_> {
    pub(crate) fn run(&self) -> Result<Outcome> {
        let store = &self.destination.workspace.store;
        let item = self.status.item.clone();
        let key = self.request.progress_key(&item);
        let stored: Option<ProposalInProgress> =
            store.cached(CacheKind::ProposalInProgress, &key)?;
        let mut pending = match stored {
            Some(pending) if self.status.resumes => pending,
            _ => {
                let context = self.context_with_cases(&[])?;
                match self.ask(&context)? {
                    ProposerReply::Change(proposed) => self.begin(&context, proposed)?,
                    ProposerReply::NoChange(reason) => return Ok(Outcome::None { item, reason }),
                }
            }
        };
        // Today's request decides whether it is measured, unless that has been paid for.
        if !self.request.unmeasured && !pending.is_measured() {
            pending.restart();
        }
        if !pending.is_complete
            && let Err(cause) = self.make_changes(&mut pending)
        {
            if pending.made().iter().all(|made| made.proposal.has_failed()) {
                return Err(cause);
            }
            self.evaluator
                .progress
                .warn(&format!("delivering the changes that are finished: {cause}"));
        }
        if self.drops_latest(&pending) {
            let Some(previous) = pending.earlier.pop() else {
                let outcome = self.give_up(&pending)?;
                store.forget(CacheKind::ProposalInProgress, &key)?;
                return Ok(outcome);
            };
            pending.latest = previous.proposed;
            pending.gated = Some(previous.proposal);
        }
        pending.is_complete = true;
        self.remember(CacheKind::ProposalInProgress, &pending)?;
        let outcome = self.deliver(&pending)?;
        // The answer that ended a series says nothing against the changes before it.
        store.forget(CacheKind::Declined, &item)?;
        store.transaction(|| {
            store.forget(CacheKind::DraftedCases, &item)?;
            store.forget(CacheKind::ProposalInProgress, &key)
        })?;
        Ok(outcome)
    }

    pub(super) fn context(&self, made: &[Made]) -> Result<ProposerContext<'_>> {
        self.base_state.context(self.status, self.request, made)
    }

    /// A change that no case could test goes only to a person who named its item.
    fn drops_latest(&self, pending: &ProposalInProgress) -> bool {
        self.request.item.is_none()
            && !pending.is_complete
            && pending.gated.as_ref().is_some_and(|gated| gated.verdict == Verdict::Unmeasured)
    }

    /// Leaves this evidence alone from now on, with the reason that `status` shows.
    fn give_up(&self, pending: &ProposalInProgress) -> Result<Outcome> {
        let item = self.status.item.clone();
        let reason = format!(
            "its mistake did not come back in any case, so “{}” is unmeasured and was dropped; \
             `wikiskill propose {item}` delivers such a change as a draft",
            pending.latest.title
        );
        let declined = self.declined(&self.context(&[])?, reason.clone())?;
        self.remember(CacheKind::Declined, &Declined { said_none: true, ..declined })?;
        Ok(Outcome::Dropped { item, verdict: Verdict::Unmeasured, reason })
    }

    fn make_changes(&self, pending: &mut ProposalInProgress) -> Result<()> {
        loop {
            if pending.gated.is_none() {
                pending.gated = Some(self.measure(pending)?);
                self.remember(CacheKind::ProposalInProgress, pending)?;
            }
            let made = pending.made();
            if made.len() >= self.request.changes.get() || self.drops_latest(pending) {
                return Ok(());
            }
            let context = self.context_with_cases(&made)?;
            let ProposerReply::Change(next) = self.ask(&context)? else { return Ok(()) };
            pending.earlier = made;
            pending.latest = next;
            pending.gated = None;
            self.remember(CacheKind::ProposalInProgress, pending)?;
        }
    }

    fn measure(&self, pending: &ProposalInProgress) -> Result<Proposal> {
        let proposed = &pending.latest;
        let context = self.context_to_measure(&pending.earlier, &proposed.pages)?;
        let proposal = if self.request.unmeasured {
            let candidate = context.candidate(proposed);
            proposed
                .change(&context, &candidate, pending.evidence)
                .proposal(context.workspace, None)?
        } else {
            let BaseState { snapshot, base, .. } = self.base_state;
            let mut input = gate_input(self.evaluator, snapshot, Some(*base), &context, proposed)?;
            if !self.request.trim && input.can_only_miss() {
                let drafted = self.base_state.drafted_cases(&self.status.item)?;
                input.untested = Some(drafted.why_untested(&proposed.pages));
            }
            decide(self.evaluator, &input, &context, proposed, pending.evidence)?
        };
        Ok(Proposal { evidence_by_page: pending.evidence_by_page.clone(), ..proposal })
    }

    fn deliver(&self, pending: &ProposalInProgress) -> Result<Outcome> {
        let wiki = &self.base_state.wiki;
        let context = self.context(&[])?;
        let made = pending.made();
        let ids: Vec<ProposalId> = made.iter().map(|made| made.proposal.id).collect();
        let mut proposals = Vec::new();
        let drafted = self.base_state.drafted_cases(&self.status.item)?;
        let drafted_cases = drafted.count();
        let mut commits = Vec::from_iter(drafted.commit(&self.status.item));
        let mut changes = Vec::new();
        let mut bundle = context.incumbent.clone();
        for Made { proposed, mut proposal } in made {
            if ids.len() > 1 {
                let start = pending.incumbent.clone();
                proposal.series = Some(Series {
                    ids: ids.clone(),
                    base: pending.base.clone(),
                    start,
                    is_kept: !proposal.has_failed(),
                });
            }
            let change = ChangeReport::new(&proposal, wiki, &context);
            if proposal.is_on_branch() {
                let candidate = proposed.applied_to(&context.item, bundle.as_ref());
                commits.push(commit(&candidate, &proposed, &change.grounds));
                bundle = Some(candidate);
            }
            changes.push(change);
            proposals.push(proposal);
        }
        let base = context.workspace.repo.resolve(&pending.base)?;
        let proposed = self.destination.propose(&proposals, base, commits, wiki, drafted_cases)?;
        let leading = proposals.iter().find(|one| one.is_on_branch()).unwrap_or(&proposals[0]);
        let Proposal { item, verdict, title, diff, gate, .. } = leading.clone();
        Ok(Outcome::Delivered {
            item,
            verdict,
            title,
            diff,
            gate,
            proposed,
            changes,
            drafted_cases,
        })
    }

    pub(super) fn remember(&self, kind: CacheKind, value: &impl Serialize) -> Result<()> {
        let workspace = self.destination.workspace;
        let key = self.request.progress_key(&self.status.item);
        workspace.store.remember(kind, &key, workspace.host.now, value)
    }

    fn ask(&self, context: &ProposerContext) -> Result<ProposerReply> {
        if !self.request.unmeasured {
            // What would stop the gate must do so before the proposer is paid.
            self.evaluator.admit(&context.validation)?;
            if let Some(incumbent) = &context.incumbent {
                self.evaluator.admit_item(incumbent)?;
            }
            if let Some(proposed) = context.worth_gating_again() {
                return Ok(ProposerReply::Change(proposed));
            }
        }
        let agent = Agent::find(&self.request.proposer, &self.destination.workspace.host)?;
        self.evaluator
            .progress
            .working(&format!("Asking {agent} for a change to {}", self.status.item));
        match ask(self.evaluator.supervisor, &agent, context)? {
            Asked::Answered(ProposerReply::Change(proposed)) => Ok(ProposerReply::Change(proposed)),
            Asked::Answered(ProposerReply::NoChange(reason)) => {
                let said = format!("the proposer saw nothing to change: {reason}");
                let declined = Declined { said_none: true, ..self.declined(context, said)? };
                self.remember(CacheKind::Declined, &declined)?;
                Ok(ProposerReply::NoChange(reason))
            }
            Asked::Unusable(unusable) => {
                let error = unusable.into_error("proposer");
                let mut declined = self.declined(context, error.to_string())?;
                declined.unusable_runs += 1;
                self.remember(CacheKind::Declined, &declined)?;
                Err(error)
            }
        }
    }

    /// On today's evidence, with the runs that have failed on it so far.
    fn declined(&self, context: &ProposerContext, reason: String) -> Result<Declined> {
        let workspace = self.destination.workspace;
        let evidence = self.status.evidence;
        let earlier: Option<Declined> =
            workspace.store.cached(CacheKind::Declined, &self.status.item)?;
        Ok(Declined {
            evidence,
            evidence_by_page: self.base_state.wiki.tally(&context.item).by_page(),
            date: Some(workspace.host.today()),
            reason,
            ..earlier.filter(|earlier| earlier.evidence == evidence).unwrap_or_default()
        })
    }

    fn begin(
        &self,
        context: &ProposerContext,
        proposed: ProposedChange,
    ) -> Result<ProposalInProgress> {
        let mut pending = ProposalInProgress {
            latest: proposed,
            earlier: Vec::new(),
            is_complete: false,
            base: self.base_state.base.to_string(),
            incumbent: context.incumbent.as_ref().map(|incumbent| incumbent.digest.clone()),
            evidence: self.status.evidence,
            evidence_by_page: self.base_state.wiki.tally(&context.item).by_page(),
            gated: None,
        };
        if self.request.trim {
            pending.evidence = 0;
            pending.evidence_by_page.clear();
        }
        self.remember(CacheKind::ProposalInProgress, &pending)?;
        let key = self.request.progress_key(&self.status.item);
        self.destination.workspace.store.forget(CacheKind::Declined, &key)?;
        Ok(pending)
    }
}

/// Sets a change up among the items of `snapshot`, gates it, and gives its entry for the ledger.
/// A trim is also held to the last version that won in the history of `base`.
pub(crate) fn gate(
    evaluator: &Evaluator,
    snapshot: &Snapshot,
    base: Option<Oid>,
    context: &ProposerContext,
    proposed: &ProposedChange,
    evidence: usize,
) -> Result<Proposal> {
    let input = gate_input(evaluator, snapshot, base, context, proposed)?;
    decide(evaluator, &input, context, proposed, evidence)
}

fn gate_input(
    evaluator: &Evaluator,
    snapshot: &Snapshot,
    base: Option<Oid>,
    context: &ProposerContext,
    proposed: &ProposedChange,
) -> Result<GateInput> {
    let Snapshot { tree, catalog, .. } = snapshot;
    let candidate = context.candidate(proposed);
    let cases = context.validation.clone();
    let incumbent = context.incumbent.clone();
    let mut input =
        GateInput::new(evaluator, tree, catalog, Some(tree), cases, candidate, incumbent)?;
    if context.trims {
        input.ask_no_worse(evaluator, snapshot, base)?;
    }
    for page in &proposed.pages {
        input.aim_at(page, context.wiki);
    }
    Ok(input)
}

fn decide(
    evaluator: &Evaluator,
    input: &GateInput,
    context: &ProposerContext,
    proposed: &ProposedChange,
    evidence: usize,
) -> Result<Proposal> {
    let known: Vec<Proposal> =
        context.history.iter().map(|(proposal, _)| proposal.clone()).collect();
    let result = eval::gate(evaluator, input, &known)?;
    proposed
        .change(context, &input.setup.candidate, evidence)
        .proposal(evaluator.workspace, Some(&result))
}

impl ProposedChange {
    fn change<'a>(
        &'a self,
        context: &'a ProposerContext,
        candidate: &'a Bundle,
        evidence: usize,
    ) -> Change<'a> {
        let Self { title, reason, pages, .. } = self;
        Change { candidate, incumbent: context.incumbent.as_ref(), title, reason, pages, evidence }
    }
}

/// The commit that makes a change: the one file, with its mode, and a new skill's links.
pub(crate) fn commit(
    candidate: &Bundle,
    proposed: &ProposedChange,
    grounds: &Grounds,
) -> (Changes, String) {
    let item = &candidate.item;
    let ProposedChange { title, reason, pages, .. } = proposed;
    let mut message = format!("{}: {title}\n\n{reason}\n\n{grounds}", item.id);
    if !pages.is_empty() {
        message += &format!("\n\nFrom: {}", pages.join(", "));
    }
    let path = proposed.file.as_deref().unwrap_or(item.file_name());
    let mut files = item.links();
    files.insert(join(item.folder(), path), candidate.files[path].clone());
    (files, defuse_mentions(&message))
}
