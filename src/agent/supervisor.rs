//! Every model call of a run goes through here: past the privacy filter, and under one cap.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::budget::{Budget, Caps, Ending, Reached, Spent};
use super::{
    Access, Agent, Call, Filter, Launch, Limit, Outage, Pricing, Recovery, Reply, Retries,
    service_message,
};
use crate::base::config::{AgentKind, Host};
use crate::base::error::{self, Context, Result};
use crate::base::hash::Hash;
use crate::base::process::{Ended, Finished, Job};
use crate::base::progress::Progress;
use crate::base::text::headline;
use crate::privacy::PrivacyFilter;
use crate::trace::{OWN_FOLDER_PREFIX, OWN_PROMPT_PREFIX};

/// A task's agent can run commands, and must not push or open pull requests as the operator.
pub(super) const FORGE_CREDENTIALS: [&str; 10] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITLAB_TOKEN",
    "SSH_AUTH_SOCK",
    "GIT_ASKPASS",
    "GIT_SSH_COMMAND",
    "GIT_CONFIG_COUNT",
    "GITHUB_WORKSPACE",
];

/// Why a call gave no reply.
#[derive(Debug, Clone)]
pub enum Stop {
    Outage(Outage),
    /// The cap, as the flag that raises it.
    Cap(String),
    Interrupted,
    /// The call cannot be made as it was set up.
    Refused(error::Error),
}

impl From<Stop> for anyhow::Error {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Outage(outage) => error::unfinished(
                outage.reason,
                "nothing was lost: run it again once the agent works",
            ),
            Stop::Cap(cap) => error::unfinished(
                format!("the cap was reached ({cap})"),
                "finished work is kept: run it again, or raise the cap",
            ),
            Stop::Refused(refusal) => refusal.into(),
            Stop::Interrupted => {
                error::unfinished("interrupted", "finished work is kept: run it again to go on")
            }
        }
    }
}

impl From<anyhow::Error> for Stop {
    fn from(cause: anyhow::Error) -> Self {
        match cause.downcast::<error::Error>() {
            Ok(refusal) => Self::Refused(refusal),
            Err(cause) => Self::Outage(Outage::new(Recovery::NotInThisRun, format!("{cause:#}"))),
        }
    }
}

pub struct Supervisor {
    pub host: Host,
    pub caps: Caps,
    pub filter: Filter,
    budget: Mutex<Budget>,
    call_finished: Condvar,
    interrupted: Arc<AtomicBool>,
    progress: Box<dyn Progress + Send>,
    warnings: Mutex<HashSet<String>>,
    /// Replies that read like a service's message, and proved to be the model's own.
    genuine: Mutex<HashSet<String>>,
    fixed_folders: Mutex<Option<TempDir>>,
}

impl Supervisor {
    /// `interrupted` is the flag that Ctrl-C sets.
    pub fn new(
        host: Host,
        caps: Caps,
        privacy: Arc<PrivacyFilter>,
        interrupted: Arc<AtomicBool>,
        progress: Box<dyn Progress + Send>,
    ) -> Self {
        Self {
            host,
            caps,
            filter: Filter::new(privacy),
            budget: Mutex::new(Budget::new(caps)),
            call_finished: Condvar::new(),
            interrupted,
            progress,
            warnings: Mutex::default(),
            genuine: Mutex::default(),
            fixed_folders: Mutex::default(),
        }
    }

    fn budget(&self) -> MutexGuard<'_, Budget> {
        self.budget.lock().expect("no holder panics")
    }

    pub fn spent(&self) -> Spent {
        self.budget().spent
    }

    /// How much of the nearer cap is gone.
    pub fn share_spent(&self) -> f64 {
        let spent = self.spent();
        f64::max(
            spent.cost_usd / self.caps.cost_usd,
            f64::from(spent.calls) / f64::from(self.caps.calls),
        )
    }

    /// Why no further call would be made.
    pub fn exhausted(&self) -> Option<Stop> {
        self.reason_to_stop(&self.budget())
    }

    fn reason_to_stop(&self, budget: &Budget) -> Option<Stop> {
        if self.interrupted.load(Ordering::Relaxed) {
            return Some(Stop::Interrupted);
        }
        Some(match budget.reached()? {
            Reached::Calls => Stop::Cap(format!("--max-calls {}", self.caps.calls)),
            Reached::Cost => Stop::Cap(format!("--max-cost {}", self.caps.cost_usd)),
            Reached::UnknownCost => self.cost_cap_cannot_hold("the agent").into(),
        })
    }

    /// Fails if a cap on cost was set, and `agent` is known to report none.
    pub fn check_cost_cap(&self, agent: &Agent) -> Result<()> {
        if self.caps.cost_was_set && agent.pricing() == Pricing::Never {
            return Err(self.cost_cap_cannot_hold(&agent.to_string()));
        }
        Ok(())
    }

    fn cost_cap_cannot_hold(&self, agent: &str) -> anyhow::Error {
        error::input(
            format!("{agent} reports no cost, so a cap of ${} cannot hold", self.caps.cost_usd),
            "use --max-calls in place of --max-cost, or of `max_cost` in wikiskill.toml",
        )
    }

    /// Warns the operator, unless this run has said the same already.
    pub fn warn_once(&self, message: &str) {
        if self.warnings.lock().expect("no holder panics").insert(message.to_owned()) {
            self.progress.warn(&self.filter.mask(message));
        }
    }

    /// A private folder outside the repository, named so that a trace from it is known for ours.
    pub fn scratch(&self) -> Result<TempDir> {
        let parent = self.host.temp_folder();
        let mut builder = tempfile::Builder::new();
        builder.prefix(OWN_FOLDER_PREFIX).permissions(PermissionsExt::from_mode(0o700));
        parent
            .canonicalize()
            .and_then(|parent| builder.tempdir_in(parent))
            .with_context(|| format!("cannot create a folder in {}", parent.display()))
    }

    /// A private folder that has the same path whenever this process asks for `name`. Paths are in
    /// what an agent sends, and a provider's cache is hit only by the same text.
    pub fn fixed_scratch(&self, name: &str) -> Result<TempDir> {
        let mut parent = self.fixed_folders.lock().expect("no holder panics");
        let parent = match &mut *parent {
            Some(parent) => parent,
            none => none.insert(self.scratch()?),
        };
        let name = Hash::of([name]).to_string();
        Ok(tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir_in(parent)?)
    }

    /// A child that is not a model call, such as a suite's script.
    pub fn job(&self, command: Command, input: String, timeout: Duration) -> Job<'_> {
        Job { command, input, timeout, interrupted: Some(&self.interrupted) }
    }

    /// Takes the operator's git and forge credentials out of a child's environment.
    pub fn disarm(command: &mut Command) {
        for name in FORGE_CREDENTIALS {
            command.env_remove(name);
        }
    }

    /// Makes a call, and waits out any rate limit.
    pub fn call(&self, agent: &Agent, call: &Call) -> Result<Reply, Stop> {
        let mut retries = Retries::default();
        loop {
            match self.call_once(agent, call) {
                Err(Stop::Outage(outage)) if outage.recovery != Recovery::Soon => {
                    if !self.wait_to_retry(&outage, &mut retries) {
                        return Err(Stop::Outage(outage));
                    }
                }
                result => return result,
            }
        }
    }

    /// Waits until another try is due, or until Ctrl-C. False if no more are.
    pub fn wait_to_retry(&self, outage: &Outage, retries: &mut Retries) -> bool {
        let replies = self.budget().replies;
        let Some(wait) = retries.next_wait(outage.recovery, replies) else { return false };
        if outage.recovery != Recovery::Soon {
            self.progress.notice(&format!("Waiting {} s for a rate limit.", wait.as_secs()));
        }
        if cfg!(feature = "fail-points") && self.host.var("WIKISKILL_SKIP_WAITS").is_some() {
            return true;
        }
        let started = Instant::now();
        while started.elapsed() < wait && self.exhausted().is_none() {
            std::thread::sleep(Duration::from_millis(20));
        }
        true
    }

    /// One try at a call, for a caller that must set up each try afresh.
    pub fn call_once(&self, agent: &Agent, call: &Call) -> Result<Reply, Stop> {
        let reply = self.send(agent, call)?;
        let is_doubted = agent.is_plugged_in()
            && service_message::is_suspect(&reply)
            && !self.genuine.lock().expect("no holder panics").contains(&reply.text);
        if !is_doubted {
            return Ok(reply);
        }
        let control = Call {
            system: "",
            prompt: format!("{OWN_PROMPT_PREFIX} {}", service_message::CONTROL_QUESTION),
            schema: None,
            access: Access::Nothing,
            ..*call
        };
        if service_message::is_suspect(&self.send(agent, &control)?) {
            self.budget().spent.outages += 1;
            let said = headline(&self.filter.mask(&reply.text), 300);
            let outage = Outage::from_words(format!("whatever it is asked, it prints: {said}"));
            return Err(blame(agent, call, outage));
        }
        self.genuine.lock().expect("no holder panics").insert(reply.text.clone());
        Ok(reply)
    }

    /// The only place where an agent is started with a prompt.
    fn send(&self, agent: &Agent, call: &Call) -> Result<Reply, Stop> {
        self.check_cost_cap(agent)?;
        self.filter.check_call(call)?;
        let system = call.visible(call.system);
        let prompt = call.visible(&call.prompt);
        let call = &Call { system: &system, prompt, ..call.clone() };
        let scratch = match call.task() {
            Some(task) if task.step.is_some() => {
                self.fixed_scratch(&format!("{} call", task.name))?
            }
            _ => self.scratch()?,
        };
        let launch = agent.backend().launch(agent, &self.host, call, scratch.path())?;

        let series = format!("{} {}", call.role, agent.identity());
        self.take_turn(agent, &series)?;
        let started = Instant::now();
        let finished = self.run(agent, call, launch);
        let has_exited = finished.as_ref().is_ok_and(Finished::has_exited);
        let reply = match finished {
            Ok(finished) => read_reply(agent, call, &finished),
            Err(cause) => Err(cause.into()),
        };
        let (ending, cost) = match &reply {
            Ok(reply) if has_exited => (Ending::Answered, reply.cost_usd),
            Ok(reply) => (Ending::CutShort, reply.cost_usd),
            Err(Stop::Outage(outage)) => (Ending::Failed, outage.cost_usd),
            Err(_) => (Ending::Interrupted, None),
        };
        self.budget().finish(&series, ending, cost);
        self.call_finished.notify_all();
        Ok(Reply { seconds: started.elapsed().as_secs_f64(), ..reply? })
    }

    /// Waits until the calls in flight leave room for one more, and counts it.
    fn take_turn(&self, agent: &Agent, series: &str) -> Result<(), Stop> {
        let mut budget = self.budget();
        loop {
            if let Some(stop) = self.reason_to_stop(&budget) {
                return Err(stop);
            }
            // A `text` program has no login that we know of, and no price to learn.
            let must_wait = agent.kind != AgentKind::Text && budget.awaits_first_answer(series);
            if !must_wait && !budget.is_committed() {
                budget.start(series);
                return Ok(());
            }
            budget = self.call_finished.wait(budget).expect("no holder panics");
        }
    }

    fn run(&self, agent: &Agent, call: &Call, launch: Launch) -> Result<Finished> {
        let Launch { mut command, input } = launch;
        let mut awaited = None;
        if let Some(task) = call.task() {
            Self::disarm(command.envs(&task.env));
            awaited = task.stop_when_fired.as_deref();
        }
        // A back end may have put an item's text into the input.
        let input = call.visible(&input);
        let job = self.job(command, input, call.timeout);
        match agent.backend().dialogue(call) {
            Some(mut dialogue) => job.converse(&mut dialogue),
            None => job.run(|line| awaited.is_some_and(|item| shows_firing(agent, line, item))),
        }
    }
}

fn shows_firing(agent: &Agent, line: &str, item: &str) -> bool {
    if !line.contains(item) {
        return false;
    }
    let Ok(event) = serde_json::from_str(line) else { return false };
    agent.backend().fired(&event).is_some_and(|name| name == item)
}

fn read_reply(agent: &Agent, call: &Call, finished: &Finished) -> Result<Reply, Stop> {
    let limit = match finished.ended {
        Ended::Interrupted => return Err(Stop::Interrupted),
        Ended::TimedOut if call.task().is_some() => Some(Limit::Time),
        Ended::TimedOut | Ended::Flooded => {
            let outage = Outage::new(Recovery::Soon, format!("it {}", finished.describe()));
            return Err(blame(agent, call, outage));
        }
        Ended::Exited(_) | Ended::Decided => None,
    };
    match agent.backend().reply(call, finished) {
        Ok(reply) => Ok(Reply {
            limit: limit.or(reply.limit),
            model: reply.model.or(agent.model.clone()),
            ..reply
        }),
        Err(outage) => Err(blame(agent, call, outage)),
    }
}

/// Says whose outage it is.
fn blame(agent: &Agent, call: &Call, outage: Outage) -> Stop {
    let reason = format!("{agent} could not act as {}: {}", call.role, outage.reason);
    Stop::Outage(Outage { reason, ..outage })
}
