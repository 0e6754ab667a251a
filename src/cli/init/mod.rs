mod copies;
mod interview;
mod offers;

use std::io::IsTerminal;
use std::path::PathBuf;

use crate::app::setup::profile::{Answers, entry_for, suggested_tenants};
use crate::app::setup::{self, cron, hook};
use crate::app::status::Status;
use crate::base::config::Profile;
use crate::base::error::{self, Result};
use crate::base::text::count;
use crate::ingest::{self, Owner, Project};
use crate::learn::backlog::{Counts, Ranked};
use crate::learn::maintain;
use crate::workspace::Workspace;
use interview::interview;
use serde::Serialize;

use super::ui::{BOLD, paint, plain, table};
use super::{Context, Outcome};
use crate::cli::flags::{self, Group};

const DISCLOSURE: &str = "\
What a model is sent, by `maintain`, `propose` and `eval draft`:
  - the messages that people typed, each with what the agent had just said or done
  - excerpts of turns that went wrong (request, commands, errors, replies), and of a few that went well
  - this repository's wiki pages and items
  - to test a change, this repository's files and a trimmed conversation behind a page, never a client's
  - from another project of yours, messages only where one of these items was on offer
  - from a client's project, only turns that used one of this repository's items
  - nothing from a project that you have not admitted, or that you skip
  - no turn that holds a credential or a tenant literal
`wikiskill maintain --dry-run` prints the sifter's next prompt and the maintainer's.
`init` and `scan` call no model.";

const HOW_TO_ADMIT: &str = "\
Other projects are held until you say whose they are: `wikiskill init` with --own DIR,
--client DIR or --skip DIR, or with --yes if all of these are yours.";

/// Set up the repository and your profile, and show what keeps going wrong
///
/// In a terminal it asks whose each project is. No model is called.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
        wikiskill init\n  \
        wikiskill init --instructions --hide-wiki\n  \
        wikiskill init --client ~/work/shop --tenant acme --skip ~/diary\n  \
        wikiskill init --pr --hook --cron --workflow")]
#[command(args = flags::take(&[Group::Sources, Group::Agent, Group::PullRequests]))]
pub(crate) struct Args {
    /// A project of your own, or a glob for several: every turn counts (repeatable)
    #[arg(long, value_name = "DIR")]
    own: Vec<PathBuf>,
    /// A client's project: only turns that used your items count (repeatable)
    #[arg(long = "client", value_name = "DIR")]
    clients: Vec<PathBuf>,
    /// A project that is never read (repeatable)
    #[arg(long, value_name = "DIR")]
    skip: Vec<PathBuf>,
    /// A moved, deleted or teammate's checkout of this repository, or a glob (repeatable)
    #[arg(long = "copy", value_name = "DIR")]
    copies: Vec<PathBuf>,
    /// A name that must reach neither a model nor a commit (repeatable)
    #[arg(long = "tenant", value_name = "TEXT")]
    tenants: Vec<String>,
    /// Ask nothing: the projects so far that no flag names are your own. Later ones are held
    #[arg(long)]
    yes: bool,
    /// Ask about each held project, even with other flags or without a terminal
    #[arg(long, conflicts_with = "yes")]
    ask: bool,
    /// List CLAUDE.md, AGENTS.md and the like in wikiskill.toml, so that they may be changed
    #[arg(long)]
    instructions: bool,
    /// Add the ignore and deny rules that keep the wiki out of your agents' sight
    #[arg(long)]
    hide_wiki: bool,
    /// Add a Claude Code hook that scans when a session ends
    #[arg(long)]
    hook: bool,
    /// Add a nightly `tick` to your crontab
    #[arg(long)]
    cron: bool,
    /// Add a GitHub Actions workflow that lints, and gates changed items
    #[arg(long)]
    workflow: bool,
}

/// What `init` did and found.
#[derive(Serialize)]
struct Report {
    written: Vec<String>,
    items: Vec<String>,
    projects: Vec<Project>,
    suggested_tenants: Vec<String>,
    /// Steps that a flag would take.
    offers: Vec<String>,
    suggested_copies: Vec<String>,
    cron: Option<String>,
    records: Counts,
    ranking: Vec<Ranked>,
    next: String,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let workspace = open(context)?;
        let _lock = workspace.lock()?;
        let pull_requests = context.pull_requests(&workspace);
        let named = self.named();
        require_known(&workspace, &named)?;
        copies::require_narrow(&workspace, &named.copies)?;
        let mut written = setup::repository(&workspace, pull_requests, self.workflow)?;
        let asks = self.ask || !self.yes && named.is_empty() && std::io::stdin().is_terminal();
        let shows_disclosure = !asks && workspace.profile.is_none();
        if self.write_profile(context, asks)? {
            written.push(Profile::path(&context.host).display().to_string());
        }

        let workspace = open(context)?;
        let destination = context.offline_destination(&workspace);
        let scan_summary = maintain::scan_summary(&destination, &context.flags.sources)?;
        super::scan::warn(&context.ui, &scan_summary);
        let offered = offers::make(&self, context, &workspace, asks)?;
        for path in offered.written {
            if !written.contains(&path) {
                written.push(path);
            }
        }

        let workspace = open(context)?;
        let destination = context.offline_destination(&workspace);
        let program = std::env::current_exe()?;
        if self.hook
            && let Some(path) = hook::install(&workspace, &program)?
        {
            written.push(path.display().to_string());
        }
        let mut cron = None;
        if self.cron {
            cron = Some(cron::install(&workspace, &program, &context.agents(&workspace))?);
        }
        let projects = ingest::projects(&workspace)?;
        let mut suggested_tenants = Vec::new();
        if !asks {
            for project in projects.iter().filter(|project| project.is_client) {
                suggested_tenants.extend(suggestions(&workspace, project));
            }
            suggested_tenants.retain(|name| !workspace.privacy.names_tenant(name));
        }
        let report = Report {
            written,
            items: workspace.catalog.items.iter().map(|item| item.id.clone()).collect(),
            projects,
            suggested_tenants,
            offers: offered.offers,
            suggested_copies: copies::suggestions(&workspace)?,
            cron,
            records: scan_summary.records,
            ranking: scan_summary.ranking,
            next: Status::new(&destination)?.next,
        };
        context.ui.emit(&report, || render(&report, shows_disclosure));
        Ok(Outcome::Done)
    }

    /// What the flags say.
    fn named(&self) -> Answers {
        Answers {
            tenants: self.tenants.clone(),
            own: self.own.clone(),
            clients: self.clients.clone(),
            skip: self.skip.clone(),
            copies: self.copies.clone(),
        }
    }

    /// Returns whether the profile changed.
    fn write_profile(&self, context: &Context, asks: bool) -> Result<bool> {
        let mut has_changed = false;
        // The flags come first, so that a skipped project is not read even once.
        if !self.named().is_empty() {
            has_changed = setup::profile::write(&open(context)?, &self.named())?;
        }
        if !asks && !self.yes {
            return Ok(has_changed);
        }
        let workspace = open(context)?;
        ingest::scan(&workspace, &context.flags.sources)?;
        let mut answers = Answers::default();
        if asks {
            interview(&workspace, &mut answers)?;
        } else {
            for project in ingest::projects(&workspace)? {
                if project.owner == Owner::Held && !project.holds_others {
                    answers.own.push(entry_for(&project));
                }
            }
        }
        Ok(setup::profile::write(&workspace, &answers)? || has_changed)
    }
}

/// The profile may be what is to be created, so it need not exist yet.
fn open(context: &Context) -> Result<Workspace> {
    Workspace::open_with(context.host.clone(), Profile::read)
}

/// A mistyped folder would protect nothing. A glob may be meant for projects that are yet to come.
fn require_known(workspace: &Workspace, named: &Answers) -> Result<()> {
    for folder in named.clients.iter().chain(&named.skip) {
        let is_glob = folder.to_string_lossy().contains(['*', '?', '[']);
        if !is_glob
            && !workspace.host.expand(folder).is_dir()
            && ingest::origins_in(workspace, folder)?.is_empty()
        {
            return Err(error::input(
                format!("{} is not a folder, and no stored trace is from there", folder.display()),
                "`wikiskill init` with no flags lists the projects",
            ));
        }
    }
    Ok(())
}

fn suggestions(workspace: &Workspace, project: &Project) -> Vec<String> {
    let items =
        workspace.catalog.items.iter().map(|item| item.id.as_str()).collect::<Vec<_>>().join(" ");
    suggested_tenants(
        project,
        &format!(
            "{} {:?} {items}",
            workspace.root().display(),
            workspace.repo.identity().origin.map(|origin| origin.to_string())
        ),
    )
}

fn render(report: &Report, shows_disclosure: bool) -> Vec<String> {
    let mut lines = Vec::new();
    if report.written.is_empty() {
        lines.push("Already set up.".into());
    } else {
        lines.push(plain(format!("Wrote {}.", report.written.join(", "))));
    }
    let items = count(report.items.len(), "item");
    lines.push(format!("Found {items} and {}.", count(report.projects.len(), "other project")));
    if let Some(line) = &report.cron {
        lines.push(plain(format!("Your crontab has: {line}")));
    }
    if !report.projects.is_empty() {
        let rows = report.projects.iter().map(project_row);
        lines.extend(table(&["project", "conversations", ""], rows));
    }
    if !report.suggested_tenants.is_empty() {
        let flags = plain(report.suggested_tenants.join(" --tenant "));
        lines.push(format!(
            "To keep your clients' names private too: wikiskill init --tenant {flags}"
        ));
    }
    lines.extend(copies::hint(&report.suggested_copies));
    if shows_disclosure {
        lines.push(format!("\n{DISCLOSURE}"));
    }
    lines.extend(super::scan::ranking(&report.ranking));
    if report.projects.iter().any(|project| project.owner == Owner::Held) {
        lines.push(HOW_TO_ADMIT.into());
    }
    lines.extend(report.offers.iter().map(plain));
    lines.push(format!("Next: {}", paint(BOLD, &report.next)));
    lines
}

fn project_row(project: &Project) -> Vec<String> {
    let mut state = project.owner.to_string();
    if project.owner == Owner::Held && project.holds_others {
        state += " (it has other projects in it, so only --own admits it)";
    }
    vec![plain(&project.root), project.conversations.to_string(), state]
}
