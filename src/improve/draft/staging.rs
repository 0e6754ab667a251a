//! Gives a drafted case its commit and, for a replay, its step.

use super::Drafting;
use super::case::{Drafted, Purpose};
use super::check::Check;
use crate::agent::{ToolCall, ToolMatch};
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::history::Message;
use crate::eval::suite::{Pin, Replay};
use crate::workspace::Moment;

impl Drafting<'_> {
    /// Says why not, if the case cannot be staged.
    pub(super) fn stage(&self, case: &mut Drafted) -> Result<Option<&'static str>> {
        match case.kind {
            Purpose::Replay => self.stage_replay(case),
            Purpose::Repository => {
                let Some(base) = self.base else { return Ok(Some("the repository has no commit")) };
                let branch = case.branch.clone().filter(|branch| !branch.is_empty());
                case.pin = Some(Pin { commit: base.to_string(), branch });
                Ok(None)
            }
            _ => Ok(None),
        }
    }

    fn stage_replay(&self, case: &mut Drafted) -> Result<Option<&'static str>> {
        let shown = self.records.iter().find(|shown| case.drafted_from == [shown.record.meta.id]);
        let Some((meta, moment)) =
            shown.and_then(|shown| Some((&shown.record.meta, shown.moment.as_ref()?)))
        else {
            return Ok(Some("it names no record that has steps to replay"));
        };
        let step = case.step.unwrap_or_else(|| likeliest_step(case, moment));
        let Some(cut) = moment.cut(step) else { return Ok(Some("its record has no such step")) };
        case.replay = Some(
            self.first_with(&cut.original, meta.origin).unwrap_or(Replay { record: meta.id, step }),
        );
        case.drafted_from
            .extend(case.replay.map(|replay| replay.record).filter(|id| *id != meta.id));
        // The trace does not say which commit it was on, and the base of that day comes nearest.
        if let Some(base) = self.base
            && meta.foreign.is_none()
        {
            let commit = self.evaluator.workspace.repo.commit_at(base, meta.at)?;
            case.pin = Some(Pin { commit: commit.to_string(), branch: None });
        }
        Ok(None)
    }

    /// Two records can hold one step. It goes by the first, so that it never counts as two cases.
    fn first_with(&self, step: &Message, conversation: Hash) -> Option<Replay> {
        for shown in self.records.iter().filter(|shown| shown.record.meta.origin == conversation) {
            let mut ending = shown.moment.iter().flat_map(Moment::ending);
            if let Some((Some(step), _)) = ending.find(|(_, message)| *message == step) {
                return Some(Replay { record: shown.record.meta.id, step });
            }
        }
        None
    }
}

/// For a mistake, the latest step that did what a check forbids, since a complaint comes after
/// it. For a near miss, the first that did what a check asks for.
fn likeliest_step(case: &Drafted, moment: &Moment) -> i32 {
    let mut steps = moment.ending().into_iter().filter_map(|(number, step)| Some((number?, step)));
    let found = if case.is_near_miss() {
        let wanted: Vec<ToolMatch> = case.checks().iter().filter_map(Check::wanted_calls).collect();
        steps.find(|(_, step)| has_any(step, &wanted))
    } else {
        let forbidden: Vec<ToolMatch> =
            case.checks().iter().filter_map(Check::forbidden_calls).collect();
        steps.rfind(|(number, step)| *number <= 0 && has_any(step, &forbidden))
    };
    found.map(|(number, _)| number).unwrap_or_default()
}

fn has_any(step: &Message, matches: &[ToolMatch]) -> bool {
    let mut calls =
        step.tool_calls.iter().map(|call| ToolCall::new(&call.name, call.input.clone()));
    calls.any(|call| matches.iter().any(|one| one.matches(&call) == Ok(true)))
}
