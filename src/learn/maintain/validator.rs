//! Validates the maintainer's answer, and turns its prose into a patch.
//! A bad entry is left out, and its records wait for the next call.

use std::collections::BTreeSet;

use super::answer::{Answer, Dismissed, GivenAnswer, PageAnswer, QUOTES, given};
use super::batch::{Batch, BatchGroup, PromptRecord};
use crate::agent::{Entry, Validated};
use crate::base::edit::{self, Edit, Op};
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::text::{headline, one_line};
use crate::item;
use crate::privacy::{OutputCheck, added_hidden_text};
use crate::wiki::{self, Page, PagePatch, Patch, Prose, Wiki};
use crate::workspace::Workspace;

pub(super) const MAX_TITLE_CHARS: usize = 200;
pub(super) const MAX_SUMMARY_CHARS: usize = 800;
const MAX_BODY_BYTES: usize = 20_000;
const REPHRASE: &str = "say it in general terms";
const UNHIDE: &str = "leave it out, or put it in backticks";

pub(crate) struct ValidatedAnswer {
    pub patch: Patch,
    /// The records that the model read and wrote about.
    pub rests_on: Vec<Hash>,
    /// Every record that the patch cites or dismisses.
    pub consumed: BTreeSet<Hash>,
    /// What was wrong with the entries that were not used.
    pub left_out: Vec<String>,
}

/// The entries that cannot be used.
#[derive(Default)]
struct LeftOut {
    problems: Vec<String>,
    /// The ids that they gave.
    records: Vec<String>,
}

impl LeftOut {
    fn add(&mut self, problem: String, records: &[String]) {
        self.problems.push(problem);
        self.records.extend_from_slice(records);
    }

    /// Such a group waits whole, or what was said of its other examples would decide for it.
    fn concerns(&self, unit: &BatchGroup) -> bool {
        unit.examples.iter().any(|shown| self.records.iter().any(|id| shown.is_named(id)))
    }
}

pub(crate) struct AnswerValidator<'a> {
    pub workspace: &'a Workspace,
    pub wiki: &'a Wiki,
    pub batch: &'a Batch<'a>,
    pub check: &'a OutputCheck<'a>,
}

impl AnswerValidator<'_> {
    pub(crate) fn validate(&self, given: GivenAnswer) -> Result<Validated<ValidatedAnswer>> {
        let mut left_out = LeftOut::default();
        // First, because every later message quotes its entry.
        let mut answer = self.without_leaks(given, &mut left_out)?;
        answer.tidy(self.batch);
        answer.merge_repeated_slugs();
        left_out.problems.extend(self.misnamed_records(&answer));
        let pages = self.page_patches(&mut answer, &mut left_out)?;
        let patch = Patch { pages, dismissals: Vec::new(), note: headline(&answer.note, 300) };
        let mut valid = ValidatedAnswer {
            patch,
            rests_on: self.batch.shown().map(|shown| shown.record.meta.id).collect(),
            consumed: BTreeSet::new(),
            left_out: Vec::new(),
        };
        for unit in self.batch.units.iter().filter(|unit| !left_out.concerns(unit)) {
            self.place(unit, &answer, &mut valid);
        }
        if valid.consumed.is_empty() {
            if left_out.problems.is_empty() {
                let problem = "no failing record is on a page or dismissed; list each id under a \
                               page's `records`, or in `dismissed`";
                left_out.problems.push(problem.into());
            }
            return Ok(Validated::Refused(left_out.problems));
        }
        self.finish(&answer, &mut valid);
        valid.left_out = left_out.problems;
        Ok(Validated::Valid(valid))
    }

    /// The entries that can be read, and that give nothing away.
    fn without_leaks(&self, given: GivenAnswer, left_out: &mut LeftOut) -> Result<Answer> {
        let mut answer = Answer::default();
        for (Entry(page), number) in given.pages.into_iter().zip(1..) {
            let place = format!("entry {number} of `pages`");
            match page {
                Err(problem) => left_out.add(format!("{place} {problem}"), &[]),
                Ok(page) => match self.leak(&page.written())? {
                    Some(leak) => {
                        left_out.add(format!("{place} holds {leak}; {REPHRASE}"), &page.records);
                    }
                    None => answer.pages.push(page),
                },
            }
        }
        for (Entry(dismissed), number) in given.dismissed.into_iter().zip(1..) {
            let place = format!("entry {number} of `dismissed`");
            match dismissed {
                Err(problem) => left_out.add(format!("{place} {problem}"), &[]),
                Ok(Dismissed { record, reason }) => match self.remark_problem(&reason)? {
                    Some(problem) => left_out.add(format!("{place} {problem}"), &[record]),
                    None => answer.dismissed.push(Dismissed { record, reason }),
                },
            }
        }
        match self.remark_problem(&given.note)? {
            Some(problem) => left_out.add(format!("`note` {problem}"), &[]),
            None => answer.note = given.note,
        }
        Ok(answer)
    }

    fn remark_problem(&self, text: &str) -> Result<Option<String>> {
        if let Some(leak) = self.leak(text)? {
            return Ok(Some(format!("holds {leak}; {REPHRASE}")));
        }
        let hidden = added_hidden_text("", &one_line(text));
        Ok(hidden.map(|hidden| format!("holds {hidden}; {UNHIDE}")))
    }

    /// A patch for each page that stays in the answer.
    fn page_patches(&self, answer: &mut Answer, left_out: &mut LeftOut) -> Result<Vec<PagePatch>> {
        let mut patches = Vec::new();
        while let Some(page) = answer.pages.get(patches.len()) {
            let problem = match self.page_patch(page, answer) {
                Ok(patch) => match self.outcome_problem(&patch)? {
                    Some(problem) => problem,
                    None => {
                        patches.push(patch);
                        continue;
                    }
                },
                Err(problem) => problem,
            };
            let slug = headline(&page.slug, 80);
            left_out.add(format!("page `{slug}`: {problem}"), &page.records);
            answer.pages.remove(patches.len());
            // An earlier page may link to this one, so those are checked again.
            patches.clear();
        }
        Ok(patches)
    }

    fn leak(&self, text: &str) -> Result<Option<String>> {
        let mut pages = Vec::new();
        for page in self.wiki.pages.values() {
            pages.extend([page.prose.title.as_str(), &page.prose.summary, &page.prose.body]);
        }
        self.check.leak_beyond(text, &pages)
    }

    /// Looks at the page as it would stand, because edits that are each harmless can join up.
    fn outcome_problem(&self, patch: &PagePatch) -> Result<Option<String>> {
        let new = &patch.outcome;
        let (title, summary, body) = match self.wiki.pages.get(&patch.slug) {
            Some(Page { prose, .. }) => (&*prose.title, &*prose.summary, &*prose.body),
            None => ("", "", ""),
        };
        if let Some(leak) = self.leak(&edit::added_lines(body, &new.body))? {
            return Ok(Some(format!("the edited body holds {leak}; {REPHRASE}")));
        }
        let privacy = &self.workspace.privacy;
        if let Err(violation) = privacy.check_strictly(&new.body)
            && privacy.check_strictly(body).is_ok()
        {
            return Ok(Some(format!("the edited body holds {violation}; {REPHRASE}")));
        }
        for (before, after) in [(title, &new.title), (summary, &new.summary), (body, &new.body)] {
            if let Some(hidden) = added_hidden_text(before, after) {
                return Ok(Some(format!("it holds {hidden}; {UNHIDE}")));
            }
        }
        Ok(None)
    }

    fn misnamed_records(&self, answer: &Answer) -> Vec<String> {
        let cited = answer.pages.iter().flat_map(|page| &page.records);
        let dismissed = answer.dismissed.iter().map(|dismissed| &dismissed.record);
        let mut problems = Vec::new();
        for id in cited.chain(dismissed) {
            if self.batch.shown().any(|shown| shown.is_named(id)) {
                continue;
            }
            // Anything longer has not been checked for leaks, so it is not repeated.
            if crate::regex!(r"^[A-Za-z]?[0-9]{1,4}$").is_match(id) {
                problems.push(format!("`{id}` is not the id of a record"));
            } else {
                problems.push("one of the ids given is not the id of a record".into());
            }
        }
        problems
    }

    /// The prose of one page. Its records are added by [`Self::place`].
    fn page_patch(&self, page: &PageAnswer, answer: &Answer) -> Result<PagePatch, String> {
        let existing = self.wiki.pages.get(&page.slug);
        if existing.is_none() && !wiki::is_slug(&page.slug) {
            return Err(
                "a slug is lower-case words joined by hyphens, 80 characters at most".into()
            );
        } else if let Some(target) = existing.and_then(|page| page.merged_into.as_ref()) {
            return Err(format!("it was merged into `{target}`; use that page"));
        } else if page.records.is_empty() {
            return Err("it lists no records; give their ids, such as `R1`".into());
        }
        let mut patch = match existing {
            Some(existing) => revision(page, existing)?,
            None => creation(page)?,
        };
        let before = match existing {
            Some(existing) => existing.prose.body.as_str(),
            None => "",
        };
        self.check_prose(&patch.outcome, before, answer)?;
        let mut cited = self.batch.shown().filter(|shown| page.cites(shown));
        let is_from_here = cited.any(|shown| shown.record.meta.foreign.is_none());
        for name in page.skills.iter().flatten() {
            // A phrase in place of a name is left out, which is not worth a second call.
            let Some(id) = self.item_id(name.trim_matches(QUOTES)) else { continue };
            if is_from_here || !item::is_instructions_id(&id) {
                patch.skills.push(id);
            }
        }
        patch.fix_in = page.fix_in;
        if page.fixed == Some(true) {
            patch.found_fixed = Some(self.workspace.host.today());
        }
        patch.defect = given(&page.defect).map(str::to_owned);
        if let Some(defect) = &patch.defect
            && existing.is_none_or(|page| page.defect != patch.defect)
            && !self.is_cited_defect(defect, page)
        {
            return Err("`defect` must be an owner/repo#n that one of its records from this \
                        repository names; leave it out"
                .into());
        }
        Ok(patch)
    }

    /// The id of an item that exists or could, or of an instruction file that is not listed yet.
    fn item_id(&self, name: &str) -> Option<String> {
        let catalog = &self.workspace.catalog;
        let unlisted = || catalog.instruction_files().iter().find(|file| file.is_meant_by(name));
        if let Some(item) = catalog.find(name).or_else(unlisted) {
            Some(item.id.clone())
        } else if catalog.can_start(name) {
            Some(catalog.absent(name).id)
        } else if item::is_valid_name(name) {
            Some(name.to_owned())
        } else {
            None
        }
    }

    fn check_prose(&self, prose: &Prose, before: &str, answer: &Answer) -> Result<(), String> {
        if prose.title.chars().count() > MAX_TITLE_CHARS {
            return Err("the title is too long; a few words are enough".into());
        }
        if prose.summary.chars().count() > MAX_SUMMARY_CHARS {
            return Err("the summary is too long; two sentences are enough".into());
        }
        if prose.body.len() > MAX_BODY_BYTES.max(before.len()) {
            return Err("the body is too long; keep it to about 30 lines".into());
        }
        if self.broken_links(&prose.body, answer) > self.broken_links(before, answer) {
            return Err("it links to a file that does not exist; leave the link out".into());
        }
        if prose.body.contains("\n<<<<<<< ") {
            return Err("a line of the body starts like a merge conflict; indent it".into());
        }
        Ok(())
    }

    fn broken_links(&self, body: &str, answer: &Answer) -> usize {
        let tree = self.workspace.repo.working_tree();
        wiki::broken_links(body, |path| self.is_page(path, answer) || tree.is_file(path)).len()
    }

    /// Whether `path` is the file of a page that exists, or that this answer creates.
    fn is_page(&self, path: &str, answer: &Answer) -> bool {
        let file = path.strip_prefix(&format!("{}/", wiki::paths::patterns()));
        let Some(slug) = file.and_then(|file| file.strip_suffix(".md")) else { return false };
        self.wiki.pages.contains_key(slug) || answer.pages.iter().any(|page| page.slug == slug)
    }

    fn is_cited_defect(&self, defect: &str, page: &PageAnswer) -> bool {
        wiki::is_defect(defect)
            && self.batch.shown().any(|shown| {
                page.cites(shown) && shown.record.meta.foreign.is_none() && names(shown, defect)
            })
    }
}

/// Whether a record names `owner/repo#n`, in that form or by its address.
fn names(shown: &PromptRecord, defect: &str) -> bool {
    let text = shown.record.text.to_lowercase();
    let short = defect.to_lowercase();
    let address = short.replace('#', "/issues/");
    [short, address].iter().any(|spelling| {
        text.split(spelling).skip(1).any(|after| !after.starts_with(|c: char| c.is_ascii_digit()))
    })
}

fn creation(page: &PageAnswer) -> Result<PagePatch, String> {
    let title = given(&page.title);
    let summary = given(&page.summary);
    let body = given(&page.body);
    let (Some(kind), Some(title), Some(summary), Some(body)) = (page.kind, title, summary, body)
    else {
        let mut blank = Vec::new();
        if page.kind.is_none() {
            blank.push("`kind`");
        }
        for (name, value) in [("`title`", title), ("`summary`", summary), ("`body`", body)] {
            if value.is_none() {
                blank.push(name);
            }
        }
        return Err(format!(
            "no such page exists, and a new one needs what is missing or blank: {}",
            blank.join(", ")
        ));
    };
    let body = edit::apply(&format!("\n{body}\n"), page.edits.as_deref().unwrap_or_default())?;
    // Should a teammate create the same slug first, this text joins theirs.
    let edits = vec![Edit { op: Op::Append, target: None, content: body.clone() }];
    Ok(PagePatch {
        edits,
        ..PagePatch::new(
            &page.slug,
            Prose { title: one_line(title), summary: one_line(summary), kind, body },
        )
    })
}

fn revision(page: &PageAnswer, existing: &Page) -> Result<PagePatch, String> {
    let mut patch = PagePatch::new(&page.slug, existing.prose.clone());
    patch.edits = page.edits.clone().unwrap_or_default();
    if let Some(body) = given(&page.body) {
        // The model took the page for new. What is there may be a person's words, so it stays.
        let known = one_line(&existing.prose.body);
        let fresh: Vec<&str> =
            body.split("\n\n").filter(|paragraph| !known.contains(&one_line(paragraph))).collect();
        if !fresh.is_empty() {
            let content = format!("\n{}", fresh.join("\n\n"));
            patch.edits.push(Edit { op: Op::Append, target: None, content });
        }
    } else {
        patch.title = given(&page.title).map(one_line);
        patch.summary = given(&page.summary).map(one_line);
        patch.kind = page.kind;
    }
    patch.outcome = patch.revise(&existing.prose)?;
    Ok(patch)
}
