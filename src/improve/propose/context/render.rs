//! A proposer's context as a prompt and as a folder.

use std::path::Path;

use super::ProposerContext;
use crate::base::error::Result;
use crate::base::text::{clip, headline, take_within_budget};
use crate::eval::gate::Arm;
use crate::eval::suite::{Case, without_suites};
use crate::eval::{self, summary};
use crate::git::File;
use crate::privacy::{Scrubbed, element, fence};
use crate::trace::OWN_PROMPT_PREFIX;
use crate::wiki::ledger::Resolution;
use crate::wiki::{self, Page, Proposal};

const LEDGER_ROWS: usize = 12;
const MAX_FILES: usize = 30;

impl ProposerContext<'_> {
    /// Text that a person may have written into, if a proposer may see it.
    fn screened(&self, text: String) -> Option<String> {
        if self.workspace.privacy.check(&text).is_ok() { Some(text) } else { None }
    }

    /// A page without any line that repeats a hidden case.
    fn page(&self, page: &Page) -> String {
        let prose = page.prose.to_string();
        if self.quotes_hidden_case(&prose) {
            prose
                .lines()
                .filter(|line| !self.quotes_hidden_case(line))
                .collect::<Vec<_>>()
                .join("\n")
        } else {
            prose
        }
    }

    fn ledger(&self) -> Vec<String> {
        let newest = self.history.iter().rev().take(LEDGER_ROWS);
        newest
            .filter_map(|(proposal, resolution)| {
                self.screened(self.ledger_row(proposal, *resolution))
            })
            .collect()
    }

    fn ledger_row(&self, proposal: &Proposal, resolution: Option<Resolution>) -> String {
        let mut row = format!("- {} {}", proposal.date, proposal.verdict);
        if let Some(resolution) = resolution {
            row += &format!(", then {resolution}");
        }
        let before = summary::score(proposal.scores.control());
        let after = summary::score(proposal.scores.after);
        row += &format!(" ({before} to {after}");
        if let Some(gate) = proposal.document()
            && !gate.failed.is_empty()
        {
            let failed: Vec<String> = gate.failed.iter().map(ToString::to_string).collect();
            row += &format!("; failed: {}", failed.join(", "));
        }
        row += &format!("): {} [{}]", proposal.title, proposal.pages.join(", "));
        let effect = self
            .effects
            .iter()
            .find(|effect| effect.proposal == proposal.id && effect.after.uses > 0);
        if let Some(effect) = effect {
            row += &format!(" Its patterns in real use: {effect}.");
        }
        for comment in self.comments.get(&proposal.id).into_iter().flatten() {
            if let Some(comment) = self.screened(headline(comment, 400))
                && !self.quotes_hidden_case(&comment)
            {
                row += &format!(" A reviewer wrote: {comment}");
            }
        }
        row + "\n"
    }

    fn scores(&self) -> Option<String> {
        let (document, arm) = self.measured.as_ref()?;
        let cases = document
            .cases
            .iter()
            .filter(|case| self.validation.iter().any(|own| own.name == case.name));
        let lines = cases.map(|case| score_line(case, *arm));
        let lines = take_within_budget(self.workspace.config.slot_chars / 5, lines).concat();
        Some(format!(
            "<evidence about=\"the current text's scores on hidden cases, from 0 to \
             1\">\n{lines}</evidence>\n"
        ))
    }

    /// Bounded by `slot_chars`, whatever the size of the wiki. The item alone is always whole.
    pub(crate) fn prompt(&self) -> String {
        let slot = self.workspace.config.slot_chars;
        let item = &self.item;
        let (task, text) = match &self.incumbent {
            Some(_) => (
                if self.trims { "trim" } else { "propose one change to" },
                crate::base::text::without_bom(item.document.text())
                    .replace("\r\n", "\n")
                    .trim_end()
                    .to_owned(),
            ),
            None => ("create", "(it does not exist yet)".into()),
        };
        let mut parts = vec![
            format!("{OWN_PROMPT_PREFIX} {task} the {} `{}`.\n", item.kind, item.name),
            element("item", &[("name", &item.name), ("kind", &item.kind.to_string())], &text),
        ];
        parts.extend(self.files(slot));
        // Failed changes come before the evidence, since a model tends to copy what it read last.
        let ledger =
            take_within_budget(slot / 4, self.ledger().iter().map(|row| fence(row))).concat();
        if !ledger.is_empty() {
            parts.push(format!("<ledger>\n{ledger}</ledger>\n"));
        }
        let turned_down = self.history.iter().rev().filter(|(proposal, resolution)| {
            resolution.is_some_and(Resolution::is_refusal) || proposal.has_failed()
        });
        parts.extend(take_within_budget(
            slot,
            turned_down.filter_map(|(proposal, _)| self.diff(proposal, slot / 3)),
        ));
        parts.extend(self.pages_and_index(slot));
        if self.training.is_empty() {
            parts.extend(self.scores());
        } else {
            // Other failures would be taken for part of the same change. The folder has them all.
            let shown = match self.corrections_to_try_together().len() {
                0 => self.training.len(),
                together => together,
            };
            let outcomes =
                self.training.iter().take(shown).map(|run| fence(&clip(run, slot / 4)) + "\n");
            let outcomes = take_within_budget(slot, outcomes).concat();
            let about = "training cases that were just run";
            parts.push(format!("<evidence about=\"{about}\">\n{outcomes}</evidence>\n"));
        }
        if !self.trims {
            parts.push(self.closing());
        }
        parts.join("\n")
    }

    /// The task once more, for a model that has lost sight of its instructions.
    fn closing(&self) -> String {
        let mut text = String::new();
        if !self.training.is_empty() {
            text += "In the training cases, follow the lines marked `correction`. ";
        }
        let together = self.corrections_to_try_together();
        if together.is_empty()
            && let Some(page) = self.untried_page()
        {
            let slug = &page.slug;
            text += &format!("Of the pages with no change yet, `{slug}` has the most evidence. ");
        }
        text += "If the item lacks a rule, write it as a full sentence that says when it applies, \
                 with any command, name or pattern copied exactly. An exact rule needs no example.";
        if self.incumbent.is_some() {
            text += " Add it with `append`, unless it corrects a line or belongs under a heading.";
        }
        text += "\n";
        if !together.is_empty() {
            text += "\nCover all of these corrections in this one change:\n";
            let lines: Vec<String> =
                together.iter().map(|line| format!("- {}", headline(line, 300))).collect();
            let about = [("about", "corrections that several cases share")];
            text += &element("evidence", &about, &lines.join("\n"));
        }
        text
    }

    /// The item's other Markdown files: whole while they fit, and the rest by name.
    fn files(&self, mut budget: usize) -> Vec<String> {
        let mut parts = Vec::new();
        for (path, text) in self.other_files.iter().take(MAX_FILES) {
            let mut shown = "(too long to show; it is in your folder, below item/)".to_owned();
            if text.len() <= budget && !self.quotes_hidden_case(text) {
                budget -= text.len();
                shown = text.replace("\r\n", "\n");
            }
            parts.push(element("item", &[("file", path)], shown.trim_end()));
        }
        parts
    }

    /// The best-evidenced pages in full, and a line for each of the others.
    fn pages_and_index(&self, slot: usize) -> Vec<String> {
        let whole = self.pages.iter().take(8).map(|page| self.whole_page(page, slot));
        let mut parts = take_within_budget(slot * 3 / 2, whole);
        let lines = self.pages[parts.len()..].iter().map(|page| index_line(page, &self.item.id));
        let index =
            take_within_budget(slot / 4, lines.filter(|line| !self.quotes_hidden_case(line)))
                .concat();
        if !index.is_empty() {
            parts.push(format!("<index>\n{index}</index>\n"));
        }
        parts
    }

    fn whole_page(&self, page: &Page, limit: usize) -> String {
        let kind = page.prose.kind.to_string();
        let seen = page.evidence_for(&self.item.id).count().to_string();
        element(
            "page",
            &[("slug", &page.slug), ("kind", &kind), ("seen", &seen)],
            &clip(&self.page(page), limit),
        )
    }

    /// A change that was turned down, if a proposer may see it.
    fn diff(&self, proposal: &Proposal, limit: usize) -> Option<String> {
        let diff = self.screened(proposal.diff.clone())?;
        if self.quotes_hidden_case(&diff) {
            return None;
        }
        let outcome = if !proposal.has_failed() {
            "closed by a person".into()
        } else {
            proposal.verdict.to_string()
        };
        let diff = fence(&clip(&diff, limit));
        Some(format!("<diff outcome=\"{outcome}\">\n{diff}</diff>\nDo not offer that again.\n"))
    }

    /// Writes the one folder that the proposer may read.
    pub(crate) fn write_folder(&self, folder: &Path) -> Result<()> {
        let index: String = wiki::index::render(self.wiki)
            .split_inclusive('\n')
            .filter(|line| {
                self.workspace.privacy.check(line).is_ok() && !self.quotes_hidden_case(line)
            })
            .collect();
        let mut files =
            vec![("index.md".to_owned(), index), ("ledger.md".to_owned(), self.ledger().concat())];
        if let Some(incumbent) = &self.incumbent {
            for (path, file) in without_suites(&incumbent.files) {
                if let Ok(text) = String::from_utf8(file.bytes)
                    && let Some(text) = self.screened(text)
                {
                    files.push((format!("item/{path}"), text));
                }
            }
        }
        for page in &self.pages {
            files.push((format!("pages/{}.md", page.slug), self.page(page)));
        }
        for (slug, records) in &self.records {
            files.push((format!("records/{slug}.md"), excerpts(records)));
        }
        if !self.training.is_empty() {
            files.push(("training.md".to_owned(), self.training.join("\n\n")));
        }
        // A file that an agent takes for its own instructions must not come in with the item.
        files.retain(|(path, _)| {
            !["CLAUDE.md", "AGENTS.md", "GEMINI.md"].iter().any(|name| path.ends_with(name))
        });
        for (path, text) in files {
            File::from(text).write_to(&folder.join(path))?;
        }
        Ok(())
    }
}

fn score_line(case: &eval::CaseResult, arm: Arm) -> String {
    let mut line =
        format!("- {}: {}", Case::opaque_id(&case.name), summary::score(case.score(arm)));
    if let Some(trouble) = case.trouble(arm) {
        line += &format!(", {trouble}");
    }
    line + "\n"
}

fn index_line(page: &Page, item: &str) -> String {
    let seen = page.evidence_for(item).count();
    fence(&format!("- {} (seen {}): {}\n", page.slug, seen, page.prose.summary))
}

fn excerpts(records: &[Scrubbed]) -> String {
    records.iter().map(|record| format!("<record>\n{}</record>\n", fence(&record.text))).collect()
}
