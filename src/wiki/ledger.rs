//! `wiki/skill-impact.md`: a row for each verdict, and a later row for what became of it.
//! Proposed, accepted and merged are different facts, and no row is ever changed.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::{Proposal, Scores, escape_markdown, parse_date, paths, table};
use crate::base::error::Result;
use crate::base::ids::ProposalId;
use crate::git::{Changes, Tree};

pub(crate) const HEADER: &str = "# Skill impact\n\n\
    A row for each measured change to an item, and another for what became of it.\n\n\
    | Date | Item | Pull request | Pages | Before | After | Without | Verdict | Proposal |\n\
    | --- | --- | --- | --- | --- | --- | --- | --- | --- |\n";
const COLUMNS: [&str; 9] =
    ["Date", "Item", "Pull request", "Pages", "Before", "After", "Without", "Verdict", "Proposal"];

/// What people did with a proposal.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Resolution {
    Merged,
    Closed,
    /// The item changed on the base, so the verdict is about a text that is gone.
    Stale,
    /// Its branch was merged without it.
    Dropped,
}

impl Resolution {
    /// Whether a person said no.
    pub(crate) fn is_refusal(self) -> bool {
        matches!(self, Self::Closed | Self::Dropped)
    }
}

pub struct Ledger {
    text: String,
    /// In the order of their rows.
    pub proposals: Vec<Proposal>,
    /// The latest resolution of each proposal that has one, and its date.
    pub resolutions: HashMap<ProposalId, (Resolution, NaiveDate)>,
    /// The files of `wiki/proposals` that hold no proposal, and why not.
    pub unreadable: BTreeMap<String, String>,
    /// The place of each proposal's first row.
    rows: HashMap<ProposalId, usize>,
    /// The files that a new wiki starts with, where the tree lacks them.
    missing: Changes,
    changes: Changes,
}

/// The proposals that a text links to.
fn ids_in(text: &str) -> impl Iterator<Item = ProposalId> {
    crate::regex!(r"([0-9a-f]{16})\.md")
        .captures_iter(text)
        .filter_map(|link| link[1].parse().ok().map(ProposalId))
}

/// The latest resolution of each proposal in a ledger's text, and its date.
pub(crate) fn resolutions(text: &str) -> HashMap<ProposalId, (Resolution, NaiveDate)> {
    let mut resolutions = HashMap::new();
    for cells in table::rows(text) {
        if let Some(link) = cells.get(8)
            && let Some(id) = ids_in(link).last()
            && let Ok(resolution) = cells[7].parse()
            && let Ok(date) = parse_date(&cells[0])
        {
            resolutions.insert(id, (resolution, date));
        }
    }
    resolutions
}

fn score_cell(score: Option<f64>) -> String {
    score.map(|score| format!("{score:.2}")).unwrap_or_default()
}

impl Ledger {
    pub fn load(tree: &Tree) -> Result<Self> {
        let text = tree.text(&paths::impact())?.unwrap_or_else(|| HEADER.to_owned());
        let mut rows = HashMap::new();
        for (place, id) in ids_in(&text).enumerate() {
            rows.entry(id).or_insert(place);
        }
        let mut proposals = Vec::new();
        let mut unreadable = BTreeMap::new();
        for (path, read) in Proposal::files(tree)? {
            match read {
                Ok(proposal) => proposals.push(proposal),
                Err(why) => {
                    unreadable.insert(path, why);
                }
            }
        }
        // One that was only just merged has no row yet, and comes last.
        proposals.sort_by_key(|proposal| {
            (proposal.date, *rows.get(&proposal.id).unwrap_or(&usize::MAX))
        });
        Ok(Self {
            resolutions: resolutions(&text),
            text,
            proposals,
            unreadable,
            rows,
            missing: super::missing_files(tree),
            changes: Changes::new(),
        })
    }

    /// An item's proposals with their resolutions, oldest first.
    pub fn history(&self, item: &str) -> Vec<(Proposal, Option<Resolution>)> {
        self.proposals
            .iter()
            .filter(|proposal| proposal.item == item)
            .map(|proposal| (proposal.clone(), self.resolution(proposal)))
            .collect()
    }

    pub fn resolution(&self, proposal: &Proposal) -> Option<Resolution> {
        self.resolutions.get(&proposal.id).map(|(resolution, _)| *resolution)
    }

    /// The slug of each page that a merged change cites, with the date of the merge.
    pub(crate) fn merges(&self) -> Vec<(&str, NaiveDate)> {
        let mut merges = Vec::new();
        for proposal in &self.proposals {
            if let Some(&(Resolution::Merged, date)) = self.resolutions.get(&proposal.id) {
                merges.extend(proposal.pages.iter().map(|slug| (slug.as_str(), date)));
            }
        }
        merges
    }

    pub fn has_row(&self, proposal: &Proposal) -> bool {
        self.rows.contains_key(&proposal.id)
    }

    /// Adds a proposal's file and row, unless they are there.
    pub fn record(&mut self, proposal: &Proposal) {
        let has_file = self.proposals.iter().any(|known| known.id == proposal.id)
            || self.unreadable.contains_key(&proposal.path());
        if !has_file {
            self.changes.insert(proposal.path(), proposal.text().into());
            self.proposals.push(proposal.clone());
        }
        if !self.has_row(proposal) {
            self.rows.insert(proposal.id, usize::MAX);
            let pages = escape_markdown(&proposal.pages.join(", "));
            let verdict = proposal.verdict.to_string();
            self.append(proposal, proposal.date, pages, proposal.scores, verdict);
        }
    }

    /// Notes what became of a proposal, unless that is known.
    pub fn follow(&mut self, proposal: &Proposal, resolution: Resolution, date: NaiveDate) {
        self.record(proposal);
        if self.resolution(proposal) != Some(resolution) {
            self.resolutions.insert(proposal.id, (resolution, date));
            self.append(proposal, date, String::new(), Scores::default(), resolution.to_string());
        }
    }

    fn append(
        &mut self,
        proposal: &Proposal,
        date: NaiveDate,
        pages: String,
        scores: Scores,
        verdict: String,
    ) {
        let cells = [
            date.to_string(),
            escape_markdown(&proposal.item),
            proposal.pull_request.map(|number| format!("#{number}")).unwrap_or_default(),
            pages,
            score_cell(scores.before),
            score_cell(scores.after),
            score_cell(scores.without),
            verdict,
            format!("[{}](proposals/{})", escape_markdown(&proposal.title), proposal.file_name()),
        ];
        self.text = table::append(&self.text, &COLUMNS, &cells);
        self.changes.insert(paths::impact(), self.text.clone().into());
    }

    /// The files to write, if anything was added.
    pub fn changes(self) -> Changes {
        if self.changes.is_empty() {
            return self.changes;
        }
        let mut changes = self.missing;
        changes.extend(self.changes);
        changes
    }
}
