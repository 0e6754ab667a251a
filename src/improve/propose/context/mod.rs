//! All that a proposer may know. No validation or test case is in it.

mod render;

use std::collections::{BTreeMap, HashMap, HashSet};

use super::ProposedChange;
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::ids::ProposalId;
use crate::base::record::RecordMeta;
use crate::base::text::{runs, words};
use crate::eval::gate::{Arm, Goal};
use crate::eval::suite::{Case, Check, Split, digest_cases, without_suites};
use crate::eval::{self, EvalResult};
use crate::improve::effect::{Effect, effects};
use crate::item::{Bundle, Item};
use crate::privacy::Scrubbed;
use crate::wiki::ledger::Resolution;
use crate::wiki::{Page, Proposal, Verdict, Wiki};
use crate::workspace::Workspace;

pub(crate) const SYSTEM: &str = include_str!("proposer.md");
const MOST_TOGETHER: usize = 5;
const STAGED_PAGES: usize = 40;
const RECORDS_PER_PAGE: usize = 4;
/// This many words in a row from a hidden case are taken from it.
const LIFTED_WORDS: usize = 8;

pub(crate) struct ProposerContext<'a> {
    pub workspace: &'a Workspace,
    pub wiki: &'a Wiki,
    /// A shorter text is asked for, in place of a fix.
    pub trims: bool,
    pub item: Item,
    pub incumbent: Option<Bundle>,
    /// The item's Markdown files but for its main one, by their path below its folder.
    pub other_files: BTreeMap<String, String>,
    /// What people said as they closed a proposal.
    pub comments: HashMap<ProposalId, Vec<String>>,
    /// The pages about the item that may be shown. Those that no change has answered come first,
    /// and then the best-evidenced.
    pub pages: Vec<&'a Page>,
    /// By page.
    pub records: BTreeMap<String, Vec<Scrubbed>>,
    /// Oldest first.
    pub history: Vec<(Proposal, Option<Resolution>)>,
    pub validation: Vec<Case>,
    /// Runs of words from the cases that it must not see, by their length.
    hidden: BTreeMap<usize, HashSet<String>>,
    measured: Option<(EvalResult, Arm)>,
    /// Outcomes of training cases, where they were just run.
    pub training: Vec<String>,
    /// The corrections that several training cases share, the commonest first.
    pub shared_corrections: Vec<String>,
    /// What real use has shown of merged changes.
    effects: Vec<Effect>,
}

/// Whether an earlier change could be gated again as it is, on a suite that now has more cases.
pub(crate) fn has_outgrown(
    proposal: &Proposal,
    incumbent: Option<&String>,
    cases: &[Case],
) -> bool {
    let then = proposal
        .document()
        .filter(|document| document.goal == Goal::Gain)
        // An aimed gain may cover few of the cases, and a long pull request lists none.
        .and_then(|document| Some(document.gain?.cases().max(document.cases.len())));
    proposal.incumbent.as_ref() == incumbent
        && proposal.suite() != Some(&digest_cases(cases))
        && then.is_some_and(|then| cases.len() > then)
}

/// The runs of words that only validation and test cases hold, by their length.
fn hidden_runs(cases: &[Case], item: &Item) -> BTreeMap<usize, HashSet<String>> {
    let mut known = vec![item.document.text()];
    let mut unseen = Vec::new();
    for case in cases {
        if case.split == Split::Train {
            known.push(&case.prompt);
            continue;
        }
        unseen.push(&case.prompt);
        for grader in &case.graders {
            if let Check::Llm { criteria, .. } = &grader.check {
                unseen.push(criteria);
            }
        }
    }
    let mut hidden: BTreeMap<usize, HashSet<String>> = BTreeMap::new();
    for text in unseen {
        let length = words(text).len().min(LIFTED_WORDS);
        // A few words are anybody's.
        if length >= 5 {
            hidden.entry(length).or_default().extend(runs(text, length));
        }
    }
    // So is what the training cases or the item say too.
    for (length, hidden) in &mut hidden {
        for run in known.iter().flat_map(|text| runs(text, *length)) {
            hidden.remove(&run);
        }
    }
    hidden
}

/// Leaves out the pages whose change a reviewer dropped, until they have new evidence.
fn open_pages<'a>(
    mut pages: Vec<&'a Page>,
    history: &[(Proposal, Option<Resolution>)],
) -> Vec<&'a Page> {
    let mut answered = HashSet::new();
    let mut dropped = HashSet::new();
    for (proposal, resolution) in history.iter().filter(|(proposal, _)| !proposal.has_failed()) {
        for page in pages
            .iter()
            .filter(|page| proposal.pages.contains(&page.slug) && !page.has_grown_since(proposal))
        {
            match resolution {
                Some(Resolution::Dropped) => dropped.insert(page.slug.clone()),
                Some(Resolution::Merged) | None => answered.insert(page.slug.clone()),
                Some(Resolution::Closed | Resolution::Stale) => false,
            };
        }
    }
    pages.retain(|page| !dropped.contains(&page.slug) || answered.contains(&page.slug));
    pages.sort_by_key(|page| answered.contains(&page.slug));
    pages.truncate(STAGED_PAGES);
    pages
}

fn other_files(workspace: &Workspace, incumbent: Option<&Bundle>) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    let Some(bundle) = incumbent else { return files };
    for (path, file) in without_suites(&bundle.files) {
        if path != bundle.item.file_name()
            && path.to_lowercase().ends_with(".md")
            && let Ok(text) = String::from_utf8(file.bytes)
            && workspace.privacy.check(&text).is_ok()
        {
            files.insert(path, text);
        }
    }
    files
}

impl<'a> ProposerContext<'a> {
    pub(crate) fn new(
        workspace: &'a Workspace,
        wiki: &'a Wiki,
        metas: &[RecordMeta],
        incumbent: Option<Bundle>,
        item: Item,
        cases: &[Case],
        history: Vec<(Proposal, Option<Resolution>)>,
    ) -> Result<Self> {
        workspace.require_clear(&item)?;
        let unseen: Vec<&Case> = cases.iter().filter(|case| case.split != Split::Train).collect();
        let hidden = hidden_runs(cases, &item);
        let proposals: Vec<&Proposal> = history.iter().map(|(proposal, _)| proposal).collect();
        let measured = match &incumbent {
            Some(incumbent) => eval::last_measured(workspace, &proposals, &incumbent.digest)?,
            None => None,
        };
        let merged = history
            .iter()
            .filter(|(_, resolution)| *resolution == Some(Resolution::Merged))
            .map(|(proposal, _)| proposal);
        let effects = effects(workspace, wiki, metas, &merged.collect::<Vec<_>>())?;
        let mut context = Self {
            pages: open_pages(workspace.pages_about(wiki, &item).collect(), &history),
            other_files: other_files(workspace, incumbent.as_ref()),
            comments: HashMap::new(),
            trims: false,
            records: BTreeMap::new(),
            validation: unseen
                .iter()
                .filter(|case| case.split == Split::Validation)
                .map(|case| (*case).clone())
                .collect(),
            training: Vec::new(),
            shared_corrections: Vec::new(),
            effects,
            workspace,
            wiki,
            item,
            incumbent,
            history,
            hidden,
            measured,
        };
        let withheld: HashSet<Hash> =
            unseen.iter().flat_map(|case| &case.drafted_from).copied().collect();
        let examples = workspace.examples(
            &context.pages,
            metas
                .iter()
                .filter(|meta| context.item.learns_from(meta) && !withheld.contains(&meta.id)),
            RECORDS_PER_PAGE,
        )?;
        for (slug, mut records) in examples {
            records.retain(|record| !context.quotes_hidden_case(&record.text));
            context.records.insert(slug, records);
        }
        Ok(context)
    }

    /// Whether `text` repeats a validation or test case.
    pub(crate) fn quotes_hidden_case(&self, text: &str) -> bool {
        self.hidden.iter().any(|(length, hidden)| !runs(text, *length).is_disjoint(hidden))
    }

    /// One gate then does for several rules. After a failure there are none, so that the rules
    /// are tried one by one.
    pub(crate) fn corrections_to_try_together(&self) -> &[String] {
        let has_just_failed = self.history.last().is_some_and(|(last, _)| last.has_failed());
        if has_just_failed || self.shared_corrections.len() < 2 {
            return &[];
        }
        &self.shared_corrections[..self.shared_corrections.len().min(MOST_TOGETHER)]
    }

    /// Whether a change has been proposed for a page, whatever came of it.
    pub(crate) fn was_tried(&self, page: &Page) -> bool {
        self.history.iter().any(|(proposal, _)| proposal.pages.contains(&page.slug))
    }

    /// The best-evidenced page for which no change has been proposed.
    pub(crate) fn untried_page(&self) -> Option<&Page> {
        self.pages.iter().copied().find(|page| !self.was_tried(page))
    }

    /// The text of one of `other_files`, or else of the main file.
    pub(crate) fn text_of(&self, file: Option<&str>) -> &str {
        match file.and_then(|file| self.other_files.get(file)) {
            Some(text) => text,
            None => self.item.document.text(),
        }
    }

    pub(crate) fn candidate(&self, proposed: &ProposedChange) -> Bundle {
        proposed.applied_to(&self.item, self.incumbent.as_ref())
    }

    /// Earlier changes that must not be offered again: they failed on this suite, or a person said
    /// no.
    pub(crate) fn failed(&self) -> impl DoubleEndedIterator<Item = &Proposal> {
        let suite = digest_cases(&self.validation);
        self.history
            .iter()
            .filter(move |(proposal, resolution)| match (proposal.verdict, resolution) {
                (Verdict::Rejected | Verdict::Inconclusive, _)
                    if *resolution != Some(Resolution::Merged) =>
                {
                    self.validation.is_empty() || proposal.suite() == Some(&suite)
                }
                // To offer a merged change again is to undo its revert.
                (_, Some(Resolution::Dropped | Resolution::Merged)) => {
                    let mut cited =
                        self.pages.iter().filter(|page| proposal.pages.contains(&page.slug));
                    !cited.any(|page| page.has_grown_since(proposal))
                }

                (Verdict::Unmeasured, resolution) => {
                    *resolution == Some(Resolution::Closed)
                        && (self.validation.is_empty() || proposal.suite() == Some(&suite))
                }
                (_, resolution) => *resolution == Some(Resolution::Closed),
            })
            .map(|(proposal, _)| proposal)
    }

    /// An inconclusive change is gated again, not rewritten, once its suite has grown.
    pub(crate) fn worth_gating_again(&self) -> Option<ProposedChange> {
        let incumbent = self.incumbent.as_ref().map(|incumbent| &incumbent.digest);
        let (last, _) = self.history.last()?;
        if self.trims
            || last.verdict != Verdict::Inconclusive
            || !has_outgrown(last, incumbent, &self.validation)
        {
            return None;
        }
        let candidate = self
            .incumbent
            .clone()
            .unwrap_or_else(|| Bundle::single(self.item.clone()))
            .patched(&last.diff);
        if candidate.digest != last.candidate {
            return None;
        }
        // It may have come from a pull request's body, which people can edit.
        if super::checks::powers(&self.item.document, &candidate.item.document).is_some() {
            return None;
        }
        Some(ProposedChange {
            file: None,
            text: candidate.item.document.text().to_owned(),
            title: last.title.clone(),
            reason: last.reason.clone(),
            pages: last.pages.clone(),
        })
    }
}
