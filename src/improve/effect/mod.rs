//! Did it work? How often a merged change's patterns recur per use of its item, before and after
//! the new text was first used. It is an observation, not an experiment: the work changes too.

mod finding;

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, NaiveDate, Utc};
use finding::Rates;
pub(crate) use finding::{Finding, Rate};
use serde::Serialize;

use crate::base::error::Result;
use crate::base::frontmatter::Document;
use crate::base::hash::Hash;
use crate::base::ids::{BodyVersion, ProposalId};
use crate::base::record::{RecordMeta, RefKind, Signal};
use crate::eval::gate::Goal;
use crate::item::{self, Bundle};
use crate::learn::backlog::{Backlog, State};
use crate::learn::sift::unsorted_conversations;
use crate::store::Use;
use crate::wiki::{Proposal, Wiki};
use crate::workspace::Workspace;

/// What is counted.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Unit {
    Use,
    /// For an item that has no trigger, or that did not exist before the change.
    Conversation,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Effect {
    pub proposal: ProposalId,
    pub item: String,
    pub title: String,
    pub first_used: Option<NaiveDate>,
    pub unit: Unit,
    pub before: Rate,
    pub after: Rate,
    /// A 90% interval for the rate after less the rate before.
    pub interval: Option<[f64; 2]>,
    pub finding: Finding,
}

/// An effect for each fix among `merged`, which is oldest first.
pub(crate) fn effects(
    workspace: &Workspace,
    wiki: &Wiki,
    metas: &[RecordMeta],
    merged: &[&Proposal],
) -> Result<Vec<Effect>> {
    if merged.is_empty() {
        return Ok(Vec::new());
    }
    let uses = admitted_uses(workspace)?;
    let sequels = sequels(workspace, wiki, metas)?;
    let unheard = unsorted_conversations(workspace)?;
    let mut conversations_here = None;
    let mut effects = Vec::new();
    for (index, proposal) in merged.iter().enumerate() {
        // A trim is about no pattern.
        if proposal.document().is_some_and(|gate| gate.goal == Goal::NoWorse) {
            continue;
        }
        let pages = proposal.pages.iter().filter_map(|slug| wiki.resolve(slug));
        let slugs: Vec<&str> = pages.map(|page| page.slug.as_str()).collect();
        let counts_conversations =
            proposal.incumbent.is_none() || item::is_instructions_id(&proposal.item);
        let mut effect = if counts_conversations {
            let conversations = match &conversations_here {
                Some(conversations) => conversations,
                None => conversations_here.insert(conversations(workspace)?),
            };
            let observed = observe(conversations, &sequels, &unheard, &slugs);
            let switch = Switch::by_merge(merged_at(workspace, proposal)?, &observed);
            Effect::new(proposal, Unit::Conversation, &switch, &observed, wiki)
        } else {
            let own_uses = uses.get(&current_id(workspace, &proposal.item));
            let own_uses = own_uses.map(Vec::as_slice).unwrap_or_default();
            let observed = observe(own_uses, &sequels, &unheard, &slugs);
            // A later change carries this one with it.
            let later = merged[index..].iter().filter(|later| later.item == proposal.item);
            let mut carriers: HashSet<BodyVersion> = later.map(|later| later.version).collect();
            if observed.iter().any(|used| {
                used.is_since(proposal) && used.version.is_some() && !used.carries(&carriers)
            }) {
                carriers.extend(versions_since_merge(workspace, proposal)?);
            }
            let switch = Switch::by_version(proposal, &carriers, &observed);
            Effect::new(proposal, Unit::Use, &switch, &observed, wiki)
        };
        if is_reverted(workspace, proposal) {
            effect.finding = Finding::Reverted;
        }
        effects.push(effect);
    }
    Ok(effects)
}

fn is_reverted(workspace: &Workspace, proposal: &Proposal) -> bool {
    let Some(before) = &proposal.incumbent else { return false };
    let Some(item) = workspace.catalog.find(&proposal.item) else { return false };
    let tree = workspace.repo.working_tree();
    // A branch that has not got the change yet has not reverted it.
    tree.is_file(&proposal.path())
        && Bundle::load(&workspace.repo, &tree, item).is_ok_and(|today| today.digest == *before)
}

fn current_id(workspace: &Workspace, name: &str) -> String {
    workspace.catalog.find(name).map(|item| item.id.as_str()).unwrap_or(name).to_owned()
}

/// By item. A held project's records reach no page, so its uses would all seem to have gone well.
fn admitted_uses(workspace: &Workspace) -> Result<HashMap<String, Vec<Use>>> {
    let classifier = workspace.classifier()?;
    let mut held = HashSet::new();
    for (conversation, place) in workspace.store.places()? {
        if !classifier.classify(&place).is_admitted() {
            held.insert(conversation);
        }
    }
    let mut uses: HashMap<String, Vec<Use>> = HashMap::new();
    for used in workspace.store.uses()?.into_iter().filter(|used| !held.contains(&used.origin)) {
        uses.entry(current_id(workspace, &used.item)).or_default().push(used);
    }
    Ok(uses)
}

/// Something that went wrong in a conversation.
struct Sequel<'w> {
    at: DateTime<Utc>,
    /// None while it waits for the maintainer.
    page: Option<&'w str>,
}

/// By conversation.
fn sequels<'w>(
    workspace: &Workspace,
    wiki: &'w Wiki,
    metas: &[RecordMeta],
) -> Result<HashMap<Hash, Vec<Sequel<'w>>>> {
    let owners = wiki.owners();
    let mut sequels: HashMap<Hash, Vec<Sequel>> = HashMap::new();
    for meta in metas.iter().filter(|meta| meta.signal != Signal::Passing) {
        if let Some(page) = owners.of(meta) {
            sequels
                .entry(meta.origin)
                .or_default()
                .push(Sequel { at: meta.at, page: Some(&page.slug) });
        }
    }
    for group in Backlog::new(workspace, wiki, metas)?.groups {
        if matches!(group.state, State::Eligible | State::Parked) && group.review.is_none() {
            for meta in group.members {
                sequels.entry(meta.origin).or_default().push(Sequel { at: meta.at, page: None });
            }
        }
    }
    Ok(sequels)
}

/// How one use of the item went.
struct Observed {
    at: DateTime<Utc>,
    version: Option<BodyVersion>,
    /// Whether one of the change's patterns followed it. None until all that did is sorted.
    recurred: Option<bool>,
    /// The sifter has read all that was typed in its conversation. If not, it is left out.
    is_heard: bool,
}

impl Observed {
    fn is_since(&self, proposal: &Proposal) -> bool {
        self.at.date_naive() >= proposal.date
    }

    fn carries(&self, carriers: &HashSet<BodyVersion>) -> bool {
        self.version.is_some_and(|version| carriers.contains(&version))
    }
}

/// `uses` are by conversation, and in order within each.
fn observe(
    uses: &[Use],
    sequels: &HashMap<Hash, Vec<Sequel>>,
    unheard: &HashSet<Hash>,
    slugs: &[&str],
) -> Vec<Observed> {
    let mut observed = Vec::new();
    for (index, used) in uses.iter().enumerate() {
        let next = uses.get(index + 1).filter(|next| next.origin == used.origin);
        let mut recurred = Some(false);
        for sequel in sequels.get(&used.origin).into_iter().flatten() {
            if sequel.at < used.at || next.is_some_and(|next| sequel.at >= next.at) {
                continue;
            }
            match sequel.page {
                Some(slug) if slugs.contains(&slug) => {
                    recurred = Some(true);
                    break;
                }
                Some(_) => {}
                None => recurred = None,
            }
        }
        let is_heard = !unheard.contains(&used.origin);
        observed.push(Observed { at: used.at, version: used.version, recurred, is_heard });
    }
    observed
}

/// The item's versions from the merge on: a person may touch a change up before its first use.
fn versions_since_merge(
    workspace: &Workspace,
    proposal: &Proposal,
) -> Result<HashSet<BodyVersion>> {
    let repo = &workspace.repo;
    let mut versions = HashSet::new();
    let Some(item) = workspace.catalog.find(&proposal.item) else { return Ok(versions) };
    let mut commit = repo.find("HEAD");
    while let Some(id) = commit {
        let tree = repo.tree(id)?;
        let Ok(Some(text)) = tree.text(&item.path) else { break };
        let version = item::version(Document::parse(text).body());
        if tree.is_file(&proposal.path()) || version == proposal.version {
            versions.insert(version);
        } else {
            // The text from before the merge carries nothing, even if a person went back to it.
            if !versions.is_empty() {
                versions.insert(item::version(item.document.body()));
            }
            versions.remove(&version);
            break;
        }
        commit = repo.find(&format!("{id}^"));
    }
    Ok(versions)
}

/// This repository's conversations, each as one use from its start.
fn conversations(workspace: &Workspace) -> Result<Vec<Use>> {
    let mut starts: HashMap<Hash, DateTime<Utc>> = HashMap::new();
    for meta in workspace.store.metas_with_messages()? {
        if meta.foreign.is_none() && meta.kind == RefKind::Session {
            let start = starts.entry(meta.origin).or_insert(meta.at);
            *start = meta.at.min(*start);
        }
    }
    let mut conversations = Vec::new();
    for (origin, at) in starts {
        conversations.push(Use { id: origin, origin, item: String::new(), version: None, at });
    }
    Ok(conversations)
}

/// When a proposal's file reached the checked-out branch, if it has.
fn merged_at(workspace: &Workspace, proposal: &Proposal) -> Result<Option<DateTime<Utc>>> {
    let repo = &workspace.repo;
    let mut merged_at = None;
    let mut commit = repo.find("HEAD");
    while let Some(id) = commit
        && repo.id_at(id, &proposal.path())?.is_some()
    {
        merged_at = Some(repo.time_of(id)?);
        commit = repo.find(&format!("{id}^"));
    }
    Ok(merged_at)
}

/// When the new text took over.
struct Switch {
    first_used: Option<DateTime<Utc>>,
    /// Versions that are from before it. A copy that is still deployed says nothing of the change.
    old: HashSet<BodyVersion>,
}

impl Switch {
    fn by_merge(merged_at: Option<DateTime<Utc>>, conversations: &[Observed]) -> Self {
        let starts = conversations.iter().map(|conversation| conversation.at);
        let first_used = starts.filter(|at| merged_at.is_some_and(|merged| *at >= merged)).min();
        Self { first_used, old: HashSet::new() }
    }

    fn by_version(proposal: &Proposal, carriers: &HashSet<BodyVersion>, uses: &[Observed]) -> Self {
        let carrying = uses.iter().filter(|used| used.is_since(proposal) && used.carries(carriers));
        let mut switch =
            Self { first_used: carrying.map(|used| used.at).min(), old: HashSet::new() };
        let earlier = uses.iter().filter(|used| switch.is_before(used) && !used.carries(carriers));
        switch.old = earlier.filter_map(|used| used.version).collect();
        switch
    }

    fn is_before(&self, used: &Observed) -> bool {
        self.first_used.is_none_or(|first| used.at < first) || used.carries(&self.old)
    }
}

impl Effect {
    fn new(
        proposal: &Proposal,
        unit: Unit,
        switch: &Switch,
        uses: &[Observed],
        wiki: &Wiki,
    ) -> Self {
        let mut rates = Rates::default();
        let mut has_unheard = false;
        for used in uses {
            if !used.is_heard {
                has_unheard |= !switch.is_before(used);
            } else if !switch.is_before(used) {
                rates.after.add(used.recurred);
            } else {
                rates.before.add(used.recurred);
                if used.at.date_naive() > proposal.date {
                    rates.since_picked.add(used.recurred);
                }
            }
        }
        let has_run_since =
            uses.iter().any(|used| used.version.is_some() && used.at.date_naive() > proposal.date);
        let mut finding = rates.finding(wiki.pages.len());
        if switch.first_used.is_none() && has_run_since {
            finding = Finding::NotDeployed;
        } else if finding == Finding::TooEarly && has_unheard {
            finding = Finding::Unsorted;
        }
        Self {
            proposal: proposal.id,
            item: proposal.item.clone(),
            title: proposal.title.clone(),
            first_used: switch.first_used.map(|first| first.date_naive()),
            unit,
            before: rates.before,
            after: rates.after,
            interval: rates.interval(),
            finding,
        }
    }
}

impl std::fmt::Display for Effect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { finding, before, after, unit, .. } = self;
        write!(f, "{finding}")?;
        if before.uses + after.uses > 0 {
            write!(f, ": {} of {} {unit}s before", before.recurred, before.uses)?;
            write!(f, ", {} of {} after", after.recurred, after.uses)?;
        }
        if let Some([low, high]) = self.interval {
            write!(f, " ({:+.0} to {:+.0} points)", 100.0 * low, 100.0 * high)?;
        }
        if after.recurred > 0 {
            write!(f, "; it still happens")?;
        }
        Ok(())
    }
}
