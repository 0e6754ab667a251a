//! One line of descent: the paper's Algorithm 1, from the maintainer, the proposer and the gate.
//! It is stored after every paid step, so it resumes after a kill.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::training::{Training, Version};
use super::{Experiment, Memory};
use crate::agent::{Agent, Asked, Spent};
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::eval;
use crate::eval::suite::Split;
use crate::git::{Changes, Tree};
use crate::improve::propose::{self, ProposedChange, ProposerContext, ProposerReply};
use crate::item::{Bundle, Catalog};
use crate::learn::backlog::Group;
use crate::learn::maintain::{self, Batch};
use crate::privacy::Scrubbed;
use crate::store::CacheKind;
use crate::wiki::ledger::{Ledger, Resolution};
use crate::wiki::{Grounds, LogEntry, Verdict, Wiki};

const FAILING_TRACES: usize = 5;
const PASSING_TRACES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ending {
    #[strum(to_string = "the iteration limit")]
    Iterations,
    #[strum(to_string = "the cap")]
    Cap,
    #[strum(to_string = "a validation score of 1.0")]
    FullMarks,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Iteration {
    pub training_score: Option<f64>,
    /// None when nothing was gated.
    pub verdict: Option<Verdict>,
    /// The change's title, or why there was none.
    pub title: String,
    pub pages: Vec<String>,
    pub before: Option<f64>,
    pub after: Option<f64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct EvolveState {
    /// The scratch branch: each commit's files and message.
    pub commits: Vec<(Changes, String)>,
    /// The item's text, once a change has been kept.
    pub text: Option<String>,
    pub iterations: Vec<Iteration>,
    pub ending: Option<Ending>,
    pub spent: Spent,
    /// What it paid for each measurement, which is nothing if the other arm had made it.
    #[serde(default)]
    measurements: BTreeMap<String, Spent>,
    // How far the current iteration has come.
    maintained: bool,
    proposed: Option<ProposedChange>,
}

impl EvolveState {
    /// What it would have spent if `other` had not paid for the measurements that both needed.
    pub(crate) fn spent_alone(&self, other: &Self) -> Spent {
        let mut spent = self.spent;
        for (name, &own) in &self.measurements {
            if let Some(&theirs) = other.measurements.get(name)
                && theirs.calls > own.calls
            {
                spent.calls += theirs.calls - own.calls;
                spent.cost_usd += (theirs.cost_usd - own.cost_usd).max(0.0);
                spent.unpriced_calls += theirs.unpriced_calls.saturating_sub(own.unpriced_calls);
            }
        }
        spent
    }
}

pub(crate) struct EvolveRun<'a> {
    experiment: &'a Experiment<'a>,
    memory: Memory,
    pub state: EvolveState,
    /// The supervisor's count when the lineage was last stored.
    booked: Spent,
}

impl<'a> EvolveRun<'a> {
    pub(crate) fn resume(experiment: &'a Experiment<'a>, memory: Memory) -> Result<Self> {
        let state = experiment
            .evaluator
            .workspace
            .store
            .cached(CacheKind::EvolveState, &experiment.key(memory))?
            .unwrap_or_default();
        Ok(Self { experiment, memory, state, booked: experiment.evaluator.supervisor.spent() })
    }

    fn save(&mut self) -> Result<()> {
        let workspace = self.experiment.evaluator.workspace;
        let spent = self.experiment.evaluator.supervisor.spent();
        self.state.spent = self.state.spent.plus(spent, self.booked);
        self.booked = spent;
        workspace.store.remember(
            CacheKind::EvolveState,
            &self.experiment.key(self.memory),
            workspace.host.now,
            &self.state,
        )
    }

    pub(crate) fn current(&self) -> Option<Bundle> {
        let start = self.experiment.start.clone();
        let Some(text) = &self.state.text else { return start };
        let start = start.unwrap_or_else(|| Bundle::single(self.experiment.item.clone()));
        Some(start.with_text(text))
    }

    /// The current text's digest, which is empty while there is no item.
    fn digest(&self) -> String {
        self.current().map(|current| current.digest).unwrap_or_default()
    }

    /// The signatures on the pages for which a change to the item has been accepted.
    fn treated(&self) -> Result<HashSet<Hash>> {
        let tree = self.tree()?;
        let wiki = Wiki::load(&tree)?;
        let mut treated = HashSet::new();
        for (proposal, _) in Ledger::load(&tree)?.history(&self.experiment.item.id) {
            if proposal.verdict == Verdict::Accepted {
                let pages = proposal.pages.iter().filter_map(|slug| wiki.resolve(slug));
                treated.extend(pages.flat_map(|page| &page.signatures));
            }
        }
        Ok(treated)
    }

    /// Makes a measurement of the current version, and books its cost under `name`.
    fn measure<T>(&mut self, name: &str, measurement: impl FnOnce() -> Result<T>) -> Result<T> {
        let supervisor = self.experiment.evaluator.supervisor;
        let before = supervisor.spent();
        let result = measurement();
        let name = format!("{name} {}", self.digest());
        let paid = self.state.measurements.entry(name).or_default();
        *paid = paid.plus(supervisor.spent(), before);
        result
    }

    fn tree(&self) -> Result<Tree<'a>> {
        let repo = &self.experiment.evaluator.workspace.repo;
        let mut tree = self.experiment.base;
        for (changes, _) in &self.state.commits {
            tree = repo.tree_with(tree, changes)?;
        }
        repo.tree(tree)
    }

    pub(crate) fn run(&mut self) -> Result<()> {
        let supervisor = self.experiment.evaluator.supervisor;
        let at_start = supervisor.spent();
        let mut done = 0;
        // The cap is each run's own, so what stopped an earlier run does not stop this one.
        self.state.ending.take_if(|ending| *ending == Ending::Cap);
        while self.state.ending.is_none() {
            self.state.ending = self.ending()?;
            let spent = Spent::default().plus(supervisor.spent(), at_start);
            if self.state.ending.is_none()
                && done > 0
                && !self.experiment.affords_another(spent, done)
            {
                self.state.ending = Some(Ending::Cap);
            }
            let iterated = if self.state.ending.is_none() { self.iterate() } else { Ok(()) };
            // What a failed step spent is booked too.
            self.save().and(iterated)?;
            done += 1;
        }
        Ok(())
    }

    /// The endings that are final.
    fn ending(&mut self) -> Result<Option<Ending>> {
        if self.validation_score()? >= Some(1.0) {
            Ok(Some(Ending::FullMarks))
        } else if self.state.iterations.len() >= self.experiment.request.iterations {
            Ok(Some(Ending::Iterations))
        } else {
            Ok(None)
        }
    }

    /// The current version's.
    fn validation_score(&mut self) -> Result<Option<f64>> {
        for iteration in self.state.iterations.iter().rev() {
            let was_kept = iteration.verdict == Some(Verdict::Accepted);
            let score = if was_kept { iteration.after } else { iteration.before };
            if score.is_some() {
                return Ok(score);
            }
        }
        // These runs are the first gate's incumbent runs, so they cost nothing extra.
        let experiment = self.experiment;
        let current = self.current();
        let scored =
            self.measure("validation", || experiment.score(current, Split::Validation, 1, ""))?;
        Ok(scored.document.sole_arm().score)
    }

    fn iterate(&mut self) -> Result<()> {
        let experiment = self.experiment;
        let current = self.current();
        let evaluator = experiment.evaluator;
        let workspace = experiment.evaluator.workspace;
        let trained = self
            .measure("training", || experiment.score(current.clone(), Split::Train, 1, "evolve"))?;
        let cases = experiment.split(Split::Train);
        let version = Version { digest: self.digest(), treated: self.treated()? };
        let training = Training::new(workspace, &version, &cases, &trained);
        if self.memory == Memory::Wiki && !self.state.maintained {
            self.maintain(current.as_ref(), &training)?;
        }
        self.state.maintained = true;
        self.save()?;

        let tree = self.tree()?;
        let (wiki, history) = match self.memory {
            Memory::Wiki => (Wiki::load(&tree)?, Ledger::load(&tree)?.history(&experiment.item.id)),
            Memory::Traces => (Wiki::default(), Vec::new()),
        };
        let item = match &current {
            Some(current) => current.item.clone(),
            None => experiment.item.clone(),
        };
        let mut context = ProposerContext::new(
            workspace,
            &wiki,
            &[],
            current.clone(),
            item,
            experiment.cases,
            history,
        )?;
        context.training = training.outcomes();
        context.shared_corrections = training.shared_corrections();
        let training_score = trained.document.sole_arm().score;
        let mut iteration = Iteration {
            training_score,
            verdict: None,
            title: String::new(),
            pages: Vec::new(),
            before: None,
            after: None,
        };
        if self.state.proposed.is_none() {
            match propose::ask(
                evaluator.supervisor,
                &Agent::find(&experiment.request.proposer, &workspace.host)?,
                &context,
            )? {
                Asked::Answered(ProposerReply::Change(proposed)) => {
                    self.state.proposed = Some(proposed)
                }
                Asked::Answered(ProposerReply::NoChange(reason)) => {
                    iteration.title = format!("no change proposed: {reason}")
                }
                Asked::Unusable(unusable) => {
                    iteration.title = format!("no usable proposal: {}", unusable.0.join("; "))
                }
            }
            if self.state.proposed.is_some() {
                self.save()?;
            }
        }
        if let Some(proposed) = self.state.proposed.clone() {
            self.gate(
                &tree,
                &context,
                &proposed,
                wiki.evidence_about(&context.item),
                &mut iteration,
            )?;
        }
        let outcome = iteration.verdict.map(|verdict| format!("{verdict}: ")).unwrap_or_default();
        evaluator.progress.notice(&format!(
            "Iteration {} ({}): {outcome}{}",
            self.state.iterations.len() + 1,
            self.memory,
            iteration.title
        ));
        self.state.iterations.push(iteration);
        self.state.maintained = false;
        self.state.proposed = None;
        Ok(())
    }

    fn maintain(&mut self, current: Option<&Bundle>, training: &Training) -> Result<()> {
        let experiment = self.experiment;
        let tree = self.tree()?;
        let evaluator = experiment.evaluator;
        let name = &experiment.item.id;
        let mut wiki = Wiki::load(&tree)?;
        // After a rollback the same runs come again, so those that the wiki has not seen go first.
        let mut failures: Vec<Vec<&Scrubbed>> =
            training.failures.iter().map(|runs| unseen(&wiki, runs)).collect();
        failures.retain(|runs| !runs.is_empty());
        failures.truncate(FAILING_TRACES);
        if failures.is_empty() {
            return Ok(());
        }
        let mut passing = unseen(&wiki, &training.passes);
        passing.truncate(PASSING_TRACES);
        let catalog = Catalog::of(Vec::from_iter(current.map(|current| current.item.clone())));
        let groups: Vec<Group> = failures
            .iter()
            .map(|runs| Group::of(runs.iter().map(|run| &run.meta).collect(), name))
            .collect();
        let examples_each = FAILING_TRACES / failures.len();
        let examples = failures.iter().map(|runs| &runs[..examples_each.min(runs.len())]);
        let batch = Batch::of(&catalog, groups.iter().zip(examples).collect(), &passing);
        let agent = Agent::find(&experiment.request.maintainer, &evaluator.workspace.host)?;
        match maintain::explain(evaluator.workspace, evaluator.supervisor, &agent, &wiki, &batch)?
            .answer
        {
            Asked::Answered(mut valid) => {
                // Every trace is of this item, whatever the model says.
                for page in &mut valid.patch.pages {
                    page.skills = vec![name.clone()];
                    training.quote_rules(evaluator.workspace, page);
                }
                wiki.apply(&[valid.patch]);
                let entry = LogEntry {
                    date: evaluator.workspace.host.today(),
                    command: "evolve",
                    read: Some(crate::base::text::count(batch.shown().count(), "training run")),
                };
                self.state.commits.push((
                    wiki.changes(&tree, &entry)?,
                    format!("Update the wiki: {}", wiki.activity().summary()),
                ));
            }
            // The proposer still has the traces themselves.
            Asked::Unusable(unusable) => {
                evaluator.progress.warn(&unusable.into_error("maintainer").to_string())
            }
        }
        Ok(())
    }

    fn gate(
        &mut self,
        tree: &Tree,
        context: &ProposerContext,
        proposed: &ProposedChange,
        evidence: usize,
        iteration: &mut Iteration,
    ) -> Result<()> {
        let evaluator = self.experiment.evaluator;
        let candidate = context.candidate(proposed);
        let snapshot = evaluator.workspace.snapshot(tree.clone())?;
        let proposal = self.measure(&format!("gate {}", candidate.digest), || {
            propose::gate(evaluator, &snapshot, None, context, proposed, evidence)
        })?;
        let mut record = eval::record(tree, &proposal)?;
        if proposal.verdict == Verdict::Accepted {
            self.state.commits.push(propose::commit(
                &candidate,
                proposed,
                &Grounds::of(&proposal, &Wiki::load(tree)?),
            ));
            self.state.text = Some(proposed.text.clone());
        } else {
            // It was rolled back, so it must not be taken for merged along with the branch.
            let mut ledger = Ledger::load(tree)?;
            ledger.follow(&proposal, Resolution::Closed, proposal.date);
            record = ledger.changes();
        }
        self.state.commits.push((record, format!("Record a change that was {}", proposal.verdict)));
        *iteration = Iteration {
            verdict: Some(proposal.verdict),
            title: proposed.title.clone(),
            pages: proposed.pages.clone(),
            before: proposal.scores.control(),
            after: proposal.scores.after,
            ..iteration.clone()
        };
        Ok(())
    }
}

/// The runs that the wiki neither cites nor dismisses.
fn unseen<'a>(wiki: &Wiki, runs: &'a [Scrubbed]) -> Vec<&'a Scrubbed> {
    let owners = wiki.owners();
    let mut unseen = Vec::new();
    for run in runs {
        let is_dismissed = wiki.dismissed.is_dismissed(run.meta.id, 1)
            || wiki.dismissed.is_dismissed(run.meta.signature, runs.len());
        if owners.of(&run.meta).is_none() && !is_dismissed {
            unseen.push(run);
        }
    }
    unseen
}
