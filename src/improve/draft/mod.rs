//! Drafts cases from an item's pages, tries each one, and keeps those that tell something.

mod ask;
mod case;
mod check;
mod deliver;
mod prompt;
mod records;
mod report;
mod staging;
mod trial;

use std::collections::HashSet;

pub(crate) use ask::DrafterDown;
use records::Shown;
pub(crate) use report::{Kept, Report};

use crate::base::config::AgentChoice;
use crate::base::error::{self, Kind, Result};
use crate::base::hash::Hash;
use crate::base::record::RecordMeta;
use crate::deliver::{Destination, branch_name};
use crate::eval::gate::CASES_FOR_A_PAGE;
use crate::eval::suite::{self, Replay, Split, Suite, Suites};
use crate::eval::{Evaluator, pages_of};
use crate::git::{Changes, Oid, join};
use crate::item::{Bundle, Item, Snapshot};
use crate::store::CacheKind;
use crate::wiki::Page;

pub(crate) const BRANCH_PREFIX: &str = "wikiskill/suite";
/// With fewer validation cases the gate misses real gains.
const TARGET: usize = 20;
/// A suite that is full already still gets this many, since its cases may have become too easy.
const AT_LEAST: usize = 8;
const ROUNDS: usize = 3;
const PAGES: usize = 8;
/// For each page.
const NEAR_MISSES: usize = 3;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Goal {
    /// This many validation cases, of every kind.
    Suite(usize),
    /// Cases that bring back the mistake of each page, and near misses.
    Pages,
}

/// What to draft cases for.
pub(crate) struct Subject<'a> {
    pub snapshot: &'a Snapshot<'a>,
    /// The commit that cases in the repository are pinned to.
    pub base: Option<Oid>,
    pub item: Item,
    /// The version that they are tried on.
    pub bundle: Option<Bundle>,
    pub suite: Suite,
    pub pages: Vec<&'a Page>,
    pub metas: &'a [RecordMeta],
    /// Records that no case may be made from.
    pub withheld: HashSet<Hash>,
    pub goal: Goal,
}

pub(crate) struct Drafting<'a> {
    evaluator: &'a Evaluator<'a>,
    drafter: &'a AgentChoice,
    snapshot: &'a Snapshot<'a>,
    base: Option<Oid>,
    item: Item,
    bundle: Option<Bundle>,
    goal: Goal,
    pages: Vec<&'a Page>,
    records: Vec<Shown>,
    /// Every prompt so far, kept or not, so that none is tried twice.
    prompts: Vec<String>,
    /// The same for replays, each with its checks.
    tried_replays: HashSet<(Replay, String)>,
    /// The steps that the suite replays.
    replays: HashSet<Replay>,
    /// The page of each validation case that the suite had.
    earlier_targets: Vec<String>,
    /// The page of each near miss that was kept.
    near_misses: Vec<String>,
    guards: usize,
    /// Why each case was dropped, for the drafter.
    feedback: Vec<String>,
    /// The keys of the stored answers, which a rerun uses until the cases are safe.
    answers: Vec<String>,
    pub files: Changes,
    pub report: Report,
}

pub(crate) fn draft(
    destination: &Destination,
    evaluator: &Evaluator,
    name: &str,
    drafter: &AgentChoice,
) -> Result<Report> {
    let workspace = destination.workspace;
    crate::ingest::apply_profile(workspace)?;
    let snapshot = workspace.snapshot(destination.target()?)?;
    let metas = workspace.store.metas()?;
    let wiki = destination.wiki(&metas)?;
    let item = snapshot.named(name, &workspace.catalog, |item| !wiki.about(item).is_empty())?;
    workspace.require_clear(&item)?;
    let delivery = destination.open_below(&branch_name(BRANCH_PREFIX, &item.id, ""))?;
    if delivery.is_some() {
        return Ok(Report { item: item.id, delivery, ..Report::default() });
    }
    let suite = Suites::new(&snapshot.tree, &snapshot.catalog).find(&item)?;
    let suite = suite.unwrap_or_else(|| empty_suite(&item));
    let subject = Subject {
        snapshot: &snapshot,
        base: destination.base().ok(),
        bundle: snapshot.bundle(&item.id)?,
        goal: Goal::Suite(TARGET.max(validation_cases(&suite) + AT_LEAST)),
        pages: workspace.pages_about(&wiki, &item).take(PAGES).collect(),
        metas: &metas,
        withheld: HashSet::new(),
        suite,
        item,
    };
    let mut drafting = Drafting::run(evaluator, drafter, subject)?;
    if !drafting.files.is_empty() {
        let files = std::mem::take(&mut drafting.files);
        drafting.report.delivery = deliver::deliver(destination, &drafting.report, files)?;
    }
    drafting.finish()
}

pub(crate) fn empty_suite(item: &Item) -> Suite {
    Suite { folder: suite::default_folder(item), ..Suite::default() }
}

fn validation_cases(suite: &Suite) -> usize {
    suite.cases.iter().filter(|case| case.split == Split::Validation).count()
}

impl<'a> Drafting<'a> {
    pub(crate) fn run(
        evaluator: &'a Evaluator<'a>,
        drafter: &'a AgentChoice,
        subject: Subject<'a>,
    ) -> Result<Self> {
        let Subject { snapshot, base, item, bundle, suite, pages, metas, withheld, goal } = subject;
        if evaluator.workspace.repo.is_ignored(&join(&suite.folder, "a-case/prompt.md")) {
            let message =
                format!("git ignores {}, so cases there could not be committed", suite.folder);
            return Err(error::input(message, "take that folder out of .gitignore"));
        }
        if let Some(bundle) = &bundle {
            evaluator.admit_item(bundle)?;
        }
        let cases = evaluator.runnable(suite.cases.clone())?;
        let validation = cases.iter().filter(|case| case.split == Split::Validation);
        let prompted = suite.cases.iter().filter(|case| case.replay.is_none());
        let mut drafting = Self {
            records: records::gather(evaluator, &item, &pages, metas, &withheld)?,
            prompts: prompted.map(|case| case.prompt.clone()).collect(),
            tried_replays: HashSet::new(),
            replays: suite.cases.iter().filter_map(|case| case.replay).collect(),
            earlier_targets: validation.flat_map(pages_of).map(str::to_owned).collect(),
            near_misses: Vec::new(),
            guards: suite.cases.iter().filter(|case| case.is_guard()).count(),
            feedback: Vec::new(),
            answers: Vec::new(),
            files: Changes::new(),
            report: Report {
                item: item.id.clone(),
                validation_cases: validation_cases(&suite),
                folder: suite.folder,
                ..Report::default()
            },
            evaluator,
            drafter,
            snapshot,
            base,
            item,
            bundle,
            goal,
            pages,
        };
        drafting.fill()?;
        let Self { pages, report, .. } = &mut drafting;
        for page in pages {
            if report.kept.iter().all(|kept| kept.page.as_ref() != Some(&page.slug)) {
                report.unreproduced.push(page.slug.clone());
            }
        }
        Ok(drafting)
    }

    /// To be called once the cases are delivered or stored.
    pub(crate) fn finish(self) -> Result<Report> {
        for key in &self.answers {
            self.evaluator.workspace.store.forget(CacheKind::Draft, key)?;
        }
        Ok(self.report)
    }

    /// How many cases bring back a page's mistake.
    fn targets(&self, page: &str) -> usize {
        let kept = self.report.kept.iter().filter_map(|kept| kept.page.as_ref());
        self.earlier_targets.iter().chain(kept).filter(|slug| *slug == page).count()
    }

    fn near_misses_of(&self, page: &str) -> usize {
        self.near_misses.iter().filter(|slug| *slug == page).count()
    }

    fn is_done(&self) -> bool {
        match self.goal {
            Goal::Suite(cases) => self.report.validation_cases >= cases,
            Goal::Pages => {
                self.pages.iter().all(|page| self.targets(&page.slug) >= CASES_FOR_A_PAGE)
            }
        }
    }

    /// Each round hears why the last one's cases were dropped.
    fn fill(&mut self) -> Result<()> {
        let store = &self.evaluator.workspace.store;
        for round in 1..=ROUNDS {
            if self.is_done() {
                break;
            }
            let prompt = prompt::render(self)?;
            let key = Hash::of([&prompt]).to_string();
            let drafted = match store.cached(CacheKind::Draft, &key)? {
                Some(drafted) => drafted,
                None => match self.ask(prompt) {
                    Err(cause) if round > 1 && Kind::of(&cause) == Kind::Unusable => Vec::new(),
                    answer => answer?,
                },
            };
            store.remember(CacheKind::Draft, &key, self.evaluator.workspace.host.now, &drafted)?;
            self.answers.push(key);
            let kept = self.report.kept.len();
            let has_given_up = drafted.is_empty();
            self.try_out(drafted)?;
            if has_given_up || round > 1 && self.report.kept.len() == kept {
                break;
            }
        }
        Ok(())
    }
}
