//! Consolidates stored records into the wiki: recurrences for free, the rest by bounded model calls.
//!
//! An answer is stored before any file is written, and the wiki is always derived as "the target
//! plus every stored answer that it lacks". So a kill, a discarded edit or a branch switch costs no call.

mod answer;
mod packet;
mod prompt;

pub use packet::Packet;
pub use prompt::SYSTEM;
use serde::Serialize;

use crate::agent::{Access, Agent, Call, Stop, Supervisor};
use crate::checkout::Checkout;
use crate::config::{AgentChoice, Role, Source};
use crate::error::Result;
use crate::record::{Head, Signal};
use crate::repo::Tree;
use crate::scan::{self, Backlog, Counts, Ranked, Scan};
use crate::text::count;
use crate::wiki::{Activity, LogEntry, Patch, Wiki};

pub const RANKING_LENGTH: usize = 10;

pub struct Options<'a> {
    pub sources: &'a [Source],
    pub agent: AgentChoice,
    pub drain: bool,
    /// Told of each call before it is made.
    pub progress: &'a dyn Fn(&str),
}

/// Why no further call was made.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Halt {
    NothingEligible,
    /// One call was made, and more is eligible.
    OneCall,
    Cap,
    Failed,
}

/// What was read, and what is still waiting.
#[derive(Debug, Serialize)]
pub struct Survey {
    #[serde(flatten)]
    pub scan: Scan,
    pub records: Counts,
    pub ranking: Vec<Ranked>,
}

#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub survey: Survey,
    pub pages: Activity,
    /// Records that this run's calls put on a page or dismissed.
    pub explained: usize,
    pub prompt_chars: usize,
    pub halted: Halt,
    /// What cut the run short. All that was done before it has been delivered.
    #[serde(skip)]
    pub error: Option<anyhow::Error>,
}

impl Survey {
    fn new(checkout: &Checkout, scan: Scan, backlog: &Backlog) -> Result<Self> {
        Ok(Self { records: backlog.counts(&scan), ranking: backlog.ranking(checkout, RANKING_LENGTH)?, scan })
    }
}

/// The wiki of `tree` with every stored answer and recurrence that it lacks.
pub fn settled(checkout: &Checkout, tree: &Tree, heads: &[Head]) -> Result<Wiki> {
    let mut wiki = Wiki::load(tree)?;
    wiki.apply(&checkout.store.answers::<Patch>()?);
    let admitted =
        |head: &&Head| head.signal != Signal::Passing && (head.foreign.is_none() || checkout.profile.is_some());
    let cited = wiki.add_recurrences(heads.iter().filter(admitted));
    if !cited.is_empty() {
        checkout.store.mark_cited(cited)?;
    }
    Ok(wiki)
}

/// Scans, and ranks what the wiki does not explain yet.
pub fn survey(checkout: &Checkout, sources: &[Source]) -> Result<Survey> {
    let scan = scan::scan(checkout, sources)?;
    let heads = checkout.store.heads()?;
    let wiki = settled(checkout, &checkout.repo.working_tree(), &heads)?;
    Survey::new(checkout, scan, &Backlog::new(checkout, &wiki, &heads)?)
}

/// The prompt that the next call would get, if any. It takes the real path and keeps nothing.
pub fn rehearse(checkout: &Checkout, sources: &[Source]) -> Result<(Survey, Option<String>)> {
    checkout.store.rehearse(|| {
        let scan = scan::scan(checkout, sources)?;
        let heads = checkout.store.heads()?;
        let wiki = settled(checkout, &checkout.repo.working_tree(), &heads)?;
        let backlog = Backlog::new(checkout, &wiki, &heads)?;
        let prompt =
            Packet::fill(checkout, &backlog)?.map(|packet| prompt::render(checkout, &wiki, &packet)).transpose()?;
        Ok((Survey::new(checkout, scan, &backlog)?, prompt))
    })
}

pub fn maintain(checkout: &Checkout, supervisor: &Supervisor, options: &Options) -> Result<Report> {
    let scan = scan::scan(checkout, options.sources)?;
    let heads = checkout.store.heads()?;
    let tree = checkout.repo.working_tree();
    let mut maintainer = Maintainer { checkout, supervisor, options, explained: 0, prompt_chars: 0 };
    let mut wiki = settled(checkout, &tree, &heads)?;
    let mut backlog = Backlog::new(checkout, &wiki, &heads)?;
    let halted = maintainer.consolidate(&mut wiki, &mut backlog, &heads);
    if maintainer.prompt_chars > 0 {
        // A person may have edited a page while the model was thinking.
        wiki = settled(checkout, &tree, &heads)?;
    }
    let entry = LogEntry { date: checkout.host.today(), command: "maintain", read: Some(describe(&scan)) };
    checkout.repo.write(&wiki.changes(&tree, &entry)?)?;
    Ok(Report {
        survey: Survey::new(checkout, scan, &backlog)?,
        pages: wiki.activity(),
        explained: maintainer.explained,
        prompt_chars: maintainer.prompt_chars,
        halted: halted.as_ref().map_or(Halt::Failed, Clone::clone),
        error: halted.err(),
    })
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

struct Maintainer<'a> {
    checkout: &'a Checkout,
    supervisor: &'a Supervisor,
    options: &'a Options<'a>,
    explained: usize,
    prompt_chars: usize,
}

impl Maintainer<'_> {
    fn consolidate<'h>(&mut self, wiki: &mut Wiki, backlog: &mut Backlog<'h>, heads: &'h [Head]) -> Result<Halt> {
        while let Some(packet) = Packet::fill(self.checkout, backlog)? {
            match self.supervisor.exhausted() {
                _ if self.prompt_chars > 0 && !self.options.drain => return Ok(Halt::OneCall),
                Some(Stop::Cap(_)) => return Ok(Halt::Cap),
                Some(stop) => return Err(stop.into()),
                None => {}
            }
            let agent = Agent::find(&self.options.agent, &self.checkout.host)?;
            (self.options.progress)(&format!("Asking {agent} about {}", count(packet.records_covered(), "record")));
            self.explain(&agent, wiki, &packet)?;
            *backlog = Backlog::new(self.checkout, wiki, heads)?;
        }
        Ok(Halt::NothingEligible)
    }

    fn explain(&mut self, agent: &Agent, wiki: &mut Wiki, packet: &Packet) -> Result<()> {
        let Checkout { store, config, host, .. } = self.checkout;
        let prompt = prompt::render(self.checkout, wiki, packet)?;
        self.prompt_chars += SYSTEM.chars().count() + prompt.chars().count();
        let timeout = config.call_timeout();
        let call =
            Call { role: Role::Maintainer, system: SYSTEM, prompt, schema: None, access: Access::Nothing, timeout };
        let check = self.checkout.output_check(packet.shown().map(|shown| &shown.record))?;
        let judge = answer::Judge { checkout: self.checkout, wiki, packet, check: &check };
        let valid = match self.supervisor.ask(agent, &call, |answer| judge.validate(answer))? {
            Ok(valid) => valid,
            Err(unusable) => {
                store.strike(packet.units.iter().map(|unit| unit.group.signature), host.now)?;
                return Err(unusable.into_error("maintainer"));
            }
        };
        store.transaction(|| {
            store.save_answer(&valid.rests_on, &valid.patch)?;
            store.mark_cited(valid.consumed.iter().copied())
        })?;
        wiki.apply(&[valid.patch]);
        self.explained += valid.consumed.len();
        Ok(())
    }
}
