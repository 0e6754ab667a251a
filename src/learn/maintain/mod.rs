//! Consolidates stored records into the wiki: recurrences for free, the rest by bounded model
//! calls.
//!
//! An answer is stored before any file is written, and a wiki that has never had it is given it
//! again. So a kill, a discarded edit or a branch switch costs no call.

mod answer;
mod batch;
mod discard;
mod placing;
mod prompt;
mod run;
mod schema;
mod shown_items;
mod validator;

pub(crate) use batch::Batch;
pub(crate) use discard::discard_page;
pub(crate) use prompt::SYSTEM;
use run::Run;
use serde::Serialize;
pub(crate) use validator::ValidatedAnswer;

use crate::agent::{Access, Agent, Asked, Call, Supervisor};
use crate::base::config::{AgentChoice, Role, Source};
use crate::base::error::Result;
use crate::base::progress::Progress;
use crate::base::record::RecordMeta;
use crate::base::text::count;
use crate::deliver::{Destination, WikiDelivery};
use crate::ingest::{self, Scan};
use crate::learn::backlog::{Backlog, Counts, Ranked};
use crate::learn::sift::{self, MessageCounts, Sifted};
use crate::wiki::{LogEntry, UnreadFile, Wiki};
use crate::workspace::Workspace;

pub(crate) const RANKING_LENGTH: usize = 10;

pub(crate) struct Options<'a> {
    pub sources: &'a [Source],
    pub agent: AgentChoice,
    pub sifter: AgentChoice,
    pub extent: Extent,
    pub progress: &'a dyn Progress,
}

/// How far one run goes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    /// The sifter, and then one call of the maintainer.
    OneCall,
    /// Until nothing is waiting, or the cap is reached.
    Drain,
    /// Until this share of the cap is spent.
    ShareOfCap(f64),
}

/// Why no further call was made.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Halt {
    NothingEligible,
    /// One call was made, and more is eligible.
    OneCall,
    Cap,
    Failed,
}

/// What was read, and what is still waiting.
#[derive(Debug, Serialize)]
pub(crate) struct ScanSummary {
    #[serde(flatten)]
    pub scan: Scan,
    pub records: Counts,
    pub messages: MessageCounts,
    pub ranking: Vec<Ranked>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Report {
    #[serde(flatten)]
    pub scan_summary: ScanSummary,
    #[serde(flatten)]
    pub delivery: WikiDelivery,
    pub sifted: Sifted,
    /// Records that this run's calls put on a page or dismissed.
    pub explained: usize,
    pub prompt_chars: usize,
    pub halted: Halt,
    /// What cut the run short. All that was done before it has been delivered.
    #[serde(skip)]
    pub error: Option<anyhow::Error>,
    /// A page that could not be read. The work went on without it.
    #[serde(skip)]
    pub damaged_page: Option<anyhow::Error>,
}

impl ScanSummary {
    fn new(
        workspace: &Workspace,
        mut scan: Scan,
        wiki: &Wiki,
        metas: &[RecordMeta],
    ) -> Result<Self> {
        let backlog = Backlog::new(workspace, wiki, metas)?;
        scan.problems.splice(0..0, wiki.unread.iter().map(UnreadFile::describe));
        Ok(Self {
            records: backlog.counts(&scan),
            messages: MessageCounts::new(workspace, &scan)?,
            ranking: backlog.ranking(workspace, RANKING_LENGTH)?,
            scan,
        })
    }
}

/// Scans, and ranks what the wiki does not explain yet.
pub(crate) fn scan_summary(destination: &Destination, sources: &[Source]) -> Result<ScanSummary> {
    let workspace = destination.workspace;
    let scan = ingest::scan(workspace, sources)?;
    let metas = workspace.store.metas()?;
    ScanSummary::new(workspace, scan, &destination.wiki(&metas)?, &metas)
}

/// What each role would be sent next, as things stand.
pub(crate) struct Prompts {
    pub sifter: Option<String>,
    pub maintainer: Option<String>,
}

/// It takes the real path and keeps nothing.
pub(crate) fn dry_run(
    destination: &Destination,
    sources: &[Source],
) -> Result<(ScanSummary, Prompts)> {
    let workspace = destination.workspace;
    workspace.store.dry_run(|| {
        let scan = ingest::scan(workspace, sources)?;
        let metas = workspace.store.metas()?;
        let wiki = destination.wiki(&metas)?;
        let backlog = Backlog::new(workspace, &wiki, &metas)?;
        let maintainer = match Batch::fill(workspace, &backlog)? {
            Some(batch) => Some(prompt::render(workspace, &wiki, &batch)?),
            None => None,
        };
        let prompts = Prompts { sifter: sift::next_prompt(workspace, &wiki)?, maintainer };
        Ok((ScanSummary::new(workspace, scan, &wiki, &metas)?, prompts))
    })
}

pub(crate) fn maintain(
    destination: &Destination,
    supervisor: &Supervisor,
    options: &Options,
) -> Result<Report> {
    let workspace = destination.workspace;
    let scan = ingest::scan(workspace, options.sources)?;
    let mut run = Run::new(destination, supervisor, options)?;
    let halted = run.consolidate();
    let Run { wiki, metas, sifter, sifter_error, explained, prompt_chars, .. } = run;
    if scan.files > 0 || supervisor.spent().calls > 0 {
        workspace.keep_moments(wiki.active(), &metas)?;
    }
    let entry =
        LogEntry { date: workspace.host.today(), command: "maintain", read: Some(describe(&scan)) };
    let scan_summary = ScanSummary::new(workspace, scan, &wiki, &metas)?;
    let damaged_page = wiki.require_whole().err();
    // After a call it is read again, because a person may have edited a page meanwhile.
    let mut unspoiled = if supervisor.spent().calls == 0 { Some(wiki) } else { None };
    let delivery = destination.deliver_wiki(&entry, || match unspoiled.take() {
        Some(wiki) => Ok(wiki),
        None => destination.wiki(&metas),
    })?;
    workspace.store.mark_answers_written()?;
    let (halted, error) = match halted {
        Ok(Halt::NothingEligible) if sifter_error.is_some() => (Halt::Failed, sifter_error),
        Ok(halted) => (halted, sifter_error),
        Err(cause) => (Halt::Failed, Some(cause)),
    };
    Ok(Report {
        scan_summary,
        delivery,
        sifted: sifter.done,
        explained,
        prompt_chars,
        halted,
        error,
        damaged_page,
    })
}

pub(crate) struct Explained {
    pub answer: Asked<ValidatedAnswer>,
    pub prompt_chars: usize,
}

/// One maintainer call, with its retry. Nothing is stored or applied.
pub(crate) fn explain(
    workspace: &Workspace,
    supervisor: &Supervisor,
    agent: &Agent,
    wiki: &Wiki,
    batch: &Batch,
) -> Result<Explained> {
    let prompt = prompt::render(workspace, wiki, batch)?;
    let prompt_chars = SYSTEM.chars().count() + prompt.chars().count();
    let mut known = Vec::new();
    for page in wiki.pages.values().filter(|page| page.merged_into.is_none()) {
        if prompt::shows(&prompt, page) {
            known.push(page.slug.as_str());
        }
    }
    let call = Call {
        role: Role::Maintainer,
        system: SYSTEM,
        prompt,
        schema: Some(schema::schema(batch, &known)),
        access: Access::Nothing,
        timeout: workspace.config.call_timeout(),
    };
    let check = workspace.output_check(batch.shown().map(|shown| &shown.record))?;
    let validator = validator::AnswerValidator { workspace, wiki, batch, check: &check };
    let answer = supervisor.ask(agent, &call, &check, |answer| validator.validate(answer))?;
    if let Asked::Answered(valid) = &answer
        && let Some(problem) = valid.left_out.first()
    {
        let parts = count(valid.left_out.len(), "part");
        supervisor.warn_once(&format!("left out {parts} of the maintainer's answer: {problem}"));
    }
    Ok(Explained { answer, prompt_chars })
}

fn describe(scan: &Scan) -> String {
    let formats = if scan.formats.is_empty() {
        String::new()
    } else {
        format!(" ({})", Vec::from_iter(scan.formats.iter().copied()).join(", "))
    };
    format!(
        "{}{formats}, {}, {} refused",
        count(scan.files, "source"),
        count(scan.new, "new record"),
        scan.refused.values().sum::<usize>()
    )
}
