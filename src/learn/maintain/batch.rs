//! Chooses the records of one maintainer call. Its size is bounded, whatever the backlog's.

use std::collections::{BTreeSet, HashSet};

use super::shown_items;
use crate::base::error::Result;
use crate::base::record::{RecordMeta, STATED, Signal};
use crate::base::text::{overlap, runs};
use crate::ingest::concerned;
use crate::item::Catalog;
use crate::learn::backlog::{Backlog, Group};
use crate::privacy::Scrubbed;
use crate::workspace::Workspace;

const FAILING_SLOTS: usize = 5;
/// More diagnoses than this make an answer that is too long to be careful.
const MAX_UNITS: usize = 48;
const EXAMPLES: usize = 3;
/// Examples are chosen among this many of a group's newest conversations.
const CANDIDATES: usize = 12;
const CONTRASTS: usize = 3;
/// What the tags around a record add to its text.
const WRAPPING: usize = 150;

pub(crate) struct PromptRecord {
    /// `R1`, `R2`, …
    pub id: String,
    pub record: Scrubbed,
}

impl PromptRecord {
    fn new(number: usize, record: Scrubbed) -> Self {
        Self { id: format!("R{number}"), record }
    }
}

/// A group or a lone record: what one diagnosis covers.
pub(crate) struct BatchGroup<'a> {
    pub group: &'a Group<'a>,
    pub examples: Vec<PromptRecord>,
}

pub(crate) struct Batch<'a> {
    /// The items as the records' agent had them.
    pub catalog: &'a Catalog,
    pub units: Vec<BatchGroup<'a>>,
    /// Turns in which the same items worked.
    pub contrast: Vec<PromptRecord>,
}

impl<'a> Batch<'a> {
    /// Given groups, each with the records that are shown of it.
    pub(crate) fn of(
        catalog: &'a Catalog,
        groups: Vec<(&'a Group<'a>, &[&Scrubbed])>,
        passing: &[&Scrubbed],
    ) -> Self {
        let mut batch = Self { catalog, units: Vec::new(), contrast: Vec::new() };
        let mut shown = 0;
        for (group, records) in groups {
            let mut examples = Vec::new();
            for &record in records {
                shown += 1;
                examples.push(PromptRecord::new(shown, record.clone()));
            }
            batch.units.push(BatchGroup { group, examples });
        }
        for &record in passing {
            shown += 1;
            batch.contrast.push(PromptRecord::new(shown, record.clone()));
        }
        batch
    }

    /// None when nothing is eligible.
    pub(crate) fn fill(workspace: &'a Workspace, backlog: &'a Backlog) -> Result<Option<Self>> {
        let slot = workspace.config.slot_chars;
        let Some(first) = backlog.eligible().next() else { return Ok(None) };
        // A batch that keeps failing is narrowed, to one slot and then one unit, to find the
        // offender.
        let (mut room, most) = match first.failed_attempts {
            0 | 1 => (FAILING_SLOTS * slot, MAX_UNITS),
            2 => (slot, MAX_UNITS / FAILING_SLOTS),
            _ => (slot, 1),
        };
        let mut batch =
            Self { catalog: &workspace.catalog, units: Vec::new(), contrast: Vec::new() };
        let mut shown = 0;
        for group in backlog.eligible() {
            let examples = examples(workspace, group, slot)?;
            // Each item is shown whole, so a group that brings in one too many waits for another
            // call.
            let mut items: BTreeSet<&str> = batch.items().into_iter().collect();
            let known = items.len();
            items.extend(items_at_issue(
                batch.catalog,
                group,
                &examples.iter().collect::<Vec<_>>(),
            ));
            if known > 0
                && items.len() > known
                && size_of_items(batch.catalog, &items) > shown_items::SLOTS * slot
            {
                continue;
            }
            let size = examples.iter().map(|record| record.text.len().min(slot) + WRAPPING).sum();
            if batch.units.len() == most || (size > room && !batch.units.is_empty()) {
                break;
            }
            room = room.saturating_sub(size);
            let mut unit = BatchGroup { group, examples: Vec::new() };
            for record in examples {
                shown += 1;
                unit.examples.push(PromptRecord::new(shown, record));
            }
            if !unit.examples.is_empty() {
                batch.units.push(unit);
            }
        }
        for meta in good_turns(batch.catalog, backlog, &batch.items(), CONTRASTS.min(most - 1)) {
            if let Some(record) = workspace.cleared(meta.id)? {
                shown += 1;
                batch.contrast.push(PromptRecord::new(shown, record));
            }
        }
        if batch.units.is_empty() {
            return Ok(None);
        }
        Ok(Some(batch))
    }

    pub(crate) fn shown(&self) -> impl Iterator<Item = &PromptRecord> {
        self.units.iter().flat_map(|unit| &unit.examples).chain(&self.contrast)
    }

    /// Our items that the failing records concern, best-ranked first.
    pub(crate) fn items(&self) -> Vec<&str> {
        let mut items = Vec::new();
        for unit in &self.units {
            let examples: Vec<&Scrubbed> =
                unit.examples.iter().map(|shown| &shown.record).collect();
            items.extend(items_at_issue(self.catalog, unit.group, &examples));
        }
        let mut seen = BTreeSet::new();
        items.retain(|item| seen.insert(*item));
        items
    }

    pub(crate) fn records_covered(&self) -> usize {
        self.units
            .iter()
            .map(|unit| {
                if unit.group.review.is_some() {
                    unit.examples.len()
                } else {
                    unit.group.members.len()
                }
            })
            .sum()
    }
}

fn size_of_items(catalog: &Catalog, names: &BTreeSet<&str>) -> usize {
    names.iter().filter_map(|name| catalog.find(name)).map(|item| item.document.text().len()).sum()
}

/// The items of a group that are worth their whole text. In a large group, one that none of the
/// examples used was only around, and so was any when a linter or a file tool complained.
fn items_at_issue<'a>(catalog: &Catalog, group: &'a Group, examples: &[&Scrubbed]) -> Vec<&'a str> {
    if matches!(group.signal(), Signal::LintRule | Signal::FileError) {
        return Vec::new();
    }
    let mut items: Vec<&str> = group.items.iter().map(String::as_str).collect();
    if group.members.len() > examples.len() {
        let used = examples.iter().flat_map(|record| concerned(catalog, &record.meta.items));
        let used: HashSet<&str> = used.collect();
        items.retain(|item| used.contains(item));
    }
    items
}

/// The newest good turn of each item, and then their second newest.
fn good_turns<'a>(
    catalog: &Catalog,
    backlog: &Backlog<'a>,
    items: &[&str],
    most: usize,
) -> Vec<&'a RecordMeta> {
    let mut turns: Vec<&RecordMeta> = Vec::new();
    for nth in 0..2 {
        for item in items {
            if turns.len() == most {
                return turns;
            }
            let mut good = backlog.passing.iter().filter(|meta| has_fired(catalog, meta, item));
            if let Some(meta) = good.nth(nth)
                && turns.iter().all(|taken| taken.id != meta.id)
            {
                turns.push(meta);
            }
        }
    }
    turns
}

fn has_fired(catalog: &Catalog, meta: &RecordMeta, item: &str) -> bool {
    meta.items
        .iter()
        .any(|used| used.age == 0 && catalog.ours(used).is_some_and(|ours| ours.id == item))
}

/// A record that could be an example, with its pairs of words.
struct Candidate {
    pairs: HashSet<String>,
    record: Scrubbed,
}

impl Candidate {
    /// To the nearest of `chosen`. A record from another project counts as less alike.
    fn likeness(&self, chosen: &[Self]) -> f64 {
        let mut nearest: f64 = -1.0;
        for other in chosen {
            let mut likeness = overlap(&self.pairs, &other.pairs);
            if other.record.meta.foreign != self.record.meta.foreign {
                likeness -= 0.2;
            }
            nearest = nearest.max(likeness);
        }
        nearest
    }
}

fn examples_wanted(signal: Signal) -> usize {
    match signal {
        // The group's label says nearly all that there is to say.
        Signal::LintRule | Signal::FileError => 1,
        Signal::MissingFile | Signal::Refusal => 2,
        _ => EXAMPLES,
    }
}

/// A few members, as unlike as possible: the newest, then each time the one furthest from those
/// chosen.
fn examples(workspace: &Workspace, group: &Group, slot: usize) -> Result<Vec<Scrubbed>> {
    let mut origins = HashSet::new();
    let mut candidates = Vec::new();
    // The message that states a rule says more than those that only imply it.
    let mut members = group.members.clone();
    members.sort_by_key(|meta| meta.strength < STATED);
    for meta in members.into_iter().filter(|meta| origins.insert(meta.origin)).take(CANDIDATES) {
        if let Some(record) = workspace.cleared(meta.id)? {
            candidates.push(Candidate { pairs: runs(&record.text, 2), record });
        }
    }
    let mut chosen = Vec::new();
    let mut size = 0;
    while chosen.len() < examples_wanted(group.signal()) {
        let likenesses = candidates.iter().map(|candidate| candidate.likeness(&chosen));
        let Some((best, likeness)) = likenesses.enumerate().min_by(|a, b| a.1.total_cmp(&b.1))
        else {
            break;
        };
        size += candidates[best].record.text.len();
        if !chosen.is_empty() && size > slot {
            break;
        }
        // A third example must differ to be worth its characters.
        if chosen.len() == 2 && likeness > 0.8 {
            break;
        }
        chosen.push(candidates.remove(best));
    }
    Ok(chosen.into_iter().map(|candidate| candidate.record).collect())
}
