//! What is to be done next about each active page, and by whom.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;

use crate::deliver::TrackedProposal;
use crate::improve::propose::{ItemStatus, SkipReason};
use crate::item::instructions::names::scope;
use crate::item::{self, Catalog};
use crate::wiki::ledger::Resolution;
use crate::wiki::{FixIn, Page, Wiki};

#[derive(Debug, Serialize)]
pub(crate) struct NextStep {
    pub page: String,
    pub title: String,
    pub seen: usize,
    pub fix_in: Option<FixIn>,
    pub step: String,
}

/// Text that an agent pays for in every conversation.
#[derive(Debug, Serialize)]
pub(crate) struct AlwaysLoaded {
    pub path: String,
    pub tokens: usize,
}

pub(crate) fn always_loaded(catalog: &Catalog) -> Vec<AlwaysLoaded> {
    let mut loaded = Vec::new();
    for file in catalog.instruction_files() {
        if scope(&file.path).is_empty() && file.document.get("paths").is_none() {
            loaded.push(AlwaysLoaded {
                path: file.path.clone(),
                tokens: item::tokens(file.document.text()),
            });
        }
    }
    loaded
}

/// One for each active page, the best-evidenced first.
pub(crate) fn next_steps(
    wiki: &Wiki,
    catalog: &Catalog,
    items: &[ItemStatus],
    proposals: &[TrackedProposal],
) -> Vec<NextStep> {
    let items: HashMap<&str, &ItemStatus> =
        items.iter().map(|status| (status.item.as_str(), status)).collect();
    let mut latest: HashMap<&str, &TrackedProposal> = HashMap::new();
    for tracked in proposals.iter().filter(|tracked| !tracked.proposal.has_failed()) {
        latest.extend(tracked.proposal.pages.iter().map(|slug| (slug.as_str(), tracked)));
    }
    let mut steps = Vec::new();
    for page in wiki.active() {
        let answered =
            latest.get(page.slug.as_str()).and_then(|tracked| after_proposal(page, tracked));
        let step = match (page.items_to_change().first(), page.fix_in) {
            (Some(name), _) => answered.unwrap_or_else(|| for_item(name, catalog, &items)),
            (None, Some(place)) => for_a_person(place).into(),
            (None, None) => "name an item in its `skills`, or give it a `fix_in`".into(),
        };
        steps.push(NextStep {
            page: page.slug.clone(),
            title: page.prose.title.clone(),
            seen: page.evidence.len(),
            fix_in: page.fix_in,
            step,
        });
    }
    steps.sort_by_key(|step| Reverse(step.seen));
    steps
}

fn for_a_person(place: FixIn) -> &'static str {
    match place {
        FixIn::Hook => "add the hook that the page describes",
        FixIn::Code => "change the code or its configuration",
        FixIn::Personal => "put it in the speaker's own instructions",
        FixIn::Upstream => "tell those who keep that item or tool",
        FixIn::Nowhere => "nothing; retire the page once it is of no use",
    }
}

/// None once the proposal no longer answers the page.
fn after_proposal(page: &Page, tracked: &TrackedProposal) -> Option<String> {
    if let Some(open) = &tracked.open
        && tracked.blocks()
    {
        return Some(format!("review {}", open.place()));
    }
    if page.has_grown_since(&tracked.proposal) {
        return None;
    }
    match tracked.resolution? {
        Resolution::Merged => Some("wait: its change is merged".into()),
        Resolution::Dropped | Resolution::Closed => Some("wait: its change was turned down".into()),
        Resolution::Stale => None,
    }
}

fn for_item(name: &str, catalog: &Catalog, items: &HashMap<&str, &ItemStatus>) -> String {
    let known = catalog.find(name);
    if known.is_none() && item::is_instructions_id(name) && !catalog.can_start(name) {
        return "wikiskill init --instructions".into();
    }
    let id = known.map_or(name, |item| &item.id);
    let Some(status) = items.get(id) else { return format!("commit {id}") };
    match status.skip_reason {
        None | Some(SkipReason::NoNewEvidence) => format!("wikiskill propose {id}"),
        Some(SkipReason::NoSuite) => status.propose_command(),
        Some(_) => format!("{id}: {}", status.skip_message().unwrap_or_default()),
    }
}
