//! All that a proposer may know, as a prompt and as a folder. No validation or test case is in either.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::Edited;
use crate::boundary::{Scrubbed, attribute, fence};
use crate::checkout::Checkout;
use crate::effect::{Effect, effects};
use crate::error::Result;
use crate::eval::gate::Arm;
use crate::eval::suite::{Case, Check, Split, digest_cases};
use crate::eval::{self, Document, summary};
use crate::hash::Hash;
use crate::item::{Bundle, Item};
use crate::record::Head;
use crate::repo::File;
use crate::text::{clip, runs, within, words};
use crate::trace::OWN_PROMPT_PREFIX;
use crate::wiki::ledger::Fate;
use crate::wiki::{self, Page, Proposal, Verdict, Wiki};

pub const SYSTEM: &str = include_str!("proposer.md");
const STAGED_PAGES: usize = 40;
const RECORDS_PER_PAGE: usize = 4;
const LEDGER_ROWS: usize = 12;
/// This many words in a row from a hidden case are taken from it.
const LIFTED_WORDS: usize = 8;

pub struct Brief<'a> {
    pub checkout: &'a Checkout,
    wiki: &'a Wiki,
    pub item: Item,
    pub incumbent: Option<Bundle>,
    /// The pages about the item that may be shown, best-evidenced first.
    pub pages: Vec<&'a Page>,
    /// By page.
    pub records: BTreeMap<String, Vec<Scrubbed>>,
    /// Oldest first.
    pub history: Vec<(Proposal, Option<Fate>)>,
    pub validation: Vec<Case>,
    /// Runs of words from the cases that it must not see, by their length.
    hidden: BTreeMap<usize, HashSet<String>>,
    measured: Option<(Document, Arm)>,
    /// Outcomes of training cases, where they were just run.
    pub training: Vec<String>,
    /// What real use has shown of merged changes.
    effects: Vec<Effect>,
}

/// Whether an earlier change could be gated again as it is, on a suite that now has more cases.
pub fn has_outgrown(proposal: &Proposal, incumbent: Option<&String>, cases: &[Case]) -> bool {
    let then = proposal.document().and_then(|document| document.gain).map(|gain| gain.won + gain.lost + gain.tied);
    proposal.incumbent.as_ref() == incumbent
        && proposal.suite() != Some(&digest_cases(cases))
        && then.is_some_and(|then| cases.len() > then)
}

impl<'a> Brief<'a> {
    pub fn new(
        checkout: &'a Checkout,
        wiki: &'a Wiki,
        heads: &[Head],
        incumbent: Option<Bundle>,
        item: Item,
        cases: &[Case],
        history: Vec<(Proposal, Option<Fate>)>,
    ) -> Result<Self> {
        checkout.require_clear(&item)?;
        let unseen: Vec<&Case> = cases.iter().filter(|case| case.split != Split::Train).collect();
        let mut hidden: BTreeMap<usize, HashSet<String>> = BTreeMap::new();
        for text in unseen.iter().flat_map(|case| {
            case.graders
                .iter()
                .filter_map(
                    |grader| if let Check::Llm { criteria, .. } = &grader.check { Some(criteria) } else { None },
                )
                .chain([&case.prompt])
        }) {
            let length = words(text).len().min(LIFTED_WORDS);
            hidden.entry(length).or_default().extend(runs(text, length.max(1)));
        }
        // A few words are anybody's, and so is what the training cases or the item say too.
        hidden.retain(|length, _| *length >= 5);
        for (length, hidden) in &mut hidden {
            let known = cases
                .iter()
                .filter(|case| case.split == Split::Train)
                .map(|case| case.prompt.as_str())
                .chain([item.document.text()]);
            known.flat_map(|text| runs(text, *length)).for_each(|run| _ = hidden.remove(&run));
        }
        let proposals: Vec<&Proposal> = history.iter().map(|(proposal, _)| proposal).collect();
        let measured = incumbent
            .as_ref()
            .map(|incumbent| eval::last_measured(checkout, &proposals, &incumbent.digest))
            .transpose()?
            .flatten();
        let merged = history.iter().filter(|(_, fate)| *fate == Some(Fate::Merged)).map(|(proposal, _)| proposal);
        let effects = effects(&checkout.store, wiki, heads, &merged.collect::<Vec<_>>())?;
        let mut brief = Self {
            pages: checkout.pages_about(wiki, &item).take(STAGED_PAGES).collect(),
            records: BTreeMap::new(),
            validation: unseen
                .iter()
                .filter(|case| case.split == Split::Validation)
                .map(|case| (*case).clone())
                .collect(),
            training: Vec::new(),
            effects,
            checkout,
            wiki,
            item,
            incumbent,
            history,
            hidden,
            measured,
        };
        let withheld: HashSet<Hash> = unseen.iter().flat_map(|case| &case.drafted_from).copied().collect();
        let examples = checkout.examples(
            &brief.pages,
            heads.iter().filter(|head| !withheld.contains(&head.id)),
            RECORDS_PER_PAGE,
        )?;
        brief.records = examples
            .into_iter()
            .map(|(slug, records)| (slug, records.into_iter().filter(|record| !brief.lifts(&record.text)).collect()))
            .collect();
        Ok(brief)
    }

    /// Whether `text` repeats a validation or test case.
    pub fn lifts(&self, text: &str) -> bool {
        self.hidden.iter().any(|(length, hidden)| !runs(text, *length).is_disjoint(hidden))
    }

    pub fn candidate(&self, text: &str) -> Bundle {
        self.incumbent.clone().unwrap_or_else(|| Bundle::single(self.item.clone())).with_text(text)
    }

    /// Earlier changes that must not be offered again: they failed on this suite, or a person said no.
    pub fn failed(&self) -> impl DoubleEndedIterator<Item = &Proposal> {
        let suite = digest_cases(&self.validation);
        self.history.iter().filter_map(move |(proposal, fate)| {
            let failed = match (proposal.verdict, fate) {
                (_, Some(Fate::Merged)) => false,
                (Verdict::Rejected | Verdict::Inconclusive, _) => {
                    self.validation.is_empty() || proposal.suite() == Some(&suite)
                }
                (Verdict::Accepted, fate) => *fate == Some(Fate::Closed),
                (Verdict::Unmeasured, fate) => *fate == Some(Fate::Closed) && self.validation.is_empty(),
            };
            failed.then_some(proposal)
        })
    }

    /// An inconclusive change is gated again, not rewritten, once its suite has grown.
    pub fn worth_gating_again(&self) -> Option<Edited> {
        let incumbent = self.incumbent.as_ref().map(|incumbent| &incumbent.digest);
        let (last, _) = self.history.last().filter(|(last, _)| {
            last.verdict == Verdict::Inconclusive && has_outgrown(last, incumbent, &self.validation)
        })?;
        let candidate = Some(self.candidate(self.item.document.text()).patched(&last.diff))
            .filter(|candidate| candidate.digest == last.candidate)?;
        let text = candidate.item.document.text().to_owned();
        // It may have come from a pull request's body, which people can edit.
        super::checks::powers(&self.item.document, &candidate.item.document).is_none().then(|| Edited {
            text,
            title: last.title.clone(),
            reason: last.reason.clone(),
            pages: last.pages.clone(),
        })
    }

    /// Text that a person may have written into, if a proposer may see it.
    fn screened(&self, text: String) -> Option<String> {
        self.checkout.boundary.check(&text).is_ok().then_some(text)
    }

    /// A page without any line that repeats a hidden case.
    fn page(&self, page: &Page) -> String {
        let prose = page.prose.to_string();
        if self.lifts(&prose) {
            prose.lines().filter(|line| !self.lifts(line)).collect::<Vec<_>>().join("\n")
        } else {
            prose
        }
    }

    fn ledger(&self) -> Vec<String> {
        let row = |(proposal, fate): &(Proposal, Option<Fate>)| {
            let [before, after] =
                [proposal.scores.before.or(proposal.scores.without), proposal.scores.after].map(summary::score);
            let fate = fate.map(|fate| format!(", then {fate}")).unwrap_or_default();
            let gate = proposal.document();
            let failed: Vec<String> = gate.iter().flat_map(|gate| &gate.failed).map(ToString::to_string).collect();
            let failed = if failed.is_empty() { String::new() } else { format!("; failed: {}", failed.join(", ")) };
            let effect = self.effects.iter().find(|effect| effect.proposal == proposal.id && effect.after.uses > 0);
            let effect = effect.map(|effect| format!(" Its patterns in real use: {effect}.")).unwrap_or_default();
            self.screened(format!(
                "- {} {}{fate} ({before} to {after}{failed}): {} [{}]{effect}\n",
                proposal.date,
                proposal.verdict,
                proposal.title,
                proposal.pages.join(", ")
            ))
        };
        self.history.iter().rev().take(LEDGER_ROWS).filter_map(row).collect()
    }

    fn scores(&self) -> Option<String> {
        let (document, arm) = self.measured.as_ref()?;
        let cases = document.cases.iter().filter(|case| self.validation.iter().any(|own| own.name == case.name));
        let line = |case: &eval::CaseResult| {
            format!(
                "- {}: {}{}\n",
                Case::opaque_id(&case.name),
                summary::score(case.score(*arm)),
                case.trouble(*arm).map(|trouble| format!(", {trouble}")).unwrap_or_default()
            )
        };
        let lines = within(self.checkout.config.slot_chars / 5, cases.map(line)).concat();
        Some(format!(
            "<evidence about=\"the current text's scores on hidden cases, from 0 to 1\">\n{lines}</evidence>\n"
        ))
    }

    /// Bounded by `slot_chars`, whatever the size of the wiki. The item alone is always whole.
    pub fn prompt(&self) -> String {
        let (slot, item) = (self.checkout.config.slot_chars, &self.item);
        let (task, text) = match &self.incumbent {
            Some(_) => (
                "propose one change to",
                fence(crate::text::without_bom(item.document.text()).replace("\r\n", "\n").trim_end()),
            ),
            None => ("create", "(it does not exist yet)".into()),
        };
        let mut parts = vec![
            format!("{OWN_PROMPT_PREFIX} {task} the {} `{}`.\n", item.kind, item.name),
            format!("<item name=\"{}\" kind=\"{}\">\n{text}\n</item>\n", attribute(&item.name), item.kind),
        ];
        let page = |page: &&Page| {
            format!(
                "<page slug=\"{}\" kind=\"{}\" seen=\"{}\">\n{}\n</page>\n",
                attribute(&page.slug),
                page.prose.kind,
                page.evidence.len(),
                fence(&clip(&self.page(page), slot))
            )
        };
        let pages = within(slot * 3 / 2, self.pages.iter().take(8).map(page));
        let line =
            |page: &&Page| fence(&format!("- {} (seen {}): {}\n", page.slug, page.evidence.len(), page.prose.summary));
        let index = within(slot / 4, self.pages[pages.len()..].iter().map(line).filter(|line| !self.lifts(line)));
        parts.extend(pages);
        let wrap = |tag: &str, lines: Vec<String>| {
            (!lines.is_empty())
                .then(|| format!("<{tag}>\n{}</{}>\n", lines.concat(), tag.split(' ').next().unwrap_or(tag)))
        };
        parts.extend(wrap("index", index));
        parts.extend(wrap(
            "evidence about=\"training cases that were just run\"",
            within(slot, self.training.iter().map(|outcome| fence(&clip(outcome, slot / 4)) + "\n")),
        ));
        parts.extend(wrap("ledger", within(slot / 4, self.ledger().iter().map(|row| fence(row)))));
        let turned_down = self.history.iter().rev().filter(|(proposal, fate)| {
            *fate == Some(Fate::Closed) || matches!(proposal.verdict, Verdict::Rejected | Verdict::Inconclusive)
        });
        let diff = |(proposal, _): &(Proposal, Option<Fate>)| {
            let diff = self.screened(proposal.diff.clone()).filter(|diff| !self.lifts(diff))?;
            let outcome = if proposal.verdict == Verdict::Accepted {
                "closed by a person".into()
            } else {
                proposal.verdict.to_string()
            };
            Some(format!("<diff outcome=\"{outcome}\">\n{}</diff>\n", fence(&clip(&diff, slot / 3))))
        };
        parts.extend(within(slot, turned_down.filter_map(diff)));
        parts.extend(self.scores());
        parts.join("\n")
    }

    /// Writes the one folder that the proposer may read.
    pub fn stage(&self, folder: &Path) -> Result<()> {
        let index: String = wiki::index::render(self.wiki)
            .split_inclusive('\n')
            .filter(|line| self.checkout.boundary.check(line).is_ok() && !self.lifts(line))
            .collect();
        let mut files = vec![("index.md".to_owned(), index), ("ledger.md".to_owned(), self.ledger().concat())];
        let own = self.incumbent.iter().flat_map(|incumbent| &incumbent.files);
        files.extend(own.filter_map(|(path, file)| {
            Some((format!("item/{path}"), self.screened(String::from_utf8(file.bytes.clone()).ok()?)?))
        }));
        files.extend(self.pages.iter().map(|page| (format!("pages/{}.md", page.slug), self.page(page))));
        let excerpts = |records: &[Scrubbed]| {
            records.iter().map(|record| format!("<record>\n{}</record>\n", fence(&record.text))).collect()
        };
        files.extend(self.records.iter().map(|(slug, records)| (format!("records/{slug}.md"), excerpts(records))));
        files.extend((!self.training.is_empty()).then(|| ("training.md".to_owned(), self.training.join("\n\n"))));
        // A file that an agent takes for its own instructions must not come in with the item.
        files.retain(|(path, _)| !["CLAUDE.md", "AGENTS.md", "GEMINI.md"].iter().any(|name| path.ends_with(name)));
        files.into_iter().try_for_each(|(path, text)| File::from(text).write_to(&folder.join(path)))
    }
}
