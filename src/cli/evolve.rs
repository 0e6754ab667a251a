use std::path::PathBuf;

use crate::app::evolve::{self, Report, Request, tasks};
use crate::base::config::Role;
use crate::base::error::Result;
use crate::eval::Evaluator;
use crate::eval::gate::Rule;
use crate::git::Tree;

use super::eval::print_table;
use super::ui::{BOLD, paint, plain, spent_now};
use super::{Context, Outcome, propose};
use crate::cli::flags::{self, Group};

/// Improve an item on a set of tasks, one gated change at a time
///
/// The result is one branch or pull request. Run it again to go on after an interruption.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wikiskill evolve changelog\n  \
    wikiskill evolve sql --tasks questions.csv --compare --max-calls 2000")]
#[command(args = flags::take(&[Group::Agent, Group::PullRequests, Group::Caps, Group::EvalRuns]))]
pub(crate) struct Args {
    /// An instruction file, skill, command or agent, or the name of a new skill
    item: String,
    /// Prompts and expected answers, as JSON Lines or CSV, in place of the item's suite
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
    /// The most changes to try
    #[arg(long, value_name = "N", default_value_t = 8)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=100))]
    iterations: u8,
    /// Runs of each test case
    #[arg(long, value_name = "N", default_value_t = 2)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=50))]
    test_runs: u8,
    /// Write the item anew, ignoring its current text
    #[arg(long)]
    from_nothing: bool,
    /// Also evolve without the wiki and ledger, under the same budget
    #[arg(long)]
    compare: bool,
    /// How a change is accepted
    #[arg(long, value_name = "RULE", default_value = "sequential")]
    gate: Rule,
    /// Start over, in place of resuming or repeating an earlier run
    #[arg(long)]
    restart: bool,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let workspace = context.workspace()?;
        let mut tasks = None;
        if let Some(path) = &self.tasks {
            let (root, name) = workspace.locate(path)?;
            let text = Tree::Working(&root).text(&name)?.unwrap_or_default();
            tasks = Some(tasks::parse(&name, &text)?);
        }
        let request = Request {
            item: &self.item,
            tasks,
            iterations: self.iterations.into(),
            test_runs: self.test_runs.into(),
            from_nothing: self.from_nothing,
            compare: self.compare,
            restart: self.restart,
            maintainer: context.agent(&workspace, Role::Maintainer),
            proposer: context.agent(&workspace, Role::Proposer),
        };
        context.supervised(&workspace, "evolve", |supervisor| {
            let evaluator =
                Evaluator { rule: self.gate, ..context.evaluator(&workspace, supervisor) };
            let report = evolve::evolve(
                &context.destination_for_branches(&workspace)?,
                &evaluator,
                &request,
            )?;
            context.ui.emit(&report, || [render(&report), spent_now(supervisor)].concat());
            Ok(Outcome::Done)
        })
    }
}

fn render(report: &Report) -> Vec<String> {
    let mut sections = vec![vec![paint(BOLD, report.headline()), report.conclusion()]];
    if !report.diff.is_empty() {
        sections.push(propose::diff(&report.diff));
    }
    for table in [report.iteration_table(), report.arm_table()] {
        if !table.rows.is_empty() {
            sections.push(print_table(table));
        }
    }
    if let Some(delivery) = &report.delivery {
        sections.push(vec![format!("Review {}", plain(delivery.place()))]);
    }
    sections.join(&String::new())
}
