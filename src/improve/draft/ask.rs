//! Asks the drafter for cases, and checks its answer.

use serde_json::{Value, json};

use super::case::{Answer, Drafted, Purpose};
use super::{Drafting, TARGET, prompt};
use crate::agent::{Access, Agent, Asked, Call, Entry, Validated, schema_of};
use crate::base::config::Role;
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::privacy::OutputCheck;

/// Tells the drafter's failure from that of a trial run.
#[derive(Debug, thiserror::Error)]
#[error("the drafter gave no answer")]
pub(crate) struct DrafterDown;

impl Drafting<'_> {
    /// A case that may not be written down is left out, and costs no other.
    pub(super) fn ask(&self, prompt: String) -> Result<Vec<Drafted>> {
        let workspace = self.evaluator.workspace;
        let agent = Agent::find(self.drafter, &workspace.host)?;
        let mut check = workspace.output_check(self.records.iter().map(|shown| &shown.record))?;
        for shown in &self.records {
            check.guard_details(&shown.steps());
        }
        self.evaluator.progress.working(&format!("Asking {agent} for cases for {}", self.item.id));
        let call = Call {
            role: Role::Drafter,
            system: prompt::SYSTEM,
            prompt,
            schema: Some(self.schema()),
            access: Access::Nothing,
            timeout: workspace.config.call_timeout(),
        };
        let supervisor = self.evaluator.supervisor;
        let asked = supervisor.ask(&agent, &call, &check, |answer| self.validate(answer, &check));
        match asked.map_err(|cause| cause.context(DrafterDown))? {
            Asked::Answered(cases) => Ok(cases),
            Asked::Unusable(unusable) => Err(unusable.into_error("drafter")),
        }
    }

    /// Narrowed to what can be right, for models that are held to their schema.
    fn schema(&self) -> Value {
        let mut schema = schema_of::<Answer>();
        let fields = &mut schema["properties"]["cases"]["items"]["properties"];
        let mut pages: Vec<Value> = self.pages.iter().map(|page| json!(page.slug)).collect();
        pages.push(Value::Null);
        fields["page"]["enum"] = pages.into();
        fields["records"]["items"]["pattern"] = "^R[0-9]+$".into();
        schema
    }

    fn validate(&self, answer: Answer, check: &OutputCheck) -> Result<Validated<Vec<Drafted>>> {
        let mut cases = Vec::new();
        let mut problems = Vec::new();
        for (Entry(case), number) in answer.cases.into_iter().take(2 * TARGET).zip(1..) {
            let case = match case {
                Ok(case) => case,
                Err(why) => {
                    problems.push(format!("case {number} {why}"));
                    continue;
                }
            };
            if let Some(leak) = check.leak(&case.written())? {
                problems.push(format!("case {number} holds {leak}; invent neutral details"));
                continue;
            }
            if let Some(flaw) = case.flaw() {
                problems.push(format!("case {number} cannot be used: {flaw}"));
            }
            cases.extend(self.with_records(case));
        }
        if !problems.is_empty() && cases.iter().all(|case| case.flaw().is_some()) {
            return Ok(Validated::Refused(problems));
        }
        Ok(Validated::Valid(cases))
    }

    /// A replay of several records is one case for each.
    fn with_records(&self, mut case: Drafted) -> Vec<Drafted> {
        case.page.take_if(|slug| self.pages.iter().all(|page| page.slug != *slug));
        if let [only] = self.pages[..]
            && case.is_staged()
        {
            case.page = Some(only.slug.clone());
        }
        case.drafted_from = self.records_behind(&case);
        if case.kind != Purpose::Replay || case.drafted_from.len() < 2 {
            return vec![case];
        }
        let mut replays = Vec::new();
        for &record in &case.drafted_from {
            let mut replay = case.clone();
            replay.drafted_from = vec![record];
            replays.push(replay);
        }
        replays
    }

    fn records_behind(&self, case: &Drafted) -> Vec<Hash> {
        let mut behind = Vec::new();
        for (shown, number) in self.records.iter().zip(1..) {
            let is_used = match &case.records {
                Some(ids) if !ids.is_empty() => ids.contains(&format!("R{number}")),
                // If it does not say which records it used, any of its page's may have been.
                _ => case.page.as_ref() == Some(&shown.page),
            };
            if is_used {
                behind.push(shown.record.meta.id);
            }
        }
        behind
    }
}
