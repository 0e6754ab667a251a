//! Training runs as the maintainer and the proposer are shown them. They never enter the store's
//! records, which are for real use.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::base::edit::{Edit, Op};
use crate::base::hash::Hash;
use crate::base::record::{ItemUse, Part, RawRecord, RecordMeta, RefKind, Signal};
use crate::base::text::count;
use crate::eval::suite::{Case, Check, Match};
use crate::eval::{Run, Scored};
use crate::item::is_instructions_id;
use crate::privacy::Scrubbed;
use crate::wiki::{PagePatch, code_block};
use crate::workspace::Workspace;

const KEPT_BYTES: usize = 1_500;
const KEPT_CALLS: usize = 12;
/// The proposer's prompt explains this label.
const CORRECTION: &str = "correction";

/// The text that was run.
pub(super) struct Version {
    pub digest: String,
    /// The signatures on the pages for which a change has been accepted.
    pub treated: HashSet<Hash>,
}

impl Version {
    /// A failure that has a page needs no second explanation, unless it has outlived its fix.
    fn signature(&self, failure: Hash) -> Hash {
        if self.treated.contains(&failure) { failure.with(&self.digest) } else { failure }
    }
}

/// One run of each training case.
pub(super) struct Training {
    /// Runs that earned the same correction are together, and the commonest come first.
    pub failures: Vec<Vec<Scrubbed>>,
    pub passes: Vec<Scrubbed>,
}

impl Training {
    pub(super) fn new(
        workspace: &Workspace,
        version: &Version,
        cases: &[Case],
        ran: &Scored,
    ) -> Self {
        let mut records = Vec::new();
        for ((_, case), runs) in &ran.runs {
            if let Some(run) = runs.first() {
                records.extend(record(workspace, version, &cases[*case], run));
            }
        }
        records.sort_by_key(|record| (record.meta.signature, record.meta.id));
        let (passes, failed): (Vec<Scrubbed>, Vec<Scrubbed>) =
            records.into_iter().partition(|record| record.meta.signal == Signal::Passing);
        let alike = failed.chunk_by(|a, b| a.meta.signature == b.meta.signature);
        let mut failures: Vec<Vec<Scrubbed>> = alike.map(<[Scrubbed]>::to_vec).collect();
        failures.sort_by_key(|runs| Reverse(runs.len()));
        Self { failures, passes }
    }

    /// For the proposer. One run of each failure comes first, so that a cut loses only repeats.
    pub(super) fn outcomes(&self) -> Vec<String> {
        let mut outcomes = Vec::new();
        for runs in &self.failures {
            outcomes.push(format!(
                "{} failed like this:\n{}",
                count(runs.len(), "case"),
                runs[0].text
            ));
        }
        for run in &self.passes {
            outcomes.push(format!("This case passed:\n{}", run.text));
        }
        for run in self.failures.iter().flat_map(|runs| &runs[1..]) {
            outcomes.push(format!("This is another of those that failed:\n{}", run.text));
        }
        outcomes
    }

    /// One line for each failure that several cases share.
    pub(super) fn shared_corrections(&self) -> Vec<String> {
        let shared = self.failures.iter().filter(|runs| runs.len() > 1);
        shared.map(|runs| corrections_in(&runs[0]).join("; ")).collect()
    }

    /// Copies onto a page each correction that several of its runs share. That makes it a rule
    /// and not one case's answer, and a model may garble a rule as it retells it.
    pub(super) fn quote_rules(&self, workspace: &Workspace, page: &mut PagePatch) {
        for runs in &self.failures {
            if runs.len() < 2 || !page.signatures.contains(&runs[0].meta.signature) {
                continue;
            }
            for rule in corrections_in(&runs[0]) {
                if workspace.privacy.check_strictly(&rule).is_err() {
                    continue;
                }
                let content = format!("\nThe exact rule:\n\n{}", code_block("text", &rule));
                if !page.outcome.body.contains(content.trim()) {
                    page.outcome.body += &content;
                    page.edits.push(Edit { op: Op::Append, target: None, content });
                }
            }
        }
    }
}

/// As they stand in a record, which has passed the privacy filter.
fn corrections_in(run: &Scrubbed) -> Vec<String> {
    let parts = run.parts().into_iter();
    parts.filter(|(speaker, _)| *speaker == CORRECTION).map(|(_, text)| text).collect()
}

/// None if the run may not pass the privacy filter.
fn record(workspace: &Workspace, version: &Version, case: &Case, run: &Run) -> Option<Scrubbed> {
    let has_passed = run.graded.score >= Some(1.0);
    let signal = if has_passed { Signal::Passing } else { Signal::FailedTask };
    let corrections = if has_passed { Vec::new() } else { corrections(case, run) };
    // Two questions with one answer, such as "yes", need have nothing else in common.
    let signature = if corrections.is_empty() || has_one_answer(case) {
        run.id
    } else {
        version.signature(Hash::of([&run.output.item, &corrections.join("\n")]))
    };
    let mut used = Vec::new();
    // An instruction file is always loaded, so it is never marked as used.
    if !is_instructions_id(&run.output.item) {
        used.push(ItemUse::named(&run.output.item));
    }
    let meta = RecordMeta {
        id: run.id,
        signature,
        signal,
        strength: signal.strength(),
        kind: RefKind::Run,
        origin: run.id,
        foreign: None,
        at: workspace.host.now,
        agent: "eval".into(),
        model: run.output.reply.model.as_deref().map(Into::into),
        items: used.into(),
    };
    let mut lines = vec![("person", case.prompt.clone())];
    if run.output.fired == Some(false) {
        lines.push(("[the item did not fire]", String::new()));
    }
    for call in run.output.reply.tool_calls.iter().take(KEPT_CALLS) {
        lines.push((call.name.as_str(), call.input.to_string()));
    }
    let speaker = if has_passed { "agent" } else { "agent (wrong)" };
    lines.push((speaker, run.output.reply.text.clone()));
    for correction in corrections {
        lines.push((CORRECTION, correction));
    }
    let parts =
        lines.iter().map(|(speaker, text)| Part { speaker, text, keep: KEPT_BYTES }).collect();
    workspace.privacy.scrubber().scrub(&RawRecord { meta, label: &case.prompt, parts }, None).ok()
}

fn has_one_answer(case: &Case) -> bool {
    case.graders.iter().any(|grader| matches!(grader.check, Check::Equals { .. }))
}

/// What would have been right. No word for "wrong" stands near it, or a model reads it backwards.
fn corrections(case: &Case, run: &Run) -> Vec<String> {
    match &case.expected {
        Some(answer) if has_one_answer(case) => {
            return vec![format!("the right answer is: {answer}")];
        }
        Some(outcome) => return vec![outcome.clone()],
        None => {}
    }
    let mut corrections = Vec::new();
    for (grader, mark) in case.graders.iter().zip(&run.graded.marks) {
        if mark.passed == Some(false) {
            let unnamed = format!("must pass the check `{}`", grader.name);
            corrections.push(describe(&grader.check).unwrap_or(unnamed));
        }
    }
    corrections
}

/// What a check wanted, where that says more than its name.
fn describe(check: &Check) -> Option<String> {
    Some(match check {
        Check::Regex { pattern, expect: Match::NotContains, .. } => {
            format!("must not match /{pattern}/")
        }
        Check::Regex { pattern, .. } => format!("must match /{pattern}/"),
        Check::Llm { criteria, .. } | Check::Baseline { criteria, .. } => criteria.clone(),
        Check::ToolUsed { call, min, .. } => format!(
            "{} call {} {}",
            if *min == 0 { "must not" } else { "must" },
            call.tool,
            call.input.as_deref().unwrap_or_default()
        ),
        _ => return None,
    })
}
