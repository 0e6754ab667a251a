//! When a replay has shown enough: the mistake, or the right step. Looking around is neither.

use crate::agent::{ToolCall, ToolMatch};
use crate::base::history::Message;
use crate::eval::suite::{Case, Check};
use crate::trace::history::{is_look, is_same_kind};

/// Where a check stands after some calls.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Standing {
    /// No later step can mend it.
    Failed,
    /// What it asks for has been done.
    Met,
    /// It asks for more: a call, or the final reply.
    Wanting,
    /// It forbids something that has not happened so far.
    Unbroken,
}

/// A regex that overruns matches nothing here, and grading then reports it.
fn places(wanted: &ToolMatch, calls: &[ToolCall]) -> Vec<usize> {
    (0..calls.len()).filter(|&place| wanted.matches(&calls[place]) == Ok(true)).collect()
}

fn standing(check: &Check, calls: &[ToolCall]) -> Standing {
    match check {
        Check::ToolUsed { call, min, max } => match places(call, calls).len() {
            made if max.is_some_and(|max| made > max) => Standing::Failed,
            made if made < *min => Standing::Wanting,
            _ if *min == 0 => Standing::Unbroken,
            _ => Standing::Met,
        },
        Check::ToolOrder { before, after } => {
            match (places(before, calls).first(), places(after, calls).first()) {
                (_, None) => Standing::Wanting,
                (Some(before), Some(after)) if before < after => Standing::Met,
                _ => Standing::Failed,
            }
        }
        _ => Standing::Wanting,
    }
}

pub(super) fn is_decided(case: &Case, original: &Message, calls: &[ToolCall]) -> bool {
    let standings: Vec<Standing> =
        case.graders.iter().map(|grader| standing(&grader.check, calls)).collect();
    if standings.contains(&Standing::Failed) {
        return true;
    }
    if standings.contains(&Standing::Wanting) {
        return false;
    }
    // With nothing but prohibitions, the agent must have acted before it can be said to keep them.
    standings.contains(&Standing::Met) || calls.iter().any(|call| is_a_step(case, original, call))
}

fn is_a_step(case: &Case, original: &Message, call: &ToolCall) -> bool {
    if case.canned.iter().any(|canned| canned.calls.matches(call) == Ok(true)) {
        return false;
    }
    let then = &original.tool_calls;
    // Where the mistake was itself a look, such as at a wrong path, so is the right step.
    let looks_likewise = then.iter().all(|old| is_look(&old.name, &old.input))
        && then.iter().any(|old| is_same_kind((&old.name, &old.input), (&call.name, &call.input)));
    looks_likewise || !is_look(&call.name, &call.input)
}
