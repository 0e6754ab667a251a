use std::collections::BTreeSet;

use crate::agent::Supervisor;
use crate::base::error::{self, Result};
use crate::deliver::{Destination, Proposed};
use crate::eval::suite::Case;
use crate::eval::{self, Change, EvalResult, Evaluator, GateInput, PAGE_TAG};
use crate::git::Oid;
use crate::item::{Item, Snapshot};
use crate::wiki::{Proposal, Verdict, Wiki};
use crate::workspace::Workspace;

use super::Subject;
use super::review::{Base, Review};
use crate::cli::flags::{self, Group};
use crate::cli::ui::{plain, spent_now};
use crate::cli::{Context, Outcome};

const TITLE: &str = "Edited by hand";

/// Decide whether the working tree's item is better than the base's, or no worse
///
/// Exits 0 if it is accepted, 1 if it is rejected, inconclusive or unmeasured, and 3 if measuring
/// failed.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wikiskill eval gate changelog --record\n  \
    wikiskill eval gate changelog --page breaking-changes-buried\n  \
    wikiskill eval gate changelog --no-worse --base origin/main --markdown")]
#[command(args = flags::take(&[Group::Agent, Group::PullRequests, Group::Caps, Group::EvalRuns]))]
pub(crate) struct Args {
    #[command(flatten)]
    subject: Subject,
    /// The revision that holds the incumbent and the suite [default: the base branch, with the
    /// working tree's suite]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Aim at the cases tagged page/SLUG, which the change is meant to fix (repeatable)
    #[arg(long = "page", value_name = "SLUG")]
    pages: Vec<String>,
    /// Ask only that it is no worse; with --base, also exit 0 if the base has no case to run
    #[arg(long, conflicts_with = "pages")]
    no_worse: bool,
    /// Append the ledger row and, for a gain, raise the baseline; with --pr, open a pull request
    #[arg(long)]
    record: bool,
}

impl Args {
    pub(crate) fn run(self, context: &Context, workspace: &Workspace) -> Result<Outcome> {
        context.supervised(workspace, "eval gate", |supervisor| {
            self.gate(context, workspace, supervisor)
        })
    }

    fn gate(
        &self,
        context: &Context,
        workspace: &Workspace,
        supervisor: &Supervisor,
    ) -> Result<Outcome> {
        let destination = if self.record {
            context.destination_to_write(workspace)?
        } else {
            context.offline_destination(workspace)
        };
        let commit = if destination.uses_pull_requests() && self.base.is_none() {
            Some(destination.base()?)
        } else {
            workspace.base_commit(self.base.as_deref())?
        };
        let base = Base::open(workspace, commit)?;
        let review = Review::new(workspace, base.as_ref())?;
        let evaluator = context.evaluator(workspace, supervisor);
        let is_for_review = self.base.is_some() || destination.uses_pull_requests();
        let mut input = self.input(&evaluator, &review, is_for_review)?;
        self.aim(workspace, &mut input)?;
        if self.no_worse {
            input.ask_no_worse(&evaluator, &review.working, commit)?;
        }
        let mut recorder = None;
        if self.record {
            recorder = Recorder::prepare(&destination, &input)?;
        }
        let measured = eval::gate(&evaluator, &input, &input.recorded);
        let mut footer = spent_now(supervisor);
        if let Some(recorder) = recorder
            && let Ok(result) = &measured
        {
            footer.push(recorder.record(result)?);
        }
        let result = self.subject.report(context, measured, input.blank(&evaluator)?, || footer)?;
        let has_nothing_to_run = self.no_worse && self.base.is_some() && input.cases.is_empty();
        Ok(Outcome::passed_if(result.verdict == Some(Verdict::Accepted) || has_nothing_to_run))
    }

    fn aim(&self, workspace: &Workspace, input: &mut GateInput) -> Result<()> {
        if self.pages.is_empty() {
            return Ok(());
        }
        let wiki = Wiki::load(&workspace.repo.working_tree())?;
        for page in &self.pages {
            let slug = page.strip_prefix(PAGE_TAG).unwrap_or(page);
            if !input.aim_at(slug, &wiki) {
                return Err(no_case_for(slug, &input.cases));
            }
        }
        Ok(())
    }

    /// A change that `is_for_review` is measured on the base's cases, wherever the base has some.
    fn input(
        &self,
        evaluator: &Evaluator,
        review: &Review,
        is_for_review: bool,
    ) -> Result<GateInput> {
        let Snapshot { tree, catalog, .. } = &review.working;
        let item = catalog.require(&self.subject.item)?;
        let mut skipped = 0;
        let mut cases;
        if self.no_worse && self.base.is_some() && self.subject.suite.is_none() {
            // A change cannot mend the base's suite, so it does not fail for that suite's faults.
            cases = review.cases_on_base(item)?.unwrap_or_default();
            let all = cases.len();
            cases.retain(|case| evaluator.admit_case(case).is_ok());
            skipped = all - cases.len();
        } else {
            cases = self.cases(evaluator.workspace, review, item, is_for_review)?;
        }
        let incumbent = review.incumbent(item)?;
        let candidate = review.candidate(item, incumbent.as_ref())?;
        let base_tree = review.base.as_ref().map(|base| &base.tree);
        let mut input =
            GateInput::new(evaluator, tree, catalog, base_tree, cases, candidate, incumbent)?;
        input.skipped += skipped;
        if is_for_review && let Some(base) = &review.base {
            input.borrow(evaluator, &base.tree, &base.catalog)?;
        }
        Ok(input)
    }

    fn cases(
        &self,
        workspace: &Workspace,
        review: &Review,
        item: &Item,
        is_for_review: bool,
    ) -> Result<Vec<Case>> {
        if is_for_review
            && self.subject.suite.is_none()
            && let Some(cases) = review.cases_on_base(item)?
        {
            return Ok(cases);
        }
        self.subject.suite(workspace, &review.working.catalog, item)?.validation()
    }
}

fn no_case_for(slug: &str, cases: &[Case]) -> anyhow::Error {
    let known: BTreeSet<&str> = cases.iter().flat_map(eval::pages_of).collect();
    let mut hint = "add that tag to the cases that stage the page's mistake, or draft some with \
        `wikiskill eval draft`"
        .to_owned();
    if !known.is_empty() {
        hint += &format!("; there are cases for {}", Vec::from_iter(known).join(", "));
    }
    error::input(format!("no validation case is tagged `{PAGE_TAG}{slug}`"), hint)
}

/// Writes a verdict into the working tree, or delivers it with the change as a pull request.
struct Recorder<'a> {
    destination: &'a Destination<'a>,
    change: Change<'a>,
    wiki: Wiki,
    /// For a pull request: the change, committed on the base.
    commit: Option<Oid>,
}

impl<'a> Recorder<'a> {
    /// None if nothing has changed. What could not be recorded is refused before it is paid for.
    fn prepare(destination: &'a Destination<'a>, input: &'a GateInput) -> Result<Option<Self>> {
        let GateInput { setup, pages, .. } = input;
        let candidate = &setup.candidate;
        let incumbent = setup.incumbent.as_ref();
        if incumbent.is_some_and(|incumbent| incumbent.digest == candidate.digest) {
            return Ok(None);
        }
        let wiki = Wiki::load(&destination.target()?)?;
        let evidence = wiki.evidence_about(&candidate.item);
        let change = Change { candidate, incumbent, title: TITLE, reason: "", pages, evidence };
        change.proposal(destination.workspace, None)?;
        let mut commit = None;
        if destination.uses_pull_requests() {
            let message = format!("{}: {TITLE}", candidate.item.id);
            commit = Some(destination.commit_item(
                destination.base()?,
                candidate,
                incumbent,
                &message,
            )?);
        }
        Ok(Some(Self { destination, change, wiki, commit }))
    }

    /// An id leaves out the gate's context, so another verdict on the same change needs its own.
    fn proposal(&self, result: &EvalResult) -> Result<Proposal> {
        let mut proposal = self.change.proposal(self.destination.workspace, Some(result))?;
        let is_taken = self.destination.proposals()?.iter().any(|known| {
            known.proposal.id == proposal.id && known.proposal.verdict != proposal.verdict
        });
        if is_taken {
            proposal.id.0 = proposal.id.0.with(&proposal.verdict.to_string());
        }
        Ok(proposal)
    }

    /// Returns the line that says where it went.
    fn record(&self, result: &EvalResult) -> Result<String> {
        let workspace = self.destination.workspace;
        let proposal = &self.proposal(result)?;
        if let Some(commit) = self.commit {
            let Proposed { delivery, .. } = self.destination.propose(
                std::slice::from_ref(proposal),
                commit,
                Vec::new(),
                &self.wiki,
                0,
            )?;
            return Ok(format!("Review {}", plain(delivery.place())));
        }
        let changes = eval::record(&workspace.repo.working_tree(), proposal)?;
        if changes.is_empty() {
            return Ok("It was recorded already.".into());
        }
        workspace.repo.write(&changes)?;
        Ok(format!("Recorded in {}.", Vec::from_iter(changes.into_keys()).join(", ")))
    }
}
