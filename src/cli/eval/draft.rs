use crate::base::config::Role;
use crate::base::error::Result;
use crate::base::text::count;
use crate::improve::draft::{self, Report};
use crate::workspace::Workspace;

use super::print_table;
use crate::cli::flags::{self, Group};
use crate::cli::ui::{plain, spent_now};
use crate::cli::{Context, Outcome};

/// Draft cases from an item's pages, try them, and keep those that tell something
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wikiskill eval draft changelog\n  \
    wikiskill eval draft changelog --pr")]
#[command(args = flags::take(&[Group::Agent, Group::PullRequests, Group::Caps, Group::EvalRuns]))]
pub(crate) struct Args {
    /// An instruction file, skill, command or agent, or a skill that pages ask for
    item: String,
}

impl Args {
    pub(crate) fn run(self, context: &Context, workspace: &Workspace) -> Result<Outcome> {
        context.supervised(workspace, "eval draft", |supervisor| {
            let report = draft::draft(
                &context.destination_to_write(workspace)?,
                &context.evaluator(workspace, supervisor),
                &self.item,
                &context.agent(workspace, Role::Drafter),
            )?;
            context.ui.emit(&report, || [render(&report), spent_now(supervisor)].concat());
            Ok(Outcome::Done)
        })
    }
}

fn render(report: &Report) -> Vec<String> {
    let cases = count(report.kept.len(), "model-written case");
    let next = match (&report.delivery, report.kept.is_empty()) {
        (Some(delivery), true) => {
            return vec![format!(
                "Drafted cases are already waiting for review: {}",
                plain(delivery.place())
            )];
        }
        (Some(delivery), false) => format!("Kept {cases}. Review {}", plain(delivery.place())),
        (None, false) => format!(
            "Wrote {cases} to {}/. Review and commit them, then run `wikiskill propose {}`.",
            plain(&report.folder),
            plain(&report.item)
        ),
        (None, true) => "No case was worth keeping, so nothing was written.".into(),
    };
    let table = if report.kept.is_empty() {
        Vec::new()
    } else {
        [print_table(report.table()), vec![String::new()]].concat()
    };
    [table, report.remarks().iter().map(plain).collect(), vec![next]].concat()
}
