//! The cases that a proposal drafts for its pages. They are stored until they go onto its branch.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, Made};
use super::{BaseState, ProposerContext};
use crate::base::error::{Kind, Result};
use crate::base::hash::Hash;
use crate::base::text::count;
use crate::eval::gate::CASES_FOR_A_PAGE;
use crate::eval::suite::{Suite, Suites};
use crate::eval::{is_about_page, reasons};
use crate::git::Changes;
use crate::improve::draft::{self, Drafting, Goal, Subject};
use crate::item::Item;
use crate::store::CacheKind;
use crate::wiki::{Page, Verdict};

/// The gate accepts no gain that rests on fewer.
const FEWEST_CASES: usize = 2;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct DraftedCases {
    /// The base's version of the item when they were tried.
    incumbent: Option<String>,
    files: Changes,
    /// How many runs gave each page's mistake the chance to come back.
    tries: BTreeMap<String, usize>,
    model: Option<String>,
}

impl DraftedCases {
    pub(super) fn count(&self) -> usize {
        self.files.keys().filter(|path| path.ends_with("/case.yaml")).count()
    }

    /// The commit that adds them, if there are any.
    pub(super) fn commit(self, item: &str) -> Option<(Changes, String)> {
        if self.files.is_empty() {
            return None;
        }
        let message = format!(
            "{item}: add {}\n\nA model wrote them, and each was tried on the item as it was. \
             Check that each asks for what you want.",
            count(self.count(), "drafted case")
        );
        Some((self.files, message))
    }

    /// Why a change for these pages has no case to be measured on.
    pub(super) fn why_untested(&self, pages: &[String]) -> String {
        let tries: usize = pages.iter().filter_map(|page| self.tries.get(page)).sum();
        match &self.model {
            Some(model) if tries > 0 => reasons::did_not_come_back(tries, model),
            _ => "No case stages the mistake, so nothing shows whether the change helps.".into(),
        }
    }
}

impl BaseState<'_> {
    pub(super) fn drafted_cases(&self, item: &str) -> Result<DraftedCases> {
        let incumbent = self.snapshot.digest(item)?;
        let store = &self.destination.workspace.store;
        let stored: Option<DraftedCases> = store.cached(CacheKind::DraftedCases, item)?;
        let current = stored.filter(|stored| stored.incumbent == incumbent);
        Ok(current.unwrap_or(DraftedCases { incumbent, ..DraftedCases::default() }))
    }

    /// The base's suite, with the cases that have been drafted for it.
    pub(super) fn suite(&self, item: &Item) -> Result<Suite> {
        let repo = &self.destination.workspace.repo;
        let mut tree = self.snapshot.tree.clone();
        let files = self.drafted_cases(&item.id)?.files;
        if !files.is_empty() {
            tree = repo.tree(repo.tree_with(self.base, &files)?)?;
        }
        let suite = Suites::new(&tree, &self.snapshot.catalog).find(item)?;
        Ok(suite.unwrap_or_else(|| draft::empty_suite(item)))
    }
}

impl Attempt<'_> {
    /// Only a person who names an item pays for its cases.
    fn drafts(&self) -> bool {
        self.request.item.is_some() && !self.request.unmeasured && !self.request.trim
    }

    /// Drafts for the page whose turn it is, and gives what the proposer may then know. The cases
    /// come first, so that their records can be kept from it.
    pub(super) fn context_with_cases(&self, made: &[Made]) -> Result<ProposerContext<'_>> {
        let context = self.context(made)?;
        let pages = Vec::from_iter(context.untried_page().or(context.pages.first().copied()));
        if self.draft_for(&context, pages, HashSet::new())? {
            self.context(made)
        } else {
            Ok(context)
        }
    }

    /// The same after a change for other pages, from records that its proposer did not see.
    pub(super) fn context_to_measure(
        &self,
        made: &[Made],
        cited: &[String],
    ) -> Result<ProposerContext<'_>> {
        let context = self.context(made)?;
        let mut pages = context.pages.clone();
        pages.retain(|page| cited.contains(&page.slug));
        for page in &pages {
            if self.cases_of(&context, page)? > 0 {
                return Ok(context);
            }
        }
        let seen = context.records.values().flatten().map(|record| record.meta.id).collect();
        if self.draft_for(&context, pages, seen)? { self.context(made) } else { Ok(context) }
    }

    fn cases_of(&self, context: &ProposerContext, page: &Page) -> Result<usize> {
        let mut cases = context.validation.clone();
        cases.retain(|case| is_about_page(case, &page.slug, context.wiki));
        Ok(self.evaluator.runnable(cases)?.len())
    }

    fn lacks_cases(&self, context: &ProposerContext, page: &Page) -> Result<bool> {
        let mut earlier = context.history.iter().map(|(proposal, _)| proposal);
        let last = earlier.rfind(|proposal| proposal.pages.contains(&page.slug));
        let had_too_few = last.is_some_and(|last| last.verdict == Verdict::Inconclusive);
        let wanted = if had_too_few { CASES_FOR_A_PAGE } else { FEWEST_CASES };
        Ok(self.cases_of(context, page)? < wanted)
    }

    /// Whether it drafted. Each page is tried once for a proposal.
    fn draft_for(
        &self,
        context: &ProposerContext,
        pages: Vec<&Page>,
        withheld: HashSet<Hash>,
    ) -> Result<bool> {
        if !self.drafts() {
            return Ok(false);
        }
        let BaseState { snapshot, base, metas, .. } = self.base_state;
        let mut drafted = self.base_state.drafted_cases(&self.status.item)?;
        let mut lacking = Vec::new();
        for page in pages {
            if !drafted.tries.contains_key(&page.slug) && self.lacks_cases(context, page)? {
                drafted.tries.insert(page.slug.clone(), 0);
                lacking.push(page);
            }
        }
        if lacking.is_empty() {
            return Ok(false);
        }
        self.evaluator.admit(&context.validation)?;
        let item = self.base_state.item(&self.status.item);
        let subject = Subject {
            snapshot,
            base: Some(*base),
            bundle: context.incumbent.clone(),
            suite: self.base_state.suite(&item)?,
            item,
            pages: lacking,
            metas,
            withheld,
            goal: Goal::Pages,
        };
        let drafting = match Drafting::run(self.evaluator, &self.request.drafter, subject) {
            Ok(drafting) => drafting,
            Err(cause) if self.can_do_without(context, &cause) => {
                self.evaluator.progress.warn(&format!("no cases were drafted: {cause:#}"));
                self.remember(CacheKind::DraftedCases, &drafted)?;
                return Ok(false);
            }
            Err(cause) => return Err(cause),
        };
        drafted.files.extend(drafting.files.clone());
        drafted.tries.extend(drafting.report.tries.clone());
        drafted.model = drafting.report.model.clone().or(drafted.model);
        self.remember(CacheKind::DraftedCases, &drafted)?;
        drafting.finish()?;
        self.evaluator.progress.begin_next_stage();
        Ok(true)
    }

    /// A drafter's trouble does not stop an item that has a suite already.
    fn can_do_without(&self, context: &ProposerContext, cause: &anyhow::Error) -> bool {
        !context.validation.is_empty()
            && self.evaluator.supervisor.exhausted().is_none()
            && (Kind::of(cause) == Kind::Unusable || cause.is::<draft::DrafterDown>())
    }
}
