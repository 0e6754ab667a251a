//! Takes the agent through a case one step at a time, and answers its calls in between.

use std::time::Instant;

use super::RunSetup;
use super::history::EDITED;
use crate::agent::{
    Access, Agent, Call, Filter, Limit, Reply, Step, Stop, Task, ToolCall, ToolResult,
};
use crate::base::history::{Message, PastCall, Speaker, rewrite_strings};
use crate::base::text::{clip, printable};
use crate::eval::gate::Arm;
use crate::eval::run::Runner;
use crate::eval::run::past::Past;
use crate::eval::suite::Case;
use crate::git::Tree;
use crate::trace::history::is_edit;

const NOT_RUN: &str = "This call was not carried out, because it needs a permission that cannot \
    be given here. Files can still be read. Go on as far as you can without its result.";
const MAX_READ_BYTES: usize = 40_000;

/// One run that is under way.
pub(super) struct Stepping<'a> {
    pub setup: &'a RunSetup,
    pub runner: &'a Runner<'a>,
    pub agent: &'a Agent,
    pub arm: Arm,
    pub case: &'a Case,
    pub past: &'a Past,
}

impl Stepping<'_> {
    /// Gives all the steps as one reply, and the names of the items that the history had loaded.
    pub(super) fn run(&self, mut task: Task) -> Result<(Reply, Vec<String>), Stop> {
        let Self { setup, case, .. } = self;
        let deadline = Instant::now() + case.timeout();
        let (mut history, loaded) = setup.history_for(self.arm, &task, &self.past.history);
        let mut prompt = if case.replay.is_some() { "" } else { &case.prompt };
        if let Some((item, arguments)) = task.typed(prompt) {
            history.push(Message::new(Speaker::User, prompt));
            history.extend(setup.load(self.arm, &task, &item.name, arguments.trim()));
            prompt = "";
        }
        let mut whole = Reply::default();
        loop {
            task.step = Some(Step { history, canned: case.canned.clone() });
            let call = Call {
                prompt: prompt.to_owned(),
                timeout: deadline.saturating_duration_since(Instant::now()),
                ..case.call(Access::Task(&task))
            };
            let reply = self.runner.call(self.agent, &call)?;
            history = call.conversation();
            add(&mut whole, &reply);
            if !reply.waits || reply.limit.is_some() || self.is_decided(&whole.tool_calls) {
                return Ok((whole, loaded));
            }
            task.max_turns = task.max_turns.saturating_sub(1 + reply.earlier_steps);
            if task.max_turns == 0 {
                whole.limit = Some(Limit::Turns);
                return Ok((whole, loaded));
            }
            history.extend(self.answered(&task, &reply));
            prompt = "";
            task.unchecked = Some(Vec::new());
        }
    }

    fn is_decided(&self, calls: &[ToolCall]) -> bool {
        match &self.past.original {
            Some(original) => super::ending::is_decided(self.case, original, calls),
            None => false,
        }
    }

    /// The step with its results, and then each skill that it loaded.
    fn answered(&self, task: &Task, reply: &Reply) -> Vec<Message> {
        let mut step = Message::new(Speaker::Assistant, &reply.text);
        let mut loads = Vec::new();
        for call in &reply.tool_calls {
            let mut result = self.result(task, call);
            if call.name == "Skill"
                && let Some(skill) = call.input["skill"].as_str()
                && let Some(load) = self.setup.load(self.arm, task, skill, arguments(call))
            {
                result = ToolResult { output: format!("Launching skill: {skill}"), failed: false };
                loads.push(load);
            }
            let ToolCall { name, input, .. } = call.clone();
            step.tool_calls.push(PastCall {
                name,
                input,
                result: result.output,
                failed: result.failed,
            });
        }
        mask(&self.runner.supervisor.filter, &mut step);
        loads.insert(0, step);
        loads
    }

    fn result(&self, task: &Task, call: &ToolCall) -> ToolResult {
        if let Some(canned) = task.step.as_ref().and_then(|step| step.canned_result(call)) {
            return canned.clone();
        }
        match &call.result {
            Some(own) if task.lets_through(call) => own.clone(),
            _ if call.name == "Read" => read(task, call.input["file_path"].as_str().unwrap_or("")),
            // A case that cans results is about later steps, which a refused edit would not reach.
            _ if is_edit(&call.name) && !self.case.canned.is_empty() => {
                ToolResult { output: EDITED.into(), failed: false }
            }
            _ => ToolResult { output: NOT_RUN.into(), failed: true },
        }
    }
}

fn arguments(call: &ToolCall) -> &str {
    call.input["args"].as_str().unwrap_or_default()
}

/// For a back end with no tools of its own. It reads nothing outside the workspace and the items.
fn read(task: &Task, path: &str) -> ToolResult {
    let path = task.workspace.join(path);
    for root in [&task.workspace, task.plugin.path()] {
        if let Ok(below) = path.strip_prefix(root)
            && let Ok(Some(text)) = Tree::Working(root).text(&below.to_string_lossy())
        {
            return ToolResult { output: clip(&text, MAX_READ_BYTES).into_owned(), failed: false };
        }
    }
    ToolResult { output: "File does not exist.".into(), failed: true }
}

/// An agent may well invent a key, which must neither be sent on nor stop the measurement.
fn mask(filter: &Filter, step: &mut Message) {
    step.rewrite(&|text| match filter.check_text("", text) {
        Ok(()) => printable(text).into_owned(),
        Err(_) => filter.mask(text),
    });
    for call in &mut step.tool_calls {
        if filter.check_text("", &call.line()).is_err() {
            call.name = filter.mask(&call.name);
            rewrite_strings(&mut call.input, &|_| "***".into());
        }
    }
}

/// The agent's own stream is left out: it can repeat the whole history.
fn add(whole: &mut Reply, step: &Reply) {
    whole.text.clone_from(&step.text);
    whole.tool_calls.extend(step.tool_calls.iter().cloned());
    if let Some(triggered) = &step.triggered {
        whole.triggered.get_or_insert_default().extend(triggered.iter().cloned());
    }
    if let Some(cost) = step.cost_usd {
        *whole.cost_usd.get_or_insert(0.0) += cost;
    }
    if let Some(tokens) = step.tokens {
        *whole.tokens.get_or_insert(0) += tokens;
    }
    whole.seconds += step.seconds;
    whole.offered.clone_from(&step.offered);
    whole.model.clone_from(&step.model);
    whole.limit = step.limit;
}
