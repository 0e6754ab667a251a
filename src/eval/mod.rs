//! Measures an item on its suite, and gates a change to it.

mod baseline;
mod change;
pub(crate) mod gate;
mod gating;
mod grade;
mod last_winner;
mod live;
pub(crate) mod reasons;
mod result;
mod run;
pub(crate) mod suite;
pub(crate) mod summary;

pub use baseline::Baselines;
pub(crate) use change::Change;
pub(crate) use change::record;
use gate::{Arm, CaseRuns, Gain, Rule, RunRequest};
pub(crate) use gating::{GateInput, PAGE_TAG, gate, is_about_page, pages_of};
pub use result::EvalResult;
pub(crate) use result::{ArmSummary, CaseResult};
use run::{ModelChanged, Runner};
pub(crate) use run::{Run, RunOutput, RunSetup, is_for_an_agent};
use suite::Case;

use crate::agent::{Agent, Supervisor};
use crate::base::config::AgentChoice;
use crate::base::error::{self, Result};
use crate::base::progress::Progress;
use crate::item::Bundle;
use crate::store::CacheKind;
use crate::wiki::Proposal;
use crate::workspace::Workspace;

/// How things are measured.
pub struct Evaluator<'a> {
    pub workspace: &'a Workspace,
    pub supervisor: &'a Supervisor,
    /// One agent for each model. Only a gate uses more than the first.
    pub agents: Vec<AgentChoice>,
    pub judge: AgentChoice,
    pub jobs: usize,
    /// Scripts, hooks and inline shell may run.
    pub trusted: bool,
    /// Granted tools that write or execute.
    pub tools: Vec<String>,
    pub rule: Rule,
    pub progress: &'a dyn Progress,
}

/// What to score, outside a gate.
pub struct Scoring<'a> {
    pub setup: &'a RunSetup,
    pub cases: &'a [Case],
    pub arms: &'a [Arm],
    /// In place of each case's own.
    pub runs: Option<usize>,
    /// Runs under a name are cached apart, and never reach the gate.
    pub namespace: &'a str,
}

/// A finished scoring.
pub struct Scored {
    pub document: EvalResult,
    /// By arm and case.
    pub runs: std::collections::BTreeMap<(Arm, usize), Vec<Run>>,
}

impl Evaluator<'_> {
    pub fn agent(&self) -> Result<Agent> {
        Agent::find(&self.agents[0], &self.workspace.host)
    }

    /// Fails for what would stop these cases from being run at all.
    pub fn admit(&self, cases: &[Case]) -> Result<()> {
        for case in cases {
            self.admit_case(case)?;
        }
        self.supervisor.check_cost_cap(&self.agent()?)?;
        if cases.iter().any(|case| grade::judged_graders(case) > 0) {
            self.supervisor.check_cost_cap(&Agent::find(&self.judge, &self.workspace.host)?)?;
        }
        Ok(())
    }

    /// Fails for a case that may not be run, or that holds what no model may be shown.
    pub fn admit_case(&self, case: &Case) -> Result<()> {
        if case.runs_scripts() && !self.trusted {
            return Err(error::input(
                format!("{} runs a script, and this repository is not trusted", case.source),
                "read the script, then pass --trust or list the repository under `trust` in \
                 your profile",
            ));
        }
        run::check_case(&self.supervisor.filter, self.workspace.root(), case)
    }

    /// Fails for an item of which any file holds what no model may be shown.
    pub fn admit_item(&self, bundle: &Bundle) -> Result<()> {
        run::check_item(&self.supervisor.filter, bundle)
    }

    pub fn score(&self, scoring: &Scoring) -> Result<Scored> {
        let agent = self.agent()?;
        afresh_if_the_model_changes(|| self.score_with(&agent, scoring))
    }

    fn score_with(&self, agent: &Agent, scoring: &Scoring) -> Result<Scored> {
        let &Scoring { setup, cases, arms, runs, namespace } = scoring;
        let mut requests = Vec::new();
        for (index, case) in cases.iter().enumerate() {
            for &arm in arms {
                requests.push(RunRequest { arm, case: index, runs: runs.unwrap_or(case.runs) });
            }
        }
        let mut runner = Runner::new(self, agent, setup, cases)?;
        runner.namespace = namespace.to_owned();
        runner.announce_wants(&requests)?;
        let mut samples = vec![CaseRuns::default(); cases.len()];
        runner.fill(&requests, &mut samples)?;
        let mut document =
            EvalResult::new(self, agent, setup, cases).with_runs(&runner, cases.len());
        if namespace.is_empty() {
            document = observed(document)?;
        }
        if arms.len() > 1 {
            let pairs =
                samples.iter().map(|case| (case.scores(Arm::Without), case.scores(Arm::Candidate)));
            document.gain = Some(Gain::of(pairs));
        }
        if namespace.is_empty() && arms.contains(&Arm::Candidate) {
            runner.remember(CacheKind::Score, &document.digests.candidate, &document.abridged())?;
        }
        Ok(Scored { document, runs: runner.runs })
    }
}

/// The latest result for a version of an item on a whole suite, and the arm that it was in. It
/// costs no run.
pub(crate) fn last_measured(
    workspace: &Workspace,
    proposals: &[&Proposal],
    digest: &str,
) -> Result<Option<(EvalResult, Arm)>> {
    let recorded = proposals.iter().rev().filter_map(|proposal| proposal.document());
    let stored: Option<EvalResult> = workspace.store.cached(CacheKind::Score, digest)?;
    for document in stored.into_iter().chain(recorded) {
        if document.digests.candidate == digest && document.has_run_every_case(Arm::Candidate) {
            return Ok(Some((document, Arm::Candidate)));
        }
        if document.digests.incumbent.as_deref() == Some(digest)
            && document.has_run_every_case(Arm::Incumbent)
        {
            return Ok(Some((document, Arm::Incumbent)));
        }
    }
    Ok(None)
}

fn afresh_if_the_model_changes<T>(measure: impl Fn() -> Result<T>) -> Result<T> {
    match measure() {
        Err(cause) if cause.is::<ModelChanged>() => measure(),
        result => result,
    }
}

/// A suite of which nothing could be scored is never a pass.
fn observed(document: EvalResult) -> Result<EvalResult> {
    if document.arms.values().any(|arm| arm.score.is_some()) {
        return Ok(document);
    }
    Err(error::input(
        "every case checks only what fired, and this agent does not show that",
        "use an agent that does, or add graders on the answer",
    ))
}
