//! A decision in words, which claim what the runs showed and no more.

use super::gate::{
    Arm, CASES_FOR_A_PAGE, Condition, Decision, FEWEST_OTHER_CASES, Loss, MARGIN, Progress,
};
use super::{EvalResult, summary};
use crate::base::text::count;
use crate::wiki::Verdict;

pub(super) const NO_CASES: &str = "It has no validation case that can be run here, \
    so nothing was measured. Read the change with care.";
const INFLATED: &str = "Expect less than this, since the gate favours lucky runs: in simulation, \
    a true +5 that is accepted shows as +13.";
const UNCOVERED: &str =
    "A suite says nothing of a rule that no case covers, so read what the change removes.";

pub(super) fn all(decision: &Decision, result: &EvalResult, skipped: usize) -> Vec<String> {
    let mut reasons = Vec::new();
    if let Some(progress) = decision.progress {
        reasons.push(about_gain(progress, decision, result));
    }
    if let Some(loss) = decision.loss {
        reasons.push(about_loss(loss, decision));
    }
    for &condition in &decision.failed {
        reasons.extend(about_failure(condition, decision, result));
    }
    if decision.verdict() == Verdict::Accepted {
        let caveat = if decision.progress.is_some() { INFLATED } else { UNCOVERED };
        reasons.push(caveat.to_owned());
    }
    let not_run = result.cases.iter().filter(|case| case.arms.is_empty()).count();
    if not_run > 0 {
        let cases = count(not_run, "other case");
        reasons.push(format!("The scores are of the aimed cases alone, without {cases}."));
    }
    if skipped > 0 {
        let cases = count(skipped, "case");
        reasons
            .push(format!("It leaves out {cases} that cannot be run here; `eval run` says why."));
    }
    reasons
}

pub(crate) fn did_not_come_back(tries: usize, model: &str) -> String {
    let tries = if tries == 1 { "1 try".to_owned() } else { format!("{tries} tries") };
    format!(
        "The mistake did not come back in {tries} on {model}, so nothing shows whether the \
         change helps."
    )
}

fn about_gain(progress: Progress, decision: &Decision, result: &EvalResult) -> String {
    let aimed = result.cases.iter().filter(|case| case.aimed).count();
    let mut aim = "this suite".to_owned();
    if aimed > 0 {
        aim = format!("the {} of {}", count(aimed, "case"), result.pages.join(", "));
    }
    let gain = summary::gain(&decision.aimed_gain.unwrap_or(decision.gain));
    let more = count(decision.more_cases.unwrap_or_default(), "more case");
    match progress {
        Progress::NothingFails => {
            let control = result.arms.get(&Arm::Incumbent).or(result.arms.get(&Arm::Without));
            let tries = control.map(|arm| arm.runs).unwrap_or_default();
            let verdict = did_not_come_back(tries, &result.environment.model);
            format!("Without the change, no run of {aim} failed. {verdict}")
        }
        Progress::NoGainOverCache => {
            format!("It showed no gain over earlier runs on {aim}: {gain}.")
        }
        Progress::NoGain => format!("It showed no gain on {aim}: {gain}."),
        Progress::LooksBetter => format!(
            "It looks better on {aim}, {gain}, but that could be noise; about {more} would tell."
        ),
        Progress::TooSmall if aimed > 0 => format!(
            "It is ahead on {aim}, {gain}, but removes less than a third of their failures, \
             which any rewording might."
        ),
        Progress::TooSmall => {
            format!("It is ahead on {aim}, {gain}, but by no more than any rewording might be.")
        }
        Progress::TooFewCasesGain => format!(
            "It is ahead on {aim}, {gain}, but fewer than two cases clearly gain, which could \
             be the luck of one wording. Add {more}: a page should have {CASES_FOR_A_PAGE} \
             unlike ones."
        ),
        Progress::Better => format!("It is better on {aim}: {gain}."),
        Progress::BetterElsewhere => format!(
            "It was not shown to fix {aim}, {gain}, but it is better on the other cases: {}.",
            summary::gain(&decision.other_gain.unwrap_or_default())
        ),
        Progress::Higher => {
            format!("It scores higher after one run of each case, which may be noise: {gain}.")
        }
    }
}

fn about_loss(loss: Loss, decision: &Decision) -> String {
    let measured = decision.other_gain.unwrap_or(decision.gain);
    let gain = summary::gain(&measured);
    let mut cases = "this suite".to_owned();
    if decision.other_gain.is_some() {
        cases = count(measured.cases(), "other case");
    }
    let margin = format!("a loss of {:.0} points", 100.0 * MARGIN);
    match loss {
        Loss::RuledOut => format!("On {cases}, {margin} is ruled out: {gain}."),
        Loss::Likely => format!("On {cases} it looks worse, and {margin} may be real: {gain}."),
        Loss::Unclear => format!("On {cases}, {margin} could not be ruled out: {gain}."),
        Loss::TooFewCases => format!(
            "Ruling out {margin} elsewhere takes {FEWEST_OTHER_CASES} other cases, and the suite \
             has {}.",
            measured.cases()
        ),
    }
}

/// None where the words about the gain or the loss have said it.
fn about_failure(condition: Condition, decision: &Decision, result: &EvalResult) -> Option<String> {
    let candidate = summary::score(result.score(Arm::Candidate));
    let whole_suite = summary::gain(&decision.gain);
    match condition {
        Condition::Without => {
            let without = summary::score(result.score(Arm::Without));
            Some(format!("Its {candidate} is no higher than the {without} without the item."))
        }
        Condition::Trigger => {
            Some("It fires less where it should, or more where it should not.".into())
        }
        Condition::Guard => Some(about_broken_case(decision.broken_case?, result)),
        Condition::Gain => match decision.progress? {
            Progress::Better | Progress::BetterElsewhere => {
                Some(format!("The whole suite does not score higher: {whole_suite}."))
            }
            _ => None,
        },
        Condition::Harm => match decision.loss {
            Some(Loss::Likely | Loss::Unclear) => None,
            _ => Some(format!("It does measurable harm: {whole_suite}.")),
        },
        Condition::Baseline => None,
    }
}

fn about_broken_case(case: usize, result: &EvalResult) -> String {
    let name = &result.cases[case].name;
    format!("It breaks the case {name}, which lost half its marks or more and stayed down.")
}

pub(super) fn against_last_winner(decision: &Decision, result: &EvalResult) -> String {
    let gain = summary::gain(&decision.gain);
    let against = "Against the earlier version that is its baseline";
    if decision.verdict() == Verdict::Accepted {
        return format!("{against}, the same holds: {gain}.");
    }
    let mut words = format!("{against}, it was not shown to be no worse: {gain}.");
    if let Some(case) = decision.broken_case {
        words += &format!(" {}", about_broken_case(case, result));
    }
    words + " Small losses add up, so restore what the changes since then have lost."
}
