//! Drives the gate with real runs. A verdict is stored, so gating again is not a new draw.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use super::gate::{Arm, Condition, Goal, Rule};
use super::live::measure;
use super::run::RunSetup;
use super::suite::{
    Case, Check, Expectation, Grader, MODEL_WRITTEN_TAG, NEAR_MISS_TAG, Split, Suites, digest_cases,
};
use super::{Baselines, EvalResult, Evaluator, last_winner, reasons};
use crate::agent::Agent;
use crate::base::error::Result;
use crate::base::hash::{Hash, digest};
use crate::base::text;
use crate::git::{Oid, Tree};
use crate::item::{Bundle, Catalog, Snapshot};
use crate::store::CacheKind;
use crate::wiki::ledger::Ledger;
use crate::wiki::{Proposal, Verdict, Wiki};

/// How many of other items' cases a changed description is tried on.
const BORROWED_CASES: usize = 8;
/// Raise it when the rule changes, so that no verdict of the old rule is given again.
const RULE_VERSION: u32 = 2;
/// What a case's tag starts with if the rest of it is the slug of the case's page.
pub(crate) const PAGE_TAG: &str = "page/";

/// A candidate, and all that it is judged against.
pub(crate) struct GateInput {
    pub setup: RunSetup,
    pub cases: Vec<Case>,
    /// How many more cases the suite has, which cannot be run here.
    pub skipped: usize,
    /// Of all the cases that it was given, so that a suite is the same one on every machine.
    suite_digest: String,
    pub(super) borrowed: Vec<Case>,
    pub(super) baselines: Baselines,
    pub(super) goal: Goal,
    /// The pages that it is aimed at, and the names of their cases.
    pub pages: Vec<String>,
    pub(super) aimed: BTreeSet<String>,
    /// The candidate against the last version that won on gain, unless that is the incumbent.
    pub(super) last_winner: Option<RunSetup>,
    /// The item's proposals on the base. A verdict from anywhere else could be anyone's words.
    pub recorded: Vec<Proposal>,
    /// Why no case can test the change, where that is known before any run.
    pub untested: Option<String>,
}

impl GateInput {
    /// `tree` and `catalog` give the other items and their suites, and `base` the baseline and the
    /// recorded verdicts.
    pub(crate) fn new(
        evaluator: &Evaluator,
        tree: &Tree,
        catalog: &Catalog,
        base: Option<&Tree>,
        cases: Vec<Case>,
        candidate: Bundle,
        incumbent: Option<Bundle>,
    ) -> Result<Self> {
        let name = candidate.item.id.clone();
        let suite_digest = digest_cases(&cases);
        let all = cases.len();
        let cases = evaluator.runnable(cases)?;
        let mut input = Self {
            setup: RunSetup::new(evaluator, tree, catalog, candidate, incumbent)?,
            skipped: all - cases.len(),
            suite_digest,
            cases,
            borrowed: Vec::new(),
            baselines: Baselines::load(base, &name)?,
            goal: Goal::Gain,
            pages: Vec::new(),
            aimed: BTreeSet::new(),
            last_winner: None,
            recorded: Vec::new(),
            untested: None,
        };
        if let Some(base) = base {
            input.recorded = Ledger::load(base)?.proposals;
            input.recorded.retain(|proposal| proposal.item == name);
        }
        input.borrow(evaluator, tree, catalog)?;
        tree.require_no_missing_object()?;
        Ok(input)
    }

    /// Aims the change at the cases of a page, and of those merged into it. False if it has none.
    pub(crate) fn aim_at(&mut self, slug: &str, wiki: &Wiki) -> bool {
        let slug = current_slug(slug, wiki);
        let mut has_cases = false;
        for case in &self.cases {
            if is_about_page(case, slug, wiki) {
                self.aimed.insert(case.name.clone());
                has_cases = true;
            }
        }
        if has_cases && self.pages.iter().all(|page| page != slug) {
            self.pages.push(slug.to_owned());
        }
        has_cases
    }

    /// Whether it has no aim, and every case was drafted for some other page. A gate would then
    /// reject a change that it had not tested.
    pub(crate) fn can_only_miss(&self) -> bool {
        let is_for_a_page = |case: &Case| {
            case.has_tag(MODEL_WRITTEN_TAG)
                && (case.has_tag(NEAR_MISS_TAG) || pages_of(case).next().is_some())
        };
        self.aimed.is_empty() && self.cases.iter().all(is_for_a_page)
    }

    /// Asks only that the change is no worse: than the incumbent, and than the last version that
    /// won on gain in the history of `base`. `snapshot` gives the other items.
    pub(crate) fn ask_no_worse(
        &mut self,
        evaluator: &Evaluator,
        snapshot: &Snapshot,
        base: Option<Oid>,
    ) -> Result<()> {
        self.goal = Goal::NoWorse;
        let Some(base) = base else { return Ok(()) };
        let Some(incumbent) = &self.setup.incumbent else { return Ok(()) };
        let candidate = self.setup.candidate.clone();
        let wanted = last_winner::digests(&self.baselines, &self.recorded);
        // A version that today's privacy filter refuses cannot be run, and nobody can mend it.
        if let Some(winner) = last_winner::find(evaluator.workspace, base, incumbent, &wanted)?
            && winner.digest != incumbent.digest
            && winner.digest != candidate.digest
            && evaluator.admit_item(&winner).is_ok()
        {
            let Snapshot { tree, catalog, .. } = snapshot;
            self.last_winner =
                Some(RunSetup::new(evaluator, tree, catalog, candidate, Some(winner))?);
        }
        Ok(())
    }

    pub(super) fn listing_changed(&self) -> bool {
        if self.setup.item().kind == crate::item::Kind::Instructions {
            return false;
        }
        match &self.setup.incumbent {
            Some(incumbent) => incumbent.item.listing() != self.setup.item().listing(),
            None => true,
        }
    }

    /// For a changed description, takes those cases of the other items in `tree` that read most
    /// like it, in place of any that it had taken before.
    pub(crate) fn borrow(
        &mut self,
        evaluator: &Evaluator,
        tree: &Tree,
        catalog: &Catalog,
    ) -> Result<()> {
        if !self.listing_changed() {
            return Ok(());
        }
        let item = self.setup.item();
        let mut cases = Vec::new();
        let suites = Suites::new(tree, catalog);
        for other in catalog.installed_with(item) {
            cases.extend(suites.find(other)?.unwrap_or_default().cases);
        }
        cases.retain(|case| evaluator.admit_case(case).is_ok());
        let mut seen: HashSet<String> = self.cases.iter().map(|own| own.prompt.clone()).collect();
        cases.retain(|case| can_be_borrowed(case) && seen.insert(case.prompt.clone()));
        let description = text::runs(&item.description(), 1);
        cases.sort_by_cached_key(|case| {
            Reverse(text::runs(&case.prompt, 1).intersection(&description).count())
        });
        cases.truncate(BORROWED_CASES);
        let quiet = Check::Fires { item: item.name.clone(), expected: false };
        for case in &mut cases {
            case.graders = vec![Grader::new("stays-quiet", quiet.clone())];
            case.tags.clear();
            case.expectation = Expectation::StaysQuiet;
            case.max_turns = case.max_turns.min(3);
        }
        self.borrowed = cases;
        Ok(())
    }

    /// The document before anything has run.
    pub(crate) fn blank(&self, evaluator: &Evaluator) -> Result<EvalResult> {
        Ok(self.blank_for(evaluator, &evaluator.agent()?))
    }

    fn blank_for(&self, evaluator: &Evaluator, agent: &Agent) -> EvalResult {
        let mut blank = EvalResult::new(evaluator, agent, &self.setup, &self.cases);
        blank.goal = self.goal;
        blank.digests.suite.clone_from(&self.suite_digest);
        if evaluator.rule == Rule::Sequential {
            blank.pages.clone_from(&self.pages);
        }
        blank
    }

    /// The digest of each input of the gate that the document's other digests leave out.
    fn context(&self, evaluator: &Evaluator, agent: &Agent) -> Result<String> {
        let mut models: Vec<_> = evaluator.agents.iter().map(|choice| &choice.model).collect();
        models.sort();
        let expectations: Vec<_> = self.cases.iter().map(|case| case.expectation).collect();
        let last_winner = self.last_winner.as_ref().map(|setup| setup.digest(Arm::Incumbent));
        let mut parts = vec![
            serde_json::to_string(&(RULE_VERSION, self.goal, &self.aimed, last_winner))?,
            serde_json::to_string(&models)?,
            agent.version(&evaluator.workspace.host)?.unwrap_or_default(),
            self.setup.surroundings_of(&self.cases),
            self.setup.other_versions().join("\n"),
            digest_cases(&self.borrowed),
            serde_json::to_string(&expectations)?,
            serde_json::to_string(&self.baselines.models)?,
        ];
        if self.skipped > 0 {
            parts.push(digest_cases(&self.cases));
        }
        Ok(digest(parts))
    }
}

/// The slugs in a case's tags.
pub(crate) fn pages_of(case: &Case) -> impl Iterator<Item = &str> {
    case.tags.iter().filter_map(|tag| tag.strip_prefix(PAGE_TAG))
}

/// Also true for a case of a page that was merged into that one.
pub(crate) fn is_about_page(case: &Case, slug: &str, wiki: &Wiki) -> bool {
    pages_of(case).any(|page| current_slug(page, wiki).eq_ignore_ascii_case(slug))
}

fn current_slug<'a>(slug: &'a str, wiki: &'a Wiki) -> &'a str {
    match wiki.resolve(slug) {
        Some(page) => &page.slug,
        None => slug,
    }
}

fn can_be_borrowed(case: &Case) -> bool {
    case.split == Split::Validation
        && case.expectation == Expectation::Fires
        && case.support.is_empty()
        && case.scaffold.is_none()
        && !case.is_staged()
        && !case.prompt.starts_with('/')
}

/// Gates on each model. Of the `known` verdicts, only those on the base are reused.
pub(crate) fn gate(
    evaluator: &Evaluator,
    input: &GateInput,
    known: &[Proposal],
) -> Result<EvalResult> {
    let recorded: Vec<EvalResult> = input
        .recorded
        .iter()
        .filter(|proposal| known.iter().any(|known| known.id == proposal.id))
        .filter_map(Proposal::document)
        .collect();
    let blank = input.blank(evaluator)?;
    if blank.digests.incumbent.as_ref() == Some(&blank.digests.candidate) {
        return Ok(unchanged(blank, &recorded));
    }
    if input.cases.is_empty() || input.untested.is_some() {
        let reasons = vec![input.untested.clone().unwrap_or_else(|| reasons::NO_CASES.to_owned())];
        return Ok(EvalResult { verdict: Some(Verdict::Unmeasured), reasons, ..blank });
    }
    let mut models = Vec::new();
    let mut results = Vec::new();
    for choice in &evaluator.agents {
        let agent = Agent::find(choice, &evaluator.workspace.host)?;
        let mut blank = input.blank_for(evaluator, &agent);
        blank.digests.context = Some(input.context(evaluator, &agent)?);
        results.extend(earlier_verdict(evaluator, &agent, &blank, &recorded)?);
        models.push((agent, blank));
    }
    // One model's verdict depends on the others', so they are reused together or not at all.
    if results.len() < models.len() {
        results = super::afresh_if_the_model_changes(|| measure(evaluator, input, &models))?;
        remember(evaluator, &results)?;
    }
    Ok(combined(results))
}

fn combined(mut results: Vec<EvalResult>) -> EvalResult {
    if results.len() == 1 {
        return results.remove(0);
    }
    let mut result = deciding(&results).clone();
    result.reasons = results
        .iter()
        .map(|one| format!("On {}: {}", one.environment.model, one.reasons.join(" ")))
        .collect();
    result.models = results;
    result
}

/// A gain on one model is enough, but harm on any is a veto.
fn deciding(results: &[EvalResult]) -> &EvalResult {
    for result in results {
        if result.failed.iter().any(|condition| condition.is_a_veto()) {
            return result;
        }
    }
    for verdict in [Verdict::Accepted, Verdict::Inconclusive, Verdict::Rejected] {
        if let Some(result) = results.iter().find(|one| one.verdict == Some(verdict)) {
            return result;
        }
    }
    &results[0]
}

/// Once an accepted change is on the base, it is its own incumbent, and it stays accepted.
fn unchanged(blank: EvalResult, recorded: &[EvalResult]) -> EvalResult {
    let reasons = vec!["It is the same as the base's, so there is nothing to measure.".to_owned()];
    if blank.goal == Goal::NoWorse {
        return EvalResult { verdict: Some(Verdict::Accepted), reasons, ..blank };
    }
    let won = recorded.iter().rfind(|result| {
        result.verdict == Some(Verdict::Accepted)
            && result.goal == Goal::Gain
            && result.digests.candidate == blank.digests.candidate
            && result.digests.suite == blank.digests.suite
    });
    match won {
        Some(result) => EvalResult { reused: true, ..result.clone() },
        None => EvalResult {
            verdict: Some(Verdict::Rejected),
            failed: vec![Condition::Gain],
            reasons,
            ..blank
        },
    }
}

fn verdict_key(result: &EvalResult) -> Result<String> {
    Ok(Hash::of([serde_json::to_string(&result.digests)?]).to_string())
}

fn earlier_verdict(
    evaluator: &Evaluator,
    agent: &Agent,
    blank: &EvalResult,
    recorded: &[EvalResult],
) -> Result<Option<EvalResult>> {
    let store = &evaluator.workspace.store;
    let stored = store.cached(CacheKind::Verdict, &verdict_key(blank)?)?;
    let mut earlier: Vec<EvalResult> = Vec::from_iter(stored);
    for result in recorded.iter().rev() {
        earlier.extend_from_slice(result.by_model());
    }
    let resolved: Option<String> = store.cached(CacheKind::Alias, &agent.identity())?;
    for result in earlier {
        let has_same_model = resolved
            .as_ref()
            .is_none_or(|model| result.environment.model.split('+').any(|used| used == model));
        if result.digests == blank.digests && has_same_model {
            return Ok(Some(EvalResult { reused: true, ..result }));
        }
    }
    Ok(None)
}

fn remember(evaluator: &Evaluator, results: &[EvalResult]) -> Result<()> {
    let store = &evaluator.workspace.store;
    let now = evaluator.workspace.host.now;
    store.transaction(|| {
        for result in results {
            if result.verdict == Some(Verdict::Accepted) {
                store.remember(CacheKind::Won, &result.digests.candidate, now, &true)?;
            }
            if let Some(incumbent) = &result.digests.incumbent
                && result.has_run_every_case(Arm::Incumbent)
            {
                store.remember(CacheKind::Score, incumbent, now, &result.abridged())?;
            }
            store.remember(CacheKind::Verdict, &verdict_key(result)?, now, result)?;
        }
        Ok(())
    })
}
