//! What was said before a case's first step, and why a case may have to be skipped here.

use crate::agent::Agent;
use crate::base::config::Format;
use crate::base::error::{self, Result};
use crate::base::history::Message;
use crate::base::text::printable;
use crate::eval::Evaluator;
use crate::eval::suite::Case;
use crate::trace::history::Conversation;
use crate::workspace::Cut;

#[derive(Debug, Default)]
pub(in crate::eval) struct Past {
    pub history: Vec<Message>,
    /// For a replay, the step that the agent took at the time.
    pub original: Option<Message>,
    /// The branch that it was on.
    pub branch: Option<String>,
}

pub(in crate::eval) enum Readiness {
    Ready(Past),
    /// Why the case cannot be run here.
    Skipped(String),
}

impl Evaluator<'_> {
    /// The cases that can be run on this machine with this agent. The others are named.
    pub fn runnable(&self, cases: Vec<Case>) -> Result<Vec<Case>> {
        let mut runnable = Vec::new();
        for case in cases {
            if case.is_staged()
                && let Readiness::Skipped(why) = self.prepare(&self.agent()?, &case)?
            {
                self.supervisor.warn_once(&format!("skipping the case {}: {why}", case.name));
            } else {
                runnable.push(case);
            }
        }
        Ok(runnable)
    }

    pub(in crate::eval) fn prepare(&self, agent: &Agent, case: &Case) -> Result<Readiness> {
        if case.needs_steps() && !agent.takes_steps() {
            let why = format!("{} cannot go on from a given history", agent.kind);
            return Ok(Readiness::Skipped(why));
        }
        let mut past = Past::default();
        if let Some(replay) = case.replay {
            let Some(moment) = self.workspace.moment(replay.record)? else {
                let why = "this machine does not have its conversation, or may not send it";
                return Ok(Readiness::Skipped(why.into()));
            };
            let Some(Cut { history, original }) = moment.cut(replay.step) else {
                let why = format!("its conversation has no step {}", replay.step);
                return Ok(Readiness::Skipped(why));
            };
            past = Past { history, original: Some(original), branch: Some(moment.branch) };
        } else if let Some(file) = case.history.as_ref().and_then(|path| case.support.get(path)) {
            let folder = self.supervisor.scratch()?;
            let path = folder.path().join("history.jsonl");
            file.write_to(&path)?;
            past.history = Conversation::read(Format::Claude, &path, None)?.whole();
            if past.history.is_empty() {
                return Err(error::input(
                    format!("the `history_file` of {} holds no message", case.source),
                    "give a transcript that Claude Code wrote, with one JSON object a line",
                ));
            }
            for message in &mut past.history {
                message.rewrite(&|text| printable(text).into_owned());
            }
        }
        if let Some(pin) = &case.repository
            && self.workspace.repo.find(&pin.commit).is_none()
        {
            let why = format!("this clone lacks the commit {}; fetch it", pin.commit);
            return Ok(Readiness::Skipped(why));
        }
        Ok(Readiness::Ready(past))
    }
}
