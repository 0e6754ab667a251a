//! Tries drafted cases out, and keeps those that tell something about the item.

use super::case::{Drafted, Purpose};
use super::records::gist;
use super::{Drafting, Goal, Kept, NEAR_MISSES};
use crate::agent::Reply;
use crate::base::error::Result;
use crate::base::text::headline;
use crate::eval::gate::{Arm, mean};
use crate::eval::suite::{Case, Likeness, Split, Suite};
use crate::eval::{Run, RunSetup, Scoring};
use crate::git::Tree;
use crate::item::{Bundle, Kind, Snapshot};

/// How many guard cases a suite is given.
const GUARDS: usize = 3;
/// How often a staged mistake is given the chance to come back.
const TRIES: usize = 3;
const MOVES_SHOWN: usize = 3;

/// A drafted case, as the suite's reader has read it, and its runs with today's item.
struct Trial {
    drafted: Drafted,
    case: Case,
    runs: Vec<Run>,
}

impl Trial {
    fn score(&self) -> Option<f64> {
        mean(self.runs.iter().filter_map(|run| run.graded.score))
    }

    fn has_come_back(&self) -> bool {
        let is_mistake = |run: &Run| run.graded.score.is_some_and(|score| score < 1.0);
        self.runs.iter().any(|run| is_mistake(run) && !run.output.is_undecided())
    }

    /// What the agent did last and which checks that failed, for a drafter that is to do better.
    fn last_moves(&self) -> String {
        let Some(run) = self.runs.last() else { return String::new() };
        let Reply { tool_calls, text, .. } = &run.output.reply;
        let mut moves = Vec::new();
        for call in &tool_calls[tool_calls.len().saturating_sub(MOVES_SHOWN)..] {
            moves.push(format!("[{} {}]", call.name, headline(&gist(&call.input), 70)));
        }
        moves.push(headline(text, 80));
        let failed = run.graded.marks.iter().filter(|mark| mark.passed == Some(false));
        let failed: Vec<&str> = failed.map(|mark| mark.name.as_str()).collect();
        let failed = if failed.is_empty() { "none".to_owned() } else { failed.join(", ") };
        format!(" Failed checks: {failed}. The agent ended with: {}", moves.join(" "))
    }
}

impl Drafting<'_> {
    /// Near misses come last, since they are worth their runs only beside a mistake.
    pub(super) fn try_out(&mut self, drafted: Vec<Drafted>) -> Result<()> {
        let bundle = self.bundle.clone().unwrap_or_else(|| Bundle::single(self.item.clone()));
        let Snapshot { tree, catalog, .. } = self.snapshot;
        let setup = RunSetup::new(self.evaluator, tree, catalog, bundle, None)?;
        let (near_misses, others) = drafted.into_iter().partition(Drafted::is_near_miss);
        self.try_each(&setup, others)?;
        self.try_each(&setup, near_misses)
    }

    fn try_each(&mut self, setup: &RunSetup, drafted: Vec<Drafted>) -> Result<()> {
        let usable = self.weed_out(drafted)?;
        let mut trials = self.read_back(usable)?;
        let exists = self.bundle.is_some();
        let arm = if exists { Arm::Candidate } else { Arm::Without };
        for runs in 1..=TRIES {
            let open = trials.iter_mut().filter(|trial| needs_run(trial, runs));
            self.bring_up_to(setup, open.collect(), arm, runs)?;
        }
        // A case that passes tells something only if it needs the item to pass.
        let mut bare: Vec<Trial> = Vec::new();
        for Trial { drafted, case, .. } in trials.iter().filter(|trial| trial.score() >= Some(1.0))
        {
            if exists && drafted.kind == Purpose::Works {
                bare.push(Trial { drafted: drafted.clone(), case: case.clone(), runs: Vec::new() });
            }
        }
        self.bring_up_to(setup, bare.iter_mut().collect(), Arm::Without, 1)?;

        for trial in &trials {
            if trial.drafted.is_a_target()
                && let Some(page) = &trial.drafted.page
            {
                *self.report.tries.entry(page.clone()).or_default() += trial.runs.len();
            }
            let without = bare.iter().find(|bare| bare.case.name == trial.case.name);
            match reason_to_drop(trial, exists, without.and_then(Trial::score)) {
                Some(why) => self.drop_case(&trial.drafted, why, &trial.last_moves()),
                None => self.keep(&trial.drafted, trial.score()),
            }
        }
        Ok(())
    }

    /// Drops the cases that are flawed, or too like an earlier one.
    fn weed_out(&mut self, drafted: Vec<Drafted>) -> Result<Vec<Drafted>> {
        let mut usable: Vec<Drafted> = Vec::new();
        for mut case in drafted {
            let mut flaw = case.flaw().or_else(|| self.reason_not_to_try(&case, &usable));
            if flaw.is_none() {
                flaw = self.stage(&mut case)?;
            }
            if flaw.is_none() && self.note_as_tried(&case) {
                flaw = Some("a near duplicate");
            }
            match flaw {
                Some(why) => self.drop_case(&case, why, ""),
                None => usable.push(case),
            }
        }
        Ok(usable)
    }

    fn reason_not_to_try(&self, case: &Drafted, beside: &[Drafted]) -> Option<&'static str> {
        if case.is_about_firing() && self.item.kind == Kind::Instructions {
            return Some("an instruction file has no trigger");
        }
        if !case.is_near_miss() {
            return None;
        }
        let page = case.page.as_deref().unwrap_or_default();
        let waiting = beside.iter().filter(|other| other.page == case.page).count();
        if self.targets(page) == 0 {
            Some("it is a near miss of a mistake that has not come back")
        } else if self.near_misses_of(page) + waiting >= NEAR_MISSES {
            Some("its page has enough near misses")
        } else {
            None
        }
    }

    /// Whether one like it has been tried before. A dropped replay may return with other checks.
    fn note_as_tried(&mut self, case: &Drafted) -> bool {
        if let Some(replay) = case.replay {
            let checks = serde_json::json!(case.checks()).to_string();
            return self.replays.contains(&replay) || !self.tried_replays.insert((replay, checks));
        }
        let index = self.prompts.len();
        self.prompts.push(case.prompt().to_owned());
        let likeness = Likeness::new(self.prompts.iter().map(String::as_str));
        (0..index).any(|earlier| likeness.is_near(earlier, index))
    }

    /// Through the suite's own reader, so that what is tried is what is delivered.
    fn read_back(&mut self, drafted: Vec<Drafted>) -> Result<Vec<Trial>> {
        let scratch = self.evaluator.supervisor.scratch()?;
        let mut trials: Vec<Trial> = Vec::new();
        for (drafted, number) in drafted.into_iter().zip(1..) {
            let folder = format!("cases-{number}");
            for (path, file) in drafted.files(&folder, &self.item, &[]) {
                file.write_to(&scratch.path().join(path))?;
            }
            let tree = Tree::Working(scratch.path());
            let cases = Suite::read(&tree, &self.snapshot.catalog, &self.item, &folder)?.cases;
            match self.evaluator.runnable(cases)?.pop() {
                Some(case) if trials.iter().any(|other| is_same(&other.case, &case)) => {
                    self.drop_case(&drafted, "a near duplicate", "");
                }
                Some(case) => trials.push(Trial { drafted, case, runs: Vec::new() }),
                None => self.drop_case(&drafted, "it cannot be run here", ""),
            }
        }
        Ok(trials)
    }

    /// Brings each trial up to this many runs.
    fn bring_up_to(
        &mut self,
        setup: &RunSetup,
        trials: Vec<&mut Trial>,
        arm: Arm,
        runs: usize,
    ) -> Result<()> {
        if trials.is_empty() {
            return Ok(());
        }
        let cases: Vec<Case> = trials.iter().map(|trial| trial.case.clone()).collect();
        let scoring =
            Scoring { setup, cases: &cases, arms: &[arm], runs: Some(runs), namespace: "draft" };
        let mut scored = self.evaluator.score(&scoring)?;
        for (index, trial) in trials.into_iter().enumerate() {
            trial.runs = scored.runs.remove(&(arm, index)).unwrap_or_default();
        }
        self.report.model = Some(scored.document.environment.model);
        Ok(())
    }

    fn drop_case(&mut self, case: &Drafted, why: &'static str, detail: &str) {
        *self.report.dropped.entry(why).or_default() += 1;
        self.feedback.push(format!("{}: {why}.{detail}", case.name));
    }

    fn keep(&mut self, case: &Drafted, score: Option<f64>) {
        let is_full =
            matches!(self.goal, Goal::Suite(cases) if self.report.validation_cases >= cases);
        let split = if is_full { Split::Train } else { Split::Validation };
        let mut tags = Vec::new();
        if is_full {
            tags.push("train");
        } else {
            self.report.validation_cases += 1;
            if case.is_near_miss() {
                self.near_misses.extend(case.page.clone());
                tags.push("guard");
            } else if case.kind == Purpose::Works && score >= Some(1.0) && self.guards < GUARDS {
                self.guards += 1;
                tags.push("guard");
            }
        }
        self.replays.extend(case.replay);
        self.files.extend(case.files(&self.report.folder, &self.item, &tags));
        let page = if case.is_a_target() { case.page.clone() } else { None };
        let kind = if case.is_near_miss() { "near miss".into() } else { case.kind.to_string() };
        self.report.kept.push(Kept { name: case.folder(), kind, split, page, score });
    }
}

fn is_same(one: &Case, other: &Case) -> bool {
    one.name == other.name || one.replay.is_some() && one.replay == other.replay
}

/// Staged runs are dear, so they stop once they have shown what they can.
fn needs_run(trial: &Trial, number: usize) -> bool {
    if !trial.drafted.is_staged() {
        return number == 2;
    }
    number == 1 || trial.drafted.is_a_target() && !trial.has_come_back()
}

fn reason_to_drop(
    trial: &Trial,
    item_exists: bool,
    without_item: Option<f64>,
) -> Option<&'static str> {
    let case = &trial.drafted;
    if trial.runs.iter().all(|run| run.output.is_undecided()) {
        return Some("the agent never got to the step");
    }
    let Some(today) = trial.score() else { return Some("this agent does not show what fires") };
    let is_meant_to_pass = case.kind == Purpose::Works && item_exists || case.is_near_miss();
    if case.is_a_target() && !trial.has_come_back() {
        Some("it does not reproduce the mistake")
    } else if is_meant_to_pass && (today <= 0.0 || case.is_near_miss() && today < 1.0) {
        Some("it was meant to pass and does not")
    } else if case.kind == Purpose::Works
        && today >= 1.0
        && (!item_exists || without_item >= Some(1.0))
    {
        Some("it passes without the item")
    } else {
        None
    }
}
