//! Which item has the most evidence that no proposal has answered.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::attempt::{Declined, Made, ProposalInProgress};
use super::context::has_outgrown;
use super::{ItemStatus, ProposerContext, Request, SkipReason, Turn};
use crate::base::error::{self, Kind, Result};
use crate::base::ids::ProposalId;
use crate::base::record::RecordMeta;
use crate::deliver::{Destination, TrackedProposal};
use crate::eval::suite::{Case, Split, Suite, Suites, digest_cases};
use crate::git::Oid;
use crate::item::{self, Item, Snapshot};
use crate::store::CacheKind;
use crate::wiki::ledger::Resolution;
use crate::wiki::{Proposal, Seen, Tally, Verdict, Wiki};
use crate::workspace::{Departure, Departures};

const PERSONAL_SKILLS: [&str; 2] = ["~/.claude/skills", "~/.agents/skills"];

/// The base, the wiki with its pending changes, and every proposal so far.
pub(crate) struct BaseState<'a> {
    pub(super) destination: &'a Destination<'a>,
    pub base: Oid,
    pub snapshot: Snapshot<'a>,
    pub metas: Vec<RecordMeta>,
    pub wiki: Wiki,
    pub proposals: Vec<TrackedProposal>,
    /// Places in `proposals`, by the name that their item has today.
    by_item: HashMap<String, Vec<usize>>,
    departures: Departures,
}

impl<'a> BaseState<'a> {
    pub(crate) fn new(destination: &'a Destination<'a>) -> Result<Self> {
        let workspace = destination.workspace;
        let base = destination.base()?;
        let snapshot = workspace.snapshot_at(base)?;
        let metas = workspace.store.metas()?;
        let proposals = destination.proposals()?;
        let departures = workspace.departures(base)?;
        let mut by_item: HashMap<String, Vec<usize>> = HashMap::new();
        for (place, TrackedProposal { proposal, .. }) in proposals.iter().enumerate() {
            let name = match departures.of(&proposal.item, &snapshot.catalog) {
                Some(Departure::RenamedTo(name)) => name,
                _ => snapshot
                    .catalog
                    .find(&proposal.item)
                    .map_or(&proposal.item, |item| &item.id)
                    .clone(),
            };
            by_item.entry(name).or_default().push(place);
        }
        let wiki = destination.wiki(&metas)?;
        Ok(Self { destination, base, snapshot, metas, wiki, proposals, by_item, departures })
    }

    /// The base's item of that name, or the skill that it would be.
    pub(crate) fn item(&self, name: &str) -> Item {
        let catalog = &self.snapshot.catalog;
        catalog.find(name).cloned().unwrap_or_else(|| catalog.absent(name))
    }

    /// Oldest first.
    fn proposals_for(&self, name: &str) -> impl DoubleEndedIterator<Item = &TrackedProposal> {
        self.by_item.get(name).into_iter().flatten().map(|&place| &self.proposals[place])
    }

    /// With `made`, the changes so far of a series: the next goes on top of the kept ones.
    pub(crate) fn context(
        &self,
        status: &ItemStatus,
        request: &Request,
        made: &[Made],
    ) -> Result<ProposerContext<'_>> {
        let mut item = self.item(&status.item);
        let cases = self.suite(&item)?.cases;
        let mut history = Vec::new();
        for tracked in self.proposals_for(&item.id) {
            history.push((tracked.proposal.clone(), tracked.resolution));
        }
        let mut incumbent = self.snapshot.bundle(&item.id)?;
        for Made { proposed, proposal } in made {
            if !proposal.has_failed() {
                let changed = proposed.applied_to(&item, incumbent.as_ref());
                item = changed.item.clone();
                incumbent = Some(changed);
            }
            history.push((proposal.clone(), None));
        }
        let workspace = self.destination.workspace;
        let mut context = ProposerContext::new(
            workspace,
            &self.wiki,
            &self.metas,
            incumbent,
            item,
            &cases,
            history,
        )?;
        context.trims = request.trim;
        context.comments = self.closing_comments(&status.item);
        Ok(context)
    }

    /// What was said on the last few pull requests for an item that people turned down.
    fn closing_comments(&self, name: &str) -> HashMap<ProposalId, Vec<String>> {
        let mut comments = HashMap::new();
        let mut asked = HashSet::new();
        for TrackedProposal { proposal, resolution, .. } in self.proposals_for(name).rev() {
            if let Some(number) = proposal.pull_request
                && resolution.is_some_and(Resolution::is_refusal)
                && asked.len() < 3
                && asked.insert(number)
            {
                comments.insert(proposal.id, self.destination.last_comments(number));
            }
        }
        comments
    }

    /// The named item, or every item that an active page names, in the order of their turns.
    pub(crate) fn statuses(&self, request: &Request) -> Result<Vec<ItemStatus>> {
        let mut statuses = Vec::new();
        let suites = Suites::new(&self.snapshot.tree, &self.snapshot.catalog);
        for (name, tally) in self.tallies(request)? {
            statuses.push(self.status(name, &tally, &suites, request)?);
        }
        statuses.sort_by_key(|status| {
            // A proposal that only the cap has stopped is finished before another is begun.
            let goes_on = status.resumes && status.turn.setback.is_none();
            let is_blocked = status.skip_reason.is_some();
            (is_blocked, !goes_on, status.turn.place(), Reverse(status.new_evidence))
        });
        Ok(statuses)
    }

    fn tallies(&self, request: &Request) -> Result<BTreeMap<String, Tally<'_>>> {
        let catalog = &self.snapshot.catalog;
        let working = &self.destination.workspace.catalog;
        if let Some(name) = request.item {
            let has_suite = self.snapshot.tree.is_folder(&format!("evals/{name}"));
            let is_wanted =
                |item: &Item| !request.trim && (has_suite || !self.wiki.about(item).is_empty());
            let item = self.snapshot.named(name, working, is_wanted)?;
            return Ok(BTreeMap::from([(item.id.clone(), self.wiki.tally(&item))]));
        }
        let mut tallies = self.wiki.tallies(|name| match catalog.find(name) {
            Some(item) => item.id.clone(),
            None if catalog.can_start(name) => catalog.absent(name).id,
            None => name.to_owned(),
        });
        tallies.retain(|name, tally| {
            // An item that is only in the working tree is not one to create.
            let could_be_new = catalog.can_start(name) && working.find(name).is_none();
            tally.active_pages() > 0 && (catalog.find(name).is_some() || could_be_new)
        });
        Ok(tallies)
    }

    fn status(
        &self,
        name: String,
        tally: &Tally,
        suites: &Suites,
        request: &Request,
    ) -> Result<ItemStatus> {
        let workspace = self.destination.workspace;
        let declined: Option<Declined> = workspace.store.cached(CacheKind::Declined, &name)?;

        let mut seen = Vec::from_iter(declined.as_ref().and_then(Declined::seen));
        for TrackedProposal { proposal, resolution, .. } in self.proposals_for(&name) {
            // A trim answers no evidence.
            if *resolution != Some(Resolution::Stale) && proposal.evidence > 0 {
                seen.push(Seen {
                    by_page: &proposal.evidence_by_page,
                    total: proposal.evidence,
                    date: proposal.date,
                });
            }
        }
        let mut status = ItemStatus {
            exists: self.snapshot.catalog.find(&name).is_some(),
            pages: tally.active_pages(),
            evidence: tally.total(),
            new_evidence: tally.new_since(&seen, &self.wiki),
            has_suite: false,
            resumes: false,
            skip_reason: None,
            declined: declined.map(|declined| declined.reason).filter(|reason| !reason.is_empty()),
            turn: Turn::load(workspace, &name)?,
            item: name,
        };
        status.skip_reason = match self.find_skip_reason(&mut status, suites, request) {
            Ok(skip_reason) => skip_reason,
            Err(cause) if Kind::of(&cause) == Kind::Input => {
                Some(SkipReason::Unreadable(cause.to_string()))
            }
            Err(cause) => return Err(cause),
        };
        Ok(status)
    }

    /// On the way, it notes whether the item has a suite and a proposal to go on with.
    fn find_skip_reason(
        &self,
        status: &mut ItemStatus,
        suites: &Suites,
        request: &Request,
    ) -> Result<Option<SkipReason>> {
        let name = &status.item;
        let catalog = &self.snapshot.catalog;
        if !status.exists
            && let Some(unread) = catalog.unread(name)
        {
            return Err(unread.error.clone().into());
        }
        // Only a person may bring it back.
        if request.item.is_none() && self.departures.of(name, catalog).is_some() {
            return Ok(Some(SkipReason::Deleted));
        }
        if !status.exists && self.is_installed_from_elsewhere(name) {
            return Ok(Some(SkipReason::NotOurs));
        }
        let incumbent = self.snapshot.digest(name)?;
        let suite = suites.find(&self.item(name))?.filter(|suite| {
            !suite.diagnostics.is_empty()
                || suite.cases.iter().any(|case| case.split == Split::Validation)
        });
        status.has_suite = suite.is_some();
        let pending: Option<ProposalInProgress> = self
            .destination
            .workspace
            .store
            .cached(CacheKind::ProposalInProgress, &request.progress_key(name))?;
        let pending =
            pending.filter(|pending| pending.is_measured() || pending.incumbent == incumbent);
        let being_delivered = pending.as_ref().and_then(|pending| pending.first_id());
        for tracked in self.proposals_for(name) {
            if let Some(open) = &tracked.open
                && tracked.blocks()
                && Some(tracked.proposal.first_on_branch()) != being_delivered
            {
                return Ok(Some(SkipReason::OpenProposal(open.place())));
            }
        }
        if pending.as_ref().is_some_and(|pending| pending.is_measured() || request.unmeasured) {
            status.resumes = true;
            return Ok(None);
        }
        if status.pages == 0 && pending.is_none() && !request.trim {
            return Ok(Some(SkipReason::NoPages));
        }
        let cases = match suite.as_ref().map(Suite::validation) {
            None => {
                let skip_reason = self.why_no_suite(name)?;
                // It was being measured on cases of its own drafting.
                status.resumes = pending.is_some() && request.item.is_some();
                return Ok(Some(skip_reason));
            }
            Some(Err(cause)) => return Ok(Some(SkipReason::BrokenSuite(cause.to_string()))),
            Some(Ok(cases)) => cases,
        };
        if pending.is_some() {
            status.resumes = true;
            return Ok(None);
        }
        self.reason_to_save_money(status, incumbent.as_ref(), &cases)
    }

    /// Whether a name that the base lacks is a plugin's item, a person's own or one that a trace
    /// ran.
    fn is_installed_from_elsewhere(&self, name: &str) -> bool {
        if self.departures.mentions(name) {
            return false;
        }
        let host = &self.destination.workspace.host;
        let is_in_home = |folder: &&str| host.expand(Path::new(folder)).join(name).is_dir();
        let mut uses = self.metas.iter().flat_map(|meta| meta.items.iter());
        name.contains(':')
            || PERSONAL_SKILLS.iter().any(is_in_home)
            || uses.any(|used| item::bare_name(&used.name).eq_ignore_ascii_case(name))
    }

    fn why_no_suite(&self, name: &str) -> Result<SkipReason> {
        let workspace = self.destination.workspace;
        let working = workspace.repo.working_tree();
        let suite = Suites::new(&working, &workspace.catalog).find(&self.item(name))?;
        let Some(suite) = suite else { return Ok(SkipReason::NoSuite) };
        let Some(case) = suite.cases.iter().find(|case| case.split == Split::Validation) else {
            return Ok(SkipReason::NoSuite);
        };
        Ok(if workspace.repo.is_ignored(&case.source) {
            SkipReason::SuiteIgnored(suite.folder)
        } else {
            SkipReason::SuiteNotCommitted(suite.folder)
        })
    }

    fn reason_to_save_money(
        &self,
        status: &ItemStatus,
        incumbent: Option<&String>,
        cases: &[Case],
    ) -> Result<Option<SkipReason>> {
        let proposals: Vec<&Proposal> =
            self.proposals_for(&status.item).map(|tracked| &tracked.proposal).collect();
        if let Some(digest) = incumbent
            && let Some((result, arm)) =
                crate::eval::last_measured(self.destination.workspace, &proposals, digest)?
            && result.digests.suite == digest_cases(cases)
            && result.score(arm) >= Some(1.0)
        {
            return Ok(Some(SkipReason::FullMarks));
        }
        let may_tell_now = proposals.last().is_some_and(|last| {
            last.verdict == Verdict::Inconclusive && has_outgrown(last, incumbent, cases)
        });
        if status.new_evidence == 0 && !may_tell_now {
            return Ok(Some(SkipReason::NoNewEvidence));
        }
        Ok(None)
    }
}

pub(crate) enum Selection<'p> {
    /// At least one, in the order of their turns.
    Items(Vec<&'p ItemStatus>),
    /// Why there is none.
    Idle(String),
}

/// Naming an item overrides what only saves money.
pub(crate) fn select<'p>(statuses: &'p [ItemStatus], request: &Request) -> Result<Selection<'p>> {
    let Some(first) = statuses.first() else {
        let reason = "no active page names an item; `wikiskill maintain` writes the pages";
        return Ok(Selection::Idle(reason.into()));
    };
    let Some(skip_reason) = &first.skip_reason else {
        let ready = statuses.iter().filter(|status| status.skip_reason.is_none());
        return Ok(Selection::Items(ready.collect()));
    };
    let mut reason = format!("{}: {}", first.item, first.skip_message().unwrap_or_default());
    if request.item.is_some() {
        match skip_reason {
            SkipReason::FullMarks | SkipReason::NoNewEvidence => {
                return Ok(Selection::Items(vec![first]));
            }
            SkipReason::NoSuite if !request.trim => return Ok(Selection::Items(vec![first])),
            SkipReason::NoSuite
            | SkipReason::SuiteNotCommitted(_)
            | SkipReason::SuiteIgnored(_)
            | SkipReason::BrokenSuite(_)
                if request.unmeasured =>
            {
                return Ok(Selection::Items(vec![first]));
            }
            SkipReason::NoSuite
            | SkipReason::SuiteNotCommitted(_)
            | SkipReason::SuiteIgnored(_)
            | SkipReason::BrokenSuite(_) => {
                let hint = "commit a suite that runs, or pass --unmeasured for a draft that \
                    nothing has tested";
                return Err(error::input(reason, hint));
            }
            SkipReason::NotOurs => {
                return Err(error::input(reason, "or name one of this repository's items"));
            }
            SkipReason::Unreadable(_) => {
                return Err(error::input(reason, "correct that file, and commit it"));
            }
            SkipReason::Deleted | SkipReason::OpenProposal(_) | SkipReason::NoPages => {}
        }
    }
    if statuses.len() > 1 {
        reason += &format!("; {} more passed over", statuses.len() - 1);
    }
    Ok(Selection::Idle(reason))
}
