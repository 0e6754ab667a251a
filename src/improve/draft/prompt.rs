//! The drafter's prompt.

use std::collections::BTreeSet;

use super::records::Shown;
use super::{Drafting, Goal, NEAR_MISSES};
use crate::base::error::Result;
use crate::base::text::{clip, headline, take_within_budget};
use crate::base::wiki_folder;
use crate::eval::gate::CASES_FOR_A_PAGE;
use crate::eval::{is_for_an_agent, suite};
use crate::item::Kind;
use crate::item::instructions::names::file_name;
use crate::privacy::{PrivacyFilter, attribute, element, fence};
use crate::trace::OWN_PROMPT_PREFIX;

pub(crate) const SYSTEM: &str = include_str!("drafter.md");

/// The most paths of the repository that are listed.
const LISTED_PATHS: usize = 150;

pub(crate) fn render(drafting: &Drafting) -> Result<String> {
    let Drafting { item, snapshot, pages, records, prompts, feedback, .. } = drafting;
    let slot = drafting.evaluator.workspace.config.slot_chars;
    let privacy = &drafting.evaluator.workspace.privacy;
    let text = if snapshot.catalog.at(&item.path).is_some() {
        clip(item.document.text().trim(), 2 * slot)
    } else {
        "(it does not exist yet; the pages say what it should do)".into()
    };
    let mut parts = vec![
        format!(
            "{OWN_PROMPT_PREFIX} draft {} for the {} `{}`.\n",
            request(drafting),
            item.kind,
            item.name
        ),
        element("item", &[("name", &item.name), ("kind", &item.kind.to_string())], &text),
    ];
    if item.kind == Kind::Instructions {
        parts.push("It is always loaded, so write no `fires` or `quiet` cases.\n".into());
    }
    if !drafting.evaluator.agent()?.takes_steps() {
        parts.push("This agent cannot be given a `replay` or `outputs`.\n".into());
    }
    parts.extend(take_within_budget(
        slot * 3 / 2,
        pages.iter().map(|page| {
            element("page", &[("slug", &page.slug)], &clip(&page.prose.to_string(), slot))
        }),
    ));
    let records = records.iter().zip(1..).map(|(shown, number)| record(privacy, number, shown));
    parts.extend(take_within_budget(4 * slot, records));
    let paths = list(privacy, &top_paths(drafting)?, slot / 2);
    if !paths.is_empty() {
        parts.push(format!("<evidence about=\"paths in the repository\">\n{paths}</evidence>\n"));
    }
    let others: Vec<String> = snapshot
        .catalog
        .items
        .iter()
        .filter(|other| other.path != item.path)
        .map(|other| format!("{}: {}", other.name, other.description()))
        .collect();
    let others = list(privacy, &others, slot / 2);
    if !others.is_empty() {
        parts.push(format!("<items about=\"the repository's other items\">\n{others}</items>\n"));
    }
    let used = list(privacy, prompts, slot / 2);
    if !used.is_empty() {
        parts
            .push(format!("<evidence about=\"prompts that have been used\">\n{used}</evidence>\n"));
    }
    let dropped = list(privacy, feedback, slot);
    if !dropped.is_empty() {
        parts.push(format!(
            "<evidence about=\"your cases that were dropped\">\n{dropped}</evidence>\n"
        ));
    }
    Ok(parts.join("\n"))
}

fn request(drafting: &Drafting) -> String {
    match drafting.goal {
        // Some will be dropped, and any left over go to training.
        Goal::Suite(cases) => {
            format!("{} test cases", ((cases - drafting.report.validation_cases) * 3 / 2).max(6))
        }
        Goal::Pages => {
            let mut wants = Vec::new();
            for page in &drafting.pages {
                let lacking = CASES_FOR_A_PAGE.saturating_sub(drafting.targets(&page.slug));
                let near = NEAR_MISSES.saturating_sub(drafting.near_misses_of(&page.slug));
                wants.push(format!("{lacking} for `{}`, and up to {near} near misses", page.slug));
            }
            format!("cases that bring a mistake back ({}) and no other kind,", wants.join("; "))
        }
    }
}

fn record(privacy: &PrivacyFilter, number: usize, shown: &Shown) -> String {
    let mut text = shown.record.text.clone();
    if shown.moment.is_some() {
        text += &format!("Steps that can be replayed:\n{}", privacy.mask(&shown.steps()));
    }
    let page = attribute(&shown.page);
    format!("<record id=\"R{number}\" page=\"{page}\">\n{}</record>\n", fence(&text))
}

/// The shallowest of those that a copy of the repository would have.
fn top_paths(drafting: &Drafting) -> Result<Vec<String>> {
    let Some(base) = drafting.base else { return Ok(Vec::new()) };
    let is_hidden = |path: &str| {
        wiki_folder::holds(path) || file_name(path) == suite::FOLDER || is_for_an_agent(path)
    };
    let blobs = drafting.evaluator.workspace.repo.blobs(base, &is_hidden)?;
    let mut paths: BTreeSet<(usize, String)> = BTreeSet::new();
    for (path, _) in blobs {
        match path.rsplit_once('/') {
            Some((folder, _)) => paths.insert((path.matches('/').count(), format!("{folder}/"))),
            None => paths.insert((0, path)),
        };
    }
    Ok(paths.into_iter().take(LISTED_PATHS).map(|(_, path)| path).collect())
}

/// The lines that a model may see, as far as they fit.
fn list(privacy: &PrivacyFilter, lines: &[String], budget: usize) -> String {
    let clear = lines.iter().filter(|line| privacy.check(line).is_ok());
    take_within_budget(budget, clear.map(|line| fence(&format!("- {}\n", headline(line, 500)))))
        .concat()
}
