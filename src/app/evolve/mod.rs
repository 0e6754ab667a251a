//! The paper's loop on a task set: train, maintain, propose and gate, and at the end one look at
//! the test split.

mod outcome;
mod report;
mod state;
pub(crate) mod tasks;
mod training;

pub(crate) use outcome::TestResult;
pub(crate) use report::{ArmReport, Report};
use serde::{Deserialize, Serialize};
use state::EvolveRun;
pub(crate) use state::{Ending, Iteration};

use crate::agent::Spent;
use crate::base::config::AgentChoice;
use crate::base::error::{self, Result};
use crate::base::hash::Hash;
use crate::base::text::defuse_mentions;
use crate::deliver::{Branch, Delivery, Destination, EVOLVE_PREFIX, branch_name};
use crate::eval::gate::Arm;
use crate::eval::suite::{Case, Split, Suites, digest_cases};
use crate::eval::{EvalResult, Evaluator, RunSetup, Scored, Scoring};
use crate::git::{Changes, Oid};
use crate::item::{Bundle, Catalog, Item, Snapshot};
use crate::store::CacheKind;

pub(crate) struct Request<'a> {
    pub item: &'a str,
    /// In place of the item's suite.
    pub tasks: Option<Vec<Case>>,
    pub iterations: usize,
    pub test_runs: usize,
    pub from_nothing: bool,
    pub compare: bool,
    /// Forget an earlier run of the same experiment.
    pub restart: bool,
    pub maintainer: AgentChoice,
    pub proposer: AgentChoice,
}

/// What a proposer remembers from one iteration to the next.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
pub(crate) enum Memory {
    #[strum(to_string = "wiki and ledger")]
    Wiki,
    #[strum(to_string = "fresh traces only")]
    Traces,
}

/// The branch that an experiment last wrote.
#[derive(Serialize, Deserialize)]
struct Delivered {
    branch: String,
    tip: String,
    /// How many of the experiment's commits it holds.
    commits: usize,
}

struct Experiment<'a> {
    evaluator: &'a Evaluator<'a>,
    request: &'a Request<'a>,
    base: Oid,
    catalog: Catalog,
    item: Item,
    start: Option<Bundle>,
    cases: &'a [Case],
    id: Hash,
}

pub(crate) fn evolve(
    destination: &Destination,
    evaluator: &Evaluator,
    request: &Request,
) -> Result<Report> {
    let workspace = destination.workspace;
    let base = destination.base()?;
    let snapshot = workspace.snapshot_at(base)?;
    let item = snapshot.named(request.item, &workspace.catalog, |_| true)?;
    let start = if request.from_nothing { None } else { snapshot.bundle(&item.id)? };
    let Snapshot { tree, catalog, .. } = snapshot;
    let cases = match &request.tasks {
        Some(tasks) => tasks.clone(),
        None => Suites::new(&tree, &catalog).require(&item)?.select("cases", |_| true)?,
    };
    let cases = evaluator.runnable(cases)?;
    if let Some(split) = [Split::Train, Split::Validation]
        .into_iter()
        .find(|split| cases.iter().all(|case| case.split != *split))
    {
        return Err(error::input(
            format!("there are no {split} cases"),
            "tag some cases `train` and leave others untagged, or give more tasks",
        ));
    }
    tasks::refuse_duplicates(&cases)?;
    evaluator.admit(&cases)?;
    let item = if start.is_some() {
        item
    } else {
        Item { document: crate::base::frontmatter::Document::parse(""), ..item }
    };
    let splits: Vec<Split> = cases.iter().map(|case| case.split).collect();
    let settings = format!(
        "{:?}",
        (
            &item.id,
            start.as_ref().map(|start| &start.digest),
            splits,
            evaluator.rule,
            request.iterations,
            &request.proposer
        )
    );
    let id = Hash::of([settings, digest_cases(&cases), evaluator.agent()?.identity()]);
    // A resumed run goes on from the base that it began on.
    let mut began = None;
    if !request.restart
        && let Some(commit) =
            workspace.store.cached::<String>(CacheKind::EvolveState, &id.to_string())?
    {
        began = workspace.repo.find(&commit);
    }
    let experiment = Experiment {
        evaluator,
        request,
        base: began.unwrap_or(base),
        catalog,
        item,
        start,
        cases: &cases,
        id,
    };
    if began.is_none() {
        for memory in [Memory::Wiki, Memory::Traces] {
            workspace.store.forget(CacheKind::EvolveState, &experiment.key(memory))?;
        }
        workspace.store.forget(CacheKind::EvolveState, &experiment.delivery_key())?;
        workspace.store.remember(
            CacheKind::EvolveState,
            &id.to_string(),
            workspace.host.now,
            &base.to_string(),
        )?;
    }
    experiment.run(destination)
}

impl Experiment<'_> {
    fn key(&self, memory: Memory) -> String {
        match memory {
            Memory::Wiki => format!("{} Wiki", self.id),
            Memory::Traces => format!("{} Traces", self.id),
        }
    }

    fn delivery_key(&self) -> String {
        format!("{} delivered", self.id)
    }

    fn split(&self, split: Split) -> Vec<Case> {
        self.cases.iter().filter(|case| case.split == split).cloned().collect()
    }

    /// Scores one version of the item, or having none.
    fn score(
        &self,
        version: Option<Bundle>,
        split: Split,
        runs: usize,
        namespace: &str,
    ) -> Result<Scored> {
        let arm = if version.is_some() { Arm::Incumbent } else { Arm::Without };
        let setup = RunSetup::new(
            self.evaluator,
            &self.evaluator.workspace.repo.tree(self.base)?,
            &self.catalog,
            Bundle::single(self.item.clone()),
            version,
        )?;
        self.evaluator.score(&Scoring {
            setup: &setup,
            cases: &self.split(split),
            arms: &[arm],
            runs: Some(runs),
            namespace,
        })
    }

    /// Whether an arm's share of the cap has room for one more iteration like those so far,
    /// and for the test.
    fn affords_another(&self, spent: Spent, iterations: usize) -> bool {
        let caps = self.evaluator.supervisor.caps;
        let arms = if self.request.compare { 2.0 } else { 1.0 };
        let test_calls =
            (self.split(Split::Test).len() * self.request.test_runs) as f64 * (arms + 1.0) / arms;
        let calls =
            f64::from(spent.calls) * (iterations + 1) as f64 / iterations as f64 + test_calls;
        calls <= f64::from(caps.calls) / arms
            && calls * spent.cost_usd / f64::from(spent.calls.max(1)) <= caps.cost_usd / arms
    }

    fn breed(&self, memory: Memory) -> Result<EvolveRun<'_>> {
        let mut run = EvolveRun::resume(self, memory)?;
        run.run()?;
        Ok(run)
    }

    /// None without a test split.
    fn test(&self, version: Option<Bundle>) -> Result<Option<EvalResult>> {
        if self.split(Split::Test).is_empty() {
            return Ok(None);
        }
        Ok(Some(self.score(version, Split::Test, self.request.test_runs, "evolve")?.document))
    }

    fn report_arm(
        &self,
        arm: &'static str,
        run: &EvolveRun,
        other: Option<&EvolveRun>,
        start: Option<&EvalResult>,
    ) -> Result<ArmReport> {
        let end = self.test(run.current())?;
        let mut diff = String::new();
        if run.state.text.is_some()
            && let Some(evolved) = run.current()
        {
            diff = evolved.diff(self.start.as_ref());
        }
        Ok(ArmReport {
            diff,
            arm,
            iterations: run.state.iterations.clone(),
            stopped_at: run.state.ending,
            test: start.zip(end).map(|(start, end)| TestResult::new(start, &end)),
            spent: match other {
                Some(other) => run.state.spent_alone(&other.state),
                None => run.state.spent,
            },
        })
    }

    fn run(&self, destination: &Destination) -> Result<Report> {
        let with_wiki = self.breed(Memory::Wiki)?;
        let control = if self.request.compare { Some(self.breed(Memory::Traces)?) } else { None };
        let start = self.test(self.start.clone())?;
        let mut arms = vec![ArmReport {
            arm: "current",
            iterations: Vec::new(),
            stopped_at: None,
            test: start.as_ref().map(|start| TestResult::new(start, start)),
            spent: Spent::default(),
            diff: String::new(),
        }];
        if let Some(control) = &control {
            arms.push(self.report_arm("traces", control, Some(&with_wiki), start.as_ref())?);
        }
        let delivered = self.report_arm("wiki", &with_wiki, control.as_ref(), start.as_ref())?;
        let diff = delivered.diff.clone();
        arms.push(delivered);
        let mut report = Report { item: self.item.id.clone(), arms, diff, delivery: None };
        let mut commits = with_wiki.state.commits;
        commits.retain(|(changes, _)| !changes.is_empty());
        if !commits.is_empty() {
            let id = Hash::of([serde_json::to_string(&commits)?]).to_string();
            let branch = Branch {
                name: branch_name(EVOLVE_PREFIX, &report.item, &id[..8]),
                base: self.base,
                commits,
                title: defuse_mentions(&report.headline()),
                body: report.markdown(),
                label: "skill-proposal",
                draft: report.diff.is_empty(),
            };
            report.delivery = Some(self.deliver(destination, branch)?);
        }
        Ok(report)
    }

    /// A resumed run adds to the branch that it has delivered, if that is open and as it left it.
    fn deliver(&self, destination: &Destination, mut branch: Branch) -> Result<Delivery> {
        let workspace = destination.workspace;
        let key = self.delivery_key();
        if let Some(earlier) = workspace.store.cached::<Delivered>(CacheKind::EvolveState, &key)? {
            if earlier.commits == branch.commits.len() {
                branch.name = earlier.branch;
                return destination.land(&branch, |_, _| Ok(Changes::new()));
            }
            let tip = workspace.repo.find(&earlier.tip);
            if destination.extend(&earlier.branch, tip, &branch, earlier.commits)? {
                branch.name = earlier.branch;
            }
        }
        let delivery = destination.land(&branch, |_, _| Ok(Changes::new()))?;
        if let Some(tip) = destination.tip(&delivery.branch) {
            let delivered = Delivered {
                branch: delivery.branch.clone(),
                tip: tip.to_string(),
                commits: branch.commits.len(),
            };
            workspace.store.remember(
                CacheKind::EvolveState,
                &key,
                workspace.host.now,
                &delivered,
            )?;
        }
        Ok(delivery)
    }
}
