//! The items and instruction files in the maintainer's prompt, with what has changed in them.
//!
//! A text is shown whole or not at all: a cut can hide the very passage at issue.

use std::collections::{BTreeSet, HashMap};

use chrono::NaiveDate;

use super::batch::Batch;
use crate::base::diff;
use crate::base::error::Result;
use crate::base::frontmatter::Document;
use crate::base::ids::BodyVersion;
use crate::base::text::{clip, count, headline, take_within_budget};
use crate::item::{self, Item};
use crate::privacy::{element, fence};
use crate::workspace::Workspace;

/// The slots that items may fill, and likewise instruction files. The first of each always fits.
pub(super) const SLOTS: usize = 3;
const WITHHELD: &str = "(withheld: it holds a credential or a tenant literal)";

pub(super) fn render(workspace: &Workspace, batch: &Batch) -> Result<Vec<String>> {
    let slot = workspace.config.slot_chars;
    let catalog = batch.catalog;
    let mut parts = Vec::new();
    let mut shown = BTreeSet::new();
    let files = catalog.instruction_files().iter().filter(|file| !is_ballast(batch, file, slot));
    for file in whole_within(SLOTS * slot, workspace, files) {
        parts.push(whole(workspace, file));
        parts.extend(recent_lines(workspace, batch, file)?);
        shown.insert(&file.id);
    }
    for path in catalog.startable_instructions() {
        let attributes = [("name", path.as_str()), ("kind", "instructions")];
        parts.push(element("item", &attributes, "(it does not exist yet, and can be started)"));
    }
    let concerned = batch.items().into_iter().filter_map(|name| catalog.find(name));
    // The catalog's instruction files have had their turn above.
    let concerned =
        concerned.filter(|item| catalog.instruction_files().iter().all(|file| file.id != item.id));
    for item in whole_within(SLOTS * slot, workspace, concerned) {
        parts.push(whole(workspace, item));
        parts.extend(changes_since_it_ran(workspace, batch, item)?);
        shown.insert(&item.id);
    }
    let others = catalog.instruction_files().iter().chain(&catalog.items);
    let others = others.filter(|item| shown.insert(&item.id));
    let lines =
        take_within_budget(slot / 3, others.filter_map(|item| line(workspace, item))).concat();
    if !lines.is_empty() {
        parts.push(format!("<items about=\"the repository's other items\">\n{lines}</items>\n"));
    }
    Ok(parts)
}

/// Only Gemini CLI loads a GEMINI.md, so a long one is not worth repeating for other agents'
/// records.
fn is_ballast(batch: &Batch, file: &Item, slot: usize) -> bool {
    let others = ["claude", "codex", "opencode"];
    // Their own file may be a link to it, or import it.
    let has_own_file = batch.catalog.instruction_files().iter().any(|own| {
        matches!(own.path.as_str(), "CLAUDE.md" | "AGENTS.md")
            && !own.document.text().contains("@GEMINI.md")
    });
    has_own_file
        && file.path.ends_with("GEMINI.md")
        && file.document.text().len() > slot / 3
        && batch.shown().all(|shown| others.contains(&&*shown.record.meta.agent))
}

fn is_clear(workspace: &Workspace, text: &str) -> bool {
    workspace.privacy.check(text).is_ok()
}

fn whole_within<'a>(
    budget: usize,
    workspace: &Workspace,
    items: impl IntoIterator<Item = &'a Item>,
) -> Vec<&'a Item> {
    let mut taken = Vec::new();
    let mut size = 0;
    for item in items.into_iter().filter(|item| is_clear(workspace, &item.id)) {
        let length = item.document.text().len();
        if taken.is_empty() || size + length <= budget {
            size += length;
            taken.push(item);
        }
    }
    taken
}

fn whole(workspace: &Workspace, item: &Item) -> String {
    let text = item.document.text();
    let text = if is_clear(workspace, text) { text.trim() } else { WITHHELD };
    element("item", &[("name", &item.id), ("kind", &item.kind.to_string())], text)
}

fn line(workspace: &Workspace, item: &Item) -> Option<String> {
    let description = item.description();
    if !is_clear(workspace, &format!("{} {description}", item.id)) {
        return None;
    }
    Some(fence(&format!("- {} ({}): {}\n", item.id, item.kind, headline(&description, 120))))
}

/// A diff to today's text from each of the last two versions that the records ran.
fn changes_since_it_ran(workspace: &Workspace, batch: &Batch, item: &Item) -> Result<Vec<String>> {
    let today = item.document.body().replace("\r\n", "\n");
    let mut ran: HashMap<BodyVersion, BTreeSet<&str>> = HashMap::new();
    for shown in batch.units.iter().flat_map(|unit| &unit.examples) {
        for used in shown.record.meta.items.iter() {
            if let Some(version) = used.version
                && version != item::version(&today)
                && batch.catalog.ours(used).is_some_and(|ours| ours.id == item.id)
            {
                ran.entry(version).or_default().insert(&shown.id);
            }
        }
    }
    let mut parts = Vec::new();
    if ran.is_empty() {
        return Ok(parts);
    }
    for past in workspace.repo.past_texts(&item.path)? {
        let then = Document::parse(past.text).body().replace("\r\n", "\n");
        let Some(records) = ran.remove(&item::version(&then)) else { continue };
        if parts.len() < 2 && is_clear(workspace, &then) && is_clear(workspace, &today) {
            let records = Vec::from_iter(records).join(", ");
            let hunks = diff::hunks(&then, &today);
            let hunks = clip(hunks.trim_end(), workspace.config.slot_chars / 3);
            parts.push(element("diff", &[("item", &item.id), ("since", &records)], &hunks));
        }
    }
    Ok(parts)
}

/// When the passages of an instruction file were written, for those newer than the oldest record.
fn recent_lines(workspace: &Workspace, batch: &Batch, file: &Item) -> Result<Option<String>> {
    let Some(oldest) = batch.shown().map(|shown| shown.record.meta.at.date_naive()).min() else {
        return Ok(None);
    };
    if !is_clear(workspace, file.document.text()) {
        return Ok(None);
    }
    let history = workspace.repo.past_texts(&file.path)?;
    let mut written: HashMap<&str, NaiveDate> = HashMap::new();
    for past in &history {
        for line in past.text.lines() {
            written.insert(line.trim(), past.since.date_naive());
        }
    }
    let lines = file.document.text().lines().map(str::trim).filter(|line| line.len() > 3);
    let today = workspace.host.today();
    let dated: Vec<(NaiveDate, &str)> =
        lines.map(|line| (written.get(line).copied().unwrap_or(today), line)).collect();
    let mut passages: Vec<&[(NaiveDate, &str)]> = dated.chunk_by(|a, b| a.0 == b.0).collect();
    passages.retain(|passage| passage[0].0 >= oldest);
    // The longest say the most, should they not all fit.
    passages.sort_by_key(|passage| std::cmp::Reverse(passage.len()));
    let mut rows = Vec::new();
    for passage in passages {
        let (date, first) = passage[0];
        rows.push(format!(
            "- {date}, {} from: {}\n",
            count(passage.len(), "line"),
            headline(first, 50)
        ));
    }
    let mut rows = take_within_budget(workspace.config.slot_chars / 6, rows);
    if rows.is_empty() {
        return Ok(None);
    }
    rows.sort();
    let about = format!("when the newer passages of {} were written", file.id);
    Ok(Some(element("evidence", &[("about", &about)], rows.concat().trim_end())))
}
