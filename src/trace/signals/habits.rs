//! Slips that are ordinary once, and worth a rule when they recur: a linter's rule that is broken,
//! and a file that is looked for under a wrong name.

use super::excerpt::Excerpt;
use super::{Detection, Paired};
use crate::base::hash::Hash;
use crate::base::record::{Part, Signal};
use crate::trace::event::{Call, CallKind, Outcome};
use crate::trace::lint_rules::broken_rules;
use crate::trace::missing_path::missing_file;
use crate::trace::shell::{self, Program};

struct Slip<'a> {
    signal: Signal,
    label: String,
    /// The line that shows it, which an excerpt of a long output could leave out.
    line: Option<&'a str>,
}

/// One record for each distinct slip of the turn.
pub(super) fn habits<'a>(paired: &Paired<'a>) -> Vec<Detection<'a>> {
    let mut detections: Vec<Detection> = Vec::new();
    for &(at, call, step, outcome) in &paired.outcomes {
        let Some(call) = call else { continue };
        for slip in slips(call, outcome) {
            if detections.iter().any(|earlier| earlier.label == slip.label) {
                continue;
            }
            let mut excerpt = Excerpt::of(paired).around(&[at], 1);
            if let Some(text) = slip.line {
                excerpt.parts.push((step, Part { speaker: "the finding", text, keep: 300 }));
            }
            let excerpt = excerpt.recovery(at, 2);
            let mut detection = paired.detection(slip.signal, at, step, &slip.label, excerpt);
            // One result can give several records.
            detection.id = detection.id.with(&slip.label);
            detection.signature = Hash::of([&slip.label]);
            detections.push(detection);
        }
    }
    detections
}

fn slips<'a>(call: &Call, outcome: &'a Outcome) -> Vec<Slip<'a>> {
    let output = match outcome {
        Outcome::Failed(output) => output,
        Outcome::Done(Some(output)) if call.kind == CallKind::Shell => output,
        _ => return Vec::new(),
    };
    let mut slips = Vec::new();
    if let Some(name) = missing_file(call, output) {
        let label = format!("no such file: {name}");
        slips.push(Slip { signal: Signal::MissingFile, label, line: None });
    }
    if call.kind == CallKind::Shell && shell::programs(&call.detail).iter().any(Program::may_lint) {
        for (rule, line) in broken_rules(output) {
            let label = format!("lint rule broken: {rule}");
            slips.push(Slip { signal: Signal::LintRule, label, line: Some(line) });
        }
    }
    slips
}
