use wikiskill::checkout::Checkout;
use wikiskill::error::{self, Kind, Result};
use wikiskill::eval::gate::Arm;
use wikiskill::eval::suite::{Case, Split, Suite};
use wikiskill::eval::summary::Table;
use wikiskill::eval::{self, Change, Document, Scoring, Stage, Trial};
use wikiskill::item::{Bundle, Item};
use wikiskill::text::count;
use wikiskill::wiki::ledger::Ledger;
use wikiskill::wiki::{Verdict, Wiki};

use super::ui::{BAD, BOLD, DIM, GOOD, WARN, cost, paint, plain, table};
use super::{Context, Outcome};

/// Cases without trouble are listed only while the table has at most this many rows.
const TABLE_ROWS: usize = 12;

/// Measure an item, gate a change to it, or draft its cases
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Run(Run),
    Gate(Gate),
    Draft(super::draft::Args),
    Changed(super::changed::Args),
}

#[derive(clap::Args)]
struct Subject {
    /// A skill, command or agent
    item: String,
    /// The suite's folder, in place of the item's own
    #[arg(long, value_name = "DIR")]
    suite: Option<std::path::PathBuf>,
    /// Print Markdown, for a job summary
    #[arg(long)]
    markdown: bool,
}

/// Score the working tree's item, with and without it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wikiskill eval run changelog\n  wikiskill eval run changelog --case 'breaking-*' --runs 1"
)]
struct Run {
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

/// Decide whether the working tree's item is better than the base's
///
/// Exits 0 if it is accepted, 1 if it is rejected or inconclusive, and 3 if measuring failed.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wikiskill eval gate changelog --record\n  wikiskill eval gate changelog --base origin/main --markdown >> \"$GITHUB_STEP_SUMMARY\""
)]
struct Gate {
    #[command(flatten)]
    subject: Subject,
    /// The revision that holds the incumbent [default: the base branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Append the ledger row and, if accepted, raise the baseline
    #[arg(long)]
    record: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let checkout = context.checkout()?;
        match self.command {
            Command::Run(run) => run.run(context, &checkout),
            Command::Draft(draft) => draft.run(context, &checkout),
            Command::Changed(changed) => changed.run(context, &checkout),
            Command::Gate(gate) => gate.run(context, &checkout),
        }
    }
}

impl Subject {
    fn load<'c>(&self, checkout: &'c Checkout) -> Result<(&'c Item, Suite)> {
        let (tree, item) = (checkout.repo.working_tree(), checkout.catalog.require(&self.item)?);
        let suite = match &self.suite {
            Some(folder) => {
                let (root, folder) = checkout.locate(folder)?;
                Suite::read(&wikiskill::repo::Tree::Working(&root), &checkout.catalog, item, &folder, false)?
            }
            None => Suite::require(&tree, &checkout.catalog, item)?,
        };
        Ok((item, suite))
    }

    /// Prints what was measured. When measuring failed, the document says so and holds no scores.
    fn report(
        &self,
        context: &Context,
        measured: Result<Document>,
        blank: Document,
        footer: impl FnOnce() -> Vec<String>,
    ) -> Result<Document> {
        match &measured {
            Ok(document) => context.ui.emit(document, || {
                if self.markdown { vec![plain(document.markdown())] } else { [render(document), footer()].concat() }
            }),
            Err(cause) if Kind::of(cause) != Kind::Input => {
                let document = Document { outage: Some(context.ui.masked(&format!("{cause:#}"))), ..blank };
                context.ui.emit(&document, || Vec::from_iter(self.markdown.then(|| plain(document.markdown()))));
            }
            Err(_) => {}
        }
        measured
    }
}

impl Run {
    fn run(self, context: &Context, checkout: &Checkout) -> Result<Outcome> {
        let (item, suite) = self.subject.load(checkout)?;
        let named = |glob: &String, case: &Case| eval::pattern::glob_matches(glob, &case.name);
        for glob in &self.cases {
            suite.select(&format!("case that matches `{glob}`"), |case| named(glob, case))?;
        }
        let in_split = |case: &Case| {
            self.split.map_or(case.split != Split::Test || !self.cases.is_empty(), |split| case.split == split)
        };
        let cases = suite.select("cases to run", |case| {
            in_split(case) && (self.cases.is_empty() || self.cases.iter().any(|glob| named(glob, case)))
        })?;
        context.supervised(checkout, "eval run", |supervisor| {
            let (lab, tree) = (context.lab(checkout, supervisor), checkout.repo.working_tree());
            if lab.agents.len() > 1 {
                return Err(error::input(
                    "`eval run` measures one model at a time",
                    "give one --model; `eval gate` takes several",
                ));
            }
            let stage = Stage::new(&lab, &tree, &checkout.catalog, Bundle::load(&checkout.repo, &tree, item)?, None)?;
            let scoring = Scoring {
                stage: &stage,
                cases: &cases,
                arms: &[Arm::Candidate, Arm::Without],
                runs: self.runs.map(usize::from),
                namespace: "",
            };
            let blank = Document::new(&lab, &lab.agent()?, &stage, &cases);
            self.subject.report(context, lab.score(&scoring).map(|scored| scored.document), blank, || {
                vec![format!("Spent now: {}.", cost(supervisor.spent()))]
            })?;
            Ok(Outcome::Done)
        })
    }
}

impl Gate {
    fn run(self, context: &Context, checkout: &Checkout) -> Result<Outcome> {
        let (item, suite) = self.subject.load(checkout)?;
        let (repo, tree, cases) = (&checkout.repo, checkout.repo.working_tree(), suite.validation()?);
        let base = checkout.base_snapshot(self.base.as_deref())?;
        let incumbent = base.as_ref().map_or(Ok(None), |base| base.bundle(&item.name))?;
        context.supervised(checkout, "eval gate", |supervisor| {
            self.record.then(|| repo.finish_writing()).transpose()?;
            let lab = context.lab(checkout, supervisor);
            let trial = Trial::new(
                &lab,
                &tree,
                base.as_ref().map(|base| &base.tree),
                cases,
                Bundle::load(repo, &tree, item)?,
                incumbent,
            )?;
            let Stage { candidate, incumbent, .. } = &trial.stage;
            let evidence = if self.record { Wiki::load(&tree)?.evidence_about(item) } else { 0 };
            let change = Change {
                candidate,
                incumbent: incumbent.as_ref(),
                title: "Edited by hand",
                reason: "",
                pages: &[],
                evidence,
            };
            let records =
                self.record && incumbent.as_ref().is_none_or(|incumbent| incumbent.digest != candidate.digest);
            // A change that could not be recorded is refused before it is paid for.
            records.then(|| change.proposal(checkout, None)).transpose()?;
            let measured = eval::gate(&lab, &trial, &Ledger::load(&tree)?.proposals);
            let mut written = Vec::new();
            if let Some(document) = measured.as_ref().ok().filter(|_| records) {
                let changes = eval::record(&tree, &change.proposal(checkout, Some(document))?)?;
                repo.write(&changes)?;
                written.push(if changes.is_empty() {
                    "It was recorded already.".into()
                } else {
                    format!("Recorded in {}.", Vec::from_iter(changes.into_keys()).join(", "))
                });
            }
            let document = self.subject.report(context, measured, trial.blank(&lab)?, || {
                [vec![format!("Spent now: {}.", cost(supervisor.spent()))], written].concat()
            })?;
            Ok(Outcome::passed_if(document.verdict == Some(Verdict::Accepted)))
        })
    }
}

pub fn verdict_style(verdict: Option<Verdict>) -> anstyle::Style {
    match verdict {
        Some(Verdict::Accepted) => GOOD,
        Some(Verdict::Rejected) => BAD,
        Some(Verdict::Inconclusive | Verdict::Unmeasured) => WARN,
        None => BOLD,
    }
}

pub fn print_table(Table { header, rows }: Table) -> Vec<String> {
    table(
        &header.iter().map(String::as_str).collect::<Vec<_>>(),
        rows.into_iter().map(|row| row.iter().map(plain).collect()),
    )
}

/// The verdict and why, then the arms, then the cases that need a look.
pub fn render(document: &Document) -> Vec<String> {
    let reused = if document.reused { paint(DIM, " (measured earlier)") } else { String::new() };
    let mut lines = vec![format!(
        "{}: {} on {}{reused}",
        paint(BOLD, &document.item),
        paint(verdict_style(document.verdict), document.headline()),
        plain(&document.environment.model)
    )];
    lines.extend(document.why().iter().map(plain));
    if document.cases.is_empty() {
        return lines;
    }
    let mut cases = document.cases_worst_first();
    if cases.len() > TABLE_ROWS {
        cases.retain(|case| case.regressed || case.trouble(Arm::Candidate).is_some());
    }
    let mut listed = document.case_table(&cases);
    listed.header.push("open with `wikiskill show`".into());
    for (row, case) in listed.rows.iter_mut().zip(&cases) {
        row.extend(case.worst_run(Arm::Candidate).map(|run| format!("run:{}", run.id)));
    }
    let rest = (cases.len() < document.cases.len())
        .then(|| paint(DIM, format!("  {} with full marks", count(document.cases.len() - cases.len(), "case"))));
    let listed = if cases.is_empty() { Vec::new() } else { print_table(listed) };
    let gap = || vec![String::new()];
    [lines, gap(), print_table(document.arm_table()), gap(), listed, Vec::from_iter(rest), gap()].concat()
}
