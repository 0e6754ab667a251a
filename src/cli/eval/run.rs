use crate::base::error::{self, Result};
use crate::base::pattern::glob_matches;
use crate::eval::gate::Arm;
use crate::eval::suite::{Case, Split};
use crate::eval::{EvalResult, RunSetup, Scoring};
use crate::item::Bundle;
use crate::workspace::Workspace;

use super::Subject;
use crate::cli::flags::{self, Group};
use crate::cli::ui::spent_now;
use crate::cli::{Context, Outcome};

/// Score the working tree's item, with and without it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wikiskill eval run changelog\n  \
    wikiskill eval run changelog --case 'breaking-*' --runs 1")]
#[command(args = flags::take(&[Group::Agent, Group::Caps, Group::EvalRuns]))]
pub(crate) struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Runs of each case in each arm [default: the case's own, or 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=50))]
    runs: Option<u8>,
    /// Only cases whose name matches (repeatable)
    #[arg(long = "case", value_name = "GLOB")]
    cases: Vec<String>,
    /// Only this split [default: all but `test`]
    #[arg(long)]
    split: Option<Split>,
}

impl Args {
    fn wants(&self, case: &Case) -> bool {
        let is_named = self.cases.iter().any(|glob| glob_matches(glob, &case.name));
        if !self.cases.is_empty() && !is_named {
            return false;
        }
        match self.split {
            Some(split) => case.split == split,
            None => is_named || case.split != Split::Test,
        }
    }

    pub(crate) fn run(self, context: &Context, workspace: &Workspace) -> Result<Outcome> {
        let (item, suite) = self.subject.load(workspace)?;
        for glob in &self.cases {
            let which = format!("case that matches `{glob}`");
            suite.select(&which, |case| glob_matches(glob, &case.name))?;
        }
        let cases = suite.select("cases to run", |case| self.wants(case))?;
        context.supervised(workspace, "eval run", |supervisor| {
            let evaluator = context.evaluator(workspace, supervisor);
            let tree = workspace.repo.working_tree();
            if evaluator.agents.len() > 1 {
                return Err(error::input(
                    "`eval run` measures one model at a time",
                    "give one --model; `eval gate` takes several",
                ));
            }
            let cases = evaluator.runnable(cases)?;
            if cases.is_empty() {
                return Err(error::input(
                    "none of these cases can be run here",
                    "the warning about each case says what it needs",
                ));
            }
            let setup = RunSetup::new(
                &evaluator,
                &tree,
                &workspace.catalog,
                Bundle::load(&workspace.repo, &tree, item)?,
                None,
            )?;
            let scoring = Scoring {
                setup: &setup,
                cases: &cases,
                arms: &[Arm::Candidate, Arm::Without],
                runs: self.runs.map(usize::from),
                namespace: "",
            };
            let blank = EvalResult::new(&evaluator, &evaluator.agent()?, &setup, &cases);
            self.subject.report(
                context,
                evaluator.score(&scoring).map(|scored| scored.document),
                blank,
                || spent_now(supervisor),
            )?;
            Ok(Outcome::Done)
        })
    }
}
