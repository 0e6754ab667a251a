//! Runs cases through the agent: in parallel, from the cache where it can, with outages kept apart.
//! A run is saved and then graded, so a changed grader costs no agent runs.

mod estimate;
mod expiry;
mod output;
mod past;
mod plugin_files;
mod screen;
mod setup;
mod sharing;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use expiry::Measurement;
pub(crate) use output::RunOutput;
use past::{Past, Readiness};
pub(super) use screen::{check_case, check_item};
pub(crate) use setup::{RunSetup, is_for_an_agent};

use super::Evaluator;
use super::gate::{Arm, CaseRuns, RunRequest, Sample};
use super::grade::{self, Graded};
use super::suite::Case;
use crate::agent::{Agent, Call, Reply, Retries, Stop, Supervisor};
use crate::base::config::{AgentChoice, AgentKind};
use crate::base::error::{self, Result};
use crate::base::hash::Hash;
use crate::base::progress::Progress;
use crate::store::{CacheKind, Store};

/// A graded run.
#[derive(Debug, Clone)]
pub struct Run {
    /// `wikiskill show run:ID` opens it.
    pub id: Hash,
    pub output: RunOutput,
    pub graded: Graded,
    pub cached: bool,
}

/// The alias resolved to another model than the cached runs had, so measuring starts over.
#[derive(Debug, thiserror::Error)]
#[error("the agent answered with a different model from one run to the next")]
pub(crate) struct ModelChanged;

/// One run that is wanted. The order of the fields is the order of the work, so the arms take
/// turns and a bad minute hits both.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Job {
    repeat: usize,
    case: usize,
    arm: Arm,
}

/// The work that one [`Runner::fill`] shares out.
#[derive(Default)]
struct Queue {
    waiting: VecDeque<Job>,
    /// The staged cases that are being run. Each has one folder, so its runs take turns.
    busy: BTreeSet<usize>,
    done: BTreeMap<Job, Run>,
    failure: Option<anyhow::Error>,
}

/// What workers share. It holds no git handle, so it can cross threads.
pub struct Runner<'a> {
    pub(super) supervisor: &'a Supervisor,
    pub(super) judge: &'a AgentChoice,
    pub(super) judge_timeout: Duration,
    pub(super) agent: &'a Agent,
    progress: &'a dyn Progress,
    jobs: usize,
    pub setup: &'a RunSetup,
    pub cases: &'a [Case],
    /// For each case.
    pasts: Vec<Past>,
    store: Mutex<Store>,
    pub version: Option<String>,
    /// The model that the agent's own settings pick, where none was chosen here.
    configured_model: Option<String>,
    measurement: Measurement,
    /// Keeps these runs apart from every other use's cache.
    pub namespace: String,
    pub outages: AtomicU32,
    /// Said once, before the first call that costs anything.
    estimate: Mutex<Option<String>>,
    stopped: OnceLock<Stop>,
    /// A lock for each output that is being judged.
    pub(super) ballots: Mutex<BTreeMap<String, Arc<Mutex<()>>>>,
    /// By arm, then case, in the order of their repeats.
    pub runs: BTreeMap<(Arm, usize), Vec<Run>>,
}

impl<'a> Runner<'a> {
    pub fn new(
        evaluator: &'a Evaluator,
        agent: &'a Agent,
        setup: &'a RunSetup,
        cases: &'a [Case],
    ) -> Result<Self> {
        evaluator.admit(cases)?;
        let mut pasts = Vec::new();
        for case in cases {
            match evaluator.prepare(agent, case)? {
                Readiness::Ready(past) => pasts.push(past),
                Readiness::Skipped(why) => {
                    let message = format!("{} cannot be run: {why}", case.source);
                    return Err(error::input(message, "leave that case out"));
                }
            }
        }
        let host = &evaluator.supervisor.host;
        let store = Store::open(&evaluator.workspace.repo.store_folder())?;
        let identity = agent.identity();
        let mut subject = vec![setup.digest(Arm::Candidate), setup.digest(Arm::Incumbent)];
        subject.push(&identity);
        subject.extend(cases.iter().map(|case| case.name.as_str()));
        let measurement = Measurement::resume(&store, Hash::of(subject), host.now)?;
        Ok(Self {
            supervisor: evaluator.supervisor,
            judge: &evaluator.judge,
            judge_timeout: evaluator.workspace.config.call_timeout(),
            agent,
            progress: evaluator.progress,
            jobs: evaluator.jobs,
            setup,
            cases,
            pasts,
            store: Mutex::new(store),
            version: agent.version(host)?,
            configured_model: agent.configured_model(host),
            measurement,
            namespace: String::new(),
            outages: AtomicU32::new(0),
            estimate: Mutex::new(None),
            stopped: OnceLock::new(),
            ballots: Mutex::default(),
            runs: BTreeMap::new(),
        })
    }

    pub(super) fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().expect("no holder panics")
    }

    pub(super) fn remember(
        &self,
        kind: CacheKind,
        key: &str,
        value: &impl serde::Serialize,
    ) -> Result<()> {
        self.store().remember(kind, key, self.supervisor.host.now, value)
    }

    /// A case's own model is a Claude alias, and yields to the operator's choice.
    fn agent_for(&self, case: &Case) -> Agent {
        let mut agent = self.agent.clone();
        if agent.model.is_none() && agent.kind == AgentKind::Claude {
            agent.model.clone_from(&case.model);
        }
        agent
    }

    fn key(&self, namespace: &str, arm: Arm, case: &Case, repeat: usize) -> Result<Hash> {
        let digest = self.setup.digest(arm);
        // Runs that won an acceptance were lucky, so as the incumbent that version is run afresh.
        let won =
            arm == Arm::Incumbent && self.store().cached::<bool>(CacheKind::Won, digest)?.is_some();
        let mut agent = format!("{} {:?}", self.agent_for(case).identity(), self.version);
        if let Some(model) = &self.configured_model {
            agent += model;
        }
        Ok(Hash::of([
            namespace,
            digest,
            &self.setup.surroundings_of(std::slice::from_ref(case)),
            &case.task_digest(),
            &case.name,
            &agent,
            &format!("{repeat} {won}"),
        ]))
    }

    fn cached(&self, id: Hash, case: &Case) -> Result<Option<RunOutput>> {
        let store = self.store();
        let Some(output) = store.cached::<RunOutput>(CacheKind::Run, &id.to_string())? else {
            return Ok(None);
        };
        let model: Option<String> =
            store.cached(CacheKind::Alias, &self.agent_for(case).identity())?;
        let holds = (output.reply.model.is_none() || output.reply.model == model)
            && (!output.stopped_early || case.is_decided_by_firing(self.setup.item()))
            && self.setup.still_has(&output.others_fired)
            && self.measurement.may_use(&output);
        Ok(if holds { Some(output) } else { None })
    }

    /// Meets every want. On an error, calls in flight still finish and are saved.
    pub fn fill(&mut self, requests: &[RunRequest], cases: &mut [CaseRuns]) -> Result<()> {
        let mut jobs = Vec::new();
        for &RunRequest { arm, case, runs } in requests {
            let have = self.runs.get(&(arm, case)).map(Vec::len).unwrap_or_default();
            jobs.extend((have..runs).map(|repeat| Job { repeat, arm, case }));
        }
        jobs.sort();
        self.progress.extend(jobs.len());
        let workers = self.jobs.min(jobs.len());
        let queue = Mutex::new(Queue { waiting: jobs.into(), ..Queue::default() });
        self.measurement.hold_runs(&self.store())?;
        std::thread::scope(|scope| {
            for _ in 0..workers {
                scope.spawn(|| self.work(&queue));
            }
        });
        let Queue { done, failure, .. } = queue.into_inner().expect("no holder panics");
        if let Some(cause) = failure {
            return Err(cause);
        }
        self.measurement.release_runs(&self.store())?;
        for (Job { arm, case, .. }, run) in done {
            let sample = Sample { score: run.graded.score, fired: run.output.fired };
            cases[case].samples[arm as usize].push(sample);
            self.runs.entry((arm, case)).or_default().push(run);
        }
        Ok(())
    }

    fn work(&self, queue: &Mutex<Queue>) {
        loop {
            let Some(job) = self.next_job(queue) else { return };
            let result = self.run(job);
            self.progress.advance();
            let mut queue = queue.lock().expect("no holder panics");
            queue.busy.remove(&job.case);
            match result {
                Ok(run) => {
                    queue.done.insert(job, run);
                }
                Err(cause) => {
                    queue.waiting.clear();
                    queue.failure.get_or_insert(cause);
                }
            }
        }
    }

    /// Jobs that are left for a busy case go to the worker that has it.
    fn next_job(&self, queue: &Mutex<Queue>) -> Option<Job> {
        let mut queue = queue.lock().expect("no holder panics");
        let place = queue.waiting.iter().position(|job| !queue.busy.contains(&job.case))?;
        let job = queue.waiting.remove(place)?;
        if self.cases[job.case].is_staged() {
            queue.busy.insert(job.case);
        }
        Some(job)
    }

    fn run(&self, job: Job) -> Result<Run> {
        let case = &self.cases[job.case];
        let id = self.key(&self.namespace, job.arm, case, job.repeat)?;
        let (output, cached) = match self.cached(id, case)? {
            Some(output) => (output, true),
            None => (self.run_afresh(id, job)?, false),
        };
        let mut graded = grade::grade(self, case, &output)?;
        // A step that was put off is no fix, and no mistake for a change to be better than.
        if output.is_undecided() {
            graded.score = if job.arm == Arm::Candidate { Some(0.0) } else { None };
        }
        Ok(Run { id, graded, output, cached })
    }

    fn run_afresh(&self, id: Hash, job: Job) -> Result<RunOutput> {
        let case = &self.cases[job.case];
        let past = &self.pasts[job.case];
        self.check_caps_allow_a_run()?;
        let agent = self.agent_for(case);
        let output = self.retry(|| self.setup.attempt(self, &agent, job.arm, case, past))?;
        let now = self.supervisor.host.now;
        let identity = agent.identity();
        let store = self.store();
        let known: Option<String> = store.cached(CacheKind::Alias, &identity)?;
        store.transaction(|| {
            store.remember_with(output.record(), CacheKind::Run, &id.to_string(), now, &output)?;
            if let Some(cost) = output.reply.cost_usd {
                store.remember(CacheKind::Price, &self.agent.identity(), now, &cost)?;
            }
            if let Some(model) = &output.reply.model {
                store.remember(CacheKind::Alias, &identity, now, model)?;
            }
            Ok(())
        })?;
        if known.is_some() && output.reply.model.is_some() && known != output.reply.model {
            return Err(ModelChanged.into());
        }
        Ok(output)
    }

    /// Tries again after an outage. Once one call gives up, every worker stops.
    pub(super) fn retry<T>(&self, attempt: impl Fn() -> Result<T, Stop>) -> Result<T> {
        let mut retries = Retries::default();
        loop {
            if let Some(stop) = self.stopped.get() {
                return Err(stop.clone().into());
            }
            let stop = match attempt() {
                Ok(value) => return Ok(value),
                Err(stop) => stop,
            };
            if let Stop::Outage(outage) = &stop {
                self.outages.fetch_add(1, Ordering::Relaxed);
                if self.supervisor.wait_to_retry(outage, &mut retries) {
                    continue;
                }
            }
            self.stopped.get_or_init(|| stop);
        }
    }

    /// One try at a call.
    pub(super) fn call(&self, agent: &Agent, call: &Call) -> Result<Reply, Stop> {
        if let Some(estimate) = self.estimate.lock().expect("no holder panics").take() {
            self.progress.estimate(&estimate);
        }
        self.supervisor.call_once(agent, call)
    }

    /// The models that really answered, or else the best name that we have.
    pub fn model(&self) -> String {
        let runs = self.runs.values().flatten();
        let models: BTreeSet<&str> =
            runs.filter_map(|run| run.output.reply.model.as_deref()).collect();
        if models.is_empty() {
            self.agent.model.clone().unwrap_or_else(|| self.agent.kind.to_string())
        } else {
            Vec::from_iter(models).join("+")
        }
    }
}
