//! Writes a batch as the maintainer's prompt. Each part has a budget, so it does not grow with the
//! wiki.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::batch::{Batch, BatchGroup, PromptRecord};
use super::shown_items;
use crate::base::error::Result;
use crate::base::record::{ItemUse, RecordMeta};
use crate::base::text::{clip, count, headline, take_within_budget};
use crate::item::{self, Catalog};
use crate::privacy::{attribute, element, fence};
use crate::trace::OWN_PROMPT_PREFIX;
use crate::wiki::{self, Page, Status, Wiki};
use crate::workspace::Workspace;

pub(crate) const SYSTEM: &str = include_str!("maintainer.md");
const MAX_FULL_PAGES: usize = 8;

pub(crate) fn render(workspace: &Workspace, wiki: &Wiki, batch: &Batch) -> Result<String> {
    let slot = workspace.config.slot_chars;
    let mut parts = vec![format!(
        "{OWN_PROMPT_PREFIX} find the causes in these records, and update the wiki.\n"
    )];
    parts.extend(shown_items::render(workspace, batch)?);
    parts.extend(pages(workspace, wiki, batch, slot)?);
    parts.extend(batch.units.iter().map(|unit| self::unit(batch.catalog, unit, slot)));
    if !batch.contrast.is_empty() {
        let records: String =
            batch.contrast.iter().map(|shown| record(batch.catalog, shown, slot / 3)).collect();
        parts.push(format!("<contrast>\n{records}</contrast>\n"));
    }
    let last = batch.units.iter().flat_map(|unit| &unit.examples).count();
    parts.push(format!(
        "Put each of the {} above on a page or dismiss it. Records that teach different rules \
         go on different pages. Start a new page's `summary` with the general rule, and copy \
         any command, name or pattern in it exactly.\n",
        count(last, if batch.contrast.is_empty() { "record" } else { "failing record" })
    ));
    Ok(parts.join("\n"))
}

/// Whether a prompt has a page, in full or as a line of the index.
pub(super) fn shows(prompt: &str, page: &Page) -> bool {
    let slug = &page.slug;
    prompt.contains(&format!("<page slug=\"{slug}\"")) || prompt.contains(&format!("\n- {slug}: "))
}

/// What to search the wiki for.
fn query(unit: &BatchGroup) -> String {
    let items = Vec::from_iter(unit.group.items.clone()).join(" ");
    format!("{items} {}", unit.examples[0].record.label)
}

fn pages(workspace: &Workspace, wiki: &Wiki, batch: &Batch, slot: usize) -> Result<Vec<String>> {
    let reviewed: Vec<&Page> =
        batch.units.iter().filter_map(|unit| wiki.pages.get(unit.group.review.as_ref()?)).collect();
    let related = wiki::related(wiki, &batch.units.iter().map(query).collect::<Vec<_>>())?;
    let mut common: Vec<&Page> = wiki.active().collect();
    common.sort_by_key(|page| Reverse(page.evidence.len()));
    let mut seen = HashSet::new();
    // A page under review is shown in full, however many there are.
    let in_full = (reviewed.len() + related.len()).min(MAX_FULL_PAGES.max(reviewed.len()));
    let ranked = reviewed
        .into_iter()
        .chain(related)
        .chain(common)
        .filter(|page| seen.insert(&page.slug))
        .filter(|page| workspace.may_show(page));
    let ranked: Vec<&Page> = ranked.take(400).collect();
    let mut parts = take_within_budget(
        slot * 3 / 2,
        ranked.iter().take(in_full).map(|page| whole_page(page, slot)),
    );
    let index =
        take_within_budget(slot / 2, ranked[parts.len()..].iter().map(|page| page_line(page)));
    if !index.is_empty() {
        parts.push(format!("<index>\n{}</index>\n", index.concat()));
    }
    Ok(parts)
}

fn page_line(page: &Page) -> String {
    fence(&format!("- {}: {}\n", page.slug, headline(&page.prose.summary, 240)))
}

fn whole_page(page: &Page, slot: usize) -> String {
    let kind = page.prose.kind.to_string();
    let skills = page.skills.join(", ");
    let mut attributes = vec![("slug", &*page.slug), ("kind", &kind), ("skills", &skills)];
    let fix_in = page.fix_in.map(|place| place.to_string());
    if let Some(fix_in) = &fix_in {
        attributes.push(("fix_in", fix_in));
    }
    if page.status == Status::Retired {
        attributes.push(("status", "retired"));
    }
    element("page", &attributes, &clip(&page.prose.to_string(), slot))
}

fn unit(catalog: &Catalog, BatchGroup { group, examples }: &BatchGroup, slot: usize) -> String {
    let mut records = String::new();
    if let Some(date) = group.changed {
        records +=
            &format!("A change for this page, of {date}, is merged, and it still happens.\n");
    }
    records.extend(examples.iter().map(|shown| record(catalog, shown, slot)));
    match &group.review {
        Some(slug) => format!("<group review=\"{}\">\n{records}</group>\n", attribute(slug)),
        None if group.members.len() == 1 => records,
        None => format!(
            "<group conversations=\"{}\" failure=\"{}\">\n{records}</group>\n",
            group.conversations,
            attribute(&examples[0].record.label)
        ),
    }
}

fn record(catalog: &Catalog, PromptRecord { id, record }: &PromptRecord, limit: usize) -> String {
    let RecordMeta { signal, foreign, model, items, at, .. } = &record.meta;
    let items: Vec<String> =
        items.iter().filter(|used| used.age <= 8).map(|used| item_use(catalog, used)).collect();
    let mut attributes = String::new();
    // The date tells whether a rule was written yet.
    if !catalog.instruction_files().is_empty() {
        attributes += &format!(" date=\"{}\"", at.date_naive());
    }
    if foreign.is_some() {
        attributes += " from=\"another project\"";
    }
    if let Some(model) = model
        && !model.is_empty()
    {
        attributes += &format!(" model=\"{}\"", attribute(model));
    }
    if !items.is_empty() {
        attributes += &format!(" items=\"{}\"", attribute(&items.join("; ")));
    }
    format!(
        "<record id=\"{id}\" signal=\"{signal}\"{attributes}>\n{}\n</record>\n",
        fence(&clip(record.text.trim_end(), limit))
    )
}

fn item_use(catalog: &Catalog, used: &ItemUse) -> String {
    let mut name = &used.name;
    let mut marks = Vec::new();
    if let Some(item) = catalog.ours(used) {
        name = &item.id;
        marks.push("ours".to_owned());
        if used.version.is_some_and(|ran| ran != item::version(item.document.body())) {
            marks.push("edited since".to_owned());
        }
    } else {
        marks.push("not ours".to_owned());
    }
    if used.missed {
        marks.push("on offer, did not fire".to_owned());
    }
    if used.age > 0 {
        marks.push(format!("{} ago", count(used.age as usize, "turn")));
    }
    format!("{name} ({})", marks.join(", "))
}
