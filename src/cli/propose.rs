use std::io::IsTerminal;
use std::num::NonZeroUsize;

use crate::base::config::Role;
use crate::base::error::Result;
use crate::base::text::count;
use crate::deliver::Proposed;
use crate::eval::EvalResult;
use crate::improve::propose::{
    self, ChangeReport, DryRun, ItemStatus, Report, Request, SkipReason,
};

use super::ui::{BAD, BOLD, DIM, GOOD, WARN, paint, plain, spent_now, table};
use super::{Context, Outcome, eval};
use crate::cli::flags::{self, Group};

/// Propose a change to one item, gate it, and leave it on a branch
///
/// For a named item, it first drafts the cases that its pages lack.
/// Exits 0 once a verdict of any kind has been delivered.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wikiskill propose changelog\n  \
    wikiskill propose CLAUDE.md --changes 5\n  \
    wikiskill propose --auto --pr\n  wikiskill propose --auto --dry-run")]
#[command(group = clap::ArgGroup::new("which").required(true))]
#[command(args = flags::take(&[Group::Agent, Group::PullRequests, Group::Caps, Group::EvalRuns]))]
pub(crate) struct Args {
    /// A skill, command, agent or instruction file, or a skill that pages ask for
    #[arg(group = "which")]
    item: Option<String>,
    /// Take the item with the most new evidence that has a suite
    #[arg(long, group = "which")]
    auto: bool,
    /// Print the pick, its reasons and the prompt, and spend nothing
    #[arg(long)]
    dry_run: bool,
    /// Draft no cases, skip the gate, and deliver the change as a draft
    #[arg(long, conflicts_with = "auto")]
    unmeasured: bool,
    /// Ask for a shorter text, which needs no page and only has to be no worse
    #[arg(long, conflicts_with = "auto")]
    trim: bool,
    /// Make up to N changes in a row on one branch, each with its own commit and verdict
    #[arg(long, value_name = "N", default_value = "1", value_parser = at_most_twenty)]
    changes: NonZeroUsize,
}

fn at_most_twenty(text: &str) -> Result<NonZeroUsize, &'static str> {
    match text.parse::<NonZeroUsize>() {
        Ok(changes) if changes.get() <= 20 => Ok(changes),
        _ => Err("expected a number from 1 to 20"),
    }
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let workspace = context.workspace()?;
        let request = Request {
            item: self.item.as_deref(),
            unmeasured: self.unmeasured,
            trim: self.trim,
            changes: self.changes,
            proposer: context.agent(&workspace, Role::Proposer),
            drafter: context.agent(&workspace, Role::Drafter),
        };
        context.supervised(&workspace, "propose", |supervisor| {
            if self.dry_run {
                let destination = context.destination_to_read(&workspace)?;
                let dry_run =
                    workspace.store.dry_run(|| propose::dry_run(&destination, &request))?;
                context.ui.emit(&dry_run, || render_dry_run(&dry_run));
                return Ok(Outcome::Done);
            }
            let destination = context.destination_for_branches(&workspace)?;
            let upkeep = destination.upkeep(false)?;
            for branch in &upkeep.stale {
                context.ui.warn(&format!("{branch} is stale: its item has changed on the base"));
            }
            let report = propose::propose(
                &destination,
                &context.evaluator(&workspace, supervisor),
                &request,
            )?;
            context.ui.emit(&report, || [render(&report), spent_now(supervisor)].concat());
            Ok(Outcome::Done)
        })
    }
}

fn render_dry_run(dry_run: &DryRun) -> Vec<String> {
    let mut lines = statuses(&dry_run.items, None);
    let item = paint(BOLD, dry_run.item.as_deref().unwrap_or_default());
    if let Some(reason) = &dry_run.reason {
        lines.push(format!("Nothing to propose: {}.", plain(reason)));
    } else if let Some(prompt) = &dry_run.prompt {
        lines.push(format!("It would ask for a change to {item}, with this prompt:\n"));
        lines.push(dry_run.system.to_owned());
        lines.push(plain(prompt.trim_end()));
    } else {
        lines.push(format!("It would go on with the interrupted proposal for {item}."));
    }
    lines
}

/// A table of the items, `except` for one.
fn statuses(items: &[ItemStatus], except: Option<&str>) -> Vec<String> {
    const SHOWN: usize = 12;
    let items: Vec<&ItemStatus> = items.iter().filter(|item| Some(&*item.item) != except).collect();
    if items.is_empty() {
        return Vec::new();
    }
    let rows = items.iter().take(SHOWN).map(|item| status_row(item));
    let mut lines = table(&["item", "new evidence", "pages", "state"], rows);
    if items.len() > SHOWN {
        lines.push(paint(DIM, format!("  and {} more", items.len() - SHOWN)));
    }
    lines.push(String::new());
    lines
}

fn status_row(status: &ItemStatus) -> Vec<String> {
    let mut name = plain(&status.item);
    if !status.exists && status.skip_reason != Some(SkipReason::Deleted) {
        name += " (new)";
    }
    let state = match status.skip_message() {
        Some(skip_message) => plain(skip_message),
        None => paint(GOOD, "ready"),
    };
    vec![name, status.new_evidence.to_string(), status.pages.to_string(), state]
}

pub(crate) fn diff(diff: &str) -> Vec<String> {
    diff.lines().map(|line| paint(diff_style(line), line)).collect()
}

fn diff_style(line: &str) -> anstyle::Style {
    if line.starts_with("+++") || line.starts_with("--- ") || line.starts_with('@') {
        DIM
    } else if line.starts_with('+') {
        GOOD.effects(anstyle::Effects::new())
    } else if line.starts_with('-') {
        BAD.effects(anstyle::Effects::new())
    } else {
        anstyle::Style::new()
    }
}

fn render_change(item: &str, change: &ChangeReport) -> Vec<String> {
    let mut lines = vec![paint(BOLD, &change.title)];
    lines.extend(diff(&change.diff));
    lines.push(String::new());
    // Under cron the output is a log, which must not keep people's words.
    if std::io::stdout().is_terminal() {
        lines.extend(change.quotes.iter().map(|quote| paint(DIM, format!("  “{quote}”"))));
    }
    let gate = change.gate.clone().and_then(|gate| serde_json::from_value::<EvalResult>(gate).ok());
    match gate {
        Some(gate) => lines.extend(eval::render(&gate)),
        None => {
            lines.push(format!("{}: {}", paint(BOLD, item), paint(WARN, change.grounds.verdict)))
        }
    }
    lines.push(change.grounds.to_string());
    if !change.kept {
        lines.push(paint(WARN, "It is left out of the branch."));
    }
    lines.push(String::new());
    lines
}

fn render(Report { outcome, items, .. }: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    match outcome {
        propose::Outcome::Delivered {
            item,
            proposed: Proposed { delivery, stale },
            changes,
            drafted_cases,
            ..
        } => {
            for change in changes {
                lines.extend(render_change(item, change));
            }
            if items.iter().any(|other| other.item != *item && other.skip_reason.is_some()) {
                lines.extend(statuses(items, Some(item)));
            }
            if *stale {
                lines.push(paint(
                    WARN,
                    "The item changed on the base meanwhile, so this verdict is stale.",
                ));
            }
            if *drafted_cases > 0 {
                let cases = count(*drafted_cases, "model-written case");
                lines.push(format!("The branch also adds {cases}, in a commit of their own."));
            }
            lines.push(format!("Review {}", plain(delivery.place())));
        }
        propose::Outcome::None { item, reason } => {
            let item = paint(BOLD, item);
            lines.push(format!("The proposer saw nothing to change in {item}: {}", plain(reason)));
        }
        propose::Outcome::Dropped { item, reason, .. } => {
            lines.push(format!("{}: {}.", paint(BOLD, item), plain(reason)));
        }
        propose::Outcome::Idle { reason } => {
            if items.len() > 1 {
                lines.extend(statuses(items, None));
            }
            lines.push(format!("Nothing to propose: {}.", plain(reason)));
        }
    }
    lines
}
