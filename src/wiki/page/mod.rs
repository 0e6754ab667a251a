//! A pattern page: a model's prose, and the facts that only the harness writes.

mod file;

use std::collections::HashMap;

use chrono::{DateTime, NaiveDate, Utc};
pub(crate) use file::Fault;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Evidence, Proposal, Sighting};
use crate::base::frontmatter::Document;
use crate::base::hash::Hash;
use crate::base::record::RecordMeta;

/// A page returns to the maintainer once its count has doubled and grown by this much.
const REVIEW_GROWTH: usize = 5;
/// It also returns once it has been seen in this many conversations since a change for it.
const RELAPSES: usize = 2;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum PageKind {
    FailureMode,
    Strategy,
    Workaround,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Active,
    Retired,
}

// Where a lesson belongs when it is not in one of our items.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FixIn {
    Hook,
    Code,
    Personal,
    Upstream,
    Nowhere,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prose {
    pub title: String,
    /// Problem, cause and fix: the page's line in the index.
    pub summary: String,
    pub kind: PageKind,
    pub body: String,
}

/// As a model is shown it.
impl std::fmt::Display for Prose {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "title: {}\nsummary: {}\nbody:\n{}", self.title, self.summary, self.body.trim())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Page {
    pub slug: String,
    pub prose: Prose,
    pub skills: Vec<String>,
    pub fix_in: Option<FixIn>,
    pub evidence: Vec<Evidence>,
    pub signatures: Vec<Hash>,
    pub models: Vec<String>,
    pub first_seen: Option<NaiveDate>,
    pub last_seen: Option<NaiveDate>,
    /// As written. It is the number of refs whenever the harness has had the last word.
    pub count: usize,
    /// The count when the maintainer last read the page.
    pub reviewed: Option<usize>,
    pub status: Status,
    pub defect: Option<String>,
    pub retired_at: Option<NaiveDate>,
    /// When the defect was closed. A record after this reopens the page.
    pub fixed_at: Option<DateTime<Utc>>,
    pub merged_into: Option<String>,
    /// The file that it was read from.
    source: Option<Document>,
    /// The page as it was read, kept from its first change on.
    before: Option<Box<Page>>,
}

/// Lower-case words joined by hyphens, so never a path.
pub(crate) fn is_slug(text: &str) -> bool {
    text.len() <= 80
        && text.split('-').all(|word| {
            !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
        })
}

/// `owner/repo#n`.
pub(crate) fn is_defect(text: &str) -> bool {
    crate::regex!(r"^[A-Za-z0-9][A-Za-z0-9_-]*/[A-Za-z0-9_.-]*[A-Za-z0-9_-]#[1-9][0-9]{0,9}$")
        .is_match(text)
}

pub(crate) fn path(slug: &str) -> String {
    format!("{}/{slug}.md", super::paths::patterns())
}

impl Page {
    pub fn new(slug: &str, prose: Prose) -> Self {
        Self {
            slug: slug.to_owned(),
            prose,
            skills: Vec::new(),
            fix_in: None,
            evidence: Vec::new(),
            signatures: Vec::new(),
            models: Vec::new(),
            first_seen: None,
            last_seen: None,
            count: 0,
            reviewed: None,
            status: Status::Active,
            defect: None,
            retired_at: None,
            fixed_at: None,
            merged_into: None,
            source: None,
            before: None,
        }
    }

    pub fn path(&self) -> String {
        path(&self.slug)
    }

    /// The names of the items that a proposer may change for it.
    pub(crate) fn items_to_change(&self) -> &[String] {
        match self.fix_in {
            // More text would not help, or would be wrong for the rest of the team.
            Some(FixIn::Hook | FixIn::Personal | FixIn::Nowhere) => &[],
            Some(FixIn::Code | FixIn::Upstream) | None => &self.skills,
        }
    }

    /// The way to change a page, so that the change is written.
    pub fn edit(&mut self) -> &mut Self {
        if self.source.is_some() && self.before.is_none() {
            self.before = Some(Box::new(self.clone()));
        }
        self
    }

    /// Its status when it was read, if it was.
    pub(super) fn status_before(&self) -> Option<Status> {
        match (&self.source, &self.before) {
            (None, _) => None,
            (Some(_), Some(before)) => Some(before.status),
            (Some(_), None) => Some(self.status),
        }
    }

    pub fn cites(&self, meta: &RecordMeta) -> bool {
        let reference = meta.reference();
        self.evidence.iter().any(|evidence| evidence.reference == reference)
    }

    /// Whether it has gained evidence since the proposal was made.
    pub(crate) fn has_grown_since(&self, proposal: &Proposal) -> bool {
        match proposal.evidence_by_page.get(&self.slug) {
            Some(&then) => self.evidence.len() > then,
            None => self.last_seen > Some(proposal.date),
        }
    }

    pub fn is_due_review(&self) -> bool {
        let count = self.evidence.len();
        self.status == Status::Active
            && self.reviewed.is_some_and(|then| count >= 2 * then && count >= then + REVIEW_GROWTH)
    }

    /// Whether it still happens after the change of that day, and the maintainer has not heard so.
    pub(crate) fn has_relapsed(&self, changed: NaiveDate) -> bool {
        let before = self.evidence.iter().filter(|evidence| evidence.date <= changed).count();
        self.status == Status::Active
            && self.evidence.len() >= before + RELAPSES
            && self.reviewed.is_some_and(|then| then < before + RELAPSES)
    }

    /// Stands for the review that is due, the same on every clone.
    pub fn review_signature(&self) -> Hash {
        Hash::of([&self.slug, &self.reviewed.unwrap_or(0).to_string()])
    }

    /// Stands for one change to this page (a ref or a retirement), so that a person can turn it
    /// down.
    pub fn mark(&self, change: &str) -> Hash {
        Hash::of([&self.slug, change])
    }

    /// Adds evidence, one ref per origin, and reopens the page for a recurrence after its
    /// retirement. Returns whether anything changed.
    pub fn attach(&mut self, sightings: &[Sighting]) -> bool {
        let known: HashMap<&str, NaiveDate> = self
            .evidence
            .iter()
            .map(|evidence| (evidence.reference.hash(), evidence.date))
            .collect();
        let news: Vec<&Sighting> =
            sightings.iter().filter(|sighting| self.is_news(sighting, &known)).collect();
        if news.is_empty() {
            return false;
        }
        let reopens = news.iter().any(|sighting| self.is_reopened_by(sighting));
        let page = self.edit();
        page.reviewed.get_or_insert(page.evidence.len());
        if reopens {
            page.status = Status::Active;
            page.retired_at = None;
        }
        let dates = news.iter().map(|sighting| sighting.at.date_naive());
        page.first_seen = dates.clone().chain(page.first_seen).min();
        page.last_seen = dates.chain(page.last_seen).max();
        page.models.extend(news.iter().filter_map(|sighting| sighting.model.clone()));
        page.models.sort();
        page.models.dedup();
        page.evidence.extend(news.iter().map(|sighting| Evidence {
            reference: sighting.reference.clone(),
            date: sighting.at.date_naive(),
        }));
        page.evidence
            .sort_by(|a, b| (a.date, a.reference.hash()).cmp(&(b.date, b.reference.hash())));
        let mut seen = std::collections::HashSet::new();
        page.evidence.retain(|evidence| seen.insert(evidence.reference.hash().to_owned()));
        page.count = page.evidence.len();
        true
    }

    /// `known` has the date of each ref that the page cites.
    fn is_news(&self, sighting: &Sighting, known: &HashMap<&str, NaiveDate>) -> bool {
        let date = sighting.at.date_naive();
        known.get(sighting.reference.hash()).is_none_or(|&first| date < first)
            || Some(date) > self.last_seen
            || sighting.model.as_ref().is_some_and(|model| !self.models.contains(model))
            || self.is_reopened_by(sighting)
    }

    fn is_reopened_by(&self, sighting: &Sighting) -> bool {
        if self.status != Status::Retired || self.merged_into.is_some() {
            return false;
        }
        match self.fixed_at {
            // `fixed_at` from before the last sighting belongs to an earlier retirement.
            Some(fixed) if Some(fixed.date_naive()) >= self.last_seen => sighting.at > fixed,
            _ => Some(sighting.at.date_naive()) > self.retired_at.or(self.last_seen),
        }
    }
}
