//! Grades a saved run as `claude plugin eval` does, except that a judge must state its verdict.

mod judge;
mod vote;

use std::time::Duration;

pub(crate) use judge::{MAJORITY, MOST_VOTES, judge_price_key};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::run::{RunOutput, Runner};
use super::suite::{Case, Check, Grader, Match, Target};
use crate::agent::{Stop, Supervisor, ToolMatch};
use crate::base::error::{self, Result};
use crate::base::pattern;
use crate::base::process::Ended;
use crate::git::{File, Tree};
use crate::item::bare_name;

const SCRIPT_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, Clone)]
pub struct Graded {
    /// Passed weight over scored weight. None where no grader could be observed.
    pub score: Option<f64>,
    pub marks: Vec<GraderResult>,
}

/// What one grader said of one run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Mark")]
pub struct GraderResult {
    pub name: String,
    /// Null where the agent does not show what the grader asks about.
    pub passed: Option<bool>,
    /// Whether it counts towards the run's score.
    pub scored: bool,
}

pub(crate) fn grade(runner: &Runner, case: &Case, output: &RunOutput) -> Result<Graded> {
    let has_only_with_graders = case.graders.iter().all(|grader| grader.with_only);
    let mut earned = 0.0;
    let mut possible = 0.0;
    let mut marks = Vec::new();
    for grader in &case.graders {
        let name = grader.name.clone();
        if output.reply.triggered.is_none() && grader.check.needs_triggers() {
            marks.push(GraderResult { name, passed: None, scored: false });
            continue;
        }
        let credit = Grading { runner, case, grader, output }.credit()?;
        let scored = !grader.with_only || has_only_with_graders;
        if scored {
            earned += credit * grader.weight;
            possible += grader.weight;
        }
        marks.push(GraderResult { name, passed: Some(credit >= 1.0), scored });
    }
    // A replay ends in the mistake or in the right step, and there is nothing between.
    if case.replay.is_some() && earned < possible {
        earned = 0.0;
    }
    let score = if possible > 0.0 { Some(earned / possible) } else { None };
    Ok(Graded { score, marks })
}

/// How many of a case's graders ask a judge.
pub(crate) fn judged_graders(case: &Case) -> usize {
    let checks = case.graders.iter().map(|grader| &grader.check);
    checks.filter(|check| matches!(check, Check::Llm { .. } | Check::Baseline { .. })).count()
}

/// Letter case and punctuation count, since a format may be the lesson. Wrapping does not.
fn is_answer(reply: &str, expected: &str) -> bool {
    let lines: Vec<&str> = reply
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with("```"))
        .collect();
    let last = lines.last().copied().unwrap_or_default();
    let bare = crate::regex!(r"(?i-u)^\**(?:final )?answer\**:\**").replace(last, "");
    let expected = crate::base::text::one_line(expected);
    [&lines.join(" "), last, bare.trim().trim_matches(['`', '"', '*'])]
        .into_iter()
        .any(|answer| crate::base::text::one_line(answer) == expected)
}

struct Grading<'a> {
    runner: &'a Runner<'a>,
    case: &'a Case,
    grader: &'a Grader,
    output: &'a RunOutput,
}

impl Grading<'_> {
    /// From 0 to 1. Only a script can give anything between.
    fn credit(&self) -> Result<f64> {
        let RunOutput { reply, created, .. } = self.output;
        // A run that was cut short has not shown that it would stay quiet.
        let ran_out = reply.limit.is_some();
        let passed = match &self.grader.check {
            Check::Regex { pattern, flags, expect, target } => match (self.text(target)?, expect) {
                (None, _) => false,
                (Some(text), Match::Contains) => self.count(pattern, flags, &text)? > 0,
                (Some(text), Match::NotContains) => self.count(pattern, flags, &text)? == 0,
                (Some(text), Match::Count(expected)) => {
                    self.count(pattern, flags, &text)? == *expected
                }
            },
            check @ Check::ToolUsed { call, min, max } => {
                let calls = self.calls(call)?.len();
                calls >= *min
                    && max.is_none_or(|max| calls <= max)
                    && !(ran_out && *max == Some(0) && check.needs_triggers())
            }
            Check::ToolOrder { before, after } => {
                match (self.calls(before)?.first(), self.calls(after)?.first()) {
                    (Some(before), Some(after)) => before < after,
                    _ => false,
                }
            }
            Check::FileExists { glob, exists } => {
                created.iter().any(|path| pattern::glob_matches(glob, path)) == *exists
            }
            Check::Equals { expected } => is_answer(&reply.text, expected),
            Check::Fires { item, expected } => {
                let is_subject = self.output.item == *item;
                let fired = if is_subject {
                    self.output.fired == Some(true)
                } else {
                    reply.triggered.iter().flatten().any(|name| bare_name(name) == item)
                };
                fired == *expected && (fired || !ran_out)
            }
            Check::Llm { criteria, focus } => match self.text(focus)? {
                Some(text) if *focus == Target::Trace => {
                    judge::meets(self.runner, criteria, &judge::abridged(&text))?
                }
                Some(text) => judge::meets(self.runner, criteria, &text)?,
                None => false,
            },
            Check::Baseline { criteria, reference } => {
                judge::matches_reference(self.runner, criteria, reference, &self.trace())?
            }
            Check::Script { source } => return self.script(source),
        };
        Ok(f64::from(passed))
    }

    fn broken(&self, why: impl std::fmt::Display) -> anyhow::Error {
        error::input(
            format!(
                "{}: the grader `{}` cannot give a verdict: {why}",
                self.case.source, self.grader.name
            ),
            "fix the grader; the agent's runs are saved, so grading again is free",
        )
    }

    fn count(&self, pattern: &str, flags: &str, text: &str) -> Result<usize> {
        pattern::count(pattern, flags, text).map_err(|why| self.broken(why))
    }

    /// The places of the matching calls. Failed calls and subagents' calls count.
    fn calls(&self, wanted: &ToolMatch) -> Result<Vec<usize>> {
        let mut places = Vec::new();
        for (place, call) in self.output.reply.tool_calls.iter().enumerate() {
            if wanted.matches(call).map_err(|why| self.broken(why))? {
                places.push(place);
            }
        }
        Ok(places)
    }

    /// The agent's own stream or, where it has none, its calls and answer in Claude Code's shape.
    fn trace(&self) -> String {
        let reply = &self.output.reply;
        if !reply.trace.is_empty() {
            return reply.trace.clone();
        }
        let mut blocks = Vec::new();
        for call in &reply.tool_calls {
            blocks.push(json!({ "type": "tool_use", "name": call.name, "input": call.input }));
        }
        blocks.push(json!({ "type": "text", "text": reply.text }));
        let mut trace = String::new();
        for block in blocks {
            let event = json!({ "type": "assistant", "message": { "content": [block] } });
            trace += &format!("{event}\n");
        }
        trace
    }

    /// None for a file that is not there, which fails any grader.
    fn text(&self, target: &Target) -> Result<Option<String>> {
        let RunOutput { reply, created, .. } = self.output;
        Ok(Some(match target {
            Target::LastMessage => reply.text.clone(),
            Target::Trace => self.trace(),
            Target::Files => created.join("\n"),
            Target::File(path) => match self.file(path)? {
                Some(file) => String::from_utf8_lossy(&file.bytes).into_owned(),
                None => return Ok(None),
            },
            Target::Outputs => self.outputs(),
        }))
    }

    fn file(&self, path: &str) -> Result<Option<File>> {
        let saved = self.output.files.get(path).map(|kept| kept.file());
        if saved.is_some() || self.case.repository.is_none() {
            return Ok(saved);
        }
        let Runner { setup, supervisor, .. } = self.runner;
        let parent = supervisor.scratch()?;
        let folder = setup.folder_after(supervisor, self.case, self.output, parent.path())?;
        Tree::Working(&folder.path).file(path)
    }

    /// The first calls, the last message and the files that the run created or changed.
    fn outputs(&self) -> String {
        let RunOutput { reply, created, files, .. } = self.output;
        let mut text = String::new();
        for call in reply.tool_calls.iter().take(40) {
            let input = call.input.to_string();
            text += &format!("[called {} {}]\n", call.name, crate::base::text::clip(&input, 200));
        }
        text += &reply.text;
        for path in created {
            let contents = files.get(path).and_then(|file| file.text()).unwrap_or_default();
            text += &format!("\n\n[created {path}]\n{contents}");
        }
        for (path, input) in &self.case.fixtures {
            if let Some(kept) = files.get(path)
                && kept.file().bytes != input.bytes
            {
                text += &format!("\n\n[changed {path}]\n{}", kept.text().unwrap_or_default());
            }
        }
        text
    }

    /// Exit 0 passes and 1 fails; a last line `score=0.5` gives part of the credit.
    fn script(&self, source: &str) -> Result<f64> {
        let supervisor = self.runner.supervisor;
        let output = self.output;
        let folder = supervisor.scratch()?;
        let workspace =
            self.runner.setup.folder_after(supervisor, self.case, output, folder.path())?;
        let script = folder.path().join("grader.sh");
        File::from(source.to_owned()).write_to(&script)?;
        let mut command = supervisor.host.command("bash", &workspace.path);
        Supervisor::disarm(command.arg(script).envs(&self.case.env));
        let input = json!({
            "prompt": output.prompt,
            "text": output.reply.text,
            "tool_calls": output.reply.tool_calls,
            "created": output.created,
            "fired": output.fired,
        });
        let finished =
            supervisor.job(command, format!("{input}\n"), SCRIPT_TIMEOUT).run(|_| false)?;
        if finished.ended == Ended::Interrupted {
            return Err(Stop::Interrupted.into());
        }
        if !matches!(finished.exit_code(), Some(0 | 1)) {
            return Err(self.broken(format!("it {}", finished.describe())));
        }
        let last_line = finished.stdout.lines().next_back().unwrap_or_default();
        let Some(stated) = last_line.trim().strip_prefix("score=") else {
            return Ok(f64::from(finished.succeeded()));
        };
        match stated.parse() {
            Ok(score) if (0.0..=1.0).contains(&score) => Ok(score),
            _ => Err(self.broken("`score=` must be from 0 to 1")),
        }
    }
}
