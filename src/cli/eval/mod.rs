mod changed;
mod draft;
mod gate;
mod render;
mod review;
mod run;

use crate::base::error::{Kind, Result};
use crate::eval::EvalResult;
use crate::eval::suite::{Suite, Suites};
use crate::git::Tree;
use crate::item::{Catalog, Item};
use crate::workspace::Workspace;
pub(crate) use render::{print_table, render};

use crate::cli::ui::plain;
use crate::cli::{Context, Outcome};

/// Measure an item, gate a change to it, or draft its cases
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Run(run::Args),
    Gate(gate::Args),
    Draft(draft::Args),
    Changed(changed::Args),
}

#[derive(clap::Args)]
struct Subject {
    /// An instruction file, skill, command or agent
    item: String,
    /// The suite's folder, in place of the item's own
    #[arg(long, value_name = "DIR")]
    suite: Option<std::path::PathBuf>,
    /// Print Markdown, for a job summary
    #[arg(long)]
    markdown: bool,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let workspace = context.workspace()?;
        match self.command {
            Command::Run(run) => run.run(context, &workspace),
            Command::Draft(draft) => draft.run(context, &workspace),
            Command::Changed(changed) => changed.run(context, &workspace),
            Command::Gate(gate) => gate.run(context, &workspace),
        }
    }
}

impl Subject {
    fn load<'c>(&self, workspace: &'c Workspace) -> Result<(&'c Item, Suite)> {
        let item = workspace.catalog.require(&self.item)?;
        Ok((item, self.suite(workspace, &workspace.catalog, item)?))
    }

    /// The suite that was named, or else the item's own in the working tree.
    fn suite(&self, workspace: &Workspace, catalog: &Catalog, item: &Item) -> Result<Suite> {
        let Some(folder) = &self.suite else {
            return Suites::new(&workspace.repo.working_tree(), catalog).require(item);
        };
        let (root, folder) = workspace.locate(folder)?;
        Suite::read(&Tree::Working(&root), catalog, item, &folder)
    }

    /// Prints what was measured. When measuring failed, the document says so and holds no scores.
    fn report(
        &self,
        context: &Context,
        measured: Result<EvalResult>,
        blank: EvalResult,
        footer: impl FnOnce() -> Vec<String>,
    ) -> Result<EvalResult> {
        match &measured {
            Ok(result) => context.ui.emit(result, || {
                if self.markdown {
                    vec![plain(result.markdown())]
                } else {
                    [render(result), footer()].concat()
                }
            }),
            Err(cause) if Kind::of(cause) != Kind::Input => {
                let result =
                    EvalResult { outage: Some(context.ui.masked(&format!("{cause:#}"))), ..blank };
                context.ui.emit(&result, || {
                    if self.markdown { vec![plain(result.markdown())] } else { Vec::new() }
                });
            }
            Err(_) => {}
        }
        measured
    }
}
