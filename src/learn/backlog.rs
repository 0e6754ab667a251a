//! What the wiki has not yet consumed, grouped by signature and ranked.
//!
//! Nothing here is stored: a record waits exactly as long as the wiki neither cites nor dismisses
//! it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{Days, NaiveDate};
use foldhash::{HashMap, HashMapExt, HashSet};
use serde::{Deserialize, Serialize};

use super::ranking::ranked;
use super::sift::{Verdicts, conversations_needed};
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::record::{ItemUse, RecordMeta, Signal};
use crate::ingest::{Scan, concerned};
use crate::item::Catalog;
use crate::wiki::Wiki;
use crate::wiki::ledger::Ledger;
use crate::workspace::Workspace;

/// Runs with unusable answers after which a group is set aside, and for how long.
pub(super) const STRIKES_TO_PARK: u32 = 5;
const PARKED_DAYS: u64 = 7;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum State {
    /// Worth a model call.
    Eligible,
    /// A tool failure or a topic that has not been seen in enough conversations.
    SeenOnce,
    /// From a project that the profile does not admit.
    Held,
    /// It kept getting unusable answers.
    Parked,
}

#[derive(Debug)]
pub(crate) struct Group<'a> {
    pub signature: Hash,
    /// Newest first.
    pub members: Vec<&'a RecordMeta>,
    pub conversations: usize,
    /// This repository's items that it concerns.
    pub items: BTreeSet<String>,
    pub state: State,
    pub failed_attempts: u32,
    /// Set when the members are fresh examples for a page that is due another look.
    pub review: Option<String>,
    /// When a change for that page was merged, if the page is back because it still happens.
    pub changed: Option<NaiveDate>,
}

#[derive(Debug, Default)]
pub(crate) struct Backlog<'a> {
    /// Best first.
    pub groups: Vec<Group<'a>>,
    pub passing: Vec<&'a RecordMeta>,
}

/// The `records` of `--json`. The first three count this run; the others, the whole store.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub new: usize,
    pub passing: usize,
    pub refused: usize,
    pub refused_by_reason: BTreeMap<String, usize>,
    pub waiting: usize,
    pub eligible: usize,
    pub held: usize,
    pub parked: usize,
}

impl Counts {
    /// With the counts of this run in place of any others.
    pub(crate) fn of_run(self, scan: &Scan) -> Self {
        let refused = scan.refused.values().sum();
        let refused_by_reason = scan.refused.clone();
        Self { new: scan.new, passing: scan.passing, refused, refused_by_reason, ..self }
    }
}

/// One line of a ranking.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Ranked {
    pub signature: Hash,
    pub signal: Signal,
    pub label: String,
    pub conversations: usize,
    pub records: usize,
    pub items: BTreeSet<String>,
    pub last_seen: NaiveDate,
    pub state: State,
}

impl<'a> Backlog<'a> {
    pub(crate) fn new(workspace: &Workspace, wiki: &Wiki, metas: &'a [RecordMeta]) -> Result<Self> {
        let failed_attempts = recent_strikes(workspace)?;
        let relapses = relapses(workspace, wiki)?;
        let (piles, mut passing) = sort_into_piles(workspace, wiki, metas, &relapses)?;
        let mut names = HashMap::new();
        let mut groups = Vec::new();
        for mut pile in piles {
            pile.members.sort_by_key(|meta| (Reverse(meta.at), meta.id));
            let conversations = pile.conversations();
            if wiki.dismissed.is_dismissed(pile.signature, conversations) {
                continue;
            }
            let failed_attempts = failed_attempts.get(&pile.signature).copied().unwrap_or(0);
            groups.push(Group {
                signature: pile.signature,
                conversations,
                items: items_concerned(&workspace.catalog, &pile.members, &mut names),
                state: pile.state(conversations, failed_attempts),
                failed_attempts,
                members: pile.members,
                changed: pile.review.as_ref().and_then(|slug| relapses.get(slug.as_str()).copied()),
                review: pile.review,
            });
        }
        passing.sort_by_key(|meta| (Reverse(meta.at), meta.id));
        Ok(Self { groups: ranked(groups), passing })
    }

    pub(crate) fn eligible(&self) -> impl Iterator<Item = &Group<'a>> {
        self.groups.iter().filter(|group| group.state == State::Eligible)
    }

    pub(crate) fn counts(&self, scan: &Scan) -> Counts {
        let eligible = self.records_in(State::Eligible);
        let parked = self.records_in(State::Parked);
        let held = self.records_in(State::Held);
        let waiting = eligible + parked + self.records_in(State::SeenOnce);
        Counts { waiting, eligible, held, parked, ..Counts::default() }.of_run(scan)
    }

    fn records_in(&self, state: State) -> usize {
        self.groups
            .iter()
            .filter(|group| group.state == state && group.review.is_none())
            .map(|group| group.members.len())
            .sum()
    }

    pub(crate) fn ranking(&self, workspace: &Workspace, length: usize) -> Result<Vec<Ranked>> {
        self.groups.iter().take(length).map(|group| group.row(workspace)).collect()
    }

    /// [`Self::ranking`], of the topics alone.
    pub(crate) fn topics(&self, workspace: &Workspace, length: usize) -> Result<Vec<Ranked>> {
        let topics = self.groups.iter().filter(|group| {
            group.review.is_none() && matches!(group.signal(), Signal::Rule | Signal::Routine)
        });
        topics.take(length).map(|group| group.row(workspace)).collect()
    }
}

impl<'a> Group<'a> {
    /// Records about `item` that share a signature, from outside any backlog.
    pub(crate) fn of(members: Vec<&'a RecordMeta>, item: &str) -> Self {
        Self {
            signature: members[0].signature,
            conversations: members.len(),
            members,
            items: [item.to_owned()].into(),
            state: State::Eligible,
            failed_attempts: 0,
            review: None,
            changed: None,
        }
    }

    fn row(&self, workspace: &Workspace) -> Result<Ranked> {
        let newest = self.members[0];
        let record = workspace.store.record(newest.id)?;
        Ok(Ranked {
            signature: newest.signature,
            signal: self.signal(),
            label: record.map(|record| record.label).unwrap_or_default(),
            conversations: self.conversations,
            records: self.members.len(),
            items: self.items.clone(),
            last_seen: newest.at.date_naive(),
            state: self.state,
        })
    }

    pub(super) fn strongest(&self) -> &RecordMeta {
        self.members.iter().max_by_key(|meta| meta.strength).expect("a group has members")
    }

    pub(crate) fn signal(&self) -> Signal {
        self.strongest().signal
    }
}

/// Runs with unusable answers, by a group's signature or a message's id.
pub(super) fn recent_strikes(workspace: &Workspace) -> Result<HashMap<Hash, u32>> {
    workspace.store.failed_attempts(workspace.host.now - Days::new(PARKED_DAYS))
}

/// The pages that still happen after a change for them, each with the date of its last merge.
fn relapses<'w>(workspace: &Workspace, wiki: &'w Wiki) -> Result<HashMap<&'w str, NaiveDate>> {
    let mut merged = HashMap::new();
    // Most of the time there is no need to read the proposals.
    if wiki.active().all(|page| page.reviewed.is_none_or(|then| then >= page.evidence.len())) {
        return Ok(merged);
    }
    for (slug, date) in Ledger::load(&workspace.repo.working_tree())?.merges() {
        if let Some(page) = wiki.resolve(slug) {
            let last = merged.entry(page.slug.as_str()).or_insert(date);
            *last = date.max(*last);
        }
    }
    merged.retain(|slug, date| wiki.pages[*slug].has_relapsed(*date));
    Ok(merged)
}

/// Records that belong together, before they are weighed as a group.
struct Pile<'a> {
    signature: Hash,
    members: Vec<&'a RecordMeta>,
    held: bool,
    review: Option<String>,
}

impl Pile<'_> {
    fn conversations(&self) -> usize {
        // Most piles have one member, and need no set.
        if self.members.len() == 1 {
            return 1;
        }
        self.members.iter().map(|meta| meta.origin).collect::<HashSet<_>>().len()
    }

    fn state(&self, conversations: usize, failed_attempts: u32) -> State {
        if self.held {
            State::Held
        } else if failed_attempts >= STRIKES_TO_PARK {
            State::Parked
        } else if self.review.is_none()
            && self.members.iter().all(|meta| conversations < conversations_needed(meta))
        {
            State::SeenOnce
        } else {
            State::Eligible
        }
    }
}

/// The failing records that still wait, in piles, and the passing ones.
fn sort_into_piles<'a>(
    workspace: &Workspace,
    wiki: &Wiki,
    metas: &'a [RecordMeta],
    relapses: &HashMap<&str, NaiveDate>,
) -> Result<(Vec<Pile<'a>>, Vec<&'a RecordMeta>)> {
    let owners = wiki.owners();
    let admission = workspace.admission()?;
    let verdicts = Verdicts::load(workspace)?;
    let mut piles = Vec::new();
    let mut passing = Vec::new();
    let mut loose: HashMap<(Hash, bool), Vec<&RecordMeta>> = HashMap::new();
    let mut reviews: BTreeMap<&str, Vec<&RecordMeta>> = BTreeMap::new();
    for meta in metas {
        let held = admission.holds(meta);
        let owner = owners.of(meta);
        if meta.signal == Signal::Passing {
            if owner.is_none() && !held {
                passing.push(meta);
            }
            continue;
        }
        if let Some((page, signature)) = verdicts.review(wiki, meta) {
            if owners.get(signature).is_none() {
                piles.push(Pile {
                    signature,
                    members: vec![meta],
                    held,
                    review: Some(page.slug.clone()),
                });
            }
            continue;
        }
        if owner.is_none() && verdicts.supersede(meta) {
            continue;
        }
        let waits = match owner {
            // A page takes no evidence from a held project.
            Some(page) => held && !page.cites(meta),
            None => meta.id == meta.signature || !wiki.dismissed.is_dismissed(meta.id, 1),
        };
        if waits {
            loose.entry((meta.signature, held)).or_default().push(meta);
        } else if let Some(page) = owner
            && !held
            && (page.is_due_review() || relapses.contains_key(page.slug.as_str()))
        {
            reviews.entry(&page.slug).or_default().push(meta);
        }
    }
    for ((signature, held), members) in loose {
        piles.push(Pile { signature, members, held, review: None });
    }
    for (slug, members) in reviews {
        let signature = wiki.pages[slug].review_signature();
        piles.push(Pile { signature, members, held: false, review: Some(slug.to_owned()) });
    }
    Ok((piles, passing))
}

/// Heads share their item lists, so `known` lets each list be matched to the catalog once.
fn items_concerned<'a>(
    catalog: &'a Catalog,
    members: &[&'a RecordMeta],
    known: &mut HashMap<*const ItemUse, Vec<&'a str>>,
) -> BTreeSet<String> {
    let mut items = BTreeSet::new();
    for meta in members.iter().filter(|meta| !meta.items.is_empty()) {
        let names = known
            .entry(meta.items.as_ptr())
            .or_insert_with(|| concerned(catalog, &meta.items).collect());
        items.extend(names.iter().copied());
    }
    items.into_iter().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::record::RefKind;

    fn meta(signal: Signal) -> RecordMeta {
        RecordMeta {
            id: Hash(1),
            signature: Hash(2),
            signal,
            strength: signal.strength(),
            kind: RefKind::Session,
            origin: Hash(3),
            foreign: None,
            at: chrono::DateTime::UNIX_EPOCH,
            agent: "claude".into(),
            model: None,
            items: Vec::new().into(),
        }
    }

    fn pile(members: Vec<&RecordMeta>) -> Pile<'_> {
        Pile { signature: Hash(2), members, held: false, review: None }
    }

    #[test]
    fn only_a_tool_failure_must_be_seen_twice() {
        let error = meta(Signal::ToolError);
        let correction = meta(Signal::Correction);
        assert_eq!(pile(vec![&error]).state(1, 0), State::SeenOnce);
        assert_eq!(pile(vec![&error]).state(2, 0), State::Eligible);
        assert_eq!(pile(vec![&error, &correction]).state(1, 0), State::Eligible);
        let review = Pile { review: Some("page".into()), ..pile(vec![&error]) };
        assert_eq!(review.state(1, 0), State::Eligible);
    }

    #[test]
    fn five_strikes_park_a_group_unless_it_is_held() {
        let lesson = meta(Signal::Lesson);
        assert_eq!(pile(vec![&lesson]).state(1, 4), State::Eligible);
        assert_eq!(pile(vec![&lesson]).state(1, 5), State::Parked);
        assert_eq!(Pile { held: true, ..pile(vec![&lesson]) }.state(1, 5), State::Held);
    }
}
