//! What the maintainer answers, and the slips in it that can be mended.

use schemars::JsonSchema;
use serde::Deserialize;

use super::batch::{Batch, PromptRecord};
use crate::agent::Entry;
use crate::base::edit::Edit;
use crate::wiki::{FixIn, PageKind, is_slug};

pub(crate) const QUOTES: [char; 4] = ['\'', '"', '`', ' '];

/// An answer as it was given.
#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct GivenAnswer {
    #[serde(default)]
    pub pages: Vec<Entry<PageAnswer>>,
    #[serde(default)]
    pub dismissed: Vec<Entry<Dismissed>>,
    #[serde(default)]
    pub note: String,
}

/// The entries that can be used.
#[derive(Debug, Default)]
pub(crate) struct Answer {
    pub pages: Vec<PageAnswer>,
    pub dismissed: Vec<Dismissed>,
    pub note: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct PageAnswer {
    pub slug: String,
    pub records: Vec<String>,
    pub mixed: Option<bool>,
    pub kind: Option<PageKind>,
    pub title: Option<String>,
    pub summary: Option<String>,
    pub skills: Option<Vec<String>>,
    pub fix_in: Option<FixIn>,
    pub fixed: Option<bool>,
    pub defect: Option<String>,
    pub body: Option<String>,
    pub edits: Option<Vec<Edit>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct Dismissed {
    pub record: String,
    pub reason: String,
}

/// A field that is blank was not given.
pub(crate) fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

impl PromptRecord {
    pub(crate) fn is_named(&self, id: &str) -> bool {
        id.trim().eq_ignore_ascii_case(&self.id)
    }
}

impl PageAnswer {
    pub(crate) fn cites(&self, shown: &PromptRecord) -> bool {
        self.records.iter().any(|id| shown.is_named(id))
    }

    pub(crate) fn written(&self) -> String {
        let edits = self.edits.iter().flatten().map(|edit| edit.content.as_str());
        let prose = [&self.title, &self.summary, &self.body].into_iter().filter_map(given);
        [self.slug.as_str()]
            .into_iter()
            .chain(prose)
            .chain(edits)
            .chain(self.skills.iter().flatten().map(String::as_str))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl Answer {
    pub(crate) fn dismissal(&self, shown: &PromptRecord) -> Option<&Dismissed> {
        self.dismissed.iter().find(|dismissed| shown.is_named(&dismissed.record))
    }

    /// Mends slips that have one meaning.
    /// A record that is both cited and dismissed is kept, which loses nothing.
    pub(crate) fn tidy(&mut self, batch: &Batch) {
        for page in &mut self.pages {
            page.slug = page.slug.trim_matches(QUOTES).to_owned();
            while !is_slug(&page.slug)
                && page.slug.split('-').all(is_slug)
                && let Some(last_hyphen) = page.slug.rfind('-')
            {
                page.slug.truncate(last_hyphen);
            }
        }
        for shown in batch.shown().filter(|shown| self.pages.iter().any(|page| page.cites(shown))) {
            self.dismissed.retain(|dismissed| !shown.is_named(&dismissed.record));
        }
    }

    /// Entries for one slug become one.
    pub(crate) fn merge_repeated_slugs(&mut self) {
        let mut merged: Vec<PageAnswer> = Vec::new();
        for page in self.pages.drain(..) {
            match merged.iter_mut().find(|earlier| earlier.slug == page.slug) {
                Some(earlier) => {
                    earlier.records.extend(page.records);
                    earlier.fix_in = earlier.fix_in.or(page.fix_in);
                    earlier.mixed = earlier.mixed.max(page.mixed);
                    earlier
                        .skills
                        .get_or_insert_default()
                        .extend(page.skills.into_iter().flatten());
                    earlier.edits.get_or_insert_default().extend(page.edits.into_iter().flatten());
                }
                None => merged.push(page),
            }
        }
        self.pages = merged;
    }
}
